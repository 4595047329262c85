/*
 * history.c
 *		Which snapshots of a table the manifest cache keeps.
 *
 * A cache note lists them, most recently used first.  When one drops off the
 * end, so does every cache entry of the table that the others do not need.  Two
 * processes may overwrite each other's note; at worst, some manifests are then
 * read again.
 */
#include <stdlib.h>

#include "table/manifest/manifest.h"

/* A limit above the setting, so that the note stays small. */
#define MAX_SNAPSHOTS 200

typedef struct KeptSnapshot
{
	PmCacheKey key;
	int64_t	   id;
	int64_t	   live_files;
	int64_t	   kept; /* the largest limit of a session that used it */
} KeptSnapshot;

/* The table's name, path and branch follow, each ending in a NUL. */
typedef struct History
{
	int64_t		 count;
	KeptSnapshot snapshots[];
} History;

typedef PM_ARRAY(uint64_t) Groups;

static PmCacheKey
history_key(uint64_t owner)
{
	return pm_key_numbered((PmCacheKey){0}, owner, 0);
}

static const History *
read_history(PmArena *arena, uint64_t owner)
{
	static const History none;
	PmBytes				 note;

	return pm_note_read(arena, history_key(owner), &note)
			   ? (const History *) note.data
			   : &none;
}

static void
write_history(PmArena *arena, const PmFileSet *files,
			  const KeptSnapshot *snapshots, int64_t count)
{
	const PmTable *table = files->table;
	const char	  *names[] = {table->name, table->path,
							  table->branch ? table->branch : "main"};
	PmBuffer	   note = pm_buffer(arena);

	pm_buffer_append(&note, &count, sizeof(count));
	pm_buffer_append(&note, snapshots, count * sizeof(KeptSnapshot));
	for (int i = 0; i < pm_lengthof(names); i++)
		pm_buffer_append(&note, names[i], strlen(names[i]) + 1);
	pm_note_write(history_key(files->cache.owner), pm_buffer_bytes(&note));
}

static void
add_groups(PmArena *arena, Groups *groups, PmCacheKey key,
		   const PmManifestList *list)
{
	*PM_PUSH(arena, *groups) = key.low;
	for (int i = 0; i < list->count; i++)
		*PM_PUSH(arena, *groups) = list->manifests[i].key.low;
}

static int
compare_groups(const void *a, const void *b)
{
	return pm_order(*(const uint64_t *) a, *(const uint64_t *) b);
}

/*
 * Drops what none of these snapshots needs.  The first is the file set's own.
 */
static void
retire_others(PmArena *arena, PmFileSet *files, const KeptSnapshot *snapshots,
			  int count)
{
	Groups groups = {0};

	add_groups(arena, &groups, files->key, files->list);
	for (int i = 1; i < count; i++)
	{
		PmPinned pinned;

		if (!pm_manifest_cache_get(files->pins, snapshots[i].key,
								   PM_PRIORITY_LOW, &pinned))
			continue;
		add_groups(arena, &groups, snapshots[i].key, pinned.entry.data);
		pm_manifest_cache_unpin(files->pins, &pinned);
	}
	qsort(groups.items, groups.count, sizeof(uint64_t), compare_groups);
	pm_cache_retire(files->cache.owner, groups.items, groups.count);
}

static void
move_to_front(PmFileSet *files, const History *history, int snapshots_kept)
{
	PmArena		 *arena = pm_arena_create(files->arena, "paimon history");
	KeptSnapshot *snapshots =
		pm_new_array(arena, KeptSnapshot, history->count + 1);
	int	 count = 1;
	bool retires = false;

	snapshots[0] = (KeptSnapshot){
		files->key, files->table->snapshot->id, pm_files_total(files),
		pm_max(snapshots_kept, pm_cache_least_snapshots())};
	for (int i = 0; i < history->count; i++)
	{
		const KeptSnapshot *other = &history->snapshots[i];

		if (pm_key_equal(other->key, files->key))
			snapshots[0].kept = pm_max(snapshots[0].kept, other->kept);
		else if (count <
				 pm_min(pm_max(other->kept, snapshots_kept), MAX_SNAPSHOTS))
			snapshots[count++] = *other;
		else
			retires = true;
	}
	write_history(arena, files, snapshots, count);
	if (retires)
		retire_others(arena, files, snapshots, count);
	pm_arena_delete(arena);
}

bool
pm_history_use(PmFileSet *files, int snapshots_kept)
{
	const History *history = read_history(files->arena, files->cache.owner);

	if (history->count == 0 ||
		!pm_key_equal(history->snapshots[0].key, files->key) ||
		history->snapshots[0].kept < snapshots_kept)
		move_to_front(files, history, snapshots_kept);
	return history->count > 0;
}

bool
pm_files_cached(PmArena *arena, uint64_t owner, PmCachedTable *table)
{
	const History *history = read_history(arena, owner);

	if (history->count == 0)
		return false;
	*table = (PmCachedTable){.live_files = history->snapshots[0].live_files};
	table->name = (const char *) &history->snapshots[history->count];
	table->path = table->name + strlen(table->name) + 1;
	table->branch = table->path + strlen(table->path) + 1;
	for (int i = 0; i < history->count; i++)
		*PM_PUSH(arena, table->snapshot_ids) = history->snapshots[i].id;
	return true;
}
