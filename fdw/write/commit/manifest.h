/*
 * manifest.h
 *		Manifest entries and list entries with every field, as Java has them.
 *
 * Readers keep only what they need of these.  A writer must carry them forward
 * whole: a DELETE repeats its ADD, and each list repeats the one before.
 */
#ifndef PM_WRITE_COMMIT_MANIFEST_H
#define PM_WRITE_COMMIT_MANIFEST_H

#include "table/kinds.h"
#include "write/stats.h"
#include "write/target_state.h"

/* The fields of a manifest's entry.  Statistics are three fields in a row. */
typedef enum PmEntryField
{
	PM_ENTRY_VERSION,
	PM_ENTRY_KIND,
	PM_ENTRY_PARTITION,
	PM_ENTRY_BUCKET,
	PM_ENTRY_TOTAL_BUCKETS,
	PM_ENTRY_NAME,
	PM_ENTRY_SIZE,
	PM_ENTRY_ROW_COUNT,
	PM_ENTRY_MIN_KEY,
	PM_ENTRY_MAX_KEY,
	PM_ENTRY_KEY_STATS,
	PM_ENTRY_VALUE_STATS = PM_ENTRY_KEY_STATS + 3,
	PM_ENTRY_MIN_SEQUENCE = PM_ENTRY_VALUE_STATS + 3,
	PM_ENTRY_MAX_SEQUENCE,
	PM_ENTRY_SCHEMA_ID,
	PM_ENTRY_LEVEL,
	PM_ENTRY_EXTRA_FILES,
	PM_ENTRY_CREATION_TIME,
	PM_ENTRY_DELETE_ROW_COUNT,
	PM_ENTRY_EMBEDDED_INDEX,
	PM_ENTRY_SOURCE,
	PM_ENTRY_STATS_COLUMNS,
	PM_ENTRY_EXTERNAL_PATH,
	PM_ENTRY_FIRST_ROW_ID,
	PM_ENTRY_WRITE_COLUMNS,
	PM_ENTRY_WRITE_SEQUENCES,
	PM_ENTRY_NFIELDS
} PmEntryField;

/* Paimon's numbers. */
enum
{
	PM_SOURCE_APPEND,
	PM_SOURCE_COMPACT
};

/* Says that a file was added or deleted.  Bytes are followed by a NUL. */
typedef struct PmFileEntry
{
	const PmValue *fields;
	int			   made; /* its number among the target's files, or -1 */
} PmFileEntry;

typedef PM_ARRAY(PmFileEntry) PmFileEntries;

static inline int64_t
pm_entry_number(const PmFileEntry *entry, PmEntryField field)
{
	return (int64_t) entry->fields[field].number;
}

static inline const char *
pm_entry_name(const PmFileEntry *entry)
{
	return (const char *) entry->fields[PM_ENTRY_NAME].bytes.data;
}

static inline bool
pm_entry_adds(const PmFileEntry *entry)
{
	return pm_entry_number(entry, PM_ENTRY_KIND) == PM_KIND_ADD;
}

static inline bool
pm_adds_files(PmFileEntries entries)
{
	for (int i = 0; i < entries.count; i++)
		if (pm_entry_adds(&entries.items[i]))
			return true;
	return false;
}

/* The fields of an entry that adds a file: NULL, or empty where required. */
extern PmValue *pm_entry_fields(PmArena *arena);

/* A copy of an entry with another value in one field.  It shares the bytes. */
extern PmFileEntry pm_entry_with(PmArena *arena, const PmFileEntry *entry,
								 PmEntryField field, int64_t number);

/* A copy that shares nothing, and says that the file is deleted. */
extern PmFileEntry pm_entry_deletion(PmArena *arena, const PmFileEntry *entry);

/* Orders entries by partition and then bucket.  It suits qsort. */
extern int pm_compare_buckets(const void *a, const void *b);

/* The values of a partition's binary row, and the path of a file in it. */
extern PmValue *pm_partition_values(PmArena *arena, const PmSchema *schema,
									PmBytes row);
extern char	   *pm_entry_path(PmArena *arena, const PmTable *table,
							  const PmFileEntry *entry);

/* Raises for a value that is not one of its type. */
extern pm_noreturn void pm_report_misfit(void);

/*
 * Appends or makes the binary row, led by its count, of values of some fields.
 */
extern void	   pm_put_manifest_row(PmBuffer *out, const PmSchema *schema,
								   PmFieldList fields, const PmValue *values);
extern PmValue pm_manifest_row(PmArena *arena, const PmSchema *schema,
							   PmFieldList fields, const PmValue *values);

/*
 * Sets three fields to the statistics of some of the schema's, with strings cut
 * to that length.  The statistics are in the order of the list.
 */
extern void pm_manifest_stats(PmArena *arena, const PmSchema *schema,
							  PmFieldList fields, const PmColumnStats *stats,
							  size_t length, PmValue *out);

/* Drops each ADD and DELETE that cancel one another, and keeps the order. */
extern void pm_entries_fold(PmArena *arena, PmFileEntries *entries);

/* The entries of a list, each of which describes a manifest. */
typedef PM_ARRAY(const PmValue *) PmManifestList;

extern const char *pm_manifest_name(const PmValue *manifest);

/* These append what they read. */
extern void pm_list_read(PmArena *arena, const PmTarget *target,
						 const char *name, PmManifestList *out);
extern void pm_manifests_read(PmArena *arena, const PmTarget *target,
							  PmManifestList manifests, PmFileEntries *out);

/* A snapshot's manifests and its live files.  NULL is a table without any. */
extern PmManifestList pm_snapshot_manifests(PmArena			 *arena,
											const PmTarget	 *target,
											const PmSnapshot *snapshot);
extern PmFileEntries  pm_live_files(PmArena *arena, const PmTarget *target,
									const PmSnapshot *snapshot);

/* The entries of a snapshot's own commit. */
extern PmFileEntries pm_delta_files(PmArena *arena, const PmTarget *target,
									const PmSnapshot *snapshot);

/*
 * Writes as many manifests as the entries need, and appends them to the list.
 */
extern void pm_manifests_write(PmArena *arena, PmTarget *target,
							   PmFileEntries entries, PmManifestList *out);

/* Replaces the small manifests that end a list by fewer, if they are many. */
extern void pm_manifests_merge(PmArena *arena, PmTarget *target,
							   PmManifestList *list);

/* Writes a list.  Returns its name, and sets its size. */
extern const char *pm_list_write(PmArena *arena, PmTarget *target,
								 PmManifestList list, int64_t *size);

#endif
