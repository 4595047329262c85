/*
 * host_cache.c
 *		The cache for a plain process: a list that never evicts, and a folder.
 */
#include "base/cache/host.h"
#include "unit.h"

typedef struct Entry
{
	PmCacheKey key;
	bool	   is_note;
	PmBytes	   bytes;
} Entry;

typedef struct Count
{
	PmCacheKey key;
	int64_t	   count;
} Count;

struct PmPins
{
	int		 count;
	PmArena *arena;
	uint64_t owner;
};

static PmArena		  *store;
static PM_ARRAY(Entry) entries;
static PM_ARRAY(Count) counts;
static int			   pinned;
static int64_t		   used;

bool	unit_cache_is_paused[PM_PAGE_CACHE + 1];
int64_t unit_blobs_found;
PmDisk *unit_disk;
int64_t unit_cache_capacity = 256 * PM_MB;

void
unit_use_caches(bool enabled)
{
	CHECK_EQUAL(pinned, 0);
	if (store != NULL)
		pm_arena_delete(store);
	store = enabled ? pm_arena_create(NULL, "cache") : NULL;
	memset(&entries, 0, sizeof(entries));
	memset(&counts, 0, sizeof(counts));
	used = 0;
	unit_disk = NULL;
}

int
unit_pinned_blobs(void)
{
	return pinned;
}

static void
drop_pins(void *pins)
{
	pinned -= ((PmPins *) pins)->count;
}

PmPins *
pm_pins_create(PmArena *arena)
{
	PmPins *pins = pm_new(arena, PmPins);

	pins->arena = arena;
	pm_arena_on_release(arena, drop_pins, pins);
	return pins;
}

PmCacheKey
pm_cache_secret(void)
{
	return (PmCacheKey){1, 1};
}

bool
pm_cache_enabled(PmCache cache)
{
	return store != NULL && !unit_cache_is_paused[cache];
}

static Entry *
find_entry(PmCacheKey key, bool is_note)
{
	for (int i = entries.count - 1; i >= 0; i--)
	{
		Entry *entry = &entries.items[i];

		if (entry->key.low == key.low && entry->key.high == key.high &&
			entry->is_note == is_note)
			return entry;
	}
	return NULL;
}

bool
pm_memory_find(PmPins *pins, PmCache cache, PmCacheKey key,
			   PmCachePriority priority, PmCacheEntry *found)
{
	const Entry *entry =
		pm_cache_enabled(cache) ? find_entry(key, false) : NULL;

	(void) priority;
	if (entry == NULL)
		return false;
	*found =
		(PmCacheEntry){.data = entry->bytes.data, .size = entry->bytes.length};
	pins->count++;
	pinned++;
	unit_blobs_found++;
	return true;
}

bool
pm_memory_insert(PmPins *pins, PmCache cache, PmCacheKey key,
				 PmCachePriority priority, PmEntrySource source,
				 PmCacheEntry *found)
{
	PmBuffer whole = pm_buffer(store);

	if (!pm_cache_enabled(cache))
		return false;
	if (find_entry(key, false) == NULL)
	{
		if (used + (int64_t) source.size > unit_cache_capacity ||
			!source.fill(source.argument,
						 pm_buffer_extend(&whole, source.size)))
			return false;
		used += (int64_t) whole.length;
		*PM_PUSH(store, entries) = (Entry){key, false, pm_buffer_bytes(&whole)};
	}
	return found == NULL || pm_memory_find(pins, cache, key, priority, found);
}

void
pm_memory_unpin(PmPins *pins, const PmCacheEntry *entry)
{
	pins->count--;
	pinned--;
}

PmArena *
pm_pins_arena(const PmPins *pins)
{
	return pins->arena;
}

uint64_t
pm_pins_owner(const PmPins *pins)
{
	return pins->owner;
}

PmDisk *
pm_host_disk(void)
{
	return unit_disk != NULL && pm_disk_is_on(unit_disk) ? unit_disk : NULL;
}

int64_t
pm_cache_count(PmCacheKey key)
{
	if (store == NULL)
		return 0;
	for (int i = 0; i < counts.count; i++)
		if (pm_key_equal(counts.items[i].key, key))
			return ++counts.items[i].count;
	*PM_PUSH(store, counts) = (Count){key, 1};
	return 1;
}

bool
pm_note_read(PmArena *arena, PmCacheKey key, PmBytes *note)
{
	const Entry *entry =
		pm_cache_enabled(PM_MANIFEST_CACHE) ? find_entry(key, true) : NULL;

	if (entry != NULL)
		*note = pm_bytes_copy(arena, entry->bytes);
	return entry != NULL;
}

void
pm_note_write(PmCacheKey key, PmBytes note)
{
	Entry *entry;

	if (!pm_cache_enabled(PM_MANIFEST_CACHE))
		return;
	if ((entry = find_entry(key, true)) == NULL)
		entry = PM_PUSH(store, entries);
	pm_free((void *) entry->bytes.data);
	*entry = (Entry){key, true, pm_bytes_copy(store, note)};
}

PmCacheRoom
pm_cache_room(PmCache cache)
{
	(void) cache;
	return (PmCacheRoom){unit_cache_capacity, unit_cache_capacity - used};
}

/* A lone process has no one to wait for, and here nothing is ever retired. */
void
pm_pins_label(PmPins *pins, uint64_t owner, uint64_t group)
{
	pins->owner = owner;
}

void
pm_cache_retire(uint64_t owner, const uint64_t *kept, int nkept)
{
}

int
pm_cache_least_snapshots(void)
{
	return 0;
}

bool
pm_claim_take(PmCacheKey key)
{
	return true;
}

void
pm_claim_release(PmCacheKey key)
{
}

void
pm_claim_wait(PmCacheKey key)
{
}
