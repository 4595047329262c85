/*
 * text.c
 *		The kernels of text.
 *
 * A result that is part of its argument is a new span of the same heap.
 */
#include "base/codec/cursor.h"
#include "base/codec/utf8.h"
#include "base/host.h"
#include "exec/expr/call.h"

#define NOT_FOUND SIZE_MAX
#define HIGH_BITS UINT64_C(0x8080808080808080)

static inline bool
is_ascii_word(const uint8_t *bytes)
{
	return (pm_load_le64(bytes) & HIGH_BITS) == 0;
}

/* The offset that lies so many characters after another, or the end. */
static inline size_t
skip_characters(PmBytes text, size_t at, int64_t count)
{
	for (; count >= 8 && at + 8 <= text.length && is_ascii_word(text.data + at);
		 count -= 8)
		at += 8;
	for (; count > 0 && at < text.length; count--)
		for (at++; at < text.length && pm_utf8_continues(text.data[at]);)
			at++;
	return at;
}

typedef uint8_t	 Block __attribute__((vector_size(16), aligned(1)));
typedef uint64_t BlockWords __attribute__((vector_size(16)));

/* Looks at a block of places at once, by the part's first and last bytes. */
static inline size_t
find_in_block(PmBytes text, size_t at, PmBytes part)
{
	const uint8_t *start = text.data + at;
	BlockWords	   hits =
		(BlockWords) ((*(const Block *) start == part.data[0]) &
					  (*(const Block *) (start + part.length - 1) ==
					   part.data[part.length - 1]));

	if (pm_likely((hits[0] | hits[1]) == 0))
		return NOT_FOUND;
	for (int half = 0; half < 2; half++)
		for (uint64_t word =
				 pm_load_le64((const uint8_t *) &hits + 8 * half) & HIGH_BITS;
			 word != 0; word &= word - 1)
		{
			size_t place = at + (size_t) (8 * half + __builtin_ctzll(word) / 8);

			if (memcmp(text.data + place, part.data, part.length) == 0)
				return place;
		}
	return NOT_FOUND;
}

/* For the short strings of a row, memmem() takes too long to set itself up. */
static inline size_t
find_bytes(PmBytes text, size_t from, PmBytes part)
{
	size_t end = text.length - part.length + 1; /* of the places to look at */

	if (part.length == 0 || part.length > text.length - from)
		return part.length == 0 ? from : NOT_FOUND;
	if (part.length > 1 && end - from >= sizeof(Block))
	{
		size_t found = NOT_FOUND;

		for (; from < end && found == NOT_FOUND; from += sizeof(Block))
			found =
				find_in_block(text, pm_min(from, end - sizeof(Block)), part);
		return found;
	}
	for (const uint8_t *at = text.data + from;
		 (at = memchr(at, part.data[0], text.data + end - at)) != NULL; at++)
		if (at[part.length - 1] == part.data[part.length - 1] &&
			memcmp(at, part.data, part.length) == 0)
			return at - text.data;
	return NOT_FOUND;
}

static inline PmSpan
part_of(const PmVector *vector, PmBytes text, size_t start, size_t end)
{
	return (PmSpan){(uint32_t) (text.data - vector->heap + start),
					(uint32_t) (end - start)};
}

PM_KERNEL(pm_compare_bytes)
{
	int64_t *to = pm_call_numbers(call, count);
	int64_t	 accepted = call->spec.parameter;
	bool	 only_equality =
		accepted == PM_EQUAL || accepted == (PM_LESS | PM_GREATER);

	for (int i = 0; i < count; i++)
	{
		PmBytes a = pm_vector_bytes(&args[0], i);
		PmBytes b = pm_vector_bytes(&args[1], i);
		int		order =
			only_equality ? !pm_bytes_equal(a, b) : pm_bytes_compare(a, b);

		to[i] = pm_order_passes(accepted, pm_order(order, 0));
	}
	return true;
}

PM_KERNEL(pm_text_length)
{
	int64_t *to = pm_call_numbers(call, count);

	if (pm_lies_in_ascii(&args[0], count))
		return pm_text_octet_length(call, args, count);
	for (int i = 0; i < count; i++)
		to[i] = pm_utf8_length(pm_vector_bytes(&args[0], i));
	return true;
}

PM_KERNEL(pm_text_octet_length)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
		to[i] = (int64_t) pm_vector_bytes(&args[0], i).length;
	return true;
}

PM_KERNEL(pm_text_substring)
{
	PmSpan *to = pm_call_spans(call, count, args[0].heap);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		int64_t first = (int32_t) args[1].int64s[i];
		int64_t length = call->spec.nargs > 2 ? (int32_t) args[2].int64s[i]
											  : (int64_t) UINT32_MAX;
		size_t	start = skip_characters(text, 0, first - 1);

		if (length < 0 && !pm_call_is_null(call, i))
			return false;
		to[i] = part_of(
			&args[0], text, start,
			skip_characters(text, start, length + pm_min(first - 1, 0)));
	}
	return true;
}

