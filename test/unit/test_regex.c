/*
 * test_regex.c
 *		Which regular expressions the executor matches by itself.
 *
 * Its matches are compared with PostgreSQL's in test_patterns.py.
 */
#include "unit.h"

#include "exec/expr/automaton.h"

static PmBytes
bytes_of(const char *text)
{
	return pm_bytes(text, strlen(text));
}

/* The text of a group, "absent", or "refused" if it is left to the host. */
static const char *
group_of(PmArena *arena, const char *pattern, const char *text, int group)
{
	PmRegex *regex =
		pm_regex_compile(arena, bytes_of(pattern), false, 1 | 1U << group);
	PmBuffer	 found = pm_buffer(arena);
	PmRegexMatch match;

	if (regex == NULL || !pm_regex_takes(regex, bytes_of(text)))
		return "refused";
	pm_regex_begin(regex, bytes_of(text));
	if (!pm_regex_find(regex, 0, &match) || !(match.found >> group & 1))
		return "absent";
	CHECK(pm_regex_matches(regex, bytes_of(text)));
	pm_buffer_printf(&found, "%.*s", (int) match.groups[group].length,
					 text + match.groups[group].offset);
	return (const char *) found.data;
}

TEST(common_patterns_need_no_host)
{
	const char *host = "^https?://(www\\.)?([^/]+)/.*$";

	CHECK_TEXT(group_of(arena, host, "http://www.a.example/é", 2), "a.example");
	CHECK_TEXT(group_of(arena, host, "http://中文.example/", 1), "absent");
	CHECK_TEXT(group_of(arena, "(\\d{4})-(\\d\\d)", "on 2024-03-10", 2), "03");
	CHECK_TEXT(group_of(arena, "[?&]id=([^&]*)", "/?a=1&id=7&b", 1), "7");
	CHECK_TEXT(group_of(arena, "a|ab|abc", "xabcd", 0), "abc");
	CHECK_TEXT(group_of(arena, "(?:a|ab)(?:c|bcd)(d*)", "abcd", 1), "");
}

TEST(doubtful_patterns_are_refused)
{
	CHECK_TEXT(group_of(arena, "(a.*?)b", "aabb", 1), "refused");
	CHECK_TEXT(group_of(arena, "(a|b)+", "ab", 1), "refused");
	CHECK_TEXT(group_of(arena, "(a)\\1", "aa", 0), "refused");
	CHECK_TEXT(group_of(arena, "\\w+", "é", 0), "refused");
	CHECK_TEXT(group_of(arena, "(a{60}){60}", "a", 0), "refused");
	CHECK_TEXT(group_of(arena, "(a", "a", 0), "refused");
}
