/*
 * system.c
 *		The system tables, which come from JSON files, folders and manifests.
 *
 * Partitions, keys and statistics are spelt as Java spells them, but for binary
 * values, of which Java prints an address and we print the hexadecimal digits.
 */
#include "table/system.h"

#include <math.h>
#include <stdlib.h>

#include "base/codec/json.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/types/calendar.h"
#include "base/types/java_text.h"
#include "base/types/packed.h"
#include "table/binary_row.h"
#include "table/manifest/records.h"
#include "table/paths.h"

/* Files that are asked for at once. */
#define FETCH_BATCH 256

/* About 3,000 years: a longer retention means "for ever". */
#define MAX_RETENTION_SECONDS 1e11

typedef enum MemberKind
{
	MEMBER_NAME, /* the file's, less its prefix */
	MEMBER_NUMBER,
	MEMBER_TEXT,
	MEMBER_JSON,
	MEMBER_MILLIS,
	MEMBER_WALL_CLOCK, /* an array, from the year down to nanoseconds */
	MEMBER_SECONDS
} MemberKind;

typedef struct Member
{
	const char *name;
	MemberKind	kind;
} Member;

/* A folder with a JSON file for each row. */
typedef struct Documents
{
	const char	 *folder;
	const char	 *prefix;
	bool		  are_numbered;
	int			  nmembers;
	const Member *members;
} Documents;

static void
add_value(PmSystemScan *scan, PmValue value)
{
	pm_assert(scan->row.count < PM_MAX_SYSTEM_COLUMNS);
	scan->row.values[scan->row.count++] = value;
}

static void
add_number(PmSystemScan *scan, PmInt128 number)
{
	add_value(scan, pm_number_value(number));
}

static void
add_text(PmSystemScan *scan, const char *text)
{
	add_value(scan, text ? pm_bytes_value(pm_cstring_bytes(text)) : PM_NULL);
}

/* Adds the instant at which the writer's clock showed these microseconds. */
static void
add_wall_clock(PmSystemScan *scan, PmInt128 micros)
{
	add_number(scan, pm_local_to_instant(scan->table->writer_time_zone,
										 micros * 1000) /
						 1000);
}

/* Hands the row over, and starts the next. */
static void
emit_row(PmSystemScan *scan)
{
	pm_check_interrupts();
	scan->take(scan->argument, &scan->row);
	scan->row.count = 0;
	pm_arena_reset(scan->row_arena);
}

/* Java leaves out the last parts of a time where they are zero. */
static PmInt128
wall_clock_micros(const json_t *parts)
{
	static const int64_t limits[] = {100000, 12, 31, 23, 59, 59, 999999999};
	int64_t				 numbers[pm_lengthof(limits)];
	PmDate				 date;

	for (int i = 0; i < pm_lengthof(limits); i++)
	{
		numbers[i] = json_integer_value(json_array_get(parts, i));
		pm_check(numbers[i] >= 0 && numbers[i] <= limits[i],
				 "it has an invalid time");
	}
	date = (PmDate){numbers[0], (int) numbers[1], (int) numbers[2]};
	pm_check(pm_date_exists(date), "it has an invalid date");
	return (PmInt128) pm_days_from_date(date) * PM_MICROS_PER_DAY +
		   (numbers[3] * 3600 + numbers[4] * 60 + numbers[5]) *
			   PM_MICROS_PER_SECOND +
		   numbers[6] / 1000;
}

static void
add_member(PmSystemScan *scan, const json_t *document, Member member)
{
	const json_t *value = json_object_get(document, member.name);

	if (value == NULL || json_is_null(value))
		add_value(scan, PM_NULL);
	else if (member.kind == MEMBER_TEXT)
		add_text(scan, pm_json_string(document, member.name));
	else if (member.kind == MEMBER_JSON)
		add_value(scan, pm_bytes_value(pm_json_text(scan->row_arena, value)));
	else if (member.kind == MEMBER_WALL_CLOCK)
		add_wall_clock(scan, wall_clock_micros(value));
	else if (member.kind == MEMBER_SECONDS)
		add_number(scan, llround(fmin(fabs(json_number_value(value)),
									  MAX_RETENTION_SECONDS) *
								 PM_MICROS_PER_SECOND));
	else
		add_number(scan,
				   (PmInt128) pm_json_need_integer(document, member.name) *
					   (member.kind == MEMBER_MILLIS ? 1000 : 1));
}

