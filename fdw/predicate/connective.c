/*
 * connective.c
 *		AND and OR, simplified as they are built.
 *
 * However a query spells a set of keys, it leaves here as one sorted set,
 * which is all that a lookup has to recognize.
 */
#include "base/host.h"
#include "predicate/keyset.h"
#include "base/limits.h"

typedef PM_ARRAY(const PmPredicate *) Terms;

/* Appends the terms of the items.  Returns false at one that settles it all. */
static bool
flatten(PmArena *arena, PmPredicateKind kind, int count,
		const PmPredicate *const *items, Terms *terms)
{
	for (int i = 0; i < count; i++)
	{
		const PmPredicate *item = items[i];

		if (item->kind == (kind == PM_AND ? PM_FALSE : PM_TRUE))
			return false;
		if (item->kind == kind)
			flatten(arena, kind, item->children.count, item->children.items,
					terms);
		else if (item->kind != PM_TRUE && item->kind != PM_FALSE)
			*PM_PUSH(arena, *terms) = item;
	}
	return true;
}

static const PmPredicate *
connect_terms(PmArena *arena, PmPredicateKind kind, Terms terms)
{
	PmPredicate *node;

	if (terms.count < 2)
		return terms.count ? terms.items[0] : pm_constant(kind == PM_AND);
	node = pm_new(arena, PmPredicate);
	node->kind = kind;
	node->children.count = terms.count;
	node->children.items = terms.items;
	return node;
}

static bool
is_column_list(const PmPredicate *term)
{
	return pm_is_list(term) && term->set.width == 1;
}

/* The keys of a one-column list that pass another leaf on its column. */
static const PmPredicate *
sift_list(PmArena *arena, const PmPredicate *list, const PmPredicate *leaf)
{
	int *places = pm_new_array(arena, int, list->set.count);
	int	 kept = 0;

	for (int i = 0; i < list->set.count; i++)
	{
		PmValue key = pm_vector_value(list->set.keys, i);

		if (pm_leaf_passes(leaf, &key))
			places[kept++] = i;
	}
	list = pm_in_keyset(arena, pm_keyset_pick(arena, &list->set, places, kept),
						false);
	pm_free(places);
	return list;
}

/* The bound that admits less; "inward" is 1 for low bounds, -1 for high. */
static PmBound
tighter_bound(PmStorage storage, PmBound a, PmBound b, int inward)
{
	int order;

	if (a.value.is_null || b.value.is_null)
		return a.value.is_null ? b : a;
	order = inward * pm_value_compare(storage, &a.value, &b.value);
	return order > 0 || (order == 0 && a.open) ? a : b;
}

static bool
is_plain_leaf(const PmPredicate *term)
{
	return term->kind == PM_IS_NULL || term->kind == PM_RANGE ||
		   (term->kind == PM_SET && term->set.width == 1);
}

/* One leaf that passes what both do, or NULL if there is no such leaf. */
static const PmPredicate *
intersect_leaves(PmArena *arena, const PmPredicate *a, const PmPredicate *b)
{
	if (!is_plain_leaf(a) || !is_plain_leaf(b) || a->column != b->column)
		return NULL;
	if (is_column_list(b) &&
		(!is_column_list(a) || b->set.count < a->set.count))
		return sift_list(arena, b, a);
	if (is_column_list(a))
		return sift_list(arena, a, b);
	if (a->kind == PM_RANGE && b->kind == PM_RANGE)
		return pm_range(
			arena, a->column, a->storage,
			tighter_bound(a->storage, a->range.low, b->range.low, 1),
			tighter_bound(a->storage, a->range.high, b->range.high, -1));
	return NULL;
}

const PmPredicate *
pm_and(PmArena *arena, int count, const PmPredicate *const *items)
{
	Terms terms = {0};
	int	  kept = 0;

	if (count == 1)
		return items[0];
	if (!flatten(arena, PM_AND, count, items, &terms))
		return pm_constant(false);
	for (int i = 0; i < terms.count; i++)
	{
		const PmPredicate *term = terms.items[i];

		pm_check_interrupts();
		for (int j = kept - 1; j >= 0 && is_plain_leaf(term); j--)
		{
			const PmPredicate *both =
				intersect_leaves(arena, terms.items[j], term);

			if (both == NULL)
				continue;
			if (both->kind == PM_FALSE)
				return both;
			term = both;
			memmove(&terms.items[j], &terms.items[j + 1],
					(--kept - j) * sizeof(*terms.items));
		}
		terms.items[kept++] = term;
	}
	terms.count = kept;
	return connect_terms(arena, PM_AND, terms);
}

/*
 * An arm of an OR, seen as a list: for each of its columns, in ascending
 * order, the values that it has in each tuple.
 */
typedef struct Arm
{
	int				width;
	int				count;
	int				columns[PM_MAX_KEY_COLUMNS];
	const PmVector *values[PM_MAX_KEY_COLUMNS];
	bool			is_fixed[PM_MAX_KEY_COLUMNS]; /* one value for them all */
} Arm;

