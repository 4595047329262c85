/*
 * foreign_scan.c
 *		The plan node that delivers a foreign table's rows.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "access/transam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "postgres/commands/analyze.h"
#include "postgres/types/datum_block.h"
#include "postgres/modify/modify.h"
#include "postgres/node/foreign_scan.h"
#include "postgres/expr/evaluator.h"

#define FEW_ROWS 16

typedef struct Output
{
	const PaimonColumn *column;
	int					index; /* in the slot */
} Output;

typedef struct RowScan
{
	PaimonSource *source;
	List		 *attnums;
	int64		  rows_wanted;

	/* The node's own slot would form a heap tuple whenever it is copied. */
	TupleTableSlot		*slot;
	PaimonRowIdentifier *identifier; /* usually NULL */

	/*
	 * The node's qual, which we test before making the Datums that it does not
	 * read.  Those that it does read come first among the outputs.
	 */
	ExprState *qual;

	int			   noutputs;
	Output		  *outputs; /* NULL until the first start */
	bool		   started;
	bool		   ended;
	const PmBatch *batch;
	int			   next; /* in the batch's selection */
	int			   count;

	/*
	 * The outputs that every row needs are converted ahead, for the rows from
	 * block_start to block_end of the selection, unless the batch has few.
	 */
	int				  neager;
	int				  nblocked; /* neager, or 0 for this batch */
	PaimonDatumBlock *blocks;
	int				  block_start;
	int				  block_end;
} RowScan;

PaimonSource *
paimon_scan_source(const ForeignScanState *node)
{
	return ((RowScan *) node->fdw_state)->source;
}

bool
paimon_is_scan_plan(const ForeignScan *plan)
{
	return plan->operation == CMD_SELECT && plan->scan.scanrelid > 0 &&
		   !plan->fsSystemCol &&
		   GetFdwRoutineByServerId(plan->fs_server)->GetForeignPlan ==
			   paimon_get_plan;
}

static PaimonSourcePlan
source_plan_of(const ForeignScan *plan)
{
	return paimon_source_plan_read(
		list_nth(plan->fdw_private, PAIMON_SCAN_SOURCE));
}

bool
paimon_scan_is_ordered(const ForeignScan *plan)
{
	return source_plan_of(plan).key_order != NIL;
}

int
paimon_scan_rows_wanted(const ForeignScan *plan)
{
	return intVal(list_nth(plan->fdw_private, PAIMON_SCAN_ROWS_WANTED));
}

List *
paimon_scan_clauses_on(const ForeignScan *plan, Bitmapset *params)
{
	return (List *) paimon_attach(
		(Node *) paimon_clauses_on_params(source_plan_of(plan).enforced,
										  plan->fdw_exprs, params),
		plan->scan.scanrelid, plan->fdw_exprs);
}

static void
begin_scan(ForeignScanState *node, int eflags)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	RowScan		*scan = palloc0(sizeof(RowScan));

	scan->source = paimon_source_create(
		&node->ss.ps, list_nth(plan->fdw_private, PAIMON_SCAN_SOURCE),
		plan->fdw_exprs, eflags);
	scan->attnums = list_nth(plan->fdw_private, PAIMON_SCAN_OUTPUTS);
	scan->slot = ExecInitExtraTupleSlot(
		node->ss.ps.state, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
		&TTSOpsVirtual);
	scan->identifier = paimon_row_identifier(node, scan->attnums);
	scan->noutputs = list_length(scan->attnums);
	scan->neager = scan->noutputs;
	scan->rows_wanted = paimon_scan_rows_wanted(plan);

	/* EvalPlanQual supplies the row itself, and needs the qual left to it. */
	if (node->ss.ps.qual != NULL && node->ss.ps.state->es_epq_active == NULL &&
		!plan->fsSystemCol)
	{
		scan->qual = node->ss.ps.qual;
		scan->neager = intVal(list_nth(plan->fdw_private, PAIMON_SCAN_TESTED));
		node->ss.ps.qual = NULL;
	}
	node->fdw_state = scan;
}

