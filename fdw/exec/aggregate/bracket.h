/*
 * bracket.h
 *		Spares a percentile of numbers the sorting of most of its rows.
 *
 * Its rows have two INT64 columns without NULLs: a group's number, and a value.
 */
#ifndef PM_EXEC_AGGREGATE_BRACKET_H
#define PM_EXEC_AGGREGATE_BRACKET_H

#include "exec/aggregate.h"
#include "exec/sort/sorter.h"

/* With more groups than this, a sample tells too little of each. */
#define PM_MOST_BRACKETED_GROUPS 4096

typedef struct PmBracket PmBracket;

/* The spec is that of the sorter.  It has an arena of its own. */
extern PmBracket *pm_bracket_create(PmArena *parent, PmExecutor *executor,
									const PmSorterSpec *spec, double fraction);

extern void pm_bracket_add(PmBracket *bracket, const PmChunk *chunk);

/*
 * Gives the sorter each group's rows around its percentile.  "counts" has the
 * rows of each group.  Returns how many of the first ones in each were left
 * out.
 */
extern const int64_t *pm_bracket_finish(PmBracket *bracket, uint32_t ngroups,
										const int64_t *counts,
										PmSorter	  *sorter);

/* Gives the sorter all the rows instead. */
extern void pm_bracket_give_up(PmBracket *bracket, PmSorter *sorter);

extern void pm_bracket_delete(PmBracket *bracket);

#endif
