/*
 * utf8.c
 *		Checks and repairs UTF-8.
 */
#include "base/codec/utf8.h"
#include "base/codec/cursor.h"

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Are all the bytes of that many words between 1 and 127? */
static inline bool
are_ascii_words(const uint8_t *at, size_t count)
{
	uint64_t marks = 0;

	for (size_t i = 0; i < count; i++)
	{
		uint64_t word = pm_load_le64(at + 8 * i);

		marks |= word | (word - EVERY_BYTE(1));
	}
	return (marks & EVERY_BYTE(0x80)) == 0;
}

/* Measures one character, or the part of one that comes before a fault. */
static size_t
measure_character(const uint8_t *at, size_t left, bool *is_valid)
{
	uint8_t lead = at[0];
	size_t	length = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	size_t	taken = 1;

	/* The second byte rules out long forms, surrogates and too large codes. */
	uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

	*is_valid = false;
	if (lead == 0 || (lead >= 0x80 && lead < 0xc2) || lead > 0xf4)
		return 1;
	for (; taken < length; taken++)
	{
		if (taken == left || at[taken] < low || at[taken] > high)
			return taken;
		low = 0x80;
		high = 0xbf;
	}
	*is_valid = true;
	return length;
}

size_t
pm_utf8_valid_prefix(PmBytes bytes)
{
	size_t at = 0;

	while (bytes.length - at >= 64 && are_ascii_words(bytes.data + at, 8))
		at += 64;
	while (at < bytes.length)
	{
		size_t left = bytes.length - at;
		size_t length;
		bool   is_valid;

		if (left >= 8 && are_ascii_words(bytes.data + at, 1))
		{
			at += 8;
			continue;
		}
		if (left < 8 && bytes.length >= 8 &&
			are_ascii_words(bytes.data + bytes.length - 8, 1))
			return bytes.length;
		if (bytes.data[at] > 0 && bytes.data[at] < 0x80)
		{
			at++;
			continue;
		}
		length = measure_character(bytes.data + at, left, &is_valid);
		if (!is_valid)
			break;
		at += length;
	}
	return at;
}

void
pm_utf8_repair(PmBytes bytes, PmBuffer *out)
{
	static const uint8_t replacement[] = {0xef, 0xbf, 0xbd};
	PmCursor			 rest = pm_cursor(bytes);

	while (pm_cursor_left(&rest) > 0)
	{
		size_t valid =
			pm_utf8_valid_prefix(pm_bytes(rest.at, pm_cursor_left(&rest)));
		bool is_valid;

		pm_buffer_append(out, pm_read_bytes(&rest, valid).data, valid);
		if (pm_cursor_left(&rest) == 0)
			break;
		rest.at += measure_character(rest.at, pm_cursor_left(&rest), &is_valid);
		pm_buffer_append(out, replacement, sizeof(replacement));
	}
}
