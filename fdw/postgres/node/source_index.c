/*
 * source_index.c
 *		Spares a source that is started over and over from scanning each time.
 *
 * A correlated subquery on a column that is not the key scans the whole table
 * for each outer row, and a nested loop may run far more often than the planner
 * thought.  Once its starts have cost about as much as reading all rows would,
 * the source reads them into a hash table, if they fit in hash_mem.  So it
 * never does much worse than the better of the two ways, whatever the
 * estimates were.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "postgres/expr/comparison.h"
#include "postgres/host.h"
#include "postgres/node/source_state.h"

/* Lookups read little, so they are given far longer. */
#define LEAST_SCANS	  8
#define LEAST_LOOKUPS 2000

/* Finds what changes from one start of a plan node to the next. */
static bool
find_outer_value(Node *node, Index *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno != (int) *varno;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, find_outer_value, varno);
}

static bool
is_equality(const PaimonTest *test)
{
	return test != NULL && test->kind == PAIMON_TEST_COMPARISON &&
		   paimon_test_is_keyed(test);
}

int
paimon_starts_before_index(PlannerInfo *root, PaimonRel *prel,
						   const PaimonSourceRequest *request)
{
	List	  *steady = NIL;
	List	  *keyed = NIL;
	bool	   has_equality = false;
	PaimonCost each;
	ListCell  *cell;

	foreach(cell, request->enforced)
	{
		RestrictInfo *rinfo = lfirst(cell);
		PaimonTest	 *test;

		if (!find_outer_value((Node *) rinfo->clause, &prel->rel->relid))
			steady = lappend(steady, rinfo);
		else if (is_equality(test = paimon_test_of(prel, rinfo)))
		{
			has_equality = true;
			if (!list_member_ptr(prel->rel->baserestrictinfo, rinfo))
				keyed = list_append_unique_int(keyed, test->attnum);
		}
	}
	if (!has_equality || request->key_order != NIL)
		return 0;

	each = paimon_source_cost(root, prel, request->outputs, keyed, 1);
	return (int) Min(
		Max(ceil(paimon_row_index_cost(root, prel, request->outputs, steady) /
				 each.total),
			each.access == PM_ACCESS_SCAN ? LEAST_SCANS : LEAST_LOOKUPS),
		PG_INT32_MAX);
}

static PmRowIndex *
build_index(PaimonSource *source)
{
	PaimonBinding *binding = source->evaluator.binding;
	PmScanSpec	   spec = source->spec;
	Size		   size = spec.ncolumns * sizeof(PmScanColumn);
	PmScanColumn  *columns = memcpy(
		 MemoryContextAlloc(source->scan_context, size), spec.columns, size);
	int *keys =
		MemoryContextAlloc(source->scan_context, source->nquals * sizeof(int));
	int		  nkeys = 0;
	ListCell *cell;

	for (PaimonQual *qual = source->quals;
		 qual < source->quals + source->nquals; qual++)
	{
		if (!qual->varies)
			continue;
		if (qual->decider == PAIMON_BY_PARTITION)
			return NULL;
		foreach(cell, qual->attnums)
			columns[source->numbers[lfirst_int(cell) - 1]].is_output = true;
		if (is_equality(qual->test) &&
			paimon_places_are_points(
				paimon_binding_column(binding, qual->test->attnum)))
			keys[nkeys++] = source->numbers[qual->test->attnum - 1];
	}
	if (nkeys == 0)
		return NULL;
	spec.columns = columns;
	return pm_row_index_build(
		paimon_arena(source->scan_context), &spec, source->steady, nkeys, keys,
		(int64) Min(get_hash_memory_limit(), PG_INT64_MAX));
}

bool
paimon_source_start_index(PaimonSource *source)
{
	if (++source->starts ==
			paimon_plan_number(source, PAIMON_NUMBER_INDEX_START) &&
		!source->is_divided &&
		paimon_plan_item(source, PAIMON_PLAN_ORDER) == NIL)
		source->index = build_index(source);
	return source->index != NULL &&
		   pm_row_index_start(source->index, source->varying);
}
