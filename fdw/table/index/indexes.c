/*
 * indexes.c
 *		Deletion vectors and bucket indexes.
 *
 * Each is checked once, and put in a pointer-free form that is then used where
 * it lies: in the page cache or, if that has no room, in the reader's arena.
 */
#include "table/index/indexes.h"

#include "base/codec/bitmap.h"
#include "base/codec/codec.h"
#include "base/host.h"
#include "base/limits.h"
#include "io/readahead.h"

/* An index, from before it is read until it is no longer used. */
typedef struct CachedIndex
{
	PmArena	   *arena;
	PmIo	   *io;
	const char *path;
	PmIndexFile source;
	PmCacheKey	key;
	PmPins	   *pins;
	PmArena	   *reading; /* holds the file while it is being read */
	PmFile	   *file;
	const void *flat; /* NULL until it is loaded */
} CachedIndex;

static void
init_index(CachedIndex *index, PmArena *arena, PmIo *io, const char *path,
		   const PmIndexFile *source, const char *kind)
{
	PmCacheKey key = pm_key_named(pm_store_key(pm_io_store(io), path),
								  pm_cstring_bytes(kind));

	index->arena = arena;
	index->io = io;
	index->path = pm_strdup(arena, path);
	index->source = *source;
	index->key = pm_key_numbered(key, (uint64_t) source->offset,
								 (uint64_t) source->file_size);
	index->pins = pm_pins_create(arena);
}

static bool
find_index(CachedIndex *index)
{
	PmCacheEntry entry = {0};

	if (index->flat == NULL && index->file == NULL &&
		pm_cache_find(index->pins, PM_PAGE_CACHE, index->key, PM_PRIORITY_HIGH,
					  &entry))
		index->flat = entry.data;
	return index->flat != NULL;
}

/* Reads at most that many bytes.  Returns false while waiting. */
static bool
read_index(CachedIndex *index, int64_t offset, int64_t most, PmBytes *bytes)
{
	PmByteRange range = {.offset = offset, .until = 1};
	int64_t		size;

	if (index->file == NULL)
	{
		index->reading = pm_arena_create(index->arena, "paimon index file");
		index->file = pm_file_open(index->reading, index->io, index->path,
								   index->source.file_size);
	}
	if (!pm_file_size(index->file, &size))
		return false;
	range.length = pm_max(pm_min(most, size - offset), 0);
	if (range.length > PM_MAX_FOOTER_SIZE)
		pm_error(PM_ERROR_LIMIT, "index in file \"%s\" is too large",
				 index->path);
	*bytes = (PmBytes){0};
	return range.length == 0 ||
		   pm_file_read(index->file, range, PM_READ_METADATA, bytes);
}

/* Keeps the parts, each at the next multiple of 8, and closes the file. */
static void
keep_index(CachedIndex *index, const PmBytes *parts, int nparts)
{
	PmCacheEntry entry = {0};
	PmBuffer	 copy = pm_buffer(index->arena);
	size_t		 size = 0;

	if (pm_cache_insert(index->pins, PM_PAGE_CACHE, index->key,
						PM_PRIORITY_HIGH, parts, nparts, &entry))
		index->flat = entry.data;
	else
	{
		for (int i = 0; i < nparts; i++)
			size += pm_align8(parts[i].length);
		pm_buffer_reserve(&copy, size);
		for (int i = 0; i < nparts; i++)
		{
			copy.length = pm_align8(copy.length);
			pm_buffer_append(&copy, parts[i].data, parts[i].length);
		}
		index->flat = copy.data;
	}
	pm_arena_delete(index->reading);
}

/*
 * An index file of deletion vectors starts with a version byte.  A vector is a
 * big-endian length, that many bytes, and their CRC-32.  The bytes are a magic
 * number and either one Roaring bitmap, or a count of them, each led by the
 * high half of its members.
 */
#define DELETIONS_VERSION 1
#define MAGIC_32_BITS	  0x5e43f2d0
#define MAGIC_64_BITS	  0xd1d33964
#define VECTOR_FRAME_SIZE 8

/* The flat form: this, the containers, and the bytes that they point into. */
typedef struct FlatDeletions
{
	int64_t		ncontainers;
	PmContainer containers[];
} FlatDeletions;

struct PmDeletions
{
	CachedIndex index;
};

PmDeletions *
pm_deletions_open(PmArena *arena, PmIo *io, const char *path,
				  const PmIndexFile *index)
{
	PmDeletions *deletions = pm_new(arena, PmDeletions);

	init_index(&deletions->index, arena, io, path, index, "deletions");
	return deletions;
}

/* Returns the number of rows that the vector deletes. */
static int64_t
check_vector(const CachedIndex *index, PmBytes vector, PmContainers *containers)
{
	PmCursor cursor = pm_cursor(vector);
	uint32_t magic = pm_read_be32(&cursor);

	if (magic == MAGIC_32_BITS)
		return pm_bitmap_check(index->reading, &cursor, vector.data, 0,
							   containers);
	if (magic != MAGIC_64_BITS)
		pm_error(
			PM_ERROR_UNSUPPORTED,
			"deletion vector with magic number 0x%08x in file \"%s\" is not supported",
			magic, index->path);
	return pm_bitmap_check64(index->reading, &cursor, vector.data, containers);
}

