/*
 * number_filter.h
 *		Makes the bitmaps and Bloom filters of exec/join.h.
 */
#ifndef PM_EXEC_JOIN_NUMBER_FILTER_H
#define PM_EXEC_JOIN_NUMBER_FILTER_H

#include "exec/join.h"

/*
 * Gives a filter whose bounds are set its words, for so many numbers and in at
 * most that memory.  Returns their size.
 */
extern size_t pm_number_filter_allocate(PmNumberFilter *filter, PmArena *arena,
										int64_t count, size_t memory);

/* Adds the numbers of an INT64 vector, which lie within the bounds. */
extern void pm_number_filter_add(PmNumberFilter *filter, const PmVector *vector,
								 int count);

#endif
