/*
 * scan.h
 *		From a table, a predicate and a projection to batches of rows.
 */
#ifndef PM_SCAN_H
#define PM_SCAN_H

#include "format/reader.h"
#include "table/manifest/files.h"

/* A column of the table, or a field of nested ROWs. */
typedef struct PmScanColumn
{
	int			  depth;
	const int	 *positions; /* in the schema's row, then in each ROW below */
	const PmType *type;
	bool		  is_output; /* else only predicates read it */
	bool replace_text;		 /* invalid bytes become U+FFFD before any test */
} PmScanColumn;

/* From cheapest to dearest, so that several sum up to their maximum. */
typedef enum PmAccessKind
{
	PM_ACCESS_NONE,
	PM_ACCESS_METADATA,
	PM_ACCESS_KEY_LOOKUP,
	PM_ACCESS_SKIP_SCAN,
	PM_ACCESS_SCAN
} PmAccessKind;

/* Summed over restarts, but for the access, files_total and the outcome. */
typedef struct PmScanCounters
{
	PmAccessKind	   access;
	PmManifestCounters manifests;
	PmIoCounters	   io;
	PmPageCounters	   pages;
	int64_t			   lookup_keys;
	int64_t			   partitions_read;
	int64_t			   files_total;
	int64_t			   files_read;
	int64_t			   files_hidden; /* on level 0, until compaction */
	int64_t			   runs_merged;
	int64_t			   index_hits; /* searches of cached column indexes */
	int64_t			   global_index_hits; /* files that a global index pruned */
} PmScanCounters;

/* Adds one set of counters to another. */
extern void pm_scan_counters_add(PmScanCounters		  *total,
								 const PmScanCounters *more);

/* Rows that all pass the predicate, described without reading them. */
typedef struct PmSummary
{
	int64_t row_count;

	/*
	 * Gives the statistics of a scan column, or false if there are none.  If
	 * *exact, the bounds are values that these very rows hold.
	 */
	bool (*stats)(const struct PmSummary *summary, int column, PmStats *stats,
				  bool *exact);
	void *state;
} PmSummary;

typedef struct PmScanSpec
{
	PmTable			   *table;
	int					ncolumns;
	const PmScanColumn *columns; /* predicates and batches number them so */
	PmIoSettings		io;
	bool				key_lookup;
	bool				late_materialization;
	bool				caches_first_read; /* as in PmReadOptions */
	int					snapshots_kept;
	PmScanCounters	   *counters; /* added to */

	/* For the callbacks below, each of which may be NULL. */
	void *argument;

	/* Decides exactly on a partition, by its schema's partition fields. */
	bool (*accepts_partition)(void *argument, const PmValue *values);

	/*
	 * Offers a file's summary.  If that is taken, its rows are not delivered.
	 */
	bool (*takes_summary)(void *argument, const PmSummary *summary);

	/*
	 * Makes this one of several processes that share a scan.  All list the same
	 * splits in the same order; this returns the number of the next one that
	 * none has taken, counting from 0.
	 */
	int64_t (*claim_split)(void *argument);
	int64_t piece_rows; /* large splits are then cut to about this; or 0 */

	/*
	 * Delivers the rows in the order of the key, NULLs first, by merging every
	 * bucket.  It needs pm_scan_can_order, and no summaries or claims.
	 */
	bool in_key_order;

	/* Reads only share number "shard", from 0, of nshards; all if that is 0. */
	int shard;
	int nshards;

	/* All shares are of one snapshot, so files can be shared out one by one. */
	bool shards_files;

	const struct PmChooser *chooser; /* for fdw/scan's own use */
} PmScanSpec;

/* Can a scan of this table be in_key_order? */
static inline bool
pm_scan_can_order(const PmTable *table)
{
	return table->schema->key.count > 0 && table->rules.keeps_key_order &&
		   table->schema->partition.count == 0 && table->fallback == NULL;
}

typedef struct PmScan PmScan;

/* Copies the spec.  The scan ends with its arena, which it bounds. */
extern PmScan *pm_scan_create(PmArena *arena, const PmScanSpec *spec);

/*
 * Starts, or starts again, for the rows that pass a predicate, which must last
 * until the next start.  Only those rows are delivered: nothing needs a
 * recheck.  If the caller will probably stop after some rows, rows_wanted says
 * how many (else 0), and the scan reads ahead only as it turns out to need to.
 */
extern void pm_scan_start(PmScan *scan, const PmPredicate *predicate,
						  int64_t rows_wanted);

/*
 * The next batch, which is not empty and lasts until the next call; NULL at
 * the end.  Only output columns are set.  Rows come in no promised order.
 */
extern const PmBatch *pm_scan_next(PmScan *scan);

/*
 * Says that rows which fail this predicate are no longer of use, so that files
 * and pages may be skipped by it.  Such rows may still be delivered.  It
 * replaces the last one given, and must last as long.
 */
extern void pm_scan_narrow(PmScan *scan, const PmPredicate *predicate);

/*
 * Reads only about this share of the rows, in stretches chosen by the seed,
 * from the next start on.
 */
extern void pm_scan_sample(PmScan *scan, double share, uint64_t seed);

#endif
