/*
 * pages.c
 *		Holds a column's decoded pages, and shares them through the page cache.
 *
 * A cached page is a PageHeader followed by the three buffers of the builder
 * that it was decoded into, and is read in place.  A dictionary is cached the
 * same way, apart from the pages that refer to it.
 */
#include "format/pages.h"
#include "base/host.h"
#include "base/limits.h"

#define MAX_SPARE_BYTES (32 * PM_MB)

typedef enum PageKind
{
	DATA_PAGE,
	DICTIONARY_PAGE
} PageKind;

typedef struct PageHeader
{
	int32_t	 count;
	int32_t	 dictionary;
	uint32_t nulls_size;
	uint32_t values_size;
} PageHeader;

static int64_t
builder_bytes(const PmBuilder *builder)
{
	return (int64_t) (builder->nulls.capacity + builder->values.capacity +
					  builder->heap.capacity);
}

/* A page with a builder.  If an error loses it, the context's arena has it. */
static PmHeldPage *
take_spare_page(PmReadContext *context, PmStorage storage)
{
	PmHeldPage *held = context->spare_pages[storage];

	if (held == NULL)
	{
		held = pm_new(context->arena, PmHeldPage);
		pm_builder_init(&held->builder, context->arena, storage);
	}
	context->spare_pages[storage] = held->next_spare;
	context->spare_bytes -= builder_bytes(&held->builder);
	pm_builder_reset(&held->builder, storage);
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
	if (held->entry.data == NULL)
	{
		recycle_page(reader->context, held);
		return;
	}
	pm_cache_unpin(reader->pins, &held->entry);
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

/* Pins a page of the cache, or returns NULL. */
static PmHeldPage *
find_cached(PmColumn *column, PageKind kind, int64_t number)
{
	PmReader		 *reader = column->reader;
	const PageHeader *header;
	const uint8_t	 *values;
	PmHeldPage		 *held;
	PmCacheEntry	  entry;

	if (!pm_reader_uses_cache(reader) ||
		!pm_cache_find(reader->pins, PM_PAGE_CACHE,
					   pm_key_numbered(column->key, kind, number),
					   reader->options->priority, &entry))
		return NULL;
	header = entry.data;
	values = (const uint8_t *) (header + 1) + pm_align8(header->nulls_size);

	held = pm_alloc(reader->arena, sizeof(PmHeldPage));
	held->entry = entry;
	held->dictionary = header->dictionary;
	held->page.vector = (PmVector){
		.storage = pm_type_storage(column->type),
		.nentries = header->count,
		.nulls = header->nulls_size ? (const uint8_t *) (header + 1) : NULL,
		.int64s = (const int64_t *) values,
		.heap = values + pm_align8(header->values_size)};
	return held;
}

/* Makes a page of what was just decoded, and offers it to the cache. */
static void
adopt_decoded(PmColumn *column, PmHeldPage *held, PageKind kind, int64_t number)
{
	PmReader		*reader = column->reader;
	const PmBuilder *builder = &held->builder;
	PageHeader		 header = {builder->count, held->dictionary,
							   (uint32_t) builder->nulls.length,
							   (uint32_t) builder->values.length};
	PmBytes			 parts[] = {
				 pm_bytes(&header, sizeof(header)), pm_buffer_bytes(&builder->nulls),
				 pm_buffer_bytes(&builder->values), pm_buffer_bytes(&builder->heap)};

	held->page.vector = pm_builder_vector(builder);
	held->page.vector.nentries = builder->count;
	held->private_bytes = builder_bytes(builder);
	reader->context->held_bytes += held->private_bytes;
	if (pm_reader_uses_cache(reader))
		pm_cache_insert(reader->pins, PM_PAGE_CACHE,
						pm_key_numbered(column->key, kind, number),
						reader->options->priority, parts, pm_lengthof(parts),
						NULL);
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
		(held = find_cached(column, DICTIONARY_PAGE, dictionary)) != NULL)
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
	held = take_spare_page(reader->context, pm_type_storage(column->type));
	if (!column->format->decode_dictionary(column, dictionary, &held->builder))
	{
		recycle_page(reader->context, held);
		return NULL;
	}
	adopt_decoded(column, held, DICTIONARY_PAGE, dictionary);
	hold_dictionary(column, held, dictionary);
	held->page.end_row = until;
	return &held->page.vector;
}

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

