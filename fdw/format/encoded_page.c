/*
 * encoded_page.c
 *		Writes and reads the light encoding of a cached page.
 *
 * A page is a PmPageHeader, bit arrays (base/codec/bit_array.h) and a heap, so
 * any row can be fetched without its neighbours.  "nulls" has a 1 for each
 * NULL.  What "values" holds depends on the column:
 *
 *	INT64	the numbers
 *	INT128	their lower halves, signed; "high" has what must be added
 *	BYTES	codes, if the page has a dictionary; else the offset in the heap of
 *			each row's string, and one more for the end
 *
 * The dictionary is the file's, which is cached apart, or the page's own.  The
 * encoder makes one where the file has none and the strings repeat.
 *
 * These bytes are our own, and those from disk have passed their checksums, so
 * they are trusted.
 */
#define XXH_INLINE_ALL
#include <stdlib.h>
#include <xxhash.h>

#include "base/codec/bit_array.h"
#include "format/encoded_page.h"

_Static_assert(sizeof(PmPageHeader) <= PM_CACHE_HEAD_SIZE,
			   "finding a page on disk must also read its header");

/* A page's own dictionary is read whole even for one row, so it is small. */
#define MAX_OWN_ENTRIES 4096
#define MAX_OWN_BYTES	(64 * PM_KB)

/* It is given up once it has this many entries more than a row in four. */
#define TRIAL_ENTRIES 512

/* One this small is sorted, so that pages of the same strings have the same. */
#define MAX_SORTED_ENTRIES 256

/* Rows may share their bytes, which this encoding would write out for each. */
#define MAX_HEAP_SIZE (256 * PM_MB)

/* On disk, strings with no more than this between them are read together. */
#define MAX_GAP (4 * PM_KB)

/* Reading this many rows at once is reading in bulk. */
#define BULK_ROWS 64

#define CACHE_LINE 64
#define GUESSES	   4

void
pm_page_scratch_init(PmPageScratch *scratch, PmArena *arena)
{
	scratch->bytes = scratch->numbers = pm_buffer(arena);
	pm_builder_init(&scratch->entries, arena, PM_STORAGE_BYTES);
}

static void *
empty_room(PmBuffer *buffer, size_t size)
{
	buffer->length = 0;
	return pm_buffer_reserve(buffer, size);
}

/* A wide store that straddles two cache lines takes twice as long. */
static void *
aligned_room(PmBuffer *buffer, size_t size)
{
	uint8_t *room = empty_room(buffer, size + CACHE_LINE);

	return room + -(uintptr_t) room % CACHE_LINE;
}

/* Encoding */

typedef struct Encoder
{
	const PmVector *vector;
	PmPageHeader	header;
	PmBuffer	   *out;
	int64_t		   *numbers; /* room for one more than the rows */
	PmBuilder	   *entries;
	PmBytes			heap;
} Encoder;

static uint32_t
start_section(PmBuffer *out)
{
	size_t padding = pm_align8(out->length) - out->length;

	pm_buffer_fill(out, 0, padding);
	return (uint32_t) out->length;
}

static pm_kernel void
find_bounds(const int64_t *numbers, int count, int64_t *least, int64_t *most)
{
	int64_t low = numbers[0];
	int64_t high = numbers[0];

	for (int i = 1; i < count; i++)
	{
		low = pm_min(low, numbers[i]);
		high = pm_max(high, numbers[i]);
	}
	*least = low;
	*most = high;
}

/* Returns the greatest of the numbers. */
static int64_t
add_array(Encoder *encoder, const int64_t *numbers, int count,
		  PmPageArray *array)
{
	int64_t most;

	find_bounds(numbers, count, &array->base, &most);
	array->width = pm_bit_width((uint64_t) most - (uint64_t) array->base);
	array->offset = start_section(encoder->out);
	pm_bits_pack(
		numbers, count, array->base, array->width,
		pm_buffer_extend(encoder->out, pm_bit_bytes(count, array->width)));
	return most;
}

