/*
 * records.c
 *		Rows in memory, and how they become data files and are read back.
 *
 * A file of a table with a primary key holds copies of the key's columns, then
 * the sequence number and the kind, and then the schema's fields.
 */
#include "write/data/records.h"

#include "base/host.h"
#include "base/limits.h"
#include "base/types/cast.h"
#include "table/paths.h"
#include "write/parquet/file.h"

#define GROUP_ROWS (1024 * 1024)

/* What grouping and sorting take for each row. */
#define ROW_OVERHEAD 16

/* Java's lengths for the bounds of strings in a manifest. */
#define KEY_BOUND_LENGTH   128
#define VALUE_BOUND_LENGTH 16

#define KEY_FIELD_IDS (INT32_MAX / 2)

static const PmType	 sequence_type = {PM_BIGINT, .not_null = true};
static const PmType	 kind_type = {PM_TINYINT, .not_null = true};
static const PmField system_fields[] = {
	{INT32_MAX - 1, "_SEQUENCE_NUMBER", &sequence_type},
	{INT32_MAX - 2, "_VALUE_KIND", &kind_type}};

struct PmRecordWriter
{
	PmArena		   *arena;
	PmTarget	   *target;
	const PmSchema *schema;
	PmDestination	destination;
	PmType			file_row;
	int			   *sources; /* for each of its fields, the record's column */
	PmVector	   *columns;
	PmRecordBuffer *buffer; /* NULL until a single row is added */
	PmValue		   *values;
	PmFileEntries	entries;

	/* The file that is open, if the Parquet writer is set. */
	PmArena			*file_arena;
	PmParquetWriter *parquet;
	PmValue			*fields; /* of its entry */
	int				 made;
};

struct PmRecordReader
{
	PmFileCursor *cursor;
	PmFileCursor  batch;
	int			  ncolumns;
	PmCast		**casts; /* by column; NULL where none is needed */
	PmBuilder	 *cast_values;
};

static const PmField *
record_field(const PmSchema *schema, int column)
{
	return column < schema->row->nfields
			   ? &schema->row->fields[column]
			   : &system_fields[column - schema->row->nfields];
}

PmRecordBuffer *
pm_record_buffer_create(PmArena *arena, const PmSchema *schema)
{
	PmRecordBuffer *buffer = pm_new(arena, PmRecordBuffer);

	buffer->ncolumns = pm_record_width(schema);
	buffer->columns = pm_new_array(arena, PmBuilder, buffer->ncolumns);
	buffer->vectors = pm_new_array(arena, PmVector, buffer->ncolumns);
	for (int i = 0; i < buffer->ncolumns; i++)
		pm_builder_init(&buffer->columns[i], arena,
						pm_type_storage(record_field(schema, i)->type));
	return buffer;
}

static inline int64_t
builder_size(const PmBuilder *builder)
{
	return (int64_t) (builder->values.length + builder->nulls.length +
					  builder->heap.length);
}

/* pm_builder_add, with its usual cases in line. */
static inline void
add_value(PmBuilder *builder, const PmValue *value)
{
	union
	{
		int64_t number;
		PmSpan	span;
	} slot;

	if (value->is_null || builder->storage == PM_STORAGE_INT128)
	{
		pm_builder_add(builder, value);
		return;
	}
	if (builder->storage == PM_STORAGE_INT64)
		slot.number = (int64_t) value->number;
	else
	{
		slot.span = (PmSpan){(uint32_t) builder->heap.length,
							 (uint32_t) value->bytes.length};
		pm_buffer_append(&builder->heap, value->bytes.data,
						 value->bytes.length);
	}
	pm_buffer_append(&builder->values, &slot, sizeof(slot));
	if (builder->nulls.length > 0)
		*(uint8_t *) pm_buffer_extend(&builder->nulls, 1) = 0;
	builder->count++;
}

void
pm_record_buffer_add(PmRecordBuffer *buffer, const PmValue *values)
{
	int64_t size = (int64_t) (buffer->count + 1) * ROW_OVERHEAD;

	for (int i = 0; i < buffer->ncolumns; i++)
	{
		add_value(&buffer->columns[i], &values[i]);
		size += builder_size(&buffer->columns[i]);
	}
	buffer->size = size;
	buffer->count++;
}

static void
truncate_builder(PmBuilder *builder, int count)
{
	const PmSpan *spans = (const PmSpan *) builder->values.data;
	int			  last = count - 1;

	builder->count = count;
	builder->values.length = count * pm_storage_width(builder->storage);
	builder->nulls.length = pm_min(builder->nulls.length, (size_t) count);
	if (builder->storage != PM_STORAGE_BYTES)
		return;
	while (last >= 0 && spans[last].length == 0)
		last--;
	builder->heap.length =
		last < 0 ? 0 : spans[last].offset + spans[last].length;
}

