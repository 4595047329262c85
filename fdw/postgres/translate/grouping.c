/*
 * grouping.c
 *		Translates Agg and Group, with or without grouping sets.
 *
 * All grouping is by hash, whatever the plan's strategy.  For grouping sets
 * each row is repeated for each set, with NULL for the keys that the set lacks.
 * If the aggregates can be added up, the rows are first grouped by all the
 * keys, so that only those groups are repeated.
 *
 * A group that exists without rows, as that of an empty grouping set, comes
 * from a seed: a row of NULLs that has no weight.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "postgres/translate/aggregates.h"

/* A column of the input that some grouping set has. */
typedef struct Key
{
	AttrNumber resno;
	Oid		   eqop;
	Oid		   collation;
	int		   original; /* its first value, if the key is not that; or -1 */
} Key;

typedef struct Grouping
{
	PaimonNode *node;
	List	   *keys;
	List	   *sets; /* of resnos, as Bitmapsets; NIL without grouping sets */
	bool		is_plain; /* one group, even of no rows */

	List	  *aggrefs;
	List	  *grouping_funcs;
	Bitmapset *bare; /* targets of the input that are read outside aggregates */

	PaimonProjection  inputs; /* the keys, the parameters, then the arguments */
	PaimonAggregates  aggregates;
	int				  nparams;
	PmAggregationSpec spec;
} Grouping;

static void
add_set(Grouping *grouping, int count, const AttrNumber *resnos,
		const Oid *operators, const Oid *collations)
{
	Bitmapset *set = NULL;

	for (int i = 0; i < count; i++)
	{
		bool	  is_new = true;
		ListCell *cell;

		set = bms_add_member(set, resnos[i]);
		foreach(cell, grouping->keys)
			is_new &= ((Key *) lfirst(cell))->resno != resnos[i];
		if (is_new)
			grouping->keys = lappend(
				grouping->keys,
				memcpy(palloc(sizeof(Key)),
					   &(Key){resnos[i], operators[i], collations[i], -1},
					   sizeof(Key)));
	}
	grouping->sets = lappend(grouping->sets, set);
}

/* Each set of a rollup is a prefix of its columns. */
static void
find_keys(Grouping *grouping, Plan *plan)
{
	Agg		 *agg = (Agg *) plan;
	Group	 *group = (Group *) plan;
	Unique	 *unique = (Unique *) plan;
	ListCell *rollup;
	ListCell *set;

	if (IsA(plan, Group))
		add_set(grouping, group->numCols, group->grpColIdx, group->grpOperators,
				group->grpCollations);
	else if (IsA(plan, Unique))
		add_set(grouping, unique->numCols, unique->uniqColIdx,
				unique->uniqOperators, unique->uniqCollations);
	else if (agg->groupingSets == NIL)
	{
		add_set(grouping, agg->numCols, agg->grpColIdx, agg->grpOperators,
				agg->grpCollations);
		grouping->is_plain = agg->aggstrategy == AGG_PLAIN;
	}
	if (grouping->sets != NIL)
	{
		grouping->sets = NIL;
		return;
	}
	foreach(rollup, lcons(agg, list_copy(agg->chain)))
	{
		agg = lfirst(rollup);
		foreach(set, agg->groupingSets)
			add_set(grouping, list_length(lfirst(set)), agg->grpColIdx,
					agg->grpOperators, agg->grpCollations);
	}
}

static bool
find_results(Node *node, Grouping *grouping)
{
	if (node == NULL)
		return false;
	if (IsA(node, Aggref))
		grouping->aggrefs = lappend(grouping->aggrefs, node);
	else if (IsA(node, GroupingFunc))
		grouping->grouping_funcs = lappend(grouping->grouping_funcs, node);
	else if (IsA(node, Var))
		grouping->bare =
			bms_add_member(grouping->bare, ((Var *) node)->varattno);
	else
		return expression_tree_walker(node, find_results, grouping);
	return false;
}

