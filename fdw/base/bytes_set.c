/*
 * bytes_set.c
 *		A set of strings of bytes, hashed with linear probing.
 */
#include "base/bytes_set.h"

#include <xxhash.h>

#define FIRST_SLOTS 32

static int *
find_slot(const PmBytesSet *set, PmBytes bytes)
{
	for (uint64_t i = XXH3_64bits(bytes.data, bytes.length);; i++)
	{
		int *slot = &set->slots[i & (uint64_t) (set->nslots - 1)];

		if (*slot == 0 ||
			pm_bytes_equal(pm_bytes_set_member(set, *slot - 1), bytes))
			return slot;
	}
}

static void
grow(PmBytesSet *set)
{
	int	 nslots = pm_max(2 * set->nslots, FIRST_SLOTS);
	int *slots = pm_new_array(set->heap.arena, int, nslots);

	pm_free(set->slots);
	set->slots = slots;
	set->nslots = nslots;
	for (int i = 0; i < set->members.count; i++)
		*find_slot(set, pm_bytes_set_member(set, i)) = i + 1;
}

int
pm_bytes_set_add(PmBytesSet *set, PmBytes bytes)
{
	int *slot;

	if (set->members.count * 2 >= set->nslots)
		grow(set);
	slot = find_slot(set, bytes);
	if (*slot == 0)
	{
		*PM_PUSH(set->heap.arena, set->members) =
			(PmSpan){(uint32_t) set->heap.length, (uint32_t) bytes.length};
		pm_buffer_reserve(&set->heap, bytes.length);
		pm_buffer_append(&set->heap, bytes.data, bytes.length);
		*slot = set->members.count;
	}
	return *slot - 1;
}

/* Removes the newest first, so that no probe meets a slot already emptied. */
void
pm_bytes_set_clear(PmBytesSet *set)
{
	for (; set->members.count > 0; set->members.count--)
		*find_slot(set, pm_bytes_set_member(set, set->members.count - 1)) = 0;
	set->heap.length = 0;
}
