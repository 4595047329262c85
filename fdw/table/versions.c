/*
 * versions.c
 *		Finds a snapshot and the newest schema in the folder of one branch.
 *
 * Rollbacks and re-created tables use ids again, so only the bytes of a file
 * tell which version it is, and every search reads them.  What makes a search
 * cheap is a guess at the ids.  We ask at once for both files, for the two that
 * would follow them, and for the LATEST hint: if the guess is right, that one
 * round trip proves it.  Folders are listed only when it and the hint fail.
 *
 * The version that a search found is noted for all processes.  A note answers
 * by itself within max_staleness, and for the planner.  At any other time it is
 * the guess that the next search starts from.
 */
#include "table/versions.h"

#include <time.h>

#include "base/buffer.h"
#include "base/codec/json.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/types/java_text.h"
#include "table/paths.h"

/* Times that a file which vanishes, or is half written, is looked for. */
#define MOST_ATTEMPTS  10
#define RETRY_DELAY_MS 200

/* The ids that a search expects to find. */
typedef struct Guess
{
	int64_t schema_id;	 /* or -1 */
	int64_t snapshot_id; /* or 0 */
} Guess;

/* A file that has been asked for. */
typedef struct Request
{
	const char *path;
	PmFetch	   *fetch;
} Request;

typedef struct Search
{
	PmArena			 *result_arena;
	PmArena			 *arena;
	const PmBranch	 *branch;
	PmIo			 *io;
	PM_ARRAY(Request) requests;
	PmFetch			 *schema_listing; /* if it was asked for ahead */
} Search;

typedef struct IdRange
{
	int64_t first; /* both are -1 if there is no id */
	int64_t last;
} IdRange;

const PmDocument *
pm_branch_document(PmArena *arena, const PmBranch *branch, PmDocumentKind kind,
				   PmBytes json, const char *path)
{
	return pm_document_keep(arena, kind, pm_key_named(branch->key, json), json,
							path);
}

static Search
begin_search(PmArena *arena, const PmAccess *access, const PmBranch *branch)
{
	Search search = {.result_arena = arena, .branch = branch};

	search.arena = pm_arena_create(arena, "paimon version search");
	search.io = pm_io_create(search.arena, branch->entry.store,
							 access->settings, access->counters);
	return search;
}

/* Asks for a file of the branch, unless that was done.  An id of -1 is none. */
static Request
request_file(Search *search, const char *name, int64_t id)
{
	const char *folder = search->branch->folder;
	PmBuffer	path = pm_buffer(search->arena);
	Request		request;

	pm_buffer_append(&path, folder, strlen(folder));
	pm_buffer_append(&path, name, strlen(name));
	if (id >= 0)
		pm_decimal_text(&path, id, 0);
	pm_buffer_append(&path, "", 1);
	request.path = (const char *) path.data;
	for (int i = 0; i < search->requests.count; i++)
		if (strcmp(search->requests.items[i].path, request.path) == 0)
		{
			pm_buffer_free(&path);
			return search->requests.items[i];
		}
	request.fetch = pm_fetch_file(search->arena, search->io, request.path,
								  PM_MAX_DOCUMENT_SIZE);
	*PM_PUSH(search->arena, search->requests) = request;
	return request;
}

static Request
request_hint(Search *search)
{
	return request_file(search, "/snapshot/LATEST", -1);
}

static Request
request_snapshot(Search *search, int64_t id)
{
	return request_file(search, "/snapshot/snapshot-", id);
}

static Request
request_schema(Search *search, int64_t id)
{
	return request_file(search, "/schema/schema-", id);
}

static Request
request_tag(Search *search, const char *tag)
{
	return request_file(search, pm_sprintf(search->arena, "/tag/tag-%s", tag),
						-1);
}

/* Makes the next requests ask the store again. */
static void
forget_requests(Search *search)
{
	search->requests.count = 0;
}

static bool
exists(Request request)
{
	PmBytes content;

	return pm_fetch_content(request.fetch, &content);
}

