/*
 * path.c
 *		The table of drivers, and the one path that each file has.
 *
 * As in Paimon, a location is not percent-encoded, and empty, "." and ".."
 * segments are resolved by their text alone.  So whether one path lies below
 * another can be told from a prefix.
 */
#include <strings.h>

#include "io/store/driver.h"

static const PmDriver *const drivers[] = {
	&pm_local_driver, &pm_s3_driver,   &pm_azure_driver,
	&pm_gcs_driver,	  &pm_hdfs_driver, &pm_webhdfs_driver,
};

/* The options that mean the same to every driver. */
static const PmOptionSpec common_options[] = {
	{"endpoint", PM_ON_SERVER, PM_OPTION_URL},
	{"ca_file", PM_ON_SERVER, PM_OPTION_FILE},
	{"credential_provider", PM_ON_MAPPING, PM_OPTION_CHOICE,
	 PM_STRINGS("keys", "anonymous", "server")},
	{0},
};

void
pm_store_option_specs(PmArena *arena, PmOptionSpecs *specs)
{
	pm_option_specs_add(arena, specs, common_options);
	for (int i = 0; i < pm_lengthof(drivers); i++)
		pm_option_specs_add(arena, specs, drivers[i]->options);
}

/* What stands before ":/", which is empty if the location has no scheme. */
static PmBytes
scheme_of(const char *location)
{
	size_t length = strspn(location, PM_LETTERS_AND_DIGITS "+-.");

	return pm_bytes(location,
					strncmp(location + length, ":/", 2) == 0 ? length : 0);
}

/* The string in a list that spells the scheme in any case, or NULL. */
static const char *
match_scheme(PmBytes scheme, const char *const *names)
{
	for (; *names != NULL; names++)
	{
		if (scheme.length == strlen(*names) &&
			strncasecmp((const char *) scheme.data, *names, scheme.length) == 0)
			return *names;
	}
	return NULL;
}

static pm_noreturn void
refuse_scheme(PmArena *arena, PmBytes scheme)
{
	PmBuffer hint = pm_buffer(arena);

	if (match_scheme(scheme, PM_STRINGS("dls")))
		pm_refuse_oss_hdfs();
	if (match_scheme(scheme, PM_STRINGS("r2", "cos", "cosn", "obs", "tos")))
		pm_buffer_printf(
			&hint,
			"Write the location as s3://, and set the server option \"endpoint\" to the store's S3 interface.");
	else
	{
		pm_buffer_printf(&hint, "The supported schemes are");
		for (int i = 0; i < pm_lengthof(drivers); i++)
			for (const char *const *name = drivers[i]->schemes; *name != NULL;
				 name++)
				pm_buffer_printf(&hint, " %s,", *name);
		hint.data[hint.length - 1] = '.';
	}
	pm_error_with(PM_ERROR_UNSUPPORTED, NULL, (const char *) hint.data,
				  "%.*s:// locations are not supported", (int) scheme.length,
				  scheme.data);
}

static const PmDriver *
find_driver(PmBytes scheme)
{
	for (int i = 0; i < pm_lengthof(drivers); i++)
	{
		if (match_scheme(scheme, drivers[i]->schemes))
			return drivers[i];
	}
	return NULL;
}

const PmDriver *
pm_path_driver(const char *path)
{
	const PmDriver *driver = pm_path_is_local(path)
								 ? &pm_local_driver
								 : find_driver(scheme_of(path));

	pm_assert(driver != NULL);
	return driver;
}

const char *
pm_path_privilege(const char *path)
{
	return pm_path_driver(path)->privilege;
}

bool
pm_is_location(const char *text)
{
	return text[0] == '/' || scheme_of(text).length > 0;
}

PmBytes
pm_path_root(const char *path)
{
	const char *authority;

	pm_assert(!pm_path_is_local(path));
	authority = strstr(path, "://") + strlen("://");
	return pm_bytes(path, authority + strcspn(authority, "/") - path);
}

static void
append_segments(PmBuffer *path, const char *location, const char *rest)
{
	size_t top = path->length;

	while (*(rest += strspn(rest, "/")) != '\0')
	{
		size_t length = strcspn(rest, "/");

		if (length == 2 && rest[0] == '.' && rest[1] == '.')
		{
			if (path->length == top)
				pm_error(PM_ERROR_INVALID_OPTION,
						 "location \"%s\" leads above its root", location);
			while (path->data[--path->length] != '/')
				;
		}
		else if (length != 1 || rest[0] != '.')
		{
			pm_buffer_append(path, "/", 1);
			pm_buffer_append(path, rest, length);
		}
		rest += length;
	}
}

char *
pm_path_normalize(PmArena *arena, const char *location)
{
	PmBuffer	path = pm_buffer(arena);
	const char *rest = location;

	pm_buffer_reserve(&path, strlen(location) + 2);
	if (location[0] != '/')
	{
		PmBytes			scheme = scheme_of(location);
		const PmDriver *driver = find_driver(scheme);

		if (scheme.length == 0)
			pm_error_with(
				PM_ERROR_INVALID_OPTION, NULL,
				"Give an absolute path, or a location such as s3://bucket/folder.",
				"location \"%s\" is not an absolute path", location);
		if (driver == NULL)
			refuse_scheme(arena, scheme);
		rest = driver->parse_root(&path, match_scheme(scheme, driver->schemes),
								  location + scheme.length + 1);
	}
	append_segments(&path, location, rest);
	if (path.length == 0)
		pm_buffer_append(&path, "/", 1);
	pm_buffer_append(&path, "", 1);
	return (char *) path.data;
}

char *
pm_path_parent(PmArena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');

	return pm_bytes_cstring(arena, pm_bytes(path, pm_max(slash - path, 1)));
}

bool
pm_path_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, length) == 0 &&
		   (path[length] == '/' || path[length] == '\0');
}

int
pm_path_list(PmArena *arena, const char *list, const char ***paths)
{
	PM_ARRAY(const char *) found = {0};

	while (list != NULL && *(list += strspn(list, ", \t\n")) != '\0')
	{
		PmBytes item = pm_bytes(list, strcspn(list, ","));

		list += item.length;
		while (strchr(" \t\n", item.data[item.length - 1]))
			item.length--;
		*PM_PUSH(arena, found) =
			pm_path_normalize(arena, pm_bytes_cstring(arena, item));
	}
	*paths = found.items;
	return found.count;
}
