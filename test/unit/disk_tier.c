/*
 * disk_tier.c
 *		A tier on disk in a temporary folder, and ways to damage it.
 */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk_tier.h"
#include "unit.h"

static bool is_locked;

static void
lock(void)
{
	CHECK(!is_locked);
	is_locked = true;
}

static void
unlock(void)
{
	CHECK(is_locked);
	is_locked = false;
}

static void
remove_tier(void *argument)
{
	PmDisk *disk = argument;

	if (unit_disk == disk)
		unit_disk = NULL;
	pm_disk_close(disk);
	pm_disk_clear(disk);
	rmdir(disk->state->folder);
}

PmDisk *
disk_tier_create(PmArena *arena, int64_t capacity)
{
	PmDisk *disk = pm_new(arena, PmDisk);
	char	folder[] = "/tmp/paimon-disk-XXXXXX";

	*disk = (PmDisk){pm_new(arena, PmDiskState), lock, unlock};
	CHECK(mkdtemp(folder) != NULL);
	CHECK(pm_disk_configure(disk, folder, capacity, 0));
	pm_arena_on_release(arena, remove_tier, disk);
	return disk;
}

void
disk_tier_restart(PmDisk *disk)
{
	PmDiskState before = *disk->state;

	pm_disk_close(disk);
	memset(disk->state, 0, sizeof(*disk->state));
	disk->epoch = 0;
	CHECK(pm_disk_configure(disk, before.folder, before.capacity,
							before.reserve));
}

static glob_t
list_files(const PmDisk *disk)
{
	char   pattern[PM_DISK_PATH_SIZE + 8];
	glob_t files = {0};

	snprintf(pattern, sizeof(pattern), "%s/*", disk->state->folder);
	glob(pattern, 0, NULL, &files);
	return files;
}

static int64_t
file_size(const char *path)
{
	struct stat status;

	CHECK(stat(path, &status) == 0);
	return status.st_size;
}

static void
damage_file(const char *path)
{
	int64_t size = file_size(path);
	int		file = open(path, O_WRONLY);
	int		way = (int) unit_random(10);

	if (way == 0)
		CHECK(unlink(path) == 0);
	else if (way == 1)
		CHECK(ftruncate(file, (int64_t) unit_random(size + 1)) == 0);
	else
		for (int i = 0; i < 20; i++)
			CHECK(pwrite(file, &(uint8_t){unit_random(256)}, 1,
						 (int64_t) unit_random(size + 1)) == 1);
	close(file);
}

void
disk_tier_damage(const PmDisk *disk)
{
	glob_t files = list_files(disk);

	if (files.gl_pathc > 0)
		damage_file(files.gl_pathv[unit_random(files.gl_pathc)]);
	globfree(&files);
}

int64_t
disk_tier_size(const PmDisk *disk)
{
	glob_t	files = list_files(disk);
	int64_t size = 0;

	for (size_t i = 0; i < files.gl_pathc; i++)
		size += file_size(files.gl_pathv[i]);
	globfree(&files);
	return size;
}

static PmCacheKey
key_of(int number)
{
	return pm_key_numbered((PmCacheKey){0}, number, 0);
}

/* The caller frees it. */
static PmBytes
content_of(int number, size_t most)
{
	uint64_t state = key_of(number).high;
	size_t	 size = state % (most + 1);
	uint8_t *bytes = malloc(size + 1);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t) ((state = state * 48271 + 1) >> 40);
	return pm_bytes(bytes, size);
}

bool
disk_tier_put(PmDisk *disk, int number, size_t most, PmCachePriority priority)
{
	PmBytes content = content_of(number, most);
	size_t	cut = content.length / 24 * 8;
	PmBytes parts[] = {pm_bytes(content.data, cut),
					   pm_bytes(content.data + cut, content.length - cut)};
	bool is_kept = pm_disk_insert(disk, key_of(number), 7, priority, parts, 2);

	free((void *) content.data);
	return is_kept;
}

bool
disk_tier_has(PmDisk *disk, int number, size_t most, PmCachePriority priority)
{
	PmBytes		content = content_of(number, most);
	uint8_t	   *piece = malloc(content.length + 1);
	PmDiskEntry entry;
	bool		is_there = pm_disk_find(disk, key_of(number), priority, &entry);

	CHECK(!is_there || entry.size == content.length);
	for (size_t end = content.length, first; is_there && end > 0; end = first)
	{
		first = unit_random(end);
		is_there = pm_disk_read(disk, &entry, first, end - first, piece);
		CHECK(!is_there ||
			  memcmp(piece, content.data + first, end - first) == 0);
	}
	free(piece);
	free((void *) content.data);
	return is_there;
}
