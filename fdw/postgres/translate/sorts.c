/*
 * sorts.c
 *		Translates Sort, and the nodes that take sorted rows: Unique and Limit.
 *
 * In a correlated subquery rows are sorted by the parameters first, and a limit
 * holds for each of their values.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "postgres/translate/translator.h"

typedef struct LimitExprs
{
	ExprContext *econtext;
	ExprState	*offset; /* each may be NULL */
	ExprState	*count;
} LimitExprs;

List *
paimon_outer_vars(Plan *input, int count, const AttrNumber *resnos)
{
	List *vars = NIL;

	for (int i = 0; i < count; i++)
		vars = lappend(
			vars, makeVarFromTargetEntry(
					  OUTER_VAR, list_nth(input->targetlist, resnos[i] - 1)));
	return vars;
}

bool
paimon_can_sort_by(Plan *input, int nkeys, const AttrNumber *resnos,
				   const Oid *operators, const Oid *collations)
{
	for (int i = 0; i < nkeys; i++)
		if (!paimon_can_sort(operators[i], paimon_target_type(input, resnos[i]),
							 collations[i]))
			return false;
	return true;
}

/* The input of a node that only tests and projects its rows; else NULL. */
static Plan *
projected_input(Plan *plan)
{
	if (IsA(plan, SubqueryScan))
		return ((SubqueryScan *) plan)->subplan;
	return paimon_is_executor_plan(plan) || IsA(plan, Result) ||
				   IsA(plan, Material)
			   ? plan->lefttree
			   : NULL;
}

static bool
is_sort(const Plan *plan)
{
	return IsA(plan, Sort) || IsA(plan, IncrementalSort);
}

static bool
is_sort_key(Plan *plan, int resno, int place)
{
	Plan *input = IsA(plan, WindowAgg) ? plan->lefttree : projected_input(plan);
	Var	 *var;

	if (is_sort(plan))
		return place < ((Sort *) plan)->numCols &&
			   ((Sort *) plan)->sortColIdx[place] == resno;
	var = (Var *) paimon_target_expr(plan, resno);
	return input != NULL && IsA(var, Var) && var->varattno > 0 &&
		   is_sort_key(input, var->varattno, place);
}

bool
paimon_is_sorted_by(Plan *plan, List *vars)
{
	ListCell *cell;

	foreach(cell, vars)
		if (!is_sort_key(plan, lfirst_node(Var, cell)->varattno,
						 foreach_current_index(cell)))
			return false;
	return true;
}

void
paimon_ask_by_keys(const PaimonNode *node, List *keys, PaimonRequest *request)
{
	if (!node->request->takes_divided || keys == NIL ||
		!paimon_is_sorted_by(node->plan->lefttree, keys))
		return;
	request->takes_divided = true;
	request->whole_keys = list_length(keys);

	/*
	 * A window above this one may share its sort, and have larger partitions.
	 */
	if (node->request->whole_keys > 0)
		request->whole_keys =
			Min(request->whole_keys, node->request->whole_keys);
}

/* Any other input is better left to PostgreSQL, which reads no row too many. */
bool
paimon_can_translate_limit(const PaimonTranslator *translator, Limit *limit)
{
	Plan *plan = &limit->plan;

	if (limit->limitOption != LIMIT_OPTION_COUNT)
		return false;
	if (paimon_is_correlated(translator, plan))
		return true;
	for (plan = plan->lefttree;
		 plan != NULL && paimon_can_translate(translator, plan, true);
		 plan = projected_input(plan))
		if (is_sort(plan))
			return true;
	return false;
}

PmOrder
paimon_order_of(const PaimonNode *node, const PaimonRows *rows, Plan *input,
				int nkeys, const AttrNumber *resnos, const Oid *operators,
				const Oid *collations, const bool *nulls_first)
{
	int nparams = rows->params ? paimon_count_params(node->translator) : 0;
	PmSortKey *keys = palloc0((nparams + nkeys) * sizeof(PmSortKey));

	/*
	 * Parameters are the same only if their bits are, whatever they stand for.
	 */
	for (int i = 0; i < nparams; i++)
	{
		PmValueType type = rows->op->types[rows->params[i]];

		keys[i].column = rows->params[i];
		keys[i].type = type.form == PM_FORM_FLOAT	? PM_INTEGER_TYPE
					   : type.scale == PM_ANY_SCALE ? PM_BYTES_TYPE
													: type;
	}
	for (int i = 0; i < nkeys; i++)
	{
		int column = rows->columns[resnos[i] - 1];

		keys[nparams + i] =
			paimon_sort_key(column, rows->op->types[column],
							paimon_target_type(input, resnos[i]), operators[i],
							collations[i], nulls_first && nulls_first[i]);
	}
	return (PmOrder){nparams + nkeys, keys};
}

