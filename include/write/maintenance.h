/*
 * maintenance.h
 *		Creates tables and columns, compacts files and expires snapshots.
 */
#ifndef PM_WRITE_MAINTENANCE_H
#define PM_WRITE_MAINTENANCE_H

#include "write/target.h"

typedef struct PmTableDefinition
{
	int				nfields;
	const PmField  *fields; /* their ids are ignored */
	PmNames			primary_key;
	PmNames			partition;
	int				noptions;
	const PmOption *options;
} PmTableDefinition;

/*
 * Creates the table that the request names, marked as ours.  Returns false if
 * one of that name exists.
 */
extern bool pm_table_create(PmArena *arena, const PmAccess *access,
							const PmTableRequest	*request,
							const PmTableDefinition *definition);

/*
 * Did an earlier pm_table_create with this definition leave that table?  It
 * must have no commits, unless the definition names the partition that it is
 * for.
 */
extern bool pm_table_is_as_created(PmArena *arena, const PmTable *table,
								   const PmTableDefinition *definition);

/* Adds columns that allow NULL, except those whose names the table has. */
extern void pm_table_add_columns(PmTarget *target, const PmField *fields,
								 int nfields);

typedef struct PmCompaction PmCompaction;

/*
 * Writes the files that merge sorted runs and small files, where there are too
 * many or, if "is_full", wherever there is more than one.
 */
extern PmCompaction *pm_compact(PmTarget *target, bool is_full);

/* How many files it replaces, or moves to another level. */
extern int64_t pm_compaction_files(const PmCompaction *compaction);

/* Publishes one that has any.  If it raises, see pm_commit_state. */
extern void pm_compaction_commit(const PmCompaction *compaction);

/* Which snapshots stay: the last few, and those in use after some time. */
typedef struct PmRetention
{
	int64_t count;
	int64_t since_ms;
} PmRetention;

/* What the table's options, or else Paimon's defaults, ask for now. */
extern PmRetention pm_table_retention(const PmTable *table);

/*
 * Expires the other snapshots, but for those that a consumer has yet to read,
 * and deletes the files that only they use.  Returns how many expired.
 */
extern int64_t pm_expire_snapshots(PmTarget *target, PmRetention retention);

#endif
