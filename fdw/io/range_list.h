/*
 * range_list.h
 *		One file's ranges in the read-ahead cache: disjoint, and in order.
 */
#ifndef PM_IO_RANGE_LIST_H
#define PM_IO_RANGE_LIST_H

#include "io/range.h"

typedef PM_ARRAY(PmRange *) PmRangeList;

/* Models of ranges to be, in the order of their offsets. */
typedef PM_ARRAY(PmRange) PmRangePlan;

/* The index of the first range that ends after the offset, or their count. */
extern int pm_range_list_find(const PmRangeList *list, int64_t offset);

/* Makes a range like the model, which must overlap no other. */
extern PmRange *pm_range_list_insert(PmRangeList *list, const PmRange *model);

/*
 * Plans those of the wanted bytes that are neither listed nor planned, and
 * prolongs the rest.  Calls for one plan go in the order of their offsets.
 */
extern void pm_range_list_plan(const PmRangeList *list, PmRangePlan *plan,
							   PmRange wanted);

/* Makes the ranges of a plan, and frees it. */
extern void pm_range_list_register(PmRangeList *list, PmRangePlan *plan);

#endif
