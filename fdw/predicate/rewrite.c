/*
 * rewrite.c
 *		Makes new predicates of old ones, leaf by leaf.
 */
#include "predicate/keyset.h"
#include "base/types/search.h"

const PmPredicate *
pm_predicate_map(PmArena *arena, const PmPredicate *predicate,
				 PmLeafMapper mapper, void *argument)
{
	const PmPredicate **items;
	bool				changed = false;
	int					count;

	if (predicate->kind == PM_TRUE || predicate->kind == PM_FALSE)
		return predicate;
	if (predicate->kind != PM_AND && predicate->kind != PM_OR)
		return mapper(arena, predicate, argument);

	count = predicate->children.count;
	items = pm_new_array(arena, const PmPredicate *, count);
	for (int i = 0; i < count; i++)
	{
		items[i] = pm_predicate_map(arena, predicate->children.items[i], mapper,
									argument);
		changed |= items[i] != predicate->children.items[i];
	}
	if (changed)
		predicate = predicate->kind == PM_AND ? pm_and(arena, count, items)
											  : pm_or(arena, count, items);
	pm_free(items);
	return predicate;
}

void
pm_predicate_columns(const PmPredicate *predicate, bool *used)
{
	switch (predicate->kind)
	{
		case PM_TRUE:
		case PM_FALSE:
			break;
		case PM_AND:
		case PM_OR:
			for (int i = 0; i < predicate->children.count; i++)
				pm_predicate_columns(predicate->children.items[i], used);
			break;
		case PM_SET:
			for (int i = 0; i < predicate->set.width; i++)
				used[predicate->set.columns[i]] = true;
			break;
		case PM_COMPARE:
			used[predicate->column] = used[predicate->compare.other] = true;
			break;
		default:
			used[predicate->column] = true;
	}
}

typedef struct Binding
{
	int			   column;
	const PmValue *value;
} Binding;

/* A set less one column, which holds one value and so left the rest sorted. */
static PmKeySet
drop_column(PmArena *arena, PmKeySet set, int place)
{
	int		 *columns = pm_new_array(arena, int, set.width - 1);
	PmVector *keys = pm_new_array(arena, PmVector, set.width - 1);

	for (int i = 0; i < set.width - 1; i++)
	{
		columns[i] = set.columns[i + (i >= place)];
		keys[i] = set.keys[i + (i >= place)];
	}
	return (PmKeySet){set.width - 1, set.count, columns, keys};
}

static PmKeySet
tuples_with(PmArena *arena, const PmKeySet *set, int place,
			const PmValue *value)
{
	const PmVector *keys = &set->keys[place];
	PmKeySet		found;
	PM_ARRAY(int)	places = {0};

	if (place == 0)
		return pm_keyset_slice(
			arena, set, pm_search(keys, 0, set->count, value, PM_AT_LEAST),
			pm_search(keys, 0, set->count, value, PM_ABOVE));
	for (int i = 0; i < set->count; i++)
	{
		PmValue key = pm_vector_value(keys, i);

		if (pm_value_compare(keys->storage, &key, value) == 0)
			*PM_PUSH(arena, places) = i;
	}
	found = pm_keyset_pick(arena, set, places.items, places.count);
	pm_free(places.items);
	return found;
}

/* A comparison of two columns, once one of them is known. */
static const PmPredicate *
bind_comparison(PmArena *arena, const PmPredicate *leaf, const Binding *binding)
{
	bool			   is_right = binding->column == leaf->compare.other;
	int				   column = is_right ? leaf->column : leaf->compare.other;
	int				   accepted = leaf->compare.accepted;
	PmValue			   low = *binding->value;
	PmValue			   high = low;
	const PmPredicate *arms[3];
	int				   count = 0;

	if (leaf->compare.floats && (low.number == 0 || low.number == -1))
	{
		low.number = pm_double_encode(-0.0);
		high.number = pm_double_encode(0.0);
	}
	if (accepted & (is_right ? PM_LESS : PM_GREATER))
		arms[count++] = pm_range(arena, column, leaf->storage, PM_UNBOUNDED,
								 (PmBound){low, true});
	if (accepted & PM_EQUAL)
		arms[count++] = pm_range(arena, column, leaf->storage,
								 (PmBound){low, false}, (PmBound){high, false});
	if (accepted & (is_right ? PM_GREATER : PM_LESS))
		arms[count++] = pm_range(arena, column, leaf->storage,
								 (PmBound){high, true}, PM_UNBOUNDED);
	return pm_or(arena, count, arms);
}

