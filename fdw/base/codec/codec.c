/*
 * codec.c
 *		Decompression and checksums, by the distribution's libraries.
 *
 * Every codec decodes its whole input into room of a given size.  If the room
 * proves too small we start again with more.  That is rare, since files state
 * their sizes, and it means that a false size cannot make us allocate much.
 *
 * A small input is decoded in one call, which is fastest.  A large one is
 * decoded in steps, if its library can pause, so that a cancel need not wait.
 */
#include <bzlib.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/codec/codec.h"
#include "base/codec/cursor.h"
#include "base/host.h"
#include "base/limits.h"

/* A stated size is taken on trust up to this many bytes, or this ratio. */
#define TRUSTED_SIZE  ((size_t) (2 * PM_MB))
#define TRUSTED_RATIO 64

/* The guess at a size that is not stated, and its growth after a miss. */
#define GUESSED_RATIO 8
#define GROWTH		  4

/*
 * Up to this size one call is too short to delay a cancel.  Deflate's input has
 * a lower limit, since each few bytes of it can demand a new Huffman table.
 */
#define ONE_CALL_SIZE		   ((size_t) (8 * PM_MB))
#define ONE_CALL_DEFLATE_INPUT ((size_t) PM_MB)

/* The largest window that a process keeps for decoding prefixes: 4 MB. */
#define PREFIX_WINDOW_BITS 22

#define GZIP_FIRST_BYTE 0x1f

#define LZ4_MAX_RATIO	 255
#define SNAPPY_MAX_RATIO 32

/* A decoder returns the number of bytes that it wrote, or one of these. */
#define NO_ROOM	  (-1)
#define DAMAGED	  (-2)
#define NO_MEMORY (-3)

/* The most that one step reads or writes: some milliseconds of bzip2. */
#define STEP_SIZE ((size_t) (256 * PM_KB))

#define XZ_MEMORY_LIMIT (128 * PM_MB)

/* Added to zlib's window size, it accepts a gzip or a zlib header. */
#define EITHER_HEADER 32

/* A step returns one of these, DAMAGED or NO_MEMORY. */
#define ENDED	   0
#define UNFINISHED 1

/* A step is given the next bytes of input and of room, and counts them down. */
typedef struct Step
{
	const uint8_t *input;
	size_t		   input_left;
	bool		   has_last_input;
	uint8_t		  *room;
	size_t		   room_left;
} Step;

/* All zeroes before the first step. */
typedef union State
{
	ZSTD_DCtx  *zstd;
	z_stream	zlib;
	bz_stream	bzip2;
	lzma_stream xz;
} State;

static int64_t
decode_none(PmBytes input, uint8_t *room, size_t size)
{
	if (input.length > size)
		return NO_ROOM;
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
		return NO_MEMORY;
	result = ZSTD_decompressDCtx(context, room, size, input.data, input.length);
	if (!ZSTD_isError(result))
		return (int64_t) result;
	return ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall ? NO_ROOM
																	: DAMAGED;
}

typedef enum libdeflate_result (*Inflater)(struct libdeflate_decompressor *,
										   const void *, size_t, void *, size_t,
										   size_t *, size_t *);

/* Decodes the stream at the start of the input, and moves the input past it. */
static int64_t
inflate_stream(Inflater inflater, PmBytes *input, uint8_t *room, size_t size)
{
	static struct libdeflate_decompressor *decompressor;
	enum libdeflate_result				   result;
	size_t								   read;
	size_t								   written;

	if (decompressor == NULL)
		decompressor = libdeflate_alloc_decompressor();
	if (decompressor == NULL)
		return NO_MEMORY;
	result = inflater(decompressor, input->data, input->length, room, size,
					  &read, &written);
	if (result != LIBDEFLATE_SUCCESS)
		return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NO_ROOM : DAMAGED;
	*input = pm_bytes(input->data + read, input->length - read);
	return (int64_t) written;
}

static int64_t
decode_deflate(PmBytes input, uint8_t *room, size_t size)
{
	return inflate_stream(libdeflate_deflate_decompress_ex, &input, room, size);
}

