/*
 * analyze.c
 *		ANALYZE of a foreign table.
 *
 * As for a heap, the sample is taken in two stages: the scan reads stretches
 * of rows from all over the table, and a reservoir chooses among their rows.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/htup_details.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sampling.h"

#include "postgres/commands/analyze.h"
#include "postgres/expr/partition_bounds.h"
#include "postgres/expr/qual.h"
#include "postgres/plan/estimate.h"
#include "postgres/host.h"
#include "postgres/node/statement.h"

/* The rows read for each one in the sample. */
#define OVERSAMPLING 30

/* Up to this many rows are counted; beyond it, the manifests are believed. */
#define MAX_ROWS_COUNTED 100e6

/* However wide the rows are, the sample has this many. */
#define LEAST_SAMPLE_ROWS 100

/* A scan of the rows within a partition's bounds, or of all if it is none. */
typedef struct BoundedScan
{
	PaimonEvaluator	   evaluator;
	PmScanSpec		   spec;
	int				  *numbers; /* the scan's column of each attribute */
	const PmPredicate *predicate;

	/* The bounds that the reader cannot decide, if any, and what they read. */
	PaimonExpr recheck;
	List	  *rechecked;
} BoundedScan;

typedef struct Sample
{
	TupleDesc		   descriptor;
	PaimonBinding	  *binding;
	List			  *attnums;
	MemoryContext	   row_context;
	ReservoirStateData reservoir;
	HeapTuple		  *rows;
	int				   count;
	int				   capacity;
	double			   seen;
	double			   to_skip; /* negative until drawn */
} Sample;

/* The listed attributes are the first columns of its batches. */
static BoundedScan *
bounded_scan(PaimonBinding *binding, List *attnums, List *bounds,
			 PmScanCounters *counters)
{
	MemoryContext caller = MemoryContextSwitchTo(binding->context);
	BoundedScan	 *scan = palloc0(sizeof(BoundedScan));
	List		 *inexact = NIL;
	ListCell	 *cell;

	attnums = paimon_append_attributes(list_copy(attnums), (Node *) bounds,
									   PAIMON_VARNO);
	scan->evaluator.binding = binding;
	scan->spec = paimon_binding_scan_spec(binding, attnums,
										  list_length(attnums), counters);
	scan->numbers = palloc0(binding->natts * sizeof(int));
	foreach(cell, attnums)
		scan->numbers[lfirst_int(cell) - 1] = foreach_current_index(cell);

	scan->predicate = pm_constant(true);
	foreach(cell, bounds)
	{
		PaimonTest *test =
			paimon_parse_clause(binding, PAIMON_VARNO, lfirst(cell));

		scan->predicate = pm_and2(
			paimon_arena(binding->context), scan->predicate,
			paimon_test_predicate(&scan->evaluator, scan->numbers, test));
		if (test->inexact != NULL)
			inexact = lappend(inexact, lfirst(cell));
	}
	if (inexact != NIL)
		scan->recheck.expr = make_ands_explicit(inexact);
	scan->rechecked =
		paimon_append_attributes(NIL, (Node *) inexact, PAIMON_VARNO);
	MemoryContextSwitchTo(caller);
	return scan;
}

static bool
is_within_bounds(BoundedScan *scan, const PmBatch *batch, int row)
{
	return scan->recheck.expr == NULL ||
		   paimon_row_passes(&scan->evaluator, &scan->recheck, scan->rechecked,
							 scan->numbers, batch, row);
}

static HeapTuple
form_row(Sample *sample, const PmBatch *batch, int row)
{
	MemoryContext caller = MemoryContextSwitchTo(sample->row_context);
	int			  natts = sample->descriptor->natts;
	Datum		 *values = palloc0(natts * sizeof(Datum));
	bool		 *nulls =
		memset(palloc(natts * sizeof(bool)), true, natts * sizeof(bool));
	HeapTuple tuple;
	ListCell *cell;

	foreach(cell, sample->attnums)
	{
		const PmVector *vector = &batch->columns[foreach_current_index(cell)];
		AttrNumber		attnum = (AttrNumber) lfirst_int(cell);

		nulls[attnum - 1] = pm_vector_is_null(vector, row);
		if (!nulls[attnum - 1])
			values[attnum - 1] = paimon_vector_datum(
				paimon_binding_column(sample->binding, attnum), vector, row,
				batch->path);
	}
	MemoryContextSwitchTo(caller);
	tuple = heap_form_tuple(sample->descriptor, values, nulls);
	MemoryContextReset(sample->row_context);
	return tuple;
}

static void
offer_row(Sample *sample, const PmBatch *batch, int row)
{
	if (sample->count < sample->capacity)
		sample->rows[sample->count++] = form_row(sample, batch, row);
	else
	{
		if (sample->to_skip < 0)
			sample->to_skip = reservoir_get_next_S(
				&sample->reservoir, sample->seen, sample->capacity);
		if (sample->to_skip-- <= 0)
		{
			int victim =
				(int) (sample->capacity *
					   sampler_random_fract(&sample->reservoir.randstate));

			heap_freetuple(sample->rows[victim]);
			sample->rows[victim] = form_row(sample, batch, row);
		}
	}
	sample->seen++;
}

