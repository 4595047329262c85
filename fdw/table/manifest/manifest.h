/*
 * manifest.h
 *		What the files of this folder share.
 *
 * The manifest cache describes a table with five kinds of immutable entry.  The
 * key of each comes from the names of the files that it was made from, which
 * Paimon never reuses.
 *
 *	manifest list	a snapshot's manifests (manifest_list.c)
 *	summary			the partitions of one manifest, with totals (read.c)
 *	segment			one manifest's entries for one partition (segment.h)
 *	partition map	a snapshot's partitions in order, each with the manifests
 *					that mention it (partition_map.c)
 *	dead files		which of a partition's ADDs have a DELETE (dead_files.c)
 *
 * Only the manifest list and the partition map belong to one snapshot, and
 * neither grows with the number of files, so a commit costs little to follow.
 * Any cache entry may be evicted, and is then built again.
 */
#ifndef PM_TABLE_MANIFEST_H
#define PM_TABLE_MANIFEST_H

#include "table/segment/segment.h"

/* One manifest of a list. pm_manifest_list_bytes() gives a span's bytes. */
typedef struct PmManifest
{
	PmCacheKey key; /* also the key of its summary */
	int64_t	   size;
	int64_t	   nadded;
	int64_t	   ndeleted;
	int32_t	   max_bucket; /* 0 if unknown */
	bool	   is_index;
	PmSpan	   name;
	PmSpan	   minima; /* statistics of its partition values */
	PmSpan	   maxima;
	PmSpan	   null_counts;
} PmManifest;

/*
 * The manifests of the base list and then of the delta list, followed by the
 * index manifest if reading the table needs it.  The spans' bytes come last.
 */
typedef struct PmManifestList
{
	int64_t	   live_files;
	int64_t	   count;
	PmManifest manifests[];
} PmManifestList;

struct PmFileSet
{
	PmArena				 *arena;
	PmTable				 *table;
	PmIo				 *io;
	PmManifestCounters	 *counters;
	PmManifestCache		  cache;
	PmManifestPins		 *pins;
	PmCacheKey			  table_key;
	PmCacheKey			  key; /* of the manifest list */
	const PmManifestList *list;
	const PmSchema		 *last_schema; /* the last one looked up for a file */
};

static inline PmBytes
pm_span_bytes(const void *heap, PmSpan span)
{
	return pm_bytes((const uint8_t *) heap + span.offset, span.length);
}

static inline PmSpan
pm_span_append(PmBuffer *heap, PmBytes bytes)
{
	pm_buffer_append(heap, bytes.data, bytes.length);
	return (PmSpan){(uint32_t) (heap->length - bytes.length),
					(uint32_t) bytes.length};
}

static inline PmCacheKey
pm_segment_key(const PmManifest *manifest, PmCacheKey partition)
{
	return pm_key_numbered(manifest->key, partition.low, partition.high);
}

/* Records an outcome for EXPLAIN, which shows the worst one. */
static inline void
pm_note_outcome(PmFileSet *files, PmCacheOutcome outcome)
{
	if (!files->cache.is_shared)
		outcome = PM_CACHE_OFF;
	files->counters->outcome = pm_max(files->counters->outcome, outcome);
}

/* manifest_list.c: sets files->list.  Returns true if it was cached. */
extern bool pm_manifest_list_get(PmFileSet *files);

extern PmBytes pm_manifest_list_bytes(const PmManifestList *list, PmSpan span);

/* Evaluates a predicate on partition fields against a manifest's statistics. */
extern PmVerdict pm_manifest_verdict(const PmFileSet   *files,
									 const PmManifest  *manifest,
									 const PmPredicate *predicate);

/*
 * history.c: marks the snapshot as the one last used, and drops from the cache
 * those beyond the limit.  Returns true if the cache already knew a snapshot of
 * this table.
 */
extern bool pm_history_use(PmFileSet *files, int snapshots_kept);

/* The sums over some manifests' ADDs, less those over their DELETEs. */
typedef struct PmTotals
{
	int64_t partitions;
	int64_t buckets;
	int64_t files;
	int64_t rows;
	int64_t bytes;
} PmTotals;

typedef struct PmPartitionSummary
{
	PmCacheKey id; /* a hash of the row */
	PmSpan	   row;
	PmTotals   totals;
} PmPartitionSummary;

typedef struct PmManifestSummary
{
	int64_t			   count;
	PmPartitionSummary items[];
} PmManifestSummary;

/* One partition of a manifest that has been read. */
typedef struct PmManifestPartition
{
	PmPartitionSummary item;
	PmSegmentBuilder  *builder; /* NULL if its entries were only counted */
} PmManifestPartition;

typedef struct PmManifestContents
{
	PM_ARRAY(PmManifestPartition) partitions;
	PmBuffer					  rows; /* that the items point into */
} PmManifestContents;

