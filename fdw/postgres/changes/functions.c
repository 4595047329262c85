/*
 * functions.c
 *		paimon_changes(), paimon_changes_between() and paimon_version().
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/cache.h"
#include "postgres/cache/stats.h"
#include "postgres/changes/reader.h"
#include "postgres/host.h"
#include "postgres/options/relation.h"

PG_FUNCTION_INFO_V1(paimon_changes);
PG_FUNCTION_INFO_V1(paimon_changes_between);
PG_FUNCTION_INFO_V1(paimon_version);

/* So many are remembered for each role and foreign table. */
#define MAX_GIVEN_SNAPSHOTS 64

/* paimon_changes() returns only the first two. */
enum
{
	COLUMN_KIND,
	COLUMN_DATA,
	COLUMN_FROM_SNAPSHOT,
	COLUMN_TO_SNAPSHOT,
	COLUMN_TO_VERSION,
	NUM_COLUMNS
};

/* What an id meant when the changes up to it were given out. */
typedef struct GivenSnapshot
{
	int64  id;
	uint64 hash;
} GivenSnapshot;

typedef struct Call
{
	Relation rel; /* open, so that our own session cannot alter its row type */
	PaimonHistory	   *history;
	PaimonChangeReader *reader;
	const PaimonRow *pending; /* the new row of an update, which comes next */

	Datum	 *row_values;
	bool	 *row_nulls;
	TupleDesc result_type;
	Datum	  result[NUM_COLUMNS];
} Call;

static PmCacheKey
given_key(const PaimonHistory *history)
{
	PmCacheKey key = {MyDatabaseId, history->binding->relid};

	return pm_key_named(pm_key_numbered(key, GetUserId(), 0),
						pm_cstring_bytes("given snapshots"));
}

static int
recall_given(const PaimonHistory *history, GivenSnapshot *given)
{
	PmBytes note;

	if (!pm_note_read(paimon_arena(CurrentMemoryContext), given_key(history),
					  &note))
		return 0;
	Assert(note.length <= MAX_GIVEN_SNAPSHOTS * sizeof(GivenSnapshot));
	memcpy(given, note.data, note.length);
	return (int) (note.length / sizeof(GivenSnapshot));
}

/*
 * Whoever follows a table by ids starts where an earlier call ended.  If that
 * id has meant another snapshot since, the changes do not fit what they hold.
 */
static void
check_id_is_unambiguous(const PaimonHistory *history, PaimonVersion from)
{
	GivenSnapshot given[MAX_GIVEN_SNAPSHOTS];
	int			  count = recall_given(history, given);

	for (int i = 0; i < count; i++)
		if (given[i].id == paimon_version_id(from) &&
			given[i].hash != paimon_version_hash(from))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg(
					"snapshot " INT64_FORMAT
					" of Paimon table \"%s\" is not the one that an earlier call returned",
					given[i].id, paimon_printable(from.table->name)),
				errdetail(
					"The table was rolled back or created again, or its fallback branch has moved on."),
				errhint(
					"Start again from snapshot 0. To compare the snapshot that has the id now, give paimon_changes_between() the version \"%s\".",
					paimon_version_name(from)));
}

static void
remember_given(const PaimonHistory *history, PaimonVersion to)
{
	GivenSnapshot before[MAX_GIVEN_SNAPSHOTS];
	GivenSnapshot given[MAX_GIVEN_SNAPSHOTS] = {
		{paimon_version_id(to), paimon_version_hash(to)}};
	int known = recall_given(history, before);
	int count = 1;

	if (given->id == 0)
		return;
	for (int i = 0; i < known && count < MAX_GIVEN_SNAPSHOTS; i++)
		if (before[i].id != given->id)
			given[count++] = before[i];
	pm_note_write(given_key(history),
				  pm_bytes(given, count * sizeof(GivenSnapshot)));
}

static Relation
open_argument(FunctionCallInfo fcinfo, const char *from_name)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("type %s is not the row type of a table",
				   format_type_be(type)),
			errhint(
				"Name the foreign table as in paimon_changes(NULL::orders, 1, 2)."));
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", from_name),
				errhint("Use 0 for the empty table before the first commit."));
	return paimon_open_readable(relid);
}

static PaimonHistory *
open_history(Relation rel)
{
	return paimon_history_open(
		rel, paimon_table_options(RelationGetRelid(rel), GetUserId()));
}

static PaimonVersion
version_argument(FunctionCallInfo fcinfo, const PaimonHistory *history,
				 int number, bool is_text)
{
	const char	 *name = NULL;
	PaimonVersion version;

	if (PG_ARGISNULL(number))
		return history->current;
	if (is_text)
		name = text_to_cstring(PG_GETARG_TEXT_PP(number));
	version = name ? paimon_version_by_text(history, name)
				   : paimon_version_by_id(history, PG_GETARG_INT64(number));
	if (number == 1 && (name == NULL || paimon_version_is_id(version, name)))
		check_id_is_unambiguous(history, version);
	return version;
}

