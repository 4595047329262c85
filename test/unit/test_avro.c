/*
 * test_avro.c
 *		Avro files that no fixture is like: large ones, and rare encodings.
 */
#include "base/types/packed.h"
#include "data_file.h"
#include "folder.h"
#include "slow_store.h"
#include "unit.h"

#define MARKER "0123456789abcdef"

static void
put_long(PmBuffer *out, int64_t number)
{
	uint64_t rest = (uint64_t) number << 1 ^ (uint64_t) (number >> 63);

	for (; rest >= 0x80; rest >>= 7)
		*(uint8_t *) pm_buffer_extend(out, 1) = (uint8_t) (rest | 0x80);
	*(uint8_t *) pm_buffer_extend(out, 1) = (uint8_t) rest;
}

static void
put_bytes(PmBuffer *out, PmBytes bytes)
{
	put_long(out, (int64_t) bytes.length);
	pm_buffer_append(out, bytes.data, bytes.length);
}

/* Starts an uncompressed file of records with these fields. */
static PmBuffer
begin_file(PmArena *arena, const char *fields)
{
	PmBuffer file = pm_buffer(arena);

	pm_buffer_printf(&file, "Obj\1");
	put_long(&file, 1);
	put_bytes(&file, pm_cstring_bytes("avro.schema"));
	put_bytes(&file,
			  pm_cstring_bytes(pm_sprintf(
				  arena, "{\"type\":\"record\",\"name\":\"r\",\"fields\":[%s]}",
				  fields)));
	put_long(&file, 0);
	pm_buffer_printf(&file, MARKER);
	return file;
}

static void
put_block(PmBuffer *file, int64_t count, PmBuffer *rows)
{
	put_long(file, count);
	put_bytes(file, pm_buffer_bytes(rows));
	pm_buffer_printf(file, MARKER);
	rows->length = 0;
}

/* Opens the file as a manifest would be, with nothing known of it. */
static PmReader *
open_file(DataAccess *access, const PmBuffer *file)
{
	Folder *folder = folder_create(access->arena);

	folder_write(folder, "file", pm_buffer_bytes(file));
	return data_open(access, &(PmReaderFile){folder_path(folder, "file"),
											 PM_FORMAT_AVRO,
											 (int64_t) file->length, -1});
}

static PmColumn *
open_column(PmReader *reader, const char *name, const PmType *type)
{
	return pm_reader_column(reader, &name, 1, type);
}

TEST(avro_reads_a_large_file_ahead)
{
	static const uint8_t padding[1000];
	const int			 count = 30000;
	DataAccess			*access = data_access(arena, true);
	PmBuffer			 rows = pm_buffer(arena);
	PmBuffer  file = begin_file(arena, "{\"name\":\"pad\",\"type\":\"bytes\"},"
										"{\"name\":\"id\",\"type\":\"long\"}");
	PmColumn *column;

	for (int row = 1; row <= count; row++)
	{
		put_bytes(&rows, pm_bytes(padding, sizeof(padding)));
		put_long(&rows, row * INT64_C(-300000000000000));
		if (row % 50 == 0)
			put_block(&file, 50, &rows);
	}
	column =
		open_column(open_file(access, &file), "id", pm_type_simple(PM_BIGINT));
	for (int row = 1; row <= count; row++)
		CHECK(data_value(access, column, row - 1).number ==
			  row * INT64_C(-300000000000000));
	CHECK_EQUAL(pm_column_page(column, count)->end_row, 0);

	CHECK_EQUAL(access->counters.requests.bytes, file.length);
	CHECK(slow_store.round_trips <= 4);
}

/* Compressed, such blocks could be a few bytes each, and megabytes decoded. */
TEST(avro_decodes_few_blocks_at_a_time)
{
	DataAccess *access = data_access(arena, false);
	PmBuffer	rows = pm_buffer(arena);
	PmBuffer	file = begin_file(arena, "{\"name\":\"id\",\"type\":\"long\"}");
	PmColumn   *column;

	for (int row = 0; row < 100; row++)
	{
		put_long(&rows, row);
		put_block(&file, 1, &rows);
	}
	column =
		open_column(open_file(access, &file), "id", pm_type_simple(PM_BIGINT));
	for (int row = 0; row < 100; row++)
		CHECK_EQUAL(data_value(access, column, row).number, row);
	CHECK_EQUAL(pm_column_page(column, 0)->end_row, 32);
}

TEST(avro_reads_what_java_never_writes)
{
	const PmField element = {-1, "element", pm_type_simple(PM_INT)};
	const PmType  array = {.kind = PM_ARRAY, .nfields = 1, .fields = &element};
	DataAccess	 *access = data_access(arena, false);
	PmBuffer	  rows = pm_buffer(arena);
	PmBuffer	  file = begin_file(
			 arena,
			 pm_sprintf(
				 arena,
				 "{\"name\":\"a\",\"doc\":\"%100000s\",\"type\":{\"type\":\"fixed\",\"name\":\"two\",\"size\":2}},"
					  "{\"name\":\"b\",\"type\":[\"two\",\"null\"]},"
					  "{\"name\":\"c\",\"type\":{\"type\":\"array\",\"items\":\"int\"}}",
				 "a header that needs a second read"));
	PmReader *reader;
	PmColumn *named;
	PmCursor  items;

	/*
	 * The null branch is second, and the array's runs are -2 with a size, and
	 * 1.
	 */
	put_block(&file, 0, &rows);
	pm_buffer_append(&rows,
					 "xy\0zw\3\4\16\20\2\22\0"
					 "xy\2\0",
					 16);
	put_block(&file, 2, &rows);

	reader = open_file(access, &file);
	named = open_column(reader, "b", pm_type_simple(PM_VARBINARY));
	items = pm_cursor(
		data_value(access, open_column(reader, "c", &array), 0).bytes);
	for (int expected = 7; expected <= 9; expected++)
		CHECK_EQUAL(pm_unpack(&items, PM_STORAGE_INT64).number, expected);
	CHECK_EQUAL(pm_cursor_left(&items), 0);
	CHECK(pm_bytes_equal(data_value(access, named, 0).bytes,
						 pm_cstring_bytes("zw")));
	CHECK(data_value(access, named, 1).is_null);

	CHECK(open_column(reader, "d", &array) == NULL);
	CHECK_ERROR(open_column(reader, "c", pm_type_simple(PM_INT)),
				PM_ERROR_UNSUPPORTED, "layout that cannot be read as INT");
	CHECK_ERROR(data_value(access, open_column(reader, "b", &array), 0),
				PM_ERROR_UNSUPPORTED, "which cannot be read as ARRAY");
}

TEST(avro_refuses_a_schema_that_never_ends)
{
	PmBuffer file =
		begin_file(arena, "{\"name\":\"next\",\"type\":[\"null\",\"r\"]}");

	CHECK_ERROR(open_file(data_access(arena, false), &file), PM_ERROR_LIMIT,
				"nested too deeply");
}
