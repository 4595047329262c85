/*
 * test_table.c
 *		Finding a table's version, its rules, its buckets and its paths.
 */
#include "catalog/catalog.h"
#include "unit.h"

#include "base/buffer.h"
#include "folder.h"
#include "slow_store.h"
#include "table/binary_row.h"
#include "table/bucket.h"
#include "table/paths.h"

#define MAIN   "d.db/t"
#define BRANCH "d.db/t/branch/branch-b"

/* Writes JSON that is given with single quotes. */
static void
write_json(const Folder *folder, const char *name, char *json)
{
	for (char *at = json; (at = strchr(at, '\'')) != NULL;)
		*at = '"';
	folder_write(folder, name, pm_cstring_bytes(json));
}

/* A schema of the columns "a", of that type, and "k", with more members. */
static void
write_schema(const Folder *folder, const char *branch, int id, const char *type,
			 const char *members)
{
	static int clock;

	write_json(
		folder, pm_sprintf(folder->arena, "%s/schema/schema-%d", branch, id),
		pm_sprintf(
			folder->arena,
			"{%s 'version': 3, 'id': %d, 'timeMillis': %d, 'fields': ["
			"{'id': 0, 'name': 'a', 'type': '%s'}, {'id': 1, 'name': 'k', 'type': 'INT'}]}",
			members, id, ++clock, type));
}

static void
write_options(const Folder *folder, int id, const char *options)
{
	write_schema(folder, MAIN, id, "INT",
				 pm_sprintf(folder->arena,
							"'primaryKeys': ['k'], 'options': {%s},", options));
}

/* A snapshot's time and watermark are ten times its id. */
static char *
snapshot_json(const Folder *folder, int id, int schema_id, const char *list)
{
	return pm_sprintf(
		folder->arena,
		"{'id': %d, 'schemaId': %d, 'timeMillis': %d0, 'watermark': %d0, 'baseManifestList': 'base', 'deltaManifestList': '%s'}",
		id, schema_id, id, id, list);
}

static void
write_hint(const Folder *folder, const char *branch, int id)
{
	write_json(folder, pm_sprintf(folder->arena, "%s/snapshot/LATEST", branch),
			   pm_sprintf(folder->arena, "%d", id));
}

static void
write_snapshot(const Folder *folder, const char *branch, int id, int schema_id,
			   const char *list)
{
	write_json(folder,
			   pm_sprintf(folder->arena, "%s/snapshot/snapshot-%d", branch, id),
			   snapshot_json(folder, id, schema_id, list));
}

static void
commit(const Folder *folder, const char *branch, int first, int last)
{
	for (int id = first; id <= last; id++)
		write_snapshot(folder, branch, id, 0, "delta");
	write_hint(folder, branch, last);
}

static Folder *
new_table(PmArena *arena, int commits)
{
	Folder *folder = folder_create(arena);

	unit_use_caches(true);
	write_schema(folder, MAIN, 0, "INT", "");
	if (commits > 0)
		commit(folder, MAIN, 1, commits);
	return folder;
}

static PmTable *
open_request(const Folder *folder, PmTableRequest request)
{
	request.database = request.database ? request.database : "d";
	request.table = request.table ? request.table : "t";
	slow_store.round_trips = 0;
	return pm_table_open(folder->arena, &folder->access, &request);
}

#define OPEN(folder, ...) open_request(folder, (PmTableRequest){__VA_ARGS__})
#define AS_OF(time)		  .has_as_of = true, .as_of_ms = (time)

