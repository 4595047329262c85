/*
 * test_parquet.c
 *		Parquet files of the fixtures: read in any order, pruned and damaged.
 *
 * That their values are Java's is for the integration tests to show.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "folder.h"
#include "format/format.h"
#include "format/variant.h"
#include "slow_store.h"
#include "table/schema.h"
#include "unit.h"
#include "write/parquet/file.h"

/* For each file, unless $MUTATIONS says otherwise. */
#define MUTATIONS 150

#define AWAIT(file, call) \
	while (!(call)) \
	pm_io_wait((file)->io)

/* Append tables of one schema. */
static const char *const tables[] = {"parquet.db/scalars",
									 "parquet.db/scalars_v2",
									 "parquet.db/nested",
									 "parquet.db/shredded",
									 "parquet.db/arrow",
									 "parquet.db/arrow_v2",
									 "parquet.db/arrow_split",
									 "migrated.db/deltas",
									 "migrated.db/int96",
									 "migrated.db/page_index",
									 "formats.db/parquet_v2_nested",
									 "core.db/append_pages"};

typedef struct Fixture
{
	const char	 *path;
	const PmType *row;
	PmBuffer	  bytes;
} Fixture;

typedef struct File
{
	PmArena		*arena;
	PmIo		*io;
	PmIoCounters counters;
	PmReader	*reader;
	PmColumn   **columns;
	PmRows		 all;
} File;

static PmBuffer
slurp(PmArena *arena, const char *path)
{
	PmBuffer bytes = pm_buffer(arena);
	FILE	*file = fopen(path, "r");

	CHECK(file != NULL);
	while (!feof(file))
		bytes.length += fread(pm_buffer_reserve(&bytes, 4096), 1, 4096, file);
	CHECK(fclose(file) == 0);
	return bytes;
}

static Fixture
find_fixture(PmArena *arena, const char *table)
{
	char	*folder = unit_fixture(arena, table);
	PmBuffer schema =
		slurp(arena, pm_sprintf(arena, "%s/schema/schema-0", folder));
	Fixture fixture = {
		.row = pm_schema_parse(arena, pm_buffer_bytes(&schema))->row};
	glob_t found;

	CHECK(glob(pm_sprintf(arena, "%s/bucket-0/*.parquet", folder), 0, NULL,
			   &found) == 0);
	fixture.path = pm_strdup(arena, found.gl_pathv[0]);
	fixture.bytes = slurp(arena, fixture.path);
	globfree(&found);
	return fixture;
}

static File *
open_file(PmArena *parent, const Fixture *fixture, const PmDriver *driver,
		  int64_t claimed_rows)
{
	static const PmIoSettings settings = {.prefetch = true,
										  .range_size = PM_MB,
										  .memory = 64 * PM_MB,
										  .connections = 64};
	PmArena					 *arena = pm_arena_create(parent, "file");
	File					 *file = pm_new(arena, File);
	PmStore					 *store =
		pm_store_open(arena, &(PmStoreConfig){.root = "/", .driver = driver});
	PmReadOptions  options = {.use_page_cache = true,
							  .priority = PM_PRIORITY_HIGH};
	PmReaderFile   named = {fixture->path, PM_FORMAT_PARQUET,
							(int64_t) fixture->bytes.length, claimed_rows, 0};
	PmReadContext *context;

	file->arena = arena;
	file->io = pm_io_create(arena, store, &settings, &file->counters);
	context = pm_read_context_create(arena, file->io, &options);
	file->reader =
		pm_reader_create(pm_arena_create(arena, "reader"), context, &named);
	AWAIT(file, pm_reader_open(file->reader));
	file->all = pm_rows(arena);
	pm_rows_add(&file->all, 0, file->reader->row_count);
	file->columns = pm_new_array(arena, PmColumn *, fixture->row->nfields);
	for (int i = 0; i < fixture->row->nfields; i++)
		file->columns[i] =
			pm_reader_column(file->reader, &fixture->row->fields[i].name, 1,
							 fixture->row->fields[i].type);
	return file;
}

