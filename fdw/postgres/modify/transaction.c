/*
 * transaction.c
 *		A transaction's changes to a Paimon table, from first to last.
 *
 * Paimon cannot prepare a commit, or commit to two tables at once.  So a
 * transaction changes one table, and publishes just before PostgreSQL commits.
 * Until then it reads its changes as a snapshot that nobody else knows of.
 *
 * A statement sees the changes that were made before it started, and never its
 * own.  An UPDATE or a DELETE names rows by their places in that version's
 * files, so no other statement, such as a trigger's, may change the table until
 * it has found all its rows.  Nor may one read it, as it would miss the changes
 * so far.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_user_mapping.h"
#include "foreign/foreign.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/bytes_set.h"
#include "base/types/packed.h"
#include "postgres/host.h"
#include "postgres/modify/targets.h"
#include "postgres/modify/transaction.h"
#include "postgres/node/published.h"
#include "postgres/node/statement.h"

#define UNKNOWN (-1)

struct PaimonStatement
{
	dlist_node			  link;
	bool				  is_listed;
	MemoryContextCallback unlist;
	EState				 *estate;
	SubTransactionId	  subxact;

	/* Positions of the writer. */
	int64 visible;	/* up to which it sees changes; or UNKNOWN */
	int64 position; /* after its own last change */

	bool may_read;
	bool is_writing;
	bool was_overtaken; /* another statement changed the table meanwhile */

	/* For UPDATE and DELETE. */
	List	   *nodes;
	PmTable	   *version; /* that they read */
	PmRowMarks *marks;
	int64		removed_at; /* where the marked rows were removed; or UNKNOWN */

	/* The keys that it has changed, if it may change one twice; else NULL. */
	PmBytesSet *keys;
	PmBuffer	key;
};

/* The table that the transaction changes. */
typedef struct Changes
{
	PmTarget *target;
	PmWriter *writer; /* NULL if there is none */
	Oid		  server; /* these two stand for the credentials */
	Oid		  mapping;
	List	 *levels;  /* the nesting level of each savepoint, innermost last */
	int64	  flushed; /* a position of the writer that can be previewed */
} Changes;

static Changes	  changes;
static dlist_head statements = DLIST_STATIC_INIT(statements);

#define statement_at(iter) dlist_container(PaimonStatement, link, (iter).cur)

static void
unlist_statement(void *argument)
{
	PaimonStatement *statement = argument;

	if (statement->is_listed)
		dlist_delete(&statement->link);
	statement->is_listed = false;
}

/* Forgets the statements that began in a subtransaction or a later one. */
static void
unlist_statements(SubTransactionId subxact)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &statements)
		if (statement_at(iter)->subxact >= subxact)
			unlist_statement(statement_at(iter));
}

static bool
has_changes(void)
{
	return changes.writer != NULL && pm_writer_position(changes.writer) > 0;
}

/* Fixes the changes that a statement sees, as all those made so far. */
static void
show_changes_to(PaimonStatement *statement)
{
	changes.flushed = pm_writer_flush(changes.writer);
	statement->position = statement->visible = changes.flushed;
}

static void
commit_writer(void *writer)
{
	pm_writer_commit(writer);
}

static void
publish_changes(void)
{
	pm_writer_flush(changes.writer);

	/* PostgreSQL would otherwise check this only after we have published. */
	PreCommit_CheckForSerializationFailure();
	paimon_commit_target(changes.target, commit_writer, changes.writer);
}

static void
follow_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT && has_changes())
		publish_changes();
	else if (event == XACT_EVENT_PRE_PREPARE && has_changes())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot PREPARE a transaction that has changed a Paimon table"));
	else if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		changes = (Changes){0};
		unlist_statements(InvalidSubTransactionId);
	}
}

/* The level of the innermost savepoint, without the last "skipped" ones. */
static int
savepoint_level(int skipped)
{
	int count = list_length(changes.levels) - skipped;

	return count > 0 ? list_nth_int(changes.levels, count - 1) : 1;
}

static void
roll_back_savepoint(void)
{
	dlist_iter iter;

	pm_writer_rollback(changes.writer);
	changes.flushed = 0;
	changes.levels = list_delete_last(changes.levels);

	/* A trigger's subtransaction may have removed an outer statement's rows. */
	dlist_foreach(iter, &statements)
		if (statement_at(iter)->removed_at > pm_writer_position(changes.writer))
			statement_at(iter)->removed_at = UNKNOWN;
}

