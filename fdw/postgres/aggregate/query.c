/*
 * query.c
 *		Translates a list of keys and aggregates.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "postgres/aggregate/query.h"
#include "postgres/expr/comparison.h"
#include "postgres/types/datum.h"
#include "postgres/host.h"

/* PostgreSQL's own aggregates of these names, for any type that we compute. */
static const struct
{
	const char	   *name;
	PmAggregateKind kind;
} builtins[] = {
	{"count", PM_COUNT}, {"sum", PM_SUM},	  {"avg", PM_SUM},
	{"min", PM_MIN},	 {"max", PM_MAX},	  {"bool_and", PM_MIN},
	{"every", PM_MIN},	 {"bool_or", PM_MAX},
};

/* Text under a collation that is not the order of its bytes. */
typedef struct Collated
{
	PaimonOrigin origin;
	Oid			 collation;
} Collated;

bool
paimon_refuse(PaimonQuery *query, const char *reason)
{
	if (query->refusal == NULL)
		query->refusal = reason;
	return false;
}

static int
compare_collated(void *argument, PmBytes a, PmBytes b)
{
	const Collated *collated = argument;

	a = paimon_server_text(a, &collated->origin);
	b = paimon_server_text(b, &collated->origin);
	return varstr_cmp((const char *) a.data, (int) a.length,
					  (const char *) b.data, (int) b.length,
					  collated->collation);
}

static bool
translate_extreme(PaimonQuery *query, Expr *argument, PmAggregate *aggregate,
				  PaimonResult *result)
{
	Oid		 collation = result->aggref->inputcollid;
	PmExpr **value = &aggregate->argument.value;

	*value = paimon_translate_column(query, argument, &result->column);
	if (*value == NULL)
	{
		if ((*value = paimon_translate_value(query, argument)) == NULL)
			return false;
		if ((*value)->bits > 127 || (*value)->shown != (*value)->scale)
			return paimon_refuse(
				query,
				"a minimum or maximum could have too many digits, or several scales");
		result->column = paimon_value_column(result->argument_type, *value);
		return true;
	}

	if (!result->column->is_faithful ||
		pm_type_is_packed(result->column->source.type) ||
		(result->argument_type != result->column->typid &&
		 result->argument_type != TEXTOID))
		return paimon_refuse(query,
							 "a column's values are not stored in their order");
	if (result->argument_type == TEXTOID &&
		!paimon_order_is_stored(result->column, collation))
	{
		Collated *collated = palloc(sizeof(Collated));

		*collated = (Collated){{result->column}, collation};
		aggregate->compare = compare_collated;
		aggregate->compare_argument = collated;
	}
	return true;
}

static bool
translate_sum(PaimonQuery *query, Expr *argument, PmAggregate *aggregate,
			  PaimonResult *result)
{
	if ((aggregate->argument.value = paimon_translate_value(query, argument)) ==
		NULL)
		return false;
	result->scale = aggregate->argument.value->scale;
	if (result->argument_type == FLOAT4OID && !result->is_average)
		aggregate->kind = PM_SUM_FLOAT;
	else if (result->argument_type == FLOAT4OID ||
			 result->argument_type == FLOAT8OID)
		aggregate->kind = PM_SUM_DOUBLE;
	return true;
}

static bool
translate_count(PaimonQuery *query, Expr *argument, PmAggregate *aggregate,
				PaimonResult *result)
{
	PmGroupKey *key = &aggregate->argument;

	if (result->aggref->aggdistinct != NIL)
	{
		aggregate->kind = PM_COUNT_DISTINCT;
		return paimon_translate_key(
			query, argument, exprCollation((Node *) argument), key, result);
	}
	return (key->value = paimon_translate_column(query, argument,
												 &result->column)) != NULL ||
		   (key->value = paimon_translate_value(query, argument)) != NULL;
}

