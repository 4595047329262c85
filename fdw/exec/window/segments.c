/*
 * segments.c
 *		Window functions over one partition that is larger than memory.
 *
 * The partition is written to a file, and read back a segment at a time.  Each
 * segment is computed as if it were a partition, together with the rows on
 * either side that its functions reach.
 *
 * Some functions depend on all the earlier rows.  For first_value() and an
 * extreme, the one row that matters is kept before the segment.  Ranks, counts
 * and sums are off by a constant, which shows in the last row of the segment
 * before, since that is computed twice.
 *
 * Where the frame is the whole partition, a first pass computes its functions
 * as running ones, and the values of the last row are those of every row.
 */
#include <stdlib.h>

#include "exec/window/segments.h"
#include "exec/sort/order.h"
#include "exec/spill/spill.h"
#include "exec/window/functions.h"

/* A function may reach one row further for so many bytes of memory. */
#define MEMORY_PER_REACH 512

typedef enum Choice
{
	ALL_FUNCTIONS,
	FRAMED_FUNCTIONS,
	UNFRAMED_FUNCTIONS
} Choice;

/* One reading of the file, which computes some of the functions. */
typedef struct Pass
{
	PmWindowSpec spec;
	int			*numbers; /* of its functions, among all */
	PmValue		*carried; /* their true values in the row before the segment */
	PmVector	*results;
	int			 reach;

	PmRunReader reader;
	int64_t		rows_read;
	int64_t		position; /* of the segment, in the partition */
	int			first;	  /* of the segment, among the rows in memory */
	int			end;
} Pass;

struct PmSegments
{
	PmArena			   *arena;
	PmArena			   *results_arena;
	const PmWindowSpec *spec;
	int					rows_held;
	int64_t				peers; /* about how many the last row has */
	bool				is_ruled_out;

	PmSpillFile	 *file;
	PmRun		  run;
	PmBlockBuffer buffer;

	Pass	   pass;
	PmRowStore rows;
	PmRowStore spare;
	PmRowStore totals; /* one row, if the frame is the whole partition */
	int		   given;
	PmBuilder *rooms;
	PmVector  *outputs;
	PmChunk	   chunk;
};

static bool
is_framed(const PmWindowFunction *function)
{
	return function->kind >= PM_NTH_VALUE;
}

static bool
has_frame(const PmWindowSpec *spec)
{
	for (int i = 0; i < spec->nfunctions; i++)
		if (is_framed(&spec->functions[i]))
			return true;
	return false;
}

/* Does the frame run from the first row to the current one's last peer? */
static bool
ends_with_peers(const PmWindowSpec *spec)
{
	return has_frame(spec) && spec->unit == PM_FRAME_GROUPS &&
		   spec->start.is_unbounded && !spec->end.is_unbounded &&
		   spec->end.offset == 0;
}

static bool
frames_whole_partition(const PmWindowSpec *spec)
{
	return (has_frame(spec) && spec->start.is_unbounded &&
			spec->end.is_unbounded) ||
		   (ends_with_peers(spec) && spec->order.nkeys == 0);
}

/* How many rows away a function may look, unless it looks at them all. */
static int64_t
reach_of(const PmWindowSpec *spec)
{
	int64_t reach = has_frame(spec) ? pm_max(llabs(spec->start.offset),
											 llabs(spec->end.offset))
									: 0;

	for (int i = 0; i < spec->nfunctions; i++)
		if (spec->functions[i].kind == PM_LEAD)
			reach = pm_max(reach, llabs(spec->functions[i].number));
	return reach;
}

bool
pm_segments_suit(const PmWindowSpec *spec)
{
	for (const PmWindowFunction *function = spec->functions;
		 function < spec->functions + spec->nfunctions; function++)
		if (function->kind == PM_CUME_DIST ||
			(pm_adds_floats(function) && spec->start.is_unbounded) ||
			(function->kind == PM_NTH_VALUE && function->number > 1 &&
			 spec->start.is_unbounded))
			return false;
	return (size_t) reach_of(spec) <=
			   spec->input->executor->hash_memory / MEMORY_PER_REACH &&
		   (!has_frame(spec) || frames_whole_partition(spec) ||
			ends_with_peers(spec) ||
			(spec->unit == PM_FRAME_ROWS && !spec->end.is_unbounded));
}

