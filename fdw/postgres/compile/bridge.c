/*
 * bridge.c
 *		Has PostgreSQL evaluate what no kernel can, for each row of a chunk.
 *
 * PostgreSQL is given a shell: the expression, with a Var in place of each
 * argument that the executor computes.  Arguments that are the same in all rows
 * stay in the shell, so that a large constant is not copied for each.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "postgres/compile/calls.h"
#include "postgres/host.h"

typedef struct Bridge
{
	ExprContext	   *econtext;
	ExprState	   *state; /* or else: */
	PGFunction		function;
	TupleTableSlot *slot;
	int				nargs;
	PaimonFormat   *formats;
	bool		   *is_used; /* by the shell */
	PaimonCollector results;
} Bridge;

/* The arguments of a shell that is being made. */
typedef struct Hollowing
{
	List *args;
	bool  only_vars;
	bool  keeps_constants; /* they are arguments too, but stay in the shell */
} Hollowing;

static Datum
call_directly(const Bridge *bridge, bool *isnull)
{
	const TupleTableSlot *slot = bridge->slot;
	int					  last = bridge->nargs - 1;

	*isnull = slot->tts_isnull[0] || slot->tts_isnull[last];
	return *isnull ? (Datum) 0
				   : DirectFunctionCall2(bridge->function, slot->tts_values[0],
										 slot->tts_values[last]);
}

static PmVector
evaluate_rows(void *argument, const PmVector *args, int count)
{
	Bridge		   *bridge = argument;
	ExprContext	   *econtext = bridge->econtext;
	TupleTableSlot *slot = bridge->slot;
	MemoryContext	caller =
		MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);

	paimon_collector_reset(&bridge->results);
	econtext->ecxt_outertuple = slot;
	for (int row = 0; row < count; row++)
	{
		Datum result;
		bool  isnull;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < bridge->nargs; i++)
		{
			slot->tts_isnull[i] =
				!bridge->is_used[i] || pm_vector_is_null(&args[i], row);
			if (!slot->tts_isnull[i])
				slot->tts_values[i] =
					paimon_row_datum(&bridge->formats[i], &args[i], row);
		}
		result = bridge->state ? ExecEvalExpr(bridge->state, econtext, &isnull)
							   : call_directly(bridge, &isnull);
		paimon_collect(&bridge->results, result, isnull);
		ResetExprContext(econtext);
	}
	MemoryContextSwitchTo(caller);
	return paimon_collected(&bridge->results);
}

static bool
list_vars(Node *node, List **vars)
{
	if (node != NULL && IsA(node, Var))
		*vars = lappend(*vars, node);
	return expression_tree_walker(node, list_vars, vars);
}

static void
describe_args(Bridge *bridge, const PmCallSpec *spec, Node *reader)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(spec->nargs);
	List	 *vars = NIL;
	ListCell *cell;

	bridge->nargs = spec->nargs;
	bridge->formats = palloc0(spec->nargs * sizeof(PaimonFormat));
	bridge->is_used = palloc0(spec->nargs * sizeof(bool));
	for (int i = 0; i < spec->nargs; i++)
		TupleDescInitEntry(descriptor, (AttrNumber) (i + 1), NULL, BOOLOID, -1,
						   0);
	list_vars(reader, &vars);
	foreach(cell, vars)
	{
		Var *var = lfirst(cell);
		int	 arg = var->varattno - 1;

		bridge->is_used[arg] = true;
		bridge->formats[arg] =
			paimon_format_as(var->vartype, spec->args[arg]->type);
		TupleDescInitEntry(descriptor, var->varattno, NULL, var->vartype,
						   var->vartypmod, 0);
	}
	paimon_finish_descriptor(descriptor);
	bridge->slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	ExecStoreAllNullTuple(bridge->slot);
}

/* "reader" has a Var for each argument that the bridge is to be given. */
static Bridge *
create_bridge(PaimonCompiler *compiler, PmCallSpec *spec, Node *reader,
			  Oid result_type)
{
	Bridge *bridge = palloc0(sizeof(Bridge));

	describe_args(bridge, spec, reader);
	bridge->econtext = compiler->environment->econtext;
	paimon_collector_init(&bridge->results,
						  compiler->environment->executor.arena,
						  paimon_format_as(result_type, spec->type));
	spec->fallback = evaluate_rows;
	spec->argument = bridge;
	return bridge;
}