bool
paimon_can_translate_grouping(Plan *plan)
{
	Grouping  grouping = {0};
	ListCell *cell;

	find_keys(&grouping, plan);
	find_results((Node *) list_make2(plan->targetlist, plan->qual), &grouping);
	foreach(cell, grouping.keys)
	{
		Key *key = lfirst(cell);

		if (!paimon_can_hash(key->eqop,
							 paimon_target_type(plan->lefttree, key->resno),
							 key->collation))
			return false;
	}
	foreach(cell, grouping.aggrefs)
		if (paimon_aggregate_refusal(lfirst(cell)) != NULL)
			return false;
	return true;
}

bool
paimon_grouping_shows_order(Plan *plan)
{
	Grouping  grouping = {0};
	ListCell *cell;

	find_results((Node *) list_make2(plan->targetlist, plan->qual), &grouping);
	foreach(cell, grouping.aggrefs)
	{
		Aggref *aggref = lfirst(cell);

		if (aggref->aggorder == NIL && aggref->aggdistinct == NIL &&
			aggref->args != NIL &&
			paimon_aggregate_class(aggref) == PAIMON_AGGREGATE_OTHER)
			return true;
	}
	return false;
}

static void
ask_for_summaries(const Grouping *grouping, PaimonRequest *request)
{
	ListCell *cell;

	foreach(cell, grouping->aggrefs)
	{
		Aggref	   *aggref = lfirst(cell);
		Bitmapset **targets = aggref->aggdistinct ? &request->constant_targets
							  : aggref->aggfnoid == F_COUNT_ANY
								  ? NULL
								  : &request->extreme_targets;

		if (!paimon_aggregate_suits_summaries(aggref))
			return;
		if (targets != NULL)
			*targets = paimon_add_attnums(*targets, (Node *) aggref, OUTER_VAR);
	}
	request->takes_summaries = grouping->sets == NIL;
}

/* A Sort by just the keys is only there for PostgreSQL's way of grouping. */
static Plan *
input_plan(const Grouping *grouping)
{
	Plan *plan = grouping->node->plan;
	Plan *input = plan->lefttree;

	if (IsA(input, Sort) && input->initPlan == NIL &&
		!(IsA(plan, Agg) &&
		  (((Agg *) plan)->aggstrategy == AGG_HASHED || grouping->is_plain)) &&
		((Sort *) input)->numCols == list_length(grouping->keys))
		return input->lefttree;
	return input;
}

static bool
has_no_order(Plan *plan)
{
	return IsA(plan, ForeignScan) || (paimon_is_executor_plan(plan) &&
									  !paimon_input_keeps_order(plan, true));
}

/* Without keys, one member would have to take all the rows of the others. */
static bool
takes_divided_rows(const Grouping *grouping, Plan *input, bool keeps_order)
{
	ListCell *cell;

	if (paimon_team(grouping->node->translator) == NULL)
		return false;
	foreach(cell, grouping->keys == NIL ? grouping->aggrefs : NIL)
		if (!paimon_aggregate_can_add_up(lfirst(cell)))
			return false;
	return !keeps_order || has_no_order(input);
}

static PaimonRows
translate_input(Grouping *grouping)
{
	PaimonNode	 *node = grouping->node;
	Plan		 *input = input_plan(grouping);
	PaimonRequest request = {.constant_targets = bms_copy(grouping->bare),
							 .keeps_order =
								 paimon_grouping_shows_order(node->plan) &&
								 input == node->plan->lefttree};
	PaimonRows	  rows;
	ListCell	 *cell;

	foreach(cell, grouping->keys)
		request.constant_targets = bms_add_member(
			request.constant_targets, ((Key *) lfirst(cell))->resno);
	request.targets = paimon_add_attnums(request.constant_targets,
										 (Node *) grouping->aggrefs, OUTER_VAR);
	request.takes_divided =
		takes_divided_rows(grouping, input, request.keeps_order);
	if (node->request->advice != NULL)
		request.access = node->request->advice->access[0];
	if (IsA(input, ForeignScan) || IsA(input, Append))
		ask_for_summaries(grouping, &request);
	rows = paimon_translate_input(node, input, request);
	if (rows.params == NULL &&
		paimon_is_correlated(node->translator, node->plan))
		rows = paimon_correlate(node, rows, NIL);
	return rows;
}

