/*
 * segments.c
 *		The files of the tier on disk: their space, eviction and descriptors.
 *
 * The folder holds one index, and segments that entries are appended to.  A
 * segment is evicted whole, which suits entries that were written together:
 * they belong to the same columns, and are used together again.  Lookups and
 * scans fill separate segments.  A lookup may evict any, those of scans first.
 * A scan may only evict one that has not been used for a while.
 *
 * The shared state changes under the host's lock.  Readers look at it without,
 * since all that a stale look can cause is a read that fails its checksum.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/cache/segments.h"
#include "base/host.h"

#define SEGMENT_PREFIX "segment-"
#define INDEX_PREFIX   "index-"
#define PATH_ROOM	   (PM_DISK_PATH_SIZE + 64)

/* The segments and the index each take about this share of the capacity. */
#define SEGMENT_SHARE	   96
#define INDEX_SHARE		   128
#define LEAST_SEGMENT_SIZE (32 * PM_KB)
#define LEAST_BUCKETS	   16

/* Beyond its reserve, the tier leaves a tenth of the disk free, up to this. */
#define MOST_MARGIN (8192 * PM_MB)

/* While entries are only being read, the free space is checked this often. */
#define CHECK_SECONDS 10

/* Paths */

static const char *
file_path(const char *folder, int64_t nbuckets, uint64_t serial, char *room)
{
	if (serial == PM_DISK_INDEX)
		snprintf(room, PATH_ROOM, "%s/" INDEX_PREFIX "%" PRId64, folder,
				 nbuckets);
	else
		snprintf(room, PATH_ROOM, "%s/" SEGMENT_PREFIX "%" PRIx64, folder,
				 serial);
	return room;
}

static const char *
shared_path(const PmDiskState *state, uint64_t serial, char *room)
{
	return file_path(state->folder, state->nbuckets, serial, room);
}

/* Whatever lies in a file's place must not block us, or lead elsewhere. */
static int
open_file(const char *path, int flags)
{
	return open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
				0666);
}

/* Truncating frees the space even while other processes hold the file open. */
static void
remove_file(const char *path)
{
	int descriptor = open_file(path, O_TRUNC);

	if (descriptor >= 0)
		close(descriptor);
	unlink(path);
}

