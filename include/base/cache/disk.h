/*
 * disk.h
 *		The page cache's tier on disk, as its host and tiers.c use it.
 *
 * Nothing here raises or allocates.  Whatever is wrong with a file is a miss.
 */
#ifndef PM_BASE_CACHE_DISK_H
#define PM_BASE_CACHE_DISK_H

#include "base/cache.h"

#define PM_DISK_SEGMENTS	128
#define PM_DISK_BUCKET_SIZE 1024
#define PM_DISK_OPEN_FILES	16
#define PM_DISK_PATH_SIZE	1024

typedef struct PmDiskSegment
{
	uint64_t serial; /* names its file; 0 in an unused place */
	int64_t	 size;
	int64_t	 used_at;	/* in Unix seconds */
	bool	 is_wanted; /* by a lookup */
} PmDiskSegment;

/* What the processes share.  All zeroes is a tier that is off. */
typedef struct PmDiskState
{
	char	 folder[PM_DISK_PATH_SIZE];
	int64_t	 capacity;
	int64_t	 reserve;
	int64_t	 allowed; /* the capacity, or what the free space leaves of it */
	int64_t	 checked_at;
	int64_t	 used;
	int64_t	 nbuckets;
	uint64_t epoch; /* changes when the index becomes another file */
	uint64_t generation;
	uint64_t filling[2]; /* by priority: the serial that is appended to */
	PmDiskSegment segments[PM_DISK_SEGMENTS];
} PmDiskState;

/* A process's handle.  The host sets the first group, and zeroes the rest. */
typedef struct PmDisk
{
	PmDiskState *state;
	void (*lock)(void);
	void (*unlock)(void);
	int64_t hits; /* for the host to collect */

	uint64_t epoch;
	int64_t	 nbuckets;
	char	 folder[PM_DISK_PATH_SIZE];
	int		 nfiles;
	struct PmDiskFile
	{
		uint64_t serial; /* 0 for the index */
		int		 descriptor;
	} files[PM_DISK_OPEN_FILES]; /* the one last used first */
} PmDisk;

/*
 * Sets the tier's folder, whose parent must exist, its ceiling, and the bytes
 * that it must leave free on its file system.  It takes over the entries that
 * the folder holds.  A capacity of 0 turns it off and removes them, as moving
 * it does.  Returns false, with errno set, if the folder cannot be used.
 */
extern bool pm_disk_configure(PmDisk *disk, const char *folder,
							  int64_t capacity, int64_t reserve);

static inline bool
pm_disk_is_on(const PmDisk *disk)
{
	return disk->state->nbuckets > 0;
}

/* Finds where an entry lies.  Reading it may still fail. */
extern bool pm_disk_find(PmDisk *disk, PmCacheKey key, PmCachePriority priority,
						 PmDiskEntry *entry);

/* Reads and checks a part of an entry.  If that fails, the entry is dropped. */
extern bool pm_disk_read(PmDisk *disk, const PmDiskEntry *entry, size_t offset,
						 size_t length, void *out);

/* As pm_cache_insert.  Returns whether the tier has the entry now. */
extern bool pm_disk_insert(PmDisk *disk, PmCacheKey key, uint64_t owner,
						   PmCachePriority priority, const PmBytes *parts,
						   int nparts);

/* Would it take entries of low priority now? */
extern bool pm_disk_has_room(PmDisk *disk);

/* Tells a function, which may raise, the owner and size of each entry. */
extern void pm_disk_visit(PmDisk *disk,
						  void (*visit)(void *, uint64_t owner, int64_t size),
						  void *argument);

/* Drops every entry, and removes the files. */
extern void pm_disk_clear(PmDisk *disk);

/*
 * Removes the files that a tier has left in a folder, which it no longer uses.
 */
extern void pm_disk_remove(const char *folder);

/* Closes this process's descriptors.  The handle stays usable. */
extern void pm_disk_close(PmDisk *disk);

#endif
