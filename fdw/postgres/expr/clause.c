/*
 * clause.c
 *		The first half of the predicate compiler: clauses to tests.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "postgres/expr/monotone.h"
#include "postgres/expr/spelling.h"

static const char no_such_test[] = "a scan cannot test this form";
static const char values_differ[] =
	"the declared type or the encoding changes the stored values";

typedef struct Parser
{
	PaimonBinding *binding;
	Index		   varno;
} Parser;

/* Which results of a clause pass; see PaimonTest. */
typedef struct Sense
{
	bool negated;
	bool null_passes;
} Sense;

typedef struct Collector
{
	Index varno;
	List *attnums;
} Collector;

static PaimonTest *parse(Parser *parser, Expr *clause, Sense sense);

static bool
is_column_of(Node *node, Index varno)
{
	return IsA(node, Var) && ((Var *) node)->varno == (int) varno;
}

static bool
find_column(Node *node, Index *varno)
{
	return node != NULL && (is_column_of(node, *varno) ||
							expression_tree_walker(node, find_column, varno));
}

bool
paimon_reads_table(Node *node, Index varno)
{
	return find_column(node, &varno);
}

static bool
collect_columns(Node *node, Collector *collector)
{
	if (node == NULL)
		return false;
	if (is_column_of(node, collector->varno) && ((Var *) node)->varattno > 0)
		collector->attnums = list_append_unique_int(collector->attnums,
													((Var *) node)->varattno);
	return expression_tree_walker(node, collect_columns, collector);
}

List *
paimon_append_attributes(List *attnums, Node *node, Index varno)
{
	Collector collector = {varno, attnums};

	collect_columns(node, &collector);
	return collector.attnums;
}

static bool
find_immovable(Node *node, Index *varno)
{
	if (node == NULL)
		return false;
	if (is_column_of(node, *varno))
		return ((Var *) node)->varattno <= 0;
	if (IsA(node, PlaceHolderVar))
		return bms_is_member((int) *varno, ((PlaceHolderVar *) node)->phrels) ||
			   find_column(node, varno);
	if (IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		IsA(node, SubLink))
		return true;
	return expression_tree_walker(node, find_immovable, varno);
}

bool
paimon_clause_is_movable(Expr *clause, Index varno)
{
	return !find_immovable((Node *) clause, &varno) &&
		   !contain_volatile_functions((Node *) clause);
}

bool
paimon_clause_is_on_partition(PaimonBinding *binding, Index varno, Expr *clause)
{
	PmFieldList partition = binding->table->schema->partition;
	List	   *attnums;
	ListCell   *cell;

	if (partition.count == 0)
		return false;
	attnums = paimon_append_attributes(NIL, (Node *) clause, varno);
	foreach(cell, attnums)
		if (paimon_binding_place(binding, (AttrNumber) lfirst_int(cell),
								 partition) < 0)
			return false;
	return attnums != NIL;
}

static PaimonTest *
new_test(PaimonTestKind kind, Expr *clause, Sense sense)
{
	PaimonTest *test = palloc0(sizeof(PaimonTest));

	test->kind = kind;
	test->clause.expr = clause;
	test->negated = sense.negated;
	test->null_passes = sense.null_passes;
	return test;
}

static PaimonTest *
column_test(PaimonTestKind kind, Expr *clause, Sense sense, Var *var)
{
	PaimonTest *test = new_test(kind, clause, sense);

	test->attnum = var->varattno;
	return test;
}

static PaimonTest *
unknown(const char *reason)
{
	PaimonTest *test = new_test(PAIMON_TEST_UNKNOWN, NULL, (Sense){0});

	test->inexact = reason;
	return test;
}

static PaimonColumn *
column_of(Parser *parser, Var *var)
{
	return paimon_binding_column(parser->binding, var->varattno);
}

static bool
reads_table(Parser *parser, void *node)
{
	return paimon_reads_table(node, parser->varno);
}