void
pm_record_buffer_truncate(PmRecordBuffer *buffer, int count)
{
	pm_assert(count >= 0 && count <= buffer->count);
	buffer->count = count;
	buffer->size = (int64_t) count * ROW_OVERHEAD;
	for (int i = 0; i < buffer->ncolumns; i++)
	{
		truncate_builder(&buffer->columns[i], count);
		buffer->size += builder_size(&buffer->columns[i]);
	}
}

const PmVector *
pm_record_buffer_vectors(PmRecordBuffer *buffer)
{
	for (int i = 0; i < buffer->ncolumns; i++)
		buffer->vectors[i] = pm_builder_vector(&buffer->columns[i]);
	return buffer->vectors;
}

static void
lay_out_file(PmRecordWriter *writer)
{
	const PmSchema *schema = writer->schema;
	int				nkeys = schema->key.count;
	int				nfields = schema->row->nfields;
	int				count = nkeys + pm_record_width(schema);
	PmField		   *fields = pm_new_array(writer->arena, PmField, count);

	writer->sources = pm_new_array(writer->arena, int, count);
	writer->columns = pm_new_array(writer->arena, PmVector, count);
	for (int i = 0; i < count; i++)
	{
		if (i < nkeys)
			writer->sources[i] = schema->key.positions[i];
		else if (i < count - nfields)
			writer->sources[i] = nfields + i - nkeys;
		else
			writer->sources[i] = i - (count - nfields);
		fields[i] = *record_field(schema, writer->sources[i]);
	}
	for (int i = 0; i < nkeys; i++)
	{
		fields[i].id += KEY_FIELD_IDS;
		fields[i].name = pm_sprintf(writer->arena, "_KEY_%s", fields[i].name);
	}
	writer->file_row = (PmType){PM_ROW, .nfields = count, .fields = fields};
}

PmRecordWriter *
pm_record_writer_create(PmArena *arena, PmTarget *target,
						PmDestination destination)
{
	PmRecordWriter *writer = pm_new(arena, PmRecordWriter);

	writer->arena = arena;
	writer->target = target;
	writer->schema = target->table->schema;
	writer->destination = destination;
	writer->destination.partition = pm_bytes_copy(arena, destination.partition);
	writer->file_arena = pm_arena_create(arena, "paimon data file");
	lay_out_file(writer);
	return writer;
}

PmDestination
pm_destination_beside(const PmFileEntry *entry, int32_t level, int source)
{
	return (PmDestination){entry->fields[PM_ENTRY_PARTITION].bytes,
						   (int32_t) pm_entry_number(entry, PM_ENTRY_BUCKET),
						   level, source};
}

/* Paimon records what the writer's clock showed, in the writer's own zone. */
static PmValue
creation_time(const PmTable *table)
{
	int64_t now_ms = pm_wall_clock_ms();
	int64_t offset =
		pm_host_zone_offset(table->writer_time_zone, now_ms / 1000);

	return pm_number_value((now_ms + offset * 1000) * 1000);
}

static void
begin_file(PmRecordWriter *writer)
{
	PmTarget	 *target = writer->target;
	PmValue		 *fields = pm_entry_fields(target->work);
	PmFileEntry	  entry = {fields};
	PmDestination to = writer->destination;
	const char	 *path;

	fields[PM_ENTRY_NAME].bytes = pm_cstring_bytes(pm_target_name(
		target->work, target, "data-" PM_WRITER_NAME, ".parquet"));
	fields[PM_ENTRY_PARTITION].bytes =
		pm_bytes_copy(target->work, to.partition);
	fields[PM_ENTRY_BUCKET].number = to.bucket;
	fields[PM_ENTRY_TOTAL_BUCKETS].number = target->buckets;
	fields[PM_ENTRY_SCHEMA_ID].number = writer->schema->id;
	fields[PM_ENTRY_LEVEL].number = to.level;
	fields[PM_ENTRY_SOURCE] = pm_number_value(to.source);
	fields[PM_ENTRY_DELETE_ROW_COUNT] = pm_number_value(0);
	fields[PM_ENTRY_CREATION_TIME] = creation_time(target->table);

	path = pm_entry_path(writer->file_arena, target->table, &entry);
	writer->fields = fields;
	writer->made = pm_target_note(target, path);
	writer->parquet = pm_parquet_begin(
		writer->file_arena, &writer->file_row,
		pm_upload_begin(writer->file_arena, target->table->store, path));
}

