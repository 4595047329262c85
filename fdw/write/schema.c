/*
 * schema.c
 *		Creates tables, and adds columns to them.
 *
 * A schema is committed as a snapshot is: by the atomic creation of schema-N,
 * or through the catalog that keeps the table.
 */
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/limits.h"
#include "catalog/catalog.h"
#include "io/write.h"
#include "write/commit/commit.h"
#include "write/commit/rivals.h"
#include "base/codec/json.h"
#include "write/maintenance.h"
#include "write/parquet/file.h"

#define SCHEMA_VERSION 3
#define MOST_ATTEMPTS  10

/* Names the partition that paimon_archive_partition made a table for. */
#define ORIGIN_OPTION "paimon_fdw.archived-from"

/* Java checks a new table's options at length, so we take only these. */
typedef enum OptionKind
{
	OPTION_COUNT,
	OPTION_FLAG,
	OPTION_DURATION,
	OPTION_TEXT
} OptionKind;

static const struct
{
	const char *name;
	OptionKind	kind;
} known_options[] = {
	{"bucket", OPTION_TEXT},
	{"bucket-key", OPTION_TEXT},
	{"compaction.min.file-num", OPTION_COUNT},
	{"num-sorted-run.compaction-trigger", OPTION_COUNT},
	{ORIGIN_OPTION, OPTION_TEXT},
	{"partition.legacy-name", OPTION_FLAG},
	{"snapshot.num-retained.min", OPTION_COUNT},
	{"snapshot.time-retained", OPTION_DURATION},
	{"target-file-size", OPTION_TEXT},
	{"write-only", OPTION_FLAG},
};

static pm_noreturn void
refuse_definition(const char *reason)
{
	pm_error_with(PM_ERROR_UNSUPPORTED, reason, NULL,
				  "such a Paimon table cannot be created");
}

/*
 * Reads a duration as Paimon spells it, such as "1 h".  Returns -1 otherwise.
 */
static int64_t
parse_duration_ms(const char *text)
{
	static const struct
	{
		const char *names[4];
		int64_t		ms;
	} units[] = {{{"", "ms", "milli", "millisecond"}, 1},
				 {{"s", "sec", "second", "seconds"}, 1000},
				 {{"m", "min", "minute", "minutes"}, 60000},
				 {{"h", "h", "hour", "hours"}, 3600000},
				 {{"d", "d", "day", "days"}, 86400000}};
	char   *unit;
	int64_t number = strtoll(text, &unit, 10);

	if (unit == text || number < 0)
		return -1;
	unit += strspn(unit, " ");
	for (int i = 0; i < pm_lengthof(units); i++)
		for (int j = 0; j < pm_lengthof(units[i].names); j++)
			if (strcasecmp(unit, units[i].names[j]) == 0 &&
				number <= INT64_MAX / 2 / units[i].ms)
				return number * units[i].ms;
	return -1;
}

PmRetention
pm_table_retention(const PmTable *table)
{
	const char *time =
		pm_schema_option(table->schema, "snapshot.time-retained");
	int64_t count =
		pm_schema_number(table->schema, "snapshot.num-retained.min", 10);
	int64_t ms = parse_duration_ms(time ? time : "1 h");

	if (ms < 0 || count < 1)
		pm_refuse_writes(
			table, "Its options for retaining snapshots are not understood.");
	return (PmRetention){count, pm_wall_clock_ms() - ms};
}

static bool
is_valid_value(OptionKind kind, const char *value)
{
	switch (kind)
	{
		case OPTION_COUNT:
			return strspn(value, "0123456789") == strlen(value) &&
				   strlen(value) < 10 && strtol(value, NULL, 10) > 0;
		case OPTION_FLAG:
			return strcasecmp(value, "true") == 0 ||
				   strcasecmp(value, "false") == 0;
		case OPTION_DURATION:
			return parse_duration_ms(value) >= 0;
		default:
			return true;
	}
}

