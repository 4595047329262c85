/*
 * engine.h
 *		The merge engines that combine a key's records into one row.
 */
#ifndef PM_SCAN_ENGINE_H
#define PM_SCAN_ENGINE_H

#include "base/types/vector.h"
#include "table/kinds.h"
#include "table/table.h"

/* One version of a row, in the types of the table's current schema. */
typedef struct PmRecord
{
	PmRowKind		kind;
	const PmVector *fields; /* by schema position; only needed ones */
	int				row;
} PmRecord;

typedef struct PmEngine PmEngine;

/*
 * Prepares partial-update or aggregation for the fields marked in needed[]. It
 * marks any other field that merging them requires, such as a group's sequence.
 */
extern PmEngine *pm_engine_create(PmArena *arena, const PmTable *table,
								  bool *needed);

/*
 * Combines the records of one key, oldest first.  Returns NULL if no row is
 * left, or else its needed fields by position.  They may point into the
 * records, and are valid until the next call.
 */
extern const PmValue *pm_engine_merge(PmEngine *engine, const PmRecord *records,
									  int count);

#endif
