/*
 * cursor.h
 *		The one reader of untrusted bytes.  Reading past the end is an error.
 */
#ifndef PM_BASE_CODEC_CURSOR_H
#define PM_BASE_CODEC_CURSOR_H

#include "base/error.h"

typedef struct PmCursor
{
	const uint8_t *at;
	const uint8_t *end;
} PmCursor;

static inline PmCursor
pm_cursor(PmBytes bytes)
{
	return (PmCursor){bytes.data,
					  bytes.length ? bytes.data + bytes.length : bytes.data};
}

static inline size_t
pm_cursor_left(const PmCursor *cursor)
{
	return (size_t) (cursor->end - cursor->at);
}

/* Takes the next bytes, without copying them. */
static inline PmBytes
pm_read_bytes(PmCursor *cursor, uint64_t length)
{
	PmBytes bytes = {cursor->at, length};

	pm_check(length <= pm_cursor_left(cursor), "data ends unexpectedly");
	if (length > 0)
		cursor->at += length;
	return bytes;
}

/* A checked part of some bytes. */
static inline PmBytes
pm_bytes_slice(PmBytes bytes, uint64_t offset, uint64_t length)
{
	PmCursor cursor = pm_cursor(bytes);

	pm_read_bytes(&cursor, offset);
	return pm_read_bytes(&cursor, length);
}

static inline uint8_t
pm_read_u8(PmCursor *cursor)
{
	return *pm_read_bytes(cursor, 1).data;
}

/*
 * For 16, 32 and 64 bits: pm_load_leN() takes a word from bytes known to be
 * there, and pm_read_leN() and pm_read_beN() take one from a cursor.
 */
#define PM_DEFINE_WORD_READERS(bits) \
	static inline uint##bits##_t pm_load_le##bits(const void *at) \
	{ \
		uint##bits##_t word; \
		memcpy(&word, at, sizeof(word)); \
		return word; \
	} \
	static inline uint##bits##_t pm_read_le##bits(PmCursor *cursor) \
	{ \
		return pm_load_le##bits(pm_read_bytes(cursor, (bits) / 8).data); \
	} \
	static inline uint##bits##_t pm_read_be##bits(PmCursor *cursor) \
	{ \
		return __builtin_bswap##bits(pm_read_le##bits(cursor)); \
	}

PM_DEFINE_WORD_READERS(16)
PM_DEFINE_WORD_READERS(32)
PM_DEFINE_WORD_READERS(64)

/* Seven bits a byte, lowest first. */
static inline uint64_t
pm_read_varint(PmCursor *cursor)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8_t byte = pm_read_u8(cursor);

		value |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	pm_corrupt("variable-length integer is too long");
}

static inline int64_t
pm_unzigzag(uint64_t value)
{
	return (int64_t) ((value >> 1) ^ (0 - (value & 1)));
}

static inline int64_t
pm_read_zigzag(PmCursor *cursor)
{
	return pm_unzigzag(pm_read_varint(cursor));
}

/* A big-endian two's complement number, as decimals are stored. */
static inline PmInt128
pm_big_endian_number(PmBytes bytes)
{
	PmUint128 number =
		bytes.length && bytes.data[0] >= 0x80 ? ~(PmUint128) 0 : 0;

	for (size_t i = 0; i < bytes.length; i++)
	{
		PmInt128 top = (PmInt128) number >> 119;

		pm_check(top == 0 || top == -1, "decimal exceeds 128 bits");
		number = number << 8 | bytes.data[i];
	}
	return (PmInt128) number;
}

#endif
