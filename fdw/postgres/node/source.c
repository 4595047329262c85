/*
 * source.c
 *		The part of a plan node that reads a table: from clauses to batches.
 *
 * Work is put off for as long as it can be, and kept for as long as it holds:
 *
 *	first use		choose the version, bind the columns, parse the clauses
 *	new parameters	make the predicate
 *	each start		hand it to the scan
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "postgres/host.h"
#include "postgres/plan/ordering.h"
#include "postgres/expr/qual.h"
#include "postgres/node/source_state.h"
#include "postgres/node/statement.h"
#include "postgres/cache/stats.h"

PaimonSource *
paimon_source_create(PlanState *node, List *plan, List *exprs, int eflags)
{
	MemoryContext context = node->state->es_query_cxt;
	PaimonSource *source =
		MemoryContextAllocZero(context, sizeof(PaimonSource));

	source->node = node;
	source->context = context;
	source->plan = plan;
	source->exprs = exprs;
	source->expr_states = ExecInitExprList(exprs, node);
	source->relid = linitial_oid(paimon_plan_item(source, PAIMON_PLAN_TABLE));
	source->is_divided = paimon_plan_number(source, PAIMON_NUMBER_DIVIDED);
	paimon_claim_planning(source->relid, &source->counters);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		paimon_source_expect_workers(source);
	return source;
}

PaimonOptions *
paimon_source_options(PaimonSource *source)
{
	Oid		role = lsecond_oid(paimon_plan_item(source, PAIMON_PLAN_TABLE));
	EState *estate = source->node->state;
	MemoryContext  caller;
	PaimonOptions *options;

	/* The statement's version may point into them, and outlive a recheck. */
	while (estate->es_epq_active != NULL)
		estate = estate->es_epq_active->parentestate;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	options = paimon_table_options(source->relid,
								   OidIsValid(role) ? role : GetUserId());
	MemoryContextSwitchTo(caller);
	return options;
}

static bool
find_param(Node *node, void *unused)
{
	return node != NULL &&
		   (IsA(node, Param) || expression_tree_walker(node, find_param, NULL));
}

static void
add_quals(PaimonSource *source, PaimonPlanItem item)
{
	PaimonBinding *binding = source->evaluator.binding;
	ListCell	  *cell;

	foreach(cell, paimon_plan_item(source, item))
	{
		PaimonQual *qual = &source->quals[source->nquals++];
		Expr	   *clause = lfirst(cell);

		qual->clause.expr = clause;
		qual->varies =
			source->exprs != NIL && find_param((Node *) clause, NULL);
		qual->attnums =
			paimon_append_attributes(NIL, (Node *) clause, PAIMON_VARNO);
		if (item != PAIMON_PLAN_GUARDED)
			qual->test = paimon_parse_clause(binding, PAIMON_VARNO, clause);

		if (item == PAIMON_PLAN_HINTS)
			qual->decider = PAIMON_BY_NODE;
		else if (qual->test != NULL && qual->test->inexact == NULL)
			qual->decider = PAIMON_BY_READER;
		else if (qual->test != NULL &&
				 paimon_clause_is_on_partition(binding, PAIMON_VARNO, clause))
			qual->decider = PAIMON_BY_PARTITION;
		else
			qual->decider = PAIMON_BY_ROW;
		source->has_row_quals |= qual->decider == PAIMON_BY_ROW;
	}
}

static bool
qual_holds(PaimonSource *source, PaimonQual *qual)
{
	bool  isnull;
	Datum result = paimon_evaluate(&source->evaluator, &qual->clause, &isnull);

	return !isnull && DatumGetBool(result);
}

static bool
accepts_partition(void *argument, const PmValue *values)
{
	PaimonSource  *source = argument;
	PaimonBinding *binding = source->evaluator.binding;
	ListCell	  *cell;

	for (PaimonQual *qual = source->quals;
		 qual < source->quals + source->nquals; qual++)
	{
		if (qual->decider != PAIMON_BY_PARTITION)
			continue;
		paimon_evaluator_reset(&source->evaluator);
		foreach(cell, qual->attnums)
		{
			AttrNumber attnum = (AttrNumber) lfirst_int(cell);
			int		   place = paimon_binding_place(binding, attnum,
													binding->table->schema->partition);

			paimon_evaluator_set(&source->evaluator, attnum, &values[place],
								 NULL);
		}
		if (!qual_holds(source, qual))
			return false;
	}
	return true;
}

