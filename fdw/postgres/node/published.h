/*
 * published.h
 *		Tells the processes of one transaction which version one of them chose.
 *
 * A version is given as pm_table_describe() writes it, and results are in the
 * current memory context.
 */
#ifndef PAIMON_NODE_PUBLISHED_H
#define PAIMON_NODE_PUBLISHED_H

#include "base/cache.h"

/* Has the leader, or any of its workers, published a version under the key? */
extern bool paimon_find_published(PmCacheKey key, PmBytes *description);

/* Returns the description, or the one that another process published first. */
extern PmBytes paimon_publish(PmCacheKey key, PmBytes description);

/* Has what was published removed when the transaction ends. */
extern void paimon_expect_publications(void);

#endif
