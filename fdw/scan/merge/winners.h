/*
 * winners.h
 *		Shares the result of a merge through the page cache.
 *
 * Which rows win depends only on files that never change.  So once one scan has
 * merged a whole section, later scans read its files as if they had deletion
 * vectors, and do not read the keys.
 */
#ifndef PM_SCAN_MERGE_WINNERS_H
#define PM_SCAN_MERGE_WINNERS_H

#include "scan/plan/split.h"

/* Can this split's winners be cached, or taken from the cache? */
extern bool pm_winners_apply(const PmSplit *split);

/* The key of a split's winners. */
extern PmCacheKey pm_winners_key(const PmSplit *split);

/*
 * The live rows of each unit, pinned while the arena lasts; NULL if not cached.
 */
extern const PmRows *pm_winners_find(PmArena *arena, PmCacheKey key,
									 int nunits);

/* Offers the live rows of each unit to the cache. */
extern void pm_winners_publish(PmArena *arena, PmCacheKey key,
							   const PmRows *winners, int nunits);

#endif
