/*
 * scans.c
 *		Translates the scans of Paimon tables and of CTEs, and Append.
 *
 * In a correlated subquery a scan reads its table once, without the conditions
 * on the parameters.  Those become the clauses of a join with their values.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <float.h>

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "postgres/executor/leaves.h"
#include "postgres/node/foreign_scan.h"
#include "postgres/translate/translator.h"

/* A scan's quals, by when they are tested. */
typedef struct Quals
{
	List *leading; /* on its own rows */
	List *joining; /* as those are paired with the values of parameters */
	List *rest;
} Quals;

static bool
reads_special_column(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	return expression_tree_walker(node, reads_special_column, NULL);
}

/* The node that computes a CTE, if any operator may read its rows. */
static PlanState *
shared_cte(const PaimonTranslator *translator, const CteScan *scan)
{
	List	  *states = translator->estate->es_subplanstates;
	PlanState *state = scan->ctePlanId <= list_length(states)
						   ? list_nth(states, scan->ctePlanId - 1)
						   : NULL;

	if (state == NULL || !paimon_is_executor_plan(state->plan) ||
		!paimon_advice_read(((CustomScan *) state->plan)->custom_private)
			 .is_shared)
		return NULL;
	return state;
}

bool
paimon_can_translate_scan(const PaimonTranslator *translator, Plan *plan)
{
	if (IsA(plan, Append))
		return !plan->parallel_aware && ((Append *) plan)->nasyncplans == 0 &&
			   ((Append *) plan)->appendplans != NIL &&
			   !paimon_append_prunes((Append *) plan);
	if (reads_special_column((Node *) list_make2(plan->targetlist, plan->qual),
							 NULL))
		return false;
	if (IsA(plan, SubqueryScan))
		return true;
	if (IsA(plan, ForeignScan))
		return paimon_is_scan_plan((ForeignScan *) plan);
	if (IsA(plan, CteScan) && shared_cte(translator, (CteScan *) plan) != NULL)
		return true;
	return (IsA(plan, SeqScan) || IsA(plan, CteScan)) &&
		   plan->initPlan == NIL &&
		   (paimon_is_correlated(translator, plan) ||
			(translator->enabled.subquery &&
			 contain_subplans(
				 (Node *) list_make2(plan->targetlist, plan->qual))));
}

/* The scan's side of a clause that equates it with parameters; else NULL. */
static Expr *
correlated_key(const PaimonTranslator *translator, Expr *clause)
{
	Expr *operands[2];
	bool  is_exact;

	if (!paimon_join_operands(clause, operands, &is_exact) ||
		contain_subplans((Node *) clause))
		return NULL;
	for (int i = 0; i < 2; i++)
		if (paimon_reads_params(translator, (Node *) operands[i]) &&
			!contain_var_clause((Node *) operands[i]) &&
			!paimon_reads_params(translator, (Node *) operands[!i]) &&
			contain_var_clause((Node *) operands[!i]))
			return operands[!i];
	return NULL;
}

/*
 * A qual may guard those after it, as a policy of row security does.  So only
 * what is leakproof overtakes another.
 */
static Quals
sort_quals(const PaimonTranslator *translator, Plan *plan)
{
	Quals	  quals = {0};
	ListCell *cell;

	if (IsA(plan, ForeignScan) && translator->correlation != NULL)
		quals.joining = paimon_scan_clauses_on((ForeignScan *) plan,
											   translator->correlation->params);
	foreach(cell, plan->qual)
	{
		Node *qual = lfirst(cell);
		Node *key = (Node *) correlated_key(translator, (Expr *) qual);
		bool  may_lead = (quals.joining == NIL && quals.rest == NIL) ||
						!contain_leaked_vars(key ? key : qual);

		if (may_lead && key != NULL)
			quals.joining = lappend(quals.joining, qual);
		else if (may_lead && !paimon_reads_params(translator, qual) &&
				 !contain_subplans(qual))
			quals.leading = lappend(quals.leading, qual);
		else
			quals.rest = lappend(quals.rest, qual);
	}
	return quals;
}

