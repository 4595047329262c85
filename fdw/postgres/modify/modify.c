/*
 * modify.c
 *		The callbacks that change a foreign table.
 *
 * A command that names the foreign table is checked, and takes its lock, before
 * it reads anything.  One that names a parent may be meant for its other
 * children only, so all of that waits until it comes to change a row of ours.
 *
 * PostgreSQL leaves a foreign table's constraints and row security to the other
 * side.  Paimon has neither, so they are enforced here.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "postgres/expr/clause.h"
#include "postgres/expr/partition_bounds.h"
#include "postgres/host.h"
#include "postgres/modify/modify.h"
#include "postgres/modify/targets.h"
#include "postgres/modify/transaction.h"
#include "postgres/modify/values.h"
#include "postgres/node/foreign_scan.h"
#include "postgres/node/statement.h"
#include "postgres/options/binding.h"

#define ROW_ID_COLUMN  "ctid"
#define OLD_ROW_COLUMN "wholerow"

/*
 * A row that would not be written back as it is stored gets this offset in its
 * ctid, and for a block the number of the attribute at fault.  It is refused
 * only if the command comes to change it.
 */
#define LOSSY_ROW_OFFSET (PM_MARK_BLOCK_ROWS + FirstOffsetNumber)

struct PaimonRowIdentifier
{
	ForeignScanState *node;
	List			 *attnums;
	PmRowMarks		 *marks;
	PaimonValueTest **tests; /* for each attribute; set at the first row */
};

/* One foreign table, as a node changes it. */
typedef struct Modification
{
	ModifyTableState *node;
	ResultRelInfo	 *target;
	CmdType			  command;
	Oid				  userid;
	PaimonOptions	 *options;

	/* These are set at the first row. */
	PaimonStatement	 *statement;
	bool			  has_inserted;
	ExprState		 *bounds; /* of a partition */
	const PmSchema	 *schema;
	PaimonRowEncoder *encoder;
	PmValue			 *values;

	/* And these for UPDATE and DELETE. */
	AttrNumber		id_column; /* in the plan's rows */
	AttrNumber		old_row_column;
	TupleTableSlot *old_row;
	PmValue		   *old_values;
} Modification;

/*
 * Clients ask this.  So does the executor, for every target of a command.  It
 * is known by its lock, and is let through to be refused in our own words.
 */
static int
writable_by(Relation rel)
{
	if (CheckRelationLockedByMe(rel, RowExclusiveLock, false) ||
		paimon_is_updatable(RelationGetRelid(rel)))
		return 1 << CMD_INSERT | 1 << CMD_UPDATE | 1 << CMD_DELETE;
	return 0;
}

/* PostgreSQL adds the whole row itself for an UPDATE, and for row triggers. */
static void
add_row_identity(PlannerInfo *root, Index varno, RangeTblEntry *entry,
				 Relation rel)
{
	if (!paimon_is_updatable(entry->relid))
		return;
	add_row_identity_var(root,
						 makeVar((int) varno, SelfItemPointerAttributeNumber,
								 TIDOID, -1, InvalidOid, 0),
						 varno, ROW_ID_COLUMN);
	if (root->parse->commandType == CMD_DELETE)
		add_row_identity_var(root,
							 makeVar((int) varno, InvalidAttrNumber, RECORDOID,
									 -1, InvalidOid, 0),
							 varno, OLD_ROW_COLUMN);
}

/* The plan holds just whether the command named the foreign table itself. */
static List *
plan_modify(PlannerInfo *root, ModifyTable *plan, Index relation, int subplan)
{
	bool is_named = relation == (Index) root->parse->resultRelation;

	if (is_named)
		paimon_require_updatable(planner_rt_fetch(relation, root)->relid);
	return list_make1(makeBoolean(is_named));
}

PaimonRowIdentifier *
paimon_row_identifier(ForeignScanState *node, List *attnums)
{
	ForeignScan			*plan = (ForeignScan *) node->ss.ps.plan;
	EState				*estate = node->ss.ps.state;
	PaimonRowIdentifier *identifier;

	if (!plan->fsSystemCol || estate->es_epq_active != NULL ||
		!ExecRelationIsTargetRelation(estate, plan->scan.scanrelid) ||
		!paimon_is_updatable(RelationGetRelid(node->ss.ss_currentRelation)))
		return NULL;
	identifier = palloc(sizeof(PaimonRowIdentifier));
	*identifier =
		(PaimonRowIdentifier){node, attnums, paimon_row_marks(estate)};
	return identifier;
}

