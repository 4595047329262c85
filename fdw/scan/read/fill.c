/*
 * fill.c
 *		Loads a file that is probed again and again into the page cache.
 *
 * A lookup decodes only its own pages, so a new key would keep finding cold
 * ones for a very long time.  Once a file has had a few dozen lookups of the
 * same columns, each further one therefore loads one more step of those
 * columns.  A step costs about as much as a cold lookup.  The shared count of
 * lookups says which step is due, so that all sessions divide the work.
 *
 * Keys are hashed to buckets, so the same keys' neighbours lie in all of them.
 * When the file is done, the steps go on through its like in the other buckets.
 */
#include "base/host.h"
#include "scan/read/stream.h"

#define LOOKUPS_BEFORE_FILLING 32

/* The share of a file's rows that a step loads is this over its size. */
#define STEP_BYTES (2 * PM_MB)

#define MAX_OTHER_BUCKETS  63
#define MAX_FILES_PER_STEP 4

/* Returns those of the rows that the pages of the first one hold. */
static PmRowRange
load_pages(PmInput *input, PmIo *io, PmColumnList columns, PmRowRange rows)
{
	pm_check_interrupts();
	while (!pm_input_load(input, columns, rows.first, &rows))
		pm_io_wait(io);
	return rows;
}

static void
read_unit(PmArena *parent, const PmBucket *bucket, const PmUnit *unit,
		  PmColumnList columns, PmRowRange rows, PmPageVisitor visit,
		  void *argument)
{
	PmArena *arena = pm_arena_create(parent, "paimon cache fill");
	PmIo	*io = bucket->layout->io;
	PmInput *input = pm_input_create(arena, bucket, unit);
	PmRows	 all = pm_rows(arena);

	pm_rows_add(&all, rows.first, rows.end);
	while (!pm_input_open(input, columns) ||
		   !pm_input_plan(input, columns, &all))
		pm_io_wait(io);
	pm_input_report(input);

	/* Column by column, every page is decoded into the same memory. */
	for (; columns.count > 1 && !pm_input_is_row_oriented(input);
		 columns.items++, columns.count--)
		for (int64_t row = rows.first; row < rows.end;)
		{
			row = load_pages(input, io, (PmColumnList){columns.items, 1},
							 (PmRowRange){row, INT64_MAX})
					  .end;
			pm_input_release_column(input, columns.items[0],
									(PmRowRange){0, row});
		}
	while (rows.first < rows.end)
	{
		PmRowRange loaded = load_pages(input, io, columns, rows);

		if (visit != NULL)
			visit(argument, input, loaded);
		rows.first = loaded.end;
		pm_input_release(input, rows.first);
	}
	pm_arena_delete(arena);
}

void
pm_stream_read_aside(const PmStream *stream, PmArena *arena,
					 PmColumnList columns, PmRowRange rows, PmPageVisitor visit,
					 void *argument)
{
	read_unit(arena, stream->split->bucket, stream->unit, columns, rows, visit,
			  argument);
}

typedef struct Attempt
{
	PmStream   *stream;
	PmArena	   *arena;
	PmExtraWork work;
	const void *argument;
} Attempt;

static void
run_attempt(void *argument)
{
	const Attempt *attempt = argument;

	attempt->work(attempt->stream, attempt->arena, attempt->argument);
}

void
pm_stream_attempt(PmStream *stream, PmExtraWork work, const void *argument)
{
	PmReadOptions *options =
		pm_read_context_options(stream->split->bucket->layout->reads);
	PmReadOptions usual = *options;
	Attempt		  attempt = {stream,
							 pm_arena_create(stream->arena, "paimon extra work"),
							 work, argument};

	if (!pm_host_try(run_attempt, &attempt))
	{
		stream->context->may_fill = false;
		stream->context->rows_to_index = 0;
	}
	*options = usual;
	pm_arena_delete(attempt.arena);
}

