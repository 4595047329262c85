/*
 * segments.h
 *		Window functions over one partition that is larger than memory.
 */
#ifndef PM_EXEC_WINDOW_SEGMENTS_H
#define PM_EXEC_WINDOW_SEGMENTS_H

#include "exec/window.h"

typedef struct PmSegments PmSegments;

/* Are all the functions and the frame of kinds that can be computed so? */
extern bool pm_segments_suit(const PmWindowSpec *spec);

/* It has an arena of its own.  The memory holds about so many rows. */
extern PmSegments *pm_segments_create(PmArena *parent, const PmWindowSpec *spec,
									  int rows_held, PmUsage *usage);

/* Takes the partition's next rows. */
extern void pm_segments_add(PmSegments *segments, const PmChunk *chunk);

/*
 * Once it has all the rows: returns false if those rule it out after all, and
 * pm_segments_next() then gives them back without the functions.
 */
extern bool pm_segments_finish(PmSegments *segments);

/* The next rows, with their functions; or NULL. */
extern const PmChunk *pm_segments_next(PmSegments *segments);

extern void pm_segments_delete(PmSegments *segments);

#endif
