/*
 * test_file_index.c
 *		File indexes, against the values of the files that they describe.
 */
#include <stdlib.h>

#include "data_file.h"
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
