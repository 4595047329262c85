/*
 * guard.c
 *		Keeps commands on a definition from misreading the rows that we wrote.
 *
 * PostgreSQL converts and checks a local table's rows when its definition
 * changes, but takes a foreign table's on trust.  For a Paimon table that we
 * made, the check is done here, and what would need a rewrite is refused.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "executor/spi.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "postgres/commands/import.h"
#include "postgres/commands/owner.h"
#include "postgres/modify/maintenance.h"
#include "postgres/modify/transaction.h"
#include "postgres/options/relation.h"

PG_FUNCTION_INFO_V1(paimon_guard_rows);

#define RESTORE_HINT \
	"Move the rows into a local table first, or add a new column instead."

/*
 * A relation's Paimon table, if we made it.  A child counts even if it has
 * become read-only, since its parent's rows must agree with each other.
 */
static const PmTable *
guarded_table(Relation rel)
{
	if (!paimon_is_our_table(rel))
		return NULL;
	if (!has_superclass(RelationGetRelid(rel)))
		return paimon_own_table(rel);
	return paimon_made_table(rel, "Its rows were not checked.");
}

static bool
may_have_rows(const PmTable *table)
{
	return table != NULL &&
		   (table->snapshot != NULL || paimon_has_changed(table));
}

static bool
has_command(const AlterTableStmt *statement,
			bool (*is_wanted)(const AlterTableCmd *))
{
	ListCell *cell;

	foreach(cell, statement->cmds)
		if (is_wanted(lfirst(cell)))
			return true;
	return false;
}

/* A relation and those that a command on it reaches, each locked. */
static List *
family_of(Oid relid, const RangeVar *name, LOCKMODE lock)
{
	if (!OidIsValid(relid))
		return NIL;
	return name->inh ? find_all_inheritors(relid, lock, NULL)
					 : list_make1_oid(relid);
}

/* Does the new modifier of a type leave each value of the old one as it is? */
static bool
is_wider_modifier(Oid type, int32 from, int32 to)
{
	if (from == to || (to < 0 && type != BPCHAROID))
		return true;
	if (from < 0)
		return false;

	/* The precision is in the upper half, and the scale in the lower. */
	if (type == NUMERICOID)
		return to > from && (uint16) to == (uint16) from;
	return to > from && (type == VARCHAROID || type == TIMEOID ||
						 type == TIMESTAMPOID || type == TIMESTAMPTZOID);
}

/* Are stored values read in the new type as PostgreSQL would convert them? */
static bool
is_widening(Oid from, int32 from_modifier, Oid to, int32 to_modifier)
{
	if (from != to && paimon_domain_has_constraints(to))
		return false;
	from = getBaseTypeAndTypmod(from, &from_modifier);
	to = getBaseTypeAndTypmod(to, &to_modifier);
	if (type_is_array(from) && type_is_array(to))
		return is_widening(get_element_type(from), from_modifier,
						   get_element_type(to), to_modifier);
	from = from == TEXTOID ? VARCHAROID : from;
	to = to == TEXTOID ? VARCHAROID : to;
	if (from == to)
		return is_wider_modifier(from, from_modifier, to_modifier);
	return (from == INT2OID && to == INT4OID) ||
		   ((from == INT2OID || from == INT4OID) && to == INT8OID) ||
		   (from == FLOAT4OID && to == FLOAT8OID);
}

static void
guard_type(Relation rel, Form_pg_attribute attribute, const ColumnDef *column)
{
	Oid	  type;
	int32 modifier;

	typenameTypeIdAndMod(NULL, column->typeName, &type, &modifier);
	if (!is_widening(attribute->atttypid, attribute->atttypmod, type,
					 modifier) &&
		guarded_table(rel) != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot change the type of column \"%s\" of foreign table \"%s\"",
				NameStr(attribute->attname), RelationGetRelationName(rel)),
			errdetail(
				"The values that Paimon holds would not be converted from %s to %s.",
				format_type_with_typemod(attribute->atttypid,
										 attribute->atttypmod),
				format_type_with_typemod(type, modifier)),
			errhint(RESTORE_HINT));
}

static bool
may_rewrite(const AlterTableCmd *command)
{
	return command->subtype == AT_AlterColumnType ||
		   paimon_sets_expression(command);
}

/*
 * To retype a foreign table's own column is to say how Paimon's is to be read,
 * so only a type that comes from a parent is held to the old values.
 */
