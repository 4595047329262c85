/*
 * upper_paths.c
 *		Offers the executor's sorts and windows, and what is left at a query's
 *		top.
 *
 * These descriptions are paths that PostgreSQL could run too, and does where
 * the executor lacks something that they need.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "postgres/options/settings.h"
#include "postgres/paths/upper_paths.h"
#include "postgres/plan/estimate.h"
#include "postgres/translate/translate.h"

#define SORT_COST	NANOSECONDS(25)
#define TOP_COST	NANOSECONDS(2)
#define VALUE_COST	NANOSECONDS(3)
#define WINDOW_COST NANOSECONDS(10)

static create_upper_paths_hook_type next_hook;

/* Does a path of the stage leave its input as it is? */
static bool
is_presorted(Path *path, const RelOptInfo *rel)
{
	while (IsA(path, ProjectionPath))
		path = *paimon_input_of(path);
	return path->parent != rel;
}

void
paimon_replace_paths(PlannerInfo *root, RelOptInfo *rel, Path *path)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		Path *other = lfirst(cell);

		if (!paimon_uses_gather(other) && !is_presorted(other, rel) &&
			!IsA(other, MinMaxAggPath) && !IsA(other, AppendPath) &&
			!(root->tuple_fraction > 0 &&
			  other->startup_cost < other->total_cost / 2))
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
	}
	add_path(rel, path);
}

static Path *
in_order(PlannerInfo *root, RelOptInfo *rel, Path *described)
{
	return paimon_executor_path(root, rel, described,
								(PaimonAdvice){.is_ordered = true});
}

static Path *
create_sort(PlannerInfo *root, RelOptInfo *rel, Path *input, List *pathkeys,
			double limit)
{
	Path  *sort = (Path *) create_sort_path(root, rel, input, pathkeys, limit);
	double kept = limit > 0 ? Min(input->rows, 4 * limit) : input->rows;
	Cost each = SORT_COST + VALUE_COST * list_length(input->pathtarget->exprs);

	if (kept * (input->pathtarget->width + 20) > work_mem * 1024.0)
		each *= 2.5;
	sort->total_cost = sort->startup_cost =
		paimon_batch_cost(input) + input->rows * TOP_COST + kept * each;
	sort->rows = input->rows;
	return in_order(root, rel, sort);
}

/* Would a window's expressions be computed, and perhaps fail, past a LIMIT? */
static bool
may_compute_too_much(const PlannerInfo *root, const Path *path)
{
	ListCell *cell;

	if (!IsA(path, WindowAggPath) || root->tuple_fraction <= 0 ||
		!pathkeys_contained_in(root->sort_pathkeys, path->pathkeys))
		return false;
	foreach(cell, path->pathtarget->exprs)
		if (IsA(lfirst(cell), WindowFunc)
				? paimon_window_call_may_fail(lfirst(cell))
				: contain_leaked_vars(lfirst(cell)))
			return true;
	return false;
}

/* Copies the paths of a stage, down to its input, to run on batches. */
static Path *
rebuild(PlannerInfo *root, RelOptInfo *rel, Path *path, Path *best_input)
{
	size_t size = IsA(path, WindowAggPath) ? sizeof(WindowAggPath)
										   : sizeof(UpperUniquePath);
	Path  *input;

	if (path->parent != rel || paimon_input_of(path) == NULL ||
		IsA(path, ProjectionPath) || IsA(path, LimitPath))
		return path;
	input = rebuild(root, rel, *paimon_input_of(path), best_input);
	if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
		return create_sort(root, rel, input->parent == rel ? input : best_input,
						   path->pathkeys, -1);
	if (!IsA(path, WindowAggPath) && !IsA(path, UpperUniquePath))
		return path;
	path = memcpy(palloc(size), path, size);
	*paimon_input_of(path) = input;
	path->parallel_safe &= input->parallel_safe;
	path->startup_cost = input->startup_cost;
	path->total_cost = paimon_batch_cost(input) + input->rows * WINDOW_COST;
	return may_compute_too_much(root, path) ? path : in_order(root, rel, path);
}

static void
rebuild_stage(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	Path *best_input = paimon_batch_input(input->pathlist);
	Path *path = paimon_batch_input(output->pathlist);

	if (best_input != NULL && path != NULL)
		paimon_replace_paths(root, output,
							 rebuild(root, output, path, best_input));
}

/*
 * A lookup, or a scan that finds its own top rows, leaves too few to be worth
 * it.
 */
static bool
leaves_few_rows(PlannerInfo *root, RelOptInfo *input)
{
	PaimonRel *prel = paimon_rel(input);

	return prel != NULL &&
		   (paimon_has_first_pass(root, prel) ||
			paimon_keys_access(prel, prel->keys) == PM_ACCESS_KEY_LOOKUP);
}