static void
emit_document(PmSystemScan *scan, const Documents *kind, const char *path,
			  PmBytes content)
{
	PmFileScope	  scope;
	const json_t *document;

	pm_scope_enter(&scope, path);
	document = pm_json_parse(scan->row_arena, content);
	for (int i = 0; i < kind->nmembers; i++)
	{
		if (kind->members[i].kind == MEMBER_NAME)
			add_text(scan, strrchr(path, '/') + 1 + strlen(kind->prefix));
		else
			add_member(scan, document, kind->members[i]);
	}
	emit_row(scan);
	pm_scope_leave(&scope);
}

/* Orders names that differ only in a number by that number. */
static int
compare_numbered(const void *a, const void *b)
{
	const char *left = *(const char *const *) a;
	const char *right = *(const char *const *) b;
	int			order = pm_order(strlen(left), strlen(right));

	return order ? order : strcmp(left, right);
}

/* The paths of a folder's files, or of its folders, that have the prefix. */
static PmNames
list_paths(PmSystemScan *scan, const char *folder, const Documents *kind,
		   bool wants_folders)
{
	PmListing listing = pm_list_folder(scan->arena, scan->io, folder);
	PmNames	  paths = {0};

	for (int i = 0; i < listing.count; i++)
	{
		const char *name = listing.entries[i].name;

		if (listing.entries[i].is_folder == wants_folders &&
			(kind->are_numbered
				 ? pm_numbered_name(name, kind->prefix) >= 0
				 : strncmp(name, kind->prefix, strlen(kind->prefix)) == 0))
			*PM_PUSH(scan->arena, paths) =
				pm_sprintf(scan->arena, "%s/%s", folder, name);
	}
	if (kind->are_numbered && paths.count > 0)
		qsort((void *) paths.items, paths.count, sizeof(char *),
			  compare_numbered);
	return paths;
}

/* A file that expires between the listing and its read is left out. */
static void
emit_documents(PmSystemScan *scan, const Documents *kind)
{
	const char *folder =
		pm_sprintf(scan->arena, "%s/%s",
				   pm_branch_folder(scan->arena, scan->table), kind->folder);
	PmNames paths = list_paths(scan, folder, kind, false);

	for (int first = 0; first < paths.count; first += FETCH_BATCH)
	{
		PmArena *batch = pm_arena_create(scan->arena, "paimon documents");
		int		 count = pm_min(paths.count - first, FETCH_BATCH);
		PmFetch *fetches[FETCH_BATCH];
		PmBytes	 content;

		for (int i = 0; i < count; i++)
			fetches[i] = pm_fetch_file(batch, scan->io, paths.items[first + i],
									   PM_MAX_DOCUMENT_SIZE);
		for (int i = 0; i < count; i++)
		{
			if (pm_fetch_content(fetches[i], &content))
				emit_document(scan, kind, paths.items[first + i], content);
		}
		pm_arena_delete(batch);
	}
}

void
pm_system_snapshots(PmSystemScan *scan)
{
	static const Member members[] = {{"id", MEMBER_NUMBER},
									 {"schemaId", MEMBER_NUMBER},
									 {"commitUser", MEMBER_TEXT},
									 {"commitIdentifier", MEMBER_NUMBER},
									 {"commitKind", MEMBER_TEXT},
									 {"timeMillis", MEMBER_MILLIS},
									 {"baseManifestList", MEMBER_TEXT},
									 {"deltaManifestList", MEMBER_TEXT},
									 {"changelogManifestList", MEMBER_TEXT},
									 {"totalRecordCount", MEMBER_NUMBER},
									 {"deltaRecordCount", MEMBER_NUMBER},
									 {"changelogRecordCount", MEMBER_NUMBER},
									 {"watermark", MEMBER_NUMBER},
									 {"nextRowId", MEMBER_NUMBER},
									 {"operation", MEMBER_TEXT},
									 {"writerVersion", MEMBER_TEXT}};

	emit_documents(scan, &(Documents){"snapshot", "snapshot-", true,
									  pm_lengthof(members), members});
}

void
pm_system_schemas(PmSystemScan *scan)
{
	static const Member members[] = {
		{"id", MEMBER_NUMBER},			{"fields", MEMBER_JSON},
		{"partitionKeys", MEMBER_JSON}, {"primaryKeys", MEMBER_JSON},
		{"options", MEMBER_JSON},		{"comment", MEMBER_TEXT},
		{"timeMillis", MEMBER_MILLIS}};

	emit_documents(scan, &(Documents){"schema", "schema-", true,
									  pm_lengthof(members), members});
}

