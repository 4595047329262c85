/*
 * source.h
 *		The part of a plan node that reads a table: from clauses to batches.
 *
 * A scan's node embeds a source, and gives its batches to PostgreSQL as rows or
 * lends it to the executor's scan operator.  The source chooses the statement's
 * version of the table, binds the columns, and sorts its clauses again by that
 * version's schema.  Whatever the reader cannot decide the source has
 * PostgreSQL decide, so its batches never need a recheck.
 */
#ifndef PAIMON_NODE_SOURCE_H
#define PAIMON_NODE_SOURCE_H

#include "access/parallel.h"
#include "commands/explain.h"

#include "postgres/plan/planner.h"
#include "scan/top.h"

typedef struct PaimonSourceRequest
{
	/* Attribute numbers.  The n-th is column n of predicates and batches. */
	List *outputs;

	/* RestrictInfos to enforce, which paimon_is_pushed has accepted. */
	List *enforced;

	/* RestrictInfos that the node checks itself, but which may prune. */
	List *rechecked;

	/* The leading key columns, if the rows must come in their order. */
	List *key_order;

	/* The node's rows go straight to the query's ORDER BY and LIMIT. */
	bool feeds_limit;

	/* The processes of a parallel plan divide the table's rows among them. */
	bool is_divided;

	/* What EXPLAIN expects; if not set, it follows from the table's quals. */
	PmAccessKind access;
} PaimonSourceRequest;

/*
 * Returns the source's plan, for fdw_private.  *exprs gets the parameters and
 * outer columns that it needs, for fdw_exprs; none is a column of the table.
 */
extern List *paimon_source_plan(PlannerInfo *root, PaimonRel *prel,
								const PaimonSourceRequest *request,
								List					 **exprs);

typedef struct PaimonSource PaimonSource;

/* For a node's Begin: does no I/O, and evaluates nothing. */
extern PaimonSource *paimon_source_create(PlanState *node, List *plan,
										  List *exprs, int eflags);

/*
 * Before any other use: changes the outputs, and the access that EXPLAIN
 * expects unless that is PM_ACCESS_NONE.  With "dropped" executor parameters,
 * it gives the rows for all their values: it ignores its limit, and the clauses
 * on them.
 */
extern void paimon_source_adapt(PaimonSource *source, List *outputs,
								Bitmapset *dropped, PmAccessKind access);

/*
 * Is it free of an order, a limit and a key lookup, so that it may be divided?
 */
extern bool paimon_source_can_divide(const PaimonSource *source);

/* Sets PmScanSpec's claim_split, before the first start. */
extern void paimon_source_divide(PaimonSource *source,
								 int64_t (*claim)(void *argument),
								 void *argument);

/* These two choose the table's version if that has not been done. */
extern PmTable			  *paimon_source_table(PaimonSource *source);
extern const PaimonColumn *paimon_source_column(PaimonSource *source,
												int			  output);

/*
 * Sets PmScanSpec's takes_summary, before the first start.  It is not called
 * while any clause has to be decided row by row.
 */
extern void paimon_source_offer_summaries(
	PaimonSource *source,
	bool (*takes)(void *argument, const PmSummary *summary), void *argument);

/*
 * Starts, or starts again, for the rows that also pass "extra", which may be
 * NULL, and must last until the next start.  Call it no sooner than the node's
 * first row is asked for.  rows_wanted is as for pm_scan_start.
 */
extern void paimon_source_start(PaimonSource *source, const PmPredicate *extra,
								int64 rows_wanted);

/* As pm_page_bound, for the rows that also pass "extra". */
extern const PmPredicate *paimon_source_top_bound(PaimonSource		*source,
												  PmArena			*arena,
												  const PmPredicate *extra,
												  PmTopOrder order, int64 count,
												  int64 *skip);

/* As pm_scan_next. */
extern const PmBatch *paimon_source_next(PaimonSource *source);

/* For the node's ReScan, after which it must start the source again. */
extern void paimon_source_rescan(PaimonSource *source);

/* For the node's callbacks of these names. */
extern void paimon_source_explain(PaimonSource *source, ExplainState *es);
extern void paimon_source_shutdown(PaimonSource *source);
extern void paimon_source_end(PaimonSource *source);

/*
 * Every node that is parallel safe must pass these four on, even if it is not
 * parallel aware: they are how its workers learn the leader's version.
 */
extern Size paimon_source_estimate_dsm(PaimonSource *source);
extern void paimon_source_initialize_dsm(PaimonSource	 *source,
										 ParallelContext *pcxt, void *area);
extern void paimon_source_reinitialize_dsm(PaimonSource *source, void *area);
extern void paimon_source_initialize_worker(PaimonSource *source, void *area);

#endif
