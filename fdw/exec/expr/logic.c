/*
 * logic.c
 *		Choices, connectives and tests: the expressions that are not strict.
 *
 * An arm is evaluated on a frame of just the rows that reach it.  One that is
 * cheap takes the whole frame instead, which spares listing those rows.
 */
#include "exec/expr/call.h"
#include "exec/row_store.h"

/* Some places of a frame, and an expression's values at them. */
typedef struct Arm
{
	PmExpr	*expr;
	PmBuffer places;
	PmBuffer rows;
	int		 count;
	PmVector values;
} Arm;

typedef struct Choice
{
	PmExpr	   expr;
	PmExpr	  *condition; /* NULL for COALESCE */
	Arm		   arms[2];
	PmBuffer   takes_second;
	PmBuffer   order;
	PmBuilder  picked;
	PmRowStore merged;
} Choice;

typedef struct Connective
{
	PmExpr	 expr;
	PmExpr	*first;
	Arm		 second;
	int64_t	 decisive; /* the value of one term that settles the result */
	PmBuffer is_open;
	PmBuffer passed;
} Connective;

typedef struct Test
{
	PmExpr	expr;
	PmExpr *arg;
	int		accepted;
} Test;

static Arm
create_arm(PmExecutor *executor, PmExpr *expr)
{
	return (Arm){expr, pm_buffer(executor->arena), pm_buffer(executor->arena)};
}

static uint32_t *
arm_places(Arm *arm, const PmFrame *frame)
{
	return pm_room(&arm->places, frame->count, sizeof(uint32_t));
}

/* The frame of the arm's places, of which there must be some. */
static PmFrame
arm_frame(Arm *arm, const PmFrame *frame)
{
	const uint32_t *places = (const uint32_t *) arm->places.data;
	uint32_t	   *rows;

	if (arm->count == frame->count)
		return *frame;
	if (frame->rows == NULL)
		return pm_frame(frame->columns, places, arm->count);
	rows = pm_room(&arm->rows, arm->count, sizeof(uint32_t));
	for (int i = 0; i < arm->count; i++)
		rows[i] = frame->rows[places[i]];
	return pm_frame(frame->columns, rows, arm->count);
}

/* Evaluates an arm where the flags are as wanted. */
static void
evaluate_arm(Arm *arm, const PmFrame *frame, const uint8_t *flags, bool wanted)
{
	arm->count =
		pm_rows_flagged(flags, wanted, frame->count, arm_places(arm, frame));
	arm->values = pm_null_vector(arm->expr->type);
	if (arm->count > 0)
	{
		PmFrame own = arm_frame(arm, frame);

		arm->values = *pm_expr_evaluate(arm->expr, &own);
	}
}

static const uint8_t *
nulls_or_zeros(const PmVector *vector)
{
	return vector->nulls ? vector->nulls
						 : (const uint8_t *) pm_boolean_vector(false).int64s;
}

/* Flags the rows that are NULL, or whose truth is not the given one. */
static pm_kernel void
flag_other_than(const PmVector *truths, int64_t truth, int count,
				uint8_t *restrict flags)
{
	const uint8_t *nulls = nulls_or_zeros(truths);

	for (int i = 0; i < count; i++)
		flags[i] = (uint8_t) ((truths->int64s[i] ^ truth) & 1) | nulls[i];
}

static pm_kernel PmVector
blend(const PmVector *a, const PmVector *b, const uint8_t *takes_b, int count,
	  PmBuilder *room)
{
	int64_t *restrict numbers = pm_room(&room->values, count, sizeof(int64_t));
	const int64_t *a_numbers = a->int64s;
	const int64_t *b_numbers = b->int64s;
	const uint8_t *a_nulls = nulls_or_zeros(a);
	const uint8_t *b_nulls = nulls_or_zeros(b);
	uint8_t *restrict nulls = pm_room(&room->nulls, count, 1);
	uint8_t any = 0;

	for (int i = 0; i < count; i++)
		numbers[i] = a_numbers[i] ^
					 ((a_numbers[i] ^ b_numbers[i]) & -(int64_t) takes_b[i]);
	for (int i = 0; i < count; i++)
		any |= nulls[i] =
			(a_nulls[i] & ~takes_b[i]) | (b_nulls[i] & takes_b[i]);
	return pm_int64_vector(numbers, any ? nulls : NULL);
}

static PmVector
scatter_arms(Choice *choice, int count)
{
	PmBuilder *room = &choice->expr.room;
	int64_t	  *numbers = pm_room(&room->values, count, sizeof(int64_t));
	uint8_t	  *nulls = NULL;

	for (Arm *arm = choice->arms; arm < choice->arms + 2; arm++)
	{
		const uint32_t *places = (const uint32_t *) arm->places.data;

		for (int i = 0; i < arm->count; i++)
			numbers[places[i]] = arm->values.int64s[i];
		if (arm->values.nulls != NULL && nulls == NULL)
			nulls = memset(pm_room(&room->nulls, count, 1), 0, count);
		for (int i = 0; arm->values.nulls != NULL && i < arm->count; i++)
			nulls[places[i]] = arm->values.nulls[i];
	}
	return pm_int64_vector(numbers, nulls);
}

