/*
 * reader.c
 *		Opens a file in its format, and finds its columns and metadata.
 */
#include "base/error.h"
#include "base/host.h"
#include "format/conversion.h"
#include "format/pages.h"
#include "format/reconcile.h"

#define MAGIC_SIZE 4

/* A file this small is fetched whole to learn its format: one request. */
#define SMALL_FILE_SIZE (8 * PM_MB)

static const PmFormat *const formats[] = {
	[PM_FORMAT_PARQUET] = &pm_parquet_format,
	[PM_FORMAT_ORC] = &pm_orc_format,
	[PM_FORMAT_AVRO] = &pm_avro_format,
	[PM_FORMAT_BLOB] = &pm_blob_format,
};

PmReadContext *
pm_read_context_create(PmArena *arena, PmIo *io, const PmReadOptions *options)
{
	PmReadContext *context = pm_new(arena, PmReadContext);

	context->arena = arena;
	context->io = io;
	context->options = *options;
	for (int i = 0; i < PM_SCRATCH_BUFFERS; i++)
		context->scratch[i] = pm_buffer(arena);
	pm_page_scratch_init(&context->page_scratch, arena);
	return context;
}

PmReadOptions *
pm_read_context_options(PmReadContext *context)
{
	return &context->options;
}

int64_t
pm_read_context_held(const PmReadContext *context)
{
	return context->held_bytes;
}

static void
close_reader(void *argument)
{
	PmReader *reader = argument;

	for (int i = 0; i < reader->columns.count; i++)
		pm_column_close(reader->columns.items[i]);
}

PmCacheKey
pm_read_context_key(const PmReadContext *context, PmCacheKey key)
{
	const PmReadOptions *options = &context->options;

	key = pm_key_numbered(
		key, options->orc_positional_levels,
		options->orc_legacy_ltz | options->orc_proleptic << 1 |
			options->orc_proleptic_default << 2 | options->ignore_case << 3);
	if (options->writer_time_zone != NULL)
		key = pm_key_named(key, pm_cstring_bytes(options->writer_time_zone));
	return key;
}

/* Covers all that a decoded value depends on, but for the column's type. */
static PmCacheKey
reader_key(const PmReadContext *context, const PmReaderFile *file)
{
	PmCacheKey key = pm_store_key(pm_io_store(context->io), file->path);

	key = pm_key_numbered(key, file->size, file->stamp);
	key = pm_key_numbered(key, file->row_count, file->is_migrated);
	return pm_read_context_key(context, key);
}

PmReader *
pm_reader_create(PmArena *arena, PmReadContext *context,
				 const PmReaderFile *file)
{
	PmReader *reader = pm_new(arena, PmReader);

	reader->arena = arena;
	reader->context = context;
	reader->options = &context->options;
	reader->format = formats[file->format];
	reader->size = file->size;
	reader->row_count = file->row_count;
	reader->row = file->row;
	reader->is_migrated = file->is_migrated;
	reader->file = pm_file_open(arena, context->io, file->path, file->size);
	reader->key = reader_key(context, file);
	reader->pins = pm_pins_create(arena);
	pm_pins_label(reader->pins, context->options.owner, 0);
	pm_arena_on_release(arena, close_reader, reader);
	return reader;
}

static bool
sniff_format(PmReader *reader)
{
	PmByteRange head = {0, pm_min(reader->size, SMALL_FILE_SIZE), INT64_MAX};
	PmBytes		magic;

	pm_check(reader->size >= MAGIC_SIZE,
			 "it is cut off before its header ends");
	pm_file_prefetch(reader->file, &head, 1);
	if (!pm_file_read(reader->file, (PmByteRange){0, MAGIC_SIZE, INT64_MAX},
					  PM_READ_METADATA, &magic))
		return false;
	if (pm_bytes_start_with(magic, pm_cstring_bytes("Obj\x01")))
		reader->format = &pm_avro_format;
	else if (pm_bytes_start_with(magic, pm_cstring_bytes("ORC")))
		reader->format = &pm_orc_format;
	else if (pm_bytes_start_with(magic, pm_cstring_bytes("PAR1")))
		reader->format = &pm_parquet_format;
	else
		pm_corrupt("it is not an Avro, ORC or Parquet file");
	return true;
}

