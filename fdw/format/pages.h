/*
 * pages.h
 *		What reader.c and pages.c share.
 */
#ifndef PM_FORMAT_PAGES_H
#define PM_FORMAT_PAGES_H

#include "format/encoded_page.h"
#include "format/format.h"

typedef enum PmHeldKind
{
	PM_HELD_DECODED,	/* a page or a dictionary, in private memory */
	PM_HELD_DICTIONARY, /* pinned in the cache */
	PM_HELD_ENCODED		/* a page in either tier of the cache */
} PmHeldKind;

typedef struct PmHeldPage
{
	PmPage	   page; /* a dictionary is kept until its end_row */
	PmColumn  *column;
	PmHeldKind kind;
	int		   dictionary;
	union
	{
		struct
		{
			PmBuilder		   builder;
			int64_t			   private_bytes;
			struct PmHeldPage *next_spare;
		};
		PmCacheEntry entry;
		struct
		{
			PmEncodedPage	   encoded;
			bool			   is_lost;
			struct PmHeldPage *decoded; /* what stands in for it, or NULL */
		};
	};
} PmHeldPage;

struct PmReadContext
{
	PmArena		 *arena;
	PmIo		 *io;
	PmReadOptions options;
	PmBuffer	  scratch[PM_SCRATCH_BUFFERS];
	PmPageScratch page_scratch;
	int		unoffered; /* pages that will not be offered to a full cache */
	int64_t offered_bytes;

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
