/*
 * variant.c
 *		A checked reader of the variant encoding.
 */
#include "format/variant.h"

#include "base/host.h"
#include "base/limits.h"
#include "base/types/packed.h"
#include "format/variant_encoding.h"

/* The size of a primitive that is preceded by its length. */
#define SIZED (-1)

/* What follows the header of each primitive, and the type that it reads as. */
static const struct
{
	int		   size;
	PmTypeKind kind;
	int		   precision;
} primitives[] = {
	[VARIANT_NULL] = {0, PM_BOOLEAN, 0},
	[VARIANT_TRUE] = {0, PM_BOOLEAN, 0},
	[VARIANT_FALSE] = {0, PM_BOOLEAN, 0},
	[VARIANT_INT8] = {1, PM_BIGINT, 0},
	[VARIANT_INT16] = {2, PM_BIGINT, 0},
	[VARIANT_INT32] = {4, PM_BIGINT, 0},
	[VARIANT_INT64] = {8, PM_BIGINT, 0},
	[VARIANT_DOUBLE] = {8, PM_DOUBLE, 0},
	[VARIANT_DECIMAL4] = {5, PM_DECIMAL, VARIANT_DECIMAL_DIGITS},
	[VARIANT_DECIMAL8] = {9, PM_DECIMAL, VARIANT_DECIMAL_DIGITS},
	[VARIANT_DECIMAL16] = {17, PM_DECIMAL, VARIANT_DECIMAL_DIGITS},
	[VARIANT_DATE] = {4, PM_DATE, 0},
	[VARIANT_INSTANT] = {8, PM_TIMESTAMP_LTZ, 6},
	[VARIANT_TIMESTAMP] = {8, PM_TIMESTAMP, 6},
	[VARIANT_FLOAT] = {4, PM_FLOAT, 0},
	[VARIANT_BINARY] = {SIZED, PM_VARBINARY, INT32_MAX},
	[VARIANT_STRING] = {SIZED, PM_VARCHAR, INT32_MAX},
	[VARIANT_TIME] = {8, PM_TIME, 6},
	[VARIANT_INSTANT_NANOS] = {8, PM_TIMESTAMP_LTZ, 9},
	[VARIANT_TIMESTAMP_NANOS] = {8, PM_TIMESTAMP, 9},
	[VARIANT_UUID] = {PM_UUID_SIZE, PM_BINARY, PM_UUID_SIZE},
};

static uint32_t
load_unsigned(const uint8_t *table, int width, int i)
{
	uint32_t number = 0;

	for (int byte = 0; byte < width; byte++)
		number |= (uint32_t) table[(size_t) i * width + byte] << (8 * byte);
	return number;
}

static PmInt128
load_signed(PmBytes bytes)
{
	PmInt128 number = bytes.data[bytes.length - 1] >= 0x80 ? -1 : 0;

	memcpy(&number, bytes.data, bytes.length);
	return number;
}

static int
read_count(PmCursor *cursor, int width)
{
	uint32_t count = load_unsigned(pm_read_bytes(cursor, width).data, width, 0);

	pm_check(count < pm_cursor_left(cursor), "variant is cut short");
	return (int) count;
}

static PmVariantTable
read_table(PmCursor *cursor, int width, int count)
{
	PmVariantTable table = {.width = width, .count = count};

	table.offsets = pm_read_bytes(cursor, ((uint64_t) count + 1) * width).data;
	table.data =
		pm_read_bytes(cursor, load_unsigned(table.offsets, width, count));
	return table;
}

/* The data from where a part starts; an object's parts lie in any order. */
static PmCursor
table_from(const PmVariantTable *table, int i)
{
	PmCursor cursor = pm_cursor(table->data);

	pm_read_bytes(&cursor, load_unsigned(table->offsets, table->width, i));
	return cursor;
}

static void
read_container(PmCursor *cursor, bool is_object, int bits, PmVariant *variant)
{
	bool large =
		bits & (is_object ? VARIANT_LARGE_OBJECT : VARIANT_LARGE_ARRAY);

	variant->kind = is_object ? PM_VARIANT_OBJECT : PM_VARIANT_ARRAY;
	variant->count = read_count(cursor, large ? 4 : 1);
	variant->id_width =
		is_object ? (bits >> VARIANT_ID_WIDTH_SHIFT & 3) + 1 : 0;
	variant->ids =
		pm_read_bytes(cursor, (uint64_t) variant->count * variant->id_width)
			.data;
	variant->members = read_table(cursor, (bits & 3) + 1, variant->count);
}

