/*
 * file_index_keys.c
 *		The file indexes that go by value: the bloom filter and the bitmap.
 */
#include <xxhash.h>

#include "base/host.h"
#include "format/bloom.h"
#include "table/index/file_index.h"

int64_t
pm_index_unit(const PmType *type)
{
	if (pm_type_is_timestamp(type))
		return type->precision <= 3 || type->precision > 6 ? 1000 : 1;
	return type->kind == PM_TIME ? 1000 : 1;
}

static PmInt128
read_number(const PmType *type, PmCursor *cursor)
{
	uint32_t narrow_bits;
	uint64_t wide_bits;
	float	 narrow;
	double	 wide;

	switch (type->kind)
	{
		case PM_BOOLEAN:
		case PM_TINYINT:
			return (int8_t) pm_read_u8(cursor);
		case PM_SMALLINT:
			return (int16_t) pm_read_be16(cursor);
		case PM_INT:
		case PM_DATE:
		case PM_TIME:
			return (int32_t) pm_read_be32(cursor);
		case PM_FLOAT:
			narrow_bits = pm_read_be32(cursor);
			memcpy(&narrow, &narrow_bits, sizeof(narrow));
			return pm_double_encode(narrow);
		case PM_DOUBLE:
			wide_bits = pm_read_be64(cursor);
			memcpy(&wide, &wide_bits, sizeof(wide));
			return pm_double_encode(wide);
		default:
			return (int64_t) pm_read_be64(cursor);
	}
}

PmValue
pm_index_read_key(const PmIndexQuery *query, PmCursor *cursor)
{
	if (pm_type_storage(query->type) == PM_STORAGE_BYTES)
		return pm_bytes_value(pm_read_bytes(cursor, pm_read_be32(cursor)));
	return pm_number_value(read_number(query->type, cursor) *
						   pm_index_unit(query->type));
}

PmVerdict
pm_index_verdict(const PmIndexQuery *query, PmValue low, PmValue high)
{
	PmStats stats = {.min = low, .max = high, .row_count = query->row_count};

	return pm_leaf_verdict(query->leaf, &stats);
}

static uint64_t
hash_key(const PmType *type, PmValue key)
{
	double	wide;
	float	narrow;
	int64_t wide_bits;
	int32_t narrow_bits;

	if (pm_type_storage(type) == PM_STORAGE_BYTES)
		return XXH64(key.bytes.data, key.bytes.length, 0);
	if (!pm_type_is_float(type))
		return pm_bloom_hash_number(
			(int64_t) pm_floor_div128(key.number, pm_index_unit(type)));

	wide = pm_double_decode((int64_t) key.number);
	narrow = (float) wide;
	memcpy(&wide_bits, &wide, sizeof(wide));
	memcpy(&narrow_bits, &narrow, sizeof(narrow));
	return pm_bloom_hash_number(type->kind == PM_FLOAT ? narrow_bits
													   : wide_bits);
}

/* The number of probes, then the bits.  It speaks of the whole file. */
bool
pm_bloom_index_answer(PmIndexQuery *query, PmCursor index)
{
	const PmKeySet *set = &query->leaf->set;
	uint32_t		probes = pm_read_be32(&index);
	PmBytes			bits = pm_read_bytes(&index, pm_cursor_left(&index));

	if (bits.length == 0 || probes > PM_BLOOM_MAX_PROBES)
		return false;
	for (int i = 0; i < set->count; i++)
	{
		if (pm_bloom_may_hold(
				bits, (int) probes,
				hash_key(query->type, pm_vector_value(set->keys, i))))
			return false;
	}
	return true;
}

/*
 * A bitmap index is a version, counts of rows and of values, a flag and an
 * offset for the NULLs, each value with an offset, and then the bitmaps.  A
 * negative offset stands for one row.  Version 2 adds a length to each offset,
 * and sorts the values into blocks, led by the first value and offset of each.
 */
typedef struct BitmapIndex
{
	PmIndexQuery *query;
	bool		  has_lengths;
	PmCursor	  bitmaps;
	PmArena		 *scratch;
} BitmapIndex;

static int32_t
read_offset(const BitmapIndex *index, PmCursor *cursor)
{
	int32_t offset = (int32_t) pm_read_be32(cursor);

	if (index->has_lengths)
		pm_read_be32(cursor);
	return offset;
}

static void
add_rows(const BitmapIndex *index, int32_t offset)
{
	PmCursor cursor;

	if (offset < 0)
	{
		roaring_bitmap_add(index->query->rows, (uint32_t) (-1 - offset));
		return;
	}
	cursor = pm_index_at(index->bitmaps, (uint64_t) offset);
	roaring_bitmap_or_inplace(index->query->rows,
							  pm_bitmap_read(index->scratch, &cursor));
	pm_arena_reset(index->scratch);
}

/*
 * Adds the rows of the values that pass or, for an "absent" answer, that fail.
 */
static void
add_values(const BitmapIndex *index, PmCursor entries, uint32_t count)
{
	const PmIndexQuery *query = index->query;

	for (; count > 0; count--)
	{
		PmValue value = pm_index_read_key(query, &entries);
		int32_t offset = read_offset(index, &entries);

		pm_check_interrupts();
		if (pm_leaf_passes(query->leaf, &value) != query->absent)
			add_rows(index, offset);
	}
}

static void
add_blocks(const BitmapIndex *index, PmCursor directory, uint32_t count,
		   PmCursor blocks)
{
	const PmIndexQuery *query = index->query;
	PmValue first = count > 0 ? pm_index_read_key(query, &directory) : PM_NULL;

	for (; count > 0; count--)
	{
		PmCursor block = pm_index_at(blocks, pm_read_be32(&directory));
		PmValue	 next =
			 count > 1 ? pm_index_read_key(query, &directory) : PM_NULL;

		if (pm_index_verdict(query, first, next) !=
			(query->absent ? PM_ALL_ROWS : PM_NO_ROW))
		{
			uint32_t values = pm_read_be32(&block);

			add_values(index, block, values);
		}
		first = next;
	}
}

bool
pm_bitmap_index_answer(PmIndexQuery *query, PmCursor cursor)
{
	uint8_t		version = pm_read_u8(&cursor);
	BitmapIndex index = {.query = query, .has_lengths = version == 2};
	bool		asks_null = query->leaf->kind == PM_IS_NULL;
	uint32_t	count;
	bool		has_nulls;
	int32_t		nulls_offset;
	PmCursor	entries;

	if (version < 1 || version > 2 || pm_read_be32(&cursor) != query->row_count)
		return false;
	count = pm_read_be32(&cursor);
	has_nulls = pm_read_u8(&cursor);
	nulls_offset = has_nulls ? read_offset(&index, &cursor) : 0;
	if (version == 2)
		count = pm_read_be32(&cursor);

	entries = cursor;
	for (uint32_t i = 0; i < count; i++)
	{
		pm_index_read_key(query, &cursor);
		pm_read_be32(&cursor);
	}
	index.bitmaps = cursor;
	if (version == 2)
	{
		uint32_t blocks_size = pm_read_be32(&cursor);

		index.bitmaps = pm_index_at(cursor, blocks_size);
	}

	/* Few rows fail a negated leaf, so those are the ones to gather. */
	index.scratch = pm_arena_create(query->arena, "paimon bitmap");
	query->absent = query->leaf->negated;
	if (has_nulls && (asks_null || query->absent))
		add_rows(&index, nulls_offset);
	if (!asks_null && version == 1)
		add_values(&index, entries, count);
	else if (!asks_null)
		add_blocks(&index, entries, count, cursor);
	return true;
}
