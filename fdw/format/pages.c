/*
 * pages.c
 *		Holds a column's decoded pages, and shares them through the page cache.
 *
 * A page is cached in the light encoding of encoded_page.c.  A dictionary is
 * cached apart from the pages that refer to it, as a DictionaryHeader and the
 * three buffers of the builder that it was decoded into, and is read in place.
 *
 * A page that will not be cached is decoded only up to the last row that was
 * planned.  If a later row is asked for after all, the rest is held apart.
 */
#include "format/pages.h"
#include "base/host.h"
#include "base/limits.h"

#define MAX_SPARE_BYTES (32 * PM_MB)

/* Encoding is wasted on a full cache, so a scan then offers only so often. */
#define OFFER_EVERY 16

/* A scan offers this much of the columns that have not been read before. */
#define FIRST_READ_BYTES (4 * PM_MB)

#define SMALL_PAGE_SIZE (128 * PM_KB)

/* A page of which more than a row in so many is planned is decoded whole. */
#define SPARSE_ROWS 8

typedef enum PageKind
{
	DATA_PAGE,
	DICTIONARY_PAGE
} PageKind;

typedef struct DictionaryHeader
{
	int64_t	 count;
	uint32_t nulls_size;
	uint32_t values_size;
} DictionaryHeader;

static int64_t
builder_bytes(const PmBuilder *builder)
{
	return (int64_t) (builder->nulls.capacity + builder->values.capacity +
					  builder->heap.capacity);
}

/* A page with a builder.  If an error loses it, the context's arena has it. */
static PmHeldPage *
take_spare_page(PmColumn *column)
{
	PmReadContext *context = column->reader->context;
	PmStorage	   storage = pm_type_storage(column->type);
	PmHeldPage	  *held = context->spare_pages[storage];

	if (held == NULL)
	{
		held = pm_new(context->arena, PmHeldPage);
		pm_builder_init(&held->builder, context->arena, storage);
	}
	context->spare_pages[storage] = held->next_spare;
	context->spare_bytes -= builder_bytes(&held->builder);
	pm_builder_reset(&held->builder, storage);
	held->column = column;
	held->dictionary = PM_NO_DICTIONARY;
	return held;
}

static void
recycle_page(PmReadContext *context, PmHeldPage *held)
{
	PmHeldPage **spares = &context->spare_pages[held->builder.storage];

	context->held_bytes -= held->private_bytes;
	held->private_bytes = 0;
	if (context->spare_bytes + builder_bytes(&held->builder) > MAX_SPARE_BYTES)
		pm_builder_free(&held->builder);
	context->spare_bytes += builder_bytes(&held->builder);
	held->next_spare = *spares;
	*spares = held;
}

static void
drop_page(PmReader *reader, PmHeldPage *held)
{
	if (held->kind == PM_HELD_DECODED)
	{
		recycle_page(reader->context, held);
		return;
	}
	if (held->kind == PM_HELD_DICTIONARY)
		pm_cache_unpin(reader->pins, &held->entry);
	else
	{
		pm_encoded_close(&held->encoded);
		if (held->decoded != NULL)
			recycle_page(reader->context, held->decoded);
	}
	pm_free(held);
}

void
pm_column_close(PmColumn *column)
{
	for (int i = 0; i < column->pages.count; i++)
		drop_page(column->reader, column->pages.items[i]);
	for (int i = 0; i < column->dictionaries.count; i++)
		drop_page(column->reader, column->dictionaries.items[i]);
}

PmCacheKey
pm_column_key(const PmColumn *column)
{
	return column->key;
}

/* Makes a vector of what was just decoded. */
static void
adopt_decoded(PmHeldPage *held)
{
	held->page.vector = pm_builder_vector(&held->builder);
	held->page.vector.nentries = held->builder.count;
	held->private_bytes = builder_bytes(&held->builder);
	held->column->reader->context->held_bytes += held->private_bytes;
}

/* Dictionaries */

