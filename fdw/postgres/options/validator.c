/*
 * validator.c
 *		Checks that an object's options agree, and that the user may set them.
 *
 * A validator sees the options of one object only.  So every option that can
 * name a local path, an address or the host's identity is guarded where it
 * stands, whatever the others say.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "io/http/url.h"
#include "postgres/host.h"
#include "postgres/options/option_table.h"

#define LOCAL_PATH "name a local path"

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
	if (location != NULL && pm_path_is_local(pm_path_normalize(
								paimon_arena(CurrentMemoryContext), location)))
		require_server_access(option, LOCAL_PATH);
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
check_address(const char *option, const char *address)
{
	if (address == NULL)
		return;
	require_server_access(option, "choose where the server connects");
	pm_url_parse(paimon_arena(CurrentMemoryContext), address, option);
}

static void
require_option(bool is_given, const char *needed, const char *by)
{
	if (!is_given)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("%s requires %s", by, needed));
}

static void
check_server(const PmCatalogConfig *catalog)
{
	const PmStoreConfig *store = &catalog->store;

	if (paimon_is_rest(catalog))
		require_option(catalog->uri != NULL, "option \"uri\"",
					   "metastore \"rest\"");
	else
	{
		require_option(catalog->uri == NULL, "metastore \"rest\"",
					   "option \"uri\"");
		check_location("warehouse", store->root);
	}
	if (store->external_locations != NULL)
		check_external_locations(store->external_locations);
	if (store->ca_file != NULL)
		require_server_access("ca_file", LOCAL_PATH);
	check_address("endpoint", store->endpoint);
	check_address("sts_endpoint", store->sts_endpoint);
	check_address("uri", catalog->uri);
}

static void
check_mapping(const PmStoreConfig *store)
{
	if (store->credential_provider != NULL &&
		strcmp(store->credential_provider, "server") == 0 && !superuser())
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set option \"%s\"",
				   "credential_provider"),
			errdetail(
				"Only a superuser may create or change a user mapping that uses the server's own identity."));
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

void
paimon_validate_options(List *given, PaimonOptionPlace place,
						PaimonOptions *options)
{
	paimon_apply_options(given, place, options);
	if (place == PAIMON_ON_SERVER)
		check_server(&options->catalog);
	else if (place == PAIMON_ON_MAPPING)
		check_mapping(&options->catalog.store);
	else
		check_table(&options->request);
}

Datum
paimon_fdw_validator(PG_FUNCTION_ARGS)
{
	List			   *given = untransformRelOptions(PG_GETARG_DATUM(0));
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
