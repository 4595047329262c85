/*
 * test_cache.c
 *		The light encoding of pages, and the tier on disk.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/codec/bit_array.h"
#include "disk_tier.h"
#include "format/encoded_page.h"
#include "unit.h"

#define ENTRY_SIZE (16 * PM_KB)

static uint64_t
random_bits(int width)
{
	uint64_t bits =
		unit_random(UINT64_C(1) << 32) << 32 | unit_random(UINT64_C(1) << 32);

	return width == 0 ? 0 : bits >> (64 - width);
}

static PmSelection
random_selection(int span, uint16_t *rows)
{
	PmSelection selection = {0, rows};
	uint64_t	step = 1 + unit_random(unit_random(2) ? 3 : 900);

	if (unit_random(2))
		return (PmSelection){span, NULL};
	for (int row = 0; row < span; row++)
		if (row == span - 1 || unit_random(step) == 0)
			rows[selection.count++] = (uint16_t) row;
	return selection;
}

/* Tests 91 numbers by a range and, if it is given, a bitmap of 2^20 bits. */
static void
check_test(PmBitArray array, const int64_t *numbers, const uint64_t *words)
{
	int64_t		 low = pm_min(numbers[20], numbers[21]);
	PmNumberTest test = {low, pm_max(numbers[20], numbers[21]), words, low};
	uint8_t		 mask[12];

	if (words != NULL)
		test.high = (int64_t) pm_min(test.high, (PmInt128) low + (1 << 20) - 1);
	memset(mask, 0xff, sizeof(mask));
	pm_bits_keep_passing(array, 91, &test, mask);
	for (int i = 0; i < 91; i++)
	{
		uint64_t bit = (uint64_t) numbers[i] - (uint64_t) low;

		CHECK_EQUAL(mask[i / 8] >> i % 8 & 1,
					numbers[i] >= low && numbers[i] <= test.high &&
						(words == NULL || words[bit / 64] >> bit % 64 & 1));
	}
}

TEST(bit_arrays_hold_numbers_of_every_width_at_every_offset)
{
	int64_t	 numbers[100];
	int64_t	 wide[100 + 8];
	uint32_t narrow[100 + 8];
	uint8_t	 bytes[sizeof(numbers) + PM_BUFFER_SLACK] = {0};
	uint16_t rows[100];
	uint64_t words[1 << 14];

	for (int i = 0; i < pm_lengthof(words); i++)
		words[i] = random_bits(64);
	for (int bits = 0; bits <= 64; bits++)
		for (int first = 0; first < 9; first++)
		{
			int64_t	   base = bits > 32 ? INT64_MIN : -5;
			PmBitArray array = {
				bytes, 0, pm_bit_width(bits ? UINT64_C(1) << (bits - 1) : 0),
				base};
			PmSelection selection = random_selection(91 - first, rows);

			for (int i = 0; i < 100; i++)
				numbers[i] = (int64_t) (base + random_bits(bits));
			pm_bits_pack(numbers, 100, base, array.width, bytes);
			array = pm_bits_skip(array, first);
			pm_bits_unpack64(array, selection, wide);
			pm_bits_unpack32(array, selection, narrow);
			for (int i = 0; i < selection.count; i++)
			{
				CHECK_EQUAL(wide[i],
							numbers[first + pm_selected(selection, i)]);
				CHECK_EQUAL(narrow[i], (uint32_t) wide[i]);
			}
			check_test(array, numbers + first, NULL);
			check_test(array, numbers + first, words);
		}
}

/* Sorted values ascend by steps of up to "width" bits, after their NULLs. */
static PmVector
random_vector(PmArena *arena, PmStorage storage, int count, bool is_sorted)
{
	int		  width = (int) unit_random(is_sorted ? 40 : 65);
	int		  nulls = unit_random(2) ? 0 : (int) unit_random(count + 1);
	PmInt128  base = (int64_t) random_bits(64) / 4;
	PmBuilder builder;

	pm_builder_init(&builder, arena, storage);
	for (int row = 0; row < count; row++)
	{
		PmInt128 number = base + (int64_t) random_bits(width);
		PmValue	 value =
			pm_number_value(storage == PM_STORAGE_INT64
								? (int64_t) number
								: number * (width % 2 ? 1 : INT64_C(1) << 50));
		char text[40];

		if (is_sorted)
			base = number;
		if (storage == PM_STORAGE_BYTES)
			value = pm_bytes_value(pm_bytes(
				text, snprintf(text, sizeof(text), "%016" PRIx64 "%.*s",
							   (uint64_t) number + INT64_MIN,
							   (int) (number & 7), "1234567")));
		pm_builder_add(&builder,
					   (is_sorted ? row : (int) unit_random(count)) < nulls
						   ? &PM_NULL
						   : &value);
	}
	return pm_builder_vector(&builder);
}

