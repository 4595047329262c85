/*
 * http.h
 *		HTTP requests that are retried until they succeed or clearly will not.
 */
#ifndef PM_IO_HTTP_H
#define PM_IO_HTTP_H

#include <sys/queue.h>

#include "io/http/transfer.h"
#include "io/store/store.h"

typedef struct PmHttpCall
{
	PmArena		 *arena; /* its own; deleting that cancels the call */
	const char	 *peer;	 /* such as 'object store "host"', for messages */
	PmHttpMessage message;

	/* Zero leaves each of these to the usual rules. */
	int		max_attempts;
	int64_t patience_us;  /* the silence that ends any one attempt */
	bool	at_most_once; /* not repeated if the peer may have acted on it */

	/*
	 * Each of these may be NULL.  They run within anyone's wait, so they must
	 * neither block nor raise, except for want of memory.  "prepare" runs
	 * before each attempt, and the headers that it adds are for that attempt
	 * alone. "finish" runs last of all, and must delete the arena or start the
	 * call again.
	 */
	void (*prepare)(struct PmHttpCall *call);
	void (*finish)(struct PmHttpCall *call);
	void *argument;

	/* The last attempt's reply, whose body lasts as long as the call. */
	const PmReply *reply;
	int			   attempts; /* that have ended */
	bool in_doubt; /* the peer may have acted on an attempt that failed */

	/* The rest is private to http.c. */
	bool		pending;
	int			fixed_headers;
	int			stalls;
	int64_t		not_before;
	PmTransfer *transfer;
	TAILQ_ENTRY(PmHttpCall) link;
} PmHttpCall;

/* Makes a call in a new arena below the one given. */
extern PmHttpCall *pm_http_create(PmArena *parent);

/* Raises if the text could break out of a header.  "what" names it. */
extern void pm_http_check_text(const char *text, const char *what);

/* Adds a header, unless the value is NULL.  Raises if either is unfit. */
extern void pm_http_header(PmHttpCall *call, const char *name,
						   const char *value);

/* The value of a header that was added, by its name in any case; or NULL. */
extern const char *pm_http_header_value(const PmHttpCall *call,
										const char		 *name);

/* Sets the method and the body, which must last as long as the call. */
extern void pm_http_body(PmHttpCall *call, const char *method,
						 const char *content_type, PmBytes body);

/* Queues the call.  It is sent by the next pm_http_progress. */
extern void pm_http_start(PmHttpCall *call);

/* The same, but it is not sent until that many microseconds have passed. */
extern void pm_http_start_after(PmHttpCall *call, int64_t pause_us);

/* Moves every call of the process along. */
extern void pm_http_progress(bool may_sleep);

/* Waits for a call that was started.  Raises if no whole reply came. */
extern const PmReply *pm_http_wait(PmHttpCall *call);

/* The same, but returns a reply with a fault too. */
extern const PmReply *pm_http_try_wait(PmHttpCall *call);

/* Describes the fault of a call's reply.  "task" is such as 'read "path"'. */
extern PmFailure pm_http_fault(PmArena *arena, const PmHttpCall *call,
							   const char *task);

/*
 * A detail for an error, from the status and what the peer said, either part of
 * which may be NULL.  Peers echo requests, so the secrets, of which any may be
 * NULL too, are struck out.
 */
extern char *pm_http_detail(PmArena *arena, const PmHttpCall *call,
							const char *code, const char *words,
							const char *const *secrets, int nsecrets);

/* Any peer's words, made fit to be an error's detail. */
extern char *pm_quoted_detail(PmArena *arena, const char *words);

#endif
