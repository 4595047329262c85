/*
 * s3.h
 *		The S3 protocol, which Google Cloud Storage speaks too.
 */
#ifndef PM_IO_STORE_S3_H
#define PM_IO_STORE_S3_H

#include "io/store/object_store.h"

/* Members of a PmProtocol. */
extern void			 pm_s3_address(PmExchange *exchange);
extern PmListingPage pm_s3_read_page(PmArena *arena, const PmExchange *exchange,
									 PmBytes body);
extern PmRefusal	 pm_s3_read_refusal(const PmExchange *exchange);
extern void			 pm_s3_write_part(PmUpload *upload, bool is_last);

#endif
