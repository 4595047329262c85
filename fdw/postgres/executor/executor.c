/*
 * executor.c
 *		The plan node that runs a tree of operators.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "postgres/executor/cte.h"
#include "postgres/executor/executor.h"
#include "postgres/executor/stage.h"
#include "postgres/executor/team.h"
#include "postgres/host.h"
#include "postgres/translate/translate.h"

typedef struct ExecutorNode
{
	CustomScanState	  css;
	PaimonEnvironment environment;
	PmOperator		 *op;
	const int	 *columns; /* of each attribute of the scan tuple, if used */
	PaimonFormat *formats;
	PaimonCte	 *cte; /* NULL unless other nodes read its rows too */
	PmTeam *team; /* NULL unless this is the node at the top of a team's plan */

	const PmChunk *chunk;
	int			   next_row;
} ExecutorNode;

/* The fields that are not pointers travel as a constant of type bytea. */
#define ADVICE_SIZE offsetof(PaimonAdvice, refusal)

List *
paimon_advice_write(const PaimonAdvice *advice)
{
	return list_make2(makeConst(BYTEAOID, -1, InvalidOid, -1,
								PointerGetDatum(cstring_to_text_with_len(
									(const char *) advice, ADVICE_SIZE)),
								false, false),
					  advice->refusal ? makeString(pstrdup(advice->refusal))
									  : NULL);
}

PaimonAdvice
paimon_advice_read(List *nodes)
{
	PaimonAdvice advice;

	memcpy(&advice,
		   VARDATA(DatumGetPointer(linitial_node(Const, nodes)->constvalue)),
		   ADVICE_SIZE);
	advice.refusal = lsecond(nodes) ? strVal(lsecond(nodes)) : NULL;
	return advice;
}

/*
 * The planner needs the scan tuple to be described by the child's expressions,
 * but EXPLAIN can show some of those, such as a window function, only from
 * within their own node.  References to the child have the same types, so this
 * change to a plan that may be cached makes no difference to any execution.
 */
void
paimon_settle_executor_plan(CustomScan *plan)
{
	TargetEntry	 *first;
	MemoryContext caller;

	if (plan->custom_scan_tlist == NIL)
		return;
	first = linitial(plan->custom_scan_tlist);
	if (IsA(first->expr, Var) && ((Var *) first->expr)->varno == OUTER_VAR)
		return;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));
	plan->custom_scan_tlist = paimon_references_to(plan->custom_scan_tlist);
	MemoryContextSwitchTo(caller);
}

static void
describe_columns(ExecutorNode *node)
{
	TupleDesc descriptor = node->css.ss.ss_ScanTupleSlot->tts_tupleDescriptor;

	node->formats = palloc(descriptor->natts * sizeof(PaimonFormat));
	for (int i = 0; i < descriptor->natts; i++)
		if (node->columns[i] != PM_NO_COLUMN)
			node->formats[i] =
				paimon_format_as(TupleDescAttr(descriptor, i)->atttypid,
								 node->op->types[node->columns[i]]);
}

static void
spool_rows(ExecutorNode *node)
{
	node->cte = paimon_cte_create(&node->css.ss.ps, node->op, node->columns);
	node->op = pm_spool_reader(node->op->executor, paimon_cte_spool(node->cte));
}

