/*
 * encoding.c
 *		Bit packing, and the run-length and delta encodings built on it.
 *
 * Numbers are packed from the lowest bit, in groups of eight.  The kernels
 * finish the last group, reading and writing within the buffers' slack.
 */
#include "format/parquet/encoding.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define GROUP 8

/* The deltas that are unpacked at a time. */
#define DELTA_STRETCH 256

/* Up to this width, a number lies within 4 bytes wherever it starts. */
#define MAX_SHUFFLED_WIDTH 25

#ifdef __x86_64__
/* Each half of the register takes the bytes of four numbers, one to a lane. */
static __attribute__((target("avx2"))) void
unpack_avx2(const uint8_t *input, int width, int count, uint32_t *out)
{
	int		half = width / 2;
	__m256i bits = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
									  _mm256_set1_epi32(width));
	__m256i starts =
		_mm256_sub_epi32(_mm256_srli_epi32(bits, 3),
						 _mm256_setr_epi32(0, 0, 0, 0, half, half, half, half));
	__m256i order = _mm256_add_epi32(
		_mm256_mullo_epi32(starts, _mm256_set1_epi32(0x01010101)),
		_mm256_set1_epi32(0x03020100));
	__m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
	__m256i mask = _mm256_set1_epi32((1 << width) - 1);

	for (int i = 0; i < count; i += GROUP, input += width)
	{
		__m256i bytes = _mm256_loadu2_m128i((const void *) (input + half),
											(const void *) input);
		__m256i words =
			_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, order), shifts);

		_mm256_storeu_si256((void *) (out + i), _mm256_and_si256(words, mask));
	}
}
#endif

static void
unpack(const uint8_t *input, int width, int count, uint32_t *out)
{
	uint64_t mask = (UINT64_C(1) << width) - 1;

#ifdef __x86_64__
	if (width <= MAX_SHUFFLED_WIDTH && __builtin_cpu_supports("avx2"))
	{
		unpack_avx2(input, width, count, out);
		return;
	}
#endif
	for (int i = 0; i < count; i += GROUP, input += width)
		for (int j = 0; j < GROUP; j++)
			out[i + j] = (uint32_t) (pm_load_le64(input + j * width / 8) >>
										 (j * width % 8) &
									 mask);
}

/* Spreads each group's bits over the eight bytes of a word. */
static void
unpack_bytes(const uint8_t *input, int width, int count, uint8_t *out)
{
	uint64_t ones = (UINT64_C(1) << width) - 1;
	uint64_t fours = (UINT64_C(1) << 4 * width) - 1;
	uint64_t twos =
		((UINT64_C(1) << 2 * width) - 1) * UINT64_C(0x0000000100000001);

	ones *= UINT64_C(0x0001000100010001);
	for (int i = 0; i < count; i += GROUP, input += width)
	{
		uint64_t word = pm_load_le64(input);

		word = (word & fours) | (word >> 4 * width & fours) << 32;
		word = (word & twos) | (word >> 2 * width & twos) << 16;
		word = (word & ones) | (word >> width & ones) << 8;
		memcpy(out + i, &word, sizeof(word));
	}
}

/* Takes packed numbers.  Some writers leave out the padding after the last. */
static const uint8_t *
take_packed(PmCursor *input, int width, uint64_t used, uint64_t padded)
{
	uint64_t	   size = (used * width + 7) / 8;
	const uint8_t *packed = pm_read_bytes(input, size).data;

	pm_read_bytes(input,
				  pm_min(padded * width / 8 - size, pm_cursor_left(input)));
	return packed;
}

static inline void
fill(uint32_t *out, int count, uint32_t number)
{
	for (int i = 0; i < count; i += GROUP)
		for (int j = 0; j < GROUP; j++)
			out[i + j] = number;
}

/* A run's header is twice its length, plus one for a run of packed groups. */
static pm_always_inline void
decode_runs(PmBytes bytes, int width, int count, size_t size, PmBuffer *out)
{
	PmCursor input = pm_cursor(bytes);
	uint32_t mask = (uint32_t) ((UINT64_C(1) << width) - 1);

	while (count > 0)
	{
		uint32_t header = (uint32_t) pm_read_varint(&input);
		uint64_t length = (uint64_t) (header >> 1) * (header & 1 ? GROUP : 1);
		int		 used = (int) pm_min(length, (uint64_t) count);

		if (header & 1)
		{
			const uint8_t *packed = take_packed(&input, width, used, length);

			if (size == 1)
				unpack_bytes(packed, width, used, pm_buffer_extend(out, used));
			else
				unpack(packed, width, used, pm_buffer_extend(out, used * size));
		}
		else
		{
			uint32_t number =
				pm_load_le32(pm_read_bytes(&input, (width + 7) / 8).data) &
				mask;

			if (size == 1)
				pm_buffer_fill(out, (int) number, used);
			else
				fill(pm_buffer_extend(out, used * size), used, number);
		}
		count -= used;
	}
}

