/*
 * calls.h
 *		What the files of the expression compiler share.
 */
#ifndef PAIMON_COMPILE_CALLS_H
#define PAIMON_COMPILE_CALLS_H

#include "postgres/compile/compile.h"

/* A call of a function or an operator. */
typedef struct PaimonCall
{
	Expr *expr;
	Oid	  function;
	Oid	  collation;
	List *args;
} PaimonCall;

/* bridge.c */

/*
 * Sets a spec's fallback: PostgreSQL evaluates the shell, in which column n
 * stands for argument n.  The spec's type and arguments must be set.
 */
extern void paimon_set_fallback(PaimonCompiler *compiler, PmCallSpec *spec,
								Expr *shell);

/*
 * Has PostgreSQL evaluate an expression's top node on its compiled arguments,
 * or all of it if that node may leave some argument out.  "type" is that of the
 * result, or NULL for what its declaration tells.
 */
extern PmExpr *paimon_bridge(PaimonCompiler *compiler, Expr *expr,
							 const PmValueType *type);

/*
 * Computes a call by the spec's kernel, with PostgreSQL's function as the
 * fallback.  The spec's arguments are taken from the call.
 */
extern PmExpr *paimon_kernel_call(PaimonCompiler   *compiler,
								  const PaimonCall *call, PmCallSpec spec);

/* A kernel that never refuses. */
extern PmExpr *paimon_sure_call(PaimonCompiler *compiler, PmValueType type,
								PmKernel kernel, int64 parameter, PmExpr *a,
								PmExpr *b);

/* functions.c */

/* Is text in UTF-8, and equal in this collation only if its bytes are? */
extern bool paimon_compares_bytes(Oid collation);

/* That, and not Turkish, where even the letters of ASCII have other cases. */
extern bool paimon_has_usual_ascii_cases(Oid collation);

/* Also datetime.c and regexp.c; each returns NULL if it has no better way. */
extern PmExpr *paimon_compile_comparison(PaimonCompiler *compiler,
										 OpExpr			*expr);
extern PmExpr *paimon_compile_list_test(PaimonCompiler	  *compiler,
										ScalarArrayOpExpr *expr);
extern PmExpr *paimon_compile_function(PaimonCompiler	*compiler,
									   const PaimonCall *call);
extern PmExpr *paimon_compile_datetime(PaimonCompiler	*compiler,
									   const PaimonCall *call);
extern PmExpr *paimon_compile_regexp(PaimonCompiler	  *compiler,
									 const PaimonCall *call);

/* For (regexp_match(...))[n]. */
extern PmExpr *paimon_compile_matched_group(PaimonCompiler	*compiler,
											SubscriptingRef *item);

/* The argument of that number, if it is a constant and not NULL. */
static inline Const *
paimon_constant_arg(const PaimonCall *call, int number)
{
	Const *arg = list_nth(call->args, number);

	return IsA(arg, Const) && !arg->constisnull ? arg : NULL;
}

#endif
