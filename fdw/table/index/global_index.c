/*
 * global_index.c
 *		Chooses the global B-tree and bitmap indexes that can be believed.
 *
 * An index maps a field's values to the rows of one range of row ids, as they
 * were in the snapshot that it was built from, and may be divided by value
 * among several files.  Rows that were added or changed since are in no index,
 * and Java leaves them out of its answers by default.  We use an index for a
 * data file only if it has every row of its range, and is no older than the
 * file.
 *
 * A table with a primary key has no row ids.  Each of its indexes is one file,
 * built from the data files of one level of a bucket.  It names those, and
 * numbers their rows one after another, so it holds for as long as they live.
 */
#include <stdlib.h>

#include "base/codec/cursor.h"
#include "base/host.h"
#include "table/index/global_index.h"
#include "table/manifest/records.h"
#include "table/paths.h"

/* _SOURCE_META is this, a version, and the snapshot, all big-endian. */
#define SOURCE_MAGIC   0x44454958
#define SOURCE_VERSION 1
#define SOURCE_SIZE	   16

/*
 * With a primary key it is this version, a level and a count, and then each
 * data file's name, after its length in 2 bytes, and its number of rows in 8.
 */
#define KEYED_SOURCE_VERSION 1

/* Past any of these, scanning the column is about as cheap. */
#define MAX_KEYS	   256
#define SPARE_BLOCKS   32
#define ROWS_PER_MATCH 8
#define MAX_MATCHES	   (1024 * 1024)

/*
 * With more schemas than this, a field is not checked for having been retyped.
 */
#define MAX_SCHEMAS_CHECKED 64

#define MAX_ANSWERS 64

enum
{
	VERSION,
	INDEX_TYPE,
	FILE_NAME,
	EXTERNAL_PATH,
	FILE_SIZE,
	ROW_COUNT,
	RANGE_START,
	RANGE_END,
	FIELD_ID,
	EXTRA_FIELD_IDS,
	INDEX_META,
	SOURCE_META,
	NFIELDS
};

static const PmField int_element = {-1, "element", &pm_record_int};
static const PmType	 ints_type = {
	 .kind = PM_ARRAY, .nfields = 1, .fields = &int_element};

static const PmRecordField fields[NFIELDS] = {
	[VERSION] = {{"_VERSION"}, &pm_record_int},
	[INDEX_TYPE] = {{"_INDEX_TYPE"}, &pm_record_string, true},
	[FILE_NAME] = {{"_FILE_NAME"}, &pm_record_string, true},
	[EXTERNAL_PATH] = {{"_EXTERNAL_PATH"}, &pm_record_string},
	[FILE_SIZE] = {{"_FILE_SIZE"}, &pm_record_long, true},
	[ROW_COUNT] = {{"_ROW_COUNT"}, &pm_record_long, true},
	[RANGE_START] = {{"_GLOBAL_INDEX", "_ROW_RANGE_START"}, &pm_record_long},
	[RANGE_END] = {{"_GLOBAL_INDEX", "_ROW_RANGE_END"}, &pm_record_long},
	[FIELD_ID] = {{"_GLOBAL_INDEX", "_INDEX_FIELD_ID"}, &pm_record_int},
	[EXTRA_FIELD_IDS] = {{"_GLOBAL_INDEX", "_EXTRA_FIELD_IDS"}, &ints_type},
	[INDEX_META] = {{"_GLOBAL_INDEX", "_INDEX_META"}, &pm_record_bytes},
	[SOURCE_META] = {{"_GLOBAL_INDEX", "_SOURCE_META"}, &pm_record_bytes},
};

static const PmRecordLayout layout = {1, NFIELDS, fields};

/* What the files of one index have in common. */
typedef struct Coverage
{
	int32_t	   field_id;
	int32_t	   is_bitmap;
	PmRowRange rows;
	int64_t	   snapshot_id;
} Coverage;

typedef struct ListedFile
{
	Coverage coverage;
	int64_t	 row_count;
	int64_t	 size;
	PmSpan	 name;
	PmSpan	 external_path;
	PmSpan	 meta;
} ListedFile;

/* A data file that an index of a table with a primary key was built from. */
typedef struct SourceFile
{
	PmCacheKey key;	  /* of its name and the field */
	PmRowRange rows;  /* as the index numbers them */
	int64_t	   index; /* among the listed files */
} SourceFile;

