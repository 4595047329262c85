/*
 * columns.h
 *		Matches a foreign table's columns to Paimon's, and makes their Datums.
 */
#ifndef PAIMON_TYPES_COLUMNS_H
#define PAIMON_TYPES_COLUMNS_H

#include "utils/relcache.h"

#include "postgres/options/options.h"
#include "scan/scan.h"

typedef struct PaimonColumn
{
	const char	*name; /* in the foreign table */
	Oid			 typid;
	int32		 typmod;
	Oid			 collation;
	PmScanColumn source; /* is_output is left false */

	/*
	 * Each value either reads as itself (with nanoseconds floored) or raises.
	 * If the declared type rounds, pads or cuts instead, or the bytes change
	 * with the encoding, no test on the stored value is a test on the Datum.
	 */
	bool is_faithful;

	/*
	 * The type is one that Paimon lacks, such as uuid.  It is never faithful,
	 * and may raise for any value, so only those of live rows may be converted.
	 */
	bool is_parsed;

	struct PaimonConverter *converter; /* private to the Datum makers */
} PaimonColumn;

/*
 * Matches an attribute to the schema, in the current memory context.  Raises
 * if Paimon has no such column, or one of another kind of type.
 */
extern PaimonColumn *paimon_bind_column(Relation rel, AttrNumber attnum,
										const PaimonOptions *options,
										const PmTable		*table);

/*
 * Makes the Datum of a value that is not NULL, in the current memory context.
 * The path names the file in an error, and may be NULL.
 */
extern Datum paimon_datum(const PaimonColumn *column, const PmValue *value,
						  const char *path);

/* The same for one row of a vector, by the shortest way for its type. */
extern Datum paimon_vector_datum(const PaimonColumn *column,
								 const PmVector *vector, int row,
								 const char *path);

/* The type that IMPORT declares for a Paimon type. */
extern void paimon_natural_type(const PmType *type, Oid *typid, int32 *typmod);

static inline bool
paimon_holds_nanoseconds(const PmType *type)
{
	return pm_type_is_timestamp(type) &&
		   pm_type_storage(type) == PM_STORAGE_INT128;
}

/* The two parts of the type modifier of a numeric(p, s). */
static inline int
paimon_typmod_precision(int32 typmod)
{
	return (typmod - VARHDRSZ) >> 16;
}

static inline int
paimon_typmod_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024; /* 11 bits, signed */
}

/* The numeric of unscaled / 10^scale, with that display scale. */
extern Datum paimon_numeric(PmInt128 unscaled, int scale);

/* The same in the caller's memory, which is aligned and has this size. */
#define PAIMON_NUMERIC_SIZE 32
extern Datum paimon_write_numeric(char *numeric, PmInt128 unscaled, int scale);

/* A numeric's display scale. */
extern int paimon_numeric_scale(Datum numeric);

/*
 * Multiplies by 10^scale.  Returns false unless that gives a 128-bit integer.
 */
extern bool paimon_numeric_unscaled(Datum numeric, int scale,
									PmInt128 *unscaled);

#endif
