/*
 * aggregates.c
 *		Computes SQL's aggregates from the executor's few simple ones.
 *
 * An average is a sum over a count, and a variance follows from a count, a sum
 * and a sum of squares, by the steps that PostgreSQL takes.  A FILTER makes the
 * argument NULL, which the simple aggregates skip.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "postgres/executor/transition.h"
#include "postgres/translate/aggregates.h"

/* Each fraction of a percentile stores and reads the rows for itself. */
#define MAX_FRACTIONS 12

typedef struct Fractions
{
	int	   count;
	double items[MAX_FRACTIONS];
} Fractions;

struct PaimonRecipe
{
	Aggref *aggref;
	PaimonAggregateClass class;
	int value; /* these are numbers of simple aggregates */
	int count;
	int squares;
};

static bool
is_exact(Oid typid)
{
	return typid == INT2OID || typid == INT4OID || typid == INT8OID ||
		   typid == NUMERICOID;
}

static bool
is_named(Oid function, const char *prefix)
{
	return strncmp(get_func_name(function), prefix, strlen(prefix)) == 0;
}

static Oid
sort_operator_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	Oid		  opno = InvalidOid;

	if (HeapTupleIsValid(tuple))
	{
		opno = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
		ReleaseSysCache(tuple);
	}
	return opno;
}

PaimonAggregateClass
paimon_classify_aggregate(Oid function, Oid argument_type, Oid collation)
{
	Oid sort_operator;

	switch (function)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return PAIMON_AGGREGATE_COUNT;
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			return PAIMON_AGGREGATE_SUM;
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			return PAIMON_AGGREGATE_AVERAGE;
		case F_SUM_FLOAT4:
		case F_SUM_FLOAT8:
			return PAIMON_AGGREGATE_FLOAT_SUM;
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			return PAIMON_AGGREGATE_FLOAT_AVERAGE;
		case F_PERCENTILE_DISC_FLOAT8_ANYELEMENT:
		case F_PERCENTILE_CONT_FLOAT8_FLOAT8:
		case F_PERCENTILE_DISC__FLOAT8_ANYELEMENT:
		case F_PERCENTILE_CONT__FLOAT8_FLOAT8:
			return PAIMON_AGGREGATE_PERCENTILE;
		case F_MODE:
			return PAIMON_AGGREGATE_MODE;
	}
	if (function >= FirstGenbkiObjectId)
		return PAIMON_AGGREGATE_OTHER;
	if (is_exact(argument_type) &&
		(is_named(function, "var") || is_named(function, "stddev")))
		return PAIMON_AGGREGATE_VARIANCE;
	sort_operator = sort_operator_of(function);
	return OidIsValid(sort_operator) &&
				   paimon_can_sort(sort_operator, argument_type, collation)
			   ? PAIMON_AGGREGATE_EXTREME
			   : PAIMON_AGGREGATE_OTHER;
}

PmSortKey
paimon_extreme_order(Oid function, PmValueType type, Oid argument_type,
					 Oid collation)
{
	return paimon_sort_key(0, type, argument_type, sort_operator_of(function),
						   collation, false);
}

static Expr *
first_argument(const Aggref *aggref)
{
	return aggref->args ? linitial_node(TargetEntry, aggref->args)->expr : NULL;
}

PaimonAggregateClass
paimon_aggregate_class(const Aggref *aggref)
{
	return paimon_classify_aggregate(aggref->aggfnoid,
									 exprType((Node *) first_argument(aggref)),
									 aggref->inputcollid);
}

static bool
gives_array(const Aggref *percentile)
{
	return exprType(linitial(percentile->aggdirectargs)) == FLOAT8ARRAYOID;
}

/* A percentile's fractions, or none unless they are a few plain constants. */
static Fractions
fractions_of(const Aggref *aggref)
{
	Const	 *constant = linitial(aggref->aggdirectargs);
	Fractions fractions = {1};

	if (!IsA(constant, Const) || constant->constisnull)
		return (Fractions){0};
	if (gives_array(aggref))
	{
		ArrayType *array = DatumGetArrayTypeP(constant->constvalue);

		if (ARR_NDIM(array) != 1 || ARR_LBOUND(array)[0] != 1 ||
			ARR_DIMS(array)[0] > MAX_FRACTIONS || array_contains_nulls(array))
			return (Fractions){0};
		fractions.count = ARR_DIMS(array)[0];
		memcpy(fractions.items, ARR_DATA_PTR(array),
			   fractions.count * sizeof(double));
	}
	else
		fractions.items[0] = DatumGetFloat8(constant->constvalue);
	for (int i = 0; i < fractions.count; i++)
		if (!(fractions.items[i] >= 0 && fractions.items[i] <= 1))
			return (Fractions){0};
	return fractions;
}

