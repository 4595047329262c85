/*
 * aggregate.h
 *		Groups and aggregates the batches of a scan, in bounded memory.
 */
#ifndef PM_SCAN_AGGREGATE_H
#define PM_SCAN_AGGREGATE_H

#include "scan/aggregate/expression.h"
#include "scan/aggregate/groups.h"
#include "scan/scan.h"

/* One word holds the NULL flags of a group's keys, and of a distinct value. */
#define PM_MAX_GROUP_KEYS 62

/* A value that rows are grouped by.  Equal values have equal bits. */
typedef struct PmGroupKey
{
	PmExpr	 *value;   /* of at most 127 bits */
	PmStorage storage; /* of the key */

	/*
	 * If set, the key is this function of the value, which may be NULL.  Its
	 * results are remembered.  Bytes must last until the next batch.
	 */
	PmValue (*map)(void *argument, const PmValue *value);
	void *argument;

	/* If set, rows on which this agrees have the same key. */
	PmExpr *code;
} PmGroupKey;

typedef enum PmAggregateKind
{
	PM_COUNT, /* of rows, if there is no argument */
	PM_COUNT_DISTINCT,
	PM_SUM,
	PM_SUM_DOUBLE,
	PM_SUM_FLOAT, /* rounds after each row */
	PM_MIN,		  /* of at most 127 bits */
	PM_MAX
} PmAggregateKind;

#define PM_NO_CONDITION (-1)

typedef struct PmAggregate
{
	PmAggregateKind kind;
	PmGroupKey argument;  /* only PM_COUNT_DISTINCT uses more than the value */
	int		   condition; /* the number of its FILTER */

	/* If set, orders bytes for PM_MIN and PM_MAX. */
	int (*compare)(void *argument, PmBytes a, PmBytes b);
	void *compare_argument;
} PmAggregate;

typedef struct PmAggregationSpec
{
	int				   nkeys;
	const PmGroupKey  *keys;
	int				   naggregates;
	const PmAggregate *aggregates;
	PmFilter *const	  *conditions;
	bool			   always_one_group; /* even of no rows */
	PmGroupLimits	   limits;
} PmAggregationSpec;

/* What an aggregate came to in one group. */
typedef struct PmAggregateResult
{
	int64_t count; /* of values that were not NULL; if 0, nothing else is set */
	PmValue value; /* a minimum, a maximum, or the sum of floats */

	/* An exact sum, at its argument's scale, and the most digits shown. */
	const int64_t *sum;
	int			   words;
	int			   shown;
} PmAggregateResult;

typedef struct PmAggregation PmAggregation;

/* Copies the spec, but not its arrays. */
extern PmAggregation *pm_aggregation_create(PmArena					*arena,
											const PmAggregationSpec *spec);

extern void pm_aggregation_add(PmAggregation *aggregation,
							   const PmBatch *batch);

/* Could a summary ever stand for its rows? */
extern bool pm_aggregation_uses_summaries(const PmAggregationSpec *spec);

/* Adds the rows of a summary, if it says all that is needed of them. */
extern bool pm_aggregation_add_summary(PmAggregation   *aggregation,
									   const PmSummary *summary);

/* Moves to the first or next group.  Nothing may be added afterwards. */
extern bool pm_aggregation_next(PmAggregation *aggregation);

/* These last until the next group. */
extern PmValue pm_aggregation_key(const PmAggregation *aggregation, int key);
extern PmAggregateResult pm_aggregation_result(const PmAggregation *aggregation,
											   int					aggregate);

#endif
