/*
 * window.h
 *		Window functions over sorted rows.
 */
#ifndef PM_EXEC_WINDOW_H
#define PM_EXEC_WINDOW_H

#include "exec/sort.h"

typedef enum PmWindowKind
{
	PM_ROW_NUMBER,
	PM_RANK,
	PM_DENSE_RANK,
	PM_PERCENT_RANK,
	PM_CUME_DIST,
	PM_NTILE, /* the number is that of the tiles */
	PM_LEAD,  /* the number is the offset, which is negative for lag() */

	/* From here on, they depend on the frame. */
	PM_NTH_VALUE, /* the number counts from 1, or from -1 at the frame's end */
	PM_WINDOW_COUNT,
	PM_WINDOW_SUM,		 /* of integers or decimals; it is a decimal */
	PM_WINDOW_FLOAT_SUM, /* in double precision, as is the next */
	PM_WINDOW_FLOAT_AVERAGE,
	PM_WINDOW_MIN,
	PM_WINDOW_MAX
} PmWindowKind;

typedef struct PmWindowFunction
{
	PmWindowKind		kind;
	PmValueType			type;
	int					column; /* the argument, or PM_NO_COLUMN */
	int64_t				number;
	const PmComparator *comparator; /* for an extreme; or NULL */
	bool keeps_first; /* of equal extremes, rather than the last */
} PmWindowFunction;

typedef enum PmFrameUnit
{
	PM_FRAME_ROWS,
	PM_FRAME_GROUPS, /* of peers */
	PM_FRAME_RANGE	 /* of the one order key, which is an integer */
} PmFrameUnit;

/* One end of a frame, as so many units after the current row. */
typedef struct PmFrameEnd
{
	bool	is_unbounded;
	int64_t offset;
} PmFrameEnd;

typedef struct PmWindowSpec
{
	PmOperator *input;	   /* sorted by the partition and then the order */
	PmOrder		partition; /* only equality matters in these two ... */
	PmOrder		order;	   /* ... but for the direction of PM_FRAME_RANGE */
	PmFrameUnit unit;
	PmFrameEnd	start;
	PmFrameEnd	end;

	int						nfunctions;
	const PmWindowFunction *functions;

	/*
	 * Makes the host's own window operator over some rows, with the same
	 * columns.  It takes over from a partition that has a decimal which only
	 * the host can add, and from some that are larger than memory.
	 */
	PmOperator *(*create_fallback)(void *argument, PmOperator *input);
	void *argument;
} PmWindowSpec;

/* Gives the input's columns and then the functions.  Copies the spec. */
extern PmOperator *pm_window(const PmWindowSpec *spec);

#endif
