/*
 * io.c
 *		Queues a reader's requests, gives them connections, and counts them.
 *
 * Requests start only from pm_io_dispatch, never from a driver's report or an
 * arena's release, because starting one may raise.
 */
#include "base/host.h"
#include "io/clock.h"
#include "io/queue.h"

/* Every read offers to make progress, which takes system calls to find out. */
#define PROGRESS_INTERVAL_US 200

void
pm_failure_raise(const PmFailure *failure)
{
	pm_host_raise(failure->code, failure->message, failure->detail,
				  failure->hint);
}

static void
detach(void *argument)
{
	PmClient *client = argument;

	if (client->io == NULL)
		return;
	client->close(client);
	LIST_REMOVE(client, link);
	client->io = NULL;
}

static void
detach_all(void *argument)
{
	PmIo *io = argument;

	while (!LIST_EMPTY(&io->clients))
		detach(LIST_FIRST(&io->clients));
}

void
pm_io_attach(PmIo *io, PmClient *client, PmArena *arena,
			 void (*close)(PmClient *client))
{
	pm_arena_on_release(arena, detach, client);
	client->io = io;
	client->close = close;
	LIST_INSERT_HEAD(&io->clients, client, link);
}

PmIo *
pm_io_create(PmArena *arena, const PmStore *store, const PmIoSettings *settings,
			 PmIoCounters *counters)
{
	PmIo *io = pm_new(arena, PmIo);

	io->store = store;
	io->settings = *settings;
	io->settings.range_size = pm_max(settings->range_size, 1);
	io->settings.connections = pm_max(settings->connections, 1);
	io->counters = counters;
	io->scratch = pm_buffer(arena);
	TAILQ_INIT(&io->demanded);
	TAILQ_INIT(&io->ahead);
	TAILQ_INIT(&io->waiting);
	pm_arena_on_release(arena, detach_all, io);
	return io;
}

const PmStore *
pm_io_store(const PmIo *io)
{
	return io->store;
}

const PmIoSettings *
pm_io_settings(const PmIo *io)
{
	return &io->settings;
}

bool
pm_io_has_room(const PmIo *io)
{
	return io->registered_bytes < io->settings.memory;
}

void
pm_io_count(PmIo *io, int64_t bytes)
{
	int64_t limit = io->settings.max_bytes_read;

	if (limit > 0 && io->counters->requests.bytes + bytes > limit)
		pm_error_with(
			PM_ERROR_QUOTA, NULL,
			"Filter on a partition or key column, select fewer columns, or raise the setting.",
			"scan would read more than paimon_fdw.max_bytes_read (%" PRId64
			" kB)",
			limit / PM_KB);
	io->counters->requests.count++;
	io->counters->requests.bytes += bytes;
}

uint8_t *
pm_request_room(PmArena *arena, int64_t length)
{
	uint8_t *room = pm_alloc(arena, length + PM_BUFFER_SLACK);

	memset(room + length, 0, PM_BUFFER_SLACK);
	return room;
}

/* The length of any other request is known only when it ends. */
static int64_t
bytes_known_ahead(const PmRequest *request)
{
	return request->kind == PM_REQUEST_RANGE ? request->length : 0;
}

void
pm_io_perform(PmIo *io, PmRequest *request)
{
	request->file_size = -1;
	request->object->driver->start(io->store, request);
	request->state = PM_REQUEST_ENDED;
}

static void
enqueue(PmRequest *request)
{
	PmIo *io = request->io;

	TAILQ_INSERT_TAIL(request->demanded ? &io->demanded : &io->ahead, request,
					  link);
	io->nqueued++;
}

static void
dequeue(PmRequest *request)
{
	PmIo *io = request->io;

	TAILQ_REMOVE(request->demanded ? &io->demanded : &io->ahead, request, link);
	io->nqueued--;
}

void
pm_io_submit(PmIo *io, PmRequest *request, bool demanded)
{
	pm_assert(request->state == PM_REQUEST_NEW);
	pm_assert(!pm_driver_is_immediate(request->object->driver));
	request->io = io;
	request->file_size = -1;
	request->demanded = demanded;
	request->state = PM_REQUEST_QUEUED;
	enqueue(request);
}

