/*
 * functions.c
 *		Which kernel computes which function of numbers and of text.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

#include "postgres/compile/calls.h"
#include "postgres/expr/comparison.h"

/* What a kernel needs of the call, beyond its arguments. */
typedef enum Need
{
	NEEDS_NOTHING,
	NEEDS_BITS, /* the result's, as its parameter */
	NEEDS_UTF8,
	NEEDS_BYTEWISE_EQUALITY /* and UTF-8 */
} Need;

typedef struct Function
{
	Oid		 oid;
	PmKernel kernel;
	Need	 need;
	int64	 parameter;
} Function;

#define ON_INTEGERS(suffix, kernel) \
	{F_INT2##suffix, kernel, NEEDS_BITS}, \
		{F_INT4##suffix, kernel, NEEDS_BITS}, \
	{ \
		F_INT8##suffix, kernel, NEEDS_BITS \
	}

#define ON_MIXED_INTEGERS(suffix, kernel) \
	ON_INTEGERS(suffix, kernel), {F_INT24##suffix, kernel, NEEDS_BITS}, \
		{F_INT42##suffix, kernel, NEEDS_BITS}, \
		{F_INT28##suffix, kernel, NEEDS_BITS}, \
		{F_INT82##suffix, kernel, NEEDS_BITS}, \
		{F_INT48##suffix, kernel, NEEDS_BITS}, \
	{ \
		F_INT84##suffix, kernel, NEEDS_BITS \
	}

#define ON_DOUBLES(suffix, sign) \
	{F_FLOAT8##suffix, pm_float_arithmetic, NEEDS_NOTHING, sign}, \
		{F_FLOAT48##suffix, pm_float_arithmetic, NEEDS_NOTHING, sign}, \
	{ \
		F_FLOAT84##suffix, pm_float_arithmetic, NEEDS_NOTHING, sign \
	}

#define OF_DOUBLE(oid, function) \
	{ \
		oid, pm_float_function, NEEDS_NOTHING, function \
	}

static const Function functions[] = {
	ON_MIXED_INTEGERS(PL, pm_integer_add),
	ON_MIXED_INTEGERS(MI, pm_integer_subtract),
	ON_MIXED_INTEGERS(MUL, pm_integer_multiply),
	ON_MIXED_INTEGERS(DIV, pm_integer_divide),
	ON_INTEGERS(MOD, pm_integer_remainder),
	ON_INTEGERS(UM, pm_integer_negate),
	ON_INTEGERS(ABS, pm_integer_abs),
	{F_ABS_INT2, pm_integer_abs, NEEDS_BITS},
	{F_ABS_INT4, pm_integer_abs, NEEDS_BITS},
	{F_ABS_INT8, pm_integer_abs, NEEDS_BITS},
	{F_MOD_INT4_INT4, pm_integer_remainder, NEEDS_BITS},
	{F_MOD_INT8_INT8, pm_integer_remainder, NEEDS_BITS},
	{F_INT2_INT4, pm_integer_narrow, NEEDS_BITS},
	{F_INT2_INT8, pm_integer_narrow, NEEDS_BITS},
	{F_INT4_INT8, pm_integer_narrow, NEEDS_BITS},
	{F_INT4AND, pm_integer_bitwise, NEEDS_NOTHING, '&'},
	{F_INT8AND, pm_integer_bitwise, NEEDS_NOTHING, '&'},
	{F_INT4OR, pm_integer_bitwise, NEEDS_NOTHING, '|'},
	{F_INT8OR, pm_integer_bitwise, NEEDS_NOTHING, '|'},
	{F_INT4XOR, pm_integer_bitwise, NEEDS_NOTHING, '#'},
	{F_INT8XOR, pm_integer_bitwise, NEEDS_NOTHING, '#'},
	{F_FLOAT8_INT2, pm_integer_to_float},
	{F_FLOAT8_INT4, pm_integer_to_float},
	{F_FLOAT8_INT8, pm_integer_to_float},
	{F_FLOAT8_NUMERIC, pm_decimals_to_float},
	ON_DOUBLES(PL, '+'),
	ON_DOUBLES(MI, '-'),
	ON_DOUBLES(MUL, '*'),
	ON_DOUBLES(DIV, '/'),
	OF_DOUBLE(F_FLOAT8UM, PM_FLOAT_NEGATE),
	OF_DOUBLE(F_FLOAT8ABS, PM_FLOAT_ABS),
	OF_DOUBLE(F_ABS_FLOAT8, PM_FLOAT_ABS),
	OF_DOUBLE(F_FLOOR_FLOAT8, PM_FLOAT_FLOOR),
	OF_DOUBLE(F_CEIL_FLOAT8, PM_FLOAT_CEILING),
	OF_DOUBLE(F_CEILING_FLOAT8, PM_FLOAT_CEILING),
	OF_DOUBLE(F_ROUND_FLOAT8, PM_FLOAT_ROUND),
	OF_DOUBLE(F_TRUNC_FLOAT8, PM_FLOAT_TRUNCATE),
	OF_DOUBLE(F_DSQRT, PM_FLOAT_SQRT),
	OF_DOUBLE(F_SQRT_FLOAT8, PM_FLOAT_SQRT),
	OF_DOUBLE(F_LN_FLOAT8, PM_FLOAT_LN),
	OF_DOUBLE(F_LOG_FLOAT8, PM_FLOAT_LOG10),
	OF_DOUBLE(F_LOG10_FLOAT8, PM_FLOAT_LOG10),
	OF_DOUBLE(F_EXP_FLOAT8, PM_FLOAT_EXP),
	OF_DOUBLE(F_DPOW, PM_FLOAT_POWER),
	OF_DOUBLE(F_POW_FLOAT8_FLOAT8, PM_FLOAT_POWER),
	OF_DOUBLE(F_POWER_FLOAT8_FLOAT8, PM_FLOAT_POWER),
	{F_INT2_FLOAT8, pm_float_to_integer, NEEDS_BITS},
	{F_INT4_FLOAT8, pm_float_to_integer, NEEDS_BITS},
	{F_INT8_FLOAT8, pm_float_to_integer, NEEDS_BITS},
	{F_NUMERIC_DIV, pm_decimals_divide},
	{F_INT8GT, pm_compare_integers, NEEDS_NOTHING, PM_GREATER},
	{F_NUMERIC_GT, pm_compare_decimals, NEEDS_NOTHING, PM_GREATER},
	{F_TRIM_SCALE, pm_decimals_trim},
	{F_DATE_PLI, pm_date_add, NEEDS_NOTHING, 1},
	{F_DATE_MII, pm_date_add, NEEDS_NOTHING, -1},
	{F_DATE_MI, pm_date_add, NEEDS_NOTHING, -1},
	{F_TIMESTAMP_DATE, pm_date_to_time},
	{F_DATE_TIMESTAMP, pm_time_to_date},
	{F_TEXTCAT, pm_text_concatenate},
	{F_OCTET_LENGTH_TEXT, pm_text_octet_length},
	{F_LENGTH_TEXT, pm_text_length, NEEDS_UTF8},
	{F_CHAR_LENGTH_TEXT, pm_text_length, NEEDS_UTF8},
	{F_CHARACTER_LENGTH_TEXT, pm_text_length, NEEDS_UTF8},
	{F_SUBSTR_TEXT_INT4, pm_text_substring, NEEDS_UTF8},
	{F_SUBSTR_TEXT_INT4_INT4, pm_text_substring, NEEDS_UTF8},
	{F_SUBSTRING_TEXT_INT4, pm_text_substring, NEEDS_UTF8},
	{F_SUBSTRING_TEXT_INT4_INT4, pm_text_substring, NEEDS_UTF8},
	{F_LEFT, pm_text_left, NEEDS_UTF8},
	{F_RIGHT, pm_text_right, NEEDS_UTF8},
	{F_STRPOS, pm_text_position, NEEDS_BYTEWISE_EQUALITY},
	{F_POSITION_TEXT_TEXT, pm_text_position, NEEDS_BYTEWISE_EQUALITY},
	{F_SPLIT_PART, pm_text_split_part, NEEDS_BYTEWISE_EQUALITY},
	{F_REPLACE, pm_text_replace, NEEDS_BYTEWISE_EQUALITY},
	{F_LTRIM_TEXT, pm_text_trim, NEEDS_NOTHING, PM_TRIM_START},
	{F_RTRIM_TEXT, pm_text_trim, NEEDS_NOTHING, PM_TRIM_END},
	{F_BTRIM_TEXT, pm_text_trim, NEEDS_NOTHING, PM_TRIM_START | PM_TRIM_END},
	{F_STARTS_WITH, pm_text_starts_with, NEEDS_BYTEWISE_EQUALITY},
	{F_TEXTLIKE, pm_text_like, NEEDS_BYTEWISE_EQUALITY},
	{F_TEXTNLIKE, pm_text_like, NEEDS_BYTEWISE_EQUALITY, true},
};

bool
paimon_compares_bytes(Oid collation)
{
	return GetDatabaseEncoding() == PG_UTF8 && OidIsValid(collation) &&
		   get_collation_isdeterministic(collation);
}

static PaimonFormat
result_format(const PaimonCall *call)
{
	return paimon_format(exprType((Node *) call->expr), -1);
}

static PmExpr *
compile_listed(PaimonCompiler *compiler, const PaimonCall *call)
{
	for (const Function *function = functions;
		 function < functions + lengthof(functions); function++)
	{
		if (function->oid != call->function)
			continue;
		if ((function->need == NEEDS_UTF8 &&
			 GetDatabaseEncoding() != PG_UTF8) ||
			(function->need == NEEDS_BYTEWISE_EQUALITY &&
			 !paimon_compares_bytes(call->collation)))
			break;
		return paimon_kernel_call(
			compiler, call,
			(PmCallSpec){result_format(call).type, .kernel = function->kernel,
						 .parameter = function->need == NEEDS_BITS
										  ? 8 * result_format(call).length
										  : function->parameter});
	}
	return NULL;
}

static int
scale_of_arg(PaimonCompiler *compiler, const PaimonCall *call, int number)
{
	return paimon_compile(compiler, list_nth(call->args, number))->type.scale;
}

static PmExpr *
decimal_call(PaimonCompiler *compiler, const PaimonCall *call, PmKernel kernel,
			 int scale)
{
	return paimon_kernel_call(
		compiler, call,
		(PmCallSpec){pm_decimal_type(scale > PM_MAX_DECIMAL_SCALE ? PM_ANY_SCALE
																  : scale),
					 .kernel = kernel});
}

static PmExpr *
compile_decimal_operator(PaimonCompiler *compiler, const PaimonCall *call,
						 PmKernel kernel)
{
	int a = scale_of_arg(compiler, call, 0);
	int b = scale_of_arg(compiler, call, list_length(call->args) - 1);

	if (a == PM_ANY_SCALE || b == PM_ANY_SCALE)
		return decimal_call(compiler, call, kernel, PM_ANY_SCALE);
	return decimal_call(compiler, call, kernel,
						kernel == pm_decimals_multiply ? a + b : Max(a, b));
}

/* The cast to numeric(p, s) is a rounding, with a limit on the digits. */
static PmExpr *
compile_rounding(PaimonCompiler *compiler, const PaimonCall *call)
{
	Const	  *second = paimon_constant_arg(call, 1);
	int32	   number = second ? DatumGetInt32(second->constvalue) : -1;
	bool	   is_cast = call->function == F_NUMERIC_NUMERIC_INT4;
	int		   scale = is_cast ? paimon_typmod_scale(number) : number;
	PmExpr	  *args[2];
	PmCallSpec spec = {pm_decimal_type(scale), 2, args, pm_decimals_round,
					   is_cast ? paimon_typmod_precision(number) : 0};
	FuncExpr  *shell = copyObject((FuncExpr *) call->expr);

	if (number < 0 || scale < 0 || scale > PM_MAX_DECIMAL_SCALE)
		return NULL;
	args[0] = paimon_compile(compiler, linitial(call->args));
	args[1] = pm_expr_integer(&compiler->environment->executor, scale);
	linitial(shell->args) = paimon_column_var(0, linitial(call->args));
	paimon_set_fallback(compiler, &spec, (Expr *) shell);
	return pm_expr_call(&compiler->environment->executor, &spec);
}

static Expr *
rounded_to_integer(Expr *decimal)
{
	return paimon_call(
		F_ROUND_NUMERIC_INT4, NUMERICOID,
		list_make2(decimal, makeConst(INT4OID, -1, InvalidOid, 4,
									  Int32GetDatum(0), false, true)));
}

static PmExpr *
compile_decimal_to_integer(PaimonCompiler *compiler, const PaimonCall *call)
{
	PaimonCall whole = *call;

	if (scale_of_arg(compiler, call, 0) != 0)
		whole.expr =
			paimon_call(call->function, exprType((Node *) call->expr),
						list_make1(rounded_to_integer(linitial(call->args))));
	return paimon_kernel_call(
		compiler, &whole,
		(PmCallSpec){PM_INTEGER_TYPE, .kernel = pm_integer_narrow,
					 .parameter = 8 * result_format(call).length});
}

bool
paimon_has_usual_ascii_cases(Oid collation)
{
	return paimon_compares_bytes(collation) &&
		   strcmp(str_tolower("I", 1, collation), "i") == 0 &&
		   strcmp(str_toupper("i", 1, collation), "I") == 0;
}

static PmExpr *
compile_case_change(PaimonCompiler *compiler, const PaimonCall *call,
					PmKernel kernel)
{
	if (!paimon_has_usual_ascii_cases(call->collation))
		return NULL;
	return paimon_kernel_call(
		compiler, call,
		(PmCallSpec){PM_BYTES_TYPE, .kernel = kernel,
					 .parameter = paimon_ctype_is_c(call->collation)});
}

static Expr *
text_call(Oid function, Oid result_type, List *args, Oid collation)
{
	return (Expr *) makeFuncExpr(function, result_type, args,
								 result_type == TEXTOID ? collation
														: InvalidOid,
								 collation, COERCE_EXPLICIT_CALL);
}

/* In UTF-8, PostgreSQL's own ILIKE is LIKE on both sides in lower case. */
static PmExpr *
compile_ilike(PaimonCompiler *compiler, const PaimonCall *call, Oid like)
{
	List	 *args = NIL;
	ListCell *cell;

	if (!paimon_compares_bytes(call->collation))
		return NULL;
	foreach(cell, call->args)
		args =
			lappend(args, text_call(F_LOWER_TEXT, TEXTOID,
									list_make1(lfirst(cell)), call->collation));
	return paimon_compile(compiler,
						  text_call(like, BOOLOID, args, call->collation));
}

PmExpr *
paimon_compile_function(PaimonCompiler *compiler, const PaimonCall *call)
{
	switch (call->function)
	{
		case F_INT4_INT2:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_INT4_BOOL:
		case F_FLOAT8_FLOAT4:
			return paimon_compile(compiler, linitial(call->args));
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
			return paimon_sure_call(
				compiler, pm_decimal_type(0), pm_relabel, 0,
				paimon_compile(compiler, linitial(call->args)), NULL);
		case F_INT2_NUMERIC:
		case F_INT4_NUMERIC:
		case F_INT8_NUMERIC:
			return compile_decimal_to_integer(compiler, call);
		case F_NUMERIC_ADD:
			return compile_decimal_operator(compiler, call, pm_decimals_add);
		case F_NUMERIC_SUB:
			return compile_decimal_operator(compiler, call,
											pm_decimals_subtract);
		case F_NUMERIC_MUL:
			return compile_decimal_operator(compiler, call,
											pm_decimals_multiply);
		case F_NUMERIC_UMINUS:
			return compile_decimal_operator(compiler, call, pm_decimals_negate);
		case F_NUMERIC_ABS:
		case F_ABS_NUMERIC:
			return compile_decimal_operator(compiler, call, pm_decimals_abs);
		case F_ROUND_NUMERIC_INT4:
		case F_NUMERIC_NUMERIC_INT4:
			return compile_rounding(compiler, call);
		case F_CEIL_NUMERIC:
		case F_CEILING_NUMERIC:
			return decimal_call(compiler, call, pm_decimals_ceiling, 0);
		case F_FLOOR_NUMERIC:
			return decimal_call(compiler, call, pm_decimals_floor, 0);
		case F_LOWER_TEXT:
			return compile_case_change(compiler, call, pm_text_lower);
		case F_UPPER_TEXT:
			return compile_case_change(compiler, call, pm_text_upper);
		case F_TEXTICLIKE:
			return compile_ilike(compiler, call, F_TEXTLIKE);
		case F_TEXTICNLIKE:
			return compile_ilike(compiler, call, F_TEXTNLIKE);
		default:
			return compile_listed(compiler, call);
	}
}

/* Dates and timestamps are of one family, but count in different units. */
static bool
count_alike(Oid a, Oid b)
{
	a = getBaseType(a);
	return a == getBaseType(b) ||
		   (a != DATEOID && a != TIMESTAMPOID && a != TIMESTAMPTZOID);
}

PmExpr *
paimon_compile_comparison(PaimonCompiler *compiler, OpExpr *expr)
{
	static const PmKernel kernels[] = {[PM_FORM_INTEGER] = pm_compare_integers,
									   [PM_FORM_FLOAT] = pm_compare_floats,
									   [PM_FORM_DECIMAL] = pm_compare_decimals,
									   [PM_FORM_BYTES] = pm_compare_bytes};
	int					  outcomes = list_length(expr->args) == 2
										 ? paimon_operator_outcomes(expr->opno, expr->inputcollid)
										 : 0;
	PmExpr				 *a;

	if (outcomes == 0 || !count_alike(exprType(linitial(expr->args)),
									  exprType(lsecond(expr->args))))
		return NULL;
	a = paimon_compile(compiler, linitial(expr->args));
	return paimon_sure_call(compiler, PM_INTEGER_TYPE, kernels[a->type.form],
							outcomes, a,
							paimon_compile(compiler, lsecond(expr->args)));
}

/* The items of an array, but for its NULLs. */
static PmExpr **
compile_items(PaimonCompiler *compiler, ArrayType *array, int *count,
			  bool *has_null)
{
	Oid			   typid = ARR_ELEMTYPE(array);
	int			   total = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	PmExpr		 **items = palloc(total * sizeof(PmExpr *));
	ArrayIterator  iterator = array_create_iterator(array, 0, NULL);
	PaimonCompiler own = *compiler;
	Const		   item = *makeNullConst(typid, -1, InvalidOid);

	*count = 0;
	*has_null = false;
	while (array_iterate(iterator, &item.constvalue, &item.constisnull))
	{
		own.compiled = NIL;
		*has_null |= item.constisnull;
		if (!item.constisnull)
			items[(*count)++] = paimon_compile(&own, (Expr *) &item);
	}
	return items;
}

PmExpr *
paimon_compile_list_test(PaimonCompiler *compiler, ScalarArrayOpExpr *expr)
{
	PmExecutor *executor = &compiler->environment->executor;
	Const	   *list = lsecond(expr->args);
	Oid			typid = exprType(linitial(expr->args));
	PmForm		form = paimon_format(typid, -1).type.form;
	PmExpr	  **items;
	PmExpr	   *test;
	int			count;
	bool		has_null;

	if (paimon_operator_outcomes(expr->opno, expr->inputcollid) !=
			(expr->useOr ? PM_EQUAL : PM_LESS | PM_GREATER) ||
		!IsA(list, Const) || list->constisnull ||
		(form != PM_FORM_INTEGER && form != PM_FORM_BYTES) ||
		!count_alike(typid, get_base_element_type(list->consttype)))
		return NULL;
	items = compile_items(compiler, DatumGetArrayTypeP(list->constvalue),
						  &count, &has_null);
	if (count == 0)
		return NULL;
	test = pm_expr_in(executor, paimon_compile(compiler, linitial(expr->args)),
					  count, items);
	if (has_null)
		test =
			pm_expr_or(executor, test, pm_expr_null(executor, PM_INTEGER_TYPE));
	return expr->useOr ? test
					   : paimon_sure_call(compiler, PM_INTEGER_TYPE,
										  pm_boolean_not, 0, test, NULL);
}
