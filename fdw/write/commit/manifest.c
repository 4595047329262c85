/*
 * manifest.c
 *		Reads, folds, merges and writes manifests and their lists.
 */
#include "write/commit/manifest.h"

#include "base/bytes_set.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/types/packed.h"
#include "io/write.h"
#include "table/binary_row.h"
#include "table/paths.h"
#include "write/commit/avro_file.h"

#define RECORD_VERSION 2

/* Java's defaults for "manifest.target-file-size" and ".merge-min-count". */
#define MANIFEST_SIZE (8 * PM_MB)
#define MERGE_COUNT	  30

enum
{
	LIST_VERSION,
	LIST_NAME,
	LIST_SIZE,
	LIST_ADDED,
	LIST_DELETED,
	LIST_PARTITION_STATS,
	LIST_SCHEMA_ID = LIST_PARTITION_STATS + 3,
	LIST_MIN_BUCKET,
	LIST_MAX_BUCKET,
	LIST_MIN_LEVEL,
	LIST_MAX_LEVEL,
	LIST_MIN_ROW_ID,
	LIST_MAX_ROW_ID,
	LIST_TOTAL_BUCKETS,
	LIST_EXTRA_FILES,
	LIST_NFIELDS
};

static const PmType an_int = {PM_INT, true};
static const PmType a_long = {PM_BIGINT, true};
static const PmType a_string = {PM_VARCHAR, true, INT32_MAX};
static const PmType some_bytes = {PM_VARBINARY, true, INT32_MAX};
static const PmType maybe_int = {PM_INT};
static const PmType maybe_long = {PM_BIGINT};
static const PmType maybe_time = {PM_TIMESTAMP, false, 3};
static const PmType maybe_string = {PM_VARCHAR, false, INT32_MAX};
static const PmType maybe_bytes = {PM_VARBINARY, false, INT32_MAX};

static const PmField count_element = {-1, "element", &maybe_long};
static const PmField long_element = {-1, "element", &a_long};
static const PmField string_element = {-1, "element", &a_string};

static const PmType strings = {PM_ARRAY, true, 0, 0, 1, &string_element};
static const PmType maybe_strings = {PM_ARRAY, false, 0, 0, 1, &string_element};
static const PmType maybe_longs = {PM_ARRAY, false, 0, 0, 1, &long_element};
static const PmType maybe_counts = {PM_ARRAY, false, 0, 0, 1, &count_element};

static const PmCursorColumn entry_fields[PM_ENTRY_NFIELDS] = {
	{{"_VERSION"}, &an_int},
	{{"_KIND"}, &an_int},
	{{"_PARTITION"}, &some_bytes},
	{{"_BUCKET"}, &an_int},
	{{"_TOTAL_BUCKETS"}, &an_int},
	{{"_FILE", "_FILE_NAME"}, &a_string},
	{{"_FILE", "_FILE_SIZE"}, &a_long},
	{{"_FILE", "_ROW_COUNT"}, &a_long},
	{{"_FILE", "_MIN_KEY"}, &some_bytes},
	{{"_FILE", "_MAX_KEY"}, &some_bytes},
	{{"_FILE", "_KEY_STATS", "_MIN_VALUES"}, &some_bytes},
	{{"_FILE", "_KEY_STATS", "_MAX_VALUES"}, &some_bytes},
	{{"_FILE", "_KEY_STATS", "_NULL_COUNTS"}, &maybe_counts},
	{{"_FILE", "_VALUE_STATS", "_MIN_VALUES"}, &some_bytes},
	{{"_FILE", "_VALUE_STATS", "_MAX_VALUES"}, &some_bytes},
	{{"_FILE", "_VALUE_STATS", "_NULL_COUNTS"}, &maybe_counts},
	{{"_FILE", "_MIN_SEQUENCE_NUMBER"}, &a_long},
	{{"_FILE", "_MAX_SEQUENCE_NUMBER"}, &a_long},
	{{"_FILE", "_SCHEMA_ID"}, &a_long},
	{{"_FILE", "_LEVEL"}, &an_int},
	{{"_FILE", "_EXTRA_FILES"}, &strings},
	{{"_FILE", "_CREATION_TIME"}, &maybe_time},
	{{"_FILE", "_DELETE_ROW_COUNT"}, &maybe_long},
	{{"_FILE", "_EMBEDDED_FILE_INDEX"}, &maybe_bytes},
	{{"_FILE", "_FILE_SOURCE"}, &maybe_int},
	{{"_FILE", "_VALUE_STATS_COLS"}, &maybe_strings},
	{{"_FILE", "_EXTERNAL_PATH"}, &maybe_string},
	{{"_FILE", "_FIRST_ROW_ID"}, &maybe_long},
	{{"_FILE", "_WRITE_COLS"}, &maybe_strings},
	{{"_FILE", "_WRITE_COLS_SEQUENCES"}, &maybe_longs},
};

