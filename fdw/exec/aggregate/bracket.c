/*
 * bracket.c
 *		Spares a percentile of numbers the sorting of most of its rows.
 *
 * This is Floyd and Rivest's selection.  The rows are stored as they come, and
 * some are sampled.  For each group, two values of the sample very likely
 * bracket the percentile.  Rows before those are only counted, and rows after
 * them are dropped.  The counts show where a bracket has missed, and that group
 * is then sorted whole.
 */
#include <math.h>

#include "exec/aggregate/bracket.h"
#include "exec/spill/spill.h"

/* The shares of the memory for rows, and for the sample and its sorting. */
#define ROWS_SHARE	 4
#define SAMPLE_SHARE 2

#define FIRST_STRIDE 16
#define MOST_SAMPLES (64 * PM_BATCH_ROWS)

/* A bracket's reach, in standard deviations.  In the tests it often misses. */
#ifdef PM_CHECKED
#define DEVIATIONS 0.5
#else
#define DEVIATIONS 3.5
#endif

/* A percentile depends on no row that is further than this from its place. */
#define NEAR_ROWS 2

typedef struct Bounds
{
	int64_t low; /* of values that are flipped, so that they ascend */
	int64_t high;
} Bounds;

struct PmBracket
{
	PmArena		*arena;
	PmExecutor	*executor;
	PmSorterSpec spec;
	double		 fraction;
	int64_t		 flip;

	PmRowStore	  rows; /* the first ones; the others are in the run */
	PmSpillFile	 *file;
	PmRun		  run;
	PmBlockBuffer buffer;

	PmRowStore sample;
	PmRowStore spare;
	int64_t	   stride; /* the mean distance between sampled rows */
	int64_t	   next_sample;
	uint64_t   draws;

	/* By group, once all rows have come. */
	Bounds	*bounds;
	int64_t *before;
	int64_t *within;
	uint8_t *has_missed;

	PmBuilder *rooms;
};

/* Flags the rows of a chunk that are to be sorted. */
typedef void (*Chooser)(PmBracket *bracket, const PmChunk *chunk,
						uint8_t *chosen);

PmBracket *
pm_bracket_create(PmArena *parent, PmExecutor *executor,
				  const PmSorterSpec *spec, double fraction)
{
	PmArena	  *arena = pm_arena_create(parent, "paimon_fdw percentile");
	PmBracket *bracket = pm_new(arena, PmBracket);

	pm_assert(spec->ncolumns == 2 && spec->order.nkeys == 2);
	*bracket =
		(PmBracket){arena,
					executor,
					*spec,
					fraction,
					.flip = -(int64_t) spec->order.keys[1].descending,
					.file = pm_spill_create(arena, executor, 2, spec->usage),
					.stride = FIRST_STRIDE,
					.rooms = pm_rooms_create(arena, 2)};
	pm_row_store_init(&bracket->rows, arena, 2, spec->types);
	pm_row_store_init(&bracket->sample, arena, 2, spec->types);
	pm_row_store_init(&bracket->spare, arena, 2, spec->types);
	return bracket;
}

void
pm_bracket_delete(PmBracket *bracket)
{
	pm_spill_close(bracket->file);
	pm_arena_delete(bracket->arena);
}

static void
halve_sample(PmBracket *bracket)
{
	PmRowStore half = bracket->spare;

	for (int row = 0; row < bracket->sample.count; row += 2)
		pm_row_store_append(&half, bracket->sample.vectors, &(uint32_t){row},
							1);
	pm_row_store_reset(&bracket->sample);
	bracket->spare = bracket->sample;
	bracket->sample = half;
	bracket->stride *= 2;
}

/* The distances vary, since the rows may repeat with some period. */
static void
sample_rows(PmBracket *bracket, const PmChunk *chunk)
{
	uint32_t rows[PM_BATCH_ROWS];
	int		 count = 0;

	while (bracket->next_sample < chunk->count)
	{
		rows[count++] = (uint32_t) bracket->next_sample;
		bracket->next_sample +=
			1 + (int64_t) (pm_hash_mix(++bracket->draws) >> 32) %
					(2 * bracket->stride - 1);
	}
	bracket->next_sample -= chunk->count;
	pm_row_store_append(&bracket->sample, chunk->columns, rows, count);
	if (bracket->sample.count > MOST_SAMPLES ||
		pm_row_store_size(&bracket->sample) +
				bracket->sample.count * PM_SORT_BYTES_PER_ROW >
			bracket->spec.memory / SAMPLE_SHARE)
		halve_sample(bracket);
}

void
pm_bracket_add(PmBracket *bracket, const PmChunk *chunk)
{
	sample_rows(bracket, chunk);
	if (pm_row_store_size(&bracket->rows) < bracket->spec.memory / ROWS_SHARE)
		pm_row_store_append(&bracket->rows, chunk->columns, NULL, chunk->count);
	else
		pm_spill_write(bracket->file, &bracket->run, chunk->columns, NULL,
					   chunk->count);
}

