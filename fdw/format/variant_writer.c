/*
 * variant_writer.c
 *		Encodes variants, to put together those that a file holds shredded.
 *
 * A container's members are written first, and moved up to make room for its
 * header once their sizes are known.
 */
#include <stdlib.h>

#include "base/bytes_set.h"
#include "base/host.h"
#include "base/types/packed.h"
#include "format/variant.h"
#include "format/variant_encoding.h"

/* A member of a container that is still open. */
typedef struct Member
{
	PmBytes name;
	size_t	start;
	int		id;
} Member;

struct PmVariantWriter
{
	PmArena			*arena;
	PmBuffer		 value;
	PM_ARRAY(Member) members;
	PmBytesSet		 names;
};

PmVariantWriter *
pm_variant_writer_create(PmArena *arena)
{
	PmVariantWriter *writer = pm_new(arena, PmVariantWriter);

	writer->arena = arena;
	writer->value = pm_buffer(arena);
	writer->names = pm_bytes_set(arena);
	return writer;
}

static int
width_of(size_t largest)
{
	return 1 + (largest > 0xff) + (largest > 0xffff) + (largest > 0xffffff);
}

static uint8_t *
store(uint8_t *at, size_t number, int width)
{
	memcpy(at, &number, width);
	return at + width;
}

static void
write_header(PmVariantWriter *writer, VariantBasicType basic, size_t bits)
{
	store(pm_buffer_extend(&writer->value, 1),
		  bits << VARIANT_BASIC_BITS | basic, 1);
}

static void
write_primitive(PmVariantWriter *writer, VariantPrimitive primitive,
				const void *data, size_t size)
{
	write_header(writer, VARIANT_PRIMITIVE, primitive);
	pm_buffer_append(&writer->value, data, size);
}

static void
write_bytes(PmVariantWriter *writer, bool is_string, PmBytes bytes)
{
	if (is_string && bytes.length <= VARIANT_MAX_SHORT)
		write_header(writer, VARIANT_SHORT_STRING, bytes.length);
	else
		write_primitive(writer, is_string ? VARIANT_STRING : VARIANT_BINARY,
						&bytes.length, sizeof(uint32_t));
	pm_buffer_append(&writer->value, bytes.data, bytes.length);
}

static void
write_integer(PmVariantWriter *writer, int64_t number)
{
	int wider = (number != (int8_t) number) + (number != (int16_t) number) +
				(number != (int32_t) number);

	write_primitive(writer, VARIANT_INT8 + wider, &number, (size_t) 1 << wider);
}

static void
write_decimal(PmVariantWriter *writer, const PmType *type, PmInt128 number)
{
	int		wider = (type->precision > 9) + (type->precision > 18);
	uint8_t scale = (uint8_t) type->scale;

	write_primitive(writer, VARIANT_DECIMAL4 + wider, &scale, 1);
	pm_buffer_append(&writer->value, &number, (size_t) 4 << wider);
}

static void
write_float(PmVariantWriter *writer, PmTypeKind kind, double wide)
{
	float narrow = (float) wide;

	if (kind == PM_FLOAT)
		write_primitive(writer, VARIANT_FLOAT, &narrow, sizeof(narrow));
	else
		write_primitive(writer, VARIANT_DOUBLE, &wide, sizeof(wide));
}

static VariantPrimitive
time_primitive(const PmType *type)
{
	bool nanos = pm_type_storage(type) == PM_STORAGE_INT128;

	if (type->kind == PM_TIMESTAMP)
		return nanos ? VARIANT_TIMESTAMP_NANOS : VARIANT_TIMESTAMP;
	if (type->kind == PM_TIMESTAMP_LTZ)
		return nanos ? VARIANT_INSTANT_NANOS : VARIANT_INSTANT;
	return VARIANT_TIME;
}

void
pm_variant_write_scalar(PmVariantWriter *writer, const PmType *type,
						const PmValue *value)
{
	if (value->is_null)
		write_header(writer, VARIANT_PRIMITIVE, VARIANT_NULL);
	else if (pm_type_storage(type) == PM_STORAGE_BYTES)
		write_bytes(writer, pm_type_is_string(type), value->bytes);
	else if (pm_type_is_integer(type))
		write_integer(writer, (int64_t) value->number);
	else if (pm_type_is_float(type))
		write_float(writer, type->kind,
					pm_double_decode((int64_t) value->number));
	else if (type->kind == PM_BOOLEAN)
		write_header(writer, VARIANT_PRIMITIVE,
					 value->number ? VARIANT_TRUE : VARIANT_FALSE);
	else if (type->kind == PM_DECIMAL)
		write_decimal(writer, type, value->number);
	else if (type->kind == PM_DATE)
		write_primitive(writer, VARIANT_DATE, &value->number, sizeof(int32_t));
	else
		write_primitive(writer, time_primitive(type), &value->number,
						sizeof(int64_t));
}

