/*
 * key_map.h
 *		A hash table that numbers cache keys from 0, in the order added.
 */
#ifndef PM_BASE_KEY_MAP_H
#define PM_BASE_KEY_MAP_H

#include "base/cache.h"

/* All zeroes is an empty map. */
typedef struct PmKeyMap
{
	PM_ARRAY(PmCacheKey) keys;
	int32_t				*slots; /* a key's number plus one */
	uint32_t			 mask;
} PmKeyMap;

/* The key's number, or -1. */
extern int pm_key_map_find(const PmKeyMap *map, PmCacheKey key);

/* The key's number, which is the former count of keys if it is new. */
extern int pm_key_map_add(PmArena *arena, PmKeyMap *map, PmCacheKey key);

#endif
