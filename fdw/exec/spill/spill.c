/*
 * spill.c
 *		Rows in a temporary file.
 *
 * A block holds each column in turn, with every part at a multiple of 8 bytes:
 *
 *	a ColumnHeader
 *	a byte for each row, if some are NULL
 *	the numbers or codes, less their least, in 0, 1, 2, 4, 8 or 16 bytes each
 *	for bytes, the spans and the heap of the block's own dictionary
 *
 * In an exchange each member of a team publishes its list of blocks, with those
 * that it has not yet written out.  So a few rows need no file.
 *
 * Only the query that wrote a file reads it, so its bytes are trusted.
 */
#include "exec/spill/spill.h"
#include "base/host.h"
#include "exec/parallel.h"
#include "exec/row_store.h"

/* Writes are gathered up to this size, or this share of the memory. */
#define WRITE_SIZE	((size_t) (256 * PM_KB))
#define WRITE_SHARE 16

typedef struct ColumnHeader
{
	int64_t	 least;
	uint32_t nentries;
	uint32_t heap_size;
	uint8_t	 storage;
	uint8_t	 width;
	bool	 has_nulls;
} ColumnHeader;

/* One member's blocks of an exchange. */
typedef struct Part
{
	void		  *file; /* NULL until it is read */
	int64_t		   written;
	const uint8_t *unwritten;
} Part;

struct PmSpillFile
{
	PmArena	   *arena;
	PmExecutor *executor;
	PmUsage	   *usage;
	int			ncolumns;
	void	   *file;
	int64_t		written;
	PmBuffer	pending;
	PmBuilder  *picked;
	PmRowStore	strings; /* gives a column of a block its own dictionary */

	bool  has_entered;
	int	  slot;
	Part *parts; /* NULL until they are exchanged */
};

PmSpillFile *
pm_spill_create(PmArena *arena, PmExecutor *executor, int ncolumns,
				PmUsage *usage)
{
	PmSpillFile *file = pm_new(arena, PmSpillFile);

	file->arena = arena;
	file->executor = executor;
	file->usage = usage;
	file->ncolumns = ncolumns;
	file->pending = pm_buffer(arena);
	file->picked = pm_rooms_create(arena, 1);
	pm_row_store_init(&file->strings, arena, 1, &PM_BYTES_TYPE);
	return file;
}

void
pm_spill_close(PmSpillFile *file)
{
	PmExecutor *executor = file->executor;

	if (file->file != NULL)
		executor->files->close(executor->host, file->file);
	for (int i = 0; file->parts != NULL && i < executor->team->nmembers; i++)
		if (file->parts[i].file != NULL)
			executor->files->close(executor->host, file->parts[i].file);
	file->file = NULL;
	file->parts = NULL;
}

static void
flush(PmSpillFile *file)
{
	const PmTempFiles *files = file->executor->files;

	if (file->pending.length == 0)
		return;
	if (file->file == NULL)
		file->file = file->has_entered
						 ? files->open_shared(file->executor->host, file->slot,
											  file->executor->team->member)
						 : files->create(file->executor->host);
	files->write(file->file, file->written, file->pending.data,
				 file->pending.length);
	file->written += (int64_t) file->pending.length;
	file->usage->spilled += (int64_t) file->pending.length;
	file->pending.length = 0;
}

static void *
put(PmSpillFile *file, size_t size)
{
	uint8_t *room = pm_buffer_extend(&file->pending, pm_align8(size));

	memset(room + size, 0, pm_align8(size) - size);
	return room;
}

static const void *
take(const uint8_t **at, size_t size)
{
	const uint8_t *part = *at;

	*at += pm_align8(size);
	return part;
}

static int
width_of(uint64_t range)
{
	if (range <= UINT8_MAX)
		return range > 0;
	return range <= UINT16_MAX ? 2 : range <= UINT32_MAX ? 4 : 8;
}

#define CONVERT(to_type, to, from_type, from, count, addend) \
	for (int i = 0; i < (count); i++) \
	((to_type *) (to))[i] = \
		(to_type) (((const from_type *) (from))[i] + (addend))

static pm_kernel void
pack_numbers(void *restrict to, int width, const int64_t *from, int count,
			 uint64_t least)
{
	if (width == 1)
		CONVERT(uint8_t, to, uint64_t, from, count, -least);
	else if (width == 2)
		CONVERT(uint16_t, to, uint64_t, from, count, -least);
	else if (width == 4)
		CONVERT(uint32_t, to, uint64_t, from, count, -least);
	else if (width == 8)
		memcpy(to, from, count * sizeof(int64_t));
}

static pm_kernel void
unpack_numbers(int64_t *restrict to, const void *from, int width, int count,
			   uint64_t least)
{
	if (width == 1)
		CONVERT(int64_t, to, uint8_t, from, count, least);
	else if (width == 2)
		CONVERT(int64_t, to, uint16_t, from, count, least);
	else if (width == 4)
		CONVERT(int64_t, to, uint32_t, from, count, least);
	else
		for (int i = 0; i < count; i++)
			to[i] = (int64_t) least;
}

