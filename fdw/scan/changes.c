/*
 * changes.c
 *		Finds the rows in which two versions of a table differ.
 *
 * Splits that both versions have give the same rows, and are left out.  Of the
 * rest, a file that changed only in its deletion vector is read only where the
 * vectors differ.  And where a few small files changed among large ones, their
 * keys are looked up in both versions, so the large ones are not scanned.
 *
 * A key table's files are sorted, so what is left of the two versions is read
 * side by side, as in a merge join.  That pairs the rows of a key and drops
 * those that were only rewritten, and holds no row back.
 */
#include <stdlib.h>

#include "scan/changes.h"
#include "base/host.h"
#include "scan/plan/split.h"

/* Keys are looked up if they are at most this share of a bucket's rows. */
#define LOOKUP_SHARE 4

/* So many keys are held at a time. */
#define MAX_GROUP_KEYS (2 * 1024 * 1024)

/* A merge holds a page of each column of each bucket. */
#define MAX_MERGED_BUCKETS 128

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
	bool		  is_alone; /* in its split */
	int32_t		  bucket_number;
	int32_t		  total_buckets; /* of its partition, or 0 */
	bool		  is_new;		 /* its keys may have changed */
	struct Entry *twin; /* the same files in the other version, or NULL */
	Reading		  reading;
	int			  group;
} Entry;

typedef PM_ARRAY(PmCacheKey) Keys;

/* Where the scan of one version stands. */
typedef struct Cursor
{
	PmScan		  *scan; /* NULL once it has ended */
	const PmBatch *batch;
	int			   at; /* in the batch's selection */
	int			   row;
	bool		   is_spent; /* that row has been used */
} Cursor;

typedef struct Version
{
	PmChooser		chooser; /* first, so that its methods can find the rest */
	PmChangeScan   *changes;
	PmTable		   *table;
	PM_ARRAY(Entry) entries; /* by files */
	Cursor			cursor;
} Version;

struct PmChangeScan
{
	PmArena			 *arena;
	const PmScanSpec *spec;
	int64_t			  rows_wanted;
	Version			  versions[2];
	int				  last_group;

	/* For pairing: the key's scan columns, or NULL if rows come singly. */
	const int *key;
	bool	   keys_change_buckets;

	/* What the scans at hand may read. */
	bool	is_anywhere;
	Keys	places; /* partitions and buckets, sorted */
	Reading reading;
	int		group;
	bool	only_new;

	PmArena *group_arena; /* NULL between groups */
	bool	 is_pairing;  /* both versions are being read in key order */
};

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
	PmChangeScan   *changes = argument;
	const PmSchema *schema = changes->spec->table->schema;

	*PM_PUSH(changes->arena, changes->places) =
		place_key(schema, values, bucket);
	*PM_PUSH(changes->arena, changes->places) = place_key(schema, values, -2);
}

