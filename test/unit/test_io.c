/*
 * test_io.c
 *		Paths, fetches and read-ahead, on local files and on a slow store.
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/catalog.h"
#include "io/readahead.h"
#include "slow_store.h"
#include "unit.h"

#define FILE_SIZE 100000

/* A folder with one file, "data", and a reader of it. */
typedef struct Lab
{
	PmArena		*arena;
	char		*folder;
	char		*path;
	PmIoCounters counters;
	PmIo		*io;
} Lab;

static const PmIoSettings small = {.prefetch = true,
								   .range_size = 10000,
								   .hole_size = 100,
								   .memory = 50000,
								   .connections = 32};

static uint8_t
byte_at(int64_t offset)
{
	return (uint8_t) ((offset * 2654435761U) >> 13);
}

static char *
write_file(const Lab *lab, const char *name, int64_t size)
{
	char *path = pm_sprintf(lab->arena, "%s/%s", lab->folder, name);
	FILE *file = fopen(path, "w");

	CHECK(file != NULL);
	for (int64_t i = 0; i < size; i++)
		fputc(byte_at(i), file);
	CHECK(fclose(file) == 0);
	return path;
}

static int
remove_entry(const char *path, const struct stat *status, int type,
			 struct FTW *place)
{
	return remove(path);
}

static void
remove_folder(void *folder)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static Lab *
open_lab(PmArena *arena, bool slow, PmIoSettings settings)
{
	Lab			 *lab = pm_new(arena, Lab);
	PmStoreConfig config = {.driver = slow ? &slow_store_driver : NULL};

	lab->arena = arena;
	lab->folder = pm_strdup(arena, "/tmp/paimon-io-XXXXXX");
	CHECK(mkdtemp(lab->folder) != NULL);
	pm_arena_on_release(arena, remove_folder, lab->folder);
	lab->path = write_file(lab, "data", FILE_SIZE);
	config.root = lab->folder;
	lab->io = pm_io_create(arena, pm_store_open(arena, &config), &settings,
						   &lab->counters);
	slow_store = (SlowStore){0};
	return lab;
}

static PmFile *
open_data(Lab *lab)
{
	return pm_file_open(lab->arena, lab->io, lab->path, FILE_SIZE);
}

static void
prefetch(PmFile *file, int64_t offset, int64_t length, int64_t until)
{
	pm_file_prefetch(file, &(PmByteRange){offset, length, until}, 1);
}

static void
read_page(Lab *lab, PmFile *file, int64_t offset, int64_t length)
{
	PmBytes bytes;

	while (!pm_file_read(file, (PmByteRange){offset, length, 1}, PM_READ_PAGE,
						 &bytes))
		pm_io_wait(lab->io);
	CHECK_EQUAL(bytes.length, length);
	for (int64_t i = 0; i < length; i++)
		CHECK(bytes.data[i] == byte_at(offset + i));
}

TEST(io_paths_are_normalized)
{
	static const char *const cases[][2] = {
		{"/a//b/./c/", "/a/b/c"},
		{"/", "/"},
		{"/a/b/../c", "/a/c"},
		{"file:/a", "/a"},
		{"FILE:///a/", "/a"},
		{"file://localhost/a", "/a"},
		{"S3A://b/k %+é", "s3://b/k %+é"},
		{"s3n://b.c", "s3://b.c"},
		{"oss://b.oss-cn-hangzhou.aliyuncs.com/k", "oss://b/k"}};

	for (int i = 0; i < pm_lengthof(cases); i++)
		CHECK_TEXT(pm_path_normalize(arena, cases[i][0]), cases[i][1]);
	CHECK_ERROR(pm_path_normalize(arena, "a/b"), PM_ERROR_INVALID_OPTION,
				"absolute");
	CHECK_ERROR(pm_path_normalize(arena, ""), PM_ERROR_INVALID_OPTION,
				"absolute");
	CHECK_ERROR(pm_path_normalize(arena, "file://host/a"),
				PM_ERROR_INVALID_OPTION, "absolute");
	CHECK_ERROR(pm_path_normalize(arena, "s3://b/../c"),
				PM_ERROR_INVALID_OPTION, "above");
	CHECK_ERROR(pm_path_normalize(arena, "s3:///k"), PM_ERROR_INVALID_OPTION,
				"bucket");
	CHECK_ERROR(pm_path_normalize(arena, "s3://id:hush@b/k"),
				PM_ERROR_INVALID_OPTION, "bucket");
	CHECK(strstr(unit_error.message, "hush") == NULL);
	CHECK_ERROR(pm_path_normalize(arena, "hdfs://me@n/a"),
				PM_ERROR_INVALID_OPTION, "host");
	CHECK_ERROR(pm_path_normalize(arena, "ftp://h/a"), PM_ERROR_UNSUPPORTED,
				"ftp");
	CHECK_ERROR(
		pm_path_normalize(arena, "oss://b.cn-hangzhou.oss-dls.aliyuncs.com/a"),
		PM_ERROR_UNSUPPORTED, "OSS-HDFS");
}

