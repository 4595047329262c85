/*
 * join.c
 *		Finds the rows of a batched join.
 *
 * For each batch of outer rows, the table is read once, for their keys.  Its
 * rows are not kept: each is joined with the outer rows of its key as it comes.
 * The outer rows that a left or an anti join owes follow at the batch's end.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "postgres/expr/comparison.h"
#include "postgres/join/join_state.h"

static bool
keeps_unmatched(const BatchedJoin *join)
{
	return join->type == JOIN_LEFT || join->type == JOIN_ANTI;
}

/* Is it enough for an outer row to match once? */
static bool
tests_existence(const BatchedJoin *join)
{
	return join->type == JOIN_SEMI || join->type == JOIN_ANTI;
}

/* Binds to the statement's version of the table, which may be a new one. */
static void
bind_columns(BatchedJoin *join)
{
	MemoryContext caller =
		MemoryContextSwitchTo(join->node.ss.ps.state->es_query_cxt);
	PmStorage storages[PM_MAX_KEY_COLUMNS];

	for (int i = 0; i < join->nkeys; i++)
	{
		JoinKey *key = &join->keys[i];

		key->column = paimon_source_column(join->source, i);
		if (!paimon_can_place(key->column, key->typid) ||
			!paimon_places_are_points(key->column))
			paimon_source_outdated(join->source);
		storages[i] = pm_type_storage(key->column->source.type);
	}
	for (int i = 0; i < join->ninner; i++)
		join->inner_columns[i].column =
			paimon_source_column(join->source, join->inner_columns[i].output);
	join->inner_keys = palloc(PM_BATCH_ROWS * sizeof(int));
	join->inner_context = AllocSetContextCreate(
		CurrentMemoryContext, "paimon join row", ALLOCSET_DEFAULT_SIZES);
	join->batch = paimon_batch_create(
		join->nkeys, storages, ExecGetResultType(join->outer), join->carried);
	MemoryContextSwitchTo(caller);
}

static Datum
key_datum(BatchedJoin *join, const JoinKey *key, const TupleTableSlot *row,
		  bool *is_null)
{
	TupleTableSlot *scan = join->node.ss.ss_ScanTupleSlot;

	if (key->expr == NULL)
	{
		*is_null = row->tts_isnull[key->position];
		return row->tts_values[key->position];
	}
	memcpy(scan->tts_values, row->tts_values, join->nouter * sizeof(Datum));
	memcpy(scan->tts_isnull, row->tts_isnull, join->nouter * sizeof(bool));
	return ExecEvalExpr(key->expr, join->node.ss.ps.ps_ExprContext, is_null);
}

/* Computes a row's key.  Returns false, with NULLs, if nothing can equal it. */
static bool
compute_key(BatchedJoin *join, const TupleTableSlot *row, PmValue *values)
{
	ExprContext	 *econtext = join->node.ss.ps.ps_ExprContext;
	MemoryContext caller =
		MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	bool can_match = true;

	for (int i = 0; i < join->nkeys && can_match; i++)
	{
		const JoinKey *key = &join->keys[i];
		bool		   is_null;
		Datum		   datum = key_datum(join, key, row, &is_null);

		can_match = !is_null && paimon_stored_key(key->column, key->typid,
												  datum, &values[i]);
	}
	for (int i = 0; i < join->nkeys && !can_match; i++)
		values[i] = PM_NULL;
	MemoryContextSwitchTo(caller);
	return can_match;
}

static void
fill_batch(BatchedJoin *join)
{
	PmValue key[PM_MAX_KEY_COLUMNS];
	bool	has_room = true;

	if (join->batch)
		paimon_batch_clear(join->batch);
	while (has_room)
	{
		TupleTableSlot *row = ExecProcNode(join->outer);

		if (TupIsNull(row))
		{
			join->outer_done = true;
			return;
		}
		if (join->batch == NULL)
			bind_columns(join);
		slot_getallattrs(row);
		if (compute_key(join, row, key) || keeps_unmatched(join))
			has_room = paimon_batch_add(join->batch, row, key) &&
					   paimon_batch_rows(join->batch) != join->batch_limit;
		ResetExprContext(join->node.ss.ps.ps_ExprContext);
	}
}

/* Starts the lookup of the next batch.  Returns false if there is none. */
static bool
start_batch(BatchedJoin *join)
{
	if (join->outer_done)
		return false;
	fill_batch(join);
	if (join->batch == NULL || paimon_batch_rows(join->batch) == 0)
		return false;
	paimon_source_start(join->source, paimon_batch_seal(join->batch), 0);
	InstrCountTuples2(join, 1);
	join->batch_limit =
		Min(join->batch_limit * PAIMON_JOIN_GROWTH, PM_MAX_KEYS);
	join->inner = NULL;
	join->link = NULL;
	join->next_unmatched = 0;
	return true;
}

