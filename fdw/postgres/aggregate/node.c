/*
 * node.c
 *		Runs the aggregating scan: reads every batch, then returns the groups.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "postgres/aggregate/aggregate.h"
#include "postgres/aggregate/query.h"
#include "postgres/aggregate/spill.h"
#include "postgres/host.h"
#include "postgres/node/source.h"

typedef struct AggregateState
{
	PaimonSource  *source;		/* first, as paimon_scan_routines requires */
	List		  *items;		/* the plan's fdw_private */
	PaimonQuery	  *query;		/* NULL until the first row is asked for */
	PmAggregation *aggregation; /* likewise, after each rescan */

	MemoryContext context;		 /* of the node */
	MemoryContext run_context;	 /* reset by a rescan */
	MemoryContext batch_context; /* for what PostgreSQL computes of the keys */

	PaimonSpill		spill;
	PmSpillCounters counters;
} AggregateState;

/* The callbacks of a plain scan, to which those below pass its nodes. */
static FdwRoutine plain;

/* Returns NULL for a plain scan. */
static AggregateState *
state_of(ForeignScanState *node)
{
	return ((Scan *) node->ss.ps.plan)->scanrelid == 0 ? node->fdw_state : NULL;
}

static ForeignScan *
get_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid, ForeignPath *path,
		 List *tlist, List *rinfos, Plan *outer_plan)
{
	if (IS_UPPER_REL(rel))
		return paimon_get_aggregate_plan(root, path, tlist);
	return plain.GetForeignPlan(root, rel, relid, path, tlist, rinfos,
								outer_plan);
}

static void
begin_node(ForeignScanState *node, int eflags)
{
	ForeignScan	   *plan = (ForeignScan *) node->ss.ps.plan;
	AggregateState *state;

	if (plan->scan.scanrelid != 0)
	{
		plain.BeginForeignScan(node, eflags);
		return;
	}
	node->fdw_state = state = palloc0(sizeof(AggregateState));
	state->items = plan->fdw_private;
	state->source = paimon_source_create(
		&node->ss.ps, list_nth(state->items, PAIMON_AGGREGATE_SOURCE),
		plan->fdw_exprs, eflags);
	state->context = state->spill.context = CurrentMemoryContext;
	state->run_context = AllocSetContextCreate(state->context, "paimon groups",
											   ALLOCSET_DEFAULT_SIZES);
	state->batch_context = AllocSetContextCreate(
		state->context, "paimon group keys", ALLOCSET_DEFAULT_SIZES);
}

static bool
take_summary(void *argument, const PmSummary *summary)
{
	AggregateState *state = argument;
	MemoryContext	caller = MemoryContextSwitchTo(state->batch_context);
	bool is_taken = pm_aggregation_add_summary(state->aggregation, summary);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(state->batch_context);
	return is_taken;
}

/* Translates by today's columns, which may not be those that were planned. */
static void
translate(AggregateState *state)
{
	MemoryContext	  caller = MemoryContextSwitchTo(state->context);
	PaimonQuery		 *query = palloc0(sizeof(PaimonQuery));
	PmAggregationSpec spec;

	query->attnums = list_nth(state->items, PAIMON_AGGREGATE_ATTNUMS);
	query->columns =
		palloc(list_length(query->attnums) * sizeof(PaimonColumn *));
	query->planned = list_nth(state->items, PAIMON_AGGREGATE_CONDITIONS);
	for (int i = 0; i < list_length(query->attnums); i++)
		query->columns[i] = paimon_source_column(state->source, i);
	if (!paimon_translate_query(query,
								list_nth(state->items, PAIMON_AGGREGATE_EXPRS)))
		paimon_source_outdated(state->source);

	spec = paimon_query_spec(query);
	if (pm_aggregation_uses_summaries(&spec))
		paimon_source_offer_summaries(state->source, take_summary, state);
	state->query = query;
	MemoryContextSwitchTo(caller);
}

static void
aggregate_rows(AggregateState *state)
{
	PmArena			 *arena = paimon_arena(state->run_context);
	PmAggregationSpec spec = paimon_query_spec(state->query);
	int				  nconditions = list_length(state->query->conditions);
	PmFilter		**conditions = pm_new_array(arena, PmFilter *, nconditions);
	const PmBatch	 *batch;

	spec.conditions = conditions;
	spec.always_one_group =
		boolVal(list_nth(state->items, PAIMON_AGGREGATE_ONE_GROUP));
	spec.limits =
		(PmGroupLimits){(int64) get_hash_memory_limit(),
						paimon_spill_files(&state->spill), &state->counters};
	state->aggregation = pm_aggregation_create(arena, &spec);

	paimon_source_start(state->source, NULL, 0);
	batch = paimon_source_next(state->source);

	/* A condition's values may fail to compute, where WHERE leaves no row. */
	for (int i = 0; batch != NULL && i < nconditions; i++)
		conditions[i] =
			pm_filter_create(arena, paimon_source_condition(state->source, i));
	for (; batch != NULL; batch = paimon_source_next(state->source))
	{
		MemoryContext caller = MemoryContextSwitchTo(state->batch_context);

		CHECK_FOR_INTERRUPTS();
		pm_aggregation_add(state->aggregation, batch);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(state->batch_context);
	}
}

