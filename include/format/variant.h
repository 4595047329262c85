/*
 * variant.h
 *		Reads and writes Parquet's variant encoding.
 *
 * The reader checks every byte that it uses.  It bounds the depth of a value,
 * and sees that the members of a container do not share bytes, so a caller
 * may simply recurse.
 */
#ifndef PM_FORMAT_VARIANT_H
#define PM_FORMAT_VARIANT_H

#include "base/types/vector.h"

#define PM_UUID_SIZE 16

typedef enum PmVariantKind
{
	PM_VARIANT_NULL,
	PM_VARIANT_SCALAR, /* "value" is stored as "type" is */
	PM_VARIANT_UUID,   /* "value" has its bytes, in the order of its text */
	PM_VARIANT_ARRAY,
	PM_VARIANT_OBJECT
} PmVariantKind;

/* Bytes that are cut into parts by a table of little-endian offsets. */
typedef struct PmVariantTable
{
	const uint8_t *offsets;
	int			   width;
	int			   count;
	PmBytes		   data;
} PmVariantTable;

/* One value.  It points into the bytes that it was read from. */
typedef struct PmVariant
{
	PmVariantKind kind;
	PmType		  type; /* every integer is a BIGINT */
	PmValue		  value;
	int			  count;   /* of elements or fields */
	PmBytes		  encoded; /* all of this value */

	/* The rest is private. */
	int			   depth;
	int			   id_width;
	const uint8_t *ids;
	PmVariantTable members;
	PmVariantTable names;
} PmVariant;

/* Reads a VARIANT column's packed value, or its two parts. */
extern void pm_variant_unpack(PmBytes packed, PmVariant *variant);
extern void pm_variant_read(PmBytes metadata, PmBytes value,
							PmVariant *variant);

/* An element of an array, or the value of an object's field. */
extern void pm_variant_member(const PmVariant *container, int i,
							  PmVariant *member);

/* The name of an object's field.  Strings are not checked to be UTF-8. */
extern PmBytes pm_variant_name(const PmVariant *object, int i);

/*
 * Encodes one value after another.  The name of a field must stay where it is
 * until the value is finished.
 */
typedef struct PmVariantWriter PmVariantWriter;

extern PmVariantWriter *pm_variant_writer_create(PmArena *arena);

/* These write a whole value.  The type must have a counterpart in a variant. */
extern void pm_variant_write_scalar(PmVariantWriter *writer, const PmType *type,
									const PmValue *value);
extern void pm_variant_write_uuid(PmVariantWriter *writer, PmBytes uuid);
extern void pm_variant_write_copy(PmVariantWriter *writer,
								  const PmVariant *variant);

/*
 * An array or an object is a call to begin, then for each member a call to next
 * and its value, then a call to end with what begin returned.
 */
extern int	pm_variant_begin(PmVariantWriter *writer);
extern void pm_variant_next_element(PmVariantWriter *writer);
extern void pm_variant_next_field(PmVariantWriter *writer, PmBytes name);
extern void pm_variant_end(PmVariantWriter *writer, int begun,
						   PmVariantKind kind);

/* Adds all the members of another container to the one that was begun. */
extern void pm_variant_write_members(PmVariantWriter *writer,
									 const PmVariant *container);

/* Appends the value's two packed items, and readies the writer for another. */
extern void pm_variant_finish(PmVariantWriter *writer, PmBuffer *out);

#endif
