/*
 * grouping_paths.c
 *		Offers the executor's aggregation, for GROUP BY and for DISTINCT.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "postgres/options/settings.h"
#include "postgres/paths/upper_paths.h"
#include "postgres/translate/translate.h"

#define KEY_COST	   NANOSECONDS(2)
#define AGGREGATE_COST NANOSECONDS(1.5)
#define DISTINCT_COST  NANOSECONDS(15)
#define GROUP_COST	   NANOSECONDS(10)
#define SPILL_COST	   NANOSECONDS(25)

/* HAVING mostly looks for the few groups that stand out. */
#define HAVING_SHARE 0.05

typedef struct GroupingOffer
{
	PlannerInfo *root;
	RelOptInfo	*input;
	List		*clauses; /* SortGroupClauses */
	List		*keys;
	List		*aggrefs;
	List		*having;
	bool		 is_plain;
	bool		 from_metadata;
} GroupingOffer;

static bool
find_aggrefs(Node *node, List **aggrefs)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, find_aggrefs, aggrefs);
	*aggrefs = lappend(*aggrefs, node);
	return false;
}

static const char *
find_refusal(GroupingOffer *offer, PathTarget *target)
{
	Node	 *computed = (Node *) list_make2(target->exprs, offer->having);
	ListCell *clause;
	ListCell *cell;

	if (!paimon_enable_aggregate_pushdown)
		return "paimon_fdw.enable_aggregate_pushdown is off";
	if (contain_volatile_functions(computed))
		return "the select list or HAVING is volatile";
	forboth(clause, offer->clauses, cell, offer->keys)
		if (!paimon_can_hash(lfirst_node(SortGroupClause, clause)->eqop,
							 exprType(lfirst(cell)),
							 exprCollation(lfirst(cell))))
			return "a key is of a type that cannot be hashed";
	find_aggrefs(computed, &offer->aggrefs);
	foreach(cell, offer->aggrefs)
		if (paimon_aggregate_refusal(lfirst(cell)) != NULL)
			return paimon_aggregate_refusal(lfirst(cell));
	return NULL;
}

/* Will the manifests probably answer, so that workers would be in vain? */
static bool
expects_summaries(const GroupingOffer *offer)
{
	PaimonRel *prel = paimon_rel(offer->input);
	List	  *constant = list_concat(
			 extract_actual_clauses(offer->input->baserestrictinfo, false),
			 offer->keys);
	ListCell *cell;

	if (prel == NULL ||
		prel->binding->table->rules.engine != PM_ENGINE_APPEND ||
		prel->local != NIL || offer->root->parse->groupingSets != NIL)
		return false;
	foreach(cell, offer->aggrefs)
	{
		if (!paimon_aggregate_suits_summaries(lfirst(cell)))
			return false;
		if (lfirst_node(Aggref, cell)->aggdistinct != NIL)
			constant = lappend(constant, lfirst_node(Aggref, cell)->args);
	}
	foreach(cell, paimon_attributes_of(prel, (Node *) constant))
		if (paimon_binding_place(prel->binding, (AttrNumber) lfirst_int(cell),
								 prel->binding->table->schema->partition) < 0)
			return false;
	return true;
}

static bool
is_function_of_time(Node *key)
{
	ListCell *cell;

	foreach(cell, IsA(key, FuncExpr) ? ((FuncExpr *) key)->args : NIL)
		if (exprType(lfirst(cell)) == TIMESTAMPOID ||
			exprType(lfirst(cell)) == TIMESTAMPTZOID)
			return true;
	return false;
}

/* PostgreSQL would expect as many months or days as there are timestamps. */
static double
estimate_groups(const GroupingOffer *offer, double rows)
{
	double	  groups;
	List	 *others = NIL;
	double	  periods = 1;
	ListCell *cell;

	foreach(cell, offer->keys)
		if (is_function_of_time(lfirst(cell)))
			periods = DEFAULT_NUM_DISTINCT;
		else
			others = lappend(others, lfirst(cell));
	groups =
		periods * estimate_num_groups(offer->root, others, rows, NULL, NULL);
	return clamp_row_est(Min(groups, rows));
}

