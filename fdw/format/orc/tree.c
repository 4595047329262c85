/*
 * tree.c
 *		Builds a column's tree of nodes, and decodes NULLs and nested values.
 */
#include "base/host.h"
#include "base/limits.h"
#include "base/types/packed.h"
#include "format/orc/column.h"

static OrcNode *
add_node(OrcFile *file, OrcColumn *column, int id, const PmType *type,
		 int nchildren)
{
	PmArena	 *arena = file->reader->arena;
	OrcNode	 *node = pm_new(arena, OrcNode);
	PmStorage storage = type ? pm_type_storage(type) : PM_STORAGE_BYTES;

	node->file = file;
	node->id = id;
	node->source = &file->types[id];
	node->type = type;
	node->nchildren = nchildren;
	if (nchildren > 0)
		node->children = pm_new_array(arena, OrcNode *, nchildren);
	node->nulls = node->lengths = pm_buffer(arena);
	pm_builder_init(&node->values, arena, storage);
	pm_builder_init(&node->dictionary, arena, PM_STORAGE_BYTES);
	for (int role = 0; role < ORC_ROLES; role++)
		pm_orc_stream_init(&node->streams[role], file, arena);

	*PM_PUSH(arena, column->nodes) = node;
	*PM_PUSH(arena, file->used_types) = id;
	return node;
}

static OrcNode *
add_subtree(OrcFile *file, OrcColumn *column, const PmFieldMatch *match)
{
	const PmType *type = match->type;
	OrcNode *node = add_node(file, column, match->field, type, type->nfields);

	node->is_converted = match->conversion != NULL;
	for (int i = 0; i < type->nfields; i++)
		if (match->parts[i].field != PM_NO_FIELD)
			node->children[i] = add_subtree(file, column, &match->parts[i]);
	return node;
}

OrcColumn *
pm_orc_open_column(OrcFile *file, const PmFieldMatch *match)
{
	OrcColumn *column = pm_new(file->reader->arena, OrcColumn);
	OrcNode	 **link = &column->root;

	column->stripe = column->last_dictionary = -1;
	column->next_row = -1;
	column->target = add_subtree(file, column, match);
	column->target->gives_codes = true;

	/* Descend into each struct that has the target below it. */
	for (int id = PM_ROOT_FIELD + 1; id < match->field;)
	{
		if (id + file->types[id].span <= match->field)
		{
			id += file->types[id].span;
			continue;
		}
		*link = add_node(file, column, id++, NULL, 1);
		link = (*link)->children;
	}
	*link = column->target;
	return column;
}

const OrcIndex *
pm_orc_node_index(OrcNode *node, int stripe)
{
	OrcFile *file = node->file;

	if (node->indexes == NULL)
		node->indexes = pm_new_array(file->reader->arena, const OrcIndex *,
									 file->footer->nstripes);
	if (node->indexes[stripe] == NULL)
		node->indexes[stripe] = pm_orc_index(file, stripe, node->id);
	return node->indexes[stripe];
}

/* Decodes a child's values for its parent, who asks for them one by one. */
static PmVector
decode_child(OrcNode *child, int count)
{
	PmVector vector;

	pm_builder_reset(&child->values, child->values.storage);
	pm_orc_decode_node(child, count, &child->values);
	vector = pm_builder_vector(&child->values);
	if (child->encoding->has_dictionary)
		vector.heap = pm_builder_vector(&child->dictionary).heap;
	return vector;
}

/* Reads how many items each list or map has, and returns their sum. */
static int
decode_lengths(OrcNode *node, int count)
{
	const uint64_t *lengths;
	uint64_t		total = 0;

	node->lengths.length = 0;
	lengths =
		pm_orc_read_runs(&node->streams[ORC_FIRST], count, &node->lengths);
	for (int i = 0; i < count; i++)
	{
		pm_check(lengths[i] <= INT32_MAX, "ORC list has an invalid length");
		total += lengths[i];
	}
	if (total > PM_MAX_PAGE_ROWS)
		pm_error(PM_ERROR_LIMIT, "ORC lists have too many items");
	return (int) total;
}

