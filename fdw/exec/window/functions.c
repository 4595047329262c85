/*
 * functions.c
 *		Computes window functions for whole partitions that are in memory.
 *
 * Both ends of a frame only move forward.  So a count or a sum adds the rows
 * that enter and takes away those that leave, and an extreme keeps a queue of
 * the rows that may yet become it.  Each costs the same for any size of frame.
 * Only floats are added anew for each start of a frame, so that they round as
 * in PostgreSQL.
 */
#include <math.h>

#include "exec/window/functions.h"
#include "base/host.h"
#include "exec/sort/order.h"

#define NO_ROW UINT32_MAX

/* Below this, no sum overflows, nor do the squares in PostgreSQL's average. */
#define HUGE_FLOAT 1e100

/* Runs of rows: partitions, or groups of peers. */
typedef struct Runs
{
	uint32_t *of;	  /* each row's run */
	uint32_t *starts; /* each run's first row, and then the end */
} Runs;

typedef struct Layout
{
	PmArena			   *arena;
	const PmWindowSpec *spec;
	const PmVector	   *columns;
	int					count;
	Runs				partitions;
	Runs				peers;
	uint32_t		   *frame_starts; /* NULL until needed */
	uint32_t		   *frame_ends;	  /* not before the start */
} Layout;

static void *
array_of(const Layout *layout, size_t size)
{
	return pm_alloc(layout->arena, ((size_t) layout->count + 1) * size);
}

static Runs
find_runs(const Layout *layout, const uint8_t *is_first)
{
	Runs	 runs = {array_of(layout, sizeof(uint32_t)),
					 array_of(layout, sizeof(uint32_t))};
	uint32_t count = 0;

	for (int row = 0; row < layout->count; row++)
	{
		runs.starts[count] = (uint32_t) row;
		count += is_first[row];
		runs.of[row] = count - 1;
	}
	runs.starts[count] = (uint32_t) layout->count;
	return runs;
}

static inline int64_t
run_start(Runs runs, int row)
{
	return runs.starts[runs.of[row]];
}

static inline int64_t
run_end(Runs runs, int row)
{
	return runs.starts[runs.of[row] + 1];
}

/* Moves on to the first row whose key is past the current one's by "offset". */
static int64_t
seek_range(const Layout *layout, int row, int64_t at, PmInt128 offset)
{
	const PmSortKey *key = layout->spec->order.keys;
	const PmVector	*vector = &layout->columns[key->column];
	int				 sign = key->descending ? -1 : 1;
	PmInt128		 bound = (PmInt128) sign * vector->int64s[row] + offset;

	for (at = pm_max(at, run_start(layout->partitions, row));
		 at < run_end(layout->partitions, row); at++)
		if (pm_vector_is_null(vector, (int) at)
				? !key->nulls_first
				: (PmInt128) sign * vector->int64s[at] >= bound)
			break;
	return at;
}

/* The first row of the frame or, with "is_end", the one after its last. */
static int64_t
frame_boundary(const Layout *layout, int row, bool is_end, int64_t previous)
{
	const PmWindowSpec *spec = layout->spec;
	PmFrameEnd			end = is_end ? spec->end : spec->start;
	int64_t				low = run_start(layout->partitions, row);
	int64_t				high = run_end(layout->partitions, row);
	PmInt128			step = (PmInt128) end.offset + is_end;
	Runs				peers = layout->peers;

	if (end.is_unbounded)
		return is_end ? high : low;
	if (spec->unit == PM_FRAME_ROWS)
		return (int64_t) pm_min(pm_max(row + step, low), high);
	if (spec->unit == PM_FRAME_GROUPS)
		return peers.starts[pm_min(pm_max(peers.of[row] + step, peers.of[low]),
								   peers.of[high - 1] + 1)];
	if (pm_vector_is_null(&layout->columns[spec->order.keys->column], row))
		return peers.starts[peers.of[row] + is_end];
	return seek_range(layout, row, previous, step);
}

static void
find_frames(Layout *layout)
{
	int64_t start = 0;
	int64_t end = 0;

	if (layout->frame_starts != NULL)
		return;
	layout->frame_starts = array_of(layout, sizeof(uint32_t));
	layout->frame_ends = array_of(layout, sizeof(uint32_t));
	for (int row = 0; row < layout->count; row++)
	{
		start = frame_boundary(layout, row, false, start);
		end = frame_boundary(layout, row, true, end);
		layout->frame_starts[row] = (uint32_t) start;
		layout->frame_ends[row] = (uint32_t) pm_max(start, end);
	}
}