bool
paimon_scan_has_correlated_key(const PaimonTranslator *translator, Plan *plan)
{
	ListCell *cell;

	if (IsA(plan, ForeignScan) && paimon_scan_is_ordered((ForeignScan *) plan))
		return false;
	foreach(cell, sort_quals(translator, plan).joining)
		if (correlated_key(translator, lfirst(cell)) != NULL)
			return true;
	return false;
}

/* The scan's Vars that some expressions read, each once. */
static List *
distinct_vars(List *exprs)
{
	List	  *vars = NIL;
	Bitmapset *seen = NULL;
	ListCell  *cell;

	foreach(cell, pull_var_clause((Node *) exprs, 0))
	{
		Var *var = lfirst(cell);

		if (!bms_is_member(var->varattno, seen))
			vars = lappend(vars, var);
		seen = bms_add_member(seen, var->varattno);
	}
	return vars;
}

/* Columns by attribute number, for an operator that gives these Vars. */
static int *
columns_of_vars(List *vars)
{
	int		  natts = 0;
	int		 *columns;
	ListCell *cell;

	foreach(cell, vars)
		natts = Max(natts, lfirst_node(Var, cell)->varattno);
	columns = paimon_no_columns(natts);
	foreach(cell, vars)
		columns[lfirst_node(Var, cell)->varattno - 1] =
			foreach_current_index(cell);
	return columns;
}

static PaimonSummaryNeed *
summary_needs(const PaimonNode *node, const int *columns, int ncolumns)
{
	const PaimonRequest *request = node->request;
	PaimonSummaryNeed	*needs =
		palloc0((ncolumns + 1) * sizeof(PaimonSummaryNeed));

	for (int resno = -1;
		 (resno = bms_next_member(request->targets, resno)) >= 0;)
	{
		Expr			 *expr = paimon_target_expr(node->plan, resno);
		PaimonSummaryNeed need = PAIMON_NEEDS_NULL_COUNT;
		ListCell		 *cell;

		if (!IsA(expr, Var) || bms_is_member(resno, request->constant_targets))
			need = PAIMON_NEEDS_ONE_VALUE;
		else if (bms_is_member(resno, request->extreme_targets))
			need = PAIMON_NEEDS_EXTREMES;
		foreach(cell, pull_var_clause((Node *) expr, 0))
		{
			PaimonSummaryNeed *own =
				&needs[columns[lfirst_node(Var, cell)->varattno - 1]];

			*own = Max(*own, need);
		}
	}
	return needs;
}

/* Sets up a copy of the node that tests and projects nothing itself. */
static ForeignScanState *
init_paimon_scan(const PaimonNode *node)
{
	ForeignScan *copy =
		memcpy(palloc(sizeof(ForeignScan)), node->plan, sizeof(ForeignScan));
	PlanState *state;

	copy->scan.plan.qual = copy->scan.plan.targetlist = NIL;
	state = ExecInitNode(&copy->scan.plan, node->translator->estate,
						 node->translator->eflags);

	/* For EXPLAIN.  A source that expects workers has made another copy. */
	state->plan->qual = copy->scan.plan.qual = node->plan->qual;
	state->plan->targetlist = copy->scan.plan.targetlist =
		node->plan->targetlist;
	return castNode(ForeignScanState, state);
}

static PaimonRows
read_paimon_table(PaimonNode *node, List *vars)
{
	bool is_correlated = paimon_is_correlated(node->translator, node->plan);
	ForeignScanState  *state = init_paimon_scan(node);
	PaimonRows		   rows = {.columns = columns_of_vars(vars),
							   .estimate = node->plan->plan_rows,
							   .weights = PM_NO_COLUMN};
	PaimonScanLeafSpec spec = {
		paimon_scan_source(state), list_length(vars),
		palloc0((list_length(vars) + 1) * sizeof(PmValueType)),
		node->plan->plan_rows,
		paimon_scan_rows_wanted((ForeignScan *) node->plan)};
	List	 *attnums = NIL;
	ListCell *cell;

	foreach(cell, vars)
	{
		Var *var = lfirst(cell);

		spec.types[list_length(attnums)] =
			paimon_format(var->vartype, var->vartypmod).type;
		attnums = lappend_int(attnums, var->varattno);
	}
	paimon_source_adapt(spec.source, attnums,
						is_correlated ? node->translator->correlation->params
									  : NULL,
						node->request->access);
	if (node->request->takes_summaries && node->plan->qual == NIL &&
		!is_correlated)
	{
		spec.needs = summary_needs(node, rows.columns, spec.ncolumns);
		rows.weights = spec.ncolumns;
	}
	if (is_correlated)
	{
		rows.estimate = spec.rows = DBL_MAX;
		spec.rows_wanted = 0;
	}
	spec.is_divided =
		paimon_is_worth_dividing(node->translator, node->plan, node->request) &&
		paimon_source_can_divide(spec.source);
	rows.op = paimon_scan_leaf(&node->translator->environment->executor, &spec);
	node->parent = &state->ss.ps;
	node->inputs = list_make1(state);
	return rows;
}

