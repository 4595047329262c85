/*
 * modify.h
 *		The callbacks that change a foreign table.
 */
#ifndef PAIMON_MODIFY_MODIFY_H
#define PAIMON_MODIFY_MODIFY_H

#include "foreign/fdwapi.h"
#include "nodes/execnodes.h"

#include "base/types/vector.h"
#include "write/marks.h"

/* Fills in the callbacks for INSERT, COPY, UPDATE, DELETE and TRUNCATE. */
extern void paimon_modify_routines(FdwRoutine *routine);

/*
 * What identifies the rows of a scan, if an UPDATE or a DELETE may change them;
 * else NULL.  Such a scan must deliver batches as they lie in their files.
 */
extern PmRowMarks *paimon_scan_marks(ForeignScanState *node);

/* Sets the ctid by which the command will name a row of a batch. */
extern void paimon_identify_row(PmRowMarks *marks, const PmBatch *batch,
								int row, ItemPointer ctid);

#endif
