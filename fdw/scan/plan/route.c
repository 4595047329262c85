/*
 * route.c
 *		From lists of keys to buckets: by hash, or by the bucket index.
 *
 * Where one list holds the whole bucket key, each bucket gets just its share of
 * that list.  Where the key is a cross product of lists, the product is only
 * counted through, to learn which buckets it reaches.
 */
#include "scan/plan/route.h"
#include "base/host.h"
#include "predicate/keyset.h"
#include "base/limits.h"
#include "table/bounds.h"
#include "table/bucket.h"
#include "table/index/indexes.h"
#include "table/paths.h"

/* A product larger than this is taken to reach every bucket. */
#define MAX_PRODUCT 100000

/* An append table whose files span more schemas is not checked for retyping. */
#define MAX_SCHEMAS_CHECKED 32

/* About what it takes to look for a key in a file that lacks it. */
#define PROBE_BYTES (128 * PM_KB)

/*
 * With more keys than its rows over this, searching a bucket beats its index.
 */
#define ROWS_PER_INDEXED_KEY 8

typedef struct HashedKey
{
	int64_t hash;
	int		place; /* in the list, if there is just one */
} HashedKey;

typedef struct Router
{
	PmArena			   *arena;
	PmLayout		   *layout;
	PmPartition		   *partition;
	const PmPredicate  *predicate;
	PmBucketHasher	   *hasher;
	const PmPredicate  *lists[PM_MAX_KEY_COLUMNS];
	int					nlists;
	PM_ARRAY(HashedKey) keys;
	PmRoutes		   *out;
} Router;

/* Hashes each key of the product.  Returns false if that is too large. */
static bool
hash_keys(Router *router)
{
	PmColumnList hashed = router->layout->hashed;
	PmValue		 key[PM_MAX_KEY_COLUMNS];
	int64_t		 product = 1;

	for (int i = 0; i < router->nlists; i++)
	{
		product *= router->lists[i]->set.count;
		if (router->nlists > 1 && product > MAX_PRODUCT)
			return false;
	}
	for (int number = 0; number < product; number++)
	{
		int		rest = number;
		int64_t hash;

		if (number % 4096 == 0)
			pm_check_interrupts();
		for (int i = 0; i < router->nlists; i++)
		{
			const PmKeySet *set = &router->lists[i]->set;
			int tuple = router->nlists > 1 ? rest % set->count : rest;

			for (int field = 0; field < hashed.count; field++)
			{
				int place = pm_keyset_place(set, hashed.items[field]);

				if (place >= 0)
					key[field] = pm_vector_value(&set->keys[place], tuple);
			}
			if (router->nlists > 1)
				rest /= set->count;
		}
		if (pm_bucket_hash(router->hasher, key, &hash))
			*PM_PUSH(router->arena, router->keys) = (HashedKey){hash, number};
	}
	return true;
}

typedef struct Replacement
{
	const PmPredicate *old;
	const PmPredicate *new;
} Replacement;

static const PmPredicate *
replace_leaf(PmArena *arena, const PmPredicate *leaf, void *argument)
{
	const Replacement *replacement = argument;

	(void) arena;
	return leaf == replacement->old ? replacement->new : leaf;
}

/* Adds a bucket, for the keys at these places. */
static void
add_route(Router *router, int32_t bucket, const int *places, int count)
{
	PmArena			  *arena = router->arena;
	const PmPredicate *predicate = router->predicate;
	const PmPredicate *list = router->lists[0];

	if (count == 0)
		return;
	if (router->nlists == 1 && count < list->set.count)
	{
		Replacement share = {
			list, pm_in_keyset(arena,
							   pm_keyset_pick(arena, &list->set, places, count),
							   false)};

		predicate = pm_predicate_map(arena, predicate, replace_leaf, &share);
	}
	*PM_PUSH(arena, *router->out) = (PmRoute){bucket, predicate};
}

