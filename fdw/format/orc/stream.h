/*
 * stream.h
 *		One stream of an ORC stripe, decompressed and decoded as it is read.
 *
 * A chunk often holds many groups of rows, and a run ends where it likes.  So a
 * stream keeps its last chunk and the rest of its last run: reading on from one
 * group to the next does nothing twice.
 */
#ifndef PM_FORMAT_ORC_STREAM_H
#define PM_FORMAT_ORC_STREAM_H

#include "format/orc/metadata.h"

typedef struct OrcStream
{
	OrcFile	 *file;
	OrcCoding coding;
	bool	  second_version;

	PmCursor cursor;	  /* the bytes of "plain" that are unread */
	PmBuffer plain;		  /* the last chunk, after what was left before it */
	size_t	 chunk_start; /* where in there that chunk starts */
	int64_t	 chunk;		  /* its offset in the file, or 0 */
	int64_t	 next_chunk;
	int64_t	 end;	/* of the bytes that have arrived */
	int64_t	 until; /* the row up to which they are needed */

	PmBuffer surplus; /* values that were decoded with earlier ones */
	size_t	 surplus_taken;
} OrcStream;

extern void pm_orc_stream_init(OrcStream *stream, OrcFile *file,
							   PmArena *arena);

/*
 * The bytes still to be fetched to read a group, either after a seek to its
 * position or by reading on.
 */
extern PmByteRange pm_orc_stream_range(const OrcStream	 *stream,
									   const OrcPosition *position,
									   bool seeking, int64_t until);

/* Gets ready to read a group, whose range must have arrived. */
extern void pm_orc_stream_start(OrcStream *stream, const OrcPosition *position,
								bool seeking, int64_t until);

/* The slow half of orc_stream_want. */
extern void pm_orc_stream_fill(OrcStream *stream, size_t size);

/* Puts that many bytes in the cursor, or else all that the group has left. */
static inline void
orc_stream_want(OrcStream *stream, size_t size)
{
	if (pm_unlikely(pm_cursor_left(&stream->cursor) < size))
		pm_orc_stream_fill(stream, size);
}

/* Appends bytes of a raw stream. */
extern void pm_orc_read_raw(OrcStream *stream, size_t size, PmBuffer *out);

/*
 * Appends values of a run-length stream, and returns the first: a byte each for
 * bits, and otherwise an int64_t.
 */
extern void *pm_orc_read_runs(OrcStream *stream, int64_t count, PmBuffer *out);

#endif
