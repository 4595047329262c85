/*
 * seeds.c
 *		Makes each target's seeds from the files and blocks that reads touch.
 */
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "fuzz.h"

#define MAX_SEED_SIZE (24 * PM_KB)
#define MAX_FILES	  8 /* of a table */

/* A file belongs to the first target that it matches, and so do its blocks. */
static const struct
{
	const char *name;
	const char *line; /* the first word of its inputs */
	const char *pattern;
	int			thinning; /* one in so many becomes a seed */
} targets[] = {
	{"schema", "table", "*/schema/schema-*", 4},
	{"snapshot", "table", "*/snapshot/*", 16},
	{"manifest", "table", "*/manifest/*", 8},
	{"deletion_vector", "table", "*/index/index-*", 1},
	{"global_index", "table", "*/index/*-global-index-*", 1},
	{"file_index", "table", "*.index", 1},
	{"scan", "table", "*", 48},
	{"blob", "file", "*.blob", 1},
	{"variant", "file", "*/variant*/*.parquet", 1},
	{"parquet", "file", "*.parquet", 12},
	{"orc", "file", "*.orc", 4},
	{"avro", "file", "*.avro", 2},
};

/* Tables with few files, so that an input runs quickly. */
static const char *const tables[] = {"core.db/append_types",
									 "core.db/append_vectors*",
									 "core.db/codec_*",
									 "core.db/key_dynamic",
									 "core.db/key_vectors",
									 "core.db/key_vectors64",
									 "core.db/key_thin",
									 "core.db/key_sequence",
									 "engines.db/collections*",
									 "engines.db/groups",
									 "engines.db/sums",
									 "engines.db/rbm32",
									 "engines.db/logic_and_lists",
									 "evolution.db/*_append_casts",
									 "evolution.db/*_nested",
									 "evolution.db/*_stitched",
									 "evolution.db/blobs",
									 "formats.db/*_types",
									 "formats.db/*_nested",
									 "formats.db/*_bloom",
									 "formats.db/avro_[bdns]*",
									 "formats.db/orc_[lsz]*",
									 "formats.db/orc_none",
									 "formats.db/parquet_v2",
									 "formats.db/mixed",
									 "formats.db/variant*",
									 "formats.db/vector",
									 "formats.db/partition_ts6_*",
									 "global_indexes.db/*",
									 "history.db/fallback",
									 "indexes.db/*[^y]",
									 "migrated.db/*",
									 "releases.db/v0_8_2_[tnp]*",
									 "reports.db/replaced",
									 "reports.db/escaped_partition"};

static const char *const replies[] = {
	"HTTP/1.1 206 Partial Content\nContent-Length: 5\nRetry-After: 1\n"
	"Content-Range: bytes 0-4/9\nx-amz-bucket-region: eu-west-1\n",
	"<ListBucketResult><IsTruncated>true</IsTruncated>"
	"<NextContinuationToken>t</NextContinuationToken>"
	"<Contents><Key>a/b</Key></Contents>"
	"<CommonPrefixes><Prefix>a/c/</Prefix></CommonPrefixes></ListBucketResult>",
	"b.s3-fips.dualstack.eu-west-1.vpce",
	"dlfnext.cn-hangzhou-vpc",
	"<Error><Code>PermanentRedirect</Code><Message>m</Message>"
	"<Region>eu-west-1</Region></Error>",
	"<EnumerationResults><Blobs><Blob><Name>a/b</Name><Metadata>"
	"<hdi_isfolder>true</hdi_isfolder></Metadata></Blob><BlobPrefix>"
	"<Name>a/c/</Name></BlobPrefix></Blobs><NextMarker>m</NextMarker>"
	"</EnumerationResults>",
	"{\"items\": [{\"name\": \"a/b\"}], \"prefixes\": [\"a/c/\"],"
	" \"nextPageToken\": \"t\", \"error\": {\"message\": \"m\"},"
	" \"access_token\": \"t\", \"expires_in\": \"1\", \"expires_on\": 2,"
	" \"fs.azure.sas.c.b.blob\": \"?sv=1&sig=%2B\", \"azure.account-key\": \"YQ==\"}",
	"[profile default] # c\nrole_arn = r ; c\ns3 =\n  a = b\n",
	"abfs://c@a.dfs.core.windows.net/a/../b",
	"<Credentials><AccessKeyId>a</AccessKeyId><SessionToken>t</SessionToken>"
	"<SecretAccessKey>s</SecretAccessKey>"
	"<Expiration>2030-01-01T00:00:00Z</Expiration></Credentials>",
	"{\"AccessKeyId\": \"a\", \"SecretAccessKey\": \"s\", \"Token\": \"t\","
	" \"Expiration\": \"2030-01-01T00:00:00.5+01:00\"}",
	"{\"defaults\": {\"prefix\": \"p\", \"header.a\": \"b\"}, \"overrides\": {},"
	" \"databases\": [\"d\"], \"tables\": [\"t\"], \"nextPageToken\": null,"
	" \"id\": \"1\", \"path\": \"s3://b/d.db/t\", \"schemaId\": 0,"
	" \"schema\": {\"fields\": [{\"id\": 0, \"name\": \"k\", \"type\": \"INT\"}],"
	" \"partitionKeys\": [], \"primaryKeys\": [], \"options\": {}},"
	" \"snapshot\": {\"snapshot\": {\"id\": 1, \"schemaId\": 0,"
	" \"baseManifestList\": \"a\", \"deltaManifestList\": \"b\","
	" \"timeMillis\": 1}}}"};

