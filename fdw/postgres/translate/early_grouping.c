/*
 * early_grouping.c
 *		Groups a fact table's rows before they are joined to a large dimension.
 *
 * Where all aggregates read one side of a join, that side may first be grouped
 * by all that the rest of the query reads of it.  Each group then joins as each
 * of its rows would have, and the grouping above adds up the parts.  This
 * spares looking up, copying and hashing the dimension's strings for every
 * fact.
 *
 * The new nodes keep the targets of those that they replace, and add the parts
 * at the end.  Targets that no longer have a value are never asked for.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "postgres/executor/transition.h"
#include "postgres/translate/aggregates.h"

/* The strings of a smaller dimension are hashed once each in any case. */
#define LARGE_DIMENSION 20000

#define FACTS_PER_DIMENSION_ROW 4

/*
 * The aggregates of the early grouping, and the place of the first in its rows.
 */
typedef struct Parts
{
	List *aggrefs;
	int	  first_resno;
} Parts;

static Node *
inline_targets(Node *node, Plan *input)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) paimon_target_expr(input, ((Var *) node)->varattno);
	return expression_tree_mutator(node, inline_targets, input);
}

static Node *
read_from_outer(Node *node, void *unused)
{
	node = expression_tree_mutator(node, read_from_outer, NULL);
	if (node != NULL && IsA(node, Var))
		((Var *) node)->varno = OUTER_VAR;
	return node;
}

static bool
is_nonzero_constant(const Node *number)
{
	const Const *constant = (const Const *) number;

	return IsA(number, Const) && !constant->constisnull &&
		   !DatumGetBool(
			   DirectFunctionCall2(numeric_eq, constant->constvalue,
								   NumericGetDatum(int64_to_numeric(0))));
}

/* The parts also see rows that join with nothing, so they must never fail. */
static bool
may_fail(Node *node, void *unused)
{
	Oid function;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->vartype == NUMERICOID &&
			   ((Var *) node)->vartypmod < 0;
	function = IsA(node, OpExpr)	 ? ((OpExpr *) node)->opfuncid
			   : IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid
									 : InvalidOid;
	if (function == F_NUMERIC_DIV && IsA(node, OpExpr) &&
		is_nonzero_constant(get_rightop(node)))
		return may_fail(get_leftop(node), NULL);
	if (IsA(node, List) || IsA(node, Aggref) || IsA(node, TargetEntry) ||
		IsA(node, CaseExpr) || IsA(node, CoalesceExpr) ||
		function == F_NUMERIC_ADD || function == F_NUMERIC_SUB ||
		function == F_NUMERIC_MUL)
		return expression_tree_walker(node, may_fail, NULL);
	return contain_leaked_vars(node) || contain_subplans(node) ||
		   !(IsA(node, Const) || contain_var_clause(node));
}

bool
paimon_may_fail(Node *expr)
{
	return may_fail(expr, NULL);
}

/* Are two values of it the same if they are equal? */
static bool
suits_key(Node *expr)
{
	Oid typid = exprType(expr);

	if (typid == TEXTOID || typid == VARCHAROID)
		return OidIsValid(exprCollation(expr)) &&
			   get_collation_isdeterministic(exprCollation(expr));
	return typid == INT2OID || typid == INT4OID || typid == INT8OID ||
		   typid == DATEOID || typid == BOOLOID;
}

static List *
append_target(List *tlist, Expr *expr)
{
	return lappend(tlist,
				   makeTargetEntry(expr, (AttrNumber) (list_length(tlist) + 1),
								   NULL, false));
}

/* Returns NULL if the input cannot be grouped by those targets. */
static Plan *
group_by(Plan *input, const Bitmapset *keys, List *aggrefs)
{
	Agg		 *agg = makeNode(Agg);
	int		  nkeys = bms_num_members(keys);
	ListCell *cell;

	agg->plan = (Plan){.type = T_Agg,
					   .startup_cost = input->startup_cost,
					   .total_cost = input->total_cost,
					   .plan_rows = input->plan_rows,
					   .plan_width = input->plan_width,
					   .plan_node_id =
						   paimon_added_node_id(input, PAIMON_ADDED_GROUPING),
					   .targetlist = paimon_references_to(input->targetlist),
					   .lefttree = input,
					   .extParam = input->extParam,
					   .allParam = input->allParam};
	agg->aggstrategy = AGG_HASHED;
	agg->aggsplit = PAIMON_EARLY_GROUPING;
	agg->grpColIdx = palloc(nkeys * sizeof(AttrNumber));
	agg->grpOperators = palloc(nkeys * sizeof(Oid));
	agg->grpCollations = palloc(nkeys * sizeof(Oid));
	for (int resno = -1; (resno = bms_next_member(keys, resno)) >= 0;)
	{
		Node *key = (Node *) paimon_target_expr(input, resno);

		if (!suits_key(key))
			return NULL;
		agg->grpColIdx[agg->numCols] = (AttrNumber) resno;
		agg->grpOperators[agg->numCols] =
			lookup_type_cache(exprType(key), TYPECACHE_EQ_OPR)->eq_opr;
		agg->grpCollations[agg->numCols++] = exprCollation(key);
	}
	foreach(cell, aggrefs)
		agg->plan.targetlist =
			append_target(agg->plan.targetlist, lfirst(cell));
	return nkeys > 0 ? &agg->plan : NULL;
}

