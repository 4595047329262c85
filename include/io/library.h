/*
 * library.h
 *		Libraries that are loaded on first use, so that no other backend pays.
 */
#ifndef PM_IO_LIBRARY_H
#define PM_IO_LIBRARY_H

/* Loads the library if need be.  Raises if it or the function is missing. */
extern void *pm_library_function(const char *library, const char *function);

#endif