/* The id that a hint file gives, or -1. */
static int64_t
read_hint(Request request)
{
	PmBytes content;

	return pm_fetch_content(request.fetch, &content) ? pm_parse_id(content)
													 : -1;
}

/* A document, or NULL if its file does not exist.  An id of -1 is any. */
static const PmDocument *
read_document(Search *search, Request request, PmDocumentKind kind, int64_t id)
{
	const PmDocument *document;
	PmBytes			  json;
	PmFileScope		  scope;

	if (!pm_fetch_content(request.fetch, &json))
		return NULL;
	document = pm_branch_document(search->result_arena, search->branch, kind,
								  json, request.path);
	pm_scope_enter(&scope, request.path);
	pm_check(id < 0 || id == (document->schema ? document->schema->id
											   : document->snapshot->id),
			 "its id is not the one in its name");
	pm_scope_leave(&scope);
	return document;
}

static const PmDocument *
read_snapshot(Search *search, int64_t id)
{
	return read_document(search, request_snapshot(search, id),
						 PM_DOCUMENT_SNAPSHOT, id);
}

static const PmDocument *
read_schema(Search *search, int64_t id)
{
	return read_document(search, request_schema(search, id), PM_DOCUMENT_SCHEMA,
						 id);
}

static PmFetch *
request_listing(Search *search, const char *name)
{
	return pm_fetch_listing(
		search->arena, search->io,
		pm_sprintf(search->arena, "%s/%s", search->branch->folder, name));
}

/* Whatever else lies in the folder, such as a checksum, is passed over. */
static IdRange
listed_ids(PmFetch *listing, const char *prefix)
{
	const PmFolderEntry *entries;
	int					 count = pm_fetch_entries(listing, &entries);
	IdRange				 ids = {-1, -1};

	for (int i = 0; i < count; i++)
	{
		int64_t id = entries[i].is_folder
						 ? -1
						 : pm_numbered_name(entries[i].name, prefix);

		if (id >= 0 && (ids.first < 0 || id < ids.first))
			ids.first = id;
		ids.last = pm_max(ids.last, id);
	}
	return ids;
}

static IdRange
list_snapshots(Search *search)
{
	return listed_ids(request_listing(search, "snapshot"), "snapshot-");
}

static pm_noreturn void
report_unsettled(const Search *search, const char *what)
{
	pm_error(
		PM_ERROR_NO_FILE,
		"newest %s of Paimon table \"%s\" is listed in \"%s\" but cannot be found",
		what, search->branch->table_name, search->branch->folder);
}

/* The one after is asked for first, lest expiry take both in between. */
static void
request_pair(Search *search, int64_t id)
{
	request_snapshot(search, id + 1);
	request_snapshot(search, id);
}

static bool
is_last_snapshot(Search *search, int64_t id)
{
	request_pair(search, id);
	return !exists(request_snapshot(search, id + 1)) &&
		   exists(request_snapshot(search, id));
}

/* Some stores show a file before it is whole.  The hint moves only later. */
static bool
is_being_written(Search *search, int64_t id, int64_t hint)
{
	PmBytes json;

	return id == hint + 1 &&
		   pm_fetch_content(request_snapshot(search, id).fetch, &json) &&
		   pm_json_try_parse(search->arena, json) == NULL;
}

static const PmDocument *
newest_in_folder(Search *search, int64_t guess)
{
	int64_t hint = read_hint(request_hint(search));

	/* The hint may lag, but it also leads past a gap in the ids. */
	int64_t id = pm_max(guess, hint);

	for (int attempt = 1; attempt <= MOST_ATTEMPTS; attempt++)
	{
		if (id > 0 && !is_last_snapshot(search, id) &&
			exists(request_snapshot(search, id + 1)))
			id++;
		if (id <= 0 || !is_last_snapshot(search, id))
		{
			forget_requests(search);
			id = list_snapshots(search).last;
			if (id <= 0)
				return NULL;
		}
		if (attempt < MOST_ATTEMPTS && is_being_written(search, id, hint))
			pm_host_poll(NULL, 0, RETRY_DELAY_MS);
		else if (exists(request_snapshot(search, id)))
			return read_snapshot(search, id);
		forget_requests(search);
	}
	report_unsettled(search, "snapshot");
}

