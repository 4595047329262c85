/*
 * join_paths.c
 *		Offers the executor's hash join for each pair of relations.
 *
 * It takes the place of PostgreSQL's own joins, rather than competing with
 * them: an estimate of one row, as over a CTE or an anti join, makes a nested
 * loop look cheapest, and that is fatal when it is wrong.  Cost still decides
 * between it and a loop that has a local index to use, that searches a table
 * where the join has nothing to hash, or that gives a LIMIT its rows in order.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "postgres/expr/comparison.h"
#include "postgres/options/settings.h"
#include "postgres/paths/paths.h"
#include "postgres/plan/estimate.h"

#define START_COST NANOSECONDS(50000)
#define BUILD_COST NANOSECONDS(10)
#define PROBE_COST NANOSECONDS(3)
#define SPILL_COST NANOSECONDS(15)
#define VALUE_COST NANOSECONDS(1)

/*
 * Looking keys up a memory's worth at a time pays with so many rows for each.
 */
#define ROWS_PER_LOOKUP 32

/*
 * A loop over a local index must expect this many of the table's rows for each
 * probe.  A probe costs as much as scanning thirty, and the probes may be ten
 * times as many as expected.
 */
#define ROWS_PER_PROBE 300

/*
 * Without keys, the join tests each outer row against all the inner rows.  A
 * search that costs at most this for each of those rows is about as good,
 * however many the outer rows turn out to be.
 */
#define PAIR_COST NANOSECONDS(10)

typedef struct JoinOffer
{
	PlannerInfo *root;
	RelOptInfo	*joinrel;
	RelOptInfo	*rels[2];
	JoinType	 type;
	List		*clauses;
	bool		 has_keys;
	List		*keyed[2]; /* attributes of a Paimon table that are keys */
} JoinOffer;

static set_join_pathlist_hook_type next_hook;

static bool
is_join_clause(const JoinOffer *offer, const RestrictInfo *rinfo)
{
	return !IS_OUTER_JOIN(offer->type) ||
		   !RINFO_IS_PUSHED_DOWN(rinfo, offer->joinrel->relids);
}

/*
 * The side that an equality's left operand reads, if the right reads the other.
 */
static int
left_operand_side(const JoinOffer *offer, const RestrictInfo *rinfo)
{
	for (int side = 0; side < 2 && rinfo->can_join; side++)
		if (bms_is_subset(rinfo->left_relids, offer->rels[side]->relids) &&
			bms_is_subset(rinfo->right_relids, offer->rels[!side]->relids))
			return side;
	return -1;
}

/* Returns false if PostgreSQL has a use for some clause and we have none. */
static bool
find_keys(JoinOffer *offer)
{
	bool	  can_merge = false;
	ListCell *cell;

	foreach(cell, offer->clauses)
	{
		RestrictInfo *rinfo = lfirst(cell);
		int			  first =
			  is_join_clause(offer, rinfo) ? left_operand_side(offer, rinfo) : -1;
		Expr *operands[2];
		bool  is_exact;

		if (first < 0 || (offer->type == JOIN_INNER &&
						  contain_subplans((Node *) rinfo->clause)))
			continue;
		if (!paimon_join_operands(rinfo->clause, operands, &is_exact) ||
			contain_subplans((Node *) rinfo->clause))
		{
			can_merge |= rinfo->mergeopfamilies != NIL ||
						 OidIsValid(rinfo->hashjoinoperator);
			continue;
		}
		offer->has_keys = true;
		for (int side = 0; side < 2; side++)
		{
			Var *var = paimon_bare_column(operands[side != first],
										  offer->rels[side]->relid);

			if (var != NULL && paimon_rel(offer->rels[side]) != NULL)
				offer->keyed[side] =
					list_append_unique_int(offer->keyed[side], var->varattno);
		}
	}
	return offer->has_keys || !can_merge;
}

/* Is it a Paimon table that operators read, so that keys can narrow it? */
static bool
can_narrow(RelOptInfo *rel)
{
	List *exprs =
		list_concat(extract_actual_clauses(rel->baserestrictinfo, false),
					rel->reltarget->exprs);
	Bitmapset *attnums = NULL;
	int		   first;

	if (!paimon_enable_batched_join || paimon_rel(rel) == NULL ||
		contain_volatile_functions((Node *) exprs))
		return false;
	pull_varattnos((Node *) exprs, rel->relid, &attnums);
	first = bms_next_member(attnums, -1);
	return first < 0 || first + FirstLowInvalidHeapAttributeNumber > 0;
}

