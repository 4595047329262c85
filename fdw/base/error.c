/*
 * error.c
 *		Formats errors, for the host to raise.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/host.h"

/* Room for two paths of the greatest length, and words around them. */
#define MESSAGE_SIZE 10240

#define FORMAT_MESSAGE(message, format) \
	do \
	{ \
		va_list arguments; \
		va_start(arguments, format); \
		vsnprintf(message, sizeof(message), format, arguments); \
		va_end(arguments); \
	} while (0)

void
pm_error(PmErrorCode code, const char *format, ...)
{
	char message[MESSAGE_SIZE];

	FORMAT_MESSAGE(message, format);
	pm_host_raise(code, message, NULL, NULL);
}

void
pm_error_with(PmErrorCode code, const char *detail, const char *hint,
			  const char *format, ...)
{
	char message[MESSAGE_SIZE];

	FORMAT_MESSAGE(message, format);
	pm_host_raise(code, message, detail, hint);
}

void
pm_corrupt(const char *format, ...)
{
	const char *path = pm_host_current_file();
	char		reason[MESSAGE_SIZE];

	FORMAT_MESSAGE(reason, format);
	if (path == NULL)
		pm_error(PM_ERROR_CORRUPT, "Paimon table is damaged: %s", reason);
	pm_error(PM_ERROR_CORRUPT, "file \"%s\" is damaged: %s", path, reason);
}

void
pm_assertion_failed(const char *condition, const char *file, int line)
{
	/* The words are PostgreSQL's, so that one search of a log finds both. */
	fprintf(stderr, "TRAP: failed pm_assert(\"%s\"), File: \"%s\", Line: %d\n",
			condition, file, line);
	abort();
}
