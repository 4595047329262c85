/*
 * shared.h
 *		The extension's shared memory, and the caches that lie in it.
 *
 * The first backend that needs it creates one pinned DSM segment, so nothing
 * has to be preloaded.  Each cache has a DSA area, which starts within that
 * segment and grows by further ones.
 */
#ifndef PAIMON_CACHE_SHARED_H
#define PAIMON_CACHE_SHARED_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "base/cache/host.h"

/*
 * Raise this with any change to the structs below, or to the form of any entry
 * or note.  After an upgrade, backends of two versions may run at once.
 */
#define PAIMON_LAYOUT_VERSION 2

/* The two of PmCache, and then one for notes. */
#define PAIMON_NOTES   (PM_PAGE_CACHE + 1)
#define PAIMON_NCACHES (PAIMON_NOTES + 1)

#define PAIMON_CACHE_STRIPES   64
#define PAIMON_AREA_FIRST_SIZE (128 * PM_KB)

typedef struct PaimonEntry
{
	/* All that a find touches. */
	PmCacheKey		 key;
	dsa_pointer		 chain; /* the next in its hash bucket */
	dsa_pointer		 data;
	uint32			 size;
	pg_atomic_uint32 pins;
	uint32			 used_at; /* in minutes */
	bool			 is_wanted;
	bool			 is_referenced; /* since eviction last passed it */

	uint8		queue;
	bool		is_findable; /* else it only waits for its pins to go */
	dsa_pointer previous;
	dsa_pointer next;
	uint64		owner;
	uint64		group;
} PaimonEntry;

typedef struct PaimonQueue
{
	dsa_pointer first;
	dsa_pointer last;
} PaimonQueue;

typedef enum PaimonCacheEvent
{
	PAIMON_HIT,
	PAIMON_INCREMENTAL,
	PAIMON_MISS,
	PAIMON_EVICTION,
	PAIMON_DISK_HIT,
	PAIMON_NEVENTS
} PaimonCacheEvent;

typedef struct PaimonSharedCache
{
	/* A stripe guards the hash chains of its keys. */
	LWLockPadded stripes[PAIMON_CACHE_STRIPES];

	/* These change only under all of them. */
	dsa_pointer buckets;
	uint64		nbuckets;

	/* This guards the rest, and is taken before any stripe. */
	LWLockPadded lock pg_attribute_aligned(PG_CACHE_LINE_SIZE);
	PaimonQueue		  queues[2]; /* by PmCachePriority */
	int64			  nentries;
	pg_atomic_uint64  used;		 /* bytes */
	pg_atomic_uint64  granted;	 /* the most that the area may take for now */
	pg_atomic_uint64  allowance; /* its share of /dev/shm */
	pg_atomic_uint64  events[PAIMON_NEVENTS];

	char area[PAIMON_AREA_FIRST_SIZE] pg_attribute_aligned(PG_CACHE_LINE_SIZE);
} PaimonSharedCache;

/* Claims and tables lie in small sets, chosen by a hash and searched whole. */
#define PAIMON_SET_SIZE	  16
#define PAIMON_CLAIM_SETS 128
#define PAIMON_TABLE_SETS 256

typedef struct PaimonClaims
{
	LWLock			  lock;
	ConditionVariable released;
	PmCacheKey		  keys[PAIMON_CLAIM_SETS][PAIMON_SET_SIZE]; /* or zeroes */
} PaimonClaims;

typedef struct PaimonTableStats
{
	Oid			database;
	Oid			relid; /* InvalidOid in an unused place */
	uint64		owner; /* of its entries in the manifest cache */
	int64		scans;
	int64		requests;
	int64		bytes;
	int64		retries;
	int64		wait_us;
	int64		errors;
	TimestampTz last_scan; /* these three are 0 for never */
	TimestampTz last_error;
	TimestampTz snapshot_time;
	int64		snapshot_id;
} PaimonTableStats;

typedef struct PaimonTableSet
{
	LWLock			 lock;
	PaimonTableStats tables[PAIMON_SET_SIZE];
} PaimonTableSet;

/* Each count shares a word with a part of its key. */
#define PAIMON_COUNT_SETS 8192
#define PAIMON_COUNT_WAYS 4