/* Runs when the query ends or starts over, before the call's memory goes. */
static void
end_call(Datum argument)
{
	Call *call = (Call *) DatumGetPointer(argument);

	paimon_changes_end(call->reader);
	table_close(call->rel, NoLock);
}

static Call *
begin_call(FunctionCallInfo fcinfo, bool takes_text)
{
	Relation rel =
		open_argument(fcinfo, takes_text ? "from_version" : "from_snapshot");
	Oid			  outer = paimon_stats_enter(RelationGetRelid(rel));
	Call		 *call = palloc0(sizeof(Call));
	PaimonVersion from;
	PaimonVersion to;
	int			  natts;

	call->rel = rel;
	call->history = open_history(rel);
	from = version_argument(fcinfo, call->history, 1, takes_text);
	to = version_argument(fcinfo, call->history, 2, takes_text);
	paimon_stats_leave(outer);

	natts = call->history->descriptor->natts;
	call->row_values = palloc0(natts * sizeof(Datum));
	call->row_nulls = memset(palloc(natts), true, natts);
	if (get_call_result_type(fcinfo, NULL, &call->result_type) !=
			TYPEFUNC_COMPOSITE ||
		call->result_type->natts > NUM_COLUMNS)
		elog(ERROR, "function has the wrong result type");
	BlessTupleDesc(call->result_type);
	call->result[COLUMN_FROM_SNAPSHOT] = Int64GetDatum(paimon_version_id(from));
	call->result[COLUMN_TO_SNAPSHOT] = Int64GetDatum(paimon_version_id(to));
	call->result[COLUMN_TO_VERSION] =
		CStringGetTextDatum(paimon_version_name(to));

	call->reader = paimon_changes_begin(call->history, from, to, true);
	remember_given(call->history, to);
	return call;
}

static Datum
make_result(Call *call, const char *kind, const PaimonRow *row)
{
	bool	  nulls[NUM_COLUMNS] = {false};
	ListCell *cell;

	foreach(cell, call->history->attnums)
	{
		int place = foreach_current_index(cell);

		call->row_values[lfirst_int(cell) - 1] = row->values[place];
		call->row_nulls[lfirst_int(cell) - 1] = row->nulls[place];
	}
	call->result[COLUMN_KIND] = CStringGetTextDatum(kind);
	call->result[COLUMN_DATA] = HeapTupleGetDatum(heap_form_tuple(
		call->history->descriptor, call->row_values, call->row_nulls));
	return HeapTupleGetDatum(
		heap_form_tuple(call->result_type, call->result, nulls));
}

static bool
next_result(Call *call, Datum *result)
{
	const PaimonRow *pending = call->pending;
	PaimonChange	 change;

	call->pending = NULL;
	if (pending != NULL)
		*result = make_result(call, "+U", pending);
	else if (!paimon_changes_next(call->reader, &change))
		return false;
	else if (change.before == NULL)
		*result = make_result(call, "+I", change.after);
	else
	{
		*result = make_result(call, change.after ? "-U" : "-D", change.before);
		call->pending = change.after;
	}
	return true;
}

static Datum
return_change(FunctionCallInfo fcinfo, bool takes_text)
{
	FuncCallContext *calls;
	ExprContext		*context;
	Datum			 result;
	bool			 is_first = SRF_IS_FIRSTCALL();

	calls = is_first ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();
	context = ((ReturnSetInfo *) fcinfo->resultinfo)->econtext;
	if (is_first)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(calls->multi_call_memory_ctx);

		calls->user_fctx = begin_call(fcinfo, takes_text);
		MemoryContextSwitchTo(caller);
		RegisterExprContextCallback(context, end_call,
									PointerGetDatum(calls->user_fctx));
	}
	if (next_result(calls->user_fctx, &result))
		SRF_RETURN_NEXT(calls, result);
	UnregisterExprContextCallback(context, end_call,
								  PointerGetDatum(calls->user_fctx));
	end_call(PointerGetDatum(calls->user_fctx));
	SRF_RETURN_DONE(calls);
}

Datum
paimon_changes(PG_FUNCTION_ARGS)
{
	return return_change(fcinfo, false);
}

Datum
paimon_changes_between(PG_FUNCTION_ARGS)
{
	if (SRF_IS_FIRSTCALL() && !paimon_may_read_history(fcinfo->flinfo->fn_oid))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "paimon_changes");
	return return_change(fcinfo, true);
}

Datum
paimon_version(PG_FUNCTION_ARGS)
{
	Relation	   rel;
	PaimonHistory *history;
	PaimonVersion  version;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	rel = paimon_open_readable(PG_GETARG_OID(0));
	history = open_history(rel);
	table_close(rel, NoLock);
	version = PG_ARGISNULL(1)
				  ? history->current
				  : paimon_version_by_text(
						history, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_TEXT_P(cstring_to_text(paimon_version_name(version)));
}
