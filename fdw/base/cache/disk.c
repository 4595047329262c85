/*
 * disk.c
 *		Finds, reads and writes the entries of the tier on disk.
 *
 * The index is a hash table in a file: buckets of eight slots.  Each is a
 * PmDiskEntry, which says where in which segment an entry lies, and repeats its
 * first bytes.  So finding an entry takes one read, and nothing is loaded after
 * a restart.
 *
 * In its segment an entry is a run of sectors, of which the last may be short:
 *
 *	bytes	up to SECTOR_PAYLOAD of the entry
 *	uint64	their checksum, mixed with the entry's key and the sector's number
 *
 * Any part of an entry can thus be read and checked alone.  Both kinds of
 * checksum cover PM_CACHE_FORMAT_VERSION.  No lock guards these files and none
 * is synced: a write that was torn, lost or overtaken fails its checksum.  They
 * are read, not mapped, since a mapped file that shrinks kills the process.
 */
#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include "base/cache/segments.h"
#include "base/codec/cursor.h"
#include "base/limits.h"

#define SECTOR_SIZE	   2048
#define SECTOR_PAYLOAD (SECTOR_SIZE - sizeof(uint64_t))
#define BUFFER_SECTORS 64
#define BUCKET_SLOTS   8
#define GOLDEN_RATIO   UINT64_C(0x9e3779b97f4a7c15)

_Static_assert(BUCKET_SLOTS * sizeof(PmDiskEntry) == PM_DISK_BUCKET_SIZE,
			   "a bucket must hold a whole number of slots");

/*
 * Sectors pass through here.  Those last read stay, for a search's next step.
 */
static struct
{
	PmCacheKey key;
	uint64_t   serial;
	size_t	   first;
	size_t	   count;
	uint8_t	   bytes[BUFFER_SECTORS * SECTOR_SIZE];
} buffer;

/* The index */

static uint32_t
slot_checksum(const PmDiskEntry *slot)
{
	return (uint32_t) XXH3_64bits_withSeed(
		slot, offsetof(PmDiskEntry, checksum), PM_CACHE_FORMAT_VERSION);
}

/* The segment that holds a slot's entry, or NULL if the slot is free. */
static PmDiskSegment *
slot_segment(const PmDisk *disk, const PmDiskEntry *slot)
{
	PmDiskSegment *segment = pm_disk_segment(disk, slot->serial);

	if (segment == NULL || slot->checksum != slot_checksum(slot) ||
		slot->size > PM_MAX_ALLOCATION || slot->offset < 0 ||
		slot->offset > segment->size - slot->size)
		return NULL;
	return segment;
}

/* What lies past the end of the index, or cannot be read, is free. */
static void
read_slots(int index, int64_t offset, PmDiskEntry *slots, size_t size)
{
	ssize_t got = pread(index, slots, size, offset);

	got = pm_max(got, 0);
	memset((uint8_t *) slots + got, 0, size - got);
}

/* Returns the offset of a key's bucket, or -1 if there is no index. */
static int64_t
read_bucket(PmDisk *disk, PmCacheKey key, PmDiskEntry *slots)
{
	int		index = pm_disk_descriptor(disk, PM_DISK_INDEX);
	int64_t offset;

	if (index < 0)
		return -1;
	offset = (int64_t) (key.low & (disk->nbuckets - 1)) * PM_DISK_BUCKET_SIZE;
	read_slots(index, offset, slots, PM_DISK_BUCKET_SIZE);
	return offset;
}

static bool
write_slot(PmDisk *disk, int64_t bucket, int number, const PmDiskEntry *slot)
{
	int index = pm_disk_descriptor(disk, PM_DISK_INDEX);

	return index >= 0 &&
		   pwrite(index, slot, sizeof(PmDiskEntry),
				  bucket + number * (int64_t) sizeof(PmDiskEntry)) ==
			   sizeof(PmDiskEntry);
}

static int
slot_of_key(const PmDisk *disk, const PmDiskEntry *slots, PmCacheKey key)
{
	for (int i = 0; i < BUCKET_SLOTS; i++)
		if (pm_key_equal(slots[i].key, key) &&
			slot_segment(disk, &slots[i]) != NULL)
			return i;
	return -1;
}