TEST(table_that_has_not_changed_takes_one_round_trip)
{
	Folder				*folder = new_table(arena, 9);
	const PmTableRequest requests[] = {
		{0}, {.snapshot_id = 3}, {.tag = "old"}, {AS_OF(45)}, {AS_OF(1000)}};
	const int expected[] = {9, 3, 2, 4, 9};

	write_schema(folder, MAIN, 1, "BIGINT", "");
	write_json(folder, MAIN "/tag/tag-old",
			   snapshot_json(folder, 2, 0, "delta"));
	for (int i = 0; i < pm_lengthof(requests); i++)
	{
		const PmTable *first = open_request(folder, requests[i]);
		PmTable		  *again = open_request(folder, requests[i]);

		CHECK_EQUAL(pm_table_schema(again, folder->io, i == 0)->id, i == 0);
		CHECK_EQUAL(slow_store.round_trips, 1);
		CHECK_EQUAL(again->snapshot->id, expected[i]);
		CHECK_EQUAL(again->schema->row->fields[0].type->kind,
					i == 0 ? PM_BIGINT : PM_INT);
		CHECK(again->snapshot == first->snapshot &&
			  again->schema->row == first->schema->row);
	}
}

TEST(table_is_reused_only_within_max_staleness)
{
	Folder *folder = new_table(arena, 2);

	OPEN(folder, 0);
	commit(folder, MAIN, 3, 3);
	CHECK_EQUAL(OPEN(folder, .max_staleness_ms = 3600000)->snapshot->id, 2);
	CHECK_EQUAL(slow_store.round_trips, 0);
	CHECK_EQUAL(OPEN(folder, 0)->snapshot->id, 3);
	CHECK_EQUAL(slow_store.round_trips, 2);
	CHECK_EQUAL(OPEN(folder, .max_staleness_ms = INT64_MAX)->snapshot->id, 3);
}

/* What a table's folder should hold. */
typedef struct History
{
	int first;
	int last;
	int schema_id;
	int generation; /* in the newest schema's type, so that each differs */
	int lists[2000];
} History;

static void
remove_snapshot(const Folder *folder, int id)
{
	folder_remove(folder,
				  pm_sprintf(folder->arena, MAIN "/snapshot/snapshot-%d", id));
}

static void
change_history(const Folder *folder, History *history, int step)
{
	int kind = (int) unit_random(8);

	if (kind == 0)
	{
		folder_remove(folder, MAIN);
		*history = (History){.first = 1, .schema_id = -1};
	}
	if (kind <= 1)
	{
		history->generation = step;
		write_schema(folder, MAIN, ++history->schema_id,
					 pm_sprintf(folder->arena, "CHAR(%d)", step), "");
	}
	while (kind == 2 && history->first < history->last && unit_random(4))
		remove_snapshot(folder, history->last--);
	while (kind == 3 && history->first < history->last && unit_random(4))
		remove_snapshot(folder, history->first++);
	for (uint64_t commits = unit_random(4); commits > 0; commits--)
	{
		history->lists[++history->last] = step;
		write_snapshot(folder, MAIN, history->last, history->schema_id,
					   pm_sprintf(folder->arena, "%d", step));
	}
	if (unit_random(4))
		write_hint(folder, MAIN,
				   unit_random(4) ? history->last : (int) unit_random(30));
}

TEST(table_is_never_stale_after_commits_rollbacks_and_drops)
{
	Folder	*folder = new_table(arena, 0);
	History *history = pm_new(arena, History);

	history->first = 1;
	for (int step = 1; step < 400; step++)
	{
		const PmTable *table;

		change_history(folder, history, step);
		if (unit_random(3) == 0)
			continue;
		table = OPEN(folder, 0);
		CHECK_EQUAL(table->schema->id, history->schema_id);
		CHECK_EQUAL(table->schema->row->fields[0].type->precision,
					history->generation);
		CHECK_EQUAL(table->snapshot ? table->snapshot->id : 0, history->last);
		if (table->snapshot)
			CHECK_TEXT(table->snapshot->delta_list,
					   pm_sprintf(arena, "%d", history->lists[history->last]));
	}
}

TEST(table_follows_the_hint_past_a_gap)
{
	Folder *folder = new_table(arena, 3);

	OPEN(folder, 0);
	commit(folder, MAIN, 20, 22);
	CHECK_EQUAL(OPEN(folder, 0)->snapshot->id, 22);
}

