/*
 * comparison.h
 *		What PostgreSQL's comparisons mean for stored values.
 *
 * This is the one place that knows of cross-type operators, collations, the
 * two zeros and floored nanoseconds.
 */
#ifndef PAIMON_EXPR_COMPARISON_H
#define PAIMON_EXPR_COMPARISON_H

#include "nodes/primnodes.h"

#include "postgres/types/columns.h"

/*
 * The outcomes (PM_LESS and so on) that a built-in comparison accepts, of its
 * left argument against its right.  Returns 0 for any other operator, and where
 * the collation makes it something other than a comparison of bytes.
 */
extern int paimon_operator_outcomes(Oid opno, Oid collation);

/* The outcomes with the arguments swapped, and those of the negation. */
static inline int
paimon_commute_outcomes(int outcomes)
{
	return (outcomes & PM_EQUAL) | (outcomes & PM_LESS ? PM_GREATER : 0) |
		   (outcomes & PM_GREATER ? PM_LESS : 0);
}

static inline int
paimon_negate_outcomes(int outcomes)
{
	return outcomes ^ (PM_LESS | PM_EQUAL | PM_GREATER);
}

/* The btree operator family of a type that we compare, or InvalidOid. */
extern Oid paimon_type_family(Oid typid);

/* Do the stored values sort as the column's Datums do under the collation? */
extern bool paimon_order_is_stored(const PaimonColumn *column, Oid collation);

/*
 * The stored values that equal a Datum run from first to last.  There are two
 * for a zero float, and a thousand in a column of nanoseconds.  Where there is
 * none, as for 1.5 among integers, first is the next above and last the next
 * below.  Numbers may lie outside the storage.  Bytes are always one value.
 */
typedef struct PaimonPlace
{
	PmValue first;
	PmValue last;
} PaimonPlace;

/* Stands for infinity, NaN and whatever else exceeds every stored number. */
#define PAIMON_BEYOND (PM_INT128_MAX - 2)

/* Can Datums of the type be placed among the column's stored values? */
extern bool paimon_can_place(const PaimonColumn *column, Oid typid);

/*
 * Places a Datum that is not NULL.  Bytes point into it, or into a detoasted
 * copy in the current memory context.
 */
extern PaimonPlace paimon_place(const PaimonColumn *column, Oid typid,
								Datum datum);

/* Can the column's storage hold the value? */
extern bool paimon_storage_holds(const PaimonColumn *column,
								 const PmValue		*value);

/* Does at most one stored value equal any Datum? */
extern bool paimon_places_are_points(const PaimonColumn *column);

/*
 * For such a column: the stored value that equals the Datum, within the range
 * of its storage.  Returns false if there is none.
 */
extern bool paimon_stored_key(const PaimonColumn *column, Oid typid,
							  Datum datum, PmValue *key);

/* Do two columns' stored values compare as their Datums do? */
extern bool paimon_columns_are_comparable(const PaimonColumn *a,
										  const PaimonColumn *b);

/*
 * Looks through relabelling and casts that keep every value, such as integer
 * to numeric.  Returns the user column of that relation below them, or NULL.
 */
extern Var *paimon_bare_column(Expr *expr, Index varno);

extern bool paimon_is_integer(Oid typid);

/* Gives the value of a node, which may be NULL, if it is a known integer. */
extern bool paimon_integer_constant(const Node *node, int64 *number);

#endif