typedef struct PaimonSharedDisk
{
	LWLock			 lock;
	pg_atomic_uint64 configured_at; /* the newest reload that it follows */
	PmDiskState		 state;
} PaimonSharedDisk;

typedef struct PaimonShared
{
	PaimonSharedCache caches[PAIMON_NCACHES];
	PaimonSharedDisk  disk;
	pg_atomic_uint64  counts[PAIMON_COUNT_SETS][PAIMON_COUNT_WAYS];
	PaimonClaims	  claims;
	PaimonTableSet	  table_sets[PAIMON_TABLE_SETS];
	int				  tranche;
	pg_atomic_flag	  has_logged_limit;
} PaimonShared;

/* This process's handle on a cache. */
typedef struct PaimonCache
{
	PaimonSharedCache *shared;
	dsa_area		  *area;
	int				   number;
	int64			   known_setting;		   /* that it was last fitted to */
	uint64			   events[PAIMON_NEVENTS]; /* not yet added to the shared */
} PaimonCache;

/* shared.c.  Each gives NULL if this process has to run without it. */
extern PaimonShared *paimon_shared(void);
extern PaimonCache	*paimon_cache(int number);

/*
 * Raises if this session began with a cache size of its own.  Call it before
 * the settings are defined: that would reject the value, but fall back on the
 * default, and this session would then cut everyone's cache down to it.
 */
extern void paimon_check_cache_settings(void);

/* The bytes that the configuration allows a cache. */
extern int64 paimon_cache_setting(int number);

/*
 * Looks at the free space of /dev/shm, and sets every cache's allowance.
 * Returns by how much they may still grow together.
 */
extern int64 paimon_share_out_memory(void);

/* Says, once in the server's life, that /dev/shm has stopped a cache. */
extern void paimon_log_memory_limit(void);

/* Adds this process's counts of events to the shared ones. */
extern void paimon_flush_events(void);

/* disk.c.  Makes the tier on disk follow the configuration, once reloaded. */
extern void paimon_disk_follow_settings(PaimonShared *shared);

/* The entries that this process has found there since it was last asked. */
extern int64 paimon_disk_take_hits(void);

/* pins.c.  Sets all of pm_cache_count's counts to zero. */
extern void paimon_forget_counts(PaimonShared *shared);

/* area.c */
extern void paimon_cache_initialize(PaimonSharedCache *shared, int tranche);

/* The bytes that an entry is charged for data of this size. */
extern int64 paimon_entry_cost(size_t size);

/* chains.c.  Returns a pinned entry, or NULL. */
extern PaimonEntry *paimon_cache_find(PaimonCache *cache, PmCacheKey key,
									  PmCachePriority priority);

/* cache.c.  The lesser of the setting and the allowance. */
extern int64 paimon_cache_capacity(const PaimonCache *cache);

/* Empties a cache that is larger than its setting, after that has changed. */
extern void paimon_cache_fit(PaimonCache *cache);

typedef struct PaimonInsertion
{
	PmCacheKey		key;
	PmCachePriority priority;
	PmEntrySource	source;
	uint64			owner;
	uint64			group;
	bool			replaces; /* else an entry that has the key is kept */
} PaimonInsertion;

/* Returns the key's entry, pinned, or NULL if it lacks room or bytes. */
extern PaimonEntry *paimon_cache_insert(PaimonCache			  *cache,
										const PaimonInsertion *insertion);

static inline void
paimon_entry_unpin(PaimonEntry *entry)
{
	Assert(pg_atomic_read_u32(&entry->pins) > 0);
	pg_atomic_fetch_sub_u32(&entry->pins, 1);
}

/*
 * Shows every entry to a function, which runs under the cache's lock.  Those
 * for which it returns true can no longer be found, and go once unpinned.
 */
typedef bool (*PaimonEntryVisitor)(PaimonEntry *entry, void *argument);

extern void paimon_cache_sweep(PaimonCache *cache, PaimonEntryVisitor visit,
							   void *argument);

/* Drops every entry, and gives the memory back to the system. */
extern void paimon_cache_clear(PaimonCache *cache);

/* pins.c, claims.c and stats.c: what shared.c calls on an abort or at exit. */
extern void paimon_drop_all_pins(void);
extern void paimon_drop_all_claims(void);
extern void paimon_stats_abort(void);

#endif