TEST(table_created_again_has_new_old_schemas)
{
	Folder *folder = new_table(arena, 1);

	write_schema(folder, MAIN, 1, "STRING", "");
	CHECK_EQUAL(pm_table_schema(OPEN(folder, 0), folder->io, 0)
					->row->fields[0]
					.type->kind,
				PM_INT);
	write_schema(folder, MAIN, 0, "DATE", "");
	write_schema(folder, MAIN, 1, "STRING", "");
	CHECK_EQUAL(pm_table_schema(OPEN(folder, 0), folder->io, 0)
					->row->fields[0]
					.type->kind,
				PM_DATE);
	CHECK_ERROR(pm_table_schema(OPEN(folder, 0), folder->io, 7),
				PM_ERROR_NO_FILE, "schema-7");
}

TEST(table_as_of_any_time)
{
	Folder *folder = new_table(arena, 12);

	remove_snapshot(folder, 1);
	for (int time = 20; time < 140; time += 5)
		CHECK_EQUAL(OPEN(folder, AS_OF(time))->snapshot->id,
					pm_min(time / 10, 12));
	commit(folder, MAIN, 13, 14);
	CHECK_EQUAL(OPEN(folder, AS_OF(135))->snapshot->id, 13);
	CHECK_ERROR(OPEN(folder, AS_OF(19)), PM_ERROR_NO_OBJECT,
				"as of 1970-01-01 00:00:00.019");
}

TEST(table_options_may_choose_the_snapshot)
{
	static const char *const options[] = {
		"'scan.snapshot-id': '2'",
		"'scan.tag-name': '4'",
		"'scan.version': '4'",
		"'scan.version': '2'",
		"'scan.version': 'watermark-11'",
		"'scan.watermark': '20'",
		"'scan.timestamp-millis': '29'",
		"'scan.timestamp': '1970-01-01 00:00:00.02'"};
	Folder *folder = new_table(arena, 5);

	write_json(folder, MAIN "/tag/tag-4", snapshot_json(folder, 2, 0, "delta"));
	for (int i = 0; i < pm_lengthof(options); i++)
	{
		write_options(folder, 0, options[i]);
		CHECK_EQUAL(OPEN(folder, 0)->snapshot->id, 2);
		CHECK_EQUAL(OPEN(folder, .snapshot_id = 5)->snapshot->id, 5);
	}
}

TEST(table_falls_back_on_a_branch)
{
	Folder		  *folder = new_table(arena, 5);
	PmTableRequest request = {.database = "d", .table = "t", .snapshot_id = 2};
	const PmTable *table;

	write_options(folder, 1, "'scan.fallback-branch': 'b'");
	CHECK(OPEN(folder, 0)->fallback == NULL);
	write_schema(folder, BRANCH, 0, "INT NOT NULL", "");
	commit(folder, BRANCH, 1, 3);
	CHECK_EQUAL(OPEN(folder, 0)->fallback->snapshot->id, 3);

	write_options(folder, 1, "'scan.primary-branch': 'b'");
	table = pm_table_restore(
		arena, &folder->access, &request,
		pm_table_describe(arena, open_request(folder, request)));
	CHECK_TEXT(table->branch, "b");
	CHECK(table->snapshot->id == 2 && table->fallback->branch == NULL);
	CHECK(table->fallback->snapshot->id == 2 &&
		  table->fallback->schema->id == 0);
	CHECK_TEXT(pm_schema_option(table->fallback->schema, "scan.primary-branch"),
			   "b");

	write_schema(folder, BRANCH, 1, "BIGINT", "");
	CHECK_ERROR(OPEN(folder, 0), PM_ERROR_UNSUPPORTED, "scan.primary-branch");
}

