/*
 * spool.h
 *		Rows that are computed once, and read any number of times.
 */
#ifndef PM_EXEC_SPOOL_H
#define PM_EXEC_SPOOL_H

#include "exec/operator.h"

typedef struct PmSpool PmSpool;

/*
 * Takes all of the input's rows when it is first read, spilling if need be.  If
 * they are divided it is an exchange: it gets those of all members, and keeps
 * them for good.
 */
extern PmSpool *pm_spool_create(PmOperator *input);

/*
 * An operator that reads the spool from its start.  It may be another tree's.
 */
extern PmOperator *pm_spool_reader(PmExecutor *executor, PmSpool *spool);

/* The same, but the members divide the rows if the spool is an exchange. */
extern PmOperator *pm_spool_divided_reader(PmExecutor *executor,
										   PmSpool	  *spool);

/* The reader of a new exchange that has no other, and so may narrow it. */
extern PmOperator *pm_spool_sole_reader(PmOperator *input);

/*
 * Before a spool is filled: it keeps only the flagged columns, or all for NULL.
 */
extern void pm_spool_keep(PmSpool *spool, const bool *is_read);

/* Forgets the rows, and rewinds the input.  Every reader must be rewound. */
extern void pm_spool_clear(PmSpool *spool);

extern const PmUsage *pm_spool_usage(const PmSpool *spool);

/*
 * Passes on the rows of an input that holds all the readers of some spools, and
 * clears those when it is rewound.  The input extends each row of the first
 * spool by more columns, so that spool's input is narrowed along with it.
 */
extern PmOperator *pm_spool_scope(PmOperator *input, int nspools,
								  PmSpool *const *spools);

/*
 * Passes on the rows of an input that gives the same ones in every epoch.  From
 * its second epoch on they come from a spool, and are no longer narrowed.
 */
extern PmOperator *pm_reuse(PmOperator *input);

#endif
