/*
 * windows.c
 *		Translates WindowAgg.
 *
 * A window that has a function or a frame beyond the executor's is left to
 * PostgreSQL, with our sort below it.  So is, at execution, a partition that
 * the operator refuses: a copy of the node is then fed the operator's rows.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "exec/window.h"
#include "postgres/executor/leaves.h"
#include "postgres/expr/comparison.h"
#include "postgres/translate/aggregates.h"

typedef struct Window
{
	PaimonNode		*node;
	PaimonRows		 rows;
	PaimonProjection inputs;
	int				*columns; /* among those, of each target of the input */
	PM_ARRAY(PmWindowFunction) functions;

	/* For PostgreSQL's own node: each input column, and each function. */
	Expr **input_exprs;
	List  *calls;
} Window;

static bool
find_calls(Node *node, List **calls)
{
	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_walker(node, find_calls, calls);
	*calls = lappend(*calls, node);
	return false;
}

/* Gives an integer constant that is not NULL, and small enough to add to. */
static bool
small_constant(Node *node, int64 *number)
{
	return paimon_integer_constant(node, number) && *number > PG_INT32_MIN &&
		   *number < PG_INT32_MAX;
}

static bool
read_frame_end(int options, int unbounded, int preceding, int following,
			   Node *offset, PmFrameEnd *end)
{
	*end = (PmFrameEnd){(options & unbounded) != 0};
	if (!(options & (preceding | following)))
		return true;
	if (!small_constant(offset, &end->offset) || end->offset < 0)
		return false;
	end->offset *= options & preceding ? -1 : 1;
	return true;
}

static bool
read_frame(const WindowAgg *plan, PmWindowSpec *spec)
{
	int	 options = plan->frameOptions;
	bool has_offset =
		(options & (FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET)) != 0;

	/* Without an offset, a range is a matter of peers alone. */
	spec->unit = options & FRAMEOPTION_ROWS					 ? PM_FRAME_ROWS
				 : options & FRAMEOPTION_RANGE && has_offset ? PM_FRAME_RANGE
															 : PM_FRAME_GROUPS;
	if (spec->unit == PM_FRAME_RANGE &&
		(plan->ordNumCols != 1 ||
		 !paimon_is_integer(
			 paimon_target_type(plan->plan.lefttree, plan->ordColIdx[0]))))
		return false;
	return !(options & FRAMEOPTION_EXCLUSION) &&
		   read_frame_end(options, FRAMEOPTION_START_UNBOUNDED_PRECEDING,
						  FRAMEOPTION_START_OFFSET_PRECEDING,
						  FRAMEOPTION_START_OFFSET_FOLLOWING, plan->startOffset,
						  &spec->start) &&
		   read_frame_end(options, FRAMEOPTION_END_UNBOUNDED_FOLLOWING,
						  FRAMEOPTION_END_OFFSET_PRECEDING,
						  FRAMEOPTION_END_OFFSET_FOLLOWING, plan->endOffset,
						  &spec->end);
}

static PaimonAggregateClass
class_of(const WindowFunc *call)
{
	if (!call->winagg)
		return PAIMON_AGGREGATE_OTHER;
	return paimon_classify_aggregate(call->winfnoid,
									 call->args ? exprType(linitial(call->args))
												: InvalidOid,
									 call->inputcollid);
}

static bool
has_default(const WindowFunc *call)
{
	return call->winfnoid == F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE ||
		   call->winfnoid == F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE;
}

/* Sets the kind and the number of a function that is no aggregate. */
static bool
read_function(const WindowFunc *call, PmWindowFunction *function)
{
	static const struct
	{
		Oid			 oid;
		PmWindowKind kind;
		int			 number; /* or its sign, if the last argument gives it */
		bool		 has_argument;
	} known[] = {{F_ROW_NUMBER, PM_ROW_NUMBER},
				 {F_RANK_, PM_RANK},
				 {F_DENSE_RANK_, PM_DENSE_RANK},
				 {F_PERCENT_RANK_, PM_PERCENT_RANK},
				 {F_CUME_DIST_, PM_CUME_DIST},
				 {F_NTILE, PM_NTILE, 1, true},
				 {F_LAG_ANYELEMENT, PM_LEAD, -1},
				 {F_LAG_ANYELEMENT_INT4, PM_LEAD, -1, true},
				 {F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, PM_LEAD, -1, true},
				 {F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, PM_LEAD, 1, true},
				 {F_LEAD_ANYELEMENT, PM_LEAD, 1},
				 {F_LEAD_ANYELEMENT_INT4, PM_LEAD, 1, true},
				 {F_FIRST_VALUE, PM_NTH_VALUE, 1},
				 {F_LAST_VALUE, PM_NTH_VALUE, -1},
				 {F_NTH_VALUE, PM_NTH_VALUE, 1, true}};

	for (size_t i = 0; i < lengthof(known); i++)
	{
		int64 number = 1;

		if (known[i].oid != call->winfnoid)
			continue;
		if (known[i].has_argument &&
			!small_constant(has_default(call) ? lsecond(call->args)
											  : llast(call->args),
							&number))
			return false;
		*function = (PmWindowFunction){known[i].kind,
									   .number = number * known[i].number};
		return number > 0 || known[i].kind == PM_LEAD;
	}
	return false;
}

