/*
 * stages.c
 *		Aggregates in stages, each of which adds up the groups of the last.
 *
 * With divided rows, each member groups its own as far as that shrinks them.
 * The groups are then exchanged by their keys and added up.  Aggregates that
 * cannot be added up have the rows themselves exchanged.
 *
 * Distinct values are first grouped as further keys.  They are then exchanged
 * by those too, which spreads the work even if there are few groups.
 */
#include "exec/aggregate/stages.h"
#include "exec/parallel.h"

static bool
is_distinct(const PmAggregate *aggregate)
{
	return aggregate->ndistinct > 0;
}

/* Floats round differently when added in another order. */
static bool
can_add_up(const PmAggregate *aggregate, bool keeps_order)
{
	if (aggregate->order.nkeys > 0)
		return false;
	if (is_distinct(aggregate))
		return aggregate->kind == PM_COUNT || aggregate->kind == PM_SUM;
	if (aggregate->kind == PM_HOST_AGGREGATE)
		return aggregate->host->partial != NULL;
	return aggregate->kind <= PM_FIRST && aggregate->kind != PM_AVERAGE_FLOAT &&
		   !(aggregate->kind == PM_SUM_FLOAT && keeps_order);
}

static bool
can_add_up_all(const PmAggregationSpec *spec, bool with_distinct)
{
	bool has_distinct = false;
	bool has_host = false;

	for (int i = 0; i < spec->naggregates; i++)
	{
		if (!can_add_up(&spec->aggregates[i],
						spec->input->distribution != PM_DIVIDED))
			return false;
		has_distinct |= is_distinct(&spec->aggregates[i]);
		has_host |= spec->aggregates[i].kind == PM_HOST_AGGREGATE;
	}

	/* A host's states can be combined only once. */
	return !has_distinct || (with_distinct && !has_host);
}

static int *
new_column(const PmAggregationSpec *spec, int column)
{
	int *own = pm_new(spec->input->executor->arena, int);

	*own = column;
	return own;
}

/* Makes an aggregate that of adding up its own results, found in a column. */
static void
add_up_column(const PmAggregationSpec *spec, PmAggregate *aggregate, int column)
{
	aggregate->nargs = 1;
	aggregate->args = new_column(spec, column);
	aggregate->present = aggregate->kind == PM_FIRST ? PM_NO_COLUMN : column;
	aggregate->ndistinct = 0;
	if (aggregate->kind == PM_COUNT)
		aggregate->kind = PM_SUM_OF_COUNTS;
	if (aggregate->kind == PM_HOST_AGGREGATE)
		aggregate->host = aggregate->host->combining;
}

static PmAggregate
partial_form(PmAggregate aggregate)
{
	if (aggregate.kind == PM_HOST_AGGREGATE)
	{
		aggregate.type = aggregate.host->partial_type;
		aggregate.host = aggregate.host->partial;
	}
	return aggregate;
}

/* Makes the spec that of reading groups whose keys are their first columns. */
static PmAggregate *
read_groups(PmAggregationSpec *spec, PmOperator *groups)
{
	PmArena		*arena = groups->executor->arena;
	PmAggregate *aggregates =
		pm_new_array(arena, PmAggregate, spec->naggregates);
	int *key_columns = pm_new_array(arena, int, spec->nkeys + 1);

	for (int i = 0; i < spec->nkeys; i++)
		key_columns[i] = i;
	for (int i = 0; i < spec->naggregates; i++)
		aggregates[i] = spec->aggregates[i];
	spec->input = groups;
	spec->key_columns = key_columns;
	spec->aggregates = aggregates;
	spec->weights = PM_NO_COLUMN;
	return aggregates;
}

/* The keys of a stage, as they are collected. */
typedef struct Keys
{
	PM_ARRAY(PmHashKey) keys;
	PM_ARRAY(int)		columns;
} Keys;

static int
add_key(PmArena *arena, Keys *keys, PmHashKey key, int column)
{
	*PM_PUSH(arena, keys->keys) = key;
	*PM_PUSH(arena, keys->columns) = column;
	return keys->keys.count - 1;
}

static Keys
keys_of(const PmAggregationSpec *spec)
{
	Keys keys = {0};

	for (int i = 0; i < spec->nkeys; i++)
		add_key(spec->input->executor->arena, &keys, spec->keys[i],
				spec->key_columns[i]);
	return keys;
}

/* The first aggregate that takes the same distinct values as another. */
static int
first_alike(const PmAggregate *aggregates, int number)
{
	const PmAggregate *own = &aggregates[number];

	for (int i = 0;; i++)
		if (is_distinct(&aggregates[i]) &&
			aggregates[i].distinct_columns[0] == own->distinct_columns[0] &&
			aggregates[i].distinct_keys->equality ==
				own->distinct_keys->equality &&
			aggregates[i].present == own->present)
			return i;
}

