/*
 * attempt.h
 *		The inside of a PmTransfer, shared by attempt.c and transfer.c alone.
 *
 * libcurl's callbacks never raise, which is why it lives in malloc's memory.
 */
#ifndef PM_IO_HTTP_ATTEMPT_H
#define PM_IO_HTTP_ATTEMPT_H

#include <sys/queue.h>

#include "io/http/libcurl.h"
#include "io/http/transfer.h"

struct PmTransfer
{
	CURL			  *easy; /* NULL once it is out of the multi handle */
	struct curl_slist *headers;
	PmSink			   sink;
	void			  *argument;
	int64_t			   max_body;
	int64_t			   patience_us;
	int64_t			   last_heard;
	int64_t			   sent;	/* of the body */
	bool			   is_read; /* it changes nothing at the peer */
	bool			   resolving;
	bool			   orphan;
	bool			   ended;
	PmReply			   reply;
	char			   curl_error[CURL_ERROR_SIZE];
	LIST_ENTRY(PmTransfer) link;
};

/* Makes a transfer that is ready to run.  Returns NULL for want of memory. */
extern PmTransfer *pm_attempt_create(const PmHttpMessage *message,
									 int64_t patience_us, CURLSH *tls_sessions);

/* Is it a read with so little left that finishing beats a new connection? */
extern bool pm_attempt_is_worth_draining(const PmTransfer *transfer);

/* Marks the transfer as ended, and its reply with the fault that a code means.
 */
extern void pm_attempt_end(PmTransfer *transfer, CURLcode code);

/* Frees a transfer that is not in the multi handle. */
extern void pm_attempt_free(PmTransfer *transfer);

#endif