static void
add_key_column(Grouping *grouping, PmExpr *expr, PmHashKey key)
{
	PmAggregationSpec *spec = &grouping->spec;

	unconstify(PmHashKey *, spec->keys)[spec->nkeys] = key;
	unconstify(int *, spec->key_columns)[spec->nkeys++] =
		paimon_project_anew(&grouping->inputs, expr);
}

/* Keys have columns of their own, which a grouping set may make NULL. */
static void
project_keys(Grouping *grouping, const PaimonRows *rows)
{
	PaimonProjection *inputs = &grouping->inputs;
	PmExecutor		 *executor = rows->op->executor;
	int		  most = list_length(grouping->keys) + grouping->nparams + 1;
	ListCell *cell;

	grouping->spec.keys = palloc(most * sizeof(PmHashKey));
	grouping->spec.key_columns = palloc(most * sizeof(int));
	foreach(cell, grouping->keys)
	{
		Key		 *key = lfirst(cell);
		int		  column = rows->columns[key->resno - 1];
		PaimonKey compiled = paimon_compile_key(
			&inputs->compiler,
			pm_expr_column(executor, column, rows->op->types[column]),
			paimon_target_type(grouping->node->plan->lefttree, key->resno),
			key->eqop, key->collation);

		add_key_column(grouping, compiled.expr, compiled.hash_key);
		if (!compiled.is_faithful && bms_is_member(key->resno, grouping->bare))
			key->original = column;
	}
	for (int i = 0; i < grouping->nparams; i++)
	{
		PmValueType type = rows->op->types[rows->params[i]];

		add_key_column(grouping,
					   pm_expr_column(executor, rows->params[i], type),
					   (PmHashKey){type});
	}
	if (grouping->spec.nkeys == 0 && !grouping->is_plain &&
		grouping->sets == NIL)
		add_key_column(grouping, pm_expr_integer(executor, 0),
					   (PmHashKey){PM_INTEGER_TYPE});
	if (grouping->sets != NIL)
		inputs->first_shared = inputs->exprs.count;
}

static void
expand_sets(Grouping *grouping)
{
	PmAggregationSpec *spec = &grouping->spec;
	int				   ncolumns = spec->input->ncolumns;
	bool			  *hidden =
		palloc0(list_length(grouping->sets) * ncolumns * sizeof(bool));
	ListCell *set;
	ListCell *key;

	foreach(set, grouping->sets)
		foreach(key, grouping->keys)
			hidden[foreach_current_index(set) * ncolumns +
				   foreach_current_index(key)] =
				!bms_is_member(((Key *) lfirst(key))->resno, lfirst(set));
	spec->input = pm_expand(spec->input, list_length(grouping->sets), hidden);
	unconstify(PmHashKey *, spec->keys)[spec->nkeys] =
		(PmHashKey){PM_INTEGER_TYPE};
	unconstify(int *, spec->key_columns)[spec->nkeys++] = ncolumns;
}

/* A seed for each value of the parameters, or just one; "set" may be -1. */
static PmOperator *
create_seeds(Grouping *grouping, int set)
{
	const PmAggregationSpec *spec = &grouping->spec;
	PmExecutor				*executor = spec->input->executor;
	int						 first_param = list_length(grouping->keys);
	PaimonProjection		 seeds;

	paimon_projection_init(
		&seeds, grouping->node,
		grouping->nparams > 0
			? pm_spool_reader(executor,
							  grouping->node->translator->correlation->values)
			: pm_blank_rows(executor, 1));
	for (int i = 0; i < spec->input->ncolumns; i++)
	{
		PmValueType type = spec->input->types[i];
		PmExpr	   *expr = pm_expr_null(executor, type);

		if (i >= first_param && i < first_param + grouping->nparams)
			expr = pm_expr_column(executor, i - first_param, type);
		else if (i == spec->weights ||
				 (set >= 0 && i == spec->input->ncolumns - 1))
			expr = pm_expr_integer(executor, i == spec->weights ? 0 : set);
		paimon_project_anew(&seeds, expr);
	}
	return paimon_projected(&seeds, NIL);
}

