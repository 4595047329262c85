/*
 * search.c
 *		Searches in sorted vectors.
 *
 * A vector from a file may not be sorted after all.  The answer is then
 * arbitrary, but still within the bounds given.
 */
#include "base/types/search.h"

/*
 * Fewer numbers than this lie in a few cache lines, so guessing gains nothing.
 */
#define MIN_TO_INTERPOLATE	32
#define INTERPOLATION_STEPS 3

static inline bool
is_before(const PmVector *vector, int row, const PmValue *value,
		  PmSearchSide side)
{
	PmValue found = pm_vector_value(vector, row);

	return pm_value_compare(vector->storage, &found, value) <
		   (side == PM_ABOVE);
}

static int
bisect(const PmVector *vector, int low, int high, const PmValue *value,
	   PmSearchSide side)
{
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (is_before(vector, middle, value, side))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Can the search be one for the first int64 that is at least *target? */
static inline bool
is_int64_search(const PmVector *vector, const PmValue *value, PmSearchSide side,
				int64_t *target)
{
	if (vector->storage != PM_STORAGE_INT64 || vector->nulls != NULL ||
		value->is_null || value->number < INT64_MIN ||
		value->number >= INT64_MAX)
		return false;
	*target = (int64_t) value->number + (side == PM_ABOVE);
	return true;
}

/*
 * Keys are mostly spread evenly, so interpolating lands within a cache line or
 * two of the answer, where bisecting a cold page would miss a dozen times.
 */
static int
interpolate(const int64_t *numbers, int low, int high, int64_t target)
{
	double density;
	int	   at = low;

	if (high - low < MIN_TO_INTERPOLATE || target <= numbers[low])
		return pm_gallop(numbers, low, high, target);
	if (target > numbers[high - 1])
		return high;
	density = (high - low - 1) /
			  (double) ((uint64_t) numbers[high - 1] - (uint64_t) numbers[low]);

	for (int guess = 0; guess < INTERPOLATION_STEPS; guess++)
	{
		double next = at + ((double) target - (double) numbers[at]) * density;

		at = (int) pm_max(low, pm_min(next, high - 1));
	}
	for (int step = 1; at > low && numbers[at - 1] >= target; step *= 2)
	{
		high = at;
		at = pm_max(low, at - step);
	}
	return pm_gallop(numbers, at, high, target);
}

int
pm_search(const PmVector *vector, int low, int high, const PmValue *value,
		  PmSearchSide side)
{
	int64_t target;

	pm_assert(low >= 0 && low <= high);
	if (is_int64_search(vector, value, side, &target))
		return interpolate(vector->int64s, low, high, target);
	return bisect(vector, low, high, value, side);
}

int
pm_search_near(const PmVector *vector, int low, int high, const PmValue *value,
			   PmSearchSide side)
{
	int64_t target;
	int		length = 1;

	pm_assert(low >= 0 && low <= high);
	if (is_int64_search(vector, value, side, &target))
		return pm_gallop(vector->int64s, low, high, target);
	while (length <= high - low &&
		   is_before(vector, low + length - 1, value, side))
	{
		low += length;
		length *= 2;
	}
	return bisect(vector, low, pm_min(high, low + length - 1), value, side);
}