static PmValue
value_at(File *file, PmColumn *column, int64_t row)
{
	const PmPage *page;

	AWAIT(file, page = pm_column_page(column, row));
	return pm_vector_value(&page->vector, (int) (row - page->first_row));
}

static PmRows
prune(File *file, PmColumn *column, const PmPredicate *leaf)
{
	PmRows kept = pm_rows(file->arena);

	if (leaf->kind == PM_TRUE || leaf->kind == PM_FALSE)
		return file->all;
	AWAIT(file, pm_column_prune(column, leaf, &file->all, &kept));
	return kept;
}

static void
check_same_value(File *a, File *b, int column, int64_t row)
{
	PmValue first = value_at(a, a->columns[column], row);
	PmValue second = value_at(b, b->columns[column], row);

	CHECK(pm_value_compare(pm_type_storage(a->columns[column]->type), &first,
						   &second) == 0);
}

TEST(parquet_reads_alike_in_any_order_from_any_store)
{
	for (int i = 0; i < pm_lengthof(tables); i++)
	{
		Fixture fixture = find_fixture(arena, tables[i]);
		File   *local = open_file(arena, &fixture, NULL, -1);
		File   *remote = open_file(arena, &fixture, &slow_store_driver, -1);
		int64_t rows = local->reader->row_count;

		for (int column = 0; column < fixture.row->nfields; column++)
			for (int64_t row = 0; row < rows; row++)
				value_at(local, local->columns[column], row);
		for (int draw = 0; draw < 500; draw++)
		{
			check_same_value(local, remote,
							 (int) unit_random(fixture.row->nfields),
							 (int64_t) unit_random(rows));
			pm_reader_release(remote->reader, (int64_t) unit_random(2 * rows));
		}
	}
}

TEST(parquet_reads_every_encoding_of_one_table_alike)
{
	Fixture plain = find_fixture(arena, "parquet.db/arrow");
	Fixture split = find_fixture(arena, "parquet.db/arrow_split");
	File   *a = open_file(arena, &plain, NULL, -1);
	File   *b = open_file(arena, &split, NULL, -1);

	for (int column = 0; column < plain.row->nfields; column++)
		for (int64_t row = 0; row < a->reader->row_count; row++)
			check_same_value(a, b, column, row);
}

TEST(parquet_reads_a_field_alone)
{
	Fixture		  fixture = find_fixture(arena, "parquet.db/arrow");
	File		 *file = open_file(arena, &fixture, NULL, -1);
	const PmType *bigint = pm_type_simple(PM_BIGINT);
	PmColumn	 *field = pm_reader_column(
			file->reader, (const char *[]){"pair", "a"}, 2, bigint);

	CHECK(pm_reader_column(file->reader, (const char *[]){"pair", "c"}, 2,
						   bigint) == NULL);
	for (int64_t row = 0; row < file->reader->row_count; row++)
	{
		PmValue value = value_at(file, field, row);

		CHECK(row % 5 == 0 ? value.is_null : value.number == row);
	}
	field = pm_reader_column(file->reader, (const char *[]){"pair", "b"}, 2,
							 bigint);
	CHECK_ERROR(value_at(file, field, 1), PM_ERROR_UNSUPPORTED,
				"cannot be read as BIGINT");
}

/* A shredded variant takes its fields' names and types from the file itself. */
TEST(parquet_refuses_two_fields_on_one_leaf)
{
	Fixture		  fixture = find_fixture(arena, "parquet.db/arrow");
	File		 *file = open_file(arena, &fixture, NULL, -1);
	const PmType  wide = {.kind = PM_DECIMAL, .precision = 38};
	const PmField fields[] = {{0, "b", pm_type_simple(PM_VARBINARY)},
							  {1, "b", &wide}};
	const PmType  row = {.kind = PM_ROW, .nfields = 2, .fields = fields};

	CHECK_ERROR(
		pm_reader_column(file->reader, (const char *[]){"pair"}, 1, &row),
		PM_ERROR_CORRUPT, "two fields of one name");
}

