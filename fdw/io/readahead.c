/*
 * readahead.c
 *		Serves a file's reads from its list of ranges.
 *
 * Whatever is asked for, ahead of time or by a read, joins that list
 * (range_list.c).  A read that lies within one range points into its buffer;
 * only one that straddles two is copied.
 */
#include <stdlib.h>

#include "base/limits.h"
#include "io/range_list.h"
#include "io/readahead.h"

/* Asking an object store for a size brings this much of the file's end too. */
#define TAIL_SIZE (256 * PM_KB)

/* Before reserving more than this for a read, see that the file is as long. */
#define TRUSTED_LENGTH (32 * PM_MB)

struct PmFile
{
	PmClient	client; /* attached when first needed, as most are never read */
	PmArena	   *arena;
	PmIo	   *io;
	PmObject	object;
	int64_t		size; /* or -1 */
	PmRequest  *tail; /* asks for the true size */
	PmRangeList ranges;
	char		path[];
};

PmFile *
pm_file_open(PmArena *arena, PmIo *io, const char *path, int64_t size)
{
	size_t	path_size = strlen(path) + 1;
	PmFile *file = pm_alloc(arena, sizeof(PmFile) + path_size);

	*file = (PmFile){.arena = arena, .io = io, .size = pm_max(size, -1)};
	memcpy(file->path, path, path_size);
	file->object.driver = pm_store_driver(io->store, path);
	file->object.store = io->store;
	file->object.path = file->path;
	return file;
}

const char *
pm_file_path(const PmFile *file)
{
	return file->path;
}

bool
pm_file_is_local(const PmFile *file)
{
	return pm_driver_is_immediate(file->object.driver);
}

static void
close_file(PmClient *client)
{
	PmFile *file = (PmFile *) client;

	while (file->ranges.count > 0)
		pm_range_drop(file->ranges.items[--file->ranges.count]);
	if (file->tail != NULL)
		pm_request_cancel(file->tail);
	if (pm_file_is_local(file))
		file->object.driver->close(&file->object);
}

static void
attach(PmFile *file)
{
	if (file->client.io == NULL)
		pm_io_attach(file->io, &file->client, file->arena, close_file);
}

static pm_noreturn void
raise_cut_short(const PmFile *file, int64_t end)
{
	pm_error_with(PM_ERROR_CORRUPT,
				  pm_sprintf(file->arena,
							 "It should hold at least %" PRId64 " bytes.", end),
				  NULL, "file \"%s\" is damaged: it is cut short", file->path);
}

/* Says why a request that has ended lacks what was asked of it. */
static pm_noreturn void
raise_unfulfilled(const PmFile *file, const PmRequest *request, int64_t end)
{
	if (request->failure.message != NULL)
		pm_failure_raise(&request->failure);
	if (request->missing)
		pm_error_with(
			PM_ERROR_NO_FILE, NULL,
			"The snapshot may have expired while it was being read. Run the query again, read a tag, or raise the table's \"snapshot.time-retained\".",
			"file \"%s\" does not exist", file->path);
	raise_cut_short(file, end);
}

static PmRange
range_model(PmFile *file, int64_t offset, int64_t end, int64_t until)
{
	return (PmRange){.io = file->io,
					 .arena = file->arena,
					 .object = &file->object,
					 .offset = offset,
					 .end = end,
					 .soonest = until,
					 .until = until};
}

static void
request_tail(PmFile *file)
{
	PmRequest *tail = pm_new(file->arena, PmRequest);

	attach(file);
	tail->kind = PM_REQUEST_TAIL;
	tail->object = &file->object;
	tail->arena = file->arena;
	if (pm_file_is_local(file))
	{
		pm_io_perform(file->io, tail);
		file->tail = tail;
		return;
	}
	tail->length = TAIL_SIZE;
	tail->data = pm_request_room(file->arena, TAIL_SIZE);
	file->tail = tail;
	pm_io_submit(file->io, tail, true);
	pm_io_dispatch(file->io);
}

