/*
 * top.c
 *		Finds the values at which ORDER BY ... LIMIT and OFFSET will cut.
 *
 * The best values so far stand in a heap, the worst of them on top.  Once the
 * heap is full, that one is the running bound.
 *
 * A page deep in the result would take too large a heap.  There the values are
 * counted in a histogram, and again within the bins that hold the page, until
 * those hold little else.
 *
 * Files are often in the worst order, as for the newest rows of a log.  So the
 * best end of the range that the manifests give is tried first, and then a
 * wider part, before the rest.
 */
#include "scan/top.h"
#include "scan/plan/split.h"

/* Each try takes this many times as much of the range as the one before. */
#define WIDENING 64

#define BINS 4096

/* A page's bounds are good enough with so many other rows between them. */
#define SPARE_ROWS	8
#define SPARE_SHARE 4

/* A scan of the sort column alone. */
typedef struct FirstPass
{
	PmArena		  *arena;
	PmScanSpec	   spec;
	PmScanCounters counters;
	PmScan		  *scan;
} FirstPass;

typedef struct Top
{
	PmArena		 *arena;
	PmTopOrder	  order;
	const PmType *type;
	PmStorage	  storage;
	PmValue		 *heap;
	int			  size;
	int			  count;
} Top;

static bool
sorts_before(const Top *top, const PmValue *a, const PmValue *b)
{
	int order;

	if (a->is_null || b->is_null)
		return a->is_null != b->is_null && a->is_null == top->order.nulls_first;
	order = pm_value_compare(top->storage, a, b);
	return top->order.descending ? order > 0 : order < 0;
}

static bool
owns_bytes(const Top *top, const PmValue *value)
{
	return top->storage == PM_STORAGE_BYTES && !value->is_null;
}

