/*
 * library.c
 *		Finds functions in libraries that we are not linked with.
 */
#include "io/library.h"

#include <dlfcn.h>

#include "base/error.h"

void *
pm_library_function(PmLibrary *library, const char *name)
{
	void *address = library->is_loaded ? dlsym(library->handle, name) : NULL;

	library->is_loaded = address != NULL;
	return address;
}

bool
pm_library_try_load(PmLibrary *library)
{
	if (library->is_loaded)
		return true;
	library->handle = dlopen(library->name, RTLD_LAZY | RTLD_LOCAL);
	library->is_loaded = library->handle != NULL;
	library->find_functions(library);
	return library->is_loaded;
}

void
pm_library_load(PmLibrary *library)
{
	if (!pm_library_try_load(library))
		pm_error_with(PM_ERROR_IO, NULL, library->hint,
					  "could not load library \"%s\": %s", library->name,
					  dlerror());
}
