/*
 * table.c
 *		Opens one version of a table, with the branch that it falls back on.
 */
#include "table/table.h"

#include "base/codec/cursor.h"
#include "base/types/java_text.h"
#include "base/limits.h"
#include "table/rules.h"
#include "table/paths.h"
#include "table/versions.h"

typedef struct PmTableState
{
	PmArena					  *arena;
	PmBranch				   branch;
	PmVersion				   version;
	const PmDocument		  *written; /* the schema whose fields are read */
	PM_ARRAY(const PmSchema *) schemas; /* older ones, as they are asked for */
} PmTableState;

/* What stays the same while the branches of one request are opened. */
typedef struct Opening
{
	PmArena				 *arena;
	const PmAccess		 *access;
	const PmTableRequest *request;
} Opening;

static bool
is_blank(const char *text)
{
	return text == NULL || pm_java_is_blank(pm_cstring_bytes(text));
}

/* Paimon has several ways to say "main", and we have NULL. */
static const char *
branch_or_null(const char *name)
{
	return is_blank(name) || strcmp(name, "main") == 0 ? NULL : name;
}

static const char *
copy_or_null(PmArena *arena, const char *text)
{
	return text ? pm_strdup(arena, text) : NULL;
}

/* A branch's table, with no version yet; NULL if the catalog knows of none. */
static PmTable *
locate_table(const Opening *opening, const char *branch_name,
			 int64_t max_staleness_ms)
{
	PmArena		  *arena = opening->arena;
	PmTableRequest request = *opening->request;
	PmTable		  *table = pm_new(arena, PmTable);
	PmBranch	  *branch;

	table->state = pm_new(arena, PmTableState);
	table->state->arena = arena;
	branch = &table->state->branch;
	request.branch = copy_or_null(arena, branch_or_null(branch_name));
	request.max_staleness_ms = max_staleness_ms;
	if (!pm_catalog_find(arena, opening->access, &request, &branch->entry))
		return NULL;

	table->name = pm_sprintf(arena, "%s.%s", request.database, request.table);
	table->path = branch->entry.path;
	table->branch = request.branch;
	table->store = branch->entry.store;
	table->writer_time_zone = request.writer_time_zone
								  ? pm_strdup(arena, request.writer_time_zone)
								  : "UTC";
	branch->table_name = table->name;
	branch->name = table->branch;
	branch->folder = pm_branch_folder(arena, table);
	branch->key = pm_key_named(pm_store_key(table->store, branch->folder),
							   pm_cstring_bytes("versions"));
	return table;
}

/*
 * An older schema.  Its id may be used again by a table created in the same
 * place, but then the newest schema differs too, if only in its time.
 */
static const PmDocument *
older_schema(const PmTable *table, PmIo *io, int64_t id)
{
	const PmTableState *state = table->state;
	const PmDocument   *newest = state->version.schema;
	PmCacheKey			key = pm_key_numbered(newest->key, (uint64_t) id, 0);
	const PmDocument   *document;
	const char		   *path;
	PmBytes				json;

	if (newest->schema->time_ms == 0 && table->snapshot)
		key = pm_key_named(key, pm_cstring_bytes(table->snapshot->delta_list));
	document = pm_document_find_schema(state->arena, key);
	if (document != NULL)
		return document;

	path = pm_sprintf(state->arena, "%s/schema/schema-%" PRId64,
					  state->branch.folder, id);
	if (!pm_fetch_content(
			pm_fetch_file(state->arena, io, path, PM_MAX_DOCUMENT_SIZE), &json))
		pm_error(PM_ERROR_NO_FILE,
				 "schema file \"%s\" of Paimon table \"%s\" does not exist",
				 path, table->name);
	return pm_document_keep(state->arena, PM_DOCUMENT_SCHEMA, key, json, path);
}

const PmSchema *
pm_table_schema(PmTable *table, PmIo *io, int64_t id)
{
	PmTableState   *state = table->state;
	const PmSchema *schema;

	if (id == table->schema->id)
		return table->schema;
	if (id == state->version.schema->schema->id)
		return state->version.schema->schema;
	for (int i = 0; i < state->schemas.count; i++)
		if (state->schemas.items[i]->id == id)
			return state->schemas.items[i];
	schema = older_schema(table, io, id)->schema;
	pm_check(schema->id == id,
			 "schema %" PRId64 " of Paimon table \"%s\" holds another id", id,
			 table->name);
	*PM_PUSH(state->arena, state->schemas) = schema;
	return schema;
}

