/*
 * limit.c
 *		What a LIMIT saves a scan.
 *
 * A Sort and a Limit always stay in the plan.  Without ORDER BY, the
 * scan only learns how many rows are wanted.  With it, a first pass over the
 * leading sort column finds a bound that the winners lie within, and the scan
 * proper takes that as one more condition.  A deep page is left to the
 * executor, whose sort can do without the rows before it too.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"

#include "exec/sort.h"
#include "postgres/expr/comparison.h"
#include "postgres/options/settings.h"
#include "postgres/plan/estimate.h"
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

/* The leading sort key, if it is a column that sorts as it is stored. */
static PaimonSortKey
leading_column(PlannerInfo *root, PaimonRel *prel)
{
	PathKey	 *key;
	ListCell *cell;

	if (root->sort_pathkeys == NIL ||
		paimon_keys_access(prel, prel->keys) == PM_ACCESS_KEY_LOOKUP)
		return (PaimonSortKey){0};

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
			return (PaimonSortKey){var->varattno, paimon_pathkey_descends(key),
								   key->pk_nulls_first, collation};
	}
	return (PaimonSortKey){0};
}

bool
paimon_reads_deep_page(PlannerInfo *root, PaimonRel *prel)
{
	Const	  *offset = (Const *) root->parse->limitOffset;
	AttrNumber attnum;

	if (!paimon_enable_sort || offset == NULL || !IsA(offset, Const) ||
		offset->constisnull ||
		DatumGetInt64(offset->constvalue) < PM_DEEP_OFFSET ||
		root->parse->limitOption != LIMIT_OPTION_COUNT ||
		!paimon_feeds_limit(root, prel))
		return false;
	attnum = leading_column(root, prel).attnum;
	return attnum != InvalidAttrNumber &&
		   pm_type_storage(
			   paimon_binding_column(prel->binding, attnum)->source.type) ==
			   PM_STORAGE_INT64;
}

PaimonSortKey
paimon_limit_order(PlannerInfo *root, PaimonRel *prel)
{
	double limit = paimon_limit_estimate(root);

	if (limit > PM_MAX_TOP_COUNT ||
		prel->rel->rows < limit * MIN_ROWS_PER_WINNER ||
		paimon_reads_deep_page(root, prel))
		return (PaimonSortKey){0};
	return leading_column(root, prel);
}

bool
paimon_has_first_pass(PlannerInfo *root, PaimonRel *prel)
{
	return paimon_feeds_limit(root, prel) &&
		   paimon_limit_order(root, prel).attnum != InvalidAttrNumber;
}
