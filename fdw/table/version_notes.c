/*
 * version_notes.c
 *		Remembers, for all processes, the version that each search found.
 *
 * A note answers by itself within max_staleness, and for the planner.  At any
 * other time it is the guess that the next search starts from.
 */
#include <time.h>

#include "base/buffer.h"
#include "table/versions.h"

/* A note that only needs a new time is left alone while it is this young. */
#define NOTE_REFRESH_MS 50

#define MOST_NOTED_JSON 3000

typedef struct Note
{
	int64_t	   checked_ms;	/* when the search that wrote it began */
	int64_t	   schema_id;	/* -1 if there is no note */
	int64_t	   snapshot_id; /* 0 if there is no snapshot */
	PmCacheKey schema_key;
	PmCacheKey snapshot_key;
	/* The snapshot's JSON follows, unless it is too long. */
} Note;

/* A clock that all processes share, and that no one sets. */
static int64_t
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static PmCacheKey
note_key(const PmBranch *branch, PmChoice choice)
{
	PmCacheKey key =
		pm_key_numbered(branch->key, choice.kind, (uint64_t) choice.number);

	return choice.tag ? pm_key_named(key, pm_cstring_bytes(choice.tag)) : key;
}

static Note
read_note(PmArena *arena, PmCacheKey key, PmBytes *json)
{
	Note	note = {.schema_id = -1};
	PmBytes bytes;

	*json = (PmBytes){0};
	if (pm_note_read(arena, key, &bytes) && bytes.length >= sizeof(note))
	{
		memcpy(&note, bytes.data, sizeof(note));
		*json =
			pm_bytes(bytes.data + sizeof(note), bytes.length - sizeof(note));
	}
	return note;
}

static Note
note_of(PmVersion version, int64_t checked_ms)
{
	Note note = {.checked_ms = checked_ms, .schema_id = -1};

	if (version.schema)
	{
		note.schema_id = version.schema->schema->id;
		note.schema_key = version.schema->key;
	}
	if (version.snapshot)
	{
		note.snapshot_id = version.snapshot->snapshot->id;
		note.snapshot_key = version.snapshot->key;
	}
	return note;
}

static void
write_note(PmArena *arena, PmCacheKey key, PmVersion version,
		   int64_t checked_ms)
{
	Note	 note = note_of(version, checked_ms);
	PmBuffer bytes = pm_buffer(arena);

	pm_buffer_append(&bytes, &note, sizeof(note));
	if (version.snapshot && version.snapshot->json.length <= MOST_NOTED_JSON)
		pm_buffer_append(&bytes, version.snapshot->json.data,
						 version.snapshot->json.length);
	pm_note_write(key, pm_buffer_bytes(&bytes));
	pm_buffer_free(&bytes);
}

/* Gives the version in a note, if that can be done without the store. */
static bool
recall_version(PmArena *arena, const PmBranch *branch, const Note *note,
			   PmBytes json, PmVersion *version)
{
	if (note->schema_id < 0 || (note->snapshot_id > 0 && json.length == 0))
		return false;
	version->schema = pm_document_find_schema(arena, note->schema_key);
	version->snapshot =
		json.length ? pm_branch_document(arena, branch, PM_DOCUMENT_SNAPSHOT,
										 json, branch->folder)
					: NULL;
	return version->schema != NULL;
}

PmVersion
pm_version_find(PmArena *arena, const PmAccess *access, const PmBranch *branch,
				PmChoice choice, int64_t max_staleness_ms)
{
	PmCacheKey key = note_key(branch, choice);
	PmVersion  version;
	PmBytes	   json;
	Note	   note;
	Note	   found;
	int64_t	   began_ms;
	int64_t	   age_ms;

	if (branch->entry.is_managed && choice.kind == PM_CHOOSE_NEWEST)
		return (PmVersion){
			pm_managed_document(arena, branch, PM_DOCUMENT_SCHEMA),
			pm_managed_document(arena, branch, PM_DOCUMENT_SNAPSHOT)};

	note = read_note(arena, key, &json);
	began_ms = now_ms();
	age_ms = began_ms - note.checked_ms;

	/* A chosen snapshot that is missing is an error, so look again. */
	if (age_ms < max_staleness_ms &&
		(note.snapshot_id > 0 || choice.kind == PM_CHOOSE_NEWEST) &&
		recall_version(arena, branch, &note, json, &version))
		return version;

	version = pm_version_search(arena, access, branch, choice,
								(PmGuess){note.schema_id, note.snapshot_id});
	found = note_of(version, note.checked_ms);
	if (memcmp(&found, &note, sizeof(note)) != 0 ||
		(version.schema && (age_ms >= NOTE_REFRESH_MS || max_staleness_ms > 0)))
		write_note(arena, key, version, began_ms);
	return version;
}