/*
 * As it is cached.  The files of an index are together.  The sources follow,
 * sorted by their keys, and then a heap.
 */
typedef struct FileList
{
	int64_t	   count;
	int64_t	   nsources;
	ListedFile files[];
} FileList;

/* Those three parts, while they are read. */
typedef struct ListParts
{
	PmBuffer files;
	PmBuffer sources;
	PmBuffer heap;
} ListParts;

/* The row ids that one index gave for one leaf. */
typedef struct Answer
{
	PmCacheKey question;
	bool	   is_known;
	PmRows	   rows;
} Answer;

struct PmGlobalIndexes
{
	PmArena			*arena;
	PmTable			*table;
	PmIo			*io;
	const FileList	*list; /* NULL until it is needed */
	PmArena			*searches;
	PM_ARRAY(Answer) answers;
};

/* The list */

static bool
has_key(const PmTable *table)
{
	return table->schema->primary_key.count > 0;
}

static int64_t
source_snapshot(PmBytes meta)
{
	PmCursor cursor = pm_cursor(meta);

	if (meta.length != SOURCE_SIZE || pm_read_be32(&cursor) != SOURCE_MAGIC ||
		pm_read_be32(&cursor) != SOURCE_VERSION)
		return -1;
	return (int64_t) pm_read_be64(&cursor);
}

static PmCacheKey
source_key(PmBytes name, int32_t field_id)
{
	return pm_key_named((PmCacheKey){field_id}, name);
}

/* Adds the sources of the next file, unless they are not all of its rows. */
static bool
add_sources(ListParts *parts, const Coverage *coverage, PmBytes meta)
{
	PmCursor   cursor = pm_cursor(meta);
	size_t	   before = parts->sources.length;
	SourceFile source = {
		.index = (int64_t) (parts->files.length / sizeof(ListedFile))};
	uint32_t count;

	if (meta.length < 3 * sizeof(uint32_t) || coverage->rows.first != 0 ||
		pm_read_be32(&cursor) != KEYED_SOURCE_VERSION)
		return false;
	pm_read_be32(&cursor);
	for (count = pm_read_be32(&cursor); count > 0; count--)
	{
		size_t	 length;
		uint64_t rows;

		if (pm_cursor_left(&cursor) < sizeof(uint16_t))
			break;
		length = (size_t) pm_read_u8(&cursor) << 8;
		length |= pm_read_u8(&cursor);
		if (pm_cursor_left(&cursor) < length + sizeof(rows))
			break;
		source.key =
			source_key(pm_read_bytes(&cursor, length), coverage->field_id);
		rows = pm_read_be64(&cursor);
		if (rows > (uint64_t) (INT64_MAX - source.rows.end))
			break;
		source.rows =
			(PmRowRange){source.rows.end, source.rows.end + (int64_t) rows};
		pm_buffer_append(&parts->sources, &source, sizeof(source));
	}
	if (count == 0 && source.rows.end == coverage->rows.end)
		return true;
	parts->sources.length = before;
	return false;
}

static PmSpan
add_to_heap(PmBuffer *heap, const PmVector *column, int row)
{
	PmBytes bytes = pm_record_field(column, row);
	PmSpan	span = {(uint32_t) heap->length, (uint32_t) bytes.length};

	pm_buffer_append(heap, bytes.data, bytes.length);
	return span;
}

static void
add_file(ListParts *parts, bool names_sources, const PmVector *columns, int row)
{
	PmBytes	   source = pm_record_field(&columns[SOURCE_META], row);
	PmBytes	   type = pm_record_field(&columns[INDEX_TYPE], row);
	int64_t	   last = pm_record_number(&columns[RANGE_END], row, -1);
	ListedFile file = {{(int32_t) pm_record_number(&columns[FIELD_ID], row, -1),
						pm_bytes_equal(type, pm_cstring_bytes("bitmap")),
						{pm_record_number(&columns[RANGE_START], row, -1),
						 pm_min(last, INT64_MAX - 1) + 1},
						source_snapshot(source)},
					   columns[ROW_COUNT].int64s[row],
					   columns[FILE_SIZE].int64s[row]};

	if ((!file.coverage.is_bitmap &&
		 !pm_bytes_equal(type, pm_cstring_bytes("btree"))) ||
		file.coverage.rows.first < 0 ||
		pm_record_field(&columns[EXTRA_FIELD_IDS], row).length > 0)
		return;
	if (names_sources ? !add_sources(parts, &file.coverage, source)
					  : file.coverage.snapshot_id < 0)
		return;
	file.name = add_to_heap(&parts->heap, &columns[FILE_NAME], row);
	file.external_path =
		add_to_heap(&parts->heap, &columns[EXTERNAL_PATH], row);
	file.meta = add_to_heap(&parts->heap, &columns[INDEX_META], row);
	pm_buffer_append(&parts->files, &file, sizeof(file));
}

