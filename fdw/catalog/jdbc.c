/*
 * jdbc.c
 *		Paimon's JDBC catalog, where PostgreSQL keeps it.
 *
 * Its rows only say which databases and tables exist.  The tables lie in the
 * warehouse as those of a filesystem catalog do.  libpq is loaded on first use.
 */
#include <libpq-fe.h>
#include <poll.h>

#include "catalog/jdbc_url.h"
#include "catalog/metastore.h"
#include "io/library.h"

#define FUNCTIONS(each) \
	each(clear); \
	each(connectPoll); \
	each(connectStartParams); \
	each(connectionNeedsPassword); \
	each(connectionUsedPassword); \
	each(consumeInput); \
	each(errorMessage); \
	each(finish); \
	each(getResult); \
	each(getvalue); \
	each(isBusy); \
	each(ntuples); \
	each(resultErrorField); \
	each(resultStatus); \
	each(sendQueryParams); \
	each(setErrorVerbosity); \
	each(socket); \
	each(status)

#define MEMBER(name) __typeof__(PQ##name) *(name)
#define FIND(name)	 (pq.name = pm_library_function(library, "PQ" #name))

static struct
{
	FUNCTIONS(MEMBER);
} pq;

/* A connection's state. */
typedef struct Session
{
	PGconn	 *handle;
	PGresult *result;
} Session;

/* A query of one column, and its answer. */
typedef struct Query
{
	PmArena	   *arena;
	const char *sql;
	const char *parameters[3]; /* NULL after the last */
	PmNames		names;
} Query;

/* As in postgres_fdw, only a superuser may allow a login as the host. */
static const PmOptionSpec options[] = {
	{"catalog_key", PM_ON_SERVER, PM_OPTION_LINE},
	{"user", PM_ON_MAPPING, PM_OPTION_LINE},
	{"password", PM_ON_MAPPING, PM_OPTION_PASSWORD},
	{"password_required", PM_ON_MAPPING, PM_OPTION_BOOLEAN,
	 .needs_superuser = true},
	{"sslcert", PM_ON_MAPPING, PM_OPTION_FILE, .needs_superuser = true},
	{"sslkey", PM_ON_MAPPING, PM_OPTION_FILE, .needs_superuser = true},
	{0},
};

static void
find_functions(PmLibrary *library)
{
	FUNCTIONS(FIND);
}

static PmLibrary libpq = {"libpq.so.5",
						  "A JDBC catalog needs libpq on the database's host.",
						  find_functions};

static void
close_session(void *argument)
{
	Session *session = argument;

	pq.clear(session->result);
	pq.finish(session->handle);
}

/* The first line of libpq's last message. */
static const char *
complaint(const PmConnection *connection)
{
	const char *text = pq.errorMessage(((Session *) connection->state)->handle);

	return pm_bytes_cstring(connection->arena,
							pm_bytes(text, strcspn(text, "\n")));
}

/* Replaces the session's result with the next.  False if there is none. */
static bool
next_result(PmConnection *connection)
{
	Session *session = connection->state;

	pq.clear(session->result);
	session->result = NULL;
	while (pm_connection_is_sound(connection) && pq.isBusy(session->handle))
	{
		if (pm_connection_await(connection, POLLIN) &&
			!pq.consumeInput(session->handle))
			pm_connection_lost(connection, complaint(connection));
	}
	if (pm_connection_is_sound(connection))
		session->result = pq.getResult(session->handle);
	return session->result != NULL;
}