static void
guard_column(Relation rel, const AlterTableCmd *command, bool is_child)
{
	AttrNumber		  attnum = get_attnum(RelationGetRelid(rel), command->name);
	Form_pg_attribute attribute;

	if (attnum <= 0)
		return;
	attribute = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	if (command->subtype == AT_AlterColumnType)
	{
		if (is_child)
			guard_type(rel, attribute, castNode(ColumnDef, command->def));
	}
	else if (attribute->attgenerated == ATTRIBUTE_GENERATED_STORED &&
			 may_have_rows(guarded_table(rel)))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot change the expression of column \"%s\" of foreign table \"%s\"",
				command->name, RelationGetRelationName(rel)),
			errdetail(
				"The values that Paimon holds would not be computed again."),
			errhint(RESTORE_HINT));
}

/* It takes the command's own locks, after the same check of ownership. */
static void
guard_rewrites(AlterTableStmt *statement)
{
	Oid		  relid = AlterTableLookupRelation(statement, AccessExclusiveLock);
	ListCell *member;
	ListCell *cell;

	foreach(member, family_of(relid, statement->relation, AccessExclusiveLock))
	{
		Relation rel = relation_open(lfirst_oid(member), NoLock);

		foreach(cell, paimon_is_our_table(rel) ? statement->cmds : NIL)
			if (may_rewrite(lfirst(cell)))
				guard_column(rel, lfirst(cell), lfirst_oid(member) != relid);
		relation_close(rel, NoLock);
	}
}

/* OFFSET keeps the planner from proving the condition by the new constraint. */
static bool
has_row_that_fails(Relation rel, const char *condition)
{
	char *query = psprintf(
		"SELECT FROM (SELECT tableoid, * FROM ONLY %s OFFSET 0) AS %s WHERE NOT (%s) LIMIT 1",
		paimon_qualified_name(RelationGetRelid(rel)),
		quote_identifier(RelationGetRelationName(rel)), condition);
	bool found;

	if (!may_have_rows(guarded_table(rel)))
		return false;
	SPI_connect();
	if (SPI_execute(query, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	found = SPI_processed > 0;
	SPI_finish();
	return found;
}

static void
check_not_null(Relation rel, const char *column)
{
	if (has_row_that_fails(
			rel, psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0",
						  quote_identifier(column))))
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("column \"%s\" of relation \"%s\" contains null values",
					   column, RelationGetRelationName(rel)));
}

static void
check_constraint(Relation rel, HeapTuple tuple)
{
	Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(tuple);
	Oid				   relid = RelationGetRelid(rel);
	AttrNumber		   not_null = paimon_not_null_column(tuple);
	bool			   is_null;
	Datum			   tree =
		SysCacheGetAttr(CONSTROID, tuple, Anum_pg_constraint_conbin, &is_null);

	if (not_null != InvalidAttrNumber)
		check_not_null(rel, get_attname(relid, not_null, false));
	if (constraint->contype == CONSTRAINT_CHECK &&
		has_row_that_fails(rel,
						   TextDatumGetCString(DirectFunctionCall2(
							   pg_get_expr, tree, ObjectIdGetDatum(relid)))))
		ereport(
			ERROR, errcode(ERRCODE_CHECK_VIOLATION),
			errmsg(
				"check constraint \"%s\" of relation \"%s\" is violated by some row",
				NameStr(constraint->conname), RelationGetRelationName(rel)));
}

/* The valid constraints that this transaction has made or changed. */
static List *
new_constraints(Oid relid)
{
	Relation	catalog = table_open(ConstraintRelationId, AccessShareLock);
	List	   *tuples = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true,
							  NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
		if (((Form_pg_constraint) GETSTRUCT(tuple))->convalidated &&
			TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetXmin(tuple->t_data)))
			tuples = lappend(tuples, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tuples;
}

static bool
may_constrain(const AlterTableCmd *command)
{
	return command->subtype == AT_SetNotNull ||
		   command->subtype == AT_AddConstraint ||
		   command->subtype == AT_ValidateConstraint ||
		   (command->subtype == AT_AddColumn &&
			castNode(ColumnDef, command->def)->constraints != NIL);
}

static void
check_rows(Relation rel, List *commands)
{
	ListCell *cell;

	foreach(cell, new_constraints(RelationGetRelid(rel)))
		check_constraint(rel, lfirst(cell));
	foreach(cell, PAIMON_HAS_NOT_NULL_CONSTRAINTS ? NIL : commands)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_SetNotNull &&
			get_attnum(RelationGetRelid(rel), command->name) > 0)
			check_not_null(rel, command->name);
	}
}

/* The planner believes constraints, and would lose the rows that break one. */
static void
check_constraints(const AlterTableStmt *statement)
{
	Oid		  relid = RangeVarGetRelid(statement->relation, NoLock, true);
	ListCell *cell;

	foreach(cell, family_of(relid, statement->relation, NoLock))
	{
		Relation rel;

		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_FOREIGN_TABLE)
			continue;
		rel = relation_open(lfirst_oid(cell), AccessShareLock);
		check_rows(rel, statement->cmds);
		relation_close(rel, NoLock);
	}
}

