/*
 * integers.c
 *		The kernels of integers, booleans and floats.
 *
 * A loop computes every row and gathers what would tell of an overflow, without
 * a branch, so that the compiler can vectorize it.  The slot of a NULL may then
 * cause a needless refusal, but never a wrong answer.
 */
#include <math.h>

#include "exec/expr/call.h"

#define COMPARE_ALL(to, count, accepted, a, b) \
	do \
	{ \
		int64_t negated = __builtin_popcountll(accepted) > 1; \
		int64_t tested = negated ? 7 ^ (accepted) : (accepted); \
\
		for (int i = 0; tested == PM_LESS && i < (count); i++) \
			(to)[i] = ((a) < (b)) ^ negated; \
		for (int i = 0; tested == PM_EQUAL && i < (count); i++) \
			(to)[i] = ((a) == (b)) ^ negated; \
		for (int i = 0; tested == PM_GREATER && i < (count); i++) \
			(to)[i] = ((a) > (b)) ^ negated; \
	} while (0)

static pm_kernel void
compare_integers(const int64_t *a, const int64_t *b, int64_t accepted,
				 int count, int64_t *restrict to)
{
	COMPARE_ALL(to, count, accepted, a[i], b[i]);
}

static pm_kernel void
compare_floats(const int64_t *a, const int64_t *b, int64_t accepted, int count,
			   int64_t *restrict to)
{
	COMPARE_ALL(to, count, accepted, pm_float_key(a[i]), pm_float_key(b[i]));
}

PM_KERNEL(pm_compare_integers)
{
	compare_integers(args[0].int64s, args[1].int64s, call->spec.parameter,
					 count, pm_call_numbers(call, count));
	return true;
}

PM_KERNEL(pm_compare_floats)
{
	compare_floats(args[0].int64s, args[1].int64s, call->spec.parameter, count,
				   pm_call_numbers(call, count));
	return true;
}

PM_KERNEL(pm_boolean_not)
{
	int64_t *restrict to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
		to[i] = args[0].int64s[i] ^ 1;
	return true;
}

/* Given the bits of all results, ORed: does each fit the call's type? */
static bool
fits_type(const PmCall *call, uint64_t bits)
{
	return bits >> (call->spec.parameter - 1) == 0;
}

/* The top bit of the result tells of an overflow, and the rest of the size. */
static pm_kernel uint64_t
add_all(const int64_t *a, const int64_t *b, bool subtracts, int count,
		int64_t *restrict to)
{
	uint64_t flip = -(uint64_t) subtracts;
	uint64_t bits = 0;

	for (int i = 0; i < count; i++)
	{
		uint64_t term = (uint64_t) b[i] ^ flip;
		uint64_t sum = (uint64_t) a[i] + term + subtracts;

		to[i] = (int64_t) sum;
		bits |=
			pm_unsigned_bits(to[i]) |
			((sum ^ (uint64_t) a[i]) & (sum ^ term) & ~(uint64_t) INT64_MAX);
	}
	return bits;
}

PM_KERNEL(pm_integer_add)
{
	return fits_type(call, add_all(args[0].int64s, args[1].int64s, false, count,
								   pm_call_numbers(call, count)));
}

PM_KERNEL(pm_integer_subtract)
{
	return fits_type(call, add_all(args[0].int64s, args[1].int64s, true, count,
								   pm_call_numbers(call, count)));
}

PM_KERNEL(pm_integer_negate)
{
	return fits_type(call,
					 add_all(pm_boolean_vector(false).int64s, args[0].int64s,
							 true, count, pm_call_numbers(call, count)));
}

PM_KERNEL(pm_integer_multiply)
{
	int64_t *to = pm_call_numbers(call, count);
	uint64_t bits = 0;
	bool	 overflows = false;

	for (int i = 0; i < count; i++)
	{
		overflows |= __builtin_mul_overflow(args[0].int64s[i],
											args[1].int64s[i], &to[i]);
		bits |= pm_unsigned_bits(to[i]);
	}
	return !overflows && fits_type(call, bits);
}

