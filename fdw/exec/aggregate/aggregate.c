/*
 * aggregate.c
 *		The aggregation operator: feeds each aggregate the rows of its groups.
 *
 * A row may pass three stages on its way to an aggregate.  It is dropped if it
 * is not "present".  For DISTINCT, a second grouper, keyed by the group's
 * number and the value, drops repeats.  For ORDER BY, it waits in a sorter, by
 * group and then by its keys, until its group is about to be given.  All three
 * spill by themselves, and the operator's memory is divided among them.
 *
 * The rows of each group are counted once.  An aggregate that sees them all
 * keeps no count of its own, only of those that it has missed, if any.
 */
#include "exec/aggregate/accumulator.h"
#include "exec/aggregate/bracket.h"
#include "exec/aggregate/sieve.h"
#include "exec/aggregate/stages.h"
#include "exec/hash/grouper.h"
#include "exec/sort/sorter.h"

/* Aggregates with an order are finished for about so many rows at a time. */
#define ORDERED_ROWS (16 * PM_BATCH_ROWS)

/* A partial grouping is flushed at this size, so that it stays in the cache. */
#define PARTIAL_MEMORY ((size_t) (4 * PM_MB))

/* If it has hardly shrunk its rows, so many times more go through ungrouped. */
#define POOR_REDUCTION	 0.7
#define UNGROUPED_FACTOR 16

typedef struct Feed
{
	const PmAggregate *aggregate;
	PmAccumulator	   accumulator;

	/* By group: the rows missed or, for DISTINCT, those taken. */
	PmBuffer tally;
	PmBuffer counts;

	/* Its stages' rows: the group's number, and then these input columns. */
	PM_ARRAY(int)		  columns;
	PM_ARRAY(PmValueType) types;
	int					 *args; /* among those */
	PmVector			 *vectors;
	PmVector			 *arg_vectors;
	PmBuilder			 *rooms;

	PmGrouper	  *distinct;
	PmSorterSpec   sorting;
	PmSorter	  *sorter;
	const PmChunk *sorted; /* the sorter's present chunk */
	int			   sorted_row;

	/* A percentile's rows wait here before they are sorted; or NULL. */
	PmBracket *bracket;
	const int64_t
		*skipped; /* by group: the first rows, which it has left out */
} Feed;

typedef struct Aggregation
{
	PmOperator		  op;
	PmAggregationSpec spec;
	PmSieve			 *sieve; /* NULL until it is narrowed */

	/* The rest lies in the arena, and lasts for one run. */
	PmArena	  *arena;
	size_t	   memory; /* for the groups */
	PmGrouper *grouper;
	Feed	  *feeds;
	bool	   has_order;
	bool	   is_first_pass;
	bool	   is_giving;
	uint32_t   ngroups;
	uint32_t   given;
	PmBuffer   rows;		 /* by group */
	int64_t	   rows_added;	 /* in this pass */
	int64_t	   rows_to_skip; /* that will each be a group of their own */

	PmBuffer   places;
	PmBuffer   ids;
	PmBuffer   wide_ids;
	PmBuilder *key_rooms;
	PmVector  *outputs;
	PmChunk	   chunk;
} Aggregation;

/* The place of an input column among those of a feed's stages. */
static int
staged_column(Aggregation *aggregation, Feed *feed, int column)
{
	for (int i = 1; i < feed->columns.count; i++)
		if (feed->columns.items[i] == column)
			return i;
	*PM_PUSH(aggregation->arena, feed->columns) = column;
	*PM_PUSH(aggregation->arena, feed->types) =
		column == PM_NO_COLUMN ? PM_INTEGER_TYPE
							   : aggregation->spec.input->types[column];
	return feed->columns.count - 1;
}

static PmOrder
staged_order(Aggregation *aggregation, Feed *feed)
{
	PmOrder	   order = feed->aggregate->order;
	PmSortKey *keys =
		pm_new_array(aggregation->arena, PmSortKey, order.nkeys + 1);

	keys[0].type = PM_INTEGER_TYPE;
	for (int i = 0; i < order.nkeys; i++)
	{
		keys[i + 1] = order.keys[i];
		keys[i + 1].column =
			staged_column(aggregation, feed, order.keys[i].column);
	}
	return (PmOrder){order.nkeys + 1, keys};
}