static bool
identify(PaimonQuery *query, PmAggregate *aggregate, PaimonResult *result)
{
	const Aggref *aggref = result->aggref;
	const char	 *name = get_func_name(aggref->aggfnoid);

	for (int i = 0;
		 aggref->aggfnoid < FirstGenbkiObjectId && i < pm_lengthof(builtins);
		 i++)
		if (strcmp(name, builtins[i].name) == 0)
		{
			aggregate->kind = result->kind = builtins[i].kind;
			result->is_average = strcmp(name, "avg") == 0;
			if (aggref->aggorder != NIL)
				return paimon_refuse(query, "an aggregate has ORDER BY");
			if (aggref->aggdistinct != NIL && aggregate->kind == PM_SUM)
				return paimon_refuse(
					query,
					psprintf("%s(DISTINCT) is not computed in the scan", name));
			return true;
		}
	return paimon_refuse(
		query, psprintf("aggregate %s is not computed in the scan", name));
}

static bool
translate_argument(PaimonQuery *query, PmAggregate *aggregate,
				   PaimonResult *result)
{
	Expr *argument;

	if (result->aggref->args == NIL)
		return true;
	argument = linitial_node(TargetEntry, result->aggref->args)->expr;
	result->argument_type = getBaseType(exprType((Node *) argument));
	if (aggregate->kind == PM_COUNT)
		return translate_count(query, argument, aggregate, result);
	if (aggregate->kind == PM_SUM)
		return translate_sum(query, argument, aggregate, result);
	return translate_extreme(query, argument, aggregate, result);
}

/* A sum and an average of the same values need only one state. */
static bool
share_state(const PaimonQuery *query, PaimonResult *result)
{
	for (const PaimonResult *other = query->results.items; other < result;
		 other++)
		if (other->aggref != NULL &&
			query->aggregates.items[other->number].kind == PM_SUM &&
			equal(other->aggref->args, result->aggref->args) &&
			equal(other->aggref->aggfilter, result->aggref->aggfilter))
		{
			result->number = other->number;
			result->argument_type = other->argument_type;
			result->scale = other->scale;
			return true;
		}
	return false;
}

static bool
add_aggregate(PaimonQuery *query, PaimonResult *result)
{
	PmAggregate aggregate = {.condition = PM_NO_CONDITION};
	Expr	   *filter = result->aggref->aggfilter;

	if (!identify(query, &aggregate, result))
		return false;
	if (aggregate.kind == PM_SUM && share_state(query, result))
		return true;
	if (filter != NULL && (aggregate.condition = paimon_translate_condition(
							   query, filter)) == PM_NO_CONDITION)
		return false;
	if (!translate_argument(query, &aggregate, result))
		return false;
	result->number = query->aggregates.count;
	*PM_PUSH(paimon_arena(CurrentMemoryContext), query->aggregates) = aggregate;
	return true;
}

static bool
add_key(PaimonQuery *query, Expr *expr, PaimonResult *result)
{
	PmGroupKey key = {0};

	if (query->keys.count == PM_MAX_GROUP_KEYS)
		return paimon_refuse(query, "there are too many keys");
	if (!paimon_translate_key(query, expr, exprCollation((Node *) expr), &key,
							  result))
		return false;
	result->number = query->keys.count;
	*PM_PUSH(paimon_arena(CurrentMemoryContext), query->keys) = key;
	return true;
}

bool
paimon_translate_query(PaimonQuery *query, List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		Expr		 *expr = lfirst(cell);
		PaimonResult *result =
			PM_PUSH(paimon_arena(CurrentMemoryContext), query->results);

		if (IsA(expr, Aggref))
			result->aggref = (Aggref *) expr;
		if (!(result->aggref ? add_aggregate(query, result)
							 : add_key(query, expr, result)))
			return false;
	}
	return true;
}

PmAggregationSpec
paimon_query_spec(const PaimonQuery *query)
{
	return (PmAggregationSpec){.nkeys = query->keys.count,
							   .keys = query->keys.items,
							   .naggregates = query->aggregates.count,
							   .aggregates = query->aggregates.items};
}
