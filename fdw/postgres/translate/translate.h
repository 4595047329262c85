/*
 * translate.h
 *		From a finished plan to a tree of operators.
 */
#ifndef PAIMON_TRANSLATE_TRANSLATE_H
#define PAIMON_TRANSLATE_TRANSLATE_H

#include "postgres/executor/executor.h"

/* The operators of a plan node. */
typedef struct PaimonRows
{
	PmOperator *op;
	int		   *columns; /* of each target, by resno - 1, if it was asked for */
	List	   *nodes;	 /* the topmost stages and leaves, as PlanStates */
	double		estimate;

	/*
	 * In a correlated subquery: the columns that hold its parameters, if any.
	 */
	int *params;

	PmOperator *sort; /* that gives these very rows, in their order; or NULL */
	int			weights; /* the column of a scan that gives summaries, or -1 */
} PaimonRows;

/* Translates the child of an executor's plan node, for that node's targets. */
extern PaimonRows paimon_translate_tree(PaimonEnvironment *environment,
										EState *estate, int eflags,
										CustomScan		   *plan,
										const PaimonAdvice *advice);

/* The planner must not describe an aggregate for which this gives a reason. */
extern const char *paimon_aggregate_refusal(const Aggref *aggref);

/* May its value depend on the order in which its rows come? */
extern bool paimon_aggregate_may_vary(const Aggref *aggref);

/* Can the statistics of files answer it, where its argument is a column? */
extern bool paimon_aggregate_suits_summaries(const Aggref *aggref);

/*
 * Could an argument of the call raise an error?  We compute all for each row.
 */
extern bool paimon_window_call_may_fail(const WindowFunc *call);

#endif