void
pm_system_tags(PmSystemScan *scan)
{
	static const Member members[] = {{NULL, MEMBER_NAME},
									 {"id", MEMBER_NUMBER},
									 {"schemaId", MEMBER_NUMBER},
									 {"timeMillis", MEMBER_MILLIS},
									 {"totalRecordCount", MEMBER_NUMBER},
									 {"tagCreateTime", MEMBER_WALL_CLOCK},
									 {"tagTimeRetained", MEMBER_SECONDS}};

	emit_documents(scan, &(Documents){"tag", "tag-", false,
									  pm_lengthof(members), members});
}

void
pm_system_branches(PmSystemScan *scan)
{
	static const Documents branches = {.prefix = "branch-"};
	const char			  *folder =
		pm_sprintf(scan->arena, "%s/branch", scan->table->path);
	PmNames paths = list_paths(scan, folder, &branches, true);

	for (int i = 0; i < paths.count; i++)
	{
		add_text(scan,
				 strrchr(paths.items[i], '/') + 1 + strlen(branches.prefix));
		emit_row(scan);
	}
}

void
pm_system_options(PmSystemScan *scan)
{
	const PmSchema *schema = scan->table->schema;

	for (int i = 0; i < schema->noptions; i++)
	{
		add_text(scan, schema->options[i].name);
		add_text(scan, schema->options[i].value);
		emit_row(scan);
	}
}

typedef void (*PartitionVisitor)(PmSystemScan *scan, PmPartition *partition);
typedef void (*FileVisitor)(PmSystemScan *scan, PmPartition *partition,
							const PmDataFile	*file,
							const PmFileDetails *details, void *argument);

typedef enum Statistic
{
	NULL_COUNT,
	MINIMUM,
	MAXIMUM
} Statistic;

static void
add_buffer(PmSystemScan *scan, const PmBuffer *text)
{
	add_value(scan, pm_bytes_value(pm_buffer_bytes(text)));
}

/* Adds a number that is -1 where it is unknown. */
static void
add_known(PmSystemScan *scan, int64_t number)
{
	add_value(scan, number < 0 ? PM_NULL : pm_number_value(number));
}

static const PmField *
listed_field(const PmSchema *schema, const PmFieldList *list, int number)
{
	return &schema->row->fields[list->positions[number]];
}

/*
 * As a cast to a string gives it or, with no zone, as its Java object prints.
 */
static void
append_value(PmBuffer *text, const PmType *type, const PmValue *value,
			 const char *zone)
{
	if (value->is_null || type->kind >= PM_BLOB)
		pm_buffer_printf(text, "null");
	else if (type->kind >= PM_BINARY)
	{
		for (size_t i = 0; i < value->bytes.length; i++)
			pm_buffer_printf(text, "%02x", value->bytes.data[i]);
	}
	else if (zone != NULL)
		pm_java_text(text, type, value, zone);
	else
		pm_java_object_text(text, type, value);
}

/*
 * Adds a binary row of partition values as "{a, b}", or of a key as "[a, b]".
 */
static void
add_binary_row(PmSystemScan *scan, const PmSchema *schema, PmBytes row,
			   bool is_key)
{
	const PmFieldList *list = is_key ? &schema->key : &schema->partition;
	PmBuffer		   text = pm_buffer(scan->row_arena);

	if (row.length == 0 || (is_key && list->count == 0))
	{
		add_value(scan, PM_NULL);
		return;
	}
	pm_buffer_printf(&text, is_key ? "[" : "{");
	for (int i = 0; i < list->count; i++)
	{
		const PmType *type = listed_field(schema, list, i)->type;
		PmValue		  value =
			  type->kind >= PM_BLOB ? PM_NULL : pm_binary_row_field(row, i, type);

		pm_buffer_printf(&text, "%s", i > 0 ? ", " : "");
		append_value(&text, type, &value,
					 is_key ? NULL : scan->table->writer_time_zone);
	}
	pm_buffer_printf(&text, is_key ? "]" : "}");
	add_buffer(scan, &text);
}

static void
visit_partitions(PmSystemScan *scan, PartitionVisitor visit)
{
	PmFileSet *files =
		pm_files_open(scan->arena, scan->table, scan->io, scan->snapshots_kept,
					  pm_new(scan->arena, PmManifestCounters));
	PmPartitionWalk *walk = pm_files_walk(scan->arena, files, NULL);
	PmPartition		*partition;

	while ((partition = pm_partition_next(walk)) != NULL)
	{
		visit(scan, partition);
		pm_partition_release(partition);
	}
}

