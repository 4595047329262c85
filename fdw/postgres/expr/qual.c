/*
 * qual.c
 *		The second half of the predicate compiler: tests to predicates.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "postgres/compile/string_filter.h"
#include "postgres/compile/vectors.h"
#include "postgres/host.h"
#include "postgres/expr/keyed_function.h"
#include "postgres/expr/monotone.h"
#include "postgres/expr/pattern.h"
#include "postgres/expr/qual.h"
#include "postgres/expr/spelling.h"
#include "predicate/kernels.h"

#define UNEQUAL (PM_LESS | PM_GREATER)

/* More ranges than this are searched, rather than tried in turn. */
#define MAX_RANGES 16

/* Compiling a clause for the kernels costs about as much as so many calls. */
#define FEW_STRINGS 128

/* What compiling a leaf test needs, and what its callback is given. */
typedef struct Leaf
{
	PaimonEvaluator	   *evaluator;
	PaimonTest		   *test;
	const PaimonColumn *column;
	PmArena			   *arena;
	int					number;
	PmStorage			storage;
	PaimonPlaces		doubts; /* ranges near a change of the clocks */

	int64				strings_seen;
	PaimonStringFilter *strings; /* NULL while those are few */
} Leaf;

/* The stored values that equal an item of a list. */
typedef struct Members
{
	PmBuilder	 points;
	PaimonPlaces ranges;
	bool		 negated;
} Members;

typedef PM_ARRAY(const PmPredicate *) Predicates;

static bool
result_passes(const PaimonTest *test, Datum result, bool isnull)
{
	return isnull ? test->null_passes : DatumGetBool(result) != test->negated;
}

static bool
server_passes(void *argument, const PmValue *value)
{
	Leaf *leaf = argument;
	Datum result;
	bool  isnull;

	paimon_evaluator_reset(leaf->evaluator);
	paimon_evaluator_set(leaf->evaluator, leaf->test->attnum, value, NULL);
	result = paimon_evaluate(leaf->evaluator, &leaf->test->clause, &isnull);
	return result_passes(leaf->test, result, isnull);
}

static int
select_strings(void *argument, const PmVector *vector, PmSelection selection,
			   uint16_t *out)
{
	Leaf *leaf = argument;
	int	  kept = 0;

	if ((leaf->strings_seen += selection.count) <= FEW_STRINGS)
	{
		PM_SELECT(selection, out, kept, row,
				  server_passes(
					  leaf, &(PmValue){.bytes = pm_vector_bytes(vector, row)}));
		return kept;
	}
	if (leaf->strings == NULL)
		leaf->strings = paimon_string_filter_create(
			leaf->arena, leaf->evaluator, leaf->test);
	return paimon_string_filter_select(leaf->strings, vector, selection, out);
}

/* Passes the values, not NULL, for which PostgreSQL says the leaf holds. */
static const PmPredicate *
ask_server(const Leaf *leaf)
{
	Leaf			  *lasting = pm_new(leaf->arena, Leaf);
	const PmPredicate *callback = pm_callback(
		leaf->arena, leaf->number, leaf->storage, server_passes, lasting);

	*lasting = *leaf;
	return paimon_column_is_text(leaf->column)
			   ? pm_batched_callback(leaf->arena, callback, select_strings)
			   : callback;
}

static const PmPredicate *
or_null(const Leaf *leaf, const PmPredicate *predicate, bool null_passes)
{
	if (!null_passes)
		return predicate;
	return pm_or2(leaf->arena, predicate,
				  pm_is_null(leaf->arena, leaf->number, false));
}

static const PmPredicate *
between(const Leaf *leaf, PmBound low, PmBound high)
{
	return pm_range(leaf->arena, leaf->number, leaf->storage, low, high);
}

