/*
 * expr.h
 *		Typed expressions, evaluated a chunk at a time.
 *
 * An expression is evaluated only on the rows that PostgreSQL would evaluate it
 * on: the arms of a choice and the later terms of AND and OR see only the rows
 * that reach them.  Booleans are the integers 0 and 1.  None is volatile.
 *
 * An expression owns the memory of its last result.  It may be part of several
 * others, and is then evaluated once, but not both inside and outside an arm.
 */
#ifndef PM_EXEC_EXPR_H
#define PM_EXEC_EXPR_H

#include "exec/decimal.h"
#include "exec/hash.h"

typedef struct PmExecutor PmExecutor;
typedef struct PmExpr	  PmExpr;
struct PmOperator;

/* The rows that an expression is evaluated on. */
typedef struct PmFrame
{
	const PmVector *columns;
	const uint32_t *rows; /* NULL means 0 to count - 1 */
	int				count;
	uint64_t		stamp; /* tells it from every other frame */
} PmFrame;

extern PmFrame pm_frame(const PmVector *columns, const uint32_t *rows,
						int count);

struct PmExpr
{
	PmValueType type;
	int			column;	   /* if it is just that; else -1 */
	bool		is_scalar; /* it has one value in all rows */
	bool		is_cheap;  /* it cannot fail, and takes next to no time */

	/* The rest is private. */
	PmVector (*evaluate)(PmExpr *expr, const PmFrame *frame);
	int (*select)(PmExpr *expr, const PmFrame *frame, uint32_t *places);
	uint64_t  stamp;
	PmVector  result;
	PmBuilder room;
};

/* A value for each row of the frame, good until the next other frame. */
static inline const PmVector *
pm_expr_evaluate(PmExpr *expr, const PmFrame *frame)
{
	if (expr->stamp != frame->stamp)
	{
		expr->result = expr->evaluate(expr, frame);
		expr->stamp = frame->stamp;
	}
	return &expr->result;
}

/* Lists the places in the frame at which a condition is true. */
extern int pm_expr_select(PmExpr *expr, const PmFrame *frame, uint32_t *places);

extern PmExpr *pm_expr_column(PmExecutor *executor, int column,
							  PmValueType type);

/* Copies the value, which has that storage. */
extern PmExpr *pm_expr_constant(PmExecutor *executor, PmValueType type,
								PmStorage storage, const PmValue *value);
extern PmExpr *pm_expr_integer(PmExecutor *executor, int64_t number);
extern PmExpr *pm_expr_null(PmExecutor *executor, PmValueType type);

/* CASE WHEN condition THEN a ELSE b END.  The arms have one type. */
extern PmExpr *pm_expr_choice(PmExecutor *executor, PmExpr *condition,
							  PmExpr *a, PmExpr *b);

/* Here only the second is an arm. */
extern PmExpr *pm_expr_coalesce(PmExecutor *executor, PmExpr *a, PmExpr *b);
extern PmExpr *pm_expr_and(PmExecutor *executor, PmExpr *a, PmExpr *b);
extern PmExpr *pm_expr_or(PmExecutor *executor, PmExpr *a, PmExpr *b);

/* The truth values, and a test that is true for a sum of some of them. */
#define PM_IS_FALSE	  1
#define PM_IS_TRUE	  2
#define PM_IS_UNKNOWN 4

extern PmExpr *pm_expr_truth_test(PmExecutor *executor, PmExpr *a,
								  int accepted);
extern PmExpr *pm_expr_null_test(PmExecutor *executor, PmExpr *a, bool wanted);

/* "a IN (...)", for constants of its type that are equal if their bits are. */
extern PmExpr *pm_expr_in(PmExecutor *executor, PmExpr *a, int count,
						  PmExpr *const *constants);

/*
 * "(keys) IN (...)", for the rows of an operator whose columns are such keys.
 * That is run when a row first needs it, and again in each new epoch if it is
 * not steady.  With more than one key, the result is false where SQL's is NULL.
 */
extern PmExpr *pm_expr_in_rows(struct PmOperator *rows, bool is_steady,
							   PmExpr *const *keys, const PmHashKey *hash_keys);

typedef struct PmCall PmCall;

/*
 * Computes a strict function for a whole chunk; exec/kernels.h lists them.  It
 * returns false if some row is out of the ordinary, as one that overflows is.
 */
typedef bool (*PmKernel)(PmCall *call, const PmVector *args, int count);

/* Has the host compute a function.  The result lasts until its next call. */
typedef PmVector (*PmFallback)(void *argument, const PmVector *args, int count);

/*
 * A function has a kernel, a fallback, or both.  The fallback takes the chunks
 * that the kernel refuses, so every error is raised by the host's own code.
 */
typedef struct PmCallSpec
{
	PmValueType	   type;
	int			   nargs;
	PmExpr *const *args;
	PmKernel	   kernel;
	int64_t		   parameter; /* the kernel's */
	void		  *data;
	PmFallback	   fallback;
	void		  *argument;
	bool		   varies; /* equal arguments may give other results */
} PmCallSpec;

/* Copies the spec.  Results are remembered where that is seen to pay. */
extern PmExpr *pm_expr_call(PmExecutor *executor, const PmCallSpec *spec);

#endif