static void
add_ordered_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	Path	   *rows = paimon_batch_input(input->pathlist);
	PathTarget *target;
	Path	   *path;

	if (rows == NULL || output->pathlist == NIL ||
		pathkeys_contained_in(root->sort_pathkeys, rows->pathkeys) ||
		leaves_few_rows(root, input))
		return;

	/*
	 * Rows that come in the key's order need no memory, and the first come at
	 * once.
	 */
	if (paimon_rel(input) != NULL &&
		is_presorted(linitial(output->pathlist), output))
		return;
	target = ((Path *) linitial(output->pathlist))->pathtarget;
	path = create_sort(root, output, rows, root->sort_pathkeys,
					   root->limit_tuples);
	if (!equal(path->pathtarget->exprs, target->exprs))
		path = (Path *) create_projection_path(root, output, path, target);
	if (IS_SIMPLE_REL(input) && root->simple_rte_array[input->relid]->inh &&
		root->limit_tuples > 0)
		add_path(output, path);
	else
		paimon_replace_paths(root, output, path);
}

/* Is it the query of a CTE that depends on nothing that can change? */
static bool
is_steady_cte(const PlannerInfo *root)
{
	const PlannerInfo *owner = root->parent_root;

	return owner != NULL && paimon_is_steady(root) &&
		   list_length(owner->cte_plan_ids) <
			   list_length(owner->parse->cteList);
}

static bool
limits_our_sort(Path *path)
{
	if (!IsA(path, LimitPath))
		return false;
	do
		path = *paimon_input_of(path);
	while (IsA(path, ProjectionPath));
	path = paimon_described_path(path);
	return path != NULL && IsA(path, SortPath);
}

/*
 * Puts the executor around all of a query's plan, where that gains something.
 */
static void
wrap_final_paths(PlannerInfo *root, RelOptInfo *rel)
{
	Query *query = root->parse;
	bool   is_cte = is_steady_cte(root);
	bool   gains = is_cte ||
				 (query->setOperations != NULL && !root->hasRecursion &&
				  !(castNode(SetOperationStmt, query->setOperations)->all &&
					castNode(SetOperationStmt, query->setOperations)->op ==
						SETOP_UNION)) ||
				 (root->tuple_fraction <= 0 && paimon_subplan_reads_lake(root));
	ListCell *cell;

	foreach(cell, query->commandType == CMD_SELECT ? rel->pathlist : NIL)
	{
		Path *path = lfirst(cell);
		Path *whole;

		if (!(gains || limits_our_sort(path)) || path->param_info != NULL ||
			contain_volatile_functions((Node *) path->pathtarget->exprs))
			continue;
		whole = paimon_executor_path(
			root, rel, path,
			(PaimonAdvice){.is_ordered = query->sortClause != NIL,
						   .is_shared = is_cte});
		whole->total_cost = path->total_cost;
		lfirst(cell) = whole;
	}
}

/*
 * The planner finds our node's columns by their expressions, and never looks
 * for a constant.  That goes wrong where equal expressions differ in value, or
 * where a grouping set makes a constant NULL.
 */
static bool
has_ambiguous_targets(const PlannerInfo *root)
{
	bool	  has_sets = root->parse->groupingSets != NIL;
	List	 *seen = NIL;
	ListCell *cell;

	foreach(cell, root->processed_tlist)
	{
		TargetEntry *target = lfirst(cell);

		if (!has_sets && !contain_volatile_functions((Node *) target->expr))
			continue;
		if (list_member(seen, target->expr) ||
			(IsA(target->expr, Const) && target->ressortgroupref != 0))
			return true;
		seen = lappend(seen, target->expr);
	}
	return false;
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				RelOptInfo *output, void *extra)
{
	if (next_hook != NULL)
		next_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_SETOP || !paimon_may_use_executor(root) ||
		!paimon_query_reads_lake(root) ||
		(input != NULL && IS_DUMMY_REL(input)))
		return;
	if (has_ambiguous_targets(root))
		return;
	if (stage == UPPERREL_GROUP_AGG)
		paimon_add_grouping_paths(root, input, output, extra);
	else if (stage == UPPERREL_DISTINCT && !root->parse->hasDistinctOn)
		paimon_add_distinct_paths(root, input, output);
	else if ((stage == UPPERREL_DISTINCT || stage == UPPERREL_WINDOW) &&
			 paimon_enable_sort)
		rebuild_stage(root, input, output);
	else if (stage == UPPERREL_ORDERED && paimon_enable_sort)
		add_ordered_paths(root, input, output);
	else if (stage == UPPERREL_FINAL)
	{
		wrap_final_paths(root, output);
		paimon_add_team(root, output);
	}
}

void
paimon_install_upper_paths(void)
{
	next_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
