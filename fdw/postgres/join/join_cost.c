/*
 * join_cost.c
 *		What a batched join costs.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "postgres/join/join.h"
#include "postgres/join/join_batch.h"
#include "postgres/join/join_shape.h"

/* In units of cpu_operator_cost: to buffer, sort and hash an outer row. */
#define OUTER_ROW_OPERATORS 2.0

static int
column_width(Node *column)
{
	return get_typavgwidth(exprType(column), exprTypmod(column));
}

/* The share of all pairs of rows whose keys are equal. */
static Selectivity
key_selectivity(PlannerInfo *root, const JoinShape *shape)
{
	SpecialJoinInfo *as_inner = makeNode(SpecialJoinInfo);
	List			*rinfos = NIL;
	ListCell		*cell;

	as_inner->jointype = JOIN_INNER;
	as_inner->min_lefthand = as_inner->syn_lefthand = shape->outerrel->relids;
	as_inner->min_righthand = as_inner->syn_righthand =
		shape->prel->rel->relids;
	foreach(cell, shape->keys)
		rinfos = lappend(rinfos, ((KeyClause *) lfirst(cell))->rinfo);
	return clauselist_selectivity(root, rinfos, 0, JOIN_INNER, as_inner);
}

/* What the costs of a shape depend on. */
typedef struct JoinSizes
{
	List  *keyed;	  /* attribute numbers */
	List  *converted; /* those whose Datums are made */
	double capacity;  /* of a batch, in rows */
	double keys;	  /* distinct, on the whole outer side */
	double pairs;	  /* of rows with equal keys, for each outer row */
	Cost   key_cost;  /* to compute one key */
} JoinSizes;

static JoinSizes
size_join(PlannerInfo *root, const JoinShape *shape, double outer_rows)
{
	JoinSizes sizes = {0};
	List	 *outer_keys = NIL;
	int		  ncarried = 0;
	int		  key_width = 0;
	int		  carried_width = 0;
	QualCost  key_cost;
	ListCell *cell;

	foreach(cell, shape->keys)
	{
		const KeyClause *key = lfirst(cell);
		Node			*outer = lsecond(key->clause->args);

		sizes.keyed = lappend_int(sizes.keyed, key->attnum);
		outer_keys = lappend(outer_keys, outer);
		key_width += Max(column_width(outer), (int) sizeof(int64));
	}
	foreach(cell, shape->used)
	{
		Node *column = lfirst(cell);

		if (IsA(column, Var) &&
			((Var *) column)->varno == (int) shape->prel->rel->relid)
			sizes.converted =
				lappend_int(sizes.converted, ((Var *) column)->varattno);
		else
		{
			ncarried++;
			carried_width +=
				get_typbyval(exprType(column)) ? 0 : column_width(column);
		}
	}
	cost_qual_eval(&key_cost, outer_keys, root);
	sizes.key_cost = key_cost.per_tuple;
	sizes.capacity = paimon_batch_capacity(key_width, ncarried, carried_width);
	sizes.keys = estimate_num_groups(root, outer_keys, outer_rows, NULL, NULL);
	sizes.pairs = shape->prel->rel->rows * key_selectivity(root, shape);
	return sizes;
}

/* The cost of looking up a batch of that many outer rows. */
static PaimonCost
lookup_cost(PlannerInfo *root, const JoinShape *shape, const JoinSizes *sizes,
			double rows)
{
	return paimon_source_cost(root, shape->prel, shape->outputs, sizes->keyed,
							  Min(rows, sizes->keys));
}

/* All the lookups: the batches that grow, the full ones, and the last. */
static Cost
lookups_cost(PlannerInfo *root, const JoinShape *shape, const JoinSizes *sizes,
			 double rows)
{
	double size = shape->first_batch;
	Cost   cost = 0;
	double full;

	for (; size > 0 && size < Min(sizes->capacity, rows);
		 size *= PAIMON_JOIN_GROWTH)
	{
		cost += lookup_cost(root, shape, sizes, size).total;
		rows -= size;
	}
	full = ceil(rows / sizes->capacity) - 1;
	if (full > 0)
		cost += full * lookup_cost(root, shape, sizes, sizes->capacity).total;
	rows = clamp_row_est(rows - full * sizes->capacity);
	return cost + lookup_cost(root, shape, sizes, rows).total;
}

/* The cost of trying the pairs of rows whose keys are equal. */
static Cost
matching_cost(const JoinShape *shape, const JoinSizes *sizes, double rows,
			  Cost filter)
{
	double pairs = rows * sizes->pairs;
	double inner_rows =
		sizes->keys * sizes->pairs * ceil(rows / sizes->capacity);

	/* The first match settles these. */
	if (shape->filter == NIL &&
		(shape->type == JOIN_SEMI || shape->type == JOIN_ANTI))
		pairs = Min(pairs, rows);
	return Min(pairs, inner_rows) *
			   paimon_datums_cost(shape->prel, sizes->converted) +
		   pairs * (cpu_operator_cost + filter);
}

PmAccessKind
paimon_cost_join(PlannerInfo *root, const JoinShape *shape, Path *outer,
				 Path *path)
{
	double			rows = clamp_row_est(outer->rows);
	JoinSizes		sizes = size_join(root, shape, rows);
	double			first = Min(rows, sizes.capacity);
	double			operators = OUTER_ROW_OPERATORS + list_length(shape->keys);
	const QualCost *target = &path->pathtarget->cost;
	PaimonCost		lookup;
	QualCost		filter;
	QualCost		after;
	Cost			fixed;
	Cost			filling;

	if (shape->first_batch > 0)
		first = Min(first, shape->first_batch);
	lookup = lookup_cost(root, shape, &sizes, first);
	cost_qual_eval(&filter, shape->filter, root);
	cost_qual_eval(&after, shape->after, root);
	fixed =
		outer->startup_cost + filter.startup + after.startup + target->startup;
	filling = outer->total_cost - outer->startup_cost +
			  rows * (sizes.key_cost + operators * cpu_operator_cost);

	path->startup_cost = fixed + filling * first / rows + lookup.startup;
	path->total_cost =
		fixed + filling + lookups_cost(root, shape, &sizes, rows) +
		matching_cost(shape, &sizes, rows, filter.per_tuple) +
		path->rows * (cpu_tuple_cost + after.per_tuple + target->per_tuple);
	return lookup.access;
}