static Cost
row_cost(const GroupingOffer *offer)
{
	Cost	  cost = KEY_COST * list_length(offer->keys);
	ListCell *cell;

	foreach(cell, offer->aggrefs)
	{
		Aggref *aggref = lfirst(cell);

		cost += (aggref->aggdistinct || aggref->aggorder ? DISTINCT_COST
														 : AGGREGATE_COST) +
				paimon_exprs_cost(offer->root, aggref->args);
	}
	return cost;
}

static Path *
wrap_description(const GroupingOffer *offer, Path *described, Path *input,
				 double groups)
{
	PaimonAdvice advice = {
		.access = {offer->from_metadata ? PM_ACCESS_METADATA : PM_ACCESS_NONE}};
	Cost run = paimon_batch_cost(input) + input->rows * row_cost(offer);

	if (groups * (described->pathtarget->width + 16) >
		(double) get_hash_memory_limit())
		run += input->rows * SPILL_COST;
	if (offer->from_metadata)
		run = Min(run,
				  input->startup_cost +
					  paimon_rel(offer->input)->chosen.files * cpu_tuple_cost);
	if (offer->having != NIL)
		described->rows =
			Min(described->rows, clamp_row_est(groups * HAVING_SHARE));
	described->startup_cost = run;
	described->total_cost = run + groups * GROUP_COST;
	return paimon_executor_path(offer->root, described->parent, described,
								advice);
}

static Path *
create_path(const GroupingOffer *offer, RelOptInfo *rel, PathTarget *target,
			Path *input)
{
	double groups = estimate_groups(offer, input->rows);

	return wrap_description(
		offer,
		(Path *) create_agg_path(offer->root, rel, input, target,
								 offer->is_plain ? AGG_PLAIN : AGG_HASHED,
								 AGGSPLIT_SIMPLE, offer->clauses, offer->having,
								 &(AggClauseCosts){0}, groups),
		input, groups);
}

/*
 * The planner has worked out the sets, so we describe them by one of its paths.
 */
static Path *
create_sets_path(const GroupingOffer *offer, RelOptInfo *output, Path *input)
{
	ListCell *cell;

	foreach(cell, output->pathlist)
		if (IsA(lfirst(cell), GroupingSetsPath))
		{
			GroupingSetsPath *sets =
				memcpy(palloc(sizeof(GroupingSetsPath)), lfirst(cell),
					   sizeof(GroupingSetsPath));

			sets->subpath = input;
			sets->path.parallel_safe &= input->parallel_safe;
			return wrap_description(offer, &sets->path, input, sets->path.rows);
		}
	return NULL;
}

void
paimon_add_grouping_paths(PlannerInfo *root, RelOptInfo *input,
						  RelOptInfo *output, GroupPathExtraData *extra)
{
	Query		 *query = root->parse;
	GroupingOffer offer = {root, input, paimon_group_clauses(root),
						   .having = (List *) extra->havingQual,
						   .is_plain = query->groupClause == NIL};
	Path		 *rows = paimon_batch_input(input->pathlist);
	const char	 *refusal;
	Path		 *path;

	if (rows == NULL || (!query->hasAggs && query->groupClause == NIL))
		return;
	offer.keys = get_sortgrouplist_exprs(offer.clauses, extra->targetList);
	if ((refusal = find_refusal(&offer, output->reltarget)) != NULL)
	{
		paimon_note_refusal(rows, refusal);
		return;
	}
	offer.from_metadata = expects_summaries(&offer);
	path = query->groupingSets
			   ? create_sets_path(&offer, output, rows)
			   : create_path(&offer, output, output->reltarget, rows);
	if (path != NULL)
		paimon_replace_paths(root, output, path);
}

void
paimon_add_distinct_paths(PlannerInfo *root, RelOptInfo *input,
						  RelOptInfo *output)
{
	GroupingOffer offer = {root, input, paimon_distinct_clauses(root)};
	Path		 *rows = paimon_batch_input(input->pathlist);
	const char	 *refusal;

	if (rows == NULL || offer.clauses == NIL)
		return;
	offer.keys = get_sortgrouplist_exprs(offer.clauses, root->processed_tlist);
	if ((refusal = find_refusal(&offer, create_empty_pathtarget())) != NULL)
	{
		paimon_note_refusal(rows, refusal);
		return;
	}
	if (contain_volatile_functions((Node *) rows->pathtarget->exprs))
		return;
	offer.from_metadata = expects_summaries(&offer);
	paimon_replace_paths(root, output,
						 create_path(&offer, output, rows->pathtarget, rows));
}
