/*
 * cache.c
 *		A bounded, shared table of immutable entries.
 *
 * All changes are made under the cache's lock, which readers never take
 * (chains.c).  An entry is copied in outside it, before it can be found.
 *
 * Entries wait for eviction in two queues.  The spare one, which scans fill,
 * is emptied first.  In the wanted one, an entry that was used since it last
 * came to the front goes to the back again.  A pinned entry is never freed.
 *
 * This is not a dshash table because that cannot link its entries, and raises
 * an error when its area is full, which for a cache is the usual state.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "base/limits.h"
#include "postgres/cache/area.h"
#include "postgres/cache/chains.h"

#define FIRST_BUCKETS 256

/* Eviction gives up after passing over this many pinned entries. */
#define MOST_PINNED_PASSED 1000

/* The queues */

static void
enqueue(PaimonCache *cache, dsa_pointer pointer, PmCachePriority number)
{
	PaimonQueue *queue = &cache->shared->queues[number];
	PaimonEntry *entry = address_of(cache, pointer);
	PaimonEntry *last = address_of(cache, queue->last);

	Assert(LWLockHeldByMeInMode(&cache->shared->lock.lock, LW_EXCLUSIVE));
	entry->queue = (uint8) number;
	entry->previous = queue->last;
	entry->next = InvalidDsaPointer;
	*(last ? &last->next : &queue->first) = pointer;
	queue->last = pointer;
}

static void
dequeue(PaimonCache *cache, const PaimonEntry *entry)
{
	PaimonQueue *queue = &cache->shared->queues[entry->queue];
	PaimonEntry *previous = address_of(cache, entry->previous);
	PaimonEntry *next = address_of(cache, entry->next);

	*(previous ? &previous->next : &queue->first) = entry->next;
	*(next ? &next->previous : &queue->last) = entry->previous;
}

static void
requeue(PaimonCache *cache, dsa_pointer pointer, PmCachePriority number)
{
	dequeue(cache, address_of(cache, pointer));
	enqueue(cache, pointer, number);
}

/* Memory */

int64
paimon_cache_capacity(const PaimonCache *cache)
{
	return Min(cache->known_setting,
			   (int64) pg_atomic_read_u64(&cache->shared->allowance));
}

static int64
used_bytes(const PaimonCache *cache)
{
	return (int64) pg_atomic_read_u64(&cache->shared->used);
}

/* Frees an entry that is in no chain and no queue. */
static void
free_entry(PaimonCache *cache, dsa_pointer pointer)
{
	PaimonEntry *entry = address_of(cache, pointer);

	Assert(used_bytes(cache) >= paimon_entry_cost(entry->size));
	pg_atomic_fetch_sub_u64(&cache->shared->used,
							paimon_entry_cost(entry->size));
	dsa_free(cache->area, entry->data);
	dsa_free(cache->area, pointer);
}

/*
 * Frees an entry of a queue unless it is pinned, in which case "force" hides
 * it.
 */
static bool
remove_entry(PaimonCache *cache, dsa_pointer pointer, bool force)
{
	PaimonEntry *entry = address_of(cache, pointer);

	if (!paimon_chains_hide(cache, entry, force) ||
		pg_atomic_read_u32(&entry->pins) > 0)
		return false;
	Assert(!entry->is_findable && cache->shared->nentries > 0);
	dequeue(cache, entry);
	cache->shared->nentries--;
	free_entry(cache, pointer);
	return true;
}

static bool
is_stale(const PaimonEntry *entry)
{
	return (int32) (current_minute() - entry->used_at) >=
		   PM_CACHE_STALE_SECONDS / SECS_PER_MINUTE;
}

/* Evicts one entry of a queue, for an entry of the given priority. */
static bool
evict_from(PaimonCache *cache, PmCachePriority number, PmCachePriority priority)
{
	PaimonQueue *queue = &cache->shared->queues[number];
	int			 pinned = 0;

	/* Readers may mark entries as fast as we pass them, so limit the turns. */
	for (int64 turns = 2 * cache->shared->nentries;
		 turns > 0 && DsaPointerIsValid(queue->first) &&
		 pinned < MOST_PINNED_PASSED;
		 turns--)
	{
		dsa_pointer	 pointer = queue->first;
		PaimonEntry *entry = address_of(cache, pointer);

		if (entry->is_findable && entry->is_wanted &&
			(entry->is_referenced || number == PM_PRIORITY_LOW))
		{
			entry->is_referenced = false;
			requeue(cache, pointer, PM_PRIORITY_HIGH);
			continue;
		}
		if (priority == PM_PRIORITY_LOW && entry->is_findable &&
			!is_stale(entry))
		{
			requeue(cache, pointer, number);
			return false;
		}
		if (remove_entry(cache, pointer, false))
		{
			cache->events[PAIMON_EVICTION]++;
			return true;
		}
		requeue(cache, pointer, number);
		pinned++;
	}
	return false;
}