static inline int64_t
rank_of(const Layout *layout, const PmWindowFunction *function, int row)
{
	int64_t first = run_start(layout->partitions, row);
	int64_t rows = run_end(layout->partitions, row) - first;
	Runs	peers = layout->peers;

	switch (function->kind)
	{
		case PM_ROW_NUMBER:
			return row - first + 1;
		case PM_RANK:
			return run_start(peers, row) - first + 1;
		case PM_DENSE_RANK:
			return peers.of[row] - peers.of[first] + 1;
		case PM_PERCENT_RANK:
			return pm_percent_rank(run_start(peers, row) - first, rows);
		case PM_CUME_DIST:
			return pm_double_encode((double) (run_end(peers, row) - first) /
									(double) rows);
		default:
			return pm_tile_of(row - first, rows, function->number);
	}
}

static PmVector
compute_ranks(const Layout *layout, const PmWindowFunction *function)
{
	int64_t *ranks = array_of(layout, sizeof(int64_t));

	for (int row = 0; row < layout->count; row++)
		ranks[row] = rank_of(layout, function, row);
	return pm_int64_vector(ranks, NULL);
}

/* The argument's value at each of some rows, or NULL for NO_ROW. */
static PmVector
values_at(const Layout *layout, const PmWindowFunction *function,
		  uint32_t *rows)
{
	const PmVector *argument = &layout->columns[function->column];
	uint8_t		   *nulls = array_of(layout, 1);
	PmVector		values;

	for (int row = 0; row < layout->count; row++)
	{
		nulls[row] =
			rows[row] == NO_ROW || pm_vector_is_null(argument, (int) rows[row]);
		rows[row] = rows[row] == NO_ROW ? 0 : rows[row];
	}
	values = pm_gather(argument, rows, layout->count,
					   pm_rooms_create(layout->arena, 1));
	values.nulls = nulls;
	return values;
}

static PmVector
compute_other_rows(const Layout *layout, const PmWindowFunction *function)
{
	uint32_t *rows = array_of(layout, sizeof(uint32_t));
	bool	  in_frame = function->kind == PM_NTH_VALUE;
	int64_t	  number = function->number;

	for (int row = 0; row < layout->count; row++)
	{
		int64_t low = in_frame ? layout->frame_starts[row]
							   : run_start(layout->partitions, row);
		int64_t high = in_frame ? layout->frame_ends[row]
								: run_end(layout->partitions, row);
		int64_t other = number + (!in_frame	   ? row
								  : number < 0 ? high
											   : low - 1);

		rows[row] = other >= low && other < high ? (uint32_t) other : NO_ROW;
	}
	return values_at(layout, function, rows);
}

static PmVector
compute_extremes(const Layout *layout, const PmWindowFunction *function)
{
	const PmVector *argument = &layout->columns[function->column];
	PmExecutor	   *executor = layout->spec->input->executor;
	PmSortKey		key = {.type = function->type,
						   .comparator = function->comparator};
	uint32_t	   *rows = array_of(layout, sizeof(uint32_t));
	uint32_t	   *queue = array_of(layout, sizeof(uint32_t));
	int				head = 0;
	int				tail = 0;

	for (int row = 0, entered = 0; row < layout->count; row++)
	{
		for (; entered < (int) layout->frame_ends[row]; entered++)
		{
			if (pm_vector_is_null(argument, entered))
				continue;
			while (tail > head &&
				   pm_displaces_extreme(
					   function,
					   pm_compare_values(executor, &key, argument, entered,
										 argument, (int) queue[tail - 1])))
				tail--;
			queue[tail++] = (uint32_t) entered;
		}
		while (head < tail && queue[head] < layout->frame_starts[row])
			head++;
		rows[row] = head < tail ? queue[head] : NO_ROW;
	}
	return values_at(layout, function, rows);
}

static PmVector
compute_counts(const Layout *layout, const PmWindowFunction *function)
{
	int64_t	 *counts = array_of(layout, sizeof(int64_t));
	uint32_t *before = array_of(layout, sizeof(uint32_t));

	before[0] = 0;
	for (int row = 0; row < layout->count; row++)
		before[row + 1] =
			before[row] +
			(function->column == PM_NO_COLUMN ||
			 !pm_vector_is_null(&layout->columns[function->column], row));
	for (int row = 0; row < layout->count; row++)
		counts[row] =
			before[layout->frame_ends[row]] - before[layout->frame_starts[row]];
	return pm_int64_vector(counts, NULL);
}

/* The sum of a frame, and how many of its terms have each scale. */
typedef struct MovingSum
{
	PmDecimal total;
	int		  terms;
	int		  by_scale[PM_MAX_DECIMAL_SCALE + 1];
} MovingSum;

static inline bool
move_sum(MovingSum *sum, const PmVector *terms, int scale, int row, int sign)
{
	PmDecimal term;

	if (pm_vector_is_null(terms, row))
		return true;
	if (terms->storage == PM_STORAGE_INT64)
	{
		sum->total.coefficient += sign * (PmInt128) terms->int64s[row];
		sum->terms += sign;
		return true;
	}
	if (!pm_decimal_at(terms, scale, row, &term) ||
		!(sign > 0 ? pm_decimal_add : pm_decimal_subtract)(&sum->total, term))
		return false;
	sum->terms += sign;
	sum->by_scale[term.scale] += sign;

	/* A sum shows the digits of the terms that it still has. */
	while (sum->total.scale > 0 && sum->by_scale[sum->total.scale] == 0)
		pm_decimal_round(&sum->total, sum->total.scale - 1);
	return true;
}

