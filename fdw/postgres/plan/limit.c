/*
 * limit.c
 *		What a LIMIT saves a scan.
 *
 * PostgreSQL's Sort and Limit always stay in the plan.  Without ORDER BY, the
 * scan only learns how many rows are wanted.  With it, a first pass over the
 * leading sort column finds a bound that the winners lie within, and the scan
 * proper takes that as one more condition.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"

#include "postgres/expr/comparison.h"
#include "postgres/plan/estimate.h"
#include "postgres/host.h"
#include "postgres/node/source_state.h"
#include "scan/top.h"

/* A first pass must promise to leave out all but one row in this many. */
#define MIN_ROWS_PER_WINNER 4

/* Where the limit is a parameter. */
#define ASSUMED_LIMIT 100

bool
paimon_feeds_limit(PlannerInfo *root, PaimonRel *prel)
{
	Query *query = root->parse;

	return query->limitCount != NULL && prel->local == NIL &&
		   prel->rel->reloptkind == RELOPT_BASEREL &&
		   bms_membership(root->all_baserels) == BMS_SINGLETON &&
		   !query->hasAggs && query->groupClause == NIL &&
		   query->groupingSets == NIL && !root->hasHavingQual &&
		   query->distinctClause == NIL && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && root->rowMarks == NIL &&
		   paimon_clause_is_movable((Expr *) query->limitCount,
									prel->rel->relid) &&
		   paimon_clause_is_movable((Expr *) query->limitOffset,
									prel->rel->relid);
}

double
paimon_limit_estimate(PlannerInfo *root)
{
	return root->limit_tuples > 0 ? root->limit_tuples : ASSUMED_LIMIT;
}

List *
paimon_limit_order(PlannerInfo *root, PaimonRel *prel)
{
	double	  limit = paimon_limit_estimate(root);
	PathKey	 *key;
	ListCell *cell;

	if (root->sort_pathkeys == NIL || limit > PM_MAX_TOP_COUNT ||
		prel->rel->rows < limit * MIN_ROWS_PER_WINNER ||
		paimon_keys_access(prel, prel->keys) == PM_ACCESS_KEY_LOOKUP)
		return NIL;

	key = linitial(root->sort_pathkeys);
	foreach(cell, key->pk_eclass->ec_members)
	{
		EquivalenceMember *member = lfirst(cell);
		Var *var = paimon_bare_column(member->em_expr, prel->rel->relid);
		Oid	 collation = key->pk_eclass->ec_collation;

		if (var != NULL &&
			key->pk_opfamily == paimon_type_family(member->em_datatype) &&
			paimon_order_is_stored(
				paimon_binding_column(prel->binding, var->varattno), collation))
			return list_make4_int(var->varattno, paimon_pathkey_descends(key),
								  key->pk_nulls_first, (int) collation);
	}
	return NIL;
}

/* The rows that the query needs, or 0 if there is no telling. */
static int64
evaluate_limit(PaimonSource *source)
{
	int64	  total = 0;
	ListCell *cell;

	if (source->limit_terms == NULL)
		source->limit_terms =
			MemoryContextAllocZero(source->context, 2 * sizeof(PaimonExpr));
	foreach(cell, paimon_plan_item(source, PAIMON_PLAN_LIMIT))
	{
		PaimonExpr *term = &source->limit_terms[foreach_current_index(cell)];
		bool		isnull;
		int64		rows;

		term->expr = lfirst(cell);
		rows = DatumGetInt64(
			paimon_evaluate_constant(&source->evaluator, term, &isnull));
		if (isnull && term != source->limit_terms)
			continue;
		if (isnull || rows < 0 || rows > PG_INT32_MAX)
			return 0;
		total += rows;
	}
	return total;
}

static void
bound_to_winners(PaimonSource *source, List *order, int count)
{
	PmArena	  *arena = paimon_arena(CurrentMemoryContext);
	AttrNumber attnum = (AttrNumber) list_nth_int(order, PAIMON_ORDER_ATTNUM);
	PaimonColumn *column =
		paimon_binding_column(source->evaluator.binding, attnum);
	PmTopOrder top = {
		.column = source->numbers[attnum - 1],
		.descending = list_nth_int(order, PAIMON_ORDER_DESCENDING),
		.nulls_first = list_nth_int(order, PAIMON_ORDER_NULLS_FIRST),
	};
	const PmPredicate *bound;

	if (!paimon_order_is_stored(
			column, (Oid) list_nth_int(order, PAIMON_ORDER_COLLATION)))
		return;
	bound = pm_top_bound(arena, &source->spec, source->predicate, top, count);

	source->predicate = pm_and2(arena, source->predicate, bound);
}

void
paimon_source_apply_limit(PaimonSource *source)
{
	List *order = paimon_plan_item(source, PAIMON_PLAN_ORDER);
	int64 limit;

	if (paimon_plan_item(source, PAIMON_PLAN_LIMIT) == NIL)
		return;
	limit = evaluate_limit(source);
	if (order == NIL)
		source->limit = limit;
	else if (limit > 0 && limit <= PM_MAX_TOP_COUNT && !source->has_row_quals)
		bound_to_winners(source, order, (int) limit);
}