TEST(table_says_what_is_missing)
{
	Folder *folder = new_table(arena, 3);

	CHECK_ERROR(OPEN(folder, .database = "D"), PM_ERROR_NO_DATABASE,
				"database \"D\"");
	CHECK(strstr(unit_error.hint, "\"d\""));
	CHECK_ERROR(OPEN(folder, .table = "u", .branch = "b"), PM_ERROR_NO_TABLE,
				"table \"d.u\"");
	CHECK_ERROR(OPEN(folder, .branch = "b"), PM_ERROR_NO_OBJECT,
				"branch \"b\"");
	CHECK_ERROR(OPEN(folder, .tag = "x"), PM_ERROR_NO_OBJECT, "tag \"x\"");
	CHECK_ERROR(OPEN(folder, .snapshot_id = 4), PM_ERROR_NO_OBJECT,
				"snapshot 4");
	CHECK_TEXT(unit_error.detail, "Its snapshots are 1 to 3.");
	CHECK_ERROR(OPEN(folder, .location = folder_path(folder, "d.db")),
				PM_ERROR_NO_TABLE, "no Paimon table at");
	CHECK_ERROR(OPEN(folder, .location = folder_path(folder, "none")),
				PM_ERROR_NO_FILE, "no Paimon table at");
	CHECK_ERROR(OPEN(folder, .table = ".."), PM_ERROR_INVALID_OPTION,
				"table name");
	CHECK_ERROR(OPEN(folder, .database = "../d"), PM_ERROR_INVALID_OPTION,
				"database name");
	CHECK_ERROR(OPEN(folder, .branch = "b/../.."), PM_ERROR_INVALID_OPTION,
				"branch name");
	CHECK_ERROR(OPEN(folder, .tag = "x/../y"), PM_ERROR_INVALID_OPTION,
				"tag name");
	folder_write(folder, MAIN "/snapshot/snapshot-3",
				 pm_cstring_bytes("{\"id\": 3"));
	CHECK_ERROR(OPEN(folder, 0), PM_ERROR_CORRUPT, "snapshot-3");
	folder_remove(folder, "d.db");
	CHECK_ERROR(OPEN(folder, 0), PM_ERROR_NO_FILE, "warehouse");
}

TEST(table_and_catalog_pass_over_junk)
{
	static const char *const junk[] = {".DS_Store",
									   "._d.db",
									   "d.db_$folder$",
									   "empty.db_$folder$",
									   "tmp/x",
									   "d.db/.DS_Store",
									   "d.db/t_$folder$",
									   "d.db/u/schema/.schema-0.crc",
									   MAIN "/schema/._schema-9",
									   MAIN "/schema/schema-9.bak",
									   MAIN "/schema/schema-07",
									   MAIN "/snapshot/.snapshot-9.crc",
									   MAIN "/snapshot/snapshot-9_$folder$",
									   MAIN "/snapshot/LATEST"};
	Folder					*folder = new_table(arena, 2);
	PmNames					 names;

	for (int i = 0; i < pm_lengthof(junk); i++)
		folder_write(folder, junk[i], pm_cstring_bytes("junk"));
	CHECK_EQUAL(OPEN(folder, 0)->snapshot->id, 2);
	names = pm_catalog_databases(arena, &folder->access);
	CHECK_EQUAL(names.count, 2);
	CHECK_TEXT(names.items[1], "empty");
	CHECK_EQUAL(pm_catalog_tables(arena, &folder->access, "empty", NULL).count,
				0);
	names = pm_catalog_tables(arena, &folder->access, "d", NULL);
	CHECK_EQUAL(names.count, 1);
	CHECK_TEXT(names.items[0], "t");
	CHECK_ERROR(pm_catalog_tables(arena, &folder->access, "tmp", NULL),
				PM_ERROR_NO_DATABASE, "tmp");
}

