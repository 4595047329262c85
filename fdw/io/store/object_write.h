/*
 * object_write.h
 *		Writes to any object store, but for its own way to upload in parts.
 */
#ifndef PM_IO_STORE_OBJECT_WRITE_H
#define PM_IO_STORE_OBJECT_WRITE_H

#include "io/store/object_store.h"

#define PM_OBJECT_PART_SIZE (8 * PM_MB)

typedef struct PmWriteRequest
{
	PmOperation operation;
	const char *method;
	const char *query; /* of a step of an upload */
	PmBytes		body;
} PmWriteRequest;

/*
 * Sends a request, and waits for its last reply.  Raises unless that is a
 * success.  The caller deletes the arena of the exchange's call.
 */
extern PmExchange *pm_object_write(PmArena *arena, const PmStore *store,
								   const char *path, PmWriteRequest request);

/*
 * Records the query of a DELETE that discards an upload's parts, which is sent
 * when its path is deleted.  NULL says that the upload is complete.
 */
extern void pm_object_note_upload(const char *path, const char *abort_query);

/* The members of a PmWriteMethods. */
extern PmOutcome pm_object_create(PmArena *arena, const PmStore *store,
								  const char *path, PmBytes content,
								  PmFailure *failure);
extern void		 pm_object_replace(PmArena *arena, const PmStore *store,
								   const char *path, PmBytes content);
extern void		 pm_object_remove(PmArena *arena, const PmStore *store,
								  const char *const *paths, int npaths,
								  PmFailure *first);
extern void		 pm_object_require_atomic_create(PmArena	   *arena,
												 const PmStore *store,
												 const char	   *folder);

#endif
