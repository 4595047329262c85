/*
 * stats.h
 *		Counts each foreign table's work, for paimon_stat_tables.
 */
#ifndef PAIMON_CACHE_STATS_H
#define PAIMON_CACHE_STATS_H

#include "scan/scan.h"

/*
 * Adds a scan's counters to the table's totals when the context goes, on an
 * error too.  They must lie in that very context, or outlast it, and hold only
 * this process's work.  Call it once for each node that reads, when it has
 * opened the table.
 */
extern void paimon_stats_watch(MemoryContext context, Oid relid,
							   const PmTable		*table,
							   const PmScanCounters *counters);

/* Adds what planning read, and its outcome unless that is a hit. */
extern void paimon_stats_add_planning(Oid					relid,
									  const PmScanCounters *counters);

/*
 * An error or a cancel counts against the table that is being read.  Entering
 * returns the table that was, for leaving to restore.  Both are cheap, and
 * belong around opening a table and around fetching a batch.
 */
extern Oid	paimon_stats_enter(Oid relid);
extern void paimon_stats_leave(Oid outer);

#endif
