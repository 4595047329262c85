/*
 * range.h
 *		One range of the read-ahead cache, from its registering to its release.
 *
 * A range first waits for memory.  Once started, a local one is advice to the
 * kernel, and any other is a buffer that one or more requests fill.
 */
#ifndef PM_IO_RANGE_H
#define PM_IO_RANGE_H

#include "io/queue.h"

typedef struct PmRange
{
	PmIo	 *io;
	PmArena	 *arena;
	PmObject *object;
	int64_t	  offset;
	int64_t	  end;
	int64_t	  soonest; /* the least "until" of what it holds */
	int64_t	  until;
	int64_t asked; /* the length of the read that made it; 0 if a report did */

	bool	   started;
	uint8_t	  *data;
	PmRequest *parts; /* in the order of their offsets */
	int		   nparts;
	TAILQ_ENTRY(PmRange) link;

	bool is_pooled; /* its data lies in the process's pool, not in its arena */
	TAILQ_ENTRY(PmRange) pool_link;
} PmRange;

/* Makes a range like the model, and puts it last among those that wait. */
extern PmRange *pm_range_create(const PmRange *model);

/* Starts waiting ranges, in order, for as long as there is memory. */
extern void pm_ranges_start(PmIo *io);

/* Starts a range with bytes that are already here, and takes them over. */
extern void pm_range_fill(PmRange *range, uint8_t *data);

/*
 * Starts the range, whatever the memory, and hurries those of its bytes that
 * lie from "offset" up to "end".  Returns the request that lacks some of them,
 * preferring one that has ended and so never will have them; NULL if none does.
 */
extern const PmRequest *pm_range_demand(PmRange *range, int64_t offset,
										int64_t end);

/* Stops the range's requests and frees it.  Never raises. */
extern void pm_range_drop(PmRange *range);

#endif