static PaimonTest *
parse_junction(Parser *parser, bool is_and, List *arguments, Sense sense)
{
	PaimonTest *test =
		new_test(is_and != sense.negated ? PAIMON_TEST_AND : PAIMON_TEST_OR,
				 NULL, sense);
	ListCell *cell;

	foreach(cell, arguments)
	{
		PaimonTest *child = parse(parser, lfirst(cell), sense);

		if (test->inexact == NULL)
			test->inexact = child->inexact;
		if (child->kind != PAIMON_TEST_UNKNOWN)
			test->children = lappend(test->children, child);
		else if (test->kind == PAIMON_TEST_OR)
			return child;
	}
	return test->children != NIL ? test : unknown(test->inexact);
}

static PaimonTest *
parse_null_test(Parser *parser, Expr *argument, bool negated)
{
	Var *var = paimon_bare_column(argument, parser->varno);

	return var ? column_test(PAIMON_TEST_NULL, NULL, (Sense){negated}, var)
			   : NULL;
}

static PaimonTest *
parse_boolean_test(Parser *parser, BooleanTest *clause, Sense sense)
{
	BoolTestType type = clause->booltesttype;
	bool		 is_not = (type == IS_NOT_TRUE || type == IS_NOT_FALSE ||
				   type == IS_NOT_UNKNOWN) != sense.negated;
	bool		 of_false = type == IS_FALSE || type == IS_NOT_FALSE;

	if (type == IS_UNKNOWN || type == IS_NOT_UNKNOWN)
		return parse_null_test(parser, clause->arg, is_not);
	return parse(parser, clause->arg, (Sense){of_false != is_not, is_not});
}

static bool
is_instant_type(Oid typid)
{
	return typid == DATEOID || typid == TIMESTAMPOID || typid == TIMESTAMPTZOID;
}

/* Fills in how a value of the test's type is compared with the operand. */
static bool
match_operand(Parser *parser, PaimonTest *test, Expr *operand, Oid operand_type)
{
	Var			 *var = paimon_bare_column(operand, parser->varno);
	PaimonColumn *column;

	if (var != NULL &&
		paimon_can_place(column_of(parser, var), test->value_type))
	{
		test->attnum = var->varattno;
		return true;
	}

	var = paimon_monotone_column(operand, parser->varno, &test->zone_use);
	if (var == NULL)
		return false;
	column = column_of(parser, var);
	if (!column->is_faithful || (!is_instant_type(column->typid) &&
								 !pm_type_is_integer(column->source.type)))
		return false;

	if ((operand_type == TIMESTAMPTZOID) !=
		(test->value_type == TIMESTAMPTZOID))
		test->zone_use = Max(test->zone_use, PAIMON_SESSION_ZONE);
	test->attnum = var->varattno;
	test->operand.expr = operand;
	test->order_function =
		get_opfamily_proc(paimon_type_family(operand_type), operand_type,
						  test->value_type, BTORDER_PROC);
	return OidIsValid(test->order_function);
}

static bool
match_columns(Parser *parser, PaimonTest *test, List *arguments)
{
	Var *left = paimon_bare_column(linitial(arguments), parser->varno);
	Var *right = paimon_bare_column(lsecond(arguments), parser->varno);

	if (test->kind != PAIMON_TEST_COMPARISON || left == NULL || right == NULL ||
		!paimon_columns_are_comparable(column_of(parser, left),
									   column_of(parser, right)))
		return false;
	test->kind = PAIMON_TEST_COLUMNS;
	test->attnum = left->varattno;
	test->other = right->varattno;
	return true;
}

