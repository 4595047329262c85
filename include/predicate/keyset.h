/*
 * keyset.h
 *		Makes and takes apart sorted sets of tuples.
 */
#ifndef PM_PREDICATE_KEYSET_H
#define PM_PREDICATE_KEYSET_H

#include "predicate/predicate.h"

/* Copies the tuples that have no NULL, sorted and without duplicates. */
extern PmKeySet pm_keyset_sort(PmArena *arena, int width, const int *columns,
							   const PmVector *tuples, int count);

/* The tuples at these ascending places.  Their bytes stay shared. */
extern PmKeySet pm_keyset_pick(PmArena *arena, const PmKeySet *set,
							   const int *places, int count);

/* The tuples from "first" up to "end", without copying them. */
extern PmKeySet pm_keyset_slice(PmArena *arena, const PmKeySet *set, int first,
								int end);

/* For a set of one INT64 column: its last key less its first. */
static inline uint64_t
pm_keyset_range(const PmKeySet *set)
{
	return (uint64_t) set->keys->int64s[set->count - 1] -
		   (uint64_t) set->keys->int64s[0];
}

/*
 * A new bitmap of such a set, which takes a bit for each number in that range.
 */
extern const PmKeyBitmap *pm_keyset_bitmap(PmArena *arena, const PmKeySet *set);

/* Where in its tuples the set holds a column, or -1. */
extern int pm_keyset_place(const PmKeySet *set, int column);

/* The predicate that a row is, or is not, in a set that lasts as long. */
extern const PmPredicate *pm_in_keyset(PmArena *arena, PmKeySet set,
									   bool negated);

#endif
