/*
 * test_reconcile.c
 *		Files read as other types than they hold.
 */
#include "base/types/calendar.h"
#include "data_file.h"
#include "unit.h"

#define TYPES_PER_COLUMN 6
#define LEAVES_PER_TYPE	 4

/* The type of some column of a table that has one of nearly every type. */
static const PmType *
random_type(const PmType *scalars, const PmType *nested)
{
	const PmType *row = unit_random(4) == 0 ? nested : scalars;

	return row->fields[unit_random(row->nfields)].type;
}

static void
check_pruning(PmArena *arena, const DataFile *file, const PmField *field,
			  const PmVector *values)
{
	DataAccess *access = data_access(arena, true);
	PmColumn   *column = pm_reader_column(data_open(access, &file->source),
										  &field->name, 1, field->type);
	int			count = (int) file->source.row_count;
	PmRows		all = pm_rows(arena);

	pm_rows_add(&all, 0, count);
	for (int i = 0; i < LEAVES_PER_TYPE; i++)
	{
		const PmPredicate *leaf = data_random_leaf(arena, values, count);
		PmRows			   kept = pm_rows(arena);

		if (leaf->kind == PM_TRUE || leaf->kind == PM_FALSE)
			continue;
		while (!pm_column_prune(column, leaf, &all, &kept))
			pm_io_wait(access->io);
		data_check_kept(leaf, values, count, &kept);
	}
}

/* Returns false if the column is refused, or holds a value that is. */
static bool
check_column(PmArena *arena, const DataFile *file, const PmField *field)
{
	DataAccess *access = data_access(arena, unit_random(2));
	const PmVector *volatile values = NULL;

	if (RAISES(values = data_column(access, &file->source, field)))
	{
		CHECK(unit_error.code == PM_ERROR_UNSUPPORTED ||
			  unit_error.code == PM_ERROR_NUMERIC_RANGE ||
			  unit_error.code == PM_ERROR_DATETIME_RANGE);
		return false;
	}
	CHECK(values != NULL);
	if (!pm_type_is_packed(field->type))
		check_pruning(arena, file, field, values);
	return true;
}

TEST(any_type_is_refused_or_read_and_pruned_soundly)
{
	static const char *const tables[] = {
		"parquet_types", "parquet_nested", "parquet_pages", "parquet_bloom",
		"orc_types",	 "orc_nested",	   "orc_pages",		"orc_bloom",
		"avro_types",	 "avro_nested"};
	const PmType *scalars =
		data_files(arena, "formats.db/parquet_types").items->row;
	const PmType *nested =
		data_files(arena, "formats.db/parquet_nested").items->row;
	int nread = 0;

	unit_use_caches(true);
	for (int i = 0; i < pm_lengthof(tables); i++)
	{
		const DataFile *file =
			data_files(arena, pm_sprintf(arena, "formats.db/%s", tables[i]))
				.items;

		for (int trial = 0; trial < file->row->nfields * TYPES_PER_COLUMN;
			 trial++)
		{
			PmArena *scratch = pm_arena_create(arena, "trial");
			PmField	 field = file->row->fields[trial / TYPES_PER_COLUMN];

			field.type = random_type(scalars, nested);
			nread += check_column(scratch, file, &field);
			pm_arena_delete(scratch);
		}
	}
	CHECK(nread > 100);
}

TEST(hybrid_calendar_is_julian_until_1582)
{
	PmDate last = pm_hybrid_date_from_days(PM_GREGORIAN_CUTOVER - 1);

	CHECK(last.year == 1582 && last.month == 10 && last.day == 4);
	CHECK_EQUAL(pm_days_from_hybrid_date((PmDate){1500, 3, 1}) -
					pm_days_from_hybrid_date((PmDate){1500, 2, 28}),
				2);
	for (int i = 0; i < 10000; i++)
	{
		int64_t days = (int64_t) unit_random(2000000) - 1900000;

		CHECK_EQUAL(pm_days_from_hybrid_date(pm_hybrid_date_from_days(days)),
					days);
	}
}
