/*
 * keyset.c
 *		Sorted sets of tuples.
 *
 * Sorting is by radix where the tuples are plain numbers, so that a million
 * keys cost linear time, and by merging otherwise.
 */
#include "predicate/keyset.h"
#include "base/host.h"
#include "base/limits.h"

#define RADIX_BITS	 8
#define RADIX		 (1 << RADIX_BITS)
#define WORTH_RADIX	 64
#define CHECK_STRIDE 0x3fff

typedef struct Tuples
{
	int				width;
	const PmVector *columns;
} Tuples;

/* Steps a loop over all keys: one pass of cache misses can take seconds. */
static inline int
next_checked(int i)
{
	if (pm_unlikely((i & CHECK_STRIDE) == CHECK_STRIDE))
		pm_check_interrupts();
	return i + 1;
}

static inline int
compare_tuples(Tuples tuples, int a, int b)
{
	int order = 0;

	for (int i = 0; i < tuples.width && order == 0; i++)
		order = pm_vector_compare(&tuples.columns[i], a, &tuples.columns[i], b);
	return order;
}

static void
merge_sort(Tuples tuples, int *order, int *spare, int count)
{
	int half = count / 2;
	int left = 0;
	int right = half;

	if (count < 2)
		return;
	merge_sort(tuples, order, spare, half);
	merge_sort(tuples, order + half, spare, count - half);
	if (compare_tuples(tuples, order[half - 1], order[half]) <= 0)
		return;

	memcpy(spare, order, half * sizeof(int));
	for (int out = 0; left < half; out = next_checked(out))
	{
		if (right < count &&
			compare_tuples(tuples, order[right], spare[left]) < 0)
			order[out] = order[right++];
		else
			order[out] = spare[left++];
	}
}

/* A stable sort by one column, on only the digits in which numbers differ. */
static void
radix_sort(const int64_t *numbers, int *order, int *spare, int count)
{
	int64_t least = INT64_MAX;
	int64_t most = INT64_MIN;

	for (int i = 0; i < count; i = next_checked(i))
	{
		least = pm_min(least, numbers[order[i]]);
		most = pm_max(most, numbers[order[i]]);
	}
	for (int shift = 0;
		 shift < 64 && ((uint64_t) most - (uint64_t) least) >> shift;
		 shift += RADIX_BITS)
	{
		int starts[RADIX + 1] = {0};

#define DIGIT(row) \
	((((uint64_t) numbers[row] - (uint64_t) least) >> shift) % RADIX)

		pm_check_interrupts();
		for (int i = 0; i < count; i = next_checked(i))
			starts[DIGIT(order[i]) + 1]++;
		for (int digit = 0; digit < RADIX; digit++)
			starts[digit + 1] += starts[digit];
		for (int i = 0; i < count; i = next_checked(i))
			spare[starts[DIGIT(order[i])]++] = order[i];
		memcpy(order, spare, count * sizeof(int));
	}
}

static void
sort_tuples(PmArena *arena, Tuples tuples, int *order, int count)
{
	bool by_radix = count >= WORTH_RADIX;
	int	 sorted = 1;
	int *spare;

	while (sorted < count &&
		   compare_tuples(tuples, order[sorted - 1], order[sorted]) <= 0)
		sorted = next_checked(sorted);
	if (sorted >= count)
		return;

	spare = pm_alloc(arena, count * sizeof(int));
	for (int i = 0; i < tuples.width; i++)
		by_radix &= tuples.columns[i].storage == PM_STORAGE_INT64;
	if (by_radix)
		for (int i = tuples.width - 1; i >= 0; i--)
			radix_sort(tuples.columns[i].int64s, order, spare, count);
	else
		merge_sort(tuples, order, spare, count);
	pm_free(spare);
}

/* Copies some rows' slots.  Spans still point into the same heap. */
static PmVector
gather_slots(PmArena *arena, const PmVector *from, const int *rows, int count)
{
	void *slots = pm_alloc(arena, count * pm_storage_width(from->storage));

	if (from->storage == PM_STORAGE_INT128)
		for (int i = 0; i < count; i = next_checked(i))
			((PmInt128 *) slots)[i] = from->int128s[rows[i]];
	else if (from->storage == PM_STORAGE_INT64)
		for (int i = 0; i < count; i = next_checked(i))
			((int64_t *) slots)[i] = from->int64s[rows[i]];
	else
		for (int i = 0; i < count; i = next_checked(i))
			((PmSpan *) slots)[i] =
				from->spans[from->codes ? from->codes[rows[i]]
										: (uint32_t) rows[i]];
	return (PmVector){
		.storage = from->storage, .int64s = slots, .heap = from->heap};
}

static PmVector
gather_values(PmArena *arena, const PmVector *from, const int *rows, int count)
{
	PmBuilder builder;

	if (from->storage != PM_STORAGE_BYTES)
		return gather_slots(arena, from, rows, count);
	pm_builder_init(&builder, arena, PM_STORAGE_BYTES);
	for (int i = 0; i < count; i = next_checked(i))
	{
		PmValue value = pm_vector_value(from, rows[i]);

		pm_builder_add(&builder, &value);
	}
	return pm_builder_vector(&builder);
}

static bool
has_null(Tuples tuples, int row)
{
	for (int i = 0; i < tuples.width; i++)
		if (pm_vector_is_null(&tuples.columns[i], row))
			return true;
	return false;
}

PmKeySet
pm_keyset_sort(PmArena *arena, int width, const int *columns,
			   const PmVector *tuples, int count)
{
	Tuples	  input = {width, tuples};
	PmVector *keys = pm_new_array(arena, PmVector, width);
	int		 *own_columns = pm_new_array(arena, int, width);
	int		 *order;
	int		  kept = 0;
	int		  distinct = 0;

	if (count > PM_MAX_KEYS)
		pm_error(PM_ERROR_LIMIT, "cannot look up more than %d keys at once",
				 PM_MAX_KEYS);
	order = pm_alloc(arena, count * sizeof(int));
	for (int row = 0; row < count; row = next_checked(row))
		if (!has_null(input, row))
			order[kept++] = row;
	sort_tuples(arena, input, order, kept);
	for (int i = 0; i < kept; i = next_checked(i))
		if (i == 0 || compare_tuples(input, order[distinct - 1], order[i]) != 0)
			order[distinct++] = order[i];

	for (int i = 0; i < width; i++)
	{
		own_columns[i] = columns[i];
		keys[i] = gather_values(arena, &tuples[i], order, distinct);
	}
	pm_free(order);
	return (PmKeySet){width, distinct, own_columns, keys};
}

PmKeySet
pm_keyset_pick(PmArena *arena, const PmKeySet *set, const int *places,
			   int count)
{
	PmVector *keys;

	if (count == set->count)
		return *set;
	keys = pm_new_array(arena, PmVector, set->width);
	for (int i = 0; i < set->width; i++)
		keys[i] = gather_slots(arena, &set->keys[i], places, count);
	return (PmKeySet){set->width, count, set->columns, keys};
}

PmKeySet
pm_keyset_slice(PmArena *arena, const PmKeySet *set, int first, int end)
{
	PmVector *keys = pm_new_array(arena, PmVector, set->width);

	for (int i = 0; i < set->width; i++)
		keys[i] = pm_vector_skip(&set->keys[i], first);
	return (PmKeySet){set->width, pm_max(end - first, 0), set->columns, keys};
}

int
pm_keyset_place(const PmKeySet *set, int column)
{
	for (int i = 0; i < set->width; i++)
		if (set->columns[i] == column)
			return i;
	return -1;
}
