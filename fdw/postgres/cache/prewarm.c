/*
 * prewarm.c
 *		paimon_prewarm(), which loads a table's manifests ahead of its queries.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "postgres/host.h"
#include "postgres/options/relation.h"
#include "postgres/options/settings.h"
#include "postgres/node/statement.h"
#include "postgres/cache/stats.h"

PG_FUNCTION_INFO_V1(paimon_prewarm);

/* Returns the number of live files. */
static int64
load_manifests(PmArena *arena, PmTable *table, PmScanCounters *counters)
{
	PmIoSettings settings = paimon_io_settings();
	PmIo	  *io = pm_io_create(arena, table->store, &settings, &counters->io);
	PmFileSet *files =
		pm_files_open(arena, table, io, paimon_manifest_cache_snapshots,
					  &counters->manifests);
	PmPartitionWalk *walk = pm_files_walk(arena, files, NULL);
	PmPartition		*partition;
	int64			 count = 0;

	while ((partition = pm_partition_next(walk)) != NULL)
	{
		count += partition->file_count;
		pm_partition_release(partition);
	}
	return count;
}

Datum
paimon_prewarm(PG_FUNCTION_ARGS)
{
	Oid		 relid = PG_GETARG_OID(0);
	Relation rel = paimon_open_readable(relid);
	PmArena *arena =
		pm_arena_create(paimon_arena(CurrentMemoryContext), "paimon prewarm");
	PmScanCounters *counters = pm_new(arena, PmScanCounters);
	MemoryContext	caller;
	PmTable		   *table;
	Oid				outer;
	int64			count = 0;

	caller = MemoryContextSwitchTo(paimon_context(arena));
	outer = paimon_stats_enter(relid);
	table = paimon_open_version(paimon_table_options(relid, GetUserId()), 0,
								&counters->io);
	paimon_stats_watch(CurrentMemoryContext, relid, table, counters);
	for (; table != NULL; table = table->fallback)
		count += load_manifests(arena, table, counters);
	paimon_stats_leave(outer);
	MemoryContextSwitchTo(caller);

	pm_arena_delete(arena);
	relation_close(rel, AccessShareLock);
	PG_RETURN_INT64(count);
}
