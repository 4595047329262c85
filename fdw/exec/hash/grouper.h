/*
 * grouper.h
 *		Finds the groups of any number of rows, in bounded memory.
 *
 * It works in passes.  Once memory is full a pass takes no new groups, and the
 * rows of those wait in partitions for a later one.  So all the rows of a group
 * are seen in one pass, in the order that they came, and no state of a group
 * ever has to be written out.
 */
#ifndef PM_EXEC_HASH_GROUPER_H
#define PM_EXEC_HASH_GROUPER_H

#include "exec/hash/partition.h"

typedef struct PmGrouper PmGrouper;

/* The rows of a chunk that belong to this pass, which may be none. */
typedef struct PmGroupedRows
{
	int				count;
	const PmVector *columns;
	const uint32_t *ids;
} PmGroupedRows;

extern PmGrouper *pm_grouper_create(PmArena *arena, PmExecutor *executor,
									const PmKeyedRows *layout, size_t memory,
									PmUsage *usage);

/* The groups of the present pass. */
extern PmHashTable *pm_grouper_table(const PmGrouper *grouper);

/* Takes a chunk.  "held" is what the caller keeps for the groups, in bytes. */
extern PmGroupedRows pm_grouper_add(PmGrouper *grouper, const PmChunk *chunk,
									size_t held);

/* Likewise, but gives only the first row of each new group, and no numbers. */
extern PmGroupedRows pm_grouper_add_distinct(PmGrouper	   *grouper,
											 const PmChunk *chunk);

/* The bytes that the table and the buffer of partitions take. */
extern size_t pm_grouper_size(const PmGrouper *grouper);

/*
 * Forgets the groups, and begins the next pass.  Returns false if no rows wait,
 * and the grouper is then as good as new.
 */
extern bool pm_grouper_next_pass(PmGrouper *grouper);

/* The next chunk for the caller to add in a later pass, or NULL. */
extern const PmChunk *pm_grouper_read(PmGrouper *grouper);

/* Removes its files.  Its arena may then go. */
extern void pm_grouper_close(PmGrouper *grouper);

#endif
