/*
 * paths.h
 *		Offers the planner to run joins and what lies above them on batches.
 *
 * Each offer is a path for the executor's node, around one of PostgreSQL's own
 * paths that describes the work.  Where such paths are stacked, they become one
 * tree of operators.  A description is never run by PostgreSQL.
 */
#ifndef PAIMON_PATHS_PATHS_H
#define PAIMON_PATHS_PATHS_H

#include "optimizer/cost.h"

#include "postgres/executor/executor.h"
#include "postgres/plan/planner.h"

/* For _PG_init: installs the planner's hooks. */
extern void paimon_install_join_paths(void);
extern void paimon_install_join_order(void);
extern void paimon_install_upper_paths(void);
extern void paimon_install_team_paths(void);

/* May any part of the query's plan be the executor's? */
extern bool paimon_may_use_executor(PlannerInfo *root);

/*
 * Is a Paimon table among those of a relation, or of a query and its subplans?
 */
extern bool paimon_rel_reads_lake(PlannerInfo *root, RelOptInfo *rel);
extern bool paimon_query_reads_lake(PlannerInfo *root);

/* Does a subquery that PostgreSQL would run for each row read one? */
extern bool paimon_subplan_reads_lake(PlannerInfo *root);

extern bool paimon_is_initplan(const PlannerInfo *root, int plan_id);

/* Does a query, as far as it is planned, read no parameter that can change? */
extern bool paimon_is_steady(const PlannerInfo *root);

/* The one input of a path of the kinds that lie above the joins, or NULL. */
extern Path **paimon_input_of(Path *path);

/* Do the rows of such a path come from a Gather, or from our node? */
extern bool paimon_uses_gather(Path *path);
extern bool paimon_uses_executor(Path *path);

/* What a path costs if its rows go to an operator, and so become no Datums. */
extern Cost paimon_batch_cost(const Path *path);

/* The cheapest of some paths for that, which has no parameters; or NULL. */
extern Path *paimon_batch_input(List *paths);

/*
 * The executor's path around a description, whose costs must be those of its
 * operators.  It promises the description's order only if the advice says so.
 */
extern Path *paimon_executor_path(PlannerInfo *root, RelOptInfo *rel,
								  Path *described, PaimonAdvice advice);

/* The description in such a path, or NULL for any other. */
extern Path *paimon_described_path(const Path *path);

/* Has EXPLAIN VERBOSE say why the rows of a path were not aggregated. */
extern void paimon_note_refusal(Path *path, const char *refusal);

/* The cost of evaluating some expressions for one row of a chunk. */
extern Cost paimon_exprs_cost(PlannerInfo *root, List *exprs);

/* team_paths.c */

/* Gives the final paths of a statement workers, if they are long enough. */
extern void paimon_add_team(PlannerInfo *root, RelOptInfo *rel);

/* Prepares the statement's subplans, once such a path has been chosen. */
extern void paimon_prepare_team(PlannerInfo *root);

#endif
