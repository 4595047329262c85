/*
 * published.c
 *		Tells the processes of one transaction which version one of them chose.
 *
 * A function can read a foreign table in a parallel worker although the
 * leader's plan has no node of ours, and so no shared memory for us.  The
 * worker may even be the first to read it, and end before the leader learns of
 * that.
 *
 * So a version is published as a temporary file, which link() creates whole or
 * not at all.  Each backend slot has a folder, and a file's name tells the
 * transaction.  The leader removes the folder when its transaction ends.  If it
 * never loaded us, the next transaction to publish there cleans up instead.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_tablespace.h"
#include "common/file_utils.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/proc.h"

#include "postgres/node/published.h"

static bool removes_folder;

static PGPROC *
leader(void)
{
	return IsParallelWorker() ? MyProc->lockGroupLeader : MyProc;
}

static char *
temporary_folder(void)
{
	char *path = palloc(MAXPGPATH);

	TempTablespacePath(path, DEFAULTTABLESPACE_OID);
	return path;
}

static char *
slot_folder(void)
{
	return psprintf("%s/" PG_TEMP_FILE_PREFIX ".paimon_fdw.%d",
					temporary_folder(),
					(int) (leader() - ProcGlobal->allProcs));
}

/* How the names of this transaction's files start. */
static char *
transaction_prefix(void)
{
	return psprintf("%d.%u." INT64_FORMAT ".", leader()->pid,
					paimon_local_xid(leader()),
					(int64) GetCurrentTransactionStartTimestamp());
}

static char *
path_of(PmCacheKey key)
{
	return psprintf("%s/%s%016llx%016llx", slot_folder(), transaction_prefix(),
					(unsigned long long) key.high,
					(unsigned long long) key.low);
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (removes_folder &&
		(event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		 event == XACT_EVENT_PREPARE))
	{
		removes_folder = false;
		PathNameDeleteTemporaryDir(argument);
	}
}

void
paimon_expect_publications(void)
{
	static char folder[MAXPGPATH];

	if (IsParallelWorker())
		return;
	if (folder[0] == '\0')
	{
		strlcpy(folder, slot_folder(), sizeof(folder));
		RegisterXactCallback(end_transaction, folder);
	}
	removes_folder = true;
}

bool
paimon_find_published(PmCacheKey key, PmBytes *description)
{
	char	   *path = path_of(key);
	int			file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	struct stat status;
	char	   *data;

	if (file < 0 && errno == ENOENT)
		return false;
	if (file < 0 || fstat(file, &status) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open file \"%s\": %m", path));
	data = palloc(status.st_size);
	errno = EIO;
	if (read(file, data, status.st_size) != status.st_size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", path));
	CloseTransientFile(file);
	paimon_expect_publications();
	*description = pm_bytes(data, status.st_size);
	return true;
}

static void
remove_older_files(const char *folder)
{
	const char	  *prefix = transaction_prefix();
	DIR			  *listing = AllocateDir(folder);
	struct dirent *entry;

	while ((entry = ReadDir(listing, folder)) != NULL)
		if (entry->d_name[0] != '.' &&
			strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
			(void) unlink(psprintf("%s/%s", folder, entry->d_name));
	FreeDir(listing);
}

static void
write_file(const char *path, PmBytes bytes)
{
	int file =
		OpenTransientFile(path, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	if (file < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not create file \"%s\": %m", path));

	/* A short write sets no error, and most likely means a full disk. */
	errno = ENOSPC;
	if (write(file, bytes.data, bytes.length) != (ssize_t) bytes.length ||
		CloseTransientFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", path));
}

PmBytes
paimon_publish(PmCacheKey key, PmBytes description)
{
	char *folder = slot_folder();
	char *path = path_of(key);
	char *draft = psprintf("%s.%d", path, MyProcPid);
	bool  is_first;

	paimon_expect_publications();
	PathNameCreateTemporaryDir(temporary_folder(), folder);
	remove_older_files(folder);
	write_file(draft, description);
	is_first = link(draft, path) == 0;
	if (!is_first && errno != EEXIST)
		ereport(
			ERROR, errcode_for_file_access(),
			errmsg("could not link file \"%s\" to \"%s\": %m", draft, path));
	(void) unlink(draft);
	if (!is_first && !paimon_find_published(key, &description))
		elog(ERROR, "file \"%s\" has vanished", path);
	return description;
}