/* Reads by the fields and keys of a schema, and the options of the newest. */
static void
set_schema(PmTable *table, const PmDocument *written)
{
	PmTableState   *state = table->state;
	const PmSchema *newest = state->version.schema->schema;

	state->written = written;
	table->schema = newest;
	if (written != state->version.schema)
	{
		PmSchema *schema = pm_new(state->arena, PmSchema);

		*schema = *written->schema;
		schema->noptions = newest->noptions;
		schema->options = newest->options;
		table->schema = schema;
	}
	pm_rules_parse(state->arena, table, written->schema);
}

static void
set_version(PmTable *table, PmVersion version)
{
	table->state->version = version;
	table->snapshot = version.snapshot ? version.snapshot->snapshot : NULL;
	table->schema = version.schema ? version.schema->schema : NULL;
}

/* Looks for a version, and tells if it has a snapshot. */
static bool
choose_version(const Opening *opening, PmTable *table, PmChoice choice)
{
	if (choice.tag)
		pm_check_name("tag", choice.tag);
	set_version(table, pm_version_find(opening->arena, opening->access,
									   &table->state->branch, choice,
									   opening->request->max_staleness_ms));
	return table->snapshot != NULL;
}

/* A snapshot that was chosen is read by its own schema, not by the newest. */
static void
finish_table(const Opening *opening, PmTable *table, PmChoice choice)
{
	const PmDocument *written = table->state->version.schema;

	if (choice.kind != PM_CHOOSE_NEWEST && table->snapshot &&
		table->snapshot->schema_id != written->schema->id)
		written = older_schema(table,
							   pm_io_create(opening->arena, table->store,
											opening->access->settings,
											opening->access->counters),
							   table->snapshot->schema_id);
	set_schema(table, written);
}

static PmChoice
requested_choice(const PmTableRequest *request)
{
	if (request->snapshot_id != 0)
		return (PmChoice){PM_CHOOSE_ID, request->snapshot_id};
	if (request->tag)
		return (PmChoice){PM_CHOOSE_TAG, 0, request->tag};
	if (request->has_as_of)
		return (PmChoice){PM_CHOOSE_TIME, request->as_of_ms};
	return (PmChoice){PM_CHOOSE_NEWEST};
}

/* "scan.version" is a tag if there is one, else a watermark or an id. */
static PmChoice
stored_version(const Opening *opening, PmTable *table, const char *version)
{
	PmChoice tag = {PM_CHOOSE_TAG, 0, version};

	if (choose_version(opening, table, tag))
		return tag;
	if (pm_numbered_name(version, "watermark-") >= 0)
		return (PmChoice){PM_CHOOSE_WATERMARK,
						  pm_numbered_name(version, "watermark-")};
	if (pm_numbered_name(version, "") >= 0)
		return (PmChoice){PM_CHOOSE_ID, pm_numbered_name(version, "")};
	return tag;
}

static PmChoice
stored_timestamp(const Opening *opening, const PmTable *table, const char *text)
{
	static const PmType instant = {.kind = PM_TIMESTAMP_LTZ, .precision = 3};
	PmBuffer			scratch = pm_buffer(opening->arena);
	PmValue				micros;

	if (!pm_java_parse(pm_cstring_bytes(text), &instant,
					   table->writer_time_zone, &scratch, &micros))
		pm_refuse_option(table, "scan.timestamp", "It is not a timestamp.");
	return (PmChoice){PM_CHOOSE_TIME, (int64_t) (micros.number / 1000)};
}

/* A table's own options may choose its snapshot, as a query's would. */
static PmChoice
stored_choice(const Opening *opening, PmTable *table)
{
	static const struct
	{
		const char	*name;
		PmChoiceKind kind;
	} numbers[] = {{"scan.snapshot-id", PM_CHOOSE_ID},
				   {"scan.timestamp-millis", PM_CHOOSE_TIME},
				   {"log.scan.timestamp-millis", PM_CHOOSE_TIME},
				   {"scan.watermark", PM_CHOOSE_WATERMARK}};
	const PmSchema *schema = table->schema;
	const char	   *value;

	for (int i = 0; i < pm_lengthof(numbers); i++)
		if (pm_schema_option(schema, numbers[i].name))
			return (PmChoice){numbers[i].kind,
							  pm_schema_number(schema, numbers[i].name, 0)};
	if ((value = pm_schema_option(schema, "scan.tag-name")) != NULL)
		return (PmChoice){PM_CHOOSE_TAG, 0, value};
	if ((value = pm_schema_option(schema, "scan.timestamp")) != NULL)
		return stored_timestamp(opening, table, value);
	if ((value = pm_schema_option(schema, "scan.version")) != NULL)
		return stored_version(opening, table, value);
	return (PmChoice){PM_CHOOSE_NEWEST};
}

