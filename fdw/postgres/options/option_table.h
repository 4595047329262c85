/*
 * option_table.h
 *		Every option: where it may stand, and how its value is read.
 */
#ifndef PAIMON_OPTIONS_OPTION_TABLE_H
#define PAIMON_OPTIONS_OPTION_TABLE_H

#include "postgres/options/options.h"

typedef enum PaimonOptionPlace
{
	PAIMON_ON_WRAPPER = 0,
	PAIMON_ON_SERVER = 1 << 0,
	PAIMON_ON_MAPPING = 1 << 1,
	PAIMON_ON_TABLE = 1 << 2,
	PAIMON_ON_COLUMN = 1 << 3,
	PAIMON_ON_IMPORT = 1 << 4
} PaimonOptionPlace;

/*
 * Stores a list of DefElems in a PaimonColumnOptions for a column, and in a
 * PaimonOptions otherwise.  Raises for a wrong name or value.
 */
extern void paimon_apply_options(List *given, PaimonOptionPlace place,
								 void *target);

/* The same, and raises unless they agree and the current user may set them. */
extern void paimon_validate_options(List *given, PaimonOptionPlace place,
									PaimonOptions *options);

/*
 * Returns the list, unless a dump is being restored, which is told by
 * check_function_bodies.  Then a moment or a zone that an older release took,
 * and that we refuse, is left out with a warning.
 */
extern List *paimon_options_to_validate(List *given);

/* Gives a notice if a table has an option that only an import obeys. */
extern void paimon_note_import_options(List *given);

/* Can the name stand in a path as one folder or file, and lead nowhere else? */
extern bool paimon_is_plain_name(const char *name);

/* How a store or a catalog defines an option that has been applied. */
extern const PmOptionSpec *paimon_option_spec(const char *wanted);

/* Installs the check of ALTER SERVER that a validator cannot make. */
extern void paimon_validator_init(void);

#endif
