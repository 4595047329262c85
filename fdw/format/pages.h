/*
 * pages.h
 *		What reader.c and pages.c share.
 */
#ifndef PM_FORMAT_PAGES_H
#define PM_FORMAT_PAGES_H

#include "format/format.h"

/* A decoded page or dictionary, in private memory or pinned in the cache. */
typedef struct PmHeldPage
{
	PmPage			   page; /* a dictionary is kept until its end_row */
	int				   dictionary;
	PmCacheEntry	   entry;
	PmBuilder		   builder;
	int64_t			   private_bytes;
	struct PmHeldPage *next_spare;
} PmHeldPage;

struct PmReadContext
{
	PmArena		 *arena;
	PmIo		 *io;
	PmReadOptions options;
	PmBuffer	  scratch[PM_SCRATCH_BUFFERS];

	/* Released pages keep their memory: fresh memory costs page faults. */
	PmHeldPage *spare_pages[PM_STORAGE_BYTES + 1];
	int64_t		spare_bytes;
	int64_t		held_bytes;
};

/* Gives back the private memory of a column whose reader is closing. */
extern void pm_column_close(PmColumn *column);

static inline bool
pm_reader_uses_cache(const PmReader *reader)
{
	return reader->options->use_page_cache && pm_cache_enabled(PM_PAGE_CACHE);
}

#endif
