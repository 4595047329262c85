/*
 * history.h
 *		What a table's snapshots say of who changed it, and how.
 */
#ifndef PM_WRITE_COMMIT_HISTORY_H
#define PM_WRITE_COMMIT_HISTORY_H

#include "base/codec/json.h"
#include "write/commit/manifest.h"

/* A snapshot or a tag, with the members that only a writer needs. */
typedef struct PmCommitRecord
{
	PmSnapshot	  snapshot; /* only its id, time and lists are set */
	const char	 *user;
	const char	 *kind;
	const json_t *json;
} PmCommitRecord;

/* Reads the file at a path below the table's; NULL if it does not exist. */
extern const PmCommitRecord *pm_commit_record_at(PmArena		*arena,
												 const PmTarget *target,
												 const char		*name);

/* A version's own snapshot or an earlier one; NULL if there is none such. */
extern const PmCommitRecord *pm_commit_record(PmArena		 *arena,
											  const PmTarget *target,
											  const PmTable	 *version,
											  int64_t		  id);

/* Raises 0A000 if another program has changed the rows of the table. */
extern void pm_require_sole_writer(const PmTarget *target,
								   const PmTable  *version);

/*
 * Raises a serialization failure if these changes, made to snapshot "since",
 * cannot be made to a later version too.
 */
extern void pm_check_conflicts(const PmTarget *target, const PmTable *version,
							   int64_t since, PmFileEntries changes,
							   bool is_compaction);

#endif
