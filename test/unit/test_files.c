/*
 * test_files.c
 *		The live files of random histories, against a plain list of entries.
 */
#include "unit.h"

#include "folder.h"
#include "slow_store.h"
#include "table/binary_row.h"
#include "table/manifest/manifest.h"
#include "table/segment/codec.h"

#define NDAYS		6 /* the first is NULL */
#define NZONES		3
#define NPARTITIONS (NDAYS * NZONES)
#define NBUCKETS	7
#define NOTE_FIELD	3

#define STATS_SCHEMA(name) \
	"{'name':'" name "','type':{'type':'record','name':'r" name "','fields':[" \
	"{'name':'_MIN_VALUES','type':'bytes'},{'name':'_MAX_VALUES','type':'bytes'}," \
	"{'name':'_NULL_COUNTS','type':{'type':'array','items':'long'}}]}}"

#define LEADING_FIELDS \
	"{'name':'_VERSION','type':'int'},{'name':'_KIND','type':'int'}," \
	"{'name':'_PARTITION','type':'bytes'},{'name':'_BUCKET','type':'int'},"

static const char list_fields[] =
	"{'name':'_VERSION','type':'int'},{'name':'_FILE_NAME','type':'string'},"
	"{'name':'_FILE_SIZE','type':'long'},{'name':'_NUM_ADDED_FILES','type':'long'},"
	"{'name':'_NUM_DELETED_FILES','type':'long'}," STATS_SCHEMA(
		"_PARTITION_STATS");

static const char manifest_fields[] = LEADING_FIELDS
	"{'name':'_TOTAL_BUCKETS','type':'int'},"
	"{'name':'_FILE','type':{'type':'record','name':'f','fields':["
	"{'name':'_FILE_NAME','type':'string'},{'name':'_FILE_SIZE','type':'long'},"
	"{'name':'_ROW_COUNT','type':'long'},{'name':'_LEVEL','type':'int'},"
	"{'name':'_SCHEMA_ID','type':'long'},{'name':'_MIN_SEQUENCE_NUMBER','type':'long'},"
	"{'name':'_MAX_SEQUENCE_NUMBER','type':'long'},"
	"{'name':'_EXTRA_FILES','type':{'type':'array','items':'string'}},"
	"{'name':'_VALUE_STATS_COLS','type':{'type':'array','items':'string'}}," STATS_SCHEMA(
		"_VALUE_STATS") "]}}";

static const char index_fields[] = LEADING_FIELDS
	"{'name':'_INDEX_TYPE','type':'string'},{'name':'_FILE_NAME','type':'string'},"
	"{'name':'_FILE_SIZE','type':'long'},{'name':'_ROW_COUNT','type':'long'},"
	"{'name':'_DELETIONS_VECTORS_RANGES','type':{'type':'array','items':"
	"{'type':'record','name':'v','fields':[{'name':'f0','type':'string'},"
	"{'name':'f1','type':'int'},{'name':'f2','type':'int'}]}}}";

/* All else about a file follows from its number. */
typedef struct Entry
{
	int	 file;
	int	 partition;
	int	 bucket;
	int	 level;
	bool has_index;
	bool is_delete;
} Entry;

typedef PM_ARRAY(Entry) Entries;

typedef struct Manifest
{
	const char *name;
	int64_t		size;
	Entries		entries;
} Manifest;

typedef struct History
{
	PmArena *arena;
	Folder	*folder;
	int		 names;
	int		 nfiles;
	int		 vector_stride; /* each file whose number it divides has a vector */
	PM_ARRAY(Manifest) manifests;
	PmManifestCounters counters;
} History;

static void
put_long(PmBuffer *out, int64_t number)
{
	pm_put_end(out, pm_put_number(pm_put_begin(out, 0),
								  (uint64_t) number << 1 ^ (number >> 63)));
}

static void
put_bytes(PmBuffer *out, PmBytes bytes)
{
	put_long(out, (int64_t) bytes.length);
	pm_buffer_append(out, bytes.data, bytes.length);
}

static void
put_text(PmBuffer *out, const char *text)
{
	put_bytes(out, pm_cstring_bytes(text));
}

/* An array of one string, or of none. */
static void
put_texts(PmBuffer *out, const char *text)
{
	if (text != NULL)
	{
		put_long(out, 1);
		put_text(out, text);
	}
	put_long(out, 0);
}

