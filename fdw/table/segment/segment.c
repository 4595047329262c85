/*
 * segment.c
 *		Orders a segment's entries by bucket, and finds those of a bucket.
 */
#include <stdlib.h>

#include "table/segment/segment.h"

typedef struct PmPlacedHead
{
	int32_t bucket;
	PmSpan	span;
} PmPlacedHead;

static const PmSlot *
segment_slots(const PmSegment *segment)
{
	return (const PmSlot *) ((const uint8_t *) segment + segment->slots_offset);
}

const PmSlot *
pm_segment_seek(const PmSegment *segment, int32_t bucket)
{
	const PmSlot *slots = segment_slots(segment);
	int32_t		  low;
	int32_t		  high;

	if (segment->nslots == 0 || bucket > segment->last_bucket)
		return NULL;
	if (bucket <= segment->first_bucket)
		return slots;

	/*
	 * Buckets are distinct, so their distance from each end bounds the search.
	 */
	low = pm_max(segment->nslots - 1 - (segment->last_bucket - bucket), 0);
	high = pm_min(bucket - segment->first_bucket, segment->nslots - 1);
	while (low < high)
	{
		int32_t middle = low + (high - low) / 2;

		if (slots[middle].bucket < bucket)
			low = middle + 1;
		else
			high = middle;
	}
	pm_assert(slots[low].bucket >= bucket && slots[low - 1].bucket < bucket);
	return &slots[low];
}

PmEntries
pm_segment_bucket(const PmSegment *segment, int32_t bucket)
{
	const PmSlot *slot = pm_segment_seek(segment, bucket);

	if (slot == NULL || slot->bucket != bucket)
		return (PmEntries){0};
	return (PmEntries){(const uint8_t *) (segment + 1) + slot->heads_offset,
					   slot[0].first_entry, slot[1].first_entry};
}

int32_t
pm_segments_next_bucket(const PmSegmentRef *refs, int nrefs, int32_t from)
{
	int32_t first = -1;

	for (int i = 0; i < nrefs && first != from; i++)
	{
		const PmSlot *slot = pm_segment_seek(refs[i].segment, from);

		if (slot != NULL && (first < 0 || slot->bucket < first))
			first = slot->bucket;
	}
	return first;
}

PmSegmentBuilder *
pm_segment_builder(PmArena *arena)
{
	PmSegmentBuilder *builder = pm_new(arena, PmSegmentBuilder);

	builder->heads = builder->tails = pm_buffer(arena);
	return builder;
}

void
pm_segment_place(PmSegmentBuilder *builder, int32_t bucket, size_t begin)
{
	PmSpan span = {(uint32_t) begin,
				   (uint32_t) (builder->heads.length - begin)};

	pm_assert(bucket >= 0 && begin < builder->heads.length);
	if (builder->placed.count > 0 &&
		builder->placed.items[builder->placed.count - 1].bucket > bucket)
		builder->is_unordered = true;
	*PM_PUSH(builder->heads.arena, builder->placed) =
		(PmPlacedHead){bucket, span};
}

static int
compare_placed(const void *left, const void *right)
{
	const PmPlacedHead *a = left;
	const PmPlacedHead *b = right;

	return a->bucket != b->bucket ? pm_order(a->bucket, b->bucket)
								  : pm_order(a->span.offset, b->span.offset);
}

static void
order_heads(PmSegmentBuilder *builder)
{
	PmBuffer ordered = pm_buffer(builder->heads.arena);

	qsort(builder->placed.items, builder->placed.count, sizeof(PmPlacedHead),
		  compare_placed);
	pm_buffer_reserve(&ordered, builder->heads.length);
	for (int i = 0; i < builder->placed.count; i++)
	{
		PmSpan	*span = &builder->placed.items[i].span;
		uint32_t offset = (uint32_t) ordered.length;

		pm_buffer_append(&ordered, builder->heads.data + span->offset,
						 span->length);
		span->offset = offset;
	}
	pm_buffer_free(&builder->heads);
	builder->heads = ordered;
}

void
pm_segment_finish(PmSegmentBuilder *builder, PmNewEntry *new_entry)
{
	PmSegment *header = &builder->header;
	int		   count = builder->placed.count;
	PmSlot	  *slots = pm_new_array(builder->heads.arena, PmSlot, count + 1);
	size_t	   slots_size;

	pm_assert(count == header->nadded + header->ndeleted);
	pm_assert(header->nslots == 0);
	if (builder->is_unordered)
		order_heads(builder);
	for (int i = 0; i < count; i++)
	{
		const PmPlacedHead *head = &builder->placed.items[i];

		if (i > 0 && head->bucket == header->last_bucket)
			continue;
		slots[header->nslots++] = (PmSlot){head->bucket, i, head->span.offset};
		header->last_bucket = head->bucket;
	}
	slots[header->nslots].first_entry = count;
	slots_size = (header->nslots + 1) * sizeof(PmSlot);

	header->first_bucket = slots[0].bucket;
	header->slots_offset = sizeof(PmSegment) + pm_align8(builder->heads.length);
	header->tails_offset = header->slots_offset + pm_align8(slots_size);
	new_entry->parts[0] = pm_bytes(header, sizeof(PmSegment));
	new_entry->parts[1] = pm_buffer_bytes(&builder->heads);
	new_entry->parts[2] = pm_bytes(slots, slots_size);
	new_entry->parts[3] = pm_buffer_bytes(&builder->tails);
}