static void
keep_deletions(CachedIndex *index, PmCursor *cursor)
{
	PmBytes		  vector = pm_read_bytes(cursor, pm_read_be32(cursor));
	PmContainers  containers = {0};
	FlatDeletions head;
	int64_t		  deleted;
	PmBytes		  parts[3];

	pm_check(pm_read_be32(cursor) == pm_crc32(vector),
			 "deletion vector fails its checksum");
	deleted = check_vector(index, vector, &containers);
	head.ncontainers = containers.count;
	pm_check(index->source.cardinality < 0 ||
				 index->source.cardinality == deleted,
			 "deletion vector is not the size that its manifest gives");
	parts[0] = pm_bytes(&head, sizeof(head));
	parts[1] =
		pm_bytes(containers.items, containers.count * sizeof(PmContainer));
	parts[2] = vector;
	keep_index(index, parts, pm_lengthof(parts));
}

bool
pm_deletions_load(PmDeletions *deletions)
{
	CachedIndex *index = &deletions->index;
	int64_t		 offset = index->source.offset;
	int64_t		 length = index->source.length;
	int before = offset == 1; /* the version comes free with the first */
	PmFileScope scope;
	PmBytes		bytes;
	PmCursor	cursor;
	int			version;

	if (find_index(index))
		return true;
	pm_check(offset > 0 && offset <= INT32_MAX && length > 0 &&
				 length <= INT32_MAX,
			 "index manifest misplaces a deletion vector of file \"%s\"",
			 index->path);

	/* Only the length of a 64-bit vector counts its frame. */
	if (!read_index(index, offset - before, before + length + VECTOR_FRAME_SIZE,
					&bytes))
		return false;
	pm_scope_enter(&scope, index->path);
	cursor = pm_cursor(bytes);
	version = before ? pm_read_u8(&cursor) : DELETIONS_VERSION;
	if (version != DELETIONS_VERSION)
		pm_error(PM_ERROR_UNSUPPORTED,
				 "version %d of deletion vector file \"%s\" is not supported",
				 version, index->path);
	keep_deletions(index, &cursor);
	pm_scope_leave(&scope);
	return true;
}

void
pm_deletions_keep(const PmDeletions *deletions, int64_t first, int64_t end,
				  PmRows *out)
{
	const FlatDeletions *flat = deletions->index.flat;

	pm_containers_rows(flat->containers, (int) flat->ncontainers,
					   (const uint8_t *) (flat->containers + flat->ncontainers),
					   first, end, true, out);
}

/*
 * A bucket index file is just big-endian 32-bit hashes, in no order.  The flat
 * form groups them by their high bits: it holds where each group starts, where
 * the last ends, and then the hashes.
 */
#define HASHES_PER_GROUP 8

typedef struct FlatHashes
{
	uint32_t ngroups;
	uint32_t words[];
} FlatHashes;

struct PmBucketIndex
{
	CachedIndex index;
};

static inline uint32_t
group_of(uint32_t hash, uint32_t ngroups)
{
	return (uint32_t) ((uint64_t) hash * ngroups >> 32);
}

static inline uint32_t
hash_at(PmBytes file, size_t position)
{
	return __builtin_bswap32(pm_load_le32(file.data + 4 * position));
}

PmBucketIndex *
pm_bucket_index_open(PmArena *arena, PmIo *io, const char *path,
					 const PmIndexFile *index)
{
	PmBucketIndex *bucket_index = pm_new(arena, PmBucketIndex);

	init_index(&bucket_index->index, arena, io, path, index, "hashes");
	return bucket_index;
}

bool
pm_bucket_index_is_cached(PmBucketIndex *index)
{
	return find_index(&index->index);
}

/* A counting sort, which fills each group from its end down to its start. */
static PmBytes
group_hashes(PmArena *arena, PmBytes file)
{
	size_t		count = file.length / 4;
	uint32_t	ngroups = (uint32_t) (count / HASHES_PER_GROUP + 1);
	size_t		nwords = 1 + ngroups + 1 + count;
	FlatHashes *flat = pm_alloc_zeroed(arena, nwords, sizeof(uint32_t));
	uint32_t   *starts = flat->words;
	uint32_t   *hashes = starts + ngroups + 1;

	flat->ngroups = ngroups;
	for (size_t i = 0; i < count; i++)
		starts[group_of(hash_at(file, i), ngroups)]++;
	for (uint32_t group = 1; group <= ngroups; group++)
		starts[group] += starts[group - 1];
	pm_check_interrupts();
	for (size_t i = 0; i < count; i++)
		hashes[--starts[group_of(hash_at(file, i), ngroups)]] =
			hash_at(file, i);
	return pm_bytes(flat, nwords * sizeof(uint32_t));
}

bool
pm_bucket_index_load(PmBucketIndex *index)
{
	PmFileScope scope;
	PmBytes		bytes;

	if (find_index(&index->index))
		return true;
	if (!read_index(&index->index, 0, INT64_MAX, &bytes))
		return false;
	pm_scope_enter(&scope, index->index.path);
	pm_check(bytes.length % 4 == 0, "bucket index ends within a hash");
	bytes = group_hashes(index->index.reading, bytes);
	keep_index(&index->index, &bytes, 1);
	pm_scope_leave(&scope);
	return true;
}

bool
pm_bucket_index_contains(const PmBucketIndex *index, int64_t hash)
{
	const FlatHashes *flat = index->index.flat;
	const uint32_t	 *start =
		flat->words + group_of((uint32_t) hash, flat->ngroups);
	const uint32_t *hashes = flat->words + flat->ngroups + 1;

	for (uint32_t i = start[0]; i < start[1]; i++)
		if (hashes[i] == (uint32_t) hash)
			return true;
	return false;
}
