/*
 * aggregation.c
 *		Feeds batches and summaries to the states of their groups.
 *
 * A group's row is its key, its count of rows, and a state for each aggregate.
 * The values that count(DISTINCT) has seen are a second table, whose key is the
 * group's and the value, so they spill as groups do.  They are counted last.
 */
#include "base/host.h"
#include "scan/aggregate/grouper.h"
#include "scan/aggregate/state.h"

#define MAX_SORTED_GROUPS 16
#define MIN_SORTED_ROWS	  64 /* for each */

struct PmAggregation
{
	PmAggregationSpec spec;
	PmGrouper		 *grouper;
	PmGroups		 *groups;
	int				  count_word;
	int				  words;
	PmBuffer		  sorted;
	PmState			 *states;
	PmGrouper		**distinct; /* by aggregate; NULL for the other kinds */
	bool			  is_complete;
	const int64_t	 *current;
};

static void
merge_rows(void *argument, PmGroups *groups, int64_t *into, const int64_t *from)
{
	const PmAggregation *aggregation = argument;

	into[aggregation->count_word] += from[aggregation->count_word];
	for (int i = 0; i < aggregation->spec.naggregates; i++)
		pm_state_merge(&aggregation->states[i], groups, into, from);
}

static void
create_groups(PmArena *arena, PmAggregation *aggregation)
{
	const PmAggregationSpec *spec = &aggregation->spec;
	PmGroupLayout			 layout = {.words = aggregation->count_word + 1,
									   .merge = merge_rows,
									   .argument = aggregation};
	int64_t					*empty;
	bool					*is_text;

	for (int i = 0; i < spec->naggregates; i++)
		layout.words = pm_state_place(&aggregation->states[i],
									  &spec->aggregates[i], layout.words);
	aggregation->words = layout.words;
	layout.empty = empty = pm_new_array(arena, int64_t, layout.words);
	is_text = pm_new_array(arena, bool, layout.words);
	for (int i = 0; i < spec->naggregates; i++)
		pm_state_init(&aggregation->states[i], empty, is_text);
	aggregation->grouper = pm_grouper_create(arena, spec->keys, spec->nkeys,
											 layout, is_text, &spec->limits);
	aggregation->groups = pm_grouper_groups(aggregation->grouper);
}

static PmGrouper *
create_distinct(PmArena *arena, const PmAggregationSpec *spec,
				const PmGroupKey *value)
{
	PmGroupKey	  keys[PM_MAX_GROUP_KEYS + 1];
	PmGroupLayout layout = {0};

	for (int i = 0; i <= spec->nkeys; i++)
		keys[i] = i < spec->nkeys ? spec->keys[i] : *value;
	layout.words = pm_key_words(keys, spec->nkeys + 1);
	return pm_grouper_create(arena, keys, spec->nkeys + 1, layout,
							 pm_new_array(arena, bool, layout.words),
							 &spec->limits);
}

PmAggregation *
pm_aggregation_create(PmArena *arena, const PmAggregationSpec *spec)
{
	PmAggregation *aggregation = pm_new(arena, PmAggregation);
	int			   tables = spec->nkeys > 0;

	for (int i = 0; i < spec->naggregates; i++)
		tables += spec->aggregates[i].kind == PM_COUNT_DISTINCT;
	aggregation->spec = *spec;
	aggregation->sorted = pm_buffer(arena);
	aggregation->spec.limits.memory /= pm_max(tables, 1);
	aggregation->count_word = pm_key_words(spec->keys, spec->nkeys);
	aggregation->states = pm_new_array(arena, PmState, spec->naggregates);
	aggregation->distinct = pm_new_array(arena, PmGrouper *, spec->naggregates);
	create_groups(arena, aggregation);
	for (int i = 0; i < spec->naggregates; i++)
		if (spec->aggregates[i].kind == PM_COUNT_DISTINCT)
			aggregation->distinct[i] = create_distinct(
				arena, &aggregation->spec, &spec->aggregates[i].argument);
	if (spec->always_one_group)
		pm_grouper_find(aggregation->grouper, NULL);
	return aggregation;
}

/* Keeps the places of those rows that a filter took. */
static const uint32_t *
keep_places(const uint32_t *places, PmSelection all, PmSelection taken,
			uint32_t *kept)
{
	uint32_t by_row[PM_BATCH_ROWS];

	if (all.rows != NULL)
	{
		for (int i = 0; i < all.count; i++)
			by_row[all.rows[i]] = places[i];
		places = by_row;
	}
	for (int i = 0; i < taken.count; i++)
		kept[i] = places[pm_selected(taken, i)];
	return kept;
}

