/*
 * avro_file.c
 *		Writes and reads the records of manifests and their lists.
 *
 * A file is "Obj\1", a map with its schema and codec, and a marker of 16 bytes.
 * Each block then has its count of records, its size, its bytes and the marker.
 * The schema is spelt exactly as Java Paimon spells it.
 */
#include "write/commit/avro_file.h"

#include "base/types/packed.h"
#include "write/encode.h"

#define BLOCK_SIZE		 (64 * PM_KB)
#define MICROS_PER_MILLI 1000

/* Nothing searches our files for it, so it need not be random. */
static const char marker[16] = {'p', 'a', 'i', 'm', 'o', 'n', '_', 'f',
								'd', 'w', ' ', 'b', 'l', 'o', 'c', 'k'};

struct PmAvroFile
{
	const PmAvroLayout *layout;
	PmBuffer			out;
	PmBuffer			block;
	PmBuffer			compressed;
	int					nrecords; /* in the block */
};

static void
put_type(PmBuffer *json, const PmType *type)
{
	if (!type->not_null)
		pm_buffer_printf(json, "[\"null\",");
	if (type->kind == PM_ARRAY)
	{
		pm_buffer_printf(json, "{\"type\":\"array\",\"items\":");
		put_type(json, type->fields[0].type);
		pm_buffer_printf(json, "}");
	}
	else if (type->kind == PM_TIMESTAMP)
		pm_buffer_printf(
			json, "{\"type\":\"long\",\"logicalType\":\"timestamp-millis\"}");
	else
		pm_buffer_printf(json, "\"%s\"",
						 type->kind == PM_INT		? "int"
						 : type->kind == PM_BIGINT	? "long"
						 : type->kind == PM_VARCHAR ? "string"
													: "bytes");
	if (!type->not_null)
		pm_buffer_printf(json, "]");
}

/* Appends the record of the leaves whose paths agree up to that depth. */
static void
put_record_type(PmBuffer *json, const char *name, const PmCursorColumn *first,
				const PmCursorColumn *end, int depth)
{
	pm_buffer_printf(
		json, "{\"type\":\"record\",\"name\":\"%s\",%s\"fields\":[", name,
		depth ? "" : "\"namespace\":\"org.apache.paimon.avro.generated\",");
	for (const PmCursorColumn *field = first, *next; field < end; field = next)
	{
		const char *own = field->path[depth];

		for (next = field; next < end && strcmp(next->path[depth], own) == 0;)
			next++;
		pm_buffer_printf(json, "%s{\"name\":\"%s\",\"type\":",
						 field > first ? "," : "", own);
		if (depth + 1 < PM_CURSOR_DEPTH && field->path[depth + 1] != NULL)
			put_record_type(json, pm_sprintf(json->arena, "%s_%s", name, own),
							field, next, depth + 1);
		else
		{
			put_type(json, field->type);
			if (!field->type->not_null)
				pm_buffer_printf(json, ",\"default\":null");
		}
		pm_buffer_printf(json, "}");
	}
	pm_buffer_printf(json, "]}");
}

static void
put_bytes(PmBuffer *out, PmBytes bytes)
{
	pm_put_zigzag(out, (int64_t) bytes.length);
	pm_buffer_append(out, bytes.data, bytes.length);
}

PmAvroFile *
pm_avro_begin(PmArena *arena, const PmAvroLayout *layout)
{
	PmAvroFile *file = pm_new(arena, PmAvroFile);
	PmBuffer	schema = pm_buffer(arena);

	file->layout = layout;
	file->out = file->block = file->compressed = pm_buffer(arena);
	put_record_type(&schema, "record", layout->fields,
					layout->fields + layout->nfields, 0);
	pm_buffer_append(&file->out, "Obj\1", 4);
	pm_put_zigzag(&file->out, 2);
	put_bytes(&file->out, pm_cstring_bytes("avro.schema"));
	put_bytes(&file->out, pm_buffer_bytes(&schema));
	put_bytes(&file->out, pm_cstring_bytes("avro.codec"));
	put_bytes(&file->out, pm_cstring_bytes("zstandard"));
	pm_put_zigzag(&file->out, 0);
	pm_buffer_append(&file->out, marker, sizeof(marker));
	return file;
}