static void
guard_label(Relation rel, Form_pg_attribute attribute)
{
	if (may_have_rows(guarded_table(rel)))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot rename a label of an enum that foreign table \"%s\" uses",
				RelationGetRelationName(rel)),
			errdetail("Paimon holds the labels of column \"%s\" as text.",
					  NameStr(attribute->attname)),
			errhint("Add the new label, and update the rows."));
}

/* The condition is never false, but its cast raises the domain's own error. */
static void
check_domain(Relation rel, Form_pg_attribute attribute)
{
	(void) has_row_that_fails(
		rel,
		psprintf("pg_catalog.num_nulls(%s::pg_catalog.text::%s) IS NOT NULL",
				 quote_identifier(NameStr(attribute->attname)),
				 format_type_be_qualified(attribute->atttypid)));
}

/* Visits foreign tables' columns of a type, or of its arrays and domains. */
static void
visit_columns(Oid type, void (*visit)(Relation, Form_pg_attribute))
{
	Relation	catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple	tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, 2,
							  keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			visit_columns(user->objid, visit);
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
				 get_rel_relkind(user->objid) == RELKIND_FOREIGN_TABLE)
		{
			/* The lock waits for the rows that are being written. */
			Relation rel = relation_open(user->objid, ShareLock);

			visit(rel,
				  TupleDescAttr(RelationGetDescr(rel), user->objsubid - 1));
			relation_close(rel, NoLock);
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static Oid
type_named(List *names)
{
	return typenameTypeId(NULL, makeTypeNameFromNameList(names));
}

/* Is it SET NOT NULL, VALIDATE, or an ADD that is not marked NOT VALID? */
static bool
validates_domain(const AlterDomainStmt *command)
{
	return command->subtype == 'O' || command->subtype == 'V' ||
		   (command->subtype == 'C' &&
			!castNode(Constraint, command->def)->skip_validation);
}

/*
 * Without the option, a local name stands for Paimon's, and two tables that
 * trade names would trade rows.  So it is recorded before the name changes.
 */
static void
keep_name(const RangeVar *name, bool is_schema)
{
	const char *option = is_schema ? "database" : "table";
	Oid			relid = RangeVarGetRelid(name, NoLock, true);
	Relation	rel;
	List	   *given;
	bool		is_needed;

	if (get_rel_relkind(relid) != RELKIND_FOREIGN_TABLE ||
		!paimon_owns_relation(relid, GetUserId()))
		return;
	rel = relation_open(relid, AccessExclusiveLock);
	given = GetForeignTable(relid)->options;
	is_needed = paimon_given_option(given, option) == NULL &&
				paimon_given_option(given, "location") == NULL &&
				paimon_own_table(rel) != NULL;
	relation_close(rel, NoLock);
	if (is_needed)
		paimon_run("ALTER FOREIGN TABLE %s OPTIONS (ADD \"%s\" %s)",
				   paimon_qualified_name(relid), option,
				   quote_literal_cstr(
					   is_schema ? get_namespace_name(get_rel_namespace(relid))
								 : get_rel_name(relid)));
}

static bool
is_table(ObjectType kind)
{
	return kind == OBJECT_TABLE || kind == OBJECT_FOREIGN_TABLE;
}

static void
before_command(Node *command)
{
	if (IsA(command, AlterTableStmt) &&
		has_command((AlterTableStmt *) command, may_rewrite))
		guard_rewrites((AlterTableStmt *) command);
	else if (IsA(command, RenameStmt) &&
			 is_table(((RenameStmt *) command)->renameType))
		keep_name(((RenameStmt *) command)->relation, false);
	else if (IsA(command, AlterObjectSchemaStmt) &&
			 is_table(((AlterObjectSchemaStmt *) command)->objectType))
		keep_name(((AlterObjectSchemaStmt *) command)->relation, true);
}

static void
after_command(Node *command)
{
	if (IsA(command, AlterTableStmt) &&
		has_command((AlterTableStmt *) command, may_constrain))
		check_constraints((AlterTableStmt *) command);
	else if (IsA(command, AlterEnumStmt) &&
			 ((AlterEnumStmt *) command)->oldVal != NULL)
		visit_columns(type_named(((AlterEnumStmt *) command)->typeName),
					  guard_label);
	else if (IsA(command, AlterDomainStmt) &&
			 validates_domain((AlterDomainStmt *) command))
		visit_columns(type_named(((AlterDomainStmt *) command)->typeName),
					  check_domain);
}

/* The event trigger that starts and ends the commands above. */
Datum
paimon_guard_rows(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = paimon_trigger_event(fcinfo);

	if (strcmp(event->event, "ddl_command_start") == 0)
		before_command(event->parsetree);
	else
		after_command(event->parsetree);
	PG_RETURN_VOID();
}
