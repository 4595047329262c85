/*
 * column_index.c
 *		Indexes of the columns, and functions of them, that are often probed.
 *
 * A file never changes, so an index of one of its columns is just another entry
 * of the page cache.  It has a part for every PART_ROWS rows: an encoded page
 * of sorted numbers, each the hash of a value followed by its row in the part.
 * Hashes are spread evenly, so a search takes two or three reads.
 *
 * An index only narrows the wanted rows, as statistics do.  The merge still
 * decides which rows are live, and the filter which of them pass.
 */
#define XXH_INLINE_ALL
#include <stdlib.h>
#include <xxhash.h>

#include "base/host.h"
#include "format/encoded_page.h"
#include "scan/read/stream.h"

#define ROW_BITS  20
#define PART_ROWS (INT64_C(1) << ROW_BITS)

/* A hash is sorted as three digits. */
#define DIGIT_BITS 9
#define DIGITS	   3
#define HASH_BITS  (DIGITS * DIGIT_BITS)

/* The only number of a part that could not be built, or would be of no use. */
#define NO_INDEX (-1)

/* An index pays for a few keys that match at most a row in so many. */
#define MAX_KEYS	   16
#define ROWS_PER_MATCH 512

/* If statistics leave no more than a row in so many, they do well enough. */
#define WELL_PRUNED 8

/*
 * An index is built when the scans without it have cost about as much as that
 * will.  A scan that calls a function costs nearly as much by itself.
 */
#define PROBES_OF_COLUMN	   32
#define PROBES_OF_FUNCTION	   2
#define LEAST_ROWS_OF_COLUMN   4096
#define LEAST_ROWS_OF_FUNCTION 256

static const PmKeyedFunction *
function_of(const PmPredicate *term)
{
	return term->kind == PM_CALLBACK ? term->callback.keyed : NULL;
}

static int
count_keys(const PmPredicate *term)
{
	if (pm_is_list(term) && term->set.width == 1)
		return term->set.count;
	return function_of(term) ? function_of(term)->count : INT32_MAX;
}

static int64_t
hash_value(PmStorage storage, const PmValue *value)
{
	uint64_t hash = storage == PM_STORAGE_BYTES
						? XXH3_64bits(value->bytes.data, value->bytes.length)
						: XXH3_64bits(&value->number, sizeof(value->number));

	return (int64_t) (hash >> (64 - HASH_BITS) << ROW_BITS);
}

/* The key of the part that starts at a row, or with -1 that of the index. */
static PmCacheKey
part_key(const PmStream *stream, const PmPredicate *term, int64_t row)
{
	const PmKeyedFunction *function = function_of(term);
	PmCacheKey			   key = pm_input_key(stream->input, term->column);

	if (function != NULL)
		key =
			pm_key_numbered(key, function->identity[0], function->identity[1]);
	return pm_key_numbered(pm_key_named(key, pm_cstring_bytes("index")), row,
						   0);
}

static PmRowRange
part_rows(const PmStream *stream, int64_t first)
{
	return (PmRowRange){
		first, pm_min(first + PART_ROWS, stream->unit->parts->file.row_count)};
}

static PmPins *
create_pins(const PmStream *stream, PmArena *arena)
{
	PmPins *pins = pm_pins_create(arena);

	pm_pins_label(
		pins,
		pm_read_context_options(stream->split->bucket->layout->reads)->owner,
		0);
	return pins;
}

/* Searching */

typedef struct Search
{
	PmEncodedPage part;
	PmPageScratch scratch;
	PmBuilder	  room;
	PM_ARRAY(int) rows;
} Search;

/*
 * Adds the rows that have a hash.  False if there are too many, or on a loss.
 */
static bool
find_hash(Search *search, int64_t hash, int most)
{
	PmEncodedPage *part = &search->part;
	PmValue		   least = pm_number_value(hash);
	PmValue		   next = pm_number_value(hash + PART_ROWS);
	int			   first = 0;
	int			   end;
	PmVector	   found;

	if (!pm_encoded_search(part, &first, part->header.count, &least,
						   PM_AT_LEAST, false, &search->scratch))
		return false;
	end = first;
	if (!pm_encoded_search(part, &end,
						   pm_min(part->header.count, first + most + 1), &next,
						   PM_AT_LEAST, true, &search->scratch) ||
		search->rows.count + end - first > most)
		return false;
	if (end > first &&
		!pm_encoded_read(part, first, (PmSelection){end - first, NULL},
						 &search->scratch, &search->room, &found))
		return false;
	for (int i = 0; i < end - first; i++)
		*PM_PUSH(search->room.values.arena, search->rows) =
			(int) (found.int64s[i] - hash);
	return true;
}