static bool
evict(PaimonCache *cache, PmCachePriority priority)
{
	const PaimonEntry *wanted;

	if (evict_from(cache, PM_PRIORITY_LOW, priority))
		return true;
	wanted = address_of(cache, cache->shared->queues[PM_PRIORITY_HIGH].first);
	return wanted != NULL &&
		   (priority == PM_PRIORITY_HIGH || is_stale(wanted)) &&
		   evict_from(cache, PM_PRIORITY_HIGH, priority);
}

/*
 * Allocates, growing or evicting as needed.  Free bytes may lie in pieces, and
 * a large entry must not empty the cache in search of one that is long enough.
 */
static dsa_pointer
allocate(PaimonCache *cache, int64 size, PmCachePriority priority)
{
	int64 least_used = used_bytes(cache) - 4 * size - PM_MB;

	for (;;)
	{
		dsa_pointer pointer =
			dsa_allocate_extended(cache->area, size, DSA_ALLOC_NO_OOM);

		if (DsaPointerIsValid(pointer))
			return pointer;
		if (!paimon_area_grow(cache, size) &&
			(used_bytes(cache) < least_used || !evict(cache, priority)))
			return InvalidDsaPointer;
	}
}

/* Longer chains do no harm, so this may fail, unless there is no array yet. */
static bool
ensure_buckets(PaimonCache *cache, PmCachePriority priority)
{
	PaimonSharedCache *shared = cache->shared;
	uint64			   count = Max(2 * shared->nbuckets, FIRST_BUCKETS);
	size_t			   size = count * sizeof(dsa_pointer);
	dsa_pointer		   fresh;

	if ((uint64) shared->nentries < shared->nbuckets ||
		size > PM_MAX_ALLOCATION)
		return true;
	fresh = allocate(cache, (int64) size,
					 shared->nbuckets ? PM_PRIORITY_LOW : priority);
	if (DsaPointerIsValid(fresh))
	{
		memset(address_of(cache, fresh), 0, size);
		paimon_chains_rebuild(cache, fresh, count);
	}
	return shared->nbuckets > 0;
}

/* Makes room within the capacity.  Only a modest entry may evict for it. */
static bool
make_room(PaimonCache *cache, int64 cost, PmCachePriority *priority)
{
	int64 capacity = paimon_cache_capacity(cache);

	if (capacity < cache->known_setting && used_bytes(cache) + cost > capacity)
	{
		paimon_share_out_memory();
		capacity = paimon_cache_capacity(cache);
	}
	if (cost > Max(capacity / 8, Min(capacity / 2, PM_MB)))
		*priority = PM_PRIORITY_LOW;
	while (used_bytes(cache) + cost > capacity)
	{
		if (cost > capacity || !evict(cache, *priority))
			return false;
	}
	return true;
}

/* Returns an entry with room for its data, as yet in no chain and no queue. */
static dsa_pointer
allocate_entry(PaimonCache *cache, size_t size, PmCachePriority priority)
{
	int64		 cost = paimon_entry_cost(size);
	dsa_pointer	 pointer;
	dsa_pointer	 data;
	PaimonEntry *entry;

	/* Growing can raise, so it is all done before the entry is charged for. */
	if (!make_room(cache, cost, &priority) || !ensure_buckets(cache, priority))
		return InvalidDsaPointer;
	pointer = allocate(cache, sizeof(PaimonEntry), priority);
	if (!DsaPointerIsValid(pointer))
		return InvalidDsaPointer;
	data = allocate(cache, paimon_area_room_for(size), priority);
	if (!DsaPointerIsValid(data))
	{
		dsa_free(cache->area, pointer);
		return InvalidDsaPointer;
	}
	entry = address_of(cache, pointer);
	*entry = (PaimonEntry){.data = data, .size = (uint32) size};
	pg_atomic_fetch_add_u64(&cache->shared->used, cost);
	return pointer;
}

