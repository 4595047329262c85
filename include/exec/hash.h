/*
 * hash.h
 *		The hash table: it numbers distinct keys in the order that they come.
 *
 * Groups, joins, DISTINCT, set operations and remembered results all keep their
 * own data in arrays by those numbers.  NULL is a key like any other.  Values
 * are equal if their bits are, so callers first give equal values one form.
 */
#ifndef PM_EXEC_HASH_H
#define PM_EXEC_HASH_H

#include "exec/column.h"

#define PM_NO_ID UINT32_MAX

/* For bytes that can be equal without being the same. */
typedef struct PmEquality
{
	uint32_t (*hash)(void *argument, PmBytes value);
	bool (*equal)(void *argument, PmBytes a, PmBytes b);
	void *argument;
} PmEquality;

/* One column of a key. */
typedef struct PmHashKey
{
	PmValueType		  type;
	const PmEquality *equality; /* or NULL */
} PmHashKey;

typedef struct PmHashTable PmHashTable;

/* The memory only guides how the table is laid out; callers enforce it. */
extern PmHashTable *pm_hash_create(PmArena *arena, int nkeys,
								   const PmHashKey *keys, size_t memory);

/* Empties the table, keeping its memory. */
extern void pm_hash_reset(PmHashTable *table);

/* Lays out an empty table for these rows, of any number, which will follow. */
extern void pm_hash_expect(PmHashTable *table, const PmVector *keys, int count);

/*
 * Gives each row of a chunk the number of its key, adding those that are new.
 */
extern void pm_hash_insert(PmHashTable *table, const PmVector *keys, int count,
						   uint32_t *ids);

/* Likewise, but gives PM_NO_ID for a key that is not there. */
extern void pm_hash_lookup(PmHashTable *table, const PmVector *keys, int count,
						   uint32_t *ids);

extern uint32_t pm_hash_count(const PmHashTable *table);

/* About the bytes that the table takes once it has that many more keys. */
extern size_t pm_hash_size(const PmHashTable *table, int more);

/* One column of the keys from number "first" on, until the table changes. */
extern PmVector pm_hash_keys(const PmHashTable *table, int key, uint32_t first,
							 int count, PmBuilder *room);

/*
 * Lists the first row of each key whose number is "first" or more, after an
 * insertion that began with that many keys.  Returns how many there are.
 */
extern int pm_hash_new_rows(const uint32_t *ids, int count, uint32_t first,
							uint32_t *rows);

/* Spreads a number over all bits, the high ones best. */
static inline uint64_t
pm_hash_mix(uint64_t number)
{
	number *= UINT64_C(0x9e3779b97f4a7c15);
	return (number ^ number >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

#endif
