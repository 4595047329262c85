/*
 * changes.h
 *		The rows in which two versions of a table may differ.
 */
#ifndef PM_SCAN_CHANGES_H
#define PM_SCAN_CHANGES_H

#include "scan/scan.h"

typedef void (*PmChangeSink)(void *argument, const PmBatch *batch,
							 bool is_after);

/*
 * Delivers some rows of the spec's table, and some of "after", which has the
 * same schema.  The rows left out are the same in both, so the difference
 * between the two deliveries is the difference between the versions.
 */
extern void pm_scan_changes(PmArena *arena, const PmScanSpec *spec,
							PmTable *after, PmChangeSink sink, void *argument);

#endif
