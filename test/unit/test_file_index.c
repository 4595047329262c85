/*
 * test_file_index.c
 *		File indexes, against the values of the files that they describe.
 */
#include <stdlib.h>

#include "data_file.h"
#include "folder.h"
#include "slow_store.h"
#include "table/index/indexes.h"
#include "unit.h"

static PmRows
prune(DataAccess *access, const DataFile *file, const PmField *field,
	  const PmPredicate *leaf)
{
	PmFileIndex *index =
		pm_file_index_open(access->arena, access->io, file->source.path,
						   &file->details, file->source.row_count);
	PmRows rows = pm_rows(access->arena);

	CHECK(index != NULL);
	pm_rows_add(&rows, 0, file->source.row_count);
	while (!pm_file_index_prune(index, field, leaf, &rows))
		pm_io_wait(access->io);
	return rows;
}

/* Puts random leaves to a column.  Returns how many of them kept no row. */
static int
check_column(PmArena *arena, const DataFile *file, const PmField *field,
			 bool is_exact)
{
	DataAccess	   *access = data_access(arena, unit_random(2));
	const PmVector *values = data_column(access, &file->source, field);
	int				count = (int) file->source.row_count;
	int				emptied = 0;

	for (int trial = 0; trial < 40; trial++)
	{
		const PmPredicate *leaf = data_random_leaf(arena, values, count);
		PmRows			   kept;
		int64_t			   passing;

		if (leaf->kind < PM_IS_NULL)
			continue;
		kept = prune(access, file, field, leaf);
		passing = data_check_kept(leaf, values, count, &kept);
		if (is_exact)
			CHECK_EQUAL(pm_rows_total(&kept), passing);
		emptied += kept.count == 0;
	}
	return emptied;
}

static int
check_table(PmArena *arena, const char *table, bool is_exact)
{
	DataFile file = data_files(arena, table).items[0];
	int		 emptied = 0;

	for (int i = 0; i < file.row->nfields; i++)
		emptied += check_column(arena, &file, &file.row->fields[i], is_exact);
	return emptied;
}

static const char *const exact_tables[] = {
	"indexes.db/bitmap",	   "indexes.db/bitmap_embedded",
	"indexes.db/bsi",		   "indexes.db/bsi_embedded",
	"indexes.db/range_bitmap", "indexes.db/range_bitmap_embedded"};

TEST(file_index_bitmaps_keep_just_the_passing_rows)
{
	for (int i = 0; i < pm_lengthof(exact_tables); i++)
		check_table(arena, getenv("TABLE") ? getenv("TABLE") : exact_tables[i],
					true);
}

TEST(file_index_bloom_filters_skip_files)
{
	unit_use_caches(true);
	CHECK(check_table(arena, "indexes.db/bloom_filter", false) > 0);
	CHECK(check_table(arena, "indexes.db/bloom_filter_embedded", false) > 0);
}

TEST(file_index_is_fetched_once)
{
	DataFile		   file = data_files(arena, "indexes.db/bitmap").items[0];
	const PmPredicate *leaf = pm_is_null(arena, 0, false);

	unit_use_caches(true);
	slow_store = (SlowStore){0};
	for (int i = 0; i < 3; i++)
		prune(data_access(arena, true), &file, &file.row->fields[3], leaf);
	CHECK_EQUAL(slow_store.requests, 1);
}

/* Too large to come with the head. */
#define FILTER_SIZE (20 * PM_KB)

static void
append_be32(PmBuffer *out, uint32_t number)
{
	number = __builtin_bswap32(number);
	pm_buffer_append(out, &number, sizeof(number));
}

/*
 * Writes the index of a file with a Bloom filter for each letter of "columns".
 * That of the column "filled" holds every value, and the others hold none.
 */
