/*
 * run.c
 *		Moves through the sorted rows of one file.
 */
#include "scan/merge/run.h"
#include "base/host.h"
#include "table/binary_row.h"
#include "table/bounds.h"

static PmLayout *
layout_of(const PmRun *run)
{
	return run->stream->split->bucket->layout;
}

static void
check_int_key(PmRun *run)
{
	run->has_int_key = run->width == 1 &&
					   run->key->storage == PM_STORAGE_INT64 &&
					   run->key->nulls == NULL;
}

/*
 * Sets a key that is no greater than any in the file.  ORC can return a smaller
 * value than the manifest has.  Such a column gets a lower bound, and the
 * columns after it get NULL, which sorts first.
 */
static void
start_at_min_key(PmRun *run, PmArena *arena)
{
	const PmLayout	 *layout = layout_of(run);
	const PmDataFile *file = &run->stream->unit->parts->file;
	bool			  is_exact = true;

	for (int i = 0; i < run->width; i++)
	{
		const PmType *type = pm_layout_type(layout, layout->key.items[i]);
		PmValue		  value =
			  is_exact ? pm_binary_row_field(file->min_key, i, type) : PM_NULL;
		PmBuilder builder;

		if (file->is_orc && pm_orc_may_alter(type))
		{
			value = pm_orc_lower_bound(type, value);
			is_exact = false;
		}

		pm_builder_init(&builder, arena, pm_type_storage(type));
		pm_builder_add(&builder, &value);
		run->key[i] = pm_builder_vector(&builder);
	}
	check_int_key(run);
	run->int_key = run->has_int_key ? run->key->int64s[0] : 0;
}

void
pm_run_init(PmRun *run, PmArena *arena, PmStream *stream, bool is_alone)
{
	const PmBucket		*bucket = stream->split->bucket;
	const PmLookup		*lookup = stream->split->plan->lookup;
	const PmFileDetails *details = pm_part_details(bucket, stream->unit->parts);

	run->stream = stream;
	run->bucket = stream->unit->parts->file.bucket;
	run->level = stream->unit->parts->file.level;
	run->min_sequence = details->min_sequence;
	run->max_sequence = details->max_sequence;
	run->reads_kind = pm_unit_may_retract(bucket, stream->unit);
	run->width = !is_alone ? bucket->layout->key.count
				 : lookup  ? pm_lookup_depth(lookup)
						   : 0;
	run->key = pm_new_array(arena, PmVector, run->width);
	run->rows = run->losers = pm_rows(arena);
	if (!is_alone)
		start_at_min_key(run, arena);
}

static PmBuilder *
scratch_of(PmRun *run)
{
	if (run->scratch == NULL)
		run->scratch = pm_layout_builders(run->stream->arena, layout_of(run));
	return run->scratch;
}

/* Narrows the rows to be loaded to where a key that is looked up may lie. */
static bool
skip_to_key(PmRun *run)
{
	const PmStream *stream = run->stream;
	const PmLookup *lookup = stream->split->plan->lookup;
	PmColumnList	leading = {layout_of(run)->key.items, 1};
	const PmPage   *page;

	if (lookup == NULL)
		return true;
	if (!pm_input_load(stream->input, leading, run->loaded.first, &run->loaded))
		return false;
	page = pm_input_page(stream->input, leading.items[0]);
	return page == NULL || !page->is_encoded ||
		   pm_lookup_skip(lookup, page, stream->unit->rows.end,
						  &scratch_of(run)[leading.items[0]], &run->loaded);
}

/* A column that must be unpacked or converted is loaded a batch at a time. */
static bool
view_columns(PmRun *run, PmColumnList columns)
{
	const PmLayout *layout = layout_of(run);
	PmInput		   *input = run->stream->input;
	int64_t			first = run->loaded.first;

	if (!pm_input_load(input, columns, first, &run->loaded))
		return false;
	for (int i = 0; i < columns.count; i++)
		if (!pm_input_is_in_place(input, columns.items[i]))
			run->loaded.end = pm_min(run->loaded.end, first + PM_BATCH_ROWS);
	if (!pm_input_view(input, columns, first,
					   (PmSelection){(int) (run->loaded.end - first), NULL},
					   scratch_of(run), run->columns))
		return false;
	for (int i = 0; i < run->width; i++)
		run->key[i] = run->columns[layout->key.items[i]];
	check_int_key(run);
	return true;
}

static void
find_rows(PmRun *run)
{
	const PmLookup *lookup = run->stream->split->plan->lookup;
	PmRows		   *found = &run->losers;

	run->rows.count = found->count = 0;
	if (lookup != NULL)
		pm_lookup_search(lookup, run->key, run->loaded.first, run->loaded,
						 found);
	else
		pm_rows_add(found, run->loaded.first, run->loaded.end);
	for (int i = 0; i < found->count; i++)
		pm_stream_undeleted(run->stream, found->items[i], &run->rows);
	found->count = 0;
}

