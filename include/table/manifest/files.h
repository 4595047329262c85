/*
 * files.h
 *		The live files of a snapshot, by partition and bucket.
 */
#ifndef PM_TABLE_MANIFEST_FILES_H
#define PM_TABLE_MANIFEST_FILES_H

#include "predicate/predicate.h"
#include "table/table.h"

/* From best to worst, so that the worst of several is their maximum. */
typedef enum PmCacheOutcome
{
	PM_CACHE_UNUSED,
	PM_CACHE_HIT,
	PM_CACHE_INCREMENTAL,
	PM_CACHE_MISS,
	PM_CACHE_OFF
} PmCacheOutcome;

typedef struct PmManifestCounters
{
	PmCacheOutcome outcome;
	int64_t		   manifests_read; /* lists aside */
} PmManifestCounters;

/* A part of an index file: a deletion vector, or a bucket's key hashes. */
typedef struct PmIndexFile
{
	const char *name; /* NULL if there is none */
	const char *external_path;
	int64_t		file_size;
	int64_t		offset;
	int64_t		length;
	int64_t		cardinality; /* -1 if unknown */
} PmIndexFile;

/* What pruning needs of a live file.  The rest is in PmFileDetails. */
typedef struct PmDataFile
{
	const PmSchema *schema; /* that it was written with */
	int32_t			bucket;
	int32_t			level;
	int64_t			row_count;
	bool			is_orc;
	bool			is_migrated; /* another program wrote it */
	PmBytes			min_key;	 /* binary rows, exact; of the trimmed key */
	PmBytes			max_key;
	const void	   *entry[2]; /* private to fdw/table */
} PmDataFile;

typedef struct PmFileDetails
{
	const char *name;
	const char *external_path; /* or NULL */
	int64_t		size;
	int64_t		creation_ms;
	int64_t		delete_row_count; /* -1 if unknown */
	int64_t		min_sequence;
	int64_t		max_sequence;
	PmBytes		embedded_index;
	const char *index_name;		   /* of the ".index" file beside it, or NULL */
	int64_t		first_row_id;	   /* -1 if it has none */
	bool		has_write_columns; /* else it holds every column */
	PmNames		write_columns;
	int			source; /* 0 if appended, 1 if compacted, -1 if unknown */
	PmIndexFile deletion_vector;
} PmFileDetails;

typedef struct PmPartition
{
	const PmValue			*values; /* of the schema's partition fields */
	PmBytes					 row;	 /* the same, as a binary row */
	int32_t					 total_buckets; /* if all its files agree, else 0 */
	bool					 may_hold_orc;
	int64_t					 min_schema_id; /* bounds on those of its files */
	int64_t					 max_schema_id;
	int64_t					 file_count;
	int64_t					 row_count; /* before merging and deletes */
	int64_t					 byte_count;
	struct PmPartitionState *state; /* private to fdw/table */
} PmPartition;

/* Chooses partitions.  The predicate's columns are partition field numbers. */
typedef struct PmPartitionFilter
{
	const PmPredicate *predicate; /* skips manifests, and need not be exact */
	bool (*accepts)(void *argument, const PmValue *values); /* or NULL */
	void *argument;
} PmPartitionFilter;

typedef struct PmFileSet PmFileSet;

/*
 * Opens a table's snapshot through the manifest cache, which keeps that many
 * snapshots of it (0 bypasses the cache).  Manifests are read only as
 * partitions need them.  Unlike data files, they are waited for.
 *
 * The arena becomes a bounded one, which covers whatever reads the files too.
 */
extern PmFileSet *pm_files_open(PmArena *arena, PmTable *table, PmIo *io,
								int					snapshots_kept,
								PmManifestCounters *counters);

/* The number of live files, known from the manifest lists alone. */
extern int64_t pm_files_total(const PmFileSet *files);

/*
 * Walks the chosen partitions that have a live file, in the order of their
 * values.  The arena must be the file set's, or lie below it.
 */
typedef struct PmPartitionWalk PmPartitionWalk;

extern PmPartitionWalk *pm_files_walk(PmArena *arena, PmFileSet *files,
									  const PmPartitionFilter *filter);

/*
 * The next partition, or NULL.  It, and its files, last until it is released
 * or the walk's arena goes; several may be open at once.
 */
extern PmPartition *pm_partition_next(PmPartitionWalk *walk);
extern void			pm_partition_release(PmPartition *partition);

/* The first bucket from this one on that may have a file, or -1. */
extern int32_t pm_partition_next_bucket(const PmPartition *partition,
										int32_t			   from);

typedef PM_ARRAY(PmDataFile) PmDataFiles;

/* Appends a bucket's live files, hidden levels too, in the order committed. */
extern void pm_partition_files(PmArena *arena, PmPartition *partition,
							   int32_t bucket, PmDataFiles *out);

/* The HASH index of a dynamic bucket.  Returns false if it has none. */
extern bool pm_partition_bucket_index(PmArena *arena, PmPartition *partition,
									  int32_t bucket, PmIndexFile *index);

/* Decodes the rest of an entry into the arena. */
extern void pm_file_details(PmArena *arena, PmPartition *partition,
							const PmDataFile *file, PmFileDetails *details);

/*
 * The manifest's statistics for a field, given by its position in the file's
 * own schema and typed as it is there.  Returns false if there are none.  They
 * are Java's, and need pm_bounds_correct before they can prune.
 */
extern bool pm_file_stats(const PmDataFile *file, int position, PmStats *stats);

typedef struct PmTableEstimate
{
	double partitions;
	double buckets;
	double files;
	double rows; /* before merging and deletes */
	double bytes;
} PmTableEstimate;

/*
 * Sizes the chosen partitions for the planner, from lists and what is cached.
 */
extern void pm_files_estimate(PmFileSet *files, const PmPartitionFilter *filter,
							  PmTableEstimate *estimate);

/* The values last only for the call.  Bucket -1 stands for any of them. */
typedef void (*PmBucketVisitor)(void *argument, const PmValue *partition_values,
								int32_t bucket);

/*
 * Visits, perhaps more than once, every bucket whose live files or deletion
 * vectors differ between two snapshots, and perhaps others.  It reads only the
 * manifests that they do not share.
 */
extern void pm_files_changes(PmFileSet *a, PmFileSet *b, PmBucketVisitor visit,
							 void *argument);

/* The number that labels a table's entries in the manifest cache. */
extern uint64_t pm_files_owner(const PmTable *table);

typedef struct PmCachedTable
{
	const char		 *name;
	const char		 *path;
	const char		 *branch;
	int64_t			  live_files;	/* of the first snapshot */
	PM_ARRAY(int64_t) snapshot_ids; /* the one last used first */
} PmCachedTable;

/* Describes the table with that number.  Returns false if it is forgotten. */
extern bool pm_files_cached(PmArena *arena, uint64_t owner,
							PmCachedTable *table);

#endif
