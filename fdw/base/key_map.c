/*
 * key_map.c
 *		A hash table of cache keys, with linear probing.  A key is its own hash.
 */
#include "base/key_map.h"

#define FIRST_MAP_SLOTS 16

/* The slot that has the key, or the empty one where it belongs. */
static int32_t *
map_slot(const PmKeyMap *map, PmCacheKey key)
{
	for (uint32_t at = (uint32_t) key.low;; at++)
	{
		int32_t *slot = &map->slots[at & map->mask];

		if (*slot == 0 || pm_key_equal(map->keys.items[*slot - 1], key))
			return slot;
	}
}

int
pm_key_map_find(const PmKeyMap *map, PmCacheKey key)
{
	return map->slots ? *map_slot(map, key) - 1 : -1;
}

int
pm_key_map_add(PmArena *arena, PmKeyMap *map, PmCacheKey key)
{
	int32_t *slot;

	if ((uint32_t) map->keys.count >= map->mask / 2)
	{
		uint32_t size = pm_max(2 * (map->mask + 1), FIRST_MAP_SLOTS);
		int32_t *slots = pm_new_array(arena, int32_t, size);

		pm_free(map->slots);
		map->slots = slots;
		map->mask = size - 1;
		for (int i = 0; i < map->keys.count; i++)
			*map_slot(map, map->keys.items[i]) = i + 1;
	}
	slot = map_slot(map, key);
	if (*slot == 0)
	{
		*PM_PUSH(arena, map->keys) = key;
		*slot = map->keys.count;
	}
	return *slot - 1;
}
