/*
 * keyhash.c
 *		An open-addressing table over the tuples of a key set.
 *
 * Most rows are not in the set, so a bitmap of hashes, which is far smaller
 * than the table and needs no branch, turns them away first.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/host.h"
#include "predicate/kernels.h"
#include "predicate/keyhash.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
#define SIEVE_DETAIL 3 /* the bitmap has 2^3 bits for each slot */
#define LEAST_BITS	 7

struct PmKeyHash
{
	const PmKeySet *set;
	int				bits;
	int32_t		   *slots; /* a tuple's place plus one, or 0 */
	uint8_t		   *sieve;
};

/* The high bits of the result are the good ones. */
static pm_always_inline uint64_t
mix(uint64_t hash, const PmVector *vector, int row)
{
	uint64_t word;

	if (vector->storage == PM_STORAGE_INT64)
		word = (uint64_t) vector->int64s[row];
	else if (vector->storage == PM_STORAGE_INT128)
		word = XXH3_64bits(&vector->int128s[row], sizeof(PmInt128));
	else
	{
		PmBytes bytes = pm_vector_bytes(vector, row);

		word = XXH3_64bits(bytes.data, bytes.length);
	}
	hash ^= word;
	return (hash ^ hash >> 32) * GOLDEN_RATIO;
}

static inline uint64_t
sieve_bit(const PmKeyHash *hash, uint64_t code)
{
	return code >> (64 - hash->bits - SIEVE_DETAIL);
}

PmKeyHash *
pm_keyhash_create(PmArena *arena, const PmKeySet *set)
{
	PmKeyHash *hash = pm_new(arena, PmKeyHash);
	size_t	   size;

	hash->set = set;
	hash->bits = LEAST_BITS;
	while ((INT64_C(1) << hash->bits) < 2 * (int64_t) set->count)
		hash->bits++;
	size = (size_t) 1 << hash->bits;
	hash->slots = pm_new_array(arena, int32_t, size);
	hash->sieve = pm_new_array(arena, uint8_t, (size << SIEVE_DETAIL) / 8);

	for (int place = 0; place < set->count; place++)
	{
		uint64_t code = 0;
		size_t	 slot;

		if (place % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		for (int i = 0; i < set->width; i++)
			code = mix(code, &set->keys[i], place);
		hash->sieve[sieve_bit(hash, code) / 8] |= 1
												  << sieve_bit(hash, code) % 8;
		for (slot = code >> (64 - hash->bits); hash->slots[slot] != 0;)
			slot = (slot + 1) % size;
		hash->slots[slot] = place + 1;
	}
	return hash;
}

static int
table_place(const PmKeyHash *hash, uint64_t code, const PmVector *columns,
			int row)
{
	const PmKeySet *set = hash->set;
	size_t			mask = ((size_t) 1 << hash->bits) - 1;

	for (size_t slot = code >> (64 - hash->bits); hash->slots[slot] != 0;
		 slot = (slot + 1) & mask)
	{
		int equal = 0;

		while (equal < set->width &&
			   pm_vector_compare(&set->keys[equal], hash->slots[slot] - 1,
								 &columns[set->columns[equal]], row) == 0)
			equal++;
		if (equal == set->width)
			return hash->slots[slot] - 1;
	}
	return -1;
}

static void
hash_rows(const PmKeySet *set, const PmVector *columns, PmSelection selection,
		  uint64_t *codes)
{
	memset(codes, 0, selection.count * sizeof(uint64_t));
	for (int column = 0; column < set->width; column++)
	{
		PmVector vector = columns[set->columns[column]];

		for (int i = 0; i < selection.count; i++)
			codes[i] = mix(codes[i], &vector, pm_selected(selection, i));
	}
}

void
pm_keyhash_places(const PmKeyHash *hash, const PmVector *columns,
				  PmSelection selection, int *places)
{
	uint64_t codes[PM_BATCH_ROWS];

	hash_rows(hash->set, columns, selection, codes);

	/* In loops without branches, the cache misses of a large set overlap. */
	for (int i = 0; i < selection.count; i++)
		places[i] = hash->slots[codes[i] >> (64 - hash->bits)];
	if (hash->set->keys[0].storage == PM_STORAGE_INT64)
		for (int i = 0; i < selection.count; i++)
			__builtin_prefetch(hash->set->keys[0].int64s +
							   pm_max(places[i] - 1, 0));
	for (int i = 0; i < selection.count; i++)
		places[i] =
			table_place(hash, codes[i], columns, pm_selected(selection, i));
}

int
pm_keyhash_select(const PmKeyHash *hash, const PmVector *columns, bool wanted,
				  PmSelection selection, uint16_t *out)
{
	uint64_t codes[PM_BATCH_ROWS];
	int		 kept = 0;

	hash_rows(hash->set, columns, selection, codes);
	for (int i = 0; i < selection.count; i++)
	{
		int		 row = pm_selected(selection, i);
		uint64_t bit = sieve_bit(hash, codes[i]);
		bool	 found = (hash->sieve[bit / 8] >> bit % 8 & 1) &&
					 table_place(hash, codes[i], columns, row) >= 0;

		out[kept] = (uint16_t) row;
		kept += found == wanted;
	}
	return kept;
}
