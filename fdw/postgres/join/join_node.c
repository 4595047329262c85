/*
 * join_node.c
 *		Sets up, rescans, explains and ends the batched join's plan node.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/ruleutils.h"

#include "postgres/join/join_state.h"

static CustomScan *
plan_of(const BatchedJoin *join)
{
	return (CustomScan *) join->node.ss.ps.plan;
}

static void *
private_item(const BatchedJoin *join, PaimonJoinPrivate item)
{
	return list_nth(plan_of(join)->custom_private, item);
}

static List *
exprs_item(const BatchedJoin *join, PaimonJoinExprs item)
{
	return list_nth(plan_of(join)->custom_exprs, item);
}

static void
prepare_keys(BatchedJoin *join)
{
	List *clauses = exprs_item(join, PAIMON_JOIN_KEY_CLAUSES);

	join->nkeys = list_length(clauses);
	join->keys = palloc0(join->nkeys * sizeof(JoinKey));
	for (int i = 0; i < join->nkeys; i++)
	{
		Expr *expr = lsecond(list_nth_node(OpExpr, clauses, i)->args);

		join->keys[i].typid = exprType((Node *) expr);
		while (IsA(expr, RelabelType))
			expr = ((RelabelType *) expr)->arg;
		if (IsA(expr, Var))
			join->keys[i].position = ((Var *) expr)->varattno - 1;
		else
			join->keys[i].expr = ExecInitExpr(expr, &join->node.ss.ps);
	}
}

/* Finds the columns of the scan tuple that anything but the keys reads. */
static void
prepare_columns(BatchedJoin *join)
{
	Plan	  *plan = join->node.ss.ps.plan;
	Bitmapset *used = NULL;
	int		   member = -1;

	pull_varattnos((Node *) list_make3(plan->targetlist, plan->qual,
									   exprs_item(join, PAIMON_JOIN_FILTER)),
				   INDEX_VAR, &used);
	join->nouter = ExecGetResultType(join->outer)->natts;
	join->inner_columns = palloc0(bms_num_members(used) * sizeof(InnerColumn));
	while ((member = bms_next_member(used, member)) >= 0)
	{
		int position = member + FirstLowInvalidHeapAttributeNumber - 1;

		if (position < join->nouter)
			join->carried = lappend_int(join->carried, position);
		else
			join->inner_columns[join->ninner++].output =
				position - join->nouter;
	}
}

static void
rewind_join(BatchedJoin *join)
{
	join->phase = PHASE_FILL;
	join->batch_limit = intVal(private_item(join, PAIMON_JOIN_FIRST_BATCH));
	join->outer_done = false;
}

static void
begin_join(CustomScanState *node, EState *estate, int eflags)
{
	BatchedJoin *join = (BatchedJoin *) node;

	join->type = intVal(private_item(join, PAIMON_JOIN_TYPE));
	join->outer =
		ExecInitNode(linitial(plan_of(join)->custom_plans), estate, eflags);
	node->custom_ps = list_make1(join->outer);
	join->source = paimon_source_create(
		&node->ss.ps, private_item(join, PAIMON_JOIN_SOURCE),
		exprs_item(join, PAIMON_JOIN_SOURCE_EXPRS), eflags);
	join->filter =
		ExecInitQual(exprs_item(join, PAIMON_JOIN_FILTER), &node->ss.ps);
	prepare_keys(join);
	prepare_columns(join);
	ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);
	rewind_join(join);
}

static void
rescan_join(CustomScanState *node)
{
	BatchedJoin *join = (BatchedJoin *) node;

	/* The executor does this only for a node's left and right children. */
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(join->outer, node->ss.ps.chgParam);
	if (join->outer->chgParam == NULL)
		ExecReScan(join->outer);
	paimon_source_rescan(join->source);
	rewind_join(join);
}

static void
end_join(CustomScanState *node)
{
	BatchedJoin *join = (BatchedJoin *) node;

	paimon_source_end(join->source);
	ExecEndNode(join->outer);
}

static void
explain_clauses(BatchedJoin *join, const char *label, List *clauses,
				List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt,
											 join->node.ss.ps.plan, ancestors);

	if (clauses != NIL)
		ExplainPropertyText(
			label,
			deparse_expression((Node *) make_ands_explicit(clauses), context,
							   true, false),
			es);
}

static void
explain_join(CustomScanState *node, List *ancestors, ExplainState *es)
{
	static const char *const types[] = {[JOIN_INNER] = "Inner",
										[JOIN_LEFT] = "Left",
										[JOIN_SEMI] = "Semi",
										[JOIN_ANTI] = "Anti"};
	BatchedJoin				*join = (BatchedJoin *) node;
	const Instrumentation *counts = es->analyze ? node->ss.ps.instrument : NULL;

	ExplainPropertyText("Join Type", types[join->type], es);
	explain_clauses(join, "Batch Cond",
					exprs_item(join, PAIMON_JOIN_KEY_CLAUSES), ancestors, es);
	explain_clauses(join, "Join Filter", exprs_item(join, PAIMON_JOIN_FILTER),
					ancestors, es);
	if (counts && join->filter)
		ExplainPropertyFloat("Rows Removed by Join Filter", NULL,
							 counts->nfiltered2 / Max(counts->nloops, 1), 0,
							 es);
	if (counts)
		ExplainPropertyFloat("Batches", NULL, counts->ntuples2, 0, es);
	paimon_source_explain(join->source, es);
}

static Size
estimate_dsm(CustomScanState *node, ParallelContext *pcxt)
{
	return paimon_source_estimate_dsm(((BatchedJoin *) node)->source);
}

static void
initialize_dsm(CustomScanState *node, ParallelContext *pcxt, void *area)
{
	paimon_source_initialize_dsm(((BatchedJoin *) node)->source, pcxt, area);
}

static void
reinitialize_dsm(CustomScanState *node, ParallelContext *pcxt, void *area)
{
	paimon_source_reinitialize_dsm(((BatchedJoin *) node)->source, area);
}

static void
initialize_worker(CustomScanState *node, shm_toc *toc, void *area)
{
	paimon_source_initialize_worker(((BatchedJoin *) node)->source, area);
}

static void
shutdown_join(CustomScanState *node)
{
	paimon_source_shutdown(((BatchedJoin *) node)->source);
}

Node *
paimon_join_create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = PAIMON_JOIN_NAME,
		.BeginCustomScan = begin_join,
		.ExecCustomScan = paimon_join_next,
		.EndCustomScan = end_join,
		.ReScanCustomScan = rescan_join,
		.EstimateDSMCustomScan = estimate_dsm,
		.InitializeDSMCustomScan = initialize_dsm,
		.ReInitializeDSMCustomScan = reinitialize_dsm,
		.InitializeWorkerCustomScan = initialize_worker,
		.ShutdownCustomScan = shutdown_join,
		.ExplainCustomScan = explain_join,
	};
	BatchedJoin *join = palloc0(sizeof(BatchedJoin));

	NodeSetTag(join, T_CustomScanState);
	join->node.methods = &methods;
	return (Node *) join;
}