/* Translates the input of a node that also reads some keys of it. */
static PaimonRows
translate_keyed_input(PaimonNode *node, List *keys, PaimonRequest request)
{
	request.targets = paimon_add_attnums(
		NULL, (Node *) list_concat(paimon_node_exprs(node), keys), OUTER_VAR);
	return paimon_translate_input(node, node->plan->lefttree, request);
}

static PaimonRows
finish(PaimonNode *node, PaimonRows rows, List *quals)
{
	return paimon_finish_node(
		node, rows, &(PaimonScope){rows.columns, .params = rows.params}, quals);
}

/* Is a target a column of some scan, which a top-N's cutoff could reach? */
static bool
is_scanned(Plan *plan, int resno)
{
	Var *var = (Var *) paimon_target_expr(plan, resno);

	if (!IsA(var, Var) || var->varattno <= 0 || IsA(plan, Agg) ||
		IsA(plan, WindowAgg))
		return false;
	if (projected_input(plan) != NULL)
		return is_scanned(projected_input(plan), var->varattno);
	if (plan->lefttree == NULL)
		return pm_least_storage(
				   paimon_format(var->vartype, var->vartypmod).type) ==
			   PM_STORAGE_INT64;
	return is_scanned(var->varno == INNER_VAR ? plan->righttree
											  : plan->lefttree,
					  var->varattno);
}

static Oid
equality_of(const Sort *plan, int key)
{
	return get_equality_op_for_ordering_op(plan->sortOperators[key], NULL);
}

static Oid
type_of_key(const Sort *plan, int key)
{
	return paimon_target_type(plan->plan.lefttree, plan->sortColIdx[key]);
}

/* The number of first keys by which members may divide the rows; or 0. */
static int
count_dividing_keys(const PaimonNode *node)
{
	Sort *plan = (Sort *) node->plan;
	int	  count = 0;

	while (count < node->request->whole_keys &&
		   paimon_can_hash(equality_of(plan, count), type_of_key(plan, count),
						   plan->collations[count]))
		count++;
	return count;
}

/* Rows that are equal in the first keys come together, and are in order. */
static void
sort_by_portion(PaimonNode *node, PaimonRows *rows, PmOrder order, int nkeys)
{
	Sort			*plan = (Sort *) node->plan;
	PmHashKey		*keys = palloc(nkeys * sizeof(PmHashKey));
	int				*columns = palloc(nkeys * sizeof(int));
	PaimonProjection keyed;
	PmOperator		*portion;

	paimon_projection_init(&keyed, node, rows->op);
	paimon_project_all(&keyed);
	for (int i = 0; i < nkeys; i++)
	{
		PaimonKey key = paimon_compile_key(
			&keyed.compiler,
			keyed.exprs.items[rows->columns[plan->sortColIdx[i] - 1]],
			type_of_key(plan, i), equality_of(plan, i), plan->collations[i]);

		keys[i] = key.hash_key;
		columns[i] = paimon_project_compiled(&keyed, key.expr);
	}
	portion =
		pm_repartition(paimon_projected(&keyed, NIL), nkeys, keys, columns);
	rows->sort = pm_sort(portion, order);
	rows->op = pm_for_each_portion(rows->sort, portion);
}

PaimonRows
paimon_translate_sort(PaimonNode *node)
{
	Sort *plan = (Sort *) node->plan;
	List *keys =
		paimon_outer_vars(plan->plan.lefttree, plan->numCols, plan->sortColIdx);
	int		   nkeys = count_dividing_keys(node);
	bool	   is_bounded = node->request->stops_early && nkeys == 0;
	List	  *suffixes = NIL;
	PaimonRows rows;
	PmOrder	   order;

	paimon_show_node(node, "Paimon Sort");
	rows = translate_keyed_input(
		node, keys,
		(PaimonRequest){.takes_divided = is_bounded || nkeys > 0,
						.restarts =
							is_bounded && is_scanned(plan->plan.lefttree,
													 plan->sortColIdx[0])});
	order = paimon_order_of(node, &rows, plan->plan.lefttree, plan->numCols,
							plan->sortColIdx, plan->sortOperators,
							plan->collations, plan->nullsFirst);
	for (const PmSortKey *key = order.keys + order.nkeys - plan->numCols;
		 key < order.keys + order.nkeys; key++)
		suffixes =
			lappend(suffixes, psprintf("%s%s", key->descending ? " DESC" : "",
									   key->nulls_first == key->descending ? ""
									   : key->nulls_first ? " NULLS FIRST"
														  : " NULLS LAST"));
	paimon_show_exprs(node->stage, "Sort Key", keys, suffixes);
	if (nkeys > 0 && rows.op->distribution == PM_DIVIDED)
		sort_by_portion(node, &rows, order, nkeys);
	else
		rows.op = rows.sort = pm_sort(rows.op, order);
	node->stage->holder = rows.op;
	return finish(node, rows, NIL);
}

