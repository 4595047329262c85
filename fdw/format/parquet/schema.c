/*
 * schema.c
 *		The schema of a Parquet file: parsing it, and describing its fields.
 *
 * Here and in the other parsers, a comment gives the name that parquet.thrift
 * has for a field's number.
 */
#include <xxhash.h>

#include "base/limits.h"
#include "format/parquet/footer.h"
#include "format/thrift.h"

/* A list takes two levels of groups; levels must fit in a byte. */
#define MAX_GROUP_DEPTH (3 * PM_MAX_DEPTH)

#define MAX_DIGITS 38

enum
{
	REQUIRED,
	OPTIONAL,
	REPEATED
};

static void
apply_converted_type(ParquetNode *node, int32_t converted)
{
	static const struct
	{
		int			   first;
		int			   last;
		ParquetMeaning meaning;
		int			   precision;
	} types[] = {
		{0, 0, PARQUET_STRING, 0},	   {4, 4, PARQUET_STRING, 0},
		{5, 5, PARQUET_DECIMAL, 0},	   {6, 6, PARQUET_DATE, 0},
		{7, 7, PARQUET_TIME, 3},	   {8, 8, PARQUET_TIME, 6},
		{9, 9, PARQUET_INSTANT, 3},	   {10, 10, PARQUET_INSTANT, 6},
		{11, 14, PARQUET_UNSIGNED, 0}, {15, 15, PARQUET_SIGNED, 8},
		{16, 16, PARQUET_SIGNED, 16},  {17, 18, PARQUET_SIGNED, 0},
		{19, 20, PARQUET_STRING, 0},   {1, 3, PARQUET_COLLECTION, 0},
	};

	node->meaning = PARQUET_OTHER_MEANING;
	for (int i = 0; i < pm_lengthof(types); i++)
	{
		if (converted < types[i].first || converted > types[i].last)
			continue;
		node->meaning = types[i].meaning;
		if (types[i].precision > 0)
			node->precision = types[i].precision;
	}
}

/* The parameters of a decimal, a time, a timestamp or an integer. */
static void
parse_parameters(const Thrift *type, ParquetMeaning meaning, ParquetNode *node)
{
	bool is_time = meaning == PARQUET_TIME || meaning == PARQUET_TIMESTAMP;

	node->meaning = meaning;
	for (Thrift field = pm_thrift_struct(type); pm_thrift_next(&field);)
	{
		if (meaning == PARQUET_DECIMAL && field.id == 1)
			node->scale = pm_thrift_size(&field);
		else if (meaning == PARQUET_DECIMAL && field.id == 2)
			node->precision = pm_thrift_size(&field);
		else if (meaning == PARQUET_TIMESTAMP &&
				 field.id == 1) /* isAdjustedToUTC */
			node->meaning = pm_thrift_bool(&field) ? PARQUET_INSTANT : meaning;
		else if (is_time && field.id == 2) /* unit: MILLIS, MICROS or NANOS */
			node->precision = 3 * pm_thrift_choice(&field);
		else if (meaning == PARQUET_SIGNED && field.id == 1) /* bitWidth */
			node->precision = pm_thrift_size(&field);
		else if (meaning == PARQUET_SIGNED && field.id == 2) /* isSigned */
			node->meaning = pm_thrift_bool(&field) ? meaning : PARQUET_UNSIGNED;
		else
			pm_thrift_skip(&field);
	}
}

static void
parse_logical_type(const Thrift *logical, ParquetNode *node)
{
	static const ParquetMeaning meanings[] = {
		[1] = PARQUET_STRING,		[4] = PARQUET_STRING,
		[5] = PARQUET_DECIMAL,		[6] = PARQUET_DATE,
		[7] = PARQUET_TIME,			[8] = PARQUET_TIMESTAMP,
		[10] = PARQUET_SIGNED,		[12] = PARQUET_STRING,
		[13] = PARQUET_STRING,		[14] = PARQUET_UUID,
		[2] = PARQUET_COLLECTION,	[3] = PARQUET_COLLECTION,
		[11] = PARQUET_ALWAYS_NULL,
	};

	for (Thrift type = pm_thrift_struct(logical); pm_thrift_next(&type);)
	{
		bool known = type.id < pm_lengthof(meanings) && meanings[type.id];

		parse_parameters(
			&type, known ? meanings[type.id] : PARQUET_OTHER_MEANING, node);
	}
}

