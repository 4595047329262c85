/*
 * encoding.h
 *		Parquet's encodings of integers.
 *
 * Input must be followed by PM_BUFFER_SLACK readable bytes.  Output is appended
 * to a buffer, which grows only as values really decode.
 */
#ifndef PM_FORMAT_PARQUET_ENCODING_H
#define PM_FORMAT_PARQUET_ENCODING_H

#include "base/buffer.h"
#include "base/codec/cursor.h"

/* Runs of repeated and of bit-packed numbers, up to 32 bits wide, as uint32. */
extern void pm_parquet_decode_runs(PmBytes input, int width, int count,
								   PmBuffer *out);

/* The same, for numbers up to 8 bits wide, as uint8. */
extern void pm_parquet_decode_levels(PmBytes input, int width, int count,
									 PmBuffer *out);

/* Bare bits, as uint8. */
extern void pm_parquet_decode_bits(PmBytes input, int count, PmBuffer *out);

/* Do the runs start with one that repeats a level at least that often? */
extern bool pm_parquet_levels_equal(PmBytes input, int count, uint8_t level);

/* DELTA_BINARY_PACKED, as numbers of 4 or 8 bytes.  Moves the cursor past. */
extern void pm_parquet_decode_deltas(PmCursor *input, int size, int count,
									 PmBuffer *out);

#endif
