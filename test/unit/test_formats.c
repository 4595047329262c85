/*
 * test_formats.c
 *		ORC, Avro and blob files: seeking, pruning, requests and damage.
 *
 * That they give Java's values is tested through SQL.  Here a plain read from
 * first row to last stands for those.
 */
#include <stdlib.h>

#include "base/types/calendar.h"
#include "base/types/packed.h"
#include "data_file.h"
#include "folder.h"
#include "slow_store.h"
#include "unit.h"

static const char *const tables[] = {
	"formats.db/orc_types",	  "formats.db/orc_nested",	"formats.db/orc_masked",
	"formats.db/orc_none",	  "formats.db/orc_bloom",	"formats.db/orc_zlib",
	"migrated.db/orc",		  "migrated.db/orc_v11",	"formats.db/avro_types",
	"formats.db/avro_nested", "formats.db/avro_masked", "formats.db/avro_null",
	"formats.db/avro_snappy", "evolution.db/blobs",
};

typedef void (*FileCheck)(PmArena *arena, const DataFile *file);

/* Checks one file of each format in each table, or in the one of $TABLE. */
static void
check_files(PmArena *arena, FileCheck check)
{
	const char *chosen = getenv("TABLE");

	for (int i = 0; i < (chosen ? 1 : pm_lengthof(tables)); i++)
	{
		PmArena	 *own = pm_arena_create(arena, "table");
		DataFiles files = data_files(own, chosen ? chosen : tables[i]);
		bool	  is_done[PM_FORMAT_BLOB + 1] = {[PM_FORMAT_PARQUET] = true};

		for (int j = 0; j < files.count; j++)
		{
			if (!is_done[files.items[j].source.format])
				check(own, &files.items[j]);
			is_done[files.items[j].source.format] = true;
		}
		pm_arena_delete(own);
	}
}

static bool
is_stored(const DataFile *file, const PmField *field)
{
	return file->source.format != PM_FORMAT_BLOB ||
		   strcmp(field->name, file->details.write_columns.items[0]) == 0;
}

static void
check_same(PmValue found, const PmVector *expected, int64_t row)
{
	PmValue value = pm_vector_value(expected, (int) row);

	CHECK(pm_value_compare(expected->storage, &found, &value) == 0);
}

/* Reads a column, and then each of its fields alone, in no order. */
static void
check_seeking(PmArena *arena, const DataFile *file, const char **path,
			  int depth, const PmType *type, const PmVector *expected)
{
	DataAccess *access = data_access(arena, true);
	PmReader   *reader = data_open(access, &file->source);
	PmColumn   *column = pm_reader_column(reader, path, depth, type);
	int64_t		count = file->source.row_count;

	for (int i = 0; i < 12; i++)
	{
		int64_t first = (int64_t) unit_random(count);

		for (int64_t row = first; row < pm_min(first + 1500, count); row++)
			check_same(data_value(access, column, row), expected, row);
		pm_reader_release(reader, count);
	}

	for (int i = 0; type->kind == PM_ROW && i < type->nfields; i++)
	{
		PmBuilder parts;
		PmVector  vector;

		pm_builder_init(&parts, arena, pm_type_storage(type->fields[i].type));
		for (int row = 0; row < count; row++)
		{
			PmCursor items = pm_cursor(pm_vector_bytes(expected, row));
			PmValue	 part = PM_NULL;

			for (int j = 0; j <= i && !pm_vector_is_null(expected, row); j++)
				part = pm_unpack(&items, pm_type_storage(type->fields[j].type));
			pm_builder_add(&parts, &part);
		}
		vector = pm_builder_vector(&parts);
		path[depth] = type->fields[i].name;
		check_seeking(arena, file, path, depth + 1, type->fields[i].type,
					  &vector);
	}
}

static void
check_file_seeking(PmArena *arena, const DataFile *file)
{
	for (int i = 0; i < file->row->nfields; i++)
	{
		const PmField  *field = &file->row->fields[i];
		const char	   *path[8] = {field->name};
		const PmVector *expected =
			is_stored(file, field)
				? data_column(data_access(arena, false), &file->source, field)
				: NULL;

		if (expected != NULL)
			check_seeking(arena, file, path, 1, field->type, expected);
	}
}