/* A struct packs one item of each child; a list or a map, a number of them. */
static void
decode_nested(OrcNode *node, int count, PmBuilder *out)
{
	bool	  is_struct = node->source->kind == ORC_STRUCT;
	int		  nitems = is_struct ? count : decode_lengths(node, count);
	PmVector *parts =
		pm_new_array(node->file->reader->arena, PmVector, node->nchildren);
	int item = 0;

	for (int i = 0; i < node->nchildren; i++)
	{
		OrcNode *child = node->children[i];

		if (child == NULL)
			continue;
		parts[i] = decode_child(child, nitems);
		if (node->is_java_batch && !is_struct)
			pm_orc_level_zeros(child, &child->values, 0, nitems);
	}
	for (int row = 0; row < count; row++)
	{
		size_t begin = out->heap.length;
		int	   end = item +
				  (is_struct ? 1 : (int) ((int64_t *) node->lengths.data)[row]);

		for (; item < end; item++)
		{
			if (item % PM_BATCH_ROWS == 0)
				pm_check_interrupts();
			for (int i = 0; i < node->nchildren; i++)
			{
				PmValue value = node->children[i]
									? pm_vector_value(&parts[i], item)
									: PM_NULL;

				pm_pack(&out->heap, parts[i].storage, &value);
			}
		}
		*(PmSpan *) pm_buffer_extend(&out->values, sizeof(PmSpan)) =
			(PmSpan){(uint32_t) begin, (uint32_t) (out->heap.length - begin)};
	}
	pm_free(parts);
}

/* Reads a node's own NULLs, and returns the number of the other rows. */
static pm_kernel int
decode_nulls(OrcNode *node, int count)
{
	uint8_t *flags;
	int		 present = 0;

	if (node->streams[ORC_NULLS].coding == ORC_UNUSED)
		return count;
	node->nulls.length = 0;
	flags = pm_orc_read_runs(&node->streams[ORC_NULLS], count, &node->nulls);
	for (int i = 0; i < count; i++)
	{
		present += flags[i];
		flags[i] ^= 1;
	}
	return present;
}

/* Moves the first slots out to the rows that are not NULL, from the last. */
static pm_always_inline void
spread_slots(PmBuffer *buffer, size_t width, const uint8_t *nulls, int count,
			 int present)
{
	uint8_t *slots;

	pm_buffer_extend(buffer, (count - present) * width);
	slots = buffer->data;
	for (int row = count - 1; row >= present; row--)
	{
		uint64_t keep = (uint64_t) nulls[row] - 1;
		uint64_t words[2] = {0};

		present -= 1 - nulls[row];
		memcpy(words, slots + present * width, width);
		words[0] &= keep;
		words[1] &= keep;
		memcpy(slots + row * width, words, width);
	}
}

static void
spread(const uint8_t *nulls, int count, int present, size_t width,
	   PmBuilder *out)
{
	if (width == sizeof(uint32_t))
		spread_slots(&out->values, sizeof(uint32_t), nulls, count, present);
	else if (width == sizeof(int64_t))
		spread_slots(&out->values, sizeof(int64_t), nulls, count, present);
	else
		spread_slots(&out->values, sizeof(PmInt128), nulls, count, present);

	if (out->nulls.length == 0)
	{
		pm_buffer_append(&out->nulls, nulls, count);
		return;
	}
	spread_slots(&out->nulls, 1, nulls, count, present);
	for (int row = 0; row < count; row++)
		out->nulls.data[row] |= nulls[row];
}

static size_t
slot_width(const OrcNode *node)
{
	while (node->type == NULL)
		node = node->children[0];
	return node->gives_codes && node->encoding->dictionary_size > 0 &&
				   node->encoding->has_dictionary
			   ? sizeof(uint32_t)
			   : pm_storage_width(node->values.storage);
}

void
pm_orc_decode_node(OrcNode *node, int count, PmBuilder *out)
{
	int present = decode_nulls(node, count);

	if (node->type == NULL)
		pm_orc_decode_node(node->children[0], present, out);
	else if (pm_type_is_packed(node->type))
		decode_nested(node, present, out);
	else
		pm_orc_decode_scalars(node, present, out);

	if (present < count)
		spread(node->nulls.data, count, present, slot_width(node), out);
	out->count = count;
}
