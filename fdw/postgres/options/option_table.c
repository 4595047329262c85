/*
 * option_table.c
 *		Every option: where it may stand, and how its value is read.
 *
 * The validator and each statement read options through this one table, so
 * whatever was accepted means the same later.  The options of stores and
 * catalogs are defined by their drivers, and join the table by their kinds.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/memutils.h"
#include "utils/guc.h"

#include "catalog/catalog.h"
#include "io/auth/pasted.h"
#include "postgres/host.h"
#include "postgres/options/instant.h"
#include "postgres/options/option_table.h"
#include "postgres/options/option_values.h"

/* Stores a value in its field.  Returns false if the value is wrong. */
typedef bool (*Parser)(const char *value, void *field);

typedef struct ValueKind
{
	Parser		parse;
	const char *hint;
	bool		keeps_blanks;
} ValueKind;

typedef struct Option
{
	const char		*name;
	int				 places;
	const ValueKind *kind;
	size_t			 offset;
	const PmOptionSpec
		*spec; /* of a store's or a catalog's, in place of the offset */
} Option;

static bool
parse_local_name(const char *value, void *field)
{
	*(const char **) field = value;
	return *value != '\0';
}

static bool
parse_name(const char *value, void *field)
{
	return parse_local_name(paimon_to_utf8(value), field);
}

/* Such text goes into headers, where a line break would start another. */
static bool
parse_text(const char *value, void *field)
{
	for (const char *at = value; *at != '\0'; at++)
		if ((unsigned char) *at < ' ')
			return false;
	*(const char **) field = *value != '\0' ? paimon_to_utf8(value) : NULL;
	return true;
}

/* A long list may go on in the next line after a comma. */
static bool
parse_list(const char *value, void *field)
{
	char *list = pstrdup(value);

	for (char *at = list; (at = strchr(at, ',')) != NULL; at++)
		memset(at + 1, ' ', strspn(at + 1, " \t\r\n"));
	return parse_text(list, field);
}

bool
paimon_is_plain_name(const char *name)
{
	return strchr(name, '/') == NULL && strcmp(name, ".") != 0 &&
		   strcmp(name, "..") != 0;
}

static bool
parse_plain_name(const char *value, void *field)
{
	return paimon_is_plain_name(value) && parse_name(value, field);
}

static bool
parse_location(const char *value, void *field)
{
	*(const char **) field = pm_path_normalize(
		paimon_arena(CurrentMemoryContext), paimon_to_utf8(value));
	return true;
}

static bool
parse_document(const char *value, void *field)
{
	*(const char **) field = *value != '\0' ? paimon_to_utf8(value) : NULL;
	return true;
}

static bool
parse_address(const char *value, void *field)
{
	return *value != '\0' && parse_list(value, field);
}

static bool
parse_lower_case(const char *value, void *field)
{
	return parse_local_name(asc_tolower(value, strlen(value)), field);
}

/* A region becomes part of a host's name, and takes no privilege to set. */
static bool
parse_region(const char *value, void *field)
{
	const char **region = field;

	return parse_lower_case(value, field) &&
		   strspn(*region, "abcdefghijklmnopqrstuvwxyz0123456789-_") ==
			   strlen(*region);
}

static bool
is_either(const char *value, const char *one, const char *other)
{
	return pg_strcasecmp(value, one) == 0 || pg_strcasecmp(value, other) == 0;
}

static bool
parse_metastore(const char *value, void *field)
{
	const PmCatalog *const *kind = pm_catalogs;

	while (*kind != NULL && pg_strcasecmp(value, (*kind)->name) != 0)
		kind++;
	*(const PmCatalog **) field = *kind;
	return *kind != NULL;
}

static bool
parse_boolean(const char *value, void *field)
{
	return parse_bool(value, field);
}

static bool
parse_boolean_text(const char *value, void *field)
{
	bool flag;

	return parse_bool(value, &flag) &&
		   parse_local_name(flag ? "true" : "false", field);
}

