/*
 * values.c
 *		Decodes the values of a page, which are only those that are not NULL.
 *
 * Fixed-width encodings are first made PLAIN, and the others into spans, so
 * that physical.c meets only those two forms.
 */
#include "base/limits.h"
#include "format/parquet/encoding.h"
#include "format/parquet/leaf.h"

static pm_noreturn void
refuse_encoding(const ParquetLeaf *leaf, const ParquetPage *page)
{
	pm_error(PM_ERROR_UNSUPPORTED,
			 "Parquet encoding %d is not supported for column \"%s\"",
			 page->encoding, leaf->column->name);
}

static void
decode_booleans(const ParquetLeaf *leaf, const ParquetPage *page, int count,
				PmBuffer *out)
{
	PmCursor  input = pm_cursor(page->values);
	PmBuffer *flags = pm_parquet_scratch(leaf, PARQUET_SCRATCH_NUMBERS);
	int64_t	 *numbers;

	if (page->encoding == PARQUET_RLE)
		pm_parquet_decode_levels(pm_read_bytes(&input, pm_read_le32(&input)), 1,
								 count, flags);
	else if (page->encoding == PARQUET_PLAIN)
		pm_parquet_decode_bits(page->values, count, flags);
	else
		refuse_encoding(leaf, page);
	numbers = pm_buffer_extend(out, count * sizeof(int64_t));
	for (const uint8_t *flag = flags->data, *end = flag + count; flag < end;
		 flag++)
		*numbers++ = *flag;
}

static pm_always_inline void
interleave(const uint8_t *restrict streams, size_t size, size_t count,
		   uint8_t *restrict out)
{
	for (size_t i = 0; i < count; i++)
		for (size_t byte = 0; byte < size; byte++)
			out[i * size + byte] = streams[byte * count + i];
}

/* BYTE_STREAM_SPLIT has every value's first byte, then every second, ... */
static pm_kernel void
join_streams(const uint8_t *streams, size_t size, size_t count, uint8_t *out)
{
	if (size == sizeof(float))
		interleave(streams, sizeof(float), count, out);
	else if (size == sizeof(double))
		interleave(streams, sizeof(double), count, out);
	else
		interleave(streams, size, count, out);
}

/* Returns fixed-width values as PLAIN has them, in the page or in "room". */
static const uint8_t *
make_plain(const ParquetLeaf *leaf, const ParquetPage *page, int count,
		   PmBuffer *room)
{
	ParquetPhysical physical = leaf->node->physical;
	PmCursor		input = pm_cursor(page->values);
	size_t			size = (size_t) count * leaf->size;

	if (page->encoding == PARQUET_PLAIN)
		return pm_read_bytes(&input, size).data;
	if (page->encoding == PARQUET_BYTE_STREAM_SPLIT)
	{
		pm_check(page->values.length == size,
				 "page has the wrong number of values");
		join_streams(page->values.data, leaf->size, count,
					 pm_buffer_extend(room, size));
	}
	else if (page->encoding == PARQUET_DELTA_BINARY_PACKED &&
			 (physical == PARQUET_INT32 || physical == PARQUET_INT64))
		pm_parquet_decode_deltas(&input, leaf->size, count, room);
	else
		refuse_encoding(leaf, page);
	return room->data + room->length - size;
}

static void
split_fixed(size_t start, int size, int count, PmBuffer *out)
{
	PmSpan *spans = pm_buffer_extend(out, count * sizeof(PmSpan));

	for (int i = 0; i < count; i++)
		spans[i] = (PmSpan){(uint32_t) (start + (size_t) i * size), size};
}

/* PLAIN puts a length before each value. */
static void
split_plain(PmBytes values, const uint8_t *heap, int count, PmBuffer *out)
{
	size_t	at = (size_t) (values.data - heap);
	size_t	end = at + values.length;
	PmSpan *spans;

	pm_check((size_t) count <= values.length / sizeof(uint32_t),
			 "page has too few values");
	spans = pm_buffer_extend(out, count * sizeof(PmSpan));
	for (int i = 0; i < count; i++)
	{
		uint32_t length = pm_load_le32(heap + at); /* perhaps from the slack */

		spans[i] = (PmSpan){(uint32_t) (at + sizeof(length)), length};
		at += sizeof(length) + length;
		pm_check(at <= end, "page has too few values");
	}
}

