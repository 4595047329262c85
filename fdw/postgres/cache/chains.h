/*
 * chains.h
 *		A cache's hash table, for cache.c, which holds the cache's lock.
 */
#ifndef PAIMON_CACHE_CHAINS_H
#define PAIMON_CACHE_CHAINS_H

#include "access/xact.h"

#include "postgres/cache/shared.h"

static inline void *
address_of(const PaimonCache *cache, dsa_pointer pointer)
{
	return dsa_get_address(cache->area, pointer);
}

static inline uint32
current_minute(void)
{
	return (uint32) (GetCurrentStatementStartTimestamp() / USECS_PER_MINUTE);
}

/* Moves every findable entry to an array of buckets, which may be none. */
extern void paimon_chains_rebuild(PaimonCache *cache, dsa_pointer fresh,
								  uint64 count);

/* Has an entry the key?  This and the next need there to be buckets. */
extern bool paimon_chains_hold(const PaimonCache *cache, PmCacheKey key);

/* Makes an entry findable.  Returns the one that had its key, if any. */
extern dsa_pointer paimon_chains_link(PaimonCache *cache, dsa_pointer pointer);

/* Takes an entry out of its chain; if it is pinned, only when forced. */
extern bool paimon_chains_hide(PaimonCache *cache, PaimonEntry *entry,
							   bool force);

#endif