bool
paimon_window_call_may_fail(const WindowFunc *call)
{
	ListCell *cell;

	foreach(cell, call->args)
		if (!IsA(lfirst(cell), Var) && !IsA(lfirst(cell), Aggref) &&
			paimon_may_fail(lfirst(cell)))
			return true;
	return paimon_may_fail((Node *) call->aggfilter);
}

/* Does PostgreSQL compute a call's arguments for every row, as we do? */
static bool
reads_every_row(const WindowAgg *plan, const WindowFunc *call)
{
	int frame = plan->frameOptions;

	return call->winagg && plan->runCondition == NIL &&
		   !(frame & (FRAMEOPTION_START_OFFSET_FOLLOWING |
					  FRAMEOPTION_END_OFFSET_PRECEDING));
}

bool
paimon_can_translate_window(WindowAgg *plan)
{
	Plan			*input = plan->plan.lefttree;
	List			*calls = NIL;
	PmWindowSpec	 spec;
	PmWindowFunction function;
	ListCell		*cell;

	find_calls((Node *) list_make2(plan->plan.targetlist, plan->plan.qual),
			   &calls);
	foreach(cell, calls)
	{
		WindowFunc *call = lfirst(cell);
		PaimonAggregateClass class = class_of(call);

		if (class != PAIMON_AGGREGATE_COUNT && class != PAIMON_AGGREGATE_SUM &&
			class != PAIMON_AGGREGATE_AVERAGE &&
			class != PAIMON_AGGREGATE_EXTREME &&
			class != PAIMON_AGGREGATE_FLOAT_AVERAGE &&
			call->winfnoid != F_SUM_FLOAT8 && !read_function(call, &function))
			return false;
		if (!reads_every_row(plan, call) && paimon_window_call_may_fail(call))
			return false;
	}
	return read_frame(plan, &spec) && !contain_subplans((Node *) calls) &&
		   paimon_can_sort_by(input, plan->partNumCols, plan->partColIdx,
							  plan->partOperators, plan->partCollations) &&
		   paimon_can_sort_by(input, plan->ordNumCols, plan->ordColIdx,
							  plan->ordOperators, plan->ordCollations);
}

/*
 * Adds a function, which PostgreSQL would compute as "call".  Returns its
 * number.
 */
static int
add_function(Window *window, PmWindowFunction function, const WindowFunc *call,
			 Oid oid, Oid result_type, Expr *argument)
{
	WindowFunc *copy = copyObject(unconstify(WindowFunc *, call));

	copy->winfnoid = oid;
	copy->wintype = result_type;
	copy->aggfilter = NULL;
	if (argument != NULL)
	{
		copy->args =
			lcons(paimon_column_var(function.column, (Node *) argument),
				  list_copy_tail(copy->args, 1));
		copy->winstar = false;
		window->input_exprs[function.column] = argument;
	}
	window->calls = lappend(window->calls, copy);
	*PM_PUSH(window->rows.op->executor->arena, window->functions) = function;
	return window->functions.count - 1;
}

/*
 * Adds what a resolved call needs.  Returns the first of one or two functions.
 */
