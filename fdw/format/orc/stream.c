/*
 * stream.c
 *		Seeks in an ORC stream, and decompresses its chunks one at a time.
 */
#include "format/orc/stream.h"
#include "base/host.h"

/*
 * Below this ratio to the most it may hold, a chunk is taken to be a short one.
 */
#define SHORT_CHUNK_RATIO 64

/* The last scratch buffer: value decoders use the first ones meanwhile. */
#define CHUNK_SCRATCH (PM_SCRATCH_BUFFERS - 1)

void
pm_orc_stream_init(OrcStream *stream, OrcFile *file, PmArena *arena)
{
	*stream = (OrcStream){
		.file = file, .plain = pm_buffer(arena), .surplus = pm_buffer(arena)};
}

static bool
holds_chunk(const OrcStream *stream, const OrcPosition *position)
{
	return stream->chunk == position->chunk && stream->chunk != 0;
}

PmByteRange
pm_orc_stream_range(const OrcStream *stream, const OrcPosition *position,
					bool seeking, int64_t until)
{
	int64_t from = seeking && !holds_chunk(stream, position)
					   ? position->chunk
					   : stream->next_chunk;

	return (PmByteRange){from, pm_max(position->end - from, 0), until};
}

static PmBytes
read_arrived(const OrcStream *stream, int64_t length, PmReadKind kind)
{
	PmByteRange range = {stream->next_chunk, length, stream->until};
	PmBytes		bytes;

	if (!pm_file_read(stream->file->reader->file, range, kind, &bytes))
		pm_error(PM_ERROR_IO,
				 "bytes of an ORC stream were lost after arriving");
	return bytes;
}

/* The size of the next chunk, or 0 if the group does not have all of it. */
static int64_t
next_chunk_size(const OrcStream *stream)
{
	const OrcFooter *footer = stream->file->footer;
	int64_t			 left = stream->end - stream->next_chunk;
	int64_t			 size;

	if (footer->codec == PM_CODEC_NONE)
		return pm_min(pm_max(left, 0), footer->chunk_size);
	if (left <= ORC_CHUNK_HEAD_SIZE)
		return 0;
	size =
		ORC_CHUNK_HEAD_SIZE +
		orc_chunk_length(
			read_arrived(stream, ORC_CHUNK_HEAD_SIZE, PM_READ_METADATA).data);
	return size <= left ? size : 0;
}

/* Adds a chunk to the unread bytes.  Returns false if the group has no more. */
static bool
load_chunk(OrcStream *stream)
{
	const OrcFooter *footer = stream->file->footer;
	int64_t			 size = next_chunk_size(stream);
	size_t			 left = pm_cursor_left(&stream->cursor);
	PmBytes			 chunk;

	if (size == 0)
		return false;
	chunk = read_arrived(stream, size, PM_READ_PAGE);
	if (left > 0)
		memmove(stream->plain.data, stream->cursor.at, left);
	stream->plain.length = stream->chunk_start = left;
	stream->chunk = stream->next_chunk;
	stream->next_chunk += size;

	/*
	 * Decompressing reserves a full chunk, which a small file has no use for.
	 */
	if (size * SHORT_CHUNK_RATIO < footer->chunk_size)
	{
		PmBuffer *scratch =
			pm_reader_scratch(stream->file->reader, CHUNK_SCRATCH);

		pm_orc_decompress(footer, chunk, scratch);
		pm_buffer_append(&stream->plain, scratch->data, scratch->length);
	}
	else
		pm_orc_decompress(footer, chunk, &stream->plain);
	stream->cursor = pm_cursor(pm_buffer_bytes(&stream->plain));
	return true;
}

void
pm_orc_stream_fill(OrcStream *stream, size_t size)
{
	while (pm_cursor_left(&stream->cursor) < size && load_chunk(stream))
		pm_check_interrupts();
}

static void
seek(OrcStream *stream, const OrcPosition *position)
{
	if (!holds_chunk(stream, position))
	{
		stream->next_chunk = position->chunk;
		stream->chunk = 0;
		stream->plain.length = stream->chunk_start = 0;
		stream->cursor = (PmCursor){0};
		if (position->within > 0)
			load_chunk(stream);
	}
	stream->cursor = pm_cursor(pm_buffer_bytes(&stream->plain));
	pm_read_bytes(&stream->cursor, stream->chunk_start + position->within);

	stream->surplus.length = stream->surplus_taken = 0;
	if (position->skip > 0)
		pm_orc_read_runs(stream, position->skip,
						 pm_reader_scratch(stream->file->reader, 0));
}

void
pm_orc_stream_start(OrcStream *stream, const OrcPosition *position,
					bool seeking, int64_t until)
{
	stream->end = position->end;
	stream->until = until;
	if (seeking)
		seek(stream, position);
}

void
pm_orc_read_raw(OrcStream *stream, size_t size, PmBuffer *out)
{
	while (size > 0)
	{
		PmBytes part;

		orc_stream_want(stream, 1);
		part = pm_read_bytes(
			&stream->cursor,
			pm_max(pm_min(size, pm_cursor_left(&stream->cursor)), 1));
		pm_buffer_append(out, part.data, part.length);
		size -= part.length;
	}
}
