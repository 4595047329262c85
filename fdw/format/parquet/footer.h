/*
 * footer.h
 *		A Parquet file's footer, in a flat form that is read in place.
 *
 * A file is a sequence of row groups, each with one chunk of pages for every
 * leaf of the schema.  Page indexes and bloom filters follow, then the footer,
 * its 4-byte length, and "PAR1".
 */
#ifndef PM_FORMAT_PARQUET_FOOTER_H
#define PM_FORMAT_PARQUET_FOOTER_H

#include "format/format.h"
#include "format/parquet.h"

/* What a logical type, or the older converted type, makes of a node. */
typedef enum ParquetMeaning
{
	PARQUET_UNANNOTATED,
	PARQUET_STRING,
	PARQUET_SIGNED,
	PARQUET_UNSIGNED,
	PARQUET_DECIMAL,
	PARQUET_DATE,
	PARQUET_TIME,
	PARQUET_TIMESTAMP,
	PARQUET_INSTANT,
	PARQUET_UUID,
	PARQUET_COLLECTION, /* a list or a map */
	PARQUET_ALWAYS_NULL,
	PARQUET_OTHER_MEANING
} ParquetMeaning;

/* The kinds of metadata that we keep through pm_reader_keep_metadata(). */
typedef enum ParquetMetadataKind
{
	PARQUET_KEPT_FOOTER,
	PARQUET_KEPT_PAGES,
	PARQUET_KEPT_BLOOM,
	PARQUET_KEPT_BOUNDS /* and above: one for each way to read them */
} ParquetMetadataKind;

/*
 * An element of the schema.  Nodes lie in preorder, so a group's first child
 * follows it, and a node's next sibling is "size" nodes on.
 */
typedef struct ParquetNode
{
	PmSpan			name;
	int32_t			parent;
	int32_t			size;
	int32_t			nchildren;
	int32_t			leaf; /* its number among the leaves, if it is one */
	ParquetPhysical physical;
	ParquetMeaning	meaning;
	int32_t			length;	   /* of a fixed array */
	int32_t			precision; /* digits of a decimal or a fraction; bits */
	int32_t			scale;
	uint8_t			definition; /* the levels at which it is present */
	uint8_t			repetition;
	bool			repeated;
	bool			ordered; /* bounds follow the order of its meaning */
} ParquetNode;

/* Some bytes of the file; of length 0 if the file lacks them. */
typedef struct ParquetRegion
{
	int64_t offset;
	int64_t length;
} ParquetRegion;

typedef struct ParquetChunk
{
	ParquetRegion pages;
	ParquetRegion offset_index;
	ParquetRegion column_index;
	ParquetRegion bloom;	   /* the offset may come without the length */
	int64_t		  value_count; /* NULLs included */
	int64_t		  null_count;  /* -1 if unknown */
	PmSpan		  min;
	PmSpan		  max;
	bool		  has_bounds;
	bool		  signed_bounds; /* of old, when every order was signed */
	int32_t		  codec;
	int32_t coded_pages; /* leading ones with codes; INT32_MAX if unknown */
} ParquetChunk;

/* The parts follow the struct, at the offsets that it gives. */
typedef struct ParquetFooter
{
	int32_t		  nleaves;
	int32_t		  ngroups;
	uint32_t	  slot_mask;
	uint32_t	  nodes;	  /* ParquetNode; the first is the root */
	uint32_t	  slots;	  /* int32_t: nodes, hashed by parent and name */
	uint32_t	  first_rows; /* int64_t: of each group, and the end */
	uint32_t	  chunks;	  /* ParquetChunk, group by group */
	uint32_t	  text;		  /* what the spans point into */
	ParquetRegion indexes;	  /* holds every page index */
} ParquetFooter;

/* Reads the footer, or finds it cached.  Returns NULL while waiting. */
extern const ParquetFooter *pm_parquet_footer(PmReader *reader);

/* The row group that holds a row. */
extern int pm_parquet_find_group(const ParquetFooter *footer, int64_t row);

/* A group's child of that name, or NULL. */
extern const ParquetNode *pm_parquet_child(const ParquetFooter *footer,
										   const ParquetNode   *group,
										   const char		   *name);

/*
 * The methods of the format.  A repeated node is two fields: a list, and within
 * that an element.  So a field's number is twice its node's index, plus one for
 * an element.
 */
extern int	pm_parquet_find_field(PmReader *reader, int row, const char *name);
extern int	pm_parquet_next_field(PmReader *reader, int row, int previous,
								  PmBytes *name);
extern void pm_parquet_describe(PmReader *reader, int field,
								const PmType *wanted, PmFileField *out);

/* The type of a leaf's values as they lie in the file, meaning aside. */
extern const PmType *pm_parquet_physical_type(const ParquetNode *node);

/* The schema and the text of a footer, while it is parsed. */
typedef struct ParquetSchema
{
	PM_ARRAY(ParquetNode) nodes;
	PmBuffer			  text;
	int32_t				  nleaves;
} ParquetSchema;

struct Thrift;

/* Parses the list of schema elements, into the arena of the text. */
extern void pm_parquet_parse_schema(const struct Thrift *list,
									ParquetSchema		*schema);

/* Appends the table that pm_parquet_child() searches, and returns its mask. */
extern uint32_t pm_parquet_hash_names(const ParquetSchema *schema,
									  PmBuffer			  *out);

static inline PmSpan
pm_parquet_add_text(PmBuffer *text, PmBytes bytes)
{
	PmSpan span = {(uint32_t) text->length, (uint32_t) bytes.length};

	pm_buffer_append(text, bytes.data, bytes.length);
	return span;
}

static inline const void *
pm_parquet_part(const ParquetFooter *footer, uint32_t offset)
{
	return (const uint8_t *) footer + offset;
}

static inline const ParquetNode *
pm_parquet_root(const ParquetFooter *footer)
{
	return pm_parquet_part(footer, footer->nodes);
}

static inline const ParquetNode *
pm_parquet_node(const ParquetFooter *footer, int field)
{
	return pm_parquet_root(footer) + field / 2;
}

static inline int
pm_parquet_field(const ParquetFooter *footer, const ParquetNode *node)
{
	return 2 * (int) (node - pm_parquet_root(footer));
}

/* Is the field a repeated node that no group marks as a list? */
static inline bool
pm_parquet_is_bare_list(const ParquetFooter *footer, int field)
{
	return pm_parquet_node(footer, field)->repeated && field % 2 == 0;
}

static inline PmBytes
pm_parquet_text(const ParquetFooter *footer, PmSpan span)
{
	return pm_bytes(pm_parquet_part(footer, footer->text + span.offset),
					span.length);
}

/* A group's first row; after the last group, the file's row count. */
static inline int64_t
pm_parquet_first_row(const ParquetFooter *footer, int group)
{
	return (
		(const int64_t *) pm_parquet_part(footer, footer->first_rows))[group];
}

static inline bool
pm_parquet_is_coded(ParquetEncoding encoding)
{
	return encoding == PARQUET_RLE_DICTIONARY ||
		   encoding == PARQUET_PLAIN_DICTIONARY;
}

#endif