static void
write_filters(Folder *folder, const char *columns, char filled)
{
	PmBuffer out = pm_buffer(folder->arena);
	int		 count = (int) strlen(columns);

	pm_buffer_append(&out, "\0\5\x4e\x4e\xd0\x1a\x35\xae", 8);
	append_be32(&out, 1);
	append_be32(&out, FILTER_SIZE);
	append_be32(&out, count);
	for (int i = 0; i < count; i++)
	{
		pm_buffer_append(&out, (char[]){0, 1, columns[i]}, 3);
		append_be32(&out, 1);
		pm_buffer_append(&out, "\0\14bloom-filter", 14);
		append_be32(&out, (i + 1) * FILTER_SIZE);
		append_be32(&out, FILTER_SIZE);
	}
	pm_buffer_pad_to(&out, FILTER_SIZE);
	for (int i = 0; i < count; i++)
	{
		append_be32(&out, 1);
		pm_buffer_fill(&out, columns[i] == filled ? 0xff : 0, FILTER_SIZE - 4);
	}
	folder_write(folder, "part.index", pm_buffer_bytes(&out));
}

/* Does that index keep the rows of a data file that was created then? */
static bool
keeps_rows(Folder *folder, int64_t creation_ms, const char *column)
{
	PmValue	 value = pm_number_value(7);
	DataFile file = {{.path = folder_path(folder, "part"), .row_count = 9},
					 .details = {.name = "part.parquet",
								 .index_name = "part.index",
								 .creation_ms = creation_ms}};

	return prune(data_access(folder->arena, true), &file,
				 &(PmField){0, column, pm_type_simple(PM_BIGINT)},
				 pm_equals(folder->arena, 0, PM_STORAGE_INT64, &value, false))
			   .count > 0;
}

/* Paimon's rewrite_file_index does this on a branch, or after a rollback. */
TEST(file_index_may_be_written_again_under_its_name)
{
	Folder *folder = folder_create(arena);

	unit_use_caches(true);
	write_filters(folder, "ab", 'b');
	CHECK(!keeps_rows(folder, 1, "a"));
	write_filters(folder, "bac", 'b');
	for (int i = 0; i < 2; i++)
	{
		CHECK(keeps_rows(folder, 1, "b"));
		CHECK(!keeps_rows(folder, 1, "a"));
	}
}

/* The files of a table that was migrated from Hive have names that recur. */
TEST(file_index_of_an_earlier_file_of_that_name_is_not_used)
{
	Folder *folder = folder_create(arena);

	unit_use_caches(true);
	write_filters(folder, "ab", 'b');
	CHECK(!keeps_rows(folder, 1, "a"));
	slow_store = (SlowStore){0};
	CHECK(!keeps_rows(folder, 1, "a"));
	CHECK_EQUAL(slow_store.requests, 0);
	write_filters(folder, "ab", 'a');
	CHECK(keeps_rows(folder, 2, "a"));
}

static void
check_damage(PmArena *arena, const char *table)
{
	DataFile	  file = data_files(arena, table).items[0];
	const PmBytes intact = file.details.embedded_index;

	for (int i = 0; i < file.row->nfields; i++)
	{
		const PmField  *field = &file.row->fields[i];
		const PmVector *values =
			data_column(data_access(arena, false), &file.source, field);

		for (int left = 4 * data_mutations(); left > 0; left--)
		{
			PmArena			  *own = pm_arena_create(arena, "mutation");
			const PmPredicate *leaf =
				data_random_leaf(own, values, (int) file.source.row_count);

			file.details.embedded_index = data_mutate(own, intact);
			if (leaf->kind >= PM_IS_NULL &&
				RAISES(prune(data_access(own, false), &file, field, leaf)))
				data_check_error();
			pm_arena_delete(own);
		}
	}
}

TEST(file_index_survives_damage)
{
	check_damage(arena, "indexes.db/bloom_filter_embedded");
	check_damage(arena, "indexes.db/bitmap_embedded");
	check_damage(arena, "indexes.db/bsi_embedded");
	check_damage(arena, "indexes.db/range_bitmap_embedded");
}
