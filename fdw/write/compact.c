/*
 * compact.c
 *		Merges a table's sorted runs and small files.
 *
 * Which files are merged follows Java Paimon, so that each can take over from
 * the other.  In a bucket of a table with a primary key, each file of level 0
 * is a run, and so is each higher level.  The newest runs are merged into the
 * level just above those that stay.  Records keep their sequence numbers, and
 * retractions are dropped only when no run stays.
 */
#include <stdlib.h>

#include "base/host.h"
#include "base/limits.h"
#include "table/binary_row.h"
#include "write/commit/commit.h"
#include "write/maintenance.h"
#include "write/data/records.h"
#include "write/data/sort.h"

/* Java's defaults. */
#define RUN_TRIGGER			  5
#define FILE_TRIGGER		  5
#define SMALL_FILE_PERCENT	  70
#define AMPLIFICATION_PERCENT 200

/* More runs than this are merged in several rounds, to bound memory. */
#define MOST_OPEN_RUNS 32

#define MOST_LEVELS 1024

struct PmCompaction
{
	PmCommit  commit;
	PmTarget *target;
	PmArena	 *arena; /* is reset after each bucket */
	bool	  is_full;
	int64_t	  nfiles; /* replaced or moved */

	/* For the bucket at hand. */
	int32_t level;
	bool	drops_retractions;
};

/* Files whose keys do not overlap, in order, as a merge reads them. */
typedef struct Run
{
	PmFileEntries		files;
	int					next_file;
	PmArena			   *arena; /* the open file's */
	PmRecordReader	   *reader;
	const PmFileCursor *batch;
	int					row;
	PmVector			keys[PM_MAX_KEY_COLUMNS];
} Run;

typedef PM_ARRAY(Run) Runs;

/* A binary heap of the runs that have records left, the next to merge first. */
typedef struct Merge
{
	const PmTarget *target;
	const PmSchema *schema;
	PmIo		   *io;
	Run			   *heap[MOST_OPEN_RUNS];
	int				count;
} Merge;

static PmFileEntries
slice(PmFileEntries files, int first, int end)
{
	return (PmFileEntries){files.items + first, end - first};
}

static int64_t
level_of(const PmFileEntry *file)
{
	return pm_entry_number(file, PM_ENTRY_LEVEL);
}

static bool
is_small(const PmCompaction *compaction, const PmFileEntry *file)
{
	return pm_entry_number(file, PM_ENTRY_SIZE) <
		   compaction->target->file_size * SMALL_FILE_PERCENT / 100;
}

static void
add_change(PmCompaction *compaction, PmFileEntry entry)
{
	*PM_PUSH(compaction->target->work, compaction->commit.changes) = entry;
}

static void
replace_files(PmCompaction *compaction, PmFileEntries old, PmFileEntries new)
{
	for (int i = 0; i < old.count; i++)
		add_change(compaction,
				   pm_entry_with(compaction->target->work, &old.items[i],
								 PM_ENTRY_KIND, PM_KIND_DELETE));
	for (int i = 0; i < new.count; i++)
		add_change(compaction, new.items[i]);
	compaction->nfiles += old.count;
}

static void
compact_append_bucket(PmCompaction *compaction, PmFileEntries files)
{
	const PmSchema *schema = compaction->target->table->schema;
	PmFileEntries	small = {0};
	PmRecordWriter *writer;
	int64_t			least =
		compaction->is_full
					? 2
					: pm_schema_number(schema, "compaction.min.file-num", FILE_TRIGGER);

	for (int i = 0; i < files.count; i++)
		if (is_small(compaction, &files.items[i]))
			*PM_PUSH(compaction->arena, small) = files.items[i];
	if (small.count < pm_max(least, 2))
		return;
	writer = pm_record_writer_create(
		compaction->arena, compaction->target,
		pm_destination_beside(files.items, 0, PM_SOURCE_COMPACT));
	for (int i = 0; i < small.count; i++)
		pm_copy_records(writer, &small.items[i], NULL);
	replace_files(compaction, small, pm_record_writer_finish(writer));
}

/* Orders the first or the last key of one file and that of another. */
static int
compare_bounds(const PmSchema *schema, const PmFileEntry *a, PmEntryField a_key,
			   const PmFileEntry *b, PmEntryField b_key)
{
	int order = 0;

	for (int i = 0; i < schema->key.count && order == 0; i++)
	{
		const PmType *type = schema->row->fields[schema->key.positions[i]].type;
		PmValue left = pm_binary_row_field(a->fields[a_key].bytes, i, type);
		PmValue right = pm_binary_row_field(b->fields[b_key].bytes, i, type);

		order = pm_value_compare(pm_type_storage(type), &left, &right);
	}
	return order;
}

