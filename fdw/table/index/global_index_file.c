/*
 * global_index_file.c
 *		Searches a file of a global B-tree or bitmap index.
 *
 * Both kinds are sorted blocks of entries, a block that lists those blocks, and
 * a footer.  A block may be compressed, and is followed by a byte for the codec
 * and a CRC-32 of itself and that byte.  An entry starts with its key's length
 * and the key.  Numbers are varints, but little-endian within keys.
 *
 * In a B-tree the key is followed by the length of a value and that value: the
 * place of a block whose last key it is, or a count of rows and those rows.  A
 * block ends with either the size of each entry, or each one's offset and their
 * number, and then a byte that says which.
 *
 * In a bitmap index a block starts with the number of its entries, and the key
 * is followed by a place: that of a block whose first key it is, or that of a
 * 64-bit Roaring bitmap of rows.
 */
#include "base/codec/bitmap.h"
#include "base/codec/codec.h"
#include "base/host.h"
#include "base/limits.h"
#include "io/readahead.h"
#include "table/index/global_index.h"

#define BTREE_FOOTER_SIZE  52
#define BTREE_MAGIC		   0x50425449
#define BITMAP_FOOTER_SIZE 48
#define BITMAP_MAGIC	   0x42474958
#define KNOWN_VERSION	   1

#define TRAILER_SIZE	5
#define LZ4_HEADER_SIZE 8

/*
 * No bitmap of the rows that a search may find takes more than this for each.
 */
#define BITMAP_BYTES_PER_ROW 16
#define BITMAP_OVERHEAD		 64

typedef enum BlockCodec
{
	BLOCK_PLAIN,
	BLOCK_ZSTD,
	BLOCK_LZ4
} BlockCodec;

typedef struct IndexFile
{
	PmGlobalSearch *search;
	PmArena		   *arena;
	PmFile		   *file;
	int64_t			size;
	PmPins		   *pins;
	PmCacheKey		key;
} IndexFile;

typedef struct Place
{
	int64_t offset;
	int64_t length;
} Place;

typedef struct Entry
{
	PmValue	 key;
	PmCursor value;
} Entry;

typedef PM_ARRAY(Entry) Entries;

/*
 * The bytes of a key of this type; 0 if they vary, and -1 if it is not taken.
 */
static int
key_size(const PmType *type)
{
	switch (type->kind)
	{
		case PM_TINYINT:
			return 1;
		case PM_SMALLINT:
			return 2;
		case PM_INT:
		case PM_DATE:
			return 4;
		case PM_BIGINT:
		case PM_DECIMAL:
			return pm_type_storage(type) == PM_STORAGE_INT64 ? 8 : -1;
		case PM_VARCHAR:
			return 0;
		default:
			return -1;
	}
}

bool
pm_global_index_takes(const PmType *type)
{
	return key_size(type) >= 0;
}

static PmValue
key_value(const PmType *type, PmBytes key)
{
	int		 unused = 64 - 8 * key_size(type);
	uint64_t bits = 0;

	if (type->kind == PM_VARCHAR)
		return pm_bytes_value(key);
	pm_check(key.length == (size_t) key_size(type), "a key has the wrong size");
	memcpy(&bits, key.data, key.length);
	return pm_number_value((int64_t) (bits << unused) >> unused);
}

/* May a key from one to another pass?  A NULL leaves that end open. */
static bool
may_pass(const PmGlobalSearch *search, PmValue least, PmValue greatest)
{
	PmStats stats = {least, greatest, .row_count = INT32_MAX};

	return pm_leaf_verdict(search->leaf, &stats) != PM_NO_ROW;
}

/*
 * It starts with the file's first and last key, which are empty if it has none.
 */
static bool
file_may_pass(const PmGlobalSearch *search, PmBytes meta)
{
	PmCursor cursor = pm_cursor(meta);
	PmBytes	 first;
	PmBytes	 last;

	if (meta.length == 0)
		return true;
	first = pm_read_bytes(&cursor, pm_read_le32(&cursor));
	last = pm_read_bytes(&cursor, pm_read_le32(&cursor));
	return first.length == 0 || last.length == 0 ||
		   may_pass(search, key_value(search->type, first),
					key_value(search->type, last));
}

