/*
 * test_scan.c
 *		Scans of the fixtures: no setting changes the rows, and each saves work.
 */
#include "disk_tier.h"
#include "predicate/filter.h"
#include "scan/scan.h"
#include "scan/top.h"
#include "catalog/catalog.h"
#include "slow_store.h"
#include "unit.h"

#define MAX_COLUMNS 40

typedef struct Subject
{
	PmArena		   *arena;
	PmCatalogConfig catalog;
	PmScanSpec		spec;
	PmScanCounters	counters;
	PmScanColumn	columns[MAX_COLUMNS];
	int				positions[MAX_COLUMNS];
} Subject;

/* A multiset of rows, whatever their order. */
typedef struct Digest
{
	int64_t	 rows;
	uint64_t sum;
} Digest;

static Subject *
open_subject(PmArena *arena, const char *database, const char *name,
			 int64_t snapshot, bool is_slow)
{
	Subject	   *subject = pm_new(arena, Subject);
	PmScanSpec *spec = &subject->spec;
	PmAccess	access = {&subject->catalog, &spec->io, &subject->counters.io};
	PmTableRequest request = {database, name, .snapshot_id = snapshot,
							  .writer_time_zone = "UTC"};

	subject->arena = arena;
	subject->catalog.kind = &pm_filesystem_catalog;
	subject->catalog.store.root = unit_fixture(arena, ".");
	subject->catalog.store.driver = is_slow ? &slow_store_driver : NULL;
	spec->io = (PmIoSettings){true, 8 * PM_MB, 0, 256 * PM_MB, 1024};
	spec->table = pm_table_open(arena, &access, &request);
	spec->ncolumns = pm_min(spec->table->schema->row->nfields, MAX_COLUMNS);
	spec->columns = subject->columns;
	spec->key_lookup = spec->late_materialization = true;
	spec->snapshots_kept = 4;
	spec->counters = &subject->counters;
	for (int i = 0; i < spec->ncolumns; i++)
	{
		subject->positions[i] = i;
		subject->columns[i] =
			(PmScanColumn){1, &subject->positions[i],
						   spec->table->schema->row->fields[i].type, true};
	}
	return subject;
}

static void
digest_rows(Digest *digest, const PmScanSpec *spec, const PmVector *columns,
			PmSelection selection)
{
	for (int i = 0; i < selection.count; i++)
	{
		PmCacheKey key = {0};

		for (int column = 0; column < spec->ncolumns; column++)
		{
			PmValue value;

			if (!spec->columns[column].is_output)
				continue;
			value =
				pm_vector_value(&columns[column], pm_selected(selection, i));
			if (value.is_null)
				key = pm_key_numbered(key, column, 0);
			else if (columns[column].storage == PM_STORAGE_BYTES)
				key = pm_key_named(key, value.bytes);
			else
				key = pm_key_named(key,
								   pm_bytes(&value.number, sizeof(PmInt128)));
		}
		digest->rows++;
		digest->sum += key.low;
	}
}

static void
drain(Digest *digest, PmScan *scan, const PmScanSpec *spec)
{
	for (const PmBatch *batch; (batch = pm_scan_next(scan)) != NULL;)
	{
		CHECK(batch->selection.count > 0);
		digest_rows(digest, spec, batch->columns, batch->selection);
	}
}

static Digest
scan_all(Subject *subject, const PmPredicate *predicate)
{
	PmArena *arena = pm_arena_create(subject->arena, "scan");
	PmScan	*scan = pm_scan_create(arena, &subject->spec);
	Digest	 digest = {0};

	pm_scan_start(scan, predicate, 0);
	drain(&digest, scan, &subject->spec);
	pm_arena_delete(arena);
	return digest;
}

/* Every row of the table, as one vector for each column. */
static int
copy_table(Subject *subject, PmVector *vectors)
{
	PmScan	 *scan = pm_scan_create(subject->arena, &subject->spec);
	PmBuilder builders[MAX_COLUMNS];
	int		  rows = 0;

	for (int i = 0; i < subject->spec.ncolumns; i++)
		pm_builder_init(&builders[i], subject->arena,
						pm_type_storage(subject->columns[i].type));
	pm_scan_start(scan, pm_constant(true), 0);
	for (const PmBatch *batch; (batch = pm_scan_next(scan)) != NULL;
		 rows += batch->selection.count)
		for (int column = 0; column < subject->spec.ncolumns; column++)
			for (int i = 0; i < batch->selection.count; i++)
			{
				PmValue value = pm_vector_value(
					&batch->columns[column], pm_selected(batch->selection, i));

				pm_builder_add(&builders[column], &value);
			}
	for (int i = 0; i < subject->spec.ncolumns; i++)
		vectors[i] = pm_builder_vector(&builders[i]);
	return rows;
}

