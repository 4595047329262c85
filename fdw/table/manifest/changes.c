/*
 * changes.c
 *		The buckets in which two snapshots of a table may differ.
 *
 * A bucket's live files depend only on its manifest entries.  So two snapshots
 * can differ only in buckets that are mentioned by a manifest which one has and
 * the other lacks.
 */
#include "base/host.h"
#include "table/manifest/manifest.h"

/* One snapshot's manifests that the other lacks. */
typedef struct Side
{
	PmFileSet		 *files;
	PmManifestPins	 *pins;
	PmLoad			 *load;
	bool			 *chosen; /* by manifest number */
	PmPinned		 *summaries;
	const PmManifest *index; /* the index manifest, if it is chosen */
} Side;

typedef struct Visitor
{
	PmArena		   *arena;
	PmBucketVisitor visit;
	void		   *argument;
	const PmValue  *values; /* of the partition at hand */
} Visitor;

static void
choose_unshared(PmArena *arena, Side *side, const PmManifestList *other)
{
	const PmManifestList *list = side->files->list;
	PmKeyMap			  keys = {0};
	int					 *uses = pm_new_array(arena, int, other->count + 1);

	for (int i = 0; i < other->count; i++)
		uses[pm_key_map_add(arena, &keys, other->manifests[i].key)]++;

	side->chosen = pm_new_array(arena, bool, list->count + 1);
	for (int i = 0; i < list->count; i++)
	{
		const PmManifest *manifest = &list->manifests[i];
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
	Side side = {files, pm_manifest_pins_create(arena, &files->cache)};

	choose_unshared(arena, &side, other->list);
	side.summaries = pm_new_array(arena, PmPinned, files->list->count + 1);
	side.load = pm_load_create(arena, files, side.pins);
	pm_load_summaries(side.load, side.chosen, pm_constant(true),
					  side.summaries);
	return side;
}

/* Pins a segment if it is cached.  It is not worth reading a manifest again. */
static const PmSegment *
pin_segment(const Side *side, const PmManifest *manifest, PmCacheKey partition,
			PmPinned *pinned)
{
	*pinned = (PmPinned){0};
	if (manifest != NULL)
		pm_manifest_cache_get(side->pins, pm_segment_key(manifest, partition),
							  PM_PRIORITY_LOW, pinned);
	return pinned->entry.data;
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
	PmPinned		 pinned;
	PmPinned		 counterpart;
	const PmSegment *segment = pin_segment(side, manifest, partition, &pinned);

	if (segment == NULL)
		visit_bucket(visitor, -1);
	else if (manifest->is_index)
	{
		pm_index_differences(
			segment, pin_segment(other, other->index, partition, &counterpart),
			visit_bucket, visitor);
		pm_manifest_cache_unpin(other->pins, &counterpart);
	}
	else
	{
		for (const PmSlot *slot = pm_segment_seek(segment, 0); slot != NULL;
			 slot = pm_segment_seek(segment, slot->bucket + 1))
			visit_bucket(visitor, slot->bucket);
	}
	pm_manifest_cache_unpin(side->pins, &pinned);
}

static void
visit_side(Visitor *visitor, const Side *side, const Side *other)
{
	const PmManifestList *list = side->files->list;

	for (int i = 0; i < list->count; i++)
	{
		const PmManifestSummary *summary = side->summaries[i].entry.data;

		for (int64_t j = 0; side->chosen[i] && j < summary->count; j++)
		{
			const PmPartitionSummary *item = &summary->items[j];
			PmPartitionKey			  key = pm_partition_key(
						   visitor->arena, side->files->table->schema,
						   pm_span_bytes(&summary->items[summary->count], item->row));

			pm_check_interrupts();
			visitor->values = key.values;
			if (key.values != NULL)
				visit_segment(visitor, side, other, &list->manifests[i],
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