/* Puts a page in either tier, and opens it. */
static void
cache_page(PmArena *arena, const PmVector *vector, int count,
		   PmPageScratch *scratch, PmEncodedPage *page)
{
	PmPins	  *pins = pm_pins_create(arena);
	PmCacheKey key = {random_bits(64), random_bits(64)};
	PmBytes	   parts[2];

	unit_cache_capacity = unit_random(2) ? 0 : 256 * PM_MB;
	pm_page_scratch_init(scratch, arena);
	CHECK(pm_page_encode(vector, count, PM_NO_DICTIONARY, scratch, parts));
	CHECK(pm_cached_page_insert(pins, key, PM_PRIORITY_HIGH, true, parts, 2));
	CHECK(pm_encoded_open(page, pins, arena, key, vector->storage,
						  PM_PRIORITY_HIGH));
	CHECK_EQUAL(pm_cached_page_is_in_memory(&page->cached),
				unit_cache_capacity > 0);
}

static void
check_reads(PmArena *arena, const PmVector *vector, int count, bool is_sorted)
{
	PmEncodedPage page;
	PmPageScratch scratch;
	PmBuilder	  room;
	uint16_t	  rows[PM_BATCH_ROWS];

	cache_page(arena, vector, count, &scratch, &page);
	pm_builder_init(&room, arena, vector->storage);
	for (int round = 0; round < 12; round++)
	{
		int first = (int) unit_random(count);
		int span = 1 + (int) unit_random(pm_min(count - first, PM_BATCH_ROWS));
		PmSelection selection = random_selection(span, rows);
		PmValue		value = pm_vector_value(vector, (int) unit_random(count));
		int			found = first;
		PmVector	read;

		CHECK(pm_encoded_read(&page, first, selection, &scratch, &room, &read));
		for (int i = 0; i < selection.count; i++)
			CHECK_EQUAL(pm_vector_compare(&read, i, vector,
										  first + pm_selected(selection, i)),
						0);
		if (!is_sorted)
			continue;
		if (vector->storage != PM_STORAGE_BYTES)
			value.number += (int) unit_random(3) - 1;
		CHECK(pm_encoded_search(&page, &found, first + span, &value, round % 2,
								round % 3 == 0, &scratch));
		CHECK_EQUAL(found,
					pm_search(vector, first, first + span, &value, round % 2));
	}
	pm_encoded_close(&page);
	unit_cache_capacity = 256 * PM_MB;
}

TEST(encoded_pages_give_back_any_rows_from_either_tier)
{
	unit_use_caches(true);
	unit_disk = disk_tier_create(arena, 256 * PM_MB);
	for (int round = 0; round < 150; round++)
	{
		int		 count = 1 + (int) unit_random(round % 5 ? 9000 : 9);
		PmVector vector = random_vector(arena, round % 3, count, round % 2);

		check_reads(arena, &vector, count, round % 2);
	}
}

TEST(pages_of_the_same_few_strings_get_the_same_dictionary)
{
	static const char *const words[] = {"north", "", "south"};
	uint64_t				 ids[2];

	unit_use_caches(true);
	unit_disk = disk_tier_create(arena, 256 * PM_MB);
	for (int i = 0; i < 2; i++)
	{
		PmEncodedPage page;
		PmPageScratch scratch;
		PmBuilder	  strings;
		PmVector	  vector;

		pm_builder_init(&strings, arena, PM_STORAGE_BYTES);
		for (int row = 0; row < 4000; row++)
			pm_builder_add(&strings, &(PmValue){.bytes = pm_cstring_bytes(
													words[(row + i) % 3])});
		vector = pm_builder_vector(&strings);
		cache_page(arena, &vector, 4000, &scratch, &page);
		CHECK(page.header.heap_offset + page.header.heap_size < 4000 / 3);
		CHECK(pm_encoded_read(&page, 0, (PmSelection){9}, &scratch, &strings,
							  &vector));
		CHECK_EQUAL(vector.nentries, 3);
		ids[i] = vector.dictionary_id;
		pm_encoded_close(&page);
	}
	unit_cache_capacity = 256 * PM_MB;
	CHECK(ids[0] == ids[1] && ids[0] != 0);
}

static int
put_entries(PmDisk *disk, int first, int end, PmCachePriority priority)
{
	int kept = 0;

	for (int number = first; number < end; number++)
		kept += disk_tier_put(disk, number, ENTRY_SIZE, priority);
	return kept;
}

static int
count_entries(PmDisk *disk, int first, int end, PmCachePriority priority)
{
	int found = 0;

	for (int number = first; number < end; number++)
		found += disk_tier_has(disk, number, ENTRY_SIZE, priority);
	return found;
}

