/*
 * system.h
 *		Paimon's system tables: what a table's metadata says, as rows.
 *
 * The columns are those of the functions in the extension's SQL script.  An
 * instant or a duration is a number of microseconds, JSON is text, and a list
 * of names is a packed array.
 */
#ifndef PM_TABLE_SYSTEM_H
#define PM_TABLE_SYSTEM_H

#include "base/types/vector.h"
#include "table/table.h"

#define PM_MAX_SYSTEM_COLUMNS 20

typedef struct PmSystemRow
{
	int		count;
	PmValue values[PM_MAX_SYSTEM_COLUMNS];
} PmSystemRow;

typedef struct PmSystemScan
{
	PmArena *arena;
	PmArena *row_arena; /* is reset after each row */
	PmTable *table;
	PmIo	*io;
	int		 snapshots_kept; /* in the manifest cache */

	/* Takes each row.  Its bytes are only lent. */
	void (*take)(void *argument, const PmSystemRow *row);
	void *argument;

	PmSystemRow row; /* in the making */
} PmSystemScan;

/* These list the table's branch, whichever snapshot it was opened at. */
extern void pm_system_snapshots(PmSystemScan *scan);
extern void pm_system_schemas(PmSystemScan *scan);
extern void pm_system_options(PmSystemScan *scan);
extern void pm_system_tags(PmSystemScan *scan);
extern void pm_system_branches(PmSystemScan *scan);

/* These describe that snapshot, and show values from its rows. */
extern void pm_system_partitions(PmSystemScan *scan);
extern void pm_system_files(PmSystemScan *scan);
extern void pm_system_manifests(PmSystemScan *scan);

#endif