static void put_value(PmBuffer *out, const PmType *type, const PmValue *value);

static void
put_array(PmBuffer *out, const PmType *element, PmBytes packed)
{
	PmCursor items = pm_cursor(packed);
	int64_t	 count = 0;

	for (; pm_cursor_left(&items) > 0; count++)
		pm_unpack(&items, pm_type_storage(element));
	if (count > 0)
		pm_put_zigzag(out, count);
	for (items = pm_cursor(packed); count > 0; count--)
	{
		PmValue item = pm_unpack(&items, pm_type_storage(element));

		put_value(out, element, &item);
	}
	pm_put_zigzag(out, 0);
}

static void
put_value(PmBuffer *out, const PmType *type, const PmValue *value)
{
	if (!type->not_null)
		pm_put_zigzag(out, !value->is_null);
	if (value->is_null)
		pm_check(!type->not_null, "a manifest has a NULL that is not allowed");
	else if (type->kind == PM_ARRAY)
		put_array(out, type->fields[0].type, value->bytes);
	else if (pm_type_storage(type) == PM_STORAGE_BYTES)
		put_bytes(out, value->bytes);
	else if (type->kind == PM_TIMESTAMP)
		pm_put_zigzag(out, (int64_t) value->number / MICROS_PER_MILLI);
	else
		pm_put_zigzag(out, (int64_t) value->number);
}

static void
end_block(PmAvroFile *file)
{
	if (file->nrecords == 0)
		return;
	pm_compress(pm_buffer_bytes(&file->block), &file->compressed);
	pm_put_zigzag(&file->out, file->nrecords);
	put_bytes(&file->out, pm_buffer_bytes(&file->compressed));
	pm_buffer_append(&file->out, marker, sizeof(marker));
	file->block.length = 0;
	file->nrecords = 0;
}

void
pm_avro_add(PmAvroFile *file, const PmValue *record)
{
	for (int i = 0; i < file->layout->nfields; i++)
		put_value(&file->block, file->layout->fields[i].type, &record[i]);
	file->nrecords++;
	if (file->block.length >= BLOCK_SIZE)
		end_block(file);
}

int64_t
pm_avro_size(const PmAvroFile *file)
{
	return (int64_t) file->out.length;
}

PmBytes
pm_avro_finish(PmAvroFile *file)
{
	end_block(file);
	return pm_buffer_bytes(&file->out);
}

static const PmValue *
copy_record(PmArena *arena, const PmAvroLayout *layout, const PmVector *columns,
			int row)
{
	PmValue *record = pm_new_array(arena, PmValue, layout->nfields);

	for (int i = 0; i < layout->nfields; i++)
	{
		const PmCursorColumn *field = &layout->fields[i];

		record[i] = pm_vector_value(&columns[i], row);
		if (record[i].is_null)
			pm_check(!field->type->not_null,
					 "a required field of %s is missing", field->path[0]);
		else if (pm_type_storage(field->type) == PM_STORAGE_BYTES)
			record[i].bytes = pm_bytes_copy(arena, record[i].bytes);
	}
	return record;
}

void
pm_avro_read(PmArena *arena, PmIo *io, const PmAvroLayout *layout,
			 const char *path, int64_t size, PmRecordSink sink, void *argument)
{
	PmArena		 *reading = pm_arena_create(arena, "paimon manifest");
	PmReaderFile  file = {path, PM_FORMAT_SNIFF, size, .row_count = -1};
	PmFileCursor *cursor = pm_file_cursor_open(reading, io, &file,
											   layout->fields, layout->nfields);
	PmFileScope	  scope;

	pm_scope_enter(&scope, path);
	while (pm_file_cursor_next(cursor))
		for (int row = 0; row < cursor->count; row++)
			sink(argument, copy_record(arena, layout, cursor->columns, row));
	pm_scope_leave(&scope);
	pm_arena_delete(reading);
}