static void
allow_one_row(void *unused, int64_t *offset, int64_t *count)
{
	*offset = 0;
	*count = 1;
}

PaimonRows
paimon_translate_unique(PaimonNode *node)
{
	Unique *plan = (Unique *) node->plan;
	Plan   *input = plan->plan.lefttree;
	List   *keys = paimon_outer_vars(input, plan->numCols, plan->uniqColIdx);
	PaimonRequest request = {.keeps_order = true,
							 .stops_early = node->request->stops_early};
	PaimonRows	  rows;
	PmOrder		  order;

	if (!node->request->keeps_order && IsA(input, Sort) &&
		((Sort *) input)->numCols == plan->numCols &&
		node->translator->enabled.aggregate &&
		paimon_can_translate_grouping(node->plan))
		return paimon_translate_grouping(node);

	paimon_show_node(node, "Paimon Unique");
	paimon_ask_by_keys(node, keys, &request);
	rows = translate_keyed_input(node, keys, request);
	order = paimon_order_of(node, &rows, input, plan->numCols, plan->uniqColIdx,
							plan->uniqOperators, plan->uniqCollations, NULL);
	if (!paimon_is_sorted_by(input, keys))
		rows.sort = NULL;
	rows.op = pm_limit(rows.op, rows.sort, order, allow_one_row, NULL);
	rows.sort = NULL;
	return finish(node, rows, NIL);
}

static int64
evaluate_bound(LimitExprs *exprs, ExprState *state, int64 otherwise)
{
	bool  isnull = true;
	Datum value =
		state ? ExecEvalExprSwitchContext(state, exprs->econtext, &isnull)
			  : (Datum) 0;

	return isnull ? otherwise : DatumGetInt64(value);
}

static void
evaluate_limit(void *argument, int64_t *offset, int64_t *count)
{
	LimitExprs *exprs = argument;

	if ((*offset = evaluate_bound(exprs, exprs->offset, 0)) < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE),
				errmsg("OFFSET must not be negative"));
	if ((*count = evaluate_bound(exprs, exprs->count, PG_INT64_MAX)) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
				errmsg("LIMIT must not be negative"));
}

/* Does a plan only sort and project all the rows that one Paimon scan gives? */
static bool
sorts_one_scan(Plan *plan)
{
	int nsorts = 0;

	for (; plan != NULL && plan->qual == NIL;
		 plan = is_sort(plan) ? plan->lefttree : projected_input(plan))
	{
		if (IsA(plan, ForeignScan))
			return nsorts == 1 && !plan->parallel_aware;
		nsorts += is_sort(plan);
	}
	return false;
}

PaimonRows
paimon_translate_limit(PaimonNode *node)
{
	Limit	   *plan = (Limit *) node->plan;
	LimitExprs *exprs = palloc(sizeof(LimitExprs));
	PaimonRows	rows;
	PmOrder		groups;

	paimon_show_node(node, "Paimon Limit");
	rows = translate_keyed_input(
		node, NIL,
		(PaimonRequest){.keeps_order = true,
						.stops_early = plan->limitCount != NULL});
	*exprs =
		(LimitExprs){node->translator->environment->econtext,
					 ExecInitExpr((Expr *) plan->limitOffset, node->parent),
					 ExecInitExpr((Expr *) plan->limitCount, node->parent)};
	groups = paimon_order_of(node, &rows, NULL, 0, NULL, NULL, NULL, NULL);
	if (groups.nkeys == 0 && rows.sort != NULL &&
		sorts_one_scan(plan->plan.lefttree))
		pm_sort_reads_scan(rows.sort);
	if (groups.nkeys > 0 && rows.sort == NULL)
		rows.op = rows.sort = pm_sort(rows.op, groups);
	rows.op = pm_limit(rows.op, rows.sort, groups, evaluate_limit, exprs);
	rows.sort = NULL;
	return finish(node, rows, NIL);
}