/* Nobody else may be able to plant entries in it. */
static bool
is_own_folder(const char *folder)
{
	struct stat status;

	if (lstat(folder, &status) != 0)
		return false;
	errno = S_ISDIR(status.st_mode) ? EPERM : ENOTDIR;
	return S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
		   (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool
make_folder(const char *folder)
{
	return (mkdir(folder, 0750) == 0 || errno == EEXIST) &&
		   is_own_folder(folder);
}

static bool
create_file(const PmDiskState *state, uint64_t serial)
{
	char path[PATH_ROOM];
	int	 descriptor = -1;

	if (make_folder(state->folder))
		descriptor = open_file(shared_path(state, serial, path), O_CREAT);
	return descriptor >= 0 && close(descriptor) == 0;
}

/* Space.  All of these need the lock. */

static int64_t
segment_size(const PmDiskState *state)
{
	return pm_max(state->capacity / SEGMENT_SHARE, LEAST_SEGMENT_SIZE);
}

static void
evict(PmDiskState *state, PmDiskSegment *segment)
{
	char path[PATH_ROOM];

	shared_path(state, segment->serial, path);
	state->used -= segment->size;
	*segment = (PmDiskSegment){0};
	remove_file(path);
}

bool
pm_disk_may_evict(const PmDiskSegment *segment, PmCachePriority priority)
{
	return priority == PM_PRIORITY_HIGH ||
		   time(NULL) - segment->used_at >= PM_CACHE_STALE_SECONDS;
}

bool
pm_disk_goes_before(const PmDiskSegment *a, const PmDiskSegment *b)
{
	bool keeps_a = a->is_wanted && !pm_disk_may_evict(a, PM_PRIORITY_LOW);
	bool keeps_b = b->is_wanted && !pm_disk_may_evict(b, PM_PRIORITY_LOW);

	if (keeps_a != keeps_b)
		return keeps_b;
	return a->used_at != b->used_at ? a->used_at < b->used_at
									: a->serial < b->serial;
}

/* The segment to evict for an entry of that priority, or NULL. */
static PmDiskSegment *
choose_victim(PmDiskState *state, PmCachePriority priority)
{
	PmDiskSegment *victim = NULL;

	for (int i = 0; i < PM_DISK_SEGMENTS; i++)
	{
		PmDiskSegment *segment = &state->segments[i];

		if (segment->serial != 0 && pm_disk_may_evict(segment, priority) &&
			(victim == NULL || pm_disk_goes_before(segment, victim)))
			victim = segment;
	}
	return victim;
}

static bool
make_room(PmDiskState *state, int64_t size, PmCachePriority priority)
{
	while (state->used + size > state->allowed)
	{
		PmDiskSegment *victim = choose_victim(state, priority);

		if (victim == NULL)
			return false;
		evict(state, victim);
	}
	return true;
}

/* Gives space back if others have been filling the disk. */
static void
check_free_space(PmDiskState *state)
{
	struct statvfs space;

	state->checked_at = time(NULL);
	state->allowed = 0;
	if (make_folder(state->folder) && statvfs(state->folder, &space) == 0)
	{
		int64_t unused = (int64_t) (space.f_bavail * space.f_frsize);
		int64_t margin = (int64_t) (space.f_blocks * space.f_frsize) / 10;

		unused -= state->reserve + pm_min(margin, MOST_MARGIN);
		state->allowed =
			pm_max(pm_min(state->capacity, state->used + unused), 0);
	}
	make_room(state, 0, PM_PRIORITY_HIGH);
}

static PmDiskSegment *
create_segment(PmDiskState *state, PmCachePriority priority)
{
	PmDiskSegment *place = NULL;
	uint64_t	   serial;

	for (int i = 0; i < PM_DISK_SEGMENTS && place == NULL; i++)
		if (state->segments[i].serial == 0)
			place = &state->segments[i];
	if (place == NULL)
	{
		if ((place = choose_victim(state, priority)) == NULL)
			return NULL;
		evict(state, place);
	}
	serial = ++state->generation * PM_DISK_SEGMENTS + (place - state->segments);
	if (!create_file(state, serial))
		return NULL;
	*place = (PmDiskSegment){.serial = serial};
	return place;
}

/* A segment with room that nobody is filling is one from before a restart. */
static PmDiskSegment *
segment_to_fill(PmDisk *disk, PmCachePriority priority)
{
	PmDiskState	  *state = disk->state;
	PmDiskSegment *segment = pm_disk_segment(disk, state->filling[priority]);

	if (segment != NULL && segment->size < segment_size(state))
		return segment;
	for (int i = 0; i < PM_DISK_SEGMENTS; i++)
	{
		segment = &state->segments[i];
		if (segment->serial != 0 && segment->size < segment_size(state) &&
			segment->serial != state->filling[!priority])
			return segment;
	}
	return create_segment(state, priority);
}

bool
pm_disk_allocate(PmDisk *disk, int64_t size, PmCachePriority priority,
				 uint64_t *serial, int64_t *offset)
{
	PmDiskState	  *state = disk->state;
	PmDiskSegment *segment = NULL;

	disk->lock();
	if (pm_disk_is_on(disk))
		check_free_space(state);
	if (pm_disk_is_on(disk) && size <= state->allowed / 4 &&
		make_room(state, size, priority))
		segment = segment_to_fill(disk, priority);
	if (segment != NULL)
	{
		*serial = state->filling[priority] = segment->serial;
		*offset = segment->size;
		segment->size += size;
		segment->used_at = state->checked_at;
		segment->is_wanted |= priority == PM_PRIORITY_HIGH;
		state->used += size;
	}
	disk->unlock();
	return segment != NULL;
}

bool
pm_disk_has_room(PmDisk *disk)
{
	PmDiskState *state = disk->state;

	return state->used + segment_size(state) <= state->allowed ||
		   choose_victim(state, PM_PRIORITY_LOW) != NULL;
}

void
pm_disk_touch(PmDisk *disk, PmDiskSegment *segment, PmCachePriority priority)
{
	int64_t now = time(NULL);

	/* Writing only what changes keeps the cache line shared. */
	if (segment->used_at != now)
		segment->used_at = now;
	if (priority == PM_PRIORITY_HIGH && !segment->is_wanted)
		segment->is_wanted = true;
	if (llabs(now - disk->state->checked_at) >= CHECK_SECONDS)
	{
		disk->lock();
		if (pm_disk_is_on(disk))
			check_free_space(disk->state);
		disk->unlock();
	}
}

/* Opening and emptying the folder */

static bool
adopt_segment(PmDiskState *state, const char *name, const char *path)
{
	uint64_t	   serial = strtoull(name + strlen(SEGMENT_PREFIX), NULL, 16);
	PmDiskSegment *place = &state->segments[serial % PM_DISK_SEGMENTS];
	char		   expected[PATH_ROOM];
	struct stat	   status;

	if (serial == 0 || serial > INT64_MAX || place->serial != 0 ||
		strcmp(path, shared_path(state, serial, expected)) != 0 ||
		lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
		status.st_size > state->capacity)
		return false;
	*place = (PmDiskSegment){serial, status.st_size, time(NULL)};
	state->used += status.st_size;
	state->generation = pm_max(state->generation, serial / PM_DISK_SEGMENTS);
	return true;
}

/* Learns the folder's segments, or removes them.  Files of others stay. */
static void
read_folder(PmDiskState *state, bool keeps)
{
	DIR *folder = is_own_folder(state->folder) ? opendir(state->folder) : NULL;
	char index[PATH_ROOM];
	struct dirent *file;

	memset(state->segments, 0, sizeof(state->segments));
	state->used = state->nbuckets * PM_DISK_BUCKET_SIZE;
	state->epoch++;
	keeps &= access(shared_path(state, PM_DISK_INDEX, index), F_OK) == 0;
	while (folder != NULL && (file = readdir(folder)) != NULL)
	{
		char path[PATH_ROOM + sizeof(file->d_name)];

		snprintf(path, sizeof(path), "%s/%s", state->folder, file->d_name);
		if (pm_starts_with(file->d_name, SEGMENT_PREFIX)
				? !keeps || !adopt_segment(state, file->d_name, path)
				: pm_starts_with(file->d_name, INDEX_PREFIX) &&
					  (!keeps || strcmp(path, index) != 0))
			remove_file(path);
	}
	if (folder != NULL)
		closedir(folder);
}

static int64_t
buckets_for(int64_t capacity)
{
	int64_t count = LEAST_BUCKETS;

	while (2 * count * PM_DISK_BUCKET_SIZE <= capacity / INDEX_SHARE)
		count *= 2;
	return capacity > 0 ? count : 0;
}

bool
pm_disk_configure(PmDisk *disk, const char *folder, int64_t capacity,
				  int64_t reserve)
{
	PmDiskState *state = disk->state;
	bool		 has_moved;
	int			 failure = 0;

	if (strlen(folder) >= PM_DISK_PATH_SIZE)
		failure = ENAMETOOLONG;
	else if (capacity > 0 && !make_folder(folder))
		failure = errno;

	disk->lock();
	state->capacity = failure ? 0 : capacity;
	state->reserve = reserve;
	has_moved = strcmp(state->folder, folder) != 0;
	if (has_moved)
	{
		read_folder(state, false);
		snprintf(state->folder, PM_DISK_PATH_SIZE, "%s", folder);
	}
	if (has_moved || state->nbuckets != buckets_for(state->capacity))
	{
		state->nbuckets = buckets_for(state->capacity);
		read_folder(state, state->capacity > 0);
	}
	if (pm_disk_is_on(disk))
		check_free_space(state);
	else
		state->allowed = 0;
	disk->unlock();
	errno = failure;
	return failure == 0;
}

void
pm_disk_clear(PmDisk *disk)
{
	disk->lock();
	read_folder(disk->state, false);
	disk->unlock();
}

void
pm_disk_remove(const char *folder)
{
	PmDiskState abandoned = {0};

	if (snprintf(abandoned.folder, PM_DISK_PATH_SIZE, "%s", folder) <
		PM_DISK_PATH_SIZE)
		read_folder(&abandoned, false);
}

/* Descriptors */

static void
close_last_file(PmDisk *disk)
{
	close(disk->files[--disk->nfiles].descriptor);
	pm_host_return_descriptor();
}

void
pm_disk_close(PmDisk *disk)
{
	while (disk->nfiles > 0)
		close_last_file(disk);
}

static void
follow_epoch(PmDisk *disk)
{
	pm_disk_close(disk);
	disk->lock();
	disk->epoch = disk->state->epoch;
	disk->nbuckets = disk->state->nbuckets;
	memcpy(disk->folder, disk->state->folder, PM_DISK_PATH_SIZE);
	disk->unlock();
}

/*
 * A segment that someone has deleted is forgotten.  Without an index all are,
 * and the processes that still hold the deleted one move on to the new.
 */
static void
replace_missing(PmDisk *disk, uint64_t serial)
{
	PmDiskState	  *state = disk->state;
	PmDiskSegment *segment;
	char		   path[PATH_ROOM];

	disk->lock();
	if ((segment = pm_disk_segment(disk, serial)) != NULL)
		evict(state, segment);
	else if (serial == PM_DISK_INDEX && pm_disk_is_on(disk) &&
			 access(shared_path(state, serial, path), F_OK) != 0)
	{
		read_folder(state, false);
		create_file(state, serial);
	}
	disk->unlock();
}

static int
open_descriptor(PmDisk *disk, uint64_t serial)
{
	char path[PATH_ROOM];
	int	 descriptor;

	if (disk->nbuckets == 0)
		return -1;
	while (disk->nfiles == PM_DISK_OPEN_FILES || !pm_reserve_descriptor())
	{
		if (disk->nfiles == 0)
			return -1;
		close_last_file(disk);
	}
	descriptor =
		open_file(file_path(disk->folder, disk->nbuckets, serial, path), 0);
	if (descriptor < 0)
	{
		if (errno == ENOENT)
			replace_missing(disk, serial);
		pm_host_return_descriptor();
	}
	else if (serial == PM_DISK_INDEX)
		(void) posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
	return descriptor;
}

int
pm_disk_descriptor(PmDisk *disk, uint64_t serial)
{
	struct PmDiskFile file = {serial, -1};
	int				  at = 0;

	if (pm_unlikely(disk->epoch != disk->state->epoch))
		follow_epoch(disk);
	while (at < disk->nfiles && disk->files[at].serial != serial)
		at++;
	if (at < disk->nfiles)
		file = disk->files[at];
	else
	{
		file.descriptor = open_descriptor(disk, serial);
		if (file.descriptor < 0 && disk->epoch != disk->state->epoch)
		{
			follow_epoch(disk);
			file.descriptor = open_descriptor(disk, serial);
		}
		if (file.descriptor < 0)
			return -1;
		at = disk->nfiles++;
	}
	memmove(&disk->files[1], &disk->files[0], at * sizeof(file));
	disk->files[0] = file;
	return file.descriptor;
}
