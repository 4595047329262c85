/*
 * hadoop.c
 *		Reads bytes as the replies of HDFS and of a Hive metastore, and as the
 *		addresses of name nodes and metastores.
 *
 * The linker sends the calls that would reach a socket or Kerberos here.
 */
#include <stdlib.h>

#include "base/codec/cursor.h"
#include "catalog/catalog.h"
#include "catalog/connection.h"
#include "fuzz.h"
#include "io/auth/kerberos.h"
#include "io/queue.h"
#include "io/store/hdfs.h"

#define WRAPPER(name) extern __typeof__(name) __wrap_##name

WRAPPER(pm_http_start_after);
WRAPPER(pm_socket_connect);
WRAPPER(pm_socket_send);
WRAPPER(pm_socket_receive);
WRAPPER(pm_kerberos_begin);
WRAPPER(pm_kerberos_step);
WRAPPER(pm_kerberos_wrap);
WRAPPER(pm_kerberos_unwrap);

/* Bytes arrive this many at a time, so that values straddle their arrivals. */
#define PIECE 7

#define RANGE_LENGTH 20

static PmCursor unsent;

void
__wrap_pm_http_start_after(PmHttpCall *call, int64_t pause_us)
{
}

void
__wrap_pm_socket_connect(PmConnection *connection)
{
}

void
__wrap_pm_socket_send(PmConnection *connection, PmBytes bytes)
{
}

size_t
__wrap_pm_socket_receive(PmConnection *connection, void *room, size_t capacity)
{
	size_t length = pm_min(pm_cursor_left(&unsent), capacity);

	length = pm_min(length, (size_t) PIECE);
	if (length == 0)
		pm_connection_lost(connection, NULL);
	else
		memcpy(room, pm_read_bytes(&unsent, length).data, length);
	return length;
}

PmKerberos *
__wrap_pm_kerberos_begin(PmArena *arena, const PmOptions *options,
						 const char *service_principal)
{
	return pm_alloc(arena, 1);
}

bool
__wrap_pm_kerberos_step(PmKerberos *kerberos, PmBytes token, PmBytes *answer)
{
	*answer = token;
	return token.length > 0;
}

PmBytes
__wrap_pm_kerberos_wrap(PmKerberos *kerberos, PmBytes message, bool encrypts)
{
	return message;
}

PmBytes
__wrap_pm_kerberos_unwrap(PmKerberos *kerberos, PmBytes wrapped)
{
	return wrapped;
}

static void
ask_hive(PmArena *parent, PmBytes stream, bool is_secure, bool lists)
{
	static int64_t	ncatalogs; /* connections and answers are kept for each */
	PmArena		   *arena = pm_arena_create(parent, "metastore");
	PmCatalogConfig catalog = {.kind = &pm_hive_catalog};
	PmAccess		access = {&catalog};
	PmTableRequest	request = {.database = "d", .table = "t"};
	PmCatalogEntry	entry = {0};

	unsent = pm_cursor(stream);
	pm_option_set(arena, &catalog.store.options, "uri",
				  pm_sprintf(arena, "thrift://h%" PRId64, ++ncatalogs));
	if (is_secure)
		pm_option_set(arena, &catalog.store.options, "hive_principal",
					  "h/_HOST");
	if (lists)
		(void) RAISES(pm_catalog_tables(arena, &access, "d", NULL));
	else
		(void) RAISES(pm_catalog_find(arena, &access, &request, &entry));
	pm_arena_delete(arena);
}

void
fuzz_metastore(PmArena *arena, PmBytes stream)
{
	const char *uri = pm_bytes_cstring(arena, stream);

	for (int way = 0; way < 4; way++)
		ask_hive(arena, stream, way & 1, way & 2);
	(void) RAISES(pm_hive_catalog.check_uri(arena, uri));
	(void) RAISES(pm_jdbc_catalog.check_uri(arena, uri));
}

/* Messages name the data node that a reply chose, but no host has a "~". */
#define TOKEN "sec~ret"

/* A line is a status, a blank, and a body that is also the Location header. */
static void
answer(PmArena *arena, PmHttpCall *call, char *line)
{
	PmReply reply = {.status = (int) (strtoul(line, &line, 10) % 1000)};

	line += *line == ' ';
	call->prepare(call);
	pm_reply_begin(&reply);
	reply.headers = pm_cstring_bytes(pm_sprintf(arena, "Location: %s", line));
	reply.body = pm_cstring_bytes(line);
	if (reply.status < PM_FAULT_TOO_LARGE)
		reply.fault = reply.status;
	else if (reply.status / 100 == 2 && call->message.sink != NULL &&
			 !call->message.sink(call->message.argument, &reply, reply.body))
		reply.fault = PM_FAULT_WRONG_RANGE;
	reply.received = (int64_t) reply.body.length;
	call->reply = &reply;
	call->finish(call);
}

