/*
 * global_index.h
 *		What global_index.c asks of one file of a global index.
 */
#ifndef PM_TABLE_INDEX_GLOBAL_INDEX_H
#define PM_TABLE_INDEX_GLOBAL_INDEX_H

#include "base/cache.h"
#include "table/index/indexes.h"

/* A search for the rows that pass a range or a list, over one or more files. */
typedef struct PmGlobalSearch
{
	PmArena			  *arena;
	PmIo			  *io;
	const PmType	  *type;
	const PmPredicate *leaf;
	bool			   is_bitmap; /* else the files are B-trees */
	int64_t			   row_count; /* that the index covers */

	/* What it may still take before a scan would be cheaper. */
	int		blocks_left;
	int64_t rows_left;

	PM_ARRAY(PmRowRange) found; /* in no order, from the first covered row */
} PmGlobalSearch;

/* Can keys of this type be searched for? */
extern bool pm_global_index_takes(const PmType *type);

/*
 * Adds a file's matches, waiting for its bytes.  "meta" is its _INDEX_META.
 * Returns false if there are too many, or if the file is of an unknown form.
 */
extern bool pm_global_index_search(PmGlobalSearch *search, const char *path,
								   int64_t size, PmBytes meta);

#endif
