/*
 * reply.h
 *		What one attempt at an HTTP request brought back.
 */
#ifndef PM_IO_HTTP_REPLY_H
#define PM_IO_HTTP_REPLY_H

#include "base/arena.h"

/* Why an attempt brought no whole reply. */
typedef enum PmFault
{
	PM_FAULT_NONE,
	PM_FAULT_UNREACHABLE,
	PM_FAULT_CERTIFICATE,
	PM_FAULT_CA_FILE,
	PM_FAULT_HANDSHAKE,

	/* With these, the request may have been sent. */
	PM_FAULT_BROKEN, /* before any reply */
	PM_FAULT_CUT_OFF,
	PM_FAULT_STALLED,
	PM_FAULT_WRONG_RANGE,
	PM_FAULT_TOO_LARGE
} PmFault;

typedef struct PmReply
{
	PmFault fault;
	char	reason[256]; /* libcurl's words for the fault */
	int		status;
	int64_t content_length; /* -1 if it was not given, as are the next three */
	int64_t range_first;
	int64_t range_last;
	int64_t total_size;
	int64_t retry_after; /* in seconds, or 0 */
	int64_t received;
	PmBytes body;	  /* unless a sink took it */
	size_t	capacity; /* of the body */
	PmBytes headers;  /* the first 64 kB of them, as they came */
	size_t	headers_capacity;
} PmReply;

static inline bool
pm_reply_succeeded(const PmReply *reply)
{
	return reply->fault == PM_FAULT_NONE && reply->status / 100 == 2;
}

/* The first header of that name, in any case; or NULL. */
extern char *pm_reply_header(PmArena *arena, const PmReply *reply,
							 const char *name);

/* These run within libcurl, so none of them raises. */

/* Marks every header as not given. */
extern void pm_reply_begin(PmReply *reply);

/* Takes in the status line or one header. */
extern void pm_reply_read_header(PmReply *reply, PmBytes header);

/* Adds to the body, in malloc's memory.  Returns false if there is no more. */
extern bool pm_reply_collect(PmReply *reply, PmBytes bytes);

/* Frees the body and the headers. */
extern void pm_reply_free(PmReply *reply);

#endif