/* A free slot, or one whose entry may be evicted, or -1. */
static int
slot_to_take(const PmDisk *disk, const PmDiskEntry *slots,
			 PmCachePriority priority)
{
	const PmDiskSegment *victim = NULL;
	int					 number = -1;

	for (int i = 0; i < BUCKET_SLOTS; i++)
	{
		const PmDiskSegment *segment = slot_segment(disk, &slots[i]);

		if (segment == NULL)
			return i;
		if (pm_disk_may_evict(segment, priority) &&
			(victim == NULL || pm_disk_goes_before(segment, victim)))
		{
			victim = segment;
			number = i;
		}
	}
	return number;
}

bool
pm_disk_find(PmDisk *disk, PmCacheKey key, PmCachePriority priority,
			 PmDiskEntry *entry)
{
	PmDiskEntry slots[BUCKET_SLOTS];
	int			number;

	if (read_bucket(disk, key, slots) < 0 ||
		(number = slot_of_key(disk, slots, key)) < 0)
		return false;
	*entry = slots[number];
	pm_disk_touch(disk,
				  &disk->state->segments[entry->serial % PM_DISK_SEGMENTS],
				  priority);
	disk->hits++;
	return true;
}

static void
drop_entry(PmDisk *disk, const PmDiskEntry *entry)
{
	PmDiskEntry slots[BUCKET_SLOTS];
	int64_t		bucket = read_bucket(disk, entry->key, slots);

	for (int i = 0; bucket >= 0 && i < BUCKET_SLOTS; i++)
		if (memcmp(&slots[i], entry, sizeof(*entry)) == 0)
			write_slot(disk, bucket, i, &(PmDiskEntry){0});
}

void
pm_disk_visit(PmDisk *disk, void (*visit)(void *, uint64_t, int64_t),
			  void	 *argument)
{
	PmDiskEntry slots[16 * BUCKET_SLOTS];
	int			index;

	for (int64_t offset = 0;
		 (index = pm_disk_descriptor(disk, PM_DISK_INDEX)) >= 0 &&
		 offset < disk->nbuckets * PM_DISK_BUCKET_SIZE;
		 offset += sizeof(slots))
	{
		read_slots(index, offset, slots, sizeof(slots));
		for (int i = 0; i < pm_lengthof(slots); i++)
			if (slot_segment(disk, &slots[i]) != NULL)
				visit(argument, slots[i].owner, slots[i].size);
	}
}

/* Sectors */

static size_t
count_sectors(size_t size)
{
	return (size + SECTOR_PAYLOAD - 1) / SECTOR_PAYLOAD;
}

static size_t
stored_size(size_t size)
{
	return size + count_sectors(size) * sizeof(uint64_t);
}

static size_t
payload_size(const PmDiskEntry *entry, size_t sector)
{
	return pm_min(entry->size - sector * SECTOR_PAYLOAD, SECTOR_PAYLOAD);
}

/* A seed would make the hash of this many bytes slower, so it is added. */
static uint64_t
sector_checksum(const PmDiskEntry *entry, size_t sector, const uint8_t *payload)
{
	return XXH3_64bits(payload, payload_size(entry, sector)) +
		   (entry->key.high ^ entry->key.low) +
		   GOLDEN_RATIO * (sector << 16 | PM_CACHE_FORMAT_VERSION);
}

/* The bytes that some sectors take in their file. */
static ssize_t
sectors_size(const PmDiskEntry *entry, size_t first, size_t count)
{
	return (ssize_t) pm_min(count * SECTOR_SIZE,
							stored_size(entry->size) - first * SECTOR_SIZE);
}

