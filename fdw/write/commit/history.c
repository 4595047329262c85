/*
 * history.c
 *		What a table's snapshots say of who changed it, and how.
 *
 * Two commits conflict if
 *
 *	- both delete the same file;
 *	- the later truncates the table, and has not seen what the earlier added;
 *	- both change the rows of one bucket of a table with a primary key, since
 *	  the later commit's sequence numbers may be the lower; or
 *	- both compact one such bucket, since a level must stay one sorted run.
 */
#include "write/commit/history.h"

#include "base/bytes_set.h"
#include "base/error.h"
#include "base/limits.h"
#include "table/paths.h"

/* What some changes touch, as a set of names and buckets. */
typedef struct Footprint
{
	PmBytesSet set;
	int		   count; /* members from this number on are not part of it */
	PmBuffer   key;
} Footprint;

static const PmCommitRecord *
parse_record(PmArena *arena, PmBytes text, const char *path)
{
	PmCommitRecord *record = pm_new(arena, PmCommitRecord);
	const json_t   *json;
	PmFileScope		scope;

	pm_scope_enter(&scope, path);
	json = record->json = pm_json_parse(arena, text);
	record->user = pm_json_need_string(json, "commitUser");
	record->kind = pm_json_need_string(json, "commitKind");
	record->snapshot = (PmSnapshot){
		.id = pm_json_need_integer(json, "id"),
		.time_ms = pm_json_need_integer(json, "timeMillis"),
		.base_list = pm_json_need_string(json, "baseManifestList"),
		.delta_list = pm_json_need_string(json, "deltaManifestList"),
		.changelog_list = pm_json_string(json, "changelogManifestList"),
	};
	pm_scope_leave(&scope);
	return record;
}

const PmCommitRecord *
pm_commit_record_at(PmArena *arena, const PmTarget *target, const char *name)
{
	PmArena	   *scratch = pm_arena_create(arena, "paimon requests");
	const char *path = pm_sprintf(scratch, "%s/%s", target->table->path, name);
	const PmCommitRecord *record = NULL;
	PmBytes				  text;

	if (pm_fetch_content(pm_fetch_file(scratch, pm_target_io(scratch, target),
									   path, PM_MAX_DOCUMENT_SIZE),
						 &text))
		record = parse_record(arena, text, path);
	pm_arena_delete(scratch);
	return record;
}

const PmCommitRecord *
pm_stored_record(PmArena *arena, const PmTarget *target, int64_t id)
{
	return pm_commit_record_at(
		arena, target, pm_sprintf(arena, "snapshot/snapshot-%" PRId64, id));
}

const PmCommitRecord *
pm_commit_record(PmArena *arena, const PmTarget *target, const PmTable *version,
				 int64_t id)
{
	if (id < 1 || id > pm_snapshot_id(version))
		return NULL;
	if (id == version->snapshot->id)
		return parse_record(arena, version->snapshot->json, version->path);
	return pm_stored_record(arena, target, id);
}

PmNames
pm_list_names(PmArena *arena, const PmTarget *target, const char *folder,
			  const char *prefix)
{
	const char *path = pm_sprintf(arena, "%s/%s", target->table->path, folder);
	PmListing	listing =
		pm_list_prefix(arena, pm_target_io(arena, target), path, prefix);
	PmNames names = {0};

	for (int i = 0; i < listing.count; i++)
		*PM_PUSH(arena, names) = listing.entries[i].name;
	return names;
}

PmSnapshotRange
pm_list_snapshots(PmArena *arena, const PmTarget *target)
{
	PmNames names = pm_list_names(arena, target, "snapshot", "snapshot-");
	PmSnapshotRange range = {0};

	for (int i = 0; i < names.count; i++)
	{
		int64_t id = pm_numbered_name(names.items[i], "snapshot-");

		if (id > 0 && (range.first == 0 || id < range.first))
			range.first = id;
		range.last = pm_max(range.last, id);
	}
	return range;
}

bool
pm_builds_on_target(PmArena *arena, const PmTarget *target,
					const PmSnapshot *snapshot)
{
	PmManifestList base = {0};
	PmFileEntries  entries = {0};

	pm_list_read(arena, target, snapshot->base_list, &base);
	for (int i = 0; i < base.count; i++)
		if (strstr(pm_manifest_name(base.items[i]), target->uuid) != NULL)
			return true;

	/* Its manifests may have been merged. */
	pm_manifests_read(arena, target, base, &entries);
	for (int i = 0; i < entries.count; i++)
		if (strstr(pm_entry_name(&entries.items[i]), target->uuid) != NULL)
			return true;
	return false;
}

static bool
is_compact(const PmCommitRecord *record)
{
	return strcmp(record->kind, "COMPACT") == 0;
}

static bool
is_our_sequence(int64_t number)
{
	return number > 0 && number % PM_SEQUENCE_STEP == 0;
}

static bool
may_be_our_file(const PmTable *table, const PmFileEntry *entry)
{
	const PmValue *source = &entry->fields[PM_ENTRY_SOURCE];

	if (pm_has_key(table) &&
		!(is_our_sequence(pm_entry_number(entry, PM_ENTRY_MIN_SEQUENCE)) &&
		  is_our_sequence(pm_entry_number(entry, PM_ENTRY_MAX_SEQUENCE))))
		return false;
	return pm_starts_with(pm_entry_name(entry), "data-" PM_WRITER_NAME) ||
		   (!source->is_null && source->number == PM_SOURCE_COMPACT);
}

