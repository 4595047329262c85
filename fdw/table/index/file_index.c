/*
 * file_index.c
 *		Finds a column's indexes in a data file's index, and prunes by them.
 *
 * The index lies in the manifest or in a file of its own.  It starts with a
 * magic number, a version, the length of its head and a count of columns.  Each
 * column has a name and a count of indexes, and each of those a kind, an offset
 * and a length.  The head and each index are cached apart, as they are stored.
 *
 * Unlike Paimon's other files, this one may be written again under its name,
 * with other indexes in other places.  What is cached of the old one is still
 * true of the data file.  But only a head from the file can say where to read.
 */
#include "table/index/file_index.h"
#include "table/bounds.h"
#include "base/host.h"
#include "base/limits.h"
#include "io/readahead.h"
#include "table/index/indexes.h"
#include "table/paths.h"

#define MAGIC	UINT64_C(1493475289347502)
#define VERSION 1

/* The first read of a file, which for a small one is the only one. */
#define HEAD_GUESS (16 * PM_KB)

/* A larger index would cost more to read than the column that it is of. */
#define MAX_INDEX_SIZE (64 * PM_MB)

/* A part of the index's file that has been loaded. */
typedef struct Part
{
	int64_t offset;
	PmBytes bytes;
} Part;

struct PmFileIndex
{
	PmArena	   *arena;
	PmIo	   *io;
	const char *path;
	int64_t		row_count;
	bool		is_orc;

	PmBytes head; /* empty until it is loaded; all of an embedded index */

	PmFile		  *file; /* NULL if it is embedded */
	PmPins		  *pins;
	PmCacheKey	   key;			   /* of the head */
	bool		   is_head_cached; /* and so perhaps not the file's */
	bool		   must_read_head;
	PM_ARRAY(Part) parts;
};

/* The cheapest first.  After an exact one, the others have nothing to add. */
static const struct
{
	const char *name;
	bool (*answer)(PmIndexQuery *query, PmCursor index);
	bool is_exact;
} kinds[] = {
	{"bloom-filter", pm_bloom_index_answer, false},
	{"bitmap", pm_bitmap_index_answer, true},
	{"range-bitmap", pm_range_index_answer, true},
	{"bsi", pm_sliced_index_answer, true},
};

PmFileIndex *
pm_file_index_open(PmArena *arena, PmIo *io, const char *data_path,
				   const PmFileDetails *file, int64_t row_count)
{
	PmFileIndex *index;

	if (file->embedded_index.length == 0 && file->index_name == NULL)
		return NULL;
	index = pm_new(arena, PmFileIndex);
	index->arena = arena;
	index->io = io;
	index->path = data_path;
	index->row_count = row_count;
	index->is_orc = pm_data_format(file->name) == PM_FORMAT_ORC;
	index->head = file->embedded_index;
	if (index->head.length == 0)
	{
		index->path = pm_sibling_path(arena, data_path, file->index_name);
		index->file = pm_file_open(arena, io, index->path, -1);
		index->pins = pm_pins_create(arena);
		index->key = pm_key_numbered(pm_store_key(pm_io_store(io), index->path),
									 file->size, file->creation_ms);
	}
	return index;
}

static bool
find_cached(PmFileIndex *index, PmCacheKey key, PmBytes *bytes)
{
	PmCacheEntry entry;

	if (!pm_cache_find(index->pins, PM_PAGE_CACHE, key, PM_PRIORITY_HIGH,
					   &entry))
		return false;
	*bytes = pm_bytes(entry.data, entry.size);
	return true;
}

static PmBytes
keep_part(PmFileIndex *index, PmCacheKey key, PmBytes bytes)
{
	PmCacheEntry entry;

	if (pm_cache_insert(index->pins, PM_PAGE_CACHE, key, PM_PRIORITY_HIGH,
						&bytes, 1, &entry))
		return pm_bytes(entry.data, entry.size);
	return pm_bytes_copy(index->arena, bytes);
}

static bool
read_part(PmFileIndex *index, int64_t offset, int64_t length, PmBytes *bytes)
{
	return pm_file_read(index->file, (PmByteRange){offset, length, INT64_MAX},
						PM_READ_METADATA, bytes);
}

/* Reads up to the count of columns, and returns the length of the head. */
static int64_t
read_preamble(PmCursor *head, bool *is_known)
{
	pm_check(pm_read_be64(head) == MAGIC, "file index lacks its magic number");
	*is_known = pm_read_be32(head) == VERSION;
	return pm_read_be32(head);
}

/* Returns false while waiting. */
static bool
load_head(PmFileIndex *index)
{
	PmCursor cursor;
	PmBytes	 head;
	int64_t	 size;
	bool	 is_known;

	if (index->head.length > 0)
		return true;
	index->is_head_cached =
		!index->must_read_head && find_cached(index, index->key, &index->head);
	if (index->is_head_cached)
		return true;
	if (!pm_file_size(index->file, &size) ||
		!read_part(index, 0, pm_min(size, HEAD_GUESS), &head))
		return false;
	cursor = pm_cursor(head);
	size = read_preamble(&cursor, &is_known);
	if (is_known && size > HEAD_GUESS &&
		!read_part(index, 0, pm_min(size, MAX_INDEX_SIZE), &head))
		return false;

	/* The cache keeps an older head if it has one, so we need our own copy. */
	pm_cache_insert(index->pins, PM_PAGE_CACHE, index->key, PM_PRIORITY_HIGH,
					&head, 1, NULL);
	index->head = pm_bytes_copy(index->arena, head);
	return true;
}

