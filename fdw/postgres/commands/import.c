/*
 * import.c
 *		IMPORT FOREIGN SCHEMA.
 *
 * The server would run only CREATE FOREIGN TABLE for us, so we run all the
 * commands ourselves, with those for comments and views, as the current user.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "postgres/host.h"
#include "postgres/commands/import.h"
#include "postgres/options/option_values.h"
#include "postgres/options/settings.h"
#include "table/paths.h"

/* One table, as it will be declared. */
typedef struct TableDef
{
	const PaimonImport *import;
	int					number;
	const char *paimon_name; /* in the database's encoding, like the rest */
	const char *location;	 /* or NULL */
	const char *comment;	 /* or NULL */
	int64		schema_id;
	int			ncolumns;
	PaimonColumnDef *columns;
} TableDef;

/* What reading metadata needs, with counters that nobody looks at. */
typedef struct Reader
{
	PmIoSettings settings;
	PmIoCounters counters;
	PmAccess	 access;
} Reader;

const PmAccess *
paimon_access(const PaimonOptions *options)
{
	Reader *reader = palloc0(sizeof(Reader));

	reader->settings = paimon_io_settings();
	reader->access =
		(PmAccess){&options->catalog, &reader->settings, &reader->counters};
	return &reader->access;
}

void
paimon_run(const char *format, ...)
{
	StringInfoData sql;
	int			   needed;

	initStringInfo(&sql);
	do
	{
		va_list arguments;

		va_start(arguments, format);
		needed = appendStringInfoVA(&sql, format, arguments);
		va_end(arguments);
		enlargeStringInfo(&sql, needed);
	} while (needed > 0);

	SPI_connect();
	if (SPI_execute(sql.data, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", sql.data);
	SPI_finish();
}

/* Raises for a file format that no scan could read. */
static void
check_format(const PmSchema *schema)
{
	const char *format = pm_schema_option(schema, "file.format");

	if (format != NULL)
		pm_data_format(psprintf("*.%s", asc_tolower(format, strlen(format))));
}

static void
describe_table(void *argument)
{
	TableDef		   *def = argument;
	const PaimonImport *import = def->import;
	PmTableRequest		request = import->options->request;
	const PmSchema	   *schema;

	request.table = import->tables.items[def->number];
	if (request.location != NULL)
	{
		request.location = psprintf("%s/%s", request.location, request.table);
		def->location = paimon_from_utf8(request.location);
	}
	schema = pm_table_open(paimon_arena(CurrentMemoryContext),
						   paimon_access(import->options), &request)
				 ->schema;
	check_format(schema);
	if (schema->row->nfields > MaxHeapAttributeNumber)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a foreign table can have at most %d columns",
				   MaxHeapAttributeNumber),
			errhint(
				"Declare the columns that you need with CREATE FOREIGN TABLE."));

	def->paimon_name = paimon_from_utf8(request.table);
	def->comment = schema->comment ? paimon_printable(schema->comment) : NULL;
	def->schema_id = schema->id;
	def->ncolumns = schema->row->nfields;
	def->columns = paimon_derive_columns(schema, &import->options->style);
}

bool
paimon_concerns_one_table(int sqlstate)
{
	switch (sqlstate)
	{
		case ERRCODE_FEATURE_NOT_SUPPORTED:
		case ERRCODE_DATA_CORRUPTED:
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
		case ERRCODE_INSUFFICIENT_PRIVILEGE:
		case ERRCODE_UNDEFINED_FILE:
		case ERRCODE_UNDEFINED_OBJECT:
		case ERRCODE_FDW_TABLE_NOT_FOUND:
		case ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE:
			return true;
		default:
			return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_DATA_EXCEPTION;
	}
}

static char *
options_sql(const PaimonImport *import, const TableDef *def)
{
	StringInfoData sql;
	ListCell	  *cell;

	initStringInfo(&sql);
	appendStringInfo(
		&sql, "database %s, \"table\" %s",
		quote_literal_cstr(paimon_from_utf8(import->options->request.database)),
		quote_literal_cstr(def->paimon_name));
	foreach(cell, import->given)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		bool	 is_location = strcmp(option->defname, "location") == 0;

		appendStringInfo(&sql, ", %s %s", quote_identifier(option->defname),
						 quote_literal_cstr(is_location
												? def->location
												: defGetString(option)));
	}
	appendStringInfo(&sql, ", schema_id '" INT64_FORMAT "'", def->schema_id);
	return sql.data;
}