/* Passes the values that compare so with those of the place. */
static const PmPredicate *
compare_with_place(const Leaf *leaf, PaimonPlace place, int outcomes)
{
	bool	has_equal = (outcomes & PM_EQUAL) != 0;
	PmBound from = {has_equal ? place.first : place.last, !has_equal};
	PmBound to = {has_equal ? place.last : place.first, !has_equal};

	if ((outcomes == PM_EQUAL || outcomes == UNEQUAL) &&
		pm_value_compare(leaf->storage, &place.first, &place.last) == 0)
		return pm_equals(leaf->arena, leaf->number, leaf->storage, &place.first,
						 outcomes == UNEQUAL);
	if (outcomes == UNEQUAL)
		return pm_or2(leaf->arena, between(leaf, PM_UNBOUNDED, to),
					  between(leaf, from, PM_UNBOUNDED));
	return between(leaf, outcomes & PM_LESS ? PM_UNBOUNDED : from,
				   outcomes & PM_GREATER ? PM_UNBOUNDED : to);
}

static PaimonPlace
place_of(Leaf *leaf, Datum datum)
{
	if (leaf->test->operand.expr != NULL)
		return paimon_monotone_place(leaf->evaluator, leaf->test, datum,
									 &leaf->doubts);
	return paimon_place(leaf->column, leaf->test->value_type, datum);
}

static int
compare_places(const void *a, const void *b)
{
	return pm_order(((const PaimonPlace *) a)->first.number,
					((const PaimonPlace *) b)->first.number);
}

/* Sorts ranges of numbers, and joins those that overlap. */
static void
normalize_ranges(PaimonPlaces *ranges)
{
	int kept = 0;

	Assert(ranges->count > 0);
	qsort(ranges->items, ranges->count, sizeof(PaimonPlace), compare_places);
	for (int i = 1; i < ranges->count; i++)
	{
		PaimonPlace *last = &ranges->items[kept];

		if (ranges->items[i].first.number <= last->last.number)
			last->last.number =
				Max(last->last.number, ranges->items[i].last.number);
		else
			ranges->items[++kept] = ranges->items[i];
	}
	ranges->count = kept + 1;
}

static bool
search_ranges(void *argument, const PmValue *value)
{
	const Members *members = argument;
	int			   low = 0;
	int			   high = members->ranges.count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (members->ranges.items[middle].first.number <= value->number)
			low = middle + 1;
		else
			high = middle;
	}
	return (low > 0 &&
			value->number <= members->ranges.items[low - 1].last.number) !=
		   members->negated;
}

/* Passes the numbers within one of the ranges or, negated, within none. */
static const PmPredicate *
within_ranges(const Leaf *leaf, PaimonPlaces ranges, bool negated)
{
	const PmPredicate *items[MAX_RANGES];
	const PmPredicate *search;
	Members			  *members;
	PaimonPlace		   hull;

	normalize_ranges(&ranges);
	if (ranges.count <= MAX_RANGES)
	{
		for (int i = 0; i < ranges.count; i++)
			items[i] = compare_with_place(leaf, ranges.items[i],
										  negated ? UNEQUAL : PM_EQUAL);
		return (negated ? pm_and : pm_or)(leaf->arena, ranges.count, items);
	}

	members = pm_new(leaf->arena, Members);
	members->ranges = ranges;
	members->negated = negated;
	search = pm_callback(leaf->arena, leaf->number, leaf->storage,
						 search_ranges, members);
	hull = (PaimonPlace){ranges.items[0].first,
						 ranges.items[ranges.count - 1].last};
	return negated ? search
				   : pm_and2(leaf->arena,
							 compare_with_place(leaf, hull, PM_EQUAL), search);
}

/* Near a change of the clocks, PostgreSQL has to decide on each value. */
static const PmPredicate *
settle_doubts(const Leaf *leaf, const PmPredicate *predicate)
{
	if (leaf->doubts.count == 0)
		return predicate;
	return pm_or2(leaf->arena,
				  pm_and2(leaf->arena, predicate,
						  within_ranges(leaf, leaf->doubts, true)),
				  pm_and2(leaf->arena, within_ranges(leaf, leaf->doubts, false),
						  ask_server(leaf)));
}

static void
add_point(const Leaf *leaf, Members *members, const PmValue *value)
{
	if (paimon_storage_holds(leaf->column, value))
		pm_builder_add(&members->points, value);
}

