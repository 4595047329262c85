/*
 * file_cursor.h
 *		Reads every row of one file in order, for rewriting it.
 */
#ifndef PM_WRITE_DATA_FILE_CURSOR_H
#define PM_WRITE_DATA_FILE_CURSOR_H

#include "format/reader.h"

#define PM_CURSOR_DEPTH 3

typedef struct PmCursorColumn
{
	const char	 *path[PM_CURSOR_DEPTH]; /* none if the file lacks the column */
	const PmType *type;					 /* as the file holds it */
} PmCursorColumn;

typedef struct PmFileCursor
{
	int64_t	  position; /* in the file, of the first row of the batch */
	int		  count;
	PmVector *columns; /* one that the file lacks is all NULL */
} PmFileCursor;

/* The cursor closes with the arena.  The columns must last as long. */
extern PmFileCursor *pm_file_cursor_open(PmArena *arena, PmIo *io,
										 const PmReaderFile	  *file,
										 const PmCursorColumn *columns,
										 int				   ncolumns);

/* Waits for the next batch.  Returns false at the end. */
extern bool pm_file_cursor_next(PmFileCursor *cursor);

#endif
