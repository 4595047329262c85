/*
 * options.c
 *		Gathers the options that apply to a table from the system catalogs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/catalog.h"
#include "postgres/host.h"
#include "postgres/options/option_table.h"
#include "postgres/options/instant.h"
#include "postgres/options/settings.h"

static bool
has_mapping(Oid userid, Oid serverid)
{
	return SearchSysCacheExists2(USERMAPPINGUSERSERVER,
								 ObjectIdGetDatum(userid),
								 ObjectIdGetDatum(serverid));
}

/* A local warehouse needs no mapping, so a missing one is no error here. */
static PaimonOptions *
server_options(Oid serverid, Oid userid)
{
	PaimonOptions  *options = palloc0(sizeof(PaimonOptions));
	PmStoreConfig  *store = &options->catalog.store;
	const PmOption *implied;

	options->catalog.kind = &pm_filesystem_catalog;
	options->request.writer_time_zone = "UTC";
	options->request.max_staleness_ms = paimon_max_staleness;
	paimon_apply_options(GetForeignServer(serverid)->options, PAIMON_ON_SERVER,
						 options);
	if (has_mapping(userid, serverid) || has_mapping(InvalidOid, serverid))
		paimon_apply_options(GetUserMapping(userid, serverid)->options,
							 PAIMON_ON_MAPPING, options);
	implied = &options->catalog.kind->superuser_option;
	if (implied->name != NULL && superuser_arg(userid))
		pm_option_set(paimon_arena(CurrentMemoryContext), &store->options,
					  implied->name, implied->value);
	if (store->root != NULL && !options->catalog.kind->names_warehouse)
		store->root =
			pm_path_normalize(paimon_arena(CurrentMemoryContext), store->root);
	return options;
}

static void
require_warehouse(const PaimonOptions *options, Oid serverid)
{
	if (options->catalog.store.root == NULL &&
		options->request.location == NULL &&
		!options->catalog.kind->names_warehouse)
		ereport(
			ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			errmsg("server \"%s\" has no option \"warehouse\"",
				   GetForeignServer(serverid)->servername),
			errhint("Set it, or name a folder with the option \"location\"."));
}

/* A local name that serves as Paimon's becomes part of a path. */
static const char *
paimon_name(const PaimonOptions *options, const char *name)
{
	if (options->request.location == NULL && !paimon_is_plain_name(name))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME),
			errmsg("\"%s\" cannot be the name of a Paimon database or table",
				   name));
	return paimon_to_utf8(name);
}

static void
apply_as_of_setting(PmTableRequest *request)
{
	const char *problem;

	if (paimon_as_of[0] == '\0' || request->snapshot_id != 0 ||
		request->tag != NULL || request->has_as_of)
		return;
	problem = paimon_parse_instant(paimon_as_of, session_timezone,
								   &request->as_of_ms);
	if (problem != NULL)
		paimon_report_setting("paimon_fdw.as_of", paimon_as_of, problem);
	request->has_as_of = true;
}

/*
 * Will every server that makes this request read the same snapshot?  The margin
 * keeps servers whose clocks differ of one mind about a moment such as "now".
 */
static bool
is_pinned(const PmTableRequest *request)
{
	int64 soon_ms = (GetCurrentStatementStartTimestamp() + PAIMON_EPOCH_MICROS +
					 USECS_PER_HOUR) /
					1000;

	return request->snapshot_id != 0 || request->tag != NULL ||
		   (request->has_as_of && request->as_of_ms < soon_ms);
}

PmCatalogConfig *
paimon_server_options(Oid serverid, Oid userid)
{
	PaimonOptions *options = server_options(serverid, userid);

	require_warehouse(options, serverid);
	return &options->catalog;
}

PaimonOptions *
paimon_declared_options(Oid relid, Oid userid)
{
	ForeignTable   *table = GetForeignTable(relid);
	PaimonOptions  *options = server_options(table->serverid, userid);
	PmTableRequest *request = &options->request;

	paimon_apply_options(table->options, PAIMON_ON_TABLE, options);
	require_warehouse(options, table->serverid);
	if (request->database == NULL)
		request->database =
			paimon_name(options, get_namespace_name(get_rel_namespace(relid)));
	if (request->table == NULL)
		request->table = paimon_name(options, get_rel_name(relid));
	options->shards_files = is_pinned(request);
	return options;
}

PaimonOptions *
paimon_table_options(Oid relid, Oid userid)
{
	PaimonOptions *options = paimon_declared_options(relid, userid);

	apply_as_of_setting(&options->request);
	options->shards_files = is_pinned(&options->request);
	return options;
}

void
paimon_choose_snapshot(PaimonOptions *options, int64 id)
{
	options->request.snapshot_id = id;
	options->request.tag = NULL;
	options->request.has_as_of = false;
}

char *
paimon_given_option(List *given, const char *name)
{
	ListCell *cell;

	foreach(cell, given)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst_node(DefElem, cell));
	return NULL;
}

PaimonColumnOptions
paimon_column_options(Oid relid, AttrNumber attnum)
{
	PaimonColumnOptions options = {0};

	paimon_apply_options(GetForeignColumnOptions(relid, attnum),
						 PAIMON_ON_COLUMN, &options);
	return options;
}

/* The server does this for the options of an object, but not of an import. */
static void
reject_repeats(List *given)
{
	for (int i = 0; i < list_length(given); i++)
		for (int j = 0; j < i; j++)
			if (strcmp(list_nth_node(DefElem, given, i)->defname,
					   list_nth_node(DefElem, given, j)->defname) == 0)
				ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("option \"%s\" provided more than once",
							   list_nth_node(DefElem, given, i)->defname));
}

PaimonOptions *
paimon_import_options(Oid serverid, const char *database, List *given)
{
	PaimonOptions *options = server_options(serverid, GetUserId());

	reject_repeats(given);
	paimon_validate_options(given, PAIMON_ON_IMPORT, options);
	require_warehouse(options, serverid);
	options->request.database = paimon_name(options, database);
	options->request.max_staleness_ms = 0;
	return options;
}