/* An UPDATE writes back the whole row, and a DELETE its primary key. */
static PaimonValueTest **
make_value_tests(const PaimonRowIdentifier *identifier)
{
	EState		 *estate = identifier->node->ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	const Scan	 *plan = (Scan *) identifier->node->ss.ps.plan;
	Modification *modification =
		estate->es_result_relations[plan->scanrelid - 1]->ri_FdwState;
	PaimonSource	 *source = paimon_scan_source(identifier->node);
	const PmTable	 *table = paimon_source_table(source);
	int				  count = list_length(identifier->attnums);
	PaimonValueTest **tests = palloc0(count * sizeof(PaimonValueTest *));

	for (int i = 0; i < count && pm_table_uuid(table) != NULL; i++)
	{
		const PaimonColumn *column = paimon_source_column(source, i);

		if (column->source.depth == 1 &&
			(modification->command == CMD_UPDATE ||
			 pm_field_list_has(table->schema->primary_key,
							   column->source.positions[0])))
			tests[i] = paimon_value_test(column);
	}
	MemoryContextSwitchTo(caller);
	return tests;
}

/* The first attribute that would not be written back as it is stored, or 0. */
static AttrNumber
find_lossy_attribute(PaimonRowIdentifier *identifier, const PmBatch *batch,
					 int row, const TupleTableSlot *slot)
{
	if (identifier->tests == NULL)
		identifier->tests = make_value_tests(identifier);
	for (int i = 0; i < list_length(identifier->attnums); i++)
	{
		AttrNumber attnum = (AttrNumber) list_nth_int(identifier->attnums, i);
		PmValue	   stored;

		if (identifier->tests[i] == NULL || slot->tts_isnull[attnum - 1])
			continue;
		stored = pm_vector_value(&batch->columns[i], row);
		if (!paimon_encodes_to(identifier->tests[i],
							   slot->tts_values[attnum - 1], &stored))
			return attnum;
	}
	return InvalidAttrNumber;
}

/*
 * A batch that an engine has merged has no file, but cannot be ours to change.
 */
void
paimon_identify_row(PaimonRowIdentifier *identifier, const PmBatch *batch,
					int row, TupleTableSlot *slot)
{
	AttrNumber lossy = find_lossy_attribute(identifier, batch, row, slot);
	PmRowId	   id =
		pm_marks_identify(identifier->marks, batch->path ? batch->path : "",
						  pm_batch_position(batch, row));

	if (lossy != InvalidAttrNumber)
		ItemPointerSet(&slot->tts_tid, lossy, LOSSY_ROW_OFFSET);
	else
		ItemPointerSet(&slot->tts_tid, id.block, id.offset + FirstOffsetNumber);
}

static Modification *
create_modification(ModifyTableState *node, ResultRelInfo *target,
					CmdType command)
{
	Modification *modification = palloc0(sizeof(Modification));

	modification->node = node;
	modification->target = target;
	modification->command = command;
	modification->userid = paimon_result_rel_user(target, node->ps.state);
	target->ri_FdwState = modification;
	return modification;
}

static void
check_and_lock(Modification *modification)
{
	ModifyTable	  *plan = (ModifyTable *) modification->node->ps.plan;
	const PmTable *table;

	modification->options = paimon_write_options(
		RelationGetRelid(modification->target->ri_RelationDesc),
		modification->userid);
	table = paimon_lock_for(modification->command, modification->options);
	if (plan != NULL && plan->onConflictAction != ONCONFLICT_NONE &&
		table->schema->key.count > 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"ON CONFLICT is not supported on a Paimon table with a primary key"),
			errdetail("An INSERT replaces the row that has the same key."));
}

static void
begin_modify(ModifyTableState *node, ResultRelInfo *target, List *plan,
			 int subplan, int eflags)
{
	Modification *modification;

	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	modification = create_modification(node, target, node->operation);
	if (!boolVal(linitial(plan)))
		return;
	check_and_lock(modification);

	/* Now that it has the lock, the statement must read the newest rows. */
	if (node->operation != CMD_INSERT)
		paimon_statement_version(node->ps.state, modification->options,
								 &(PmScanCounters){0});
}

/* An UPDATE that moves rows here may have this table as a target as well. */
static void
begin_insert(ModifyTableState *node, ResultRelInfo *target)
{
	if (target->ri_FdwState == NULL)
		check_and_lock(create_modification(node, target, CMD_INSERT));
}

static void
end_modify(EState *estate, ResultRelInfo *target)
{
	Modification *modification = target->ri_FdwState;

	if (modification != NULL && modification->statement != NULL)
		paimon_end_changes(modification->statement);
}

