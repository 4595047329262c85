/*
 * source_plan.c
 *		Writes down a source in nodes that a plan can hold, and reads it back.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/restrictinfo.h"

#include "postgres/cache/stats.h"
#include "postgres/expr/evaluator.h"
#include "postgres/node/source.h"
#include "postgres/plan/estimate.h"

/* The starts before a source indexes its rows.  Lookups read little. */
#define LEAST_SCANS	  8
#define LEAST_LOOKUPS 2000

typedef struct Writer
{
	RelOptInfo		*rel;
	List		   **exprs;
	PaimonSourcePlan plan;
} Writer;

/* What planning read, and the statement that it was part of. */
typedef struct Planning
{
	TimestampTz	   statement_start;
	PmScanCounters counters;
} Planning;

static void
add_expression(Writer *writer, List **list, void *expr)
{
	*list =
		lappend(*list, paimon_detach(expr, writer->rel->relid, writer->exprs));
}

static void
add_refusal(Writer *writer, const char *reason)
{
	writer->plan.refusals =
		lappend(writer->plan.refusals, makeString(pstrdup(reason)));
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
			add_refusal(
				writer,
				"a condition that is not leakproof must follow row security");
		else
			add_expression(writer, &writer->plan.hints, rinfo->clause);
	}
}

static void
add_limit(Writer *writer, PlannerInfo *root, PaimonRel *prel)
{
	PaimonSourcePlan *plan = &writer->plan;

	if (root->sort_pathkeys != NIL && plan->key_order == NIL)
	{
		plan->top_key = paimon_limit_order(root, prel);
		if (plan->top_key.attnum == InvalidAttrNumber)
			return;
	}
	add_expression(writer, &plan->limit, root->parse->limitCount);
	if (root->parse->limitOffset != NULL)
		add_expression(writer, &plan->limit, root->parse->limitOffset);
}

/* Finds what changes from one start of a plan node to the next. */
static bool
find_outer_value(Node *node, Index *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno != (int) *varno;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, find_outer_value, varno);
}

/*
 * The start at which a source should index its rows, or 0 for never.
 *
 * A correlated subquery on a column that is not the key scans the whole table
 * for each outer row, and a nested loop may run far more often than the planner
 * thought.  Once its starts have cost about as much as reading all rows would,
 * the source reads them into a hash table.  So it never does much worse than
 * the better of the two ways, whatever the estimates were.
 */
static int
index_start(PlannerInfo *root, PaimonRel *prel,
			const PaimonSourceRequest *request)
{
	List	  *steady = NIL;
	List	  *keyed = NIL;
	bool	   has_equality = false;
	PaimonCost each;
	ListCell  *cell;

	foreach(cell, request->enforced)
	{
		RestrictInfo *rinfo = lfirst(cell);
		PaimonTest	 *test;

		if (!find_outer_value((Node *) rinfo->clause, &prel->rel->relid))
			steady = lappend(steady, rinfo);
		else if (paimon_test_is_equality(test = paimon_test_of(prel, rinfo)))
		{
			has_equality = true;
			if (!list_member_ptr(prel->rel->baserestrictinfo, rinfo))
				keyed = list_append_unique_int(keyed, test->attnum);
		}
	}
	if (!has_equality)
		return 0;

	each = paimon_source_cost(root, prel, request->outputs, keyed, 1);
	return (int) Min(
		Max(ceil(paimon_row_index_cost(root, prel, request->outputs, steady) /
				 each.total),
			each.access == PM_ACCESS_SCAN ? LEAST_SCANS : LEAST_LOOKUPS),
		PG_INT32_MAX);
}

