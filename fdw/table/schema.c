/*
 * schema.c
 *		A table's schema file: its fields, keys and options.
 */
#include "table/schema.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cache.h"
#include "base/error.h"
#include "base/types/java_text.h"
#include "base/limits.h"
#include "table/schema_types.h"

static int
compare_options(const void *a, const void *b)
{
	return strcmp(((const PmOption *) a)->name, ((const PmOption *) b)->name);
}

const char *
pm_schema_option(const PmSchema *schema, const char *name)
{
	PmOption		wanted = {.name = name};
	const PmOption *option = bsearch(&wanted, schema->options, schema->noptions,
									 sizeof(PmOption), compare_options);

	return option ? option->value : NULL;
}

static pm_noreturn void
refuse_value(const char *name, const char *value)
{
	pm_error(PM_ERROR_UNSUPPORTED,
			 "value \"%s\" of Paimon option \"%s\" is not supported", value,
			 name);
}

bool
pm_schema_flag(const PmSchema *schema, const char *name, bool by_default)
{
	const char *value = pm_schema_option(schema, name);

	if (value == NULL)
		return by_default;
	if (strcasecmp(value, "true") == 0)
		return true;
	if (strcasecmp(value, "false") != 0)
		refuse_value(name, value);
	return false;
}

int64_t
pm_schema_number(const PmSchema *schema, const char *name, int64_t by_default)
{
	const char *value = pm_schema_option(schema, name);
	char	   *end;
	int64_t		number;

	if (value == NULL)
		return by_default;
	errno = 0;
	number = strtoll(value, &end, 10);
	if (errno != 0 || end == value || *end != '\0')
		refuse_value(name, value);
	return number;
}

static int
find_field(const PmType *row, PmBytes name)
{
	for (int i = 0; i < row->nfields; i++)
		if (pm_bytes_equal(pm_cstring_bytes(row->fields[i].name), name))
			return i;
	return -1;
}

static PmBytes
without_spaces(PmBytes name)
{
	while (name.length > 0 && name.data[0] == ' ')
		name = pm_bytes(name.data + 1, name.length - 1);
	while (name.length > 0 && name.data[name.length - 1] == ' ')
		name.length--;
	return name;
}

bool
pm_schema_field_list(PmArena *arena, const PmSchema *schema, const char *names,
					 PmFieldList *list)
{
	PM_ARRAY(int) positions = {0};

	while (*names != '\0')
	{
		PmBytes name = pm_bytes(names, strcspn(names, ","));
		int		position = find_field(schema->row, name);

		if (position < 0)
			position = find_field(schema->row, without_spaces(name));
		if (position < 0)
			return false;
		*PM_PUSH(arena, positions) = position;
		names += name.length + (names[name.length] == ',');
	}
	*list = (PmFieldList){positions.count, positions.items};
	return true;
}

static PmFieldList
parse_keys(PmArena *arena, const PmType *row, const json_t *names)
{
	size_t		count = json_array_size(names);
	int		   *positions = pm_new_array(arena, int, count);
	PmFieldList list = {.positions = positions};

	if (count > PM_MAX_KEY_COLUMNS)
		pm_error(PM_ERROR_LIMIT,
				 "Paimon table has a key of more than %d columns",
				 PM_MAX_KEY_COLUMNS);
	for (size_t i = 0; i < count; i++)
	{
		const char *name = pm_json_string_at(names, i);
		int			position = pm_field_by_name(row, name);

		pm_check(position >= 0, "key column \"%s\" is not a field", name);
		pm_check(!pm_field_list_has(list, position),
				 "key column \"%s\" is named twice", name);
		if (row->fields[position].type->kind >= PM_BLOB)
			pm_error(PM_ERROR_UNSUPPORTED,
					 "key column \"%s\" of type %s is not supported", name,
					 pm_type_name(arena, row->fields[position].type));
		positions[list.count++] = position;
	}
	return list;
}

static PmFieldList
trimmed_key(PmArena *arena, const PmSchema *schema)
{
	int		   *positions = pm_new_array(arena, int, schema->primary_key.count);
	PmFieldList key = {.positions = positions};

	for (int i = 0; i < schema->primary_key.count; i++)
		if (!pm_field_list_has(schema->partition,
							   schema->primary_key.positions[i]))
			positions[key.count++] = schema->primary_key.positions[i];
	pm_check(key.count > 0 || schema->primary_key.count == 0,
			 "primary key has only partition columns");
	return key;
}