/* Bytes of two heaps, or decimals of two storages, meet in a store. */
static PmVector
merge_arms(Choice *choice, int count)
{
	uint32_t *order = pm_room(&choice->order, count, sizeof(uint32_t));

	pm_row_store_reset(&choice->merged);
	for (Arm *arm = choice->arms; arm < choice->arms + 2; arm++)
	{
		const uint32_t *places = (const uint32_t *) arm->places.data;

		for (int i = 0; i < arm->count; i++)
			order[places[i]] = (uint32_t) (choice->merged.count + i);
		pm_row_store_append(&choice->merged, &arm->values, NULL, arm->count);
	}
	return pm_gather(choice->merged.vectors, order, count, &choice->expr.room);
}

static bool
are_int64(const PmVector *a, const PmVector *b)
{
	return a->storage == PM_STORAGE_INT64 && b->storage == PM_STORAGE_INT64;
}

/* Flags the rows that take the second arm.  Returns NULL if none does. */
static const uint8_t *
decide(Choice *choice, const PmFrame *frame)
{
	const uint8_t *decided;

	if (choice->condition == NULL)
		decided = pm_expr_evaluate(choice->arms[0].expr, frame)->nulls;
	else
	{
		uint8_t *flags = pm_room(&choice->takes_second, frame->count, 1);

		flag_other_than(pm_expr_evaluate(choice->condition, frame), true,
						frame->count, flags);
		decided = flags;
	}
	return decided && memchr(decided, 1, frame->count) ? decided : NULL;
}

static PmVector
evaluate_choice(PmExpr *expr, const PmFrame *frame)
{
	Choice		  *choice = (Choice *) expr;
	Arm			  *a = &choice->arms[0];
	Arm			  *b = &choice->arms[1];
	const uint8_t *takes_b = decide(choice, frame);

	if (takes_b == NULL)
		return *pm_expr_evaluate(a->expr, frame);
	if (memchr(takes_b, 0, frame->count) == NULL)
		return *pm_expr_evaluate(b->expr, frame);
	if ((a->expr->is_cheap || choice->condition == NULL) && b->expr->is_cheap &&
		pm_least_storage(expr->type) == PM_STORAGE_INT64 &&
		are_int64(pm_expr_evaluate(a->expr, frame),
				  pm_expr_evaluate(b->expr, frame)))
		return blend(&a->expr->result, &b->expr->result, takes_b, frame->count,
					 &expr->room);

	if (choice->condition != NULL)
		evaluate_arm(a, frame, takes_b, false);
	else
	{
		uint32_t *places = arm_places(a, frame);

		a->count = pm_rows_flagged(takes_b, false, frame->count, places);
		a->values =
			pm_gather(&a->expr->result, places, a->count, &choice->picked);
	}
	evaluate_arm(b, frame, takes_b, true);
	return are_int64(&a->values, &b->values)
			   ? scatter_arms(choice, frame->count)
			   : merge_arms(choice, frame->count);
}

PmExpr *
pm_expr_choice(PmExecutor *executor, PmExpr *condition, PmExpr *a, PmExpr *b)
{
	Choice *choice =
		pm_expr_create(executor, sizeof(Choice), a->type, evaluate_choice);

	pm_assert(pm_same_type(a->type, b->type));
	choice->expr.is_cheap = (condition == NULL || condition->is_cheap) &&
							a->is_cheap && b->is_cheap;
	choice->condition = condition;
	choice->arms[0] = create_arm(executor, a);
	choice->arms[1] = create_arm(executor, b);
	choice->takes_second = choice->order = pm_buffer(executor->arena);
	pm_builder_init(&choice->picked, executor->arena, PM_STORAGE_INT64);
	pm_row_store_init(&choice->merged, executor->arena, 1, &a->type);
	return &choice->expr;
}

PmExpr *
pm_expr_coalesce(PmExecutor *executor, PmExpr *a, PmExpr *b)
{
	return pm_expr_choice(executor, NULL, a, b);
}

/* A term that is decisive settles the result; else a NULL makes it NULL. */
static pm_kernel PmVector
connect(const PmVector *a, const PmVector *b, int64_t decisive, int count,
		PmBuilder *room)
{
	int64_t *restrict truths = pm_room(&room->values, count, sizeof(int64_t));
	uint8_t *restrict nulls = pm_room(&room->nulls, count, 1);
	const uint8_t *a_nulls = nulls_or_zeros(a);
	const uint8_t *b_nulls = nulls_or_zeros(b);
	const int64_t *a_truths = a->int64s;
	const int64_t *b_truths = b->int64s;

	for (int i = 0; i < count; i++)
	{
		int64_t is_open = ((a_truths[i] ^ decisive) | a_nulls[i]) &
						  ((b_truths[i] ^ decisive) | b_nulls[i]) & 1;

		truths[i] = is_open ^ decisive;
		nulls[i] = (uint8_t) is_open & (a_nulls[i] | b_nulls[i]);
	}
	return pm_int64_vector(truths, a->nulls || b->nulls ? nulls : NULL);
}