static bool
takes_summary(void *argument, const PmSummary *summary)
{
	PaimonSource *source = argument;

	return source->takes_summary(source->summary_argument, summary);
}

/* Lists the outputs, then what the row quals read, then what only tests do. */
static void
lay_out_columns(PaimonSource *source)
{
	PaimonBinding *binding = source->evaluator.binding;
	List *attnums = list_copy(paimon_plan_item(source, PAIMON_PLAN_OUTPUTS));
	int	  ndelivered;

	for (int i = 0; i < source->nquals; i++)
		if (source->quals[i].decider == PAIMON_BY_ROW)
			attnums = list_concat_unique_int(attnums, source->quals[i].attnums);
	ndelivered = list_length(attnums);
	for (int i = 0; i < source->nquals; i++)
		attnums = list_concat_unique_int(attnums, source->quals[i].attnums);

	source->numbers = palloc0(binding->natts * sizeof(int));
	for (int i = list_length(attnums) - 1; i >= 0; i--)
		source->numbers[list_nth_int(attnums, i) - 1] = i;

	source->spec = paimon_binding_scan_spec(binding, attnums, ndelivered,
											&source->counters);
	source->spec.argument = source;
	for (int i = 0; i < source->nquals; i++)
		if (source->quals[i].decider == PAIMON_BY_PARTITION)
			source->spec.accepts_partition = accepts_partition;
}

/*
 * Evaluates a parameter when it is first needed: it may stand for a subquery
 * that is costly, or that fails where another condition should have spared it.
 */
static ParamExternData *
fetch_param(ParamListInfo params, int number, bool speculative,
			ParamExternData *workspace)
{
	PaimonSource	*source = params->paramFetchArg;
	ParamExternData *param = &params->params[number - 1];
	ExprState		*state;
	MemoryContext	 caller;
	int16			 length;
	bool			 by_value;

	if (OidIsValid(param->ptype))
		return param;
	state = list_nth(source->expr_states, number - 1);
	caller = MemoryContextSwitchTo(source->run_context);
	param->value =
		ExecEvalExpr(state, source->node->ps_ExprContext, &param->isnull);
	param->pflags = 0;
	param->ptype = exprType((Node *) state->expr);
	get_typlenbyval(param->ptype, &length, &by_value);
	if (!param->isnull)
		param->value = datumCopy(param->value, by_value, length);
	MemoryContextSwitchTo(caller);
	return param;
}

void
paimon_source_bind(PaimonSource *source, PaimonOptions *options, PmTable *table)
{
	static const PaimonPlanItem items[] = {
		PAIMON_PLAN_ENFORCED, PAIMON_PLAN_GUARDED, PAIMON_PLAN_HINTS};
	MemoryContext caller = MemoryContextSwitchTo(source->context);
	Relation	  rel = table_open(source->relid, AccessShareLock);
	int			  nquals = 0;

	source->evaluator.binding = paimon_binding_create(
		rel, options, table, paimon_plan_item(source, PAIMON_PLAN_OUTPUTS));
	table_close(rel, NoLock);
	if (source->exprs != NIL)
	{
		source->evaluator.params = makeParamList(list_length(source->exprs));
		source->evaluator.params->paramFetch = fetch_param;
		source->evaluator.params->paramFetchArg = source;
	}

	for (size_t i = 0; i < lengthof(items); i++)
		nquals += list_length(paimon_plan_item(source, items[i]));
	source->quals = palloc0(nquals * sizeof(PaimonQual));
	for (size_t i = 0; i < lengthof(items); i++)
		add_quals(source, items[i]);
	lay_out_columns(source);
	MemoryContextSwitchTo(caller);
}

