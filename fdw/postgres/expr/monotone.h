/*
 * monotone.h
 *		Comparisons on an expression that never falls as its column rises.
 *
 * created::date, date_trunc('month', created) and extract(year FROM created)
 * are such expressions, and so is a date itself against a timestamp.  The rows
 * where one equals a value form a range of stored values.
 */
#ifndef PAIMON_EXPR_MONOTONE_H
#define PAIMON_EXPR_MONOTONE_H

#include "postgres/expr/comparison.h"
#include "postgres/expr/evaluator.h"

/*
 * Returns the column if the expression is of that kind, else NULL.  Raises
 * *zone_use to the zones that it consults.
 */
extern Var *paimon_monotone_column(Expr *expr, Index varno,
								   PaimonZoneUse *zone_use);

/* The text of a function's argument, or NULL if it is not a constant. */
extern char *paimon_constant_argument(const FuncExpr *call, int position);

/* Closed ranges of stored numbers. */
typedef PM_ARRAY(PaimonPlace) PaimonPlaces;

/*
 * Finds the stored values for which a test's operand equals the Datum.  Where
 * the order cannot be relied on, as around a change of the clocks, it adds the
 * stretch to "doubts", in the current memory context.
 */
extern PaimonPlace paimon_monotone_place(PaimonEvaluator *evaluator,
										 PaimonTest *test, Datum datum,
										 PaimonPlaces *doubts);

#endif