static void
fail_query(PmConnection *connection, const PGresult *result)
{
	const char *state =
		pm_either(pq.resultErrorField(result, PG_DIAG_SQLSTATE), "");
	const char *reason =
		pm_either(pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
				  complaint(connection));

	if (strcmp(state, "42P01") == 0)
		pm_connection_fail(
			connection, PM_ERROR_INVALID_OPTION,
			"Paimon's tables were not found in", reason,
			"Check the database in the server option \"uri\", and name the schema in its parameter \"currentSchema\".");
	else if (strcmp(state, "42501") == 0)
		pm_connection_fail(
			connection, PM_ERROR_DENIED, "access was denied by", reason,
			"Grant the mapped user SELECT on paimon_tables and paimon_database_properties.");
	else
		pm_connection_fail(connection, PM_ERROR_IO, "error was reported by",
						   reason, NULL);
}

static void
run_query(PmConnection *connection, void *argument)
{
	Session *session = connection->state;
	Query	*query = argument;
	int		 count = 0;

	query->names.count = 0;
	while (count < pm_lengthof(query->parameters) && query->parameters[count])
		count++;
	if (!pq.sendQueryParams(session->handle, query->sql, count, NULL,
							query->parameters, NULL, NULL, 0))
		pm_connection_lost(connection, complaint(connection));
	while (next_result(connection))
	{
		if (pq.resultStatus(session->result) != PGRES_TUPLES_OK)
			fail_query(connection, session->result);
		for (int row = 0; row < pq.ntuples(session->result); row++)
			*PM_PUSH(query->arena, query->names) =
				pm_strdup(query->arena,
						  pm_either(pq.getvalue(session->result, row, 0), ""));
	}
}

/* No value is taken for a connection string, so each stays one value. */
static PGconn *
start_connecting(const PmConnection *connection, const PmOptions *given,
				 PmOptions keywords)
{
	PmArena		*arena = connection->arena;
	const char **names;
	const char **values;

	pm_option_set(arena, &keywords, "host", connection->host.name);
	pm_option_set(arena, &keywords, "port", connection->host.port);
	pm_option_set(arena, &keywords, "client_encoding", "UTF8");
	pm_option_set(arena, &keywords, "fallback_application_name", "paimon_fdw");
	for (const char *const *name =
			 PM_STRINGS("user", "password", "sslcert", "sslkey");
		 *name != NULL; name++)
		pm_option_set(arena, &keywords, *name, pm_option(given, *name));
	names = pm_new_array(arena, const char *, keywords.count + 1);
	values = pm_new_array(arena, const char *, keywords.count + 1);
	for (int i = 0; i < keywords.count; i++)
	{
		names[i] = keywords.items[i].name;
		values[i] = keywords.items[i].value;
	}
	return pq.connectStartParams(names, values, false);
}

/* libpq gives no SQLSTATE for a connection but in a verbose message. */
static void
fail_login(PmConnection *connection, const PGconn *handle)
{
	const char *text = pq.errorMessage(handle);

	if (pq.connectionNeedsPassword(handle) || strstr(text, " 28P01: ") ||
		strstr(text, " 28000: "))
		pm_connection_fail(
			connection, PM_ERROR_CREDENTIALS, "login was rejected by",
			complaint(connection),
			"Check the options \"user\" and \"password\" of the user mapping.");
	else
		pm_connection_refused(connection, complaint(connection));
}

static void
finish_connecting(PmConnection *connection, PGconn *handle)
{
	PostgresPollingStatusType step = pq.status(handle) == CONNECTION_BAD
										 ? PGRES_POLLING_FAILED
										 : PGRES_POLLING_WRITING;

	pq.setErrorVerbosity(handle, PQERRORS_VERBOSE);
	while (step != PGRES_POLLING_OK && step != PGRES_POLLING_FAILED)
	{
		connection->socket = pq.socket(handle);
		if (!pm_connection_await(
				connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT))
			return;
		step = pq.connectPoll(handle);
	}
	connection->socket = pq.socket(handle);
	if (step == PGRES_POLLING_FAILED)
		fail_login(connection, handle);
}

static pm_noreturn void
require_password(const char *detail)
{
	pm_error_with(
		PM_ERROR_CREDENTIALS, detail,
		"A superuser can waive this by setting \"password_required\" to false in the user mapping.",
		"password is required for the JDBC catalog");
}

