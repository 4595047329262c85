/*
 * catalog.h
 *		The kinds of catalog, their listings, and changes that go through them.
 */
#ifndef PM_CATALOG_H
#define PM_CATALOG_H

#include "io/write.h"
#include "table/location.h"

/* Jansson's header and PostgreSQL's cannot be included together. */
struct json_t;

extern const PmCatalog pm_filesystem_catalog;
extern const PmCatalog pm_rest_catalog;
extern const PmCatalog pm_hive_catalog;
extern const PmCatalog pm_jdbc_catalog;

/* Every kind, in a list that ends in NULL. */
extern const PmCatalog *const pm_catalogs[];

/* Adds the options of every kind. */
extern void pm_catalog_option_specs(PmArena *arena, PmOptionSpecs *specs);

/* Sorted names.  A location, if given, is the database's folder. */
extern PmNames pm_catalog_databases(PmArena *arena, const PmAccess *access);
extern PmNames pm_catalog_tables(PmArena *arena, const PmAccess *access,
								 const char *database, const char *location);

/*
 * Must the table be created and altered through its catalog?  If not, its
 * folder is all there is.  Raises 0A000 for a catalog that we cannot tell of
 * changes.
 */
extern bool pm_catalog_keeps_tables(const PmAccess		 *access,
									const PmTableRequest *request);

/*
 * These three are for such a catalog, and take the JSON of Paimon's REST
 * interface.  Their outcomes and errors are as those of pm_create_file.
 */

/* "schema" has fields, partitionKeys, primaryKeys, options and comment. */
extern PmOutcome pm_catalog_create_table(PmArena *arena, const PmAccess *access,
										 const PmTableRequest *request,
										 struct json_t		  *schema,
										 PmFailure			  *failure);

/* "changes" is an array of schema changes. */
extern PmOutcome pm_catalog_alter_table(PmArena *arena, const PmAccess *access,
										const PmTableRequest *request,
										struct json_t		 *changes,
										PmFailure			 *failure);

/* "commit" has tableId, baseSnapshotUuid, snapshot and statistics. */
extern PmOutcome pm_catalog_commit(PmArena *arena, const PmAccess *access,
								   const PmTableRequest *request,
								   struct json_t *commit, PmFailure *failure);

#endif