static void
begin_node(CustomScanState *state, EState *estate, int eflags)
{
	ExecutorNode *node = (ExecutorNode *) state;
	CustomScan	 *plan = (CustomScan *) state->ss.ps.plan;
	PaimonAdvice  advice = paimon_advice_read(plan->custom_private);
	PaimonRows	  rows;

	node->environment = (PaimonEnvironment){
		.executor = {.arena = paimon_arena(CurrentMemoryContext),
					 .hash_memory =
						 Min(get_hash_memory_limit(), PM_MAX_OPERATOR_MEMORY),
					 .sort_memory =
						 Min((size_t) work_mem * PM_KB, PM_MAX_OPERATOR_MEMORY),
					 .epoch = 1,
					 .decimals = &paimon_decimal_host,
					 .team = advice.is_steady ? paimon_team_of(estate) : NULL,
					 .runs_once = advice.team.workers > 0,
					 .watch = paimon_watch_operator},
		.econtext = CreateExprContext(estate),
		.subplans_vary = advice.subplans_vary};
	paimon_provide_temp_files(&node->environment.executor);
	paimon_settle_executor_plan(plan);

	rows = paimon_translate_tree(&node->environment, estate, eflags, plan,
								 &advice);
	node->op = rows.op;
	node->columns = rows.columns;
	state->custom_ps = rows.nodes;
	if (advice.team.workers > 0)
	{
		/*
		 * The planner allows this only below a Gather.  It gets us a DSM area.
		 */
		plan->scan.plan.parallel_aware = true;
		node->team = node->environment.executor.team;
	}
	if (advice.is_shared && node->environment.executor.team != NULL)
		spool_rows(node);
	else if (advice.is_replicated)
		node->op = pm_replicate(node->op);
	describe_columns(node);
}

/*
 * Only the leader returns rows.  A worker goes on past a few, since exchanges
 * may lie ahead, as in a later branch of a UNION ALL.
 */
static const PmChunk *
next_chunk(ExecutorNode *node)
{
	const PmChunk *chunk;
	int			   dropped = 0;

	if (node->team != NULL && !paimon_team_start(node->team, &node->css.ss.ps))
		return NULL;
	if (node->team == NULL || !IsParallelWorker())
		return pm_next(node->op);
	while (dropped < PM_BATCH_ROWS && (chunk = pm_next(node->op)) != NULL)
		dropped += chunk->count;
	return NULL;
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	ExecutorNode   *node = (ExecutorNode *) state;
	TupleTableSlot *slot = state->ss.ss_ScanTupleSlot;
	ExprContext	   *econtext = state->ss.ps.ps_ExprContext;
	MemoryContext	caller;
	int				row;

	CHECK_FOR_INTERRUPTS();
	ExecClearTuple(slot);
	if (node->chunk == NULL || node->next_row == node->chunk->count)
	{
		node->chunk = next_chunk(node);
		node->next_row = 0;
	}
	if (node->chunk == NULL)
		return NULL;

	row = node->next_row++;
	ResetExprContext(econtext);
	caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		int column = node->columns[i];

		slot->tts_isnull[i] =
			column == PM_NO_COLUMN ||
			pm_vector_is_null(&node->chunk->columns[column], row);
		slot->tts_values[i] =
			slot->tts_isnull[i]
				? (Datum) 0
				: paimon_row_datum(&node->formats[i],
								   &node->chunk->columns[column], row);
	}
	MemoryContextSwitchTo(caller);
	econtext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
	return state->ss.ps.ps_ProjInfo ? ExecProject(state->ss.ps.ps_ProjInfo)
									: slot;
}

static void
rescan_node(CustomScanState *state)
{
	ExecutorNode *node = (ExecutorNode *) state;

	node->chunk = NULL;
	node->op->executor->epoch++;
	pm_rewind(node->op);
	paimon_rescan_children(state);
}

static void
shutdown_node(CustomScanState *state)
{
	if (((ExecutorNode *) state)->team != NULL)
		paimon_team_finish(((ExecutorNode *) state)->team);
}

static void
end_node(CustomScanState *state)
{
	shutdown_node(state);
	paimon_end_children(state);
	paimon_close_temp_files(&((ExecutorNode *) state)->environment.executor);
}

