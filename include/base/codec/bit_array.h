/*
 * bit_array.h
 *		Numbers stored as their distance from a base, in a fixed number of bits.
 *
 * The bits run from the lowest of each byte upwards.  Every array, read or
 * written, must be followed by PM_BUFFER_SLACK bytes that may be touched.
 */
#ifndef PM_BASE_CODEC_BIT_ARRAY_H
#define PM_BASE_CODEC_BIT_ARRAY_H

#include "base/types/vector.h"

typedef struct PmBitArray
{
	const uint8_t *bytes;
	int			   skip; /* the bits of the first byte that come before it */
	int			   width;
	int64_t		   base;
} PmBitArray;

/* The width for distances up to this one: at most 56, or else 64. */
extern int pm_bit_width(uint64_t distance);

static inline size_t
pm_bit_bytes(size_t count, int width)
{
	return (count * width + 7) / 8;
}

/* The same array, without its first numbers. */
static inline PmBitArray
pm_bits_skip(PmBitArray array, size_t count)
{
	size_t bits = array.skip + count * array.width;

	array.bytes += bits / 8;
	array.skip = (int) (bits % 8);
	return array;
}

/* Writes pm_bit_bytes(count, width) bytes.  Every distance must fit. */
extern void pm_bits_pack(const int64_t *numbers, int count, int64_t base,
						 int width, uint8_t *out);

/*
 * These write the selected numbers one after another, in a type that must hold
 * them.  A selection without a list of rows may be of any length.
 */
extern void pm_bits_unpack64(PmBitArray array, PmSelection selection,
							 int64_t *out);
extern void pm_bits_unpack32(PmBitArray array, PmSelection selection,
							 uint32_t *out);

/* The same for an array of zeroes and ones. */
extern void pm_bits_unpack_flags(PmBitArray array, PmSelection selection,
								 uint8_t *out);

/* Passes the numbers from low to high: all, or those that a bitmap has. */
typedef struct PmNumberTest
{
	int64_t			low;
	int64_t			high;
	const uint64_t *words; /* or NULL; bit i is for base + i, of under 2^32 */
	int64_t			base;
} PmNumberTest;

/* It has no branch on the number: one outside the range looks at bit 0. */
static pm_always_inline bool
pm_number_passes(const PmNumberTest *test, int64_t number)
{
	bool is_inside = (uint64_t) number - (uint64_t) test->low <=
					 (uint64_t) test->high - (uint64_t) test->low;
	uint64_t bit =
		((uint64_t) number - (uint64_t) test->base) & -(uint64_t) is_inside;

	pm_assert(test->low <= test->high);
	return test->words ? test->words[bit / 64] >> bit % 64 & is_inside
					   : is_inside;
}

/*
 * Clears the bit in "mask" of each of the first numbers that fails.  Bits past
 * the count, in the last byte, may be cleared too.
 */
extern void pm_bits_keep_passing(PmBitArray array, int count,
								 const PmNumberTest *test, uint8_t *mask);

#endif
