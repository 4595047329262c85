/*
 * sync.h
 *		Brings the foreign tables of a schema in step with a Paimon database.
 */
#ifndef PAIMON_SYNC_H
#define PAIMON_SYNC_H

#include "postgres/commands/import.h"

typedef struct PaimonSync
{
	Oid	 caller; /* a table is changed as its owner, who may be another */
	bool dry_run;
	bool drop_missing;

	/* The table in hand, and the rows that it adds to the report. */
	const char *table_name;
	List	   *lines; /* of PaimonSyncLine */
} PaimonSync;

typedef struct PaimonSyncLine
{
	const char *column; /* or NULL */
	const char *action;
	const char *detail; /* or NULL */
} PaimonSyncLine;

extern void paimon_sync_report(PaimonSync *sync, const char *column,
							   const char *action, const char *detail);

/* Runs a command, unless this is a dry run. */
#define paimon_sync_run(sync, ...) \
	((sync)->dry_run ? (void) 0 : paimon_run(__VA_ARGS__))

/* Names what depends on a table's column, or for 0 on any; else NULL. */
extern char *paimon_sync_dependents(Oid relid, AttrNumber attnum,
									Oid except_view);

/* The view that an import made of a table, if it is still just that. */
extern Oid paimon_sync_own_view(Oid relid, const PaimonImportStyle *style);

/*
 * These go before and after a change to the type of a column that such a view
 * shows.  The first is given the column as it was.
 */
extern void paimon_sync_release_column(Oid viewid, Oid relid,
									   const PaimonColumnDef *column);
extern void paimon_sync_follow_column(Oid viewid, Oid relid, const char *name);

/*
 * Adds a column to the root of a partition's tree, and returns that.  If it
 * cannot, it reports why and returns InvalidOid.
 */
extern Oid paimon_sync_add_to_parent(PaimonSync *sync, Oid relid,
									 const PaimonColumnDef *def);

/* Renames, retypes, adds and drops the columns of one foreign table. */
extern void paimon_sync_columns(PaimonSync *sync, Oid relid,
								const PaimonOptions *options);

#endif
