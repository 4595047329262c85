/*
 * planner.c
 *		Sizes a foreign table, offers its paths, and makes its plan.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "parser/parse_relation.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"

#include "postgres/expr/clause.h"
#include "postgres/expr/comparison.h"
#include "postgres/plan/estimate.h"
#include "postgres/node/foreign_scan.h"
#include "postgres/plan/ordering.h"
#include "postgres/node/source.h"
#include "postgres/node/statement.h"
#include "postgres/cache/stats.h"
#include "postgres/expr/partition_bounds.h"
#include "postgres/subtransaction.h"

/* Each set of outer relations is one more path for every join to weigh. */
#define MAX_PARAMETERIZATIONS 16

/* What the planner needs to size a relation by a version of its table. */
typedef struct Sizing
{
	PlannerInfo	  *root;
	RelOptInfo	  *rel;
	Relation	   relation;
	PaimonOptions *options;
	List		  *attnums;
	bool		   is_current; /* the store is asked for the newest version */
} Sizing;

/* What the join clauses of a parameterized path ask of each start. */
typedef struct Search
{
	List  *keyed;	 /* attributes that are held to a list of values */
	double keys;	 /* the tuples of those that are in the primary key */
	bool   is_range; /* the key's first column lies between two values */
} Search;

/* Finds the join equalities on one attribute after another. */
typedef struct MemberSearch
{
	List *seen;
	Expr *current;
} MemberSearch;

PaimonRel *
paimon_rel(RelOptInfo *rel)
{
	if (!IS_SIMPLE_REL(rel) || rel->fdwroutine == NULL ||
		rel->fdwroutine->GetForeignRelSize != paimon_get_rel_size)
		return NULL;
	return rel->fdw_private;
}

/* Appends the attributes that the expressions read, if not yet listed. */
static List *
append_attributes(List *attnums, Node *exprs, Index varno, Oid relid)
{
	Bitmapset *used = NULL;
	int		   member = -1;

	pull_varattnos(exprs, varno, &used);
	if (bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber,
					  used))
	{
		Relation rel = table_open(relid, NoLock);

		attnums = list_concat_unique_int(attnums, paimon_live_attributes(rel));
		table_close(rel, NoLock);
		return attnums;
	}
	while ((member = bms_next_member(used, member)) >= 0)
		if (member + FirstLowInvalidHeapAttributeNumber > 0)
			attnums = list_append_unique_int(
				attnums, member + FirstLowInvalidHeapAttributeNumber);
	return attnums;
}

List *
paimon_attributes_of(PaimonRel *prel, Node *exprs)
{
	return append_attributes(NIL, exprs, prel->rel->relid,
							 prel->binding->relid);
}

static void
sort_quals(PaimonRel *prel)
{
	RelOptInfo *rel = prel->rel;
	ListCell   *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *rinfo = lfirst(cell);
		PaimonTest	 *test = paimon_test_of(prel, rinfo);

		prel->tests = lappend(prel->tests, test);
		if (paimon_is_pushed(prel, rinfo, test))
			prel->pushed = lappend(prel->pushed, rinfo);
		else if (!rinfo->pseudoconstant)
			prel->local = lappend(prel->local, rinfo);
	}
}

/* The planner's own verdict covers only the expressions in the query's text. */
static bool
workers_may_evaluate(List *clauses)
{
	Query query = {.type = T_Query, .havingQual = (Node *) clauses};

	return max_parallel_hazard(&query) == PROPARALLEL_SAFE;
}

/*
 * PostgreSQL trusts a foreign partition to hold only rows within its bounds,
 * but a Paimon table holds whatever was written to it.  So the bounds become
 * restrictions, which every kind of plan enforces.
 *
 * They come first and cost nothing, so that no other condition that is left to
 * PostgreSQL runs on a row that is not in the partition.
 */
