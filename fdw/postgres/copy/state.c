/*
 * state.c
 *		What a local copy remembers, and the trigger that guards its rows.
 *
 * The state has to follow the table through renames, drops, changes of owner,
 * and dumps of any part of the database by any role.  A table of our own would
 * do none of that by itself, but a trigger on the copy does all of it:
 *
 *	CREATE TRIGGER paimon_copy
 *		BEFORE INSERT OR DELETE OR TRUNCATE OR UPDATE OF <the copied columns>
 *		ON <the copy> FOR EACH STATEMENT
 *		WHEN ('<the source>'::regclass IS NOT NULL)
 *		EXECUTE FUNCTION paimon_copy_guard()
 *
 * The rest changes with each refresh, and is the trigger's comment, which can
 * be written without a lock that would stop readers or autovacuum.  The owner
 * can edit it, so it is checked, and a copy without a valid one is reloaded.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_description.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type_d.h"
#include "commands/comment.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/commands/import.h"
#include "postgres/commands/owner.h"
#include "postgres/copy/copy.h"

#define TRIGGER_NAME "paimon_copy"
#define GUARD_NAME	 "paimon_copy_guard"

/* The comment is these fields, each ended by a blank, and then the version. */
#define STATE_FORMAT 1

PG_FUNCTION_INFO_V1(paimon_copy_guard);

static Oid copy_in_maintenance = InvalidOid;

Datum
paimon_copy_guard(PG_FUNCTION_ARGS)
{
	Relation rel;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("function \"%s\" must be called as a trigger", GUARD_NAME));
	rel = ((TriggerData *) fcinfo->context)->tg_relation;
	if (RelationGetRelid(rel) != copy_in_maintenance)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot change local copy \"%s\"",
				   RelationGetRelationName(rel)),
			errdetail("Only paimon_refresh_copy() changes the copied columns."),
			errhint("To make it an ordinary table, drop its trigger \"%s\".",
					((TriggerData *) fcinfo->context)->tg_trigger->tgname));
	return PointerGetDatum(NULL);
}

void
paimon_copy_maintain(const PaimonCopy *copy, void (*work)(void *),
					 void			  *argument)
{
	Oid outer = copy_in_maintenance;

	copy_in_maintenance = copy->relid;
	PG_TRY();
	{
		work(argument);
	}
	PG_FINALLY();
	{
		copy_in_maintenance = outer;
	}
	PG_END_TRY();
}

/* The source that a trigger names, if it is one of ours; else InvalidOid. */
static Oid
source_of(const Trigger *trigger, Oid function)
{
	Node *condition;

	if (trigger->tgqual == NULL ||
		get_func_namespace(trigger->tgfoid) != get_func_namespace(function) ||
		strcmp(get_func_name(trigger->tgfoid), GUARD_NAME) != 0)
		return InvalidOid;
	condition = stringToNode(trigger->tgqual);
	if (!IsA(condition, NullTest))
		return InvalidOid;
	condition = (Node *) castNode(NullTest, condition)->arg;
	if (!IsA(condition, Const) ||
		castNode(Const, condition)->consttype != REGCLASSOID)
		return InvalidOid;
	return DatumGetObjectId(castNode(Const, condition)->constvalue);
}

/*
 * Takes a label, a hexadecimal number and one more character from the front of
 * the text.  If they are not there, the text becomes NULL.
 */
static uint64
take_field(const char **text, const char *label, char end)
{
	char  *rest = NULL;
	uint64 number = 0;

	if (*text != NULL && strncmp(*text, label, strlen(label)) == 0)
		number = strtou64(*text + strlen(label), &rest, 16);
	*text = rest != NULL && *rest == end ? rest + 1 : NULL;
	return number;
}

static void
put_field(StringInfo text, const char *label, uint64 number, char end)
{
	appendStringInfo(text, "%s%llx%c", label, (unsigned long long) number, end);
}

static void
parse_state(PaimonCopy *copy, const char *text)
{
	if (take_field(&text, "format=", ' ') != STATE_FORMAT)
		return;
	copy->snapshot_id = (int64) take_field(&text, "snapshot=", ' ');
	copy->snapshot_time = (TimestampTz) take_field(&text, "committed=", ' ');
	copy->refresh_time = (TimestampTz) take_field(&text, "refreshed=", ' ');
	copy->rules = take_field(&text, "rules=", ' ');
	copy->has_rows = take_field(&text, "has_rows=", ' ') != 0;
	for (int i = 0; i < copy->ncolumns; i++)
	{
		copy->columns[i].name = take_field(&text, "column=", ',');
		copy->columns[i].field = take_field(&text, "", ',');
		copy->columns[i].type = take_field(&text, "", ',');
		copy->columns[i].is_key = take_field(&text, "", ' ') != 0;
	}
	if (text != NULL && strncmp(text, "version=", strlen("version=")) == 0 &&
		copy->snapshot_id >= 0 && IS_VALID_TIMESTAMP(copy->snapshot_time) &&
		IS_VALID_TIMESTAMP(copy->refresh_time))
		copy->version = text + strlen("version=");
}

