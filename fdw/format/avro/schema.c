/*
 * schema.c
 *		Turns the JSON schema in an Avro header into flat nodes.
 */
#include "base/codec/json.h"
#include "base/limits.h"
#include "format/avro/avro.h"

/* A Paimon map takes two levels, and the row itself one. */
#define MAX_AVRO_DEPTH (2 * PM_MAX_DEPTH + 2)

/* References to named types could otherwise multiply without end. */
#define MAX_AVRO_NODES (1024 * 1024)

typedef struct Parser
{
	PmArena			  *arena;
	PM_ARRAY(AvroNode) nodes;
	PmBuffer		   names;
	json_t			  *definitions; /* of named types, by their last name */
} Parser;

static const struct
{
	const char *name;
	AvroKind	kind;
	uint32_t	min_size;
	PmTypeKind	meaning;
} known_types[] = {
	{"long", AVRO_LONG, 1, PM_BIGINT},
	{"int", AVRO_LONG, 1, PM_INT},
	{"bytes", AVRO_BYTES, 1, PM_VARBINARY},
	{"string", AVRO_BYTES, 1, PM_VARCHAR},
	{"record", AVRO_RECORD, 0, PM_ROW},
	{"array", AVRO_ARRAY, 1, PM_ARRAY},
	{"map", AVRO_MAP, 1, PM_MAP},
	{"boolean", AVRO_BOOLEAN, 1, PM_BOOLEAN},
	{"float", AVRO_FLOAT, 4, PM_FLOAT},
	{"double", AVRO_DOUBLE, 8, PM_DOUBLE},
	{"fixed", AVRO_FIXED, 0, PM_VARBINARY},
	{"enum", AVRO_ENUM, 1},
	{"null", AVRO_NULL, 0},
};

/* Paimon swaps the two kinds of timestamp, so only their unit matters. */
static const struct
{
	const char *name;
	PmTypeKind	meaning;
	int			scale;
} logical_integers[] = {
	{"date", PM_DATE, 0},
	{"time-millis", PM_TIME, 3},
	{"time-micros", PM_TIME, 6},
	{"timestamp-millis", PM_TIMESTAMP, 3},
	{"timestamp-micros", PM_TIMESTAMP, 6},
	{"timestamp-nanos", PM_TIMESTAMP, 9},
	{"local-timestamp-millis", PM_TIMESTAMP, 3},
	{"local-timestamp-micros", PM_TIMESTAMP, 6},
	{"local-timestamp-nanos", PM_TIMESTAMP, 9},
};

static int parse_type(Parser *parser, const json_t *type, int depth);

static const char *
last_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

static int
add_node(Parser *parser, AvroKind kind, uint32_t min_size, PmTypeKind meaning)
{
	if (parser->nodes.count == MAX_AVRO_NODES ||
		parser->names.length > PM_MAX_DOCUMENT_SIZE)
		pm_error(PM_ERROR_LIMIT, "Avro schema is too large");
	*PM_PUSH(parser->arena, parser->nodes) =
		(AvroNode){.kind = kind,
				   .meaning = meaning,
				   .null_tag = AVRO_NOT_NULLABLE,
				   .span = 1,
				   .min_size = min_size};
	return parser->nodes.count - 1;
}

static uint32_t
min_size_with_tag(const AvroNode *node)
{
	return node->null_tag == AVRO_NOT_NULLABLE ? node->min_size : 1;
}

/* As Avro has it, one that does not suit its type is ignored. */
static void
apply_logical_type(const json_t *type, AvroNode *node)
{
	const char *name = json_string_value(json_object_get(type, "logicalType"));

	if (name == NULL)
		return;
	if (node->meaning == PM_VARBINARY && strcmp(name, "decimal") == 0)
	{
		json_int_t digits =
			json_integer_value(json_object_get(type, "precision"));
		json_int_t scale = json_integer_value(json_object_get(type, "scale"));

		pm_check(scale >= 0 && scale <= 38, "invalid scale of an Avro decimal");
		node->meaning = PM_DECIMAL;
		node->precision = digits > 0 && digits < 38 ? (int32_t) digits : 38;
		node->scale = (int32_t) scale;
	}
	for (int i = 0; i < pm_lengthof(logical_integers); i++)
		if (node->kind == AVRO_LONG &&
			strcmp(name, logical_integers[i].name) == 0)
		{
			node->meaning = logical_integers[i].meaning;
			node->scale = logical_integers[i].scale;
		}
}

