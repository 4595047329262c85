/*
 * scan_leaf.c
 *		The operator that reads a Paimon table.
 *
 * A file that an aggregate can take from its statistics becomes a few rows with
 * weights.  Its values are the file's least, with one more row, of no weight,
 * for the greatest.  The rows divide the file wherever a column's NULLs begin,
 * as if those all came last.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "utils/memutils.h"

#include "exec/row_store.h"
#include "postgres/executor/narrowing.h"
#include "postgres/executor/team.h"
#include "postgres/host.h"

/* Summaries are put aside until the scan returns, up to this many rows. */
#define MAX_SUMMARY_ROWS (256 * PM_BATCH_ROWS)

/* What a summary tells of a column. */
typedef struct Facts
{
	int64	values; /* that are not NULL */
	PmValue least;
	PmValue most;
} Facts;

typedef struct ScanLeaf
{
	PmOperator			op;
	PaimonScanLeafSpec	spec;
	PaimonStoredReader *readers;
	bool				has_readers;
	PaimonNarrower	   *narrower;
	MemoryContext		converted; /* for what making Datums allocates */
	int					slot;	   /* of the splits, if they are divided */
	bool				has_started;
	bool				is_exhausted;

	Facts	  *facts;
	PmBuilder *stand_ins; /* one file's rows as stored, and their weights */
	PmRowStore summaries;
	int		   summaries_given;

	PmBuffer  selected;
	PmBuffer  rows;
	PmVector *vectors;
	PmChunk	  chunk;
} ScanLeaf;

static void
create_readers(ScanLeaf *leaf)
{
	MemoryContext caller;

	if (leaf->has_readers)
		return;
	caller = MemoryContextSwitchTo(paimon_context(leaf->op.executor->arena));
	for (int i = 0; i < leaf->spec.ncolumns; i++)
		paimon_stored_reader_init(&leaf->readers[i], leaf->op.executor->arena,
								  paimon_source_column(leaf->spec.source, i));
	leaf->has_readers = true;
	MemoryContextSwitchTo(caller);
}

static bool
learn_facts(ScanLeaf *leaf, const PmSummary *summary, int column)
{
	const PaimonColumn *read = leaf->readers[column].column;
	PaimonSummaryNeed	need = leaf->spec.needs[column];
	Facts			   *facts = &leaf->facts[column];
	PmStats				stats;
	bool				exact;

	if (!summary->stats(summary, column, &stats, &exact) ||
		stats.null_count < 0)
		return false;
	*facts =
		(Facts){summary->row_count - stats.null_count, stats.min, stats.max};
	if (facts->values == 0 || need == PAIMON_NEEDS_NULL_COUNT)
		return true;
	if (!exact || stats.floats || stats.min.is_null || stats.max.is_null)
		return false;
	if (need == PAIMON_NEEDS_EXTREMES)
		return read->is_faithful;
	return stats.null_count == 0 &&
		   pm_value_compare(pm_type_storage(read->source.type), &stats.min,
							&stats.max) == 0;
}

/* Adds a row for the file's rows from number "first" up to "end". */
static void
add_stand_in(ScanLeaf *leaf, int64 first, int64 end)
{
	PmValue weight = pm_number_value(end - first);

	for (int i = 0; i < leaf->spec.ncolumns; i++)
	{
		const Facts *facts = &leaf->facts[i];
		PmValue		 value = first < end ? facts->least : facts->most;

		if (leaf->spec.needs[i] == PAIMON_NEEDS_NULL_COUNT)
			value = (PmValue){0};
		pm_builder_add(&leaf->stand_ins[i],
					   first < facts->values ? &value : &PM_NULL);
	}
	pm_builder_add(&leaf->stand_ins[leaf->spec.ncolumns], &weight);
}

static void
list_stand_ins(ScanLeaf *leaf, int64 rows)
{
	int ncolumns = leaf->spec.ncolumns;

	for (int i = 0; i < ncolumns; i++)
		pm_builder_reset(
			&leaf->stand_ins[i],
			leaf->spec.needs[i] == PAIMON_NEEDS_NULL_COUNT
				? pm_least_storage(leaf->op.types[i])
				: pm_type_storage(leaf->readers[i].column->source.type));
	pm_builder_reset(&leaf->stand_ins[ncolumns], PM_STORAGE_INT64);
	for (int64 first = 0, end; first < rows; first = end)
	{
		end = rows;
		for (int i = 0; i < ncolumns; i++)
			if (leaf->facts[i].values > first)
				end = Min(end, leaf->facts[i].values);
		add_stand_in(leaf, first, end);
	}
	if (ncolumns > 0)
		add_stand_in(leaf, 0, 0);
}

static bool
takes_summary(void *argument, const PmSummary *summary)
{
	ScanLeaf	 *leaf = argument;
	int			  ncolumns = leaf->spec.ncolumns;
	int			  count;
	MemoryContext caller;

	if (summary->row_count == 0 || leaf->summaries.count > MAX_SUMMARY_ROWS)
		return summary->row_count == 0;
	for (int i = 0; i < ncolumns; i++)
		if (!learn_facts(leaf, summary, i))
			return false;
	list_stand_ins(leaf, summary->row_count);

	count = leaf->stand_ins[ncolumns].count;
	caller = MemoryContextSwitchTo(leaf->converted);
	for (int i = 0; i <= ncolumns; i++)
	{
		leaf->vectors[i] = pm_builder_vector(&leaf->stand_ins[i]);
		if (i < ncolumns && leaf->spec.needs[i] != PAIMON_NEEDS_NULL_COUNT)
			leaf->vectors[i] = paimon_read_stored(
				&leaf->readers[i], &leaf->vectors[i], NULL, count, NULL);
	}
	MemoryContextSwitchTo(caller);
	pm_row_store_append(&leaf->summaries, leaf->vectors, NULL, count);
	MemoryContextReset(leaf->converted);
	return true;
}

