/*
 * stages.h
 *		Aggregates in stages, each of which adds up the groups of the last.
 */
#ifndef PM_EXEC_AGGREGATE_STAGES_H
#define PM_EXEC_AGGREGATE_STAGES_H

#include "exec/aggregate.h"

/* What pm_aggregate() makes of divided rows, unless it may give parts. */
extern PmOperator *pm_aggregate_divided(PmAggregationSpec spec);

#endif
