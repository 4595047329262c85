/*
 * s3.h
 *		One request to a store that speaks S3, and what its reply means.
 */
#ifndef PM_IO_STORE_S3_H
#define PM_IO_STORE_S3_H

#include "io/auth/cloud.h"
#include "io/http/http.h"

typedef struct PmS3Exchange
{
	PmRequest	  *request;
	PmHttpCall	  *call;
	const PmStore *store;
	PmCloud		   cloud;
	PmCredentials  credentials;
	const char	  *scheme;
	const char	  *authority;
	const char	  *region;
	const char	  *bucket;
	const char	  *path; /* as it is sent */

	/* A listing's progress. */
	const char *prefix;
	const char *page_token; /* NULL for the first page */
	int			npages;
	int			nentries; /* from the pages before this one */

	/* Where in the file this attempt at a range began. */
	int64_t first;
} PmS3Exchange;

/* Is it a reply with exactly the bytes asked for, or those of them that exist?
 */
extern bool pm_s3_range_fits(const PmReply *reply, int64_t first, int64_t end);

/*
 * Adds a page's entries to the request.  Returns the token of the next page, or
 * NULL after the last one or a failure.
 */
extern const char *pm_s3_read_page(PmS3Exchange *exchange, PmBytes page);

/* Gives the request the failure, or the absence, that the reply stands for. */
extern void pm_s3_read_refusal(const PmS3Exchange *exchange);

/* Does the reply say that the credentials have run out, or were withdrawn? */
extern bool pm_s3_is_expiry(const PmS3Exchange *exchange);

#endif
