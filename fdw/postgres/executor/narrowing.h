/*
 * narrowing.h
 *		Turns what joins and sorts ask of a scan into its predicate.
 */
#ifndef PAIMON_EXECUTOR_NARROWING_H
#define PAIMON_EXECUTOR_NARROWING_H

#include "postgres/executor/leaves.h"

typedef struct PaimonNarrower PaimonNarrower;

/* The readers are those of the source's outputs, and may be set up later. */
extern PaimonNarrower *paimon_narrower_create(const PaimonScanLeafSpec *scan,
											  PaimonStoredReader *readers);

/* Notes a narrowing, for as long as it holds. */
extern void paimon_narrower_add(PaimonNarrower	  *narrower,
								const PmNarrowing *narrowing);

/* For a start of the scan: a predicate that lasts until the next, or NULL. */
extern const PmPredicate *paimon_narrower_start(PaimonNarrower *narrower);

/* Tells that predicate from any other that the narrower might have made. */
extern uint64 paimon_narrower_hash(const PaimonNarrower *narrower);

/*
 * Applies the filters that came too late for the start.  "room" takes
 * PM_BATCH_ROWS.
 */
extern PmSelection paimon_narrower_select(PaimonNarrower *narrower,
										  const PmBatch *batch, uint16 *room);

#endif
