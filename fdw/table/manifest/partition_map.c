/*
 * partition_map.c
 *		A snapshot's partitions in order, each with the manifests that mention
 *		it.
 *
 * The map is built from the manifests' summaries alone, and need not cover
 * every manifest.  If it covers those that a predicate cannot rule out, it is
 * complete for the partitions that pass.  So a query on recent days never reads
 * the manifests of old ones.
 */
#include <stdlib.h>

#include "base/host.h"
#include "table/binary_row.h"
#include "table/manifest/manifest.h"

/* A partition, while the map is built. */
typedef struct Partition
{
	PmPartitionKey	  key;
	PmCacheKey		  id;
	PmTotals		  totals;
	PM_ARRAY(int32_t) manifests;
} Partition;

typedef struct MapBuilder
{
	PmArena			   *arena;
	PmFileSet		   *files;
	PmKeyMap			ids;
	PM_ARRAY(Partition) partitions;
} MapBuilder;

typedef struct PartitionRange
{
	const PmSchema *schema;
	PmBytes			first;
	PmBytes			last;
} PartitionRange;

PmPartitionKey
pm_partition_key(PmArena *arena, const PmSchema *schema, PmBytes row)
{
	PmPartitionKey key = {schema, row};
	int			   count = schema->partition.count;

	if (pm_binary_row_arity(row) != count)
		return key;
	key.values = pm_new_array(arena, PmValue, pm_max(count, 1));
	for (int i = 0; i < count; i++)
		key.values[i] =
			pm_binary_row_field(row, i, pm_partition_type(schema, i));
	return key;
}

int
pm_partition_key_compare(const void *a, const void *b)
{
	const PmPartitionKey *left = a;
	const PmPartitionKey *right = b;

	pm_assert(left->values != NULL && right->values != NULL);
	for (int i = 0; i < left->schema->partition.count; i++)
	{
		PmStorage storage = pm_type_storage(pm_partition_type(left->schema, i));
		int		  order =
			pm_value_compare(storage, &left->values[i], &right->values[i]);

		if (order != 0)
			return order;
	}
	return pm_bytes_compare(left->row, right->row);
}

/* The two ends bound a field only if every field before it is constant. */
static bool
range_stats(void *argument, int column, PmStats *stats)
{
	const PartitionRange *range = argument;

	for (int i = 0;; i++)
	{
		const PmType *type = pm_partition_type(range->schema, i);

		stats->min = pm_binary_row_field(range->first, i, type);
		stats->max = pm_binary_row_field(range->last, i, type);
		stats->floats = pm_type_is_float(type);
		if (i == column)
			break;
		if (pm_value_compare(pm_type_storage(type), &stats->min, &stats->max) !=
			0)
			return false;
	}

	/* NULLs sort first, so the two ends show if none, some or all are NULL. */
	stats->row_count = 2;
	stats->null_count = stats->min.is_null + stats->max.is_null;
	return true;
}

PmVerdict
pm_partitions_verdict(const PmSchema *schema, PmBytes first, PmBytes last,
					  const PmPredicate *predicate)
{
	PartitionRange range = {schema, first, last};

	return pm_predicate_verdict(predicate, range_stats, &range);
}

static const int32_t *
manifest_numbers(const PmPartitionMap *map)
{
	return (const int32_t *) &map->items[map->count + 1];
}

int
pm_partition_map_manifests(const PmPartitionMap *map, int64_t partition,
						   const int32_t **numbers)
{
	const PmPartitionMapItem *item = &map->items[partition];

	pm_assert(partition >= 0 && partition < map->count);
	*numbers = manifest_numbers(map) + item->first_manifest;
	return (int) (item[1].first_manifest - item[0].first_manifest);
}

PmBytes
pm_partition_map_row(const PmPartitionMap *map, int64_t partition)
{
	size_t numbers = map->items[map->count].first_manifest * sizeof(int32_t);

	pm_assert(partition >= 0 && partition < map->count);
	return pm_span_bytes((const uint8_t *) manifest_numbers(map) +
							 pm_align8(numbers),
						 map->items[partition].row);
}

