/*
 * bloom.c
 *		Parquet's split-block bloom filters.
 *
 * The high half of a value's XXH64 picks a block of eight words, and the low
 * half, multiplied by a salt for each, picks one bit in every word.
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

bool
pm_parquet_bloom_admits(ParquetLeaf *leaf, int group,
						const PmPredicate *predicate, bool *admits)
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
