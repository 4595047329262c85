/*
 * load.c
 *		Decides which manifests are read, when, and what is kept of them.
 *
 * A load has a job for each manifest whose summary or segments are missing, and
 * keeps several fetches in flight.  It claims a manifest before reading it,
 * skips those that other processes have claimed, and waits for them only when
 * it has nothing else to do.  So processes that miss at the same time share the
 * work.
 *
 * The load keeps the segments of the partitions that it wants pinned.  If the
 * cache is full and the private segments outgrow their budget, it gives up the
 * last of those partitions, and a later load reads them again.
 */
#include <stdlib.h>

#include "base/host.h"
#include "table/manifest/manifest.h"
#include "table/paths.h"
#include "table/segment/codec.h"

/* Manifests in flight: enough to hide a store's latency, within some memory. */
#define MAX_FETCHES		64
#define MAX_FETCH_BYTES (32 * PM_MB)

/* With this few entries, building every partition's segments costs little. */
#define FEW_ENTRIES 50000

typedef struct Partition
{
	PmPartitionKey key;
	PmCacheKey	   id;
	bool		   is_wanted;
} Partition;

typedef struct PinnedSegment
{
	PmPinned pinned;
	int		 partition;
} PinnedSegment;

typedef struct Job
{
	const PmManifest *manifest;
	PmPinned		 *summary;	  /* where to pin it, or NULL */
	PM_ARRAY(int)	  partitions; /* whose segments are needed */
	PmCacheKey		  claim;
	bool			  is_done;
	PmArena			 *arena; /* while it is in flight */
	PmRecords		 *records;
} Job;

struct PmLoad
{
	PmArena			 *arena;
	PmFileSet		 *files;
	PmManifestPins	 *pins;
	PmReadContext	 *context;
	PM_ARRAY(Job)	  jobs;
	const PmManifest *manifest; /* that is being read */

	const PmPredicate	   *predicate; /* which new partitions are wanted */
	PmKeyMap				partition_ids;
	PM_ARRAY(Partition)		partitions;
	PmPartitionKey			first_dropped; /* its values are NULL if none was */
	PmKeyMap				segment_keys;
	PM_ARRAY(PinnedSegment) segments;

	PmCachePriority priority;	/* the highest that it may use */
	bool			builds_all; /* segments of unwanted partitions too */
	bool			has_reused;
	int64_t			entries;	  /* of all jobs */
	int64_t			entries_read; /* and of those read so far */
	int64_t			bytes_built;  /* for wanted partitions, so far */
};

PmCachePriority
pm_load_priority(double bytes)
{
	/* A set too large to stay cached must not evict others. */
	return bytes <= 0.75 * (double) pm_cache_room(PM_MANIFEST_CACHE).capacity
			   ? PM_PRIORITY_HIGH
			   : PM_PRIORITY_LOW;
}

PmLoad *
pm_load_create(PmArena *arena, PmFileSet *files, PmManifestPins *pins)
{
	PmArena *own = pm_arena_create(arena, "paimon manifest load");
	PmLoad	*load = pm_new(own, PmLoad);

	load->arena = own;
	load->files = files;
	load->pins = pins;
	load->priority = PM_PRIORITY_HIGH;
	return load;
}

void
pm_load_delete(PmLoad *load)
{
	for (int i = 0; i < load->segments.count; i++)
		pm_manifest_cache_unpin(load->pins, &load->segments.items[i].pinned);
	pm_arena_delete(load->arena);
}

bool
pm_load_take(PmLoad *load, PmCacheKey key, PmPinned *segment)
{
	int number = pm_key_map_find(&load->segment_keys, key);

	if (number < 0)
		return false;
	*segment = load->segments.items[number].pinned;
	load->segments.items[number].pinned = (PmPinned){0};
	return segment->entry.data != NULL;
}

/*
 * Returns the partition's number in load->partitions, adding it if it is new.
 */
