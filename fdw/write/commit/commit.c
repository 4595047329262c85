/*
 * commit.c
 *		Turns changes to a table's files into a snapshot.
 *
 * All that a snapshot names is written first.  The commit is then one atomic
 * step: the creation of snapshot-N, or a request to the catalog that manages
 * the table.  A writer that finds N taken checks for conflicts, and builds on
 * the newer snapshot.
 *
 * A step whose outcome is unknown is only ever sent again byte for byte.  The
 * snapshot's commit user is unique to the target, so reading snapshot N tells
 * whether it is ours.
 *
 * That the file was created does not prove the commit, so it is read back.
 * A commit of Java's that is under way can replace it, and is waited for.  And
 * expiry frees ids: a writer that stalls can create an N that others have long
 * passed.
 */
#include "write/commit/commit.h"

#include <stdlib.h>

#include "base/host.h"

#include "catalog/catalog.h"
#include "io/write.h"
#include "table/paths.h"
#include "write/commit/history.h"
#include "write/commit/rivals.h"

#define SNAPSHOT_VERSION 3

/* How many snapshot ids are tried for, and how often each is sent. */
#define MOST_ATTEMPTS 30
#define MOST_SENDS	  5

#define FIRST_DELAY_MS 10
#define MOST_DOUBLINGS 7

void
pm_back_off(int attempt)
{
	int most_ms = FIRST_DELAY_MS << pm_min(attempt, MOST_DOUBLINGS);

	pm_host_poll(NULL, 0, (int) (random() % most_ms) + 1);
}

PmCommitState
pm_commit_state(const PmTarget *target)
{
	return target->state;
}

int64_t
pm_commit_id(const PmTarget *target)
{
	return target->commit_id;
}

const char *
pm_commit_user(const PmTarget *target)
{
	return target->user;
}

/* A number of an entry, negated if the entry deletes its file. */
static int64_t
signed_number(const PmFileEntry *entry, PmEntryField field)
{
	return pm_entry_number(entry, field) * (pm_entry_adds(entry) ? 1 : -1);
}

static const char *
commit_kind(const PmCommit *commit)
{
	if (commit->is_compaction)
		return "COMPACT";
	for (int i = 0; i < commit->changes.count; i++)
		if (!pm_entry_adds(&commit->changes.items[i]))
			return "OVERWRITE";
	return "APPEND";
}

static void
add_list(PmArena *arena, PmTarget *target, json_t *snapshot, const char *member,
		 PmManifestList list)
{
	int64_t		size;
	const char *name = pm_list_write(arena, target, list, &size);

	pm_json_set(snapshot, member, pm_json_pack(arena, "s", name));
	pm_json_set(snapshot, pm_sprintf(arena, "%sSize", member),
				pm_json_pack(arena, "I", (json_int_t) size));
}

static void
inherit(json_t *snapshot, const json_t *previous, int64_t schema_id)
{
	static const char *const members[] = {"indexManifest", "watermark",
										  "nextRowId"};

	for (int i = 0; i < pm_lengthof(members); i++)
		pm_json_set(snapshot, members[i],
					json_object_get(previous, members[i]));
	if (pm_json_integer(previous, "schemaId", -1) == schema_id)
		pm_json_set(snapshot, "statistics",
					json_object_get(previous, "statistics"));
}

/*
 * Writes the lists of the snapshot that follows a version, and makes its JSON.
 */
static json_t *
make_snapshot(PmArena *arena, const PmCommit *commit, const PmTable *version,
			  PmManifestList base, PmManifestList delta)
{
	PmTarget			 *target = commit->target;
	const PmCommitRecord *previous =
		pm_commit_record(arena, target, version, pm_snapshot_id(version));
	const json_t *before = previous ? previous->json : NULL;
	int64_t schema_id = pm_max(version->schema->id, target->table->schema->id);
	int64_t time_ms = pm_wall_clock_ms();
	int64_t rows = 0;
	json_t *snapshot;

	/* Time travel searches by time, which must not fall if a clock does. */
	if (previous != NULL)
		time_ms = pm_max(time_ms, previous->snapshot.time_ms);
	for (int i = 0; i < commit->changes.count; i++)
		rows += signed_number(&commit->changes.items[i], PM_ENTRY_ROW_COUNT);
	snapshot = pm_json_pack(
		arena, "{si ss sI sI ss sI ss sI sI sI}", "version", SNAPSHOT_VERSION,
		"uuid", pm_random_uuid(arena), "id",
		(json_int_t) pm_snapshot_id(version) + 1, "schemaId",
		(json_int_t) schema_id, "commitUser", target->user, "commitIdentifier",
		(json_int_t) INT64_MAX, "commitKind", commit_kind(commit), "timeMillis",
		(json_int_t) time_ms, "totalRecordCount",
		(json_int_t) pm_json_integer(before, "totalRecordCount", 0) + rows,
		"deltaRecordCount", (json_int_t) rows);
	add_list(arena, target, snapshot, "baseManifestList", base);
	add_list(arena, target, snapshot, "deltaManifestList", delta);
	inherit(snapshot, before, schema_id);
	return snapshot;
}

