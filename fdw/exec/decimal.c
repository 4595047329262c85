/*
 * decimal.c
 *		Arithmetic on single decimals, and the storages of their vectors.
 */
#include <math.h>

#include "exec/decimal.h"

#define MAX_DIGITS 38

/* PostgreSQL counts in base 10000, and gives a quotient at least 16 digits. */
#define BASE_DIGITS		4
#define QUOTIENT_DIGITS 16

static PmUint128
magnitude(PmInt128 number)
{
	return number < 0 ? -(PmUint128) number : (PmUint128) number;
}

static bool
shift_left(PmInt128 *number, int digits)
{
	if (digits == 0 || *number == 0)
		return true;
	return digits <= MAX_DIGITS &&
		   !__builtin_mul_overflow(*number, pm_power_of_ten(digits), number);
}

/* The processor divides 64 bits much faster than a library does 128. */
static PmUint128
quotient_of(PmUint128 dividend, PmUint128 divisor)
{
	if ((dividend | divisor) <= UINT64_MAX)
		return (uint64_t) dividend / (uint64_t) divisor;
	return dividend / divisor;
}

static int
count_digits(PmUint128 number)
{
	uint64_t high = (uint64_t) (number >> 64);
	int		 bits = high ? 128 - __builtin_clzll(high)
						 : 64 - __builtin_clzll((uint64_t) number | 1);
	int		 digits = bits * 1233 >> 12; /* log10(2), a little low */

	return digits + (number >= (PmUint128) pm_power_of_ten(digits));
}

PmBytes
pm_decimal_bytes(const PmVector *vector, int scale, int row, PmBuffer *room)
{
	if (vector->storage == PM_STORAGE_BYTES)
		return pm_vector_bytes(vector, row);
	room->length = 0;
	pm_decimal_encode(room, (PmDecimal){pm_vector_number(vector, row), scale});
	return pm_buffer_bytes(room);
}

PmVector
pm_decimal_widen(const PmVector *vector, int scale, int count,
				 PmStorage storage, PmBuilder *room)
{
	PmVector wide = {.storage = storage, .nulls = vector->nulls};

	pm_assert(storage >= vector->storage);
	if (storage == vector->storage)
		return *vector;
	if (storage == PM_STORAGE_INT128)
	{
		PmInt128 *numbers = pm_room(&room->values, count, sizeof(PmInt128));

		for (int i = 0; i < count; i++)
			numbers[i] = vector->int64s[i];
		wide.int128s = numbers;
	}
	else
	{
		PmSpan *spans = pm_room(&room->values, count, sizeof(PmSpan));

		room->heap.length = 0;
		for (int i = 0; i < count; i++)
			spans[i] = pm_decimal_encode(
				&room->heap, (PmDecimal){pm_vector_number(vector, i), scale});
		wide.spans = spans;
		wide.heap = room->heap.data;
	}
	return wide;
}

PmVector
pm_decimal_narrow(const PmVector *vector, int scale, int count, PmBuilder *room)
{
	int64_t *numbers;

	if (vector->storage == PM_STORAGE_INT64 || scale == PM_ANY_SCALE)
		return *vector;
	numbers = pm_room(&room->values, count, sizeof(int64_t));
	for (int i = 0; i < count; i++)
	{
		PmDecimal decimal = {0, scale};

		if (!pm_vector_is_null(vector, i) &&
			(!pm_decimal_at(vector, scale, i, &decimal) ||
			 decimal.scale != scale || !pm_fits_int64(decimal.coefficient)))
			return *vector;
		numbers[i] = (int64_t) decimal.coefficient;
	}
	return pm_int64_vector(numbers, vector->nulls);
}

static PmInt128
rounded_quotient(PmUint128 quotient, PmUint128 rest, PmUint128 divisor,
				 bool negative)
{
	quotient += rest >= divisor - rest;
	return (PmInt128) (negative ? -quotient : quotient);
}

bool
pm_decimal_round(PmDecimal *decimal, int scale)
{
	int dropped = decimal->scale - scale;

	if (scale > PM_MAX_DECIMAL_SCALE || dropped > MAX_DIGITS)
		return false;
	if (dropped > 0)
	{
		PmUint128 whole = magnitude(decimal->coefficient);
		PmUint128 unit = (PmUint128) pm_power_of_ten(dropped);
		PmUint128 kept = quotient_of(whole, unit);

		decimal->coefficient = rounded_quotient(kept, whole - kept * unit, unit,
												decimal->coefficient < 0);
	}
	else if (!shift_left(&decimal->coefficient, -dropped))
		return false;
	decimal->scale = pm_max(scale, 0);
	return shift_left(&decimal->coefficient, decimal->scale - scale);
}

void
pm_decimal_trim(PmDecimal *decimal)
{
	for (; decimal->scale > 0; decimal->scale--)
	{
		PmInt128 tenth = pm_fits_int64(decimal->coefficient)
							 ? (int64_t) decimal->coefficient / 10
							 : decimal->coefficient / 10;

		if (tenth * 10 != decimal->coefficient)
			break;
		decimal->coefficient = tenth;
	}
}

