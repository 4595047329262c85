/*
 * join_shape.h
 *		A batched join as the planner sees it.
 */
#ifndef PAIMON_JOIN_JOIN_SHAPE_H
#define PAIMON_JOIN_JOIN_SHAPE_H

#include "postgres/plan/planner.h"

typedef struct KeyClause
{
	RestrictInfo *rinfo;
	OpExpr		 *clause; /* with the table's column on the left */

	AttrNumber attnum;
	int		   rank; /* keys are sorted by it */
} KeyClause;

/* A join, whatever the path of its outer side. */
typedef struct JoinShape
{
	RelOptInfo *joinrel;
	RelOptInfo *outerrel;
	PaimonRel  *prel;
	JoinType	type;
	List	   *columns;   /* that the join returns: Vars and PlaceHolderVars */
	List	   *keys;	   /* KeyClauses */
	List	   *filter;	   /* RestrictInfos that also decide on a match */
	List	   *after;	   /* those that test the rows of an outer join */
	List	   *enforced;  /* the table's own, for the source */
	List	   *rechecked; /* its others, which also lead the filter */
	List	   *used;	   /* the columns that are read from joined rows */
	List	   *outputs;   /* attribute numbers, the keys' first */
	int			first_batch; /* its most rows, or 0 for no limit */
} JoinShape;

/* Sets the costs of a path that has its rows.  Returns how a batch is read. */
extern PmAccessKind paimon_cost_join(PlannerInfo *root, const JoinShape *shape,
									 Path *outer, Path *path);

#endif
