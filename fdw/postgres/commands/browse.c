/*
 * browse.c
 *		Lists a server's databases and tables, before any is imported.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "utils/tuplestore.h"
#include "postgres/compat.h"

#include "catalog/pg_foreign_server.h"
#include "foreign/fdwapi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "postgres/commands/browse.h"
#include "postgres/host.h"
#include "postgres/commands/import.h"

PG_FUNCTION_INFO_V1(paimon_databases);
PG_FUNCTION_INFO_V1(paimon_tables);

bool
paimon_may_use_server(Oid serverid)
{
	return paimon_server_aclcheck(serverid, GetUserId(), ACL_USAGE) ==
		   ACLCHECK_OK;
}

ForeignServer *
paimon_usable_server(const char *name)
{
	ForeignServer *server = GetForeignServerByName(name, false);

	if (!paimon_may_use_server(server->serverid))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER, name);
	if (!OidIsValid(GetForeignDataWrapper(server->fdwid)->fdwhandler) ||
		GetFdwRoutineByServerId(server->serverid)->ImportForeignSchema !=
			paimon_import_schema)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a paimon_fdw server", name));
	return server;
}

void
paimon_check_result(FunctionCallInfo fcinfo, int ncolumns)
{
	if (((ReturnSetInfo *) fcinfo->resultinfo)->setDesc->natts != ncolumns)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("paimon_fdw's SQL objects do not match its library"),
				errhint("Run ALTER EXTENSION paimon_fdw UPDATE."));
}

void
paimon_return_texts(FunctionCallInfo fcinfo, int count,
					const char *const *texts)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum		  *values = palloc0(count * sizeof(Datum));
	bool		  *nulls = palloc(count * sizeof(bool));

	paimon_check_result(fcinfo, count);
	for (int i = 0; i < count; i++)
	{
		nulls[i] = texts[i] == NULL;
		if (texts[i] != NULL)
			values[i] = CStringGetTextDatum(texts[i]);
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static Oid
server_argument(FunctionCallInfo fcinfo)
{
	return paimon_usable_server(text_to_cstring(PG_GETARG_TEXT_PP(0)))
		->serverid;
}

static const PmAccess *
server_access(Oid serverid)
{
	PaimonOptions *options = palloc0(sizeof(PaimonOptions));

	options->catalog = *paimon_server_options(serverid, GetUserId());
	return paimon_access(options);
}

Datum
paimon_databases(PG_FUNCTION_ARGS)
{
	PmNames databases =
		pm_catalog_databases(paimon_arena(CurrentMemoryContext),
							 server_access(server_argument(fcinfo)));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	for (int i = 0; i < databases.count; i++)
	{
		const char *name = paimon_printable(databases.items[i]);

		paimon_return_texts(fcinfo, 1, &name);
	}
	return (Datum) 0;
}

static void
return_tables(FunctionCallInfo fcinfo, const PmAccess *access,
			  const char *database)
{
	PmArena *arena =
		pm_arena_create(paimon_arena(CurrentMemoryContext), "paimon listing");
	PmNames tables = pm_catalog_tables(arena, access, database, NULL);

	for (int i = 0; i < tables.count; i++)
	{
		const char *names[] = {paimon_printable(database),
							   paimon_printable(tables.items[i])};

		paimon_return_texts(fcinfo, lengthof(names), names);
	}
	pm_arena_delete(arena);
}

Datum
paimon_tables(PG_FUNCTION_ARGS)
{
	const PmAccess *access;
	PmNames			databases;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0))
		return (Datum) 0;
	if (!PG_ARGISNULL(1))
	{
		PaimonOptions *options =
			paimon_import_options(server_argument(fcinfo),
								  text_to_cstring(PG_GETARG_TEXT_PP(1)), NIL);

		return_tables(fcinfo, paimon_access(options),
					  options->request.database);
		return (Datum) 0;
	}

	access = server_access(server_argument(fcinfo));
	databases =
		pm_catalog_databases(paimon_arena(CurrentMemoryContext), access);
	for (int i = 0; i < databases.count; i++)
		return_tables(fcinfo, access, databases.items[i]);
	return (Datum) 0;
}
