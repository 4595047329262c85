/*
 * chunk.c
 *		Encodes one leaf of a Parquet row group.
 *
 * The rows are first gathered into levels and a vector of the values that are
 * present.  If a dictionary makes those smaller, the whole chunk uses one.
 * Pages are of version 1, as Java Paimon's are, and never divide a row.
 */
#include "write/parquet/chunk.h"

#include "base/bytes_set.h"
#include "base/codec/codec.h"
#include "base/host.h"
#include "base/types/packed.h"
#include "write/parquet/thrift.h"

/* These three are Parquet's usual limits. */
#define PAGE_ROWS		20000
#define PAGE_BYTES		PM_MB
#define DICTIONARY_SIZE PM_MB

/* Sorted rows lie scattered, so their values are asked for this far ahead. */
#define LOOK_AHEAD 32

/* The longest bound, in characters, that the footer and the index hold. */
#define BOUND_LENGTH 64

#define ZSTD_CODEC		 6
#define MICROS_PER_MILLI 1000

/* The format's numbers. */
enum
{
	BOUNDS_UNORDERED,
	BOUNDS_ASCENDING
};

/* Some consecutive levels, and the values among them. */
typedef struct Page
{
	int		first_level;
	int		nlevels;
	int		first_value;
	int		nvalues;
	int		first_row;
	int		nrows;
	PmValue min;
	PmValue max;
	int64_t offset;
	int64_t size;
} Page;

typedef struct Chunk
{
	PmArena			*arena;
	const ChunkLeaf *leaf;
	int64_t			 offset;

	int		  nlevels;
	uint32_t *definitions; /* NULL if every value is present */
	uint32_t *repetitions; /* NULL unless the column is an ARRAY */
	int		  nvalues;
	PmVector  values;

	uint32_t *codes; /* NULL without a dictionary */
	int		  nentries;
	PmVector  entries;
	int		 *entry_seen; /* one more than the last page that held each */

	PM_ARRAY(Page) pages;
	PmBuffer	   body;
	PmBuffer	   compressed;
	PmBuffer	   out;
	int64_t		   uncompressed_size;
} Chunk;

static void *
alloc_array(const Chunk *chunk, int count, size_t size)
{
	return pm_alloc(chunk->arena, (size_t) pm_max(count, 1) * size);
}

/* The bits that numbers up to this one take. */
static int
bit_width(uint32_t largest)
{
	return 32 - __builtin_clz(largest | 1);
}

static inline int
row_at(const ChunkRequest *request, int i)
{
	return request->rows ? (int) request->rows[i] : i;
}

static pm_noreturn void
report_null(const ChunkLeaf *leaf)
{
	pm_error(PM_ERROR_INVALID_VALUE,
			 "Paimon column \"%s\" holds a NULL that its type does not allow",
			 leaf->field->name);
}

static void
gather_scalars(Chunk *chunk, const ChunkRequest *request)
{
	PmVector  column = *request->column;
	size_t	  width = pm_storage_width(column.storage);
	uint32_t *definitions = NULL;
	int64_t	 *slots;
	int		  count = 0;

	chunk->nlevels = chunk->nvalues = request->nrows;
	chunk->values = column;
	if (request->rows == NULL && column.nulls == NULL)
		return;

	/* A span is as wide as an int64_t, and an INT128 is two of them. */
	slots = alloc_array(chunk, request->nrows, width);
	if (column.nulls != NULL)
		definitions = alloc_array(chunk, request->nrows, sizeof(uint32_t));
	for (int i = 0; i < request->nrows; i++)
	{
		int	 row = row_at(request, i);
		bool is_present = !pm_vector_is_null(&column, row);

		if (i + LOOK_AHEAD < request->nrows)
			__builtin_prefetch((const char *) column.int64s +
							   width * row_at(request, i + LOOK_AHEAD));
		if (width == sizeof(int64_t))
			slots[count] = column.int64s[row];
		else
			((PmInt128 *) slots)[count] = column.int128s[row];
		if (definitions != NULL)
			definitions[i] = is_present;
		count += is_present;
	}
	chunk->nvalues = count;
	chunk->values.int64s = slots;
	chunk->values.nulls = NULL;
	chunk->definitions = count < chunk->nlevels ? definitions : NULL;
	if (chunk->definitions != NULL && chunk->leaf->max_definition == 0)
		report_null(chunk->leaf);
}

