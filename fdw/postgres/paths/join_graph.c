/*
 * join_graph.c
 *		The relations of a join, and how many rows any two sets of them give.
 *
 * Equal columns share a domain: the fewest distinct values that any of them
 * has.  A column that a filter has left fewer is taken to keep values of that
 * domain.  A year of a calendar of two centuries thus keeps a fifth of five
 * years' sales, where PostgreSQL would expect one two-hundredth.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/selfuncs.h"

#include "postgres/paths/join_graph.h"

#define OUTSIDE (UINT64CONST(1) << PAIMON_MAX_JOINED)

/* An anti join is taken to keep at least this share of its rows. */
#define LEAST_UNMATCHED 0.1

/* Columns that are all equal, at most one of each relation. */
typedef struct Class
{
	uint64 set;
	double distinct[PAIMON_MAX_JOINED]; /* 0 while it is unknown */
} Class;

/* Any other condition, which applies once all its relations are joined. */
typedef struct Clause
{
	uint64		set;
	Selectivity selectivity;
} Clause;

/* The columns of a composite key are far from independent. */
typedef struct Composite
{
	uint64 sets[2];
	double correction;
} Composite;

typedef struct Special
{
	JoinType type;
	uint64	 left;
	uint64	 right;
} Special;

struct PaimonJoinGraph
{
	PlannerInfo *root;
	List		*rels;
	List		*classes;
	List		*clauses;
	List		*composites;
	List		*specials;
};

static inline uint64
bit(int number)
{
	return UINT64CONST(1) << number;
}

static RelOptInfo *
rel_at(const PaimonJoinGraph *graph, int number)
{
	return list_nth(graph->rels, number);
}

static uint64
set_of(const PaimonJoinGraph *graph, Relids relids)
{
	uint64 set = 0;

	relids = bms_intersect(relids, graph->root->all_baserels);
	for (int i = 0; i < list_length(graph->rels); i++)
		if (bms_overlap(relids, rel_at(graph, i)->relids))
		{
			set |= bit(i);
			relids = bms_del_members(relids, rel_at(graph, i)->relids);
		}
	return bms_is_empty(relids) ? set : set | OUTSIDE;
}

/* A UNION ALL has no statistics, but its first member may. */
static Node *
in_first_member(PlannerInfo *root, Node *expr)
{
	Var		 *var = (Var *) expr;
	ListCell *cell;

	foreach(cell,
			IsA(expr, Var) && var->varattno > 0 ? root->append_rel_list : NIL)
	{
		AppendRelInfo *member = lfirst(cell);

		if (member->parent_relid == (Index) var->varno &&
			root->simple_rel_array[member->child_relid] != NULL)
			return list_nth(member->translated_vars, var->varattno - 1);
	}
	return NULL;
}

static double
distinct_values(PlannerInfo *root, Node *expr)
{
	VariableStatData data;
	bool			 is_default;
	bool			 is_known;
	double			 distinct;

	examine_variable(root, expr, 0, &data);
	distinct = get_variable_numdistinct(&data, &is_default);
	is_known =
		!is_default && (HeapTupleIsValid(data.statsTuple) || data.isunique);
	ReleaseVariableStats(data);
	if (is_known)
		return distinct;
	expr = in_first_member(root, expr);
	return expr ? distinct_values(root, expr) : 0;
}

static void
add_member(PaimonJoinGraph *graph, Class *class, Node *expr, Relids relids)
{
	uint64 set = set_of(graph, relids);

	if (pg_popcount64(set) != 1 || set & (OUTSIDE | class->set))
		return;
	class->set |= set;
	class->distinct[pg_rightmost_one_pos64(set)] =
		distinct_values(graph->root, expr);
}

static void
add_class(PaimonJoinGraph *graph, Class *class)
{
	double domain = HUGE_VAL;
	double fewest_rows = HUGE_VAL;

	if (pg_popcount64(class->set) < 2)
		return;
	for (int i = 0; i < list_length(graph->rels); i++)
		if (class->set & bit(i))
		{
			domain = class->distinct[i] > 0 ? Min(domain, class->distinct[i])
											: domain;
			fewest_rows = Min(fewest_rows, Max(rel_at(graph, i)->tuples,
											   rel_at(graph, i)->rows));
		}
	domain = Max(isinf(domain) ? fewest_rows : domain, 1);
	for (int i = 0; i < list_length(graph->rels); i++)
		class->distinct[i] =
			Max(domain, Min(class->distinct[i], rel_at(graph, i)->rows));
	graph->classes = lappend(graph->classes, class);
}

