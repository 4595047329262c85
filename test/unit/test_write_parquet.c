/*
 * test_write_parquet.c
 *		Random columns read back as they were written, and their bounds hold.
 */
#include <math.h>

#include "base/types/packed.h"
#include "data_file.h"
#include "folder.h"
#include "unit.h"
#include "write/parquet/file.h"

#define ROUNDS 150

static const PmType scalars[] = {
	{PM_BOOLEAN},
	{PM_SMALLINT},
	{PM_INT},
	{PM_BIGINT},
	{PM_FLOAT},
	{PM_DOUBLE},
	{PM_DECIMAL, .precision = 9, .scale = 2},
	{PM_DECIMAL, .precision = 18},
	{PM_DECIMAL, .precision = 19, .scale = 19},
	{PM_DECIMAL, .precision = 38, .scale = 5},
	{PM_DATE},
	{PM_TIME, .precision = 3},
	{PM_TIMESTAMP, .precision = 3},
	{PM_TIMESTAMP_LTZ, .precision = 6},
	{PM_VARCHAR, .precision = INT32_MAX},
	{PM_VARBINARY, .precision = INT32_MAX},
};

#define PICK(array) (array)[unit_random(pm_lengthof(array))]

/* A number from -most to most, and often one of the two. */
static PmInt128
random_number(PmInt128 most)
{
	PmUint128 bits =
		(PmUint128) unit_random(UINT64_MAX) << 64 | unit_random(UINT64_MAX);
	PmInt128 size = unit_random(16) ? (PmInt128) (bits % most) : most;

	return unit_random(2) ? size : -size;
}

static PmValue
random_float(const PmType *type)
{
	static const double edges[] = {0.0, -0.0, INFINITY, -INFINITY, NAN};
	double				number =
		 unit_random(500) ? (double) random_number(INT64_MAX) / 7 : PICK(edges);

	return pm_number_value(
		pm_double_encode(type->kind == PM_FLOAT ? (float) number : number));
}

/* Some are longer than a bound, and end where one cannot be raised. */
static PmValue
random_bytes(PmArena *arena, const PmType *type)
{
	static const char *const letters[] = {"a", "\x7f", "é", "\xf4\x8f\xbf\xbf"};
	PmBuffer				 bytes = pm_buffer(arena);
	const char *usual = type->kind == PM_VARCHAR ? PICK(letters) : "\xff";

	for (int left = (int) unit_random(unit_random(8) ? 8 : 90); left > 0;
		 left--)
	{
		const char *letter =
			unit_random(left > 8 ? 60 : 1) ? usual : PICK(letters);

		pm_buffer_append(&bytes, letter, strlen(letter));
	}
	pm_buffer_reserve(&bytes, 1);
	return pm_bytes_value(pm_buffer_bytes(&bytes));
}

static PmValue random_value(PmArena *arena, const PmType *type);

static PmValue
random_array(PmArena *arena, const PmType *element)
{
	PmBuffer items = pm_buffer(arena);

	for (int left = (int) unit_random(4); left > 0; left--)
	{
		PmValue item = unit_random(5) ? random_value(arena, element) : PM_NULL;

		pm_pack(&items, pm_type_storage(element), &item);
	}
	pm_buffer_reserve(&items, 1);
	return pm_bytes_value(pm_buffer_bytes(&items));
}

static PmValue
random_value(PmArena *arena, const PmType *type)
{
	switch (type->kind)
	{
		case PM_BOOLEAN:
			return pm_number_value(unit_random(2));
		case PM_SMALLINT:
			return pm_number_value(random_number(INT16_MAX));
		case PM_INT:
		case PM_DATE:
			return pm_number_value(random_number(INT32_MAX));
		case PM_FLOAT:
		case PM_DOUBLE:
			return random_float(type);
		case PM_DECIMAL:
			return pm_number_value(
				random_number(pm_power_of_ten(type->precision) - 1));
		case PM_TIME:
			return pm_number_value(unit_random(PM_MICROS_PER_DAY / 1000) *
								   1000);
		case PM_TIMESTAMP:
			return pm_number_value(random_number(INT64_MAX / 1000) * 1000);
		case PM_VARCHAR:
		case PM_VARBINARY:
			return random_bytes(arena, type);
		case PM_ARRAY:
			return random_array(arena, type->fields[0].type);
		default:
			return pm_number_value(random_number(INT64_MAX));
	}
}

