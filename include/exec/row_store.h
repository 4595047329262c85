/*
 * row_store.h
 *		Rows that an operator holds in memory, a column at a time.
 *
 * Bytes are always held under a dictionary.  Rows that shared an entry when
 * they came mostly share one here, so that a dimension's few strings stay few
 * through joins, sorts and temporary files.  Entries need not be distinct.
 */
#ifndef PM_EXEC_ROW_STORE_H
#define PM_EXEC_ROW_STORE_H

#include "exec/column.h"

typedef struct PmRowStore
{
	int		  ncolumns;
	int		  count;
	PmVector *vectors; /* of all the rows; their contents move as rows come */
	struct PmStoredColumn *columns;
} PmRowStore;

extern void pm_row_store_init(PmRowStore *store, PmArena *arena, int ncolumns,
							  const PmValueType *types);

/* Empties the store, keeping its memory. */
extern void pm_row_store_reset(PmRowStore *store);

/*
 * Appends the listed rows of the vectors, or the first ones if "rows" is NULL.
 */
extern void pm_row_store_append(PmRowStore *store, const PmVector *vectors,
								const uint32_t *rows, int count);

/* The bytes that the rows take. */
extern size_t pm_row_store_size(const PmRowStore *store);

/* Points the vectors at the rows from "first" on, and returns their chunk. */
extern PmChunk pm_row_store_chunk(const PmRowStore *store, int first,
								  PmVector *vectors);

#endif