static void
add_to_aggregate(PmAggregation *aggregation, int number, PmExprInput input,
				 PmTargets targets)
{
	const PmAggregate *aggregate = &aggregation->spec.aggregates[number];
	PmExpr			  *argument = aggregate->argument.value;
	uint32_t		   places[PM_BATCH_ROWS];

	if (aggregate->condition != PM_NO_CONDITION)
	{
		PmSelection taken =
			pm_filter_apply(input.conditions[aggregate->condition],
							input.columns, input.selection);

		if (taken.count == 0)
			return;
		if (targets.places != NULL)
			targets.places =
				keep_places(targets.places, input.selection, taken, places);
		targets.count = taken.count;
		input = pm_expr_input_narrow(&input, taken);
	}
	if (aggregate->kind == PM_COUNT_DISTINCT)
	{
		pm_grouper_assign(aggregation->distinct[number], &input, places);
		pm_grouper_spill_if_full(aggregation->distinct[number]);
	}
	else
		pm_state_add(&aggregation->states[number], &targets,
					 argument ? pm_expr_evaluate(argument, &input) : NULL);
}

/* With no places, all the rows go to the group at that place. */
static void
add_rows(PmAggregation *aggregation, const PmExprInput *input,
		 const uint32_t *places, size_t place)
{
	PmTargets targets = {aggregation->groups,
						 pm_groups_rows(aggregation->groups) + place, places,
						 input->selection.count};

	pm_targets_count(&targets, aggregation->count_word);
	for (int i = 0; i < aggregation->spec.naggregates; i++)
		add_to_aggregate(aggregation, i, *input, targets);
}

/*
 * Where groups are few, it pays to sort the rows by group once: each aggregate
 * then runs down a column, instead of updating memory for every row.
 */
static bool
pays_to_sort(const PmAggregation *aggregation, int count)
{
	int groups = (int) pm_min(pm_groups_count(aggregation->groups), INT16_MAX);

	return groups <= MAX_SORTED_GROUPS && count >= groups * MIN_SORTED_ROWS &&
		   aggregation->spec.naggregates > 2;
}

static void
add_sorted(PmAggregation *aggregation, const PmExprInput *input,
		   const uint32_t *places)
{
	size_t		groups = pm_groups_count(aggregation->groups);
	size_t		words = aggregation->words;
	PmSelection all = input->selection;
	uint16_t  **ends = pm_buffer_reserve(
		 &aggregation->sorted,
		 groups * (words * sizeof(uint16_t *) + all.count * sizeof(uint16_t)));
	uint16_t *rows = (uint16_t *) (ends + groups * words);

	for (size_t group = 0; group < groups; group++)
		ends[group * words] = rows + group * all.count;
#pragma GCC unroll 4
	for (int i = 0; i < all.count; i++)
		*ends[places[i]]++ = (uint16_t) pm_selected(all, i);
	for (size_t group = 0; group < groups; group++, rows += all.count)
		if (ends[group * words] > rows)
		{
			PmExprInput own = pm_expr_input_narrow(
				input, (PmSelection){(int) (ends[group * words] - rows), rows});

			add_rows(aggregation, &own, NULL, group * words);
		}
}

void
pm_aggregation_add(PmAggregation *aggregation, const PmBatch *batch)
{
	PmExprInput input = {.columns = batch->columns,
						 .conditions = aggregation->spec.conditions};
	uint32_t	places[PM_BATCH_ROWS];

	input = pm_expr_input_narrow(&input, batch->selection);
	if (aggregation->spec.nkeys == 0)
	{
		add_rows(aggregation, &input, NULL,
				 pm_grouper_find(aggregation->grouper, NULL));
		return;
	}
	pm_grouper_assign(aggregation->grouper, &input, places);
	if (pays_to_sort(aggregation, input.selection.count))
		add_sorted(aggregation, &input, places);
	else
		add_rows(aggregation, &input, places, 0);
	pm_grouper_spill_if_full(aggregation->grouper);
}

bool
pm_aggregation_uses_summaries(const PmAggregationSpec *spec)
{
	for (int i = 0; i < spec->nkeys; i++)
		if (spec->keys[i].value->column < 0)
			return false;
	for (int i = 0; i < spec->naggregates; i++)
	{
		const PmAggregate *aggregate = &spec->aggregates[i];
		const PmExpr	  *argument = aggregate->argument.value;

		if (aggregate->condition != PM_NO_CONDITION ||
			(argument != NULL && argument->column < 0) ||
			aggregate->kind == PM_SUM || aggregate->kind == PM_SUM_DOUBLE ||
			aggregate->kind == PM_SUM_FLOAT)
			return false;
	}
	return true;
}

/* What a summary proves of a column. */
typedef struct Facts
{
	int64_t nulls;
	bool	has_extremes;  /* both are NULL if every row is */
	bool	has_one_value; /* besides NULL */
	PmValue min;
	PmValue max;
} Facts;

static bool
learn_facts(const PmSummary *summary, const PmExpr *column, Facts *facts)
{
	PmStats stats;
	bool	exact;

	if (!summary->stats(summary, column->column, &stats, &exact) ||
		stats.null_count < 0)
		return false;
	*facts = (Facts){stats.null_count, true, true, PM_NULL, PM_NULL};
	if (stats.null_count == summary->row_count)
		return true;
	facts->min = stats.min;
	facts->max = stats.max;
	facts->has_extremes =
		exact && !stats.floats && !stats.min.is_null && !stats.max.is_null;
	facts->has_one_value =
		facts->has_extremes &&
		pm_value_compare(pm_expr_storage(column), &stats.min, &stats.max) == 0;
	return true;
}

