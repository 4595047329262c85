/*
 * schema_types.h
 *		Types, as a schema file spells them.
 */
#ifndef PM_TABLE_SCHEMA_TYPES_H
#define PM_TABLE_SCHEMA_TYPES_H

#include "base/codec/json.h"
#include "base/types/type.h"

/*
 * The ROW of the "fields" of a JSON object, copied into the arena.  Raises
 * 0A000 for a type that we do not read.
 */
extern const PmType *pm_row_type_parse(PmArena *arena, const json_t *object);

#endif
