/*
 * window.c
 *		The window operator: gathers whole partitions, and gives their rows.
 */
#include "exec/sort/order.h"
#include "exec/window/functions.h"
#include "exec/window/segments.h"

/* Gives the rows that a window holds, and then the rest of its input. */
typedef struct Remainder
{
	PmOperator	   op;
	struct Window *window;
} Remainder;

typedef struct Window
{
	PmOperator	 op;
	PmWindowSpec spec;
	PmOperator	*fallback; /* NULL until first needed */
	bool		 falls_back;

	/* The rest lies in the arena, and lasts for one run. */
	PmArena	  *arena;
	PmArena	  *results_arena;
	PmRowStore rows;
	PmRowStore spare;
	PmBuffer   is_first; /* of its partition, for each row */
	int		   complete; /* rows, of whole partitions */
	int		   given;
	PmVector  *results;
	PmVector  *outputs;
	PmChunk	   chunk;

	PmSegments *segments;  /* of a partition that is too large; or NULL */
	PmChunk		left_over; /* the rows of the input's chunk after that one */
	PmVector   *left_columns;
} Window;

static void
begin_run(Window *window)
{
	PmOperator *input = window->spec.input;
	PmArena	   *arena =
		pm_arena_create(input->executor->arena, "paimon_fdw window");

	window->arena = arena;
	window->results_arena = pm_arena_create(arena, "paimon_fdw window results");
	pm_row_store_init(&window->rows, arena, input->ncolumns, input->types);
	pm_row_store_init(&window->spare, arena, input->ncolumns, input->types);
	window->is_first = pm_buffer(arena);
	window->complete = window->given = 0;
	window->results = pm_new_array(arena, PmVector, window->spec.nfunctions);
	window->outputs = pm_new_array(arena, PmVector, window->op.ncolumns);
	window->left_columns = pm_new_array(arena, PmVector, input->ncolumns);
	window->left_over = (PmChunk){0};
}

static const PmChunk *
next_input(Window *window)
{
	if (window->left_over.count == 0)
		return pm_next(window->spec.input);
	window->chunk = window->left_over;
	window->left_over.count = 0;
	return &window->chunk;
}

/* The next rows of a large partition.  At their end it is forgotten. */
static const PmChunk *
next_segment(Window *window)
{
	const PmChunk *chunk =
		window->segments ? pm_segments_next(window->segments) : NULL;

	if (chunk == NULL && window->segments != NULL)
	{
		pm_segments_delete(window->segments);
		window->segments = NULL;
	}
	return chunk;
}

/* Keeps only the rows of the partition that is not yet complete. */
static void
drop_given_rows(Window *window)
{
	PmRowStore rest = window->spare;
	int		   count = window->rows.count - window->complete;

	if (window->complete == 0)
		return;
	if (count > 0)
	{
		pm_row_store_chunk(&window->rows, window->complete, window->outputs);
		pm_row_store_append(&rest, window->outputs, NULL, count);
	}
	pm_row_store_reset(&window->rows);
	window->spare = window->rows;
	window->rows = rest;
	memmove(window->is_first.data, window->is_first.data + window->complete,
			count);
	window->is_first.length = count;
	window->complete = window->given = 0;
}

static void
add_chunk(Window *window, const PmChunk *chunk)
{
	PmExecutor *executor = window->op.executor;
	int			before = window->rows.count;
	uint8_t	   *is_first = pm_buffer_fill(&window->is_first, 0, chunk->count);

	is_first[0] =
		before == 0 ||
		pm_compare_rows(executor, window->spec.partition, chunk->columns, 0,
						window->rows.vectors, before - 1) != 0;
	pm_flag_changes(executor, window->spec.partition, chunk->columns, NULL,
					chunk->count, is_first);
	pm_row_store_append(&window->rows, chunk->columns, NULL, chunk->count);
	for (int i = chunk->count - 1; i >= 0 && window->complete == 0; i--)
		if (is_first[i])
			window->complete = before + i;
}

static size_t
size_of_rows(const Window *window)
{
	return pm_row_store_size(&window->rows) +
		   window->rows.count *
			   (PM_WINDOW_BYTES_PER_ROW +
				window->spec.nfunctions * PM_WINDOW_BYTES_PER_FUNCTION);
}

