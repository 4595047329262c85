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
	PmBuffer   found;
	PmBuffer   missed;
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
		.found = pm_buffer(arena),
		.missed = pm_buffer(arena)};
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

/* Sends the rows whose groups are absent to a later pass. */
static void
defer_missed(PmGrouper *grouper, PmGroupedRows *rows, uint32_t *ids)
{
	uint32_t *found = pm_room(&grouper->found, rows->count, sizeof(uint32_t));
	uint32_t *missed = pm_room(&grouper->missed, rows->count, sizeof(uint32_t));
	int		  nfound = 0;

	for (int i = 0; i < rows->count; i++)
	{
		uint32_t id = ids[i];

		found[nfound] = missed[i - nfound] = (uint32_t) i;
		ids[nfound] = id;
		nfound += id != PM_NO_ID;
	}
	if (nfound == rows->count)
		return;
	pm_partitions_add(grouper->overflow, rows->columns,
					  nfound > 0 ? missed : NULL, rows->count - nfound);
	pm_gather_columns(rows->columns, grouper->layout.ncolumns, found, nfound,
					  grouper->rooms, grouper->columns);
	rows->count = nfound;
	rows->columns = grouper->columns;
}

PmGroupedRows
pm_grouper_add(PmGrouper *grouper, const PmChunk *chunk, size_t held)
{
	uint32_t	 *ids = pm_room(&grouper->ids, chunk->count, sizeof(uint32_t));
	PmGroupedRows rows = {chunk->count, chunk->columns, ids,
						  pm_hash_count(grouper->table)};

	for (int i = 0; i < grouper->layout.nkeys; i++)
		grouper->keys[i] = chunk->columns[grouper->layout.key_columns[i]];
	if (grouper->overflow == NULL && is_full(grouper, chunk->count, held))
		grouper->overflow = pm_partitions_create(
			grouper->arena, grouper->executor, &grouper->layout,
			grouper->memory, grouper->backlogs.count, grouper->usage);
	if (grouper->overflow == NULL)
		pm_hash_insert(grouper->table, grouper->keys, chunk->count, ids);
	else
	{
		pm_hash_lookup(grouper->table, grouper->keys, chunk->count, ids);
		defer_missed(grouper, &rows, ids);
	}
	return rows;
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
