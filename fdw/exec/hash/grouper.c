/*
 * grouper.c
 *		Finds the groups of any number of rows, in bounded memory.
 */
#include "exec/hash/grouper.h"

/* Buffers that grow have about this share of room to spare. */
#define SLACK_SHARE 8

/* Partitions that a pass has left, and the next of them to be read. */
typedef struct Backlog
{
	PmPartitions *partitions;
	int			  next;
} Backlog;

struct PmGrouper
{
	PmArena		*arena;
	PmExecutor	*executor;
	PmKeyedRows	 layout;
	size_t		 memory;
	PmUsage		*usage;
	PmHashTable *table;

	PmPartitions	 *overflow; /* NULL until this pass is full */
	PM_ARRAY(Backlog) backlogs; /* one for each level above this pass */
	PmRunReader		  reader;

	PmVector  *keys;
	PmVector  *columns;
	PmBuilder *rooms;
	PmBuffer   ids;
	PmBuffer   rows;
};

PmGrouper *
pm_grouper_create(PmArena *arena, PmExecutor *executor,
				  const PmKeyedRows *layout, size_t memory, PmUsage *usage)
{
	PmGrouper *grouper = pm_new(arena, PmGrouper);

	*grouper = (PmGrouper){
		.arena = arena,
		.executor = executor,
		.layout = *layout,
		.memory = memory,
		.usage = usage,
		.table = pm_hash_create(arena, layout->nkeys, layout->keys, memory),
		.keys = pm_new_array(arena, PmVector, layout->nkeys),
		.columns = pm_new_array(arena, PmVector, layout->ncolumns),
		.rooms = pm_rooms_create(arena, layout->ncolumns),
		.ids = pm_buffer(arena),
		.rows = pm_buffer(arena)};
	return grouper;
}

PmHashTable *
pm_grouper_table(const PmGrouper *grouper)
{
	return grouper->table;
}

size_t
pm_grouper_size(const PmGrouper *grouper)
{
	return pm_hash_size(grouper->table, 0) +
		   (grouper->overflow ? grouper->memory / PM_PARTITION_SHARE : 0);
}

/* A pass always takes some groups, or the passes would never end. */
static bool
is_full(const PmGrouper *grouper, int more, size_t held)
{
	uint32_t count = pm_hash_count(grouper->table);
	size_t	 size;

	if (count < PM_BATCH_ROWS / 4)
		return false;
	size = pm_hash_size(grouper->table, more) + held +
		   held / count * pm_min((uint32_t) more, count / 2);
	return size + size / SLACK_SHARE >
		   grouper->memory - grouper->memory / PM_PARTITION_SHARE;
}

/*
 * Numbers the rows' groups.  Returns how many rows that leaves for a later
 * pass, and flags those if there are any.
 */
static int
find_groups(PmGrouper *grouper, const PmChunk *chunk, size_t held,
			uint32_t *ids, uint8_t *is_deferred)
{
	uint32_t *rows = pm_room(&grouper->rows, chunk->count, sizeof(uint32_t));
	int		  count = chunk->count;

	for (int i = 0; i < grouper->layout.nkeys; i++)
		grouper->keys[i] = chunk->columns[grouper->layout.key_columns[i]];
	if (grouper->overflow == NULL && is_full(grouper, count, held))
		grouper->overflow = pm_partitions_create(
			grouper->arena, grouper->executor, &grouper->layout,
			grouper->memory, grouper->backlogs.count, grouper->usage);
	if (grouper->overflow == NULL)
	{
		pm_hash_insert(grouper->table, grouper->keys, count, ids);
		return 0;
	}
	pm_hash_lookup(grouper->table, grouper->keys, count, ids);
	for (int i = 0; i < count; i++)
		is_deferred[i] = ids[i] == PM_NO_ID;
	count = pm_rows_flagged(is_deferred, true, count, rows);
	if (count > 0)
		pm_partitions_add(grouper->overflow, chunk->columns,
						  count < chunk->count ? rows : NULL, count);
	return count;
}

static const PmVector *
gather_listed_rows(PmGrouper *grouper, const PmChunk *chunk, int count)
{
	if (count == chunk->count)
		return chunk->columns;
	pm_gather_columns(chunk->columns, grouper->layout.ncolumns,
					  (const uint32_t *) grouper->rows.data, count,
					  grouper->rooms, grouper->columns);
	return grouper->columns;
}

PmGroupedRows
pm_grouper_add(PmGrouper *grouper, const PmChunk *chunk, size_t held)
{
	uint32_t *ids = pm_room(&grouper->ids, chunk->count, sizeof(uint32_t));
	uint8_t	  is_deferred[PM_BATCH_ROWS];
	int		  count = chunk->count;

	if (find_groups(grouper, chunk, held, ids, is_deferred) > 0)
	{
		uint32_t *rows = (uint32_t *) grouper->rows.data;

		count = pm_rows_flagged(is_deferred, false, count, rows);
		for (int i = 0; i < count; i++)
			ids[i] = ids[rows[i]];
	}
	return (PmGroupedRows){count, gather_listed_rows(grouper, chunk, count),
						   ids};
}

PmGroupedRows
pm_grouper_add_distinct(PmGrouper *grouper, const PmChunk *chunk)
{
	uint32_t *ids = pm_room(&grouper->ids, chunk->count, sizeof(uint32_t));
	uint32_t  before = pm_hash_count(grouper->table);
	uint8_t	  is_deferred[PM_BATCH_ROWS];
	int		  count = 0;

	find_groups(grouper, chunk, 0, ids, is_deferred);
	if (pm_hash_count(grouper->table) > before)
		count = pm_hash_new_rows(ids, chunk->count, before,
								 (uint32_t *) grouper->rows.data);
	return (PmGroupedRows){count, gather_listed_rows(grouper, chunk, count)};
}

bool
pm_grouper_next_pass(PmGrouper *grouper)
{
	pm_hash_reset(grouper->table);
	grouper->reader = (PmRunReader){0};
	if (grouper->overflow != NULL)
	{
		pm_partitions_finish(grouper->overflow);
		PM_PUSH(grouper->arena, grouper->backlogs)->partitions =
			grouper->overflow;
		grouper->overflow = NULL;
	}
	for (; grouper->backlogs.count > 0; grouper->backlogs.count--)
	{
		Backlog *backlog =
			&grouper->backlogs.items[grouper->backlogs.count - 1];
		PmPartitions *partitions = backlog->partitions;

		while (backlog->next < partitions->count)
			if (partitions->runs[backlog->next++].rows > 0)
			{
				grouper->reader =
					pm_partitions_read(partitions, backlog->next - 1, 1);
				return true;
			}
		pm_partitions_delete(partitions);
	}
	return false;
}

const PmChunk *
pm_grouper_read(PmGrouper *grouper)
{
	return pm_run_reader_next(&grouper->reader);
}

void
pm_grouper_close(PmGrouper *grouper)
{
	if (grouper->overflow != NULL)
		pm_partitions_delete(grouper->overflow);
	for (int i = 0; i < grouper->backlogs.count; i++)
		pm_partitions_delete(grouper->backlogs.items[i].partitions);
}
