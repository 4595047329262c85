/*
 * thrift.h
 *		Reads Thrift's compact protocol, in which Parquet keeps its metadata.
 */
#ifndef PM_FORMAT_THRIFT_H
#define PM_FORMAT_THRIFT_H

#include "base/codec/cursor.h"

/* What the cursor stands before: a field of a struct, or a list's element. */
typedef struct Thrift
{
	PmCursor *cursor;
	int		  type;
	int		  id; /* of a field; -1 for an element */
} Thrift;

/* Enters the struct at a cursor, or one that is a field or an element. */
static inline Thrift
pm_thrift_begin(PmCursor *cursor)
{
	return (Thrift){.cursor = cursor};
}

extern Thrift pm_thrift_struct(const Thrift *value);

/* Moves to a struct's next field, which must then be read or skipped. */
extern bool pm_thrift_next(Thrift *field);

typedef enum ThriftKind
{
	THRIFT_ANY_KIND,
	THRIFT_INT_KIND,
	THRIFT_BYTES_KIND,
	THRIFT_LIST_KIND,
	THRIFT_STRUCT_KIND
} ThriftKind;

/*
 * The same, but skips a field that is not of the kind given for its id, as
 * Thrift's own readers do.  Some writers took ids that were later assigned.
 */
extern bool pm_thrift_next_of(Thrift *field, const ThriftKind *kinds,
							  int nkinds);

/* Each reads a value, and raises if it is of another type. */
extern bool	   pm_thrift_bool(const Thrift *value);
extern int64_t pm_thrift_int(const Thrift *value);
extern PmBytes pm_thrift_bytes(const Thrift *value);

/* An integer from zero to INT32_MAX: a size, a count or an enum. */
extern int32_t pm_thrift_size(const Thrift *value);

/* Enters a list.  Its length is never more than the bytes that are left. */
extern int pm_thrift_list(const Thrift *value, Thrift *element);

/* Skips a union, and returns the id of its member; 0 if it has none. */
extern int pm_thrift_choice(const Thrift *value);

extern void pm_thrift_skip(const Thrift *value);

#endif