static bool
needs_seeds(const Grouping *grouping)
{
	return grouping->is_plain ? grouping->nparams > 0
							  : list_member_ptr(grouping->sets, NULL);
}

static void
add_seeds(Grouping *grouping)
{
	PmOperator **inputs =
		palloc((list_length(grouping->sets) + 2) * sizeof(PmOperator *));
	int		  count = 0;
	ListCell *cell;

	inputs[count++] = grouping->spec.input;
	if (grouping->is_plain)
		inputs[count++] = create_seeds(grouping, -1);
	foreach(cell, grouping->sets)
		if (lfirst(cell) == NULL)
			inputs[count++] =
				create_seeds(grouping, foreach_current_index(cell));
	grouping->spec.input = pm_append(count, inputs);
}

/*
 * A DISTINCT need not exchange its rows if its parent takes repeats, provided
 * that nothing can tell equal keys apart.
 */
static bool
may_leave_repeats(const Grouping *grouping)
{
	const PmAggregationSpec *spec = &grouping->spec;

	for (int i = 0; i < spec->nkeys; i++)
		if (spec->keys[i].equality != NULL)
			return false;
	return grouping->node->request->takes_repeats &&
		   spec->input->distribution == PM_DIVIDED && spec->nkeys > 0 &&
		   spec->naggregates == 0 && grouping->sets == NIL;
}

static PmOperator *
create_operator(Grouping *grouping, const PaimonRows *rows)
{
	PmAggregationSpec *spec = &grouping->spec;

	spec->weights = PM_NO_COLUMN;
	if (rows->weights != PM_NO_COLUMN)
		spec->weights = paimon_project_column(&grouping->inputs, rows->weights);
	else if (needs_seeds(grouping))
		spec->weights = paimon_project_anew(
			&grouping->inputs, pm_expr_integer(rows->op->executor, 1));
	spec->input = paimon_projected(&grouping->inputs, NIL);
	spec->naggregates = grouping->aggregates.simple.count;
	spec->aggregates = grouping->aggregates.simple.items;
	spec->is_partial =
		may_leave_repeats(grouping) ||
		(IsA(grouping->node->plan, Agg) &&
		 ((Agg *) grouping->node->plan)->aggsplit == PAIMON_EARLY_GROUPING);
	if (grouping->sets != NIL)
		pm_aggregate_in_part(spec);
	if (grouping->sets != NIL)
		expand_sets(grouping);
	if (needs_seeds(grouping))
		add_seeds(grouping);
	return pm_aggregate(spec);
}

/*
 * Is a target of the input among the keys of the set that a result row is of?
 */
static PmExpr *
is_in_set(const Grouping *grouping, PaimonProjection *results, int resno)
{
	PmExecutor *executor = results->input->executor;
	PmExpr	**numbers = palloc(list_length(grouping->sets) * sizeof(PmExpr *));
	int		  count = 0;
	ListCell *cell;

	foreach(cell, grouping->sets)
		if (bms_is_member(resno, lfirst(cell)))
			numbers[count++] =
				pm_expr_integer(executor, foreach_current_index(cell));
	return pm_expr_in(
		executor,
		pm_expr_column(executor, grouping->spec.nkeys - 1, PM_INTEGER_TYPE),
		count, numbers);
}

/* GROUPING() has a bit for each of its arguments that the set lacks. */
static Expr *
grouping_bits(const Grouping *grouping, PaimonProjection *results,
			  GroupingFunc *function)
{
	Expr	 *bits = (Expr *) makeConst(INT4OID, -1, InvalidOid, 4,
										Int32GetDatum(0), false, true);
	ListCell *cell;

	foreach(cell, function->cols)
	{
		int column = paimon_project_anew(
			results, is_in_set(grouping, results, lfirst_int(cell)));
		Expr *is_lacking = makeBoolExpr(
			NOT_EXPR,
			list_make1(paimon_column_var(column, makeBoolConst(true, false))),
			-1);
		Expr *weight = (Expr *) makeConst(
			INT4OID, -1, InvalidOid, 4,
			Int32GetDatum(1 << (list_length(function->cols) - 1 -
								foreach_current_index(cell))),
			false, true);

		bits = paimon_call(
			F_INT4PL, INT4OID,
			list_make2(bits, paimon_call(
								 F_INT4MUL, INT4OID,
								 list_make2(paimon_call(F_INT4_BOOL, INT4OID,
														list_make1(is_lacking)),
											weight))));
	}
	return bits;
}