const char *
paimon_aggregate_refusal(const Aggref *aggref)
{
	ListCell *cell;

	if (aggref->aggsplit != AGGSPLIT_SIMPLE || aggref->aggtype == INTERNALOID)
		return "an aggregate gives or combines partial states";
	if (aggref->aggkind != AGGKIND_NORMAL &&
		paimon_aggregate_class(aggref) != PAIMON_AGGREGATE_MODE &&
		(paimon_aggregate_class(aggref) != PAIMON_AGGREGATE_PERCENTILE ||
		 fractions_of(aggref).count == 0))
		return "an ordered-set aggregate is neither mode() nor a percentile with a constant fraction";
	foreach(cell, aggref->aggdistinct ? aggref->aggdistinct : aggref->aggorder)
	{
		SortGroupClause *clause = lfirst(cell);
		Node			*expr = get_sortgroupclause_expr(clause, aggref->args);

		if (!paimon_can_sort(clause->sortop, exprType(expr),
							 exprCollation(expr)) ||
			(aggref->aggdistinct &&
			 !paimon_can_hash(clause->eqop, exprType(expr),
							  exprCollation(expr))))
			return "an aggregate's input is compared by an operator of its own";
	}
	return NULL;
}

bool
paimon_aggregate_suits_summaries(const Aggref *aggref)
{
	Expr *argument = first_argument(aggref);

	if (aggref->aggfilter != NULL || (argument != NULL && !IsA(argument, Var)))
		return false;
	return paimon_aggregate_class(aggref) == PAIMON_AGGREGATE_COUNT ||
		   (paimon_aggregate_class(aggref) == PAIMON_AGGREGATE_EXTREME &&
			paimon_sorts_as_stored(sort_operator_of(aggref->aggfnoid),
								   aggref->inputcollid));
}

bool
paimon_aggregate_may_vary(const Aggref *aggref)
{
	PaimonAggregateClass class = paimon_aggregate_class(aggref);

	return class == PAIMON_AGGREGATE_OTHER ||
		   class == PAIMON_AGGREGATE_FLOAT_SUM ||
		   class == PAIMON_AGGREGATE_FLOAT_AVERAGE;
}

bool
paimon_aggregate_can_add_up(const Aggref *aggref)
{
	PaimonAggregateClass class = paimon_aggregate_class(aggref);

	if (class == PAIMON_AGGREGATE_OTHER)
		return aggref->aggorder == NIL && aggref->aggdistinct == NIL &&
			   paimon_can_combine(aggref);
	return class != PAIMON_AGGREGATE_PERCENTILE &&
		   class != PAIMON_AGGREGATE_MODE;
}

static bool
has_divided_rows(const PaimonAggregates *aggregates)
{
	return aggregates->inputs->input->distribution == PM_DIVIDED;
}

static Expr *
filtered(const Aggref *aggref, Expr *value)
{
	return aggref->aggfilter ? paimon_case(aggref->aggfilter, value, NULL)
							 : value;
}

static PmValueType
type_of(const PaimonAggregates *aggregates, int column)
{
	return aggregates->inputs->exprs.items[column]->type;
}

static bool
are_alike(const PmAggregate *a, const PmAggregate *b)
{
	return a->kind == b->kind && a->kind <= PM_FIRST &&
		   a->present == b->present && a->nargs == b->nargs &&
		   (a->nargs == 0 || a->args[0] == b->args[0]) &&
		   a->ndistinct + b->ndistinct + a->order.nkeys + b->order.nkeys == 0 &&
		   a->comparator == b->comparator &&
		   a->is_single_precision == b->is_single_precision;
}

static int
add_simple(PaimonAggregates *aggregates, PmAggregate simple)
{
	for (int i = 0; i < aggregates->simple.count; i++)
		if (are_alike(&aggregates->simple.items[i], &simple))
			return i;
	*PM_PUSH(aggregates->inputs->input->executor->arena, aggregates->simple) =
		simple;
	return aggregates->simple.count - 1;
}

/*
 * An aggregate with the stages of another, on one column whose NULLs it skips.
 */
static PmAggregate
on_column(const PmAggregate *stages, PmAggregateKind kind, PmValueType type,
		  int column)
{
	PmAggregate simple = *stages;
	int		   *args = palloc(sizeof(int));

	*args = column;
	simple.kind = kind;
	simple.type = type;
	simple.nargs = kind != PM_COUNT;
	simple.args = args;
	simple.present = column;
	return simple;
}

