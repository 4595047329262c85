/*
 * arithmetic.c
 *		The aggregate functions sum and product, with Java's arithmetic.
 *
 * An integer that overflows wraps, unless the table asks for an error.  A
 * DECIMAL that overflows is NULL.
 */
#include "scan/engine/aggregator.h"

typedef enum Operator
{
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE
} Operator;

static bool
fails_on_overflow(const PmAggregator *agg)
{
	return *(const bool *) agg->state;
}

static pm_noreturn void
reject_zero(const PmAggregator *agg)
{
	pm_aggregator_error(agg, PM_ERROR_DIVISION_BY_ZERO,
						"The table retracts a factor of zero.", NULL);
}

static pm_always_inline int64_t
integer_result(const PmAggregator *agg, Operator op, int64_t a, int64_t b)
{
	int		 spare = 64 - pm_integer_bits(agg->field->type);
	PmInt128 wide = a;
	int64_t	 wrapped;

	if (op == DIVIDE && b == 0)
		reject_zero(agg);
	wide = op == ADD		? wide + b
		   : op == SUBTRACT ? wide - b
		   : op == MULTIPLY ? wide * b
							: wide / b;
	wrapped = (int64_t) ((uint64_t) wide << spare) >> spare;
	if (wrapped != wide && fails_on_overflow(agg))
		pm_aggregator_error(agg, PM_ERROR_NUMERIC_RANGE,
							"The result is out of range for the column's type.",
							NULL);
	return wrapped;
}

/* Computing in double and rounding to float gives the same result as float. */
static pm_always_inline int64_t
float_result(const PmAggregator *agg, Operator op, double a, double b)
{
	double result = op == ADD		 ? a + b
					: op == SUBTRACT ? a - b
					: op == MULTIPLY ? a * b
									 : a / b;

	return pm_double_encode(agg->field->type->kind == PM_FLOAT ? (float) result
															   : result);
}

static PmUint128
magnitude(PmInt128 number)
{
	return number < 0 ? 0 - (PmUint128) number : (PmUint128) number;
}

static PmValue
fit_decimal(const PmType *type, PmUint128 digits, bool negative)
{
	if (digits >= (PmUint128) pm_power_of_ten(type->precision))
		return PM_NULL;
	return pm_number_value(negative ? -(PmInt128) digits : (PmInt128) digits);
}

/*
 * a * b / c, rounded half up, for operands up to 2^127.  If the quotient is too
 * large for any DECIMAL, the result is too, but is not exact.
 */
static PmUint128
multiply_divide(PmUint128 a, PmUint128 b, PmUint128 c)
{
	PmUint128 quotient = 0;
	PmUint128 rest = 0;

	pm_assert(c > 0);
	if (!__builtin_mul_overflow(a, b, &rest))
		return rest / c + (rest % c >= c - rest % c);

	/* Multiply a bit at a time, keeping the product as quotient and rest. */
	rest = 0;
	for (int bit = 127; bit >= 0; bit--)
	{
		if (quotient >> 126)
			return PM_INT128_MAX;
		quotient = 2 * quotient + (2 * rest >= c);
		rest = 2 * rest % c;
		if (b >> bit & 1)
		{
			quotient += a / c + (rest + a % c >= c);
			rest = (rest + a % c) % c;
		}
	}
	return quotient + (rest >= c - rest);
}

/* Java raises an error unless the quotient has finitely many decimal digits. */
static void
check_quotient_terminates(const PmAggregator *agg, PmUint128 dividend,
						  PmUint128 divisor)
{
	if (divisor == 0)
		reject_zero(agg);
	while (divisor % 2 == 0)
		divisor /= 2;
	while (divisor % 5 == 0)
		divisor /= 5;
	if (dividend % divisor != 0)
		pm_aggregator_error(
			agg, PM_ERROR_INVALID_VALUE,
			"Retracting a factor gives a quotient with endless digits.", NULL);
}

static PmValue
scale_decimal(const PmAggregator *agg, Operator op, PmInt128 a, PmInt128 b)
{
	const PmType *type = agg->field->type;
	PmUint128	  one = pm_power_of_ten(type->scale);

	if (op == MULTIPLY)
		return fit_decimal(type,
						   multiply_divide(magnitude(a), magnitude(b), one),
						   (a < 0) != (b < 0));
	check_quotient_terminates(agg, magnitude(a), magnitude(b));
	return fit_decimal(type, multiply_divide(magnitude(a), one, magnitude(b)),
					   (a < 0) != (b < 0));
}

/*
 * As in Java, a sum of up to 18 digits may exceed its precision within a long.
 */
static pm_always_inline void
sum_decimal(const PmAggregator *agg, Operator op, PmValue *value, PmInt128 term)
{
	PmInt128 sum;

	if (op == ADD ? __builtin_add_overflow(value->number, term, &sum)
				  : __builtin_sub_overflow(value->number, term, &sum))
		*value = PM_NULL;
	else if (agg->storage == PM_STORAGE_INT64 && sum == (int64_t) sum)
		pm_value_store_number(value, sum);
	else
		*value = fit_decimal(agg->field->type, magnitude(sum), sum < 0);
}

static pm_always_inline void
apply(const PmAggregator *agg, Operator op, PmValue *value,
	  const PmValue *input)
{
	const PmType *type = agg->field->type;
	int64_t		  a = (int64_t) value->number;
	int64_t		  b = (int64_t) input->number;

	if (pm_type_is_integer(type))
		pm_value_store_number(value, integer_result(agg, op, a, b));
	else if (pm_type_is_float(type))
		pm_value_store_number(value, float_result(agg, op, pm_double_decode(a),
												  pm_double_decode(b)));
	else if (op == ADD || op == SUBTRACT)
		sum_decimal(agg, op, value, input->number);
	else
		*value = scale_decimal(agg, op, value->number, input->number);
}

static PmValue
negate(const PmAggregator *agg, PmInt128 number)
{
	const PmType *type = agg->field->type;

	if (pm_type_is_integer(type))
		return pm_number_value(
			integer_result(agg, SUBTRACT, 0, (int64_t) number));
	if (pm_type_is_float(type))
		return pm_number_value(
			pm_double_encode(-pm_double_decode((int64_t) number)));
	return fit_decimal(type, magnitude(number), number > 0);
}

static void
add(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input))
		apply(agg, ADD, value, input);
}

static void
subtract(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (input->is_null)
		return;
	if (value->is_null)
		*value = negate(agg, input->number);
	else
		apply(agg, SUBTRACT, value, input);
}

static void
multiply(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!pm_take_other_if_null(value, input))
		apply(agg, MULTIPLY, value, input);
}

static void
divide(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	if (!value->is_null && !input->is_null)
		apply(agg, DIVIDE, value, input);
}

static bool
bind_steps(PmAggregator *agg, PmAggregateStep forward, PmAggregateStep backward)
{
	const PmType *type = agg->field->type;
	bool		 *fails = pm_new(agg->arena, bool);

	*fails = pm_aggregator_flag(
		agg, pm_sprintf(agg->arena, "%s.fail-on-overflow", agg->function));
	agg->state = fails;
	agg->add = forward;
	agg->retract = backward;
	return pm_type_is_integer(type) || pm_type_is_float(type) ||
		   type->kind == PM_DECIMAL;
}

bool
pm_bind_sum(PmAggregator *agg)
{
	return bind_steps(agg, add, subtract);
}

bool
pm_bind_product(PmAggregator *agg)
{
	return bind_steps(agg, multiply, divide);
}
