/*
 * leaves.h
 *		The operators that bring rows into a tree.
 */
#ifndef PAIMON_EXECUTOR_LEAVES_H
#define PAIMON_EXECUTOR_LEAVES_H

#include "postgres/compile/compile.h"
#include "postgres/node/source.h"

/*
 * Gathers the rows of any plan node.  Its columns are the listed attributes,
 * with the given types or, if that is NULL, those that they are declared with.
 */
extern PmOperator *paimon_row_leaf(PmExecutor *executor, PlanState *node,
								   List				 *attnums,
								   const PmValueType *known_types);

/* What an aggregate must know of a column, to take a file for all its rows. */
typedef enum PaimonSummaryNeed
{
	PAIMON_NEEDS_NULL_COUNT,
	PAIMON_NEEDS_EXTREMES,
	PAIMON_NEEDS_ONE_VALUE
} PaimonSummaryNeed;

typedef struct PaimonScanLeafSpec
{
	PaimonSource *source; /* its outputs are the columns, of these types */
	int			  ncolumns;
	PmValueType	 *types;
	double		  rows;		   /* estimated */
	int64		  rows_wanted; /* as for pm_scan_start */

	/*
	 * If set, a file may come as a few rows that stand for all of its own.  One
	 * more column, which has its type too, then tells for how many each stands.
	 */
	const PaimonSummaryNeed *needs;

	bool is_divided; /* among the members of the executor's team */
} PaimonScanLeafSpec;

/* Reads a Paimon table, and narrows the reading as joins and sorts ask. */
extern PmOperator *paimon_scan_leaf(PmExecutor				 *executor,
									const PaimonScanLeafSpec *spec);

#endif