static void
put_strings(PmSpillFile *file, ColumnHeader *header, const PmVector *vector,
			int count)
{
	const PmVector *own = file->strings.vectors;
	PmSpan			last;

	pm_row_store_reset(&file->strings);
	pm_row_store_append(&file->strings, vector, NULL, count);
	last = own->spans[own->nentries - 1];
	header->nentries = (uint32_t) own->nentries;
	header->heap_size = last.offset + last.length;

	/* Entries come in the order of first use, so one a row needs no codes. */
	header->width = own->nentries == count ? 0 : sizeof(uint16_t);
	if (header->width > 0)
	{
		void *codes = put(file, count * sizeof(uint16_t));

		CONVERT(uint16_t, codes, uint32_t, own->codes, count, 0);
	}
	memcpy(put(file, own->nentries * sizeof(PmSpan)), own->spans,
		   own->nentries * sizeof(PmSpan));
	memcpy(put(file, header->heap_size), own->heap, header->heap_size);
}

static void
put_column(PmSpillFile *file, const PmVector *vector, int count)
{
	size_t		 start = file->pending.length;
	ColumnHeader header;
	int64_t		 most = INT64_MIN;

	memset(&header, 0, sizeof(header));
	header.storage = (uint8_t) vector->storage;
	header.has_nulls = vector->nulls != NULL;
	put(file, sizeof(header));
	if (header.has_nulls)
		memcpy(put(file, count), vector->nulls, count);

	if (vector->storage == PM_STORAGE_BYTES)
		put_strings(file, &header, vector, count);
	else if (vector->storage == PM_STORAGE_INT128)
	{
		header.width = sizeof(PmInt128);
		memcpy(put(file, count * sizeof(PmInt128)), vector->int128s,
			   count * sizeof(PmInt128));
	}
	else
	{
		header.least = INT64_MAX;
		pm_extend_bounds(vector, count, &header.least, &most);
		header.least = header.least > most ? most = 0 : header.least;
		header.width = (uint8_t) width_of((uint64_t) most - header.least);
		pack_numbers(put(file, count * (size_t) header.width), header.width,
					 vector->int64s, count, (uint64_t) header.least);
	}
	memcpy(file->pending.data + start, &header, sizeof(header));
}

static void
add_block(PmSpillFile *file, PmRun *run, PmBlock block)
{
	*PM_PUSH(file->arena, run->blocks) = block;
	run->rows += block.rows;
	run->size += block.size;
}

void
pm_spill_write(PmSpillFile *file, PmRun *run, const PmVector *vectors,
			   const uint32_t *rows, int count)
{
	for (int first = 0; first < count; first += PM_BATCH_ROWS)
	{
		size_t	start = file->pending.length;
		PmBlock block = {file->written + (int64_t) start, 0,
						 (uint16_t) pm_min(count - first, PM_BATCH_ROWS)};

		pm_check_interrupts();
		for (int i = 0; i < file->ncolumns; i++)
		{
			PmVector vector = rows ? pm_gather(&vectors[i], rows + first,
											   block.rows, file->picked)
								   : pm_vector_skip(&vectors[i], first);

			put_column(file, &vector, block.rows);
		}
		block.size = (uint32_t) (file->pending.length - start);
		add_block(file, run, block);
		if (file->pending.length >=
			pm_min(WRITE_SIZE, file->executor->sort_memory / WRITE_SHARE))
			flush(file);
	}
}

bool
pm_spill_enter(PmSpillFile *file, int slot)
{
	PmTeam *team = file->executor->team;

	file->slot = slot;
	return file->has_entered = team->enter(team, slot);
}

static void
put_number(PmBuffer *part, int64_t number)
{
	pm_buffer_append(part, &number, sizeof(number));
}

static int64_t
take_number(const uint8_t **at)
{
	return *(const int64_t *) take(at, sizeof(int64_t));
}

static void
publish_part(PmSpillFile *file, const PmRun *runs, int nruns)
{
	PmTeam	*team = file->executor->team;
	PmBuffer part = pm_buffer(file->arena);

	put_number(&part, file->written);
	for (int i = 0; i < nruns; i++)
	{
		put_number(&part, runs[i].blocks.count);
		pm_buffer_append(&part, runs[i].blocks.items,
						 runs[i].blocks.count * sizeof(PmBlock));
	}
	pm_buffer_append(&part, file->pending.data, file->pending.length);
	pm_buffer_free(&file->pending);
	team->leave(team, file->slot, pm_bytes(part.data, part.length));
	pm_buffer_free(&part);
}

