/*
 * target.c
 *		Decides whether a table may be changed, and keeps track of new files.
 *
 * docs/writing.md lists the refusals for users.
 */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>
#include <time.h>

#include "base/error.h"
#include "io/write.h"
#include "table/bucket.h"
#include "write/commit/history.h"
#include "write/parquet/file.h"

#define MOST_BUCKETS 32768

/* Options that ask more of a writer than we do, unless they have this value. */
static const struct
{
	const char *prefix;
	const char *allowed;
} demanding_options[] = {
	{"branch", "main"},
	{"bucket-function.type", "default"},
	{"changelog-producer", "none"},
	{"changelog.", NULL},
	{"commit.callbacks", NULL},
	{"data-evolution.enabled", "false"},
	{"data-file.external-paths", NULL},
	{"deduplicate.ignore-delete", "false"},
	{"deletion-vectors.enabled", "false"},
	{"fields.", NULL},
	{"force-lookup", "false"},
	{"ignore-delete", "false"},
	{"log.scan", NULL},
	{"merge-engine", "deduplicate"},
	{"metadata.iceberg.storage", "disabled"},
	{"metastore.partitioned-table", "false"},
	{"metastore.tag-to-partition", NULL},
	{"pk-", NULL},
	{"primary-key.nullable", "false"},
	{"record-level.", NULL},
	{"row-tracking.enabled", "false"},
	{"rowkind.field", NULL},
	{"scan.fallback", NULL},
	{"scan.primary-branch", NULL},
	{"scan.snapshot-id", NULL},
	{"scan.tag-name", NULL},
	{"scan.timestamp", NULL},
	{"scan.version", NULL},
	{"scan.watermark", NULL},
	{"sequence.", NULL},
	{"write.sequence-number-init-mode", "scan"},
};

const char *
pm_table_uuid(const PmTable *table)
{
	return pm_schema_option(table->schema, PM_OPTION_UUID);
}

void
pm_refuse_writes(const PmTable *table, const char *reason)
{
	pm_error_with(
		PM_ERROR_UNSUPPORTED, reason,
		"Write to the table with Flink, Spark or another Paimon writer.",
		"Paimon table \"%s\" cannot be changed from PostgreSQL", table->name);
}

static bool
is_demanding(const PmOption *option)
{
	for (int i = 0; i < pm_lengthof(demanding_options); i++)
	{
		const char *prefix = demanding_options[i].prefix;
		const char *allowed = demanding_options[i].allowed;

		if (allowed ? strcmp(option->name, prefix) == 0 &&
						  strcasecmp(option->value, allowed) != 0
					: strncmp(option->name, prefix, strlen(prefix)) == 0)
			return true;
	}
	return false;
}

/* Reads a size as Paimon spells it, such as "128 mb".  Returns -1 otherwise. */
static int64_t
parse_size(const char *text)
{
	static const char *const units[][3] = {{"", "b", "bytes"},
										   {"k", "kb", "kibibytes"},
										   {"m", "mb", "mebibytes"},
										   {"g", "gb", "gibibytes"}};
	char					*unit;
	int64_t					 number = strtoll(text, &unit, 10);

	unit += strspn(unit, " ");
	for (int power = 0; power < pm_lengthof(units); power++)
		for (int i = 0; i < pm_lengthof(units[power]); i++)
			if (strcasecmp(unit, units[power][i]) == 0 && number > 0 &&
				number <= INT64_MAX >> (10 * power + 8))
				return number << 10 * power;
	return -1;
}

static int64_t
target_file_size(const PmSchema *schema)
{
	const char *size = pm_schema_option(schema, "target-file-size");

	if (size != NULL)
		return parse_size(size);
	return schema->key.count > 0 ? 128 * PM_MB : 256 * PM_MB;
}

static const char *
bucket_refusal(const PmSchema *schema)
{
	int64_t buckets = pm_schema_number(schema, "bucket", PM_UNAWARE_BUCKETS);

	if (buckets != pm_schema_number(schema, PM_OPTION_BUCKETS, 0))
		return "Its option \"bucket\" has been changed.";
	if (schema->key.count == 0)
		return buckets == PM_UNAWARE_BUCKETS &&
					   pm_schema_option(schema, "bucket-key") == NULL
				   ? NULL
				   : "Only a table with a primary key can have buckets.";
	if (buckets < 1 || buckets > MOST_BUCKETS)
		return "The option \"bucket\" must be from 1 to 32768.";
	if (schema->bucket_key.count == 0)
		return "The option \"bucket-key\" must name columns of the primary key that are not partition columns.";
	return NULL;
}

static const char *
column_refusal(PmArena *arena, const PmSchema *schema, int position)
{
	const PmField *field = &schema->row->fields[position];
	bool		is_partition = pm_field_list_has(schema->partition, position);
	bool		is_key = pm_field_list_has(schema->primary_key, position);
	const char *role = NULL;

	if (!pm_parquet_can_write(field->type))
		role = "written";
	else if (is_partition &&
			 (pm_type_is_float(field->type) || field->type->kind >= PM_BINARY))
		role = "a partition column";
	else if (is_key && pm_type_is_float(field->type))
		role = "part of the primary key";
	else if (is_partition && !is_key && schema->key.count > 0)
		return "The primary key must hold every partition column.";
	return role
			   ? pm_sprintf(arena, "Column \"%s\" of type %s cannot be %s.",
							field->name, pm_type_name(arena, field->type), role)
			   : NULL;
}

