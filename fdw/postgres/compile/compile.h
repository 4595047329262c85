/*
 * compile.h
 *		The expression compiler: from PostgreSQL's expressions to the
 *		executor's.
 *
 * It takes any expression that is not volatile and returns no set.  Its Vars
 * must be those of paimon_column_var().  What has no kernel is evaluated by
 * PostgreSQL, from inside the loop over a chunk.
 */
#ifndef PAIMON_COMPILE_COMPILE_H
#define PAIMON_COMPILE_COMPILE_H

#include "nodes/execnodes.h"

#include "exec/kernels.h"
#include "exec/sort.h"
#include "postgres/compile/vectors.h"

typedef struct PaimonCompiler PaimonCompiler;

/* What all the expressions of one tree of operators share. */
typedef struct PaimonEnvironment
{
	PmExecutor	 executor;
	ExprContext *econtext;
	bool		 subplans_vary; /* some subquery is volatile */
} PaimonEnvironment;

struct PaimonCompiler
{
	PaimonEnvironment *environment;
	PlanState		  *parent; /* of the SubPlans that PostgreSQL runs */
	const PmValueType *types;  /* of the columns */

	/* If set, it may compile a SubPlan itself, or return NULL. */
	PmExpr *(*compile_subplan)(PaimonCompiler *compiler, SubPlan *subplan);
	void *argument;

	List *compiled; /* so that equal expressions are evaluated once */
};

/* A Var for a column of a chunk, with the type of another expression. */
extern Expr *paimon_column_var(int column, Node *like);

/* The column that such a Var stands for, or PM_NO_COLUMN for anything else. */
extern int paimon_var_column(Expr *expr);

/* All of these allocate in the current memory context. */
extern PmExpr *paimon_compile(PaimonCompiler *compiler, Expr *expr);

/* Conditions that must all hold, tested in order.  NIL gives NULL. */
extern PmExpr *paimon_compile_quals(PaimonCompiler *compiler, List *quals);

/* The same numbers, as a decimal of that scale, which loses no digit. */
extern PmExpr *paimon_rescale(PaimonCompiler *compiler, PmExpr *decimal,
							  int scale);

/*
 * Makes a call whose fallback is a strict C function of one or two arguments.
 * The spec has all else.
 */
extern PmExpr *paimon_direct_call(PaimonCompiler *compiler, PmCallSpec *spec,
								  PGFunction function, Oid result_type,
								  const Oid *arg_types);

/* Is it a node that never leaves an argument unevaluated? */
extern bool paimon_evaluates_all_args(Expr *expr);

/* A call of a built-in function that needs no collation. */
extern Expr *paimon_call(Oid function, Oid result_type, List *args);

/* CASE WHEN condition THEN value ELSE otherwise END; NULL is ELSE NULL. */
extern Expr *paimon_case(Expr *condition, Expr *value, Expr *otherwise);

/* keys.c */

/* A value in a form whose bits are equal if the values are. */
typedef struct PaimonKey
{
	PmExpr	 *expr;
	PmHashKey hash_key;
	bool is_faithful; /* it is the value itself, and equal ones are alike */
} PaimonKey;

/* Can the executor group values of a type by that equality operator? */
extern bool paimon_can_hash(Oid eqop, Oid typid, Oid collation);

extern PaimonKey paimon_compile_key(PaimonCompiler *compiler, PmExpr *value,
									Oid typid, Oid eqop, Oid collation);

/*
 * If a clause equates two expressions in a way that can be hashed, gives them
 * as a join's keys, and says whether rows with equal keys always pass it.
 */
extern bool paimon_join_operands(Expr *clause, Expr **operands, bool *is_exact);

/* Turns such operands, compiled for their sides, into keys of one type. */
extern PmHashKey paimon_compile_join_key(PaimonCompiler *compilers[2],
										 Expr *clause, PmExpr *keys[2]);

/* Can the executor order values of a type by that "<", ">" or "="? */
extern bool paimon_can_sort(Oid opno, Oid typid, Oid collation);

/* Is that order the one of the stored numbers or bytes, or its reverse? */
extern bool paimon_sorts_as_stored(Oid opno, Oid collation);

/* A key that sorts by such an operator; by "=", it only tells equal values. */
extern PmSortKey paimon_sort_key(int column, PmValueType type, Oid typid,
								 Oid opno, Oid collation, bool nulls_first);

#endif