static Digest
filter_copy(const Subject *subject, const PmVector *copy, int rows,
			const PmPredicate *predicate)
{
	PmFilter *filter = pm_filter_create(subject->arena, predicate);
	Digest	  digest = {0};

	for (int first = 0; first < rows; first += PM_BATCH_ROWS)
	{
		PmVector	vectors[MAX_COLUMNS];
		PmSelection all = {pm_min(rows - first, PM_BATCH_ROWS), NULL};

		for (int i = 0; i < subject->spec.ncolumns; i++)
			vectors[i] = pm_vector_skip(&copy[i], first);
		digest_rows(&digest, &subject->spec, vectors,
					pm_filter_apply(filter, vectors, all));
	}
	return digest;
}

/* A list or a range on some columns, with the values of a stretch of rows. */
static const PmPredicate *
random_term(const Subject *subject, const PmVector *copy, int rows,
			const int *columns, int width)
{
	int		 first = (int) unit_random(rows);
	int		 most = unit_random(2) ? 3 : 300;
	int		 count = 1 + (int) unit_random(pm_min(rows - first, most));
	PmVector tuples[MAX_COLUMNS];

	for (int i = 0; i < width; i++)
	{
		if (pm_type_is_packed(subject->columns[columns[i]].type))
			return pm_is_null(subject->arena, columns[i], true);
		tuples[i] = pm_vector_skip(&copy[columns[i]], first);
	}
	if (width > 1 || unit_random(3) > 0)
		return pm_set(subject->arena, width, columns, tuples, count, false);
	return pm_range(subject->arena, *columns, tuples->storage,
					(PmBound){pm_vector_value(tuples, 0), unit_random(2)},
					unit_random(2)
						? PM_UNBOUNDED
						: (PmBound){pm_vector_value(tuples, count - 1), false});
}

static const PmPredicate *
random_predicate(const Subject *subject, const PmVector *copy, int rows)
{
	PmFieldList		   key = subject->spec.table->schema->primary_key;
	const PmPredicate *predicate = pm_constant(true);
	int				   other = (int) unit_random(subject->spec.ncolumns);

	for (int i = 0, width; i < key.count; i += width)
	{
		width = 1 + (int) unit_random(key.count - i);
		if (unit_random(4) > 0)
			predicate = pm_and2(
				subject->arena, predicate,
				random_term(subject, copy, rows, key.positions + i, width));
	}
	if (unit_random(3) == 0)
		return predicate;
	return (unit_random(5) || predicate->kind == PM_TRUE ? pm_and2 : pm_or2)(
		subject->arena, predicate, random_term(subject, copy, rows, &other, 1));
}

static int64_t
claim_in_turn(void *next)
{
	return (*(int64_t *) next)++;
}

/* Reads through one of three ways of dividing the work, after a false start. */
static Digest
scan_randomly(Subject *subject, const PmPredicate *predicate)
{
	PmArena	  *arena = pm_arena_create(subject->arena, "scan");
	PmScanSpec spec = subject->spec;
	int		   way = (int) unit_random(3);
	int		   nscans = way == 0 ? 1 : 3;
	int64_t	   next = 0;
	Digest	   digest = {0};
	PmScan	  *scans[3];

	spec.key_lookup = unit_random(5) > 0;
	spec.late_materialization = unit_random(5) > 0;
	spec.io.prefetch = unit_random(5) > 0;
	spec.io.hole_size = (int64_t) unit_random(2) * PM_MB;
	spec.io.memory = unit_random(3) ? 256 * PM_MB : 4 * PM_KB;
	spec.nshards = way == 1 ? nscans : 0;
	spec.shards_files = unit_random(2) > 0;
	spec.claim_split = way == 2 ? claim_in_turn : NULL;
	spec.piece_rows = 1 + (int64_t) unit_random(200);
	spec.argument = &next;
	for (spec.shard = 0; spec.shard < nscans; spec.shard++)
	{
		scans[spec.shard] = pm_scan_create(arena, &spec);
		pm_scan_start(scans[spec.shard], pm_constant(true), 0);
		pm_scan_next(scans[spec.shard]);
		next = 0;
	}
	for (int i = 0; i < nscans; i++)
	{
		const PmBatch *batch;

		pm_scan_start(scans[i], predicate,
					  unit_random(3) ? 0 : 1 + (int64_t) unit_random(50));
		if ((batch = pm_scan_next(scans[i])) != NULL)
			digest_rows(&digest, &spec, batch->columns, batch->selection);
	}
	for (int i = 0; i < nscans; i++)
		drain(&digest, scans[i], &spec);
	pm_arena_delete(arena);
	return digest;
}