/* Returns the element's repetition type. */
static int
parse_element(const Thrift *element, PmBuffer *text, ParquetNode *node)
{
	int		repetition = REQUIRED;
	int32_t converted = -1;

	node->physical = PARQUET_GROUP;
	for (Thrift field = pm_thrift_struct(element); pm_thrift_next(&field);)
	{
		switch (field.id)
		{
			case 1: /* type */
				node->physical = pm_thrift_size(&field);
				pm_check(node->physical < PARQUET_GROUP,
						 "schema has an unknown physical type");
				break;
			case 2: /* type_length */
				node->length = (int32_t) pm_thrift_int(&field);
				break;
			case 3: /* repetition_type */
				repetition = pm_thrift_size(&field);
				break;
			case 4: /* name */
				node->name = pm_parquet_add_text(text, pm_thrift_bytes(&field));
				break;
			case 5: /* num_children */
				node->nchildren = pm_thrift_size(&field);
				break;
			case 6: /* converted_type */
				converted = pm_thrift_size(&field);
				break;
			case 7: /* scale */
				node->scale = (int32_t) pm_thrift_int(&field);
				break;
			case 8: /* precision */
				node->precision = (int32_t) pm_thrift_int(&field);
				break;
			case 10: /* logicalType */
				parse_logical_type(&field, node);
				break;
			default:
				pm_thrift_skip(&field);
		}
	}
	if (node->meaning == PARQUET_UNANNOTATED && converted >= 0)
		apply_converted_type(node, converted);
	pm_check(repetition <= REPEATED && node->name.offset > 0,
			 "schema has an invalid element");
	return repetition;
}

/* Parses a node and all below it, counting down the elements that are left. */
static void
parse_node(const Thrift *element, int *left, int parent, int depth,
		   ParquetSchema *schema)
{
	int			 self = schema->nodes.count;
	ParquetNode *node = PM_PUSH(schema->text.arena, schema->nodes);
	int			 repetition;

	pm_check((*left)-- > 0, "schema is cut short");
	if (depth > MAX_GROUP_DEPTH)
		pm_error(PM_ERROR_LIMIT,
				 "Parquet schema is nested more than %d levels deep",
				 MAX_GROUP_DEPTH);
	repetition = parse_element(element, &schema->text, node);
	node->parent = parent;
	if (depth > 0)
	{
		node->repeated = repetition == REPEATED;
		node->definition =
			schema->nodes.items[parent].definition + (repetition != REQUIRED);
		node->repetition =
			schema->nodes.items[parent].repetition + node->repeated;
	}
	if (node->nchildren > 0 || depth == 0)
		node->physical = PARQUET_GROUP;
	node->leaf = node->physical == PARQUET_GROUP ? -1 : schema->nleaves++;

	for (int children = node->nchildren; children > 0; children--)
		parse_node(element, left, self, depth + 1, schema);
	schema->nodes.items[self].size = schema->nodes.count - self;
}

void
pm_parquet_parse_schema(const Thrift *list, ParquetSchema *schema)
{
	Thrift element;
	int	   left = pm_thrift_list(list, &element);

	pm_check(schema->nodes.count == 0, "footer has two schemas");

	/* With this byte, only a name that is missing lies at offset zero. */
	pm_buffer_append(&schema->text, "", 1);
	parse_node(&element, &left, -1, 0, schema);
	pm_check(left == 0, "schema has elements outside its root");
}

/* The slot that holds a node, or the empty one (the root's number) for it. */
static uint32_t
find_slot(const int32_t *slots, uint32_t mask, const ParquetNode *nodes,
		  const uint8_t *text, int32_t parent, PmBytes name)
{
	uint32_t slot =
		(uint32_t) XXH3_64bits_withSeed(name.data, name.length, parent) & mask;

	for (; slots[slot] != 0; slot = (slot + 1) & mask)
	{
		const ParquetNode *node = &nodes[slots[slot]];

		if (node->parent == parent &&
			pm_bytes_equal(
				name, pm_bytes(text + node->name.offset, node->name.length)))
			break;
	}
	return slot;
}

