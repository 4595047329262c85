/*
 * load.c
 *		Decides which manifests are read, when, and what is kept of them.
 *
 * A load has a job for each manifest that lacks something, and works through
 * them with several fetches in flight.  It claims a manifest before it reads
 * it, passes over those that others have claimed, and waits for them only when
 * it has nothing else to do.  So processes that miss together share the work.
 *
 * The load holds the segments of its "window" of partitions.  When the cache is
 * full and the private ones outgrow their budget, the window loses its last
 * partitions, which a later load will read again.
 */
#include <stdlib.h>

#include "base/host.h"
#include "table/manifest/manifest.h"
#include "table/paths.h"
#include "table/segment/codec.h"

/* Manifests in flight: enough to hide a store's latency, within some memory. */
#define MAX_FETCHES		64
#define MAX_FETCH_BYTES (32 * PM_MB)

/* Up to this many entries cost little more than those of one partition. */
#define FEW_ENTRIES 50000

typedef struct Member
{
	PmPartitionKey key;
	PmCacheKey	   id;
	bool		   in_window;
} Member;

typedef struct HeldSegment
{
	PmHeld held;
	int	   member;
} HeldSegment;

typedef struct Job
{
	const PmManifest *manifest;
	PmHeld			 *directory; /* where to hold it, if it is needed */
	PM_ARRAY(int)	  members;	 /* otherwise, whose segments are */
	PmCacheKey		  claim;
	bool			  is_done;
	PmArena			 *arena; /* while it is in flight */
	PmRecords		 *records;
} Job;

struct PmLoad
{
	PmArena			 *arena;
	PmFileSet		 *files;
	PmHolder		 *holder;
	PmReadContext	 *context;
	PM_ARRAY(Job)	  jobs;
	const PmManifest *manifest; /* that is being read */

	const PmPredicate *predicate; /* admits new members, unless it is NULL */
	PmKeyMap		   member_ids;
	PM_ARRAY(Member)   members;
	PmPartitionKey	   window_end; /* has no values until the window shrinks */
	PmKeyMap		   segment_keys;
	PM_ARRAY(HeldSegment) segments;

	PmCachePriority priority;	/* at best */
	bool			builds_all; /* for partitions outside the window too */
	bool			has_reused;
	int64_t			entries;	  /* of all jobs */
	int64_t			entries_read; /* and of those read so far */
	int64_t			bytes_built;  /* for the window, from those */
};

PmCachePriority
pm_load_priority(double bytes)
{
	/* What cannot stay anyway must not push out what can. */
	return bytes <= 0.75 * (double) pm_cache_room(PM_MANIFEST_CACHE).capacity
			   ? PM_PRIORITY_HIGH
			   : PM_PRIORITY_LOW;
}

PmLoad *
pm_load_create(PmArena *arena, PmFileSet *files, PmHolder *holder)
{
	PmArena *own = pm_arena_create(arena, "paimon manifest load");
	PmLoad	*load = pm_new(own, PmLoad);

	load->arena = own;
	load->files = files;
	load->holder = holder;
	load->priority = PM_PRIORITY_HIGH;
	return load;
}

void
pm_load_delete(PmLoad *load)
{
	for (int i = 0; i < load->segments.count; i++)
		pm_manifest_cache_release(load->holder, &load->segments.items[i].held);
	pm_arena_delete(load->arena);
}

bool
pm_load_take(PmLoad *load, PmCacheKey key, PmHeld *segment)
{
	int number = pm_key_map_find(&load->segment_keys, key);

	if (number < 0)
		return false;
	*segment = load->segments.items[number].held;
	load->segments.items[number].held = (PmHeld){0};
	return segment->blob.data != NULL;
}

/* Returns the partition's number among the members, which it joins if new. */
static int
find_member(PmLoad *load, PmCacheKey id, PmBytes row)
{
	const PmSchema *schema = load->files->table->schema;
	int				number = pm_key_map_add(load->arena, &load->member_ids, id);
	Member		   *member;

	if (number < load->members.count)
		return number;
	member = PM_PUSH(load->arena, load->members);
	member->id = id;
	member->key =
		pm_partition_key(load->arena, schema, pm_bytes_copy(load->arena, row));
	member->in_window =
		load->predicate != NULL && member->key.values != NULL &&
		(load->window_end.values == NULL ||
		 pm_partition_key_compare(&member->key, &load->window_end) < 0) &&
		pm_partitions_verdict(schema, row, row, load->predicate) != PM_NO_ROW;
	return number;
}