static void
check_option(PmArena *arena, const PmOption *option)
{
	PmBuffer names = pm_buffer(arena);

	for (int i = 0; i < pm_lengthof(known_options); i++)
	{
		const char *name = known_options[i].name;

		if (strcmp(option->name, name) == 0)
		{
			if (!is_valid_value(known_options[i].kind, option->value))
				pm_error(PM_ERROR_INVALID_OPTION,
						 "invalid value for Paimon option \"%s\": \"%s\"", name,
						 option->value);
			return;
		}
		if (strncmp(name, "paimon_fdw.", strlen("paimon_fdw.")) != 0)
			pm_buffer_printf(&names, "%s%s", i ? ", " : "", name);
	}
	pm_error_with(PM_ERROR_UNSUPPORTED, NULL,
				  pm_sprintf(arena, "The options that can be set are: %s.",
							 (const char *) names.data),
				  "Paimon option \"%s\" cannot be set on a new table",
				  option->name);
}

static bool
is_named(PmNames names, const char *name)
{
	for (int i = 0; i < names.count; i++)
		if (strcmp(names.items[i], name) == 0)
			return true;
	return false;
}

static void
check_field(const PmField *field)
{
	static const char *const reserved[] = {
		"_LEVEL", "_ROW_ID", "_SEQUENCE_NUMBER", "_VALUE_KIND", "rowkind"};

	pm_assert(pm_parquet_can_write(field->type));
	if (strncmp(field->name, "_KEY_", strlen("_KEY_")) == 0 ||
		is_named((PmNames){(const char **) reserved, pm_lengthof(reserved)},
				 field->name))
		pm_error(PM_ERROR_UNSUPPORTED, "Paimon reserves the column name \"%s\"",
				 field->name);
}

static json_t *
type_json(PmArena *arena, const PmType *type, bool not_null)
{
	const char *suffix = not_null ? " NOT NULL" : "";

	if (type->kind == PM_ARRAY)
		return pm_json_pack(arena, "{ss+ sO}", "type", "ARRAY", suffix,
							"element",
							type_json(arena, type->fields[0].type, false));
	return pm_json_pack(arena, "s+", pm_type_name(arena, type), suffix);
}

static json_t *
field_json(PmArena *arena, const PmField *field, int64_t id, bool not_null)
{
	check_field(field);
	return pm_json_pack(arena, "{sI ss sO ss*}", "id", (json_int_t) id, "name",
						field->name, "type",
						type_json(arena, field->type, not_null), "description",
						field->comment);
}

static json_t *
key_json(PmArena *arena, const PmTableDefinition *definition, PmNames names)
{
	PmType	row = {PM_ROW, .nfields = definition->nfields,
				   .fields = definition->fields};
	json_t *array = pm_json_pack(arena, "[]");

	for (int i = 0; i < names.count; i++)
	{
		if (pm_field_by_name(&row, names.items[i]) < 0)
			pm_error(PM_ERROR_NO_COLUMN, "key column \"%s\" does not exist",
					 names.items[i]);
		if (is_named((PmNames){names.items, i}, names.items[i]))
			refuse_definition(pm_sprintf(
				arena, "Key column \"%s\" is named twice.", names.items[i]));
		pm_json_append(array, pm_json_pack(arena, "s", names.items[i]));
	}
	return array;
}

/*
 * Folders are named "day=2024-01-15" rather than "day=19737", unless a
 * partition column is an instant, which would then be named in each writer's
 * own zone.
 */
static bool
needs_legacy_names(const PmTableDefinition *definition)
{
	for (int i = 0; i < definition->nfields; i++)
		if (definition->fields[i].type->kind == PM_TIMESTAMP_LTZ &&
			is_named(definition->partition, definition->fields[i].name))
			return true;
	return false;
}

static json_t *
options_json(PmArena *arena, const PmTableDefinition *definition,
			 const char *uuid)
{
	json_t *options = pm_json_pack(
		arena, "{ss ss ss ss}", "bucket",
		definition->primary_key.count > 0 ? "1" : "-1", "file.format",
		"parquet", PM_OPTION_FORMAT, PM_WRITE_FORMAT, PM_OPTION_UUID, uuid);

	if (definition->partition.count > 0 && !needs_legacy_names(definition))
		pm_json_set(options, "partition.legacy-name",
					pm_json_pack(arena, "s", "false"));
	for (int i = 0; i < definition->noptions; i++)
	{
		check_option(arena, &definition->options[i]);
		pm_json_set(options, definition->options[i].name,
					pm_json_pack(arena, "s", definition->options[i].value));
	}
	pm_json_set(options, PM_OPTION_BUCKETS, json_object_get(options, "bucket"));
	return options;
}

