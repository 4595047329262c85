/*
 * test_engine.c
 *		The merge engines where Java fails, and so leaves no fixture an answer.
 */
#include "scan/engine/engine.h"
#include "unit.h"

#define NFIELDS 3

/* A table of a key "k", a column "v" and an INT "g"; only "v" is asked for. */
typedef struct Lab
{
	PmArena	 *arena;
	PmTable	  table;
	PmEngine *engine;
	bool	  needed[NFIELDS];
} Lab;

static Lab *
open_lab(PmArena *arena, PmMergeEngine engine, const char *type,
		 const char *options)
{
	Lab	 *lab = pm_new(arena, Lab);
	char *json = pm_sprintf(
		arena,
		"{\"version\": 3, \"id\": 0, \"partitionKeys\": [], \"primaryKeys\": [\"k\"],"
		"\"fields\": [{\"id\": 0, \"name\": \"k\", \"type\": \"INT\"},"
		"{\"id\": 1, \"name\": \"v\", \"type\": \"%s\"},"
		"{\"id\": 2, \"name\": \"g\", \"type\": \"INT\"}], \"options\": {%s}}",
		type, options);

	lab->arena = arena;
	lab->table =
		(PmTable){.name = "db.t",
				  .schema = pm_schema_parse(arena, pm_cstring_bytes(json)),
				  .rules.engine = engine};
	lab->needed[1] = true;
	lab->engine = pm_engine_create(arena, &lab->table, lab->needed);
	return lab;
}

static Lab *
aggregating(PmArena *arena, const char *type, const char *function)
{
	return open_lab(arena, PM_ENGINE_AGGREGATION, type,
					pm_sprintf(arena,
							   "\"fields.v.aggregate-function\": \"%s\","
							   "\"fields.v.%s.fail-on-overflow\": \"true\"",
							   function, function));
}

/* Merges an insert and a record of the given kind, both with "g" at 1. */
static const PmValue *
merge(const Lab *lab, PmValue first, PmRowKind kind, PmValue second)
{
	PmBuilder values;
	PmVector  fields[NFIELDS] = {[2] = {.int64s = (const int64_t[]){1, 1}}};
	PmRecord  records[] = {{PM_INSERT, fields, 0}, {kind, fields, 1}};
	const PmValue *row;

	pm_builder_init(&values, lab->arena,
					pm_type_storage(lab->table.schema->row->fields[1].type));
	pm_builder_add(&values, &first);
	pm_builder_add(&values, &second);
	fields[1] = pm_builder_vector(&values);
	row = pm_engine_merge(lab->engine, records, 2);
	return row ? &row[1] : NULL;
}

static const PmValue *
merge_numbers(const Lab *lab, PmInt128 first, PmRowKind kind, PmInt128 second)
{
	return merge(lab, pm_number_value(first), kind, pm_number_value(second));
}

TEST(engine_fails_on_overflow_if_asked)
{
	Lab *sum = aggregating(arena, "TINYINT", "sum");
	Lab *product = aggregating(arena, "BIGINT", "product");

	CHECK(merge_numbers(sum, -127, PM_DELETE, 1)->number == -128);
	CHECK_ERROR(merge_numbers(sum, 127, PM_INSERT, 1), PM_ERROR_NUMERIC_RANGE,
				"column \"v\" of table \"db.t\"");
	CHECK_ERROR(merge(sum, PM_NULL, PM_DELETE, pm_number_value(-128)),
				PM_ERROR_NUMERIC_RANGE, "\"sum\"");
	CHECK_ERROR(merge_numbers(product, INT64_MIN, PM_DELETE, -1),
				PM_ERROR_NUMERIC_RANGE, "\"product\"");
	CHECK_ERROR(merge_numbers(product, 1, PM_DELETE, 0),
				PM_ERROR_DIVISION_BY_ZERO, "\"product\"");
}

TEST(engine_sums_outgrow_a_narrow_decimal)
{
	Lab *lab = aggregating(arena, "DECIMAL(2, 0)", "sum");

	CHECK(merge_numbers(lab, 99, PM_INSERT, 99)->number == 198);
	CHECK(merge_numbers(lab, INT64_MAX, PM_INSERT, 1)->is_null);
}

TEST(engine_decimals_multiply_beyond_128_bits)
{
	Lab		*lab = aggregating(arena, "DECIMAL(38, 37)", "product");
	PmInt128 one = pm_power_of_ten(37);

	CHECK(merge_numbers(lab, -(3 * one + 1), PM_INSERT, one / 2)->number ==
		  -(3 * one / 2 + 1));
	CHECK(merge_numbers(lab, 3 * one, PM_DELETE, 8 * one)->number ==
		  one / 8 * 3);
	CHECK(merge_numbers(lab, 4 * one, PM_INSERT, 3 * one)->is_null);
	CHECK(merge_numbers(lab, 9 * one, PM_DELETE, 1)->is_null);
	CHECK_ERROR(merge_numbers(lab, one, PM_DELETE, 3 * one),
				PM_ERROR_INVALID_VALUE, "\"product\"");
}

TEST(engine_refuses_a_function_only_when_it_must_combine)
{
	Lab	   *sketch = aggregating(arena, "BYTES", "hll_sketch");
	PmValue bytes = pm_bytes_value(pm_cstring_bytes("sketch"));

	CHECK(pm_bytes_equal(merge(sketch, bytes, PM_INSERT, PM_NULL)->bytes,
						 bytes.bytes));
	CHECK_ERROR(merge(sketch, bytes, PM_INSERT, bytes), PM_ERROR_UNSUPPORTED,
				"hll_sketch");
	CHECK_ERROR(
		merge(aggregating(arena, "BYTES", "sum"), bytes, PM_INSERT, bytes),
		PM_ERROR_UNSUPPORTED, "\"sum\"");
	CHECK_ERROR(merge(aggregating(arena, "BYTES", "home-made"), bytes,
					  PM_INSERT, PM_NULL),
				PM_ERROR_UNSUPPORTED, "home-made");
	CHECK_ERROR(
		merge(aggregating(arena, "BYTES", "rbm32"), bytes, PM_INSERT, bytes),
		PM_ERROR_CORRUPT, "bitmap");
}

TEST(engine_rejects_retractions_that_it_cannot_apply)
{
	CHECK_ERROR(
		merge_numbers(aggregating(arena, "INT", "max"), 1, PM_UPDATE_BEFORE, 1),
		PM_ERROR_INVALID_VALUE, "\"max\"");
	CHECK(strstr(unit_error.hint, "fields.v.ignore-retract"));
	CHECK_ERROR(
		merge_numbers(open_lab(arena, PM_ENGINE_PARTIAL_UPDATE, "INT", ""), 1,
					  PM_DELETE, 1),
		PM_ERROR_INVALID_VALUE, "delete record");
}

TEST(engine_reads_a_removing_group_that_the_query_leaves_out)
{
	const char *group = "\"fields.g.sequence-group\": \"g\"";
	Lab *keeping = open_lab(arena, PM_ENGINE_PARTIAL_UPDATE, "INT", group);
	Lab *removing = open_lab(
		arena, PM_ENGINE_PARTIAL_UPDATE, "INT",
		pm_sprintf(
			arena,
			"%s, \"partial-update.remove-record-on-sequence-group\": \"g\"",
			group));

	CHECK(!keeping->needed[2] &&
		  merge_numbers(keeping, 5, PM_DELETE, 6)->number == 5);
	CHECK(removing->needed[2] &&
		  merge_numbers(removing, 5, PM_DELETE, 6) == NULL);
}