PmTable *
paimon_source_table(PaimonSource *source)
{
	if (source->evaluator.binding == NULL)
	{
		Oid			   outer = paimon_stats_enter(source->relid);
		PaimonOptions *options = paimon_source_options(source);

		paimon_source_bind(source, options,
						   paimon_statement_version(source->node->state,
													options,
													&source->counters));
		paimon_stats_leave(outer);
	}
	return source->evaluator.binding->table;
}

const PaimonColumn *
paimon_source_column(PaimonSource *source, int output)
{
	paimon_source_table(source);
	return paimon_binding_column(
		source->evaluator.binding,
		(AttrNumber) list_nth_int(paimon_plan_item(source, PAIMON_PLAN_OUTPUTS),
								  output));
}

void
paimon_source_outdated(PaimonSource *source)
{
	/* An invalidation message would be lost with the failing transaction. */
	ResetPlanCache();
	ereport(
		ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		errmsg(
			"schema of foreign table \"%s\" changed after the statement was planned",
			get_rel_name(source->relid)),
		errhint("Run the statement again."));
}

void
paimon_source_offer_summaries(PaimonSource *source,
							  bool (*takes)(void			*argument,
											const PmSummary *summary),
							  void *argument)
{
	source->takes_summary = takes;
	source->summary_argument = argument;
}

static void
forget_params(PaimonSource *source)
{
	for (int i = 0; i < list_length(source->exprs); i++)
		source->evaluator.params->params[i].ptype = InvalidOid;
}

static MemoryContext
emptied(PaimonSource *source, MemoryContext *context)
{
	if (*context == NULL)
		*context = AllocSetContextCreate(
			source->context, "paimon_fdw predicate", ALLOCSET_DEFAULT_SIZES);
	else
		MemoryContextReset(*context);
	return *context;
}

/* The predicate of the quals that vary, or of the others. */
static const PmPredicate *
combine_tests(PaimonSource *source, bool varying)
{
	const PmPredicate **items = palloc(source->nquals * sizeof(PmPredicate *));
	int					count = 0;

	for (PaimonQual *qual = source->quals;
		 qual < source->quals + source->nquals; qual++)
	{
		if (qual->test == NULL || qual->varies != varying)
			continue;
		items[count] = paimon_test_predicate(&source->evaluator,
											 source->numbers, qual->test);

		/* As in "$1 <> 0 AND k = 100 / $1", the rest may not be evaluated. */
		if (items[count++]->kind == PM_FALSE)
			break;
	}
	return pm_and(paimon_arena(CurrentMemoryContext), count, items);
}

static void
make_predicate(PaimonSource *source)
{
	MemoryContext caller;

	if (source->predicate != NULL)
		return;
	paimon_source_table(source);
	caller = MemoryContextSwitchTo(source->context);
	if (source->steady == NULL)
		source->steady = combine_tests(source, false);

	MemoryContextSwitchTo(emptied(source, &source->run_context));
	forget_params(source);
	source->varying = source->steady->kind == PM_FALSE
						  ? source->steady
						  : combine_tests(source, true);
	source->predicate = pm_and2(paimon_arena(source->run_context),
								source->steady, source->varying);
	paimon_source_apply_limit(source);
	MemoryContextSwitchTo(caller);
}

const PmPredicate *
paimon_source_condition(PaimonSource *source, int number)
{
	Expr *condition =
		list_nth(paimon_plan_item(source, PAIMON_PLAN_CONDITIONS), number);
	const PmPredicate *predicate;
	MemoryContext	   caller;
	PaimonTest		  *test;

	make_predicate(source);
	caller = MemoryContextSwitchTo(source->context);
	while (list_length(source->condition_tests) <= number)
		source->condition_tests = lappend(source->condition_tests, NULL);
	test = list_nth(source->condition_tests, number);
	if (test == NULL)
	{
		test = paimon_parse_clause(source->evaluator.binding, PAIMON_VARNO,
								   condition);
		lfirst(list_nth_cell(source->condition_tests, number)) = test;
	}
	if (test->inexact != NULL)
		paimon_source_outdated(source);

	MemoryContextSwitchTo(source->run_context);
	predicate =
		paimon_test_predicate(&source->evaluator, source->numbers, test);
	MemoryContextSwitchTo(caller);
	return predicate;
}