TEST(io_locations_cannot_leave_the_warehouse)
{
	PmStoreConfig			 config = {.root = "file:/lake/",
									   .external_locations = "s3a://b/cold/ , /more"};
	PmStore					*store = pm_store_open(arena, &config);
	static const char *const outside[] = {"/lake2/x",		"/lake/../x",
										  "s3://lake/x",	"s3://b/colder",
										  "oss://b/cold/x", "/"};

	CHECK_TEXT(pm_store_admit(arena, store, "FILE:/lake/x"), "/lake/x");
	CHECK_TEXT(pm_store_admit(arena, store, "s3://b/cold/x"), "s3://b/cold/x");
	CHECK_TEXT(pm_store_admit(arena, store, "/more"), "/more");
	for (int i = 0; i < pm_lengthof(outside); i++)
		CHECK_ERROR(pm_store_admit(arena, store, outside[i]), PM_ERROR_DENIED,
					"outside");
}

TEST(io_cache_keys_tell_identities_apart)
{
	PmStoreConfig right = {0};
	PmStoreConfig wrong = {0};
	PmStore		 *one;
	PmStore		 *two;

	pm_option_set(arena, &right.options, "secret_access_key", "right");
	pm_option_set(arena, &wrong.options, "secret_access_key", "wrong");
	one = pm_store_open(arena, &right);
	two = pm_store_open(arena, &wrong);
	CHECK(pm_store_key(one, "s3://b/k").low !=
		  pm_store_key(two, "s3://b/k").low);
	CHECK(pm_store_key(one, "/k").low == pm_store_key(two, "/k").low);
}

TEST(io_fetches_files_and_listings)
{
	for (int slow = 0; slow < 2; slow++)
	{
		Lab		*lab = open_lab(arena, slow, small);
		char	*absent = pm_sprintf(arena, "%s/absent", lab->folder);
		PmFetch *large = pm_fetch_file(arena, lab->io, lab->path, FILE_SIZE);
		PmFetch *too_large =
			pm_fetch_file(arena, lab->io, lab->path, FILE_SIZE - 1);
		PmFetch *tiny =
			pm_fetch_file(arena, lab->io, write_file(lab, "a", 3), 10);
		PmFetch *missing = pm_fetch_file(arena, lab->io, absent, 10);
		PmFetch *folder = pm_fetch_file(arena, lab->io, lab->folder, FILE_SIZE);
		const PmFolderEntry *entries;
		PmBytes				 bytes;

		CHECK(pm_fetch_content(large, &bytes) && bytes.length == FILE_SIZE);
		CHECK(bytes.data[FILE_SIZE - 1] == byte_at(FILE_SIZE - 1) &&
			  bytes.data[FILE_SIZE] == 0);
		CHECK(pm_fetch_content(tiny, &bytes) && bytes.length == 3);
		CHECK(!pm_fetch_content(missing, &bytes));
		CHECK_ERROR(pm_fetch_content(too_large, &bytes), PM_ERROR_LIMIT,
					"larger");
		CHECK_ERROR(pm_fetch_content(folder, &bytes), PM_ERROR_IO,
					"could not read");
		CHECK_EQUAL(slow_store.round_trips, slow);

		CHECK_EQUAL(pm_fetch_entries(pm_fetch_listing(arena, lab->io, absent),
									 &entries),
					0);
		CHECK(mkdir(absent, 0700) == 0);
		CHECK_EQUAL(
			pm_fetch_entries(pm_fetch_listing(arena, lab->io, lab->folder),
							 &entries),
			3);
		CHECK_TEXT(entries[1].name, "absent");
		CHECK(entries[1].is_folder && !entries[2].is_folder);
	}
}

