/*
 * page.c
 *		A page's header, and the parts of its body.
 *
 * A data page holds repetition levels, definition levels and values.  Version 1
 * puts a length before each kind of level and compresses everything; version 2
 * has the lengths in its header, and compresses only the values.
 */
#include "base/limits.h"
#include "format/parquet/encoding.h"
#include "format/parquet/leaf.h"
#include "format/thrift.h"

/*
 * The prefix that holds a page's first rows is guessed from their share of its
 * rows, with a margin of one part in so many.  zstd decodes whole blocks, so it
 * is rounded up to their size.  It must then still save one part in so many.
 */
#define PREFIX_MARGIN 64
#define PREFIX_GRAIN  (128 * PM_KB)
#define LEAST_SAVING  8

/* The header of a version 1 page, or of a dictionary, which starts alike. */
static void
parse_first_header(const Thrift *header, bool has_levels, ParquetPage *page)
{
	for (Thrift field = pm_thrift_struct(header); pm_thrift_next(&field);)
	{
		if (field.id == 1)
			page->count = pm_thrift_size(&field);
		else if (field.id == 2)
			page->encoding = pm_thrift_size(&field);
		else if (field.id == 3 && has_levels)
			page->definition_encoding = pm_thrift_size(&field);
		else if (field.id == 4 && has_levels)
			page->repetition_encoding = pm_thrift_size(&field);
		else
			pm_thrift_skip(&field);
	}
}

static void
parse_second_header(const Thrift *header, ParquetPage *page)
{
	for (Thrift field = pm_thrift_struct(header); pm_thrift_next(&field);)
	{
		if (field.id == 1)
			page->count = pm_thrift_size(&field);
		else if (field.id == 4)
			page->encoding = pm_thrift_size(&field);
		else if (field.id == 5)
			page->definition_size = pm_thrift_size(&field);
		else if (field.id == 6)
			page->repetition_size = pm_thrift_size(&field);
		else if (field.id == 7)
			page->compressed = pm_thrift_bool(&field);
		else
			pm_thrift_skip(&field);
	}
}

void
pm_parquet_read_page(PmCursor *cursor, ParquetPage *page)
{
	int32_t size = 0;

	*page = (ParquetPage){.compressed = true};
	for (Thrift field = pm_thrift_begin(cursor); pm_thrift_next(&field);)
	{
		switch (field.id)
		{
			case 1: /* type */
				page->type = pm_thrift_size(&field);
				break;
			case 2: /* uncompressed_page_size */
				page->plain_size = pm_thrift_size(&field);
				break;
			case 3: /* compressed_page_size */
				size = pm_thrift_size(&field);
				break;
			case 4: /* crc */
				page->has_checksum = true;
				page->checksum = (uint32_t) pm_thrift_int(&field);
				break;
			case 5: /* data_page_header */
			case 7: /* dictionary_page_header */
				parse_first_header(&field, field.id == 5, page);
				break;
			case 8: /* data_page_header_v2 */
				parse_second_header(&field, page);
				break;
			default:
				pm_thrift_skip(&field);
		}
	}
	page->body = pm_read_bytes(cursor, size);
	if (page->plain_size > PM_MAX_PAGE_SIZE || page->count > PM_MAX_PAGE_ROWS)
		pm_error(PM_ERROR_LIMIT,
				 "Parquet page of %d values in %d bytes is too large",
				 page->count, page->plain_size);
}

static PmCodec
chunk_codec(const ParquetChunk *chunk)
{
	switch (chunk->codec)
	{
		case 0:
			return PM_CODEC_NONE;
		case 1:
			return PM_CODEC_SNAPPY;
		case 2:
			return PM_CODEC_GZIP;
		case 3:
		case 4:
			pm_error(PM_ERROR_UNSUPPORTED,
					 "Parquet compression \"%s\" is not supported",
					 chunk->codec == 3 ? "lzo" : "brotli");
		case 5:
			return PM_CODEC_LZ4_HADOOP;
		case 6:
			return PM_CODEC_ZSTD;
		case 7:
			return PM_CODEC_LZ4_BLOCK;
		default:
			pm_error(PM_ERROR_UNSUPPORTED,
					 "Parquet compression %d is not supported", chunk->codec);
	}
}

