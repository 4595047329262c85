/*
 * history.c
 *		The versions of the Paimon table behind a foreign table, and their
 *		names.
 *
 * A name is "ID@HASH", with "+ID" after the id for a fallback branch, and with
 * ":TAG" at the end where a tag may be all that keeps the snapshot.  The hash
 * is of the names of the snapshot's manifest lists, which are never used again.
 * Users store these names, so their form is fixed.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <xxhash.h>

#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "postgres/cache/stats.h"
#include "postgres/changes/history.h"
#include "postgres/expr/partition_bounds.h"
#include "postgres/host.h"
#include "postgres/node/statement.h"
#include "postgres/options/settings.h"
#include "postgres/subtransaction.h"
#include "table/paths.h"
#include "table/system.h"

#define HASH_DIGITS 16

/* The table, and the branch that it falls back on. */
#define MAX_BRANCHES 2

/* What a version's name says. */
typedef struct ParsedName
{
	int64		ids[MAX_BRANCHES];
	uint64		hash;
	const char *tag;
} ParsedName;

/* Work that may fail, for paimon_try(). */
typedef struct Lookup
{
	const PaimonHistory *history;
	const char			*tag;
	PmTable				*table;
	const PmSchema		*schema;
} Lookup;

PaimonColumn *
paimon_history_column(const PaimonHistory *history, int place)
{
	return paimon_binding_column(
		history->binding, (AttrNumber) list_nth_int(history->attnums, place));
}

static Bitmapset *
find_key(const PaimonHistory *history)
{
	PmFieldList key = history->binding->table->schema->primary_key;
	Bitmapset  *fields = NULL;
	Bitmapset  *places = NULL;
	ListCell   *cell;

	foreach(cell, history->attnums)
	{
		int field = paimon_binding_place(history->binding,
										 (AttrNumber) lfirst_int(cell), key);

		if (field < 0)
			continue;
		fields = bms_add_member(fields, field);
		places = bms_add_member(places, foreach_current_index(cell));
	}
	return bms_num_members(fields) == key.count ? places : NULL;
}

PaimonHistory *
paimon_history_open(Relation rel, PaimonOptions *options)
{
	PaimonHistory *history = palloc0(sizeof(PaimonHistory));
	PmTable		  *table;

	/* A remembered version may be older than the one it is compared with. */
	options->request.max_staleness_ms = 0;
	history->counters = palloc0(sizeof(PmScanCounters));
	table = paimon_use_version(options, &history->counters->io);
	paimon_stats_watch(CurrentMemoryContext, RelationGetRelid(rel), table,
					   history->counters);
	history->descriptor = CreateTupleDescCopy(RelationGetDescr(rel));
	history->bounds = paimon_partition_bounds(NULL, rel, 1);
	history->attnums = paimon_live_attributes(rel);
	history->binding =
		paimon_binding_create(rel, options, table, history->attnums);
	history->key = find_key(history);
	history->current = (PaimonVersion){table, options->request.tag};
	return history;
}

static int64
snapshot_id(const PmTable *table)
{
	return table->snapshot ? table->snapshot->id : 0;
}

int64
paimon_version_id(PaimonVersion version)
{
	return snapshot_id(version.table);
}

uint64
paimon_version_hash(PaimonVersion version)
{
	uint64 hash = 0;

	for (const PmTable *table = version.table; table; table = table->fallback)
	{
		const PmSnapshot *snapshot = table->snapshot;
		char			 *names;

		if (snapshot == NULL)
			continue;
		names =
			psprintf("%s/%s/%s", snapshot->base_list, snapshot->delta_list,
					 snapshot->index_manifest ? snapshot->index_manifest : "");
		hash = XXH3_64bits_withSeed(names, strlen(names), hash);
		pfree(names);
	}
	return hash;
}

char *
paimon_version_name(PaimonVersion version)
{
	const PmTable *fallback = version.table->fallback;

	return psprintf(
		INT64_FORMAT "%s@%0*llx%s%s", paimon_version_id(version),
		fallback ? psprintf("+" INT64_FORMAT, snapshot_id(fallback)) : "",
		HASH_DIGITS, (unsigned long long) paimon_version_hash(version),
		version.tag ? ":" : "",
		version.tag ? paimon_from_utf8(version.tag) : "");
}

/* Takes digits from the front of the text.  Returns -1 if they are no id. */
static int64
take_id(const char **text)
{
	size_t length = strspn(*text, "0123456789");
	int64  id = pm_parse_id(pm_bytes(*text, length));

	*text += length;
	return id;
}

/* Returns -1 unless the text is just an id. */
static int64
parse_id(const char *text)
{
	int64 id = take_id(&text);

	return *text == '\0' ? id : -1;
}

