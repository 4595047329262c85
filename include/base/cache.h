/*
 * cache.h
 *		The shared store of immutable, pointer-free entries behind both caches.
 *
 * The manifest cache lies in memory.  The page cache has a second tier on disk,
 * which outlives the process.  An entry is read in place, at an address that is
 * a multiple of 8 and is followed by PM_BUFFER_SLACK readable bytes.  It is
 * never freed while pinned.
 */
#ifndef PM_BASE_CACHE_H
#define PM_BASE_CACHE_H

#include "base/buffer.h"

/*
 * Raise this with any change to the form or the meaning of an entry of the page
 * cache, a corrected decoder included.  Entries of other versions are misses.
 */
#define PM_CACHE_FORMAT_VERSION 1

/* An entry that has not been used for this long gives way to any other. */
#define PM_CACHE_STALE_SECONDS 600

typedef enum PmCache
{
	PM_MANIFEST_CACHE,
	PM_PAGE_CACHE
} PmCache;

/*
 * A 128-bit hash of a name that is never reused, and of who may read it.  The
 * hash is fast, not cryptographic: whoever knew a key could craft a file that
 * gives the same.  So the keys of entries all descend from pm_cache_secret(),
 * and none is ever shown to a user.
 */
typedef struct PmCacheKey
{
	uint64_t low;
	uint64_t high;
} PmCacheKey;

static inline bool
pm_key_equal(PmCacheKey a, PmCacheKey b)
{
	return a.low == b.low && a.high == b.high;
}

/* For qsort and bsearch, on anything that starts with a key. */
static inline int
pm_key_compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(PmCacheKey));
}

/* Derives a key from another and a name, or two numbers. */
extern PmCacheKey pm_key_named(PmCacheKey parent, PmBytes name);
extern PmCacheKey pm_key_numbered(PmCacheKey parent, uint64_t a, uint64_t b);

typedef enum PmCachePriority
{
	PM_PRIORITY_LOW, /* a scan's: takes free room, and is the first to go */
	PM_PRIORITY_HIGH /* a lookup's, or metadata: may evict */
} PmCachePriority;

/* A pinned entry.  All zeroes is no entry, and may be released. */
typedef struct PmCacheEntry
{
	const void *data;
	size_t		size;
	int			pin; /* the host's */
} PmCacheEntry;

/* Owns pins, and drops those left when its arena goes, on an error too. */
typedef struct PmPins PmPins;

/* Pins the entry if it is there, raising its priority to the one given. */
extern bool pm_cache_find(PmPins *pins, PmCache cache, PmCacheKey key,
						  PmCachePriority priority, PmCacheEntry *found);

/*
 * Copies the parts into the store as one entry, each at the next multiple of 8.
 * Returns false if there is no room.  If "found" is given it is pinned there,
 * and may be the equal one that another process published first.
 */
extern bool pm_cache_insert(PmPins *pins, PmCache cache, PmCacheKey key,
							PmCachePriority priority, const PmBytes *parts,
							int nparts, PmCacheEntry *found);

/* Unpins the entry and zeroes the struct. */
extern void pm_cache_unpin(PmPins *pins, PmCacheEntry *found);

/* The size of some parts as one entry, and a copy of a piece of that entry. */
extern size_t pm_parts_size(const PmBytes *parts, int nparts);
extern void	  pm_parts_copy(const PmBytes *parts, int nparts, size_t offset,
							size_t length, void *out);

/* So many of an entry's first bytes come with finding it on disk. */
#define PM_CACHE_HEAD_SIZE 80

/* Where an entry lies on disk: a slot of that tier's index. */
typedef struct PmDiskEntry
{
	PmCacheKey key;
	uint64_t   owner;
	uint64_t   serial; /* of its segment */
	int64_t	   offset;
	uint8_t	   head[PM_CACHE_HEAD_SIZE];
	uint32_t   size;
	uint32_t   checksum; /* of the fields above */
} PmDiskEntry;

/* An entry of the page cache that is read in pieces, from either tier. */
typedef struct PmCachedPage
{
	PmCacheEntry	entry; /* to be unpinned; no entry while it is on disk */
	PmPins		   *pins;
	PmCachePriority priority;
	bool			is_offered; /* to the tier in memory */
	PmDiskEntry		place;
} PmCachedPage;

extern bool pm_cached_page_open(PmPins *pins, PmCacheKey key,
								PmCachePriority priority, PmCachedPage *page);

/*
 * As pm_cache_insert, for an entry that will be opened so.  One that is "hot"
 * will probably be read again soon, and also takes memory that is free.
 */
extern bool pm_cached_page_insert(PmPins *pins, PmCacheKey key,
								  PmCachePriority priority, bool is_hot,
								  const PmBytes *parts, int nparts);

static inline bool
pm_cached_page_is_in_memory(const PmCachedPage *page)
{
	return page->entry.data != NULL;
}

/* Its first PM_CACHE_HEAD_SIZE bytes, or as many as it has. */
static inline const void *
pm_cached_page_head(const PmCachedPage *page)
{
	return page->entry.data ? page->entry.data : page->place.head;
}

/* Announces a read of many rows or of a few, which may move it to memory. */
extern void pm_cached_page_use(PmCachedPage *page, bool in_bulk);

/*
 * Gives a piece, in place or appended to "room".  Returns NULL if it is damaged
 * or gone, after which the entry is no longer found.
 */
extern const uint8_t *pm_cached_page_read(const PmCachedPage *page,
										  size_t offset, size_t length,
										  PmBuffer *room);

/* Could the page cache take more pages, without losing any that are in use? */
extern bool pm_cache_has_spare_room(void);

/* The host provides the rest. */

extern PmPins *pm_pins_create(PmArena *arena);

/* A key that no user knows, the same in all processes and after a restart. */
extern PmCacheKey pm_cache_secret(void);

/* Is the cache in use?  If not, nothing is found and nothing is published. */
extern bool pm_cache_enabled(PmCache cache);

/*
 * Counts an event under a key, for all processes, and returns the new count.
 * A count may be forgotten at any time, and one event may be lost to another.
 */
extern int64_t pm_cache_count(PmCacheKey key);

/* A cache's ceiling in memory and its unused part, in bytes. */
typedef struct PmCacheRoom
{
	int64_t capacity;
	int64_t unused;
} PmCacheRoom;

extern PmCacheRoom pm_cache_room(PmCache cache);

/*
 * Marks the entries that are published through these pins from now on: with the
 * table that they describe, and with the group that they will retire with.
 */
extern void pm_pins_label(PmPins *pins, uint64_t owner, uint64_t group);

/*
 * Drops an owner's unpinned entries from the manifest cache, but for those of
 * the given groups, which are in ascending order.
 */
extern void pm_cache_retire(uint64_t owner, const uint64_t *kept, int nkept);

/* The snapshots that the server keeps of a table, whatever a session asks. */
extern int pm_cache_least_snapshots(void);

/*
 * A claim tells other processes that this one is building something, so that
 * they can wait for it rather than build it too.  Taking fails if the key is
 * claimed.  An abort releases all of a process's claims.  Waiting can be
 * cancelled, and returns at once in a process that holds a claim itself.
 */
extern bool pm_claim_take(PmCacheKey key);
extern void pm_claim_release(PmCacheKey key);
extern void pm_claim_wait(PmCacheKey key);

/*
 * Notes are the only mutable entries: a few kilobytes under a key, copied in
 * and out whole, and forgotten at any time.
 */
extern bool pm_note_read(PmArena *arena, PmCacheKey key, PmBytes *note);
extern void pm_note_write(PmCacheKey key, PmBytes note);

#endif
