/*
 * test_decimal.c
 *		The executor's decimal arithmetic, checked by its inverse operations.
 */
#include "unit.h"

#include "exec/decimal.h"

#define ROUNDS 50000

/* Nines and trailing zeros are as likely as other digits, for carries. */
static PmDecimal
random_decimal(int most_digits, int most_scale)
{
	PmInt128 number = 0;
	uint64_t style = unit_random(4);

	for (uint64_t digits = unit_random(most_digits + 1); digits > 0; digits--)
		number = number * 10 + (style < 2 && number > 0 && unit_random(8)
									? 9 * style
									: unit_random(10));
	return (PmDecimal){unit_random(2) ? number : -number,
					   (int) unit_random(most_scale + 1)};
}

static PmInt128
absolute(PmInt128 number)
{
	return number < 0 ? -number : number;
}

TEST(decimal_sums_are_exact_or_refused)
{
	int exact = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		PmDecimal a = random_decimal(38, 20);
		PmDecimal b = random_decimal(38, 20);
		PmDecimal sum = a;
		PmDecimal difference = a;

		CHECK_EQUAL(pm_decimal_compare(a, b), -pm_decimal_compare(b, a));
		if (pm_decimal_subtract(&difference, b))
			CHECK_EQUAL(pm_decimal_compare(a, b),
						pm_order(difference.coefficient, 0));
		if (!pm_decimal_add(&sum, b))
		{
			CHECK(!pm_fits_int64(a.coefficient) ||
				  !pm_fits_int64(b.coefficient) ||
				  absolute(a.scale - b.scale) > 18);
			continue;
		}
		CHECK_EQUAL(sum.scale, pm_max(a.scale, b.scale));
		CHECK_EQUAL(pm_decimal_compare(sum, a), pm_order(b.coefficient, 0));
		CHECK(pm_decimal_subtract(&sum, b));
		CHECK_EQUAL(pm_decimal_compare(sum, a), 0);
		exact++;
	}
	CHECK(exact > ROUNDS / 2 && exact < ROUNDS);
}

TEST(decimal_division_undoes_multiplication)
{
	int exact = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		PmDecimal a = random_decimal(24, 12);
		PmDecimal b = random_decimal(24, 12);
		PmDecimal product = a;

		if (!pm_decimal_multiply(&product, b))
			continue;
		CHECK_EQUAL(product.scale, a.scale + b.scale);
		if (!pm_decimal_divide(&product, b))
			continue;
		CHECK(b.coefficient != 0);
		CHECK_EQUAL(pm_decimal_compare(product, a), 0);
		exact++;
	}
	CHECK(exact > ROUNDS / 2);
}

TEST(decimal_quotients_are_the_nearest)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		PmDecimal a = random_decimal(9, 4);
		PmDecimal b = random_decimal(9, 4);
		PmDecimal quotient = a;
		PmInt128  dividend;

		CHECK(pm_decimal_divide(&quotient, b) == (b.coefficient != 0));
		if (b.coefficient == 0 || a.coefficient == 0)
			continue;
		CHECK(absolute(quotient.coefficient) >= pm_power_of_ten(15));
		dividend =
			a.coefficient * pm_power_of_ten(quotient.scale + b.scale - a.scale);
		CHECK(2 * absolute(quotient.coefficient * b.coefficient - dividend) <=
			  absolute(b.coefficient));
	}
}

TEST(decimals_round_halves_away_from_zero)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		PmDecimal a = random_decimal(28, 20);
		PmDecimal rounded = a;
		int		  scale = a.scale - 1 - (int) unit_random(8);
		PmInt128  unit = pm_power_of_ten(a.scale - scale);
		PmInt128  gain;

		CHECK(pm_decimal_round(&rounded, scale));
		CHECK_EQUAL(rounded.scale, pm_max(scale, 0));
		CHECK(pm_decimal_round(&rounded, a.scale));
		CHECK(rounded.coefficient % unit == 0);
		CHECK(rounded.coefficient == 0 ||
			  (rounded.coefficient < 0) == (a.coefficient < 0));
		gain = absolute(rounded.coefficient) - absolute(a.coefficient);
		CHECK(2 * gain <= unit && 2 * gain > -unit);
	}
}

TEST(decimal_roots_are_the_nearest)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		PmDecimal a = random_decimal(25, 12);
		PmDecimal root = a;
		PmInt128  excess;

		CHECK(pm_decimal_sqrt(&root) == (a.coefficient >= 0));
		if (a.coefficient < 0)
			continue;
		excess = a.coefficient * pm_power_of_ten(a.scale) -
				 root.coefficient * root.coefficient;
		CHECK(absolute(excess) <= root.coefficient);
	}
}

TEST(decimals_keep_their_value_when_trimmed_and_encoded)
{
	PmBuffer heap = pm_buffer(arena);

	for (int round = 0; round < ROUNDS; round++)
	{
		PmDecimal a = random_decimal(38, PM_MAX_DECIMAL_SCALE);
		PmDecimal trimmed = a;
		PmDecimal decoded;

		pm_decimal_trim(&trimmed);
		CHECK(trimmed.scale == 0 || trimmed.coefficient % 10 != 0);
		CHECK_EQUAL(pm_decimal_compare(trimmed, a), 0);
		heap.length = 0;
		pm_decimal_encode(&heap, a);
		CHECK(pm_decimal_decode(pm_buffer_bytes(&heap), &decoded));
		CHECK(decoded.coefficient == a.coefficient && decoded.scale == a.scale);
	}
}
