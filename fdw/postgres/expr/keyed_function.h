/*
 * keyed_function.h
 *		Conditions such as lower(email) = $1, which an index can answer.
 */
#ifndef PAIMON_EXPR_KEYED_FUNCTION_H
#define PAIMON_EXPR_KEYED_FUNCTION_H

#include "postgres/expr/evaluator.h"

/*
 * Describes a PAIMON_TEST_TEXT that holds an immutable function of its column
 * to some strings, with their present values.  Returns NULL for any other.
 */
extern const PmKeyedFunction *paimon_keyed_function(PmArena			*arena,
													PaimonEvaluator *evaluator,
													PaimonTest		*test);

#endif
