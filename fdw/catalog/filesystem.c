/*
 * filesystem.c
 *		The catalog that is only the layout of a warehouse's folders.
 *
 * There, a database is a folder "NAME.db" in the warehouse, and a table is a
 * folder in it whose "schema" folder holds a schema file.
 */
#include <strings.h>

#include "base/host.h"
#include "catalog/kinds.h"
#include "table/paths.h"

#define DATABASE_SUFFIX ".db"

/* Hadoop marks an empty folder on an object store with a file so named. */
#define FOLDER_MARKER "_$folder$"

/* Folders that are asked at once whether they are tables. */
#define LISTINGS_AT_ONCE 64

/* The store that has the location as its root, or else the warehouse. */
static PmCatalogEntry
open_root(PmArena *arena, const PmAccess *access, const char *location)
{
	const PmStoreConfig *config = &access->catalog->store;
	const PmStore *store = location ? pm_store_open_at(arena, config, location)
									: pm_store_open(arena, config);

	if (pm_store_config(store)->root == NULL)
		pm_error_with(
			PM_ERROR_INVALID_OPTION, NULL,
			"Set \"warehouse\" on the server, or \"location\" on the foreign table.",
			"server has no warehouse");
	return (PmCatalogEntry){pm_store_config(store)->root, store};
}

static PmIo *
open_io(PmArena *arena, const PmAccess *access, const PmCatalogEntry *entry)
{
	return pm_io_create(arena, entry->store, access->settings,
						access->counters);
}

static char *
database_folder(PmArena *arena, const char *warehouse, const char *database)
{
	pm_check_name("database", database);
	return pm_sprintf(arena, "%s/%s" DATABASE_SUFFIX, warehouse, database);
}

/* The names of a listing's folders that end in a suffix, without it. */
static PmNames
folder_names(PmArena *arena, PmListing listing, const char *suffix)
{
	const char *marked = pm_sprintf(arena, "%s" FOLDER_MARKER, suffix);
	PmNames		names = {0};

	for (int i = 0; i < listing.count; i++)
	{
		const char *ending = listing.entries[i].is_folder ? suffix : marked;
		PmBytes		name = pm_cstring_bytes(listing.entries[i].name);

		if (name.length <= strlen(ending))
			continue;
		name.length -= strlen(ending);
		if (strcmp((const char *) name.data + name.length, ending) == 0)
			*PM_PUSH(arena, names) = pm_bytes_cstring(arena, name);
	}
	return names;
}

static bool
has_name(PmNames names, const char *name)
{
	for (int i = 0; i < names.count; i++)
		if (strcmp(names.items[i], name) == 0)
			return true;
	return false;
}

/* A hint for a name that differs from a real one only in case, or NULL. */
static const char *
case_hint(PmArena *arena, PmNames names, const char *name)
{
	for (int i = 0; i < names.count; i++)
		if (strcasecmp(names.items[i], name) == 0)
			return pm_sprintf(
				arena, "Perhaps you meant \"%s\"; names keep their case.",
				names.items[i]);
	return NULL;
}

static PmListing
list_warehouse(PmArena *arena, PmIo *io, const char *warehouse)
{
	PmListing listing = pm_list_folder(arena, io, warehouse);

	if (listing.count == 0)
		pm_error_with(
			PM_ERROR_NO_FILE, NULL,
			"The server option \"warehouse\" must name the folder that holds the \".db\" folders.",
			"Paimon warehouse \"%s\" does not exist or is empty", warehouse);
	return listing;
}

static const char *
database_hint(PmArena *arena, PmNames names, const char *database)
{
	const char *suffix = strrchr(database, '.');

	if (names.count == 0)
		return "A warehouse is the folder that holds the \".db\" folders, and this one holds none.";
	if (suffix != NULL && strcmp(suffix, DATABASE_SUFFIX) == 0)
		return "A database has the name of its folder without \".db\".";
	return pm_either(case_hint(arena, names, database), PM_DATABASES_HINT);
}