static int
find_partition(PmLoad *load, PmCacheKey id, PmBytes row)
{
	const PmSchema *schema = load->files->table->schema;
	int		   number = pm_key_map_add(load->arena, &load->partition_ids, id);
	Partition *added;

	if (number < load->partitions.count)
		return number;
	added = PM_PUSH(load->arena, load->partitions);
	added->id = id;
	added->key =
		pm_partition_key(load->arena, schema, pm_bytes_copy(load->arena, row));
	added->is_wanted =
		load->predicate != NULL && added->key.values != NULL &&
		(load->first_dropped.values == NULL ||
		 pm_partition_key_compare(&added->key, &load->first_dropped) < 0) &&
		pm_partitions_verdict(schema, row, row, load->predicate) != PM_NO_ROW;
	return number;
}

/* The load's pin on a partition's segment.  It is valid until the next call. */
static PmPinned *
segment_pin(PmLoad *load, PmCacheKey key, int partition)
{
	int number = pm_key_map_add(load->arena, &load->segment_keys, key);

	if (number == load->segments.count)
		PM_PUSH(load->arena, load->segments)->partition = partition;
	return &load->segments.items[number].pinned;
}

/* Pins a partition's segment.  Returns false if it is not cached. */
static bool
pin_segment(PmLoad *load, const PmManifest *manifest, int partition)
{
	PmCacheKey key =
		pm_segment_key(manifest, load->partitions.items[partition].id);
	PmPinned *pinned = segment_pin(load, key, partition);

	return pinned->entry.data != NULL ||
		   pm_manifest_cache_get(load->pins, key, load->priority, pinned);
}

/*
 * Gives up the last quarter of the wanted partitions, and unpins their
 * segments.  Returns false if at most one is left, since the first is always
 * needed.
 */
static bool
drop_last_partitions(PmLoad *load)
{
	PmPartitionKey *keys =
		pm_new_array(load->arena, PmPartitionKey, load->partitions.count + 1);
	int count = 0;

	for (int i = 0; i < load->partitions.count; i++)
	{
		if (load->partitions.items[i].is_wanted)
			keys[count++] = load->partitions.items[i].key;
	}
	qsort(keys, count, sizeof(PmPartitionKey), pm_partition_key_compare);
	if (count > 1)
		load->first_dropped = keys[count - (count + 3) / 4];
	pm_free(keys);
	if (count <= 1)
		return false;

	for (int i = 0; i < load->partitions.count; i++)
	{
		Partition *partition = &load->partitions.items[i];

		partition->is_wanted =
			partition->is_wanted &&
			pm_partition_key_compare(&partition->key, &load->first_dropped) < 0;
	}
	for (int i = 0; i < load->segments.count; i++)
	{
		PinnedSegment *segment = &load->segments.items[i];

		if (!load->partitions.items[segment->partition].is_wanted)
			pm_manifest_cache_unpin(load->pins, &segment->pinned);
	}
	return true;
}

/* A PmPartitionTest for the manifest that is being read. */
static bool
builds_segment(void *argument, PmCacheKey id, PmBytes row)
{
	PmLoad *load = argument;
	int		partition = find_partition(load, id, row);

	return load->partitions.items[partition].is_wanted
			   ? !pin_segment(load, load->manifest, partition)
			   : load->builds_all;
}

/* The number of a wanted partition whose segment was built, or else -1. */
static int
wanted_partition(const PmLoad *load, const PmManifestPartition *found)
{
	int partition = pm_key_map_find(&load->partition_ids, found->item.id);

	return found->builder != NULL && load->partitions.items[partition].is_wanted
			   ? partition
			   : -1;
}

/* Extrapolates the wanted segments' size from the manifests read so far. */
static PmCachePriority
estimate_priority(PmLoad *load, const PmManifestContents *contents)
{
	load->entries_read += load->manifest->nadded + load->manifest->ndeleted;
	for (int i = 0; i < contents->partitions.count; i++)
	{
		const PmManifestPartition *found = &contents->partitions.items[i];

		if (wanted_partition(load, found) >= 0)
			load->bytes_built += (int64_t) (found->builder->heads.length +
											found->builder->tails.length);
	}
	if (load->priority == PM_PRIORITY_LOW)
		return PM_PRIORITY_LOW;
	return pm_load_priority((double) load->bytes_built *
							(double) (load->entries + 1) /
							(double) (load->entries_read + 1));
}

