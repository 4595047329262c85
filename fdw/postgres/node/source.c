/*
 * source.c
 *		The part of a plan node that reads a table: from clauses to batches.
 *
 * postgres/node/source_state.h describes the parts that this file drives.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "postgres/cache/stats.h"
#include "postgres/expr/comparison.h"
#include "postgres/expr/qual.h"
#include "postgres/host.h"
#include "postgres/node/source_state.h"
#include "postgres/node/statement.h"
#include "postgres/plan/ordering.h"

PaimonSource *
paimon_source_create(PlanState *node, List *plan, List *exprs, int eflags)
{
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	PaimonSource *source = palloc0(sizeof(PaimonSource));

	source->node = node;
	source->context = CurrentMemoryContext;
	source->plan = paimon_source_plan_read(plan);
	paimon_params_init(&source->params, node, exprs);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		paimon_source_expect_workers(source);
	MemoryContextSwitchTo(caller);
	return source;
}

void
paimon_source_adapt(PaimonSource *source, List *outputs, Bitmapset *dropped,
					PmAccessKind access)
{
	PaimonSourcePlan *plan = &source->plan;
	List			 *exprs = source->params.exprs;

	Assert(source->version == NULL);
	plan->outputs = outputs;
	if (access != PM_ACCESS_NONE)
		plan->access = access;
	if (dropped == NULL)
		return;
	plan->enforced = list_difference_ptr(
		plan->enforced,
		paimon_clauses_on_params(plan->enforced, exprs, dropped));
	plan->hints = list_difference_ptr(
		plan->hints, paimon_clauses_on_params(plan->hints, exprs, dropped));
	plan->access = PM_ACCESS_SCAN;
	plan->limit = NIL;
	plan->top_key = (PaimonSortKey){0};
	plan->index_start = 0;
}

bool
paimon_source_can_divide(const PaimonSource *source)
{
	return source->plan.key_order == NIL && source->plan.limit == NIL &&
		   source->plan.access != PM_ACCESS_KEY_LOOKUP &&
		   source->plan.access != PM_ACCESS_METADATA;
}

void
paimon_source_divide(PaimonSource *source, int64_t (*claim)(void *argument),
					 void		  *argument)
{
	Assert(source->scan == NULL);
	source->claim_split = claim;
	source->claim_argument = argument;
}

PaimonOptions *
paimon_source_options(PaimonSource *source)
{
	Oid			   userid = source->plan.userid;
	EState		  *estate = source->node->state;
	MemoryContext  caller;
	PaimonOptions *options;

	/* The statement's version may point into them, and outlive a recheck. */
	while (estate->es_epq_active != NULL)
		estate = estate->es_epq_active->parentestate;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	options = paimon_table_options(source->plan.relid,
								   OidIsValid(userid) ? userid : GetUserId());
	MemoryContextSwitchTo(caller);
	return options;
}

void
paimon_source_bind(PaimonSource *source, PaimonOptions *options, PmTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(source->context);

	Assert(source->version == NULL);
	source->version =
		paimon_version_create(&source->plan, options, table,
							  source->params.values, &source->counters);
	MemoryContextSwitchTo(caller);
}

static PaimonBinding *
binding_of(PaimonSource *source)
{
	if (source->version == NULL)
	{
		Oid			   outer = paimon_stats_enter(source->plan.relid);
		PaimonOptions *options = paimon_source_options(source);

		paimon_source_bind(source, options,
						   paimon_statement_version(source->node->state,
													options,
													&source->counters));
		paimon_stats_leave(outer);
	}
	return source->version->evaluator.binding;
}

PmTable *
paimon_source_table(PaimonSource *source)
{
	return binding_of(source)->table;
}

const PaimonColumn *
paimon_source_column(PaimonSource *source, int output)
{
	return paimon_binding_column(
		binding_of(source),
		(AttrNumber) list_nth_int(source->plan.outputs, output));
}

/* For a plan that assumed something of the columns that no longer holds. */
static pm_noreturn void
report_outdated(PaimonSource *source)
{
	/* An invalidation message would be lost with the failing transaction. */
	ResetPlanCache();
	ereport(
		ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		errmsg(
			"schema of foreign table \"%s\" changed after the statement was planned",
			get_rel_name(source->plan.relid)),
		errhint("Run the statement again."));
}

