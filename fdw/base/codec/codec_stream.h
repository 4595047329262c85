/*
 * codec_stream.h
 *		What codec.c and codec_stream.c share.
 */
#ifndef PM_BASE_CODEC_CODEC_STREAM_H
#define PM_BASE_CODEC_CODEC_STREAM_H

#include "base/codec/codec.h"

/* A decoder returns the number of bytes that it wrote, or one of these. */
#define PM_NO_ROOM	 (-1)
#define PM_DAMAGED	 (-2)
#define PM_NO_MEMORY (-3)

/*
 * Decodes zstd, gzip, deflate, bzip2 or xz into the room, and checks for
 * interrupts as it goes.  If one raises, the arena releases the library's
 * state.
 */
extern int64_t pm_decode_stream(PmArena *arena, PmCodec codec, PmBytes input,
								uint8_t *room, size_t size);

#endif
