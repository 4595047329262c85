/*
 * bytes_set.h
 *		A set of byte strings, numbered in the order that they were added.
 */
#ifndef PM_BASE_BYTES_SET_H
#define PM_BASE_BYTES_SET_H

#include "base/types/vector.h"

typedef struct PmBytesSet
{
	PmBuffer		 heap;
	PM_ARRAY(PmSpan) members;
	int				*slots; /* one more than a member's number; 0 if empty */
	int				 nslots;
} PmBytesSet;

static inline PmBytesSet
pm_bytes_set(PmArena *arena)
{
	return (PmBytesSet){.heap = pm_buffer(arena)};
}

/* A member's bytes, good until the next is added. */
static inline PmBytes
pm_bytes_set_member(const PmBytesSet *set, int number)
{
	PmSpan span;

	pm_assert(number >= 0 && number < set->members.count);
	span = set->members.items[number];
	return pm_bytes(set->heap.data + span.offset, span.length);
}

/* Returns the number of the bytes, which are copied if they are new. */
extern int pm_bytes_set_add(PmBytesSet *set, PmBytes bytes);

/* Empties the set, in a time that depends on its members and not its room. */
extern void pm_bytes_set_clear(PmBytesSet *set);

#endif