/* Sets a group's bounds from its sampled rows, which are in order. */
static void
set_bounds(PmBracket *bracket, const uint32_t *rows, int count)
{
	const PmVector *sample = bracket->sample.vectors;
	Bounds		   *bounds = &bracket->bounds[sample[0].int64s[*rows]];
	double			place = bracket->fraction * count;
	double			reach =
		DEVIATIONS * sqrt(place * (1 - bracket->fraction)) + NEAR_ROWS;

	if (place - reach >= 0)
		bounds->low =
			sample[1].int64s[rows[(int) (place - reach)]] ^ bracket->flip;
	if (place + reach < count)
		bounds->high =
			sample[1].int64s[rows[(int) (place + reach)]] ^ bracket->flip;
}

static void
choose_bounds(PmBracket *bracket, uint32_t ngroups)
{
	const int64_t *groups = bracket->sample.vectors->int64s;
	int			   count = bracket->sample.count;
	uint32_t	  *rows = pm_sort_rows(bracket->arena, bracket->executor,
									   bracket->spec.order, &bracket->sample);

	bracket->bounds = pm_new_array(bracket->arena, Bounds, ngroups);
	for (uint32_t id = 0; id < ngroups; id++)
		bracket->bounds[id] = (Bounds){INT64_MIN, INT64_MAX};
	for (int first = 0, end = 0; first < count; first = end)
	{
		while (end < count && groups[rows[end]] == groups[rows[first]])
			end++;
		set_bounds(bracket, rows + first, end - first);
	}
	pm_free(rows);
}

static void
choose_within(PmBracket *bracket, const PmChunk *chunk,
			  uint8_t *restrict chosen)
{
	const int64_t *groups = chunk->columns[0].int64s;
	const int64_t *values = chunk->columns[1].int64s;
	const Bounds  *bounds = bracket->bounds;
	int64_t *restrict before = bracket->before;
	int64_t *restrict within = bracket->within;
	int64_t flip = bracket->flip;

	for (int i = 0, count = chunk->count; i < count; i++)
	{
		int64_t id = groups[i];
		int64_t value = values[i] ^ flip;

		chosen[i] = (value >= bounds[id].low) & (value <= bounds[id].high);
		before[id] += value < bounds[id].low;
		within[id] += chosen[i];
	}
}

static void
choose_missed(PmBracket *bracket, const PmChunk *chunk, uint8_t *chosen)
{
	for (int i = 0; i < chunk->count; i++)
	{
		int64_t id = chunk->columns[0].int64s[i];
		int64_t value = chunk->columns[1].int64s[i] ^ bracket->flip;

		chosen[i] =
			bracket->has_missed[id] && (value < bracket->bounds[id].low ||
										value > bracket->bounds[id].high);
	}
}

static void
choose_all(PmBracket *bracket, const PmChunk *chunk, uint8_t *chosen)
{
	memset(chosen, true, chunk->count);
}

static void
sort_chosen_rows(PmBracket *bracket, const PmChunk *chunk, Chooser choose,
				 PmSorter *sorter)
{
	uint8_t	 chosen[PM_BATCH_ROWS];
	uint32_t rows[PM_BATCH_ROWS];
	PmVector vectors[2];
	int		 count;

	choose(bracket, chunk, chosen);
	count = pm_rows_flagged(chosen, true, chunk->count, rows);
	pm_gather_columns(chunk->columns, 2, rows, count, bracket->rooms, vectors);
	if (count > 0)
		pm_sorter_add(sorter, &(PmChunk){count, vectors});
}

static void
read_rows(PmBracket *bracket, Chooser choose, PmSorter *sorter)
{
	PmRunReader	   reader = {bracket->file, &bracket->run, 1, &bracket->buffer};
	const PmChunk *spilled;

	for (int first = 0; first < bracket->rows.count; first += PM_BATCH_ROWS)
	{
		PmVector vectors[2];
		PmChunk	 chunk = pm_row_store_chunk(&bracket->rows, first, vectors);

		sort_chosen_rows(bracket, &chunk, choose, sorter);
	}
	while ((spilled = pm_run_reader_next(&reader)) != NULL)
		sort_chosen_rows(bracket, spilled, choose, sorter);
}

const int64_t *
pm_bracket_finish(PmBracket *bracket, uint32_t ngroups, const int64_t *counts,
				  PmSorter *sorter)
{
	bool any_missed = false;

	choose_bounds(bracket, ngroups);
	bracket->before = pm_new_array(bracket->arena, int64_t, ngroups);
	bracket->within = pm_new_array(bracket->arena, int64_t, ngroups);
	bracket->has_missed = pm_new_array(bracket->arena, uint8_t, ngroups);
	read_rows(bracket, choose_within, sorter);
	for (uint32_t id = 0; id < ngroups; id++)
	{
		int64_t place = (int64_t) (bracket->fraction * (double) counts[id]);

		if (bracket->before[id] <= pm_max(place - NEAR_ROWS, 0) &&
			bracket->before[id] + bracket->within[id] >=
				pm_min(place + NEAR_ROWS, counts[id]))
			continue;
		any_missed = true;
		bracket->has_missed[id] = true;
		bracket->before[id] = 0;
	}
	if (any_missed)
		read_rows(bracket, choose_missed, sorter);
	return bracket->before;
}

void
pm_bracket_give_up(PmBracket *bracket, PmSorter *sorter)
{
	read_rows(bracket, choose_all, sorter);
}
