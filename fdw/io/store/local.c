/*
 * local.c
 *		The driver for local files, whose read-ahead memory is the kernel's.
 *
 * A file is opened when it is first read.  The process keeps the descriptors
 * that it used last, so any number of files can be in use under a low limit.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "io/store/driver.h"

#define MAX_OPEN_FILES 128

/* A snapshot or a schema fits this, and then takes only open, read and close.
 */
#define SMALL_FILE_SIZE (16 * PM_KB)

/* The kernel shortens one piece of advice to about a device's largest read. */
#define ADVICE_STEP PM_MB

/* A long read stops this often to see whether it is still wanted. */
#define READ_STEP (8 * PM_MB)

/* The least recently used comes first. */
static TAILQ_HEAD(, PmObject) open_files = TAILQ_HEAD_INITIALIZER(open_files);
static int nopen_files;

/* One descriptor needs no leave: a host has a few to spare for passing use. */
static void
local_close(PmObject *object)
{
	if (!object->is_open)
		return;
	close(object->descriptor);
	object->is_open = false;
	TAILQ_REMOVE(&open_files, object, link);
	if (--nopen_files > 0)
		pm_host_return_descriptor();
}

/* Opens a path, at the cost of other files if descriptors have run out. */
static int
open_path(const char *path, int flags)
{
	for (;;)
	{
		/* Without O_NONBLOCK, a FIFO in a file's place would hang us. */
		int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);

		if (descriptor >= 0 || nopen_files == 0 ||
			(errno != EMFILE && errno != ENFILE))
			return descriptor;
		local_close(TAILQ_FIRST(&open_files));
	}
}

/* Sees that the object has a descriptor.  On failure errno is set. */
static bool
keep_open(PmObject *object)
{
	if (object->is_open)
		TAILQ_REMOVE(&open_files, object, link);
	else
	{
		object->descriptor = open_path(object->path, 0);
		if (object->descriptor < 0)
			return false;
		while (nopen_files > 0 &&
			   (nopen_files >= MAX_OPEN_FILES || !pm_reserve_descriptor()))
			local_close(TAILQ_FIRST(&open_files));
		object->is_open = true;
		nopen_files++;
	}
	TAILQ_INSERT_TAIL(&open_files, object, link);
	return true;
}

/* Keeps the error that errno holds. */
static void
fail(PmRequest *request, const char *action)
{
	int		   number = errno;
	PmFailure *failure = &request->failure;

	if (number == ENOENT || number == ENOTDIR)
	{
		request->missing = true;
		return;
	}
	failure->code = PM_ERROR_IO;
	if (number == EACCES || number == EPERM)
	{
		failure->code = PM_ERROR_DENIED;
		failure->hint =
			"The operating system user that runs PostgreSQL must be able to read the warehouse.";
	}
	failure->message =
		pm_sprintf(request->arena, "could not %s \"%s\": %s", action,
				   request->object->path, strerror(number));
}

/* Fills the request's room from an offset, or stops at the end of the file. */
static void
read_fully(PmRequest *request, int64_t offset, int64_t length)
{
	while (request->received < length)
	{
		ssize_t got = pread(request->object->descriptor,
							request->data + request->received,
							pm_min(length - request->received, READ_STEP),
							offset + request->received);

		if (got == 0)
			return;
		if (got < 0 && errno != EINTR)
		{
			fail(request, "read file");
			return;
		}
		request->received += pm_max(got, 0);
		pm_check_interrupts();
	}
}

static bool
find_size(PmRequest *request)
{
	struct stat status;

	if (fstat(request->object->descriptor, &status) != 0)
	{
		fail(request, "stat file");
		return false;
	}
	request->file_size = status.st_size;
	return true;
}

static void
read_tail(PmRequest *request)
{
	if (find_size(request))
		read_fully(request, pm_max(request->file_size - request->length, 0),
				   pm_min(request->file_size, request->length));
}

static void
read_whole(PmRequest *request)
{
	uint8_t first[SMALL_FILE_SIZE];
	ssize_t got = pread(request->object->descriptor, first, sizeof(first), 0);

	/* A regular file gives a short read only at its end. */
	if (got >= 0 && got < (ssize_t) sizeof(first))
	{
		request->data = pm_request_room(request->arena, got);
		memcpy(request->data, first, got);
		request->received = request->file_size = got;
	}
	else if (got < 0 && errno != EINTR)
		fail(request, "read file");
	else if (find_size(request) && request->file_size <= request->length)
	{
		request->data = pm_request_room(request->arena, request->file_size);
		read_fully(request, 0, request->file_size);
		request->data[request->received] = '\0';
	}
}

static bool
is_folder(DIR *folder, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
		   S_ISDIR(status.st_mode);
}

static void
close_folder(void *argument)
{
	DIR **folder = argument;

	if (*folder != NULL)
		closedir(*folder);
	*folder = NULL;
}

static void
list_folder(PmRequest *request)
{
	DIR **folder = pm_new(request->arena, DIR *);
	int	  descriptor;

	pm_arena_on_release(request->arena, close_folder, (void *) folder);
	descriptor = open_path(request->object->path, O_DIRECTORY);
	if (descriptor < 0 || (*folder = fdopendir(descriptor)) == NULL)
	{
		if (descriptor >= 0)
			close(descriptor);
		fail(request, "open directory");
		return;
	}
	for (;;)
	{
		const struct dirent *entry;
		PmFolderEntry		 found;

		pm_check_interrupts();
		errno = 0;
		if ((entry = readdir(*folder)) == NULL)
			break;
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		found.name = pm_strdup(request->arena, entry->d_name);
		found.is_folder = is_folder(*folder, entry);
		*PM_PUSH(request->arena, request->entries) = found;
	}
	if (errno != 0)
		fail(request, "read directory");
	close_folder((void *) folder);
}

static void
local_start(const PmStore *store, PmRequest *request)
{
	(void) store;
	if (request->kind == PM_REQUEST_LISTING)
		list_folder(request);
	else if (!keep_open(request->object))
		fail(request, "open file");
	else if (request->kind == PM_REQUEST_RANGE)
		read_fully(request, request->offset, request->length);
	else if (request->kind == PM_REQUEST_TAIL)
		read_tail(request);
	else
		read_whole(request);
}

/* A failure is left for the read to find. */
static void
local_advise(PmObject *object, int64_t offset, int64_t length)
{
	if (!keep_open(object))
		return;
	for (int64_t done = 0; done < length; done += ADVICE_STEP)
		(void) posix_fadvise(object->descriptor, offset + done,
							 pm_min(length - done, ADVICE_STEP),
							 POSIX_FADV_WILLNEED);
}

const PmDriver pm_local_driver = {
	.start = local_start,
	.advise = local_advise,
	.close = local_close,
};
