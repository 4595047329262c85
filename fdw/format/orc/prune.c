/*
 * prune.c
 *		Skips ORC stripes and groups by their statistics and bloom filters.
 */
#include "base/host.h"
#include "base/types/calendar.h"
#include "format/orc/column.h"

#define MILLIS_PER_DAY INT64_C(86400000)

/* A day before this may have been moved from the other calendar. */
#define FIRST_UNMOVED_DAY (PM_GREGORIAN_CUTOVER + 12)

/* One call of the "prune" method. */
typedef struct Pruning
{
	const PmColumn	  *column;
	OrcNode			  *node;
	const PmPredicate *leaf;
	const PmRows	  *rows;
	PmRows			  *out;
	bool			   is_shifted; /* the instants of the stripe at hand */
} Pruning;

/*
 * Bounds are whole milliseconds, and for a plain timestamp already on the wall
 * clock.  They get a day's margin where we shift an instant by a zone, and
 * before 1970, where zones and rounding have their quirks.
 */
static PmInt128
timestamp_bound(const Pruning *pruning, PmInt128 millis, int side)
{
	const OrcNode *node = pruning->node;
	int64_t		   margin =
		   pruning->is_shifted || millis < MILLIS_PER_DAY ? MILLIS_PER_DAY : 0;
	int64_t unit = node->values.storage == PM_STORAGE_INT128 ? 1000000 : 1000;

	return side ? (millis + margin + 1) * unit - 1 : (millis - margin) * unit;
}

static bool
may_be_rebased(const OrcNode *node, PmInt128 bound)
{
	if (node->type->kind == PM_DATE)
		return bound < FIRST_UNMOVED_DAY && pm_orc_rebases(node->file);
	return pm_type_is_timestamp(node->type) &&
		   bound < FIRST_UNMOVED_DAY * MILLIS_PER_DAY &&
		   pm_orc_rebases(node->file);
}

/* A lower bound for side 0, and an upper for side 1; NULL if there is none. */
static PmValue
bound_of(const Pruning *pruning, const OrcStats *stats, const uint8_t *texts,
		 int side)
{
	const OrcNode *node = pruning->node;
	const PmType  *type = node->type;
	PmInt128	   number = stats->bounds[side].number;
	PmSpan		   text = stats->bounds[side].text;

	if (!stats->has_bounds || may_be_rebased(node, number) ||
		(type->kind == PM_DECIMAL && type->scale != node->source->scale))
		return PM_NULL;
	if (node->values.storage == PM_STORAGE_BYTES)
	{
		/* Trimming or cutting a string can take it below the least one. */
		if (side == 0 && (node->source->kind == ORC_CHAR ||
						  pm_orc_may_cut(node->source, type)))
			return PM_NULL;
		return pm_bytes_value(pm_bytes(texts + text.offset, text.length));
	}
	if (pm_type_is_timestamp(type))
		number = timestamp_bound(pruning, number, side);
	else if (type->kind == PM_TIME)
		number *= 1000;
	if (node->values.storage == PM_STORAGE_INT64 && number != (int64_t) number)
		return PM_NULL;
	return pm_number_value(number);
}

static PmVerdict
judge(const Pruning *pruning, const OrcStats *stats, const uint8_t *texts,
	  int64_t row_count)
{
	const OrcNode *node = pruning->node;
	PmStats		   known = {.min = bound_of(pruning, stats, texts, 0),
							.max = bound_of(pruning, stats, texts, 1),
							.null_count = -1,
							.row_count = row_count,
							.floats = pm_type_is_float(node->type)};

	/* Only where the count and the flag agree: some writers keep just one. */
	if (stats->values == row_count && !stats->has_null)
		known.null_count = 0;
	else if (stats->values == 0 && stats->has_null)
		known.null_count = row_count;
	return pm_column_verdict(pruning->column, pruning->leaf, known);
}

/* Keeps the groups that may pass.  Returns false while waiting. */
static bool
prune_groups(const Pruning *pruning, int number)
{
	OrcNode			*node = pruning->node;
	const OrcStripe *stripe = &node->file->stripes[number];
	int64_t			 stride = node->file->footer->stride;
	const OrcIndex	*index = NULL;
	const OrcBlooms *blooms = NULL;
	bool knows_blooms = pruning->column->conversion != NULL; /* of no use */

	/* A lone group's statistics are the stripe's, which have been seen. */
	if ((stripe->end_row - stripe->first_row > stride ||
		 node->file->footer->nstats == 0) &&
		(index = pm_orc_node_index(node, number)) == NULL)
		return false;

	for (int64_t group = 0, first = stripe->first_row; first < stripe->end_row;
		 group++, first += stride)
	{
		int64_t	  end = pm_min(first + stride, stripe->end_row);
		PmVerdict verdict = PM_SOME_ROWS;

		pm_check_interrupts();
		if (!pm_rows_overlap(pruning->rows, first, end))
			continue;
		if (index != NULL)
			verdict = judge(pruning, &index->groups[group].stats,
							(const uint8_t *) (index->groups + index->ngroups),
							end - first);
		if (verdict == PM_SOME_ROWS && !knows_blooms &&
			!(knows_blooms =
				  pm_orc_load_blooms(node, number, pruning->leaf, &blooms)))
			return false;
		if (verdict == PM_SOME_ROWS && blooms != NULL &&
			!pm_orc_blooms_admit(blooms, node, group, pruning->leaf))
			verdict = PM_NO_ROW;
		if (verdict != PM_NO_ROW)
			pm_rows_add_within(pruning->out, pruning->rows, first, end);
	}
	return true;
}

static bool
prune_stripe(Pruning *pruning, int number)
{
	OrcNode			*node = pruning->node;
	OrcFile			*file = node->file;
	const OrcStripe *stripe = &file->stripes[number];
	PmVerdict		 verdict = PM_SOME_ROWS;

	if (node->source->kind == ORC_INSTANT)
	{
		if (pm_orc_layout(file, number) == NULL)
			return false;
		pruning->is_shifted = pm_orc_is_shifted(node, file->layouts[number]);
	}
	if (file->footer->nstats > 0)
		verdict = judge(
			pruning,
			&file->stats[(size_t) number * file->footer->ntypes + node->id],
			file->texts, stripe->end_row - stripe->first_row);
	if (verdict == PM_NO_ROW)
		return true;
	if (verdict == PM_SOME_ROWS && file->footer->stride > 0)
	{
		const OrcLayout *layout = pm_orc_layout(file, number);

		if (layout == NULL)
			return false;
		if (layout->encodings[node->id].streams[ORC_ROW_INDEX].length > 0)
			return prune_groups(pruning, number);
	}
	pm_rows_add_within(pruning->out, pruning->rows, stripe->first_row,
					   stripe->end_row);
	return true;
}

bool
pm_orc_prune(PmColumn *column, const PmPredicate *leaf, const PmRows *rows,
			 PmRows *out)
{
	OrcFile	  *file = column->reader->state;
	OrcColumn *state = column->state;
	Pruning	   pruning = {column, state->target, leaf, rows, out};
	bool	   done = true;

	if (rows->count == 0)
		return true;

	/* Go on past a stripe that waits, so that all of them wait together. */
	for (int i = pm_orc_stripe_of(file, rows->items[0].first);
		 i < file->footer->nstripes; i++)
	{
		if (pm_rows_overlap(rows, file->stripes[i].first_row,
							file->stripes[i].end_row))
			done &= prune_stripe(&pruning, i);
	}
	if (!done)
		out->count = 0;
	return done;
}