/* The slot of a NULL may hold anything, which must not widen the array. */
static int64_t
add_values(Encoder *encoder, const int64_t *numbers, PmPageArray *array)
{
	const uint8_t *nulls = encoder->vector->nulls;
	int			   count = encoder->header.count;
	const uint8_t *present = nulls ? memchr(nulls, 0, count) : NULL;
	int64_t		   filler = present ? numbers[present - nulls] : 0;

	if (nulls == NULL)
		return add_array(encoder, numbers, count, array);
	for (int i = 0; i < count; i++)
		encoder->numbers[i] = nulls[i] ? filler : numbers[i];
	return add_array(encoder, encoder->numbers, count, array);
}

static void
add_wide_numbers(Encoder *encoder)
{
	const PmInt128 *wide = encoder->vector->int128s;
	int64_t		   *numbers = encoder->numbers;

	for (int i = 0; i < encoder->header.count; i++)
		numbers[i] = (int64_t) wide[i];
	add_values(encoder, numbers, &encoder->header.values);
	for (int i = 0; i < encoder->header.count; i++)
		numbers[i] =
			(int64_t) (((PmUint128) wide[i] - (int64_t) wide[i]) >> 64);
	add_values(encoder, numbers, &encoder->header.high);
}

/* Sets the numbers to codes of new entries, unless there are too many. */
static bool
collect_entries(Encoder *encoder)
{
	uint16_t   table[2 * MAX_OWN_ENTRIES] = {0}; /* a code plus one, or 0 */
	PmBuilder *entries = encoder->entries;
	PmVector   known = {0};

	pm_builder_reset(entries, PM_STORAGE_BYTES);
	for (int row = 0; row < encoder->header.count; row++)
	{
		PmValue value = pm_vector_value(encoder->vector, row);
		size_t	at;

		encoder->numbers[row] = 0;
		if (value.is_null)
			continue;
		at = XXH3_64bits(value.bytes.data, value.bytes.length) %
			 pm_lengthof(table);
		while (table[at] != 0 &&
			   !pm_bytes_equal(pm_vector_entry(&known, table[at] - 1),
							   value.bytes))
			at = (at + 1) % pm_lengthof(table);
		if (table[at] == 0)
		{
			if (entries->count >=
					pm_min(TRIAL_ENTRIES + row / 4, MAX_OWN_ENTRIES) ||
				entries->heap.length + value.bytes.length > MAX_OWN_BYTES)
				return false;
			pm_builder_add(entries, &value);
			known = pm_builder_vector(entries);
			table[at] = (uint16_t) entries->count;
		}
		encoder->numbers[row] = table[at] - 1;
	}
	return entries->count > 0 && entries->count <= encoder->header.count / 4;
}

typedef struct NumberedEntry
{
	PmBytes bytes;
	int		code;
} NumberedEntry;

static int
compare_entries(const void *a, const void *b)
{
	return pm_bytes_compare(((const NumberedEntry *) a)->bytes,
							((const NumberedEntry *) b)->bytes);
}

/* Writes the entries again, in order, after those in their heap. */
static void
sort_entries(Encoder *encoder)
{
	PmBuilder	 *entries = encoder->entries;
	size_t		  size = entries->heap.length;
	uint8_t		 *sorted_heap = pm_buffer_reserve(&entries->heap, size);
	PmVector	  unsorted = pm_builder_vector(entries);
	NumberedEntry order[MAX_SORTED_ENTRIES];
	uint8_t		  codes[MAX_SORTED_ENTRIES];
	uint32_t	  offset = 0;

	for (int i = 0; i < entries->count; i++)
		order[i] = (NumberedEntry){pm_vector_entry(&unsorted, i), i};
	qsort(order, entries->count, sizeof(*order), compare_entries);
	for (int i = 0; i < entries->count; i++)
	{
		uint32_t length = (uint32_t) order[i].bytes.length;

		memcpy(sorted_heap + offset, order[i].bytes.data, length);
		((PmSpan *) entries->values.data)[i] = (PmSpan){offset, length};
		codes[order[i].code] = (uint8_t) i;
		offset += length;
	}
	memcpy(entries->heap.data, sorted_heap, size);
	for (int row = 0; row < encoder->header.count; row++)
		encoder->numbers[row] = codes[encoder->numbers[row]];
}