static void
create_scan(PaimonSource *source)
{
	PmScanSpec spec = source->spec;
	List	  *key_order = paimon_plan_item(source, PAIMON_PLAN_KEY_ORDER);

	spec.in_key_order = key_order != NIL;
	if (spec.in_key_order &&
		!paimon_key_order_holds(source->evaluator.binding, key_order))
		paimon_source_outdated(source);
	if (source->takes_summary != NULL && !source->has_row_quals)
		spec.takes_summary = takes_summary;
	if (source->is_divided && source->share != NULL)
		spec.claim_split = paimon_source_claim_split;
	if (source->has_row_quals)
		source->rows =
			MemoryContextAlloc(source->context, PM_BATCH_ROWS * sizeof(uint16));
	source->scan_context = AllocSetContextCreate(
		source->context, "paimon_fdw scan", ALLOCSET_DEFAULT_SIZES);
	source->scan = pm_scan_create(paimon_arena(source->scan_context), &spec);
	paimon_stats_watch(source->context, source->relid, spec.table,
					   &source->counters);
}

void
paimon_source_start(PaimonSource *source, const PmPredicate *extra,
					int64 rows_wanted)
{
	Oid				   outer = paimon_stats_enter(source->relid);
	const PmPredicate *predicate;

	make_predicate(source);
	if (source->scan == NULL)
		create_scan(source);
	predicate = source->predicate;
	if (extra != NULL)
		predicate =
			pm_and2(paimon_arena(emptied(source, &source->start_context)),
					predicate, extra);
	source->reads_index = extra == NULL && paimon_source_start_index(source);
	if (!source->reads_index)
		pm_scan_start(source->scan, predicate,
					  source->limit > 0 ? source->limit : rows_wanted);
	paimon_stats_leave(outer);
}

static bool
row_passes(PaimonSource *source, const PmBatch *batch, int row)
{
	ListCell *cell;

	for (PaimonQual *qual = source->quals;
		 qual < source->quals + source->nquals; qual++)
	{
		if (qual->decider != PAIMON_BY_ROW)
			continue;
		paimon_evaluator_reset(&source->evaluator);
		foreach(cell, qual->attnums)
		{
			AttrNumber attnum = (AttrNumber) lfirst_int(cell);
			PmValue	   value = pm_vector_value(
				   &batch->columns[source->numbers[attnum - 1]], row);

			paimon_evaluator_set(&source->evaluator, attnum, &value,
								 batch->path);
		}
		if (!qual_holds(source, qual))
			return false;
	}
	return true;
}

/* Returns false if the row quals leave nothing of the batch. */
static bool
apply_row_quals(PaimonSource *source, const PmBatch *batch)
{
	int count = 0;

	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = pm_selected(batch->selection, i);

		CHECK_FOR_INTERRUPTS();
		if (row_passes(source, batch, row))
			source->rows[count++] = (uint16) row;
	}
	source->batch = *batch;
	source->batch.selection = (PmSelection){count, source->rows};
	return count > 0;
}

const PmBatch *
paimon_source_next(PaimonSource *source)
{
	Oid			   outer = paimon_stats_enter(source->relid);
	const PmBatch *batch;

	do
		batch = source->reads_index ? pm_row_index_next(source->index)
									: pm_scan_next(source->scan);
	while (batch != NULL && source->has_row_quals &&
		   !apply_row_quals(source, batch));
	paimon_stats_leave(outer);
	return batch != NULL && source->has_row_quals ? &source->batch : batch;
}

void
paimon_source_rescan(PaimonSource *source)
{
	if (source->exprs != NIL && source->node->chgParam != NULL)
		source->predicate = NULL;
}

void
paimon_source_end(PaimonSource *source)
{
	if (source->scan_context != NULL)
		MemoryContextDelete(source->scan_context);
	source->scan_context = NULL;
	source->scan = NULL;
	source->index = NULL;
}
