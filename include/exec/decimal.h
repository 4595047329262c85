/*
 * decimal.h
 *		Exact numbers of any size, with the scales that PostgreSQL gives them.
 *
 * PostgreSQL's numeric never overflows, so each vector of decimals has the
 * narrowest storage that was enough for it:
 *
 *	INT64, INT128	the coefficient, at the scale of the vector's type
 *	BYTES			9 or 17 bytes: the coefficient, and then its own scale;
 *					or an even number of bytes, in the host's form, for NaN,
 *					the infinities and whatever else exceeds 128 bits
 *
 * The shortest of those forms is used, so equal numbers of equal scale have
 * equal bytes.  Arithmetic returns false where its result would be too large,
 * and the caller then asks the host.
 */
#ifndef PM_EXEC_DECIMAL_H
#define PM_EXEC_DECIMAL_H

#include "exec/column.h"

#define PM_MAX_DECIMAL_SCALE 60

typedef struct PmDecimal
{
	PmInt128 coefficient;
	int		 scale;
} PmDecimal;

/* What the host does for decimals in the BYTES form, of any size. */
typedef struct PmDecimalHost
{
	int (*compare)(PmBytes a, PmBytes b);
	PmBytes (*add)(PmArena *arena, PmBytes a, PmBytes b);
} PmDecimalHost;

static inline bool
pm_fits_int64(PmInt128 number)
{
	return number == (int64_t) number;
}

/* Returns false if the bytes are in the host's form. */
static inline bool
pm_decimal_decode(PmBytes bytes, PmDecimal *decimal)
{
	int64_t narrow;

	if (pm_unlikely(bytes.length % 2 == 0))
		return false;
	decimal->scale = bytes.data[bytes.length - 1];
	memcpy(&narrow, bytes.data, sizeof(narrow));
	decimal->coefficient = narrow;
	if (bytes.length > sizeof(PmInt128))
		memcpy(&decimal->coefficient, bytes.data, sizeof(PmInt128));
	return true;
}

/* Appends the BYTES form to a heap. */
static inline PmSpan
pm_decimal_encode(PmBuffer *heap, PmDecimal decimal)
{
	uint8_t *to = pm_buffer_reserve(heap, sizeof(PmInt128) + 1);
	uint32_t width =
		pm_fits_int64(decimal.coefficient) ? sizeof(int64_t) : sizeof(PmInt128);
	PmSpan span = {(uint32_t) heap->length, width + 1};

	memcpy(to, &decimal.coefficient, sizeof(PmInt128));
	to[width] = (uint8_t) decimal.scale;
	heap->length += span.length;
	return span;
}

/* Reads a row that is not NULL.  Returns false as pm_decimal_decode does. */
static inline bool
pm_decimal_at(const PmVector *vector, int scale, int row, PmDecimal *decimal)
{
	if (vector->storage == PM_STORAGE_BYTES)
		return pm_decimal_decode(pm_vector_bytes(vector, row), decimal);
	*decimal = (PmDecimal){pm_vector_number(vector, row), scale};
	return true;
}

/* The BYTES form of such a row, which may lie in the room. */
extern PmBytes pm_decimal_bytes(const PmVector *vector, int scale, int row,
								PmBuffer *room);

/* The vector in a storage that is at least as wide as its own. */
extern PmVector pm_decimal_widen(const PmVector *vector, int scale, int count,
								 PmStorage storage, PmBuilder *room);

/* The vector in the narrowest storage that holds it. */
extern PmVector pm_decimal_narrow(const PmVector *vector, int scale, int count,
								  PmBuilder *room);

/* Changes the scale, rounding halves away from zero.  It may be negative. */
extern bool pm_decimal_round(PmDecimal *decimal, int scale);

/* Drops the zeros at the end of the fraction. */
extern void pm_decimal_trim(PmDecimal *decimal);

/* Each replaces its first argument by the result.  Division by 0 fails too. */
extern bool pm_decimal_add(PmDecimal *a, PmDecimal b);
extern bool pm_decimal_subtract(PmDecimal *a, PmDecimal b);
extern bool pm_decimal_multiply(PmDecimal *a, PmDecimal b);
extern bool pm_decimal_divide(PmDecimal *a, PmDecimal b);

/* The square root, rounded to the scale of its argument. */
extern bool pm_decimal_sqrt(PmDecimal *decimal);

extern int pm_decimal_compare(PmDecimal a, PmDecimal b);

/* Orders two numbers in the BYTES form. */
extern int pm_decimal_compare_bytes(const PmDecimalHost *host, PmBytes a,
									PmBytes b);

#endif
