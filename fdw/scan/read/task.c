/*
 * task.c
 *		Drives the streams of one split, and decides how far the probe leads.
 */
#include "scan/read/task.h"
#include "base/host.h"
#include "scan/merge/merge.h"
#include "scan/merge/winners.h"

/* Files are opened this many ahead of the one that the merge has reached. */
#define FILES_AHEAD 32

/*
 * How far the probe may lead the caller, in selections and in decoded pages. On
 * a local disk a short lead keeps the pages in the CPU's cache.  On a slow
 * store a long one gets the payload requested in few round trips.
 */
#define LOCAL_LEAD_SELECTIONS  64
#define LOCAL_LEAD_BYTES	   (4 * PM_MB)
#define REMOTE_LEAD_SELECTIONS 2048
#define REMOTE_LEAD_BYTES	   (64 * PM_MB)

struct PmTask
{
	PmArena			*arena;
	PmStreamContext *context;
	const PmSplit	*split;
	PmStream		*streams;
	int				 first_open; /* those before it are closed */
	int				 reached;	 /* streams up to this one have been needed */
	bool			 is_checked; /* for a row that might pass */
	bool			 is_decided; /* every row is */

	PmMerge	   *merge; /* NULL if no key is read */
	PmCombiner *combiner;
	PmRows	   *winners; /* being recorded, or NULL */
	PmCacheKey	winners_key;

	PmStream *filtering; /* the one stream that may have live rows */
	PmStream *delivered; /* the last batch is its, or NULL */
	int		  queued_selections;
	int64_t	  queued_rows;
};

/* Each level above 0 is one run, and each file on level 0. */
static int
count_runs(const PmSplit *split)
{
	uint64_t levels = 0;
	int		 runs = 0;

	for (int i = 0; i < split->nunits; i++)
	{
		int32_t level = split->units[i].parts->file.level;

		runs += level == 0;
		levels |= level > 0 ? UINT64_C(1) << level % 64 : 0;
	}
	return runs + __builtin_popcountll(levels);
}

/* Takes the winners from the cache if they are there, or else records them. */
static bool
use_known_winners(PmTask *task)
{
	const PmSplit *split = task->split;
	const PmRows  *known;

	if (!pm_winners_apply(split))
		return false;
	task->winners_key = pm_winners_key(split);
	known = pm_winners_find(task->arena, task->winners_key, split->nunits);
	if (known == NULL)
		task->winners = pm_new_array(task->arena, PmRows, split->nunits);
	for (int i = 0; i < split->nunits; i++)
	{
		if (known != NULL)
			task->streams[i].winners = &known[i];
		else
			task->winners[i] = pm_rows(task->arena);
	}
	return known != NULL;
}

static bool
reads_keys(const PmSplit *split)
{
	return split->nunits > 1 || split->plan->lookup != NULL ||
		   pm_unit_may_retract(split->bucket, split->units);
}

PmTask *
pm_task_begin(PmStreamContext *context, const PmSplit *split)
{
	const PmBucket *bucket = split->bucket;
	PmArena *arena = pm_arena_create(bucket->memory->arena, "paimon split");
	PmTask	*task = pm_new(arena, PmTask);

	task->arena = arena;
	task->context = context;
	task->split = split;
	task->streams = pm_new_array(arena, PmStream, split->nunits);
	for (int i = 0; i < split->nunits; i++)
		task->streams[i] = (PmStream){context, split, &split->units[i]};
	if (split->nunits > 1 && !split->is_later_piece)
		context->spec->counters->runs_merged += count_runs(split);

	if (context->spec->in_key_order ||
		(split->nunits > 1 && bucket->layout->engine != NULL))
		task->combiner = pm_combiner_create(arena, bucket->layout, split->plan);
	if (task->combiner != NULL ||
		(reads_keys(split) && !use_known_winners(task)))
		task->merge = pm_merge_create(arena, task->streams, split->nunits,
									  task->combiner, task->winners);
	return task;
}

void
pm_task_end(PmTask *task)
{
	PmSharedArena *memory = task->split->bucket->memory;

	pm_arena_delete(task->arena);
	pm_shared_arena_release(memory);
}

const PmSplit *
pm_task_split(const PmTask *task)
{
	return task->split;
}

PmIo *
pm_task_io(const PmTask *task)
{
	return task->split->bucket->layout->io;
}

int
pm_task_files(const PmTask *task)
{
	return pm_min(task->split->nunits, FILES_AHEAD);
}

/* One past the last stream that may be open. */
static int
horizon(const PmTask *task)
{
	const PmStreamContext *context = task->context;
	bool is_frugal = context->rows_wanted > 0 && task->merge == NULL;

	return pm_min(task->split->nunits,
				  task->reached + (is_frugal || !context->spec->io.prefetch
									   ? 1
									   : FILES_AHEAD));
}

static bool
prepare_stream(PmTask *task, PmStream *stream)
{
	if (stream->state >= PM_STREAM_READY)
		return true;
	if (!pm_stream_prepare(stream, task->arena))
		return false;

	/* Winners among only some of the rows are of no use to another scan. */
	if (stream->state == PM_STREAM_CLOSED ||
		pm_rows_total(&stream->candidates) < stream->unit->rows.end)
		task->winners = NULL;
	return true;
}

/* A merge in which no page can hold a wanted row need not take place. */
static void
check_for_wanted_rows(PmTask *task)
{
	task->is_checked = true;
	if (task->merge == NULL || task->combiner != NULL ||
		horizon(task) < task->split->nunits)
		return;
	for (int i = 0; i < task->split->nunits; i++)
		if (task->streams[i].state == PM_STREAM_READY &&
			task->streams[i].wanted.count > 0)
			return;
	task->is_decided = true;
}

