/*
 * key_filter.h
 *		Makes and applies the filter of the keys of one side of a join.
 */
#ifndef PM_EXEC_JOIN_KEY_FILTER_H
#define PM_EXEC_JOIN_KEY_FILTER_H

#include "exec/hash/partition.h"
#include "exec/join.h"

/* All the rows of one side: in memory, or else in partitions. */
typedef struct PmFilterSource
{
	const PmJoinSpec *spec;
	int				  side;
	const PmRowStore *rows;
	PmPartitions	 *partitions;
	int64_t			  nkeys; /* at least as many as are distinct */
} PmFilterSource;

/*
 * Makes an empty filter that of the source's keys, and narrows the join's other
 * input by it.  Returns true if any filter of numbers was wanted.
 */
extern bool pm_key_filter_offer(PmKeyFilter *filter, PmArena *arena,
								const PmFilterSource *source);

/* Fills the filters of numbers after all, if none was wanted. */
extern void pm_key_filter_complete(PmKeyFilter *filter, PmArena *arena,
								   const PmFilterSource *source);

/* Lists the rows of the other side that those filters pass, and counts them. */
extern int pm_key_filter_apply(const PmKeyFilter *filter,
							   const PmJoinSpec *spec, int side,
							   const PmChunk *chunk, uint32_t *rows);

#endif