static int
plan_call(Window *window, WindowFunc *call)
{
	PaimonAggregateClass class = class_of(call);
	PmWindowFunction function = {PM_WINDOW_COUNT};
	Expr			*argument =
		   call->args && call->winfnoid != F_NTILE ? linitial(call->args) : NULL;
	PmSortKey order;

	if (!call->winagg)
		read_function(call, &function);
	if (class == PAIMON_AGGREGATE_SUM || class == PAIMON_AGGREGATE_AVERAGE)
		argument = paimon_as_numeric(argument);
	if (call->aggfilter != NULL)
		argument = paimon_case(
			call->aggfilter,
			argument ? argument : (Expr *) makeBoolConst(true, false), NULL);
	function.column =
		argument ? paimon_project_anew(
					   &window->inputs,
					   paimon_compile(&window->inputs.compiler, argument))
				 : PM_NO_COLUMN;
	function.type = argument && class != PAIMON_AGGREGATE_COUNT
						? window->inputs.exprs.items[function.column]->type
						: paimon_format(call->wintype, -1).type;
	switch (class)
	{
		case PAIMON_AGGREGATE_COUNT:
			return add_function(window, function, call,
								argument ? F_COUNT_ANY : F_COUNT_, INT8OID,
								argument);
		case PAIMON_AGGREGATE_SUM:
		case PAIMON_AGGREGATE_AVERAGE:
			function.kind = PM_WINDOW_SUM;
			add_function(window, function, call, F_SUM_NUMERIC, NUMERICOID,
						 argument);
			if (class == PAIMON_AGGREGATE_SUM)
				return window->functions.count - 1;
			return add_function(window,
								(PmWindowFunction){PM_WINDOW_COUNT,
												   PM_INTEGER_TYPE,
												   function.column},
								call, F_COUNT_ANY, INT8OID, argument) -
				   1;
		case PAIMON_AGGREGATE_FLOAT_SUM:
			function.kind = PM_WINDOW_FLOAT_SUM;
			break;
		case PAIMON_AGGREGATE_FLOAT_AVERAGE:
			function.kind = PM_WINDOW_FLOAT_AVERAGE;
			break;
		case PAIMON_AGGREGATE_EXTREME:
			order = paimon_extreme_order(call->winfnoid, function.type,
										 exprType((Node *) argument),
										 call->inputcollid);
			function.kind = order.descending ? PM_WINDOW_MAX : PM_WINDOW_MIN;
			function.comparator = order.comparator;
			function.keeps_first = call->winfnoid == F_MIN_BPCHAR ||
								   call->winfnoid == F_MAX_BPCHAR;
			break;
		default:
			break;
	}
	return add_function(window, function, call, call->winfnoid, call->wintype,
						argument);
}

/*
 * Adds lag() or lead() without its default, and then the same of a constant,
 * which is NULL where the default applies.
 */
static int
plan_call_with_default(Window *window, WindowFunc *call)
{
	int first;

	call = copyObject(call);
	call->winfnoid = call->winfnoid == F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE
						 ? F_LAG_ANYELEMENT_INT4
						 : F_LEAD_ANYELEMENT_INT4;
	call->args = list_truncate(call->args, 2);
	first = plan_call(window, call);
	linitial(call->args) = makeBoolConst(true, false);
	call->wintype = BOOLOID;
	call->wincollid = InvalidOid;
	plan_call(window, call);
	return first;
}

/* The value of such a call, whose two functions begin at that column. */
static Expr *
value_or_default(PaimonNode *node, const Window *window, WindowFunc *call,
				 int column)
{
	return paimon_case(
		paimon_column_var(column + 1, makeBoolConst(true, false)),
		paimon_column_var(column, (Node *) call),
		(Expr *) paimon_resolve(node, &(PaimonScope){window->columns},
								lthird(call->args)));
}

static AttrNumber *
own_columns(const Window *window, int count, const AttrNumber *resnos)
{
	AttrNumber *attnums = palloc(count * sizeof(AttrNumber));

	for (int i = 0; i < count; i++)
		attnums[i] = (AttrNumber) (window->columns[resnos[i] - 1] + 1);
	return attnums;
}

