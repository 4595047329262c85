/*
 * subplans.c
 *		Runs a subquery once for all the rows that need it.
 *
 * The rows are spooled, and the distinct values of the subquery's parameters
 * are taken from those that reach it: a row that a CASE, an AND or an OR turns
 * away first gives none, so the subquery raises no error on its account.  The
 * subplan is translated again, to give its rows for all those values at once,
 * and these are joined back to the spooled rows.  Each of the steps can spill.
 *
 * PostgreSQL runs what this cannot, once for each distinct value.  That
 * includes a subquery that has an index to use, and any under a LIMIT that may
 * stop it.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "postgres/translate/translator.h"

/* The walk over an expression, which knows what a row has passed on its way. */
typedef struct Hoisting
{
	PaimonNode *node;
	PaimonRows *rows;
	List	   *guards;
	SubPlan	   *subplan; /* that is being joined */
} Hoisting;

/* One subquery that is being joined. */
typedef struct Application
{
	PaimonNode *node; /* stands for the subquery */
	SubPlan	   *subplan;
	PmSpool	   *spools[3];
	int			nspools;
	PaimonRows	outer; /* its last columns are the parameters */
	PaimonRows	inner;
	int			nparams;
} Application;

typedef struct Substitution
{
	List *paramids;
	List *exprs;
} Substitution;

static Plan *
plan_of(const PaimonTranslator *translator, const SubPlan *subplan)
{
	return exec_subplan_get_plan(translator->estate->es_plannedstmt, subplan);
}