/* Returns the fewest bytes that the fields take together. */
static uint32_t
parse_fields(Parser *parser, const json_t *fields, int depth)
{
	uint64_t	  min_size = 0;
	size_t		  i;
	const json_t *field;

	pm_check(json_is_array(fields), "Avro record lacks its fields");
	json_array_foreach(fields, i, field)
	{
		const char *name = pm_json_need_string(field, "name");
		int child = parse_type(parser, json_object_get(field, "type"), depth);

		parser->nodes.items[child].name = (int32_t) parser->names.length;
		pm_buffer_append(&parser->names, name, strlen(name) + 1);
		min_size += min_size_with_tag(&parser->nodes.items[child]);
	}
	return (uint32_t) pm_min(min_size, PM_MAX_PAGE_SIZE);
}

static void
parse_parts(Parser *parser, int index, const json_t *type, int depth)
{
	AvroNode   node = parser->nodes.items[index];
	json_int_t size;
	int		   item;

	switch (node.kind)
	{
		case AVRO_RECORD:
			node.min_size =
				parse_fields(parser, json_object_get(type, "fields"), depth);
			break;
		case AVRO_ARRAY:
			/* Items that take no bytes could be claimed in any number. */
			item = parse_type(parser, json_object_get(type, "items"), depth);
			if (min_size_with_tag(&parser->nodes.items[item]) == 0)
				pm_error(PM_ERROR_UNSUPPORTED,
						 "Avro arrays of empty items are not supported");
			break;
		case AVRO_MAP:
			add_node(parser, AVRO_BYTES, 1, PM_VARCHAR);
			parse_type(parser, json_object_get(type, "values"), depth);
			break;
		case AVRO_FIXED:
			size = json_integer_value(json_object_get(type, "size"));
			pm_check(size >= 0 && size <= PM_MAX_PAGE_SIZE,
					 "invalid size of an Avro fixed type");
			node.min_size = (uint32_t) size;
			break;
		default:
			break;
	}
	apply_logical_type(type, &node);
	node.span = parser->nodes.count - index;
	parser->nodes.items[index] = node;
}

static bool
is_null_type(const json_t *type)
{
	const char *name = json_string_value(
		json_is_object(type) ? json_object_get(type, "type") : type);

	return name != NULL && strcmp(name, "null") == 0;
}

static int
parse_union(Parser *parser, const json_t *branches, int depth)
{
	int null_branch = is_null_type(json_array_get(branches, 0)) ? 0 : 1;
	const json_t *other = json_array_get(branches, 1 - null_branch);
	int			  index;

	if (json_array_size(branches) != 2 || json_is_array(other) ||
		!is_null_type(json_array_get(branches, null_branch)))
		pm_error(
			PM_ERROR_UNSUPPORTED,
			"Avro unions other than of null and one type are not supported");
	index = parse_type(parser, other, depth);
	parser->nodes.items[index].null_tag = 2 * null_branch;
	return index;
}

/* Adds the nodes of a type, and returns the first one's index. */
static int
parse_type(Parser *parser, const json_t *type, int depth)
{
	const char *name;
	const char *own_name = json_string_value(json_object_get(type, "name"));

	if (depth > MAX_AVRO_DEPTH)
		pm_error(PM_ERROR_LIMIT, "Avro schema is nested too deeply");
	if (json_is_array(type))
		return parse_union(parser, type, depth);
	name = json_is_string(type) ? json_string_value(type)
								: pm_json_need_string(type, "type");

	for (int i = 0; i < pm_lengthof(known_types); i++)
	{
		int index;

		if (strcmp(name, known_types[i].name) != 0)
			continue;
		if (own_name != NULL)
			json_object_set(parser->definitions, last_name(own_name),
							(json_t *) type);
		index = add_node(parser, known_types[i].kind, known_types[i].min_size,
						 known_types[i].meaning);
		parse_parts(parser, index, type, depth + 1);
		return index;
	}

	type = json_object_get(parser->definitions, last_name(name));
	pm_check(type != NULL, "Avro schema names an unknown type");
	return parse_type(parser, type, depth + 1);
}

