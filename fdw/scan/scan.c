/*
 * scan.c
 *		Takes splits from the walk, and advances them together.
 *
 * As long as no read has had to wait, splits are read one at a time.  After
 * that the scan keeps many begun, so that their footers, probes and payloads
 * share round trips, and delivers from the first that has a batch.
 */
#include "base/host.h"
#include "scan/read/task.h"
#include "table/index/indexes.h"
#include "scan/shard.h"

#define MAX_OPEN_FILES 256

/* A process that shares a scan must leave splits for the others. */
#define MAX_SHARED_TASKS 4

/* Splits that wait their turn are advanced once in this many batches. */
#define LOOK_AHEAD_EVERY 16

/* One start builds the indexes of columns for about this many rows. */
#define ROWS_INDEXED_PER_START 1000000

/*
 * So many keys, with no more rows than this to each, are tested faster by a
 * filter on every row than they are hashed to their buckets and searched for.
 */
#define MANY_KEYS		   16384
#define ROWS_PER_DENSE_KEY 32

/* The table, or the branch that it falls back on. */
typedef struct Side
{
	PmLayout  *layout;
	PmFileSet *files; /* NULL before the first commit */
} Side;

struct PmScan
{
	PmScanSpec		   spec;
	PmStreamContext	   context;
	Side			   sides[2];
	int				   nsides;
	PmArena			  *arena;
	const PmPredicate *shard;
	bool may_look_up; /* the spec's key_lookup is that of this start */

	/* From one start to the next. */
	PmArena			  *run;
	PmArena			  *narrowing;
	const PmPredicate *predicate;
	int				   side; /* the next to be walked */
	PmWalk			  *walk;
	int64_t			   splits_seen;
	int64_t			   splits_done;
	int64_t			   batches;
	PM_ARRAY(PmTask *) tasks;
	int				   open_files;
};

void
pm_scan_counters_add(PmScanCounters *total, const PmScanCounters *more)
{
	int64_t		  *sums = (int64_t *) &total->io;
	const int64_t *terms = (const int64_t *) &more->io;

	for (size_t i = 0; i < sizeof(PmIoCounters) / sizeof(int64_t); i++)
		sums[i] += terms[i];
	total->access = pm_max(total->access, more->access);
	total->manifests.outcome =
		pm_max(total->manifests.outcome, more->manifests.outcome);
	total->manifests.manifests_read += more->manifests.manifests_read;
	total->pages.memory_hits += more->pages.memory_hits;
	total->pages.disk_hits += more->pages.disk_hits;
	total->pages.decoded += more->pages.decoded;
	total->files_total = pm_max(total->files_total, more->files_total);
	total->partitions_read += more->partitions_read;
	total->files_read += more->files_read;
	total->files_hidden += more->files_hidden;
	total->global_index_hits += more->global_index_hits;
	total->index_hits += more->index_hits;
	total->runs_merged += more->runs_merged;
	if (__builtin_add_overflow(total->lookup_keys, more->lookup_keys,
							   &total->lookup_keys))
		total->lookup_keys = INT64_MAX;
}

static void
add_side(PmScan *scan, PmTable *table)
{
	PmScanCounters *counters = scan->spec.counters;
	Side		   *side = &scan->sides[scan->nsides++];
	PmReadOptions  *options;

	side->layout = pm_layout_create(scan->arena, &scan->spec, table);
	side->layout->global_indexes =
		pm_global_indexes_open(scan->arena, table, side->layout->io);
	options = pm_read_context_options(side->layout->reads);
	options->owner = pm_files_owner(table);
	options->caches_first_read = scan->spec.caches_first_read;
	options->counters = &counters->pages;
	if (table->snapshot != NULL)
		side->files =
			pm_files_open(scan->arena, table, side->layout->io,
						  scan->spec.snapshots_kept, &counters->manifests);
}

PmScan *
pm_scan_create(PmArena *arena, const PmScanSpec *spec)
{
	PmScan *scan = pm_new(arena, PmScan);
	int64_t files = 0;

	scan->arena = arena;
	scan->spec = *spec;
	scan->shard = pm_shard_predicate(arena, &scan->spec);
	scan->may_look_up = spec->key_lookup;
	scan->context.spec = &scan->spec;
	add_side(scan, spec->table);
	if (spec->table->fallback != NULL)
		add_side(scan, spec->table->fallback);
	for (int i = 0; i < scan->nsides; i++)
		files +=
			scan->sides[i].files ? pm_files_total(scan->sides[i].files) : 0;
	spec->counters->files_total = files;
	scan->run = pm_arena_create(arena, "paimon scan");
	return scan;
}

