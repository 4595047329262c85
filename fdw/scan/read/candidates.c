/*
 * candidates.c
 *		The first half of a stream: which rows are candidates, and which live.
 */
#include "base/host.h"
#include "scan/read/stream.h"

/* Rows are planned, and fed to the filter, this many at a time. */
#define STRIDE_ROWS (8 * PM_BATCH_ROWS)

/* One report holds about this much, so that its neighbours can be joined. */
#define REPORT_BYTES (32 * PM_MB)

/* Planning pins the cached pages that it finds, so it has a horizon in rows. */
#define HORIZON_ROWS (INT64_C(4) * 1024 * 1024)

/* Under a LIMIT, a search or a filter is first given this many rows. */
#define FIRST_PROBE_ROWS 256

#define SAMPLE_STRETCH 128

static void
choose_sample(PmStream *stream)
{
	const PmStreamContext *context = stream->context;
	PmRowRange			   rows = stream->unit->rows;
	PmCacheKey			   key =
		pm_key_named((PmCacheKey){context->sample_seed},
					 pm_cstring_bytes(pm_input_path(stream->input)));

	for (int64_t row = rows.first; row < rows.end; row += SAMPLE_STRETCH)
	{
		pm_check_interrupts();
		if ((double) pm_key_numbered(key, row, 0).low <
			context->sample_share * 0x1p64)
			pm_rows_add(&stream->sample, row,
						pm_min(row + SAMPLE_STRETCH, rows.end));
	}
	pm_rows_intersect(&stream->wanted, &stream->sample);
}

static bool
seeks_keys(const PmStream *stream)
{
	const PmLookup *lookup = stream->split->plan->lookup;

	return lookup != NULL && pm_lookup_seeks(lookup);
}

static void
choose_columns(PmStream *stream)
{
	const PmLayout *layout = stream->split->bucket->layout;
	const PmPlan   *plan = stream->split->plan;

	pm_column_list_join(stream->arena, &stream->probe, stream->keyed);
	if (stream->filter != NULL)
		pm_column_list_join(stream->arena, &stream->probe, plan->filtered);

	/* Outputs are distinct, and may be too many to compare each with each. */
	for (int i = 0; i < layout->outputs.count; i++)
		*PM_PUSH(stream->arena, stream->needed) = layout->outputs.items[i];
	pm_column_list_join(stream->arena, &stream->needed, stream->probe);
	pm_column_list_join(stream->arena, &stream->needed, plan->filtered);

	stream->is_eager = stream->filter == NULL && !seeks_keys(stream);
}

/* Starts from what the manifest says. */
static void
begin_stream(PmStream *stream, PmArena *parent)
{
	const PmBucket	  *bucket = stream->split->bucket;
	const PmPredicate *narrow = stream->context->narrow;
	PmPlan			  *plan = stream->split->plan;
	PmRowRange		   rows = stream->unit->rows;

	stream->arena = pm_arena_create(parent, "paimon file");
	stream->input = pm_input_create(stream->arena, bucket, stream->unit);
	stream->candidates = stream->wanted = stream->sample = stream->live =
		stream->spare = pm_rows(stream->arena);
	stream->planned = stream->decided = rows.first;
	if (pm_unit_verdict(bucket, stream->unit, plan->residual) != PM_ALL_ROWS)
		stream->filter = plan;
	choose_columns(stream);

	if (stream->shadows)
		pm_rows_add(&stream->candidates, rows.first, rows.end);
	if ((stream->split->nunits == 1 || plan->prune == plan->key_prune ||
		 pm_unit_verdict(bucket, stream->unit, plan->prune) != PM_NO_ROW) &&
		(narrow == NULL ||
		 pm_unit_verdict(bucket, stream->unit, narrow) != PM_NO_ROW))
		pm_rows_add(&stream->wanted, rows.first, rows.end);
	if (stream->context->sample_share > 0)
		choose_sample(stream);
}

/* A row that shadows must stay, whatever its other columns hold. */
static bool
prune_stream(PmStream *stream,
			 bool (*prune)(PmInput *, const PmPredicate *, PmRows *))
{
	const PmPlan *plan = stream->split->plan;
	bool done = prune(stream->input, plan->key_prune, &stream->candidates);

	if (stream->shadows)
		pm_rows_intersect(&stream->wanted, &stream->candidates);
	if (!stream->shadows || plan->prune != plan->key_prune)
		done &= prune(stream->input, plan->prune, &stream->wanted);
	return done;
}

static bool
close_if_empty(PmStream *stream)
{
	if ((stream->shadows ? stream->candidates : stream->wanted).count > 0)
		return false;
	pm_arena_delete(stream->arena);
	stream->state = PM_STREAM_CLOSED;
	return true;
}

static void
become_ready(PmStream *stream)
{
	const PmScanSpec *spec = stream->context->spec;

	if (!stream->shadows)
		pm_rows_unite(&stream->candidates, &stream->wanted);
	if (!spec->late_materialization || pm_input_is_row_oriented(stream->input))
	{
		stream->probe = stream->needed;
		stream->is_eager = true;
	}
	stream->state = PM_STREAM_READY;
}

