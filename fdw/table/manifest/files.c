/*
 * files.c
 *		The live files of a snapshot, by partition and bucket.
 *
 * manifest.h describes the cache entries from which they are read.
 */
#include "base/host.h"
#include "table/manifest/manifest.h"
#include "table/segment/codec.h"

/* The private memory that a scan may use for what the cache has no room for. */
#define PRIVATE_BUDGET (128 * PM_MB)

/* How many segments are prefetched together when a bucket is looked up. */
#define SEGMENTS_AT_ONCE 32

struct PmPartitionWalk
{
	PmArena				 *arena;
	PmFileSet			 *files;
	PmManifestPins		 *pins;
	PmPartitionFilter	  filter;
	PmPinned			  pinned;
	const PmPartitionMap *map;
	PmRows				  chosen; /* positions in the map */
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
	PmPinned		*segments;
	int				 nrefs;
	PmSegmentRef	*refs;	/* the segments of data manifests */
	const PmSegment *index; /* or NULL */
	PmPinned		 dead;	/* zeroes if there is no DELETE */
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
	static const PmManifestList empty;
	PmFileSet				   *files = pm_new(arena, PmFileSet);
	bool						was_cached;
	bool						was_known;

	pm_arena_bound(arena);
	files->arena = arena;
	files->table = table;
	files->io = io;
	files->counters = counters;
	files->table_key = files->key = pm_store_key(table->store, table->path);
	files->list = &empty;
	files->cache = (PmManifestCache){
		.arena = arena,
		.is_shared = snapshots_kept > 0 && pm_cache_enabled(PM_MANIFEST_CACHE),
		.owner = owner_of(files->table_key, table),
		.budget = PRIVATE_BUDGET};
	files->pins = pm_manifest_pins_create(arena, &files->cache);

	pm_note_outcome(files, PM_CACHE_HIT);
	if (table->snapshot == NULL)
		return files;
	was_cached = pm_manifest_list_get(files);
	was_known = files->cache.is_shared && pm_history_use(files, snapshots_kept);
	if (!was_cached)
		pm_note_outcome(files,
						was_known ? PM_CACHE_INCREMENTAL : PM_CACHE_MISS);
	return files;
}

int64_t
pm_files_total(const PmFileSet *files)
{
	return pm_max(files->list->live_files, 0);
}

/* Do the map's totals alone prove that the partition has a live file? */
static bool
surely_has_files(const PmPartitionMap *map, int64_t number)
{
	return map->items[number + 1].before.files >
		   map->items[number].before.files;
}

static bool
is_accepted(const PmPartitionWalk *walk, int64_t number)
{
	PmPartitionKey key =
		pm_partition_key(walk->arena, walk->files->table->schema,
						 pm_partition_map_row(walk->map, number));
	bool accepted = walk->filter.accepts(walk->filter.argument, key.values);

	pm_free(key.values);
	return accepted;
}

