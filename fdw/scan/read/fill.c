/*
 * fill.c
 *		Loads a file that is probed again and again into the page cache.
 *
 * A lookup decodes only its own pages, so a new key would keep finding cold
 *ones for a very long time.  Once a file has had a few dozen lookups of the
 *same columns, each further one therefore loads one more step of those columns.
 *A step costs about as much as a cold lookup.  The shared count of lookups says
 * which step is due, so that all sessions divide the work.
 */
#include "base/host.h"
#include "scan/read/stream.h"

#define LOOKUPS_BEFORE_FILLING 32

/* The share of a file's rows that a step loads is this over its size. */
#define STEP_BYTES (2 * PM_MB)

void
pm_stream_read_aside(const PmStream *stream, PmColumnList columns,
					 PmRowRange rows, PmPageVisitor visit, void *argument)
{
	const PmBucket *bucket = stream->split->bucket;
	PmArena		   *arena = pm_arena_create(stream->arena, "paimon cache fill");
	PmInput		   *input = pm_input_create(arena, bucket, stream->unit);
	PmRows			all = pm_rows(arena);

	pm_rows_add(&all, rows.first, rows.end);
	while (!pm_input_open(input, columns) ||
		   !pm_input_plan(input, columns, &all))
		pm_io_wait(bucket->layout->io);
	pm_input_report(input);
	while (rows.first < rows.end)
	{
		PmRowRange span = rows;

		pm_check_interrupts();
		while (!pm_input_load(input, columns, rows.first, &span))
			pm_io_wait(bucket->layout->io);
		if (visit != NULL)
			visit(argument, input, span);
		rows.first = span.end;
		pm_input_release(input, rows.first);
	}
	pm_arena_delete(arena);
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

/* The rows of a step, counted from 0; none once the file is done. */
static PmRowRange
rows_of_step(const PmStream *stream, int64_t step)
{
	PmUnitPart *part = stream->unit->parts;
	int64_t		rows = part->file.row_count;
	int64_t		steps =
		pm_max(pm_part_details(stream->split->bucket, part)->size, 0) /
			STEP_BYTES +
		1;
	int64_t length = rows / steps + 1;

	if (step < 0 || step >= steps)
		return (PmRowRange){0};
	return (PmRowRange){step * length, pm_min((step + 1) * length, rows)};
}

void
pm_stream_fill_cache(PmStream *stream)
{
	PmReadOptions *options =
		pm_read_context_options(stream->split->bucket->layout->reads);
	PmReadOptions usual = *options;
	PmRowRange	  rows;

	if (!stream->context->may_fill || stream->unit->nparts > 1)
		return;
	rows = rows_of_step(stream, pm_cache_count(lookups_key(stream)) -
									LOOKUPS_BEFORE_FILLING);
	if (rows.first >= rows.end || !pm_cache_has_spare_room())
		return;

	/* Nobody has asked for these pages yet, so they must evict none in use. */
	stream->context->may_fill = false;
	options->priority = PM_PRIORITY_LOW;
	options->caches_first_read = true;
	pm_stream_read_aside(stream, stream->needed, rows, NULL, NULL);
	*options = usual;
}