/* Prefetching leaves a few connections free for reads that cannot wait. */
static int
prefetch_connections(const PmIo *io)
{
	return io->settings.connections - io->settings.connections / 8;
}

int
pm_io_idle_connections(const PmIo *io)
{
	return pm_max(prefetch_connections(io) - io->nrunning - io->nqueued, 0);
}

static PmRequest *
next_to_start(const PmIo *io)
{
	if (io->nrunning >= io->settings.connections)
		return NULL;
	if (!TAILQ_EMPTY(&io->demanded))
		return TAILQ_FIRST(&io->demanded);
	return io->nrunning < prefetch_connections(io) ? TAILQ_FIRST(&io->ahead)
												   : NULL;
}

void
pm_io_dispatch(PmIo *io)
{
	PmRequest *request;

	while ((request = next_to_start(io)) != NULL)
	{
		if (!request->restarted)
			pm_io_count(io, bytes_known_ahead(request));

		/* One wait must move every running request along. */
		pm_assert(io->nrunning == 0 ||
				  io->driver->progress == request->object->driver->progress);
		io->driver = request->object->driver;
		io->driver->start(io->store, request);
		dequeue(request);
		request->state = PM_REQUEST_RUNNING;
		io->nrunning++;

		/* The last one sends them all, which may end others and make room. */
		if (next_to_start(io) == NULL)
			io->driver->progress(false);
	}
}

void
pm_request_demand(PmRequest *request, int64_t bytes)
{
	if (request->awaited == 0 || bytes < request->awaited)
		request->awaited = bytes;
	if (request->state == PM_REQUEST_QUEUED && !request->demanded)
	{
		dequeue(request);
		request->demanded = true;
		enqueue(request);
	}
}

void
pm_request_cancel(PmRequest *request)
{
	if (request->state == PM_REQUEST_QUEUED)
		dequeue(request);
	else if (request->state == PM_REQUEST_RUNNING)
	{
		request->object->driver->cancel(request);
		request->io->nrunning--;
	}
	request->state = PM_REQUEST_ENDED;
}

void
pm_request_advance(PmRequest *request, int64_t bytes)
{
	pm_assert(request->state == PM_REQUEST_RUNNING);
	pm_assert(request->received + bytes <= request->length);
	request->received += bytes;
	if (request->awaited > 0 && request->received >= request->awaited)
	{
		request->awaited = 0;
		request->io->has_news = true;
	}
}

void
pm_request_repeat(PmRequest *request, bool is_retry)
{
	if (is_retry)
		request->io->counters->retries++;
	else
		request->io->counters->requests.count++;
}

void
pm_request_restart(PmRequest *request)
{
	pm_assert(request->state == PM_REQUEST_RUNNING);
	request->io->nrunning--;
	request->io->has_news = true;
	request->io->counters->retries++;
	request->restarted = true;
	request->state = PM_REQUEST_QUEUED;
	enqueue(request);
}

void
pm_request_end(PmRequest *request)
{
	PmIo *io = request->io;

	if (request->kind != PM_REQUEST_RANGE)
		io->counters->requests.bytes += request->received;
	request->state = PM_REQUEST_ENDED;
	io->nrunning--;
	io->has_news = true;
}

void
pm_io_progress(PmIo *io)
{
	int64_t now;

	if (io->nrunning + io->nqueued == 0)
		return;
	now = pm_clock_us();
	if (now - io->progressed_at < PROGRESS_INTERVAL_US)
		return;
	io->progressed_at = now;
	if (io->nrunning > 0)
		io->driver->progress(false);
	pm_io_dispatch(io);
}

void
pm_io_wait(PmIo *io)
{
	pm_check_interrupts();
	pm_io_dispatch(io);
	if (io->nrunning > 0 && !io->has_news)
	{
		int64_t began = pm_clock_us();

		while (!io->has_news)
		{
			pm_check_interrupts();
			io->driver->progress(true);
		}
		io->counters->wait_us += pm_clock_us() - began;
		pm_io_dispatch(io);
	}
	io->has_news = false;
}