const PmDocument *
pm_managed_document(PmArena *arena, const PmBranch *branch, PmDocumentKind kind)
{
	PmBytes json = kind == PM_DOCUMENT_SCHEMA ? branch->entry.schema
											  : branch->entry.snapshot;

	return json.length
			   ? pm_branch_document(arena, branch, kind, json, branch->folder)
			   : NULL;
}

static const PmDocument *
newest_snapshot(Search *search, int64_t guess)
{
	if (search->branch->entry.is_managed)
		return pm_managed_document(search->result_arena, search->branch,
								   PM_DOCUMENT_SNAPSHOT);
	return newest_in_folder(search, guess);
}

static int64_t
earliest_id(Search *search)
{
	int64_t hint = read_hint(request_file(search, "/snapshot/EARLIEST", -1));

	if (hint > 0 && exists(request_snapshot(search, hint)))
		return hint;
	return pm_max(list_snapshots(search).first, 1);
}

/* A snapshot that has expired counts as early, and so does no watermark. */
static bool
is_past(const PmDocument *document, PmChoice choice)
{
	if (document == NULL)
		return false;
	if (choice.kind == PM_CHOOSE_TIME)
		return document->snapshot->time_ms > choice.number;
	return document->snapshot->watermark != INT64_MIN &&
		   document->snapshot->watermark >= choice.number;
}

/* The id of the first snapshot that is past the choice, as the newest is. */
static int64_t
first_past(Search *search, const PmDocument *newest, PmChoice choice)
{
	int64_t low = earliest_id(search);
	int64_t high = newest->snapshot->id;

	while (low < high)
	{
		int64_t middle = low + (high - low) / 2;

		if (is_past(read_snapshot(search, middle), choice))
			high = middle;
		else
			low = middle + 1;
	}
	return high;
}

static const PmDocument *
snapshot_by_time(Search *search, PmChoice choice, int64_t guess)
{
	const PmDocument *document =
		guess > 0 ? read_snapshot(search, guess) : NULL;

	if (document && !is_past(document, choice) &&
		is_past(read_snapshot(search, guess + 1), choice))
		return document;
	document = newest_snapshot(search, guess);
	if (!is_past(document, choice))
		return document;
	return read_snapshot(search, first_past(search, document, choice) - 1);
}

static const PmDocument *
snapshot_by_watermark(Search *search, PmChoice choice)
{
	const PmDocument *newest = newest_snapshot(search, 0);

	return is_past(newest, choice)
			   ? read_snapshot(search, first_past(search, newest, choice))
			   : NULL;
}

static const PmDocument *
chosen_snapshot(Search *search, PmChoice choice, int64_t guess)
{
	switch (choice.kind)
	{
		case PM_CHOOSE_ID:
			return choice.number > 0 ? read_snapshot(search, choice.number)
									 : NULL;
		case PM_CHOOSE_TAG:
			return read_document(search, request_tag(search, choice.tag),
								 PM_DOCUMENT_SNAPSHOT, -1);
		case PM_CHOOSE_TIME:
			return snapshot_by_time(search, choice, guess);
		case PM_CHOOSE_WATERMARK:
			return snapshot_by_watermark(search, choice);
		default:
			return newest_snapshot(search, guess);
	}
}

/* The newest schema, which is no older than the one that the snapshot names. */
static const PmDocument *
newest_schema(Search *search, int64_t guess, int64_t least)
{
	const PmDocument *document = NULL;

	if (search->branch->entry.is_managed)
		return pm_managed_document(search->result_arena, search->branch,
								   PM_DOCUMENT_SCHEMA);
	if (search->schema_listing)
		guess = listed_ids(search->schema_listing, "schema-").last;
	if (guess >= least &&
		(search->schema_listing || !exists(request_schema(search, guess + 1))))
		document = read_schema(search, guess);
	for (int attempt = 1; document == NULL; attempt++)
	{
		int64_t id =
			listed_ids(request_listing(search, "schema"), "schema-").last;

		if (id < 0)
			return NULL;
		if (attempt > MOST_ATTEMPTS)
			report_unsettled(search, "schema");
		forget_requests(search);
		document = read_schema(search, id);
	}
	return document;
}