/* Gives bytes of the file that last as long as its arena. */
static PmBytes
read_bytes(IndexFile *file, Place place)
{
	PmCacheKey	 key = pm_key_numbered(file->key, place.offset, place.length);
	PmCacheEntry entry;
	PmBytes		 bytes;

	pm_check(place.offset >= 0 && place.length > 0 &&
				 place.length <= PM_MAX_FOOTER_SIZE &&
				 place.offset <= file->size - place.length,
			 "a block lies outside the file");
	if (pm_cache_find(file->pins, PM_PAGE_CACHE, key, PM_PRIORITY_HIGH, &entry))
		return pm_bytes(entry.data, entry.size);
	while (!pm_file_read(file->file,
						 (PmByteRange){place.offset, place.length, 1},
						 PM_READ_METADATA, &bytes))
		pm_io_wait(file->search->io);
	pm_cache_insert(file->pins, PM_PAGE_CACHE, key, PM_PRIORITY_HIGH, &bytes, 1,
					NULL);
	return pm_bytes_copy(file->arena, bytes);
}

static Place
read_place(PmCursor *cursor)
{
	uint64_t offset = pm_read_varint(cursor);
	uint64_t length = pm_read_varint(cursor);

	return (Place){(int64_t) offset, (int64_t) pm_min(length, INT32_MAX)};
}

/* Returns false for a codec that we lack. */
static bool
read_block(IndexFile *file, Place place, PmBytes *block)
{
	PmBytes stored =
		read_bytes(file, (Place){place.offset, place.length + TRAILER_SIZE});
	PmCursor cursor = pm_cursor(pm_bytes(stored.data, place.length));
	int		 codec = stored.data[place.length];
	PmBuffer plain = pm_buffer(file->arena);
	uint64_t size;

	pm_check(pm_load_le32(stored.data + place.length + 1) ==
				 pm_crc32(pm_bytes(stored.data, place.length + 1)),
			 "a block fails its checksum");
	*block = pm_bytes(stored.data, place.length);
	if (codec != BLOCK_ZSTD && codec != BLOCK_LZ4)
		return codec == BLOCK_PLAIN;
	size = pm_read_varint(&cursor);
	pm_read_bytes(&cursor, codec == BLOCK_LZ4 ? LZ4_HEADER_SIZE : 0);
	pm_check(
		pm_decompress(codec == BLOCK_LZ4 ? PM_CODEC_LZ4_BLOCK : PM_CODEC_ZSTD,
					  pm_read_bytes(&cursor, pm_cursor_left(&cursor)), size,
					  &plain) == size,
		"a block has the wrong size");
	*block = pm_buffer_bytes(&plain);
	return true;
}

/* The part of a B-tree's block that holds its entries. */
static PmBytes
without_directory(PmBytes block)
{
	PmCursor end = pm_cursor(pm_bytes_slice(block, block.length - 5, 5));
	uint64_t count = pm_read_le32(&end);
	bool	 has_offsets = pm_read_u8(&end) != 0;

	return pm_bytes_slice(block, 0,
						  block.length - 5 - (has_offsets ? 4 * count : 0));
}

static bool
read_entries(IndexFile *file, Place place, Entries *entries)
{
	bool	 is_bitmap = file->search->is_bitmap;
	PmBytes	 block;
	PmCursor cursor;

	pm_check_interrupts();
	if (file->search->blocks_left-- <= 0 || !read_block(file, place, &block))
		return false;
	cursor = pm_cursor(is_bitmap ? block : without_directory(block));
	if (is_bitmap)
		pm_read_varint(&cursor);
	for (entries->count = 0; pm_cursor_left(&cursor) > 0;)
	{
		Entry *entry = PM_PUSH(file->arena, *entries);

		entry->key = key_value(file->search->type,
							   pm_read_bytes(&cursor, pm_read_varint(&cursor)));
		entry->value =
			is_bitmap
				? cursor
				: pm_cursor(pm_read_bytes(&cursor, pm_read_varint(&cursor)));
		if (is_bitmap)
			read_place(&cursor);
	}
	return true;
}

static void
add_rows(PmGlobalSearch *search, int64_t first, int64_t end)
{
	pm_check(first >= 0 && end <= search->row_count,
			 "a row lies outside the index's range");
	*PM_PUSH(search->arena, search->found) = (PmRowRange){first, end};
}