TEST(table_refuses_options_by_name)
{
	static const char *const refused[][2] = {
		{"batch-scan-mode", "compact"},
		{"blob-descriptor-field", "a"},
		{"blob-view-field", "a"},
		{"blob.stored-descriptor-fields", "a"},
		{"branch", "b"},
		{"chain-table.enabled", "TRUE"},
		{"data-file.path-directory", "x/../.."},
		{"deletion-vectors.enabled", "maybe"},
		{"fields.a.map.storage-layout", "shared-shredding"},
		{"incremental-between", "1,2"},
		{"incremental-between-timestamp", "1,2"},
		{"incremental-to-auto-tag", "x"},
		{"log.scan", "compacted-full"},
		{"merge-engine", "home-made"},
		{"pk-clustering-override", "true"},
		{"postpone.merge-on-read", "true"},
		{"query-auth.enabled", "true"},
		{"scan.bucket", "0"},
		{"scan.creation-time-millis", "1"},
		{"scan.fallback-delta-branch", "b"},
		{"scan.fallback-snapshot-branch", "b"},
		{"scan.file-creation-time-millis", "1"},
		{"scan.mode", "incremental"},
		{"sequence.field", "none"},
		{"sequence.snapshot-ordering", "true"},
		{"stream-scan-mode", "file-monitor"},
		{"type", "format-table"},
		{"video-frame-field", "a"},
		{"data-evolution.nested-field.enabled", "true"}};
	Folder		  *folder = new_table(arena, 1);
	const PmTable *table;

	for (int i = 0; i < pm_lengthof(refused); i++)
	{
		write_options(
			folder, 0,
			pm_sprintf(arena, "'%s': '%s'", refused[i][0], refused[i][1]));
		CHECK_ERROR(OPEN(folder, 0), PM_ERROR_UNSUPPORTED, refused[i][0]);
	}
	write_schema(folder, MAIN, 0, "INT",
				 "'options': {'write-mode': 'change-log'},");
	CHECK_ERROR(OPEN(folder, 0), PM_ERROR_UNSUPPORTED, "write-mode");

	write_options(
		folder, 0,
		"'type': 'Materialized-Table', 'query-auth.enabled': 'false', 'scan.mode': 'latest',"
		"'deletion-vectors.enabled': 'true', 'deletion-vectors.merge-on-read': 'true', 'sequence.field': 'k, a'");
	table = OPEN(folder, 0);
	CHECK(table->rules.lookup && !table->rules.hides_level0 &&
		  table->rules.sequence_fields.count == 2);
	CHECK_EQUAL(table->rules.bucket_function, PM_BUCKETS_DYNAMIC);
}

static PmTable *
table_with(const Folder *folder, const char *type, const char *members)
{
	write_schema(folder, MAIN, 0, type, members);
	return OPEN(folder, 0);
}

static const PmType *
parsed_type(const Folder *folder, const char *type)
{
	return table_with(folder, type, "")->schema->row->fields[0].type;
}

TEST(schema_types_in_every_spelling)
{
	static const char *const cases[][2] = {
		{"integer not null", "INT"},
		{"NUMERIC", "DECIMAL(10, 0)"},
		{"dec( 5 )", "DECIMAL(5, 0)"},
		{"DOUBLE  PRECISION NULL", "DOUBLE"},
		{"VARCHAR", "VARCHAR(1)"},
		{"VARCHAR(2147483647)", "STRING"},
		{"TIME WITHOUT TIME ZONE", "TIME(0)"},
		{"TIMESTAMP_LTZ", "TIMESTAMP(6) WITH LOCAL TIME ZONE"}};
	static const char *const refused[] = {"GEOMETRY(OGC:CRS84)",
										  "DECIMAL(39)",
										  "DECIMAL(5, 6)",
										  "INT(3)",
										  "INTX",
										  "",
										  "TIME(",
										  "INT NOT"};
	Folder					*folder = new_table(arena, 0);
	const char				*deep = "INT";

	for (int i = 0; i < pm_lengthof(cases); i++)
		CHECK(pm_type_equal(parsed_type(folder, cases[i][0]),
							parsed_type(folder, cases[i][1])));
	CHECK_EQUAL(parsed_type(folder, "VECTOR<FLOAT NOT NULL, 4> MULTISET")
					->fields[0]
					.type->precision,
				4);
	for (int i = 0; i < pm_lengthof(refused); i++)
		CHECK_ERROR(parsed_type(folder, refused[i]), PM_ERROR_UNSUPPORTED,
					"of field \"a\"");
	for (int i = 0; i < 70; i++)
		deep = pm_sprintf(arena, "%s ARRAY", deep);
	CHECK_ERROR(parsed_type(folder, deep), PM_ERROR_LIMIT, "nested");
}

#define NUMBER(value) \
	{ \
		.number = (value) \
	}