static void
follow_subtransaction(SubXactEvent event, SubTransactionId subxact,
					  SubTransactionId parent, void *unused)
{
	int level = GetCurrentTransactionNestLevel();

	if (event == SUBXACT_EVENT_ABORT_SUB)
		unlist_statements(subxact);
	if (savepoint_level(0) < level)
		return;
	if (event == SUBXACT_EVENT_ABORT_SUB)
		roll_back_savepoint();
	else if (event == SUBXACT_EVENT_COMMIT_SUB &&
			 savepoint_level(1) < level - 1)
		llast_int(changes.levels) = level - 1;
	else if (event == SUBXACT_EVENT_COMMIT_SUB)
	{
		pm_writer_release(changes.writer);
		changes.levels = list_delete_last(changes.levels);
	}
}

static void
register_callbacks(void)
{
	static bool is_registered;

	if (is_registered)
		return;
	RegisterXactCallback(follow_transaction, NULL);
	RegisterSubXactCallback(follow_subtransaction, NULL);
	is_registered = true;
}

/* The writer gets a savepoint only when a subtransaction changes something. */
static inline void
enter_subtransaction(void)
{
	int			  level = GetCurrentTransactionNestLevel();
	MemoryContext caller;
	List		 *levels;

	if (likely(savepoint_level(0) >= level))
		return;

	/* If either step fails, the list and the writer still agree. */
	caller = MemoryContextSwitchTo(TopTransactionContext);
	levels = lappend_int(list_copy(changes.levels), level);
	MemoryContextSwitchTo(caller);
	pm_writer_savepoint(changes.writer);
	list_free(changes.levels);
	changes.levels = levels;
}

static PaimonStatement *
statement_of(EState *estate)
{
	PaimonStatement *statement;
	dlist_iter		 iter;

	dlist_foreach(iter, &statements)
		if (statement_at(iter)->estate == estate)
			return statement_at(iter);

	register_callbacks();
	statement =
		MemoryContextAlloc(estate->es_query_cxt, sizeof(PaimonStatement));
	*statement = (PaimonStatement){.is_listed = true,
								   .unlist = {unlist_statement, statement},
								   .estate = estate,
								   .subxact = GetCurrentSubTransactionId(),
								   .visible = UNKNOWN,
								   .removed_at = UNKNOWN};
	MemoryContextRegisterResetCallback(estate->es_query_cxt,
									   &statement->unlist);
	dlist_push_head(&statements, &statement->link);
	return statement;
}

PmRowMarks *
paimon_row_marks(EState *estate)
{
	PaimonStatement *statement = statement_of(estate);

	if (statement->marks == NULL)
		statement->marks = pm_marks_create(paimon_arena(estate->es_query_cxt));
	return statement->marks;
}

static bool
has_claims(const PaimonStatement *statement)
{
	return statement->nodes != NIL && statement->removed_at == UNKNOWN;
}

static bool
has_found_all_rows(const PaimonStatement *statement)
{
	ListCell *cell;

	foreach(cell, statement->nodes)
		if (!lfirst_node(ModifyTableState, cell)->mt_done)
			return false;
	return true;
}

static void
remove_claimed_rows(PaimonStatement *statement)
{
	if (statement->version->schema->key.count == 0)
	{
		enter_subtransaction();
		pm_writer_remove(changes.writer, statement->version, statement->marks);
	}
	statement->position = statement->removed_at =
		pm_writer_position(changes.writer);
}

/*
 * Completes the UPDATEs and DELETEs that have found their rows, as those have
 * whose AFTER triggers are running.  Returns one that has not, if there is any.
 */
static PaimonStatement *
complete_others(const PaimonStatement *own)
{
	PaimonStatement *unfinished = NULL;
	dlist_iter		 iter;

	dlist_foreach(iter, &statements)
	{
		PaimonStatement *other = statement_at(iter);

		if (other == own || !has_claims(other))
			continue;
		if (has_found_all_rows(other))
			remove_claimed_rows(other);
		else
			unfinished = other;
	}
	return unfinished;
}