static PmKeyedRows
staged_distinct_keys(Aggregation *aggregation, Feed *feed)
{
	const PmAggregate *aggregate = feed->aggregate;
	int				   nkeys = aggregate->ndistinct + 1;
	PmHashKey *keys = pm_new_array(aggregation->arena, PmHashKey, nkeys);
	int		  *columns = pm_new_array(aggregation->arena, int, nkeys);
	int		   first = aggregation->spec.nkeys == 0;

	keys[0].type = PM_INTEGER_TYPE;
	for (int i = 1; i < nkeys; i++)
	{
		keys[i] = aggregate->distinct_keys[i - 1];
		columns[i] = staged_column(aggregation, feed,
								   aggregate->distinct_columns[i - 1]);
	}
	return (PmKeyedRows){feed->columns.count, feed->types.items, nkeys - first,
						 keys + first, columns + first};
}

static void
init_feed(Aggregation *aggregation, Feed *feed, size_t stage_memory)
{
	const PmAggregate *aggregate = feed->aggregate;
	PmArena			  *arena = aggregation->arena;
	PmOperator		  *op = &aggregation->op;
	PmOrder			   order;
	PmKeyedRows		   distinct;

	pm_accumulator_init(&feed->accumulator, arena, op->executor, aggregate,
						aggregate->nargs > 0
							? aggregation->spec.input->types[aggregate->args[0]]
							: PM_INTEGER_TYPE);
	feed->tally = feed->counts = pm_buffer(arena);
	staged_column(aggregation, feed, PM_NO_COLUMN);
	feed->args = pm_new_array(arena, int, aggregate->nargs);
	for (int i = 0; i < aggregate->nargs; i++)
		feed->args[i] = staged_column(aggregation, feed, aggregate->args[i]);
	order = staged_order(aggregation, feed);
	distinct = staged_distinct_keys(aggregation, feed);

	feed->vectors = pm_new_array(arena, PmVector, feed->columns.count);
	feed->arg_vectors = pm_new_array(arena, PmVector, aggregate->nargs);
	feed->rooms = pm_rooms_create(arena, feed->columns.count);
	feed->sorting =
		(PmSorterSpec){feed->columns.count, feed->types.items, order,
					   .memory = stage_memory, .usage = &op->usage};
	if (aggregate->ndistinct > 0)
		feed->distinct = pm_grouper_create(arena, op->executor, &distinct,
										   stage_memory, &op->usage);
}

static void
add_groups(Aggregation *aggregation, uint32_t ngroups)
{
	if (ngroups == aggregation->ngroups)
		return;
	aggregation->ngroups = ngroups;
	if (aggregation->spec.naggregates > 0)
		pm_buffer_pad_to(&aggregation->rows, ngroups * sizeof(int64_t));
	for (int i = 0; i < aggregation->spec.naggregates; i++)
	{
		Feed *feed = &aggregation->feeds[i];

		pm_accumulator_grow(&feed->accumulator, ngroups);
		if (feed->tally.length > 0 || feed->distinct != NULL)
			pm_buffer_pad_to(&feed->tally, ngroups * sizeof(int64_t));
	}
}

static void
begin_run(Aggregation *aggregation)
{
	const PmAggregationSpec *spec = &aggregation->spec;
	PmExecutor				*executor = aggregation->op.executor;
	PmArena *arena = pm_arena_create(executor->arena, "paimon_fdw groups");
	int		 nstages = 0;

	memset(&aggregation->arena, 0,
		   sizeof(Aggregation) - offsetof(Aggregation, arena));
	aggregation->arena = arena;
	aggregation->is_first_pass = true;
	aggregation->rows = aggregation->places = aggregation->ids =
		aggregation->wide_ids = pm_buffer(arena);
	aggregation->key_rooms = pm_rooms_create(arena, spec->nkeys);
	aggregation->outputs =
		pm_new_array(arena, PmVector, aggregation->op.ncolumns);
	for (int i = 0; i < spec->naggregates; i++)
	{
		nstages += (spec->aggregates[i].ndistinct > 0) +
				   (spec->aggregates[i].order.nkeys > 0);
		aggregation->has_order |= spec->aggregates[i].order.nkeys > 0;
	}

	if (spec->nkeys > 0)
	{
		aggregation->memory = executor->hash_memory / (nstages > 0 ? 3 : 1);
		aggregation->grouper = pm_grouper_create(
			arena, executor,
			&(PmKeyedRows){spec->input->ncolumns, spec->input->types,
						   spec->nkeys, spec->keys, spec->key_columns},
			aggregation->memory, &aggregation->op.usage);
	}
	aggregation->feeds = pm_new_array(arena, Feed, spec->naggregates);
	for (int i = 0; i < spec->naggregates; i++)
	{
		aggregation->feeds[i].aggregate = &spec->aggregates[i];
		init_feed(aggregation, &aggregation->feeds[i],
				  (executor->hash_memory - aggregation->memory) /
					  pm_max(nstages, 1));
	}
}

