/*
 * metastore.h
 *		What the catalogs that only register tables have in common.
 *
 * Such a catalog says which tables exist, and perhaps where.  The table's
 * folder remains the authority on its schemas, snapshots, tags and branches.
 */
#ifndef PM_CATALOG_METASTORE_H
#define PM_CATALOG_METASTORE_H

#include "catalog/kinds.h"

typedef struct PmMetastore
{
	/* What is registered for the request's table, or NULL if nothing is. */
	const char *(*look_up)(PmArena *arena, const PmAccess *access,
						   const PmTableRequest *request);
	bool		ignores_case;
	const char *hint_if_empty; /* for one without databases; or NULL */
} PmMetastore;

/* The answer of "look_up", as old as the request allows.  Raises for none. */
extern const char *pm_metastore_find(PmArena *arena, const PmAccess *access,
									 const PmMetastore	  *metastore,
									 const PmTableRequest *request);

/* Raises unless the catalog lists the database. */
extern void pm_metastore_require_database(PmArena			*arena,
										  const PmAccess	*access,
										  const PmMetastore *metastore,
										  const char		*database);

#endif
