/*
 * join_plan.c
 *		Offers the planner batched joins, and makes their plans.
 *
 * A join qualifies if its inner side is one Paimon table, and some of its
 * clauses equate a column of that table with an expression of the outer side.
 * Whether those columns are the key changes only the cost.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "base/limits.h"
#include "postgres/expr/comparison.h"
#include "postgres/join/join.h"
#include "postgres/join/join_shape.h"
#include "postgres/options/settings.h"
#include "postgres/node/source.h"

/* The fewest rows that a first batch is cut down to, and the most. */
#define SMALLEST_FIRST_BATCH 16
#define LARGEST_FIRST_BATCH	 4096

typedef struct JoinPathData
{
	CustomPath		 path;
	const JoinShape *shape;
	PmAccessKind	 access;
} JoinPathData;

static set_join_pathlist_hook_type next_join_hook;

static const CustomScanMethods plan_methods = {
	.CustomName = PAIMON_JOIN_NAME,
	.CreateCustomScanState = paimon_join_create_state,
};

/* Are they one column, whichever outer joins may have made either NULL? */
static bool
is_same_column(const Node *a, const Node *b)
{
	if (IsA(a, Var) && IsA(b, Var))
		return ((const Var *) a)->varno == ((const Var *) b)->varno &&
			   ((const Var *) a)->varattno == ((const Var *) b)->varattno;
	return IsA(a, PlaceHolderVar) && IsA(b, PlaceHolderVar) &&
		   ((const PlaceHolderVar *) a)->phid ==
			   ((const PlaceHolderVar *) b)->phid;
}

static Node *
find_column(List *columns, const Node *column)
{
	ListCell *cell;

	foreach(cell, columns)
		if (is_same_column(lfirst(cell), column))
			return lfirst(cell);
	return NULL;
}

static List *
columns_in(void *exprs)
{
	return pull_var_clause(exprs, PVC_INCLUDE_PLACEHOLDERS);
}

static bool
is_inner_column(const JoinShape *shape, const Node *node)
{
	return IsA(node, Var) &&
		   ((const Var *) node)->varno == (int) shape->prel->rel->relid &&
		   ((const Var *) node)->varattno > 0;
}

/* Adds the table's columns to the outputs.  Any others must be the child's. */
static bool
can_supply(JoinShape *shape, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (is_inner_column(shape, lfirst(cell)))
			shape->outputs = list_append_unique_int(
				shape->outputs, lfirst_node(Var, cell)->varattno);
		else if (!find_column(shape->outerrel->reltarget->exprs, lfirst(cell)))
			return false;
	}
	return true;
}

static bool
has_key(const JoinShape *shape, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, shape->keys)
		if (((KeyClause *) lfirst(cell))->attnum == attnum)
			return true;
	return false;
}

/* With partitions first and then keys, the scan need not sort again. */
static int
key_rank(PaimonBinding *binding, AttrNumber attnum)
{
	const PmSchema *schema = binding->table->schema;
	int place = paimon_binding_place(binding, attnum, schema->partition);

	if (place >= 0)
		return place;
	place = paimon_binding_place(binding, attnum, schema->key);
	return schema->partition.count + (place >= 0 ? place : schema->key.count);
}

static int
compare_ranks(const ListCell *a, const ListCell *b)
{
	return pm_order(((KeyClause *) lfirst(a))->rank,
					((KeyClause *) lfirst(b))->rank);
}

/* Takes a clause for a key, if a lookup decides on it exactly. */
static bool
add_key(JoinShape *shape, RestrictInfo *rinfo)
{
	PaimonBinding *binding = shape->prel->binding;
	OpExpr		  *clause = (OpExpr *) rinfo->clause;
	PaimonColumn  *column;
	KeyClause	  *key;
	Var			  *inner;

	if (!rinfo->can_join || list_length(shape->keys) == PM_MAX_KEY_COLUMNS ||
		paimon_operator_outcomes(clause->opno, clause->inputcollid) != PM_EQUAL)
		return false;
	if (bms_is_subset(rinfo->left_relids, shape->outerrel->relids))
	{
		clause = copyObject(clause);
		CommuteOpExpr(clause);
	}
	inner = paimon_bare_column(linitial(clause->args), shape->prel->rel->relid);
	if (inner == NULL || has_key(shape, inner->varattno) ||
		contain_volatile_functions(lsecond(clause->args)))
		return false;
	column = paimon_binding_column(binding, inner->varattno);
	if (!paimon_can_place(column, exprType(lsecond(clause->args))) ||
		!paimon_places_are_points(column))
		return false;

	key = palloc(sizeof(KeyClause));
	*key = (KeyClause){rinfo, clause, inner->varattno,
					   key_rank(binding, inner->varattno)};
	shape->keys = lappend(shape->keys, key);
	return true;
}

