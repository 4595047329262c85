/*
 * maintenance.c
 *		Creates, extends, compacts and expires Paimon tables from SQL.
 *
 * None of this changes a row, so none of it waits for the transaction to end,
 * and a rollback does not undo it.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "postgres/commands/import.h"
#include "postgres/commands/owner.h"
#include "postgres/host.h"
#include "postgres/modify/maintenance.h"
#include "postgres/modify/targets.h"
#include "postgres/modify/transaction.h"
#include "postgres/modify/values.h"
#include "postgres/options/binding.h"
#include "postgres/options/relation.h"
#include "postgres/subtransaction.h"
#include "write/maintenance.h"

PG_FUNCTION_INFO_V1(paimon_create_table);
PG_FUNCTION_INFO_V1(paimon_compact);
PG_FUNCTION_INFO_V1(paimon_expire_snapshots);
PG_FUNCTION_INFO_V1(paimon_follow_columns);

static PmArena *
current_arena(void)
{
	return paimon_arena(CurrentMemoryContext);
}

/* Opens a function's first argument, for its owner to change. */
static Relation
open_owned(FunctionCallInfo fcinfo, const char *function)
{
	Relation rel;

	PreventCommandIfReadOnly(function);
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the foreign table must not be NULL"));
	rel = paimon_open_readable(PG_GETARG_OID(0));
	if (!paimon_owns_relation(RelationGetRelid(rel), GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_TABLE,
					   RelationGetRelationName(rel));
	return rel;
}

static PmTable *
open_newest(const PaimonOptions *options)
{
	return pm_table_open(current_arena(), paimon_write_access(options),
						 &options->request);
}

/* Paimon's names for the columns that an argument names. */
static PmNames
key_names(FunctionCallInfo fcinfo, int argument, Relation rel)
{
	PmNames names = {0};
	Datum  *items;
	int		count = 0;

	if (!PG_ARGISNULL(argument))
		deconstruct_array(PG_GETARG_ARRAYTYPE_P(argument), TEXTOID, -1, false,
						  TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char	  *name = TextDatumGetCString(items[i]);
		AttrNumber attnum = get_attnum(RelationGetRelid(rel), name);

		if (!list_member_int(paimon_live_attributes(rel), attnum))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of relation \"%s\" does not exist",
						   name, RelationGetRelationName(rel)));
		name = (char *) paimon_field_of(rel, attnum).name;
		*PM_PUSH(current_arena(), names) = name;
	}
	return names;
}

static const char *
option_text(const JsonbValue *value)
{
	if (value->type == jbvString)
		return paimon_to_utf8(
			pnstrdup(value->val.string.val, value->val.string.len));
	if (value->type == jbvBool)
		return value->val.boolean ? "true" : "false";
	if (value->type != jbvNumeric)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"the value of an option must be a string, a number or a boolean"));
	return DatumGetCString(
		DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
}

