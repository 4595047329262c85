/*
 * files_changes.c
 *		The buckets in which two snapshots of a table may differ.
 *
 * A bucket's live files follow from its entries alone, so they can differ only
 * where a manifest that just one of the snapshots has holds an entry.
 */
#include "base/host.h"
#include "table/manifest/manifest.h"

/* One snapshot's manifests that the other lacks. */
typedef struct Side
{
	PmFileSet		 *files;
	PmHolder		 *holder;
	PmLoad			 *load;
	bool			 *chosen; /* by manifest number, as is the next */
	PmHeld			 *directories;
	const PmManifest *index; /* if it is among them */
} Side;

typedef struct Visitor
{
	PmArena		   *arena;
	PmBucketVisitor visit;
	void		   *argument;
	const PmValue  *values; /* of the partition at hand */
} Visitor;

static void
choose_unshared(PmArena *arena, Side *side, const PmListing *other)
{
	const PmListing *listing = side->files->listing;
	PmKeyMap		 keys = {0};
	int				*uses = pm_new_array(arena, int, other->count + 1);

	for (int i = 0; i < other->count; i++)
		uses[pm_key_map_add(arena, &keys, other->manifests[i].key)]++;

	side->chosen = pm_new_array(arena, bool, listing->count + 1);
	for (int i = 0; i < listing->count; i++)
	{
		const PmManifest *manifest = &listing->manifests[i];
		int				  number = pm_key_map_find(&keys, manifest->key);

		if (manifest->is_index && !side->files->table->rules.deletion_vectors)
			continue;
		side->chosen[i] = number < 0 || uses[number]-- <= 0;
		if (side->chosen[i] && manifest->is_index)
			side->index = manifest;
	}
}

static Side
open_side(PmArena *arena, PmFileSet *files, const PmFileSet *other)
{
	Side side = {files, pm_holder_create(arena, &files->shelf)};

	choose_unshared(arena, &side, other->listing);
	side.directories = pm_new_array(arena, PmHeld, files->listing->count + 1);
	side.load = pm_load_create(arena, files, side.holder);
	pm_load_directories(side.load, side.chosen, pm_constant(true),
						side.directories);
	return side;
}

/* Holds a segment if it is at hand; it is not worth a second reading. */
static const PmSegment *
hold_segment(const Side *side, const PmManifest *manifest, PmCacheKey partition,
			 PmHeld *held)
{
	*held = (PmHeld){0};
	if (manifest != NULL)
		pm_manifest_cache_get(side->holder, pm_segment_key(manifest, partition),
							  PM_PRIORITY_LOW, held);
	return held->blob.data;
}

static void
visit_bucket(void *argument, int32_t bucket)
{
	const Visitor *visitor = argument;

	visitor->visit(visitor->argument, visitor->values, bucket);
}

static void
visit_segment(Visitor *visitor, const Side *side, const Side *other,
			  const PmManifest *manifest, PmCacheKey partition)
{
	PmHeld			 held;
	PmHeld			 counterpart;
	const PmSegment *segment = hold_segment(side, manifest, partition, &held);

	if (segment == NULL)
		visit_bucket(visitor, -1);
	else if (manifest->is_index)
	{
		pm_index_differences(
			segment, hold_segment(other, other->index, partition, &counterpart),
			visit_bucket, visitor);
		pm_manifest_cache_release(other->holder, &counterpart);
	}
	else
	{
		for (const PmSlot *slot = pm_segment_seek(segment, 0); slot != NULL;
			 slot = pm_segment_seek(segment, slot->bucket + 1))
			visit_bucket(visitor, slot->bucket);
	}
	pm_manifest_cache_release(side->holder, &held);
}

static void
visit_side(Visitor *visitor, const Side *side, const Side *other)
{
	const PmListing *listing = side->files->listing;

	for (int i = 0; i < listing->count; i++)
	{
		const PmDirectory *directory = side->directories[i].blob.data;

		for (int64_t j = 0; side->chosen[i] && j < directory->count; j++)
		{
			const PmDirectoryItem *item = &directory->items[j];
			PmPartitionKey		   key = pm_partition_key(
						visitor->arena, side->files->table->schema,
						pm_span_bytes(&directory->items[directory->count], item->row));

			pm_check_interrupts();
			visitor->values = key.values;
			if (key.values != NULL)
				visit_segment(visitor, side, other, &listing->manifests[i],
							  item->id);
			pm_free(key.values);
		}
	}
}

void
pm_files_changes(PmFileSet *a, PmFileSet *b, PmBucketVisitor visit,
				 void *argument)
{
	PmArena *of_a = pm_arena_create(a->arena, "paimon changes");
	PmArena *of_b = pm_arena_create(b->arena, "paimon changes");
	Side	 first = open_side(of_a, a, b);
	Side	 second = open_side(of_b, b, a);
	Visitor	 visitor = {of_a, visit, argument};

	visit_side(&visitor, &first, &second);
	visit_side(&visitor, &second, &first);
	pm_arena_delete(of_a);
	pm_arena_delete(of_b);
}
