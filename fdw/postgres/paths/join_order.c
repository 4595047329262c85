/*
 * join_order.c
 *		Chooses the order of a join that reads Paimon tables.
 *
 * The planner's own search weighs every method for every order, which for a
 * dozen tables takes longer than running the query.  Our join has one method,
 * and picks its build side as it runs, so only the sizes of the results matter.
 * We search on those, and have the planner make just the joins that were
 * chosen.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "miscadmin.h"
#include "optimizer/geqo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "postgres/options/settings.h"
#include "postgres/paths/join_graph.h"
#include "postgres/paths/paths.h"

/* Every order of so many is weighed.  More are first joined greedily. */
#define MOST_SEARCHED 10

/* In units of a row of the result.  A side of many rows will have to spill. */
#define BUILD_WEIGHT   3.0
#define PROBE_WEIGHT   0.3
#define SPILL_WEIGHT   3.0
#define ROWS_IN_MEMORY 200000

typedef struct Tree
{
	PaimonJoined joined;
	double		 cost;
	RelOptInfo	*rel; /* of a leaf */
	struct Tree *inputs[2];
} Tree;

static join_search_hook_type next_hook;

static bool
join_trees(const PaimonJoinGraph *graph, Tree *a, Tree *b, bool may_cross,
		   Tree *tree)
{
	double built = Min(a->joined.rows, b->joined.rows);
	double probed = Max(a->joined.rows, b->joined.rows);

	*tree = (Tree){{a->joined.set | b->joined.set}, .inputs = {a, b}};
	if (!paimon_estimate_join(graph, a->joined, b->joined, may_cross,
							  &tree->joined.rows))
		return false;
	tree->cost = a->cost + b->cost + tree->joined.rows + built * BUILD_WEIGHT +
				 probed * PROBE_WEIGHT;
	if (built > ROWS_IN_MEMORY)
		tree->cost += (built + Min(probed, tree->joined.rows)) * SPILL_WEIGHT;
	return true;
}

/*
 * Joins the two trees that shrink the most.  Returns false if none can be
 * joined.
 */
static bool
join_best_pair(const PaimonJoinGraph *graph, List **trees, bool may_cross)
{
	Tree  *best = NULL;
	double least = 0;

	for (int i = 0; i < list_length(*trees); i++)
		for (int j = 0; j < i; j++)
		{
			Tree *a = list_nth(*trees, i);
			Tree *b = list_nth(*trees, j);
			Tree  tree;

			if (!join_trees(graph, a, b, may_cross, &tree) ||
				(best != NULL && tree.joined.rows >= least))
				continue;
			best = best ? best : palloc(sizeof(Tree));
			*best = tree;
			least = tree.joined.rows;
		}
	if (best == NULL)
		return false;
	*trees = lappend(list_delete_ptr(list_delete_ptr(*trees, best->inputs[0]),
									 best->inputs[1]),
					 best);
	return true;
}

/* The cheapest way to join all the trees, or NULL. */
static Tree *
search_all(const PaimonJoinGraph *graph, List *trees, bool may_cross)
{
	uint32 all = (1U << list_length(trees)) - 1;
	Tree  *best = palloc0((all + 1) * sizeof(Tree));

	for (int i = 0; i < list_length(trees); i++)
		best[1U << i] = *(Tree *) list_nth(trees, i);
	for (uint32 set = 1; set <= all; set++)
	{
		CHECK_FOR_INTERRUPTS();
		for (uint32 part = (set - 1) & set; part > (set ^ part);
			 part = (part - 1) & set)
		{
			Tree tree;

			if (best[part].joined.set != 0 &&
				best[set ^ part].joined.set != 0 &&
				join_trees(graph, &best[part], &best[set ^ part], may_cross,
						   &tree) &&
				(best[set].joined.set == 0 || tree.cost < best[set].cost))
				best[set] = tree;
		}
	}
	return best[all].joined.set != 0 ? &best[all] : NULL;
}

