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

#include "base/cache.h"

/* Numbers keys from 0, in the order added.  All zeroes is an empty map. */
typedef struct PmKeyMap
{
	PM_ARRAY(PmCacheKey) keys;
	int32_t				*slots; /* a key's number plus one */
	uint32_t			 mask;
} PmKeyMap;

/* The key's number, or -1. */
extern int pm_key_map_find(const PmKeyMap *map, PmCacheKey key);

/* The key's number, which is the former count of keys if it is new. */
extern int pm_key_map_add(PmArena *arena, PmKeyMap *map, PmCacheKey key);

typedef struct PmManifestCache
{
	PmArena *arena;
	bool	 is_shared;
	uint64_t owner;	 /* labels its blobs */
	int64_t	 budget; /* for private blobs; only held ones may exceed it */
	int64_t	 held_bytes;
	int64_t	 idle_bytes;
	PmKeyMap map;
	PM_ARRAY(struct PmPrivateBlob) blobs;
} PmManifestCache;

/* Holds blobs of a shelf, until its arena goes at the latest. */
typedef struct PmHolder PmHolder;

/* A held blob.  All zeroes is none, and may be released. */
typedef struct PmHeld
{
	PmCacheEntry blob;
	int			 private_number; /* plus one; 0 if it is shared */
} PmHeld;

/* The arena must be the shelf's, or lie below it. */
extern PmHolder *pm_holder_create(PmArena *arena, PmManifestCache *shelf);

/* Holds the blob, if it is there. */
extern bool pm_manifest_cache_get(PmHolder *holder, PmCacheKey key,
								  PmCachePriority priority, PmHeld *held);

/*
 * The same, but waits for another process that is building the blob.  After
 * false, the caller must build it and put it, while others wait in turn.
 */
extern bool pm_manifest_cache_get_or_claim(PmHolder *holder, PmCacheKey key,
										   PmHeld *held);

#define PM_MAX_ENTRY_PARTS 4

/* A blob on its way to the shelf.  Each part starts at a multiple of 8. */
typedef struct PmDraft
{
	PmCacheKey		key;
	uint64_t		group; /* as for pm_pins_label */
	PmCachePriority priority;
	PmBytes			parts[PM_MAX_ENTRY_PARTS];
} PmDraft;

/* Stores a blob and holds it.  With no "held", it is only offered to others. */
extern void pm_manifest_cache_put(PmHolder *holder, const PmDraft *draft,
								  PmHeld *held);

extern void pm_manifest_cache_release(PmHolder *holder, PmHeld *held);

/* As pm_claim_take, but the claim also ends with the holder's arena. */
extern bool pm_holder_claim(PmHolder *holder, PmCacheKey key);

/* How often a process waits for others to build a thing before it does. */
#define PM_MAX_CLAIM_WAITS 3

#endif