/* Levels and values as they are taken out of packed values. */
typedef struct Shredder
{
	PmBuffer  definitions;
	PmBuffer  repetitions;
	PmBuilder values;
} Shredder;

static void
add_level(Shredder *shredder, uint32_t repetition, uint32_t definition)
{
	pm_buffer_append(&shredder->repetitions, &repetition, sizeof(repetition));
	pm_buffer_append(&shredder->definitions, &definition, sizeof(definition));
}

static void
shred_array(Shredder *shredder, const ChunkLeaf *leaf, PmCursor items)
{
	if (pm_cursor_left(&items) == 0)
		add_level(shredder, 0, !leaf->field->type->not_null);
	for (bool is_later = false; pm_cursor_left(&items) > 0; is_later = true)
	{
		PmValue item = pm_unpack(&items, shredder->values.storage);

		if (item.is_null && leaf->type->not_null)
			report_null(leaf);
		add_level(shredder, is_later, leaf->max_definition - item.is_null);
		if (!item.is_null)
			pm_builder_add(&shredder->values, &item);
	}
}

static void
shred_variant(Shredder *shredder, const ChunkLeaf *leaf, PmCursor items)
{
	PmValue item = pm_unpack(&items, PM_STORAGE_BYTES);

	if (leaf->item > 0)
		item = pm_unpack(&items, PM_STORAGE_BYTES);
	add_level(shredder, 0, leaf->max_definition);
	pm_builder_add(&shredder->values, &item);
}

static void
gather_packed(Chunk *chunk, const ChunkRequest *request)
{
	const ChunkLeaf *leaf = chunk->leaf;
	bool			 is_array = leaf->field->type->kind == PM_ARRAY;
	Shredder shredder = {pm_buffer(chunk->arena), pm_buffer(chunk->arena)};

	pm_builder_init(&shredder.values, chunk->arena,
					pm_type_storage(leaf->type));
	for (int i = 0; i < request->nrows; i++)
	{
		PmValue value = pm_vector_value(request->column, row_at(request, i));

		if (value.is_null && leaf->field->type->not_null)
			report_null(leaf);
		if (value.is_null)
			add_level(&shredder, 0, 0);
		else if (is_array)
			shred_array(&shredder, leaf, pm_cursor(value.bytes));
		else
			shred_variant(&shredder, leaf, pm_cursor(value.bytes));
	}
	chunk->nlevels = (int) (shredder.definitions.length / sizeof(uint32_t));
	chunk->definitions = (uint32_t *) shredder.definitions.data;
	chunk->repetitions =
		is_array ? (uint32_t *) shredder.repetitions.data : NULL;
	chunk->nvalues = shredder.values.count;
	chunk->values = pm_builder_vector(&shredder.values);
}

/* The bytes of a number, or of the length that leads a byte array. */
static size_t
plain_width(const ChunkLeaf *leaf)
{
	if (leaf->physical == PARQUET_FIXED_ARRAY)
		return (size_t) leaf->fixed_length;
	return leaf->physical == PARQUET_INT64 || leaf->physical == PARQUET_DOUBLE
			   ? sizeof(int64_t)
			   : sizeof(int32_t);
}

/* Is a dictionary too large, or of no use by the end of the first page? */
static inline bool
gives_up(int nseen, int nentries, size_t size)
{
	return size > DICTIONARY_SIZE ||
		   (nseen == PAGE_ROWS && nentries > PAGE_ROWS / 8 * 7);
}

