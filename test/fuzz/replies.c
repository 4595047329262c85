/*
 * replies.c
 *		Reads bytes as the replies of stores, token services and catalogs.
 *
 * The linker sends calls of pm_http_start and pm_http_wait here, so nothing is
 * ever sent.
 */
#include "base/codec/cursor.h"
#include "catalog/catalog.h"
#include "fuzz.h"
#include "io/auth/cloud.h"
#include "io/auth/oauth.h"
#include "io/auth/profile.h"
#include "io/auth/sts.h"
#include "../unit/object_stores.h"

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
read_as_store(PmArena *arena, const char *folder)
{
	static const int refusals[] = {301, 400, 403, 404};
	PmExchange		*exchange = answered_listing(arena, folder, reply.body);

	pm_exchange_take_page(exchange);
	exchange->call->reply = &reply;
	for (int i = 0; i < pm_lengthof(refusals); i++)
	{
		reply.status = refusals[i];
		pm_exchange_failure(arena, exchange);
	}
}

static void
read_as_settings(PmArena *arena)
{
	const PmCredentialSource *sources[] = {
		pm_access_keys(PM_CLOUD_AWS), pm_azure_credentials("core.windows.net"),
		&pm_google_credentials};
	json_t *settings = pm_json_try_parse(arena, reply.body);

	for (volatile int i = 0; i < pm_lengthof(sources); i++)
		(void) RAISES(sources[i]->find(sources[i], arena, settings,
									   "c@b.dfs.core.windows.net"));
}

static void
read_as_catalog(PmArena *arena, bool lists)
{
	static int64_t	ncatalogs; /* what each one said is remembered */
	PmCatalogConfig catalog = {
		.store = {.root = "s3://b", .driver = &fuzz_driver},
		.kind = &pm_rest_catalog};
	PmIoSettings settings = {
		.range_size = PM_MB, .memory = PM_MB, .connections = 1};
	PmIoCounters   counters = {0};
	PmAccess	   access = {&catalog, &settings, &counters};
	PmTableRequest request = {
		.database = "d", .table = "t", .writer_time_zone = "UTC"};
	PmArena *inner = pm_arena_create(arena, "catalog");

	pm_option_set(
		arena, &catalog.store.options, "uri",
		pm_sprintf(arena, "http://127.0.0.1:1/%" PRId64, ++ncatalogs));
	reply.status = 200;
	if (lists)
		(void) RAISES(pm_catalog_tables(inner, &access, "d", NULL));
	else
		(void) RAISES(pm_table_open(inner, &access, &request));
	pm_arena_delete(inner);
}

static void
read_as_headers(PmArena *arena, PmBytes text)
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
	pm_range_fits(&headers, 0, 5);
	pm_reply_header(arena, &headers, "ETag");
	pm_reply_free(&headers);
}

/* A catalog may name any endpoint, and any name may lie in a cloud's domain. */
static void
read_as_address(PmArena *arena, const char *text)
{
	static const char *const domains[] = {"amazonaws.com", "aliyuncs.com",
										  "myqcloud.com"};

	for (int i = 0; i < pm_lengthof(domains); i++)
		pm_cloud_host(arena, &(PmUrl){.host = pm_sprintf(arena, "%s.%s", text,
														 domains[i])});
	(void) RAISES(pm_url_parse(arena, text, "endpoint"));
}

void
fuzz_reply(PmArena *arena, PmBytes body)
{
	reply = (PmReply){.body = pm_bytes_copy(arena, body)};
	fuzz_replace(NULL, pm_bytes(NULL, 0));
	read_as_headers(arena, body);
	read_as_store(arena, "s3://b/a");
	read_as_store(arena, "gs://b/a");
	read_as_store(arena, "abfss://c@b.dfs.core.windows.net/a");
	read_as_settings(arena);
	read_as_address(arena, (const char *) reply.body.data);
	(void) RAISES(pm_oauth_parse(arena, reply.body, "service"));
	(void) RAISES(pm_path_normalize(arena, (const char *) reply.body.data));
	pm_profile_read(arena, (const char *) reply.body.data, true, "default",
					&(PmOptions){0});
	(void) RAISES(pm_credentials_parse(arena, reply.body, "service"));
	read_as_catalog(arena, true);
	read_as_catalog(arena, false);
}
