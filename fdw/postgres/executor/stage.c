/*
 * stage.c
 *		The operators of one plan node, as PostgreSQL's executor sees them.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "exec/join.h"
#include "postgres/executor/stage.h"
#include "postgres/node/foreign_scan.h"

/* A line of EXPLAIN: a text, a condition, or a list. */
typedef struct Property
{
	const char *label;
	const char *text;
	Expr	   *condition;
	List	   *exprs;
	List	   *suffixes;
} Property;

typedef struct Watcher
{
	NodeInstrumentation *instrument;
	PmOperator			*filter;
	PmOperator			*join;
	int64				 filtered; /* these two are in the instrument already */
	int64				 rejected;
} Watcher;

List *
paimon_references_to(List *tlist)
{
	List	 *references = NIL;
	ListCell *cell;

	foreach(cell, tlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
		references = lappend(references, entry);
	}
	return references;
}

void
paimon_rescan_children(CustomScanState *node)
{
	ListCell *cell;

	foreach(cell, node->custom_ps)
	{
		if (node->ss.ps.chgParam != NULL)
			UpdateChangedParamSet(lfirst(cell), node->ss.ps.chgParam);
		ExecReScan(lfirst(cell));
	}
}

void
paimon_end_children(CustomScanState *node)
{
	ListCell *cell;

	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
}

static void
begin_stage(CustomScanState *node, EState *estate, int eflags)
{
}

static void
end_stage(CustomScanState *node)
{
	PaimonStage *stage = (PaimonStage *) node;

	if (stage->own_scan != NULL)
		node->custom_ps = list_make1(stage->own_scan);
	paimon_end_children(node);
	ExecEndNode(stage->unshown);
}

static void
show_property(const Property *property, List *context, ExplainState *es)
{
	bool	  qualifies = es->verbose || paimon_explained_relations(es) > 1;
	List	 *items = NIL;
	ListCell *cell;

	foreach(cell, property->exprs)
		items = lappend(
			items, psprintf("%s%s",
							deparse_expression(lfirst(cell), context, qualifies,
											   false),
							property->suffixes
								? (char *) list_nth(property->suffixes,
													foreach_current_index(cell))
								: ""));
	if (items != NIL)
		ExplainPropertyList(property->label, items, es);
	else
		ExplainPropertyText(
			property->label,
			property->text ? property->text
						   : deparse_expression((Node *) property->condition,
												context, qualifies, false),
			es);
}

void
paimon_explain_usage(const char *memory_label, const char *spill_label,
					 const PmUsage *usage, ExplainState *es)
{
	if (usage->spilled == 0 && es->format == EXPLAIN_FORMAT_TEXT)
		return;
	ExplainPropertyInteger(memory_label, "kB",
						   (usage->peak_memory + PM_KB - 1) / PM_KB, es);
	ExplainPropertyInteger(spill_label, "kB",
						   (usage->spilled + PM_KB - 1) / PM_KB, es);
}

static void
show_count(const char *label, int64 count, PaimonStage *stage, ExplainState *es)
{
	double loops = stage->css.ss.ps.instrument->nloops;

	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyFloat(label, NULL, (double) count / Max(loops, 1), 0,
							 es);
}

static void
show_counters(PaimonStage *stage, ExplainState *es)
{
	if (stage->join != NULL)
	{
		ExplainPropertyInteger("Batches", NULL,
							   pm_join_counters(stage->join)->tables_built, es);
		show_count("Rows Removed by Join Filter",
				   (int64) stage->css.ss.ps.instrument->nfiltered2, stage, es);
	}
	if (stage->filter != NULL)
		show_count("Rows Removed by Filter",
				   (int64) stage->css.ss.ps.instrument->nfiltered1, stage, es);
	if (stage->groups != NULL)
		paimon_explain_usage("Group Memory", "Groups Spilled",
							 &stage->groups->usage, es);
	if (stage->holder != NULL)
		paimon_explain_usage("Memory", "Spilled", &stage->holder->usage, es);
}

static void
explain_own_scan(PaimonStage *stage, List *ancestors, ExplainState *es)
{
	ForeignScanState *scan = castNode(ForeignScanState, stage->own_scan);
	Plan			 *plan = scan->ss.ps.plan;

	ExplainPropertyText("Foreign Table",
						RelationGetRelationName(scan->ss.ss_currentRelation),
						es);
	paimon_source_explain(paimon_scan_source(scan), es);
	if (plan->qual != NIL)
		show_property(
			&(Property){"Row Filter",
						.condition = make_ands_explicit(plan->qual)},
			set_deparse_context_plan(es->deparse_cxt, plan, ancestors), es);

	/* Nothing but the end of the node follows an EXPLAIN. */
	stage->css.custom_ps = NIL;
}