static PmHeldPage *
find_cached_dictionary(PmColumn *column, int dictionary)
{
	PmReader			   *reader = column->reader;
	const DictionaryHeader *header;
	const uint8_t		   *values;
	PmHeldPage			   *held;
	PmCacheEntry			entry;

	if (!pm_reader_uses_cache(reader) ||
		!pm_cache_find(
			reader->pins, PM_PAGE_CACHE,
			pm_key_numbered(column->key, DICTIONARY_PAGE, dictionary),
			reader->options->priority, &entry))
		return NULL;
	header = entry.data;
	values = (const uint8_t *) (header + 1) + pm_align8(header->nulls_size);

	held = pm_alloc(reader->arena, sizeof(PmHeldPage));
	held->kind = PM_HELD_DICTIONARY;
	held->entry = entry;
	held->page.vector = (PmVector){
		.storage = pm_type_storage(column->type),
		.nentries = (int) header->count,
		.nulls = header->nulls_size ? (const uint8_t *) (header + 1) : NULL,
		.int64s = (const int64_t *) values,
		.heap = values + pm_align8(header->values_size)};
	return held;
}

static void
offer_dictionary(const PmHeldPage *held, int dictionary)
{
	PmReader		*reader = held->column->reader;
	const PmBuilder *builder = &held->builder;
	DictionaryHeader header = {builder->count, (uint32_t) builder->nulls.length,
							   (uint32_t) builder->values.length};
	PmBytes			 parts[] = {
				 pm_bytes(&header, sizeof(header)), pm_buffer_bytes(&builder->nulls),
				 pm_buffer_bytes(&builder->values), pm_buffer_bytes(&builder->heap)};

	if (pm_reader_uses_cache(reader))
		pm_cache_insert(
			reader->pins, PM_PAGE_CACHE,
			pm_key_numbered(held->column->key, DICTIONARY_PAGE, dictionary),
			reader->options->priority, parts, pm_lengthof(parts), NULL);
}

static void
hold_dictionary(PmColumn *column, PmHeldPage *held, int dictionary)
{
	held->dictionary = dictionary;
	held->page.end_row = 0;
	held->page.vector.dictionary_id = pm_new_dictionary_id();
	*PM_PUSH(column->reader->arena, column->dictionaries) = held;
}

/* A dictionary that is held or cached, or NULL. */
static PmHeldPage *
find_dictionary(PmColumn *column, int dictionary, int64_t until)
{
	PmHeldPage *held = NULL;

	for (int i = 0; i < column->dictionaries.count; i++)
		if (column->dictionaries.items[i]->dictionary == dictionary)
			held = column->dictionaries.items[i];
	if (held == NULL &&
		(held = find_cached_dictionary(column, dictionary)) != NULL)
		hold_dictionary(column, held, dictionary);
	if (held != NULL)
		held->page.end_row = pm_max(held->page.end_row, until);
	return held;
}

bool
pm_column_has_dictionary(PmColumn *column, int dictionary, int64_t until)
{
	return find_dictionary(column, dictionary, until) != NULL;
}

const PmVector *
pm_column_dictionary(PmColumn *column, int dictionary, int64_t until)
{
	PmReader   *reader = column->reader;
	PmHeldPage *held = find_dictionary(column, dictionary, until);

	if (held != NULL)
		return &held->page.vector;
	held = take_spare_page(column);
	if (!column->format->decode_dictionary(column, dictionary, &held->builder))
	{
		recycle_page(reader->context, held);
		return NULL;
	}
	adopt_decoded(held);
	offer_dictionary(held, dictionary);
	hold_dictionary(column, held, dictionary);
	held->page.end_row = until;
	return &held->page.vector;
}

/* Finding and decoding pages */

