/*
 * validator.c
 *		Checks that an object's options agree, and that the user may set them.
 *
 * A validator sees the options of one object only.  So every option that can
 * name a local path, an address or the host's identity is guarded where it
 * stands, whatever the others say.  A server whose mapping lends the host's
 * identity decides where that identity is used, so a hook guards it too.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/catalog.h"
#include "io/http/url.h"
#include "postgres/host.h"
#include "postgres/options/option_table.h"

static object_access_hook_type previous_object_access_hook;

PG_FUNCTION_INFO_V1(paimon_fdw_validator);

static void
require_server_access(const char *option, const char *action)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set option \"%s\"", option),
			errdetail(
				"Only roles with privileges of the \"pg_read_server_files\" role may %s.",
				action));
}

static void
check_location(const char *option, const char *location)
{
	const char *privilege;

	if (location == NULL)
		return;
	privilege = pm_path_privilege(
		pm_path_normalize(paimon_arena(CurrentMemoryContext), location));
	if (privilege != NULL)
		require_server_access(option, privilege);
}

static void
check_external_locations(const char *locations)
{
	const char **paths;
	int			 count =
		pm_path_list(paimon_arena(CurrentMemoryContext), locations, &paths);

	for (int i = 0; i < count; i++)
		check_location("external_locations", paths[i]);
}

static void
require_superuser(const char *option, const char *action)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set option \"%s\"", option),
				errdetail("Only a superuser may %s.", action));
}

/* The options that stores and catalogs define. */
static void
check_by_kinds(const PmOptions *options)
{
	for (int i = 0; i < options->count; i++)
	{
		const PmOptionSpec *spec = paimon_option_spec(options->items[i].name);

		if (spec->needs_superuser)
			require_superuser(spec->name, "set it");
		if (spec->kind == PM_OPTION_FILE)
			require_server_access(spec->name, "name a local path");
		if (spec->kind == PM_OPTION_URL || spec->kind == PM_OPTION_ADDRESS)
			require_server_access(spec->name,
								  "choose where the server connects");
		if (spec->kind == PM_OPTION_URL)
			pm_url_parse(paimon_arena(CurrentMemoryContext),
						 options->items[i].value, spec->name);
	}
	if (pm_uses_host_identity(options))
		require_superuser(
			"credential_provider",
			"create or change a user mapping that uses the server's own identity");
}

static void
check_server(const PmCatalogConfig *catalog)
{
	const PmStoreConfig *store = &catalog->store;
	const PmCatalog		*kind =
		catalog->kind ? catalog->kind : &pm_filesystem_catalog;
	const char *uri = pm_option(&store->options, "uri");

	if ((uri == NULL) != (kind->check_uri == NULL))
		ereport(
			ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			uri == NULL
				? errmsg("metastore \"%s\" requires option \"uri\"", kind->name)
				: errmsg(
					  "option \"uri\" requires a metastore other than \"%s\"",
					  kind->name));
	if (!kind->names_warehouse)
		check_location("warehouse", store->root);
	if (store->external_locations != NULL)
		check_external_locations(store->external_locations);
	check_by_kinds(&store->options);
	if (uri != NULL)
		kind->check_uri(paimon_arena(CurrentMemoryContext), uri);
}

static void
check_table(const PmTableRequest *request)
{
	if ((request->snapshot_id != 0) + (request->tag != NULL) +
			request->has_as_of >
		1)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg(
				"at most one of the options \"snapshot_id\", \"tag\" and \"as_of\" may be set"));
	check_location("location", request->location);
}

/* A table cannot see where its server points, or with whose credentials. */
static void
check_updatable(const PaimonOptions *options)
{
	if (options->updatable &&
		!has_privs_of_role(GetUserId(), ROLE_PG_WRITE_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set option \"%s\"", "updatable"),
			errdetail(
				"Only roles with privileges of the \"pg_write_server_files\" role may let the server write to a warehouse."));
}

void
paimon_validate_options(List *given, PaimonOptionPlace place,
						PaimonOptions *options)
{
	paimon_apply_options(given, place, options);
	if (place == PAIMON_ON_SERVER || place == PAIMON_ON_TABLE)
		check_updatable(options);
	if (place == PAIMON_ON_SERVER)
		check_server(&options->catalog);
	else if (place == PAIMON_ON_MAPPING)
		check_by_kinds(&options->catalog.store.options);
	else
		check_table(&options->request);
}