static void
explain_stage(CustomScanState *node, List *ancestors, ExplainState *es)
{
	PaimonStage *stage = (PaimonStage *) node;
	Plan		*shown = node->ss.ps.plan;
	ListCell	*cell;

	/*
	 * The targets have been shown.  Subplans follow, and read the node's
	 * inputs.
	 */
	shown->targetlist = NIL;
	shown->lefttree = stage->described->lefttree;
	shown->righttree = stage->described->righttree;
	if (IsA(stage->described, CustomScan))
		((CustomScan *) shown)->custom_scan_tlist =
			((CustomScan *) stage->described)->custom_scan_tlist;

	foreach(cell, stage->properties)
		show_property(lfirst(cell),
					  set_deparse_context_plan(es->deparse_cxt,
											   stage->described, ancestors),
					  es);
	if (stage->own_scan != NULL)
		explain_own_scan(stage, ancestors, es);
	if (es->analyze)
		show_counters(stage, es);
}

static Node *
create_stage_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "Paimon Stage",
		.BeginCustomScan = begin_stage,
		.EndCustomScan = end_stage,
		.ReScanCustomScan = paimon_rescan_children,
		.ExplainCustomScan = explain_stage};
	PaimonStage *stage = palloc0(sizeof(PaimonStage));

	NodeSetTag(stage, T_CustomScanState);
	stage->css.methods = &methods;
	return (Node *) stage;
}

PaimonStage *
paimon_stage_create(EState *estate, int eflags, Plan *plan, const char *name,
					bool with_initplans)
{
	CustomScan		  *shown = makeNode(CustomScan);
	CustomScanMethods *methods = palloc(sizeof(CustomScanMethods));
	PaimonStage		  *stage;

	*methods = (CustomScanMethods){name, create_stage_state};
	shown->methods = methods;
	shown->scan.plan = (Plan){.type = T_CustomScan,
							  .startup_cost = plan->startup_cost,
							  .total_cost = plan->total_cost,
							  .plan_rows = plan->plan_rows,
							  .plan_width = plan->plan_width,
							  .plan_node_id = plan->plan_node_id,
							  .initPlan = with_initplans ? plan->initPlan : NIL,
							  .extParam = plan->extParam,
							  .allParam = plan->allParam};
	if (IsA(plan, SubqueryScan) || IsA(plan, CteScan))
		shown->custom_relids =
			bms_make_singleton((int) ((Scan *) plan)->scanrelid);
	stage = (PaimonStage *) ExecInitNode(&shown->scan.plan, estate, eflags);
	stage->described = plan;

	/* Only EXPLAIN reads these. */
	shown->scan.plan.initPlan = plan->initPlan;
	shown->scan.plan.lefttree = plan;
	shown->scan.plan.targetlist = paimon_references_to(plan->targetlist);
	return stage;
}

/* Workers hand the leader their instruments, but not their operators. */
static void
add_increase(double *total, int64 *counted, int64 count)
{
	*total += (double) (count - *counted);
	*counted = count;
}

const PmChunk *
paimon_watch_operator(PmOperator *op)
{
	Watcher		  *watcher = op->watcher;
	const PmChunk *chunk;

	InstrStartNode(watcher->instrument);
	chunk = op->methods->next(op);
	InstrStopNode(watcher->instrument, chunk ? chunk->count : 0);
	if (watcher->filter != NULL)
		add_increase(&watcher->instrument->nfiltered1, &watcher->filtered,
					 pm_rows_filtered(watcher->filter));
	if (watcher->join != NULL)
		add_increase(&watcher->instrument->nfiltered2, &watcher->rejected,
					 pm_join_counters(watcher->join)->pairs_rejected);
	return chunk;
}

PmOperator *
paimon_count_rows(PlanState *node, PmOperator *op, PmOperator *filter,
				  PmOperator *join)
{
	Watcher *watcher;

	if (node->instrument == NULL)
		return op;
	if (op->watcher != NULL)
		op = pm_append(1, &op);
	op->watcher = watcher = palloc(sizeof(Watcher));
	*watcher = (Watcher){node->instrument, filter, join};
	return op;
}

static void
add_property(PaimonStage *stage, Property property)
{
	Property *copy = palloc(sizeof(Property));

	*copy = property;
	stage->properties = lappend(stage->properties, copy);
}

void
paimon_show_text(PaimonStage *stage, const char *label, const char *text)
{
	add_property(stage, (Property){label, text});
}

void
paimon_show_quals(PaimonStage *stage, const char *label, List *quals)
{
	if (quals != NIL)
		add_property(stage,
					 (Property){label, .condition = make_ands_explicit(quals)});
}

void
paimon_show_exprs(PaimonStage *stage, const char *label, List *exprs,
				  List *suffixes)
{
	if (exprs != NIL)
		add_property(stage,
					 (Property){label, .exprs = exprs, .suffixes = suffixes});
}