static pm_noreturn void
report_overlap(void)
{
	ereport(
		ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
		errmsg(
			"Paimon table \"%s\" cannot be changed by an operation that its own UPDATE or DELETE triggered",
			paimon_printable(paimon_changed_table()->name)),
		errhint(
			"Consider using an AFTER trigger instead of a BEFORE trigger."));
}

const PmTable *
paimon_changed_table(void)
{
	return pm_target_table(changes.target);
}

static bool
is_changed_table(const PmTable *table)
{
	return changes.writer != NULL &&
		   pm_is_same_table(table, paimon_changed_table());
}

bool
paimon_has_changed(const PmTable *table)
{
	return has_changes() && is_changed_table(table);
}

static PmCacheKey
changed_table_key(const PmTable *table)
{
	return pm_key_named((PmCacheKey){0},
						pm_cstring_bytes(pm_table_uuid(table)));
}

/* Has a query a foreign table, other than the one that it inserts into? */
static bool
may_read(const PlannedStmt *plan)
{
	bool only_inserts =
		plan->commandType == CMD_INSERT && !plan->hasModifyingCTE;
	ListCell *cell;

	foreach(cell, plan->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relkind ==
				RELKIND_FOREIGN_TABLE &&
			!(only_inserts && foreach_current_index(cell) + 1 ==
								  paimon_first_result_relation(plan)))
			return true;
	return false;
}

void
paimon_note_query_start(EState *estate)
{
	if (may_read(estate->es_plannedstmt))
		statement_of(estate)->may_read = true;
	if (estate->es_plannedstmt->parallelModeNeeded && has_changes())
		paimon_publish(changed_table_key(paimon_changed_table()),
					   pm_cstring_bytes("changed"));
}

/*
 * A worker's scans are given the leader's version, but a function that it calls
 * would open the table anew, without the transaction's changes.
 */
static void
refuse_stale_worker(const PmTable *table)
{
	PmBytes unused;

	if (pm_table_uuid(table) != NULL &&
		paimon_find_published(changed_table_key(table), &unused))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a function in a parallel worker cannot read Paimon table \"%s\", which the transaction has changed",
				paimon_printable(table->name)),
			errhint("Mark the function as PARALLEL RESTRICTED."));
}

/*
 * The statement whose view a query has: that which has called it through a
 * STABLE function, or else its own.
 */
static PaimonStatement *
viewer_of(EState *estate)
{
	dlist_iter iter;

	dlist_reverse_foreach(iter, &statements)
		if (statement_at(iter)->estate->es_snapshot == estate->es_snapshot)
			return statement_at(iter);
	return statement_of(estate);
}

static pm_noreturn void
report_midway_read(const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"a function cannot read Paimon table \"%s\" while the calling statement is changing it",
			paimon_printable(paimon_changed_table()->name)),
		errhint("%s", hint));
}

PmTable *
paimon_with_own_changes(EState *estate, const PaimonOptions *options,
						PmTable *table, PmIoCounters *counters)
{
	PaimonStatement *statement;
	PaimonStatement *unfinished;

	if (!paimon_shows_newest(options))
		return table;
	if (IsParallelWorker())
		refuse_stale_worker(table);
	if (!is_changed_table(table))
		return table;
	if (options->request.max_staleness_ms > 0)
	{
		PaimonOptions *fresh = palloc(sizeof(PaimonOptions));

		*fresh = *options;
		fresh->request.max_staleness_ms = 0;
		table = paimon_use_version(fresh, counters);
	}
	statement =
		estate ? viewer_of(estate) : &(PaimonStatement){.visible = UNKNOWN};
	unfinished = complete_others(statement);
	if (statement->visible == UNKNOWN)
	{
		if (unfinished != NULL)
			report_midway_read(
				"Use an AFTER trigger, or mark the function as STABLE to read the rows as they were before the statement.");
		if (statement->is_writing)
			report_midway_read(
				"Commit the earlier changes first, or mark the function as VOLATILE to read the new rows too.");
		show_changes_to(statement);
	}
	return pm_writer_preview(paimon_arena(CurrentMemoryContext), changes.writer,
							 table, statement->visible);
}

