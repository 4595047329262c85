/*
 * functions.h
 *		Computes window functions for whole partitions that are in memory.
 */
#ifndef PM_EXEC_WINDOW_FUNCTIONS_H
#define PM_EXEC_WINDOW_FUNCTIONS_H

#include "exec/window.h"

/* The memory that this takes for each row, and more for each function. */
#define PM_WINDOW_BYTES_PER_ROW		 (7 * sizeof(uint32_t))
#define PM_WINDOW_BYTES_PER_FUNCTION (2 * sizeof(int64_t))

/*
 * Sets a vector, in the arena, for each function.  "is_first" flags the first
 * row of each partition.  Returns false if a sum is beyond the executor.
 */
extern bool pm_window_compute(PmArena *arena, const PmWindowSpec *spec,
							  const PmVector *columns, int count,
							  const uint8_t *is_first, PmVector *results);

static inline bool
pm_adds_floats(const PmWindowFunction *function)
{
	return function->kind == PM_WINDOW_FLOAT_SUM ||
		   function->kind == PM_WINDOW_FLOAT_AVERAGE;
}

/* Is one so large that a sum is left to the host, which reports overflows? */
extern bool pm_has_huge_float(const PmVector *floats, int count);

/* ntile() and percent_rank(), of a row with so many before it or its peers. */
static inline int64_t
pm_tile_of(int64_t place, int64_t rows, int64_t tiles)
{
	int64_t size = rows / tiles;
	int64_t in_larger = rows % tiles * (size + 1);

	return 1 + (place < in_larger ? place / (size + 1)
								  : rows % tiles + (place - in_larger) / size);
}

static inline int64_t
pm_percent_rank(int64_t place, int64_t rows)
{
	return pm_double_encode((double) place / (double) pm_max(rows - 1, 1));
}

/* Does a later value take the place of an extreme, given how they compare? */
static inline bool
pm_displaces_extreme(const PmWindowFunction *function, int order)
{
	return order == 0 ? !function->keeps_first
					  : (order < 0) == (function->kind == PM_WINDOW_MIN);
}

#endif
