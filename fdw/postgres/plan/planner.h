/*
 * planner.h
 *		What the planner knows of a foreign table, and what reading it costs.
 */
#ifndef PAIMON_PLAN_PLANNER_H
#define PAIMON_PLAN_PLANNER_H

#include "foreign/fdwapi.h"
#include "nodes/pathnodes.h"

#include "postgres/plan/source_plan.h"

/* The cost of so much time, where cpu_operator_cost stands for ten. */
#define NANOSECONDS(count) ((count) *cpu_operator_cost / 10)

/* Equalities that hold some fields of the primary key to a list of tuples. */
typedef struct PaimonKeys
{
	uint64 fields; /* a bit for each place in the schema's primary_key */
	double count;
} PaimonKeys;

/* The fdw_private of a base relation. */
typedef struct PaimonRel
{
	RelOptInfo	  *rel;
	PaimonBinding *binding; /* to the last version known */

	/* baserestrictinfo, as RestrictInfos, by who decides on each. */
	List *pushed;
	List *local;

	/* For each RestrictInfo, its PaimonTest; NULL if it may not be pushed. */
	List	  *tests;
	PaimonKeys keys;

	PmTableEstimate whole;	   /* the table */
	PmTableEstimate chosen;	   /* the partitions that the quals leave */
	double			rows_read; /* that the pushed quals pass */
	double key_share; /* of the rows, in the range of the first key column */
	bool   is_remote;

	/* Why an aggregate right above it was not pushed down, for EXPLAIN. */
	const char *aggregate_refusal;

	PmScanCounters counters; /* what planning has read */
} PaimonRel;

/* Returns NULL unless the relation is one Paimon table. */
extern PaimonRel *paimon_rel(RelOptInfo *rel);

/* Parses a clause on the table.  Returns NULL if it may not run early. */
extern PaimonTest *paimon_test_of(PaimonRel *prel, RestrictInfo *rinfo);

/* Given that result: is the clause decided before any row is delivered? */
extern bool paimon_is_pushed(PaimonRel *prel, RestrictInfo *rinfo,
							 PaimonTest *test);

/* The numbers of the attributes in the expressions; all for a whole row. */
extern List *paimon_attributes_of(PaimonRel *prel, Node *exprs);

/* What a source costs, up to its batches: no Datum of an output is counted. */
typedef struct PaimonCost
{
	PmAccessKind access;
	Cost		 startup;
	Cost		 total;
	double		 rows; /* that it delivers */
} PaimonCost;

/*
 * Costs one start of a source that has the relation's own quals and delivers
 * "outputs".  If "keyed" is not NIL, those attributes are also held to a set of
 * "keys" tuples.  Both are lists of attribute numbers.
 */
extern PaimonCost paimon_source_cost(PlannerInfo *root, PaimonRel *prel,
									 List *outputs, List *keyed, double keys);

/* What a source costs more if it delivers its rows in the key's order. */
extern PaimonCost paimon_key_order_cost(PaimonRel *prel, List *outputs);

/* The cost of indexing in memory the rows that pass some RestrictInfos. */
extern Cost paimon_row_index_cost(PlannerInfo *root, PaimonRel *prel,
								  List *outputs, List *rinfos);

/* The cost of making one row's Datums for these attributes. */
extern Cost paimon_datums_cost(PaimonRel *prel, List *outputs);

/* What a scan of so many rows saves if it gives batches to an operator. */
extern Cost paimon_row_scan_cost(PaimonRel *prel, double rows);

/* The workers that a shared scan deserves, and how much they divide it by. */
extern int	  paimon_parallel_workers(PaimonRel *prel);
extern double paimon_parallel_divisor(int workers);

/* Adds what workers cost before they keep pace, beyond PostgreSQL's set-up. */
extern void paimon_charge_workers(PaimonRel *prel, Path *path);

/* Do the relation's rows, if all its quals are pushed, go to a LIMIT? */
extern bool paimon_feeds_limit(PlannerInfo *root, PaimonRel *prel);

/* The rows that the query's LIMIT and OFFSET probably take. */
extern double paimon_limit_estimate(PlannerInfo *root);

/*
 * For such a relation, the query's leading sort key, if reading that column
 * first is likely to pay.
 */
extern PaimonSortKey paimon_limit_order(PlannerInfo *root, PaimonRel *prel);

/* Will the relation's scan find its own top rows by such a key? */
extern bool paimon_has_first_pass(PlannerInfo *root, PaimonRel *prel);

/* Does the query sort it by a column of numbers, and skip many rows? */
extern bool paimon_reads_deep_page(PlannerInfo *root, PaimonRel *prel);

/* The callbacks of these names. */
extern void paimon_get_rel_size(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern void paimon_get_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern ForeignScan *paimon_get_plan(PlannerInfo *root, RelOptInfo *rel,
									Oid relid, ForeignPath *path, List *tlist,
									List *rinfos, Plan *outer_plan);

#endif
