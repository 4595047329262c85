/*
 * kinds.h
 *		What the kinds of catalog share among themselves.
 */
#ifndef PM_CATALOG_KINDS_H
#define PM_CATALOG_KINDS_H

#include "base/codec/json.h"
#include "catalog/catalog.h"

typedef PmOutcome (*PmCatalogChange)(PmArena *arena, const PmAccess *access,
									 const PmTableRequest *request,
									 json_t *document, PmFailure *failure);

/* See the functions of these names in catalog.h. */
typedef struct PmCatalogWriter
{
	PmCatalogChange create_table;
	PmCatalogChange alter_table;
	PmCatalogChange commit;
} PmCatalogWriter;

/* The hint for a database that a catalog does not have. */
#define PM_DATABASES_HINT "paimon_databases() lists those that exist."

/* The names of the tables in a database's folder, in any order. */
extern PmNames pm_tables_at(PmArena *arena, const PmAccess *access,
							const char *location);

#endif