/* Adds each row's weight, or 1, to its group's total. */
static void
count_rows(int64_t *totals, const uint32_t *ids, const int64_t *weights,
		   const uint32_t *places, int count)
{
	if (ids == NULL && weights == NULL)
		*totals += count;
	else if (weights == NULL && places == NULL)
		for (int i = 0; i < count; i++)
			totals[ids[i]]++;
	else
		for (int i = 0; i < count; i++)
		{
			uint32_t row = places ? places[i] : (uint32_t) i;

			totals[ids ? ids[row] : 0] += weights ? weights[row] : 1;
		}
}

static void
accumulate(Feed *feed, const uint32_t *ids, const PmVector *staged, int count,
		   const int64_t *counts)
{
	for (int i = 0; i < feed->aggregate->nargs; i++)
		feed->arg_vectors[i] = staged[feed->args[i]];
	pm_accumulate(&feed->accumulator, ids, feed->arg_vectors, count, counts);
}

/* The groups' numbers, out of the first column of a stage. */
static const uint32_t *
staged_ids(Aggregation *aggregation, const PmVector *staged, int count)
{
	uint32_t *ids = pm_room(&aggregation->ids, count, sizeof(uint32_t));

	if (aggregation->grouper == NULL)
		return NULL;
	for (int i = 0; i < count; i++)
		ids[i] = (uint32_t) staged->int64s[i];
	return ids;
}

static bool
suits_bracket(const Aggregation *aggregation, const Feed *feed)
{
	PmAggregateKind kind = feed->aggregate->kind;

	return (kind == PM_PERCENTILE_DISCRETE ||
			kind == PM_PERCENTILE_CONTINUOUS) &&
		   feed->types.count == 2 &&
		   aggregation->ngroups <= PM_MOST_BRACKETED_GROUPS &&
		   (feed->types.items[1].form == PM_FORM_INTEGER ||
			feed->types.items[1].form == PM_FORM_FLOAT);
}

static void
sort_rows(Aggregation *aggregation, Feed *feed, const PmVector *staged,
		  int count)
{
	PmExecutor *executor = aggregation->op.executor;

	if (feed->sorter == NULL)
	{
		feed->sorter =
			pm_sorter_create(aggregation->arena, executor, &feed->sorting);
		if (suits_bracket(aggregation, feed))
			feed->bracket =
				pm_bracket_create(aggregation->arena, executor, &feed->sorting,
								  feed->aggregate->fraction);
	}
	if (feed->bracket != NULL && suits_bracket(aggregation, feed))
		pm_bracket_add(feed->bracket, &(PmChunk){count, staged});
	else
		pm_sorter_add(feed->sorter, &(PmChunk){count, staged});
}

static void
feed_distinct_rows(Aggregation *aggregation, Feed *feed, const PmChunk *chunk)
{
	PmGroupedRows	rows = pm_grouper_add_distinct(feed->distinct, chunk);
	const uint32_t *ids;

	if (rows.count == 0)
		return;
	ids = staged_ids(aggregation, rows.columns, rows.count);
	count_rows((int64_t *) feed->tally.data, ids, NULL, NULL, rows.count);
	if (feed->aggregate->order.nkeys > 0)
		sort_rows(aggregation, feed, rows.columns, rows.count);
	else
		accumulate(feed, ids, rows.columns, rows.count, NULL);
}