/* Also checks that no row's key is below the one before. */
static Digest
scan_in_order(Subject *subject, const PmPredicate *predicate)
{
	PmArena	   *arena = pm_arena_create(subject->arena, "scan");
	PmScanSpec	spec = subject->spec;
	PmFieldList key = spec.table->schema->key;
	PmValue		last[MAX_COLUMNS];
	Digest		digest = {0};
	PmScan	   *scan;

	spec.in_key_order = true;
	scan = pm_scan_create(arena, &spec);
	pm_scan_start(scan, predicate, (int64_t) unit_random(2));
	for (const PmBatch *batch; (batch = pm_scan_next(scan)) != NULL;)
	{
		for (int i = 0; i < batch->selection.count; i++)
			for (int k = 0, order = digest.rows + i == 0; k < key.count; k++)
			{
				const PmVector *vector = &batch->columns[key.positions[k]];
				PmValue			value =
					pm_vector_value(vector, pm_selected(batch->selection, i));

				order =
					order ? order
						  : pm_value_compare(vector->storage, &value, &last[k]);
				CHECK(order >= 0);
				if (vector->storage == PM_STORAGE_BYTES)
					value.bytes = pm_bytes_copy(arena, value.bytes);
				last[k] = value;
			}
		digest_rows(&digest, &spec, batch->columns, batch->selection);
	}
	pm_arena_delete(arena);
	return digest;
}

/*
 * With no cache, memory, both tiers, or a tier on disk alone that is damaged.
 */
static void
check_table(PmArena *parent, const char *database, const char *name, int tiers)
{
	PmArena *arena = pm_arena_create(parent, "table");
	Subject *subject;
	PmVector copy[MAX_COLUMNS];
	int		 rows;

	unit_use_caches(tiers > 0);
	if (tiers > 1)
		unit_disk = disk_tier_create(arena, 64 * PM_MB);
	unit_cache_capacity = tiers > 2 ? 0 : 256 * PM_MB;
	slow_store = (SlowStore){.erratic = true};
	subject = open_subject(arena, database, name, 0, unit_random(2));
	rows = copy_table(subject, copy);
	CHECK(rows > 0);
	for (int round = 0; round < 20; round++)
	{
		const PmPredicate *predicate = random_predicate(subject, copy, rows);
		bool			   in_order =
			round % 4 == 0 && pm_scan_can_order(subject->spec.table);
		Digest expected;
		Digest found;

		for (int i = 0; i < subject->spec.ncolumns; i++)
			subject->columns[i].is_output = in_order || unit_random(3) > 0;
		if (tiers > 2)
			disk_tier_damage(unit_disk);
		expected = filter_copy(subject, copy, rows, predicate);
		found = (in_order ? scan_in_order : scan_randomly)(subject, predicate);
		if (found.rows != expected.rows || found.sum != expected.sum)
			unit_fail(__FILE__, __LINE__,
					  "%s.%s, round %d: %" PRId64 " rows for %" PRId64,
					  database, name, round, found.rows, expected.rows);
	}
	unit_cache_capacity = 256 * PM_MB;
	pm_arena_delete(arena);
}

TEST(scan_returns_what_filtering_every_row_does)
{
	static const char *const tables[][2] = {
		{"core", "append_pages"},
		{"core", "append_buckets"},
		{"core", "append_partitions"},
		{"core", "append_vectors64"},
		{"core", "key_pages"},
		{"core", "key_pages_text"},
		{"core", "key_pages_vectors"},
		{"core", "key_composite"},
		{"core", "key_bucket_key"},
		{"core", "key_partitions"},
		{"core", "key_dynamic_partitions"},
		{"core", "key_level0"},
		{"core", "key_sequence"},
		{"core", "key_types"},
		{"formats", "mixed"},
		{"formats", "avro_pages"},
		{"formats", "orc_pages"},
		{"engines", "groups"},
		{"engines", "sums_lookup"},
		{"engines", "first_row"},
		{"engines", "cross_partition"},
		{"evolution", "parquet_key_casts"},
		{"evolution", "orc_stitched"},
		{"evolution", "blobs"},
		{"history", "fallback"},
		{"effects", "keyed"},
		{"effects", "series"},
	};

	for (int i = 0; i < pm_lengthof(tables); i++)
	{
		check_table(arena, tables[i][0], tables[i][1], (int) unit_random(3));
		check_table(arena, tables[i][0], tables[i][1], 3);
	}
}

