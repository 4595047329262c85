/*
 * foreign_scan.h
 *		The plan node that delivers a foreign table's rows.
 */
#ifndef PAIMON_NODE_FOREIGN_SCAN_H
#define PAIMON_NODE_FOREIGN_SCAN_H

#include "foreign/fdwapi.h"

#include "postgres/node/source.h"

/* The items of the node's fdw_private. */
typedef enum PaimonScanItem
{
	PAIMON_SCAN_SOURCE,	 /* the source's plan */
	PAIMON_SCAN_OUTPUTS, /* its attribute numbers */
	PAIMON_SCAN_TESTED,	 /* Integer: the node's qual reads the first so many */
	PAIMON_SCAN_ROWS_WANTED, /* Integer: as for pm_scan_start */
	PAIMON_SCAN_REFUSAL,   /* String: PaimonRel's aggregate_refusal, or NULL */
	PAIMON_SCAN_NAMES_CTID /* Boolean: the query's text uses the column */
} PaimonScanItem;

/* Fills in the callbacks that plan, run, explain and analyze a table's scan. */
extern void paimon_scan_routines(FdwRoutine *routine);

/* Is it such a scan, which gives no row a place in its file? */
extern bool paimon_is_scan_plan(const ForeignScan *plan);

extern bool paimon_scan_is_ordered(const ForeignScan *plan);
extern int	paimon_scan_rows_wanted(const ForeignScan *plan);

/*
 * The clauses that its source enforces and that read some executor parameters.
 */
extern List *paimon_scan_clauses_on(const ForeignScan *plan, Bitmapset *params);

extern PaimonSource *paimon_scan_source(const ForeignScanState *node);

#endif
