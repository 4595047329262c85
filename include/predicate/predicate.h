/*
 * predicate.h
 *		Conditions on rows: building them, and testing statistics against them.
 *
 * A predicate says whether a row passes, never "unknown".  There is no NOT
 * node: the compiler pushes negation down to the leaves, and every leaf but
 * PM_IS_NULL rejects a NULL, negated or not.  Constants are in the column's own
 * storage and order (base/types/type.h), so that coercion is over before a
 * predicate exists: "f = 0" on a float arrives as the set of both zeros.
 *
 * Columns are numbers that the caller chooses.  Predicates never change once
 * built, and the constructors simplify, so they may return any kind of node.
 */
#ifndef PM_PREDICATE_H
#define PM_PREDICATE_H

#include "base/rows.h"
#include "base/types/vector.h"

typedef enum PmPredicateKind
{
	PM_TRUE,
	PM_FALSE,
	PM_AND,
	PM_OR,
	PM_IS_NULL,
	PM_RANGE,
	PM_SET,
	PM_MATCH,
	PM_COMPARE,
	PM_CALLBACK
} PmPredicateKind;

/* One end of a range.  A NULL value leaves that end unbounded. */
typedef struct PmBound
{
	PmValue value;
	bool	open; /* the value itself is outside */
} PmBound;

#define PM_UNBOUNDED ((PmBound){.value = PM_NULL})

/* Bit i says whether base + i is a key. */
typedef struct PmKeyBitmap
{
	int64_t	 base;
	uint64_t words[];
} PmKeyBitmap;

/* Tuples without NULLs, sorted and distinct, held column by column. */
typedef struct PmKeySet
{
	int				width;
	int				count;
	const int	   *columns;
	const PmVector *keys; /* without codes */

	/*
	 * Of a dense set of INT64, or NULL.  It holds from the first key to the
	 * last.
	 */
	const PmKeyBitmap *bitmap;
} PmKeySet;

typedef enum PmMatchKind
{
	PM_MATCH_SUFFIX,
	PM_MATCH_CONTAINS
} PmMatchKind;

/* The outcomes of a comparison; an operator is the sum of those it accepts. */
#define PM_LESS	   1
#define PM_EQUAL   2
#define PM_GREATER 4

/* Decides on a value that is not NULL.  It may raise, and must be pure. */
typedef bool (*PmValueTest)(void *argument, const PmValue *value);

/* The same for rows without NULLs or codes.  Returns how many "out" lists. */
typedef int (*PmVectorTest)(void *argument, const PmVector *vector,
							PmSelection selection, uint16_t *out);

/*
 * Says that a callback passes only values whose image under a function is one
 * of some strings, so that an index of the images can stand in for most calls.
 */
typedef struct PmKeyedFunction
{
	uint64_t identity[2]; /* a hash of all that the images depend on */
	PmVector keys;
	int		 count;

	/*
	 * Gives the image of a value that is not NULL, good until the next call.
	 * Returns false for a value that it cannot take.
	 */
	bool (*apply)(const struct PmKeyedFunction *function, const PmValue *value,
				  PmValue *image);
} PmKeyedFunction;

typedef struct PmPredicate PmPredicate;

struct PmPredicate
{
	PmPredicateKind kind;
	int				column;	 /* of a leaf; the first of a set */
	PmStorage		storage; /* of that column; not set for PM_IS_NULL */
	bool			negated; /* PM_IS_NULL, PM_MATCH, a one-column PM_SET */
	union
	{
		struct
		{
			int					count;
			const PmPredicate **items;
		} children;
		struct
		{
			PmBound low; /* numbers always have both ends, closed */
			PmBound high;
		} range;
		PmKeySet set;
		struct
		{
			PmMatchKind kind;
			PmBytes		text;
		} match;
		struct
		{
			int	 other;	   /* a column of the same storage and unit */
			int	 accepted; /* PM_LESS and so on, of column against other */
			bool floats;   /* the two zeros are equal */
		} compare;
		struct
		{
			PmValueTest			   test;
			void				  *argument;
			const PmKeyedFunction *keyed;  /* or NULL */
			PmVectorTest		   select; /* or NULL */
			bool				   may_raise;
		} callback;
	};
};

/* The constructors copy what they are given, save child predicates. */
extern const PmPredicate *pm_constant(bool passes);
extern const PmPredicate *pm_is_null(PmArena *arena, int column, bool negated);

/* Numbers may lie outside what the storage holds. */
extern const PmPredicate *pm_range(PmArena *arena, int column,
								   PmStorage storage, PmBound low,
								   PmBound high);

/* The bytes start with the prefix or, negated, do not. */
extern const PmPredicate *pm_prefix(PmArena *arena, int column, PmBytes prefix,
									bool negated);

/*
 * The columns equal one of "count" tuples, given as a vector for each column,
 * in any order.  Duplicates, and tuples with a NULL, are dropped.
 */
extern const PmPredicate *pm_set(PmArena *arena, int width, const int *columns,
								 const PmVector *tuples, int count,
								 bool negated);

/* The set of one value, which may lie outside what the storage holds. */
extern const PmPredicate *pm_equals(PmArena *arena, int column,
									PmStorage storage, const PmValue *value,
									bool negated);
extern const PmPredicate *pm_match(PmArena *arena, int column, PmMatchKind kind,
								   PmBytes text, bool negated);
