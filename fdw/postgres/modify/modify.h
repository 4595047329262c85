/*
 * modify.h
 *		The callbacks that change a foreign table.
 */
#ifndef PAIMON_MODIFY_MODIFY_H
#define PAIMON_MODIFY_MODIFY_H

#include "foreign/fdwapi.h"
#include "nodes/execnodes.h"

#include "base/types/vector.h"

/* Fills in the callbacks for INSERT, COPY, UPDATE, DELETE and TRUNCATE. */
extern void paimon_modify_routines(FdwRoutine *routine);

/* Gives a scan's rows the ctids by which an UPDATE or a DELETE names them. */
typedef struct PaimonRowIdentifier PaimonRowIdentifier;

/*
 * Returns NULL unless such a command may change the scan's rows.  If it may,
 * the scan must deliver batches as they lie in their files.  "attnums" are the
 * attributes in the columns of a batch.
 */
extern PaimonRowIdentifier *paimon_row_identifier(ForeignScanState *node,
												  List			   *attnums);

/*
 * Sets the ctid of a slot, which holds all those attributes of a batch's row.
 */
extern void paimon_identify_row(PaimonRowIdentifier *identifier,
								const PmBatch *batch, int row,
								TupleTableSlot *slot);

#endif
