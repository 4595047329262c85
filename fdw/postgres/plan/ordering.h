/*
 * ordering.h
 *		When the order of a table's key is an order that the query can use.
 */
#ifndef PAIMON_PLAN_ORDERING_H
#define PAIMON_PLAN_ORDERING_H

#include "postgres/plan/planner.h"

/*
 * The useful pathkeys of a scan in key order, or NIL.  *attnums gets the
 * leading key columns that they rest on.
 */
extern List *paimon_key_pathkeys(PlannerInfo *root, PaimonRel *prel,
								 List **attnums);

/* Does a scan in key order, of this version, sort by those attributes? */
extern bool paimon_key_order_holds(PaimonBinding *binding, List *attnums);

#endif