static ExprState *
prepare_bounds(Relation rel, EState *estate)
{
	return ExecPrepareQual(paimon_partition_bounds(NULL, rel, 1), estate);
}

static void
begin_changes(Modification *modification, CmdType command)
{
	Relation rel = modification->target->ri_RelationDesc;

	if (modification->options == NULL)
		check_and_lock(modification);
	modification->bounds = prepare_bounds(rel, modification->node->ps.state);
	modification->statement =
		paimon_begin_changes(modification->node, command, RelationGetRelid(rel),
							 modification->userid, modification->options);
}

/* For the first row that an UPDATE or a DELETE finds. */
static void
begin_claims(Modification *modification)
{
	Relation rel = modification->target->ri_RelationDesc;
	List	*columns = outerPlanState(modification->node)->plan->targetlist;

	begin_changes(modification, modification->command);
	modification->id_column =
		ExecFindJunkAttributeInTlist(columns, ROW_ID_COLUMN);
	modification->old_row_column =
		ExecFindJunkAttributeInTlist(columns, OLD_ROW_COLUMN);
	if (modification->id_column == 0 || modification->old_row_column == 0)
		elog(ERROR, "could not find the junk columns that identify a row");
	modification->old_row = ExecInitExtraTupleSlot(
		modification->node->ps.state, RelationGetDescr(rel), &TTSOpsVirtual);
	modification->schema = NULL;
}

static void
bind_schema(Modification *modification, const PmTable *table)
{
	Size size =
		(table->schema->row->nfields + PM_SYSTEM_COLUMNS) * sizeof(PmValue);

	modification->encoder = paimon_row_encoder(
		modification->target->ri_RelationDesc, modification->options, table);
	if (modification->old_row != NULL)
		paimon_require_round_trip(modification->encoder,
								  modification->command == CMD_UPDATE);
	modification->values = palloc(size);
	modification->old_values = palloc(size);
	modification->schema = table->schema;
}

/* The row that an insertion replaces is never read, so no policy can see it. */
static void
refuse_upsert_under_policies(const Modification *modification)
{
	Relation named = modification->node->rootResultRelInfo->ri_RelationDesc;

	if (paimon_changed_table()->schema->key.count > 0 &&
		check_enable_rls(RelationGetRelid(named), modification->userid, true) ==
			RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot add rows to foreign table \"%s\" under row-level security",
				RelationGetRelationName(modification->target->ri_RelationDesc)),
			errdetail(
				"Its Paimon table has a primary key, so a new row could replace one that a policy protects."));
}

/*
 * We are not told which action of a MERGE gave a row, so each of them counts.
 */
static bool
may_perform(const ModifyTableState *node, CmdType command)
{
	ListCell *cell;

	if (node->operation != CMD_MERGE)
		return node->operation == command;
	foreach(cell,
			linitial(castNode(ModifyTable, node->ps.plan)->mergeActionLists))
		if (lfirst_node(MergeAction, cell)->commandType == command)
			return true;
	return false;
}

/* Nobody expects an UPDATE to leave fewer rows. */
static void
refuse_upsert_by_move(const Modification *modification)
{
	if (paimon_changed_table()->schema->key.count > 0 &&
		may_perform(modification->node, CMD_UPDATE))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot move a row into foreign table \"%s\"",
				RelationGetRelationName(modification->target->ri_RelationDesc)),
			errdetail(
				"Its Paimon table has a primary key, so the row could replace another."),
			errhint("Delete the row, and insert it with its new values."));
}

/* For the first row that is inserted, or moved here. */
static void
begin_insertions(Modification *modification)
{
	if (modification->statement == NULL)
		begin_changes(modification, CMD_INSERT);
	refuse_upsert_under_policies(modification);
	refuse_upsert_by_move(modification);
	modification->has_inserted = true;
}

/* Readies the table for one more row, which is new or else has been read. */
static inline Modification *
prepare_row(EState *estate, ResultRelInfo *target, bool is_new)
{
	Modification *modification = target->ri_FdwState;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	if (is_new && !modification->has_inserted)
		begin_insertions(modification);
	else if (!is_new && modification->old_row == NULL)
		begin_claims(modification);
	if (modification->schema != paimon_changed_table()->schema)
		bind_schema(modification, paimon_changed_table());
	MemoryContextSwitchTo(caller);
	return modification;
}

static bool
is_within(ExprState *bounds, TupleTableSlot *row, EState *estate)
{
	ExprContext *context = GetPerTupleExprContext(estate);

	context->ecxt_scantuple = row;
	return ExecQual(bounds, context);
}

