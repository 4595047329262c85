/*
 * manifest.h
 *		What the parts of the manifest cache share.
 *
 * Five kinds of immutable blob describe a table.  Each is named after the files
 * that it was made from, and those names are never reused.
 *
 *	listing		a snapshot's manifests, from its two lists (manifest_list.c)
 *	directory	the partitions that one manifest has (manifest_read.c)
 *	segment		one manifest's entries for one partition (segment.h)
 *	census		a snapshot's partitions in order, each with the manifests that
 *				have it, from their directories (manifest_census.c)
 *	fold		which entries of a partition's segments are dead (segment.h)
 *
 * Only the listing and the census belong to one snapshot, and neither grows
 * with the number of files.  Any blob may be evicted, and is then made again.
 */
#ifndef PM_TABLE_MANIFEST_H
#define PM_TABLE_MANIFEST_H

#include "table/segment/segment.h"

/* Spans count from the end of the array of which the struct is an item. */
typedef struct PmManifest
{
	PmCacheKey key; /* also that of its directory */
	int64_t	   size;
	int64_t	   nadded;
	int64_t	   ndeleted;
	int32_t	   max_bucket; /* 0 if unknown */
	bool	   is_index;
	PmSpan	   name;
	PmSpan	   minima; /* statistics of its partitions */
	PmSpan	   maxima;
	PmSpan	   null_counts;
} PmManifest;

/* The base list, the delta list, and the index manifest if reads need it. */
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
	PmCacheKey			  key; /* of the listing */
	const PmManifestList *list;
	const PmSchema		 *last_schema; /* that a file was found to have */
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

/* Notes that something had to be read, with or without the cache's help. */
static inline void
pm_note_outcome(PmFileSet *files, PmCacheOutcome outcome)
{
	if (!files->cache.is_shared)
		outcome = PM_CACHE_OFF;
	files->counters->outcome = pm_max(files->counters->outcome, outcome);
}

/* manifest_list.c: sets the listing.  Returns true if the shelf had it. */
extern bool pm_manifest_list_get(PmFileSet *files);

extern PmBytes pm_manifest_list_bytes(const PmManifestList *list, PmSpan span);

/* Judges a predicate on partition fields by a list's statistics. */
extern PmVerdict pm_manifest_verdict(const PmFileSet   *files,
									 const PmManifest  *manifest,
									 const PmPredicate *predicate);

/*
 * manifest_history.c: marks the snapshot as the one last used, and retires
 * those that are now too many.  Returns true if any was known before.
 */
extern bool pm_history_use(PmFileSet *files, int snapshots_kept);

/* What some manifests add, less what they delete. */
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

/* Is a segment to be built for this partition?  It is asked once for each. */
typedef bool (*PmPartitionTest)(void *argument, PmCacheKey id, PmBytes row);

/* manifest_read.c: reads a manifest or an index manifest to its end. */
extern PmManifestContents pm_manifest_read(PmArena *arena, PmRecords *records,
										   bool			   is_index,
										   PmPartitionTest builds,
										   void			  *argument);

/* Puts the manifest's directory on the shelf, as pm_manifest_cache_put does. */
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

/* manifest_census.c */
extern PmPartitionKey pm_partition_key(PmArena *arena, const PmSchema *schema,
									   PmBytes row);

/* For qsort, on structs that start with a key that has values. */
extern int pm_partition_key_compare(const void *a, const void *b);

/* Judges the partitions that lie from one to another, in that order. */
extern PmVerdict pm_partitions_verdict(const PmSchema *schema, PmBytes first,
									   PmBytes			  last,
									   const PmPredicate *predicate);

typedef struct PmPartitionMapItem
{
	PmCacheKey id;
	PmSpan	   row;
	int64_t	   first_manifest; /* in the census's array of their numbers */
	PmTotals   before;		   /* of all the items before this one */
} PmPartitionMapItem;

/* One more item ends the array.  Manifest numbers follow it, and then rows. */
typedef struct PmPartitionMap
{
	int64_t			   count;
	PmPartitionMapItem items[];
} PmPartitionMap;

/* Points at a partition's manifests, by number; returns how many they are. */
extern int pm_partition_map_manifests(const PmPartitionMap *map,
									  int64_t				partition,
									  const int32_t		  **numbers);

extern PmBytes pm_partition_map_row(const PmPartitionMap *map,
									int64_t				  partition);

/* Adds the partitions that may pass the predicate, without visiting others. */
extern void pm_partition_map_choose(const PmPartitionMap *map,
									const PmSchema		 *schema,
									const PmPredicate	 *predicate,
									PmRows				 *chosen);

/* The totals of some partitions. */
extern PmTotals pm_partition_map_totals(const PmPartitionMap *map,
										const PmRows		 *chosen);

/* Reads manifests, and holds their segments until they are taken. */
typedef struct PmLoad PmLoad;

/*
 * Holds a census that is complete for the partitions that may pass the
 * predicate.  If it has to read manifests, it sets *load.  Returns false rather
 * than read more entries than "most".
 */
extern bool pm_partition_map_get(PmArena *arena, PmFileSet *files,
								 PmManifestPins	   *pins,
								 const PmPredicate *predicate,
								 int64_t max_entries, PmPinned *map,
								 PmLoad **load);

/* manifest_load.c.  What a load holds, it holds through the holder given. */
extern PmLoad *pm_load_create(PmArena *arena, PmFileSet *files,
							  PmManifestPins *pins);

/*
 * Holds the directories of those manifests that are chosen and not held yet,
 * and on the way the segments of partitions that may pass the predicate.  Both
 * arrays go by manifest number.
 */
extern void pm_load_summaries(PmLoad *load, const bool *chosen,
							  const PmPredicate *predicate,
							  PmPinned			*summaries);

/*
 * Holds every segment of the first of these partitions, and those of as many
 * more as memory allows.
 */
extern void pm_load_partitions(PmLoad *load, const PmPartitionMap *map,
							   const PmRows	  *partitions,
							   PmCachePriority priority);

/* Hands a segment over, if the load has it. */
extern bool pm_load_take(PmLoad *load, PmCacheKey key, PmPinned *segment);

/* Releases all that was not taken. */
extern void pm_load_delete(PmLoad *load);

/* How segments of this size in all should use the cache. */
extern PmCachePriority pm_load_priority(double bytes);

/* files.c: sums up the chosen partitions.  Returns false as
 * pm_partition_map_get does.
 */
extern bool pm_files_totals(PmFileSet *files, const PmPartitionFilter *filter,
							int64_t max_entries, PmTotals *totals);

#endif