static void
add_partition_bounds(PlannerInfo *root, RelOptInfo *rel, Relation relation)
{
	List	 *clauses = paimon_partition_bounds(root, relation, rel->relid);
	List	 *rinfos = NIL;
	ListCell *cell;

	if (clauses == NIL)
		return;
	rel->baserestrict_min_security =
		Min(rel->baserestrict_min_security, root->qual_security_level);
	foreach(cell, clauses)
	{
		RestrictInfo *rinfo = make_simple_restrictinfo(root, lfirst(cell));

		rinfo->security_level = rel->baserestrict_min_security;
		rinfo->eval_cost = (QualCost){0};
		rinfos = lappend(rinfos, rinfo);
	}
	rel->baserestrictinfo = list_concat(rinfos, rel->baserestrictinfo);
	rel->consider_parallel &= workers_may_evaluate(clauses);
}

static void
size_rel(void *argument)
{
	Sizing	  *sizing = argument;
	PaimonRel *prel = palloc0(sizeof(PaimonRel));
	PmTable	  *table = paimon_open_version(sizing->options,
										   sizing->is_current ? 0 : PG_INT64_MAX,
										   &prel->counters.io);

	prel->rel = sizing->rel;
	prel->binding = paimon_binding_create(sizing->relation, sizing->options,
										  table, sizing->attnums);
	prel->is_remote = !pm_path_is_local(table->path);
	sizing->rel->fdw_private = prel;
	sort_quals(prel);
	paimon_estimate_table(prel);
	paimon_estimate_rows(sizing->root, prel);
}

/*
 * The last known version may have expired, lack a column that the foreign table
 * has gained, or have an option that we refuse and that has been removed.
 */
static bool
newer_version_may_cure(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNDEFINED_FILE ||
		   error->sqlerrcode == ERRCODE_FDW_COLUMN_NAME_NOT_FOUND ||
		   error->sqlerrcode == ERRCODE_FDW_INVALID_DATA_TYPE ||
		   error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED;
}

/*
 * The planner makes do with the last known version if it can, so that a
 * statement asks the store for the newest one only once, when it runs.
 */
void
paimon_get_rel_size(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	Sizing	   sizing = {root, rel, table_open(relid, NoLock)};
	ErrorData *error = NULL;
	List	  *used;

	add_partition_bounds(root, rel, sizing.relation);
	used = list_concat(extract_actual_clauses(rel->baserestrictinfo, false),
					   rel->reltarget->exprs);
	sizing.attnums = append_attributes(NIL, (Node *) used, rel->relid, relid);
	paimon_install_statistics_hook();
	sizing.options = paimon_table_options(
		relid, OidIsValid(rel->userid) ? rel->userid : GetUserId());

	if (!IsInParallelMode())
		error = paimon_try(size_rel, &sizing);
	if (error != NULL || IsInParallelMode())
	{
		/* Only from here on does an error count against the table. */
		Oid outer = paimon_stats_enter(relid);

		if (error != NULL && !newer_version_may_cure(error))
			ReThrowError(error);
		sizing.is_current = true;
		size_rel(&sizing);
		paimon_stats_leave(outer);
	}
	table_close(sizing.relation, NoLock);
}

PaimonTest *
paimon_test_of(PaimonRel *prel, RestrictInfo *rinfo)
{
	if (rinfo->pseudoconstant ||
		!restriction_is_securely_promotable(rinfo, prel->rel) ||
		!paimon_clause_is_movable(rinfo->clause, prel->rel->relid))
		return NULL;
	return paimon_parse_clause(prel->binding, prel->rel->relid, rinfo->clause);
}

bool
paimon_is_pushed(PaimonRel *prel, RestrictInfo *rinfo, PaimonTest *test)
{
	return test != NULL &&
		   (test->inexact == NULL ||
			paimon_clause_is_on_partition(prel->binding, prel->rel->relid,
										  rinfo->clause));
}

/* The attributes that a test, which may be NULL, holds to a list of values. */
static List *
attributes_keyed_by(const PaimonTest *test)
{
	List	 *attnums = NIL;
	ListCell *cell;

	if (test == NULL)
		return NIL;
	if (paimon_test_is_keyed(test))
		return list_make1_int(test->attnum);
	foreach(cell, test->children)
	{
		List *more = attributes_keyed_by(lfirst(cell));

		attnums =
			test->kind == PAIMON_TEST_OR && foreach_current_index(cell) > 0
				? list_intersection_int(attnums, more)
				: list_concat_unique_int(attnums, more);
	}
	return attnums;
}