static void
add_comments(const char *kind, const char *relation, const TableDef *def)
{
	if (def->comment != NULL)
		paimon_run("COMMENT ON %s %s IS %s", kind, relation,
				   quote_literal_cstr(def->comment));
	for (int i = 0; i < def->ncolumns; i++)
		if (def->columns[i].comment != NULL)
			paimon_run("COMMENT ON COLUMN %s.%s IS %s", relation,
					   quote_identifier(def->columns[i].name),
					   quote_literal_cstr(def->columns[i].comment));
}

static void
create_table(const PaimonImport *import, const char *name, const TableDef *def)
{
	const char	  *views = import->options->style.views;
	const char	  *table = quote_qualified_identifier(import->schema, name);
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < def->ncolumns; i++)
		appendStringInfo(&columns, "%s%s", i > 0 ? ", " : "",
						 paimon_column_sql(&def->columns[i]));
	paimon_run("CREATE FOREIGN TABLE %s (%s) SERVER %s OPTIONS (%s)", table,
			   columns.data, quote_identifier(import->server->servername),
			   options_sql(import, def));
	add_comments("FOREIGN TABLE", table, def);

	if (views != NULL)
	{
		const char *view = quote_qualified_identifier(views, name);

		if (!OidIsValid(get_namespace_oid(views, true)))
			paimon_run("CREATE SCHEMA %s", quote_identifier(views));
		paimon_run("CREATE VIEW %s AS SELECT * FROM %s", view, table);
		add_comments("VIEW", view, def);
	}
}

bool
paimon_import_table(const PaimonImport *import, int number)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "paimon import", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableDef	  def = {import, number};
	ErrorData	 *error = paimon_try(describe_table, &def);
	bool		  is_readable = error == NULL;

	if (is_readable && !import->dry_run)
		create_table(import, import->local_names[number], &def);
	else if (!is_readable && paimon_concerns_one_table(error->sqlerrcode))
		ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("skipping table \"%s\": %s", import->local_names[number],
					   error->message),
				error->detail ? errdetail_internal("%s", error->detail) : 0,
				error->hint ? errhint("%s", error->hint) : 0);
	else if (!is_readable)
		ReThrowError(error);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return is_readable;
}

PaimonImport *
paimon_import_begin(Oid serverid, const char *database, const char *schema,
					List *given)
{
	PaimonImport  *import = palloc0(sizeof(PaimonImport));
	PaimonOptions *options = paimon_import_options(serverid, database, given);

	if (options->style.views != NULL &&
		strcmp(options->style.views, schema) == 0)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg(
				"option \"views\" must name another schema than that of the foreign tables"));
	paimon_style_collation(&options->style);

	import->server = GetForeignServer(serverid);
	import->schema = schema;
	import->given = given;
	import->options = options;
	import->tables = pm_catalog_tables(
		paimon_arena(CurrentMemoryContext), paimon_access(options),
		options->request.database, options->request.location);
	import->local_names =
		paimon_local_names(import->tables.items, import->tables.count,
						   options->style.lower_case, false);
	return import;
}

/* Was the name cut from, or folded from, that of this table? */
static bool
could_mean(const PaimonImport *import, int number, const char *name)
{
	const char *whole = paimon_printable(import->tables.items[number]);

	return strcmp(
			   downcase_truncate_identifier(whole, (int) strlen(whole), false),
			   downcase_identifier(name, (int) strlen(name), false, false)) ==
		   0;
}

/*
 * A list may give Paimon's name for a table or, failing that, ours.  The parser
 * folds one that has no quotes, so the last resort is to ignore case.
 */
