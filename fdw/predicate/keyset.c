/*
 * keyset.c
 *		Sorted sets of tuples.
 *
 * Sorting is by radix where the tuples are plain numbers, so that a million
 * keys cost linear time, and by merging otherwise.  Dense numbers are sorted by
 * setting their bits in a bitmap, which the set keeps for testing rows.
 */
#include "predicate/keyset.h"
#include "base/host.h"
#include "base/limits.h"

#define RADIX_BITS	 8
#define RADIX		 (1 << RADIX_BITS)
#define WORTH_RADIX	 64
#define CHECK_STRIDE 0x3fff

/*
 * With no more numbers than this to a key, a bitmap is no larger than the keys.
 */
#define DENSE_RANGE_PER_KEY 64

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

static PmKeyBitmap *
make_bitmap(PmArena *arena, const PmVector *keys, int count, int64_t least,
			uint64_t range)
{
	PmKeyBitmap *bitmap =
		pm_alloc_zeroed(arena, range / 64 + 2, sizeof(uint64_t));

	bitmap->base = least;
	for (int i = 0; i < count; i = next_checked(i))
	{
		uint64_t bit = (uint64_t) keys->int64s[i] - (uint64_t) least;

		if (!pm_vector_is_null(keys, i))
			bitmap->words[bit / 64] |= UINT64_C(1) << bit % 64;
	}
	return bitmap;
}

const PmKeyBitmap *
pm_keyset_bitmap(PmArena *arena, const PmKeySet *set)
{
	return make_bitmap(arena, set->keys, set->count, set->keys->int64s[0],
					   pm_keyset_range(set));
}

/* Fills in a set of one column, unless its numbers are too far apart. */
static bool
sort_by_bitmap(PmArena *arena, const PmVector *numbers, int count,
			   PmKeySet *set, PmVector *keys)
{
	int64_t	 least = INT64_MAX;
	int64_t	 most = INT64_MIN;
	int64_t *sorted;
	uint64_t range;

	for (int i = 0; i < count; i = next_checked(i))
		if (!pm_vector_is_null(numbers, i))
		{
			least = pm_min(least, numbers->int64s[i]);
			most = pm_max(most, numbers->int64s[i]);
		}
	range = (uint64_t) most - (uint64_t) least;
	if (least > most || range / DENSE_RANGE_PER_KEY > (uint64_t) count)
		return false;

	set->bitmap = make_bitmap(arena, numbers, count, least, range);
	sorted =
		pm_alloc(arena, pm_min((uint64_t) count, range + 1) * sizeof(int64_t));
	for (int i = 0; i <= (int) (range / 64); i = next_checked(i))
		for (uint64_t word = set->bitmap->words[i]; word != 0; word &= word - 1)
			sorted[set->count++] =
				least + (INT64_C(64) * i + __builtin_ctzll(word));
	*keys = (PmVector){.storage = PM_STORAGE_INT64, .int64s = sorted};
	return true;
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
	PmKeySet  set = {width, 0, own_columns, keys};

	if (count > PM_MAX_KEYS)
		pm_error(PM_ERROR_LIMIT, "cannot look up more than %d keys at once",
				 PM_MAX_KEYS);
	memcpy(own_columns, columns, width * sizeof(int));
	if (width == 1 && tuples->storage == PM_STORAGE_INT64 &&
		count >= WORTH_RADIX &&
		sort_by_bitmap(arena, tuples, count, &set, keys))
		return set;

	order = pm_alloc(arena, count * sizeof(int));
	for (int row = 0; row < count; row = next_checked(row))
		if (!has_null(input, row))
			order[kept++] = row;
	sort_tuples(arena, input, order, kept);
	for (int i = 0; i < kept; i = next_checked(i))
		if (i == 0 || compare_tuples(input, order[distinct - 1], order[i]) != 0)
			order[distinct++] = order[i];

	for (int i = 0; i < width; i++)
		keys[i] = gather_values(arena, &tuples[i], order, distinct);
	pm_free(order);
	set.count = distinct;
	return set;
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
	return (PmKeySet){set->width, pm_max(end - first, 0), set->columns, keys,
					  set->bitmap};
}

int
pm_keyset_place(const PmKeySet *set, int column)
{
	for (int i = 0; i < set->width; i++)
		if (set->columns[i] == column)
			return i;
	return -1;
}
