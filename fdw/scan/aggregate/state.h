/*
 * state.h
 *		What a group keeps for one aggregate.
 */
#ifndef PM_SCAN_AGGREGATE_STATE_H
#define PM_SCAN_AGGREGATE_STATE_H

#include "scan/aggregate.h"

/*
 * Where an aggregate lies in a group's row.  First comes a tally.  Usually the
 * aggregate sees all the group's rows, and the tally only takes the NULLs from
 * their number, so that a column without NULLs costs no counting.  Then come a
 * sum or an extreme, and the highest display scale if that varies.
 */
typedef struct PmState
{
	const PmAggregate *aggregate;
	bool			   sees_all;
	int				   tally; /* -1 for a plain count of rows */
	int				   value;
	int				   words; /* of the value */
	int				   shown; /* or -1 */
} PmState;

/* The groups of a batch's rows. */
typedef struct PmTargets
{
	PmGroups	   *groups;
	int64_t		   *rows;
	const uint32_t *places; /* if absent, all rows go to the one at "rows" */
	int				count;
} PmTargets;

/* Lays a state out from that word on, and returns the word after it. */
extern int pm_state_place(PmState *state, const PmAggregate *aggregate,
						  int word);

/* Writes the state of no rows into a zeroed row, and marks its text. */
extern void pm_state_init(const PmState *state, int64_t *row, bool *is_text);

/* Adds one to a word of each target. */
extern void pm_targets_count(const PmTargets *targets, int word);

/* Adds the argument's values, or just rows if that is NULL. */
extern void pm_state_add(const PmState *state, const PmTargets *targets,
						 const PmOperand *values);

/* Offers a value that is not NULL to a minimum or a maximum. */
extern void pm_state_offer(const PmState *state, PmGroups *groups, int64_t *row,
						   const PmValue *value);

extern void pm_state_merge(const PmState *state, PmGroups *groups,
						   int64_t *into, const int64_t *from);

extern PmAggregateResult pm_state_result(const PmState *state,
										 const int64_t *row,
										 int64_t		group_rows);

#endif