static const uint32_t *
decode_lengths(const ParquetLeaf *leaf, PmCursor *input, int count,
			   ParquetScratch use)
{
	PmBuffer *lengths = pm_parquet_scratch(leaf, use);

	pm_parquet_decode_deltas(input, sizeof(uint32_t), count, lengths);
	return (const uint32_t *) lengths->data;
}

/* DELTA_LENGTH_BYTE_ARRAY has all the lengths, then all the bytes. */
static void
split_by_lengths(const ParquetLeaf *leaf, PmBytes values, const uint8_t *heap,
				 int count, PmBuffer *out)
{
	PmCursor		input = pm_cursor(values);
	const uint32_t *lengths =
		decode_lengths(leaf, &input, count, PARQUET_SCRATCH_NUMBERS);
	PmSpan *spans = pm_buffer_extend(out, count * sizeof(PmSpan));

	for (int i = 0; i < count; i++)
		spans[i] =
			(PmSpan){(uint32_t) (pm_read_bytes(&input, lengths[i]).data - heap),
					 lengths[i]};
}

/* DELTA_BYTE_ARRAY says how much of the value before each one starts with. */
static void
join_prefixes(const ParquetLeaf *leaf, PmBytes values, int count,
			  PmBuffer *heap, PmBuffer *out)
{
	PmCursor		input = pm_cursor(values);
	const uint32_t *prefixes =
		decode_lengths(leaf, &input, count, PARQUET_SCRATCH_PREFIXES);
	const uint32_t *suffixes =
		decode_lengths(leaf, &input, count, PARQUET_SCRATCH_NUMBERS);
	PmSpan *spans = pm_buffer_extend(out, count * sizeof(PmSpan));
	PmSpan	last = {0};

	for (int i = 0; i < count; i++)
	{
		PmBytes	 suffix = pm_read_bytes(&input, suffixes[i]);
		uint8_t *value;

		pm_check(prefixes[i] <= last.length,
				 "page has a prefix that is too long");
		if (heap->length > PM_MAX_PAGE_SIZE)
			pm_error(PM_ERROR_LIMIT, "values of a Parquet page are too large");
		spans[i] = (PmSpan){(uint32_t) heap->length, prefixes[i] + suffixes[i]};
		value = pm_buffer_extend(heap, spans[i].length);
		memcpy(value, heap->data + last.offset, prefixes[i]);
		memcpy(value + prefixes[i], suffix.data, suffix.length);
		last = spans[i];
	}
}

/* Does each value lie whole in the page, for a span to point at? */
static bool
lies_in_page(const ParquetPage *page)
{
	return page->encoding == PARQUET_PLAIN ||
		   page->encoding == PARQUET_DELTA_LENGTH_BYTE_ARRAY;
}

/* Appends spans into the page, counted from "base", or else into the heap. */
static void
decode_spans(const ParquetLeaf *leaf, const ParquetPage *page, int count,
			 const uint8_t *base, PmBuffer *heap, PmBuffer *out)
{
	if (page->encoding == PARQUET_DELTA_BYTE_ARRAY)
		join_prefixes(leaf, page->values, count, heap, out);
	else if (page->encoding == PARQUET_DELTA_LENGTH_BYTE_ARRAY)
		split_by_lengths(leaf, page->values, base, count, out);
	else if (leaf->size > 0)
	{
		const uint8_t *plain = make_plain(leaf, page, count, heap);

		split_fixed(
			(size_t) (plain -
					  (page->encoding == PARQUET_PLAIN ? base : heap->data)),
			leaf->size, count, out);
	}
	else if (page->encoding == PARQUET_PLAIN)
		split_plain(page->values, base, count, out);
	else
		refuse_encoding(leaf, page);
}

