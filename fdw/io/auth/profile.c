/*
 * profile.c
 *		Reads a profile by the rules of the AWS SDKs.
 *
 *		# A comment fills a line, or begins with a blank before its sign.
 *		[profile name]
 *		key = value ; a comment
 *		s3 =
 *		  a line indented further than a key belongs to it, and is skipped
 *
 * Unlike those, we take quotes off a value, as no key or name has them.
 */
#include "io/auth/profile.h"

#include "io/auth/pasted.h"

static void
cut_comment(char *line)
{
	for (char *at = line; *at != '\0'; at++)
	{
		if ((*at == '#' || *at == ';') &&
			(at == line || at[-1] == ' ' || at[-1] == '\t'))
		{
			*at = '\0';
			return;
		}
	}
}

static bool
names_profile(char *section, bool is_config_file, const char *name)
{
	size_t word = strcspn(section, " \t");

	if (!is_config_file || strcmp(section, "default") == 0)
		return strcmp(section, name) == 0;
	if (!pm_bytes_equal(pm_bytes(section, word), pm_cstring_bytes("profile")))
		return false;
	section = pm_trim(section + word);
	if (*section == '"')
	{
		section++;
		section = strsep(&section, "\"");
	}
	return strcmp(section, name) == 0;
}

static void
add_property(PmArena *arena, char *line, PmOptions *properties)
{
	char *key = pm_trim(strsep(&line, "=:"));

	if (line == NULL || *(line = pm_unquote(line)) == '\0')
		return;
	for (char *at = key; *at != '\0'; at++)
		*at = (char) (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	pm_option_set(arena, properties, key, line);
}

bool
pm_profile_read(PmArena *arena, const char *text, bool is_config_file,
				const char *name, PmOptions *properties)
{
	char  *rest = text ? pm_strdup(arena, text) : NULL;
	bool   found = false;
	bool   inside = false;
	size_t key_indent = SIZE_MAX;

	while (rest != NULL)
	{
		char  *line = strsep(&rest, "\r\n");
		size_t indent = strspn(line, " \t");

		line = pm_trim(line);
		cut_comment(line);
		line = pm_trim(line);
		if (*line == '[')
		{
			line++;
			inside = names_profile(pm_trim(strsep(&line, "]")), is_config_file,
								   name);
			found |= inside;
			key_indent = SIZE_MAX;
		}
		else if (inside && *line != '\0' && indent <= key_indent)
		{
			key_indent = indent;
			add_property(arena, line, properties);
		}
	}
	return found;
}