#define TEXT(value) \
	{ \
		.bytes = {(const uint8_t *) (value), sizeof(value) - 1 } \
	}

/* The buckets, out of 7, that Java gives. */
TEST(buckets_of_known_keys)
{
	static const struct
	{
		const char *type;
		const char *key;
		PmValue		values[2];
		const char *function;
		int			bucket;
	} cases[] = {
		{"INT", "a", {NUMBER(0)}, "default", 1},
		{"INT", "a", {NUMBER(1002)}, "default", 4},
		{"INT", "a", {NUMBER(-1)}, "default", 6},
		{"INT", "a", {NUMBER(-1)}, "hive", 1},
		{"BIGINT", "a", {NUMBER(-1)}, "mod", 6},
		{"STRING", "a", {TEXT("pear")}, "default", 0},
		{"STRING", "a", {TEXT("pear")}, "hive", 5},
		{"STRING", "a,k", {TEXT("2025-04-14"), NUMBER(10)}, "default", 6},
		{"STRING", "a,k", {TEXT("2025-04-14"), NUMBER(10)}, "hive", 6},
		{"DECIMAL(20, 2)", "a", {NUMBER(150)}, "default", 0},
		{"DECIMAL(20, 2)", "a", {NUMBER(150)}, "hive", 4},
		{"TIMESTAMP(6)", "a", {NUMBER(1000002)}, "default", 3},
		{"TIMESTAMP(6)", "a", {NUMBER(0)}, "hive", -1},
		{"DOUBLE", "a", {NUMBER(0)}, "default", -1},
		{"INT", "a", {NUMBER(0)}, "home-made", -1},
	};
	Folder *folder = new_table(arena, 0);

	for (int i = 0; i < pm_lengthof(cases); i++)
	{
		const char *members = pm_sprintf(
			arena,
			"'options': {'bucket': '7', 'bucket-key': '%s', 'bucket-function.type': '%s'},",
			cases[i].key, cases[i].function);
		PmBucketHasher *hasher = pm_bucket_hasher_create(
			arena, table_with(folder, cases[i].type, members));
		int64_t hash = 0;

		CHECK(hasher == NULL || pm_bucket_hash(hasher, cases[i].values, &hash));
		CHECK_EQUAL(hasher ? pm_bucket_of_hash(hasher, hash, 7) : -1,
					cases[i].bucket);
	}
}

static PmValue
random_value(const PmType *type)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
	PmInt128 number = (int64_t) unit_random(UINT64_MAX) >> unit_random(64);

	if (unit_random(5) == 0)
		return PM_NULL;
	if (pm_type_storage(type) == PM_STORAGE_BYTES)
		return pm_bytes_value(pm_bytes(letters, unit_random(sizeof(letters))));
	if (type->kind == PM_DECIMAL && type->precision > 18)
		return pm_number_value(number * (int64_t) unit_random(INT64_MAX));
	if (pm_type_is_float(type))
		return pm_number_value(pm_double_encode((int16_t) number / 4.0));
	if (type->kind == PM_TIME || type->precision == 3)
		return pm_number_value((PmInt128) (int32_t) number * 1000);
	return pm_number_value(type->kind == PM_TINYINT ? (int8_t) number : number);
}

