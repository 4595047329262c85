/*
 * files.c
 *		The live files of a snapshot, by partition and bucket.
 *
 * table/manifest/manifest.h describes the blobs that this reads them from.
 */
#include "base/host.h"
#include "table/manifest/manifest.h"
#include "table/segment/codec.h"

/* What a scan may hold of segments that the cache has no room for. */
#define PRIVATE_BUDGET (128 * PM_MB)

/* How many parts of a partition a bucket's lookup prefetches at once. */
#define PARTS_AT_ONCE 32

struct PmPartitionWalk
{
	PmArena				 *arena;
	PmFileSet			 *files;
	PmHolder			 *holder;
	PmPartitionFilter	  filter;
	PmHeld				  held;
	const PmPartitionMap *census;
	PmRows				  chosen; /* by number in the census */
	int64_t				  next;
	PmCachePriority		  priority;
	PmLoad				 *load; /* the last one, or NULL */
};

typedef struct PmPartitionState
{
	PmPartition		 partition;
	PmPartitionWalk *walk;
	PmValue			*values;
	int				 nsegments;
	PmHeld			*segments;
	int				 nparts;
	PmPart			*parts; /* all segments but that of the index manifest */
	const PmSegment *index; /* or NULL */
	PmHeld			 fold;	/* none, if nothing was deleted */
} PmPartitionState;

static uint64_t
owner_of(PmCacheKey table_key, const PmTable *table)
{
	return pm_key_named(table_key,
						pm_cstring_bytes(table->branch ? table->branch : ""))
		.low;
}

uint64_t
pm_files_owner(const PmTable *table)
{
	return owner_of(pm_store_key(table->store, table->path), table);
}

PmFileSet *
pm_files_open(PmArena *arena, PmTable *table, PmIo *io, int snapshots_kept,
			  PmManifestCounters *counters)
{
	static const PmListing empty;
	PmFileSet			  *files = pm_new(arena, PmFileSet);
	bool				   was_cached;
	bool				   was_known;

	pm_arena_bound(arena);
	files->arena = arena;
	files->table = table;
	files->io = io;
	files->counters = counters;
	files->table_key = files->key = pm_store_key(table->store, table->path);
	files->listing = &empty;
	files->shelf = (PmManifestCache){
		.arena = arena,
		.is_shared = snapshots_kept > 0 && pm_cache_enabled(PM_MANIFEST_CACHE),
		.owner = owner_of(files->table_key, table),
		.budget = PRIVATE_BUDGET};
	files->holder = pm_holder_create(arena, &files->shelf);

	pm_note_outcome(files, PM_CACHE_HIT);
	if (table->snapshot == NULL)
		return files;
	was_cached = pm_listing_get(files);
	was_known = files->shelf.is_shared && pm_history_use(files, snapshots_kept);
	if (!was_cached)
		pm_note_outcome(files,
						was_known ? PM_CACHE_INCREMENTAL : PM_CACHE_MISS);
	return files;
}

int64_t
pm_files_total(const PmFileSet *files)
{
	return pm_max(files->listing->live_files, 0);
}

/* Do the directories' counts alone show that the partition has a live file? */
static bool
counts_files(const PmPartitionMap *census, int64_t number)
{
	return census->items[number + 1].before.files >
		   census->items[number].before.files;
}

static bool
is_accepted(const PmPartitionWalk *walk, int64_t number)
{
	PmPartitionKey key =
		pm_partition_key(walk->arena, walk->files->table->schema,
						 pm_partition_map_row(walk->census, number));
	bool accepted = walk->filter.accepts(walk->filter.argument, key.values);

	pm_free(key.values);
	return accepted;
}

/*
 * The caller's test may raise, so it must not see a partition that has been
 * dropped.  Those that may have been are kept, and tested once they are open.
 */
