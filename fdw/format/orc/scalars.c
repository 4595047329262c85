/*
 * scalars.c
 *		Decodes ORC's numbers and strings into our storages.
 */
#include "base/limits.h"
#include "format/orc/column.h"
#include "format/varint.h"

#define MICROS_PER_MILLI 1000

/* 128 bits, at seven a byte. */
#define MAX_DECIMAL_SIZE 19
#define MAX_DIGITS		 38

/* Values of a raw stream that are converted between looks at its end. */
#define RAW_BATCH 256

/* Reads integers into a scratch buffer. */
static const int64_t *
read_integers(OrcStream *stream, int count)
{
	return pm_orc_read_runs(stream, count,
							pm_reader_scratch(stream->file->reader, 0));
}

static pm_kernel void
decode_booleans(OrcStream *stream, int count, PmBuffer *out)
{
	const uint8_t *restrict bits = pm_orc_read_runs(
		stream, count, pm_reader_scratch(stream->file->reader, 0));
	int64_t *restrict values = pm_buffer_extend(out, count * sizeof(int64_t));

	for (int i = 0; i < count; i++)
		values[i] = bits[i];
}

static void
decode_integers(OrcNode *node, int count, PmBuffer *out)
{
	uint64_t *values = pm_orc_read_runs(&node->streams[ORC_FIRST], count, out);

	if (node->type->kind == PM_TIME)
	{
		for (int i = 0; i < count; i++)
			values[i] *= MICROS_PER_MILLI;
	}
	else if (node->type->kind == PM_DATE && pm_orc_rebases(node->file))
		pm_orc_rebase_days(node->file, (int64_t *) values, count);
}

static pm_always_inline void
decode_floats_of(OrcStream *stream, size_t size, int count, PmBuffer *out)
{
	for (int done = 0; done < count; done += RAW_BATCH)
	{
		int batch = pm_min(count - done, RAW_BATCH);
		const uint8_t *restrict bytes;
		int64_t *restrict values;

		orc_stream_want(stream, batch * size);
		bytes = pm_read_bytes(&stream->cursor, batch * size).data;
		values = pm_buffer_extend(out, batch * sizeof(int64_t));
		for (int i = 0; i < batch; i++)
		{
			float  narrow;
			double wide;

			if (size == sizeof(narrow))
			{
				memcpy(&narrow, bytes + i * size, sizeof(narrow));
				wide = narrow;
			}
			else
				memcpy(&wide, bytes + i * size, sizeof(wide));
			values[i] = pm_double_encode(wide);
		}
	}
}

static pm_kernel void
decode_floats(OrcStream *stream, OrcKind kind, int count, PmBuffer *out)
{
	if (kind == ORC_FLOAT)
		decode_floats_of(stream, sizeof(float), count, out);
	else
		decode_floats_of(stream, sizeof(double), count, out);
}

void
pm_orc_level_zeros(const OrcNode *node, PmBuilder *values, int first, int end)
{
	int64_t *numbers = (int64_t *) values->values.data;

	if (!pm_type_is_float(node->type))
		return;
	for (int i = first; i < end; i++)
	{
		if (pm_double_decode(numbers[i]) != 0 ||
			(values->nulls.length > 0 && values->nulls.data[i]))
			return;
	}
	for (int i = first + 1; i < end; i++)
		numbers[i] = numbers[first];
}

static PmInt128
read_wide_zigzag(PmCursor *cursor)
{
	PmUint128 value = 0;

	for (int shift = 0; shift < 128; shift += 7)
	{
		uint8_t byte = pm_read_u8(cursor);

		value |= (PmUint128) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return (PmInt128) ((value >> 1) ^ (0 - (value & 1)));
	}
	pm_corrupt("decimal exceeds 128 bits");
}

/* Reads a decimal of any size and scale, rounding half away from zero. */
static PmInt128
read_decimal(PmCursor *cursor, int64_t scale, const PmType *type)
{
	PmInt128 number = read_wide_zigzag(cursor);
	PmInt128 limit = pm_power_of_ten(type->precision);
	PmInt128 factor;
	int64_t	 gained;

	pm_check(scale >= type->scale - MAX_DIGITS && scale <= MAX_DIGITS,
			 "decimal has an invalid scale");
	gained = type->scale - scale;
	factor = pm_power_of_ten((int) (gained < 0 ? -gained : gained));
	if (gained < 0)
		number = number / factor + number % factor / (factor / 2);
	else if (__builtin_mul_overflow(number, factor, &number))
		number = limit;
	pm_check(number > -limit && number < limit,
			 "decimal exceeds its precision");
	return number;
}

