/*
 * values.c
 *		Turns Avro values into those of a Paimon type.
 *
 * The rows have been walked, so every value is known to lie within them.
 */
#include "base/host.h"
#include "base/types/packed.h"
#include "format/avro/avro.h"

typedef enum Method
{
	AS_NULL, /* a part that the file lacks, or whose type is null */
	AS_BOOLEAN,
	AS_INTEGER,
	AS_TIME,
	AS_FLOAT,
	AS_DOUBLE,
	AS_DECIMAL,
	AS_BYTES,
	AS_ROW,
	AS_ITEMS /* of an array or a map */
} Method;

struct AvroConversion
{
	Method			method;
	const AvroNode *node;
	PmStorage		storage;
	int				spare_bits; /* AS_INTEGER: those that the type lacks */
	int64_t			multiplier; /* AS_TIME: to our unit */
	int64_t			divisor;

	/* Where each item is a record of key and value, the two are its fields. */
	const AvroNode		  *entry;
	int					   nparts;
	const AvroConversion **parts;
};

static const AvroConversion missing_field = {.method = AS_NULL};

static void
plan_time(AvroConversion *conversion)
{
	const AvroNode *node = conversion->node;
	int				ours = conversion->storage == PM_STORAGE_INT128 ? 9 : 6;
	int				theirs = node->meaning == PM_INT ? 3 : node->scale;

	conversion->method = AS_TIME;
	conversion->multiplier =
		(int64_t) pm_power_of_ten(pm_max(ours - theirs, 0));
	conversion->divisor = (int64_t) pm_power_of_ten(pm_max(theirs - ours, 0));
}

static void
plan_parts(PmArena *arena, AvroConversion *conversion, const AvroNode *schema,
		   const PmFieldMatch *match)
{
	const AvroNode *node = conversion->node;
	const PmType   *type = match->type;

	conversion->method = type->kind == PM_ROW ? AS_ROW : AS_ITEMS;
	if (node->kind == AVRO_ARRAY && type->nfields == 2)
		conversion->entry = node + 1;
	conversion->nparts = type->nfields;
	conversion->parts =
		pm_new_array(arena, const AvroConversion *, type->nfields);
	for (int i = 0; i < type->nfields; i++)
	{
		PmFieldMatch part = match->parts[i];

		/* An item of type null may still have a union's tag to pass. */
		if (type->kind != PM_ROW && conversion->entry == NULL)
			part.field = match->field + 1 + i;
		conversion->parts[i] = part.field == PM_NO_FIELD
								   ? &missing_field
								   : pm_avro_conversion(arena, schema, &part);
	}
}

const AvroConversion *
pm_avro_conversion(PmArena *arena, const AvroNode *schema,
				   const PmFieldMatch *match)
{
	static const Method methods[] = {
		[AVRO_NULL] = AS_NULL,	   [AVRO_BOOLEAN] = AS_BOOLEAN,
		[AVRO_LONG] = AS_INTEGER,  [AVRO_FLOAT] = AS_FLOAT,
		[AVRO_DOUBLE] = AS_DOUBLE, [AVRO_FIXED] = AS_BYTES,
		[AVRO_BYTES] = AS_BYTES};
	AvroConversion *conversion = pm_new(arena, AvroConversion);
	const AvroNode *node = &schema[match->field];
	const PmType   *type = match->type;

	conversion->node = node;
	conversion->storage = pm_type_storage(type);
	if (node->kind >= AVRO_RECORD)
		plan_parts(arena, conversion, schema, match);
	else if (node->kind == AVRO_LONG &&
			 (pm_type_is_timestamp(type) || type->kind == PM_TIME))
		plan_time(conversion);
	else if (node->meaning == PM_DECIMAL && type->kind == PM_DECIMAL)
		conversion->method = AS_DECIMAL;
	else
		conversion->method = methods[node->kind];
	if (conversion->method == AS_INTEGER)
		conversion->spare_bits =
			64 - (type->kind == PM_DATE ? 32 : pm_integer_bits(type));
	return conversion;
}

static pm_always_inline PmBytes
take_bytes(const AvroNode *node, const uint8_t **at)
{
	size_t length = node->kind == AVRO_FIXED
						? node->min_size
						: (size_t) pm_take_small_zigzag(at);

	*at += length;
	return pm_bytes(*at - length, length);
}

static pm_always_inline PmInt128
check_range(const AvroConversion *conversion, PmInt128 number)
{
	if (pm_unlikely(number != (int64_t) number) &&
		conversion->storage == PM_STORAGE_INT64)
	{
		pm_check(conversion->method == AS_TIME,
				 "decimal exceeds its precision");
		pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
	}
	return number;
}