static void
keep_accepted(PmPartitionWalk *walk)
{
	PmRows kept = pm_rows(walk->arena);

	for (int i = 0; i < walk->chosen.count; i++)
	{
		for (int64_t number = walk->chosen.items[i].first;
			 number < walk->chosen.items[i].end; number++)
		{
			pm_check_interrupts();
			if (!counts_files(walk->census, number) ||
				is_accepted(walk, number))
				pm_rows_add(&kept, number, number + 1);
		}
	}
	walk->chosen = kept;
}

static PmPartitionWalk *
create_walk(PmArena *arena, PmFileSet *files, const PmPartitionFilter *filter)
{
	PmPartitionWalk *walk = pm_new(arena, PmPartitionWalk);

	walk->arena = arena;
	walk->files = files;
	walk->holder = pm_holder_create(arena, &files->shelf);
	walk->chosen = pm_rows(arena);
	if (filter != NULL)
		walk->filter = *filter;
	if (walk->filter.predicate == NULL)
		walk->filter.predicate = pm_constant(true);
	return walk;
}

/* Returns false rather than read more entries than "most". */
static bool
choose_partitions(PmPartitionWalk *walk, int64_t most)
{
	if (!pm_partition_map_get(walk->arena, walk->files, walk->holder,
							  walk->filter.predicate, most, &walk->held,
							  &walk->load))
		return false;
	walk->census = walk->held.blob.data;
	pm_partition_map_choose(walk->census, walk->files->table->schema,
							walk->filter.predicate, &walk->chosen);
	if (walk->filter.accepts != NULL)
		keep_accepted(walk);
	return true;
}

PmPartitionWalk *
pm_files_walk(PmArena *arena, PmFileSet *files, const PmPartitionFilter *filter)
{
	PmPartitionWalk *walk = create_walk(arena, files, filter);
	PmTotals		 totals;

	choose_partitions(walk, INT64_MAX);
	totals = pm_partition_map_totals(walk->census, &walk->chosen);
	walk->priority =
		pm_load_priority((double) totals.files * PM_SEGMENT_BYTES_PER_ENTRY);
	return walk;
}

bool
pm_files_totals(PmFileSet *files, const PmPartitionFilter *filter, int64_t most,
				PmTotals *totals)
{
	PmArena			*arena = pm_arena_create(files->arena, "paimon estimate");
	PmPartitionWalk *walk = create_walk(arena, files, filter);
	bool			 is_known = choose_partitions(walk, most);

	if (is_known)
		*totals = pm_partition_map_totals(walk->census, &walk->chosen);
	pm_arena_delete(arena);
	return is_known;
}

/* Holds the segments of a partition that are at hand.  Are they all? */
static bool
hold_segments(PmPartitionState *state, PmCacheKey id, const int32_t *numbers)
{
	PmPartitionWalk *walk = state->walk;

	for (int i = 0; i < state->nsegments; i++)
	{
		PmHeld	  *held = &state->segments[i];
		PmCacheKey key;

		if (held->blob.data != NULL)
			continue;
		key = pm_segment_key(&walk->files->listing->manifests[numbers[i]], id);
		if (!(walk->load != NULL && pm_load_take(walk->load, key, held)) &&
			!pm_manifest_cache_get(walk->holder, key, walk->priority, held))
			return false;
		__builtin_prefetch(held->blob.data);
	}
	return true;
}

static void
end_load(PmPartitionWalk *walk)
{
	if (walk->load != NULL)
		pm_load_delete(walk->load);
	walk->load = NULL;
}

/* Loads a partition, and with it those that the walk will come to next. */
static void
load_from(PmPartitionWalk *walk, int64_t number)
{
	PmRows rest = pm_rows(walk->arena);

	end_load(walk);
	pm_rows_add_within(&rest, &walk->chosen, number, walk->census->count);
	walk->load = pm_load_create(walk->arena, walk->files, walk->holder);
	pm_load_partitions(walk->load, walk->census, &rest, walk->priority);
	pm_rows_free(&rest);
}