/*
 * Finds a branch's version by the choice, which is updated if the branch's
 * options make it.  Returns NULL if there is no such branch.
 */
static PmTable *
find_branch(const Opening *opening, const char *branch, PmChoice *choice)
{
	PmTable *table =
		locate_table(opening, branch, opening->request->max_staleness_ms);

	if (table == NULL)
		return NULL;
	choose_version(opening, table, *choice);
	if (table->schema && choice->kind == PM_CHOOSE_NEWEST)
	{
		*choice = stored_choice(opening, table);
		if (choice->kind != PM_CHOOSE_NEWEST)
			choose_version(opening, table, *choice);
	}
	return table->schema ? table : NULL;
}

static pm_noreturn void
report_missing_branch(const Opening *opening)
{
	const PmTableRequest *request = opening->request;
	PmTable				 *root = locate_table(opening, NULL, 0);

	if (root != NULL && branch_or_null(request->branch))
		choose_version(opening, root, (PmChoice){PM_CHOOSE_NEWEST});
	if (root != NULL && root->schema == NULL)
		pm_catalog_report_missing(opening->arena, opening->access, request,
								  &root->state->branch.entry);
	pm_error(PM_ERROR_NO_OBJECT,
			 "branch \"%s\" of Paimon table \"%s.%s\" does not exist",
			 request->branch ? request->branch : "main", request->database,
			 request->table);
}

/*
 * Opens a second branch as it was when the table's snapshot was committed.  It
 * is NULL if it does not exist, which Paimon only logs.
 */
static PmTable *
open_other_branch(const Opening *opening, const PmTable *table,
				  const char *branch)
{
	PmChoice choice = requested_choice(opening->request);
	bool	 by_id = choice.kind == PM_CHOOSE_ID;
	PmTable *other;

	if (by_id)
		choice = (PmChoice){PM_CHOOSE_TIME, table->snapshot->time_ms};
	other = find_branch(opening, branch, &choice);
	if (other == NULL)
		return NULL;

	/* Paimon then takes the branch's first snapshot, later though it is. */
	if (by_id && other->snapshot == NULL)
		choose_version(opening, other, (PmChoice){PM_CHOOSE_ID, 1});
	if (other->schema == NULL)
		return NULL;
	if (other->snapshot == NULL && choice.kind != PM_CHOOSE_NEWEST &&
		choice.kind != PM_CHOOSE_TIME)
		pm_version_report_missing(opening->arena, opening->access,
								  &other->state->branch, choice);
	if (other->snapshot == NULL)
		return NULL;
	finish_table(opening, other, choice);
	return other;
}

/* Can the columns and partitions of one schema stand in for the other's? */
static bool
schemas_agree(const PmSchema *a, const PmSchema *b, bool by_name)
{
	if (a->row->nfields != b->row->nfields ||
		a->partition.count != b->partition.count)
		return false;
	for (int i = 0; i < a->row->nfields; i++)
		if (!pm_type_equal(a->row->fields[i].type, b->row->fields[i].type) ||
			(by_name &&
			 strcmp(a->row->fields[i].name, b->row->fields[i].name) != 0))
			return false;
	for (int i = 0; i < a->partition.count; i++)
		if (a->partition.positions[i] != b->partition.positions[i])
			return false;
	return true;
}

/* Returns whichever of the two branches is read first. */
static PmTable *
add_other_branch(const Opening *opening, PmTable *table)
{
	bool is_primary =
		is_blank(pm_schema_option(table->schema, "scan.fallback-branch"));
	const char *option =
		is_primary ? "scan.primary-branch" : "scan.fallback-branch";
	const char *branch = pm_schema_option(table->schema, option);
	PmTable	   *other;

	if (is_blank(branch) ||
		strcmp(branch, table->branch ? table->branch : "main") == 0)
		return table;
	other = open_other_branch(opening, table, branch);
	if (other == NULL)
		return table;
	if (!schemas_agree(table->schema, other->schema, is_primary))
		pm_refuse_option(
			table, option,
			"The two branches differ in their columns or partition keys.");
	if (!is_primary)
	{
		table->fallback = other;
		return table;
	}
	other->fallback = table;
	return other;
}

