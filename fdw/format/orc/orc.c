/*
 * orc.c
 *		ORC files as a format of the reader: their extents, ranges and pages.
 *
 * An extent is a group of the row index.  A very long group, such as a whole
 * stripe that has no index, is cut into pieces, which are reached by decoding
 * from the group's start.  A dictionary's number is its stripe's.
 */
#include "format/orc/column.h"

/* The most rows of an extent.  A nested value may hold thousands of items. */
#define SCALAR_EXTENT_ROWS 16384
#define NESTED_EXTENT_ROWS 1024

/* The rows that can be sought to in one column. */
typedef struct Group
{
	int		stripe;
	int64_t number; /* in the row index; -1 for a whole stripe without one */
	int64_t first_row;
	int64_t end_row;
} Group;

/* Takes a byte range.  Returns false if it has yet to arrive. */
typedef bool (*RangeVisitor)(PmReader *reader, PmByteRange range);

static bool
orc_open(PmReader *reader)
{
	OrcFile *file = reader->state;

	if (file == NULL)
	{
		file = reader->state = pm_new(reader->arena, OrcFile);
		file->reader = reader;
	}
	if (!pm_orc_load_footer(file))
		return false;
	file->layouts =
		pm_new_array(reader->arena, const OrcLayout *, file->footer->nstripes);
	reader->row_count = file->footer->row_count;
	reader->positional_levels = pm_orc_positional_levels(reader);
	return true;
}

static void
orc_bind(PmColumn *column, const PmFieldMatch *match)
{
	column->state = pm_orc_open_column(column->reader->state, match);
}

static const OrcEncoding *
encoding_in(const OrcNode *node, int stripe)
{
	return &node->file->layouts[stripe]->encodings[node->id];
}

static bool
is_indexed(const OrcFile *file, const OrcColumn *column, int stripe)
{
	int64_t rows =
		file->stripes[stripe].end_row - file->stripes[stripe].first_row;

	if (file->footer->stride == 0 || rows <= file->footer->stride)
		return false;
	for (int i = 0; i < column->nodes.count; i++)
	{
		const OrcEncoding *encoding =
			encoding_in(column->nodes.items[i], stripe);

		if (encoding->streams[ORC_ROW_INDEX].length == 0)
			return false;
	}
	return true;
}

static Group
group_at(const OrcFile *file, int stripe, int64_t number)
{
	Group group = {stripe, number, file->stripes[stripe].first_row,
				   file->stripes[stripe].end_row};

	if (number >= 0)
	{
		group.first_row += number * file->footer->stride;
		group.end_row =
			pm_min(group.end_row, group.first_row + file->footer->stride);
	}
	return group;
}

static Group
group_of(const PmColumn *column, const PmExtent *extent)
{
	return group_at(column->reader->state, (int) extent->handle[0],
					extent->handle[1]);
}

static int64_t
extent_rows(const PmColumn *column)
{
	return pm_type_is_packed(column->type) ? NESTED_EXTENT_ROWS
										   : SCALAR_EXTENT_ROWS;
}

/*
 * Also loads the metadata that the "ranges" method, which cannot wait, needs.
 */
static bool
orc_locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	OrcFile	  *file = column->reader->state;
	OrcColumn *state = column->state;
	int		   stripe = pm_orc_stripe_of(file, row);
	int64_t	   number = -1;
	Group	   group;

	if (stripe == file->footer->nstripes)
	{
		*extent = (PmExtent){.first_row = row, .end_row = row};
		return true;
	}
	if (pm_orc_layout(file, stripe) == NULL)
		return false;
	if (is_indexed(file, state, stripe))
	{
		for (int i = 0; i < state->nodes.count; i++)
		{
			if (pm_orc_node_index(state->nodes.items[i], stripe) == NULL)
				return false;
		}
		number = (row - file->stripes[stripe].first_row) / file->footer->stride;
	}

	group = group_at(file, stripe, number);
	extent->first_row = row - (row - group.first_row) % extent_rows(column);
	extent->end_row =
		pm_min(group.end_row, extent->first_row + extent_rows(column));
	extent->handle[0] = stripe;
	extent->handle[1] = number;
	return true;
}

