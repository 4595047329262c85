/*
 * segments.h
 *		The files of the tier on disk, for disk.c.
 */
#ifndef PM_BASE_CACHE_SEGMENTS_H
#define PM_BASE_CACHE_SEGMENTS_H

#include "base/cache/disk.h"

/* The index has a place among a process's open files, under this serial. */
#define PM_DISK_INDEX 0

/* A descriptor that lasts until the next call, or -1. */
extern int pm_disk_descriptor(PmDisk *disk, uint64_t serial);

/* The segment of that serial, or NULL if it has been evicted. */
static inline PmDiskSegment *
pm_disk_segment(const PmDisk *disk, uint64_t serial)
{
	PmDiskSegment *segment = &disk->state->segments[serial % PM_DISK_SEGMENTS];

	return serial != 0 && segment->serial == serial ? segment : NULL;
}

/* Notes a use of a segment, which keeps it from eviction. */
extern void pm_disk_touch(PmDisk *disk, PmDiskSegment *segment,
						  PmCachePriority priority);

/*
 * May an entry of that priority take the place of those in a segment?  And
 * which of two segments should go first?
 */
extern bool pm_disk_may_evict(const PmDiskSegment *segment,
							  PmCachePriority	   priority);
extern bool pm_disk_goes_before(const PmDiskSegment *a, const PmDiskSegment *b);

/* Sets aside bytes at the end of a segment, evicting if need be. */
extern bool pm_disk_allocate(PmDisk *disk, int64_t size,
							 PmCachePriority priority, uint64_t *serial,
							 int64_t *offset);

#endif
