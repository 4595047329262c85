/*
 * codec.c
 *		Decompression, by the distribution's libraries.
 *
 * Every codec decodes its whole input into room of a given size.  Where the
 * room proves too small we start again with more.  That is rare, since files
 * state their sizes, and it keeps memory in step with what really decodes.
 *
 * The decoders here are one call to a library, which is all that Snappy and LZ4
 * offer.  Those in codec_stream.c can be cancelled half way.
 */
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/codec/codec_stream.h"
#include "base/codec/cursor.h"
#include "base/host.h"
#include "base/limits.h"

/* A stated size is taken on trust up to this many bytes, or this ratio. */
#define TRUSTED_SIZE  ((size_t) (2 * PM_MB))
#define TRUSTED_RATIO 64

/* The guess at a size that is not stated, and its growth after a miss. */
#define GUESSED_RATIO 8
#define GROWTH		  4

/* Up to this size one call of zstd is quick enough, and spares a copy. */
#define ONE_CALL_SIZE ((size_t) (8 * PM_MB))

#define LZ4_MAX_RATIO	 255
#define SNAPPY_MAX_RATIO 32

typedef int64_t (*Decoder)(PmBytes input, uint8_t *room, size_t size);

static int64_t
decode_none(PmBytes input, uint8_t *room, size_t size)
{
	if (input.length > size)
		return PM_NO_ROOM;
	memcpy(room, input.data, input.length);
	return (int64_t) input.length;
}

static int64_t
decode_zstd(PmBytes input, uint8_t *room, size_t size)
{
	static ZSTD_DCtx *context; /* costs more to make than a small page */
	size_t			  result;

	if (context == NULL)
		context = ZSTD_createDCtx();
	if (context == NULL)
		return PM_NO_MEMORY;
	result = ZSTD_decompressDCtx(context, room, size, input.data, input.length);
	if (!ZSTD_isError(result))
		return (int64_t) result;
	return ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall
			   ? PM_NO_ROOM
			   : PM_DAMAGED;
}

static int64_t
decode_snappy(PmBytes input, uint8_t *room, size_t size)
{
	const char *source = (const char *) input.data;
	size_t		length;

	if (snappy_uncompressed_length(source, input.length, &length) !=
			SNAPPY_OK ||
		length > input.length * SNAPPY_MAX_RATIO)
		return PM_DAMAGED;
	if (length > size)
		return PM_NO_ROOM;
	if (snappy_uncompress(source, input.length, (char *) room, &length) !=
		SNAPPY_OK)
		return PM_DAMAGED;
	return (int64_t) length;
}

/* LZ4 does not say why it failed, so only ample room proves damage. */
static int64_t
decode_lz4_block(PmBytes input, uint8_t *room, size_t size)
{
	int result = LZ4_decompress_safe((const char *) input.data, (char *) room,
									 (int) input.length, (int) size);

	if (result >= 0)
		return result;
	return size < input.length * LZ4_MAX_RATIO ? PM_NO_ROOM : PM_DAMAGED;
}

static bool
take_hadoop_size(PmCursor *cursor, size_t *size)
{
	if (pm_cursor_left(cursor) < sizeof(uint32_t))
		return false;
	*size = pm_read_be32(cursor);
	return true;
}

/* A frame is its plain size, then sized blocks until that much is decoded. */
static int64_t
decode_hadoop_frames(PmBytes input, uint8_t *room, size_t size)
{
	PmCursor cursor = pm_cursor(input);
	size_t	 done = 0;
	size_t	 plain;

	while (take_hadoop_size(&cursor, &plain))
	{
		size_t end = done + plain;

		if (end > size)
			return plain > input.length * LZ4_MAX_RATIO ? PM_DAMAGED
														: PM_NO_ROOM;
		while (done < end)
		{
			size_t	packed;
			int64_t length;

			if (!take_hadoop_size(&cursor, &packed) ||
				packed > pm_cursor_left(&cursor))
				return PM_DAMAGED;
			length = decode_lz4_block(pm_read_bytes(&cursor, packed),
									  room + done, end - done);
			if (length < 0)
				return PM_DAMAGED;
			done += (size_t) length;
			pm_check_interrupts();
		}
	}
	return pm_cursor_left(&cursor) == 0 ? (int64_t) done : PM_DAMAGED;
}

