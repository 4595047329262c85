/*
 * encode.h
 *		What the Parquet and Avro writers share: varints and zstd.
 */
#ifndef PM_WRITE_ENCODE_H
#define PM_WRITE_ENCODE_H

#include "base/buffer.h"

static inline void
pm_put_byte(PmBuffer *out, int byte)
{
	*(uint8_t *) pm_buffer_extend(out, 1) = (uint8_t) byte;
}

static inline void
pm_put_varint(PmBuffer *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		pm_put_byte(out, (int) (number & 0x7f) | 0x80);
	pm_put_byte(out, (int) number);
}

static inline void
pm_put_zigzag(PmBuffer *out, int64_t number)
{
	pm_put_varint(out, (uint64_t) number << 1 ^ (uint64_t) (number >> 63));
}

/* Replaces the buffer's content with one zstd frame of the input. */
extern void pm_compress(PmBytes input, PmBuffer *out);

#endif