static void
choose_in_range(const PmPartitionMap *map, const PmSchema *schema,
				const PmPredicate *predicate, PmRowRange range, PmRows *chosen)
{
	int64_t	  middle = range.first + (range.end - range.first) / 2;
	PmVerdict verdict = pm_partitions_verdict(
		schema, pm_partition_map_row(map, range.first),
		pm_partition_map_row(map, range.end - 1), predicate);

	if (verdict == PM_NO_ROW)
		return;
	if (verdict == PM_ALL_ROWS || middle == range.first)
	{
		pm_rows_add(chosen, range.first, range.end);
		return;
	}
	pm_check_interrupts();
	choose_in_range(map, schema, predicate, (PmRowRange){range.first, middle},
					chosen);
	choose_in_range(map, schema, predicate, (PmRowRange){middle, range.end},
					chosen);
}

void
pm_partition_map_choose(const PmPartitionMap *map, const PmSchema *schema,
						const PmPredicate *predicate, PmRows *chosen)
{
	if (map->count > 0)
		choose_in_range(map, schema, predicate, (PmRowRange){0, map->count},
						chosen);
}

static void
add_totals(PmTotals *sum, const PmTotals *more, int sign)
{
	sum->partitions += sign * more->partitions;
	sum->buckets += sign * more->buckets;
	sum->files += sign * more->files;
	sum->rows += sign * more->rows;
	sum->bytes += sign * more->bytes;
}

PmTotals
pm_partition_map_totals(const PmPartitionMap *map, const PmRows *chosen)
{
	PmTotals sum = {0};

	for (int i = 0; i < chosen->count; i++)
	{
		pm_assert(chosen->items[i].end <= map->count);
		add_totals(&sum, &map->items[chosen->items[i].end].before, 1);
		add_totals(&sum, &map->items[chosen->items[i].first].before, -1);
	}
	return sum;
}

static void
add_summary(MapBuilder *builder, int32_t number,
			const PmManifestSummary *summary)
{
	bool is_index = builder->files->list->manifests[number].is_index;

	for (int64_t i = 0; i < summary->count; i++)
	{
		const PmPartitionSummary *item = &summary->items[i];
		int						  found =
			  is_index ? pm_key_map_find(&builder->ids, item->id)
										   : pm_key_map_add(builder->arena, &builder->ids, item->id);
		Partition *partition;
		int64_t	   buckets;

		if (found < 0)
			continue;
		if (found == builder->partitions.count)
			*PM_PUSH(builder->arena, builder->partitions) = (Partition){
				pm_partition_key(
					builder->arena, builder->files->table->schema,
					pm_span_bytes(&summary->items[summary->count], item->row)),
				item->id};
		partition = &builder->partitions.items[found];
		*PM_PUSH(builder->arena, partition->manifests) = number;
		if (is_index)
			continue;
		buckets = pm_max(partition->totals.buckets, item->totals.buckets);
		add_totals(&partition->totals, &item->totals, 1);
		partition->totals.buckets = buckets;
	}
}

/*
 * Sorts the partitions, leaving out those that do not fit the schema's
 * partition keys.  A table that was replaced may still mention such partitions,
 * but only with files that it has deleted.
 */
static void
order_partitions(MapBuilder *builder, bool is_whole)
{
	Partition *partitions = builder->partitions.items;
	int		   count = 0;

	for (int i = 0; i < builder->partitions.count; i++)
	{
		PmTotals *totals = &partitions[i].totals;

		if (totals->files <= 0)
			*totals = (PmTotals){0};
		totals->partitions = totals->files > 0;
		totals->buckets = pm_min(totals->buckets, totals->files);
		if (partitions[i].key.values != NULL)
			partitions[count++] = partitions[i];
		else if (is_whole && totals->files > 0)
			pm_error(
				PM_ERROR_CORRUPT,
				"table \"%s\" has files that do not fit its partition keys",
				builder->files->table->name);
	}
	builder->partitions.count = count;
	if (count > 1)
		qsort(partitions, count, sizeof(Partition), pm_partition_key_compare);
}

static void
put_map(MapBuilder *builder, PmManifestPins *pins, PmCacheKey key,
		PmPinned *pinned)
{
	int64_t				count = builder->partitions.count;
	PmPartitionMapItem *items =
		pm_new_array(builder->arena, PmPartitionMapItem, count + 1);
	PmBuffer   numbers = pm_buffer(builder->arena);
	PmBuffer   rows = pm_buffer(builder->arena);
	PmNewEntry new_entry = {key, builder->files->key.low, PM_PRIORITY_HIGH};

	for (int i = 0; i < count; i++)
	{
		const Partition *partition = &builder->partitions.items[i];

		items[i].id = partition->id;
		items[i].row = pm_span_append(&rows, partition->key.row);
		pm_buffer_append(&numbers, partition->manifests.items,
						 partition->manifests.count * sizeof(int32_t));
		items[i + 1].first_manifest =
			items[i].first_manifest + partition->manifests.count;
		items[i + 1].before = items[i].before;
		add_totals(&items[i + 1].before, &partition->totals, 1);
	}
	new_entry.parts[0] = pm_bytes(&count, sizeof(count));
	new_entry.parts[1] =
		pm_bytes(items, (count + 1) * sizeof(PmPartitionMapItem));
	new_entry.parts[2] = pm_buffer_bytes(&numbers);
	new_entry.parts[3] = pm_buffer_bytes(&rows);
	pm_manifest_cache_put(pins, &new_entry, pinned);
}