void
pm_variant_write_uuid(PmVariantWriter *writer, PmBytes uuid)
{
	write_primitive(writer, VARIANT_UUID, uuid.data, uuid.length);
}

void
pm_variant_write_members(PmVariantWriter *writer, const PmVariant *container)
{
	for (int i = 0; i < container->count; i++)
	{
		PmVariant member;

		pm_check_interrupts();
		if (container->kind == PM_VARIANT_OBJECT)
			pm_variant_next_field(writer, pm_variant_name(container, i));
		else
			pm_variant_next_element(writer);
		pm_variant_member(container, i, &member);
		pm_variant_write_copy(writer, &member);
	}
}

/* Only what has no members is free of name ids, and can be copied as it is. */
void
pm_variant_write_copy(PmVariantWriter *writer, const PmVariant *variant)
{
	int begun = pm_variant_begin(writer);

	if (variant->count == 0)
		pm_buffer_append(&writer->value, variant->encoded.data,
						 variant->encoded.length);
	else
	{
		pm_variant_write_members(writer, variant);
		pm_variant_end(writer, begun, variant->kind);
	}
}

int
pm_variant_begin(PmVariantWriter *writer)
{
	return writer->members.count;
}

void
pm_variant_next_element(PmVariantWriter *writer)
{
	PM_PUSH(writer->arena, writer->members)->start = writer->value.length;
}

void
pm_variant_next_field(PmVariantWriter *writer, PmBytes name)
{
	Member member = {name, writer->value.length,
					 pm_bytes_set_add(&writer->names, name)};

	*PM_PUSH(writer->arena, writer->members) = member;
}

static int
compare_names(const void *a, const void *b)
{
	return pm_bytes_compare(((const Member *) a)->name,
							((const Member *) b)->name);
}

static void
sort_fields(Member *fields, int count)
{
	qsort(fields, count, sizeof(Member), compare_names);
	for (int i = 1; i < count; i++)
		pm_check(compare_names(&fields[i - 1], &fields[i]) != 0,
				 "variant has two fields of one name");
}

void
pm_variant_end(PmVariantWriter *writer, int begun, PmVariantKind kind)
{
	bool	is_object = kind == PM_VARIANT_OBJECT;
	int		count = writer->members.count - begun;
	Member *members = count ? writer->members.items + begun : NULL;
	size_t	start = count ? members[0].start : writer->value.length;
	size_t	size = writer->value.length - start;
	int		count_width = count > 0xff ? 4 : 1;
	int		id_width = is_object ? width_of(writer->names.members.count) : 0;
	int		width = width_of(size);
	size_t	header =
		1 + count_width + (size_t) count * (id_width + width) + width;
	size_t	 bits = width - 1;
	uint8_t *at;

	if (is_object)
		bits |= (id_width - 1) << VARIANT_ID_WIDTH_SHIFT;
	if (count_width > 1)
		bits |= is_object ? VARIANT_LARGE_OBJECT : VARIANT_LARGE_ARRAY;
	if (is_object && count > 1)
		sort_fields(members, count);

	pm_buffer_extend(&writer->value, header);
	at = writer->value.data + start;
	memmove(at + header, at, size);
	at = store(at,
			   bits << VARIANT_BASIC_BITS |
				   (is_object ? VARIANT_OBJECT : VARIANT_ARRAY),
			   1);
	at = store(at, count, count_width);
	for (int i = 0; i < count; i++)
		at = store(at, members[i].id, id_width);
	for (int i = 0; i < count; i++)
		at = store(at, members[i].start - start, width);
	store(at, size, width);
	writer->members.count = begun;
}

static void
write_metadata(const PmBytesSet *names, PmBuffer *out)
{
	size_t	 count = names->members.count;
	int		 width = width_of(pm_max(names->heap.length, count));
	uint8_t *at = pm_buffer_extend(out, 1 + (count + 2) * width);

	at =
		store(at, VARIANT_VERSION | (width - 1) << VARIANT_NAME_WIDTH_SHIFT, 1);
	at = store(at, count, width);
	for (size_t i = 0; i < count; i++)
		at = store(at, names->members.items[i].offset, width);
	store(at, names->heap.length, width);
	pm_buffer_append(out, names->heap.data, names->heap.length);
}

void
pm_variant_finish(PmVariantWriter *writer, PmBuffer *out)
{
	PmValue value = pm_bytes_value(pm_buffer_bytes(&writer->value));
	size_t	begin = pm_pack_begin(out);

	write_metadata(&writer->names, out);
	pm_pack_end(out, begin);
	pm_pack(out, PM_STORAGE_BYTES, &value);
	pm_bytes_set_clear(&writer->names);
	writer->value.length = 0;
}
