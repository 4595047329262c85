/*
 * sections.c
 *		Divides the files of one bucket into splits.
 *
 * Files are dropped by their keys first, which is safe in any run, and only
 * then grouped by overlap: the fewer are left, the less there is to merge.
 * Other columns may drop a file only where it can hide no older row.
 */
#include <stdlib.h>

#include "scan/plan/split.h"
#include "base/host.h"
#include "table/binary_row.h"

/* Processes that share a scan take this many rows at a time, or a few more. */
#define ROWS_PER_PIECE INT64_C(300000)
#define MAX_PIECES	   1024

/* A unit, with its least and greatest key. */
typedef struct KeyedUnit
{
	PmUnit			unit;
	const PmLayout *layout;
	PmValue		   *min;
	PmValue		   *max;
} KeyedUnit;

static bool
is_own_share(const PmScanSpec *spec, PmBytes name, int32_t number)
{
	uint64_t hash = pm_key_named((PmCacheKey){0}, name).low;

	/* Only partitions, if any, shift the buckets' turns. */
	return (int) ((hash % spec->nshards + number) % spec->nshards) ==
		   spec->shard;
}

static bool
shards_by_bucket(const PmScanSpec *spec, const PmBucket *bucket)
{
	return !spec->shards_files || bucket->layout->key.count > 0 ||
		   bucket->layout->table->schema->bucket_key.count > 0;
}

static void
add_visible_units(const PmBucket *bucket, const PmScanSpec *spec,
				  PmUnitList *out)
{
	const PmReadRules	*rules = &bucket->layout->table->rules;
	PmArena				*arena = bucket->memory->arena;
	PmDataFiles			 files = {0};
	PM_ARRAY(PmUnitPart) parts = {0};

	pm_partition_files(arena, bucket->partition, bucket->number, &files);
	for (int i = 0; i < files.count; i++)
	{
		PmUnitPart part;
		PmUnit	   unit = {&part, 1, NULL, {0, files.items[i].row_count}};

		part.file = files.items[i];
		part.has_details = part.is_side = false;
		part.offset = 0;
		part.unchanged = pm_rows(NULL);
		if (i % 1024 == 1023)
			pm_check_interrupts();
		if (rules->hides_level0 && part.file.level == 0)
			spec->counters->files_hidden++;
		else if (part.file.row_count > 0 &&
				 pm_unit_verdict(bucket, &unit, bucket->plan->key_prune) !=
					 PM_NO_ROW)
			*PM_PUSH(arena, parts) = part;
	}
	pm_free(files.items);

	if (rules->data_evolution)
		pm_stitch_units(bucket, parts.items, parts.count, out);
	else
		for (int i = 0; i < parts.count; i++)
			*PM_PUSH(arena, *out) = (PmUnit){
				&parts.items[i], 1, NULL, {0, parts.items[i].file.row_count}};
}

static void
keep_chosen_units(const PmBucket *bucket, const PmChooser *chooser,
				  PmUnitList *units)
{
	int kept = 0;

	for (int i = 0; i < units->count; i++)
		if (chooser->takes_unit(chooser, bucket, &units->items[i]))
			units->items[kept++] = units->items[i];
	units->count = kept;
}

static int
count_pieces(const PmScanSpec *spec, int64_t rows)
{
	int64_t size = spec->piece_rows > 0 ? spec->piece_rows : ROWS_PER_PIECE;

	return spec->claim_split ? (int) pm_max(pm_min(rows / size, MAX_PIECES), 1)
							 : 1;
}

/* Adds a unit that needs no merging, cut by position for sharing. */
static void
add_lone_unit(const PmBucket *bucket, const PmScanSpec *spec, PmUnit *unit,
			  PmSplitList *out)
{
	PmArena *arena = bucket->memory->arena;
	int64_t	 rows = unit->rows.end - unit->rows.first;
	int		 pieces = count_pieces(spec, rows);

	pm_check_interrupts();
	if (pm_unit_verdict(bucket, unit, bucket->plan->prune) == PM_NO_ROW)
		return;
	if (spec->nshards > 0 && !shards_by_bucket(spec, bucket) &&
		!is_own_share(
			spec, pm_cstring_bytes(pm_part_details(bucket, unit->parts)->name),
			0))
		return;
	for (int i = 0; i < pieces; i++)
	{
		PmUnit *piece = unit;

		if (pieces > 1)
		{
			piece = memcpy(pm_new(arena, PmUnit), unit, sizeof(PmUnit));
			piece->rows.first += rows / pieces * i;
			if (i < pieces - 1)
				piece->rows.end = piece->rows.first + rows / pieces;
		}
		*PM_PUSH(arena, *out) =
			(PmSplit){bucket, bucket->plan, piece, 1, i > 0, pieces > 1};
	}
}

static int
compare_keys(const PmLayout *layout, const PmValue *a, const PmValue *b)
{
	int order = 0;

	for (int i = 0; i < layout->key.count && order == 0; i++)
		order = pm_value_compare(
			pm_type_storage(pm_layout_type(layout, layout->key.items[i])),
			&a[i], &b[i]);
	return order;
}

static int
compare_by_min_key(const void *a, const void *b)
{
	const KeyedUnit *left = a;
	const KeyedUnit *right = b;
	int				 order = compare_keys(left->layout, left->min, right->min);

	return order ? order : pm_order(left->unit.parts, right->unit.parts);
}

