/*
 * area.h
 *		The memory below a cache.  Changing it needs the cache's lock.
 */
#ifndef PAIMON_CACHE_AREA_H
#define PAIMON_CACHE_AREA_H

#include "base/limits.h"
#include "postgres/cache/shared.h"

/* Leaves room for rounding up, within what DSA allocates at once. */
#define PAIMON_MAX_ENTRY_SIZE (PM_MAX_ALLOCATION - PM_MB)

/* The bytes to allocate for data of this size. */
extern int64 paimon_area_room_for(size_t size);

/* Maps a new entry's pages, for less than a fault on each would cost. */
extern void paimon_area_map_pages(char *data, size_t size);

/* Has the area taken more than its setting now allows? */
extern bool paimon_area_is_too_large(const PaimonCache *cache);

/* Lets the area add a segment that holds so many bytes, if there is room. */
extern bool paimon_area_grow(PaimonCache *cache, int64 needed);

/*
 * Gives empty segments back to the system.  Those with pinned entries stay, and
 * are not counted as granted until the area has to grow past them.  That errs
 * on the side of taking less.
 */
extern void paimon_area_shrink(PaimonCache *cache);

#endif