static void
start_scan(ForeignScanState *node, RowScan *scan)
{
	if (scan->outputs == NULL)
	{
		Output *outputs = MemoryContextAlloc(node->ss.ps.state->es_query_cxt,
											 scan->noutputs * sizeof(Output));

		for (int i = 0; i < scan->noutputs; i++)
			outputs[i] = (Output){paimon_source_column(scan->source, i),
								  list_nth_int(scan->attnums, i) - 1};
		scan->outputs = outputs;
	}
	paimon_source_start(scan->source, NULL, scan->rows_wanted);
	scan->started = true;
}

/*
 * All rows would show the same ctid, so a query that tells rows apart by it
 * could delete them all.  A partition that yields no row does no such harm.
 */
static void
refuse_ctid(ForeignScanState *node)
{
	const ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;

	if (plan->fsSystemCol &&
		boolVal(list_nth(plan->fdw_private, PAIMON_SCAN_NAMES_CTID)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("rows of foreign table \"%s\" have no ctid",
					   RelationGetRelationName(node->ss.ss_currentRelation)),
				errhint("Identify the rows by their columns."));
}

static pg_noinline bool
next_batch(ForeignScanState *node, RowScan *scan)
{
	if (!scan->started)
		start_scan(node, scan);
	if (scan->ended)
		return false;
	scan->batch = paimon_source_next(scan->source);
	scan->ended = scan->batch == NULL;
	if (!scan->ended)
		refuse_ctid(node);
	scan->next = 0;
	scan->count = scan->ended ? 0 : scan->batch->selection.count;
	scan->nblocked = scan->count > FEW_ROWS ? scan->neager : 0;
	if (scan->count > 0 && scan->count <= FEW_ROWS)
		pm_batch_prefetch(scan->batch, scan->noutputs);
	return !scan->ended;
}

static pg_noinline bool
next_block(ForeignScanState *node, RowScan *scan)
{
	MemoryContext context = node->ss.ps.state->es_query_cxt;

	if (scan->next == scan->count && !next_batch(node, scan))
	{
		scan->block_end = scan->next;
		return false;
	}
	scan->block_start = scan->next;
	scan->block_end = Min(scan->count, scan->next + PAIMON_BLOCK_ROWS);
	if (scan->blocks == NULL && scan->nblocked > 0)
		scan->blocks = MemoryContextAllocZero(
			context, scan->nblocked * sizeof(PaimonDatumBlock));
	for (int i = 0; i < scan->nblocked; i++)
		paimon_fill_block(&scan->blocks[i], context, scan->outputs[i].column,
						  &scan->batch->columns[i], scan->batch->selection,
						  scan->next, scan->block_end - scan->next);
	return true;
}

/* Converts some outputs of the current row, one by one. */
static void
make_datums(RowScan *scan, int first, int end)
{
	const PmBatch *batch = scan->batch;
	int			   row = pm_selected(batch->selection, scan->next - 1);

	for (int i = first; i < end; i++)
	{
		const Output *output = &scan->outputs[i];
		bool		  isnull = pm_vector_is_null(&batch->columns[i], row);

		scan->slot->tts_isnull[output->index] = isnull;
		scan->slot->tts_values[output->index] =
			isnull ? (Datum) 0
				   : paimon_vector_datum(output->column, &batch->columns[i],
										 row, batch->path);
	}
}

/* Steps to the block's next row, and puts its eager outputs in the slot. */
static inline void
load_row(RowScan *scan)
{
	int						at = scan->next++ - scan->block_start;
	int						nblocked = scan->nblocked;
	const PaimonDatumBlock *blocks = scan->blocks;
	const Output		   *outputs = scan->outputs;
	Datum				   *values = scan->slot->tts_values;
	bool				   *isnull = scan->slot->tts_isnull;

	for (int i = 0; i < nblocked; i++)
	{
		PaimonCell cell = blocks[i].cells[at];
		int		   index = outputs[i].index;

		values[index] = blocks[i].values[at];
		isnull[index] = cell == PAIMON_CELL_NULL;
		if (unlikely(cell == PAIMON_CELL_DEFERRED))
			make_datums(scan, i, i + 1);
	}
	if (nblocked < scan->neager)
		make_datums(scan, nblocked, scan->neager);
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	RowScan		   *scan = node->fdw_state;
	TupleTableSlot *slot = scan->slot;
	ExprContext	   *econtext = node->ss.ps.ps_ExprContext;

	/* The slot stays filled from row to row, with NULL for what is not read. */
	if (unlikely(TTS_EMPTY(slot) || TTS_SHOULDFREE(slot)))
		ExecStoreAllNullTuple(slot);

	for (;;)
	{
		if (scan->next == scan->block_end && !next_block(node, scan))
			return ExecClearTuple(slot);
		load_row(scan);
		if (unlikely(scan->identifier != NULL))
			paimon_identify_row(
				scan->identifier, scan->batch,
				pm_selected(scan->batch->selection, scan->next - 1), slot);
		if (scan->qual == NULL)
			return slot;

		econtext->ecxt_scantuple = slot;
		if (ExecQual(scan->qual, econtext))
			break;
		InstrCountFiltered1(node, 1);
		ResetExprContext(econtext);
		CHECK_FOR_INTERRUPTS();
	}
	make_datums(scan, scan->neager, scan->noutputs);
	return slot;
}

static void
rescan(ForeignScanState *node)
{
	RowScan *scan = node->fdw_state;

	paimon_source_rescan(scan->source);
	scan->started = false;
	scan->ended = false;
	scan->next = 0;
	scan->count = 0;
	scan->block_end = 0;
}

static void
end_scan(ForeignScanState *node)
{
	paimon_source_end(paimon_scan_source(node));
}

static void
explain_scan(ForeignScanState *node, ExplainState *es)
{
	String *refusal = list_nth(((ForeignScan *) node->ss.ps.plan)->fdw_private,
							   PAIMON_SCAN_REFUSAL);

	paimon_source_explain(paimon_scan_source(node), es);
	if (es->verbose && refusal != NULL)
		ExplainPropertyText("Aggregate Not Pushed", strVal(refusal), es);
}

/* The scan checks the constraints of domains, which may call any function. */
static bool
is_parallel_safe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte)
{
	Relation  table = table_open(rte->relid, NoLock);
	TupleDesc descriptor = RelationGetDescr(table);
	bool	  is_safe = true;

	for (int i = 0; is_safe && i < descriptor->natts; i++)
	{
		Oid typid = TupleDescAttr(descriptor, i)->atttypid;

		is_safe = typid < FirstNormalObjectId ||
				  !paimon_domain_has_constraints(typid);
	}
	table_close(table, NoLock);
	return is_safe;
}

