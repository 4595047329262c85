/*
 * function_scan.c
 *		A plan node that lets paimon_changes() stream from a FROM clause.
 *
 * PostgreSQL's Function Scan stores all of a function's rows before it returns
 * the first.  This node takes its place, and asks for a row when one is wanted.
 * Like the other, it calls the function again on a rescan only if the arguments
 * have changed.  The rarer uses of a function are left to PostgreSQL.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "postgres/changes/function_scan.h"

#define NODE_NAME "PaimonChanges"

PG_FUNCTION_INFO_V1(paimon_changes_support);

typedef struct State
{
	CustomScanState scan;
	SetExprState   *function;
	ExprContext	   *function_context;
	MemoryContext	argument_context;
	bool			is_done;

	/* The rows so far, if the node may be rescanned; else NULL. */
	Tuplestorestate *rows;
	TupleTableSlot	*stored_row;
} State;

static set_rel_pathlist_hook_type previous_hook;

/*
 * Marks the functions that this node may run.  It answers no request, but
 * asking it loads the library in time for the hook to see the query.
 */
Datum
paimon_changes_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

static Expr *
call_of(const CustomScanState *node)
{
	return linitial(castNode(CustomScan, node->ss.ps.plan)->custom_exprs);
}

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	State *state = (State *) node;
	List *private = castNode(CustomScan, node->ss.ps.plan)->custom_private;

	state->function_context = CreateExprContext(estate);
	state->argument_context = AllocSetContextCreate(
		CurrentMemoryContext, "paimon arguments", ALLOCSET_SMALL_SIZES);
	state->function = ExecInitFunctionResultSet(
		call_of(node), state->function_context, &node->ss.ps);
	if (boolVal(linitial(private)) || (eflags & EXEC_FLAG_REWIND) != 0)
	{
		state->rows = tuplestore_begin_heap(false, false, work_mem);
		state->stored_row = ExecInitExtraTupleSlot(
			estate, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
			&TTSOpsMinimalTuple);
	}
}

static bool
call_function(State *state, TupleTableSlot *slot)
{
	ExprContext	 *context = state->function_context;
	MemoryContext caller;
	ExprDoneCond  progress;
	bool		  is_null;
	Datum		  row;

	ResetExprContext(context);
	caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	row = ExecMakeFunctionResultSet(
		state->function, context, state->argument_context, &is_null, &progress);
	MemoryContextSwitchTo(caller);
	state->is_done = progress == ExprEndResult;
	if (state->is_done)
		return false;
	Assert(!is_null);
	ExecStoreHeapTupleDatum(row, slot);
	return true;
}

static bool
next_row(State *state, TupleTableSlot *slot)
{
	if (state->rows != NULL && !tuplestore_ateof(state->rows) &&
		tuplestore_gettupleslot(state->rows, true, false, state->stored_row))
	{
		ExecCopySlot(slot, state->stored_row);
		return true;
	}
	if (state->is_done || !call_function(state, slot))
		return false;
	if (state->rows != NULL)
		tuplestore_puttupleslot(state->rows, slot);
	return true;
}

/* ExecScan() would take this node for a join when it rechecks a locked row. */
static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	PlanState	   *plan = &node->ss.ps;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	while (next_row((State *) node, slot))
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(plan->ps_ExprContext);
		plan->ps_ExprContext->ecxt_scantuple = slot;
		if (ExecQual(plan->qual, plan->ps_ExprContext))
			return plan->ps_ProjInfo ? ExecProject(plan->ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
	return NULL;
}

static void
rescan(CustomScanState *node)
{
	State *state = (State *) node;

	if (state->rows != NULL &&
		!bms_overlap(node->ss.ps.chgParam, pull_paramids(call_of(node))))
	{
		tuplestore_rescan(state->rows);
		return;
	}
	if (state->rows != NULL)
		tuplestore_clear(state->rows);
	ReScanExprContext(state->function_context);
	MemoryContextReset(state->argument_context);
	state->is_done = false;
}

static void
end_scan(CustomScanState *node)
{
	State *state = (State *) node;

	if (state->rows != NULL)
		tuplestore_end(state->rows);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = NODE_NAME,
											  .BeginCustomScan = begin_scan,
											  .ExecCustomScan = execute_scan,
											  .EndCustomScan = end_scan,
											  .ReScanCustomScan = rescan};
	State						  *state = palloc0(sizeof(State));

	NodeSetTag(state, T_CustomScanState);
	state->scan.methods = &methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {NODE_NAME, create_state};

static Node *
function_of(const RangeTblEntry *entry)
{
	return linitial_node(RangeTblFunction, entry->functions)->funcexpr;
}

static Plan *
create_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
			List *clauses, List *children)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	CustomScan	  *plan = makeNode(CustomScan);
	bool		   may_be_rescanned = root->parent_root != NULL ||
							bms_membership(root->all_baserels) != BMS_SINGLETON;
	TupleDesc columns = get_expr_result_tupdesc(function_of(entry), false);

	for (int i = 0; i < columns->natts; i++)
	{
		AttrNumber		  attnum = (AttrNumber) (i + 1);
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Var *var = makeVar((int) rel->relid, attnum, column->atttypid,
						   column->atttypmod, column->attcollation, 0);

		plan->custom_scan_tlist =
			lappend(plan->custom_scan_tlist,
					makeTargetEntry((Expr *) var, attnum, NULL, false));
	}
	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->flags = path->flags;
	plan->custom_exprs = list_make1(function_of(entry));
	plan->custom_private = list_make1(makeBoolean(may_be_rescanned));
	plan->methods = &scan_methods;
	return &plan->scan.plan;
}

static bool
is_marked_call(Node *call)
{
	Oid		 support = IsA(call, FuncExpr)
						   ? get_func_support(castNode(FuncExpr, call)->funcid)
						   : InvalidOid;
	FmgrInfo function;

	if (!OidIsValid(support))
		return false;
	fmgr_info(support, &function);
	return function.fn_addr == paimon_changes_support;
}

static bool
needs_whole_row(const RelOptInfo *rel)
{
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &columns);
	pull_varattnos(
		(Node *) extract_actual_clauses(rel->baserestrictinfo, false),
		rel->relid, &columns);
	return bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns);
}

static void
replace_path(PlannerInfo *root, RelOptInfo *rel, Index relid,
			 RangeTblEntry *entry)
{
	static const CustomPathMethods methods = {NODE_NAME, create_plan};
	CustomPath					  *path;

	if (previous_hook != NULL)
		previous_hook(root, rel, relid, entry);
	if (entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1 ||
		!is_marked_call(function_of(entry)) || entry->funcordinality ||
		IS_DUMMY_REL(rel) || rel->lateral_relids != NULL ||
		root->rowMarks != NIL || contain_subplans(function_of(entry)) ||
		needs_whole_row(rel))
		return;

	path = makeNode(CustomPath);
	path->path = *(Path *) linitial(rel->pathlist);
	NodeSetTag(path, T_CustomPath);
	path->path.pathtype = T_CustomScan;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &methods;
	rel->pathlist = list_make1(path);
}

void
paimon_function_scan_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
	previous_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_path;
}
