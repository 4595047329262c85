/*
 * column.h
 *		The executor's values, and the chunks in which operators pass them on.
 *
 * A chunk is a batch without a selection: all its rows count.  Its vectors are
 * those of base/types/vector.h, so a scan's strings need no copy, and the slot
 * of a NULL holds any value that is safe to read.
 */
#ifndef PM_EXEC_COLUMN_H
#define PM_EXEC_COLUMN_H

#include "base/types/vector.h"

typedef enum PmForm
{
	PM_FORM_INTEGER, /* INT64; also booleans, dates and times */
	PM_FORM_FLOAT,	 /* INT64, as pm_double_encode() gives it */
	PM_FORM_DECIMAL, /* any storage; see exec/decimal.h */
	PM_FORM_BYTES	 /* text, or a value that only the host understands */
} PmForm;

/* The scale of decimals that each have their own. */
#define PM_ANY_SCALE (-1)

typedef struct PmValueType
{
	PmForm form;
	int	   scale; /* of a decimal; else 0 */
} PmValueType;

#define PM_INTEGER_TYPE ((PmValueType){PM_FORM_INTEGER, 0})
#define PM_FLOAT_TYPE	((PmValueType){PM_FORM_FLOAT, 0})
#define PM_BYTES_TYPE	((PmValueType){PM_FORM_BYTES, 0})

static inline PmValueType
pm_decimal_type(int scale)
{
	return (PmValueType){PM_FORM_DECIMAL, scale};
}

static inline bool
pm_same_type(PmValueType a, PmValueType b)
{
	return a.form == b.form && a.scale == b.scale;
}

/* The storage of a type's vectors.  Decimals of one scale may outgrow it. */
static inline PmStorage
pm_least_storage(PmValueType type)
{
	return type.form == PM_FORM_BYTES || type.scale == PM_ANY_SCALE
			   ? PM_STORAGE_BYTES
			   : PM_STORAGE_INT64;
}

/* Gives the two zeros of a float one code, since they are equal. */
static inline int64_t
pm_float_key(int64_t encoded)
{
	return encoded + (encoded == -1);
}

/* From 1 to PM_BATCH_ROWS rows. */
typedef struct PmChunk
{
	int				count;
	const PmVector *columns;
} PmChunk;

/* Forgets what a buffer holds, and returns room for that many items. */
static inline void *
pm_room(PmBuffer *buffer, size_t count, size_t size)
{
	buffer->length = 0;
	return pm_buffer_extend(buffer, count * size);
}

static inline PmVector
pm_int64_vector(const int64_t *numbers, const uint8_t *nulls)
{
	return (PmVector){.nulls = nulls, .int64s = numbers};
}

/* Vectors of PM_BATCH_ROWS rows that are all NULL, all 0, or all 1. */
extern PmVector pm_null_vector(PmValueType type);
extern PmVector pm_boolean_vector(bool value);

/* The row numbers from 0 up to PM_BATCH_ROWS. */
extern const uint32_t *pm_all_rows(void);

/* Empty builders, to hold the results of the functions below. */
extern PmBuilder *pm_rooms_create(PmArena *arena, int count);

/* A vector that has the same value, which it copies, in each row. */
extern PmVector pm_repeated_vector(PmStorage storage, const PmValue *value,
								   int count, PmBuilder *room);

/* The listed rows, in any order.  Their bytes stay where they are. */
extern PmVector pm_gather(const PmVector *from, const uint32_t *rows, int count,
						  PmBuilder *room);

/* Does so for each of some columns, with a room for each. */
extern void pm_gather_columns(const PmVector *from, int ncolumns,
							  const uint32_t *rows, int count, PmBuilder *rooms,
							  PmVector *to);

/* Lists the rows of a chunk whose flag, 0 or 1, is as wanted; says how many. */
extern int pm_rows_flagged(const uint8_t *flags, bool wanted, int count,
						   uint32_t *rows);

/* Flags the rows that are NULL in any vector.  Returns NULL if none is. */
extern const uint8_t *pm_any_null(const PmVector *vectors, int nvectors,
								  int count, PmBuffer *room);

/* Widens the bounds to hold every number of an INT64 vector but its NULLs. */
extern void pm_extend_bounds(const PmVector *vector, size_t count, int64_t *low,
							 int64_t *high);

/*
 * Subtracts an epoch from some numbers.  Returns the bits of all the results'
 * distances above "low".
 */
extern uint64_t pm_shift_numbers(const int64_t *numbers, int count,
								 int64_t epoch, int64_t low, int64_t *shifted);

/* Turns the rows of a selection into those of a list. */
extern void pm_widen_rows(const uint16_t *selected, int count, uint32_t *rows);

/*
 * Do the strings lie close together, among bytes that are all from 1 to 127?
 * That is much quicker to see than what each of them holds.
 */
extern bool pm_lies_in_ascii(const PmVector *vector, int count);

/* Remembers a number for each entry of the dictionary that was last seen. */
typedef struct PmCodeMap
{
	uint64_t dictionary_id;
	int64_t	 rows_seen;
	PmBuffer known;
} PmCodeMap;

/*
 * Returns the numbers by code, which start out as 0.  Returns NULL if the
 * vector has no dictionary, or one that too few rows have used so far.
 */
extern uint32_t *pm_code_map(PmCodeMap *map, const PmVector *vector, int count);

#endif
