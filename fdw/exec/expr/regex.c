/*
 * regex.c
 *		The kernels of regular expressions.
 */
#include "base/host.h"
#include "exec/expr/automaton.h"
#include "exec/expr/call.h"

#define NO_GROUP (-1)

/* Says whether a row is to be matched.  Sets *refused if it is the host's. */
static inline bool
takes_row(const PmCall *call, PmBytes text, int row, bool *refused)
{
	if (pm_call_is_null(call, row))
		return false;
	if (text.length > PM_BATCH_ROWS)
		pm_check_interrupts();
	*refused = !pm_regex_takes(call->spec.data, text);
	return !*refused;
}

PM_KERNEL(pm_regex_test)
{
	int64_t *to = pm_call_numbers(call, count);
	bool	 refused = false;

	for (int i = 0; i < count && !refused; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);

		to[i] = takes_row(call, text, i, &refused) &&
				pm_regex_matches(call->spec.data, text) != call->spec.parameter;
	}
	return !refused;
}

PM_KERNEL(pm_regex_extract)
{
	PmSpan	*to = pm_call_spans(call, count, args[0].heap);
	uint8_t *nulls = memset(pm_room(&call->scratch.nulls, count, 1), 1, count);
	int64_t	 group = call->spec.parameter;
	bool	 refused = false;

	for (int i = 0; i < count && !refused; i++)
	{
		PmBytes		 text = pm_vector_bytes(&args[0], i);
		PmRegexMatch match;

		to[i] = (PmSpan){0};
		if (!takes_row(call, text, i, &refused))
			continue;
		pm_regex_begin(call->spec.data, text);
		if (!pm_regex_find(call->spec.data, 0, &match) ||
			!(match.found >> group & 1))
			continue;
		to[i] = match.groups[group];
		to[i].offset += (uint32_t) (text.data - args[0].heap);
		nulls[i] = 0;
	}
	call->result.nulls = nulls;
	return !refused;
}

/* The group that a replacement names at a place, in two bytes; or NO_GROUP. */
static inline int
group_named(PmBytes replacement, size_t at)
{
	int name = at + 1 < replacement.length && replacement.data[at] == '\\'
				   ? replacement.data[at + 1]
				   : 0;

	return name == '&' ? 0 : name >= '1' && name <= '9' ? name - '0' : NO_GROUP;
}

/* A backslash is doubled, or else stays as it is. */
static inline size_t
literal_width(PmBytes replacement, size_t at)
{
	return 1 + (at + 1 < replacement.length && replacement.data[at] == '\\' &&
				replacement.data[at + 1] == '\\');
}

uint32_t
pm_regex_groups_named(PmBytes replacement)
{
	uint32_t groups = 1;

	for (size_t at = 0; at < replacement.length;
		 at += literal_width(replacement, at))
		if (group_named(replacement, at) != NO_GROUP)
			groups |= 1U << group_named(replacement, at);
	return groups;
}

/* Returns false if the results grow too long. */
static bool
append_replacement(PmBuffer *heap, PmBytes replacement, PmBytes text,
				   const PmRegexMatch *match)
{
	for (size_t at = 0;
		 at < replacement.length && heap->length <= PM_MAX_CHUNK_TEXT;)
	{
		int group = group_named(replacement, at);

		if (group == NO_GROUP)
			*(uint8_t *) pm_buffer_extend(heap, 1) = replacement.data[at];
		else if (match->found >> group & 1)
			pm_buffer_append(heap, text.data + match->groups[group].offset,
							 match->groups[group].length);
		at += group == NO_GROUP ? literal_width(replacement, at) : 2;
	}
	return heap->length <= PM_MAX_CHUNK_TEXT;
}

static bool
replace_matches(PmCall *call, PmBytes text, PmBytes replacement)
{
	PmBuffer	*heap = &call->room.heap;
	size_t		 copied = 0;
	size_t		 from = 0;
	PmRegexMatch match;

	pm_regex_begin(call->spec.data, text);
	while (pm_regex_find(call->spec.data, from, &match))
	{
		PmSpan whole = match.groups[0];

		pm_buffer_append(heap, text.data + copied, whole.offset - copied);
		if (!append_replacement(heap, replacement, text, &match))
			return false;
		copied = whole.offset + whole.length;
		from = copied + (whole.length == 0);
		if (!call->spec.parameter)
			break;
	}
	pm_buffer_append(heap, text.data + copied, text.length - copied);
	return heap->length <= PM_MAX_CHUNK_TEXT;
}

PM_KERNEL(pm_regex_replace)
{
	PmSpan	 *to = pm_call_spans(call, count, NULL);
	PmBuffer *heap = &call->room.heap;
	bool	  refused = false;

	pm_room(heap, 0, 1);
	for (int i = 0; i < count && !refused; i++)
	{
		PmBytes text = pm_vector_bytes(&args[0], i);
		size_t	start = heap->length;

		if (takes_row(call, text, i, &refused))
			refused =
				!replace_matches(call, text, pm_vector_bytes(&args[2], i));
		to[i] = (PmSpan){(uint32_t) start, (uint32_t) (heap->length - start)};
	}
	call->result.heap = heap->data;
	return !refused;
}
