/*
 * joins.c
 *		Translates joins.
 *
 * The planner describes ours as a NestLoop with all the clauses, and this file
 * chooses which of them to hash.  It takes PostgreSQL's own hash joins too.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "postgres/translate/translator.h"

/*
 * Of two sides of about one size, the one whose rows are only tested is built.
 */
#define PRESERVED_SIDE_PENALTY 1.5

/* A join's keys, as they are found. */
typedef struct Keys
{
	PaimonProjection	sides[2];
	PM_ARRAY(PmHashKey) keys;
	PM_ARRAY(int)		columns[2];
	PM_ARRAY(bool)		nulls_match;
} Keys;

static Node *
shift_vars(Node *node, int *shift)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) paimon_column_var(
			paimon_var_column((Expr *) node) + *shift, node);
	return expression_tree_mutator(node, shift_vars, shift);
}

/* The side whose columns are all that an expression reads, or -1. */
static int
side_of(const PaimonJoin *join, Expr *expr)
{
	Bitmapset *attnums = paimon_add_attnums(NULL, (Node *) expr, OUTER_VAR);
	int		   nleft = join->sides[PM_LEFT].op->ncolumns;

	if (bms_is_empty(attnums) || contain_subplans((Node *) expr))
		return -1;
	if (bms_next_member(attnums, nleft) < 0)
		return PM_LEFT;
	return bms_next_member(attnums, -1) > nleft ? PM_RIGHT : -1;
}

static void
add_key(Keys *keys, PmHashKey key, PmExpr **exprs, bool nulls_match)
{
	PmArena *arena = keys->sides[0].input->executor->arena;

	*PM_PUSH(arena, keys->keys) = key;
	*PM_PUSH(arena, keys->nulls_match) = nulls_match;
	for (int side = 0; side < 2; side++)
	{
		int column = paimon_project_compiled(&keys->sides[side], exprs[side]);

		*PM_PUSH(arena, keys->columns[side]) = column;
	}
}

/* Makes a key of a clause if it can.  Returns whether that says all of it. */
static bool
hash_clause(const PaimonJoin *join, Keys *keys, Expr *clause, bool *is_hashed)
{
	PaimonCompiler *compilers[] = {&keys->sides[0].compiler,
								   &keys->sides[1].compiler};
	int				shift = -join->sides[PM_LEFT].op->ncolumns;
	Expr		   *operands[2];
	PmExpr		   *exprs[2];
	bool			is_exact;
	int				first;

	first = paimon_join_operands(clause, operands, &is_exact)
				? side_of(join, operands[0])
				: -1;
	*is_hashed = first >= 0 && side_of(join, operands[1]) == !first;
	if (!*is_hashed)
		return false;
	exprs[PM_LEFT] = paimon_compile(compilers[PM_LEFT], operands[first]);
	exprs[PM_RIGHT] =
		paimon_compile(compilers[PM_RIGHT],
					   (Expr *) shift_vars((Node *) operands[!first], &shift));
	add_key(keys, paimon_compile_join_key(compilers, clause, exprs), exprs,
			false);
	return is_exact;
}

/* Returns the clauses that are left to be tested on each pair. */
static List *
find_keys(PaimonNode *node, PaimonJoin *join, Keys *keys)
{
	List	 *others = NIL;
	ListCell *cell;

	for (int side = 0; side < 2; side++)
	{
		paimon_projection_init(&keys->sides[side], node, join->sides[side].op);
		paimon_project_all(&keys->sides[side]);
	}
	for (int i = 0; i < join->npaired; i++)
	{
		PmExpr *exprs[] = {keys->sides[0].exprs.items[join->paired[0][i]],
						   keys->sides[1].exprs.items[join->paired[1][i]]};

		add_key(keys, (PmHashKey){exprs[0]->type}, exprs, true);
	}
	foreach(cell, join->clauses)
	{
		bool is_hashed;

		if (!hash_clause(join, keys, lfirst(cell), &is_hashed))
			others = lappend(others, lfirst(cell));
		if (is_hashed)
			join->hashed =
				bms_add_member(join->hashed, foreach_current_index(cell));
	}
	return others;
}

