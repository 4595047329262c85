/*
 * aggregates.h
 *		Computes SQL's aggregates from the executor's few simple ones.
 */
#ifndef PAIMON_TRANSLATE_AGGREGATES_H
#define PAIMON_TRANSLATE_AGGREGATES_H

#include "postgres/translate/translator.h"

/* The simple aggregates of one grouping, as they are collected. */
typedef struct PaimonAggregates
{
	PaimonNode			 *node;
	PaimonProjection	 *inputs; /* computes their arguments */
	PM_ARRAY(PmAggregate) simple;
} PaimonAggregates;

/* How one of SQL's aggregates follows from simple ones. */
typedef struct PaimonRecipe PaimonRecipe;

/* Adds what an aggregate needs.  Its arguments are resolved on the inputs. */
extern PaimonRecipe *paimon_plan_aggregate(PaimonAggregates *aggregates,
										   Aggref			*aggref);

/* Adds the first value of an input column, and returns its number. */
extern int paimon_add_first_value(PaimonAggregates *aggregates, int column);

/*
 * Adds an aggregate's value to a projection, whose input has the simple ones
 * from column "first" on.  Returns its column.
 */
extern int paimon_finish_aggregate(PaimonProjection	  *results,
								   const PaimonRecipe *recipe, int first);

/* An exact number of any type, as a numeric. */
extern Expr *paimon_as_numeric(Expr *number);

/* What sum() and avg() make of an exact sum, and a count; both are columns. */
extern PmExpr *paimon_finish_sum(PaimonCompiler *compiler, Oid result_type,
								 int sum, int count);

/*
 * The kinds of SQL's aggregates that are not just their transition functions.
 */
typedef enum PaimonAggregateClass
{
	PAIMON_AGGREGATE_OTHER,
	PAIMON_AGGREGATE_COUNT,
	PAIMON_AGGREGATE_SUM, /* this and the next, of exact numbers */
	PAIMON_AGGREGATE_AVERAGE,
	PAIMON_AGGREGATE_FLOAT_SUM,
	PAIMON_AGGREGATE_FLOAT_AVERAGE,
	PAIMON_AGGREGATE_EXTREME,
	PAIMON_AGGREGATE_VARIANCE, /* or deviation, of exact numbers */
	PAIMON_AGGREGATE_PERCENTILE,
	PAIMON_AGGREGATE_MODE
} PaimonAggregateClass;

extern PaimonAggregateClass paimon_classify_aggregate(Oid function,
													  Oid argument_type,
													  Oid collation);

extern PaimonAggregateClass paimon_aggregate_class(const Aggref *aggref);

/* Can each member of a team compute it for its own rows first? */
extern bool paimon_aggregate_can_add_up(const Aggref *aggref);

/* For an extreme: the order in which it is the first value. */
extern PmSortKey paimon_extreme_order(Oid function, PmValueType type,
									  Oid argument_type, Oid collation);

/* early_grouping.c */

/* Could computing it, or adding up its values, raise an error? */
extern bool paimon_may_fail(Node *expr);

/* The aggsplit of a grouping whose groups may each come in several parts. */
#define PAIMON_EARLY_GROUPING ((AggSplit) AGGSPLITOP_SKIPFINAL)

/*
 * A plan with the same result that groups below a join too, or NULL if that
 * would not pay.  It is told all the aggregates, and the targets of the input
 * that are read outside them.
 */
extern Plan *paimon_group_early(Agg *agg, const Bitmapset *targets,
								List *aggrefs);

#endif
