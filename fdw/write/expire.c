/*
 * expire.c
 *		Expires a table's oldest snapshots, and deletes what only they use.
 *
 * A file is deleted if an expiring snapshot uses it, and neither the oldest
 * snapshot that stays nor any tag does.  No later snapshot can use it then.
 *
 * The snapshots go first.  An interruption may thus leave files that nothing
 * names, but never a snapshot whose files are gone.
 */
#include "base/bytes_set.h"
#include "base/limits.h"
#include "base/types/packed.h"
#include "io/write.h"
#include "table/paths.h"
#include "write/commit/history.h"
#include "write/maintenance.h"

typedef struct Expiry
{
	PmTarget  *target;
	PmArena	  *arena;
	PmArena	  *scratch; /* is reset after each snapshot */
	PmBytesSet paths;	/* those that stay, and then those that go */
} Expiry;

static PmNames
list_names(const Expiry *expiry, const char *folder, const char *prefix)
{
	return pm_list_names(expiry->arena, expiry->target, folder, prefix);
}

static int64_t
earliest_id(const PmTarget *target)
{
	int64_t listed = pm_list_snapshots(target->work, target).first;

	return listed > 0 ? listed : pm_snapshot_id(target->base);
}

/*
 * A writer that stalled may have created a snapshot under an id that had
 * expired, and failed before it could remove the file.  That is no part of the
 * table's history, and its id lies below the EARLIEST hint.
 */
static void
delete_stray_snapshots(const Expiry *expiry)
{
	PmArena		   *arena = expiry->arena;
	const PmTarget *target = expiry->target;
	const char	   *path =
		pm_sprintf(arena, "%s/snapshot/EARLIEST", target->table->path);
	PmNames names;
	PmBytes text;
	int64_t hint;

	if (!pm_fetch_content(pm_fetch_file(arena, pm_target_io(arena, target),
										path, PM_MAX_DOCUMENT_SIZE),
						  &text))
		return;
	hint = pm_parse_id(text);
	if (pm_commit_record(arena, target, target->base, hint) == NULL)
		return;
	names = list_names(expiry, "snapshot", "snapshot-");
	for (int i = 0; i < names.count; i++)
	{
		int64_t id = pm_numbered_name(names.items[i], "snapshot-");

		if (id <= 0 || id >= hint)
			continue;
		path = pm_snapshot_path(arena, target->table, id);
		pm_delete_files(arena, target->table->store, &path, 1);
	}
}

/* The first snapshot that some consumer has yet to read. */
static int64_t
first_unconsumed(const Expiry *expiry)
{
	PmArena *arena = expiry->arena;
	PmIo	*io = pm_target_io(arena, expiry->target);
	PmNames	 names = list_names(expiry, "consumer", "consumer-");
	int64_t	 first = INT64_MAX;

	for (int i = 0; i < names.count; i++)
	{
		const char *path =
			pm_sprintf(arena, "%s/consumer/%s", expiry->target->table->path,
					   names.items[i]);
		PmBytes		text;
		PmFileScope scope;
		int64_t		next;

		if (!pm_fetch_content(
				pm_fetch_file(arena, io, path, PM_MAX_DOCUMENT_SIZE), &text))
			continue;
		pm_scope_enter(&scope, path);
		next = pm_json_need_integer(pm_json_parse(arena, text), "nextSnapshot");
		pm_scope_leave(&scope);
		first = pm_min(first, next);
	}
	return first;
}

/* The snapshot lasts until the scratch arena is reset. */
static const PmSnapshot *
read_snapshot(const Expiry *expiry, int64_t id)
{
	const PmTable		 *table = expiry->target->base;
	const PmCommitRecord *record =
		pm_commit_record(expiry->scratch, expiry->target, table, id);

	if (record == NULL)
		pm_error(PM_ERROR_CONFLICT,
				 "snapshot %" PRId64
				 " of Paimon table \"%s\" was expired concurrently",
				 id, table->name);
	return &record->snapshot;
}

static void
add_path(Expiry *expiry, const char *path)
{
	pm_bytes_set_add(&expiry->paths, pm_bytes(path, strlen(path) + 1));
}

static void
add_data_file(Expiry *expiry, const PmFileEntry *entry)
{
	PmArena	   *arena = expiry->scratch;
	const char *path = pm_entry_path(arena, expiry->target->table, entry);
	PmCursor	extras = pm_cursor(entry->fields[PM_ENTRY_EXTRA_FILES].bytes);

	add_path(expiry, path);
	while (pm_cursor_left(&extras) > 0)
	{
		PmValue name = pm_unpack(&extras, PM_STORAGE_BYTES);

		if (!name.is_null)
			add_path(expiry,
					 pm_sibling_path(arena, path,
									 pm_bytes_cstring(arena, name.bytes)));
	}
}