static int
compare_first_keys(const void *a, const void *b, void *schema)
{
	return compare_bounds(schema, a, PM_ENTRY_MIN_KEY, b, PM_ENTRY_MIN_KEY);
}

static bool
ends_before(const PmSchema *schema, const PmFileEntry *a, const PmFileEntry *b)
{
	return compare_bounds(schema, a, PM_ENTRY_MAX_KEY, b, PM_ENTRY_MIN_KEY) < 0;
}

/* Chains files, which are in the order of their first keys, into few runs. */
static Runs
chain_runs(PmArena *arena, const PmSchema *schema, PmFileEntries files)
{
	Runs runs = {0};

	for (int i = 0; i < files.count; i++)
	{
		Run *run = runs.items;

		pm_check_interrupts();
		while (run < runs.items + runs.count &&
			   !ends_before(schema, &run->files.items[run->files.count - 1],
							&files.items[i]))
			run++;
		if (run == runs.items + runs.count)
			run = PM_PUSH(arena, runs);
		*PM_PUSH(arena, run->files) = files.items[i];
	}
	return runs;
}

static bool
has_null(const PmVector *vector, int count)
{
	return vector->nulls != NULL && memchr(vector->nulls, 1, count) != NULL;
}

static void
begin_batch(const Merge *merge, Run *run)
{
	const PmVector *columns = run->batch->columns;
	int				count = run->batch->count;
	bool			is_whole =
		!has_null(&columns[pm_sequence_column(merge->schema)], count) &&
		!has_null(&columns[pm_kind_column(merge->schema)], count);

	run->row = 0;
	pm_key_vectors(merge->schema, columns, run->keys);
	for (int i = 0; i < merge->schema->key.count; i++)
		is_whole &= !has_null(&run->keys[i], count);
	pm_check(is_whole,
			 "a record of \"%s\" lacks its key, sequence number or kind",
			 pm_entry_name(&run->files.items[run->next_file - 1]));
}

/* Moves a run to its next record.  Returns false if it has none. */
static bool
advance_run(const Merge *merge, Run *run)
{
	if (run->batch != NULL && ++run->row < run->batch->count)
		return true;
	while (run->reader == NULL ||
		   (run->batch = pm_record_reader_next(run->reader)) == NULL)
	{
		pm_arena_reset(run->arena);
		if (run->next_file == run->files.count)
			return false;
		run->reader =
			pm_record_reader_open(run->arena, merge->io, merge->target,
								  &run->files.items[run->next_file++]);
	}
	begin_batch(merge, run);
	return true;
}

static int64_t
system_value(const Run *run, int column)
{
	return run->batch->columns[column].int64s[run->row];
}

static int
compare_run_keys(const Merge *merge, const Run *a, const Run *b)
{
	return pm_compare_keys(a->keys, a->row, b->keys, b->row,
						   merge->schema->key.count);
}

/* By key, and then the newest record first. */
static bool
comes_first(const Merge *merge, const Run *a, const Run *b)
{
	int order = compare_run_keys(merge, a, b);
	int sequence = pm_sequence_column(merge->schema);

	return order ? order < 0
				 : system_value(a, sequence) > system_value(b, sequence);
}

/*
 * Advances a run that is not in the heap, and puts it in unless it has ended.
 */
static void
push_next(Merge *merge, Run *run)
{
	int at = merge->count;

	if (!advance_run(merge, run))
		return;
	for (; at > 0 && comes_first(merge, run, merge->heap[(at - 1) / 2]);
		 at = (at - 1) / 2)
		merge->heap[at] = merge->heap[(at - 1) / 2];
	merge->heap[at] = run;
	merge->count++;
}

static Run *
pop_first(Merge *merge)
{
	Run *first = merge->heap[0];
	Run *last = merge->heap[--merge->count];
	int	 at = 0;

	for (int child = 1; child < merge->count; child = 2 * at + 1)
	{
		if (child + 1 < merge->count &&
			comes_first(merge, merge->heap[child + 1], merge->heap[child]))
			child++;
		if (!comes_first(merge, merge->heap[child], last))
			break;
		merge->heap[at] = merge->heap[child];
		at = child;
	}
	merge->heap[at] = last;
	return first;
}