static PmVector
evaluate_connective(PmExpr *expr, const PmFrame *frame)
{
	Connective	   *connective = (Connective *) expr;
	Arm			   *second = &connective->second;
	const PmVector *a = pm_expr_evaluate(connective->first, frame);
	int				count = frame->count;
	uint8_t		   *flags;
	int64_t		   *truths;
	PmVector		b;

	if (second->expr->is_cheap)
		return connect(a, pm_expr_evaluate(second->expr, frame),
					   connective->decisive, count, &expr->room);

	flags = pm_room(&connective->is_open, count, 1);
	flag_other_than(a, connective->decisive, count, flags);
	evaluate_arm(second, frame, flags, true);
	truths = memset(pm_room(&connective->passed, count, sizeof(int64_t)), 0,
					count * sizeof(int64_t));
	for (int i = 0; i < second->count; i++)
	{
		uint32_t place = ((const uint32_t *) second->places.data)[i];

		truths[place] = second->values.int64s[i];
		flags[place] = pm_vector_is_null(&second->values, i);
	}
	b = pm_int64_vector(truths, second->values.nulls ? flags : NULL);
	return connect(a, &b, connective->decisive, count, &expr->room);
}

/* As in any qual, a NULL ends the tests on a row. */
static int
select_both(PmExpr *expr, const PmFrame *frame, uint32_t *places)
{
	Connective *connective = (Connective *) expr;
	Arm		   *second = &connective->second;
	uint32_t   *reached = arm_places(second, frame);
	PmFrame		own;
	int			count;

	second->count = pm_expr_select(connective->first, frame, reached);
	if (second->count == 0)
		return 0;
	own = arm_frame(second, frame);
	count = pm_expr_select(second->expr, &own, places);
	for (int i = 0; i < count; i++)
		places[i] = reached[places[i]];
	return count;
}

static PmExpr *
create_connective(PmExecutor *executor, PmExpr *a, PmExpr *b, bool decisive)
{
	Connective *connective = pm_expr_create(
		executor, sizeof(Connective), PM_INTEGER_TYPE, evaluate_connective);

	connective->expr.is_cheap = a->is_cheap && b->is_cheap;
	connective->expr.select = decisive ? NULL : select_both;
	connective->first = a;
	connective->second = create_arm(executor, b);
	connective->decisive = decisive;
	connective->is_open = connective->passed = pm_buffer(executor->arena);
	return &connective->expr;
}

PmExpr *
pm_expr_and(PmExecutor *executor, PmExpr *a, PmExpr *b)
{
	return create_connective(executor, a, b, false);
}

PmExpr *
pm_expr_or(PmExecutor *executor, PmExpr *a, PmExpr *b)
{
	return create_connective(executor, a, b, true);
}

static PmVector
evaluate_test(PmExpr *expr, const PmFrame *frame)
{
	Test		   *test = (Test *) expr;
	const PmVector *arg = pm_expr_evaluate(test->arg, frame);
	const uint8_t  *nulls = nulls_or_zeros(arg);
	int64_t			if_false = (test->accepted & PM_IS_FALSE) != 0;
	int64_t			if_true = (test->accepted & PM_IS_TRUE) != 0;
	int64_t			if_null = (test->accepted & PM_IS_UNKNOWN) != 0;
	int				count = frame->count;
	int64_t *restrict truths =
		pm_room(&expr->room.values, count, sizeof(int64_t));

	/* A test for NULL takes any type, and so must not look at the values. */
	for (int i = 0; if_false == if_true && i < count; i++)
		truths[i] = nulls[i] ? if_null : if_true;
	for (int i = 0; if_false != if_true && i < count; i++)
		truths[i] = nulls[i] ? if_null : (arg->int64s[i] ^ if_false) & 1;
	return pm_int64_vector(truths, NULL);
}

PmExpr *
pm_expr_truth_test(PmExecutor *executor, PmExpr *a, int accepted)
{
	Test *test =
		pm_expr_create(executor, sizeof(Test), PM_INTEGER_TYPE, evaluate_test);

	test->expr.is_cheap = a->is_cheap;
	test->arg = a;
	test->accepted = accepted;
	return &test->expr;
}

PmExpr *
pm_expr_null_test(PmExecutor *executor, PmExpr *a, bool wanted)
{
	return pm_expr_truth_test(
		executor, a, wanted ? PM_IS_UNKNOWN : PM_IS_FALSE | PM_IS_TRUE);
}