static void
note_access(PmScan *scan, PmAccessKind access, int64_t keys)
{
	PmScanCounters more = {.access = access, .lookup_keys = keys};

	pm_scan_counters_add(scan->spec.counters, &more);
}

static bool
has_dense_keys(const PmScan *scan)
{
	const PmSnapshot  *snapshot = scan->spec.table->snapshot;
	const PmLayout	  *layout = scan->sides->layout;
	const PmPredicate *list;

	return snapshot != NULL && snapshot->total_records >= 0 &&
		   layout->key.count == 1 &&
		   pm_covering_lists(scan->predicate, layout->key, &list) > 0 &&
		   list->set.width == 1 && list->storage == PM_STORAGE_INT64 &&
		   list->set.count >= MANY_KEYS &&
		   list->set.count >= snapshot->total_records / ROWS_PER_DENSE_KEY;
}

void
pm_scan_start(PmScan *scan, const PmPredicate *predicate, int64_t rows_wanted)
{
	PmAccessKind access = PM_ACCESS_SCAN;
	int64_t		 keys = 0;

	/* Reads in flight, and all that was reported, go with the arena. */
	pm_arena_reset(scan->run);
	if (scan->shard->kind != PM_TRUE)
		predicate = pm_and2(scan->run, predicate, scan->shard);
	memset(&scan->tasks, 0, sizeof(scan->tasks));
	scan->walk = NULL;
	scan->narrowing = NULL;
	scan->side = predicate->kind == PM_FALSE ? scan->nsides : 0;
	scan->open_files = 0;
	scan->splits_seen = scan->splits_done = 0;
	scan->context.rows_wanted = pm_min(rows_wanted, INT64_MAX / 8);
	scan->context.rows_examined = scan->context.rows_delivered = 0;
	scan->context.narrow = NULL;

	/* Reading for later scans must not make this one exceed its quota. */
	scan->context.may_fill = scan->spec.io.max_bytes_read == 0;
	scan->context.rows_to_index =
		scan->context.may_fill ? ROWS_INDEXED_PER_START : 0;

	/*
	 * The caller's columns, and their twins as stored, are the same on both
	 * sides.
	 */
	scan->predicate =
		pm_plan_prepare(scan->run, scan->sides->layout, predicate);
	scan->spec.key_lookup = scan->may_look_up && !has_dense_keys(scan);
	if (scan->may_look_up)
		access = pm_plan_access(scan->run, scan->sides->layout, scan->predicate,
								&keys);
	for (int i = 0; i < scan->nsides; i++)
		pm_read_context_options(scan->sides[i].layout->reads)->priority =
			access == PM_ACCESS_SCAN || !scan->spec.key_lookup
				? PM_PRIORITY_LOW
				: PM_PRIORITY_HIGH;

	/* Where summaries may answer, it is a scan only once a file is opened. */
	if (access == PM_ACCESS_SCAN &&
		(scan->spec.takes_summary || predicate->kind == PM_FALSE))
		access = PM_ACCESS_METADATA;
	note_access(scan, access, keys);
}

const PmSplit *
pm_scan_next_split(PmScan *scan)
{
	for (;;)
	{
		const PmSplit *split = scan->walk ? pm_walk_next(scan->walk) : NULL;
		const Side	  *side = &scan->sides[scan->side];

		if (split != NULL)
			return split;
		scan->walk = NULL;
		if (scan->side == scan->nsides)
			return NULL;
		if (side->files != NULL)
			scan->walk = pm_walk_create(
				scan->run, &scan->spec, side->layout, side->files,
				scan->side > 0 ? scan->sides->files : NULL, scan->predicate);
		scan->side++;
	}
}

/* Passes over the splits that other processes have taken. */
static const PmSplit *
claim_next_split(PmScan *scan)
{
	int64_t		   claimed = scan->spec.claim_split
								 ? scan->spec.claim_split(scan->spec.argument)
								 : scan->splits_seen;
	const PmSplit *split;

	while ((split = pm_scan_next_split(scan)) != NULL &&
		   scan->splits_seen++ < claimed)
		pm_shared_arena_release(split->bucket->memory);
	return split;
}

static bool
is_answered_by_summary(const PmScan *scan, const PmSplit *split)
{
	PmSummary summary;

	return scan->spec.takes_summary != NULL &&
		   pm_split_summarize(split, &summary) &&
		   scan->spec.takes_summary(scan->spec.argument, &summary);
}