static Size
estimate_dsm(ForeignScanState *node, ParallelContext *pcxt)
{
	return paimon_source_estimate_dsm(paimon_scan_source(node));
}

static void
initialize_dsm(ForeignScanState *node, ParallelContext *pcxt, void *area)
{
	paimon_source_initialize_dsm(paimon_scan_source(node), pcxt, area);
}

static void
reinitialize_dsm(ForeignScanState *node, ParallelContext *pcxt, void *area)
{
	paimon_source_reinitialize_dsm(paimon_scan_source(node), area);
}

static void
initialize_worker(ForeignScanState *node, shm_toc *toc, void *area)
{
	paimon_source_initialize_worker(paimon_scan_source(node), area);
}

static void
shutdown_scan(ForeignScanState *node)
{
	paimon_source_shutdown(paimon_scan_source(node));
}

void
paimon_scan_routines(FdwRoutine *routine)
{
	routine->GetForeignRelSize = paimon_get_rel_size;
	routine->GetForeignPaths = paimon_get_paths;
	routine->GetForeignPlan = paimon_get_plan;
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = iterate_scan;
	routine->ReScanForeignScan = rescan;
	routine->EndForeignScan = end_scan;
	routine->ExplainForeignScan = explain_scan;
	routine->AnalyzeForeignTable = paimon_analyze_table;
	routine->IsForeignScanParallelSafe = is_parallel_safe;
	routine->EstimateDSMForeignScan = estimate_dsm;
	routine->InitializeDSMForeignScan = initialize_dsm;
	routine->ReInitializeDSMForeignScan = reinitialize_dsm;
	routine->InitializeWorkerForeignScan = initialize_worker;
	routine->ShutdownForeignScan = shutdown_scan;
}