bool
pm_reader_open(PmReader *reader)
{
	int64_t		claimed = reader->row_count;
	PmFileScope scope;

	if (reader->is_open)
		return true;
	pm_scope_enter(&scope, pm_file_path(reader->file));
	reader->is_open = pm_file_size(reader->file, &reader->size) &&
					  (reader->format != NULL || sniff_format(reader)) &&
					  reader->format->open(reader);
	if (reader->is_open && claimed >= 0)
		pm_check(reader->row_count == claimed,
				 "it holds %" PRId64 " rows, but its manifest says %" PRId64,
				 reader->row_count, claimed);
	pm_scope_leave(&scope);
	return reader->is_open;
}

bool
pm_reader_is_row_oriented(const PmReader *reader)
{
	return reader->format->row_oriented;
}

static PmCacheKey
key_of_type(PmCacheKey key, const PmType *type)
{
	key = pm_key_numbered(key, (uint64_t) type->kind << 32 | type->nfields,
						  (uint64_t) type->precision << 32 |
							  (uint32_t) type->scale);
	for (int i = 0; i < type->nfields; i++)
		key = key_of_type(key, type->fields[i].type);
	return key;
}

static PmCacheKey
key_of_fields(PmCacheKey key, const PmFieldMatch *match)
{
	key = pm_key_numbered(key, match->field, match->conversion != NULL);
	for (int i = 0; match->parts != NULL && i < match->type->nfields; i++)
		key = key_of_fields(key, &match->parts[i]);
	return key;
}

static bool
holds_blob(const PmType *type)
{
	for (int i = 0; i < type->nfields; i++)
		if (holds_blob(type->fields[i].type))
			return true;
	return type->kind == PM_BLOB;
}

/* A converted column has the extents and bytes of the stored one, its state. */
static bool
converted_locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	PmColumn *stored = column->state;

	return stored->format->locate(stored, row, extent);
}

static void
converted_ranges(PmColumn *column, const PmExtent *extent)
{
	PmColumn *stored = column->state;

	stored->format->ranges(stored, extent);
}

/* Decodes an extent of a column as a vector.  Returns false while waiting. */
static bool
decode_vector(PmColumn *column, const PmExtent *extent, PmBuilder *room,
			  PmVector *vector)
{
	int				dictionary = PM_NO_DICTIONARY;
	const PmVector *entries;

	if (!column->format->decode(column, extent, room, &dictionary))
		return false;
	*vector = pm_builder_vector(room);
	if (dictionary == PM_NO_DICTIONARY)
		return true;
	entries = pm_column_dictionary(column, dictionary, extent->end_row);
	if (entries == NULL)
		return false;
	vector->codes = (const uint32_t *) room->values.data;
	vector->spans = entries->spans;
	vector->heap = entries->heap;
	return true;
}

static bool
converted_decode(PmColumn *column, const PmExtent *extent, PmBuilder *out,
				 int *dictionary)
{
	PmColumn *stored = column->state;
	PmBuilder room;
	PmVector  vector;
	bool	  done;

	pm_builder_init(&room, column->reader->arena,
					pm_type_storage(stored->type));
	done = decode_vector(stored, extent, &room, &vector);
	for (int row = 0; done && row < room.count; row++)
	{
		PmValue value = pm_vector_value(&vector, row);

		if (row % PM_BATCH_ROWS == 0)
			pm_check_interrupts();
		value = pm_convert(stored->conversion, &value);
		pm_builder_add(out, &value);
	}
	pm_builder_free(&room);
	return done;
}

static bool
converted_prune(PmColumn *column, const PmPredicate *leaf, const PmRows *rows,
				PmRows *out)
{
	return pm_column_prune(column->state, leaf, rows, out);
}

static PmColumn *
add_column(PmReader *reader, const PmFormat *format, const char *name,
		   const PmType *type, PmCacheKey key)
{
	PmColumn *column = pm_new(reader->arena, PmColumn);

	column->reader = reader;
	column->format = format;
	column->type = type;
	column->name = name;
	column->key = key_of_type(key, type);
	column->wanted = pm_rows(reader->arena);
	*PM_PUSH(reader->arena, reader->columns) = column;
	return column;
}

static PmColumn *
add_converted_column(PmColumn *stored, const PmType *type)
{
	PmFormat *format = pm_new(stored->reader->arena, PmFormat);
	PmColumn *column =
		add_column(stored->reader, format, stored->name, type, stored->key);

	*format =
		(PmFormat){.prune = converted_prune,
				   .locate = converted_locate,
				   .ranges = stored->format->ranges ? converted_ranges : NULL,
				   .decode = converted_decode};
	column->state = stored;
	return column;
}

