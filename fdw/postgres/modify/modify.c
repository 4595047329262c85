/*
 * modify.c
 *		The callbacks that change a foreign table, all of which refuse.
 *
 * A command that names the foreign table is refused at once.  One that names a
 * parent may be meant for its other children only, so it is refused when it
 * comes to change a row of ours.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/base.h"
#include "postgres/modify/modify.h"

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
 * Tells clients that no command can change a table.  The executor asks too, for
 * every target of a command.  It is known by its lock, and is let through.
 */
static int
writable_by(Relation rel)
{
	return CheckRelationLockedByMe(rel, RowExclusiveLock, false)
			   ? 1 << CMD_INSERT | 1 << CMD_UPDATE | 1 << CMD_DELETE
			   : 0;
}

static List *
plan_modify(PlannerInfo *root, ModifyTable *plan, Index relation, int subplan)
{
	if (relation == (Index) root->parse->resultRelation)
		refuse_write(planner_rt_fetch(relation, root)->relid);
	return NIL;
}

static void
begin_insert(ModifyTableState *state, ResultRelInfo *target)
{
	refuse_write(RelationGetRelid(target->ri_RelationDesc));
}

static TupleTableSlot *
modify_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row,
		   TupleTableSlot *plan_row)
{
	refuse_write(RelationGetRelid(target->ri_RelationDesc));
}

static void
truncate_tables(List *rels, DropBehavior behavior, bool restart_sequences)
{
	refuse_write(RelationGetRelid((Relation) linitial(rels)));
}

void
paimon_modify_routines(FdwRoutine *routine)
{
	routine->IsForeignRelUpdatable = writable_by;
	routine->PlanForeignModify = plan_modify;
	routine->BeginForeignInsert = begin_insert;
	routine->ExecForeignInsert = modify_row;
	routine->ExecForeignUpdate = modify_row;
	routine->ExecForeignDelete = modify_row;
	routine->ExecForeignTruncate = truncate_tables;
}