static void
add_part(PmSpillFile *file, int member, const uint8_t *at, PmRun *runs,
		 int nruns)
{
	file->parts[member].written = take_number(&at);
	for (int i = 0; i < nruns; i++)
		for (int64_t left = take_number(&at); left > 0; left--)
		{
			PmBlock block = *(const PmBlock *) take(&at, sizeof(PmBlock));

			block.member = (uint16_t) member;
			add_block(file, &runs[i], block);
		}
	file->parts[member].unwritten = at;
}

void
pm_spill_exchange(PmSpillFile *file, PmRun *runs, int nruns)
{
	PmTeam *team = file->executor->team;

	if (file->has_entered)
		publish_part(file, runs, nruns);
	memset(runs, 0, nruns * sizeof(PmRun));
	file->parts = pm_new_array(file->arena, Part, team->nmembers);
	file->parts[team->member].file = file->file;
	file->file = NULL;
	for (int member = 0; member < team->nmembers; member++)
	{
		PmBytes part = team->part(team, file->slot, member);

		if (part.length > 0)
			add_part(file, member, part.data, runs, nruns);
	}
}

static void
read_block(PmSpillFile *file, const PmBlock *block, uint8_t *bytes)
{
	PmExecutor *executor = file->executor;
	Part	   *part = file->parts ? &file->parts[block->member] : NULL;

	if (part != NULL && block->offset >= part->written)
	{
		memcpy(bytes, part->unwritten + (block->offset - part->written),
			   block->size);
		return;
	}
	if (part == NULL)
		flush(file);
	else if (part->file == NULL)
		part->file = executor->files->open_shared(executor->host, file->slot,
												  block->member);
	executor->files->read(part ? part->file : file->file, block->offset, bytes,
						  block->size);
}

static void
take_strings(const uint8_t **at, const ColumnHeader *header, int count,
			 PmBuilder *room, PmVector *vector)
{
	if (header->width > 0)
	{
		const void *packed = take(at, count * sizeof(uint16_t));
		uint32_t   *codes = pm_room(&room->values, count, sizeof(uint32_t));

		CONVERT(uint32_t, codes, uint16_t, packed, count, 0);
		vector->codes = codes;
		vector->nentries = (int) header->nentries;
		vector->dictionary_id = pm_new_dictionary_id();
	}
	vector->spans = take(at, header->nentries * sizeof(PmSpan));
	vector->heap = take(at, header->heap_size);
}

static PmVector
take_column(const uint8_t **at, int count, PmBuilder *room)
{
	const ColumnHeader *header = take(at, sizeof(ColumnHeader));
	PmVector			vector = {.storage = header->storage};
	const void		   *packed;
	int64_t			   *numbers;

	if (header->has_nulls)
		vector.nulls = take(at, count);
	if (vector.storage == PM_STORAGE_BYTES)
	{
		take_strings(at, header, count, room, &vector);
		return vector;
	}
	vector.int64s = packed = take(at, count * (size_t) header->width);
	if (header->width >= sizeof(int64_t))
		return vector;
	vector.int64s = numbers = pm_room(&room->values, count, sizeof(int64_t));
	unpack_numbers(numbers, packed, header->width, count,
				   (uint64_t) header->least);
	return vector;
}

const PmChunk *
pm_spill_read(PmSpillFile *file, const PmBlock *block, PmBlockBuffer *buffer)
{
	const uint8_t *at;

	pm_check_interrupts();
	if (buffer->rooms == NULL)
	{
		buffer->bytes = pm_buffer(file->arena);
		buffer->rooms = pm_rooms_create(file->arena, file->ncolumns);
		buffer->vectors = pm_new_array(file->arena, PmVector, file->ncolumns);
	}
	at = pm_room(&buffer->bytes, block->size, 1);
	if (block->size > 0)
		read_block(file, block, buffer->bytes.data);
	for (int i = 0; i < file->ncolumns; i++)
		buffer->vectors[i] = take_column(&at, block->rows, &buffer->rooms[i]);
	buffer->chunk = (PmChunk){block->rows, buffer->vectors};
	return &buffer->chunk;
}

void
pm_block_buffer_free(PmSpillFile *file, PmBlockBuffer *buffer)
{
	if (buffer->rooms == NULL)
		return;
	for (int i = 0; i < file->ncolumns; i++)
		pm_builder_free(&buffer->rooms[i]);
	pm_buffer_free(&buffer->bytes);
	pm_free(buffer->rooms);
	pm_free(buffer->vectors);
	*buffer = (PmBlockBuffer){0};
}

const PmChunk *
pm_run_reader_next(PmRunReader *reader)
{
	for (; reader->run < reader->nruns; reader->run++, reader->block = 0)
	{
		const PmRun *run = &reader->runs[reader->run];

		if (reader->block < run->blocks.count)
			return pm_spill_read(reader->file,
								 &run->blocks.items[reader->block++],
								 reader->buffer);
	}
	return NULL;
}
