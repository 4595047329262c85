/*
 * team_paths.c
 *		Has parallel workers run the whole of a long query's plan.
 *
 * PostgreSQL would keep CTEs, windows and correlated subqueries in the leader,
 * because a Gather's workers get only a part of the plan.  Ours get all of it,
 * so we judge for ourselves whether they may.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "foreign/fdwapi.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "postgres/options/settings.h"
#include "postgres/paths/paths.h"
#include "postgres/translate/translate.h"

/*
 * In parallel_setup_costs: the work that may repay the first worker's start,
 * and the work that repays an exchange.  As for a heap, it takes three times
 * the work to earn each further worker.
 */
#define WORK_FOR_WORKER	  15.0
#define WORK_FOR_EXCHANGE 2.5
#define WORK_GROWTH		  3

/*
 * How long the leader works alone, in microseconds for each unit of that cost:
 * where the work is just enough, and at the least.
 */
#define LONGEST_DELAY  150.0
#define SHORTEST_DELAY 20.0

static set_rel_pathlist_hook_type next_hook;

static bool
is_unfit_function(Oid function, void *unused)
{
	return func_parallel(function) != PROPARALLEL_SAFE ||
		   func_volatile(function) == PROVOLATILE_VOLATILE;
}

static bool
is_unfit_foreign_table(RangeTblEntry *rte)
{
	FdwRoutine *routine = GetFdwRoutineByRelId(rte->relid);

	return routine->GetForeignPlan != paimon_get_plan ||
		   !routine->IsForeignScanParallelSafe(NULL, NULL, rte);
}

static bool
is_unfit_table(RangeTblEntry *rte)
{
	return rte->rtekind == RTE_NAMEDTUPLESTORE ||
		   rte->rtekind == RTE_TABLEFUNC || rte->tablesample != NULL ||
		   (rte->rtekind == RTE_RELATION &&
			(get_rel_persistence(rte->relid) == RELPERSISTENCE_TEMP ||
			 (rte->relkind == RELKIND_FOREIGN_TABLE &&
			  is_unfit_foreign_table(rte))));
}

/*
 * Might a worker be unable to compute it, or get another value than the leader?
 */
static bool
is_unfit(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return is_unfit_table((RangeTblEntry *) node);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, is_unfit, NULL,
								 QTW_EXAMINE_RTES_BEFORE);

	/* The checks of a domain may call any function. */
	return IsA(node, CoerceToDomain) || IsA(node, NextValueExpr) ||
		   (IsA(node, SubLink) &&
			((SubLink *) node)->subLinkType == ARRAY_SUBLINK) ||
		   (IsA(node, SubPlan) &&
			((SubPlan *) node)->subLinkType == ARRAY_SUBLINK) ||
		   check_functions_in_node(node, is_unfit_function, NULL) ||
		   expression_tree_walker(node, is_unfit, NULL);
}

/* Only a subquery's own copy has the partitions of its tables. */
static bool
is_unfit_query(PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel == NULL)
			continue;
		if (is_unfit(
				(Node *) extract_actual_clauses(rel->baserestrictinfo, false),
				NULL) ||
			(rel->subroot != NULL && is_unfit_query(rel->subroot)))
			return true;
	}
	return is_unfit((Node *) list_make3(root->parse, root->init_plans,
										root->append_rel_list),
					NULL);
}

/* Does the result depend on the order in which rows come? */
static bool
has_several_answers(Node *node, void *unused)
{
	Query *query = (Query *) node;

	if (node != NULL && IsA(node, Aggref) &&
		paimon_aggregate_may_vary((Aggref *) node))
		return true;
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, has_several_answers, NULL);
	return query->limitCount != NULL || query->limitOffset != NULL ||
		   query->hasWindowFuncs || query->hasDistinctOn ||
		   query_tree_walker(query, has_several_answers, NULL, 0);
}

/*
 * Is it computed once, to its end, by a node that can give all the same rows?
 */
static bool
can_replicate(PlannerInfo *subroot, int plan_id)
{
	Plan		*plan = list_nth(subroot->glob->subplans, plan_id - 1);
	PaimonAdvice advice;

	if (!paimon_is_executor_plan(plan) ||
		!paimon_is_initplan(subroot->parent_root, plan_id))
		return false;
	advice = paimon_advice_read(((CustomScan *) plan)->custom_private);
	return advice.is_steady &&
		   (!advice.stops_early || subroot->parse->limitCount != NULL);
}

/*
 * A team computes all of a CTE, while PostgreSQL's own scan of it stops with
 * the query.  A client may stop any query, but our joins read a whole CTE
 * anyway.
 */
static bool
may_stop_in_cte(PlannerInfo *root, bool stops)
{
	const Query *query = root->parse;

	if (query->hasAggs || query->groupClause != NIL || query->sortClause != NIL)
		stops = false;
	else if (root->tuple_fraction > 0)
		stops = true;
	else if (bms_membership(root->all_baserels) == BMS_MULTIPLE)
		stops = false;
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL &&
			((stops && rel->rtekind == RTE_CTE) ||
			 (rel->subroot && may_stop_in_cte(rel->subroot, stops))))
			return true;
	}
	return false;
}

