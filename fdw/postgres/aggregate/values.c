/*
 * values.c
 *		Translates arithmetic, casts and CASE into the scan layer's expressions.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "postgres/aggregate/query.h"
#include "postgres/types/datum.h"
#include "postgres/host.h"

/* Each operation keeps a batch of values, and evaluating them recurses. */
#define MAX_OPERATIONS 500

#define MAX_CONSTANT_DIGITS 38

#define UNSUPPORTED \
	"an argument is not arithmetic or CASE on columns and constants"

#define ARENA paimon_arena(CurrentMemoryContext)

typedef enum Form
{
	EXACT,	  /* an operator on integers or numerics */
	NEGATION, /* of those */
	FLOAT,	  /* an operator that gives a double */
	TO_FLOAT,
	SAME /* a cast that keeps the number, if it fits */
} Form;

typedef struct Function
{
	Oid		   funcid;
	Form	   form;
	PmOperator op;
} Function;

typedef struct Known
{
	Expr   *expr;
	PmExpr *value;
} Known;

/* clang-format off */
#define OPERATOR(name, op) \
	{F_INT2##name, EXACT, op}, {F_INT24##name, EXACT, op}, {F_INT28##name, EXACT, op}, \
	{F_INT42##name, EXACT, op}, {F_INT4##name, EXACT, op}, {F_INT48##name, EXACT, op}, \
	{F_INT82##name, EXACT, op}, {F_INT84##name, EXACT, op}, {F_INT8##name, EXACT, op}, \
	{F_FLOAT48##name, FLOAT, op}, {F_FLOAT84##name, FLOAT, op}, {F_FLOAT8##name, FLOAT, op}

/* Dividing numerics is missing, since its scale depends on the values. */
static const Function functions[] = {
	OPERATOR(PL, PM_ADD), {F_NUMERIC_ADD, EXACT, PM_ADD},
	OPERATOR(MI, PM_SUBTRACT), {F_NUMERIC_SUB, EXACT, PM_SUBTRACT},
	OPERATOR(MUL, PM_MULTIPLY), {F_NUMERIC_MUL, EXACT, PM_MULTIPLY},
	OPERATOR(DIV, PM_DIVIDE), {F_DATE_MI, EXACT, PM_SUBTRACT},
	{F_INT2MOD, EXACT, PM_REMAINDER}, {F_INT4MOD, EXACT, PM_REMAINDER},
	{F_INT8MOD, EXACT, PM_REMAINDER},
	{F_INT2UM, NEGATION}, {F_INT4UM, NEGATION}, {F_INT8UM, NEGATION},
	{F_NUMERIC_UMINUS, NEGATION},
	{F_FLOAT8_INT2, TO_FLOAT}, {F_FLOAT8_INT4, TO_FLOAT}, {F_FLOAT8_INT8, TO_FLOAT},
	{F_FLOAT8_NUMERIC, TO_FLOAT},
	{F_INT2_INT4, SAME}, {F_INT2_INT8, SAME}, {F_INT4_INT2, SAME},
	{F_INT4_INT8, SAME}, {F_INT8_INT2, SAME}, {F_INT8_INT4, SAME},
	{F_NUMERIC_INT2, SAME}, {F_NUMERIC_INT4, SAME}, {F_NUMERIC_INT8, SAME},
	{F_INT4_BOOL, SAME}, {F_FLOAT8_FLOAT4, SAME},
};
/* clang-format on */

/* The types whose values can be computed, and Paimon's for each. */
static const struct
{
	Oid		   typid;
	PmTypeKind kind;
} value_types[] = {
	{BOOLOID, PM_BOOLEAN},
	{INT2OID, PM_SMALLINT},
	{INT4OID, PM_INT},
	{INT8OID, PM_BIGINT},
	{FLOAT4OID, PM_FLOAT},
	{FLOAT8OID, PM_DOUBLE},
	{NUMERICOID, PM_DECIMAL},
	{DATEOID, PM_DATE},
	{TIMEOID, PM_TIME},
	{TIMESTAMPOID, PM_TIMESTAMP},
	{TIMESTAMPTZOID, PM_TIMESTAMP_LTZ},
};

static int
find_value_type(Oid typid)
{
	for (int i = 0; i < pm_lengthof(value_types); i++)
		if (value_types[i].typid == typid)
			return i;
	return -1;
}

const PaimonColumn *
paimon_value_column(Oid typid, const PmExpr *value)
{
	PaimonColumn *column = palloc0(sizeof(PaimonColumn));
	PmType		 *type = palloc0(sizeof(PmType));

	column->name = "?column?";
	column->typid = getBaseType(typid);
	type->kind = value_types[find_value_type(column->typid)].kind;
	type->scale = value->scale;
	column->converter = paimon_converter(type, column->typid, -1, false);
	return column;
}

static PmExpr *
refuse(PaimonQuery *query, const char *reason)
{
	paimon_refuse(query, reason);
	return NULL;
}

static PmExpr *
unless_too_wide(PaimonQuery *query, PmExpr *value)
{
	return value ? value : refuse(query, "a result could have too many digits");
}

static PmExpr *
recall(const PaimonQuery *query, const Expr *expr)
{
	ListCell *cell;

	foreach(cell, query->known)
		if (equal(((Known *) lfirst(cell))->expr, expr))
			return ((Known *) lfirst(cell))->value;
	return NULL;
}

static PmExpr *
remember(PaimonQuery *query, Expr *expr, PmExpr *value)
{
	Known *known = palloc(sizeof(Known));

	*known = (Known){expr, value};
	query->known = lappend(query->known, known);
	query->operations++;
	return value;
}

PmExpr *
paimon_translate_column(PaimonQuery *query, Expr *expr,
						const PaimonColumn **column)
{
	ListCell *cell;

	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	if (!IsA(expr, Var))
		return NULL;
	foreach(cell, query->attnums)
		if (lfirst_int(cell) == ((Var *) expr)->varattno)
		{
			int		number = foreach_current_index(cell);
			PmExpr *stored = recall(query, expr);

			*column = query->columns[number];
			return stored ? stored
						  : remember(query, expr,
									 pm_expr_column(ARENA, number,
													(*column)->source.type));
		}
	return NULL;
}

/* Raises, as PostgreSQL would, where an integer does not fit its type. */
static PmExpr *
fit_type(PmExpr *value, Oid typid)
{
	if (value == NULL)
		return NULL;
	if (typid == INT2OID)
		return pm_expr_checked(ARENA, value, 15, "smallint");
	if (typid == INT4OID)
		return pm_expr_checked(ARENA, value, 31, "integer");
	return typid == INT8OID ? pm_expr_checked(ARENA, value, 63, "bigint")
							: value;
}

/* The stored values of a column, as the type that it declares. */
static PmExpr *
declared_value(PaimonQuery *query, PmExpr *stored, const PaimonColumn *column)
{
	const PmType *type = column->source.type;
	int			  added;

	if (!column->is_faithful)
		return refuse(query, "a column's declared type changes its values");
	if (paimon_holds_nanoseconds(type))
		return refuse(
			query, "a computed timestamp would need its nanoseconds floored");
	if (column->typid != NUMERICOID || column->typmod < 0)
		return fit_type(stored, column->typid);

	added = paimon_typmod_scale(column->typmod) - type->scale;
	if (paimon_typmod_precision(column->typmod) - added < type->precision ||
		added > MAX_CONSTANT_DIGITS)
		return refuse(query,
					  "a numeric column is declared narrower than it is");
	if (added == 0)
		return stored;
	return pm_expr_exact(
		ARENA, PM_MULTIPLY, stored,
		pm_expr_constant(ARENA, pm_number_value(pm_power_of_ten(added)),
						 added));
}

static PmExpr *
numeric_constant(PaimonQuery *query, Datum datum)
{
	const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, datum));
	const char *digits = text + (*text == '-');
	const char *point = strchr(digits, '.');
	PmInt128	number = 0;

	if (!isdigit((unsigned char) *digits) ||
		strlen(digits) - (point != NULL) > MAX_CONSTANT_DIGITS)
		return refuse(query,
					  "a constant is not finite, or has too many digits");
	for (const char *at = digits; *at != '\0'; at++)
		if (at != point)
			number = number * 10 + (*at - '0');
	return pm_expr_constant(ARENA,
							pm_number_value(*text == '-' ? -number : number),
							point ? (int) strlen(point + 1) : 0);
}

static PmExpr *
whole_number(PmInt128 number)
{
	return pm_expr_constant(ARENA, pm_number_value(number), 0);
}

static PmExpr *
translate_constant(PaimonQuery *query, const Const *constant, Oid typid)
{
	Datum datum = constant->constvalue;

	if (constant->constisnull)
		return pm_expr_constant(ARENA, PM_NULL, 0);
	switch (typid)
	{
		case BOOLOID:
			return whole_number(DatumGetBool(datum));
		case INT2OID:
			return whole_number(DatumGetInt16(datum));
		case INT4OID:
			return whole_number(DatumGetInt32(datum));
		case INT8OID:
		case TIMEOID:
			return whole_number(DatumGetInt64(datum));
		case FLOAT4OID:
			return whole_number(pm_double_encode(DatumGetFloat4(datum)));
		case FLOAT8OID:
			return whole_number(pm_double_encode(DatumGetFloat8(datum)));
		case NUMERICOID:
			return numeric_constant(query, datum);
		case DATEOID:
			if (!DATE_NOT_FINITE(DatumGetDateADT(datum)))
				return whole_number((int64) DatumGetDateADT(datum) +
									PAIMON_EPOCH_DAYS);
			break;
		default:
			if (!TIMESTAMP_NOT_FINITE(DatumGetTimestamp(datum)))
				return whole_number((PmInt128) DatumGetTimestamp(datum) +
									PAIMON_EPOCH_MICROS);
			break;
	}
	return refuse(query, "a constant is not finite");
}

static PmExpr *
translate_call(PaimonQuery *query, Oid funcid, List *arguments, Oid typid)
{
	const Function *function = functions;
	PmExpr		   *a;
	PmExpr		   *b = NULL;

	while (function->funcid != funcid)
		if (++function == functions + lengthof(functions))
			return refuse(query,
						  psprintf("function %s is not computed in the scan",
								   get_func_name(funcid)));
	if ((a = paimon_translate_value(query, linitial(arguments))) == NULL ||
		(list_length(arguments) > 1 &&
		 (b = paimon_translate_value(query, lsecond(arguments))) == NULL))
		return NULL;

	if (function->form == FLOAT)
		return pm_expr_float(ARENA, function->op, a, b);
	if (function->form == TO_FLOAT)
		return unless_too_wide(query, pm_expr_to_float(ARENA, a));
	if (function->form == NEGATION)
		a = pm_expr_exact(ARENA, PM_SUBTRACT, whole_number(0), a);
	else if (function->form == EXACT)
		a = pm_expr_exact(ARENA, function->op, a, b);
	return fit_type(unless_too_wide(query, a), typid);
}

int
paimon_translate_condition(PaimonQuery *query, Expr *condition)
{
	int number = list_length(query->conditions);

	if (query->prel != NULL
			? !paimon_condition_is_exact(query->prel, condition)
			: number >= list_length(query->planned) ||
				  !equal(condition, list_nth(query->planned, number)))
	{
		paimon_refuse(
			query,
			"a condition of FILTER or CASE cannot be decided in the scan");
		return PM_NO_CONDITION;
	}
	query->conditions = lappend(query->conditions, condition);
	query->operations++;
	return number;
}

/* A branch runs on rows of its own, so it shares no result with the rest. */
static PmExpr *
translate_branch(PaimonQuery *query, Expr *expr)
{
	List   *known = query->known;
	PmExpr *value;

	query->known = NIL;
	value = paimon_translate_value(query, expr);
	query->known = known;
	return value;
}

/* Takes the result of the first condition that holds, or else the last one. */
static PmExpr *
translate_choices(PaimonQuery *query, List *conditions, List *results)
{
	int		earlier = list_length(query->conditions);
	PmExpr *value = translate_branch(query, llast(results));

	for (int i = list_length(conditions) - 1; i >= 0 && value != NULL; i--)
	{
		int condition =
			paimon_translate_condition(query, list_nth(conditions, i));
		PmExpr *taken = translate_branch(query, list_nth(results, i));

		if (condition == PM_NO_CONDITION || taken == NULL)
			return NULL;

		/* We would not spare "WHEN k > 100 / $1" after "WHEN $1 = 0". */
		if (!contain_var_clause(list_nth(conditions, i)) &&
			list_length(query->conditions) > earlier + 1)
			return refuse(
				query,
				"a condition of CASE reads no column, and guards another");
		value = unless_too_wide(query,
								pm_expr_choice(ARENA, condition, taken, value));
	}
	return value;
}

/* Puts the subject of "CASE subject WHEN ..." into one of its conditions. */
static Node *
insert_subject(Node *node, void *subject)
{
	if (node != NULL && IsA(node, CaseTestExpr))
		return copyObjectImpl(subject);
	if (node != NULL && (IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr)))
		return node; /* whose placeholders are its own */
	return expression_tree_mutator(node, insert_subject, subject);
}

static PmExpr *
translate_case(PaimonQuery *query, const CaseExpr *expr)
{
	List	 *conditions = NIL;
	List	 *results = NIL;
	ListCell *cell;

	foreach(cell, expr->args)
	{
		CaseWhen *when = lfirst_node(CaseWhen, cell);

		conditions =
			lappend(conditions,
					expr->arg ? insert_subject((Node *) when->expr, expr->arg)
							  : (Node *) when->expr);
		results = lappend(results, when->result);
	}
	return translate_choices(query, conditions,
							 lappend(results, expr->defresult));
}

static PmExpr *
translate_coalesce(PaimonQuery *query, const CoalesceExpr *expr)
{
	List *conditions = NIL;

	for (int i = 0; i < list_length(expr->args) - 1; i++)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = list_nth(expr->args, i);
		test->nulltesttype = IS_NOT_NULL;
		test->location = -1;
		conditions = lappend(conditions, test);
	}
	return translate_choices(query, conditions, expr->args);
}