static void
add_clause(PaimonJoinGraph *graph, uint64 set, Selectivity selectivity)
{
	Clause *clause = palloc(sizeof(Clause));

	*clause = (Clause){set, selectivity};
	graph->clauses = lappend(graph->clauses, clause);
}

static void
add_equivalences(PaimonJoinGraph *graph, EquivalenceClass *equivalence)
{
	Class *class;
	uint64	  set = set_of(graph, equivalence->ec_relids) & ~OUTSIDE;
	ListCell *cell;

	if (pg_popcount64(set) < 2 || list_length(equivalence->ec_members) < 2)
		return;
	class = palloc0(sizeof(Class));
	foreach(cell, equivalence->ec_members)
	{
		EquivalenceMember *member = lfirst(cell);

		if (member->em_is_child || member->em_is_const)
			continue;
		if (contain_subplans((Node *) member->em_expr) &&
			!equivalence->ec_has_const)
		{
			add_clause(graph, set, DEFAULT_INEQ_SEL);
			continue;
		}
		add_member(graph, class, (Node *) member->em_expr, member->em_relids);
	}

	/*
	 * A constant has filtered each relation already, but they are still
	 * connected.
	 */
	for (int i = 0; equivalence->ec_has_const && i < list_length(graph->rels);
		 i++)
		class->distinct[i] = 1;
	add_class(graph, class);
}

static void
add_join_clause(PaimonJoinGraph *graph, RestrictInfo *rinfo)
{
	uint64			 set = set_of(graph, rinfo->required_relids);
	SpecialJoinInfo *as_inner = makeNode(SpecialJoinInfo);
	int				 nclasses = list_length(graph->classes);
	int				 first = bms_next_member(rinfo->clause_relids, -1);

	if (set & OUTSIDE || pg_popcount64(set) < 2)
		return;
	if (rinfo->can_join && OidIsValid(rinfo->hashjoinoperator))
	{
		Class *class = palloc0(sizeof(Class));

		add_member(graph, class, get_leftop(rinfo->clause), rinfo->left_relids);
		add_member(graph, class, get_rightop(rinfo->clause),
				   rinfo->right_relids);
		add_class(graph, class);
	}
	if (list_length(graph->classes) > nclasses || first < 0)
		return;
	as_inner->jointype = JOIN_INNER;
	as_inner->min_lefthand = as_inner->syn_lefthand =
		rinfo->can_join ? rinfo->left_relids : bms_make_singleton(first);
	as_inner->min_righthand = as_inner->syn_righthand =
		bms_difference(rinfo->clause_relids, as_inner->min_lefthand);
	add_clause(graph, set,
			   clause_selectivity(graph->root, (Node *) rinfo->clause, 0,
								  JOIN_INNER, as_inner));
}

/* It is not known which of the two holds each key once, so we take the mean. */
static void
add_composite(PaimonJoinGraph *graph, int a, int b)
{
	double keys = sqrt(Max(rel_at(graph, a)->tuples, rel_at(graph, a)->rows) *
					   Max(rel_at(graph, b)->tuples, rel_at(graph, b)->rows));
	double combinations = 1;
	double most = 1;
	ListCell *cell;

	foreach(cell, graph->classes)
	{
		Class *class = lfirst(cell);

		if (!(class->set & bit(a)) || !(class->set & bit(b)))
			continue;
		combinations *= Max(class->distinct[a], class->distinct[b]);
		most = Max(most, Max(class->distinct[a], class->distinct[b]));
	}
	if (combinations > Max(keys, most))
	{
		Composite *composite = palloc(sizeof(Composite));

		*composite =
			(Composite){{bit(a), bit(b)}, combinations / Max(keys, most)};
		graph->composites = lappend(graph->composites, composite);
	}
}