TEST(io_ranges_are_joined_split_and_registered_once)
{
	for (int slow = 0; slow < 2; slow++)
	{
		Lab		   *lab = open_lab(arena, slow, small);
		PmFile	   *file = open_data(lab);
		PmByteRange ranges[] = {
			{1100, 900, 1}, {0, 1000, 1}, {2101, 99, 1}, {10000, 25000, 2}};

		pm_file_prefetch(file, ranges, pm_lengthof(ranges));
		CHECK_EQUAL(lab->counters.requests.count, 1 + 1 + 3);
		CHECK_EQUAL(lab->counters.requests.bytes, 2000 + 99 + 25000);
		prefetch(file, 9000, 27000, 2);
		CHECK_EQUAL(lab->counters.requests.count, 7);
		CHECK_EQUAL(lab->counters.requests.bytes, 2000 + 99 + 27000);

		read_page(lab, file, 500, 1000);
		read_page(lab, file, 9500, 26000);
		CHECK_EQUAL(lab->counters.hits.count, 2);
		CHECK_EQUAL(lab->counters.hits.bytes, 27000);
		CHECK_EQUAL(slow_store.round_trips, slow);
		read_page(lab, file, 35990, 20);
		CHECK_EQUAL(lab->counters.misses.count, 1);
		CHECK_EQUAL(lab->counters.requests.bytes, 2000 + 99 + 27000 + 10);
	}
}

TEST(io_memory_is_bounded_and_released)
{
	for (int slow = 0; slow < 2; slow++)
	{
		Lab	   *lab = open_lab(arena, slow, small);
		PmFile *file = open_data(lab);

		prefetch(file, 0, 50000, 1);
		prefetch(file, 50000, 50000, 2);
		prefetch(file, 0, 10, 2);
		CHECK(!pm_io_has_room(lab->io));
		CHECK_EQUAL(lab->counters.requests.bytes, 50000);
		pm_file_release(file, 1);
		CHECK_EQUAL(lab->counters.requests.bytes, 90000);
		read_page(lab, file, 0, 10);
		read_page(lab, file, 99000, 1000);
		CHECK_EQUAL(lab->counters.hits.count, 2);
		pm_file_release(file, 2);
		CHECK(pm_io_has_room(lab->io));
		CHECK_EQUAL(slow_store.in_flight, 0);
	}
}

TEST(io_without_prefetch_nothing_hits)
{
	Lab	   *lab = open_lab(arena, false,
						   (PmIoSettings){.range_size = 1000,
										  .memory = 1000,
										  .max_bytes_read = 150});
	PmFile *file = open_data(lab);

	prefetch(file, 0, 100, 1);
	read_page(lab, file, 0, 100);
	CHECK_EQUAL(lab->counters.hits.count, 0);
	CHECK_EQUAL(lab->counters.misses.count, 1);
	CHECK_ERROR(read_page(lab, file, 100, 100), PM_ERROR_QUOTA,
				"max_bytes_read");
}

TEST(io_ten_files_cost_one_round_trip)
{
	Lab	   *lab = open_lab(arena, true, small);
	PmFile *files[10];

	for (int i = 0; i < pm_lengthof(files); i++)
		prefetch(files[i] = open_data(lab), i * 1000, 1000, 1);
	for (int i = 0; i < pm_lengthof(files); i++)
		read_page(lab, files[i], i * 1000, 1000);
	CHECK_EQUAL(slow_store.round_trips, 1);
}

TEST(io_demanded_reads_go_first)
{
	Lab	   *lab = open_lab(arena, true,
						   (PmIoSettings){.prefetch = true,
										  .range_size = 1000,
										  .memory = FILE_SIZE,
										  .connections = 2});
	PmFile *file = open_data(lab);

	prefetch(file, 0, FILE_SIZE, 1);
	read_page(lab, file, FILE_SIZE - 10, 10);
	CHECK_EQUAL(slow_store.round_trips, 2);
	CHECK_EQUAL(slow_store.most_in_flight, 2);
}

TEST(io_long_reads_spread_over_connections)
{
	Lab *lab =
		open_lab(arena, true,
				 (PmIoSettings){.range_size = 8 * PM_MB, .connections = 32});
	int64_t size = 2 * PM_MB + 1;

	read_page(lab,
			  pm_file_open(arena, lab->io, write_file(lab, "long", size), size),
			  0, size);
	CHECK_EQUAL(slow_store.most_in_flight, 4);
	CHECK_EQUAL(slow_store.round_trips, 1);
}