/* Returns false if some clause needs more than we can do. */
static bool
sort_join_clauses(JoinShape *shape, List *rinfos)
{
	ListCell *cell;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);

		if (rinfo->pseudoconstant)
			return false;
		if (IS_OUTER_JOIN(shape->type) &&
			RINFO_IS_PUSHED_DOWN(rinfo, shape->joinrel->relids))
			shape->after = lappend(shape->after, rinfo);
		else if (!add_key(shape, rinfo))
			shape->filter = lappend(shape->filter, rinfo);
	}
	list_sort(shape->keys, compare_ranks);
	foreach(cell, shape->keys)
		shape->outputs =
			lappend_int(shape->outputs, ((KeyClause *) lfirst(cell))->attnum);
	return shape->keys != NIL;
}

/*
 * What the source cannot enforce is tested for each pair of rows instead, which
 * a volatile clause would notice, and which would reorder security barriers.
 */
static bool
sort_table_clauses(JoinShape *shape)
{
	List	 *rinfos = shape->prel->rel->baserestrictinfo;
	bool	  enforces_all = paimon_source_can_enforce(shape->prel, rinfos);
	ListCell *cell;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);

		if (rinfo->pseudoconstant ||
			(!enforces_all && rinfo->security_level > 0))
			return false;
		if (enforces_all ||
			paimon_source_can_enforce(shape->prel, list_make1(rinfo)))
			shape->enforced = lappend(shape->enforced, rinfo);
		else if (contain_volatile_functions((Node *) rinfo->clause))
			return false;
		else
			shape->rechecked = lappend(shape->rechecked, rinfo);
	}
	shape->filter = list_concat_copy(shape->rechecked, shape->filter);
	return true;
}

static List *
key_clauses(const JoinShape *shape)
{
	List	 *clauses = NIL;
	ListCell *cell;

	foreach(cell, shape->keys)
		clauses = lappend(clauses, ((KeyClause *) lfirst(cell))->clause);
	return clauses;
}

/* The columns that are read from joined rows, each once. */
static List *
used_columns(const JoinShape *shape)
{
	List	 *rinfos = list_concat_copy(shape->filter, shape->after);
	List	 *used = list_copy(shape->columns);
	ListCell *cell;

	foreach(cell, columns_in(extract_actual_clauses(rinfos, false)))
		if (!find_column(used, lfirst(cell)))
			used = lappend(used, lfirst(cell));
	return used;
}

/* Those, and the ones that only the keys read. */
static List *
mentioned_columns(const JoinShape *shape)
{
	return list_concat_copy(shape->used, columns_in(key_clauses(shape)));
}

/*
 * If the query may stop early, and no sort or aggregate reads all our rows
 * first, the first batch is about as large as will yield the rows that it
 * wants.
 */
static int
first_batch_rows(PlannerInfo *root, const JoinShape *shape)
{
	const Query *query = root->parse;
	double		 wanted = root->tuple_fraction;

	if (wanted <= 0 || root->sort_pathkeys != NIL || query->hasAggs ||
		query->groupClause != NIL)
		return 0;
	if (wanted >= 1)
		wanted /= clamp_row_est(shape->joinrel->rows);
	return (int) Min(
		Max(ceil(wanted * shape->outerrel->rows), SMALLEST_FIRST_BATCH),
		LARGEST_FIRST_BATCH);
}

/* Fills in a shape that has its relations and type, if the join qualifies. */
static bool
shape_join(PlannerInfo *root, JoinShape *shape, List *rinfos)
{
	if (!sort_join_clauses(shape, rinfos) || !sort_table_clauses(shape))
		return false;

	/* Later stages of planning replace a relation's target. */
	shape->columns = list_copy(shape->joinrel->reltarget->exprs);
	shape->used = used_columns(shape);
	shape->first_batch = first_batch_rows(root, shape);
	return can_supply(shape, mentioned_columns(shape));
}

/*
 * From PostgreSQL 16, a column says which outer joins may have made it NULL,
 * and is found in the scan tuple only if that agrees.  Ours has each column
 * once, as the join returns it, so our own clauses are made to spell it the
 * same way.
 */
static Node *
respell_columns(Node *node, void *columns)
{
	if (node == NULL)
		return NULL;
	if ((IsA(node, Var) || IsA(node, PlaceHolderVar)) &&
		find_column(columns, node))
		return copyObject(find_column(columns, node));
	return expression_tree_mutator(node, respell_columns, columns);
}

static List *
respelled(List *exprs, List *columns)
{
	return (List *) respell_columns((Node *) exprs, columns);
}