/* Groups the keys by sorting pairs of a bucket and a place. */
static void
route_by_hash(Router *router)
{
	int			   count = router->keys.count;
	int64_t		  *pairs = pm_new_array(router->arena, int64_t, count);
	int			  *places = pm_new_array(router->arena, int, count);
	int64_t		   stride = count ? router->keys.items[count - 1].place + 1 : 1;
	PmVector	   vector = {.storage = PM_STORAGE_INT64, .int64s = pairs};
	const int64_t *sorted;

	for (int i = 0; i < count; i++)
		pairs[i] = stride * pm_bucket_of_hash(
								router->hasher, router->keys.items[i].hash,
								router->partition->total_buckets) +
				   router->keys.items[i].place;
	sorted =
		pm_keyset_sort(router->arena, 1, &count, &vector, count).keys->int64s;

	for (int first = 0, end; first < count; first = end)
	{
		int64_t bucket = sorted[first] / stride;

		for (end = first; end < count && sorted[end] < (bucket + 1) * stride;
			 end++)
			places[end - first] = (int) (sorted[end] - bucket * stride);
		add_route(router, (int32_t) bucket, places, end - first);
	}
	pm_free(pairs);
	pm_free(places);
}

/* A bucket's index, if reading that costs less than searching its files. */
static PmBucketIndex *
open_index_if_cheaper(const Router *router, PmArena *arena, int32_t bucket)
{
	PmLayout	  *layout = router->layout;
	PmDataFiles	   files = {0};
	PmIndexFile	   file;
	PmBucketIndex *index;
	const char	  *path;
	int64_t		   budget;

	if (!pm_partition_bucket_index(arena, router->partition, bucket, &file) ||
		(router->keys.count > 1 &&
		 router->keys.count > file.file_size / 4 / ROWS_PER_INDEXED_KEY))
		return NULL;
	path =
		pm_index_path(arena, layout->table, router->partition, bucket, &file);
	index = pm_bucket_index_open(arena, layout->io, path, &file);
	if (pm_bucket_index_is_cached(index))
		return index;

	pm_partition_files(arena, router->partition, bucket, &files);
	budget = PROBE_BYTES * files.count;
	pm_free(files.items);

	/* A local index that the cache has room for is paid for only once. */
	if (pm_path_is_local(path) && pm_cache_enabled(PM_PAGE_CACHE))
		budget = pm_max(budget, pm_cache_room(PM_PAGE_CACHE).capacity / 16);
	return file.file_size <= budget ? index : NULL;
}

typedef struct IndexedBucket
{
	int32_t		   number;
	PmBucketIndex *index; /* or NULL */
} IndexedBucket;

static void
route_by_index(Router *router)
{
	PmArena *arena = pm_arena_create(router->arena, "paimon bucket indexes");
	int		*places = pm_new_array(arena, int, router->keys.count);
	PM_ARRAY(IndexedBucket) buckets = {0};

	/* Every index is requested before any is waited for. */
	for (int32_t number = pm_partition_next_bucket(router->partition, 0);
		 number >= 0;
		 number = pm_partition_next_bucket(router->partition, number + 1))
	{
		PmBucketIndex *index = open_index_if_cheaper(router, arena, number);

		pm_check_interrupts();
		if (index != NULL)
			pm_bucket_index_load(index);
		*PM_PUSH(arena, buckets) = (IndexedBucket){number, index};
	}
	for (int i = 0; i < buckets.count; i++)
	{
		PmBucketIndex *index = buckets.items[i].index;
		int			   count = 0;

		pm_check_interrupts();
		while (index != NULL && !pm_bucket_index_load(index))
			pm_io_wait(router->layout->io);
		for (int key = 0; key < router->keys.count; key++)
			if (index == NULL ||
				pm_bucket_index_contains(index, router->keys.items[key].hash))
				places[count++] = router->keys.items[key].place;
		add_route(router, buckets.items[i].number, places, count);
	}
	pm_arena_delete(arena);
}

