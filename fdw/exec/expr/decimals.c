/*
 * decimals.c
 *		The kernels of decimals.
 *
 * Sums and products are first tried in 64 bits, in a loop that also gathers the
 * sizes of the arguments.  If those prove too large, the chunk is done again a
 * row at a time in 128 bits, as are all the rarer functions.
 */
#include "exec/expr/call.h"

/* Doubles hold these integers, and these powers of ten, exactly. */
#define EXACT_BITS	 53
#define EXACT_POWERS 22

#define INT64_DIGITS 18

typedef bool (*Operation)(PmDecimal *a, PmDecimal b);

static int
scale_of(const PmCall *call, int arg)
{
	return call->spec.args[arg]->type.scale;
}

static int
bits_in(uint64_t ored)
{
	return 64 - __builtin_clzll(ored | 1);
}

static bool
are_narrow(const PmVector *args)
{
	return args[0].storage == PM_STORAGE_INT64 &&
		   args[1].storage == PM_STORAGE_INT64;
}

/* Computes a row at a time, into the storage that the call's type calls for. */
static pm_always_inline bool
compute_rows(PmCall *call, const PmVector *args, int count, Operation operation)
{
	int scale = call->spec.type.scale;
	int scales[2] = {scale_of(call, 0), scale_of(call, call->spec.nargs - 1)};
	const PmVector *last = &args[call->spec.nargs - 1];
	PmInt128	   *numbers = NULL;
	PmSpan		   *spans = NULL;

	if (scale == PM_ANY_SCALE)
		spans = pm_call_spans(call, count, NULL);
	else
		numbers = pm_room(&call->scratch.values, count, sizeof(PmInt128));
	call->room.heap.length = 0;
	for (int i = 0; i < count; i++)
	{
		PmDecimal a = {0, pm_max(scale, 0)};
		PmDecimal b;

		if (!pm_call_is_null(call, i) &&
			(!pm_decimal_at(&args[0], scales[0], i, &a) ||
			 !pm_decimal_at(last, scales[1], i, &b) || !operation(&a, b)))
			return false;
		if (spans != NULL)
			spans[i] = pm_decimal_encode(&call->room.heap, a);
		else
			numbers[i] = a.coefficient;
		pm_assert(spans != NULL || a.scale == scale);
	}
	call->result.heap = call->room.heap.data;
	if (numbers != NULL)
	{
		call->result.storage = PM_STORAGE_INT128;
		call->result.int128s = numbers;
		call->result =
			pm_decimal_narrow(&call->result, scale, count, &call->room);
	}
	return true;
}

/*
 * Sets "to" to a * a_factor + b * b_factor.  Returns false if it may overflow.
 */
static pm_kernel bool
combine_narrow(const int64_t *a, int64_t a_factor, const int64_t *b,
			   int64_t b_factor, int count, int64_t *restrict to)
{
	uint64_t a_bits = 0;
	uint64_t b_bits = 0;

	for (int i = 0; i < count; i++)
	{
		a_bits |= pm_unsigned_bits(a[i]);
		b_bits |= pm_unsigned_bits(b[i]);
		to[i] = (int64_t) ((uint64_t) a[i] * (uint64_t) a_factor +
						   (uint64_t) b[i] * (uint64_t) b_factor);
	}
	return bits_in(a_bits) + bits_in(pm_unsigned_bits(a_factor)) < 62 &&
		   bits_in(b_bits) + bits_in(pm_unsigned_bits(b_factor)) < 62;
}

/* Adds or subtracts two INT64 vectors at the larger of their scales. */
static bool
add_narrow(PmCall *call, const PmVector *args, int count, int sign, int64_t *to)
{
	int scale = pm_max(scale_of(call, 0), scale_of(call, 1));
	int a_shift = scale - scale_of(call, 0);
	int b_shift = scale - scale_of(call, 1);

	return are_narrow(args) && a_shift + b_shift <= INT64_DIGITS &&
		   combine_narrow(args[0].int64s, (int64_t) pm_power_of_ten(a_shift),
						  args[1].int64s,
						  sign * (int64_t) pm_power_of_ten(b_shift), count, to);
}

static bool
has_one_scale(const PmCall *call)
{
	return call->spec.type.scale != PM_ANY_SCALE;
}

PM_KERNEL(pm_decimals_add)
{
	return (has_one_scale(call) &&
			add_narrow(call, args, count, 1, pm_call_numbers(call, count))) ||
		   compute_rows(call, args, count, pm_decimal_add);
}

PM_KERNEL(pm_decimals_subtract)
{
	return (has_one_scale(call) &&
			add_narrow(call, args, count, -1, pm_call_numbers(call, count))) ||
		   compute_rows(call, args, count, pm_decimal_subtract);
}

static pm_kernel bool
multiply_narrow(const int64_t *a, const int64_t *b, int count,
				int64_t *restrict to)
{
	uint64_t a_bits = 0;
	uint64_t b_bits = 0;

	for (int i = 0; i < count; i++)
	{
		a_bits |= pm_unsigned_bits(a[i]);
		b_bits |= pm_unsigned_bits(b[i]);
		to[i] = (int64_t) ((uint64_t) a[i] * (uint64_t) b[i]);
	}
	return bits_in(a_bits) + bits_in(b_bits) < 63;
}

PM_KERNEL(pm_decimals_multiply)
{
	return (has_one_scale(call) && are_narrow(args) &&
			multiply_narrow(args[0].int64s, args[1].int64s, count,
							pm_call_numbers(call, count))) ||
		   compute_rows(call, args, count, pm_decimal_multiply);
}