/* Does it read one of the subquery's own targets? */
static bool
reads_targets(Node *node, SubPlan *subplan)
{
	if (node != NULL && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC &&
			   list_member_int(subplan->paramIds, ((Param *) node)->paramid);
	return expression_tree_walker(node, reads_targets, subplan);
}

static bool
has_correlated_subplan(Node *node, const PaimonTranslator *translator)
{
	if (node != NULL && IsA(node, SubPlan) &&
		paimon_is_correlated(translator, plan_of(translator, (SubPlan *) node)))
		return true;
	return expression_tree_walker(node, has_correlated_subplan,
								  unconstify(PaimonTranslator *, translator));
}

static List *
inputs_of(Plan *plan)
{
	if (IsA(plan, Append))
		return ((Append *) plan)->appendplans;
	if (IsA(plan, SubqueryScan))
		return list_make1(((SubqueryScan *) plan)->subplan);
	if (plan->righttree != NULL)
		return list_make2(plan->lefttree, plan->righttree);
	return plan->lefttree ? list_make1(plan->lefttree) : NIL;
}

/* Can a plan give its rows for many values of the parameters at once? */
static bool
can_decorrelate(const PaimonTranslator *translator, Plan *plan,
				bool keeps_order)
{
	List	 *exprs = list_make3(plan->initPlan, plan->targetlist, plan->qual);
	List	 *inputs = inputs_of(plan);
	ListCell *cell;

	if (!paimon_is_correlated(translator, plan))
		return true;
	if (IsA(plan, NestLoop) || IsA(plan, HashJoin))
		exprs = lappend(exprs, paimon_join_clauses(plan));
	if (!paimon_can_translate(translator, plan, keeps_order) ||
		has_correlated_subplan((Node *) exprs, translator) ||
		IsA(plan, WindowAgg) || IsA(plan, SetOp) ||
		((IsA(plan, NestLoop) || IsA(plan, HashJoin)) &&
		 ((Join *) plan)->jointype == JOIN_FULL))
		return false;
	if (IsA(plan, Limit) &&
		paimon_reads_params(translator,
							(Node *) list_make2(((Limit *) plan)->limitOffset,
												((Limit *) plan)->limitCount)))
		return false;
	if (inputs == NIL)
		return paimon_scan_has_correlated_key(translator, plan);

	/* Pairing an input's rows with the parameters would lose their order. */
	keeps_order = paimon_input_keeps_order(plan, keeps_order);
	foreach(cell, inputs)
		if (!can_decorrelate(translator, lfirst(cell), keeps_order) ||
			(keeps_order && !IsA(plan, HashJoin) &&
			 !paimon_is_correlated(translator, lfirst(cell))))
			return false;
	return true;
}

static bool
reads_lake(const PaimonTranslator *translator, Plan *plan)
{
	ListCell *cell;

	if (paimon_is_executor_plan(plan) ||
		((IsA(plan, ForeignScan) || IsA(plan, CteScan)) &&
		 paimon_can_translate_scan(translator, plan)))
		return true;
	foreach(cell, inputs_of(plan))
		if (reads_lake(translator, lfirst(cell)))
			return true;
	return false;
}

static PaimonTranslator *
translator_for(const PaimonTranslator *outer, const SubPlan *subplan)
{
	PaimonTranslator  *translator = palloc(sizeof(PaimonTranslator));
	PaimonCorrelation *correlation = palloc0(sizeof(PaimonCorrelation));
	ListCell		  *cell;

	*translator = *outer;
	translator->is_top = false;
	translator->correlation = correlation;
	correlation->paramids = subplan->parParam;
	foreach(cell, subplan->parParam)
		correlation->params =
			bms_add_member(correlation->params, lfirst_int(cell));
	return translator;
}

/* Only a rescan of PostgreSQL's own copy would have such a one run again. */
static bool
has_varying_initplan(const PaimonTranslator *translator, Plan *plan)
{
	ListCell *cell;

	foreach(cell, plan->initPlan)
		if (!bms_is_empty(plan_of(translator, lfirst(cell))->extParam))
			return true;
	foreach(cell, inputs_of(plan))
		if (has_varying_initplan(translator, lfirst(cell)))
			return true;
	return false;
}

/* PostgreSQL does as well with a local subquery that it need run only once. */
static bool
may_take_over(const PaimonTranslator *translator, const SubPlan *subplan)
{
	return translator->enabled.subquery &&
		   !has_varying_initplan(translator, plan_of(translator, subplan)) &&
		   !translator->environment->subplans_vary &&
		   (subplan->parParam != NIL ||
			reads_lake(translator, plan_of(translator, subplan)));
}

/*
 * The clauses of an IN test, if each equates the row with one of the targets.
 */
static List *
equalities_of(SubPlan *subplan)
{
	List	 *clauses = make_ands_implicit((Expr *) subplan->testexpr);
	ListCell *cell;

	if (subplan->subLinkType != ANY_SUBLINK)
		return NIL;
	foreach(cell, clauses)
	{
		Expr *operands[2];
		bool  is_exact;

		if (!paimon_join_operands(lfirst(cell), operands, &is_exact) ||
			!is_exact || contain_subplans(lfirst(cell)) ||
			contain_var_clause((Node *) operands[1]) ||
			reads_targets((Node *) operands[0], subplan) ||
			!reads_targets((Node *) operands[1], subplan))
			return NIL;
	}
	return clauses;
}

static bool
can_apply(const PaimonNode *node, SubPlan *subplan)
{
	SubLinkType		  type = subplan->subLinkType;
	PaimonTranslator *translator = translator_for(node->translator, subplan);
	Plan			 *plan = plan_of(translator, subplan);

	if (node->request->stops_early || !may_take_over(translator, subplan) ||
		subplan->useHashTable || contain_subplans(subplan->testexpr) ||
		contain_subplans((Node *) subplan->args))
		return false;
	if (subplan->parParam == NIL)
		return list_length(equalities_of(subplan)) == 1 &&
			   contain_var_clause(subplan->testexpr);
	return (type == EXISTS_SUBLINK || type == EXPR_SUBLINK ||
			type == ANY_SUBLINK || type == ALL_SUBLINK) &&
		   paimon_is_correlated(translator, plan) &&
		   can_decorrelate(translator, plan, false);
}

static Node *
substitute_params(Node *node, Substitution *substitution)
{
	ListCell *cell;

	if (node != NULL && IsA(node, Param) &&
		((Param *) node)->paramkind == PARAM_EXEC)
		foreach(cell, substitution->paramids)
			if (lfirst_int(cell) == ((Param *) node)->paramid)
				return list_nth(substitution->exprs,
								foreach_current_index(cell));
	return expression_tree_mutator(node, substitute_params, substitution);
}

/*
 * Puts the subquery's columns, moved by "shift", in the place of their Params.
 */
static Node *
with_inner_columns(const PaimonTranslator *translator, const SubPlan *subplan,
				   const PaimonRows *inner, int shift, Node *expr)
{
	Substitution substitution = {subplan->paramIds};

	for (int i = 0; i < list_length(subplan->paramIds); i++)
		substitution.exprs = lappend(
			substitution.exprs,
			paimon_column_var(inner->columns[i] + shift,
							  (Node *) paimon_target_expr(
								  plan_of(translator, subplan), i + 1)));
	return substitute_params(expr, &substitution);
}

/*
 * From 17, EXPLAIN asserts that each Param has a source in some node above it.
 * The SubPlan is not above our copy of its plan, so the stage gets an InitPlan
 * that never runs, and the Params are shown as "(outer).col1" and so on.
 */
static void
name_params(PaimonStage *stage, const SubPlan *subplan)
{
	Plan	*shown = stage->css.ss.ps.plan;
	SubPlan *source = makeNode(SubPlan);

	source->plan_name = "outer";
	source->setParam = subplan->parParam;
	shown->initPlan = lappend(list_copy(shown->initPlan), source);
}

/* Makes the node that stands for a subquery, below the one that has it. */
static PaimonNode *
subquery_node(PaimonNode *parent, const SubPlan *subplan)
{
	PaimonNode *node = palloc(sizeof(PaimonNode));

	*node = (PaimonNode){translator_for(parent->translator, subplan),
						 plan_of(parent->translator, subplan), parent->request};

	/* The InitPlans go with the stage of the plan's own top node. */
	node->stage =
		paimon_stage_create(node->translator->estate, node->translator->eflags,
							node->plan, "Paimon Subquery", false);
	node->parent = &node->stage->css.ss.ps;
	node->parent->plan->plan_node_id =
		paimon_added_node_id(node->plan, PAIMON_ADDED_SUBQUERY);
	paimon_show_text(node->stage, "Subquery", subplan->plan_name);
	name_params(node->stage, subplan);
	parent->subqueries = lappend(parent->subqueries, node->stage);
	return node;
}

static PaimonRows
translate_subquery(PaimonNode *node, const SubPlan *subplan, bool is_joined)
{
	int		   ntargets = subplan->subLinkType == EXPR_SUBLINK
							  ? 1
							  : list_length(subplan->paramIds);
	PaimonRows rows = paimon_translate_input(
		node, node->plan,
		(PaimonRequest){bms_add_range(NULL, 1, ntargets),
						.takes_divided = is_joined,
						.restarts = node->request->restarts});

	node->stage->css.custom_ps = node->inputs;
	rows.op = paimon_count_rows(node->parent, rows.op, NULL, NULL);
	return rows;
}

PmExpr *
paimon_compile_subplan(PaimonCompiler *compiler, SubPlan *subplan)
{
	PaimonNode *parent = compiler->argument;
	List	   *clauses = subplan->useHashTable ? equalities_of(subplan) : NIL;
	int			nkeys = list_length(clauses);
	PmExpr	  **outer_keys = palloc(nkeys * sizeof(PmExpr *));
	PmHashKey  *keys = palloc(nkeys * sizeof(PmHashKey));
	PaimonNode *node;
	PaimonRows	inner;
	PaimonProjection inner_keys;
	PmExpr			*test;

	if (nkeys == 0 || (nkeys > 1 && !subplan->unknownEqFalse) ||
		!may_take_over(parent->translator, subplan))
		return NULL;
	node = subquery_node(parent, subplan);
	inner = translate_subquery(node, subplan, false);
	paimon_projection_init(&inner_keys, node, inner.op);
	for (int i = 0; i < nkeys; i++)
	{
		OpExpr *clause = list_nth(clauses, i);
		PmExpr *exprs[] = {paimon_compile(compiler, linitial(clause->args)),
						   paimon_compile(&inner_keys.compiler,
										  (Expr *) with_inner_columns(
											  node->translator, subplan, &inner,
											  0, lsecond(clause->args)))};

		keys[i] = paimon_compile_join_key(
			(PaimonCompiler *[]){compiler, &inner_keys.compiler},
			(Expr *) clause, exprs);
		outer_keys[i] = exprs[0];
		paimon_project_anew(&inner_keys, exprs[1]);
	}
	test =
		pm_expr_in_rows(paimon_projected(&inner_keys, NIL),
						bms_is_empty(node->plan->extParam), outer_keys, keys);

	/* The planner may have made it of an EXISTS, which is never NULL. */
	return subplan->unknownEqFalse
			   ? pm_expr_truth_test(inner.op->executor, test, PM_IS_TRUE)
			   : test;
}

static PmOperator *
read_spool(Application *application, int number)
{
	return pm_spool_reader(
		&application->node->translator->environment->executor,
		application->spools[number]);
}

/*
 * Spools the rows with their parameters, and then the distinct values of those.
 */
static void
spool_rows(Application *application, const Hoisting *hoisting)
{
	PaimonCorrelation *correlation = unconstify(
		PaimonCorrelation *, application->node->translator->correlation);
	List			*args = application->subplan->args;
	int				 nkeys = Max(list_length(args), 1);
	PaimonProjection rows;
	PaimonProjection values;
	ListCell		*cell;

	application->outer = *hoisting->rows;
	application->outer.params = paimon_no_columns(nkeys);
	application->nparams = list_length(args);
	paimon_projection_init(&rows, hoisting->node, hoisting->rows->op);
	paimon_project_all(&rows);
	foreach(cell, args)
		application->outer.params[foreach_current_index(cell)] =
			paimon_project(&rows, lfirst(cell));
	application->spools[application->nspools++] =
		pm_spool_create(paimon_projected(&rows, NIL));
	application->outer.op = read_spool(application, 0);

	paimon_projection_init(&values, hoisting->node, read_spool(application, 0));
	for (int i = 0; i < nkeys; i++)
	{
		int column = application->outer.params[i];

		paimon_project_anew(&values,
							args ? pm_expr_column(rows.input->executor, column,
												  values.input->types[column])
								 : pm_expr_integer(rows.input->executor, 0));
	}
	correlation->values = application->spools[application->nspools++] =
		pm_spool_create(
			paimon_group_by_bits(paimon_projected(&values, hoisting->guards),
								 nkeys, (const int *) pm_all_rows(), 0, NULL));
	correlation->estimate = hoisting->rows->estimate;
}

/* Adds to the outer rows a column that tells of their match, or some of its. */
static int
join_back(Application *application, PaimonRows inner, PmJoinType type,
		  List *clauses, Bitmapset *inner_outputs)
{
	int		   nouter = application->outer.op->ncolumns;
	PaimonJoin join = {type,
					   {application->outer, inner},
					   clauses,
					   bms_add_range(NULL, 1, nouter),
					   {application->outer.params, inner.params},
					   application->nparams};

	for (int column = -1;
		 (column = bms_next_member(inner_outputs, column)) >= 0;)
		join.outputs = bms_add_member(join.outputs, nouter + column + 1);
	paimon_make_join(application->node, &join);
	application->node->stage->holder = application->outer.op = join.op;
	return nouter;
}

static Expr *
flag_column(int column)
{
	return paimon_column_var(column, makeBoolConst(true, false));
}

static Expr *
truth_test(Node *arg, BoolTestType type)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) arg;
	test->booltesttype = type;
	return (Expr *) test;
}

