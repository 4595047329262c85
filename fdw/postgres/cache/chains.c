/*
 * chains.c
 *		The hash table by which a cache's entries are found.
 *
 * Finding takes one stripe's lock in shared mode and adds a pin; releasing only
 * drops the pin.  Neither takes the cache's lock or moves anything in a list,
 * so readers do not wait for each other.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "postgres/cache/chains.h"

static inline LWLock *
stripe_of(const PaimonCache *cache, PmCacheKey key)
{
	return &cache->shared->stripes[key.low % PAIMON_CACHE_STRIPES].lock;
}

/* The link that leads to the key's entry, or that ends its chain. */
static inline dsa_pointer *
find_link(const PaimonCache *cache, PmCacheKey key, PaimonEntry **found)
{
	dsa_pointer *link = address_of(cache, cache->shared->buckets);

	for (link += key.low & (cache->shared->nbuckets - 1);
		 DsaPointerIsValid(*link); link = &(*found)->chain)
	{
		*found = address_of(cache, *link);
		if (pm_key_equal((*found)->key, key))
			return link;
	}
	*found = NULL;
	return link;
}

PaimonEntry *
paimon_cache_find(PaimonCache *cache, PmCacheKey key, PmCachePriority priority)
{
	LWLock		*stripe = stripe_of(cache, key);
	PaimonEntry *entry = NULL;

	LWLockAcquire(stripe, LW_SHARED);
	if (cache->shared->nbuckets > 0)
		find_link(cache, key, &entry);
	if (entry != NULL)
		pg_atomic_fetch_add_u32(&entry->pins, 1);
	LWLockRelease(stripe);

	/* These are hints, so they need no lock. */
	if (entry != NULL)
	{
		entry->used_at = current_minute();
		if (priority == PM_PRIORITY_HIGH)
			entry->is_wanted = entry->is_referenced = true;
	}
	return entry;
}

void
paimon_chains_rebuild(PaimonCache *cache, dsa_pointer fresh, uint64 count)
{
	PaimonSharedCache *shared = cache->shared;
	dsa_pointer		   old = shared->buckets;
	dsa_pointer		  *from = address_of(cache, old);
	dsa_pointer		  *to = address_of(cache, fresh);

	/* Map every segment first: that can fail, and moving must not. */
	for (uint64 i = 0; i < shared->nbuckets; i++)
	{
		for (dsa_pointer at = from[i]; DsaPointerIsValid(at);)
			at = ((PaimonEntry *) address_of(cache, at))->chain;
	}
	for (int i = 0; i < PAIMON_CACHE_STRIPES; i++)
		LWLockAcquire(&shared->stripes[i].lock, LW_EXCLUSIVE);
	for (uint64 i = 0; count > 0 && i < shared->nbuckets; i++)
	{
		while (DsaPointerIsValid(from[i]))
		{
			dsa_pointer	 pointer = from[i];
			PaimonEntry *entry = address_of(cache, pointer);

			from[i] = entry->chain;
			entry->chain = to[entry->key.low & (count - 1)];
			to[entry->key.low & (count - 1)] = pointer;
		}
	}
	shared->buckets = fresh;
	shared->nbuckets = count;
	for (int i = 0; i < PAIMON_CACHE_STRIPES; i++)
		LWLockRelease(&shared->stripes[i].lock);
	if (DsaPointerIsValid(old))
		dsa_free(cache->area, old);
}

bool
paimon_chains_hide(PaimonCache *cache, PaimonEntry *entry, bool force)
{
	LWLock		*stripe = stripe_of(cache, entry->key);
	PaimonEntry *same;

	if (!entry->is_findable)
		return true;
	LWLockAcquire(stripe, LW_EXCLUSIVE);
	if (force || pg_atomic_read_u32(&entry->pins) == 0)
	{
		*find_link(cache, entry->key, &same) = entry->chain;
		entry->is_findable = false;
	}
	LWLockRelease(stripe);
	return !entry->is_findable;
}

bool
paimon_chains_hold(const PaimonCache *cache, PmCacheKey key)
{
	PaimonEntry *entry;

	find_link(cache, key, &entry);
	return entry != NULL;
}

dsa_pointer
paimon_chains_link(PaimonCache *cache, dsa_pointer pointer)
{
	PaimonEntry *entry = address_of(cache, pointer);
	LWLock		*stripe = stripe_of(cache, entry->key);
	PaimonEntry *old;
	dsa_pointer *link = find_link(cache, entry->key, &old);
	dsa_pointer	 replaced = *link;

	entry->chain = old ? old->chain : InvalidDsaPointer;
	LWLockAcquire(stripe, LW_EXCLUSIVE);
	*link = pointer;
	LWLockRelease(stripe);
	if (old != NULL)
		old->is_findable = false;
	return replaced;
}