uint32_t
pm_parquet_hash_names(const ParquetSchema *schema, PmBuffer *out)
{
	const ParquetNode *nodes = schema->nodes.items;
	uint32_t		   nslots = 2;
	int32_t			  *slots;

	while (nslots < 2 * (uint32_t) schema->nodes.count)
		nslots *= 2;
	slots = pm_buffer_extend(out, nslots * sizeof(int32_t));
	memset(slots, 0, nslots * sizeof(int32_t));
	for (int i = 1; i < schema->nodes.count; i++)
	{
		PmBytes name = pm_bytes(schema->text.data + nodes[i].name.offset,
								nodes[i].name.length);

		slots[find_slot(slots, nslots - 1, nodes, schema->text.data,
						nodes[i].parent, name)] = i;
	}
	return nslots - 1;
}

const ParquetNode *
pm_parquet_child(const ParquetFooter *footer, const ParquetNode *group,
				 const char *name)
{
	const ParquetNode *nodes = pm_parquet_root(footer);
	const int32_t	  *slots = pm_parquet_part(footer, footer->slots);
	int32_t			   found = slots[find_slot(
				   slots, footer->slot_mask, nodes, pm_parquet_part(footer, footer->text),
				   (int32_t) (group - nodes), pm_cstring_bytes(name))];

	return found ? &nodes[found] : NULL;
}

int
pm_parquet_find_field(PmReader *reader, int row, const char *name)
{
	const ParquetFooter *footer = reader->state;
	const ParquetNode	*child =
		pm_parquet_child(footer, pm_parquet_node(footer, row), name);

	return child ? pm_parquet_field(footer, child) : PM_NO_FIELD;
}

int
pm_parquet_next_field(PmReader *reader, int row, int previous, PmBytes *name)
{
	const ParquetFooter *footer = reader->state;
	const ParquetNode	*group = pm_parquet_node(footer, row);
	const ParquetNode	*child = group + 1;

	if (previous != PM_NO_FIELD)
	{
		child = pm_parquet_node(footer, previous);
		child += child->size;
	}
	if (child == group + group->size)
		return PM_NO_FIELD;
	*name = pm_parquet_text(footer, child->name);
	return pm_parquet_field(footer, child);
}

const PmType *
pm_parquet_physical_type(const ParquetNode *node)
{
	static const PmType types[PARQUET_GROUP] = {
		[PARQUET_BOOLEAN] = {PM_BOOLEAN},
		[PARQUET_INT32] = {PM_INT},
		[PARQUET_INT64] = {PM_BIGINT},
		[PARQUET_INT96] = {PM_TIMESTAMP, .precision = 9},
		[PARQUET_FLOAT] = {PM_FLOAT},
		[PARQUET_DOUBLE] = {PM_DOUBLE},
		[PARQUET_BYTE_ARRAY] = {PM_VARBINARY, .precision = INT32_MAX},
		[PARQUET_FIXED_ARRAY] = {PM_VARBINARY, .precision = INT32_MAX}};

	pm_assert(node->physical != PARQUET_GROUP);
	return &types[node->physical];
}

/*
 * Java goes by the physical type alone.  We follow it, but not where that would
 * take a decimal's digits for something else.  Paimon itself wrote timestamps
 * as bare numbers up to 0.6.
 */
static bool
is_read_as(const ParquetNode *node, const PmType *wanted)
{
	PmTypeKind physical = pm_parquet_physical_type(node)->kind;
	bool	   is_bare =
		node->meaning == PARQUET_UNANNOTATED || node->meaning == PARQUET_SIGNED;

	if (wanted->kind == PM_BINARY || wanted->kind == PM_VARBINARY)
		return physical == PM_VARBINARY;
	if (node->meaning == PARQUET_DECIMAL)
		return false;
	if (pm_type_is_string(wanted))
		return physical == PM_VARBINARY;
	if (wanted->kind >= PM_TINYINT && wanted->kind <= PM_INT)
		return physical == PM_INT || (physical == PM_BIGINT && is_bare);
	if (wanted->kind == PM_DATE || wanted->kind == PM_TIME)
		return physical == PM_INT && is_bare;
	return pm_type_is_timestamp(wanted) && physical == PM_BIGINT && is_bare;
}

