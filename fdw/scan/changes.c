/*
 * changes.c
 *		Narrows two versions of a table to what a commit can have changed.
 *
 * Splits that both versions have give the same rows, and are left out.  Of the
 * rest, a file that changed only in its deletion vector is read only where the
 * vectors differ.  And where a few small files changed among large ones, their
 * keys are looked up in both versions, so the large ones are not scanned.
 */
#include <stdlib.h>

#include "scan/changes.h"
#include "base/host.h"
#include "scan/plan/split.h"

/* Keys are looked up if they are at most this share of a bucket's rows. */
#define LOOKUP_SHARE 4

/* So many keys are held at a time. */
#define MAX_GROUP_KEYS (2 * 1024 * 1024)

#define BEFORE 0
#define AFTER  1

typedef enum Reading
{
	READ_NEVER, /* it gives the same rows in both versions */
	READ_WHOLE,
	READ_BY_KEY
} Reading;

/* A unit of one version. */
typedef struct Entry
{
	PmCacheKey	  bucket;
	PmCacheKey	  files;
	PmCacheKey	  split; /* covers deletion vectors too */
	PmIndexFile	  deletions;
	int64_t		  rows;
	bool		  is_alone;
	bool		  is_new;
	struct Entry *twin; /* the same files in the other version, or NULL */
	Reading		  reading;
	int			  group;
} Entry;

typedef PM_ARRAY(PmCacheKey) Keys;

typedef struct Version
{
	PmChooser		chooser; /* first, so that its methods can find the rest */
	struct Changes *changes;
	PmTable		   *table;
	PM_ARRAY(Entry) entries; /* by files */
} Version;

typedef struct Changes
{
	PmArena			 *arena;
	const PmScanSpec *spec;
	Version			  versions[2];

	/* What the scans at hand may read. */
	bool	is_anywhere;
	Keys	places; /* partitions and buckets, sorted */
	Reading reading;
	int		group;
	bool	only_new;
} Changes;

static int
compare_files(const void *a, const void *b)
{
	return pm_key_compare(&((const Entry *) a)->files,
						  &((const Entry *) b)->files);
}

static int
compare_buckets(const void *a, const void *b)
{
	return pm_key_compare(&(*(Entry *const *) a)->bucket,
						  &(*(Entry *const *) b)->bucket);
}

/* Names a bucket; with -1 all of a partition's, and with -2 some of them. */
static PmCacheKey
place_key(const PmSchema *schema, const PmValue *values, int32_t bucket)
{
	PmCacheKey key = {(uint64_t) bucket};

	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmType *type = pm_partition_type(schema, i);

		if (values[i].is_null)
			key = pm_key_numbered(key, 0, 0);
		else
			key = pm_key_named(
				key, pm_type_storage(type) == PM_STORAGE_BYTES
						 ? values[i].bytes
						 : pm_bytes(&values[i].number, sizeof(PmInt128)));
	}
	return key;
}

static void
add_place(void *argument, const PmValue *values, int32_t bucket)
{
	Changes		   *changes = argument;
	const PmSchema *schema = changes->spec->table->schema;

	*PM_PUSH(changes->arena, changes->places) =
		place_key(schema, values, bucket);
	*PM_PUSH(changes->arena, changes->places) = place_key(schema, values, -2);
}

static bool
has_place(const Changes *changes, const PmValue *values, int32_t bucket)
{
	PmCacheKey key = place_key(changes->spec->table->schema, values, bucket);

	return changes->is_anywhere ||
		   (changes->places.count > 0 &&
			bsearch(&key, changes->places.items, changes->places.count,
					sizeof(key), pm_key_compare));
}

static bool
takes_partition(const PmChooser *chooser, const PmValue *values)
{
	return has_place(((const Version *) chooser)->changes, values, -2);
}

static bool
takes_bucket(const PmChooser *chooser, const PmBucket *bucket)
{
	const Changes *changes = ((const Version *) chooser)->changes;

	return has_place(changes, bucket->partition->values, bucket->number) ||
		   has_place(changes, bucket->partition->values, -1);
}

static Entry *
find_entry(const Version *version, PmCacheKey files)
{
	Entry wanted = {.files = files};

	if (version->entries.count == 0)
		return NULL;
	return bsearch(&wanted, version->entries.items, version->entries.count,
				   sizeof(Entry), compare_files);
}

static bool
takes_unit(const PmChooser *chooser, const PmBucket *bucket, PmUnit *unit)
{
	const Version *version = (const Version *) chooser;
	const Changes *changes = version->changes;
	const Entry	  *entry = find_entry(version, pm_unit_files_key(bucket, unit));

	if (entry == NULL || entry->reading != changes->reading ||
		entry->group != changes->group || (changes->only_new && !entry->is_new))
		return false;
	if (entry->is_alone && entry->twin != NULL && entry->twin->is_alone)
		unit->only_deleted_by = &entry->twin->deletions;
	return true;
}

/*
 * The manifests that the versions do not share tell which buckets to look at.
 */