/* Leaves the rows that are present, and counts the others as missed. */
static void
drop_absent_rows(Aggregation *aggregation, Feed *feed, const uint8_t *absent,
				 const int64_t *weights, PmGroupedRows *rows)
{
	uint32_t *places =
		pm_room(&aggregation->places, rows->count, sizeof(uint32_t));
	int count = pm_rows_flagged(absent, true, rows->count, places);

	if (count == 0)
		return;
	if (feed->distinct == NULL)
	{
		pm_buffer_pad_to(&feed->tally, aggregation->ngroups * sizeof(int64_t));
		count_rows((int64_t *) feed->tally.data, rows->ids, weights, places,
				   count);
	}
	if (feed->aggregate->kind == PM_COUNT && feed->distinct == NULL)
	{
		rows->count = 0;
		return;
	}
	rows->count = pm_rows_flagged(absent, false, rows->count, places);
	pm_gather_columns(feed->vectors + 1, feed->columns.count - 1, places,
					  rows->count, feed->rooms + 1, feed->vectors + 1);
	if (rows->ids != NULL)
	{
		uint32_t *ids =
			pm_room(&aggregation->ids, rows->count, sizeof(uint32_t));

		for (int i = 0; i < rows->count; i++)
			ids[i] = rows->ids[places[i]];
		rows->ids = ids;
	}
}

static void
feed_rows(Aggregation *aggregation, Feed *feed, PmGroupedRows rows,
		  const int64_t *weights)
{
	const PmAggregate *aggregate = feed->aggregate;
	int64_t			  *ids;

	for (int i = 1; i < feed->columns.count; i++)
		feed->vectors[i] = rows.columns[feed->columns.items[i]];
	if (aggregate->present != PM_NO_COLUMN &&
		rows.columns[aggregate->present].nulls != NULL)
		drop_absent_rows(aggregation, feed,
						 rows.columns[aggregate->present].nulls, weights,
						 &rows);
	if (rows.count == 0)
		return;
	if (feed->distinct == NULL && aggregate->order.nkeys == 0)
	{
		accumulate(feed, rows.ids, feed->vectors, rows.count, NULL);
		return;
	}

	ids = pm_room(&aggregation->wide_ids, rows.count, sizeof(int64_t));
	for (int i = 0; i < rows.count; i++)
		ids[i] = rows.ids ? rows.ids[i] : 0;
	feed->vectors[0] = pm_int64_vector(ids, NULL);
	if (feed->distinct != NULL)
		feed_distinct_rows(aggregation, feed,
						   &(PmChunk){rows.count, feed->vectors});
	else
		sort_rows(aggregation, feed, feed->vectors, rows.count);
}

/* What the groups hold beside their keys; with "all", their stages too. */
static size_t
size_of_states(const Aggregation *aggregation, bool all)
{
	size_t size = aggregation->rows.length;

	for (int i = 0; i < aggregation->spec.naggregates; i++)
	{
		const Feed *feed = &aggregation->feeds[i];

		size += feed->tally.length + pm_accumulator_size(&feed->accumulator);
		if (all && feed->distinct != NULL)
			size += pm_grouper_size(feed->distinct);
	}
	return size;
}

static size_t
total_size(const Aggregation *aggregation)
{
	return size_of_states(aggregation, true) +
		   (aggregation->grouper ? pm_grouper_size(aggregation->grouper) : 0);
}

static void
add_rows(Aggregation *aggregation, PmGroupedRows rows)
{
	const PmAggregationSpec *spec = &aggregation->spec;
	const int64_t			*weights = NULL;

	if (rows.count == 0 || spec->naggregates == 0)
		return;
	if (spec->weights != PM_NO_COLUMN &&
		rows.columns[spec->weights].int64s != pm_boolean_vector(true).int64s)
		weights = rows.columns[spec->weights].int64s;
	if (weights == NULL && rows.ids != NULL &&
		aggregation->ngroups <= PM_FEW_GROUPS)
		pm_count_few_groups((int64_t *) aggregation->rows.data,
							aggregation->ngroups, rows.ids, rows.count);
	else
		count_rows((int64_t *) aggregation->rows.data, rows.ids, weights, NULL,
				   rows.count);
	for (int i = 0; i < spec->naggregates; i++)
		feed_rows(aggregation, &aggregation->feeds[i], rows, weights);
}

