/*
 * leaf.h
 *		A leaf of the schema, read as a scalar type: its pages and values.
 */
#ifndef PM_FORMAT_PARQUET_LEAF_H
#define PM_FORMAT_PARQUET_LEAF_H

#include "base/codec/codec.h"
#include "base/codec/cursor.h"
#include "format/parquet/footer.h"

/* What each of the reader's scratch buffers is used for. */
typedef enum ParquetScratch
{
	PARQUET_SCRATCH_BODY,	 /* a decompressed page, or flat metadata */
	PARQUET_SCRATCH_NUMBERS, /* codes, lengths, or values made PLAIN */
	PARQUET_SCRATCH_PREFIXES,
	PARQUET_SCRATCH_SPANS,
	PARQUET_SCRATCH_HEAP
} ParquetScratch;

/*
 * Where a chunk's pages lie.  Pages that do not start a row, which old writers
 * make of repeated leaves, are joined to the one before.
 */
typedef struct ParquetPages
{
	int32_t count;
	int32_t coded_pages;
	struct ParquetPlace
	{
		ParquetRegion region;
		int64_t		  first_row; /* in the file */
	} items[];					 /* with one more, for the end row */
} ParquetPages;

typedef struct ParquetLeaf
{
	PmColumn			*column;
	const ParquetFooter *footer;
	const ParquetNode	*node;
	const PmType		*type;
	PmStorage			 storage;
	int					 size;		 /* of a PLAIN value; 0 if it varies */
	int64_t				 divisor;	 /* a number is floored by this, */
	int64_t				 multiplier; /* then multiplied by this, */
	int					 bits;		 /* and must fit in so many bits */
	struct ParquetIndexes
	{
		const ParquetPages		   *pages;
		const struct ParquetBounds *bounds;
		const struct ParquetBloom  *bloom;
	} * indexes; /* of each row group, once loaded */
} ParquetLeaf;

static inline int
pm_parquet_chunk_number(const ParquetLeaf *leaf, int group)
{
	return group * leaf->footer->nleaves + leaf->node->leaf;
}

static inline const ParquetChunk *
pm_parquet_chunk(const ParquetLeaf *leaf, int group)
{
	const ParquetChunk *chunks =
		pm_parquet_part(leaf->footer, leaf->footer->chunks);

	return &chunks[pm_parquet_chunk_number(leaf, group)];
}

/* A region, to be held until its row group has been read. */
static inline PmByteRange
pm_parquet_range(const ParquetLeaf *leaf, int group, ParquetRegion region)
{
	return (PmByteRange){region.offset, region.length,
						 pm_parquet_first_row(leaf->footer, group + 1)};
}

static inline PmBuffer *
pm_parquet_scratch(const ParquetLeaf *leaf, ParquetScratch use)
{
	return pm_reader_scratch(leaf->column->reader, use);
}

/* physical.c */

/* Raises that a column's layout does not suit its type. */
extern pm_noreturn void pm_parquet_mismatch(const PmColumn *column,
											const PmType   *type);

/* Sets up a leaf, or raises if the node cannot be read as the type. */
extern void pm_parquet_bind_leaf(ParquetLeaf *leaf, PmColumn *column,
								 const ParquetNode *node, const PmType *type);

/* Appends numbers in the leaf's storage, from PLAIN values or from spans. */
extern void pm_parquet_convert(const ParquetLeaf *leaf, const uint8_t *plain,
							   int count, PmBuffer *out);
extern void pm_parquet_convert_spans(const ParquetLeaf *leaf,
									 const uint8_t *heap, const PmSpan *spans,
									 int count, PmBuffer *out);

/* A minimum or maximum as a value; NULL if it bounds nothing. */
extern PmValue pm_parquet_bound(const ParquetLeaf *leaf, PmBytes raw);

/*
 * The only bytes that read as a value, if there are such, to hash for a bloom
 * filter.  They may lie in "room".
 */
extern bool pm_parquet_unconvert(const ParquetLeaf *leaf, const PmValue *value,
								 PmInt128 *room, PmBytes *raw);

/* page_index.c */

typedef struct ParquetLocation
{
	int64_t		first_row;
	int64_t		end_row;
	PmByteRange range;
	int			group;
	bool		coded; /* it is expected to need the dictionary */
} ParquetLocation;

/* Reads an offset index or a column index.  Returns false while waiting. */
extern bool pm_parquet_read_index(const ParquetLeaf *leaf, int group,
								  ParquetRegion region, PmBytes *bytes);

