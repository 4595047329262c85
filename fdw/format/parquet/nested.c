/*
 * nested.c
 *		Assembles nested values from the levels and values of their leaves.
 *
 * Each entry of a leaf has a definition level, which counts the optional and
 * repeated nodes above it that are present, and a repetition level, which names
 * the list that it continues, or is zero where a row starts.  A NULL or an
 * empty list takes one entry in every leaf below it.  So a shape learns all it
 * needs from its first leaf.
 */
#include "format/parquet/nested.h"

#include "base/host.h"
#include "base/types/packed.h"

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
	shape->has_only_levels = nested->streams.count == shape->first_leaf;
	if (shape->has_only_levels)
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

/* Rows between two checks for an interrupt. */
#define INTERRUPT_MASK 0xfff

static pm_noreturn void
disagree(const ParquetStream *stream)
{
	pm_corrupt("levels of column \"%s\" are inconsistent",
			   stream->leaf.column->name);
}

static int
count_levels(const uint8_t *levels, size_t count, uint8_t level)
{
	int found = 0;

	for (size_t i = 0; i < count; i++)
		found += levels[i] == level;
	return found;
}

static void
append_page(ParquetStream *stream, int group, ParquetPage *page,
			const PmVector *dictionary)
{
	const ParquetLeaf *leaf = &stream->leaf;
	size_t			   start = stream->definitions.length;
	int				   present;

	pm_parquet_open_page(leaf, group, page,
						 pm_parquet_page_heap(page, &stream->values));
	pm_parquet_levels(page->definitions, page->count, leaf->node->definition,
					  &stream->definitions);
	pm_parquet_levels(page->repetitions, page->count, leaf->node->repetition,
					  &stream->repetitions);
	present = count_levels(stream->definitions.data + start, page->count,
						   leaf->node->definition);
	if (pm_parquet_is_coded(page->encoding))
		pm_parquet_expand_codes(leaf, page, present, dictionary,
								&stream->values);
	else
		pm_parquet_decode_values(leaf, page, present, &stream->values);
}

static bool
load_page(ParquetStream *stream, const ParquetLocation *location)
{
	const PmVector *dictionary;
	PmBytes			bytes;

	if (!pm_parquet_fetch(&stream->leaf, location, &bytes, &dictionary))
		return false;
	stream->first_row = stream->end_row = 0;
	stream->definitions.length = stream->repetitions.length = 0;
	pm_builder_reset(&stream->values, stream->leaf.storage);
	for (PmCursor cursor = pm_cursor(bytes); pm_cursor_left(&cursor) > 0;)
	{
		ParquetPage page;

		pm_check_interrupts();
		pm_parquet_read_page(&cursor, &page);
		if (pm_parquet_is_data(&page) && page.count > 0)
			append_page(stream, location->group, &page, dictionary);
	}
	if (count_levels(stream->repetitions.data, stream->repetitions.length, 0) !=
			location->end_row - location->first_row ||
		stream->repetitions.data[0] != 0)
		disagree(stream);
	pm_buffer_append(&stream->repetitions, "", 1);
	stream->first_row = location->first_row;
	stream->end_row = location->end_row;
	stream->row = INT64_MAX;
	return true;
}

static inline uint8_t
next_definition(const ParquetStream *stream)
{
	if (pm_unlikely(stream->level >= stream->definitions.length))
		disagree(stream);
	return stream->definitions.data[stream->level];
}

/* Puts a stream at the start of a row in its page. */
static void
seek(ParquetStream *stream, int64_t row)
{
	if (stream->row > row)
	{
		stream->row = stream->first_row;
		stream->level = 0;
		stream->value = 0;
	}
	while (stream->row < row)
	{
		stream->value +=
			next_definition(stream) == stream->leaf.node->definition;
		stream->row += stream->repetitions.data[++stream->level] == 0;
	}
}

/* Requests every page that is missing before decoding any. */
static bool
load_pages(ParquetNested *nested, int64_t row)
{
	for (int pass = 0; pass < 2; pass++)
	{
		bool ready = true;

		for (int i = 0; i < nested->streams.count; i++)
		{
			ParquetStream  *stream = &nested->streams.items[i];
			ParquetLocation location;

			if (row >= stream->first_row && row < stream->end_row)
				continue;
			ready &= pm_parquet_locate(&stream->leaf, row, &location) &&
					 (pass == 0 ? pm_parquet_request(&stream->leaf, &location)
								: load_page(stream, &location));
		}
		if (!ready)
			return false;
	}
	return true;
}

