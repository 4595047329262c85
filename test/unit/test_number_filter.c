/*
 * test_number_filter.c
 *		The bitmaps and Bloom filters by which a join narrows its other side.
 */
#include "unit.h"

#include "exec/join/number_filter.h"

#define ROUNDS 200

/* Of the numbers low + k * step, the filter has those with an even k. */
static PmNumberFilter
filter_of_evens(PmArena *arena, int64_t low, int64_t step, int count)
{
	PmNumberFilter filter = {low, low + 2 * (count - 1) * step};
	int64_t		  *numbers = pm_new_array(arena, int64_t, count);

	for (int i = 0; i < count; i++)
		numbers[i] = low + 2 * i * step;
	pm_number_filter_allocate(&filter, arena, count, PM_MB);
	pm_number_filter_add(
		&filter, &(PmVector){.storage = PM_STORAGE_INT64, .int64s = numbers},
		count);
	return filter;
}

TEST(number_filter_keeps_its_numbers_and_few_others)
{
	int strangers[2] = {0}; /* tested by bitmaps, and by Bloom filters */
	int passed[2] = {0};

	for (int round = 0; round < ROUNDS; round++)
	{
		int		count = 1 + (int) unit_random(3000);
		int64_t step = 1 + (int64_t) unit_random(1ULL << unit_random(40));
		int64_t low = (int64_t) unit_random(1ULL << 60) - (1LL << 59);
		int64_t epoch = (int64_t) unit_random(1000);
		PmNumberFilter filter = filter_of_evens(arena, low, step, count);
		int			   ranks[PM_BATCH_ROWS];
		int64_t		   numbers[PM_BATCH_ROWS];
		uint16_t	   rows[PM_BATCH_ROWS];
		uint16_t	   out[PM_BATCH_ROWS];
		PmSelection	   selection = {0, round % 2 ? rows : NULL};
		int			   length = 1 + (int) unit_random(PM_BATCH_ROWS);
		int			   kept;
		int			   at = 0;

		for (int row = 0; row < length; row++)
		{
			ranks[row] = (int) unit_random(2 * count + 20) - 10;
			numbers[row] = low + ranks[row] * step + epoch;
			if (selection.rows == NULL || row == 0 || unit_random(3) == 0)
				rows[selection.count++] = (uint16_t) row;
		}
		kept = pm_number_filter_select(&filter, numbers, epoch, selection, out);
		for (int i = 0; i < selection.count; i++)
		{
			int	 rank = ranks[rows[i]];
			bool is_own = rank >= 0 && rank < 2 * count && rank % 2 == 0;
			bool passes = at < kept && out[at] == rows[i];

			CHECK(passes || !is_own);
			at += passes;
			strangers[filter.shift != 0] += !is_own;
			passed[filter.shift != 0] += passes && !is_own;
		}
		CHECK_EQUAL(at, kept);
	}
	CHECK(strangers[0] > 0 && passed[0] == 0);
	CHECK(passed[1] < strangers[1] / 20);
}