/* Searches first, so that a page without a wanted key loads nothing else. */
static bool
load_rows(PmRun *run)
{
	PmStream	*stream = run->stream;
	PmColumnList key = {layout_of(run)->key.items, run->width};

	run->rows.count = run->losers.count = 0;
	if (!skip_to_key(run))
		return false;
	if (run->loaded.first == run->loaded.end)
		return true;
	if (stream->split->plan->lookup != NULL && stream->keyed.count > key.count)
	{
		if (!view_columns(run, key))
			return false;
		find_rows(run);
		if (run->rows.count == 0)
			return true;
	}
	if (!view_columns(run, stream->keyed))
		return false;
	find_rows(run);
	return true;
}

bool
pm_run_load(PmRun *run, PmArena *arena)
{
	PmStream	   *stream = run->stream;
	const PmLayout *layout = layout_of(run);
	bool			all_at_once = pm_input_is_row_oriented(stream->input) ||
					   !stream->context->spec->late_materialization;

	if (run->columns == NULL)
		run->columns = pm_new_array(arena, PmVector, layout->ncolumns);
	run->loaded =
		(PmRowRange){pm_stream_next_candidate(stream), stream->unit->rows.end};
	if ((all_at_once && !pm_input_load(stream->input, stream->probe,
									   run->loaded.first, &run->loaded)) ||
		!load_rows(run))
		return false;

	if (layout->engine != NULL && run->fields == NULL)
		run->fields =
			pm_new_array(arena, PmVector, layout->table->schema->row->nfields);
	for (int i = 0; i < layout->combined.count; i++)
	{
		int column = layout->combined.items[i];

		run->fields[layout->columns[column].source.positions[0]] =
			run->columns[column];
	}
	pm_assert(run->loaded.first <= run->loaded.end);
	run->is_open = true;
	run->range = 0;
	return true;
}

PmRowKind
pm_run_kind(const PmRun *run, int slot)
{
	int64_t kind;

	if (!run->reads_kind)
		return PM_INSERT;
	kind = run->columns[layout_of(run)->value_kind].int64s[slot];
	if (kind < PM_INSERT || kind > PM_DELETE)
		pm_error(PM_ERROR_CORRUPT,
				 "file \"%s\" is damaged: a row is of an unknown kind",
				 pm_input_path(run->stream->input));
	return (PmRowKind) kind;
}

static void
find_retractions(const PmRun *run, PmRows *out)
{
	const int64_t *kinds = run->columns[layout_of(run)->value_kind].int64s;
	int64_t		   base = run->loaded.first;

	for (int i = 0; i < run->rows.count; i++)
		for (int64_t row = run->rows.items[i].first;
			 row < run->rows.items[i].end; row++)
			if ((kinds[row - base] & ~(int64_t) PM_UPDATE_AFTER) != 0 &&
				pm_is_retraction(pm_run_kind(run, (int) (row - base))))
				pm_rows_add(out, row, row + 1);
}

const PmRows *
pm_run_finish(PmRun *run)
{
	pm_assert(run->is_open);
	if (run->stream->context->spec->in_key_order)
		run->rows.count = 0; /* they were copied as the merge passed them */
	if (run->losers.count > 0)
		pm_rows_subtract(&run->rows, &run->losers);
	run->losers.count = 0;
	if (run->reads_kind && run->rows.count > 0)
		find_retractions(run, &run->losers);
	if (run->losers.count > 0)
		pm_rows_subtract(&run->rows, &run->losers);
	pm_stream_decide(run->stream, &run->rows, run->loaded.end);
	return &run->rows;
}

bool
pm_run_seek(PmRun *run, const PmRun *other)
{
	int low = run->at + 1;
	int high = (int) (run->loaded.end - run->loaded.first);
	int length = 1;

	/*
	 * After a key lookup the rows are sparse, so the next one often suffices.
	 */
	if (!pm_run_move(run, low))
		return false;
	if (pm_run_compare(run, other) >= 0)
		return true;
	low = run->at + 1;
	if (run->has_int_key && other->has_int_key)
		return pm_run_move(
			run, pm_gallop(run->key->int64s, low, high, other->int_key));

	while (length <= high - low &&
		   pm_run_compare_slot(run, low + length - 1, other) < 0)
	{
		low += length;
		length *= 2;
	}
	high = pm_min(high, low + length - 1);
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (pm_run_compare_slot(run, middle, other) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return pm_run_move(run, low);
}