static Datum
report_several_rows(PG_FUNCTION_ARGS)
{
	ereport(
		ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		errmsg(
			"more than one row returned by a subquery used as an expression"));
}

/* Does a plan give at most one row, whatever its input? */
static bool
gives_one_row(const Plan *plan)
{
	if (paimon_is_executor_plan(plan) || IsA(plan, Result))
		return plan->lefttree == NULL || gives_one_row(plan->lefttree);
	return IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_PLAIN &&
		   ((const Agg *) plan)->groupingSets == NIL;
}

static PaimonRows
check_single_rows(Application *application, PaimonRows inner)
{
	PmExecutor		*executor = inner.op->executor;
	int				 nparams = application->nparams;
	PmAggregate		*aggregates = palloc(2 * sizeof(PmAggregate));
	PaimonProjection checked;
	PmExpr *count = pm_expr_column(executor, nparams + 1, PM_INTEGER_TYPE);
	Expr   *is_single;

	aggregates[0] = (PmAggregate){PM_FIRST, inner.op->types[inner.columns[0]],
								  1, inner.columns, PM_NO_COLUMN};
	aggregates[1] =
		(PmAggregate){PM_COUNT, PM_INTEGER_TYPE, .present = PM_NO_COLUMN};
	paimon_projection_init(
		&checked, application->node,
		paimon_group_by_bits(inner.op, nparams, inner.params, 2, aggregates));
	paimon_project_all(&checked);
	is_single =
		paimon_call(F_INT8GT, BOOLOID,
					list_make2(paimon_bigint(2),
							   makeVar(OUTER_VAR, (AttrNumber) (nparams + 2),
									   INT8OID, -1, InvalidOid, 0)));
	paimon_project_anew(
		&checked,
		pm_expr_or(executor, paimon_compile(&checked.compiler, is_single),
				   paimon_direct_call(&checked.compiler,
									  &(PmCallSpec){PM_INTEGER_TYPE, 1, &count},
									  report_several_rows, BOOLOID,
									  (Oid[]){INT8OID})));
	inner.op = paimon_projected(&checked, NIL);
	inner.params = memcpy(palloc(nparams * sizeof(int)), pm_all_rows(),
						  nparams * sizeof(int));
	inner.columns = memcpy(palloc(sizeof(int)), &nparams, sizeof(int));
	return inner;
}