/* The manifests that a map is to cover. */
typedef struct Coverage
{
	bool	 *chosen;
	PmPinned *summaries;
	bool	  is_whole;
} Coverage;

static void
choose_manifests(PmArena *arena, const PmFileSet *files,
				 const PmPredicate *predicate, Coverage *coverage)
{
	const PmManifestList *list = files->list;

	coverage->chosen = pm_new_array(arena, bool, list->count + 1);
	coverage->is_whole = true;
	for (int i = 0; i < list->count; i++)
	{
		coverage->chosen[i] = pm_manifest_verdict(files, &list->manifests[i],
												  predicate) != PM_NO_ROW;
		coverage->is_whole &= coverage->chosen[i];
	}
}

/*
 * Pins the summaries that are cached.  Returns the number of entries in the
 * chosen manifests that must be read, or -1 if there is no such manifest.  If
 * every other manifest's summary is cached, the map will cover them all, since
 * that takes no more reading.
 */
static int64_t
pin_summaries(PmArena *arena, const PmManifestList *list, PmManifestPins *pins,
			  Coverage *coverage)
{
	int64_t unread = -1;
	bool	lacks_others = false;

	coverage->summaries = pm_new_array(arena, PmPinned, list->count + 1);
	for (int i = 0; i < list->count; i++)
	{
		const PmManifest *manifest = &list->manifests[i];

		if (pm_manifest_cache_get(pins, manifest->key, PM_PRIORITY_HIGH,
								  &coverage->summaries[i]))
			continue;
		if (coverage->chosen[i])
			unread = pm_max(unread, 0) + manifest->nadded + manifest->ndeleted;
		else
			lacks_others = true;
	}
	coverage->is_whole = !lacks_others;
	return unread;
}

static void
build_map(PmArena *arena, PmFileSet *files, PmManifestPins *pins,
		  const Coverage *coverage, PmCacheKey key, PmPinned *map)
{
	MapBuilder builder = {arena, files};

	for (int i = 0; i < files->list->count; i++)
	{
		pm_check_interrupts();
		if (coverage->is_whole || coverage->chosen[i])
			add_summary(&builder, i, coverage->summaries[i].entry.data);
	}
	order_partitions(&builder, coverage->is_whole);
	put_map(&builder, pins, key, map);
}

bool
pm_partition_map_get(PmArena *arena, PmFileSet *files, PmManifestPins *pins,
					 const PmPredicate *predicate, int64_t max_entries,
					 PmPinned *map, PmLoad **load)
{
	const PmManifestList *list = files->list;
	PmCacheKey			  whole =
		pm_key_numbered(files->key, files->table->schema->fingerprint, 0);
	PmCacheKey partial;
	Coverage   coverage;
	PmArena	  *work;
	int64_t	   unread;

	if (pm_manifest_cache_get(pins, whole, PM_PRIORITY_HIGH, map))
		return true;
	choose_manifests(arena, files, predicate, &coverage);
	partial = pm_key_named(whole, pm_bytes(coverage.chosen, list->count));
	if (pm_manifest_cache_get(pins, partial, PM_PRIORITY_HIGH, map))
		return true;

	work = pm_arena_create(arena, "paimon partition map");
	unread = pin_summaries(work, list, pins, &coverage);
	if (unread >= 0 && unread <= max_entries)
	{
		*load = pm_load_create(arena, files, pins);
		pm_load_summaries(*load, coverage.chosen, predicate,
						  coverage.summaries);
	}
	if (unread <= max_entries)
		build_map(work, files, pins, &coverage,
				  coverage.is_whole ? whole : partial, map);
	for (int i = 0; i < list->count; i++)
		pm_manifest_cache_unpin(pins, &coverage.summaries[i]);
	pm_arena_delete(work);
	return unread <= max_entries;
}
