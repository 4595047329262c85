/*
 * sort.h
 *		Sorts rows by their key.
 */
#ifndef PM_WRITE_DATA_SORT_H
#define PM_WRITE_DATA_SORT_H

#include "base/types/vector.h"

/* Orders two rows, each of some key columns. */
static inline int
pm_compare_keys(const PmVector *a, int i, const PmVector *b, int j, int nkeys)
{
	int order = 0;

	for (int key = 0; key < nkeys && order == 0; key++)
		order = pm_vector_compare(&a[key], i, &b[key], j);
	return order;
}

/*
 * Puts ascending row numbers in the order of their keys, which hold no NULL,
 * and keeps only the last row of each key.  Returns how many are left.
 */
extern int pm_sort_unique(PmArena *scratch, const PmVector *keys, int nkeys,
						  uint32_t *rows, int count);

#endif
