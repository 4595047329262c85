/*
 * bit_array.c
 *		Packs, unpacks and compares numbers of a fixed number of bits.
 *
 * Eight numbers fill a whole number of bytes, so every group of eight has the
 * same layout.  With AVX2, one shuffle and one shift spread a group over the
 * 32-bit lanes of a register, or half a group of wider numbers over 64-bit
 * lanes.  Other processors take each number from one unaligned word.
 */
#include "base/codec/bit_array.h"
#include "base/codec/cursor.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A number may start at any bit of a byte, and must end within the word. */
#define WIDEST_IN_WORD 56
#define WIDEST_IN_LANE 25

int
pm_bit_width(uint64_t distance)
{
	int width = distance ? 64 - __builtin_clzll(distance) : 0;

	return width > WIDEST_IN_WORD ? 64 : width;
}

static inline uint64_t
greatest_distance(int width)
{
	return width == 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

typedef struct Packer
{
	uint8_t *out;
	uint64_t word;
	int		 filled; /* fewer than 8 bits */
} Packer;

/*
 * Packs whole steps of some numbers, which must fit in a word together, and
 * returns how many it took.  Each step waits for the last, so few are best.
 */
static pm_always_inline int
pack_steps(Packer *packer, const int64_t *numbers, int count, int64_t base,
		   int width, int step)
{
	for (int i = 0; i + step <= count; i += step)
	{
		uint64_t bits = 0;

		for (int j = 0; j < step; j++)
		{
			uint64_t distance = (uint64_t) numbers[i + j] - (uint64_t) base;

			pm_assert(distance <= greatest_distance(width));
			bits |= distance << j * width;
		}
		packer->word |= bits << packer->filled;
		memcpy(packer->out, &packer->word, sizeof(uint64_t));
		packer->filled += step * width;
		packer->out += packer->filled >> 3;
		packer->word = width == 64 ? 0 : packer->word >> (packer->filled & ~7);
		packer->filled &= 7;
	}
	return count - count % step;
}

void
pm_bits_pack(const int64_t *numbers, int count, int64_t base, int width,
			 uint8_t *out)
{
	Packer packer = {out};
	int	   done = 0;

	if (width == 0)
		return;
	if (width <= WIDEST_IN_WORD / 8)
		done = pack_steps(&packer, numbers, count, base, width, 8);
	else if (width <= WIDEST_IN_WORD / 4)
		done = pack_steps(&packer, numbers, count, base, width, 4);
	else if (width <= WIDEST_IN_WORD / 2)
		done = pack_steps(&packer, numbers, count, base, width, 2);
	pack_steps(&packer, numbers + done, count - done, base, width, 1);
}

static pm_always_inline uint64_t
distance_at(PmBitArray array, uint64_t greatest, size_t i)
{
	size_t bit = array.skip + i * array.width;

	return pm_load_le64(array.bytes + bit / 8) >> bit % 8 & greatest;
}

/* The loops for any selection, width and processor. */
#define UNPACK_BY_WORD(array, selection, out) \
	do \
	{ \
		uint64_t greatest_ = greatest_distance((array).width); \
		if ((selection).rows != NULL) \
			for (int i_ = 0; i_ < (selection).count; i_++) \
				(out)[i_] = (array).base + distance_at(array, greatest_, \
													   (selection).rows[i_]); \
		else \
			for (int i_ = 0; i_ < (selection).count; i_++) \
				(out)[i_] = (array).base + distance_at(array, greatest_, i_); \
	} while (0)

#ifdef __x86_64__

/* The processor's own prefetching stops at the end of each page of memory. */
#define PREFETCH_DISTANCE 2048

#define avx2 __attribute__((target("avx2")))

/* How a group's bytes go to the lanes.  Each half is loaded separately. */
typedef struct Lanes
{
	__m256i shuffle;
	__m256i shifts;
	__m256i greatest;
	int		second_half;
} Lanes;

static inline bool
fits_lanes(PmBitArray array, PmSelection selection)
{
	return selection.rows == NULL && selection.count >= 8 &&
		   array.width <= WIDEST_IN_LANE && __builtin_cpu_supports("avx2");
}

static avx2 inline Lanes
plan_lanes(PmBitArray array)
{
	int		half = (array.skip + 4 * array.width) / 8;
	__m256i bits = _mm256_add_epi32(
		_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
						   _mm256_set1_epi32(array.width)),
		_mm256_setr_m128i(_mm_set1_epi32(array.skip),
						  _mm_set1_epi32(array.skip - 8 * half)));
	__m256i bytes = _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3),
									   _mm256_set1_epi32(0x01010101));

	return (Lanes){_mm256_add_epi32(bytes, _mm256_set1_epi32(0x03020100)),
				   _mm256_and_si256(bits, _mm256_set1_epi32(7)),
				   _mm256_set1_epi32((int) greatest_distance(array.width)),
				   half};
}