static bool
fill_entry(PaimonCache *cache, PaimonEntry *entry,
		   const PaimonInsertion *insertion)
{
	char *at = address_of(cache, entry->data);

	entry->key = insertion->key;
	entry->owner = insertion->owner;
	entry->group = insertion->group;
	entry->used_at = current_minute();
	entry->is_wanted = insertion->priority == PM_PRIORITY_HIGH;
	entry->is_findable = true;
	pg_atomic_init_u32(&entry->pins, 1);
	paimon_area_map_pages(at, entry->size);
	return insertion->source.fill(insertion->source.argument, at);
}

/* Makes a filled entry findable.  Returns whichever entry has the key now. */
static PaimonEntry *
link_entry(PaimonCache *cache, dsa_pointer pointer,
		   const PaimonInsertion *insertion)
{
	PaimonEntry *entry = address_of(cache, pointer);
	dsa_pointer	 replaced;

	/*
	 * The buckets are gone if the cache was emptied while the entry was filled.
	 */
	if (cache->shared->nbuckets == 0 ||
		(!insertion->replaces && paimon_chains_hold(cache, insertion->key)))
	{
		free_entry(cache, pointer);
		return paimon_cache_find(cache, insertion->key, insertion->priority);
	}
	enqueue(cache, pointer, insertion->priority);
	cache->shared->nentries++;
	replaced = paimon_chains_link(cache, pointer);
	if (DsaPointerIsValid(replaced) && !remove_entry(cache, replaced, true))
		requeue(cache, replaced, PM_PRIORITY_LOW);
	return entry;
}

PaimonEntry *
paimon_cache_insert(PaimonCache *cache, const PaimonInsertion *insertion)
{
	LWLock		*lock = &cache->shared->lock.lock;
	size_t		 size = insertion->source.size;
	bool		 is_filled;
	dsa_pointer	 pointer;
	PaimonEntry *entry = NULL;

	if (size > PAIMON_MAX_ENTRY_SIZE)
		return NULL;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	pointer = allocate_entry(cache, size, insertion->priority);
	LWLockRelease(lock);
	if (!DsaPointerIsValid(pointer))
		return NULL;

	is_filled = fill_entry(cache, address_of(cache, pointer), insertion);
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (!is_filled)
		free_entry(cache, pointer);
	else
		entry = link_entry(cache, pointer, insertion);
	LWLockRelease(lock);
	return entry;
}

/* The spare queue comes first, since hidden entries move there. */
static void
sweep_queues(PaimonCache *cache, PaimonEntryVisitor visit, void *argument)
{
	for (int number = PM_PRIORITY_LOW; number <= PM_PRIORITY_HIGH; number++)
	{
		dsa_pointer next = cache->shared->queues[number].first;

		while (DsaPointerIsValid(next))
		{
			dsa_pointer	 pointer = next;
			PaimonEntry *entry = address_of(cache, pointer);

			next = entry->next;
			if ((visit(entry, argument) || !entry->is_findable) &&
				!remove_entry(cache, pointer, true) &&
				number != PM_PRIORITY_LOW)
				requeue(cache, pointer, PM_PRIORITY_LOW);
		}
	}
}

void
paimon_cache_sweep(PaimonCache *cache, PaimonEntryVisitor visit, void *argument)
{
	LWLockAcquire(&cache->shared->lock.lock, LW_EXCLUSIVE);
	sweep_queues(cache, visit, argument);
	LWLockRelease(&cache->shared->lock.lock);
}

static bool
drops_all(PaimonEntry *entry, void *argument)
{
	return true;
}

void
paimon_cache_clear(PaimonCache *cache)
{
	LWLockAcquire(&cache->shared->lock.lock, LW_EXCLUSIVE);
	sweep_queues(cache, drops_all, NULL);
	paimon_chains_rebuild(cache, InvalidDsaPointer, 0);
	paimon_area_shrink(cache);
	LWLockRelease(&cache->shared->lock.lock);
}

/*
 * An area gives back only segments that are wholly empty, so one that has more
 * than its setting now allows starts afresh.
 */
void
paimon_cache_fit(PaimonCache *cache)
{
	if (used_bytes(cache) > cache->known_setting ||
		paimon_area_is_too_large(cache))
		paimon_cache_clear(cache);
}