/* A copy of the join in an executor's node, which has that node's targets. */
static Plan *
join_within(Plan *plan)
{
	PaimonAdvice advice;
	Plan		*join = plan->lefttree;

	if (!paimon_is_executor_plan(plan) || plan->initPlan != NIL ||
		!IsA(join, NestLoop) || !paimon_can_translate_join(join) ||
		((Join *) join)->jointype != JOIN_INNER ||
		contain_volatile_functions((Node *) list_make3(
			plan->targetlist, join->targetlist, join->qual)))
		return NULL;
	advice = paimon_advice_read(((CustomScan *) plan)->custom_private);
	if (advice.access[0] != PM_ACCESS_NONE ||
		advice.access[1] != PM_ACCESS_NONE)
		return NULL;
	join = memcpy(palloc(sizeof(NestLoop)), join, sizeof(NestLoop));
	join->targetlist =
		(List *) inline_targets((Node *) plan->targetlist, plan->lefttree);
	return join;
}

static bool
is_costly_dimension(Plan *dimension, const Bitmapset *targets,
					const Plan *facts)
{
	if (dimension->plan_rows < LARGE_DIMENSION ||
		facts->plan_rows < FACTS_PER_DIMENSION_ROW * dimension->plan_rows)
		return false;
	for (int resno = -1; (resno = bms_next_member(targets, resno)) >= 0;)
		if (get_typlen(paimon_target_type(dimension, resno)) < 0)
			return true;
	return false;
}

/*
 * A plan that has the given targets of another, and then some aggregates of its
 * targets, over groups of its rows.  Returns NULL if that would not pay.
 */
static Plan *
push_below_join(Plan *plan, const Bitmapset *targets, List *aggrefs)
{
	Plan *join = join_within(plan);
	bool  is_right =
		join != NULL && join->righttree->plan_rows > join->lefttree->plan_rows;
	int		   varno = is_right ? INNER_VAR : OUTER_VAR;
	int		   other_varno = is_right ? OUTER_VAR : INNER_VAR;
	Plan	 **facts;
	List	  *read = NIL;
	Bitmapset *keys;
	int		   nkept;

	if (join == NULL)
		return NULL;
	aggrefs = (List *) inline_targets((Node *) aggrefs, join);
	if (paimon_add_attnums(NULL, (Node *) aggrefs, other_varno) != NULL ||
		may_fail((Node *) aggrefs, NULL))
		return NULL;
	aggrefs = (List *) read_from_outer((Node *) aggrefs, NULL);
	for (int resno = -1; (resno = bms_next_member(targets, resno)) >= 0;)
		read = lappend(read, paimon_target_expr(join, resno));
	keys = paimon_add_attnums(
		NULL, (Node *) list_make3(read, paimon_join_clauses(join), join->qual),
		varno);

	facts = is_right ? &join->righttree : &join->lefttree;
	nkept = list_length((*facts)->targetlist);
	*facts = is_costly_dimension(
				 is_right ? join->lefttree : join->righttree,
				 paimon_add_attnums(NULL, (Node *) read, other_varno), *facts)
				 ? group_by(*facts, keys, aggrefs)
				 : push_below_join(*facts, keys, aggrefs);
	if (*facts == NULL)
		return NULL;
	for (int i = 0; i < list_length(aggrefs); i++)
		join->targetlist = append_target(
			join->targetlist,
			(Expr *) makeVarFromTargetEntry(
				varno, list_nth((*facts)->targetlist, nkept + i)));
	return join;
}

/* The same aggregate's rows, for another function. */
static Aggref *
with_function(const Aggref *aggref, Oid function, Oid result_type)
{
	Aggref *other = copyObjectImpl(aggref);

	other->aggfnoid = function;
	other->aggtype = result_type;
	return other;
}

/*
 * Adds a part, and returns an aggregate of it that is otherwise like "whole".
 */