static void
add_options(PmTableDefinition *definition, Jsonb *given)
{
	JsonbIterator *members = JsonbIteratorInit(&given->root);
	PmOption	  *options = palloc(JB_ROOT_COUNT(given) * sizeof(PmOption));
	JsonbIteratorToken token;
	JsonbValue		   member;

	if (!JB_ROOT_IS_OBJECT(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"));
	definition->options = options;
	while ((token = JsonbIteratorNext(&members, &member, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			options[definition->noptions].name = option_text(&member);
		else if (token == WJB_VALUE)
			options[definition->noptions++].value = option_text(&member);
	}
}

static PmField *
fields_of(Relation rel, List *attnums)
{
	PmField *fields = palloc(list_length(attnums) * sizeof(PmField));

	for (int i = 0; i < list_length(attnums); i++)
		fields[i] = paimon_field_of(rel, (AttrNumber) list_nth_int(attnums, i));
	return fields;
}

/* Other readers would expect a DECIMAL, which is also far quicker. */
static void
note_numbers_as_text(Relation rel, List *attnums, const PmField *fields)
{
	for (int i = 0; i < list_length(attnums); i++)
	{
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(rel), list_nth_int(attnums, i) - 1);

		if (getBaseType(attribute->atttypid) == NUMERICOID &&
			pm_type_is_string(fields[i].type))
			ereport(
				NOTICE,
				errmsg("column \"%s\" is stored in Paimon as STRING",
					   NameStr(attribute->attname)),
				errdetail(
					"A DECIMAL needs a precision of at most 38, and a scale from 0 to the precision."));
	}
}

/*
 * A call that finds its own empty table succeeds, so that it can be repeated.
 */
Datum
paimon_create_table(PG_FUNCTION_ARGS)
{
	Relation	   rel = open_owned(fcinfo, "paimon_create_table()");
	PaimonOptions *options =
		paimon_write_options(RelationGetRelid(rel), GetUserId());
	List			 *attnums = paimon_live_attributes(rel);
	PmTableDefinition definition = {
		list_length(attnums), fields_of(rel, attnums),
		key_names(fcinfo, 1, rel), key_names(fcinfo, 2, rel)};
	bool		   is_new;
	const PmTable *table;

	if (!PG_ARGISNULL(3))
		add_options(&definition, PG_GETARG_JSONB_P(3));
	if (options->request.branch != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot create a Paimon table with the option \"branch\""));
	is_new = pm_table_create(current_arena(), paimon_write_access(options),
							 &options->request, &definition);
	if (is_new)
		note_numbers_as_text(rel, attnums, definition.fields);
	table = open_newest(options);
	if (!is_new && !pm_table_is_as_created(current_arena(), table, &definition))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("Paimon table \"%s\" already exists",
				   paimon_printable(table->name)),
			errhint(
				"If an earlier call left it with other columns, keys or options, delete it or choose another name."));

	/* A clone of the database has the same partition, and may have moved it. */
	if (!is_new && table->snapshot != NULL &&
		!pm_was_committed_by(current_arena(), table, paimon_server_id()))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("Paimon table \"%s\" already exists",
				   paimon_printable(table->name)),
			errdetail(
				"It was made for this partition, but was last changed by another server, or before a failover or a restore."),
			errhint(
				"Choose another name, or delete the table if no server uses it."));
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* Opens the target of a function, once it has a lock on the table. */
static PmTarget *
lock_and_open(FunctionCallInfo fcinfo, const char *function, PaimonLock lock)
{
	Relation	   rel = open_owned(fcinfo, function);
	Oid			   relid = RelationGetRelid(rel);
	const PmTable *table =
		open_newest(paimon_write_options(relid, GetUserId()));

	relation_close(rel, NoLock);
	pm_require_writable(current_arena(), table);
	if (paimon_has_changed(table))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg("%s cannot run in a transaction that has changed the table",
				   function));
	paimon_lock_table(table, lock);
	return paimon_open_target(relid, GetUserId(), false);
}

static void
commit_compaction(void *compaction)
{
	pm_compaction_commit(compaction);
}

Datum
paimon_compact(PG_FUNCTION_ARGS)
{
	PmTarget *target =
		lock_and_open(fcinfo, "paimon_compact()", PAIMON_LOCK_ROWS);
	PmCompaction *compaction = pm_compact(target, PG_GETARG_BOOL(1));
	int64		  nfiles = pm_compaction_files(compaction);

	if (nfiles > 0)
		paimon_commit_target(target, commit_compaction, compaction);
	paimon_close_target(target);
	PG_RETURN_INT64(nfiles);
}

Datum
paimon_expire_snapshots(PG_FUNCTION_ARGS)
{
	PmTarget *target =
		lock_and_open(fcinfo, "paimon_expire_snapshots()", PAIMON_LOCK_EXPIRY);
	PmRetention retention = pm_table_retention(pm_target_table(target));
	int64		nexpired;

	if (!PG_ARGISNULL(1))
		retention.count = PG_GETARG_INT32(1);
	if (!PG_ARGISNULL(2))
		retention.since_ms = pm_floor_div(PG_GETARG_TIMESTAMPTZ(2), 1000) +
							 PAIMON_EPOCH_MICROS / 1000;
	if (retention.count < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("retain_last must be at least 1"));
	nexpired = pm_expire_snapshots(target, retention);
	paimon_close_target(target);
	PG_RETURN_INT64(nexpired);
}

typedef struct Lookup
{
	Oid		 relid;
	PmTable *table;
} Lookup;

static void
look_up(void *argument)
{
	Lookup		  *lookup = argument;
	PaimonOptions *options =
		paimon_declared_options(lookup->relid, GetUserId());

	options->request.max_staleness_ms = 0;
	lookup->table = open_newest(options);
}

PmTable *
paimon_made_table(Relation rel, const char *hint)
{
	Lookup	   lookup = {RelationGetRelid(rel)};
	ErrorData *error = paimon_try(look_up, &lookup);

	if (error == NULL)
		return pm_table_uuid(lookup.table) ? lookup.table : NULL;
	if (error->sqlerrcode == ERRCODE_FDW_TABLE_NOT_FOUND ||
		error->sqlerrcode == ERRCODE_FDW_SCHEMA_NOT_FOUND ||
		error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED)
		return NULL;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
		paimon_is_updatable(lookup.relid))
		ReThrowError(error);
	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("could not read the Paimon columns of foreign table \"%s\"",
				   RelationGetRelationName(rel)),
			errdetail_internal("%s", error->message), errhint("%s", hint));
	return NULL;
}