PaimonJoinGraph *
paimon_join_graph(PlannerInfo *root, List *rels)
{
	PaimonJoinGraph *graph = palloc0(sizeof(PaimonJoinGraph));
	List			*rinfos = NIL;
	ListCell		*cell;

	graph->root = root;
	graph->rels = rels;
	foreach(cell, root->eq_classes)
		add_equivalences(graph, lfirst(cell));
	foreach(cell, rels)
		rinfos = list_concat_unique_ptr(
			rinfos, lfirst_node(RelOptInfo, cell)->joininfo);
	foreach(cell, rinfos)
		add_join_clause(graph, lfirst(cell));
	for (int a = 0; a < list_length(rels); a++)
		for (int b = 0; b < a; b++)
			add_composite(graph, a, b);
	foreach(cell, root->join_info_list)
	{
		SpecialJoinInfo *info = lfirst(cell);
		Special			*special = palloc(sizeof(Special));

		*special = (Special){info->jointype, set_of(graph, info->min_lefthand),
							 set_of(graph, info->min_righthand)};
		graph->specials = lappend(graph->specials, special);
	}
	return graph;
}

static inline bool
is_within(uint64 part, uint64 whole)
{
	return (part & ~whole) == 0;
}

/*
 * Finds the outer or semi join that two sets make, if any.  It allows less than
 * the planner does, which has the last word.
 */
static bool
find_special(const PaimonJoinGraph *graph, uint64 a, uint64 b,
			 const Special **found)
{
	ListCell *cell;

	*found = NULL;
	foreach(cell, graph->specials)
	{
		const Special *special = lfirst(cell);
		uint64		   both = special->left | special->right;

		if (!((a | b) & special->right) || is_within(a | b, special->right) ||
			is_within(both, a) || is_within(both, b) ||
			(a & special->right && b & special->right))
			continue;
		if (*found != NULL ||
			!is_within(special->right, a & special->right ? a : b) ||
			!is_within(special->left, a & special->right ? b : a))
			return false;
		*found = special;
	}
	return true;
}

static double
fewest_distinct(const Class *class, uint64 set)
{
	double fewest = HUGE_VAL;

	for (set &= class->set; set != 0; set &= set - 1)
		fewest = Min(fewest, class->distinct[pg_rightmost_one_pos64(set)]);
	return fewest;
}

/*
 * The share of all pairs that pass.  Returns false if nothing connects the
 * sets.
 */
static bool
estimate_share(const PaimonJoinGraph *graph, uint64 a, uint64 b, double *share)
{
	double	  correction = 1;
	bool	  is_connected = false;
	ListCell *cell;

	*share = 1;
	foreach(cell, graph->classes)
	{
		const Class *class = lfirst(cell);

		if (class->set & a && class->set & b)
		{
			*share /= Max(fewest_distinct(class, a), fewest_distinct(class, b));
			is_connected = true;
		}
	}
	foreach(cell, graph->clauses)
	{
		const Clause *clause = lfirst(cell);

		if (is_within(clause->set, a | b) && clause->set & a && clause->set & b)
		{
			*share *= clause->selectivity;
			is_connected = true;
		}
	}
	foreach(cell, graph->composites)
	{
		const Composite *composite = lfirst(cell);

		if ((composite->sets[0] & a && composite->sets[1] & b) ||
			(composite->sets[0] & b && composite->sets[1] & a))
			correction = Max(correction, composite->correction);
	}
	*share = Min(*share * correction, 1);
	return is_connected;
}

bool
paimon_estimate_join(const PaimonJoinGraph *graph, PaimonJoined a,
					 PaimonJoined b, bool may_cross, double *rows)
{
	const Special *special;
	double		   share;
	double		   left;

	if (!find_special(graph, a.set, b.set, &special) ||
		!(estimate_share(graph, a.set, b.set, &share) || special != NULL ||
		  may_cross))
		return false;
	*rows = a.rows * b.rows * share;
	left = special != NULL && a.set & special->right ? b.rows : a.rows;
	if (special != NULL && special->type == JOIN_SEMI)
		*rows = left * -expm1(-*rows / left);
	else if (special != NULL && special->type == JOIN_ANTI)
		*rows = left * Max(exp(-*rows / left), LEAST_UNMATCHED);
	else if (special != NULL)
		*rows =
			Max(*rows, special->type == JOIN_FULL ? Max(a.rows, b.rows) : left);
	*rows = clamp_row_est(*rows);
	return true;
}
