/*
 * verdict.c
 *		Judges a predicate by statistics.  All pruning rests on this file.
 */
#include "base/host.h"
#include "predicate/predicate.h"
#include "base/types/search.h"

/* A verdict that holds for two groups of rows together. */
static PmVerdict
agree(PmVerdict a, PmVerdict b)
{
	return a == b ? a : PM_SOME_ROWS;
}

static PmVerdict
range_verdict(const PmPredicate *leaf, const PmValue *min, const PmValue *max)
{
	if ((!max->is_null && pm_below_range(leaf, max)) ||
		(!min->is_null && pm_above_range(leaf, min)))
		return PM_NO_ROW;
	if (!min->is_null && !pm_below_range(leaf, min) && !max->is_null &&
		!pm_above_range(leaf, max))
		return PM_ALL_ROWS;
	return PM_SOME_ROWS;
}

static PmVerdict
set_verdict(const PmPredicate *leaf, const PmValue *min, const PmValue *max)
{
	const PmKeySet *set = &leaf->set;
	int		first = pm_search(set->keys, 0, set->count, min, PM_AT_LEAST);
	PmValue key;

	if (first == set->count)
		return leaf->negated ? PM_ALL_ROWS : PM_NO_ROW;
	if (max->is_null)
		return PM_SOME_ROWS;
	key = pm_vector_value(set->keys, first);
	if (pm_value_compare(leaf->storage, &key, max) > 0)
		return leaf->negated ? PM_ALL_ROWS : PM_NO_ROW;
	if (set->width == 1 && pm_value_compare(leaf->storage, min, max) == 0)
		return leaf->negated ? PM_NO_ROW : PM_ALL_ROWS;
	return PM_SOME_ROWS;
}

/* The verdict on values between two bounds, either of which may be unknown. */
static PmVerdict
bounds_verdict(const PmPredicate *leaf, const PmValue *min, const PmValue *max)
{
	if (leaf->kind == PM_RANGE)
		return range_verdict(leaf, min, max);
	if (leaf->kind == PM_SET)
		return set_verdict(leaf, min, max);
	return PM_SOME_ROWS;
}

/* Writers leave NaN out of bounds or let it spoil them, and mix the zeros. */
static PmVerdict
floats_verdict(const PmPredicate *leaf, PmValue min, PmValue max)
{
	PmValue nan = pm_number_value(PM_ENCODED_NAN);

	if (min.is_null || max.is_null || min.number == PM_ENCODED_NAN ||
		max.number == PM_ENCODED_NAN)
		return PM_SOME_ROWS;
	if (min.number == pm_double_encode(0.0))
		min.number = pm_double_encode(-0.0);
	if (max.number == pm_double_encode(-0.0))
		max.number = pm_double_encode(0.0);
	return agree(bounds_verdict(leaf, &min, &max),
				 bounds_verdict(leaf, &nan, &nan));
}

PmVerdict
pm_leaf_verdict(const PmPredicate *leaf, const PmStats *stats)
{
	bool	  wants_null = leaf->kind == PM_IS_NULL && !leaf->negated;
	PmVerdict on_nulls = wants_null ? PM_ALL_ROWS : PM_NO_ROW;
	PmVerdict on_values;

	if (stats->null_count > 0 && stats->null_count == stats->row_count)
		return on_nulls;
	if (leaf->kind == PM_IS_NULL)
		on_values = wants_null ? PM_NO_ROW : PM_ALL_ROWS;
	else if (stats->floats)
		on_values = floats_verdict(leaf, stats->min, stats->max);
	else
		on_values = bounds_verdict(leaf, &stats->min, &stats->max);
	return stats->null_count == 0 ? on_values : agree(on_values, on_nulls);
}

PmVerdict
pm_predicate_verdict(const PmPredicate *predicate, PmStatsSource source,
					 void *argument)
{
	PmVerdict decisive = predicate->kind == PM_AND ? PM_NO_ROW : PM_ALL_ROWS;
	PmVerdict verdict = predicate->kind == PM_AND ? PM_ALL_ROWS : PM_NO_ROW;
	PmStats	  stats;

	if (predicate->kind == PM_TRUE || predicate->kind == PM_FALSE)
		return predicate->kind == PM_TRUE ? PM_ALL_ROWS : PM_NO_ROW;
	if (predicate->kind != PM_AND && predicate->kind != PM_OR)
		return source(argument, predicate->column, &stats)
				   ? pm_leaf_verdict(predicate, &stats)
				   : PM_SOME_ROWS;

	for (int i = 0; i < predicate->children.count; i++)
	{
		PmVerdict own = pm_predicate_verdict(predicate->children.items[i],
											 source, argument);

		if (own == decisive)
			return own;
		verdict = agree(verdict, own);
	}
	return verdict;
}

bool
pm_predicate_prune(const PmPredicate *predicate, PmLeafPruner pruner,
				   void *argument, PmRows *rows)
{
	PmRows any = pm_rows(rows->arena);
	bool   done = true;

	if (predicate->kind == PM_FALSE)
		rows->count = 0;
	if (predicate->kind == PM_TRUE || rows->count == 0)
		return true;
	if (predicate->kind != PM_AND && predicate->kind != PM_OR)
		return pruner(argument, predicate, rows);

	for (int i = 0; i < predicate->children.count; i++)
	{
		PmRows arm = pm_rows(rows->arena);

		pm_check_interrupts();
		if (predicate->kind == PM_AND)
		{
			done &= pm_predicate_prune(predicate->children.items[i], pruner,
									   argument, rows);
			continue;
		}
		pm_rows_unite(&arm, rows);
		done &= pm_predicate_prune(predicate->children.items[i], pruner,
								   argument, &arm);
		pm_rows_unite(&any, &arm);
		pm_rows_free(&arm);
	}
	if (predicate->kind == PM_OR)
	{
		pm_rows_free(rows);
		*rows = any;
	}
	return done;
}
