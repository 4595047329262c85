/*
 * route.h
 *		Sends the keys of a lookup to the buckets that can hold them.
 */
#ifndef PM_SCAN_PLAN_ROUTE_H
#define PM_SCAN_PLAN_ROUTE_H

#include "scan/plan/plan.h"

typedef struct PmRoute
{
	int32_t bucket;
	const PmPredicate
		*predicate; /* with only that bucket's keys, if it can be */
} PmRoute;

typedef PM_ARRAY(PmRoute) PmRoutes;

/*
 * Lists the buckets of a partition that may hold a row that passes, in
 * ascending order.  Returns false if any may.  Whether a dynamic bucket's index
 * is read depends on what is cached, so "repeatable" leaves indexes out.
 */
extern bool pm_route(PmArena *arena, PmLayout *layout, PmPartition *partition,
					 const PmPredicate *predicate, bool repeatable,
					 PmRoutes *out);

/* Would any partition with the same total_buckets get the same plans? */
extern bool pm_routes_are_portable(const PmLayout	 *layout,
								   const PmPartition *partition);

#endif