/* What a side costs if the other's keys narrow it, and how it is then read. */
static Cost
narrowed_cost(const JoinOffer *offer, int side, Path **paths,
			  PaimonAdvice *advice)
{
	PaimonRel *prel = paimon_rel(offer->rels[side]);
	Cost	   whole = paimon_batch_cost(paths[side]);
	double	   keys = paths[!side]->rows;
	PaimonCost narrowed;

	if (offer->keyed[side] == NIL || !can_narrow(offer->rels[side]) ||
		offer->type == JOIN_FULL || (side == 0 && IS_OUTER_JOIN(offer->type)) ||
		keys >= prel->chosen.rows)
		return whole;
	narrowed = paimon_source_cost(
		offer->root, prel,
		paimon_attributes_of(prel, (Node *) prel->rel->reltarget->exprs),
		offer->keyed[side], keys);
	if (narrowed.access != PM_ACCESS_SCAN)
	{
		advice->lookups[side] =
			(int) Min(prel->chosen.rows / ROWS_PER_LOOKUP, PG_INT32_MAX);
		if (keys <= advice->lookups[side] || advice->rows_wanted > 0)
			advice->access[side] = narrowed.access;
	}
	return Min(whole, narrowed.total);
}

/*
 * A table that may be narrowed counts with the rows that its filter must test.
 */
static double
rows_read(const JoinOffer *offer, Path **inputs, int side)
{
	PaimonRel *prel = paimon_rel(offer->rels[side]);

	if (offer->keyed[side] == NIL || prel->keys.fields != 0 ||
		paimon_keys_access(
			prel, paimon_keys_of_attributes(prel, offer->keyed[side], 1)) ==
			PM_ACCESS_SCAN ||
		inputs[!side]->rows >
			prel->chosen.rows * prel->key_share / ROWS_PER_LOOKUP)
		return inputs[side]->rows;
	return prel->chosen.rows;
}

static void
cost_join(const JoinOffer *offer, Path *path, Path **inputs,
		  PaimonAdvice *advice)
{
	int	   build = rows_read(offer, inputs, 1) <= rows_read(offer, inputs, 0);
	double built = inputs[build]->rows;
	double probed = inputs[!build]->rows;
	double pairs = offer->has_keys ? path->rows : built * probed;
	Cost   probe_input = narrowed_cost(offer, !build, inputs, advice);
	Cost   run = pairs * paimon_exprs_cost(offer->root, offer->clauses) +
			   path->rows * VALUE_COST * list_length(path->pathtarget->exprs);

	if (probe_input < paimon_batch_cost(inputs[!build]))
		probed = Min(probed, Max(path->rows, built));
	run += probe_input + probed * PROBE_COST;
	path->startup_cost =
		START_COST + paimon_batch_cost(inputs[build]) + built * BUILD_COST;
	if (built * (inputs[build]->pathtarget->width + 24) >
			(double) get_hash_memory_limit() &&
		advice->access[!build] == PM_ACCESS_NONE)
		run += (built + probed) * SPILL_COST;
	path->total_cost = path->startup_cost + run;

	/* Under a LIMIT the first lookup is a small one. */
	if (advice->access[!build] != PM_ACCESS_NONE && advice->rows_wanted > 0)
		path->startup_cost = inputs[build]->startup_cost;
}

static int
rows_wanted(const PlannerInfo *root)
{
	const Query *query = root->parse;

	if (root->tuple_fraction <= 0 || root->query_pathkeys != NIL ||
		query->hasAggs || query->groupClause != NIL)
		return 0;
	return (int) Min(Max(root->tuple_fraction, 1), PG_INT32_MAX);
}

static Path *
create_path(const JoinOffer *offer, Path **inputs)
{
	NestPath	*described = makeNode(NestPath);
	Path		*path = &described->jpath.path;
	PaimonAdvice advice = {.rows_wanted = rows_wanted(offer->root)};

	path->pathtype = T_NestLoop;
	path->parent = offer->joinrel;
	path->pathtarget = offer->joinrel->reltarget;
	path->parallel_safe = offer->joinrel->consider_parallel &&
						  inputs[0]->parallel_safe && inputs[1]->parallel_safe;
	path->rows = clamp_row_est(offer->joinrel->rows);
	described->jpath.jointype = offer->type;
	described->jpath.outerjoinpath = inputs[0];
	described->jpath.innerjoinpath = inputs[1];
	described->jpath.joinrestrictinfo = offer->clauses;
	cost_join(offer, path, inputs, &advice);
	return paimon_executor_path(offer->root, offer->joinrel, path, advice);
}

static double
expected_probes(const PlannerInfo *root, const JoinPath *loop)
{
	return rows_wanted(root) > 0
			   ? Min(loop->outerjoinpath->rows, rows_wanted(root))
			   : loop->outerjoinpath->rows;
}

static bool
has_hashable_clause(List *rinfos)
{
	ListCell *cell;

	foreach(cell, rinfos)
	{
		RestrictInfo *rinfo = lfirst(cell);
		Expr		 *operands[2];
		bool		  is_exact;

		if (rinfo->can_join &&
			paimon_join_operands(rinfo->clause, operands, &is_exact))
			return true;
	}
	return false;
}

/* Does a loop's search of a Paimon table save testing all the pairs? */
static bool
saves_pairs(const JoinPath *loop, const Path *search)
{
	return search->param_info != NULL &&
		   !has_hashable_clause(search->param_info->ppi_clauses) &&
		   !has_hashable_clause(loop->joinrestrictinfo) &&
		   search->total_cost <= search->parent->rows * PAIR_COST;
}

