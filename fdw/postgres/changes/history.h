/*
 * history.h
 *		The versions of the Paimon table behind a foreign table, and their
 *		names.
 *
 * Rollbacks and re-created tables use snapshot ids again, so an id does not say
 * which rows a reader saw.  A version's name does.  It is text that can be
 * stored anywhere, and it opens those very files or nothing.
 */
#ifndef PAIMON_CHANGES_HISTORY_H
#define PAIMON_CHANGES_HISTORY_H

#include "postgres/options/binding.h"

/* The files of some snapshot, under the schema that the foreign table reads. */
typedef struct PaimonVersion
{
	PmTable	   *table;
	const char *tag; /* that it was found by, or NULL */
} PaimonVersion;

/* A foreign table, with all its columns bound. */
typedef struct PaimonHistory
{
	PaimonBinding  *binding;
	TupleDesc		descriptor;
	List		   *bounds;	 /* that its rows must pass, if it is a partition */
	List		   *attnums; /* rows hold their values in this order */
	Bitmapset	   *key; /* places in that list; NULL without the whole key */
	PaimonVersion	current; /* what the foreign table reads */
	PmScanCounters *counters;
} PaimonHistory;

/* It lives in the current memory context, as do its versions. */
extern PaimonHistory *paimon_history_open(Relation rel, PaimonOptions *options);

/* The column at a place in the history's list. */
extern PaimonColumn *paimon_history_column(const PaimonHistory *history,
										   int					place);

/*
 * Opens a snapshot, or for 0 the empty table.  The second takes a version's
 * name, a tag or the digits of an id.  Both raise ERRCODE_UNDEFINED_OBJECT if
 * it is gone, or belongs to another table than the current version does.
 */
extern PaimonVersion paimon_version_by_id(const PaimonHistory *history,
										  int64				   id);
extern PaimonVersion paimon_version_by_text(const PaimonHistory *history,
											const char			*text);

/* Was that text taken for a bare id? */
extern bool paimon_version_is_id(PaimonVersion version, const char *text);

extern int64  paimon_version_id(PaimonVersion version);
extern uint64 paimon_version_hash(PaimonVersion version);
extern char	 *paimon_version_name(PaimonVersion version);

/*
 * History can show rows that were erased on purpose, so the grant on
 * paimon_changes() governs all use of it.  The function is any of ours.
 */
extern bool paimon_may_read_history(Oid function);

#endif
