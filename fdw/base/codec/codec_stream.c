/*
 * codec_stream.c
 *		Drives the libraries that can pause, so that a cancel need not wait.
 */
#include <bzlib.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/codec/codec_stream.h"
#include "base/host.h"

/* The most that one step reads or writes: some milliseconds of bzip2. */
#define STEP_SIZE ((size_t) (256 * PM_KB))

#define XZ_MEMORY_LIMIT (128 * PM_MB)

/* Added to zlib's window size, it accepts a gzip or a zlib header. */
#define EITHER_HEADER 32

/* A step returns one of these, PM_DAMAGED or PM_NO_MEMORY. */
#define ENDED	0
#define GOES_ON 1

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
		return PM_NO_MEMORY;
	result = ZSTD_decompressStream(state->zstd, &out, &in);
	step->input_left -= in.pos;
	step->room_left -= out.pos;
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return PM_NO_MEMORY;
	if (ZSTD_isError(result))
		return PM_DAMAGED;
	return result == 0 && is_input_used_up(step) ? ENDED : GOES_ON;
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
		return PM_NO_MEMORY;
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
		return PM_NO_MEMORY;
	return status == Z_BUF_ERROR ? GOES_ON : PM_DAMAGED;
}

/* Members may follow one another. */
static int
step_gzip(State *state, Step *step)
{
	int result = step_zlib(&state->zlib, step, MAX_WBITS + EITHER_HEADER);

	if (result != ENDED || is_input_used_up(step))
		return result;
	return inflateReset(&state->zlib) == Z_OK ? GOES_ON : PM_DAMAGED;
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
		return PM_NO_MEMORY;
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
		return PM_NO_MEMORY;
	return status == BZ_OK ? GOES_ON : PM_DAMAGED;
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
		return PM_NO_MEMORY;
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
		return PM_NO_MEMORY;
	return status == LZMA_OK ? GOES_ON : PM_DAMAGED;
}

static void
end_xz(void *state)
{
	lzma_end(&((State *) state)->xz);
}

static const struct
{
	int (*step)(State *state, Step *step);
	void (*end)(void *state);
} libraries[] = {
	[PM_CODEC_ZSTD] = {step_zstd, end_zstd},
	[PM_CODEC_GZIP] = {step_gzip, end_zlib},
	[PM_CODEC_DEFLATE] = {step_deflate, end_zlib},
	[PM_CODEC_BZIP2] = {step_bzip2, end_bzip2},
	[PM_CODEC_XZ] = {step_xz, end_xz},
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
		int	 result = libraries[codec].step(state, &step);

		read += offered - step.input_left;
		written += space - step.room_left;
		if (result != GOES_ON)
			return result == ENDED ? (int64_t) written : result;
		if (step.input_left == offered && step.room_left == space)
			return space == 0 ? PM_NO_ROOM : PM_DAMAGED;
		pm_check_interrupts();
	}
}

int64_t
pm_decode_stream(PmArena *arena, PmCodec codec, PmBytes input, uint8_t *room,
				 size_t size)
{
	PmArena *own = pm_arena_create(arena, "paimon decompression");
	State	*state = pm_new(own, State);
	int64_t	 result;

	pm_arena_on_release(own, libraries[codec].end, state);
	result = run_steps(codec, state, input, room, size);
	pm_arena_delete(own);
	return result;
}
