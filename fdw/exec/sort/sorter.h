/*
 * sorter.h
 *		Sorts any number of rows, in bounded memory.
 */
#ifndef PM_EXEC_SORT_SORTER_H
#define PM_EXEC_SORT_SORTER_H

#include "exec/sort/order.h"

/* Only the first rows of each group of equal leading keys are of use. */
typedef struct PmSortLimit
{
	int64_t rows; /* 0 for all */
	int		group_keys;
	bool	with_ties;
} PmSortLimit;

typedef struct PmSorterSpec
{
	int				   ncolumns;
	const PmValueType *types;
	PmOrder			   order;
	PmSortLimit		   limit;
	size_t			   memory;
	PmUsage			  *usage;
} PmSorterSpec;

typedef struct PmSorter PmSorter;

/* It has an arena of its own. */
extern PmSorter *pm_sorter_create(PmArena *parent, PmExecutor *executor,
								  const PmSorterSpec *spec);

extern void pm_sorter_add(PmSorter *sorter, const PmChunk *chunk);

/*
 * The next rows in order, or NULL.  Nothing may be added after the first call.
 * Some of the rows that the limit rules out may be among them.
 */
extern const PmChunk *pm_sorter_next(PmSorter *sorter);

extern void pm_sorter_delete(PmSorter *sorter);

#endif