static void
check_row(const Modification *modification, TupleTableSlot *row, EState *estate)
{
	ResultRelInfo *target = modification->target;

	if (target->ri_WithCheckOptions != NIL)
	{
		if (may_perform(modification->node, CMD_INSERT))
			ExecWithCheckOptions(WCO_RLS_INSERT_CHECK, target, row, estate);
		if (may_perform(modification->node, CMD_UPDATE))
			ExecWithCheckOptions(WCO_RLS_UPDATE_CHECK, target, row, estate);
	}
	if (RelationGetDescr(target->ri_RelationDesc)->constr != NULL)
		ExecConstraints(target, row, estate);
	if (modification->bounds != NULL &&
		!is_within(modification->bounds, row, estate))
		ExecPartitionCheckEmitError(target, row, estate);
}

static void
encode_row(const Modification *modification, TupleTableSlot *row,
		   PmValue *values, EState *estate)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));

	paimon_encode_row(modification->encoder, row, values);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
insert_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row,
		   TupleTableSlot *plan_row)
{
	Modification *modification = prepare_row(estate, target, true);

	check_row(modification, row, estate);
	encode_row(modification, row, modification->values, estate);
	paimon_add_row(modification->statement, modification->values, PM_INSERT);
	return row;
}

static pm_noreturn void
refuse_lossy_row(const Modification *modification, AttrNumber attnum)
{
	Relation		  rel = modification->target->ri_RelationDesc;
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(rel), attnum - 1);

	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("a row of foreign table \"%s\" cannot be changed without loss",
			   RelationGetRelationName(rel)),
		errdetail(
			"The type of column \"%s\" rounds, cuts or respells the value that Paimon holds.",
			NameStr(attribute->attname)),
		errhint(
			modification->options->replace_invalid_text
				? "Under the option \"invalid_text\", a U+FFFD may stand for other bytes. Set it to \"error\", or use the types that IMPORT FOREIGN SCHEMA gives."
				: "Use a foreign table that IMPORT FOREIGN SCHEMA made."));
}

/* PostgreSQL fires such a trigger before we can say that the row is done. */
static void
refuse_second_firing(const Modification *modification)
{
	const TriggerDesc *triggers = modification->target->ri_TrigDesc;

	if (triggers != NULL && (modification->command == CMD_UPDATE
								 ? triggers->trig_update_before_row
								 : triggers->trig_delete_before_row))
		ereport(
			ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg(
				"command found a row of foreign table \"%s\" a second time",
				RelationGetRelationName(modification->target->ri_RelationDesc)),
			errdetail("Its BEFORE trigger would fire twice for that row."),
			errhint("Ensure that the join matches each row at most once."));
}

/*
 * Claims the row that the plan has found, and loads it.  Returns false if a
 * join has found it before, since a command changes each row once.
 */
static bool
claim_row(Modification *modification, TupleTableSlot *plan_row)
{
	bool		lacks_id;
	bool		lacks_row;
	ItemPointer ctid = (ItemPointer) DatumGetPointer(
		ExecGetJunkAttribute(plan_row, modification->id_column, &lacks_id));
	Datum whole = ExecGetJunkAttribute(plan_row, modification->old_row_column,
									   &lacks_row);

	if (lacks_id || lacks_row || !ItemPointerIsValid(ctid))
		elog(ERROR, "row of a Paimon table was not identified");
	if (ItemPointerGetOffsetNumber(ctid) == LOSSY_ROW_OFFSET)
		refuse_lossy_row(modification,
						 (AttrNumber) ItemPointerGetBlockNumber(ctid));
	ExecStoreHeapTupleDatum(whole, modification->old_row);
	if (paimon_claim_row(
			modification->statement,
			(PmRowId){ItemPointerGetBlockNumber(ctid),
					  ItemPointerGetOffsetNumber(ctid) - FirstOffsetNumber}))
		return true;
	refuse_second_firing(modification);
	return false;
}

/*
 * The new key of one row could be the old key of another, which would be lost.
 */
static void
require_same_key(const Modification *modification)
{
	const PmSchema *schema = modification->schema;

	for (int i = 0; i < schema->primary_key.count; i++)
	{
		int			   position = schema->primary_key.positions[i];
		const PmField *field = &schema->row->fields[position];

		if (pm_value_compare(pm_type_storage(field->type),
							 &modification->values[position],
							 &modification->old_values[position]) != 0)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot change column \"%s\" of a Paimon table's primary key",
					paimon_printable(field->name)),
				errhint("Delete the row, and insert it with its new key."));
	}
}

