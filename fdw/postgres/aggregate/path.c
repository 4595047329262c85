/*
 * path.c
 *		Offers the planner to aggregate, or to drop duplicates, inside the scan.
 *
 * The node's scan tuple holds the keys and the aggregates.  PostgreSQL computes
 * HAVING and the select list from that, as it does above an Agg node.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "datatype/timestamp.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "postgres/aggregate/query.h"
#include "postgres/options/settings.h"
#include "postgres/node/source.h"

/* How many of our operations on a row cost as much as one of the executor's. */
#define OPERATIONS_PER_OPERATOR 12

/* What one relation is asked to compute. */
typedef struct Request
{
	PlannerInfo *root;
	PaimonRel	*prel;
	PathTarget	*target;
	List		*clauses; /* SortGroupClauses of GROUP BY or DISTINCT */
	List		*keys;
	List		*having;
	List		*exprs; /* of the scan tuple */
	PaimonQuery	 query;
} Request;

/* The items of the path's fdw_private. */
typedef enum PathItem
{
	PATH_RELID,
	PATH_EXPRS,
	PATH_HAVING,
	PATH_ATTNUMS,
	PATH_CONDITIONS,
	PATH_ONE_GROUP,
	PATH_FROM_METADATA
} PathItem;

static bool
groups_by_usual_equality(const Request *request, List *tlist)
{
	ListCell *cell;

	foreach(cell, request->clauses)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Oid typid = exprType(get_sortgroupclause_expr(clause, tlist));

		if (clause->eqop != lookup_type_cache(typid, TYPECACHE_EQ_OPR)->eq_opr)
			return false;
	}
	return true;
}

/*
 * Returns true at a column that is in none of the scan tuple's expressions.
 * Simplifying can leave one: NOT (a > 5), grouped by a > 5, becomes a <= 5.
 */
static bool
needs_other_column(Node *node, void *exprs)
{
	if (node == NULL || list_member(exprs, node))
		return false;
	return IsA(node, Var) ||
		   expression_tree_walker(node, needs_other_column, exprs);
}

/* Lists the keys, and then the aggregates of the select list and of HAVING. */
static bool
list_exprs(Request *request)
{
	Node *computed =
		(Node *) list_make2(request->target->exprs, request->having);
	ListCell *cell;

	foreach(cell, request->keys)
	{
		Node *key = lfirst(cell);

		if (contain_volatile_functions(key) || expression_returns_set(key))
			return paimon_refuse(&request->query,
								 "a key is volatile or returns a set");

		/* A constant divides no group, and is computed above the scan tuple. */
		if (contain_var_clause(key))
			request->exprs = list_append_unique(request->exprs, key);
	}
	foreach(cell, pull_var_clause(computed, PVC_INCLUDE_AGGREGATES |
												PVC_INCLUDE_PLACEHOLDERS))
	{
		Node *node = lfirst(cell);

		if (IsA(node, GroupingFunc) || IsA(node, PlaceHolderVar))
			return paimon_refuse(
				&request->query,
				"the query uses GROUPING or a subquery's output");
		if (IsA(node, Aggref))
			request->exprs = list_append_unique(request->exprs, node);
	}
	if (needs_other_column(computed, request->exprs))
		return paimon_refuse(
			&request->query,
			"the select list cannot be computed from the keys");
	return !contain_volatile_functions((Node *) request->exprs) ||
		   paimon_refuse(&request->query,
						 "an aggregate's argument is volatile");
}

