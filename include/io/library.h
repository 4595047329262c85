/*
 * library.h
 *		Libraries that are loaded on first use, so that no other backend pays.
 */
#ifndef PM_IO_LIBRARY_H
#define PM_IO_LIBRARY_H

#include "base/base.h"

typedef struct PmLibrary
{
	const char *name;
	const char *hint; /* says what needs it */

	/* Calls pm_library_function for each function that is used. */
	void (*find_functions)(struct PmLibrary *library);

	/* The rest is private to library.c. */
	void *handle;
	bool  is_loaded;
} PmLibrary;

/* For "find_functions".  If one is missing, the loading fails. */
extern void *pm_library_function(PmLibrary *library, const char *name);

/* Loads the library if need be.  On failure, dlerror() says why. */
extern bool pm_library_try_load(PmLibrary *library);

/* The same, but raises. */
extern void pm_library_load(PmLibrary *library);

#endif
