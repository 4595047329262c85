/*
 * file_index.h
 *		The kinds of file index, as file_index.c calls on them.
 *
 * Their numbers are big-endian, but for those within Roaring bitmaps.
 */
#ifndef PM_TABLE_INDEX_FILE_INDEX_H
#define PM_TABLE_INDEX_FILE_INDEX_H

#include <roaring/roaring.h>

#include "base/codec/bitmap.h"
#include "predicate/predicate.h"

/* One leaf, put to one index. */
typedef struct PmIndexQuery
{
	PmArena			  *arena; /* goes when the answer has been taken */
	const PmType	  *type;
	const PmPredicate *leaf;
	int64_t			   row_count;

	/*
	 * The answer: the rows that may pass are these or, if "absent", the rest.
	 */
	PmBitmap *rows;
	bool	  absent;
} PmIndexQuery;

/*
 * Each adds to the query's rows, which start empty.  It returns false if it
 * cannot tell: the index is of a later version, or of another number of rows.
 */
extern bool pm_bloom_index_answer(PmIndexQuery *query, PmCursor index);
extern bool pm_bitmap_index_answer(PmIndexQuery *query, PmCursor index);
extern bool pm_sliced_index_answer(PmIndexQuery *query, PmCursor index);
extern bool pm_range_index_answer(PmIndexQuery *query, PmCursor index);

/* How many of our units make one of an index's: 1000 for milliseconds. */
extern int64_t pm_index_unit(const PmType *type);

/* Reads a value of the query's type. */
extern PmValue pm_index_read_key(const PmIndexQuery *query, PmCursor *cursor);

/* Judges the values between two, both included; a NULL one is no bound. */
extern PmVerdict pm_index_verdict(const PmIndexQuery *query, PmValue low,
								  PmValue high);

/* A cursor over what follows an offset. */
static inline PmCursor
pm_index_at(PmCursor area, uint64_t offset)
{
	pm_read_bytes(&area, offset);
	return area;
}

#endif
