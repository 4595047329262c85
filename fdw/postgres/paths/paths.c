/*
 * paths.c
 *		The executor's paths, and what their inputs cost.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"

#include "postgres/options/settings.h"
#include "postgres/paths/paths.h"

/* How many of a kernel's operations cost as much as one of PostgreSQL's. */
#define OPERATIONS_PER_OPERATOR 8

/* For each value that becomes a Datum, or is taken from one. */
#define DATUM_COST NANOSECONDS(8)

bool
paimon_may_use_executor(PlannerInfo *root)
{
	/* Our node could not test a row again for EvalPlanQual. */
	return root->rowMarks == NIL && (root->parse->commandType == CMD_SELECT ||
									 root->parse->commandType == CMD_INSERT);
}

static bool
cte_reads_lake(PlannerInfo *root, const RangeTblEntry *rte)
{
	ListCell *cte;
	ListCell *id;

	for (Index level = 0; level < rte->ctelevelsup; level++)
		root = root->parent_root;
	forboth(cte, root->parse->cteList, id, root->cte_plan_ids)
		if (strcmp(lfirst_node(CommonTableExpr, cte)->ctename, rte->ctename) ==
			0)
			return lfirst_int(id) > 0 &&
				   paimon_is_executor_plan(
					   list_nth(root->glob->subplans, lfirst_int(id) - 1));
	return false;
}

static bool
base_rel_reads_lake(PlannerInfo *root, int relid)
{
	RelOptInfo	  *rel = root->simple_rel_array[relid];
	RangeTblEntry *rte = root->simple_rte_array[relid];
	ListCell	  *cell;

	if (rel == NULL)
		return false;
	foreach(cell, rte->inh ? root->append_rel_list : NIL)
		if (lfirst_node(AppendRelInfo, cell)->parent_relid == (Index) relid &&
			base_rel_reads_lake(
				root, (int) lfirst_node(AppendRelInfo, cell)->child_relid))
			return true;
	if (rel->subroot != NULL)
		return paimon_query_reads_lake(rel->subroot);
	if (rte->rtekind == RTE_CTE)
		return !rte->self_reference && cte_reads_lake(root, rte);
	return paimon_rel(rel) != NULL;
}

bool
paimon_rel_reads_lake(PlannerInfo *root, RelOptInfo *rel)
{
	for (int relid = -1; (relid = bms_next_member(rel->relids, relid)) >= 0;)
		if (base_rel_reads_lake(root, relid))
			return true;
	return false;
}

bool
paimon_is_initplan(const PlannerInfo *root, int plan_id)
{
	ListCell *cell;

	foreach(cell, root->init_plans)
		if (lfirst_node(SubPlan, cell)->plan_id == plan_id)
			return true;
	return false;
}

bool
paimon_subplan_reads_lake(PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->glob->subroots)
	{
		PlannerInfo *subroot = lfirst(cell);

		if (subroot != NULL && subroot->parent_root == root &&
			!paimon_is_initplan(root, foreach_current_index(cell) + 1) &&
			paimon_query_reads_lake(subroot))
			return true;
	}
	return false;
}

bool
paimon_query_reads_lake(PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
		if (base_rel_reads_lake(root, relid))
			return true;
	return paimon_subplan_reads_lake(root);
}

bool
paimon_is_steady(const PlannerInfo *root)
{
	const PlannerInfo *owner = root->parent_root;

	return !root->hasRecursion &&
		   (owner == NULL ||
			(owner->plan_params == NIL && paimon_is_steady(owner)));
}

Path **
paimon_input_of(Path *path)
{
	switch (nodeTag(path))
	{
		case T_ProjectionPath:
			return &((ProjectionPath *) path)->subpath;
		case T_SortPath:
		case T_IncrementalSortPath:
			return &((SortPath *) path)->subpath;
		case T_AggPath:
			return &((AggPath *) path)->subpath;
		case T_GroupPath:
			return &((GroupPath *) path)->subpath;
		case T_UpperUniquePath:
			return &((UpperUniquePath *) path)->subpath;
		case T_WindowAggPath:
			return &((WindowAggPath *) path)->subpath;
		case T_LimitPath:
			return &((LimitPath *) path)->subpath;
		default:
			return NULL;
	}
}

bool
paimon_uses_gather(Path *path)
{
	while (paimon_input_of(path) != NULL)
		path = *paimon_input_of(path);
	return IsA(path, GatherPath) || IsA(path, GatherMergePath);
}

bool
paimon_uses_executor(Path *path)
{
	ListCell *cell;

	while (paimon_input_of(path) != NULL)
		path = *paimon_input_of(path);
	if (IsA(path, SubqueryScanPath))
		return paimon_uses_executor(((SubqueryScanPath *) path)->subpath);
	if (IsA(path, NestPath))
		return paimon_uses_executor(((JoinPath *) path)->outerjoinpath);
	foreach(cell, IsA(path, AppendPath) ? ((AppendPath *) path)->subpaths : NIL)
		if (paimon_uses_executor(lfirst(cell)))
			return true;
	return paimon_described_path(path) != NULL;
}

