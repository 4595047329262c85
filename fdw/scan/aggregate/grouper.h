/*
 * grouper.h
 *		Finds the group of each row of a batch.
 *
 * A key is a word of NULL flags, then each value: one or two words of a number,
 * or a text.  So the key of some columns is a prefix of the key of more.
 */
#ifndef PM_SCAN_AGGREGATE_GROUPER_H
#define PM_SCAN_AGGREGATE_GROUPER_H

#include "scan/aggregate.h"

typedef struct PmGrouper PmGrouper;

/* The words of a value, and its way into and out of them. */
static inline int
pm_storage_words(PmStorage storage)
{
	return storage == PM_STORAGE_INT64 ? 1 : 2;
}

static inline PmValue
pm_words_value(PmStorage storage, const int64_t *words)
{
	if (storage == PM_STORAGE_BYTES)
		return pm_bytes_value(*pm_word_text(words));
	return pm_number_value(pm_wide_value(words, pm_storage_words(storage)));
}

static inline void
pm_value_to_words(PmStorage storage, const PmValue *value, int64_t *words)
{
	if (storage == PM_STORAGE_INT64)
		*words = (int64_t) value->number;
	else
		memcpy(words, &value->number, sizeof(value->number)); /* or the bytes */
}

extern int pm_key_words(const PmGroupKey *keys, int nkeys);

/*
 * Makes a table of groups whose rows have that layout.  The grouper fills in
 * which words of the key are texts.
 */
extern PmGrouper *pm_grouper_create(PmArena *arena, const PmGroupKey *keys,
									int nkeys, PmGroupLayout layout,
									bool *is_text, const PmGroupLimits *limits);
extern PmGroups	 *pm_grouper_groups(const PmGrouper *grouper);

/* Gives the place of each row's group. */
extern void pm_grouper_assign(PmGrouper *grouper, const PmExprInput *input,
							  uint32_t *places);

/* The place of the group of one row, given by its values before any map. */
extern uint32_t pm_grouper_find(PmGrouper *grouper, const PmValue *values);

/* As pm_groups_spill_if_full. */
extern void pm_grouper_spill_if_full(PmGrouper *grouper);

/* One value of a group's key. */
extern PmValue pm_grouper_key(const PmGrouper *grouper, const int64_t *row,
							  int key);

#endif
