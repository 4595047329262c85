/*
 * translate.c
 *		Chooses how each plan node is run, and does what all nodes have in
 *		common.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "postgres/executor/leaves.h"
#include "postgres/executor/team.h"
#include "postgres/expr/evaluator.h"
#include "postgres/translate/translator.h"

typedef struct Resolution
{
	const PaimonScope		*scope;
	const PaimonCorrelation *correlation;
} Resolution;

typedef struct AttnumSearch
{
	int		   varno;
	Bitmapset *attnums;
} AttnumSearch;

Expr *
paimon_target_expr(const Plan *plan, int resno)
{
	return list_nth_node(TargetEntry, plan->targetlist, resno - 1)->expr;
}

Oid
paimon_target_type(const Plan *plan, int resno)
{
	return exprType((Node *) paimon_target_expr(plan, resno));
}

Expr *
paimon_bigint(int64 number)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, 8, Int64GetDatum(number),
							  false, true);
}

int *
paimon_no_columns(int count)
{
	int *columns = palloc(count * sizeof(int));

	for (int i = 0; i < count; i++)
		columns[i] = PM_NO_COLUMN;
	return columns;
}

int
paimon_count_params(const PaimonTranslator *translator)
{
	return translator->correlation
			   ? list_length(translator->correlation->paramids)
			   : 0;
}

bool
paimon_is_correlated(const PaimonTranslator *translator, const Plan *plan)
{
	return translator->correlation != NULL &&
		   bms_overlap(plan->extParam, translator->correlation->params);
}

static bool
find_attnums(Node *node, AttnumSearch *search)
{
	if (node != NULL && IsA(node, Var) &&
		(((Var *) node)->varno == search->varno ||
		 (search->varno == 0 && ((Var *) node)->varno != INNER_VAR)))
		search->attnums =
			bms_add_member(search->attnums, ((Var *) node)->varattno);
	return expression_tree_walker(node, find_attnums, search);
}

Bitmapset *
paimon_add_attnums(Bitmapset *attnums, Node *exprs, int varno)
{
	AttnumSearch search = {varno, bms_copy(attnums)};

	find_attnums(exprs, &search);
	return search.attnums;
}

static Node *
resolve_node(Node *node, Resolution *resolution)
{
	const PaimonScope *scope = resolution->scope;
	ListCell		  *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return (Node *) paimon_column_var(
			(((Var *) node)->varno == INNER_VAR
				 ? scope->inner
				 : scope->outer)[((Var *) node)->varattno - 1],
			node);
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC &&
		scope->params)
		foreach(cell, resolution->correlation->paramids)
			if (lfirst_int(cell) == ((Param *) node)->paramid)
				return (Node *) paimon_column_var(
					scope->params[foreach_current_index(cell)], node);
	if (IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc))
		foreach(cell, scope->computed)
			if (lfirst(cell) == node)
				return list_nth(scope->computed_vars,
								foreach_current_index(cell));
	return expression_tree_mutator(node, resolve_node, resolution);
}

Node *
paimon_resolve(const PaimonNode *node, const PaimonScope *scope, Node *exprs)
{
	return resolve_node(exprs,
						&(Resolution){scope, node->translator->correlation});
}

void
paimon_projection_init(PaimonProjection *projection, PaimonNode *node,
					   PmOperator *input)
{
	*projection =
		(PaimonProjection){input,
						   {node->translator->environment, node->parent,
							input->types, paimon_compile_subplan, node}};
}

int
paimon_project_anew(PaimonProjection *projection, PmExpr *expr)
{
	*PM_PUSH(projection->input->executor->arena, projection->exprs) = expr;
	return projection->exprs.count - 1;
}

int
paimon_project_compiled(PaimonProjection *projection, PmExpr *expr)
{
	for (int i = projection->first_shared; i < projection->exprs.count; i++)
	{
		const PmExpr *known = projection->exprs.items[i];

		if (known == expr ||
			(expr->column != PM_NO_COLUMN && known->column == expr->column &&
			 pm_same_type(known->type, expr->type)))
			return i;
	}
	return paimon_project_anew(projection, expr);
}

int
paimon_project(PaimonProjection *projection, Expr *resolved)
{
	return paimon_project_compiled(
		projection, paimon_compile(&projection->compiler, resolved));
}

int
paimon_project_column(PaimonProjection *projection, int column)
{
	PmOperator *input = projection->input;

	return paimon_project_compiled(
		projection,
		pm_expr_column(input->executor, column, input->types[column]));
}

void
paimon_project_all(PaimonProjection *projection)
{
	Assert(projection->exprs.count == 0);
	for (int i = 0; i < projection->input->ncolumns; i++)
		paimon_project_column(projection, i);
}

PmOperator *
paimon_projected(PaimonProjection *projection, List *quals)
{
	PmOperator *input = projection->input;
	bool		is_identity =
		quals == NIL && projection->exprs.count == input->ncolumns;

	for (int i = 0; is_identity && i < input->ncolumns; i++)
		is_identity =
			projection->exprs.items[i]->column == i &&
			pm_same_type(projection->exprs.items[i]->type, input->types[i]);
	if (is_identity)
		return input;
	return pm_project(input, paimon_compile_quals(&projection->compiler, quals),
					  projection->exprs.count, projection->exprs.items);
}

void
paimon_show_node(PaimonNode *node, const char *name)
{
	const PaimonTranslator *translator = node->translator;

	node->stage = paimon_stage_create(translator->estate, translator->eflags,
									  node->plan, name, true);
	node->parent = &node->stage->css.ss.ps;
}

bool
paimon_input_keeps_order(Plan *plan, bool keeps_order)
{
	if (paimon_is_executor_plan(plan))
		return paimon_advice_read(((CustomScan *) plan)->custom_private)
			.is_ordered;
	if (IsA(plan, Agg))
		return paimon_grouping_shows_order(plan);
	if (IsA(plan, Limit) || IsA(plan, Unique) || IsA(plan, WindowAgg))
		return true;
	return keeps_order && !IsA(plan, Sort) && !IsA(plan, IncrementalSort);
}

List *
paimon_node_exprs(const PaimonNode *node)
{
	List *exprs = list_copy(node->plan->qual);

	for (int resno = -1;
		 (resno = bms_next_member(node->request->targets, resno)) >= 0;)
		exprs = lappend(exprs, paimon_target_expr(node->plan, resno));
	return exprs;
}

void
paimon_filter_rows(PaimonNode *node, PaimonRows *rows, List *quals)
{
	PaimonProjection projection;

	paimon_projection_init(&projection, node, rows->op);
	paimon_project_all(&projection);
	rows->op = paimon_projected(&projection, quals);
}

/* A subquery is joined with only the rows that the quals before it pass. */
static List *
join_subplans_of_quals(PaimonNode *node, PaimonRows *rows, List *quals)
{
	List	 *pending = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		List *qual = list_make1(lfirst(cell));

		if (contain_subplans((Node *) qual))
		{
			paimon_filter_rows(node, rows, pending);
			pending = NIL;
			qual = paimon_join_subplans(node, rows, qual);
		}
		pending = list_concat(pending, qual);
	}
	return pending;
}

