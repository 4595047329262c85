/*
 * transaction.h
 *		A transaction's changes to a Paimon table, from first to last.
 */
#ifndef PAIMON_MODIFY_TRANSACTION_H
#define PAIMON_MODIFY_TRANSACTION_H

#include "nodes/execnodes.h"

#include "postgres/options/options.h"
#include "write/writer.h"

/* What one statement has done to the table.  It lasts as its EState does. */
typedef struct PaimonStatement PaimonStatement;

/*
 * Checks that a foreign table can be changed, and takes the lock that such a
 * command needs.  Returns a version of the table, which may be stale.
 */
extern PmTable *paimon_lock_for(CmdType command, const PaimonOptions *options);

/*
 * Readies a node, or a COPY, to change its first row of a foreign table. Raises
 * 0A000 if the transaction has changed another Paimon table.
 */
extern PaimonStatement *paimon_begin_changes(ModifyTableState *node,
											 CmdType command, Oid relid,
											 Oid				  userid,
											 const PaimonOptions *options);

/* The version whose schema rows must be given in. */
extern const PmTable *paimon_changed_table(void);

/*
 * Adds a row, as pm_writer_add does.  An update or a deletion has no effect on
 * a key that the same statement has inserted.
 */
extern void paimon_add_row(PaimonStatement *statement, PmValue *values,
						   PmRowKind kind);

/* Gives the rows that a statement may change their ids. */
extern PmRowMarks *paimon_row_marks(EState *estate);

/*
 * Claims a row for an UPDATE or a DELETE.  Returns false if the statement has
 * claimed it before.  A table without a key loses the row when the statement
 * ends; in any other, the caller adds the record that replaces it.
 */
extern bool paimon_claim_row(PaimonStatement *statement, PmRowId id);

extern void paimon_end_changes(PaimonStatement *statement);

/* The version of the table that a TRUNCATE would empty, and the act itself. */
extern PmTable *paimon_begin_truncate(Oid relid, const PaimonOptions *options);
extern void		paimon_truncate(PmTable *version);

/* Has the transaction changed this table? */
extern bool paimon_has_changed(const PmTable *table);

/*
 * Has later rows of the table, if it is being changed, use its newest schema.
 */
extern void paimon_follow_schema(const PmTable *table);

/* Keeps a query from seeing the changes that are made after its start. */
extern void paimon_note_query_start(EState *estate);

/*
 * A published version of a table, with those of the transaction's changes that
 * the statement should see.  It is made in the current memory context.
 */
extern PmTable *paimon_with_own_changes(EState				*estate,
										const PaimonOptions *options,
										PmTable *table, PmIoCounters *counters);

#endif
