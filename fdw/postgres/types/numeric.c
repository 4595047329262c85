/*
 * numeric.c
 *		Builds numerics from scaled integers, and takes them apart.
 *
 * The server has no quick way to do it, so we write the stored form, which
 * pg_upgrade keeps stable: a header, then digits in base 10000, highest first,
 * with none that is zero at either end.  The weight is the power of 10000 of
 * the first digit.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "fmgr.h"

#include "base/codec/cursor.h"
#include "postgres/types/columns.h"

#define BASE		10000
#define BASE_DIGITS 4

/* The 39 decimal digits of 128 bits, shifted by up to three. */
#define MAX_DIGITS 12

StaticAssertDecl(VARHDRSZ + sizeof(uint16) * (2 + MAX_DIGITS) <=
					 PAIMON_NUMERIC_SIZE,
				 "a numeric must fit its room");

/* A short header holds the sign, the scale and the weight in one word. */
#define SHORT_FORM		  0x8000
#define SHORT_NEGATIVE	  0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_MAX_SCALE	  63
#define SHORT_WEIGHT_MASK 0x007F

/* A long one has the sign and the scale, then the weight. */
#define LONG_NEGATIVE	0x4000
#define LONG_SCALE_MASK 0x3FFF

/* NaN and the infinities. */
#define SPECIAL_FORM 0xC000

/* Writes digits backward from "end", and returns the first. */
static inline uint16 *
split_digits(PmUint128 magnitude, int padding, uint16 *end)
{
	static const uint16 shifts[] = {1, 10, 100, 1000};
	uint64				rest;

	if (likely(magnitude < UINT64_MAX / 1000))
		rest = (uint64) magnitude * shifts[padding];
	else
	{
		unsigned lowest = BASE / shifts[padding];

		*--end = (uint16) (magnitude % lowest * shifts[padding]);
		for (magnitude /= lowest; magnitude > UINT64_MAX; magnitude /= BASE)
			*--end = (uint16) (magnitude % BASE);
		rest = (uint64) magnitude;
	}
	for (; rest != 0; rest /= BASE)
		*--end = (uint16) (rest % BASE);
	return end;
}

Datum
paimon_write_numeric(char *numeric, PmInt128 unscaled, int scale)
{
	bool	negative = unscaled < 0;
	int		padding = -scale & (BASE_DIGITS - 1);
	uint16	room[MAX_DIGITS];
	uint16 *end = room + MAX_DIGITS;
	uint16 *first = split_digits(
		negative ? -(PmUint128) unscaled : (PmUint128) unscaled, padding, end);
	int		weight = first == end ? 0
								  : (int) (end - first) - 1 -
									(scale + padding) / BASE_DIGITS;
	uint16 *out = (uint16 *) (numeric + VARHDRSZ);

	while (end > first && end[-1] == 0)
		end--;
	if (likely(scale <= SHORT_MAX_SCALE))
		*out++ = SHORT_FORM | (negative ? SHORT_NEGATIVE : 0) |
				 scale << SHORT_SCALE_SHIFT | (weight & SHORT_WEIGHT_MASK);
	else
	{
		*out++ = (negative ? LONG_NEGATIVE : 0) | scale;
		*out++ = (uint16) weight;
	}
	while (first < end)
		*out++ = *first++;
	SET_VARSIZE(numeric, (char *) out - numeric);
	return PointerGetDatum(numeric);
}

Datum
paimon_numeric(PmInt128 unscaled, int scale)
{
	return paimon_write_numeric(palloc(PAIMON_NUMERIC_SIZE), unscaled, scale);
}

/* A numeric as it is stored.  Its digits may not be aligned. */
typedef struct StoredNumeric
{
	bool		is_special;
	bool		negative;
	int			scale;
	int			weight;
	int			ndigits;
	const char *digits;
} StoredNumeric;

static inline StoredNumeric
stored_numeric(Datum numeric)
{
	struct varlena *whole = PG_DETOAST_DATUM_PACKED(numeric);
	const char	   *at = VARDATA_ANY(whole);
	int				nwords = (int) (VARSIZE_ANY_EXHDR(whole) / sizeof(uint16));
	uint16			header = pm_load_le16(at);
	int				weight_sign = (SHORT_WEIGHT_MASK + 1) / 2;

	if ((header & SPECIAL_FORM) == SPECIAL_FORM)
		return (StoredNumeric){.is_special = true};
	if (header & SHORT_FORM)
		return (StoredNumeric){
			.negative = header & SHORT_NEGATIVE,
			.scale = header >> SHORT_SCALE_SHIFT & SHORT_MAX_SCALE,
			.weight =
				((header & SHORT_WEIGHT_MASK) ^ weight_sign) - weight_sign,
			.ndigits = nwords - 1,
			.digits = at + sizeof(uint16)};
	return (StoredNumeric){.negative = header & LONG_NEGATIVE,
						   .scale = header & LONG_SCALE_MASK,
						   .weight = (int16) pm_load_le16(at + sizeof(uint16)),
						   .ndigits = nwords - 2,
						   .digits = at + 2 * sizeof(uint16)};
}

int
paimon_numeric_scale(Datum numeric)
{
	return stored_numeric(numeric).scale;
}

bool
paimon_numeric_unscaled(Datum numeric, int scale, PmInt128 *unscaled)
{
	StoredNumeric stored = stored_numeric(numeric);
	PmInt128	  number = 0;

	/* The power of ten that the result has for the unit of the digit before. */
	int exponent = BASE_DIGITS * (stored.weight + 1) + scale;

	for (int i = 0; i < stored.ndigits; i++)
	{
		int digit = pm_load_le16(stored.digits + i * sizeof(uint16));
		int shift = BASE;

		for (exponent -= BASE_DIGITS; exponent < 0; exponent++)
		{
			if (digit % 10 != 0 || i + 1 < stored.ndigits || digit == 0)
				return false;
			digit /= 10;
			shift /= 10;
		}
		if (__builtin_mul_overflow(number, shift, &number) ||
			__builtin_add_overflow(number, digit, &number))
			return false;
	}
	for (; number != 0 && exponent > 0; exponent--)
		if (__builtin_mul_overflow(number, 10, &number))
			return false;
	*unscaled = stored.negative ? -number : number;
	return !stored.is_special;
}