/* These two set the codes and the entries.  They return the bytes saved. */
static int64_t
code_numbers(Chunk *chunk, uint32_t *codes)
{
	const int64_t *numbers = chunk->values.int64s;
	size_t		   width = plain_width(chunk->leaf);
	int		  most = pm_min(chunk->nvalues, (int) (DICTIONARY_SIZE / width));
	int		  bits = bit_width((uint32_t) most) + 1;
	uint32_t  mask = (UINT32_C(1) << bits) - 1;
	uint32_t *slots = pm_new_array(chunk->arena, uint32_t, mask + 1);
	int64_t	 *entries = alloc_array(chunk, most + 1, sizeof(int64_t));
	int		  nentries = 0;

	for (int i = 0; i < chunk->nvalues; i++)
	{
		uint64_t hash = (uint64_t) numbers[i] * UINT64_C(0x9e3779b97f4a7c15);
		uint32_t slot = (uint32_t) (hash >> (64 - bits));

		while (slots[slot] != 0 && entries[slots[slot] - 1] != numbers[i])
			slot = (slot + 1) & mask;
		if (slots[slot] == 0)
		{
			entries[nentries++] = numbers[i];
			slots[slot] = (uint32_t) nentries;
		}
		codes[i] = slots[slot] - 1;
		if (gives_up(i + 1, nentries, nentries * width))
			return 0;
	}
	chunk->nentries = nentries;
	chunk->entries = (PmVector){PM_STORAGE_INT64, .int64s = entries};
	return (int64_t) ((chunk->nvalues - nentries) * width);
}

static int64_t
code_bytes(Chunk *chunk, uint32_t *codes)
{
	PmBytesSet set = pm_bytes_set(chunk->arena);
	size_t	   plain_size = 0;
	size_t	   size = 0;

	for (int i = 0; i < chunk->nvalues; i++)
	{
		PmBytes bytes = pm_vector_entry(&chunk->values, i);

		if (bytes.length > DICTIONARY_SIZE)
			return 0;
		if (i + LOOK_AHEAD < chunk->nvalues)
			__builtin_prefetch(
				pm_vector_entry(&chunk->values, i + LOOK_AHEAD).data);
		codes[i] = (uint32_t) pm_bytes_set_add(&set, bytes);
		plain_size += sizeof(int32_t) + bytes.length;
		size = set.members.count * sizeof(int32_t) + set.heap.length;
		if (gives_up(i + 1, set.members.count, size))
			return 0;
	}
	chunk->nentries = set.members.count;
	chunk->entries = (PmVector){PM_STORAGE_BYTES, .spans = set.members.items,
								.heap = set.heap.data};
	return (int64_t) (plain_size - size);
}

static int
code_width(const Chunk *chunk)
{
	return bit_width((uint32_t) chunk->nentries - 1);
}

static void
choose_dictionary(Chunk *chunk)
{
	uint32_t *codes;
	int64_t	  saved;

	if (chunk->nvalues == 0 || chunk->leaf->physical == PARQUET_BOOLEAN ||
		chunk->leaf->physical == PARQUET_FIXED_ARRAY)
		return;
	codes = alloc_array(chunk, chunk->nvalues, sizeof(uint32_t));
	saved = chunk->values.storage == PM_STORAGE_BYTES
				? code_bytes(chunk, codes)
				: code_numbers(chunk, codes);
	if (saved <= (int64_t) chunk->nvalues * code_width(chunk) / 8)
		return;
	chunk->codes = codes;
	chunk->entry_seen = pm_new_array(chunk->arena, int, chunk->nentries);
}

/* Appends numbers of "width" bits each, padded to a multiple of eight. */
static void
put_packed_run(PmBuffer *out, const uint32_t *numbers, int count, int width)
{
	size_t	 ngroups = ((size_t) count + 7) / 8;
	uint64_t word = 0;
	int		 filled = 0;
	uint8_t *at;

	if (count == 0)
		return;
	pm_put_varint(out, ngroups << 1 | 1);
	at = pm_buffer_fill(out, 0, ngroups * width);
	for (int i = 0; i < count; i++)
	{
		word |= (uint64_t) numbers[i] << filled;
		filled += width;
		memcpy(at, &word, sizeof(word)); /* may reach into the slack */
		at += filled / 8;
		word >>= filled & ~7;
		filled &= 7;
	}
}

