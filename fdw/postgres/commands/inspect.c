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
#include "utils/formatting.h"
#include "utils/jsonb.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "base/types/packed.h"
#include "base/codec/utf8.h"
#include "postgres/commands/browse.h"
#include "postgres/host.h"
#include "postgres/options/relation.h"
#include "postgres/options/settings.h"
#include "postgres/node/statement.h"
#include "table/system.h"

#define MASK "******"

/* The column of paimon_schemas that holds a table's options. */
#define SCHEMA_OPTIONS 4

/* What a system table could show to a role that should not see it. */
typedef enum Exposure
{
	EXPOSES_NOTHING,
	EXPOSES_OPTION_ROWS, /* a row for each of the table's options */
	EXPOSES_OPTION_OBJECTS,
	EXPOSES_VALUES /* of the rows, in bounds and partitions */
} Exposure;

typedef struct Inspection
{
	Exposure		 masked;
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

/* Writers often leave the keys of a store among a table's options. */
static bool
names_secret(const char *name, size_t length)
{
	static const char *const marks[] = {
		"secret",	   "password",	 "token",	   "credential",  "accesskey",
		"access-key",  "access.key", "access_key", "account.key", "private-key",
		"private.key", "api-key",	 "jaas"};
	const char *folded = asc_tolower(name, length);

	for (size_t i = 0; i < lengthof(marks); i++)
		if (strstr(folded, marks[i]) != NULL)
			return true;
	return false;
}

static Datum
mask_object(Datum datum)
{
	JsonbIterator	*iterator = JsonbIteratorInit(&DatumGetJsonbP(datum)->root);
	PaimonJsonbState state = {0};
	JsonbValue		*result = NULL;
	bool			 is_secret = false;
	JsonbIteratorToken token;
	JsonbValue		   item;

	if (!JB_ROOT_IS_OBJECT(DatumGetJsonbP(datum)))
		return datum;
	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			is_secret = names_secret(item.val.string.val, item.val.string.len);
		else if (token == WJB_VALUE && is_secret)
			item = (JsonbValue){
				.type = jbvString,
				.val.string = {.len = (int) strlen(MASK), .val = MASK}};
		result = paimon_push_jsonb(
			&state, token,
			token == WJB_KEY || token == WJB_VALUE ? &item : NULL);
	}
	return JsonbPGetDatum(JsonbValueToJsonb(result));
}

static void
mask_secrets(Exposure exposure, const PmSystemRow *row, Datum *values)
{
	const PmValue *first = &row->values[0];

	if (exposure == EXPOSES_OPTION_ROWS &&
		names_secret((const char *) first->bytes.data, first->bytes.length))
		values[1] = CStringGetTextDatum(MASK);
	if (exposure == EXPOSES_OPTION_OBJECTS &&
		!row->values[SCHEMA_OPTIONS].is_null)
		values[SCHEMA_OPTIONS] = mask_object(values[SCHEMA_OPTIONS]);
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
	mask_secrets(inspection->masked, row, values);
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
		Exposure		 exposure)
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

	/* History can be listed even if the table's snapshot has expired. */
	if (exposure != EXPOSES_VALUES)
		paimon_choose_snapshot(options, 0);
	table = own_branch(paimon_use_version(options, &inspection->counters),
					   options->request.branch);
	if (exposure == EXPOSES_VALUES)
		check_sees_all_values(rel, options, table);

	inspection->fcinfo = fcinfo;
	if (!paimon_may_use_server(
			GetForeignTable(RelationGetRelid(rel))->serverid))
		inspection->masked = exposure;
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

#define SYSTEM_TABLE(name, exposure) \
	PG_FUNCTION_INFO_V1(paimon_##name); \
	Datum paimon_##name(PG_FUNCTION_ARGS) \
	{ \
		return inspect(fcinfo, pm_system_##name, exposure); \
	} \
	extern int no_such_variable

SYSTEM_TABLE(snapshots, EXPOSES_NOTHING);
SYSTEM_TABLE(schemas, EXPOSES_OPTION_OBJECTS);
SYSTEM_TABLE(options, EXPOSES_OPTION_ROWS);
SYSTEM_TABLE(tags, EXPOSES_NOTHING);
SYSTEM_TABLE(branches, EXPOSES_NOTHING);
SYSTEM_TABLE(partitions, EXPOSES_VALUES);
SYSTEM_TABLE(files, EXPOSES_VALUES);
SYSTEM_TABLE(manifests, EXPOSES_VALUES);