static bool
add_listed_rows(PmGlobalSearch *search, PmCursor *value)
{
	uint64_t count = pm_read_varint(value);

	if (count > (uint64_t) search->rows_left)
		return false;
	search->rows_left -= (int64_t) count;
	for (; count > 0; count--)
	{
		int64_t row = (int64_t) (pm_read_varint(value) & INT64_MAX / 2);

		add_rows(search, row, row + 1);
	}
	return true;
}

static bool
add_bitmap_rows(IndexFile *file, Place place)
{
	PmGlobalSearch *search = file->search;
	PmContainers	containers = {0};
	PmRows			rows = pm_rows(file->arena);
	PmBytes			bytes;
	PmCursor		cursor;

	if (search->blocks_left-- <= 0 ||
		place.length >
			BITMAP_OVERHEAD + search->rows_left * BITMAP_BYTES_PER_ROW)
		return false;
	bytes = read_bytes(file, place);
	cursor = pm_cursor(bytes);
	search->rows_left -=
		pm_bitmap_check64(file->arena, &cursor, bytes.data, &containers);
	if (search->rows_left < 0)
		return false;
	pm_containers_rows(containers.items, containers.count, bytes.data, 0,
					   search->row_count, false, &rows);
	for (int i = 0; i < rows.count; i++)
		add_rows(search, rows.items[i].first, rows.items[i].end);
	return true;
}

static bool
search_block(IndexFile *file, Place place, Entries *entries)
{
	PmGlobalSearch *search = file->search;

	if (!read_entries(file, place, entries))
		return false;
	for (Entry *entry = entries->items; entry < entries->items + entries->count;
		 entry++)
		if (pm_leaf_passes(search->leaf, &entry->key) &&
			!(search->is_bitmap
				  ? add_bitmap_rows(file, read_place(&entry->value))
				  : add_listed_rows(search, &entry->value)))
			return false;
	return true;
}

/* Finds the block that lists the others.  False for an unknown version. */
static bool
read_footer(IndexFile *file, Place *list)
{
	bool	 is_bitmap = file->search->is_bitmap;
	int		 size = is_bitmap ? BITMAP_FOOTER_SIZE : BTREE_FOOTER_SIZE;
	PmCursor footer =
		pm_cursor(read_bytes(file, (Place){file->size - size, size}));
	uint32_t (*read32)(PmCursor *) = is_bitmap ? pm_read_be32 : pm_read_le32;
	uint32_t version;

	/* Around it lie the places of a Bloom filter and of the NULLs' bitmaps. */
	pm_read_bytes(&footer, is_bitmap ? 24 : 20);
	list->offset =
		(int64_t) (is_bitmap ? pm_read_be64(&footer) : pm_read_le64(&footer));
	list->length = read32(&footer);
	pm_read_bytes(&footer, is_bitmap ? 4 : 12);
	version = read32(&footer);
	pm_check(read32(&footer) == (is_bitmap ? BITMAP_MAGIC : BTREE_MAGIC),
			 "it is not a global index");
	return version == KNOWN_VERSION;
}

static bool
search_file(IndexFile *file)
{
	Entries blocks = {0};
	Entries entries = {0};
	Place	list;

	if (!read_footer(file, &list) || !read_entries(file, list, &blocks))
		return false;
	for (int i = 0; i < blocks.count; i++)
	{
		/* Each block lies between its own key and a neighbour's. */
		int		lower = file->search->is_bitmap ? i : i - 1;
		PmValue least = lower >= 0 ? blocks.items[lower].key : PM_NULL;
		PmValue greatest =
			lower + 1 < blocks.count ? blocks.items[lower + 1].key : PM_NULL;

		if (may_pass(file->search, least, greatest) &&
			!search_block(file, read_place(&blocks.items[i].value), &entries))
			return false;
	}
	return true;
}

bool
pm_global_index_search(PmGlobalSearch *search, const char *path, int64_t size,
					   PmBytes meta)
{
	PmArena	   *arena = pm_arena_create(search->arena, "paimon global index");
	IndexFile	file = {search,
						arena,
						pm_file_open(arena, search->io, path, size),
						size,
						pm_pins_create(arena),
						pm_key_named(pm_store_key(pm_io_store(search->io), path),
									 pm_cstring_bytes("global index"))};
	PmFileScope scope;
	bool		is_done;

	pm_scope_enter(&scope, path);
	is_done = !file_may_pass(search, meta) || search_file(&file);
	pm_scope_leave(&scope);
	pm_arena_delete(arena);
	return is_done;
}
