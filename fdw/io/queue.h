/*
 * queue.h
 *		The inside of a PmIo, shared by the files of fdw/io alone.
 */
#ifndef PM_IO_QUEUE_H
#define PM_IO_QUEUE_H

#include "base/buffer.h"
#include "io/store/driver.h"

TAILQ_HEAD(PmRequestList, PmRequest);

/*
 * A file or a fetch that has begun to use a PmIo.  Their arenas may go in
 * either order, and whichever goes first ends the tie.
 */
typedef struct PmClient
{
	PmIo *io; /* NULL once the tie has ended */
	void (*close)(struct PmClient *client);
	LIST_ENTRY(PmClient) link;
} PmClient;

struct PmIo
{
	const PmStore *store;
	PmIoSettings   settings;
	PmIoCounters  *counters;
	LIST_HEAD(, PmClient) clients;

	/* Requests that wait for a connection; the demanded go first. */
	struct PmRequestList demanded;
	struct PmRequestList ahead;
	int					 nqueued;
	int					 nrunning;
	const PmDriver		*driver; /* of those that run */
	bool				 has_news;
	int64_t				 progressed_at;

	/* The read-ahead cache's share. */
	TAILQ_HEAD(, PmRange) waiting; /* ranges that wait for memory */
	int64_t	 registered_bytes;
	int64_t	 started_bytes;
	PmBuffer scratch;
};

/*
 * Ties a client, which lies in the arena, to the PmIo.  "close" must not raise.
 */
extern void pm_io_attach(PmIo *io, PmClient *client, PmArena *arena,
						 void (*close)(PmClient *client));

/* Counts a request, and raises if it is past max_bytes_read. */
extern void pm_io_count(PmIo *io, int64_t bytes);

/* Carries out a request of an immediate driver, without counting it. */
extern void pm_io_perform(PmIo *io, PmRequest *request);

/*
 * Queues a request of any other driver.  pm_io_dispatch starts those that fit.
 */
extern void pm_io_submit(PmIo *io, PmRequest *request, bool demanded);
extern void pm_io_dispatch(PmIo *io);

/* How many more requests could start at once. */
extern int pm_io_idle_connections(const PmIo *io);

/*
 * Puts a request ahead of prefetched ones, and ends a wait once that many of
 * its bytes have come.
 */
extern void pm_request_demand(PmRequest *request, int64_t bytes);

/* Stops a request in any state.  Never raises. */
extern void pm_request_cancel(PmRequest *request);

#endif