/* The result's column for each target of the input that is read as it is. */
static int *
project_bare_targets(Grouping *grouping, PaimonProjection *results,
					 const int *firsts)
{
	PmOperator *groups = results->input;
	int		   *columns = paimon_no_columns(
			   list_length(grouping->node->plan->lefttree->targetlist));
	ListCell *cell;

	for (int resno = -1; (resno = bms_next_member(grouping->bare, resno)) >= 0;)
		if (firsts[resno - 1] != PM_NO_COLUMN)
			columns[resno - 1] = paimon_project_column(
				results, grouping->spec.nkeys + firsts[resno - 1]);
	foreach(cell, grouping->keys)
	{
		Key *key = lfirst(cell);
		int *column = &columns[key->resno - 1];

		if (key->original < 0 && bms_is_member(key->resno, grouping->bare))
			*column =
				paimon_project_column(results, foreach_current_index(cell));
		else if (key->original >= 0 && grouping->sets != NIL)
		{
			int			first = grouping->spec.nkeys + firsts[key->resno - 1];
			PmValueType type = groups->types[first];

			*column = paimon_project_anew(
				results,
				pm_expr_choice(groups->executor,
							   is_in_set(grouping, results, key->resno),
							   pm_expr_column(groups->executor, first, type),
							   pm_expr_null(groups->executor, type)));
		}
	}
	return columns;
}

/* Keeps a first value of each bare target that no key gives back. */
static int *
keep_first_values(Grouping *grouping, const PaimonRows *rows)
{
	int *firsts = paimon_no_columns(
		list_length(grouping->node->plan->lefttree->targetlist));
	Bitmapset *kept = bms_copy(grouping->bare);
	ListCell  *cell;

	foreach(cell, grouping->keys)
		if (((Key *) lfirst(cell))->original < 0)
			kept = bms_del_member(kept, ((Key *) lfirst(cell))->resno);
	for (int resno = -1; (resno = bms_next_member(kept, resno)) >= 0;)
		firsts[resno - 1] = paimon_add_first_value(
			&grouping->aggregates,
			paimon_project_column(&grouping->inputs, rows->columns[resno - 1]));
	return firsts;
}

static void
show_grouping(const Grouping *grouping, PmOperator *groups)
{
	PaimonNode *node = grouping->node;
	List	   *keys = NIL;
	ListCell   *cell;

	foreach(cell, grouping->keys)
		keys = list_concat(keys,
						   paimon_outer_vars(node->plan->lefttree, 1,
											 &((Key *) lfirst(cell))->resno));
	paimon_show_exprs(node->stage, "Group Key", keys, NIL);
	if (grouping->sets != NIL)
		paimon_show_text(node->stage, "Grouping Sets",
						 psprintf("%d", list_length(grouping->sets)));
	paimon_show_exprs(node->stage, "Aggregates",
					  list_concat_unique(NIL, grouping->aggrefs), NIL);
	node->stage->groups = groups;
}

/* A scan that is all of the stage's input is shown as part of it. */
static void
absorb_scan(const Grouping *grouping)
{
	PaimonNode *node = grouping->node;
	PlanState  *scan = linitial(node->inputs);

	if (list_length(node->inputs) == 1 && IsA(scan, ForeignScanState) &&
		scan->initPlan == NIL && scan->subPlan == NIL &&
		paimon_can_translate(node->translator, input_plan(grouping), false))
		node->stage->own_scan = scan;
}

/* Every row's arguments are computed, however soon the query stops. */
static List *
join_subplans_of_arguments(PaimonNode *node, PaimonRows *rows, List *aggrefs)
{
	const PaimonRequest *request = node->request;

	node->request = &(PaimonRequest){0};
	aggrefs = paimon_join_subplans(node, rows, aggrefs);
	node->request = request;
	return aggrefs;
}