/*
 * Lists some of the two sides' columns, and sets the place of each in the list.
 */
static PmJoinColumn *
list_columns(const PaimonJoin *join, const Bitmapset *attnums, int **places)
{
	int			  nleft = join->sides[PM_LEFT].op->ncolumns;
	PmJoinColumn *columns =
		palloc(bms_num_members(attnums) * sizeof(PmJoinColumn));
	int count = 0;

	*places = paimon_no_columns(nleft + join->sides[PM_RIGHT].op->ncolumns);
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;
		 count++)
	{
		columns[count] = attnum <= nleft
							 ? (PmJoinColumn){PM_LEFT, attnum - 1}
							 : (PmJoinColumn){PM_RIGHT, attnum - 1 - nleft};
		(*places)[attnum - 1] = count;
	}
	return columns;
}

static void
compile_condition(PaimonNode *node, const PaimonJoin *join, List *clauses,
				  PmJoinSpec *spec)
{
	Bitmapset *attnums = paimon_add_attnums(NULL, (Node *) clauses, OUTER_VAR);
	PmValueType *types = palloc(bms_num_members(attnums) * sizeof(PmValueType));
	PaimonCompiler compiler = {node->translator->environment, node->parent,
							   types, paimon_compile_subplan, node};
	int			  *places;

	spec->ntested = bms_num_members(attnums);
	spec->tested = list_columns(join, attnums, &places);
	for (int i = 0; i < spec->ntested; i++)
		types[i] =
			join->sides[spec->tested[i].side].op->types[spec->tested[i].column];
	spec->condition = paimon_compile_quals(
		&compiler, (List *) paimon_resolve(node, &(PaimonScope){places},
										   (Node *) clauses));
}

static int
choose_build_side(const PmJoinSpec *spec)
{
	double left = spec->rows[PM_LEFT];

	for (int side = 0; side < 2; side++)
		if (spec->rows[side] <= spec->lookups[!side])
			return side;
	if (spec->rows_wanted > 0 && spec->lookups[PM_RIGHT] > 0)
		return PM_LEFT;
	if (spec->type != PM_JOIN_INNER)
		left *= PRESERVED_SIDE_PENALTY;
	return spec->rows[PM_RIGHT] <= left ? PM_RIGHT : PM_LEFT;
}

void
paimon_make_join(PaimonNode *node, PaimonJoin *join)
{
	Keys	   keys = {0};
	List	  *others = find_keys(node, join, &keys);
	PmJoinSpec spec = {.type = join->type,
					   .nkeys = keys.keys.count,
					   .keys = keys.keys.items,
					   .nulls_match = keys.nulls_match.items,
					   .noutputs = bms_num_members(join->outputs),
					   .outputs =
						   list_columns(join, join->outputs, &join->columns)};

	compile_condition(node, join, others, &spec);
	for (int side = 0; side < 2; side++)
	{
		spec.inputs[side] = paimon_projected(&keys.sides[side], NIL);
		spec.key_columns[side] = keys.columns[side].items;
		spec.rows[side] = join->sides[side].estimate;
		if (join->advice != NULL && spec.inputs[side]->is_repeatable)
			spec.lookups[side] = join->advice->lookups[side];
	}
	spec.rows_wanted = join->advice ? join->advice->rows_wanted : 0;
	spec.build_side = choose_build_side(&spec);
	join->op = pm_join(&spec);
}

static int *
shifted_columns(const int *columns, int count, int shift)
{
	int *shifted = paimon_no_columns(count);

	for (int i = 0; i < count; i++)
		if (columns[i] != PM_NO_COLUMN)
			shifted[i] = columns[i] + shift;
	return shifted;
}

static Node *
resolve_params(const PaimonNode *node, int ncolumns, const int *params,
			   Node *exprs)
{
	int *same = paimon_no_columns(ncolumns);

	for (int i = 0; i < ncolumns; i++)
		same[i] = i;
	return paimon_resolve(node, &(PaimonScope){same, .params = params}, exprs);
}

