/*
 * datum.h
 *		What the makers of Datums share.  Others use postgres/types/columns.h.
 */
#ifndef PAIMON_TYPES_DATUM_H
#define PAIMON_TYPES_DATUM_H

#include "fmgr.h"

#include "postgres/types/columns.h"

/* Where a value came from, and how its text is treated. */
typedef struct PaimonOrigin
{
	const PaimonColumn *column;
	const char		   *path; /* or NULL */
} PaimonOrigin;

typedef struct PaimonConverter PaimonConverter;

typedef Datum (*PaimonMaker)(const PaimonConverter *converter,
							 const PmValue *value, const PaimonOrigin *origin);

/*
 * The common conversions, which need no maker for values that are in order.
 * From NUMERIC on, their Datums are pointers.
 */
typedef enum PaimonShortcut
{
	PAIMON_SHORTCUT_NONE,
	PAIMON_SHORTCUT_NUMBER,
	PAIMON_SHORTCUT_DOUBLE,
	PAIMON_SHORTCUT_NUMERIC,
	PAIMON_SHORTCUT_TEXT,
	PAIMON_SHORTCUT_BYTEA
} PaimonShortcut;

/* Turns the values of one Paimon type into those of one PostgreSQL type. */
struct PaimonConverter
{
	PaimonMaker	   make;
	PaimonShortcut shortcut;
	const PmType  *type;
	Oid			   typid;
	int32		   typmod;
	bool		   is_faithful; /* as in PaimonColumn */
	bool		   replaces_text;

	/* Where the Datum is a number: those that fit, and what to subtract. */
	int64 min;
	int64 max;
	int64 epoch;

	/* For an array, a domain, or a type modifier applied afterwards. */
	const PaimonConverter *inner;
	PGFunction			   modify;
	struct DomainState	  *domain;
	struct TypeInput	  *input; /* set for a parsed type */
	int16				   element_length;
	bool				   element_by_value;
	char				   element_align;
};

/* The shortcut for a number.  Returns false if it does not fit. */
static inline bool
paimon_number_datum(const PaimonConverter *converter, int64 stored,
					Datum *datum)
{
	int64 number;
	bool  overflows = __builtin_sub_overflow(stored, converter->epoch, &number);

	*datum = Int64GetDatum(number);
	return !overflows && number >= converter->min && number <= converter->max;
}

/* Returns NULL if the PostgreSQL type is of another kind than Paimon's. */
extern PaimonConverter *paimon_converter(const PmType *type, Oid typid,
										 int32 typmod, bool replace_text);

/* Sets up the converter of a scalar to its natural type, without allocating. */
extern void paimon_natural_converter(PaimonConverter *converter,
									 const PmType	 *type);

/*
 * Makes the converter one for a type that Paimon lacks, such as uuid.  Returns
 * false unless values of that type can be kept in the Paimon type.
 */
extern bool paimon_use_parser(PaimonConverter *converter);

/* A string in the database's encoding.  Raises for, or replaces, bad bytes. */
extern PmBytes paimon_server_text(PmBytes bytes, const PaimonOrigin *origin);

/* The maker of jsonb from a packed value. */
extern Datum paimon_make_jsonb(const PaimonConverter *converter,
							   const PmValue		 *value,
							   const PaimonOrigin	 *origin);

#endif
