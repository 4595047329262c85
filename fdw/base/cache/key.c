/*
 * key.c
 *		Derives the keys of the cache.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cache.h"

static PmCacheKey
derive(PmCacheKey parent, uint64_t kind, uint64_t a, uint64_t b)
{
	uint64_t	  words[] = {parent.low, parent.high, kind, a, b};
	XXH128_hash_t hash = XXH3_128bits(words, sizeof(words));

	return (PmCacheKey){hash.low64, hash.high64};
}

PmCacheKey
pm_key_named(PmCacheKey parent, PmBytes name)
{
	XXH128_hash_t hash =
		XXH3_128bits_withSeed(name.length ? name.data : (const uint8_t *) "",
							  name.length, parent.low);

	return derive(parent, 1, hash.low64, hash.high64);
}

PmCacheKey
pm_key_numbered(PmCacheKey parent, uint64_t a, uint64_t b)
{
	return derive(parent, 2, a, b);
}
