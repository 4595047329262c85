/*
 * test_cast.c
 *		Java's casts and texts, and the calendar.
 */
#include "unit.h"

#include "base/types/calendar.h"
#include "base/types/cast.h"
#include "base/types/java_text.h"
#include "base/types/packed.h"
#include "table/schema_types.h"

#define LTZ "TIMESTAMP(3) WITH LOCAL TIME ZONE"

/* A type in SQL, or in JSON with single quotes. */
static const PmType *
type_of(PmArena *arena, const char *text)
{
	const char *quote = text[0] == '{' ? "" : "'";
	char	   *json = pm_sprintf(
			  arena, "{'fields': [{'id': 999, 'name': 'c', 'type': %s%s%s}]}", quote,
			  text, quote);

	for (char *at = json; (at = strchr(at, '\'')) != NULL;)
		*at = '"';
	return pm_row_type_parse(arena,
							 pm_json_parse(arena, pm_cstring_bytes(json)))
		->fields[0]
		.type;
}

static PmValue
value_of(PmArena *arena, const PmType *type, const char *text)
{
	PmBuffer scratch = pm_buffer(arena);
	PmValue	 value = pm_bytes_value(pm_cstring_bytes(text));

	if (pm_type_storage(type) != PM_STORAGE_BYTES)
		CHECK(pm_java_parse(value.bytes, type, NULL, &scratch, &value));
	return value;
}

static char *
cast_to_text(PmArena *arena, const PmType *from, PmValue value,
			 const PmType *to)
{
	PmCast	 *cast = pm_cast_create(arena, from, to, "UTC");
	PmBuffer  text = pm_buffer(arena);
	PmBuilder out;
	PmVector  vector;

	if (cast != NULL)
	{
		pm_builder_init(&out, arena, pm_type_storage(to));
		pm_cast_value(cast, &value, &out);
		vector = pm_builder_vector(&out);
		value = pm_vector_value(&vector, 0);
	}
	pm_java_text(&text, to, &value, NULL);
	return pm_bytes_cstring(arena, pm_buffer_bytes(&text));
}

static char *
cast(PmArena *arena, const char *from, const char *text, const char *to)
{
	const PmType *type = type_of(arena, from);

	return cast_to_text(arena, type, value_of(arena, type, text),
						type_of(arena, to));
}

