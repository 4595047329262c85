/*
 * spelling.h
 *		Finds a uuid or an enum among the strings or bytes that spell it.
 */
#ifndef PAIMON_EXPR_SPELLING_H
#define PAIMON_EXPR_SPELLING_H

#include "postgres/types/columns.h"

/* Is the function an equality that paimon_spelling_predicate can decide? */
extern bool paimon_can_find_spellings(const PaimonColumn *column, Oid function);

/*
 * Passes the stored values that read as one of the Datums, none of which is
 * NULL.  The predicate is on that column of a batch, and in the current
 * context.
 */
extern const PmPredicate *paimon_spelling_predicate(const PaimonColumn *column,
													int					number,
													const Datum		   *datums,
													int					count);

#endif
