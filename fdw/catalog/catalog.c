/*
 * catalog.c
 *		The table of the kinds of catalog, and the calls that go to one of them.
 */
#include <stdlib.h>

#include "catalog/kinds.h"

const PmCatalog *const pm_catalogs[] = {
	&pm_filesystem_catalog,
	&pm_rest_catalog,
	&pm_hive_catalog,
	&pm_jdbc_catalog,
	NULL,
};

static const PmOptionSpec common_options[] = {
	{"uri", PM_ON_SERVER, PM_OPTION_ADDRESS},
	{0},
};

void
pm_catalog_option_specs(PmArena *arena, PmOptionSpecs *specs)
{
	pm_option_specs_add(arena, specs, common_options);
	for (int i = 0; pm_catalogs[i] != NULL; i++)
		pm_option_specs_add(arena, specs, pm_catalogs[i]->options);
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *) a, *(const char *const *) b);
}

static PmNames
sorted_and_distinct(PmNames names)
{
	int kept = 0;

	if (names.count > 1)
		qsort(names.items, names.count, sizeof(*names.items), compare_names);
	for (int i = 0; i < names.count; i++)
		if (kept == 0 || strcmp(names.items[kept - 1], names.items[i]) != 0)
			names.items[kept++] = names.items[i];
	names.count = kept;
	return names;
}

PmNames
pm_catalog_databases(PmArena *arena, const PmAccess *access)
{
	return sorted_and_distinct(access->catalog->kind->databases(arena, access));
}

PmNames
pm_catalog_tables(PmArena *arena, const PmAccess *access, const char *database,
				  const char *location)
{
	return sorted_and_distinct(
		location ? pm_tables_at(arena, access, location)
				 : access->catalog->kind->tables(arena, access, database));
}

bool
pm_catalog_keeps_tables(const PmAccess *access, const PmTableRequest *request)
{
	const PmCatalog *kind = access->catalog->kind;

	if (request->location != NULL || kind == &pm_filesystem_catalog)
		return false;
	if (kind->writer == NULL)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "tables of metastore \"%s\" can only be read", kind->name);
	return true;
}

static const PmCatalogWriter *
writer_of(const PmAccess *access)
{
	pm_assert(access->catalog->kind->writer != NULL);
	return access->catalog->kind->writer;
}

PmOutcome
pm_catalog_create_table(PmArena *arena, const PmAccess *access,
						const PmTableRequest *request, json_t *schema,
						PmFailure *failure)
{
	return writer_of(access)->create_table(arena, access, request, schema,
										   failure);
}

PmOutcome
pm_catalog_alter_table(PmArena *arena, const PmAccess *access,
					   const PmTableRequest *request, json_t *changes,
					   PmFailure *failure)
{
	return writer_of(access)->alter_table(arena, access, request, changes,
										  failure);
}

PmOutcome
pm_catalog_commit(PmArena *arena, const PmAccess *access,
				  const PmTableRequest *request, json_t *commit,
				  PmFailure *failure)
{
	return writer_of(access)->commit(arena, access, request, commit, failure);
}
