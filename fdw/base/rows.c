/*
 * rows.c
 *		Set operations on ranges of rows.
 */
#include "base/rows.h"

/* Are the ranges non-empty, ascending and disjoint?  For assertions. */
static bool
is_ordered(const PmRows *rows)
{
	for (int i = 0; i < rows->count; i++)
		if (rows->items[i].first >= rows->items[i].end ||
			(i > 0 && rows->items[i - 1].end > rows->items[i].first))
			return false;
	return true;
}

int
pm_rows_find(const PmRows *rows, int64_t row)
{
	int low = 0;
	int high = rows->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (rows->items[middle].end <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
pm_rows_overlap(const PmRows *rows, int64_t first, int64_t end)
{
	int at = pm_rows_find(rows, first);

	return first < end && at < rows->count && rows->items[at].first < end;
}

void
pm_rows_add_within(PmRows *out, const PmRows *rows, int64_t first, int64_t end)
{
	pm_assert(out != rows);
	for (int at = pm_rows_find(rows, first);
		 at < rows->count && rows->items[at].first < end; at++)
		pm_rows_add(out, pm_max(first, rows->items[at].first),
					pm_min(end, rows->items[at].end));
}

static void
replace(PmRows *rows, PmRows with)
{
	pm_assert(is_ordered(rows) && is_ordered(&with));
	pm_rows_free(rows);
	*rows = with;
}

void
pm_rows_intersect(PmRows *rows, const PmRows *other)
{
	PmRows both = pm_rows(rows->arena);

	for (int i = 0; i < other->count; i++)
		pm_rows_add_within(&both, rows, other->items[i].first,
						   other->items[i].end);
	replace(rows, both);
}

void
pm_rows_subtract(PmRows *rows, const PmRows *other)
{
	PmRows	rest = pm_rows(rows->arena);
	int64_t gap = INT64_MIN;

	for (int i = 0; i < other->count; i++)
	{
		pm_rows_add_within(&rest, rows, gap, other->items[i].first);
		gap = other->items[i].end;
	}
	pm_rows_add_within(&rest, rows, gap, INT64_MAX);
	replace(rows, rest);
}

void
pm_rows_unite(PmRows *rows, const PmRows *other)
{
	PmRows either = pm_rows(rows->arena);
	int	   i = 0;
	int	   j = 0;

	while (i < rows->count || j < other->count)
	{
		bool take_mine =
			j == other->count ||
			(i < rows->count && rows->items[i].first <= other->items[j].first);
		PmRowRange next = take_mine ? rows->items[i++] : other->items[j++];

		pm_rows_add(&either, next.first, next.end);
	}
	replace(rows, either);
}

int64_t
pm_rows_total(const PmRows *rows)
{
	int64_t total = 0;

	for (int i = 0; i < rows->count; i++)
		total += rows->items[i].end - rows->items[i].first;
	return total;
}

void
pm_rows_free(PmRows *rows)
{
	pm_free(rows->items);
	*rows = pm_rows(rows->arena);
}