static bool
align_scales(PmDecimal *a, PmDecimal *b)
{
	PmDecimal *lesser = a->scale < b->scale ? a : b;
	int		   scale = pm_max(a->scale, b->scale);
	int		   digits = scale - lesser->scale;

	lesser->scale = scale;
	return shift_left(&lesser->coefficient, digits);
}

bool
pm_decimal_add(PmDecimal *a, PmDecimal b)
{
	return align_scales(a, &b) &&
		   !__builtin_add_overflow(a->coefficient, b.coefficient,
								   &a->coefficient);
}

bool
pm_decimal_subtract(PmDecimal *a, PmDecimal b)
{
	return align_scales(a, &b) &&
		   !__builtin_sub_overflow(a->coefficient, b.coefficient,
								   &a->coefficient);
}

bool
pm_decimal_multiply(PmDecimal *a, PmDecimal b)
{
	a->scale += b.scale;
	return a->scale <= PM_MAX_DECIMAL_SCALE &&
		   !__builtin_mul_overflow(a->coefficient, b.coefficient,
								   &a->coefficient);
}

/* The first digit in base 10000, and the power of 10000 that it stands for. */
static int
leading_digit(PmDecimal decimal, int *weight)
{
	PmUint128 whole = magnitude(decimal.coefficient);
	int		  below;

	*weight = 0;
	if (whole == 0)
		return 0;
	*weight = (int) pm_floor_div(count_digits(whole) - decimal.scale - 1,
								 BASE_DIGITS);
	below = decimal.scale + *weight * BASE_DIGITS;
	return (int) (below < 0
					  ? whole * pm_power_of_ten(-below)
					  : quotient_of(whole, (PmUint128) pm_power_of_ten(below)));
}

static int
quotient_scale(PmDecimal a, PmDecimal b)
{
	int a_weight;
	int b_weight;
	int a_digit = leading_digit(a, &a_weight);
	int b_digit = leading_digit(b, &b_weight);
	int weight = a_weight - b_weight - (a_digit <= b_digit);

	return pm_max(QUOTIENT_DIGITS - weight * BASE_DIGITS,
				  pm_max(a.scale, b.scale));
}

/* Long division, by as many digits at a time as the remainder has room for. */
bool
pm_decimal_divide(PmDecimal *a, PmDecimal b)
{
	PmUint128 divisor = magnitude(b.coefficient);
	PmUint128 rest = magnitude(a->coefficient);
	PmInt128  quotient = 0;
	int		  scale = quotient_scale(*a, b);
	int		  digits = scale - a->scale + b.scale;

	if (divisor == 0 || scale > PM_MAX_DECIMAL_SCALE)
		return false;
	do
	{
		int		  step = pm_min(digits, MAX_DIGITS - count_digits(rest));
		PmUint128 part;

		if (step < 0 || (step == 0 && digits > 0 && rest < divisor) ||
			!shift_left(&quotient, step))
			return false;
		rest *= (PmUint128) pm_power_of_ten(step);
		part = quotient_of(rest, divisor);
		rest -= part * divisor;
		digits -= step;
		if (__builtin_add_overflow(quotient, (PmInt128) part, &quotient) ||
			quotient == PM_INT128_MAX)
			return false;
	} while (digits > 0);

	a->coefficient =
		rounded_quotient((PmUint128) quotient, rest, divisor,
						 (a->coefficient < 0) != (b.coefficient < 0));
	a->scale = scale;
	return true;
}

bool
pm_decimal_sqrt(PmDecimal *decimal)
{
	PmInt128  square = decimal->coefficient;
	PmUint128 root;

	if (square < 0 || !shift_left(&square, decimal->scale))
		return false;
	if (square == 0)
		return true;

	/* One step of Newton's method from a double is at most one too high. */
	root = (PmUint128) sqrt((double) square);
	root = (root + (PmUint128) square / root) / 2;
	while (root * root > (PmUint128) square)
		root--;
	decimal->coefficient =
		(PmInt128) (root + ((PmUint128) square - root * root > root));
	return true;
}

int
pm_decimal_compare(PmDecimal a, PmDecimal b)
{
	/* If one cannot take the other's scale, it is the farther from zero. */
	int by_size = a.scale < b.scale ? pm_order(a.coefficient, 0)
									: pm_order(0, b.coefficient);

	return align_scales(&a, &b) ? pm_order(a.coefficient, b.coefficient)
								: by_size;
}

int
pm_decimal_compare_bytes(const PmDecimalHost *host, PmBytes a, PmBytes b)
{
	PmDecimal left;
	PmDecimal right;

	if (pm_decimal_decode(a, &left) && pm_decimal_decode(b, &right))
		return pm_decimal_compare(left, right);
	return host->compare(a, b);
}
