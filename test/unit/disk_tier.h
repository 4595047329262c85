/*
 * disk_tier.h
 *		A tier on disk in a temporary folder, and ways to damage it.
 */
#ifndef DISK_TIER_H
#define DISK_TIER_H

#include "base/cache/disk.h"

/* It is closed, and its folder removed, with the arena. */
extern PmDisk *disk_tier_create(PmArena *arena, int64_t capacity);

/* Forgets all that is not in the files, as a restart does. */
extern void disk_tier_restart(PmDisk *disk);

/* Overwrites a few bytes of one of its files, or shortens or deletes it. */
extern void disk_tier_damage(const PmDisk *disk);

/* The bytes that its files take. */
extern int64_t disk_tier_size(const PmDisk *disk);

/* Stores an entry whose key, size and bytes follow from its number. */
extern bool disk_tier_put(PmDisk *disk, int number, size_t most,
						  PmCachePriority priority);

/* Reads it back in pieces.  Checks that it is either right or a miss. */
extern bool disk_tier_has(PmDisk *disk, int number, size_t most,
						  PmCachePriority priority);

#endif