static PmValue
primitive_value(VariantPrimitive primitive, PmBytes bytes, PmType *type)
{
	float  narrow;
	double wide;

	switch (type->kind)
	{
		case PM_BOOLEAN:
			return pm_number_value(primitive == VARIANT_TRUE);
		case PM_FLOAT:
			memcpy(&narrow, bytes.data, sizeof(narrow));
			return pm_number_value(pm_double_encode(narrow));
		case PM_DOUBLE:
			memcpy(&wide, bytes.data, sizeof(wide));
			return pm_number_value(pm_double_encode(wide));
		case PM_DECIMAL:
			type->scale = bytes.data[0];
			pm_check(type->scale <= type->precision,
					 "variant has a decimal of scale %d", type->scale);
			return pm_number_value(
				load_signed(pm_bytes_slice(bytes, 1, bytes.length - 1)));
		default:
			if (pm_type_storage(type) == PM_STORAGE_BYTES)
				return pm_bytes_value(bytes);
			return pm_number_value(load_signed(bytes));
	}
}

static void
read_primitive(PmCursor *cursor, int primitive, int size, PmVariant *variant)
{
	PmBytes bytes = pm_read_bytes(cursor, size == SIZED ? pm_read_le32(cursor)
														: (uint32_t) size);

	variant->kind = PM_VARIANT_SCALAR;
	variant->type = (PmType){.kind = primitives[primitive].kind,
							 .precision = primitives[primitive].precision};
	variant->value = primitive_value(primitive, bytes, &variant->type);
	if (primitive == VARIANT_UUID)
		variant->kind = PM_VARIANT_UUID;
	else if (primitive == VARIANT_NULL)
	{
		variant->kind = PM_VARIANT_NULL;
		variant->value = PM_NULL;
	}
}

/* Reads a value without looking at its members. */
static void
read_outline(PmCursor cursor, PmVariant *variant)
{
	const uint8_t	*start = cursor.at;
	uint8_t			 header = pm_read_u8(&cursor);
	VariantBasicType basic = header & ((1 << VARIANT_BASIC_BITS) - 1);
	int				 bits = header >> VARIANT_BASIC_BITS;

	variant->count = 0;
	if (basic == VARIANT_SHORT_STRING)
		read_primitive(&cursor, VARIANT_STRING, bits, variant);
	else if (basic != VARIANT_PRIMITIVE)
		read_container(&cursor, basic == VARIANT_OBJECT, bits, variant);
	else if (bits < pm_lengthof(primitives))
		read_primitive(&cursor, bits, primitives[bits].size, variant);
	else
		pm_error(PM_ERROR_UNSUPPORTED, "variant type %d is not supported",
				 bits);
	variant->encoded = pm_bytes(start, (size_t) (cursor.at - start));
}

/* Members that shared bytes could make a short value expand without end. */
static void
check_members(const PmVariant *container)
{
	size_t total = 0;

	if (container->depth >= PM_MAX_DEPTH)
		pm_error(PM_ERROR_LIMIT, "variant is nested more than %d levels deep",
				 PM_MAX_DEPTH);
	pm_check_interrupts();
	for (int i = 0; i < container->count; i++)
	{
		PmVariant member;

		read_outline(table_from(&container->members, i), &member);
		total += member.encoded.length;
	}
	pm_check(total <= container->members.data.length,
			 "members of a variant overlap");
}

static void
read_value(PmCursor cursor, const PmVariantTable *names, int depth,
		   PmVariant *variant)
{
	variant->names = *names;
	variant->depth = depth;
	read_outline(cursor, variant);
	if (variant->count > 0)
		check_members(variant);
}

void
pm_variant_read(PmBytes metadata, PmBytes value, PmVariant *variant)
{
	PmCursor	   cursor = pm_cursor(metadata);
	uint8_t		   header = pm_read_u8(&cursor);
	int			   width = (header >> VARIANT_NAME_WIDTH_SHIFT) + 1;
	PmVariantTable names;

	if ((header & VARIANT_VERSION_MASK) != VARIANT_VERSION)
		pm_error(PM_ERROR_UNSUPPORTED, "variant version %d is not supported",
				 header & VARIANT_VERSION_MASK);
	names = read_table(&cursor, width, read_count(&cursor, width));
	read_value(pm_cursor(value), &names, 0, variant);
}

void
pm_variant_unpack(PmBytes packed, PmVariant *variant)
{
	PmCursor items = pm_cursor(packed);
	PmValue	 metadata = pm_unpack(&items, PM_STORAGE_BYTES);
	PmValue	 value = pm_unpack(&items, PM_STORAGE_BYTES);

	pm_check(!metadata.is_null && !value.is_null, "variant lacks a part");
	pm_variant_read(metadata.bytes, value.bytes, variant);
}

void
pm_variant_member(const PmVariant *container, int i, PmVariant *member)
{
	pm_assert(i >= 0 && i < container->count);
	read_value(table_from(&container->members, i), &container->names,
			   container->depth + 1, member);
}

PmBytes
pm_variant_name(const PmVariant *object, int i)
{
	const PmVariantTable *names = &object->names;
	uint32_t			  id = load_unsigned(object->ids, object->id_width, i);
	uint64_t			  start;

	pm_check(id < (uint32_t) names->count,
			 "variant has a field without a name");
	start = load_unsigned(names->offsets, names->width, (int) id);
	return pm_bytes_slice(
		names->data, start,
		load_unsigned(names->offsets, names->width, (int) id + 1) - start);
}
