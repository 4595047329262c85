/*
 * compile.c
 *		Compiles columns, constants, and the expressions that choose.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "postgres/compile/calls.h"

/* Past this many, looking for an equal expression costs more than it saves. */
#define MAX_COMPILED 256

typedef struct Compiled
{
	Expr   *expr;
	PmExpr *result;
} Compiled;

static PmExecutor *
executor_of(PaimonCompiler *compiler)
{
	return &compiler->environment->executor;
}

Expr *
paimon_column_var(int column, Node *like)
{
	Assert(column >= 0);
	return (Expr *) makeVar(OUTER_VAR, (AttrNumber) (column + 1),
							exprType(like), exprTypmod(like),
							exprCollation(like), 0);
}

int
paimon_var_column(Expr *expr)
{
	return IsA(expr, Var) ? ((Var *) expr)->varattno - 1 : PM_NO_COLUMN;
}

Expr *
paimon_call(Oid function, Oid result_type, List *args)
{
	return (Expr *) makeFuncExpr(function, result_type, args, InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

Expr *
paimon_case(Expr *condition, Expr *value, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = value;
	choice->casetype = exprType((Node *) value);
	choice->casecollid = exprCollation((Node *) value);
	choice->args = list_make1(when);
	choice->defresult = otherwise
							? otherwise
							: (Expr *) makeNullConst(choice->casetype,
													 exprTypmod((Node *) value),
													 choice->casecollid);
	return (Expr *) choice;
}

static PmExpr *
compile_constant(PaimonCompiler *compiler, Const *constant)
{
	PaimonFormat	format = paimon_format(constant->consttype, -1);
	PaimonCollector collector;
	PmVector		vector;
	PmValue			value;
	PmDecimal		decimal;

	paimon_collector_init(&collector, executor_of(compiler)->arena, format);
	paimon_collect(&collector, constant->constvalue, constant->constisnull);
	vector = paimon_collected(&collector);
	value = pm_vector_value(&vector, 0);
	if (format.layout == PAIMON_LAYOUT_NUMERIC && !value.is_null &&
		pm_decimal_decode(value.bytes, &decimal))
	{
		format.type.scale = decimal.scale;
		value = pm_number_value(decimal.coefficient);
		vector.storage =
			pm_fits_int64(value.number) ? PM_STORAGE_INT64 : PM_STORAGE_INT128;
	}
	return pm_expr_constant(executor_of(compiler), format.type, vector.storage,
							&value);
}

PmExpr *
paimon_rescale(PaimonCompiler *compiler, PmExpr *decimal, int scale)
{
	PmExpr *args[] = {decimal, pm_expr_integer(executor_of(compiler), scale)};
	PmCallSpec spec = {pm_decimal_type(scale), 2, args, pm_decimals_round};

	if (decimal->type.scale == scale)
		return decimal;
	if (scale == PM_ANY_SCALE)
		return paimon_sure_call(compiler, spec.type, pm_decimals_loosen, 0,
								decimal, NULL);
	paimon_set_fallback(
		compiler, &spec,
		paimon_call(
			F_ROUND_NUMERIC_INT4, NUMERICOID,
			list_make2(makeVar(OUTER_VAR, 1, NUMERICOID, -1, InvalidOid, 0),
					   makeVar(OUTER_VAR, 2, INT4OID, -1, InvalidOid, 0))));
	return pm_expr_call(executor_of(compiler), &spec);
}

/* An arm is evaluated on other rows, so it shares nothing with the rest. */
static PaimonCompiler
arm_compiler(const PaimonCompiler *compiler)
{
	PaimonCompiler own = *compiler;

	own.compiled = NIL;
	return own;
}

static bool
is_null_constant(Expr *expr)
{
	return IsA(expr, Const) && ((Const *) expr)->constisnull;
}

/* Gives two arms one type.  Either may be NULL, for an arm that gives that. */
static void
unify_arms(PaimonCompiler *compiler, Expr *whole, PmExpr **a, PmExpr **b)
{
	PmValueType type = *a	? (*a)->type
					   : *b ? (*b)->type
							: paimon_format(exprType((Node *) whole), -1).type;

	if (*a == NULL)
		*a = pm_expr_null(executor_of(compiler), type);
	if (*b == NULL)
		*b = pm_expr_null(executor_of(compiler), type);
	if (pm_same_type((*a)->type, (*b)->type))
		return;
	*a = paimon_rescale(compiler, *a, PM_ANY_SCALE);
	*b = paimon_rescale(compiler, *b, PM_ANY_SCALE);
}

static PmExpr *
compile_arm(PaimonCompiler *compiler, Expr *expr)
{
	PaimonCompiler own = arm_compiler(compiler);

	return is_null_constant(expr) ? NULL : paimon_compile(&own, expr);
}

/*
 * Puts a simple CASE's value in one of its tests.  NULL if it is out of reach.
 */
static Node *
with_case_value(Node *node, Expr *value)
{
	OpExpr *test;

	if (IsA(node, CaseTestExpr))
		return (Node *) value;
	if (IsA(node, Const))
		return node;
	if (IsA(node, RelabelType))
	{
		RelabelType *relabel = copyObject((RelabelType *) node);

		relabel->arg = (Expr *) with_case_value((Node *) relabel->arg, value);
		return relabel->arg ? (Node *) relabel : NULL;
	}
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->args != NIL)
	{
		FuncExpr *cast = copyObject((FuncExpr *) node);

		linitial(cast->args) = with_case_value(linitial(cast->args), value);
		return linitial(cast->args) ? (Node *) cast : NULL;
	}
	if (!IsA(node, OpExpr))
		return NULL;
	test = copyObject((OpExpr *) node);
	linitial(test->args) = with_case_value(linitial(test->args), value);
	return linitial(test->args) ? (Node *) test : NULL;
}

/* Compiles a CASE from one of its conditions on. */
static PmExpr *
compile_whens(PaimonCompiler *compiler, CaseExpr *choice, List *conditions,
			  int first)
{
	PaimonCompiler rest = arm_compiler(compiler);
	PmExpr *condition = paimon_compile(compiler, list_nth(conditions, first));
	PmExpr *a = compile_arm(
		compiler, list_nth_node(CaseWhen, choice->args, first)->result);
	PmExpr *b;

	check_stack_depth();
	b = first + 1 < list_length(conditions)
			? compile_whens(&rest, choice, conditions, first + 1)
			: compile_arm(compiler, choice->defresult);
	unify_arms(compiler, (Expr *) choice, &a, &b);
	return pm_expr_choice(executor_of(compiler), condition, a, b);
}

static PmExpr *
compile_case(PaimonCompiler *compiler, CaseExpr *choice)
{
	List	 *conditions = NIL;
	ListCell *cell;

	foreach(cell, choice->args)
	{
		Node *condition = (Node *) lfirst_node(CaseWhen, cell)->expr;

		if (choice->arg != NULL)
			condition = with_case_value(condition, choice->arg);
		if (condition == NULL)
			return NULL;
		conditions = lappend(conditions, condition);
	}
	return compile_whens(compiler, choice, conditions, 0);
}

static PmExpr *
compile_coalesce(PaimonCompiler *compiler, CoalesceExpr *choice, int first)
{
	PaimonCompiler rest = arm_compiler(compiler);
	PmExpr		  *a = paimon_compile(compiler, list_nth(choice->args, first));
	PmExpr		  *b;

	if (first + 1 == list_length(choice->args))
		return a;
	check_stack_depth();
	b = compile_coalesce(&rest, choice, first + 1);
	unify_arms(compiler, (Expr *) choice, &a, &b);
	return pm_expr_coalesce(executor_of(compiler), a, b);
}

static PmExpr *
compile_nullif(PaimonCompiler *compiler, NullIfExpr *nullif)
{
	OpExpr *test = palloc(sizeof(OpExpr));
	PmExpr *value = compile_arm(compiler, linitial(nullif->args));
	PmExpr *null = NULL;

	*test = *nullif;
	NodeSetTag(test, T_OpExpr);
	test->opresulttype = BOOLOID;
	test->opcollid = InvalidOid;
	unify_arms(compiler, (Expr *) nullif, &null, &value);
	return pm_expr_choice(executor_of(compiler),
						  paimon_compile(compiler, (Expr *) test), null, value);
}

/*
 * Joins some terms in a balanced tree, so that a long list is not a deep one.
 */
static PmExpr *
compile_terms(PaimonCompiler *compiler, List *terms, int first, int end,
			  bool is_and)
{
	PaimonCompiler rest = arm_compiler(compiler);
	int			   middle = (first + end) / 2;
	PmExpr		  *a;
	PmExpr		  *b;

	if (end - first == 1)
		return paimon_compile(compiler, list_nth(terms, first));
	a = compile_terms(compiler, terms, first, middle, is_and);
	b = compile_terms(&rest, terms, middle, end, is_and);
	return (is_and ? pm_expr_and : pm_expr_or)(executor_of(compiler), a, b);
}

PmExpr *
paimon_compile_quals(PaimonCompiler *compiler, List *quals)
{
	PaimonCompiler own = arm_compiler(compiler);

	return quals ? compile_terms(&own, quals, 0, list_length(quals), true)
				 : NULL;
}

static PmExpr *
compile_connective(PaimonCompiler *compiler, BoolExpr *expr)
{
	if (expr->boolop == NOT_EXPR)
		return paimon_sure_call(compiler, PM_INTEGER_TYPE, pm_boolean_not, 0,
								paimon_compile(compiler, linitial(expr->args)),
								NULL);
	return compile_terms(compiler, expr->args, 0, list_length(expr->args),
						 expr->boolop == AND_EXPR);
}

static PmExpr *
compile_truth_test(PaimonCompiler *compiler, BooleanTest *test)
{
	static const int accepted[] = {
		[IS_TRUE] = PM_IS_TRUE,
		[IS_NOT_TRUE] = PM_IS_FALSE | PM_IS_UNKNOWN,
		[IS_FALSE] = PM_IS_FALSE,
		[IS_NOT_FALSE] = PM_IS_TRUE | PM_IS_UNKNOWN,
		[IS_UNKNOWN] = PM_IS_UNKNOWN,
		[IS_NOT_UNKNOWN] = PM_IS_TRUE | PM_IS_FALSE,
	};

	return pm_expr_truth_test(executor_of(compiler),
							  paimon_compile(compiler, test->arg),
							  accepted[test->booltesttype]);
}

static PmExpr *
compile_null_test(PaimonCompiler *compiler, NullTest *test)
{
	if (test->argisrow)
		return NULL;
	return pm_expr_null_test(executor_of(compiler),
							 paimon_compile(compiler, test->arg),
							 test->nulltesttype == IS_NULL);
}

static PmExpr *
compile_relabel(PaimonCompiler *compiler, RelabelType *relabel)
{
	if (paimon_format(relabel->resulttype, -1).layout !=
		paimon_format(exprType((Node *) relabel->arg), -1).layout)
		return NULL;
	return paimon_compile(compiler, relabel->arg);
}

static PmExpr *
compile_extreme(PaimonCompiler *compiler, MinMaxExpr *extreme)
{
	PmExpr	 *best = NULL;
	ListCell *cell;

	if (paimon_format(extreme->minmaxtype, -1).type.form != PM_FORM_INTEGER)
		return NULL;
	foreach(cell, extreme->args)
	{
		PmExpr *next = paimon_compile(compiler, lfirst(cell));

		best = best ? paimon_sure_call(compiler, PM_INTEGER_TYPE,
									   pm_integer_extreme,
									   extreme->op == IS_GREATEST, best, next)
					: next;
	}
	return best;
}

static PmExpr *
compile_text_cast(PaimonCompiler *compiler, CoerceViaIO *cast)
{
	Oid from = exprType((Node *) cast->arg);

	if ((from != TEXTOID && from != VARCHAROID) ||
		(cast->resulttype != INT2OID && cast->resulttype != INT4OID &&
		 cast->resulttype != INT8OID))
		return NULL;
	return paimon_kernel_call(
		compiler, &(PaimonCall){(Expr *) cast},
		(PmCallSpec){PM_INTEGER_TYPE, .kernel = pm_integer_from_text,
					 .parameter =
						 8 * paimon_format(cast->resulttype, -1).length});
}

static PmExpr *
compile_call(PaimonCompiler *compiler, PaimonCall call)
{
	PmExpr *compiled = paimon_compile_function(compiler, &call);

	if (compiled == NULL)
		compiled = paimon_compile_datetime(compiler, &call);
	return compiled ? compiled : paimon_compile_regexp(compiler, &call);
}

static PmExpr *
compile_operator(PaimonCompiler *compiler, OpExpr *expr)
{
	PmExpr *compiled = paimon_compile_comparison(compiler, expr);

	set_opfuncid(expr);
	return compiled ? compiled
					: compile_call(compiler,
								   (PaimonCall){(Expr *) expr, expr->opfuncid,
												expr->inputcollid, expr->args});
}

/* Returns NULL if it is for PostgreSQL to evaluate. */
static PmExpr *
compile_node(PaimonCompiler *compiler, Expr *expr)
{
	int column = paimon_var_column(expr);

	switch (nodeTag(expr))
	{
		case T_Var:
			Assert(((Var *) expr)->varno == OUTER_VAR);
			return pm_expr_column(executor_of(compiler), column,
								  compiler->types[column]);
		case T_Const:
			return compile_constant(compiler, (Const *) expr);
		case T_FuncExpr:
			return compile_call(compiler,
								(PaimonCall){expr, ((FuncExpr *) expr)->funcid,
											 ((FuncExpr *) expr)->inputcollid,
											 ((FuncExpr *) expr)->args});
		case T_OpExpr:
			return compile_operator(compiler, (OpExpr *) expr);
		case T_ScalarArrayOpExpr:
			return paimon_compile_list_test(compiler,
											(ScalarArrayOpExpr *) expr);
		case T_BoolExpr:
			return compile_connective(compiler, (BoolExpr *) expr);
		case T_BooleanTest:
			return compile_truth_test(compiler, (BooleanTest *) expr);
		case T_NullTest:
			return compile_null_test(compiler, (NullTest *) expr);
		case T_CaseExpr:
			return compile_case(compiler, (CaseExpr *) expr);
		case T_CoalesceExpr:
			return compile_coalesce(compiler, (CoalesceExpr *) expr, 0);
		case T_NullIfExpr:
			return compile_nullif(compiler, (NullIfExpr *) expr);
		case T_RelabelType:
			return compile_relabel(compiler, (RelabelType *) expr);
		case T_MinMaxExpr:
			return compile_extreme(compiler, (MinMaxExpr *) expr);
		case T_CoerceViaIO:
			return compile_text_cast(compiler, (CoerceViaIO *) expr);
		case T_SubscriptingRef:
			return paimon_compile_matched_group(compiler,
												(SubscriptingRef *) expr);
		case T_SubPlan:
			return compiler->compile_subplan
					   ? compiler->compile_subplan(compiler, (SubPlan *) expr)
					   : NULL;
		default:
			return NULL;
	}
}

PmExpr *
paimon_compile(PaimonCompiler *compiler, Expr *expr)
{
	Compiled *compiled;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, compiler->compiled)
		if (equal(((Compiled *) lfirst(cell))->expr, expr))
			return ((Compiled *) lfirst(cell))->result;

	compiled = palloc(sizeof(Compiled));
	compiled->expr = expr;
	compiled->result = compile_node(compiler, expr);
	if (compiled->result == NULL)
		compiled->result = paimon_bridge(compiler, expr, NULL);
	if (list_length(compiler->compiled) < MAX_COMPILED)
		compiler->compiled = lappend(compiler->compiled, compiled);
	return compiled->result;
}