static void
find_places(Changes *changes)
{
	PmArena	  *arena = pm_arena_create(changes->arena, "paimon manifests");
	PmFileSet *files[2];

	for (int side = BEFORE; side <= AFTER; side++)
		changes->is_anywhere |=
			changes->versions[side].table->snapshot == NULL ||
			changes->versions[side].table->fallback != NULL;
	for (int side = BEFORE; side <= AFTER && !changes->is_anywhere; side++)
	{
		const PmScanSpec *spec = changes->spec;
		PmTable			 *table = changes->versions[side].table;

		files[side] = pm_files_open(
			arena, table,
			pm_io_create(arena, table->store, &spec->io, &spec->counters->io),
			spec->snapshots_kept, &spec->counters->manifests);
	}
	if (!changes->is_anywhere)
		pm_files_changes(files[BEFORE], files[AFTER], add_place, changes);
	if (changes->places.count > 0)
		qsort(changes->places.items, changes->places.count, sizeof(PmCacheKey),
			  pm_key_compare);
	pm_arena_delete(arena);
}

static PmScan *
start_scan(PmArena *arena, PmScanSpec spec, const Version *version,
		   PmTable *table, const PmPredicate *predicate)
{
	PmScan *scan;

	spec.table = table;
	spec.chooser = &version->chooser;
	scan = pm_scan_create(arena, &spec);
	pm_scan_start(scan, predicate, 0);
	return scan;
}

static void
add_entries(Version *version, const PmSplit *split)
{
	PmArena		   *arena = version->changes->arena;
	const PmBucket *bucket = split->bucket;
	PmCacheKey		split_key = pm_split_key(split);

	for (int i = 0; i < split->nunits; i++)
	{
		const PmUnit *unit = &split->units[i];
		PmIndexFile	  deletions =
			pm_part_details(bucket, unit->parts)->deletion_vector;

		if (deletions.name != NULL)
			deletions.name = pm_strdup(arena, deletions.name);
		if (deletions.external_path != NULL)
			deletions.external_path = pm_strdup(arena, deletions.external_path);
		*PM_PUSH(arena, version->entries) =
			(Entry){place_key(version->table->schema, bucket->partition->values,
							  bucket->number),
					pm_unit_files_key(bucket, unit),
					split_key,
					deletions,
					unit->rows.end - unit->rows.first,
					split->nunits == 1};
	}
}

static void
list_entries(Version *version)
{
	PmArena *arena = pm_arena_create(version->changes->arena, "paimon splits");
	PmScan	*scan = start_scan(arena, *version->changes->spec, version,
							   version->table, pm_constant(true));

	for (const PmSplit *split; (split = pm_scan_next_split(scan)) != NULL;)
	{
		add_entries(version, split);
		pm_shared_arena_release(split->bucket->memory);
	}
	pm_arena_delete(arena);
	if (version->entries.count > 0)
		qsort(version->entries.items, version->entries.count, sizeof(Entry),
			  compare_files);
	version->chooser.takes_unit = takes_unit;
}

static void
compare_entry(Entry *entry, const Version *other)
{
	Entry *twin = entry->twin = find_entry(other, entry->files);

	if (twin != NULL && pm_key_compare(&twin->split, &entry->split) == 0)
		return;

	/* Rows that the other version has not deleted are in it too. */
	if (twin != NULL && twin->is_alone && entry->is_alone &&
		twin->deletions.name == NULL)
		return;
	entry->reading = READ_WHOLE;

	/* Without a lookup table's levels, or deletions, a file means the same. */
	entry->is_new = twin == NULL || other->table->rules.lookup ||
					entry->deletions.name != NULL ||
					twin->deletions.name != NULL;
}

/* Puts the buckets that are better read by key in groups, and counts those. */
static int
group_by_key(Changes *changes)
{
	const PmTable	 *table = changes->versions[BEFORE].table;
	PM_ARRAY(Entry *) open = {0};
	int64_t			  group_keys = MAX_GROUP_KEYS;
	int				  groups = 0;

	for (int side = BEFORE; side <= AFTER; side++)
		for (int i = 0; i < changes->versions[side].entries.count; i++)
		{
			Entry *entry = &changes->versions[side].entries.items[i];

			compare_entry(entry, &changes->versions[!side]);
			if (entry->reading != READ_NEVER)
				*PM_PUSH(changes->arena, open) = entry;
		}
	if (open.count == 0 || table->schema->key.count == 0 ||
		table->fallback != NULL)
		return 0;

	qsort(open.items, open.count, sizeof(Entry *), compare_buckets);
	for (int first = 0, end; first < open.count; first = end)
	{
		int64_t rows = 0;
		int64_t keys = 0;

		for (end = first;
			 end < open.count &&
			 compare_buckets(&open.items[first], &open.items[end]) == 0;
			 end++)
		{
			rows += open.items[end]->rows;
			keys += open.items[end]->is_new ? open.items[end]->rows : 0;
		}
		if (keys > rows / LOOKUP_SHARE || keys > MAX_GROUP_KEYS)
			continue;
		if (groups == 0 || group_keys + keys > MAX_GROUP_KEYS)
		{
			groups++;
			group_keys = 0;
		}
		group_keys += keys;
		for (int i = first; i < end; i++)
		{
			open.items[i]->reading = READ_BY_KEY;
			open.items[i]->group = groups;
		}
	}
	return groups;
}

