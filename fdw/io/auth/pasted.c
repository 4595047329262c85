/*
 * pasted.c
 *		Frees a value from what was saved or pasted along with it.
 */
#include "io/auth/pasted.h"

#include "base/base.h"

static const char *const blanks[] = {
	" ", "\t", "\r", "\n", "\u00A0", "\u200B", "\u202F", "\u3000", "\uFEFF"};

static const char *const quotes[][2] = {
	{"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}, {"\u2018", "\u2019"}};

/* Narrows the text if it has both a head and a tail, which may be empty. */
static bool
cut_ends(char **start, char **end, const char *head, const char *tail)
{
	if ((size_t) (*end - *start) < strlen(head) + strlen(tail) ||
		memcmp(*start, head, strlen(head)) != 0 ||
		memcmp(*end - strlen(tail), tail, strlen(tail)) != 0)
		return false;
	*start += strlen(head);
	*end -= strlen(tail);
	**end = '\0';
	return true;
}

char *
pm_trim(char *text)
{
	char *end = text + strlen(text);

	for (int i = 0; i < pm_lengthof(blanks);)
	{
		bool was_cut = cut_ends(&text, &end, blanks[i], "") ||
					   cut_ends(&text, &end, "", blanks[i]);

		i = was_cut ? 0 : i + 1;
	}
	return text;
}

char *
pm_unquote(char *text)
{
	char *start = pm_trim(text);
	char *end = start + strlen(start);

	for (int i = 0; i < pm_lengthof(quotes); i++)
		if (cut_ends(&start, &end, quotes[i][0], quotes[i][1]))
			return pm_trim(start);
	return start;
}