static PmBytes
binary_row(PmArena *arena, int count, const PmType *const *types,
		   const PmValue *values)
{
	PmBuffer row = pm_buffer(arena);
	uint32_t arity = __builtin_bswap32(count);

	CHECK(pm_binary_row_write(&row, count, types, values));
	pm_buffer_reserve(&row, sizeof(arity));
	memmove(row.data + sizeof(arity), row.data, row.length);
	memcpy(row.data, &arity, sizeof(arity));
	return pm_bytes(row.data, row.length + sizeof(arity));
}

static PmValue
day_value(int day)
{
	static const char *const days[] = {"",			 "d1", "d2",
									   "d3 is long", "d4", "d5"};

	return day == 0 ? PM_NULL : pm_bytes_value(pm_cstring_bytes(days[day]));
}

static PmBytes
partition_row(PmArena *arena, int day, int zone)
{
	const PmType *types[] = {&pm_record_string, &pm_record_int};
	PmValue		  values[] = {day_value(day), pm_number_value(zone - 1)};

	return binary_row(arena, 2, types, values);
}

static int
partition_of(const PmValue *values)
{
	int day = values[0].is_null ? 0 : values[0].bytes.data[1] - '0';

	return day * NZONES + (int) values[1].number + 1;
}

static const char *
file_name(PmArena *arena, int file)
{
	return pm_sprintf(arena,
					  file % 5 ? "data-%08x-1234-5678-9abc-def012345678-%d.orc"
							   : "own-%x-%d.orc",
					  file * 2654435761U, file);
}

static char *
with_double_quotes(char *json)
{
	for (char *at = json; (at = strchr(at, '\'')) != NULL;)
		*at = '"';
	return json;
}

static void
write_json(const History *history, const char *name, char *json)
{
	folder_write(history->folder, pm_sprintf(history->arena, "d.db/t/%s", name),
				 pm_cstring_bytes(with_double_quotes(json)));
}

/* Writes records as an Avro file of a new name. */
static Manifest
write_avro(History *history, const char *fields, int count,
		   const PmBuffer *records)
{
	PmArena *arena = history->arena;
	PmBytes	 marker = pm_cstring_bytes("0123456789abcdef");
	PmBuffer file = pm_buffer(arena);
	char	*name = pm_sprintf(arena, "manifest-%d", history->names++);

	pm_buffer_append(&file, "Obj\1", 4);
	put_long(&file, 1);
	put_text(&file, "avro.schema");
	put_text(&file,
			 with_double_quotes(pm_sprintf(
				 arena, "{'type':'record','name':'r','fields':[%s]}", fields)));
	put_long(&file, 0);
	pm_buffer_append(&file, marker.data, marker.length);
	if (count > 0)
	{
		put_long(&file, count);
		put_bytes(&file, pm_buffer_bytes(records));
		pm_buffer_append(&file, marker.data, marker.length);
	}
	folder_write(history->folder, pm_sprintf(arena, "d.db/t/manifest/%s", name),
				 pm_buffer_bytes(&file));
	return (Manifest){name, (int64_t) file.length};
}

static void
put_leading_fields(PmBuffer *out, int version, const Entry *entry)
{
	put_long(out, version);
	put_long(out, entry->is_delete);
	put_bytes(out, partition_row(out->arena, entry->partition / NZONES,
								 entry->partition % NZONES));
	put_long(out, entry->bucket);
}

static void
put_entry(PmBuffer *out, const Entry *entry)
{
	const PmType *type = &pm_record_string;
	const char	 *name = file_name(out->arena, entry->file);
	PmValue		  low = pm_bytes_value(pm_bytes(name, entry->file % 12));
	PmValue		  high = pm_bytes_value(pm_cstring_bytes(name));

	put_leading_fields(out, 2, entry);
	put_long(out, NBUCKETS);
	put_text(out, name);
	put_long(out, 1000 + entry->file);
	put_long(out, 10 + entry->file);
	put_long(out, entry->level);
	put_long(out, 0);
	put_long(out, -entry->file);
	put_long(out, entry->file);
	put_texts(out, entry->has_index ? "beside.index" : NULL);
	put_texts(out, "note");
	put_bytes(out, binary_row(out->arena, 1, &type, &low));
	put_bytes(out, binary_row(out->arena, 1, &type, &high));
	put_long(out, 1);
	put_long(out, entry->file % 2 ? entry->file % 10 : 10 + entry->file);
	put_long(out, 0);
}