static void
add_chunk(Aggregation *aggregation, const PmChunk *chunk)
{
	PmGroupedRows rows = {chunk->count, chunk->columns};

	if (aggregation->grouper != NULL)
	{
		rows = pm_grouper_add(aggregation->grouper, chunk,
							  size_of_states(aggregation, false));
		add_groups(aggregation,
				   pm_hash_count(pm_grouper_table(aggregation->grouper)));
	}
	aggregation->rows_added += rows.count;
	add_rows(aggregation, rows);
}

/* The rows that an aggregate has counted in some groups. */
static const int64_t *
counts_of(const Aggregation *aggregation, Feed *feed, uint32_t first,
		  uint32_t count)
{
	const int64_t *rows = (const int64_t *) aggregation->rows.data + first;
	const int64_t *tally;
	int64_t		  *counts;

	if (feed->tally.length == 0)
		return rows;
	tally = (const int64_t *) feed->tally.data + first;
	if (feed->distinct != NULL)
		return tally;
	counts = pm_room(&feed->counts, count, sizeof(int64_t));
	for (uint32_t i = 0; i < count; i++)
		counts[i] = rows[i] - tally[i];
	return counts;
}

static void
forget_groups(Aggregation *aggregation)
{
	for (int i = 0; i < aggregation->spec.naggregates; i++)
	{
		Feed *feed = &aggregation->feeds[i];

		pm_accumulator_reset(&feed->accumulator);
		feed->tally.length = 0;
		if (feed->sorter != NULL)
			pm_sorter_delete(feed->sorter);
		if (feed->bracket != NULL)
			pm_bracket_delete(feed->bracket);
		feed->sorter = NULL;
		feed->bracket = NULL;
		feed->skipped = NULL;
		feed->sorted = NULL;
	}
	aggregation->rows.length = 0;
	aggregation->ngroups = aggregation->given = 0;
	aggregation->is_giving = false;
}

static const PmChunk *
read_chunk(Aggregation *aggregation)
{
	if (aggregation->spec.is_partial && aggregation->is_first_pass &&
		aggregation->grouper != NULL && aggregation->ngroups > 0 &&
		total_size(aggregation) >
			pm_min(PARTIAL_MEMORY, aggregation->memory / 2))
		return NULL;
	return aggregation->is_first_pass ? pm_next(aggregation->spec.input)
									  : pm_grouper_read(aggregation->grouper);
}

static void
run_pass(Aggregation *aggregation)
{
	const PmChunk *chunk;

	forget_groups(aggregation);
	if (aggregation->grouper == NULL)
		add_groups(aggregation, 1);
	while ((chunk = read_chunk(aggregation)) != NULL)
		add_chunk(aggregation, chunk);
	pm_note_memory(&aggregation->op.usage, total_size(aggregation));
	for (int i = 0; i < aggregation->spec.naggregates; i++)
	{
		Feed *feed = &aggregation->feeds[i];

		while (feed->distinct != NULL && pm_grouper_next_pass(feed->distinct))
			while ((chunk = pm_grouper_read(feed->distinct)) != NULL)
				feed_distinct_rows(aggregation, feed, chunk);
		if (feed->bracket != NULL && suits_bracket(aggregation, feed))
			feed->skipped = pm_bracket_finish(
				feed->bracket, aggregation->ngroups,
				counts_of(aggregation, feed, 0, aggregation->ngroups),
				feed->sorter);
		else if (feed->bracket != NULL)
			pm_bracket_give_up(feed->bracket, feed->sorter);
	}
	aggregation->is_giving = true;
}