void
paimon_set_fallback(PaimonCompiler *compiler, PmCallSpec *spec, Expr *shell)
{
	Bridge *bridge =
		create_bridge(compiler, spec, (Node *) shell, exprType((Node *) shell));
	bool has_subplan = contain_subplans((Node *) shell);

	/* Without a parent, the JIT leaves alone what may never run. */
	Assert(compiler->parent != NULL || !has_subplan);
	bridge->state = ExecInitExpr(shell, has_subplan ? compiler->parent : NULL);
	spec->varies = has_subplan && compiler->environment->subplans_vary;
}

PmExpr *
paimon_direct_call(PaimonCompiler *compiler, PmCallSpec *spec,
				   PGFunction function, Oid result_type, const Oid *arg_types)
{
	List *vars = NIL;

	Assert(spec->nargs == 1 || spec->nargs == 2);
	for (int i = 0; i < spec->nargs; i++)
		vars = lappend(vars, makeVar(OUTER_VAR, (AttrNumber) (i + 1),
									 arg_types[i], -1, InvalidOid, 0));
	create_bridge(compiler, spec, (Node *) vars, result_type)->function =
		function;
	return pm_expr_call(&compiler->environment->executor, spec);
}

static Node *
hollow_out(Node *node, Hollowing *hollowing)
{
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, List) || (hollowing->only_vars && !IsA(node, Var)))
		return expression_tree_mutator(node, hollow_out, hollowing);
	if (!contain_var_clause(node) && !contain_subplans(node))
	{
		if (hollowing->keeps_constants)
			hollowing->args = lappend(hollowing->args, node);
		return node;
	}
	foreach(cell, hollowing->keeps_constants ? NIL : hollowing->args)
		if (equal(lfirst(cell), node))
			return (Node *) paimon_column_var(foreach_current_index(cell),
											  node);
	hollowing->args = lappend(hollowing->args, node);
	return (Node *) paimon_column_var(list_length(hollowing->args) - 1, node);
}

static PmExpr *
call_with_shell(PaimonCompiler *compiler, Expr *expr, Hollowing *hollowing,
				PmCallSpec spec)
{
	Expr *shell =
		(Expr *) expression_tree_mutator((Node *) expr, hollow_out, hollowing);
	PmExpr **args = palloc(list_length(hollowing->args) * sizeof(PmExpr *));

	spec.nargs = list_length(hollowing->args);
	spec.args = args;
	for (int i = 0; i < spec.nargs; i++)
		args[i] = paimon_compile(compiler, list_nth(hollowing->args, i));
	paimon_set_fallback(compiler, &spec, shell);
	return pm_expr_call(&compiler->environment->executor, &spec);
}

bool
paimon_evaluates_all_args(Expr *expr)
{
	switch (nodeTag(expr))
	{
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_ScalarArrayOpExpr:
		case T_MinMaxExpr:
		case T_ArrayExpr:
		case T_RelabelType:
		case T_CoerceViaIO:
			return true;
		default:
			return false;
	}
}

PmExpr *
paimon_bridge(PaimonCompiler *compiler, Expr *expr, const PmValueType *type)
{
	return call_with_shell(
		compiler, expr,
		&(Hollowing){.only_vars = !paimon_evaluates_all_args(expr)},
		(PmCallSpec){type ? *type
						  : paimon_format(exprType((Node *) expr),
										  exprTypmod((Node *) expr))
								.type});
}

PmExpr *
paimon_kernel_call(PaimonCompiler *compiler, const PaimonCall *call,
				   PmCallSpec spec)
{
	return call_with_shell(compiler, call->expr,
						   &(Hollowing){.keeps_constants = true}, spec);
}

PmExpr *
paimon_sure_call(PaimonCompiler *compiler, PmValueType type, PmKernel kernel,
				 int64 parameter, PmExpr *a, PmExpr *b)
{
	return pm_expr_call(
		&compiler->environment->executor,
		&(PmCallSpec){type, b ? 2 : 1, (PmExpr *[]){a, b}, kernel, parameter});
}