static void
add_manifest(History *history, Entries entries)
{
	PmBuffer records = pm_buffer(history->arena);
	Manifest manifest;

	for (int i = 0; i < entries.count; i++)
		put_entry(&records, &entries.items[i]);
	manifest = write_avro(history, manifest_fields, entries.count, &records);
	manifest.entries = entries;
	*PM_PUSH(history->arena, history->manifests) = manifest;
}

static void
put_listed(PmBuffer *out, const Manifest *manifest)
{
	int first_day = NDAYS;
	int last_day = 0;
	int deletes = 0;
	int nulls = 0;

	for (int i = 0; i < manifest->entries.count; i++)
	{
		int day = manifest->entries.items[i].partition / NZONES;

		first_day = day > 0 ? pm_min(first_day, day) : first_day;
		last_day = pm_max(last_day, day);
		nulls += day == 0;
		deletes += manifest->entries.items[i].is_delete;
	}
	put_long(out, 2);
	put_text(out, manifest->name);
	put_long(out, manifest->size);
	put_long(out, manifest->entries.count - deletes);
	put_long(out, deletes);
	put_bytes(out, partition_row(out->arena, first_day % NDAYS, 0));
	put_bytes(out, partition_row(out->arena, last_day, NZONES - 1));
	put_long(out, 2);
	put_long(out, nulls);
	put_long(out, 0);
	put_long(out, 0);
}

static const char *
write_list(History *history, int first, int end)
{
	PmBuffer records = pm_buffer(history->arena);

	for (int i = first; i < end; i++)
		put_listed(&records, &history->manifests.items[i]);
	return write_avro(history, list_fields, end - first, &records).name;
}

static bool
is_deleted(const History *history, const Entry *added)
{
	for (int i = 0; i < history->manifests.count; i++)
	{
		const Entries *entries = &history->manifests.items[i].entries;

		for (const Entry *other = entries->items;
			 other < entries->items + entries->count; other++)
			if (other->is_delete && other->file == added->file &&
				other->level == added->level &&
				other->has_index == added->has_index)
				return true;
	}
	return false;
}

/* In the order committed, postponed ones too. */
static Entries
live_entries(const History *history)
{
	Entries live = {0};

	for (int i = 0; i < history->manifests.count; i++)
	{
		const Entries *entries = &history->manifests.items[i].entries;

		for (int j = 0; j < entries->count; j++)
			if (!entries->items[j].is_delete &&
				!is_deleted(history, &entries->items[j]))
				*PM_PUSH(history->arena, live) = entries->items[j];
	}
	return live;
}

static bool
has_vector(const History *history, const Entry *entry)
{
	return history->vector_stride > 0 &&
		   entry->file % history->vector_stride == 0;
}

static const char *
write_index_manifest(History *history)
{
	Entries	 live = live_entries(history);
	PmBuffer records = pm_buffer(history->arena);
	int		 count = 0;

	for (int i = 0; i < live.count; i++)
	{
		if (!has_vector(history, &live.items[i]))
			continue;
		put_leading_fields(&records, 1, &live.items[i]);
		put_text(&records, "DELETION_VECTORS");
		put_text(&records, "index-0");
		put_long(&records, 100000);
		put_long(&records, 1);
		put_long(&records, 1);
		put_text(&records, file_name(history->arena, live.items[i].file));
		put_long(&records, live.items[i].file);
		put_long(&records, 20);
		put_long(&records, 0);
		count++;
	}
	return write_avro(history, index_fields, count, &records).name;
}

/* Every snapshot has the id 1, as after a rollback. */
static void
commit(History *history)
{
	int			count = history->manifests.count;
	const char *index =
		history->vector_stride == 0
			? "null"
			: pm_sprintf(history->arena, "'%s'", write_index_manifest(history));

	write_json(
		history, "snapshot/snapshot-1",
		pm_sprintf(
			history->arena,
			"{'id': 1, 'schemaId': 0, 'timeMillis': 1, 'baseManifestList': '%s',"
			"'deltaManifestList': '%s', 'indexManifest': %s}",
			write_list(history, 0, count - 1),
			write_list(history, count - 1, count), index));
}