static void
ask_hdfs(PmArena *parent, PmBytes replies, PmRequestKind kind)
{
	PmArena		 *arena = pm_arena_create(parent, "webhdfs");
	PmStoreConfig config = {.root = "hdfs://n"};
	PmObject	  object = {&pm_hdfs_driver, "hdfs://n/a"};
	PmIoCounters  counters = {0};
	PmRequest	  request = {kind, &object, arena, .length = RANGE_LENGTH};
	char		 *lines = pm_bytes_cstring(arena, replies);

	pm_option_set(arena, &config.options, "hdfs_namenodes",
				  "http://a,http://b");
	pm_option_set(arena, &config.options, "delegation_token", TOKEN);
	request.io = pm_io_create(arena, pm_store_open(arena, &config),
							  &fuzz_settings, &counters);
	request.data = pm_alloc(arena, RANGE_LENGTH);
	pm_hdfs_driver.start(pm_io_store(request.io), &request);
	request.state = PM_REQUEST_RUNNING;
	request.io->nrunning++;
	while (request.driver_state != NULL && lines != NULL)
		answer(arena, request.driver_state, strsep(&lines, "\n"));
	CHECK(request.failure.detail == NULL ||
		  strstr(request.failure.detail, TOKEN) == NULL);
	pm_arena_delete(arena);
}

void
fuzz_webhdfs(PmArena *arena, PmBytes replies)
{
	PmStoreConfig config = {.root = "hdfs://n"};

	pm_option_set(arena, &config.options, "hdfs_namenodes",
				  pm_bytes_cstring(arena, replies));
	(void) RAISES(pm_name_call_create(arena, pm_store_open(arena, &config),
									  "hdfs://n/a"));
	for (int kind = PM_REQUEST_RANGE; kind <= PM_REQUEST_LISTING; kind++)
		ask_hdfs(arena, replies, kind);
}

#define BYTES(text) pm_bytes(text, sizeof(text) - 1)

/* Thrift, in octal since a letter may follow. */
#define REPLY		  "\200\1\0\2\0\0\0\1m\0\0\0\0"
#define NAMES(letter) REPLY "\17\0\0\13\0\0\0\1\0\0\0\1" letter "\0"
#define TABLE \
	"\13\0\1\0\0\0\1t\14\0\7\13\0\2\0\0\0\10s3://b/t" \
	"\13\0\3\0\0\0\57org.apache.paimon.hive.mapred.PaimonInputFormat" \
	"\13\0\4\0\0\0\60org.apache.paimon.hive.mapred.PaimonOutputFormat\0" \
	"\15\0\11\13\13\0\0\0\1\0\0\0\17paimon_location\0\0\0\10s3://b/u\0"
#define UNKNOWN_METHOD "\200\1\0\3\0\0\0\1m\0\0\0\0\10\0\2\0\0\0\1\0"
#define SASL		   "\2\0\0\0\1k\2\0\0\0\4\7\1\0\0\5\0\0\0\0"

#define REDIRECT "307 http://d:1/webhdfs/v1/a?op=OPEN\n"
#define THROWN(status, name) \
	status " {\"RemoteException\":{\"exception\":\"" name \
		   "\",\"message\":\"Offset=" TOKEN "\"}}\n"
#define STATUSES \
	"{\"FileStatuses\":{\"FileStatus\":[{\"pathSuffix\":\"a\",\"type\":\"FILE\"}]}}"

void
fuzz_hadoop_seeds(void (*offer_seed)(const char *target, PmBytes seed))
{
	offer_seed("metastore", BYTES(REPLY "\14\0\0\14\0\1" TABLE "\0\0"));
	offer_seed("metastore", BYTES(NAMES("d") NAMES("t") UNKNOWN_METHOD REPLY
								  "\17\0\0\14\0\0\0\1" TABLE "\0"));
	offer_seed("metastore", BYTES(SASL "\0\0\0\33" NAMES("d")));
	offer_seed("metastore", BYTES("thrift://a:1, thrift://[::1]/"));
	offer_seed("metastore",
			   BYTES("jdbc:postgresql://a,[::1]:2/d%20?ssl&currentSchema=s"));
	offer_seed("webhdfs",
			   BYTES(THROWN("403", "StandbyException") REDIRECT
					 "1\n" THROWN("403", "IOException") "200 bytes"));
	offer_seed("webhdfs", BYTES("200 {\"FileStatus\":{\"length\":5}}\n" REDIRECT
								"200 bytes"));
	offer_seed("webhdfs", BYTES("N:8020=http://a:1/webhdfs/v1, m=b, [::1]"));
	offer_seed("webhdfs", BYTES("400\n200 " STATUSES));
	offer_seed("webhdfs",
			   BYTES("200 {\"DirectoryListing\":{\"remainingEntries\":1,"
					 "\"partialListing\":" STATUSES
					 "}}\n" THROWN("403", "InvalidToken")));
}