static int64_t
decode_lz4_hadoop(PmBytes input, uint8_t *room, size_t size)
{
	int64_t framed = decode_hadoop_frames(input, room, size);
	int64_t bare = framed < 0 ? decode_lz4_block(input, room, size) : framed;

	return bare == PM_DAMAGED ? framed : bare;
}

static const struct
{
	const char *name;
	Decoder		decode; /* NULL if it is always a stream */
} codecs[] = {
	[PM_CODEC_NONE] = {"uncompressed", decode_none},
	[PM_CODEC_ZSTD] = {"zstd", decode_zstd},
	[PM_CODEC_SNAPPY] = {"snappy", decode_snappy},
	[PM_CODEC_LZ4_BLOCK] = {"lz4", decode_lz4_block},
	[PM_CODEC_LZ4_HADOOP] = {"lz4", decode_lz4_hadoop},
	[PM_CODEC_GZIP] = {"gzip"},
	[PM_CODEC_DEFLATE] = {"deflate"},
	[PM_CODEC_BZIP2] = {"bzip2"},
	[PM_CODEC_XZ] = {"xz"},
};

static int64_t
decode(PmCodec codec, PmBytes input, size_t size, PmBuffer *out)
{
	uint8_t *room = pm_buffer_reserve(out, size);

	if (codecs[codec].decode == NULL ||
		(codec == PM_CODEC_ZSTD && pm_max(size, input.length) > ONE_CALL_SIZE))
		return pm_decode_stream(out->arena, codec, input, room, size);
	return codecs[codec].decode(input, room, size);
}

static size_t
first_room(PmCodec codec, PmBytes input, size_t most, const PmBuffer *out)
{
	/* One long block must not make a stream of each short one after it. */
	size_t spare = pm_min(out->capacity - out->length, ONE_CALL_SIZE);

	if (codec == PM_CODEC_NONE)
		return pm_min(most, input.length);
	if (most <= pm_max(TRUSTED_SIZE, input.length * TRUSTED_RATIO))
		return most;
	return pm_min(most, pm_max(spare, input.length * GUESSED_RATIO + 1) - 1);
}

/* The most that so many bytes may decode to. */
static size_t
size_limit(size_t packed)
{
	return pm_min(pm_max(packed * PM_MAX_RATIO, (size_t) PM_ANY_RATIO_SIZE),
				  (size_t) PM_MAX_PAGE_SIZE);
}

size_t
pm_decompress(PmCodec codec, PmBytes input, size_t most, PmBuffer *out)
{
	size_t	size;
	int64_t result;

	if (input.length == 0)
		return 0;
	pm_check(input.length <= PM_MAX_ALLOCATION, "compressed data is too long");
	most = pm_min(most, size_limit(input.length));
	size = first_room(codec, input, most, out);
	for (;;)
	{
		result = decode(codec, input, size, out);
		if (result != PM_NO_ROOM || size == most)
			break;
		pm_check_interrupts();

		/* A short last step would double the buffer, far past the most. */
		size = size * GROWTH > most / 2 ? most : size * GROWTH;
	}

	if (result == PM_NO_MEMORY)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory while decoding %s data",
				 codecs[codec].name);
	if (result == PM_NO_ROOM && most == size_limit(input.length))
		pm_error(PM_ERROR_LIMIT,
				 "%s data of %zu bytes decodes to more than the limit of %zu",
				 codecs[codec].name, input.length, most);
	pm_check(result != PM_NO_ROOM, "%s data does not decode within %zu bytes",
			 codecs[codec].name, most);
	pm_check(result != PM_DAMAGED, "%s data is invalid", codecs[codec].name);
	out->length += (size_t) result;
	return (size_t) result;
}

uint32_t
pm_crc32(PmBytes bytes)
{
	return libdeflate_crc32(0, bytes.data, bytes.length);
}