void
paimon_source_offer_summaries(PaimonSource *source,
							  bool (*takes)(void			*argument,
											const PmSummary *summary),
							  void *argument)
{
	Assert(source->scan == NULL);
	source->takes_summary = takes;
	source->summary_argument = argument;
}

static bool
accepts_partition(void *source, const PmValue *values)
{
	return paimon_version_accepts_partition(((PaimonSource *) source)->version,
											values);
}

static bool
takes_summary(void *argument, const PmSummary *summary)
{
	PaimonSource *source = argument;

	return source->takes_summary(source->summary_argument, summary);
}

static int64_t
claim_split(void *argument)
{
	PaimonSource *source = argument;

	return source->claim_split(source->claim_argument);
}

/* The spec of an unordered scan of all the rows, by this process alone. */
static PmScanSpec
whole_scan_spec(PaimonSource *source)
{
	PmScanSpec spec = source->version->spec;

	spec.argument = source;
	if (source->version->has_partition_quals)
		spec.accepts_partition = accepts_partition;
	return spec;
}

static void
make_predicate(PaimonSource *source)
{
	PmScanSpec spec;

	if (source->params.predicate != NULL)
		return;
	binding_of(source);
	spec = whole_scan_spec(source);
	paimon_params_apply(&source->params, &source->plan, source->version, &spec);
}

const PmPredicate *
paimon_source_top_bound(PaimonSource *source, PmArena *arena,
						const PmPredicate *extra, PmTopOrder order, int64 count,
						int64 *skip)
{
	Oid				   outer = paimon_stats_enter(source->plan.relid);
	const PmPredicate *bound = pm_constant(true);
	PmScanSpec		   spec;

	make_predicate(source);
	spec = whole_scan_spec(source);
	extra = pm_and2(arena, source->params.predicate, extra);
	if (source->version->has_row_quals)
		*skip = 0;
	else if (*skip > 0 || count > PM_MAX_TOP_COUNT)
		bound = pm_page_bound(arena, &spec, extra, order, count, skip);
	else
		bound = pm_top_bound(arena, &spec, extra, order, (int) count);
	paimon_stats_leave(outer);
	return bound;
}

static PaimonSourceScan *
create_scan(PaimonSource *source)
{
	const PaimonSourcePlan *plan = &source->plan;
	bool					has_row_quals = source->version->has_row_quals;
	PmScanSpec				spec = whole_scan_spec(source);
	MemoryContext			context;
	PaimonSourceScan	   *scan;

	spec.in_key_order = plan->key_order != NIL;
	if (spec.in_key_order &&
		!paimon_key_order_holds(binding_of(source), plan->key_order))
		report_outdated(source);
	if (source->takes_summary != NULL && !has_row_quals)
		spec.takes_summary = takes_summary;
	if (source->claim_split != NULL)
		spec.claim_split = claim_split;

	context = AllocSetContextCreate(source->context, "paimon_fdw scan",
									ALLOCSET_DEFAULT_SIZES);
	scan = MemoryContextAllocZero(context, sizeof(PaimonSourceScan));
	scan->context = context;
	scan->reader = pm_scan_create(paimon_arena(context), &spec);
	if (has_row_quals)
		scan->rows =
			MemoryContextAlloc(context, PM_BATCH_ROWS * sizeof(uint16));
	paimon_stats_watch(source->context, plan->relid, spec.table,
					   &source->counters);
	return scan;
}

/*
 * Reads the rows that the steady quals pass into a hash table, by the columns
 * that the other quals hold to a value.  Returns NULL if there is no such
 * column, or if the rows do not fit in hash_mem.
 */