static void
put_segments(PmLoad *load, const PmManifestContents *contents)
{
	const PmManifest *manifest = load->manifest;
	PmCachePriority	  priority = estimate_priority(load, contents);

	for (int i = 0; i < contents->partitions.count; i++)
	{
		const PmManifestPartition *found = &contents->partitions.items[i];
		int						   partition = wanted_partition(load, found);
		PmNewEntry new_entry = {pm_segment_key(manifest, found->item.id),
								manifest->key.low,
								partition >= 0 ? priority : PM_PRIORITY_LOW};

		if (found->builder == NULL)
			continue;
		pm_check_interrupts();
		pm_segment_finish(found->builder, &new_entry);
		pm_manifest_cache_put(load->pins, &new_entry,
							  partition >= 0
								  ? segment_pin(load, new_entry.key, partition)
								  : NULL);
	}
}

static void
finish_job(PmLoad *load, Job *job)
{
	const PmManifestCache *cache = &load->files->cache;
	PmManifestContents	   contents;

	pm_assert(!job->is_done && job->records != NULL);
	load->manifest = job->manifest;
	contents = pm_manifest_read(job->arena, job->records,
								job->manifest->is_index, builds_segment, load);
	put_segments(load, &contents);
	pm_manifest_summary_put(job->arena, load->pins, job->manifest, &contents,
							job->summary);
	pm_claim_release(job->claim);
	pm_arena_delete(job->arena);
	job->arena = NULL;
	job->is_done = true;

	while (cache->pinned_bytes > cache->budget && drop_last_partitions(load))
		continue;
}

/* Marks the job as done if all that it would build is cached by now. */
static bool
check_job_done(PmLoad *load, Job *job)
{
	if (job->is_done)
		return true;
	if (job->summary != NULL &&
		!pm_manifest_cache_get(load->pins, job->manifest->key, PM_PRIORITY_HIGH,
							   job->summary))
		return false;
	for (int i = 0; i < job->partitions.count; i++)
	{
		int partition = job->partitions.items[i];

		if (load->partitions.items[partition].is_wanted &&
			!pin_segment(load, job->manifest, partition))
			return false;
	}
	job->is_done = true;
	return true;
}

/*
 * Starts fetching the job's manifest.  Returns false if the job is done or,
 * with must_claim, if another process has claimed it.
 */
static bool
start_job(PmLoad *load, Job *job, bool must_claim)
{
	PmFileSet		 *files = load->files;
	const PmManifest *manifest = job->manifest;
	const char		 *name;

	pm_assert(job->arena == NULL);
	if (check_job_done(load, job) ||
		(must_claim && !pm_manifest_cache_claim(load->pins, job->claim)))
		return false;
	if (must_claim && check_job_done(load, job))
	{
		pm_claim_release(job->claim);
		return false;
	}

	if (load->context == NULL)
		load->context = pm_records_context(load->arena, files->io);
	job->arena = pm_arena_create(load->arena, "paimon manifest");
	name = pm_name_string(job->arena,
						  pm_manifest_list_bytes(files->list, manifest->name));
	files->counters->manifests_read++;
	pm_note_outcome(files,
					load->has_reused ? PM_CACHE_INCREMENTAL : PM_CACHE_MISS);
	job->records = pm_records_open(
		job->arena, files->io, load->context,
		manifest->is_index ? &pm_index_manifest_layout : &pm_manifest_layout,
		pm_manifest_path(job->arena, files->table, name), manifest->size);
	return true;
}

/* Does every job that it can start, in order, fetching ahead. */
static void
run_round(PmLoad *load, bool must_claim)
{
	Job	   *jobs = load->jobs.items;
	int		next = 0;
	int		fetches = 0;
	int64_t bytes = 0;

	for (int i = 0; i < load->jobs.count; i++)
	{
		for (; next < load->jobs.count && fetches < MAX_FETCHES &&
			   bytes < MAX_FETCH_BYTES;
			 next++)
		{
			pm_check_interrupts();
			if (!start_job(load, &jobs[next], must_claim))
				continue;
			fetches++;
			bytes += pm_min(jobs[next].manifest->size, MAX_FETCH_BYTES);
		}
		if (jobs[i].arena == NULL)
			continue;
		finish_job(load, &jobs[i]);
		fetches--;
		bytes -= pm_min(jobs[i].manifest->size, MAX_FETCH_BYTES);
	}
	pm_assert(fetches == 0 && bytes == 0);
}

