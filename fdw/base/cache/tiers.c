/*
 * tiers.c
 *		Decides which tier an entry goes to, and reads it from either.
 *
 * Every new entry of the page cache goes to disk.  Memory is for what proves to
 * be used again, so the pages of a table that is read once never enter it.  An
 * entry that is read whole moves up when it is next used.  A page moves up when
 * a scan next reads it, if there is room to spare, or by lot: each read of a
 * few rows has a chance in inverse proportion to the page's size.  A page that
 * is probed all day is thus soon in memory, and moving pages never costs more
 * than a fraction of the reads, however many compete.
 */
#include "base/cache/host.h"
#include "base/limits.h"

/* The pin of an entry that was read from disk into private memory. */
#define PRIVATE_COPY (-1)

/* A small read from disk pays for moving this many bytes to memory. */
#define BYTES_MOVED_PER_READ 1024

/* A scan takes a page up to this size from disk in one read, not by batches. */
#define MOST_BYTES_READ_WHOLE (128 * PM_KB)

typedef struct Parts
{
	const PmBytes *items;
	int			   count;
} Parts;

size_t
pm_parts_size(const PmBytes *parts, int nparts)
{
	size_t size = 0;

	for (int i = 0; i < nparts; i++)
		size = pm_align8(size) + parts[i].length;
	return size;
}

void
pm_parts_copy(const PmBytes *parts, int nparts, size_t offset, size_t length,
			  void *out)
{
	for (int i = 0; i < nparts && length > 0; i++)
	{
		size_t padded = pm_align8(parts[i].length);
		size_t taken = pm_min(length, padded - pm_min(offset, padded));
		size_t copied =
			pm_min(taken, parts[i].length - pm_min(offset, parts[i].length));

		if (copied > 0)
			memcpy(out, parts[i].data + offset, copied);
		memset((uint8_t *) out + copied, 0, taken - copied);
		out = (uint8_t *) out + taken;
		length -= taken;
		offset -= pm_min(offset, padded);
	}
}

static bool
fill_from_parts(const void *argument, void *room)
{
	const Parts *parts = argument;

	pm_parts_copy(parts->items, parts->count, 0,
				  pm_parts_size(parts->items, parts->count), room);
	return true;
}

static bool
read_from_disk(const PmDiskEntry *place, size_t offset, size_t length,
			   void *out)
{
	PmDisk *disk = pm_host_disk();

	return disk != NULL && pm_disk_read(disk, place, offset, length, out);
}

static bool
fill_from_disk(const void *argument, void *room)
{
	const PmDiskEntry *place = argument;

	return read_from_disk(place, 0, place->size, room);
}

static PmDisk *
disk_of(PmCache cache)
{
	return cache == PM_PAGE_CACHE && pm_cache_enabled(cache) ? pm_host_disk()
															 : NULL;
}

static bool
find_on_disk(PmCache cache, PmCacheKey key, PmCachePriority priority,
			 PmDiskEntry *place)
{
	PmDisk *disk = disk_of(cache);

	return disk != NULL && pm_disk_find(disk, key, priority, place);
}

static bool
move_to_memory(PmPins *pins, const PmDiskEntry *place, PmCachePriority priority,
			   PmCacheEntry *found)
{
	return pm_memory_insert(pins, PM_PAGE_CACHE, place->key, priority,
							(PmEntrySource){place->size, fill_from_disk, place},
							found);
}

static bool
copy_privately(PmPins *pins, const PmDiskEntry *place, PmCacheEntry *found)
{
	void *copy = pm_alloc(pm_pins_arena(pins), place->size + PM_BUFFER_SLACK);

	if (!fill_from_disk(place, copy))
	{
		pm_free(copy);
		return false;
	}
	*found = (PmCacheEntry){copy, place->size, PRIVATE_COPY};
	return true;
}

static bool
insert_in_memory(PmPins *pins, PmCache cache, PmCacheKey key,
				 PmCachePriority priority, Parts parts, PmCacheEntry *found)
{
	PmEntrySource source = {pm_parts_size(parts.items, parts.count),
							fill_from_parts, &parts};

	return pm_memory_insert(pins, cache, key, priority, source, found);
}