PaimonRows
paimon_correlate(PaimonNode *node, PaimonRows rows, List *clauses)
{
	const PaimonCorrelation *correlation = node->translator->correlation;
	PmOperator				*values =
		pm_spool_reader(rows.op->executor, correlation->values);
	int		   nparams = paimon_count_params(node->translator);
	PaimonJoin join = {PM_JOIN_INNER, {rows, {values}}};

	/* However many the values are, they narrow the scan. */
	join.sides[PM_LEFT].estimate = Max(rows.estimate, correlation->estimate);
	join.sides[PM_RIGHT].estimate = correlation->estimate;
	rows.params = shifted_columns((const int *) pm_all_rows(), nparams,
								  rows.op->ncolumns);
	join.clauses = (List *) resolve_params(node, rows.op->ncolumns, rows.params,
										   (Node *) clauses);
	join.outputs = bms_add_range(NULL, 1, rows.op->ncolumns + nparams);
	paimon_make_join(node, &join);
	rows.op = join.op;
	rows.sort = NULL;
	return rows;
}

List *
paimon_join_clauses(const Plan *plan)
{
	return list_concat_copy(
		IsA(plan, HashJoin) ? ((const HashJoin *) plan)->hashclauses : NIL,
		((const Join *) plan)->joinqual);
}

bool
paimon_can_translate_join(Plan *plan)
{
	JoinType type = ((Join *) plan)->jointype;

	if (IsA(plan, NestLoop) ? ((NestLoop *) plan)->nestParams != NIL
							: plan->parallel_aware)
		return false;
	return (type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_FULL ||
			type == JOIN_SEMI || type == JOIN_ANTI) &&
		   !contain_volatile_functions((Node *) paimon_join_clauses(plan));
}

static void
show_join(PaimonNode *node, const PaimonJoin *join, const char *type,
		  List *clauses)
{
	const PaimonAdvice *advice = join->advice;
	List			   *lists[2] = {NIL};
	const char		   *label = "Hash Cond";
	ListCell		   *cell;

	paimon_show_text(node->stage, "Join Type", type);
	foreach(cell, clauses)
	{
		List **list =
			&lists[bms_is_member(foreach_current_index(cell), join->hashed)];

		*list = lappend(*list, lfirst(cell));
	}
	if (advice != NULL && (advice->access[0] != PM_ACCESS_NONE ||
						   advice->access[1] != PM_ACCESS_NONE))
		label = "Batch Cond";
	paimon_show_quals(node->stage, label, lists[true]);
	paimon_show_quals(node->stage, "Join Filter", lists[false]);
	node->stage->join = node->stage->holder = join->op;
}

/*
 * Gives parameters to the sides that need them.  Returns those of the result.
 */
static const int *
correlate_sides(PaimonNode *node, PaimonJoin *join, List *exprs)
{
	PaimonRows *left = &join->sides[PM_LEFT];
	PaimonRows *right = &join->sides[PM_RIGHT];
	int			nparams = paimon_count_params(node->translator);

	if (left->params == NULL &&
		(right->params ? join->type != PM_JOIN_INNER
					   : paimon_reads_params(node->translator, (Node *) exprs)))
		*left = paimon_correlate(node, *left, NIL);
	if (left->params != NULL && right->params != NULL)
	{
		join->paired[PM_LEFT] = left->params;
		join->paired[PM_RIGHT] = right->params;
		join->npaired = nparams;
	}
	if (left->params != NULL || right->params == NULL)
		return left->params;
	return shifted_columns(right->params, nparams, left->op->ncolumns);
}

static int *
output_columns(const PaimonJoin *join, const int *columns, int count)
{
	int *outputs = paimon_no_columns(count);

	for (int i = 0; i < count; i++)
		if (columns[i] != PM_NO_COLUMN)
			outputs[i] = join->columns[columns[i]];
	return outputs;
}

/* Does a side stay as it is when the join's parameters change? */
static bool
is_worth_reusing(const Plan *join, const Plan *side)
{
	return !bms_is_empty(join->extParam) && bms_is_empty(side->extParam) &&
		   !IsA(side, ForeignScan);
}