static void
put_repeated_run(PmBuffer *out, uint32_t number, int count, int width)
{
	pm_put_varint(out, (uint64_t) count << 1);
	pm_buffer_append(out, &number, (size_t) (width + 7) / 8);
}

/* Parquet's hybrid of run lengths and bit packing. */
static void
put_hybrid(PmBuffer *out, const uint32_t *numbers, int count, int width)
{
	int unwritten = 0;

	for (int i = 0; i < count;)
	{
		int run = 1;

		while (i + run < count && numbers[i + run] == numbers[i])
			run++;
		if (run < 8 || run * width < 32)
		{
			i += 8;
			continue;
		}
		put_packed_run(out, numbers + unwritten, i - unwritten, width);
		put_repeated_run(out, numbers[i], run, width);
		unwritten = i += run;
	}
	put_packed_run(out, numbers + unwritten, count - unwritten, width);
}

/* Appends a page's levels, led by their length.  NULL means all are highest. */
static void
put_levels(PmBuffer *out, const uint32_t *levels, const Page *page, int highest)
{
	size_t	 start = out->length;
	uint32_t length;

	pm_buffer_extend(out, sizeof(length));
	if (levels == NULL)
		put_repeated_run(out, highest, page->nlevels, bit_width(highest));
	else
		put_hybrid(out, levels + page->first_level, page->nlevels,
				   bit_width(highest));
	length = (uint32_t) (out->length - start - sizeof(length));
	memcpy(out->data + start, &length, sizeof(length));
}

static bool
is_kept_in_millis(const PmType *type)
{
	return type->kind == PM_TIME ||
		   (pm_type_is_timestamp(type) && type->precision <= 3);
}

static void
put_numbers(PmBuffer *out, const ChunkLeaf *leaf, const int64_t *numbers,
			int count)
{
	size_t	 width = plain_width(leaf);
	uint8_t *at = pm_buffer_extend(out, count * width);
	bool	 in_millis = is_kept_in_millis(leaf->type);

	for (int i = 0; i < count; i++, at += width)
	{
		union
		{
			int64_t number;
			double	wide;
			float	single;
		} plain = {numbers[i]};

		if (leaf->physical == PARQUET_DOUBLE)
			plain.wide = pm_double_decode(numbers[i]);
		else if (leaf->physical == PARQUET_FLOAT)
			plain.single = (float) pm_double_decode(numbers[i]);
		else if (in_millis)
			plain.number = pm_floor_div(numbers[i], MICROS_PER_MILLI);
		memcpy(at, &plain, sizeof(plain)); /* may reach into the slack */
	}
}

static void
put_booleans(PmBuffer *out, const int64_t *numbers, int count)
{
	size_t	 size = ((size_t) count + 7) / 8;
	uint8_t *bits = pm_buffer_fill(out, 0, size);

	for (int i = 0; i < count; i++)
		bits[i / 8] |= (numbers[i] != 0) << i % 8;
}

static void
put_big_endian(PmBuffer *out, const PmInt128 *numbers, int count, int length)
{
	uint8_t *at = pm_buffer_extend(out, (size_t) count * length);

	for (int i = 0; i < count; i++)
		for (int byte = length - 1; byte >= 0; byte--)
			*at++ = (uint8_t) (numbers[i] >> 8 * byte);
}

static void
put_byte_arrays(PmBuffer *out, const PmVector *values, int count)
{
	for (int i = 0; i < count; i++)
	{
		PmBytes	 bytes = pm_vector_entry(values, i);
		uint32_t length = (uint32_t) bytes.length;

		if (i + LOOK_AHEAD < count)
			__builtin_prefetch(pm_vector_entry(values, i + LOOK_AHEAD).data);
		pm_buffer_append(out, &length, sizeof(length));
		pm_buffer_append(out, bytes.data, bytes.length);
	}
}