/* The members that a catalog takes. */
static json_t *
definition_json(PmArena *arena, const PmTableDefinition *definition,
				const char *uuid)
{
	json_t *fields = pm_json_pack(arena, "[]");
	int		nkeys = 0; /* that are not partition columns */

	for (int i = 0; i < definition->nfields; i++)
	{
		const PmField *field = &definition->fields[i];
		bool		   is_key = is_named(definition->primary_key, field->name);

		if (pm_field_by_name(
				&(PmType){.nfields = i, .fields = definition->fields},
				field->name) >= 0)
			refuse_definition(pm_sprintf(arena, "Column \"%s\" is named twice.",
										 field->name));
		nkeys += is_key && !is_named(definition->partition, field->name);
		pm_json_append(fields, field_json(arena, field, i,
										  is_key || field->type->not_null));
	}
	if (definition->nfields == 0)
		refuse_definition("It must have a column.");
	if (nkeys == 0 && definition->primary_key.count > 0)
		refuse_definition(
			"The primary key must have a column that is not a partition column.");
	return pm_json_pack(
		arena, "{sO sO sO sO}", "fields", fields, "partitionKeys",
		key_json(arena, definition, definition->partition), "primaryKeys",
		key_json(arena, definition, definition->primary_key), "options",
		options_json(arena, definition, uuid));
}

/* The text of a schema file that has those members, among others. */
static PmBytes
schema_file(PmArena *arena, json_t *members, int64_t id, int64_t highest_field)
{
	json_t *file = pm_json_parse(arena, pm_json_text(arena, members));

	pm_json_set(file, "version", pm_json_pack(arena, "i", SCHEMA_VERSION));
	pm_json_set(file, "id", pm_json_pack(arena, "I", (json_int_t) id));
	pm_json_set(file, "highestFieldId",
				pm_json_pack(arena, "I", (json_int_t) highest_field));
	pm_json_set(file, "timeMillis",
				pm_json_pack(arena, "I", (json_int_t) pm_wall_clock_ms()));
	return pm_json_text(arena, file);
}

static const char *
schema_path(PmArena *arena, const char *table_path, int64_t id)
{
	return pm_sprintf(arena, "%s/schema/schema-%" PRId64, table_path, id);
}

/* Creates schema-0, unless the folder has anything of a table. */
static PmOutcome
create_in_folder(PmArena *arena, const PmAccess *access,
				 const PmTableRequest *request, PmBytes file,
				 PmFailure *failure)
{
	static const char *const folders[] = {"schema", "snapshot"};
	PmCatalogEntry			 entry = {0};
	PmIo					*io;

	pm_catalog_find(arena, access, request, &entry);
	io = pm_io_create(arena, entry.store, access->settings, access->counters);
	for (int i = 0; i < pm_lengthof(folders); i++)
	{
		PmListing found = pm_list_folder(
			arena, io, pm_sprintf(arena, "%s/%s", entry.path, folders[i]));

		for (int j = 0; j < found.count; j++)
			if (pm_starts_with(found.entries[j].name, folders[i]))
				return PM_OUTCOME_CONFLICT;
	}
	return pm_create_file(arena, entry.store, schema_path(arena, entry.path, 0),
						  file, failure);
}

bool
pm_table_create(PmArena *arena, const PmAccess *access,
				const PmTableRequest	*request,
				const PmTableDefinition *definition)
{
	json_t *members = definition_json(arena, definition, pm_random_uuid(arena));
	PmBytes file = schema_file(arena, members, 0, definition->nfields - 1);
	const char *reason = pm_schema_refusal(arena, pm_schema_parse(arena, file));
	PmFailure	failure = {0};

	if (reason != NULL)
		refuse_definition(reason);
	for (int attempt = 0; attempt < MOST_ATTEMPTS / 2; attempt++)
	{
		PmOutcome outcome =
			pm_catalog_keeps_tables(access, request)
				? pm_catalog_create_table(arena, access, request, members,
										  &failure)
				: create_in_folder(arena, access, request, file, &failure);

		if (outcome != PM_OUTCOME_UNKNOWN)
			return outcome == PM_OUTCOME_DONE;
		pm_back_off(attempt);
	}
	pm_failure_raise(&failure);
}