static void
decode_decimal_arrays(const ParquetLeaf *leaf, const ParquetPage *page,
					  int count, PmBuffer *out)
{
	PmBuffer *heap = pm_parquet_scratch(leaf, PARQUET_SCRATCH_HEAP);
	PmBuffer *spans = pm_parquet_scratch(leaf, PARQUET_SCRATCH_SPANS);

	decode_spans(leaf, page, count, page->values.data, heap, spans);
	pm_parquet_convert_spans(
		leaf, lies_in_page(page) ? page->values.data : heap->data,
		(const PmSpan *) spans->data, count, out);
}

PmBuffer *
pm_parquet_page_heap(const ParquetPage *page, PmBuilder *out)
{
	return out->storage == PM_STORAGE_BYTES && lies_in_page(page) ? &out->heap
																  : NULL;
}

bool
pm_parquet_has_values(const ParquetLeaf *leaf, const ParquetPage *page,
					  int count)
{
	size_t at = 0;

	if (leaf->node->physical != PARQUET_BYTE_ARRAY)
		return (size_t) count * pm_max(leaf->size, 1) <= page->values.length;
	for (; count > 0 && at + sizeof(uint32_t) <= page->values.length; count--)
		at += sizeof(uint32_t) + pm_load_le32(page->values.data + at);
	return count == 0 && at <= page->values.length;
}

void
pm_parquet_decode_values(const ParquetLeaf *leaf, const ParquetPage *page,
						 int count, PmBuilder *out)
{
	ParquetPhysical physical = leaf->node->physical;

	if (count == 0)
		return;
	pm_check(page->values.length > 0, "page has too few values");
	if (physical == PARQUET_BOOLEAN)
		decode_booleans(leaf, page, count, &out->values);
	else if (leaf->storage == PM_STORAGE_BYTES)
		decode_spans(leaf, page, count, out->heap.data, &out->heap,
					 &out->values);
	else if (physical == PARQUET_BYTE_ARRAY ||
			 (physical == PARQUET_FIXED_ARRAY &&
			  page->encoding == PARQUET_DELTA_BYTE_ARRAY))
		decode_decimal_arrays(leaf, page, count, &out->values);
	else
		pm_parquet_convert(
			leaf,
			make_plain(leaf, page, count,
					   pm_parquet_scratch(leaf, PARQUET_SCRATCH_NUMBERS)),
			count, &out->values);
}

static pm_kernel uint32_t
largest_code(const uint32_t *codes, int count)
{
	uint32_t largest = 0;

	for (int i = 0; i < count; i++)
		largest = pm_max(largest, codes[i]);
	return largest;
}

void
pm_parquet_decode_codes(const ParquetPage *page, int count,
						const PmVector *dictionary, PmBuffer *out)
{
	PmCursor input = pm_cursor(page->values);
	int		 width;

	if (count == 0)
		return;
	width = pm_read_u8(&input);
	pm_parquet_decode_runs(pm_bytes(input.at, pm_cursor_left(&input)), width,
						   count, out);
	pm_check(largest_code((const uint32_t *) (out->data + out->length) - count,
						  count) < (uint32_t) dictionary->nentries,
			 "page has a code that its dictionary lacks");
}

static void
gather(const int64_t *restrict entries, const uint32_t *restrict codes,
	   int count, int64_t *restrict out)
{
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		out[i] = entries[codes[i]];
}

void
pm_parquet_expand_codes(const ParquetLeaf *leaf, const ParquetPage *page,
						int count, const PmVector *dictionary, PmBuilder *out)
{
	PmBuffer	   *scratch = pm_parquet_scratch(leaf, PARQUET_SCRATCH_NUMBERS);
	const uint32_t *codes;
	void		   *slots;

	pm_parquet_decode_codes(page, count, dictionary, scratch);
	codes = (const uint32_t *) scratch->data;
	slots =
		pm_buffer_extend(&out->values, count * pm_storage_width(leaf->storage));
	if (leaf->storage == PM_STORAGE_INT64)
		gather(dictionary->int64s, codes, count, slots);
	else if (leaf->storage == PM_STORAGE_INT128)
		for (int i = 0; i < count; i++)
			((PmInt128 *) slots)[i] = dictionary->int128s[codes[i]];
	else
		for (int i = 0; i < count; i++)
			((PmSpan *) slots)[i] = pm_parquet_add_text(
				&out->heap, pm_vector_entry(dictionary, codes[i]));
}