PM_KERNEL(pm_text_left)
{
	PmSpan *to = pm_call_spans(call, count, args[0].heap);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		int64_t kept = (int32_t) args[1].int64s[i];

		kept += kept < 0 ? pm_utf8_length(text) : 0;
		to[i] = part_of(&args[0], text, 0, skip_characters(text, 0, kept));
	}
	return true;
}

PM_KERNEL(pm_text_right)
{
	PmSpan *to = pm_call_spans(call, count, args[0].heap);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		int64_t kept = (int32_t) args[1].int64s[i];
		int64_t dropped = kept < 0 ? -kept : pm_utf8_length(text) - kept;

		if (kept == INT32_MIN)
			return false;
		to[i] = part_of(&args[0], text, skip_characters(text, 0, dropped),
						text.length);
	}
	return true;
}

PM_KERNEL(pm_text_position)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		size_t	at = find_bytes(text, 0, pm_vector_bytes(&args[1], i));

		to[i] =
			at == NOT_FOUND ? 0 : 1 + pm_utf8_length(pm_bytes(text.data, at));
	}
	return true;
}

static int64_t
count_parts(PmBytes text, PmBytes separator)
{
	int64_t count = 1;

	for (size_t at = 0; (at = find_bytes(text, at, separator)) != NOT_FOUND;
		 at += separator.length)
		count++;
	return count;
}

PM_KERNEL(pm_text_split_part)
{
	PmSpan *to = pm_call_spans(call, count, args[0].heap);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		PmBytes separator = pm_vector_bytes(&args[1], i);
		int64_t wanted = args[2].int64s[i];
		size_t	start = 0;
		size_t	end;

		to[i] = (PmSpan){0};
		if (pm_call_is_null(call, i))
			continue;
		if (wanted == 0 || separator.length == 0)
			return false;
		if (wanted < 0)
			wanted += count_parts(text, separator) + 1;
		while ((end = find_bytes(text, start, separator)) != NOT_FOUND &&
			   wanted > 1)
		{
			start = end + separator.length;
			wanted--;
		}
		if (wanted == 1)
			to[i] = part_of(&args[0], text, start, pm_min(end, text.length));
	}
	return true;
}

PM_KERNEL(pm_text_starts_with)
{
	int64_t *to = pm_call_numbers(call, count);

	for (int i = 0; i < count; i++)
		to[i] = pm_bytes_start_with(pm_vector_bytes(&args[0], i),
									pm_vector_bytes(&args[1], i));
	return true;
}

PM_KERNEL(pm_text_trim)
{
	PmSpan *to = pm_call_spans(call, count, args[0].heap);

	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		size_t	start = 0;
		size_t	end = text.length;

		while ((call->spec.parameter & PM_TRIM_END) && end > 0 &&
			   text.data[end - 1] == ' ')
			end--;
		while ((call->spec.parameter & PM_TRIM_START) && start < end &&
			   text.data[start] == ' ')
			start++;
		to[i] = part_of(&args[0], text, start, end);
	}
	return true;
}

/* Copies each row's arguments, one after another, into the call's own heap. */
PM_KERNEL(pm_text_concatenate)
{
	PmSpan	 *to = pm_call_spans(call, count, NULL);
	PmBuffer *heap = &call->room.heap;

	pm_room(heap, 0, 1);
	for (int i = 0; i < count; i++)
	{
		size_t start = heap->length;

		for (int arg = 0; arg < call->spec.nargs && !pm_call_is_null(call, i);
			 arg++)
		{
			PmBytes text = pm_vector_bytes(&args[arg], i);

			if (heap->length + text.length > PM_MAX_CHUNK_TEXT)
				return false;
			pm_buffer_append(heap, text.data, text.length);
		}
		to[i] = (PmSpan){(uint32_t) start, (uint32_t) (heap->length - start)};
	}
	call->result.heap = heap->data;
	return true;
}

PM_KERNEL(pm_text_replace)
{
	PmSpan	 *to = pm_call_spans(call, count, NULL);
	PmBuffer *heap = &call->room.heap;

	pm_room(heap, 0, 1);
	for (int i = 0; i < count; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		PmBytes old = pm_vector_bytes(&args[1], i);
		PmBytes new = pm_vector_bytes(&args[2], i);
		size_t start = heap->length;
		size_t copied = 0;

		for (size_t at; old.length > 0 &&
						(at = find_bytes(text, copied, old)) != NOT_FOUND;
			 copied = at + old.length)
		{
			if (heap->length + text.length + new.length > PM_MAX_CHUNK_TEXT)
				return false;
			pm_buffer_append(heap, text.data + copied, at - copied);
			pm_buffer_append(heap, new.data, new.length);
		}
		if (heap->length + text.length > PM_MAX_CHUNK_TEXT)
			return false;
		pm_buffer_append(heap, text.data + copied, text.length - copied);
		to[i] = (PmSpan){(uint32_t) start, (uint32_t) (heap->length - start)};
	}
	call->result.heap = heap->data;
	return true;
}

