/*
 * vectors.h
 *		Between Datums and the executor's vectors.
 *
 * Integers, dates and times are their own numbers, counted from PostgreSQL's
 * epoch.  A type that the executor knows nothing of travels as its bytes.
 */
#ifndef PAIMON_COMPILE_VECTORS_H
#define PAIMON_COMPILE_VECTORS_H

#include "exec/decimal.h"
#include "postgres/types/columns.h"

typedef enum PaimonLayout
{
	PAIMON_LAYOUT_BOOL,
	PAIMON_LAYOUT_INT16,
	PAIMON_LAYOUT_INT32,
	PAIMON_LAYOUT_INT64,
	PAIMON_LAYOUT_FLOAT4,
	PAIMON_LAYOUT_FLOAT8,
	PAIMON_LAYOUT_NUMERIC,
	PAIMON_LAYOUT_VARLENA, /* detoasted, and without its header */
	PAIMON_LAYOUT_CSTRING,
	PAIMON_LAYOUT_BY_VALUE,
	PAIMON_LAYOUT_BY_REFERENCE
} PaimonLayout;

/* How the values of one PostgreSQL type lie in vectors. */
typedef struct PaimonFormat
{
	PaimonLayout layout;
	int16		 length; /* the type's */
	PmValueType	 type;
} PaimonFormat;

extern PaimonFormat paimon_format(Oid typid, int32 typmod);

/* The same for vectors that are known to have this type. */
extern PaimonFormat paimon_format_as(Oid typid, PmValueType type);

/* The Datum of a row that is not NULL, in the current memory context. */
extern Datum paimon_row_datum(const PaimonFormat *format,
							  const PmVector *vector, int row);

/* Likewise, of a value that is stored as bytes. */
extern Datum paimon_bytes_datum(const PaimonFormat *format, PmBytes bytes);

/* Makes a vector of Datums, a row at a time. */
typedef struct PaimonCollector
{
	PaimonFormat format;
	PmBuilder	 builder;
	PmBuilder	 narrowed;
} PaimonCollector;

extern void paimon_collector_init(PaimonCollector *collector, PmArena *arena,
								  PaimonFormat format);
extern void paimon_collector_reset(PaimonCollector *collector);

/* Copies a Datum.  It may detoast it in the current memory context. */
extern void paimon_collect(PaimonCollector *collector, Datum datum,
						   bool isnull);

/* The rows since the last reset, until the next. */
extern PmVector paimon_collected(PaimonCollector *collector);

/* Has PostgreSQL's numeric do what is too large for the executor. */
extern const PmDecimalHost paimon_decimal_host;

/* Turns a scan's vectors of one column into the executor's. */
typedef struct PaimonStoredReader
{
	const PaimonColumn *column;
	PaimonCollector		collector;
	PmBuilder			picked;
	PmBuffer			shifted;
	uint64_t			valid_dictionary; /* all its entries are good text */
} PaimonStoredReader;

/* The format is that of the column's declared type. */
extern void paimon_stored_reader_init(PaimonStoredReader *reader,
									  PmArena			 *arena,
									  const PaimonColumn *column);

/*
 * Reads the listed rows, or the first ones if "rows" is NULL.  Raises as
 * paimon_datum does, which may allocate in the current memory context.
 */
extern PmVector paimon_read_stored(PaimonStoredReader *reader,
								   const PmVector *stored, const uint32_t *rows,
								   int count, const char *path);

/*
 * Are the executor's values of a column its stored ones, in the same storage,
 * and less an epoch if they are numbers?
 */
extern bool paimon_is_read_as_stored(const PaimonStoredReader *reader,
									 int64					  *epoch);

/* Is it text or varchar, whose bytes are those that are stored? */
extern bool paimon_column_is_text(const PaimonColumn *column);

#endif