TEST(casts_of_scalars)
{
	static const char *const cases[][4] = {
		{"INT", "383", "TINYINT", "127"},
		{"BIGINT", "-32769", "SMALLINT", "32767"},
		{"BIGINT", "16777217", "FLOAT", "1.6777216E7"},
		{"DOUBLE", "-1.9", "INT", "-1"},
		{"DOUBLE", "NaN", "BIGINT", "0"},
		{"DOUBLE", "1e30", "BIGINT", "9223372036854775807"},
		{"DOUBLE", "-Infinity", "INT", "-2147483648"},
		{"DOUBLE", "1e30", "TINYINT", "-1"},
		{"FLOAT", "0.1", "DOUBLE", "0.10000000149011612"},
		{"DOUBLE", "1e300", "FLOAT", "Infinity"},
		{"DOUBLE", "1.005", "DECIMAL(5, 2)", "1.01"},
		{"FLOAT", "0.1", "DECIMAL(20, 10)", "0.1000000015"},
		{"DOUBLE", "1e300", "DECIMAL(38, 0)", "null"},
		{"INT", "1000", "DECIMAL(5, 2)", "null"},
		{"BIGINT", "9223372036854775807", "DECIMAL(38, 38)", "null"},
		{"DECIMAL(9, 4)", "-2.25", "DECIMAL(9, 1)", "-2.3"},
		{"DECIMAL(9, 2)", "-0.05", "DECIMAL(24, 4)", "-0.0500"},
		{"DECIMAL(3, 2)", "9.96", "DECIMAL(2, 1)", "null"},
		{"DECIMAL(30, 2)", "-18446744073709551619.99", "BIGINT", "-3"},
		{"DECIMAL(30, 20)", "0.3", "DOUBLE", "0.3"},
		{"BOOLEAN", "yes", "DECIMAL(3, 1)", "1.0"},
		{"BOOLEAN", "F", "CHAR(6)", "false "},
		{"INT", "-7", "BOOLEAN", "true"},
		{"INT", "-1234", "VARCHAR(3)", "-12"},
		{"DOUBLE", "100", "STRING", "100.0"},
		{"DOUBLE", "1e7", "STRING", "1.0E7"},
		{"DOUBLE", "0.001", "STRING", "0.001"},
		{"DOUBLE", "-0.00012", "STRING", "-1.2E-4"},
		{"DOUBLE", "-0", "STRING", "-0.0"},
		{"DOUBLE", "5e-324", "STRING", "4.9E-324"},
		{"STRING", "héllo", "VARCHAR(2)", "hé"},
		{"STRING", "é", "CHAR(3)", "é  "},
		{"STRING", "abc", "VARBINARY(2)", "ab"},
		{"BYTES", "abc", "CHAR(1)", "abc"},
		{"STRING", "+12.9", "TINYINT", "12"},
		{"STRING", " 1.5f ", "DOUBLE", "1.5"},
		{"STRING", "0x1p3", "FLOAT", "8.0"},
		{"STRING", "10.005", "DECIMAL(9, 2)", "10.01"},
		{"STRING", "5e-3", "DECIMAL(9, 2)", "0.01"},
		{"STRING", "0e2000000000", "DECIMAL(9, 2)", "0.00"},
		{"STRING", "19737", "DATE", "2024-01-15"},
		{"STRING", "2024-2 10:00", "DATE", "2024-02-01"},
		{"STRING", "1:02:03.4567", "TIME(3)", "01:02:03.457"},
		{"STRING", "01:00+02:30", "TIME(3)", "03:30:00.0"},
		{"STRING", "1500", "TIMESTAMP(3)", "1970-01-01 00:00:01.500"},
		{"STRING", "2023-2-30T1:02", "TIMESTAMP(0)", "2023-02-28 01:02:00"},
		{"STRING", "2024-01-02 03:04:05.6789", LTZ, "2024-01-02 03:04:05.678"},
		{"TIMESTAMP(6)", "1969-12-31 23:59:59.123456", "TIMESTAMP(3)",
		 "1969-12-31 23:59:59.123"},
		{"TIMESTAMP(6)", "1969-12-31 23:59:59.123456", "TIMESTAMP(0)",
		 "1969-12-31 23:59:59"},
		{"TIMESTAMP(3)", "2024-01-02 03:04:05.12", "TIMESTAMP(9)",
		 "2024-01-02 03:04:05.120000000"},
		{"TIMESTAMP(3)", "1969-12-31 12:00:00", "DATE", "1969-12-31"},
		{"TIMESTAMP(9)", "1969-12-31 12:00:00.0019", "TIME(3)", "12:00:00.001"},
		{"TIMESTAMP(3)", "1969-12-31 23:59:58.5", "BIGINT", "-2"},
		{"DATE", "-1", "VARCHAR(7)", "1969-12"},
		{"STRING", "2024-3-T:4", "TIMESTAMP(0)", "2024-03-01 00:04:00"},
		{"FLOAT", "123456792", "STRING", "1.23456792E8"},
		{"DOUBLE", "4611686018427387904", "STRING", "4.6116860184273879E18"},
		{"INT", "86400", LTZ, "1970-01-02 00:00:00.000"},
		{"DATE", "2024-02-29", "TIMESTAMP(0)", "2024-02-29 00:00:00"},
		{"TIME(3)", "01:00:00.5", LTZ, "1970-01-01 01:00:00.500"},
	};

	for (int i = 0; i < pm_lengthof(cases); i++)
		CHECK_TEXT(cast(arena, cases[i][0], cases[i][1], cases[i][2]),
				   cases[i][3]);
}

TEST(casts_that_fail_in_java)
{
	static const char *const cases[][2] = {
		{"", "INT"},
		{"-", "INT"},
		{" 1", "INT"},
		{"1e3", "BIGINT"},
		{"128", "TINYINT"},
		{"9223372036854775808", "BIGINT"},
		{"on", "BOOLEAN"},
		{"inf", "DOUBLE"},
		{"0x10", "DOUBLE"},
		{"1e", "FLOAT"},
		{".", "DECIMAL(5, 2)"},
		{"2023-02-29", "DATE"},
		{"", "DATE"},
		{"", "TIME(0)"},
		{"1:x", "TIME(0)"},
		{"2024-01-02 03:04", "TIMESTAMP(3)"},
		{"15", "TIMESTAMP(2)"},
		{"15", LTZ},
	};

	for (int i = 0; i < pm_lengthof(cases); i++)
		CHECK_ERROR(cast(arena, "STRING", cases[i][0], cases[i][1]),
					PM_ERROR_INVALID_VALUE, "cannot be cast");
	CHECK_ERROR(cast(arena, "DOUBLE", "NaN", "DECIMAL(5, 2)"),
				PM_ERROR_INVALID_VALUE, "cannot be cast");
	CHECK_ERROR(cast(arena, "DATE", "1", "INT"), PM_ERROR_UNSUPPORTED,
				"DATE to INT");
	CHECK_ERROR(cast(arena, "DOUBLE", "1", "BOOLEAN"), PM_ERROR_UNSUPPORTED,
				"DOUBLE to BOOLEAN");
}

TEST(casts_that_keep_stored_values_are_null)
{
	static const char *const cases[][2] = {
		{"TINYINT", "BIGINT"},
		{"FLOAT", "DOUBLE"},
		{"CHAR(3)", "STRING"},
		{"STRING", "BYTES"},
		{"TIMESTAMP(3)", "TIMESTAMP(6)"},
		{"INT ARRAY", "BIGINT ARRAY"},
	};

	for (int i = 0; i < pm_lengthof(cases); i++)
		CHECK(pm_cast_create(arena, type_of(arena, cases[i][0]),
							 type_of(arena, cases[i][1]), NULL) == NULL);
}

