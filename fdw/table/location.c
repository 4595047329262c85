/*
 * location.c
 *		Where a table lies: at a given location, or where a catalog says.
 */
#include "table/location.h"

#include <strings.h>

#include "table/paths.h"

void
pm_check_name(const char *what, const char *name)
{
	if (!pm_is_plain_name(name))
		pm_error_with(
			PM_ERROR_INVALID_OPTION,
			"A name cannot be empty, \".\" or \"..\", or hold a slash.", NULL,
			"invalid Paimon %s name \"%s\"", what, name);
}

bool
pm_catalog_find(PmArena *arena, const PmAccess *access,
				const PmTableRequest *request, PmCatalogEntry *entry)
{
	if (request->branch != NULL)
		pm_check_name("branch", request->branch);
	if (request->location == NULL)
		return access->catalog->kind->find(arena, access, request, entry);
	entry->store =
		pm_store_open_at(arena, &access->catalog->store, request->location);
	entry->path = pm_store_config(entry->store)->root;
	return true;
}

/* A hint for a name such as "orders$files" or "sales.orders", or NULL. */
static const char *
compound_name_hint(PmArena *arena, const char *name)
{
	static const char *const functions[][2] = {
		{"snapshots", "snapshots"}, {"schemas", "schemas"},
		{"options", "options"},		{"tags", "tags"},
		{"branches", "branches"},	{"partitions", "partitions"},
		{"files", "files"},			{"manifests", "manifests"},
		{"audit_log", "changes"},	{"binlog", "changes"}};
	const char *suffix = strrchr(name, '$');

	if (suffix == NULL)
		return strchr(name, '.')
				   ? "The database is named by the \"database\" option, not as part of the table's name."
				   : NULL;
	if (strncasecmp(++suffix, "branch_", strlen("branch_")) == 0)
		return "A branch is named by the \"branch\" option, not as part of the table's name.";
	for (int i = 0; i < pm_lengthof(functions); i++)
		if (strcasecmp(suffix, functions[i][0]) == 0)
			return pm_sprintf(
				arena,
				"Declare the table itself, and call the function paimon_%s() on it.",
				functions[i][1]);
	return "That system table cannot be read.";
}

void
pm_catalog_report_missing(PmArena *arena, const PmAccess *access,
						  const PmTableRequest *request,
						  const PmCatalogEntry *entry)
{
	PmIo *io =
		pm_io_create(arena, entry->store, access->settings, access->counters);
	bool		has_folder = pm_list_folder(arena, io, entry->path).count > 0;
	const char *detail =
		has_folder
			? pm_sprintf(arena, "Folder \"%s/schema\" holds no schema file.",
						 entry->path)
			: pm_sprintf(arena, "Folder \"%s\" does not exist or is empty.",
						 entry->path);
	const char *hint = NULL;

	if (request->location != NULL)
		pm_error_with(
			has_folder ? PM_ERROR_NO_TABLE : PM_ERROR_NO_FILE, detail,
			"The location is the folder that holds a table's \"schema\" and \"snapshot\" folders.",
			"there is no Paimon table at \"%s\"", entry->path);
	if (!has_folder && access->catalog->kind->explain_missing != NULL)
		hint = access->catalog->kind->explain_missing(arena, access, request);
	if (hint == NULL)
		hint = compound_name_hint(arena, request->table);
	pm_error_with(PM_ERROR_NO_TABLE, detail, hint,
				  "Paimon table \"%s.%s\" does not exist", request->database,
				  request->table);
}
