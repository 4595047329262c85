/*
 * source_params.c
 *		From the values of a source's parameters to its predicate and its limit.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "postgres/expr/comparison.h"
#include "postgres/expr/qual.h"
#include "postgres/host.h"
#include "postgres/node/source_state.h"
#include "scan/top.h"

/*
 * Evaluates a parameter when it is first needed: it may stand for a subquery
 * that is costly, or that fails where another condition should have spared it.
 */
static ParamExternData *
fetch_param(ParamListInfo values, int number, bool speculative,
			ParamExternData *workspace)
{
	PaimonSourceParams *params = values->paramFetchArg;
	ParamExternData	   *param = &values->params[number - 1];
	ExprState		   *state;
	MemoryContext		caller;
	int16				length;
	bool				by_value;

	Assert(number >= 1 && number <= values->numParams);
	if (OidIsValid(param->ptype))
		return param;
	state = list_nth(params->states, number - 1);
	caller = MemoryContextSwitchTo(params->context);
	param->value = ExecEvalExpr(state, params->econtext, &param->isnull);
	param->pflags = 0;
	param->ptype = exprType((Node *) state->expr);
	get_typlenbyval(param->ptype, &length, &by_value);
	if (!param->isnull)
		param->value = datumCopy(param->value, by_value, length);
	MemoryContextSwitchTo(caller);
	return param;
}

void
paimon_params_init(PaimonSourceParams *params, PlanState *node, List *exprs)
{
	Assert(node->ps_ExprContext != NULL);
	*params =
		(PaimonSourceParams){.exprs = exprs,
							 .states = ExecInitExprList(exprs, node),
							 .econtext = node->ps_ExprContext,
							 .context = AllocSetContextCreate(
								 CurrentMemoryContext, "paimon_fdw parameters",
								 ALLOCSET_DEFAULT_SIZES)};
	if (exprs == NIL)
		return;
	params->values = makeParamList(list_length(exprs));
	params->values->paramFetch = fetch_param;
	params->values->paramFetchArg = params;
}

static void
forget_values(PaimonSourceParams *params)
{
	MemoryContextReset(params->context);
	for (int i = 0; i < list_length(params->exprs); i++)
		params->values->params[i].ptype = InvalidOid;
}

/* The predicate of the quals that vary, or of the others. */
static const PmPredicate *
combine_tests(PaimonSourceVersion *version, bool varying)
{
	const PmPredicate **items =
		palloc(list_length(version->quals) * sizeof(PmPredicate *));
	int		  count = 0;
	ListCell *cell;

	foreach(cell, version->quals)
	{
		PaimonQual *qual = lfirst(cell);

		if (qual->varies != varying)
			continue;
		items[count] = paimon_test_predicate(&version->evaluator,
											 version->numbers, qual->test);

		/* As in "$1 <> 0 AND k = 100 / $1", the rest may not be evaluated. */
		if (items[count++]->kind == PM_FALSE)
			break;
	}
	return pm_and(paimon_arena(CurrentMemoryContext), count, items);
}

/* The rows that the query needs, or 0 if there is no telling. */
static int64
evaluate_limit(PaimonSourceVersion *version, List *terms)
{
	int64	  total = 0;
	ListCell *cell;

	if (version->limit_terms == NULL && terms != NIL)
		version->limit_terms =
			MemoryContextAllocZero(version->evaluator.binding->context,
								   list_length(terms) * sizeof(PaimonExpr));
	foreach(cell, terms)
	{
		PaimonExpr *term = &version->limit_terms[foreach_current_index(cell)];
		bool		is_offset = foreach_current_index(cell) > 0;
		bool		isnull;
		int64		rows;

		term->expr = lfirst(cell);
		rows = DatumGetInt64(
			paimon_evaluate_constant(&version->evaluator, term, &isnull));
		if (isnull && is_offset)
			continue;
		if (isnull || rows < 0 || rows > PG_INT32_MAX)
			return 0;
		total += rows;
	}
	return total;
}

/*
 * Narrows the predicate to the rows that may be among the first "count" by the
 * sort key, which a first pass over that column alone finds out.
 */
static const PmPredicate *
narrow_to_top(const PmPredicate *predicate, PaimonSourceVersion *version,
			  const PmScanSpec *spec, PaimonSortKey key, int64 count)
{
	PmArena	  *arena = paimon_arena(CurrentMemoryContext);
	PmTopOrder order = {.column = version->numbers[key.attnum - 1],
						.descending = key.descending,
						.nulls_first = key.nulls_first};

	if (count == 0 || count > PM_MAX_TOP_COUNT || version->has_row_quals ||
		!paimon_order_is_stored(
			paimon_binding_column(version->evaluator.binding, key.attnum),
			key.collation))
		return predicate;
	return pm_and2(arena, predicate,
				   pm_top_bound(arena, spec, predicate, order, (int) count));
}

void
paimon_params_apply(PaimonSourceParams *params, const PaimonSourcePlan *plan,
					PaimonSourceVersion *version, const PmScanSpec *spec)
{
	MemoryContext caller =
		MemoryContextSwitchTo(version->evaluator.binding->context);
	int64 limit;

	if (version->steady == NULL)
		version->steady = combine_tests(version, false);

	forget_values(params);
	MemoryContextSwitchTo(params->context);
	params->varying = version->steady->kind == PM_FALSE
						  ? version->steady
						  : combine_tests(version, true);
	params->predicate = pm_and2(paimon_arena(params->context), version->steady,
								params->varying);

	limit = evaluate_limit(version, plan->limit);
	if (plan->top_key.attnum == InvalidAttrNumber)
		params->limit = limit;
	else
		params->predicate = narrow_to_top(params->predicate, version, spec,
										  plan->top_key, limit);
	MemoryContextSwitchTo(caller);
}
