/*
 * encoded_page.h
 *		The light encoding in which both tiers of the cache hold a page.
 *
 * A function that reads a page returns false if its bytes on disk turn out to
 * be lost.  Rows are counted from the page's first.
 */
#ifndef PM_FORMAT_ENCODED_PAGE_H
#define PM_FORMAT_ENCODED_PAGE_H

#include "format/reader.h"

/* Beside PM_NO_DICTIONARY, and the number of a dictionary in the file. */
#define PM_OWN_DICTIONARY (-2)

/* Where a bit array lies in the entry. */
typedef struct PmPageArray
{
	int64_t	 base;
	uint32_t offset;
	int32_t	 width;
} PmPageArray;

typedef struct PmPageHeader
{
	int32_t		count;
	int32_t		dictionary;
	PmPageArray nulls;
	PmPageArray values;
	union
	{
		int64_t		greatest; /* of INT64 values */
		PmPageArray high;	  /* the upper halves of INT128 values */
		struct
		{
			uint64_t id;
			uint32_t count;
			uint32_t offset; /* of its spans, which the heap follows */
		} own;
	};
	uint32_t heap_offset;
	uint32_t heap_size;
} PmPageHeader;

/* Memory that is reused from call to call. */
typedef struct PmPageScratch
{
	PmBuffer  bytes;
	PmBuffer  numbers;
	PmBuilder entries;
} PmPageScratch;

extern void pm_page_scratch_init(PmPageScratch *scratch, PmArena *arena);

/*
 * Encodes a page of "count" rows, whose codes, if it has any, are of that
 * dictionary in the file.  The result is the two parts of a cache entry, which
 * lie in the scratch and the vector.  Returns false if it is not worth caching.
 */
extern bool pm_page_encode(const PmVector *vector, int count, int dictionary,
						   PmPageScratch *scratch, PmBytes parts[2]);

typedef struct PmEncodedPage
{
	PmCachedPage cached;
	PmPageHeader header;
	PmVector	 entries; /* its storage, and the dictionary that it uses */
	PmBuffer	 own;	  /* holds its own dictionary, if that came from disk */
} PmEncodedPage;

/*
 * Finds a page in the cache.  If its header names a dictionary in the file, the
 * caller must then set its entries.
 */
extern bool pm_encoded_open(PmEncodedPage *page, PmPins *pins, PmArena *arena,
							PmCacheKey key, PmStorage storage,
							PmCachePriority priority);
extern void pm_encoded_close(PmEncodedPage *page);

extern void pm_encoded_prefetch(const PmEncodedPage *page, int row);

/* These do as pm_page_read, pm_page_keep_passing and pm_page_search. */
extern bool pm_encoded_read(PmEncodedPage *page, int first,
							PmSelection selection, PmPageScratch *scratch,
							PmBuilder *room, PmVector *out);
extern bool pm_encoded_keep_passing(PmEncodedPage *page, int first, int count,
									const PmNumberTest *test,
									PmPageScratch *scratch, uint8_t *mask);
extern bool pm_encoded_search(PmEncodedPage *page, int *low, int high,
							  const PmValue *value, PmSearchSide side,
							  bool is_near, PmPageScratch *scratch);

#endif
