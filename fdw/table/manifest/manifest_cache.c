/*
 * manifest_cache.c
 *		The manifest cache, with a private overflow for what it cannot take.
 *
 * An unpinned private entry is kept while the budget allows, so that a rescan
 * does not read its manifests again.
 */
#include "base/buffer.h"
#include "table/manifest/manifest_cache.h"

typedef struct PmPrivateEntry
{
	void  *data; /* NULL once it has been dropped */
	size_t size;
	int	   pin_count;
} PmPrivateEntry;

struct PmManifestPins
{
	PmArena			*arena;
	PmManifestCache *cache;
	PmPins			*shared;
	PM_ARRAY(int)	 pin_counts; /* by private entry */
	PmKeyMap		 claims;	 /* every claim that it has taken */
};

static void
add_pins(PmManifestPins *pins, int number, int change)
{
	PmManifestCache *cache = pins->cache;
	PmPrivateEntry	*entry = &cache->entries.items[number];
	int taken = (entry->pin_count + change > 0) - (entry->pin_count > 0);

	pins->pin_counts.items[number] += change;
	entry->pin_count += change;
	pm_assert(pins->pin_counts.items[number] >= 0);
	pm_assert(entry->pin_count >= pins->pin_counts.items[number]);
	cache->pinned_bytes += taken * (int64_t) entry->size;
	cache->unpinned_bytes -= taken * (int64_t) entry->size;
	pm_assert(cache->pinned_bytes >= 0 && cache->unpinned_bytes >= 0);
}

static void
drop_pins(void *argument)
{
	PmManifestPins *pins = argument;

	for (int i = 0; i < pins->pin_counts.count; i++)
		add_pins(pins, i, -pins->pin_counts.items[i]);
}

PmManifestPins *
pm_manifest_pins_create(PmArena *arena, PmManifestCache *cache)
{
	PmManifestPins *pins = pm_new(arena, PmManifestPins);

	pins->arena = arena;
	pins->cache = cache;
	if (cache->is_shared)
		pins->shared = pm_pins_create(arena);
	return pins;
}

static bool
get_private(PmManifestPins *pins, PmCacheKey key, PmPinned *pinned)
{
	int					  number = pm_key_map_find(&pins->cache->keys, key);
	const PmPrivateEntry *entry;

	if (number < 0 || pins->cache->entries.items[number].data == NULL)
		return false;
	if (pins->pin_counts.count == 0)
		pm_arena_on_release(pins->arena, drop_pins, pins);
	while (pins->pin_counts.count <= number)
		*PM_PUSH(pins->arena, pins->pin_counts) = 0;
	add_pins(pins, number, 1);

	entry = &pins->cache->entries.items[number];
	*pinned =
		(PmPinned){{.data = entry->data, .size = entry->size}, number + 1};
	return true;
}

bool
pm_manifest_cache_get(PmManifestPins *pins, PmCacheKey key,
					  PmCachePriority priority, PmPinned *pinned)
{
	*pinned = (PmPinned){0};
	return get_private(pins, key, pinned) ||
		   (pins->shared != NULL &&
			pm_cache_find(pins->shared, PM_MANIFEST_CACHE, key, priority,
						  &pinned->entry));
}

/*
 * The planner catches some errors, so no abort may come to release the claims.
 */
static void
drop_claims(void *argument)
{
	const PmManifestPins *pins = argument;

	for (int i = 0; i < pins->claims.keys.count; i++)
		pm_claim_release(pins->claims.keys.items[i]);
}

bool
pm_manifest_cache_claim(PmManifestPins *pins, PmCacheKey key)
{
	if (pins->claims.keys.count == 0)
		pm_arena_on_release(pins->arena, drop_claims, pins);
	pm_key_map_add(pins->arena, &pins->claims, key);
	return pm_claim_take(key);
}

bool
pm_manifest_cache_get_or_claim(PmManifestPins *pins, PmCacheKey key,
							   PmPinned *pinned)
{
	for (int waits = 0;
		 !pm_manifest_cache_get(pins, key, PM_PRIORITY_HIGH, pinned); waits++)
	{
		if (pins->shared == NULL || waits == PM_MAX_CLAIM_WAITS)
			return false;
		if (pm_manifest_cache_claim(pins, key))
		{
			/* Its builder may have finished since we looked. */
			if (!pm_manifest_cache_get(pins, key, PM_PRIORITY_HIGH, pinned))
				return false;
			pm_claim_release(key);
			break;
		}
		pm_claim_wait(key);
	}
	return true;
}

static void
drop_unpinned(PmManifestCache *cache)
{
	for (int i = 0; i < cache->entries.count && cache->unpinned_bytes > 0; i++)
	{
		PmPrivateEntry *entry = &cache->entries.items[i];

		if (entry->pin_count > 0)
			continue;
		cache->unpinned_bytes -= (int64_t) entry->size;
		pm_free(entry->data);
		*entry = (PmPrivateEntry){0};
	}
}

static void
put_private(PmManifestCache *cache, const PmNewEntry *new_entry)
{
	size_t			size = 0;
	uint8_t		   *data;
	PmPrivateEntry *entry;
	int				number;

	for (int i = 0; i < PM_MAX_ENTRY_PARTS; i++)
		size += pm_align8(new_entry->parts[i].length);
	if (cache->pinned_bytes + cache->unpinned_bytes + (int64_t) size >
		cache->budget)
		drop_unpinned(cache);

	if (cache->entries.count == cache->keys.keys.count)
		*PM_PUSH(cache->arena, cache->entries) = (PmPrivateEntry){0};
	number = pm_key_map_add(cache->arena, &cache->keys, new_entry->key);
	entry = &cache->entries.items[number];
	if (entry->data != NULL)
		return;

	data = pm_alloc_zeroed(cache->arena, size + PM_BUFFER_SLACK, 1);
	*entry = (PmPrivateEntry){.data = data, .size = size};
	cache->unpinned_bytes += (int64_t) size;
	for (int i = 0; i < PM_MAX_ENTRY_PARTS; i++)
	{
		if (new_entry->parts[i].length > 0)
			memcpy(data, new_entry->parts[i].data, new_entry->parts[i].length);
		data += pm_align8(new_entry->parts[i].length);
	}
}

void
pm_manifest_cache_put(PmManifestPins *pins, const PmNewEntry *new_entry,
					  PmPinned *pinned)
{
	bool published = false;
	int	 nparts = PM_MAX_ENTRY_PARTS;

	pm_assert(new_entry->parts[0].length > 0);
	while (new_entry->parts[nparts - 1].length == 0)
		nparts--;
	if (pinned != NULL)
		*pinned = (PmPinned){0};
	if (pins->shared != NULL)
	{
		pm_pins_label(pins->shared, pins->cache->owner, new_entry->group);
		published =
			pm_cache_insert(pins->shared, PM_MANIFEST_CACHE, new_entry->key,
							new_entry->priority, new_entry->parts, nparts,
							pinned ? &pinned->entry : NULL);
		pm_claim_release(new_entry->key);
	}
	if (!published && pinned != NULL)
	{
		put_private(pins->cache, new_entry);
		get_private(pins, new_entry->key, pinned);
	}
	pm_assert(pinned == NULL || pinned->entry.data != NULL);
}

void
pm_manifest_cache_unpin(PmManifestPins *pins, PmPinned *pinned)
{
	if (pinned->private_number > 0)
		add_pins(pins, pinned->private_number - 1, -1);
	else if (pinned->entry.data != NULL)
		pm_cache_unpin(pins->shared, &pinned->entry);
	*pinned = (PmPinned){0};
}
