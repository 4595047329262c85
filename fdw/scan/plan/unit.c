/*
 * unit.c
 *		What the manifests tell of a file's rows, without opening it.
 */
#include "scan/plan/split.h"
#include "table/binary_row.h"
#include "table/bounds.h"
#include "table/paths.h"

typedef struct UnitInBucket
{
	const PmBucket *bucket;
	const PmUnit   *unit;
} UnitInBucket;

const PmFileDetails *
pm_part_details(const PmBucket *bucket, PmUnitPart *part)
{
	if (!part->has_details)
		pm_file_details(bucket->memory->arena, bucket->partition, &part->file,
						&part->details);
	part->has_details = true;
	return &part->details;
}

char *
pm_part_path(PmArena *arena, const PmBucket *bucket, PmUnitPart *part)
{
	return pm_data_path(arena, bucket->layout->table, bucket->partition,
						part->file.bucket, pm_part_details(bucket, part));
}

/* Hive and Spark keep partition columns out of their files. */
static const PmType *
row_without_partition(PmArena *arena, const PmSchema *schema)
{
	PmType	*row;
	PmField *fields;

	if (schema->partition.count == 0)
		return schema->row;
	row = pm_new(arena, PmType);
	fields = pm_new_array(arena, PmField, schema->row->nfields);
	*row = (PmType){.kind = PM_ROW, .fields = fields};
	for (int i = 0; i < schema->row->nfields; i++)
		if (!pm_field_list_has(schema->partition, i))
			fields[row->nfields++] = schema->row->fields[i];
	return row;
}

PmReader *
pm_part_reader(PmArena *arena, const PmBucket *bucket, PmUnitPart *part,
			   const char *path)
{
	const PmFileDetails *details = pm_part_details(bucket, part);
	PmReaderFile		 file = {.path = path,
								 .format = pm_data_format(details->name),
								 .size = details->size,
								 .row_count = part->file.row_count,
								 .stamp = details->creation_ms,
								 .is_migrated = part->file.is_migrated};

	if (file.format == PM_FORMAT_ORC)
		file.row = row_without_partition(arena, part->file.schema);
	return pm_reader_create(arena, bucket->layout->reads, &file);
}

PmCacheKey
pm_unit_files_key(const PmBucket *bucket, const PmUnit *unit)
{
	PmCacheKey key = {unit->rows.first, unit->rows.end};

	for (int i = 0; i < unit->nparts; i++)
	{
		const PmFileDetails *details = pm_part_details(bucket, &unit->parts[i]);
		char				*path =
			pm_part_path(bucket->memory->arena, bucket, &unit->parts[i]);
		PmCacheKey file = pm_store_key(bucket->layout->table->store, path);

		/* Partitions that are NULL, empty or blank share one folder. */
		key = pm_key_named(pm_key_numbered(key, file.low, file.high),
						   bucket->partition->row);
		key = pm_key_numbered(key, details->size, details->creation_ms);
		pm_free(path);
	}
	return pm_read_context_key(bucket->layout->reads, key);
}

PmCacheKey
pm_split_key(const PmSplit *split)
{
	const PmBucket *bucket = split->bucket;
	bool has_levels = split->nunits > 1 && bucket->layout->table->rules.lookup;
	PmCacheKey key = {0};

	for (int i = 0; i < split->nunits; i++)
	{
		const PmUnit	  *unit = &split->units[i];
		const PmIndexFile *deletions =
			&pm_part_details(bucket, unit->parts)->deletion_vector;
		PmCacheKey files = pm_unit_files_key(bucket, unit);

		key = pm_key_numbered(key, files.low, files.high);
		if (has_levels)
			key = pm_key_numbered(key, unit->parts->file.level, 0);
		if (deletions->name != NULL)
			key = pm_key_named(pm_key_numbered(key, deletions->offset, 1),
							   pm_cstring_bytes(deletions->name));
	}
	return key;
}

bool
pm_unit_may_retract(const PmBucket *bucket, const PmUnit *unit)
{
	return bucket->layout->key.count > 0 &&
		   pm_part_details(bucket, unit->parts)->delete_row_count != 0;
}