/* Completes a test of one of the kinds that have an operator, or gives NULL. */
static PaimonTest *
parse_comparison(Parser *parser, PaimonTest *test, Oid opno, Oid collation,
				 List *arguments)
{
	bool is_list =
		test->kind == PAIMON_TEST_ANY || test->kind == PAIMON_TEST_ALL;
	Oid types[2];
	int side;

	test->outcomes = paimon_operator_outcomes(opno, collation);
	if (test->outcomes == 0)
		return NULL;
	if (test->negated != (test->kind == PAIMON_TEST_DISTINCT))
		test->outcomes = paimon_negate_outcomes(test->outcomes);

	side = reads_table(parser, lsecond(arguments)) ? 1 : 0;
	if (side == 1)
	{
		if (is_list)
			return NULL;
		if (reads_table(parser, linitial(arguments)))
			return match_columns(parser, test, arguments) ? test : NULL;
		test->outcomes = paimon_commute_outcomes(test->outcomes);
	}

	op_input_types(opno, &types[0], &types[1]);
	test->value.expr = list_nth(arguments, 1 - side);
	test->value_type = types[1 - side];
	return match_operand(parser, test, list_nth(arguments, side), types[side])
			   ? test
			   : NULL;
}

static PaimonTest *
parse_pattern(Parser *parser, Expr *clause, Oid function, Oid collation,
			  List *arguments, Sense sense)
{
	PaimonTest *test;
	Var		   *var;

	if (function != F_TEXTLIKE && function != F_TEXTNLIKE &&
		function != F_STARTS_WITH)
		return NULL;
	var = paimon_bare_column(linitial(arguments), parser->varno);
	if (var == NULL || !paimon_can_place(column_of(parser, var), TEXTOID) ||
		reads_table(parser, lsecond(arguments)) || !OidIsValid(collation) ||
		!get_collation_isdeterministic(collation))
		return NULL;

	test = column_test(function == F_STARTS_WITH ? PAIMON_TEST_PREFIX
												 : PAIMON_TEST_LIKE,
					   clause, sense, var);
	test->outcomes = (function == F_TEXTNLIKE) != sense.negated
						 ? paimon_negate_outcomes(PM_EQUAL)
						 : PM_EQUAL;
	test->value.expr = lsecond(arguments);
	test->value_type = TEXTOID;
	return test;
}

/* The value may stand on either side, unless it is a list. */
static PaimonTest *
parse_spelling(Parser *parser, Expr *clause, Oid opno, List *arguments,
			   Sense sense)
{
	int side =
		IsA(clause, OpExpr) && reads_table(parser, lsecond(arguments)) ? 1 : 0;
	Var *var = paimon_bare_column(list_nth(arguments, side), parser->varno);
	PaimonTest *test;

	if (var == NULL || sense.negated || sense.null_passes ||
		reads_table(parser, list_nth(arguments, 1 - side)) ||
		!paimon_can_find_spellings(column_of(parser, var), get_opcode(opno)))
		return NULL;
	test = column_test(PAIMON_TEST_SPELLING, clause, sense, var);
	test->value.expr = list_nth(arguments, 1 - side);
	return test;
}

static Expr *
row_pair(RowCompareExpr *clause, int position, int strategy)
{
	Oid	  left;
	Oid	  right;
	Oid	  opno;
	Expr *pair;

	op_input_types(list_nth_oid(clause->opnos, position), &left, &right);
	opno = get_opfamily_member(list_nth_oid(clause->opfamilies, position), left,
							   right, (int16) strategy);
	if (!OidIsValid(opno))
		return NULL;
	pair =
		make_opclause(opno, BOOLOID, false, list_nth(clause->largs, position),
					  list_nth(clause->rargs, position), InvalidOid,
					  list_nth_oid(clause->inputcollids, position));
	set_opfuncid((OpExpr *) pair);
	return pair;
}

