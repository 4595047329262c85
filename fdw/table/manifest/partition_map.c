/*
 * partition_map.c
 *		A snapshot's partitions in order, each with the manifests that have it.
 *
 * A census is made from directories alone.  It need not cover every manifest:
 * one that covers those which a predicate cannot rule out is complete for the
 * partitions that pass, so a query on recent days never reads the old ones.
 */
#include <stdlib.h>

#include "base/host.h"
#include "table/binary_row.h"
#include "table/manifest/manifest.h"

/* A partition, while a census is made. */
typedef struct Counted
{
	PmPartitionKey	  key;
	PmCacheKey		  id;
	PmTotals		  totals;
	PM_ARRAY(int32_t) manifests;
} Counted;

typedef struct CensusBuilder
{
	PmArena			 *arena;
	PmFileSet		 *files;
	PmKeyMap		  ids;
	PM_ARRAY(Counted) partitions;
} CensusBuilder;

typedef struct Between
{
	const PmSchema *schema;
	PmBytes			first;
	PmBytes			last;
} Between;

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

/* A field is in order only as far as the fields before it are constant. */
static bool
between_stats(void *argument, int column, PmStats *stats)
{
	const Between *between = argument;

	for (int i = 0;; i++)
	{
		const PmType *type = pm_partition_type(between->schema, i);

		stats->min = pm_binary_row_field(between->first, i, type);
		stats->max = pm_binary_row_field(between->last, i, type);
		stats->floats = pm_type_is_float(type);
		if (i == column)
			break;
		if (pm_value_compare(pm_type_storage(type), &stats->min, &stats->max) !=
			0)
			return false;
	}

	/* The two ends stand for all, since NULLs come first. */
	stats->row_count = 2;
	stats->null_count = stats->min.is_null + stats->max.is_null;
	return true;
}

PmVerdict
pm_partitions_verdict(const PmSchema *schema, PmBytes first, PmBytes last,
					  const PmPredicate *predicate)
{
	Between between = {schema, first, last};

	return pm_predicate_verdict(predicate, between_stats, &between);
}

static const int32_t *
census_numbers(const PmPartitionMap *census)
{
	return (const int32_t *) &census->items[census->count + 1];
}

int
pm_partition_map_manifests(const PmPartitionMap *census, int64_t partition,
						   const int32_t **numbers)
{
	const PmPartitionMapItem *item = &census->items[partition];

	*numbers = census_numbers(census) + item->first_manifest;
	return (int) (item[1].first_manifest - item[0].first_manifest);
}

PmBytes
pm_partition_map_row(const PmPartitionMap *census, int64_t partition)
{
	size_t numbers =
		census->items[census->count].first_manifest * sizeof(int32_t);

	return pm_span_bytes((const uint8_t *) census_numbers(census) +
							 pm_align8(numbers),
						 census->items[partition].row);
}

static void
choose_between(const PmPartitionMap *census, const PmSchema *schema,
			   const PmPredicate *predicate, PmRowRange range, PmRows *chosen)
{
	int64_t	  middle = range.first + (range.end - range.first) / 2;
	PmVerdict verdict = pm_partitions_verdict(
		schema, pm_partition_map_row(census, range.first),
		pm_partition_map_row(census, range.end - 1), predicate);

	if (verdict == PM_NO_ROW)
		return;
	if (verdict == PM_ALL_ROWS || middle == range.first)
	{
		pm_rows_add(chosen, range.first, range.end);
		return;
	}
	pm_check_interrupts();
	choose_between(census, schema, predicate, (PmRowRange){range.first, middle},
				   chosen);
	choose_between(census, schema, predicate, (PmRowRange){middle, range.end},
				   chosen);
}