/* Its id is a hash, with a bit set that no counted id reaches. */
static void
add_own_dictionary(Encoder *encoder)
{
	PmPageHeader *header = &encoder->header;
	PmBuilder	 *entries = encoder->entries;
	PmBytes		  spans;

	if (entries->count <= MAX_SORTED_ENTRIES)
		sort_entries(encoder);
	add_values(encoder, encoder->numbers, &header->values);
	spans = pm_buffer_bytes(&entries->values);
	encoder->heap = pm_buffer_bytes(&entries->heap);
	header->dictionary = PM_OWN_DICTIONARY;
	header->own.count = entries->count;
	header->own.offset = start_section(encoder->out);
	header->own.id =
		XXH3_64bits_withSeed(encoder->heap.data, encoder->heap.length,
							 XXH3_64bits(spans.data, spans.length)) |
		UINT64_C(1) << 63;
	pm_buffer_append(encoder->out, spans.data, spans.length);
}

/* The heap is copied only if the strings do not already lie end to end. */
static bool
add_strings(Encoder *encoder)
{
	const PmVector *vector = encoder->vector;
	int				count = encoder->header.count;
	int64_t		   *offsets = encoder->numbers;
	uint32_t		start = vector->spans[0].offset;
	bool			is_compact = true;
	uint8_t		   *heap;

	offsets[0] = 0;
	for (int row = 0; row < count; row++)
	{
		PmSpan span = vector->spans[row];

		span.length *= !pm_vector_is_null(vector, row);
		is_compact &= span.length == 0 || span.offset == start + offsets[row];
		offsets[row + 1] = offsets[row] + span.length;
	}
	if (offsets[count] > MAX_HEAP_SIZE)
		return false;
	add_array(encoder, offsets, count + 1, &encoder->header.values);
	encoder->heap = pm_bytes(vector->heap + start, offsets[count]);
	if (is_compact)
		return true;

	heap = empty_room(&encoder->entries->heap, offsets[count]);
	for (int row = 0; row < count; row++)
		memcpy(heap + offsets[row], vector->heap + vector->spans[row].offset,
			   offsets[row + 1] - offsets[row]);
	encoder->heap.data = heap;
	return true;
}

static bool
add_column(Encoder *encoder)
{
	const PmVector *vector = encoder->vector;
	PmPageHeader   *header = &encoder->header;

	if (vector->storage == PM_STORAGE_INT64)
		header->greatest = add_values(encoder, vector->int64s, &header->values);
	else if (vector->storage == PM_STORAGE_INT128)
		add_wide_numbers(encoder);
	else if (header->dictionary != PM_NO_DICTIONARY)
	{
		for (int i = 0; i < header->count; i++)
			encoder->numbers[i] = vector->codes[i];
		add_values(encoder, encoder->numbers, &header->values);
	}
	else if (collect_entries(encoder))
		add_own_dictionary(encoder);
	else
		return add_strings(encoder);
	return true;
}

