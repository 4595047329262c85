/*
 * keyed_function.c
 *		Conditions such as lower(email) = $1, which an index can answer.
 *
 * An index of the function is shared by all sessions, so the function must mean
 * the same to each: it is made of built-in, immutable functions and constants.
 * Its identity covers the database, for the collations, and the server's start,
 * since their library may have been upgraded.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "postgres/expr/keyed_function.h"

typedef struct KeyedFunction
{
	PmKeyedFunction		base;
	PaimonEvaluator	   *evaluator;
	const PaimonColumn *column;
	PaimonTest		   *test;
} KeyedFunction;

static PmBytes
text_bytes(Datum datum)
{
	text *string = DatumGetTextPP(datum);

	return pm_bytes(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static bool
identify_constant(const Const *constant, PmCacheKey *key)
{
	if (constant->constisnull)
		return false;
	if (constant->constbyval)
		*key = pm_key_numbered(*key, constant->consttype, constant->constvalue);
	else if (constant->consttype == TEXTOID)
		*key = pm_key_named(*key, text_bytes(constant->constvalue));
	return constant->constbyval || constant->consttype == TEXTOID;
}

/* Adds an expression to the key.  False if it may differ between sessions. */
static bool
identify(Node *node, PmCacheKey *key)
{
	FuncExpr *call;
	ListCell *cell;

	*key = pm_key_numbered(*key, nodeTag(node), exprType(node));
	if (IsA(node, Var))
	{
		*key = pm_key_numbered(*key, exprTypmod(node), 0);
		return true;
	}
	if (IsA(node, Const))
		return identify_constant((Const *) node, key);
	if (IsA(node, RelabelType))
		return identify((Node *) ((RelabelType *) node)->arg, key);
	if (!IsA(node, FuncExpr))
		return false;

	call = (FuncExpr *) node;
	if (call->funcid >= FirstGenbkiObjectId ||
		func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE)
		return false;
	*key = pm_key_numbered(*key, call->funcid, call->inputcollid);
	foreach(cell, call->args)
		if (!identify(lfirst(cell), key))
			return false;
	return true;
}

/* An index also covers deleted rows, whose values no query has to convert. */
static bool
is_readable(const PaimonColumn *column, PmBytes bytes)
{
	const char *string = (const char *) bytes.data;
	int			length = (int) bytes.length;

	return pg_verify_mbstr(PG_UTF8, string, length, true) &&
		   (column->typmod < 0 ||
			pg_mbstrlen_with_len(string, length) <= column->typmod - VARHDRSZ);
}

static bool
apply(const PmKeyedFunction *base, const PmValue *value, PmValue *image)
{
	const KeyedFunction *function = (const KeyedFunction *) base;
	Datum				 result;
	bool				 isnull;

	if (!is_readable(function->column, value->bytes))
		return false;
	paimon_evaluator_reset(function->evaluator);
	paimon_evaluator_set(function->evaluator, function->test->attnum, value,
						 NULL);
	result =
		paimon_evaluate(function->evaluator, &function->test->operand, &isnull);
	*image = isnull ? PM_NULL : pm_bytes_value(text_bytes(result));
	return true;
}

/* The two sides of a test for equal bytes, or NIL. */
static List *
sides_of_equality(const Expr *clause)
{
	const OpExpr			*single = (const OpExpr *) clause;
	const ScalarArrayOpExpr *list = (const ScalarArrayOpExpr *) clause;

	if (IsA(clause, OpExpr) && get_opcode(single->opno) == F_TEXTEQ &&
		OidIsValid(single->inputcollid) &&
		get_collation_isdeterministic(single->inputcollid))
		return contain_var_clause(linitial(single->args))
				   ? single->args
				   : list_make2(lsecond(single->args), linitial(single->args));
	if (IsA(clause, ScalarArrayOpExpr) && list->useOr &&
		get_opcode(list->opno) == F_TEXTEQ && OidIsValid(list->inputcollid) &&
		get_collation_isdeterministic(list->inputcollid))
		return list->args;
	return NIL;
}

static void
set_keys(PmArena *arena, KeyedFunction *function)
{
	bool	  isnull;
	Datum	  value = paimon_evaluate_constant(function->evaluator,
											   &function->test->value, &isnull);
	Datum	 *items = &value;
	bool	 *nulls = &isnull;
	int		  count = 1;
	PmBuilder keys;

	if (!isnull && IsA(function->test->clause.expr, ScalarArrayOpExpr))
		deconstruct_array(DatumGetArrayTypeP(value),
						  ARR_ELEMTYPE(DatumGetArrayTypeP(value)), -1, false,
						  TYPALIGN_INT, &items, &nulls, &count);
	pm_builder_init(&keys, arena, PM_STORAGE_BYTES);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			pm_builder_add(&keys, &(PmValue){.bytes = text_bytes(items[i])});
	function->base.keys = pm_builder_vector(&keys);
	function->base.count = keys.count;
}

const PmKeyedFunction *
paimon_keyed_function(PmArena *arena, PaimonEvaluator *evaluator,
					  PaimonTest *test)
{
	const PaimonColumn *column =
		paimon_binding_column(evaluator->binding, test->attnum);
	List		  *sides = sides_of_equality(test->clause.expr);
	PmCacheKey	   identity = {MyDatabaseId, (uint64) PgStartTime};
	KeyedFunction *function;

	if (sides == NIL || test->negated || test->null_passes ||
		!column->is_faithful ||
		(column->typid != TEXTOID && column->typid != VARCHAROID) ||
		GetDatabaseEncoding() != PG_UTF8 ||
		contain_var_clause(lsecond(sides)) ||
		!identify(linitial(sides), &identity))
		return NULL;
	test->operand.expr = linitial(sides);
	test->value.expr = lsecond(sides);

	function = pm_new(arena, KeyedFunction);
	*function = (KeyedFunction){{{identity.low, identity.high}, .apply = apply},
								evaluator,
								column,
								test};
	set_keys(arena, function);
	return &function->base;
}