TEST(formats_read_rows_and_fields_in_any_order)
{
	slow_store = (SlowStore){.erratic = true};
	check_files(arena, check_file_seeking);
}

TEST(formats_read_alike_through_the_page_cache)
{
	unit_use_caches(true);
	check_files(arena, check_file_seeking);
	CHECK_EQUAL(unit_pinned_blobs(), 0);
}

static void
check_pruning(PmArena *arena, const DataFile *file)
{
	for (int i = 0;
		 file->source.format == PM_FORMAT_ORC && i < file->row->nfields; i++)
	{
		const PmField  *field = &file->row->fields[i];
		DataAccess	   *access = data_access(arena, i % 2);
		const PmVector *values = data_column(access, &file->source, field);

		data_check_pruning(access, &file->source, field, values, 40);
	}
}

TEST(formats_orc_pruning_keeps_every_passing_row)
{
	check_files(arena, check_pruning);
}

static const PmPredicate *
equals(PmArena *arena, PmStorage storage, PmValue value)
{
	return pm_equals(arena, 0, storage, &value, false);
}

TEST(formats_orc_reads_one_group_for_one_id)
{
	DataFile	   file = data_files(arena, "effects.db/wide_orc").items[0];
	const PmField *text = &file.row->fields[2];
	DataAccess	  *whole = data_access(arena, false);
	DataAccess	  *part = data_access(arena, false);
	PmRows		   kept =
		data_prune(whole, &file.source, &file.row->fields[0],
				   equals(arena, PM_STORAGE_INT64, pm_number_value(4321)));
	PmReader *reader = data_open(part, &file.source);
	PmColumn *column = pm_reader_column(reader, &text->name, 1, text->type);

	CHECK_EQUAL(kept.count, 1);
	CHECK_EQUAL(kept.items[0].first, 4000);
	CHECK_EQUAL(kept.items[0].end, 5000);

	CHECK(pm_column_plan(column, &kept));
	pm_reader_report(reader);
	CHECK(pm_bytes_start_with(data_value(part, column, 4321).bytes,
							  pm_cstring_bytes("04321")));
	CHECK_EQUAL(part->counters.misses.count, 0);

	data_column(whole, &file.source, text);
	CHECK(part->counters.hits.bytes * 5 < whole->counters.misses.bytes);
}

/* The bounds admit all of these values, and the filter few. */
TEST(formats_orc_bloom_filters_reject_absent_values)
{
	DataFile		file = data_files(arena, "formats.db/orc_bloom").items[0];
	const PmField  *field = &file.row->fields[pm_field_by_name(file.row, "k")];
	DataAccess	   *access = data_access(arena, false);
	const PmVector *values = data_column(access, &file.source, field);
	int64_t			least = INT64_MAX;
	int				kept = 0;

	for (int row = 0; row < file.source.row_count; row++)
	{
		if (!pm_vector_is_null(values, row))
			least = pm_min(least, values->int64s[row]);
	}
	CHECK(least < INT64_MAX - 100);
	for (int step = 0; step < 100; step++)
		kept += data_prune(access, &file.source, field,
						   equals(arena, PM_STORAGE_INT64,
								  pm_number_value(least + step)))
					.count;
	CHECK(kept >= 1 && kept < 50);
}

TEST(formats_fetch_a_small_file_in_one_request)
{
	static const char *const names[] = {"formats.db/orc_masked",
										"formats.db/avro_masked"};

	for (int i = 0; i < pm_lengthof(names); i++)
	{
		DataFile file = data_files(arena, names[i]).items[0];

		slow_store = (SlowStore){0};
		data_column(data_access(arena, true), &file.source, file.row->fields);
		CHECK_EQUAL(slow_store.requests, 1);
	}
}