static int
compare_coverage(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(Coverage));
}

static PmBytes
read_list(const PmGlobalIndexes *indexes, const char *path)
{
	PmArena	  *arena = pm_arena_create(indexes->arena, "paimon index manifest");
	PmRecords *records = pm_records_open(arena, indexes->io,
										 pm_records_context(arena, indexes->io),
										 &layout, path, -1);
	PmBuffer   flat = pm_buffer(indexes->arena);
	ListParts  parts = {pm_buffer(arena), pm_buffer(arena), pm_buffer(arena)};
	FileList   list;
	int		   count;

	while ((count = pm_records_next(records, NFIELDS)) > 0)
		for (int row = 0; row < count; row++)
			add_file(&parts, has_key(indexes->table), records->columns, row);
	list.count = (int64_t) (parts.files.length / sizeof(ListedFile));
	list.nsources = (int64_t) (parts.sources.length / sizeof(SourceFile));
	if (list.nsources > 0)
		qsort(parts.sources.data, list.nsources, sizeof(SourceFile),
			  pm_key_compare);
	else if (list.count > 0)
		qsort(parts.files.data, list.count, sizeof(ListedFile),
			  compare_coverage);
	pm_buffer_append(&flat, &list, sizeof(list));
	pm_buffer_append(&flat, parts.files.data, parts.files.length);
	pm_buffer_append(&flat, parts.sources.data, parts.sources.length);
	pm_buffer_append(&flat, parts.heap.data, parts.heap.length);
	pm_arena_delete(arena);
	return pm_buffer_bytes(&flat);
}

static const FileList *
load_list(const PmGlobalIndexes *indexes)
{
	const PmTable *table = indexes->table;
	const char	  *path = pm_manifest_path(indexes->arena, table,
										   table->snapshot->index_manifest);
	PmCacheKey	   key = pm_key_named(pm_store_key(table->store, path),
									  pm_cstring_bytes("global indexes"));
	PmPins		  *pins = pm_pins_create(indexes->arena);
	PmCacheEntry   entry;
	PmBytes		   list;

	if (pm_cache_find(pins, PM_PAGE_CACHE, key, PM_PRIORITY_HIGH, &entry))
		return entry.data;
	list = read_list(indexes, path);
	pm_cache_insert(pins, PM_PAGE_CACHE, key, PM_PRIORITY_HIGH, &list, 1, NULL);
	return (const FileList *) list.data;
}

static const SourceFile *
listed_sources(const FileList *list)
{
	return (const SourceFile *) &list->files[list->count];
}

static PmBytes
listed_bytes(const FileList *list, PmSpan span)
{
	return pm_bytes((const uint8_t *) &listed_sources(list)[list->nsources] +
						span.offset,
					span.length);
}

static bool
may_have_indexes(const PmTable *table)
{
	if (table->snapshot == NULL || table->snapshot->index_manifest == NULL)
		return false;
	if (!has_key(table))
		return table->rules.data_evolution;
	return pm_schema_option(table->schema, "pk-btree.index.columns") != NULL ||
		   pm_schema_option(table->schema, "pk-bitmap.index.columns") != NULL;
}

PmGlobalIndexes *
pm_global_indexes_open(PmArena *arena, PmTable *table, PmIo *io)
{
	PmGlobalIndexes *indexes;

	if (!may_have_indexes(table))
		return NULL;
	indexes = pm_new(arena, PmGlobalIndexes);
	*indexes = (PmGlobalIndexes){arena, table, io};
	return indexes;
}

/* Searching */