static bool
load_sectors(PmDisk *disk, const PmDiskEntry *entry, size_t first, size_t count)
{
	int		file = pm_disk_descriptor(disk, entry->serial);
	ssize_t size = sectors_size(entry, first, count);

	buffer.count = 0;
	if (file < 0 ||
		pread(file, buffer.bytes, size,
			  entry->offset + (int64_t) first * SECTOR_SIZE) != size)
		return false;
	for (size_t i = 0; i < count; i++)
	{
		const uint8_t *payload = buffer.bytes + i * SECTOR_SIZE;

		if (pm_load_le64(payload + payload_size(entry, first + i)) !=
			sector_checksum(entry, first + i, payload))
			return false;
	}
	buffer.key = entry->key;
	buffer.serial = entry->serial;
	buffer.first = first;
	buffer.count = count;
	return true;
}

static bool
is_loaded(const PmDiskEntry *entry, size_t sector)
{
	return sector - buffer.first < buffer.count &&
		   buffer.serial == entry->serial &&
		   pm_key_equal(buffer.key, entry->key);
}

bool
pm_disk_read(PmDisk *disk, const PmDiskEntry *entry, size_t offset,
			 size_t length, void *out)
{
	size_t end = offset + length;

	pm_assert(end <= entry->size);
	if (end <= PM_CACHE_HEAD_SIZE)
	{
		memcpy(out, entry->head + offset, length);
		return true;
	}
	while (offset < end)
	{
		size_t sector = offset / SECTOR_PAYLOAD;
		size_t within = offset % SECTOR_PAYLOAD;
		size_t part = pm_min(end - offset, SECTOR_PAYLOAD - within);

		if (!is_loaded(entry, sector) &&
			!load_sectors(disk, entry, sector,
						  pm_min(count_sectors(end) - sector, BUFFER_SECTORS)))
		{
			drop_entry(disk, entry);
			return false;
		}
		out = mempcpy(
			out, buffer.bytes + (sector - buffer.first) * SECTOR_SIZE + within,
			part);
		offset += part;
	}
	return true;
}

static bool
write_sectors(PmDisk *disk, const PmDiskEntry *entry, const PmBytes *parts,
			  int nparts)
{
	int	   file = pm_disk_descriptor(disk, entry->serial);
	size_t total = count_sectors(entry->size);

	buffer.count = 0;
	for (size_t first = 0; file >= 0 && first < total; first += BUFFER_SECTORS)
	{
		size_t	count = pm_min(total - first, BUFFER_SECTORS);
		ssize_t size = sectors_size(entry, first, count);

		for (size_t sector = first; sector < first + count; sector++)
		{
			uint8_t *payload = buffer.bytes + (sector - first) * SECTOR_SIZE;
			size_t	 length = payload_size(entry, sector);
			uint64_t checksum;

			pm_parts_copy(parts, nparts, sector * SECTOR_PAYLOAD, length,
						  payload);
			checksum = sector_checksum(entry, sector, payload);
			memcpy(payload + length, &checksum, sizeof(checksum));
		}
		if (pwrite(file, buffer.bytes, size,
				   entry->offset + (int64_t) first * SECTOR_SIZE) != size)
			return false;
	}
	return file >= 0;
}

bool
pm_disk_insert(PmDisk *disk, PmCacheKey key, uint64_t owner,
			   PmCachePriority priority, const PmBytes *parts, int nparts)
{
	size_t		size = pm_parts_size(parts, nparts);
	PmDiskEntry slots[BUCKET_SLOTS];
	int64_t		bucket = read_bucket(disk, key, slots);
	PmDiskEntry slot = {.key = key, .owner = owner, .size = (uint32_t) size};
	int			number;

	if (bucket < 0 || size > PM_MAX_ALLOCATION)
		return false;
	if (slot_of_key(disk, slots, key) >= 0)
		return true;
	number = slot_to_take(disk, slots, priority);
	if (number < 0 || !pm_disk_allocate(disk, (int64_t) stored_size(size),
										priority, &slot.serial, &slot.offset))
		return false;

	pm_parts_copy(parts, nparts, 0, pm_min(size, PM_CACHE_HEAD_SIZE),
				  slot.head);
	slot.checksum = slot_checksum(&slot);
	return write_sectors(disk, &slot, parts, nparts) &&
		   write_slot(disk, bucket, number, &slot);
}