static PmBytes
decompress(const ParquetLeaf *leaf, PmCodec codec, PmBytes body, int64_t size,
		   PmBuffer *heap)
{
	pm_check(size >= 0, "page is shorter than its levels");
	if (body.length > 0 && (codec != PM_CODEC_NONE || heap != NULL))
	{
		PmBuffer *out =
			heap ? heap : pm_parquet_scratch(leaf, PARQUET_SCRATCH_BODY);

		body.length = pm_decompress(codec, body, size, out);
		body.data = out->data + out->length - body.length;
	}
	pm_check(body.length == (size_t) size, "page is not of its stated size");
	return body;
}

static PmBytes
take_levels(PmCursor *body, int highest, ParquetEncoding encoding)
{
	if (highest == 0)
		return pm_bytes(NULL, 0);
	if (encoding != PARQUET_RLE)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "Parquet encoding %d is not supported for levels", encoding);
	return pm_read_bytes(body, pm_read_le32(body));
}

static PmCodec
page_codec(const ParquetLeaf *leaf, int group, const ParquetPage *page)
{
	return page->compressed ? chunk_codec(pm_parquet_chunk(leaf, group))
							: PM_CODEC_NONE;
}

/* Checks the body, and gives its compressed part and that part's plain size. */
static PmBytes
begin_body(const ParquetLeaf *leaf, ParquetPage *page, int64_t *size)
{
	PmCursor body = pm_cursor(page->body);

	pm_check(!page->has_checksum || pm_crc32(page->body) == page->checksum,
			 "page of column \"%s\" fails its checksum", leaf->column->name);
	*size = page->plain_size;
	if (page->type == PARQUET_DATA_PAGE_V2)
	{
		page->repetitions = pm_read_bytes(&body, page->repetition_size);
		page->definitions = pm_read_bytes(&body, page->definition_size);
		*size -= (int64_t) page->repetition_size + page->definition_size;
	}
	return pm_bytes(body.at, pm_cursor_left(&body));
}

static void
split_body(const ParquetLeaf *leaf, ParquetPage *page, PmBytes plain)
{
	PmCursor body = pm_cursor(plain);

	if (page->type == PARQUET_DATA_PAGE)
	{
		page->repetitions = take_levels(&body, leaf->node->repetition,
										page->repetition_encoding);
		page->definitions = take_levels(&body, leaf->node->definition,
										page->definition_encoding);
	}
	page->values = pm_bytes(body.at, pm_cursor_left(&body));
}

void
pm_parquet_open_page(const ParquetLeaf *leaf, int group, ParquetPage *page,
					 PmBuffer *heap)
{
	PmCodec codec = page_codec(leaf, group, page);
	int64_t size;
	PmBytes packed = begin_body(leaf, page, &size);

	split_body(leaf, page, decompress(leaf, codec, packed, size, heap));
}

/*
 * Without a checksum, damage might show only at the end of the compressed
 * bytes, so such a page is always decompressed whole.
 */
bool
pm_parquet_open_prefix(const ParquetLeaf *leaf, int group, ParquetPage *page,
					   int rows, PmBuffer *heap)
{
	PmBuffer *out =
		heap ? heap : pm_parquet_scratch(leaf, PARQUET_SCRATCH_BODY);
	int64_t share = (int64_t) page->plain_size * rows / page->count;
	int64_t length =
		((share + page->plain_size / PREFIX_MARGIN) / PREFIX_GRAIN + 1) *
		PREFIX_GRAIN;
	int64_t size;
	PmBytes packed;
	PmBytes plain;

	pm_assert(leaf->node->repetition == 0 && rows < page->count);
	if (!page->has_checksum ||
		length > page->plain_size - page->plain_size / LEAST_SAVING)
		return false;
	packed = begin_body(leaf, page, &size);
	if (length >= size || !pm_decompress_prefix(page_codec(leaf, group, page),
												packed, length, out))
		return false;
	plain = pm_bytes(out->data + out->length - length, length);
	if (page->type == PARQUET_DATA_PAGE && leaf->node->definition > 0 &&
		pm_load_le32(plain.data) > length - sizeof(uint32_t))
		return false;
	split_body(leaf, page, plain);
	page->count = rows;
	return true;
}

void
pm_parquet_levels(PmBytes encoded, int count, int highest, PmBuffer *out)
{
	if (highest == 0)
		pm_buffer_fill(out, 0, count);
	else
		pm_parquet_decode_levels(encoded, 32 - __builtin_clz(highest), count,
								 out);
}