static History *
new_history(PmArena *arena)
{
	History *history = pm_new(arena, History);

	history->arena = arena;
	history->folder = folder_create(arena);
	write_json(
		history, "schema/schema-0",
		pm_strdup(
			arena,
			"{'version': 3, 'id': 0, 'partitionKeys': ['day', 'zone'], 'fields': ["
			"{'id': 0, 'name': 'zone', 'type': 'INT'}, {'id': 1, 'name': 'day', 'type': 'STRING'},"
			"{'id': 2, 'name': 'n', 'type': 'INT'}, {'id': 3, 'name': 'note', 'type': 'STRING'}],"
			"'options': {'deletion-vectors.enabled': 'true'}}"));
	return history;
}

static Entry
new_file(History *history, int day)
{
	int bucket = (int) unit_random(NBUCKETS + 1);

	return (Entry){history->nfiles++, day * NZONES + (int) unit_random(NZONES),
				   bucket == NBUCKETS ? -2 : bucket * bucket};
}

static void
add_files(History *history, int day, int count)
{
	Entries entries = {0};

	for (int i = 0; i < count; i++)
	{
		Entry *entry = PM_PUSH(history->arena, entries);

		*entry = new_file(history, day < 0 ? (int) unit_random(NDAYS) : day);
		entry->bucket = pm_max(entry->bucket, 0);
	}
	add_manifest(history, entries);
}

/* Adds files, drops some, raises the level of some, and indexes some. */
static void
change_files(History *history)
{
	Entries live = live_entries(history);
	Entries entries = {0};
	int		day = (int) unit_random(NDAYS);

	for (int i = (int) unit_random(20); i >= 0; i--)
		*PM_PUSH(history->arena, entries) = new_file(history, day);
	for (int i = 0; i < live.count; i++)
	{
		Entry entry = live.items[i];

		if (entry.partition / NZONES != day || unit_random(3) > 0)
			continue;
		*PM_PUSH(history->arena, entries) = entry;
		entries.items[entries.count - 1].is_delete = true;
		if (unit_random(2) == 0)
			continue;
		if (!entry.has_index && unit_random(2) == 0)
			entry.has_index = true;
		else
			entry.level++;
		*PM_PUSH(history->arena, entries) = entry;
	}
	add_manifest(history, entries);
}

static void
random_commit(History *history)
{
	Entries live = live_entries(history);
	int		count = history->manifests.count;
	int		kind = (int) unit_random(10);

	if (kind == 0 && count > 1)
		history->manifests.count = 1 + (int) unit_random(count - 1);
	else if (kind == 1 && live.count > 0)
	{
		history->manifests.count = 0;
		add_manifest(history, live);
	}
	else if (kind == 2 && count > 1)
	{
		/* A DELETE counts even before its ADD. */
		Manifest first = history->manifests.items[0];

		history->manifests.items[0] = history->manifests.items[count - 1];
		history->manifests.items[count - 1] = first;
	}
	else
		change_files(history);
	history->vector_stride = (int) unit_random(5);
	commit(history);
}

static PmFileSet *
open_files(PmArena *arena, History *history, int snapshots_kept)
{
	PmTableRequest request = {.database = "d", .table = "t"};
	PmTable *table = pm_table_open(arena, &history->folder->access, &request);

	history->counters = (PmManifestCounters){0};
	slow_store.round_trips = 0;
	return pm_files_open(arena, table, history->folder->io, snapshots_kept,
						 &history->counters);
}

static void
check_file(PmArena *arena, const History *history, PmPartition *partition,
		   const PmDataFile *file, const Entry *entry)
{
	const char	 *name = file_name(arena, entry->file);
	PmFileDetails details;
	PmStats		  stats;

	pm_file_details(arena, partition, file, &details);
	CHECK_TEXT(details.name, name);
	CHECK_EQUAL(file->level, entry->level);
	CHECK_EQUAL(file->row_count, 10 + entry->file);
	CHECK_EQUAL(details.size, 1000 + entry->file);
	CHECK_EQUAL(details.min_sequence, -entry->file);
	CHECK_EQUAL(details.max_sequence, entry->file);
	CHECK_EQUAL(details.delete_row_count, -1);
	CHECK_EQUAL(details.index_name != NULL, entry->has_index);
	CHECK_EQUAL(details.deletion_vector.name != NULL,
				has_vector(history, entry));
	if (has_vector(history, entry))
	{
		CHECK_EQUAL(details.deletion_vector.offset, entry->file);
		CHECK_EQUAL(details.deletion_vector.cardinality, -1);
	}

	CHECK(!pm_file_stats(file, NOTE_FIELD - 1, &stats));
	CHECK(pm_file_stats(file, NOTE_FIELD, &stats));

	/* The claim that a column of an ORC file is all NULL is not believed. */
	CHECK_EQUAL(stats.null_count, entry->file % 2 ? entry->file % 10 : -1);
	CHECK(pm_bytes_equal(stats.min.bytes, pm_bytes(name, entry->file % 12)));
	CHECK(pm_bytes_equal(stats.max.bytes, pm_cstring_bytes(name)));
}

