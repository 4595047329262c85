/*
 * plan.h
 *		A predicate, divided among the steps that apply it.
 */
#ifndef PM_SCAN_PLAN_H
#define PM_SCAN_PLAN_H

#include "predicate/filter.h"
#include "scan/read/lookup.h"

typedef struct PmPlan
{
	PmArena			  *arena;
	const PmPredicate *predicate; /* with the partition's values bound */

	/* For statistics: of any column, and of the key alone. */
	const PmPredicate *prune;
	const PmPredicate *key_prune;

	PmLookup		  *lookup;	 /* or NULL */
	const PmPredicate *residual; /* what the lookup leaves undecided */
	PmColumnList	   filtered; /* the residual's columns */
	PmFilter		  *filter;
} PmPlan;

/* By how many of the key's columns are a partition's files sorted, as read? */
extern int pm_sorted_keys(const PmLayout *layout, const PmPartition *partition);

/* The plan serves the partition, and any other with the same sorted keys. */
extern PmPlan *pm_plan_create(PmArena *arena, const PmLayout *layout,
							  const PmPartition *partition,
							  const PmPredicate *predicate, bool key_lookup);

/* The residual as a filter, which is made on first use. */
extern PmFilter *pm_plan_compiled(PmPlan *plan);

/* Applies the residual, as pm_filter_apply does. */
extern PmSelection pm_plan_filter(PmPlan *plan, const PmVector *columns,
								  PmSelection selection);

/*
 * Readies a caller's predicate: orders the columns of its sets as the key's
 * are, and moves sets to the columns that the key is read by, where that
 * changes no answer.
 */
extern const PmPredicate *pm_plan_prepare(PmArena			*arena,
										  const PmLayout	*layout,
										  const PmPredicate *predicate);

/* Tells how a prepared predicate will reach its rows, and counts its keys. */
extern PmAccessKind pm_plan_access(PmArena *arena, const PmLayout *layout,
								   const PmPredicate *predicate, int64_t *keys);

/* What a prepared predicate asks of the partition fields, by their numbers. */
extern const PmPredicate *pm_plan_partitions(PmArena		   *arena,
											 const PmLayout	   *layout,
											 const PmPredicate *predicate);

#endif
