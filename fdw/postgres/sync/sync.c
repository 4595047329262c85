/*
 * sync.c
 *		paimon_sync(): which tables to change, add and drop, and the report.
 *
 * Every change is an ordinary command.  Each table has a subtransaction, so
 * that one that cannot be changed stops no other.
 *
 * A table's options say where to read, and its owner chose them, so they are
 * only ever used with that owner's privileges and user mapping.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_foreign_table.h"
#include "commands/defrem.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "postgres/commands/browse.h"
#include "postgres/host.h"
#include "postgres/commands/owner.h"
#include "postgres/sync/sync.h"

PG_FUNCTION_INFO_V1(paimon_sync);

typedef struct Job
{
	PaimonSync	  sync;
	PaimonImport *import;
	bool		 *is_declared;	   /* by number among the import's tables */
	Oid			  untrusted_model; /* whose options new tables must not get */

	/* The foreign table in hand, or the number of the one to create. */
	Oid relid;
	int number;
} Job;

void
paimon_sync_report(PaimonSync *sync, const char *column, const char *action,
				   const char *detail)
{
	PaimonSyncLine *line = palloc(sizeof(PaimonSyncLine));

	*line = (PaimonSyncLine){column, action, detail};
	sync->lines = lappend(sync->lines, line);
}

/* The schema's foreign tables that read the database, oldest first. */
static List *
find_tables(Oid serverid, const char *database, const char *schema)
{
	Oid			schemaid = LookupExplicitNamespace(schema, false);
	Relation	catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List	 *relids = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_foreign_table table = (Form_pg_foreign_table) GETSTRUCT(tuple);
		const char			 *its_database;

		if (table->ftserver != serverid ||
			get_rel_namespace(table->ftrelid) != schemaid)
			continue;
		its_database = paimon_given_option(
			GetForeignTable(table->ftrelid)->options, "database");
		if (strcmp(its_database ? its_database : schema, database) == 0)
			relids = lappend_oid(relids, table->ftrelid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(relids, list_oid_cmp);
	return relids;
}

/* Could the role do for itself whatever the caller can do for it? */
static bool
is_trusted(Oid role)
{
	return has_privs_of_role(role, GetUserId());
}

/*
 * The imported table that shows how the import was made: the oldest of a
 * trusted owner, or else the oldest that the caller may sync.
 */
static Oid
find_model(List *relids)
{
	Oid		  model = InvalidOid;
	ListCell *cell;

	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);

		if (paimon_given_option(GetForeignTable(relid)->options, "schema_id") ==
				NULL ||
			!paimon_owns_relation(relid, GetUserId()))
			continue;
		if (is_trusted(paimon_relation_owner(relid)))
			return relid;
		if (!OidIsValid(model))
			model = relid;
	}
	return model;
}

/* The options that the import handed down to a table. */
static List *
recall_import_options(Oid relid)
{
	List	 *given = NIL;
	ListCell *cell;

	foreach(cell, GetForeignTable(relid)->options)
	{
		char *name = lfirst_node(DefElem, cell)->defname;
		char *value = pstrdup(defGetString(lfirst_node(DefElem, cell)));

		if (strcmp(name, "location") == 0 && strrchr(value, '/') != NULL)
			*strrchr(value, '/') = '\0';
		if (strcmp(name, "database") != 0 && strcmp(name, "table") != 0 &&
			strcmp(name, "schema_id") != 0)
			given = lappend(given,
							makeDefElem(name, (Node *) makeString(value), -1));
	}
	return given;
}

/*
 * Lists the database as the import did, and as the role that would answer for
 * it.
 */
static void
begin_import(Job *job, Oid serverid, const char *database, const char *schema,
			 Oid model)
{
	List		*given = OidIsValid(model) ? recall_import_options(model) : NIL;
	Oid			 role = GetUserId();
	PaimonCaller caller;

	if (given != NIL && !is_trusted(paimon_relation_owner(model)))
	{
		job->untrusted_model = model;
		role = paimon_relation_owner(model);
	}
	caller = paimon_act_as(role);
	job->import = paimon_import_begin(serverid, database, schema, given);
	paimon_resume_caller(caller);
	job->import->dry_run = job->sync.dry_run;
	job->is_declared = palloc0(job->import->tables.count);
}

/* Is it a table of the database as listed, rather than of some other folder? */
static bool
belongs_to_listing(const PaimonImport *import, const PmTableRequest *request)
{
	const char *folder = import->options->request.location;

	if (folder == NULL || request->location == NULL)
		return folder == request->location;
	return strcmp(request->location,
				  psprintf("%s/%s", folder, request->table)) == 0;
}