/* Returns the number of its files. */
static int
check_partition(PmArena *arena, const History *history, Entries live,
				PmPartition *partition)
{
	int		number = partition_of(partition->values);
	int		count = 0;
	int64_t rows = 0;

	for (int32_t bucket = -1;
		 (bucket = pm_partition_next_bucket(partition, bucket + 1)) >= 0;)
	{
		PmDataFiles files = {0};
		int			next = 0;

		pm_partition_files(arena, partition, bucket, &files);
		for (const Entry *entry = live.items; entry < live.items + live.count;
			 entry++)
		{
			if (entry->partition != number || entry->bucket != bucket)
				continue;
			CHECK(next < files.count);
			check_file(arena, history, partition, &files.items[next++], entry);
			rows += 10 + entry->file;
		}
		CHECK_EQUAL(next, files.count);
		count += next;
	}
	CHECK_EQUAL(partition->file_count, count);
	CHECK_EQUAL(partition->row_count, rows);
	CHECK_EQUAL(partition->byte_count, rows + 990 * count);
	CHECK_EQUAL(partition->total_buckets, NBUCKETS);
	return count;
}

static bool
is_outer_zone(void *argument, const PmValue *values)
{
	return values[1].number != 0;
}

/* Checks the files of one day, or of all if it is -1. */
static void
check_files(PmArena *parent, const History *history, PmFileSet *files, int day,
			bool outer_zones)
{
	PmArena			 *arena = pm_arena_create(parent, "walk");
	Entries			  live = live_entries(history);
	PmValue			  value = day_value(pm_max(day, 0));
	PmPartitionFilter filter = {
		day < 0	   ? NULL
		: day == 0 ? pm_is_null(arena, 0, false)
				   : pm_equals(arena, 0, PM_STORAGE_BYTES, &value, false),
		outer_zones ? is_outer_zone : NULL};
	PmPartitionWalk *walk = pm_files_walk(arena, files, &filter);
	PmPartition		*partition;
	int				 last = -1;
	int				 missing = 0;

	for (const Entry *entry = live.items; entry < live.items + live.count;
		 entry++)
		missing += entry->bucket >= 0 &&
				   (day < 0 || entry->partition / NZONES == day) &&
				   !(outer_zones && entry->partition % NZONES == 1);
	while ((partition = pm_partition_next(walk)) != NULL)
	{
		CHECK(partition_of(partition->values) > last);
		last = partition_of(partition->values);
		missing -= check_partition(arena, history, live, partition);
		if (unit_random(8) > 0)
			pm_partition_release(partition);
	}
	CHECK_EQUAL(missing, 0);
	pm_arena_delete(arena);
}

TEST(files_match_any_history_with_any_room)
{
	const int64_t capacities[] = {PM_MB * PM_MB, 100 * PM_KB, 10 * PM_KB, 0};

	for (int i = 0; i < pm_lengthof(capacities); i++)
	{
		History *history = new_history(arena);

		unit_use_caches(capacities[i] > 0);
		unit_cache_capacity = capacities[i];
		for (int step = 0; step < 40; step++)
		{
			PmArena	  *scan = pm_arena_create(arena, "scan");
			PmFileSet *files;

			random_commit(history);
			slow_store.erratic = true;
			files = open_files(scan, history, 4);
			files->cache.budget = (int64_t) 1 << unit_random(20);
			for (int walks = 0; walks < 3; walks++)
				check_files(scan, history, files,
							(int) unit_random(NDAYS + 1) - 1, unit_random(2));
			pm_arena_delete(scan);
			CHECK_EQUAL(unit_pinned_blobs(), 0);
		}
	}
}

/* Checks a day's files in a scan of its own, and what that cost. */
static void
check_cost(History *history, int day, PmCacheOutcome outcome, int manifests)
{
	PmArena *scan = pm_arena_create(history->arena, "scan");

	check_files(scan, history, open_files(scan, history, 4), day, false);
	pm_arena_delete(scan);
	CHECK_EQUAL(history->counters.outcome, outcome);
	CHECK_EQUAL(history->counters.manifests_read, manifests);
}

