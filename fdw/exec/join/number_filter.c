/*
 * number_filter.c
 *		Tests numbers against those of a join's build side.
 *
 * Keys that lie close together get a bit each.  Others get a Bloom filter that
 * sets three bits of one word, so that a test costs one read either way.  Close
 * numbers have their words in one cache line, since rows often come in the
 * order of a key.
 */
#include <xxhash.h>

#include "exec/join/number_filter.h"

#define BLOOM_BITS_PER_KEY 16

/* A bitmap is exact and quicker, so it may be this much larger. */
#define BITMAP_BITS_PER_KEY 1024
#define FREE_BITMAP_SIZE	((uint64_t) (32 * PM_KB))

#define WORDS_PER_LINE	 8
#define NUMBERS_PER_LINE 128

/* Two odd numbers whose products mix well in their high bits. */
#define LINE_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define BITS_FACTOR UINT64_C(0xd6e8feb86659fd93)

/* Returns the place of a number's word, and sets its bits in that. */
static inline uint64_t
bloom_place(uint64_t offset, int shift, uint64_t *bits)
{
	uint64_t line = offset / NUMBERS_PER_LINE * LINE_FACTOR;
	uint64_t hash = (offset ^ line >> 32) * BITS_FACTOR;

	*bits = UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63) |
			UINT64_C(1) << (hash >> 46 & 63);
	return line >> shift ^ (hash >> 43) % WORDS_PER_LINE;
}

static uint64_t
words_of_bitmap(const PmNumberFilter *filter)
{
	return ((uint64_t) filter->high - (uint64_t) filter->low) / 64 + 1;
}

size_t
pm_number_filter_allocate(PmNumberFilter *filter, PmArena *arena, int64_t count,
						  size_t memory)
{
	uint64_t words = words_of_bitmap(filter);
	uint64_t most = memory / sizeof(uint64_t);

	filter->shift = 0;
	if (words > FREE_BITMAP_SIZE / sizeof(uint64_t) &&
		words > pm_min(most, (uint64_t) count * BITMAP_BITS_PER_KEY / 64))
	{
		words = WORDS_PER_LINE;
		filter->shift = 64 - __builtin_ctz(WORDS_PER_LINE);
		for (; words * 64 < (uint64_t) count * BLOOM_BITS_PER_KEY &&
			   words * 2 <= most;
			 words *= 2)
			filter->shift--;
	}
	filter->words = pm_new_array(arena, uint64_t, words);
	return words * sizeof(uint64_t);
}

void
pm_number_filter_add(PmNumberFilter *filter, const PmVector *vector, int count)
{
	for (int i = 0; i < count; i++)
	{
		uint64_t offset = (uint64_t) vector->int64s[i] - (uint64_t) filter->low;
		uint64_t bits;
		uint64_t place;

		if (pm_vector_is_null(vector, i))
			continue;
		if (filter->shift == 0)
			filter->words[offset / 64] |= UINT64_C(1) << offset % 64;
		else
		{
			place = bloom_place(offset, filter->shift, &bits);
			filter->words[place] |= bits;
		}
	}
}

uint64_t
pm_number_filter_hash(const PmNumberFilter *filter)
{
	uint64_t words = filter->shift == 0 ? words_of_bitmap(filter)
										: UINT64_C(1) << (64 - filter->shift);

	return XXH3_64bits_withSeed(filter->words, words * sizeof(uint64_t),
								pm_hash_mix(filter->low) + filter->high);
}

static pm_always_inline int
select_rows(const PmNumberFilter *filter, const int64_t *numbers, int64_t epoch,
			const uint16_t *rows, int count, bool is_bitmap, uint16_t *out)
{
	const uint64_t *words = filter->words;
	uint64_t		low = (uint64_t) filter->low + (uint64_t) epoch;
	uint64_t		span = (uint64_t) filter->high - (uint64_t) filter->low;
	int				shift = filter->shift;
	int				kept = 0;

	for (int i = 0; i < count; i++)
	{
		int		 row = rows ? rows[i] : i;
		uint64_t offset = (uint64_t) numbers[row] - low;
		uint64_t bits;

		out[kept] = (uint16_t) row;
		if (is_bitmap)
			kept += (int) (words[pm_min(offset, span) / 64] >> offset % 64 &
						   (offset <= span));
		else
		{
			uint64_t word = words[bloom_place(offset, shift, &bits)];

			kept += (~word & bits) == 0;
		}
	}
	return kept;
}

static pm_kernel int
select_numbers(const PmNumberFilter *filter, const int64_t *numbers,
			   int64_t epoch, const uint16_t *rows, int count, uint16_t *out)
{
	if (filter->shift != 0)
		return select_rows(filter, numbers, epoch, rows, count, false, out);
	if (rows == NULL)
		return select_rows(filter, numbers, epoch, NULL, count, true, out);
	return select_rows(filter, numbers, epoch, rows, count, true, out);
}

int
pm_number_filter_select(const PmNumberFilter *filter, const int64_t *numbers,
						int64_t epoch, PmSelection selection, uint16_t *out)
{
	return select_numbers(filter, numbers, epoch, selection.rows,
						  selection.count, out);
}
