/*
 * range.c
 *		Fetches the ranges of the read-ahead cache within its memory.
 */
#include "io/range.h"

/*
 * A connection to an object store carries about this much in a third of a round
 * trip, so a range is not worth spreading in smaller parts.
 */
#define MIN_PART_SIZE (512 * PM_KB)

/* One range leaves connections for those that follow it. */
#define MAX_PARTS 8

/*
 * Fresh memory costs a page fault for each 4 kB that arrives, and malloc()
 * hands large pieces back to the kernel as soon as they are freed.  So a
 * process keeps one pool for the buffers of ranges.  It is filled from its
 * start, so a process that reads little touches little of it.
 */
#define POOL_SIZE		  (32 * PM_MB)
#define LEAST_POOLED_SIZE (64 * PM_KB)

static PmArena *pool_arena;
static uint8_t *pool;

/* The ranges that lie in the pool, in the order of their addresses. */
static TAILQ_HEAD(, PmRange) pooled = TAILQ_HEAD_INITIALIZER(pooled);

static int64_t
range_length(const PmRange *range)
{
	return range->end - range->offset;
}

PmRange *
pm_range_create(const PmRange *model)
{
	PmRange *range = pm_alloc(model->arena, sizeof(PmRange));

	pm_assert(model->offset < model->end && !model->started);
	*range = *model;
	TAILQ_INSERT_TAIL(&range->io->waiting, range, link);
	range->io->registered_bytes += range_length(range);
	return range;
}

static void
mark_started(PmRange *range)
{
	TAILQ_REMOVE(&range->io->waiting, range, link);
	range->io->started_bytes += range_length(range);
	range->started = true;
}

static int64_t
pooled_size(const PmRange *range)
{
	return (int64_t) pm_align8(range_length(range) + PM_BUFFER_SLACK);
}

/* Gives the range the first gap in the pool that is long enough, if any. */
static bool
take_from_pool(PmRange *range)
{
	PmRange *next = TAILQ_FIRST(&pooled);
	uint8_t *gap;

	if (pool_arena == NULL)
		pool_arena = pm_arena_create(NULL, "paimon receive buffers");
	if (pool == NULL)
		pool = pm_alloc(pool_arena, POOL_SIZE);
	for (gap = pool; next != NULL && next->data - gap < pooled_size(range);
		 next = TAILQ_NEXT(next, pool_link))
		gap = next->data + pooled_size(next);
	if (next != NULL)
		TAILQ_INSERT_BEFORE(next, range, pool_link);
	else if (pool + POOL_SIZE - gap >= pooled_size(range))
		TAILQ_INSERT_TAIL(&pooled, range, pool_link);
	else
		return false;
	memset(gap + range_length(range), 0, PM_BUFFER_SLACK);
	range->data = gap;
	range->is_pooled = true;
	return true;
}

/* Spreads the range over idle connections, which all fill the one buffer. */
static void
submit_parts(PmRange *range)
{
	int64_t length = range_length(range);
	int64_t most = pm_min(pm_io_idle_connections(range->io), MAX_PARTS);
	int		nparts = (int) pm_max(pm_min(length / MIN_PART_SIZE, most), 1);

	if (range->data == NULL &&
		(length < LEAST_POOLED_SIZE || !take_from_pool(range)))
		range->data = pm_request_room(range->arena, length);
	range->parts = pm_new_array(range->arena, PmRequest, nparts);
	range->nparts = nparts;
	for (int i = 0; i < nparts; i++)
	{
		PmRequest *part = &range->parts[i];
		int64_t	   first = length * i / nparts;

		part->kind = PM_REQUEST_RANGE;
		part->object = range->object;
		part->arena = range->arena;
		part->offset = range->offset + first;
		part->length = length * (i + 1) / nparts - first;
		part->data = range->data + first;
		pm_io_submit(range->io, part, false);
	}
}

static void
start_range(PmRange *range)
{
	const PmDriver *driver = range->object->driver;

	if (pm_driver_is_immediate(driver))
	{
		pm_io_count(range->io, range_length(range));
		driver->advise(range->object, range->offset, range_length(range));
	}
	else
		submit_parts(range);
	mark_started(range);
}

void
pm_ranges_start(PmIo *io)
{
	PmRange *range;

	while ((range = TAILQ_FIRST(&io->waiting)) != NULL &&
		   io->started_bytes + range_length(range) <= io->settings.memory)
		start_range(range);
	pm_io_dispatch(io);
}

void
pm_range_fill(PmRange *range, uint8_t *data)
{
	range->data = data;
	mark_started(range);
}

const PmRequest *
pm_range_demand(PmRange *range, int64_t offset, int64_t end)
{
	const PmRequest *lacking = NULL;

	if (!range->started)
		start_range(range);
	for (int i = 0; i < range->nparts; i++)
	{
		PmRequest *part = &range->parts[i];
		int64_t	   wanted = pm_min(end - part->offset, part->length);

		if (part->offset + part->length <= offset || part->received >= wanted)
			continue;
		if (part->state == PM_REQUEST_ENDED)
			return part;
		pm_request_demand(part, wanted);
		lacking = part;
	}
	return lacking;
}

void
pm_range_drop(PmRange *range)
{
	for (int i = 0; i < range->nparts; i++)
		pm_request_cancel(&range->parts[i]);
	if (range->started)
		range->io->started_bytes -= range_length(range);
	else
		TAILQ_REMOVE(&range->io->waiting, range, link);
	range->io->registered_bytes -= range_length(range);
	pm_assert(range->io->started_bytes >= 0);
	pm_assert(range->io->started_bytes <= range->io->registered_bytes);
	pm_free(range->parts);
	if (range->is_pooled)
		TAILQ_REMOVE(&pooled, range, pool_link);
	else
		pm_free(range->data);
	pm_free(range);
}