/* Joins the page to its dictionary and holds it; NULL if that has not come. */
static const PmPage *
hold_page(PmColumn *column, PmHeldPage *held, const PmExtent *extent)
{
	PmVector *vector = &held->page.vector;
	int		  at = page_index(column, extent->first_row);

	pm_check(vector->nentries == extent->end_row - extent->first_row,
			 "a page of column \"%s\" has the wrong number of rows",
			 column->name);
	if (held->dictionary != PM_NO_DICTIONARY)
	{
		const PmVector *entries =
			pm_column_dictionary(column, held->dictionary, extent->end_row);
		PmVector codes = *vector;

		if (entries == NULL)
		{
			drop_page(column->reader, held);
			return NULL;
		}
		*vector = *entries;
		vector->nulls = codes.nulls;
		vector->codes = (const uint32_t *) codes.int64s;
	}
	held->page.first_row = extent->first_row;
	held->page.end_row = extent->end_row;

	(void) PM_PUSH(column->reader->arena, column->pages);
	memmove(&column->pages.items[at + 1], &column->pages.items[at],
			(column->pages.count - 1 - at) * sizeof(PmHeldPage *));
	column->pages.items[at] = held;
	return &held->page;
}

static bool
locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	if (!column->format->locate(column, row, extent))
		return false;
	if (extent->first_row == extent->end_row)
		return true;
	pm_check(extent->first_row <= row && row < extent->end_row,
			 "the pages of column \"%s\" are out of order", column->name);
	if (extent->end_row - extent->first_row > PM_MAX_PAGE_ROWS)
		pm_error(PM_ERROR_LIMIT, "a page of file \"%s\" has more than %d rows",
				 pm_file_path(column->reader->file), PM_MAX_PAGE_ROWS);
	return true;
}

static const PmPage *
load_page(PmColumn *column, int64_t row)
{
	static const PmPage past_the_end = {0};
	PmReader		   *reader = column->reader;
	PmHeldPage		   *held;
	PmExtent			extent;

	pm_check_interrupts();
	if (!locate(column, row, &extent))
		return NULL;
	if (extent.first_row == extent.end_row)
	{
		pm_check(row >= reader->row_count, "it ends before its last row");
		return &past_the_end;
	}
	held = find_cached(column, DATA_PAGE, extent.first_row);
	if (held == NULL)
	{
		held = take_spare_page(reader->context, pm_type_storage(column->type));
		if (!column->format->decode(column, &extent, &held->builder,
									&held->dictionary))
		{
			recycle_page(reader->context, held);
			return NULL;
		}
		adopt_decoded(column, held, DATA_PAGE, extent.first_row);
		pm_io_progress(reader->context->io);
	}
	return hold_page(column, held, &extent);
}

const PmPage *
pm_column_page(PmColumn *column, int64_t row)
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

/* Plans the page of a row.  Returns the row after it, or -1 while waiting. */
static int64_t
plan_page(PmColumn *column, int64_t row)
{
	const PmPage *page = find_held(column, row);
	PmHeldPage	 *cached;
	PmExtent	  extent;

	if (page != NULL)
		return page->end_row;
	pm_check_interrupts();
	if (!locate(column, row, &extent))
		return -1;
	pm_check(extent.end_row > row, "it ends before its last row");
	cached = find_cached(column, DATA_PAGE, extent.first_row);
	if (cached == NULL || hold_page(column, cached, &extent) == NULL)
		column->format->ranges(column, &extent);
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
		row = plan_page(column, pm_max(row, rows->items[at].first));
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