static const PmPredicate *
numbers_in(PmArena *arena, int column, const int64_t *numbers, int count)
{
	PmVector vector = {.storage = PM_STORAGE_INT64, .int64s = numbers};

	return pm_set(arena, 1, &column, &vector, count, false);
}

/* Each value that a scan of the table gives must be found by equality. */
static void
check_every_value(PmArena *arena, const char *name, int expected_rows)
{
	Subject *subject = open_subject(arena, "bounds", name, 0, false);
	PmVector copy[MAX_COLUMNS];
	int		 rows = copy_table(subject, copy);

	CHECK_EQUAL(rows, expected_rows);
	for (int column = 0; column < subject->spec.ncolumns; column++)
		for (int row = 0; row < rows; row++)
		{
			PmValue			   value = pm_vector_value(&copy[column], row);
			const PmPredicate *equal =
				pm_equals(arena, column, copy[column].storage, &value, false);

			if (scan_all(subject, equal).sum !=
				filter_copy(subject, copy, rows, equal).sum)
				unit_fail(__FILE__, __LINE__, "%s, column %d, row %d", name,
						  column, row);
		}
}

TEST(scan_merges_and_finds_keys_that_orc_alters)
{
	check_every_value(arena, "orc_char_key", 6);
	check_every_value(arena, "once_orc", 6);
	check_every_value(arena, "orc_time_key", 9);
}

TEST(scan_distrusts_the_bounds_of_migrated_files)
{
	check_every_value(arena, "migrated", 2);
}

TEST(scan_distrusts_bounds_that_were_not_utf8)
{
	check_every_value(arena, "invalid_text", 4);
}

TEST(scan_finds_rows_of_groups_without_bounds)
{
	check_every_value(arena, "silent_group", 242);
}

TEST(scan_cuts_a_merge_by_a_key_that_is_not_read)
{
	Subject *subject =
		open_subject(arena, "bounds", "combined_pages", 0, false);
	int64_t next = 0;

	subject->spec.columns++;
	subject->spec.ncolumns--;

	subject->spec.key_lookup = false;
	subject->spec.claim_split = claim_in_turn;
	subject->spec.argument = &next;
	subject->spec.piece_rows = 20;
	CHECK_EQUAL(scan_all(subject, pm_constant(true)).rows, 200);
	CHECK(next > 4);
}

TEST(scan_falls_back_for_partitions_of_floats)
{
	Subject *subject =
		open_subject(arena, "bounds", "float_fallback", 0, false);

	CHECK_EQUAL(scan_all(subject, pm_constant(true)).rows, 3);
}

/* The round trips that data files cost, once the manifests are cached. */
static int
data_round_trips(Subject *subject, const PmPredicate *predicate, int64_t rows)
{
	unit_use_caches(true);
	scan_all(subject, pm_is_null(subject->arena, 0, false));
	subject->counters = (PmScanCounters){0};
	slow_store = (SlowStore){0};
	CHECK_EQUAL(scan_all(subject, predicate).rows, rows);
	return slow_store.round_trips;
}

TEST(scan_of_ten_files_takes_the_round_trips_of_one)
{
	Subject *one = open_subject(arena, "effects", "growing", 1, true);
	Subject *ten = open_subject(arena, "effects", "growing", 10, true);
	int		 for_one = data_round_trips(one, pm_constant(true), 1);

	CHECK(for_one > 0);
	CHECK_EQUAL(data_round_trips(ten, pm_constant(true), 10), for_one);
	CHECK_EQUAL(ten->counters.files_read, 10);

	ten->spec.io.prefetch = false;
	CHECK(data_round_trips(ten, pm_constant(true), 10) >= 10);
}

