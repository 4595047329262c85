/*
 * replies.c
 *		Reads bytes as the replies of stores, token services and catalogs.
 *
 * The linker sends calls of pm_http_start and pm_http_wait here, so nothing is
 * ever sent.
 */
#include "base/codec/cursor.h"
#include "fuzz.h"
#include "io/store/s3.h"

extern __typeof__(pm_http_start) __wrap_pm_http_start;
extern __typeof__(pm_http_wait)	 __wrap_pm_http_wait;

static PmReply reply;

void
__wrap_pm_http_start(PmHttpCall *call)
{
	call->reply = &reply;
}

const PmReply *
__wrap_pm_http_wait(PmHttpCall *call)
{
	return call->reply;
}

static void
read_as_store(PmArena *arena, int status)
{
	PmObject	 object = {.path = "s3://b/a"};
	PmRequest	 request = {.object = &object, .arena = arena};
	PmHttpCall	 call = {.arena = arena, .peer = "store", .reply = &reply};
	PmS3Exchange exchange = {
		.request = &request,
		.call = &call,
		.store = pm_store_open(arena, &(PmStoreConfig){.root = "s3://b"}),
		.credentials = {.key_id = "a", .secret = "s"},
		.authority = "store",
		.region = "us-east-1",
		.bucket = "b",
		.prefix = "a/"};

	reply.status = status;
	if (status == 200)
		pm_s3_read_page(&exchange, reply.body);
	else if (!pm_s3_is_expiry(&exchange))
		pm_s3_read_refusal(&exchange);
}

static void
read_as_catalog(PmArena *arena, bool lists)
{
	static int64_t	ncatalogs; /* what each one said is remembered */
	PmCatalogConfig catalog = {
		.store = {.root = "s3://b", .driver = &fuzz_driver},
		.metastore = "rest",
		.uri = pm_sprintf(arena, "http://127.0.0.1:1/%" PRId64, ++ncatalogs)};
	PmIoSettings settings = {
		.range_size = PM_MB, .memory = PM_MB, .connections = 1};
	PmIoCounters   counters = {0};
	PmAccess	   access = {&catalog, &settings, &counters};
	PmTableRequest request = {
		.database = "d", .table = "t", .writer_time_zone = "UTC"};
	PmArena *inner = pm_arena_create(arena, "catalog");

	reply.status = 200;
	if (lists)
		(void) RAISES(pm_catalog_tables(inner, &access, "d", NULL));
	else
		(void) RAISES(pm_table_open(inner, &access, &request));
	pm_arena_delete(inner);
}

static void
read_as_headers(PmBytes text)
{
	PmReply headers = {0};

	pm_reply_begin(&headers);
	for (size_t start = 0, end = 0; end < text.length; end++)
	{
		if (text.data[end] != '\n')
			continue;
		pm_reply_read_header(&headers,
							 pm_bytes_slice(text, start, end - start));
		start = end + 1;
	}
	pm_s3_range_fits(&headers, 0, 5);
}

void
fuzz_reply(PmArena *arena, PmBytes body)
{
	reply = (PmReply){.body = pm_bytes_copy(arena, body)};
	fuzz_replace(NULL, pm_bytes(NULL, 0));
	read_as_headers(body);
	read_as_store(arena, 200);
	read_as_store(arena, 301);
	read_as_store(arena, 403);
	(void) RAISES(pm_credentials_parse(arena, reply.body, "service"));
	read_as_catalog(arena, true);
	read_as_catalog(arena, false);
}
