/*
 * hive.c
 *		The catalog that is a Hive metastore, of release 2, 3 or 4.
 *
 * The numbers of fields and exceptions are those of hive_metastore.thrift. Hive
 * 2.3 added the methods whose names end in "_req", and 4.0.1 dropped the ones
 * that they replace, so we ask for the newer first.
 */
#include <ctype.h>
#include <strings.h>

#include "catalog/metastore.h"
#include "catalog/thrift_rpc.h"
#include "catalog/thrift_transport.h"

#define SCHEME		 "thrift://"
#define DEFAULT_PORT "9083"

#define INPUT_FORMAT  "org.apache.paimon.hive.mapred.PaimonInputFormat"
#define OUTPUT_FORMAT "org.apache.paimon.hive.mapred.PaimonOutputFormat"

/* Where Paimon's option "location-in-properties" puts a table's location. */
#define LOCATION_PARAMETER "paimon_location"

#define TABLES_AT_ONCE 100

/* A client that does not claim this is refused any batch with such a table. */
#define INSERT_ONLY_TABLES 2

#define GET_TABLE_NO_SUCH_OBJECT 2

enum
{
	TABLE_NAME = 1,
	TABLE_STORAGE = 7,
	TABLE_PARAMETERS = 9
};

enum
{
	STORAGE_LOCATION = 2,
	STORAGE_INPUT_FORMAT,
	STORAGE_OUTPUT_FORMAT
};

/* Any of these may be NULL. */
typedef struct Table
{
	const char *name;
	const char *location;
	const char *location_parameter;
	const char *input_format;
	const char *output_format;
} Table;

/* What a dialog asks, and the answer. */
typedef struct Inquiry
{
	PmArena	   *arena;
	const char *database;
	const char *name;
	PmNames		names;
	Table		table;
	bool		is_missing;
} Inquiry;

static const PmOptionSpec options[] = {
	{"hive_principal", PM_ON_SERVER, PM_OPTION_LINE},
	{0},
};

/* The form of hive.metastore.uris. */
static PmHosts
parse_uri(PmArena *arena, const char *uri)
{
	PmHosts hosts = {0};
	bool	is_valid = true;

	while (is_valid && *(uri += strspn(uri, ", \t\n")) != '\0')
	{
		size_t length;

		is_valid = strncasecmp(uri, SCHEME, strlen(SCHEME)) == 0;
		uri += is_valid ? strlen(SCHEME) : 0;
		length = strcspn(uri, "/, \t\n");
		is_valid =
			is_valid && pm_host_parse(arena, pm_bytes(uri, length),
									  DEFAULT_PORT, PM_PUSH(arena, hosts));
		uri += length + (uri[length] == '/');
	}
	if (!is_valid || hosts.count == 0)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Write it as thrift://host:9083, with commas between several.",
			"\"uri\" is not the address of a Hive metastore");
	return hosts;
}

static void
check_uri(PmArena *arena, const char *uri)
{
	parse_uri(arena, uri);
}

/* As in Hadoop, "_HOST" stands for the host's name in lower case. */
static const char *
principal_at(PmArena *arena, const char *pattern, const char *host)
{
	const char *mark = pattern ? strstr(pattern, "/_HOST") : NULL;
	char	   *lowered;

	if (mark == NULL)
		return pattern;
	lowered = pm_strdup(arena, host);
	for (char *at = lowered; *at != '\0'; at++)
		*at = (char) (isupper((unsigned char) *at) ? *at - 'A' + 'a' : *at);
	return pm_sprintf(arena, "%.*s/%s%s", (int) (mark - pattern), pattern,
					  lowered, mark + strlen("/_HOST"));
}

static void
skip_result(const PmRpcValue *result, void *argument)
{
	(void) argument;
	pm_rpc_skip(result);
}

static void
open_metastore(PmConnection *connection, const PmOptions *given)
{
	const char *user = pm_option(given, "hadoop_user");
	const char *principal =
		principal_at(connection->arena, pm_option(given, "hive_principal"),
					 connection->host.name);
	PmRpc rpc;

	pm_transport_open(connection, given, principal);
	if (principal != NULL || user == NULL)
		return;

	/* A metastore that does not want the name throws, which does no harm. */
	rpc = pm_rpc_begin(connection->arena, connection, "set_ugi");
	pm_rpc_put_string(&rpc, 1, user);
	pm_rpc_put_strings(&rpc, 2, NULL, 0);
	pm_rpc_call(&rpc, skip_result, NULL);
}

static const PmService service = {"Hive metastore", parse_uri, open_metastore};