/* Finds a group in a node's stream.  Returns false if it has no such stream. */
static bool
find_position(const OrcNode *node, OrcRole role, const Group *group,
			  OrcPosition *position)
{
	const OrcEncoding *encoding = encoding_in(node, group->stripe);
	OrcStreamUse use = pm_orc_stream_use(node->source->kind, encoding, role);
	OrcPlace	 place = encoding->streams[use.kind];

	if (use.coding == ORC_UNUSED)
		return false;
	if (group->number >= 0)
		*position =
			node->indexes[group->stripe]->groups[group->number].positions[role];
	else
		*position = (OrcPosition){.chunk = place.offset,
								  .end = place.offset + place.length};
	return true;
}

/* Do the streams stand at the extent, or at an earlier one of its group? */
static bool
can_read_on(const OrcColumn *column, const Group *group, const PmExtent *extent)
{
	return column->stripe == group->stripe &&
		   column->next_row >= group->first_row &&
		   column->next_row <= extent->first_row;
}

static bool
visit_dictionary(const OrcNode *node, int stripe, int64_t until,
				 RangeVisitor visit)
{
	const OrcEncoding *encoding = encoding_in(node, stripe);
	OrcPlace		   bytes = encoding->streams[ORC_DICTIONARY_DATA];
	OrcPlace		   lengths = encoding->streams[ORC_LENGTH];
	PmReader		  *reader = node->file->reader;
	bool			   arrived;

	if (!encoding->has_dictionary)
		return true;
	arrived = visit(reader, (PmByteRange){bytes.offset, bytes.length, until});
	return visit(reader,
				 (PmByteRange){lengths.offset, lengths.length, until}) &&
		   arrived;
}

/*
 * Visits all that the decode method would now read.  True if it is all there.
 */
static bool
visit_ranges(PmColumn *column, const PmExtent *extent, RangeVisitor visit)
{
	OrcColumn *state = column->state;
	Group	   group = group_of(column, extent);
	bool	   seeking = !can_read_on(state, &group, extent);
	bool	   arrived = true;

	for (int i = 0; i < state->nodes.count; i++)
	{
		OrcNode	   *node = state->nodes.items[i];
		OrcPosition position;

		for (int role = 0; role < ORC_ROLES; role++)
		{
			if (find_position(node, role, &group, &position))
				arrived &=
					visit(column->reader,
						  pm_orc_stream_range(&node->streams[role], &position,
											  seeking, group.end_row));
		}
		if (!node->gives_codes && state->stripe != group.stripe)
			arrived &=
				visit_dictionary(node, group.stripe, group.end_row, visit);
	}
	return arrived;
}

static bool
note_range(PmReader *reader, PmByteRange range)
{
	if (range.length > 0)
		pm_reader_need(reader, range);
	return true;
}

static bool
request_range(PmReader *reader, PmByteRange range)
{
	return range.length == 0 || pm_file_ready(reader->file, range);
}

static void
orc_ranges(PmColumn *column, const PmExtent *extent)
{
	OrcColumn *state = column->state;
	int		   stripe = (int) extent->handle[0];

	visit_ranges(column, extent, note_range);
	if (state->last_dictionary != stripe)
		visit_dictionary(state->target, stripe, extent->end_row, note_range);
}

static void
enter_stripe(OrcNode *node, int stripe)
{
	node->encoding = encoding_in(node, stripe);
	for (int role = 0; role < ORC_ROLES; role++)
	{
		node->streams[role].coding =
			pm_orc_stream_use(node->source->kind, node->encoding, role).coding;
		node->streams[role].second_version = node->encoding->second_version;
	}
	if (node->type != NULL && pm_type_is_timestamp(node->type))
		node->zone = pm_orc_zone(node, node->file->layouts[stripe]);
	if (node->encoding->has_dictionary && !node->gives_codes)
	{
		pm_builder_reset(&node->dictionary, PM_STORAGE_BYTES);
		pm_orc_decode_dictionary(node, stripe, &node->dictionary);
	}
}