static PaimonRows
read_shared_cte(PaimonNode *node, PlanState *cte, List *vars)
{
	PmExecutor		*executor = &node->translator->environment->executor;
	PaimonScope		 scope = {0};
	List			*targets = NIL;
	PmSpool			*spool;
	PaimonProjection projection;
	PaimonRows		 rows = {.columns = columns_of_vars(vars),
							 .estimate = cte->plan->plan_rows,
							 .weights = PM_NO_COLUMN};
	ListCell		*cell;

	foreach(cell, vars)
		targets = lappend(
			targets,
			paimon_target_expr(cte->plan, lfirst_node(Var, cell)->varattno));
	spool = paimon_executor_spool(cte, (CteScan *) node->plan, targets,
								  &scope.outer);
	paimon_show_node(node, "Paimon CTE Scan");
	paimon_show_text(node->stage, "CTE Name",
					 exec_rt_fetch(((Scan *) node->plan)->scanrelid,
								   node->translator->estate)
						 ->ctename);
	paimon_projection_init(
		&projection, node,
		paimon_is_worth_dividing(node->translator, node->plan, node->request)
			? pm_spool_divided_reader(executor, spool)
			: pm_spool_reader(executor, spool));
	foreach(cell, (List *) paimon_resolve(node, &scope, (Node *) targets))
		paimon_project_anew(&projection,
							paimon_compile(&projection.compiler, lfirst(cell)));
	rows.op = paimon_projected(&projection, NIL);
	return rows;
}

static Plan *
with_quals(Plan *plan, List *quals)
{
	plan = copyObject(plan);
	plan->qual = quals;
	return plan;
}

/* Has PostgreSQL scan a local relation, with only some of the node's quals. */
static PaimonRows
read_local_relation(PaimonNode *node, List *vars, List *quals)
{
	Plan	  *copy = with_quals(node->plan, quals);
	PaimonRows rows;

	copy->targetlist = add_to_flat_tlist(NIL, vars);
	paimon_show_node(node, "Paimon Projection");
	node->parent->plan->plan_node_id =
		paimon_added_node_id(copy, PAIMON_ADDED_PROJECTION);
	rows = paimon_plan_leaf(node->translator, copy,
							bms_add_range(NULL, 1, list_length(vars)));
	rows.columns = columns_of_vars(vars);
	if (paimon_is_correlated(node->translator, node->plan))
		rows.estimate = DBL_MAX;
	node->inputs = rows.nodes;
	return rows;
}

static List *
resolve_quals(const PaimonNode *node, const PaimonRows *rows, List *quals)
{
	return (List *) paimon_resolve(node, &(PaimonScope){rows->columns},
								   (Node *) quals);
}

PaimonRows
paimon_translate_scan(PaimonNode *node)
{
	const PaimonTranslator *translator = node->translator;
	Plan				   *plan = node->plan;
	PlanState			   *cte =
		 IsA(plan, CteScan) ? shared_cte(translator, (CteScan *) plan) : NULL;
	bool	   is_local = !IsA(plan, ForeignScan) && cte == NULL;
	Quals	   quals = sort_quals(translator, plan);
	List	  *vars;
	PaimonRows rows;

	if (is_local)
		node->plan = with_quals(plan, quals.rest);
	vars = distinct_vars(list_concat(paimon_node_exprs(node), quals.joining));
	if (is_local)
		rows = read_local_relation(node, vars, quals.leading);
	else
		rows = cte ? read_shared_cte(node, cte, vars)
				   : read_paimon_table(node, vars);

	if (paimon_is_correlated(translator, plan))
	{
		if (!is_local)
			paimon_filter_rows(node, &rows,
							   resolve_quals(node, &rows, quals.leading));
		node->plan = with_quals(plan, quals.rest);
		rows = paimon_correlate(node, rows,
								resolve_quals(node, &rows, quals.joining));
	}
	return paimon_finish_node(
		node, rows, &(PaimonScope){rows.columns, .params = rows.params}, NIL);
}

