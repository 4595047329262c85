/*
 * fold.c
 *		Finds the ADDs of a partition that a DELETE cancels.
 *
 * As in Java, a DELETE cancels every ADD of the same identity, whichever comes
 * first.  A fold is named by the exact sequence of manifests that it covers, so
 * snapshots share it until one of them touches the partition, and it can never
 * describe another history.  When a commit appends manifests, the fold of those
 * before them is copied, and only the buckets that they touch are looked at.
 */
#include <stdlib.h>

#include "base/host.h"
#include "table/segment/segment.h"

typedef struct Folding
{
	PmArena				*arena;
	const PmPart		*parts;
	int					 nparts;
	PmPartsFold			*fold;
	int32_t				*counts;
	PM_ARRAY(PmCacheKey) deleted; /* the identities of one bucket */
} Folding;

static PmCacheKey
longer_key(PmCacheKey key, const PmPart *part)
{
	return pm_key_numbered(key, part->manifest.low, part->manifest.high);
}

static void
gather_deletes(Folding *folding, const PmSegment *segment, int32_t bucket)
{
	PmEntries	entries = pm_segment_bucket(segment, bucket);
	PmEntryHead head;

	while (entries.next < entries.end)
	{
		pm_entry_next(segment, &entries, &head);
		if (head.is_delete)
			*PM_PUSH(folding->arena, folding->deleted) =
				pm_entry_identity(&head);
	}
}

static void
cancel_adds(Folding *folding, int number, int32_t bucket)
{
	const PmPart *part = &folding->parts[number];
	PmPartsFold	 *fold = folding->fold;
	PmEntries	  entries = pm_segment_bucket(part->segment, bucket);

	while (entries.next < entries.end)
	{
		int64_t		entry = part->first_entry + entries.next;
		PmEntryHead head;
		PmCacheKey	identity;

		pm_entry_next(part->segment, &entries, &head);
		if (head.is_delete || pm_parts_fold_cancels(fold, entry))
			continue;
		identity = pm_entry_identity(&head);
		if (bsearch(&identity, folding->deleted.items, folding->deleted.count,
					sizeof(PmCacheKey), pm_key_compare) == NULL)
			continue;
		fold->words[entry / 64] |= UINT64_C(1) << (entry % 64);
		fold->row_count += head.row_count;
		fold->byte_count += pm_entry_file_size(head.tail);
		folding->counts[number]++;
	}
}

static void
fold_bucket(Folding *folding, int32_t bucket)
{
	folding->deleted.count = 0;
	for (int i = 0; i < folding->nparts; i++)
	{
		if (folding->parts[i].segment->ndeleted > 0)
			gather_deletes(folding, folding->parts[i].segment, bucket);
	}
	if (folding->deleted.count == 0)
		return;
	qsort(folding->deleted.items, folding->deleted.count, sizeof(PmCacheKey),
		  pm_key_compare);
	for (int i = 0; i < folding->nparts; i++)
	{
		pm_check_interrupts();
		cancel_adds(folding, i, bucket);
	}
}

/* Copies the fold of the most leading parts.  Returns how many those are. */
static int
resume(Folding *folding, PmHolder *holder, PmCacheKey partition)
{
	PmCacheKey *keys =
		pm_new_array(folding->arena, PmCacheKey, folding->nparts);

	keys[0] = partition;
	for (int i = 1; i < folding->nparts; i++)
		keys[i] = longer_key(keys[i - 1], &folding->parts[i - 1]);

	for (int count = folding->nparts - 1; count > 0; count--)
	{
		PmHeld			   held;
		const PmPartsFold *earlier;

		if (!pm_manifest_cache_get(holder, keys[count], PM_PRIORITY_LOW, &held))
			continue;
		earlier = held.blob.data;
		folding->fold->row_count = earlier->row_count;
		folding->fold->byte_count = earlier->byte_count;
		memcpy(folding->fold->words, earlier->words,
			   earlier->nwords * sizeof(uint64_t));
		memcpy(folding->counts, pm_parts_fold_counts(earlier),
			   count * sizeof(int32_t));
		pm_manifest_cache_release(holder, &held);
		return count;
	}
	return 0;
}

void
pm_parts_fold_get(PmArena *arena, PmHolder *holder, PmCacheKey partition,
				  const PmPart *parts, int nparts, PmHeld *fold)
{
	const PmPart *last = &parts[nparts - 1];
	int64_t		  nentries =
		last->first_entry + last->segment->nadded + last->segment->ndeleted;
	int32_t nwords = (int32_t) ((nentries + 63) / 64);
	size_t	size = offsetof(PmPartsFold, words) + nwords * sizeof(uint64_t) +
				  nparts * sizeof(int32_t);
	PmDraft draft = {partition, last->manifest.low, PM_PRIORITY_HIGH};
	Folding folding = {.parts = parts, .nparts = nparts};
	int		done;

	for (int i = 0; i < nparts; i++)
		draft.key = longer_key(draft.key, &parts[i]);
	if (pm_manifest_cache_get_or_claim(holder, draft.key, fold))
		return;

	folding.arena = pm_arena_create(arena, "paimon fold");
	folding.fold = pm_alloc_zeroed(folding.arena, size, 1);
	folding.fold->nwords = nwords;
	folding.counts = (int32_t *) &folding.fold->words[nwords];

	done = resume(&folding, holder, partition);
	for (int32_t bucket = -1;
		 (bucket = pm_parts_next_bucket(parts + done, nparts - done,
										bucket + 1)) >= 0;)
		fold_bucket(&folding, bucket);

	draft.parts[0] = pm_bytes(folding.fold, size);
	pm_manifest_cache_put(holder, &draft, fold);
	pm_arena_delete(folding.arena);
}
