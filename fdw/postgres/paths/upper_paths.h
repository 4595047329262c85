/*
 * upper_paths.h
 *		What the files that offer paths above the joins share.
 */
#ifndef PAIMON_PATHS_UPPER_PATHS_H
#define PAIMON_PATHS_UPPER_PATHS_H

#include "postgres/paths/paths.h"

/* For the stages of these names; "extra" is the hook's. */
extern void paimon_add_grouping_paths(PlannerInfo *root, RelOptInfo *input,
									  RelOptInfo		 *output,
									  GroupPathExtraData *extra);
extern void paimon_add_distinct_paths(PlannerInfo *root, RelOptInfo *input,
									  RelOptInfo *output);

/*
 * Adds a path in the place of PostgreSQL's own for the same work.  Those that
 * use workers, or that can give a LIMIT its first rows at once, are left to
 * compete.
 */
extern void paimon_replace_paths(PlannerInfo *root, RelOptInfo *rel,
								 Path *path);

#endif
