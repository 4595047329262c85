/*
 * file.h
 *		Writes a Parquet file, in the physical types that Java Paimon uses.
 */
#ifndef PM_WRITE_PARQUET_FILE_H
#define PM_WRITE_PARQUET_FILE_H

#include "io/write.h"
#include "write/stats.h"

typedef struct PmParquetWriter PmParquetWriter;

/* Can a column of this type be written? */
extern bool pm_parquet_can_write(const PmType *type);

/* Begins a file of a ROW's fields.  The type must last as long as the arena. */
extern PmParquetWriter *pm_parquet_begin(PmArena *arena, const PmType *row,
										 PmUpload *upload);

/*
 * Writes a row group: those rows of the columns, in that order, or else their
 * first rows.  The columns have no codes.
 */
extern void pm_parquet_add_group(PmParquetWriter *writer,
								 const PmVector *columns, const uint32_t *rows,
								 int nrows);

/* The bytes written so far. */
extern int64_t pm_parquet_size(const PmParquetWriter *writer);

/* Of each field, over all groups.  Packed types have only NULL counts. */
extern const PmColumnStats *pm_parquet_stats(const PmParquetWriter *writer);

/* Writes the page indexes and the footer, and returns the file's size. */
extern int64_t pm_parquet_finish(PmParquetWriter *writer);

#endif
