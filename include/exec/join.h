/*
 * join.h
 *		The hash join, and the filters by which it narrows its probe side.
 */
#ifndef PM_EXEC_JOIN_H
#define PM_EXEC_JOIN_H

#include "exec/hash.h"
#include "exec/operator.h"

#define PM_LEFT	 0
#define PM_RIGHT 1

typedef enum PmJoinType
{
	PM_JOIN_INNER,
	PM_JOIN_LEFT,
	PM_JOIN_FULL,
	PM_JOIN_FIRST, /* each left row that has a match, paired with any one */
	PM_JOIN_SEMI,
	PM_JOIN_ANTI,

	/*
	 * These give each left row once, with one more column that tells whether it
	 * has a match.  For the second that is NULL where SQL's IN would be; it has
	 * one key and no condition.
	 */
	PM_JOIN_EXISTS,
	PM_JOIN_IN
} PmJoinType;

typedef struct PmJoinColumn
{
	int side;
	int column;
} PmJoinColumn;

typedef struct PmJoinSpec
{
	PmJoinType	type;
	PmOperator *inputs[2];

	/* Columns of the same types on both sides.  There may be none. */
	int				 nkeys;
	const PmHashKey *keys;
	const int		*key_columns[2];
	const bool		*nulls_match; /* for each key; NULL if none do */

	/* What a pair must pass as well, on columns of its own; or NULL. */
	PmExpr			   *condition;
	int					ntested;
	const PmJoinColumn *tested;

	int					noutputs;
	const PmJoinColumn *outputs;

	/* Only guesses: the join goes by the rows that it meets. */
	double rows[2];
	int	   build_side;

	/* The most keys that a side would rather look up than scan for, or 0. */
	double	lookups[2];
	int64_t rows_wanted; /* if the query will probably stop early; else 0 */
} PmJoinSpec;

typedef struct PmJoinCounters
{
	int64_t tables_built;
	int64_t pairs_rejected;
} PmJoinCounters;

/* Copies the spec, but not its arrays.  Rows come in no promised order. */
extern PmOperator *pm_join(const PmJoinSpec *spec);

extern const PmJoinCounters *pm_join_counters(const PmOperator *join);

/* Passes all the numbers of one key column of a build side, and few others. */
typedef struct PmNumberFilter
{
	int64_t	  low;
	int64_t	  high;
	uint64_t *words; /* NULL if it cannot be used */
	int shift; /* of a hash, to a word; 0 if each number has its own bit */
} PmNumberFilter;

/* The keys of a build side.  Rows without one of them are of no use. */
typedef struct PmKeyFilter
{
	uint64_t generation;
	int64_t	 count; /* at least the number of distinct keys */

	/* If they are in memory: all the keys, with repeats, by column. */
	const PmVector *tuples;
	int				ntuples;

	/* A scan sets these when it is narrowed, and the join then fills those. */
	bool		   is_wanted[PM_MAX_NARROWED_COLUMNS];
	PmNumberFilter numbers[PM_MAX_NARROWED_COLUMNS];
} PmKeyFilter;

/*
 * Lists the selected rows whose number, less the epoch, may pass.  It takes the
 * slot of a NULL for a value.  "out" may be the selection's own rows.
 */
extern int pm_number_filter_select(const PmNumberFilter *filter,
								   const int64_t *numbers, int64_t epoch,
								   PmSelection selection, uint16_t *out);

/* The same for two filters that pass the same numbers, and else seldom. */
extern uint64_t pm_number_filter_hash(const PmNumberFilter *filter);

#endif