/* Writes the newest record of each key.  Returns the new files. */
static PmFileEntries
merge_runs(const PmCompaction *compaction, Run *runs, int nruns,
		   bool drops_retractions)
{
	PmTarget *target = compaction->target;
	PmArena	 *arena = pm_arena_create(compaction->arena, "paimon merge");
	Merge merge = {target, target->table->schema, pm_target_io(arena, target)};
	PmRecordWriter *writer = pm_record_writer_create(
		arena, target,
		pm_destination_beside(runs->files.items, compaction->level,
							  PM_SOURCE_COMPACT));
	PmFileEntries written;
	PmFileEntries files = {0};

	pm_assert(nruns <= MOST_OPEN_RUNS);
	for (int i = 0; i < nruns; i++)
	{
		runs[i].arena = pm_arena_create(arena, "paimon merged file");
		push_next(&merge, &runs[i]);
	}
	while (merge.count > 0)
	{
		Run *winner = pop_first(&merge);

		while (merge.count > 0 &&
			   compare_run_keys(&merge, merge.heap[0], winner) == 0)
			push_next(&merge, pop_first(&merge));
		if (!drops_retractions || !pm_is_retraction(system_value(
									  winner, pm_kind_column(merge.schema))))
			pm_record_writer_add(writer, winner->batch->columns, winner->row);
		push_next(&merge, winner);
	}
	written = pm_record_writer_finish(writer);
	for (int i = 0; i < written.count; i++)
		*PM_PUSH(compaction->arena, files) = written.items[i];
	pm_arena_delete(arena);
	return files;
}

/* Can a file go to the output level as it is? */
static bool
can_move(const PmCompaction *compaction, const PmFileEntry *file)
{
	const PmValue *retractions = &file->fields[PM_ENTRY_DELETE_ROW_COUNT];

	return !compaction->drops_retractions ||
		   (!retractions->is_null && retractions->number == 0);
}

/*
 * Makes some files, in the order of their first keys, part of the output run.
 */
static void
merge_files(PmCompaction *compaction, PmFileEntries files)
{
	const PmSchema *schema = compaction->target->table->schema;
	Runs			runs;
	int				first = 0;

	if (files.count == 0)
		return;
	if (files.count == 1 && can_move(compaction, files.items))
	{
		PmFileEntry moved = pm_entry_with(compaction->target->work, files.items,
										  PM_ENTRY_LEVEL, compaction->level);

		if (level_of(files.items) != compaction->level)
			replace_files(compaction, files, (PmFileEntries){&moved, 1});
		return;
	}

	/* The files of earlier rounds are never published, and so are deleted. */
	runs = chain_runs(compaction->arena, schema, files);
	for (; runs.count - first > MOST_OPEN_RUNS; first += MOST_OPEN_RUNS)
	{
		PmFileEntries merged =
			merge_runs(compaction, runs.items + first, MOST_OPEN_RUNS, false);

		PM_PUSH(compaction->arena, runs)->files = merged;
	}
	replace_files(compaction, files,
				  merge_runs(compaction, runs.items + first, runs.count - first,
							 compaction->drops_retractions));
}

/* A large file that overlaps no other is left whole, and divides the rest. */
static void
make_one_run(PmCompaction *compaction, PmFileEntries files)
{
	const PmSchema	  *schema = compaction->target->table->schema;
	const PmFileEntry *farthest = NULL; /* of those before, ends the latest */
	int				   unmerged = 0;

	qsort_r(files.items, files.count, sizeof(PmFileEntry), compare_first_keys,
			(void *) schema);
	for (int i = 0; i < files.count; i++)
	{
		const PmFileEntry *file = &files.items[i];

		if (!is_small(compaction, file) &&
			(farthest == NULL || ends_before(schema, farthest, file)) &&
			(i + 1 == files.count || ends_before(schema, file, file + 1)))
		{
			merge_files(compaction, slice(files, unmerged, i));
			merge_files(compaction, slice(files, i, i + 1));
			unmerged = i + 1;
		}
		if (farthest == NULL || compare_bounds(schema, file, PM_ENTRY_MAX_KEY,
											   farthest, PM_ENTRY_MAX_KEY) > 0)
			farthest = file;
	}
	merge_files(compaction, slice(files, unmerged, files.count));
}

