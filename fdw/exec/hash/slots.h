/*
 * slots.h
 *		The open-addressing index of the hash table and of its strings.
 *
 * A slot is 0 if empty.  Else its low bits are an entry's number plus 1, and
 * the rest are more bits of the hash, which spare most comparisons.  At most
 * half of the slots are taken, so those low bits are always enough.
 */
#ifndef PM_EXEC_HASH_SLOTS_H
#define PM_EXEC_HASH_SLOTS_H

#include "exec/hash.h"

#define PM_LEAST_SLOT_BITS 6

/* So many slots from a hash's home on are looked at together. */
#define PM_NEAR_SLOTS 8

/* A loop asks for the memory of the row that is so far ahead. */
#define PM_PREFETCH_DISTANCE 32

typedef struct PmSlots
{
	PmBuffer  buffer;
	uint32_t *slots;
	int		  bits;
	uint32_t  mask;
} PmSlots;

static inline int
pm_bits_of(uint64_t number)
{
	return number == 0 ? 0 : 64 - __builtin_clzll(number);
}

static inline int
pm_slot_bits_for(size_t entries)
{
	return pm_max(pm_bits_of(entries) + 1, PM_LEAST_SLOT_BITS);
}

/* Makes 2^bits empty slots. */
static inline void
pm_slots_clear(PmSlots *index, int bits)
{
	size_t size = sizeof(uint32_t) << bits;

	/* Growing the buffer would copy what is about to be cleared. */
	if (size >= index->buffer.capacity)
		pm_buffer_free(&index->buffer);
	index->slots = memset(pm_room(&index->buffer, size, 1), 0, size);
	index->bits = bits;
	index->mask = (uint32_t) (((size_t) 1 << bits) - 1);
}

/* Where the search for a hash begins.  Its near slots never wrap around. */
static inline uint32_t
pm_slot_home(const PmSlots *index, uint32_t hash)
{
	return (uint32_t) ((uint64_t) hash * (index->mask + 2 - PM_NEAR_SLOTS) >>
					   32);
}

static inline uint32_t
pm_slot_tag(const PmSlots *index, uint32_t hash)
{
	return hash << index->bits;
}

/* An entry that is safe to read in any table that has one, without a branch. */
static inline uint32_t
pm_id_or_first(uint32_t id)
{
	return id + (id == PM_NO_ID);
}

/* Adds entries that are known not to be there, numbered from "first" on. */
extern void pm_slots_add(PmSlots *index, const uint32_t *hashes, uint32_t first,
						 int count);

/*
 * Begins the search for each hash.  Gives the entry that it most likely is, or
 * PM_NO_ID if it is surely absent, and the slot from which the search goes on.
 */
extern void pm_slots_search(const PmSlots *index, const uint32_t *hashes,
							int count, uint32_t *ids, uint32_t *places);

#endif