static bool
compute_sums(const Layout *layout, const PmWindowFunction *function,
			 PmVector *result)
{
	const PmVector *terms = &layout->columns[function->column];
	int				scale = function->type.scale;
	PmBuilder	   *rooms = pm_rooms_create(layout->arena, 2);
	PmInt128	   *sums = array_of(layout, sizeof(PmInt128));
	uint8_t		   *nulls = array_of(layout, 1);
	MovingSum		sum = {0};

	for (int row = 0, entered = 0, left = 0; row < layout->count; row++)
	{
		for (; entered < (int) layout->frame_ends[row]; entered++)
			if (!move_sum(&sum, terms, scale, entered, 1))
				return false;
		for (; left < (int) layout->frame_starts[row]; left++)
			if (!move_sum(&sum, terms, scale, left, -1))
				return false;
		nulls[row] = sum.terms == 0;
		if (scale == PM_ANY_SCALE)
			((PmSpan *) sums)[row] = pm_decimal_encode(&rooms->heap, sum.total);
		else
			sums[row] = sum.total.coefficient;
	}
	*result = (PmVector){.storage = scale == PM_ANY_SCALE ? PM_STORAGE_BYTES
														  : PM_STORAGE_INT128,
						 .nulls = nulls,
						 .int128s = sums,
						 .heap = rooms->heap.data};
	*result = pm_decimal_narrow(result, scale, layout->count, &rooms[1]);
	return true;
}

bool
pm_has_huge_float(const PmVector *floats, int count)
{
	for (int row = 0; row < count; row++)
	{
		double size = fabs(pm_double_decode(floats->int64s[row]));

		if (size > HUGE_FLOAT && !isinf(size) &&
			!pm_vector_is_null(floats, row))
			return true;
	}
	return false;
}

static PmVector
compute_float_sums(const Layout *layout, const PmWindowFunction *function)
{
	const PmVector *terms = &layout->columns[function->column];
	bool			is_average = function->kind == PM_WINDOW_FLOAT_AVERAGE;
	int64_t		   *results = array_of(layout, sizeof(int64_t));
	uint8_t		   *nulls = array_of(layout, 1);
	double			sum = 0;
	int				count = 0;

	for (int row = 0, entered = 0; row < layout->count; row++)
	{
		if (row == 0 ||
			layout->frame_starts[row] != layout->frame_starts[row - 1])
		{
			entered = (int) layout->frame_starts[row];
			sum = is_average ? 0.0 : -0.0;
			count = 0;
		}
		if ((int) layout->frame_ends[row] - entered > PM_BATCH_ROWS ||
			row % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		for (; entered < (int) layout->frame_ends[row]; entered++)
			if (!pm_vector_is_null(terms, entered))
			{
				sum += pm_double_decode(terms->int64s[entered]);
				count++;
			}
		nulls[row] = count == 0;
		results[row] =
			pm_double_encode(is_average ? sum / pm_max(count, 1) : sum);
	}
	return pm_int64_vector(results, nulls);
}

bool
pm_window_compute(PmArena *arena, const PmWindowSpec *spec,
				  const PmVector *columns, int count, const uint8_t *is_first,
				  PmVector *results)
{
	Layout	 layout = {arena, spec, columns, count};
	uint8_t *is_new_peer = memcpy(array_of(&layout, 1), is_first, count);

	pm_flag_changes(spec->input->executor, spec->order, columns, NULL, count,
					is_new_peer);
	layout.partitions = find_runs(&layout, is_first);
	layout.peers = find_runs(&layout, is_new_peer);
	for (int i = 0; i < spec->nfunctions; i++)
	{
		const PmWindowFunction *function = &spec->functions[i];

		pm_check_interrupts();
		if (function->kind >= PM_NTH_VALUE)
			find_frames(&layout);
		if (function->kind < PM_LEAD)
			results[i] = compute_ranks(&layout, function);
		else if (function->kind <= PM_NTH_VALUE)
			results[i] = compute_other_rows(&layout, function);
		else if (function->kind == PM_WINDOW_COUNT)
			results[i] = compute_counts(&layout, function);
		else if (pm_adds_floats(function))
		{
			if (pm_has_huge_float(&columns[function->column], count))
				return false;
			results[i] = compute_float_sums(&layout, function);
		}
		else if (function->kind != PM_WINDOW_SUM)
			results[i] = compute_extremes(&layout, function);
		else if (!compute_sums(&layout, function, &results[i]))
			return false;
	}
	return true;
}