static PmArena	  *arena;
static const char *seed_folder;
static const char *line; /* of the read that is under way, but for the victim */

static void
write_seed(const char *target, const char *header, PmBytes content)
{
	char	*folder = pm_sprintf(arena, "%s/%s", seed_folder, target);
	uint64_t name = XXH3_64bits_withSeed(content.data, content.length,
										 XXH3_64bits(header, strlen(header)));
	FILE	*file;

	mkdir(folder, 0777);
	file = fopen(pm_sprintf(arena, "%s/%016" PRIx64, folder, name), "w");
	CHECK(file != NULL);
	fprintf(file, "%s\n", header);
	fwrite(content.data, 1, content.length, file);
	CHECK(fclose(file) == 0);
}

static bool
matches(int target, const char *path)
{
	return line[0] == targets[target].line[0] &&
		   fnmatch(targets[target].pattern, path, 0) == 0;
}

static void
offer(const char *path, const char *victim, PmBytes content)
{
	uint64_t hash = XXH3_64bits_withSeed(content.data, content.length,
										 XXH3_64bits(line, strlen(line)));
	int		 i = 0;

	if (content.length == 0 || content.length > MAX_SEED_SIZE)
		return;
	if (path == NULL)
	{
		write_seed(victim, victim, content);
		return;
	}
	while (i < pm_lengthof(targets) && !matches(i, path))
		i++;
	if (i < pm_lengthof(targets) && hash % targets[i].thinning == 0)
		write_seed(targets[i].name, pm_sprintf(arena, "%s %s", line, victim),
				   content);
}

static void
read_table(FuzzPlace *place)
{
	for (place->query = FUZZ_ALL; place->query <= FUZZ_RANGE; place->query++)
	{
		line = pm_sprintf(arena, "table %s %s %d", place->database,
						  place->table, place->query);
		fuzz_table(arena, place, pm_bytes(NULL, 0));
	}
	for (place->file = 0; place->file < MAX_FILES; place->file++)
	{
		for (place->column = 0;; place->column++)
		{
			line = pm_sprintf(arena, "file %s %s %d %d", place->database,
							  place->table, place->file, place->column);
			if (!fuzz_file(arena, place, pm_bytes(NULL, 0)))
				break;
		}
	}
}

static void
write_plain_seed(const char *target, PmBytes content)
{
	write_seed(target, target, content);
}

void
fuzz_write_seeds(const char *folder)
{
	glob_t found = {0};
	size_t prefix;

	arena = pm_arena_create(NULL, "seeds");
	seed_folder = folder;
	prefix = strlen(unit_fixture(arena, ""));
	for (int i = 0; i < pm_lengthof(tables); i++)
		CHECK(glob(unit_fixture(arena, tables[i]), i ? GLOB_APPEND : 0, NULL,
				   &found) == 0);
	fuzz_observer = offer;
	for (size_t i = 0; i < found.gl_pathc; i++)
	{
		FuzzPlace place = {0};

		CHECK(sscanf(found.gl_pathv[i] + prefix, "%63[^.].db/%63s",
					 place.database, place.table) == 2);
		read_table(&place);
	}
	for (int i = 0; i < pm_lengthof(replies); i++)
		write_seed("reply", "reply", pm_cstring_bytes(replies[i]));
	write_seed("binary_row", "binary_row", fuzz_sound_binary_row(arena));
	write_seed("disk_cache", "disk_cache", fuzz_sound_disk_cache(arena));
	fuzz_hadoop_seeds(write_plain_seed);
	globfree(&found);
	pm_arena_delete(arena);
}