static void
arrange_parts(PmPartitionState *state, PmCacheKey id, const int32_t *numbers)
{
	PmPartitionWalk *walk = state->walk;
	int64_t			 entries = 0;
	bool			 has_deletes = false;

	for (int i = 0; i < state->nsegments; i++)
	{
		const PmManifest *manifest =
			&walk->files->listing->manifests[numbers[i]];
		const PmSegment *segment = state->segments[i].blob.data;

		if (manifest->is_index)
			state->index = segment;
		else
			state->parts[state->nparts++] =
				(PmPart){segment, manifest->key, entries};
		entries += segment->nadded + segment->ndeleted;
		has_deletes |= segment->ndeleted > 0;
	}
	if (has_deletes)
		pm_parts_fold_get(walk->arena, walk->holder, id, state->parts,
						  state->nparts, &state->fold);
}

/* Sums up the live files, and forgets the parts that have none. */
static void
sum_parts(PmPartitionState *state)
{
	PmPartition		  *partition = &state->partition;
	const PmPartsFold *fold = state->fold.blob.data;
	int				   kept = 0;

	partition->row_count = fold ? -fold->row_count : 0;
	partition->byte_count = fold ? -fold->byte_count : 0;
	for (int i = 0; i < state->nparts; i++)
	{
		const PmSegment *segment = state->parts[i].segment;
		int32_t			 live =
			segment->nadded - (fold ? pm_parts_fold_counts(fold)[i] : 0);

		partition->row_count += segment->row_count;
		partition->byte_count += segment->byte_count;
		if (live == 0)
			continue;
		if (kept == 0)
		{
			partition->total_buckets = segment->total_buckets;
			partition->min_schema_id = segment->min_schema_id;
		}
		else if (partition->total_buckets != segment->total_buckets)
			partition->total_buckets = 0;
		partition->min_schema_id =
			pm_min(partition->min_schema_id, segment->min_schema_id);
		partition->max_schema_id =
			pm_max(partition->max_schema_id, segment->max_schema_id);
		partition->may_hold_orc |= segment->orc_files > 0;
		partition->file_count += live;
		state->parts[kept++] = state->parts[i];
	}
	state->nparts = kept;
}

static PmPartition *
open_partition(PmPartitionWalk *walk, int64_t number)
{
	PmPartitionState *state = pm_new(walk->arena, PmPartitionState);
	PmCacheKey		  id = walk->census->items[number].id;
	PmBytes			  row = pm_partition_map_row(walk->census, number);
	const int32_t	 *numbers;

	state->walk = walk;
	state->values =
		pm_partition_key(walk->arena, walk->files->table->schema, row).values;
	state->partition =
		(PmPartition){.values = state->values, .row = row, .state = state};
	state->nsegments =
		pm_partition_map_manifests(walk->census, number, &numbers);
	state->segments = pm_new_array(walk->arena, PmHeld, state->nsegments);
	state->parts = pm_new_array(walk->arena, PmPart, state->nsegments);

	if (!hold_segments(state, id, numbers))
	{
		load_from(walk, number);
		if (!hold_segments(state, id, numbers))
			pm_error(
				PM_ERROR_CORRUPT,
				"a manifest of table \"%s\" has changed since it was first read",
				walk->files->table->name);
	}
	arrange_parts(state, id, numbers);
	sum_parts(state);
	return &state->partition;
}

PmPartition *
pm_partition_next(PmPartitionWalk *walk)
{
	int range;

	while ((range = pm_rows_find(&walk->chosen, walk->next)) <
		   walk->chosen.count)
	{
		int64_t number = pm_max(walk->next, walk->chosen.items[range].first);
		PmPartition *partition = open_partition(walk, number);

		walk->next = number + 1;
		if (partition->file_count > 0 &&
			(walk->filter.accepts == NULL ||
			 counts_files(walk->census, number) || is_accepted(walk, number)))
			return partition;
		pm_partition_release(partition);
		pm_check_interrupts();
	}
	end_load(walk);
	return NULL;
}

