/*
 * test_base.c
 *		Row sets, builders, packed values and UTF-8.
 */
#include <math.h>

#include "base/types/packed.h"
#include "base/rows.h"
#include "base/codec/utf8.h"
#include "unit.h"

static PmRows
rows_of_bits(PmArena *arena, uint64_t bits)
{
	PmRows rows = pm_rows(arena);

	for (int row = 0; row < 64; row++)
		if (bits >> row & 1)
			pm_rows_add(&rows, row, row + 1);
	return rows;
}

static void
check_rows(const PmRows *rows, uint64_t bits)
{
	for (int row = 0; row < 64; row++)
		CHECK_EQUAL(pm_rows_overlap(rows, row, row + 1), bits >> row & 1);
	CHECK_EQUAL(pm_rows_total(rows), __builtin_popcountll(bits));
	CHECK_EQUAL(rows->count, __builtin_popcountll(bits & ~(bits << 1)));
}

TEST(rows_behave_as_bit_sets)
{
	for (int round = 0; round < 500; round++)
	{
		uint64_t some = unit_random(UINT64_MAX);
		uint64_t a = some | unit_random(UINT64_MAX);
		uint64_t b = round % 9 ? unit_random(UINT64_MAX) : 0;
		PmRows	 other = rows_of_bits(arena, b);
		PmRows	 rows = rows_of_bits(arena, a);

		pm_rows_intersect(&rows, &other);
		check_rows(&rows, a & b);
		rows = rows_of_bits(arena, a);
		pm_rows_subtract(&rows, &other);
		check_rows(&rows, a & ~b);
		pm_rows_unite(&rows, &other);
		check_rows(&rows, a | b);
	}
}

TEST(builder_keeps_values_and_late_nulls)
{
	PmValue	  word = pm_bytes_value(pm_cstring_bytes("pear"));
	PmBuilder builder;
	PmVector  vector;

	pm_builder_init(&builder, arena, PM_STORAGE_BYTES);
	pm_builder_repeat(&builder, &word, 1000);
	CHECK(pm_builder_vector(&builder).nulls == NULL);
	pm_builder_add(&builder, &PM_NULL);
	pm_builder_add(&builder, &word);
	vector = pm_builder_vector(&builder);
	for (int row = 0; row < 1002; row++)
	{
		PmValue value = pm_vector_value(&vector, row);

		CHECK_EQUAL(pm_value_compare(PM_STORAGE_BYTES, &value,
									 row == 1000 ? &PM_NULL : &word),
					0);
	}
}

TEST(packed_items_come_back)
{
	PmBuffer out = pm_buffer(arena);
	PmValue	 negative = pm_number_value(-7);
	size_t	 begin = pm_pack_begin(&out);
	PmCursor outer;
	PmCursor inner;

	pm_pack(&out, PM_STORAGE_INT64, &negative);
	pm_pack(&out, PM_STORAGE_BYTES, &PM_NULL);
	pm_pack(&out, PM_STORAGE_INT128, &negative);
	pm_pack_end(&out, begin);

	outer = pm_cursor(pm_buffer_bytes(&out));
	inner = pm_cursor(pm_unpack(&outer, PM_STORAGE_BYTES).bytes);
	CHECK(pm_unpack(&inner, PM_STORAGE_INT64).number == -7);
	CHECK(pm_unpack(&inner, PM_STORAGE_BYTES).is_null);
	CHECK(pm_unpack(&inner, PM_STORAGE_INT128).number == -7);
	CHECK_ERROR(pm_unpack(&inner, PM_STORAGE_INT64), PM_ERROR_CORRUPT, "ends");
}

TEST(encoded_doubles_sort_as_in_java)
{
	static const double ascending[] = {-INFINITY, -1.5, -5e-324,  -0.0, 0.0,
									   5e-324,	  0.1,	INFINITY, -NAN};

	for (int i = 1; i < pm_lengthof(ascending); i++)
	{
		int64_t below = pm_double_encode(ascending[i - 1]);

		CHECK(below < pm_double_encode(ascending[i]));
		CHECK(pm_double_decode(below) == ascending[i - 1]);
	}
}

TEST(utf8_repair_replaces_maximal_parts)
{
	static const char *const cases[][2] = {
		{"plain text, longer than a word", "plain text, longer than a word"},
		{"\xc3\xa9\xe4\xb8\xad\xf0\x9f\x98\x80", "é中😀"},
		{"eight888\xc3", "eight888�"},
		{"\xe4\xb8x", "�x"},
		{"\xc0\x80", "��"},
		{"\xed\xa0\x80", "���"},
		{"\xf4\x90\x80\x80", "����"},
	};

	for (int i = 0; i < pm_lengthof(cases); i++)
	{
		PmBuffer out = pm_buffer(arena);

		pm_utf8_repair(pm_cstring_bytes(cases[i][0]), &out);
		CHECK_TEXT(pm_bytes_cstring(arena, pm_buffer_bytes(&out)), cases[i][1]);
	}
	CHECK_EQUAL(pm_utf8_valid_prefix(pm_bytes("0123456789\0abcdef", 17)), 10);
}
