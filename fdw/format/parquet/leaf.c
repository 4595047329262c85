/*
 * leaf.c
 *		Fetches a leaf's pages, and decodes those of a flat column.
 */
#include "format/parquet/leaf.h"

#include "format/parquet/encoding.h"

static bool
lacks_dictionary(const ParquetLeaf *leaf, const ParquetLocation *location)
{
	int group = location->group;

	return location->coded &&
		   !pm_column_has_dictionary(
			   leaf->column, pm_parquet_chunk_number(leaf, group),
			   pm_parquet_first_row(leaf->footer, group + 1));
}

void
pm_parquet_need(const ParquetLeaf *leaf, const ParquetLocation *location)
{
	if (lacks_dictionary(leaf, location))
		pm_reader_need(leaf->column->reader,
					   pm_parquet_dictionary_range(leaf, location->group));
	pm_reader_need(leaf->column->reader, location->range);
}

bool
pm_parquet_request(const ParquetLeaf *leaf, const ParquetLocation *location)
{
	PmFile *file = leaf->column->reader->file;
	bool	ready = true;

	/* A local read never waits, and is best left until its bytes are used. */
	if (pm_file_is_local(file))
		return true;
	if (lacks_dictionary(leaf, location))
		ready = pm_file_ready(
			file, pm_parquet_dictionary_range(leaf, location->group));
	return pm_file_ready(file, location->range) && ready;
}

static bool
has_codes(PmBytes bytes)
{
	PmCursor	cursor = pm_cursor(bytes);
	ParquetPage page;

	do
		pm_parquet_read_page(&cursor, &page);
	while (!pm_parquet_is_coded(page.encoding) && pm_cursor_left(&cursor) > 0);
	return pm_parquet_is_coded(page.encoding);
}

/*
 * Reading the dictionary would take the page's bytes away, so it comes first
 * if we expect codes.  Where we wrongly expect none, we read the page twice.
 */
bool
pm_parquet_fetch(ParquetLeaf *leaf, const ParquetLocation *location,
				 PmBytes *bytes, const PmVector **dictionary)
{
	int				group = location->group;
	ParquetLocation coded;

	*dictionary = NULL;
	if (location->coded)
	{
		*dictionary = pm_column_dictionary(
			leaf->column, pm_parquet_chunk_number(leaf, group),
			pm_parquet_first_row(leaf->footer, group + 1));
		if (*dictionary == NULL)
		{
			pm_parquet_request(leaf, location);
			return false;
		}
	}
	if (!pm_file_read(leaf->column->reader->file, location->range, PM_READ_PAGE,
					  bytes))
		return false;
	if (location->coded || !has_codes(*bytes))
		return true;

	pm_check(pm_parquet_dictionary_range(leaf, group).length > 0,
			 "column \"%s\" lacks its dictionary", leaf->column->name);
	coded = *location;
	coded.coded = true;
	return pm_parquet_fetch(leaf, &coded, bytes, dictionary);
}

bool
pm_parquet_decode_dictionary(ParquetLeaf *leaf, int group, PmBuilder *out)
{
	ParquetPage page;
	PmBytes		bytes;
	PmCursor	cursor;

	if (pm_parquet_pages(leaf, group) == NULL ||
		!pm_file_read(leaf->column->reader->file,
					  pm_parquet_dictionary_range(leaf, group),
					  PM_READ_METADATA, &bytes))
		return false;
	cursor = pm_cursor(bytes);
	pm_parquet_read_page(&cursor, &page);
	pm_check(page.type == PARQUET_DICTIONARY_PAGE,
			 "column \"%s\" lacks its dictionary", leaf->column->name);
	if (page.encoding == PARQUET_PLAIN_DICTIONARY)
		page.encoding = PARQUET_PLAIN;

	pm_builder_reset(out, leaf->storage);
	pm_parquet_open_page(leaf, group, &page, pm_parquet_page_heap(&page, out));
	pm_parquet_decode_values(leaf, &page, page.count, out);
	out->count = page.count;
	return true;
}

/* Turns definition levels into NULL flags, and counts the values left. */
static pm_kernel int
flag_nulls(uint8_t *levels, int count, uint8_t highest)
{
	int nulls = 0;

	for (int i = 0; i < count; i++)
	{
		levels[i] = levels[i] != highest;
		nulls += levels[i];
	}
	return count - nulls;
}