static bool
suits_team(PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->glob->subroots)
	{
		PlannerInfo *subroot = lfirst(cell);

		if (is_unfit_query(subroot) || may_stop_in_cte(subroot, false) ||
			(has_several_answers((Node *) subroot->parse, NULL) &&
			 !can_replicate(subroot, foreach_current_index(cell) + 1)))
			return false;
	}
	return !is_unfit_query(root) && !may_stop_in_cte(root, true);
}

/* The planner has yet to add the cost of InitPlans. */
static Cost
work_of(PlannerInfo *root, const Path *path)
{
	Cost	  work = paimon_batch_cost(path);
	ListCell *cell;

	foreach(cell, root->init_plans)
		work += lfirst_node(SubPlan, cell)->startup_cost +
				lfirst_node(SubPlan, cell)->per_call_cost;
	return Max(work, 1);
}

static PaimonTeamPlan
plan_team(Cost work)
{
	Cost		   needed = parallel_setup_cost * WORK_FOR_WORKER;
	double		   delay = Max(LONGEST_DELAY * needed / work, SHORTEST_DELAY);
	PaimonTeamPlan plan = {
		.threshold =
			(int) Min(parallel_setup_cost * WORK_FOR_EXCHANGE, PG_INT32_MAX),
		.delay_us = (int) Min(parallel_setup_cost * delay, PG_INT32_MAX)};

	while (work >= needed && plan.workers < max_parallel_workers_per_gather)
	{
		plan.workers++;
		needed *= WORK_GROWTH;
	}
	return plan;
}

static bool
has_executor_subplan(PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->glob->subplans)
		if (paimon_is_executor_plan(lfirst(cell)))
			return true;
	return false;
}

/*
 * Rows come in the order that they would have without a team, if that has one.
 */
static Path *
create_team_path(PlannerInfo *root, RelOptInfo *rel, Path *path,
				 PaimonTeamPlan team)
{
	Path		*described = paimon_described_path(path);
	PaimonAdvice advice = {.is_ordered = true};
	Path		*top;

	if (described != NULL)
		advice = paimon_advice_read(((CustomPath *) path)->custom_private);
	advice.team = team;
	advice.team.param = assign_special_exec_param(root);
	top = paimon_executor_path(root, rel, described ? described : path, advice);
	top->total_cost = path->total_cost;
	top->parallel_safe = false;
	return top;
}

/* A scan that workers divide could not tell how many rows it has left out. */
static bool
is_deep_page(PlannerInfo *root)
{
	int		   relid;
	PaimonRel *prel = bms_get_singleton_member(root->all_baserels, &relid)
						  ? paimon_rel(root->simple_rel_array[relid])
						  : NULL;

	return prel != NULL && paimon_reads_deep_page(root, prel);
}

void
paimon_add_team(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (root->parent_root != NULL || !root->glob->parallelModeOK ||
		is_deep_page(root))
		return;
	foreach(cell, rel->pathlist)
	{
		Path		  *path = lfirst(cell);
		PaimonTeamPlan team = plan_team(work_of(root, path));

		if (team.workers == 0 || paimon_uses_gather(path) ||
			!(paimon_uses_executor(path) || has_executor_subplan(root)))
			continue;
		if (!suits_team(root))
			return;
		lfirst(cell) = create_team_path(root, rel, path, team);
	}
}

void
paimon_prepare_team(PlannerInfo *root)
{
	ListCell *plan;
	ListCell *subroot;

	root->glob->parallelModeNeeded = true;
	forboth(plan, root->glob->subplans, subroot, root->glob->subroots)
	{
		CustomScan	*node = lfirst(plan);
		PaimonAdvice advice;

		/* Workers are sent only the subplans that have this flag. */
		node->scan.plan.parallel_safe = true;
		if (!can_replicate(lfirst(subroot), foreach_current_index(plan) + 1))
			continue;
		advice = paimon_advice_read(node->custom_private);
		advice.is_replicated = true;
		node->custom_private = paimon_advice_write(&advice);
	}
}

/*
 * A Gather passes on the rows of a mere scan as they come, which we would not.
 */
static bool
is_mere_scan(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->parent_root == NULL && !query->hasAggs &&
		   !query->hasWindowFuncs && query->groupClause == NIL &&
		   query->distinctClause == NIL && query->sortClause == NIL &&
		   bms_membership(root->all_baserels) == BMS_SINGLETON;
}

static bool
expects_team(PlannerInfo *root)
{
	if (!paimon_enable_hash_join || !paimon_enable_aggregate_pushdown ||
		is_mere_scan(root) || !paimon_query_reads_lake(root))
		return false;
	while (root->parent_root != NULL)
		root = root->parent_root;
	return !is_unfit((Node *) root->parse, NULL);
}

/* A Gather anywhere in the plan would keep a team from having workers. */
static void
avoid_gather(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (next_hook != NULL)
		next_hook(root, rel, rti, rte);
	if (rel->partial_pathlist != NIL && expects_team(root))
	{
		rel->partial_pathlist = NIL;
		rel->consider_parallel = false;
	}
}

void
paimon_install_team_paths(void)
{
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = avoid_gather;
}