static pm_always_inline bool
divide_all(PmCall *call, const PmVector *args, int count, bool wants_remainder)
{
	int64_t *to = pm_call_numbers(call, count);
	uint64_t bits = 0;

	for (int i = 0; i < count; i++)
	{
		int64_t a = args[0].int64s[i];
		int64_t b = args[1].int64s[i];

		if (pm_likely(b != 0 && a != INT64_MIN))
			to[i] = wants_remainder ? a % b : a / b;
		else if (pm_call_is_null(call, i))
			to[i] = 0;
		else
			return false;
		bits |= pm_unsigned_bits(to[i]);
	}
	return fits_type(call, bits);
}

PM_KERNEL(pm_integer_divide)
{
	return divide_all(call, args, count, false);
}

PM_KERNEL(pm_integer_remainder)
{
	return divide_all(call, args, count, true);
}

PM_KERNEL(pm_integer_abs)
{
	int64_t *restrict to = pm_call_numbers(call, count);
	uint64_t bits = 0;

	for (int i = 0; i < count; i++)
	{
		int64_t	 number = args[0].int64s[i];
		uint64_t size = pm_unsigned_bits(number) + (number < 0);

		to[i] = (int64_t) size;
		bits |= size;
	}
	return fits_type(call, bits);
}

PM_KERNEL(pm_integer_narrow)
{
	uint64_t bits = 0;

	if (args[0].storage != PM_STORAGE_INT64)
		return false;
	for (int i = 0; i < count; i++)
		bits |= pm_unsigned_bits(args[0].int64s[i]);
	call->result = args[0];
	return fits_type(call, bits);
}

PM_KERNEL(pm_integer_bitwise)
{
	const int64_t *a = args[0].int64s;
	const int64_t *b = args[1].int64s;
	int64_t *restrict to = pm_call_numbers(call, count);
	int64_t sign = call->spec.parameter;

	for (int i = 0; i < count; i++)
		to[i] = sign == '&'	  ? a[i] & b[i]
				: sign == '|' ? a[i] | b[i]
							  : a[i] ^ b[i];
	return true;
}

PM_KERNEL(pm_integer_extreme)
{
	int64_t *to = pm_call_numbers(call, count);
	uint8_t *nulls = pm_room(&call->scratch.nulls, count, 1);

	for (int i = 0; i < count; i++)
	{
		bool	lacks_a = pm_vector_is_null(&args[0], i);
		bool	lacks_b = pm_vector_is_null(&args[1], i);
		int64_t a = args[lacks_a].int64s[i];
		int64_t b = args[!lacks_b].int64s[i];

		to[i] = call->spec.parameter ? pm_max(a, b) : pm_min(a, b);
		nulls[i] = lacks_a & lacks_b;
	}
	call->result.nulls = args[0].nulls && args[1].nulls ? nulls : NULL;
	return true;
}

/* It takes only digits, after a minus sign if any, and too few to overflow. */
PM_KERNEL(pm_integer_from_text)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		bool	is_negative = text.length > 0 && text.data[0] == '-';
		bool	is_plain = text.length > is_negative && text.length <= 18;

		to[i] = 0;
		for (size_t at = is_negative; is_plain && at < text.length; at++)
		{
			is_plain = text.data[at] >= '0' && text.data[at] <= '9';
			to[i] = 10 * to[i] + text.data[at] - '0';
		}
		if ((!is_plain || to[i] >> (call->spec.parameter - 1) != 0) &&
			!pm_call_is_null(call, i))
			return false;
		to[i] = is_negative ? -to[i] : to[i];
	}
	return true;
}

PM_KERNEL(pm_integer_to_float)
{
	int64_t *restrict to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
		to[i] = pm_double_encode((double) args[0].int64s[i]);
	return true;
}