/* A condition that the value passes. */
static const PmPredicate *
random_leaf(PmArena *arena, PmStorage storage, PmValue value)
{
	PmBound bound = {.value = value};

	if (value.is_null || unit_random(8) == 0)
		return pm_is_null(arena, 0, !value.is_null);
	if (unit_random(2))
		return pm_equals(arena, 0, storage, &value, false);
	return unit_random(2) ? pm_range(arena, 0, storage, bound, PM_UNBOUNDED)
						  : pm_range(arena, 0, storage, PM_UNBOUNDED, bound);
}

/* Returns the rows that were kept, in all. */
static int64_t
prune_by_each_value(File *file, PmColumn *column)
{
	int64_t total = 0;

	for (int64_t row = 0; row < file->reader->row_count; row++)
	{
		PmRows kept =
			prune(file, column,
				  random_leaf(file->arena, pm_type_storage(column->type),
							  value_at(file, column, row)));

		CHECK(pm_rows_overlap(&kept, row, row + 1));
		total += pm_rows_total(&kept);
	}
	return total;
}

TEST(parquet_prunes_soundly)
{
	for (int i = 0; i < pm_lengthof(tables); i++)
	{
		Fixture fixture = find_fixture(arena, tables[i]);
		File   *file = open_file(arena, &fixture, &slow_store_driver, -1);
		int64_t rows = file->reader->row_count;
		int64_t kept = 0;

		for (int column = 0; column < fixture.row->nfields; column++)
			kept += prune_by_each_value(file, file->columns[column]);
		if (strstr(tables[i], "scalars") || strstr(tables[i], "page"))
			CHECK(kept < rows * rows * fixture.row->nfields);
	}
}

TEST(parquet_bloom_filter_rules_out_absent_values)
{
	Fixture	  fixture = find_fixture(arena, "parquet.db/scalars_v2");
	File	 *file = open_file(arena, &fixture, NULL, -1);
	PmColumn *column = file->columns[pm_field_by_name(fixture.row, "big")];
	int		  tried = 0;
	int		  admitted = 0;

	for (int64_t row = 0; row < file->reader->row_count; row++)
	{
		PmValue value = value_at(file, column, row);

		value.number ^= 1 << 20;
		tried += !value.is_null;
		admitted += !value.is_null &&
					prune(file, column,
						  pm_equals(arena, 0, PM_STORAGE_INT64, &value, false))
							.count > 0;
	}
	CHECK(tried > 10 && admitted < tried / 5);
}

static void
look_up_last_row(File *file)
{
	int64_t row = file->reader->row_count - 1;
	PmRows	rows = pm_rows(file->arena);

	prune(file, file->columns[0],
		  pm_equals(file->arena, 0, PM_STORAGE_INT64, &(PmValue){.number = row},
					false));
	pm_rows_add(&rows, row, row + 1);
	for (int i = 0; i < 4; i++)
		AWAIT(file, pm_column_plan(file->columns[i], &rows));
	pm_reader_report(file->reader);
	for (int i = 0; i < 4; i++)
		value_at(file, file->columns[i], row);
}

TEST(parquet_lookup_takes_two_round_trips_and_then_none)
{
	Fixture fixture = find_fixture(arena, "effects.db/wide");
	File   *file;

	unit_use_caches(true);
	slow_store = (SlowStore){0};
	file = open_file(arena, &fixture, &slow_store_driver, -1);
	look_up_last_row(file);
	CHECK_EQUAL(slow_store.round_trips, 2);
	CHECK(file->counters.requests.bytes < (int64_t) fixture.bytes.length / 10);

	file = open_file(arena, &fixture, &slow_store_driver, -1);
	look_up_last_row(file);
	CHECK_EQUAL(file->counters.requests.count, 0);
}