Datum
paimon_fdw_validator(PG_FUNCTION_ARGS)
{
	List *given =
		paimon_options_to_validate(untransformRelOptions(PG_GETARG_DATUM(0)));
	PaimonOptions		options = {0};
	PaimonColumnOptions column = {0};

	switch (PG_GETARG_OID(1))
	{
		case ForeignServerRelationId:
			paimon_validate_options(given, PAIMON_ON_SERVER, &options);
			break;
		case UserMappingRelationId:
			paimon_validate_options(given, PAIMON_ON_MAPPING, &options);
			break;
		case ForeignTableRelationId:
			paimon_validate_options(given, PAIMON_ON_TABLE, &options);
			paimon_note_import_options(given);
			break;
		case AttributeRelationId:
			paimon_apply_options(given, PAIMON_ON_COLUMN, &column);
			break;
		default:
			paimon_apply_options(given, PAIMON_ON_WRAPPER, &options);
			break;
	}
	PG_RETURN_VOID();
}

/* The options in a row of a catalog, as DefElems. */
static List *
options_in(Relation catalog, HeapTuple row, AttrNumber column)
{
	bool  isnull;
	Datum array = heap_getattr(row, column, RelationGetDescr(catalog), &isnull);

	return isnull ? NIL : untransformRelOptions(array);
}

/* The options of each row that has an OID in a column, as a list of lists. */
static List *
find_options(Oid catalog_id, AttrNumber key_column, Oid key,
			 AttrNumber options_column)
{
	Relation	catalog = table_open(catalog_id, AccessShareLock);
	List	   *found = NIL;
	ScanKeyData condition;
	SysScanDesc scan;
	HeapTuple	row;

	/* This snapshot sees the change that the running command has made. */
	ScanKeyInit(&condition, key_column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(key));
	scan = systable_beginscan(catalog, InvalidOid, false, SnapshotSelf, 1,
							  &condition);
	while ((row = systable_getnext(scan)) != NULL)
		found = lappend(found, options_in(catalog, row, options_column));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static bool
lends_host_identity(Oid serverid)
{
	ListCell *cell;

	foreach(cell,
			find_options(UserMappingRelationId, Anum_pg_user_mapping_umserver,
						 serverid, Anum_pg_user_mapping_umoptions))
	{
		PaimonOptions options = {0};

		paimon_apply_options(lfirst(cell), PAIMON_ON_MAPPING, &options);
		if (pm_uses_host_identity(&options.catalog.store.options))
			return true;
	}
	return false;
}

/*
 * A hash of all that tells where a server connects and what it may read there.
 */
static PmCacheKey
reach_of(List *given)
{
	PaimonOptions		 options = {0};
	const PmStoreConfig *store = &options.catalog.store;
	PmCacheKey			 key;

	paimon_apply_options(given, PAIMON_ON_SERVER, &options);
	key = pm_key_numbered(pm_reader_identity(store),
						  (uintptr_t) options.catalog.kind, 0);
	key = pm_key_named(key, pm_cstring_bytes(pm_either(store->root, "")));
	return pm_key_named(
		key, pm_cstring_bytes(pm_either(store->external_locations, "")));
}

static bool
is_our_server(const ForeignServer *server)
{
	Oid		 validator = GetForeignDataWrapper(server->fdwid)->fdwvalidator;
	FmgrInfo function;

	if (!OidIsValid(validator))
		return false;
	fmgr_info(validator, &function);
	return function.fn_addr == paimon_fdw_validator;
}

/*
 * ALTER SERVER ... OPTIONS calls the validator first, so this library is always
 * loaded in time.  The system cache still holds the server as it was.
 */
static void
guard_server(ObjectAccessType access, Oid classid, Oid objectid, int subid,
			 void *argument)
{
	const ForeignServer *server;
	List				*altered;

	if (previous_object_access_hook != NULL)
		previous_object_access_hook(access, classid, objectid, subid, argument);
	if (access != OAT_POST_ALTER || classid != ForeignServerRelationId ||
		superuser())
		return;
	server = GetForeignServer(objectid);
	if (!is_our_server(server) || !lends_host_identity(objectid))
		return;
	altered = linitial(find_options(ForeignServerRelationId,
									Anum_pg_foreign_server_oid, objectid,
									Anum_pg_foreign_server_srvoptions));
	if (!pm_key_equal(reach_of(server->options), reach_of(altered)))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to alter server \"%s\"",
				   server->servername),
			errdetail(
				"It has a user mapping that uses the database host's own identity, so only a superuser may change the places that it reads."));
}

void
paimon_validator_init(void)
{
	previous_object_access_hook = object_access_hook;
	object_access_hook = guard_server;
}