static bool
parse_invalid_text(const char *value, void *field)
{
	*(bool *) field = pg_strcasecmp(value, "replace") == 0;
	return is_either(value, "error", "replace");
}

static bool
parse_snapshot_id(const char *value, void *field)
{
	return paimon_parse_positive(value, field);
}

static bool
parse_schema_id(const char *value, void *field)
{
	PaimonImportStyle *style = field;

	style->has_schema_id = true;
	style->schema_id = 0;
	return strcmp(value, "0") == 0 ||
		   paimon_parse_positive(value, &style->schema_id);
}

static bool
parse_duration(const char *value, void *field)
{
	return paimon_parse_duration(value, field);
}

/* Raises for a value that could mean two things. */
static bool
is_unambiguous(const char *option, const char *value, const char *problem,
			   const char *hint)
{
	if (problem != NULL && problem != paimon_unreadable)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg("ambiguous value for option \"%s\": \"%s\"", option, value),
			errdetail_internal("%s", problem), errhint("%s", hint));
	return problem == NULL;
}

#define ZONE_HINT  "Give a time zone such as \"Asia/Shanghai\" or \"+08:00\"."
#define AS_OF_HINT "Give a timestamp such as \"2026-01-31 12:00:00+00\"."

static bool
parse_zone(const char *value, void *field)
{
	return is_unambiguous("writer_time_zone", value,
						  paimon_parse_zone(value, field), ZONE_HINT);
}

/* A stored option must not change its meaning with the reader's time zone. */
static bool
parse_as_of(const char *value, void *field)
{
	PmTableRequest *request = field;

	request->has_as_of = true;
	return is_unambiguous("as_of", value,
						  paimon_parse_instant(value, NULL, &request->as_of_ms),
						  AS_OF_HINT);
}

static bool
parse_shard(const char *value, void *field)
{
	PaimonOptions *options = field;

	return paimon_parse_shard(value, &options->shard, &options->nshards);
}

#define NOT_EMPTY "The value must not be empty."
#define BOOLEAN	  "Valid values are \"true\" and \"false\"."

static const ValueKind local_name = {parse_local_name, NOT_EMPTY};
static const ValueKind name = {parse_name, NOT_EMPTY};
static const ValueKind field_name = {parse_name, NOT_EMPTY, true};
static const ValueKind plain_name = {
	parse_plain_name,
	"Give a name, not a path. The option \"location\" names a folder."};
static const ValueKind line = {parse_text,
							   "The value must not hold control characters."};
static const ValueKind list = {parse_list,
							   "A line may be broken only after a comma."};
static const ValueKind location = {parse_location};
static const ValueKind address = {
	parse_address,
	"Give a host or an HTTP or HTTPS address, such as \"https://example.com:9000\", without a user or a query."};
static const ValueKind region = {parse_region,
								 "Give a region such as \"us-east-1\"."};
static const ValueKind document = {parse_document};
static const ValueKind password = {parse_document, .keeps_blanks = true};
static const ValueKind metastore = {parse_metastore};
static const ValueKind choice = {parse_lower_case};
static const ValueKind boolean = {parse_boolean, BOOLEAN};
static const ValueKind boolean_text = {parse_boolean_text, BOOLEAN};
static const ValueKind invalid_text = {
	parse_invalid_text, "Valid values are \"error\" and \"replace\"."};
static const ValueKind snapshot_id = {parse_snapshot_id,
									  "Give a whole number above zero."};
static const ValueKind schema_id = {parse_schema_id, "Give a whole number."};
static const ValueKind duration = {
	parse_duration, "Give a duration such as \"500ms\", \"5s\" or \"2min\"."};
static const ValueKind zone = {parse_zone, ZONE_HINT};
static const ValueKind as_of = {parse_as_of, AS_OF_HINT};
static const ValueKind shard = {
	parse_shard, "Give a share such as \"2/4\", the second of four."};

