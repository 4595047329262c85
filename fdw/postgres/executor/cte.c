/*
 * cte.c
 *		The rows of a CTE, for all the operators that read them.
 *
 * PostgreSQL pushes no condition into a CTE that is read more than once.  But
 * if every reader holds one column to some integers, as those that compare one
 * year with the next do, no other row is of use.  Those integers then narrow
 * the CTE as a join's keys would.  Nor are the columns kept that none reads.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "exec/join.h"
#include "exec/parallel.h"
#include "postgres/executor/cte.h"
#include "postgres/expr/comparison.h"

struct PaimonCte
{
	PmOperator op; /* which fills the spool */
	PlanState *node;
	const int *columns;
	PmSpool	  *spool;
	List	  *readers;
	bool	  *is_read; /* for each column */
	bool	   has_started;
};

/* Does one of the scan's conditions equate the attribute with an integer? */
static bool
find_constant(const CteScan *scan, AttrNumber attnum, int64 *number)
{
	ListCell *cell;

	foreach(cell, scan->scan.plan.qual)
	{
		OpExpr *clause = lfirst(cell);
		Var	   *var;

		if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
			continue;
		var = linitial(clause->args);
		if (IsA(var, Var) && var->varattno == attnum &&
			paimon_is_integer(var->vartype) &&
			paimon_integer_constant(lsecond(clause->args), number) &&
			paimon_operator_outcomes(clause->opno, InvalidOid) == PM_EQUAL)
			return true;
	}
	return false;
}

/* Any scan of a CTE of that name might be one of this. */
static bool
knows_all_readers(const PaimonCte *cte)
{
	EState	   *estate = cte->node->state;
	const char *name =
		exec_rt_fetch(((Scan *) linitial(cte->readers))->scanrelid, estate)
			->ctename;
	Bitmapset *known = NULL;
	ListCell  *cell;

	foreach(cell, cte->readers)
		known = bms_add_member(known, (int) ((Scan *) lfirst(cell))->scanrelid);
	foreach(cell, estate->es_range_table)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_CTE && strcmp(rte->ctename, name) == 0 &&
			!bms_is_member(foreach_current_index(cell) + 1, known))
			return false;
	}
	return true;
}

static void
narrow_by_target(PaimonCte *cte, const TargetEntry *target)
{
	PmArena		*arena = cte->op.executor->arena;
	int			 count = list_length(cte->readers);
	int64		*numbers = pm_new_array(arena, int64, count);
	PmVector	*tuples = pm_new(arena, PmVector);
	PmKeyFilter *keys = pm_new(arena, PmKeyFilter);

	for (int i = 0; i < count; i++)
		if (!find_constant(list_nth(cte->readers, i), target->resno,
						   &numbers[i]))
			return;
	*tuples = pm_int64_vector(numbers, NULL);
	*keys = (PmKeyFilter){.count = count, .tuples = tuples, .ntuples = count};
	pm_narrow(
		cte->op.inputs[0],
		&(PmNarrowing){keys,
					   NULL,
					   1,
					   {cte->columns[((Var *) target->expr)->varattno - 1]}});
}

static void
narrow(PaimonCte *cte)
{
	ListCell *cell;

	if (cte->readers == NIL || !knows_all_readers(cte))
		return;
	foreach(cell, cte->node->plan->targetlist)
		if (IsA(lfirst_node(TargetEntry, cell)->expr, Var))
			narrow_by_target(cte, lfirst(cell));
}

/* The CTE's node is not called while other nodes fill the spool. */
static const PmChunk *
cte_next(PmOperator *op)
{
	PaimonCte			*cte = (PaimonCte *) op;
	NodeInstrumentation *instrument = cte->node->instrument;
	bool				 counts = instrument != NULL &&
				  INSTR_TIME_IS_ZERO(paimon_node_start_time(instrument));
	const PmChunk *chunk;

	if (!cte->has_started)
		narrow(cte);
	cte->has_started = true;
	if (counts)
		InstrStartNode(instrument);
	chunk = pm_next(op->inputs[0]);
	if (counts)
		InstrStopNode(instrument, chunk ? chunk->count : 0);
	return chunk;
}

PaimonCte *
paimon_cte_create(PlanState *node, PmOperator *rows, const int *columns)
{
	static const PmOperatorMethods methods = {cte_next};
	PaimonCte *cte = pm_operator_create(rows->executor, &methods,
										sizeof(PaimonCte), 1, &rows);

	cte->node = node;
	cte->columns = columns;
	cte->is_read = palloc0(rows->ncolumns * sizeof(bool));
	cte->spool = pm_spool_create(
		rows->distribution == PM_REPLICATED ? &cte->op : pm_divide(&cte->op));
	return cte;
}

void
paimon_cte_add_reader(PaimonCte *cte, const CteScan *scan, List *targets)
{
	ListCell *cell;

	cte->readers = lappend(cte->readers, unconstify(CteScan *, scan));
	foreach(cell, pull_var_clause((Node *) targets, 0))
		cte->is_read[cte->columns[lfirst_node(Var, cell)->varattno - 1]] = true;
	pm_spool_keep(cte->spool, knows_all_readers(cte) ? cte->is_read : NULL);
}

PmSpool *
paimon_cte_spool(const PaimonCte *cte)
{
	return cte->spool;
}