void
pm_parquet_decode_runs(PmBytes input, int width, int count, PmBuffer *out)
{
	pm_check(width <= 32, "page has codes of %d bits", width);
	decode_runs(input, width, count, sizeof(uint32_t), out);
}

void
pm_parquet_decode_levels(PmBytes input, int width, int count, PmBuffer *out)
{
	pm_assert(width <= 8);
	decode_runs(input, width, count, sizeof(uint8_t), out);
}

void
pm_parquet_decode_bits(PmBytes input, int count, PmBuffer *out)
{
	const uint8_t *bits = pm_bytes_slice(input, 0, (count + 7) / 8).data;

	unpack_bytes(bits, 1, count, pm_buffer_extend(out, count));
}

bool
pm_parquet_levels_equal(PmBytes input, int count, uint8_t level)
{
	PmCursor cursor = pm_cursor(input);
	uint64_t header = pm_read_varint(&cursor);

	return !(header & 1) && header >> 1 >= (uint64_t) count &&
		   pm_read_u8(&cursor) == level;
}

static inline uint64_t
unpack_wide(const uint8_t *input, int width, int i)
{
	PmUint128 word;

	memcpy(&word, input + i * width / 8, sizeof(word));
	return (uint64_t) (word >> (i * width % 8)) & (UINT64_MAX >> (64 - width));
}

static inline void
store_number(uint8_t *out, int size, int i, uint64_t number)
{
	if (size == sizeof(uint32_t))
		((uint32_t *) out)[i] = (uint32_t) number;
	else
		((uint64_t *) out)[i] = number;
}

/* Adds up a miniblock's deltas, which wrap, and returns the last number. */
static uint64_t
sum_deltas(const uint8_t *packed, int width, int count, uint64_t least,
		   uint64_t last, int size, PmBuffer *out)
{
	for (; count > 0; count -= DELTA_STRETCH)
	{
		int		 stretch = pm_min(count, DELTA_STRETCH);
		uint8_t *numbers = pm_buffer_extend(out, (size_t) stretch * size);
		uint32_t narrow[DELTA_STRETCH];

		if (width <= 32)
			unpack(packed, width, stretch, narrow);
		for (int i = 0; i < stretch; i++)
		{
			last += least +
					(width <= 32 ? narrow[i] : unpack_wide(packed, width, i));
			store_number(numbers, size, i, last);
		}
		packed += stretch * width / 8;
	}
	return last;
}

/*
 * The header has the first number.  Each block then has its least delta, the
 * width of each miniblock, and the miniblocks: deltas less the least, packed.
 */
void
pm_parquet_decode_deltas(PmCursor *input, int size, int count, PmBuffer *out)
{
	uint64_t block = pm_read_varint(input);
	uint64_t miniblocks = pm_read_varint(input);
	uint64_t total = pm_read_varint(input);
	uint64_t last = (uint64_t) pm_read_zigzag(input);
	uint64_t miniblock = miniblocks ? block / miniblocks : 0;

	pm_check(block <= INT32_MAX && miniblock > 0 && miniblock % GROUP == 0,
			 "page has an invalid delta header");
	pm_check(total == (uint64_t) count, "page has the wrong number of deltas");
	if (count-- > 0)
		pm_buffer_append(out, &last, size);
	while (count > 0)
	{
		uint64_t least = (uint64_t) pm_read_zigzag(input);
		PmBytes	 widths = pm_read_bytes(input, miniblocks);

		for (size_t i = 0; i < widths.length && count > 0; i++)
		{
			int width = widths.data[i];
			int used = (int) pm_min(miniblock, (uint64_t) count);

			pm_check(width <= 64, "page has deltas of %d bits", width);
			last = sum_deltas(take_packed(input, width, used, miniblock), width,
							  used, least, last, size, out);
			count -= used;
		}
	}
}