/* PmWindowSpec's create_fallback. */
static PmOperator *
create_fallback(void *argument, PmOperator *input)
{
	Window		 *window = argument;
	PaimonNode	 *node = window->node;
	EState		 *estate = node->translator->estate;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	WindowAgg	 *plan =
		memcpy(palloc(sizeof(WindowAgg)), node->plan, sizeof(WindowAgg));
	List		*exprs = NIL;
	List		*tlist = NIL;
	List		*attnums = NIL;
	PmValueType *types = palloc((input->ncolumns + window->functions.count) *
								sizeof(PmValueType));
	PmOperator	*op;
	ListCell	*cell;

	for (int i = 0; i < input->ncolumns; i++)
		exprs = lappend(exprs,
						paimon_column_var(i, (Node *) window->input_exprs[i]));
	foreach(cell, list_concat(exprs, window->calls))
	{
		int column = foreach_current_index(cell);

		tlist = lappend(tlist,
						makeTargetEntry(lfirst(cell), (AttrNumber) (column + 1),
										NULL, false));
		attnums = lappend_int(attnums, column + 1);
		types[column] =
			column < input->ncolumns
				? input->types[column]
				: window->functions.items[column - input->ncolumns].type;
	}
	plan->plan.targetlist = tlist;
	plan->plan.qual = plan->plan.initPlan = plan->runCondition =
		plan->runConditionOrig = NIL;
	plan->plan.lefttree = paimon_feeder_plan(
		input, list_truncate(list_copy(tlist), input->ncolumns));
	plan->partColIdx = own_columns(window, plan->partNumCols, plan->partColIdx);
	plan->ordColIdx = own_columns(window, plan->ordNumCols, plan->ordColIdx);
	node->stage->unshown =
		ExecInitNode(&plan->plan, estate, node->translator->eflags);
	op = paimon_row_leaf(input->executor, node->stage->unshown, attnums, types);
	MemoryContextSwitchTo(caller);
	return op;
}

/* A run condition refers to the node's own targets. */
static Node *
expand_targets(Node *node, Plan *plan)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) paimon_target_expr(plan, ((Var *) node)->varattno);
	return expression_tree_mutator(node, expand_targets, plan);
}

/* The greatest rank that a run condition lets through, or 0. */
static int64
greatest_rank(OpExpr *condition)
{
	int first = IsA(linitial(condition->args), WindowFunc) ? 0 : 1;
	int outcomes = paimon_operator_outcomes(condition->opno, InvalidOid);
	Oid function =
		IsA(list_nth(condition->args, first), WindowFunc)
			? list_nth_node(WindowFunc, condition->args, first)->winfnoid
			: InvalidOid;
	int64 bound;

	outcomes = first == 0 ? outcomes : paimon_commute_outcomes(outcomes);
	if ((function != F_ROW_NUMBER && function != F_RANK_) ||
		!(outcomes & PM_LESS) || outcomes & PM_GREATER ||
		!small_constant(list_nth(condition->args, !first), &bound))
		return 0;
	return Max(bound, 1);
}

/*
 * Spares the sort the rows that cannot be among the first of their partition.
 */
static void
limit_sort(const Window *window, const PmWindowSpec *spec, List *conditions)
{
	int64 rows =
		conditions ? greatest_rank(linitial_node(OpExpr, conditions)) : 0;
	WindowAgg *plan = (WindowAgg *) window->node->plan;
	Plan	  *input = plan->plan.lefttree;
	List *keys = paimon_outer_vars(input, plan->partNumCols, plan->partColIdx);
	bool  with_ties = false;

	for (int i = 0; i < spec->nfunctions; i++)
	{
		if (spec->functions[i].kind > PM_DENSE_RANK)
			return;
		with_ties |= spec->functions[i].kind != PM_ROW_NUMBER;
	}
	if (with_ties)
		keys = list_concat(
			keys, paimon_outer_vars(input, plan->ordNumCols, plan->ordColIdx));
	if (rows > 0 && window->rows.sort != NULL &&
		paimon_is_sorted_by(input, keys) &&
		(!with_ties ||
		 pm_sort_order(window->rows.sort).nkeys == list_length(keys)))
		pm_sort_keep_first(window->rows.sort, spec->partition.nkeys, rows,
						   with_ties);
}

static void
read_orders(Window *window, PmWindowSpec *spec)
{
	WindowAgg *plan = (WindowAgg *) window->node->plan;
	Plan	  *input = plan->plan.lefttree;

	spec->partition = paimon_order_of(
		window->node, &window->rows, input, plan->partNumCols, plan->partColIdx,
		plan->partOperators, plan->partCollations, NULL);
	spec->order = paimon_order_of(
		window->node, &window->rows, input, plan->ordNumCols, plan->ordColIdx,
		plan->ordOperators, plan->ordCollations, NULL);
	if (spec->unit == PM_FRAME_RANGE)
	{
		PmSortKey *key = unconstify(PmSortKey *, spec->order.keys);

		key->descending = !plan->inRangeAsc;
		key->nulls_first = plan->inRangeNullsFirst;
	}
}