static PmColumn *
open_column(PmReader *reader, const char *const *path, int depth,
			const PmType *type)
{
	PmFieldMatch *match = pm_new(reader->arena, PmFieldMatch);
	const char	 *name = path[depth - 1];
	PmColumn	 *column;

	if (!pm_reconcile(reader, path, depth, type, match))
		return NULL;
	if (reader->format != &pm_blob_format && holds_blob(type))
		pm_error(
			PM_ERROR_UNSUPPORTED,
			"BLOB column \"%s\" holds descriptors of other files, which are not supported",
			name);
	column = add_column(reader, reader->format, name, match->type,
						key_of_fields(reader->key, match));
	column->conversion = match->conversion;
	reader->format->bind(column, match);
	return match->conversion ? add_converted_column(column, type) : column;
}

PmColumn *
pm_reader_column(PmReader *reader, const char *const *path, int depth,
				 const PmType *type)
{
	PmColumn   *column;
	PmFileScope scope;

	pm_assert(reader->is_open && depth > 0);
	pm_scope_enter(&scope, pm_file_path(reader->file));
	column = open_column(reader, path, depth, type);
	pm_scope_leave(&scope);
	return column;
}

PmVerdict
pm_column_verdict(const PmColumn *column, const PmPredicate *leaf,
				  PmStats stats)
{
	if (column->conversion != NULL)
		pm_convert_stats(column->conversion, &stats);
	return pm_leaf_verdict(leaf, &stats);
}

bool
pm_column_prune(PmColumn *column, const PmPredicate *leaf, const PmRows *rows,
				PmRows *out)
{
	PmFileScope scope;
	bool		done;

	out->count = 0;
	if (column->format->prune == NULL)
	{
		pm_rows_add_within(out, rows, 0, INT64_MAX);
		return true;
	}
	pm_scope_enter(&scope, pm_file_path(column->reader->file));
	done = column->format->prune(column, leaf, rows, out);
	pm_scope_leave(&scope);
	return done;
}

void
pm_reader_need(PmReader *reader, PmByteRange range)
{
	/* Each page of a chunk names the same dictionary, just before itself. */
	for (int i = pm_max(reader->needed.count - 2, 0); i < reader->needed.count;
		 i++)
	{
		PmByteRange known = reader->needed.items[i];

		if (known.offset == range.offset && known.length == range.length &&
			known.until >= range.until)
		{
			reader->needed.items[i] =
				reader->needed.items[reader->needed.count - 1];
			reader->needed.items[reader->needed.count - 1] = known;
			return;
		}
	}
	*PM_PUSH(reader->arena, reader->needed) = range;
	reader->needed_bytes += range.length;
}

int64_t
pm_reader_noted(const PmReader *reader)
{
	return reader->needed_bytes;
}

void
pm_reader_report(PmReader *reader)
{
	int			count = reader->needed.count;
	PmFileScope scope;

	if (count == 0)
		return;
	reader->needed.count = 0;
	reader->needed_bytes = 0;
	pm_scope_enter(&scope, pm_file_path(reader->file));
	pm_file_prefetch(reader->file, reader->needed.items, count);
	pm_scope_leave(&scope);
}

const void *
pm_reader_find_metadata(PmReader *reader, uint32_t kind, uint64_t number)
{
	PmCacheEntry entry;

	if (!pm_reader_uses_cache(reader) ||
		!pm_cache_find(reader->pins, PM_PAGE_CACHE,
					   pm_key_numbered(reader->key, kind, number),
					   reader->options->priority, &entry))
		return NULL;
	return entry.data;
}

const void *
pm_reader_keep_metadata(PmReader *reader, uint32_t kind, uint64_t number,
						PmBytes flat)
{
	PmBuffer	 copy = pm_buffer(reader->arena);
	PmCacheEntry entry;

	if (pm_reader_uses_cache(reader) &&
		pm_cache_insert(reader->pins, PM_PAGE_CACHE,
						pm_key_numbered(reader->key, kind, number),
						reader->options->priority, &flat, 1, &entry))
		return entry.data;
	pm_buffer_reserve(&copy, flat.length);
	pm_buffer_append(&copy, flat.data, flat.length);
	return copy.data;
}

PmBuffer *
pm_reader_scratch(PmReader *reader, int number)
{
	PmBuffer *buffer = &reader->context->scratch[number];

	buffer->length = 0;
	return buffer;
}