TEST(io_large_buffers_are_reused_and_never_shared)
{
	enum
	{
		NFILES = 500 /* more than the pool holds */
	};
	PmIoSettings settings = {true, FILE_SIZE, 0, INT64_MAX, 8};
	Lab			*lab = open_lab(arena, true, settings);
	PmFile		*files[NFILES];
	PmByteRange	 ranges[NFILES] = {0};
	PmBytes		 bytes[NFILES];
	const void	*first = NULL;

	for (int i = 0; i < NFILES; i++)
		files[i] = open_data(lab);
	for (int round = 0; round < 4 * NFILES; round++)
	{
		int at = round < NFILES ? round : (int) unit_random(NFILES);

		pm_file_release(files[at], 1);
		ranges[at] =
			(PmByteRange){unit_random(9000), 70000 + unit_random(20000), 1};
		while (!pm_file_read(files[at], ranges[at], PM_READ_PAGE, &bytes[at]))
			pm_io_wait(lab->io);
		first = first ? first : bytes[at].data;
	}
	for (int i = 0; i < NFILES; i++)
	{
		read_page(lab, files[i], ranges[i].offset, ranges[i].length);
		pm_file_release(files[i], 1);
	}
	while (!pm_file_read(files[0], ranges[1], PM_READ_PAGE, bytes))
		pm_io_wait(lab->io);
	CHECK(bytes->data == first);
}

TEST(io_a_size_brings_the_tail_along)
{
	Lab	   *lab = open_lab(arena, true, small);
	PmFile *file = pm_file_open(arena, lab->io, lab->path, -1);
	int64_t size;

	while (!pm_file_size(file, &size))
		pm_io_wait(lab->io);
	CHECK_EQUAL(size, FILE_SIZE);
	read_page(lab, file, 0, size);
	CHECK_EQUAL(slow_store.requests, 1);
}

TEST(io_bad_reads_name_the_file)
{
	for (int slow = 0; slow < 2; slow++)
	{
		Lab	   *lab = open_lab(arena, slow, small);
		PmFile *boastful = pm_file_open(arena, lab->io, lab->path, INT64_MAX);
		PmFile *missing = pm_file_open(arena, lab->io, "/no/such/file", 100);

		prefetch(missing, 0, 100, 1);
		CHECK_ERROR(read_page(lab, missing, 0, 10), PM_ERROR_NO_FILE,
					"/no/such/file");
		CHECK_ERROR(read_page(lab, open_data(lab), FILE_SIZE - 1, 2),
					PM_ERROR_CORRUPT, "outside");
		CHECK_ERROR(read_page(lab, open_data(lab), -1, 2), PM_ERROR_CORRUPT,
					"outside");
		CHECK_ERROR(read_page(lab, boastful, FILE_SIZE - 1, 2),
					PM_ERROR_CORRUPT, "cut short");
		prefetch(boastful, 0, INT64_MAX, 1);
		CHECK_ERROR(read_page(lab, boastful, 0, INT64_MAX / 2),
					PM_ERROR_CORRUPT, "cut short");
	}
}

TEST(io_a_failure_waits_for_its_reader)
{
	Lab	   *lab = open_lab(arena, true, small);
	PmFile *file = open_data(lab);

	slow_store.fail_at = 1;
	prefetch(file, 0, 100, 1);
	read_page(lab, file, 5000, 100);
	CHECK_ERROR(read_page(lab, file, 0, 100), PM_ERROR_CONNECTION, "failed");
}

TEST(io_arenas_go_in_either_order)
{
	Lab		*lab = open_lab(arena, true, small);
	PmArena *of_io = pm_arena_create(arena, "io");
	PmArena *early = pm_arena_create(arena, "early");
	PmArena *late = pm_arena_create(arena, "late");
	PmIo	*io =
		pm_io_create(of_io, pm_io_store(lab->io), &small, &lab->counters);

	prefetch(pm_file_open(early, io, lab->path, FILE_SIZE), 0, 10, 1);
	prefetch(pm_file_open(late, io, lab->path, FILE_SIZE), 0, 10, 1);
	pm_fetch_file(early, io, lab->path, FILE_SIZE);
	pm_fetch_file(late, io, lab->path, FILE_SIZE);
	pm_arena_delete(early);
	CHECK_EQUAL(slow_store.in_flight, 2);
	pm_arena_delete(of_io);
	CHECK_EQUAL(slow_store.in_flight, 0);
	pm_arena_delete(late);
}

