/*
 * avro.c
 *		Reads Avro container files: their header, and their blocks.
 *
 *	header	"Obj\1", a map that holds the schema and the codec, a 16-byte marker
 *	block	row count, byte count, the compressed rows, the marker again
 *
 * There is no footer, so a row is found only by following the blocks from the
 * first.  A few neighbouring blocks make one extent.  Since no byte range can
 * be named in advance, the file is read ahead here, a window at a time.
 */
#include "base/codec/codec.h"
#include "base/host.h"
#include "base/limits.h"
#include "format/avro/avro.h"

#define MARKER_SIZE			16
#define MAX_BLOCK_HEAD_SIZE (INT64_C(2) * PM_MAX_VARINT_SIZE)

/*
 * Blocks are added to an extent until it has any of these.  Few bytes may stand
 * for large rows, but then there are many blocks.
 */
#define EXTENT_BLOCKS 32
#define EXTENT_ROWS	  1024
#define EXTENT_BYTES  (128 * PM_KB)

#define WINDOW_SIZE	  (4 * PM_MB)
#define WINDOWS_AHEAD 2

/* Our ranges last until a byte offset, put where no row number can reach. */
#define OFFSET_POSITION (INT64_C(1) << 62)

enum
{
	METADATA_HEADER,
	METADATA_DIRECTORY
};

typedef struct Header
{
	int64_t	 size;
	uint8_t	 marker[MARKER_SIZE];
	PmCodec	 codec;
	AvroNode schema[];
} Header;

/* Every extent of a file.  Their handles are offsets: the start and the end. */
typedef struct Directory
{
	int64_t	 count;
	PmExtent extents[];
} Directory;

typedef struct AvroFile
{
	const Header	*header;
	int64_t			 header_guess; /* bytes to read in the hope of all of it */
	int64_t			 window;	   /* that was last read from, or -1 */
	const Directory *directory;	   /* once the last block has been seen */
	PM_ARRAY(PmExtent) found;	   /* until then, the extents so far */
	PmExtent		   growing;	   /* and the one after them */
	int				   growing_blocks;

	AvroWalk *walk;
	PmBuffer  rows;	  /* of one extent, decompressed */
	int64_t	  walked; /* its first row, or -1 */
} AvroFile;

typedef struct AvroColumn
{
	const AvroConversion *conversion;
	int					  watch;
} AvroColumn;

static const struct
{
	const char *name;
	PmCodec		codec;
} codecs[] = {
	{"zstandard", PM_CODEC_ZSTD}, {"null", PM_CODEC_NONE},
	{"snappy", PM_CODEC_SNAPPY},  {"deflate", PM_CODEC_DEFLATE},
	{"bzip2", PM_CODEC_BZIP2},	  {"xz", PM_CODEC_XZ},
};

static PmByteRange
byte_range(const PmReader *reader, int64_t offset, int64_t length)
{
	length = pm_min(length, reader->size - offset);
	return (PmByteRange){offset, length, OFFSET_POSITION + offset + length};
}

/* Lets go of all but one window behind this one, and requests those ahead. */
static void
enter_window(PmReader *reader, int64_t window)
{
	PmByteRange ahead[1 + WINDOWS_AHEAD];
	int64_t		start = window * WINDOW_SIZE;
	int			count = 0;

	pm_file_release(reader->file, OFFSET_POSITION + start - WINDOW_SIZE);
	for (int64_t offset = start;
		 offset < reader->size && count < pm_lengthof(ahead);
		 offset += WINDOW_SIZE)
		ahead[count++] = byte_range(reader, offset, WINDOW_SIZE);
	pm_file_prefetch(reader->file, ahead, count);

	/* With prefetch off, this still saves a request for every block. */
	pm_file_ready(reader->file, byte_range(reader, start, WINDOW_SIZE));
}

/* Reads up to "length" bytes from an offset within the file. */
static bool
read_bytes(PmReader *reader, int64_t offset, int64_t length, PmReadKind kind,
		   PmBytes *bytes)
{
	AvroFile *file = reader->state;

	if (file->window != offset / WINDOW_SIZE)
	{
		file->window = offset / WINDOW_SIZE;
		enter_window(reader, file->window);
	}
	return pm_file_read(reader->file, byte_range(reader, offset, length), kind,
						bytes);
}

static PmCodec
find_codec(PmBytes name)
{
	for (int i = 0; i < pm_lengthof(codecs); i++)
	{
		if (pm_bytes_equal(name, pm_cstring_bytes(codecs[i].name)))
			return codecs[i].codec;
	}
	pm_error(PM_ERROR_UNSUPPORTED, "Avro file has an unknown codec");
}

/* Takes a string of the header, if it and the marker can lie in the bytes. */
static bool
take_header_string(PmCursor *cursor, PmBytes *string)
{
	int64_t length = pm_read_zigzag(cursor);

	pm_check(length >= 0, "Avro header has a negative length");
	if ((uint64_t) length + MARKER_SIZE > pm_cursor_left(cursor))
		return false;
	*string = pm_read_bytes(cursor, (uint64_t) length);
	return true;
}

