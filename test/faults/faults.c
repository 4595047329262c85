/*
 * faults.c
 *		Fails the extension's steps, and misleads it about shared memory.
 *
 * This is linked, with the extension's own objects, into a library that only
 * tests load.  The linker sends the calls that it wraps here.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "access/parallel.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "base/host.h"
#include "postgres/executor/executor.h"

#define WRAPPED(name) extern __typeof__(name) __real_##name, __wrap_##name

WRAPPED(pread);
WRAPPED(pwrite);
WRAPPED(write);
WRAPPED(fsync);
WRAPPED(mkdir);
WRAPPED(link);
WRAPPED(rename);
WRAPPED(palloc);
WRAPPED(palloc0);
WRAPPED(repalloc);
WRAPPED(MemoryContextAlloc);
WRAPPED(MemoryContextAllocZero);
WRAPPED(pm_check_interrupts);
WRAPPED(paimon_provide_temp_files);
WRAPPED(statvfs);

PG_FUNCTION_INFO_V1(fail_at);
PG_FUNCTION_INFO_V1(pretend_space);
PG_FUNCTION_INFO_V1(space_taken);
PG_FUNCTION_INFO_V1(shift_layout_version);

static char	 failing_kind[16];
static int64 steps_left;
static int64 pretended_space;

static PmTempFiles real_files;

/* Arms one failure, or none with 0.  Returns whether the last one happened. */
Datum
fail_at(PG_FUNCTION_ARGS)
{
	bool happened = steps_left == 0;

	steps_left = 0;
	text_to_cstring_buffer(PG_GETARG_TEXT_PP(0), failing_kind,
						   sizeof(failing_kind));
	steps_left = PG_GETARG_INT32(1);
	PG_RETURN_BOOL(happened);
}

/* The first parallel worker takes its failure from two made-up settings. */
static void
arm_worker(void)
{
	static bool is_armed;
	const char *kind;

	if (is_armed || ParallelWorkerNumber != 0 || InitializingParallelWorker)
		return;
	is_armed = true;
	kind = GetConfigOption("worker_fault.kind", true, false);
	if (kind == NULL || *kind == '\0')
		return;
	strlcpy(failing_kind, kind, sizeof(failing_kind));
	steps_left =
		pg_strtoint32(GetConfigOption("worker_fault.step", false, false));
}

static bool
fails(const char *kind)
{
	arm_worker();
	return steps_left > 0 && strcmp(kind, failing_kind) == 0 &&
		   --steps_left == 0;
}

static void
allocating(void)
{
	if (fails("allocation"))
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}

ssize_t
__wrap_pread(int descriptor, void *buffer, size_t length, off_t offset)
{
	if (!fails("read"))
		return __real_pread(descriptor, buffer, length, offset);
	errno = EIO;
	return -1;
}

/*
 * Only the page cache's tier on disk calls this.  A torn write stores half of
 * its bytes and reports them all, as when the machine loses power.
 */
ssize_t
__wrap_pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
	if (fails("torn write"))
		return __real_pwrite(descriptor, bytes, length / 2, offset) < 0
				   ? -1
				   : (ssize_t) length;
	if (!fails("cache write"))
		return __real_pwrite(descriptor, bytes, length, offset);
	errno = ENOSPC;
	return -1;
}

static void
spilling(void)
{
	if (fails("spill"))
		ereport(ERROR, errcode(ERRCODE_DISK_FULL),
				errmsg("could not use a temporary file"));
}

static void *
create_temp_file(void *host)
{
	spilling();
	return real_files.create(host);
}

static void *
open_shared_temp_file(void *host, int slot, int member)
{
	spilling();
	return real_files.open_shared(host, slot, member);
}

static void
write_temp_file(void *file, int64_t offset, const void *data, size_t size)
{
	spilling();
	real_files.write(file, offset, data, size);
}

static void
read_temp_file(void *file, int64_t offset, void *data, size_t size)
{
	spilling();
	real_files.read(file, offset, data, size);
}