const char *
pm_schema_refusal(PmArena *arena, const PmSchema *schema)
{
	const char *format = pm_schema_option(schema, PM_OPTION_FORMAT);
	const char *reason;

	if (format == NULL || pm_schema_option(schema, PM_OPTION_UUID) == NULL)
		return "It was not made by paimon_create_table, so another program may be writing to it.";
	if (strcmp(format, PM_WRITE_FORMAT) != 0)
		return "It was made by a later release of paimon_fdw.";
	for (int i = 0; i < schema->noptions; i++)
		if (is_demanding(&schema->options[i]))
			return pm_sprintf(arena, "It has the option \"%s\" = \"%s\".",
							  schema->options[i].name,
							  schema->options[i].value);
	if (target_file_size(schema) < 0)
		return "The option \"target-file-size\" must be a size such as \"128 mb\".";
	reason = bucket_refusal(schema);
	for (int i = 0; i < schema->row->nfields && reason == NULL; i++)
		reason = column_refusal(arena, schema, i);
	return reason;
}

void
pm_require_writable(PmArena *arena, const PmTable *table)
{
	const char *reason = pm_schema_refusal(arena, table->schema);

	if (reason == NULL && table->branch != NULL)
		reason = "Only its main branch can be changed.";
	if (reason != NULL)
		pm_refuse_writes(table, reason);
}

char *
pm_random_uuid(PmArena *arena)
{
	uint16_t words[8];

	if (getentropy(words, sizeof(words)) != 0)
		pm_error(PM_ERROR_IO, "could not generate a random name: %s",
				 strerror(errno));
	return pm_sprintf(arena, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", words[0],
					  words[1], words[2], words[3] & 0xfff,
					  (words[4] & 0x3fff) | 0x8000, words[5], words[6],
					  words[7]);
}

int64_t
pm_wall_clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static char *
user_prefix(PmArena *arena, uint64_t server)
{
	return pm_sprintf(arena, PM_WRITER_NAME "%016" PRIx64 "-", server);
}

bool
pm_was_committed_by(PmArena *arena, const PmTable *table, uint64_t server)
{
	const char *user = pm_json_string(
		pm_json_parse(arena, table->snapshot->json), "commitUser");

	return user != NULL && pm_starts_with(user, user_prefix(arena, server));
}

PmTarget *
pm_target_open(PmArena *arena, const PmAccess *access,
			   const PmTableRequest *request, PmTable *table,
			   int64_t buffer_size, uint64_t server)
{
	PmTarget *target = pm_new(arena, PmTarget);

	pm_require_writable(arena, table);
	*target = (PmTarget){
		.arena = arena,
		.work = pm_arena_create(arena, "paimon changes"),
		.access = access,
		.request = request,
		.buffer_size = buffer_size,
		.base = table,
		.table = table,
		.buckets =
			(int32_t) pm_schema_number(table->schema, PM_OPTION_BUCKETS, 0),
		.file_size = target_file_size(table->schema),
		.uuid = pm_random_uuid(arena),
	};
	target->user =
		pm_sprintf(arena, "%s%s", user_prefix(arena, server), target->uuid);
	pm_require_sole_writer(target, table);
	if (!pm_target_entry(target->work, target).is_managed)
		pm_require_atomic_create(target->work, table->store, table->path);
	return target;
}

PmTable *
pm_target_table(const PmTarget *target)
{
	return target->table;
}

PmCatalogEntry
pm_target_entry(PmArena *arena, const PmTarget *target)
{
	PmTableRequest request = *target->request;
	PmCatalogEntry entry = {0};

	request.branch = NULL;
	request.max_staleness_ms = INT64_MAX;
	pm_catalog_find(arena, target->access, &request, &entry);
	return entry;
}

PmIo *
pm_target_io(PmArena *arena, const PmTarget *target)
{
	return pm_io_create(arena, target->table->store, target->access->settings,
						target->access->counters);
}

PmTable *
pm_target_latest(PmArena *arena, const PmTarget *target)
{
	PmTableRequest *request = pm_new(arena, PmTableRequest);
	PmTable		   *latest;

	*request = *target->request;
	request->max_staleness_ms = 0;
	latest = pm_table_open(arena, target->access, request);
	if (!pm_is_same_table(latest, target->base))
		pm_error(PM_ERROR_CONFLICT,
				 "Paimon table \"%s\" was replaced while it was being changed",
				 latest->name);
	return latest;
}

bool
pm_is_same_table(const PmTable *a, const PmTable *b)
{
	return pm_table_uuid(a) != NULL && pm_table_uuid(b) != NULL &&
		   strcmp(pm_table_uuid(a), pm_table_uuid(b)) == 0 &&
		   strcmp(a->path, b->path) == 0 && !a->branch && !b->branch;
}

char *
pm_target_name(PmArena *arena, const PmTarget *target, const char *prefix,
			   const char *suffix)
{
	return pm_sprintf(arena, "%s%s-%d%s", prefix, target->uuid,
					  target->made.count, suffix);
}

int
pm_target_note(PmTarget *target, const char *path)
{
	const char *copy = pm_strdup(target->arena, path);

	PM_PUSH(target->arena, target->made)->path = copy;
	return target->made.count - 1;
}

void
pm_target_clean_up(PmTarget *target)
{
	PmNames paths = {0};

	pm_arena_reset(target->work);
	for (int i = 0; i < target->made.count; i++)
		if (target->state == PM_COMMIT_UNSENT ||
			!target->made.items[i].is_needed)
			*PM_PUSH(target->work, paths) = target->made.items[i].path;
	target->made.count = 0;
	if (paths.count > 0)
		pm_delete_files(target->work, target->table->store, paths.items,
						paths.count);
}
