/*
 * foreign_scan.h
 *		The plan node that delivers a foreign table's rows.
 */
#ifndef PAIMON_NODE_FOREIGN_SCAN_H
#define PAIMON_NODE_FOREIGN_SCAN_H

#include "foreign/fdwapi.h"

/* The items of the node's fdw_private. */
typedef enum PaimonScanItem
{
	PAIMON_SCAN_SOURCE,	 /* the source's plan */
	PAIMON_SCAN_OUTPUTS, /* its attribute numbers */
	PAIMON_SCAN_TESTED,	 /* Integer: the node's qual reads the first so many */
	PAIMON_SCAN_ROWS_WANTED, /* Integer: as for pm_scan_start */
	PAIMON_SCAN_REFUSAL /* String: PaimonRel's aggregate_refusal, or NULL */
} PaimonScanItem;

/*
 * Fills in the callbacks that plan, run, explain and analyze the scan of one
 * table.  Those for parallel workers and for shutdown also serve any other node
 * whose fdw_state begins with a pointer to its source.
 */
extern void paimon_scan_routines(FdwRoutine *routine);

#endif
