/*
 * location.h
 *		Where a table lies: at a location that is given, or where a catalog
 *		says.
 *
 * The kinds of catalog are implemented above this layer, in fdw/catalog.
 */
#ifndef PM_TABLE_LOCATION_H
#define PM_TABLE_LOCATION_H

#include "table/table.h"

/* Where one branch of a table lies. */
typedef struct PmCatalogEntry
{
	const char	  *path;  /* the table's folder, normalized */
	const PmStore *store; /* that reads it, perhaps with vended credentials */
	const char	  *id;	  /* by which the catalog knows the table, or NULL */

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

/* A kind of catalog.  To add one, list it in catalog/catalog.c. */
typedef struct PmCatalog
{
	const char		   *name;	 /* the value of the option "metastore" */
	const PmOptionSpec *options; /* beside "uri"; or NULL */

	/*
	 * Raises unless it is a fit value of "uri".  NULL if the kind takes none.
	 */
	void (*check_uri)(PmArena *arena, const char *uri);

	bool names_warehouse; /* "warehouse" need not be a location */

	/* An option that a superuser has without setting it; or all zeroes. */
	PmOption superuser_option;

	/* In any order.  Listing a database that does not exist raises. */
	PmNames (*databases)(PmArena *arena, const PmAccess *access);
	PmNames (*tables)(PmArena *arena, const PmAccess *access,
					  const char *database);

	/*
	 * Fills in a zeroed entry for the request's database, table and branch
	 * (NULL for main).  It may give an answer that is as old as
	 * max_staleness_ms, and should, since that is INT64_MAX for estimates and
	 * in parallel workers.  Raises PM_ERROR_NO_DATABASE or _NO_TABLE if it
	 * knows of none, but returns false for a branch that it does not know.
	 */
	bool (*find)(PmArena *arena, const PmAccess *access,
				 const PmTableRequest *request, PmCatalogEntry *entry);

	/*
	 * May be NULL.  For a table without a folder, raises or gives a hint or
	 * NULL.
	 */
	const char *(*explain_missing)(PmArena *arena, const PmAccess *access,
								   const PmTableRequest *request);

	const struct PmCatalogWriter
		*writer; /* NULL if it is not told of changes */
} PmCatalog;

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