/* How many of a chunk's first rows are of the partition that is held. */
static int
count_same_partition(const Window *window, const PmChunk *chunk)
{
	int low = 0;
	int high = chunk->count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (pm_compare_rows(window->op.executor, window->spec.partition,
							chunk->columns, middle, window->rows.vectors,
							0) == 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Takes a partition that has filled the memory.  False if the host must. */
static bool
take_large_partition(Window *window)
{
	const PmChunk *chunk;

	if (!pm_segments_suit(&window->spec))
		return false;
	pm_note_memory(&window->op.usage, size_of_rows(window));
	window->segments = pm_segments_create(
		window->arena, &window->spec, window->rows.count, &window->op.usage);
	for (int first = 0; first < window->rows.count; first += PM_BATCH_ROWS)
	{
		window->chunk =
			pm_row_store_chunk(&window->rows, first, window->outputs);
		pm_segments_add(window->segments, &window->chunk);
	}
	while (window->left_over.count == 0 &&
		   (chunk = pm_next(window->spec.input)) != NULL)
	{
		int count = count_same_partition(window, chunk);

		if (count > 0)
			pm_segments_add(window->segments,
							&(PmChunk){count, chunk->columns});
		for (int i = 0; i < window->rows.ncolumns; i++)
			window->left_columns[i] = pm_vector_skip(&chunk->columns[i], count);
		window->left_over =
			(PmChunk){chunk->count - count, window->left_columns};
	}
	pm_row_store_reset(&window->rows);
	window->is_first.length = 0;
	return pm_segments_finish(window->segments);
}

/* Computes the next whole partitions.  Returns false if the host has to. */
static bool
compute_partitions(Window *window)
{
	drop_given_rows(window);
	pm_arena_reset(window->results_arena);
	while (window->complete == 0)
	{
		const PmChunk *chunk;

		if (size_of_rows(window) > window->op.executor->hash_memory)
			return take_large_partition(window);
		if ((chunk = next_input(window)) == NULL)
		{
			window->complete = window->rows.count;
			break;
		}
		add_chunk(window, chunk);
	}
	pm_note_memory(&window->op.usage, size_of_rows(window));
	return window->complete == 0 ||
		   pm_window_compute(window->results_arena, &window->spec,
							 window->rows.vectors, window->complete,
							 window->is_first.data, window->results);
}

static const PmChunk *
remainder_next(PmOperator *op)
{
	Window		  *window = ((Remainder *) op)->window;
	const PmChunk *chunk = next_segment(window);

	if (chunk != NULL)
		return chunk;
	if (window->left_over.count > 0)
		return next_input(window);
	if (window->given == window->rows.count)
	{
		pm_arena_reset(window->arena);
		return pm_next(window->spec.input);
	}
	window->chunk =
		pm_row_store_chunk(&window->rows, window->given, window->outputs);
	window->given += window->chunk.count;
	return &window->chunk;
}

static void
fall_back(Window *window)
{
	static const PmOperatorMethods methods = {remainder_next};
	Remainder					  *remainder;

	window->falls_back = true;
	if (window->fallback != NULL)
		return;
	remainder = pm_operator_create(window->op.executor, &methods,
								   sizeof(Remainder), 0, NULL);
	remainder->op.ncolumns = window->spec.input->ncolumns;
	remainder->op.types = window->spec.input->types;
	remainder->window = window;
	window->fallback =
		window->spec.create_fallback(window->spec.argument, &remainder->op);
}

static void
window_rewind(PmOperator *op)
{
	Window *window = (Window *) op;

	if (window->falls_back)
		pm_rewind(window->fallback);
	if (window->segments != NULL)
		pm_segments_delete(window->segments);
	window->segments = NULL;
	if (window->arena != NULL)
		pm_arena_delete(window->arena);
	window->arena = NULL;
	window->falls_back = false;
}

static const PmChunk *
window_next(PmOperator *op)
{
	Window		  *window = (Window *) op;
	int			   ninputs = window->spec.input->ncolumns;
	const PmChunk *chunk;

	if (window->arena == NULL)
		begin_run(window);
	if (!window->falls_back && (chunk = next_segment(window)) != NULL)
		return chunk;
	if (!window->falls_back && window->given == window->complete &&
		!compute_partitions(window))
		fall_back(window);
	if (window->falls_back)
		return pm_next(window->fallback);
	if (window->segments != NULL)
		return next_segment(window);
	if (window->complete == 0)
	{
		window_rewind(op);
		return NULL;
	}
	window->chunk =
		pm_row_store_chunk(&window->rows, window->given, window->outputs);
	window->chunk.count =
		pm_min(window->chunk.count, window->complete - window->given);
	for (int i = 0; i < window->spec.nfunctions; i++)
		window->outputs[ninputs + i] =
			pm_vector_skip(&window->results[i], window->given);
	window->given += window->chunk.count;
	return &window->chunk;
}

PmOperator *
pm_window(const PmWindowSpec *spec)
{
	static const PmOperatorMethods methods = {window_next, window_rewind};
	PmOperator					  *input = spec->input;
	Window		*window = pm_operator_create(input->executor, &methods,
											 sizeof(Window), 1, &input);
	int			 ncolumns = input->ncolumns + spec->nfunctions;
	PmValueType *types =
		pm_new_array(input->executor->arena, PmValueType, ncolumns);

	for (int i = 0; i < ncolumns; i++)
		types[i] = i < input->ncolumns
					   ? input->types[i]
					   : spec->functions[i - input->ncolumns].type;
	window->op.ncolumns = ncolumns;
	window->op.types = types;
	pm_set_varying(&window->op);
	window->spec = *spec;
	return &window->op;
}