static PmRowIndex *
build_index(PaimonSource *source)
{
	PaimonSourceVersion *version = source->version;
	PmArena				*arena = paimon_arena(source->scan->context);
	PmScanSpec			 spec = whole_scan_spec(source);
	PmScanColumn *columns = pm_new_array(arena, PmScanColumn, spec.ncolumns);
	int			 *keys = pm_new_array(arena, int, list_length(version->quals));
	int			  nkeys = 0;
	ListCell	 *cell;

	memcpy(columns, spec.columns, spec.ncolumns * sizeof(PmScanColumn));
	foreach(cell, version->quals)
	{
		PaimonQual *qual = lfirst(cell);
		ListCell   *attnum;

		if (!qual->varies)
			continue;
		if (qual->decider == PAIMON_BY_PARTITION)
			return NULL;
		foreach(attnum, qual->attnums)
			columns[version->numbers[lfirst_int(attnum) - 1]].is_output = true;
		if (paimon_test_is_equality(qual->test) &&
			paimon_places_are_points(
				paimon_binding_column(binding_of(source), qual->test->attnum)))
			keys[nkeys++] = version->numbers[qual->test->attnum - 1];
	}
	if (nkeys == 0)
		return NULL;
	spec.columns = columns;
	return pm_row_index_build(
		arena, &spec, version->steady, nkeys, keys,
		(int64) Min(get_hash_memory_limit(), PG_INT64_MAX));
}

/* Counts a start.  Returns true if the index, and not the reader, serves it. */
static bool
start_index(PaimonSource *source)
{
	PaimonSourceScan *scan = source->scan;

	if (++scan->starts == source->plan.index_start)
		scan->index = build_index(source);
	return scan->index != NULL &&
		   pm_row_index_start(scan->index, source->params.varying);
}

/* The source's predicate and another, until the next start. */
static const PmPredicate *
narrowed_predicate(PaimonSource *source, const PmPredicate *extra)
{
	PaimonSourceScan *scan = source->scan;

	if (extra == NULL)
		return source->params.predicate;
	if (scan->start_context == NULL)
		scan->start_context = AllocSetContextCreate(
			source->context, "paimon_fdw predicate", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(scan->start_context);
	return pm_and2(paimon_arena(scan->start_context), source->params.predicate,
				   extra);
}

void
paimon_source_start(PaimonSource *source, const PmPredicate *extra,
					int64 rows_wanted)
{
	Oid outer = paimon_stats_enter(source->plan.relid);

	make_predicate(source);
	if (source->scan == NULL)
		source->scan = create_scan(source);
	if (source->params.limit > 0)
		rows_wanted = source->params.limit;
	source->scan->reads_index = extra == NULL && start_index(source);
	if (!source->scan->reads_index)
		pm_scan_start(source->scan->reader, narrowed_predicate(source, extra),
					  rows_wanted);
	paimon_stats_leave(outer);
}

/* What the row quals leave of a batch. */
static const PmBatch *
apply_row_quals(PaimonSource *source, const PmBatch *batch)
{
	PaimonSourceScan *scan = source->scan;
	int				  count = 0;

	Assert(batch->selection.count <= PM_BATCH_ROWS);
	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = pm_selected(batch->selection, i);

		CHECK_FOR_INTERRUPTS();
		if (paimon_version_accepts_row(source->version, batch, row))
			scan->rows[count++] = (uint16) row;
	}
	scan->batch = *batch;
	scan->batch.selection = (PmSelection){count, scan->rows};
	return &scan->batch;
}

const PmBatch *
paimon_source_next(PaimonSource *source)
{
	PaimonSourceScan *scan = source->scan;
	Oid				  outer = paimon_stats_enter(source->plan.relid);
	const PmBatch	 *batch;

	Assert(scan != NULL && source->params.predicate != NULL);
	do
	{
		batch = scan->reads_index ? pm_row_index_next(scan->index)
								  : pm_scan_next(scan->reader);
		if (batch == NULL || !source->version->has_row_quals)
			break;
		batch = apply_row_quals(source, batch);
	} while (batch->selection.count == 0);
	paimon_stats_leave(outer);
	return batch;
}

void
paimon_source_rescan(PaimonSource *source)
{
	if (source->params.exprs != NIL && source->node->chgParam != NULL)
		source->params.predicate = NULL;
}

void
paimon_source_end(PaimonSource *source)
{
	/* A scan counts once in the cache's statistics, by its worst outcome. */
	if (source->plan.planning.manifests.outcome > PM_CACHE_HIT)
		source->counters.manifests.outcome = PM_CACHE_UNUSED;
	if (source->scan != NULL)
		MemoryContextDelete(source->scan->context);
	source->scan = NULL;
}