TEST(files_cost_only_the_manifests_that_are_new_and_wanted)
{
	History *history = new_history(arena);

	unit_use_caches(true);
	for (int i = 0; i < 4 * NDAYS; i++)
		add_files(history, i % NDAYS, 10);
	commit(history);

	check_cost(history, 2, PM_CACHE_MISS, 4);
	CHECK_EQUAL(slow_store.round_trips, 2); /* the lists, then the manifests */
	check_cost(history, 2, PM_CACHE_HIT, 0);
	check_cost(history, -1, PM_CACHE_INCREMENTAL, 4 * NDAYS - 4);
	check_cost(history, 0, PM_CACHE_HIT, 0);

	change_files(history);
	commit(history);
	check_cost(history, -1, PM_CACHE_INCREMENTAL, 1);
	history->manifests.count -= 3;
	commit(history);
	check_cost(history, -1, PM_CACHE_INCREMENTAL, 0);
}

TEST(files_of_one_partition_are_found_without_the_others)
{
	History *history = new_history(arena);
	int64_t	 found;

	unit_use_caches(true);
	for (int i = 0; i < 5; i++)
		add_files(history, -1, 200);
	commit(history);
	check_cost(history, -1, PM_CACHE_MISS, 5);

	found = unit_blobs_found;
	check_cost(history, 3, PM_CACHE_HIT, 0);
	CHECK(unit_blobs_found - found <= 3 + 5 * NZONES);
}

TEST(files_that_fit_no_cache_stay_within_the_budget)
{
	History			*history = new_history(arena);
	PmFileSet		*files;
	PmPartitionWalk *walk;
	PmPartition		*partition;
	int64_t			 count = 0;

	for (int i = 0; i < 10; i++)
		add_files(history, -1, 200);
	commit(history);
	files = open_files(arena, history, 0);
	files->cache.budget = 64 * PM_KB;

	for (walk = pm_files_walk(arena, files, NULL);
		 (partition = pm_partition_next(walk)) != NULL;)
	{
		CHECK(files->cache.pinned_bytes <= files->cache.budget);
		count += partition->file_count;
		pm_partition_release(partition);
	}
	CHECK_EQUAL(count, 2000);
	CHECK_EQUAL(history->counters.outcome, PM_CACHE_OFF);
	CHECK(history->counters.manifests_read > 10);
	CHECK(history->counters.manifests_read <= 80);
}

TEST(files_are_estimated_exactly_once_their_manifests_are_read)
{
	History		   *history = new_history(arena);
	PmArena		   *scan = pm_arena_create(arena, "scan");
	PmValue			value = day_value(4);
	PmTableEstimate estimate;

	unit_use_caches(true);
	add_files(history, 4, 30);
	add_files(history, 5, 50);
	commit(history);
	pm_files_estimate(open_files(scan, history, 4),
					  &(PmPartitionFilter){
						  pm_equals(arena, 0, PM_STORAGE_BYTES, &value, false)},
					  &estimate);
	CHECK_EQUAL((int64_t) estimate.files, 30);
	CHECK_EQUAL((int64_t) estimate.rows, 30 * 10 + 29 * 30 / 2);
	CHECK_EQUAL(history->counters.manifests_read, 1);

	pm_files_estimate(open_files(scan, history, 0), NULL, &estimate);
	CHECK_EQUAL((int64_t) estimate.files, 80);
	CHECK_EQUAL(history->counters.manifests_read, 0);
	pm_arena_delete(scan);
}

/* For each bucket, a sum that tells apart its files and their vectors. */
typedef uint64_t Marks[NPARTITIONS][NBUCKETS * NBUCKETS];

static void
mark_files(const History *history, Marks marks, int sign)
{
	Entries live = live_entries(history);

	for (const Entry *entry = live.items; entry < live.items + live.count;
		 entry++)
		if (entry->bucket >= 0)
			marks[entry->partition][entry->bucket] +=
				sign * pm_key_numbered((PmCacheKey){entry->file, entry->level},
									   entry->has_index,
									   has_vector(history, entry))
						   .low;
}

static void
clear_mark(void *marks, const PmValue *values, int32_t bucket)
{
	CHECK(bucket >= 0);
	(*(Marks *) marks)[partition_of(values)][bucket] = 0;
}

