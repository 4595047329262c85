/*
 * prewarm.c
 *		paimon_prewarm(), which loads a table into the caches ahead of its
 *		queries.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "postgres/host.h"
#include "postgres/options/relation.h"
#include "postgres/options/settings.h"
#include "postgres/node/statement.h"
#include "postgres/cache/stats.h"

PG_FUNCTION_INFO_V1(paimon_prewarm);
PG_FUNCTION_INFO_V1(paimon_prewarm_pages);

/* Returns the number of live files. */
static int64
load_manifests(PmArena *arena, PmTable *table, PmScanCounters *counters)
{
	PmIoSettings settings = paimon_io_settings();
	PmIo	  *io = pm_io_create(arena, table->store, &settings, &counters->io);
	PmFileSet *files =
		pm_files_open(arena, table, io, paimon_manifest_cache_snapshots,
					  &counters->manifests);
	PmPartitionWalk *walk = pm_files_walk(arena, files, NULL);
	PmPartition		*partition;
	int64			 count = 0;

	while ((partition = pm_partition_next(walk)) != NULL)
	{
		count += partition->file_count;
		pm_partition_release(partition);
	}
	return count;
}

Datum
paimon_prewarm(PG_FUNCTION_ARGS)
{
	Oid		 relid = PG_GETARG_OID(0);
	Relation rel = paimon_open_readable(relid);
	PmArena *arena =
		pm_arena_create(paimon_arena(CurrentMemoryContext), "paimon prewarm");
	PmScanCounters *counters = pm_new(arena, PmScanCounters);
	MemoryContext	caller;
	PmTable		   *table;
	Oid				outer;
	int64			count = 0;

	caller = MemoryContextSwitchTo(paimon_context(arena));
	outer = paimon_stats_enter(relid);
	table = paimon_open_version(paimon_table_options(relid, GetUserId()), 0,
								&counters->io);
	paimon_stats_watch(CurrentMemoryContext, relid, table, counters);
	for (; table != NULL; table = table->fallback)
		count += load_manifests(arena, table, counters);
	paimon_stats_leave(outer);
	MemoryContextSwitchTo(caller);

	pm_arena_delete(arena);
	relation_close(rel, AccessShareLock);
	PG_RETURN_INT64(count);
}

static void
append_columns(StringInfo query, ArrayType *columns)
{
	Datum *names;
	int	   count;

	/* This raises for a NULL among them. */
	deconstruct_array(columns, TEXTOID, -1, false, TYPALIGN_INT, &names, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		appendStringInfo(query, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(TextDatumGetCString(names[i])));
}

static pm_noreturn void
refuse_partitions(void)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg(
			"partitions must be a JSON object that gives columns a value or a list of values"),
		errhint(
			"An example is {\"day\": [\"2026-01-30\", \"2026-01-31\"], \"region\": \"north\"}."));
}

static void
append_value(StringInfo query, const char *column, const JsonbValue *value)
{
	const char *text;

	if (value->type == jbvNull)
	{
		appendStringInfo(query, " OR %s IS NULL", column);
		return;
	}
	if (value->type == jbvString)
		text = pnstrdup(value->val.string.val, value->val.string.len);
	else if (value->type == jbvBool)
		text = value->val.boolean ? "true" : "false";
	else
		text = DatumGetCString(DirectFunctionCall1(
			numeric_out, NumericGetDatum(value->val.numeric)));
	appendStringInfo(query, " OR %s = %s", column, quote_literal_cstr(text));
}

/* Each key opens a parenthesis, and closes the one before. */
static void
append_partitions(StringInfo query, Jsonb *partitions)
{
	JsonbIterator	  *each = JsonbIteratorInit(&partitions->root);
	JsonbIteratorToken token;
	JsonbValue		   value;
	const char		  *column = NULL;

	if (JsonbIteratorNext(&each, &value, false) != WJB_BEGIN_OBJECT)
		refuse_partitions();
	appendStringInfoString(query, " WHERE (true");
	while ((token = JsonbIteratorNext(&each, &value, false)) != WJB_DONE)
	{
		if (token == WJB_BEGIN_OBJECT)
			refuse_partitions();
		if (token == WJB_KEY)
		{
			column = quote_identifier(
				pnstrdup(value.val.string.val, value.val.string.len));
			appendStringInfoString(query, ") AND (false");
		}
		else if (token == WJB_VALUE || token == WJB_ELEM)
			append_value(query, column, &value);
	}
	appendStringInfoChar(query, ')');
}

/* It runs a query and drops the rows, so it needs what that query would. */
Datum
paimon_prewarm_pages(PG_FUNCTION_ARGS)
{
	SPIExecuteOptions options = {.read_only = true, .dest = None_Receiver};
	StringInfoData	  query;
	Relation		  rel;
	int64			  rows;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	rel = paimon_open_readable(PG_GETARG_OID(0));
	initStringInfo(&query);
	appendStringInfoString(&query, PG_ARGISNULL(1) ? "SELECT *" : "SELECT ");
	if (!PG_ARGISNULL(1))
		append_columns(&query, PG_GETARG_ARRAYTYPE_P(1));
	appendStringInfo(&query, " FROM %s",
					 quote_qualified_identifier(
						 get_namespace_name(RelationGetNamespace(rel)),
						 RelationGetRelationName(rel)));
	if (!PG_ARGISNULL(2))
		append_partitions(&query, PG_GETARG_JSONB_P(2));

	SPI_connect();
	if (SPI_execute_extended(query.data, &options) < 0)
		elog(ERROR, "could not run \"%s\"", query.data);
	rows = (int64) SPI_processed;
	SPI_finish();
	relation_close(rel, AccessShareLock);
	PG_RETURN_INT64(rows);
}