PmSegments *
pm_segments_create(PmArena *parent, const PmWindowSpec *spec, int rows_held,
				   PmUsage *usage)
{
	PmArena	   *arena = pm_arena_create(parent, "paimon_fdw window segments");
	PmSegments *segments = pm_new(arena, PmSegments);
	PmOperator *input = spec->input;

	*segments = (PmSegments){
		arena,
		pm_arena_create(arena, "paimon_fdw window results"),
		spec,
		rows_held,
		.file = pm_spill_create(arena, input->executor, input->ncolumns, usage),
		.rooms = pm_rooms_create(arena, spec->nfunctions),
		.outputs =
			pm_new_array(arena, PmVector, input->ncolumns + spec->nfunctions)};
	pm_row_store_init(&segments->rows, arena, input->ncolumns, input->types);
	pm_row_store_init(&segments->spare, arena, input->ncolumns, input->types);
	return segments;
}

void
pm_segments_delete(PmSegments *segments)
{
	pm_spill_close(segments->file);
	pm_arena_delete(segments->arena);
}

static bool
are_peers(const PmWindowSpec *spec, const PmVector *columns, int a, int b)
{
	return pm_compare_rows(spec->input->executor, spec->order, columns, a,
						   columns, b) == 0;
}

static bool
may_fail(const PmWindowFunction *function, const PmChunk *chunk)
{
	if (pm_adds_floats(function))
		return pm_has_huge_float(&chunk->columns[function->column],
								 chunk->count);
	return function->kind == PM_WINDOW_SUM &&
		   chunk->columns[function->column].storage != PM_STORAGE_INT64;
}

/* Once rows have been given, it is too late to leave any to the host. */
void
pm_segments_add(PmSegments *segments, const PmChunk *chunk)
{
	const PmWindowSpec *spec = segments->spec;

	if (ends_with_peers(spec) && !frames_whole_partition(spec))
		segments->peers = are_peers(spec, chunk->columns, 0, chunk->count - 1)
							  ? segments->peers + chunk->count
							  : 0;
	segments->is_ruled_out |= segments->peers > segments->rows_held;
	for (int i = 0; i < spec->nfunctions; i++)
		segments->is_ruled_out |= may_fail(&spec->functions[i], chunk);
	pm_spill_write(segments->file, &segments->run, chunk->columns, NULL,
				   chunk->count);
}

static void
begin_pass(PmSegments *segments, Choice choice)
{
	const PmWindowSpec *spec = segments->spec;
	PmArena			   *arena = segments->arena;
	PmWindowFunction   *functions =
		pm_new_array(arena, PmWindowFunction, spec->nfunctions);
	Pass *pass = &segments->pass;

	*pass = (Pass){*spec,
				   pm_new_array(arena, int, spec->nfunctions),
				   pm_new_array(arena, PmValue, spec->nfunctions),
				   pm_new_array(arena, PmVector, spec->nfunctions),
				   (int) reach_of(spec),
				   {segments->file, &segments->run, 1, &segments->buffer}};
	pass->spec.functions = functions;
	pass->spec.nfunctions = 0;
	for (int i = 0; i < spec->nfunctions; i++)
	{
		PmWindowFunction function = spec->functions[i];

		if (choice != ALL_FUNCTIONS &&
			is_framed(&function) != (choice == FRAMED_FUNCTIONS))
			continue;
		function.kind = function.kind == PM_NTILE		   ? PM_ROW_NUMBER
						: function.kind == PM_PERCENT_RANK ? PM_RANK
														   : function.kind;
		pass->numbers[pass->spec.nfunctions] = i;
		functions[pass->spec.nfunctions++] = function;
	}
	if (choice == FRAMED_FUNCTIONS)
	{
		pass->spec.unit = PM_FRAME_ROWS;
		pass->spec.end = (PmFrameEnd){0};
	}
	pm_row_store_reset(&segments->rows);
	segments->given = 0;
}

/* The one of the first rows that an extreme has to remember, or -1. */
static int
extreme_row(const PmSegments *segments, const PmWindowFunction *function,
			int count)
{
	const PmVector *values = &segments->rows.vectors[function->column];
	PmSortKey		key = {.type = function->type,
						   .comparator = function->comparator};
	int				best = -1;

	for (int row = 0; row < count; row++)
		if (!pm_vector_is_null(values, row) &&
			(best < 0 ||
			 pm_displaces_extreme(
				 function, pm_compare_values(segments->spec->input->executor,
											 &key, values, row, values, best))))
			best = row;
	return best;
}

