/*
 * footer.c
 *		Fetches a Parquet footer, and flattens it.
 */
#include "format/parquet/footer.h"

#include "base/host.h"
#include "base/limits.h"
#include "format/thrift.h"

#define MAGIC_SIZE	 4
#define TRAILER_SIZE 8

/*
 * From an object store we read a tail that should hold the footer and the page
 * indexes, and a small file whole: bytes cost less there than round trips.
 */
#define SMALL_FILE	  (256 * PM_KB)
#define TAIL_FRACTION 128
#define MIN_TAIL	  (128 * PM_KB)
#define MAX_TAIL	  PM_MB

/* Arrow had this name while it sorted the bytes of decimals as signed. */
#define OLD_ARROW "parquet-cpp version"

/* No dictionary page has a longer header. */
#define DICTIONARY_HEADER_ROOM 100

typedef struct Parser
{
	PmArena				  *arena;
	int64_t				   file_size;
	ParquetSchema		   schema;
	PM_ARRAY(ParquetChunk) chunks;
	PM_ARRAY(int64_t)	   first_rows;
	PM_ARRAY(bool)		   ordered; /* by leaf */
	int					   group_width;
	int64_t				   row_count;
	PmBytes				   writer;
} Parser;

static pm_noreturn void
refuse(const char *feature)
{
	pm_error(PM_ERROR_UNSUPPORTED, "Parquet files with %s are not supported",
			 feature);
}

static void
parse_statistics(Parser *parser, const Thrift *statistics, ParquetChunk *chunk)
{
	enum
	{
		OLD_MAX = 1,
		OLD_MIN = 2,
		NULL_COUNT = 3,
		MAX = 5,
		MIN = 6
	};
	static const ThriftKind optional[] = {[OLD_MAX] = THRIFT_BYTES_KIND,
										  [OLD_MIN] = THRIFT_BYTES_KIND,
										  [NULL_COUNT] = THRIFT_INT_KIND,
										  [MAX] = THRIFT_BYTES_KIND,
										  [MIN] = THRIFT_BYTES_KIND};
	PmBytes					bounds[MIN + 1] = {0};
	PmBytes					min;
	PmBytes					max;

	for (Thrift field = pm_thrift_struct(statistics);
		 pm_thrift_next_of(&field, optional, pm_lengthof(optional));)
	{
		if (field.id == NULL_COUNT)
			chunk->null_count = pm_thrift_int(&field);
		else if (field.id == OLD_MAX || field.id == OLD_MIN ||
				 field.id == MAX || field.id == MIN)
			bounds[field.id] = pm_thrift_bytes(&field);
		else
			pm_thrift_skip(&field);
	}
	chunk->signed_bounds = !bounds[MIN].data || !bounds[MAX].data;
	min = bounds[chunk->signed_bounds ? OLD_MIN : MIN];
	max = bounds[chunk->signed_bounds ? OLD_MAX : MAX];
	chunk->has_bounds = min.data && max.data;
	chunk->min = pm_parquet_add_text(&parser->schema.text, min);
	chunk->max = pm_parquet_add_text(&parser->schema.text, max);
}

/* Writers fall back from codes to plain values, and never the other way. */
static int32_t
count_coded_pages(const Thrift *list)
{
	Thrift	element;
	int64_t total = 0;

	for (int left = pm_thrift_list(list, &element); left > 0; left--)
	{
		int32_t page_type = 0;
		int32_t encoding = 0;
		int32_t count = 0;

		for (Thrift field = pm_thrift_struct(&element); pm_thrift_next(&field);)
		{
			if (field.id == 1)
				page_type = pm_thrift_size(&field);
			else if (field.id == 2)
				encoding = pm_thrift_size(&field);
			else if (field.id == 3)
				count = pm_thrift_size(&field);
			else
				pm_thrift_skip(&field);
		}
		if (page_type != PARQUET_DICTIONARY_PAGE &&
			pm_parquet_is_coded(encoding))
			total += count;
	}
	return (int32_t) pm_min(total, INT32_MAX);
}

