/*
 * comparison.c
 *		What PostgreSQL's comparisons mean for stored values.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/pg_locale.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "postgres/expr/comparison.h"
#include "postgres/host.h"

#define MAX_DECIMAL_DIGITS 38

typedef struct Operator
{
	Oid	 opno;
	int	 outcomes;
	bool collates;
} Operator;

static bool
is_integer_type(Oid typid)
{
	return typid == INT2OID || typid == INT4OID || typid == INT8OID;
}

static bool
is_float_type(Oid typid)
{
	return typid == FLOAT4OID || typid == FLOAT8OID;
}

static bool
is_text_type(Oid typid)
{
	return typid == TEXTOID || typid == VARCHAROID;
}

Oid
paimon_type_family(Oid typid)
{
	switch (typid)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case TEXTOID:
		case BYTEAOID:
			return lookup_type_cache(typid, TYPECACHE_BTREE_OPFAMILY)
				->btree_opf;
		default:
			return InvalidOid;
	}
}

static int
family_outcomes(Oid opno, Oid family)
{
	static const int by_strategy[] = {
		[BTLessStrategyNumber] = PM_LESS,
		[BTLessEqualStrategyNumber] = PM_LESS | PM_EQUAL,
		[BTEqualStrategyNumber] = PM_EQUAL,
		[BTGreaterEqualStrategyNumber] = PM_EQUAL | PM_GREATER,
		[BTGreaterStrategyNumber] = PM_GREATER,
	};
	int strategy = get_op_opfamily_strategy(opno, family);

	if (strategy == InvalidStrategy &&
		get_op_opfamily_strategy(get_negator(opno), family) ==
			BTEqualStrategyNumber)
		return PM_LESS | PM_GREATER;
	return by_strategy[strategy];
}

static Operator
describe_operator(Oid opno)
{
	Operator result = {.opno = opno};
	Oid		 left;
	Oid		 right;
	Oid		 family;

	op_input_types(opno, &left, &right);
	family = paimon_type_family(left);
	if (!OidIsValid(family) || family != paimon_type_family(right))
		return result;

	result.outcomes = family_outcomes(opno, family);
	if (left == TEXTOID)
	{
		result.collates = result.outcomes != 0;
		if (!result.collates)
			result.outcomes = family_outcomes(opno, TEXT_PATTERN_BTREE_FAM_OID);
	}
	return result;
}

int
paimon_operator_outcomes(Oid opno, Oid collation)
{
	/* Built-in operators never change, and a row list has thousands. */
	static Operator known[61];
	Operator	   *entry = &known[opno % lengthof(known)];

	if (opno >= FirstGenbkiObjectId)
		return 0;
	if (entry->opno != opno)
		*entry = describe_operator(opno);
	if (!entry->collates)
		return entry->outcomes;
	if (!OidIsValid(collation))
		return 0;
	if (entry->outcomes == PM_EQUAL ||
		entry->outcomes == (PM_LESS | PM_GREATER))
		return get_collation_isdeterministic(collation) ? entry->outcomes : 0;
	return paimon_collation_is_c(collation) ? entry->outcomes : 0;
}

bool
paimon_order_is_stored(const PaimonColumn *column, Oid collation)
{
	if (!paimon_can_place(column, column->typid))
		return false;
	return !is_text_type(column->typid) ||
		   (OidIsValid(collation) && paimon_collation_is_c(collation));
}

bool
paimon_can_place(const PaimonColumn *column, Oid typid)
{
	if (!column->is_faithful || pm_type_is_packed(column->source.type))
		return false;
	if (is_integer_type(column->typid))
		return is_integer_type(typid) || typid == NUMERICOID;
	if (is_float_type(column->typid))
		return is_float_type(typid);
	if (is_text_type(column->typid))
		return is_text_type(typid);
	return typid == column->typid && OidIsValid(paimon_type_family(typid));
}

static PaimonPlace
number_place(PmInt128 first, PmInt128 last)
{
	return (PaimonPlace){pm_number_value(first), pm_number_value(last)};
}

static PaimonPlace
point(PmInt128 number)
{
	return number_place(number, number);
}

static PaimonPlace
place_float(double value)
{
	if (value == 0)
		return number_place(pm_double_encode(-0.0), pm_double_encode(0.0));
	return point(pm_double_encode(value));
}

/* The server keeps a numeric's digits private, so they are read as text. */
static PaimonPlace
place_numeric(Datum datum, int scale)
{
	Numeric		numeric = DatumGetNumeric(datum);
	const char *next;
	bool		negative;
	bool		fraction;
	PmInt128	magnitude = 0;
	int			digits;

	if (numeric_is_nan(numeric))
		return point(PAIMON_BEYOND);
	next = DatumGetCString(
		DirectFunctionCall1(numeric_out, NumericGetDatum(numeric)));
	negative = *next == '-';
	next += negative;
	next += strspn(next, "0");
	digits = (int) strcspn(next, ".") + scale;
	if (numeric_is_inf(numeric) || digits > MAX_DECIMAL_DIGITS)
		return point(negative ? -PAIMON_BEYOND : PAIMON_BEYOND);

	for (int i = 0; i < digits; i++)
	{
		next += *next == '.';
		magnitude = magnitude * 10 + (*next ? *next++ - '0' : 0);
	}
	fraction = next[strspn(next, ".0")] != '\0';
	if (negative)
		return number_place(-magnitude, -magnitude - fraction);
	return number_place(magnitude + fraction, magnitude);
}