static bool
add_arm_column(Arm *arm, const PmKeySet *set, int place)
{
	int column = set->columns[place];
	int at = arm->width++;

	for (; at > 0 && arm->columns[at - 1] >= column; at--)
	{
		if (arm->columns[at - 1] == column)
			return false;
		arm->columns[at] = arm->columns[at - 1];
		arm->values[at] = arm->values[at - 1];
		arm->is_fixed[at] = arm->is_fixed[at - 1];
	}
	arm->columns[at] = column;
	arm->values[at] = &set->keys[place];
	arm->is_fixed[at] = set->count == 1;
	return true;
}

/* Accepts lists on distinct columns, all but one of them of a single tuple. */
static bool
read_arm(const PmPredicate *term, Arm *arm)
{
	const PmPredicate *const *lists;
	int						  nlists = pm_conjuncts(&term, &lists);

	arm->width = 0;
	arm->count = 1;
	for (int i = 0; i < nlists; i++)
	{
		const PmKeySet *set = &lists[i]->set;

		if (!pm_is_list(lists[i]) || (set->count > 1 && arm->count > 1) ||
			arm->width + set->width > PM_MAX_KEY_COLUMNS)
			return false;
		arm->count *= set->count;
		for (int place = 0; place < set->width; place++)
			if (!add_arm_column(arm, set, place))
				return false;
	}
	return true;
}

/* The arms on the same columns, on their way to being one list. */
typedef struct ArmGroup
{
	const PmPredicate *first;
	int				   narms;
	int				   width;
	int				   columns[PM_MAX_KEY_COLUMNS];
	PmBuilder		  *tuples;
} ArmGroup;

typedef PM_ARRAY(ArmGroup) ArmGroups;

static ArmGroup *
find_group(PmArena *arena, ArmGroups *groups, const Arm *arm)
{
	size_t	  size = arm->width * sizeof(int);
	ArmGroup *group;

	for (int i = 0; i < groups->count; i++)
		if (groups->items[i].width == arm->width &&
			memcmp(groups->items[i].columns, arm->columns, size) == 0)
			return &groups->items[i];

	group = PM_PUSH(arena, *groups);
	group->width = arm->width;
	memcpy(group->columns, arm->columns, size);
	group->tuples = pm_new_array(arena, PmBuilder, arm->width);
	for (int i = 0; i < arm->width; i++)
		pm_builder_init(&group->tuples[i], arena, arm->values[i]->storage);
	return group;
}

static void
add_arm(ArmGroup *group, const PmPredicate *term, const Arm *arm)
{
	if (group->narms++ == 0)
		group->first = term;
	for (int i = 0; i < arm->width; i++)
		for (int row = 0; row < arm->count; row++)
		{
			PmValue value =
				pm_vector_value(arm->values[i], arm->is_fixed[i] ? 0 : row);

			pm_builder_add(&group->tuples[i], &value);
		}
}

static const PmPredicate *
finish_group(PmArena *arena, ArmGroup *group)
{
	const PmPredicate *list = group->first;
	PmVector		   tuples[PM_MAX_KEY_COLUMNS];

	for (int i = 0; i < group->width; i++)
		tuples[i] = pm_builder_vector(&group->tuples[i]);
	if (group->narms > 1)
		list = pm_set(arena, group->width, group->columns, tuples,
					  group->tuples->count, false);
	for (int i = 0; i < group->width; i++)
		pm_builder_free(&group->tuples[i]);
	return list;
}

const PmPredicate *
pm_or(PmArena *arena, int count, const PmPredicate *const *items)
{
	Terms	  terms = {0};
	ArmGroups groups = {0};
	int		  kept = 0;

	if (count == 1)
		return items[0];
	if (!flatten(arena, PM_OR, count, items, &terms))
		return pm_constant(true);
	for (int i = 0; i < terms.count; i++)
	{
		Arm arm;

		pm_check_interrupts();
		if (terms.count > 1 && read_arm(terms.items[i], &arm))
			add_arm(find_group(arena, &groups, &arm), terms.items[i], &arm);
		else
			terms.items[kept++] = terms.items[i];
	}
	for (int i = 0; i < groups.count; i++)
		terms.items[kept++] = finish_group(arena, &groups.items[i]);
	pm_free(groups.items);
	terms.count = kept;
	return connect_terms(arena, PM_OR, terms);
}

const PmPredicate *
pm_and2(PmArena *arena, const PmPredicate *a, const PmPredicate *b)
{
	const PmPredicate *items[] = {a, b};

	if (a->kind == PM_TRUE || b->kind == PM_TRUE)
		return a->kind == PM_TRUE ? b : a;
	return pm_and(arena, 2, items);
}

const PmPredicate *
pm_or2(PmArena *arena, const PmPredicate *a, const PmPredicate *b)
{
	const PmPredicate *items[] = {a, b};

	return pm_or(arena, 2, items);
}

int
pm_conjuncts(const PmPredicate *const  *predicate,
			 const PmPredicate *const **items)
{
	if ((*predicate)->kind == PM_AND)
	{
		*items = (*predicate)->children.items;
		return (*predicate)->children.count;
	}
	*items = predicate;
	return (*predicate)->kind != PM_TRUE;
}
