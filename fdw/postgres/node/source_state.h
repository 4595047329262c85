/*
 * source_state.h
 *		The inside of a source, for the files that implement it.
 *
 * Work is put off for as long as it can be, and kept for as long as it holds.
 * Each part of a source has one lifetime:
 *
 *	plan		from planning on, over any number of executions
 *	version		from the first use to the statement's end
 *	params		from a start to the next change of parameters
 *	scan		from the first start to the node's end
 *	parallel	while workers run the node
 */
#ifndef PAIMON_NODE_SOURCE_STATE_H
#define PAIMON_NODE_SOURCE_STATE_H

#include "postgres/expr/evaluator.h"
#include "postgres/node/source.h"
#include "postgres/plan/source_plan.h"
#include "scan/row_index.h"

/* Who decides on a clause. */
typedef enum PaimonDecider
{
	PAIMON_BY_READER,
	PAIMON_BY_PARTITION, /* PostgreSQL, once for each partition */
	PAIMON_BY_ROW,		 /* PostgreSQL, on each row that the reader passes */
	PAIMON_BY_NODE
} PaimonDecider;

typedef struct PaimonQual
{
	PaimonExpr	  clause;
	PaimonTest	 *test;
	PaimonDecider decider;
	List		 *attnums;
	bool		  varies; /* it has a parameter */
} PaimonQual;

/* A plan, matched to the version of the table that the statement reads. */
typedef struct PaimonSourceVersion
{
	PaimonEvaluator evaluator; /* which holds the binding */
	List		   *quals;
	bool			has_row_quals;
	bool			has_partition_quals;
	int		  *numbers; /* the scan's column of each attribute, by attnum - 1 */
	PmScanSpec spec;	/* without callbacks */

	/* Each of these is NULL until it is needed. */
	const PmPredicate *steady; /* of the quals that do not vary */
	PaimonExpr		  *limit_terms;
} PaimonSourceVersion;

/* The node's parameters, and what follows from their present values. */
typedef struct PaimonSourceParams
{
	List		 *exprs;
	List		 *states;
	ExprContext	 *econtext; /* the node's */
	ParamListInfo values;	/* evaluated on demand; NULL if there are none */

	MemoryContext	   context;	  /* emptied when the values change */
	const PmPredicate *predicate; /* of all quals; NULL until made */
	const PmPredicate *varying;	  /* of those with a parameter */
	int64			   limit;	  /* the rows wanted, or 0 */
} PaimonSourceParams;

/* The reading itself, which keeps its files open from start to start. */
typedef struct PaimonSourceScan
{
	MemoryContext context;
	PmScan		 *reader;
	int64		  starts;
	PmRowIndex	 *index; /* or NULL */

	/* Since the last start. */
	MemoryContext start_context;
	bool		  reads_index;
	PmBatch		  batch; /* as the row quals leave it */
	uint16		 *rows;
} PaimonSourceScan;

typedef struct PaimonSourceParallel
{
	struct PaimonSharedScan *shared;   /* NULL unless workers run the node */
	Plan					*own_plan; /* while the node has a stand-in */
	PmScanCounters counters; /* those of the workers that have ended */
} PaimonSourceParallel;

struct PaimonSource
{
	PlanState	  *node;
	MemoryContext  context;	 /* the statement's */
	PmScanCounters counters; /* this process's */

	bool (*takes_summary)(void *argument, const PmSummary *summary);
	void *summary_argument;
	int64_t (*claim_split)(void *argument);
	void *claim_argument;

	PaimonSourcePlan	 plan;
	PaimonSourceVersion *version; /* NULL until it is chosen */
	PaimonSourceParams	 params;
	PaimonSourceScan	*scan; /* NULL before the first start and at the end */
	PaimonSourceParallel parallel;
};

/* source.c */

/* Looks up the table's options, which last as long as the statement. */
extern PaimonOptions *paimon_source_options(PaimonSource *source);

/* Has the source read this version. */
extern void paimon_source_bind(PaimonSource *source, PaimonOptions *options,
							   PmTable *table);

/* source_version.c */

/*
 * Binds the plan's columns, and sorts its clauses by the version's schema, in
 * the current memory context.  The plan's Params are read from "params".
 */
extern PaimonSourceVersion *paimon_version_create(const PaimonSourcePlan *plan,
												  PaimonOptions	 *options,
												  PmTable		 *table,
												  ParamListInfo	  params,
												  PmScanCounters *counters);

/* Have PostgreSQL decide the quals that are left to it. */
extern bool paimon_version_accepts_partition(PaimonSourceVersion *version,
											 const PmValue		 *values);
extern bool paimon_version_accepts_row(PaimonSourceVersion *version,
									   const PmBatch *batch, int row);

/* source_params.c */

/* Prepares the expressions in the current memory context; evaluates none. */
extern void paimon_params_init(PaimonSourceParams *params, PlanState *node,
							   List *exprs);

/*
 * Forgets the old values, and makes the predicate and the limit of the present
 * ones.  A first pass under a limit scans by "spec".
 */
extern void paimon_params_apply(PaimonSourceParams	   *params,
								const PaimonSourcePlan *plan,
								PaimonSourceVersion	   *version,
								const PmScanSpec	   *spec);

/* source_parallel.c */

/* Sees to it that the node's DSM callbacks are called if it has workers. */
extern void paimon_source_expect_workers(PaimonSource *source);

#endif
