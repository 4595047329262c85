/*
 * file_index_slices.c
 *		The bit-sliced file indexes: "bsi" and "range-bitmap".
 *
 * Both give each row a number, and keep a bitmap of the rows that have one and
 * another for each of its bits.  Splitting the rows by bit after bit, highest
 * first, halves the range of their numbers, until the leaf decides on it.
 */
#include "base/host.h"
#include "table/index/file_index.h"

#define VERSION	   1
#define MAX_SLICES 63

typedef struct Slices
{
	PmIndexQuery *query;
	PmBitmap	 *bits[MAX_SLICES];

	/* A number is a code of the dictionary, or else (value * sign - base). */
	const PmRows *codes; /* those that pass */
	int			  sign;
	int64_t		  base;
} Slices;

static PmVerdict
judge_numbers(const Slices *slices, int64_t low, int64_t high)
{
	const PmRows *codes = slices->codes;
	int64_t		  unit = pm_index_unit(slices->query->type) * slices->sign;
	PmInt128	  near = ((PmInt128) slices->base + low) * unit;
	PmInt128	  far = ((PmInt128) slices->base + high) * unit;
	int			  at;

	if (codes == NULL)
		return pm_index_verdict(
			slices->query,
			pm_number_value(pm_max(pm_min(near, far), INT64_MIN)),
			pm_number_value(pm_min(pm_max(near, far), INT64_MAX)));

	at = pm_rows_find(codes, low);
	if (at == codes->count || codes->items[at].first > high)
		return PM_NO_ROW;
	return codes->items[at].first <= low && codes->items[at].end > high
			   ? PM_ALL_ROWS
			   : PM_SOME_ROWS;
}

/*
 * Adds those of the rows that pass, and uses the bitmap up.  Their numbers
 * differ from "low" only in that many of the lowest bits.
 */
static void
add_passing(const Slices *slices, PmBitmap *rows, int64_t low, int bits)
{
	PmVerdict verdict;
	PmArena	 *arena;
	PmBitmap *upper;

	pm_check_interrupts();
	if (roaring_bitmap_is_empty(rows))
		return;
	verdict =
		judge_numbers(slices, low, low | (int64_t) ((UINT64_C(1) << bits) - 1));
	if (verdict == PM_NO_ROW)
		return;
	if (verdict == PM_ALL_ROWS || bits == 0)
	{
		roaring_bitmap_or_inplace(slices->query->rows, rows);
		return;
	}

	bits--;
	arena = pm_arena_create(slices->query->arena, "paimon bit slice");
	upper = pm_bitmap_copy(arena, rows);
	roaring_bitmap_and_inplace(upper, slices->bits[bits]);
	roaring_bitmap_andnot_inplace(rows, upper);
	add_passing(slices, upper, low | INT64_C(1) << bits, bits);
	pm_arena_delete(arena);
	add_passing(slices, rows, low, bits);
}

/* Answers for the rows that have a number, reading the slices that follow. */
static void
answer_slices(Slices *slices, PmBitmap *present, uint32_t count,
			  PmCursor *cursor)
{
	PmIndexQuery *query = slices->query;

	pm_check(count <= MAX_SLICES, "file index has too many bit slices");
	for (uint32_t i = 0; i < count; i++)
		slices->bits[i] = pm_bitmap_read(query->arena, cursor);
	if (query->leaf->kind == PM_IS_NULL)
		roaring_bitmap_or_inplace(query->rows, present);
	else
		add_passing(slices, present, 0, (int) count);
}

static bool
asks_for_nulls(const PmIndexQuery *query)
{
	return query->leaf->kind == PM_IS_NULL && !query->leaf->negated;
}

/*
 * A version, a count of rows, and a half each for the values from zero up and
 * the magnitudes of the others.  A half is a flag and, if that is set, a
 * version, its least and greatest value, a bitmap, a count and the slices.
 */
bool
pm_sliced_index_answer(PmIndexQuery *query, PmCursor index)
{
	if (pm_type_storage(query->type) != PM_STORAGE_INT64 ||
		pm_read_u8(&index) != VERSION ||
		pm_read_be32(&index) != query->row_count)
		return false;
	query->absent = asks_for_nulls(query);

	for (int sign = 1; sign >= -1; sign -= 2)
	{
		Slices	  slices = {.query = query, .sign = sign};
		PmBitmap *present;

		if (!pm_read_u8(&index))
			continue;
		if (pm_read_u8(&index) != VERSION)
			return false;
		slices.base = (int64_t) pm_read_be64(&index);
		pm_read_be64(&index);
		present = pm_bitmap_read(query->arena, &index);
		answer_slices(&slices, present, pm_read_be32(&index), &index);
	}
	return true;
}

