/*
 * parquet.c
 *		The methods of the Parquet format.
 *
 * A scalar column is one leaf, and its extents are that leaf's pages.  A nested
 * column has several, whose pages end at different rows; its extents end
 * wherever any of theirs does.
 */
#include "format/parquet/nested.h"

typedef struct ParquetColumn
{
	ParquetLeaf	   leaf;
	ParquetNested *nested; /* if set, it has the leaves */
} ParquetColumn;

static int
count_leaves(const PmColumn *column)
{
	const ParquetColumn *state = column->state;

	return state->nested ? state->nested->streams.count : 1;
}

static ParquetLeaf *
column_leaf(const PmColumn *column, int i)
{
	ParquetColumn *state = column->state;

	return state->nested ? &state->nested->streams.items[i].leaf : &state->leaf;
}

static bool
parquet_open(PmReader *reader)
{
	const ParquetFooter *footer = pm_parquet_footer(reader);

	if (footer == NULL)
		return false;
	reader->state = (void *) footer;
	reader->row_count = pm_parquet_first_row(footer, footer->ngroups);
	return true;
}

static void
parquet_bind(PmColumn *column, const PmFieldMatch *match)
{
	const ParquetFooter *footer = column->reader->state;
	ParquetColumn		*state = pm_new(column->reader->arena, ParquetColumn);

	column->state = state;
	if (pm_type_is_packed(column->type))
		state->nested = pm_parquet_bind_nested(column, match);
	else
		pm_parquet_bind_leaf(&state->leaf, column,
							 pm_parquet_node(footer, match->field),
							 column->type);
}

static bool
parquet_prune(PmColumn *column, const PmPredicate *leaf, const PmRows *rows,
			  PmRows *out)
{
	ParquetColumn *state = column->state;

	if (state->nested == NULL)
		return pm_parquet_prune(&state->leaf, leaf, rows, out);
	pm_rows_add_within(out, rows, 0, column->reader->row_count);
	return true;
}

static bool
parquet_locate(PmColumn *column, int64_t row, PmExtent *extent)
{
	bool found = true;

	*extent = (PmExtent){.first_row = 0, .end_row = INT64_MAX};
	for (int i = 0; i < count_leaves(column); i++)
	{
		ParquetLocation location;

		if (pm_parquet_locate(column_leaf(column, i), row, &location))
		{
			extent->first_row = pm_max(extent->first_row, location.first_row);
			extent->end_row = pm_min(extent->end_row, location.end_row);
		}
		else
			found = false;
	}
	return found;
}

static void
parquet_ranges(PmColumn *column, const PmExtent *extent)
{
	for (int i = 0; i < count_leaves(column); i++)
	{
		ParquetLocation location;

		if (pm_parquet_locate(column_leaf(column, i), extent->first_row,
							  &location))
			pm_parquet_need(column_leaf(column, i), &location);
	}
}

static bool
parquet_decode(PmColumn *column, const PmExtent *extent, PmBuilder *out,
			   int *dictionary)
{
	ParquetColumn *state = column->state;

	if (state->nested)
		return pm_parquet_assemble(state->nested, extent, out);
	return pm_parquet_decode_flat(&state->leaf, extent, out, dictionary);
}

/* A dictionary has the number of its chunk. */
static bool
parquet_decode_dictionary(PmColumn *column, int dictionary, PmBuilder *out)
{
	const ParquetFooter *footer = column->reader->state;
	int					 i = 0;

	while (column_leaf(column, i)->node->leaf != dictionary % footer->nleaves)
		i++;
	return pm_parquet_decode_dictionary(column_leaf(column, i),
										dictionary / footer->nleaves, out);
}

const PmFormat pm_parquet_format = {
	.may_ignore_case = true,
	.open = parquet_open,
	.find_field = pm_parquet_find_field,
	.next_field = pm_parquet_next_field,
	.describe = pm_parquet_describe,
	.bind = parquet_bind,
	.prune = parquet_prune,
	.locate = parquet_locate,
	.ranges = parquet_ranges,
	.decode = parquet_decode,
	.decode_dictionary = parquet_decode_dictionary,
};