static void
parse_chunk_metadata(Parser *parser, const Thrift *metadata,
					 ParquetChunk *chunk)
{
	static const ThriftKind optional[] = {[11] = THRIFT_INT_KIND,
										  [12] = THRIFT_STRUCT_KIND,
										  [13] = THRIFT_LIST_KIND,
										  [14] = THRIFT_INT_KIND,
										  [15] = THRIFT_INT_KIND};
	int64_t					dictionary = 0;

	for (Thrift field = pm_thrift_struct(metadata);
		 pm_thrift_next_of(&field, optional, pm_lengthof(optional));)
	{
		switch (field.id)
		{
			case 4: /* codec */
				chunk->codec = pm_thrift_size(&field);
				break;
			case 5: /* num_values */
				chunk->value_count = pm_thrift_int(&field);
				break;
			case 7: /* total_compressed_size */
				chunk->pages.length = pm_thrift_int(&field);
				break;
			case 9: /* data_page_offset */
				chunk->pages.offset = pm_thrift_int(&field);
				break;
			case 11: /* dictionary_page_offset */
				dictionary = pm_thrift_int(&field);
				break;
			case 12: /* statistics */
				parse_statistics(parser, &field, chunk);
				break;
			case 13: /* encoding_stats */
				chunk->coded_pages = count_coded_pages(&field);
				break;
			case 14: /* bloom_filter_offset */
				chunk->bloom.offset = pm_thrift_int(&field);
				break;
			case 15: /* bloom_filter_length */
				chunk->bloom.length = pm_thrift_size(&field);
				break;
			default:
				pm_thrift_skip(&field);
		}
	}

	/* Some writers give zero for none; others give it as the data's offset. */
	if (dictionary > 0 && dictionary < chunk->pages.offset)
		chunk->pages.offset = dictionary;
}

static void
check_region(const Parser *parser, ParquetRegion region)
{
	pm_check(region.offset >= 0 && region.length >= 0 &&
				 region.offset <= parser->file_size &&
				 region.length <= parser->file_size - region.offset,
			 "footer points outside the file");
}

static void
parse_chunk(Parser *parser, const Thrift *element)
{
	static const ThriftKind optional[] = {[4] = THRIFT_INT_KIND,
										  [5] = THRIFT_INT_KIND,
										  [6] = THRIFT_INT_KIND,
										  [7] = THRIFT_INT_KIND,
										  [8] = THRIFT_STRUCT_KIND};
	ParquetChunk		   *chunk = PM_PUSH(parser->arena, parser->chunks);
	bool					described = false;

	chunk->null_count = -1;
	chunk->coded_pages = INT32_MAX;
	for (Thrift field = pm_thrift_struct(element);
		 pm_thrift_next_of(&field, optional, pm_lengthof(optional));)
	{
		switch (field.id)
		{
			case 1: /* file_path */
				if (pm_thrift_bytes(&field).length > 0)
					refuse("columns in other files");
				break;
			case 3: /* meta_data */
				parse_chunk_metadata(parser, &field, chunk);
				described = true;
				break;
			case 4: /* offset_index_offset */
				chunk->offset_index.offset = pm_thrift_int(&field);
				break;
			case 5: /* offset_index_length */
				chunk->offset_index.length = pm_thrift_size(&field);
				break;
			case 6: /* column_index_offset */
				chunk->column_index.offset = pm_thrift_int(&field);
				break;
			case 7: /* column_index_length */
				chunk->column_index.length = pm_thrift_size(&field);
				break;
			case 8: /* crypto_metadata */
				refuse("encryption");
			default:
				pm_thrift_skip(&field);
		}
	}
	pm_check(described, "column chunk has no metadata");
	check_region(parser, chunk->pages);
	check_region(parser, chunk->offset_index);
	check_region(parser, chunk->column_index);
	check_region(parser, chunk->bloom);
}

/* A group without rows is left out. */
static void
parse_group(Parser *parser, const Thrift *group)
{
	int		first_chunk = parser->chunks.count;
	int64_t rows = -1;
	Thrift	element;

	pm_check_interrupts();
	for (Thrift field = pm_thrift_struct(group); pm_thrift_next(&field);)
	{
		if (field.id == 1) /* columns */
			for (int left = pm_thrift_list(&field, &element); left > 0; left--)
				parse_chunk(parser, &element);
		else if (field.id == 3) /* num_rows */
			rows = pm_thrift_int(&field);
		else
			pm_thrift_skip(&field);
	}
	pm_check(rows >= 0 && rows < INT64_MAX - parser->row_count,
			 "row group has an invalid row count");
	if (rows == 0)
	{
		parser->chunks.count = first_chunk;
		return;
	}
	if (parser->first_rows.count == 0)
		parser->group_width = parser->chunks.count;
	pm_check(parser->chunks.count - first_chunk == parser->group_width,
			 "row groups differ in their columns");
	*PM_PUSH(parser->arena, parser->first_rows) = parser->row_count;
	parser->row_count += rows;
}

