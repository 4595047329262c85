/*
 * executor.h
 *		The plan node that runs a tree of operators.
 *
 * Its child plan is made of PostgreSQL's own nodes, but is only a description:
 * postgres/translate turns it into operators, and runs by PostgreSQL just the
 * parts that it cannot.  So the planner's machinery resolves every expression
 * for us, whatever its version.
 */
#ifndef PAIMON_EXECUTOR_EXECUTOR_H
#define PAIMON_EXECUTOR_EXECUTOR_H

#include "nodes/extensible.h"

#include "exec/spool.h"
#include "postgres/compile/compile.h"

/* The settings paimon_fdw.enable_*, as they were when a plan was made. */
typedef struct PaimonEnabled
{
	bool hash_join;
	bool aggregate;
	bool sort;
	bool window;
	bool subquery;
} PaimonEnabled;

/* For the node at the top of a plan that parallel workers run too. */
typedef struct PaimonTeamPlan
{
	int workers;
	int param;	   /* the executor parameter that points to the team */
	int threshold; /* the least cost that is worth dividing */
	int delay_us;  /* for which the leader works alone */
} PaimonTeamPlan;

/* What the planner tells the node, beside its child plan. */
typedef struct PaimonAdvice
{
	bool is_ordered;	/* its rows must keep the order of the child plan's */
	bool is_shared;		/* it is a CTE that is computed only once */
	bool subplans_vary; /* some subquery is volatile */
	int	 rows_wanted;	/* if the query will probably stop early; else 0 */
	bool stops_early;	/* it may, as a cursor does */
	bool is_steady;		/* it depends on no parameter that can change */
	bool is_replicated; /* all members of a team must get the same rows */

	/* For the child's own scans: of a join's two sides, or of an aggregate. */
	PmAccessKind access[2];
	int			 lookups[2]; /* the most keys worth looking up there */

	PaimonTeamPlan team;
	PaimonEnabled  enabled;
	const char *refusal; /* why no aggregate was computed above it; or NULL */
} PaimonAdvice;

/* For custom_private, and back. */
extern List		   *paimon_advice_write(const PaimonAdvice *advice);
extern PaimonAdvice paimon_advice_read(List *nodes);

extern const CustomScanMethods paimon_executor_methods;

static inline bool
paimon_is_executor_plan(const Plan *plan)
{
	return plan != NULL && IsA(plan, CustomScan) &&
		   ((const CustomScan *) plan)->methods == &paimon_executor_methods;
}

/*
 * Lets EXPLAIN look through such a plan node to its child.  It must be called
 * on each, once the planner has done with it.
 */
extern void paimon_settle_executor_plan(CustomScan *plan);

/*
 * For the node of a shared CTE, before it runs: the spool of its child plan's
 * rows, for one more scan of it, with the column of each target.  The scan
 * reads only the listed expressions of the node's own targets.
 */
extern PmSpool *paimon_executor_spool(PlanState *node, const CteScan *reader,
									  List *targets, const int **columns);

/* A plan node that gives an operator's rows to one of PostgreSQL's. */
extern Plan *paimon_feeder_plan(PmOperator *input, List *tlist);

/* temp_files.c */

/* Gives an executor its temporary files.  Those left open go with the query. */
extern void paimon_provide_temp_files(PmExecutor *executor);
extern void paimon_close_temp_files(PmExecutor *executor);

#endif