#define SERVER		  PAIMON_ON_SERVER
#define MAPPING		  PAIMON_ON_MAPPING
#define HANDED_DOWN	  (PAIMON_ON_TABLE | PAIMON_ON_IMPORT)
#define FIELD(member) offsetof(PaimonOptions, member)
#define STORE(member) FIELD(catalog.store.member)

static const ValueKind *const kinds_of_specs[] = {
	[PM_OPTION_LINE] = &line,		  [PM_OPTION_DOCUMENT] = &document,
	[PM_OPTION_PASSWORD] = &password, [PM_OPTION_BOOLEAN] = &boolean_text,
	[PM_OPTION_CHOICE] = &choice,	  [PM_OPTION_REGION] = &region,
	[PM_OPTION_URL] = &address,		  [PM_OPTION_ADDRESS] = &address,
	[PM_OPTION_FILE] = &name,
};

static const Option own_options[] = {
	{"warehouse", SERVER, &name, STORE(root)},
	{"metastore", SERVER, &metastore, FIELD(catalog.kind)},
	{"external_locations", SERVER, &list, STORE(external_locations)},

	{"database", PAIMON_ON_TABLE, &plain_name, FIELD(request.database)},
	{"table", PAIMON_ON_TABLE, &plain_name, FIELD(request.table)},
	{"location", HANDED_DOWN, &location, FIELD(request.location)},
	{"branch", HANDED_DOWN, &plain_name, FIELD(request.branch)},
	{"snapshot_id", HANDED_DOWN, &snapshot_id, FIELD(request.snapshot_id)},
	{"tag", HANDED_DOWN, &plain_name, FIELD(request.tag)},
	{"as_of", HANDED_DOWN, &as_of, FIELD(request)},
	{"shard", HANDED_DOWN, &shard, 0},

	{"max_staleness", SERVER | HANDED_DOWN, &duration,
	 FIELD(request.max_staleness_ms)},
	{"writer_time_zone", SERVER | HANDED_DOWN, &zone,
	 FIELD(request.writer_time_zone)},
	{"invalid_text", SERVER | HANDED_DOWN, &invalid_text,
	 FIELD(replace_invalid_text)},
	{"updatable", SERVER | PAIMON_ON_TABLE, &boolean, FIELD(updatable)},

	/* A table keeps these only so that it can be brought in step later. */
	{"collation", HANDED_DOWN, &local_name, FIELD(style.collation)},
	{"lower_case", HANDED_DOWN, &boolean, FIELD(style.lower_case)},
	{"views", HANDED_DOWN, &local_name, FIELD(style.views)},
	{"schema_id", PAIMON_ON_TABLE, &schema_id, FIELD(style)},

	{"column_name", PAIMON_ON_COLUMN, &field_name,
	 offsetof(PaimonColumnOptions, column_name)},
	{"field_path", PAIMON_ON_COLUMN, &name,
	 offsetof(PaimonColumnOptions, field_path)},
};

/* What Paimon, Hadoop and other wrappers call our options, by its last part. */
static const char *const foreign_names[][2] = {
	{"version", "snapshot_id"},
	{"tag_name", "tag"},
	{"timestamp", "as_of"},
	{"timestamp_millis", "as_of"},
	{"access_key", "access_key_id"},
	{"accesskeyid", "access_key_id"},
	{"secret_key", "secret_access_key"},
	{"accesskeysecret", "secret_access_key"},
	{"access_key_secret", "secret_access_key"},
	{"securitytoken", "session_token"},
	{"security_token", "session_token"},
	{"path_style_access", "path_style"},
	{"token", "bearer_token"},
	{"path", "location"},
	{"url", "uri"},
	{"token_provider", "catalog_auth"},
	{"dbname", "database"},
	{"schema_name", "database"},
	{"database_name", "database"},
	{"table_name", "table"},
};

