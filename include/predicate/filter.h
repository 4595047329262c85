/*
 * filter.h
 *		Evaluates a predicate on vectors.
 */
#ifndef PM_PREDICATE_FILTER_H
#define PM_PREDICATE_FILTER_H

#include "predicate/predicate.h"

/* A predicate, with what evaluating it has learned. */
typedef struct PmFilter PmFilter;

extern PmFilter *pm_filter_create(PmArena *arena, const PmPredicate *predicate);

/*
 * Returns the selected rows that pass, good until the filter is next applied.
 * The vectors are indexed by the predicate's column numbers.
 */
extern PmSelection pm_filter_apply(PmFilter *filter, const PmVector *columns,
								   PmSelection selection);

#endif