TEST(binary_rows_read_back)
{
	static const PmType kinds[] = {{PM_TINYINT},
								   {PM_BIGINT},
								   {PM_FLOAT},
								   {PM_DOUBLE},
								   {PM_TIME},
								   {PM_VARCHAR},
								   {PM_DECIMAL, .precision = 18},
								   {PM_DECIMAL, .precision = 38},
								   {PM_TIMESTAMP, .precision = 3},
								   {PM_TIMESTAMP, .precision = 6},
								   {PM_TIMESTAMP_LTZ, .precision = 9}};

	for (int round = 0; round < 300; round++)
	{
		const PmType *types[70];
		PmValue		  values[70];
		int			  count = 1 + (int) unit_random(70);
		PmBuffer	  row = pm_buffer(arena);
		PmBytes		  cut;

		for (int i = 0; i < count; i++)
		{
			types[i] = &kinds[unit_random(pm_lengthof(kinds))];
			values[i] = random_value(types[i]);
		}
		pm_buffer_append(&row, (uint8_t[]){0, 0, 0, (uint8_t) count}, 4);
		CHECK(pm_binary_row_write(&row, count, types, values));
		cut = pm_bytes_copy(arena, pm_bytes(row.data, unit_random(row.length)));
		for (int i = 0; i < count; i++)
		{
			PmValue found =
				pm_binary_row_field(pm_buffer_bytes(&row), i, types[i]);

			CHECK(pm_value_compare(pm_type_storage(types[i]), &found,
								   &values[i]) == 0);
			if (RAISES(found = pm_binary_row_field(cut, i, types[i])))
				CHECK_EQUAL(unit_error.code, PM_ERROR_CORRUPT);
		}
	}
}

TEST(paths_of_partitions)
{
	static const struct
	{
		const char *type;
		PmValue		value;
		const char *names[2]; /* as text, and in the legacy form */
	} cases[] = {
		{"DATE", NUMBER(19737), {"2024-01-15", "19737"}},
		{"TIME(3)", NUMBER(3600500000), {"01%3A00%3A00.5", "3600500"}},
		{"TIMESTAMP(6)",
		 NUMBER(60000000),
		 {"1970-01-01 00%3A01%3A00.000000", "1970-01-01T00%3A01"}},
		{"TIMESTAMP(0)",
		 NUMBER(-876600),
		 {"1969-12-31 23%3A59%3A59.1234", "1969-12-31T23%3A59%3A59.123400"}},
		{"DECIMAL(9, 2)", NUMBER(-5), {"-0.05", "-0.05"}},
		{"STRING", TEXT("../é +%\0"), {"..%2Fé +%25%00", "..%2Fé +%25%00"}},
		{"STRING",
		 TEXT(" \u3000"),
		 {"__DEFAULT_PARTITION__", "__DEFAULT_PARTITION__"}},
		{"STRING", TEXT("\u2007"), {"\u2007", "\u2007"}},
		{"INT",
		 {.is_null = true},
		 {"__DEFAULT_PARTITION__", "__DEFAULT_PARTITION__"}},
	};
	Folder *folder = new_table(arena, 0);

	for (int i = 0; i < 2 * pm_lengthof(cases); i++)
	{
		const char *members = pm_sprintf(
			arena,
			"'partitionKeys': ['a'], 'options': {'partition.legacy-name': '%s'},",
			i % 2 ? "true" : "false");
		PmPartition partition = {.values = &cases[i / 2].value};

		CHECK_TEXT(
			pm_data_path(arena, table_with(folder, cases[i / 2].type, members),
						 &partition, 3, &(PmFileDetails){.name = "f"}),
			folder_path(folder, pm_sprintf(arena, MAIN "/a=%s/bucket-3/f",
										   cases[i / 2].names[i % 2])));
	}
}

TEST(paths_stay_within_the_table)
{
	const PmTable *table = OPEN(new_table(arena, 0), 0);

	CHECK_ERROR(pm_manifest_path(arena, table, "../../x"), PM_ERROR_CORRUPT,
				"invalid file name");
	CHECK_ERROR(pm_sibling_path(arena, "/a/b", ".."), PM_ERROR_CORRUPT,
				"invalid file name");
	CHECK(RAISES(
		pm_data_path(arena, table, NULL, 0,
					 &(PmFileDetails){.external_path = "/elsewhere/f"})));
	CHECK_EQUAL(pm_data_format("data-1.zstd.parquet"), PM_FORMAT_PARQUET);
	CHECK_EQUAL(pm_data_format("data-1.avro.gz"), PM_FORMAT_AVRO);
	CHECK_ERROR(pm_data_format("data-1.csv.gz"), PM_ERROR_UNSUPPORTED,
				"\"csv\"");
	CHECK_ERROR(pm_data_format("data"), PM_ERROR_UNSUPPORTED, "\"data\"");
}
