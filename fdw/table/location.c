/*
 * location.c
 *		Where a table lies: at a location that is given, or where a catalog
 *says.
 */
#include "table/location.h"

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

void
pm_catalog_report_missing(PmArena *arena, const PmAccess *access,
						  const PmTableRequest *request,
						  const PmCatalogEntry *entry)
{
	PmIo *io =
		pm_io_create(arena, entry->store, access->settings, access->counters);
	const PmFolderEntry *entries;
	bool has_folder = pm_fetch_entries(pm_fetch_listing(arena, io, entry->path),
									   &entries) > 0;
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
	pm_error_with(PM_ERROR_NO_TABLE, detail, hint,
				  "Paimon table \"%s.%s\" does not exist", request->database,
				  request->table);
}