/* Members may follow one another, each with a gzip or a zlib header. */
static int64_t
decode_gzip(PmBytes input, uint8_t *room, size_t size)
{
	size_t done = 0;

	while (input.length > 0)
	{
		Inflater inflater = input.data[0] == GZIP_FIRST_BYTE
								? libdeflate_gzip_decompress_ex
								: libdeflate_zlib_decompress_ex;
		int64_t	 length =
			inflate_stream(inflater, &input, room + done, size - done);

		if (length < 0)
			return length;
		done += (size_t) length;
	}
	return (int64_t) done;
}

static int64_t
decode_snappy(PmBytes input, uint8_t *room, size_t size)
{
	const char *source = (const char *) input.data;
	size_t		length;

	if (snappy_uncompressed_length(source, input.length, &length) !=
			SNAPPY_OK ||
		length > input.length * SNAPPY_MAX_RATIO)
		return DAMAGED;
	if (length > size)
		return NO_ROOM;
	if (snappy_uncompress(source, input.length, (char *) room, &length) !=
		SNAPPY_OK)
		return DAMAGED;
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
	return size < input.length * LZ4_MAX_RATIO ? NO_ROOM : DAMAGED;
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
			return plain > input.length * LZ4_MAX_RATIO ? DAMAGED : NO_ROOM;
		while (done < end)
		{
			size_t	packed;
			int64_t length;

			if (!take_hadoop_size(&cursor, &packed) ||
				packed > pm_cursor_left(&cursor))
				return DAMAGED;
			length = decode_lz4_block(pm_read_bytes(&cursor, packed),
									  room + done, end - done);
			if (length < 0)
				return DAMAGED;
			done += (size_t) length;
			pm_check_interrupts();
		}
	}
	return pm_cursor_left(&cursor) == 0 ? (int64_t) done : DAMAGED;
}

static int64_t
decode_lz4_hadoop(PmBytes input, uint8_t *room, size_t size)
{
	int64_t framed = decode_hadoop_frames(input, room, size);
	int64_t bare = framed < 0 ? decode_lz4_block(input, room, size) : framed;

	return bare == DAMAGED ? framed : bare;
}

static bool
is_input_used_up(const Step *step)
{
	return step->has_last_input && step->input_left == 0;
}

static int
step_zstd(State *state, Step *step)
{
	ZSTD_inBuffer  in = {step->input, step->input_left, 0};
	ZSTD_outBuffer out = {step->room, step->room_left, 0};
	size_t		   result;

	if (state->zstd == NULL && (state->zstd = ZSTD_createDCtx()) == NULL)
		return NO_MEMORY;
	result = ZSTD_decompressStream(state->zstd, &out, &in);
	step->input_left -= in.pos;
	step->room_left -= out.pos;
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return NO_MEMORY;
	if (ZSTD_isError(result))
		return DAMAGED;
	return result == 0 && is_input_used_up(step) ? ENDED : UNFINISHED;
}

static void
end_zstd(void *state)
{
	ZSTD_freeDCtx(((State *) state)->zstd);
}

static int
step_zlib(z_stream *stream, Step *step, int window_bits)
{
	int status;

	if (stream->state == NULL && inflateInit2(stream, window_bits) != Z_OK)
		return NO_MEMORY;
	stream->next_in = step->input;
	stream->avail_in = (uInt) step->input_left;
	stream->next_out = step->room;
	stream->avail_out = (uInt) step->room_left;

	/* Z_FINISH spares it a window if one step is enough. */
	status = inflate(stream, Z_FINISH);
	step->input_left = stream->avail_in;
	step->room_left = stream->avail_out;
	if (status == Z_STREAM_END)
		return ENDED;
	if (status == Z_MEM_ERROR)
		return NO_MEMORY;
	return status == Z_BUF_ERROR ? UNFINISHED : DAMAGED;
}

/* Members may follow one another. */
static int
step_gzip(State *state, Step *step)
{
	int result = step_zlib(&state->zlib, step, MAX_WBITS + EITHER_HEADER);

	if (result != ENDED || is_input_used_up(step))
		return result;
	return inflateReset(&state->zlib) == Z_OK ? UNFINISHED : DAMAGED;
}

static int
step_deflate(State *state, Step *step)
{
	return step_zlib(&state->zlib, step, -MAX_WBITS);
}

static void
end_zlib(void *state)
{
	inflateEnd(&((State *) state)->zlib);
}

