/*
 * prune.c
 *		Rules out row groups and pages by their statistics and bloom filters.
 *
 * In a bloom filter, the high half of a value's XXH64 picks a block of eight
 * words, and the low half, multiplied by a salt for each, picks one bit in
 * every word.
 */
#include <xxhash.h>

#include "base/limits.h"
#include "format/parquet/leaf.h"
#include "format/thrift.h"

#define BLOCK_WORDS 8
#define BLOCK_SIZE	(BLOCK_WORDS * sizeof(uint32_t))

/* Holds any header, where the footer does not give the filter's length. */
#define HEADER_ROOM 64

typedef struct ParquetBloom
{
	uint64_t nblocks; /* 0 if we cannot use it */
	uint32_t words[];
} ParquetBloom;

/* Returns the size of the bits, or 0 if they were made in an unknown way. */
static int32_t
parse_header(PmCursor *cursor)
{
	int32_t size = 0;
	bool	known = true;

	for (Thrift field = pm_thrift_begin(cursor); pm_thrift_next(&field);)
	{
		if (field.id == 1) /* numBytes */
			size = pm_thrift_size(&field);
		else if (field.id >= 2 &&
				 field.id <= 4) /* algorithm, hash, compression */
			known &= pm_thrift_choice(&field) == 1;
		else
			pm_thrift_skip(&field);
	}
	return known && size % BLOCK_SIZE == 0 && size <= PM_MAX_FOOTER_SIZE ? size
																		 : 0;
}

static const ParquetBloom *
read_bloom(const ParquetLeaf *leaf, int group)
{
	PmReader   *reader = leaf->column->reader;
	PmByteRange range =
		pm_parquet_range(leaf, group, pm_parquet_chunk(leaf, group)->bloom);
	PmBytes	  bytes;
	PmCursor  cursor;
	PmBuffer *flat;
	uint64_t  nblocks;

	if (range.length == 0)
		range.length = pm_min(HEADER_ROOM, reader->size - range.offset);
	if (!pm_file_read(reader->file, range, PM_READ_METADATA, &bytes))
		return NULL;
	cursor = pm_cursor(bytes);
	range.length = parse_header(&cursor);
	range.offset += cursor.at - bytes.data;
	nblocks = range.length / BLOCK_SIZE;
	if (nblocks > 0 &&
		!pm_file_read(reader->file, range, PM_READ_METADATA, &bytes))
		return NULL;

	flat = pm_parquet_scratch(leaf, PARQUET_SCRATCH_BODY);
	pm_buffer_append(flat, &nblocks, sizeof(nblocks));
	pm_buffer_append(flat, bytes.data, range.length);
	return pm_reader_keep_metadata(reader, PARQUET_KEPT_BLOOM,
								   pm_parquet_chunk_number(leaf, group),
								   pm_buffer_bytes(flat));
}