/*
 * A key table's files as they were written: unmerged, with their retractions.
 */
static PmTable *
without_key(PmArena *arena, const PmTable *table)
{
	PmTable	 *copy = memcpy(pm_new(arena, PmTable), table, sizeof(PmTable));
	PmSchema *schema =
		memcpy(pm_new(arena, PmSchema), table->schema, sizeof(PmSchema));

	schema->key.count = schema->primary_key.count = 0;
	copy->schema = schema;
	copy->rules.engine = PM_ENGINE_APPEND;
	return copy;
}

static void
append_batch(PmBuilder *builder, const PmVector *vector, PmSelection selection)
{
	for (int i = 0; i < selection.count; i++)
	{
		PmValue value = pm_vector_value(vector, pm_selected(selection, i));

		pm_builder_add(builder, &value);
	}
}

/*
 * The keys in the group's new files, as a predicate on columns from "first" on.
 */
static const PmPredicate *
changed_keys(PmArena *arena, Changes *changes, const PmScanColumn *key,
			 int first)
{
	PmScanSpec spec = *changes->spec;
	int		   width = spec.table->schema->key.count;
	PmBuilder *builders = pm_new_array(arena, PmBuilder, width);
	PmVector  *tuples = pm_new_array(arena, PmVector, width);
	int		  *columns = pm_new_array(arena, int, width);

	spec.columns = key;
	spec.ncolumns = width;
	spec.nshards = 0;
	for (int i = 0; i < width; i++)
		pm_builder_init(&builders[i], arena, pm_type_storage(key[i].type));
	changes->only_new = true;
	for (int side = BEFORE; side <= AFTER; side++)
	{
		Version *version = &changes->versions[side];
		PmScan	*scan =
			start_scan(arena, spec, version, without_key(arena, version->table),
					   pm_constant(true));

		for (const PmBatch *batch; (batch = pm_scan_next(scan)) != NULL;)
			for (int i = 0; i < width; i++)
				append_batch(&builders[i], &batch->columns[i],
							 batch->selection);
	}
	changes->only_new = false;

	for (int i = 0; i < width; i++)
	{
		columns[i] = first + i;
		tuples[i] = pm_builder_vector(&builders[i]);
		if (tuples[i].nulls != NULL)
			return pm_constant(true); /* no set can hold a NULL key */
	}
	return pm_set(arena, width, columns, tuples, builders->count, false);
}

/* The spec's columns and, after them, the key's. */
static PmScanColumn *
columns_with_key(PmArena *arena, const PmScanSpec *spec)
{
	const PmSchema *schema = spec->table->schema;
	PmScanColumn   *columns =
		pm_new_array(arena, PmScanColumn, spec->ncolumns + schema->key.count);

	for (int i = 0; i < spec->ncolumns; i++)
		columns[i] = spec->columns[i];
	for (int i = 0; i < schema->key.count; i++)
		columns[spec->ncolumns + i] = (PmScanColumn){
			1, &schema->key.positions[i],
			schema->row->fields[schema->key.positions[i]].type, true};
	return columns;
}

/* Group 0 is what is read whole. */
static void
read_group(Changes *changes, int group, PmChangeSink sink, void *argument)
{
	PmArena	  *arena = pm_arena_create(changes->arena, "paimon changed rows");
	PmScanSpec spec = *changes->spec;
	const PmPredicate *predicate = pm_constant(true);

	changes->group = group;
	changes->reading = group > 0 ? READ_BY_KEY : READ_WHOLE;
	if (group > 0)
	{
		PmScanColumn *columns = columns_with_key(arena, &spec);

		predicate = changed_keys(arena, changes, columns + spec.ncolumns,
								 spec.ncolumns);
		for (int i = 0; i < spec.table->schema->key.count; i++)
			columns[spec.ncolumns++].is_output = false;
		spec.columns = columns;
	}
	for (int side = BEFORE; side <= AFTER; side++)
	{
		Version *version = &changes->versions[side];
		PmScan	*scan =
			start_scan(arena, spec, version, version->table, predicate);

		for (const PmBatch *batch; (batch = pm_scan_next(scan)) != NULL;)
			sink(argument, batch, side == AFTER);
	}
	pm_arena_delete(arena);
}

void
pm_scan_changes(PmArena *arena, const PmScanSpec *spec, PmTable *after,
				PmChangeSink sink, void *argument)
{
	Changes *changes = pm_new(arena, Changes);
	int		 groups;

	changes->arena = arena;
	changes->spec = spec;
	for (int side = BEFORE; side <= AFTER; side++)
		changes->versions[side] =
			(Version){{takes_partition, takes_bucket},
					  changes,
					  side == BEFORE ? spec->table : after};
	find_places(changes);
	list_entries(&changes->versions[BEFORE]);
	list_entries(&changes->versions[AFTER]);
	groups = group_by_key(changes);
	for (int group = 0; group <= groups; group++)
		read_group(changes, group, sink, argument);
}
