/*
 * bounds.c
 *		Where a manifest describes other values than its file gives back.
 *
 * Java makes a file's bounds of those in its footer, and loses something on the
 * way.  It prunes by them all the same, but the rows that count are those of
 * its unfiltered read.  A bound that is forgotten here costs a footer.
 */
#include <stdlib.h>

#include "base/types/calendar.h"
#include "table/bounds.h"
#include "table/segment/segment.h"

/* 1600-01-01, by when Java's two calendars agree. */
#define FIRST_GREGORIAN_DAY (-135140)

/* No two zones are as far apart. */
#define MOST_DAYS_MOVED 2

/* Paimon's defaults. */
#define ROW_GROUP_SIZE	  (128 * PM_MB)
#define PARQUET_PAGE_SIZE PM_MB

bool
pm_orc_may_alter(const PmType *type)
{
	return pm_type_is_timestamp(type) ||
		   (pm_type_is_string(type) && type->precision != INT32_MAX);
}

bool
pm_orc_may_cut_to(const PmType *type, PmBytes text)
{
	int64_t characters = 0;

	for (size_t i = 0; i < text.length; i++)
		characters += (text.data[i] & 0xc0) != 0x80;
	return characters >= type->precision;
}

int
pm_orc_sorted_keys(const PmSchema *schema)
{
	for (int i = 0; i < schema->key.count; i++)
	{
		const PmType *type = schema->row->fields[schema->key.positions[i]].type;

		if (pm_type_is_string(type) && pm_orc_may_alter(type))
			return i + 1;
	}
	return schema->key.count;
}

static PmValue
earliest_time(const PmType *type, PmInt128 stored)
{
	PmInt128 nanos = pm_timestamp_nanos(type, stored);

	if (nanos < (PmInt128) FIRST_GREGORIAN_DAY * PM_NANOS_PER_DAY)
		return PM_NULL;
	return pm_number_value(
		pm_timestamp_stored(type, nanos - MOST_DAYS_MOVED * PM_NANOS_PER_DAY));
}

PmValue
pm_orc_lower_bound(const PmType *type, PmValue value)
{
	if (value.is_null || !pm_orc_may_alter(type))
		return value;
	if (pm_type_is_timestamp(type))
		return earliest_time(type, value.number);

	value.bytes.length = pm_min(value.bytes.length, (size_t) type->precision);
	while (value.bytes.length > 0 &&
		   value.bytes.data[value.bytes.length - 1] == ' ')
		value.bytes.length--;
	return value;
}

/* These are padded, or went through the writer's calendar. */
static bool
orc_footer_misleads(const PmType *type)
{
	return type->kind == PM_CHAR || type->kind == PM_DATE ||
		   pm_type_is_timestamp(type);
}

/*
 * A row group ends by its size in memory.  That counts the last page of every
 * column before compression, so it can be far more than the size on disk.
 */
static bool
may_have_row_groups(const PmDataFile *file)
{
	const PmSchema *schema = file->schema;
	const char	   *size = pm_schema_option(schema, "parquet.block.size");
	int64_t room = size ? pm_max(strtoll(size, NULL, 10), 0) : ROW_GROUP_SIZE;

	room -= (int64_t) schema->row->nfields * PARQUET_PAGE_SIZE;
	return pm_entry_file_size(file->entry[1]) >= room / 2 ||
		   pm_schema_option(schema, "file.block-size") != NULL ||
		   pm_schema_option(schema, "parquet.block.row.count.limit") != NULL;
}

/*
 * A Parquet row group has no bounds if one is NaN, and no statistics at all if
 * they would exceed 4 kB.  Older releases gave the file those of its other
 * groups, and nothing in a manifest tells which release wrote a file.
 */
static bool
may_miss_a_row_group(const PmDataFile *file, const PmType *type)
{
	return (pm_type_is_float(type) ||
			pm_type_storage(type) == PM_STORAGE_BYTES) &&
		   !file->is_orc && may_have_row_groups(file);
}

/*
 * Where a bound has U+FFFD, perhaps incremented, or NULL.  Java puts that in
 * place of invalid bytes, which may have sorted on either side of it.
 */
static const uint8_t *
find_replacement(const PmValue *bound)
{
	for (size_t i = 1; !bound->is_null && i < bound->bytes.length; i++)
		if (bound->bytes.data[i - 1] == 0xef && bound->bytes.data[i] == 0xbf)
			return &bound->bytes.data[i - 1];
	return NULL;
}

void
pm_bounds_correct(const PmDataFile *file, const PmType *type, bool is_key,
				  PmStats *stats)
{
	const uint8_t *replacement;

	/*
	 * Java copies another writer's statistics from the column of the same name,
	 * whatever its type, unit or scale, and even if some row groups have none.
	 */
	if (!is_key && file->is_migrated)
	{
		stats->min = stats->max = PM_NULL;
		stats->null_count = -1;
	}
	if (!is_key && may_miss_a_row_group(file, type))
	{
		stats->min = stats->max = PM_NULL;
		if (!pm_type_is_float(type))
			stats->null_count = -1;
	}
	if (file->is_orc && orc_footer_misleads(type))
		stats->min = stats->max = PM_NULL;
	if (!pm_type_is_string(type))
		return;

	if ((replacement = find_replacement(&stats->min)) != NULL)
		stats->min.bytes.length = replacement - stats->min.bytes.data;
	if (find_replacement(&stats->max) != NULL)
		stats->max = PM_NULL;
	if (file->is_orc)
		stats->min = pm_orc_lower_bound(type, stats->min);
}