static List *
gates_of(const Plan *plan)
{
	return IsA(plan, Result) ? (List *) ((const Result *) plan)->resconstantqual
							 : NIL;
}

/*
 * The SubPlans that PostgreSQL runs were set up with columns for arguments.
 * Only EXPLAIN still reads those, and it needs the plan's own.
 */
static bool
restore_subplans(Node *node, PlanState *parent)
{
	ListCell *cell;

	foreach(cell, node != NULL && IsA(node, SubPlan) ? parent->subPlan : NIL)
		if (lfirst_node(SubPlanState, cell)->subplan->plan_id ==
			((SubPlan *) node)->plan_id)
			lfirst_node(SubPlanState, cell)->subplan = (SubPlan *) node;
	return expression_tree_walker(node, restore_subplans, parent);
}

static void
add_to_stage(PaimonNode *node, PaimonRows *rows, PmOperator *filter)
{
	PaimonStage *stage = node->stage;

	rows->nodes = node->inputs = list_concat(node->inputs, node->subqueries);
	if (node->parent != NULL && node->parent->subPlan != NIL)
		restore_subplans(
			(Node *) list_make4(
				node->plan->targetlist, node->plan->qual, gates_of(node->plan),
				IsA(node->plan, NestLoop) || IsA(node->plan, HashJoin)
					? paimon_join_clauses(node->plan)
					: NIL),
			node->parent);
	if (stage != NULL)
	{
		paimon_show_quals(stage, "Filter", node->plan->qual);
		stage->filter = filter;
		stage->css.ss.ps.plan->parallel_aware =
			rows->op->distribution == PM_DIVIDED;
		stage->css.custom_ps = node->inputs;
		rows->nodes = list_make1(stage);
	}
	if (node->parent != NULL)
		rows->op = paimon_count_rows(node->parent, rows->op, filter,
									 stage ? stage->join : NULL);
}