/* Has a DISTINCT aggregate read its value and its key from further keys. */
static void
group_by_value(const PmAggregationSpec *spec, Keys *keys, PmAggregate *staged,
			   int number)
{
	PmArena			  *arena = spec->input->executor->arena;
	const PmAggregate *given = &spec->aggregates[number];
	int				   first = first_alike(spec->aggregates, number);
	int				   key = given->distinct_columns[0];
	PmAggregate		  *own = &staged[number];

	own->present = staged[first].present;
	own->distinct_columns = staged[first].distinct_columns;
	if (first == number)
	{
		own->present = add_key(arena, keys,
							   (PmHashKey){spec->input->types[given->present]},
							   given->present);
		own->distinct_columns = new_column(
			spec, key == given->present
					  ? own->present
					  : add_key(arena, keys,
								(PmHashKey){spec->input->types[key]}, key));
	}
	own->args = new_column(spec, own->present);
}

/* Groups in part, and makes the spec that of adding up those parts. */
static void
group_in_part(PmAggregationSpec *spec)
{
	PmArena			 *arena = spec->input->executor->arena;
	PmAggregationSpec part = *spec;
	PmAggregate		 *staged = read_groups(spec, spec->input);
	PmAggregate *parts = pm_new_array(arena, PmAggregate, spec->naggregates);
	Keys		 keys = keys_of(&part);
	int			 nparts = 0;

	for (int i = 0; i < part.naggregates; i++)
		if (is_distinct(&part.aggregates[i]))
			group_by_value(&part, &keys, staged, i);
	for (int i = 0; i < part.naggregates; i++)
		if (!is_distinct(&part.aggregates[i]))
		{
			add_up_column(spec, &staged[i], keys.keys.count + nparts);
			parts[nparts++] = partial_form(part.aggregates[i]);
		}
	spec->input = pm_aggregate(&(PmAggregationSpec){
		part.input, keys.keys.count, keys.keys.items, keys.columns.items,
		nparts, parts, part.weights, .is_partial = true});
}

void
pm_aggregate_in_part(PmAggregationSpec *spec)
{
	if (spec->nkeys > 0 && can_add_up_all(spec, false))
		group_in_part(spec);
}

static PmOperator *
aggregate_by_portion(PmAggregationSpec spec, const Keys *keys)
{
	spec.input = pm_repartition(spec.input, keys->keys.count, keys->keys.items,
								keys->columns.items);
	return pm_for_each_portion(pm_aggregate(&spec), spec.input);
}

/*
 * Repeats each row for each series of distinct values, with NULL for those of
 * the others.  Only the first copy has what the other aggregates add up.
 */
static PmOperator *
separate_values(const PmAggregationSpec *spec, int nseries)
{
	int	  ncolumns = spec->input->ncolumns;
	bool *hidden =
		pm_new_array(spec->input->executor->arena, bool, nseries *ncolumns);
	int series = 0;

	for (int i = 0; i < spec->naggregates; i++)
	{
		const PmAggregate *aggregate = &spec->aggregates[i];
		int				   own = 0;

		if (is_distinct(aggregate) && first_alike(spec->aggregates, i) < i)
			continue;
		if (is_distinct(aggregate))
			own = series++;
		for (int copy = 0; copy < nseries; copy++)
		{
			hidden[copy * ncolumns + aggregate->args[0]] = copy != own;
			if (is_distinct(aggregate))
				hidden[copy * ncolumns + aggregate->distinct_columns[0]] =
					copy != own;
		}
	}
	return pm_expand(spec->input, nseries, hidden);
}

/* The keys of the groups, and then one for each series of distinct values. */
static Keys
keys_with_values(const PmAggregationSpec *spec)
{
	Keys keys = keys_of(spec);

	for (int i = 0; i < spec->naggregates; i++)
		if (is_distinct(&spec->aggregates[i]) &&
			first_alike(spec->aggregates, i) == i)
			add_key(spec->input->executor->arena, &keys,
					spec->aggregates[i].distinct_keys[0],
					spec->aggregates[i].distinct_columns[0]);
	return keys;
}

/* Where a group's values are spread over portions, their results add up. */
static PmOperator *
aggregate_by_value(PmAggregationSpec spec, const Keys *keys)
{
	PmAggregate *aggregates;

	if (keys->keys.count > spec.nkeys + 1)
		spec.input = separate_values(&spec, keys->keys.count - spec.nkeys);
	aggregates = read_groups(&spec, aggregate_by_portion(spec, keys));
	for (int i = 0; i < spec.naggregates; i++)
		add_up_column(&spec, &aggregates[i], spec.nkeys + i);
	return pm_aggregate(&spec);
}

PmOperator *
pm_aggregate_divided(PmAggregationSpec spec)
{
	Keys keys;

	if (can_add_up_all(&spec, true))
	{
		group_in_part(&spec);
		keys = keys_with_values(&spec);
		if (keys.keys.count == spec.nkeys + 1 ||
			(keys.keys.count > 0 && spec.nkeys == 0))
			return aggregate_by_value(spec, &keys);
	}
	keys = keys_of(&spec);
	if (spec.nkeys > 0)
		return aggregate_by_portion(spec, &keys);
	spec.input = pm_collect(spec.input);
	return pm_aggregate(&spec);
}