static void
visit_files(PmSystemScan *scan, PmPartition *partition, FileVisitor visit,
			void *argument)
{
	PmArena *arena = pm_arena_create(scan->arena, "paimon bucket");

	for (int64_t bucket = 0;
		 bucket <= INT32_MAX &&
		 (bucket = pm_partition_next_bucket(partition, (int32_t) bucket)) >= 0;
		 bucket++)
	{
		PmDataFiles files = {0};

		pm_check_interrupts();
		pm_partition_files(arena, partition, (int32_t) bucket, &files);
		for (int i = 0; i < files.count; i++)
		{
			PmFileDetails details;

			pm_file_details(arena, partition, &files.items[i], &details);
			visit(scan, partition, &files.items[i], &details, argument);
		}
		pm_arena_reset(arena);
	}
	pm_arena_delete(arena);
}

typedef struct PartitionTotals
{
	int64_t last_creation_ms;
	int64_t deleted_rows; /* -1 if a deletion vector does not say */
} PartitionTotals;

static void
total_file(PmSystemScan *scan, PmPartition *partition, const PmDataFile *file,
		   const PmFileDetails *details, void *argument)
{
	PartitionTotals	  *totals = argument;
	const PmIndexFile *vector = &details->deletion_vector;

	totals->last_creation_ms =
		pm_max(totals->last_creation_ms, details->creation_ms);
	if (vector->name != NULL && totals->deleted_rows >= 0 &&
		(vector->cardinality < 0 ||
		 __builtin_add_overflow(totals->deleted_rows, vector->cardinality,
								&totals->deleted_rows)))
		totals->deleted_rows = -1;
}

static void
emit_partition(PmSystemScan *scan, PmPartition *partition)
{
	const PmTable  *table = scan->table;
	const PmSchema *schema = table->schema;
	PmBuffer		name = pm_buffer(scan->row_arena);
	PartitionTotals totals = {0};

	visit_files(scan, partition, total_file, &totals);
	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmField *field = listed_field(schema, &schema->partition, i);

		pm_buffer_printf(&name, "%s%s=", i > 0 ? "/" : "", field->name);
		if (partition->values[i].is_null)
			pm_buffer_printf(&name, "%s", table->rules.default_partition_name);
		else
			append_value(&name, field->type, &partition->values[i],
						 table->writer_time_zone);
	}
	add_buffer(scan, &name);
	add_number(scan, partition->row_count);
	add_number(scan, partition->byte_count);
	add_number(scan, partition->file_count);
	add_wall_clock(scan, (PmInt128) totals.last_creation_ms * 1000);
	add_value(scan, partition->total_buckets == 0
						? PM_NULL
						: pm_number_value(partition->total_buckets));
	add_known(scan, totals.deleted_rows);
	emit_row(scan);
}

void
pm_system_partitions(PmSystemScan *scan)
{
	visit_partitions(scan, emit_partition);
}

static void
append_statistic(PmBuffer *text, const PmDataFile *file, int32_t field_id,
				 Statistic statistic)
{
	const PmType *row = file->schema->row;
	int			  position = pm_field_by_id(row, field_id);
	PmStats		  stats = {PM_NULL, PM_NULL, file->row_count};

	if (position >= 0 && !pm_file_stats(file, position, &stats))
		stats = (PmStats){PM_NULL, PM_NULL, -1};
	if (statistic == NULL_COUNT && stats.null_count >= 0)
		pm_buffer_printf(text, "%" PRId64, stats.null_count);
	else if (statistic == NULL_COUNT || position < 0)
		pm_buffer_printf(text, "null");
	else
		append_value(text, row->fields[position].type,
					 statistic == MINIMUM ? &stats.min : &stats.max, NULL);
}

/* Adds "{a=1, b=2}", by today's names, in the types that the file has. */
static void
add_statistic(PmSystemScan *scan, const PmDataFile *file,
			  const PmField *by_name, Statistic statistic)
{
	PmBuffer text = pm_buffer(scan->row_arena);

	pm_buffer_printf(&text, "{");
	for (int i = 0; i < scan->table->schema->row->nfields; i++)
	{
		pm_buffer_printf(&text, "%s%s=", i > 0 ? ", " : "", by_name[i].name);
		append_statistic(&text, file, by_name[i].id, statistic);
	}
	pm_buffer_printf(&text, "}");
	add_buffer(scan, &text);
}

static void
add_write_columns(PmSystemScan *scan, const PmFileDetails *details)
{
	PmBuffer names = pm_buffer(scan->row_arena);

	for (int i = 0; i < details->write_columns.count; i++)
	{
		PmValue name =
			pm_bytes_value(pm_cstring_bytes(details->write_columns.items[i]));

		pm_pack(&names, PM_STORAGE_BYTES, &name);
	}
	add_value(scan, details->has_write_columns
						? pm_bytes_value(pm_buffer_bytes(&names))
						: PM_NULL);
}

