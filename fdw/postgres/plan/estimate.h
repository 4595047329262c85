/*
 * estimate.h
 *		Sizes from manifests, and the keys that clauses name.
 */
#ifndef PAIMON_PLAN_ESTIMATE_H
#define PAIMON_PLAN_ESTIMATE_H

#include "postgres/plan/planner.h"

/* About the pages that the same rows would take in a heap. */
extern BlockNumber paimon_heap_pages(const PmTableEstimate *size);

/* Will the executor find the manifests that the planner reads? */
extern bool paimon_manifests_are_cached(void);

/* Fills in the size of the whole table. */
extern void paimon_estimate_table(PaimonRel *prel);

/* Fills in the keys and the chosen partitions, and sets the relation's rows. */
extern void paimon_estimate_rows(PlannerInfo *root, PaimonRel *prel);

/* Some attributes, held to that many tuples of values. */
extern PaimonKeys paimon_keys_of_attributes(PaimonRel *prel, List *attnums,
											double count);

/* What a test says of the key. */
extern PaimonKeys paimon_keys_of_test(PlannerInfo *root, PaimonRel *prel,
									  PaimonTest *test);

/* What two conditions that both hold say of the key. */
extern PaimonKeys paimon_keys_and(PaimonKeys a, PaimonKeys b);

/* How the scan will find the rows of these keys. */
extern PmAccessKind paimon_keys_access(PaimonRel *prel, PaimonKeys keys);

/* About how many partitions a lookup of these keys visits for each. */
extern double paimon_keys_partitions(PaimonRel *prel, PaimonKeys keys);

/*
 * Lets the planner see the manifests' statistics where ANALYZE has left none.
 */
extern void paimon_install_statistics_hook(void);

/*
 * What one planner has worked out about the relation's snapshot, others find in
 * a note of the shared cache.  The subject says what it is about, and neither
 * it nor the estimate may hold pointers.  Recalling copies to the current
 * context.
 */
extern void paimon_remember_estimate(PaimonRel *prel, PmBytes subject,
									 PmBytes estimate);
extern bool paimon_recall_estimate(PaimonRel *prel, PmBytes subject,
								   PmBytes *estimate);

#endif