static PmStats
constant_stats(const PmValue *value, int64_t rows)
{
	return (PmStats){*value, *value, value->is_null ? rows : 0, rows, false};
}

/* A file's first and last key bound its leading key column, untruncated. */
static PmStats
leading_key_stats(const PmDataFile *file, const PmType *type)
{
	PmStats stats = {pm_binary_row_field(file->min_key, 0, type),
					 pm_binary_row_field(file->max_key, 0, type), 0,
					 file->row_count, pm_type_is_float(type)};

	if (stats.min.is_null)
		stats.null_count = -1;
	return stats;
}

bool
pm_unit_stats(const PmBucket *bucket, const PmUnit *unit, int column,
			  PmStats *stats)
{
	PmLayout			 *layout = bucket->layout;
	PmUnitPart			 *part = pm_unit_part(unit, column);
	const PmStoredColumn *stored =
		part ? pm_layout_stored(layout, part->file.schema, column) : NULL;
	bool is_key = layout->key.count > 0 && column == layout->key.items[0];

	/* The constants are NULL for all but partition columns. */
	if (layout->columns[column].partition_field >= 0 || stored == NULL ||
		stored->type == NULL)
	{
		*stats = constant_stats(&bucket->constants[column],
								unit->parts->file.row_count);
		return true;
	}
	if (!layout->prunable[column] || stored->cast || stored->depth > 1 ||
		part->is_side)
		return false;
	if (is_key)
		*stats = leading_key_stats(&part->file, stored->type);
	else if (!pm_file_stats(&part->file, stored->position, stats))
		return false;
	pm_bounds_correct(&part->file, stored->type, is_key, stats);
	stats->floats = pm_type_is_float(stored->type);
	return true;
}

static bool
unit_stats(void *argument, int column, PmStats *stats)
{
	const UnitInBucket *subject = argument;

	return pm_unit_stats(subject->bucket, subject->unit, column, stats);
}

PmVerdict
pm_unit_verdict(const PmBucket *bucket, const PmUnit *unit,
				const PmPredicate *predicate)
{
	UnitInBucket subject = {bucket, unit};

	return pm_predicate_verdict(predicate, unit_stats, &subject);
}

static bool
summary_stats(const PmSummary *summary, int column, PmStats *stats, bool *exact)
{
	const PmSplit  *split = summary->state;
	const PmLayout *layout = split->bucket->layout;
	const PmType   *type = pm_layout_type(layout, column);
	bool is_whole = summary->row_count == split->units->parts->file.row_count;

	if (!pm_unit_stats(split->bucket, split->units, column, stats))
		return false;

	/* Bounds of bytes are truncated, and those of floats may miss NaN. */
	*exact =
		is_whole && pm_type_storage(type) != PM_STORAGE_BYTES && !stats->floats;
	*exact |= layout->columns[column].partition_field >= 0;
	if (stats->null_count == stats->row_count)
		stats->null_count = summary->row_count;
	else if (stats->null_count > 0 && !is_whole)
		stats->null_count = -1;
	stats->row_count = summary->row_count;
	return true;
}

bool
pm_split_summarize(const PmSplit *split, PmSummary *summary)
{
	const PmUnit	  *unit = split->units;
	const PmIndexFile *deletions;
	int64_t			   rows = unit->rows.end - unit->rows.first;

	if (split->nunits > 1 || pm_unit_may_retract(split->bucket, unit) ||
		pm_unit_verdict(split->bucket, unit, split->plan->predicate) !=
			PM_ALL_ROWS)
		return false;
	deletions = &pm_part_details(split->bucket, unit->parts)->deletion_vector;
	if (deletions->name != NULL)
	{
		if (deletions->cardinality < 0 || deletions->cardinality >= rows ||
			rows != unit->parts->file.row_count)
			return false;
		rows -= deletions->cardinality;
	}
	*summary = (PmSummary){rows, summary_stats, (void *) split};
	return true;
}
