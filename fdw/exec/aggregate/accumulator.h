/*
 * accumulator.h
 *		One aggregate's states, for all the groups of a pass.
 */
#ifndef PM_EXEC_AGGREGATE_ACCUMULATOR_H
#define PM_EXEC_AGGREGATE_ACCUMULATOR_H

#include "exec/aggregate.h"
#include "exec/row_store.h"

typedef struct PmAccumulator
{
	const PmAggregate *aggregate;
	PmExecutor		  *executor;
	PmArena			  *arena;
	PmValueType		   arg_type;
	size_t			   state_size;
	uint32_t		   ngroups;
	PmBuffer		   states;

	/* What did not fit in a state; each kind has its own use for them. */
	PmBuffer   wide;
	PmRowStore values;
	PmRowStore spare;
	bool	   has_values;

	PmBuilder room;
	PmBuilder scratch;
} PmAccumulator;

extern void pm_accumulator_init(PmAccumulator *accumulator, PmArena *arena,
								PmExecutor		  *executor,
								const PmAggregate *aggregate,
								PmValueType		   arg_type);

/* Forgets all groups. */
extern void pm_accumulator_reset(PmAccumulator *accumulator);

/* Gives new groups their states, up to that many in all. */
extern void pm_accumulator_grow(PmAccumulator *accumulator, uint32_t ngroups);

/*
 * Adds rows to their groups; "ids" is NULL if there is just one.  The rows all
 * count, so only a host's aggregate and PM_FIRST meet a NULL.  "counts" has the
 * final number of rows of each group if the aggregate has an order.
 */
extern void pm_accumulate(PmAccumulator *accumulator, const uint32_t *ids,
						  const PmVector *args, int count,
						  const int64_t *counts);

/* Tells a percentile how many of each group's first rows it will not get. */
extern void pm_accumulator_skip(PmAccumulator *accumulator,
								const int64_t *skipped);

/* The results of some groups, given the rows that each of those has counted. */
extern PmVector pm_accumulator_finish(PmAccumulator *accumulator,
									  uint32_t first, int count,
									  const int64_t *counts);

extern size_t pm_accumulator_size(const PmAccumulator *accumulator);

#define PM_FEW_GROUPS 32

/* Adds the rows of each of at most so many groups to its total. */
extern void pm_count_few_groups(int64_t *totals, uint32_t ngroups,
								const uint32_t *ids, int count);

#endif
