/*
 * data_file.h
 *		The data files of fixture tables, read through the reader's interface.
 */
#ifndef DATA_FILE_H
#define DATA_FILE_H

#include "table/paths.h"

typedef struct DataFile
{
	PmReaderFile  source;
	const PmType *row; /* of the schema that it was written with */
	PmFileDetails details;
} DataFile;

typedef PM_ARRAY(DataFile) DataFiles;

/* The live files of a table such as "formats.db/orc_types"; at least one. */
extern DataFiles data_files(PmArena *arena, const char *table);

/* A way to the fixtures, or to any local file. */
typedef struct DataAccess
{
	PmArena		*arena;
	PmIo		*io;
	PmIoCounters counters;
} DataAccess;

extern DataAccess *data_access(PmArena *arena, bool through_slow_store);

/* Each of these waits where the reader would. */
extern PmReader *data_open(DataAccess *access, const PmReaderFile *file);
extern PmValue	 data_value(DataAccess *access, PmColumn *column, int64_t row);

/* Copies a column of an open file, first row to last; NULL if it lacks it. */
extern const PmVector *data_column(DataAccess *access, const PmReaderFile *file,
								   const PmField *field);

/* A leaf of any kind that pruning sees, made of some of the values. */
extern const PmPredicate *data_random_leaf(PmArena		  *arena,
										   const PmVector *values, int count);

/* Checks that the rows hold all that pass.  Returns how many do. */
extern int64_t data_check_kept(const PmPredicate *leaf, const PmVector *values,
							   int count, const PmRows *kept);

/* Simplifying may have made a constant of it. */
static inline bool
data_is_leaf(const PmPredicate *predicate)
{
	return predicate->kind >= PM_IS_NULL;
}

/* The rows that the file's own statistics and filters keep for a leaf. */
extern PmRows data_prune(DataAccess *access, const PmReaderFile *file,
						 const PmField *field, const PmPredicate *leaf);

/* Checks those for some random leaves, given all of the column's values. */
extern void data_check_pruning(DataAccess *access, const PmReaderFile *file,
							   const PmField *field, const PmVector *values,
							   int trials);

extern PmBytes data_content(PmArena *arena, const char *path);

/* A copy with a few bytes changed, most often near an end. */
extern PmBytes data_mutate(PmArena *arena, PmBytes content);

/* Checks that the last error is one that damage may cause. */
extern void data_check_error(void);

/* $MUTATIONS, or else a number that takes a moment. */
extern int data_mutations(void);

#endif
