/*
 * reader.c
 *		Reads the changes between two versions, as a foreign table shows them.
 *
 * Rows are compared as Datums, so that a change that the foreign table cannot
 * show is no change.  Where the scan layer has matched the rows, they pass
 * through one by one.  Otherwise they are all sorted first.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "postgres/cache/stats.h"
#include "postgres/changes/reader.h"
#include "postgres/host.h"
#include "postgres/types/datum_block.h"
#include "scan/changes.h"

struct PaimonChangeReader
{
	Oid				  relid;
	int				  ncolumns;
	PaimonColumn	**columns;
	int16			 *lengths;
	bool			 *by_value;
	PaimonDatumBlock *blocks; /* for rows that come in sequence */

	/* For a partition: its bounds, and the places of the columns they read. */
	List		*attnums;
	ExprState	*bounds;
	ExprContext *bounds_context;
	List		*bounded;

	MemoryContext  context;
	MemoryContext  row_context;
	PmChangeScan  *scan;
	PaimonRowDiff *diff; /* NULL if the scan matches the rows */
	PaimonRow	  *before;
	PaimonRow	  *after;
};

/* Are two keys the same in the foreign table just when they are in Paimon? */
static bool
shows_key_exactly(const PaimonHistory *history)
{
	for (int place = -1; (place = bms_next_member(history->key, place)) >= 0;)
	{
		const PaimonColumn *column = paimon_history_column(history, place);

		if (!column->is_faithful || column->source.replace_text ||
			paimon_holds_nanoseconds(column->source.type))
			return false;
	}
	return history->key != NULL;
}

static inline void
make_value(const PaimonChangeReader *reader, PmChangedRow stored, int place,
		   Datum *value, bool *is_null)
{
	const PaimonDatumBlock *block = &reader->blocks[place];
	const PmVector		   *vector = &stored.batch->columns[place];
	int						cell = stored.at % PAIMON_BLOCK_ROWS;
	int						row;

	if (stored.is_in_sequence && block->cells[cell] != PAIMON_CELL_DEFERRED)
	{
		*is_null = block->cells[cell] == PAIMON_CELL_NULL;
		*value = block->values[cell];
		return;
	}
	row = pm_selected(stored.batch->selection, stored.at);
	*is_null = pm_vector_is_null(vector, row);
	if (!*is_null)
		*value = paimon_vector_datum(reader->columns[place], vector, row,
									 stored.batch->path);
}

static void
fill_blocks(const PaimonChangeReader *reader, PmChangedRow first)
{
	PmSelection rows = first.batch->selection;

	for (int i = 0; i < reader->ncolumns; i++)
		paimon_fill_block(&reader->blocks[i], reader->context,
						  reader->columns[i], &first.batch->columns[i], rows,
						  first.at,
						  Min(rows.count - first.at, PAIMON_BLOCK_ROWS));
}

static bool
is_within_bounds(const PaimonChangeReader *reader, PmChangedRow stored)
{
	TupleTableSlot *slot = reader->bounds_context->ecxt_scantuple;
	ListCell	   *cell;

	foreach(cell, reader->bounded)
	{
		int index = list_nth_int(reader->attnums, lfirst_int(cell)) - 1;

		make_value(reader, stored, lfirst_int(cell), &slot->tts_values[index],
				   &slot->tts_isnull[index]);
	}
	ResetExprContext(reader->bounds_context);
	return ExecQual(reader->bounds, reader->bounds_context);
}

/* Returns NULL if the foreign table shows no such row. */
static const PaimonRow *
make_row(const PaimonChangeReader *reader, PmChangedRow stored, PaimonRow *row)
{
	if (stored.batch == NULL)
		return NULL;
	if (stored.is_in_sequence && stored.at % PAIMON_BLOCK_ROWS == 0)
		fill_blocks(reader, stored);
	if (reader->bounds != NULL && !is_within_bounds(reader, stored))
		return NULL;
	for (int i = 0; i < reader->ncolumns; i++)
		make_value(reader, stored, i, &row->values[i], &row->nulls[i]);
	return row;
}

/* Either row may be NULL. */
static bool
rows_are_equal(const PaimonChangeReader *reader, const PaimonRow *a,
			   const PaimonRow *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	for (int i = 0; i < reader->ncolumns; i++)
		if (a->nulls[i] != b->nulls[i] ||
			(!a->nulls[i] &&
			 !datum_image_eq(a->values[i], b->values[i], reader->by_value[i],
							 reader->lengths[i])))
			return false;
	return true;
}