/* Reads (a, b) >= (1, 2) as a > 1 OR (a = 1 AND b >= 2). */
static PaimonTest *
parse_row_comparison(Parser *parser, RowCompareExpr *clause, Sense sense)
{
	int	  strategy = paimon_row_compare_strategy(clause);
	int	  strict = strategy < BTEqualStrategyNumber ? BTLessStrategyNumber
													: BTGreaterStrategyNumber;
	int	  last = list_length(clause->opnos) - 1;
	Expr *rest = row_pair(clause, last, strategy);

	for (int i = last - 1; i >= 0 && rest != NULL; i--)
	{
		Expr *decides = row_pair(clause, i, strict);
		Expr *ties = row_pair(clause, i, BTEqualStrategyNumber);

		if (decides == NULL || ties == NULL)
			return NULL;
		rest = make_orclause(
			list_make2(decides, make_andclause(list_make2(ties, rest))));
	}
	return rest ? parse(parser, rest, sense) : NULL;
}

/* Does the function accept any string as its first argument? */
static bool
accepts_any_text(Oid function)
{
	switch (function)
	{
		case F_TEXTLIKE:
		case F_TEXTNLIKE:
		case F_TEXTICLIKE:
		case F_TEXTICNLIKE:
		case F_BPCHARLIKE:
		case F_BPCHARNLIKE:
		case F_TEXTREGEXEQ:
		case F_TEXTREGEXNE:
		case F_TEXTICREGEXEQ:
		case F_TEXTICREGEXNE:
		case F_LOWER_TEXT:
		case F_UPPER_TEXT:
		case F_BTRIM_TEXT:
		case F_LTRIM_TEXT:
		case F_RTRIM_TEXT:
		case F_TEXT_BPCHAR:
		case F_LENGTH_TEXT:
		case F_CHAR_LENGTH_TEXT:
		case F_LEFT:
		case F_RIGHT:
		case F_SUBSTR_TEXT_INT4:
		case F_SUBSTR_TEXT_INT4_INT4:
		case F_SUBSTRING_TEXT_INT4:
		case F_SUBSTRING_TEXT_INT4_INT4:
		case F_STRPOS:
		case F_POSITION_TEXT_TEXT:
			return true;
		default:
			return false;
	}
}

/*
 * Can no value of the column make the expression raise an error?  The reader
 * may also test rows that a condition of PostgreSQL's would have dropped first.
 */
static bool
is_infallible(Node *node, Index varno)
{
	Oid		  function;
	List	 *arguments;
	ListCell *cell;
	bool	  leakproof;

	if (IsA(node, Var) || !paimon_reads_table(node, varno))
		return true;
	if (IsA(node, RelabelType))
		return is_infallible((Node *) ((RelabelType *) node)->arg, varno);

	if (IsA(node, FuncExpr))
	{
		function = ((FuncExpr *) node)->funcid;
		arguments = ((FuncExpr *) node)->args;
	}
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr))
	{
		function = get_opcode(((OpExpr *) node)->opno);
		arguments = ((OpExpr *) node)->args;
	}
	else if (IsA(node, ScalarArrayOpExpr))
	{
		function = get_opcode(((ScalarArrayOpExpr *) node)->opno);
		arguments = ((ScalarArrayOpExpr *) node)->args;
	}
	else
		return false;

	leakproof = get_func_leakproof(function);
	if (!leakproof && !accepts_any_text(function))
		return false;
	foreach(cell, arguments)
	{
		bool may_vary = leakproof || foreach_current_index(cell) == 0;

		if (may_vary ? !is_infallible(lfirst(cell), varno)
					 : paimon_reads_table(lfirst(cell), varno))
			return false;
	}
	return true;
}

/* The last resort, for a leaf that the reader has no kernel for. */
static PaimonTest *
parse_other(Parser *parser, Expr *clause, Sense sense)
{
	List *attnums =
		paimon_append_attributes(NIL, (Node *) clause, parser->varno);
	AttrNumber	  attnum = (AttrNumber) linitial_int(attnums);
	PaimonColumn *column = paimon_binding_column(parser->binding, attnum);
	PaimonTest	 *test;

	if (list_length(attnums) > 1 || !pm_type_is_string(column->source.type) ||
		column->is_parsed || !is_infallible((Node *) clause, parser->varno))
		return unknown(column->is_faithful ||
							   pm_type_is_packed(column->source.type)
						   ? no_such_test
						   : values_differ);

	test = new_test(PAIMON_TEST_TEXT, clause, sense);
	test->attnum = attnum;
	return test;
}