PmBytes
pm_commit_preview(PmArena *arena, const PmCommit *commit,
				  const PmTable *version)
{
	PmTarget	  *target = commit->target;
	PmManifestList delta = {0};

	pm_check_conflicts(commit, version);
	pm_manifests_write(arena, target, commit->changes, &delta);
	return pm_json_text(
		arena,
		make_snapshot(arena, commit, version,
					  pm_snapshot_manifests(arena, target, version->snapshot),
					  delta));
}

/* A partition's values by name, in the text that its folders are named by. */
static json_t *
partition_spec(PmArena *arena, const PmTable *table, const PmFileEntry *entry)
{
	const PmSchema *schema = table->schema;
	const PmValue  *values = pm_partition_values(
		 arena, schema, entry->fields[PM_ENTRY_PARTITION].bytes);
	json_t *spec = pm_json_pack(arena, "{}");

	for (int i = 0; i < schema->partition.count; i++)
	{
		const PmField *field =
			&schema->row->fields[schema->partition.positions[i]];
		PmBuffer text = pm_buffer(arena);
		PmBytes	 name = pm_partition_name(&text, table, field, &values[i]);

		pm_json_set(spec, field->name,
					pm_json_pack(arena, "s%", name.data, name.length));
	}
	return spec;
}

/* What a commit adds to each partition, which a catalog keeps count of. */
static json_t *
partition_statistics(PmArena *arena, const PmCommit *commit)
{
	const PmTarget *target = commit->target;
	size_t			size = commit->changes.count * sizeof(PmFileEntry);
	PmFileEntry	   *first =
		memcpy(pm_alloc(arena, size), commit->changes.items, size);
	PmFileEntry *end = first + commit->changes.count;
	json_t		*statistics = pm_json_pack(arena, "[]");

	qsort(first, commit->changes.count, sizeof(PmFileEntry),
		  pm_compare_buckets);
	for (PmFileEntry *entry = first; first < end; first = entry)
	{
		json_int_t rows = 0;
		json_int_t bytes = 0;
		json_int_t files = 0;

		for (; entry < end &&
			   pm_bytes_equal(entry->fields[PM_ENTRY_PARTITION].bytes,
							  first->fields[PM_ENTRY_PARTITION].bytes);
			 entry++)
		{
			rows += signed_number(entry, PM_ENTRY_ROW_COUNT);
			bytes += signed_number(entry, PM_ENTRY_SIZE);
			files += pm_entry_adds(entry) ? 1 : -1;
		}
		pm_json_append(statistics,
					   pm_json_pack(arena, "{sO sI sI sI sI si}", "spec",
									partition_spec(arena, target->table, first),
									"recordCount", rows, "fileSizeInBytes",
									bytes, "fileCount", files,
									"lastFileCreationTime",
									(json_int_t) pm_wall_clock_ms(),
									"totalBuckets", (int) target->buckets));
	}
	return statistics;
}

/*
 * The atomic step, ready to be sent: a file, or else a request to the catalog.
 */
typedef struct Proposal
{
	const PmStore *store;
	const char	  *path;
	PmBytes		   content;
	json_t		  *request;
} Proposal;

static Proposal
make_proposal(PmArena *arena, const PmCommit *commit, const PmTable *version,
			  json_t *snapshot)
{
	PmCatalogEntry		  entry = pm_target_entry(arena, commit->target);
	int64_t				  id = pm_snapshot_id(version);
	const PmCommitRecord *previous;

	if (!entry.is_managed)
		return (Proposal){version->store,
						  pm_snapshot_path(arena, version, id + 1),
						  pm_json_text(arena, snapshot)};
	previous = pm_commit_record(arena, commit->target, version, id);
	return (Proposal){
		.request = pm_json_pack(
			arena, "{ss? ss? sO sO}", "tableId", entry.id, "baseSnapshotUuid",
			previous ? pm_json_string(previous->json, "uuid") : NULL,
			"snapshot", snapshot, "statistics",
			partition_statistics(arena, commit))};
}