static void
enter_group(OrcColumn *column, const Group *group, bool seeking)
{
	for (int i = 0; i < column->nodes.count; i++)
	{
		OrcNode	   *node = column->nodes.items[i];
		OrcPosition position;

		if (column->stripe != group->stripe)
			enter_stripe(node, group->stripe);
		for (int role = 0; role < ORC_ROLES; role++)
		{
			if (find_position(node, role, group, &position))
				pm_orc_stream_start(&node->streams[role], &position, seeking,
									group->end_row);
		}
	}
	column->stripe = group->stripe;
}

/* Where the batch of Java's that starts at a row ends; -1 if none does. */
static int64_t
java_batch_end(const OrcStripe *stripe, int64_t row)
{
	if ((row - stripe->first_row) % ORC_JAVA_BATCH_ROWS != 0)
		return -1;
	return pm_min(row + ORC_JAVA_BATCH_ROWS, stripe->end_row);
}

/* A batch that lies across two extents keeps the signs that were written. */
static void
decode_extent(OrcColumn *column, const OrcStripe *stripe,
			  const PmExtent *extent, PmBuilder *out)
{
	int64_t first = extent->first_row;
	int64_t row = first + (stripe->first_row - first) % ORC_JAVA_BATCH_ROWS;

	column->target->is_java_batch =
		java_batch_end(stripe, first) == extent->end_row;
	pm_orc_decode_node(column->root, (int) (extent->end_row - first), out);
	for (; row < extent->end_row; row += ORC_JAVA_BATCH_ROWS)
	{
		int64_t end = java_batch_end(stripe, row);

		if (row >= first && end <= extent->end_row)
			pm_orc_level_zeros(column->target, out, (int) (row - first),
							   (int) (end - first));
	}
}

static bool
orc_decode(PmColumn *column, const PmExtent *extent, PmBuilder *out,
		   int *dictionary)
{
	OrcColumn *state = column->state;
	Group	   group = group_of(column, extent);
	bool	   seeking = !can_read_on(state, &group, extent);
	int64_t	   row = seeking ? group.first_row : state->next_row;

	if (!visit_ranges(column, extent, request_range))
	{
		/* Spare the dictionary a round trip of its own. */
		if (state->stripe != group.stripe)
			visit_dictionary(state->target, group.stripe, extent->end_row,
							 request_range);
		return false;
	}

	state->next_row = -1;
	enter_group(state, &group, seeking);
	for (; row < extent->first_row; row += extent_rows(column))
	{
		pm_orc_decode_node(state->root, (int) extent_rows(column), out);
		pm_builder_reset(out, out->storage);
	}
	decode_extent(state, &state->root->file->stripes[group.stripe], extent,
				  out);
	state->next_row = extent->end_row;

	*dictionary = state->target->encoding->has_dictionary &&
						  state->target->encoding->dictionary_size > 0
					  ? group.stripe
					  : PM_NO_DICTIONARY;
	return true;
}

static bool
orc_decode_dictionary(PmColumn *column, int dictionary, PmBuilder *out)
{
	OrcFile	  *file = column->reader->state;
	OrcColumn *state = column->state;

	if (pm_orc_layout(file, dictionary) == NULL ||
		!visit_dictionary(state->target, dictionary,
						  file->stripes[dictionary].first_row + 1,
						  request_range))
		return false;
	pm_orc_decode_dictionary(state->target, dictionary, out);
	state->last_dictionary = dictionary;
	return true;
}

const PmFormat pm_orc_format = {
	.may_ignore_case = true,
	.converts_as_hive = true,
	.open = orc_open,
	.find_field = pm_orc_find_field,
	.next_field = pm_orc_next_field,
	.describe = pm_orc_describe,
	.bind = orc_bind,
	.prune = pm_orc_prune,
	.locate = orc_locate,
	.ranges = orc_ranges,
	.decode = orc_decode,
	.decode_dictionary = orc_decode_dictionary,
};
