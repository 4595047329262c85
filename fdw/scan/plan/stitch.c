/*
 * stitch.c
 *		Data evolution: files with equal row ids share their rows.
 *
 * Each column comes from the newest file that supplies it.  Blob and vector
 * files may each cover only some of the rows, so a group is cut at their edges
 * into units in which every column has one file.
 */
#include <stdlib.h>

#include "scan/plan/split.h"
#include "base/host.h"
#include "format/blob_file.h"
#include "table/paths.h"

static int64_t
end_row_id(const PmUnitPart *part)
{
	return part->details.first_row_id + part->file.row_count;
}

static int
compare_by_row_id(const void *a, const void *b)
{
	const PmFileDetails *left = &((const PmUnitPart *) a)->details;
	const PmFileDetails *right = &((const PmUnitPart *) b)->details;

	return left->first_row_id != right->first_row_id
			   ? pm_order(left->first_row_id, right->first_row_id)
			   : strcmp(left->name, right->name);
}

/* Normal files before side files, and the oldest first. */
static int
compare_by_age(const void *a, const void *b)
{
	const PmUnitPart *left = a;
	const PmUnitPart *right = b;

	if (left->is_side != right->is_side)
		return left->is_side - right->is_side;
	if (left->details.max_sequence != right->details.max_sequence)
		return pm_order(left->details.max_sequence,
						right->details.max_sequence);
	return strcmp(left->details.name, right->details.name);
}

static bool
supplies(PmLayout *layout, const PmUnitPart *part, int column)
{
	const PmNames *written = &part->details.write_columns;
	const PmType  *row = part->file.schema->row;
	int			   position = layout->columns[column].source.positions[0];
	int			   own =
		pm_field_by_id(row, layout->table->schema->row->fields[position].id);

	for (int i = 0; own >= 0 && i < written->count; i++)
		if (strcmp(written->items[i], row->fields[own].name) == 0)
			return true;
	return own >= 0 && !part->details.has_write_columns;
}

/* Does the file supply this row?  Lowers *end to where the answer changes. */
static bool
covers(const PmUnitPart *part, int64_t row, int64_t *end)
{
	int64_t	   own = row - part->offset;
	int		   at = pm_rows_find(&part->unchanged, own);
	PmRowRange gap = {part->file.row_count, INT64_MAX / 2};

	if (own < 0)
		gap = (PmRowRange){own, 0};
	else if (at < part->unchanged.count)
		gap = part->unchanged.items[at];
	*end = pm_min(*end, part->offset + (own < gap.first ? gap.first : gap.end));
	return own < gap.first;
}

static bool
holds_same_column(const PmUnitPart *a, const PmUnitPart *b)
{
	const PmNames *left = &a->details.write_columns;
	const PmNames *right = &b->details.write_columns;

	return left->count != 1 || right->count != 1 ||
		   a->file.schema != b->file.schema ||
		   strcmp(left->items[0], right->items[0]) == 0;
}

/*
 * A blob file written by an update marks the rows that the update left alone.
 */
static void
find_unchanged_rows(const PmBucket *bucket, PmUnitPart *group, PmUnitPart *part)
{
	bool	  has_older = false;
	PmArena	 *arena;
	PmReader *reader;

	for (const PmUnitPart *older = group; older < part; older++)
		has_older |= older->is_side && holds_same_column(older, part) &&
					 older->details.first_row_id < end_row_id(part) &&
					 part->details.first_row_id < end_row_id(older);
	if (!has_older || pm_data_format(part->details.name) != PM_FORMAT_BLOB)
		return;
	arena = pm_arena_create(bucket->memory->arena, "paimon blob index");
	reader =
		pm_part_reader(arena, bucket, part, pm_part_path(arena, bucket, part));
	while (!pm_reader_open(reader))
		pm_io_wait(bucket->layout->io);
	part->unchanged = pm_rows(bucket->memory->arena);
	pm_blob_file_unchanged(reader, &part->unchanged);
	pm_arena_delete(arena);
}

/* The unit that starts at a row, and ends where a side file starts or ends. */
static PmUnit
unit_from(const PmBucket *bucket, const PmUnitPart *group, int count,
		  int64_t row)
{
	PmLayout			*layout = bucket->layout;
	PmArena				*arena = bucket->memory->arena;
	int					*part_of = pm_new_array(arena, int, layout->ncolumns);
	int64_t				 end = group->file.row_count;
	PM_ARRAY(PmUnitPart) parts = {0};

	memset(part_of, -1, layout->ncolumns * sizeof(int));
	for (int i = 0; i < count; i++)
	{
		const PmUnitPart *part = &group[i];
		bool			  is_used = i == 0;

		if (!covers(part, row, &end))
			continue;
		for (int column = 0; column < layout->ncolumns; column++)
			if (layout->columns[column].system_name == NULL &&
				supplies(layout, part, column))
			{
				part_of[column] = parts.count;
				is_used = true;
			}
		if (is_used)
			*PM_PUSH(arena, parts) = *part;
	}
	return (PmUnit){parts.items, parts.count, part_of, {row, end}};
}

static void
stitch_group(const PmBucket *bucket, PmUnitPart *group, int count,
			 PmUnitList *out)
{
	qsort(group, count, sizeof(PmUnitPart), compare_by_age);
	for (int i = 0; i < count; i++)
	{
		PmUnitPart *part = &group[i];

		pm_check_interrupts();
		part->offset = part->details.first_row_id - group->details.first_row_id;
		if (group->is_side ||
			(!part->is_side && (part->offset != 0 ||
								part->file.row_count != group->file.row_count)))
			pm_error(
				PM_ERROR_UNSUPPORTED,
				"the rows of file \"%s\" do not line up with those of the other files of table \"%s\"",
				part->details.name, bucket->layout->table->name);
		find_unchanged_rows(bucket, group, part);
	}
	for (int64_t row = 0; row < group->file.row_count;)
	{
		PmUnit unit = unit_from(bucket, group, count, row);

		pm_check_interrupts();
		*PM_PUSH(bucket->memory->arena, *out) = unit;
		row = unit.rows.end;
	}
}

void
pm_stitch_units(const PmBucket *bucket, PmUnitPart *parts, int count,
				PmUnitList *out)
{
	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
	{
		const char *name = pm_part_details(bucket, &parts[i])->name;

		parts[i].is_side = pm_data_format(name) == PM_FORMAT_BLOB ||
						   strstr(name, ".vector.") != NULL;
	}
	qsort(parts, count, sizeof(PmUnitPart), compare_by_row_id);

	for (int first = 0, end; first < count; first = end)
	{
		/* A file without row ids is a group by itself. */
		int64_t reach = parts[first].details.first_row_id < 0
							? -1
							: end_row_id(&parts[first]);

		for (end = first + 1;
			 end < count && parts[end].details.first_row_id < reach; end++)
			reach = pm_max(reach, end_row_id(&parts[end]));
		stitch_group(bucket, &parts[first], end - first, out);
	}
}
