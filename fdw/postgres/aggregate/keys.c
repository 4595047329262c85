/*
 * keys.c
 *		Translates what rows are grouped by, or counted as distinct by.
 *
 * The scan layer compares bits, so a key must be of a type whose equal values
 * have equal bits.  It may be a column, arithmetic, or any other expression on
 * one column.  PostgreSQL itself evaluates the last kind, but only once for
 * each dictionary entry, small number or day.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "postgres/aggregate/query.h"
#include "postgres/host.h"
#include "postgres/expr/monotone.h"

/* An expression on one column, as a function from its values to a key's. */
typedef struct PaimonKeyMap
{
	const PaimonColumn *column;
	Var				   *var;
	Expr			   *expr;
	Oid					typid;
	MemoryContext		context;
	ExprState		   *state; /* NULL until it first runs */
	ExprContext		   *econtext;
} PaimonKeyMap;

/* What an expression uses. */
typedef struct Uses
{
	Var *var;
	int	 step; /* the finest that it tells apart, in seconds; 0 if finer */
} Uses;

static bool
is_text(Oid typid)
{
	return typid == TEXTOID || typid == VARCHAROID || typid == BPCHAROID ||
		   typid == BYTEAOID;
}

/* Numerics are missing, whose scale may differ, and floats, with two zeros. */
static bool
equality_is_bitwise(Oid typid)
{
	return is_text(typid) || typid == BOOLOID || typid == INT2OID ||
		   typid == INT4OID || typid == INT8OID || typid == DATEOID ||
		   typid == TIMEOID || typid == TIMESTAMPOID || typid == TIMESTAMPTZOID;
}

static int
step_of_unit(const char *name)
{
	char *lower = downcase_truncate_identifier(name, (int) strlen(name), false);
	int	  unit;
	int	  kind = DecodeUnits(0, lower, &unit);

	if (kind == UNKNOWN_FIELD)
		kind = DecodeSpecial(0, lower, &unit);
	switch (kind == UNITS ? unit : -1)
	{
		case DTK_MINUTE:
			return SECS_PER_MINUTE;
		case DTK_HOUR:
			return SECS_PER_HOUR;
		case DTK_DAY:
		case DTK_DOW:
		case DTK_ISODOW:
		case DTK_DOY:
		case DTK_WEEK:
		case DTK_MONTH:
		case DTK_QUARTER:
		case DTK_YEAR:
		case DTK_ISOYEAR:
		case DTK_DECADE:
		case DTK_CENTURY:
		case DTK_MILLENNIUM:
			return SECS_PER_DAY;
		default:
			return 0;
	}
}

static bool
is_extraction(Oid funcid)
{
	return funcid == F_EXTRACT_TEXT_TIMESTAMP ||
		   funcid == F_EXTRACT_TEXT_TIMESTAMPTZ ||
		   funcid == F_EXTRACT_TEXT_DATE || funcid == F_EXTRACT_TEXT_TIME ||
		   funcid == F_DATE_PART_TEXT_TIMESTAMP ||
		   funcid == F_DATE_PART_TEXT_TIMESTAMPTZ ||
		   funcid == F_DATE_PART_TEXT_TIME;
}

/* The step within which a call is constant, and the time that it is given. */
static int
step_of_call(const FuncExpr *call, Node **time)
{
	Oid funcid = call->funcid;

	if (is_extraction(funcid) || funcid == F_DATE_TRUNC_TEXT_TIMESTAMP ||
		funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ)
	{
		const char *unit = paimon_constant_argument(call, 0);

		*time = lsecond(call->args);
		return unit ? step_of_unit(unit) : 0;
	}
	if (funcid == F_TO_CHAR_TIMESTAMP_TEXT ||
		funcid == F_TO_CHAR_TIMESTAMPTZ_TEXT)
	{
		const char *format = paimon_constant_argument(call, 1);

		/* Of the patterns that these letters spell, only MI is within a day. */
		*time = linitial(call->args);
		return format != NULL &&
					   strspn(format, "YMDQWI-/. ") == strlen(format) &&
					   strstr(format, "MI") == NULL
				   ? SECS_PER_DAY
				   : 0;
	}
	if (funcid != F_DATE_TIMESTAMP && funcid != F_DATE_TIMESTAMPTZ)
		return 0;
	*time = linitial(call->args);
	return SECS_PER_DAY;
}

static bool
gives_whole_numbers(const Expr *expr)
{
	Node *time;

	return IsA(expr, FuncExpr) &&
		   is_extraction(((const FuncExpr *) expr)->funcid) &&
		   step_of_call((const FuncExpr *) expr, &time) > 0;
}

/* Returns true at anything but one column and what is constant for a scan. */
static bool
uses_more(Node *node, void *argument)
{
	Uses *uses = argument;
	Node *time = NULL;
	int	  step;

	if (node == NULL)
		return false;
	step = IsA(node, FuncExpr) ? step_of_call((FuncExpr *) node, &time) : 0;
	if (step > 0 && IsA(time, Var))
		node = time;
	if (IsA(node, Var))
	{
		bool is_other = uses->var != NULL &&
						uses->var->varattno != ((Var *) node)->varattno;

		uses->var = (Var *) node;
		uses->step = Min(uses->step, step);
		return is_other;
	}
	return IsA(node, Param) || IsA(node, SubPlan) ||
		   IsA(node, AlternativeSubPlan) || IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, uses_more, uses);
}

static Node *
read_from_slot(Node *node, void *argument)
{
	if (node != NULL && IsA(node, Var))
	{
		Var *var = copyObjectImpl(node);

		var->varattno = 1;
		return (Node *) var;
	}
	return expression_tree_mutator(node, read_from_slot, argument);
}