/* PM_LESS or PM_GREATER if a test bounds the first column of the key; or 0. */
static int
key_bound(PaimonRel *prel, const PaimonTest *test)
{
	int side = test != NULL ? test->outcomes & ~PM_EQUAL : 0;

	if ((side != PM_LESS && side != PM_GREATER) ||
		test->kind != PAIMON_TEST_COMPARISON || test->inexact != NULL ||
		paimon_binding_place(prel->binding, test->attnum,
							 prel->binding->table->schema->key) != 0)
		return 0;
	return side;
}

static Search
search_of(PlannerInfo *root, PaimonRel *prel, ParamPathInfo *param_info)
{
	Search	   search = {NIL};
	PaimonKeys keys = paimon_keys_of_attributes(prel, NIL, 1);
	int		   bounds = 0;
	ListCell  *cell;

	foreach(cell, param_info ? param_info->ppi_clauses : NIL)
	{
		PaimonTest *test = paimon_test_of(prel, lfirst(cell));

		if (test == NULL)
			continue;
		search.keyed =
			list_concat_unique_int(search.keyed, attributes_keyed_by(test));
		keys = paimon_keys_and(keys, paimon_keys_of_test(root, prel, test));
		bounds |= key_bound(prel, test);
	}
	search.keys = keys.count;
	search.is_range = bounds == (PM_LESS | PM_GREATER);
	return search;
}

/*
 * The cost of one start.  PostgreSQL takes two bounds in join clauses for
 * unrelated, so a range gets the share that it would have between parameters.
 */
static PaimonCost
search_cost(PlannerInfo *root, PaimonRel *prel, List *outputs, Search search)
{
	PaimonRel part = *prel;

	if (search.is_range)
	{
		part.key_share *= DEFAULT_RANGE_INEQ_SEL;
		part.rows_read = clamp_row_est(part.rows_read * DEFAULT_RANGE_INEQ_SEL);
	}
	return paimon_source_cost(root, &part, outputs, search.keyed, search.keys);
}

/* The join clauses that the node has to check itself. */
static List *
local_join_clauses(PaimonRel *prel, ParamPathInfo *param_info)
{
	List	 *local = NIL;
	ListCell *cell;

	foreach(cell, param_info ? param_info->ppi_clauses : NIL)
		if (!paimon_is_pushed(prel, lfirst(cell),
							  paimon_test_of(prel, lfirst(cell))))
			local = lappend(local, lfirst(cell));
	return local;
}

/* The attributes that the node's qual and its target read, in that order. */
static List *
scan_outputs(PaimonRel *prel, List *local, int *ntested)
{
	List *attnums = paimon_attributes_of(
		prel, (Node *) extract_actual_clauses(local, false));

	*ntested = list_length(attnums);
	return append_attributes(attnums, (Node *) prel->rel->reltarget->exprs,
							 prel->rel->relid, prel->binding->relid);
}

