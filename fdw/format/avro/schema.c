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
} known_types[] = {
	{"long", AVRO_LONG, 1},		{"int", AVRO_LONG, 1},
	{"bytes", AVRO_BYTES, 1},	{"string", AVRO_BYTES, 1},
	{"record", AVRO_RECORD, 0}, {"array", AVRO_ARRAY, 1},
	{"map", AVRO_MAP, 1},		{"boolean", AVRO_BOOLEAN, 1},
	{"float", AVRO_FLOAT, 4},	{"double", AVRO_DOUBLE, 8},
	{"fixed", AVRO_FIXED, 0},	{"enum", AVRO_ENUM, 1},
	{"null", AVRO_NULL, 0},
};

static int parse_type(Parser *parser, const json_t *type, int depth);

static const char *
last_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

static int
add_node(Parser *parser, AvroKind kind, uint32_t min_size)
{
	if (parser->nodes.count == MAX_AVRO_NODES ||
		parser->names.length > PM_MAX_DOCUMENT_SIZE)
		pm_error(PM_ERROR_LIMIT, "Avro schema is too large");
	*PM_PUSH(parser->arena, parser->nodes) =
		(AvroNode){.kind = kind,
				   .null_tag = AVRO_NOT_NULLABLE,
				   .span = 1,
				   .scale = AVRO_NO_SCALE,
				   .min_size = min_size};
	return parser->nodes.count - 1;
}

static uint32_t
min_size_with_tag(const AvroNode *node)
{
	return node->null_tag == AVRO_NOT_NULLABLE ? node->min_size : 1;
}

/* Only the unit of a time matters: Paimon swaps the two kinds of timestamp. */
static int32_t
logical_scale(const json_t *type)
{
	const char *name = json_string_value(json_object_get(type, "logicalType"));
	const char *unit = name ? strrchr(name, '-') : NULL;

	if (name != NULL && strcmp(name, "decimal") == 0)
	{
		json_int_t scale = json_integer_value(json_object_get(type, "scale"));

		pm_check(scale >= 0 && scale <= 38, "invalid scale of an Avro decimal");
		return (int32_t) scale;
	}
	if (unit == NULL)
		return AVRO_NO_SCALE;
	return strcmp(unit, "-millis") == 0	  ? 3
		   : strcmp(unit, "-micros") == 0 ? 6
		   : strcmp(unit, "-nanos") == 0  ? 9
										  : AVRO_NO_SCALE;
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
			add_node(parser, AVRO_BYTES, 1);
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
	node.scale = logical_scale(type);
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
		index = add_node(parser, known_types[i].kind, known_types[i].min_size);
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

const AvroNode *
pm_avro_field(const AvroNode *record, const char *name)
{
	const AvroNode *field;

	avro_for_each_child(field, record)
	{
		if (strcmp((const char *) field + field->name, name) == 0)
			return field;
	}
	return NULL;
}