/* Gives the value that all the rows have, if they do. */
static bool
summarize_key(const PmSummary *summary, const PmGroupKey *key, PmValue *value)
{
	Facts facts;

	if (!learn_facts(summary, key->value, &facts))
		return false;
	*value = facts.min;
	return facts.has_one_value && (facts.nulls == 0 || value->is_null);
}

/* Gives the count of NULLs, and the one value that the aggregate must see. */
static bool
summarize_argument(const PmSummary *summary, const PmAggregate *aggregate,
				   int64_t *nulls, PmValue *value)
{
	Facts facts;

	if (aggregate->kind == PM_COUNT_DISTINCT)
		return summarize_key(summary, &aggregate->argument, value);
	if (!learn_facts(summary, aggregate->argument.value, &facts))
		return false;
	*nulls = facts.nulls;
	if (aggregate->kind == PM_COUNT)
		return true;
	*value = aggregate->kind == PM_MIN ? facts.min : facts.max;
	return aggregate->compare != NULL ? facts.has_one_value
									  : facts.has_extremes;
}

/*
 * Goes through the aggregates, adding to them if a row is given.  The values
 * are the key's, with room for one more.
 */
static bool
summarize_aggregates(PmAggregation *aggregation, const PmSummary *summary,
					 PmValue *values, int64_t *row)
{
	PmValue *value = &values[aggregation->spec.nkeys];

	for (int i = 0; i < aggregation->spec.naggregates; i++)
	{
		const PmState *state = &aggregation->states[i];
		int64_t		   nulls = 0;

		*value = PM_NULL;
		if (state->aggregate->argument.value == NULL)
			continue;
		if (!summarize_argument(summary, state->aggregate, &nulls, value))
			return false;
		if (row == NULL)
			continue;
		row[state->tally] -= nulls;
		if (aggregation->distinct[i] != NULL)
		{
			pm_grouper_find(aggregation->distinct[i], values);
			pm_grouper_spill_if_full(aggregation->distinct[i]);
		}
		else if (!value->is_null)
			pm_state_offer(state, aggregation->groups, row, value);
	}
	return true;
}

bool
pm_aggregation_add_summary(PmAggregation *aggregation, const PmSummary *summary)
{
	PmValue	 values[PM_MAX_GROUP_KEYS + 1];
	uint32_t place;
	int64_t *row;

	if (summary->row_count == 0)
		return true;
	for (int i = 0; i < aggregation->spec.nkeys; i++)
		if (!summarize_key(summary, &aggregation->spec.keys[i], &values[i]))
			return false;
	if (!summarize_aggregates(aggregation, summary, values, NULL))
		return false;

	place = pm_grouper_find(aggregation->grouper, values);
	row = pm_groups_rows(aggregation->groups) + place;
	if (__builtin_add_overflow(row[aggregation->count_word], summary->row_count,
							   &row[aggregation->count_word]))
		pm_error(PM_ERROR_NUMERIC_RANGE, "bigint out of range");
	summarize_aggregates(aggregation, summary, values, row);
	pm_grouper_spill_if_full(aggregation->grouper);
	return true;
}

static void
count_distinct(PmAggregation *aggregation, int number)
{
	PmGroups	  *seen = pm_grouper_groups(aggregation->distinct[number]);
	int			   tally = aggregation->states[number].tally;
	const int64_t *key;

	for (uint64_t counted = 1; (key = pm_groups_next(seen)) != NULL; counted++)
	{
		bool is_null = key[0] >> aggregation->spec.nkeys & 1;

		if (!is_null)
		{
			uint32_t place = pm_groups_find(aggregation->groups, key);

			pm_groups_rows(aggregation->groups)[place + tally]++;
		}
		if (counted % PM_BATCH_ROWS == 0)
		{
			pm_grouper_spill_if_full(aggregation->grouper);
			pm_check_interrupts();
		}
	}
}

bool
pm_aggregation_next(PmAggregation *aggregation)
{
	for (int i = 0;
		 !aggregation->is_complete && i < aggregation->spec.naggregates; i++)
		if (aggregation->distinct[i] != NULL)
			count_distinct(aggregation, i);
	aggregation->is_complete = true;
	aggregation->current = pm_groups_next(aggregation->groups);
	return aggregation->current != NULL;
}

PmValue
pm_aggregation_key(const PmAggregation *aggregation, int key)
{
	return pm_grouper_key(aggregation->grouper, aggregation->current, key);
}

PmAggregateResult
pm_aggregation_result(const PmAggregation *aggregation, int aggregate)
{
	return pm_state_result(&aggregation->states[aggregate],
						   aggregation->current,
						   aggregation->current[aggregation->count_word]);
}