/* Returns a bytea, or NULL if planning found all that it needed cached. */
static Const *
pack_planning(const PmScanCounters *counters)
{
	Planning planning = {GetCurrentStatementStartTimestamp(), *counters};
	bytea	*bytes;

	if (counters->io.requests.count == 0 &&
		counters->manifests.outcome <= PM_CACHE_HIT)
		return NULL;
	bytes = palloc(VARHDRSZ + sizeof(planning));
	SET_VARSIZE(bytes, VARHDRSZ + sizeof(planning));
	memcpy(VARDATA(bytes), &planning, sizeof(planning));
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes),
					 false, false);
}

/* A later statement that runs a cached plan has not read any of it. */
static PmScanCounters
unpack_planning(const Const *packed)
{
	Planning planning;

	if (packed == NULL || IsParallelWorker())
		return (PmScanCounters){0};
	memcpy(&planning, VARDATA(DatumGetPointer(packed->constvalue)),
		   sizeof(planning));
	return planning.statement_start == GetCurrentStatementStartTimestamp()
			   ? planning.counters
			   : (PmScanCounters){0};
}

static List *
pack_plan(const PaimonSourcePlan *plan)
{
	const PaimonSortKey *key = &plan->top_key;

	return list_make5(
		list_make3_oid(plan->relid, plan->userid, key->collation),
		list_concat(
			list_make3_int(plan->access, plan->is_divided, plan->index_start),
			list_make3_int(key->attnum, key->descending, key->nulls_first)),
		list_make3(plan->outputs, plan->key_order, plan->limit),
		list_make3(plan->enforced, plan->hints, plan->refusals),
		pack_planning(&plan->planning));
}

PaimonSourcePlan
paimon_source_plan_read(List *nodes)
{
	List *oids = linitial(nodes);
	List *numbers = lsecond(nodes);
	List *rows = lthird(nodes);
	List *clauses = lfourth(nodes);

	return (PaimonSourcePlan){
		.relid = linitial_oid(oids),
		.userid = lsecond_oid(oids),
		.access = linitial_int(numbers),
		.is_divided = lsecond_int(numbers),
		.index_start = lthird_int(numbers),
		.top_key = {.attnum = (AttrNumber) list_nth_int(numbers, 3),
					.descending = list_nth_int(numbers, 4),
					.nulls_first = list_nth_int(numbers, 5),
					.collation = lthird_oid(oids)},
		.outputs = linitial(rows),
		.key_order = lsecond(rows),
		.limit = lthird(rows),
		.enforced = linitial(clauses),
		.hints = lsecond(clauses),
		.refusals = lthird(clauses),
		.planning = unpack_planning(llast(nodes)),
	};
}

List *
paimon_source_plan(PlannerInfo *root, PaimonRel *prel,
				   const PaimonSourceRequest *request, List **exprs)
{
	Writer			  writer = {prel->rel, exprs};
	PaimonSourcePlan *plan = &writer.plan;
	ListCell		 *cell;

	*exprs = NIL;
	plan->relid = prel->binding->relid;
	plan->userid = prel->rel->userid;
	plan->access = request->access != PM_ACCESS_NONE
					   ? request->access
					   : paimon_keys_access(prel, prel->keys);
	plan->is_divided = request->is_divided;
	plan->outputs = list_copy(request->outputs);
	plan->key_order = request->key_order;
	foreach(cell, request->enforced)
		add_expression(&writer, &plan->enforced,
					   lfirst_node(RestrictInfo, cell)->clause);
	add_rechecked(&writer, request->rechecked);
	if (request->feeds_limit)
		add_limit(&writer, root, prel);
	if (!plan->is_divided && plan->key_order == NIL &&
		plan->top_key.attnum == InvalidAttrNumber)
		plan->index_start =
			bms_is_member((int) prel->rel->relid, root->all_result_relids)
				? 0 /* an index forgets where each row lies in its file */
				: index_start(root, prel, request);

	/* If the relation has several sources, the first shows what was read. */
	plan->planning = prel->counters;
	prel->counters = (PmScanCounters){0};
	paimon_stats_add_planning(plan->relid, &plan->planning);
	return pack_plan(plan);
}
