/*
 * key_filter.c
 *		Makes and applies the filter of the keys of one side of a join.
 */
#include <string.h>

#include "exec/join/key_filter.h"
#include "exec/join/number_filter.h"

/* The share of the memory that all the filters of keys may take. */
#define FILTER_SHARE 4

static int
count_keys(const PmJoinSpec *spec)
{
	return pm_min(spec->nkeys, PM_MAX_NARROWED_COLUMNS);
}

/* Measures the wanted keys of some rows or, once that is done, adds them. */
static void
feed_rows(PmKeyFilter *filter, const PmFilterSource *source,
		  const PmVector *columns, int count, bool measures)
{
	for (int k = 0; k < count_keys(source->spec); k++)
	{
		const PmVector *key =
			&columns[source->spec->key_columns[source->side][k]];
		PmNumberFilter *numbers = &filter->numbers[k];

		filter->is_wanted[k] &= key->storage == PM_STORAGE_INT64;
		if (filter->is_wanted[k] && measures)
			pm_extend_bounds(key, count, &numbers->low, &numbers->high);
		else if (filter->is_wanted[k])
			pm_number_filter_add(numbers, key, count);
	}
}

static void
feed_source(PmKeyFilter *filter, const PmFilterSource *source, bool measures)
{
	PmRunReader	   reader = {0};
	const PmChunk *chunk;

	if (source->partitions == NULL)
		feed_rows(filter, source, source->rows->vectors, source->rows->count,
				  measures);
	else
		reader = pm_partitions_read(source->partitions, 0,
									source->partitions->count);
	while ((chunk = pm_run_reader_next(&reader)) != NULL)
		feed_rows(filter, source, chunk->columns, chunk->count, measures);
}

static bool
fill_wanted(PmKeyFilter *filter, PmArena *arena, const PmFilterSource *source)
{
	int	   nkeys = count_keys(source->spec);
	size_t memory =
		source->spec->inputs[0]->executor->hash_memory / FILTER_SHARE;

	if (memchr(filter->is_wanted, true, nkeys) == NULL)
		return false;
	for (int k = 0; k < nkeys; k++)
		filter->numbers[k] = (PmNumberFilter){INT64_MAX, INT64_MIN};
	feed_source(filter, source, true);
	for (int k = 0; k < nkeys; k++)
	{
		filter->is_wanted[k] &=
			filter->numbers[k].low <= filter->numbers[k].high;
		if (filter->is_wanted[k])
			pm_number_filter_allocate(&filter->numbers[k], arena, filter->count,
									  memory / nkeys);
	}
	feed_source(filter, source, false);
	return true;
}

static const PmVector *
key_in_memory(const PmFilterSource *source, int key)
{
	return &source->rows->vectors[source->spec->key_columns[source->side][key]];
}

/* A filter rejects NULL, and knows nothing of an equality of the host's. */
static bool
can_narrow(const PmFilterSource *source, int key)
{
	const PmJoinSpec *spec = source->spec;

	if (spec->keys[key].equality != NULL)
		return false;
	return spec->nulls_match == NULL || !spec->nulls_match[key] ||
		   (source->partitions == NULL &&
			key_in_memory(source, key)->nulls == NULL);
}

bool
pm_key_filter_offer(PmKeyFilter *filter, PmArena *arena,
					const PmFilterSource *source)
{
	const PmJoinSpec *spec = source->spec;
	bool			  is_spilled = source->partitions != NULL;
	PmNarrowing		  narrowing = {filter, NULL, count_keys(spec)};
	PmVector *tuples = pm_new_array(arena, PmVector, narrowing.ncolumns);

	for (int k = 0; k < narrowing.ncolumns; k++)
	{
		bool narrows = can_narrow(source, k);

		narrowing.columns[k] =
			narrows ? spec->key_columns[!source->side][k] : PM_NO_COLUMN;
		filter->is_wanted[k] = narrows && is_spilled;
		if (!is_spilled)
			tuples[k] = *key_in_memory(source, k);
	}
	filter->count = source->nkeys;
	filter->tuples = is_spilled ? NULL : tuples;
	filter->ntuples = is_spilled ? 0 : source->rows->count;
	pm_narrow(spec->inputs[!source->side], &narrowing);
	return fill_wanted(filter, arena, source);
}

void
pm_key_filter_complete(PmKeyFilter *filter, PmArena *arena,
					   const PmFilterSource *source)
{
	for (int k = 0; k < count_keys(source->spec); k++)
		filter->is_wanted[k] = can_narrow(source, k);
	fill_wanted(filter, arena, source);
}

int
pm_key_filter_apply(const PmKeyFilter *filter, const PmJoinSpec *spec, int side,
					const PmChunk *chunk, uint32_t *rows)
{
	uint16_t	passed[PM_BATCH_ROWS];
	PmSelection selection = {chunk->count, NULL};

	for (int k = 0; k < count_keys(spec); k++)
	{
		const PmVector *key = &chunk->columns[spec->key_columns[side][k]];

		if (filter->numbers[k].words == NULL ||
			key->storage != PM_STORAGE_INT64)
			continue;
		selection.count = pm_number_filter_select(
			&filter->numbers[k], key->int64s, 0, selection, passed);
		selection.rows = passed;
	}
	for (int i = 0; i < selection.count; i++)
		rows[i] = (uint32_t) pm_selected(selection, i);
	return selection.count;
}