/* The index of the first held page that ends after the row. */
static int
page_index(const PmColumn *column, int64_t row)
{
	int low = 0;
	int high = column->pages.count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (column->pages.items[middle]->page.end_row <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const PmPage *
find_held(const PmColumn *column, int64_t row)
{
	int at = page_index(column, row);

	if (at == column->pages.count ||
		column->pages.items[at]->page.first_row > row)
		return NULL;
	return &column->pages.items[at]->page;
}

/* The extent's rows around one that is not held, up to the nearest that are. */
static PmRowRange
unheld_rows(const PmColumn *column, const PmExtent *extent, int64_t row)
{
	PmHeldPage *const *pages = column->pages.items;
	int				   at = page_index(column, row);
	PmRowRange		   rows = {extent->first_row, extent->end_row};

	if (at > 0)
		rows.first = pm_max(rows.first, pages[at - 1]->page.end_row);
	if (at < column->pages.count)
		rows.end = pm_min(rows.end, pages[at]->page.first_row);
	return rows;
}

static bool
is_whole(const PmExtent *extent, PmRowRange rows)
{
	return rows.first == extent->first_row && rows.end == extent->end_row;
}

static const PmPage *
hold_page(PmColumn *column, PmHeldPage *held, PmRowRange rows)
{
	int at = page_index(column, rows.first);

	pm_assert(find_held(column, rows.first) == NULL);
	held->page.first_row = rows.first;
	held->page.end_row = rows.end;
	held->page.is_encoded = held->kind == PM_HELD_ENCODED;

	(void) PM_PUSH(column->reader->arena, column->pages);
	memmove(&column->pages.items[at + 1], &column->pages.items[at],
			(column->pages.count - 1 - at) * sizeof(PmHeldPage *));
	column->pages.items[at] = held;
	return &held->page;
}

static void
check_row_count(const PmColumn *column, const PmExtent *extent, int count)
{
	int64_t rows = extent->end_row - extent->first_row;

	pm_check(count == rows || count == rows - extent->unwanted,
			 "a page of column \"%s\" has the wrong number of rows",
			 column->name);
}

static PmPageCounters *
counters_of(const PmReader *reader)
{
	static PmPageCounters unwanted;

	return reader->options->counters ? reader->options->counters : &unwanted;
}

/* Opens a page in the cache, or returns NULL. */
static PmHeldPage *
find_encoded(PmColumn *column, const PmExtent *extent)
{
	PmReader   *reader = column->reader;
	PmHeldPage *held;

	if (!pm_reader_uses_cache(reader))
		return NULL;
	held = pm_alloc(reader->arena, sizeof(PmHeldPage));
	if (!pm_encoded_open(
			&held->encoded, reader->pins, reader->arena,
			pm_key_numbered(column->key, DATA_PAGE, extent->first_row),
			pm_type_storage(column->type), reader->options->priority))
	{
		pm_free(held);
		return NULL;
	}
	held->column = column;
	held->kind = PM_HELD_ENCODED;
	held->dictionary = held->encoded.header.dictionary;
	held->is_lost = false;
	held->decoded = NULL;
	check_row_count(column, extent, held->encoded.header.count);
	return held;
}

/* Joins the page to its dictionary and holds it; NULL if that has not come. */
static const PmPage *
hold_encoded(PmColumn *column, PmHeldPage *held, const PmExtent *extent)
{
	if (held->dictionary >= 0)
	{
		const PmVector *entries =
			pm_column_dictionary(column, held->dictionary, extent->end_row);

		if (entries == NULL)
		{
			drop_page(column->reader, held);
			return NULL;
		}
		held->encoded.entries = *entries;
	}
	if (pm_cached_page_is_in_memory(&held->encoded.cached))
		counters_of(column->reader)->memory_hits++;
	else
		counters_of(column->reader)->disk_hits++;
	return hold_page(column, held,
					 (PmRowRange){extent->first_row, extent->end_row});
}

/* Has an earlier reader, in any session, decoded a page of this column? */
static bool
is_read_again(PmColumn *column)
{
	if (column->readers == 0)
		column->readers = pm_cache_count(column->key);
	return column->readers > 1;
}

/*
 * Caching a page costs about as much as decoding it from a local file.  So a
 * large scan of such files is cached only once it proves not to be a one-off.
 */
static bool
is_worth_offering(PmColumn *column)
{
	PmReadContext *context = column->reader->context;

	if (!pm_reader_uses_cache(column->reader))
		return false;
	if (context->options.priority == PM_PRIORITY_HIGH)
		return true;
	if (context->unoffered > 0)
		return false;
	return context->options.caches_first_read || is_read_again(column) ||
		   context->offered_bytes < FIRST_READ_BYTES ||
		   !pm_file_is_local(column->reader->file);
}

/* A large page is not worth its memory for the sake of a stray row or two. */
static bool
is_hot(const PmColumn *column, const PmExtent *extent, size_t size)
{
	const PmReadOptions *options = column->reader->options;
	bool				 is_small = size <= SMALL_PAGE_SIZE;

	if (options->expects_lookups)
		return is_small;
	return (options->priority == PM_PRIORITY_HIGH || column->readers > 1) &&
		   (is_small || extent->first_row == column->decoded_until);
}

static void
offer_page(const PmHeldPage *held, const PmExtent *extent)
{
	PmColumn	  *column = held->column;
	PmReadContext *context = column->reader->context;
	PmBytes		   parts[2];
	size_t		   size;

	if (!pm_page_encode(&held->page.vector, held->builder.count,
						held->dictionary, &context->page_scratch, parts))
		return;
	size = pm_parts_size(parts, pm_lengthof(parts));
	context->offered_bytes += (int64_t) size;
	if (!pm_cached_page_insert(
			column->reader->pins,
			pm_key_numbered(column->key, DATA_PAGE, extent->first_row),
			context->options.priority, is_hot(column, extent, size), parts,
			pm_lengthof(parts)) &&
		!pm_cache_has_spare_room())
		context->unoffered = OFFER_EVERY - 1;
}

/* Decodes a page, and may offer it to the cache.  NULL while waiting. */
static PmHeldPage *
decode_page(PmColumn *column, const PmExtent *extent, bool offers)
{
	PmReader	   *reader = column->reader;
	PmHeldPage	   *held = take_spare_page(column);
	PmVector	   *vector = &held->page.vector;
	const PmVector *entries = NULL;

	if (!column->format->decode(column, extent, &held->builder,
								&held->dictionary) ||
		(held->dictionary != PM_NO_DICTIONARY &&
		 (entries = pm_column_dictionary(column, held->dictionary,
										 extent->end_row)) == NULL))
	{
		recycle_page(reader->context, held);
		return NULL;
	}
	check_row_count(column, extent, held->builder.count);
	adopt_decoded(held);
	if (entries != NULL)
	{
		PmVector codes = *vector;

		*vector = *entries;
		vector->nulls = codes.nulls;
		vector->codes = (const uint32_t *) codes.int64s;
	}
	if (offers)
		offer_page(held, extent);
	else if (reader->context->unoffered > 0)
		reader->context->unoffered--;
	column->decoded_until = extent->end_row;
	counters_of(reader)->decoded++;
	pm_io_progress(reader->context->io);
	return held;
}

static bool
locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	if (!column->format->locate(column, row, extent))
		return false;
	extent->unwanted = 0;
	if (extent->first_row == extent->end_row)
		return true;
	pm_check(extent->first_row <= row && row < extent->end_row,
			 "the pages of column \"%s\" are out of order", column->name);
	if (extent->end_row - extent->first_row > PM_MAX_PAGE_ROWS)
		pm_error(PM_ERROR_LIMIT, "a page of file \"%s\" has more than %d rows",
				 pm_file_path(column->reader->file), PM_MAX_PAGE_ROWS);
	return true;
}

/* How many of an extent's last rows no plan wants, if this row was planned. */
static int
count_unwanted(PmColumn *column, const PmExtent *extent, int64_t row)
{
	const PmRows *wanted = &column->wanted;
	int			  at = pm_rows_find(wanted, row);

	if (column->reads_past_plan || at == wanted->count ||
		wanted->items[at].first > row)
		return 0;
	return (int) pm_max(extent->end_row - wanted->items[at].end, 0);
}

/* Holds those of some rows of an extent that it decodes, "row" among them. */
static const PmPage *
hold_decoded(PmColumn *column, PmExtent *extent, PmRowRange rows, int64_t row)
{
	bool		offers = is_worth_offering(column);
	PmHeldPage *held;

	column->reads_past_plan |= extent->end_row == column->decoded_until;
	if (!offers)
		extent->unwanted = count_unwanted(column, extent, row);
	if ((held = decode_page(column, extent, offers)) == NULL)
		return NULL;
	rows.end = pm_min(rows.end, extent->first_row + held->builder.count);
	if (rows.first > extent->first_row)
		held->page.vector = pm_vector_skip(
			&held->page.vector, (int) (rows.first - extent->first_row));
	return hold_page(column, held, rows);
}

static const PmPage *
load_page(PmColumn *column, int64_t row)
{
	static const PmPage past_the_end = {0};
	PmReader		   *reader = column->reader;
	PmHeldPage		   *held;
	PmExtent			extent;
	PmRowRange			rows;

	pm_check_interrupts();
	if (!locate(column, row, &extent))
		return NULL;
	if (extent.first_row == extent.end_row)
	{
		pm_check(row >= reader->row_count, "it ends before its last row");
		return &past_the_end;
	}
	rows = unheld_rows(column, &extent, row);
	if (is_whole(&extent, rows) &&
		(held = find_encoded(column, &extent)) != NULL)
		return hold_encoded(column, held, &extent);
	return hold_decoded(column, &extent, rows, row);
}

const PmPage *
pm_column_hold(PmColumn *column, int64_t row)
{
	const PmPage *page = find_held(column, row);
	PmFileScope	  scope;

	if (page != NULL)
		return page;
	pm_scope_enter(&scope, pm_file_path(column->reader->file));
	page = load_page(column, row);
	pm_scope_leave(&scope);
	return page;
}

/* Reading pages */

/* Is the page to be read from the cache? */
static inline bool
is_in_cache(const PmHeldPage *held)
{
	return held->page.is_encoded && !held->is_lost;
}

static PmPageScratch *
scratch_of(const PmHeldPage *held)
{
	return &held->column->reader->context->page_scratch;
}

/* Vectors that were read from the encoded page stay good. */
static void
stand_in(PmHeldPage *held, PmHeldPage *decoded)
{
	held->decoded = decoded;
	held->page.vector = decoded->page.vector;
	held->page.is_encoded = false;
}

/* Gives a vector to a page that the cache has lost.  False while waiting. */
static bool
ensure_vector(PmHeldPage *held)
{
	PmColumn   *column = held->column;
	PmHeldPage *decoded = NULL;
	PmFileScope scope;
	PmExtent	extent;

	if (!held->page.is_encoded)
		return true;
	held->is_lost = true;
	pm_scope_enter(&scope, pm_file_path(column->reader->file));
	if (locate(column, held->page.first_row, &extent))
		decoded = decode_page(column, &extent, is_worth_offering(column));
	pm_scope_leave(&scope);
	if (decoded != NULL)
		stand_in(held, decoded);
	return decoded != NULL;
}

static inline int
slot_of(const PmPage *page, int64_t row, int count)
{
	pm_assert(page->first_row <= row && row + count <= page->end_row);
	return (int) (row - page->first_row);
}

bool
pm_page_read(const PmPage *page, int64_t first, PmSelection selection,
			 PmBuilder *room, PmVector *out)
{
	PmHeldPage *held = (PmHeldPage *) page;
	int			slot = slot_of(page, first, pm_selection_span(selection));
	PmVector	rest;

	if (is_in_cache(held) && pm_encoded_read(&held->encoded, slot, selection,
											 scratch_of(held), room, out))
		return true;
	if (!ensure_vector(held))
		return false;
	rest = pm_vector_skip(&page->vector, slot);
	*out = pm_vector_gather(&rest, selection, room);
	return true;
}

void
pm_page_prefetch(const PmPage *page, int64_t row)
{
	const PmHeldPage *held = (const PmHeldPage *) page;

	if (is_in_cache(held))
		pm_encoded_prefetch(&held->encoded, slot_of(page, row, 1));
}

bool
pm_page_keep_passing(const PmPage *page, int64_t first, int count,
					 const PmNumberTest *test, uint8_t *mask)
{
	PmHeldPage *held = (PmHeldPage *) page;
	int			slot = slot_of(page, first, count);

	if (is_in_cache(held) &&
		pm_encoded_keep_passing(&held->encoded, slot, count, test,
								scratch_of(held), mask))
		return true;
	if (!ensure_vector(held))
		return false;
	for (int i = 0; i < count; i++)
		if (pm_vector_is_null(&page->vector, slot + i) ||
			!pm_number_passes(test, page->vector.int64s[slot + i]))
			mask[i / 8] &= (uint8_t) ~(1 << i % 8);
	return true;
}

bool
pm_page_search(const PmPage *page, PmRowRange *rows, const PmValue *value,
			   PmSearchSide side, bool is_near)
{
	PmHeldPage *held = (PmHeldPage *) page;
	int			low = slot_of(page, rows->first, 0);
	int			high = slot_of(page, rows->end, 0);
	int			found = low;

	if (!is_in_cache(held) ||
		!pm_encoded_search(&held->encoded, &found, high, value, side, is_near,
						   scratch_of(held)))
	{
		if (!ensure_vector(held))
			return false;
		found = pm_search(&page->vector, low, high, value, side);
	}
	rows->first = page->first_row + found;
	return true;
}

const PmPage *
pm_column_page(PmColumn *column, int64_t row)
{
	const PmPage *page = pm_column_hold(column, row);
	PmHeldPage	 *whole;

	if (page == NULL || !page->is_encoded)
		return page;
	whole = take_spare_page(column);
	if (pm_page_read(
			page, page->first_row,
			(PmSelection){(int) (page->end_row - page->first_row), NULL},
			&whole->builder, &whole->page.vector) &&
		page->is_encoded)
		stand_in((PmHeldPage *) page, whole);
	else
		recycle_page(column->reader->context, whole);
	return page->is_encoded ? NULL : page;
}

/* Planning and releasing */

/* Notes how far a plan's rows, from this one on, reach into an extent. */
static void
note_wanted(PmColumn *column, const PmExtent *extent, const PmRows *rows,
			int64_t row)
{
	PmRowRange reach = {extent->first_row, row};
	int64_t	   count = 0;

	for (int at = pm_rows_find(rows, row);
		 at < rows->count && rows->items[at].first < extent->end_row; at++)
	{
		reach.end = pm_min(rows->items[at].end, extent->end_row);
		count += reach.end - pm_max(rows->items[at].first, row);
	}
	if (count * SPARSE_ROWS > extent->end_row - extent->first_row)
		reach.end = extent->end_row;
	if (column->wanted.count == 0 ||
		column->wanted.items[column->wanted.count - 1].first <= reach.first)
		pm_rows_add(&column->wanted, reach.first, reach.end);
	else
		pm_rows_unite(&column->wanted, &(PmRows){.items = &reach, .count = 1});
}

/* Plans the page of a row.  Returns the row after it, or -1 while waiting. */
static int64_t
plan_page(PmColumn *column, const PmRows *rows, int64_t row)
{
	const PmPage *page = find_held(column, row);
	PmHeldPage	 *cached = NULL;
	PmExtent	  extent;

	if (page != NULL)
		return page->end_row;
	pm_check_interrupts();
	if (!locate(column, row, &extent))
		return -1;
	pm_check(extent.end_row > row, "it ends before its last row");
	if (is_whole(&extent, unheld_rows(column, &extent, row)))
		cached = find_encoded(column, &extent);
	if (cached == NULL || hold_encoded(column, cached, &extent) == NULL)
	{
		column->format->ranges(column, &extent);
		note_wanted(column, &extent, rows, row);
	}
	return extent.end_row;
}

bool
pm_column_plan(PmColumn *column, const PmRows *rows)
{
	PmFileScope scope;
	int64_t		row = 0;

	if (column->format->ranges == NULL)
		return true;
	pm_scope_enter(&scope, pm_file_path(column->reader->file));
	for (int at = 0; row >= 0 && at < rows->count; at = pm_rows_find(rows, row))
		row = plan_page(column, rows, pm_max(row, rows->items[at].first));
	pm_scope_leave(&scope);
	return row >= 0;
}

void
pm_column_release(PmColumn *column, int64_t first, int64_t end)
{
	PmHeldPage **pages = column->pages.items;
	int			 from = page_index(column, first);
	int			 to;

	from += from < column->pages.count && pages[from]->page.first_row < first;
	for (to = from; to < column->pages.count && pages[to]->page.end_row <= end;
		 to++)
		drop_page(column->reader, pages[to]);
	if (to == from)
		return;
	memmove(&pages[from], &pages[to],
			(column->pages.count - to) * sizeof(*pages));
	column->pages.count -= to - from;
}

/* The newest stays whatever its rows: the next page probably needs it. */
static void
release_dictionaries(PmColumn *column, int64_t row)
{
	int kept = 0;

	for (int i = 0; i < column->dictionaries.count; i++)
	{
		PmHeldPage *held = column->dictionaries.items[i];

		if (held->page.end_row <= row && i < column->dictionaries.count - 1)
			drop_page(column->reader, held);
		else
			column->dictionaries.items[kept++] = held;
	}
	column->dictionaries.count = kept;
}

void
pm_reader_release(PmReader *reader, int64_t row)
{
	for (int i = 0; i < reader->columns.count; i++)
	{
		PmColumn *column = reader->columns.items[i];

		if (column->pages.count > 0 &&
			column->pages.items[0]->page.end_row <= row)
			pm_column_release(column, 0, row);
		if (column->dictionaries.count > 1)
			release_dictionaries(column, row);
	}
	pm_file_release(reader->file, row);
}
