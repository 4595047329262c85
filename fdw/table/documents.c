/*
 * documents.c
 *		Schema and snapshot files, parsed once in each process.
 *
 * Every statement reads both files again, and parsing them would cost more than
 * a lookup does.  So the last used are kept, each in an arena of its own, which
 * goes once it is neither on the list nor in use by a table.  The text of a
 * schema also goes to the shared cache, for processes that skip the store.
 */
#include "table/documents.h"

#include "base/error.h"
#include "base/codec/json.h"

#define MOST_DOCUMENTS 256
#define MOST_JSON	   (4 * PM_MB)

typedef struct Entry
{
	PmDocument document;
	PmArena	  *arena;
	int		   references; /* of tables, and one for being listed */
} Entry;

/* The last used comes first. */
static Entry *listed[MOST_DOCUMENTS];
static int	  nlisted;
static size_t listed_json;

static void
release_entry(Entry *entry)
{
	if (entry != NULL && --entry->references == 0)
		pm_arena_delete(entry->arena);
}

static void
drop_reference(void *argument)
{
	release_entry(*(Entry **) argument);
}

/* A place for a reference that ends with the arena, on an error too. */
static Entry **
new_reference(PmArena *arena)
{
	Entry **reference = pm_new(arena, Entry *);

	pm_arena_on_release(arena, drop_reference, reference);
	return reference;
}

/* Puts an entry first, over those before that position. */
static void
move_to_front(Entry *entry, int position)
{
	memmove(listed + 1, listed, position * sizeof(Entry *));
	listed[0] = entry;
}

static const PmDocument *
find_listed(PmArena *arena, PmCacheKey key)
{
	for (int i = 0; i < nlisted; i++)
	{
		Entry *entry = listed[i];

		if (pm_key_equal(entry->document.key, key))
		{
			*new_reference(arena) = entry;
			entry->references++;
			move_to_front(entry, i);
			return &entry->document;
		}
	}
	return NULL;
}

static void
list_entry(Entry *entry)
{
	size_t size = entry->document.json.length;

	if (size > MOST_JSON)
		return;
	while (nlisted == MOST_DOCUMENTS || listed_json + size > MOST_JSON)
	{
		listed_json -= listed[--nlisted]->document.json.length;
		release_entry(listed[nlisted]);
	}
	entry->references++;
	listed_json += size;
	move_to_front(entry, nlisted++);
}

static const PmSnapshot *
parse_snapshot(PmArena *arena, PmBytes text)
{
	PmArena		 *parsing = pm_arena_create(arena, "paimon snapshot JSON");
	const json_t *json = pm_json_parse(parsing, text);
	const char	 *index_manifest = pm_json_string(json, "indexManifest");
	const char	 *changelog = pm_json_string(json, "changelogManifestList");
	PmSnapshot	 *snapshot = pm_new(arena, PmSnapshot);

	*snapshot = (PmSnapshot){
		.id = pm_json_need_integer(json, "id"),
		.schema_id = pm_json_need_integer(json, "schemaId"),
		.time_ms = pm_json_need_integer(json, "timeMillis"),
		.watermark = pm_json_integer(json, "watermark", INT64_MIN),
		.total_records = pm_json_integer(json, "totalRecordCount", -1),
		.base_list =
			pm_strdup(arena, pm_json_need_string(json, "baseManifestList")),
		.delta_list =
			pm_strdup(arena, pm_json_need_string(json, "deltaManifestList")),
		.changelog_list = changelog ? pm_strdup(arena, changelog) : NULL,
		.base_list_size = pm_json_integer(json, "baseManifestListSize", -1),
		.delta_list_size = pm_json_integer(json, "deltaManifestListSize", -1),
		.index_manifest =
			index_manifest ? pm_strdup(arena, index_manifest) : NULL,
		.json = text,
	};
	pm_check(snapshot->id > 0 && snapshot->id < INT64_MAX &&
				 snapshot->schema_id >= 0,
			 "snapshot has an id that is out of range");
	pm_arena_delete(parsing);
	return snapshot;
}

static const PmDocument *
parse_document(PmArena *arena, PmDocumentKind kind, PmCacheKey key,
			   PmBytes json)
{
	Entry  **reference = new_reference(arena);
	PmArena *own = pm_arena_create(NULL, "paimon document");
	Entry	*entry = pm_new(own, Entry);

	entry->arena = own;
	entry->references = 1;
	*reference = entry;
	entry->document.key = key;
	entry->document.json = pm_bytes_copy(own, json);
	if (kind == PM_DOCUMENT_SCHEMA)
	{
		PmSchema *schema = pm_schema_parse(own, json);

		schema->json = entry->document.json;
		entry->document.schema = schema;
	}
	else
		entry->document.snapshot = parse_snapshot(own, entry->document.json);
	list_entry(entry);
	return &entry->document;
}

const PmDocument *
pm_document_keep(PmArena *arena, PmDocumentKind kind, PmCacheKey key,
				 PmBytes json, const char *path)
{
	const PmDocument *document;
	PmFileScope		  scope;

	/* Whatever a file holds, it cannot pass for one of the other kind. */
	key.low += kind;
	document = find_listed(arena, key);
	if (document != NULL)
		return document;

	pm_scope_enter(&scope, path);
	document = parse_document(arena, kind, key, json);
	pm_scope_leave(&scope);
	if (kind == PM_DOCUMENT_SCHEMA)
		pm_cache_insert(pm_pins_create(arena), PM_MANIFEST_CACHE, key,
						PM_PRIORITY_HIGH, &json, 1, NULL);
	return document;
}

const PmDocument *
pm_document_find_schema(PmArena *arena, PmCacheKey key)
{
	const PmDocument *document = find_listed(arena, key);
	PmPins			 *pins;
	PmCacheEntry	  cached = {0};

	if (document != NULL)
		return document;
	pins = pm_pins_create(arena);
	if (!pm_cache_find(pins, PM_MANIFEST_CACHE, key, PM_PRIORITY_HIGH, &cached))
		return NULL;

	/* The entry may be padded, and JSON holds no NUL. */
	document = parse_document(
		arena, PM_DOCUMENT_SCHEMA, key,
		pm_bytes(cached.data, strnlen(cached.data, cached.size)));
	pm_cache_unpin(pins, &cached);
	return document;
}
