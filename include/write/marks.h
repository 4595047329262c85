/*
 * marks.h
 *		Identifies rows by file and position, and marks those that are changed.
 */
#ifndef PM_WRITE_MARKS_H
#define PM_WRITE_MARKS_H

#include "base/arena.h"

/* A file is numbered in blocks of this many rows, as the blocks are met. */
#define PM_MARK_BLOCK_ROWS 32768

typedef struct PmRowId
{
	uint32_t block;
	uint16_t offset;
} PmRowId;

typedef struct PmRowMarks PmRowMarks;

extern PmRowMarks *pm_marks_create(PmArena *arena);

/* The id of a row of a data file.  Only the path's last name counts. */
extern PmRowId pm_marks_identify(PmRowMarks *marks, const char *path,
								 int64_t position);

/* Marks a row.  Returns false if it already was. */
extern bool pm_marks_set(PmRowMarks *marks, PmRowId id);
extern bool pm_marks_test(const PmRowMarks *marks, PmRowId id);

/* How many rows are marked: in all, and in one file. */
extern int64_t pm_marks_total(const PmRowMarks *marks);
extern int64_t pm_marks_in_file(PmRowMarks *marks, const char *name);

#endif
