/*
 * writer.h
 *		Gathers a transaction's changes to a table, and publishes them together.
 *
 * Rows wait in a buffer, and become data files when it is full or when they
 * must be read.  Every change moves the writer's position on, and savepoints
 * and previews refer to positions.  After an error, only a rollback makes the
 * writer usable again, and only one that undoes all that the error has lost.
 */
#ifndef PM_WRITE_WRITER_H
#define PM_WRITE_WRITER_H

#include "base/types/vector.h"
#include "table/kinds.h"
#include "write/marks.h"
#include "write/target.h"

typedef struct PmWriter PmWriter;

/* The writer lasts until its target is cleaned up. */
extern PmWriter *pm_writer_create(PmTarget *target);

/* It is 0 while nothing has been changed. */
extern int64_t pm_writer_position(const PmWriter *writer);

/*
 * The room that pm_writer_add needs after a row's values.
 */
#define PM_SYSTEM_COLUMNS 2

/*
 * Adds a row, with a value of the right type for every field of the schema.
 * Without a primary key, the kind is ignored.
 */
extern void pm_writer_add(PmWriter *writer, PmValue *values, PmRowKind kind);

/* Has the commit check for conflicts since a version that was read. */
extern void pm_writer_depend_on(PmWriter *writer, const PmTable *version);

/*
 * These remove rows from a version, which must be a preview if there are
 * earlier changes.  Only a table without a key can lose marked rows, and its
 * files are rewritten without them.
 */
extern void pm_writer_remove(PmWriter *writer, PmTable *version,
							 PmRowMarks *marks);
extern void pm_writer_truncate(PmWriter *writer, PmTable *version);

/* Writes later rows in the schema of a newer version, which must last. */
extern void pm_writer_use_schema(PmWriter *writer, PmTable *version);

/* Savepoints form a stack.  The last two pop it, and never raise. */
extern void pm_writer_savepoint(PmWriter *writer);
extern void pm_writer_release(PmWriter *writer);
extern void pm_writer_rollback(PmWriter *writer);

/* Writes the buffer out, and returns a position that can be previewed. */
extern int64_t pm_writer_flush(PmWriter *writer);

/*
 * The version that the changes up to a position would make of a published one,
 * which must be no older than the target's.  It reads like any other, in any
 * process, until the target is cleaned up.  Raises if they conflict with it.
 */
extern PmTable *pm_writer_preview(PmArena *arena, PmWriter *writer,
								  PmTable *version, int64_t position);

/*
 * Publishes all changes as one snapshot, unless there are none.  If it raises,
 * see pm_commit_state.
 */
extern void pm_writer_commit(PmWriter *writer);

#endif
