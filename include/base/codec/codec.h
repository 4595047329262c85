/*
 * codec.h
 *		Decompression, by the distribution's libraries.
 */
#ifndef PM_BASE_CODEC_H
#define PM_BASE_CODEC_H

#include "base/buffer.h"

typedef enum PmCodec
{
	PM_CODEC_NONE,
	PM_CODEC_ZSTD,
	PM_CODEC_SNAPPY,	 /* one bare block */
	PM_CODEC_LZ4_BLOCK,	 /* one bare block */
	PM_CODEC_LZ4_HADOOP, /* framed by sizes; failing that, one bare block */
	PM_CODEC_GZIP,		 /* with a gzip or a zlib header */
	PM_CODEC_DEFLATE,	 /* with none */
	PM_CODEC_BZIP2,
	PM_CODEC_XZ
} PmCodec;

/*
 * Appends the decompressed bytes to "out", and returns their number.  More
 * than "most" of them is an error, as is more than base/limits.h allows.  That
 * figure may come from the file: memory is reserved by what the input can
 * really hold, and grows as it decodes.
 */
extern size_t pm_decompress(PmCodec codec, PmBytes input, size_t most,
							PmBuffer *out);

/*
 * Appends only the first "length" decompressed bytes, and looks at no more of
 * the input than they take.  Returns false, having appended nothing, if that
 * would save no time or if anything is amiss.  pm_decompress then says what.
 */
extern bool pm_decompress_prefix(PmCodec codec, PmBytes input, size_t length,
								 PmBuffer *out);

/* The CRC-32 of zlib and of java.util.zip. */
extern uint32_t pm_crc32(PmBytes bytes);

#endif