/* For when the snapshots that would tell have expired. */
static void
require_own_files(PmArena *arena, const PmTarget *target,
				  const PmTable *version)
{
	PmFileEntries live = pm_live_files(arena, target, version->snapshot);

	for (int i = 0; i < live.count; i++)
		if (!may_be_our_file(version, &live.items[i]))
			pm_refuse_writes(
				version,
				pm_sprintf(
					arena,
					"Another program has added rows to it, in file \"%s\".",
					pm_entry_name(&live.items[i])));
}

/* All was well at our own last commit, so only the later ones are looked at. */
void
pm_require_sole_writer(const PmTarget *target, const PmTable *version)
{
	PmArena *arena = pm_arena_create(target->work, "paimon history");

	for (int64_t id = pm_snapshot_id(version); id > 0; id--)
	{
		const PmCommitRecord *record =
			pm_commit_record(arena, target, version, id);

		if (record == NULL)
			require_own_files(arena, target, version);
		if (record == NULL || pm_starts_with(record->user, PM_WRITER_NAME))
			break;
		if (!is_compact(record) &&
			pm_adds_files(pm_delta_files(arena, target, &record->snapshot)))
			pm_refuse_writes(
				version,
				pm_sprintf(
					arena,
					"Another program has added rows to it, in snapshot %" PRId64
					".",
					id));
		pm_arena_reset(arena);
	}
	pm_arena_delete(arena);
}

static pm_noreturn void
report_conflict(const PmTable *table, const char *detail)
{
	pm_error_with(
		PM_ERROR_CONFLICT, detail, "The transaction might succeed if retried.",
		"could not serialize access to Paimon table \"%s\" due to a concurrent commit",
		table->name);
}

static bool
has_member(Footprint *footprint)
{
	return pm_bytes_set_add(&footprint->set, pm_buffer_bytes(&footprint->key)) <
		   footprint->count;
}

static bool
has_file(Footprint *footprint, const PmFileEntry *entry)
{
	footprint->key.length = 0;
	pm_buffer_printf(&footprint->key, "file %s", pm_entry_name(entry));
	return has_member(footprint);
}

/* Adds what an entry touches.  Returns how that clashes with ours, or NULL. */
static const char *
touch(Footprint *footprint, const PmTable *table, const PmFileEntry *entry,
	  bool is_compaction)
{
	PmBytes		partition = entry->fields[PM_ENTRY_PARTITION].bytes;
	const char *clash = NULL;

	if (pm_has_key(table))
	{
		footprint->key.length = 0;
		pm_buffer_printf(&footprint->key, "%s %" PRId64 " ",
						 is_compaction ? "levels" : "rows",
						 pm_entry_number(entry, PM_ENTRY_BUCKET));
		pm_buffer_append(&footprint->key, partition.data, partition.length);
		if (has_member(footprint))
			clash = "changed the same bucket";
	}
	if (!pm_entry_adds(entry) && has_file(footprint, entry))
		clash = "removed the same file";
	return clash;
}

static void
check_snapshot(PmArena *arena, const PmTarget *target, const PmTable *version,
			   int64_t id, Footprint *ours)
{
	const PmCommitRecord *record = pm_commit_record(arena, target, version, id);
	const char			 *clash = record ? NULL : "has expired";
	PmFileEntries		  delta = {0};

	if (record != NULL)
		delta = pm_delta_files(arena, target, &record->snapshot);
	for (int i = 0; i < delta.count && clash == NULL; i++)
		clash = touch(ours, version, &delta.items[i], is_compact(record));
	if (clash != NULL)
		report_conflict(
			version, pm_sprintf(arena, "Snapshot %" PRId64 " %s.", id, clash));
}

/* A rollback frees the ids of later snapshots, and deletes their files. */
static bool
was_rolled_back(PmArena *arena, const PmTarget *target, const PmTable *version)
{
	const PmSnapshot	 *base = target->base->snapshot;
	const PmCommitRecord *record;

	if (base == NULL)
		return false;
	record = pm_commit_record(arena, target, version, base->id);
	return record ? strcmp(record->snapshot.delta_list, base->delta_list) != 0
				  : pm_snapshot_id(version) < base->id;
}

static void
require_all_removed(PmArena *arena, const PmTarget *target,
					const PmTable *version, Footprint *ours)
{
	PmFileEntries live = pm_live_files(arena, target, version->snapshot);

	for (int i = 0; i < live.count; i++)
		if (!has_file(ours, &live.items[i]))
			report_conflict(version, "Rows were added while it was truncated.");
}

void
pm_check_conflicts(const PmCommit *commit, const PmTable *version)
{
	const PmTarget *target = commit->target;
	PmArena		   *arena = pm_arena_create(target->work, "paimon conflicts");
	PmArena		   *each = pm_arena_create(arena, "paimon delta");
	Footprint		ours = {pm_bytes_set(arena), .key = pm_buffer(arena)};

	for (int i = 0; i < commit->changes.count; i++)
		touch(&ours, version, &commit->changes.items[i], commit->is_compaction);
	ours.count = ours.set.members.count;
	if (ours.count > 0 && was_rolled_back(arena, target, version))
		report_conflict(version, "The table was rolled back.");
	for (int64_t id = commit->since + 1;
		 ours.count > 0 && id <= pm_snapshot_id(version); id++)
	{
		check_snapshot(each, target, version, id, &ours);
		pm_arena_reset(each);
	}
	if (commit->truncates && pm_snapshot_id(version) > commit->since)
		require_all_removed(each, target, version, &ours);
	pm_arena_delete(arena);
}
