/*
 * commit.h
 *		Turns changes to a table's files into a snapshot.
 */
#ifndef PM_WRITE_COMMIT_COMMIT_H
#define PM_WRITE_COMMIT_COMMIT_H

#include "write/commit/manifest.h"

typedef struct PmCommit
{
	PmTarget	 *target;
	PmFileEntries changes; /* folded */
	int64_t		  since;   /* the oldest snapshot that they depend on */
	bool		  is_compaction;
	bool		  truncates;
} PmCommit;

/*
 * Writes the snapshot that would follow a version, but only returns its JSON.
 */
extern PmBytes pm_commit_preview(PmArena *arena, const PmCommit *commit,
								 const PmTable *version);

/* Publishes the changes after whichever snapshot is the newest. */
extern void pm_commit_publish(const PmCommit *commit);

/* Waits before another attempt, longer for each and at random. */
extern void pm_back_off(int attempt);

#endif