/*
 * Applies the filter's callback.  It may raise an error, so it must not see the
 * values of a partition that has been dropped.  A partition that may have no
 * live file is therefore kept here, and tested once it is open.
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
			if (!surely_has_files(walk->map, number) ||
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
	walk->pins = pm_manifest_pins_create(arena, &files->cache);
	walk->chosen = pm_rows(arena);
	if (filter != NULL)
		walk->filter = *filter;
	if (walk->filter.predicate == NULL)
		walk->filter.predicate = pm_constant(true);
	return walk;
}

/* Returns false if that would take reading more than max_entries entries. */
static bool
choose_partitions(PmPartitionWalk *walk, int64_t max_entries)
{
	if (!pm_partition_map_get(walk->arena, walk->files, walk->pins,
							  walk->filter.predicate, max_entries,
							  &walk->pinned, &walk->load))
		return false;
	walk->map = walk->pinned.entry.data;
	pm_partition_map_choose(walk->map, walk->files->table->schema,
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
	totals = pm_partition_map_totals(walk->map, &walk->chosen);
	walk->priority =
		pm_load_priority((double) totals.files * PM_SEGMENT_BYTES_PER_ENTRY);
	return walk;
}

bool
pm_files_totals(PmFileSet *files, const PmPartitionFilter *filter,
				int64_t max_entries, PmTotals *totals)
{
	PmArena			*arena = pm_arena_create(files->arena, "paimon estimate");
	PmPartitionWalk *walk = create_walk(arena, files, filter);
	bool			 is_known = choose_partitions(walk, max_entries);

	if (is_known)
		*totals = pm_partition_map_totals(walk->map, &walk->chosen);
	pm_arena_delete(arena);
	return is_known;
}

/* Pins a partition's segments.  Returns false if one has yet to be loaded. */
static bool
pin_segments(PmPartitionState *state, PmCacheKey id, const int32_t *numbers)
{
	PmPartitionWalk *walk = state->walk;

	for (int i = 0; i < state->nsegments; i++)
	{
		PmPinned  *pinned = &state->segments[i];
		PmCacheKey key;

		if (pinned->entry.data != NULL)
			continue;
		key = pm_segment_key(&walk->files->list->manifests[numbers[i]], id);
		if (!(walk->load != NULL && pm_load_take(walk->load, key, pinned)) &&
			!pm_manifest_cache_get(walk->pins, key, walk->priority, pinned))
			return false;
		__builtin_prefetch(pinned->entry.data);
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
	pm_rows_add_within(&rest, &walk->chosen, number, walk->map->count);
	walk->load = pm_load_create(walk->arena, walk->files, walk->pins);
	pm_load_partitions(walk->load, walk->map, &rest, walk->priority);
	pm_rows_free(&rest);
}

static void
collect_refs(PmPartitionState *state, PmCacheKey id, const int32_t *numbers)
{
	PmPartitionWalk *walk = state->walk;
	int64_t			 entries = 0;
	bool			 has_deletes = false;

	for (int i = 0; i < state->nsegments; i++)
	{
		const PmManifest *manifest = &walk->files->list->manifests[numbers[i]];
		const PmSegment	 *segment = state->segments[i].entry.data;

		if (manifest->is_index)
			state->index = segment;
		else
			state->refs[state->nrefs++] =
				(PmSegmentRef){segment, manifest->key, entries};
		entries += segment->nadded + segment->ndeleted;
		has_deletes |= segment->ndeleted > 0;
	}
	if (has_deletes)
		pm_dead_files_get(walk->arena, walk->pins, id, state->refs,
						  state->nrefs, &state->dead);
}

/* Sums up the live files, and drops the segments that have none. */
static void
sum_live_files(PmPartitionState *state)
{
	PmPartition		  *partition = &state->partition;
	const PmDeadFiles *dead = state->dead.entry.data;
	int				   kept = 0;

	partition->row_count = dead ? -dead->row_count : 0;
	partition->byte_count = dead ? -dead->byte_count : 0;
	for (int i = 0; i < state->nrefs; i++)
	{
		const PmSegment *segment = state->refs[i].segment;
		int32_t			 live =
			segment->nadded - (dead ? pm_dead_file_counts(dead)[i] : 0);

		pm_assert(live >= 0 && live <= segment->nadded);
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
		state->refs[kept++] = state->refs[i];
	}
	state->nrefs = kept;
}

static PmPartition *
open_partition(PmPartitionWalk *walk, int64_t number)
{
	PmPartitionState *state = pm_new(walk->arena, PmPartitionState);
	PmCacheKey		  id = walk->map->items[number].id;
	PmBytes			  row = pm_partition_map_row(walk->map, number);
	const int32_t	 *numbers;

	state->walk = walk;
	state->values =
		pm_partition_key(walk->arena, walk->files->table->schema, row).values;
	state->partition =
		(PmPartition){.values = state->values, .row = row, .state = state};
	state->nsegments = pm_partition_map_manifests(walk->map, number, &numbers);
	state->segments = pm_new_array(walk->arena, PmPinned, state->nsegments);
	state->refs = pm_new_array(walk->arena, PmSegmentRef, state->nsegments);

	if (!pin_segments(state, id, numbers))
	{
		load_from(walk, number);
		if (!pin_segments(state, id, numbers))
			pm_error(
				PM_ERROR_CORRUPT,
				"a manifest of table \"%s\" has changed since it was first read",
				walk->files->table->name);
	}
	collect_refs(state, id, numbers);
	sum_live_files(state);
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
			 surely_has_files(walk->map, number) || is_accepted(walk, number)))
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
		pm_manifest_cache_unpin(state->walk->pins, &state->segments[i]);
	pm_manifest_cache_unpin(state->walk->pins, &state->dead);
	pm_free(state->segments);
	pm_free(state->refs);
	pm_free(state->values);
	pm_free(state);
}

int32_t
pm_partition_next_bucket(const PmPartition *partition, int32_t from)
{
	return pm_segments_next_bucket(partition->state->refs,
								   partition->state->nrefs, pm_max(from, 0));
}

static void
add_live_files(PmArena *arena, const PmPartitionState *state,
			   const PmSegmentRef *ref, PmEntries entries, int32_t bucket,
			   PmDataFiles *out)
{
	PmFileSet		  *files = state->walk->files;
	const PmDeadFiles *dead = state->dead.entry.data;

	while (entries.next < entries.end)
	{
		int64_t		entry = ref->first_entry + entries.next;
		PmEntryHead head;

		pm_entry_next(ref->segment, &entries, &head);
		if (head.is_delete || (dead != NULL && pm_file_is_dead(dead, entry)))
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
						 .entry = {ref->segment, head.tail}};
	}
}

void
pm_partition_files(PmArena *arena, PmPartition *partition, int32_t bucket,
				   PmDataFiles *out)
{
	const PmPartitionState *state = partition->state;

	/* Each segment costs two CPU cache misses, which prefetching overlaps. */
	for (int first = 0; first < state->nrefs; first += SEGMENTS_AT_ONCE)
	{
		const PmSegmentRef *refs = &state->refs[first];
		int		  count = pm_min(state->nrefs - first, SEGMENTS_AT_ONCE);
		PmEntries entries[SEGMENTS_AT_ONCE];

		for (int i = 0; i < count; i++)
		{
			entries[i] = pm_segment_bucket(refs[i].segment, bucket);
			__builtin_prefetch(entries[i].head);
		}
		for (int i = 0; i < count; i++)
			add_live_files(arena, state, &refs[i], entries[i], bucket, out);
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
	/* It grows to the widest row of bounds that the process has read. */
	static PmBuffer scratch;

	if (scratch.arena == NULL)
		scratch.arena = pm_arena_create(NULL, "paimon statistics");
	return pm_entry_stats(file->entry[0], file->entry[1], file, position,
						  &scratch, stats);
}
