/*
 * read.c
 *		Reads one manifest, and groups its entries by partition.
 *
 * Every entry is counted, for the summary.  A batch of entries is decoded in
 * full only if one of them belongs to a partition whose segment is wanted.
 */
#include "table/manifest/manifest.h"
#include "table/segment/codec.h"

typedef struct Reader
{
	PmArena			  *arena;
	PmPartitionTest	   builds;
	void			  *argument;
	PmManifestContents contents;
	PmKeyMap		   ids;
	int				   last;  /* the last record's partition */
	int batch[PM_BATCH_ROWS]; /* each record's partition, or -1 */
} Reader;

static void
add_partition(Reader *reader, PmCacheKey id, PmBytes row)
{
	PmManifestPartition *partition =
		PM_PUSH(reader->arena, reader->contents.partitions);

	partition->item.id = id;
	partition->item.row = pm_span_append(&reader->contents.rows, row);
	if (reader->builds(reader->argument, id, row))
		partition->builder = pm_segment_builder(reader->arena);
}

static PmManifestPartition *
find_partition(Reader *reader, PmBytes row)
{
	const PmManifestContents *contents = &reader->contents;

	if (contents->partitions.count == 0 ||
		!pm_bytes_equal(
			row,
			pm_span_bytes(contents->rows.data,
						  contents->partitions.items[reader->last].item.row)))
	{
		PmCacheKey id = pm_key_named((PmCacheKey){0}, row);

		reader->last = pm_key_map_add(reader->arena, &reader->ids, id);
		if (reader->last == contents->partitions.count)
			add_partition(reader, id, row);
	}
	return &contents->partitions.items[reader->last];
}

/*
 * Finds each record's partition.  Returns true if any of them gets a segment.
 */
static bool
sort_batch(Reader *reader, const PmVector *columns, int count)
{
	bool builds = false;

	for (int row = 0; row < count; row++)
	{
		PmBytes key = pm_vector_bytes(&columns[PM_ENTRY_PARTITION], row);

		/* Readers ignore the postpone bucket, whose number is negative. */
		reader->batch[row] = -1;
		if (columns[PM_ENTRY_BUCKET].int64s[row] < 0)
			continue;
		builds |= find_partition(reader, key)->builder != NULL;
		reader->batch[row] = reader->last;
	}
	return builds;
}

static void
count_record(PmTotals *totals, const PmVector *columns, int row)
{
	int64_t kind = columns[PM_ENTRY_KIND].int64s[row];
	int64_t bucket = columns[PM_ENTRY_BUCKET].int64s[row];
	int64_t rows = columns[PM_ENTRY_ROW_COUNT].int64s[row];
	int64_t bytes = columns[PM_ENTRY_FILE_SIZE].int64s[row];
	int		sign = kind == PM_KIND_ADD ? 1 : -1;

	pm_check(kind == PM_KIND_ADD || kind == PM_KIND_DELETE,
			 "an entry is neither an ADD nor a DELETE");
	pm_check(bucket < INT32_MAX && rows >= 0 && bytes >= 0,
			 "an entry has an invalid bucket, row count or size");
	totals->buckets = pm_max(totals->buckets, bucket + 1);
	totals->files += sign;
	totals->rows += sign * rows;
	totals->bytes += sign * bytes;
}

static void
read_records(Reader *reader, PmRecords *records, bool is_index)
{
	int count;

	while ((count = pm_records_next(records, PM_ENTRY_LEADING_FIELDS)) > 0)
	{
		if (sort_batch(reader, records->columns, count))
			count = pm_records_complete(records);
		for (int row = 0; row < count; row++)
		{
			PmManifestPartition *partition;

			if (reader->batch[row] < 0)
				continue;
			partition = &reader->contents.partitions.items[reader->batch[row]];
			count_record(&partition->item.totals, records->columns, row);
			if (partition->builder != NULL && is_index)
				pm_index_entry_add(partition->builder, records->columns, row);
			else if (partition->builder != NULL)
				pm_entry_add(partition->builder, records->columns, row);
		}
	}
}

PmManifestContents
pm_manifest_read(PmArena *arena, PmRecords *records, bool is_index,
				 PmPartitionTest builds, void *argument)
{
	Reader	   *reader = pm_new(arena, Reader);
	PmFileScope scope;

	reader->arena = arena;
	reader->builds = builds;
	reader->argument = argument;
	reader->contents.rows = pm_buffer(arena);
	pm_scope_enter(&scope, records->path);
	read_records(reader, records, is_index);
	pm_scope_leave(&scope);
	return reader->contents;
}

void
pm_manifest_summary_put(PmArena *arena, PmManifestPins *pins,
						const PmManifest		 *manifest,
						const PmManifestContents *contents, PmPinned *pinned)
{
	int64_t				count = contents->partitions.count;
	PmPartitionSummary *items =
		pm_new_array(arena, PmPartitionSummary, count + 1);
	PmNewEntry new_entry = {manifest->key, manifest->key.low, PM_PRIORITY_HIGH};

	for (int i = 0; i < count; i++)
		items[i] = contents->partitions.items[i].item;
	new_entry.parts[0] = pm_bytes(&count, sizeof(count));
	new_entry.parts[1] = pm_bytes(items, count * sizeof(PmPartitionSummary));
	new_entry.parts[2] = pm_buffer_bytes(&contents->rows);
	pm_manifest_cache_put(pins, &new_entry, pinned);
}
