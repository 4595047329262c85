/*
 * test_bitmap.c
 *		Roaring bitmaps, and the deletion vectors and bucket indexes.
 */
#include "unit.h"

#include <roaring/roaring.h>

#include "base/codec/bitmap.h"
#include "base/codec/codec.h"
#include "folder.h"
#include "table/index/indexes.h"

#define SPAN 300000

/* It has lists, words and runs among its containers. */
static PmBitmap *
random_bitmap(PmArena *arena)
{
	PmBitmap *bitmap = pm_bitmap_create(arena);

	for (uint64_t parts = unit_random(5); parts > 0; parts--)
	{
		uint32_t first = (uint32_t) unit_random(SPAN - 70000);
		uint64_t length = unit_random(70000);
		uint64_t most_step = (uint64_t) 1 << unit_random(9);

		for (uint64_t at = 0; at < length; at += 1 + unit_random(most_step))
			roaring_bitmap_add(bitmap, first + (uint32_t) at);
	}
	if (unit_random(2))
		roaring_bitmap_run_optimize(bitmap);
	return bitmap;
}

static void
check_rows(const PmRows *rows, const PmBitmap *bitmap, int64_t first,
		   int64_t end, bool absent)
{
	int64_t total = 0;

	for (int64_t row = first; row < end; row++)
	{
		bool expected =
			roaring_bitmap_contains(bitmap, (uint32_t) row) != absent;

		CHECK(pm_rows_overlap(rows, row, row + 1) == expected);
		total += expected;
	}
	CHECK_EQUAL(pm_rows_total(rows), total);
}

TEST(bitmap_rows_agree_with_croaring)
{
	for (int round = 0; round < 12; round++)
	{
		PmBitmap *bitmap = random_bitmap(arena);
		PmRows	  rows = pm_rows(arena);
		int64_t	  end = (int64_t) unit_random(SPAN);

		pm_bitmap_rows(bitmap, end, round % 2, &rows);
		check_rows(&rows, bitmap, 0, end, round % 2);
	}
}

TEST(bitmap_that_is_damaged_is_refused_or_sound)
{
	int refused = 0;

	for (int round = 0; round < 200; round++)
	{
		PmArena	 *scratch = pm_arena_create(arena, "round");
		PmBitmap *other = random_bitmap(scratch);
		PmBuffer  bytes = pm_buffer(scratch);
		PmBitmap *volatile damaged = NULL;
		PmCursor cursor;

		pm_bitmap_write(other, &bytes);
		bytes.data[unit_random(pm_min(
			bytes.length, round % 2 ? 40 : SIZE_MAX))] ^= 1 << unit_random(8);
		cursor = pm_cursor(pm_buffer_bytes(&bytes));
		if (RAISES(damaged = pm_bitmap_read(scratch, &cursor)))
		{
			CHECK_EQUAL(unit_error.code, PM_ERROR_CORRUPT);
			refused++;
		}
		else
		{
			roaring_bitmap_or_inplace(other, damaged);
			CHECK(roaring_bitmap_is_subset(damaged, other));
		}
		pm_arena_delete(scratch);
	}
	CHECK(refused > 50);
}

static void
put_be32(PmBuffer *out, uint32_t word)
{
	word = __builtin_bswap32(word);
	pm_buffer_append(out, &word, sizeof(word));
}

/* An index file of one vector.  A wide one has the bitmap twice. */
static PmBuffer
vector_file(PmArena *arena, const PmBitmap *bitmap, bool is_wide,
			PmIndexFile *index)
{
	PmBuffer vector = pm_buffer(arena);
	PmBuffer file = pm_buffer(arena);
	uint64_t parts = is_wide ? 2 : 1;

	put_be32(&vector, is_wide ? 0xd1d33964 : 0x5e43f2d0);
	pm_buffer_append(&vector, &parts, is_wide ? sizeof(parts) : 0);
	for (uint32_t high = 0; high < parts; high++)
	{
		pm_buffer_append(&vector, &high, is_wide ? sizeof(high) : 0);
		pm_bitmap_write(bitmap, &vector);
	}
	pm_buffer_append(&file, "\1", 1);
	put_be32(&file, (uint32_t) vector.length);
	pm_buffer_append(&file, vector.data, vector.length);
	put_be32(&file, pm_crc32(pm_buffer_bytes(&vector)));
	*index = (PmIndexFile){
		.file_size = (int64_t) file.length,
		.offset = 1,
		.length = (int64_t) vector.length + (is_wide ? 8 : 0),
		.cardinality =
			(int64_t) (parts * roaring_bitmap_get_cardinality(bitmap))};
	return file;
}

