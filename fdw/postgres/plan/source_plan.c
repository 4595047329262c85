/*
 * source_plan.c
 *		Writes down a source in nodes that a plan can hold.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "optimizer/cost.h"
#include "optimizer/restrictinfo.h"

#include "postgres/plan/estimate.h"
#include "postgres/node/source_state.h"
#include "postgres/node/statement.h"

typedef struct Writer
{
	RelOptInfo *rel;
	List	  **exprs;
	List	   *items[PAIMON_PLAN_ITEMS];
} Writer;

static void
add_expression(Writer *writer, PaimonPlanItem item, void *expr)
{
	writer->items[item] =
		lappend(writer->items[item],
				paimon_detach(expr, writer->rel->relid, writer->exprs));
}

static void
add_refusal(Writer *writer, const char *reason)
{
	writer->items[PAIMON_PLAN_REFUSALS] = lappend(
		writer->items[PAIMON_PLAN_REFUSALS], makeString(pstrdup(reason)));
}

/* A clause of the table, with what decides when it is tested. */
typedef struct Ranked
{
	RestrictInfo *rinfo;
	Index		  level; /* 0 if it need not wait for row security */
	Cost		  cost;
	int			  position;
} Ranked;

static int
compare_ranked(const void *left, const void *right)
{
	const Ranked *a = left;
	const Ranked *b = right;

	if (a->level != b->level)
		return pm_order(a->level, b->level);
	if (a->cost != b->cost)
		return pm_order(a->cost, b->cost);
	return pm_order(a->position, b->position);
}

/* In the order of any scan's: by row security, then the cheapest first. */
static void
add_enforced(Writer *writer, PlannerInfo *root, List *rinfos)
{
	int		count = list_length(rinfos);
	Ranked *ranked = palloc(count * sizeof(Ranked));

	for (int i = 0; i < count; i++)
	{
		RestrictInfo *rinfo = list_nth(rinfos, i);
		bool may_lead = restriction_is_securely_promotable(rinfo, writer->rel);
		QualCost cost;

		cost_qual_eval_node(&cost, (Node *) rinfo, root);
		ranked[i] = (Ranked){rinfo, may_lead ? 0 : rinfo->security_level,
							 cost.per_tuple, i};
	}
	qsort(ranked, count, sizeof(Ranked), compare_ranked);
	for (int i = 0; i < count; i++)
		add_expression(writer,
					   ranked[i].level > 0 ? PAIMON_PLAN_GUARDED
										   : PAIMON_PLAN_ENFORCED,
					   ranked[i].rinfo->clause);
}

static void
add_rechecked(Writer *writer, List *rinfos)
{
	ListCell *cell;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);

		/* A Result above the node tests these. */
		if (rinfo->pseudoconstant)
			continue;
		if (!paimon_clause_is_movable(rinfo->clause, writer->rel->relid))
			add_refusal(
				writer,
				"a condition is volatile, or has a subquery, a system column or the whole row");
		else if (!restriction_is_securely_promotable(rinfo, writer->rel))
			add_refusal(writer, PAIMON_NOT_LEAKPROOF);
		else
			add_expression(writer, PAIMON_PLAN_HINTS, rinfo->clause);
	}
}

static void
add_limit(Writer *writer, PlannerInfo *root, PaimonRel *prel)
{
	bool  is_sorted = writer->items[PAIMON_PLAN_KEY_ORDER] != NIL;
	List *order = is_sorted ? NIL : paimon_limit_order(root, prel);

	if (root->sort_pathkeys != NIL && order == NIL && !is_sorted)
		return;
	writer->items[PAIMON_PLAN_ORDER] = order;
	add_expression(writer, PAIMON_PLAN_LIMIT, root->parse->limitCount);
	if (root->parse->limitOffset != NULL)
		add_expression(writer, PAIMON_PLAN_LIMIT, root->parse->limitOffset);
}

List *
paimon_source_plan(PlannerInfo *root, PaimonRel *prel,
				   const PaimonSourceRequest *request, List **exprs)
{
	Writer		 writer = {prel->rel, exprs};
	PmAccessKind access = request->access != PM_ACCESS_NONE
							  ? request->access
							  : paimon_keys_access(prel, prel->keys);
	List		*plan = NIL;
	ListCell	*cell;

	*exprs = NIL;
	writer.items[PAIMON_PLAN_TABLE] =
		list_make2_oid(prel->binding->relid, prel->rel->userid);
	writer.items[PAIMON_PLAN_NUMBERS] =
		list_make3_int(access, paimon_starts_before_index(root, prel, request),
					   request->is_divided);
	writer.items[PAIMON_PLAN_OUTPUTS] = list_copy(request->outputs);
	writer.items[PAIMON_PLAN_KEY_ORDER] = request->key_order;
	add_enforced(&writer, root, request->enforced);
	add_rechecked(&writer, request->rechecked);
	foreach(cell, request->conditions)
		add_expression(&writer, PAIMON_PLAN_CONDITIONS, lfirst(cell));
	if (request->feeds_limit)
		add_limit(&writer, root, prel);

	paimon_remember_planning(prel->binding->relid, &prel->counters);
	memset(&prel->counters, 0, sizeof(prel->counters));

	for (int i = 0; i < PAIMON_PLAN_ITEMS; i++)
		plan = lappend(plan, writer.items[i]);
	return plan;
}

bool
paimon_source_can_enforce(PaimonRel *prel, List *rinfos)
{
	ListCell *cell;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (!paimon_clause_is_movable(rinfo->clause, prel->rel->relid))
			return false;
	}
	return true;
}

bool
paimon_condition_is_exact(PaimonRel *prel, Expr *condition)
{
	return paimon_clause_is_movable(condition, prel->rel->relid) &&
		   paimon_parse_clause(prel->binding, prel->rel->relid, condition)
				   ->inexact == NULL;
}