static void
take_sample(Sample *sample, BoundedScan *bounded, double share)
{
	PmScan *scan =
		pm_scan_create(paimon_arena(sample->binding->context), &bounded->spec);
	const PmBatch *batch;

	if (share < 1)
		pm_scan_sample(scan, share, pg_prng_uint64(&pg_global_prng_state));
	pm_scan_start(scan, bounded->predicate, 0);
	while ((batch = pm_scan_next(scan)) != NULL)
	{
		paimon_analyze_delay_point();
		for (int i = 0; i < batch->selection.count; i++)
			if (is_within_bounds(bounded, batch,
								 pm_selected(batch->selection, i)))
				offer_row(sample, batch, pm_selected(batch->selection, i));
	}
}

static bool
count_summary(void *total, const PmSummary *summary)
{
	*(double *) total += (double) summary->row_count;
	return true;
}

/* The rows that pass the scan's predicate, which has no recheck. */
static double
count_rows(const BoundedScan *bounded)
{
	PmScanSpec	   spec = bounded->spec;
	double		   total = 0;
	const PmBatch *batch;
	PmScan		  *scan;

	Assert(bounded->recheck.expr == NULL);
	spec.takes_summary = count_summary;
	spec.argument = &total;
	scan = pm_scan_create(paimon_arena(bounded->evaluator.binding->context),
						  &spec);
	pm_scan_start(scan, bounded->predicate, 0);
	while ((batch = pm_scan_next(scan)) != NULL)
		total += batch->selection.count;
	return total;
}

/* Binds the table as its owner reads it, in a memory context of its own. */
static PaimonBinding *
bind_table(Relation rel, List *attnums, PmScanCounters **counters)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "paimon_fdw analyze", ALLOCSET_DEFAULT_SIZES);
	MemoryContext  caller = MemoryContextSwitchTo(context);
	PaimonOptions *options =
		paimon_declared_options(RelationGetRelid(rel), rel->rd_rel->relowner);
	PaimonBinding *binding;

	*counters = palloc0(sizeof(PmScanCounters));
	binding = paimon_binding_create(
		rel, options,
		paimon_open_version(options, options->request.max_staleness_ms,
							&(*counters)->io),
		attnums);
	MemoryContextSwitchTo(caller);
	return binding;
}

/* A heap's sample leaves wide values in their TOAST table; ours holds them. */
static int
rows_that_fit(const PmTableEstimate *size, int wanted)
{
	double width = Max(size->bytes / Max(size->rows, 1), 1);

	return (int) Min(
		wanted, Max(maintenance_work_mem * 1024.0 / width, LEAST_SAMPLE_ROWS));
}

static int
acquire_sample(Relation rel, int elevel, HeapTuple *rows, int capacity,
			   double *live_rows, double *dead_rows)
{
	Sample			sample = {.descriptor = RelationGetDescr(rel),
							  .attnums = paimon_live_attributes(rel),
							  .rows = rows,
							  .to_skip = -1};
	List		   *bounds = paimon_partition_bounds(NULL, rel, PAIMON_VARNO);
	PmScanCounters *counters;
	PmTableEstimate size;
	BoundedScan	   *scan;
	double			wanted;
	double			share;
	bool			is_counted;

	fix_opfuncids((Node *) bounds);
	sample.binding = bind_table(rel, sample.attnums, &counters);
	sample.row_context =
		AllocSetContextCreate(sample.binding->context, "paimon_fdw sampled row",
							  ALLOCSET_DEFAULT_SIZES);
	scan = bounded_scan(sample.binding, sample.attnums, bounds, counters);
	size = paimon_binding_size(sample.binding, pm_constant(true), counters);
	sample.capacity = rows_that_fit(&size, capacity);
	reservoir_init_selection_state(&sample.reservoir, sample.capacity);
	wanted = (double) sample.capacity * OVERSAMPLING;

	is_counted = size.rows > wanted && size.rows <= MAX_ROWS_COUNTED &&
				 scan->recheck.expr == NULL;
	*live_rows =
		is_counted
			? count_rows(bounded_scan(sample.binding, NIL, bounds, counters))
			: size.rows;
	*dead_rows = 0;
	share = Min(wanted / Max(*live_rows, 1), 1);
	take_sample(&sample, scan, share);
	if (share == 1 || (bounds != NIL && !is_counted))
		*live_rows = sample.seen / share;
	MemoryContextDelete(sample.binding->context);

	ereport(
		elevel,
		errmsg(
			"\"%s\": table contains %.0f rows; %.0f rows read, %d rows in sample",
			RelationGetRelationName(rel), *live_rows, sample.seen,
			sample.count));
	return sample.count;
}

bool
paimon_analyze_table(Relation rel, AcquireSampleRowsFunc *acquire,
					 BlockNumber *pages)
{
	PmScanCounters *counters;
	PaimonBinding  *binding = bind_table(rel, NIL, &counters);
	PmTableEstimate size =
		paimon_binding_size(binding, pm_constant(true), counters);

	MemoryContextDelete(binding->context);
	*acquire = acquire_sample;
	*pages = paimon_heap_pages(&size);
	return true;
}
