/*
 * winners.h
 *		Shares the outcome of a merge through the page cache.
 *
 * Which rows win follows from files that never change.  So once one scan has
 * merged a section whole, others read its files as if they had deletion
 * vectors, and leave the keys alone.
 */
#ifndef PM_SCAN_MERGE_WINNERS_H
#define PM_SCAN_MERGE_WINNERS_H

#include "scan/plan/split.h"

/* Could a merge of this split give, or use, the winners of all its rows? */
extern bool pm_winners_apply(const PmSplit *split);

/* The key of a split's winners. */
extern PmCacheKey pm_winners_key(const PmSplit *split);

/*
 * The live rows of each unit, pinned while the arena lasts; NULL if not cached.
 */
extern const PmRows *pm_winners_find(PmArena *arena, PmCacheKey key,
									 int nunits);

extern void pm_winners_publish(PmArena *arena, PmCacheKey key,
							   const PmRows *winners, int nunits);

#endif
