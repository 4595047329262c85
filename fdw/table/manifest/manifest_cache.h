/*
 * manifest_cache.h
 *		The manifest cache, as one file set sees it.
 *
 * What the shared cache cannot take, because it is full or off, is kept in
 * private memory.  Either way an entry is read in place while it is pinned, so
 * callers need not know where it lies.
 */
#ifndef PM_TABLE_MANIFEST_MANIFEST_CACHE_H
#define PM_TABLE_MANIFEST_MANIFEST_CACHE_H

#include "base/key_map.h"

typedef struct PmManifestCache
{
	PmArena *arena;
	bool	 is_shared;
	uint64_t owner;	 /* the table's number, which labels its entries */
	int64_t	 budget; /* for private entries, unless they are pinned */
	int64_t	 pinned_bytes;
	int64_t	 unpinned_bytes;
	PmKeyMap keys;
	PM_ARRAY(struct PmPrivateEntry) entries;
} PmManifestCache;

/* Owns pins on shared and private entries, and drops them with its arena. */
typedef struct PmManifestPins PmManifestPins;

/* A pinned entry.  All zeroes means none, which is safe to unpin. */
typedef struct PmPinned
{
	PmCacheEntry entry;
	int			 private_number; /* plus one; 0 if it is shared */
} PmPinned;

/* The arena must be the cache's, or a descendant of it. */
extern PmManifestPins *pm_manifest_pins_create(PmArena		   *arena,
											   PmManifestCache *cache);

/* Pins an entry.  Returns false if there is none with that key. */
extern bool pm_manifest_cache_get(PmManifestPins *pins, PmCacheKey key,
								  PmCachePriority priority, PmPinned *pinned);

/*
 * Like pm_manifest_cache_get(), but waits if another process is building the
 * entry.  After false the caller must build it and put it, since other
 * processes may now be waiting for this one.
 */
extern bool pm_manifest_cache_get_or_claim(PmManifestPins *pins, PmCacheKey key,
										   PmPinned *pinned);

#define PM_MAX_ENTRY_PARTS 4

/* An entry to be stored.  Each part will start at a multiple of 8 bytes. */
typedef struct PmNewEntry
{
	PmCacheKey		key;
	uint64_t		group; /* as for pm_pins_label */
	PmCachePriority priority;
	PmBytes			parts[PM_MAX_ENTRY_PARTS];
} PmNewEntry;

/*
 * Stores an entry and pins it.  If "pinned" is NULL, the entry is only offered
 * to the shared cache, which may have no room for it.
 */
extern void pm_manifest_cache_put(PmManifestPins   *pins,
								  const PmNewEntry *new_entry,
								  PmPinned		   *pinned);

extern void pm_manifest_cache_unpin(PmManifestPins *pins, PmPinned *pinned);

/* Like pm_claim_take(), but the claim also ends with the arena of the pins. */
extern bool pm_manifest_cache_claim(PmManifestPins *pins, PmCacheKey key);

/*
 * How many times a process waits for others before it builds an entry itself.
 */
#define PM_MAX_CLAIM_WAITS 3

#endif