/* Nothing records the type that the field had when an index was built. */
static bool
may_be_retyped(const PmGlobalIndexes *indexes, const PmField *field)
{
	if (indexes->table->schema->id > MAX_SCHEMAS_CHECKED)
		return true;
	for (int64_t id = 0; id <= indexes->table->schema->id; id++)
	{
		const PmType *row =
			pm_table_schema(indexes->table, indexes->io, id)->row;

		for (int i = 0; i < row->nfields; i++)
			if (row->fields[i].id == field->id &&
				!pm_type_equal(row->fields[i].type, field->type))
				return true;
	}
	return false;
}

static bool
search_file(const PmGlobalIndexes *indexes, const PmIndexedFile *data,
			const ListedFile *file, PmGlobalSearch *search)
{
	PmBytes		external = listed_bytes(indexes->list, file->external_path);
	PmIndexFile place = {
		pm_bytes_cstring(search->arena,
						 listed_bytes(indexes->list, file->name)),
		external.length ? pm_bytes_cstring(search->arena, external) : NULL};
	const char *path =
		has_key(indexes->table)
			? pm_index_path(search->arena, indexes->table, data->partition,
							data->file->bucket, &place)
			: pm_global_index_path(search->arena, indexes->table, &place);

	return pm_global_index_search(search, path, file->size,
								  listed_bytes(indexes->list, file->meta));
}

static int
compare_ranges(const void *a, const void *b)
{
	return pm_order(((const PmRowRange *) a)->first,
					((const PmRowRange *) b)->first);
}

/* Searches the files of one index, and adds row ids to "out" if it can. */
static bool
search_index(const PmGlobalIndexes *indexes, const ListedFile *first,
			 const ListedFile *end, const PmIndexedFile *data,
			 const PmPredicate *leaf, PmRows *out)
{
	PmRowRange	   covered = first->coverage.rows;
	PmGlobalSearch search = {out->arena,
							 indexes->io,
							 data->field->type,
							 leaf,
							 first->coverage.is_bitmap,
							 covered.end - covered.first};
	PmInt128	   indexed = 0;

	for (const ListedFile *file = first; file < end; file++)
		indexed += file->row_count;
	if (indexed != search.row_count || may_be_retyped(indexes, data->field))
		return false;
	search.blocks_left =
		SPARE_BLOCKS + (leaf->kind == PM_SET ? 3 * leaf->set.count : 0);
	search.rows_left = pm_min(search.row_count / ROWS_PER_MATCH, MAX_MATCHES);
	for (const ListedFile *file = first; file < end; file++)
		if (!search_file(indexes, data, file, &search))
			return false;
	if (search.found.count > 1)
		qsort(search.found.items, search.found.count, sizeof(PmRowRange),
			  compare_ranges);
	for (int i = 0; i < search.found.count; i++)
		pm_rows_add(out, covered.first + search.found.items[i].first,
					covered.first + search.found.items[i].end);
	pm_free(search.found.items);
	return true;
}

static PmCacheKey
key_of_value(PmCacheKey key, PmStorage storage, PmValue value, bool is_open)
{
	key = pm_key_numbered(key, value.is_null, is_open);
	if (value.is_null)
		return key;
	return pm_key_named(key,
						storage == PM_STORAGE_BYTES
							? value.bytes
							: pm_bytes(&value.number, sizeof(value.number)));
}

static PmCacheKey
key_of_leaf(PmCacheKey key, const PmPredicate *leaf)
{
	key = pm_key_numbered(key, leaf->kind, 0);
	for (int i = 0; leaf->kind == PM_SET && i < leaf->set.count; i++)
		key = key_of_value(key, leaf->storage,
						   pm_vector_value(leaf->set.keys, i), false);
	if (leaf->kind == PM_SET)
		return key;
	key = key_of_value(key, leaf->storage, leaf->range.low.value,
					   leaf->range.low.open);
	return key_of_value(key, leaf->storage, leaf->range.high.value,
						leaf->range.high.open);
}

/* Many data files ask the same of one index, so the last answers are kept. */
static const Answer *
ask_index(PmGlobalIndexes *indexes, const ListedFile *first,
		  const ListedFile *end, const PmIndexedFile *data,
		  const PmPredicate *leaf)
{
	Answer answer = {
		key_of_leaf((PmCacheKey){first - indexes->list->files}, leaf)};

	for (int i = 0; i < indexes->answers.count; i++)
		if (pm_key_equal(indexes->answers.items[i].question, answer.question))
			return &indexes->answers.items[i];
	if (indexes->answers.count % MAX_ANSWERS == 0)
	{
		indexes->answers.count = 0;
		pm_arena_reset(indexes->searches);
	}
	answer.rows = pm_rows(indexes->searches);
	answer.is_known =
		search_index(indexes, first, end, data, leaf, &answer.rows);
	*PM_PUSH(indexes->arena, indexes->answers) = answer;
	return &indexes->answers.items[indexes->answers.count - 1];
}

