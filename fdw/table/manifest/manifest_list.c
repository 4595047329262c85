/*
 * manifest_list.c
 *		A snapshot's manifests, from its base and delta lists.
 *
 * Both lists are read for every new snapshot.  Nothing is inferred from the one
 * before, since a commit may have replaced the base itself.
 */
#include "base/types/packed.h"
#include "table/binary_row.h"
#include "table/manifest/manifest.h"
#include "table/paths.h"

enum
{
	VERSION,
	FILE_NAME,
	FILE_SIZE,
	NUM_ADDED,
	NUM_DELETED,
	MINIMA,
	MAXIMA,
	NULL_COUNTS,
	MAX_BUCKET,
	NFIELDS
};

static const PmRecordField fields[NFIELDS] = {
	[VERSION] = {{"_VERSION"}, &pm_record_int},
	[FILE_NAME] = {{"_FILE_NAME"}, &pm_record_string, true},
	[FILE_SIZE] = {{"_FILE_SIZE"}, &pm_record_long, true},
	[NUM_ADDED] = {{"_NUM_ADDED_FILES"}, &pm_record_long, true},
	[NUM_DELETED] = {{"_NUM_DELETED_FILES"}, &pm_record_long, true},
	[MINIMA] = {{"_PARTITION_STATS", "_MIN_VALUES"}, &pm_record_bytes},
	[MAXIMA] = {{"_PARTITION_STATS", "_MAX_VALUES"}, &pm_record_bytes},
	[NULL_COUNTS] = {{"_PARTITION_STATS", "_NULL_COUNTS"}, &pm_record_longs},
	[MAX_BUCKET] = {{"_MAX_BUCKET"}, &pm_record_int},
};

static const PmRecordLayout list_layout = {2, NFIELDS, fields};

typedef struct ListBuilder
{
	PmArena				*arena;
	PmCacheKey			 table_key;
	int64_t				 live_files;
	PM_ARRAY(PmManifest) manifests;
	PmBuffer			 heap;
} ListBuilder;

typedef struct ListStats
{
	const PmFileSet	 *files;
	const PmManifest *manifest;
} ListStats;

static PmManifest *
add_manifest(ListBuilder *builder, PmBytes name, int64_t size)
{
	PmManifest *manifest = PM_PUSH(builder->arena, builder->manifests);

	pm_check(name.length > 0, "a manifest has no name");
	manifest->key = pm_key_named(builder->table_key, name);
	manifest->name = pm_span_append(&builder->heap, name);
	manifest->size = size;
	return manifest;
}

static void
add_record(ListBuilder *builder, const PmVector *columns, int row)
{
	int64_t		max_bucket = pm_record_number(&columns[MAX_BUCKET], row, 0);
	int64_t		nadded = columns[NUM_ADDED].int64s[row];
	int64_t		ndeleted = columns[NUM_DELETED].int64s[row];
	int64_t		size = columns[FILE_SIZE].int64s[row];
	PmBuffer   *heap = &builder->heap;
	PmManifest *manifest;

	pm_check(size >= 0 && nadded >= 0 && nadded <= INT32_MAX && ndeleted >= 0 &&
				 ndeleted <= INT32_MAX,
			 "a manifest has an invalid size or count");
	builder->live_files += nadded - ndeleted;
	if (max_bucket < 0)
		return; /* its files are all in the postpone bucket */

	manifest =
		add_manifest(builder, pm_vector_bytes(&columns[FILE_NAME], row), size);
	manifest->nadded = nadded;
	manifest->ndeleted = ndeleted;
	manifest->max_bucket = (int32_t) pm_min(max_bucket, INT32_MAX);
	manifest->minima =
		pm_span_append(heap, pm_record_field(&columns[MINIMA], row));
	manifest->maxima =
		pm_span_append(heap, pm_record_field(&columns[MAXIMA], row));
	manifest->null_counts =
		pm_span_append(heap, pm_record_field(&columns[NULL_COUNTS], row));
}

static void
add_list(ListBuilder *builder, PmRecords *records)
{
	PmFileScope scope;
	int			count;

	pm_scope_enter(&scope, records->path);
	while ((count = pm_records_next(records, NFIELDS)) > 0)
	{
		for (int row = 0; row < count; row++)
			add_record(builder, records->columns, row);
	}
	pm_scope_leave(&scope);
}