/* Runs and NULLs of one density, from a set of values of one size. */
static PmVector
random_column(PmArena *arena, const PmType *type, int count)
{
	static const int sizes[] = {1, 2, 3, 255, 257, 5000, 40000};
	static const int longest_runs[] = {1, 1, 9, 40, 25000};
	static const int null_percents[] = {0, 1, 50, 100};
	int				 size = PICK(sizes);
	int				 longest_run = PICK(longest_runs);
	int				 null_percent = type->not_null ? 0 : PICK(null_percents);
	PmValue			*values = pm_new_array(arena, PmValue, size);
	PmBuilder		 column;

	size = pm_min(size, count);
	for (int i = 0; i < size; i++)
		values[i] = random_value(arena, type);
	pm_builder_init(&column, arena, pm_type_storage(type));
	while (column.count < count)
	{
		PmValue value = (int) unit_random(100) < null_percent
							? PM_NULL
							: values[unit_random(size)];

		for (int left = 1 + (int) unit_random(longest_run); left > 0; left--)
			pm_builder_add(&column, &value);
	}
	return pm_builder_vector(&column);
}

static PmField
random_field(PmArena *arena)
{
	PmType	*type = pm_new(arena, PmType);
	PmField *element = pm_new(arena, PmField);

	*element = (PmField){-1, "element", &PICK(scalars)};
	*type = unit_random(4)
				? *element->type
				: (PmType){PM_ARRAY, .nfields = 1, .fields = element};
	type->not_null = unit_random(4) == 0;
	return (PmField){0, "c", type};
}

/* Each row group is given either in place or as rows to gather. */
static PmReaderFile
write_file(const Folder *folder, const PmType *row, const PmVector *column,
		   int count)
{
	PmArena			*arena = folder->arena;
	PmReaderFile	 file = {folder_path(folder, "file"), PM_FORMAT_PARQUET,
							 .row_count = count};
	PmParquetWriter *writer = pm_parquet_begin(
		arena, row, pm_upload_begin(arena, pm_io_store(folder->io), file.path));
	uint32_t *rows = pm_new_array(arena, uint32_t, count);

	for (int i = 0; i < count; i++)
		rows[i] = (uint32_t) i;
	for (int first = 0, size; first < count; first += size)
	{
		PmVector rest = pm_vector_skip(column, first);

		size = count - first;
		size -= unit_random(3) ? 0 : (int) unit_random(size);
		if (unit_random(2))
			pm_parquet_add_group(writer, &rest, NULL, size);
		else
			pm_parquet_add_group(writer, column, rows + first, size);
	}
	file.size = pm_parquet_finish(writer);
	return file;
}

static void
check_round_trip(PmArena *arena, int count)
{
	PmField		 field = random_field(arena);
	PmType		 row = {PM_ROW, .nfields = 1, .fields = &field};
	PmVector	 written = random_column(arena, field.type, count);
	PmReaderFile file = write_file(folder_create(arena), &row, &written, count);
	DataAccess	*access = data_access(arena, false);
	const PmVector *read = data_column(access, &file, &field);

	for (int i = 0; i < count; i++)
	{
		CHECK(pm_vector_is_null(read, i) == pm_vector_is_null(&written, i));
		CHECK(pm_vector_is_null(read, i) ||
			  pm_vector_compare(read, i, &written, i) == 0);
	}
	if (field.type->kind != PM_ARRAY)
		data_check_pruning(access, &file, &field, &written, 6);
}

TEST(written_columns_read_back_and_their_bounds_hold)
{
	/* A page has 20,000 rows, and a packed run a multiple of eight. */
	static const int counts[] = {1, 7, 8, 9, 100, 999, 20000, 20001, 45000};

	for (int round = 0; round < ROUNDS; round++)
	{
		PmArena *each = pm_arena_create(arena, "round");

		check_round_trip(each, PICK(counts));
		pm_arena_delete(each);
	}
}
