/*
 * victim.c
 *		Serves the fixture warehouse with one file or block replaced.
 *
 * The linker sends calls of pm_decompress, pm_crc32 and pm_avro_parse_schema
 * here.
 */
#include <stdio.h>
#include <xxhash.h>

#include "base/codec/codec.h"
#include "base/host.h"
#include "base/key_map.h"
#include "format/avro/avro.h"
#include "fuzz.h"
#include "io/store/driver.h"

extern __typeof__(pm_decompress) __real_pm_decompress, __wrap_pm_decompress;
extern __typeof__(pm_crc32)		 __real_pm_crc32, __wrap_pm_crc32;
extern __typeof__(pm_avro_parse_schema) __real_pm_avro_parse_schema,
	__wrap_pm_avro_parse_schema;

void (*fuzz_observer)(const char *path, const char *victim, PmBytes content);

static const char *victim;
static PmBytes	   replacement;
static PmArena	  *forever;
static char		   root[32];

static bool
is_victim(const char *name)
{
	return victim != NULL && strcmp(name, victim) == 0;
}

static bool
victim_lies_in(const char *folder)
{
	return victim != NULL && strncmp(victim, folder, strlen(folder)) == 0;
}

const char *
fuzz_replace(const char *name, PmBytes content)
{
	static int64_t ndocuments;
	bool		   is_document;

	victim = name;
	replacement = content;
	is_document = victim_lies_in("schema/") || victim_lies_in("snapshot/");
	if (forever == NULL)
	{
		forever = pm_arena_create(NULL, "sound files");
		unit_use_caches(true);
	}

	/* Sound manifests would take half of each input's time. */
	unit_cache_is_paused[PM_PAGE_CACHE] = true;
	unit_cache_is_paused[PM_MANIFEST_CACHE] =
		name == NULL || is_document || victim_lies_in("manifest/");

	/* The process remembers parsed documents by their paths. */
	snprintf(root, sizeof(root), "/%" PRId64,
			 is_document || fuzz_observer ? ++ndocuments : 0);
	return root;
}

/* What follows the warehouse, the database and the table. */
static const char *
within_table(const char *path)
{
	for (int i = 0; i < 3 && path != NULL; i++)
		path = strchr(path + 1, '/');
	return path ? path + 1 : "";
}

static void
ask_disk(PmRequest *request, const char *name)
{
	PmObject *object = request->object;
	PmObject  real = {.driver = &pm_local_driver,
					  .path = unit_fixture(request->arena, name)};

	request->object = &real;
	CHECK(!RAISES(pm_local_driver.start(NULL, request)));
	pm_local_driver.close(&real);
	request->object = object;
}

/* What was kept under a hash of these bytes; its data is NULL until then. */
static PmBytes *
find_kept(PmBytes name)
{
	static PmKeyMap			 names;
	static PM_ARRAY(PmBytes) kept;
	int						 number =
		pm_key_map_add(forever, &names, pm_key_named((PmCacheKey){0}, name));

	return number < kept.count ? &kept.items[number] : PM_PUSH(forever, kept);
}

/* A file of the warehouse, from memory.  Its data is NULL if it is missing. */
static PmBytes
sound_content(PmArena *arena, const char *name)
{
	PmBytes	 *kept = find_kept(pm_cstring_bytes(name));
	PmRequest whole = {
		.kind = PM_REQUEST_WHOLE, .arena = arena, .length = 64 * PM_MB};

	if (kept->data == NULL)
		ask_disk(&whole, name);
	if (whole.data != NULL)
		*kept = pm_bytes_copy(forever, pm_bytes(whole.data, whole.received));
	return *kept;
}

static void
serve(PmRequest *request, PmBytes content)
{
	int64_t size = (int64_t) content.length;
	int64_t first = request->kind == PM_REQUEST_TAIL
						? pm_max(size - request->length, 0)
						: pm_min(request->offset, size);

	request->file_size = size;
	request->received = pm_min(size - first, request->length);
	if (request->kind == PM_REQUEST_WHOLE)
		request->data = pm_request_room(request->arena, request->received);
	if (request->received > 0)
		memcpy(request->data, content.data + first, request->received);
}

static void
fuzz_start(const PmStore *store, PmRequest *request)
{
	const char *path = request->object->path;
	const char *name = within_table(path);
	PmBytes		content;

	(void) store;
	request->missing = !pm_path_within(path, root) || strstr(path, "/..");
	if (request->missing)
		return;
	if (request->kind == PM_REQUEST_LISTING)
	{
		ask_disk(request, path + strlen(root));
		return;
	}
	content = is_victim(name)
				  ? replacement
				  : sound_content(request->arena, path + strlen(root));
	request->missing = content.data == NULL;
	serve(request, content);
	if (fuzz_observer && !request->missing)
		fuzz_observer(path, name, content);
}

static void
fuzz_advise(PmObject *object, int64_t offset, int64_t length)
{
}

static void
fuzz_close(PmObject *object)
{
}

const PmDriver fuzz_driver = {
	.start = fuzz_start,
	.advise = fuzz_advise,
	.close = fuzz_close,
};

size_t
__wrap_pm_decompress(PmCodec codec, PmBytes input, size_t most, PmBuffer *out)
{
	const char *path = pm_host_current_file();
	char		name[32];
	size_t		length;

	snprintf(name, sizeof(name), "%s#%016" PRIx64,
			 path && strstr(path, "/manifest/") ? "manifest/" : "",
			 (uint64_t) XXH3_64bits(input.data, input.length));
	if (is_victim(name))
	{
		pm_check(replacement.length <= most, "block is too long");
		pm_buffer_append(out, replacement.data, replacement.length);
		return replacement.length;
	}
	length = __real_pm_decompress(codec, input, most, out);
	if (fuzz_observer && path)
		fuzz_observer(path, name,
					  pm_bytes(out->data + out->length - length, length));
	return length;
}

/* A deletion vector or a blob is followed by its checksum, which we trust. */
uint32_t
__wrap_pm_crc32(PmBytes bytes)
{
	const char *path = pm_host_current_file();
	bool		is_blob = path && strstr(path, ".blob");
	uint32_t	stored;

	if (!path || !is_victim(within_table(path)) ||
		!(is_blob || victim_lies_in("index/")))
		return __real_pm_crc32(bytes);
	memcpy(&stored, bytes.data + bytes.length, sizeof(stored));
	return is_blob ? stored : __builtin_bswap32(stored);
}

/* Parsing the schemas of sound manifests would take most of an input's time. */
void
__wrap_pm_avro_parse_schema(PmArena *arena, PmBytes json, PmBuffer *out)
{
	PmBuffer nodes = pm_buffer(arena);
	PmBytes	 kept = forever ? *find_kept(json) : (PmBytes){0};

	if (kept.data == NULL)
	{
		__real_pm_avro_parse_schema(arena, json, &nodes);
		kept = pm_buffer_bytes(&nodes);
		if (forever && !is_victim(within_table(pm_host_current_file())))
			*find_kept(json) = pm_bytes_copy(forever, kept);
	}
	pm_buffer_append(out, kept.data, kept.length);
}