PmTable *
paimon_own_table(Relation rel)
{
	Oid					 relid = RelationGetRelid(rel);
	const PaimonOptions *options;
	PmTable				*table;

	if (!paimon_is_our_table(rel) || !paimon_is_updatable(relid))
		return NULL;
	options = paimon_declared_options(relid, GetUserId());
	if (!paimon_shows_newest(options) || options->nshards > 1)
		return NULL;

	/* This raises while paimon_fdw.as_of is set. */
	(void) paimon_write_options(relid, GetUserId());
	table = paimon_made_table(rel, NULL);
	return table != NULL && !table->branch ? table : NULL;
}

static const char *
field_name(Relation rel, Form_pg_attribute attribute)
{
	PaimonColumnOptions options =
		paimon_column_options(RelationGetRelid(rel), attribute->attnum);

	return options.column_name ? options.column_name
							   : paimon_to_utf8(NameStr(attribute->attname));
}

/*
 * Could one of the first attributes have had that name, until it was dropped or
 * renamed?
 */
static bool
may_be_former_name(Relation rel, int natts, const PmTable *table,
				   const char *name)
{
	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);
		const char		 *other;

		if (attribute->attisdropped)
			return true;
		if (paimon_is_virtual(attribute) ||
			paimon_column_options(RelationGetRelid(rel), attribute->attnum)
					.field_path != NULL)
			continue;
		other = field_name(rel, attribute);
		if (strcmp(other, name) == 0 ||
			pm_field_by_name(table->schema->row, other) < 0)
			return true;
	}
	return false;
}

static pm_noreturn void
refuse_column(Relation rel, Form_pg_attribute attribute, const char *detail,
			  const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot add column \"%s\" to foreign table \"%s\"",
				   NameStr(attribute->attname), RelationGetRelationName(rel)),
			errdetail_internal("%s", detail), errhint("%s", hint));
}

/*
 * Is a new attribute one that Paimon lacks?  Raises if its rows would be wrong.
 */
static bool
is_to_be_added(Relation rel, AttrNumber attnum, int old_natts, PmTable *table)
{
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	PaimonColumnOptions options =
		paimon_column_options(RelationGetRelid(rel), attnum);
	const char *name = field_name(rel, attribute);
	bool		exists = pm_field_by_name(table->schema->row, name) >= 0;
	bool		has_rows = table->snapshot != NULL || paimon_has_changed(table);

	if (paimon_is_virtual(attribute) || options.field_path != NULL)
		return false;
	if (exists && attribute->attislocal)
	{
		if (options.column_name == NULL && has_rows &&
			may_be_former_name(rel, old_natts, table, name))
			ereport(
				WARNING,
				errmsg(
					"column \"%s\" of foreign table \"%s\" shows the values that Paimon already holds under that name",
					NameStr(attribute->attname), RelationGetRelationName(rel)),
				errhint("For an empty column, choose another name."));
		return false;
	}
	if (exists && may_be_former_name(rel, old_natts, table, name))
		refuse_column(
			rel, attribute,
			"Its Paimon table has a column of that name, so the values of a dropped or renamed column could come back.",
			"Choose another name.");
	if ((attribute->atthasdef || attribute->attnotnull ||
		 get_typdefault(attribute->atttypid) != NULL) &&
		has_rows)
		refuse_column(
			rel, attribute, "The rows that Paimon holds would show NULL in it.",
			"Add the column without a default or NOT NULL, and then set the default.");
	if (has_rows && get_typtype(attribute->atttypid) == TYPTYPE_DOMAIN)
		domain_check((Datum) 0, true, attribute->atttypid, NULL, NULL);

	/* A rollback may have left the column in Paimon, with another type. */
	if (exists)
		paimon_binding_create(
			rel, paimon_declared_options(RelationGetRelid(rel), GetUserId()),
			table, list_make1_int(attnum));
	return !exists;
}

