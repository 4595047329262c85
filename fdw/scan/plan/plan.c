/*
 * plan.c
 *		Divides a predicate among pruning, the key search and the filter.
 */
#include "scan/plan/plan.h"
#include "predicate/keyset.h"
#include "base/limits.h"
#include "base/codec/utf8.h"
#include "table/bounds.h"

int
pm_sorted_keys(const PmLayout *layout, const PmPartition *partition)
{
	return partition->may_hold_orc ? pm_orc_sorted_keys(layout->table->schema)
								   : layout->key.count;
}

PmPlan *
pm_plan_create(PmArena *arena, const PmLayout *layout,
			   const PmPartition *partition, const PmPredicate *predicate,
			   bool key_lookup)
{
	PmPlan *plan = pm_new(arena, PmPlan);
	bool   *used = pm_new_array(arena, bool, layout->ncolumns);

	plan->arena = arena;
	plan->predicate = plan->residual = predicate;
	plan->prune = pm_predicate_loosen(arena, predicate, layout->prunable);
	plan->key_prune =
		pm_predicate_loosen(arena, plan->prune, layout->prunable_key);
	if (key_lookup && layout->key.count > 0)
	{
		PmLayout searched = *layout;

		searched.key.count = pm_sorted_keys(layout, partition);
		plan->lookup =
			pm_lookup_create(arena, &searched, predicate, &plan->residual);
	}

	pm_predicate_columns(plan->residual, used);
	for (int column = 0; column < layout->ncolumns; column++)
		if (used[column])
			*PM_PUSH(arena, plan->filtered) = column;
	return plan;
}

PmFilter *
pm_plan_compiled(PmPlan *plan)
{
	if (plan->filter == NULL)
		plan->filter = pm_filter_create(plan->arena, plan->residual);
	return plan->filter;
}

PmSelection
pm_plan_filter(PmPlan *plan, const PmVector *columns, PmSelection selection)
{
	if (plan->residual->kind == PM_TRUE)
		return selection;
	return pm_filter_apply(pm_plan_compiled(plan), columns, selection);
}

/* A copy of a leaf that reads other columns, given for each of its own. */
static const PmPredicate *
renumbered(PmArena *arena, const PmPredicate *leaf, const int *columns)
{
	PmPredicate *copy = pm_new(arena, PmPredicate);

	*copy = *leaf;
	copy->column = columns[0];
	if (leaf->kind == PM_SET)
		copy->set.columns = columns;
	return copy;
}

/* Could repairing some other string give one of these? */
static bool
may_come_of_repair(const PmVector *strings, int count)
{
	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(strings, i);

		if (pm_utf8_valid_prefix(text) < text.length ||
			memmem(text.data, text.length, "\xef\xbf\xbd", 3) != NULL)
			return true;
	}
	return false;
}

static const PmPredicate *
test_as_stored(PmArena *arena, const PmPredicate *leaf, void *argument)
{
	const PmLayout *layout = argument;
	int			   *columns = NULL;

	for (int i = 0; leaf->kind == PM_SET && i < leaf->set.width; i++)
	{
		const PmLayoutColumn *column = &layout->columns[leaf->set.columns[i]];

		if (column->as_stored == leaf->set.columns[i] ||
			(column->source.replace_text &&
			 may_come_of_repair(&leaf->set.keys[i], leaf->set.count)))
			continue;
		if (pm_keyset_place(&(PmKeySet){leaf->set.width, 0,
										columns ? columns : leaf->set.columns},
							column->as_stored) >= 0)
			continue; /* a set cannot hold one column twice */
		if (columns == NULL)
			columns = memcpy(pm_new_array(arena, int, leaf->set.width),
							 leaf->set.columns, leaf->set.width * sizeof(int));
		columns[i] = column->as_stored;
	}
	return columns ? renumbered(arena, leaf, columns) : leaf;
}

const PmPredicate *
pm_plan_prepare(PmArena *arena, const PmLayout *layout,
				const PmPredicate *predicate)
{
	predicate =
		pm_predicate_map(arena, predicate, test_as_stored, (void *) layout);
	return pm_predicate_arrange(arena, predicate, layout->rank);
}

PmAccessKind
pm_plan_access(PmArena *arena, const PmLayout *layout,
			   const PmPredicate *predicate, int64_t *keys)
{
	const PmPredicate *lists[PM_MAX_KEY_COLUMNS];
	int				   count = pm_covering_lists(predicate, layout->key, lists);
	const PmPredicate *residual;
	const PmLookup	  *lookup;

	*keys = count > 0;
	for (int i = 0; i < count; i++)
		if (__builtin_mul_overflow(*keys, lists[i]->set.count, keys))
			*keys = INT64_MAX;
	if (count > 0)
		return PM_ACCESS_KEY_LOOKUP;
	if (layout->key.count == 0)
		return PM_ACCESS_SCAN;

	/* Loosening splits up the sets that a partition's values will. */
	predicate = pm_predicate_loosen(arena, predicate, layout->prunable_key);
	lookup = pm_lookup_create(arena, layout, predicate, &residual);
	return lookup && pm_lookup_seeks(lookup) ? PM_ACCESS_SKIP_SCAN
											 : PM_ACCESS_SCAN;
}

static const PmPredicate *
number_by_partition(PmArena *arena, const PmPredicate *leaf, void *argument)
{
	const PmLayout *layout = argument;

	return renumbered(arena, leaf,
					  &layout->columns[leaf->column].partition_field);
}

const PmPredicate *
pm_plan_partitions(PmArena *arena, const PmLayout *layout,
				   const PmPredicate *predicate)
{
	bool *usable = pm_new_array(arena, bool, layout->ncolumns);

	for (int i = 0; i < layout->ncolumns; i++)
		usable[i] =
			layout->prunable[i] && layout->columns[i].partition_field >= 0;
	return pm_predicate_map(arena,
							pm_predicate_loosen(arena, predicate, usable),
							number_by_partition, (void *) layout);
}