static void
check_database(PmArena *arena, PmIo *io, const char *warehouse,
			   const char *database)
{
	PmNames names = folder_names(arena, list_warehouse(arena, io, warehouse),
								 DATABASE_SUFFIX);

	if (has_name(names, database))
		return;
	pm_error_with(PM_ERROR_NO_DATABASE,
				  pm_sprintf(arena, "There is no folder \"%s\".",
							 database_folder(arena, warehouse, database)),
				  database_hint(arena, names, database),
				  "Paimon database \"%s\" does not exist", database);
}

static bool
holds_schema(PmFetch *fetch)
{
	const PmFolderEntry *entries;
	int					 count = pm_fetch_entries(fetch, &entries);

	for (int i = 0; i < count; i++)
		if (!entries[i].is_folder &&
			pm_numbered_name(entries[i].name, "schema-") >= 0)
			return true;
	return false;
}

/* Keeps those of a database's folders that are tables. */
static PmNames
keep_tables(PmArena *arena, PmIo *io, const char *folder, PmNames names)
{
	PmArena *round = pm_arena_create(arena, "paimon table listings");
	int		 kept = 0;

	for (int first = 0; first < names.count; first += LISTINGS_AT_ONCE)
	{
		int		 count = pm_min(names.count - first, LISTINGS_AT_ONCE);
		PmFetch *fetches[LISTINGS_AT_ONCE];

		pm_check_interrupts();
		for (int i = 0; i < count; i++)
			fetches[i] =
				pm_fetch_listing(round, io,
								 pm_sprintf(round, "%s/%s/schema", folder,
											names.items[first + i]));
		for (int i = 0; i < count; i++)
			if (holds_schema(fetches[i]))
				names.items[kept++] = names.items[first + i];
		pm_arena_reset(round);
	}
	pm_arena_delete(round);
	names.count = kept;
	return names;
}

static PmNames
filesystem_databases(PmArena *arena, const PmAccess *access)
{
	PmCatalogEntry root = open_root(arena, access, NULL);

	return folder_names(
		arena, list_warehouse(arena, open_io(arena, access, &root), root.path),
		DATABASE_SUFFIX);
}

static PmNames
filesystem_tables(PmArena *arena, const PmAccess *access, const char *database)
{
	PmCatalogEntry root = open_root(arena, access, NULL);
	PmIo		  *io = open_io(arena, access, &root);
	const char	  *folder = database_folder(arena, root.path, database);
	PmListing	   listing = pm_list_folder(arena, io, folder);

	if (listing.count == 0)
		check_database(arena, io, root.path, database);
	return keep_tables(arena, io, folder, folder_names(arena, listing, ""));
}

PmNames
pm_tables_at(PmArena *arena, const PmAccess *access, const char *location)
{
	PmCatalogEntry root = open_root(arena, access, location);
	PmIo		  *io = open_io(arena, access, &root);
	PmListing	   listing = pm_list_folder(arena, io, root.path);

	if (listing.count == 0)
		pm_error(PM_ERROR_NO_FILE, "folder \"%s\" does not exist or is empty",
				 root.path);
	return keep_tables(arena, io, root.path, folder_names(arena, listing, ""));
}

/* Asks nothing of the store: a table that is missing shows when it is read. */
static bool
filesystem_find(PmArena *arena, const PmAccess *access,
				const PmTableRequest *request, PmCatalogEntry *entry)
{
	*entry = open_root(arena, access, NULL);
	pm_check_name("table", request->table);
	entry->path = pm_sprintf(
		arena, "%s/%s", database_folder(arena, entry->path, request->database),
		request->table);
	return true;
}

/* Raises if the database is missing too.  Otherwise it may give a hint. */
static const char *
filesystem_explain_missing(PmArena *arena, const PmAccess *access,
						   const PmTableRequest *request)
{
	PmCatalogEntry root = open_root(arena, access, NULL);
	PmIo		  *io = open_io(arena, access, &root);
	const char	  *warehouse = root.path;
	PmListing	   listing = pm_list_folder(
			 arena, io, database_folder(arena, warehouse, request->database));

	if (listing.count == 0)
		check_database(arena, io, warehouse, request->database);
	return case_hint(arena, folder_names(arena, listing, ""), request->table);
}

const PmCatalog pm_filesystem_catalog = {
	.name = "filesystem",
	.databases = filesystem_databases,
	.tables = filesystem_tables,
	.find = filesystem_find,
	.explain_missing = filesystem_explain_missing,
};
