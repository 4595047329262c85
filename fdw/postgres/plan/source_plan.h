/*
 * source_plan.h
 *		What the planner decides about a source, for its executor to read.
 *
 * A plan may be cached, so none of this depends on a snapshot or a schema.
 * The expressions are detached, as postgres/expr/evaluator.h describes.
 */
#ifndef PAIMON_PLAN_SOURCE_PLAN_H
#define PAIMON_PLAN_SOURCE_PLAN_H

#include "datatype/timestamp.h"

#include "postgres/expr/clause.h"

/* The leading sort key of an ORDER BY ... LIMIT. */
typedef struct PaimonSortKey
{
	AttrNumber attnum; /* InvalidAttrNumber if there is none */
	bool	   descending;
	bool	   nulls_first;
	Oid		   collation;
} PaimonSortKey;

typedef struct PaimonSourcePlan
{
	Oid			  relid;
	Oid			  userid;	   /* whose mapping; InvalidOid for the current */
	PmAccessKind  access;	   /* expected */
	bool		  is_divided;  /* parallel processes share out the rows */
	int			  index_start; /* the start that indexes the rows; 0 for none */
	PaimonSortKey top_key;	   /* what a first pass under the limit reads */

	List *outputs;	 /* attribute numbers */
	List *key_order; /* attribute numbers that the rows are sorted by */
	List *enforced;	 /* clauses that the source decides */
	List *hints;	 /* clauses that the node rechecks */
	List *refusals;	 /* Strings: why others that it checks are no hints */
	List *limit;	 /* expressions whose sum is the rows needed */

	/* What planning read; zero unless the present statement made the plan. */
	PmScanCounters planning;
} PaimonSourcePlan;

/* Unpacks the result of paimon_source_plan, and points into it. */
extern PaimonSourcePlan paimon_source_plan_read(List *nodes);

#endif