int
paimon_add_first_value(PaimonAggregates *aggregates, int column)
{
	PmAggregate simple = on_column(&(PmAggregate){0}, PM_FIRST,
								   type_of(aggregates, column), column);

	simple.present = PM_NO_COLUMN;
	return add_simple(aggregates, simple);
}

static void
add_distinct_keys(PaimonAggregates *aggregates, const Aggref *aggref,
				  PmAggregate *stages)
{
	PaimonProjection *inputs = aggregates->inputs;
	int				  count = list_length(aggref->aggdistinct);
	int				 *columns = palloc(count * sizeof(int));
	PmHashKey		 *keys = palloc(count * sizeof(PmHashKey));

	for (int i = 0; i < count; i++)
	{
		SortGroupClause *clause = list_nth(aggref->aggdistinct, i);
		Node			*expr = get_sortgroupclause_expr(clause, aggref->args);
		PaimonKey		 key = paimon_compile_key(
				   &inputs->compiler,
				   paimon_compile(&inputs->compiler, filtered(aggref, (Expr *) expr)),
				   exprType(expr), clause->eqop, exprCollation(expr));

		columns[i] = paimon_project_compiled(inputs, key.expr);
		keys[i] = key.hash_key;
	}
	stages->ndistinct = count;
	stages->distinct_columns = columns;
	stages->distinct_keys = keys;
}

/* PostgreSQL sorts for DISTINCT too, and some aggregates show that order. */
static void
add_order(PaimonAggregates *aggregates, const Aggref *aggref,
		  PmAggregate *stages)
{
	List *clauses =
		aggref->aggdistinct ? aggref->aggdistinct : aggref->aggorder;
	PmSortKey *keys = palloc(list_length(clauses) * sizeof(PmSortKey));

	for (int i = 0; i < list_length(clauses); i++)
	{
		SortGroupClause *clause = list_nth(clauses, i);
		Node			*expr = get_sortgroupclause_expr(clause, aggref->args);
		int				 column =
			paimon_project(aggregates->inputs, filtered(aggref, (Expr *) expr));

		keys[i] = paimon_sort_key(column, type_of(aggregates, column),
								  exprType(expr), clause->sortop,
								  exprCollation(expr), clause->nulls_first);
	}
	stages->order = (PmOrder){list_length(clauses), keys};
}

/*
 * A column that is NULL where the FILTER fails, and in rows that stand for
 * none.
 */
static int
presence_column(PaimonAggregates *aggregates, const Aggref *aggref)
{
	return paimon_project(
		aggregates->inputs,
		filtered(aggref, (Expr *) makeBoolConst(true, false)));
}

static int
add_host_aggregate(PaimonAggregates *aggregates, Aggref *aggref,
				   PmAggregate simple)
{
	int			 nargs = list_length(aggref->aggargtypes);
	int			*args = palloc(nargs * sizeof(int));
	PmValueType *types = palloc(nargs * sizeof(PmValueType));

	for (int i = 0; i < nargs; i++)
	{
		args[i] = paimon_project(
			aggregates->inputs,
			filtered(aggref,
					 list_nth_node(TargetEntry, aggref->args, i)->expr));
		types[i] = type_of(aggregates, args[i]);
	}
	simple.kind = PM_HOST_AGGREGATE;
	simple.nargs = nargs;
	simple.args = args;
	simple.present = presence_column(aggregates, aggref);
	simple.host = paimon_host_aggregate(
		aggregates->node->translator->estate, aggref, types,
		has_divided_rows(aggregates), &simple.type);
	return add_simple(aggregates, simple);
}

Expr *
paimon_as_numeric(Expr *number)
{
	Oid typid = getBaseType(exprType((Node *) number));

	if (typid == NUMERICOID)
		return number;
	return paimon_call(typid == INT2OID	  ? F_NUMERIC_INT2
					   : typid == INT4OID ? F_NUMERIC_INT4
										  : F_NUMERIC_INT8,
					   NUMERICOID, list_make1(number));
}

static Expr *
arithmetic(Oid function, Expr *a, Expr *b)
{
	return paimon_call(function, NUMERICOID, list_make2(a, b));
}

static int
add_sum(PaimonAggregates *aggregates, const PmAggregate *stages, int column)
{
	return add_simple(
		aggregates,
		on_column(stages, PM_SUM,
				  pm_decimal_type(type_of(aggregates, column).scale), column));
}