static Expr *
of_part(Parts *parts, Aggref *part, Aggref *whole)
{
	int number = 0;

	parts->aggrefs = list_append_unique(parts->aggrefs, part);
	while (!equal(list_nth(parts->aggrefs, number), part))
		number++;
	whole->args = append_target(
		NIL,
		(Expr *) makeVar(OUTER_VAR, (AttrNumber) (parts->first_resno + number),
						 part->aggtype, -1, part->aggcollid, 0));
	whole->aggargtypes = list_make1_oid(part->aggtype);
	whole->aggfilter = NULL;
	whole->aggstar = false;
	return (Expr *) whole;
}

static Expr *
total_of(Parts *parts, Aggref *part)
{
	return of_part(
		parts, part,
		with_function(part,
					  part->aggtype == INT8OID ? F_SUM_INT8 : F_SUM_NUMERIC,
					  NUMERICOID));
}

static Aggref *
sum_part(const Aggref *aggref)
{
	switch (linitial_oid(aggref->aggargtypes))
	{
		case INT2OID:
			return with_function(aggref, F_SUM_INT2, INT8OID);
		case INT4OID:
			return with_function(aggref, F_SUM_INT4, INT8OID);
		case INT8OID:
			return with_function(aggref, F_SUM_INT8, NUMERICOID);
		default:
			return with_function(aggref, F_SUM_NUMERIC, NUMERICOID);
	}
}

static Expr *
as_bigint(Expr *total)
{
	return paimon_call(F_INT8_NUMERIC, INT8OID, list_make1(total));
}

static Expr *
total_count(Parts *parts, const Aggref *aggref)
{
	CoalesceExpr *count = makeNode(CoalesceExpr);

	count->coalescetype = INT8OID;
	count->args = list_make2(
		as_bigint(
			total_of(parts, with_function(aggref, aggref->aggfnoid, INT8OID))),
		paimon_bigint(0));
	return (Expr *) count;
}

static bool
can_split(const Aggref *aggref)
{
	PaimonAggregateClass class = paimon_aggregate_class(aggref);

	if (aggref->aggdistinct != NIL || aggref->aggorder != NIL)
		return false;
	if (class == PAIMON_AGGREGATE_EXTREME)
		return suits_key((Node *) aggref) || aggref->aggtype == NUMERICOID;
	return class == PAIMON_AGGREGATE_COUNT || class == PAIMON_AGGREGATE_SUM ||
		   class == PAIMON_AGGREGATE_AVERAGE;
}

static Node *
split_aggregates(Node *node, Parts *parts)
{
	Aggref *aggref = (Aggref *) node;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, split_aggregates, parts);
	paimon_check_aggregate(aggref);
	if (aggref->aggfnoid == F_SUM_NUMERIC)
		return (Node *) of_part(parts, sum_part(aggref), copyObject(aggref));
	switch (paimon_aggregate_class(aggref))
	{
		case PAIMON_AGGREGATE_COUNT:
			return (Node *) total_count(parts, aggref);
		case PAIMON_AGGREGATE_SUM:
			node = (Node *) total_of(parts, sum_part(aggref));
			return aggref->aggtype == INT8OID
					   ? (Node *) as_bigint((Expr *) node)
					   : node;
		case PAIMON_AGGREGATE_AVERAGE:
			node = (Node *) total_of(parts, sum_part(aggref));
			return (Node *) paimon_call(
				F_NUMERIC_DIV, NUMERICOID,
				list_make2(node,
						   total_of(parts, with_function(aggref, F_COUNT_ANY,
														 INT8OID))));
		default:
			return (Node *) of_part(
				parts, with_function(aggref, aggref->aggfnoid, aggref->aggtype),
				copyObject(aggref));
	}
}

Plan *
paimon_group_early(Agg *agg, const Bitmapset *targets, List *aggrefs)
{
	Parts	  parts = {.first_resno =
						   list_length(agg->plan.lefttree->targetlist) + 1};
	Agg		 *upper;
	ListCell *cell;

	foreach(cell, aggrefs)
		if (!can_split(lfirst(cell)))
			return NULL;
	if (agg->aggsplit == PAIMON_EARLY_GROUPING ||
		!paimon_is_executor_plan(agg->plan.lefttree))
		return NULL;
	upper = memcpy(palloc(sizeof(Agg)), agg, sizeof(Agg));
	upper->plan.targetlist =
		(List *) split_aggregates((Node *) agg->plan.targetlist, &parts);
	upper->plan.qual =
		(List *) split_aggregates((Node *) agg->plan.qual, &parts);
	upper->plan.lefttree =
		push_below_join(agg->plan.lefttree, targets, parts.aggrefs);
	return upper->plan.lefttree ? &upper->plan : NULL;
}
