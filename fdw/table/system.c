/*
 * system.c
 *		The system tables that come from JSON files and from folders.
 */
#include <math.h>
#include <stdlib.h>

#include "base/types/calendar.h"
#include "base/host.h"
#include "base/codec/json.h"
#include "base/limits.h"
#include "table/system.h"
#include "table/paths.h"

/* Files that are asked for at once. */
#define FETCH_BATCH 256

/* About 3,000 years: a longer retention means "for ever". */
#define MAX_RETENTION_SECONDS 1e11

typedef enum MemberKind
{
	MEMBER_NAME, /* the file's, less its prefix */
	MEMBER_NUMBER,
	MEMBER_TEXT,
	MEMBER_JSON,
	MEMBER_MILLIS,
	MEMBER_WALL_CLOCK, /* an array, from the year down to nanoseconds */
	MEMBER_SECONDS
} MemberKind;

typedef struct Member
{
	const char *name;
	MemberKind	kind;
} Member;

/* A folder with a JSON file for each row. */
typedef struct Documents
{
	const char	 *folder;
	const char	 *prefix;
	bool		  are_numbered;
	int			  nmembers;
	const Member *members;
} Documents;

void
pm_system_add_wall_clock(PmSystemScan *scan, PmInt128 micros)
{
	pm_system_add_number(
		scan,
		pm_local_to_instant(scan->table->writer_time_zone, micros * 1000) /
			1000);
}

void
pm_system_emit(PmSystemScan *scan)
{
	pm_check_interrupts();
	scan->take(scan->argument, &scan->row);
	scan->row.count = 0;
	pm_arena_reset(scan->row_arena);
}

/* Java leaves out the last parts of a time where they are zero. */
static PmInt128
wall_clock_micros(const json_t *parts)
{
	static const int64_t limits[] = {100000, 12, 31, 23, 59, 59, 999999999};
	int64_t				 numbers[pm_lengthof(limits)];
	PmDate				 date;

	for (int i = 0; i < pm_lengthof(limits); i++)
	{
		numbers[i] = json_integer_value(json_array_get(parts, i));
		pm_check(numbers[i] >= 0 && numbers[i] <= limits[i],
				 "it has an invalid time");
	}
	date = (PmDate){numbers[0], (int) numbers[1], (int) numbers[2]};
	pm_check(pm_date_exists(date), "it has an invalid date");
	return (PmInt128) pm_days_from_date(date) * PM_MICROS_PER_DAY +
		   (numbers[3] * 3600 + numbers[4] * 60 + numbers[5]) *
			   PM_MICROS_PER_SECOND +
		   numbers[6] / 1000;
}

static void
add_member(PmSystemScan *scan, const json_t *document, Member member)
{
	const json_t *value = json_object_get(document, member.name);

	if (value == NULL || json_is_null(value))
		pm_system_add(scan, PM_NULL);
	else if (member.kind == MEMBER_TEXT)
		pm_system_add_text(scan, pm_json_string(document, member.name));
	else if (member.kind == MEMBER_JSON)
		pm_system_add(scan,
					  pm_bytes_value(pm_json_text(scan->row_arena, value)));
	else if (member.kind == MEMBER_WALL_CLOCK)
		pm_system_add_wall_clock(scan, wall_clock_micros(value));
	else if (member.kind == MEMBER_SECONDS)
		pm_system_add_number(scan, llround(fmin(fabs(json_number_value(value)),
												MAX_RETENTION_SECONDS) *
										   PM_MICROS_PER_SECOND));
	else
		pm_system_add_number(
			scan, (PmInt128) pm_json_need_integer(document, member.name) *
					  (member.kind == MEMBER_MILLIS ? 1000 : 1));
}

static void
emit_document(PmSystemScan *scan, const Documents *kind, const char *path,
			  PmBytes content)
{
	PmFileScope	  scope;
	const json_t *document;

	pm_scope_enter(&scope, path);
	document = pm_json_parse(scan->row_arena, content);
	for (int i = 0; i < kind->nmembers; i++)
	{
		if (kind->members[i].kind == MEMBER_NAME)
			pm_system_add_text(scan,
							   strrchr(path, '/') + 1 + strlen(kind->prefix));
		else
			add_member(scan, document, kind->members[i]);
	}
	pm_system_emit(scan);
	pm_scope_leave(&scope);
}

/* Orders names that differ only in a number by that number. */
static int
compare_numbered(const void *a, const void *b)
{
	const char *left = *(const char *const *) a;
	const char *right = *(const char *const *) b;
	int			order = pm_order(strlen(left), strlen(right));

	return order ? order : strcmp(left, right);
}

