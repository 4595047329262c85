/*
 * changes.h
 *		The rows in which two versions of a table differ.
 */
#ifndef PM_SCAN_CHANGES_H
#define PM_SCAN_CHANGES_H

#include "scan/scan.h"

typedef struct PmChangeScan PmChangeScan;

/* A row of one version.  The batch is NULL if there is none. */
typedef struct PmChangedRow
{
	const PmBatch *batch;
	int			   at;	 /* in its selection */
	bool is_in_sequence; /* all rows of the batch come, and none between them */
} PmChangedRow;

/*
 * Compares the spec's table with "after", which has the same schema.  Every
 * column of the spec must be an output.  Rows are paired by their primary key
 * only if "may_pair", for which the spec must have all its columns.
 * rows_wanted is as for pm_scan_start.  The scan ends with its arena.
 */
extern PmChangeScan *pm_change_scan_create(PmArena			*arena,
										   const PmScanSpec *spec,
										   PmTable *after, bool may_pair,
										   int64_t rows_wanted);

/*
 * If so, every row that is delivered is a change, and the old and the new row
 * of a key come together.  Otherwise rows come singly, and it is for the caller
 * to pair them, and to cancel those that both versions deliver.
 */
extern bool pm_change_scan_is_matched(const PmChangeScan *scan);

/*
 * Gives a row of one version or of both, which last until the next call.
 * Returns false at the end.  The rows left out are the same in both versions.
 */
extern bool pm_change_scan_next(PmChangeScan *scan, PmChangedRow *before,
								PmChangedRow *after);

#endif
