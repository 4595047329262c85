/*
 * rivals.h
 *		Keeps Java Paimon's rename from replacing a file that we have created.
 */
#ifndef PM_WRITE_COMMIT_RIVALS_H
#define PM_WRITE_COMMIT_RIVALS_H

#include "write/target_state.h"

/*
 * Call this once the file "KIND/KIND-ID" of the table exists, where the kind is
 * "snapshot" or "schema".  Whatever the file holds afterwards, it keeps.
 */
extern void pm_outlast_rivals(const PmTarget *target, const char *kind,
							  int64_t id);

#endif
