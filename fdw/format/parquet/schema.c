/*
 * schema.c
 *		The schema of a Parquet file: parsing it, and finding nodes by name.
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
		{11, 14, PARQUET_UNSIGNED, 0}, {15, 18, PARQUET_SIGNED, 0},
		{19, 20, PARQUET_STRING, 0},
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
		[1] = PARQUET_STRING,  [4] = PARQUET_STRING,  [5] = PARQUET_DECIMAL,
		[6] = PARQUET_DATE,	   [7] = PARQUET_TIME,	  [8] = PARQUET_TIMESTAMP,
		[10] = PARQUET_SIGNED, [12] = PARQUET_STRING, [13] = PARQUET_STRING,
		[14] = PARQUET_UUID,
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