static const PmCursorColumn list_fields[LIST_NFIELDS] = {
	{{"_VERSION"}, &an_int},
	{{"_FILE_NAME"}, &a_string},
	{{"_FILE_SIZE"}, &a_long},
	{{"_NUM_ADDED_FILES"}, &a_long},
	{{"_NUM_DELETED_FILES"}, &a_long},
	{{"_PARTITION_STATS", "_MIN_VALUES"}, &some_bytes},
	{{"_PARTITION_STATS", "_MAX_VALUES"}, &some_bytes},
	{{"_PARTITION_STATS", "_NULL_COUNTS"}, &maybe_counts},
	{{"_SCHEMA_ID"}, &a_long},
	{{"_MIN_BUCKET"}, &maybe_int},
	{{"_MAX_BUCKET"}, &maybe_int},
	{{"_MIN_LEVEL"}, &maybe_int},
	{{"_MAX_LEVEL"}, &maybe_int},
	{{"_MIN_ROW_ID"}, &maybe_long},
	{{"_MAX_ROW_ID"}, &maybe_long},
	{{"_TOTAL_BUCKETS"}, &maybe_int},
	{{"_EXTRA_FILES"}, &maybe_strings},
};

static const PmAvroLayout entry_layout = {PM_ENTRY_NFIELDS, entry_fields};
static const PmAvroLayout list_layout = {LIST_NFIELDS, list_fields};

static PmValue *
new_record(PmArena *arena, const PmAvroLayout *layout)
{
	PmValue *record = pm_new_array(arena, PmValue, layout->nfields);

	for (int i = 0; i < layout->nfields; i++)
		record[i].is_null = !layout->fields[i].type->not_null;
	record[0] = pm_number_value(RECORD_VERSION);
	return record;
}

PmValue *
pm_entry_fields(PmArena *arena)
{
	return new_record(arena, &entry_layout);
}

PmFileEntry
pm_entry_with(PmArena *arena, const PmFileEntry *entry, PmEntryField field,
			  int64_t number)
{
	PmValue *fields = pm_entry_fields(arena);

	memcpy(fields, entry->fields, PM_ENTRY_NFIELDS * sizeof(PmValue));
	fields[field] = pm_number_value(number);
	return (PmFileEntry){fields, entry->made};
}

PmFileEntry
pm_entry_deletion(PmArena *arena, const PmFileEntry *entry)
{
	PmFileEntry copy =
		pm_entry_with(arena, entry, PM_ENTRY_KIND, PM_KIND_DELETE);
	PmValue *fields = (PmValue *) copy.fields;

	for (int i = 0; i < PM_ENTRY_NFIELDS; i++)
		if (!fields[i].is_null &&
			pm_type_storage(entry_fields[i].type) == PM_STORAGE_BYTES)
			fields[i].bytes = pm_bytes_copy(arena, fields[i].bytes);
	return copy;
}

int
pm_compare_buckets(const void *a, const void *b)
{
	const PmValue *left = ((const PmFileEntry *) a)->fields;
	const PmValue *right = ((const PmFileEntry *) b)->fields;
	int			   order = pm_bytes_compare(left[PM_ENTRY_PARTITION].bytes,
											right[PM_ENTRY_PARTITION].bytes);

	return order ? order
				 : pm_order(left[PM_ENTRY_BUCKET].number,
							right[PM_ENTRY_BUCKET].number);
}

