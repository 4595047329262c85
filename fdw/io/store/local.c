/*
 * local.c
 *		The driver for local files, whose read-ahead memory is the kernel's.
 *
 * A file is opened when it is first read.  The process keeps the descriptors
 * that it used last, so any number of files can be in use under a low limit.
 *
 * Whoever writes to a warehouse can put symbolic links in it.  One is followed
 * only if it leads to a place that the server's options name.
 *
 * A new file or folder takes the permissions of the folder that holds it.  The
 * server's umask would hide it from every other program that shares the lake.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef SYS_openat2
#include <linux/openat2.h>
#endif

#include "base/host.h"
#include "io/clock.h"
#include "io/store/driver.h"

#define MAX_OPEN_FILES 128

/*
 * A snapshot or a schema fits this, and then takes only open, read and close.
 */
#define SMALL_FILE_SIZE (16 * PM_KB)

/* The kernel shortens one piece of advice to about a device's largest read. */
#define ADVICE_STEP PM_MB

/* A long read stops this often to see whether it is still wanted. */
#define READ_STEP (8 * PM_MB)

#define PART_SIZE (256 * PM_KB)

#define NEW_FILE_MODE (S_IRUSR | S_IWUSR)

/* The errno for a link that leads out of the store's places, as in openat2. */
#define LINK_LEADS_OUT EXDEV

/* Only a sticky folder such as /tmp is safe to leave writable by all. */
#define ALLOWED_ACCESS (S_IRWXU | S_IRWXG | S_IROTH | S_IXOTH)

/* The least recently used comes first. */
static TAILQ_HEAD(, PmObject) open_files = TAILQ_HEAD_INITIALIZER(open_files);
static int nopen_files;

/* Skips the "//" or "//localhost" that may follow "file:". */
static const char *
local_parse_root(PmBuffer *path, const char *scheme, const char *rest)
{
	(void) path;
	if (strncasecmp(rest, "//localhost/", strlen("//localhost/")) == 0)
		return rest + strlen("//localhost");
	if (strncmp(rest, "//", 2) == 0 && rest[2] != '/')
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"A local location begins with file:/// and names no host.",
			"location \"%s:%s\" is not an absolute path", scheme, rest);
	return rest;
}

/* The first descriptor is not reserved: a host has a few to spare. */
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

/* Fails with ELOOP at any link.  Linux before 5.6 fails with ENOSYS. */
static int
open_without_links(const char *path, int flags)
{
#ifdef SYS_openat2
	struct open_how how = {.flags = flags,
						   .mode = flags & O_CREAT ? NEW_FILE_MODE : 0,
						   .resolve = RESOLVE_NO_SYMLINKS};

	return (int) syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
#else
	errno = ENOSYS;
	return -1;
#endif
}

/* A container's filter of system calls may answer an unknown one with EPERM. */
static bool
lacks_openat2(void)
{
	return errno == ENOSYS || errno == EPERM;
}

/* Does a path lie in one of a store's places, as spelt or as they resolve? */
static bool
is_in_places(const PmStore *store, const char *path, bool resolves)
{
	const char *place;
	char		real[PATH_MAX];

	for (int i = 0; (place = pm_store_local_place(store, i)) != NULL; i++)
	{
		if (resolves)
			place = realpath(place, real);
		if (place != NULL && pm_path_within(path, place))
			return true;
	}
	return false;
}

/* Of a file that is yet to be made, only the folder can be resolved. */
static bool
resolve(const char *path, bool is_new, char *real)
{
	const char *name = strrchr(path, '/');
	char		folder[PATH_MAX];

	if (!is_new)
		return realpath(path, real) != NULL;
	snprintf(folder, sizeof(folder), "%.*s/", (int) (name - path), path);
	if (realpath(folder, real) == NULL)
		return false;
	errno = ENAMETOOLONG;
	if (strlen(path) >= PATH_MAX || strlen(real) + strlen(name) >= PATH_MAX)
		return false;
	memcpy(real + strlen(real), name, strlen(name) + 1);
	return true;
}

/*
 * A path outside every place is not the warehouse's: it is a folder above, or
 * one of the host's own files.  The checked path is opened without links, so
 * that none can be put in its way meanwhile.
 */
static int
open_in_places(const PmStore *store, const char *path, int flags)
{
	char real[PATH_MAX];
	int	 descriptor;

	if (store == NULL || !is_in_places(store, path, false))
		return open(path, flags, NEW_FILE_MODE);
	descriptor = open_without_links(path, flags);
	if (descriptor >= 0 || (errno != ELOOP && !lacks_openat2()))
		return descriptor;
	if (!resolve(path, flags & O_CREAT, real))
		return -1;
	if (!is_in_places(store, real, true))
	{
		errno = LINK_LEADS_OUT;
		return -1;
	}
	descriptor = open_without_links(real, flags);
	return descriptor < 0 && lacks_openat2()
			   ? open(real, flags | O_NOFOLLOW, NEW_FILE_MODE)
			   : descriptor;
}

