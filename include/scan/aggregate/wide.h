/*
 * wide.h
 *		Integers of several 64-bit words: two's complement, lowest word first.
 *
 * PostgreSQL's numeric never overflows, so neither may a product or a sum of
 * ours.  Callers know a bound on each result, and give it enough words.
 */
#ifndef PM_SCAN_AGGREGATE_WIDE_H
#define PM_SCAN_AGGREGATE_WIDE_H

#include "base/base.h"

#define PM_MAX_WORDS 8

/* The words for any number from -2^bits up to, but not including, 2^bits. */
static inline int
pm_words_for(int bits)
{
	return bits / 64 + 1;
}

/* A word of the number, as if its sign went on for ever. */
static inline int64_t
pm_wide_word(const int64_t *number, int words, int i)
{
	return i < words ? number[i] : number[words - 1] >> 63;
}

/* Does the number fit in fewer words? */
static inline bool
pm_wide_fits(const int64_t *number, int words, int fewer)
{
	for (int i = fewer; i < words; i++)
		if (number[i] != number[fewer - 1] >> 63)
			return false;
	return true;
}

/* The value of a number that fits in two words. */
static inline PmInt128
pm_wide_value(const int64_t *number, int words)
{
	return (PmInt128) ((PmUint128) pm_wide_word(number, words, 1) << 64 |
					   (uint64_t) number[0]);
}

/* Adds, or subtracts, a number of any length. */
static pm_always_inline void
pm_wide_add(int64_t *sum, int words, const int64_t *term, int term_words,
			bool subtract)
{
	PmUint128 carry = subtract;

	for (int i = 0; i < words; i++)
	{
		uint64_t word = (uint64_t) pm_wide_word(term, term_words, i);

		carry += (PmUint128) (uint64_t) sum[i] + (subtract ? ~word : word);
		sum[i] = (int64_t) (uint64_t) carry;
		carry >>= 64;
	}
}

/* All three have the same length, and the product lies apart. */
static pm_always_inline void
pm_wide_multiply(int64_t *product, const int64_t *a, const int64_t *b,
				 int words)
{
	memset(product, 0, words * sizeof(int64_t));
	for (int i = 0; i < words; i++)
	{
		PmUint128 carry = 0;

		for (int j = 0; i + j < words; j++)
		{
			carry += (PmUint128) (uint64_t) a[i] * (uint64_t) b[j] +
					 (uint64_t) product[i + j];
			product[i + j] = (int64_t) (uint64_t) carry;
			carry >>= 64;
		}
	}
}

#endif