PaimonRows
paimon_finish_node(PaimonNode *node, PaimonRows rows, const PaimonScope *scope,
				   List *first_quals)
{
	List *exprs =
		(List *) paimon_resolve(node, scope, (Node *) paimon_node_exprs(node));
	int	  nquals = list_length(node->plan->qual);
	List *targets = list_copy_tail(exprs, nquals);
	List *quals = list_concat_copy(first_quals, list_truncate(exprs, nquals));
	int	  nparams = rows.params ? paimon_count_params(node->translator) : 0;
	PaimonProjection projection;
	PaimonRows		 result = {.estimate = node->plan->plan_rows,
							   .weights = PM_NO_COLUMN,
							   .sort = quals ? NULL : rows.sort};
	int				 resno = -1;
	ListCell		*cell;

	node->keeps_order = node->request->keeps_order;
	quals = join_subplans_of_quals(node, &rows, quals);
	if (contain_subplans((Node *) targets))
	{
		paimon_filter_rows(node, &rows, quals);
		quals = NIL;
		targets = paimon_join_subplans(node, &rows, targets);
		result.sort = node->keeps_order ? result.sort : NULL;
	}

	paimon_projection_init(&projection, node, rows.op);
	result.columns = paimon_no_columns(list_length(node->plan->targetlist));
	foreach(cell, targets)
	{
		resno = bms_next_member(node->request->targets, resno);
		result.columns[resno - 1] = paimon_project(&projection, lfirst(cell));
	}
	if (rows.params != NULL)
	{
		result.params = paimon_no_columns(nparams);
		result.estimate *= node->translator->correlation->estimate;
	}
	for (int i = 0; i < nparams; i++)
		result.params[i] = paimon_project_column(&projection, rows.params[i]);
	if (rows.weights != PM_NO_COLUMN)
		result.weights = paimon_project_column(&projection, rows.weights);
	result.op = paimon_projected(&projection, quals);
	add_to_stage(node, &result, quals ? result.op : NULL);
	return result;
}

PaimonRows
paimon_plan_leaf(const PaimonTranslator *translator, Plan *plan,
				 Bitmapset *targets)
{
	PmTeam	  *team = paimon_team(translator);
	int		   nslots = team ? team->nslots : 0;
	PlanState *state =
		ExecInitNode(plan, translator->estate, translator->eflags);
	PaimonRows rows = {.columns =
						   paimon_no_columns(list_length(plan->targetlist)),
					   .nodes = list_make1(state),
					   .estimate = plan->plan_rows,
					   .weights = PM_NO_COLUMN};
	List	  *resnos = NIL;

	for (int resno = -1; (resno = bms_next_member(targets, resno)) >= 0;)
	{
		rows.columns[resno - 1] = list_length(resnos);
		resnos = lappend_int(resnos, resno);
	}
	rows.op = paimon_row_leaf(&translator->environment->executor, state, resnos,
							  NULL);
	rows.op->has_exchange = team != NULL && team->nslots > nslots;
	if (!paimon_is_replicated_plan(plan))
		pm_set_varying(rows.op);
	return rows;
}