bool
pm_page_encode(const PmVector *vector, int count, int dictionary,
			   PmPageScratch *scratch, PmBytes parts[2])
{
	Encoder encoder = {
		.vector = vector,
		.out = &scratch->bytes,
		.numbers = empty_room(&scratch->numbers, (count + 1) * sizeof(int64_t)),
		.entries = &scratch->entries};
	PmPageHeader *header = &encoder.header;

	pm_assert(count > 0);
	memset(header, 0, sizeof(*header));
	header->count = count;
	header->dictionary = dictionary;
	empty_room(encoder.out, sizeof(*header));
	encoder.out->length = sizeof(*header);
	if (vector->nulls != NULL)
	{
		for (int i = 0; i < count; i++)
			encoder.numbers[i] = vector->nulls[i];
		add_array(&encoder, encoder.numbers, count, &header->nulls);
	}
	if (!add_column(&encoder))
		return false;
	header->heap_offset = start_section(encoder.out);
	header->heap_size = (uint32_t) encoder.heap.length;
	memcpy(encoder.out->data, header, sizeof(*header));
	parts[0] = pm_buffer_bytes(encoder.out);
	parts[1] = encoder.heap;
	return true;
}

/* Reading */

bool
pm_encoded_open(PmEncodedPage *page, PmPins *pins, PmArena *arena,
				PmCacheKey key, PmStorage storage, PmCachePriority priority)
{
	if (!pm_cached_page_open(pins, key, priority, &page->cached))
		return false;
	memcpy(&page->header, pm_cached_page_head(&page->cached),
		   sizeof(PmPageHeader));
	page->entries = (PmVector){.storage = storage};
	page->own = pm_buffer(arena);
	return true;
}

void
pm_encoded_close(PmEncodedPage *page)
{
	pm_cache_unpin(page->cached.pins, &page->cached.entry);
	pm_buffer_free(&page->own);
}

static bool
has_nulls(const PmEncodedPage *page)
{
	return page->header.nulls.width > 0 || page->header.nulls.base != 0;
}

/* Some numbers of an array.  They last until the scratch is next used. */
static bool
fetch_array(const PmEncodedPage *page, const PmPageArray *array, int first,
			int count, PmPageScratch *scratch, PmBitArray *out)
{
	size_t bit = (size_t) first * array->width;
	size_t end = pm_bit_bytes((size_t) first + count, array->width);

	pm_assert(first >= 0 && first + count <= page->header.count + 1);
	scratch->bytes.length = 0;
	*out =
		(PmBitArray){pm_cached_page_read(&page->cached, array->offset + bit / 8,
										 end - bit / 8, &scratch->bytes),
					 (int) (bit % 8), array->width, array->base};
	return out->bytes != NULL;
}

static bool
fetch_own_dictionary(PmEncodedPage *page)
{
	const PmPageHeader *header = &page->header;
	size_t				spans_size = header->heap_offset - header->own.offset;
	const uint8_t	   *spans =
		pm_cached_page_read(&page->cached, header->own.offset,
							spans_size + header->heap_size, &page->own);

	if (spans == NULL)
		return false;
	page->entries.spans = (const PmSpan *) spans;
	page->entries.heap = spans + spans_size;
	page->entries.nentries = (int) header->own.count;
	page->entries.dictionary_id = header->own.id;
	return true;
}

/* Reads the strings that the spans name, and points the spans at the copies. */
static bool
copy_strings(const PmEncodedPage *page, PmSpan *spans, int count,
			 PmBuffer *heap)
{
	heap->length = 0;
	for (int first = 0, end; first < count; first = end)
	{
		uint32_t from = spans[first].offset;
		uint32_t to = from;
		uint32_t shift = (uint32_t) heap->length - from;

		for (end = first; end < count && spans[end].offset - to <= MAX_GAP;
			 end++)
		{
			to = spans[end].offset + spans[end].length;
			spans[end].offset += shift;
		}
		if (pm_cached_page_read(&page->cached, page->header.heap_offset + from,
								to - from, heap) == NULL)
			return false;
	}
	return true;
}

static pm_kernel void
make_spans(const uint32_t *restrict starts, const uint32_t *restrict ends,
		   int count, PmSpan *restrict spans)
{
	for (int i = 0; i < count; i++)
		spans[i] = (PmSpan){starts[i], ends[i] - starts[i]};
}