/* Feeds an aggregate its sorted rows of the groups from "first" to "end". */
static void
feed_sorted_rows(Aggregation *aggregation, Feed *feed, uint32_t first,
				 uint32_t end)
{
	const int64_t *counts = counts_of(aggregation, feed, first, end - first);

	for (;;)
	{
		uint32_t *ids;
		int		  count = 0;

		if (feed->sorted == NULL || feed->sorted_row == feed->sorted->count)
		{
			feed->sorted = feed->sorter ? pm_sorter_next(feed->sorter) : NULL;
			feed->sorted_row = 0;
		}
		if (feed->sorted == NULL)
			return;
		for (int i = 0; i < feed->columns.count; i++)
			feed->vectors[i] =
				pm_vector_skip(&feed->sorted->columns[i], feed->sorted_row);
		ids = pm_room(&aggregation->ids, PM_BATCH_ROWS, sizeof(uint32_t));
		for (; feed->sorted_row + count < feed->sorted->count &&
			   feed->vectors->int64s[count] < end;
			 count++)
			ids[count] = (uint32_t) feed->vectors->int64s[count] - first;
		if (count == 0)
			return;
		accumulate(feed, ids, feed->vectors, count, counts);
		feed->sorted_row += count;
	}
}

static PmVector
finish_feed(Aggregation *aggregation, Feed *feed, uint32_t first, int count)
{
	uint32_t first_state = first;

	/* Only the groups that are being given have a state at a time. */
	if (feed->aggregate->order.nkeys > 0)
	{
		pm_accumulator_reset(&feed->accumulator);
		pm_accumulator_grow(&feed->accumulator, (uint32_t) count);
		if (feed->skipped != NULL)
			pm_accumulator_skip(&feed->accumulator, feed->skipped + first);
		feed_sorted_rows(aggregation, feed, first, first + count);
		first_state = 0;
	}
	return pm_accumulator_finish(&feed->accumulator, first_state, count,
								 counts_of(aggregation, feed, first, count));
}

/* Completes the next groups, whose keys are in the outputs. */
static const PmChunk *
give_aggregates(Aggregation *aggregation, int count)
{
	const PmAggregationSpec *spec = &aggregation->spec;

	for (int i = 0; i < spec->naggregates; i++)
		aggregation->outputs[spec->nkeys + i] = finish_feed(
			aggregation, &aggregation->feeds[i], aggregation->given, count);
	aggregation->given += count;
	aggregation->chunk = (PmChunk){count, aggregation->outputs};
	if (aggregation->sieve != NULL)
		aggregation->chunk =
			pm_sieve_apply(aggregation->sieve, aggregation->chunk);
	return &aggregation->chunk;
}

static const PmChunk *
give_groups(Aggregation *aggregation)
{
	const PmAggregationSpec *spec = &aggregation->spec;
	uint32_t				 first = aggregation->given;
	int count = (int) pm_min(aggregation->ngroups - first, PM_BATCH_ROWS);

	for (int64_t i = 0, rows = 0; aggregation->has_order && i < count; i++)
		if ((rows += ((int64_t *) aggregation->rows.data)[first + i]) >
			ORDERED_ROWS)
			count = (int) i + 1;
	for (int i = 0; i < spec->nkeys; i++)
		aggregation->outputs[i] =
			pm_hash_keys(pm_grouper_table(aggregation->grouper), i, first,
						 count, &aggregation->key_rooms[i]);
	return give_aggregates(aggregation, count);
}

static void
aggregation_rewind(PmOperator *op)
{
	Aggregation *aggregation = (Aggregation *) op;

	if (aggregation->arena == NULL)
		return;
	forget_groups(aggregation);
	for (int i = 0; i < aggregation->spec.naggregates; i++)
		if (aggregation->feeds[i].distinct != NULL)
			pm_grouper_close(aggregation->feeds[i].distinct);
	if (aggregation->grouper != NULL)
		pm_grouper_close(aggregation->grouper);
	pm_arena_delete(aggregation->arena);
	aggregation->arena = NULL;
}

static bool
begin_next_pass(Aggregation *aggregation)
{
	if (aggregation->spec.is_partial && aggregation->grouper != NULL &&
		aggregation->ngroups >
			POOR_REDUCTION * (double) aggregation->rows_added)
		aggregation->rows_to_skip = UNGROUPED_FACTOR * aggregation->rows_added;
	aggregation->rows_added = 0;
	aggregation->is_giving = false;
	if (aggregation->grouper == NULL)
		return false;
	aggregation->is_first_pass = !pm_grouper_next_pass(aggregation->grouper);
	return !aggregation->is_first_pass || !aggregation->spec.input->has_ended;
}

