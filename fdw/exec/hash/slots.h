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

static inline uint32_t
pm_slot_home(const PmSlots *index, uint32_t hash)
{
	return hash >> (32 - index->bits);
}

static inline uint32_t
pm_slot_tag(const PmSlots *index, uint32_t hash)
{
	return hash << index->bits;
}

/* Adds an entry that is known not to be there. */
static inline void
pm_slots_add(PmSlots *index, uint32_t hash, uint32_t number)
{
	uint32_t at = pm_slot_home(index, hash);

	while (index->slots[at] != 0)
		at = (at + 1) & index->mask;
	index->slots[at] = pm_slot_tag(index, hash) | (number + 1);
}

#endif