/* Ours, and then those of stores and catalogs.  The last has no name. */
static const Option *
all_options(void)
{
	static Option *options;
	PmOptionSpecs  specs = {0};

	if (options != NULL)
		return options;
	pm_catalog_option_specs(paimon_arena(CurrentMemoryContext), &specs);
	pm_store_option_specs(paimon_arena(CurrentMemoryContext), &specs);
	options = MemoryContextAllocZero(TopMemoryContext,
									 sizeof(own_options) +
										 (specs.count + 1) * sizeof(Option));
	memcpy(options, own_options, sizeof(own_options));
	for (int i = 0; i < specs.count; i++)
	{
		const PmOptionSpec *spec = specs.items[i];

		options[lengthof(own_options) + i] =
			(Option){spec->name, spec->place == PM_ON_SERVER ? SERVER : MAPPING,
					 kinds_of_specs[spec->kind], 0, spec};
	}
	return options;
}

static const Option *
find_option(const char *wanted)
{
	for (const Option *option = all_options(); option->name != NULL; option++)
		if (option->name[0] == wanted[0] && strcmp(option->name, wanted) == 0)
			return option;
	return NULL;
}

/* The option that a name such as "fs.s3a.access.key" stands for, or NULL. */
static const Option *
translate_name(const char *typed)
{
	char *words = asc_tolower(typed, strlen(typed));

	for (char *at = words; *at != '\0'; at++)
		if (*at == '.' || *at == '-')
			*at = '_';

	/* Drop one leading word after another. */
	for (const char *rest = words; rest != NULL;)
	{
		const Option *option = find_option(rest);

		if (option != NULL)
			return option;
		for (int i = 0; i < pm_lengthof(foreign_names); i++)
			if (strcmp(rest, foreign_names[i][0]) == 0)
				return find_option(foreign_names[i][1]);
		if ((rest = strchr(rest, '_')) != NULL)
			rest++;
	}
	return NULL;
}

static const Option *
guess_option(const char *typed, PaimonOptionPlace place)
{
	const Option *translated = translate_name(typed);
	PaimonNearest here = {typed};
	PaimonNearest anywhere = {typed};

	if (translated != NULL && (translated->places & place) != 0)
		return translated;
	for (const Option *option = all_options(); option->name != NULL; option++)
		paimon_nearest_consider(option->places & place ? &here : &anywhere,
								option->name);
	if (translated != NULL && (here.name == NULL || here.distance > 2 ||
							   strcmp(translated->name, typed) == 0))
		return translated;
	if (here.name != NULL || anywhere.name != NULL)
		return find_option(here.name ? here.name : anywhere.name);
	return NULL;
}

static const char *
place_name(int places)
{
	if (places & PAIMON_ON_SERVER)
		return "server";
	if (places & PAIMON_ON_MAPPING)
		return "user mapping";
	return places & PAIMON_ON_TABLE ? "foreign table" : "column";
}

static char *
hint_for_name(const char *typed, PaimonOptionPlace place)
{
	const Option  *meant = guess_option(typed, place);
	StringInfoData valid;

	if (meant != NULL && (meant->places & place) != 0)
		return psprintf("Perhaps you meant the option \"%s\".", meant->name);
	if (meant != NULL)
		return psprintf("The option \"%s\" belongs on a %s.", meant->name,
						place_name(meant->places));
	if (place == PAIMON_ON_WRAPPER)
		return "The wrapper itself takes no options.";

	initStringInfo(&valid);
	for (const Option *option = all_options(); option->name != NULL; option++)
		if (option->places & place)
			appendStringInfo(&valid, "%s%s", valid.len ? ", " : "",
							 option->name);
	return psprintf("Valid options in this context are: %s.", valid.data);
}

static const char *
hint_for_value(const Option *option)
{
	List		  *values = NIL;
	StringInfoData hint;

	if (option->kind->hint != NULL)
		return option->kind->hint;
	for (int i = 0; option->kind == &metastore && pm_catalogs[i] != NULL; i++)
		values = lappend(values, (char *) pm_catalogs[i]->name);
	for (int i = 0; option->kind == &choice && option->spec->choices[i] != NULL;
		 i++)
		values = lappend(values, (char *) option->spec->choices[i]);
	initStringInfo(&hint);
	for (int i = 0; i < list_length(values); i++)
		appendStringInfo(&hint, "%s\"%s\"",
						 i == 0						   ? ""
						 : i < list_length(values) - 1 ? ", "
													   : " and ",
						 (char *) list_nth(values, i));
	return psprintf("Valid values are %s.", hint.data);
}

