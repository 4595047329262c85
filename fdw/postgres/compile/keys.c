/*
 * keys.c
 *		The keys by which rows are grouped, joined and sorted.
 *
 * The hash table compares bits.  So a float loses the sign of its zero, a
 * numeric its trailing zeros, and a character(n) its padding.  Any other type
 * whose equal values can differ is hashed and compared by its own functions.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "postgres/compile/calls.h"
#include "postgres/expr/comparison.h"

/* A type's own functions, called on values that are stored as bytes. */
typedef struct OwnFunctions
{
	PmEquality		equality;
	PmComparator	comparator;
	PaimonFormat	format;
	MemoryContext	context; /* emptied after each call */
	Oid				collation;
	FmgrInfo		hash;
	FmgrInfo		equal;
	SortSupportData order;
} OwnFunctions;

static uint32_t
hash_value(void *argument, PmBytes value)
{
	OwnFunctions *own = argument;
	MemoryContext caller = MemoryContextSwitchTo(own->context);
	Datum		  hash = FunctionCall1Coll(&own->hash, own->collation,
										   paimon_bytes_datum(&own->format, value));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(own->context);
	return DatumGetUInt32(hash);
}

static bool
values_are_equal(void *argument, PmBytes a, PmBytes b)
{
	OwnFunctions *own = argument;
	MemoryContext caller = MemoryContextSwitchTo(own->context);
	Datum		  equal = FunctionCall2Coll(&own->equal, own->collation,
											paimon_bytes_datum(&own->format, a),
											paimon_bytes_datum(&own->format, b));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(own->context);
	return DatumGetBool(equal);
}

static int
compare_values(void *argument, PmBytes a, PmBytes b)
{
	OwnFunctions *own = argument;
	MemoryContext caller = MemoryContextSwitchTo(own->context);
	int			  order =
		own->order.comparator(paimon_bytes_datum(&own->format, a),
							  paimon_bytes_datum(&own->format, b), &own->order);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(own->context);
	return pm_order(order, 0);
}

static OwnFunctions *
create_own_functions(Oid typid, Oid collation)
{
	OwnFunctions *own = palloc0(sizeof(OwnFunctions));

	own->equality = (PmEquality){hash_value, values_are_equal, own};
	own->comparator = (PmComparator){compare_values, own};
	own->format = paimon_format(typid, -1);
	own->context = AllocSetContextCreate(CurrentMemoryContext, "paimon_fdw key",
										 ALLOCSET_SMALL_SIZES);
	own->collation = collation;
	return own;
}

static bool
is_bytes(Oid typid)
{
	return paimon_format(typid, -1).type.form == PM_FORM_BYTES;
}

/* Is it an equality that the executor's own forms of values decide? */
static bool
is_plain_equality(Oid opno, Oid collation)
{
	Oid function = get_opcode(opno);

	return paimon_operator_outcomes(opno, collation) == PM_EQUAL ||
		   function == F_UUID_EQ || function == F_ENUM_EQ ||
		   function == F_OIDEQ;
}

bool
paimon_can_hash(Oid eqop, Oid typid, Oid collation)
{
	return is_plain_equality(eqop, collation) ||
		   (is_bytes(typid) && op_hashjoinable(eqop, typid));
}

static PmExpr *
without_trailing_zeros(PaimonCompiler *compiler, PmExpr *decimal)
{
	PmCallSpec spec = {pm_decimal_type(PM_ANY_SCALE), 1, &decimal,
					   pm_decimals_trim};

	paimon_set_fallback(compiler, &spec,
						paimon_call(F_TRIM_SCALE, NUMERICOID,
									list_make1(makeVar(OUTER_VAR, 1, NUMERICOID,
													   -1, InvalidOid, 0))));
	return pm_expr_call(&compiler->environment->executor, &spec);
}

static const PmEquality *
own_equality(Oid typid, Oid eqop, Oid collation)
{
	OwnFunctions *own = create_own_functions(typid, collation);
	RegProcedure  hash;

	if (!get_op_hash_functions(eqop, &hash, NULL))
		elog(ERROR, "could not find hash function for hash operator %u", eqop);
	fmgr_info(hash, &own->hash);
	fmgr_info(get_opcode(eqop), &own->equal);
	return &own->equality;
}

