/*
 * aggregate.h
 *		The plan node that groups and aggregates inside the scan.
 */
#ifndef PAIMON_AGGREGATE_H
#define PAIMON_AGGREGATE_H

#include "foreign/fdwapi.h"

/*
 * Adds aggregation to the callbacks of a plain scan.  The node is a foreign
 * scan of an upper relation, so the two share each callback.
 */
extern void paimon_aggregate_routines(FdwRoutine *routine);

#endif
