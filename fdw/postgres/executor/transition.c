/*
 * transition.c
 *		Aggregates that PostgreSQL's own functions compute, and their states.
 *
 * Those functions ask their caller for the memory context of their states, and
 * expect an AggState.  They get one that has nothing else.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "postgres/executor/transition.h"

typedef struct State
{
	Datum value;
	bool  is_null;
	bool  is_set; /* else it is the initial value, or awaits the first row */
} State;

typedef struct Transition
{
	PmHostAggregate host;
	AggState	   *caller;
	int				nargs;
	PaimonFormat   *formats;
	NullableDatum	initial;
	int16			state_length;
	bool			state_by_value;

	FmgrInfo		 step;
	FunctionCallInfo step_call;
	FmgrInfo		 finish;
	FunctionCallInfo finish_call; /* NULL if the state is the result */
	PaimonCollector	 results;
} Transition;

static HeapTuple
catalog_row(int cache, Oid function)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function);
	return tuple;
}

static void
check_function(Oid function, Oid role, ObjectType kind)
{
	AclResult result;

	if (!OidIsValid(function))
		return;
	result = paimon_function_aclcheck(function, role, ACL_EXECUTE);
	if (result != ACLCHECK_OK)
		aclcheck_error(result, kind, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

void
paimon_check_aggregate(const Aggref *aggref)
{
	HeapTuple		  procedure = catalog_row(PROCOID, aggref->aggfnoid);
	HeapTuple		  tuple = catalog_row(AGGFNOID, aggref->aggfnoid);
	Form_pg_aggregate aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);
	Oid				  owner = ((Form_pg_proc) GETSTRUCT(procedure))->proowner;

	check_function(aggref->aggfnoid, GetUserId(), OBJECT_AGGREGATE);
	check_function(aggregate->aggtransfn, owner, OBJECT_FUNCTION);
	check_function(DO_AGGSPLIT_SKIPFINAL(aggref->aggsplit)
					   ? aggregate->aggserialfn
					   : aggregate->aggfinalfn,
				   owner, OBJECT_FUNCTION);
	ReleaseSysCache(tuple);
	ReleaseSysCache(procedure);
}

static MemoryContext
state_context(const Transition *transition)
{
	return transition->caller->curaggcontext->ecxt_per_tuple_memory;
}

static Datum
copy_to_states(const Transition *transition, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(state_context(transition));

	value =
		datumCopy(value, transition->state_by_value, transition->state_length);
	MemoryContextSwitchTo(caller);
	return value;
}

static void
set_initial_value(const Transition *transition, State *state)
{
	state->is_null = transition->initial.isnull;
	state->is_set = !state->is_null;
	if (!state->is_null)
		state->value = copy_to_states(transition, transition->initial.value);
}

/* A function may return its state, changed in place, or a new value. */
static void
replace_state(const Transition *transition, State *state, Datum value,
			  bool is_null)
{
	int16 length = transition->state_length;

	if (!transition->state_by_value && (is_null || value != state->value))
	{
		if (!is_null &&
			!(DatumIsReadWriteExpandedObject(value, false, length) &&
			  MemoryContextGetParent(DatumGetEOHP(value)->eoh_context) ==
				  state_context(transition)))
			value = copy_to_states(transition, value);
		if (DatumIsReadWriteExpandedObject(state->value, state->is_null,
										   length))
			DeleteExpandedObject(state->value);
		else if (!state->is_null)
			pfree(DatumGetPointer(state->value));
	}
	*state = (State){is_null ? (Datum) 0 : value, is_null, true};
}

static void
advance(Transition *transition, State *state, const PmVector *args, int row)
{
	FunctionCallInfo call = transition->step_call;
	bool			 is_strict = transition->step.fn_strict;
	Datum			 result;

	for (int i = 0; i < transition->nargs; i++)
	{
		call->args[i + 1].isnull = pm_vector_is_null(&args[i], row);
		if (call->args[i + 1].isnull && is_strict)
			return;
		call->args[i + 1].value =
			call->args[i + 1].isnull
				? (Datum) 0
				: paimon_row_datum(&transition->formats[i], &args[i], row);
	}
	if (!state->is_set)
		set_initial_value(transition, state);
	if (is_strict && !state->is_set)
		*state = (State){copy_to_states(transition, call->args[1].value), false,
						 true};
	else if (!is_strict || !state->is_null)
	{
		call->args[0] = (NullableDatum){state->value, state->is_null};
		call->isnull = false;
		result = FunctionCallInvoke(call);
		replace_state(transition, state, result, call->isnull);
	}
}

static void
update_states(void *argument, void *states, const uint32_t *ids,
			  const PmVector *args, int count)
{
	Transition	 *transition = argument;
	ExprContext	 *scratch = transition->caller->tmpcontext;
	MemoryContext caller =
		MemoryContextSwitchTo(scratch->ecxt_per_tuple_memory);

	for (int row = 0; row < count; row++)
	{
		CHECK_FOR_INTERRUPTS();
		advance(transition, (State *) states + ids[row], args, row);
		ResetExprContext(scratch);
	}
	MemoryContextSwitchTo(caller);
}

static NullableDatum
result_of(Transition *transition, State *state)
{
	FunctionCallInfo call = transition->finish_call;
	Datum			 result;

	if (!state->is_set)
		set_initial_value(transition, state);
	if (call == NULL)
		return (NullableDatum){state->value, state->is_null};
	if (transition->finish.fn_strict && (state->is_null || call->nargs > 1))
		return (NullableDatum){.isnull = true};
	call->args[0] =
		(NullableDatum){MakeExpandedObjectReadOnly(state->value, state->is_null,
												   transition->state_length),
						state->is_null};
	for (int i = 1; i < call->nargs; i++)
		call->args[i] = (NullableDatum){.isnull = true};
	call->isnull = false;
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

static PmVector
finish_states(void *argument, void *states, int count)
{
	Transition	 *transition = argument;
	ExprContext	 *scratch = transition->caller->tmpcontext;
	MemoryContext caller =
		MemoryContextSwitchTo(scratch->ecxt_per_tuple_memory);

	paimon_collector_reset(&transition->results);
	for (int i = 0; i < count; i++)
	{
		NullableDatum result = result_of(transition, (State *) states + i);

		CHECK_FOR_INTERRUPTS();
		paimon_collect(&transition->results, result.value, result.isnull);
		ResetExprContext(scratch);
	}
	MemoryContextSwitchTo(caller);
	return paimon_collected(&transition->results);
}

static size_t
size_of_states(void *argument)
{
	return MemoryContextMemAllocated(state_context(argument), true);
}

static void
free_states(void *argument)
{
	ReScanExprContext(((Transition *) argument)->caller->curaggcontext);
}

static FunctionCallInfo
prepare_call(Transition *transition, FmgrInfo *info, Expr *expr, Oid collation)
{
	int				 nargs = list_length(castNode(FuncExpr, expr)->args);
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(nargs));

	fmgr_info(((FuncExpr *) expr)->funcid, info);
	fmgr_info_set_expr((Node *) expr, info);
	InitFunctionCallInfoData(*call, info, nargs, collation,
							 (Node *) transition->caller, NULL);
	return call;
}

static void
prepare_functions(Transition *transition, Aggref *aggref,
				  Form_pg_aggregate aggregate)
{
	Oid	  types[FUNC_MAX_ARGS];
	int	  nargs = get_aggregate_argtypes(aggref, types);
	Expr *expr = NULL;

	build_aggregate_transfn_expr(
		types, nargs, 0, aggref->aggvariadic, aggref->aggtranstype,
		aggref->inputcollid, aggregate->aggtransfn, InvalidOid, &expr, NULL);
	transition->step_call =
		prepare_call(transition, &transition->step, expr, aggref->inputcollid);

	expr = NULL;
	if (DO_AGGSPLIT_SERIALIZE(aggref->aggsplit) &&
		aggref->aggtranstype == INTERNALOID)
		build_aggregate_serialfn_expr(aggregate->aggserialfn, &expr);
	else if (!DO_AGGSPLIT_SKIPFINAL(aggref->aggsplit) &&
			 OidIsValid(aggregate->aggfinalfn))
		build_aggregate_finalfn_expr(
			types, aggregate->aggfinalextra ? nargs + 1 : 1,
			aggref->aggtranstype, aggref->aggtype, aggref->inputcollid,
			aggregate->aggfinalfn, &expr);
	if (expr != NULL)
		transition->finish_call = prepare_call(transition, &transition->finish,
											   expr, aggref->inputcollid);
}

static NullableDatum
initial_value(HeapTuple aggregate, Oid state_type)
{
	NullableDatum initial;
	Oid			  input;
	Oid			  parameter;

	initial.value = SysCacheGetAttr(
		AGGFNOID, aggregate, Anum_pg_aggregate_agginitval, &initial.isnull);
	if (initial.isnull)
		return initial;
	getTypeInputInfo(state_type, &input, &parameter);
	initial.value = OidInputFunctionCall(
		input, TextDatumGetCString(initial.value), parameter, -1);
	return initial;
}

static AggState *
create_caller(EState *estate, Aggref *aggref)
{
	AggState *caller = makeNode(AggState);

	caller->ss.ps.state = estate;
	caller->curaggcontext = CreateWorkExprContext(estate);
	caller->tmpcontext = CreateExprContext(estate);
	caller->curpertrans = palloc0(sizeof(AggStatePerTransData));
	caller->curpertrans->aggref = aggref;
	return caller;
}

const PmHostAggregate *
paimon_host_aggregate(EState *estate, Aggref *aggref,
					  const PmValueType *arg_types, PmValueType *result_type)
{
	Transition	*transition = palloc0(sizeof(Transition));
	HeapTuple	 tuple = catalog_row(AGGFNOID, aggref->aggfnoid);
	PaimonFormat result = paimon_format(aggref->aggtype, -1);

	transition->host =
		(PmHostAggregate){sizeof(State), transition,	 update_states,
						  finish_states, size_of_states, free_states};
	transition->caller = create_caller(estate, aggref);
	transition->nargs = list_length(aggref->aggargtypes);
	transition->formats = palloc(transition->nargs * sizeof(PaimonFormat));
	for (int i = 0; i < transition->nargs; i++)
		transition->formats[i] = paimon_format_as(
			list_nth_oid(aggref->aggargtypes, i), arg_types[i]);
	get_typlenbyval(aggref->aggtranstype, &transition->state_length,
					&transition->state_by_value);
	transition->initial = initial_value(tuple, aggref->aggtranstype);
	prepare_functions(transition, aggref, (Form_pg_aggregate) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);

	paimon_collector_init(&transition->results,
						  (PmArena *) CurrentMemoryContext, result);
	*result_type = result.type;
	return &transition->host;
}

/* The state as int8_avg_serialize or numeric_avg_serialize would write it. */
static Datum
serialized_sum(Datum sum, int64 count, bool is_numeric)
{
	bytea *sent = DatumGetByteaPP(DirectFunctionCall1(numeric_send, sum));
	StringInfoData in = {.data = VARDATA_ANY(sent),
						 .len = (int) VARSIZE_ANY_EXHDR(sent)};
	bool		   is_nan = numeric_is_nan(DatumGetNumeric(sum));
	bool		   is_infinite = numeric_is_inf(DatumGetNumeric(sum));
	bool		   is_negative =
		is_infinite &&
		DatumGetFloat8(DirectFunctionCall1(numeric_float8, sum)) < 0;
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendint64(&out, count);

	/* The number of digits, the weight, the sign and the scale, only wider. */
	for (int i = 0; i < 4; i++)
	{
		int word = (int) pq_getmsgint(&in, 2);

		pq_sendint32(&out, is_nan || is_infinite ? 0
						   : i == 1				 ? (int16) word
												 : word);
	}
	pq_sendbytes(&out, in.data + in.cursor, in.len - in.cursor);
	if (is_numeric)
	{
		/* The highest scale and its count, and the counts of special values. */
		pq_sendint32(&out, paimon_numeric_scale(sum));
		pq_sendint64(&out, count);
		pq_sendint64(&out, is_nan);
		pq_sendint64(&out, is_infinite && !is_negative);
		pq_sendint64(&out, is_negative);
	}
	return PointerGetDatum(pq_endtypsend(&out));
}

/* The same, where int8_avg_serialize writes the sum as two halves. */
static Datum
serialized_int128_sum(Datum sum, int64 count)
{
	char  *text = DatumGetCString(DirectFunctionCall1(numeric_out, sum));
	int	   sign = text[0] == '-' ? -1 : 1;
	int128 value = 0;
	StringInfoData out;

	for (char *digit = text + (sign < 0); *digit != '\0'; digit++)
		value = value * 10 + sign * (*digit - '0');
	pq_begintypsend(&out);
	pq_sendint64(&out, count);
	pq_sendint64(&out, (uint64) (value >> 64));
	pq_sendint64(&out, (uint64) value);
	return PointerGetDatum(pq_endtypsend(&out));
}

static Datum
numeric_state(PG_FUNCTION_ARGS)
{
	return serialized_sum(PG_GETARG_DATUM(0), PG_GETARG_INT64(1), true);
}

static Datum
bigint_state(PG_FUNCTION_ARGS)
{
	if (PAIMON_SENDS_INT128_SUMS)
		return serialized_int128_sum(PG_GETARG_DATUM(0), PG_GETARG_INT64(1));
	return serialized_sum(PG_GETARG_DATUM(0), PG_GETARG_INT64(1), false);
}

static Datum
integer_state(PG_FUNCTION_ARGS)
{
	Datum items[] = {PG_GETARG_DATUM(1),
					 DirectFunctionCall1(numeric_int8, PG_GETARG_DATUM(0))};

	PG_RETURN_POINTER(construct_array(items, 2, INT8OID, sizeof(int64), true,
									  TYPALIGN_DOUBLE));
}

/* As a partial state, NULL is skipped by every combining function. */
PmExpr *
paimon_partial_sum(PaimonCompiler *compiler, const Aggref *aggref, PmExpr *sum,
				   PmExpr *count)
{
	Oid		   typid = getBaseType(linitial_oid(aggref->aggargtypes));
	PmCallSpec spec = {PM_BYTES_TYPE, 2, (PmExpr *[]){sum, count}};

	return paimon_direct_call(compiler, &spec,
							  typid == NUMERICOID ? numeric_state
							  : typid == INT8OID  ? bigint_state
												  : integer_state,
							  aggref->aggtype, (Oid[]){NUMERICOID, INT8OID});
}

/* The extra digits are enough for the second rounding to be exact. */
static Datum
root_of_variance(PG_FUNCTION_ARGS)
{
	Datum variance = PG_GETARG_DATUM(0);
	int	  scale = paimon_numeric_scale(variance);
	int	  digits = (int) strlen(
		  DatumGetCString(DirectFunctionCall1(numeric_out, variance)));

	variance = DirectFunctionCall2(numeric_round, variance,
								   Int32GetDatum(scale + digits + 2));
	return DirectFunctionCall2(numeric_round,
							   DirectFunctionCall1(numeric_sqrt, variance),
							   Int32GetDatum(scale));
}

PmExpr *
paimon_deviation(PaimonCompiler *compiler, PmExpr *variance)
{
	PmCallSpec spec = {pm_decimal_type(PM_ANY_SCALE), 1, &variance,
					   pm_decimals_sqrt};

	return paimon_direct_call(compiler, &spec, root_of_variance, NUMERICOID,
							  (Oid[]){NUMERICOID});
}
