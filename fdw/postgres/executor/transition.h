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

/* Can states that were reached in several processes be made into one? */
extern bool paimon_can_combine(const Aggref *aggref);

/*
 * Runs any plain aggregate through its transition function, and if asked and
 * possible in stages too.  The types are those of the vectors of its arguments.
 */
extern const PmHostAggregate *paimon_host_aggregate(
	EState *estate, Aggref *aggref, const PmValueType *arg_types,
	bool in_stages, PmValueType *result_type);

/* The root of a variance, to that variance's scale, as stddev() gives it. */
extern PmExpr *paimon_deviation(PaimonCompiler *compiler, PmExpr *variance);

#endif
