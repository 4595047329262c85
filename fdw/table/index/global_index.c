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

/* As it is cached.  The files of an index are together, and a heap follows. */
typedef struct FileList
{
	int64_t	   count;
	ListedFile files[];
} FileList;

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

static int64_t
source_snapshot(PmBytes meta)
{
	PmCursor cursor = pm_cursor(meta);

	if (meta.length != SOURCE_SIZE || pm_read_be32(&cursor) != SOURCE_MAGIC ||
		pm_read_be32(&cursor) != SOURCE_VERSION)
		return -1;
	return (int64_t) pm_read_be64(&cursor);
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
add_file(PmBuffer *files, PmBuffer *heap, const PmVector *columns, int row)
{
	PmBytes	   type = pm_record_field(&columns[INDEX_TYPE], row);
	int64_t	   last = pm_record_number(&columns[RANGE_END], row, -1);
	ListedFile file = {
		{(int32_t) pm_record_number(&columns[FIELD_ID], row, -1),
		 pm_bytes_equal(type, pm_cstring_bytes("bitmap")),
		 {pm_record_number(&columns[RANGE_START], row, -1),
		  pm_min(last, INT64_MAX - 1) + 1},
		 source_snapshot(pm_record_field(&columns[SOURCE_META], row))},
		columns[ROW_COUNT].int64s[row],
		columns[FILE_SIZE].int64s[row]};

	if ((!file.coverage.is_bitmap &&
		 !pm_bytes_equal(type, pm_cstring_bytes("btree"))) ||
		file.coverage.rows.first < 0 || file.coverage.snapshot_id < 0 ||
		pm_record_field(&columns[EXTRA_FIELD_IDS], row).length > 0)
		return;
	file.name = add_to_heap(heap, &columns[FILE_NAME], row);
	file.external_path = add_to_heap(heap, &columns[EXTERNAL_PATH], row);
	file.meta = add_to_heap(heap, &columns[INDEX_META], row);
	pm_buffer_append(files, &file, sizeof(file));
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
	PmBuffer   heap = pm_buffer(arena);
	FileList  *list;
	int		   count;

	pm_buffer_extend(&flat, sizeof(FileList));
	while ((count = pm_records_next(records, NFIELDS)) > 0)
		for (int row = 0; row < count; row++)
			add_file(&flat, &heap, records->columns, row);
	list = (FileList *) flat.data;
	list->count =
		(int64_t) ((flat.length - sizeof(FileList)) / sizeof(ListedFile));
	qsort(list->files, list->count, sizeof(ListedFile), compare_coverage);
	pm_buffer_append(&flat, heap.data, heap.length);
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

static PmBytes
listed_bytes(const FileList *list, PmSpan span)
{
	return pm_bytes((const uint8_t *) &list->files[list->count] + span.offset,
					span.length);
}

PmGlobalIndexes *
pm_global_indexes_open(PmArena *arena, PmTable *table, PmIo *io)
{
	PmGlobalIndexes *indexes;

	if (!table->rules.data_evolution || table->snapshot == NULL ||
		table->snapshot->index_manifest == NULL)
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
search_file(const PmGlobalIndexes *indexes, const ListedFile *file,
			PmGlobalSearch *search)
{
	PmBytes		external = listed_bytes(indexes->list, file->external_path);
	PmIndexFile place = {
		pm_bytes_cstring(search->arena,
						 listed_bytes(indexes->list, file->name)),
		external.length ? pm_bytes_cstring(search->arena, external) : NULL};

	return pm_global_index_search(
		search, pm_global_index_path(search->arena, indexes->table, &place),
		file->size, listed_bytes(indexes->list, file->meta));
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
			 const ListedFile *end, const PmField *field,
			 const PmPredicate *leaf, PmRows *out)
{
	PmRowRange	   covered = first->coverage.rows;
	PmGlobalSearch search = {out->arena,
							 indexes->io,
							 field->type,
							 leaf,
							 first->coverage.is_bitmap,
							 covered.end - covered.first};
	PmInt128	   indexed = 0;

	for (const ListedFile *file = first; file < end; file++)
		indexed += file->row_count;
	if (indexed != search.row_count || may_be_retyped(indexes, field))
		return false;
	search.blocks_left =
		SPARE_BLOCKS + (leaf->kind == PM_SET ? 3 * leaf->set.count : 0);
	search.rows_left = pm_min(search.row_count / ROWS_PER_MATCH, MAX_MATCHES);
	for (const ListedFile *file = first; file < end; file++)
		if (!search_file(indexes, file, &search))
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
		  const ListedFile *end, const PmField *field, const PmPredicate *leaf)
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
		search_index(indexes, first, end, field, leaf, &answer.rows);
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

bool
pm_global_indexes_prune(PmGlobalIndexes *indexes, const PmFileDetails *file,
						const PmField *field, const PmPredicate *leaf,
						PmRows *rows)
{
	const ListedFile *all_end;
	bool			  is_used = false;

	if (file->first_row_id < 0 || file->max_sequence <= 0 ||
		!pm_global_index_takes(field->type) ||
		(leaf->kind != PM_RANGE && !(pm_is_list(leaf) && leaf->set.width == 1 &&
									 leaf->set.count <= MAX_KEYS)))
		return false;
	if (indexes->list == NULL)
	{
		indexes->searches =
			pm_arena_create(indexes->arena, "paimon global searches");
		indexes->list = load_list(indexes);
	}
	all_end = indexes->list->files + indexes->list->count;
	for (const ListedFile *first = indexes->list->files, *end = first;
		 first < all_end; first = end)
	{
		const Answer *answer;

		while (end < all_end && compare_coverage(first, end) == 0)
			end++;
		if (!serves(&first->coverage, field, file, rows))
			continue;
		answer = ask_index(indexes, first, end, field, leaf);
		if (answer->is_known)
			keep_found(&answer->rows, first->coverage.rows, file->first_row_id,
					   rows);
		is_used |= answer->is_known;
	}
	return is_used;
}