TEST(disk_entries_outlive_restarts_but_not_turning_it_off)
{
	PmDisk *disk = disk_tier_create(arena, 64 * PM_MB);
	char   *folder = pm_strdup(arena, disk->state->folder);

	for (int restart = 0; restart < 2 * PM_DISK_SEGMENTS; restart++)
	{
		CHECK(disk_tier_put(disk, restart, ENTRY_SIZE, restart % 2));
		disk_tier_restart(disk);
	}
	CHECK(disk_tier_put(disk, -1, 2 * PM_MB, PM_PRIORITY_LOW));
	CHECK(disk_tier_has(disk, -1, 2 * PM_MB, PM_PRIORITY_LOW));
	CHECK_EQUAL(count_entries(disk, 0, 999, PM_PRIORITY_LOW),
				2 * PM_DISK_SEGMENTS);
	CHECK(pm_disk_configure(disk, folder, 0, 0));
	CHECK_EQUAL(disk_tier_size(disk), 0);
	CHECK(!disk_tier_put(disk, 0, ENTRY_SIZE, PM_PRIORITY_HIGH));
}

TEST(a_scan_evicts_from_disk_only_what_is_stale)
{
	PmDisk *disk = disk_tier_create(arena, PM_MB);

	CHECK_EQUAL(put_entries(disk, 0, 20, PM_PRIORITY_HIGH), 20);
	CHECK(put_entries(disk, 100, 600, PM_PRIORITY_LOW) < 200);
	CHECK(!pm_disk_has_room(disk));
	CHECK_EQUAL(put_entries(disk, 20, 40, PM_PRIORITY_HIGH), 20);
	CHECK_EQUAL(count_entries(disk, 0, 40, PM_PRIORITY_HIGH), 40);

	for (int i = 0; i < PM_DISK_SEGMENTS; i++)
		disk->state->segments[i].used_at -= PM_CACHE_STALE_SECONDS;
	count_entries(disk, 0, 40, PM_PRIORITY_HIGH);
	CHECK(put_entries(disk, 600, 900, PM_PRIORITY_LOW) > 40);
	CHECK_EQUAL(count_entries(disk, 0, 40, PM_PRIORITY_HIGH), 40);
	CHECK(disk_tier_size(disk) <= PM_MB);
}

TEST(damaged_disk_entries_are_misses_and_can_be_written_again)
{
	PmDisk *disk = disk_tier_create(arena, 16 * PM_MB);
	int		lost = 0;

	for (int round = 0; round < 40; round++)
	{
		put_entries(disk, 0, 40, round % 2);
		disk_tier_damage(disk);
		if (round % 3 == 0)
			disk_tier_restart(disk);
		lost += 40 - count_entries(disk, 0, 40, PM_PRIORITY_LOW);
	}
	CHECK(lost > 40);
	disk_tier_restart(disk);
	count_entries(disk, 0, 40, PM_PRIORITY_LOW);
	CHECK_EQUAL(put_entries(disk, 0, 40, PM_PRIORITY_LOW), 40);
	CHECK_EQUAL(count_entries(disk, 0, 40, PM_PRIORITY_LOW), 40);
}

TEST(the_disk_tier_gives_way_when_the_disk_fills)
{
	PmDisk		 *disk = disk_tier_create(arena, 16 * PM_MB);
	char		 *folder = pm_strdup(arena, disk->state->folder);
	struct rlimit usual;
	int			  kept;

	/* Writes that fail half way. */
	CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
	signal(SIGXFSZ, SIG_IGN);
	CHECK(setrlimit(RLIMIT_FSIZE,
					&(struct rlimit){131 * PM_KB, usual.rlim_max}) == 0);
	kept = put_entries(disk, 0, 100, PM_PRIORITY_HIGH);
	CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
	CHECK(kept > 0 && kept < 100);
	CHECK_EQUAL(count_entries(disk, 0, 100, PM_PRIORITY_HIGH), kept);

	/* Less free space than it must leave. */
	CHECK(pm_disk_configure(disk, folder, 16 * PM_MB, INT64_MAX / 2));
	CHECK_EQUAL(put_entries(disk, 100, 110, PM_PRIORITY_HIGH), 0);
	CHECK(disk_tier_size(disk) <= disk->state->nbuckets * PM_DISK_BUCKET_SIZE);
}

TEST(the_disk_tier_refuses_a_folder_that_others_can_write)
{
	PmDisk *disk = disk_tier_create(arena, PM_MB);
	char   *folder = pm_strdup(arena, disk->state->folder);

	CHECK(chmod(folder, 0777) == 0);
	CHECK(!pm_disk_configure(disk, folder, PM_MB, 0));
	CHECK(!pm_disk_is_on(disk));
}