static Expr *
join_scalar(Application *application)
{
	PaimonRows inner = application->inner;

	if (!gives_one_row(application->node->plan))
		inner = check_single_rows(application, inner);
	return paimon_column_var(join_back(application, inner, PM_JOIN_LEFT, NIL,
									   bms_make_singleton(inner.columns[0])),
							 (Node *) application->subplan);
}

static Node *
test_on_pairs(const Application *application)
{
	return with_inner_columns(application->node->translator,
							  application->subplan, &application->inner,
							  application->outer.op->ncolumns,
							  application->subplan->testexpr);
}

/* The inner rows are read only if some outer row reaches the subquery. */
static Expr *
join_uncorrelated_in(Application *application)
{
	PaimonJoin gate = {
		PM_JOIN_SEMI,
		{application->inner, {read_spool(application, 1)}},
		.outputs = bms_add_range(NULL, 1, application->inner.op->ncolumns)};

	paimon_make_join(application->node, &gate);
	application->inner.op = gate.op;
	return flag_column(join_back(application, application->inner, PM_JOIN_IN,
								 list_make1(test_on_pairs(application)), NULL));
}

/*
 * One join looks for a row that decides, and another for one that gives NULL.
 */
static Expr *
join_quantified(Application *application)
{
	bool	   is_any = application->subplan->subLinkType == ANY_SUBLINK;
	PaimonRows inner = application->inner;
	Node	  *test = test_on_pairs(application);
	Expr	  *decided;
	Expr	  *unknown;

	application->spools[application->nspools++] = pm_spool_create(inner.op);
	inner.op = read_spool(application, 2);
	decided =
		flag_column(join_back(application, inner, PM_JOIN_EXISTS,
							  is_any ? make_ands_implicit((Expr *) test)
									 : list_make1(truth_test(test, IS_FALSE)),
							  NULL));
	inner.op = read_spool(application, 2);
	unknown = flag_column(join_back(
		application, inner, PM_JOIN_EXISTS,
		list_make1(truth_test(test_on_pairs(application), IS_UNKNOWN)), NULL));
	return paimon_case(decided, (Expr *) makeBoolConst(is_any, false),
					   paimon_case(unknown, (Expr *) makeBoolConst(false, true),
								   (Expr *) makeBoolConst(!is_any, false)));
}