/* Asks the store for the size.  Returns -1 until it has answered. */
static int64_t
true_size(PmFile *file)
{
	if (file->tail == NULL)
		request_tail(file);
	if (file->tail->state != PM_REQUEST_ENDED)
		return -1;
	if (file->tail->missing || file->tail->failure.message != NULL)
		raise_unfulfilled(file, file->tail, 0);
	return file->tail->file_size;
}

bool
pm_file_size(PmFile *file, int64_t *size)
{
	if (file->size < 0 && (file->size = true_size(file)) > 0 &&
		file->tail->received > 0 && file->ranges.count == 0)
	{
		PmRange model = range_model(file, file->size - file->tail->received,
									file->size, INT64_MAX);

		pm_range_fill(pm_range_list_insert(&file->ranges, &model),
					  file->tail->data);
	}
	*size = file->size;
	return file->size >= 0;
}

static bool
lies_inside(const PmFile *file, PmByteRange range)
{
	int64_t size = file->size >= 0 ? file->size : INT64_MAX;

	return range.offset >= 0 && range.length >= 0 &&
		   range.length <= size - range.offset;
}

static int
compare_offsets(const void *a, const void *b)
{
	return pm_order(((const PmByteRange *) a)->offset,
					((const PmByteRange *) b)->offset);
}

void
pm_file_prefetch(PmFile *file, PmByteRange *ranges, int count)
{
	PmRangePlan plan = {0};

	if (!file->io->settings.prefetch || count == 0)
		return;
	attach(file);
	qsort(ranges, count, sizeof(PmByteRange), compare_offsets);
	for (int i = 0; i < count; i++)
	{
		PmRange wanted;

		/* A bad range is an error only if it is read. */
		if (!lies_inside(file, ranges[i]) || ranges[i].length == 0)
			continue;
		wanted =
			range_model(file, ranges[i].offset,
						ranges[i].offset + ranges[i].length, ranges[i].until);

		pm_range_list_plan(&file->ranges, &plan, wanted);
	}
	pm_range_list_register(&file->ranges, &plan);
	pm_ranges_start(file->io);
	pm_io_progress(file->io);
}

/* Raises unless the file can hold the range.  Returns false while unsure. */
static bool
check_range(PmFile *file, PmByteRange range)
{
	int64_t size;

	if (!lies_inside(file, range))
		pm_error(PM_ERROR_CORRUPT,
				 "file \"%s\" is damaged: %" PRId64 " bytes at offset %" PRId64
				 " lie outside it",
				 file->path, range.length, range.offset);
	if (range.length <= TRUSTED_LENGTH)
		return true;
	if ((size = true_size(file)) < 0)
		return false;
	if (range.offset + range.length > size)
		raise_cut_short(file, range.offset + range.length);
	if (range.length >= PM_MAX_ALLOCATION - PM_BUFFER_SLACK)
		pm_error(PM_ERROR_LIMIT,
				 "file \"%s\" needs a read of %" PRId64
				 " bytes, which is too long",
				 file->path, range.length);
	return true;
}

/* What the list holds of some bytes. */
typedef struct Coverage
{
	int		first; /* the ranges that overlap them */
	int		end;
	int64_t ahead_bytes;
	bool	arrived;
} Coverage;

/* A wider read, such as a guess at a file's tail, reads ahead too. */
static bool
was_read_ahead(const PmRange *range, PmByteRange wanted)
{
	return range->io->settings.prefetch &&
		   (range->asked == 0 || range->asked > wanted.length);
}

/*
 * Hurries every range that overlaps the bytes.  Raises if one of them failed.
 */
static Coverage
demand(PmFile *file, PmByteRange wanted)
{
	int64_t	 end = wanted.offset + wanted.length;
	Coverage coverage = {.first =
							 pm_range_list_find(&file->ranges, wanted.offset),
						 .arrived = true};

	for (coverage.end = coverage.first;
		 coverage.end < file->ranges.count &&
		 file->ranges.items[coverage.end]->offset < end;
		 coverage.end++)
	{
		PmRange			*range = file->ranges.items[coverage.end];
		const PmRequest *lacking = pm_range_demand(range, wanted.offset, end);

		if (lacking != NULL && lacking->state == PM_REQUEST_ENDED)
			raise_unfulfilled(file, lacking, end);
		coverage.arrived &= lacking == NULL;
		if (was_read_ahead(range, wanted))
			coverage.ahead_bytes +=
				pm_min(range->end, end) - pm_max(range->offset, wanted.offset);
	}
	return coverage;
}

