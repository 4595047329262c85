/*
 * avro.h
 *		What the parts of the Avro reader share.
 *
 * Rows are decoded in two steps.  One walk over them checks every value and
 * notes where each open column's starts (walk.c).  A column is converted from
 * those places only when its page is asked for (values.c).
 */
#ifndef PM_FORMAT_AVRO_H
#define PM_FORMAT_AVRO_H

#include "format/format.h"
#include "format/varint.h"

typedef enum AvroKind
{
	AVRO_NULL,
	AVRO_BOOLEAN,
	AVRO_LONG, /* an int too */
	AVRO_ENUM,
	AVRO_FLOAT,
	AVRO_DOUBLE,
	AVRO_FIXED,
	AVRO_BYTES, /* a string too */
	AVRO_RECORD,
	AVRO_ARRAY, /* one child, the item */
	AVRO_MAP	/* two children, key and value */
} AvroKind;

#define AVRO_NOT_NULLABLE (-1)

/*
 * One type of the writer's schema.  A schema is an array of them, each followed
 * by its descendants, and then their names: it holds no pointer.
 */
typedef struct AvroNode
{
	AvroKind   kind;
	PmTypeKind meaning;	  /* of a scalar, by its logical type if it has one */
	int32_t	   null_tag;  /* the byte that chooses a union's null branch */
	int32_t	   span;	  /* nodes in its subtree, itself included */
	int32_t	   name;	  /* of a field: bytes from this node to the text */
	int32_t	   precision; /* of a decimal */
	int32_t	   scale;	  /* a decimal's, or a time's digits after the second */
	uint32_t   min_size;  /* of a value that is not NULL */
} AvroNode;

#define avro_for_each_child(child, node) \
	for ((child) = (node) + 1; (child) < (node) + (node)->span; \
		 (child) += (child)->span)

/* Appends the nodes and names of a JSON schema.  The first node is a record. */
extern void pm_avro_parse_schema(PmArena *arena, PmBytes json, PmBuffer *out);

/* The methods of the format.  A field's number is its node's index. */
extern int	pm_avro_find_field(const AvroNode *schema, int row,
							   const char *name);
extern void pm_avro_describe(const AvroNode *schema, int field,
							 const PmType *wanted, PmFileField *out);

/* Reads the tag of a nullable value, and tells if it is NULL. */
static pm_always_inline bool
avro_take_null(int32_t null_tag, const uint8_t **at)
{
	uint8_t tag;

	if (null_tag == AVRO_NOT_NULLABLE)
		return false;
	tag = *(*at)++;
	pm_check(tag == 0 || tag == 2, "invalid branch of an Avro union");
	return tag == null_tag;
}

/* Reads how many items of an array or a map come next; none ends it. */
static pm_always_inline uint64_t
avro_take_count(const uint8_t **at)
{
	int64_t count = pm_take_small_zigzag(at);

	if (pm_likely(count >= 0))
		return (uint64_t) count;
	pm_take_varint(at); /* their size in bytes */
	return 0 - (uint64_t) count;
}

/* Checks one value, which must lie before "end", and returns its end. */
extern const uint8_t *pm_avro_skip(const AvroNode *node, const uint8_t *at,
								   const uint8_t *end);

/* The schema and the open columns, compiled into steps over one row. */
typedef struct AvroWalk AvroWalk;

#define AVRO_NULL_PLACE UINT32_MAX

extern AvroWalk *pm_avro_walk_create(PmArena *arena, const AvroNode *root);

/* Has later walks note the places of a field that lies within records only. */
extern int pm_avro_walk_watch(AvroWalk *walk, const AvroNode *node);

/* Walks rows that fill the bytes, which are followed by PM_BUFFER_SLACK. */
extern void pm_avro_walk(AvroWalk *walk, PmBytes rows, int count);

/* For each row of the last walk, the offset of a watched field's value. */
extern const uint32_t *pm_avro_walk_places(const AvroWalk *walk, int watch);

/* How the values of a field are decoded as the type of its match. */
typedef struct AvroConversion AvroConversion;

extern const AvroConversion *pm_avro_conversion(PmArena			   *arena,
												const AvroNode	   *schema,
												const PmFieldMatch *match);

/* Fills an empty builder from the places that a walk of these rows gave. */
extern void pm_avro_convert(const AvroConversion *conversion, PmBytes rows,
							const uint32_t *places, int count, PmBuilder *out);

#endif