void
pm_partition_release(PmPartition *partition)
{
	PmPartitionState *state = partition->state;

	for (int i = 0; i < state->nsegments; i++)
		pm_manifest_cache_release(state->walk->holder, &state->segments[i]);
	pm_manifest_cache_release(state->walk->holder, &state->fold);
	pm_free(state->segments);
	pm_free(state->parts);
	pm_free(state->values);
	pm_free(state);
}

int32_t
pm_partition_next_bucket(const PmPartition *partition, int32_t from)
{
	return pm_parts_next_bucket(partition->state->parts,
								partition->state->nparts, pm_max(from, 0));
}

static void
add_live_files(PmArena *arena, const PmPartitionState *state,
			   const PmPart *part, PmEntries entries, int32_t bucket,
			   PmDataFiles *out)
{
	PmFileSet		  *files = state->walk->files;
	const PmPartsFold *fold = state->fold.blob.data;

	while (entries.next < entries.end)
	{
		int64_t		entry = part->first_entry + entries.next;
		PmEntryHead head;

		pm_entry_next(part->segment, &entries, &head);
		if (head.is_delete ||
			(fold != NULL && pm_parts_fold_cancels(fold, entry)))
			continue;
		if (files->last_schema == NULL ||
			files->last_schema->id != head.schema_id)
			files->last_schema =
				pm_table_schema(files->table, files->io, head.schema_id);
		*PM_PUSH(arena, *out) =
			(PmDataFile){.schema = files->last_schema,
						 .bucket = bucket,
						 .level = head.level,
						 .row_count = head.row_count,
						 .is_orc = head.name_traits & PM_NAME_ORC,
						 .is_migrated = head.name_traits & PM_NAME_MIGRATED,
						 .min_key = head.min_key,
						 .max_key = head.max_key,
						 .entry = {part->segment, head.tail}};
	}
}

void
pm_partition_files(PmArena *arena, PmPartition *partition, int32_t bucket,
				   PmDataFiles *out)
{
	const PmPartitionState *state = partition->state;

	/* Each part costs two cache misses, which overlap if they come in turn. */
	for (int first = 0; first < state->nparts; first += PARTS_AT_ONCE)
	{
		const PmPart *parts = &state->parts[first];
		int			  count = pm_min(state->nparts - first, PARTS_AT_ONCE);
		PmEntries	  entries[PARTS_AT_ONCE];

		for (int i = 0; i < count; i++)
		{
			entries[i] = pm_segment_bucket(parts[i].segment, bucket);
			__builtin_prefetch(entries[i].head);
		}
		for (int i = 0; i < count; i++)
			add_live_files(arena, state, &parts[i], entries[i], bucket, out);
	}
}

bool
pm_partition_bucket_index(PmArena *arena, PmPartition *partition,
						  int32_t bucket, PmIndexFile *index)
{
	const PmSegment *segment = partition->state->index;

	return segment != NULL &&
		   pm_index_entry_find(arena, segment, bucket, NULL, index);
}

void
pm_file_details(PmArena *arena, PmPartition *partition, const PmDataFile *file,
				PmFileDetails *details)
{
	const PmPartitionState *state = partition->state;

	pm_entry_details(arena, file->entry[0], file->entry[1], details);
	if (state->index != NULL &&
		state->walk->files->table->rules.deletion_vectors)
		pm_index_entry_find(arena, state->index, file->bucket, details->name,
							&details->deletion_vector);
}

bool
pm_file_stats(const PmDataFile *file, int position, PmStats *stats)
{
	/* It only grows, to the widest row of bounds that the process has met. */
	static PmBuffer scratch;

	if (scratch.arena == NULL)
		scratch.arena = pm_arena_create(NULL, "paimon statistics");
	return pm_entry_stats(file->entry[0], file->entry[1], file, position,
						  &scratch, stats);
}
