/*
 * variant_encoding.h
 *		The constants of the variant encoding, for its reader and its writer.
 *
 * Metadata is a header byte, a count of names, count + 1 offsets and the names.
 * A value starts with a byte whose low two bits are its basic type.  The other
 * six are a primitive's type, a short string's length, or a container's widths.
 * A container goes on with a count, an object's name ids, count + 1 offsets,
 * and the members.  All numbers are little-endian.
 */
#ifndef PM_FORMAT_VARIANT_ENCODING_H
#define PM_FORMAT_VARIANT_ENCODING_H

#define VARIANT_VERSION		   1
#define VARIANT_VERSION_MASK   0x0f
#define VARIANT_BASIC_BITS	   2
#define VARIANT_MAX_SHORT	   63
#define VARIANT_DECIMAL_DIGITS 38

/* Where the widths lie, each less one: in the metadata's header... */
#define VARIANT_NAME_WIDTH_SHIFT 6

/* ...and in the upper six bits of a container's. */
#define VARIANT_ID_WIDTH_SHIFT 2
#define VARIANT_LARGE_ARRAY	   0x04
#define VARIANT_LARGE_OBJECT   0x10

typedef enum VariantBasicType
{
	VARIANT_PRIMITIVE,
	VARIANT_SHORT_STRING,
	VARIANT_OBJECT,
	VARIANT_ARRAY
} VariantBasicType;

typedef enum VariantPrimitive
{
	VARIANT_NULL,
	VARIANT_TRUE,
	VARIANT_FALSE,
	VARIANT_INT8,
	VARIANT_INT16,
	VARIANT_INT32,
	VARIANT_INT64,
	VARIANT_DOUBLE,
	VARIANT_DECIMAL4,
	VARIANT_DECIMAL8,
	VARIANT_DECIMAL16,
	VARIANT_DATE,
	VARIANT_INSTANT,
	VARIANT_TIMESTAMP,
	VARIANT_FLOAT,
	VARIANT_BINARY,
	VARIANT_STRING,
	VARIANT_TIME,
	VARIANT_INSTANT_NANOS,
	VARIANT_TIMESTAMP_NANOS,
	VARIANT_UUID
} VariantPrimitive;

#endif