static void
explain_node(CustomScanState *state, List *ancestors, ExplainState *es)
{
	ExecutorNode *node = (ExecutorNode *) state;
	PaimonAdvice  advice =
		paimon_advice_read(((CustomScan *) state->ss.ps.plan)->custom_private);

	if (node->team != NULL)
		paimon_team_explain(node->team, es);
	if (es->verbose && advice.refusal != NULL)
		ExplainPropertyText("Aggregate Not Pushed", advice.refusal, es);
	if (es->analyze && node->cte != NULL)
		paimon_explain_usage("Memory", "Spilled",
							 pm_spool_usage(paimon_cte_spool(node->cte)), es);
}

static Size
estimate_dsm(CustomScanState *state, ParallelContext *pcxt)
{
	return paimon_team_estimate_dsm(((ExecutorNode *) state)->team);
}

static void
initialize_dsm(CustomScanState *state, ParallelContext *pcxt, void *area)
{
	paimon_team_initialize_dsm(((ExecutorNode *) state)->team, pcxt, area);
}

static void
initialize_worker(CustomScanState *state, shm_toc *toc, void *area)
{
	paimon_team_initialize_worker(((ExecutorNode *) state)->team, area);
}

PmSpool *
paimon_executor_spool(PlanState *state, const CteScan *reader, List *targets,
					  const int **columns)
{
	ExecutorNode *node = (ExecutorNode *) state;

	Assert(paimon_is_executor_plan(state->plan) && node->chunk == NULL);
	if (node->cte == NULL)
		spool_rows(node);
	paimon_cte_add_reader(node->cte, reader, targets);
	*columns = node->columns;
	return paimon_cte_spool(node->cte);
}

static Node *
create_state(const CustomExecMethods *methods)
{
	ExecutorNode *node = palloc0(sizeof(ExecutorNode));

	NodeSetTag(node, T_CustomScanState);
	node->css.methods = methods;
	return (Node *) node;
}

static Node *
create_executor_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "Paimon Executor",
		.BeginCustomScan = begin_node,
		.ExecCustomScan = next_row,
		.EndCustomScan = end_node,
		.ReScanCustomScan = rescan_node,
		.EstimateDSMCustomScan = estimate_dsm,
		.InitializeDSMCustomScan = initialize_dsm,
		.InitializeWorkerCustomScan = initialize_worker,
		.ShutdownCustomScan = shutdown_node,
		.ExplainCustomScan = explain_node};

	return create_state(&methods);
}

const CustomScanMethods paimon_executor_methods = {"Paimon Executor",
												   create_executor_state};

/* Made at execution and never copied, so it can hold a pointer. */
typedef struct FeederPlan
{
	CustomScan	scan;
	PmOperator *input;
} FeederPlan;

static void
begin_feeder(CustomScanState *state, EState *estate, int eflags)
{
	ExecutorNode *node = (ExecutorNode *) state;
	FeederPlan	 *plan = (FeederPlan *) state->ss.ps.plan;

	node->op = plan->input;
	node->columns = (const int *) pm_all_rows();
	describe_columns(node);
}

static void
end_feeder(CustomScanState *state)
{
}

static Node *
create_feeder_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "Paimon Rows",
											  .BeginCustomScan = begin_feeder,
											  .ExecCustomScan = next_row,
											  .EndCustomScan = end_feeder,
											  .ReScanCustomScan = rescan_node};

	return create_state(&methods);
}

Plan *
paimon_feeder_plan(PmOperator *input, List *tlist)
{
	static const CustomScanMethods methods = {"Paimon Rows",
											  create_feeder_state};
	FeederPlan					  *plan = palloc0(sizeof(FeederPlan));
	ListCell					  *cell;

	NodeSetTag(plan, T_CustomScan);
	plan->scan.methods = &methods;
	plan->scan.custom_scan_tlist = tlist;
	foreach(cell, tlist)
		plan->scan.scan.plan.targetlist = lappend(
			plan->scan.scan.plan.targetlist,
			makeTargetEntry(
				(Expr *) makeVarFromTargetEntry(INDEX_VAR, lfirst(cell)),
				(AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	plan->input = input;
	return &plan->scan.scan.plan;
}