/* The method is apart from the conversion, so that it can be a constant. */
static pm_always_inline PmInt128
take_number(const AvroConversion *conversion, Method method, const uint8_t **at)
{
	int64_t number;
	float	narrow;
	double	wide;

	switch (method)
	{
		case AS_BOOLEAN:
			return *(*at)++ == 1;
		case AS_INTEGER:
			number = (int64_t) ((uint64_t) pm_take_small_zigzag(at)
								<< conversion->spare_bits);
			return number >> conversion->spare_bits;
		case AS_TIME:
			number = pm_take_zigzag(at);
			if (conversion->divisor > 1)
				return pm_floor_div(number, conversion->divisor);
			return check_range(conversion,
							   (PmInt128) number * conversion->multiplier);
		case AS_FLOAT:
			memcpy(&narrow, *at, sizeof(narrow));
			*at += sizeof(narrow);
			return pm_double_encode(narrow);
		case AS_DOUBLE:
			memcpy(&wide, *at, sizeof(wide));
			*at += sizeof(wide);
			return pm_double_encode(wide);
		default:
			return check_range(conversion, pm_big_endian_number(take_bytes(
											   conversion->node, at)));
	}
}

static const uint8_t *pack_parts(const AvroConversion *conversion,
								 const uint8_t *at, const uint8_t *end,
								 PmBuffer *out);

/* Appends the value at "at", tag and all, as an item, and returns its end. */
static pm_always_inline const uint8_t *
pack_item(const AvroConversion *conversion, const uint8_t *at,
		  const uint8_t *end, PmBuffer *out)
{
	PmValue value;

	if (avro_take_null(conversion->node->null_tag, &at) ||
		conversion->method == AS_NULL)
		value = PM_NULL;
	else if (conversion->method < AS_BYTES)
		value =
			pm_number_value(take_number(conversion, conversion->method, &at));
	else if (conversion->method == AS_BYTES)
		value = pm_bytes_value(take_bytes(conversion->node, &at));
	else
	{
		size_t begin = pm_pack_begin(out);

		at = pack_parts(conversion, at, end, out);
		pm_pack_end(out, begin);
		return at;
	}
	pm_pack(out, conversion->storage, &value);
	return at;
}

/* Packs the wanted fields of a record, in whatever order the file has them. */
static const uint8_t *
pack_fields(const AvroConversion *conversion, const AvroNode *record,
			const uint8_t *start, const uint8_t *end, PmBuffer *out)
{
	const AvroNode *next = record + 1;
	const uint8_t  *at = start;

	for (int i = 0; i < conversion->nparts; i++)
	{
		const AvroConversion *part = conversion->parts[i];

		if (part == &missing_field)
		{
			pm_pack(out, part->storage, &PM_NULL);
			continue;
		}
		if (part->node < next)
		{
			next = record + 1;
			at = start;
		}
		for (; next < part->node; next += next->span)
			at = pm_avro_skip(next, at, end);
		at = pack_item(part, at, end, out);
		next += next->span;
	}
	for (; next < record + record->span; next += next->span)
		at = pm_avro_skip(next, at, end);
	return at;
}

static const uint8_t *
pack_parts(const AvroConversion *conversion, const uint8_t *at,
		   const uint8_t *end, PmBuffer *out)
{
	const AvroNode *entry = conversion->entry;
	uint64_t		count;

	if (conversion->method == AS_ROW)
		return pack_fields(conversion, conversion->node, at, end, out);

	while ((count = avro_take_count(&at)) > 0)
	{
		for (; count > 0; count--)
		{
			if (count % PM_BATCH_ROWS == 0)
				pm_check_interrupts();
			if (entry == NULL)
			{
				for (int i = 0; i < conversion->nparts; i++)
					at = pack_item(conversion->parts[i], at, end, out);
			}
			else if (!avro_take_null(entry->null_tag, &at))
				at = pack_fields(conversion, entry, at, end, out);
		}
	}
	return at;
}

static pm_always_inline void
convert_numbers(const AvroConversion *conversion, Method method,
				const uint8_t *rows, const uint32_t *places, int count,
				void *values)
{
	const AvroConversion local = *conversion; /* stores cannot change it */

	for (int row = 0; row < count; row++)
	{
		PmInt128 number = 0;

		if (places[row] != AVRO_NULL_PLACE)
		{
			const uint8_t *at = rows + places[row];

			number = take_number(&local, method, &at);
		}
		if (method != AS_INTEGER && local.storage == PM_STORAGE_INT128)
			((PmInt128 *) values)[row] = number;
		else
			((int64_t *) values)[row] = (int64_t) number;
	}
}