static PaimonTest *
parse_operator(Parser *parser, OpExpr *clause, Sense sense)
{
	PaimonTest *test =
		new_test(IsA(clause, DistinctExpr) ? PAIMON_TEST_DISTINCT
										   : PAIMON_TEST_COMPARISON,
				 (Expr *) clause, sense);

	test = parse_comparison(parser, test, clause->opno, clause->inputcollid,
							clause->args);
	if (test == NULL && IsA(clause, OpExpr) && list_length(clause->args) == 2)
		test = parse_spelling(parser, (Expr *) clause, clause->opno,
							  clause->args, sense);
	if (test != NULL)
		return test;
	return parse_pattern(parser, (Expr *) clause, get_opcode(clause->opno),
						 clause->inputcollid, clause->args, sense);
}

static PaimonTest *
parse_list(Parser *parser, ScalarArrayOpExpr *clause, Sense sense)
{
	PaimonTest *test = new_test(
		clause->useOr != sense.negated ? PAIMON_TEST_ANY : PAIMON_TEST_ALL,
		(Expr *) clause, sense);

	test = parse_comparison(parser, test, clause->opno, clause->inputcollid,
							clause->args);
	if (test == NULL && clause->useOr)
		test = parse_spelling(parser, (Expr *) clause, clause->opno,
							  clause->args, sense);
	return test;
}

/* Returns NULL for a leaf that is of no form we know. */
static PaimonTest *
parse_by_form(Parser *parser, Expr *clause, Sense sense)
{
	switch (nodeTag(clause))
	{
		case T_BoolExpr:
			if (is_notclause(clause))
				return parse(parser, get_notclausearg(clause),
							 (Sense){!sense.negated, sense.null_passes});
			return parse_junction(parser, is_andclause(clause),
								  ((BoolExpr *) clause)->args, sense);
		case T_Var:
			return column_test(PAIMON_TEST_BOOLEAN, clause, sense,
							   (Var *) clause);
		case T_NullTest:
			return parse_null_test(parser, ((NullTest *) clause)->arg,
								   (((NullTest *) clause)->nulltesttype ==
									IS_NOT_NULL) != sense.negated);
		case T_BooleanTest:
			return parse_boolean_test(parser, (BooleanTest *) clause, sense);
		case T_OpExpr:
		case T_DistinctExpr:
			return parse_operator(parser, (OpExpr *) clause, sense);
		case T_ScalarArrayOpExpr:
			return parse_list(parser, (ScalarArrayOpExpr *) clause, sense);
		case T_RowCompareExpr:
			return parse_row_comparison(parser, (RowCompareExpr *) clause,
										sense);
		case T_FuncExpr:
			return parse_pattern(parser, clause, ((FuncExpr *) clause)->funcid,
								 ((FuncExpr *) clause)->inputcollid,
								 ((FuncExpr *) clause)->args, sense);
		default:
			return NULL;
	}
}

static PaimonTest *
parse(Parser *parser, Expr *clause, Sense sense)
{
	PaimonTest *test;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!reads_table(parser, clause))
		return new_test(PAIMON_TEST_CONSTANT, clause, sense);
	test = parse_by_form(parser, clause, sense);
	return test != NULL ? test : parse_other(parser, clause, sense);
}

PaimonTest *
paimon_parse_clause(PaimonBinding *binding, Index varno, Expr *clause)
{
	Parser parser = {binding, varno};

	return parse(&parser, clause, (Sense){0});
}