static int
decode_nulls(const ParquetLeaf *leaf, const ParquetPage *page, PmBuffer *nulls)
{
	uint8_t highest = leaf->node->definition;
	int		present;

	if (highest == 0 ||
		pm_parquet_levels_equal(page->definitions, page->count, highest))
		return page->count;
	pm_parquet_levels(page->definitions, page->count, highest, nulls);
	present = flag_nulls(nulls->data, page->count, highest);
	if (present == page->count)
		nulls->length = 0;
	return present;
}

/*
 * Moves values to their rows, last first and without a branch, until the rest
 * are in place.  A NULL gets zero, which is a valid span or code.
 */
#define DEFINE_SPREAD(name, type) \
	static void name(void	  *slots, const uint8_t *restrict nulls, \
					 ptrdiff_t row, ptrdiff_t present) \
	{ \
		while (row-- > present) \
		{ \
			type keep = (type) nulls[row] - 1; \
			present += nulls[row] - 1; \
			((type *) slots)[row] = ((type *) slots)[present] & keep; \
		} \
	}

DEFINE_SPREAD(spread_codes, uint32_t)
DEFINE_SPREAD(spread_words, uint64_t)
DEFINE_SPREAD(spread_wide, PmUint128)

static void
spread(PmBuilder *out, size_t width, int present)
{
	memset(pm_buffer_extend(&out->values, (out->count - present) * width), 0,
		   width);
	if (width == sizeof(uint32_t))
		spread_codes(out->values.data, out->nulls.data, out->count, present);
	else if (width == sizeof(uint64_t))
		spread_words(out->values.data, out->nulls.data, out->count, present);
	else
		spread_wide(out->values.data, out->nulls.data, out->count, present);
}

/*
 * Opens a page, or as little of it as holds its first rows, and decodes their
 * NULLs.  Returns the number of values.
 */
static int
open_rows(const ParquetLeaf *leaf, int group, ParquetPage *page, int rows,
		  PmBuilder *out)
{
	PmBuffer   *heap = pm_parquet_page_heap(page, out);
	ParquetPage prefix = *page;

	if (rows < page->count && page->encoding == PARQUET_PLAIN &&
		pm_parquet_open_prefix(leaf, group, &prefix, rows, heap))
	{
		int present = decode_nulls(leaf, &prefix, &out->nulls);

		if (pm_parquet_has_values(leaf, &prefix, present))
		{
			*page = prefix;
			return present;
		}
	}
	pm_builder_reset(out, out->storage);
	pm_parquet_open_page(leaf, group, page, heap);
	return decode_nulls(leaf, page, &out->nulls);
}

bool
pm_parquet_decode_flat(ParquetLeaf *leaf, const PmExtent *extent,
					   PmBuilder *out, int *dictionary)
{
	size_t			width = pm_storage_width(leaf->storage);
	ParquetLocation location;
	const PmVector *entries;
	ParquetPage		page;
	PmBytes			bytes;
	PmCursor		cursor;
	int				present;

	if (!pm_parquet_locate(leaf, extent->first_row, &location) ||
		!pm_parquet_fetch(leaf, &location, &bytes, &entries))
		return false;
	cursor = pm_cursor(bytes);
	pm_parquet_read_page(&cursor, &page);
	pm_check(pm_parquet_is_data(&page) &&
				 page.count == location.end_row - location.first_row,
			 "page of column \"%s\" has the wrong number of rows",
			 leaf->column->name);

	present = open_rows(leaf, location.group, &page,
						page.count - extent->unwanted, out);
	if (!pm_parquet_is_coded(page.encoding))
		pm_parquet_decode_values(leaf, &page, present, out);
	else if (leaf->storage != PM_STORAGE_BYTES)
		pm_parquet_expand_codes(leaf, &page, present, entries, out);
	else if (present > 0)
	{
		pm_parquet_decode_codes(&page, present, entries, &out->values);
		*dictionary = pm_parquet_chunk_number(leaf, location.group);
		width = sizeof(uint32_t);
	}
	out->count = page.count;
	if (present < page.count)
		spread(out, width, present);
	return true;
}
