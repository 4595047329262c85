/*
 * source_version.c
 *		Matches a source's plan to one version of its table.
 *
 * The planner sorted the clauses by the schema that it knew.  They are sorted
 * again here, and this is the verdict that counts.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "nodes/nodeFuncs.h"

#include "postgres/node/source_state.h"

static bool
find_param(Node *node, void *unused)
{
	return node != NULL &&
		   (IsA(node, Param) || expression_tree_walker(node, find_param, NULL));
}

static PaimonQual *
add_qual(PaimonSourceVersion *version, Expr *clause, PaimonDecider decider)
{
	PaimonQual *qual = palloc0(sizeof(PaimonQual));

	qual->clause.expr = clause;
	qual->decider = decider;
	qual->varies =
		version->evaluator.params != NULL && find_param((Node *) clause, NULL);
	qual->attnums =
		paimon_append_attributes(NIL, (Node *) clause, PAIMON_VARNO);
	version->quals = lappend(version->quals, qual);
	return qual;
}

static void
sort_clauses(PaimonSourceVersion *version, const PaimonSourcePlan *plan)
{
	PaimonBinding *binding = version->evaluator.binding;
	ListCell	  *cell;

	foreach(cell, plan->enforced)
	{
		Expr	   *clause = lfirst(cell);
		PaimonQual *qual = add_qual(version, clause, PAIMON_BY_ROW);

		qual->test = paimon_parse_clause(binding, PAIMON_VARNO, clause);
		if (qual->test->inexact == NULL)
			qual->decider = PAIMON_BY_READER;
		else if (paimon_clause_is_on_partition(binding, PAIMON_VARNO, clause))
			qual->decider = PAIMON_BY_PARTITION;
		version->has_partition_quals |= qual->decider == PAIMON_BY_PARTITION;
		version->has_row_quals |= qual->decider == PAIMON_BY_ROW;
	}

	foreach(cell, plan->hints)
		add_qual(version, lfirst(cell), PAIMON_BY_NODE)->test =
			paimon_parse_clause(binding, PAIMON_VARNO, lfirst(cell));
}

/* Lists the outputs, then what the row quals read, then what only tests do. */
static void
lay_out_columns(PaimonSourceVersion *version, List *outputs,
				PmScanCounters *counters)
{
	PaimonBinding *binding = version->evaluator.binding;
	List		  *attnums = list_copy(outputs);
	int			   ndelivered;
	ListCell	  *cell;

	foreach(cell, version->quals)
	{
		PaimonQual *qual = lfirst(cell);

		if (qual->decider == PAIMON_BY_ROW)
			attnums = list_concat_unique_int(attnums, qual->attnums);
	}
	ndelivered = list_length(attnums);
	foreach(cell, version->quals)
		attnums = list_concat_unique_int(
			attnums, ((PaimonQual *) lfirst(cell))->attnums);

	version->numbers = palloc0(binding->natts * sizeof(int));
	for (int i = list_length(attnums) - 1; i >= 0; i--)
		version->numbers[list_nth_int(attnums, i) - 1] = i;
	version->spec =
		paimon_binding_scan_spec(binding, attnums, ndelivered, counters);
}

PaimonSourceVersion *
paimon_version_create(const PaimonSourcePlan *plan, PaimonOptions *options,
					  PmTable *table, ParamListInfo params,
					  PmScanCounters *counters)
{
	PaimonSourceVersion *version = palloc0(sizeof(PaimonSourceVersion));
	Relation			 rel = table_open(plan->relid, AccessShareLock);

	version->evaluator.binding =
		paimon_binding_create(rel, options, table, plan->outputs);
	version->evaluator.params = params;
	table_close(rel, NoLock);

	sort_clauses(version, plan);
	lay_out_columns(version, plan->outputs, counters);
	return version;
}

static void
load_partition(PaimonSourceVersion *version, List *attnums,
			   const PmValue *values)
{
	PaimonBinding *binding = version->evaluator.binding;
	ListCell	  *cell;

	paimon_evaluator_reset(&version->evaluator);
	foreach(cell, attnums)
	{
		AttrNumber attnum = (AttrNumber) lfirst_int(cell);
		int		   place = paimon_binding_place(binding, attnum,
												binding->table->schema->partition);

		Assert(place >= 0);
		paimon_evaluator_set(&version->evaluator, attnum, &values[place], NULL);
	}
}

bool
paimon_version_accepts_partition(PaimonSourceVersion *version,
								 const PmValue		 *values)
{
	ListCell *cell;

	foreach(cell, version->quals)
	{
		PaimonQual *qual = lfirst(cell);

		if (qual->decider != PAIMON_BY_PARTITION)
			continue;
		load_partition(version, qual->attnums, values);
		if (!paimon_clause_holds(&version->evaluator, &qual->clause))
			return false;
	}
	return true;
}

bool
paimon_version_accepts_row(PaimonSourceVersion *version, const PmBatch *batch,
						   int row)
{
	ListCell *cell;

	foreach(cell, version->quals)
	{
		PaimonQual *qual = lfirst(cell);

		if (qual->decider == PAIMON_BY_ROW &&
			!paimon_row_passes(&version->evaluator, &qual->clause,
							   qual->attnums, version->numbers, batch, row))
			return false;
	}
	return true;
}
