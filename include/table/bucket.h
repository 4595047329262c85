/*
 * bucket.h
 *		From a key to its bucket.
 */
#ifndef PM_TABLE_BUCKET_H
#define PM_TABLE_BUCKET_H

#include "base/types/vector.h"
#include "table/table.h"

typedef struct PmBucketHasher PmBucketHasher;

/*
 * Hashes the schema's bucket key or, with dynamic buckets, its trimmed key.
 * Returns NULL if the table's keys do not tell their bucket.
 */
extern PmBucketHasher *pm_bucket_hasher_create(PmArena		 *arena,
											   const PmTable *table);

/* Hashes a key.  Returns false if no row can have it. */
extern bool pm_bucket_hash(PmBucketHasher *hasher, const PmValue *key,
						   int64_t *hash);

/* The fixed bucket of that hash, out of "total". */
extern int32_t pm_bucket_of_hash(const PmBucketHasher *hasher, int64_t hash,
								 int32_t total);

#endif
