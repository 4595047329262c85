/*
 * materialize.c
 *		The second half of a stream: the filter, and late materialization.
 *
 * The probe reads only the filter's columns, and queues the rows that pass.
 * Their payload is reported to the read-ahead cache then, and decoded only when
 * the caller gets to them.
 */
#include "scan/read/stream.h"

/* Passed rows this close count as one range when their pages are planned. */
#define CLOSE_ROWS 128

/* A selection of more rows than this is delivered from its own first row. */
#define MANY_ROWS 64

/* A batch with fewer than a row in this many selected is made dense. */
#define SPARSE_ROWS 3

static PmLayout *
layout_of(const PmStream *stream)
{
	return stream->split->bucket->layout;
}

static PmSelection
select_live(const PmStream *stream, PmRowRange span, uint16_t *rows)
{
	const PmRowRange *range = &stream->live.items[stream->next_live];
	int				  count = stream->live.count - stream->next_live;

	if (count == 1 || range[1].first >= span.end)
		return (PmSelection){(int) (pm_min(range->end, span.end) - span.first),
							 NULL};
	return (PmSelection){
		pm_select_ranges(range, count, span.first, span.end, rows), rows};
}

static void
consume_live(PmStream *stream, int64_t end)
{
	stream->next_live = pm_rows_find(&stream->live, end);
	if (pm_stream_has_live(stream))
	{
		PmRowRange *range = &stream->live.items[stream->next_live];

		range->first = pm_max(range->first, end);
	}
}

static void
queue_passed(PmStream *stream, int64_t first, PmSelection selection)
{
	size_t size = selection.count * sizeof(uint16_t);

	/* The delivered are dropped when they are half of all. */
	if (stream->next_passed > 0 &&
		stream->next_passed >= pm_stream_queued(stream))
	{
		memmove(stream->passed.items,
				stream->passed.items + stream->next_passed,
				pm_stream_queued(stream) * sizeof(PmPassedRows));
		stream->passed.count -= stream->next_passed;
		stream->next_unreported =
			pm_max(stream->next_unreported - stream->next_passed, 0);
		stream->next_passed = 0;
	}
	if (selection.rows != NULL)
		selection.rows =
			memcpy(pm_alloc(stream->arena, size), selection.rows, size);
	*PM_PUSH(stream->arena, stream->passed) = (PmPassedRows){first, selection};
	stream->queued_rows += selection.count;
	stream->rows_passed += selection.count;
}

bool
pm_stream_filter(PmStream *stream)
{
	int64_t		first = stream->live.items[stream->next_live].first;
	PmRowRange	span = {first, first + PM_BATCH_ROWS};
	int64_t		pace = pm_stream_pace(stream->context);
	PmSelection selection;

	if (stream->filter != NULL &&
		!pm_input_load(stream->input, stream->probe, first, &span))
		return false;
	selection = select_live(stream, span, stream->context->rows);
	if (stream->filter != NULL &&
		!pm_input_filter(stream->input, stream->filter, first, &selection))
		return false;
	if (selection.count > pace)
	{
		selection.count = (int) pace;
		span.end = first + pm_selection_span(selection);
	}
	if (selection.count > 0)
		queue_passed(stream, first, selection);
	consume_live(stream, span.end);
	return true;
}

static void
add_passed_rows(const PmPassedRows *passed, PmRows *rows)
{
	const uint16_t *selected = passed->selection.rows;
	int				count = passed->selection.count;

	if (selected == NULL)
		pm_rows_add(rows, passed->first, passed->first + count);
	for (int first = 0, last = 0; selected != NULL && first < count;
		 first = ++last)
	{
		/*
		 * The rows ascend, so many can be passed at once where they are dense.
		 */
		for (int step = 16; step > 0; step /= 4)
			while (last + step < count &&
				   selected[last + step] - selected[last] <= CLOSE_ROWS)
				last += step;
		pm_rows_add(rows, passed->first + selected[first],
					passed->first + selected[last] + 1);
	}
}

void
pm_stream_plan_payload(PmStream *stream)
{
	int first = pm_max(stream->next_unreported, stream->next_passed);

	if (stream->is_eager || layout_of(stream)->outputs.count == 0 ||
		first == stream->passed.count)
		return;
	stream->spare.count = 0;
	for (int i = first; i < stream->passed.count; i++)
		add_passed_rows(&stream->passed.items[i], &stream->spare);
	if (pm_input_plan(stream->input, layout_of(stream)->outputs,
					  &stream->spare))
		stream->next_unreported = stream->passed.count;
	pm_input_report(stream->input);
}