void
__wrap_paimon_provide_temp_files(PmExecutor *executor)
{
	static PmTempFiles files;

	__real_paimon_provide_temp_files(executor);
	files = real_files = *executor->files;
	files.create = create_temp_file;
	files.open_shared = open_shared_temp_file;
	files.write = write_temp_file;
	files.read = read_temp_file;
	executor->files = &files;
}

/* Comes before a call that changes a file.  Returns false if it is to fail. */
static bool
may_write(void)
{
	if (fails("crash"))
		kill(getpid(), SIGKILL);
	if (fails("exit"))
		ereport(FATAL, errcode(ERRCODE_ADMIN_SHUTDOWN), errmsg("told to exit"));
	if (!fails("write"))
		return true;
	errno = ENOSPC;
	return false;
}

/* Comes after one, whose success may go unreported. */
static ssize_t
written(ssize_t result)
{
	if (!fails("written"))
		return result;
	errno = EIO;
	return -1;
}

ssize_t
__wrap_write(int descriptor, const void *bytes, size_t length)
{
	return may_write() ? written(__real_write(descriptor, bytes, length)) : -1;
}

int
__wrap_fsync(int descriptor)
{
	return may_write() ? __real_fsync(descriptor) : -1;
}

int
__wrap_mkdir(const char *path, mode_t mode)
{
	return may_write() ? (int) written(__real_mkdir(path, mode)) : -1;
}

int
__wrap_link(const char *from, const char *to)
{
	return may_write() ? (int) written(__real_link(from, to)) : -1;
}

int
__wrap_rename(const char *from, const char *to)
{
	return may_write() ? (int) written(__real_rename(from, to)) : -1;
}

void *
__wrap_palloc(Size size)
{
	allocating();
	return __real_palloc(size);
}

void *
__wrap_palloc0(Size size)
{
	allocating();
	return __real_palloc0(size);
}

void *
__wrap_repalloc(void *memory, Size size)
{
	allocating();
	return __real_repalloc(memory, size);
}

void *
__wrap_MemoryContextAlloc(MemoryContext context, Size size)
{
	allocating();
	return __real_MemoryContextAlloc(context, size);
}

void *
__wrap_MemoryContextAllocZero(MemoryContext context, Size size)
{
	allocating();
	return __real_MemoryContextAllocZero(context, size);
}

void
__wrap_pm_check_interrupts(void)
{
	if (fails("cancel"))
		InterruptPending = QueryCancelPending = true;
	__real_pm_check_interrupts();
}

/* The bytes of /dev/shm that this backend has mapped. */
static int64
mapped_segments(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char  line[MAXPGPATH];
	int64 total = 0;

	while (fgets(line, sizeof(line), maps) != NULL)
	{
		char *rest;
		int64 start = (int64) strtoull(line, &rest, 16);

		if (strstr(line, "/dev/shm/PostgreSQL.") != NULL)
			total += (int64) strtoull(rest + 1, NULL, 16) - start;
	}
	fclose(maps);
	return total;
}

Datum
space_taken(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(mapped_segments());
}

/* Makes /dev/shm seem this large, and to hold only this backend's segments. */
Datum
pretend_space(PG_FUNCTION_ARGS)
{
	pretended_space = PG_GETARG_INT64(0);
	PG_RETURN_VOID();
}

int
__wrap_statvfs(const char *path, struct statvfs *space)
{
	if (pretended_space == 0)
		return __real_statvfs(path, space);
	*space = (struct statvfs){.f_frsize = 1,
							  .f_blocks = pretended_space,
							  .f_bavail =
								  Max(pretended_space - mapped_segments(), 0)};
	return 0;
}

/*
 * Changes the version in the anchor, as if another release had made the caches.
 */
Datum
shift_layout_version(PG_FUNCTION_ARGS)
{
	bool	found;
	uint32 *anchor = ShmemInitStruct("paimon_fdw", 2 * sizeof(uint32), &found);

	anchor[0] += PG_GETARG_INT32(0);
	PG_RETURN_BOOL(found);
}