/* Without a bucket key that makes sense, no bucket is skipped. */
static PmFieldList
bucket_key(PmArena *arena, const PmSchema *schema)
{
	const char *names = pm_schema_option(schema, "bucket-key");
	PmFieldList list = {0};

	if (names == NULL || pm_java_is_blank(pm_cstring_bytes(names)))
		return schema->key;
	if (!pm_schema_field_list(arena, schema, names, &list) ||
		list.count > PM_MAX_KEY_COLUMNS)
		return (PmFieldList){0};
	for (int i = 0; i < list.count; i++)
		if (schema->key.count > 0 &&
			!pm_field_list_has(schema->key, list.positions[i]))
			return (PmFieldList){0};
	return list;
}

static void
parse_options(PmArena *arena, const json_t *document, PmSchema *schema)
{
	json_t	 *object = pm_json_object(document, "options");
	int64_t	  version = pm_json_integer(document, "version", 1);
	PmOption *options =
		pm_new_array(arena, PmOption, json_object_size(object) + 2);
	int			count = 0;
	const char *name;
	json_t	   *value;

	json_object_foreach(object, name, value)
	{
		if (json_is_null(value))
			continue;
		options[count].name = pm_strdup(arena, name);
		options[count++].value =
			json_is_string(value)
				? pm_strdup(arena, json_string_value(value))
				: (const char *) pm_json_text(arena, value).data;
	}
	if (version <= 1 && json_object_get(object, "bucket") == NULL)
		options[count++] = (PmOption){"bucket", "1"};
	if (version <= 2 && json_object_get(object, "file.format") == NULL)
		options[count++] = (PmOption){"file.format", "orc"};
	qsort(options, count, sizeof(PmOption), compare_options);
	schema->noptions = count;
	schema->options = options;
}

static PmCacheKey
hash_type(PmCacheKey hash, const PmType *type)
{
	hash = pm_key_numbered(hash, type->kind, type->nfields);
	hash = pm_key_numbered(hash, type->precision, type->scale);
	for (int i = 0; i < type->nfields; i++)
	{
		const PmField *field = &type->fields[i];

		hash = pm_key_named(hash, pm_cstring_bytes(field->name));
		hash = hash_type(pm_key_numbered(hash, field->id, 0), field->type);
	}
	return hash;
}

static uint64_t
fingerprint(const PmSchema *schema)
{
	PmCacheKey hash = hash_type((PmCacheKey){0}, schema->row);

	for (int i = 0; i < schema->partition.count; i++)
		hash = pm_key_numbered(hash, 1, schema->partition.positions[i]);
	for (int i = 0; i < schema->primary_key.count; i++)
		hash = pm_key_numbered(hash, 2, schema->primary_key.positions[i]);
	return hash.low;
}

PmSchema *
pm_schema_parse(PmArena *arena, PmBytes json)
{
	PmArena		 *parsing = pm_arena_create(arena, "paimon schema JSON");
	const json_t *document = pm_json_parse(parsing, json);
	const char	 *comment = pm_json_string(document, "comment");
	PmSchema	 *schema = pm_new(arena, PmSchema);

	schema->id = pm_json_need_integer(document, "id");
	pm_check(schema->id >= 0 && schema->id < INT64_MAX,
			 "schema id is out of range");
	schema->time_ms = pm_json_integer(document, "timeMillis", 0);
	schema->row = pm_row_type_parse(arena, document);
	schema->comment = comment ? pm_strdup(arena, comment) : NULL;
	parse_options(arena, document, schema);
	schema->partition = parse_keys(arena, schema->row,
								   pm_json_array(document, "partitionKeys"));
	schema->primary_key =
		parse_keys(arena, schema->row, pm_json_array(document, "primaryKeys"));
	schema->key = trimmed_key(arena, schema);
	schema->bucket_key = bucket_key(arena, schema);
	schema->fingerprint = fingerprint(schema);
	pm_arena_delete(parsing);
	return schema;
}