static bool
insert_on_disk(PmPins *pins, PmCache cache, PmCacheKey key,
			   PmCachePriority priority, Parts parts)
{
	PmDisk *disk = disk_of(cache);

	return disk != NULL && pm_disk_insert(disk, key, pm_pins_owner(pins),
										  priority, parts.items, parts.count);
}

/* Whole entries */

bool
pm_cache_find(PmPins *pins, PmCache cache, PmCacheKey key,
			  PmCachePriority priority, PmCacheEntry *found)
{
	PmDiskEntry place;

	if (pm_memory_find(pins, cache, key, priority, found))
		return true;
	if (!find_on_disk(cache, key, priority, &place) ||
		place.size > PM_MAX_ALLOCATION - PM_BUFFER_SLACK)
		return false;
	return move_to_memory(pins, &place, PM_PRIORITY_HIGH, found) ||
		   copy_privately(pins, &place, found);
}

bool
pm_cache_insert(PmPins *pins, PmCache cache, PmCacheKey key,
				PmCachePriority priority, const PmBytes *parts, int nparts,
				PmCacheEntry *found)
{
	insert_on_disk(pins, cache, key, priority, (Parts){parts, nparts});
	return insert_in_memory(pins, cache, key, priority, (Parts){parts, nparts},
							found);
}

void
pm_cache_unpin(PmPins *pins, PmCacheEntry *entry)
{
	if (entry->data != NULL && entry->pin == PRIVATE_COPY)
		pm_free((void *) entry->data);
	else if (entry->data != NULL)
		pm_memory_unpin(pins, entry);
	*entry = (PmCacheEntry){0};
}

/* Pages */

bool
pm_cached_page_open(PmPins *pins, PmCacheKey key, PmCachePriority priority,
					PmCachedPage *page)
{
	page->pins = pins;
	page->priority = priority;
	page->is_offered = false;
	page->entry = (PmCacheEntry){0};
	return pm_memory_find(pins, PM_PAGE_CACHE, key, priority, &page->entry) ||
		   find_on_disk(PM_PAGE_CACHE, key, priority, &page->place);
}

static bool
wins_lot(size_t size)
{
	static uint64_t state = 1;

	state = state * UINT64_C(6364136223846793005) + 1;
	return (state >> 32) % (size + 1) < BYTES_MOVED_PER_READ;
}

void
pm_cached_page_use(PmCachedPage *page, bool in_bulk)
{
	if (page->entry.data != NULL)
		return;
	if (wins_lot(page->place.size))
		move_to_memory(page->pins, &page->place, page->priority, &page->entry);
	else if (in_bulk && !page->is_offered)
		move_to_memory(page->pins, &page->place, PM_PRIORITY_LOW, &page->entry);
	if (page->entry.data == NULL && in_bulk && !page->is_offered &&
		page->place.size <= MOST_BYTES_READ_WHOLE)
		copy_privately(page->pins, &page->place, &page->entry);
	page->is_offered |= in_bulk;
}

const uint8_t *
pm_cached_page_read(const PmCachedPage *page, size_t offset, size_t length,
					PmBuffer *room)
{
	uint8_t *out;

	if (page->entry.data != NULL)
	{
		pm_assert(offset + length <= page->entry.size);
		return (const uint8_t *) page->entry.data + offset;
	}
	out = pm_buffer_extend(room, length);
	return read_from_disk(&page->place, offset, length, out) ? out : NULL;
}

bool
pm_cached_page_insert(PmPins *pins, PmCacheKey key, PmCachePriority priority,
					  bool is_hot, const PmBytes *parts, int nparts)
{
	Parts page = {parts, nparts};

	if (!insert_on_disk(pins, PM_PAGE_CACHE, key, priority, page))
		return insert_in_memory(pins, PM_PAGE_CACHE, key, priority, page, NULL);
	if (is_hot)
		insert_in_memory(pins, PM_PAGE_CACHE, key, PM_PRIORITY_LOW, page, NULL);
	return true;
}

bool
pm_cache_has_spare_room(void)
{
	PmDisk	   *disk = disk_of(PM_PAGE_CACHE);
	PmCacheRoom memory = pm_cache_room(PM_PAGE_CACHE);

	if (disk != NULL)
		return pm_disk_has_room(disk);
	return pm_cache_enabled(PM_PAGE_CACHE) &&
		   memory.unused > memory.capacity / 8;
}
