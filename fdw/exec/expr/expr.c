/*
 * expr.c
 *		The leaves of expressions: columns, constants and other scalars.
 */
#include "exec/expr/call.h"

typedef struct Scalar
{
	PmExpr		expr;
	PmExecutor *executor;
	PmExpr	   *source; /* NULL for a constant */
	uint64_t	epoch;
	PmStorage	storage;
	PmValue		value;
	int			filled; /* rows of the vector */
	PmVector	vector;
} Scalar;

PmFrame
pm_frame(const PmVector *columns, const uint32_t *rows, int count)
{
	static uint64_t last_stamp;

	pm_assert(count > 0 && count <= PM_BATCH_ROWS);
	return (PmFrame){columns, rows, count, ++last_stamp};
}

void *
pm_expr_create(PmExecutor *executor, size_t size, PmValueType type,
			   PmVector (*evaluate)(PmExpr *, const PmFrame *))
{
	PmExpr *expr = pm_alloc_zeroed(executor->arena, 1, size);

	expr->type = type;
	expr->column = PM_NO_COLUMN;
	expr->evaluate = evaluate;
	pm_builder_init(&expr->room, executor->arena, PM_STORAGE_INT64);
	return expr;
}

int
pm_true_rows(const PmVector *vector, int count, uint32_t *rows)
{
	const int64_t *truths = vector->int64s;
	const uint8_t *nulls = vector->nulls;
	int			   kept = 0;

	for (int i = 0; nulls == NULL && i < count; i++)
	{
		rows[kept] = (uint32_t) i;
		kept += truths[i] != 0;
	}
	for (int i = 0; nulls != NULL && i < count; i++)
	{
		rows[kept] = (uint32_t) i;
		kept += (truths[i] != 0) & ~nulls[i];
	}
	return kept;
}

int
pm_expr_select(PmExpr *expr, const PmFrame *frame, uint32_t *places)
{
	if (expr->select != NULL)
		return expr->select(expr, frame, places);
	return pm_true_rows(pm_expr_evaluate(expr, frame), frame->count, places);
}

static PmVector
evaluate_column(PmExpr *expr, const PmFrame *frame)
{
	const PmVector *column = &frame->columns[expr->column];

	if (frame->rows == NULL)
		return *column;
	return pm_gather(column, frame->rows, frame->count, &expr->room);
}

PmExpr *
pm_expr_column(PmExecutor *executor, int column, PmValueType type)
{
	PmExpr *expr =
		pm_expr_create(executor, sizeof(PmExpr), type, evaluate_column);

	expr->column = column;
	expr->is_cheap = true;
	return expr;
}

static PmVector
evaluate_scalar(PmExpr *expr, const PmFrame *frame)
{
	Scalar *scalar = (Scalar *) expr;

	if (scalar->source != NULL && scalar->epoch != scalar->executor->epoch)
	{
		PmFrame			one = pm_frame(NULL, NULL, 1);
		const PmVector *vector = pm_expr_evaluate(scalar->source, &one);

		scalar->storage = vector->storage;
		scalar->value = pm_vector_value(vector, 0);
		scalar->epoch = scalar->executor->epoch;
		scalar->filled = 0;
	}
	if (scalar->filled < frame->count)
	{
		scalar->filled =
			pm_min(pm_max(frame->count, 2 * scalar->filled), PM_BATCH_ROWS);
		scalar->vector = pm_repeated_vector(scalar->storage, &scalar->value,
											scalar->filled, &expr->room);
	}
	return scalar->vector;
}

PmExpr *
pm_expr_scalar(PmExecutor *executor, PmExpr *source)
{
	Scalar *scalar =
		pm_expr_create(executor, sizeof(Scalar), source->type, evaluate_scalar);

	scalar->expr.is_scalar = true;
	scalar->expr.is_cheap = source->is_cheap;
	scalar->executor = executor;
	scalar->source = source;
	scalar->epoch = executor->epoch - 1;
	return &scalar->expr;
}

PmExpr *
pm_expr_constant(PmExecutor *executor, PmValueType type, PmStorage storage,
				 const PmValue *value)
{
	Scalar *scalar =
		pm_expr_create(executor, sizeof(Scalar), type, evaluate_scalar);

	scalar->expr.is_scalar = scalar->expr.is_cheap = true;
	scalar->storage = storage;
	scalar->value = *value;
	if (storage == PM_STORAGE_BYTES && !value->is_null)
		scalar->value.bytes = pm_bytes_copy(executor->arena, value->bytes);
	return &scalar->expr;
}

PmExpr *
pm_expr_integer(PmExecutor *executor, int64_t number)
{
	PmValue value = pm_number_value(number);
	Scalar *scalar = (Scalar *) pm_expr_constant(executor, PM_INTEGER_TYPE,
												 PM_STORAGE_INT64, &value);

	/*
	 * These need no memory, and an aggregate knows weights of 1 by their
	 * address.
	 */
	if (number == 0 || number == 1)
	{
		scalar->vector = pm_boolean_vector(number);
		scalar->filled = PM_BATCH_ROWS;
	}
	return &scalar->expr;
}

PmExpr *
pm_expr_null(PmExecutor *executor, PmValueType type)
{
	return pm_expr_constant(executor, type, pm_least_storage(type), &PM_NULL);
}