/* Adds one for each fraction, in a row.  Returns the number of the first. */
static int
add_percentiles(PaimonAggregates *aggregates, const Aggref *aggref,
				PmAggregate simple)
{
	Fractions fractions = fractions_of(aggref);
	int		  first = aggregates->simple.count;

	simple.kind = is_named(aggref->aggfnoid, "percentile_cont")
					  ? PM_PERCENTILE_CONTINUOUS
					  : PM_PERCENTILE_DISCRETE;
	for (int i = 0; i < fractions.count; i++)
	{
		simple.fraction = fractions.items[i];
		add_simple(aggregates, simple);
	}
	return first;
}

static int
add_other_simple(PaimonAggregates *aggregates, const PaimonRecipe *recipe,
				 const PmAggregate *stages, int column)
{
	const Aggref *aggref = recipe->aggref;
	PmAggregate	  simple = on_column(stages, PM_AVERAGE_FLOAT,
									 type_of(aggregates, column), column);
	PmSortKey	  order;

	switch (recipe->class)
	{
		case PAIMON_AGGREGATE_FLOAT_AVERAGE:
			if (has_divided_rows(aggregates))
				simple.kind = PM_SUM_FLOAT;
			break;
		case PAIMON_AGGREGATE_FLOAT_SUM:
			simple.kind = PM_SUM_FLOAT;
			simple.is_single_precision = aggref->aggfnoid == F_SUM_FLOAT4;
			break;
		case PAIMON_AGGREGATE_EXTREME:
			order = paimon_extreme_order(
				aggref->aggfnoid, simple.type,
				exprType((Node *) first_argument(aggref)), aggref->inputcollid);
			simple.kind = order.descending ? PM_MAX : PM_MIN;
			simple.comparator = order.comparator;
			break;
		case PAIMON_AGGREGATE_MODE:
			simple.kind = PM_MODE;
			break;
		case PAIMON_AGGREGATE_PERCENTILE:
			return add_percentiles(aggregates, aggref, simple);
		default:
			break;
	}
	return add_simple(aggregates, simple);
}

PaimonRecipe *
paimon_plan_aggregate(PaimonAggregates *aggregates, Aggref *aggref)
{
	PaimonRecipe *recipe = palloc(sizeof(PaimonRecipe));
	PaimonAggregateClass class = paimon_aggregate_class(aggref);
	Expr	   *argument = first_argument(aggref);
	PmAggregate stages = {0};
	int			column = PM_NO_COLUMN;

	*recipe = (PaimonRecipe){aggref, class, .count = PM_NO_COLUMN};
	paimon_check_aggregate(aggref);
	if (aggref->aggdistinct != NIL && class != PAIMON_AGGREGATE_EXTREME)
		add_distinct_keys(aggregates, aggref, &stages);
	if (class == PAIMON_AGGREGATE_OTHER ||
		class == PAIMON_AGGREGATE_PERCENTILE ||
		class == PAIMON_AGGREGATE_MODE || class == PAIMON_AGGREGATE_FLOAT_SUM ||
		class == PAIMON_AGGREGATE_FLOAT_AVERAGE)
		add_order(aggregates, aggref, &stages);
	if (class == PAIMON_AGGREGATE_OTHER)
	{
		recipe->value = add_host_aggregate(aggregates, aggref, stages);
		return recipe;
	}

	if (argument != NULL)
		column = paimon_project(aggregates->inputs, filtered(aggref, argument));
	else if (aggref->aggfilter != NULL)
		column = presence_column(aggregates, aggref);
	if (class == PAIMON_AGGREGATE_COUNT || class == PAIMON_AGGREGATE_AVERAGE ||
		class == PAIMON_AGGREGATE_VARIANCE ||
		(class == PAIMON_AGGREGATE_FLOAT_AVERAGE &&
		 has_divided_rows(aggregates)))
		recipe->value = recipe->count = add_simple(
			aggregates, on_column(&stages, PM_COUNT, PM_INTEGER_TYPE, column));
	if (class == PAIMON_AGGREGATE_SUM || class == PAIMON_AGGREGATE_AVERAGE ||
		class == PAIMON_AGGREGATE_VARIANCE)
		recipe->value = add_sum(aggregates, &stages, column);
	else if (class != PAIMON_AGGREGATE_COUNT)
		recipe->value = add_other_simple(aggregates, recipe, &stages, column);
	if (class == PAIMON_AGGREGATE_VARIANCE)
		recipe->squares = add_sum(
			aggregates, &stages,
			paimon_project(
				aggregates->inputs,
				filtered(aggref,
						 arithmetic(F_NUMERIC_MUL, paimon_as_numeric(argument),
									paimon_as_numeric(argument)))));
	return recipe;
}

