/*
 * manifest_cache.h
 *		Where what is made of manifests is kept: shared if it can be.
 *
 * A shelf is the manifest cache plus one file set's private overflow.  Whatever
 * is put on it can be read in place for as long as it is held, even if the
 * cache is full or off, so its users need only one way of working.
 */
#ifndef PM_TABLE_MANIFEST_MANIFEST_CACHE_H
#define PM_TABLE_MANIFEST_MANIFEST_CACHE_H

#include "base/key_map.h"

typedef struct PmManifestCache
{
	PmArena *arena;
	bool	 is_shared;
	uint64_t owner;	 /* labels its blobs */
	int64_t	 budget; /* for private blobs; only held ones may exceed it */
	int64_t	 pinned_bytes;
	int64_t	 unpinned_bytes;
	PmKeyMap keys;
	PM_ARRAY(struct PmPrivateEntry) entries;
} PmManifestCache;

/* Holds blobs of a shelf, until its arena goes at the latest. */
typedef struct PmManifestPins PmManifestPins;

/* A held blob.  All zeroes is none, and may be released. */
typedef struct PmPinned
{
	PmCacheEntry entry;
	int			 private_number; /* plus one; 0 if it is shared */
} PmPinned;

/* The arena must be the shelf's, or lie below it. */
extern PmManifestPins *pm_manifest_pins_create(PmArena		   *arena,
											   PmManifestCache *cache);

/* Holds the blob, if it is there. */
extern bool pm_manifest_cache_get(PmManifestPins *pins, PmCacheKey key,
								  PmCachePriority priority, PmPinned *pinned);

/*
 * The same, but waits for another process that is building the blob.  After
 * false, the caller must build it and put it, while others wait in turn.
 */
extern bool pm_manifest_cache_get_or_claim(PmManifestPins *pins, PmCacheKey key,
										   PmPinned *pinned);

#define PM_MAX_ENTRY_PARTS 4

/* A blob on its way to the shelf.  Each part starts at a multiple of 8. */
typedef struct PmNewEntry
{
	PmCacheKey		key;
	uint64_t		group; /* as for pm_pins_label */
	PmCachePriority priority;
	PmBytes			parts[PM_MAX_ENTRY_PARTS];
} PmNewEntry;

/* Stores a blob and holds it.  With no "held", it is only offered to others. */
extern void pm_manifest_cache_put(PmManifestPins   *pins,
								  const PmNewEntry *new_entry,
								  PmPinned		   *pinned);

extern void pm_manifest_cache_unpin(PmManifestPins *pins, PmPinned *pinned);

/* As pm_claim_take, but the claim also ends with the holder's arena. */
extern bool pm_manifest_cache_claim(PmManifestPins *pins, PmCacheKey key);

/* How often a process waits for others to build a thing before it does. */
#define PM_MAX_CLAIM_WAITS 3

#endif
