/*
 * disk.c
 *		Gives the page cache's tier on disk its folder, settings and lock.
 *
 * The folder's name starts as those of PostgreSQL's temporary files do, so base
 * backups, pg_rewind and pg_checksums pass over it.  A starting server empties
 * only the folder that has just that name, so ours outlives a restart.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/parallel.h"
#include "access/xlog.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/timestamp.h"

#include "postgres/cache/shared.h"
#include "postgres/options/settings.h"

#define FOLDER_NAME "pgsql_tmp.paimon_fdw"

/* Holds the last disk_cache_directory.  It is absent while that is empty. */
#define DIRECTORY_NOTE "base/" FOLDER_NAME ".directory"

static PaimonSharedDisk *shared_disk;

static void
lock_disk(void)
{
	LWLockAcquire(&shared_disk->lock, LW_EXCLUSIVE);
}

static void
unlock_disk(void)
{
	LWLockRelease(&shared_disk->lock);
}

static PmDisk disk = {.lock = lock_disk, .unlock = unlock_disk};

/* Clusters that are given the same directory each get a folder of their own. */
static void
choose_folder(const char *directory, char *folder, size_t size)
{
	if (*directory == '\0')
		strlcpy(folder, "base/" FOLDER_NAME, size);
	else
		snprintf(
			folder, size, "%s/" FOLDER_NAME ".%08x", directory,
			hash_bytes((const unsigned char *) DataDir, (int) strlen(DataDir)));
}

static void
read_directory_note(char *directory, size_t size)
{
	int		file = BasicOpenFile(DIRECTORY_NOTE, O_RDONLY | PG_BINARY);
	ssize_t length = file >= 0 ? read(file, directory, size - 1) : 0;

	directory[Max(length, 0)] = '\0';
	if (file >= 0)
		close(file);
}

static void
write_directory_note(const char *directory)
{
	int file;

	if (*directory == '\0')
	{
		(void) unlink(DIRECTORY_NOTE);
		return;
	}
	file =
		BasicOpenFile(DIRECTORY_NOTE, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);
	if (file < 0 || write(file, directory, strlen(directory)) < 0)
		ereport(LOG, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", DIRECTORY_NOTE));
	if (file >= 0)
		close(file);
}

/* Shared memory knows only the folders that were used since the last start. */
static void
empty_former_folder(void)
{
	char directory[PM_DISK_PATH_SIZE];
	char folder[PM_DISK_PATH_SIZE + 1];

	read_directory_note(directory, sizeof(directory));
	if (strcmp(directory, paimon_disk_cache_directory) == 0)
		return;
	choose_folder(directory, folder, sizeof(folder));
	pm_disk_remove(folder);
	write_directory_note(paimon_disk_cache_directory);
}

static void
configure(void)
{
	int64 capacity =
		paimon_page_cache_size > 0 ? paimon_disk_cache_size * PM_KB : 0;
	char folder[PM_DISK_PATH_SIZE + 1];

	empty_former_folder();
	choose_folder(paimon_disk_cache_directory, folder, sizeof(folder));

	/* WAL may outgrow max_wal_size, which is only a soft limit. */
	if (!pm_disk_configure(&disk, folder, capacity,
						   2 * PM_MB * max_wal_size_mb))
		ereport(
			LOG, errcode_for_file_access(),
			errmsg(
				"could not use directory \"%s\" for paimon_fdw's disk cache: %m",
				folder),
			errdetail("Pages are cached in memory only."),
			errhint(
				"Set paimon_fdw.disk_cache_directory to a directory that the server can write to, and reload."),
			errhidestmt(true), errhidecontext(true));
}

/*
 * Processes reload at different times, and the one that did so last is right.
 * A parallel worker has the settings of its leader, but not their time.
 */
void
paimon_disk_follow_settings(PaimonShared *shared)
{
	shared_disk = &shared->disk;
	disk.state = &shared->disk.state;
	if (likely((uint64) PgReloadTime <=
			   pg_atomic_read_u64(&shared->disk.configured_at)) ||
		IsParallelWorker())
		return;
	configure();
	pg_atomic_write_u64(&shared->disk.configured_at, PgReloadTime);
}

PmDisk *
pm_host_disk(void)
{
	return paimon_cache(PM_PAGE_CACHE) != NULL && pm_disk_is_on(&disk) ? &disk
																	   : NULL;
}

int64
paimon_disk_take_hits(void)
{
	int64 hits = disk.hits;

	disk.hits = 0;
	return hits;
}