/* Writes one column of distinct strings and some NULLs, in large pages. */
static Fixture
write_strings(PmArena *arena, int count, PmVector *strings)
{
	Folder			*folder = folder_create(arena);
	PmField			*field = pm_new(arena, PmField);
	PmType			*row = pm_new(arena, PmType);
	Fixture			 fixture = {.path = folder_path(folder, "f"), .row = row};
	PmParquetWriter *writer;
	PmBuilder		 builder;

	*field = (PmField){0, "s", pm_type_simple(PM_VARCHAR)};
	*row = (PmType){.kind = PM_ROW, .nfields = 1, .fields = field};
	pm_builder_init(&builder, arena, PM_STORAGE_BYTES);
	for (int i = 0; i < count; i++)
	{
		PmValue value =
			pm_bytes_value(pm_cstring_bytes(pm_sprintf(arena, "%040d", i)));

		pm_builder_add(&builder, unit_random(9) ? &value : &PM_NULL);
	}
	*strings = pm_builder_vector(&builder);
	writer = pm_parquet_begin(
		arena, row,
		pm_upload_begin(arena, pm_io_store(folder->io), fixture.path));
	pm_parquet_add_group(writer, strings, NULL, count);
	pm_parquet_finish(writer);
	fixture.bytes = slurp(arena, fixture.path);
	return fixture;
}

TEST(parquet_page_is_decoded_only_up_to_its_last_planned_row)
{
	const int count = 50000;
	PmVector  strings;
	Fixture	  fixture = write_strings(arena, count, &strings);

	unit_use_caches(false);
	for (int round = 0; round < 20; round++)
	{
		File		 *file = open_file(arena, &fixture, NULL, count);
		PmColumn	 *column = file->columns[0];
		PmRows		  rows = pm_rows(arena);
		int64_t		  row = 20000 * (round % 2) + unit_random(4000);
		const PmPage *page;

		pm_rows_add(&rows, row, row + 1);
		AWAIT(file, pm_column_plan(column, &rows));
		AWAIT(file, page = pm_column_hold(column, row));
		CHECK_EQUAL(page->end_row, row + 1);

		/* Rows that were not planned are there all the same. */
		for (int i = 0; i < 20; i++, row = unit_random(count))
		{
			PmValue found = value_at(file, column, row);
			PmValue written = pm_vector_value(&strings, (int) row);

			CHECK(pm_value_compare(PM_STORAGE_BYTES, &found, &written) == 0);
			if (unit_random(3) == 0)
				pm_column_release(column, 0, unit_random(count));
		}
		pm_arena_delete(file->arena);
	}
}

static void
walk_variant(const PmVariant *variant)
{
	for (int i = 0; i < variant->count; i++)
	{
		PmVariant member;

		if (variant->kind == PM_VARIANT_OBJECT)
			pm_variant_name(variant, i);
		pm_variant_member(variant, i, &member);
		walk_variant(&member);
	}
}

/* Touches every byte of every value, for a sanitizer to judge. */
static void
read_column(File *file, PmColumn *column)
{
	AWAIT(file, pm_column_plan(column, &file->all));
	pm_reader_report(file->reader);
	for (int64_t row = 0; row < file->reader->row_count; row++)
	{
		PmStorage storage = pm_type_storage(column->type);
		PmValue	  value = value_at(file, column, row);
		PmVariant variant;

		if (row % 16 == 0)
			prune(file, column, random_leaf(file->arena, storage, value));
		if (!value.is_null && storage == PM_STORAGE_BYTES)
			value.bytes = pm_bytes_copy(file->arena, value.bytes);
		if (!value.is_null && column->type->kind == PM_VARIANT)
		{
			pm_variant_unpack(value.bytes, &variant);
			walk_variant(&variant);
		}
	}
}

static void
read_file(PmArena *arena, const Fixture *fixture, int64_t rows)
{
	File *file = open_file(arena, fixture, NULL, rows);

	for (int i = 0; i < fixture->row->nfields; i++)
		if (file->columns[i] != NULL)
			read_column(file, file->columns[i]);
}

