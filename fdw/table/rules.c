/*
 * rules.c
 *		What a table's options mean for a read, and which of them we refuse.
 *
 * docs/tables.md lists the refusals for users.
 */
#include "table/rules.h"

#include <strings.h>

#include "base/error.h"
#include "table/bounds.h"
#include "table/paths.h"

#define DYNAMIC_BUCKETS	 (-1)
#define POSTPONE_BUCKETS (-2)

/* An option that is refused, unless it has one of some accepted values. */
typedef struct Refusal
{
	const char *name;
	const char *accepted; /* separated by spaces */
	const char *reason;
} Refusal;

#define LATEST_MODES \
	"default full latest latest-full from-timestamp from-snapshot from-snapshot-full"

static const char chained[] =
	"A partition of a chain table is a merge of other partitions on two branches.";
static const char partial[] =
	"It makes Paimon return something other than one whole snapshot.";
static const char referred[] =
	"Such a column holds references to data that lies elsewhere.";

/* Sorted by name, as a schema's options are. */
static const Refusal refusals[] = {
	{"batch-scan-mode", "none", partial},
	{"blob-descriptor-field", "", referred},
	{"blob-view-field", "", referred},
	{"blob.stored-descriptor-fields", "", referred},
	{"chain-table.enabled", "false", chained},
	{"data-evolution.nested-field.enabled", "false",
	 "The fields of one ROW may lie in different files."},
	{"incremental-between", "", partial},
	{"incremental-between-timestamp", "", partial},
	{"incremental-to-auto-tag", "", partial},
	{"log.scan", LATEST_MODES, partial},
	{"pk-clustering-override", "false",
	 "The table's files are not sorted by its primary key."},
	{"postpone.merge-on-read", "false",
	 "Rows that wait for a bucket would be missed."},
	{"query-auth.enabled", "false",
	 "Reading the files would bypass the catalog's row filters and column masks."},
	{"scan.bucket", "", partial},
	{"scan.creation-time-millis", "", partial},
	{"scan.fallback-delta-branch", "", chained},
	{"scan.fallback-snapshot-branch", "", chained},
	{"scan.file-creation-time-millis", "", partial},
	{"scan.mode", LATEST_MODES, partial},
	{"sequence.snapshot-ordering", "false",
	 "Versions of a row are ordered by snapshot, not by sequence number."},
	{"stream-scan-mode", "none", partial},
	{"type", "table materialized-table",
	 "Only tables made of snapshots and manifests are read."},
	{"video-frame-field", "", "Such a column holds frames of encoded videos."},
};

void
pm_refuse_option(const PmTable *table, const char *name, const char *reason)
{
	pm_error_with(
		PM_ERROR_UNSUPPORTED, reason, NULL,
		"option \"%s\" = \"%s\" of Paimon table \"%s\" is not supported", name,
		pm_schema_option(table->schema, name), table->name);
}

/* The position of a value among words, in any case, or -1. */
static int
find_word(const char *words, const char *value)
{
	size_t wanted = strlen(value);

	for (int position = 0; *words != '\0'; position++)
	{
		size_t length = strcspn(words, " ");

		if (length == wanted && strncasecmp(words, value, length) == 0)
			return position;
		words += length + (words[length] == ' ');
	}
	return -1;
}

/* Which of the words an option is, the first by default; or -1. */
static int
option_choice(const PmSchema *schema, const char *name, const char *words)
{
	const char *value = pm_schema_option(schema, name);

	return value ? find_word(words, value) : 0;
}

static bool
is_field_option(const char *name, const char *suffix)
{
	size_t length = strlen(name);

	return strncmp(name, "fields.", strlen("fields.")) == 0 &&
		   length > strlen(suffix) &&
		   strcmp(name + length - strlen(suffix), suffix) == 0;
}

static void
check_options(const PmTable *table)
{
	const PmSchema *schema = table->schema;
	const Refusal  *refusal = refusals;
	const Refusal  *last = refusals + pm_lengthof(refusals) - 1;

	for (int i = 0; i < schema->noptions; i++)
	{
		const PmOption *option = &schema->options[i];

		while (refusal < last && strcmp(refusal->name, option->name) < 0)
			refusal++;
		if (strcmp(refusal->name, option->name) == 0 &&
			option->value[0] != '\0' &&
			find_word(refusal->accepted, option->value) < 0)
			pm_refuse_option(table, option->name, refusal->reason);
		if (is_field_option(option->name, ".map.storage-layout") &&
			find_word("default", option->value) < 0)
			pm_refuse_option(table, option->name,
							 "The files do not hold that column as a map.");
	}
	if (schema->primary_key.count == 0 &&
		option_choice(schema, "write-mode", "auto append-only") < 0)
		pm_refuse_option(
			table, "write-mode",
			"Without a primary key, each of its rows carries a count.");
}

static PmMergeEngine
merge_engine(const PmTable *table)
{
	static const PmMergeEngine engines[] = {
		PM_ENGINE_DEDUPLICATE, PM_ENGINE_FIRST_ROW, PM_ENGINE_PARTIAL_UPDATE,
		PM_ENGINE_AGGREGATION};
	int choice =
		option_choice(table->schema, "merge-engine",
					  "deduplicate first-row partial-update aggregation");

	if (choice < 0)
		pm_refuse_option(table, "merge-engine",
						 "That merge engine is not one of Paimon's own.");
	return engines[choice];
}

/* Is a key kept unique across partitions?  Its bucket is then not recorded. */
static bool
crosses_partitions(const PmSchema *schema)
{
	return schema->primary_key.count - schema->key.count <
		   schema->partition.count;
}

