/*
 * bucket.c
 *		From a key to its bucket, by each of Paimon's bucket functions.
 */
#include "table/bucket.h"

#include "base/codec/cursor.h"
#include "table/binary_row.h"

#define MURMUR_SEED 42

struct PmBucketHasher
{
	PmBucketFunction function;
	int				 count;
	const PmType   **types;
	PmBuffer		 row;
};

static bool
can_hash(PmBucketFunction function, const PmType *type, int count)
{
	/* Java hashes a float's very bits, and a NaN has many. */
	if (type->kind >= PM_BLOB || pm_type_is_float(type))
		return false;
	if (function == PM_BUCKETS_MOD)
		return count == 1 && (type->kind == PM_INT || type->kind == PM_BIGINT);
	return function != PM_BUCKETS_HIVE || !pm_type_is_timestamp(type);
}

PmBucketHasher *
pm_bucket_hasher_create(PmArena *arena, const PmTable *table)
{
	const PmSchema	*schema = table->schema;
	PmBucketFunction function = table->rules.bucket_function;
	PmFieldList		 key =
		 function == PM_BUCKETS_DYNAMIC ? schema->key : schema->bucket_key;
	PmBucketHasher *hasher;

	if (function == PM_BUCKETS_UNKNOWN || key.count == 0)
		return NULL;
	hasher = pm_new(arena, PmBucketHasher);
	hasher->function = function;
	hasher->count = key.count;
	hasher->types = pm_new_array(arena, const PmType *, key.count);
	hasher->row = pm_buffer(arena);
	for (int i = 0; i < key.count; i++)
	{
		hasher->types[i] = schema->row->fields[key.positions[i]].type;
		if (!can_hash(function, hasher->types[i], key.count))
			return NULL;
	}
	return hasher;
}

static inline uint32_t
rotate_left(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

/* MurmurHash3 for x86 and 32 bits, of whole words. */
static inline int32_t
murmur3(const void *data, size_t length)
{
	uint32_t hash = MURMUR_SEED;

	for (size_t at = 0; at < length; at += 4)
	{
		uint32_t word = pm_load_le32((const uint8_t *) data + at);

		hash ^= rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593;
		hash = rotate_left(hash, 13) * 5 + 0xe6546b64;
	}
	hash ^= (uint32_t) length;
	hash = (hash ^ hash >> 16) * 0x85ebca6b;
	hash = (hash ^ hash >> 13) * 0xc2b2ae35;
	return (int32_t) (hash ^ hash >> 16);
}

/* BigDecimal.hashCode(), once the zeros that end the fraction are dropped. */
static uint32_t
hive_decimal_hash(PmInt128 unscaled, int scale)
{
	PmUint128 magnitude;
	uint32_t  hash = 0;

	for (; scale > 0 && unscaled % 10 == 0; scale--)
		unscaled /= 10;
	magnitude = unscaled < 0 ? 0 - (PmUint128) unscaled : (PmUint128) unscaled;
	for (int shift = 96; shift >= 0; shift -= 32)
		hash = 31 * hash + (uint32_t) (magnitude >> shift);
	return 31 * (unscaled < 0 ? 0 - hash : hash) + (uint32_t) scale;
}

static uint32_t
hive_hash(const PmType *type, const PmValue *value)
{
	uint32_t hash = 0;

	if (value->is_null)
		return 0;
	if (type->kind == PM_DECIMAL)
		return hive_decimal_hash(value->number, type->scale);
	if (type->kind == PM_BIGINT)
		return (uint32_t) (value->number ^ value->number >> 32);
	if (type->kind == PM_TIME)
		return (uint32_t) (value->number / 1000);
	if (pm_type_storage(type) != PM_STORAGE_BYTES)
		return (uint32_t) value->number;
	for (size_t i = 0; i < value->bytes.length; i++)
		hash = 31 * hash + (uint32_t) (int8_t) value->bytes.data[i];
	return hash;
}

/* The commonest key is one INT or BIGINT, whose row is just two words. */
static inline bool
hash_integer(const PmBucketHasher *hasher, PmInt128 number, int64_t *hash)
{
	bool	 is_narrow = hasher->types[0]->kind == PM_INT;
	uint64_t row[2] = {0, is_narrow ? (uint32_t) number : (uint64_t) number};

	*hash = hasher->function == PM_BUCKETS_MOD ? (int64_t) number
											   : murmur3(row, sizeof(row));
	return number == (is_narrow ? (int32_t) number : (int64_t) number);
}

bool
pm_bucket_hash(PmBucketHasher *hasher, const PmValue *key, int64_t *hash)
{
	PmTypeKind first = hasher->types[0]->kind;
	uint32_t   sum = 0;

	if (hasher->function == PM_BUCKETS_HIVE)
	{
		for (int i = 0; i < hasher->count; i++)
			sum = 31 * sum + hive_hash(hasher->types[i], &key[i]);
		*hash = sum & INT32_MAX;
		return true;
	}
	if (hasher->count == 1 && (first == PM_INT || first == PM_BIGINT) &&
		!key->is_null)
		return hash_integer(hasher, key->number, hash);
	if (hasher->function == PM_BUCKETS_MOD)
		return hash_integer(hasher, 0, hash); /* the slot of a NULL */

	hasher->row.length = 0;
	if (!pm_binary_row_write(&hasher->row, hasher->count, hasher->types, key))
		return false;
	*hash = murmur3(hasher->row.data, hasher->row.length);
	return true;
}

int32_t
pm_bucket_of_hash(const PmBucketHasher *hasher, int64_t hash, int32_t total)
{
	pm_assert(total > 0);
	if (hasher->function == PM_BUCKETS_MOD)
		return (int32_t) (hash % total + (hash % total < 0 ? total : 0));
	return (int32_t) ((uint32_t) (hash < 0 ? -hash : hash) % (uint32_t) total);
}