/* The test's own side is computed once, and only for the rows that reach it. */
static Node *
compute_outer_operands(Node *node, Hoisting *hoisting)
{
	PaimonProjection projection;
	int				 column;

	if (node == NULL || IsA(node, Var) || !contain_var_clause(node))
		return node;
	if (IsA(node, List) || reads_targets(node, hoisting->subplan))
		return expression_tree_mutator(node, compute_outer_operands, hoisting);
	paimon_projection_init(&projection, hoisting->node, hoisting->rows->op);
	paimon_project_all(&projection);
	column = paimon_project(
		&projection, hoisting->guards
						 ? paimon_case(make_ands_explicit(hoisting->guards),
									   (Expr *) node, NULL)
						 : (Expr *) node);
	hoisting->rows->op = paimon_projected(&projection, NIL);
	return (Node *) paimon_column_var(column, node);
}

static Expr *
apply_subplan(Hoisting *hoisting, SubPlan *subplan)
{
	Application application = {subquery_node(hoisting->node, subplan),
							   copyObject(subplan)};
	Expr	   *result;

	/* The members of a team must agree on the values of the parameters. */
	hoisting->rows->op = pm_replicate(hoisting->rows->op);
	hoisting->subplan = subplan;
	application.subplan->testexpr =
		compute_outer_operands(subplan->testexpr, hoisting);
	spool_rows(&application, hoisting);
	application.inner = translate_subquery(application.node, subplan, true);
	if (subplan->parParam == NIL)
		result = join_uncorrelated_in(&application);
	else if (subplan->subLinkType == EXPR_SUBLINK)
		result = join_scalar(&application);
	else if (subplan->subLinkType == EXISTS_SUBLINK)
		result = flag_column(join_back(&application, application.inner,
									   PM_JOIN_EXISTS, NIL, NULL));
	else
		result = join_quantified(&application);
	hoisting->rows->op = pm_spool_scope(
		application.outer.op, application.nspools, application.spools);
	return result;
}