static pm_noreturn void
report_value(const Option *option, const char *value)
{
	/* A secret may stand in a mapping, or by mistake in an address. */
	bool is_shown = option->kind != &line && option->kind != &address;

	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			is_shown ? errmsg("invalid value for option \"%s\": \"%s\"",
							  option->name, value)
					 : errmsg("invalid value for option \"%s\"", option->name),
			errhint("%s", hint_for_value(option)));
}

const PmOptionSpec *
paimon_option_spec(const char *wanted)
{
	return find_option(wanted)->spec;
}

static bool
store_value(const Option *option, const char *value, void *target)
{
	const PmOptionSpec *spec = option->spec;
	const char		   *text;

	if (spec == NULL)
		return option->kind->parse(value, (char *) target + option->offset);
	if (!option->kind->parse(value, (void *) &text) ||
		(spec->choices != NULL && !pm_is_one_of(text, spec->choices)))
		return false;
	if (text != NULL)
		pm_option_set(paimon_arena(CurrentMemoryContext),
					  &((PaimonOptions *) target)->catalog.store.options,
					  spec->name, text);
	return true;
}

/* Keys and addresses are pasted from web pages and other programs' files. */
static const char *
clean_value(const Option *option, const char *value)
{
	value = paimon_trim(value);
	if (option->spec == NULL)
		return value;
	return paimon_from_utf8(pm_unquote(pstrdup(paimon_to_utf8(value))));
}

void
paimon_apply_options(List *given, PaimonOptionPlace place, void *target)
{
	ListCell *cell;

	foreach(cell, given)
	{
		DefElem		 *element = lfirst_node(DefElem, cell);
		const Option *option = find_option(element->defname);
		const char	 *value = defGetString(element);

		if (option == NULL || (option->places & place) == 0)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("invalid option \"%s\"", element->defname),
					errhint("%s", hint_for_name(element->defname, place)));
		if (!option->kind->keeps_blanks)
			value = clean_value(option, value);
		if (!store_value(option, value, target))
			report_value(option, value);
	}
}

static const char *
find_ambiguity(DefElem *element)
{
	const char *value = paimon_trim(defGetString(element));
	const char *ignored;
	int64		unix_ms;

	if (strcmp(element->defname, "as_of") == 0)
		return paimon_parse_instant(value, NULL, &unix_ms);
	if (strcmp(element->defname, "writer_time_zone") == 0)
		return paimon_parse_zone(value, &ignored);
	return NULL;
}

List *
paimon_options_to_validate(List *given)
{
	List	 *kept = NIL;
	ListCell *cell;

	if (check_function_bodies)
		return given;
	foreach(cell, given)
	{
		DefElem	   *element = lfirst_node(DefElem, cell);
		const char *problem = find_ambiguity(element);

		if (problem == NULL)
			kept = lappend(kept, element);
		else
			ereport(WARNING, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
					errmsg("invalid value for option \"%s\": \"%s\"",
						   element->defname, defGetString(element)),
					errdetail_internal("%s", problem),
					errhint("Queries will fail until the option is changed."));
	}
	return kept;
}

void
paimon_note_import_options(List *given)
{
	const char *found = NULL;
	ListCell   *cell;

	foreach(cell, given)
	{
		const char *option = lfirst_node(DefElem, cell)->defname;

		if (strcmp(option, "schema_id") == 0)
			return;
		if (strcmp(option, "collation") == 0 ||
			strcmp(option, "lower_case") == 0 || strcmp(option, "views") == 0)
			found = option;
	}
	if (found != NULL)
		ereport(
			NOTICE,
			errmsg(
				"option \"%s\" does not change a table that is declared by hand",
				found),
			errdetail(
				"It applies to IMPORT FOREIGN SCHEMA, and to what paimon_sync adds."));
}