static void
parse_file(Parser *parser, PmBytes bytes)
{
	static const ThriftKind optional[] = {
		[6] = THRIFT_BYTES_KIND, [7] = THRIFT_LIST_KIND};
	const int type_order = 1;
	PmCursor  cursor = pm_cursor(bytes);
	Thrift	  element;

	for (Thrift field = pm_thrift_begin(&cursor);
		 pm_thrift_next_of(&field, optional, pm_lengthof(optional));)
	{
		switch (field.id)
		{
			case 2: /* schema */
				pm_parquet_parse_schema(&field, &parser->schema);
				break;
			case 4: /* row_groups */
				for (int left = pm_thrift_list(&field, &element); left > 0;
					 left--)
					parse_group(parser, &element);
				break;
			case 6: /* created_by */
				parser->writer = pm_thrift_bytes(&field);
				break;
			case 7: /* column_orders */
				for (int left = pm_thrift_list(&field, &element); left > 0;
					 left--)
					*PM_PUSH(parser->arena, parser->ordered) =
						pm_thrift_choice(&element) == type_order;
				break;
			default:
				pm_thrift_skip(&field);
		}
	}
	pm_check(parser->schema.nodes.count > 0, "footer has no schema");
	pm_check(parser->row_count == 0 ||
				 parser->group_width == parser->schema.nleaves,
			 "row groups do not match the schema");
	*PM_PUSH(parser->arena, parser->first_rows) = parser->row_count;
}

static void
mark_ordered_leaves(Parser *parser)
{
	bool old_arrow =
		pm_bytes_start_with(parser->writer, pm_cstring_bytes(OLD_ARROW));

	for (int i = 0; i < parser->schema.nodes.count; i++)
	{
		ParquetNode *node = &parser->schema.nodes.items[i];

		if (node->leaf >= 0 && node->leaf < parser->ordered.count)
			node->ordered = parser->ordered.items[node->leaf] &&
							!(old_arrow && node->meaning == PARQUET_DECIMAL);
	}
}

/*
 * Before 1.2.9, parquet-mr left the header of a dictionary out of its chunk's
 * length.  Those releases are told by giving no version, or one of these.
 */
static bool
understates_chunks(PmBytes writer)
{
	static const char *const versions[] = {"parquet-mr version 1.0.",
										   "parquet-mr version 1.1.",
										   "parquet-mr version 1.2."};

	for (int i = 0; i < pm_lengthof(versions); i++)
		if (pm_bytes_start_with(writer, pm_cstring_bytes(versions[i])))
			return true;
	return pm_bytes_equal(writer, pm_cstring_bytes("parquet-mr"));
}

static void
lengthen_chunks(Parser *parser)
{
	for (int i = 0; i < parser->chunks.count; i++)
	{
		ParquetRegion *pages = &parser->chunks.items[i].pages;

		pages->length = pm_min(pages->length + DICTIONARY_HEADER_ROOM,
							   parser->file_size - pages->offset);
	}
}

static ParquetRegion
span_both(ParquetRegion a, ParquetRegion b)
{
	int64_t start = pm_min(a.offset, b.offset);

	if (a.length == 0 || b.length == 0)
		return a.length ? a : b;
	return (ParquetRegion){
		start, pm_max(a.offset + a.length, b.offset + b.length) - start};
}

/* Returns the offset of the part. */
static uint32_t
append_part(PmBuffer *out, const void *data, size_t size)
{
	size_t offset = out->length;

	pm_buffer_append(out, data, size);
	pm_buffer_fill(out, 0, pm_align8(size) - size);
	return (uint32_t) offset;
}