static void
put_plain(PmBuffer *out, const ChunkLeaf *leaf, PmVector values, int count)
{
	if (leaf->physical == PARQUET_BYTE_ARRAY)
		put_byte_arrays(out, &values, count);
	else if (leaf->physical == PARQUET_FIXED_ARRAY)
		put_big_endian(out, values.int128s, count, leaf->fixed_length);
	else if (leaf->physical == PARQUET_BOOLEAN)
		put_booleans(out, values.int64s, count);
	else
		put_numbers(out, leaf, values.int64s, count);
}

/* Compresses the body, and appends it to the chunk behind its header. */
static void
put_page(Chunk *chunk, ParquetPageType type, int count,
		 ParquetEncoding encoding)
{
	WireStruct header = {&chunk->out};
	WireStruct details;
	size_t	   start = chunk->out.length;

	pm_compress(pm_buffer_bytes(&chunk->body), &chunk->compressed);
	wire_i32(&header, 1, type);
	wire_i32(&header, 2, (int64_t) chunk->body.length);
	wire_i32(&header, 3, (int64_t) chunk->compressed.length);
	wire_i32(&header, 4,
			 (int32_t) pm_crc32(pm_buffer_bytes(&chunk->compressed)));
	details = wire_struct(&header, type == PARQUET_DATA_PAGE ? 5 : 7);
	wire_i32(&details, 1, count);
	wire_i32(&details, 2, encoding);
	if (type == PARQUET_DATA_PAGE)
	{
		wire_i32(&details, 3, PARQUET_RLE); /* of the two kinds of level */
		wire_i32(&details, 4, PARQUET_RLE);
	}
	wire_end(&details);
	wire_end(&header);
	chunk->uncompressed_size +=
		(int64_t) (chunk->out.length - start + chunk->body.length);
	pm_buffer_append(&chunk->out, chunk->compressed.data,
					 chunk->compressed.length);
	chunk->body.length = 0;
}

static ParquetEncoding
value_encoding(const Chunk *chunk)
{
	return chunk->codes ? PARQUET_PLAIN_DICTIONARY : PARQUET_PLAIN;
}

static void
put_page_body(Chunk *chunk, const Page *page)
{
	const ChunkLeaf *leaf = chunk->leaf;

	if (chunk->repetitions != NULL)
		put_levels(&chunk->body, chunk->repetitions, page, 1);
	if (leaf->max_definition > 0)
		put_levels(&chunk->body, chunk->definitions, page,
				   leaf->max_definition);
	if (chunk->codes != NULL)
	{
		pm_put_byte(&chunk->body, code_width(chunk));
		put_hybrid(&chunk->body, chunk->codes + page->first_value,
				   page->nvalues, code_width(chunk));
	}
	else if (page->nvalues > 0)
		put_plain(&chunk->body, leaf,
				  pm_vector_skip(&chunk->values, page->first_value),
				  page->nvalues);
}

static void
put_data_page(Chunk *chunk, Page *page)
{
	page->offset = chunk->offset + (int64_t) chunk->out.length;
	put_page(chunk, PARQUET_DATA_PAGE, page->nlevels, value_encoding(chunk));
	page->size = chunk->offset + (int64_t) chunk->out.length - page->offset;
}