TEST(scan_looks_up_many_keys_in_the_round_trips_of_one)
{
	Subject *subject = open_subject(arena, "effects", "keyed", 0, true);
	int64_t	 keys[200];
	int		 for_one;

	for (int i = 0; i < pm_lengthof(keys); i++)
		keys[i] = 10001 + i * 50;
	for_one = data_round_trips(subject, numbers_in(arena, 0, keys, 1), 1);
	CHECK(for_one <= 4);
	CHECK(data_round_trips(subject, numbers_in(arena, 0, keys, 200), 200) <=
		  for_one);
	CHECK_EQUAL(subject->counters.lookup_keys, 200);
	CHECK(subject->counters.io.hits.count > 200);
}

TEST(scan_requests_no_payload_without_survivors)
{
	Subject		*subject = open_subject(arena, "effects", "wide", 0, false);
	int64_t		 absent = 4001;
	int64_t		 present = 4000;
	PmIoCounters probe;

	CHECK_EQUAL(scan_all(subject, numbers_in(arena, 1, &absent, 1)).rows, 0);
	probe = subject->counters.io;
	CHECK(probe.hits.bytes < INT64_C(20000) * 5);

	subject->counters = (PmScanCounters){0};
	CHECK_EQUAL(scan_all(subject, numbers_in(arena, 1, &present, 1)).rows, 4);
	CHECK_EQUAL(subject->counters.io.hits.count - probe.hits.count, 4 * 3);
	CHECK_EQUAL(subject->counters.io.misses.count, 0);
}

TEST(scan_does_not_build_a_huge_cross_product)
{
	Subject *subject = open_subject(arena, "effects", "series", 0, false);
	PmValue	 host = pm_bytes_value(pm_cstring_bytes("h07"));
	int		 count = 1000000;
	int64_t *odd = pm_new_array(arena, int64_t, count);

	for (int i = 0; i < count; i++)
		odd[i] = 2 * i + 1;
	CHECK_EQUAL(
		scan_all(subject,
				 pm_and2(arena,
						 pm_equals(arena, 0, PM_STORAGE_BYTES, &host, false),
						 pm_and2(arena, numbers_in(arena, 1, odd, count),
								 numbers_in(arena, 2, odd, count))))
			.rows,
		5 * 50);
	CHECK_EQUAL(subject->counters.access, PM_ACCESS_KEY_LOOKUP);
	CHECK_EQUAL(subject->counters.lookup_keys, (int64_t) count * count);
}

TEST(scan_merges_a_section_once_for_all)
{
	Subject *subject = open_subject(arena, "effects", "keyed", 0, false);
	Digest	 first;
	int64_t	 found;

	unit_use_caches(true);
	subject->spec.ncolumns = 0;
	first = scan_all(subject, pm_constant(true));
	CHECK_EQUAL(first.rows, 20000);
	CHECK_EQUAL(subject->counters.runs_merged, 8);

	subject->counters = (PmScanCounters){0};
	found = unit_blobs_found;
	CHECK_EQUAL(scan_all(subject, pm_constant(true)).rows, 20000);

	/* The key's 200 pages are cached too, and are not even looked for. */
	CHECK(unit_blobs_found - found < 50);
}

TEST(scan_samples_about_its_share)
{
	Subject *subject = open_subject(arena, "effects", "keyed", 0, false);
	PmScan	*scan = pm_scan_create(arena, &subject->spec);
	Digest	 digest = {0};

	pm_scan_sample(scan, 0.25, unit_random(1000));
	pm_scan_start(scan, pm_constant(true), 0);
	drain(&digest, scan, &subject->spec);
	CHECK(digest.rows > 2000 && digest.rows < 8000);
}

TEST(top_bound_passes_the_first_rows_and_their_ties)
{
	Subject *subject = open_subject(arena, "effects", "wide", 0, false);

	/* Each tag is on four rows, and each id on one. */
	for (int column = 0; column < 2; column++)
		for (int descending = 0; descending < 2; descending++)
		{
			PmTopOrder		   order = {column, descending, descending};
			const PmPredicate *bound = pm_top_bound(
				arena, &subject->spec, pm_constant(true), order, 10);

			CHECK_EQUAL(scan_all(subject, bound).rows, column == 0 ? 10 : 12);
		}
}

TEST(top_bound_tries_the_best_end_first)
{
	Subject *subject = open_subject(arena, "effects", "wide", 0, false);

	/* The ids ascend over 200 pages. */
	pm_top_bound(arena, &subject->spec, pm_constant(true),
				 (PmTopOrder){0, true, true}, 150);
	CHECK(subject->counters.io.hits.count + subject->counters.io.misses.count <
		  10);
}