static TupleTableSlot *
update_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row,
		   TupleTableSlot *plan_row)
{
	Modification *modification = prepare_row(estate, target, false);

	if (!claim_row(modification, plan_row))
		return NULL;
	check_row(modification, row, estate);
	encode_row(modification, row, modification->values, estate);
	if (modification->schema->key.count > 0)
	{
		encode_row(modification, modification->old_row,
				   modification->old_values, estate);
		require_same_key(modification);
	}
	paimon_add_row(modification->statement, modification->values,
				   PM_UPDATE_AFTER);
	return row;
}

static TupleTableSlot *
delete_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row,
		   TupleTableSlot *plan_row)
{
	Modification *modification = prepare_row(estate, target, false);

	if (!claim_row(modification, plan_row))
		return NULL;
	if (modification->schema->key.count > 0)
	{
		encode_row(modification, modification->old_row, modification->values,
				   estate);
		paimon_add_row(modification->statement, modification->values,
					   PM_DELETE);
	}
	return modification->old_row;
}

static bool
is_batch_within(ExprState *bounds, const PmBatch *batch, PaimonBinding *binding,
				List *attnums, TupleTableSlot *row, EState *estate)
{
	for (int i = 0; i < batch->selection.count; i++)
	{
		int		  slot = pm_selected(batch->selection, i);
		ListCell *cell;

		ResetPerTupleExprContext(estate);
		foreach(cell, attnums)
		{
			const PmVector *vector =
				&batch->columns[foreach_current_index(cell)];
			AttrNumber attnum = (AttrNumber) lfirst_int(cell);

			row->tts_isnull[attnum - 1] = pm_vector_is_null(vector, slot);
			if (!row->tts_isnull[attnum - 1])
				row->tts_values[attnum - 1] =
					paimon_vector_datum(paimon_binding_column(binding, attnum),
										vector, slot, batch->path);
		}
		if (!is_within(bounds, row, estate))
			return false;
	}
	return true;
}

/* Other partitions may show the rest of the same Paimon table. */
static bool
partition_shows_all(Relation rel, PaimonOptions *options, PmTable *version)
{
	EState		 *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	List		 *attnums = paimon_append_attributes(
				NIL, (Node *) paimon_partition_bounds(NULL, rel, 1), 1);
	PaimonBinding *binding =
		paimon_binding_create(rel, options, version, attnums);
	PmScanSpec spec =
		paimon_binding_scan_spec(binding, attnums, list_length(attnums),
								 palloc0(sizeof(PmScanCounters)));
	PmScan	  *scan = pm_scan_create(paimon_arena(CurrentMemoryContext), &spec);
	ExprState *bounds = prepare_bounds(rel, estate);
	TupleTableSlot *row = ExecStoreAllNullTuple(
		ExecInitExtraTupleSlot(estate, RelationGetDescr(rel), &TTSOpsVirtual));
	const PmBatch *batch;

	pm_scan_start(scan, pm_constant(true), 0);
	MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	do
		batch = pm_scan_next(scan);
	while (batch != NULL &&
		   is_batch_within(bounds, batch, binding, attnums, row, estate));
	MemoryContextSwitchTo(caller);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	return batch == NULL;
}

static void
truncate_tables(List *rels, DropBehavior behavior, bool restart_sequences)
{
	ListCell *cell;

	foreach(cell, rels)
	{
		Relation	   rel = lfirst(cell);
		PaimonOptions *options =
			paimon_write_options(RelationGetRelid(rel), GetUserId());
		PmTable *version =
			paimon_begin_truncate(RelationGetRelid(rel), options);

		if (rel->rd_rel->relispartition &&
			!partition_shows_all(rel, options, version))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot truncate partition \"%s\"",
					   RelationGetRelationName(rel)),
				errdetail("Its Paimon table also has rows outside its bounds."),
				errhint("Use DELETE instead."));
		paimon_truncate(version);
	}
}

void
paimon_modify_routines(FdwRoutine *routine)
{
	routine->IsForeignRelUpdatable = writable_by;
	routine->AddForeignUpdateTargets = add_row_identity;
	routine->PlanForeignModify = plan_modify;
	routine->BeginForeignModify = begin_modify;
	routine->BeginForeignInsert = begin_insert;
	routine->ExecForeignInsert = insert_row;
	routine->ExecForeignUpdate = update_row;
	routine->ExecForeignDelete = delete_row;
	routine->EndForeignModify = end_modify;
	routine->EndForeignInsert = end_modify;
	routine->ExecForeignTruncate = truncate_tables;
}