static const PmPredicate *
bind_leaf(PmArena *arena, const PmPredicate *leaf, void *argument)
{
	const Binding *binding = argument;

	if (leaf->kind == PM_SET && leaf->set.width > 1)
	{
		int		 place = pm_keyset_place(&leaf->set, binding->column);
		PmKeySet matching;

		if (place < 0)
			return leaf;
		matching = tuples_with(arena, &leaf->set, place, binding->value);
		return pm_in_keyset(arena, drop_column(arena, matching, place), false);
	}
	if (leaf->kind == PM_COMPARE && (leaf->column == binding->column ||
									 leaf->compare.other == binding->column))
		return binding->value->is_null ? pm_constant(false)
									   : bind_comparison(arena, leaf, binding);
	if (leaf->column != binding->column)
		return leaf;
	return pm_constant(pm_leaf_passes(leaf, binding->value));
}

const PmPredicate *
pm_predicate_bind(PmArena *arena, const PmPredicate *predicate, int column,
				  const PmValue *value)
{
	Binding binding = {column, value};

	return pm_predicate_map(arena, predicate, bind_leaf, &binding);
}

static const PmPredicate *
arrange_leaf(PmArena *arena, const PmPredicate *leaf, void *argument)
{
	const int	   *rank = argument;
	const PmKeySet *set = &leaf->set;
	int			   *columns;
	PmVector	   *keys;

	if (leaf->kind != PM_SET || set->width == 1)
		return leaf;
	columns = pm_new_array(arena, int, set->width);
	keys = pm_new_array(arena, PmVector, set->width);
	for (int i = 0; i < set->width; i++)
	{
		int at = i;

		for (; at > 0 && rank[columns[at - 1]] > rank[set->columns[i]]; at--)
		{
			columns[at] = columns[at - 1];
			keys[at] = keys[at - 1];
		}
		columns[at] = set->columns[i];
		keys[at] = set->keys[i];
	}
	if (memcmp(columns, set->columns, set->width * sizeof(int)) == 0)
		return leaf;
	return pm_set(arena, set->width, columns, keys, set->count, false);
}

const PmPredicate *
pm_predicate_arrange(PmArena *arena, const PmPredicate *predicate,
					 const int *rank)
{
	return pm_predicate_map(arena, predicate, arrange_leaf, (void *) rank);
}

static const PmPredicate *
loosen_leaf(PmArena *arena, const PmPredicate *leaf, void *argument)
{
	const bool		  *usable = argument;
	const PmPredicate *implied = pm_constant(true);

	if (leaf->kind == PM_COMPARE || leaf->kind == PM_CALLBACK)
		return implied;
	if (leaf->kind != PM_SET || leaf->set.width == 1)
		return usable[leaf->column] ? leaf : implied;
	for (int i = 0; i < leaf->set.width; i++)
		if (usable[leaf->set.columns[i]])
			implied =
				pm_and2(arena, implied,
						pm_set(arena, 1, &leaf->set.columns[i],
							   &leaf->set.keys[i], leaf->set.count, false));
	return implied;
}

const PmPredicate *
pm_predicate_loosen(PmArena *arena, const PmPredicate *predicate,
					const bool *usable)
{
	return pm_predicate_map(arena, predicate, loosen_leaf, (void *) usable);
}
