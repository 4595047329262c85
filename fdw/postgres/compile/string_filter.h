/*
 * string_filter.h
 *		Has the executor's kernels test many strings of a scan's column at once.
 */
#ifndef PAIMON_COMPILE_STRING_FILTER_H
#define PAIMON_COMPILE_STRING_FILTER_H

#include "postgres/expr/evaluator.h"

typedef struct PaimonStringFilter PaimonStringFilter;

/* For a leaf whose clause reads one column, which is of text. */
extern PaimonStringFilter *paimon_string_filter_create(
	PmArena *arena, PaimonEvaluator *evaluator, const PaimonTest *test);

/* Does what a PmVectorTest does. */
extern int paimon_string_filter_select(PaimonStringFilter *filter,
									   const PmVector	  *vector,
									   PmSelection selection, uint16 *out);

#endif
