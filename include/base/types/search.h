/*
 * search.h
 *		Searches in vectors that are sorted, NULLs first.
 */
#ifndef PM_BASE_TYPES_SEARCH_H
#define PM_BASE_TYPES_SEARCH_H

#include "base/types/vector.h"

typedef enum PmSearchSide
{
	PM_AT_LEAST,
	PM_ABOVE
} PmSearchSide;

/*
 * The first row from "low" up to "high" that is at least, or above, the value;
 * "high" if there is none.
 */
extern int pm_search(const PmVector *vector, int low, int high,
					 const PmValue *value, PmSearchSide side);

/* The same, but faster when the answer is close to "low". */
extern int pm_search_near(const PmVector *vector, int low, int high,
						  const PmValue *value, PmSearchSide side);

/* The first of the numbers that is at least the target, expected near "low". */
static inline int
pm_gallop(const int64_t *numbers, int low, int high, int64_t target)
{
	int length = 1;

	while (length < high - low && numbers[low + length - 1] < target)
	{
		low += length;
		length *= 2;
	}
	for (length = pm_min(length, high - low); length > 1; length -= length / 2)
		low += numbers[low + length / 2 - 1] < target ? length / 2 : 0;
	return low + (length == 1 && numbers[low] < target);
}

#endif