/* A key table's key cannot be retyped, but an append table's bucket key can. */
static bool
may_be_retyped(const PmLayout *layout, const PmPartition *partition)
{
	int64_t current = layout->table->schema->id;

	return layout->key.count == 0 && (partition->min_schema_id != current ||
									  partition->max_schema_id != current);
}

static bool
may_be_altered(const PmLayout *layout, const PmPartition *partition)
{
	for (int i = 0; partition->may_hold_orc && i < layout->hashed.count; i++)
		if (pm_orc_may_alter(pm_layout_type(layout, layout->hashed.items[i])))
			return true;
	return false;
}

/*
 * Might ORC give back a listed value of this column for another, whose hash
 * chose the bucket?  It leaves alone a VARCHAR that is short of its length.
 */
static bool
lists_altered_value(const Router *router, int column)
{
	const PmType *type = pm_layout_type(router->layout, column);

	if (!pm_orc_may_alter(type) || type->kind != PM_VARCHAR)
		return pm_orc_may_alter(type);
	for (int i = 0; i < router->nlists; i++)
	{
		const PmKeySet *set = &router->lists[i]->set;
		int				place = pm_keyset_place(set, column);

		for (int key = 0; place >= 0 && key < set->count; key++)
			if (pm_orc_may_cut_to(type,
								  pm_vector_bytes(&set->keys[place], key)))
				return true;
	}
	return false;
}

static bool
hashes_as_written(const Router *router)
{
	PmLayout		  *layout = router->layout;
	const PmPartition *partition = router->partition;

	for (int i = 0; partition->may_hold_orc && i < layout->hashed.count; i++)
		if (lists_altered_value(router, layout->hashed.items[i]))
			return false;
	if (!may_be_retyped(layout, partition))
		return true;
	if (partition->max_schema_id - partition->min_schema_id >
		MAX_SCHEMAS_CHECKED)
		return false;
	for (int64_t id = partition->min_schema_id; id <= partition->max_schema_id;
		 id++)
	{
		const PmSchema *schema = pm_table_schema(layout->table, layout->io, id);

		for (int i = 0; i < layout->hashed.count; i++)
		{
			int			  column = layout->hashed.items[i];
			const PmType *type = pm_layout_stored(layout, schema, column)->type;

			if (type == NULL ||
				!pm_type_equal(type, pm_layout_type(layout, column)))
				return false;
		}
	}
	return true;
}

static bool
is_dynamic(const PmLayout *layout)
{
	return layout->table->rules.bucket_function == PM_BUCKETS_DYNAMIC;
}

bool
pm_routes_are_portable(const PmLayout *layout, const PmPartition *partition)
{
	return !is_dynamic(layout) && !may_be_retyped(layout, partition) &&
		   !may_be_altered(layout, partition) &&
		   pm_sorted_keys(layout, partition) == layout->key.count;
}

static bool
has_several_buckets(const PmLayout *layout, const PmPartition *partition)
{
	if (!is_dynamic(layout))
		return partition->total_buckets > 1;
	return pm_partition_next_bucket(
			   partition, pm_partition_next_bucket(partition, 0) + 1) >= 0;
}

bool
pm_route(PmArena *arena, PmLayout *layout, PmPartition *partition,
		 const PmPredicate *predicate, bool repeatable, PmRoutes *out)
{
	Router router = {arena, layout, partition, predicate, .out = out};

	for (int i = 0; i < layout->hashed.count; i++)
		if (!layout->prunable[layout->hashed.items[i]])
			return false;
	router.nlists = pm_covering_lists(predicate, layout->hashed, router.lists);
	if (router.nlists == 0 || (is_dynamic(layout) && repeatable) ||
		!has_several_buckets(layout, partition) || !hashes_as_written(&router))
		return false;
	router.hasher = pm_bucket_hasher_create(arena, layout->table);
	if (router.hasher == NULL || !hash_keys(&router))
		return false;

	if (is_dynamic(layout))
		route_by_index(&router);
	else
		route_by_hash(&router);
	pm_free(router.keys.items);
	return true;
}