static void
end_file(PmRecordWriter *writer)
{
	PmArena				*arena = writer->target->work;
	const PmSchema		*schema = writer->schema;
	const PmColumnStats *stats = pm_parquet_stats(writer->parquet);
	PmValue				*fields = writer->fields;
	int					 nfields = schema->row->nfields;
	int					*all = pm_new_array(writer->file_arena, int, nfields);

	for (int i = 0; i < nfields; i++)
		all[i] = i;
	pm_manifest_stats(arena, schema, schema->key, stats, KEY_BOUND_LENGTH,
					  &fields[PM_ENTRY_KEY_STATS]);
	pm_manifest_stats(arena, schema, (PmFieldList){nfields, all},
					  stats + writer->file_row.nfields - nfields,
					  VALUE_BOUND_LENGTH, &fields[PM_ENTRY_VALUE_STATS]);
	if (schema->key.count > 0)
	{
		fields[PM_ENTRY_MIN_SEQUENCE] = stats[schema->key.count].min;
		fields[PM_ENTRY_MAX_SEQUENCE] = stats[schema->key.count].max;
	}
	else
		fields[PM_ENTRY_MAX_SEQUENCE].number =
			fields[PM_ENTRY_ROW_COUNT].number - 1;
	fields[PM_ENTRY_SIZE].number = pm_parquet_finish(writer->parquet);
	*PM_PUSH(writer->arena, writer->entries) =
		(PmFileEntry){fields, writer->made};
	writer->parquet = NULL;
	pm_arena_reset(writer->file_arena);
}

static PmValue
key_row(const PmRecordWriter *writer, const uint32_t *rows, int i)
{
	PmValue key[PM_MAX_KEY_COLUMNS];

	for (int k = 0; k < writer->schema->key.count; k++)
		key[k] = pm_vector_value(&writer->columns[k], rows ? (int) rows[i] : i);
	return pm_manifest_row(writer->target->work, writer->schema,
						   writer->schema->key, key);
}

/* Writes rows of the writer's columns as one row group. */
static void
write_group(PmRecordWriter *writer, const uint32_t *rows, int count)
{
	int nkeys = writer->schema->key.count;

	if (writer->parquet == NULL)
	{
		begin_file(writer);
		writer->fields[PM_ENTRY_MIN_KEY] = key_row(writer, rows, 0);
	}
	writer->fields[PM_ENTRY_MAX_KEY] = key_row(writer, rows, count - 1);
	writer->fields[PM_ENTRY_ROW_COUNT].number += count;
	for (int i = 0; nkeys > 0 && i < count; i++)
		writer->fields[PM_ENTRY_DELETE_ROW_COUNT].number += pm_is_retraction(
			writer->columns[nkeys + 1].int64s[rows ? (int) rows[i] : i]);
	pm_parquet_add_group(writer->parquet, writer->columns, rows, count);
	if (pm_parquet_size(writer->parquet) >= writer->target->file_size)
		end_file(writer);
}

static bool
are_consecutive(const uint32_t *rows, int count)
{
	for (int i = 1; i < count; i++)
		if (rows[i] != rows[0] + i)
			return false;
	return count > 0;
}

void
pm_record_writer_write(PmRecordWriter *writer, const PmVector *records,
					   const uint32_t *rows, int count)
{
	int ngroups = (count + GROUP_ROWS - 1) / GROUP_ROWS;
	int first = 0;

	/* Such rows need not be gathered. */
	if (rows != NULL && are_consecutive(rows, count))
	{
		first = (int) rows[0];
		rows = NULL;
	}
	for (int done = 0; ngroups > 0; ngroups--)
	{
		int size = (count - done) / ngroups;

		for (int i = 0; i < writer->file_row.nfields; i++)
			writer->columns[i] = pm_vector_skip(&records[writer->sources[i]],
												rows ? 0 : first + done);
		write_group(writer, rows ? rows + done : NULL, size);
		done += size;
	}
}

static void
write_buffer(PmRecordWriter *writer)
{
	pm_record_writer_write(writer, pm_record_buffer_vectors(writer->buffer),
						   NULL, writer->buffer->count);
	pm_record_buffer_truncate(writer->buffer, 0);
}

void
pm_record_writer_add(PmRecordWriter *writer, const PmVector *records, int row)
{
	if (writer->buffer == NULL)
	{
		writer->buffer = pm_record_buffer_create(writer->arena, writer->schema);
		writer->values =
			pm_new_array(writer->arena, PmValue, writer->buffer->ncolumns);
	}
	for (int i = 0; i < writer->buffer->ncolumns; i++)
		writer->values[i] = pm_vector_value(&records[i], row);
	pm_record_buffer_add(writer->buffer, writer->values);
	if (writer->buffer->count == GROUP_ROWS ||
		writer->buffer->size >= writer->target->buffer_size)
		write_buffer(writer);
}