static PmValue *
decode_key(const PmBucket *bucket, PmBytes row)
{
	const PmLayout *layout = bucket->layout;
	PmValue		   *key =
		pm_new_array(bucket->memory->arena, PmValue, layout->key.count);

	for (int i = 0; i < layout->key.count; i++)
		key[i] = pm_binary_row_field(
			row, i, pm_layout_type(layout, layout->key.items[i]));
	return key;
}

/* Cuts a merge into ranges of its leading key column, if that is a number. */
static void
add_merge(const PmScanSpec *spec, PmSplit split, const PmValue *min,
		  const PmValue *max, PmSplitList *out)
{
	const PmLayout *layout = split.bucket->layout;
	PmArena		   *arena = split.bucket->memory->arena;
	int				column = layout->key.items[0];
	const PmType   *type = pm_layout_type(layout, column);
	PmBound			low = PM_UNBOUNDED;
	int64_t			rows = 0;
	int				pieces = 1;

	for (int i = 0; i < split.nunits; i++)
		rows += split.units[i].rows.end;
	if (pm_type_storage(type) == PM_STORAGE_INT64 && !pm_type_is_float(type) &&
		!min->is_null)
		pieces = count_pieces(spec, rows / 4);

	for (int i = 1; i <= pieces; i++)
	{
		PmBound high = PM_UNBOUNDED;

		if (i < pieces)
			high.value = pm_number_value(
				min->number + (max->number - min->number) * i / pieces);
		if (pieces > 1)
			split.plan = pm_plan_create(
				arena, layout, split.bucket->partition,
				pm_and2(arena, split.bucket->plan->predicate,
						pm_range(arena, column, PM_STORAGE_INT64, low, high)),
				spec->key_lookup);
		split.is_piece = pieces > 1;
		split.is_later_piece = i > 1;
		*PM_PUSH(arena, *out) = split;
		low = (PmBound){high.value, true};
	}
}

/* A combined row may pass where none of its records does. */
static bool
may_yield_rows(const PmBucket *bucket, const PmUnit *units, int count)
{
	for (int i = 0; i < count && bucket->layout->engine == NULL; i++)
		if (pm_unit_verdict(bucket, &units[i], bucket->plan->prune) !=
			PM_NO_ROW)
			return true;
	return bucket->layout->engine != NULL;
}

/* Sorts the units by their least keys, and returns them with their keys. */
static KeyedUnit *
sort_units(const PmBucket *bucket, PmUnitList units)
{
	KeyedUnit *keyed =
		pm_new_array(bucket->memory->arena, KeyedUnit, units.count);

	for (int i = 0; i < units.count; i++)
		keyed[i] =
			(KeyedUnit){units.items[i], bucket->layout,
						decode_key(bucket, units.items[i].parts->file.min_key),
						decode_key(bucket, units.items[i].parts->file.max_key)};
	qsort(keyed, units.count, sizeof(KeyedUnit), compare_by_min_key);
	for (int i = 0; i < units.count; i++)
		units.items[i] = keyed[i].unit;
	return keyed;
}

PmSplit
pm_ordered_split(const PmBucket *bucket, PmUnitList units)
{
	pm_free(sort_units(bucket, units));
	return (PmSplit){bucket, bucket->plan, units.items, units.count};
}

static void
add_sections(const PmBucket *bucket, const PmScanSpec *spec, PmUnitList units,
			 PmSplitList *out)
{
	const PmLayout	*layout = bucket->layout;
	const KeyedUnit *keyed = sort_units(bucket, units);

	for (int first = 0, end; first < units.count; first = end)
	{
		const PmValue *max = keyed[first].max;

		for (end = first + 1; end < units.count &&
							  compare_keys(layout, keyed[end].min, max) <= 0;
			 end++)
			if (compare_keys(layout, keyed[end].max, max) > 0)
				max = keyed[end].max;

		if (end - first == 1)
			add_lone_unit(bucket, spec, &units.items[first], out);
		else if (may_yield_rows(bucket, &units.items[first], end - first))
			add_merge(spec,
					  (PmSplit){bucket, bucket->plan, &units.items[first],
								end - first},
					  keyed[first].min, max, out);
	}
}

/* Above level 0, some tables hold each key once, deletion vectors applied. */
static bool
needs_merging(const PmBucket *bucket, PmUnitList units)
{
	const PmReadRules *rules = &bucket->layout->table->rules;

	if (bucket->layout->key.count == 0 || units.count < 2)
		return false;
	if (!rules->deletion_vectors && rules->engine != PM_ENGINE_FIRST_ROW)
		return true;
	for (int i = 0; i < units.count; i++)
		if (units.items[i].parts->file.level == 0 ||
			pm_unit_may_retract(bucket, &units.items[i]))
			return true;
	return false;
}

void
pm_bucket_units(const PmBucket *bucket, const PmScanSpec *spec, PmUnitList *out)
{
	const PmChooser *chooser = spec->chooser;

	if (spec->nshards > 0 && shards_by_bucket(spec, bucket) &&
		!is_own_share(spec, bucket->partition->row, bucket->number))
		return;
	if (chooser != NULL && !chooser->takes_bucket(chooser, bucket))
		return;
	add_visible_units(bucket, spec, out);
	if (chooser != NULL && chooser->takes_unit != NULL)
		keep_chosen_units(bucket, chooser, out);
}

void
pm_bucket_splits(const PmBucket *bucket, const PmScanSpec *spec,
				 PmSplitList *out)
{
	PmUnitList units = {0};

	pm_bucket_units(bucket, spec, &units);
	if (needs_merging(bucket, units))
		add_sections(bucket, spec, units, out);
	else
		for (int i = 0; i < units.count; i++)
			add_lone_unit(bucket, spec, &units.items[i], out);
}