static Plan *
grouped_early(const PaimonNode *node)
{
	Plan	 *plan = node->plan;
	Grouping  grouping = {0};
	ListCell *cell;

	if (!IsA(plan, Agg) || paimon_is_correlated(node->translator, plan))
		return plan;
	find_keys(&grouping, plan);
	find_results((Node *) list_make2(plan->targetlist, plan->qual), &grouping);
	foreach(cell, grouping.keys)
		grouping.bare =
			bms_add_member(grouping.bare, ((Key *) lfirst(cell))->resno);
	plan = paimon_group_early((Agg *) plan, grouping.bare, grouping.aggrefs);
	return plan ? plan : node->plan;
}

PaimonRows
paimon_translate_grouping(PaimonNode *node)
{
	Grouping		 grouping = {node, .aggregates = {node, &grouping.inputs}};
	PaimonRows		 rows;
	PaimonProjection results;
	PaimonScope		 scope = {0};
	List			*aggrefs;
	List			*recipes = NIL;
	int				*firsts;
	PmOperator		*groups;
	ListCell		*cell;

	node->plan = grouped_early(node);
	paimon_show_node(node, "Paimon Aggregate");
	find_keys(&grouping, node->plan);
	find_results((Node *) paimon_node_exprs(node), &grouping);
	rows = translate_input(&grouping);
	grouping.nparams = rows.params ? paimon_count_params(node->translator) : 0;
	node->keeps_order = paimon_grouping_shows_order(node->plan);
	aggrefs = join_subplans_of_arguments(
		node, &rows,
		(List *) paimon_resolve(
			node, &(PaimonScope){rows.columns, .params = rows.params},
			(Node *) grouping.aggrefs));

	paimon_projection_init(&grouping.inputs, node, rows.op);
	project_keys(&grouping, &rows);
	foreach(cell, aggrefs)
		recipes = lappend(
			recipes, paimon_plan_aggregate(&grouping.aggregates, lfirst(cell)));
	firsts = keep_first_values(&grouping, &rows);
	groups = create_operator(&grouping, &rows);

	/*
	 * An exchange would have HAVING and the targets computed for every group.
	 */
	paimon_projection_init(&results, node,
						   node->request->stops_early ? pm_collect(groups)
													  : groups);

	scope.outer = project_bare_targets(&grouping, &results, firsts);
	scope.computed =
		list_concat_copy(grouping.aggrefs, grouping.grouping_funcs);
	foreach(cell, recipes)
		scope.computed_vars = lappend(
			scope.computed_vars,
			paimon_column_var(paimon_finish_aggregate(&results, lfirst(cell),
													  grouping.spec.nkeys),
							  list_nth(aggrefs, foreach_current_index(cell))));
	foreach(cell, grouping.grouping_funcs)
		scope.computed_vars =
			lappend(scope.computed_vars,
					grouping_bits(&grouping, &results, lfirst(cell)));

	rows = (PaimonRows){
		.params = rows.params ? paimon_no_columns(grouping.nparams) : NULL,
		.weights = PM_NO_COLUMN};
	for (int i = 0; i < grouping.nparams; i++)
		rows.params[i] =
			paimon_project_column(&results, list_length(grouping.keys) + i);
	scope.params = rows.params;
	rows.op = paimon_projected(&results, NIL);
	show_grouping(&grouping, groups);
	rows = paimon_finish_node(node, rows, &scope, NIL);
	absorb_scan(&grouping);
	return rows;
}

PmOperator *
paimon_group_by_bits(PmOperator *input, int nkeys, const int *columns,
					 int naggregates, const PmAggregate *aggregates)
{
	PmHashKey *keys = palloc0(nkeys * sizeof(PmHashKey));

	for (int i = 0; i < nkeys; i++)
		keys[i].type = input->types[columns[i]];
	return pm_aggregate(&(PmAggregationSpec){
		input, nkeys, keys, columns, naggregates, aggregates, PM_NO_COLUMN});
}
