/*
 * area.c
 *		Grows and shrinks the DSA area that a cache lies in.
 *
 * Left to itself an area would double, which reserves far more than is used,
 * and raise an error on finding /dev/shm full.  So its size limit is kept at
 * what it has, and raised a step at a time after a look at the free space.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <sys/mman.h>

#include "base/buffer.h"
#include "postgres/cache/area.h"

/* DSA hands out whole pages above the first size, and we round the largest. */
#define SMALL_ENTRY_SIZE  (8 * PM_KB)
#define AREA_PAGE_SIZE	  (4 * PM_KB)
#define LARGE_ENTRY_SIZE  (768 * PM_KB)
#define LARGE_ENTRY_GRAIN (256 * PM_KB)

/* Every size of small entry needs a block of its own, however few there are. */
#define LEAST_AREA_SIZE (4 * PM_MB)

#define LEAST_GROWTH PM_MB
#define LARGE_GROWTH (128 * PM_MB)

void
paimon_cache_initialize(PaimonSharedCache *shared, int tranche)
{
	dsa_area *area =
		dsa_create_in_place(shared->area, sizeof(shared->area), tranche, NULL);

	dsa_pin(area);
	dsa_set_size_limit(area, sizeof(shared->area));
	dsa_detach(area);

	for (int i = 0; i < PAIMON_CACHE_STRIPES; i++)
		LWLockInitialize(&shared->stripes[i].lock, tranche);
	LWLockInitialize(&shared->lock.lock, tranche);
	pg_atomic_init_u64(&shared->used, 0);
	pg_atomic_init_u64(&shared->granted, sizeof(shared->area));
	pg_atomic_init_u64(&shared->allowance, 0);
	for (int i = 0; i < PAIMON_NEVENTS; i++)
		pg_atomic_init_u64(&shared->events[i], 0);
}

int64
paimon_area_room_for(size_t size)
{
	int64 room = (int64) size + PM_BUFFER_SLACK;

	if (room > LARGE_ENTRY_SIZE)
		return (int64) TYPEALIGN(LARGE_ENTRY_GRAIN, room);
	if (room > SMALL_ENTRY_SIZE)
		return (int64) TYPEALIGN(AREA_PAGE_SIZE, room);
	return room;
}

int64
paimon_entry_cost(size_t size)
{
	int64 room = paimon_area_room_for(size);

	/* A small entry is rounded up to a size class, by an eighth on average. */
	return room + (room <= SMALL_ENTRY_SIZE ? room / 8 : 0) +
		   (int64) (sizeof(PaimonEntry) + 2 * sizeof(dsa_pointer));
}

void
paimon_area_map_pages(char *data, size_t size)
{
#ifdef MADV_POPULATE_WRITE
	if (size >= 8 * AREA_PAGE_SIZE)
		(void) madvise(data, size, MADV_POPULATE_WRITE);
#endif
}

static void
grant(PaimonCache *cache, int64 bytes)
{
	pg_atomic_write_u64(&cache->shared->granted, bytes);
	dsa_set_size_limit(cache->area, bytes);
}

/* The most that the area may take, by the setting alone. */
static int64
area_ceiling(const PaimonCache *cache)
{
	return Max(cache->known_setting, LEAST_AREA_SIZE);
}

bool
paimon_area_is_too_large(const PaimonCache *cache)
{
	return (int64) pg_atomic_read_u64(&cache->shared->granted) >
		   area_ceiling(cache);
}

bool
paimon_area_grow(PaimonCache *cache, int64 needed)
{
	int64 granted = (int64) pg_atomic_read_u64(&cache->shared->granted);
	int64 step = Max(Min(granted / 4, LARGE_GROWTH), granted / 8);
	int64 most = area_ceiling(cache) - granted;
	int64 allowed;

	if (most < AREA_PAGE_SIZE)
		return false;
	allowed = paimon_share_out_memory();
	allowed =
		Min(allowed,
			(int64) pg_atomic_read_u64(&cache->shared->allowance) - granted);
	step = Min(Max(step, needed + needed / 8 + LEAST_GROWTH), most);
	if (allowed < step && cache->number != PAIMON_NOTES)
		paimon_log_memory_limit();
	step = (int64) TYPEALIGN_DOWN(AREA_PAGE_SIZE, Max(Min(step, allowed), 0));
	if (step < needed)
		return false;
	grant(cache, granted + step);
	return true;
}

/*
 * An area notices that a segment is empty only when a block of small objects
 * leaves it.  So fill every hole with those, without growing, and free them.
 */
void
paimon_area_shrink(PaimonCache *cache)
{
	dsa_pointer chain = InvalidDsaPointer;
	dsa_pointer pointer;

	dsa_set_size_limit(cache->area, PAIMON_AREA_FIRST_SIZE);
	while (DsaPointerIsValid(pointer = dsa_allocate_extended(cache->area,
															 SMALL_ENTRY_SIZE,
															 DSA_ALLOC_NO_OOM)))
	{
		*(dsa_pointer *) dsa_get_address(cache->area, pointer) = chain;
		chain = pointer;
	}
	while (DsaPointerIsValid(pointer = chain))
	{
		chain = *(dsa_pointer *) dsa_get_address(cache->area, pointer);
		dsa_free(cache->area, pointer);
	}
	dsa_trim(cache->area);
	grant(cache, PAIMON_AREA_FIRST_SIZE);
}