/* Extends an empty page over as many whole rows as it should hold. */
static void
fill_page(const Chunk *chunk, Page *page)
{
	bool is_weighed =
		chunk->values.storage == PM_STORAGE_BYTES && chunk->codes == NULL;
	uint32_t present = (uint32_t) chunk->leaf->max_definition;
	size_t	 size = 0;

	if (!is_weighed && chunk->definitions == NULL)
	{
		page->nlevels = page->nvalues = page->nrows =
			pm_min(PAGE_ROWS, chunk->nlevels - page->first_level);
		return;
	}
	for (int level = page->first_level; level < chunk->nlevels; level++)
	{
		bool starts_row = !chunk->repetitions || chunk->repetitions[level] == 0;

		if (starts_row && (page->nrows == PAGE_ROWS || size >= PAGE_BYTES))
			break;
		page->nrows += starts_row;
		page->nlevels++;
		size += sizeof(int64_t);
		if (chunk->definitions && chunk->definitions[level] != present)
			continue;
		if (is_weighed)
			size +=
				chunk->values.spans[page->first_value + page->nvalues].length;
		page->nvalues++;
	}
}

static pm_kernel void
bound_numbers(const int64_t *numbers, Page *page)
{
	int64_t min = INT64_MAX;
	int64_t max = INT64_MIN;

	for (int i = 0; i < page->nvalues; i++)
	{
		min = pm_min(min, numbers[i]);
		max = pm_max(max, numbers[i]);
	}
	page->min = pm_number_value(min);
	page->max = pm_number_value(max);
}

/* The first byte decides most comparisons, and spares them a call. */
static inline int
compare_bytes(PmBytes a, PmBytes b)
{
	if (a.length > 0 && b.length > 0 && a.data[0] != b.data[0])
		return a.data[0] - b.data[0];
	return pm_bytes_compare(a, b);
}

static void
bound_byte_arrays(Chunk *chunk, Page *page)
{
	PmBytes min = pm_vector_entry(&chunk->values, page->first_value);
	PmBytes max = min;

	for (int i = page->first_value; i < page->first_value + page->nvalues; i++)
	{
		PmBytes bytes;

		if (chunk->codes != NULL)
		{
			if (chunk->entry_seen[chunk->codes[i]] == chunk->pages.count)
				continue;
			chunk->entry_seen[chunk->codes[i]] = chunk->pages.count;
		}
		bytes = pm_vector_entry(&chunk->values, i);
		if (compare_bytes(bytes, max) > 0)
			max = bytes;
		else if (compare_bytes(bytes, min) < 0)
			min = bytes;
	}
	page->min = pm_bytes_value(min);
	page->max = pm_bytes_value(max);
}

static void
bound_page(Chunk *chunk, Page *page)
{
	PmVector values;

	page->min = page->max = PM_NULL;
	if (page->nvalues == 0)
		return;
	values = pm_vector_skip(&chunk->values, page->first_value);
	if (values.storage == PM_STORAGE_BYTES)
		bound_byte_arrays(chunk, page);
	else if (values.storage == PM_STORAGE_INT64)
		bound_numbers(values.int64s, page);
	else
	{
		page->min = page->max = pm_number_value(values.int128s[0]);
		for (int i = 1; i < page->nvalues; i++)
		{
			page->min.number = pm_min(page->min.number, values.int128s[i]);
			page->max.number = pm_max(page->max.number, values.int128s[i]);
		}
	}
}

static void
put_pages(Chunk *chunk)
{
	Page next = {0};

	if (chunk->codes != NULL)
	{
		put_plain(&chunk->body, chunk->leaf, chunk->entries, chunk->nentries);
		put_page(chunk, PARQUET_DICTIONARY_PAGE, chunk->nentries,
				 PARQUET_PLAIN_DICTIONARY);
	}
	while (next.first_level < chunk->nlevels)
	{
		Page *page = PM_PUSH(chunk->arena, chunk->pages);

		*page = next;
		fill_page(chunk, page);
		put_page_body(chunk, page);
		bound_page(chunk,
				   page); /* before compression empties the CPU's cache */
		put_data_page(chunk, page);
		next.first_level += page->nlevels;
		next.first_value += page->nvalues;
		next.first_row += page->nrows;
	}
}

/*
 * Zeros of both signs are equal, so the format has a zero bound take in both.
 */
