/*
 * indexes.h
 *		Deletion vectors, bucket indexes, file indexes and global indexes.
 *
 * Each is read through the page cache, and only global indexes block.
 * Otherwise a function that returns false is called again, with the same
 * arguments, after pm_io_wait().
 */
#ifndef PM_TABLE_INDEX_INDEXES_H
#define PM_TABLE_INDEX_INDEXES_H

#include "base/rows.h"
#include "table/manifest/files.h"

/* The row positions deleted from one data file.  Opening does no I/O. */
typedef struct PmDeletions PmDeletions;

extern PmDeletions *pm_deletions_open(PmArena *arena, PmIo *io,
									  const char		*path,
									  const PmIndexFile *index);
extern bool			pm_deletions_load(PmDeletions *deletions);

/* Once loaded: adds to "out" the rows from first up to end that are kept. */
extern void pm_deletions_keep(const PmDeletions *deletions, int64_t first,
							  int64_t end, PmRows *out);

/* The hashes of the keys that a dynamic bucket was given. */
typedef struct PmBucketIndex PmBucketIndex;

extern PmBucketIndex *pm_bucket_index_open(PmArena *arena, PmIo *io,
										   const char		 *path,
										   const PmIndexFile *index);

/* Is it in the page cache, so that loading costs nothing? */
extern bool pm_bucket_index_is_cached(PmBucketIndex *index);
extern bool pm_bucket_index_load(PmBucketIndex *index);
extern bool pm_bucket_index_contains(const PmBucketIndex *index, int64_t hash);

/* A data file's bloom filters and bitmaps; NULL if it has none. */
typedef struct PmFileIndex PmFileIndex;

extern PmFileIndex *pm_file_index_open(PmArena *arena, PmIo *io,
									   const char		   *data_path,
									   const PmFileDetails *file,
									   int64_t				row_count);

/*
 * Takes out of "rows" those that cannot pass a leaf on a field of the file's
 * own schema.
 */
extern bool pm_file_index_prune(PmFileIndex *index, const PmField *field,
								const PmPredicate *leaf, PmRows *rows);

/* A snapshot's global B-tree and bitmap indexes; NULL if it can have none. */
typedef struct PmGlobalIndexes PmGlobalIndexes;

extern PmGlobalIndexes *pm_global_indexes_open(PmArena *arena, PmTable *table,
											   PmIo *io);

/* A data file, and a field of its own schema. */
typedef struct PmIndexedFile
{
	const PmPartition	*partition;
	const PmDataFile	*file;
	const PmFileDetails *details;
	const PmField		*field;
} PmIndexedFile;

/*
 * As pm_file_index_prune.  It waits for what it reads, and returns whether an
 * index was of use.
 */
extern bool pm_global_indexes_prune(PmGlobalIndexes		*indexes,
									const PmIndexedFile *data,
									const PmPredicate *leaf, PmRows *rows);

#endif