/* Opens the streams within the horizon, and has their probes requested. */
static void
open_streams(PmTask *task)
{
	int	 end = horizon(task);
	bool all_prepared = true;

	for (int i = task->first_open; i < end; i++)
		all_prepared &= prepare_stream(task, &task->streams[i]);
	if (all_prepared && !task->is_checked)
		check_for_wanted_rows(task);
	for (int i = task->first_open; i < end && !task->is_decided; i++)
		if (task->streams[i].state == PM_STREAM_READY)
			pm_stream_plan_probe(&task->streams[i]);
}

static bool
may_lead_further(const PmTask *task)
{
	const PmStreamContext *context = task->context;
	int64_t held = pm_read_context_held(task->split->bucket->layout->reads);

	if (task->queued_selections == 0)
		return true;
	if (task->queued_rows >= pm_stream_pace(context) ||
		(task->filtering != NULL && task->filtering->is_eager))
		return false;
	if (context->has_waited)
		return task->queued_selections < REMOTE_LEAD_SELECTIONS &&
			   held < REMOTE_LEAD_BYTES;
	return task->queued_selections < LOCAL_LEAD_SELECTIONS &&
		   held < LOCAL_LEAD_BYTES;
}

static void
reach(PmTask *task, const PmStream *stream)
{
	task->reached = pm_max(task->reached, (int) (stream - task->streams));
	open_streams(task);
}

/* Each of these makes some rows live, or returns false if it cannot now. */
static bool
decide_by_merge(PmTask *task)
{
	PmStream *stream;

	switch (pm_merge_step(task->merge, &stream))
	{
		case PM_MERGE_DECIDED:
			task->filtering = stream;
			return true;
		case PM_MERGE_UNPREPARED:
			reach(task, stream);
			return stream->state >= PM_STREAM_READY;
		case PM_MERGE_DONE:
			if (task->winners != NULL)
				pm_winners_publish(task->arena, task->winners_key,
								   task->winners, task->split->nunits);
			task->is_decided = true;
			return false;
		default:
			return false;
	}
}

static bool
decide_by_position(PmTask *task)
{
	PmStream *stream = &task->streams[task->reached];

	if (stream->state < PM_STREAM_READY)
		return false;
	if (pm_stream_next_candidate(stream) >= 0)
	{
		pm_stream_plan_probe(stream);
		pm_stream_feed(stream);
		task->filtering = stream;
	}
	else if (task->reached + 1 < task->split->nunits)
		reach(task, stream + 1);
	else
		task->is_decided = true;
	return !task->is_decided;
}

static bool
filter_some(PmTask *task, PmStream *stream)
{
	int		selections = pm_stream_queued(stream);
	int64_t rows = stream->queued_rows;

	if (!pm_stream_filter(stream))
		return false;
	task->queued_selections += pm_stream_queued(stream) - selections;
	task->queued_rows += stream->queued_rows - rows;
	return true;
}

/* Runs the probe for as long as it may, and then reports the payload. */
static void
probe(PmTask *task)
{
	if (!task->is_checked || task->context->has_waited)
		open_streams(task);
	while (!task->is_decided && may_lead_further(task))
	{
		PmStream *stream = task->filtering;

		pm_check_interrupts();
		if (stream != NULL && pm_stream_has_live(stream))
		{
			if (!filter_some(task, stream))
				break;
			continue;
		}
		if (stream != NULL && stream->state == PM_STREAM_READY)
			pm_stream_release(stream);
		task->filtering = NULL;
		if (!(task->merge ? decide_by_merge(task) : decide_by_position(task)))
			break;
	}
	for (int i = task->first_open, end = horizon(task); i < end; i++)
		if (pm_stream_queued(&task->streams[i]) > 0)
			pm_stream_plan_payload(&task->streams[i]);
}

void
pm_task_look_ahead(PmTask *task)
{
	probe(task);
}

static bool
deliver_from(PmTask *task, PmStream *stream)
{
	int selections = pm_stream_queued(stream);

	if (selections == 0 || !pm_stream_deliver(stream))
		return false;
	task->queued_selections -= selections - pm_stream_queued(stream);
	task->queued_rows -= task->context->batch.selection.count;
	task->delivered = stream;
	return true;
}

static bool
deliver(PmTask *task)
{
	while (task->first_open < task->reached &&
		   task->streams[task->first_open].state == PM_STREAM_CLOSED)
		task->first_open++;
	for (int i = task->first_open, end = horizon(task);
		 i < end && task->queued_selections > 0; i++)
		if (deliver_from(task, &task->streams[i]))
			return true;
	return false;
}

PmTaskStep
pm_task_step(PmTask *task)
{
	PmStream *last = task->delivered;
	bool	  was_full;

	task->delivered = NULL;
	if (last != NULL && last->state == PM_STREAM_READY)
		pm_stream_release(last);
	do
	{
		if (task->queued_selections == 0 || task->context->has_waited)
			probe(task);
		if (deliver(task))
			return PM_TASK_BATCH;
		was_full =
			task->combiner != NULL && pm_combiner_is_full(task->combiner);
		if ((was_full || (task->combiner != NULL && task->is_decided)) &&
			pm_combiner_take(task->combiner, &task->context->batch))
			return PM_TASK_BATCH;
	} while (was_full);
	return task->is_decided && task->queued_selections == 0 ? PM_TASK_DONE
															: PM_TASK_WAITING;
}