static bool
parse_name(const char *text, ParsedName *name)
{
	*name = (ParsedName){.ids = {take_id(&text)}};
	if (*text == '+')
	{
		text++;
		name->ids[1] = take_id(&text);
	}
	if (name->ids[0] < 0 || name->ids[1] < 0 || *text++ != '@' ||
		strspn(text, "0123456789abcdef") != HASH_DIGITS)
		return false;
	name->hash = strtou64(text, NULL, 16);
	text += HASH_DIGITS;
	name->tag = *text == ':' ? paimon_to_utf8(text + 1) : NULL;
	return *text == '\0' || name->tag != NULL;
}

static pm_noreturn void
report_gone(const PaimonHistory *history, const char *what, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s of Paimon table \"%s\" no longer exists", what,
				   paimon_printable(history->current.table->name)),
			errdetail_internal("%s", detail),
			errhint("Start again from snapshot 0, which is the empty table."));
}

static PmIo *
create_io(const PaimonHistory *history, const PmTable *table)
{
	PmIoSettings settings = paimon_io_settings();

	return pm_io_create(paimon_arena(CurrentMemoryContext), table->store,
						&settings, &history->counters->io);
}

static void
look_up_schema(void *argument)
{
	Lookup *lookup = argument;

	lookup->schema = pm_table_schema(
		lookup->table, create_io(lookup->history, lookup->table),
		lookup->history->current.table->schema->id);
}

/*
 * The transaction may be held to a table that has since been dropped.  One that
 * was made in its place has other schema files, if only in their times.
 */
static void
check_same_table(const PaimonHistory *history, PmTable *opened)
{
	const PmSchema *schema = history->current.table->schema;
	Lookup			lookup = {history, .table = opened, opened->schema};

	if (opened->schema->id != schema->id)
	{
		ErrorData *error = paimon_try(look_up_schema, &lookup);

		if (error != NULL && error->sqlerrcode != ERRCODE_UNDEFINED_FILE)
			ReThrowError(error);
	}
	if (lookup.schema->id != schema->id ||
		lookup.schema->time_ms != schema->time_ms ||
		lookup.schema->fingerprint != schema->fingerprint)
		report_gone(history, "this transaction's version",
					"The table was dropped and created again.");
}

/* The first columns of pm_system_snapshots(). */
enum
{
	SNAPSHOT_ID,
	SNAPSHOT_SCHEMA_ID,
	SNAPSHOT_COMMIT_USER
};

/* REPLACE TABLE empties the table under this name, then writes a schema. */
#define REPLACING_USER "replace-table-"

static void
check_not_replacement(void *argument, const PmSystemRow *row)
{
	const Lookup  *lookup = argument;
	int64		   ours = lookup->history->current.table->schema->id;
	int64		   theirs = lookup->table->snapshot->schema_id;
	int64		   replaced = (int64) row->values[SNAPSHOT_SCHEMA_ID].number;
	const PmValue *user = &row->values[SNAPSHOT_COMMIT_USER];

	if (replaced >= Min(ours, theirs) && replaced < Max(ours, theirs) &&
		!user->is_null && user->bytes.length >= strlen(REPLACING_USER) &&
		memcmp(user->bytes.data, REPLACING_USER, strlen(REPLACING_USER)) == 0)
		report_gone(lookup->history,
					psprintf("the schema of snapshot " INT64_FORMAT,
							 lookup->table->snapshot->id),
					"The table was replaced.");
}

/*
 * A replaced table uses field ids again, so its old rows cannot be read by
 * them.
 */
static void
check_not_replaced(const PaimonHistory *history, PmTable *opened)
{
	PmArena *arena = paimon_arena(CurrentMemoryContext);

	if (opened->snapshot == NULL || opened->snapshot->total_records == 0 ||
		opened->snapshot->schema_id == history->current.table->schema->id)
		return;
	pm_system_snapshots(&(PmSystemScan){
		.arena = arena,
		.row_arena = pm_arena_create(arena, "paimon system row"),
		.table = opened,
		.io = create_io(history, opened),
		.take = check_not_replacement,
		.argument = &(Lookup){history, .table = opened}});
}

/* Asks the store for a snapshot or a tag of a branch. */
static PmTable *
open_table(const PaimonHistory *history, const char *branch, int64 id,
		   const char *tag)
{
	PaimonOptions *options =
		memcpy(palloc(sizeof(PaimonOptions)), history->binding->options,
			   sizeof(PaimonOptions));

	paimon_choose_snapshot(options, id);
	options->request.branch = branch;
	options->request.tag = tag;
	return paimon_open_version(options, 0, &history->counters->io);
}

static bool
is_same_branch(const PmTable *a, const PmTable *b)
{
	return strcmp(a->branch ? a->branch : "main",
				  b->branch ? b->branch : "main") == 0;
}

