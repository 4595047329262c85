/*
 * blob_file.c
 *		Reads ".blob" files: one column of BLOB, ARRAY<BLOB> or MAP<K, BLOB>.
 *
 *	file	records, their lengths, the size of those, a version byte
 *	record	a magic number, the value, the record's length, a CRC-32
 *	array	a magic number, a version byte, a count, the items, their lengths,
 *			the size of those
 *	map		the same, with keys and values apart: data of both, lengths of
 *			both, and then both sizes
 *
 * Numbers are little-endian.  Lengths are zigzag varints, each the difference
 * from the last.  NULL and unchanged rows have a negative one, and no bytes.
 */
#include "format/blob_file.h"
#include "base/codec/codec.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/types/packed.h"
#include "format/format.h"

#define VERSION		 1
#define RECORD_MAGIC 1481511375
#define ARRAY_MAGIC	 1094861634
#define MAP_MAGIC	 1296188226

#define FOOTER_SIZE		  5
#define RECORD_FRAME_SIZE 16
#define TAIL_SIZE		  (64 * PM_KB)

#define NULL_LENGTH		 (-1)
#define UNCHANGED_LENGTH (-2)

/* The file is cut into extents at every multiple of either of these. */
#define EXTENT_BYTES (256 * PM_KB)
#define EXTENT_ROWS	 256

typedef struct Record
{
	int64_t offset;
	int64_t length;
} Record;

typedef struct Directory
{
	int64_t count;
	Record	records[]; /* and one more, at their end */
} Directory;

/* A list of lengths, and the bytes that they measure. */
typedef struct Items
{
	PmCursor lengths;
	int64_t	 last;
	PmCursor data;
} Items;

static int64_t
next_length(Items *items)
{
	items->last = (int64_t) ((uint64_t) items->last +
							 (uint64_t) pm_read_zigzag(&items->lengths));
	return items->last;
}

/* Takes bytes from the cursor's end. */
static PmBytes
take_last(PmCursor *cursor, size_t length)
{
	pm_check(length <= pm_cursor_left(cursor), "blob ends unexpectedly");
	cursor->end -= length;
	return pm_bytes(cursor->end, length);
}

static uint32_t
take_last_size(PmCursor *cursor)
{
	return pm_load_le32(take_last(cursor, sizeof(uint32_t)).data);
}