static const PmType *
rows_of(PmArena *arena, const char *fields)
{
	return type_of(
		arena,
		pm_sprintf(
			arena,
			"{'type': 'ARRAY', 'element': {'type': 'ROW', 'fields': [%s]}}",
			fields));
}

TEST(casts_of_nested_values_go_by_field_id)
{
	const PmType *from = rows_of(
		arena,
		"{'id': 1, 'name': 'a', 'type': 'INT'}, {'id': 2, 'name': 'b', 'type': 'STRING'}");
	PmBuffer packed = pm_buffer(arena);
	size_t	 row = pm_pack_begin(&packed);
	PmValue	 value;

	pm_pack(&packed, PM_STORAGE_INT64, &(PmValue){.number = 7});
	pm_pack(&packed, PM_STORAGE_BYTES,
			&(PmValue){.bytes = pm_cstring_bytes("12")});
	pm_pack_end(&packed, row);
	pm_pack(&packed, PM_STORAGE_BYTES, &PM_NULL);
	value = pm_bytes_value(pm_buffer_bytes(&packed));

	CHECK_TEXT(cast_to_text(arena, from, value, pm_type_simple(PM_VARCHAR)),
			   "[{7, 12}, null]");
	CHECK_TEXT(
		cast_to_text(
			arena, from, value,
			rows_of(
				arena,
				"{'id': 2, 'name': 'a', 'type': 'DOUBLE'}, {'id': 3, 'name': 'b', 'type': 'INT'}")),
		"[{12.0, null}, null]");
	CHECK_TEXT(
		cast_to_text(arena, from, value,
					 rows_of(arena, "{'id': 3, 'name': 'a', 'type': 'INT'}")),
		"null");
}

TEST(java_text_of_any_double_reads_back)
{
	const PmType *type = pm_type_simple(PM_DOUBLE);

	for (int i = 0; i < 5000; i++)
	{
		double	number = pm_double_decode((int64_t) unit_random(UINT64_MAX));
		PmValue value = pm_number_value(pm_double_encode(
			i % 2 ? number : (double) unit_random(100000000) / 1000));

		CHECK(value_of(arena, type, cast_to_text(arena, type, value, type))
				  .number == value.number);
	}
}

TEST(java_parse_survives_any_text)
{
	static const char *const names[] = {"BIGINT", "FLOAT",	 "DECIMAL(38, 10)",
										"DATE",	  "TIME(3)", "TIMESTAMP(9)",
										LTZ};
	static const char		 alphabet[] = "0123456789999--::.+eT x";
	PmBuffer				 scratch = pm_buffer(arena);

	for (int i = 0; i < pm_lengthof(names); i++)
	{
		const PmType *type = type_of(arena, names[i]);
		int			  accepted = 0;

		for (int round = 0; round < 20000; round++)
		{
			char	text[24] = "2024-01-02";
			size_t	length = unit_random(sizeof(text));
			PmValue value;

			for (size_t at = round % 2 ? 0 : strlen(text); at < length; at++)
				text[at] = alphabet[unit_random(sizeof(alphabet) - 1)];
			accepted += pm_java_parse(pm_bytes(text, length), type, NULL,
									  &scratch, &value);
		}
		CHECK(accepted > 0 && accepted < 20000);
	}
}

TEST(calendar_counts_every_day)
{
	PmDate date = {.year = -401, .month = 1, .day = 1};

	for (int64_t days = pm_days_from_date(date); date.year < 2401; days++)
	{
		PmDate found = pm_date_from_days(days);
		bool   is_leap = date.year % 4 == 0 &&
					   (date.year % 100 != 0 || date.year % 400 == 0);
		int length = date.month == 2 ? 28 + is_leap
									 : 30 + (date.month + date.month / 8) % 2;

		CHECK(found.year == date.year && found.month == date.month &&
			  found.day == date.day);
		CHECK_EQUAL(pm_days_from_date(date), days);
		if (++date.day > length)
		{
			CHECK(!pm_date_exists(date));
			date = (PmDate){date.year + (date.month == 12), date.month % 12 + 1,
							1};
		}
	}
	CHECK_EQUAL(pm_days_from_date((PmDate){1970, 1, 1}), 0);
}

/* Berlin skipped 02:30 on one of these days, and had it twice on the other. */
TEST(calendar_settles_clock_changes_as_java_does)
{
	static const struct
	{
		PmDate date;
		int	   minute;
		int	   hours_ahead;
	} cases[] = {{{2024, 3, 31}, 90, 1},
				 {{2024, 3, 31}, 150, 1},
				 {{2024, 3, 31}, 180, 2},
				 {{2024, 10, 27}, 150, 2},
				 {{2024, 10, 27}, 180, 1}};

	for (int i = 0; i < pm_lengthof(cases); i++)
	{
		int64_t local =
			(pm_days_from_date(cases[i].date) * 1440 + cases[i].minute) * 60 *
			PM_NANOS_PER_SECOND;

		CHECK_EQUAL(
			(int64_t) (local - pm_local_to_instant("Europe/Berlin", local)) /
				PM_NANOS_PER_SECOND,
			INT64_C(3600) * cases[i].hours_ahead);
	}
}
