/*
 * write.h
 *		Creates, replaces and deletes files in a store.
 *
 * These functions block, and can be cancelled.  Missing folders are created.
 * What they report as written survives a crash.  Each raises 0A000 for a kind
 * of store that we only read.
 */
#ifndef PM_IO_WRITE_H
#define PM_IO_WRITE_H

#include "io/store/store.h"

/* A new file that is written from start to end. */
typedef struct PmUpload PmUpload;

/*
 * Begins a file under a name that nobody else uses.  It holds no descriptor
 * between calls, and about one of the store's parts in memory: 256 kB on a
 * local disk, and 8 MB on an object store.  To give it up, delete the arena,
 * and then pass the path to pm_delete_files.
 */
extern PmUpload *pm_upload_begin(PmArena *arena, const PmStore *store,
								 const char *path);

/* Adds bytes, which are not used after the call. */
extern void pm_upload_append(PmUpload *upload, PmBytes bytes);

/* Completes the file, frees the upload, and returns the file's size. */
extern int64_t pm_upload_finish(PmUpload *upload);

typedef enum PmOutcome
{
	PM_OUTCOME_DONE,
	PM_OUTCOME_CONFLICT, /* the name is taken, perhaps by our own earlier try */
	PM_OUTCOME_UNKNOWN	 /* it may have happened, or may yet */
} PmOutcome;

/*
 * Creates a whole file in one atomic step, unless one of that name exists.
 * Raising means that nothing was created, unless the error is a cancel.  If the
 * outcome is unknown, "failure" says why; calling again with the same bytes is
 * safe.  After a conflict, read the file to learn whose it is.
 */
extern PmOutcome pm_create_file(PmArena *arena, const PmStore *store,
								const char *path, PmBytes content,
								PmFailure *failure);

/*
 * Raises 0A000 unless pm_create_file is atomic in that folder.  An object store
 * is tested with a scratch file there, and the answer is remembered.
 * pm_create_file does so itself; this is for refusing before any work is done.
 */
extern void pm_require_atomic_create(PmArena *arena, const PmStore *store,
									 const char *folder);

/* Creates or replaces a small file.  A reader sees the old one or the new. */
extern void pm_replace_file(PmArena *arena, const PmStore *store,
							const char *path, PmBytes content);

/*
 * Deletes files, many at a time, and the parts of this process's unfinished
 * uploads to those paths.  A file that does not exist is no error.  Unless
 * the store cannot be reached, it tries them all before it raises a failure.
 */
extern void pm_delete_files(PmArena *arena, const PmStore *store,
							const char *const *paths, int npaths);

#endif
