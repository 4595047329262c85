/*
 * transition.h
 *		Aggregates that PostgreSQL's own functions compute, and their states.
 */
#ifndef PAIMON_EXECUTOR_TRANSITION_H
#define PAIMON_EXECUTOR_TRANSITION_H

#include "exec/aggregate.h"
#include "postgres/compile/compile.h"

/*
 * Raises unless the user may call the aggregate, and its owner its functions.
 */
extern void paimon_check_aggregate(const Aggref *aggref);

/*
 * Runs any plain aggregate through its transition function.  A partial one
 * gives its state.  The types are those of the vectors of its arguments.
 */
extern const PmHostAggregate *paimon_host_aggregate(
	EState *estate, Aggref *aggref, const PmValueType *arg_types,
	PmValueType *result_type);

/*
 * The state that PostgreSQL's own sum() or avg() of exact numbers would have
 * reached, for a Finalize Aggregate node to combine.
 */
extern PmExpr *paimon_partial_sum(PaimonCompiler *compiler,
								  const Aggref *aggref, PmExpr *sum,
								  PmExpr *count);

/* The root of a variance, to that variance's scale, as stddev() gives it. */
extern PmExpr *paimon_deviation(PaimonCompiler *compiler, PmExpr *variance);

#endif
