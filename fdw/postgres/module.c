/*
 * module.c
 *		The library's entry points: loading, and the wrapper's callbacks.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "io/http/libcurl.h"
#include "postgres/aggregate/aggregate.h"
#include "postgres/node/foreign_scan.h"
#include "postgres/commands/import.h"
#include "postgres/join/join.h"
#include "postgres/options/settings.h"
#include "postgres/cache/shared.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(paimon_fdw_handler);

void
_PG_init(void)
{
	paimon_check_cache_settings();
	paimon_define_settings();
	paimon_join_init();

	/* Spare every backend the loading.  One that needs it reports a failure. */
	if (process_shared_preload_libraries_in_progress)
		(void) pm_curl_try_load();
}

static pm_noreturn void
refuse_write(Oid relid)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("foreign table \"%s\" is read-only", get_rel_name(relid)),
		errhint(
			"Write to the Paimon table with Flink, Spark or another Paimon writer."));
}

/*
 * Tells clients that no command can change a table.  COPY FROM and tuple
 * routing, known by their lock, are let through to be refused in our own words.
 */
static int
writable_by(Relation rel)
{
	return CheckRelationLockedByMe(rel, RowExclusiveLock, false)
			   ? 1 << CMD_INSERT
			   : 0;
}

static void
begin_insert(ModifyTableState *state, ResultRelInfo *target)
{
	refuse_write(RelationGetRelid(target->ri_RelationDesc));
}

static TupleTableSlot *
insert_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row,
		   TupleTableSlot *plan_row)
{
	refuse_write(RelationGetRelid(target->ri_RelationDesc));
}

static List *
plan_write(PlannerInfo *root, ModifyTable *plan, Index relation, int subplan)
{
	refuse_write(planner_rt_fetch(relation, root)->relid);
}

static void
truncate_tables(List *rels, DropBehavior behavior, bool restart_sequences)
{
	refuse_write(RelationGetRelid((Relation) linitial(rels)));
}

Datum
paimon_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	paimon_scan_routines(routine);
	paimon_aggregate_routines(routine);
	routine->ImportForeignSchema = paimon_import_schema;
	routine->IsForeignRelUpdatable = writable_by;
	routine->PlanForeignModify = plan_write;
	routine->BeginForeignInsert = begin_insert;
	routine->ExecForeignInsert = insert_row;
	routine->ExecForeignTruncate = truncate_tables;
	PG_RETURN_POINTER(routine);
}