/* Puts a value in the place of the worst. */
static void
replace_worst(Top *top, PmValue value)
{
	PmValue *heap = top->heap;
	int		 at = 0;

	if (owns_bytes(top, heap))
		pm_free((void *) heap->bytes.data);
	for (int child; (child = 2 * at + 1) < top->count; at = child)
	{
		child += child + 1 < top->count &&
				 sorts_before(top, &heap[child], &heap[child + 1]);
		if (!sorts_before(top, &value, &heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = value;
}

/* Returns whether the value is among the best so far. */
static bool
offer(Top *top, PmValue value)
{
	int at = top->count;

	if (top->count == top->size && !sorts_before(top, &value, top->heap))
		return false;
	if (owns_bytes(top, &value))
		value.bytes = pm_bytes_copy(top->arena, value.bytes);
	if (top->count == top->size)
	{
		replace_worst(top, value);
		return true;
	}
	for (; at > 0 && sorts_before(top, &top->heap[(at - 1) / 2], &value);
		 at = (at - 1) / 2)
		top->heap[at] = top->heap[(at - 1) / 2];
	top->heap[at] = value;
	top->count++;
	return true;
}

/* PostgreSQL sees no difference between the zeros, or below a microsecond. */
static PmValue
widen_to_ties(const Top *top, PmValue value)
{
	bool down = top->order.descending;

	if (pm_type_is_float(top->type) &&
		pm_double_decode((int64_t) value.number) == 0)
		value.number = pm_double_encode(down ? -0.0 : 0.0);
	else if (pm_type_is_timestamp(top->type) &&
			 top->storage == PM_STORAGE_INT128)
		value.number =
			pm_floor_div128(value.number, 1000) * 1000 + (down ? 0 : 999);
	return value;
}

/* Passes what sorts before the worst value, and if asked what ties with it. */
static const PmPredicate *
bound_of(PmArena *arena, const Top *top, bool with_ties)
{
	int				   column = top->order.column;
	const PmPredicate *nulls = pm_is_null(arena, column, false);
	const PmPredicate *values;
	PmBound			   bound = {*top->heap, !with_ties};

	if (top->count < top->size)
		return pm_constant(true);
	if (bound.value.is_null && top->order.nulls_first)
		return with_ties ? nulls : pm_constant(false);
	if (bound.value.is_null)
		return with_ties ? pm_constant(true) : pm_is_null(arena, column, true);
	if (with_ties)
		bound.value = widen_to_ties(top, bound.value);
	values = top->order.descending
				 ? pm_range(arena, column, top->storage, bound, PM_UNBOUNDED)
				 : pm_range(arena, column, top->storage, PM_UNBOUNDED, bound);
	return top->order.nulls_first ? pm_or2(arena, nulls, values) : values;
}

/*
 * From the end of the batch that is likelier to hold the best: data often
 * ascends.
 */
static bool
offer_batch(Top *top, const PmVector *vector, PmSelection selection)
{
	bool changed = false;

	for (int i = 0; i < selection.count; i++)
	{
		int row = pm_selected(
			selection, top->order.descending ? selection.count - 1 - i : i);

		changed |= offer(top, pm_vector_value(vector, row));
	}
	return changed;
}

static void
find_best(Top *top, PmScan *scan)
{
	PmArena	 *bound_arena = pm_arena_create(top->arena, "paimon running bound");
	PmFilter *filter = NULL;
	const PmBatch *batch;

	while ((batch = pm_scan_next(scan)) != NULL)
	{
		PmSelection selection =
			filter ? pm_filter_apply(filter, batch->columns, batch->selection)
				   : batch->selection;
		const PmPredicate *bound;

		if (!offer_batch(top, &batch->columns[top->order.column], selection))
			continue;
		pm_arena_reset(bound_arena);
		bound = bound_of(bound_arena, top, false);
		if (bound->kind == PM_FALSE)
			break;
		filter = pm_filter_create(bound_arena, bound);
		pm_scan_narrow(scan, bound);
	}
}

/*
 * The range of a column of numbers in the files that a started scan will read.
 */
static bool
find_extent(PmScan *scan, int column, PmInt128 *least, PmInt128 *most)
{
	*least = INT64_MAX;
	*most = INT64_MIN;
	for (const PmSplit *split; (split = pm_scan_next_split(scan)) != NULL;)
	{
		for (int i = 0; i < split->nunits; i++)
		{
			PmStats stats;

			if (!pm_unit_stats(split->bucket, &split->units[i], column,
							   &stats) ||
				stats.min.is_null || stats.max.is_null)
				continue;
			*least = pm_min(*least, stats.min.number);
			*most = pm_max(*most, stats.max.number);
		}
		pm_shared_arena_release(split->bucket->memory);
	}
	return *least < *most;
}

/* Tries the values between two cuts, the first of which is the better. */
static void
try_between(Top *top, PmScan *scan, const PmPredicate *predicate, PmValue from,
			PmValue to)
{
	PmArena			  *arena = top->arena;
	int				   column = top->order.column;
	PmBound			   better = {from, true};
	PmBound			   worse = {to, false};
	const PmPredicate *part =
		top->order.descending
			? pm_range(arena, column, top->storage, worse, better)
			: pm_range(arena, column, top->storage, better, worse);

	if (from.is_null && to.is_null)
		part = pm_constant(true);
	else if (top->order.nulls_first ? from.is_null : to.is_null)
		part = pm_or2(arena, part, pm_is_null(arena, column, false));
	pm_scan_start(scan, pm_and2(arena, predicate, part), 0);
	find_best(top, scan);
}

static void
try_from_best_end(Top *top, PmScan *scan, const PmPredicate *predicate)
{
	PmValue	 from = PM_NULL;
	PmInt128 least;
	PmInt128 most;

	/*
	 * A try that finds too little is wasted, and a filter makes that likelier.
	 */
	int share = predicate->kind == PM_TRUE ? WIDENING * WIDENING : WIDENING;

	pm_scan_start(scan, predicate, 0);
	if (top->storage != PM_STORAGE_INT64 || pm_type_is_float(top->type) ||
		!find_extent(scan, top->order.column, &least, &most))
		share = 1;
	for (; share > 1 && top->count < top->size; share /= WIDENING)
	{
		PmInt128 width = (most - least) / share;
		PmValue	 to = pm_number_value(top->order.descending ? most - width
															: least + width);

		try_between(top, scan, predicate, from, to);
		from = to;
	}
	if (top->count < top->size)
		try_between(top, scan, predicate, from, PM_NULL);
}

static FirstPass *
begin_first_pass(PmArena *parent, const PmScanSpec *spec, int column)
{
	PmArena		 *arena = pm_arena_create(parent, "paimon top");
	FirstPass	 *pass = pm_new(arena, FirstPass);
	PmScanColumn *columns = pm_new_array(arena, PmScanColumn, spec->ncolumns);

	for (int i = 0; i < spec->ncolumns; i++)
	{
		columns[i] = spec->columns[i];
		columns[i].is_output = i == column;
	}
	*pass = (FirstPass){arena, *spec};
	pass->spec.columns = columns;
	pass->spec.takes_summary = NULL;
	pass->spec.claim_split = NULL;
	pass->spec.counters = &pass->counters;
	pass->scan = pm_scan_create(arena, &pass->spec);
	return pass;
}

/* The second pass counts the keys and the files once more. */
static void
end_first_pass(FirstPass *pass, const PmScanSpec *spec)
{
	PmScanCounters own = {.manifests = pass->counters.manifests,
						  .io = pass->counters.io};

	pm_arena_delete(pass->arena);
	pm_scan_counters_add(spec->counters, &own);
}

const PmPredicate *
pm_top_bound(PmArena *arena, const PmScanSpec *spec,
			 const PmPredicate *predicate, PmTopOrder order, int count)
{
	const PmType *type = spec->columns[order.column].type;
	Top top = {NULL, order, type, pm_type_storage(type), .size = count};
	const PmPredicate *bound;
	FirstPass		  *pass;

	if (count == 0)
		return pm_constant(false);
	pass = begin_first_pass(arena, spec, order.column);
	top.arena = pass->arena;
	top.heap = pm_new_array(pass->arena, PmValue, count);
	try_from_best_end(&top, pass->scan, predicate);
	bound = bound_of(arena, &top, true);
	end_first_pass(pass, spec);
	return bound;
}

/*
 * Some rows whose keys lie together.  A key is a value that is not NULL, with
 * its bits flipped if the order descends, and a float's two zeros have one.
 */
typedef struct Bin
{
	int64_t low;
	int64_t high;
	int64_t rows;
} Bin;

#define EMPTY_BIN ((Bin){INT64_MAX, INT64_MIN})

typedef struct Page
{
	FirstPass		  *pass;
	const PmPredicate *predicate;
	PmTopOrder		   order;
	bool			   is_float;
	int64_t			   first; /* these count rows from 0, in the order */
	int64_t			   end;

	Bin		keys;	/* that hold what the page has, apart from NULLs */
	int64_t before; /* the rows before those */
	Bin		bins[BINS];
} Page;

static const PmPredicate *
keys_between(PmArena *arena, const Page *page, int64_t low, int64_t high)
{
	int64_t least = page->order.descending ? ~high : low;
	int64_t most = page->order.descending ? ~low : high;

	least -= page->is_float && least == 0;
	return pm_range(arena, page->order.column, PM_STORAGE_INT64,
					(PmBound){pm_number_value(least)},
					(PmBound){pm_number_value(most)});
}

static void
start_within(Page *page, const PmPredicate *part)
{
	pm_scan_start(page->pass->scan,
				  pm_and2(page->pass->arena, page->predicate, part), 0);
}

/* It stops at the page's end, since the others make no difference. */
static int64_t
count_nulls(Page *page)
{
	const PmBatch *batch;
	int64_t		   count = 0;

	start_within(page,
				 pm_is_null(page->pass->arena, page->order.column, false));
	while (count < page->end &&
		   (batch = pm_scan_next(page->pass->scan)) != NULL)
		count += batch->selection.count;
	return count;
}

/*
 * Counts the rows of a started scan in bins that divide a range of keys.  Those
 * at either end also take what lies outside it.  Returns the total.
 */
static int64_t
fill_bins(Page *page, int64_t low, int64_t high)
{
	uint64_t	   width = (uint64_t) high - (uint64_t) low;
	int64_t		   flip = -(int64_t) page->order.descending;
	int			   shift = 0;
	int64_t		   total = 0;
	const PmBatch *batch;

	while (width >> shift >= BINS)
		shift++;
	for (int i = 0; i < BINS; i++)
		page->bins[i] = EMPTY_BIN;
	while ((batch = pm_scan_next(page->pass->scan)) != NULL)
	{
		const int64_t *values = batch->columns[page->order.column].int64s;
		PmSelection	   selection = batch->selection;

		for (int i = 0; i < selection.count; i++)
		{
			int64_t value = values[pm_selected(selection, i)];
			int64_t key = (value + (page->is_float && value == -1)) ^ flip;
			Bin *bin = &page->bins[((uint64_t) pm_min(pm_max(key, low), high) -
									(uint64_t) low) >>
								   shift];

			*bin = (Bin){pm_min(bin->low, key), pm_max(bin->high, key),
						 bin->rows + 1};
		}
		total += selection.count;
	}
	return total;
}

/* Narrows the page's keys to the bins that have some of its rows. */
static void
keep_bins_of_page(Page *page)
{
	page->keys = EMPTY_BIN;
	for (const Bin *bin = page->bins;
		 bin < page->bins + BINS && page->before + page->keys.rows < page->end;
		 bin++)
	{
		if (page->keys.rows == 0 && page->before + bin->rows <= page->first)
			page->before += bin->rows;
		else
			page->keys = (Bin){pm_min(page->keys.low, bin->low),
							   pm_max(page->keys.high, bin->high),
							   page->keys.rows + bin->rows};
	}
}

/* Counts ever more of the best end of the column, until that has the page. */
static void
find_page(Page *page)
{
	PmInt128 least;
	PmInt128 most;
	Bin		 extent = {INT64_MIN, INT64_MAX};
	int		 share = 1;

	start_within(page, pm_constant(true));
	if (!page->is_float &&
		find_extent(page->pass->scan, page->order.column, &least, &most))
	{
		extent = page->order.descending
					 ? (Bin){~(int64_t) most, ~(int64_t) least}
					 : (Bin){(int64_t) least, (int64_t) most};
		share = WIDENING * WIDENING;
	}
	for (; share >= 1; share /= WIDENING)
	{
		int64_t cut = (int64_t) (extent.low +
								 ((PmInt128) extent.high - extent.low) / share);

		start_within(page, keys_between(page->pass->arena, page, INT64_MIN,
										share > 1 ? cut : INT64_MAX));
		if (page->before + fill_bins(page, extent.low, cut) >= page->end)
			break;
	}
	keep_bins_of_page(page);
}

/* Ties can keep many rows together, so it ends once the keys hardly narrow. */
static void
close_in_on_page(Page *page)
{
	int64_t	 rows = page->end - page->first;
	uint64_t last_width = UINT64_MAX;

	while (page->keys.rows - rows > rows / SPARE_SHARE + SPARE_ROWS)
	{
		Bin		 keys = page->keys;
		uint64_t width = (uint64_t) keys.high - (uint64_t) keys.low;

		if (width == 0 || width > last_width / 2)
			break;
		last_width = width;
		start_within(
			page, keys_between(page->pass->arena, page, keys.low, keys.high));
		fill_bins(page, keys.low, keys.high);
		keep_bins_of_page(page);
	}
}

const PmPredicate *
pm_page_bound(PmArena *arena, const PmScanSpec *spec,
			  const PmPredicate *predicate, PmTopOrder order, int64_t count,
			  int64_t *skip)
{
	const PmType	  *type = spec->columns[order.column].type;
	FirstPass		  *pass = begin_first_pass(arena, spec, order.column);
	Page			  *page = pm_new(pass->arena, Page);
	const PmPredicate *bound = pm_constant(false);
	bool			   has_nulls;

	pm_assert(pm_type_storage(type) == PM_STORAGE_INT64 && *skip < count);
	*page =
		(Page){pass, predicate, order, pm_type_is_float(type), *skip, count};
	page->before = order.nulls_first ? count_nulls(page) : 0;
	has_nulls = page->before > page->first;
	if (page->before < page->end)
	{
		find_page(page);
		close_in_on_page(page);
	}
	*skip = has_nulls ? 0 : page->before;
	if (page->keys.rows > 0)
		bound = keys_between(arena, page, page->keys.low, page->keys.high);
	if (has_nulls ||
		(!order.nulls_first && page->before + page->keys.rows < page->end))
		bound = pm_or2(arena, bound, pm_is_null(arena, order.column, false));
	end_first_pass(pass, spec);
	return bound;
}
