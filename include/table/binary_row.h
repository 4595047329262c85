/*
 * binary_row.h
 *		Paimon's BinaryRow, in which manifests hold keys, partitions and bounds.
 */
#ifndef PM_TABLE_BINARY_ROW_H
#define PM_TABLE_BINARY_ROW_H

#include "base/types/vector.h"

/* The number of fields of a row as a manifest holds it, led by that count. */
extern int pm_binary_row_arity(PmBytes row);

/*
 * One field of such a row, of a type that is not packed.  Bytes point into it.
 */
extern PmValue pm_binary_row_field(PmBytes row, int position,
								   const PmType *type);

/*
 * Appends the row that Java would make of these values, without the count.
 * Returns false if a value is not one of its type, as a fraction of a
 * millisecond is not of TIMESTAMP(3).
 */
extern bool pm_binary_row_write(PmBuffer *out, int count,
								const PmType *const *types,
								const PmValue		*values);

#endif
