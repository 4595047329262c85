/*
 * libcurl.c
 *		Loads libcurl when a store or a catalog first needs it.
 */
#include <dlfcn.h>

#include "base/error.h"
#include "io/http/libcurl.h"

#define LIBRARY_NAME "libcurl.so.4"

#define FIND(name) \
	found = found && (pm_curl.name = dlsym(library, "curl_" #name)) != NULL

PmCurl pm_curl;

const char *
pm_curl_try_load(void)
{
	static bool found;
	void	   *library;

	if (found)
		return NULL;
	library = dlopen(LIBRARY_NAME, RTLD_LAZY | RTLD_LOCAL);
	found = library != NULL;
	PM_CURL_FUNCTIONS(FIND);
	return found ? NULL : dlerror();
}

void
pm_curl_load(void)
{
	const char *reason = pm_curl_try_load();

	if (reason != NULL)
		pm_error_with(
			PM_ERROR_IO, NULL,
			"Object stores and REST catalogs need libcurl on the database's host.",
			"could not load libcurl: %s", reason);
}