/* Passes the entries of a NULL or an empty list. */
static void
skip_entry(ParquetNested *nested, const ParquetShape *shape, uint8_t definition)
{
	for (int i = shape->first_leaf; i < shape->end_leaf; i++)
	{
		ParquetStream *stream = &nested->streams.items[i];

		if (next_definition(stream) != definition)
			disagree(stream);
		stream->level++;
	}
}

static inline void
pack_leaf(ParquetStream *stream, PmBuffer *out)
{
	PmValue value = PM_NULL;

	if (next_definition(stream) == stream->leaf.node->definition)
	{
		PmVector values = {.storage = stream->values.storage,
						   .int64s =
							   (const int64_t *) stream->values.values.data,
						   .heap = stream->values.heap.data};

		value = pm_vector_value(&values, stream->value++);
	}
	stream->level++;
	pm_pack(out, stream->values.storage, &value);
}

static void pack_items(ParquetNested *nested, const ParquetShape *shape,
					   PmBuffer *out);

/* Tells if the next value is NULL, and if so moves past it. */
static inline bool
take_null(ParquetNested *nested, const ParquetShape *shape)
{
	uint8_t definition =
		next_definition(&nested->streams.items[shape->first_leaf]);

	if (definition >= shape->present)
		return false;
	skip_entry(nested, shape, definition);
	return true;
}

/* Passes the entries of one value of a shape that reads nothing from them. */
static void
skip_value(ParquetStream *stream, uint8_t repetition)
{
	do
		stream->value +=
			next_definition(stream) == stream->leaf.node->definition;
	while (stream->repetitions.data[++stream->level] > repetition);
}

static void
pack_children(ParquetNested *nested, const ParquetShape *shape, PmBuffer *out)
{
	for (int i = 0; i < shape->nchildren; i++)
	{
		const ParquetShape *child = &shape->children[i];

		if (child->kind == PARQUET_SHAPE_LEAF)
			pack_leaf(&nested->streams.items[child->first_leaf], out);
		else if (child->kind == PARQUET_SHAPE_NULL || take_null(nested, child))
			pm_pack(out, PM_STORAGE_BYTES, &PM_NULL);
		else
		{
			size_t begin = pm_pack_begin(out);

			pack_items(nested, child, out);
			pm_pack_end(out, begin);
		}
	}
	if (shape->has_only_levels)
		skip_value(&nested->streams.items[shape->first_leaf],
				   shape->repetition);
}

/* Appends the items of a nested value that is not NULL. */
static void
pack_items(ParquetNested *nested, const ParquetShape *shape, PmBuffer *out)
{
	const ParquetStream *first = &nested->streams.items[shape->first_leaf];

	if (shape->kind == PARQUET_SHAPE_STRUCT)
		pack_children(nested, shape, out);
	else if (shape->kind == PARQUET_SHAPE_SHREDDED)
	{
		nested->shreds.length = 0;
		pack_children(nested, shape, &nested->shreds);
		pm_parquet_unshred(shape->shredding, pm_buffer_bytes(&nested->shreds),
						   nested->writer, out);
	}
	else if (next_definition(first) == shape->present)
		skip_entry(nested, shape, shape->present);
	else
		do
			pack_children(nested, shape, out);
		while (first->repetitions.data[first->level] == shape->repetition);
}

bool
pm_parquet_assemble(ParquetNested *nested, const PmExtent *extent,
					PmBuilder *out)
{
	if (!load_pages(nested, extent->first_row))
		return false;
	for (int i = 0; i < nested->streams.count; i++)
		seek(&nested->streams.items[i], extent->first_row);

	for (int64_t row = extent->first_row; row < extent->end_row; row++)
	{
		size_t begin = out->heap.length;

		if ((row & INTERRUPT_MASK) == 0)
			pm_check_interrupts();
		if (take_null(nested, &nested->shape))
			pm_builder_add(out, &PM_NULL);
		else
		{
			pack_items(nested, &nested->shape, &out->heap);
			pm_builder_add_heap(out, begin);
		}
		for (int i = 0; i < nested->streams.count; i++)
		{
			ParquetStream *stream = &nested->streams.items[i];

			if (stream->repetitions.data[stream->level] != 0)
				disagree(stream);
			stream->row++;
		}
	}
	return true;
}
