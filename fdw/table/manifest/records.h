/*
 * records.h
 *		Reads the records of a manifest or a list, in any format, as columns.
 */
#ifndef PM_TABLE_MANIFEST_RECORDS_H
#define PM_TABLE_MANIFEST_RECORDS_H

#include "format/reader.h"

#define PM_RECORD_DEPTH 3

typedef struct PmRecordField
{
	const char	 *path[PM_RECORD_DEPTH];
	const PmType *type;
	bool		  required; /* else it is NULL in a file that lacks it */
} PmRecordField;

/* A kind of file.  Its first field is _VERSION. */
typedef struct PmRecordLayout
{
	int					 version;
	int					 nfields;
	const PmRecordField *fields;
} PmRecordLayout;

/* The types that those files use. */
extern const PmType pm_record_tinyint;
extern const PmType pm_record_int;
extern const PmType pm_record_long;
extern const PmType pm_record_time;
extern const PmType pm_record_string;
extern const PmType pm_record_bytes;
extern const PmType pm_record_longs;
extern const PmType pm_record_strings;

typedef struct PmRecords
{
	const char *path;
	PmVector   *columns; /* of the present batch, by field */

	/* The rest is private. */
	PmArena				 *arena;
	PmIo				 *io;
	const PmRecordLayout *layout;
	PmReader			 *reader;
	PmColumn			**sources; /* NULL until the file is open */
	PmVector			  absent;
	int64_t				  row;
	int					  count;
	int					  nfetched;
} PmRecords;

/* A context for reading such files. */
extern PmReadContext *pm_records_context(PmArena *arena, PmIo *io);

/* Starts fetching a file, whose size may be -1.  It closes with the arena. */
extern PmRecords *pm_records_open(PmArena *arena, PmIo *io,
								  PmReadContext		   *context,
								  const PmRecordLayout *layout,
								  const char *path, int64_t size);

/*
 * Waits for the next batch, and fills only its first ncolumns columns.  Returns
 * its number of records, which is 0 at the end of the file.
 */
extern int pm_records_next(PmRecords *records, int ncolumns);

/*
 * Fills the other columns too.  Returns the batch's length, which may shrink.
 */
extern int pm_records_complete(PmRecords *records);

/* An integer field, or if_null. */
static inline int64_t
pm_record_number(const PmVector *column, int row, int64_t if_null)
{
	return pm_vector_is_null(column, row) ? if_null : column->int64s[row];
}

/* A string, binary or packed field.  It is empty for NULL. */
static inline PmBytes
pm_record_field(const PmVector *column, int row)
{
	return pm_vector_is_null(column, row) ? pm_bytes(NULL, 0)
										  : pm_vector_bytes(column, row);
}

#endif