/* Sends, together, all that the search will need if the guess is right. */
static void
request_ahead(Search *search, PmChoice choice, Guess guess)
{
	if (choice.kind == PM_CHOOSE_ID)
		request_snapshot(search, choice.number);
	else if (choice.kind == PM_CHOOSE_TAG)
		request_tag(search, choice.tag);
	else
	{
		request_hint(search);
		if (guess.snapshot_id > 0)
			request_pair(search, guess.snapshot_id);
	}
	if (search->branch->entry.is_managed)
		return;
	if (guess.schema_id < 0)
		search->schema_listing = request_listing(search, "schema");
	else
		request_schema(search, guess.schema_id + 1);
	request_schema(search, pm_max(guess.schema_id, 0));
}

/* Asks the store.  A wrong guess only costs round trips. */
static PmVersion
search_store(PmArena *arena, const PmAccess *access, const PmBranch *branch,
			 PmChoice choice, Guess guess)
{
	Search	  search = begin_search(arena, access, branch);
	PmVersion version;

	request_ahead(&search, choice, guess);
	version.snapshot = chosen_snapshot(&search, choice, guess.snapshot_id);
	version.schema = newest_schema(
		&search, guess.schema_id,
		version.snapshot ? version.snapshot->snapshot->schema_id : 0);
	pm_arena_delete(search.arena);
	return version;
}

void
pm_version_report_missing(PmArena *arena, const PmAccess *access,
						  const PmBranch *branch, PmChoice choice)
{
	static const PmType moment = {.kind = PM_TIMESTAMP, .precision = 3};
	Search				search = begin_search(arena, access, branch);
	const char		   *owner =
		pm_sprintf(arena, "Paimon table \"%s\"", branch->table_name);
	const char *detail = "It has no snapshots.";
	PmBuffer	when = pm_buffer(arena);
	PmValue		micros = pm_number_value((PmInt128) choice.number * 1000);
	IdRange		ids;

	if (branch->name)
		owner = pm_sprintf(arena, "branch \"%s\" of %s", branch->name, owner);
	if (choice.kind == PM_CHOOSE_TAG)
		pm_error(PM_ERROR_NO_OBJECT, "tag \"%s\" of %s does not exist",
				 choice.tag, owner);

	ids = list_snapshots(&search);
	if (ids.last > 0)
		detail =
			pm_sprintf(arena, "Its snapshots are %" PRId64 " to %" PRId64 ".",
					   ids.first, ids.last);
	if (choice.kind == PM_CHOOSE_ID)
		pm_error_with(PM_ERROR_NO_OBJECT, detail,
					  choice.number < ids.first
						  ? "It has expired. A tag may still hold it."
						  : NULL,
					  "snapshot %" PRId64 " of %s does not exist",
					  choice.number, owner);
	if (choice.kind == PM_CHOOSE_WATERMARK)
		pm_error_with(PM_ERROR_NO_OBJECT, detail, NULL,
					  "%s has no snapshot that reaches watermark %" PRId64,
					  owner, choice.number);
	pm_java_text(&when, &moment, &micros, NULL);
	pm_error_with(PM_ERROR_NO_OBJECT, detail, NULL,
				  "%s has no snapshot as of %.*s UTC", owner, (int) when.length,
				  when.data);
}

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

	version = search_store(arena, access, branch, choice,
						   (Guess){note.schema_id, note.snapshot_id});
	found = note_of(version, note.checked_ms);
	if (memcmp(&found, &note, sizeof(note)) != 0 ||
		(version.schema && (age_ms >= NOTE_REFRESH_MS || max_staleness_ms > 0)))
		write_note(arena, key, version, began_ms);
	return version;
}
