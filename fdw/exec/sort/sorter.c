/*
 * sorter.c
 *		Sorts any number of rows, in bounded memory.
 *
 * Rows that outgrow the memory are sorted and written as a run.  Runs are not
 * merged a row at a time.  Each round looks two blocks ahead in every run, and
 * takes all rows up to the least of those blocks' last rows, since no row that
 * is still on disk can come before them.  It then sorts them as any others.
 *
 * Under a limit, the rows in memory are sorted and cut down whenever they have
 * doubled.  The last one left then keeps out all that come after it.
 */
#include "exec/sort/sorter.h"
#include "exec/spill/spill.h"

/* A merge holds two blocks of each run, and as much again to sort them. */
#define MOST_MERGED		 64
#define BLOCKS_PER_RUN	 4
#define LEAST_BLOCK_ROWS 64

/* A run that is being merged, with the rows of it that are in memory. */
typedef struct Cursor
{
	const PmRun	 *run;
	int			  next_block;
	PmBlockBuffer buffers[2];
	int			  current; /* the buffer with the earlier rows */
	int			  loaded;  /* buffers that hold rows */
	int			  taken;   /* rows of the current one */
} Cursor;

struct PmSorter
{
	PmArena		*arena;
	PmExecutor	*executor;
	PmSorterSpec spec;

	PmRowStore rows;
	PmRowStore spare;
	uint32_t  *sorted; /* NULL while rows are being added */
	int		   nsorted;
	int		   given;
	int		   cutoff_row; /* the last that the limit allows, or -1 */
	int		   next_cut;   /* the number of rows at which to apply the limit */

	PmSpillFile	   *file;
	PM_ARRAY(PmRun) runs;
	int		first_run; /* those before it have been merged into others */
	int		block_rows;
	int		most_merged;
	Cursor *cursors;
	int		ncursors;

	PmBuffer   flags;
	PmBuilder *rooms;
	PmVector  *vectors;
	PmChunk	   chunk;
};

PmSorter *
pm_sorter_create(PmArena *parent, PmExecutor *executor,
				 const PmSorterSpec *spec)
{
	PmArena	 *arena = pm_arena_create(parent, "paimon_fdw sort");
	PmSorter *sorter = pm_new(arena, PmSorter);

	sorter->arena = arena;
	sorter->executor = executor;
	sorter->spec = *spec;
	pm_row_store_init(&sorter->rows, arena, spec->ncolumns, spec->types);
	sorter->cutoff_row = -1;
	sorter->next_cut = INT32_MAX;
	if (spec->limit.rows > 0)
	{
		pm_row_store_init(&sorter->spare, arena, spec->ncolumns, spec->types);
		if (spec->limit.group_keys == 0 && spec->limit.rows < INT32_MAX / 4)
			sorter->next_cut = 2 * (int) spec->limit.rows + LEAST_BLOCK_ROWS;
	}
	sorter->file =
		pm_spill_create(arena, executor, spec->ncolumns, spec->usage);
	sorter->flags = pm_buffer(arena);
	sorter->rooms = pm_rooms_create(arena, spec->ncolumns);
	sorter->vectors = pm_new_array(arena, PmVector, spec->ncolumns);
	return sorter;
}

void
pm_sorter_delete(PmSorter *sorter)
{
	pm_spill_close(sorter->file);
	pm_arena_delete(sorter->arena);
}

static size_t
size_of_rows(const PmSorter *sorter)
{
	return pm_row_store_size(&sorter->rows) +
		   sorter->rows.count * PM_SORT_BYTES_PER_ROW;
}

/* Takes the rows that the limit rules out from the sorted ones. */
static void
apply_limit(PmSorter *sorter)
{
	PmSortLimit limit = sorter->spec.limit;
	PmOrder		order = sorter->spec.order;
	int			count = sorter->nsorted;
	uint8_t	   *new_group =
		memset(pm_room(&sorter->flags, count, 2), 0, 2 * count);
	uint8_t *new_peers = new_group + count;
	int64_t	 place = 0;
	bool	 keeps = true;

	pm_flag_changes(sorter->executor, (PmOrder){limit.group_keys, order.keys},
					sorter->rows.vectors, sorter->sorted, count, new_group);
	memcpy(new_peers, new_group, count);
	if (limit.with_ties)
		pm_flag_changes(sorter->executor,
						(PmOrder){order.nkeys - limit.group_keys,
								  order.keys + limit.group_keys},
						sorter->rows.vectors, sorter->sorted, count, new_peers);
	sorter->nsorted = 0;
	for (int i = 0; i < count; i++, place++)
	{
		place = new_group[i] ? 0 : place;
		keeps =
			place < limit.rows || (keeps && limit.with_ties && !new_peers[i]);
		sorter->sorted[sorter->nsorted] = sorter->sorted[i];
		sorter->nsorted += keeps;
	}
}