static void
sync_missing_table(Job *job, const PaimonOptions *options)
{
	PaimonSync *sync = &job->sync;
	Oid			view = paimon_sync_own_view(job->relid, &options->style);
	const char *users = paimon_sync_dependents(job->relid, 0, view);

	if (users == NULL && OidIsValid(view))
		users = paimon_sync_dependents(view, 0, view);
	if (!sync->drop_missing || users != NULL)
	{
		paimon_sync_report(sync, NULL, "missing",
						   sync->drop_missing ? psprintf("used by %s", users)
											  : NULL);
		return;
	}
	if (OidIsValid(view))
		paimon_sync_run(
			sync, "DROP VIEW %s",
			quote_qualified_identifier(options->style.views, sync->table_name));
	paimon_sync_run(
		sync, "DROP FOREIGN TABLE %s",
		quote_qualified_identifier(job->import->schema, sync->table_name));
	paimon_sync_report(sync, NULL, "drop", NULL);
}

static void
sync_declared_table(void *argument)
{
	Job			   *job = argument;
	const PmNames  *tables = &job->import->tables;
	Oid				owner = paimon_relation_owner(job->relid);
	PaimonOptions  *options = paimon_declared_options(job->relid, owner);
	PaimonCaller	caller;
	PmTableRequest *request = &options->request;
	bool			is_missing = belongs_to_listing(job->import, request);

	for (int i = 0; i < tables->count; i++)
	{
		if (strcmp(tables->items[i], request->table) == 0)
		{
			job->is_declared[i] = true;
			is_missing = false;
		}
	}
	if (!paimon_owns_relation(job->relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_TABLE,
					   job->sync.table_name);

	request->max_staleness_ms = 0;
	caller = paimon_act_as(owner);
	if (is_missing)
		sync_missing_table(job, options);
	else
		paimon_sync_columns(&job->sync, job->relid, options);
	paimon_resume_caller(caller);
}

static void
sync_new_table(void *argument)
{
	Job		   *job = argument;
	PaimonSync *sync = &job->sync;

	if (OidIsValid(get_relname_relid(
			sync->table_name, get_namespace_oid(job->import->schema, false))))
		paimon_sync_report(sync, NULL, "skip", "another relation has its name");
	else if (OidIsValid(job->untrusted_model))
		paimon_sync_report(
			sync, NULL, "skip",
			psprintf("only role %s adds tables with the options of its import",
					 GetUserNameFromId(
						 paimon_relation_owner(job->untrusted_model), false)));
	else if (paimon_import_table(job->import, job->number))
		paimon_sync_report(sync, NULL, "add", NULL);
	else
		paimon_sync_report(sync, NULL, "skip", "it cannot be read");
}

/* Does one table's work, and returns its lines, or else why it was undone. */
static void
sync_table(FunctionCallInfo fcinfo, Job *job, const char *name,
		   void (*work)(void *))
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "paimon sync", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ErrorData	 *error;
	ListCell	 *cell;

	job->sync.table_name = name;
	job->sync.lines = NIL;
	error = paimon_try(work, job);
	if (error != NULL)
	{
		int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

		if (!paimon_concerns_one_table(error->sqlerrcode) &&
			category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
			category != ERRCODE_DEPENDENT_PRIVILEGE_DESCRIPTORS_STILL_EXIST)
			ReThrowError(error);
		job->sync.lines = NIL;
		paimon_sync_report(&job->sync, NULL, "skip", error->message);
	}
	foreach(cell, job->sync.lines)
	{
		const PaimonSyncLine *line = lfirst(cell);
		const char *texts[] = {name, line->column, line->action, line->detail};

		paimon_return_texts(fcinfo, lengthof(texts), texts);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

Datum
paimon_sync(PG_FUNCTION_ARGS)
{
	Oid serverid =
		paimon_usable_server(text_to_cstring(PG_GETARG_TEXT_PP(0)))->serverid;
	const char *database = text_to_cstring(PG_GETARG_TEXT_PP(1));
	const char *schema = text_to_cstring(PG_GETARG_TEXT_PP(2));
	bool		add_tables = PG_GETARG_BOOL(5);
	List	   *relids = find_tables(serverid, database, schema);
	Job			job = {.sync = {.caller = GetUserId(),
								.dry_run = PG_GETARG_BOOL(3),
								.drop_missing = PG_GETARG_BOOL(4)}};
	ListCell   *cell;

	InitMaterializedSRF(fcinfo, 0);
	begin_import(&job, serverid, database, schema, find_model(relids));

	foreach(cell, relids)
	{
		const char *name = get_rel_name(lfirst_oid(cell));

		job.relid = lfirst_oid(cell);
		if (name != NULL)
			sync_table(fcinfo, &job, name, sync_declared_table);
	}
	for (job.number = 0; add_tables && job.number < job.import->tables.count;
		 job.number++)
	{
		if (!job.is_declared[job.number])
			sync_table(fcinfo, &job, job.import->local_names[job.number],
					   sync_new_table);
	}
	return (Datum) 0;
}