/* A path that is parameterized, or shared by workers, or in key order. */
static Path *
make_path(PlannerInfo *root, PaimonRel *prel, Relids outer, int workers,
		  List *key_order)
{
	RelOptInfo	  *rel = prel->rel;
	ParamPathInfo *param_info = get_baserel_parampathinfo(root, rel, outer);
	int			   ntested;
	List		  *outputs = scan_outputs(prel, prel->local, &ntested);
	Search		   search = search_of(root, prel, param_info);
	PaimonCost	   cost = search_cost(root, prel, outputs, search);
	double		   rows = param_info ? param_info->ppi_rows : rel->rows;
	double		   divisor = paimon_parallel_divisor(workers);
	Cost per_row = cpu_tuple_cost + paimon_datums_cost(prel, outputs) +
				   rel->reltarget->cost.per_tuple;
	QualCost joined;
	Path	*path;

	if (search.is_range)
		rows = param_info->ppi_rows = clamp_row_est(Min(rows, cost.rows));
	cost_qual_eval(&joined, local_join_clauses(prel, param_info), root);
	cost.startup += joined.startup;
	cost.total += joined.startup + joined.per_tuple * Max(cost.rows, rows);
	if (search.keyed != NIL && cost.access == PM_ACCESS_KEY_LOOKUP)
	{
		PaimonKeys keys = paimon_keys_and(
			prel->keys,
			paimon_keys_of_attributes(prel, search.keyed, search.keys));

		rows = param_info->ppi_rows = clamp_row_est(
			Min(rows, keys.count * paimon_keys_partitions(prel, keys)));
	}
	else if (key_order != NIL)
	{
		PaimonCost more = paimon_key_order_cost(prel, outputs);

		cost.startup += more.startup;
		cost.total += more.total;
	}
	else if (paimon_has_first_pass(root, prel))
	{
		rows = paimon_limit_estimate(root);
		cost = paimon_source_cost(root, prel, NIL, NIL, 0);
		cost.startup = cost.total;
	}
	path = (Path *) paimon_scan_path(
		root, rel, clamp_row_est(rows / divisor), cost.startup,
		cost.startup + (cost.total - cost.startup + rows * per_row) / divisor,
		outer, key_order);
	path->parallel_aware = workers > 0;
	path->parallel_workers = workers;
	if (workers > 0)
		paimon_charge_workers(prel, path);
	return path;
}

static bool
is_next_member(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
			   EquivalenceMember *member, void *argument)
{
	MemberSearch *search = argument;

	if (search->current == NULL && !list_member(search->seen, member->em_expr))
		search->current = member->em_expr;
	return equal(search->current, member->em_expr);
}

/* The join clauses that could be tested in a scan of the relation. */
static List *
movable_join_clauses(PlannerInfo *root, RelOptInfo *rel)
{
	MemberSearch search = {NIL};
	List		*clauses = list_copy(rel->joininfo);
	ListCell	*cell;

	while (rel->has_eclass_joins)
	{
		search.current = NULL;
		clauses = list_concat(clauses, generate_implied_equalities_for_column(
										   root, rel, is_next_member, &search,
										   rel->lateral_referencers));
		if (search.current == NULL)
			break;
		search.seen = lappend(search.seen, search.current);
	}
	foreach(cell, clauses)
		if (!join_clause_is_movable_to(lfirst(cell), rel))
			clauses = foreach_delete_current(clauses, cell);
	return clauses;
}

/* Adds a set of outer relations, and its union with each of those before. */
static List *
add_parameterization(List *outers, Relids outer)
{
	int earlier = list_length(outers);

	for (int i = -1; i < earlier && list_length(outers) < MAX_PARAMETERIZATIONS;
		 i++)
	{
		Relids	  both = i < 0 ? outer : bms_union(list_nth(outers, i), outer);
		bool	  is_new = true;
		ListCell *cell;

		foreach(cell, outers)
			is_new &= !bms_equal(lfirst(cell), both);
		if (is_new)
			outers = lappend(outers, both);
	}
	return outers;
}

static void
add_parameterized_paths(PlannerInfo *root, PaimonRel *prel)
{
	RelOptInfo *rel = prel->rel;
	List	   *outers = NIL;
	ListCell   *cell;

	foreach(cell, movable_join_clauses(root, rel))
	{
		RestrictInfo *rinfo = lfirst(cell);
		PaimonTest	 *test = paimon_test_of(prel, rinfo);
		Relids		  outer =
			bms_del_member(bms_union(rinfo->clause_relids, rel->lateral_relids),
						   (int) rel->relid);

		if (!bms_is_empty(outer) &&
			(attributes_keyed_by(test) != NIL || key_bound(prel, test) != 0))
			outers = add_parameterization(outers, outer);
	}
	foreach(cell, outers)
	{
		Search search = search_of(
			root, prel, get_baserel_parampathinfo(root, rel, lfirst(cell)));

		/* One bound alone leaves too much of the table. */
		if (search.keyed != NIL || search.is_range)
			add_path(rel, make_path(root, prel, lfirst(cell), 0, NIL));
	}
}