static avx2 inline __m256i
load_group(const Lanes *lanes, const uint8_t *group)
{
	__m256i bytes =
		_mm256_loadu2_m128i((const __m128i *) (group + lanes->second_half),
							(const __m128i *) group);

	__builtin_prefetch(group + PREFETCH_DISTANCE);
	return _mm256_and_si256(
		_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, lanes->shuffle),
						  lanes->shifts),
		lanes->greatest);
}

static avx2 void
unpack64_by_lanes(PmBitArray array, int count, int64_t *out)
{
	Lanes	lanes = plan_lanes(array);
	__m256i base = _mm256_set1_epi64x(array.base);

	for (int i = 0; i < count; i += 8, array.bytes += array.width)
	{
		__m256i group = load_group(&lanes, array.bytes);
		__m256i low = _mm256_cvtepu32_epi64(_mm256_castsi256_si128(group));
		__m256i high =
			_mm256_cvtepu32_epi64(_mm256_extracti128_si256(group, 1));

		_mm256_storeu_si256((__m256i *) (out + i), _mm256_add_epi64(low, base));
		_mm256_storeu_si256((__m256i *) (out + i + 4),
							_mm256_add_epi64(high, base));
	}
}

/* Four numbers from the first on.  Each half of a register has two. */
typedef struct WideLanes
{
	__m256i shuffle;
	__m256i shifts;
	int		halves[2];
} WideLanes;

static avx2 inline WideLanes
plan_wide_lanes(PmBitArray array, int first)
{
	WideLanes lanes;
	uint64_t  shuffle[4];
	uint64_t  shifts[4];

	for (int i = 0; i < 4; i++)
	{
		int bit = array.skip + (first + i) * array.width;

		if (i % 2 == 0)
			lanes.halves[i / 2] = bit / 8;
		shuffle[i] =
			UINT64_C(0x0706050403020100) +
			UINT64_C(0x0101010101010101) * (bit / 8 - lanes.halves[i / 2]);
		shifts[i] = bit % 8;
	}
	lanes.shuffle = _mm256_loadu_si256((const __m256i *) shuffle);
	lanes.shifts = _mm256_loadu_si256((const __m256i *) shifts);
	return lanes;
}

static avx2 inline __m256i
load_wide(const WideLanes *lanes, const uint8_t *group)
{
	__m256i bytes =
		_mm256_loadu2_m128i((const __m128i *) (group + lanes->halves[1]),
							(const __m128i *) (group + lanes->halves[0]));

	return _mm256_srlv_epi64(_mm256_shuffle_epi8(bytes, lanes->shuffle),
							 lanes->shifts);
}

/*
 * Leaves at least one group, since it loads from the next.  Returns the numbers
 * done.
 */
static avx2 int
unpack_wide_by_lanes(PmBitArray array, int count, int64_t *out)
{
	WideLanes first = plan_wide_lanes(array, 0);
	WideLanes second = plan_wide_lanes(array, 4);
	__m256i	  greatest =
		_mm256_set1_epi64x((int64_t) greatest_distance(array.width));
	__m256i base = _mm256_set1_epi64x(array.base);
	int		done = 0;

	for (; done + 16 <= count; done += 8, array.bytes += array.width)
	{
		__builtin_prefetch(array.bytes + PREFETCH_DISTANCE);
		_mm256_storeu_si256(
			(__m256i *) (out + done),
			_mm256_add_epi64(
				_mm256_and_si256(load_wide(&first, array.bytes), greatest),
				base));
		_mm256_storeu_si256(
			(__m256i *) (out + done + 4),
			_mm256_add_epi64(
				_mm256_and_si256(load_wide(&second, array.bytes), greatest),
				base));
	}
	return done;
}

static inline bool
fits_wide_lanes(PmBitArray array, PmSelection selection)
{
	return selection.rows == NULL && selection.count >= 32 &&
		   array.width > WIDEST_IN_LANE && __builtin_cpu_supports("avx2");
}

static avx2 void
unpack32_by_lanes(PmBitArray array, int count, uint32_t *out)
{
	Lanes	lanes = plan_lanes(array);
	__m256i base = _mm256_set1_epi32((int) array.base);

	for (int i = 0; i < count; i += 8, array.bytes += array.width)
		_mm256_storeu_si256(
			(__m256i *) (out + i),
			_mm256_add_epi32(load_group(&lanes, array.bytes), base));
}

