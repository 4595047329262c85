/*
 * shape.c
 *		Lays out how a nested column is made of the leaves that store it.
 */
#include "format/parquet/nested.h"

static void bind_shape(ParquetNested *nested, const PmFieldMatch *match,
					   ParquetShape *shape);

static void
bind_stream(ParquetNested *nested, const ParquetNode *node, const PmType *type)
{
	PmArena		  *arena = nested->column->reader->arena;
	ParquetStream *stream = PM_PUSH(arena, nested->streams);

	/* Two fields of one name would share a dictionary, whatever their types. */
	pm_check(!nested->is_bound[node - nested->node],
			 "column \"%s\" has two fields of one name", nested->column->name);
	nested->is_bound[node - nested->node] = true;
	pm_parquet_bind_leaf(&stream->leaf, nested->column, node, type);
	stream->definitions = pm_buffer(arena);
	stream->repetitions = pm_buffer(arena);
	pm_builder_init(&stream->values, arena, stream->leaf.storage);
}

/* With no part to read, some leaf must still tell what is NULL or empty. */
static void
bind_any_leaf(ParquetNested *nested, const ParquetNode *group,
			  const PmType *type)
{
	const ParquetNode *leaf = group;

	while (leaf->physical == PARQUET_GROUP)
		if (++leaf == group + group->size)
			pm_parquet_mismatch(nested->column, type);
	bind_stream(nested, leaf, pm_parquet_physical_type(leaf));
}

static void
bind_parts(ParquetNested *nested, const PmFieldMatch *match,
		   ParquetShape *shape)
{
	const ParquetFooter *footer = nested->column->reader->state;
	const ParquetNode	*node = pm_parquet_node(footer, match->field);
	const PmType		*type = match->type;

	shape->kind =
		type->kind == PM_ROW ? PARQUET_SHAPE_STRUCT : PARQUET_SHAPE_LIST;
	shape->repetition = node->repetition;
	if (pm_parquet_is_bare_list(footer, match->field))
		shape->present--;
	else if (shape->kind == PARQUET_SHAPE_LIST)
		shape->repetition++;

	shape->nchildren = type->nfields;
	shape->children = pm_new_array(nested->column->reader->arena, ParquetShape,
								   type->nfields);
	for (int i = 0; i < type->nfields; i++)
		bind_shape(nested, &match->parts[i], &shape->children[i]);
	shape->is_hollow = nested->streams.count == shape->first_leaf;
	if (shape->is_hollow)
		bind_any_leaf(nested, node, type);
}

/* A VARIANT that is not shredded packs just as the ROW that stores it. */
static void
bind_variant(ParquetNested *nested, int field, ParquetShape *shape)
{
	PmFieldMatch stored;

	shape->shredding =
		pm_parquet_bind_shredding(nested->column, field, &stored);
	bind_parts(nested, &stored, shape);
	if (shape->shredding == NULL)
		return;
	shape->kind = PARQUET_SHAPE_SHREDDED;
	if (nested->writer == NULL)
		nested->writer =
			pm_variant_writer_create(nested->column->reader->arena);
}

static void
bind_shape(ParquetNested *nested, const PmFieldMatch *match,
		   ParquetShape *shape)
{
	const ParquetNode *node;

	*shape = (ParquetShape){.kind = PARQUET_SHAPE_NULL};
	if (match->field == PM_NO_FIELD)
		return;
	node = pm_parquet_node(nested->column->reader->state, match->field);
	*shape = (ParquetShape){.kind = PARQUET_SHAPE_LEAF,
							.present = node->definition,
							.first_leaf = nested->streams.count};
	if (!pm_type_is_packed(match->type))
		bind_stream(nested, node, match->type);
	else if (match->type->kind == PM_VARIANT)
		bind_variant(nested, match->field, shape);
	else
		bind_parts(nested, match, shape);
	shape->end_leaf = nested->streams.count;
}

ParquetNested *
pm_parquet_bind_nested(PmColumn *column, const PmFieldMatch *match)
{
	PmArena		  *arena = column->reader->arena;
	ParquetNested *nested = pm_new(arena, ParquetNested);

	nested->column = column;
	nested->node = pm_parquet_node(column->reader->state, match->field);
	nested->is_bound = pm_new_array(arena, bool, nested->node->size);
	nested->shreds = pm_buffer(arena);
	bind_shape(nested, match, &nested->shape);
	return nested;
}
