/*
 * pattern.c
 *		LIKE patterns as predicates on bytes.
 */
#include "postgres.h"

#include "postgres/expr/pattern.h"

/* More literal parts than this tell little more, and each costs a search. */
#define MAX_PARTS 4

/* The parts of a pattern between its wildcards, without escapes. */
typedef struct Parts
{
	int		count;
	PmBytes text[MAX_PARTS];
	bool	open_start; /* it begins with a wildcard */
	bool	open_end;
	bool	is_simple; /* at most one part, and no wildcard but % */
} Parts;

/* Returns false if the pattern ends in an escape, which is an error. */
static bool
split_pattern(PmArena *arena, PmBytes pattern, Parts *parts)
{
	uint8 *out = pm_alloc(arena, pattern.length + 1);
	bool   in_part = false;

	*parts = (Parts){.is_simple = true};
	for (size_t i = 0; i < pattern.length; i++)
	{
		if (pattern.data[i] == '%' || pattern.data[i] == '_')
		{
			parts->is_simple &= pattern.data[i] == '%';
			parts->open_start |= i == 0;
			parts->open_end = true;
			in_part = false;
			continue;
		}
		if (pattern.data[i] == '\\' && ++i == pattern.length)
			return false;
		if (!in_part && parts->count == MAX_PARTS)
			continue;
		if (!in_part)
			parts->text[parts->count++] = pm_bytes(out, 0);
		in_part = true;
		parts->open_end = false;
		parts->text[parts->count - 1].length++;
		*out++ = pattern.data[i];
	}
	parts->is_simple &= parts->count <= 1;
	return true;
}

const PmPredicate *
paimon_like_predicate(PmArena *arena, int column, PmBytes pattern, bool negated,
					  bool *exact)
{
	const PmPredicate *items[MAX_PARTS];
	Parts			   parts;

	*exact = false;
	if (!split_pattern(arena, pattern, &parts))
		return pm_constant(!negated);
	*exact = parts.is_simple;

	if (parts.is_simple && !parts.open_start && !parts.open_end)
	{
		PmValue whole = pm_bytes_value(parts.count ? parts.text[0] : pattern);

		return pm_equals(arena, column, PM_STORAGE_BYTES, &whole, negated);
	}
	if (parts.count == 0)
		return negated ? pm_constant(false) : pm_is_null(arena, column, true);

	for (int i = 0; i < parts.count; i++)
	{
		bool ends = i == parts.count - 1 && !parts.open_end;

		if (i == 0 && !parts.open_start)
			items[i] = pm_prefix(arena, column, parts.text[i], negated);
		else
			items[i] = pm_match(arena, column,
								ends ? PM_MATCH_SUFFIX : PM_MATCH_CONTAINS,
								parts.text[i], negated);
	}
	return (negated ? pm_or : pm_and)(arena, parts.count, items);
}