static bool
has_place(const PmChangeScan *changes, const PmValue *values, int32_t bucket)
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
	const PmChangeScan *changes = ((const Version *) chooser)->changes;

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
	const Version	   *version = (const Version *) chooser;
	const PmChangeScan *changes = version->changes;
	const Entry *entry = find_entry(version, pm_unit_files_key(bucket, unit));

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
find_places(PmChangeScan *changes)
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
	pm_scan_start(scan, predicate, version->changes->rows_wanted);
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
					split->nunits == 1,
					bucket->number,
					bucket->partition->total_buckets};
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
group_by_key(PmChangeScan *changes)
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
changed_keys(PmArena *arena, PmChangeScan *changes, const PmScanColumn *key,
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

/* Does the version have anything to read in the group, or for -1 in any? */
static bool
has_rows_to_read(const Version *version, int group)
{
	for (int i = 0; i < version->entries.count; i++)
	{
		const Entry *entry = &version->entries.items[i];

		if (entry->reading != READ_NEVER &&
			(group < 0 || entry->group == group))
			return true;
	}
	return false;
}

/*
 * An overwrite may have put a key in another bucket, unless the key and the
 * number of buckets decide where it goes, and that number is the same.  Buckets
 * that are read by key share files with the other version, so saw no overwrite.
 * Returns how many buckets of a partition have to be merged as one.
 */
static int64_t
count_buckets_to_merge(const PmChangeScan *changes)
{
	PmBucketFunction function = changes->spec->table->rules.bucket_function;
	bool			 keys_stay =
		function != PM_BUCKETS_UNKNOWN && function != PM_BUCKETS_DYNAMIC;
	int32_t total = 0;
	int64_t count = 1;

	for (int side = BEFORE; side <= AFTER; side++)
		for (int i = 0; i < changes->versions[side].entries.count; i++)
		{
			const Entry *entry = &changes->versions[side].entries.items[i];

			if (entry->reading != READ_WHOLE)
				continue;
			keys_stay &= entry->total_buckets > 0 &&
						 (total == 0 || total == entry->total_buckets);
			total = entry->total_buckets;
			count = pm_max(count, (int64_t) entry->bucket_number + 1);
		}
	return keys_stay ? 1 : count;
}

/* The scan column of each field of the key. */
static int *
find_key_columns(PmArena *arena, const PmScanSpec *spec)
{
	PmFieldList key = spec->table->schema->key;
	int		   *columns = pm_new_array(arena, int, key.count);

	for (int i = 0; i < spec->ncolumns; i++)
	{
		int place = pm_field_list_place(key, spec->columns[i].positions[0]);

		if (place >= 0 && spec->columns[i].depth == 1)
			columns[place] = i;
	}
	return columns;
}

/* Decides whether the two versions are read side by side, in key order. */
static void
plan_pairing(PmChangeScan *changes)
{
	const PmTable  *table = changes->spec->table;
	const PmSchema *schema = table->schema;
	int64_t			buckets = count_buckets_to_merge(changes);

	/* Where the key lacks a partition field, a row can change partitions. */
	if (schema->key.count == 0 || table->fallback != NULL ||
		schema->key.count + schema->partition.count >
			schema->primary_key.count ||
		buckets > MAX_MERGED_BUCKETS)
		return;
	changes->key = find_key_columns(changes->arena, changes->spec);
	changes->keys_change_buckets = buckets > 1;
}

PmChangeScan *
pm_change_scan_create(PmArena *arena, const PmScanSpec *spec, PmTable *after,
					  bool may_pair, int64_t rows_wanted)
{
	PmChangeScan *changes = pm_new(arena, PmChangeScan);

	changes->arena = arena;
	changes->spec = memcpy(pm_new(arena, PmScanSpec), spec, sizeof(*spec));
	changes->rows_wanted = rows_wanted;
	for (int side = BEFORE; side <= AFTER; side++)
		changes->versions[side] =
			(Version){{takes_partition, takes_bucket},
					  changes,
					  side == BEFORE ? spec->table : after};
	find_places(changes);
	list_entries(&changes->versions[BEFORE]);
	list_entries(&changes->versions[AFTER]);
	changes->last_group = group_by_key(changes);
	changes->group = -1;
	if (may_pair)
		plan_pairing(changes);
	return changes;
}

bool
pm_change_scan_is_matched(const PmChangeScan *changes)
{
	return changes->key != NULL ||
		   !has_rows_to_read(&changes->versions[BEFORE], -1) ||
		   !has_rows_to_read(&changes->versions[AFTER], -1);
}

/* Starts the scans of the next group.  Group 0 is what is read whole. */
static void
begin_group(PmChangeScan *changes)
{
	PmArena	  *arena = pm_arena_create(changes->arena, "paimon changed rows");
	PmScanSpec spec = *changes->spec;
	int		   group = ++changes->group;
	const PmPredicate *predicate = pm_constant(true);
	bool			   has_rows[2];

	changes->group_arena = arena;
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
		has_rows[side] = has_rows_to_read(&changes->versions[side], group);
	changes->is_pairing = spec.in_key_order =
		changes->key != NULL && has_rows[BEFORE] && has_rows[AFTER];
	for (int side = BEFORE; side <= AFTER; side++)
	{
		Version *version = &changes->versions[side];

		version->chooser.orders_each_bucket =
			group > 0 || !changes->keys_change_buckets;
		version->cursor = (Cursor){.is_spent = true};
		if (has_rows[side])
			version->cursor.scan =
				start_scan(arena, spec, version, version->table, predicate);
	}
}

/* Makes the cursor stand on a row that has not been used, if there is one. */
static inline bool
find_row(Cursor *cursor)
{
	if (!cursor->is_spent || cursor->scan == NULL)
		return cursor->scan != NULL;
	if (cursor->batch == NULL || ++cursor->at == cursor->batch->selection.count)
	{
		cursor->batch = pm_scan_next(cursor->scan);
		cursor->at = 0;
		if (cursor->batch == NULL)
		{
			cursor->scan = NULL;
			return false;
		}
	}
	cursor->row = pm_selected(cursor->batch->selection, cursor->at);
	cursor->is_spent = false;
	return true;
}

static inline int
compare_column(const Cursor *a, const Cursor *b, int column)
{
	return pm_vector_compare(&a->batch->columns[column], a->row,
							 &b->batch->columns[column], b->row);
}

/* The order in which a scan in key order delivers: partition, bucket, key. */
static int
compare_positions(const PmChangeScan *changes, const Cursor *a, const Cursor *b)
{
	const PmSchema *schema = changes->spec->table->schema;
	const PmBucket *left = pm_scan_ordered_split(a->scan)->bucket;
	const PmBucket *right = pm_scan_ordered_split(b->scan)->bucket;
	int				order = 0;

	for (int i = 0; i < schema->partition.count && order == 0; i++)
		order = pm_value_compare(pm_type_storage(pm_partition_type(schema, i)),
								 &left->partition->values[i],
								 &right->partition->values[i]);
	if (order == 0 && changes->versions->chooser.orders_each_bucket)
		order = pm_order(left->number, right->number);
	for (int i = 0; i < schema->key.count && order == 0; i++)
		order = compare_column(a, b, changes->key[i]);
	return order;
}

static bool
rows_differ(const PmChangeScan *changes, const Cursor *a, const Cursor *b)
{
	for (int i = 0; i < changes->spec->ncolumns; i++)
		if (compare_column(a, b, i) != 0)
			return true;
	return false;
}

static PmChangedRow
take_row(const PmChangeScan *changes, Cursor *cursor, bool is_taken)
{
	cursor->is_spent |= is_taken;
	return (PmChangedRow){is_taken ? cursor->batch : NULL, cursor->at,
						  !changes->is_pairing};
}

static bool
next_in_group(PmChangeScan *changes, PmChangedRow *before, PmChangedRow *after)
{
	Cursor *old = &changes->versions[BEFORE].cursor;
	Cursor *new = &changes->versions[AFTER].cursor;
	int order;

	do
	{
		bool has_old = find_row(old);
		bool has_new = (changes->is_pairing || !has_old) && find_row(new);

		if (!has_old && !has_new)
			return false;
		order = has_old && has_new ? compare_positions(changes, old, new)
								   : has_new - has_old;
		*before = take_row(changes, old, order <= 0);
		*after = take_row(changes, new, order >= 0);
	} while (order == 0 && !rows_differ(changes, old, new));
	return true;
}

bool
pm_change_scan_next(PmChangeScan *changes, PmChangedRow *before,
					PmChangedRow *after)
{
	while (changes->group_arena == NULL ||
		   !next_in_group(changes, before, after))
	{
		if (changes->group_arena != NULL)
			pm_arena_delete(changes->group_arena);
		changes->group_arena = NULL;
		if (changes->group == changes->last_group)
			return false;
		begin_group(changes);
	}
	return true;
}