/*
 * Takes a header, which is its length and a version.  False if that is later.
 */
static bool
take_header(PmCursor *cursor, PmCursor *header)
{
	*header = pm_cursor(pm_read_bytes(cursor, pm_read_be32(cursor)));
	return pm_read_u8(header) == VERSION;
}

/* Some consecutive values of a range bitmap's dictionary. */
typedef struct Chunk
{
	PmValue	 first;
	int64_t	 code;	/* of that one */
	int64_t	 count; /* of the others */
	PmCursor others;
} Chunk;

/* Strings have offsets before them, which reading in order does not need. */
static Chunk
read_chunk(const PmIndexQuery *query, PmCursor *chunks, PmCursor values)
{
	Chunk	 chunk;
	uint32_t offsets_size;

	pm_check(pm_read_u8(chunks) == VERSION, "file index has an invalid chunk");
	chunk.first = pm_index_read_key(query, chunks);
	chunk.code = pm_read_be32(chunks);
	chunk.others = pm_index_at(values, pm_read_be32(chunks));
	chunk.count = pm_read_be32(chunks);
	offsets_size = pm_read_be32(chunks);
	pm_read_be32(chunks);
	if (pm_type_storage(query->type) == PM_STORAGE_BYTES)
		pm_read_bytes(&chunk.others, offsets_size);
	return chunk;
}

/* Adds the codes of a chunk's values that pass.  None is above "next". */
static void
add_codes(const PmIndexQuery *query, Chunk chunk, PmValue next, PmRows *codes)
{
	PmVerdict verdict = pm_index_verdict(query, chunk.first, next);
	int64_t	  end = chunk.code + 1 + chunk.count;

	pm_check_interrupts();
	if (verdict == PM_ALL_ROWS)
		pm_rows_add(codes, chunk.code, end);
	for (int64_t code = chunk.code; verdict == PM_SOME_ROWS && code < end;
		 code++)
	{
		PmValue value = code == chunk.code
							? chunk.first
							: pm_index_read_key(query, &chunk.others);

		if (pm_leaf_passes(query->leaf, &value))
			pm_rows_add(codes, code, code + 1);
	}
}

/* A header, the offsets of the chunks, the chunks, and their other values. */
static bool
find_codes(const PmIndexQuery *query, PmCursor dictionary, PmRows *codes)
{
	PmCursor header;
	PmCursor chunks;
	uint32_t count;
	Chunk	 chunk;

	if (!take_header(&dictionary, &header))
		return false;
	count = pm_read_be32(&header);
	pm_read_bytes(&dictionary, pm_read_be32(&header));
	chunks = pm_cursor(pm_read_bytes(&dictionary, pm_read_be32(&header)));

	for (chunk = read_chunk(query, &chunks, dictionary); count > 1; count--)
	{
		Chunk next = read_chunk(query, &chunks, dictionary);

		pm_check(next.code == chunk.code + 1 + chunk.count,
				 "file index has a chunk out of order");
		add_codes(query, chunk, next.first, codes);
		chunk = next;
	}
	add_codes(query, chunk, PM_NULL, codes);
	return true;
}

/*
 * A header with counts of rows and of values, the least and greatest value and
 * the dictionary's length.  Then the dictionary, a header with the count of
 * slices, the bitmap of rows, and the slices.
 */
bool
pm_range_index_answer(PmIndexQuery *query, PmCursor index)
{
	PmRows	 codes = pm_rows(query->arena);
	Slices	 slices = {.query = query, .codes = &codes};
	PmCursor header;
	PmCursor dictionary;

	if (!take_header(&index, &header) ||
		pm_read_be32(&header) != query->row_count)
		return false;
	query->absent = asks_for_nulls(query);
	if (pm_read_be32(&header) == 0)
		return true;
	pm_index_read_key(query, &header);
	pm_index_read_key(query, &header);
	dictionary = pm_cursor(pm_read_bytes(&index, pm_read_be32(&header)));

	if (query->leaf->kind != PM_IS_NULL)
	{
		if (!find_codes(query, dictionary, &codes))
			return false;
		if (codes.count == 0)
			return true;
	}
	if (!take_header(&index, &header))
		return false;
	answer_slices(&slices, pm_bitmap_read(query->arena, &index),
				  pm_read_u8(&header), &index);
	return true;
}
