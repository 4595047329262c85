/*
 * inspect.c
 *		Paimon's system tables, as functions of a foreign table.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/types/packed.h"
#include "base/codec/utf8.h"
#include "postgres/commands/browse.h"
#include "postgres/host.h"
#include "postgres/options/relation.h"
#include "postgres/options/settings.h"
#include "postgres/node/statement.h"
#include "table/system.h"

typedef struct Inspection
{
	FunctionCallInfo fcinfo;
	PmSystemScan	 scan;
	PmIoCounters	 counters;
} Inspection;

/* A truncated bound may end within a character, so text is always mended. */
static const char *
server_text(PmBytes bytes)
{
	PmBuffer text = pm_buffer(paimon_arena(CurrentMemoryContext));

	pm_utf8_repair(bytes, &text);
	pm_buffer_append(&text, "", 1);
	return paimon_printable((const char *) text.data);
}

static Datum
names_datum(PmBytes packed)
{
	ArrayBuildState *names =
		initArrayResult(TEXTOID, CurrentMemoryContext, false);
	PmCursor items = pm_cursor(packed);

	while (pm_cursor_left(&items) > 0)
		accumArrayResult(names,
						 CStringGetTextDatum(server_text(
							 pm_unpack(&items, PM_STORAGE_BYTES).bytes)),
						 false, TEXTOID, CurrentMemoryContext);
	return makeArrayResult(names, CurrentMemoryContext);
}

static Datum
make_datum(Oid typid, const PmValue *value)
{
	PmInt128  instant;
	Interval *interval;

	switch (typid)
	{
		case INT4OID:
			return Int32GetDatum((int32) value->number);
		case INT8OID:
			return Int64GetDatum((int64) value->number);
		case TIMESTAMPTZOID:
			instant = value->number - PAIMON_EPOCH_MICROS;
			if (!IS_VALID_TIMESTAMP(instant))
				pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
			return TimestampTzGetDatum((TimestampTz) instant);
		case INTERVALOID:
			interval = palloc0(sizeof(Interval));
			interval->day = (int32) (value->number / USECS_PER_DAY);
			interval->time = (TimeOffset) (value->number % USECS_PER_DAY);
			return IntervalPGetDatum(interval);
		case JSONBOID:
			return DirectFunctionCall1(
				jsonb_in, CStringGetDatum(server_text(value->bytes)));
		case TEXTARRAYOID:
			return names_datum(value->bytes);
		default:
			return CStringGetTextDatum(server_text(value->bytes));
	}
}

static void
take_row(void *argument, const PmSystemRow *row)
{
	Inspection	  *inspection = argument;
	ReturnSetInfo *result = (ReturnSetInfo *) inspection->fcinfo->resultinfo;
	MemoryContext  caller =
		MemoryContextSwitchTo(paimon_context(inspection->scan.row_arena));
	Datum values[PM_MAX_SYSTEM_COLUMNS] = {0};
	bool  nulls[PM_MAX_SYSTEM_COLUMNS];

	paimon_check_result(inspection->fcinfo, row->count);
	for (int i = 0; i < row->count; i++)
	{
		nulls[i] = row->values[i].is_null;
		if (!nulls[i])
			values[i] = make_datum(TupleDescAttr(result->setDesc, i)->atttypid,
								   &row->values[i]);
	}
	MemoryContextSwitchTo(caller);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static bool
declares_every_column(Relation rel, const PmType *row)
{
	Bitmapset *declared = NULL;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute	attribute = TupleDescAttr(RelationGetDescr(rel), i);
		PaimonColumnOptions options;
		int					position;

		if (attribute->attisdropped)
			continue;
		options =
			paimon_column_options(RelationGetRelid(rel), attribute->attnum);
		position = pm_field_by_name(
			row, options.column_name
					 ? options.column_name
					 : paimon_to_utf8(NameStr(attribute->attname)));
		if (position >= 0 && options.field_path == NULL)
			declared = bms_add_member(declared, position);
	}
	return bms_num_members(declared) == row->nfields;
}

/*
 * A foreign table may have been declared to show only a part of the Paimon
 * table.  Whoever may use the server could declare the rest.
 */
static void
check_sees_all_values(Relation rel, const PaimonOptions *options,
					  const PmTable *table)
{
	if ((options->nshards <= 1 && !rel->rd_rel->relispartition &&
		 declares_every_column(rel, table->schema->row)) ||
		paimon_may_use_server(GetForeignTable(RelationGetRelid(rel))->serverid))
		return;
	ereport(
		ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		errmsg("permission denied for the statistics of foreign table \"%s\"",
			   RelationGetRelationName(rel)),
		errdetail(
			"They hold values of columns or rows that the foreign table leaves out."),
		rel->rd_rel->relispartition
			? errhint("For a partition, they need USAGE on its server.")
			: errhint(
				  "Use a foreign table with every column and no shard, or get USAGE on its server."));
}

/* Where a table reads two branches, this is the one that its options name. */
static PmTable *
own_branch(PmTable *table, const char *branch)
{
	const char *first = table->branch ? table->branch : "main";

	return table->fallback == NULL ||
				   strcmp(first, branch ? branch : "main") == 0
			   ? table
			   : table->fallback;
}

static Datum
inspect(FunctionCallInfo fcinfo, void (*read)(PmSystemScan *),
		bool			 shows_values)
{
	Relation	   rel = paimon_open_readable(PG_GETARG_OID(0));
	PmArena		  *arena = pm_arena_create(paimon_arena(CurrentMemoryContext),
										   "paimon system table");
	Inspection	  *inspection = pm_new(arena, Inspection);
	PmIoSettings   settings = paimon_io_settings();
	PaimonOptions *options;
	MemoryContext  caller;
	PmTable		  *table;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	caller = MemoryContextSwitchTo(paimon_context(arena));
	options = paimon_table_options(RelationGetRelid(rel), GetUserId());

	/* They show what is left to choose from, once the table's choice is gone.
	 */
	if (!shows_values)
		paimon_choose_snapshot(options, 0);
	table = own_branch(paimon_use_version(options, &inspection->counters),
					   options->request.branch);
	if (shows_values)
		check_sees_all_values(rel, options, table);

	inspection->fcinfo = fcinfo;
	inspection->scan =
		(PmSystemScan){.arena = arena,
					   .row_arena = pm_arena_create(arena, "paimon system row"),
					   .table = table,
					   .io = pm_io_create(arena, table->store, &settings,
										  &inspection->counters),
					   .snapshots_kept = paimon_manifest_cache_snapshots,
					   .take = take_row,
					   .argument = inspection};
	read(&inspection->scan);

	MemoryContextSwitchTo(caller);
	pm_arena_delete(arena);
	relation_close(rel, AccessShareLock);
	return (Datum) 0;
}

#define SYSTEM_TABLE(name, shows_values) \
	PG_FUNCTION_INFO_V1(paimon_##name); \
	Datum paimon_##name(PG_FUNCTION_ARGS) \
	{ \
		return inspect(fcinfo, pm_system_##name, shows_values); \
	} \
	extern int no_such_variable

SYSTEM_TABLE(snapshots, false);
SYSTEM_TABLE(schemas, false);
SYSTEM_TABLE(options, false);
SYSTEM_TABLE(tags, false);
SYSTEM_TABLE(branches, false);
SYSTEM_TABLE(partitions, true);
SYSTEM_TABLE(files, true);
SYSTEM_TABLE(manifests, true);