/* A condition that neither holds nor fails is NULL. */
static PmExpr *
translate_truth(PaimonQuery *query, Expr *expr)
{
	return translate_choices(query, list_make2(expr, make_notclause(expr)),
							 list_make3(makeBoolConst(true, false),
										makeBoolConst(false, false),
										makeBoolConst(false, true)));
}

static PmExpr *
translate_node(PaimonQuery *query, Expr *expr, Oid typid)
{
	if (IsA(expr, Const))
		return translate_constant(query, (Const *) expr, typid);
	if (IsA(expr, CaseExpr))
		return translate_case(query, (CaseExpr *) expr);
	if (IsA(expr, CoalesceExpr))
		return translate_coalesce(query, (CoalesceExpr *) expr);
	if (typid == BOOLOID)
		return translate_truth(query, expr);
	if (IsA(expr, FuncExpr))
		return translate_call(query, ((FuncExpr *) expr)->funcid,
							  ((FuncExpr *) expr)->args, typid);
	if (IsA(expr, OpExpr))
		return translate_call(query, get_opcode(((OpExpr *) expr)->opno),
							  ((OpExpr *) expr)->args, typid);
	return refuse(query, UNSUPPORTED);
}

PmExpr *
paimon_translate_value(PaimonQuery *query, Expr *expr)
{
	Oid					typid = getBaseType(exprType((Node *) expr));
	const PaimonColumn *column;
	PmExpr			   *value;

	check_stack_depth();
	if (query->operations > MAX_OPERATIONS)
		return refuse(query, "the expressions are too large");
	if (find_value_type(typid) < 0)
		return refuse(query, UNSUPPORTED);
	if ((value = paimon_translate_column(query, expr, &column)) != NULL)
		return column->typid == typid ? declared_value(query, value, column)
									  : refuse(query, UNSUPPORTED);
	if ((value = recall(query, expr)) != NULL)
		return value;
	value = translate_node(query, expr, typid);
	return value ? remember(query, expr, value) : NULL;
}