static int
compare_rows(const void *a, const void *b)
{
	return pm_order(*(const int *) a, *(const int *) b);
}

/* Adds the rows of an open part that may pass, unless it cannot tell. */
static bool
search_part(Search *search, const PmPredicate *term, PmRowRange rows,
			PmRows *out)
{
	const PmVector *keys =
		function_of(term) ? &function_of(term)->keys : term->set.keys;
	int most = (int) (rows.end - rows.first) / ROWS_PER_MATCH + MAX_KEYS;

	search->rows.count = 0;
	if (search->part.header.greatest == NO_INDEX)
		return false;
	for (int i = 0; i < count_keys(term); i++)
	{
		PmValue key = pm_vector_value(keys, i);

		if (!find_hash(search, hash_value(keys->storage, &key), most))
			return false;
	}
	if (search->rows.count > 1)
		qsort(search->rows.items, search->rows.count, sizeof(int),
			  compare_rows);
	for (int i = 0; i < search->rows.count; i++)
		pm_rows_add(out, rows.first + search->rows.items[i],
					rows.first + search->rows.items[i] + 1);
	return true;
}

static void
narrow_by_index(PmStream *stream, const PmPredicate *term)
{
	PmArena *arena = stream->arena;
	PmPins	*pins = create_pins(stream, arena);
	PmRows	 kept = pm_rows(arena);
	Search	 search = {0};

	pm_page_scratch_init(&search.scratch, arena);
	pm_builder_init(&search.room, arena, PM_STORAGE_INT64);
	for (PmRowRange rows = part_rows(stream, 0); rows.first < rows.end;
		 rows = part_rows(stream, rows.end))
	{
		bool is_open;

		pm_check_interrupts();
		if (!pm_rows_overlap(&stream->wanted, rows.first, rows.end))
			continue;
		is_open = pm_encoded_open(&search.part, pins, arena,
								  part_key(stream, term, rows.first),
								  PM_STORAGE_INT64, PM_PRIORITY_HIGH);
		if (is_open && search_part(&search, term, rows, &kept))
			stream->context->spec->counters->index_hits++;
		else
			pm_rows_add(&kept, rows.first, rows.end);
		if (is_open)
			pm_encoded_close(&search.part);
		else if (stream->unindexed == NULL)
		{
			stream->unindexed = term;
			stream->unindexed_row = rows.first;
		}
	}
	pm_rows_intersect(&stream->wanted, &kept);
}

static bool
is_narrow(const PmStream *stream)
{
	PmRowRange rows = stream->unit->rows;

	return pm_rows_total(&stream->wanted) <=
		   (rows.end - rows.first) / WELL_PRUNED;
}

bool
pm_stream_use_index(PmStream *stream)
{
	const PmPredicate *const *terms;
	int						  count;

	if (stream->filter == NULL || !pm_cache_enabled(PM_PAGE_CACHE))
		return false;
	count = pm_conjuncts(&stream->filter->residual, &terms);
	for (int i = 0; i < count; i++)
	{
		if (count_keys(terms[i]) > MAX_KEYS ||
			!pm_input_is_as_stored(stream->input, terms[i]->column))
			continue;
		if (!is_narrow(stream) &&
			pm_rows_total(&stream->wanted) >= (function_of(terms[i])
												   ? LEAST_ROWS_OF_FUNCTION
												   : LEAST_ROWS_OF_COLUMN))
			narrow_by_index(stream, terms[i]);
		if (is_narrow(stream))
		{
			stream->unindexed = NULL;
			pm_read_context_options(stream->split->bucket->layout->reads)
				->priority = PM_PRIORITY_HIGH;
			return true;
		}
	}
	return false;
}

/* Building */

typedef struct Build
{
	const PmPredicate *term;
	PmIo			  *io;
	PmBuilder		   room;
	int64_t			  *numbers;
	int				   count;
	bool			   has_failed;
} Build;

static void
add_value(Build *build, const PmVector *vector, int slot, int64_t row)
{
	const PmKeyedFunction *function = function_of(build->term);
	PmValue				   value = pm_vector_value(vector, slot);
	PmValue				   image = value;

	if (function != NULL && !value.is_null &&
		!function->apply(function, &value, &image))
		build->has_failed = true;
	else if (!image.is_null)
		build->numbers[build->count++] =
			hash_value(function ? PM_STORAGE_BYTES : vector->storage, &image) |
			row % PART_ROWS;
}