PmValue *
pm_partition_values(PmArena *arena, const PmSchema *schema, PmBytes row)
{
	PmValue *values = pm_new_array(arena, PmValue, schema->partition.count);

	for (int i = 0; i < schema->partition.count; i++)
		values[i] = pm_binary_row_field(row, i, pm_partition_type(schema, i));
	return values;
}

char *
pm_entry_path(PmArena *arena, const PmTable *table, const PmFileEntry *entry)
{
	const PmValue *external = &entry->fields[PM_ENTRY_EXTERNAL_PATH];
	PmFileDetails  file = {.name = pm_entry_name(entry)};
	PmPartition	   partition = {pm_partition_values(
		   arena, table->schema, entry->fields[PM_ENTRY_PARTITION].bytes)};

	if (!external->is_null)
		pm_refuse_writes(table, "It has files outside its own folder.");
	return pm_data_path(arena, table, &partition,
						(int32_t) pm_entry_number(entry, PM_ENTRY_BUCKET),
						&file);
}

void
pm_report_misfit(void)
{
	pm_error(PM_ERROR_INVALID_VALUE,
			 "a value does not fit the type of its Paimon column");
}

void
pm_put_manifest_row(PmBuffer *out, const PmSchema *schema, PmFieldList fields,
					const PmValue *values)
{
	const PmType **types =
		pm_new_array(out->arena, const PmType *, fields.count);
	uint32_t count = __builtin_bswap32((uint32_t) fields.count);

	for (int i = 0; i < fields.count; i++)
		types[i] = schema->row->fields[fields.positions[i]].type;
	pm_buffer_append(out, &count, sizeof(count));
	if (!pm_binary_row_write(out, fields.count, types, values))
		pm_report_misfit();
	pm_free(types);
}

PmValue
pm_manifest_row(PmArena *arena, const PmSchema *schema, PmFieldList fields,
				const PmValue *values)
{
	PmBuffer row = pm_buffer(arena);
	PmBytes	 copy;

	pm_put_manifest_row(&row, schema, fields, values);
	copy = pm_bytes_copy(arena, pm_buffer_bytes(&row));
	pm_buffer_free(&row);
	return pm_bytes_value(copy);
}

void
pm_manifest_stats(PmArena *arena, const PmSchema *schema, PmFieldList fields,
				  const PmColumnStats *stats, size_t length, PmValue *out)
{
	PmValue *minima = pm_new_array(arena, PmValue, 2 * fields.count);
	PmValue *maxima = minima + fields.count;
	PmBuffer counts = pm_buffer(arena);

	for (int i = 0; i < fields.count; i++)
	{
		const PmType *type = schema->row->fields[fields.positions[i]].type;
		PmValue		  count = pm_number_value(stats[i].null_count);

		minima[i] = pm_truncate_min(type, stats[i].min, length);
		maxima[i] = pm_truncate_max(arena, type, stats[i].max, length);
		if (!pm_bounds_are_usable(type, &maxima[i]))
			minima[i] = maxima[i] = PM_NULL;
		pm_pack(&counts, PM_STORAGE_INT64, &count);
	}
	out[0] = pm_manifest_row(arena, schema, fields, minima);
	out[1] = pm_manifest_row(arena, schema, fields, maxima);
	out[2] = pm_bytes_value(pm_bytes_copy(arena, pm_buffer_bytes(&counts)));
	pm_buffer_free(&counts);
	pm_free(minima);
}