/* Should this partition's segment be built?  It is asked once for each. */
typedef bool (*PmPartitionTest)(void *argument, PmCacheKey id, PmBytes row);

/* read.c: reads a whole manifest or index manifest. */
extern PmManifestContents pm_manifest_read(PmArena *arena, PmRecords *records,
										   bool			   is_index,
										   PmPartitionTest builds,
										   void			  *argument);

/*
 * Caches the manifest's summary.  "pinned" is as for pm_manifest_cache_put().
 */
extern void pm_manifest_summary_put(PmArena *arena, PmManifestPins *pins,
									const PmManifest		 *manifest,
									const PmManifestContents *contents,
									PmPinned				 *pinned);

/* A partition's values, for ordering and testing. */
typedef struct PmPartitionKey
{
	const PmSchema *schema;
	PmBytes			row;
	PmValue		   *values; /* NULL if the row does not fit the schema */
} PmPartitionKey;

/* partition_map.c: decodes a partition's binary row. */
extern PmPartitionKey pm_partition_key(PmArena *arena, const PmSchema *schema,
									   PmBytes row);

/* For qsort, on structs that begin with a key whose values are not NULL. */
extern int pm_partition_key_compare(const void *a, const void *b);

/*
 * Evaluates a predicate for all partitions from "first" to "last", inclusive.
 */
extern PmVerdict pm_partitions_verdict(const PmSchema *schema, PmBytes first,
									   PmBytes			  last,
									   const PmPredicate *predicate);

typedef struct PmPartitionMapItem
{
	PmCacheKey id;
	PmSpan	   row;
	int64_t	   first_manifest; /* an index into the manifest numbers */
	PmTotals   before;		   /* the sum over all earlier partitions */
} PmPartitionMapItem;

/*
 * There are count + 1 items, so that each partition has a successor to subtract
 * from.  The manifest numbers follow them, and then the rows.
 */
typedef struct PmPartitionMap
{
	int64_t			   count;
	PmPartitionMapItem items[];
} PmPartitionMap;

/* Points at the numbers of a partition's manifests, and returns their count. */
extern int pm_partition_map_manifests(const PmPartitionMap *map,
									  int64_t				partition,
									  const int32_t		  **numbers);

extern PmBytes pm_partition_map_row(const PmPartitionMap *map,
									int64_t				  partition);

/* Adds the positions of the partitions that may pass, found by bisection. */
extern void pm_partition_map_choose(const PmPartitionMap *map,
									const PmSchema		 *schema,
									const PmPredicate	 *predicate,
									PmRows				 *chosen);

/* The totals of some partitions. */
extern PmTotals pm_partition_map_totals(const PmPartitionMap *map,
										const PmRows		 *chosen);

/*
 * One pass over some manifests, which keeps the segments that it built pinned.
 */
typedef struct PmLoad PmLoad;

/*
 * Pins a partition map that is complete for the partitions that may pass the
 * predicate.  If it has to read manifests, it sets *load.  Returns false,
 * having read nothing, if they have more than max_entries entries.
 */
extern bool pm_partition_map_get(PmArena *arena, PmFileSet *files,
								 PmManifestPins	   *pins,
								 const PmPredicate *predicate,
								 int64_t max_entries, PmPinned *map,
								 PmLoad **load);

/* load.c: starts a load, which pins cache entries through "pins". */
extern PmLoad *pm_load_create(PmArena *arena, PmFileSet *files,
							  PmManifestPins *pins);

/*
 * Pins the summaries of the chosen manifests that are not pinned yet.  While it
 * reads them, it also builds the segments of the partitions that may pass the
 * predicate.  Both arrays are indexed by manifest number.
 */
extern void pm_load_summaries(PmLoad *load, const bool *chosen,
							  const PmPredicate *predicate,
							  PmPinned			*summaries);

/*
 * Pins every segment of the first of these partitions, and those of as many of
 * the rest as memory allows.
 */
extern void pm_load_partitions(PmLoad *load, const PmPartitionMap *map,
							   const PmRows	  *partitions,
							   PmCachePriority priority);

/* Moves a segment's pin to the caller.  Returns false if the load has none. */
extern bool pm_load_take(PmLoad *load, PmCacheKey key, PmPinned *segment);

/* Ends the load, and unpins the segments that were not taken. */
extern void pm_load_delete(PmLoad *load);

/* The cache priority for a set of segments of this total size. */
extern PmCachePriority pm_load_priority(double bytes);

/*
 * files.c: sums the totals of the chosen partitions.  Returns false when
 * pm_partition_map_get() does.
 */
extern bool pm_files_totals(PmFileSet *files, const PmPartitionFilter *filter,
							int64_t max_entries, PmTotals *totals);

#endif