/* Fails the connection if the method threw: another host may be in health. */
static void
check_call(const PmRpc *rpc)
{
	if (rpc->exception == 0)
		return;
	if (strstr(rpc->message, "AccessControlException") != NULL ||
		strstr(rpc->message, "Permission") != NULL)
		pm_connection_fail(
			rpc->connection, PM_ERROR_DENIED, "access was denied by",
			rpc->message,
			"The user that \"hadoop_user\" or the Kerberos principal names must be allowed to see the database and its tables.");
	pm_connection_fail(rpc->connection, PM_ERROR_IO, "error was reported by",
					   rpc->message, NULL);
}

static void
read_names(const PmRpcValue *list, void *argument)
{
	PmNames	  *names = argument;
	PmRpcValue element;

	for (int left = pm_rpc_list(list, &element); pm_rpc_next_item(list, &left);)
		*PM_PUSH(list->rpc->arena, *names) = pm_rpc_string(&element);
}

static void
read_storage(const PmRpcValue *storage, Table *table)
{
	PmRpcValue field;

	while (pm_rpc_next_field(storage, &field))
	{
		if (field.id == STORAGE_LOCATION)
			table->location = pm_rpc_string(&field);
		else if (field.id == STORAGE_INPUT_FORMAT)
			table->input_format = pm_rpc_string(&field);
		else if (field.id == STORAGE_OUTPUT_FORMAT)
			table->output_format = pm_rpc_string(&field);
		else
			pm_rpc_skip(&field);
	}
}

static void
read_parameters(const PmRpcValue *map, Table *table)
{
	PmRpcValue key;
	PmRpcValue value;

	for (int left = pm_rpc_map(map, &key, &value);
		 pm_rpc_next_item(map, &left);)
	{
		if (strcmp(pm_rpc_string(&key), LOCATION_PARAMETER) == 0)
			table->location_parameter = pm_rpc_string(&value);
		else
			pm_rpc_skip(&value);
	}
}

static void
read_table(const PmRpcValue *structure, void *argument)
{
	Table	  *table = argument;
	PmRpcValue field;

	while (pm_rpc_next_field(structure, &field))
	{
		if (field.id == TABLE_NAME)
			table->name = pm_rpc_string(&field);
		else if (field.id == TABLE_STORAGE)
			read_storage(&field, table);
		else if (field.id == TABLE_PARAMETERS)
			read_parameters(&field, table);
		else
			pm_rpc_skip(&field);
	}
}

static bool
is_paimon_table(const Table *table)
{
	return strcmp(pm_either(table->input_format, ""), INPUT_FORMAT) == 0 &&
		   strcmp(pm_either(table->output_format, ""), OUTPUT_FORMAT) == 0;
}

/* Adds the names of a list's Paimon tables to an inquiry's. */
static void
read_tables(const PmRpcValue *list, void *argument)
{
	Inquiry	  *inquiry = argument;
	PmRpcValue element;

	for (int left = pm_rpc_list(list, &element); pm_rpc_next_item(list, &left);)
	{
		Table table = {0};

		read_table(&element, &table);
		if (table.name != NULL && is_paimon_table(&table))
			*PM_PUSH(inquiry->arena, inquiry->names) =
				pm_strdup(inquiry->arena, table.name);
	}
}

/* A method that has two forms.  Its arguments are a database and some names. */
typedef struct Method
{
	const char		  *name;
	const char		  *database;
	const char *const *tables;
	int				   ntables; /* 0 for one that is not in a list */
	void (*read)(const PmRpcValue *result, void *argument);
	void *argument;
} Method;

static void
put_arguments(PmRpc *rpc, const Method *method)
{
	pm_rpc_put_string(rpc, 1, method->database);
	if (method->ntables == 0)
		pm_rpc_put_string(rpc, 2, method->tables[0]);
	else
		pm_rpc_put_strings(rpc, 2, method->tables, method->ntables);
}

/* The newer form returns a struct, whose first field is the older's result. */
static void
read_wrapped(const PmRpcValue *result, void *argument)
{
	const Method *method = argument;
	PmRpcValue	  field;

	while (pm_rpc_next_field(result, &field))
	{
		if (field.id == 1)
			method->read(&field, method->argument);
		else
			pm_rpc_skip(&field);
	}
}