/* It names the columns without binding them, which most lookups are spared. */
static PmCacheKey
lookups_key(const PmStream *stream)
{
	const PmLayout *layout = stream->split->bucket->layout;
	PmCacheKey		key =
		pm_store_key(layout->table->store, pm_input_path(stream->input));

	for (int i = 0; i < stream->needed.count; i++)
	{
		const PmScanColumn *source =
			&layout->columns[stream->needed.items[i]].source;
		uint64_t field = 1;

		for (int depth = 0; depth < source->depth; depth++)
			field = field * 4099 + source->positions[depth];
		key.high += pm_key_numbered((PmCacheKey){0}, field, 0).high;
	}
	return key;
}

/* One of so many equal parts of a file's rows, in a bucket so many further. */
typedef struct Step
{
	int64_t number;
	int64_t count;
	int64_t distance;
} Step;

static void
load_part(const PmStream *stream, PmArena *arena, const PmBucket *bucket,
		  const PmUnit *unit, const Step *step)
{
	int64_t count = unit->parts->file.row_count;
	int64_t length = count / step->count + 1;
	int64_t first = step->number * length;

	stream->context->may_fill = false;
	read_unit(arena, bucket, unit, stream->needed,
			  (PmRowRange){first, pm_min(first + length, count)}, NULL, NULL);
}

/* The bucket so many after this one, going round; -1 once that comes back. */
static int32_t
later_bucket(const PmBucket *bucket, int64_t distance)
{
	int32_t number = bucket->number;

	for (; distance > 0; distance--)
	{
		number = pm_partition_next_bucket(bucket->partition, number + 1);
		if (number < 0)
			number = pm_partition_next_bucket(bucket->partition, 0);
		if (number == bucket->number)
			return -1;
	}
	return number;
}

static int64_t
count_steps(const PmBucket *bucket, const PmUnit *unit)
{
	return pm_max(pm_part_details(bucket, unit->parts)->size, 0) / STEP_BYTES +
		   1;
}

/* Its like are on the same level, span the same key, and are not far larger. */
static void
load_other_bucket(const PmStream *stream, PmArena *arena, const Step *step)
{
	PmBucket	   other = *stream->split->bucket;
	PmScanSpec	   spec = *stream->context->spec;
	PmScanCounters unwanted = {0};
	PmUnitList	   units = {0};
	int			   loaded = 0;

	other.number = later_bucket(&other, step->distance);
	if (other.number < 0)
		return;
	spec.counters = &unwanted;
	pm_bucket_units(&other, &spec, &units);
	for (PmUnit *unit = units.items;
		 unit < units.items + units.count && loaded < MAX_FILES_PER_STEP;
		 unit++)
		if (unit->parts->file.level == stream->unit->parts->file.level &&
			count_steps(&other, unit) <= 2 * step->count)
		{
			load_part(stream, arena, &other, unit, step);
			loaded++;
		}
}

static void
load_step(PmStream *stream, PmArena *arena, const void *argument)
{
	const Step	   *step = argument;
	const PmBucket *bucket = stream->split->bucket;
	PmReadOptions  *options = pm_read_context_options(bucket->layout->reads);

	/* Nobody has asked for these pages yet, so they must evict none in use. */
	options->priority = PM_PRIORITY_LOW;
	options->caches_first_read = options->expects_lookups = true;
	if (step->distance == 0)
		load_part(stream, arena, bucket, stream->unit, step);
	else
		load_other_bucket(stream, arena, step);
}

void
pm_stream_fill_cache(PmStream *stream)
{
	const PmBucket *bucket = stream->split->bucket;
	bool			spreads = stream->split->plan->lookup != NULL &&
				   !stream->context->spec->in_key_order;
	int64_t steps;
	int64_t step;

	if (!stream->context->may_fill || stream->unit->nparts > 1)
		return;
	steps = count_steps(bucket, stream->unit);
	step = pm_cache_count(lookups_key(stream)) - LOOKUPS_BEFORE_FILLING;
	if (step < 0 || step / steps > (spreads ? MAX_OTHER_BUCKETS : 0) ||
		!pm_cache_has_spare_room())
		return;
	pm_stream_attempt(stream, load_step,
					  &(Step){step % steps, steps, step / steps});
}