static Node *hoist(Node *node, Hoisting *hoisting);

static Node *
hoist_guarded(Node *node, const Hoisting *hoisting, List *guards)
{
	return hoist(node, &(Hoisting){hoisting->node, hoisting->rows,
								   list_concat_copy(hoisting->guards, guards)});
}

/* Each of some terms is reached only if none before it passed a test. */
static List *
hoist_terms(List *terms, const Hoisting *hoisting, Expr *(*goes_on)(Expr *term))
{
	List	 *hoisted = NIL;
	List	 *guards = NIL;
	ListCell *cell;

	foreach(cell, terms)
	{
		hoisted =
			lappend(hoisted, hoist_guarded(lfirst(cell), hoisting, guards));
		guards = lappend(guards, goes_on(llast(hoisted)));
	}
	return hoisted;
}

static Expr *
is_not_true(Expr *term)
{
	return truth_test((Node *) term, IS_NOT_TRUE);
}

static Expr *
is_not_false(Expr *term)
{
	return truth_test((Node *) term, IS_NOT_FALSE);
}

static Expr *
is_null(Expr *term)
{
	NullTest *test = makeNode(NullTest);

	test->arg = term;
	test->nulltesttype = IS_NULL;
	return (Expr *) test;
}

static Node *
hoist_case(CaseExpr *choice, const Hoisting *hoisting)
{
	List	 *guards = NIL;
	ListCell *cell;

	foreach(cell, choice->args)
	{
		CaseWhen *when = lfirst(cell);

		when->expr =
			(Expr *) hoist_guarded((Node *) when->expr, hoisting, guards);
		when->result =
			(Expr *) hoist_guarded((Node *) when->result, hoisting,
								   lappend(list_copy(guards), when->expr));
		guards = lappend(guards, is_not_true(when->expr));
	}
	choice->defresult =
		(Expr *) hoist_guarded((Node *) choice->defresult, hoisting, guards);
	return (Node *) choice;
}

/* Changes a copy of an expression in place. */
static Node *
hoist(Node *node, Hoisting *hoisting)
{
	if (node == NULL || !contain_subplans(node))
		return node;
	switch (nodeTag(node))
	{
		case T_SubPlan:
			return can_apply(hoisting->node, (SubPlan *) node)
					   ? (Node *) apply_subplan(hoisting, (SubPlan *) node)
					   : node;
		case T_BoolExpr:
			((BoolExpr *) node)->args =
				hoist_terms(((BoolExpr *) node)->args, hoisting,
							is_orclause(node) ? is_not_true : is_not_false);
			return node;
		case T_CoalesceExpr:
			((CoalesceExpr *) node)->args =
				hoist_terms(((CoalesceExpr *) node)->args, hoisting, is_null);
			return node;
		case T_CaseExpr:
			return ((CaseExpr *) node)->arg
					   ? node
					   : hoist_case((CaseExpr *) node, hoisting);
		case T_Aggref:
			((Aggref *) node)->aggfilter =
				(Expr *) hoist((Node *) ((Aggref *) node)->aggfilter, hoisting);
			((Aggref *) node)->args = (List *) hoist_guarded(
				(Node *) ((Aggref *) node)->args, hoisting,
				make_ands_implicit(((Aggref *) node)->aggfilter));
			return node;
		case T_List:
		case T_TargetEntry:
		case T_BooleanTest:
		case T_NullTest:
		case T_NullIfExpr:
			return expression_tree_mutator(node, hoist, hoisting);
		default:
			return paimon_evaluates_all_args((Expr *) node)
					   ? expression_tree_mutator(node, hoist, hoisting)
					   : node;
	}
}

List *
paimon_join_subplans(PaimonNode *node, PaimonRows *rows, List *exprs)
{
	/* A join does not keep the order of its rows. */
	if (!contain_subplans((Node *) exprs) || node->keeps_order)
		return exprs;
	return (List *) hoist(copyObject((Node *) exprs), &(Hoisting){node, rows});
}
