/*
 * records.h
 *		Rows in memory, and how they become data files and are read back.
 *
 * A record is the schema's fields.  In a table with a primary key its sequence
 * number and its kind follow them.
 */
#ifndef PM_WRITE_DATA_RECORDS_H
#define PM_WRITE_DATA_RECORDS_H

#include "write/data/file_cursor.h"
#include "write/commit/manifest.h"
#include "write/writer.h"

static inline int
pm_sequence_column(const PmSchema *schema)
{
	return schema->row->nfields;
}

static inline int
pm_kind_column(const PmSchema *schema)
{
	return schema->row->nfields + 1;
}

static inline int
pm_record_width(const PmSchema *schema)
{
	return schema->row->nfields +
		   (schema->key.count > 0 ? PM_SYSTEM_COLUMNS : 0);
}

/* Sets "keys" to the vectors of the trimmed key among those of records. */
static inline void
pm_key_vectors(const PmSchema *schema, const PmVector *records, PmVector *keys)
{
	for (int i = 0; i < schema->key.count; i++)
		keys[i] = records[schema->key.positions[i]];
}

/* Records, column by column. */
typedef struct PmRecordBuffer
{
	int		   ncolumns;
	PmBuilder *columns;
	PmVector  *vectors;
	int		   count;
	int64_t	   size; /* in bytes, with what it takes to sort them */
} PmRecordBuffer;

extern PmRecordBuffer *pm_record_buffer_create(PmArena		  *arena,
											   const PmSchema *schema);

/* Adds a value for every column. */
extern void pm_record_buffer_add(PmRecordBuffer *buffer, const PmValue *values);

/* Keeps only the first records.  It never raises. */
extern void pm_record_buffer_truncate(PmRecordBuffer *buffer, int count);

/* The columns, until the buffer next changes. */
extern const PmVector *pm_record_buffer_vectors(PmRecordBuffer *buffer);

/* Where new files go. */
typedef struct PmDestination
{
	PmBytes partition; /* a binary row, led by its count */
	int32_t bucket;
	int32_t level;
	int		source;
} PmDestination;

/* Writes records to a series of files, each of about the target's file size. */
typedef struct PmRecordWriter PmRecordWriter;

/* To give it up, delete the arena.  Entries are made in the target's. */
extern PmRecordWriter *pm_record_writer_create(PmArena *arena, PmTarget *target,
											   PmDestination destination);

/*
 * Writes these rows of some vectors, or their first; sorted if there is a key.
 */
extern void pm_record_writer_write(PmRecordWriter *writer,
								   const PmVector *records,
								   const uint32_t *rows, int count);

/* Adds one row, by way of a buffer.  It cannot be mixed with the above. */
extern void pm_record_writer_add(PmRecordWriter *writer,
								 const PmVector *records, int row);

/* Ends the last file, and returns the entries that add them all. */
extern PmFileEntries pm_record_writer_finish(PmRecordWriter *writer);

/*
 * Reads a data file as records of the target's schema.  It ends with the arena.
 */
typedef struct PmRecordReader PmRecordReader;

extern PmRecordReader *pm_record_reader_open(PmArena *arena, PmIo *io,
											 const PmTarget	   *target,
											 const PmFileEntry *entry);

/* The next batch, which lasts until the next call; NULL at the end. */
extern const PmFileCursor *pm_record_reader_next(PmRecordReader *reader);

/* Adds a file's rows to a writer, except those that are marked, if any are. */
extern void pm_copy_records(PmRecordWriter *writer, const PmFileEntry *entry,
							PmRowMarks *marks);

/* The partition and the bucket of an entry, at a level and from a source. */
extern PmDestination pm_destination_beside(const PmFileEntry *entry,
										   int32_t level, int source);

#endif