static void
emit_file(PmSystemScan *scan, PmPartition *partition, const PmDataFile *file,
		  const PmFileDetails *details, void *by_name)
{
	const char *extension = strrchr(details->name, '.');

	add_binary_row(scan, scan->table->schema, partition->row, false);
	add_number(scan, file->bucket);
	add_text(scan, details->external_path
					   ? details->external_path
					   : pm_data_path(scan->row_arena, scan->table, partition,
									  file->bucket, details));
	add_text(scan, extension ? extension + 1 : NULL);
	add_number(scan, file->schema->id);
	add_number(scan, file->level);
	add_number(scan, file->row_count);
	add_number(scan, details->size);
	add_binary_row(scan, file->schema, file->min_key, true);
	add_binary_row(scan, file->schema, file->max_key, true);
	add_statistic(scan, file, by_name, NULL_COUNT);
	add_statistic(scan, file, by_name, MINIMUM);
	add_statistic(scan, file, by_name, MAXIMUM);
	add_number(scan, details->min_sequence);
	add_number(scan, details->max_sequence);
	add_wall_clock(scan, (PmInt128) details->creation_ms * 1000);
	add_known(scan, details->delete_row_count);
	add_text(scan, details->source == 0	  ? "APPEND"
				   : details->source == 1 ? "COMPACT"
										  : NULL);
	add_known(scan, details->first_row_id);
	add_write_columns(scan, details);
	emit_row(scan);
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const PmField *) a)->name, ((const PmField *) b)->name);
}

static void
emit_files(PmSystemScan *scan, PmPartition *partition)
{
	const PmType *row = scan->table->schema->row;
	PmField		 *by_name = pm_new_array(scan->arena, PmField, row->nfields);

	memcpy(by_name, row->fields, row->nfields * sizeof(PmField));
	qsort(by_name, row->nfields, sizeof(PmField), compare_names);
	visit_files(scan, partition, emit_file, by_name);
	pm_free(by_name);
}

void
pm_system_files(PmSystemScan *scan)
{
	visit_partitions(scan, emit_files);
}

/* After the version, these are the system table's columns. */
static const PmRecordField list_fields[] = {
	{{"_VERSION"}, &pm_record_int},
	{{"_FILE_NAME"}, &pm_record_string},
	{{"_FILE_SIZE"}, &pm_record_long},
	{{"_NUM_ADDED_FILES"}, &pm_record_long},
	{{"_NUM_DELETED_FILES"}, &pm_record_long},
	{{"_SCHEMA_ID"}, &pm_record_long},
	{{"_PARTITION_STATS", "_MIN_VALUES"}, &pm_record_bytes},
	{{"_PARTITION_STATS", "_MAX_VALUES"}, &pm_record_bytes},
	{{"_MIN_ROW_ID"}, &pm_record_long},
	{{"_MAX_ROW_ID"}, &pm_record_long},
};

static const PmRecordLayout list_layout = {2, pm_lengthof(list_fields),
										   list_fields};

static void
emit_manifest(PmSystemScan *scan, const PmVector *columns, int row)
{
	for (int i = 1; i < list_layout.nfields; i++)
	{
		if (list_fields[i].type == &pm_record_bytes)
			add_binary_row(scan, scan->table->schema,
						   pm_record_field(&columns[i], row), false);
		else
			add_value(scan, pm_vector_value(&columns[i], row));
	}
	emit_row(scan);
}

void
pm_system_manifests(PmSystemScan *scan)
{
	const PmSnapshot *snapshot = scan->table->snapshot;
	PmReadContext	 *context = pm_records_context(scan->arena, scan->io);

	for (int i = 0; snapshot != NULL && i < 3; i++)
	{
		const char *name = i == 0	? snapshot->base_list
						   : i == 1 ? snapshot->delta_list
									: snapshot->changelog_list;
		PmRecords  *list;
		PmFileScope scope;
		int			count;

		if (name == NULL)
			continue;
		list = pm_records_open(
			pm_arena_create(scan->arena, "paimon list"), scan->io, context,
			&list_layout, pm_manifest_path(scan->arena, scan->table, name), -1);
		pm_scope_enter(&scope, list->path);
		while ((count = pm_records_next(list, list_layout.nfields)) > 0)
		{
			for (int row = 0; row < count; row++)
				emit_manifest(scan, list->columns, row);
		}
		pm_scope_leave(&scope);
	}
}
