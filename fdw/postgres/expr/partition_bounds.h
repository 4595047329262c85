/*
 * partition_bounds.h
 *		The bounds of a foreign table that is a partition of a PostgreSQL table.
 */
#ifndef PAIMON_EXPR_PARTITION_BOUNDS_H
#define PAIMON_EXPR_PARTITION_BOUNDS_H

#include "nodes/pathnodes.h"
#include "utils/relcache.h"

/*
 * The clauses that a row must pass to be in the partition, those of its
 * ancestors included; NIL if it is no partition.  Their Vars have that varno.
 * If root is not NULL, its plan is made again when any of the bounds changes.
 */
extern List *paimon_partition_bounds(PlannerInfo *root, Relation rel,
									 Index varno);

#endif
