/*
 * sieve.h
 *		Drops exactly the rows that some narrowings have called useless.
 *
 * An operator may leave out only some of those rows.  So a grouping that passes
 * a narrowing on can get a part of a group, and must not let anything be
 * computed from that.
 */
#ifndef PM_EXEC_AGGREGATE_SIEVE_H
#define PM_EXEC_AGGREGATE_SIEVE_H

#include "exec/operator.h"

typedef struct PmSieve PmSieve;

/* For the chunks of an operator. */
extern PmSieve *pm_sieve_create(const PmOperator *op);

/* Takes a narrowing by keys.  Returns false if they are too many to hold. */
extern bool pm_sieve_add(PmSieve *sieve, const PmNarrowing *narrowing);

/* What is left of a chunk, which may be no rows. */
extern PmChunk pm_sieve_apply(PmSieve *sieve, PmChunk chunk);

#endif
