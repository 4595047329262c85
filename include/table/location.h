/*
 * metastore.h
 *		What a kind of catalog implements: names, and where a table lies.
 */
#ifndef PM_CATALOG_METASTORE_H
#define PM_CATALOG_METASTORE_H

#include "table/table.h"

/* A catalog's word on one branch of a table. */
typedef struct PmCatalogEntry
{
	const char	  *path;  /* the table's folder, normalized */
	const PmStore *store; /* that reads it, perhaps with vended credentials */

	/*
	 * A catalog that manages the table names its newest version itself, as the
	 * JSON of a schema file (with "id" and "version") and of a snapshot file
	 * (empty before the first commit).  Otherwise the folder is the authority.
	 * Older schemas, snapshots and tags come from the folder in either case.
	 */
	bool	is_managed;
	PmBytes schema;
	PmBytes snapshot;
} PmCatalogEntry;

typedef struct PmCatalog
{
	/* In any order.  Listing a database that does not exist raises. */
	PmNames (*databases)(PmArena *arena, const PmAccess *access);
	PmNames (*tables)(PmArena *arena, const PmAccess *access,
					  const char *database);

	/*
	 * Fills in a zeroed entry for the request's database, table and branch
	 * (NULL for main).  It may give an answer that is as old as
	 * max_staleness_ms, and should, since that is INT64_MAX for estimates and
	 * in parallel workers. Raises PM_ERROR_NO_DATABASE or _NO_TABLE if it knows
	 * of none, but returns false for a branch that it does not know.
	 */
	bool (*find)(PmArena *arena, const PmAccess *access,
				 const PmTableRequest *request, PmCatalogEntry *entry);
} PmCatalog;

extern const PmCatalog pm_filesystem_catalog;
extern const PmCatalog pm_rest_catalog;

/* Raises unless the name of a table, a tag or the like can name a file. */
extern void pm_check_name(const char *what, const char *name);

/* Asks the server's catalog, unless the request gives a location. */
extern bool pm_catalog_find(PmArena *arena, const PmAccess *access,
							const PmTableRequest *request,
							PmCatalogEntry		 *entry);

/* Raises the error that says why no table lies at the entry's path. */
extern pm_noreturn void pm_catalog_report_missing(PmArena			   *arena,
												  const PmAccess	   *access,
												  const PmTableRequest *request,
												  const PmCatalogEntry *entry);

#endif