static void
translate_input(Window *window, List *exprs, int ncalls)
{
	PaimonNode *node = window->node;
	WindowAgg  *plan = (WindowAgg *) node->plan;
	Plan	   *input = plan->plan.lefttree;
	List	   *partition =
		paimon_outer_vars(input, plan->partNumCols, plan->partColIdx);
	List *order = paimon_outer_vars(input, plan->ordNumCols, plan->ordColIdx);
	Bitmapset *targets = paimon_add_attnums(
		NULL, (Node *) list_make3(exprs, partition, order), OUTER_VAR);
	PaimonRequest request = {targets, true};

	paimon_show_exprs(node->stage, "Partition Key", partition, NIL);
	paimon_show_exprs(node->stage, "Order Key", order, NIL);
	paimon_ask_by_keys(node, partition, &request);
	window->rows = paimon_translate_input(node, input, request);
	paimon_projection_init(&window->inputs, node, window->rows.op);
	window->input_exprs =
		palloc0((bms_num_members(targets) + 2 * ncalls) * sizeof(Expr *));

	/*
	 * Values of several types may share a column, but not for PostgreSQL's
	 * node.
	 */
	window->columns = paimon_no_columns(list_length(input->targetlist));
	for (int resno = -1; (resno = bms_next_member(targets, resno)) >= 0;)
	{
		PmOperator *op = window->rows.op;
		int			from = window->rows.columns[resno - 1];
		int			column = paimon_project_anew(
					&window->inputs,
					pm_expr_column(op->executor, from, op->types[from]));

		window->columns[resno - 1] = column;
		window->input_exprs[column] = paimon_target_expr(input, resno);
	}
}

PaimonRows
paimon_translate_window(PaimonNode *node)
{
	WindowAgg *plan = (WindowAgg *) node->plan;
	Window	  *window = palloc0(sizeof(Window));
	List	  *conditions =
		(List *) expand_targets((Node *) plan->runCondition, node->plan);
	List			*exprs = list_concat(paimon_node_exprs(node), conditions);
	PmWindowSpec	 spec = {.create_fallback = create_fallback,
							 .argument = window};
	PaimonScope		 scope = {0};
	PaimonProjection results;
	List			*firsts = NIL;
	ListCell		*cell;

	window->node = node;
	paimon_show_node(node, "Paimon Window");
	paimon_show_quals(node->stage, "Run Condition", conditions);
	find_calls((Node *) exprs, &scope.computed);
	translate_input(window, exprs, list_length(scope.computed));
	scope.outer = window->columns;
	foreach(cell, scope.computed)
	{
		WindowFunc *call = (WindowFunc *) paimon_resolve(
			node, &(PaimonScope){window->rows.columns}, lfirst(cell));

		firsts = lappend_int(firsts, has_default(call)
										 ? plan_call_with_default(window, call)
										 : plan_call(window, call));
	}
	read_frame(plan, &spec);
	spec.input = window->rows.op = paimon_projected(&window->inputs, NIL);
	window->rows.columns = window->columns;
	read_orders(window, &spec);
	spec.nfunctions = window->functions.count;
	spec.functions = window->functions.items;
	if (plan->topWindow)
		limit_sort(window, &spec, conditions);
	node->stage->holder = pm_window(&spec);

	paimon_projection_init(&results, node, node->stage->holder);
	paimon_project_all(&results);
	foreach(cell, scope.computed)
	{
		WindowFunc *call = lfirst(cell);
		PaimonAggregateClass class = class_of(call);
		int column = spec.input->ncolumns +
					 list_nth_int(firsts, foreach_current_index(cell));

		if (class == PAIMON_AGGREGATE_SUM || class == PAIMON_AGGREGATE_AVERAGE)
			column = paimon_project_compiled(
				&results,
				paimon_finish_sum(&results.compiler, call->wintype, column,
								  class == PAIMON_AGGREGATE_AVERAGE
									  ? column + 1
									  : PM_NO_COLUMN));
		if (has_default(call))
			column = paimon_project(
				&results, value_or_default(node, window, call, column));
		scope.computed_vars = lappend(scope.computed_vars,
									  paimon_column_var(column, (Node *) call));
	}
	return paimon_finish_node(
		node,
		(PaimonRows){paimon_projected(&results, NIL), .weights = PM_NO_COLUMN},
		&scope,
		plan->topWindow
			? (List *) paimon_resolve(node, &scope, (Node *) conditions)
			: NIL);
}