/* These return NULL or false while waiting. */
extern const ParquetPages *pm_parquet_pages(ParquetLeaf *leaf, int group);
extern bool				   pm_parquet_locate(ParquetLeaf *leaf, int64_t row,
											 ParquetLocation *location);

/* The dictionary page of a chunk whose pages are loaded; may be empty. */
extern PmByteRange pm_parquet_dictionary_range(const ParquetLeaf *leaf,
											   int				  group);

/* page.c */

typedef struct ParquetPage
{
	ParquetPageType type;
	ParquetEncoding encoding;
	int32_t			count; /* of values, NULLs included */
	int32_t			plain_size;
	PmBytes			body;
	bool			has_checksum;
	uint32_t		checksum;
	ParquetEncoding definition_encoding; /* version 1 */
	ParquetEncoding repetition_encoding;
	int32_t			definition_size; /* version 2 */
	int32_t			repetition_size;
	bool			compressed;

	/* Set by pm_parquet_open_page(), each followed by slack. */
	PmBytes repetitions;
	PmBytes definitions;
	PmBytes values;
} ParquetPage;

static inline bool
pm_parquet_is_data(const ParquetPage *page)
{
	return page->type == PARQUET_DATA_PAGE ||
		   page->type == PARQUET_DATA_PAGE_V2;
}

/* Reads a page's header, and moves past its body. */
extern void pm_parquet_read_page(PmCursor *cursor, ParquetPage *page);

/*
 * Checks, decompresses and splits the body.  If a heap is given, the values
 * are appended to it; otherwise they last until the next page is opened.
 */
extern void pm_parquet_open_page(const ParquetLeaf *leaf, int group,
								 ParquetPage *page, PmBuffer *heap);

/*
 * The same for only so many first rows of a flat column, to which it lowers the
 * count.  The values are cut off where those rows probably end.  Returns false
 * if that does not pay, and may then have spoilt the page and the heap.
 */
extern bool pm_parquet_open_prefix(const ParquetLeaf *leaf, int group,
								   ParquetPage *page, int rows, PmBuffer *heap);

/* Appends a byte for each of a page's levels of one kind. */
extern void pm_parquet_levels(PmBytes encoded, int count, int highest,
							  PmBuffer *out);

/* values.c */

/* Where to open a page whose values will go to a builder. */
extern PmBuffer *pm_parquet_page_heap(const ParquetPage *page, PmBuilder *out);

/* Are the first so many values of a PLAIN page whole? */
extern bool pm_parquet_has_values(const ParquetLeaf *leaf,
								  const ParquetPage *page, int count);

/* Appends values in any encoding but the dictionary's, leaving the count. */
extern void pm_parquet_decode_values(const ParquetLeaf *leaf,
									 const ParquetPage *page, int count,
									 PmBuilder *out);

/* Appends a page's codes, checked against the dictionary, as uint32. */
extern void pm_parquet_decode_codes(const ParquetPage *page, int count,
									const PmVector *dictionary, PmBuffer *out);

/* Appends the dictionary's entry for each code of a page, leaving the count. */
extern void pm_parquet_expand_codes(const ParquetLeaf *leaf,
									const ParquetPage *page, int count,
									const PmVector *dictionary, PmBuilder *out);

/* leaf.c */

/* Notes the bytes that a location takes, with its dictionary's if need be. */
extern void pm_parquet_need(const ParquetLeaf	  *leaf,
							const ParquetLocation *location);

/* Requests those bytes, and tells if the page's are there. */
extern bool pm_parquet_request(const ParquetLeaf	 *leaf,
							   const ParquetLocation *location);

/*
 * Gets the bytes of a location, and its dictionary if any of its pages has
 * codes.  Returns false while waiting.
 */
extern bool pm_parquet_fetch(ParquetLeaf *leaf, const ParquetLocation *location,
							 PmBytes *bytes, const PmVector **dictionary);

/* The format's decode method for a leaf that is not repeated. */
extern bool pm_parquet_decode_flat(ParquetLeaf *leaf, const PmExtent *extent,
								   PmBuilder *out, int *dictionary);
extern bool pm_parquet_decode_dictionary(ParquetLeaf *leaf, int group,
										 PmBuilder *out);

/* prune.c */

/* The format's prune method for a leaf that is not repeated. */
extern bool pm_parquet_prune(ParquetLeaf *leaf, const PmPredicate *predicate,
							 const PmRows *rows, PmRows *out);

#endif
