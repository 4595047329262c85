/*
 * clause.h
 *		The first half of the predicate compiler: clauses to tests.
 *
 * A test is a clause with its negations pushed down to the leaves, and each
 * leaf recognized.  It depends on the columns' types, but on no value.  So the
 * planner can tell from it what will be pushed down, and the executor parses
 * once and makes a predicate for each new set of parameters
 * (postgres/expr/qual.h).
 */
#ifndef PAIMON_EXPR_CLAUSE_H
#define PAIMON_EXPR_CLAUSE_H

#include "nodes/execnodes.h"

#include "postgres/options/binding.h"

typedef enum PaimonTestKind
{
	PAIMON_TEST_UNKNOWN, /* tells nothing */
	PAIMON_TEST_AND,
	PAIMON_TEST_OR,
	PAIMON_TEST_CONSTANT,	/* reads no column */
	PAIMON_TEST_NULL,		/* column IS NULL */
	PAIMON_TEST_BOOLEAN,	/* column */
	PAIMON_TEST_COLUMNS,	/* column op other */
	PAIMON_TEST_COMPARISON, /* operand op value */
	PAIMON_TEST_DISTINCT,	/* operand IS DISTINCT FROM value */
	PAIMON_TEST_ANY,		/* operand op ANY (value) */
	PAIMON_TEST_ALL,		/* operand op ALL (value) */
	PAIMON_TEST_LIKE,		/* column LIKE value */
	PAIMON_TEST_PREFIX,		/* starts_with(column, value) */
	PAIMON_TEST_SPELLING,	/* parsed column = value, or = ANY (value) */
	PAIMON_TEST_TEXT		/* PostgreSQL decides on each string */
} PaimonTestKind;

/* Which time zone's changes can make a later instant read as an earlier one. */
typedef enum PaimonZoneUse
{
	PAIMON_NO_ZONE,
	PAIMON_SESSION_ZONE,
	PAIMON_OTHER_ZONE
} PaimonZoneUse;

/* An expression, with its executable form once it has been needed. */
typedef struct PaimonExpr
{
	Expr	  *expr;
	ExprState *state;
} PaimonExpr;

typedef struct PaimonTest
{
	PaimonTestKind kind;

	/* Why it passes more rows than the clause does; NULL if it is exact. */
	const char *inexact;

	List *children;

	/*
	 * A leaf passes the rows for which its clause is true or, if negated,
	 * false; and with null_passes also those for which it is NULL.
	 */
	PaimonExpr clause;
	bool	   negated;
	bool	   null_passes;

	AttrNumber attnum;
	AttrNumber other;
	int		   outcomes; /* of column against value; negation is included */
	PaimonExpr value;
	Oid		   value_type; /* of an item, for a list */

	/*
	 * Set where values cannot be placed among the stored ones directly: an
	 * expression that never falls as the column rises, and the btree function
	 * that orders it against a value.
	 */
	PaimonExpr	  operand;
	Oid			  order_function;
	PaimonZoneUse zone_use;
} PaimonTest;

/* Does it hold a column to one value, or to those of a list? */
static inline bool
paimon_test_is_keyed(const PaimonTest *test)
{
	return (test->kind == PAIMON_TEST_COMPARISON ||
			test->kind == PAIMON_TEST_ANY) &&
		   test->outcomes == PM_EQUAL && !test->null_passes &&
		   test->operand.expr == NULL;
}

/* Does it hold a column to one value?  The test may be NULL. */
static inline bool
paimon_test_is_equality(const PaimonTest *test)
{
	return test != NULL && test->kind == PAIMON_TEST_COMPARISON &&
		   paimon_test_is_keyed(test);
}

/*
 * Can the clause be evaluated early, or apart from its plan node?  It must not
 * be volatile, nor have a subplan, a system column or the whole row.
 */
extern bool paimon_clause_is_movable(Expr *clause, Index varno);

/* Parses a movable clause, in which that varno stands for the table. */
extern PaimonTest *paimon_parse_clause(PaimonBinding *binding, Index varno,
									   Expr *clause);

/* Does a movable clause read partition columns, and no others? */
extern bool paimon_clause_is_on_partition(PaimonBinding *binding, Index varno,
										  Expr *clause);

/* Does the expression read a column of that relation? */
extern bool paimon_reads_table(Node *node, Index varno);

/* Appends the numbers of the user columns that it reads, if not yet listed. */
extern List *paimon_append_attributes(List *attnums, Node *node, Index varno);

#endif