static bool
may_hold(const ParquetLeaf *leaf, const ParquetBloom *bloom,
		 const PmValue *value)
{
	static const uint32_t salts[BLOCK_WORDS] = {
		0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
		0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
	PmInt128		room;
	PmBytes			raw;
	uint64_t		hash;
	const uint32_t *block;
	uint32_t		all = 1;

	if (bloom->nblocks == 0 || !pm_parquet_unconvert(leaf, value, &room, &raw))
		return true;
	hash = XXH64(raw.data, raw.length, 0);
	block = bloom->words + ((hash >> 32) * bloom->nblocks >> 32) * BLOCK_WORDS;
	for (int i = 0; i < BLOCK_WORDS; i++)
		all &= block[i] >> ((uint32_t) hash * salts[i] >> 27);
	return all;
}

/* The number of values that a predicate lists; 0 if it is no such list. */
static int
count_values(const PmPredicate *predicate)
{
	if (predicate->kind == PM_SET)
		return predicate->negated ? 0 : predicate->set.count;
	return predicate->kind == PM_RANGE && !predicate->range.low.value.is_null &&
		   pm_value_compare(predicate->storage, &predicate->range.low.value,
							&predicate->range.high.value) == 0;
}

/* Asks a chunk's bloom filter, if that may pay.  False while waiting. */
static bool
bloom_admits(ParquetLeaf *leaf, int group, const PmPredicate *predicate,
			 bool *admits)
{
	const ParquetChunk	*chunk = pm_parquet_chunk(leaf, group);
	const ParquetBloom **bloom = &leaf->indexes[group].bloom;
	int					 count = count_values(predicate);

	/* Unless told the number of values, Java makes every filter a megabyte. */
	*admits = true;
	if (count == 0 || chunk->bloom.offset == 0 ||
		chunk->bloom.length > pm_max(chunk->pages.length, 4 * PM_KB))
		return true;
	if (*bloom == NULL)
		*bloom =
			pm_reader_find_metadata(leaf->column->reader, PARQUET_KEPT_BLOOM,
									pm_parquet_chunk_number(leaf, group));
	if (*bloom == NULL)
		*bloom = read_bloom(leaf, group);
	if (*bloom == NULL)
		return false;

	*admits = false;
	for (int i = 0; i < count && !*admits; i++)
	{
		PmValue value = predicate->kind == PM_SET
							? pm_vector_value(&predicate->set.keys[0], i)
							: predicate->range.low.value;

		*admits = may_hold(leaf, *bloom, &value);
	}
	return true;
}

/* A number, or where bytes lie after the pages of a ParquetBounds. */
typedef union Bound
{
	PmInt128 number;
	PmSpan	 span;
} Bound;

typedef struct PageBounds
{
	Bound	min;
	Bound	max;
	int64_t nulls;		  /* -1 if unknown */
	int64_t nulls_before; /* in the earlier pages, if they are sorted */
	bool	bounded;
} PageBounds;

/* A column index, converted to the column's type. */
typedef struct ParquetBounds
{
	int32_t	   count;
	bool	   sorted; /* all is known, and neither bound ever falls */
	PageBounds pages[];
} ParquetBounds;

/* The judging of one chunk. */
typedef struct Pruning
{
	ParquetLeaf			*leaf;
	const PmPredicate	*predicate;
	const PmRows		*rows;
	PmRows				*out;
	const ParquetPages	*pages;
	const ParquetBounds *bounds;
} Pruning;

/* Without a stated order, only the bounds of signed numbers are sound. */
static bool
trusts_bounds(const ParquetNode *node, bool signed_bounds)
{
	if (node->ordered && !signed_bounds)
		return true;
	return node->physical < PARQUET_BYTE_ARRAY &&
		   node->meaning != PARQUET_UNSIGNED;
}

static bool
convert_bounds(const ParquetLeaf *leaf, PmBytes min, PmBytes max,
			   PmStats *stats)
{
	PmValue low = pm_parquet_bound(leaf, min);
	PmValue high = pm_parquet_bound(leaf, max);

	if (low.is_null || pm_value_compare(leaf->storage, &low, &high) > 0)
		return false;
	stats->min = low;
	stats->max = high;
	return true;
}

static PmStats
unbounded_stats(const ParquetLeaf *leaf, int64_t rows, int64_t nulls)
{
	return (PmStats){.min = PM_NULL,
					 .max = PM_NULL,
					 .null_count = nulls >= 0 && nulls <= rows ? nulls : -1,
					 .row_count = rows,
					 .floats = pm_type_is_float(leaf->type)};
}

static PmVerdict
judge_chunk(const Pruning *pruning, const ParquetChunk *chunk, int64_t rows)
{
	const ParquetLeaf *leaf = pruning->leaf;
	PmStats			   stats = unbounded_stats(
				   leaf, rows, leaf->node->definition ? chunk->null_count : 0);

	if (chunk->has_bounds && trusts_bounds(leaf->node, chunk->signed_bounds))
		convert_bounds(leaf, pm_parquet_text(leaf->footer, chunk->min),
					   pm_parquet_text(leaf->footer, chunk->max), &stats);
	return pm_column_verdict(pruning->leaf->column, pruning->predicate, stats);
}

static PmValue
bound_value(const ParquetLeaf *leaf, const ParquetBounds *bounds, Bound bound)
{
	if (leaf->storage != PM_STORAGE_BYTES)
		return pm_number_value(bound.number);
	return pm_bytes_value(pm_bytes((const uint8_t *) bounds + bound.span.offset,
								   bound.span.length));
}

static Bound
keep_bound(const ParquetLeaf *leaf, const PmValue *value, PmBuffer *flat)
{
	Bound bound = {0};

	if (leaf->storage == PM_STORAGE_BYTES)
		bound.span = pm_parquet_add_text(flat, value->bytes);
	else
		bound.number = value->number;
	return bound;
}

/* The lists of a column index, each with a cursor of its own. */
enum
{
	NULL_PAGES = 1,
	MIN_VALUES = 2,
	MAX_VALUES = 3,
	NULL_COUNTS = 5,
	NFIELDS
};

typedef struct IndexLists
{
	PmCursor cursors[NFIELDS];
	Thrift	 elements[NFIELDS];
} IndexLists;

static void
find_lists(PmBytes bytes, int npages, IndexLists *lists)
{
	PmCursor cursor = pm_cursor(bytes);

	for (Thrift field = pm_thrift_begin(&cursor); pm_thrift_next(&field);)
	{
		if ((field.id >= NULL_PAGES && field.id <= MAX_VALUES) ||
			field.id == NULL_COUNTS)
		{
			Thrift list = field;

			list.cursor = &lists->cursors[field.id];
			*list.cursor = cursor;
			pm_check(pm_thrift_list(&list, &lists->elements[field.id]) ==
						 npages,
					 "column index has the wrong number of pages");
		}
		pm_thrift_skip(&field);
	}
}

static PageBounds
next_page_bounds(const ParquetLeaf *leaf, IndexLists *lists, int64_t rows,
				 PmBuffer *flat)
{
	bool	counted = lists->elements[NULL_COUNTS].cursor != NULL;
	bool	all_null = pm_thrift_bool(&lists->elements[NULL_PAGES]);
	PmBytes min = pm_thrift_bytes(&lists->elements[MIN_VALUES]);
	PmBytes max = pm_thrift_bytes(&lists->elements[MAX_VALUES]);
	PmStats stats = unbounded_stats(
		leaf, rows,
		counted ? pm_thrift_int(&lists->elements[NULL_COUNTS]) : -1);
	PageBounds page = {.nulls = stats.null_count};

	/*
	 * Writers have marked pages without statistics as NULL: only counts tell.
	 */
	if (!all_null && trusts_bounds(leaf->node, false) &&
		convert_bounds(leaf, min, max, &stats))
	{
		page.bounded = true;
		page.min = keep_bound(leaf, &stats.min, flat);
		page.max = keep_bound(leaf, &stats.max, flat);
	}
	return page;
}

static bool
bounds_rise(const ParquetLeaf *leaf, const ParquetBounds *bounds, Bound earlier,
			Bound later)
{
	PmValue a = bound_value(leaf, bounds, earlier);
	PmValue b = bound_value(leaf, bounds, later);

	return pm_value_compare(leaf->storage, &a, &b) <= 0;
}

/* The index states an order too, but ours is the one that counts. */
static bool
check_sorted(const ParquetLeaf *leaf, ParquetBounds *bounds)
{
	for (int i = 0; i < bounds->count; i++)
	{
		PageBounds *page = &bounds->pages[i];

		if (!page->bounded || page->nulls < 0)
			return false;
		if (i == 0)
			continue;
		if (!bounds_rise(leaf, bounds, page[-1].min, page->min) ||
			!bounds_rise(leaf, bounds, page[-1].max, page->max))
			return false;
		page->nulls_before = page[-1].nulls_before + page[-1].nulls;
	}
	return true;
}

static PmBytes
parse_column_index(const ParquetLeaf *leaf, PmBytes bytes,
				   const ParquetPages *pages)
{
	PmBuffer  *flat = pm_parquet_scratch(leaf, PARQUET_SCRATCH_BODY);
	size_t	   size = sizeof(ParquetBounds) + pages->count * sizeof(PageBounds);
	IndexLists lists = {0};
	ParquetBounds *bounds;

	find_lists(bytes, pages->count, &lists);
	pm_buffer_fill(flat, 0, size);
	for (int i = 0; i < pages->count; i++)
	{
		PageBounds page = next_page_bounds(
			leaf, &lists,
			pages->items[i + 1].first_row - pages->items[i].first_row, flat);

		((ParquetBounds *) flat->data)->pages[i] = page;
	}
	bounds = (ParquetBounds *) flat->data;
	bounds->count = pages->count;
	bounds->sorted = check_sorted(leaf, bounds);
	return pm_buffer_bytes(flat);
}

static const ParquetBounds *
load_bounds(ParquetLeaf *leaf, int group, const ParquetPages *pages)
{
	const ParquetBounds **bounds = &leaf->indexes[group].bounds;
	PmReader			 *reader = leaf->column->reader;
	int					  number = pm_parquet_chunk_number(leaf, group);
	uint32_t			  kind = PARQUET_KEPT_BOUNDS + (leaf->type->kind << 8) +
					(uint8_t) leaf->type->precision;
	PmBytes bytes;

	if (*bounds == NULL)
		*bounds = pm_reader_find_metadata(reader, kind, number);
	if (*bounds == NULL &&
		pm_parquet_read_index(
			leaf, group, pm_parquet_chunk(leaf, group)->column_index, &bytes) &&
		pages != NULL)
		*bounds = pm_reader_keep_metadata(
			reader, kind, number, parse_column_index(leaf, bytes, pages));
	return *bounds;
}

/* Judges one page, or several sorted ones as a whole and then by halves. */
static void
judge_pages(const Pruning *pruning, int first, int end)
{
	const PageBounds *low = &pruning->bounds->pages[first];
	const PageBounds *high = &pruning->bounds->pages[end - 1];
	int64_t			  first_row = pruning->pages->items[first].first_row;
	int64_t			  end_row = pruning->pages->items[end].first_row;
	PmStats			  stats =
		unbounded_stats(pruning->leaf, end_row - first_row,
						high->nulls_before - low->nulls_before + high->nulls);
	PmVerdict verdict;

	if (low->bounded)
	{
		stats.min = bound_value(pruning->leaf, pruning->bounds, low->min);
		stats.max = bound_value(pruning->leaf, pruning->bounds, high->max);
	}
	verdict =
		pm_column_verdict(pruning->leaf->column, pruning->predicate, stats);
	if (verdict == PM_SOME_ROWS && end - first > 1)
	{
		judge_pages(pruning, first, (first + end) / 2);
		judge_pages(pruning, (first + end) / 2, end);
	}
	else if (verdict != PM_NO_ROW)
		pm_rows_add_within(pruning->out, pruning->rows, first_row, end_row);
}

static bool
prune_pages(Pruning *pruning, int group)
{
	pruning->pages = pm_parquet_pages(pruning->leaf, group);
	pruning->bounds = load_bounds(pruning->leaf, group, pruning->pages);
	if (pruning->pages == NULL || pruning->bounds == NULL)
		return false;
	if (pruning->bounds->sorted)
		judge_pages(pruning, 0, pruning->bounds->count);
	else
		for (int i = 0; i < pruning->bounds->count; i++)
			judge_pages(pruning, i, i + 1);
	return true;
}

static bool
prune_chunk(Pruning *pruning, int group)
{
	ParquetLeaf		   *leaf = pruning->leaf;
	const ParquetChunk *chunk = pm_parquet_chunk(leaf, group);
	int64_t				first_row = pm_parquet_first_row(leaf->footer, group);
	int64_t				end_row = pm_parquet_first_row(leaf->footer, group + 1);
	PmVerdict			verdict = PM_NO_ROW;
	bool				admitted = true;
	bool				done = true;

	if (pm_rows_overlap(pruning->rows, first_row, end_row))
		verdict = judge_chunk(pruning, chunk, end_row - first_row);
	if (verdict == PM_SOME_ROWS && leaf->column->conversion == NULL)
		done = bloom_admits(leaf, group, pruning->predicate, &admitted);
	if (verdict == PM_NO_ROW || !admitted)
		return true;
	if (verdict == PM_SOME_ROWS && chunk->column_index.length > 0 &&
		chunk->offset_index.length > 0)
		return prune_pages(pruning, group) && done;
	pm_rows_add_within(pruning->out, pruning->rows, first_row, end_row);
	return done;
}

/* We go on past a chunk that waits, to request what the others lack too. */
bool
pm_parquet_prune(ParquetLeaf *leaf, const PmPredicate *predicate,
				 const PmRows *rows, PmRows *out)
{
	Pruning pruning = {
		.leaf = leaf, .predicate = predicate, .rows = rows, .out = out};
	bool done = true;

	for (int group = 0; group < leaf->footer->ngroups; group++)
		done &= prune_chunk(&pruning, group);
	return done;
}