/* The columns of the scan tuple. */
static List *
scan_columns(const JoinShape *shape, const Plan *outer)
{
	List	 *mentioned = mentioned_columns(shape);
	List	 *columns = NIL;
	ListCell *cell;

	foreach(cell, outer->targetlist)
		columns = lappend(columns, lfirst_node(TargetEntry, cell)->expr);
	foreach(cell, shape->outputs)
	{
		Var *wanted = makeVar((int) shape->prel->rel->relid,
							  (AttrNumber) lfirst_int(cell), InvalidOid, -1,
							  InvalidOid, 0);

		columns = lappend(columns, find_column(mentioned, (Node *) wanted));
	}
	return respelled(columns, shape->columns);
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
		  List *clauses, List *children)
{
	const JoinShape	   *shape = ((JoinPathData *) path)->shape;
	CustomScan		   *plan = makeNode(CustomScan);
	List			   *columns = scan_columns(shape, linitial(children));
	PaimonSourceRequest request = {.outputs = shape->outputs,
								   .enforced = shape->enforced,
								   .rechecked = shape->rechecked,
								   .access = ((JoinPathData *) path)->access};
	List			   *source_exprs = NIL;
	List			   *source =
		paimon_source_plan(root, shape->prel, &request, &source_exprs);
	ListCell *cell;

	foreach(cell, columns)
		plan->custom_scan_tlist = lappend(
			plan->custom_scan_tlist,
			makeTargetEntry(lfirst(cell),
							(AttrNumber) (foreach_current_index(cell) + 1),
							NULL, false));

	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.qual =
		respelled(extract_actual_clauses(shape->after, false), columns);
	plan->flags = path->flags;
	plan->methods = &plan_methods;
	plan->custom_plans = children;
	plan->custom_exprs = list_make3(
		respelled(key_clauses(shape), columns),
		respelled(extract_actual_clauses(shape->filter, false), columns),
		source_exprs);
	plan->custom_private = list_make3(makeInteger(shape->type),
									  makeInteger(shape->first_batch), source);
	return &plan->scan.plan;
}

/* "share" is the part of the join's rows that one process returns. */
static Path *
make_path(PlannerInfo *root, const JoinShape *shape, Path *outer, double share)
{
	static const CustomPathMethods methods = {.CustomName = PAIMON_JOIN_NAME,
											  .PlanCustomPath = make_plan};
	JoinPathData				  *data = palloc0(sizeof(JoinPathData));
	Path						  *path = &data->path.path;

	NodeSetTag(path, T_CustomPath);
	path->pathtype = T_CustomScan;
	path->parent = shape->joinrel;
	path->pathtarget = shape->joinrel->reltarget;
	path->parallel_safe =
		shape->joinrel->consider_parallel && outer->parallel_safe;
	path->parallel_workers = outer->parallel_workers;
	path->rows = clamp_row_est(shape->joinrel->rows * share);
	paimon_inherit_disabled_nodes(path, outer);
	data->access = paimon_cost_join(root, shape, outer, path);
	data->path.flags = CUSTOMPATH_SUPPORT_PROJECTION;
	data->path.custom_paths = list_make1(outer);
	data->path.methods = &methods;
	data->shape = shape;
	return path;
}

static void
offer_path(PlannerInfo *root, const JoinShape *shape, Path *outer)
{
	if (outer != NULL && outer->param_info == NULL)
		add_path(shape->joinrel, make_path(root, shape, outer, 1));
}

static void
offer_paths(PlannerInfo *root, const JoinShape *shape)
{
	RelOptInfo *outerrel = shape->outerrel;

	offer_path(root, shape, outerrel->cheapest_total_path);
	if (shape->first_batch > 0 &&
		outerrel->cheapest_startup_path != outerrel->cheapest_total_path)
		offer_path(root, shape, outerrel->cheapest_startup_path);

	/* Each process looks up the keys of its own share of the outer rows. */
	if (shape->joinrel->consider_parallel && outerrel->partial_pathlist != NIL)
	{
		Path *outer = linitial(outerrel->partial_pathlist);

		add_partial_path(
			shape->joinrel,
			make_path(root, shape, outer,
					  1 / paimon_parallel_divisor(outer->parallel_workers)));
	}
}

static bool
is_supported(JoinType type)
{
	return type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI ||
		   type == JOIN_ANTI || type == JOIN_UNIQUE_OUTER;
}

/*
 * With row marks, a joined row would have to be tested again after a concurrent
 * update, and with lateral references it would have to be parameterized.  Plain
 * nested loops serve both.
 */
static void
add_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outerrel,
			   RelOptInfo *innerrel, JoinType type, JoinPathExtraData *extra)
{
	PaimonRel *prel;
	JoinShape *shape;

	if (next_join_hook)
		next_join_hook(root, joinrel, outerrel, innerrel, type, extra);
	if (!paimon_enable_batched_join || !is_supported(type) ||
		root->rowMarks != NIL || !bms_is_empty(innerrel->lateral_relids) ||
		!bms_is_empty(outerrel->lateral_relids))
		return;
	prel = paimon_rel(innerrel);
	if (prel == NULL)
		return;
	shape = palloc(sizeof(JoinShape));
	*shape = (JoinShape){joinrel, outerrel, prel,
						 type == JOIN_UNIQUE_OUTER ? JOIN_INNER : type};
	if (!shape_join(root, shape, extra->restrictlist))
		return;

	/* That is "key IN (SELECT ...)", as an inner join with distinct rows. */
	if (type == JOIN_UNIQUE_OUTER)
		offer_path(root, shape,
				   (Path *) create_unique_path(root, outerrel,
											   outerrel->cheapest_total_path,
											   extra->sjinfo));
	else
		offer_paths(root, shape);
}

void
paimon_join_init(void)
{
	RegisterCustomScanMethods(&plan_methods);
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = add_join_paths;
}
