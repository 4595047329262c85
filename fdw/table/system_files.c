/*
 * system_files.c
 *		The system tables that come from manifests.
 *
 * Partitions, keys and statistics are spelt as Java spells them, but for binary
 * values, of which Java prints an address and we print the hexadecimal digits.
 */
#include <stdlib.h>

#include "base/host.h"
#include "base/types/java_text.h"
#include "base/types/packed.h"
#include "table/binary_row.h"
#include "table/manifest/records.h"
#include "table/paths.h"
#include "table/system.h"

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
	pm_system_add(scan, pm_bytes_value(pm_buffer_bytes(text)));
}

/* Adds a number that is -1 where it is unknown. */
static void
add_known(PmSystemScan *scan, int64_t number)
{
	pm_system_add(scan, number < 0 ? PM_NULL : pm_number_value(number));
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
		pm_system_add(scan, PM_NULL);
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
	pm_system_add_number(scan, partition->row_count);
	pm_system_add_number(scan, partition->byte_count);
	pm_system_add_number(scan, partition->file_count);
	pm_system_add_wall_clock(scan, (PmInt128) totals.last_creation_ms * 1000);
	pm_system_add(scan, partition->total_buckets == 0
							? PM_NULL
							: pm_number_value(partition->total_buckets));
	add_known(scan, totals.deleted_rows);
	pm_system_emit(scan);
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
	pm_system_add(scan, details->has_write_columns
							? pm_bytes_value(pm_buffer_bytes(&names))
							: PM_NULL);
}

static void
emit_file(PmSystemScan *scan, PmPartition *partition, const PmDataFile *file,
		  const PmFileDetails *details, void *by_name)
{
	const char *extension = strrchr(details->name, '.');

	add_binary_row(scan, scan->table->schema, partition->row, false);
	pm_system_add_number(scan, file->bucket);
	pm_system_add_text(scan,
					   details->external_path
						   ? details->external_path
						   : pm_data_path(scan->row_arena, scan->table,
										  partition, file->bucket, details));
	pm_system_add_text(scan, extension ? extension + 1 : NULL);
	pm_system_add_number(scan, file->schema->id);
	pm_system_add_number(scan, file->level);
	pm_system_add_number(scan, file->row_count);
	pm_system_add_number(scan, details->size);
	add_binary_row(scan, file->schema, file->min_key, true);
	add_binary_row(scan, file->schema, file->max_key, true);
	add_statistic(scan, file, by_name, NULL_COUNT);
	add_statistic(scan, file, by_name, MINIMUM);
	add_statistic(scan, file, by_name, MAXIMUM);
	pm_system_add_number(scan, details->min_sequence);
	pm_system_add_number(scan, details->max_sequence);
	pm_system_add_wall_clock(scan, (PmInt128) details->creation_ms * 1000);
	add_known(scan, details->delete_row_count);
	pm_system_add_text(scan, details->source == 0	? "APPEND"
							 : details->source == 1 ? "COMPACT"
													: NULL);
	add_known(scan, details->first_row_id);
	add_write_columns(scan, details);
	pm_system_emit(scan);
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
			pm_system_add(scan, pm_vector_value(&columns[i], row));
	}
	pm_system_emit(scan);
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