static PaimonRequest
request_for(const PaimonNode *node, List *exprs, int side)
{
	const PaimonRequest *own = node->request;
	PmAccessKind		 access =
		own->advice ? own->advice->access[side] : PM_ACCESS_NONE;

	return (PaimonRequest){
		paimon_add_attnums(NULL, (Node *) exprs, side ? INNER_VAR : OUTER_VAR),
		.stops_early = own->stops_early,
		.takes_divided =
			own->takes_divided &&
			paimon_join_takes_divided(node->plan, side, own->advice),
		.restarts = own->restarts || access != PM_ACCESS_NONE,
		.access = access};
}

PaimonRows
paimon_translate_join(PaimonNode *node)
{
	static const struct
	{
		PmJoinType	type;
		const char *name;
	} types[] = {[JOIN_INNER] = {PM_JOIN_INNER, "Inner"},
				 [JOIN_LEFT] = {PM_JOIN_LEFT, "Left"},
				 [JOIN_FULL] = {PM_JOIN_FULL, "Full"},
				 [JOIN_SEMI] = {PM_JOIN_SEMI, "Semi"},
				 [JOIN_ANTI] = {PM_JOIN_ANTI, "Anti"}};
	Plan	   *plan = node->plan;
	Plan	   *inputs[] = {plan->lefttree, plan->righttree};
	int			counts[] = {list_length(inputs[0]->targetlist),
							list_length(inputs[1]->targetlist)};
	JoinType	type = ((Join *) plan)->jointype;
	List	   *clauses = paimon_join_clauses(plan);
	List	   *results = paimon_node_exprs(node);
	List	   *exprs = list_concat_copy(clauses, results);
	PaimonJoin	join = {types[type].type, .advice = node->request->advice};
	PaimonScope scope = {0};
	PaimonRows	rows = {.weights = PM_NO_COLUMN};
	List	   *after = NIL;
	ListCell   *cell;

	paimon_show_node(node, "Paimon Hash Join");
	for (int side = 0; side < 2; side++)
		join.sides[side] = paimon_translate_input(
			node, inputs[side], request_for(node, exprs, side));
	for (int side = 0; side < 2; side++)
		if (is_worth_reusing(plan, inputs[side]))
			join.sides[side].op = pm_reuse(join.sides[side].op);
	scope.params = correlate_sides(node, &join, exprs);
	scope.outer = join.sides[PM_LEFT].columns;
	scope.inner =
		shifted_columns(join.sides[PM_RIGHT].columns, counts[PM_RIGHT],
						join.sides[PM_LEFT].op->ncolumns);

	/* After an inner join, a subquery can itself become a join. */
	foreach(cell, clauses)
		if (type == JOIN_INNER && contain_subplans(lfirst(cell)))
			after = lappend(after, lfirst(cell));
		else
			join.clauses = lappend(join.clauses, lfirst(cell));
	clauses = list_concat_copy(join.clauses, after);
	join.clauses = (List *) paimon_resolve(node, &scope, (Node *) join.clauses);
	join.outputs = paimon_add_attnums(
		NULL,
		paimon_resolve(node, &scope, (Node *) list_concat(results, after)),
		OUTER_VAR);
	for (int i = 0;
		 scope.params != NULL && i < paimon_count_params(node->translator); i++)
		join.outputs = bms_add_member(join.outputs, scope.params[i] + 1);

	/* The planner may take a column from the inner side of a semi join. */
	if (type == JOIN_SEMI &&
		bms_next_member(join.outputs, join.sides[PM_LEFT].op->ncolumns) >= 0)
		join.type = PM_JOIN_FIRST;
	paimon_make_join(node, &join);
	show_join(node, &join, types[type].name, clauses);

	rows.op = join.op;
	scope.outer = output_columns(&join, scope.outer, counts[PM_LEFT]);
	scope.inner = output_columns(&join, scope.inner, counts[PM_RIGHT]);
	if (scope.params != NULL)
		scope.params = rows.params = output_columns(
			&join, scope.params, paimon_count_params(node->translator));
	return paimon_finish_node(
		node, rows, &scope,
		(List *) paimon_resolve(node, &scope, (Node *) after));
}
