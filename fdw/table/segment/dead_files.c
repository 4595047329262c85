/*
 * dead_files.c
 *		Finds the ADDs of a partition that a DELETE cancels.
 *
 * As in Java, a DELETE cancels every ADD of the same identity, whichever comes
 * first.  The result is cached under the exact sequence of manifests that it
 * covers, so snapshots share it until a commit touches the partition.  When a
 * commit appends manifests, the result for the earlier ones is copied, and only
 * the buckets that the new ones mention are searched.
 */
#include <stdlib.h>

#include "base/host.h"
#include "table/segment/segment.h"

typedef struct Search
{
	PmArena				*arena;
	const PmSegmentRef	*refs;
	int					 nrefs;
	PmDeadFiles			*dead;
	int32_t				*counts;
	PM_ARRAY(PmCacheKey) deleted; /* the identities of one bucket */
} Search;

static PmCacheKey
extend_key(PmCacheKey key, const PmSegmentRef *ref)
{
	return pm_key_numbered(key, ref->manifest.low, ref->manifest.high);
}

static void
gather_deletes(Search *search, const PmSegment *segment, int32_t bucket)
{
	PmEntries	entries = pm_segment_bucket(segment, bucket);
	PmEntryHead head;

	while (entries.next < entries.end)
	{
		pm_entry_next(segment, &entries, &head);
		if (head.is_delete)
			*PM_PUSH(search->arena, search->deleted) = pm_entry_identity(&head);
	}
}

static void
cancel_adds(Search *search, int number, int32_t bucket)
{
	const PmSegmentRef *ref = &search->refs[number];
	PmDeadFiles		   *dead = search->dead;
	PmEntries			entries = pm_segment_bucket(ref->segment, bucket);

	while (entries.next < entries.end)
	{
		int64_t		entry = ref->first_entry + entries.next;
		PmEntryHead head;
		PmCacheKey	identity;

		pm_entry_next(ref->segment, &entries, &head);
		if (head.is_delete || pm_file_is_dead(dead, entry))
			continue;
		identity = pm_entry_identity(&head);
		if (bsearch(&identity, search->deleted.items, search->deleted.count,
					sizeof(PmCacheKey), pm_key_compare) == NULL)
			continue;
		dead->words[entry / 64] |= UINT64_C(1) << (entry % 64);
		dead->row_count += head.row_count;
		dead->byte_count += pm_entry_file_size(head.tail);
		search->counts[number]++;
	}
}

static void
search_bucket(Search *search, int32_t bucket)
{
	search->deleted.count = 0;
	for (int i = 0; i < search->nrefs; i++)
	{
		if (search->refs[i].segment->ndeleted > 0)
			gather_deletes(search, search->refs[i].segment, bucket);
	}
	if (search->deleted.count == 0)
		return;
	qsort(search->deleted.items, search->deleted.count, sizeof(PmCacheKey),
		  pm_key_compare);
	for (int i = 0; i < search->nrefs; i++)
	{
		pm_check_interrupts();
		cancel_adds(search, i, bucket);
	}
}

/*
 * Copies the cached result for the longest prefix of the segments, and returns
 * the length of that prefix.
 */
static int
copy_earlier_result(Search *search, PmManifestPins *pins, PmCacheKey partition)
{
	PmCacheKey *keys = pm_new_array(search->arena, PmCacheKey, search->nrefs);

	keys[0] = partition;
	for (int i = 1; i < search->nrefs; i++)
		keys[i] = extend_key(keys[i - 1], &search->refs[i - 1]);

	for (int count = search->nrefs - 1; count > 0; count--)
	{
		PmPinned		   pinned;
		const PmDeadFiles *earlier;

		if (!pm_manifest_cache_get(pins, keys[count], PM_PRIORITY_LOW, &pinned))
			continue;
		earlier = pinned.entry.data;
		pm_assert(earlier->nwords <= search->dead->nwords);
		search->dead->row_count = earlier->row_count;
		search->dead->byte_count = earlier->byte_count;
		memcpy(search->dead->words, earlier->words,
			   earlier->nwords * sizeof(uint64_t));
		memcpy(search->counts, pm_dead_file_counts(earlier),
			   count * sizeof(int32_t));
		pm_manifest_cache_unpin(pins, &pinned);
		return count;
	}
	return 0;
}

void
pm_dead_files_get(PmArena *arena, PmManifestPins *pins, PmCacheKey partition,
				  const PmSegmentRef *refs, int nrefs, PmPinned *dead)
{
	const PmSegmentRef *last = &refs[nrefs - 1];
	int64_t				nentries =
		last->first_entry + last->segment->nadded + last->segment->ndeleted;
	int32_t nwords = (int32_t) ((nentries + 63) / 64);
	size_t	size = offsetof(PmDeadFiles, words) + nwords * sizeof(uint64_t) +
				  nrefs * sizeof(int32_t);
	PmNewEntry new_entry = {partition, last->manifest.low, PM_PRIORITY_HIGH};
	Search	   search = {.refs = refs, .nrefs = nrefs};
	int		   done;

	for (int i = 0; i < nrefs; i++)
		new_entry.key = extend_key(new_entry.key, &refs[i]);
	if (pm_manifest_cache_get_or_claim(pins, new_entry.key, dead))
		return;

	search.arena = pm_arena_create(arena, "paimon dead files");
	search.dead = pm_alloc_zeroed(search.arena, size, 1);
	search.dead->nwords = nwords;
	search.counts = (int32_t *) &search.dead->words[nwords];

	done = copy_earlier_result(&search, pins, partition);
	for (int32_t bucket = -1;
		 (bucket = pm_segments_next_bucket(refs + done, nrefs - done,
										   bucket + 1)) >= 0;)
		search_bucket(&search, bucket);

	new_entry.parts[0] = pm_bytes(search.dead, size);
	pm_manifest_cache_put(pins, &new_entry, dead);
	pm_arena_delete(search.arena);
}