static void
prepare_map(PaimonKeyMap *map)
{
	MemoryContext caller = MemoryContextSwitchTo(map->context);
	Node		 *expr = read_from_slot((Node *) map->expr, NULL);
	TupleDesc	  descriptor = ExecTypeFromExprList(list_make1(map->var));

	fix_opfuncids(expr);
	map->state = ExecInitExpr((Expr *) expr, NULL);
	map->econtext = CreateStandaloneExprContext();
	map->econtext->ecxt_scantuple =
		ExecStoreAllNullTuple(MakeTupleTableSlot(descriptor, &TTSOpsVirtual));
	MemoryContextSwitchTo(caller);
}

/* Allocates in the current memory context, which lasts for the batch. */
static PmValue
apply_map(void *argument, const PmValue *value)
{
	PaimonKeyMap   *map = argument;
	TupleTableSlot *slot;
	Datum			datum;
	bool			is_null;

	if (map->state == NULL)
		prepare_map(map);
	slot = map->econtext->ecxt_scantuple;
	slot->tts_isnull[0] = value->is_null;
	slot->tts_values[0] =
		value->is_null ? (Datum) 0 : paimon_datum(map->column, value, NULL);
	datum = ExecEvalExpr(map->state, map->econtext, &is_null);
	if (is_null)
		return PM_NULL;
	if (is_text(map->typid))
	{
		const text *string = DatumGetTextPP(datum);

		return pm_bytes_value(
			pm_bytes(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)));
	}
	if (map->typid == NUMERICOID)
		datum = DirectFunctionCall1(numeric_int8, datum);
	return pm_number_value(DatumGetInt64(datum));
}

Datum
paimon_mapped_datum(const PaimonKeyMap *map, const PmValue *value)
{
	if (is_text(map->typid))
		return PointerGetDatum(cstring_to_text_with_len(
			(const char *) value->bytes.data, (int) value->bytes.length));
	if (map->typid == NUMERICOID)
		return paimon_numeric(value->number, 0);
	return Int64GetDatum((int64) value->number);
}

static int32_t
session_offset(int64_t unix_seconds)
{
	return paimon_zone_offset(session_timezone, unix_seconds);
}

static bool
translate_map(PaimonQuery *query, Expr *expr, Oid typid, PmGroupKey *key,
			  PaimonResult *result)
{
	PaimonKeyMap *map = palloc0(sizeof(PaimonKeyMap));
	Uses		  uses = {.step = SECS_PER_DAY};
	const PmType *type;

	if (!equality_is_bitwise(typid) && !gives_whole_numbers(expr))
		return paimon_refuse(query, psprintf("equal keys of type %s can differ",
											 format_type_be(typid)));
	if (uses_more((Node *) expr, &uses) || uses.var == NULL ||
		(key->value = paimon_translate_column(query, (Expr *) uses.var,
											  &map->column)) == NULL)
		return paimon_refuse(
			query,
			"a key is neither arithmetic nor an expression on one column");

	type = map->column->source.type;
	result->step = uses.step;
	if (uses.step > 0 && map->column->is_faithful && type->kind != PM_DATE)
		key->code = pm_expr_step(
			paimon_arena(CurrentMemoryContext), key->value, uses.step,
			type->kind == PM_TIMESTAMP_LTZ ? session_offset : NULL);
	else if (type->kind != PM_DATE)
		query->row_calls = lappend(query->row_calls, expr);

	map->var = uses.var;
	map->expr = expr;
	map->typid = typid;
	map->context = CurrentMemoryContext;
	key->storage = is_text(typid) ? PM_STORAGE_BYTES : PM_STORAGE_INT64;
	key->map = apply_map;
	key->argument = result->map = map;
	return true;
}

/* Tries the scan layer's own arithmetic, leaving no trace if that fails. */
static PmExpr *
try_arithmetic(PaimonQuery *query, Expr *expr, Oid typid)
{
	PaimonQuery trial = *query;
	PmExpr	   *value;

	if (typid != NUMERICOID && !equality_is_bitwise(typid))
		return NULL;
	trial.known = list_copy(query->known);
	trial.conditions = list_copy(query->conditions);
	value = paimon_translate_value(&trial, expr);
	if (value == NULL || value->bits > 127 || value->shown != value->scale)
		return NULL;
	*query = trial;
	return value;
}

static bool
column_is_key(const PaimonColumn *column, Oid typid)
{
	return column->is_faithful &&
		   !paimon_holds_nanoseconds(column->source.type) &&
		   (equality_is_bitwise(typid) || typid == NUMERICOID);
}

bool
paimon_translate_key(PaimonQuery *query, Expr *expr, Oid collation,
					 PmGroupKey *key, PaimonResult *result)
{
	Oid typid = getBaseType(exprType((Node *) expr));

	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		return paimon_refuse(query, "a key has a nondeterministic collation");

	/* Trailing blanks mean nothing in a char(n), so all must be padded alike.
	 */
	if (typid == BPCHAROID &&
		!(IsA(expr, Var) && ((Var *) expr)->vartypmod >= VARHDRSZ))
		return paimon_refuse(query, "equal keys of type character can differ");

	key->value = paimon_translate_column(query, expr, &result->column);
	if (key->value == NULL || !column_is_key(result->column, typid))
	{
		if ((key->value = try_arithmetic(query, expr, typid)) == NULL)
			return translate_map(query, expr, typid, key, result);
		result->column = paimon_value_column(typid, key->value);
	}
	key->storage = pm_expr_storage(key->value);
	return true;
}