/* Flags those of the first rows that later frames cannot do without. */
static void
flag_lasting_rows(const PmSegments *segments, int count, uint8_t *flags)
{
	const PmWindowSpec *spec = &segments->pass.spec;

	for (int i = 0;
		 spec->start.is_unbounded && count > 0 && i < spec->nfunctions; i++)
	{
		const PmWindowFunction *function = &spec->functions[i];
		int						row = function->kind == PM_NTH_VALUE ? 0 : -1;

		if (function->kind == PM_WINDOW_MIN || function->kind == PM_WINDOW_MAX)
			row = extreme_row(segments, function, count);
		if (row >= 0)
			flags[row] = true;
	}
}

/* Drops the last segment's rows, but for those that the next one needs. */
static void
drop_segment(PmSegments *segments)
{
	Pass	  *pass = &segments->pass;
	PmRowStore kept = segments->spare;
	int		   dropped = pm_max(pass->end - pass->reach - 1, 0);
	uint8_t	  *is_lasting =
		pm_new_array(segments->results_arena, uint8_t, dropped + 1);

	flag_lasting_rows(segments, dropped, is_lasting);
	for (uint32_t row = 0; row < (uint32_t) dropped; row++)
		if (is_lasting[row])
			pm_row_store_append(&kept, segments->rows.vectors, &row, 1);
	pass->position += pass->end - pass->first;
	pass->first = kept.count + pass->end - dropped;
	if (dropped < segments->rows.count)
	{
		pm_row_store_chunk(&segments->rows, dropped, segments->outputs);
		pm_row_store_append(&kept, segments->outputs, NULL,
							segments->rows.count - dropped);
	}
	pm_row_store_reset(&segments->rows);
	segments->spare = segments->rows;
	segments->rows = kept;
}

/* The end of the rows in memory whose functions need no row that is not. */
static int
end_of_segment(const PmSegments *segments)
{
	const Pass *pass = &segments->pass;
	int			count = segments->rows.count;
	int			low = pass->first;
	int			high = count - pass->reach;

	if (pass->rows_read == segments->run.rows)
		return count;
	while (ends_with_peers(&pass->spec) && low < high)
	{
		int middle = low + (high - low) / 2;

		if (are_peers(&pass->spec, segments->rows.vectors, middle, count - 1))
			high = middle;
		else
			low = middle + 1;
	}
	return high;
}

static void
read_segment(PmSegments *segments)
{
	Pass		  *pass = &segments->pass;
	const PmChunk *chunk;

	while ((pass->end = end_of_segment(segments)) <=
			   pass->first + pass->reach &&
		   (chunk = pm_run_reader_next(&pass->reader)) != NULL)
	{
		pm_row_store_append(&segments->rows, chunk->columns, NULL,
							chunk->count);
		pass->rows_read += chunk->count;
	}
}

/* For row numbers, ranks and counts.  The last row's peers share its rank. */
static PmVector
carry_integers(PmSegments *segments, PmWindowKind kind, const int64_t *own,
			   int64_t carried)
{
	const Pass *pass = &segments->pass;
	int64_t	   *numbers =
		pm_new_array(segments->results_arena, int64_t, pass->end);
	int64_t before = own[pass->first - 1];
	int64_t missing =
		kind == PM_RANK ? pass->position - pass->first : carried - before;

	for (int row = pass->first; row < pass->end; row++)
		numbers[row] = kind == PM_RANK && own[row] == before
						   ? carried
						   : own[row] + missing;
	return pm_int64_vector(numbers, NULL);
}

static PmVector
carry_sums(PmSegments *segments, int scale, const PmVector *own,
		   PmValue carried)
{
	const Pass *pass = &segments->pass;
	PmInt128 *sums = pm_new_array(segments->results_arena, PmInt128, pass->end);
	PmVector  wide = {PM_STORAGE_INT128, .int128s = sums};
	PmInt128  missing =
		carried.number - pm_vector_value(own, pass->first - 1).number;

	for (int row = pass->first; row < pass->end; row++)
		sums[row] = pm_vector_value(own, row).number + missing;
	return pm_decimal_narrow(&wide, scale, pass->end,
							 pm_rooms_create(segments->results_arena, 1));
}