static PmOutcome
send_proposal(PmArena *arena, const PmTarget *target, const Proposal *proposal,
			  PmFailure *failure)
{
	if (proposal->request != NULL)
		return pm_catalog_commit(arena, target->access, target->request,
								 proposal->request, failure);
	return pm_create_file(arena, proposal->store, proposal->path,
						  proposal->content, failure);
}

/*
 * Was our snapshot created under an id that nobody had used?  Expiry takes the
 * oldest snapshots first, and never the newest.
 */
static bool
has_fresh_id(PmArena *arena, const PmTarget *target)
{
	int64_t id = target->commit_id;

	return pm_target_entry(arena, target).is_managed ||
		   (id > 1 && pm_stored_record(arena, target, id - 1) != NULL) ||
		   pm_list_snapshots(arena, target).last <= id;
}

/*
 * Settles the state by what later snapshots build on, or else raises.  Only the
 * very next one proves a loss, since any other may follow a compaction.
 *
 * A file that none is known to build on is removed, since it could start a
 * second history.  If it was published after all, it merely expires early.
 */
static void
look_for_successor(PmArena *arena, PmTarget *target, bool has_file)
{
	const PmCommitRecord *next;
	const PmCommitRecord *later;

	target->state = PM_COMMIT_IN_DOUBT;
	later = next = pm_stored_record(arena, target, target->commit_id + 1);
	if (later == NULL)
		later = pm_stored_record(arena, target,
								 pm_list_snapshots(arena, target).last);
	if (later != NULL && pm_builds_on_target(arena, target, &later->snapshot))
	{
		target->state = PM_COMMIT_PUBLISHED;
		return;
	}
	if (has_file)
		pm_delete_files(arena, target->table->store,
						(const char *[]){pm_snapshot_path(arena, target->table,
														  target->commit_id)},
						1);
	if (next == NULL || !target->adds_files)
	{
		target->state = PM_COMMIT_EXPIRED;
		pm_error(PM_ERROR_IO,
				 "snapshot %" PRId64 " expired as it was committed",
				 target->commit_id);
	}
	target->state = PM_COMMIT_UNSENT;
}

/* Did a third writer build on our snapshot before it was replaced? */
static bool
was_built_on(PmArena *arena, const PmTarget *target, const PmTable *latest)
{
	const PmCommitRecord *next;

	if (target->state == PM_COMMIT_SENDING)
		return false;
	next = pm_commit_record(arena, target, latest, target->commit_id + 1);
	return next != NULL && pm_builds_on_target(arena, target, &next->snapshot);
}

/*
 * Settles the state if our id has been taken, by us or by another.  If it has
 * not, the state is settled only if no request is still on its way.
 */
static void
look_for_commit(PmTarget *target, bool may_yet_arrive)
{
	PmArena		  *arena = pm_arena_create(target->work, "paimon outcome");
	const PmTable *latest;
	const PmCommitRecord *record;

	if (target->state == PM_COMMIT_CREATED)
		pm_outlast_rivals(target, "snapshot", target->commit_id);
	latest = pm_target_latest(arena, target);
	record = pm_commit_record(arena, target, latest, target->commit_id);
	if (pm_snapshot_id(latest) < target->commit_id)
	{
		/* No writer has passed our id, so it cannot have been used before. */
		if (target->state == PM_COMMIT_CREATED)
			target->state = PM_COMMIT_PUBLISHED;
		else if (!may_yet_arrive)
			target->state = PM_COMMIT_UNSENT;
	}
	else if (record != NULL && strcmp(record->user, target->user) != 0)
		target->state = was_built_on(arena, target, latest)
							? PM_COMMIT_PUBLISHED
							: PM_COMMIT_UNSENT;
	else if (record != NULL && target->state != PM_COMMIT_CREATED &&
			 !pm_target_entry(arena, target).is_managed)
	{
		target->state = PM_COMMIT_CREATED;
		look_for_commit(target, may_yet_arrive);
	}
	else if (record != NULL && has_fresh_id(arena, target))
		target->state = PM_COMMIT_PUBLISHED;
	else
		look_for_successor(arena, target, record != NULL);
	pm_arena_delete(arena);
}