extern const PmPredicate *pm_compare(PmArena *arena, int column, int other,
									 PmStorage storage, int accepted,
									 bool floats);
extern const PmPredicate *pm_callback(PmArena *arena, int column,
									  PmStorage storage, PmValueTest test,
									  void *argument);

/* A copy of a callback that can also test many values at once. */
extern const PmPredicate *pm_batched_callback(PmArena			*arena,
											  const PmPredicate *callback,
											  PmVectorTest		 select);

/*
 * A callback that never raises, so that it may see any row, and many at once.
 */
extern const PmPredicate *pm_vector_callback(PmArena *arena, int column,
											 PmStorage	  storage,
											 PmValueTest  test,
											 PmVectorTest select,
											 void		 *argument);

/* A copy of a callback that has a keyed function, which must last as long. */
extern const PmPredicate *pm_keyed_callback(PmArena				  *arena,
											const PmPredicate	  *callback,
											const PmKeyedFunction *keyed);

/*
 * AND keeps one set or range for each column where it can.  OR turns equalities
 * on the same columns, alone or under ANDs, into one set.
 */
extern const PmPredicate *pm_and(PmArena *arena, int count,
								 const PmPredicate *const *items);
extern const PmPredicate *pm_or(PmArena *arena, int count,
								const PmPredicate *const *items);
extern const PmPredicate *pm_and2(PmArena *arena, const PmPredicate *a,
								  const PmPredicate *b);
extern const PmPredicate *pm_or2(PmArena *arena, const PmPredicate *a,
								 const PmPredicate *b);

/* Points at the terms of a predicate taken as an AND; returns their number. */
extern int pm_conjuncts(const PmPredicate *const  *predicate,
						const PmPredicate *const **items);

/* Sets used[c] for each column c that the predicate reads. */
extern void pm_predicate_columns(const PmPredicate *predicate, bool *used);

/* What is left of the predicate for rows in which a column has this value. */
extern const PmPredicate *pm_predicate_bind(PmArena			  *arena,
											const PmPredicate *predicate,
											int column, const PmValue *value);

/* Puts the columns of every set in the order of rank[column]. */
extern const PmPredicate *pm_predicate_arrange(PmArena			 *arena,
											   const PmPredicate *predicate,
											   const int		 *rank);

/*
 * A predicate that passes every row that this one does, and whose leaves each
 * test one of the usable columns against constants.  Statistics and indexes,
 * which know one column at a time, prune by it.
 */
extern const PmPredicate *pm_predicate_loosen(PmArena			*arena,
											  const PmPredicate *predicate,
											  const bool		*usable);

/* Replaces each leaf.  If none changes, the same predicate comes back. */
typedef const PmPredicate *(*PmLeafMapper)(PmArena			 *arena,
										   const PmPredicate *leaf,
										   void				 *argument);

extern const PmPredicate *pm_predicate_map(PmArena			 *arena,
										   const PmPredicate *predicate,
										   PmLeafMapper mapper, void *argument);

/* Does a value that is not NULL lie outside a PM_RANGE, on that side? */
static inline bool
pm_below_range(const PmPredicate *leaf, const PmValue *value)
{
	const PmBound *low = &leaf->range.low;

	return !low->value.is_null &&
		   pm_value_compare(leaf->storage, value, &low->value) < low->open;
}

static inline bool
pm_above_range(const PmPredicate *leaf, const PmValue *value)
{
	const PmBound *high = &leaf->range.high;

	return !high->value.is_null &&
		   pm_value_compare(leaf->storage, &high->value, value) < high->open;
}

/* Is it a set that rows must be in, rather than out of? */
static inline bool
pm_is_list(const PmPredicate *predicate)
{
	return predicate->kind == PM_SET && !predicate->negated;
}

/* Does a leaf that reads one column pass this value? */
extern bool pm_leaf_passes(const PmPredicate *leaf, const PmValue *value);

/* What is known of one column over some rows. */
typedef struct PmStats
{
	PmValue min; /* a bound, not always a value; NULL if unknown */
	PmValue max;
	int64_t null_count; /* -1 if unknown */
	int64_t row_count;
	bool	floats; /* the bounds may miss NaN and either zero */
} PmStats;

typedef enum PmVerdict
{
	PM_NO_ROW,
	PM_SOME_ROWS, /* or it cannot be told */
	PM_ALL_ROWS
} PmVerdict;

/* Judges a leaf by the statistics of its column (its first, if it has more). */
extern PmVerdict pm_leaf_verdict(const PmPredicate *leaf, const PmStats *stats);

/* Judges a whole predicate.  The source returns false if it knows nothing. */
typedef bool (*PmStatsSource)(void *argument, int column, PmStats *stats);

extern PmVerdict pm_predicate_verdict(const PmPredicate *predicate,
									  PmStatsSource source, void *argument);

/*
 * Takes out of "rows" those that the pruner shows to fail the predicate, leaf
 * by leaf.  A pruner that has to wait returns false, and then so does this,
 * once the other leaves have made their requests too.
 */
typedef bool (*PmLeafPruner)(void *argument, const PmPredicate *leaf,
							 PmRows *rows);
extern bool pm_predicate_prune(const PmPredicate *predicate,
							   PmLeafPruner pruner, void *argument,
							   PmRows *rows);

#endif