static bool
bind_columns(Request *request)
{
	PaimonQuery *query = &request->query;
	List		*nodes =
		pull_var_clause((Node *) request->exprs,
						PVC_RECURSE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	ListCell *cell;

	query->prel = request->prel;
	query->columns = palloc(list_length(nodes) * sizeof(PaimonColumn *));
	foreach(cell, nodes)
	{
		Var *var = lfirst(cell);

		if (!IsA(var, Var) || var->varattno <= 0 ||
			var->varno != (int) request->prel->rel->relid)
			return paimon_refuse(
				query, "the query uses a whole row or a system column");
		if (list_member_int(query->attnums, var->varattno))
			continue;
		query->columns[list_length(query->attnums)] =
			paimon_binding_column(request->prel->binding, var->varattno);
		query->attnums = lappend_int(query->attnums, var->varattno);
	}
	return true;
}

static bool
can_compute(Request *request, List *tlist)
{
	RelOptInfo *rel = request->prel->rel;

	if (!paimon_enable_aggregate_pushdown)
		return paimon_refuse(&request->query,
							 "paimon_fdw.enable_aggregate_pushdown is off");
	if (request->root->parse->groupingSets != NIL)
		return paimon_refuse(&request->query, "the query has grouping sets");
	if (!bms_is_empty(rel->lateral_relids) ||
		!paimon_source_can_enforce(request->prel, rel->baserestrictinfo))
		return paimon_refuse(
			&request->query,
			"a condition of WHERE cannot be decided in the scan");
	if (!groups_by_usual_equality(request, tlist))
		return paimon_refuse(&request->query,
							 "a key is compared by an operator of its own");
	return list_exprs(request) && bind_columns(request) &&
		   paimon_translate_query(&request->query, request->exprs);
}

static bool
uses_only_partition_columns(const Request *request, Node *exprs)
{
	PaimonBinding *binding = request->prel->binding;
	ListCell	  *cell;

	foreach(cell, paimon_attributes_of(request->prel, exprs))
		if (paimon_binding_place(binding, (AttrNumber) lfirst_int(cell),
								 binding->table->schema->partition) < 0)
			return false;
	return true;
}

/* Will the manifests probably answer, so that workers would be in vain? */
static bool
expects_summaries(const Request *request)
{
	PmAggregationSpec spec = paimon_query_spec(&request->query);
	const PmTable	 *table = request->prel->binding->table;
	List			 *quals =
		extract_actual_clauses(request->prel->rel->baserestrictinfo, false);

	for (int i = 0; i < spec.naggregates; i++)
		if (spec.aggregates[i].kind == PM_COUNT_DISTINCT ||
			spec.aggregates[i].compare != NULL)
			return false;
	return table->rules.engine == PM_ENGINE_APPEND &&
		   pm_aggregation_uses_summaries(&spec) &&
		   uses_only_partition_columns(
			   request, (Node *) list_make2(request->keys, quals));
}

/* The cost up to the first group, for a process that gets this share of rows.
 */
static Cost
cost_of_input(const Request *request, double share)
{
	const PaimonQuery *query = &request->query;
	PaimonCost		   source = paimon_source_cost(request->root, request->prel,
												   query->attnums, NIL, 0);
	int				   operations =
		1 + query->operations + 2 * query->keys.count + query->aggregates.count;
	QualCost calls;
	Cost	 run;

	cost_qual_eval(&calls, query->row_calls, request->root);
	run = source.total - source.startup +
		  request->prel->rel->rows *
			  (calls.per_tuple +
			   operations * cpu_operator_cost / OPERATIONS_PER_OPERATOR);
	if (expects_summaries(request))
		run = Min(run, request->prel->chosen.files * cpu_tuple_cost);
	return source.startup + run * share;
}

/* PostgreSQL would expect as many months or days as there are timestamps. */
static double
estimate_groups(const Request *request, double rows)
{
	List  *others = NIL;
	double steps = 1;

	for (int i = 0; i < request->query.keys.count; i++)
	{
		int step = request->query.results.items[i].step;

		if (step > 0)
			steps =
				Max(steps, (double) DEFAULT_NUM_DISTINCT * SECS_PER_DAY / step);
		else
			others = lappend(others, list_nth(request->exprs, i));
	}
	return Min(steps *
				   estimate_num_groups(request->root, others, rows, NULL, NULL),
			   rows);
}

static Path *
create_path(const Request *request, RelOptInfo *output, double share)
{
	PlannerInfo *root = request->root;
	double		 rows = clamp_row_est(request->prel->rel->rows * share);
	double		 groups = estimate_groups(request, rows);
	double		 kept =
		clamp_row_est(groups * clauselist_selectivity(root, request->having, 0,
													  JOIN_INNER, NULL));
	List *private = list_make5(
		makeInteger((int) request->prel->rel->relid), request->exprs,
		request->having, request->query.attnums, request->query.conditions);
	QualCost having;
	Cost	 startup;
	Cost	 total;

	cost_qual_eval(&having, request->having, root);
	startup = cost_of_input(request, share) + having.startup +
			  request->target->cost.startup;
	total = startup + groups * (cpu_tuple_cost + having.per_tuple) +
			kept * request->target->cost.per_tuple;
	private = lappend(private, makeBoolean(request->clauses == NIL));
	private = lappend(private, makeBoolean(expects_summaries(request)));
	return (Path *) paimon_upper_path(root, output, request->target, kept,
									  startup, total, private);
}

static void
add_shared_path(const Request *request, RelOptInfo *output)
{
	int	  workers = paimon_parallel_workers(request->prel);
	Path *path;

	if (workers == 0 || !output->consider_parallel)
		return;
	path = create_path(request, output, 1 / paimon_parallel_divisor(workers));
	path->parallel_aware = true;
	path->parallel_workers = workers;
	paimon_charge_workers(request->prel, path);
	add_partial_path(output, path);
}

/*
 * Offers to combine the workers' groups.  PostgreSQL has too, but by its own
 * count of them, which for months or days makes workers seem in vain.
 */
static void
add_finalizing_path(const Request *request, RelOptInfo *output,
					const GroupPathExtraData *grouping)
{
	PlannerInfo *root = request->root;
	RelOptInfo	*partial =
		fetch_upper_rel(root, UPPERREL_PARTIAL_GROUP_AGG, output->relids);
	Path *gathered = partial->cheapest_total_path;

	if (gathered == NULL || paimon_group_clauses(root) == NIL ||
		!(grouping->flags & GROUPING_CAN_USE_HASH))
		return;
	add_path(output, (Path *) create_agg_path(
						 root, output, gathered, output->reltarget, AGG_HASHED,
						 AGGSPLIT_FINAL_DESERIAL, paimon_group_clauses(root),
						 request->having, &grouping->agg_final_costs,
						 estimate_groups(request, request->prel->rel->rows)));
}

/* A partial target holds nothing but keys and aggregates. */
static List *
partial_keys(const PathTarget *target)
{
	List	 *keys = NIL;
	ListCell *cell;

	foreach(cell, target->exprs)
		if (!IsA(lfirst(cell), Aggref))
			keys = lappend(keys, lfirst(cell));
	return keys;
}

void
paimon_get_upper_paths(PlannerInfo *root, UpperRelationKind stage,
					   RelOptInfo *input, RelOptInfo *output, void *extra)
{
	GroupPathExtraData *grouping = extra;
	Request				request = {root, paimon_rel(input), output->reltarget,
								   root->parse->groupClause};
	List			   *tlist = root->processed_tlist;

	if (request.prel == NULL)
		return;
	if (stage == UPPERREL_GROUP_AGG || stage == UPPERREL_PARTIAL_GROUP_AGG)
		tlist = grouping->targetList;
	else if (stage == UPPERREL_DISTINCT && !root->parse->hasDistinctOn)
	{
		request.target = input->cheapest_total_path->pathtarget;
		request.clauses = root->parse->distinctClause;
	}
	else
		return;

	if (stage == UPPERREL_GROUP_AGG)
		request.having = (List *) grouping->havingQual;
	request.keys = stage == UPPERREL_PARTIAL_GROUP_AGG
					   ? partial_keys(request.target)
					   : get_sortgrouplist_exprs(request.clauses, tlist);
	if (!can_compute(&request, tlist))
		request.prel->aggregate_refusal = request.query.refusal;
	else if (stage != UPPERREL_PARTIAL_GROUP_AGG)
	{
		add_path(output, create_path(&request, output, 1));
		if (stage == UPPERREL_GROUP_AGG && !IS_OTHER_REL(input))
			add_finalizing_path(&request, output, grouping);
	}
	else
	{
		/* One partition's share of the groups, beside those of other tables. */
		if (IS_OTHER_REL(input) &&
			grouping->patype == PARTITIONWISE_AGGREGATE_PARTIAL)
			add_path(output, create_path(&request, output, 1));
		if (input->partial_pathlist != NIL)
			add_shared_path(&request, output);
	}
}

ForeignScan *
paimon_get_aggregate_plan(PlannerInfo *root, ForeignPath *path, List *tlist)
{
	List	   *items = path->fdw_private;
	RelOptInfo *rel = find_base_rel(root, intVal(list_nth(items, PATH_RELID)));
	List	   *exprs = list_nth(items, PATH_EXPRS);
	PaimonSourceRequest request = {
		.outputs = list_nth(items, PATH_ATTNUMS),
		.enforced = rel->baserestrictinfo,
		.conditions = list_nth(items, PATH_CONDITIONS),
		.is_divided = path->path.parallel_aware,
		.access = boolVal(list_nth(items, PATH_FROM_METADATA))
					  ? PM_ACCESS_METADATA
					  : PM_ACCESS_NONE};
	List *parameters = NIL;
	List *source =
		paimon_source_plan(root, paimon_rel(rel), &request, &parameters);
	List *private = list_make5(source, copyObject(exprs), request.outputs,
							   copyObject(request.conditions),
							   list_nth(items, PATH_ONE_GROUP));

	return make_foreignscan(tlist, list_nth(items, PATH_HAVING), 0, parameters,
							private, add_to_flat_tlist(NIL, exprs), NIL, NULL);
}
