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

/* Paimon's defaults: for a row group, and for the characters of a bound. */
#define ROW_GROUP_SIZE	 (128 * PM_MB)
#define CUT_BOUND_LENGTH 16

bool
pm_orc_may_alter(const PmType *type)
{
	return pm_type_is_timestamp(type) ||
		   (pm_type_is_string(type) && type->precision != INT32_MAX);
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

static bool
footer_misleads(const PmDataFile *file, const PmType *type)
{
	/* These are padded, or went through the writer's calendar. */
	if (file->is_orc)
		return type->kind == PM_CHAR || type->kind == PM_DATE ||
			   pm_type_is_timestamp(type);

	/*
	 * Java ignores the unit and the scale that another writer chose, and prints
	 * a string in hexadecimal unless the file says that it is one.
	 */
	return file->is_migrated &&
		   (pm_type_is_timestamp(type) || type->kind == PM_DECIMAL ||
			pm_type_is_string(type));
}

/* A row group ends by its size in memory, which is more than that on disk. */
static bool
may_have_row_groups(const PmDataFile *file)
{
	const char *size = pm_schema_option(file->schema, "parquet.block.size");

	return file->is_migrated ||
		   pm_schema_option(file->schema, "file.block-size") != NULL ||
		   pm_entry_file_size(file->entry[1]) >=
			   (size ? strtoll(size, NULL, 10) : ROW_GROUP_SIZE) / 2;
}

static bool
is_long(const PmValue *bound)
{
	return !bound->is_null && bound->bytes.length >= CUT_BOUND_LENGTH;
}

/*
 * A Parquet row group has no bounds if one is NaN, and no statistics at all if
 * they would exceed 4 kB.  Older releases gave the file those of its other
 * groups.  Their bounds are all there is to tell a column of long values by.
 */
static bool
may_miss_a_row_group(const PmDataFile *file, const PmType *type,
					 const PmStats *stats)
{
	bool is_prone = pm_type_is_float(type) ||
					(pm_type_storage(type) == PM_STORAGE_BYTES &&
					 (is_long(&stats->min) || is_long(&stats->max)));

	return is_prone && !file->is_orc && may_have_row_groups(file);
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

	if (!is_key && may_miss_a_row_group(file, type, stats))
	{
		stats->min = stats->max = PM_NULL;
		if (!pm_type_is_float(type))
			stats->null_count = -1;
	}
	if (footer_misleads(file, type))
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