/* Decimals of several scales become those of any scale. */
static PmValueType
common_type(const PaimonRows *inputs, int ninputs, int resno)
{
	PmValueType type = inputs->op->types[inputs->columns[resno - 1]];

	for (int i = 1; i < ninputs; i++)
		if (!pm_same_type(type,
						  inputs[i].op->types[inputs[i].columns[resno - 1]]))
			type.scale = PM_ANY_SCALE;
	return type;
}

PaimonRows
paimon_append_rows(PaimonNode *node, PaimonRows *inputs, int ninputs,
				   const Bitmapset *resnos, int ntargets)
{
	PmOperator **ops = palloc(ninputs * sizeof(PmOperator *));
	int nparams = inputs->params ? paimon_count_params(node->translator) : 0;
	PaimonRows rows = {.columns = paimon_no_columns(ntargets),
					   .params =
						   inputs->params ? paimon_no_columns(nparams) : NULL,
					   .weights = PM_NO_COLUMN};

	for (int i = 0; i < ninputs; i++)
	{
		PmOperator		*input = inputs[i].op;
		PaimonProjection projection;

		paimon_projection_init(&projection, node, input);
		for (int resno = -1; (resno = bms_next_member(resnos, resno)) >= 0;)
		{
			int column = inputs[i].columns[resno - 1];

			rows.columns[resno - 1] = paimon_project_anew(
				&projection,
				paimon_rescale(&projection.compiler,
							   pm_expr_column(input->executor, column,
											  input->types[column]),
							   common_type(inputs, ninputs, resno).scale));
		}
		for (int p = 0; p < nparams; p++)
			rows.params[p] = paimon_project_anew(
				&projection,
				pm_expr_column(input->executor, inputs[i].params[p],
							   input->types[inputs[i].params[p]]));
		if (node->request->takes_summaries)
			rows.weights = paimon_project_anew(
				&projection,
				inputs[i].weights == PM_NO_COLUMN
					? pm_expr_integer(input->executor, 1)
					: pm_expr_column(input->executor, inputs[i].weights,
									 PM_INTEGER_TYPE));
		ops[i] = paimon_projected(&projection, NIL);
		rows.estimate += inputs[i].estimate;
	}
	rows.op = pm_append(ninputs, ops);
	return rows;
}

PaimonRows
paimon_translate_append(PaimonNode *node)
{
	List		 *plans = ((Append *) node->plan)->appendplans;
	PaimonRows	 *inputs = palloc(list_length(plans) * sizeof(PaimonRows));
	PaimonRequest request = {
		paimon_add_attnums(NULL, (Node *) paimon_node_exprs(node), OUTER_VAR),
		node->request->keeps_order, node->request->stops_early};
	PaimonRows rows;

	request.takes_divided = node->request->takes_divided;
	request.restarts = node->request->restarts;
	request.takes_repeats = node->request->takes_repeats;
	request.takes_summaries = node->request->takes_summaries;
	request.constant_targets = node->request->constant_targets;
	request.extreme_targets = node->request->extreme_targets;
	paimon_show_node(node, "Paimon Append");
	for (int i = 0; i < list_length(plans); i++)
	{
		inputs[i] = paimon_translate_input(node, list_nth(plans, i), request);
		if (inputs[i].params == NULL &&
			paimon_is_correlated(node->translator, node->plan))
			inputs[i] = paimon_correlate(node, inputs[i], NIL);
		if (paimon_is_worth_dividing(node->translator, node->plan, &request))
			inputs[i].op = pm_divide(inputs[i].op);
	}
	rows = paimon_append_rows(node, inputs, list_length(plans), request.targets,
							  list_length(node->plan->targetlist));
	return paimon_finish_node(
		node, rows, &(PaimonScope){rows.columns, .params = rows.params}, NIL);
}