PM_KERNEL(pm_decimals_divide)
{
	return compute_rows(call, args, count, pm_decimal_divide);
}

static bool
negate(PmDecimal *a, PmDecimal same)
{
	a->coefficient = 0;
	return pm_decimal_subtract(a, same);
}

static bool
take_size(PmDecimal *a, PmDecimal same)
{
	return a->coefficient >= 0 || negate(a, same);
}

static bool
trim(PmDecimal *a, PmDecimal same)
{
	pm_decimal_trim(a);
	return true;
}

static bool
take_root(PmDecimal *a, PmDecimal same)
{
	return pm_decimal_sqrt(a);
}

static bool
round_to(PmDecimal *a, PmDecimal scale)
{
	return scale.coefficient >= -PM_MAX_DECIMAL_SCALE &&
		   scale.coefficient <= PM_MAX_DECIMAL_SCALE &&
		   pm_decimal_round(a, (int) scale.coefficient);
}

PM_KERNEL(pm_decimals_negate)
{
	return compute_rows(call, args, count, negate);
}

PM_KERNEL(pm_decimals_abs)
{
	return compute_rows(call, args, count, take_size);
}

PM_KERNEL(pm_decimals_trim)
{
	return compute_rows(call, args, count, trim);
}

PM_KERNEL(pm_decimals_sqrt)
{
	return compute_rows(call, args, count, take_root);
}

/* Rounding goes the wrong way by less than one, if at all. */
static inline bool
round_towards(PmDecimal *a, int direction)
{
	PmDecimal exact = *a;

	if (!pm_decimal_round(a, 0))
		return false;
	a->coefficient +=
		pm_decimal_compare(exact, *a) == direction ? direction : 0;
	return true;
}

static bool
round_down(PmDecimal *a, PmDecimal same)
{
	return round_towards(a, -1);
}

static bool
round_up(PmDecimal *a, PmDecimal same)
{
	return round_towards(a, 1);
}

PM_KERNEL(pm_decimals_floor)
{
	return compute_rows(call, args, count, round_down);
}

PM_KERNEL(pm_decimals_ceiling)
{
	return compute_rows(call, args, count, round_up);
}

static bool
has_digits(const PmCall *call, int count, int64_t digits)
{
	PmInt128 bound = pm_power_of_ten((int) pm_min(digits, 38));

	for (int i = 0; i < count; i++)
	{
		PmDecimal decimal;

		if (!pm_call_is_null(call, i) &&
			(!pm_decimal_at(&call->result, 0, i, &decimal) ||
			 decimal.coefficient >= bound || decimal.coefficient <= -bound))
			return false;
	}
	return true;
}

PM_KERNEL(pm_decimals_round)
{
	int	 added = call->spec.type.scale - scale_of(call, 0);
	bool only_shifts = has_one_scale(call) && call->spec.type.scale > 0 &&
					   args[0].storage == PM_STORAGE_INT64 && added >= 0 &&
					   added <= INT64_DIGITS;

	if (!(only_shifts &&
		  combine_narrow(args[0].int64s, (int64_t) pm_power_of_ten(added),
						 args[0].int64s, 0, count,
						 pm_call_numbers(call, count))) &&
		!compute_rows(call, args, count, round_to))
		return false;
	return call->spec.parameter == 0 ||
		   has_digits(call, count, call->spec.parameter);
}

PM_KERNEL(pm_decimals_loosen)
{
	call->result = pm_decimal_widen(&args[0], scale_of(call, 0), count,
									PM_STORAGE_BYTES, &call->room);
	return true;
}

/* The quotient of two exact doubles is the nearest to the true one. */
PM_KERNEL(pm_decimals_to_float)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
	{
		PmDecimal decimal = {0};

		if (!pm_call_is_null(call, i) &&
			!pm_decimal_at(&args[0], scale_of(call, 0), i, &decimal))
			return false;
		if (!pm_fits_int64(decimal.coefficient) ||
			pm_unsigned_bits((int64_t) decimal.coefficient) >> EXACT_BITS !=
				0 ||
			decimal.scale > EXACT_POWERS)
			return false;
		to[i] = pm_double_encode((double) (int64_t) decimal.coefficient /
								 (double) pm_power_of_ten(decimal.scale));
	}
	return true;
}

static int
compare_row(PmCall *call, const PmVector *args, int row)
{
	PmDecimal a;
	PmDecimal b;

	if (pm_decimal_at(&args[0], scale_of(call, 0), row, &a) &&
		pm_decimal_at(&args[1], scale_of(call, 1), row, &b))
		return pm_decimal_compare(a, b);
	return call->executor->decimals->compare(
		pm_decimal_bytes(&args[0], scale_of(call, 0), row, &call->room.heap),
		pm_decimal_bytes(&args[1], scale_of(call, 1), row,
						 &call->scratch.heap));
}

PM_KERNEL(pm_compare_decimals)
{
	int64_t *differences =
		pm_room(&call->scratch.values, count, sizeof(int64_t));
	PmVector signs[] = {pm_int64_vector(differences, NULL),
						pm_boolean_vector(false)};

	if (are_narrow(args) && scale_of(call, 0) == scale_of(call, 1))
		return pm_compare_integers(call, args, count);
	if (!add_narrow(call, args, count, -1, differences))
		for (int i = 0; i < count; i++)
			differences[i] =
				pm_call_is_null(call, i) ? 0 : compare_row(call, args, i);
	return pm_compare_integers(call, signs, count);
}