/* The type that a leaf says it has.  A meaning that cannot be is ignored. */
static PmType
leaf_type(const ParquetNode *node)
{
	PmType physical = *pm_parquet_physical_type(node);
	bool   is_integer = pm_type_is_integer(&physical);

	if (node->meaning == PARQUET_DECIMAL &&
		(is_integer || physical.kind == PM_VARBINARY))
		return (PmType){.kind = PM_DECIMAL,
						.precision = node->precision > 0
										 ? pm_min(node->precision, MAX_DIGITS)
										 : MAX_DIGITS,
						.scale = node->scale};
	if (node->meaning == PARQUET_STRING && physical.kind == PM_VARBINARY)
		return *pm_type_simple(PM_VARCHAR);
	if (node->meaning == PARQUET_UNSIGNED && is_integer)
		return physical.kind == PM_INT ? (PmType){PM_BIGINT}
									   : (PmType){PM_DECIMAL, .precision = 20};
	if (node->meaning == PARQUET_DATE && physical.kind == PM_INT)
		return (PmType){PM_DATE};
	if (node->meaning == PARQUET_TIME && is_integer)
		return (PmType){PM_TIME, .precision = 6};
	if ((node->meaning == PARQUET_TIMESTAMP ||
		 node->meaning == PARQUET_INSTANT) &&
		physical.kind == PM_BIGINT)
		return (PmType){PM_TIMESTAMP, .precision = 9};
	return physical;
}

/*
 * In the older layout of a list, no level lies between it and its element.  A
 * repeated group of one field can be either, and then the wanted type tells, or
 * else the names that old writers gave.
 */
static bool
is_element(const ParquetFooter *footer, const ParquetNode *repeated,
		   const PmType *wanted)
{
	const ParquetNode *inner = repeated + 1;
	PmBytes			   name = pm_parquet_text(footer, repeated->name);

	if (repeated->nchildren != 1 || inner->repeated)
		return true;
	if (wanted->kind != PM_ROW || inner->meaning == PARQUET_ALWAYS_NULL)
		return false;
	return inner->physical != PARQUET_GROUP ||
		   inner->meaning == PARQUET_COLLECTION ||
		   pm_bytes_equal(name, pm_cstring_bytes("array")) ||
		   memmem(name.data, name.length, "_tuple", strlen("_tuple")) != NULL;
}

/*
 * A list or a map is a group around one repeated node.  Writers disagree on the
 * names of these levels, and on which of them they annotate.
 */
static void
describe_group(const ParquetFooter *footer, const ParquetNode *node,
			   const PmType *wanted, PmFileField *out)
{
	const ParquetNode *repeated = node + 1;
	const ParquetNode *first = node + 2;

	if (wanted->kind == PM_VARIANT)
		out->type.kind = PM_VARIANT;
	else if (node->nchildren != 1 || !repeated->repeated ||
			 (wanted->kind == PM_ROW && node->meaning != PARQUET_COLLECTION))
		out->type.kind = PM_ROW;
	else if (wanted->kind == PM_ARRAY || wanted->kind == PM_VECTOR)
	{
		out->type.kind = PM_ARRAY;
		out->parts[0] = is_element(footer, repeated, wanted->fields[0].type)
							? pm_parquet_field(footer, repeated) + 1
							: pm_parquet_field(footer, first);
	}
	else if (repeated->nchildren == 1 || repeated->nchildren == 2)
	{
		out->type.kind = PM_MAP;
		out->parts[0] = pm_parquet_field(footer, first);
		if (repeated->nchildren == 2)
			out->parts[1] = pm_parquet_field(footer, first + first->size);
	}
	else
		out->content = PM_CONTENT_UNKNOWN;
}

void
pm_parquet_describe(PmReader *reader, int field, const PmType *wanted,
					PmFileField *out)
{
	const ParquetFooter *footer = reader->state;
	const ParquetNode	*node = pm_parquet_node(footer, field);

	if (pm_parquet_is_bare_list(footer, field))
	{
		out->type.kind = PM_ARRAY;
		out->parts[0] = field + 1;
	}
	else if (node->physical == PARQUET_GROUP)
		describe_group(footer, node, wanted, out);
	else if (node->meaning == PARQUET_ALWAYS_NULL)
		out->content = PM_CONTENT_NULLS;
	else if (node->meaning == PARQUET_DECIMAL &&
			 (node->scale < 0 || node->scale > MAX_DIGITS))
		out->content = PM_CONTENT_UNKNOWN;
	else
		out->type = is_read_as(node, wanted) ? *wanted : leaf_type(node);
}