/*
 * The selection's rows from number "from" on that lie in the span, counted from
 * its start.
 */
static PmSelection
cut_passed(const PmPassedRows *passed, int from, PmRowRange span,
		   uint16_t *room)
{
	const uint16_t *rows = passed->selection.rows;
	int				shift = (int) (span.first - passed->first);
	int				end = (int) (span.end - passed->first);
	int				to = passed->selection.count;

	if (rows == NULL)
		return (PmSelection){pm_min(to, end) - from, NULL};
	for (int step = PM_BATCH_ROWS / 2; step > 0; step /= 2)
		if (to - step > from && rows[to - step] >= end)
			to -= step;
	if (rows[to - 1] - shift == to - from - 1)
		return (PmSelection){to - from, NULL};
	if (shift == 0)
		return (PmSelection){to - from, rows + from};
	for (int i = from; i < to; i++)
		room[i - from] = (uint16_t) (rows[i] - shift);
	return (PmSelection){to - from, room};
}

static bool
make_batch(PmStream *stream, int64_t first, PmSelection selection)
{
	PmLayout *layout = layout_of(stream);
	PmBatch	 *batch = &stream->context->batch;

	pm_assert(selection.count > 0 && pm_selection_is_valid(selection));
	*batch = (PmBatch){selection, layout->vectors, pm_input_path(stream->input),
					   first};
	if (selection.count * SPARSE_ROWS >= pm_selection_span(selection))
		return pm_input_view(stream->input, layout->outputs, first, selection,
							 layout->scratch, layout->vectors);
	batch->positions = selection.rows;
	batch->selection.rows = NULL;
	return pm_input_gather(stream->input, layout->outputs, first, selection,
						   layout->scratch, layout->vectors);
}

bool
pm_stream_deliver(PmStream *stream)
{
	PmLayout		*layout = layout_of(stream);
	PmStreamContext *context = stream->context;
	PmPassedRows	*passed = &stream->passed.items[stream->next_passed];
	int64_t			 first =
		passed->first + pm_selected(passed->selection, stream->delivered);
	bool is_dense =
		passed->selection.rows != NULL && passed->selection.count > MANY_ROWS;
	PmRowRange span = {is_dense ? passed->first : first,
					   passed->first + PM_BATCH_ROWS};
	PmSelection selection;

	if (!pm_input_load(stream->input,
					   pm_input_is_row_oriented(stream->input)
						   ? stream->needed
						   : layout->outputs,
					   first, &span))
		return false;
	selection = cut_passed(passed, stream->delivered, span, context->rows);
	if (!make_batch(stream, span.first, selection))
		return false;

	stream->queued_rows -= selection.count;
	stream->delivered += selection.count;
	if (stream->delivered == passed->selection.count)
	{
		pm_free(stream->last_rows);
		stream->last_rows = (uint16_t *) passed->selection.rows;
		stream->next_passed++;
		stream->delivered = 0;
	}
	return true;
}

/*
 * Probe pages past the last selection hold no survivor, and need not wait for
 * it.
 */
static void
release_probe_pages(PmStream *stream, int64_t unfiltered)
{
	const PmPassedRows *last = &stream->passed.items[stream->passed.count - 1];
	int64_t survivors_end = last->first + pm_selection_span(last->selection);

	for (int i = 0; i < stream->probe.count; i++)
	{
		int	 column = stream->probe.items[i];
		bool is_kept = layout_of(stream)->columns[column].source.is_output ||
					   pm_input_is_row_oriented(stream->input);

		pm_input_release_column(
			stream->input, column,
			(PmRowRange){is_kept ? survivors_end : 0, unfiltered});
	}
}

void
pm_stream_release(PmStream *stream)
{
	int64_t unfiltered = pm_stream_has_live(stream)
							 ? stream->live.items[stream->next_live].first
							 : pm_stream_next_candidate(stream);

	if (pm_stream_queued(stream) > 0)
	{
		const PmPassedRows *next = &stream->passed.items[stream->next_passed];

		pm_input_release(stream->input,
						 next->first +
							 pm_selected(next->selection, stream->delivered));
		release_probe_pages(stream, unfiltered < 0 ? INT64_MAX : unfiltered);
	}
	else if (unfiltered >= 0)
		pm_input_release(stream->input, unfiltered);
	else
	{
		pm_stream_build_index(stream);
		pm_arena_delete(stream->arena);
		stream->state = PM_STREAM_CLOSED;
	}
}