/* Returns false if the header goes on past the bytes. */
static bool
parse_header(PmBytes bytes, Header *header, PmBytes *schema)
{
	PmCursor cursor = pm_cursor(bytes);
	int64_t	 count;

	pm_check(memcmp(pm_read_bytes(&cursor, 4).data, "Obj\1", 4) == 0,
			 "not an Avro file");
	while ((count = pm_read_zigzag(&cursor)) != 0)
	{
		if (count < 0)
			pm_read_varint(&cursor);
		for (; count != 0; count += count < 0 ? 1 : -1)
		{
			PmBytes key;
			PmBytes value;

			if (!take_header_string(&cursor, &key) ||
				!take_header_string(&cursor, &value))
				return false;
			if (pm_bytes_equal(key, pm_cstring_bytes("avro.schema")))
				*schema = value;
			else if (pm_bytes_equal(key, pm_cstring_bytes("avro.codec")))
				header->codec = find_codec(value);
		}
	}
	if (pm_cursor_left(&cursor) < MARKER_SIZE)
		return false;
	memcpy(header->marker, cursor.at, MARKER_SIZE);
	header->size = cursor.at + MARKER_SIZE - bytes.data;
	return true;
}

static const Header *
read_header(PmReader *reader)
{
	AvroFile *file = reader->state;
	Header	  header = {.codec = PM_CODEC_NONE};
	PmBytes	  schema = {0};
	PmBytes	  bytes;
	PmBuffer *flat;

	pm_check(reader->size > MARKER_SIZE, "not an Avro file");
	for (;; file->header_guess *= 4)
	{
		if (!read_bytes(reader, 0, file->header_guess, PM_READ_METADATA,
						&bytes))
			return NULL;
		if (parse_header(bytes, &header, &schema))
			break;
		pm_check(file->header_guess <
					 pm_min(reader->size, PM_MAX_DOCUMENT_SIZE),
				 "Avro header does not end");
	}
	pm_check(schema.length > 0, "Avro header has no schema");

	flat = pm_reader_scratch(reader, 0);
	pm_buffer_append(flat, &header, offsetof(Header, schema));
	pm_avro_parse_schema(reader->arena, schema, flat);
	return pm_reader_keep_metadata(reader, METADATA_HEADER, 0,
								   pm_buffer_bytes(flat));
}

static bool
avro_open(PmReader *reader)
{
	AvroFile *file = reader->state;

	if (file == NULL)
	{
		file = reader->state = pm_new(reader->arena, AvroFile);
		file->header = pm_reader_find_metadata(reader, METADATA_HEADER, 0);
		file->directory =
			pm_reader_find_metadata(reader, METADATA_DIRECTORY, 0);
		file->header_guess = 64 * PM_KB;
		file->window = -1;
		file->rows = pm_buffer(reader->arena);
	}
	if (file->header == NULL && (file->header = read_header(reader)) == NULL)
		return false;

	file->growing.handle[0] = file->growing.handle[1] = file->header->size;
	file->walk = pm_avro_walk_create(reader->arena, file->header->schema);
	return true;
}

static const AvroNode *
schema_of(const PmReader *reader)
{
	return ((const AvroFile *) reader->state)->header->schema;
}

static int
avro_find_field(PmReader *reader, int row, const char *name)
{
	return pm_avro_find_field(schema_of(reader), row, name);
}

static void
avro_describe(PmReader *reader, int field, const PmType *wanted,
			  PmFileField *out)
{
	pm_avro_describe(schema_of(reader), field, wanted, out);
}

static void
avro_bind(PmColumn *column, const PmFieldMatch *match)
{
	PmArena		   *arena = column->reader->arena;
	AvroFile	   *file = column->reader->state;
	const AvroNode *schema = file->header->schema;
	AvroColumn	   *state = pm_new(arena, AvroColumn);

	column->state = state;
	state->conversion = pm_avro_conversion(arena, schema, match);
	state->watch = pm_avro_walk_watch(file->walk, &schema[match->field]);
	file->walked = -1;
}

/* Reads the two counts that start a block.  Returns that of its bytes. */
static int64_t
read_block_head(PmCursor *cursor, int64_t *rows)
{
	int64_t size;

	*rows = pm_read_zigzag(cursor);
	size = pm_read_zigzag(cursor);
	pm_check(*rows >= 0 && size >= 0, "Avro block has a negative size");
	if (*rows > PM_MAX_PAGE_ROWS - EXTENT_ROWS || size > PM_MAX_PAGE_SIZE)
		pm_error(PM_ERROR_LIMIT, "Avro block is too large");
	return size;
}

static void
finish_directory(PmReader *reader)
{
	AvroFile *file = reader->state;
	PmBuffer *flat = pm_reader_scratch(reader, 0);
	int64_t	  count = file->found.count;

	pm_buffer_append(flat, &count, sizeof(count));
	pm_buffer_append(flat, file->found.items, count * sizeof(PmExtent));
	file->directory = pm_reader_keep_metadata(reader, METADATA_DIRECTORY, 0,
											  pm_buffer_bytes(flat));
}

