/*
 * host.h
 *		The two tiers, as the host provides them to tiers.c.
 */
#ifndef PM_BASE_CACHE_HOST_H
#define PM_BASE_CACHE_HOST_H

#include "base/cache/disk.h"

/* As pm_cache_find and pm_cache_unpin, in memory alone. */
extern bool pm_memory_find(PmPins *pins, PmCache cache, PmCacheKey key,
						   PmCachePriority priority, PmCacheEntry *found);
extern void pm_memory_unpin(PmPins *pins, const PmCacheEntry *entry);

/* Where a new entry's bytes come from.  "fill" may fail, but not raise. */
typedef struct PmEntrySource
{
	size_t size;
	bool (*fill)(const void *argument, void *room);
	const void *argument;
} PmEntrySource;

/* As pm_cache_insert, in memory alone.  It fills only once it has the room. */
extern bool pm_memory_insert(PmPins *pins, PmCache cache, PmCacheKey key,
							 PmCachePriority priority, PmEntrySource source,
							 PmCacheEntry *found);

/* What the pins were created in, and labelled with. */
extern PmArena *pm_pins_arena(const PmPins *pins);
extern uint64_t pm_pins_owner(const PmPins *pins);

/* The tier on disk, or NULL while it is off. */
extern PmDisk *pm_host_disk(void);

#endif