static PmBucketFunction
bucket_function(const PmSchema *schema)
{
	static const PmBucketFunction functions[] = {
		PM_BUCKETS_DEFAULT, PM_BUCKETS_MOD, PM_BUCKETS_HIVE};
	int64_t buckets = pm_schema_number(schema, "bucket", DYNAMIC_BUCKETS);
	int		choice =
		option_choice(schema, "bucket-function.type", "default mod hive");

	if (buckets == DYNAMIC_BUCKETS && schema->key.count > 0 &&
		!crosses_partitions(schema))
		return PM_BUCKETS_DYNAMIC;
	if ((buckets > 0 || buckets == POSTPONE_BUCKETS) &&
		schema->bucket_key.count > 0 && choice >= 0)
		return functions[choice];
	return PM_BUCKETS_UNKNOWN;
}

static bool
ignores_deletes(const PmSchema *schema)
{
	static const char *const names[] = {
		"ignore-delete", "first-row.ignore-delete", "deduplicate.ignore-delete",
		"partial-update.ignore-delete"};

	for (int i = 0; i < pm_lengthof(names); i++)
		if (pm_schema_option(schema, names[i]))
			return pm_schema_flag(schema, names[i], false);
	return false;
}

static void
parse_sequence(PmArena *arena, PmTable *table)
{
	const PmSchema *schema = table->schema;
	PmFieldList	   *fields = &table->rules.sequence_fields;
	const char	   *names = pm_schema_option(schema, "sequence.field");
	int				order = option_choice(schema, "sequence.field.sort-order",
										  "ascending descending");

	if (names && !pm_schema_field_list(arena, schema, names, fields))
		pm_refuse_option(table, "sequence.field",
						 "The schema that is read has no such column.");
	for (int i = 0; i < fields->count; i++)
		if (schema->row->fields[fields->positions[i]].type->kind >= PM_BLOB)
			pm_refuse_option(
				table, "sequence.field",
				"Only columns of scalar types can order versions of a row.");
	if (order < 0)
		pm_refuse_option(table, "sequence.field.sort-order", NULL);
	table->rules.sequence_descending = order == 1;
}

static void
parse_merging(PmArena *arena, PmTable *table)
{
	const PmSchema *schema = table->schema;
	PmReadRules	   *rules = &table->rules;

	rules->engine = merge_engine(table);
	rules->hides_level0 =
		rules->deletion_vectors
			? !pm_schema_flag(schema, "deletion-vectors.merge-on-read", false)
			: rules->engine == PM_ENGINE_FIRST_ROW;
	rules->lookup =
		rules->engine != PM_ENGINE_FIRST_ROW &&
		(rules->deletion_vectors ||
		 pm_schema_flag(schema, "force-lookup", false) ||
		 option_choice(schema, "changelog-producer", "none lookup") == 1);
	rules->ignore_delete = ignores_deletes(schema);
	rules->keeps_key_order =
		!rules->writes_orc || pm_orc_sorted_keys(schema) == schema->key.count;
	parse_sequence(arena, table);
}

/* The folder that holds the partitions, which must lie within the table's. */
static const char *
data_directory(PmArena *arena, const PmTable *table)
{
	const char *option =
		pm_schema_option(table->schema, "data-file.path-directory");
	const char *directory = NULL;
	char	   *rest;

	if (option == NULL)
		return NULL;
	rest = pm_strdup(arena, option);
	while (rest != NULL)
	{
		char *name = strsep(&rest, "/");

		if (option[0] == '/' || strstr(option, ":/") || strcmp(name, "..") == 0)
			pm_refuse_option(table, "data-file.path-directory",
							 "It leads out of the table's folder.");
		if (pm_is_plain_name(name))
			directory =
				directory ? pm_sprintf(arena, "%s/%s", directory, name) : name;
	}
	return directory;
}

static int
orc_positional_levels(const PmSchema *schema)
{
	int64_t levels =
		pm_schema_number(schema, "orc.force.positional.evolution.level", 1);

	return pm_schema_flag(schema, "orc.force.positional.evolution", false)
			   ? (int) pm_max(pm_min(levels, INT32_MAX), 0)
			   : 0;
}

void
pm_rules_parse(PmArena *arena, PmTable *table, const PmSchema *written)
{
	const PmSchema *schema = table->schema;
	PmReadRules	   *rules = &table->rules;
	const char	   *default_name =
		pm_schema_option(schema, "partition.default-name");

	check_options(table);
	*rules = (PmReadRules){
		.engine = PM_ENGINE_APPEND,
		.bucket_function = bucket_function(written),
		.deletion_vectors =
			pm_schema_flag(schema, "deletion-vectors.enabled", false),
		.data_evolution =
			pm_schema_flag(schema, "data-evolution.enabled", false),
		.writes_orc = option_choice(schema, "file.format", "parquet orc") == 1,
		.orc_legacy_ltz =
			pm_schema_flag(schema, "orc.timestamp-ltz.legacy.type", true),
		.orc_proleptic =
			pm_schema_flag(schema, "orc.proleptic.gregorian", false),
		.orc_proleptic_default =
			pm_schema_flag(schema, "orc.proleptic.gregorian.default", false),
		.orc_positional_levels = orc_positional_levels(schema),
		.ignore_case = !pm_schema_flag(schema, "case-sensitive", true),
		.index_beside_data =
			pm_schema_flag(schema, "index-file-in-data-file-dir", false),
		.legacy_partition_names =
			pm_schema_flag(schema, "partition.legacy-name", true),
		.default_partition_name =
			default_name ? default_name : "__DEFAULT_PARTITION__",
		.data_directory = data_directory(arena, table),
	};
	if (schema->primary_key.count > 0)
		parse_merging(arena, table);
}
