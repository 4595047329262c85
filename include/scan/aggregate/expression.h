/*
 * expression.h
 *		Arithmetic and CASE over a batch, with PostgreSQL's results and errors.
 *
 * Integers and decimals are exact.  Each batch of a column is measured, and
 * from that follows how many bits every result can have.  So no operation tests
 * for overflow: it runs on one word where that is enough, and on more where it
 * is not.  A float is held as pm_double_encode() of its value.
 *
 * An expression owns the memory of its last result.  It may be part of several
 * others, but not both inside and outside one branch of a choice.
 */
#ifndef PM_SCAN_AGGREGATE_EXPRESSION_H
#define PM_SCAN_AGGREGATE_EXPRESSION_H

#include "predicate/filter.h"
#include "scan/aggregate/wide.h"

/* Any sum of so wide a number still fits in PM_MAX_WORDS. */
#define PM_MAX_EXPR_BITS  (64 * (PM_MAX_WORDS - 1) - 1)
#define PM_MAX_EXPR_SCALE UINT8_MAX

#define PM_SCALE_VARIES (-1)

/* The rows that an expression is evaluated on. */
typedef struct PmExprInput
{
	const PmVector	*columns;
	PmSelection		 selection;
	PmFilter *const *conditions;
	uint64_t		 stamp; /* tells it from every other input */
} PmExprInput;

/* An expression's values: one for each selected row, with no gaps. */
typedef struct PmOperand
{
	int			   words; /* of each number; 0 for bytes */
	int			   bits;  /* every slot is at least -2^bits, and below 2^bits */
	const int64_t *numbers;
	const uint8_t *nulls;  /* may be absent if there is none */
	const uint8_t *scales; /* shown; present if and only if they vary */

	/* If known: the least and greatest value, or low > high if all are NULL. */
	bool	has_bounds;
	int64_t low;
	int64_t high;

	/* Bytes stay where they are. */
	const PmVector *vector;
	PmSelection		selection;
} PmOperand;

typedef enum PmOperator
{
	PM_ADD,
	PM_SUBTRACT,
	PM_MULTIPLY,
	PM_DIVIDE,	 /* of exact numbers, only integers of one word */
	PM_REMAINDER /* likewise, and not of floats */
} PmOperator;

/* Seconds by which a zone is ahead of UTC at a Unix time. */
typedef int32_t (*PmZoneOffset)(int64_t unix_seconds);

typedef struct PmExpr PmExpr;

struct PmExpr
{
	int column; /* if it is just that; else -1 */
	int bits;	/* as in PmOperand, for any batch; -1 for bytes */
	int scale;	/* a number stands for itself over ten to this power */
	int shown;	/* PostgreSQL's display scale, or PM_SCALE_VARIES */

	/* The rest is private. */
	void (*compute)(PmExpr *expr, const PmExprInput *input);
	PmExpr		   *left;
	PmExpr		   *right;
	PmOperator		op;
	PmValue			constant;
	int				condition;
	const char	   *type_name;
	struct PmSteps *steps;
	uint64_t		stamp;
	PmOperand		result;
	PmBuffer		numbers;
	PmBuffer		nulls;
	PmBuffer		scales;
	PmBuffer		scratch[2];
};

extern PmExpr *pm_expr_column(PmArena *arena, int column, const PmType *type);
extern PmExpr *pm_expr_constant(PmArena *arena, PmValue value, int scale);

/*
 * These two, on exact numbers, return NULL if the result could exceed the
 * limits above.  A choice takes "a" where the numbered condition holds.
 */
extern PmExpr *pm_expr_exact(PmArena *arena, PmOperator op, PmExpr *a,
							 PmExpr *b);
extern PmExpr *pm_expr_choice(PmArena *arena, int condition, PmExpr *a,
							  PmExpr *b);

/* Raises "TYPE out of range" for a number of more bits, at most 63. */
extern PmExpr *pm_expr_checked(PmArena *arena, PmExpr *a, int bits,
							   const char *type_name);

/* Arithmetic in double precision. */
extern PmExpr *pm_expr_float(PmArena *arena, PmOperator op, PmExpr *a,
							 PmExpr *b);

/* The double nearest to an exact number; NULL if that can exceed 127 bits. */
extern PmExpr *pm_expr_to_float(PmArena *arena, PmExpr *a);

/*
 * Numbers the minutes, hours or days, given in seconds, in which a timestamp
 * column lies.  Two times with one number are in the same step on the zone's
 * clock, and have the same offset.  The zone is NULL for UTC.
 */
extern PmExpr *pm_expr_step(PmArena *arena, PmExpr *column, int seconds,
							PmZoneOffset zone);

/* The result lasts until the expression is evaluated on another input. */
extern const PmOperand *pm_expr_evaluate(PmExpr			   *expr,
										 const PmExprInput *input);

/* The same columns, but other rows. */
extern PmExprInput pm_expr_input_narrow(const PmExprInput *input,
										PmSelection		   selection);

/* How one value of the expression is held, if it has at most 127 bits. */
static inline PmStorage
pm_expr_storage(const PmExpr *expr)
{
	if (expr->bits < 0)
		return PM_STORAGE_BYTES;
	return expr->bits < 64 ? PM_STORAGE_INT64 : PM_STORAGE_INT128;
}

static inline bool
pm_operand_is_null(const PmOperand *operand, int i)
{
	return operand->nulls != NULL && operand->nulls[i];
}

/* One value, of at most 127 bits. */
static inline PmValue
pm_operand_value(const PmOperand *operand, int i)
{
	if (pm_operand_is_null(operand, i))
		return PM_NULL;
	if (operand->words == 0)
		return pm_bytes_value(pm_vector_bytes(
			operand->vector, pm_selected(operand->selection, i)));
	return pm_number_value(pm_wide_value(
		operand->numbers + (size_t) i * operand->words, operand->words));
}

/* The least and greatest number of one word; low > high if all are NULL. */
extern void pm_operand_bounds(const PmOperand *operand, int count, int64_t *low,
							  int64_t *high);

/* Raises as PostgreSQL does when finite floats give an infinite result. */
extern pm_noreturn void pm_report_float_overflow(void);

/* For the files that implement expressions. */
extern PmExpr *pm_expr_create(PmArena *arena,
							  void (*compute)(PmExpr *, const PmExprInput *),
							  PmExpr *left, PmExpr *right);

/* Gives the result room for so many numbers of so many bits. */
extern int64_t *pm_expr_room(PmExpr *expr, int count, int bits);

/* The operand's numbers with another length, copied to "room" if need be. */
extern const int64_t *pm_operand_resize(const PmOperand *operand, int count,
										int words, PmBuffer *room);

/* The operand's display scales, written to "room" if they are all one. */
extern const uint8_t *pm_expr_scales(const PmExpr *expr, int count,
									 PmBuffer *room);

/* The same number over a higher power of ten, or NULL if it is too wide. */
extern PmExpr *pm_expr_rescale(PmArena *arena, PmExpr *a, int scale);

#endif