PmTable *
paimon_lock_for(CmdType command, const PaimonOptions *options)
{
	PmIoCounters *counters = palloc0(sizeof(PmIoCounters));
	PmTable		 *table = paimon_open_version(options, PG_INT64_MAX, counters);

	if (!is_changed_table(table) && (has_changes() || !pm_table_uuid(table)))
		table = paimon_open_version(options, 0, counters);
	pm_require_writable(paimon_arena(CurrentMemoryContext), table);
	if (command != CMD_INSERT || table->schema->key.count > 0)
		paimon_lock_table(table, PAIMON_LOCK_ROWS);
	return table;
}

static Oid
mapping_of(Oid userid, Oid server)
{
	Oid mapping =
		GetSysCacheOid2(USERMAPPINGUSERSERVER, Anum_pg_user_mapping_oid,
						ObjectIdGetDatum(userid), ObjectIdGetDatum(server));

	return OidIsValid(mapping) || !OidIsValid(userid)
			   ? mapping
			   : mapping_of(InvalidOid, server);
}

static bool
is_writer_in_use(void)
{
	dlist_iter iter;

	dlist_foreach(iter, &statements)
		if (statement_at(iter)->is_writing)
			return true;
	return has_changes();
}

/* Makes the foreign table's the one that the transaction changes. */
static void
choose_table(CmdType command, Oid relid, Oid userid,
			 const PaimonOptions *options)
{
	const PmTable *table = paimon_lock_for(command, options);
	Changes		   chosen = {.server = GetForeignTable(relid)->serverid};

	chosen.mapping = mapping_of(userid, chosen.server);
	if (!is_writer_in_use())
	{
		PmTarget *unused = changes.target;

		changes = (Changes){0};
		if (unused != NULL)
			paimon_close_target(unused);
		register_callbacks();
		chosen.target = paimon_open_target(relid, userid, true);
		chosen.writer = pm_writer_create(chosen.target);
		changes = chosen;
	}
	else if (!is_changed_table(table))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot change more than one Paimon table in a transaction"),
			errdetail(
				"It has changed \"%s\", and Paimon cannot commit that together with \"%s\".",
				paimon_printable(paimon_changed_table()->name),
				paimon_printable(table->name)));
	else if (chosen.server != changes.server ||
			 chosen.mapping != changes.mapping)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot change Paimon table \"%s\" through two servers or user mappings in a transaction",
				paimon_printable(table->name)));
}

/*
 * Comes before a statement's first change.  The open queries that have yet to
 * read the table, such as a cursor's or its own, must see it as it is now.
 */
static void
prepare_others(const PaimonStatement *own)
{
	dlist_iter iter;

	if (complete_others(own) != NULL)
		report_overlap();
	dlist_foreach(iter, &statements)
	{
		PaimonStatement *statement = statement_at(iter);

		/* Its functions may read too, but flushing for that costs a file. */
		bool is_free = statement == own && !own->is_writing &&
					   pm_writer_position(changes.writer) == changes.flushed;

		if (statement->visible == UNKNOWN && (statement->may_read || is_free))
			show_changes_to(statement);
	}
}

/* Has rows keep the columns that another session has added meanwhile. */
static void
catch_up_with_schema(const PmTable *version)
{
	if (version->schema->id > paimon_changed_table()->schema->id)
		paimon_follow_schema(version);
}

/* Notes the version that an UPDATE or a DELETE has read. */
static void
begin_claims(PaimonStatement *statement, ModifyTableState *node,
			 const PaimonOptions *options)
{
	EState		 *estate = statement->estate;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	statement->version =
		paimon_statement_version(estate, options, &(PmScanCounters){0});
	if (!is_changed_table(statement->version))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"Paimon table \"%s\" was replaced while it was being changed",
				paimon_printable(statement->version->name)));

	/* It was read before the transaction had any changes. */
	if (statement->visible == UNKNOWN)
		statement->visible = 0;
	pm_writer_depend_on(changes.writer, statement->version);
	catch_up_with_schema(statement->version);
	statement->nodes = list_append_unique_ptr(statement->nodes, node);
	paimon_row_marks(estate);
	MemoryContextSwitchTo(caller);
}