static void
add_rows(void *argument, PmInput *input, PmRowRange rows)
{
	Build		 *build = argument;
	const PmPage *page = pm_input_page(input, build->term->column);

	for (; rows.first < rows.end && !build->has_failed;
		 rows.first += PM_BATCH_ROWS)
	{
		PmSelection all = {(int) pm_min(rows.end - rows.first, PM_BATCH_ROWS),
						   NULL};
		PmVector	vector;

		pm_check_interrupts();
		while (!pm_page_read(page, rows.first, all, &build->room, &vector))
			pm_io_wait(build->io);
		for (int i = 0; i < all.count; i++)
			add_value(build, &vector, i, rows.first + i);
	}
}

/* The rows already ascend, and each pass keeps the order of equals. */
static int64_t *
sort_by_hash(int64_t *numbers, int64_t *spare, int count)
{
	for (int shift = ROW_BITS; shift < ROW_BITS + HASH_BITS;
		 shift += DIGIT_BITS)
	{
		int		 starts[(1 << DIGIT_BITS) + 1] = {0};
		int		 mask = (1 << DIGIT_BITS) - 1;
		int64_t *sorted = spare;

		pm_check_interrupts();
		for (int i = 0; i < count; i++)
			starts[(numbers[i] >> shift & mask) + 1]++;
		for (int digit = 0; digit <= mask; digit++)
			starts[digit + 1] += starts[digit];
		for (int i = 0; i < count; i++)
			sorted[starts[numbers[i] >> shift & mask]++] = numbers[i];
		spare = numbers;
		numbers = sorted;
	}
	return numbers;
}

static bool
is_selective(const int64_t *sorted, int count)
{
	int distinct = 1;

	for (int i = 1; i < count; i++)
		distinct += sorted[i] >> ROW_BITS != sorted[i - 1] >> ROW_BITS;
	return count > 0 && count / distinct <= count / ROWS_PER_MATCH + MAX_KEYS;
}

static void
build_part(PmStream *stream, PmArena *arena, const void *argument)
{
	static const int64_t no_index = NO_INDEX;
	const PmPredicate	*term = stream->unindexed;
	PmRowRange			 rows = *(const PmRowRange *) argument;
	size_t				 size = (rows.end - rows.first) * sizeof(int64_t);
	int					 column = term->column;
	Build				 build = {term, stream->split->bucket->layout->io,
								  .numbers = pm_alloc(arena, size)};
	PmVector			 sorted = {.storage = PM_STORAGE_INT64};
	PmPageScratch		 scratch;
	PmBytes				 parts[2];

	pm_builder_init(&build.room, arena, term->storage);
	pm_page_scratch_init(&scratch, arena);
	pm_stream_read_aside(stream, arena, (PmColumnList){&column, 1}, rows,
						 add_rows, &build);
	sorted.int64s =
		sort_by_hash(build.numbers, pm_alloc(arena, size), build.count);
	if (build.has_failed || !is_selective(sorted.int64s, build.count))
	{
		sorted.int64s = &no_index;
		build.count = 1;
	}
	if (pm_page_encode(&sorted, build.count, PM_NO_DICTIONARY, &scratch, parts))
		pm_cache_insert(create_pins(stream, arena), PM_PAGE_CACHE,
						part_key(stream, term, rows.first), PM_PRIORITY_HIGH,
						parts, pm_lengthof(parts), NULL);
}

void
pm_stream_build_index(PmStream *stream)
{
	const PmPredicate *term = stream->unindexed;
	PmRowRange		   rows = part_rows(stream, stream->unindexed_row);
	int64_t			   attempts;

	if (term == NULL ||
		stream->rows_passed >
			pm_rows_total(&stream->wanted) / ROWS_PER_MATCH + MAX_KEYS ||
		pm_cache_count(part_key(stream, term, -1)) <
			(function_of(term) ? PROBES_OF_FUNCTION : PROBES_OF_COLUMN) ||
		stream->context->rows_to_index <= 0)
		return;

	/* A part that the cache will not keep is built ever more seldom. */
	attempts = pm_cache_count(part_key(stream, term, rows.first));
	if ((attempts & (attempts - 1)) != 0)
		return;
	if (function_of(term) == NULL)
		stream->context->rows_to_index -= rows.end - rows.first;
	pm_stream_attempt(stream, build_part, &rows);
}
