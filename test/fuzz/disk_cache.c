/*
 * disk_cache.c
 *		Reads a disk cache whose index and only segment are the input.
 */
#include <stdio.h>

#include "../unit/data_file.h"
#include "../unit/disk_tier.h"
#include "fuzz.h"

#define CAPACITY   PM_MB
#define INDEX_SIZE (16 * PM_KB)
#define ENTRIES	   6
#define ENTRY_SIZE 4500

static const char *
path_of(PmArena *arena, const PmDisk *disk, bool is_index)
{
	return pm_sprintf(arena, "%s/%s", disk->state->folder,
					  is_index ? "index-16" : "segment-80");
}

static void
write_file(const char *path, PmBytes content)
{
	FILE *file = fopen(path, "w");

	CHECK(file != NULL);
	fwrite(content.data, 1, content.length, file);
	CHECK(fclose(file) == 0);
}

PmBytes
fuzz_sound_disk_cache(PmArena *arena)
{
	PmDisk	*disk = disk_tier_create(arena, CAPACITY);
	PmBuffer both = pm_buffer(arena);
	PmBytes	 part;

	for (int number = 0; number < ENTRIES; number++)
		CHECK(disk_tier_put(disk, number, ENTRY_SIZE, PM_PRIORITY_LOW));
	part = data_content(arena, path_of(arena, disk, true));
	memcpy(pm_buffer_fill(&both, 0, INDEX_SIZE), part.data, part.length);
	part = data_content(arena, path_of(arena, disk, false));
	pm_buffer_append(&both, part.data, part.length);
	return pm_buffer_bytes(&both);
}

void
fuzz_disk_cache(PmArena *arena, PmBytes content)
{
	PmDisk *disk = disk_tier_create(arena, CAPACITY);
	size_t	cut = pm_min(content.length, INDEX_SIZE);

	write_file(path_of(arena, disk, true), pm_bytes(content.data, cut));
	write_file(path_of(arena, disk, false),
			   pm_bytes(content.data + cut, content.length - cut));
	disk_tier_restart(disk);
	for (int number = 0; number <= ENTRIES; number++)
		if (!disk_tier_has(disk, number, ENTRY_SIZE, PM_PRIORITY_LOW) &&
			disk_tier_put(disk, number, ENTRY_SIZE, PM_PRIORITY_HIGH))
			CHECK(disk_tier_has(disk, number, ENTRY_SIZE, PM_PRIORITY_LOW));
}
