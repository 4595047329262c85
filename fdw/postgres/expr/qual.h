/*
 * qual.h
 *		The second half of the predicate compiler: tests to predicates.
 */
#ifndef PAIMON_EXPR_QUAL_H
#define PAIMON_EXPR_QUAL_H

#include "postgres/expr/evaluator.h"

/*
 * Makes the predicate of a detached clause's test, for the evaluator's present
 * parameters, in the current memory context.  Attribute n becomes column
 * numbers[n - 1].  The predicate may call back into the evaluator.
 */
extern const PmPredicate *paimon_test_predicate(PaimonEvaluator *evaluator,
												const int		*numbers,
												PaimonTest		*test);

#endif
