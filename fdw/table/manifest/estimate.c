/*
 * estimate.c
 *		Estimates a table's size for the planner, without reading many
 *		manifests.
 */
#include "table/manifest/manifest.h"

/* The planner reads manifests of up to this many entries, rather than guess. */
#define MAX_ENTRIES_TO_READ 10000

/* With more entries than that, it assumes these figures. */
#define GUESSED_SHARE	   0.1
#define GUESSED_FILE_ROWS  100000.0
#define GUESSED_ROW_BYTES  50.0
#define GUESSED_PARTITIONS 10.0

/* Estimates from the manifest list alone. */
static void
guess_size(const PmFileSet *files, const PmPartitionFilter *filter,
		   PmTableEstimate *estimate)
{
	int64_t records = files->table->snapshot->total_records;
	double	total = pm_max((double) pm_files_total(files), 1);
	double	chosen = 0;
	int32_t max_bucket = 0;

	for (int i = 0; i < files->list->count; i++)
	{
		const PmManifest *manifest = &files->list->manifests[i];
		PmVerdict		  verdict =
			pm_manifest_verdict(files, manifest, filter->predicate);

		if (verdict != PM_NO_ROW)
			chosen += (double) (manifest->nadded - manifest->ndeleted) *
					  (verdict == PM_ALL_ROWS ? 1 : GUESSED_SHARE);
		max_bucket = pm_max(max_bucket, manifest->max_bucket);
	}
	if (filter->accepts != NULL)
		chosen = pm_min(chosen, total * GUESSED_SHARE);

	estimate->files = pm_min(pm_max(chosen, 1), total);
	estimate->rows = estimate->files * (records < 0 ? GUESSED_FILE_ROWS
													: (double) records / total);
	estimate->bytes = estimate->rows * GUESSED_ROW_BYTES;
	estimate->partitions =
		files->table->schema->partition.count == 0
			? 1
			: pm_max(GUESSED_PARTITIONS * estimate->files / total, 1);
	estimate->buckets =
		pm_min(estimate->partitions * (max_bucket + 1.0), estimate->files);
}

void
pm_files_estimate(PmFileSet *files, const PmPartitionFilter *filter,
				  PmTableEstimate *estimate)
{
	/* Without the cache, what the planner read would be read again. */
	int64_t max_entries = files->cache.is_shared ? MAX_ENTRIES_TO_READ : -1;
	PmPartitionFilter own = filter ? *filter : (PmPartitionFilter){0};
	PmTotals		  totals;

	if (own.predicate == NULL)
		own.predicate = pm_constant(true);
	if (pm_files_totals(files, &own, max_entries, &totals))
		*estimate = (PmTableEstimate){.partitions = (double) totals.partitions,
									  .buckets = (double) totals.buckets,
									  .files = (double) totals.files,
									  .rows = (double) totals.rows,
									  .bytes = (double) totals.bytes};
	else
		guess_size(files, &own, estimate);
}
