/*
 * call.h
 *		What the files that implement expressions share.
 */
#ifndef PM_EXEC_EXPR_CALL_H
#define PM_EXEC_EXPR_CALL_H

#include "exec/kernels.h"
#include "exec/operator.h"

/* A longer result is the host's to make, or to refuse. */
#define PM_MAX_CHUNK_TEXT ((size_t) (256 * PM_MB))

struct PmCall
{
	PmExpr		expr;
	PmCallSpec	spec;
	PmExecutor *executor;

	/* A kernel finds the NULLs here, and sets the rest. */
	PmVector  result;
	PmBuilder room;
	PmBuilder scratch;

	PmVector	  *args;
	int64_t		   rows_seen;
	struct PmMemo *memo; /* NULL until needed */
};

/* Makes an expression in a zeroed struct of that size, which begins with it. */
extern void *pm_expr_create(PmExecutor *executor, size_t size, PmValueType type,
							PmVector (*evaluate)(PmExpr *, const PmFrame *));

/* Evaluates an expression without columns once, until parameters change. */
extern PmExpr *pm_expr_scalar(PmExecutor *executor, PmExpr *source);

/* Lists the rows that are neither false nor NULL. */
extern int pm_true_rows(const PmVector *vector, int count, uint32_t *rows);

/* Gives a kernel's result room for numbers, or for spans of a heap. */
static inline int64_t *
pm_call_numbers(PmCall *call, int count)
{
	int64_t *numbers = pm_room(&call->room.values, count, sizeof(int64_t));

	call->result.storage = PM_STORAGE_INT64;
	call->result.int64s = numbers;
	return numbers;
}

static inline PmSpan *
pm_call_spans(PmCall *call, int count, const uint8_t *heap)
{
	PmSpan *spans = pm_room(&call->room.values, count, sizeof(PmSpan));

	call->result.storage = PM_STORAGE_BYTES;
	call->result.spans = spans;
	call->result.heap = heap;
	return spans;
}

static inline bool
pm_call_is_null(const PmCall *call, int row)
{
	return pm_vector_is_null(&call->result, row);
}

/* Does an order, from -1 to 1, have one of the accepted outcomes? */
static inline int64_t
pm_order_passes(int64_t accepted, int order)
{
	return accepted >> (order + 1) & 1;
}

/* For any number, one that has as many bits and no sign. */
static inline uint64_t
pm_unsigned_bits(int64_t number)
{
	return (uint64_t) (number ^ (number >> 63));
}

#endif
