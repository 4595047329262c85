/*
 * lookup.c
 *		Key lookups and skip scans within a page.
 *
 * Rows that agree on the first key columns are sorted by the next one.  So the
 * search descends the key a column at a time, and at each leaps back and forth
 * between the wanted values and the rows.  Lists on several columns thus act as
 * their cross product, which is never built, and costs no more than the rows.
 *
 * The search is exact down to the first column that has no list.  Below that
 * it steps through whatever values the rows have, as long as that pays, and
 * leaves the deciding to the filter.
 */
#include "scan/read/lookup.h"
#include "predicate/keyset.h"
#include "base/types/search.h"

/* Stepping from value to value pays while each has this many rows. */
#define ROWS_WORTH_A_STEP 48
#define TRIAL_STEPS		  4

/*
 * Seeking a key in an encoded page costs about what unpacking this many does.
 */
#define ROWS_WORTH_A_SEEK 1024

struct PmLookup
{
	int depth;
	const PmPredicate *
		*terms; /* by key column: a list starting there, a range */
	bool seeks;
};

typedef struct Search
{
	const PmLookup *lookup;
	const PmVector *key;
	int64_t			base;
	PmRows		   *found;
} Search;

static void search_column(const Search *search, int level, int low, int high);

/* Is the term a range of this key column, or a list of it and those after? */
static bool
fits_level(const PmLayout *layout, const PmPredicate *term, int level)
{
	if (term->kind == PM_RANGE)
		return term->column == layout->key.items[level];
	if (!pm_is_list(term) || level + term->set.width > layout->key.count)
		return false;
	for (int i = 0; i < term->set.width; i++)
		if (term->set.columns[i] != layout->key.items[level + i])
			return false;
	return true;
}

static int
term_width(const PmPredicate *term)
{
	return term != NULL && term->kind == PM_SET ? term->set.width : 1;
}

/* Floats were ordered differently before Paimon 2.0. */
static bool
is_searchable(const PmLayout *layout, int level, int width)
{
	for (int i = level; i < level + width; i++)
		if (!layout->prunable_key[layout->key.items[i]] ||
			pm_type_is_float(pm_layout_type(layout, layout->key.items[i])))
			return false;
	return true;
}

static int
widest_term(const PmLayout *layout, const PmPredicate *const *terms, int count,
			int level)
{
	int best = -1;

	for (int i = 0; i < count; i++)
		if (fits_level(layout, terms[i], level) &&
			is_searchable(layout, level, term_width(terms[i])) &&
			(best < 0 || term_width(terms[i]) > term_width(terms[best])))
			best = i;
	return best;
}

PmLookup *
pm_lookup_create(PmArena *arena, const PmLayout *layout,
				 const PmPredicate *predicate, const PmPredicate **residual)
{
	const PmPredicate *const *terms;
	int						  count = pm_conjuncts(&predicate, &terms);
	const PmPredicate **left = pm_new_array(arena, const PmPredicate *, count);
	PmLookup		   *lookup = pm_new(arena, PmLookup);
	bool				is_exact = true;

	memcpy(left, terms, count * sizeof(*terms));
	lookup->terms = pm_new_array(arena, const PmPredicate *, layout->key.count);
	for (int level = 0;
		 level < layout->key.count && is_searchable(layout, level, 1);
		 level += term_width(lookup->terms[level]))
	{
		int at = widest_term(layout, terms, count, level);

		if (at >= 0)
		{
			lookup->terms[level] = terms[at];
			lookup->depth = level + term_width(terms[at]);
			lookup->seeks |= level > 0 || pm_is_list(terms[at]);
			if (is_exact)
				left[at] = pm_constant(true);
		}
		is_exact &= at >= 0 && pm_is_list(terms[at]);
	}
	*residual = lookup->depth > 0 ? pm_and(arena, count, left) : predicate;
	return lookup->depth > 0 ? lookup : NULL;
}

int
pm_lookup_depth(const PmLookup *lookup)
{
	return lookup->depth;
}

bool
pm_lookup_seeks(const PmLookup *lookup)
{
	return lookup->seeks;
}

/*
 * Matches the tuples from "first" up to "end", which agree before their column
 * "place", against rows that agree with them there.
 */
static void
search_list(const Search *search, const PmKeySet *list, int place, int first,
			int end, int level, int low, int high)
{
	const PmVector *wanted = &list->keys[place];
	const PmVector *rows = &search->key[level];
	PmValue			value = pm_vector_value(rows, low);

	first = pm_search(wanted, first, end, &value, PM_AT_LEAST);
	while (first < end)
	{
		PmValue key = pm_vector_value(wanted, first);
		int		next_row;
		int		next_key;

		low = pm_search(rows, low, high, &key, PM_AT_LEAST);
		if (low == high)
			break;
		if (pm_vector_compare(rows, low, wanted, first) != 0)
		{
			value = pm_vector_value(rows, low);
			first = pm_search_near(wanted, first + 1, end, &value, PM_AT_LEAST);
			continue;
		}
		next_row = pm_search_near(rows, low + 1, high, &key, PM_ABOVE);
		next_key = first + 1;
		if (place + 1 == list->width)
			search_column(search, level + 1, low, next_row);
		else
		{
			next_key = pm_search_near(wanted, first + 1, end, &key, PM_ABOVE);
			search_list(search, list, place + 1, first, next_key, level + 1,
						low, next_row);
		}
		low = next_row;
		first = next_key;
	}
}