Cost
paimon_exprs_cost(PlannerInfo *root, List *exprs)
{
	QualCost cost;

	cost_qual_eval(&cost, exprs, root);
	return Min(cost.per_tuple, 100 * cpu_operator_cost) /
		   OPERATIONS_PER_OPERATOR;
}

static Cost
datums_cost(const Path *path)
{
	return path->rows *
		   (cpu_tuple_cost + DATUM_COST * list_length(path->pathtarget->exprs));
}

static Cost
cost_above(const Path *path, const Path *input)
{
	return paimon_batch_cost(input) +
		   Max(path->total_cost - input->total_cost, 0) /
			   OPERATIONS_PER_OPERATOR;
}

Cost
paimon_batch_cost(const Path *path)
{
	const Path *described = paimon_described_path(path);
	PaimonRel  *prel = IsA(path, ForeignPath) ? paimon_rel(path->parent) : NULL;
	Cost		cost = 0;
	ListCell   *cell;

	if (described != NULL)
		return described->total_cost;
	if (prel != NULL)
		return Max(path->total_cost - paimon_row_scan_cost(prel, path->rows),
				   path->startup_cost);
	if (IsA(path, ProjectionPath))
		return cost_above(path, ((const ProjectionPath *) path)->subpath);
	if (IsA(path, SubqueryScanPath))
		return cost_above(path, ((const SubqueryScanPath *) path)->subpath);
	if (path->pathtype == T_CteScan)
		return path->total_cost / OPERATIONS_PER_OPERATOR;
	if (!IsA(path, AppendPath) || path->parallel_aware)
		return path->total_cost + datums_cost(path) / 2;
	foreach(cell, ((const AppendPath *) path)->subpaths)
		cost += paimon_batch_cost(lfirst(cell));
	return cost;
}

Path *
paimon_batch_input(List *paths)
{
	Path	 *best = NULL;
	Cost	  least = 0;
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);
		Cost  cost;

		if (path->param_info != NULL)
			continue;
		cost = paimon_batch_cost(path);
		if (best == NULL || cost < least)
		{
			best = path;
			least = cost;
		}
	}
	return best;
}

static Plan *
create_executor_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
					 List *tlist, List *clauses, List *custom_plans)
{
	CustomScan *plan = makeNode(CustomScan);
	Plan	   *described = linitial(custom_plans);

	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.lefttree = described;
	plan->flags = path->flags;
	plan->custom_scan_tlist = copyObject(described->targetlist);
	plan->custom_private = path->custom_private;
	plan->methods = &paimon_executor_methods;
	if (paimon_advice_read(path->custom_private).team.workers > 0)
		paimon_prepare_team(root);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {"Paimon Executor",
											   create_executor_plan};

/* A finished SubPlan hides its functions from the planner's own test. */
static bool
any_subplan_varies(PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->glob->subroots)
	{
		PlannerInfo *subroot = lfirst(cell);

		if (subroot != NULL &&
			contain_volatile_functions((Node *) subroot->parse))
			return true;
	}
	return false;
}

Path *
paimon_executor_path(PlannerInfo *root, RelOptInfo *rel, Path *described,
					 PaimonAdvice advice)
{
	CustomPath *path = makeNode(CustomPath);

	advice.enabled = (PaimonEnabled){
		paimon_enable_hash_join, paimon_enable_aggregate_pushdown,
		paimon_enable_sort, paimon_enable_window, paimon_enable_subquery};
	advice.subplans_vary = any_subplan_varies(root);
	advice.stops_early = root->tuple_fraction > 0;
	advice.is_steady = paimon_is_steady(root);
	path->path = *described;
	NodeSetTag(path, T_CustomPath);
	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.parallel_aware = false;
	path->path.total_cost += datums_cost(described);
	path->path.pathkeys = advice.is_ordered ? described->pathkeys : NIL;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_paths = list_make1(described);
	path->custom_private = paimon_advice_write(&advice);
	path->methods = &path_methods;
	return &path->path;
}

Path *
paimon_described_path(const Path *path)
{
	if (!IsA(path, CustomPath) ||
		((const CustomPath *) path)->methods != &path_methods)
		return NULL;
	return linitial(((const CustomPath *) path)->custom_paths);
}

void
paimon_note_refusal(Path *path, const char *refusal)
{
	PaimonAdvice advice;

	while (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (paimon_rel(path->parent) != NULL)
		paimon_rel(path->parent)->aggregate_refusal = refusal;
	if (paimon_described_path(path) == NULL)
		return;
	advice = paimon_advice_read(((CustomPath *) path)->custom_private);
	advice.refusal = refusal;
	((CustomPath *) path)->custom_private = paimon_advice_write(&advice);
}