static bool
next_from_scan(PaimonChangeReader *reader, PaimonChange *change)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->row_context);
	Oid			  outer = paimon_stats_enter(reader->relid);
	PmChangedRow  before;
	PmChangedRow  after;
	bool		  found;

	do
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(reader->row_context);
		found = pm_change_scan_next(reader->scan, &before, &after);
		if (found)
			*change = (PaimonChange){make_row(reader, before, reader->before),
									 make_row(reader, after, reader->after)};
	} while (found && rows_are_equal(reader, change->before, change->after));
	paimon_stats_leave(outer);
	MemoryContextSwitchTo(caller);
	return found;
}

static void
sort_rows(PaimonChangeReader *reader, const PaimonHistory *history)
{
	PaimonChange change;

	reader->diff = paimon_row_diff_begin(history, work_mem);
	while (next_from_scan(reader, &change))
	{
		Assert((change.before == NULL) != (change.after == NULL));
		paimon_row_diff_add(reader->diff,
							change.after ? change.after : change.before,
							change.after != NULL);
	}
}

static void
describe_columns(PaimonChangeReader *reader, const PaimonHistory *history)
{
	reader->ncolumns = list_length(history->attnums);
	reader->columns = palloc(reader->ncolumns * sizeof(PaimonColumn *));
	reader->blocks = palloc0(reader->ncolumns * sizeof(PaimonDatumBlock));
	reader->lengths = palloc(reader->ncolumns * sizeof(int16));
	reader->by_value = palloc(reader->ncolumns * sizeof(bool));
	for (int i = 0; i < reader->ncolumns; i++)
	{
		reader->columns[i] = paimon_history_column(history, i);
		get_typlenbyval(reader->columns[i]->typid, &reader->lengths[i],
						&reader->by_value[i]);
	}
	reader->before = paimon_row_create(history);
	reader->after = paimon_row_create(history);
}

static void
prepare_bounds(PaimonChangeReader *reader, const PaimonHistory *history)
{
	List	  *bounds = copyObject(history->bounds);
	Bitmapset *read = NULL;
	ListCell  *cell;

	fix_opfuncids((Node *) bounds);
	pull_varattnos((Node *) bounds, 1, &read);
	foreach(cell, history->attnums)
		if (bms_is_member(lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber,
						  read))
			reader->bounded =
				lappend_int(reader->bounded, foreach_current_index(cell));
	reader->attnums = history->attnums;
	reader->bounds = ExecInitQual(bounds, NULL);
	reader->bounds_context = CreateStandaloneExprContext();
	reader->bounds_context->ecxt_scantuple = ExecStoreAllNullTuple(
		MakeSingleTupleTableSlot(history->descriptor, &TTSOpsVirtual));
}

PaimonChangeReader *
paimon_changes_begin(const PaimonHistory *history, PaimonVersion from,
					 PaimonVersion to, bool may_stop)
{
	PmArena *arena =
		pm_arena_create(paimon_arena(CurrentMemoryContext), "paimon changes");
	MemoryContext		caller = MemoryContextSwitchTo(paimon_context(arena));
	PaimonChangeReader *reader = palloc0(sizeof(PaimonChangeReader));
	Oid					outer = paimon_stats_enter(history->binding->relid);
	PmScanSpec			spec = paimon_binding_scan_spec(
				 history->binding, history->attnums, list_length(history->attnums),
				 history->counters);

	reader->relid = history->binding->relid;
	reader->context = paimon_context(arena);
	reader->row_context = AllocSetContextCreate(
		reader->context, "paimon change", ALLOCSET_DEFAULT_SIZES);
	describe_columns(reader, history);
	if (history->bounds != NIL)
		prepare_bounds(reader, history);

	spec.table = from.table;
	reader->scan = pm_change_scan_create(arena, &spec, to.table,
										 shows_key_exactly(history),
										 may_stop ? PM_BATCH_ROWS : 0);
	paimon_stats_leave(outer);
	if (!pm_change_scan_is_matched(reader->scan))
		sort_rows(reader, history);
	MemoryContextSwitchTo(caller);
	return reader;
}

bool
paimon_changes_next(PaimonChangeReader *reader, PaimonChange *change)
{
	return reader->diff ? paimon_row_diff_next(reader->diff, change)
						: next_from_scan(reader, change);
}

void
paimon_changes_end(PaimonChangeReader *reader)
{
	if (reader->diff != NULL)
		paimon_row_diff_end(reader->diff);
	MemoryContextDelete(reader->context);
}
