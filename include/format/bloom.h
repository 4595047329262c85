/*
 * bloom.h
 *		The bloom filter of ORC files, which Paimon's file index also uses.
 *
 * They differ only in how they hash strings.  Parquet's is another design.
 */
#ifndef PM_FORMAT_BLOOM_H
#define PM_FORMAT_BLOOM_H

#include "base/base.h"

/* More probes than any useful rate of false positives calls for. */
#define PM_BLOOM_MAX_PROBES 256

/* Thomas Wang's 64-bit mix, as Java's signed right shifts make it. */
static inline uint64_t
pm_bloom_hash_number(int64_t number)
{
	uint64_t key = (uint64_t) number;

	key = ~key + (key << 21);
	key ^= (uint64_t) ((int64_t) key >> 24);
	key *= 265;
	key ^= (uint64_t) ((int64_t) key >> 14);
	key *= 21;
	key ^= (uint64_t) ((int64_t) key >> 28);
	return key + (key << 31);
}

/* Might a value of this hash have been added?  The bits must not be empty. */
static inline bool
pm_bloom_may_hold(PmBytes bits, int probes, uint64_t hash)
{
	uint32_t mixed = (uint32_t) hash;

	for (int i = 0; i < probes; i++)
	{
		uint64_t bit;

		mixed += (uint32_t) (hash >> 32);
		bit = (mixed > INT32_MAX ? ~mixed : mixed) % (bits.length * 8);
		if (!(bits.data[bit / 8] >> bit % 8 & 1))
			return false;
	}
	return true;
}

#endif
