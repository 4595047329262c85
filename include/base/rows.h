/*
 * rows.h
 *		Sets of row positions in a file, as ordered and disjoint ranges.
 */
#ifndef PM_BASE_ROWS_H
#define PM_BASE_ROWS_H

#include "base/arena.h"

typedef struct PmRowRange
{
	int64_t first;
	int64_t end; /* one past the last */
} PmRowRange;

typedef struct PmRows
{
	PmArena	   *arena;
	PmRowRange *items;
	int			count;
	int			capacity;
} PmRows;

static inline PmRows
pm_rows(PmArena *arena)
{
	return (PmRows){.arena = arena};
}

/* Adds rows that start no earlier than the last range does. */
static inline void
pm_rows_add(PmRows *rows, int64_t first, int64_t end)
{
	if (first >= end)
		return;
	pm_assert(rows->count == 0 || first >= rows->items[rows->count - 1].first);
	if (rows->count > 0 && first <= rows->items[rows->count - 1].end)
	{
		PmRowRange *last = &rows->items[rows->count - 1];

		last->end = pm_max(last->end, end);
	}
	else
		*PM_PUSH(rows->arena, *rows) = (PmRowRange){first, end};
}

/* The index of the first range that ends after the row; count if none does. */
extern int pm_rows_find(const PmRows *rows, int64_t row);

/* Does the set hold any row from first up to end? */
extern bool pm_rows_overlap(const PmRows *rows, int64_t first, int64_t end);

/* Adds to "out" the rows of the set from first up to end. */
extern void pm_rows_add_within(PmRows *out, const PmRows *rows, int64_t first,
							   int64_t end);

/* Each of these changes its first argument. */
extern void pm_rows_intersect(PmRows *rows, const PmRows *other);
extern void pm_rows_subtract(PmRows *rows, const PmRows *other);
extern void pm_rows_unite(PmRows *rows, const PmRows *other);

extern int64_t pm_rows_total(const PmRows *rows);

/* Gives the memory back, leaving an empty set. */
extern void pm_rows_free(PmRows *rows);

#endif
