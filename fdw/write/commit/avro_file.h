/*
 * avro_file.h
 *		Writes and reads the records of manifests and their lists.
 *
 * A record is an array of values, one for each leaf of its nested Avro type.
 * Arrays are packed as base/types/packed.h describes.
 */
#ifndef PM_WRITE_COMMIT_AVRO_FILE_H
#define PM_WRITE_COMMIT_AVRO_FILE_H

#include "write/data/file_cursor.h"

/*
 * The leaves, in order, with those of one nested record together.  Their types
 * are INT, BIGINT, TIMESTAMP(3), STRING, BYTES and arrays of these.
 */
typedef struct PmAvroLayout
{
	int					  nfields;
	const PmCursorColumn *fields;
} PmAvroLayout;

typedef struct PmAvroFile PmAvroFile;

extern PmAvroFile *pm_avro_begin(PmArena *arena, const PmAvroLayout *layout);
extern void		   pm_avro_add(PmAvroFile *file, const PmValue *record);

/* The size so far, which lags by one block. */
extern int64_t pm_avro_size(const PmAvroFile *file);

/* The whole file. */
extern PmBytes pm_avro_finish(PmAvroFile *file);

/* Takes a record, which lies in the arena that the file was read into. */
typedef void (*PmRecordSink)(void *argument, const PmValue *record);

/* Reads a file of such records in any format.  Its size may be -1. */
extern void pm_avro_read(PmArena *arena, PmIo *io, const PmAvroLayout *layout,
						 const char *path, int64_t size, PmRecordSink sink,
						 void *argument);

#endif