static void
add_ordered_path(PlannerInfo *root, PaimonRel *prel)
{
	List *key_order;
	List *pathkeys = paimon_key_pathkeys(root, prel, &key_order);
	Path *path;

	/* Rows that are to be changed must come as they lie in their files. */
	if (pathkeys == NIL ||
		bms_is_member((int) prel->rel->relid, root->all_result_relids))
		return;
	path = make_path(root, prel, prel->rel->lateral_relids, 0, key_order);
	path->pathkeys = pathkeys;
	add_path(prel->rel, path);
}

void
paimon_get_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	PaimonRel *prel = rel->fdw_private;
	int		   workers = paimon_parallel_workers(prel);

	/* Key order and workers would both read all the rows before the page. */
	bool is_deep_page = paimon_reads_deep_page(root, prel);

	add_path(rel, make_path(root, prel, rel->lateral_relids, 0, NIL));
	if (!is_deep_page)
		add_ordered_path(root, prel);
	if (workers > 0 && !is_deep_page && !paimon_has_first_pass(root, prel))
		add_partial_path(rel, make_path(root, prel, NULL, workers, NIL));
	add_parameterized_paths(root, prel);
}

/*
 * Does the query name the ctid of the table, or of a parent?  The planner also
 * adds that column, to lock and change rows, but asks no privilege for it.
 */
static bool
names_ctid(PlannerInfo *root, Index relid)
{
	const AppendRelInfo *link =
		root->append_rel_array ? root->append_rel_array[relid] : NULL;

	return bms_is_member(SelfItemPointerAttributeNumber -
							 FirstLowInvalidHeapAttributeNumber,
						 paimon_selected_columns(
							 root->parse, root->simple_rte_array[relid])) ||
		   (link != NULL && names_ctid(root, link->parent_relid));
}

/* How many rows will do, if the query stops early, as EXISTS does; else 0. */
static int
rows_wanted(PlannerInfo *root, Path *path)
{
	if (root->tuple_fraction < 1 ||
		!pathkeys_contained_in(root->query_pathkeys, path->pathkeys) ||
		root->parse->hasAggs || root->parse->groupClause != NIL ||
		root->parse->distinctClause != NIL || root->parse->hasWindowFuncs)
		return 0;
	return (int) Min(root->tuple_fraction, PG_INT32_MAX);
}

ForeignScan *
paimon_get_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid,
				ForeignPath *path, List *tlist, List *rinfos, Plan *outer_plan)
{
	PaimonRel		   *prel = rel->fdw_private;
	PaimonSourceRequest request = {.key_order = path->fdw_private,
								   .is_divided = path->path.parallel_aware};
	List *keyed = search_of(root, prel, path->path.param_info).keyed;
	List *source;
	List *exprs;
	List *private;
	List	 *recheck = NIL;
	String	 *refusal = NULL;
	ListCell *cell;
	int		  ntested;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (list_member_ptr(prel->pushed, rinfo) ||
			(!list_member_ptr(prel->local, rinfo) &&
			 paimon_is_pushed(prel, rinfo, paimon_test_of(prel, rinfo))))
			request.enforced = lappend(request.enforced, rinfo);
		else
			request.rechecked = lappend(request.rechecked, rinfo);
	}

	/* Workers may lack the parameters of a LIMIT, which lies above them. */
	request.feeds_limit = !request.is_divided && paimon_feeds_limit(root, prel);
	request.outputs = scan_outputs(prel, request.rechecked, &ntested);
	request.access = paimon_keys_access(
		prel,
		paimon_keys_and(prel->keys, paimon_keys_of_attributes(prel, keyed, 1)));
	source = paimon_source_plan(root, prel, &request, &exprs);

	if (prel->aggregate_refusal != NULL)
		refusal = makeString(pstrdup(prel->aggregate_refusal));
	private = list_make5(source, request.outputs, makeInteger(ntested),
						 makeInteger(rows_wanted(root, &path->path)), refusal);
	private = lappend(private, makeBoolean(names_ctid(root, rel->relid)));

	/* Only a query with row marks can come to EvalPlanQual. */
	if (root->rowMarks != NIL)
		recheck = extract_actual_clauses(request.enforced, false);
	return make_foreignscan(
		tlist, extract_actual_clauses(request.rechecked, false), rel->relid,
		exprs, private, NIL, recheck, outer_plan);
}
