/*
 * join_batch.h
 *		The outer rows that a batched join looks up together.
 */
#ifndef PAIMON_JOIN_JOIN_BATCH_H
#define PAIMON_JOIN_JOIN_BATCH_H

#include "executor/tuptable.h"

#include "predicate/predicate.h"

#define PAIMON_NO_ROW (-1)

typedef struct PaimonJoinBatch PaimonJoinBatch;

/*
 * The keys are columns 0 to nkeys - 1 of the predicates and vectors below.  Of
 * each outer row only the "carried" columns are kept, counting from 0.  The
 * batch lives in the current memory context.
 */
extern PaimonJoinBatch *paimon_batch_create(int				 nkeys,
											const PmStorage *storages,
											TupleDesc outer, List *carried);

/* About how many rows fill a batch, for the planner.  Widths are in bytes. */
extern double paimon_batch_capacity(int key_width, int ncarried,
									int carried_width);

/* Forgets the rows.  The last predicate lasts until the next has been made. */
extern void paimon_batch_clear(PaimonJoinBatch *batch);

/*
 * Copies a row, whose slot has been deformed, and its key, which may have
 * NULLs. Returns false once the batch fills work_mem.
 */
extern bool paimon_batch_add(PaimonJoinBatch *batch, const TupleTableSlot *row,
							 const PmValue *key);

extern int paimon_batch_rows(const PaimonJoinBatch *batch);

/* Ends the adding, and returns the predicate that a row has one of the keys. */
extern const PmPredicate *paimon_batch_seal(PaimonJoinBatch *batch);

/* Numbers the key of each selected row, all of which pass that predicate. */
extern void paimon_batch_find_keys(const PaimonJoinBatch *batch,
								   const PmBatch *inner, int *keys);

/*
 * The rows of each key form a chain.  These give the link that holds its first
 * row, and the one that holds the row after another; PAIMON_NO_ROW ends it.
 */
extern int *paimon_batch_first_link(PaimonJoinBatch *batch, int key);
extern int *paimon_batch_next_link(PaimonJoinBatch *batch, int row);

/* Notes that the row in a link has a match, and may drop it from its chain. */
extern void paimon_batch_match(PaimonJoinBatch *batch, int *link, bool drop);

/* Have all rows been dropped, so that no more can match? */
extern bool paimon_batch_is_spent(const PaimonJoinBatch *batch);

/* The first row from this one on that has had no match, or PAIMON_NO_ROW. */
extern int paimon_batch_unmatched(const PaimonJoinBatch *batch, int from);

/* Puts the carried columns of a row in their places in a virtual slot. */
extern void paimon_batch_load(const PaimonJoinBatch *batch, int row,
							  TupleTableSlot *slot);

#endif
