/*
 * sort.h
 *		Sorts, with or without a limit, and what works on sorted rows.
 */
#ifndef PM_EXEC_SORT_H
#define PM_EXEC_SORT_H

#include "exec/operator.h"

/* Orders bytes that do not sort as they are, such as text in a collation. */
typedef struct PmComparator
{
	int (*compare)(void *argument, PmBytes a, PmBytes b);
	void *argument;
} PmComparator;

typedef struct PmSortKey
{
	int					column;
	PmValueType			type;
	bool				descending;
	bool				nulls_first;
	const PmComparator *comparator; /* or NULL */
} PmSortKey;

typedef struct PmOrder
{
	int				 nkeys;
	const PmSortKey *keys;
} PmOrder;

/* Rows that are equal in the order come in no promised order. */
extern PmOperator *pm_sort(PmOperator *input, PmOrder order);

extern PmOrder pm_sort_order(const PmOperator *sort);

/*
 * Tells a sort, before it starts, that only so many rows are of use, or all for
 * 0, among those that are equal in its first "group_keys" keys.
 */
extern void pm_sort_keep_first(PmOperator *sort, int group_keys, int64_t rows,
							   bool with_ties);

/* From this offset on, it pays to find out first where a page begins. */
#define PM_DEEP_OFFSET 1000

/* Tells a sort that its input gives each row of one scan, and no others. */
extern void pm_sort_reads_scan(PmOperator *sort);

/*
 * Asks a sort, before it starts, to leave out so many of its first rows.
 * Returns how many it will: all of those, or none.
 */
extern int64_t pm_sort_skip_first(PmOperator *sort, int64_t rows);

/* Tells a limit, at each start, how many rows to skip and to give. */
typedef void (*PmLimitSource)(void *argument, int64_t *offset, int64_t *count);

/*
 * Applies a limit to each run of rows that are equal in "groups", which may
 * have no keys.  If a sort gives the rows, that is told how many will do.
 */
extern PmOperator *pm_limit(PmOperator *input, PmOperator *sort, PmOrder groups,
							PmLimitSource source, void *argument);

/*
 * Asks scans for only their first rows in the order of one column of numbers.
 * Each scan chooses a bound that leaves it that many, and delivers all its rows
 * up to the bound.  Operators above may then drop too many of those, so the
 * sort checks that it has enough within every bound, and else asks again.
 */
typedef struct PmCutoff
{
	uint64_t generation;
	int64_t	 rows;
	bool	 descending;
	bool	 nulls_first;
	bool	 leads; /* joins should begin with those rows */

	/*
	 * If this is not 0, no row is dropped above the one scan.  That may leave
	 * out so many of the first rows, and says how many instead of a bound.
	 */
	int64_t may_skip;
	int64_t skipped;

	/* Scans set these: when they are narrowed, and when they start. */
	bool	is_taken;
	bool	has_bound;
	int64_t bound; /* the tightest */
} PmCutoff;

#endif
