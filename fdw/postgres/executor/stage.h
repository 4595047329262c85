/*
 * stage.h
 *		The operators of one plan node, as PostgreSQL's executor sees them.
 *
 * A stage is a PlanState that is never asked for a row.  It gives the operators
 * a place in the tree that PostgreSQL walks: to explain it, to time it, to tell
 * its subplans and leaves of new parameters, and to set up parallel workers.
 */
#ifndef PAIMON_EXECUTOR_STAGE_H
#define PAIMON_EXECUTOR_STAGE_H

#include "commands/explain.h"
#include "nodes/execnodes.h"

#include "exec/operator.h"

typedef struct PaimonStage
{
	CustomScanState css; /* custom_ps are the nodes below it */
	Plan		   *described;
	List		   *properties;

	/* Each of these may be NULL. */
	PmOperator *join;
	PmOperator *groups;
	PmOperator *holder; /* of any other memory */
	PmOperator *filter;
	PlanState  *own_scan; /* a child that is shown as part of this node */
	PlanState  *unshown;  /* a helper that was set up during the execution */
} PaimonStage;

/* The nodes that translation may put above one of the plan's own. */
typedef enum PaimonAddedNode
{
	PAIMON_ADDED_SUBQUERY,
	PAIMON_ADDED_PROJECTION,
	PAIMON_ADDED_GROUPING,
	PAIMON_ADDED_KINDS
} PaimonAddedNode;

/*
 * The plan_node_id of such a node.  Workers report their rows by that number,
 * so it is no other node's, and is the same in every process.
 */
static inline int
paimon_added_node_id(const Plan *below, PaimonAddedNode kind)
{
	return -1 - (below->plan_node_id * PAIMON_ADDED_KINDS + (int) kind);
}

/*
 * Makes the stage of a plan node.  Only then may it run the node's InitPlans.
 */
extern PaimonStage *paimon_stage_create(EState *estate, int eflags, Plan *plan,
										const char *name, bool with_initplans);

/*
 * Has a node count and time an operator's rows, if the query is analyzed, and
 * count those that a filter and a join below it remove.  Both may be NULL.
 */
extern PmOperator *paimon_count_rows(PlanState *node, PmOperator *op,
									 PmOperator *filter, PmOperator *join);

/* PmExecutor's watch. */
extern const PmChunk *paimon_watch_operator(PmOperator *op);

/* What EXPLAIN shows.  Expressions are those of the described plan node. */
extern void paimon_show_text(PaimonStage *stage, const char *label,
							 const char *text);
extern void paimon_show_quals(PaimonStage *stage, const char *label,
							  List *quals);

/* Shows a list; "suffixes" has a string to put after each, or is NIL. */
extern void paimon_show_exprs(PaimonStage *stage, const char *label,
							  List *exprs, List *suffixes);

/* Shows the memory that something took, and what it spilled. */
extern void paimon_explain_usage(const char *memory_label,
								 const char *spill_label, const PmUsage *usage,
								 ExplainState *es);

/* For the callbacks of a node whose custom_ps are stages or leaves. */
extern void paimon_rescan_children(CustomScanState *node);
extern void paimon_end_children(CustomScanState *node);

/* A target list of OUTER_VAR references to the entries of another. */
extern List *paimon_references_to(List *tlist);

#endif