/* Opens a path, at the cost of other files if descriptors have run out. */
static int
open_path(const PmStore *store, const char *path, int flags)
{
	for (;;)
	{
		/* Without O_NONBLOCK, a FIFO in a file's place would hang us. */
		int descriptor =
			open_in_places(store, path, O_CLOEXEC | O_NONBLOCK | flags);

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
		object->descriptor = open_path(object->store, object->path, O_RDONLY);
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

/* Describes the error that errno holds. */
static PmFailure
describe_errno(PmArena *arena, const char *action, const char *path)
{
	int		  number = errno;
	PmFailure failure = {PM_ERROR_IO,
						 pm_sprintf(arena, "could not %s \"%s\": %s", action,
									path, strerror(number))};

	if (number == LINK_LEADS_OUT)
		return (PmFailure){
			PM_ERROR_DENIED,
			pm_sprintf(
				arena,
				"could not %s \"%s\": a symbolic link leads outside the warehouse",
				action, path),
			NULL,
			"To allow it, list the folder that it leads to in the server option \"external_locations\"."};
	if (number == EACCES || number == EPERM)
	{
		failure.code = PM_ERROR_DENIED;
		failure.hint =
			"The operating system user that runs PostgreSQL must be able to read the warehouse, and to write to an updatable table's folder.";
	}
	return failure;
}

static void
fail(PmRequest *request, const char *action)
{
	if (errno == ENOENT || errno == ENOTDIR)
		request->missing = true;
	else
		request->failure =
			describe_errno(request->arena, action, request->object->path);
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
read_folder(PmRequest *request)
{
	DIR **folder = pm_new(request->arena, DIR *);
	int	  descriptor;

	pm_arena_on_release(request->arena, close_folder, (void *) folder);
	descriptor = open_path(request->object->store, request->object->path,
						   O_RDONLY | O_DIRECTORY);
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
		read_folder(request);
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

static pm_noreturn void
raise_errno(PmArena *arena, const char *action, const char *path)
{
	PmFailure failure = describe_errno(arena, action, path);

	pm_failure_raise(&failure);
}

/* Closes a descriptor, and keeps the errno of the first step that failed. */
static bool
close_after(int descriptor, bool succeeded)
{
	int	 number = errno;
	bool closed = close(descriptor) == 0;

	if (!succeeded)
		errno = number;
	return succeeded && closed;
}

/* Makes the names in a folder durable.  Some file systems have no need to. */
static bool
sync_folder(const char *folder)
{
	int descriptor = open_path(NULL, folder, O_RDONLY | O_DIRECTORY);

	return descriptor >= 0 &&
		   close_after(descriptor, fsync(descriptor) == 0 || errno == EINVAL);
}

/* Opens the folder that holds a path, and gives the path's name within it. */
static int
open_parent(PmArena *arena, const PmStore *store, const char *path,
			const char **name)
{
	char *parent = pm_path_parent(arena, path);
	int	  descriptor = open_path(store, parent, O_RDONLY | O_DIRECTORY);
	int	  number = errno;

	pm_free(parent);
	errno = number;
	*name = strrchr(path, '/') + 1;
	return descriptor;
}

/* Creates a folder and its parents if need be, and returns its mode. */
static mode_t
make_folders(PmArena *arena, const PmStore *store, const char *folder)
{
	struct stat status;
	const char *parent;
	const char *name;
	mode_t		mode;
	int			descriptor;

	if (stat(folder, &status) == 0)
		return status.st_mode;
	if (errno != ENOENT)
		raise_errno(arena, "stat directory", folder);
	parent = pm_path_parent(arena, folder);
	mode = make_folders(arena, store, parent) & (S_ISGID | ALLOWED_ACCESS);

	descriptor = open_parent(arena, store, folder, &name);
	if (descriptor >= 0 &&
		close_after(descriptor, mkdirat(descriptor, name, mode) == 0))
	{
		/* A file system without permissions may refuse the chmod. */
		if ((descriptor = open_path(store, folder, O_RDONLY | O_DIRECTORY)) >=
			0)
			close_after(descriptor, fchmod(descriptor, mode) == 0);
	}
	else if (errno != EEXIST)
		raise_errno(arena, "create directory", folder);
	if (!sync_folder(parent))
		raise_errno(arena, "fsync directory", parent);
	return mode;
}

static int
open_new_file(PmArena *arena, const PmStore *store, const char *path)
{
	mode_t mode = make_folders(arena, store, pm_path_parent(arena, path));
	int	   descriptor = open_path(store, path, O_WRONLY | O_CREAT | O_EXCL);

	if (descriptor < 0)
		raise_errno(arena, "create file", path);
	(void) fchmod(descriptor,
				  mode & ALLOWED_ACCESS & ~(S_IXUSR | S_IXGRP | S_IXOTH));
	return descriptor;
}

static bool
write_fully(int descriptor, PmBytes bytes)
{
	for (size_t done = 0; done < bytes.length;)
	{
		ssize_t put = write(descriptor, bytes.data + done, bytes.length - done);

		if (put < 0 && errno != EINTR)
			return false;
		done += pm_max(put, 0);
	}
	return true;
}

static void
local_write_part(PmUpload *upload, bool is_last)
{
	int descriptor;

	pm_check_interrupts();
	descriptor =
		upload->written == 0
			? open_new_file(upload->arena, upload->store, upload->path)
			: open_path(upload->store, upload->path, O_WRONLY | O_APPEND);
	if (descriptor < 0 ||
		!close_after(descriptor,
					 write_fully(descriptor, pm_buffer_bytes(&upload->part)) &&
						 (!is_last || fsync(descriptor) == 0)))
		raise_errno(upload->arena, "write file", upload->path);
	if (is_last && !sync_folder(pm_path_parent(upload->arena, upload->path)))
		raise_errno(upload->arena, "fsync the directory of", upload->path);
}

static void
unlink_temporary(const char *path)
{
	int number = errno;

	unlink(path);
	errno = number;
}

/*
 * Writes a durable file beside the path, named as Paimon's temporary files are.
 */
static const char *
write_temporary(PmArena *arena, const PmStore *store, const char *path,
				PmBytes content)
{
	const char *temporary =
		pm_sprintf(arena, "%s/.%s.%d-%" PRId64 ".tmp",
				   pm_path_parent(arena, path), strrchr(path, '/') + 1,
				   (int) getpid(), pm_read_clock_us(CLOCK_REALTIME));
	int descriptor = open_new_file(arena, store, temporary);

	if (!close_after(descriptor, write_fully(descriptor, content) &&
									 fsync(descriptor) == 0))
	{
		unlink_temporary(temporary);
		raise_errno(arena, "write file", temporary);
	}
	return temporary;
}

/* Unlike a rename, a link fails if the name is taken. */
static PmOutcome
local_create(PmArena *arena, const PmStore *store, const char *path,
			 PmBytes content, PmFailure *failure)
{
	const char *folder = pm_path_parent(arena, path);
	const char *temporary = write_temporary(arena, store, path, content);
	bool		linked = link(temporary, path) == 0;

	unlink_temporary(temporary);
	if (linked && sync_folder(folder))
		return PM_OUTCOME_DONE;
	if (!linked && errno == EEXIST)
		return PM_OUTCOME_CONFLICT;
	if (!linked && (errno == EPERM || errno == ENOTSUP || errno == ENOSYS))
		pm_error_with(PM_ERROR_UNSUPPORTED,
					  "Its file system has no hard links.", NULL,
					  "cannot create a file atomically in \"%s\"", folder);

	/* On a network file system, a link that reports failure may yet exist. */
	*failure = describe_errno(arena, "create file", path);
	return PM_OUTCOME_UNKNOWN;
}

static void
local_replace(PmArena *arena, const PmStore *store, const char *path,
			  PmBytes content)
{
	const char *temporary = write_temporary(arena, store, path, content);

	if (rename(temporary, path) != 0 ||
		!sync_folder(pm_path_parent(arena, path)))
	{
		unlink_temporary(temporary);
		raise_errno(arena, "replace file", path);
	}
}

static void
local_remove(PmArena *arena, const PmStore *store, const char *const *paths,
			 int npaths, PmFailure *first)
{
	for (int i = 0; i < npaths; i++)
	{
		const char *name;
		int			folder;

		pm_check_interrupts();
		folder = open_parent(arena, store, paths[i], &name);
		if ((folder < 0 ||
			 !close_after(folder, unlinkat(folder, name, 0) == 0)) &&
			errno != ENOENT && errno != ENOTDIR && first->message == NULL)
			*first = describe_errno(arena, "remove file", paths[i]);
	}
}

const PmWriteMethods pm_local_write_methods = {
	.part_size = PART_SIZE,
	.write_part = local_write_part,
	.create = local_create,
	.replace = local_replace,
	.remove = local_remove,
};

const PmDriver pm_local_driver = {
	.schemes = PM_STRINGS("file"),
	.parse_root = local_parse_root,
	.privilege = "name a local path",
	.start = local_start,
	.advise = local_advise,
	.close = local_close,
	.write = &pm_local_write_methods,
};