static PmValue
lower_bound(const Chunk *chunk, PmValue min)
{
	if (pm_type_is_float(chunk->leaf->type) && min.number == 0)
		min.number = pm_double_encode(-0.0);
	return pm_truncate_min(chunk->leaf->type, min, BOUND_LENGTH);
}

static PmValue
upper_bound(const Chunk *chunk, PmValue max)
{
	const PmType *type = chunk->leaf->type;

	if (pm_type_is_float(type) && max.number == pm_double_encode(-0.0))
		max.number = 0;
	return pm_truncate_max(chunk->arena, type, max, BOUND_LENGTH);
}

/* A bound as statistics hold it; empty for NULL.  It lasts until the next. */
static PmBytes
bound_bytes(Chunk *chunk, PmValue bound)
{
	PmInt128 number = bound.number; /* little-endian, so an int64_t too */

	if (bound.is_null || chunk->values.storage == PM_STORAGE_BYTES)
		return bound.is_null ? pm_bytes(NULL, 0) : bound.bytes;
	chunk->body.length = 0;
	put_plain(&chunk->body, chunk->leaf, (PmVector){.int128s = &number}, 1);
	return pm_buffer_bytes(&chunk->body);
}

static void
put_statistics(Chunk *chunk, WireStruct *owner, const PmColumnStats *stats)
{
	WireStruct statistics = wire_struct(owner, 12);
	PmValue	   max = upper_bound(chunk, stats->max);

	wire_i64(&statistics, 3, chunk->nlevels - chunk->nvalues);
	if (pm_bounds_are_usable(chunk->leaf->type, &max))
	{
		wire_binary(&statistics, 5, bound_bytes(chunk, max));
		wire_binary(&statistics, 6,
					bound_bytes(chunk, lower_bound(chunk, stats->min)));
	}
	wire_end(&statistics);
}

static void
put_page_count(PmBuffer *out, ParquetPageType type, ParquetEncoding encoding,
			   int count)
{
	WireStruct element = {out};

	wire_i32(&element, 1, type);
	wire_i32(&element, 2, encoding);
	wire_i32(&element, 3, count);
	wire_end(&element);
}

static void
put_column_metadata(Chunk *chunk, const PmColumnStats *stats, PmBuffer *out)
{
	const ChunkLeaf *leaf = chunk->leaf;
	WireStruct		 column = {out};

	wire_i32(&column, 1, leaf->physical);
	wire_list(&column, 2, WIRE_I32, 2);
	pm_put_zigzag(out, value_encoding(chunk));
	pm_put_zigzag(out, PARQUET_RLE);
	wire_list(&column, 3, WIRE_BINARY, leaf->depth);
	for (int i = 0; i < leaf->depth; i++)
		wire_put_binary(out, pm_cstring_bytes(leaf->path[i]));
	wire_i32(&column, 4, ZSTD_CODEC);
	wire_i64(&column, 5, chunk->nlevels);
	wire_i64(&column, 6, chunk->uncompressed_size);
	wire_i64(&column, 7, (int64_t) chunk->out.length);
	wire_i64(&column, 9, chunk->pages.items[0].offset);
	if (chunk->codes != NULL)
		wire_i64(&column, 11, chunk->offset); /* the dictionary's page */
	put_statistics(chunk, &column, stats);
	wire_list(&column, 13, WIRE_STRUCT, 1 + (chunk->codes != NULL));
	if (chunk->codes != NULL)
		put_page_count(out, PARQUET_DICTIONARY_PAGE, PARQUET_PLAIN_DICTIONARY,
					   1);
	put_page_count(out, PARQUET_DATA_PAGE, value_encoding(chunk),
				   chunk->pages.count);
	wire_end(&column);
}

#define for_each_page(page, chunk) \
	for (Page *page = (chunk)->pages.items; \
		 page < (chunk)->pages.items + (chunk)->pages.count; page++)

