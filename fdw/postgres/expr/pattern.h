/*
 * pattern.h
 *		LIKE patterns as predicates on bytes.
 */
#ifndef PAIMON_EXPR_PATTERN_H
#define PAIMON_EXPR_PATTERN_H

#include "predicate/predicate.h"

/*
 * The predicate of LIKE, or NOT LIKE, on a column of UTF-8.  Unless *exact, it
 * is only what the pattern's literal parts tell: a LIKE needs it to pass, and a
 * NOT LIKE holds at least where it passes.
 */
extern const PmPredicate *paimon_like_predicate(PmArena *arena, int column,
												PmBytes pattern, bool negated,
												bool *exact);

#endif