PaimonKey
paimon_compile_key(PaimonCompiler *compiler, PmExpr *value, Oid typid, Oid eqop,
				   Oid collation)
{
	PaimonKey key = {value};

	if (value->type.form == PM_FORM_FLOAT)
		key.expr = paimon_sure_call(compiler, value->type, pm_float_one_zero, 0,
									value, NULL);
	else if (value->type.scale == PM_ANY_SCALE)
		key.expr = without_trailing_zeros(compiler, value);
	else if (is_plain_equality(eqop, collation))
		key.is_faithful = true;
	else if (get_opcode(eqop) == F_BPCHAREQ && OidIsValid(collation) &&
			 get_collation_isdeterministic(collation))
		key.expr = paimon_sure_call(compiler, value->type, pm_text_trim,
									PM_TRIM_END, value, NULL);
	else
		key.hash_key.equality = own_equality(typid, eqop, collation);
	key.hash_key.type = key.expr->type;
	return key;
}

/* A date can equal only a timestamp that lies on it. */
static bool
use_dates(Expr **operands, const Oid *types)
{
	int timestamp = types[0] == DATEOID;

	if (types[!timestamp] != DATEOID)
		return false;
	operands[timestamp] =
		paimon_call(F_DATE_TIMESTAMP, DATEOID, list_make1(operands[timestamp]));
	return types[timestamp] == TIMESTAMPOID;
}

bool
paimon_join_operands(Expr *clause, Expr **operands, bool *is_exact)
{
	OpExpr *equality = (OpExpr *) clause;
	Oid		types[2];

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2)
		return false;
	operands[0] = linitial(equality->args);
	operands[1] = lsecond(equality->args);
	op_input_types(equality->opno, &types[0], &types[1]);
	*is_exact =
		types[0] == types[1] || op_hashjoinable(equality->opno, types[0]);
	if (is_plain_equality(equality->opno, equality->inputcollid))
		return *is_exact || use_dates(operands, types);
	return types[0] == types[1] && op_strict(equality->opno) &&
		   paimon_can_hash(equality->opno, exprType((Node *) operands[0]),
						   equality->inputcollid);
}

PmHashKey
paimon_compile_join_key(PaimonCompiler *compilers[2], Expr *clause,
						PmExpr *keys[2])
{
	OpExpr	 *equality = castNode(OpExpr, clause);
	int		  scales[] = {keys[0]->type.scale, keys[1]->type.scale};
	int		  scale = Min(scales[0], scales[1]) == PM_ANY_SCALE
						  ? PM_ANY_SCALE
						  : Max(scales[0], scales[1]);
	PaimonKey key;

	for (int side = 0; side < 2; side++)
	{
		key = paimon_compile_key(
			compilers[side], paimon_rescale(compilers[side], keys[side], scale),
			exprType(linitial(equality->args)), equality->opno,
			equality->inputcollid);
		keys[side] = key.expr;
	}
	return key.hash_key;
}

/* The "<" or ">" that goes with an operator, which may be an equality. */
static Oid
ordering_operator(Oid opno)
{
	if (OidIsValid(get_equality_op_for_ordering_op(opno, NULL)))
		return opno;
	return get_ordering_op_for_equality_op(opno, false);
}

bool
paimon_sorts_as_stored(Oid opno, Oid collation)
{
	return paimon_operator_outcomes(opno, collation) != 0 ||
		   is_plain_equality(opno, collation);
}

bool
paimon_can_sort(Oid opno, Oid typid, Oid collation)
{
	return paimon_sorts_as_stored(opno, collation) ||
		   (is_bytes(typid) && OidIsValid(ordering_operator(opno)));
}

PmSortKey
paimon_sort_key(int column, PmValueType type, Oid typid, Oid opno,
				Oid collation, bool nulls_first)
{
	PmSortKey	  key = {column, type,
						 paimon_operator_outcomes(opno, collation) == PM_GREATER,
						 nulls_first};
	OwnFunctions *own;

	if (paimon_sorts_as_stored(opno, collation))
		return key;
	own = create_own_functions(typid, collation);
	own->order.ssup_cxt = CurrentMemoryContext;
	own->order.ssup_collation = collation;
	PrepareSortSupportFromOrderingOp(ordering_operator(opno), &own->order);
	key.descending = own->order.ssup_reverse;
	key.comparator = &own->comparator;
	return key;
}
