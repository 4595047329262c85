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
#include "predicate/kernels.h"

#define BLOOM_BITS_PER_KEY 16

/* A bitmap is exact and quicker, so it may be this much larger. */
#define BITMAP_BITS_PER_KEY 1024
#define FREE_BITMAP_SIZE	((uint64_t) (32 * PM_KB))

#define WORDS_PER_LINE	 8
#define NUMBERS_PER_LINE 128

/* Two odd numbers whose products mix well in their high bits. */
#define LINE_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define BITS_FACTOR UINT64_C(0xd6e8feb86659fd93)

/* Where a number lies in a Bloom filter. */
typedef struct BloomPlace
{
	uint64_t word;
	uint64_t bits[3];
} BloomPlace;

static inline BloomPlace
bloom_place(uint64_t offset, int shift)
{
	uint64_t line = offset / NUMBERS_PER_LINE * LINE_FACTOR;
	uint64_t hash = (offset ^ line >> 32) * BITS_FACTOR;

	return (BloomPlace){line >> shift ^ (hash >> 43) % WORDS_PER_LINE,
						{hash >> 58, hash >> 52 & 63, hash >> 46 & 63}};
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

		if (pm_vector_is_null(vector, i))
			continue;
		if (filter->shift == 0)
			filter->words[offset / 64] |= UINT64_C(1) << offset % 64;
		else
		{
			BloomPlace place = bloom_place(offset, filter->shift);

			filter->words[place.word] |= UINT64_C(1) << place.bits[0] |
										 UINT64_C(1) << place.bits[1] |
										 UINT64_C(1) << place.bits[2];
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

/*
 * These two set a flag for each place in the selection.  No step depends on the
 * one before, so the reads of a large filter wait for memory together.
 */

static pm_kernel void
flag_in_bitmap(const PmNumberFilter *filter, const int64_t *numbers,
			   uint64_t low, PmSelection selection, uint8_t *restrict flags)
{
	const uint64_t *words = filter->words;
	uint64_t		span = (uint64_t) filter->high - (uint64_t) filter->low;

	for (int i = 0; i < selection.count; i++)
	{
		uint64_t offset = (uint64_t) numbers[pm_selected(selection, i)] - low;

		flags[i] =
			words[pm_min(offset, span) / 64] >> offset % 64 & (offset <= span);
	}
}

static pm_kernel void
flag_in_bloom(const PmNumberFilter *filter, const int64_t *numbers,
			  uint64_t low, PmSelection selection, uint8_t *restrict flags)
{
	const uint64_t *words = filter->words;
	int				shift = filter->shift;

	for (int i = 0; i < selection.count; i++)
	{
		BloomPlace place = bloom_place(
			(uint64_t) numbers[pm_selected(selection, i)] - low, shift);
		uint64_t word = words[place.word];

		flags[i] = word >> place.bits[0] & word >> place.bits[1] &
				   word >> place.bits[2] & 1;
	}
}

int
pm_number_filter_select(const PmNumberFilter *filter, const int64_t *numbers,
						int64_t epoch, PmSelection selection, uint16_t *out)
{
	uint64_t low = (uint64_t) filter->low + (uint64_t) epoch;
	uint8_t	 flags[PM_BATCH_ROWS];
	uint16_t places[PM_SELECTION_ROOM];
	int		 kept;

	pm_assert(selection.count <= PM_BATCH_ROWS);
	if (filter->shift == 0)
		flag_in_bitmap(filter, numbers, low, selection, flags);
	else
		flag_in_bloom(filter, numbers, low, selection, flags);
	kept =
		pm_select_flagged(flags, true, (PmSelection){selection.count}, places);
	for (int i = 0; i < kept; i++)
		out[i] = (uint16_t) pm_selected(selection, places[i]);
	return kept;
}
