/*
 * varint.h
 *		Variable-length integers, for the hot loops of Avro and ORC.
 *
 * Unlike pm_read_varint(), these take a word at a time and look for no end.
 * The bytes must be followed by PM_BUFFER_SLACK readable ones, and the caller
 * checks afterwards that it has not run into those.
 */
#ifndef PM_FORMAT_VARINT_H
#define PM_FORMAT_VARINT_H

#include "base/codec/cursor.h"

#define PM_MAX_VARINT_SIZE 10

static pm_always_inline uint64_t
pm_take_varint(const uint8_t **at)
{
	uint64_t word = pm_load_le64(*at);
	uint64_t stops = ~word & UINT64_C(0x8080808080808080);

	if (pm_unlikely(stops == 0))
	{
		PmCursor cursor = {*at, *at + PM_MAX_VARINT_SIZE};

		word = pm_read_varint(&cursor);
		*at = cursor.at;
		return word;
	}
	*at += __builtin_ctzll(stops) / 8 + 1;

	/* Drop what follows the number, then close the gaps between its groups. */
	word &= stops ^ (stops - 1);
	word = (word & UINT64_C(0x007f007f007f007f)) |
		   (word & UINT64_C(0x7f007f007f007f00)) >> 1;
	word = (word & UINT64_C(0x00003fff00003fff)) |
		   (word & UINT64_C(0x3fff00003fff0000)) >> 2;
	return (word & UINT64_C(0x000000000fffffff)) |
		   (word & UINT64_C(0x0fffffff00000000)) >> 4;
}

static pm_always_inline int64_t
pm_take_zigzag(const uint8_t **at)
{
	return pm_unzigzag(pm_take_varint(at));
}

/* The same, for a number that usually takes one byte, such as a length. */
static pm_always_inline int64_t
pm_take_small_zigzag(const uint8_t **at)
{
	if (pm_likely(**at < 0x80))
		return pm_unzigzag(*(*at)++);
	return pm_take_zigzag(at);
}

#endif