static const Directory *
parse_directory(PmReader *reader, PmBytes lengths, int64_t data_size)
{
	PmBuffer *flat = pm_reader_scratch(reader, 0);
	Items	  items = {.lengths = pm_cursor(lengths)};
	Record	  record = {0};
	int64_t	  count = 0;

	pm_buffer_extend(flat, sizeof(count));
	for (; pm_cursor_left(&items.lengths) > 0; count++)
	{
		if (count % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		record.length = next_length(&items);
		pm_check(record.length == NULL_LENGTH ||
					 record.length == UNCHANGED_LENGTH ||
					 (record.length >= RECORD_FRAME_SIZE &&
					  record.length <= data_size - record.offset),
				 "blob has an invalid length");
		pm_buffer_append(flat, &record, sizeof(record));
		record.offset += pm_max(record.length, 0);
	}
	pm_check(record.offset == data_size, "its blobs do not fill it");
	pm_buffer_append(flat, &record, sizeof(record));
	memcpy(flat->data, &count, sizeof(count));
	return pm_reader_keep_metadata(reader, 0, 0, pm_buffer_bytes(flat));
}

static bool
read_tail(PmReader *reader, int64_t size, PmCursor *tail)
{
	PmBytes bytes;

	if (!pm_file_read(reader->file,
					  (PmByteRange){reader->size - size, size, INT64_MAX},
					  PM_READ_METADATA, &bytes))
		return false;
	*tail = pm_cursor(bytes);
	return true;
}

static const Directory *
read_directory(PmReader *reader)
{
	PmCursor tail;
	int64_t	 size;

	if (!read_tail(reader, pm_min(reader->size, TAIL_SIZE), &tail))
		return NULL;
	if (*take_last(&tail, 1).data != VERSION)
		pm_error(PM_ERROR_UNSUPPORTED, "blob file has an unknown version");
	size = take_last_size(&tail);
	pm_check(size <= reader->size - FOOTER_SIZE,
			 "its list of blobs is too long");
	if (size > PM_MAX_FOOTER_SIZE)
		pm_error(PM_ERROR_LIMIT, "list of blobs is too large");
	if ((size_t) size > pm_cursor_left(&tail))
	{
		if (!read_tail(reader, size + FOOTER_SIZE, &tail))
			return NULL;
		take_last(&tail, FOOTER_SIZE);
	}
	return parse_directory(reader, take_last(&tail, size),
						   reader->size - FOOTER_SIZE - size);
}

static bool
blob_open(PmReader *reader)
{
	const Directory *directory = pm_reader_find_metadata(reader, 0, 0);

	if (directory == NULL && (directory = read_directory(reader)) == NULL)
		return false;
	reader->state = (void *) directory;
	reader->row_count = directory->count;
	return true;
}

/*
 * The bytes of a map's key of fixed size; 0 if they vary, -1 if it is no key.
 */
static int
key_size(const PmType *type)
{
	switch (type->kind)
	{
		case PM_BOOLEAN:
		case PM_TINYINT:
			return 1;
		case PM_SMALLINT:
			return 2;
		case PM_INT:
		case PM_DATE:
		case PM_TIME:
			return 4;
		case PM_BIGINT:
		case PM_DECIMAL:
			return pm_type_storage(type) == PM_STORAGE_INT64 ? 8 : 0;
		default:
			return type->kind >= PM_CHAR && type->kind <= PM_BLOB ? 0 : -1;
	}
}

/* The file names no column, so any path finds its one. */
static void
blob_bind(PmColumn *column, const PmFieldMatch *match)
{
	const PmType *type = column->type;
	bool		  is_collection =
		type->kind == PM_ARRAY ||
		(type->kind == PM_MAP && key_size(type->fields[0].type) >= 0);

	if ((is_collection ? type->fields[type->nfields - 1].type : type)->kind !=
		PM_BLOB)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "cannot read column \"%s\" of type %s from a blob file",
				 column->name, pm_type_name(column->reader->arena, type));
}

static bool
blob_locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	const Directory *directory = column->reader->state;
	const Record	*records = directory->records;
	int64_t			 first = row;
	int64_t			 end = row;

	if (row < directory->count)
	{
		int64_t slice = records[row].offset / EXTENT_BYTES;

		while (first % EXTENT_ROWS != 0 &&
			   records[first - 1].offset / EXTENT_BYTES == slice)
			first--;
		do
			end++;
		while (end < directory->count && end % EXTENT_ROWS != 0 &&
			   records[end].offset / EXTENT_BYTES == slice);
	}
	*extent = (PmExtent){.first_row = first, .end_row = end};
	return true;
}

static PmByteRange
extent_range(const PmColumn *column, const PmExtent *extent)
{
	const Record *records =
		((const Directory *) column->reader->state)->records;
	int64_t offset = records[extent->first_row].offset;

	return (PmByteRange){offset, records[extent->end_row].offset - offset,
						 extent->end_row};
}

static void
blob_ranges(PmColumn *column, const PmExtent *extent)
{
	pm_reader_need(column->reader, extent_range(column, extent));
}

static PmValue
next_item(Items *items, const PmType *type)
{
	int64_t	 length = next_length(items);
	int		 size = key_size(type);
	uint64_t word = 0;
	int64_t	 number;
	PmBytes	 bytes;

	if (length == NULL_LENGTH)
		return PM_NULL;
	bytes = pm_read_bytes(&items->data, (uint64_t) length);
	if (pm_type_storage(type) == PM_STORAGE_BYTES)
		return pm_bytes_value(bytes);
	if (size == 0)
		return pm_number_value(pm_big_endian_number(bytes));

	pm_check(length == size, "key of a blob has the wrong size");
	memcpy(&word, bytes.data, size);
	number = (int64_t) (word << (64 - 8 * size)) >> (64 - 8 * size);
	return pm_number_value(type->kind == PM_TIME	  ? number * 1000
						   : type->kind == PM_BOOLEAN ? number != 0
													  : number);
}