void
pm_commit_resolve(PmTarget *target, bool was_interrupted)
{
	bool may_yet_arrive =
		was_interrupted || target->state == PM_COMMIT_IN_DOUBT;

	if (target->state == PM_COMMIT_SENDING ||
		target->state == PM_COMMIT_IN_DOUBT ||
		target->state == PM_COMMIT_CREATED)
		look_for_commit(target, may_yet_arrive);
}

/* Sends a proposal until it is published, or can never be. */
static void
settle(PmArena *arena, PmTarget *target, const Proposal *proposal)
{
	PmFailure failure = {PM_ERROR_IO, "the snapshot's id stayed in dispute"};

	target->state = PM_COMMIT_SENDING;
	for (int sends = 0; sends < MOST_SENDS; sends++)
	{
		PmFailure latest_failure = {0};
		PmOutcome outcome =
			send_proposal(arena, target, proposal, &latest_failure);

		/* A catalog's word settles it, but a store's does not. */
		if (outcome == PM_OUTCOME_DONE)
			target->state =
				proposal->request ? PM_COMMIT_PUBLISHED : PM_COMMIT_CREATED;
		else if (outcome == PM_OUTCOME_UNKNOWN)
		{
			target->state = PM_COMMIT_IN_DOUBT;
			failure = latest_failure;
		}
		pm_commit_resolve(target, false);
		if (target->state == PM_COMMIT_PUBLISHED ||
			target->state == PM_COMMIT_UNSENT)
			return;
		pm_back_off(sends);
	}
	pm_failure_raise(&failure);
}

static void
set_needed(PmTarget *target, int first, bool is_needed)
{
	for (int i = first; i < target->made.count; i++)
		target->made.items[i].is_needed = is_needed;
}

static void
attempt_commit(PmArena *arena, const PmCommit *commit, PmManifestList delta)
{
	PmTarget	  *target = commit->target;
	const PmTable *latest = pm_target_latest(arena, target);
	int			   first_file = target->made.count;
	PmManifestList base;
	Proposal	   proposal;

	pm_require_writable(arena, latest);
	if (pm_snapshot_id(latest) != pm_snapshot_id(target->base))
		pm_require_sole_writer(target, latest);
	pm_check_conflicts(commit, latest);

	base = pm_snapshot_manifests(arena, target, latest->snapshot);
	pm_manifests_merge(arena, target, &base);
	proposal = make_proposal(arena, commit, latest,
							 make_snapshot(arena, commit, latest, base, delta));
	set_needed(target, first_file, true);
	target->commit_id = pm_snapshot_id(latest) + 1;
	settle(arena, target, &proposal);
	if (target->state == PM_COMMIT_UNSENT)
		set_needed(target, first_file, false);
}

void
pm_commit_publish(const PmCommit *commit)
{
	PmTarget	  *target = commit->target;
	PmArena		  *arena = pm_arena_create(target->work, "paimon commit");
	int			   first_file = target->made.count;
	PmManifestList delta = {0};

	pm_assert(target->state == PM_COMMIT_UNSENT && commit->changes.count > 0);
	target->adds_files = pm_adds_files(commit->changes);
	pm_manifests_write(target->work, target, commit->changes, &delta);
	set_needed(target, first_file, true);
	for (int i = 0; i < commit->changes.count; i++)
		if (commit->changes.items[i].made >= 0)
			target->made.items[commit->changes.items[i].made].is_needed = true;

	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++)
	{
		attempt_commit(arena, commit, delta);
		pm_arena_reset(arena);
		if (target->state == PM_COMMIT_PUBLISHED)
			return;
		pm_back_off(attempt);
	}
	pm_error_with(PM_ERROR_CONFLICT, NULL,
				  "The transaction might succeed if retried.",
				  "other writers kept committing to Paimon table \"%s\" first",
				  target->table->name);
}

void
pm_commit_announce(PmTarget *target)
{
	PmArena *arena = target->work;

	pm_assert(target->state == PM_COMMIT_PUBLISHED);

	/* Readers that accept a stale version take the one that was last seen. */
	if (pm_target_entry(arena, target).is_managed)
		pm_target_latest(arena, target);
	else
		pm_replace_file(
			arena, target->table->store,
			pm_sprintf(arena, "%s/snapshot/LATEST", target->table->path),
			pm_cstring_bytes(pm_sprintf(arena, "%" PRId64, target->commit_id)));
}
