/*
 * test_parquet_encoding.c
 *		Parquet's integer encodings at every width, against naive encoders.
 */
#include "format/parquet/encoding.h"
#include "unit.h"

#define COUNT 700

static uint64_t
random_bits(int width)
{
	uint64_t word =
		unit_random(UINT64_C(1) << 32) << 32 | unit_random(UINT64_C(1) << 32);

	return width ? word >> (64 - width) : 0;
}

static void
put_varint(PmBuffer *out, uint64_t number)
{
	do
		*(uint8_t *) pm_buffer_extend(out, 1) =
			(number & 0x7f) | (number > 0x7f) << 7;
	while (number >>= 7);
}

static void
put_zigzag(PmBuffer *out, uint64_t number)
{
	put_varint(out, number << 1 ^ (0 - (number >> 63)));
}

/* Packs random numbers, a bit at a time. */
static void
put_packed(PmBuffer *out, int width, int count, uint64_t *numbers)
{
	size_t	 size = (size_t) count * width / 8;
	uint8_t *bytes = pm_buffer_fill(out, 0, size);

	for (int i = 0; i < count; i++)
		numbers[i] = random_bits(width);
	for (int bit = 0; bit < count * width; bit++)
		bytes[bit / 8] |= (numbers[bit / width] >> bit % width & 1) << bit % 8;
}

static void
put_runs(PmBuffer *out, int width, uint64_t *numbers)
{
	for (int at = 0, length; at < COUNT; at += length)
	{
		bool packed = unit_random(2);

		length = 1 + (int) unit_random(20);
		put_varint(out, length << 1 | packed);
		if (packed)
		{
			length *= 8;
			put_packed(out, width, length, numbers + at);
			continue;
		}
		numbers[at] = random_bits(width);
		pm_buffer_append(out, &numbers[at], (width + 7) / 8);
		for (int i = 1; i < length; i++)
			numbers[at + i] = numbers[at];
	}
}

TEST(parquet_runs_decode_at_every_width)
{
	for (int width = 0; width <= 32; width++)
	{
		uint64_t numbers[2 * COUNT];
		PmBuffer input = pm_buffer(arena);
		PmBuffer codes = pm_buffer(arena);
		PmBuffer levels = pm_buffer(arena);

		put_runs(&input, width, numbers);
		pm_parquet_decode_runs(pm_buffer_bytes(&input), width, COUNT, &codes);
		if (width <= 8)
			pm_parquet_decode_levels(pm_buffer_bytes(&input), width, COUNT,
									 &levels);
		CHECK_EQUAL(codes.length, COUNT * sizeof(uint32_t));
		for (int i = 0; i < COUNT; i++)
		{
			CHECK_EQUAL(((uint32_t *) codes.data)[i], numbers[i]);
			CHECK(width > 8 || levels.data[i] == numbers[i]);
		}
		CHECK_ERROR(pm_parquet_decode_runs(pm_buffer_bytes(&input), width,
										   INT32_MAX, &codes),
					PM_ERROR_CORRUPT, "ends unexpectedly");
		CHECK(codes.capacity < 64 * PM_KB);
	}
}

TEST(parquet_deltas_decode_at_every_width)
{
	const int miniblock = 384;

	for (int width = 0; width <= 64; width++)
	{
		uint64_t deltas[2 * COUNT];
		uint64_t least = random_bits(64);
		uint64_t number = random_bits(64);
		PmBuffer input = pm_buffer(arena);
		PmBuffer out = pm_buffer(arena);
		PmCursor cursor;

		put_varint(&input, (uint64_t) 3 * miniblock);
		put_varint(&input, 3);
		put_varint(&input, COUNT);
		put_zigzag(&input, number);
		put_zigzag(&input, least);
		pm_buffer_append(&input, (uint8_t[]){width, width, 0xff}, 3);
		put_packed(&input, width, 2 * miniblock, deltas);

		cursor = pm_cursor(pm_buffer_bytes(&input));
		pm_parquet_decode_deltas(&cursor, sizeof(uint64_t), COUNT, &out);
		CHECK_EQUAL(pm_cursor_left(&cursor), 0);
		for (int i = 0; i < COUNT; number += least + deltas[i++])
			CHECK(((uint64_t *) out.data)[i] == number);
	}
}