static int
step_bzip2(State *state, Step *step)
{
	bz_stream *stream = &state->bzip2;
	int		   status;

	if (stream->state == NULL && BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
		return NO_MEMORY;
	stream->next_in = (char *) step->input;
	stream->avail_in = (unsigned int) step->input_left;
	stream->next_out = (char *) step->room;
	stream->avail_out = (unsigned int) step->room_left;
	status = BZ2_bzDecompress(stream);
	step->input_left = stream->avail_in;
	step->room_left = stream->avail_out;
	if (status == BZ_STREAM_END)
		return ENDED;
	if (status == BZ_MEM_ERROR)
		return NO_MEMORY;
	return status == BZ_OK ? UNFINISHED : DAMAGED;
}

static void
end_bzip2(void *state)
{
	BZ2_bzDecompressEnd(&((State *) state)->bzip2);
}

static int
step_xz(State *state, Step *step)
{
	lzma_stream *stream = &state->xz;
	lzma_ret	 status;

	if (stream->internal == NULL &&
		lzma_stream_decoder(stream, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) !=
			LZMA_OK)
		return NO_MEMORY;
	stream->next_in = step->input;
	stream->avail_in = step->input_left;
	stream->next_out = step->room;
	stream->avail_out = step->room_left;
	status = lzma_code(stream, step->has_last_input ? LZMA_FINISH : LZMA_RUN);
	step->input_left = stream->avail_in;
	step->room_left = stream->avail_out;
	if (status == LZMA_STREAM_END)
		return ENDED;
	if (status == LZMA_MEM_ERROR)
		return NO_MEMORY;
	return status == LZMA_OK ? UNFINISHED : DAMAGED;
}

static void
end_xz(void *state)
{
	lzma_end(&((State *) state)->xz);
}

static const struct
{
	const char *name;

	/* Decodes the whole input in one call; NULL if the library cannot. */
	int64_t (*decode)(PmBytes input, uint8_t *room, size_t size);

	/*
	 * Decodes a little, and frees the state; NULL if the library cannot pause.
	 */
	int (*step)(State *state, Step *step);
	void (*end)(void *state);
} codecs[] = {
	[PM_CODEC_NONE] = {"uncompressed", decode_none},
	[PM_CODEC_ZSTD] = {"zstd", decode_zstd, step_zstd, end_zstd},
	[PM_CODEC_SNAPPY] = {"snappy", decode_snappy},
	[PM_CODEC_LZ4_BLOCK] = {"lz4", decode_lz4_block},
	[PM_CODEC_LZ4_HADOOP] = {"lz4", decode_lz4_hadoop},
	[PM_CODEC_GZIP] = {"gzip", decode_gzip, step_gzip, end_zlib},
	[PM_CODEC_DEFLATE] = {"deflate", decode_deflate, step_deflate, end_zlib},
	[PM_CODEC_BZIP2] = {"bzip2", NULL, step_bzip2, end_bzip2},
	[PM_CODEC_XZ] = {"xz", NULL, step_xz, end_xz},
};

static int64_t
run_steps(PmCodec codec, State *state, PmBytes input, uint8_t *room,
		  size_t size)
{
	size_t read = 0;
	size_t written = 0;

	for (;;)
	{
		size_t offered = pm_min(input.length - read, STEP_SIZE);
		size_t space = pm_min(size - written, STEP_SIZE);
		Step step = {input.data + read, offered, read + offered == input.length,
					 room + written, space};
		int	 result = codecs[codec].step(state, &step);

		read += offered - step.input_left;
		written += space - step.room_left;
		if (result != UNFINISHED)
			return result == ENDED ? (int64_t) written : result;
		if (step.input_left == offered && step.room_left == space)
			return space == 0 ? NO_ROOM : DAMAGED;
		pm_check_interrupts();
	}
}

/*
 * Decodes in steps, and checks for interrupts between them.  If one raises, the
 * arena releases the library's state.
 */
static int64_t
decode_in_steps(PmArena *arena, PmCodec codec, PmBytes input, uint8_t *room,
				size_t size)
{
	PmArena *own = pm_arena_create(arena, "paimon decompression");
	State	*state = pm_new(own, State);
	int64_t	 result;

	pm_arena_on_release(own, codecs[codec].end, state);
	result = run_steps(codec, state, input, room, size);
	pm_arena_delete(own);
	return result;
}

static bool
needs_steps(PmCodec codec, PmBytes input, size_t size)
{
	if (codecs[codec].step == NULL)
		return false;
	if (codec == PM_CODEC_GZIP || codec == PM_CODEC_DEFLATE)
		return size > ONE_CALL_SIZE || input.length > ONE_CALL_DEFLATE_INPUT;
	return codecs[codec].decode == NULL ||
		   pm_max(size, input.length) > ONE_CALL_SIZE;
}

static int64_t
decode(PmCodec codec, PmBytes input, size_t size, PmBuffer *out)
{
	uint8_t *room = pm_buffer_reserve(out, size);

	if (needs_steps(codec, input, size))
		return decode_in_steps(out->arena, codec, input, room, size);
	return codecs[codec].decode(input, room, size);
}

static size_t
first_room(PmCodec codec, PmBytes input, size_t max_size, const PmBuffer *out)
{
	/* Spare room left by a large block must not force steps on small ones. */
	size_t spare = pm_min(out->capacity - out->length, ONE_CALL_SIZE);

	if (codec == PM_CODEC_NONE)
		return pm_min(max_size, input.length);
	if (max_size <= pm_max(TRUSTED_SIZE, input.length * TRUSTED_RATIO))
		return max_size;
	return pm_min(max_size,
				  pm_max(spare, input.length * GUESSED_RATIO + 1) - 1);
}

/* The most that so many bytes may decode to. */
static size_t
size_limit(size_t packed)
{
	return pm_min(pm_max(packed * PM_MAX_RATIO, (size_t) PM_ANY_RATIO_SIZE),
				  (size_t) PM_MAX_PAGE_SIZE);
}

size_t
pm_decompress(PmCodec codec, PmBytes input, size_t max_size, PmBuffer *out)
{
	size_t	size;
	int64_t result;

	if (input.length == 0)
		return 0;
	pm_check(input.length <= PM_MAX_ALLOCATION, "compressed data is too long");
	max_size = pm_min(max_size, size_limit(input.length));
	size = first_room(codec, input, max_size, out);
	for (;;)
	{
		result = decode(codec, input, size, out);
		if (result != NO_ROOM || size == max_size)
			break;
		pm_check_interrupts();

		/*
		 * Avoid a short last step, which would double the buffer past max_size.
		 */
		size = size * GROWTH > max_size / 2 ? max_size : size * GROWTH;
	}

	if (result == NO_MEMORY)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory while decoding %s data",
				 codecs[codec].name);
	if (result == NO_ROOM && max_size == size_limit(input.length))
		pm_error(PM_ERROR_LIMIT,
				 "%s data of %zu bytes decodes to more than the limit of %zu",
				 codecs[codec].name, input.length, max_size);
	pm_check(result != NO_ROOM, "%s data does not decode within %zu bytes",
			 codecs[codec].name, max_size);
	pm_check(result != DAMAGED, "%s data is invalid", codecs[codec].name);
	out->length += (size_t) result;
	return (size_t) result;
}

/* Only zstd is both slow enough for this to matter, and as fast in pieces. */
bool
pm_decompress_prefix(PmCodec codec, PmBytes input, size_t length, PmBuffer *out)
{
	static ZSTD_DCtx *context; /* keeps its window from page to page */
	ZSTD_inBuffer	  in = {input.data, input.length, 0};
	ZSTD_outBuffer	  room = {NULL, length, 0};

	if (codec != PM_CODEC_ZSTD ||
		pm_max(length, input.length) > ONE_CALL_SIZE ||
		length > size_limit(input.length))
		return false;
	if (context == NULL && (context = ZSTD_createDCtx()) == NULL)
		return false;
	room.dst = pm_buffer_reserve(out, length);
	ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
	ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, PREFIX_WINDOW_BITS);
	if (ZSTD_isError(ZSTD_decompressStream(context, &room, &in)) ||
		room.pos < length)
		return false;
	out->length += length;
	return true;
}

uint32_t
pm_crc32(PmBytes bytes)
{
	return libdeflate_crc32(0, bytes.data, bytes.length);
}
