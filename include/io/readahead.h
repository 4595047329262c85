/*
 * readahead.h
 *		Reads parts of a file through the read-ahead cache, without blocking.
 *
 * The cache keeps one offset-ordered list of disjoint ranges for each file.
 * A range stays until the reader says that it has passed the range's "until",
 * a position in whatever unit the reader counts in: rows, for a data file.
 */
#ifndef PM_IO_READAHEAD_H
#define PM_IO_READAHEAD_H

#include "base/buffer.h"
#include "io/io.h"

typedef struct PmByteRange
{
	int64_t offset;
	int64_t length;
	int64_t until;
} PmByteRange;

typedef PM_ARRAY(PmByteRange) PmByteRanges;

typedef struct PmFile PmFile;

/*
 * Does no I/O.  The file closes with its arena, and its ranges go with it: a
 * later scan opens its own, which nothing reported earlier can reach.  The
 * size is what the file's metadata claims, or -1.
 */
extern PmFile *pm_file_open(PmArena *arena, PmIo *io, const char *path,
							int64_t size);

extern const char *pm_file_path(const PmFile *file);
extern bool		   pm_file_is_local(const PmFile *file);

/* Gives the size.  If it was not known, returns false until it is. */
extern bool pm_file_size(PmFile *file, int64_t *size);

/*
 * Registers the parts of the ranges that are not covered yet, joined and split
 * by the settings, and starts fetching them.  Covered parts are kept to the
 * later "until".  Sorts its argument.  Does nothing with prefetch off.
 */
extern void pm_file_prefetch(PmFile *file, PmByteRange *ranges, int count);

/* Only data pages count as hits and misses. */
typedef enum PmReadKind
{
	PM_READ_METADATA,
	PM_READ_PAGE
} PmReadKind;

/*
 * Gives the bytes of a range, followed by PM_BUFFER_SLACK readable ones, and
 * good until the next read, release or close of any file of this PmIo.  If they
 * have not arrived it requests what is missing and returns false; call again
 * after pm_io_wait().  A range outside the file, a missing or short file and a
 * failed request all raise here.
 */
extern bool pm_file_read(PmFile *file, PmByteRange range, PmReadKind kind,
						 PmBytes *bytes);

/* Like pm_file_read, but only requests the range and tells if it is there. */
extern bool pm_file_ready(PmFile *file, PmByteRange range);

/* Drops the ranges whose "until" is at most the position. */
extern void pm_file_release(PmFile *file, int64_t position);

#endif