/* Java drops trailing zeros, so most values need a small power of ten. */
static pm_always_inline void
decode_decimal_batch(PmCursor *source, const int64_t *scales, int count,
					 const PmType *type, bool wide, void *values)
{
	static const int64_t factors[] = {1,		 10,		100,	 1000,
									  10000,	 100000,	1000000, 10000000,
									  100000000, 1000000000};
	const uint8_t		*at = source->at;
	const uint8_t		*end = source->end;
	uint64_t			 scale = (uint64_t) type->scale;

	for (int i = 0; i < count; i++)
	{
		const uint8_t *start = at;
		uint64_t	   gained = scale - (uint64_t) scales[i];
		int64_t		   narrow = 0;
		PmInt128	   number;

		pm_check(at < end, "ORC stream ends within a decimal");
		if (pm_likely(gained < (uint64_t) pm_lengthof(factors) &&
					  (~pm_load_le64(at) & UINT64_C(0x8080808080808080)) != 0 &&
					  !__builtin_mul_overflow(pm_take_zigzag(&at),
											  factors[gained], &narrow)))
			number = narrow;
		else
		{
			source->at = start;
			number = read_decimal(source, scales[i], type);
			at = source->at;
		}
		if (wide)
			((PmInt128 *) values)[i] = number;
		else
			((int64_t *) values)[i] = (int64_t) number;
	}
	pm_check(at <= end, "ORC stream ends within a decimal");
	source->at = at;
}

static void
decode_decimals(OrcNode *node, int count, PmBuilder *out)
{
	OrcStream	  *digits = &node->streams[ORC_FIRST];
	const int64_t *scales = read_integers(&node->streams[ORC_SECOND], count);
	size_t		   width = pm_storage_width(out->storage);

	for (int done = 0; done < count; done += RAW_BATCH)
	{
		int	  batch = pm_min(count - done, RAW_BATCH);
		void *values = pm_buffer_extend(&out->values, batch * width);

		orc_stream_want(digits, (size_t) batch * MAX_DECIMAL_SIZE);
		if (out->storage == PM_STORAGE_INT128)
			decode_decimal_batch(&digits->cursor, scales + done, batch,
								 node->type, true, values);
		else
			decode_decimal_batch(&digits->cursor, scales + done, batch,
								 node->type, false, values);
	}
}

bool
pm_orc_may_cut(const OrcType *source, const PmType *type)
{
	if (type->kind != PM_VARCHAR)
		return type->kind == PM_CHAR;
	return type->precision != INT32_MAX &&
		   (source->kind == ORC_STRING || source->length > type->precision);
}

/* The bytes that a string's first characters take. */
static uint32_t
prefix_size(const uint8_t *text, uint32_t size, uint32_t characters)
{
	if (size <= characters)
		return size;
	for (uint32_t i = 0; i < size; i++)
	{
		if ((text[i] & 0xc0) != 0x80 && characters-- == 0)
			return i;
	}
	return size;
}

/*
 * Java cuts strings to their declared length, and takes a CHAR's padding off.
 */
static void
fit_strings(const OrcNode *node, PmSpan *spans, int count, const uint8_t *heap)
{
	bool trims = node->type->kind == PM_CHAR || node->source->kind == ORC_CHAR;
	uint32_t characters = pm_orc_may_cut(node->source, node->type)
							  ? (uint32_t) node->type->precision
							  : UINT32_MAX;

	if (!trims && characters == UINT32_MAX)
		return;
	for (int i = 0; i < count; i++)
	{
		const uint8_t *text = heap + spans[i].offset;
		uint32_t	   size = prefix_size(text, spans[i].length, characters);

		while (trims && size > 0 && text[size - 1] == ' ')
			size--;
		spans[i].length = size;
	}
}