/* The paths of a folder's files, or of its folders, that have the prefix. */
static PmNames
list_paths(PmSystemScan *scan, const char *folder, const Documents *kind,
		   bool wants_folders)
{
	const PmFolderEntry *entries;
	PmNames				 paths = {0};
	int					 count = pm_fetch_entries(
						 pm_fetch_listing(scan->arena, scan->io, folder), &entries);

	for (int i = 0; i < count; i++)
	{
		const char *name = entries[i].name;

		if (entries[i].is_folder == wants_folders &&
			(kind->are_numbered
				 ? pm_numbered_name(name, kind->prefix) >= 0
				 : strncmp(name, kind->prefix, strlen(kind->prefix)) == 0))
			*PM_PUSH(scan->arena, paths) =
				pm_sprintf(scan->arena, "%s/%s", folder, name);
	}
	if (kind->are_numbered && paths.count > 0)
		qsort((void *) paths.items, paths.count, sizeof(char *),
			  compare_numbered);
	return paths;
}

/* A file that expires between the listing and its read is left out. */
static void
emit_documents(PmSystemScan *scan, const Documents *kind)
{
	const char *folder =
		pm_sprintf(scan->arena, "%s/%s",
				   pm_branch_folder(scan->arena, scan->table), kind->folder);
	PmNames paths = list_paths(scan, folder, kind, false);

	for (int first = 0; first < paths.count; first += FETCH_BATCH)
	{
		PmArena *batch = pm_arena_create(scan->arena, "paimon documents");
		int		 count = pm_min(paths.count - first, FETCH_BATCH);
		PmFetch *fetches[FETCH_BATCH];
		PmBytes	 content;

		for (int i = 0; i < count; i++)
			fetches[i] = pm_fetch_file(batch, scan->io, paths.items[first + i],
									   PM_MAX_DOCUMENT_SIZE);
		for (int i = 0; i < count; i++)
		{
			if (pm_fetch_content(fetches[i], &content))
				emit_document(scan, kind, paths.items[first + i], content);
		}
		pm_arena_delete(batch);
	}
}

void
pm_system_snapshots(PmSystemScan *scan)
{
	static const Member members[] = {{"id", MEMBER_NUMBER},
									 {"schemaId", MEMBER_NUMBER},
									 {"commitUser", MEMBER_TEXT},
									 {"commitIdentifier", MEMBER_NUMBER},
									 {"commitKind", MEMBER_TEXT},
									 {"timeMillis", MEMBER_MILLIS},
									 {"baseManifestList", MEMBER_TEXT},
									 {"deltaManifestList", MEMBER_TEXT},
									 {"changelogManifestList", MEMBER_TEXT},
									 {"totalRecordCount", MEMBER_NUMBER},
									 {"deltaRecordCount", MEMBER_NUMBER},
									 {"changelogRecordCount", MEMBER_NUMBER},
									 {"watermark", MEMBER_NUMBER},
									 {"nextRowId", MEMBER_NUMBER},
									 {"operation", MEMBER_TEXT},
									 {"writerVersion", MEMBER_TEXT}};

	emit_documents(scan, &(Documents){"snapshot", "snapshot-", true,
									  pm_lengthof(members), members});
}

void
pm_system_schemas(PmSystemScan *scan)
{
	static const Member members[] = {
		{"id", MEMBER_NUMBER},			{"fields", MEMBER_JSON},
		{"partitionKeys", MEMBER_JSON}, {"primaryKeys", MEMBER_JSON},
		{"options", MEMBER_JSON},		{"comment", MEMBER_TEXT},
		{"timeMillis", MEMBER_MILLIS}};

	emit_documents(scan, &(Documents){"schema", "schema-", true,
									  pm_lengthof(members), members});
}

void
pm_system_tags(PmSystemScan *scan)
{
	static const Member members[] = {{NULL, MEMBER_NAME},
									 {"id", MEMBER_NUMBER},
									 {"schemaId", MEMBER_NUMBER},
									 {"timeMillis", MEMBER_MILLIS},
									 {"totalRecordCount", MEMBER_NUMBER},
									 {"tagCreateTime", MEMBER_WALL_CLOCK},
									 {"tagTimeRetained", MEMBER_SECONDS}};

	emit_documents(scan, &(Documents){"tag", "tag-", false,
									  pm_lengthof(members), members});
}

void
pm_system_branches(PmSystemScan *scan)
{
	static const Documents branches = {.prefix = "branch-"};
	const char			  *folder =
		pm_sprintf(scan->arena, "%s/branch", scan->table->path);
	PmNames paths = list_paths(scan, folder, &branches, true);

	for (int i = 0; i < paths.count; i++)
	{
		pm_system_add_text(scan, strrchr(paths.items[i], '/') + 1 +
									 strlen(branches.prefix));
		pm_system_emit(scan);
	}
}

void
pm_system_options(PmSystemScan *scan)
{
	const PmSchema *schema = scan->table->schema;

	for (int i = 0; i < schema->noptions; i++)
	{
		pm_system_add_text(scan, schema->options[i].name);
		pm_system_add_text(scan, schema->options[i].value);
		pm_system_emit(scan);
	}
}
