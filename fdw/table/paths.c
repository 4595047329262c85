/*
 * paths.c
 *		Where a table's files lie.  No name from a manifest can lead elsewhere.
 */
#include "table/paths.h"

#include <strings.h>

#include "base/error.h"
#include "base/types/java_text.h"

#define MOST_ID_DIGITS 18

bool
pm_is_plain_name(const char *name)
{
	return name[0] != '\0' && strchr(name, '/') == NULL &&
		   strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

int64_t
pm_parse_id(PmBytes digits)
{
	int64_t id = 0;

	if (digits.length == 0 || digits.length > MOST_ID_DIGITS)
		return -1;
	for (size_t i = 0; i < digits.length; i++)
	{
		if (digits.data[i] < '0' || digits.data[i] > '9')
			return -1;
		id = id * 10 + (digits.data[i] - '0');
	}
	return id;
}

int64_t
pm_numbered_name(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(name, prefix, length) != 0 ||
		(name[length] == '0' && name[length + 1] != '\0'))
		return -1;
	return pm_parse_id(pm_cstring_bytes(name + length));
}

const char *
pm_branch_folder(PmArena *arena, const PmTable *table)
{
	return table->branch ? pm_sprintf(arena, "%s/branch/branch-%s", table->path,
									  table->branch)
						 : table->path;
}

static void
append_folder(PmBuffer *path, const char *folder)
{
	pm_buffer_append(path, folder, strlen(folder));
	pm_buffer_append(path, "/", 1);
}

/* Ends a path with the name of a file. */
static char *
finish_path(PmBuffer *path, const char *name)
{
	pm_check(pm_is_plain_name(name),
			 "metadata holds the invalid file name \"%s\"", name);
	pm_buffer_append(path, name, strlen(name) + 1);
	return (char *) path->data;
}

static char *
metadata_path(PmArena *arena, const PmTable *table, const char *folder,
			  const char *name)
{
	PmBuffer path = pm_buffer(arena);

	append_folder(&path, table->path);
	append_folder(&path, folder);
	return finish_path(&path, name);
}

char *
pm_manifest_path(PmArena *arena, const PmTable *table, const char *name)
{
	return metadata_path(arena, table, "manifest", name);
}

/* As Hive does in the names of partitions. */
static void
append_escaped(PmBuffer *path, PmBytes text)
{
	for (size_t i = 0; i < text.length; i++)
	{
		uint8_t byte = text.data[i];

		if (byte < 0x20 || byte == 0x7f || strchr("\"#%'*/:=?\\{}[]^", byte))
			pm_buffer_printf(path, "%%%02X", byte);
		else
			pm_buffer_append(path, &byte, 1);
	}
}

static void
append_partition_text(PmBuffer *text, const PmTable *table,
					  const PmField *field, const PmValue *value)
{
	const PmType *type = field->type;

	if (value->is_null)
		return;
	if (!table->rules.legacy_partition_names)
		pm_java_text(text, type, value, table->writer_time_zone);
	else if (type->kind < PM_BINARY)
		pm_java_object_text(text, type, value);
	else
		pm_error_with(
			PM_ERROR_UNSUPPORTED,
			"Paimon named its folders after addresses in the writer's memory.",
			NULL,
			"binary partition column \"%s\" of Paimon table \"%s\" is not supported with \"partition.legacy-name\"",
			field->name, table->name);
}

PmBytes
pm_partition_name(PmBuffer *text, const PmTable *table, const PmField *field,
				  const PmValue *value)
{
	text->length = 0;
	append_partition_text(text, table, field, value);
	return pm_java_is_blank(pm_buffer_bytes(text))
			   ? pm_cstring_bytes(table->rules.default_partition_name)
			   : pm_buffer_bytes(text);
}

