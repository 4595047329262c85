/*
 * options.h
 *		The options that drivers and catalogs define, and the values given.
 *
 * The host reads and guards an option by its kind, and knows none by name.
 */
#ifndef PM_IO_STORE_OPTIONS_H
#define PM_IO_STORE_OPTIONS_H

#include "base/arena.h"

/* A list of strings that ends in NULL. */
#define PM_STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum PmOptionPlace
{
	PM_ON_SERVER,
	PM_ON_MAPPING
} PmOptionPlace;

typedef enum PmOptionKind
{
	PM_OPTION_LINE,		/* perhaps a secret, so no message shows it */
	PM_OPTION_DOCUMENT, /* the same, but of any number of lines */
	PM_OPTION_PASSWORD, /* the same, and blanks around it count */
	PM_OPTION_BOOLEAN,	/* kept as "true" or "false" */
	PM_OPTION_CHOICE,	/* one of "choices", kept in lower case */
	PM_OPTION_REGION,	/* safe within a host name, kept in lower case */

	/* Setting one of these takes a privilege. */
	PM_OPTION_URL,	   /* an HTTP address that the server will connect to */
	PM_OPTION_ADDRESS, /* an address of any other form */
	PM_OPTION_FILE	   /* a file of the server's */
} PmOptionKind;

/* A list of these ends in one without a name. */
typedef struct PmOptionSpec
{
	const char		  *name;
	PmOptionPlace	   place;
	PmOptionKind	   kind;
	const char *const *choices;
	bool			   needs_superuser;
} PmOptionSpec;

typedef PM_ARRAY(const PmOptionSpec *) PmOptionSpecs;

/* Adds a list's options, but for those whose names are there already. */
extern void pm_option_specs_add(PmArena *arena, PmOptionSpecs *specs,
								const PmOptionSpec *list);

typedef struct PmOption
{
	const char *name;
	const char *value;
} PmOption;

/* Sorted by name.  All zeroes is an empty set. */
typedef PM_ARRAY(PmOption) PmOptions;

/* Adds or replaces a value.  Neither string is copied. */
extern void pm_option_set(PmArena *arena, PmOptions *options, const char *name,
						  const char *value);

/* An option's value, or NULL if it is not given. */
extern const char *pm_option(const PmOptions *options, const char *name);

/* Is the option given, and with that value? */
extern bool pm_option_is(const PmOptions *options, const char *name,
						 const char *value);

/* Is the text one of the strings in a list? */
extern bool pm_is_one_of(const char *text, const char *const *strings);

/* The first of two strings that is not NULL, if any. */
static inline const char *
pm_either(const char *first, const char *second)
{
	return first != NULL ? first : second;
}

#endif
