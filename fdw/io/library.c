/*
 * library.c
 *		Finds functions in libraries that we are not linked with.
 */
#include "io/library.h"

#include <dlfcn.h>

#include "base/error.h"

void *
pm_library_function(const char *library, const char *function)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
	void *address = handle ? dlsym(handle, function) : NULL;

	if (address == NULL)
		pm_error_with(PM_ERROR_IO, NULL, "Install it on the database's host.",
					  "could not load library \"%s\": %s", library, dlerror());
	return address;
}
