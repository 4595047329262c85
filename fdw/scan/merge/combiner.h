/*
 * combiner.h
 *		Gathers into batches the rows that a merge engine makes.
 *
 * In a scan in key order it takes every other winning row too, to keep them in
 * order.
 */
#ifndef PM_SCAN_MERGE_COMBINER_H
#define PM_SCAN_MERGE_COMBINER_H

#include "scan/plan/plan.h"

typedef struct PmCombiner PmCombiner;

extern PmCombiner *pm_combiner_create(PmArena *arena, PmLayout *layout,
									  PmPlan *plan);

/* Combines the records of one key, oldest first. */
extern void pm_combiner_add(PmCombiner *combiner, const PmRecord *records,
							int count);

/* Copies a row from vectors that hold pm_combiner_columns. */
extern void pm_combiner_copy(PmCombiner *combiner, const PmVector *columns,
							 int row);
extern PmColumnList pm_combiner_columns(const PmCombiner *combiner);

extern bool pm_combiner_is_full(const PmCombiner *combiner);

/*
 * Empties it into a batch of the rows that pass the plan's filter, which is
 * valid until more are added.  Returns false if no row passes.
 */
extern bool pm_combiner_take(PmCombiner *combiner, PmBatch *batch);

#endif