static void
forget_head(PmFileIndex *index)
{
	index->head.length = 0;
	index->parts.count = 0;
	index->must_read_head = true;
}

/* Returns false while waiting, or if the head has to be loaded again. */
static bool
load_part(PmFileIndex *index, PmByteRange place, PmBytes *bytes)
{
	PmCacheKey key = pm_key_numbered(pm_key_named(index->key, index->head),
									 place.offset, place.length);

	if (find_cached(index, key, bytes))
		return true;
	if (index->is_head_cached)
	{
		forget_head(index);
		return false;
	}
	if (!read_part(index, place.offset, place.length, bytes))
		return false;
	*bytes = keep_part(index, key, *bytes);
	return true;
}

/* Returns as load_part does. */
static bool
load_index(PmFileIndex *index, PmByteRange place, PmBytes *bytes)
{
	if (index->file == NULL ||
		(size_t) (place.offset + place.length) <= index->head.length)
	{
		*bytes = pm_bytes_slice(index->head, place.offset, place.length);
		return true;
	}
	for (int i = 0; i < index->parts.count; i++)
	{
		*bytes = index->parts.items[i].bytes;
		if (index->parts.items[i].offset == place.offset)
			return true;
	}
	if (!load_part(index, place, bytes))
		return false;
	*PM_PUSH(index->arena, index->parts) = (Part){place.offset, *bytes};
	return true;
}

static bool
read_name_is(PmCursor *head, const char *name)
{
	return pm_bytes_equal(pm_read_bytes(head, pm_read_be16(head)),
						  pm_cstring_bytes(name));
}

/* Finds a column's index of one kind.  Its length is 0 if there is none. */
static PmByteRange
find_index(PmBytes bytes, const char *column, const char *kind)
{
	PmCursor head = pm_cursor(bytes);
	bool	 is_known;

	read_preamble(&head, &is_known);
	for (uint32_t columns = is_known ? pm_read_be32(&head) : 0; columns > 0;
		 columns--)
	{
		bool is_column = read_name_is(&head, column);

		for (uint32_t count = pm_read_be32(&head); count > 0; count--)
		{
			bool		is_kind = read_name_is(&head, kind);
			PmByteRange place = {.offset = (int32_t) pm_read_be32(&head)};

			place.length = pm_read_be32(&head);
			if (is_column && is_kind && place.offset > 0 &&
				place.length <= MAX_INDEX_SIZE)
				return place;
		}
	}
	return (PmByteRange){0};
}

/* A bloom filter knows only equality, and the others no value of 128 bits. */
static bool
can_answer(bool is_exact, const PmType *type, const PmPredicate *leaf)
{
	if (is_exact)
		return pm_type_storage(type) != PM_STORAGE_INT128;
	return leaf->kind == PM_SET && !leaf->negated;
}

/* Narrows the rows by one index.  Returns false if it could not tell. */
static bool
apply_index(PmFileIndex *index, int kind, PmBytes bytes, const PmType *type,
			const PmPredicate *leaf, PmRows *rows)
{
	PmArena		*arena = pm_arena_create(index->arena, "paimon file index");
	PmIndexQuery query = {arena, type, leaf, index->row_count,
						  pm_bitmap_create(arena)};
	bool		 answered = kinds[kind].answer(&query, pm_cursor(bytes));

	if (answered)
	{
		PmRows passing = pm_rows(arena);

		pm_bitmap_rows(query.rows, index->row_count, query.absent, &passing);
		pm_rows_intersect(rows, &passing);
	}
	pm_arena_delete(arena);
	return answered;
}

static bool
prune(PmFileIndex *index, const PmField *field, const PmPredicate *leaf,
	  PmRows *rows)
{
	if (!load_head(index))
		return false;
	for (int kind = 0; kind < pm_lengthof(kinds) && rows->count > 0; kind++)
	{
		PmByteRange place =
			find_index(index->head, field->name, kinds[kind].name);
		PmBytes bytes;

		if (place.length == 0 ||
			!can_answer(kinds[kind].is_exact, field->type, leaf))
			continue;
		if (!load_index(index, place, &bytes))
			return index->head.length == 0 && prune(index, field, leaf, rows);
		if (apply_index(index, kind, bytes, field->type, leaf, rows) &&
			kinds[kind].is_exact)
			break;
	}
	return true;
}

bool
pm_file_index_prune(PmFileIndex *index, const PmField *field,
					const PmPredicate *leaf, PmRows *rows)
{
	PmFileScope scope;
	bool		done;

	if (rows->count == 0 || field->type->kind >= PM_BLOB ||
		(index->is_orc && pm_orc_may_alter(field->type)))
		return true;
	pm_scope_enter(&scope, index->path);
	done = prune(index, field, leaf, rows);
	pm_scope_leave(&scope);
	return done;
}