/* Is it an UPDATE or a DELETE that may reach a foreign table? */
static bool
claims_foreign_rows(const Plan *plan, List *rtable)
{
	const ModifyTable *modify = (const ModifyTable *) plan;
	ListCell		  *cell;

	if (plan == NULL || !IsA(plan, ModifyTable) ||
		modify->operation == CMD_INSERT)
		return false;
	foreach(cell, modify->resultRelations)
		if (rt_fetch(lfirst_int(cell), rtable)->relkind ==
			RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

/* Can one part of a query insert a key that another updates or deletes? */
static bool
may_change_key_twice(const PlannedStmt *query)
{
	ListCell *cell;

	if (query == NULL || !query->hasModifyingCTE ||
		paimon_changed_table()->schema->key.count == 0)
		return false;
	foreach(cell, query->subplans)
		if (claims_foreign_rows(lfirst(cell), query->rtable))
			return true;
	return claims_foreign_rows(query->planTree, query->rtable);
}

static void
track_keys(PaimonStatement *statement)
{
	PmArena *arena = paimon_arena(statement->estate->es_query_cxt);

	statement->key = pm_buffer(arena);
	statement->keys = pm_new(arena, PmBytesSet);
	*statement->keys = pm_bytes_set(arena);
}

/* Notes a row's key.  Returns false if the statement has changed it before. */
static bool
note_key(PaimonStatement *statement, const PmValue *values)
{
	const PmSchema *schema = paimon_changed_table()->schema;
	int				known = statement->keys->members.count;

	statement->key.length = 0;
	for (int i = 0; i < schema->primary_key.count; i++)
	{
		int position = schema->primary_key.positions[i];

		pm_pack(&statement->key,
				pm_type_storage(schema->row->fields[position].type),
				&values[position]);
	}
	return pm_bytes_set_add(statement->keys,
							pm_buffer_bytes(&statement->key)) == known;
}

PaimonStatement *
paimon_begin_changes(ModifyTableState *node, CmdType command, Oid relid,
					 Oid userid, const PaimonOptions *options)
{
	PaimonStatement *statement = statement_of(node->ps.state);

	choose_table(command, relid, userid, options);
	if (command != CMD_INSERT)
		begin_claims(statement, node, options);
	prepare_others(statement);
	if (statement->keys == NULL &&
		may_change_key_twice(statement->estate->es_plannedstmt))
		track_keys(statement);
	statement->is_writing = true;
	return statement;
}

static inline void
prepare_change(PaimonStatement *statement)
{
	enter_subtransaction();
	statement->was_overtaken |=
		statement->position != pm_writer_position(changes.writer);
}

void
paimon_add_row(PaimonStatement *statement, PmValue *values, PmRowKind kind)
{
	prepare_change(statement);

	/*
	 * The row that was read has given way to one that the statement inserted.
	 */
	if (statement->keys != NULL && !note_key(statement, values) &&
		kind != PM_INSERT)
		return;
	pm_writer_add(changes.writer, values, kind);
	statement->position = pm_writer_position(changes.writer);
}

bool
paimon_claim_row(PaimonStatement *statement, PmRowId id)
{
	prepare_change(statement);
	if (statement->was_overtaken || statement->removed_at != UNKNOWN)
		report_overlap();
	return pm_marks_set(statement->marks, id);
}

void
paimon_end_changes(PaimonStatement *statement)
{
	if (has_claims(statement))
		remove_claimed_rows(statement);
}

PmTable *
paimon_begin_truncate(Oid relid, const PaimonOptions *options)
{
	PmIoCounters *counters = palloc0(sizeof(PmIoCounters));
	PmTable		 *version;

	choose_table(CMD_DELETE, relid, GetUserId(), options);
	prepare_others(NULL);
	version = paimon_use_version(options, counters);

	/* TRUNCATE must leave no row, even one that the transaction cannot see. */
	if (IsolationUsesXactSnapshot() &&
		pm_snapshot_id(version) !=
			pm_snapshot_id(paimon_reopen_version(changes.target)))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"could not serialize access to Paimon table \"%s\" due to a concurrent commit",
				paimon_printable(version->name)));
	return paimon_with_own_changes(NULL, options, version, counters);
}

void
paimon_truncate(PmTable *version)
{
	enter_subtransaction();
	pm_writer_truncate(changes.writer, version);
}

void
paimon_follow_schema(const PmTable *table)
{
	if (is_changed_table(table))
		pm_writer_use_schema(changes.writer,
							 paimon_reopen_version(changes.target));
}
