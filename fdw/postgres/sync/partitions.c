/*
 * partitions.c
 *		Adds a column to a foreign table that is a partition.
 *
 * A partition has its parent's columns, so the column goes to the root, and
 * from there to every partition.  Each foreign one must be able to read it, or
 * queries of the parent would begin to fail.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "postgres/commands/owner.h"
#include "postgres/host.h"
#include "postgres/modify/targets.h"
#include "postgres/sync/sync.h"
#include "postgres/types/datum.h"

static List *
foreign_partitions(Oid root)
{
	List	 *found = NIL;
	ListCell *cell;

	foreach(cell, find_all_inheritors(root, AccessShareLock, NULL))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			found = lappend_oid(found, lfirst_oid(cell));
	return found;
}

static bool
can_read_column(Oid relid, const PaimonColumnDef *def)
{
	PaimonOptions *options;
	const PmType  *row;
	int			   position;

	if (GetFdwRoutineByRelId(relid)->ImportForeignSchema !=
		paimon_import_schema)
		return false;

	/* It would gain a Paimon column of our name before it got "column_name". */
	if (strcmp(def->name, def->paimon_name) != 0 && paimon_is_updatable(relid))
		return false;
	options = paimon_declared_options(relid, paimon_relation_owner(relid));
	options->request.max_staleness_ms = 0;
	row = pm_table_open(paimon_arena(CurrentMemoryContext),
						paimon_access(options), &options->request)
			  ->schema->row;
	position = pm_field_by_name(row, paimon_to_utf8(def->paimon_name));
	return position >= 0 && paimon_converter(row->fields[position].type,
											 def->typid, def->typmod, false);
}

/* Returns why the root cannot have the column, or NULL. */
static const char *
find_obstacle(Oid root, const PaimonColumnDef *def)
{
	ListCell *cell;

	if (!paimon_owns_relation(root, GetUserId()))
		return psprintf("another role owns %s", paimon_qualified_name(root));
	foreach(cell, foreign_partitions(root))
		if (!can_read_column(lfirst_oid(cell), def))
			return psprintf("partition %s could not read it",
							paimon_qualified_name(lfirst_oid(cell)));
	return NULL;
}

Oid
paimon_sync_add_to_parent(PaimonSync *sync, Oid relid,
						  const PaimonColumnDef *def)
{
	Oid			root = llast_oid(get_partition_ancestors(relid));
	const char *obstacle = find_obstacle(root, def);
	const char *name = quote_identifier(def->name);
	ListCell   *cell;

	if (obstacle != NULL)
	{
		paimon_sync_report(sync, def->name, "skip", obstacle);
		return InvalidOid;
	}
	paimon_sync_run(sync, "ALTER TABLE %s ADD COLUMN %s %s%s",
					paimon_qualified_name(root), name, paimon_type_sql(def),
					paimon_collation_sql(def));
	if (strcmp(def->name, def->paimon_name) == 0)
		return root;
	foreach(cell, foreign_partitions(root))
		paimon_sync_run(
			sync,
			"ALTER FOREIGN TABLE %s ALTER COLUMN %s OPTIONS (ADD column_name %s)",
			paimon_qualified_name(lfirst_oid(cell)), name,
			quote_literal_cstr(def->paimon_name));
	return root;
}
