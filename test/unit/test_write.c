/*
 * test_write.c
 *		Sorting by key, and the bounds that are written for long strings.
 */
#include "base/codec/utf8.h"
#include "unit.h"
#include "write/data/sort.h"
#include "write/stats.h"

#define NKEYS 3

/*
 * Few distinct values, which agree in long prefixes and differ at their ends.
 */
static PmValue
random_key(PmArena *arena, PmStorage storage)
{
	static const PmInt128 numbers[] = {INT64_MIN, -256, -1,		  0,
									   1,		  255,	INT64_MAX};
	static const size_t	  lengths[] = {0, 1, 6, 7, 8, 14, 15, 130};
	PmInt128			  number = numbers[unit_random(pm_lengthof(numbers))];
	size_t				  length = lengths[unit_random(pm_lengthof(lengths))];
	uint8_t				 *bytes;

	if (storage == PM_STORAGE_INT64)
		return pm_number_value(number);
	if (storage == PM_STORAGE_INT128)
		return pm_number_value(number * (PmInt128) (unit_random(3) << 61));
	bytes = pm_new_array(arena, uint8_t, length + 1);
	if (length > 0)
		bytes[length - 1] = (uint8_t) (unit_random(3) * 127);
	return pm_bytes_value(pm_bytes(bytes, length));
}

static void
check_sort(PmArena *arena, int nkeys, int count)
{
	PmVector  keys[NKEYS];
	uint32_t *rows = pm_new_array(arena, uint32_t, count);
	int		  kept;

	for (int key = 0; key < nkeys; key++)
	{
		PmBuilder builder;

		pm_builder_init(&builder, arena, (PmStorage) unit_random(3));
		for (int row = 0; row < count; row++)
		{
			PmValue value = random_key(arena, builder.storage);

			pm_builder_add(&builder, &value);
			rows[row] = (uint32_t) row;
		}
		keys[key] = pm_builder_vector(&builder);
	}
	kept = pm_sort_unique(arena, keys, nkeys, rows, count);
	for (int i = 1; i < kept; i++)
		CHECK(pm_compare_keys(keys, rows[i - 1], keys, rows[i], nkeys) < 0);

	/* Every row's key is there, from that row or a later one. */
	for (int row = 0; row < count; row++)
	{
		int i = 0;

		while (i < kept &&
			   pm_compare_keys(keys, rows[i], keys, row, nkeys) != 0)
			i++;
		CHECK(i < kept && rows[i] >= (uint32_t) row);
	}
}

TEST(sorting_keeps_the_last_row_of_each_key)
{
	for (int round = 0; round < 60; round++)
		check_sort(arena, 1 + round % NKEYS, 1 + (int) unit_random(2000));
}

TEST(truncated_bounds_hold_and_stay_text)
{
	static const char *const characters[] = {"a",
											 "\x7f",
											 "\xc2\xbf",
											 "\xc3\xa9",
											 "\xed\x9f\xbf",
											 "\xef\xbf\xbf",
											 "\xf4\x8f\xbf\xbf",
											 "\xf4\x8f\xbf\xbe"};
	int						 nraised = 0;

	for (int round = 0; round < 4000; round++)
	{
		const PmType *type =
			pm_type_simple(round % 2 ? PM_VARCHAR : PM_VARBINARY);
		PmBuffer text = pm_buffer(arena);
		PmValue	 value;
		PmValue	 min;
		PmValue	 max;

		for (uint64_t left = unit_random(6); left > 0; left--)
			pm_buffer_printf(&text, "%s",
							 characters[unit_random(pm_lengthof(characters))]);
		value = pm_bytes_value(pm_buffer_bytes(&text));
		min = pm_truncate_min(type, value, 2);
		max = pm_truncate_max(arena, type, value, 2);
		CHECK(pm_bytes_start_with(value.bytes, min.bytes));
		CHECK(min.bytes.length <= (round % 2 ? 8 : 2));
		if (max.is_null)
			continue;
		CHECK(pm_bytes_compare(value.bytes, max.bytes) <= 0);
		nraised += !pm_bytes_equal(value.bytes, max.bytes);
		if (pm_type_is_string(type))
			CHECK(pm_utf8_valid_prefix(min.bytes) == min.bytes.length &&
				  pm_utf8_valid_prefix(max.bytes) == max.bytes.length);
	}
	CHECK(nraised > 1000);
}
