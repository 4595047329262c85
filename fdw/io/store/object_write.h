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
	const char *method;		   /* NULL for PUT */
	const char *query;		   /* of a step of an upload, encoded */
	const char *content_range; /* or NULL */
	PmBytes		body;
} PmWriteRequest;

/*
 * Sends one step of an upload in parts, and waits.  Raises unless it succeeds.
 * The caller may delete the arena of the exchange's call.
 */
extern PmExchange *pm_object_upload_step(const PmUpload *upload,
										 PmWriteRequest	 request);

/* Raises: the reply to such a step lacks what the words name. */
extern pm_noreturn void pm_object_report_bad_upload(const PmExchange *exchange,
													const char		 *lacking);

/*
 * Records the query of a DELETE that discards an upload's parts, which is sent
 * when its path is deleted.  NULL says that the upload is complete.
 */
extern void pm_object_note_upload(const char *path, const char *abort_query);

#endif