static int
find_listed(const PaimonImport *import, const char *name)
{
	const char *in_paimon = paimon_to_utf8(name);
	int			found = -1;

	for (int i = 0; i < import->tables.count; i++)
		if (strcmp(import->tables.items[i], in_paimon) == 0)
			return i;
	for (int i = 0; i < import->tables.count; i++)
		if (strcmp(import->local_names[i], name) == 0)
			return i;
	for (int i = 0; i < import->tables.count; i++)
	{
		if (!could_mean(import, i, name))
			continue;
		if (found >= 0)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
					errmsg("table name \"%s\" is ambiguous", name),
					errhint("Write \"%s\" or \"%s\", with the quotes.",
							import->local_names[found],
							import->local_names[i]));
		found = i;
	}
	return found;
}

/* The server would ignore the first part of "other.orders". */
static void
check_qualifier(const ImportForeignSchemaStmt *statement,
				const RangeVar				  *listed)
{
	if (listed->schemaname != NULL &&
		pg_strcasecmp(listed->schemaname, statement->remote_schema) != 0 &&
		strcmp(listed->schemaname, statement->local_schema) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("table \"%s.%s\" is not in Paimon database \"%s\"",
					   listed->schemaname, listed->relname,
					   statement->remote_schema),
				errhint("Put a name that holds a dot in double quotes."));
}

/* A location without a table is nearly always one level too high or too low. */
static void
check_location_has_tables(const PaimonImport *import)
{
	const PmTableRequest *request = &import->options->request;

	if (request->location != NULL && import->tables.count == 0)
		ereport(
			ERROR, errcode(ERRCODE_FDW_SCHEMA_NOT_FOUND),
			errmsg("there are no Paimon tables in folder \"%s\"",
				   paimon_printable(request->location)),
			errhint(
				"On an import, \"location\" names the folder of a database, such as \"%s.db\", and not that of the warehouse or of a table.",
				paimon_printable(request->database)));
}

/* Refuses to create a schema for the views under a name that was not meant. */
static void
check_views_schema(const char *views)
{
	const char *folded;
	bool		flag;

	if (views == NULL || OidIsValid(get_namespace_oid(views, true)))
		return;
	folded = downcase_identifier(views, (int) strlen(views), false, false);
	if (OidIsValid(get_namespace_oid(folded, true)))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
			errmsg("schema \"%s\" does not exist", views),
			errhint(
				"Perhaps you meant \"%s\"; the option \"views\" keeps its case.",
				folded));
	if ((strlen(views) > 1 && parse_bool(views, &flag)) || views[0] == '"' ||
		strlen(views) >= NAMEDATALEN)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", "views", views),
			errhint(
				"Give the name of a schema for the views, without double quotes."));
}

static void
warn_of_missing(const PaimonImport *import, const char *name)
{
	PaimonNearest nearest = {name};

	for (int i = 0; i < import->tables.count; i++)
		paimon_nearest_consider(&nearest, import->local_names[i]);
	ereport(WARNING, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
			errmsg("table \"%s\" does not exist in Paimon database \"%s\"",
				   name, paimon_printable(import->options->request.database)),
			nearest.name
				? errhint("Perhaps you meant the table \"%s\".", nearest.name)
				: 0);
}

List *
paimon_import_schema(ImportForeignSchemaStmt *statement, Oid serverid)
{
	PaimonImport *import =
		paimon_import_begin(serverid, statement->remote_schema,
							statement->local_schema, statement->options);
	bool	  only_listed = statement->list_type == FDW_IMPORT_SCHEMA_LIMIT_TO;
	bool	 *is_listed = palloc0(import->tables.count);
	ListCell *cell;

	check_location_has_tables(import);
	check_views_schema(import->options->style.views);
	foreach(cell, statement->table_list)
	{
		const char *name = lfirst_node(RangeVar, cell)->relname;
		int			number = find_listed(import, name);

		check_qualifier(statement, lfirst(cell));
		if (number >= 0)
			is_listed[number] = true;
		else
			warn_of_missing(import, name);
	}
	for (int i = 0; i < import->tables.count; i++)
		if (is_listed[i] == only_listed)
			paimon_import_table(import, i);
	return NIL;
}
