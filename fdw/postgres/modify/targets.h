/*
 * targets.h
 *		The Paimon tables that a transaction changes: rights, locks and cleanup.
 */
#ifndef PAIMON_MODIFY_TARGETS_H
#define PAIMON_MODIFY_TARGETS_H

#include "postgres/options/options.h"
#include "write/target.h"

/* Does the option "updatable" apply to a foreign table of ours? */
extern bool paimon_is_updatable(Oid relid);

/* Raises 0A000 unless it does. */
extern void paimon_require_updatable(Oid relid);

/* Do the options leave the choice of a snapshot open? */
extern bool paimon_shows_newest(const PaimonOptions *options);

/*
 * The options under which a role changes a foreign table, in the current memory
 * context.  Raises 0A000 unless it is updatable, and shows all of the newest
 * snapshot.
 */
extern PaimonOptions *paimon_write_options(Oid relid, Oid userid);

/* What those options reach, under the present settings. */
extern PmAccess *paimon_write_access(const PaimonOptions *options);

/*
 * Tells this server from every other, even from a physical copy or a promoted
 * standby, which have its system identifier.  A restart or a crash keeps it.
 */
extern uint64 paimon_server_id(void);

/* These order the sessions of one cluster.  Other writers meet conflicts. */
typedef enum PaimonLock
{
	PAIMON_LOCK_ROWS,	/* for all but adding rows to a table without a key */
	PAIMON_LOCK_COMMIT, /* only while a snapshot is published */
	PAIMON_LOCK_EXPIRY
} PaimonLock;

/*
 * Waits for a lock on a Paimon table, and holds it until the transaction ends.
 */
extern void paimon_lock_table(const PmTable *table, PaimonLock lock);

/*
 * Opens a target at the newest version or, if "is_isolated", at the one that
 * the transaction's isolation level gives.  It is cleaned up when the
 * transaction ends, unless it has been closed.
 */
extern PmTarget *paimon_open_target(Oid relid, Oid userid, bool is_isolated);
extern void		 paimon_close_target(PmTarget *target);

/* The target's newest version, which lasts as the target does. */
extern PmTable *paimon_reopen_version(PmTarget *target);

/*
 * Does work that may publish a snapshot of the target.  If this returns, the
 * work is done.  If it raises, nothing was published, unless the error is
 * SQLSTATE 08007, which says that this could not be found out.
 */
extern void paimon_commit_target(PmTarget *target, void (*work)(void *),
								 void	  *argument);

#endif