static Coverage
request_remote(PmFile *file, PmByteRange range)
{
	PmRangePlan plan = {0};
	PmRange		wanted = range_model(file, range.offset,
									 range.offset + range.length, range.until);
	Coverage	coverage;

	wanted.asked = range.length;
	attach(file);
	pm_io_progress(file->io);
	pm_range_list_plan(&file->ranges, &plan, wanted);
	pm_range_list_register(&file->ranges, &plan);
	coverage = demand(file, range);
	pm_ranges_start(file->io);
	return coverage;
}

/* Room that lasts until the next read.  Its old bytes need no keeping. */
static uint8_t *
scratch_room(PmIo *io, int64_t length)
{
	if ((size_t) length >= io->scratch.capacity)
		pm_buffer_free(&io->scratch);
	return pm_buffer_reserve(&io->scratch, length);
}

static const uint8_t *
gather(PmFile *file, PmByteRange wanted, Coverage coverage)
{
	const PmRange *range = file->ranges.items[coverage.first];
	uint8_t		  *room;

	if (coverage.end - coverage.first == 1)
		return range->data + (wanted.offset - range->offset);
	room = scratch_room(file->io, wanted.length);
	for (int i = coverage.first; i < coverage.end; i++)
	{
		int64_t first;

		range = file->ranges.items[i];
		first = pm_max(range->offset, wanted.offset);
		memcpy(room + (first - wanted.offset),
			   range->data + (first - range->offset),
			   pm_min(range->end, wanted.offset + wanted.length) - first);
	}
	return room;
}

static const uint8_t *
read_local(PmFile *file, PmByteRange range, Coverage coverage)
{
	PmRequest request = {.kind = PM_REQUEST_RANGE,
						 .object = &file->object,
						 .arena = file->arena,
						 .offset = range.offset,
						 .length = range.length};

	attach(file);
	if (coverage.ahead_bytes < range.length)
		pm_io_count(file->io, range.length - coverage.ahead_bytes);
	request.data = scratch_room(file->io, range.length);
	pm_io_perform(file->io, &request);
	if (request.received < range.length)
		raise_unfulfilled(file, &request, range.offset + range.length);
	return request.data;
}

static void
tally(PmTally *tally, int64_t bytes)
{
	tally->count++;
	tally->bytes += bytes;
}

bool
pm_file_read(PmFile *file, PmByteRange range, PmReadKind kind, PmBytes *bytes)
{
	static const uint8_t nothing[PM_BUFFER_SLACK];
	PmIoCounters		*counters = file->io->counters;
	bool				 is_local = pm_file_is_local(file);
	Coverage			 coverage;

	if (!check_range(file, range))
		return false;
	if (range.length == 0)
	{
		*bytes = pm_bytes(nothing, 0);
		return true;
	}
	coverage = is_local ? demand(file, range) : request_remote(file, range);
	if (!coverage.arrived)
		return false;
	*bytes = pm_bytes(is_local ? read_local(file, range, coverage)
							   : gather(file, range, coverage),
					  range.length);
	tally(&counters->reads, range.length);
	if (kind == PM_READ_PAGE)
		tally(coverage.ahead_bytes == range.length ? &counters->hits
												   : &counters->misses,
			  range.length);
	return true;
}

bool
pm_file_ready(PmFile *file, PmByteRange range)
{
	return check_range(file, range) &&
		   (range.length == 0 || pm_file_is_local(file) ||
			request_remote(file, range).arrived);
}

void
pm_file_release(PmFile *file, int64_t position)
{
	int kept = 0;

	for (int i = 0; i < file->ranges.count; i++)
	{
		PmRange *range = file->ranges.items[i];

		if (range->until <= position)
			pm_range_drop(range);
		else
			file->ranges.items[kept++] = range;
	}
	file->ranges.count = kept;
	pm_ranges_start(file->io);
}