static int
compare_levels(const void *a, const void *b)
{
	return pm_order(level_of(a), level_of(b));
}

static int64_t
total_size(PmFileEntries files)
{
	int64_t size = 0;

	for (int i = 0; i < files.count; i++)
		size += pm_entry_number(&files.items[i], PM_ENTRY_SIZE);
	return size;
}

/* Of files that are sorted by level: where the level of one of them ends. */
static int
level_end(PmFileEntries files, int first)
{
	int end = first;

	while (end < files.count &&
		   level_of(&files.items[end]) == level_of(&files.items[first]))
		end++;
	return end;
}

static int
count_runs(PmFileEntries files)
{
	int count = 0;

	for (int i = 0; i < files.count; count++)
		i = level_of(&files.items[i]) == 0 ? i + 1 : level_end(files, i);
	return count;
}

/* How many files, of those sorted by level, universal compaction takes. */
static int
choose_files(PmFileEntries files, int64_t trigger)
{
	int oldest = files.count - 1;
	int taken = level_end(files, 0);

	if (count_runs(files) < trigger)
		return 0;
	while (oldest > 0 &&
		   compare_levels(&files.items[oldest - 1], &files.items[oldest]) == 0)
		oldest--;
	if (total_size(slice(files, 0, oldest)) * 100 >
		total_size(slice(files, oldest, files.count)) * AMPLIFICATION_PERCENT)
		return files.count;

	/*
	 * Go on while no level is free, too many runs stay, or the next is small.
	 */
	while (taken < files.count &&
		   (level_of(&files.items[taken]) <= 1 ||
			count_runs(slice(files, taken, files.count)) + 1 >= trigger ||
			total_size(slice(files, taken, level_end(files, taken))) <=
				total_size(slice(files, 0, taken))))
		taken = level_end(files, taken);
	return taken;
}

static void
compact_key_bucket(PmCompaction *compaction, PmFileEntries files)
{
	const PmSchema *schema = compaction->target->table->schema;
	int64_t			trigger = pm_schema_number(
				schema, "num-sorted-run.compaction-trigger", RUN_TRIGGER);
	int64_t levels = pm_schema_number(schema, "num-levels",
									  pm_min(trigger, MOST_LEVELS) + 1);
	int		taken;

	qsort(files.items, files.count, sizeof(PmFileEntry), compare_levels);
	taken = compaction->is_full ? files.count : choose_files(files, trigger);
	compaction->drops_retractions = taken == files.count;
	if (taken < files.count)
		compaction->level = (int32_t) level_of(&files.items[taken]) - 1;
	else
		compaction->level =
			(int32_t) pm_max(pm_min(pm_max(levels, 2), MOST_LEVELS) - 1,
							 level_of(&files.items[taken - 1]));
	make_one_run(compaction, slice(files, 0, taken));
}

/* By bucket, and then in the order of their creation. */
static int
compare_files(const void *a, const void *b)
{
	int order = pm_compare_buckets(a, b);

	return order ? order
				 : pm_order(pm_entry_number(a, PM_ENTRY_CREATION_TIME),
							pm_entry_number(b, PM_ENTRY_CREATION_TIME));
}

PmCompaction *
pm_compact(PmTarget *target, bool is_full)
{
	PmFileEntries live =
		pm_live_files(target->work, target, target->base->snapshot);
	PmCompaction *compaction = pm_new(target->work, PmCompaction);

	*compaction = (PmCompaction){
		.commit = {target, .since = pm_snapshot_id(target->base),
				   .is_compaction = true},
		.target = target,
		.arena = pm_arena_create(target->work, "paimon compaction"),
		.is_full = is_full};
	if (live.count > 1)
		qsort(live.items, live.count, sizeof(PmFileEntry), compare_files);
	for (int first = 0, end = 0; first < live.count; first = end)
	{
		while (end < live.count &&
			   pm_compare_buckets(&live.items[first], &live.items[end]) == 0)
			end++;
		if (pm_has_key(target->table))
			compact_key_bucket(compaction, slice(live, first, end));
		else
			compact_append_bucket(compaction, slice(live, first, end));
		pm_arena_reset(compaction->arena);
	}
	return compaction;
}

int64_t
pm_compaction_files(const PmCompaction *compaction)
{
	return compaction->nfiles;
}

void
pm_compaction_commit(const PmCompaction *compaction)
{
	pm_commit_publish(&compaction->commit);
}
