/*
 * page_index.c
 *		Finds the page that holds a row.
 *
 * A chunk's pages are listed on first use, from its offset index.  Without one
 * we read the chunk and walk its headers; the bytes then stay for decoding.
 */
#include "base/host.h"
#include "base/limits.h"
#include "format/parquet/leaf.h"
#include "format/thrift.h"

/* From an object store, indexes no larger than this are all read at once. */
#define INDEXES_AT_ONCE (2 * PM_MB)

typedef struct ParquetPlace Place;

bool
pm_parquet_read_index(const ParquetLeaf *leaf, int group, ParquetRegion region,
					  PmBytes *bytes)
{
	PmFile		 *file = leaf->column->reader->file;
	ParquetRegion all = leaf->footer->indexes;

	if (region.length > PM_MAX_FOOTER_SIZE)
		pm_error(PM_ERROR_LIMIT,
				 "Parquet page index of %" PRId64 " bytes is too large",
				 region.length);
	if (!pm_file_is_local(file) && all.length <= INDEXES_AT_ONCE &&
		!pm_file_ready(file, (PmByteRange){all.offset, all.length, INT64_MAX}))
		return false;
	return pm_file_read(file, pm_parquet_range(leaf, group, region),
						PM_READ_METADATA, bytes);
}

static ParquetPages *
pages_in(const PmBuffer *flat)
{
	return (ParquetPages *) flat->data;
}

static void
add_place(PmBuffer *flat, Place place)
{
	pm_buffer_append(flat, &place, sizeof(place));
	pages_in(flat)->count++;
}

static Place
parse_place(const Thrift *element)
{
	Place place = {0};

	for (Thrift field = pm_thrift_struct(element); pm_thrift_next(&field);)
	{
		if (field.id == 1) /* offset */
			place.region.offset = pm_thrift_int(&field);
		else if (field.id == 2) /* compressed_page_size */
			place.region.length = pm_thrift_size(&field);
		else if (field.id == 3) /* first_row_index */
			place.first_row = pm_thrift_int(&field);
		else
			pm_thrift_skip(&field);
	}
	return place;
}

static void
parse_offset_index(PmBytes bytes, const ParquetChunk *chunk, int64_t rows,
				   PmBuffer *flat)
{
	PmCursor cursor = pm_cursor(bytes);
	int64_t	 end = chunk->pages.offset + chunk->pages.length;
	int64_t	 offset = chunk->pages.offset;
	int64_t	 row = 0;
	Thrift	 element;

	pages_in(flat)->coded_pages = chunk->coded_pages;
	for (Thrift field = pm_thrift_begin(&cursor); pm_thrift_next(&field);)
	{
		if (field.id != 1) /* page_locations */
		{
			pm_thrift_skip(&field);
			continue;
		}
		for (int left = pm_thrift_list(&field, &element); left > 0; left--)
		{
			Place place = parse_place(&element);

			pm_check(place.region.offset >= offset && place.region.length > 0 &&
						 place.region.length <= end - place.region.offset &&
						 place.first_row >= row && place.first_row <= rows,
					 "offset index is invalid");
			offset = place.region.offset + place.region.length;
			row = place.first_row;
			add_place(flat, place);
		}
	}
}

/* Counts the rows that start in a page, and tells if its first value is one. */
static int
count_rows(const ParquetLeaf *leaf, int group, ParquetPage *page,
		   bool *starts_row)
{
	PmBuffer *levels;
	int		  rows = 0;

	*starts_row = true;
	if (leaf->node->repetition == 0)
		return page->count;
	levels = pm_parquet_scratch(leaf, PARQUET_SCRATCH_NUMBERS);
	pm_parquet_open_page(leaf, group, page, NULL);
	pm_parquet_levels(page->repetitions, page->count, leaf->node->repetition,
					  levels);
	for (int i = 0; i < page->count; i++)
		rows += levels->data[i] == 0;
	*starts_row = levels->data[0] == 0;
	return rows;
}

