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
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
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

	FmgrInfo		 decode;
	FunctionCallInfo decode_call; /* NULL unless it takes serialized states */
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
	check_function(aggregate->aggfinalfn, owner, OBJECT_FUNCTION);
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

/* A serialized state is never NULL unless the state is. */
static void
deserialize(Transition *transition, NullableDatum *state)
{
	FunctionCallInfo call = transition->decode_call;

	if (call == NULL || state->isnull)
		return;
	call->args[0] = *state;
	call->isnull = false;
	state->value = FunctionCallInvoke(call);
	state->isnull = call->isnull;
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
	deserialize(transition, &call->args[1]);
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
prepare_step(Transition *transition, Aggref *aggref,
			 Form_pg_aggregate aggregate, AggSplit split)
{
	Oid	  types[FUNC_MAX_ARGS] = {aggref->aggtranstype};
	bool  combines = DO_AGGSPLIT_COMBINE(split);
	int	  nargs = combines ? 1 : get_aggregate_argtypes(aggref, types);
	Expr *expr = NULL;

	build_aggregate_transfn_expr(types, nargs, 0, aggref->aggvariadic,
								 aggref->aggtranstype, aggref->inputcollid,
								 combines ? aggregate->aggcombinefn
										  : aggregate->aggtransfn,
								 InvalidOid, &expr, NULL);
	transition->step_call =
		prepare_call(transition, &transition->step, expr, aggref->inputcollid);
	if (!combines || aggref->aggtranstype != INTERNALOID)
		return;
	build_aggregate_deserialfn_expr(aggregate->aggdeserialfn, &expr);
	transition->decode_call =
		prepare_call(transition, &transition->decode, expr, InvalidOid);
}

static void
prepare_finish(Transition *transition, Aggref *aggref,
			   Form_pg_aggregate aggregate, AggSplit split)
{
	Oid	  types[FUNC_MAX_ARGS];
	int	  nargs = get_aggregate_argtypes(aggref, types);
	Expr *expr = NULL;

	if (DO_AGGSPLIT_SERIALIZE(split) && aggref->aggtranstype == INTERNALOID)
		build_aggregate_serialfn_expr(aggregate->aggserialfn, &expr);
	else if (!DO_AGGSPLIT_SKIPFINAL(split) && OidIsValid(aggregate->aggfinalfn))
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

static Transition *
create_transition(EState *estate, Aggref *aggref, AggSplit split, int nargs,
				  PaimonFormat *formats, PaimonFormat result)
{
	Transition		 *transition = palloc0(sizeof(Transition));
	HeapTuple		  tuple = catalog_row(AGGFNOID, aggref->aggfnoid);
	Form_pg_aggregate aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);

	transition->host =
		(PmHostAggregate){sizeof(State), transition,	 update_states,
						  finish_states, size_of_states, free_states};
	transition->caller = create_caller(estate, aggref);
	transition->nargs = nargs;
	transition->formats = formats;
	get_typlenbyval(aggref->aggtranstype, &transition->state_length,
					&transition->state_by_value);
	transition->initial = initial_value(tuple, aggref->aggtranstype);
	prepare_step(transition, aggref, aggregate, split);
	prepare_finish(transition, aggref, aggregate, split);
	ReleaseSysCache(tuple);
	paimon_collector_init(&transition->results,
						  (PmArena *) CurrentMemoryContext, result);
	return transition;
}

static bool
may_call(Oid function, Oid role)
{
	return OidIsValid(function) &&
		   paimon_function_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
}

/*
 * Aggregates that build arrays serialize their elements, which not every type
 * can do.
 */
bool
paimon_can_combine(const Aggref *aggref)
{
	HeapTuple		  procedure = catalog_row(PROCOID, aggref->aggfnoid);
	HeapTuple		  tuple = catalog_row(AGGFNOID, aggref->aggfnoid);
	Form_pg_aggregate aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);
	Oid				  owner = ((Form_pg_proc) GETSTRUCT(procedure))->proowner;
	bool			  can_combine = may_call(aggregate->aggcombinefn, owner) &&
					   (aggref->aggtranstype != INTERNALOID ||
						(!type_is_array(aggref->aggtype) &&
						 may_call(aggregate->aggserialfn, owner) &&
						 may_call(aggregate->aggdeserialfn, owner)));

	ReleaseSysCache(tuple);
	ReleaseSysCache(procedure);
	return can_combine;
}

static void
add_stages(Transition *whole, EState *estate, Aggref *aggref)
{
	PaimonFormat *state = palloc(sizeof(PaimonFormat));

	*state = paimon_format(
		aggref->aggtranstype == INTERNALOID ? BYTEAOID : aggref->aggtranstype,
		-1);
	whole->host.partial_type = state->type;
	whole->host.partial =
		&create_transition(estate, aggref, AGGSPLIT_INITIAL_SERIAL,
						   whole->nargs, whole->formats, *state)
			 ->host;
	whole->host.combining =
		&create_transition(estate, aggref, AGGSPLIT_FINAL_DESERIAL, 1, state,
						   paimon_format(aggref->aggtype, -1))
			 ->host;
}

const PmHostAggregate *
paimon_host_aggregate(EState *estate, Aggref *aggref,
					  const PmValueType *arg_types, bool in_stages,
					  PmValueType *result_type)
{
	int			  nargs = list_length(aggref->aggargtypes);
	PaimonFormat *formats = palloc(nargs * sizeof(PaimonFormat));
	PaimonFormat  result = paimon_format(aggref->aggtype, -1);
	Transition	 *transition;

	for (int i = 0; i < nargs; i++)
		formats[i] = paimon_format_as(list_nth_oid(aggref->aggargtypes, i),
									  arg_types[i]);
	transition = create_transition(estate, aggref, AGGSPLIT_SIMPLE, nargs,
								   formats, result);
	if (in_stages && paimon_can_combine(aggref))
		add_stages(transition, estate, aggref);
	*result_type = result.type;
	return &transition->host;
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