static PmBytes
flatten(const Parser *parser)
{
	const ParquetSchema *schema = &parser->schema;
	PmBuffer			 out = pm_buffer(parser->arena);
	ParquetFooter		 footer = {.nleaves = schema->nleaves,
								   .ngroups = parser->first_rows.count - 1};

	for (int i = 0; i < parser->chunks.count; i++)
	{
		const ParquetChunk *chunk = &parser->chunks.items[i];

		footer.indexes =
			span_both(footer.indexes,
					  span_both(chunk->offset_index, chunk->column_index));
	}
	append_part(&out, &footer, sizeof(footer));
	footer.nodes = append_part(&out, schema->nodes.items,
							   schema->nodes.count * sizeof(ParquetNode));
	footer.slots = (uint32_t) out.length;
	footer.slot_mask = pm_parquet_hash_names(schema, &out);
	footer.first_rows = append_part(&out, parser->first_rows.items,
									parser->first_rows.count * sizeof(int64_t));
	footer.chunks = append_part(&out, parser->chunks.items,
								parser->chunks.count * sizeof(ParquetChunk));
	footer.text = append_part(&out, schema->text.data, schema->text.length);
	memcpy(out.data, &footer, sizeof(footer));
	return pm_buffer_bytes(&out);
}

/* The bytes that end so far before the end of the file. */
static PmByteRange
from_end(const PmReader *reader, int64_t distance, int64_t length)
{
	return (PmByteRange){reader->size - distance - length, length, INT64_MAX};
}

static bool
fetch_tail(PmReader *reader)
{
	int64_t length =
		pm_min(pm_max(reader->size / TAIL_FRACTION, MIN_TAIL), MAX_TAIL);

	return pm_file_is_local(reader->file) ||
		   pm_file_ready(
			   reader->file,
			   from_end(reader, 0,
						reader->size <= SMALL_FILE ? reader->size : length));
}

static bool
fetch_footer(PmReader *reader, PmBytes *bytes)
{
	PmBytes	 trailer;
	uint32_t length;

	pm_check(reader->size >= MAGIC_SIZE + TRAILER_SIZE,
			 "it is too short to be a Parquet file");
	if (!fetch_tail(reader) ||
		!pm_file_read(reader->file, from_end(reader, 0, TRAILER_SIZE),
					  PM_READ_METADATA, &trailer))
		return false;
	length = pm_load_le32(trailer.data);
	if (memcmp(trailer.data + sizeof(length), "PARE", MAGIC_SIZE) == 0)
		refuse("encryption");
	pm_check(memcmp(trailer.data + sizeof(length), "PAR1", MAGIC_SIZE) == 0,
			 "it does not end as a Parquet file does");
	pm_check(length > 0 && length <= reader->size - MAGIC_SIZE - TRAILER_SIZE,
			 "footer has an invalid length");
	if (length > PM_MAX_FOOTER_SIZE)
		pm_error(PM_ERROR_LIMIT, "Parquet footer of %u bytes is too large",
				 length);
	return pm_file_read(reader->file, from_end(reader, TRAILER_SIZE, length),
						PM_READ_METADATA, bytes);
}

const ParquetFooter *
pm_parquet_footer(PmReader *reader)
{
	const ParquetFooter *footer =
		pm_reader_find_metadata(reader, PARQUET_KEPT_FOOTER, 0);
	Parser	parser = {.file_size = reader->size};
	PmBytes bytes;

	if (footer != NULL || !fetch_footer(reader, &bytes))
		return footer;
	parser.arena = pm_arena_create(reader->arena, "Parquet footer");
	parser.schema.text = pm_buffer(parser.arena);
	parse_file(&parser, bytes);
	mark_ordered_leaves(&parser);
	if (understates_chunks(parser.writer))
		lengthen_chunks(&parser);
	footer = pm_reader_keep_metadata(reader, PARQUET_KEPT_FOOTER, 0,
									 flatten(&parser));
	pm_arena_delete(parser.arena);
	return footer;
}

int
pm_parquet_find_group(const ParquetFooter *footer, int64_t row)
{
	int low = 0;

	pm_check(row >= 0 && row < pm_parquet_first_row(footer, footer->ngroups),
			 "it has too few rows");
	for (int count = footer->ngroups; count > 1; count -= count / 2)
		if (pm_parquet_first_row(footer, low + count / 2) <= row)
			low += count / 2;
	return low;
}