static bool
read_strings(PmEncodedPage *page, PmBitArray offsets, PmSelection selection,
			 PmPageScratch *scratch, PmSpan *spans, PmBuffer *heap,
			 PmVector *out)
{
	size_t	  size = selection.count * sizeof(uint32_t) + PM_BUFFER_SLACK;
	uint32_t *starts = empty_room(&scratch->numbers, 2 * size);
	uint32_t *ends = starts + size / sizeof(uint32_t);

	pm_bits_unpack32(offsets, selection, starts);
	pm_bits_unpack32(pm_bits_skip(offsets, 1), selection, ends);
	make_spans(starts, ends, selection.count, spans);
	out->spans = spans;
	if (pm_cached_page_is_in_memory(&page->cached))
	{
		out->heap = pm_cached_page_read(&page->cached, page->header.heap_offset,
										page->header.heap_size, NULL);
		return true;
	}
	if (!copy_strings(page, spans, selection.count, heap))
		return false;
	out->heap = heap->data;
	return true;
}

static bool
read_wide_numbers(PmEncodedPage *page, int first, PmBitArray lower,
				  PmSelection selection, PmPageScratch *scratch, PmInt128 *out)
{
	int64_t *halves =
		empty_room(&scratch->numbers, selection.count * sizeof(int64_t));
	PmBitArray upper;

	pm_bits_unpack64(lower, selection, halves);
	for (int i = 0; i < selection.count; i++)
		out[i] = halves[i];
	if (page->header.high.width == 0 && page->header.high.base == 0)
		return true;
	if (!fetch_array(page, &page->header.high, first,
					 pm_selection_span(selection), scratch, &upper))
		return false;
	pm_bits_unpack64(upper, selection, halves);
	for (int i = 0; i < selection.count; i++)
		out[i] = (PmInt128) (out[i] + ((PmUint128) halves[i] << 64));
	return true;
}

static bool
read_values(PmEncodedPage *page, int first, PmSelection selection,
			PmPageScratch *scratch, PmBuilder *room, PmVector *out)
{
	PmStorage storage = page->entries.storage;
	bool	  has_offsets = storage == PM_STORAGE_BYTES &&
					   page->header.dictionary == PM_NO_DICTIONARY;
	void	  *slots = aligned_room(&room->values,
									selection.count * pm_storage_width(storage));
	PmBitArray values;

	if (!fetch_array(page, &page->header.values, first,
					 pm_selection_span(selection) + has_offsets, scratch,
					 &values))
		return false;
	if (has_offsets)
		return read_strings(page, values, selection, scratch, slots,
							&room->heap, out);
	if (storage == PM_STORAGE_BYTES)
	{
		pm_bits_unpack32(values, selection, slots);
		out->codes = slots;
		return true;
	}
	out->int64s = slots;
	if (storage == PM_STORAGE_INT128)
		return read_wide_numbers(page, first, values, selection, scratch,
								 slots);
	pm_bits_unpack64(values, selection, slots);
	return true;
}

static bool
read_rows(PmEncodedPage *page, int first, PmSelection selection,
		  PmPageScratch *scratch, PmBuilder *room, PmVector *out)
{
	PmBitArray nulls;

	pm_assert(selection.count > 0 &&
			  first + pm_selection_span(selection) <= page->header.count);
	if (page->header.dictionary == PM_OWN_DICTIONARY &&
		page->entries.spans == NULL && !fetch_own_dictionary(page))
		return false;
	*out = page->entries;
	out->nulls = NULL;
	if (has_nulls(page))
	{
		if (!fetch_array(page, &page->header.nulls, first,
						 pm_selection_span(selection), scratch, &nulls))
			return false;
		out->nulls = empty_room(&room->nulls, selection.count);
		pm_bits_unpack_flags(nulls, selection, room->nulls.data);
	}
	return read_values(page, first, selection, scratch, room, out);
}

bool
pm_encoded_read(PmEncodedPage *page, int first, PmSelection selection,
				PmPageScratch *scratch, PmBuilder *room, PmVector *out)
{
	pm_cached_page_use(&page->cached, selection.count >= BULK_ROWS);
	return read_rows(page, first, selection, scratch, room, out);
}

