/*
 * top.c
 *		Finds the value at which ORDER BY ... LIMIT will cut.
 *
 * The best values so far stand in a heap, the worst of them on top.  Once the
 * heap is full, that one is the running bound.
 *
 * Files are often in the worst order, as for the newest rows of a log.  So the
 * best end of the range that the manifests give is tried first, and then a
 * wider part, before the rest.
 */
#include "scan/top.h"
#include "scan/plan/split.h"

/* Each try takes this many times as much of the range as the one before. */
#define WIDENING 64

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
find_extent(const Top *top, PmScan *scan, PmInt128 *least, PmInt128 *most)
{
	*least = INT64_MAX;
	*most = INT64_MIN;
	for (const PmSplit *split; (split = pm_scan_next_split(scan)) != NULL;)
	{
		for (int i = 0; i < split->nunits; i++)
		{
			PmStats stats;

			if (!pm_unit_stats(split->bucket, &split->units[i],
							   top->order.column, &stats) ||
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
		!find_extent(top, scan, &least, &most))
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

const PmPredicate *
pm_top_bound(PmArena *arena, const PmScanSpec *spec,
			 const PmPredicate *predicate, PmTopOrder order, int count)
{
	PmArena		  *own = pm_arena_create(arena, "paimon top");
	PmScanColumn  *columns = pm_new_array(own, PmScanColumn, spec->ncolumns);
	PmScanSpec	   pass = *spec;
	PmScanCounters counters = {0};
	const PmType  *type = spec->columns[order.column].type;
	Top			   top = {own,
						  order,
						  type,
						  pm_type_storage(type),
						  pm_new_array(own, PmValue, count),
						  count};
	const PmPredicate *bound = pm_constant(false);

	for (int i = 0; i < spec->ncolumns; i++)
	{
		columns[i] = spec->columns[i];
		columns[i].is_output = i == order.column;
	}
	pass.columns = columns;
	pass.takes_summary = NULL;
	pass.claim_split = NULL;
	pass.counters = &counters;
	if (count > 0)
	{
		try_from_best_end(&top, pm_scan_create(own, &pass), predicate);
		bound = bound_of(arena, &top, true);
	}
	pm_arena_delete(own);

	/* The second pass counts the keys and the files once more. */
	pm_scan_counters_add(
		spec->counters,
		&(PmScanCounters){.manifests = counters.manifests, .io = counters.io});
	return bound;
}
