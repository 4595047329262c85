/*
 * file_cursor.c
 *		Reads every row of one file in order, for rewriting it.
 *
 * A scan merges and filters, and hides sequence numbers and retractions.  A
 * rewrite needs the records as they are, and keeps them out of the page cache.
 */
#include "write/data/file_cursor.h"

#include "base/host.h"

/* The byte ranges of this many rows are requested at a time. */
#define ROWS_AHEAD (64 * PM_BATCH_ROWS)

typedef struct Cursor
{
	PmFileCursor batch; /* first, so that one can be cast to the other */
	PmArena		*arena;
	PmIo		*io;
	PmReader	*reader;
	int64_t		 row_count; /* or -1 */
	int64_t		 requested; /* rows up to here have been */
	int			 ncolumns;
	PmColumn   **sources;
} Cursor;

static PmColumn *
open_column(const Cursor *cursor, const PmCursorColumn *column)
{
	int depth = 0;

	while (depth < PM_CURSOR_DEPTH && column->path[depth] != NULL)
		depth++;
	return depth > 0 ? pm_reader_column(cursor->reader, column->path, depth,
										column->type)
					 : NULL;
}

PmFileCursor *
pm_file_cursor_open(PmArena *arena, PmIo *io, const PmReaderFile *file,
					const PmCursorColumn *columns, int ncolumns)
{
	PmReadOptions  options = {.writer_time_zone = "UTC"};
	PmReadContext *context = pm_read_context_create(arena, io, &options);
	Cursor		  *cursor = pm_new(arena, Cursor);
	uint8_t		  *all_null = pm_alloc(arena, PM_BATCH_ROWS);

	cursor->arena = arena;
	cursor->io = io;
	cursor->row_count = file->row_count;
	cursor->ncolumns = ncolumns;
	cursor->sources = pm_new_array(arena, PmColumn *, ncolumns);
	cursor->batch.columns = pm_new_array(arena, PmVector, ncolumns);
	cursor->reader = pm_reader_create(pm_arena_create(arena, "paimon reader"),
									  context, file);
	while (!pm_reader_open(cursor->reader))
		pm_io_wait(io);

	memset(all_null, 1, PM_BATCH_ROWS);
	for (int i = 0; i < ncolumns; i++)
	{
		cursor->sources[i] = open_column(cursor, &columns[i]);
		cursor->batch.columns[i].nulls = all_null;
	}
	return &cursor->batch;
}

static void
request_ahead(Cursor *cursor)
{
	PmRows rows = pm_rows(cursor->arena);

	pm_rows_add(&rows, cursor->requested,
				pm_min(cursor->requested + ROWS_AHEAD, cursor->row_count));
	cursor->requested += ROWS_AHEAD;
	for (int i = 0; i < cursor->ncolumns; i++)
		while (cursor->sources[i] && !pm_column_plan(cursor->sources[i], &rows))
			pm_io_wait(cursor->io);
	pm_reader_report(cursor->reader);
	pm_rows_free(&rows);
}

/* Sets a column, and shortens the batch to what its page holds. */
static void
load_column(Cursor *cursor, int number)
{
	PmFileCursor *batch = &cursor->batch;
	const PmPage *page;

	while (!(page = pm_column_page(cursor->sources[number], batch->position)))
		pm_io_wait(cursor->io);
	if (page->end_row <= pm_max(batch->position, page->first_row))
	{
		batch->count = 0;
		return;
	}
	batch->count = (int) pm_min(batch->count, page->end_row - batch->position);
	batch->columns[number] = pm_vector_skip(
		&page->vector, (int) (batch->position - page->first_row));
}

bool
pm_file_cursor_next(PmFileCursor *batch)
{
	Cursor *cursor = (Cursor *) batch;
	bool	has_source = false;

	pm_check_interrupts();
	batch->position += batch->count;
	batch->count = PM_BATCH_ROWS;
	if (cursor->row_count >= 0)
		batch->count =
			(int) pm_min(PM_BATCH_ROWS, cursor->row_count - batch->position);
	pm_reader_release(cursor->reader, batch->position);
	if (cursor->requested <= batch->position &&
		cursor->requested < cursor->row_count)
		request_ahead(cursor);

	for (int i = 0; i < cursor->ncolumns && batch->count > 0; i++)
	{
		if (cursor->sources[i] == NULL)
			continue;
		has_source = true;
		load_column(cursor, i);
	}
	if (cursor->row_count < 0)
		pm_check(has_source, "it has none of the expected fields");
	else
		pm_check(batch->count > 0 || batch->position == cursor->row_count,
				 "it has fewer rows than its manifest says");
	return batch->count > 0;
}
