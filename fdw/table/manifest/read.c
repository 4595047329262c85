/*
 * read.c
 *		Sorts the records of one manifest by partition.
 *
 * Every partition is counted, for the directory.  Only a batch that holds a
 * record of a chosen one is decoded beyond its leading fields.
 */
#include "table/manifest/manifest.h"
#include "table/segment/codec.h"

typedef struct Reading
{
	PmArena		 *arena;
	PmSectionTest builds;
	void		 *argument;
	PmSections	  sections;
	PmKeyMap	  ids;
	int			  last;					/* the section of the last record */
	int			  batch[PM_BATCH_ROWS]; /* that of each record, or -1 */
} Reading;

static void
add_section(Reading *reading, PmCacheKey id, PmBytes row)
{
	PmSection *section = PM_PUSH(reading->arena, reading->sections.list);

	section->item.id = id;
	section->item.row = pm_span_append(&reading->sections.rows, row);
	if (reading->builds(reading->argument, id, row))
		section->builder = pm_segment_builder(reading->arena);
}

static PmSection *
find_section(Reading *reading, PmBytes row)
{
	const PmSections *sections = &reading->sections;

	if (sections->list.count == 0 ||
		!pm_bytes_equal(
			row, pm_span_bytes(sections->rows.data,
							   sections->list.items[reading->last].item.row)))
	{
		PmCacheKey id = pm_key_named((PmCacheKey){0}, row);

		reading->last = pm_key_map_add(reading->arena, &reading->ids, id);
		if (reading->last == sections->list.count)
			add_section(reading, id, row);
	}
	return &sections->list.items[reading->last];
}

/* Finds each record's section.  Returns true if any of those is being built. */
static bool
sort_batch(Reading *reading, const PmVector *columns, int count)
{
	bool builds = false;

	for (int row = 0; row < count; row++)
	{
		PmBytes partition = pm_vector_bytes(&columns[PM_ENTRY_PARTITION], row);

		/* Files in a negative bucket are postponed, and unseen until moved. */
		reading->batch[row] = -1;
		if (columns[PM_ENTRY_BUCKET].int64s[row] < 0)
			continue;
		builds |= find_section(reading, partition)->builder != NULL;
		reading->batch[row] = reading->last;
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
read_records(Reading *reading, PmRecords *records, bool is_index)
{
	int count;

	while ((count = pm_records_next(records, PM_ENTRY_LEADING_FIELDS)) > 0)
	{
		if (sort_batch(reading, records->columns, count))
			count = pm_records_complete(records);
		for (int row = 0; row < count; row++)
		{
			PmSection *section;

			if (reading->batch[row] < 0)
				continue;
			section = &reading->sections.list.items[reading->batch[row]];
			count_record(&section->item.totals, records->columns, row);
			if (section->builder != NULL && is_index)
				pm_index_entry_add(section->builder, records->columns, row);
			else if (section->builder != NULL)
				pm_entry_add(section->builder, records->columns, row);
		}
	}
}

PmSections
pm_sections_read(PmArena *arena, PmRecords *records, bool is_index,
				 PmSectionTest builds, void *argument)
{
	Reading	   *reading = pm_new(arena, Reading);
	PmFileScope scope;

	reading->arena = arena;
	reading->builds = builds;
	reading->argument = argument;
	reading->sections.rows = pm_buffer(arena);
	pm_scope_enter(&scope, records->path);
	read_records(reading, records, is_index);
	pm_scope_leave(&scope);
	return reading->sections;
}

void
pm_directory_put(PmArena *arena, PmHolder *holder, const PmManifest *manifest,
				 const PmSections *sections, PmHeld *held)
{
	int64_t			 count = sections->list.count;
	PmDirectoryItem *items = pm_new_array(arena, PmDirectoryItem, count + 1);
	PmDraft draft = {manifest->key, manifest->key.low, PM_PRIORITY_HIGH};

	for (int i = 0; i < count; i++)
		items[i] = sections->list.items[i].item;
	draft.parts[0] = pm_bytes(&count, sizeof(count));
	draft.parts[1] = pm_bytes(items, count * sizeof(PmDirectoryItem));
	draft.parts[2] = pm_buffer_bytes(&sections->rows);
	pm_manifest_cache_put(holder, &draft, held);
}