static Expr *
column_of(int column, Oid typid)
{
	return (Expr *) makeVar(OUTER_VAR, (AttrNumber) (column + 1), typid, -1,
							InvalidOid, 0);
}

static Expr *
numeric_constant(int64 number)
{
	return (Expr *) makeConst(NUMERICOID, -1, InvalidOid, -1,
							  NumericGetDatum(int64_to_numeric(number)), false,
							  false);
}

PmExpr *
paimon_finish_sum(PaimonCompiler *compiler, Oid result_type, int sum, int count)
{
	Expr *result = column_of(sum, NUMERICOID);

	if (count != PM_NO_COLUMN)
		result = arithmetic(F_NUMERIC_DIV, result,
							paimon_as_numeric(column_of(count, INT8OID)));
	else if (result_type == INT8OID)
		result = paimon_call(F_INT8_NUMERIC, INT8OID, list_make1(result));
	return paimon_compile(compiler, result);
}

static Expr *
exceeds(Expr *a, Expr *b)
{
	return paimon_call(F_NUMERIC_GT, BOOLOID, list_make2(a, b));
}

static PmExpr *
finish_variance(PaimonCompiler *compiler, const PaimonRecipe *recipe, int first)
{
	const char *name = get_func_name(recipe->aggref->aggfnoid);
	Expr	   *lost = numeric_constant(strstr(name, "_pop") == NULL);
	Expr *count = paimon_as_numeric(column_of(first + recipe->count, INT8OID));
	Expr *sum = column_of(first + recipe->value, NUMERICOID);
	Expr *spread =
		arithmetic(F_NUMERIC_SUB,
				   arithmetic(F_NUMERIC_MUL, count,
							  column_of(first + recipe->squares, NUMERICOID)),
				   arithmetic(F_NUMERIC_MUL, sum, sum));
	Expr   *divisor = arithmetic(F_NUMERIC_MUL, count,
								 arithmetic(F_NUMERIC_SUB, count, lost));
	PmExpr *variance = paimon_compile(
		compiler,
		paimon_case(exceeds(count, lost),
					paimon_case(exceeds(spread, numeric_constant(0)),
								arithmetic(F_NUMERIC_DIV, spread, divisor),
								numeric_constant(0)),
					NULL));

	return name[0] == 's' ? paimon_deviation(compiler, variance) : variance;
}

static PmExpr *
float_average(PaimonCompiler *compiler, int sum, int count)
{
	PmExpr *args[] = {paimon_compile(compiler, column_of(sum, FLOAT8OID)),
					  paimon_compile(compiler, column_of(count, INT8OID))};

	return pm_expr_call(
		&compiler->environment->executor,
		&(PmCallSpec){args[0]->type, 2, args, pm_float_average});
}

/* A group without rows has no array, rather than one of NULLs. */
static Expr *
percentile_array(const Aggref *aggref, int first)
{
	ArrayExpr *array = makeNode(ArrayExpr);
	NullTest  *has_rows = makeNode(NullTest);

	array->array_typeid = aggref->aggtype;
	array->element_typeid = get_element_type(aggref->aggtype);
	for (int i = 0; i < fractions_of(aggref).count; i++)
		array->elements = lappend(array->elements,
								  column_of(first + i, array->element_typeid));
	has_rows->arg = linitial(array->elements);
	has_rows->nulltesttype = IS_NOT_NULL;
	return paimon_case((Expr *) has_rows, (Expr *) array, NULL);
}

int
paimon_finish_aggregate(PaimonProjection *results, const PaimonRecipe *recipe,
						int first)
{
	PaimonCompiler *compiler = &results->compiler;
	const Aggref   *aggref = recipe->aggref;
	bool			is_average = recipe->class == PAIMON_AGGREGATE_AVERAGE;
	int				value = first + recipe->value;
	int				count = first + recipe->count;

	if (recipe->class == PAIMON_AGGREGATE_VARIANCE)
		return paimon_project_compiled(
			results, finish_variance(compiler, recipe, first));
	if (recipe->class == PAIMON_AGGREGATE_FLOAT_AVERAGE &&
		recipe->count != PM_NO_COLUMN)
		return paimon_project_compiled(results,
									   float_average(compiler, value, count));
	if (recipe->class == PAIMON_AGGREGATE_PERCENTILE && gives_array(aggref))
		return paimon_project(results, percentile_array(aggref, value));
	if (recipe->class != PAIMON_AGGREGATE_SUM && !is_average)
		return paimon_project_column(results, value);
	return paimon_project_compiled(
		results, paimon_finish_sum(compiler, aggref->aggtype, value,
								   is_average ? count : PM_NO_COLUMN));
}
