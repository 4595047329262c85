/*
 * automaton.h
 *		Matches the plainer regular expressions, exactly as PostgreSQL does.
 *
 * Text is well-formed UTF-8, and places in it are offsets of bytes.
 */
#ifndef PM_EXEC_EXPR_AUTOMATON_H
#define PM_EXEC_EXPR_AUTOMATON_H

#include "exec/kernels.h"

/* The whole match is group 0, and a replacement can name nine others. */
#define PM_REGEX_GROUPS 10

typedef struct PmRegexMatch
{
	PmSpan	 groups[PM_REGEX_GROUPS];
	uint32_t found; /* a bit for each of those that took part */
} PmRegexMatch;

/* Is the text short enough, and has it only characters of which we are sure? */
extern bool pm_regex_takes(const PmRegex *regex, PmBytes text);

extern bool pm_regex_matches(const PmRegex *regex, PmBytes text);

/* Prepares to find matches in a text, which must last until the next call. */
extern void pm_regex_begin(PmRegex *regex, PmBytes text);

/*
 * Finds the first match that starts at "from" or later, with the groups that
 * were asked for.  It must not start before the end of the last one.
 */
extern bool pm_regex_find(PmRegex *regex, size_t from, PmRegexMatch *match);

#endif