/* The distances from low to high are those within the test's range. */
static avx2 void
keep_by_lanes(PmBitArray array, int count, int low, int high,
			  const PmNumberTest *test, uint8_t *mask)
{
	Lanes	lanes = plan_lanes(array);
	__m256i below = _mm256_set1_epi32(low - 1);
	__m256i above = _mm256_set1_epi32(high + 1);
	__m256i to_bit = _mm256_set1_epi32(
		(int) ((uint64_t) array.base - (uint64_t) test->base));
	const int *words = (const int *) test->words;

	for (int i = 0; i < (count + 7) / 8; i++, array.bytes += array.width)
	{
		__m256i group = load_group(&lanes, array.bytes);
		__m256i passes = _mm256_and_si256(_mm256_cmpgt_epi32(group, below),
										  _mm256_cmpgt_epi32(above, group));

		if (words != NULL)
		{
			__m256i bits =
				_mm256_and_si256(_mm256_add_epi32(group, to_bit), passes);
			__m256i found =
				_mm256_i32gather_epi32(words, _mm256_srli_epi32(bits, 5), 4);
			__m256i to_sign = _mm256_andnot_si256(bits, _mm256_set1_epi32(31));

			passes =
				_mm256_and_si256(passes, _mm256_sllv_epi32(found, to_sign));
		}
		mask[i] &= (uint8_t) _mm256_movemask_ps(_mm256_castsi256_ps(passes));
	}
}

#else

#define fits_lanes(array, selection)					   false
#define fits_wide_lanes(array, selection)				   false
#define unpack_wide_by_lanes(array, count, out)			   0
#define unpack64_by_lanes(array, count, out)			   ((void) 0)
#define unpack32_by_lanes(array, count, out)			   ((void) 0)
#define keep_by_lanes(array, count, low, high, test, mask) ((void) 0)

#endif

void
pm_bits_unpack64(PmBitArray array, PmSelection selection, int64_t *out)
{
	if (fits_wide_lanes(array, selection))
	{
		int done = unpack_wide_by_lanes(array, selection.count, out);

		array.bytes += (size_t) done / 8 * array.width;
		selection.count -= done;
		out += done;
	}
	if (fits_lanes(array, selection))
		unpack64_by_lanes(array, selection.count, out);
	else
		UNPACK_BY_WORD(array, selection, (uint64_t *) out);
}

void
pm_bits_unpack32(PmBitArray array, PmSelection selection, uint32_t *out)
{
	if (fits_lanes(array, selection))
		unpack32_by_lanes(array, selection.count, out);
	else
		UNPACK_BY_WORD(array, selection, out);
}

void
pm_bits_unpack_flags(PmBitArray array, PmSelection selection, uint8_t *out)
{
	uint64_t ones = UINT64_C(0x0101010101010101);

	if (selection.rows != NULL || array.width != 1)
	{
		UNPACK_BY_WORD(array, selection, out);
		return;
	}

	/* Each byte takes a copy of eight bits, and keeps one of them. */
	for (int i = 0; i < selection.count; i += 8)
	{
		uint64_t bits = pm_load_le16(array.bytes + i / 8) >> array.skip & 0xff;
		uint64_t kept = bits * ones & UINT64_C(0x8040201008040201);
		uint64_t flags = (kept + 0x7f * ones) >> 7 & ones;

		memcpy(out + i, &flags, sizeof(flags));
	}
}

static void
keep_by_word(PmBitArray array, int count, PmNumberTest test, uint8_t *mask)
{
	uint64_t greatest = greatest_distance(array.width);

	for (int i = 0; i < (count + 7) / 8; i++, array.bytes += array.width)
	{
		unsigned kept = 0;

		for (int j = 0; j < 8; j++)
			kept |= pm_number_passes(
						&test, (int64_t) (array.base +
										  distance_at(array, greatest, j)))
					<< j;
		mask[i] &= (uint8_t) kept;
	}
}

void
pm_bits_keep_passing(PmBitArray array, int count, const PmNumberTest *test,
					 uint8_t *mask)
{
	PmInt128 greatest = greatest_distance(array.width);
	PmInt128 least = pm_max((PmInt128) test->low - array.base, 0);
	PmInt128 most = pm_min((PmInt128) test->high - array.base, greatest);

	if (least > most)
		memset(mask, 0, (count + 7) / 8);
	else if (least == 0 && most == greatest && test->words == NULL)
		return;
	else if (fits_lanes(array, ((PmSelection){count, NULL})))
		keep_by_lanes(array, count, (int) least, (int) most, test, mask);
	else
		keep_by_word(array, count, *test, mask);
}
