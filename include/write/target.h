/*
 * target.h
 *		A table that is being changed, and the files that have been made for it.
 *
 * We change only tables that pm_table_create made, and only while no other
 * program has added rows to them.  Beside another writer, Paimon's protocol can
 * lose commits and updates without either side noticing.
 *
 * One target serves one commit, whether of a writer or of a compaction.
 */
#ifndef PM_WRITE_TARGET_H
#define PM_WRITE_TARGET_H

#include "table/table.h"

typedef struct PmTarget PmTarget;

/* It is 0 before the first commit. */
static inline int64_t
pm_snapshot_id(const PmTable *table)
{
	return table->snapshot ? table->snapshot->id : 0;
}

/* What tells a table that we made from every other; NULL for anyone else's. */
extern const char *pm_table_uuid(const PmTable *table);

/* Are these two versions of the main branch of one table that we made? */
extern bool pm_is_same_table(const PmTable *a, const PmTable *b);

/* Did that server, as in pm_target_open, commit this version's snapshot? */
extern bool pm_was_committed_by(PmArena *arena, const PmTable *table,
								uint64_t server);

/*
 * Raises 0A000, with the reason, unless the table's schema lets us change it.
 */
extern void pm_require_writable(PmArena *arena, const PmTable *table);

/*
 * Checks that, and also the table's history and store.  The changes will be
 * based on this version.  The arguments must last as long as the arena.
 * "buffer_size" is how many bytes of rows may be held in memory.  "server"
 * tells the program that writes from any other, and goes into the commit user.
 */
extern PmTarget *pm_target_open(PmArena *arena, const PmAccess *access,
								const PmTableRequest *request, PmTable *table,
								int64_t buffer_size, uint64_t server);

/* The version whose schema new files are written in. */
extern PmTable *pm_target_table(const PmTarget *target);

typedef enum PmCommitState
{
	PM_COMMIT_UNSENT,	/* no snapshot of ours exists, or ever will */
	PM_COMMIT_SENDING,	/* one is being sent for the first time */
	PM_COMMIT_IN_DOUBT, /* one was sent, and may still take effect */
	PM_COMMIT_CREATED,	/* its file was created, but has not been read back */
	PM_COMMIT_EXPIRED,	/* the snapshots that would tell have expired */
	PM_COMMIT_PUBLISHED
} PmCommitState;

extern PmCommitState pm_commit_state(const PmTarget *target);

/* The id of the snapshot that was last sent, and its commit user. */
extern int64_t	   pm_commit_id(const PmTarget *target);
extern const char *pm_commit_user(const PmTarget *target);

/*
 * After an error while publishing, asks the table what became of the snapshot,
 * and updates the state.  "was_interrupted" tells that the error came from
 * outside, so that a request may still be on its way.
 */
extern void pm_commit_resolve(PmTarget *target, bool was_interrupted);

/*
 * After publishing, updates the hints that lead readers to the new snapshot.
 * They find it even if this fails.
 */
extern void pm_commit_announce(PmTarget *target);

/*
 * Deletes the files that were made, except those of a snapshot that is or may
 * be published.  Nothing else can be done with the target afterwards.
 */
extern void pm_target_clean_up(PmTarget *target);

#endif
