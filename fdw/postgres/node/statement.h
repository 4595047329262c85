/*
 * statement.h
 *		Which version of a table a statement reads.
 *
 * All nodes of a statement read one version of each table, and so do the STABLE
 * functions that it calls.  Under REPEATABLE READ and SERIALIZABLE, so do all
 * statements of a transaction, in its parallel workers too.
 */
#ifndef PAIMON_NODE_STATEMENT_H
#define PAIMON_NODE_STATEMENT_H

#include "nodes/execnodes.h"

#include "postgres/options/options.h"
#include "scan/scan.h"

/*
 * Opens, in the current memory context, the version that the transaction is
 * held to; failing that, one no staler than given.  It binds no one to it.
 * The counters must last as long as the table.
 */
extern PmTable *paimon_open_version(const PaimonOptions *options,
									int64				 max_staleness_ms,
									PmIoCounters		*counters);

/* The same for a reader of the table, whose transaction is then held to it. */
extern PmTable *paimon_use_version(const PaimonOptions *options,
								   PmIoCounters		   *counters);

/* Opens what pm_table_describe() wrote down, on the same terms. */
extern PmTable *paimon_restore_version(const PaimonOptions *options,
									   PmBytes				description,
									   PmIoCounters		   *counters);

/*
 * The statement's version, which is chosen on the first call.  The options
 * must last as long as the EState, and so does the table.  Unlike those above,
 * it has the changes that the transaction has made and not yet published.
 */
extern PmTable *paimon_statement_version(EState				 *estate,
										 const PaimonOptions *options,
										 PmScanCounters		 *counters);

/* For _PG_init: installs the hook that tells us of every query's start. */
extern void paimon_watch_queries(void);

#endif