/*
 * Takes out of a data file's rows those that an index covers and did not find.
 */
static void
keep_found(const PmRows *found, PmRowRange covered, int64_t first_id,
		   PmRows *rows)
{
	int64_t end =
		pm_min(covered.end - first_id, rows->items[rows->count - 1].end);
	PmRows kept = pm_rows(rows->arena);

	pm_rows_add(&kept, 0, covered.first - first_id);
	for (int i = pm_rows_find(found, first_id);
		 i < found->count && found->items[i].first - first_id < end; i++)
		pm_rows_add(&kept, pm_max(found->items[i].first - first_id, 0),
					found->items[i].end - first_id);
	pm_rows_add(&kept, covered.end - first_id, INT64_MAX);
	pm_rows_intersect(rows, &kept);
	pm_rows_free(&kept);
}

static bool
serves(const Coverage *coverage, const PmField *field,
	   const PmFileDetails *file, const PmRows *rows)
{
	/*
	 * With row tracking, a sequence number is the snapshot that wrote the row.
	 */
	return coverage->field_id == field->id &&
		   coverage->snapshot_id >= file->max_sequence &&
		   coverage->rows.end > file->first_row_id &&
		   pm_rows_overlap(rows, coverage->rows.first - file->first_row_id,
						   coverage->rows.end - file->first_row_id);
}

static bool
prune_by_row_ids(PmGlobalIndexes *indexes, const PmIndexedFile *data,
				 const PmPredicate *leaf, PmRows *rows)
{
	const ListedFile *all_end = indexes->list->files + indexes->list->count;
	bool			  is_used = false;

	for (const ListedFile *first = indexes->list->files, *end = first;
		 first < all_end; first = end)
	{
		const Answer *answer;

		while (end < all_end && compare_coverage(first, end) == 0)
			end++;
		if (!serves(&first->coverage, data->field, data->details, rows))
			continue;
		answer = ask_index(indexes, first, end, data, leaf);
		if (answer->is_known)
			keep_found(&answer->rows, first->coverage.rows,
					   data->details->first_row_id, rows);
		is_used |= answer->is_known;
	}
	return is_used;
}

static bool
prune_by_source(PmGlobalIndexes *indexes, const PmIndexedFile *data,
				const PmPredicate *leaf, PmRows *rows)
{
	const FileList *list = indexes->list;
	PmCacheKey		key =
		source_key(pm_cstring_bytes(data->details->name), data->field->id);
	const SourceFile *source =
		bsearch(&key, listed_sources(list), list->nsources, sizeof(SourceFile),
				pm_key_compare);
	const ListedFile *index;
	const Answer	 *answer;

	if (source == NULL ||
		source->rows.end - source->rows.first != data->file->row_count)
		return false;
	index = &list->files[source->index];
	answer = ask_index(indexes, index, index + 1, data, leaf);
	if (answer->is_known)
		keep_found(&answer->rows, source->rows, source->rows.first, rows);
	return answer->is_known;
}

bool
pm_global_indexes_prune(PmGlobalIndexes *indexes, const PmIndexedFile *data,
						const PmPredicate *leaf, PmRows *rows)
{
	bool may_be_covered = has_key(indexes->table)
							  ? data->file->level > 0
							  : data->details->first_row_id >= 0 &&
									data->details->max_sequence > 0;

	if (!may_be_covered || rows->count == 0 ||
		!pm_global_index_takes(data->field->type) ||
		(leaf->kind != PM_RANGE && !(pm_is_list(leaf) && leaf->set.width == 1 &&
									 leaf->set.count <= MAX_KEYS)))
		return false;
	if (indexes->list == NULL)
	{
		indexes->searches =
			pm_arena_create(indexes->arena, "paimon global searches");
		indexes->list = load_list(indexes);
	}
	return has_key(indexes->table)
			   ? prune_by_source(indexes, data, leaf, rows)
			   : prune_by_row_ids(indexes, data, leaf, rows);
}