static void
add_member(const Leaf *leaf, Members *members, const PaimonPlace *place)
{
	if (leaf->storage == PM_STORAGE_BYTES ||
		place->first.number == place->last.number)
		add_point(leaf, members, &place->first);
	else if (place->first.number + 1 == place->last.number)
	{
		add_point(leaf, members, &place->first);
		add_point(leaf, members, &place->last);
	}
	else if (place->first.number < place->last.number)
		*PM_PUSH(leaf->arena, members->ranges) = *place;
}

static const PmPredicate *
among_members(const Leaf *leaf, const Members *members)
{
	PmVector		   points = pm_builder_vector(&members->points);
	const PmPredicate *set = pm_set(leaf->arena, 1, &leaf->number, &points,
									members->points.count, members->negated);

	if (members->ranges.count == 0)
		return set;
	return (members->negated ? pm_and2 : pm_or2)(
		leaf->arena, set,
		within_ranges(leaf, members->ranges, members->negated));
}

static const PmPredicate *
list_predicate(Leaf *leaf, ArrayType *array)
{
	const PaimonTest *test = leaf->test;
	bool			  is_all = test->kind == PAIMON_TEST_ALL;
	bool			  is_set = test->outcomes == (is_all ? UNEQUAL : PM_EQUAL);
	Members			  members = {.negated = is_all};
	Predicates		  items = {0};
	ArrayIterator	  iterator;
	Datum			  item;
	bool			  isnull;

	/* With no item to compare it with, even a NULL gives a definite result. */
	if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) == 0)
		return pm_constant(is_all);

	pm_builder_init(&members.points, leaf->arena, leaf->storage);
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &item, &isnull))
	{
		PaimonPlace place;

		CHECK_FOR_INTERRUPTS();
		if (isnull && test->null_passes != is_all)
			return pm_constant(test->null_passes);
		if (isnull)
			continue;
		place = place_of(leaf, item);
		if (is_set)
			add_member(leaf, &members, &place);
		else
			*PM_PUSH(leaf->arena, items) =
				compare_with_place(leaf, place, test->outcomes);
	}
	if (is_set)
		*PM_PUSH(leaf->arena, items) = among_members(leaf, &members);
	pm_builder_free(&members.points);
	return or_null(
		leaf,
		settle_doubts(leaf, (is_all ? pm_and : pm_or)(leaf->arena, items.count,
													  items.items)),
		test->null_passes);
}

static const PmPredicate *
comparison_predicate(Leaf *leaf, Datum value)
{
	PaimonPlace place = place_of(leaf, value);

	return settle_doubts(leaf,
						 compare_with_place(leaf, place, leaf->test->outcomes));
}

static const PmPredicate *
pattern_predicate(Leaf *leaf, Datum value)
{
	PmBytes			   pattern = place_of(leaf, value).first.bytes;
	bool			   negated = leaf->test->outcomes != PM_EQUAL;
	const PmPredicate *parts;
	bool			   exact;

	if (leaf->test->kind == PAIMON_TEST_PREFIX)
		return pm_prefix(leaf->arena, leaf->number, pattern, negated);
	parts = paimon_like_predicate(leaf->arena, leaf->number, pattern, negated,
								  &exact);
	return exact ? parts
				 : (negated ? pm_or2 : pm_and2)(leaf->arena, parts,
												ask_server(leaf));
}

static const PmPredicate *
spelling_predicate(const Leaf *leaf, Datum value)
{
	PM_ARRAY(Datum) items = {0};
	ArrayIterator	iterator;
	Datum			item;
	bool			isnull;

	if (IsA(leaf->test->clause.expr, OpExpr))
		return paimon_spelling_predicate(leaf->column, leaf->number, &value, 1);
	iterator = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(iterator, &item, &isnull))
		if (!isnull)
			*PM_PUSH(leaf->arena, items) = item;
	return paimon_spelling_predicate(leaf->column, leaf->number, items.items,
									 items.count);
}