PmFileEntries
pm_record_writer_finish(PmRecordWriter *writer)
{
	if (writer->buffer != NULL)
		write_buffer(writer);
	if (writer->parquet != NULL)
		end_file(writer);
	return writer->entries;
}

/* The field under which a file of an older schema holds a column, or NULL. */
static const PmField *
stored_field(const PmSchema *schema, const PmSchema *written, int column)
{
	const PmField *field = record_field(schema, column);
	int			   position;

	if (column >= schema->row->nfields)
		return field;
	position = pm_field_by_id(written->row, field->id);
	return position < 0 ? NULL : &written->row->fields[position];
}

PmRecordReader *
pm_record_reader_open(PmArena *arena, PmIo *io, const PmTarget *target,
					  const PmFileEntry *entry)
{
	PmTable		   *table = target->table;
	int64_t			schema_id = pm_entry_number(entry, PM_ENTRY_SCHEMA_ID);
	int				ncolumns = pm_record_width(table->schema);
	PmCursorColumn *columns = pm_new_array(arena, PmCursorColumn, ncolumns);
	PmRecordReader *reader = pm_new(arena, PmRecordReader);
	PmReaderFile	file = {pm_entry_path(arena, table, entry),
							pm_data_format(pm_entry_name(entry)),
							pm_entry_number(entry, PM_ENTRY_SIZE),
							pm_entry_number(entry, PM_ENTRY_ROW_COUNT)};
	const PmSchema *written;

	/* ORC gives some values back changed, and a rewrite would keep that. */
	if (file.format == PM_FORMAT_ORC)
		pm_refuse_writes(table, "It has data files in ORC format.");
	if (schema_id > table->schema->id)
		pm_error(PM_ERROR_CONFLICT,
				 "schema of Paimon table \"%s\" was changed concurrently",
				 table->name);
	written = pm_table_schema(table, io, schema_id);
	reader->ncolumns = ncolumns;
	reader->casts = pm_new_array(arena, PmCast *, ncolumns);
	reader->cast_values = pm_new_array(arena, PmBuilder, ncolumns);
	reader->batch.columns = pm_new_array(arena, PmVector, ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		const PmField *stored = stored_field(table->schema, written, i);
		const PmType  *type = record_field(table->schema, i)->type;

		if (stored == NULL)
			continue;
		columns[i] = (PmCursorColumn){{stored->name}, stored->type};
		reader->casts[i] =
			pm_cast_create(arena, stored->type, type, table->writer_time_zone);
		pm_builder_init(&reader->cast_values[i], arena, pm_type_storage(type));
	}
	reader->cursor = pm_file_cursor_open(arena, io, &file, columns, ncolumns);
	return reader;
}

static PmVector
cast_column(PmRecordReader *reader, int column)
{
	PmBuilder *out = &reader->cast_values[column];

	pm_builder_reset(out, out->storage);
	for (int row = 0; row < reader->cursor->count; row++)
	{
		PmValue value = pm_vector_value(&reader->cursor->columns[column], row);

		pm_cast_value(reader->casts[column], &value, out);
	}
	return pm_builder_vector(out);
}

const PmFileCursor *
pm_record_reader_next(PmRecordReader *reader)
{
	if (!pm_file_cursor_next(reader->cursor))
		return NULL;
	reader->batch.position = reader->cursor->position;
	reader->batch.count = reader->cursor->count;
	for (int i = 0; i < reader->ncolumns; i++)
		reader->batch.columns[i] = reader->casts[i]
									   ? cast_column(reader, i)
									   : reader->cursor->columns[i];
	return &reader->batch;
}

void
pm_copy_records(PmRecordWriter *writer, const PmFileEntry *entry,
				PmRowMarks *marks)
{
	PmArena		   *arena = pm_arena_create(writer->arena, "paimon copy");
	PmIo		   *io = pm_target_io(arena, writer->target);
	PmRecordReader *reader =
		pm_record_reader_open(pm_arena_create(arena, "paimon copied file"), io,
							  writer->target, entry);
	const PmFileCursor *batch;

	while ((batch = pm_record_reader_next(reader)) != NULL)
		for (int row = 0; row < batch->count; row++)
			if (marks == NULL ||
				!pm_marks_test(marks,
							   pm_marks_identify(marks, pm_entry_name(entry),
												 batch->position + row)))
				pm_record_writer_add(writer, batch->columns, row);
	pm_arena_delete(arena);
}