/* A file that moves to another level keeps its name, so both identify it. */
void
pm_entries_fold(PmArena *arena, PmFileEntries *entries)
{
	PmArena	  *scratch = pm_arena_create(arena, "paimon fold");
	PmBytesSet identities = pm_bytes_set(scratch);
	PmBuffer   identity = pm_buffer(scratch);
	int		  *numbers = pm_new_array(scratch, int, entries->count);
	uint8_t	  *kinds = pm_new_array(scratch, uint8_t, entries->count);
	int		   kept = 0;

	for (int i = 0; i < entries->count; i++)
	{
		const PmFileEntry *entry = &entries->items[i];

		pm_check_interrupts();
		identity.length = 0;
		pm_buffer_printf(&identity, "%" PRId64 " %s",
						 pm_entry_number(entry, PM_ENTRY_LEVEL),
						 pm_entry_name(entry));
		numbers[i] = pm_bytes_set_add(&identities, pm_buffer_bytes(&identity));
		kinds[numbers[i]] |= pm_entry_adds(entry) ? 1 : 2;
	}
	for (int i = 0; i < entries->count; i++)
		if (kinds[numbers[i]] != (1 | 2))
			entries->items[kept++] = entries->items[i];
	entries->count = kept;
	pm_arena_delete(scratch);
}

const char *
pm_manifest_name(const PmValue *manifest)
{
	return (const char *) manifest[LIST_NAME].bytes.data;
}

/* Where records go as they are read: to one of the two. */
typedef struct Collector
{
	PmArena		   *arena;
	PmManifestList *list;
	PmFileEntries  *entries;
} Collector;

static void
collect_record(void *argument, const PmValue *record)
{
	Collector *collector = argument;

	pm_check(record[0].number == RECORD_VERSION, "it has an unknown version");
	if (collector->list != NULL)
		*PM_PUSH(collector->arena, *collector->list) = record;
	else
		*PM_PUSH(collector->arena, *collector->entries) =
			(PmFileEntry){record, -1};
}

static void
read_records(const PmTarget *target, const char *name, int64_t size,
			 Collector collector)
{
	PmArena *scratch = pm_arena_create(collector.arena, "paimon requests");

	pm_avro_read(collector.arena, pm_target_io(scratch, target),
				 collector.list ? &list_layout : &entry_layout,
				 pm_manifest_path(scratch, target->table, name), size,
				 collect_record, &collector);
	pm_arena_delete(scratch);
}

void
pm_list_read(PmArena *arena, const PmTarget *target, const char *name,
			 PmManifestList *out)
{
	read_records(target, name, -1, (Collector){arena, .list = out});
}

void
pm_manifests_read(PmArena *arena, const PmTarget *target,
				  PmManifestList manifests, PmFileEntries *out)
{
	for (int i = 0; i < manifests.count; i++)
		read_records(target, pm_manifest_name(manifests.items[i]),
					 (int64_t) manifests.items[i][LIST_SIZE].number,
					 (Collector){arena, .entries = out});
}

PmManifestList
pm_snapshot_manifests(PmArena *arena, const PmTarget *target,
					  const PmSnapshot *snapshot)
{
	PmManifestList list = {0};

	if (snapshot != NULL)
	{
		pm_list_read(arena, target, snapshot->base_list, &list);
		pm_list_read(arena, target, snapshot->delta_list, &list);
	}
	return list;
}

PmFileEntries
pm_live_files(PmArena *arena, const PmTarget *target,
			  const PmSnapshot *snapshot)
{
	PmFileEntries entries = {0};
	int			  kept = 0;

	pm_manifests_read(arena, target,
					  pm_snapshot_manifests(arena, target, snapshot), &entries);
	pm_entries_fold(arena, &entries);
	for (int i = 0; i < entries.count; i++)
		if (pm_entry_adds(&entries.items[i]))
			entries.items[kept++] = entries.items[i];
	entries.count = kept;
	return entries;
}

PmFileEntries
pm_delta_files(PmArena *arena, const PmTarget *target,
			   const PmSnapshot *snapshot)
{
	PmManifestList list = {0};
	PmFileEntries  entries = {0};

	pm_list_read(arena, target, snapshot->delta_list, &list);
	pm_manifests_read(arena, target, list, &entries);
	return entries;
}

/* Stores a file in the manifest folder, and returns its name. */
static const char *
store_file(PmArena *arena, PmTarget *target, const char *prefix,
		   PmBytes content)
{
	const char *name = pm_target_name(arena, target, prefix, "");
	const char *path = pm_manifest_path(arena, target->table, name);
	PmUpload   *upload;

	pm_target_note(target, path);
	upload = pm_upload_begin(arena, target->table->store, path);
	pm_upload_append(upload, content);
	pm_upload_finish(upload);
	return name;
}

