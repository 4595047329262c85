/*
 * lookup.h
 *		Finds keys, and ranges of keys, by search in sorted key columns.
 */
#ifndef PM_SCAN_READ_LOOKUP_H
#define PM_SCAN_READ_LOOKUP_H

#include "scan/plan/layout.h"

typedef struct PmLookup PmLookup;

/*
 * Takes from a predicate the terms that a search can use, or returns NULL if
 * there are none.  *residual is what rows that the search finds must still
 * pass.
 */
extern PmLookup *pm_lookup_create(PmArena *arena, const PmLayout *layout,
								  const PmPredicate	 *predicate,
								  const PmPredicate **residual);

/* The number of leading key columns that the search reads. */
extern int pm_lookup_depth(const PmLookup *lookup);

/* Does it seek from key to key, rather than to one range of them? */
extern bool pm_lookup_seeks(const PmLookup *lookup);

/*
 * Narrows some rows of an encoded page of the first key column, in a file of so
 * many rows, to the next that hold a wanted value, so that the others need not
 * be unpacked.  If none does, the range becomes empty at its end.  It is left
 * alone if the keys are too close for that to pay.  False while waiting.
 */
extern bool pm_lookup_skip(const PmLookup *lookup, const PmPage *page,
						   int64_t file_rows, PmBuilder *room,
						   PmRowRange *rows);

/*
 * Adds to "found" the matching rows of a range.  The vectors are the key's
 * columns in order, and their slot 0 is row "base".
 */
extern void pm_lookup_search(const PmLookup *lookup, const PmVector *key,
							 int64_t base, PmRowRange range, PmRows *found);

/*
 * Finds among a predicate's terms the lists that hold these columns between
 * them, and returns how many it took, or 0 if some column is in none.
 */
extern int pm_covering_lists(const PmPredicate *predicate, PmColumnList columns,
							 const PmPredicate **lists);

#endif