/* Makes good what a function's result lacks of the rows that were dropped. */
static void
carry_on(PmSegments *segments, int number)
{
	Pass				   *pass = &segments->pass;
	const PmWindowFunction *function = &pass->spec.functions[number];
	PmVector			   *result = &pass->results[number];
	PmValue				   *carried = &pass->carried[number];
	bool					is_sum = function->kind == PM_WINDOW_SUM;

	if (function->kind >= PM_LEAD &&
		!((is_sum || function->kind == PM_WINDOW_COUNT) &&
		  pass->spec.start.is_unbounded))
		return;
	if (pass->position > 0 && !carried->is_null)
		*result =
			is_sum
				? carry_sums(segments, function->type.scale, result, *carried)
				: carry_integers(segments, function->kind, result->int64s,
								 (int64_t) carried->number);
	*carried = pm_vector_value(result, pass->end - 1);
}

/* Turns row numbers into ntile(), and ranks into percent_rank(), if asked. */
static void
relate_to_partition(PmSegments *segments, int number)
{
	Pass				   *pass = &segments->pass;
	const PmWindowFunction *asked =
		&segments->spec->functions[pass->numbers[number]];
	const int64_t *places = pass->results[number].int64s;
	int64_t		   rows = segments->run.rows;
	int64_t		  *numbers;

	if (asked->kind == pass->spec.functions[number].kind)
		return;
	numbers = pm_new_array(segments->results_arena, int64_t, pass->end);
	for (int row = pass->first; row < pass->end; row++)
		numbers[row] = asked->kind == PM_NTILE
						   ? pm_tile_of(places[row] - 1, rows, asked->number)
						   : pm_percent_rank(places[row] - 1, rows);
	pass->results[number] = pm_int64_vector(numbers, NULL);
}

/* Returns false at the end of the pass, and then changes nothing. */
static bool
compute_segment(PmSegments *segments)
{
	Pass	*pass = &segments->pass;
	uint8_t *is_first;

	if (pass->position + pass->end - pass->first == segments->run.rows)
		return false;
	pm_arena_reset(segments->results_arena);
	drop_segment(segments);
	read_segment(segments);
	is_first =
		pm_new_array(segments->results_arena, uint8_t, segments->rows.count);
	is_first[0] = true;

	/* It cannot fail on the rows that have been let in. */
	pm_window_compute(segments->results_arena, &pass->spec,
					  segments->rows.vectors, segments->rows.count, is_first,
					  pass->results);
	for (int i = 0; i < pass->spec.nfunctions; i++)
	{
		carry_on(segments, i);
		relate_to_partition(segments, i);
	}
	segments->given = pass->first;
	return true;
}

static void
compute_totals(PmSegments *segments)
{
	Pass		*pass = &segments->pass;
	PmValueType *types =
		pm_new_array(segments->arena, PmValueType, segments->spec->nfunctions);

	begin_pass(segments, FRAMED_FUNCTIONS);
	while (compute_segment(segments))
		continue;
	for (int i = 0; i < pass->spec.nfunctions; i++)
		types[i] = pass->spec.functions[i].type;
	pm_row_store_init(&segments->totals, segments->arena, pass->spec.nfunctions,
					  types);
	pm_row_store_append(&segments->totals, pass->results,
						&(uint32_t){pass->end - 1}, 1);
}

bool
pm_segments_finish(PmSegments *segments)
{
	bool has_totals =
		!segments->is_ruled_out && frames_whole_partition(segments->spec);

	if (has_totals)
		compute_totals(segments);
	begin_pass(segments, has_totals ? UNFRAMED_FUNCTIONS : ALL_FUNCTIONS);
	return !segments->is_ruled_out;
}

const PmChunk *
pm_segments_next(PmSegments *segments)
{
	const PmWindowSpec *spec = segments->spec;
	Pass			   *pass = &segments->pass;
	PmVector		   *functions = segments->outputs + spec->input->ncolumns;
	const uint32_t *zeros = (const uint32_t *) pm_boolean_vector(false).int64s;
	PmChunk		   *chunk = &segments->chunk;

	if (segments->is_ruled_out)
		return pm_run_reader_next(&pass->reader);
	if (segments->given == pass->end && !compute_segment(segments))
		return NULL;
	*chunk =
		pm_row_store_chunk(&segments->rows, segments->given, segments->outputs);
	chunk->count = pm_min(chunk->count, pass->end - segments->given);
	for (int i = 0; i < pass->spec.nfunctions; i++)
		functions[pass->numbers[i]] =
			pm_vector_skip(&pass->results[i], segments->given);
	for (int i = 0, total = 0; total < segments->totals.ncolumns; i++)
		if (is_framed(&spec->functions[i]))
			functions[i] = pm_gather(&segments->totals.vectors[total++], zeros,
									 chunk->count, &segments->rooms[i]);
	segments->given += chunk->count;
	return chunk;
}