static void
remove_file(void *path)
{
	unlink(path);
}

/* Points a fixture at a copy of its own, and returns that one's descriptor. */
static int
copy_fixture(PmArena *arena, Fixture *fixture)
{
	char *path = pm_strdup(arena, "/tmp/parquet-XXXXXX");
	int	  descriptor = mkstemp(path);

	CHECK(descriptor >= 0);
	pm_arena_on_release(arena, remove_file, path);
	fixture->path = path;
	return descriptor;
}

static void
rewrite(int descriptor, PmBytes bytes)
{
	CHECK(pwrite(descriptor, bytes.data, bytes.length, 0) ==
		  (ssize_t) bytes.length);
}

static PmBytes
mutate(PmArena *arena, PmBytes original)
{
	static const uint8_t extremes[] = {0x00, 0x01, 0x7f, 0x80, 0xff};
	uint8_t *bytes = (uint8_t *) pm_bytes_copy(arena, original).data;

	for (int left = 1 + (int) unit_random(3); left > 0; left--)
	{
		size_t at = unit_random(original.length - 4);

		if (unit_random(2))
			bytes[at] ^= 1 << unit_random(8);
		else if (unit_random(2))
			bytes[at] = (uint8_t) unit_random(256);
		else
			memset(bytes + at, extremes[unit_random(sizeof(extremes))],
				   1 + unit_random(4));
	}
	return pm_bytes(bytes, original.length);
}

static bool
damage_is_noticed(PmArena *parent, const Fixture *fixture, int descriptor,
				  int64_t rows)
{
	PmArena *arena = pm_arena_create(parent, "mutation");
	bool	 raised;

	rewrite(descriptor, mutate(arena, pm_buffer_bytes(&fixture->bytes)));
	raised = RAISES(read_file(arena, fixture, rows));
	CHECK(!raised || unit_error.code == PM_ERROR_CORRUPT ||
		  unit_error.code == PM_ERROR_UNSUPPORTED ||
		  unit_error.code == PM_ERROR_LIMIT ||
		  unit_error.code == PM_ERROR_NUMERIC_RANGE ||
		  unit_error.code == PM_ERROR_DATETIME_RANGE);
	pm_arena_delete(arena);
	return raised;
}

TEST(parquet_survives_mutations)
{
	const char *setting = getenv("MUTATIONS");
	long		mutations = setting ? strtol(setting, NULL, 10) : MUTATIONS;

	for (int i = 0; i < pm_lengthof(tables); i++)
	{
		Fixture fixture = find_fixture(arena, tables[i]);
		int64_t rows = open_file(arena, &fixture, NULL, -1)->reader->row_count;
		int		descriptor = copy_fixture(arena, &fixture);
		int		noticed = 0;

		for (long round = 0; round < mutations; round++)
			noticed += damage_is_noticed(arena, &fixture, descriptor, rows);
		close(descriptor);
		CHECK(noticed > 0);
	}
}

TEST(parquet_checks_checksums_and_trailers)
{
	Fixture	 fixture = find_fixture(arena, "core.db/append_pages");
	int		 descriptor = copy_fixture(arena, &fixture);
	uint8_t *last = fixture.bytes.data + fixture.bytes.length - 1;

	fixture.bytes.data[40] ^= 1; /* in the body of the first page */
	rewrite(descriptor, pm_buffer_bytes(&fixture.bytes));
	CHECK_ERROR(read_file(arena, &fixture, -1), PM_ERROR_CORRUPT,
				"fails its checksum");
	*last = 'E';
	rewrite(descriptor, pm_buffer_bytes(&fixture.bytes));
	CHECK_ERROR(read_file(arena, &fixture, -1), PM_ERROR_UNSUPPORTED,
				"encryption");
	*last = 0;
	rewrite(descriptor, pm_buffer_bytes(&fixture.bytes));
	CHECK_ERROR(read_file(arena, &fixture, -1), PM_ERROR_CORRUPT,
				"does not end as a Parquet file");
	close(descriptor);
}