static PmRpc
call_either_form(PmArena *arena, PmConnection *connection, Method *method)
{
	PmRpc rpc = pm_rpc_begin(arena, connection,
							 pm_sprintf(arena, "%s_req", method->name));

	pm_rpc_enter(&rpc, 1);
	put_arguments(&rpc, method);
	pm_rpc_enter(&rpc, 3);
	pm_rpc_put_integers(&rpc, 1, (int32_t[]){INSERT_ONLY_TABLES}, 1);
	pm_rpc_leave(&rpc);
	pm_rpc_leave(&rpc);
	pm_rpc_call(&rpc, read_wrapped, method);
	if (rpc.exception == PM_RPC_UNKNOWN_METHOD)
	{
		rpc = pm_rpc_begin(arena, connection, method->name);
		put_arguments(&rpc, method);
		pm_rpc_call(&rpc, method->read, method->argument);
	}
	return rpc;
}

static void
ask_for_databases(PmConnection *connection, void *argument)
{
	Inquiry *inquiry = argument;
	PmRpc rpc = pm_rpc_begin(inquiry->arena, connection, "get_all_databases");

	inquiry->names.count = 0;
	pm_rpc_call(&rpc, read_names, &inquiry->names);
	check_call(&rpc);
}

static void
ask_for_tables(PmConnection *connection, void *argument)
{
	Inquiry *inquiry = argument;
	PmArena *scratch =
		pm_arena_create(inquiry->arena, "paimon_fdw Hive tables");
	PmRpc	rpc = pm_rpc_begin(inquiry->arena, connection, "get_all_tables");
	PmNames all = {0};

	inquiry->names.count = 0;
	pm_rpc_put_string(&rpc, 1, inquiry->database);
	pm_rpc_call(&rpc, read_names, &all);
	check_call(&rpc);
	for (int first = 0; first < all.count && pm_connection_is_sound(connection);
		 first += TABLES_AT_ONCE)
	{
		Method method = {"get_table_objects_by_name",
						 inquiry->database,
						 all.items + first,
						 pm_min(all.count - first, TABLES_AT_ONCE),
						 read_tables,
						 inquiry};

		rpc = call_either_form(scratch, connection, &method);
		check_call(&rpc);
		pm_arena_reset(scratch);
	}
	pm_arena_delete(scratch);
}

static void
ask_for_table(PmConnection *connection, void *argument)
{
	Inquiry *inquiry = argument;
	Method	 method = {"get_table", inquiry->database, &inquiry->name,
					   0,			read_table,		   &inquiry->table};
	PmRpc	 rpc;

	inquiry->table = (Table){0};
	rpc = call_either_form(inquiry->arena, connection, &method);
	inquiry->is_missing = rpc.exception == GET_TABLE_NO_SUCH_OBJECT;
	if (!inquiry->is_missing)
		check_call(&rpc);
}

static Inquiry
inquire(PmArena *arena, const PmAccess *access, PmDialog dialog,
		const char *database, const char *name)
{
	Inquiry inquiry = {arena, database, name};

	pm_converse(arena, &service, &access->catalog->store, dialog, &inquiry);
	return inquiry;
}

static const char *
look_up(PmArena *arena, const PmAccess *access, const PmTableRequest *request)
{
	Inquiry inquiry = inquire(arena, access, ask_for_table, request->database,
							  request->table);
	const char *location =
		pm_either(inquiry.table.location_parameter, inquiry.table.location);

	if (inquiry.is_missing)
		return NULL;
	if (!is_paimon_table(&inquiry.table) || location == NULL)
		pm_error_with(
			PM_ERROR_NO_TABLE,
			"The metastore lists it as a view, or as a table of another format.",
			NULL, "Hive table \"%s.%s\" is not a Paimon table",
			request->database, request->table);
	return location;
}

static const PmMetastore metastore = {look_up, .ignores_case = true};

static PmNames
hive_databases(PmArena *arena, const PmAccess *access)
{
	return inquire(arena, access, ask_for_databases, NULL, NULL).names;
}

/* For a missing database, some releases list nothing and some throw. */
static PmNames
hive_tables(PmArena *arena, const PmAccess *access, const char *database)
{
	pm_metastore_require_database(arena, access, &metastore, database);
	return inquire(arena, access, ask_for_tables, database, NULL).names;
}

static bool
hive_find(PmArena *arena, const PmAccess *access, const PmTableRequest *request,
		  PmCatalogEntry *entry)
{
	const char *location =
		pm_metastore_find(arena, access, &metastore, request);

	entry->store =
		pm_store_open_listed(arena, &access->catalog->store, location);
	entry->path = pm_path_normalize(arena, location);
	return true;
}

const PmCatalog pm_hive_catalog = {
	.name = "hive",
	.options = options,
	.check_uri = check_uri,
	.names_warehouse = true,
	.databases = hive_databases,
	.tables = hive_tables,
	.find = hive_find,
};
