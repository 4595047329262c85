/*
 * type.h
 *		Paimon's types, and how their values are held in memory.
 *
 * There are only three storages, and within each the order of the stored
 * values is Paimon's key order.  So one set of kernels compares, searches,
 * merges and prunes every type.
 *
 *	INT64	BOOLEAN as 0 or 1; the integers; DECIMAL up to 18 digits, unscaled;
 *			DATE as days since 1970; TIME as microseconds; timestamps up to
 *			precision 6 as microseconds since 1970; FLOAT and DOUBLE as
 *			pm_double_encode() of the value
 *	INT128	wider DECIMAL, unscaled; finer timestamps as nanoseconds since 1970
 *	BYTES	strings and binaries as they are; nested types and VARIANT packed
 *			as base/types/packed.h describes
 */
#ifndef PM_BASE_TYPES_TYPE_H
#define PM_BASE_TYPES_TYPE_H

#include "base/arena.h"

#define PM_MICROS_PER_SECOND INT64_C(1000000)
#define PM_MICROS_PER_DAY	 (86400 * PM_MICROS_PER_SECOND)

typedef enum PmTypeKind
{
	PM_BOOLEAN,
	PM_TINYINT,
	PM_SMALLINT,
	PM_INT,
	PM_BIGINT,
	PM_FLOAT,
	PM_DOUBLE,
	PM_DECIMAL,
	PM_DATE,
	PM_TIME,
	PM_TIMESTAMP,
	PM_TIMESTAMP_LTZ,
	PM_CHAR,
	PM_VARCHAR, /* STRING is VARCHAR(INT32_MAX) */
	PM_BINARY,
	PM_VARBINARY, /* BYTES is VARBINARY(INT32_MAX) */
	PM_BLOB,
	PM_VARIANT,
	PM_ARRAY,	 /* one field, the element */
	PM_VECTOR,	 /* likewise */
	PM_MAP,		 /* two fields, key and value */
	PM_MULTISET, /* two fields, the element and its INT count */
	PM_ROW
} PmTypeKind;

typedef enum PmStorage
{
	PM_STORAGE_INT64,
	PM_STORAGE_INT128,
	PM_STORAGE_BYTES
} PmStorage;

typedef struct PmField
{
	int32_t				 id; /* -1 for an element, a key or a value */
	const char			*name;
	const struct PmType *type;
	const char			*comment; /* or NULL */
} PmField;

typedef struct PmType
{
	PmTypeKind	   kind;
	bool		   not_null;  /* as declared; files may still hold NULLs */
	int32_t		   precision; /* also a string's or a VECTOR's length */
	int32_t		   scale;
	int			   nfields;
	const PmField *fields;
} PmType;

static inline bool
pm_type_is_integer(const PmType *type)
{
	return type->kind >= PM_TINYINT && type->kind <= PM_BIGINT;
}

/* The width of an integer type. */
static inline int
pm_integer_bits(const PmType *type)
{
	pm_assert(pm_type_is_integer(type));
	return 8 << (type->kind - PM_TINYINT);
}

/* The digits after the point of an integer or a decimal. */
static inline int
pm_type_scale(const PmType *type)
{
	return type->kind == PM_DECIMAL ? type->scale : 0;
}

static inline bool
pm_type_is_float(const PmType *type)
{
	return type->kind == PM_FLOAT || type->kind == PM_DOUBLE;
}

static inline bool
pm_type_is_timestamp(const PmType *type)
{
	return type->kind == PM_TIMESTAMP || type->kind == PM_TIMESTAMP_LTZ;
}

static inline bool
pm_type_is_string(const PmType *type)
{
	return type->kind == PM_CHAR || type->kind == PM_VARCHAR;
}

static inline bool
pm_type_is_packed(const PmType *type)
{
	return type->kind >= PM_VARIANT;
}

static inline PmStorage
pm_type_storage(const PmType *type)
{
	if (type->kind >= PM_CHAR)
		return PM_STORAGE_BYTES;
	if (type->kind == PM_DECIMAL
			? type->precision > 18
			: pm_type_is_timestamp(type) && type->precision > 6)
		return PM_STORAGE_INT128;
	return PM_STORAGE_INT64;
}

/* Every NaN is stored as this, which is above infinity. */
#define PM_ENCODED_NAN INT64_C(0x7ff8000000000000)

/* Maps doubles to integers in Java's order: -0 (to -1) below 0, NaN last. */
static inline int64_t
pm_double_encode(double value)
{
	int64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return value != value ? PM_ENCODED_NAN : bits ^ ((bits >> 63) & INT64_MAX);
}

static inline double
pm_double_decode(int64_t encoded)
{
	int64_t bits = encoded ^ ((encoded >> 63) & INT64_MAX);
	double	value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

/* A constant type of a kind that takes no parameters, or STRING or BYTES. */
extern const PmType *pm_type_simple(PmTypeKind kind);

/* Are they the same, nested names and ids included, NOT NULL aside? */
extern bool pm_type_equal(const PmType *a, const PmType *b);

/* The type as Paimon spells it, for messages. */
extern char *pm_type_name(PmArena *arena, const PmType *type);

/* The position of a ROW's field, or -1. */
extern int pm_field_by_name(const PmType *row, const char *name);
extern int pm_field_by_id(const PmType *row, int32_t id);

/* Ten to a power from 0 to 38. */
extern PmInt128 pm_power_of_ten(int exponent);

#endif