/* Packs an array, which has one part, or a map, which has two. */
static void
pack_collection(const PmType *type, PmCursor value, PmBuffer *out)
{
	Items	 parts[2] = {0};
	uint32_t sizes[2];
	uint32_t count;

	pm_check(pm_read_le32(&value) ==
				 (type->kind == PM_MAP ? MAP_MAGIC : ARRAY_MAGIC),
			 "collection of blobs lacks its magic number");
	if (pm_read_u8(&value) != VERSION)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "collection of blobs has an unknown version");
	count = pm_read_le32(&value);
	for (int i = type->nfields - 1; i >= 0; i--)
		sizes[i] = take_last_size(&value);
	for (int i = type->nfields - 1; i >= 0; i--)
		parts[i].lengths = pm_cursor(take_last(&value, sizes[i]));

	/* The values start where a first pass over the keys ends. */
	parts[0].data = value;
	if (type->kind == PM_MAP)
	{
		Items keys = parts[0];

		for (uint32_t i = 0; i < count; i++)
			next_item(&keys, type->fields[0].type);
		parts[1].data = keys.data;
	}
	for (; count > 0; count--)
	{
		pm_check_interrupts();
		for (int i = 0; i < type->nfields; i++)
		{
			PmValue item = next_item(&parts[i], type->fields[i].type);

			pm_pack(out, pm_type_storage(type->fields[i].type), &item);
		}
	}
}

/* Java's checksum covers the record's length too, and pypaimon's does not. */
static bool
passes_checksum(PmBytes record)
{
	PmBytes with_length =
		pm_bytes(record.data, record.length - sizeof(uint32_t));
	uint32_t stored = pm_load_le32(record.data + with_length.length);

	return pm_crc32(with_length) == stored ||
		   pm_crc32(pm_bytes(record.data,
							 with_length.length - sizeof(uint64_t))) == stored;
}

static void
decode_record(const PmType *type, PmBytes record, PmBuilder *out)
{
	PmCursor value = pm_cursor(record);
	size_t	 begin = out->heap.length;

	take_last(&value, sizeof(uint32_t));
	pm_check(pm_read_le32(&value) == RECORD_MAGIC &&
				 pm_load_le64(take_last(&value, sizeof(uint64_t)).data) ==
					 record.length,
			 "blob is not where its file says");
	pm_check(passes_checksum(record), "blob fails its checksum");
	if (type->kind == PM_BLOB)
		pm_buffer_append(&out->heap, value.at, pm_cursor_left(&value));
	else
		pack_collection(type, value, &out->heap);
	pm_builder_add_heap(out, begin);
}

static bool
blob_decode(PmColumn *column, const PmExtent *extent, PmBuilder *out,
			int *dictionary)
{
	const Directory *directory = column->reader->state;
	PmByteRange		 range = extent_range(column, extent);
	PmBytes			 bytes;

	if (!pm_file_read(column->reader->file, range, PM_READ_PAGE, &bytes))
		return false;
	for (int64_t row = extent->first_row; row < extent->end_row; row++)
	{
		Record record = directory->records[row];

		if (record.length < 0)
			pm_builder_add(out, &PM_NULL);
		else
			decode_record(column->type,
						  pm_bytes_slice(bytes, record.offset - range.offset,
										 record.length),
						  out);
	}
	*dictionary = PM_NO_DICTIONARY;
	return true;
}

void
pm_blob_file_unchanged(const PmReader *reader, PmRows *out)
{
	const Directory *directory = reader->state;

	for (int64_t row = 0; row < directory->count; row++)
	{
		if (directory->records[row].length == UNCHANGED_LENGTH)
			pm_rows_add(out, row, row + 1);
	}
}

const PmFormat pm_blob_format = {
	.open = blob_open,
	.bind = blob_bind,
	.locate = blob_locate,
	.ranges = blob_ranges,
	.decode = blob_decode,
};