static const PmChunk *
give_summaries(ScanLeaf *leaf)
{
	if (leaf->summaries_given == leaf->summaries.count)
	{
		leaf->summaries_given = 0;
		if (leaf->summaries.count > 0)
			pm_row_store_reset(&leaf->summaries);
		return NULL;
	}
	leaf->chunk = pm_row_store_chunk(&leaf->summaries, leaf->summaries_given,
									 leaf->vectors);
	leaf->summaries_given += leaf->chunk.count;
	return &leaf->chunk;
}

static void
read_columns(ScanLeaf *leaf, const PmBatch *batch, const uint32 *rows,
			 int count)
{
	MemoryContext caller = MemoryContextSwitchTo(leaf->converted);

	for (int i = 0; i < leaf->spec.ncolumns; i++)
		leaf->vectors[i] = paimon_read_stored(
			&leaf->readers[i], &batch->columns[i], rows, count, batch->path);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(leaf->converted);
}

/* Returns the number of rows that are left, which may be none. */
static int
read_batch(ScanLeaf *leaf, const PmBatch *batch)
{
	PmSelection selection = paimon_narrower_select(
		leaf->narrower, batch,
		pm_room(&leaf->selected, batch->selection.count, sizeof(uint16)));
	int		count = selection.count;
	uint32 *rows = NULL;

	if (selection.rows != NULL)
	{
		rows = pm_room(&leaf->rows, count, sizeof(uint32));
		pm_widen_rows(selection.rows, count, rows);
	}
	if (count > 0)
		read_columns(leaf, batch, rows, count);
	if (leaf->spec.needs != NULL)
		leaf->vectors[leaf->spec.ncolumns] = pm_boolean_vector(true);
	return count;
}

static int64_t
claim_split(void *argument)
{
	ScanLeaf *leaf = argument;
	PmTeam	 *team = leaf->op.executor->team;

	return team->claim(team, leaf->slot);
}

/*
 * Members that are narrowed in different ways would list different splits.
 * That is rare, and those that differ from the first leave the scan to the
 * others.
 */
static void
start_reading(ScanLeaf *leaf)
{
	const PmPredicate *narrowed;

	create_readers(leaf);
	narrowed = paimon_narrower_start(leaf->narrower);
	leaf->has_started = true;
	leaf->is_exhausted =
		leaf->spec.is_divided &&
		!paimon_team_agrees(leaf->op.executor->team, leaf->slot,
							paimon_narrower_hash(leaf->narrower));
	if (!leaf->is_exhausted)
		paimon_source_start(leaf->spec.source, narrowed,
							leaf->spec.rows_wanted);
}

static const PmChunk *
scan_leaf_next(PmOperator *op)
{
	ScanLeaf	  *leaf = (ScanLeaf *) op;
	const PmChunk *summaries;

	paimon_team_poll(op->executor->team);
	if (!leaf->has_started)
		start_reading(leaf);
	while ((summaries = give_summaries(leaf)) == NULL && !leaf->is_exhausted)
	{
		const PmBatch *batch = paimon_source_next(leaf->spec.source);

		leaf->is_exhausted = batch == NULL;
		if (batch != NULL && (leaf->chunk.count = read_batch(leaf, batch)) > 0)
		{
			leaf->chunk.columns = leaf->vectors;
			return &leaf->chunk;
		}
	}
	return summaries;
}

static void
scan_leaf_rewind(PmOperator *op)
{
	ScanLeaf *leaf = (ScanLeaf *) op;

	leaf->has_started = leaf->is_exhausted = false;
	leaf->summaries_given = leaf->summaries.count;
}

static void
scan_leaf_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	ScanLeaf *leaf = (ScanLeaf *) op;

	if (leaf->is_exhausted)
		return;
	create_readers(leaf);
	paimon_narrower_add(leaf->narrower, narrowing);
}

PmOperator *
paimon_scan_leaf(PmExecutor *executor, const PaimonScanLeafSpec *spec)
{
	static const PmOperatorMethods methods = {scan_leaf_next, scan_leaf_rewind,
											  scan_leaf_narrow};
	ScanLeaf					  *leaf =
		pm_operator_create(executor, &methods, sizeof(ScanLeaf), 0, NULL);
	PmArena *arena = executor->arena;

	leaf->spec = *spec;
	leaf->op.ncolumns = spec->ncolumns + (spec->needs != NULL);
	leaf->op.types = spec->types;
	if (spec->is_divided)
	{
		pm_set_divided(&leaf->op);
		leaf->slot = pm_new_slot(executor);
		paimon_source_divide(spec->source, claim_split, leaf);
	}
	leaf->readers = pm_new_array(arena, PaimonStoredReader, spec->ncolumns);
	leaf->narrower = paimon_narrower_create(spec, leaf->readers);
	leaf->converted = AllocSetContextCreate(
		CurrentMemoryContext, "paimon_fdw values", ALLOCSET_DEFAULT_SIZES);
	leaf->selected = leaf->rows = pm_buffer(arena);
	leaf->vectors = pm_new_array(arena, PmVector, leaf->op.ncolumns);
	if (spec->needs != NULL)
	{
		leaf->facts = pm_new_array(arena, Facts, spec->ncolumns);
		leaf->stand_ins = pm_rooms_create(arena, leaf->op.ncolumns);
		pm_row_store_init(&leaf->summaries, arena, leaf->op.ncolumns,
						  spec->types);
		paimon_source_offer_summaries(spec->source, takes_summary, leaf);
	}
	return &leaf->op;
}