/* Where the load holds a member's segment.  Good until the next call. */
static PmHeld *
segment_place(PmLoad *load, PmCacheKey key, int member)
{
	int number = pm_key_map_add(load->arena, &load->segment_keys, key);

	if (number == load->segments.count)
		PM_PUSH(load->arena, load->segments)->member = member;
	return &load->segments.items[number].held;
}

/* Holds a member's segment, if the shelf has it. */
static bool
hold_segment(PmLoad *load, const PmManifest *manifest, int member)
{
	PmCacheKey key = pm_segment_key(manifest, load->members.items[member].id);
	PmHeld	  *held = segment_place(load, key, member);

	return held->blob.data != NULL ||
		   pm_manifest_cache_get(load->holder, key, load->priority, held);
}

/* Drops the last quarter of the window.  Returns false if it cannot shrink. */
static bool
shrink_window(PmLoad *load)
{
	PmPartitionKey *keys =
		pm_new_array(load->arena, PmPartitionKey, load->members.count + 1);
	int count = 0;

	for (int i = 0; i < load->members.count; i++)
	{
		if (load->members.items[i].in_window)
			keys[count++] = load->members.items[i].key;
	}
	qsort(keys, count, sizeof(PmPartitionKey), pm_partition_key_compare);
	if (count > 1)
		load->window_end = keys[count - (count + 3) / 4];
	pm_free(keys);
	if (count <= 1)
		return false;

	for (int i = 0; i < load->members.count; i++)
	{
		Member *member = &load->members.items[i];

		member->in_window =
			member->in_window &&
			pm_partition_key_compare(&member->key, &load->window_end) < 0;
	}
	for (int i = 0; i < load->segments.count; i++)
	{
		HeldSegment *segment = &load->segments.items[i];

		if (!load->members.items[segment->member].in_window)
			pm_manifest_cache_release(load->holder, &segment->held);
	}
	return true;
}

/* Chooses the partitions whose segments are built of the manifest at hand. */
static bool
builds_segment(void *argument, PmCacheKey id, PmBytes row)
{
	PmLoad *load = argument;
	int		member = find_member(load, id, row);

	return load->members.items[member].in_window
			   ? !hold_segment(load, load->manifest, member)
			   : load->builds_all;
}

/* The member that a section was built for, or -1 if the window lacks it. */
static int
member_awaiting(const PmLoad *load, const PmSection *section)
{
	int member = pm_key_map_find(&load->member_ids, section->item.id);

	return section->builder != NULL && load->members.items[member].in_window
			   ? member
			   : -1;
}

/* Judges the size of the whole window by the manifests read so far. */
static PmCachePriority
window_priority(PmLoad *load, const PmSections *sections)
{
	load->entries_read += load->manifest->nadded + load->manifest->ndeleted;
	for (int i = 0; i < sections->list.count; i++)
	{
		const PmSection *section = &sections->list.items[i];

		if (member_awaiting(load, section) >= 0)
			load->bytes_built += (int64_t) (section->builder->heads.length +
											section->builder->tails.length);
	}
	if (load->priority == PM_PRIORITY_LOW)
		return PM_PRIORITY_LOW;
	return pm_load_priority((double) load->bytes_built *
							(double) (load->entries + 1) /
							(double) (load->entries_read + 1));
}

static void
put_segments(PmLoad *load, const PmSections *sections)
{
	const PmManifest *manifest = load->manifest;
	PmCachePriority	  priority = window_priority(load, sections);

	for (int i = 0; i < sections->list.count; i++)
	{
		const PmSection *section = &sections->list.items[i];
		int				 member = member_awaiting(load, section);
		PmDraft			 draft = {pm_segment_key(manifest, section->item.id),
								  manifest->key.low,
						  member >= 0 ? priority : PM_PRIORITY_LOW};

		if (section->builder == NULL)
			continue;
		pm_check_interrupts();
		pm_segment_finish(section->builder, &draft);
		pm_manifest_cache_put(
			load->holder, &draft,
			member >= 0 ? segment_place(load, draft.key, member) : NULL);
	}
}

static void
finish_job(PmLoad *load, Job *job)
{
	const PmManifestCache *shelf = &load->files->shelf;
	PmSections			   sections;

	load->manifest = job->manifest;
	sections = pm_sections_read(job->arena, job->records,
								job->manifest->is_index, builds_segment, load);
	put_segments(load, &sections);
	pm_directory_put(job->arena, load->holder, job->manifest, &sections,
					 job->directory);
	pm_claim_release(job->claim);
	pm_arena_delete(job->arena);
	job->arena = NULL;
	job->is_done = true;

	while (shelf->held_bytes > shelf->budget && shrink_window(load))
		continue;
}