static Tree *
choose_order(PlannerInfo *root, List *rels)
{
	PaimonJoinGraph *graph = paimon_join_graph(root, rels);
	List			*trees = NIL;
	Tree			*best;
	ListCell		*cell;

	foreach(cell, rels)
	{
		Tree *leaf = palloc0(sizeof(Tree));

		leaf->rel = lfirst(cell);
		leaf->joined =
			(PaimonJoined){UINT64CONST(1) << foreach_current_index(cell),
						   Max(leaf->rel->rows, 1)};
		trees = lappend(trees, leaf);
	}
	while (list_length(trees) > MOST_SEARCHED)
		if (!join_best_pair(graph, &trees, false) &&
			!join_best_pair(graph, &trees, true))
			return NULL;
	best = search_all(graph, trees, false);
	return best ? best : search_all(graph, trees, true);
}

static void
scale_rows(List *paths, double factor)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);
		Path *described = paimon_described_path(path);

		if (path->param_info == NULL)
			path->rows = clamp_row_est(path->rows * factor);
		if (described != NULL)
			described->rows = path->rows;
	}
}

/* Returns NULL if the planner does not allow some join. */
static RelOptInfo *
make_joins(PlannerInfo *root, const Tree *tree, bool is_top)
{
	RelOptInfo *inputs[2];
	RelOptInfo *rel;

	if (tree->rel != NULL)
		return tree->rel;
	for (int i = 0; i < 2; i++)
		if ((inputs[i] = make_joins(root, tree->inputs[i], false)) == NULL)
			return NULL;
	rel = make_join_rel(root, inputs[0], inputs[1]);
	if (rel == NULL || rel->pathlist == NIL)
		return NULL;
	if (!IS_DUMMY_REL(rel) && paimon_rel_reads_lake(root, rel))
	{
		scale_rows(rel->pathlist, tree->joined.rows / rel->rows);
		scale_rows(rel->partial_pathlist, tree->joined.rows / rel->rows);
		rel->rows = tree->joined.rows;
	}
	generate_partitionwise_join_paths(root, rel);
	if (!is_top)
		generate_useful_gather_paths(root, rel, false);
	set_cheapest(rel);
	return rel;
}

static bool
any_reads_lake(PlannerInfo *root, List *rels)
{
	ListCell *cell;

	foreach(cell, rels)
		if (paimon_rel_reads_lake(root, lfirst(cell)))
			return true;
	return false;
}

static bool
is_ours_to_order(PlannerInfo *root, List *rels)
{
	ListCell *cell;

	if (!paimon_enable_hash_join || !paimon_may_use_executor(root) ||
		list_length(rels) > PAIMON_MAX_JOINED)
		return false;
	foreach(cell, rels)
		if (!bms_is_empty(lfirst_node(RelOptInfo, cell)->lateral_relids))
			return false;
	return any_reads_lake(root, rels);
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *rels)
{
	int	  known_joins = list_length(root->join_rel_list);
	Tree *order =
		is_ours_to_order(root, rels) ? choose_order(root, rels) : NULL;
	RelOptInfo *rel;

	/* Our joins take no partial groups, and group early by themselves. */
	if (PAIMON_HAS_EAGER_AGGREGATION && any_reads_lake(root, rels))
		paimon_stop_eager_aggregation(root);
	rel = order ? make_joins(root, order, true) : NULL;
	if (rel != NULL)
		return rel;

	/* The usual search must not meet a join that it has not made itself. */
	if (list_length(root->join_rel_list) > known_joins)
	{
		root->join_rel_list = list_truncate(root->join_rel_list, known_joins);
		root->join_rel_hash = NULL;
	}
	if (next_hook != NULL)
		return next_hook(root, levels_needed, rels);
	if (enable_geqo && levels_needed >= geqo_threshold)
		return geqo(root, levels_needed, rels);
	return standard_join_search(root, levels_needed, rels);
}

void
paimon_install_join_order(void)
{
	next_hook = join_search_hook;
	join_search_hook = search_joins;
}
