/*
 * evaluator.h
 *		Has PostgreSQL evaluate expressions on stored values.
 *
 * The expressions are detached from any plan: their Vars have the varno
 * PAIMON_VARNO, and all else that varies is an external Param, numbered from 1.
 */
#ifndef PAIMON_EXPR_EVALUATOR_H
#define PAIMON_EXPR_EVALUATOR_H

#include "postgres/expr/clause.h"

#define PAIMON_VARNO 1

typedef struct PaimonEvaluator
{
	PaimonBinding *binding;
	ParamListInfo  params;	 /* read through its paramFetch; or NULL */
	ExprContext	  *econtext; /* made when first needed, with its slot */
} PaimonEvaluator;

/*
 * Detaches a copy of a movable expression.  What each new Param stands for is
 * appended to *exprs.
 */
extern Node *paimon_detach(Node *node, Index varno, List **exprs);

/* The reverse, for a finished plan's scan of that range table entry. */
extern Node *paimon_attach(Node *node, Index varno, List *exprs);

/* Those of some detached clauses that read any of these executor parameters. */
extern List *paimon_clauses_on_params(List *clauses, List *exprs,
									  Bitmapset *params);

/* Does an expression that is not detached read any? */
extern bool paimon_reads_any_param(Node *node, Bitmapset *params);

/* Evaluates an expression without Vars, in the current memory context. */
extern Datum paimon_evaluate_constant(PaimonEvaluator *evaluator,
									  PaimonExpr *expr, bool *isnull);

/* Begins a row, freeing the Datums and results of the last one. */
extern void paimon_evaluator_reset(PaimonEvaluator *evaluator);

/* Gives an attribute of the row its value.  The path may be NULL. */
extern void paimon_evaluator_set(PaimonEvaluator *evaluator, AttrNumber attnum,
								 const PmValue *value, const char *path);

/* Evaluates an expression on the row. */
extern Datum paimon_evaluate(PaimonEvaluator *evaluator, PaimonExpr *expr,
							 bool *isnull);

/* Is a clause true of the row? */
extern bool paimon_clause_holds(PaimonEvaluator *evaluator, PaimonExpr *clause);

/*
 * The same for a row of a batch.  The clause reads the listed attributes, and
 * attribute n is the batch's column numbers[n - 1].
 */
extern bool paimon_row_passes(PaimonEvaluator *evaluator, PaimonExpr *clause,
							  List *attnums, const int *numbers,
							  const PmBatch *batch, int row);

#endif