static char *
bucket_path(PmArena *arena, const PmTable *table, const PmPartition *partition,
			int32_t bucket, const char *name)
{
	const PmSchema *schema = table->schema;
	PmBuffer		path = pm_buffer(arena);
	PmBuffer		text = pm_buffer(arena);

	append_folder(&path, table->path);
	if (table->rules.data_directory)
		append_folder(&path, table->rules.data_directory);
	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmField *field =
			&schema->row->fields[schema->partition.positions[i]];
		PmBytes value =
			pm_partition_name(&text, table, field, &partition->values[i]);

		append_escaped(&path, pm_cstring_bytes(field->name));
		pm_buffer_append(&path, "=", 1);
		append_escaped(&path, value);
		pm_buffer_append(&path, "/", 1);
	}
	pm_buffer_free(&text);

	pm_buffer_append(&path, "bucket-", strlen("bucket-"));
	pm_decimal_text(&path, bucket, 0);
	pm_buffer_append(&path, "/", 1);
	return finish_path(&path, name);
}

char *
pm_data_path(PmArena *arena, const PmTable *table, const PmPartition *partition,
			 int32_t bucket, const PmFileDetails *file)
{
	if (file->external_path)
		return pm_store_admit(arena, table->store, file->external_path);
	return bucket_path(arena, table, partition, bucket, file->name);
}

char *
pm_sibling_path(PmArena *arena, const char *path, const char *name)
{
	PmBuffer sibling = pm_buffer(arena);

	pm_buffer_append(&sibling, path, (size_t) (strrchr(path, '/') + 1 - path));
	return finish_path(&sibling, name);
}

char *
pm_global_index_path(PmArena *arena, const PmTable *table,
					 const PmIndexFile *index)
{
	if (index->external_path)
		return pm_store_admit(arena, table->store, index->external_path);
	return metadata_path(arena, table, "index", index->name);
}

char *
pm_index_path(PmArena *arena, const PmTable *table,
			  const PmPartition *partition, int32_t bucket,
			  const PmIndexFile *index)
{
	if (index->external_path == NULL && table->rules.index_beside_data)
		return bucket_path(arena, table, partition, bucket, index->name);
	return pm_global_index_path(arena, table, index);
}

/* Takes the last extension off a name, and returns it without its dot. */
static PmBytes
take_extension(PmBytes *name)
{
	const uint8_t *end = name->data + name->length;
	const uint8_t *dot = memrchr(name->data, '.', name->length);

	if (dot == NULL)
		return pm_bytes(end, 0);
	name->length = (size_t) (dot - name->data);
	return pm_bytes(dot + 1, (size_t) (end - dot - 1));
}

static bool
is_extension(PmBytes extension, const char *text)
{
	return extension.length == strlen(text) &&
		   strncasecmp((const char *) extension.data, text, extension.length) ==
			   0;
}

PmFormatKind
pm_data_format(const char *name)
{
	static const char *const formats[] = {[PM_FORMAT_PARQUET] = "parquet",
										  [PM_FORMAT_ORC] = "orc",
										  [PM_FORMAT_AVRO] = "avro",
										  [PM_FORMAT_BLOB] = "blob"};
	static const char *const codecs[] = {"gz",	   "bz2", "deflate",
										 "snappy", "lz4", "zst"};
	PmBytes					 rest = pm_cstring_bytes(name);
	PmBytes					 extension = take_extension(&rest);

	for (int i = 0; i < pm_lengthof(codecs); i++)
		if (is_extension(extension, codecs[i]))
			extension = take_extension(&rest);
	for (int kind = PM_FORMAT_PARQUET; kind < pm_lengthof(formats); kind++)
		if (is_extension(extension, formats[kind]))
			return (PmFormatKind) kind;
	pm_error_with(PM_ERROR_UNSUPPORTED, NULL,
				  "Data files must be in Parquet, ORC or Avro format.",
				  "format \"%.*s\" of data file \"%s\" is not supported",
				  (int) extension.length, extension.data, name);
}