void
pm_encoded_prefetch(const PmEncodedPage *page, int row)
{
	const PmPageArray *values = &page->header.values;

	if (pm_cached_page_is_in_memory(&page->cached))
		__builtin_prefetch(pm_cached_page_read(
			&page->cached, values->offset + (size_t) row * values->width / 8, 0,
			NULL));
}

bool
pm_encoded_keep_passing(PmEncodedPage *page, int first, int count,
						const PmNumberTest *test, PmPageScratch *scratch,
						uint8_t *mask)
{
	PmBitArray array;

	pm_assert(page->entries.storage == PM_STORAGE_INT64);
	pm_cached_page_use(&page->cached, count >= BULK_ROWS);
	if (!fetch_array(page, &page->header.nulls, first, count, scratch, &array))
		return false;
	pm_bits_keep_passing(array, count, &(PmNumberTest){0, 0}, mask);
	if (!fetch_array(page, &page->header.values, first, count, scratch, &array))
		return false;
	pm_bits_keep_passing(array, count, test, mask);
	return true;
}

/* Searching */

/* The answer lies from "low" to "high". */
typedef struct Search
{
	PmEncodedPage *page;
	PmPageScratch *scratch;
	const PmValue *value;
	PmSearchSide   side;
	int			   low;
	int			   high;
	PmValue		   seen; /* by the last probe */
	bool		   is_lost;
} Search;

/* Narrows the search by a row.  Returns whether the answer lies after it. */
static bool
probe(Search *search, int row)
{
	PmVector vector;
	bool	 is_before;

	if (!read_rows(search->page, row, (PmSelection){1, NULL}, search->scratch,
				   &search->scratch->entries, &vector))
	{
		search->is_lost = true;
		search->high = search->low;
		return false;
	}
	search->seen = pm_vector_value(&vector, 0);
	is_before = pm_value_compare(vector.storage, &search->seen, search->value) <
				(search->side == PM_ABOVE);
	*(is_before ? &search->low : &search->high) = row + is_before;
	return is_before;
}

/* Probes ever further from one end, until it passes the answer. */
static void
gallop(Search *search, bool upwards)
{
	for (int step = 1; step <= search->high - search->low; step *= 2)
		if (probe(search, upwards ? search->low + step - 1
								  : search->high - step) != upwards)
			return;
}

/* Keys are mostly spread evenly, so that each guess lands far closer. */
static void
interpolate(Search *search)
{
	const PmPageHeader *header = &search->page->header;
	PmInt128			least = header->values.base;
	PmInt128			target = search->value->number;
	double density = header->count / (double) (header->greatest - least + 1);
	double guess;
	bool   upwards = true;

	target = pm_min(target, PM_INT128_MAX - 1) + (search->side == PM_ABOVE);
	if (target <= least || target > header->greatest)
	{
		search->low = search->high =
			target <= least ? search->low : search->high;
		return;
	}
	guess = (double) (target - least) * density;
	for (int i = 0; i < GUESSES && search->low < search->high; i++)
	{
		int row = (int) pm_max(search->low, pm_min(guess, search->high - 1));

		upwards = probe(search, row);
		guess = row + (double) (target - search->seen.number) * density;
	}
	gallop(search, upwards);
}

bool
pm_encoded_search(PmEncodedPage *page, int *low, int high, const PmValue *value,
				  PmSearchSide side, bool is_near, PmPageScratch *scratch)
{
	Search search = {page, scratch, value, side, *low, high};

	pm_cached_page_use(&page->cached, false);
	if (is_near)
		gallop(&search, true);
	else if (page->entries.storage == PM_STORAGE_INT64 && !has_nulls(page) &&
			 !value->is_null)
		interpolate(&search);
	while (search.low < search.high)
		probe(&search, search.low + (search.high - search.low) / 2);
	*low = search.low;
	return !search.is_lost;
}
