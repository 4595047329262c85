/*
 * cast.h
 *		Java Paimon's casts, for columns whose type has changed.
 */
#ifndef PM_BASE_TYPES_CAST_H
#define PM_BASE_TYPES_CAST_H

#include "base/types/vector.h"

typedef struct PmCast PmCast;

/*
 * Prepares the cast of values stored as one type to another.  The fields of a
 * ROW are matched by id at any depth.  Returns NULL if every stored value
 * already is the right one, as after widening an integer or a FLOAT; the old
 * statistics then still hold.  Raises where Java has no such cast.  The zone
 * stands for the JVM's.
 */
extern PmCast *pm_cast_create(PmArena *arena, const PmType *from,
							  const PmType *to, const char *zone);

/* Casts one value; a NULL cast keeps it.  Bytes last until the next call. */
extern PmValue pm_cast_apply(PmCast *cast, const PmValue *value);

/* Appends the cast of one value to a builder of the new type's storage. */
extern void pm_cast_value(PmCast *cast, const PmValue *value, PmBuilder *out);

#endif