/*
 * Gives each row of the input's next chunk as a group.  Returns NULL at the
 * end.
 */
static const PmChunk *
give_ungrouped_rows(Aggregation *aggregation)
{
	const PmAggregationSpec *spec = &aggregation->spec;
	const PmChunk			*chunk = pm_next(spec->input);

	forget_groups(aggregation);
	if (chunk == NULL)
		return NULL;
	aggregation->rows_to_skip -= chunk->count;
	add_groups(aggregation, (uint32_t) chunk->count);
	add_rows(aggregation,
			 (PmGroupedRows){chunk->count, chunk->columns, pm_all_rows()});
	for (int i = 0; i < spec->nkeys; i++)
		aggregation->outputs[i] = chunk->columns[spec->key_columns[i]];
	return give_aggregates(aggregation, chunk->count);
}

static const PmChunk *
aggregation_next(PmOperator *op)
{
	Aggregation *aggregation = (Aggregation *) op;

	if (aggregation->arena == NULL)
		begin_run(aggregation);
	do
	{
		const PmChunk *chunk;

		if (aggregation->rows_to_skip > 0 && aggregation->is_first_pass &&
			(chunk = give_ungrouped_rows(aggregation)) != NULL)
			return chunk;
		if (!aggregation->is_giving)
			run_pass(aggregation);
		while (aggregation->given < aggregation->ngroups)
			if ((chunk = give_groups(aggregation))->count > 0)
				return chunk;
	} while (begin_next_pass(aggregation));
	aggregation_rewind(op);
	return NULL;
}

/* A key's filter drops whole groups. */
static void
aggregation_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	Aggregation				*aggregation = (Aggregation *) op;
	const PmAggregationSpec *spec = &aggregation->spec;
	PmNarrowing				 own = *narrowing;

	if (narrowing->keys == NULL)
		return;
	for (int i = 0; i < own.ncolumns; i++)
		if (own.columns[i] != PM_NO_COLUMN &&
			(own.columns[i] >= spec->nkeys ||
			 spec->keys[own.columns[i]].equality))
			own.columns[i] = PM_NO_COLUMN;
	if (aggregation->sieve == NULL && !spec->is_partial)
		aggregation->sieve = pm_sieve_create(op);
	if (spec->is_partial || pm_sieve_add(aggregation->sieve, &own))
		pm_narrow_mapped(spec->input, &own, spec->key_columns);
}

/* Are the results the same, bit for bit, in whatever order the rows come? */
static bool
ignores_order(const PmAggregationSpec *spec)
{
	for (int i = 0; i < spec->nkeys; i++)
		if (spec->keys[i].equality != NULL)
			return false;
	for (int i = 0; i < spec->naggregates; i++)
		if (spec->aggregates[i].kind > PM_SUM ||
			spec->aggregates[i].type.scale == PM_ANY_SCALE)
			return false;
	return !spec->is_partial;
}

static PmOperator *
create_aggregation(const PmAggregationSpec *spec)
{
	static const PmOperatorMethods methods = {
		aggregation_next, aggregation_rewind, aggregation_narrow};
	PmExecutor	*executor = spec->input->executor;
	Aggregation *aggregation = pm_operator_create(
		executor, &methods, sizeof(Aggregation), 1, &spec->input);
	int			 ncolumns = spec->nkeys + spec->naggregates;
	PmValueType *types = pm_new_array(executor->arena, PmValueType, ncolumns);

	if (!ignores_order(spec))
		pm_set_varying(&aggregation->op);
	for (int i = 0; i < ncolumns; i++)
		types[i] = i < spec->nkeys ? spec->keys[i].type
								   : spec->aggregates[i - spec->nkeys].type;
	aggregation->op.ncolumns = ncolumns;
	aggregation->op.types = types;
	aggregation->spec = *spec;
	return &aggregation->op;
}

PmOperator *
pm_aggregate(const PmAggregationSpec *spec)
{
	return spec->input->distribution == PM_DIVIDED && !spec->is_partial
			   ? pm_aggregate_divided(*spec)
			   : create_aggregation(spec);
}