/* Begins the next split that has to be read.  Returns NULL if there is none. */
static PmTask *
begin_task(PmScan *scan)
{
	const PmSplit *split;
	PmTask		  *task;

	if (scan->walk == NULL && scan->side == scan->nsides)
		return NULL;
	while ((split = claim_next_split(scan)) != NULL &&
		   is_answered_by_summary(scan, split))
		pm_shared_arena_release(split->bucket->memory);
	if (split == NULL)
		return NULL;
	if (scan->spec.counters->access == PM_ACCESS_METADATA)
		note_access(scan, PM_ACCESS_SCAN, 0);
	task = *PM_PUSH(scan->run, scan->tasks) =
		pm_task_begin(&scan->context, split);
	scan->open_files += pm_task_files(task);
	return task;
}

static void
end_task(PmScan *scan, int at)
{
	PmTask **tasks = scan->tasks.items;

	scan->open_files -= pm_task_files(tasks[at]);
	pm_task_end(tasks[at]);
	memmove(&tasks[at], &tasks[at + 1],
			(--scan->tasks.count - at) * sizeof(*tasks));
	scan->splits_done++;
}

static bool
may_begin_ahead(const PmScan *scan)
{
	if (!scan->context.has_waited || !scan->spec.io.prefetch ||
		scan->open_files >= MAX_OPEN_FILES ||
		!pm_io_has_room(scan->sides->layout->io))
		return false;
	if (scan->spec.claim_split != NULL && scan->tasks.count >= MAX_SHARED_TASKS)
		return false;
	return scan->context.rows_wanted == 0 ||
		   scan->tasks.count <= 3 * scan->splits_done;
}

/* Returns whether it began a split. */
static bool
begin_tasks_ahead(PmScan *scan)
{
	int		before = scan->tasks.count;
	PmTask *task;

	while (may_begin_ahead(scan) && (task = begin_task(scan)) != NULL)
		pm_task_look_ahead(task);
	return scan->tasks.count > before;
}

static void
look_ahead(PmScan *scan)
{
	for (int i = 0; i < scan->nsides; i++)
		pm_io_progress(scan->sides[i].layout->io);
	if (scan->batches++ % LOOK_AHEAD_EVERY != 0)
		return;
	for (int i = 0; i < scan->tasks.count; i++)
		pm_task_look_ahead(scan->tasks.items[i]);
	begin_tasks_ahead(scan);
}

/* Steps the tasks in turn, until one has a batch. */
static bool
step_tasks(PmScan *scan)
{
	for (int at = 0; at < scan->tasks.count;)
	{
		PmTaskStep step = PM_TASK_WAITING;

		/* In key order, a split's rows follow all those of the one before. */
		if (at > 0 && scan->spec.in_key_order)
			pm_task_look_ahead(scan->tasks.items[at]);
		else
			step = pm_task_step(scan->tasks.items[at]);
		if (step == PM_TASK_BATCH)
			return true;
		if (step == PM_TASK_DONE)
			end_task(scan, at);
		else
			at++;
	}
	return false;
}

const PmBatch *
pm_scan_next(PmScan *scan)
{
	if (scan->context.has_waited)
		look_ahead(scan);
	for (;;)
	{
		pm_check_interrupts();
		if (step_tasks(scan))
			break;
		if (scan->tasks.count == 0)
		{
			if (begin_task(scan) == NULL)
				return NULL;
			continue;
		}
		scan->context.has_waited = true;
		if (!begin_tasks_ahead(scan))
			pm_io_wait(pm_task_io(scan->tasks.items[0]));
	}
	pm_assert(scan->context.batch.selection.count > 0 &&
			  pm_selection_is_valid(scan->context.batch.selection));
	scan->context.rows_delivered += scan->context.batch.selection.count;
	return &scan->context.batch;
}

const PmSplit *
pm_scan_ordered_split(const PmScan *scan)
{
	pm_assert(scan->spec.in_key_order && scan->tasks.count > 0);
	return pm_task_split(scan->tasks.items[0]);
}

void
pm_scan_narrow(PmScan *scan, const PmPredicate *predicate)
{
	if (scan->narrowing == NULL)
		scan->narrowing = pm_arena_create(scan->run, "paimon bound");
	pm_arena_reset(scan->narrowing);
	scan->context.narrow = pm_predicate_loosen(scan->narrowing, predicate,
											   scan->sides->layout->prunable);
}

void
pm_scan_sample(PmScan *scan, double share, uint64_t seed)
{
	scan->context.sample_share = share < 1 ? share : 0;
	scan->context.sample_seed = seed;
}