static char *
format_state(const PaimonCopy *copy)
{
	StringInfoData text;

	initStringInfo(&text);
	put_field(&text, "format=", STATE_FORMAT, ' ');
	put_field(&text, "snapshot=", copy->snapshot_id, ' ');
	put_field(&text, "committed=", copy->snapshot_time, ' ');
	put_field(&text, "refreshed=", copy->refresh_time, ' ');
	put_field(&text, "rules=", copy->rules, ' ');
	put_field(&text, "has_rows=", copy->has_rows, ' ');
	for (int i = 0; i < copy->ncolumns; i++)
	{
		put_field(&text, "column=", copy->columns[i].name, ',');
		put_field(&text, "", copy->columns[i].field, ',');
		put_field(&text, "", copy->columns[i].type, ',');
		put_field(&text, "", copy->columns[i].is_key, ' ');
	}
	appendStringInfo(&text, "version=%s", copy->version);
	return text.data;
}

/* The comment as a snapshot sees it, or for NULL as it is now. */
static char *
read_comment(Oid trigger, Snapshot snapshot)
{
	Relation	catalog = table_open(DescriptionRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple	tuple;
	char	   *comment = "";
	bool		is_null;

	ScanKeyInit(&keys[0], Anum_pg_description_objoid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(trigger));
	ScanKeyInit(&keys[1], Anum_pg_description_classoid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(TriggerRelationId));
	scan = systable_beginscan(catalog, DescriptionObjIndexId, true, snapshot,
							  lengthof(keys), keys);
	if ((tuple = systable_getnext(scan)) != NULL)
		comment = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_description_description,
						 RelationGetDescr(catalog), &is_null));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return comment;
}

PaimonCopy *
paimon_copy_read(Relation rel, Oid function)
{
	if (rel->rd_rel->relkind != RELKIND_RELATION || rel->trigdesc == NULL)
		return NULL;
	for (int i = 0; i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];
		Oid			   source = source_of(trigger, function);
		PaimonCopy	  *copy;

		if (!OidIsValid(source))
			continue;
		copy = palloc(sizeof(PaimonCopy));
		*copy =
			(PaimonCopy){RelationGetRelid(rel),
						 source,
						 function,
						 trigger->tgoid,
						 trigger->tgnattr,
						 palloc0(trigger->tgnattr * sizeof(PaimonCopyColumn))};
		for (int j = 0; j < copy->ncolumns; j++)
			copy->columns[j].attnum = trigger->tgattr[j];
		parse_state(copy, read_comment(copy->trigger, NULL));
		return copy;
	}
	return NULL;
}

void
paimon_copy_check_snapshot(const PaimonCopy *copy)
{
	Snapshot snapshot;

	if (!IsolationUsesXactSnapshot())
		return;
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	if (strcmp(read_comment(copy->trigger, snapshot),
			   read_comment(copy->trigger, NULL)) != 0)
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"could not serialize access due to a concurrent refresh of local copy \"%s\"",
				get_rel_name(copy->relid)));
	UnregisterSnapshot(snapshot);
}

void
paimon_copy_release_columns(PaimonCopy *copy)
{
	ObjectAddress trigger;

	if (!OidIsValid(copy->trigger))
		return;
	ObjectAddressSet(trigger, TriggerRelationId, copy->trigger);
	performDeletion(&trigger, DROP_RESTRICT, 0);
	CommandCounterIncrement();
	copy->trigger = InvalidOid;
}

static void
create_trigger(PaimonCopy *copy)
{
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < copy->ncolumns; i++)
		appendStringInfo(&columns, "%s %s", i > 0 ? "," : " OF",
						 paimon_copy_column_name(copy, i));
	paimon_run(
		"CREATE TRIGGER " TRIGGER_NAME
		" BEFORE INSERT OR DELETE OR TRUNCATE OR UPDATE%s ON %s FOR EACH STATEMENT"
		" WHEN ('%u'::pg_catalog.regclass IS NOT NULL) EXECUTE FUNCTION %s()",
		columns.data, paimon_qualified_name(copy->relid), copy->source,
		quote_qualified_identifier(
			get_namespace_name(get_func_namespace(copy->function)),
			GUARD_NAME));
	copy->trigger = get_trigger_oid(copy->relid, TRIGGER_NAME, false);
}

void
paimon_copy_write(PaimonCopy *copy)
{
	Assert(copy->version != NULL);
	if (!OidIsValid(copy->trigger))
		create_trigger(copy);
	CreateComments(copy->trigger, TriggerRelationId, 0, format_state(copy));
	CommandCounterIncrement();
}