bool
pm_table_is_as_created(PmArena *arena, const PmTable *table,
					   const PmTableDefinition *definition)
{
	const PmSchema *wanted;

	if (pm_table_uuid(table) == NULL)
		return false;
	wanted = pm_schema_parse(
		arena,
		schema_file(arena,
					definition_json(arena, definition, pm_table_uuid(table)), 0,
					definition->nfields - 1));
	for (int i = 0; i < wanted->noptions; i++)
	{
		const char *value =
			pm_schema_option(table->schema, wanted->options[i].name);

		if (value == NULL || strcmp(value, wanted->options[i].value) != 0)
			return false;
	}
	return wanted->fingerprint == table->schema->fingerprint &&
		   (table->snapshot == NULL || pm_schema_option(wanted, ORIGIN_OPTION));
}

static PmOutcome
add_through_catalog(PmArena *arena, const PmTarget *target,
					const json_t *fields, PmFailure *failure)
{
	json_t *changes = pm_json_pack(arena, "[]");

	for (size_t i = 0; i < json_array_size(fields); i++)
	{
		const json_t *field = json_array_get(fields, i);

		pm_json_append(changes,
					   pm_json_pack(arena, "{ss s[O] sO sO*}", "action",
									"addColumn", "fieldNames",
									json_object_get(field, "name"), "dataType",
									json_object_get(field, "type"), "comment",
									json_object_get(field, "description")));
	}
	return pm_catalog_alter_table(arena, target->access, target->request,
								  changes, failure);
}

/*
 * Commits the fields that the newest schema lacks.  It is done if there is
 * none, or on a catalog's word.  A file that was created must be read back.
 */
static PmOutcome
add_missing(PmArena *arena, const PmTarget *target, const PmField *fields,
			int nfields, PmFailure *failure)
{
	const PmTable *latest = pm_target_latest(arena, target);
	json_t		  *members = pm_json_parse(arena, latest->schema->json);
	json_t		  *missing = pm_json_pack(arena, "[]");
	int64_t		   highest = pm_json_integer(members, "highestFieldId", 0);
	int64_t		   id = latest->schema->id + 1;
	PmOutcome	   outcome;

	for (int i = 0; i < nfields; i++)
	{
		json_t *field;

		if (pm_field_by_name(latest->schema->row, fields[i].name) >= 0)
			continue;
		field = field_json(arena, &fields[i], ++highest, false);
		pm_json_append(missing, field);
		pm_json_append(pm_json_array(members, "fields"), field);
	}
	if (json_array_size(missing) == 0)
		return PM_OUTCOME_DONE;
	if (pm_catalog_keeps_tables(target->access, target->request))
		return add_through_catalog(arena, target, missing, failure);
	outcome = pm_create_file(arena, latest->store,
							 schema_path(arena, latest->path, id),
							 schema_file(arena, members, id, highest), failure);
	pm_outlast_rivals(target, "schema", id);
	return outcome == PM_OUTCOME_UNKNOWN ? outcome : PM_OUTCOME_CONFLICT;
}

void
pm_table_add_columns(PmTarget *target, const PmField *fields, int nfields)
{
	PmFailure failure = {
		PM_ERROR_CONFLICT,
		"other programs kept changing a Paimon table's schema"};

	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++)
	{
		PmFailure unknown = {0};
		PmOutcome outcome =
			add_missing(target->work, target, fields, nfields, &unknown);

		if (outcome == PM_OUTCOME_DONE)
		{
			pm_target_latest(target->work, target);
			return;
		}
		if (outcome == PM_OUTCOME_UNKNOWN)
			failure = unknown;
		pm_back_off(attempt);
	}
	pm_failure_raise(&failure);
}
