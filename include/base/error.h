/*
 * error.h
 *		Raising errors from the layers that know nothing of PostgreSQL.
 *
 * An error never returns: the host jumps out, as ereport(ERROR) does, and
 * deletes the arenas.  Whatever an arena does not own must be tied to one
 * with pm_arena_on_release().  Messages follow PostgreSQL's style guide, and
 * never hold a secret or a value from a row.
 */
#ifndef PM_BASE_ERROR_H
#define PM_BASE_ERROR_H

#include "base/base.h"

/* The host maps each to the SQLSTATE beside it. */
typedef enum PmErrorCode
{
	PM_ERROR_UNSUPPORTED,	   /* 0A000: cannot be read exactly */
	PM_ERROR_CORRUPT,		   /* XX001: bytes that break their format */
	PM_ERROR_LIMIT,			   /* 54000: past one of base/limits.h */
	PM_ERROR_QUOTA,			   /* 53400: past a setting */
	PM_ERROR_IO,			   /* 58030 */
	PM_ERROR_NO_FILE,		   /* 58P01 */
	PM_ERROR_NO_DATABASE,	   /* HV00Q */
	PM_ERROR_NO_TABLE,		   /* HV00R */
	PM_ERROR_NO_COLUMN,		   /* HV005 */
	PM_ERROR_NO_OBJECT,		   /* 42704: snapshot, tag, branch, bucket */
	PM_ERROR_INVALID_OPTION,   /* HV024 */
	PM_ERROR_DENIED,		   /* 42501 */
	PM_ERROR_CREDENTIALS,	   /* 28000 */
	PM_ERROR_CONNECTION,	   /* 08006 */
	PM_ERROR_INVALID_VALUE,	   /* 22000: Java would fail on it too */
	PM_ERROR_NUMERIC_RANGE,	   /* 22003 */
	PM_ERROR_DATETIME_RANGE,   /* 22008 */
	PM_ERROR_DIVISION_BY_ZERO, /* 22012 */
	PM_ERROR_CONFLICT,		   /* 40001: with a concurrent commit */
	PM_ERROR_OUT_OF_MEMORY	   /* 53200 */
} PmErrorCode;

/* Raises an error.  The detail and the hint may be NULL. */
extern pm_noreturn void pm_error(PmErrorCode code, const char *format, ...)
	pm_printf(2, 3);
extern pm_noreturn void pm_error_with(PmErrorCode code, const char *detail,
									  const char *hint, const char *format, ...)
	pm_printf(4, 5);

/* Raises 'file "..." is damaged: ...' for the innermost file in scope. */
extern pm_noreturn void pm_corrupt(const char *format, ...) pm_printf(1, 2);

/* Checks bytes from outside.  It is active in every build. */
#define pm_check(condition, ...) \
	(pm_likely(condition) ? (void) 0 : pm_corrupt(__VA_ARGS__))

/*
 * Names the file being read in any error raised between entering and leaving.
 * It lives on the stack, and an error leaves it by itself.
 */
typedef struct PmFileScope
{
	void	   *link[3]; /* the host's */
	const char *path;
} PmFileScope;

/* The host provides these. */
extern void pm_scope_enter(PmFileScope *scope, const char *path);
extern void pm_scope_leave(PmFileScope *scope);

#endif
