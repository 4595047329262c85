/*
 * codec.c
 *		The compact forms of names and statistics within a segment.
 *
 * They depend on no schema, so a segment serves whoever reads its manifest.
 */
#include "base/types/packed.h"
#include "table/binary_row.h"
#include "table/segment/codec.h"

/* The usual name is "data-", a UUID, "-", a counter and an extension. */
#define NAME_PREFIX		   "data-"
#define NAME_PREFIX_LENGTH (sizeof(NAME_PREFIX) - 1)
#define UUID_TEXT_LENGTH   36
#define UUID_SIZE		   16
#define NAME_STEM_LENGTH   (NAME_PREFIX_LENGTH + UUID_TEXT_LENGTH + 1)
#define MAX_COUNTER_DIGITS 9
#define LITERAL_NAME	   0xff

/* A binary row starts with its number of fields. */
#define ARITY_SIZE sizeof(uint32_t)
#define WORD_SIZE  sizeof(uint64_t)

/* A name's first byte is LITERAL_NAME, or else the index of its extension. */
#define ORC_NAME 1
static const char *const extensions[] = {".parquet", [ORC_NAME] = ".orc",
										 ".avro", ".blob"};

/* The groups of a UUID's digits.  Each is followed by a dash in a name. */
static const uint8_t uuid_groups[] = {8, 4, 4, 4, 12};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/*
 * Turns two runs of four characters into four bytes, all in one word.  Returns
 * false unless writing those in lower-case hexadecimal gives the same text.
 */