static void
sort_held_rows(PmSorter *sorter)
{
	pm_note_memory(sorter->spec.usage, size_of_rows(sorter));
	sorter->sorted = pm_sort_rows(sorter->arena, sorter->executor,
								  sorter->spec.order, &sorter->rows);
	sorter->nsorted = sorter->rows.count;
	sorter->given = 0;
	if (sorter->spec.limit.rows > 0)
		apply_limit(sorter);
}

static void
forget_held_rows(PmSorter *sorter)
{
	pm_row_store_reset(&sorter->rows);
	pm_free(sorter->sorted);
	sorter->sorted = NULL;
	sorter->nsorted = sorter->given = 0;
	sorter->cutoff_row = -1;
}

static void
write_sorted_rows(PmSorter *sorter, PmRun *run)
{
	for (int first = 0; first < sorter->nsorted; first += sorter->block_rows)
		pm_spill_write(sorter->file, run, sorter->rows.vectors,
					   sorter->sorted + first,
					   pm_min(sorter->nsorted - first, sorter->block_rows));
	forget_held_rows(sorter);
}

static void
write_run(PmSorter *sorter)
{
	if (sorter->block_rows == 0)
	{
		int rows_per_run = sorter->rows.count / BLOCKS_PER_RUN;

		sorter->block_rows =
			pm_min(pm_max(rows_per_run / MOST_MERGED, LEAST_BLOCK_ROWS),
				   PM_BATCH_ROWS);
		sorter->most_merged = pm_max(rows_per_run / sorter->block_rows, 4);
	}
	write_sorted_rows(sorter, PM_PUSH(sorter->arena, sorter->runs));
}

/* Keeps in memory only the rows that the limit has left. */
static void
keep_sorted_rows(PmSorter *sorter)
{
	PmRowStore	kept = sorter->spare;
	PmSortLimit limit = sorter->spec.limit;

	pm_row_store_append(&kept, sorter->rows.vectors, sorter->sorted,
						sorter->nsorted);
	forget_held_rows(sorter);
	sorter->spare = sorter->rows;
	sorter->rows = kept;
	if (limit.group_keys > 0)
		return;
	sorter->next_cut = 2 * kept.count + LEAST_BLOCK_ROWS;
	if (kept.count >= limit.rows)
		sorter->cutoff_row = kept.count - 1;
}

/* Lists the rows whose first key, a number, is not after the cutoff's. */
static int
list_by_first_key(const PmSorter *sorter, const PmChunk *chunk, uint32_t *rows)
{
	const PmSortKey *key = sorter->spec.order.keys;
	const PmVector	*held = &sorter->rows.vectors[key->column];
	const PmVector	*vector = &chunk->columns[key->column];
	int64_t			 flip = -(int64_t) key->descending;
	int64_t			 bound;
	int				 count = 0;

	if (held->storage != PM_STORAGE_INT64 ||
		vector->storage != PM_STORAGE_INT64 ||
		pm_vector_is_null(held, sorter->cutoff_row))
	{
		memcpy(rows, pm_all_rows(), chunk->count * sizeof(uint32_t));
		return chunk->count;
	}

	/* A float's other zero lies next to it. */
	bound = held->int64s[sorter->cutoff_row] ^ flip;
	bound += key->type.form == PM_FORM_FLOAT && bound == -1;
	for (int i = 0; i < chunk->count; i++)
	{
		rows[count] = (uint32_t) i;
		count += pm_vector_is_null(vector, i)
					 ? key->nulls_first
					 : (vector->int64s[i] ^ flip) <= bound;
	}
	return count;
}

static void
add_before_cutoff(PmSorter *sorter, const PmChunk *chunk)
{
	uint32_t *rows = pm_room(&sorter->flags, chunk->count, sizeof(uint32_t));
	int		  candidates = list_by_first_key(sorter, chunk, rows);
	int		  count = 0;

	for (int i = 0; i < candidates; i++)
	{
		rows[count] = rows[i];
		count +=
			pm_compare_rows(sorter->executor, sorter->spec.order,
							chunk->columns, (int) rows[i], sorter->rows.vectors,
							sorter->cutoff_row) < sorter->spec.limit.with_ties;
	}
	pm_row_store_append(&sorter->rows, chunk->columns, rows, count);
}

void
pm_sorter_add(PmSorter *sorter, const PmChunk *chunk)
{
	bool is_full = size_of_rows(sorter) >= sorter->spec.memory;

	pm_assert(sorter->sorted == NULL && sorter->cursors == NULL);
	if (is_full || sorter->rows.count >= sorter->next_cut)
	{
		sort_held_rows(sorter);
		if (is_full && sorter->nsorted > sorter->rows.count / 2)
			write_run(sorter);
		else
			keep_sorted_rows(sorter);
	}
	if (sorter->cutoff_row >= 0)
		add_before_cutoff(sorter, chunk);
	else
		pm_row_store_append(&sorter->rows, chunk->columns, NULL, chunk->count);
}

