/*
 * order.h
 *		Compares rows, and sorts those that are in memory.
 */
#ifndef PM_EXEC_SORT_ORDER_H
#define PM_EXEC_SORT_ORDER_H

#include "exec/row_store.h"
#include "exec/sort.h"

/* Orders two values that are not NULL, ascending whatever the key says. */
extern int pm_compare_values(const PmExecutor *executor, const PmSortKey *key,
							 const PmVector *a, int i, const PmVector *b,
							 int j);

/* Orders row i of one set of columns and row j of another. */
extern int pm_compare_rows(const PmExecutor *executor, PmOrder order,
						   const PmVector *a, int i, const PmVector *b, int j);

/*
 * Sets differs[i] if row i differs, in that order's keys, from the one before
 * it; other flags stay as they are, and so does the first.  The rows are those
 * listed, or the first ones if "rows" is NULL.
 */
extern void pm_flag_changes(const PmExecutor *executor, PmOrder order,
							const PmVector *columns, const uint32_t *rows,
							int count, uint8_t *differs);

/* The memory that sorting takes for each row. */
#define PM_SORT_BYTES_PER_ROW (2 * sizeof(uint64_t) + sizeof(uint32_t))

/* Returns the numbers of a store's rows in order, allocated in the arena. */
extern uint32_t *pm_sort_rows(PmArena *arena, const PmExecutor *executor,
							  PmOrder order, const PmRowStore *rows);

#endif
