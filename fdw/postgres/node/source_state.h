/*
 * source_state.h
 *		The inside of a source, for the files that implement it.
 */
#ifndef PAIMON_NODE_SOURCE_STATE_H
#define PAIMON_NODE_SOURCE_STATE_H

#include "postgres/expr/evaluator.h"
#include "postgres/node/source.h"
#include "scan/row_index.h"

/* The items of a source's plan, each a List.  Expressions are detached. */
typedef enum PaimonPlanItem
{
	PAIMON_PLAN_TABLE,	  /* Oids: the relation; the role, or InvalidOid */
	PAIMON_PLAN_NUMBERS,  /* integers; see below */
	PAIMON_PLAN_OUTPUTS,  /* attribute numbers */
	PAIMON_PLAN_ENFORCED, /* clauses that may run in any order */
	PAIMON_PLAN_GUARDED,  /* clauses that row security puts last, in order */
	PAIMON_PLAN_HINTS,	  /* clauses that the node rechecks */
	PAIMON_PLAN_REFUSALS, /* Strings: why others that it checks are no hints */
	PAIMON_PLAN_CONDITIONS, /* expressions */
	PAIMON_PLAN_LIMIT,		/* expressions whose sum is the rows needed */
	PAIMON_PLAN_ORDER,		/* integers; see below */
	PAIMON_PLAN_KEY_ORDER,	/* attribute numbers that the rows are sorted by */
	PAIMON_PLAN_ITEMS
} PaimonPlanItem;

typedef enum PaimonNumberItem
{
	PAIMON_NUMBER_ACCESS,	   /* the PmAccessKind expected */
	PAIMON_NUMBER_INDEX_START, /* as paimon_starts_before_index gives it */
	PAIMON_NUMBER_DIVIDED	   /* the request's is_divided */
} PaimonNumberItem;

/* The leading sort key under that limit, if the query has one. */
typedef enum PaimonOrderItem
{
	PAIMON_ORDER_ATTNUM,
	PAIMON_ORDER_DESCENDING,
	PAIMON_ORDER_NULLS_FIRST,
	PAIMON_ORDER_COLLATION
} PaimonOrderItem;

#define PAIMON_NOT_LEAKPROOF \
	"a condition that is not leakproof must follow row security"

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
	PaimonTest	 *test; /* NULL if the reader may not even prune by it */
	PaimonDecider decider;
	List		 *attnums;
	bool		  varies; /* it has a parameter */
} PaimonQual;

struct PaimonSource
{
	PlanState	 *node;
	MemoryContext context;
	List		 *plan;
	List		 *exprs;
	List		 *expr_states;
	Oid			  relid;
	bool		  is_divided; /* its processes share out the rows */

	/* Set when the version is chosen. */
	PaimonEvaluator evaluator;
	int				nquals;
	PaimonQual	   *quals;
	bool			has_row_quals;
	int		  *numbers; /* the scan's column of each attribute, by attnum - 1 */
	PmScanSpec spec;
	List	  *condition_tests; /* each NULL until needed */
	PaimonExpr		  *limit_terms;
	MemoryContext	   scan_context;
	PmScan			  *scan;
	const PmPredicate *steady; /* of the quals that do not vary; or NULL */

	/* For the present parameters; the predicate is NULL until made. */
	MemoryContext	   run_context;
	const PmPredicate *predicate;
	const PmPredicate *varying; /* its other half */
	int64			   limit;	/* the rows wanted, or 0 */

	int64		starts;
	PmRowIndex *index; /* or NULL */

	bool		  reads_index; /* since the last start */
	MemoryContext start_context;
	PmBatch		  batch; /* as the row quals leave it */
	uint16		 *rows;

	bool (*takes_summary)(void *argument, const PmSummary *summary);
	void *summary_argument;

	PmScanCounters counters; /* this process's */

	PmScanCounters workers;

	struct PaimonShare *share; /* NULL unless workers run the node */
	Plan *own_plan; /* while the node has a stand-in; see source_share.c */
};

static inline List *
paimon_plan_item(const PaimonSource *source, PaimonPlanItem item)
{
	return (List *) list_nth(source->plan, item);
}

static inline int
paimon_plan_number(const PaimonSource *source, PaimonNumberItem item)
{
	return list_nth_int(paimon_plan_item(source, PAIMON_PLAN_NUMBERS), item);
}

/* Looks up the table's options, in the source's memory context. */
extern PaimonOptions *paimon_source_options(PaimonSource *source);

/* Binds the columns to a version, and sorts the clauses by its schema. */
extern void paimon_source_bind(PaimonSource *source, PaimonOptions *options,
							   PmTable *table);

/* Sees to it that the node's DSM callbacks are called if it has workers. */
extern void paimon_source_expect_workers(PaimonSource *source);

/* PmScanSpec's claim_split, for a source that has a share. */
extern int64_t paimon_source_claim_split(void *source);

/* The start at which a source should index its rows, or 0 for never. */
extern int paimon_starts_before_index(PlannerInfo *root, PaimonRel *prel,
									  const PaimonSourceRequest *request);

/* Counts a start.  Returns true if the index, and not the scan, serves it. */
extern bool paimon_source_start_index(PaimonSource *source);

/* Evaluates the limit, and narrows the predicate to what it can return. */
extern void paimon_source_apply_limit(PaimonSource *source);

#endif
