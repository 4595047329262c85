/*
 * slots.c
 *		Searches and fills an index, for many hashes at a time.
 *
 * A large index misses the CPU's caches at nearly every row.  So the loops ask
 * for slots well before they need them, and a search has no branch and no store
 * whose address depends on a slot, either of which makes the misses take turns.
 */
#include "exec/hash/slots.h"

typedef uint32_t FourSlots __attribute__((vector_size(16), aligned(4)));
typedef uint64_t TwoWords __attribute__((vector_size(16)));

static inline void
prefetch_near_slots(const PmSlots *index, uint32_t hash)
{
	const uint32_t *near = index->slots + pm_slot_home(index, hash);

	__builtin_prefetch(near);
	__builtin_prefetch(near + PM_NEAR_SLOTS - 1);
}

/* Flags the slots that are empty or have the tag. */
static inline FourSlots
end_search(const PmSlots *index, const uint32_t *slots, uint32_t tag)
{
	FourSlots held = *(const FourSlots *) slots;

	return (FourSlots) (((held & ~index->mask) == tag) | (held == 0));
}

/* The first near slot that is empty or has the hash's tag, or else the last. */
static inline uint32_t
likeliest_slot(const PmSlots *index, uint32_t hash)
{
	uint32_t home = pm_slot_home(index, hash);
	uint32_t tag = pm_slot_tag(index, hash);
	TwoWords halves =
		(TwoWords) ((end_search(index, index->slots + home, tag) &
					 (FourSlots){1, 2, 4, 8}) |
					(end_search(index, index->slots + home + 4, tag) &
					 (FourSlots){16, 32, 64, 128}));
	uint64_t ends = halves[0] | halves[1];

	return home + __builtin_ctzll(ends | ends >> 32 | 1 << (PM_NEAR_SLOTS - 1));
}

static pm_kernel void
search(PmSlots index, const uint32_t *hashes, int count, uint32_t *restrict ids,
	   uint32_t *restrict places)
{
	for (int i = 0; i < pm_min(count, PM_PREFETCH_DISTANCE); i++)
		prefetch_near_slots(&index, hashes[i]);
	for (int i = 0; i < count; i++)
	{
		uint32_t place = likeliest_slot(&index, hashes[i]);

		if (i + PM_PREFETCH_DISTANCE < count)
			prefetch_near_slots(&index, hashes[i + PM_PREFETCH_DISTANCE]);
		ids[i] = (index.slots[place] & index.mask) - 1;
		places[i] = place;
	}
}

void
pm_slots_search(const PmSlots *index, const uint32_t *hashes, int count,
				uint32_t *ids, uint32_t *places)
{
	search(*index, hashes, count, ids, places);
}

void
pm_slots_add(PmSlots *shared, const uint32_t *hashes, uint32_t first, int count)
{
	PmSlots index = *shared;

	for (int i = 0; i < count; i++)
	{
		uint32_t at = pm_slot_home(&index, hashes[i]);

		if (i + PM_PREFETCH_DISTANCE < count)
			prefetch_near_slots(&index, hashes[i + PM_PREFETCH_DISTANCE]);
		while (index.slots[at] != 0)
			at = (at + 1) & index.mask;
		index.slots[at] = pm_slot_tag(&index, hashes[i]) | (first + i + 1);
	}
}
