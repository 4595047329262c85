/*
 * top.h
 *		Bounds the rows that ORDER BY ... LIMIT can return.
 */
#ifndef PM_SCAN_TOP_H
#define PM_SCAN_TOP_H

#include "scan/scan.h"

/* The largest count for which pm_top_bound pays. */
#define PM_MAX_TOP_COUNT 100000

typedef struct PmTopOrder
{
	int	 column; /* the leading sort column, which sorts as it is stored */
	bool descending;
	bool nulls_first;
} PmTopOrder;

/*
 * Returns a predicate on the sort column that passes the first "count" of the
 * rows that pass "predicate", all that tie with the last of them, and few
 * others.  It reads only that column and the predicate's, in a scan of its own
 * that no other process shares, and keeps a running bound to skip by.
 */
extern const PmPredicate *pm_top_bound(PmArena *arena, const PmScanSpec *spec,
									   const PmPredicate *predicate,
									   PmTopOrder order, int count);

/*
 * Likewise for a column of INT64 and any count, in memory of a fixed size.  It
 * may also leave out the first rows: *skip says how many at most, and is set to
 * how many it does.
 */
extern const PmPredicate *pm_page_bound(PmArena *arena, const PmScanSpec *spec,
										const PmPredicate *predicate,
										PmTopOrder order, int64_t count,
										int64_t *skip);

#endif