static const PmChunk *
cursor_block(const Cursor *cursor, int number)
{
	return &cursor->buffers[(cursor->current + number) % 2].chunk;
}

/* Fills a cursor's buffers.  Returns whether rows are left on disk. */
static bool
look_ahead(PmSorter *sorter, Cursor *cursor)
{
	int nblocks = cursor->run->blocks.count;

	for (; cursor->loaded < 2 && cursor->next_block < nblocks; cursor->loaded++)
		pm_spill_read(sorter->file,
					  &cursor->run->blocks.items[cursor->next_block++],
					  &cursor->buffers[(cursor->current + cursor->loaded) % 2]);
	return cursor->next_block < nblocks;
}

/* The end of a block's rows that do not come after the last of another. */
static int
end_of_rows_up_to(const PmSorter *sorter, const PmChunk *block, int low,
				  const PmChunk *bound)
{
	int high = block->count;

	for (int middle = high - 1; bound != NULL && low < high;
		 middle = (low + high) / 2)
	{
		if (pm_compare_rows(sorter->executor, sorter->spec.order,
							block->columns, middle, bound->columns,
							bound->count - 1) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return high;
}

static void
take_rows_up_to(PmSorter *sorter, Cursor *cursor, const PmChunk *bound)
{
	while (cursor->loaded > 0)
	{
		const PmChunk *block = cursor_block(cursor, 0);
		int end = end_of_rows_up_to(sorter, block, cursor->taken, bound);

		for (int i = 0; i < sorter->spec.ncolumns; i++)
			sorter->vectors[i] =
				pm_vector_skip(&block->columns[i], cursor->taken);
		pm_row_store_append(&sorter->rows, sorter->vectors, NULL,
							end - cursor->taken);
		cursor->taken = end % block->count;
		if (end < block->count)
			break;
		cursor->current = !cursor->current;
		cursor->loaded--;
	}
}

/* Sorts the next rows of the merge.  Returns false if there are none. */
static bool
merge_round(PmSorter *sorter)
{
	const PmChunk *bound = NULL;
	Cursor		  *end = sorter->cursors + sorter->ncursors;

	forget_held_rows(sorter);
	for (Cursor *cursor = sorter->cursors; cursor < end; cursor++)
	{
		const PmChunk *last;

		if (!look_ahead(sorter, cursor))
			continue;
		last = cursor_block(cursor, 1);
		if (bound == NULL ||
			pm_compare_rows(sorter->executor, sorter->spec.order, last->columns,
							last->count - 1, bound->columns,
							bound->count - 1) < 0)
			bound = last;
	}
	for (Cursor *cursor = sorter->cursors; cursor < end; cursor++)
		take_rows_up_to(sorter, cursor, bound);
	sort_held_rows(sorter);
	return sorter->nsorted > 0;
}

static void
begin_merge(PmSorter *sorter, int nruns)
{
	sorter->ncursors = nruns;
	for (Cursor *cursor = sorter->cursors; cursor < sorter->cursors + nruns;
		 cursor++)
	{
		cursor->run = &sorter->runs.items[sorter->first_run++];
		cursor->next_block = cursor->loaded = cursor->taken = 0;
	}
}

/* Merges as few runs as it takes for one merge to be left, and begins that. */
static void
begin_last_merge(PmSorter *sorter)
{
	int left;

	sorter->cursors = pm_new_array(sorter->arena, Cursor, sorter->most_merged);
	while ((left = sorter->runs.count - sorter->first_run) >
		   sorter->most_merged)
	{
		PmRun merged = {0};

		begin_merge(sorter, pm_min(left - sorter->most_merged + 1,
								   sorter->most_merged));
		while (merge_round(sorter))
			write_sorted_rows(sorter, &merged);
		*PM_PUSH(sorter->arena, sorter->runs) = merged;
	}
	begin_merge(sorter, left);
}

const PmChunk *
pm_sorter_next(PmSorter *sorter)
{
	int count;

	if (sorter->sorted == NULL && sorter->cursors == NULL)
	{
		sort_held_rows(sorter);
		if (sorter->runs.count > 0)
		{
			write_run(sorter);
			begin_last_merge(sorter);
		}
	}
	if (sorter->given == sorter->nsorted &&
		(sorter->cursors == NULL || !merge_round(sorter)))
		return NULL;
	count = pm_min(sorter->nsorted - sorter->given, PM_BATCH_ROWS);
	pm_gather_columns(sorter->rows.vectors, sorter->spec.ncolumns,
					  sorter->sorted + sorter->given, count, sorter->rooms,
					  sorter->vectors);
	sorter->given += count;
	sorter->chunk = (PmChunk){count, sorter->vectors};
	return &sorter->chunk;
}
