/*
 * winners.c
 *		The cached result of a merge.
 *
 * The cache entry holds each unit's number of row ranges, and then the ranges.
 */
#include "scan/merge/winners.h"

/* The ranges of a larger section might not fit in a backend's memory. */
#define MAX_SECTION_ROWS (INT64_C(32) * 1024 * 1024)

bool
pm_winners_apply(const PmSplit *split)
{
	int64_t rows = 0;

	if (split->nunits < 2 || split->plan->lookup != NULL ||
		!pm_cache_enabled(PM_PAGE_CACHE))
		return false;
	for (int i = 0; i < split->nunits; i++)
		rows += split->units[i].rows.end;
	return rows <= MAX_SECTION_ROWS;
}

PmCacheKey
pm_winners_key(const PmSplit *split)
{
	const PmTable	  *table = split->bucket->layout->table;
	const PmReadRules *rules = &table->rules;
	PmCacheKey		   key = pm_split_key(split);
	bool			   flags[] = {rules->deletion_vectors, rules->lookup,
								  rules->ignore_delete, rules->sequence_descending,
								  rules->orc_legacy_ltz};

	key = pm_key_numbered(key, table->schema->fingerprint, rules->engine);
	key = pm_key_named(key, pm_bytes(flags, sizeof(flags)));
	key =
		pm_key_named(key, pm_bytes(rules->sequence_fields.positions,
								   rules->sequence_fields.count * sizeof(int)));
	if (table->writer_time_zone != NULL)
		key = pm_key_named(key, pm_cstring_bytes(table->writer_time_zone));
	return key;
}

const PmRows *
pm_winners_find(PmArena *arena, PmCacheKey key, int nunits)
{
	const int64_t *counts;
	PmRowRange	  *ranges;
	PmRows		  *winners;
	PmCacheEntry   entry;

	if (!pm_cache_find(pm_pins_create(arena), PM_PAGE_CACHE, key,
					   PM_PRIORITY_LOW, &entry))
		return NULL;
	counts = entry.data;
	ranges = (PmRowRange *) (counts + nunits);
	winners = pm_new_array(arena, PmRows, nunits);
	for (int i = 0; i < nunits; ranges += counts[i++])
		winners[i] = (PmRows){.items = ranges, .count = (int) counts[i]};
	pm_assert((const char *) ranges == (const char *) entry.data + entry.size);
	return winners;
}

void
pm_winners_publish(PmArena *arena, PmCacheKey key, const PmRows *winners,
				   int nunits)
{
	int64_t *counts = pm_new_array(arena, int64_t, nunits);
	PmBytes *parts = pm_new_array(arena, PmBytes, nunits + 1);

	parts[0] = pm_bytes(counts, nunits * sizeof(int64_t));
	for (int i = 0; i < nunits; i++)
	{
		counts[i] = winners[i].count;
		parts[i + 1] =
			pm_bytes(winners[i].items, counts[i] * sizeof(PmRowRange));
	}
	pm_cache_insert(pm_pins_create(arena), PM_PAGE_CACHE, key, PM_PRIORITY_LOW,
					parts, nunits + 1, NULL);
}
