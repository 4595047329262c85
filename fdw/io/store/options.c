/*
 * options.c
 *		The options that drivers and catalogs define, and the values given.
 */
#include "io/store/options.h"

void
pm_option_specs_add(PmArena *arena, PmOptionSpecs *specs,
					const PmOptionSpec *list)
{
	for (; list != NULL && list->name != NULL; list++)
	{
		int i = 0;

		while (i < specs->count &&
			   strcmp(specs->items[i]->name, list->name) != 0)
			i++;
		if (i == specs->count)
			*PM_PUSH(arena, *specs) = list;
		pm_assert(specs->items[i]->kind == list->kind &&
				  specs->items[i]->place == list->place);
	}
}

void
pm_option_set(PmArena *arena, PmOptions *options, const char *name,
			  const char *value)
{
	int at = 0;

	while (at < options->count && strcmp(options->items[at].name, name) < 0)
		at++;
	if (at == options->count || strcmp(options->items[at].name, name) != 0)
	{
		(void) PM_PUSH(arena, *options);
		memmove(&options->items[at + 1], &options->items[at],
				(options->count - at - 1) * sizeof(PmOption));
	}
	options->items[at] = (PmOption){name, value};
}

const char *
pm_option(const PmOptions *options, const char *name)
{
	for (int i = 0; i < options->count; i++)
	{
		if (strcmp(options->items[i].name, name) == 0)
			return options->items[i].value;
	}
	return NULL;
}

bool
pm_option_is(const PmOptions *options, const char *name, const char *value)
{
	const char *given = pm_option(options, name);

	return given != NULL && strcmp(given, value) == 0;
}

bool
pm_is_one_of(const char *text, const char *const *strings)
{
	while (*strings != NULL && strcmp(*strings, text) != 0)
		strings++;
	return *strings != NULL;
}
