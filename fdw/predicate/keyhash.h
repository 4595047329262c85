/*
 * keyhash.h
 *		Tests rows in no order for membership of a key set, by hashing.
 */
#ifndef PM_PREDICATE_KEYHASH_H
#define PM_PREDICATE_KEYHASH_H

#include "predicate/predicate.h"

typedef struct PmKeyHash PmKeyHash;

/* The set must last as long. */
extern PmKeyHash *pm_keyhash_create(PmArena *arena, const PmKeySet *set);

/*
 * Selects the rows that are, or are not, in the set, as the loops of kernels.h
 * do.  The vectors are indexed by the set's column numbers.
 */
extern int pm_keyhash_select(const PmKeyHash *hash, const PmVector *columns,
							 bool wanted, PmSelection selection, uint16_t *out);

/* Gives each selected row's place in the set, or -1. */
extern void pm_keyhash_places(const PmKeyHash *hash, const PmVector *columns,
							  PmSelection selection, int *places);

#endif