PmTable *
pm_table_open(PmArena *arena, const PmAccess *access,
			  const PmTableRequest *request)
{
	Opening	 opening = {arena, access, request};
	PmChoice choice = requested_choice(request);
	PmTable *table = find_branch(&opening, request->branch, &choice);

	if (table == NULL)
		report_missing_branch(&opening);
	if (table->snapshot == NULL && choice.kind != PM_CHOOSE_NEWEST)
		pm_version_report_missing(arena, access, &table->state->branch, choice);
	if (request->branch == NULL &&
		branch_or_null(pm_schema_option(table->schema, "branch")))
		pm_refuse_option(
			table, "branch",
			"Name the branch to read in the foreign table's options.");
	finish_table(&opening, table, choice);
	return add_other_branch(&opening, table);
}

/*
 * A description holds four strings for each branch, each led by its length: the
 * name, the newest schema, the snapshot, and the schema that is read by.
 */
static void
put_bytes(PmBuffer *out, PmBytes bytes)
{
	uint64_t length = bytes.length;

	pm_buffer_append(out, &length, sizeof(length));
	pm_buffer_append(out, bytes.data, bytes.length);
}

static void
put_document(PmBuffer *out, const PmDocument *document)
{
	put_bytes(out, document ? document->json : (PmBytes){0});
}

static PmBytes
take_bytes(PmCursor *cursor)
{
	return pm_read_bytes(cursor, pm_read_le64(cursor));
}

static const PmDocument *
take_document(PmCursor *cursor, const PmTableState *state, PmDocumentKind kind)
{
	PmBytes json = take_bytes(cursor);

	if (json.length == 0)
		return NULL;
	return pm_branch_document(state->arena, &state->branch, kind, json,
							  state->branch.folder);
}

PmBytes
pm_table_describe(PmArena *arena, const PmTable *table)
{
	PmBuffer out = pm_buffer(arena);

	for (; table != NULL; table = table->fallback)
	{
		const PmTableState *state = table->state;

		put_bytes(&out, pm_cstring_bytes(table->branch ? table->branch : ""));
		put_document(&out, state->version.schema);
		put_document(&out, state->version.snapshot);
		put_document(&out, state->written == state->version.schema
							   ? NULL
							   : state->written);
	}
	return pm_buffer_bytes(&out);
}

static PmTable *
restore_branch(const Opening *opening, PmCursor *cursor)
{
	PmTable *table = locate_table(
		opening, pm_bytes_cstring(opening->arena, take_bytes(cursor)),
		INT64_MAX);
	const PmDocument *written;
	PmVersion		  version;

	if (table == NULL)
		report_missing_branch(opening);
	version.schema = take_document(cursor, table->state, PM_DOCUMENT_SCHEMA);
	version.snapshot =
		take_document(cursor, table->state, PM_DOCUMENT_SNAPSHOT);
	written = take_document(cursor, table->state, PM_DOCUMENT_SCHEMA);
	pm_check(version.schema != NULL, "description of a table has no schema");
	set_version(table, version);
	set_schema(table, written ? written : version.schema);
	return table;
}

PmTable *
pm_table_restore(PmArena *arena, const PmAccess *access,
				 const PmTableRequest *request, PmBytes description)
{
	Opening	 opening = {arena, access, request};
	PmCursor cursor = pm_cursor(description);
	PmTable *table = restore_branch(&opening, &cursor);

	if (pm_cursor_left(&cursor) > 0)
		table->fallback = restore_branch(&opening, &cursor);
	return table;
}

PmTable *
pm_table_with_snapshot(PmArena *arena, const PmTable *table, PmBytes json)
{
	PmTable		 *copy = pm_new(arena, PmTable);
	PmTableState *state = pm_new(arena, PmTableState);

	*state = *table->state;
	state->arena = arena;
	memset(&state->schemas, 0, sizeof(state->schemas));
	state->version.snapshot =
		pm_branch_document(arena, &state->branch, PM_DOCUMENT_SNAPSHOT, json,
						   state->branch.folder);
	*copy = *table;
	copy->state = state;
	copy->snapshot = state->version.snapshot->snapshot;
	return copy;
}
