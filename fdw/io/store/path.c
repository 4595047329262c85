/*
 * path.c
 *		Turns locations into paths, of which each file has exactly one.
 *
 * As in Paimon, a location is not percent-encoded, and empty, "." and ".."
 * segments are resolved by their text alone.  So whether one path lies below
 * another can be told from a prefix.
 */
#include <strings.h>

#include "base/buffer.h"
#include "base/error.h"
#include "io/store/store.h"

#define LETTERS_AND_DIGITS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool
scheme_is(PmBytes scheme, const char *name)
{
	return scheme.length == strlen(name) &&
		   strncasecmp((const char *) scheme.data, name, scheme.length) == 0;
}

static pm_noreturn void
refuse_scheme(PmBytes scheme)
{
	bool speaks_s3 = scheme_is(scheme, "gs") || scheme_is(scheme, "r2") ||
					 scheme_is(scheme, "cosn") || scheme_is(scheme, "obs");

	pm_error_with(
		PM_ERROR_UNSUPPORTED, NULL,
		speaks_s3
			? "Write the location as s3://, and set the server option \"endpoint\" to the store's S3 interface."
			: "Local paths and file://, s3://, s3a:// and oss:// locations are supported.",
		"%.*s:// locations are not supported", (int) scheme.length,
		scheme.data);
}

void
pm_refuse_oss_hdfs(void)
{
	pm_error_with(
		PM_ERROR_UNSUPPORTED, NULL,
		"Only plain OSS buckets can be read through the S3 interface.",
		"OSS-HDFS locations are not supported");
}

/* Appends "scheme://bucket", and returns what follows it in the location. */
static const char *
append_bucket(PmBuffer *path, PmBytes scheme, const char *rest)
{
	bool   is_oss = scheme_is(scheme, "oss");
	size_t length;

	if (scheme_is(scheme, "dls"))
		pm_refuse_oss_hdfs();
	if (!is_oss && !scheme_is(scheme, "s3") && !scheme_is(scheme, "s3a") &&
		!scheme_is(scheme, "s3n"))
		refuse_scheme(scheme);

	/* The name becomes part of a host name.  A bad one may hold a password. */
	length = strncmp(rest, "//", 2) == 0
				 ? strspn(rest + 2, LETTERS_AND_DIGITS "._-")
				 : 0;
	if (length == 0 || rest[2] == '.' || !strchr("/", rest[2 + length]))
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Write the location as s3://bucket/folder, with the host in the option \"endpoint\" and the keys in a user mapping.",
			"%.*s:// location has no valid bucket name", (int) scheme.length,
			scheme.data);
	rest += 2;
	if (is_oss && memmem(rest, length, "oss-dls.", strlen("oss-dls.")))
		pm_refuse_oss_hdfs();

	/* OSS has no dots in names, and lets the endpoint follow one. */
	pm_buffer_printf(path, "%s://%.*s", is_oss ? "oss" : "s3",
					 (int) (is_oss ? strcspn(rest, "./") : length), rest);
	return rest + length;
}

/* Skips the "//" or "//localhost" that may follow "file:". */
static const char *
skip_local_host(const char *location, const char *rest)
{
	if (strncasecmp(rest, "//localhost/", strlen("//localhost/")) == 0)
		return rest + strlen("//localhost");
	if (strncmp(rest, "//", 2) == 0 && rest[2] != '/')
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"A local location begins with file:/// and names no host.",
			"location \"%s\" is not an absolute path", location);
	return rest;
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
		PmBytes scheme =
			pm_bytes(location, strspn(location, LETTERS_AND_DIGITS "+-."));

		if (scheme.length == 0 ||
			strncmp(location + scheme.length, ":/", 2) != 0)
			pm_error_with(
				PM_ERROR_INVALID_OPTION, NULL,
				"Give an absolute path, or a file://, s3:// or oss:// location.",
				"location \"%s\" is not an absolute path", location);
		rest += scheme.length + 1;
		rest = scheme_is(scheme, "file") ? skip_local_host(location, rest)
										 : append_bucket(&path, scheme, rest);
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