PM_KERNEL(pm_float_one_zero)
{
	int64_t *restrict to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
		to[i] = pm_float_key(args[0].int64s[i]);
	return true;
}

/* Would PostgreSQL report an overflow, an underflow or a division by zero? */
static bool
is_float_error(char sign, double a, double b, double result)
{
	if (sign == '/' && b == 0)
		return true;
	if (isinf(a) || isinf(b))
		return false;
	return isinf(result) ||
		   (result == 0 && a != 0 && b != 0 && (sign == '*' || sign == '/'));
}

static pm_always_inline bool
compute_floats(PmCall *call, const PmVector *args, int count, char sign)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
	{
		double a = pm_double_decode(args[0].int64s[i]);
		double b = pm_double_decode(args[1].int64s[i]);
		double result = sign == '+'	  ? a + b
						: sign == '-' ? a - b
						: sign == '*' ? a * b
									  : a / b;

		if (pm_unlikely(result == 0 || !isfinite(result)) &&
			!pm_call_is_null(call, i) && is_float_error(sign, a, b, result))
			return false;
		to[i] = pm_double_encode(result);
	}
	return true;
}

PM_KERNEL(pm_float_arithmetic)
{
	switch (call->spec.parameter)
	{
		case '+':
			return compute_floats(call, args, count, '+');
		case '-':
			return compute_floats(call, args, count, '-');
		case '*':
			return compute_floats(call, args, count, '*');
		default:
			return compute_floats(call, args, count, '/');
	}
}

/* The sum of an average starts from 0, and so is never -0. */
PM_KERNEL(pm_float_average)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
		to[i] = pm_double_encode((pm_double_decode(args[0].int64s[i]) + 0.0) /
								 (double) pm_max(args[1].int64s[i], 1));
	return true;
}

static pm_always_inline double
apply_function(PmFloatFunction function, double a, double b)
{
	switch (function)
	{
		case PM_FLOAT_NEGATE:
			return -a;
		case PM_FLOAT_ABS:
			return fabs(a);
		case PM_FLOAT_FLOOR:
			return floor(a);
		case PM_FLOAT_CEILING:
			return ceil(a);
		case PM_FLOAT_ROUND:
			return rint(a);
		case PM_FLOAT_TRUNCATE:
			return trunc(a);
		case PM_FLOAT_SQRT:
			return sqrt(a);
		case PM_FLOAT_LN:
			return log(a);
		case PM_FLOAT_LOG10:
			return log10(a);
		case PM_FLOAT_EXP:
			return exp(a);
		default:
			return pow(a, b);
	}
}

/* What is not finite, and what may have underflowed, is left to the host. */
static pm_kernel bool
apply_to_all(PmCall *call, const PmVector *args, int count)
{
	PmFloatFunction function = (PmFloatFunction) call->spec.parameter;
	const int64_t  *last = args[call->spec.nargs - 1].int64s;
	int64_t		   *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
	{
		double a = pm_double_decode(args[0].int64s[i]);
		double b = pm_double_decode(last[i]);
		double result = apply_function(function, a, b);

		if (pm_unlikely(
				!isfinite(a) || !isfinite(b) || !isfinite(result) ||
				(function >= PM_FLOAT_EXP && a != 0 && !isnormal(result))) &&
			!pm_call_is_null(call, i))
			return false;
		to[i] = pm_double_encode(result);
	}
	return true;
}

PM_KERNEL(pm_float_function)
{
	return apply_to_all(call, args, count);
}

PM_KERNEL(pm_float_to_integer)
{
	int64_t *to = pm_call_numbers(call, count);
	double	 bound = ldexp(1, (int) call->spec.parameter - 1);

	for (int i = 0; i < count; i++)
	{
		double whole = pm_call_is_null(call, i)
						   ? 0
						   : rint(pm_double_decode(args[0].int64s[i]));

		if (!(fabs(whole) < bound))
			return false;
		to[i] = (int64_t) whole;
	}
	return true;
}