static void
open_catalog(PmConnection *connection, const PmOptions *given)
{
	PmArena	 *arena = connection->arena;
	PmJdbcUrl url = pm_jdbc_url_parse(arena, pm_option(given, "uri"));
	Session	 *session = pm_new(arena, Session);
	bool needs_password = !pm_option_is(given, "password_required", "false");

	if (needs_password && pm_option(given, "password") == NULL)
		require_password(
			"A role that is not a superuser must have a password in its user mapping.");
	pm_library_load(&libpq);
	pm_arena_on_release(arena, close_session, session);
	connection->state = session;
	session->handle = start_connecting(connection, given, url.keywords);
	if (session->handle == NULL)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory for a connection");
	finish_connecting(connection, session->handle);
	if (!pm_connection_is_sound(connection))
		return;
	if (needs_password && !pq.connectionUsedPassword(session->handle))
		require_password(
			"A role that is not a superuser cannot connect to a server that does not ask for its password.");
	if (url.search_path != NULL)
		run_query(
			connection,
			&(Query){arena,
					 "SELECT pg_catalog.set_config('search_path', $1, false)",
					 {url.search_path}});
}

static PmHosts
hosts_in(PmArena *arena, const char *uri)
{
	return pm_jdbc_url_parse(arena, uri).hosts;
}

static void
check_uri(PmArena *arena, const char *uri)
{
	pm_jdbc_url_parse(arena, uri);
}

/* The query's first parameter is the catalog's key; the others may be NULL. */
static PmNames
select_names(PmArena *arena, const PmAccess *access, const char *sql,
			 const char *database, const char *table)
{
	static const PmService service = {"JDBC catalog", hosts_in, open_catalog};
	const PmStoreConfig	  *config = &access->catalog->store;
	const char			  *key =
		pm_either(pm_option(&config->options, "catalog_key"), "jdbc");
	Query query = {arena, sql, {key, database, table}};

	pm_converse(arena, &service, config, run_query, &query);
	return query.names;
}

#define TABLES_SQL \
	"SELECT table_name FROM paimon_tables" \
	" WHERE catalog_key = $1 AND database_name = $2"

static const char *
look_up(PmArena *arena, const PmAccess *access, const PmTableRequest *request)
{
	PmNames names =
		select_names(arena, access, TABLES_SQL " AND table_name = $3",
					 request->database, request->table);

	return names.count > 0 ? names.items[0] : NULL;
}

static const PmMetastore metastore = {
	look_up,
	.hint_if_empty =
		"It lists none under this key. Set the server option \"catalog_key\" to the \"catalog-key\" that Paimon's writers use."};

static PmNames
jdbc_databases(PmArena *arena, const PmAccess *access)
{
	return select_names(
		arena, access,
		"SELECT database_name FROM paimon_tables WHERE catalog_key = $1 UNION "
		"SELECT database_name FROM paimon_database_properties WHERE catalog_key = $1",
		NULL, NULL);
}

static PmNames
jdbc_tables(PmArena *arena, const PmAccess *access, const char *database)
{
	PmNames names = select_names(arena, access, TABLES_SQL, database, NULL);

	if (names.count == 0)
		pm_metastore_require_database(arena, access, &metastore, database);
	return names;
}

static bool
jdbc_find(PmArena *arena, const PmAccess *access, const PmTableRequest *request,
		  PmCatalogEntry *entry)
{
	pm_metastore_find(arena, access, &metastore, request);
	return pm_filesystem_catalog.find(arena, access, request, entry);
}

const PmCatalog pm_jdbc_catalog = {
	.name = "jdbc",
	.options = options,
	.superuser_option = {"password_required", "false"},
	.check_uri = check_uri,
	.databases = jdbc_databases,
	.tables = jdbc_tables,
	.find = jdbc_find,
};
