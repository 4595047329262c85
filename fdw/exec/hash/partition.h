/*
 * partition.h
 *		Divides rows that do not fit in memory among runs, by their keys.
 */
#ifndef PM_EXEC_HASH_PARTITION_H
#define PM_EXEC_HASH_PARTITION_H

#include "exec/hash.h"
#include "exec/row_store.h"
#include "exec/spill/spill.h"

/* The share of an operator's memory that is kept for dividing its rows. */
#define PM_PARTITION_SHARE 4

/* Rows, and where their keys are. */
typedef struct PmKeyedRows
{
	int				   ncolumns;
	const PmValueType *types;
	int				   nkeys;
	const PmHashKey	  *keys;
	const int		  *key_columns;
} PmKeyedRows;

/*
 * Equal keys go to the same run of any two of these that have the same memory
 * and level.  Each level divides them in another way.
 */
typedef struct PmPartitions
{
	PmArena		 *arena; /* its own */
	PmKeyedRows	  layout;
	size_t		  memory;
	int			  level;
	int			  count;
	PmRun		 *runs;
	PmSpillFile	 *file;
	PmBlockBuffer buffer;

	struct PmPartitionWriter *writer; /* NULL once finished */
} PmPartitions;

/* The memory is the operator's, of which this takes its share. */
extern PmPartitions *pm_partitions_create(PmArena *parent, PmExecutor *executor,
										  const PmKeyedRows *layout,
										  size_t memory, int level,
										  PmUsage *usage);

/* Adds the listed rows of a chunk, or the first ones if "rows" is NULL. */
extern void pm_partitions_add(PmPartitions *partitions, const PmVector *vectors,
							  const uint32_t *rows, int count);

/* Adds all the rows of a store. */
extern void pm_partitions_add_store(PmPartitions	 *partitions,
									const PmRowStore *store);

/* Writes out what is buffered.  Nothing may be added afterwards. */
extern void pm_partitions_finish(PmPartitions *partitions);

/* A reader of some of the runs.  Only one may be in use at a time. */
extern PmRunReader pm_partitions_read(PmPartitions *partitions, int first,
									  int count);

extern void pm_partitions_delete(PmPartitions *partitions);

#endif
