/*
 * blob_file.h
 *		What a ".blob" file offers beyond its one column.
 */
#ifndef PM_FORMAT_BLOB_FILE_H
#define PM_FORMAT_BLOB_FILE_H

#include "format/reader.h"

/*
 * Adds the rows that an update left unchanged, whose values are in an older
 * file.  The column gives them as NULL.  The reader must be open.
 */
extern void pm_blob_file_unchanged(const PmReader *reader, PmRows *out);

#endif
