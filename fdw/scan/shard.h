/*
 * shard.h
 *		Shares of a table that has neither buckets nor partitions to share out.
 */
#ifndef PM_SCAN_SHARD_H
#define PM_SCAN_SHARD_H

#include "scan/scan.h"

/*
 * Returns the predicate that a row must pass to be in the spec's shard.  Unless
 * that is true, the spec gains a column for it, and loses the shard.
 */
extern const PmPredicate *pm_shard_predicate(PmArena *arena, PmScanSpec *spec);

#endif