/* Flips the case of the letters from "first" on.  Returns all bytes ORed. */
static pm_kernel uint8_t
flip_case(uint8_t *bytes, size_t length, uint8_t first)
{
	uint8_t seen = 0;

	for (size_t i = 0; i < length; i++)
	{
		seen |= bytes[i];
		bytes[i] ^= (uint8_t) (bytes[i] - first) < 26 ? 'a' - 'A' : 0;
	}
	return seen;
}

static bool
change_case(PmCall *call, const PmVector *args, int count, uint8_t first)
{
	return pm_text_concatenate(call, args, count) &&
		   (flip_case(call->room.heap.data, call->room.heap.length, first) <
				0x80 ||
			call->spec.parameter);
}

PM_KERNEL(pm_text_lower)
{
	return change_case(call, args, count, 'A');
}

PM_KERNEL(pm_text_upper)
{
	return change_case(call, args, count, 'a');
}

/* After a mismatch, only the last % needs to take one more character. */
static bool
matches_any_pattern(PmBytes text, PmBytes pattern)
{
	size_t at = 0;
	size_t step = 0;
	size_t retry_at = 0;
	size_t retry_step = NOT_FOUND;

	while (at < text.length)
	{
		int	   wanted = step < pattern.length ? pattern.data[step] : -1;
		size_t literal = step + (wanted == '\\');

		if (wanted == '%')
		{
			retry_step = ++step;
			retry_at = at;
		}
		else if (wanted == '_' ||
				 (wanted >= 0 && pattern.data[literal] == text.data[at]))
		{
			at = wanted == '_' ? skip_characters(text, at, 1) : at + 1;
			step = literal + 1;
		}
		else if (retry_step == NOT_FOUND)
			return false;
		else
		{
			at = retry_at = skip_characters(text, retry_at, 1);
			step = retry_step;
			if (pm_unlikely(at % PM_BATCH_ROWS == 0))
				pm_check_interrupts();
		}
	}
	while (step < pattern.length && pattern.data[step] == '%')
		step++;
	return step == pattern.length;
}

/* A pattern of nothing but text and %, as the parts between those. */
typedef struct Parts
{
	int		count; /* 0 if it is not such a pattern */
	PmBytes items[8];
} Parts;

static Parts
split_pattern(PmBytes pattern)
{
	Parts parts = {1, {{pattern.data, 0}}};

	for (const uint8_t *at = pattern.data; at < pattern.data + pattern.length;
		 at++)
	{
		if (*at == '_' || *at == '\\' ||
			(*at == '%' && parts.count == pm_lengthof(parts.items)))
			return (Parts){0};
		if (*at == '%')
			parts.items[parts.count++] = pm_bytes(at + 1, 0);
		else
			parts.items[parts.count - 1].length++;
	}
	return parts;
}

static inline bool
matches_parts(PmBytes text, const Parts *parts)
{
	PmBytes first = parts->items[0];
	PmBytes last = parts->items[parts->count - 1];
	size_t	at = first.length;

	if (parts->count == 1)
		return pm_bytes_equal(text, first);
	if (text.length < first.length + last.length ||
		!pm_bytes_start_with(text, first) ||
		!pm_bytes_equal(
			pm_bytes(text.data + text.length - last.length, last.length), last))
		return false;
	text.length -= last.length;
	for (int i = 1; i < parts->count - 1; i++)
	{
		if ((at = find_bytes(text, at, parts->items[i])) == NOT_FOUND)
			return false;
		at += parts->items[i].length;
	}
	return true;
}

PM_KERNEL(pm_text_like)
{
	int64_t *to = pm_call_numbers(call, count);
	Parts	 parts = {0};

	if (call->spec.args[1]->is_scalar)
		parts = split_pattern(pm_vector_bytes(&args[1], 0));
	for (int i = 0; i < count && parts.count > 0; i++)
		to[i] = matches_parts(pm_vector_bytes(&args[0], i), &parts) ^
				call->spec.parameter;
	for (int i = 0; i < count && parts.count == 0; i++)
	{
		PmBytes pattern = pm_vector_bytes(&args[1], i);

		/* The host knows when an escape at the end is an error. */
		if (pattern.length > 0 && pattern.data[pattern.length - 1] == '\\')
			return false;
		to[i] = matches_any_pattern(pm_vector_bytes(&args[0], i), pattern) ^
				call->spec.parameter;
	}
	return true;
}