/* Searches the next column within each value that this one has. */
static void
step_through(const Search *search, int level, int low, int high)
{
	const PmVector *rows = &search->key[level];
	int				start = low;

	for (int steps = 0; low < high; steps++)
	{
		PmValue value = pm_vector_value(rows, low);
		int		next;

		if (steps >= TRIAL_STEPS && (low - start) / steps < ROWS_WORTH_A_STEP)
			break;
		next = pm_search_near(rows, low + 1, high, &value, PM_ABOVE);
		search_column(search, level + 1, low, next);
		low = next;
	}
	pm_rows_add(search->found, search->base + low, search->base + high);
}

static void
narrow_to_range(const PmPredicate *term, const PmVector *rows, int *low,
				int *high)
{
	const PmBound *from = &term->range.low;
	const PmBound *to = &term->range.high;

	/* An absent bound is a NULL, above which all the values lie. */
	*low =
		pm_search(rows, *low, *high, &from->value,
				  from->open || from->value.is_null ? PM_ABOVE : PM_AT_LEAST);
	if (!to->value.is_null)
		*high = pm_search(rows, *low, *high, &to->value,
						  to->open ? PM_AT_LEAST : PM_ABOVE);
}

static void
search_column(const Search *search, int level, int low, int high)
{
	int				   depth = search->lookup->depth;
	const PmPredicate *term =
		level < depth ? search->lookup->terms[level] : NULL;

	if (term != NULL && term->kind == PM_SET)
	{
		search_list(search, &term->set, 0, 0, term->set.count, level, low,
					high);
		return;
	}
	if (term != NULL)
		narrow_to_range(term, &search->key[level], &low, &high);
	if (level + 1 < depth)
		step_through(search, level, low, high);
	else
		pm_rows_add(search->found, search->base + low, search->base + high);
}

void
pm_lookup_search(const PmLookup *lookup, const PmVector *key, int64_t base,
				 PmRowRange range, PmRows *found)
{
	Search search = {lookup, key, base, found};

	search_column(&search, 0, (int) (range.first - base),
				  (int) (range.end - base));
}

bool
pm_lookup_skip(const PmLookup *lookup, const PmPage *page, int64_t file_rows,
			   PmBuilder *room, PmRowRange *rows)
{
	const PmPredicate *term = lookup->terms[0];
	const PmKeySet	  *list = term && term->kind == PM_SET ? &term->set : NULL;
	int				   next = 0;

	if (list == NULL || list->count > file_rows / ROWS_WORTH_A_SEEK)
		return true;
	while (rows->first < rows->end)
	{
		PmRowRange rest = {rows->first + 1, rows->end};
		PmVector   row;
		PmValue	   value;

		if (!pm_page_read(page, rows->first, (PmSelection){1, NULL}, room,
						  &row))
			return false;
		value = pm_vector_value(&row, 0);
		next = pm_search(list->keys, next, list->count, &value, PM_AT_LEAST);
		if (next == list->count)
			break;
		value = pm_vector_value(list->keys, next);
		if (pm_vector_compare(&row, 0, list->keys, next) == 0)
		{
			if (!pm_page_search(page, &rest, &value, PM_ABOVE, true))
				return false;
			rows->end = rest.first;
			return true;
		}
		if (!pm_page_search(page, &rest, &value, PM_AT_LEAST, false))
			return false;
		rows->first = rest.first;
	}
	rows->first = rows->end;
	return true;
}

static const PmPredicate *
list_holding(const PmPredicate *const *terms, int count, int column)
{
	const PmPredicate *widest = NULL;

	for (int i = 0; i < count; i++)
		if (pm_is_list(terms[i]) &&
			pm_keyset_place(&terms[i]->set, column) >= 0 &&
			(widest == NULL || terms[i]->set.width > widest->set.width))
			widest = terms[i];
	return widest;
}

int
pm_covering_lists(const PmPredicate *predicate, PmColumnList columns,
				  const PmPredicate **lists)
{
	const PmPredicate *const *terms;
	int						  nterms = pm_conjuncts(&predicate, &terms);
	int						  count = 0;

	for (int i = 0; i < columns.count; i++)
	{
		if (list_holding(lists, count, columns.items[i]) != NULL)
			continue;
		lists[count] = list_holding(terms, nterms, columns.items[i]);
		if (lists[count++] == NULL)
			return 0;
	}
	return count;
}
