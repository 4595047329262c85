/*
 * manifest_cache.c
 *		The manifest cache, with a private overflow for what it cannot take.
 *
 * A private blob outlives its last holder while the budget allows, so that a
 * scan that starts again does not read its manifests again.
 */
#include "base/buffer.h"
#include "table/manifest/manifest_cache.h"

#define FIRST_MAP_SLOTS 16

typedef struct PmPrivateBlob
{
	void  *data; /* NULL once it has been dropped */
	size_t size;
	int	   holds;
} PmPrivateBlob;

struct PmHolder
{
	PmArena			*arena;
	PmManifestCache *shelf;
	PmPins			*pins;
	PM_ARRAY(int)	 holds;	 /* of each private blob */
	PmKeyMap		 claims; /* that it has ever taken */
};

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

static void
add_holds(PmHolder *holder, int number, int change)
{
	PmManifestCache *shelf = holder->shelf;
	PmPrivateBlob	*blob = &shelf->blobs.items[number];
	int				 taken = (blob->holds + change > 0) - (blob->holds > 0);

	holder->holds.items[number] += change;
	blob->holds += change;
	shelf->held_bytes += taken * (int64_t) blob->size;
	shelf->idle_bytes -= taken * (int64_t) blob->size;
}

static void
drop_holds(void *argument)
{
	PmHolder *holder = argument;

	for (int i = 0; i < holder->holds.count; i++)
		add_holds(holder, i, -holder->holds.items[i]);
}

PmHolder *
pm_holder_create(PmArena *arena, PmManifestCache *shelf)
{
	PmHolder *holder = pm_new(arena, PmHolder);

	holder->arena = arena;
	holder->shelf = shelf;
	if (shelf->is_shared)
		holder->pins = pm_pins_create(arena);
	return holder;
}

static bool
get_private(PmHolder *holder, PmCacheKey key, PmHeld *held)
{
	int					 number = pm_key_map_find(&holder->shelf->map, key);
	const PmPrivateBlob *blob;

	if (number < 0 || holder->shelf->blobs.items[number].data == NULL)
		return false;
	if (holder->holds.count == 0)
		pm_arena_on_release(holder->arena, drop_holds, holder);
	while (holder->holds.count <= number)
		*PM_PUSH(holder->arena, holder->holds) = 0;
	add_holds(holder, number, 1);

	blob = &holder->shelf->blobs.items[number];
	*held = (PmHeld){{.data = blob->data, .size = blob->size}, number + 1};
	return true;
}

bool
pm_manifest_cache_get(PmHolder *holder, PmCacheKey key,
					  PmCachePriority priority, PmHeld *held)
{
	*held = (PmHeld){0};
	return get_private(holder, key, held) ||
		   (holder->pins != NULL &&
			pm_cache_find(holder->pins, PM_MANIFEST_CACHE, key, priority,
						  &held->blob));
}

/* The planner goes on after some errors, with no abort to release these. */
static void
drop_claims(void *argument)
{
	const PmHolder *holder = argument;

	for (int i = 0; i < holder->claims.keys.count; i++)
		pm_claim_release(holder->claims.keys.items[i]);
}

bool
pm_holder_claim(PmHolder *holder, PmCacheKey key)
{
	if (holder->claims.keys.count == 0)
		pm_arena_on_release(holder->arena, drop_claims, holder);
	pm_key_map_add(holder->arena, &holder->claims, key);
	return pm_claim_take(key);
}

bool
pm_manifest_cache_get_or_claim(PmHolder *holder, PmCacheKey key, PmHeld *held)
{
	for (int waits = 0;
		 !pm_manifest_cache_get(holder, key, PM_PRIORITY_HIGH, held); waits++)
	{
		if (holder->pins == NULL || waits == PM_MAX_CLAIM_WAITS)
			return false;
		if (pm_holder_claim(holder, key))
		{
			/* Its builder may have finished since we looked. */
			if (!pm_manifest_cache_get(holder, key, PM_PRIORITY_HIGH, held))
				return false;
			pm_claim_release(key);
			break;
		}
		pm_claim_wait(key);
	}
	return true;
}

static void
drop_idle_blobs(PmManifestCache *shelf)
{
	for (int i = 0; i < shelf->blobs.count && shelf->idle_bytes > 0; i++)
	{
		PmPrivateBlob *blob = &shelf->blobs.items[i];

		if (blob->holds > 0)
			continue;
		shelf->idle_bytes -= (int64_t) blob->size;
		pm_free(blob->data);
		*blob = (PmPrivateBlob){0};
	}
}

static void
put_private(PmManifestCache *shelf, const PmDraft *draft)
{
	size_t		   size = 0;
	uint8_t		  *data;
	PmPrivateBlob *blob;
	int			   number;

	for (int i = 0; i < PM_MAX_ENTRY_PARTS; i++)
		size += pm_align8(draft->parts[i].length);
	if (shelf->held_bytes + shelf->idle_bytes + (int64_t) size > shelf->budget)
		drop_idle_blobs(shelf);

	if (shelf->blobs.count == shelf->map.keys.count)
		*PM_PUSH(shelf->arena, shelf->blobs) = (PmPrivateBlob){0};
	number = pm_key_map_add(shelf->arena, &shelf->map, draft->key);
	blob = &shelf->blobs.items[number];
	if (blob->data != NULL)
		return;

	data = pm_alloc_zeroed(shelf->arena, size + PM_BUFFER_SLACK, 1);
	*blob = (PmPrivateBlob){.data = data, .size = size};
	shelf->idle_bytes += (int64_t) size;
	for (int i = 0; i < PM_MAX_ENTRY_PARTS; i++)
	{
		if (draft->parts[i].length > 0)
			memcpy(data, draft->parts[i].data, draft->parts[i].length);
		data += pm_align8(draft->parts[i].length);
	}
}

void
pm_manifest_cache_put(PmHolder *holder, const PmDraft *draft, PmHeld *held)
{
	bool published = false;
	int	 nparts = PM_MAX_ENTRY_PARTS;

	while (draft->parts[nparts - 1].length == 0)
		nparts--;
	if (held != NULL)
		*held = (PmHeld){0};
	if (holder->pins != NULL)
	{
		pm_pins_label(holder->pins, holder->shelf->owner, draft->group);
		published = pm_cache_insert(holder->pins, PM_MANIFEST_CACHE, draft->key,
									draft->priority, draft->parts, nparts,
									held ? &held->blob : NULL);
		pm_claim_release(draft->key);
	}
	if (!published && held != NULL)
	{
		put_private(holder->shelf, draft);
		get_private(holder, draft->key, held);
	}
}

void
pm_manifest_cache_release(PmHolder *holder, PmHeld *held)
{
	if (held->private_number > 0)
		add_holds(holder, held->private_number - 1, -1);
	else if (held->blob.data != NULL)
		pm_cache_unpin(holder->pins, &held->blob);
	*held = (PmHeld){0};
}