/* Members can divide a local table as the workers of a Gather do. */
static PaimonRows
translate_leaf(const PaimonTranslator *translator, Plan *plan,
			   const PaimonRequest *request)
{
	PaimonRows rows;

	Assert(!paimon_is_correlated(translator, plan));
	if (!IsA(plan, SeqScan) || !translator->is_top ||
		!paimon_is_worth_dividing(translator, plan, request))
		return paimon_plan_leaf(translator, plan, request->targets);
	plan = copyObject(plan);
	plan->parallel_aware = true;
	rows = paimon_plan_leaf(translator, plan, request->targets);
	pm_set_divided(rows.op);
	return rows;
}

PaimonRows
paimon_translate_input(PaimonNode *node, Plan *plan, PaimonRequest request)
{
	PaimonRows rows = paimon_translate(node->translator, plan, request);

	node->inputs = list_concat(node->inputs, rows.nodes);
	return rows;
}

bool
paimon_reads_params(const PaimonTranslator *translator, Node *exprs)
{
	return translator->correlation != NULL &&
		   paimon_reads_any_param(exprs, translator->correlation->params);
}

/* A node that only tests and projects the rows of its one input. */
static PaimonRows
translate_projection(PaimonNode *node, Plan *input, List *gates)
{
	Plan		 *plan = node->plan;
	List		 *exprs = paimon_node_exprs(node);
	PaimonRequest request = {
		paimon_add_attnums(NULL, (Node *) exprs, 0),
		paimon_input_keeps_order(plan, node->request->keeps_order),
		node->request->stops_early,
		.takes_divided = node->request->takes_divided,
		.whole_keys = node->request->whole_keys,
		.restarts = node->request->restarts,
		.takes_repeats = node->request->takes_repeats};
	PaimonAdvice advice;
	PaimonRows	 rows;

	if (paimon_is_executor_plan(plan))
	{
		paimon_settle_executor_plan((CustomScan *) plan);
		advice = paimon_advice_read(((CustomScan *) plan)->custom_private);
		request.advice = &advice;
	}
	if (plan->qual != NIL || plan->initPlan != NIL || gates != NIL ||
		contain_subplans((Node *) exprs))
		paimon_show_node(node, "Paimon Projection");
	rows = paimon_translate_input(node, input, request);
	if (rows.params == NULL &&
		paimon_reads_params(node->translator, (Node *) exprs))
		rows = paimon_correlate(node, rows, NIL);
	if (gates != NIL)
	{
		PaimonProjection projection;

		paimon_show_quals(node->stage, "One-Time Filter", gates);
		paimon_projection_init(&projection, node, rows.op);
		rows.op =
			pm_gate(rows.op, paimon_compile_quals(&projection.compiler, gates));
	}
	return paimon_finish_node(
		node, rows, &(PaimonScope){rows.columns, .params = rows.params}, NIL);
}

