/*
 * temp_files.c
 *		The temporary files of operators that outgrow their memory.
 *
 * They are the server's own, so temp_file_limit and temp_tablespaces apply, and
 * an abort removes them.  A BufFile would cut our large writes into pages.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "commands/tablespace.h"
#include "storage/fd.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "postgres/executor/executor.h"
#include "postgres/executor/team.h"
#include "postgres/host.h"

typedef struct OpenFiles
{
	MemoryContext context;
	ResourceOwner owner; /* a cursor outlives the subtransaction of a FETCH */
	PmTeam		 *team;
	List		 *files;
} OpenFiles;

static File
file_of(void *file)
{
	return (File) (intptr_t) file;
}

#define NOT_SHARED (-1)

static void *
open_file(void *host, int slot, int member)
{
	OpenFiles	 *open = host;
	MemoryContext caller = MemoryContextSwitchTo(open->context);
	ResourceOwner owner = CurrentResourceOwner;
	File		  file;

	PrepareTempTablespaces();
	CurrentResourceOwner = open->owner;
	file = slot == NOT_SHARED ? OpenTemporaryFile(false)
							  : paimon_team_file(open->team, slot, member);
	CurrentResourceOwner = owner;
	open->files = lappend_int(open->files, file);
	MemoryContextSwitchTo(caller);
	return (void *) (intptr_t) file;
}

static void *
create_file(void *host)
{
	return open_file(host, NOT_SHARED, 0);
}

static void
write_file(void *file, int64_t offset, const void *data, size_t size)
{
	errno = 0;
	if (FileWrite(file_of(file), unconstify(void *, data), (int) size, offset,
				  WAIT_EVENT_BUFFILE_WRITE) == (int) size)
		return;
	if (errno == 0)
		errno = ENOSPC;
	ereport(ERROR, errcode_for_file_access(),
			errmsg("could not write to file \"%s\": %m",
				   FilePathName(file_of(file))));
}

static void
read_file(void *file, int64_t offset, void *data, size_t size)
{
	errno = EIO; /* for a file that is too short */
	if (FileRead(file_of(file), data, (int) size, offset,
				 WAIT_EVENT_BUFFILE_READ) != (int) size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m",
					   FilePathName(file_of(file))));
}

static void
close_file(void *host, void *file)
{
	OpenFiles *open = host;

	open->files = list_delete_int(open->files, file_of(file));
	FileClose(file_of(file));
}

void
paimon_provide_temp_files(PmExecutor *executor)
{
	static const PmTempFiles files = {create_file, open_file, write_file,
									  read_file, close_file};
	OpenFiles				*open = palloc(sizeof(OpenFiles));

	*open =
		(OpenFiles){CurrentMemoryContext, CurrentResourceOwner, executor->team};
	executor->files = &files;
	executor->host = open;
}

void
paimon_close_temp_files(PmExecutor *executor)
{
	OpenFiles *open = executor->host;

	while (open->files != NIL)
		close_file(open, (void *) (intptr_t) llast_int(open->files));
}
