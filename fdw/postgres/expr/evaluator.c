/*
 * evaluator.c
 *		Has PostgreSQL evaluate expressions on stored values.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/rel.h"

#include "postgres/expr/evaluator.h"

typedef struct Detachment
{
	Index  varno;
	List **exprs;
} Detachment;

static Node *
detach_node(Node *node, Detachment *detachment)
{
	Param *param;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && ((Var *) node)->varno == (int) detachment->varno)
	{
		Var *var = copyObject((Var *) node);

		var->varno = PAIMON_VARNO;
		var->varnosyn = PAIMON_VARNO;
		var->varattnosyn = var->varattno;
		paimon_clear_nulling_rels(var);
		return (Node *) var;
	}
	if (!IsA(node, Var) && !IsA(node, PlaceHolderVar) && !IsA(node, Param))
		return expression_tree_mutator(node, detach_node, detachment);

	*detachment->exprs = lappend(*detachment->exprs, node);
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = list_length(*detachment->exprs);
	param->paramtype = exprType(node);
	param->paramtypmod = exprTypmod(node);
	param->paramcollid = exprCollation(node);
	param->location = -1;
	return (Node *) param;
}

Node *
paimon_detach(Node *node, Index varno, List **exprs)
{
	Detachment detachment = {varno, exprs};
	Node	  *detached = detach_node(node, &detachment);

	/* The planner's last pass does this only for what it can see. */
	fix_opfuncids(detached);
	return detached;
}

static Node *
attach_node(Node *node, Detachment *detachment)
{
	if (node != NULL && IsA(node, Param))
		return copyObject(
			list_nth(*detachment->exprs, ((Param *) node)->paramid - 1));
	node = expression_tree_mutator(node, attach_node, detachment);
	if (node != NULL && IsA(node, Var))
		((Var *) node)->varno =
			(int) (((Var *) node)->varnosyn = detachment->varno);
	return node;
}

Node *
paimon_attach(Node *node, Index varno, List *exprs)
{
	return attach_node(node, &(Detachment){varno, &exprs});
}

bool
paimon_reads_any_param(Node *node, Bitmapset *params)
{
	if (node != NULL && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC &&
			   bms_is_member(((Param *) node)->paramid, params);
	return expression_tree_walker(node, paimon_reads_any_param, params);
}

List *
paimon_clauses_on_params(List *clauses, List *exprs, Bitmapset *params)
{
	List	 *found = NIL;
	ListCell *cell;

	foreach(cell, clauses)
		if (paimon_reads_any_param(
				paimon_attach(lfirst(cell), PAIMON_VARNO, exprs), params))
			found = lappend(found, lfirst(cell));
	return found;
}

static ExprContext *
create_econtext(PaimonEvaluator *evaluator)
{
	MemoryContext caller = MemoryContextSwitchTo(evaluator->binding->context);
	Relation	  rel = table_open(evaluator->binding->relid, AccessShareLock);
	ExprContext	 *econtext = CreateStandaloneExprContext();

	econtext->ecxt_param_list_info = evaluator->params;
	econtext->ecxt_scantuple = MakeSingleTupleTableSlot(
		CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	ExecStoreAllNullTuple(econtext->ecxt_scantuple);
	table_close(rel, NoLock);
	MemoryContextSwitchTo(caller);
	return econtext;
}

static ExprContext *
econtext_of(PaimonEvaluator *evaluator)
{
	if (unlikely(evaluator->econtext == NULL))
		evaluator->econtext = create_econtext(evaluator);
	return evaluator->econtext;
}

static ExprState *
state_of(PaimonEvaluator *evaluator, PaimonExpr *expr)
{
	if (unlikely(expr->state == NULL))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(evaluator->binding->context);

		expr->state = ExecInitExpr(expr->expr, NULL);
		MemoryContextSwitchTo(caller);
	}
	return expr->state;
}

Datum
paimon_evaluate_constant(PaimonEvaluator *evaluator, PaimonExpr *expr,
						 bool *isnull)
{
	Expr *bare = expr->expr;

	/* A lookup's key is nearly always one of these, which need no executor. */
	while (IsA(bare, RelabelType))
		bare = ((RelabelType *) bare)->arg;
	if (IsA(bare, Const))
	{
		*isnull = ((Const *) bare)->constisnull;
		return ((Const *) bare)->constvalue;
	}
	if (IsA(bare, Param))
	{
		ParamExternData *param = evaluator->params->paramFetch(
			evaluator->params, ((Param *) bare)->paramid, false, NULL);

		*isnull = param->isnull;
		return param->value;
	}
	return ExecEvalExpr(state_of(evaluator, expr), econtext_of(evaluator),
						isnull);
}

void
paimon_evaluator_reset(PaimonEvaluator *evaluator)
{
	ResetExprContext(econtext_of(evaluator));
}

void
paimon_evaluator_set(PaimonEvaluator *evaluator, AttrNumber attnum,
					 const PmValue *value, const char *path)
{
	ExprContext	   *econtext = econtext_of(evaluator);
	TupleTableSlot *slot = econtext->ecxt_scantuple;
	MemoryContext	caller;

	Assert(attnum > 0 && attnum <= evaluator->binding->natts);
	slot->tts_isnull[attnum - 1] = value->is_null;
	if (value->is_null)
		return;
	caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	slot->tts_values[attnum - 1] = paimon_datum(
		paimon_binding_column(evaluator->binding, attnum), value, path);
	MemoryContextSwitchTo(caller);
}

Datum
paimon_evaluate(PaimonEvaluator *evaluator, PaimonExpr *expr, bool *isnull)
{
	return ExecEvalExprSwitchContext(state_of(evaluator, expr),
									 econtext_of(evaluator), isnull);
}

bool
paimon_clause_holds(PaimonEvaluator *evaluator, PaimonExpr *clause)
{
	bool  isnull;
	Datum result = paimon_evaluate(evaluator, clause, &isnull);

	return !isnull && DatumGetBool(result);
}

bool
paimon_row_passes(PaimonEvaluator *evaluator, PaimonExpr *clause, List *attnums,
				  const int *numbers, const PmBatch *batch, int row)
{
	ListCell *cell;

	paimon_evaluator_reset(evaluator);
	foreach(cell, attnums)
	{
		AttrNumber attnum = (AttrNumber) lfirst_int(cell);
		PmValue	   value =
			pm_vector_value(&batch->columns[numbers[attnum - 1]], row);

		paimon_evaluator_set(evaluator, attnum, &value, batch->path);
	}
	return paimon_clause_holds(evaluator, clause);
}