static PmDeletions *
load_deletions(Folder *folder, const char *name, const PmIndexFile *index)
{
	PmDeletions *deletions = pm_deletions_open(
		folder->arena, folder->io, folder_path(folder, name), index);

	while (!pm_deletions_load(deletions))
		pm_io_wait(folder->io);
	return deletions;
}

TEST(deletions_keep_the_other_rows)
{
	Folder *folder = folder_create(arena);

	for (int round = 0; round < 12; round++)
	{
		const char	*name = pm_sprintf(arena, "index-%d", round);
		PmBitmap	*bitmap = random_bitmap(arena);
		int64_t		 first = (int64_t) unit_random(SPAN);
		int64_t		 end = first + (int64_t) unit_random(SPAN / 2);
		bool		 is_cached = round >= 6;
		PmRows		 rows = pm_rows(arena);
		PmIndexFile	 index;
		PmBuffer	 file = vector_file(arena, bitmap, round % 2, &index);
		PmDeletions *deletions;
		int64_t		 requests;

		if (round == 6)
			unit_use_caches(true);
		folder_write(folder, name, pm_buffer_bytes(&file));
		load_deletions(folder, name, &index);
		requests = folder->counters.requests.count;
		deletions = load_deletions(folder, name, &index);
		CHECK((folder->counters.requests.count == requests) == is_cached);
		pm_deletions_keep(deletions, first, end, &rows);
		check_rows(&rows, bitmap, first, end, true);
	}
}

TEST(deletions_that_are_damaged_raise)
{
	Folder	   *folder = folder_create(arena);
	PmIndexFile index;
	PmBuffer	file = vector_file(arena, random_bitmap(arena), false, &index);

	file.data[0] = 2;
	folder_write(folder, "version", pm_buffer_bytes(&file));
	CHECK_ERROR(load_deletions(folder, "version", &index), PM_ERROR_UNSUPPORTED,
				"version 2");
	file.data[0] = 1;
	folder_write(folder, "sound", pm_buffer_bytes(&file));
	file.data[10] ^= 1;
	folder_write(folder, "flipped", pm_buffer_bytes(&file));
	CHECK_ERROR(load_deletions(folder, "flipped", &index), PM_ERROR_CORRUPT,
				"checksum");
	CHECK_ERROR(load_deletions(folder, "missing", &index), PM_ERROR_NO_FILE,
				"missing");
	index.cardinality++;
	CHECK_ERROR(load_deletions(folder, "sound", &index), PM_ERROR_CORRUPT,
				"size");
	index.offset = index.file_size + 5;
	CHECK_ERROR(load_deletions(folder, "sound", &index), PM_ERROR_CORRUPT,
				"ends");
}

TEST(bucket_index_holds_just_its_hashes)
{
	Folder *folder = folder_create(arena);

	unit_use_caches(true);
	for (uint32_t count = 0; count < 20000; count = count * 5 + 1)
	{
		const char	  *name = pm_sprintf(arena, "index-%u", count);
		PmIndexFile	   source = {.file_size = (int64_t) count * 4};
		PmBuffer	   file = pm_buffer(arena);
		PmBucketIndex *index;

		for (uint32_t i = 0; i < count; i++)
			put_be32(&file, i * 2654435761U);
		folder_write(folder, name, pm_buffer_bytes(&file));
		index = pm_bucket_index_open(arena, folder->io,
									 folder_path(folder, name), &source);
		CHECK(!pm_bucket_index_is_cached(index));
		while (!pm_bucket_index_load(index))
			pm_io_wait(folder->io);

		index = pm_bucket_index_open(arena, folder->io,
									 folder_path(folder, name), &source);
		CHECK(pm_bucket_index_is_cached(index));
		for (uint32_t i = 0; i < 2 * count + 1; i++)
			CHECK(pm_bucket_index_contains(
					  index, (int32_t) (i * 2654435761U)) == (i < count));
	}
}