/*
 * Is a nested loop the only good way to find a parameterized path's rows?
 */
static bool
needs_loop(PlannerInfo *root, const JoinPath *loop, const Path *path)
{
	ListCell *cell;

	if (IsA(path, MemoizePath))
		return needs_loop(root, loop, ((const MemoizePath *) path)->subpath);
	if (paimon_rel(path->parent) != NULL)
		return !can_narrow(path->parent) || saves_pairs(loop, path);
	if (!IsA(path, AppendPath))
		return !paimon_rel_reads_lake(root, path->parent) &&
			   (!IS_SIMPLE_REL(path->parent) ||
				path->parent->fdwroutine != NULL ||
				expected_probes(root, loop) * ROWS_PER_PROBE <
					path->parent->tuples);
	foreach(cell, ((const AppendPath *) path)->subpaths)
		if (needs_loop(root, loop, lfirst(cell)))
			return true;
	return false;
}

/* Does a loop look up one key for one row of a local table? */
static bool
is_single_lookup(PlannerInfo *root, const JoinPath *loop)
{
	const Path *outer = loop->outerjoinpath;
	const Path *inner = loop->innerjoinpath;

	return outer->rows <= 1 && IS_SIMPLE_REL(outer->parent) &&
		   outer->parent->rtekind == RTE_RELATION &&
		   !paimon_rel_reads_lake(root, outer->parent) &&
		   inner->param_info != NULL && inner->rows <= 1;
}

static bool
deserves_keeping(const JoinOffer *offer, const Path *path)
{
	const Path *inner = IsA(path, NestPath)
							? ((const NestPath *) path)->jpath.innerjoinpath
							: NULL;

	if (path->param_info != NULL || IsA(path, CustomPath) ||
		IsA(path, ForeignPath))
		return true;
	if (inner != NULL && is_single_lookup(offer->root, (const JoinPath *) path))
		return true;
	if (inner != NULL && inner->param_info != NULL &&
		needs_loop(offer->root, (const JoinPath *) path, inner))
		return true;

	/*
	 * A loop that reads all of its inner side is slow unless its guess holds.
	 */
	return (inner == NULL || inner->param_info != NULL) &&
		   offer->root->tuple_fraction > 0 &&
		   offer->root->sort_pathkeys != NIL &&
		   pathkeys_contained_in(offer->root->sort_pathkeys, path->pathkeys);
}

static void
offer_join(JoinOffer *offer)
{
	RelOptInfo *joinrel = offer->joinrel;
	Path	   *inputs[] = {paimon_batch_input(offer->rels[0]->pathlist),
							paimon_batch_input(offer->rels[1]->pathlist)};
	ListCell   *cell;

	/* A full join that PostgreSQL refuses is refused on these tables too. */
	if (joinrel->pathlist == NIL || inputs[0] == NULL || inputs[1] == NULL ||
		contain_volatile_functions((Node *) offer->clauses) ||
		contain_volatile_functions((Node *) joinrel->reltarget->exprs) ||
		!find_keys(offer))
		return;
	foreach(cell, joinrel->pathlist)
		if (!deserves_keeping(offer, lfirst(cell)))
			joinrel->pathlist = foreach_delete_current(joinrel->pathlist, cell);
	add_path(joinrel, create_path(offer, inputs));
	joinrel->partial_pathlist = NIL;
}

/*
 * The planner tries each pair both ways round, and a semi join also with one
 * side made unique.  Each call may add paths that ours should replace.
 */
static void
add_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outerrel,
			   RelOptInfo *innerrel, JoinType jointype,
			   JoinPathExtraData *extra)
{
	SpecialJoinInfo *special = extra->sjinfo;
	JoinOffer		 offer = {root,
							  joinrel,
							  {outerrel, innerrel},
							  special->jointype,
							  extra->restrictlist};

	if (next_hook != NULL)
		next_hook(root, joinrel, outerrel, innerrel, jointype, extra);
	if (!paimon_enable_hash_join || !paimon_may_use_executor(root) ||
		!bms_is_empty(joinrel->lateral_relids) ||
		joinrel->reloptkind != RELOPT_JOINREL ||
		!paimon_rel_reads_lake(root, joinrel))
		return;
	if (special->jointype == JOIN_INNER
			? outerrel->rows < innerrel->rows
			: !bms_is_subset(special->min_righthand, innerrel->relids))
	{
		offer.rels[0] = innerrel;
		offer.rels[1] = outerrel;
	}
	if (special->jointype == JOIN_INNER ||
		(bms_is_subset(special->min_lefthand, offer.rels[0]->relids) &&
		 bms_is_subset(special->min_righthand, offer.rels[1]->relids)))
		offer_join(&offer);
}

void
paimon_install_join_paths(void)
{
	RegisterCustomScanMethods(&paimon_executor_methods);
	next_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = add_join_paths;
}