static void
put_offset_index(const Chunk *chunk, PmBuffer *out)
{
	WireStruct index = {out};

	wire_list(&index, 1, WIRE_STRUCT, chunk->pages.count);
	for_each_page(page, chunk)
	{
		WireStruct location = {out};

		wire_i64(&location, 1, page->offset);
		wire_i32(&location, 2, page->size);
		wire_i64(&location, 3, page->first_row);
		wire_end(&location);
	}
	wire_end(&index);
}

static int
boundary_order(const Chunk *chunk)
{
	PmStorage	storage = chunk->values.storage;
	const Page *previous = NULL;

	for_each_page(page, chunk)
	{
		if (page->nvalues == 0)
			continue;
		if (previous != NULL &&
			(pm_value_compare(storage, &previous->min, &page->min) > 0 ||
			 pm_value_compare(storage, &previous->max, &page->max) > 0))
			return BOUNDS_UNORDERED;
		previous = page;
	}
	return BOUNDS_ASCENDING;
}

/* An index needs bounds for every page that has a value. */
static void
put_column_index(Chunk *chunk, PmBuffer *out)
{
	WireStruct index = {out};

	for_each_page(page, chunk)
	{
		page->min = lower_bound(chunk, page->min);
		page->max = upper_bound(chunk, page->max);
		if (page->nvalues > 0 &&
			!pm_bounds_are_usable(chunk->leaf->type, &page->max))
			return;
	}
	wire_list(&index, 1, WIRE_TRUE, chunk->pages.count);
	for_each_page(page, chunk)
		pm_put_byte(out, page->nvalues == 0 ? WIRE_TRUE : WIRE_FALSE);
	wire_list(&index, 2, WIRE_BINARY, chunk->pages.count);
	for_each_page(page, chunk)
		wire_put_binary(out, bound_bytes(chunk, page->min));
	wire_list(&index, 3, WIRE_BINARY, chunk->pages.count);
	for_each_page(page, chunk)
		wire_put_binary(out, bound_bytes(chunk, page->max));
	wire_i32(&index, 4, boundary_order(chunk));
	wire_list(&index, 5, WIRE_I64, chunk->pages.count);
	for_each_page(page, chunk)
		pm_put_zigzag(out, page->nlevels - page->nvalues);
	wire_end(&index);
}

static int64_t
count_null_rows(const ChunkRequest *request)
{
	int64_t count = 0;

	for (int i = 0; request->column->nulls && i < request->nrows; i++)
		count += request->column->nulls[row_at(request, i)];
	return count;
}

PmBytes
pm_parquet_encode_chunk(PmArena *scratch, const ChunkRequest *request,
						ChunkMetadata *metadata)
{
	bool		  is_packed = pm_type_is_packed(request->leaf->field->type);
	PmColumnStats stats = pm_column_stats(scratch);
	Chunk		  chunk = {.arena = scratch,
						   .leaf = request->leaf,
						   .offset = request->offset,
						   .body = pm_buffer(scratch),
						   .compressed = pm_buffer(scratch),
						   .out = pm_buffer(scratch)};

	pm_assert(request->nrows > 0 && request->column->codes == NULL);
	if (is_packed)
		gather_packed(&chunk, request);
	else
		gather_scalars(&chunk, request);
	choose_dictionary(&chunk);
	put_pages(&chunk);

	for_each_page(page, &chunk)
	{
		pm_stats_include(&stats, chunk.values.storage, &page->min);
		pm_stats_include(&stats, chunk.values.storage, &page->max);
	}
	if (!is_packed)
	{
		pm_stats_include(request->stats, chunk.values.storage, &stats.min);
		pm_stats_include(request->stats, chunk.values.storage, &stats.max);
	}
	if (request->leaf->item == 0)
		request->stats->null_count += count_null_rows(request);

	metadata->uncompressed_size = chunk.uncompressed_size;
	put_column_metadata(&chunk, &stats, &metadata->column);
	put_offset_index(&chunk, &metadata->offset_index);
	put_column_index(&chunk, &metadata->column_index);
	return pm_buffer_bytes(&chunk.out);
}
