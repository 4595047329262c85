/*
 * stats.c
 *		Counts each foreign table's work, for paimon_stat_tables.
 *
 * The counters lie in a fixed array, so that counting never allocates and is
 * safe during an abort.  A table that finds its set full takes the place of the
 * one that has been idle longest, which is also how dropped tables leave.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "postgres/cache/shared.h"
#include "postgres/cache/stats.h"
#include "postgres/host.h"

typedef struct Watch
{
	MemoryContextCallback callback;
	const PmScanCounters *counters;
	Oid					  relid;
	uint64				  owner;
	int64				  snapshot_id;
	TimestampTz			  snapshot_time;
} Watch;

static Oid table_being_read = InvalidOid;

static TimestampTz
last_activity(const PaimonTableStats *table)
{
	return Max(table->last_scan, table->last_error);
}

/* Finds or makes a table's counters, and leaves their set locked. */
static PaimonTableStats *
lock_table(PaimonShared *shared, Oid relid, LWLock **lock)
{
	uint32			  hash = murmurhash32(relid) + MyDatabaseId;
	PaimonTableSet	 *set = &shared->table_sets[hash % PAIMON_TABLE_SETS];
	PaimonTableStats *idlest = set->tables;

	*lock = &set->lock;
	LWLockAcquire(*lock, LW_EXCLUSIVE);
	for (int i = 0; i < PAIMON_SET_SIZE; i++)
	{
		PaimonTableStats *table = &set->tables[i];

		if (table->relid == relid && table->database == MyDatabaseId)
			return table;
		if (last_activity(table) < last_activity(idlest))
			idlest = table;
	}
	*idlest = (PaimonTableStats){.database = MyDatabaseId, .relid = relid};
	return idlest;
}

static void
count_outcome(PaimonShared *shared, PmCacheOutcome outcome)
{
	pg_atomic_uint64 *events = shared->caches[PM_MANIFEST_CACHE].events;

	if (outcome == PM_CACHE_HIT)
		pg_atomic_fetch_add_u64(&events[PAIMON_HIT], 1);
	else if (outcome == PM_CACHE_INCREMENTAL)
		pg_atomic_fetch_add_u64(&events[PAIMON_INCREMENTAL], 1);
	else if (outcome == PM_CACHE_MISS)
		pg_atomic_fetch_add_u64(&events[PAIMON_MISS], 1);
}

static void
count_io(PaimonTableStats *table, const PmIoCounters *io)
{
	table->requests += io->requests.count;
	table->bytes += io->requests.bytes;
	table->retries += io->retries;
	table->wait_us += io->wait_us;
}

static void
count_scan(void *argument)
{
	const Watch		 *watch = argument;
	PaimonShared	 *shared = paimon_shared();
	PaimonTableStats *table;
	LWLock			 *lock;

	if (shared == NULL)
		return;
	if (!IsParallelWorker())
		count_outcome(shared, watch->counters->manifests.outcome);

	table = lock_table(shared, watch->relid, &lock);
	table->owner = watch->owner;
	table->scans += !IsParallelWorker();
	count_io(table, &watch->counters->io);
	table->last_scan = GetCurrentStatementStartTimestamp();
	table->snapshot_id = watch->snapshot_id;
	table->snapshot_time = watch->snapshot_time;
	LWLockRelease(lock);
}

void
paimon_stats_watch(MemoryContext context, Oid relid, const PmTable *table,
				   const PmScanCounters *counters)
{
	Watch *watch;

	if (paimon_shared() == NULL)
		return;
	watch = MemoryContextAlloc(context, sizeof(Watch));
	*watch = (Watch){.callback = {.func = count_scan, .arg = watch},
					 .counters = counters,
					 .relid = relid,
					 .owner = pm_files_owner(table)};
	if (table->snapshot != NULL)
	{
		watch->snapshot_id = table->snapshot->id;
		watch->snapshot_time = paimon_commit_time(table->snapshot->time_ms);
	}
	MemoryContextRegisterResetCallback(context, &watch->callback);
}

void
paimon_stats_add_planning(Oid relid, const PmScanCounters *counters)
{
	PaimonShared *shared = paimon_shared();
	LWLock		 *lock;

	if (shared == NULL)
		return;
	if (counters->manifests.outcome > PM_CACHE_HIT && !IsParallelWorker())
		count_outcome(shared, counters->manifests.outcome);
	if (counters->io.requests.count == 0)
		return;
	count_io(lock_table(shared, relid, &lock), &counters->io);
	LWLockRelease(lock);
}

Oid
paimon_stats_enter(Oid relid)
{
	Oid outer = table_being_read;

	/* Attaching is what registers the callback that counts an error. */
	if (paimon_shared() != NULL)
		table_being_read = relid;
	return outer;
}

void
paimon_stats_leave(Oid outer)
{
	table_being_read = outer;
}

void
paimon_stats_abort(void)
{
	PaimonShared	 *shared;
	PaimonTableStats *table;
	LWLock			 *lock;

	if (!OidIsValid(table_being_read) || (shared = paimon_shared()) == NULL)
		return;
	table = lock_table(shared, table_being_read, &lock);
	table->errors++;
	table->last_error = GetCurrentStatementStartTimestamp();
	LWLockRelease(lock);
	table_being_read = InvalidOid;
}