/* The key covers what the job builds, so that no process waits in vain. */
static PmCacheKey
claim_key(const PmLoad *load, const Job *job)
{
	PmCacheKey key = job->manifest->key;

	for (int i = 0; i < job->partitions.count && !load->builds_all; i++)
	{
		PmCacheKey id = load->partitions.items[job->partitions.items[i]].id;

		key = pm_key_numbered(key, id.low, id.high);
	}
	return key;
}

/*
 * Runs every job.  The first read of a large manifest builds only the wanted
 * segments.  A second read builds them all, if they fit in the cache's free
 * space, so that the next partition does not cost a third.
 */
static void
run_jobs(PmLoad *load, bool is_rereading)
{
	bool is_shared = load->files->cache.is_shared;

	for (int i = 0; i < load->jobs.count; i++)
		load->entries += load->jobs.items[i].manifest->nadded +
						 load->jobs.items[i].manifest->ndeleted;
	load->builds_all = is_shared &&
					   (is_rereading || load->entries <= FEW_ENTRIES) &&
					   load->entries * PM_SEGMENT_BYTES_PER_ENTRY <=
						   pm_cache_room(PM_MANIFEST_CACHE).unused;
	for (int i = 0; i < load->jobs.count; i++)
		load->jobs.items[i].claim = claim_key(load, &load->jobs.items[i]);

	for (int round = 0; is_shared && round < PM_MAX_CLAIM_WAITS; round++)
	{
		run_round(load, true);
		for (int i = 0; i < load->jobs.count; i++)
		{
			if (!load->jobs.items[i].is_done)
				pm_claim_wait(load->jobs.items[i].claim);
		}
	}
	run_round(load, false);
}

void
pm_load_summaries(PmLoad *load, const bool *chosen,
				  const PmPredicate *predicate, PmPinned *summaries)
{
	const PmManifestList *list = load->files->list;

	pm_assert(load->jobs.count == 0);
	load->predicate = predicate;
	for (int i = 0; i < list->count; i++)
	{
		if (summaries[i].entry.data != NULL)
			load->has_reused = true;
		else if (chosen[i])
			*PM_PUSH(load->arena, load->jobs) =
				(Job){&list->manifests[i], &summaries[i]};
	}
	run_jobs(load, false);
}

/* Marks a partition as wanted.  "jobs" is indexed by manifest number. */
static void
add_partition(PmLoad *load, const PmPartitionMap *map, int64_t position,
			  Job *jobs)
{
	const int32_t *numbers;
	int			   count = pm_partition_map_manifests(map, position, &numbers);
	int			   partition = find_partition(load, map->items[position].id,
											  pm_partition_map_row(map, position));

	load->partitions.items[partition].is_wanted = true;
	for (int i = 0; i < count; i++)
	{
		Job *job = &jobs[numbers[i]];

		job->manifest = &load->files->list->manifests[numbers[i]];
		if (pin_segment(load, job->manifest, partition))
			load->has_reused = true;
		else
			*PM_PUSH(load->arena, job->partitions) = partition;
	}
}

void
pm_load_partitions(PmLoad *load, const PmPartitionMap *map,
				   const PmRows *chosen, PmCachePriority priority)
{
	int64_t count = load->files->list->count;
	Job	   *jobs = pm_new_array(load->arena, Job, count);

	pm_assert(load->jobs.count == 0);
	load->priority = priority;
	for (int i = 0; i < chosen->count; i++)
	{
		for (int64_t position = chosen->items[i].first;
			 position < chosen->items[i].end; position++)
		{
			pm_check_interrupts();
			add_partition(load, map, position, jobs);
		}
	}
	for (int i = 0; i < count; i++)
	{
		if (jobs[i].partitions.count > 0)
			*PM_PUSH(load->arena, load->jobs) = jobs[i];
	}
	run_jobs(load, true);
}