void
pm_avro_parse_schema(PmArena *arena, PmBytes json, PmBuffer *out)
{
	PmArena	 *scratch = pm_arena_create(arena, "Avro schema");
	json_t	 *document = pm_json_try_parse(scratch, json);
	Parser	  parser = {.arena = scratch, .names = pm_buffer(scratch)};
	AvroNode *nodes;
	int		  count;

	pm_check(document != NULL, "Avro schema is not valid JSON");
	parser.definitions = pm_json_parse(scratch, pm_cstring_bytes("{}"));
	parse_type(&parser, document, 0);
	nodes = parser.nodes.items;
	count = parser.nodes.count;
	pm_check(nodes[0].kind == AVRO_RECORD && nodes[0].min_size > 0,
			 "Avro schema is not a record with fields");

	for (int i = 0; i < count; i++)
		nodes[i].name += (count - i) * (int32_t) sizeof(AvroNode);
	pm_buffer_append(out, nodes, count * sizeof(AvroNode));
	pm_buffer_append(out, parser.names.data, parser.names.length);
	pm_arena_delete(scratch);
}

static const char *
field_name(const AvroNode *field)
{
	return (const char *) field + field->name;
}

int
pm_avro_find_field(const AvroNode *schema, int row, const char *name)
{
	const AvroNode *field;

	avro_for_each_child(field, &schema[row])
	{
		if (strcmp(field_name(field), name) == 0)
			return (int) (field - schema);
	}
	return PM_NO_FIELD;
}

/* Java takes a bare int, a date and a time in milliseconds for one another. */
static bool
is_read_as(const AvroNode *node, const PmType *wanted)
{
	bool is_int = node->meaning == PM_INT || node->meaning == PM_DATE ||
				  (node->meaning == PM_TIME && node->scale == 3);

	if (pm_type_is_string(wanted))
		return node->meaning == PM_VARBINARY;
	if (wanted->kind == PM_BINARY || wanted->kind == PM_VARBINARY)
		return node->meaning == PM_DECIMAL;
	if (wanted->kind == PM_DATE || wanted->kind == PM_TIME)
		return node->meaning == PM_INT;
	return is_int && wanted->kind >= PM_TINYINT && wanted->kind <= PM_INT;
}

void
pm_avro_describe(const AvroNode *schema, int field, const PmType *wanted,
				 PmFileField *out)
{
	const AvroNode *node = &schema[field];

	if (node->kind == AVRO_NULL)
		out->content = PM_CONTENT_NULLS;
	else if (node->kind == AVRO_ENUM)
		out->content = PM_CONTENT_UNKNOWN;
	else if (is_read_as(node, wanted))
		out->type = *wanted;
	else if (node->meaning == PM_DECIMAL)
		out->type = (PmType){.kind = PM_DECIMAL,
							 .precision = node->precision,
							 .scale = node->scale};
	else if (node->kind == AVRO_BYTES || node->kind == AVRO_FIXED)
		out->type = *pm_type_simple(node->meaning);
	else
		out->type = (PmType){.kind = node->meaning, .precision = node->scale};

	if (node->kind == AVRO_ARRAY || node->kind == AVRO_MAP)
		out->parts[0] = field + 1;
	if (node->kind == AVRO_MAP)
		out->parts[1] = field + 2;

	/* Only strings can be the keys of an Avro map. */
	if (node->kind == AVRO_ARRAY && node[1].kind == AVRO_RECORD &&
		(wanted->kind == PM_MAP || wanted->kind == PM_MULTISET))
	{
		out->type.kind = PM_MAP;
		out->parts[0] = pm_avro_find_field(schema, field + 1, "key");
		out->parts[1] = pm_avro_find_field(schema, field + 1, "value");
	}
}
