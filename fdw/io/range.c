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

/* Spreads the range over idle connections, which all fill the one buffer. */
static void
submit_parts(PmRange *range)
{
	int64_t length = range_length(range);
	int64_t most = pm_min(pm_io_idle_connections(range->io), MAX_PARTS);
	int		nparts = (int) pm_max(pm_min(length / MIN_PART_SIZE, most), 1);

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
	pm_free(range->data);
	pm_free(range);
}