static void
decode_strings(const OrcNode *node, OrcStream *bytes, OrcStream *lengths,
			   int count, PmBuilder *out)
{
	const int64_t *sizes = read_integers(lengths, count);
	PmSpan	*spans = pm_buffer_extend(&out->values, count * sizeof(PmSpan));
	uint64_t total = 0;
	uint64_t all_bits = 0;

	for (int i = 0; i < count; i++)
	{
		spans[i] = (PmSpan){(uint32_t) total, (uint32_t) sizes[i]};
		total += (uint64_t) sizes[i];
		all_bits |= (uint64_t) sizes[i];
	}
	pm_check(all_bits <= INT32_MAX, "ORC string has an invalid length");
	if (total > PM_MAX_PAGE_SIZE)
		pm_error(PM_ERROR_LIMIT, "ORC strings are too long");
	pm_buffer_reserve(&out->heap, pm_min(total, (uint64_t) (4 * PM_MB)));
	pm_orc_read_raw(bytes, total, &out->heap);
	fit_strings(node, spans, count, out->heap.data);
}

void
pm_orc_decode_dictionary(OrcNode *node, int stripe, PmBuilder *out)
{
	static const OrcStreamUse uses[] = {{ORC_DICTIONARY_DATA, ORC_RAW},
										{ORC_LENGTH, ORC_UNSIGNED}};
	OrcFile					 *file = node->file;
	const OrcEncoding *encoding = &file->layouts[stripe]->encodings[node->id];
	PmArena	 *scratch = pm_arena_create(file->reader->arena, "ORC dictionary");
	OrcStream streams[pm_lengthof(uses)];

	if (encoding->dictionary_size > PM_MAX_PAGE_ROWS)
		pm_error(PM_ERROR_LIMIT, "ORC dictionary has too many entries");
	for (int i = 0; i < pm_lengthof(uses); i++)
	{
		OrcPlace	place = encoding->streams[uses[i].kind];
		OrcPosition whole = {.chunk = place.offset,
							 .end = place.offset + place.length};

		pm_orc_stream_init(&streams[i], file, scratch);
		streams[i].coding = uses[i].coding;
		streams[i].second_version = encoding->second_version;
		pm_orc_stream_start(&streams[i], &whole, true,
							file->stripes[stripe].first_row + 1);
	}
	decode_strings(node, &streams[0], &streams[1], encoding->dictionary_size,
				   out);
	out->count = encoding->dictionary_size;
	pm_arena_delete(scratch);
}

static pm_kernel void
narrow_codes(const int64_t *restrict wide, int count, int32_t size,
			 uint32_t *restrict codes)
{
	int64_t signs = 0; /* negative if any code is below zero or too large */

	for (int i = 0; i < count; i++)
	{
		codes[i] = (uint32_t) wide[i];
		signs |= wide[i] | (int64_t) ((uint64_t) size - 1 - (uint64_t) wide[i]);
	}
	pm_check(signs >= 0, "ORC dictionary code is out of range");
}

/* Gives codes, or for a nested value the spans of the node's own dictionary. */
static void
decode_codes(OrcNode *node, int count, PmBuilder *out)
{
	const int64_t *wide = read_integers(&node->streams[ORC_FIRST], count);
	PmBuffer	  *room = node->gives_codes
							  ? &out->values
							  : pm_reader_scratch(node->file->reader, 1);
	uint32_t	  *codes = pm_buffer_extend(room, count * sizeof(uint32_t));

	narrow_codes(wide, count, node->encoding->dictionary_size, codes);
	if (!node->gives_codes)
	{
		const PmSpan *entries = (const PmSpan *) node->dictionary.values.data;
		PmSpan *spans = pm_buffer_extend(&out->values, count * sizeof(PmSpan));

		for (int i = 0; i < count; i++)
			spans[i] = entries[codes[i]];
	}
}

void
pm_orc_decode_scalars(OrcNode *node, int count, PmBuilder *out)
{
	OrcKind	   kind = node->source->kind;
	OrcStream *first = &node->streams[ORC_FIRST];

	if (node->encoding->has_dictionary)
		decode_codes(node, count, out);
	else if (out->storage == PM_STORAGE_BYTES)
		decode_strings(node, first, &node->streams[ORC_SECOND], count, out);
	else if (kind == ORC_BOOLEAN)
		decode_booleans(first, count, &out->values);
	else if (kind == ORC_FLOAT || kind == ORC_DOUBLE)
		decode_floats(first, kind, count, &out->values);
	else if (kind == ORC_DECIMAL)
		decode_decimals(node, count, out);
	else if (kind == ORC_TIMESTAMP || kind == ORC_INSTANT)
		pm_orc_decode_timestamps(node, count, out);
	else
		decode_integers(node, count, &out->values);
}