/* Widens a range that is held in two neighbouring fields. */
static void
widen(PmValue *range, int64_t number)
{
	if (range[0].is_null || number < range[0].number)
		range[0] = pm_number_value(number);
	if (range[1].is_null || number > range[1].number)
		range[1] = pm_number_value(number);
}

static void
include_partition(const PmSchema *schema, const PmFileEntry *entry,
				  PmColumnStats *stats)
{
	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmType *type = pm_partition_type(schema, i);
		PmValue		  value = pm_binary_row_field(
				  entry->fields[PM_ENTRY_PARTITION].bytes, i, type);

		pm_stats_include(&stats[i], pm_type_storage(type), &value);
		stats[i].null_count += value.is_null;
	}
}

/*
 * The list's entry for a manifest of these entries, but for its name and size.
 */
static PmValue *
summarize(PmArena *arena, const PmSchema *schema, const PmFileEntry *entries,
		  int count)
{
	PmValue		 *record = new_record(arena, &list_layout);
	PmColumnStats stats[PM_MAX_KEY_COLUMNS];

	for (int i = 0; i < schema->partition.count; i++)
		stats[i] = pm_column_stats(arena);
	for (const PmFileEntry *entry = entries; entry < entries + count; entry++)
	{
		record[pm_entry_adds(entry) ? LIST_ADDED : LIST_DELETED].number++;
		record[LIST_SCHEMA_ID].number =
			pm_max(record[LIST_SCHEMA_ID].number,
				   pm_entry_number(entry, PM_ENTRY_SCHEMA_ID));
		widen(&record[LIST_MIN_BUCKET],
			  pm_entry_number(entry, PM_ENTRY_BUCKET));
		widen(&record[LIST_MIN_LEVEL], pm_entry_number(entry, PM_ENTRY_LEVEL));
		include_partition(schema, entry, stats);
	}
	pm_manifest_stats(arena, schema, schema->partition, stats, SIZE_MAX,
					  &record[LIST_PARTITION_STATS]);
	return record;
}

void
pm_manifests_write(PmArena *arena, PmTarget *target, PmFileEntries entries,
				   PmManifestList *out)
{
	for (int first = 0, end = 0; first < entries.count; first = end)
	{
		PmArena	   *scratch = pm_arena_create(arena, "paimon manifest");
		PmAvroFile *file = pm_avro_begin(scratch, &entry_layout);
		PmBytes		content;
		PmValue	   *record;

		while (end < entries.count && pm_avro_size(file) < MANIFEST_SIZE)
			pm_avro_add(file, entries.items[end++].fields);
		content = pm_avro_finish(file);
		record = summarize(arena, target->table->schema, &entries.items[first],
						   end - first);
		record[LIST_SIZE].number = content.length;
		record[LIST_NAME].bytes =
			pm_cstring_bytes(store_file(arena, target, "manifest-", content));
		*PM_PUSH(arena, *out) = record;
		pm_arena_delete(scratch);
	}
}

void
pm_manifests_merge(PmArena *arena, PmTarget *target, PmManifestList *list)
{
	int			  first = list->count;
	PmFileEntries entries = {0};

	while (first > 0 &&
		   list->items[first - 1][LIST_SIZE].number < MANIFEST_SIZE)
		first--;
	if (list->count - first < MERGE_COUNT)
		return;
	pm_manifests_read(
		arena, target,
		(PmManifestList){list->items + first, list->count - first}, &entries);
	pm_entries_fold(arena, &entries);
	list->count = first;
	pm_manifests_write(arena, target, entries, list);
}

const char *
pm_list_write(PmArena *arena, PmTarget *target, PmManifestList list,
			  int64_t *size)
{
	PmAvroFile *file = pm_avro_begin(arena, &list_layout);
	PmBytes		content;

	for (int i = 0; i < list.count; i++)
		pm_avro_add(file, list.items[i]);
	content = pm_avro_finish(file);
	*size = (int64_t) content.length;
	return store_file(arena, target, "manifest-list-", content);
}