/* The part of "opened" that is on the same branch as "like", or NULL. */
static PmTable *
find_branch(PmTable *opened, const PmTable *like)
{
	while (opened != NULL && !is_same_branch(opened, like))
		opened = opened->fallback;
	return opened;
}

/* Makes a version of the snapshots of one table for each branch, or of none. */
static PaimonVersion
assemble_version(const PaimonHistory *history, PmTable *const *opened,
				 const char *tag)
{
	PaimonVersion version = {.tag = tag};
	PmTable		**link = &version.table;

	for (const PmTable *table = history->current.table; table != NULL;
		 table = table->fallback)
	{
		PmTable *files = find_branch(*opened++, table);

		if (files != NULL && table == history->current.table)
		{
			check_same_table(history, files);
			check_not_replaced(history, files);
		}
		*link = memcpy(palloc(sizeof(PmTable)), table, sizeof(PmTable));
		(*link)->snapshot = files ? files->snapshot : NULL;
		link = &(*link)->fallback;
	}
	return version;
}

static PaimonVersion
open_version(const PaimonHistory *history, int64 id, const char *tag)
{
	const char *branch = history->binding->options->request.branch;
	PmTable	   *table =
		   id > 0 || tag ? open_table(history, branch, id, tag) : NULL;

	return assemble_version(history, (PmTable *[MAX_BRANCHES]){table, table},
							tag);
}

PaimonVersion
paimon_version_by_id(const PaimonHistory *history, int64 id)
{
	if (id < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("snapshot id must not be negative"));
	return open_version(history, id, NULL);
}

/* A fallback branch moves on by itself, so each has its own id. */
static PaimonVersion
open_each_branch(const PaimonHistory *history, const int64 *ids)
{
	PmTable		  *opened[MAX_BRANCHES] = {NULL};
	const PmTable *table = history->current.table;

	for (int i = 0; i < MAX_BRANCHES && table != NULL; i++)
	{
		if (ids[i] > 0)
			opened[i] = open_table(
				history, table->branch ? table->branch : "main", ids[i], NULL);
		table = table->fallback;
	}
	return assemble_version(history, opened, NULL);
}

static void
look_up_tag(void *argument)
{
	Lookup *lookup = argument;

	lookup->table = open_table(
		lookup->history, lookup->history->binding->options->request.branch, 0,
		lookup->tag);
}

/* Returns false if there is no such tag. */
static bool
try_tag(const PaimonHistory *history, const char *tag, PaimonVersion *version)
{
	Lookup	   lookup = {history, tag};
	ErrorData *error = paimon_try(look_up_tag, &lookup);

	if (error != NULL && error->sqlerrcode != ERRCODE_UNDEFINED_OBJECT)
		ReThrowError(error);
	if (error == NULL)
		*version = assemble_version(
			history, (PmTable *[MAX_BRANCHES]){lookup.table, lookup.table},
			tag);
	return error == NULL;
}

/* The tag may have been deleted or moved, while its snapshot is still there. */
static PaimonVersion
open_named(const PaimonHistory *history, const char *text,
		   const ParsedName *name)
{
	PaimonVersion version;

	if (name->tag != NULL && try_tag(history, name->tag, &version) &&
		paimon_version_hash(version) == name->hash)
		return version;
	version = open_each_branch(history, name->ids);
	if (paimon_version_hash(version) != name->hash)
		report_gone(
			history, psprintf("version \"%s\"", text),
			"Its snapshot's id was used again, after a rollback or by a table that was created in its place.");
	return version;
}

PaimonVersion
paimon_version_by_text(const PaimonHistory *history, const char *text)
{
	ParsedName	  name;
	PaimonVersion version;

	if (parse_name(text, &name))
		return open_named(history, text, &name);
	if (parse_id(text) < 0)
		return open_version(history, 0, paimon_to_utf8(text));

	/* As in Paimon, a tag such as "20260131" wins over an id. */
	if (parse_id(text) > 0 && try_tag(history, text, &version))
		return version;
	return open_version(history, parse_id(text), NULL);
}

bool
paimon_version_is_id(PaimonVersion version, const char *text)
{
	return version.tag == NULL && parse_id(text) >= 0;
}

bool
paimon_may_read_history(Oid function)
{
	const Oid types[] = {ANYELEMENTOID, INT8OID, INT8OID};
	Oid		  governing = GetSysCacheOid3(
			  PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("paimon_changes"),
			  PointerGetDatum(buildoidvector(types, lengthof(types))),
			  ObjectIdGetDatum(get_func_namespace(function)));

	return OidIsValid(governing) &&
		   DatumGetBool(DirectFunctionCall2(has_function_privilege_id,
											ObjectIdGetDatum(governing),
											CStringGetTextDatum("EXECUTE")));
}
