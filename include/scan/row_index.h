/*
 * row_index.h
 *		Rows held in memory, and found by the values of some columns.
 *
 * It stands in for a scan that is started over and over with other values, as
 * under a correlated subquery on a column that is not the key.
 */
#ifndef PM_SCAN_ROW_INDEX_H
#define PM_SCAN_ROW_INDEX_H

#include "scan/scan.h"

typedef struct PmRowIndex PmRowIndex;

/*
 * Reads the output columns of the rows that pass the predicate, in a scan of
 * its own.  The keys are numbers of output columns.  Returns NULL, having freed
 * everything, if the rows need more memory than that.
 */
extern PmRowIndex *pm_row_index_build(PmArena *arena, const PmScanSpec *spec,
									  const PmPredicate *predicate, int nkeys,
									  const int *keys, int64_t memory);

extern int64_t pm_row_index_count(const PmRowIndex *index);

/*
 * As pm_scan_start, for a predicate on output columns.  Returns false unless
 * it holds each key to one value, or passes nothing.
 */
extern bool pm_row_index_start(PmRowIndex *index, const PmPredicate *predicate);

/* As pm_scan_next.  The batches have no path. */
extern const PmBatch *pm_row_index_next(PmRowIndex *index);

#endif