/* Moves on to the next row of the table.  Returns false at the lookup's end. */
static bool
advance_inner(BatchedJoin *join)
{
	if (join->inner == NULL || join->next_inner == join->inner->selection.count)
	{
		if (join->inner && paimon_batch_is_spent(join->batch))
			return false;
		join->inner = paimon_source_next(join->source);
		if (join->inner == NULL)
			return false;
		paimon_batch_find_keys(join->batch, join->inner, join->inner_keys);
		join->next_inner = 0;
	}
	join->link = paimon_batch_first_link(join->batch,
										 join->inner_keys[join->next_inner++]);
	join->inner_loaded = false;
	return true;
}

static void
load_inner(BatchedJoin *join, TupleTableSlot *scan)
{
	int row = pm_selected(join->inner->selection, join->next_inner - 1);
	MemoryContext caller = MemoryContextSwitchTo(join->inner_context);

	MemoryContextReset(join->inner_context);
	for (int i = 0; i < join->ninner; i++)
	{
		const InnerColumn *inner = &join->inner_columns[i];
		const PmVector	  *vector = &join->inner->columns[inner->output];
		int				   position = join->nouter + inner->output;

		scan->tts_isnull[position] = pm_vector_is_null(vector, row);
		if (!scan->tts_isnull[position])
			scan->tts_values[position] = paimon_vector_datum(
				inner->column, vector, row, join->inner->path);
	}
	MemoryContextSwitchTo(caller);
	join->inner_loaded = true;
}

/* Tries the inner row with the next outer row of its key, in the scan tuple. */
static bool
try_pair(BatchedJoin *join, TupleTableSlot *scan)
{
	int *link = join->link;
	bool matches;

	/* Even a semi join may be asked for a column of its match. */
	if (!join->inner_loaded && (join->filter || join->type != JOIN_ANTI))
		load_inner(join, scan);
	paimon_batch_load(join->batch, *link, scan);
	matches = join->filter == NULL ||
			  ExecQualAndReset(join->filter, join->node.ss.ps.ps_ExprContext);
	if (!matches || !tests_existence(join))
		join->link = paimon_batch_next_link(join->batch, *link);
	if (!matches)
		InstrCountFiltered2(join, 1);
	else if (join->type != JOIN_INNER)
		paimon_batch_match(join->batch, link, tests_existence(join));
	return matches;
}

static bool
next_match(BatchedJoin *join, TupleTableSlot *scan)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (join->link == NULL || *join->link == PAIMON_NO_ROW)
		{
			if (!advance_inner(join))
				return false;
		}
		else if (try_pair(join, scan) && join->type != JOIN_ANTI)
			return true;
	}
}

static bool
next_unmatched(BatchedJoin *join, TupleTableSlot *scan)
{
	int row = paimon_batch_unmatched(join->batch, join->next_unmatched);

	CHECK_FOR_INTERRUPTS();
	if (row == PAIMON_NO_ROW)
		return false;
	join->next_unmatched = row + 1;
	paimon_batch_load(join->batch, row, scan);
	for (int i = 0; i < join->ninner; i++)
		scan->tts_isnull[join->nouter + join->inner_columns[i].output] = true;
	return true;
}

/* Puts the join's next row in the scan tuple.  Returns false at the end. */
static bool
next_row(BatchedJoin *join, TupleTableSlot *scan)
{
	while (join->phase != PHASE_DONE)
	{
		if (join->phase == PHASE_FILL)
			join->phase = start_batch(join) ? PHASE_MATCH : PHASE_DONE;
		else if (join->phase == PHASE_MATCH ? next_match(join, scan)
											: next_unmatched(join, scan))
			return true;
		else if (join->phase == PHASE_MATCH && keeps_unmatched(join))
			join->phase = PHASE_UNMATCHED;
		else
			join->phase = PHASE_FILL;
	}
	return false;
}

TupleTableSlot *
paimon_join_next(CustomScanState *node)
{
	PlanState	   *state = &node->ss.ps;
	ExprContext	   *econtext = state->ps_ExprContext;
	TupleTableSlot *scan = node->ss.ss_ScanTupleSlot;

	/* With no projection the parent gets the scan tuple, and may change it. */
	if (state->ps_ProjInfo == NULL)
	{
		ExecStoreAllNullTuple(scan);
		((BatchedJoin *) node)->inner_loaded = false;
	}
	econtext->ecxt_scantuple = scan;
	for (;;)
	{
		ResetExprContext(econtext);
		if (!next_row((BatchedJoin *) node, scan))
			return NULL;
		if (state->qual == NULL || ExecQual(state->qual, econtext))
			return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : scan;
		InstrCountFiltered1(node, 1);
	}
}
