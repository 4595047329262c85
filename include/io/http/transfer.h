/*
 * transfer.h
 *		One attempt at an HTTP request, on the process's pool of connections.
 *
 * Nothing above this knows libcurl's transfers.  http.c retries on top.
 */
#ifndef PM_IO_HTTP_TRANSFER_H
#define PM_IO_HTTP_TRANSFER_H

#include "base/arena.h"
#include "io/http/reply.h"

/* Takes a 2xx body as it comes.  It must not raise; false is a wrong range. */
typedef bool (*PmSink)(void *argument, const PmReply *reply, PmBytes bytes);

/* What to send.  The strings are copied as the transfer starts. */
typedef struct PmHttpMessage
{
	const char			  *url;
	const char			  *method; /* NULL for GET */
	PmBytes				   body;   /* there is none if its data is NULL */
	PM_ARRAY(const char *) headers;
	const char *ca_file;  /* trusted in place of the system's; or NULL */
	bool		no_proxy; /* whatever the environment says */
	int64_t		max_body;
	PmSink		sink; /* or NULL */
	void	   *argument;
} PmHttpMessage;

typedef struct PmTransfer PmTransfer;

/* Is there a socket to spare for another transfer? */
extern bool pm_transfer_can_start(void);

/* Starts a transfer, which gives up after a silence of that length. */
extern PmTransfer *pm_transfer_start(const PmHttpMessage *message,
									 int64_t			  patience_us);

/* The reply, or NULL until the transfer has ended.  It lasts until release. */
extern const PmReply *pm_transfer_reply(const PmTransfer *transfer);

/* Lets go of a transfer in any state.  Never raises or blocks. */
extern void pm_transfer_release(PmTransfer *transfer);

/*
 * Moves all transfers along.  If none has anything to do, it first sleeps for
 * up to that long.  Returns whether any had.
 */
extern bool pm_transfers_run(int64_t sleep_us);

#endif