static PaimonPlace
place_date(DateADT date)
{
	if (DATE_NOT_FINITE(date))
		return point(DATE_IS_NOBEGIN(date) ? -PAIMON_BEYOND : PAIMON_BEYOND);
	return point((PmInt128) date + PAIMON_EPOCH_DAYS);
}

static PaimonPlace
place_timestamp(Timestamp timestamp, const PmType *type)
{
	PmInt128 micros = (PmInt128) timestamp + PAIMON_EPOCH_MICROS;

	if (TIMESTAMP_NOT_FINITE(timestamp))
		return point(TIMESTAMP_IS_NOBEGIN(timestamp) ? -PAIMON_BEYOND
													 : PAIMON_BEYOND);
	if (paimon_holds_nanoseconds(type))
		return number_place(micros * 1000, micros * 1000 + 999);
	return point(micros);
}

static PaimonPlace
place_bytes(Datum datum)
{
	struct varlena *bytes = PG_DETOAST_DATUM_PACKED(datum);
	PmValue			value =
		pm_bytes_value(pm_bytes(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)));

	return (PaimonPlace){value, value};
}

PaimonPlace
paimon_place(const PaimonColumn *column, Oid typid, Datum datum)
{
	const PmType *type = column->source.type;

	Assert(paimon_can_place(column, typid));
	switch (typid)
	{
		case BOOLOID:
			return point(DatumGetBool(datum));
		case INT2OID:
			return point(DatumGetInt16(datum));
		case INT4OID:
			return point(DatumGetInt32(datum));
		case INT8OID:
		case TIMEOID:
			return point(DatumGetInt64(datum));
		case FLOAT4OID:
			return place_float(DatumGetFloat4(datum));
		case FLOAT8OID:
			return place_float(DatumGetFloat8(datum));
		case NUMERICOID:
			return place_numeric(datum, pm_type_scale(type));
		case DATEOID:
			return place_date(DatumGetDateADT(datum));
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return place_timestamp(DatumGetTimestamp(datum), type);
		default:
			return place_bytes(datum);
	}
}

bool
paimon_storage_holds(const PaimonColumn *column, const PmValue *value)
{
	return pm_type_storage(column->source.type) != PM_STORAGE_INT64 ||
		   value->number == (int64) value->number;
}

bool
paimon_places_are_points(const PaimonColumn *column)
{
	return !pm_type_is_float(column->source.type) &&
		   !paimon_holds_nanoseconds(column->source.type);
}

bool
paimon_stored_key(const PaimonColumn *column, Oid typid, Datum datum,
				  PmValue *key)
{
	PaimonPlace place = paimon_place(column, typid, datum);

	Assert(paimon_places_are_points(column));
	*key = place.first;
	return pm_type_storage(column->source.type) == PM_STORAGE_BYTES ||
		   (place.first.number == place.last.number &&
			paimon_storage_holds(column, key));
}

bool
paimon_columns_are_comparable(const PaimonColumn *a, const PaimonColumn *b)
{
	const PmType *left = a->source.type;
	const PmType *right = b->source.type;

	return paimon_can_place(a, b->typid) && paimon_can_place(b, a->typid) &&
		   pm_type_storage(left) == pm_type_storage(right) &&
		   !paimon_holds_nanoseconds(left) &&
		   (left->kind != PM_DECIMAL || left->scale == right->scale);
}

static bool
cast_keeps_values(Oid function)
{
	switch (function)
	{
		case F_INT4_INT2:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_FLOAT8_FLOAT4:
			return true;
		default:
			return false;
	}
}

Var *
paimon_bare_column(Expr *expr, Index varno)
{
	Var *var;

	for (;;)
	{
		if (IsA(expr, RelabelType))
			expr = ((RelabelType *) expr)->arg;
		else if (IsA(expr, FuncExpr) &&
				 cast_keeps_values(((FuncExpr *) expr)->funcid))
			expr = linitial(((FuncExpr *) expr)->args);
		else
			break;
	}
	if (!IsA(expr, Var))
		return NULL;
	var = (Var *) expr;
	return var->varno == (int) varno && var->varattno > 0 ? var : NULL;
}

bool
paimon_is_integer(Oid typid)
{
	return typid == INT2OID || typid == INT4OID || typid == INT8OID;
}

bool
paimon_integer_constant(const Node *node, int64 *number)
{
	const Const *constant = (const Const *) node;

	if (node == NULL || !IsA(node, Const) || constant->constisnull ||
		!paimon_is_integer(constant->consttype))
		return false;
	*number =
		constant->consttype == INT2OID	 ? DatumGetInt16(constant->constvalue)
		: constant->consttype == INT4OID ? DatumGetInt32(constant->constvalue)
										 : DatumGetInt64(constant->constvalue);
	return true;
}