/* Works on a copy of the heap's state, which its stores then cannot change. */
static pm_kernel void
convert_bytes(const AvroNode *source, const uint8_t *rows,
			  const uint32_t *places, int count, PmSpan *spans, PmBuffer *out)
{
	const AvroNode node = *source;
	PmBuffer	   heap = *out;

	for (int row = 0; row < count; row++)
	{
		const uint8_t *at;
		PmBytes		   bytes;

		if (places[row] == AVRO_NULL_PLACE)
		{
			spans[row] = (PmSpan){0, 0};
			continue;
		}
		at = rows + places[row];
		bytes = take_bytes(&node, &at);
		if (pm_unlikely(bytes.length >= heap.capacity - heap.length))
		{
			out->length = heap.length;
			pm_buffer_grow(out, bytes.length);
			heap = *out;
		}

		/* Both sides have slack, and a copy of fixed size needs no call. */
		if (bytes.length <= PM_BUFFER_SLACK / 2)
			memcpy(heap.data + heap.length, bytes.data, PM_BUFFER_SLACK / 2);
		else if (bytes.length <= PM_BUFFER_SLACK)
			memcpy(heap.data + heap.length, bytes.data, PM_BUFFER_SLACK);
		else
			memcpy(heap.data + heap.length, bytes.data, bytes.length);
		spans[row] = (PmSpan){(uint32_t) heap.length, (uint32_t) bytes.length};
		heap.length += bytes.length;
	}
	out->length = heap.length;
}

/*
 * No value is the start of another, so one that starts like this is the same.
 */
static pm_always_inline bool
repeats(PmBytes previous, const uint8_t *at, const uint8_t *end)
{
	if (previous.length - 1 < sizeof(uint64_t))
		return (pm_load_le64(at) ^ pm_load_le64(previous.data))
				   << (64 - 8 * previous.length) ==
			   0;
	return previous.length > 0 &&
		   pm_bytes_start_with(pm_bytes(at, end - at), previous);
}

/* Repeats share their bytes.  In a manifest most lists are such. */
static void
convert_nested(const AvroConversion *conversion, PmBytes rows,
			   const uint32_t *places, int count, PmSpan *spans, PmBuffer *heap)
{
	const uint8_t *end = rows.data + rows.length;
	PmBytes		   previous = {0};
	PmSpan		   span = {0, 0};

	for (int row = 0; row < count; row++)
	{
		const uint8_t *at;

		spans[row] = (PmSpan){0, 0};
		if (places[row] == AVRO_NULL_PLACE)
			continue;
		at = rows.data + places[row];
		if (!repeats(previous, at, end))
		{
			span.offset = (uint32_t) heap->length;
			previous = pm_bytes(at, pack_parts(conversion, at, end, heap) - at);
			span.length = (uint32_t) heap->length - span.offset;
		}
		spans[row] = span;
	}
}

static pm_kernel void
convert_integers(const AvroConversion *conversion, const uint8_t *rows,
				 const uint32_t *places, int count, void *values)
{
	convert_numbers(conversion, AS_INTEGER, rows, places, count, values);
}

/* Sets the builder's NULLs, if there are any, and returns their number. */
static pm_kernel int
convert_nulls(const uint32_t *restrict places, int count, PmBuffer *out)
{
	uint8_t *restrict nulls = pm_buffer_reserve(out, count);
	int total = 0;

	for (int row = 0; row < count; row++)
	{
		nulls[row] = places[row] == AVRO_NULL_PLACE;
		total += nulls[row];
	}
	if (total > 0)
		out->length = count;
	return total;
}

void
pm_avro_convert(const AvroConversion *conversion, PmBytes rows,
				const uint32_t *places, int count, PmBuilder *out)
{
	size_t size = count * pm_storage_width(conversion->storage);
	void  *values = pm_buffer_extend(&out->values, size);
	Method method = conversion->method;

	out->count = count;
	if (convert_nulls(places, count, &out->nulls) == count)
		memset(values, 0, size);
	else if (method == AS_INTEGER)
		convert_integers(conversion, rows.data, places, count, values);
	else if (method < AS_BYTES)
		convert_numbers(conversion, method, rows.data, places, count, values);
	else if (method == AS_BYTES)
		convert_bytes(conversion->node, rows.data, places, count, values,
					  &out->heap);
	else
		convert_nested(conversion, rows, places, count, values, &out->heap);
}