bool
pm_stream_prepare(PmStream *stream, PmArena *parent)
{
	if (stream->state == PM_STREAM_NEW)
	{
		begin_stream(stream, parent);
		stream->state = PM_STREAM_INDEXES;
	}
	if (stream->state == PM_STREAM_INDEXES)
	{
		if (!prune_stream(stream, pm_input_prune_by_index))
			return false;
		stream->context->spec->counters->global_index_hits +=
			pm_input_has_used_global_index(stream->input);
		if (close_if_empty(stream))
			return true;
		stream->state = PM_STREAM_FOOTERS;
	}
	if (stream->state == PM_STREAM_FOOTERS)
	{
		bool is_lookup;

		if (!pm_input_open(stream->input, stream->needed) ||
			!prune_stream(stream, pm_input_prune))
			return false;
		if (!stream->split->is_later_piece)
			stream->context->spec->counters->files_read +=
				pm_input_files(stream->input);
		is_lookup = seeks_keys(stream) || pm_stream_use_index(stream);
		if (close_if_empty(stream))
			return true;
		become_ready(stream);
		if (is_lookup)
			pm_stream_fill_cache(stream);
	}
	return true;
}

static int64_t
first_row_from(const PmRows *rows, int64_t row)
{
	int at = pm_rows_find(rows, row);

	return at < rows->count ? pm_max(row, rows->items[at].first) : -1;
}

int64_t
pm_stream_next_candidate(const PmStream *stream)
{
	return stream->state == PM_STREAM_CLOSED
			   ? -1
			   : first_row_from(&stream->candidates, stream->decided);
}

/* How many candidates it is worth looking at ahead of the caller. */
static int64_t
probe_pace(const PmStream *stream)
{
	const PmStreamContext *context = stream->context;

	if (context->rows_wanted == 0 ||
		(stream->is_eager && stream->filter == NULL))
		return pm_min(pm_stream_pace(context), HORIZON_ROWS);
	return pm_min(pm_max(pm_max(context->rows_wanted, FIRST_PROBE_ROWS),
						 4 * context->rows_examined),
				  HORIZON_ROWS);
}

static bool
plan_rows(PmStream *stream, int64_t first, int64_t end)
{
	PmRows *rows = &stream->spare;
	bool	done;

	rows->count = 0;
	pm_rows_add_within(rows, &stream->candidates, first, end);
	done = pm_input_plan(stream->input, stream->probe, rows);
	if (stream->is_eager)
	{
		rows->count = 0;
		pm_rows_add_within(rows, &stream->wanted, first, end);
		done &= pm_input_plan(stream->input,
							  stream->split->bucket->layout->outputs, rows);
	}
	return done;
}

void
pm_stream_plan_probe(PmStream *stream)
{
	PmIo   *io = stream->split->bucket->layout->io;
	int64_t front = pm_stream_next_candidate(stream);
	int64_t pace = probe_pace(stream);
	int64_t row;

	if (front < 0 || stream->planned - front > pace / 2)
		return;
	row = first_row_from(&stream->candidates, pm_max(stream->planned, front));

	/* Without room, only rows that are about to be needed are asked for. */
	while (row >= 0 && row < front + pace &&
		   (pm_io_has_room(io) || row < front + STRIDE_ROWS))
	{
		int64_t end = pm_min(row + STRIDE_ROWS, front + pace);

		if (!plan_rows(stream, row, end))
			break;
		stream->planned = end;
		row = first_row_from(&stream->candidates, end);
		if (pm_input_noted(stream->input) >= REPORT_BYTES)
			pm_input_report(stream->input);
	}
	if (row < 0)
		stream->planned = INT64_MAX;
	pm_input_report(stream->input);
}

void
pm_stream_undeleted(const PmStream *stream, PmRowRange range, PmRows *out)
{
	const PmRows *candidates = &stream->candidates;

	for (int at = pm_rows_find(candidates, range.first);
		 at < candidates->count && candidates->items[at].first < range.end;
		 at++)
	{
		PmRowRange part = {pm_max(range.first, candidates->items[at].first),
						   pm_min(range.end, candidates->items[at].end)};

		if (stream->winners != NULL)
			pm_rows_add_within(out, stream->winners, part.first, part.end);
		else
			pm_input_keep(stream->input, part, out);
	}
}

static void
finish_deciding(PmStream *stream, int64_t end)
{
	stream->context->rows_examined += end - pm_stream_next_candidate(stream);
	stream->decided = end;

	/* This only saves work, so it does not matter if it has to wait. */
	if (stream->context->narrow != NULL)
		pm_input_prune(stream->input, stream->context->narrow, &stream->live);
}

void
pm_stream_decide(PmStream *stream, const PmRows *live, int64_t end)
{
	const PmRows *wanted = &stream->wanted;

	pm_assert(!pm_stream_has_live(stream));
	stream->live.count = stream->next_live = 0;
	for (int at = pm_rows_find(wanted, stream->decided);
		 at < wanted->count && wanted->items[at].first < end; at++)
		pm_rows_add_within(&stream->live, live, wanted->items[at].first,
						   wanted->items[at].end);
	finish_deciding(stream, end);
}

void
pm_stream_feed(PmStream *stream)
{
	int64_t first = pm_stream_next_candidate(stream);
	int64_t end = pm_min(first + pm_min(probe_pace(stream), STRIDE_ROWS),
						 stream->unit->rows.end);

	stream->live.count = stream->next_live = 0;
	pm_stream_undeleted(stream, (PmRowRange){first, end}, &stream->live);
	finish_deciding(stream, end);
}