static inline bool
parse_hex(const uint8_t *first, const uint8_t *second, uint8_t *out)
{
	uint64_t text = pm_load_le32(first) | (uint64_t) pm_load_le32(second) << 32;
	uint64_t digits =
		((text & EACH_BYTE(15)) + (text >> 6 & EACH_BYTE(1)) * 9) &
		EACH_BYTE(15);
	uint64_t letters = (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
	uint64_t pairs = (digits << 4 | digits >> 8) & UINT64_C(0x00ff00ff00ff00ff);
	uint64_t halves = (pairs | pairs >> 8) & UINT64_C(0x0000ffff0000ffff);
	uint32_t bytes = (uint32_t) (halves | halves >> 16);

	memcpy(out, &bytes, sizeof(bytes));
	return text == digits + EACH_BYTE('0') + letters * ('a' - '0' - 10);
}

static bool
parse_uuid(const uint8_t *text, uint8_t *uuid)
{
	return text[8] == '-' && text[13] == '-' && text[18] == '-' &&
		   text[23] == '-' && text[UUID_TEXT_LENGTH] == '-' &&
		   parse_hex(text, text + 4, uuid) &&
		   parse_hex(text + 9, text + 14, uuid + 4) &&
		   parse_hex(text + 19, text + 24, uuid + 8) &&
		   parse_hex(text + 28, text + 32, uuid + 12);
}

/* Returns NULL if the name is not of the usual pattern. */
static uint8_t *
put_usual_name(uint8_t *at, PmBytes name)
{
	const uint8_t *digits;
	size_t		   left;
	size_t		   ndigits = 0;
	uint64_t	   counter = 0;

	if (name.length <= NAME_STEM_LENGTH ||
		memcmp(name.data, NAME_PREFIX, NAME_PREFIX_LENGTH) != 0 ||
		!parse_uuid(name.data + NAME_PREFIX_LENGTH, at + 1))
		return NULL;

	digits = name.data + NAME_STEM_LENGTH;
	left = name.length - NAME_STEM_LENGTH;
	while (ndigits < pm_min(left, MAX_COUNTER_DIGITS) &&
		   digits[ndigits] >= '0' && digits[ndigits] <= '9')
		counter = counter * 10 + (digits[ndigits++] - '0');
	if (ndigits == 0 || (ndigits > 1 && digits[0] == '0'))
		return NULL;

	for (int i = 0; i < pm_lengthof(extensions); i++)
	{
		if (pm_bytes_equal(pm_bytes(digits + ndigits, left - ndigits),
						   pm_cstring_bytes(extensions[i])))
		{
			*at = (uint8_t) i;
			return pm_put_number(at + 1 + UUID_SIZE, counter);
		}
	}
	return NULL;
}

uint8_t *
pm_put_name(uint8_t *at, PmBytes name)
{
	uint8_t *end = put_usual_name(at, name);

	if (end != NULL)
		return end;
	pm_check(name.length > 0, "a file has no name");
	*at = LITERAL_NAME;
	return pm_put_bytes(at + 1, name);
}

char *
pm_name_string(PmArena *arena, PmBytes name)
{
	if (name.length == 0)
		return NULL;
	pm_check(memchr(name.data, '\0', name.length) == NULL,
			 "a name in a manifest holds a NUL");
	return pm_bytes_cstring(arena, name);
}

static char *
format_name(PmArena *arena, const uint8_t *uuid, uint64_t counter,
			const char *extension)
{
	size_t ndigits = 1;
	size_t rest = strlen(extension) + 1;
	char  *name = pm_alloc(arena, NAME_STEM_LENGTH + MAX_COUNTER_DIGITS + rest);
	char  *text = name + NAME_PREFIX_LENGTH;

	memcpy(name, NAME_PREFIX, sizeof(NAME_PREFIX));
	for (int i = 0; i < pm_lengthof(uuid_groups); i++)
	{
		for (int j = 0; j < uuid_groups[i]; j += 2, uuid++)
		{
			*text++ = "0123456789abcdef"[*uuid >> 4];
			*text++ = "0123456789abcdef"[*uuid & 15];
		}
		*text++ = '-';
	}

	for (uint64_t higher = counter / 10; higher > 0; higher /= 10)
		ndigits++;
	memcpy(text + ndigits, extension, rest);
	for (; ndigits > 0; counter /= 10)
		text[--ndigits] = (char) ('0' + counter % 10);
	return name;
}

char *
pm_take_name(const uint8_t **at, PmArena *arena)
{
	uint8_t		   form = *(*at)++;
	const uint8_t *uuid = *at;
	uint64_t	   counter;

	if (form == LITERAL_NAME)
	{
		PmBytes name = pm_take_bytes(at);

		return arena ? pm_name_string(arena, name) : NULL;
	}
	*at += UUID_SIZE;
	counter = pm_take_number(at);
	return arena ? format_name(arena, uuid, counter, extensions[form]) : NULL;
}

/* Whatever prefix Paimon is given, it goes on with a UUID and a counter. */
static bool
is_named_by_paimon(PmBytes name)
{
	for (size_t at = 0; at + UUID_TEXT_LENGTH + 1 < name.length; at++)
	{
		size_t	first = at + UUID_TEXT_LENGTH + 1;
		size_t	end = first;
		uint8_t uuid[UUID_SIZE];

		if (!parse_uuid(name.data + at, uuid))
			continue;
		while (end < name.length && name.data[end] >= '0' &&
			   name.data[end] <= '9')
			end++;
		return end > first && end < name.length && name.data[end] == '.';
	}
	return false;
}

int
pm_name_traits(const uint8_t *at)
{
	uint8_t form = *at++;
	PmBytes name;

	if (form != LITERAL_NAME)
		return form == ORC_NAME ? PM_NAME_ORC : 0;
	name = pm_take_bytes(&at);
	return (pm_bytes_end_with(name, pm_cstring_bytes(extensions[ORC_NAME]))
				? PM_NAME_ORC
				: 0) |
		   (is_named_by_paimon(name) ? 0 : PM_NAME_MIGRATED);
}

/* The words of a binary row before its variable part: null bits and slots. */
static size_t
fixed_words(size_t arity)
{
	return (arity + 71) / 64 + arity;
}

/*
 * Stores the arity, each fixed word as a length and its low bytes, and then the
 * variable part as it is.
 */
uint8_t *
pm_put_bounds(uint8_t *at, PmBytes row)
{
	size_t arity =
		row.length < ARITY_SIZE ? 0 : __builtin_bswap32(pm_load_le32(row.data));
	size_t fixed = ARITY_SIZE + fixed_words(arity) * WORD_SIZE;

	if (arity == 0 || fixed > row.length)
		return pm_put_number(at, 0);

	at = pm_put_number(at, arity);
	for (size_t offset = ARITY_SIZE; offset < fixed; offset += WORD_SIZE)
	{
		uint64_t word = pm_load_le64(row.data + offset);
		int		 length = (71 - __builtin_clzll(word | 1)) / 8 - (word == 0);

		*at = (uint8_t) length;
		memcpy(at + 1, &word, WORD_SIZE);
		at += 1 + length;
	}
	return pm_put_bytes(at, pm_bytes(row.data + fixed, row.length - fixed));
}

/* Rebuilds the row in the scratch buffer, to read a field as any other. */
static PmValue
expand_bound(const uint8_t **at, size_t arity, int position, const PmType *type,
			 PmBuffer *scratch)
{
	size_t		   nwords = fixed_words(arity);
	size_t		   fixed = ARITY_SIZE + nwords * WORD_SIZE;
	uint32_t	   count = __builtin_bswap32((uint32_t) arity);
	const uint8_t *slot = NULL;
	uint8_t		  *row;
	PmBytes		   rest;
	PmValue		   value;

	scratch->length = 0;
	row = pm_buffer_extend(scratch, fixed);
	memcpy(row, &count, ARITY_SIZE);
	for (size_t i = 0; i < nwords; i++)
	{
		int		 length = *(*at)++;
		uint64_t word =
			length ? pm_load_le64(*at) & UINT64_MAX >> (64 - 8 * length) : 0;

		if (i == nwords - arity + position)
			slot = *at;
		memcpy(row + ARITY_SIZE + i * WORD_SIZE, &word, WORD_SIZE);
		*at += length;
	}
	rest = pm_take_bytes(at);
	pm_buffer_append(scratch, rest.data, rest.length);

	value = pm_binary_row_field(pm_buffer_bytes(scratch), position, type);
	if (!value.is_null && pm_type_storage(type) == PM_STORAGE_BYTES)
	{
		size_t offset = value.bytes.data - scratch->data;

		/*
		 * The value must point into the segment, since the scratch buffer is
		 * reused.  An inline string has a nonzero last byte in its slot, so the
		 * slot was stored whole.
		 */
		if (offset >= fixed)
			value.bytes.data = rest.data + (offset - fixed);
		else if (value.bytes.length == 0 ||
				 (slot[-1] == WORD_SIZE && value.bytes.length < WORD_SIZE))
			value.bytes.data = slot;
		else
			value = PM_NULL;
	}
	return value;
}

PmValue
pm_take_bound(const uint8_t **at, int arity, int position, const PmType *type,
			  PmBuffer *scratch)
{
	size_t stored = pm_take_number(at);

	if (stored == 0)
		return PM_NULL;
	if (type != NULL && stored == (size_t) arity)
		return expand_bound(at, stored, position, type, scratch);
	for (size_t i = fixed_words(stored); i > 0; i--)
		*at += 1 + **at;
	pm_take_bytes(at);
	return PM_NULL;
}

/* Stores each count plus 2, or 1 if it is unknown.  A 0 ends the list. */
uint8_t *
pm_put_counts(uint8_t *at, PmBytes packed)
{
	PmCursor items = pm_cursor(packed);

	while (pm_cursor_left(&items) > 0)
	{
		int64_t count =
			pm_read_u8(&items) ? -1 : (int64_t) pm_read_le64(&items);

		at = pm_put_number(at,
						   count < 0 || count > INT64_MAX - 2 ? 1 : count + 2);
	}
	return pm_put_number(at, 0);
}

int64_t
pm_take_count(const uint8_t **at, int arity, int position)
{
	int64_t	 count = -1;
	int		 stored = 0;
	uint64_t item;

	while ((item = pm_take_number(at)) != 0)
	{
		if (stored++ == position)
			count = (int64_t) item - 2;
	}
	return stored == arity ? count : -1;
}