TEST(files_that_change_are_in_the_buckets_visited)
{
	static const Marks none;
	History			  *history = new_history(arena);

	random_commit(history);
	for (int step = 0; step < 40; step++)
	{
		PmArena	  *scan = pm_arena_create(arena, "scan");
		PmFileSet *before = open_files(scan, history, 4);
		Marks	   marks = {0};

		mark_files(history, marks, -1);
		random_commit(history);
		mark_files(history, marks, 1);
		pm_files_changes(before, open_files(scan, history, 4), clear_mark,
						 marks);
		CHECK(memcmp(marks, none, sizeof(none)) == 0);
		pm_arena_delete(scan);
	}
}

TEST(files_keep_any_name)
{
	const char *usual = "data-0a1b2c3d-4e5f-6789-abcd-ef0123456789-10.parquet";
	uint8_t		stored[128];

	CHECK_EQUAL(pm_put_name(stored, pm_cstring_bytes(usual)) - stored, 18);
	for (size_t place = 0; place < strlen(usual); place++)
	{
		for (int byte = 1; byte < 256; byte++)
		{
			char		  *name = pm_strdup(arena, usual);
			const uint8_t *at = stored;
			const uint8_t *end;

			name[place] = (char) byte;
			end = pm_put_name(stored, pm_cstring_bytes(name));
			CHECK_TEXT(pm_take_name(&at, arena), name);
			CHECK(at == end);
		}
	}
}

static int
name_traits(const char *name)
{
	uint8_t stored[128];

	pm_put_name(stored, pm_cstring_bytes(name));
	return pm_name_traits(stored);
}

TEST(files_are_told_from_migrated_ones_by_name)
{
#define UUID "0a1b2c3d-4e5f-6789-abcd-ef0123456789"
	CHECK_EQUAL(name_traits("data-" UUID "-1.parquet"), 0);
	CHECK_EQUAL(name_traits("data-" UUID "-1.orc"), PM_NAME_ORC);
	CHECK_EQUAL(name_traits("mine" UUID "-12.zstd.parquet"), 0);
	CHECK_EQUAL(name_traits("mine" UUID "-12.zstd.orc"), PM_NAME_ORC);
	CHECK_EQUAL(name_traits("part-0-" UUID "-c000.parquet"), PM_NAME_MIGRATED);
	CHECK_EQUAL(name_traits("part-" UUID "-0-0.parquet"), PM_NAME_MIGRATED);
	CHECK_EQUAL(name_traits("000000_0.orc"), PM_NAME_MIGRATED | PM_NAME_ORC);
}

TEST(files_keep_the_bounds_of_any_row)
{
	const PmType  wide = {.kind = PM_DECIMAL, .precision = 30};
	const PmType *kinds[] = {&pm_record_long, &pm_record_bytes, &wide};
	PmBuffer	  scratch = pm_buffer(arena);

	for (int round = 0; round < 200; round++)
	{
		const PmType *types[130];
		PmValue		  values[pm_lengthof(types)];
		int			  count = 1 + (int) unit_random(pm_lengthof(types));
		PmBytes		  row;
		uint8_t		 *stored;
		uint8_t		 *end;

		for (int i = 0; i < count; i++)
		{
			types[i] = kinds[unit_random(pm_lengthof(kinds))];
			values[i] = pm_number_value((int64_t) unit_random(UINT64_MAX) >>
										unit_random(64));
			if (types[i] == &pm_record_bytes)
				values[i] = pm_bytes_value(
					pm_bytes("a\0\0b\xff\0\0\0\0cdef", unit_random(14)));
			values[i].is_null = unit_random(5) == 0;
		}
		row = binary_row(arena, count, types, values);
		stored = pm_alloc(arena, row.length + row.length / 8 + PM_BUFFER_SLACK);
		end = pm_put_bounds(stored, row);

		for (int i = 0; i < count; i++)
		{
			const uint8_t *at = stored;
			PmValue value = pm_take_bound(&at, count, i, types[i], &scratch);

			memset(scratch.data, '?', scratch.length);
			CHECK_EQUAL(
				pm_value_compare(pm_type_storage(types[i]), &value, &values[i]),
				0);
			CHECK(at == end);
			at = stored;
			CHECK(pm_take_bound(&at, count + 1, i, types[i], &scratch).is_null);
			CHECK(at == end);
		}
	}
}
