/*
 * aggregate.h
 *		Groups rows, and computes aggregates of each group.
 */
#ifndef PM_EXEC_AGGREGATE_H
#define PM_EXEC_AGGREGATE_H

#include "exec/hash.h"
#include "exec/sort.h"

typedef enum PmAggregateKind
{
	PM_COUNT,
	PM_SUM_OF_COUNTS, /* it is an integer, and 0 for no rows */
	PM_SUM,			  /* of integers or decimals; it is a decimal */
	PM_SUM_FLOAT,	  /* rounds after each row */
	PM_AVERAGE_FLOAT,
	PM_MIN,
	PM_MAX,
	PM_FIRST, /* it may be NULL */

	/* These need an order by their argument, and percentiles a fraction. */
	PM_MODE,
	PM_PERCENTILE_DISCRETE,
	PM_PERCENTILE_CONTINUOUS,

	PM_HOST_AGGREGATE
} PmAggregateKind;

/* An aggregate that the host computes.  Its states start out zeroed. */
typedef struct PmHostAggregate
{
	size_t state_size;
	void  *argument;

	/* Adds each row to the state that its id numbers. */
	void (*update)(void *argument, void *states, const uint32_t *ids,
				   const PmVector *args, int count);

	/* The results of some states, good until the next call. */
	PmVector (*finish)(void *argument, void *states, int count);

	/* What all states point to: its size, and freeing it. */
	size_t (*size)(void *argument);
	void (*reset)(void *argument);

	/* If set: one whose results are the states, and one that combines those. */
	const struct PmHostAggregate *partial;
	const struct PmHostAggregate *combining;
	PmValueType					  partial_type;
} PmHostAggregate;

typedef struct PmAggregate
{
	PmAggregateKind kind;
	PmValueType		type; /* of the result */
	int				nargs;
	const int	   *args;	 /* columns, as are all that follow */
	int				present; /* rows count unless it is NULL; or PM_NO_COLUMN */

	/* If there are keys, only the first row with each counts in a group. */
	int				 ndistinct;
	const int		*distinct_columns;
	const PmHashKey *distinct_keys;

	PmOrder order; /* in which it takes a group's rows, if it has keys */

	const PmComparator	  *comparator; /* for PM_MIN and PM_MAX; or NULL */
	bool				   is_single_precision;
	double				   fraction;
	const PmHostAggregate *host;
} PmAggregate;

typedef struct PmAggregationSpec
{
	PmOperator *input;

	/* Without keys there is one group, even of no rows. */
	int				 nkeys;
	const PmHashKey *keys;
	const int		*key_columns;

	int				   naggregates;
	const PmAggregate *aggregates;

	/* For PM_COUNT, how many rows each row stands for; or PM_NO_COLUMN. */
	int weights;

	/*
	 * If set, a group may come in several parts, for another operator to add
	 * up.  Nothing is then spilled, and rows may come out before all are in.
	 */
	bool is_partial;
} PmAggregationSpec;

/*
 * Gives the keys and then the aggregates.  Copies the spec but not its arrays.
 */
extern PmOperator *pm_aggregate(const PmAggregationSpec *spec);

/*
 * If the aggregates can be added up, makes the spec that of adding up groups
 * that were made in part.  The keys are then the first columns of its input.
 */
extern void pm_aggregate_in_part(PmAggregationSpec *spec);

#endif