/* Seconds count from a winter's day, so those of summer are an hour later. */
TEST(formats_orc_applies_the_zone_of_its_writer)
{
	DataFile		file = data_files(arena, "formats.db/orc_none").items[0];
	const PmField  *field = &file.row->fields[pm_field_by_name(file.row, "ts")];
	Folder		   *folder = folder_create(arena);
	PmBytes			content = data_content(arena, file.source.path);
	char		   *zone = memmem(content.data, content.length, "\x1a\3UTC", 5);
	PmReaderFile	moved = file.source;
	const PmVector *before =
		data_column(data_access(arena, false), &file.source, field);
	const PmVector *after;
	int				summers = 0;

	CHECK(zone != NULL);
	memcpy(zone, "\x1a\3CET", 5);
	folder_write(folder, "moved", content);
	moved.path = folder_path(folder, "moved");
	after = data_column(data_access(arena, false), &moved, field);

	for (int row = 0; row < moved.row_count; row++)
	{
		PmDate date =
			pm_date_from_days(before->int64s[row] / PM_MICROS_PER_DAY);
		bool is_summer = date.month >= 4 && date.month <= 9;

		if (date.year < 2024 || date.year > 2025 || date.month == 3 ||
			date.month == 10)
			continue;
		CHECK_EQUAL(after->int64s[row] - before->int64s[row],
					is_summer ? 3600 * PM_MICROS_PER_SECOND : 0);
		summers += is_summer;
	}
	CHECK(summers > 0);
}

/* Makes the doubles of a file -0, 0, 0 and so on.  Tells if it has no NULL. */
static bool
check_zeros(PmArena *arena, DataFile file)
{
	const PmField  *field = &file.row->fields[pm_field_by_name(file.row, "f")];
	Folder		   *folder = folder_create(arena);
	PmBytes			content = data_content(arena, file.source.path);
	const PmVector *values =
		data_column(data_access(arena, false), &file.source, field);
	PmBuffer	 doubles = pm_buffer(arena);
	PmReaderFile zeroed = file.source;
	bool		 has_nulls = values->nulls != NULL;
	uint8_t		*stream;
	int			 negative = 0;

	for (int row = 0; row < zeroed.row_count; row++)
	{
		double value = pm_double_decode(values->int64s[row]);

		if (!pm_vector_is_null(values, row))
			pm_buffer_append(&doubles, &value, sizeof(value));
	}
	stream = memmem(content.data, content.length, doubles.data, doubles.length);
	CHECK(stream != NULL && doubles.length > sizeof(double));
	memset(stream, 0, doubles.length);
	stream[sizeof(double) - 1] = 0x80;
	folder_write(folder, "zeroed", content);
	zeroed.path = folder_path(folder, "zeroed");

	values = data_column(data_access(arena, false), &zeroed, field);
	for (int row = 0; row < zeroed.row_count; row++)
		negative += values->int64s[row] == pm_double_encode(-0.0);
	CHECK_EQUAL(negative, has_nulls ? 1 : zeroed.row_count);
	return !has_nulls;
}

TEST(formats_orc_gives_zeros_the_sign_that_java_does)
{
	DataFiles files = data_files(arena, "formats.db/orc_none");
	int		  levelled = 0;

	for (int i = 0; i < files.count; i++)
		levelled += check_zeros(arena, files.items[i]);
	CHECK(levelled > 0);
}

static void
read_damaged(PmArena *arena, const DataFile *file, const PmReaderFile *damaged)
{
	const PmField  *field = &file->row->fields[unit_random(file->row->nfields)];
	DataAccess	   *access = data_access(arena, unit_random(2));
	const PmVector *values;
	const PmPredicate *leaf;

	if (!is_stored(file, field) ||
		(values = data_column(access, damaged, field)) == NULL)
		return;
	leaf = data_random_leaf(arena, values, (int) damaged->row_count);
	if (data_is_leaf(leaf))
		data_prune(access, damaged, field, leaf);
}

static void
check_damage(PmArena *arena, const DataFile *file)
{
	Folder		*folder = folder_create(arena);
	PmBytes		 content = data_content(arena, file->source.path);
	PmReaderFile damaged = file->source;

	damaged.path = folder_path(folder, "damaged");
	for (int i = data_mutations(); i > 0; i--)
	{
		PmArena *own = pm_arena_create(arena, "mutation");

		folder_write(folder, "damaged", data_mutate(own, content));
		for (int attempt = 0; attempt < 4; attempt++)
		{
			if (RAISES(read_damaged(own, file, &damaged)))
				data_check_error();
		}
		pm_arena_delete(own);
	}
}

TEST(formats_survive_damage)
{
	check_files(arena, check_damage);
}