static void
restore_limit(void *limit)
{
	setrlimit(RLIMIT_NOFILE, limit);
}

TEST(io_descriptors_are_recycled)
{
	Lab			  *lab = open_lab(arena, false, small);
	struct rlimit *usual = pm_new(arena, struct rlimit);
	PmFile		  *files[2000];

	CHECK(getrlimit(RLIMIT_NOFILE, usual) == 0);
	pm_arena_on_release(arena, restore_limit, usual);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){24, usual->rlim_max}) == 0);
	for (int i = 0; i < pm_lengthof(files); i++)
		prefetch(files[i] = open_data(lab), i, 10, 1);
	for (int i = 0; i < pm_lengthof(files); i++)
		read_page(lab, files[i], i, 10);
}

static PmByteRange
random_range(void)
{
	int64_t offset = (int64_t) unit_random(FILE_SIZE);
	int64_t scale = 1 << unit_random(15);
	int64_t most = pm_min(FILE_SIZE - offset, scale);

	return (PmByteRange){offset, 1 + (int64_t) unit_random(most),
						 2 + (int64_t) unit_random(8)};
}

/* Whatever was reported and not passed is a hit, and no byte is asked twice. */
static void
try_random_reports(Lab *lab)
{
	PmFile	   *file = open_data(lab);
	PmByteRange reported[24];
	int64_t		position = (int64_t) unit_random(10);

	for (int i = 0; i < pm_lengthof(reported); i++)
		reported[i] = random_range();
	for (int i = 0; i < pm_lengthof(reported); i += 6)
		pm_file_prefetch(file, &reported[i], 6);
	pm_file_release(file, position);
	for (int i = 0; i < pm_lengthof(reported); i++)
	{
		if (reported[i].until > position)
			read_page(lab, file, reported[i].offset, reported[i].length);
	}
	CHECK_EQUAL(lab->counters.misses.count, 0);
	CHECK(lab->counters.requests.bytes <= FILE_SIZE);
	for (int i = 0; i < 20; i++)
	{
		PmByteRange range = random_range();

		read_page(lab, file, range.offset, range.length);
		if (unit_random(4) == 0)
			pm_file_release(file, (int64_t) unit_random(10));
	}
	pm_file_release(file, INT64_MAX);
	CHECK(pm_io_has_room(lab->io));
	CHECK_EQUAL(slow_store.in_flight, 0);
}

TEST(io_random_reports_and_reads)
{
	for (int round = 0; round < 200; round++)
	{
		PmArena		*scratch = pm_arena_create(arena, "round");
		PmIoSettings settings = {.prefetch = true,
								 .range_size = 64 << unit_random(10),
								 .hole_size = (1 << unit_random(14)) - 1,
								 .memory = 1 << unit_random(18),
								 .connections = 1 + (int) unit_random(20)};
		Lab			*lab = open_lab(scratch, round % 2, settings);

		slow_store.erratic = true;
		try_random_reports(lab);
		CHECK(slow_store.most_in_flight <= settings.connections);
		pm_arena_delete(scratch);
	}
}

TEST(every_option_is_part_of_the_readers_identity)
{
	PmOptionSpecs specs = {0};
	PmStoreConfig forward = {0};
	PmStoreConfig backward = {0};

	pm_store_option_specs(arena, &specs);
	pm_catalog_option_specs(arena, &specs);
	CHECK(specs.count >= 15);
	for (int i = 0; i < specs.count; i++)
	{
		PmCacheKey without = pm_reader_identity(&forward);

		pm_option_set(arena, &forward.options, specs.items[i]->name, "x");
		pm_option_set(arena, &backward.options,
					  specs.items[specs.count - 1 - i]->name, "x");
		CHECK(!pm_key_equal(without, pm_reader_identity(&forward)));
	}
	CHECK(pm_key_equal(pm_reader_identity(&forward),
					   pm_reader_identity(&backward)));
}

/* The expected value is from Python's hashlib. */
TEST(io_identity_is_a_sha256_digest)
{
	PmStoreConfig config = {0};

	pm_option_set(arena, &config.options, "credential_provider", "server");
	CHECK(pm_key_equal(pm_reader_identity(&config),
					   (PmCacheKey){UINT64_C(0x711a608c6996df9a),
									UINT64_C(0xeb673ec26fc9aa28)}));
}