/* Marks the job as done if all that it is for has turned up meanwhile. */
static bool
settle_job(PmLoad *load, Job *job)
{
	if (job->is_done)
		return true;
	if (job->directory != NULL &&
		!pm_manifest_cache_get(load->holder, job->manifest->key,
							   PM_PRIORITY_HIGH, job->directory))
		return false;
	for (int i = 0; i < job->members.count; i++)
	{
		int member = job->members.items[i];

		if (load->members.items[member].in_window &&
			!hold_segment(load, job->manifest, member))
			return false;
	}
	job->is_done = true;
	return true;
}

/* Starts fetching, unless that is needless or, if polite, another's work. */
static bool
start_job(PmLoad *load, Job *job, bool polite)
{
	PmFileSet		 *files = load->files;
	const PmManifest *manifest = job->manifest;
	const char		 *name;

	if (settle_job(load, job) ||
		(polite && !pm_holder_claim(load->holder, job->claim)))
		return false;
	if (polite && settle_job(load, job))
	{
		pm_claim_release(job->claim);
		return false;
	}

	if (load->context == NULL)
		load->context = pm_records_context(load->arena, files->io);
	job->arena = pm_arena_create(load->arena, "paimon manifest");
	name = pm_name_string(job->arena,
						  pm_listing_bytes(files->listing, manifest->name));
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
run_round(PmLoad *load, bool polite)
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
			if (!start_job(load, &jobs[next], polite))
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
}

/* Names what a job builds, so that nobody waits for what is of no use. */
static PmCacheKey
claim_key(const PmLoad *load, const Job *job)
{
	PmCacheKey key = job->manifest->key;

	for (int i = 0; i < job->members.count && !load->builds_all; i++)
	{
		PmCacheKey id = load->members.items[job->members.items[i]].id;

		key = pm_key_numbered(key, id.low, id.high);
	}
	return key;
}

/*
 * A cold query builds only its own partitions, unless there are few entries.
 * One that reads a manifest again builds them all, if they fit in free room,
 * so that the next partition does not cost a third reading.
 */
static void
run_jobs(PmLoad *load, bool is_rereading)
{
	bool is_shared = load->files->shelf.is_shared;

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
pm_load_directories(PmLoad *load, const bool *chosen,
					const PmPredicate *predicate, PmHeld *directories)
{
	const PmListing *listing = load->files->listing;

	load->predicate = predicate;
	for (int i = 0; i < listing->count; i++)
	{
		if (directories[i].blob.data != NULL)
			load->has_reused = true;
		else if (chosen[i])
			*PM_PUSH(load->arena, load->jobs) =
				(Job){&listing->manifests[i], &directories[i]};
	}
	run_jobs(load, false);
}

/* Adds a partition to the window.  The jobs go by manifest number. */
static void
add_partition(PmLoad *load, const PmPartitionMap *census, int64_t partition,
			  Job *jobs)
{
	const int32_t *numbers;
	int count = pm_partition_map_manifests(census, partition, &numbers);
	int member = find_member(load, census->items[partition].id,
							 pm_partition_map_row(census, partition));

	load->members.items[member].in_window = true;
	for (int i = 0; i < count; i++)
	{
		Job *job = &jobs[numbers[i]];

		job->manifest = &load->files->listing->manifests[numbers[i]];
		if (hold_segment(load, job->manifest, member))
			load->has_reused = true;
		else
			*PM_PUSH(load->arena, job->members) = member;
	}
}

void
pm_load_partitions(PmLoad *load, const PmPartitionMap *census,
				   const PmRows *partitions, PmCachePriority priority)
{
	int64_t count = load->files->listing->count;
	Job	   *jobs = pm_new_array(load->arena, Job, count);

	load->priority = priority;
	for (int i = 0; i < partitions->count; i++)
	{
		for (int64_t partition = partitions->items[i].first;
			 partition < partitions->items[i].end; partition++)
		{
			pm_check_interrupts();
			add_partition(load, census, partition, jobs);
		}
	}
	for (int i = 0; i < count; i++)
	{
		if (jobs[i].members.count > 0)
			*PM_PUSH(load->arena, load->jobs) = jobs[i];
	}
	run_jobs(load, true);
}