void
pm_partition_map_choose(const PmPartitionMap *census, const PmSchema *schema,
						const PmPredicate *predicate, PmRows *chosen)
{
	if (census->count > 0)
		choose_between(census, schema, predicate,
					   (PmRowRange){0, census->count}, chosen);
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
pm_partition_map_totals(const PmPartitionMap *census, const PmRows *chosen)
{
	PmTotals sum = {0};

	for (int i = 0; i < chosen->count; i++)
	{
		add_totals(&sum, &census->items[chosen->items[i].end].before, 1);
		add_totals(&sum, &census->items[chosen->items[i].first].before, -1);
	}
	return sum;
}

static void
count_directory(CensusBuilder *builder, int32_t number,
				const PmDirectory *directory)
{
	bool is_index = builder->files->listing->manifests[number].is_index;

	for (int64_t i = 0; i < directory->count; i++)
	{
		const PmDirectoryItem *item = &directory->items[i];
		int					   found =
			   is_index ? pm_key_map_find(&builder->ids, item->id)
										: pm_key_map_add(builder->arena, &builder->ids, item->id);
		Counted *partition;
		int64_t	 buckets;

		if (found < 0)
			continue;
		if (found == builder->partitions.count)
			*PM_PUSH(builder->arena, builder->partitions) =
				(Counted){pm_partition_key(
							  builder->arena, builder->files->table->schema,
							  pm_span_bytes(&directory->items[directory->count],
											item->row)),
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
 * Leaves out partitions of another shape than the schema's.  A table that was
 * replaced may still mention them, but only with files that it has deleted.
 */
static void
order_partitions(CensusBuilder *builder, bool is_whole)
{
	Counted *partitions = builder->partitions.items;
	int		 count = 0;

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
		qsort(partitions, count, sizeof(Counted), pm_partition_key_compare);
}

static void
put_census(CensusBuilder *builder, PmHolder *holder, PmCacheKey key,
		   PmHeld *held)
{
	int64_t				count = builder->partitions.count;
	PmPartitionMapItem *items =
		pm_new_array(builder->arena, PmPartitionMapItem, count + 1);
	PmBuffer numbers = pm_buffer(builder->arena);
	PmBuffer rows = pm_buffer(builder->arena);
	PmDraft	 draft = {key, builder->files->key.low, PM_PRIORITY_HIGH};

	for (int i = 0; i < count; i++)
	{
		const Counted *partition = &builder->partitions.items[i];

		items[i].id = partition->id;
		items[i].row = pm_span_append(&rows, partition->key.row);
		pm_buffer_append(&numbers, partition->manifests.items,
						 partition->manifests.count * sizeof(int32_t));
		items[i + 1].first_manifest =
			items[i].first_manifest + partition->manifests.count;
		items[i + 1].before = items[i].before;
		add_totals(&items[i + 1].before, &partition->totals, 1);
	}
	draft.parts[0] = pm_bytes(&count, sizeof(count));
	draft.parts[1] = pm_bytes(items, (count + 1) * sizeof(PmPartitionMapItem));
	draft.parts[2] = pm_buffer_bytes(&numbers);
	draft.parts[3] = pm_buffer_bytes(&rows);
	pm_manifest_cache_put(holder, &draft, held);
}

/* The manifests that a census is to cover. */
typedef struct Coverage
{
	bool   *chosen;
	PmHeld *directories;
	bool	is_whole;
} Coverage;

static void
choose_manifests(PmArena *arena, const PmFileSet *files,
				 const PmPredicate *predicate, Coverage *coverage)
{
	const PmListing *listing = files->listing;

	coverage->chosen = pm_new_array(arena, bool, listing->count + 1);
	coverage->is_whole = true;
	for (int i = 0; i < listing->count; i++)
	{
		coverage->chosen[i] = pm_manifest_verdict(files, &listing->manifests[i],
												  predicate) != PM_NO_ROW;
		coverage->is_whole &= coverage->chosen[i];
	}
}

/*
 * Holds the directories that are at hand.  Returns the entries of the chosen
 * manifests that have none, or -1 if there is no such manifest.  If even those
 * not chosen all have one, a census of the whole costs no more.
 */
static int64_t
gather_directories(PmArena *arena, const PmListing *listing, PmHolder *holder,
				   Coverage *coverage)
{
	int64_t unread = -1;
	bool	lacks_others = false;

	coverage->directories = pm_new_array(arena, PmHeld, listing->count + 1);
	for (int i = 0; i < listing->count; i++)
	{
		const PmManifest *manifest = &listing->manifests[i];

		if (pm_manifest_cache_get(holder, manifest->key, PM_PRIORITY_HIGH,
								  &coverage->directories[i]))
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
build_census(PmArena *arena, PmFileSet *files, PmHolder *holder,
			 const Coverage *coverage, PmCacheKey key, PmHeld *census)
{
	CensusBuilder builder = {arena, files};

	for (int i = 0; i < files->listing->count; i++)
	{
		pm_check_interrupts();
		if (coverage->is_whole || coverage->chosen[i])
			count_directory(&builder, i, coverage->directories[i].blob.data);
	}
	order_partitions(&builder, coverage->is_whole);
	put_census(&builder, holder, key, census);
}

bool
pm_partition_map_get(PmArena *arena, PmFileSet *files, PmHolder *holder,
					 const PmPredicate *predicate, int64_t most, PmHeld *census,
					 PmLoad **load)
{
	const PmListing *listing = files->listing;
	PmCacheKey		 whole =
		pm_key_numbered(files->key, files->table->schema->fingerprint, 0);
	PmCacheKey partial;
	Coverage   coverage;
	PmArena	  *work;
	int64_t	   unread;

	if (pm_manifest_cache_get(holder, whole, PM_PRIORITY_HIGH, census))
		return true;
	choose_manifests(arena, files, predicate, &coverage);
	partial = pm_key_named(whole, pm_bytes(coverage.chosen, listing->count));
	if (pm_manifest_cache_get(holder, partial, PM_PRIORITY_HIGH, census))
		return true;

	work = pm_arena_create(arena, "paimon census");
	unread = gather_directories(work, listing, holder, &coverage);
	if (unread >= 0 && unread <= most)
	{
		*load = pm_load_create(arena, files, holder);
		pm_load_directories(*load, coverage.chosen, predicate,
							coverage.directories);
	}
	if (unread <= most)
		build_census(work, files, holder, &coverage,
					 coverage.is_whole ? whole : partial, census);
	for (int i = 0; i < listing->count; i++)
		pm_manifest_cache_release(holder, &coverage.directories[i]);
	pm_arena_delete(work);
	return unread <= most;
}