static bool
can_translate_node(const PaimonTranslator *translator, Plan *plan,
				   bool keeps_order)
{
	Sort   *sort = (Sort *) plan;
	Unique *unique = (Unique *) plan;

	switch (nodeTag(plan))
	{
		case T_CustomScan:
			return paimon_is_executor_plan(plan);
		case T_Result:
			return plan->lefttree != NULL &&
				   !contain_volatile_functions((Node *) gates_of(plan)) &&
				   !paimon_reads_params(translator, (Node *) gates_of(plan));
		case T_Material:
		case T_Hash:
			return !plan->parallel_aware;
		case T_NestLoop:
		case T_HashJoin:
			return (IsA(plan, HashJoin) ? translator->enabled.hash_join
										: !keeps_order) &&
				   paimon_can_translate_join(plan);
		case T_Agg:
		case T_Group:
			return (!keeps_order ||
					(IsA(plan, Agg) &&
					 ((Agg *) plan)->aggstrategy != AGG_SORTED)) &&
				   translator->enabled.aggregate &&
				   paimon_can_translate_grouping(plan);
		case T_SetOp:
			return !keeps_order && paimon_can_translate_setop((SetOp *) plan);
		case T_Sort:
		case T_IncrementalSort:
			return translator->enabled.sort &&
				   paimon_can_sort_by(plan->lefttree, sort->numCols,
									  sort->sortColIdx, sort->sortOperators,
									  sort->collations);
		case T_Unique:
			return paimon_can_sort_by(plan->lefttree, unique->numCols,
									  unique->uniqColIdx, unique->uniqOperators,
									  unique->uniqCollations);
		case T_Limit:
			return paimon_can_translate_limit(translator, (Limit *) plan);
		case T_WindowAgg:
			return translator->enabled.window &&
				   paimon_can_translate_window((WindowAgg *) plan);
		default:
			return paimon_can_translate_scan(translator, plan);
	}
}

bool
paimon_can_translate(const PaimonTranslator *translator, Plan *plan,
					 bool keeps_order)
{
	return can_translate_node(translator, plan, keeps_order) &&
		   !contain_volatile_functions(
			   (Node *) list_make2(plan->targetlist, plan->qual));
}

static PaimonRows
translate_node(const PaimonTranslator *translator, Plan *plan,
			   const PaimonRequest *request)
{
	PaimonNode *node;

	if (!paimon_can_translate(translator, plan, request->keeps_order))
		return translate_leaf(translator, plan, request);
	node = palloc(sizeof(PaimonNode));
	*node = (PaimonNode){translator, plan, request};
	switch (nodeTag(plan))
	{
		case T_SubqueryScan:
			return translate_projection(node, ((SubqueryScan *) plan)->subplan,
										NIL);
		case T_CustomScan:
		case T_Result:
		case T_Material:
		case T_Hash:
			return translate_projection(node, plan->lefttree, gates_of(plan));
		case T_NestLoop:
		case T_HashJoin:
			return paimon_translate_join(node);
		case T_Agg:
		case T_Group:
			return paimon_translate_grouping(node);
		case T_SetOp:
			return paimon_translate_setop(node);
		case T_Sort:
		case T_IncrementalSort:
			return paimon_translate_sort(node);
		case T_Unique:
			return paimon_translate_unique(node);
		case T_Limit:
			return paimon_translate_limit(node);
		case T_WindowAgg:
			return paimon_translate_window(node);
		case T_Append:
			return paimon_translate_append(node);
		default:
			return paimon_translate_scan(node);
	}
}

PaimonRows
paimon_translate(const PaimonTranslator *translator, Plan *plan,
				 PaimonRequest request)
{
	bool	   takes_divided = request.takes_divided;
	PaimonRows rows;

	check_stack_depth();
	request.takes_divided |=
		paimon_is_worth_collecting(translator, plan, &request);
	rows = translate_node(translator, plan, &request);
	if (!takes_divided && rows.op->distribution == PM_DIVIDED)
	{
		rows.op = pm_collect(rows.op);
		rows.sort = NULL;
	}
	if (paimon_team(translator) != NULL)
		paimon_team_note_rows(paimon_team(translator), rows.op, rows.estimate);
	return rows;
}

PaimonRows
paimon_translate_tree(PaimonEnvironment *environment, EState *estate,
					  int eflags, CustomScan *plan, const PaimonAdvice *advice)
{
	PaimonTranslator *translator = palloc(sizeof(PaimonTranslator));

	*translator = (PaimonTranslator){
		environment, estate, eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK),
		advice->enabled, .is_top = advice->team.workers > 0};
	return paimon_translate(
		translator, plan->scan.plan.lefttree,
		(PaimonRequest){
			paimon_add_attnums(NULL, (Node *) plan->scan.plan.targetlist,
							   INDEX_VAR),
			advice->is_ordered, advice->stops_early, advice,
			.takes_divided = advice->is_shared && !advice->is_ordered});
}
