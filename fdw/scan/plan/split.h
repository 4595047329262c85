/*
 * split.h
 *		The pieces of work that a scan is divided into.
 */
#ifndef PM_SCAN_PLAN_SPLIT_H
#define PM_SCAN_PLAN_SPLIT_H

#include "scan/plan/plan.h"

/* A data file. */
typedef struct PmUnitPart
{
	PmDataFile	  file;
	PmFileDetails details;
	bool		  has_details;

	/* It holds a blob or vector column for some rows, from this one on. */
	bool	is_side;
	int64_t offset;
	PmRows	unchanged; /* of those, the ones that it leaves to an older file */
} PmUnitPart;

/*
 * Rows of one file or, with data evolution, of files that hold their columns.
 */
typedef struct PmUnit
{
	PmUnitPart *parts; /* the first has the deletion vector */
	int			nparts;
	const int  *part_of; /* by column, -1 for none; NULL if there is one part */
	PmRowRange	rows;

	/*
	 * If set, only the rows that this other deletion vector deletes are read.
	 */
	const PmIndexFile *only_deleted_by;
} PmUnit;

/* The memory of a partition or a bucket, which goes with its last split. */
typedef struct PmSharedArena
{
	PmArena				 *arena;
	int					  references;
	struct PmSharedArena *parent;
	PmPartition			 *partition; /* released with it, or NULL */
} PmSharedArena;

typedef struct PmBucket
{
	PmSharedArena *memory;
	PmLayout	  *layout;
	PmPartition	  *partition;
	const PmValue *constants; /* by column: the partition's values */
	int32_t		   number;
	PmPlan		  *plan;
} PmBucket;

/* One unit, or several whose keys overlap, in the order of their least keys. */
typedef struct PmSplit
{
	const PmBucket *bucket;
	PmPlan		   *plan;
	PmUnit		   *units;
	int				nunits;
	bool			is_later_piece; /* of files that another split reads too */
	bool			is_piece;
} PmSplit;

typedef PM_ARRAY(PmSplit) PmSplitList;

/* Confines a scan to some of its table's files.  takes_unit may be NULL. */
typedef struct PmChooser PmChooser;

struct PmChooser
{
	bool (*takes_partition)(const PmChooser *chooser, const PmValue *values);
	bool (*takes_bucket)(const PmChooser *chooser, const PmBucket *bucket);
	bool (*takes_unit)(const PmChooser *chooser, const PmBucket *bucket,
					   PmUnit *unit);

	/* A scan in key order then goes bucket by bucket, merging no two. */
	bool orders_each_bucket;
};

extern PmSharedArena *pm_shared_arena_create(PmArena	   *arena,
											 PmSharedArena *parent);
extern void			  pm_shared_arena_release(PmSharedArena *memory);

/* A file's details, decoded when they are first needed. */
extern const PmFileDetails *pm_part_details(const PmBucket *bucket,
											PmUnitPart	   *part);

/* Where the file lies, and a reader of it that closes with the arena. */
extern char		*pm_part_path(PmArena *arena, const PmBucket *bucket,
							  PmUnitPart *part);
extern PmReader *pm_part_reader(PmArena *arena, const PmBucket *bucket,
								PmUnitPart *part, const char *path);

/* The part that holds a column, or NULL. */
static inline PmUnitPart *
pm_unit_part(const PmUnit *unit, int column)
{
	if (unit->part_of == NULL)
		return unit->parts;
	return unit->part_of[column] < 0 ? NULL
									 : &unit->parts[unit->part_of[column]];
}

/* Tells a unit's files and rows from any others. */
extern PmCacheKey pm_unit_files_key(const PmBucket *bucket, const PmUnit *unit);

/* The same for a split's units, with their deletion vectors and levels. */
extern PmCacheKey pm_split_key(const PmSplit *split);

/* May a key table's file hold rows that retract? */
extern bool pm_unit_may_retract(const PmBucket *bucket, const PmUnit *unit);

/* What the manifest says of a column.  Returns false if nothing. */
extern bool pm_unit_stats(const PmBucket *bucket, const PmUnit *unit,
						  int column, PmStats *stats);

/* Judges a predicate by what the manifest says of a unit's files. */
extern PmVerdict pm_unit_verdict(const PmBucket *bucket, const PmUnit *unit,
								 const PmPredicate *predicate);

/* Describes a split, if its manifest entry tells that all its rows pass. */
extern bool pm_split_summarize(const PmSplit *split, PmSummary *summary);

/* Lists the splits of a bucket that may hold a wanted row. */
extern void pm_bucket_splits(const PmBucket *bucket, const PmScanSpec *spec,
							 PmSplitList *out);

/* Adds a bucket's units that may hold a wanted key, unsorted. */
typedef PM_ARRAY(PmUnit) PmUnitList;

extern void pm_bucket_units(const PmBucket *bucket, const PmScanSpec *spec,
							PmUnitList *out);

/* Makes one split of units from any buckets, for a scan in key order. */
extern PmSplit pm_ordered_split(const PmBucket *bucket, PmUnitList units);

/* Groups the files of a data-evolution table into units. */

extern void pm_stitch_units(const PmBucket *bucket, PmUnitPart *parts,
							int count, PmUnitList *out);

/* Walks a table's partitions and buckets, and gives out their splits. */
typedef struct PmWalk PmWalk;

/*
 * "shadowing" is the table whose partitions hide this one's, if this is its
 * fallback.  The predicate is a prepared one.
 */
extern PmWalk *pm_walk_create(PmArena *arena, const PmScanSpec *spec,
							  PmLayout *layout, PmFileSet *files,
							  PmFileSet			*shadowing,
							  const PmPredicate *predicate);

/*
 * The next split, or NULL.  The caller releases its bucket's memory when done.
 */
extern const PmSplit *pm_walk_next(PmWalk *walk);

/* The same for a scan that was started, in place of reading it. */
extern const PmSplit *pm_scan_next_split(PmScan *scan);

/*
 * The split that the last batch of a scan in key order came from.  Such a scan
 * takes partitions in the order of their values, and buckets by number.
 */
extern const PmSplit *pm_scan_ordered_split(const PmScan *scan);

#endif