/* Adds the next block to the growing extent.  Returns false while waiting. */
static bool
follow_block(PmReader *reader)
{
	AvroFile *file = reader->state;
	PmExtent *extent = &file->growing;
	int64_t	  end = extent->handle[1];

	if (end < reader->size)
	{
		PmBytes	 head;
		PmCursor cursor;
		int64_t	 rows;

		if (!read_bytes(reader, end, MAX_BLOCK_HEAD_SIZE, PM_READ_METADATA,
						&head))
			return false;
		cursor = pm_cursor(head);
		end += read_block_head(&cursor, &rows);
		end += cursor.at - head.data + MARKER_SIZE;
		pm_check(end <= reader->size,
				 "Avro block runs past the end of the file");
		extent->end_row += rows;
		extent->handle[1] = end;
		file->growing_blocks++;
	}
	if (end == reader->size || file->growing_blocks == EXTENT_BLOCKS ||
		end - extent->handle[0] >= EXTENT_BYTES ||
		extent->end_row - extent->first_row >= EXTENT_ROWS)
	{
		if (extent->end_row > extent->first_row)
			*PM_PUSH(reader->arena, file->found) = *extent;
		extent->first_row = extent->end_row;
		extent->handle[0] = end;
		file->growing_blocks = 0;
	}

	pm_check(reader->row_count < 0 ||
				 (end == reader->size ? extent->end_row == reader->row_count
									  : extent->end_row <= reader->row_count),
			 "its row count differs from the manifest's");
	if (end == reader->size)
		finish_directory(reader);
	return true;
}

static bool
avro_locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	AvroFile	   *file = column->reader->state;
	const PmExtent *extents;
	int64_t			low = 0;
	int64_t			count;

	while (file->directory == NULL && row >= file->growing.first_row)
	{
		pm_check_interrupts();
		if (!follow_block(column->reader))
			return false;
	}
	extents = file->directory ? file->directory->extents : file->found.items;
	count = file->directory ? file->directory->count : file->found.count;

	for (int64_t high = count; low < high;)
	{
		int64_t middle = low + (high - low) / 2;

		if (extents[middle].end_row <= row)
			low = middle + 1;
		else
			high = middle;
	}
	*extent = low < count ? extents[low]
						  : (PmExtent){.first_row = row, .end_row = row};
	return true;
}

static void
decompress_block(PmCodec codec, PmBytes block, PmBuffer *out)
{
	size_t	 begin = out->length;
	PmCursor cursor = pm_cursor(block);

	/* Snappy alone is followed by a checksum of the rows. */
	if (codec == PM_CODEC_SNAPPY)
		block = pm_read_bytes(&cursor, block.length - sizeof(uint32_t));
	pm_check_interrupts();
	pm_decompress(codec, block, SIZE_MAX, out);
	if (out->length > PM_MAX_PAGE_SIZE)
		pm_error(PM_ERROR_LIMIT, "Avro blocks are too large");
	if (codec == PM_CODEC_SNAPPY)
		pm_check(pm_read_be32(&cursor) ==
					 pm_crc32(pm_bytes(out->data + begin, out->length - begin)),
				 "Avro block fails its checksum");
}

static bool
walk_extent(PmReader *reader, const PmExtent *extent)
{
	AvroFile *file = reader->state;
	PmBytes	  blocks;
	PmCursor  cursor;

	if (!read_bytes(reader, extent->handle[0],
					extent->handle[1] - extent->handle[0], PM_READ_PAGE,
					&blocks))
		return false;

	file->walked = -1;
	file->rows.length = 0;
	pm_buffer_reserve(&file->rows, blocks.length);
	for (cursor = pm_cursor(blocks); pm_cursor_left(&cursor) > 0;)
	{
		int64_t rows;
		PmBytes block = pm_read_bytes(&cursor, read_block_head(&cursor, &rows));

		pm_check(memcmp(pm_read_bytes(&cursor, MARKER_SIZE).data,
						file->header->marker, MARKER_SIZE) == 0,
				 "Avro block lacks its marker");
		if (rows > 0)
			decompress_block(file->header->codec, block, &file->rows);
	}
	pm_avro_walk(file->walk, pm_buffer_bytes(&file->rows),
				 (int) (extent->end_row - extent->first_row));
	file->walked = extent->first_row;
	return true;
}

static bool
avro_decode(PmColumn *column, const PmExtent *extent, PmBuilder *out,
			int *dictionary)
{
	AvroFile   *file = column->reader->state;
	AvroColumn *state = column->state;

	if (file->walked != extent->first_row &&
		!walk_extent(column->reader, extent))
		return false;
	pm_avro_convert(state->conversion, pm_buffer_bytes(&file->rows),
					pm_avro_walk_places(file->walk, state->watch),
					(int) (extent->end_row - extent->first_row), out);
	*dictionary = PM_NO_DICTIONARY;
	return true;
}

const PmFormat pm_avro_format = {
	.row_oriented = true,
	.open = avro_open,
	.find_field = avro_find_field,
	.describe = avro_describe,
	.bind = avro_bind,
	.locate = avro_locate,
	.decode = avro_decode,
};