/* The name of the index manifest if reading the table uses it, else NULL. */
static const char *
needed_index_manifest(const PmTable *table)
{
	if (table->rules.deletion_vectors ||
		table->rules.bucket_function == PM_BUCKETS_DYNAMIC)
		return table->snapshot->index_manifest;
	return NULL;
}

static void
build_list(PmFileSet *files, PmPinned *pinned)
{
	const PmSnapshot *snapshot = files->table->snapshot;
	const char		 *index = needed_index_manifest(files->table);
	PmArena			 *arena = pm_arena_create(files->arena, "paimon lists");
	PmReadContext	 *context = pm_records_context(arena, files->io);
	PmArena			 *readers = pm_arena_create(arena, "paimon list readers");
	ListBuilder builder = {arena, files->table_key, .heap = pm_buffer(arena)};
	PmNewEntry	new_entry = {files->key, files->key.low, PM_PRIORITY_HIGH};
	PmRecords  *base;
	PmRecords  *delta;
	PmManifestList header;

	base = pm_records_open(
		readers, files->io, context, &list_layout,
		pm_manifest_path(arena, files->table, snapshot->base_list),
		snapshot->base_list_size);
	delta = pm_records_open(
		readers, files->io, context, &list_layout,
		pm_manifest_path(arena, files->table, snapshot->delta_list),
		snapshot->delta_list_size);
	add_list(&builder, base);
	add_list(&builder, delta);
	if (index != NULL)
		add_manifest(&builder, pm_cstring_bytes(index), -1)->is_index = true;

	header.live_files = builder.live_files;
	header.count = builder.manifests.count;
	new_entry.parts[0] = pm_bytes(&header, sizeof(PmManifestList));
	new_entry.parts[1] = pm_bytes(builder.manifests.items,
								  builder.manifests.count * sizeof(PmManifest));
	new_entry.parts[2] = pm_buffer_bytes(&builder.heap);
	pm_manifest_cache_put(files->pins, &new_entry, pinned);
	pm_arena_delete(arena);
}

bool
pm_manifest_list_get(PmFileSet *files)
{
	const PmSnapshot *snapshot = files->table->snapshot;
	const char		 *index = needed_index_manifest(files->table);
	const char		 *names[] = {snapshot->base_list, snapshot->delta_list,
							 index ? index : ""};
	PmPinned		  pinned;
	bool			  found;

	files->key = files->table_key;
	for (int i = 0; i < pm_lengthof(names); i++)
		files->key = pm_key_named(files->key, pm_cstring_bytes(names[i]));

	found = pm_manifest_cache_get_or_claim(files->pins, files->key, &pinned);
	if (!found)
		build_list(files, &pinned);
	files->list = pinned.entry.data;
	return found;
}

PmBytes
pm_manifest_list_bytes(const PmManifestList *list, PmSpan span)
{
	return pm_span_bytes(&list->manifests[list->count], span);
}

static PmValue
list_bound(const PmFileSet *files, PmSpan span, int column, const PmType *type)
{
	PmBytes row = pm_manifest_list_bytes(files->list, span);

	if (row.length == 0 ||
		pm_binary_row_arity(row) != files->table->schema->partition.count)
		return PM_NULL;
	return pm_binary_row_field(row, column, type);
}

static bool
list_stats(void *argument, int column, PmStats *stats)
{
	const PmFileSet	 *files = ((ListStats *) argument)->files;
	const PmManifest *manifest = ((ListStats *) argument)->manifest;
	const PmSchema	 *schema = files->table->schema;
	const PmType	 *type = pm_partition_type(schema, column);
	PmCursor		  counts =
		pm_cursor(pm_manifest_list_bytes(files->list, manifest->null_counts));

	stats->min = list_bound(files, manifest->minima, column, type);
	stats->max = list_bound(files, manifest->maxima, column, type);
	stats->row_count = manifest->nadded + manifest->ndeleted;
	stats->floats = pm_type_is_float(type);
	stats->null_count = -1;
	for (int i = 0; i <= column && pm_cursor_left(&counts) > 0; i++)
	{
		PmValue count = pm_unpack(&counts, PM_STORAGE_INT64);

		if (i == column && !count.is_null && count.number >= 0 &&
			count.number <= stats->row_count)
			stats->null_count = (int64_t) count.number;
	}
	return stats->row_count > 0;
}

PmVerdict
pm_manifest_verdict(const PmFileSet *files, const PmManifest *manifest,
					const PmPredicate *predicate)
{
	ListStats source = {files, manifest};

	return pm_predicate_verdict(predicate, list_stats, &source);
}
