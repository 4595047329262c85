/*
 * utf8.h
 *		Tells text from other bytes.
 */
#ifndef PM_BASE_CODEC_UTF8_H
#define PM_BASE_CODEC_UTF8_H

#include "base/buffer.h"

/* The length of the longest prefix that is well-formed UTF-8 without a NUL. */
extern size_t pm_utf8_valid_prefix(PmBytes bytes);

/*
 * Appends the bytes with U+FFFD in place of each NUL and of each maximal part
 * of an ill-formed sequence, as Unicode recommends.
 */
extern void pm_utf8_repair(PmBytes bytes, PmBuffer *out);

/* Is it a byte of a character other than its first? */
static inline bool
pm_utf8_continues(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The characters of well-formed text. */
static inline int64_t
pm_utf8_length(PmBytes text)
{
	uint64_t high_bits = UINT64_C(0x8080808080808080);
	size_t	 count = text.length;
	size_t	 at = 0;

	for (; at + sizeof(uint64_t) <= text.length; at += sizeof(uint64_t))
	{
		uint64_t word;

		memcpy(&word, text.data + at, sizeof(word));
		if (pm_unlikely(word & high_bits))
			count -= __builtin_popcountll(word & ~(word << 1) & high_bits);
	}
	for (; at < text.length; at++)
		count -= pm_utf8_continues(text.data[at]);
	return (int64_t) count;
}

#endif