static void
walk_headers(const ParquetLeaf *leaf, int group, PmBytes bytes, int64_t rows,
			 PmBuffer *flat)
{
	PmCursor cursor = pm_cursor(bytes);
	int64_t	 start = pm_parquet_chunk(leaf, group)->pages.offset;
	int64_t	 left = pm_parquet_chunk(leaf, group)->value_count;
	int64_t	 row = 0;

	/* The bytes may go on past the last page. */
	while (pm_cursor_left(&cursor) > 0 && (row < rows || left > 0))
	{
		Place		  place = {{start + (cursor.at - bytes.data), 0}, row};
		ParquetPage	  page;
		ParquetPages *pages;
		Place		 *last;
		bool		  starts_row;

		pm_check_interrupts();
		pm_parquet_read_page(&cursor, &page);
		if (!pm_parquet_is_data(&page) || page.count == 0)
			continue;
		left -= page.count;
		row += count_rows(leaf, group, &page, &starts_row);
		if (starts_row || pages_in(flat)->count == 0)
			add_place(flat, place);
		pages = pages_in(flat);
		last = &pages->items[pages->count - 1];
		last->region.length =
			start + (cursor.at - bytes.data) - last->region.offset;
		if (pm_parquet_is_coded(page.encoding))
			pages->coded_pages = pages->count;
	}
	pm_check(row == rows, "column \"%s\" has the wrong number of rows",
			 leaf->column->name);
}

static const ParquetPages *
list_pages(const ParquetLeaf *leaf, int group)
{
	PmReader		   *reader = leaf->column->reader;
	const ParquetChunk *chunk = pm_parquet_chunk(leaf, group);
	int64_t				first_row = pm_parquet_first_row(leaf->footer, group);
	int64_t	  rows = pm_parquet_first_row(leaf->footer, group + 1) - first_row;
	bool	  indexed = chunk->offset_index.length > 0;
	PmBuffer *flat;
	ParquetPages *pages;
	PmBytes		  bytes;

	pm_check(chunk->pages.length > 0, "column \"%s\" has no pages",
			 leaf->column->name);
	if (indexed
			? !pm_parquet_read_index(leaf, group, chunk->offset_index, &bytes)
			: !pm_file_read(reader->file,
							pm_parquet_range(leaf, group, chunk->pages),
							PM_READ_METADATA, &bytes))
		return NULL;

	flat = pm_parquet_scratch(leaf, PARQUET_SCRATCH_SPANS);
	pm_buffer_fill(flat, 0, sizeof(ParquetPages));
	if (indexed)
		parse_offset_index(bytes, chunk, rows, flat);
	else
		walk_headers(leaf, group, bytes, rows, flat);
	pm_buffer_append(flat, &(Place){.first_row = rows}, sizeof(Place));

	pages = pages_in(flat);
	pm_check(pages->items[0].first_row == 0, "offset index is invalid");
	for (int i = 0; i <= pages->count; i++)
		pages->items[i].first_row += first_row;
	if (pages->items[0].region.offset == chunk->pages.offset)
		pages->coded_pages = 0;
	return pm_reader_keep_metadata(reader, PARQUET_KEPT_PAGES,
								   pm_parquet_chunk_number(leaf, group),
								   pm_buffer_bytes(flat));
}

const ParquetPages *
pm_parquet_pages(ParquetLeaf *leaf, int group)
{
	const ParquetPages **pages = &leaf->indexes[group].pages;

	if (*pages == NULL)
		*pages =
			pm_reader_find_metadata(leaf->column->reader, PARQUET_KEPT_PAGES,
									pm_parquet_chunk_number(leaf, group));
	if (*pages == NULL)
		*pages = list_pages(leaf, group);
	return *pages;
}

bool
pm_parquet_locate(ParquetLeaf *leaf, int64_t row, ParquetLocation *location)
{
	int					group = pm_parquet_find_group(leaf->footer, row);
	const ParquetPages *pages = pm_parquet_pages(leaf, group);
	const Place		   *place;

	if (pages == NULL)
		return false;
	place = pages->items;
	for (int count = pages->count; count > 1; count -= count / 2)
		if (place[count / 2].first_row <= row)
			place += count / 2;
	*location =
		(ParquetLocation){.first_row = place[0].first_row,
						  .end_row = place[1].first_row,
						  .range = {place->region.offset, place->region.length,
									place[1].first_row},
						  .group = group,
						  .coded = place - pages->items < pages->coded_pages};
	return true;
}

PmByteRange
pm_parquet_dictionary_range(const ParquetLeaf *leaf, int group)
{
	int64_t start = pm_parquet_chunk(leaf, group)->pages.offset;
	int64_t end = leaf->indexes[group].pages->items[0].region.offset;

	return pm_parquet_range(leaf, group, (ParquetRegion){start, end - start});
}