/* For the kinds of leaf that have a value. */
static const PmPredicate *
value_predicate(Leaf *leaf)
{
	PaimonTest *test = leaf->test;
	bool		isnull;
	Datum		value =
		paimon_evaluate_constant(leaf->evaluator, &test->value, &isnull);

	if (test->kind == PAIMON_TEST_DISTINCT)
	{
		if (isnull)
			return pm_is_null(leaf->arena, leaf->number, !test->negated);
		return or_null(leaf, comparison_predicate(leaf, value), !test->negated);
	}
	if (isnull)
		return pm_constant(test->null_passes);
	if (test->kind == PAIMON_TEST_SPELLING)
		return spelling_predicate(leaf, value);
	if (test->kind == PAIMON_TEST_ANY || test->kind == PAIMON_TEST_ALL)
		return list_predicate(leaf, DatumGetArrayTypeP(value));
	if (test->kind == PAIMON_TEST_COMPARISON)
		return or_null(leaf, comparison_predicate(leaf, value),
					   test->null_passes);
	return or_null(leaf, pattern_predicate(leaf, value), test->null_passes);
}

static const PmPredicate *
columns_predicate(const Leaf *leaf, int other)
{
	const PmPredicate *predicate = pm_compare(
		leaf->arena, leaf->number, other, leaf->storage, leaf->test->outcomes,
		pm_type_is_float(leaf->column->source.type));

	if (leaf->test->null_passes)
		predicate = pm_or2(leaf->arena, predicate,
						   pm_is_null(leaf->arena, other, false));
	return or_null(leaf, predicate, leaf->test->null_passes);
}

static const PmPredicate *
leaf_predicate(PaimonEvaluator *evaluator, const int *numbers, PaimonTest *test)
{
	const PaimonColumn *column =
		paimon_binding_column(evaluator->binding, test->attnum);
	Leaf leaf = {
		.evaluator = evaluator,
		.test = test,
		.column = column,
		.arena = paimon_arena(CurrentMemoryContext),
		.number = numbers[test->attnum - 1],
		.storage = pm_type_storage(column->source.type),
	};
	PmValue truth = pm_number_value(!test->negated);

	switch (test->kind)
	{
		case PAIMON_TEST_NULL:
			return pm_is_null(leaf.arena, leaf.number, test->negated);
		case PAIMON_TEST_BOOLEAN:
			return or_null(
				&leaf,
				pm_equals(leaf.arena, leaf.number, leaf.storage, &truth, false),
				test->null_passes);
		case PAIMON_TEST_COLUMNS:
			return columns_predicate(&leaf, numbers[test->other - 1]);
		case PAIMON_TEST_TEXT:
			return or_null(
				&leaf,
				pm_keyed_callback(
					leaf.arena, ask_server(&leaf),
					paimon_keyed_function(leaf.arena, leaf.evaluator, test)),
				server_passes(&leaf, &PM_NULL));
		default:
			return value_predicate(&leaf);
	}
}

static const PmPredicate *
junction_predicate(PaimonEvaluator *evaluator, const int *numbers,
				   PaimonTest *test)
{
	bool				is_and = test->kind == PAIMON_TEST_AND;
	int					count = list_length(test->children);
	const PmPredicate **items = palloc(count * sizeof(PmPredicate *));

	for (int i = 0; i < count; i++)
	{
		items[i] = paimon_test_predicate(evaluator, numbers,
										 list_nth(test->children, i));

		/* As in "$1 = 0 OR k = 100 / $1", the rest may not be evaluated. */
		if (items[i]->kind == (is_and ? PM_FALSE : PM_TRUE))
			return items[i];
	}
	return (is_and ? pm_and : pm_or)(paimon_arena(CurrentMemoryContext), count,
									 items);
}

const PmPredicate *
paimon_test_predicate(PaimonEvaluator *evaluator, const int *numbers,
					  PaimonTest *test)
{
	Datum result;
	bool  isnull;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	switch (test->kind)
	{
		case PAIMON_TEST_UNKNOWN:
			return pm_constant(true);
		case PAIMON_TEST_AND:
		case PAIMON_TEST_OR:
			return junction_predicate(evaluator, numbers, test);
		case PAIMON_TEST_CONSTANT:
			result =
				paimon_evaluate_constant(evaluator, &test->clause, &isnull);
			return pm_constant(result_passes(test, result, isnull));
		default:
			return leaf_predicate(evaluator, numbers, test);
	}
}
