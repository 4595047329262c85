/*
 * history.h
 *		What a table's snapshots say of who changed it, and how.
 */
#ifndef PM_WRITE_COMMIT_HISTORY_H
#define PM_WRITE_COMMIT_HISTORY_H

#include "base/codec/json.h"
#include "write/commit/commit.h"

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

/* The snapshot file of that id; NULL if it does not exist. */
extern const PmCommitRecord *pm_stored_record(PmArena		 *arena,
											  const PmTarget *target,
											  int64_t		  id);

/* A version's own snapshot or an earlier one; NULL if there is none such. */
extern const PmCommitRecord *pm_commit_record(PmArena		 *arena,
											  const PmTarget *target,
											  const PmTable	 *version,
											  int64_t		  id);

/* The names that start with a prefix, in a folder below the table's. */
extern PmNames pm_list_names(PmArena *arena, const PmTarget *target,
							 const char *folder, const char *prefix);

/* The ids of the oldest and the newest snapshot file; both 0 without any. */
typedef struct PmSnapshotRange
{
	int64_t first;
	int64_t last;
} PmSnapshotRange;

extern PmSnapshotRange pm_list_snapshots(PmArena		*arena,
										 const PmTarget *target);

/* Does a snapshot build on a manifest or a data file that the target made? */
extern bool pm_builds_on_target(PmArena *arena, const PmTarget *target,
								const PmSnapshot *snapshot);

/* Raises 0A000 if another program has changed the rows of the table. */
extern void pm_require_sole_writer(const PmTarget *target,
								   const PmTable  *version);

/*
 * Raises a serialization failure if the commit's changes cannot be made to this
 * version, which may be later than the one that they were made to.
 */
extern void pm_check_conflicts(const PmCommit *commit, const PmTable *version);

#endif