/* The attributes of a relation that the command added, and Paimon lacks. */
static List *
missing_attributes(Relation rel, List *added)
{
	PmTable *table = paimon_own_table(rel);
	int	  old_natts = RelationGetNumberOfAttributes(rel) - list_length(added);
	List *attnums = NIL;
	ListCell *cell;

	foreach(cell, table ? added : NIL)
	{
		ColumnDef *column = lfirst(cell);
		AttrNumber attnum = get_attnum(RelationGetRelid(rel), column->colname);

		if (attnum > 0 && is_to_be_added(rel, attnum, old_natts, table))
			attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}

/* The fields that one table is to gain. */
typedef struct Addition
{
	Oid			   relid;
	const PmField *fields;
	int			   nfields;
} Addition;

static List *
plan_additions(Oid parent, List *added)
{
	List	 *additions = NIL;
	ListCell *cell;

	foreach(cell, find_all_inheritors(parent, NoLock, NULL))
	{
		Relation rel = relation_open(lfirst_oid(cell), AccessShareLock);
		List	*attnums = missing_attributes(rel, added);

		if (attnums != NIL)
		{
			Addition *addition = palloc(sizeof(Addition));

			*addition =
				(Addition){RelationGetRelid(rel), fields_of(rel, attnums),
						   list_length(attnums)};
			additions = lappend(additions, addition);
			note_numbers_as_text(rel, attnums, addition->fields);
		}
		relation_close(rel, NoLock);
	}
	return additions;
}

/* Did ADD COLUMN IF NOT EXISTS find a column of an earlier transaction? */
static bool
was_skipped(Oid relid, const ColumnDef *column)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relid, column->colname);

	return tuple == NULL || !TransactionIdIsCurrentTransactionId(
								HeapTupleHeaderGetXmin(tuple->t_data));
}

/* It checks all before it adds any. */
static void
follow_additions(const AlterTableStmt *command)
{
	List	 *added = NIL;
	ListCell *cell;
	Oid		  relid;

	foreach(cell, command->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AddColumn)
			added = lappend(added, lfirst_node(AlterTableCmd, cell)->def);
	relid =
		added ? RangeVarGetRelid(command->relation, NoLock, true) : InvalidOid;
	foreach(cell, added)
		if (was_skipped(relid, lfirst(cell)))
			added = foreach_delete_current(added, cell);

	foreach(cell, added ? plan_additions(relid, added) : NIL)
	{
		const Addition *addition = lfirst(cell);
		PmTarget	   *target =
			paimon_open_target(addition->relid, GetUserId(), false);

		pm_table_add_columns(target, addition->fields, addition->nfields);
		paimon_follow_schema(pm_target_table(target));
		paimon_close_target(target);
	}
}

/* Did a child's column, just renamed, read Paimon's field of its old name? */
static bool
has_lost_its_field(Relation rel, const RenameStmt *command)
{
	AttrNumber	   attnum = get_attnum(RelationGetRelid(rel), command->newname);
	const PmTable *table;
	PaimonColumnOptions options;

	if (attnum <= 0 || !paimon_is_our_table(rel))
		return false;
	options = paimon_column_options(RelationGetRelid(rel), attnum);
	if (options.column_name != NULL || options.field_path != NULL)
		return false;
	table = paimon_made_table(
		rel,
		"Where Paimon has another name for a column, set the column option \"column_name\".");
	return table != NULL &&
		   pm_field_by_name(table->schema->row,
							paimon_to_utf8(command->subname)) >= 0;
}

/*
 * Whoever renames a parent's column means the same values by it, but a foreign
 * child finds them by name.  Paimon keeps its name, so a rollback undoes all.
 */
static void
follow_renaming(const RenameStmt *command)
{
	Oid	  parent = RangeVarGetRelid(command->relation, NoLock, true);
	List *family =
		OidIsValid(parent) ? find_all_inheritors(parent, NoLock, NULL) : NIL;
	ListCell *cell;

	for_each_from(cell, family, 1)
	{
		Relation child = relation_open(lfirst_oid(cell), AccessShareLock);
		bool	 needs_name = has_lost_its_field(child, command);

		relation_close(child, NoLock);
		if (needs_name)
			paimon_run(
				"ALTER FOREIGN TABLE %s ALTER COLUMN %s OPTIONS (ADD column_name %s)",
				paimon_qualified_name(lfirst_oid(cell)),
				quote_identifier(command->newname),
				quote_literal_cstr(command->subname));
	}
}

const EventTriggerData *
paimon_trigger_event(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function was not called as an event trigger"));
	return (EventTriggerData *) fcinfo->context;
}

/* The event trigger that ends ALTER TABLE. */
Datum
paimon_follow_columns(PG_FUNCTION_ARGS)
{
	Node *command = paimon_trigger_event(fcinfo)->parsetree;

	if (IsA(command, AlterTableStmt))
		follow_additions((AlterTableStmt *) command);
	else if (IsA(command, RenameStmt) &&
			 ((RenameStmt *) command)->renameType == OBJECT_COLUMN)
		follow_renaming((RenameStmt *) command);
	PG_RETURN_VOID();
}
