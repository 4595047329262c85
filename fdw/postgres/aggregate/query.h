/*
 * query.h
 *		Translates GROUP BY expressions and aggregates for the scan layer.
 *
 * The planner translates to see whether it can.  The executor translates again,
 * by the columns of the version that it reads.  A function here that fails
 * returns NULL or false, and leaves the reason in the query.
 */
#ifndef PAIMON_AGGREGATE_QUERY_H
#define PAIMON_AGGREGATE_QUERY_H

#include "postgres/plan/planner.h"
#include "scan/aggregate.h"

/* One column of the node's rows: a key, or an aggregate. */
typedef struct PaimonResult
{
	int				number; /* among the keys, or the aggregates */
	Aggref		   *aggref; /* NULL for a key */
	PmAggregateKind kind;	/* PM_COUNT, PM_SUM, PM_MIN or PM_MAX */

	/* Makes Datums of values, unless a key's map does. */
	const PaimonColumn	*column;
	struct PaimonKeyMap *map;

	/* For a key that is constant within steps of time, their seconds. */
	int step;

	/* Of a sum or an average. */
	Oid	 argument_type;
	int	 scale;
	bool is_average;
} PaimonResult;

typedef struct PaimonQuery
{
	/* Given. */
	PaimonRel *prel;	/* NULL in the executor */
	List	  *planned; /* in the executor, the conditions that were planned */
	List	  *attnums; /* of the source's outputs */
	const PaimonColumn **columns; /* likewise */

	/* Made. */
	PM_ARRAY(PmGroupKey)   keys;
	PM_ARRAY(PmAggregate)  aggregates;
	PM_ARRAY(PaimonResult) results;
	List *conditions; /* for the source, in the order of their numbers */
	List *row_calls;  /* expressions that PostgreSQL may run for each row */
	int	  operations;
	const char *refusal;

	List *known; /* what has been translated, to compute it once */
} PaimonQuery;

/* Translates a list of keys and Aggrefs into one result each. */
extern bool paimon_translate_query(PaimonQuery *query, List *exprs);

/* The spec of a translated query, but for its conditions and limits. */
extern PmAggregationSpec paimon_query_spec(const PaimonQuery *query);

/* Makes a result's Datum for the current group. */
extern Datum paimon_result_datum(const PaimonResult	 *result,
								 const PmAggregation *aggregation,
								 bool				 *is_null);

/* Leaves the first reason for a failure, and returns false. */
extern bool paimon_refuse(PaimonQuery *query, const char *reason);

/* values.c: an expression whose values are numbers. */
extern PmExpr *paimon_translate_value(PaimonQuery *query, Expr *expr);

/* Returns a condition's number, or PM_NO_CONDITION. */
extern int paimon_translate_condition(PaimonQuery *query, Expr *condition);

/* If the expression is just a column: its stored values, and which it is. */
extern PmExpr *paimon_translate_column(PaimonQuery *query, Expr *expr,
									   const PaimonColumn **column);

/* A column that is not in the table, to make the Datums of a value. */
extern const PaimonColumn *paimon_value_column(Oid typid, const PmExpr *value);

/* keys.c: an expression that is compared for equality under a collation. */
extern bool paimon_translate_key(PaimonQuery *query, Expr *expr, Oid collation,
								 PmGroupKey *key, PaimonResult *result);

/* The Datum of a value that a map gave. */
extern Datum paimon_mapped_datum(const struct PaimonKeyMap *map,
								 const PmValue			   *value);

/* path.c: the callbacks of these names. */
extern void paimon_get_upper_paths(PlannerInfo *root, UpperRelationKind stage,
								   RelOptInfo *input, RelOptInfo *output,
								   void *extra);
extern ForeignScan *paimon_get_aggregate_plan(PlannerInfo *root,
											  ForeignPath *path, List *tlist);

/* The items of the plan's fdw_private. */
typedef enum PaimonAggregateItem
{
	PAIMON_AGGREGATE_SOURCE,
	PAIMON_AGGREGATE_EXPRS, /* as in fdw_scan_tlist, but as they were planned */
	PAIMON_AGGREGATE_ATTNUMS,
	PAIMON_AGGREGATE_CONDITIONS,
	PAIMON_AGGREGATE_ONE_GROUP /* a Boolean: there is no GROUP BY */
} PaimonAggregateItem;

#endif