static void
add_manifests(Expiry *expiry, const PmSnapshot *snapshot)
{
	PmArena		  *arena = expiry->scratch;
	const PmTable *table = expiry->target->table;
	PmManifestList list =
		pm_snapshot_manifests(arena, expiry->target, snapshot);

	for (int i = 0; i < list.count; i++)
		add_path(expiry, pm_manifest_path(arena, table,
										  pm_manifest_name(list.items[i])));
	add_path(expiry, pm_manifest_path(arena, table, snapshot->base_list));
	add_path(expiry, pm_manifest_path(arena, table, snapshot->delta_list));
}

static void
keep_snapshot(Expiry *expiry, const PmSnapshot *snapshot)
{
	PmFileEntries live =
		pm_live_files(expiry->scratch, expiry->target, snapshot);

	for (int i = 0; i < live.count; i++)
		add_data_file(expiry, &live.items[i]);
	add_manifests(expiry, snapshot);
	pm_arena_reset(expiry->scratch);
}

static void
keep_tags(Expiry *expiry)
{
	PmNames names = list_names(expiry, "tag", "tag-");

	for (int i = 0; i < names.count; i++)
	{
		const PmCommitRecord *tag = pm_commit_record_at(
			expiry->scratch, expiry->target,
			pm_sprintf(expiry->scratch, "tag/%s", names.items[i]));

		if (tag != NULL)
			keep_snapshot(expiry, &tag->snapshot);
	}
}

/* Adds a snapshot's manifests, and the data files that the next one deleted. */
static void
drop_snapshot(Expiry *expiry, int64_t id)
{
	PmFileEntries delta = pm_delta_files(expiry->scratch, expiry->target,
										 read_snapshot(expiry, id + 1));

	for (int i = 0; i < delta.count; i++)
		if (!pm_entry_adds(&delta.items[i]))
			add_data_file(expiry, &delta.items[i]);
	add_manifests(expiry, read_snapshot(expiry, id));
	pm_arena_reset(expiry->scratch);
}

/* One at a time, so that the snapshots that are left never have a gap. */
static void
delete_snapshots(const Expiry *expiry, int64_t first, int64_t end)
{
	const PmTable *table = expiry->target->table;

	for (int64_t id = first; id < end; id++)
	{
		const char *path = pm_snapshot_path(expiry->scratch, table, id);

		pm_delete_files(expiry->scratch, table->store, &path, 1);
		pm_arena_reset(expiry->scratch);
	}
}

static void
expire_range(Expiry *expiry, int64_t first, int64_t end)
{
	PmArena		  *arena = expiry->arena;
	const PmTable *table = expiry->target->table;
	PmNames		   unused = {0};
	int			   nkept;

	keep_snapshot(expiry, read_snapshot(expiry, end));
	keep_tags(expiry);
	nkept = expiry->paths.members.count;
	for (int64_t id = first; id < end; id++)
		drop_snapshot(expiry, id);
	for (int i = nkept; i < expiry->paths.members.count; i++)
		*PM_PUSH(arena, unused) =
			(const char *) pm_bytes_set_member(&expiry->paths, i).data;

	delete_snapshots(expiry, first, end);
	pm_delete_files(arena, table->store, unused.items, unused.count);
	pm_replace_file(arena, table->store,
					pm_sprintf(arena, "%s/snapshot/EARLIEST", table->path),
					pm_cstring_bytes(pm_sprintf(arena, "%" PRId64, end)));
}

/* A folder that has been emptied may remain, so a branch needs a schema. */
static bool
has_branch(const Expiry *expiry)
{
	PmNames names = list_names(expiry, "branch", "branch-");

	for (int i = 0; i < names.count; i++)
		if (list_names(
				expiry,
				pm_sprintf(expiry->arena, "branch/%s/schema", names.items[i]),
				"schema-")
				.count > 0)
			return true;
	return false;
}

int64_t
pm_expire_snapshots(PmTarget *target, PmRetention retention)
{
	Expiry	expiry = {target, target->work,
					  pm_arena_create(target->work, "paimon expiry"),
					  pm_bytes_set(target->work)};
	int64_t limit = first_unconsumed(&expiry);
	int64_t first;
	int64_t end;

	pm_assert(retention.count >= 1);
	if (has_branch(&expiry))
		pm_refuse_writes(
			target->table,
			"It has branches, which may use the files of its snapshots.");
	delete_stray_snapshots(&expiry);
	end = first = earliest_id(target);
	limit = pm_min(limit, pm_snapshot_id(target->base) - retention.count + 1);

	/* A snapshot is in use until the next one is committed. */
	while (end < limit &&
		   read_snapshot(&expiry, end + 1)->time_ms <= retention.since_ms)
	{
		pm_arena_reset(expiry.scratch);
		end++;
	}
	if (end > first)
		expire_range(&expiry, first, end);
	return end - first;
}
