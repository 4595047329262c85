/*
 * folder.c
 *		A temporary warehouse for a test to write files in, behind a slow store.
 */
#include "folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "catalog/catalog.h"
#include "slow_store.h"
#include "unit.h"

static const PmIoSettings settings = {.prefetch = true,
									  .range_size = PM_MB,
									  .memory = 16 * PM_MB,
									  .connections = 32};

static int
remove_entry(const char *path, const struct stat *status, int type,
			 struct FTW *place)
{
	return remove(path);
}

static void
remove_tree(void *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

Folder *
folder_create(PmArena *arena)
{
	Folder *folder = pm_new(arena, Folder);
	char   *root = pm_strdup(arena, "/tmp/paimon-unit-XXXXXX");

	CHECK(mkdtemp(root) != NULL);
	pm_arena_on_release(arena, remove_tree, root);
	folder->arena = arena;
	folder->catalog.kind = &pm_filesystem_catalog;
	folder->catalog.store =
		(PmStoreConfig){.root = root, .driver = &slow_store_driver};
	folder->access = (PmAccess){&folder->catalog, &settings, &folder->counters};
	folder->io =
		pm_io_create(arena, pm_store_open(arena, &folder->catalog.store),
					 &settings, &folder->counters);
	slow_store = (SlowStore){0};
	return folder;
}

char *
folder_path(const Folder *folder, const char *name)
{
	return pm_sprintf(folder->arena, "%s/%s", folder->catalog.store.root, name);
}

void
folder_write(const Folder *folder, const char *name, PmBytes content)
{
	char *path = folder_path(folder, name);
	FILE *file;

	for (char *slash = path + strlen(path) - strlen(name);
		 (slash = strchr(slash, '/')) != NULL; *slash++ = '/')
	{
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "w");
	CHECK(file != NULL);
	CHECK(content.length == 0 ||
		  fwrite(content.data, content.length, 1, file) == 1);
	CHECK(fclose(file) == 0);
}

void
folder_remove(const Folder *folder, const char *name)
{
	remove_tree(folder_path(folder, name));
}
