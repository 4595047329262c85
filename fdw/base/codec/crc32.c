/*
 * crc32.c
 *		The CRC-32 of zlib, fast enough to check every page that has one.
 *
 * Carry-less multiplication folds the input, 64 bytes at a time, into 16 bytes
 * with the same remainder.  zlib finishes those, and serves other processors.
 */
#include <zlib.h>

#include "base/codec/codec.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES	   4
#define LANE_SIZE  sizeof(__m128i)
#define BLOCK_SIZE (LANES * LANE_SIZE)

/* Moves a lane forward, by the power of x that the factors stand for. */
static inline __attribute__((target("pclmul"))) __m128i
fold(__m128i lane, __m128i factors, __m128i next)
{
	return _mm_clmulepi64_si128(lane, factors, 0x00) ^
		   _mm_clmulepi64_si128(lane, factors, 0x11) ^ next;
}

static __attribute__((target("pclmul"))) uint32_t
crc_of_blocks(const uint8_t *data, size_t length)
{
	/* x to the 512 and the 128, less and plus 32, reduced and reflected */
	const __m128i by_block = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
	const __m128i by_lane = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
	__m128i		  lanes[LANES];
	__m128i		  rest;

	for (size_t i = 0; i < LANES; i++)
		lanes[i] = _mm_loadu_si128((const void *) (data + i * LANE_SIZE));
	lanes[0] ^= _mm_cvtsi32_si128(-1);
	for (size_t at = BLOCK_SIZE; at < length; at += BLOCK_SIZE)
		for (size_t i = 0; i < LANES; i++)
			lanes[i] = fold(
				lanes[i], by_block,
				_mm_loadu_si128((const void *) (data + at + i * LANE_SIZE)));
	rest = lanes[0];
	for (size_t i = 1; i < LANES; i++)
		rest = fold(rest, by_lane, lanes[i]);
	return (uint32_t) crc32_z(UINT32_MAX, (const uint8_t *) &rest, LANE_SIZE);
}
#endif

uint32_t
pm_crc32(PmBytes bytes)
{
#ifdef __x86_64__
	size_t rest = bytes.length % BLOCK_SIZE;
	size_t blocks = bytes.length - rest;

	if (blocks > 0 && __builtin_cpu_supports("pclmul"))
		return (uint32_t) crc32_z(crc_of_blocks(bytes.data, blocks),
								  bytes.data + blocks, rest);
#endif
	return (uint32_t) crc32_z(0, bytes.data, bytes.length);
}
