/*
 * segment.h
 *		The entries that one manifest has for one partition, in a flat form.
 *
 *	header	a PmSegment
 *	heads	what pruning needs of each entry, ordered by bucket
 *	slots	for each bucket, where its heads start; then where they all end
 *	tails	the rest of each entry, in any order
 *
 * A lookup touches one slot and a few heads.  Those come first and are small,
 * so that a new process maps them with a page fault or two.
 *
 * The segments of an index manifest have the same layout, but in place of the
 * bucket they are ordered by a hash of the bucket and the data file's name.
 */
#ifndef PM_TABLE_SEGMENT_H
#define PM_TABLE_SEGMENT_H

#include "table/kinds.h"
#include "table/manifest/files.h"
#include "table/manifest/records.h"
#include "table/manifest/manifest_cache.h"

/* A rough figure, for estimating the size of segments before they are built. */
#define PM_SEGMENT_BYTES_PER_ENTRY 180

typedef struct PmSegment
{
	int32_t	 nslots;
	int32_t	 first_bucket;
	int32_t	 last_bucket;
	uint32_t slots_offset;
	uint32_t tails_offset;
	int32_t	 nadded;
	int32_t	 ndeleted;

	/* These describe the added files. */
	int32_t total_buckets; /* 0 if they disagree */
	int64_t orc_files;
	int64_t min_schema_id;
	int64_t max_schema_id;
	int64_t row_count;
	int64_t byte_count;
} PmSegment;

typedef struct PmSlot
{
	int32_t	 bucket;
	int32_t	 first_entry;
	uint32_t heads_offset; /* from the end of the header */
} PmSlot;

/* The slot of the first bucket from this one on, or NULL. */
extern const PmSlot *pm_segment_seek(const PmSegment *segment, int32_t bucket);

/* An iterator over consecutive entries of a segment. */
typedef struct PmEntries
{
	const uint8_t *head;
	int32_t		   next; /* by number within the segment */
	int32_t		   end;
} PmEntries;

/* The entries of a bucket, in the manifest's order. */
extern PmEntries pm_segment_bucket(const PmSegment *segment, int32_t bucket);

static inline const uint8_t *
pm_segment_tails(const PmSegment *segment)
{
	return (const uint8_t *) segment + segment->tails_offset;
}

#define PM_RECENT_LISTS 4

typedef struct PmSegmentBuilder
{
	PmSegment					  header;
	PmBuffer					  heads;
	PmBuffer					  tails;
	PM_ARRAY(struct PmPlacedHead) placed;
	bool						  is_unordered;

	/* Lists of column names in the tails, which later entries may share. */
	PmSpan lists[PM_RECENT_LISTS];
	int	   nlists;
} PmSegmentBuilder;

extern PmSegmentBuilder *pm_segment_builder(PmArena *arena);

/* Adds an entry, whose head is what was appended to the heads since "begin". */
extern void pm_segment_place(PmSegmentBuilder *builder, int32_t bucket,
							 size_t begin);

/* Sets the parts of the cache entry to store.  They point into the builder. */
extern void pm_segment_finish(PmSegmentBuilder *builder, PmNewEntry *new_entry);

/* The first fields of both layouts below, which tell where a record belongs. */
enum
{
	PM_ENTRY_VERSION,
	PM_ENTRY_KIND,
	PM_ENTRY_PARTITION,
	PM_ENTRY_BUCKET,
	PM_ENTRY_FILE_SIZE,
	PM_ENTRY_ROW_COUNT,
	PM_ENTRY_LEADING_FIELDS
};

/* entry.c: the entries of a manifest. */
extern const PmRecordLayout pm_manifest_layout;

extern void pm_entry_add(PmSegmentBuilder *builder, const PmVector *columns,
						 int row);

typedef struct PmEntryHead
{
	bool		   is_delete;
	int			   name_traits; /* as pm_name_traits gives them */
	int32_t		   level;
	int64_t		   schema_id;
	int64_t		   row_count;
	PmBytes		   min_key;
	PmBytes		   max_key;
	const uint8_t *tail;
} PmEntryHead;

/* Reads the iterator's next entry.  There must be one. */
extern void pm_entry_next(const PmSegment *segment, PmEntries *entries,
						  PmEntryHead *head);

/* A hash that a DELETE shares with its ADD, within a partition and a bucket. */
extern PmCacheKey pm_entry_identity(const PmEntryHead *head);

/* These take the tail of an ADD.  The details leave out its deletion vector. */
extern int64_t pm_entry_file_size(const uint8_t *tail);
extern void	   pm_entry_details(PmArena *arena, const PmSegment *segment,
								const uint8_t *tail, PmFileDetails *details);
extern bool	   pm_entry_stats(const PmSegment *segment, const uint8_t *tail,
							  const PmDataFile *file, int position,
							  PmBuffer *scratch, PmStats *stats);

/* index_entry.c: the entries of an index manifest. */
extern const PmRecordLayout pm_index_manifest_layout;

extern void pm_index_entry_add(PmSegmentBuilder *builder,
							   const PmVector *columns, int row);

/* Finds a data file's deletion vector or, with no name, the HASH index. */
extern bool pm_index_entry_find(PmArena *arena, const PmSegment *segment,
								int32_t bucket, const char *data_file,
								PmIndexFile *index);

/* Visits the bucket of each entry that "other", which may be NULL, lacks. */
extern void pm_index_differences(const PmSegment *segment,
								 const PmSegment *other,
								 void (*visit)(void *argument, int32_t bucket),
								 void *argument);

/* dead_files.c: which ADDs of a partition's segments a DELETE cancels. */
typedef struct PmDeadFiles
{
	int64_t row_count; /* of the cancelled files */
	int64_t byte_count;
	int64_t nwords;

	/*
	 * A bit for each entry, then for each segment an int32 count of its bits.
	 */
	uint64_t words[];
} PmDeadFiles;

static inline bool
pm_file_is_dead(const PmDeadFiles *dead, int64_t entry)
{
	pm_assert(entry >= 0 && entry / 64 < dead->nwords);
	return dead->words[entry / 64] >> (entry % 64) & 1;
}

static inline const int32_t *
pm_dead_file_counts(const PmDeadFiles *dead)
{
	return (const int32_t *) &dead->words[dead->nwords];
}

/* One of the segments that a partition has in a snapshot. */
typedef struct PmSegmentRef
{
	const PmSegment *segment;
	PmCacheKey		 manifest;
	int64_t			 first_entry; /* the entries in earlier segments */
} PmSegmentRef;

/*
 * Pins the dead files of these segments, finding them if they are not cached.
 */
extern void pm_dead_files_get(PmArena *arena, PmManifestPins *pins,
							  PmCacheKey partition, const PmSegmentRef *refs,
							  int nrefs, PmPinned *dead);

/* The first bucket from this one on in which a segment has an entry, or -1. */
extern int32_t pm_segments_next_bucket(const PmSegmentRef *refs, int nrefs,
									   int32_t from);

#endif