static TupleTableSlot *
next_row(ForeignScanState *node)
{
	AggregateState *state = state_of(node);
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	if (state == NULL)
		return plain.IterateForeignScan(node);
	if (state->query == NULL)
		translate(state);
	if (state->aggregation == NULL)
		aggregate_rows(state);

	ExecClearTuple(slot);
	if (!pm_aggregation_next(state->aggregation))
		return slot;
	for (int i = 0; i < state->query->results.count; i++)
		slot->tts_values[i] =
			paimon_result_datum(&state->query->results.items[i],
								state->aggregation, &slot->tts_isnull[i]);
	return ExecStoreVirtualTuple(slot);
}

/*
 * Minor releases up to 15.14, 16.10, 17.6 and 18.0 call this, and not next_row,
 * for a subquery of a row that was updated concurrently.
 */
static bool
recheck_row(ForeignScanState *node, TupleTableSlot *slot)
{
	MemoryContext caller;

	if (state_of(node) == NULL)
		return true;
	caller = MemoryContextSwitchTo(
		node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	slot = next_row(node);
	MemoryContextSwitchTo(caller);
	return !TupIsNull(slot);
}

static void
rescan_node(ForeignScanState *node)
{
	AggregateState *state = state_of(node);

	if (state == NULL)
	{
		plain.ReScanForeignScan(node);
		return;
	}
	paimon_spill_close(&state->spill);
	state->aggregation = NULL;
	MemoryContextReset(state->run_context);
	paimon_source_rescan(state->source);
}

static void
end_node(ForeignScanState *node)
{
	AggregateState *state = state_of(node);

	if (state == NULL)
	{
		plain.EndForeignScan(node);
		return;
	}
	paimon_spill_close(&state->spill);
	paimon_source_end(state->source);
}

/* We are not told the nodes above, which alone could name a subquery's Param.
 */
static Node *
as_external_params(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Param))
	{
		Param *param = copyObject((Param *) node);

		param->paramkind = PARAM_EXTERN;
		return (Node *) param;
	}
	return expression_tree_mutator(node, as_external_params, NULL);
}

static void
explain_exprs(const ForeignScan *plan, bool are_aggregates, ExplainState *es)
{
	List *context = set_deparse_context_plan(
		es->deparse_cxt, unconstify(Plan *, &plan->scan.plan), NIL);
	List	 *texts = NIL;
	ListCell *cell;

	foreach(cell, plan->fdw_scan_tlist)
	{
		Node *expr = as_external_params(
			(Node *) lfirst_node(TargetEntry, cell)->expr, NULL);

		if (IsA(expr, Aggref) == are_aggregates)
			texts = lappend(
				texts, deparse_expression(expr, context, es->verbose, false));
	}
	if (texts != NIL)
		ExplainPropertyList(are_aggregates ? "Aggregates" : "Group Key", texts,
							es);
}

static void
explain_node(ForeignScanState *node, ExplainState *es)
{
	AggregateState *state = state_of(node);

	if (state == NULL)
	{
		plain.ExplainForeignScan(node, es);
		return;
	}
	explain_exprs((ForeignScan *) node->ss.ps.plan, false, es);
	explain_exprs((ForeignScan *) node->ss.ps.plan, true, es);
	paimon_source_explain(state->source, es);
	if (es->analyze && (es->format != EXPLAIN_FORMAT_TEXT ||
						state->counters.bytes_written > 0))
	{
		ExplainPropertyInteger(
			"Group Memory", "kB",
			(state->counters.peak_memory + PM_KB - 1) / PM_KB, es);
		ExplainPropertyInteger(
			"Groups Spilled", "kB",
			(state->counters.bytes_written + PM_KB - 1) / PM_KB, es);
	}
}

void
paimon_aggregate_routines(FdwRoutine *routine)
{
	plain = *routine;
	routine->GetForeignUpperPaths = paimon_get_upper_paths;
	routine->GetForeignPlan = get_plan;
	routine->BeginForeignScan = begin_node;
	routine->IterateForeignScan = next_row;
	routine->RecheckForeignScan = recheck_row;
	routine->ReScanForeignScan = rescan_node;
	routine->EndForeignScan = end_node;
	routine->ExplainForeignScan = explain_node;
}
