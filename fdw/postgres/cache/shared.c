/*
 * shared.c
 *		Creates and attaches the extension's shared memory, and bounds its size.
 *
 * The only thing in the server's own shared memory is an anchor of a few bytes,
 * taken from the slack that it leaves, which names our DSM segment.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <sys/statvfs.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/guc_tables.h"
#include "utils/memutils.h"

#include "postgres/options/settings.h"
#include "postgres/cache/shared.h"

#define TRANCHE_NAME	  "paimon_fdw"
#define SHARED_FILESYSTEM "/dev/shm"
#define NOTES_SIZE		  (16 * PM_MB)

/* Every version must be able to read this, so it can never change. */
typedef struct Anchor
{
	uint32	   layout_version;
	dsm_handle segment;
} Anchor;

static PaimonShared *shared;
static PaimonCache	 caches[PAIMON_NCACHES];
static bool			 has_given_up;

int64
paimon_cache_setting(int number)
{
	if (number == PAIMON_NOTES)
		return NOTES_SIZE;
	return PM_KB * (number == PM_PAGE_CACHE ? paimon_page_cache_size
											: paimon_manifest_cache_size);
}

/* Was it given for this connection, its role or its database? */
static bool
is_overridden(const char *name)
{
	const struct config_generic *setting = paimon_early_setting(name);

	return setting != NULL && setting->reset_source > PGC_S_ARGV;
}

void
paimon_check_cache_settings(void)
{
	static const char *const names[] = {
		"paimon_fdw.manifest_cache_size", "paimon_fdw.page_cache_size",
		"paimon_fdw.disk_cache_size", "paimon_fdw.disk_cache_directory"};

	for (int i = 0; i < pm_lengthof(names); i++)
	{
		if (is_overridden(names[i]))
			ereport(
				ERROR, errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
				errmsg(
					"parameter \"%s\" cannot be set for a connection, role or database",
					names[i]),
				errhint(
					"Remove that setting and connect again. All sessions share the caches, so their settings belong in the configuration file."));
	}
}

/* The free bytes where DSM segments lie, or -1 if nothing but memory does. */
static int64
free_space(void)
{
	struct statvfs space;

	if (dynamic_shared_memory_type != DSM_IMPL_POSIX ||
		statvfs(SHARED_FILESYSTEM, &space) != 0 || space.f_blocks == 0)
		return -1;
	return (int64) space.f_bavail * (int64) space.f_frsize;
}

static void
set_allowance(int number, int64 bytes)
{
	pg_atomic_write_u64(&shared->caches[number].allowance, Max(bytes, 0));
}

/*
 * We take at most half of what others leave, because parallel queries need the
 * rest.  Each of the two caches gets half of that, and what the other spares.
 */
int64
paimon_share_out_memory(void)
{
	int64 unused = free_space();
	int64 taken = sizeof(PaimonShared);
	int64 budget;
	int64 notes;
	int64 rest;

	for (int i = 0; i < PAIMON_NCACHES; i++)
		taken += (int64) pg_atomic_read_u64(&shared->caches[i].granted) -
				 PAIMON_AREA_FIRST_SIZE;
	budget = unused < 0 ? PG_INT64_MAX : (unused + taken) / 2;
	notes = Min(NOTES_SIZE, budget / 16);
	rest = budget - notes - (int64) sizeof(PaimonShared);

	set_allowance(PAIMON_NOTES, notes);
	set_allowance(PM_MANIFEST_CACHE,
				  Max(rest / 2, rest - paimon_cache_setting(PM_PAGE_CACHE)));
	set_allowance(PM_PAGE_CACHE, Max(rest / 2, rest - paimon_cache_setting(
														  PM_MANIFEST_CACHE)));
	return budget - taken;
}

void
paimon_log_memory_limit(void)
{
	if (pg_atomic_unlocked_test_flag(&shared->has_logged_limit) &&
		pg_atomic_test_set_flag(&shared->has_logged_limit))
		ereport(
			LOG,
			errmsg("paimon_fdw caches are limited by the size of \"%s\"",
				   SHARED_FILESYSTEM),
			errdetail(
				"They take at most half of its space, which is less than their settings allow."),
			errhint(
				"Enlarge it, for example with the --shm-size option of a container."),
			errhidestmt(true), errhidecontext(true));
}

void
paimon_flush_events(void)
{
	caches[PM_PAGE_CACHE].events[PAIMON_DISK_HIT] += paimon_disk_take_hits();
	for (int i = 0; shared != NULL && i < PAIMON_NCACHES; i++)
	{
		for (int event = 0; event < PAIMON_NEVENTS; event++)
		{
			if (caches[i].events[event] > 0)
				pg_atomic_fetch_add_u64(&shared->caches[i].events[event],
										(int64) caches[i].events[event]);
			caches[i].events[event] = 0;
		}
	}
}

/*
 * Pins go with their memory contexts.  Claims cannot wait for that: a failed
 * cursor keeps its memory until the client closes it.
 */
static void
clean_up_after_error(void)
{
	paimon_drop_all_claims();
	paimon_stats_abort();
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT)
		clean_up_after_error();
	paimon_flush_events();
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id,
				   SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		clean_up_after_error();
}

static void
leave_shared_memory(int code, Datum argument)
{
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	clean_up_after_error();
	paimon_drop_all_pins();
	paimon_flush_events();
	shared = NULL;
	has_given_up = true;
}

/* Returns NULL if the server has no slack left. */
static Anchor *
find_anchor(void)
{
	MemoryContext context = CurrentMemoryContext;
	uint32		  holdoffs = InterruptHoldoffCount;
	Anchor *volatile anchor = NULL;

	/* It raises only after it has released its lock and undone its work. */
	PG_TRY();
	{
		bool found;

		anchor = ShmemInitStruct("paimon_fdw", sizeof(Anchor), &found);
		if (!found)
			*anchor = (Anchor){0, DSM_HANDLE_INVALID};
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		FlushErrorState();
		InterruptHoldoffCount = holdoffs;
	}
	PG_END_TRY();
	return anchor;
}

static void
initialize(PaimonShared *fresh)
{
	memset(fresh, 0, sizeof(*fresh));
	fresh->tranche = paimon_new_tranche(TRANCHE_NAME);
	pg_atomic_init_flag(&fresh->has_logged_limit);
	LWLockInitialize(&fresh->disk.lock, fresh->tranche);
	pg_atomic_init_u64(&fresh->disk.configured_at, 0);
	for (int i = 0; i < PAIMON_COUNT_SETS; i++)
		for (int way = 0; way < PAIMON_COUNT_WAYS; way++)
			pg_atomic_init_u64(&fresh->counts[i][way], 0);
	LWLockInitialize(&fresh->claims.lock, fresh->tranche);
	ConditionVariableInit(&fresh->claims.released);
	for (int i = 0; i < PAIMON_TABLE_SETS; i++)
		LWLockInitialize(&fresh->table_sets[i].lock, fresh->tranche);
	for (int i = 0; i < PAIMON_NCACHES; i++)
		paimon_cache_initialize(&fresh->caches[i], fresh->tranche);
}

/* Returns NULL if there is no room for it now. */
static dsm_segment *
create_segment(Anchor *anchor)
{
	int64		 unused = free_space();
	dsm_segment *segment;

	if (unused >= 0 && unused / 2 < (int64) sizeof(PaimonShared))
		return NULL;
	segment = dsm_create(sizeof(PaimonShared), DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (segment == NULL)
		return NULL;
	initialize(dsm_segment_address(segment));
	dsm_pin_segment(segment);
	*anchor = (Anchor){PAIMON_LAYOUT_VERSION, dsm_segment_handle(segment)};
	return segment;
}

static void
give_up(const char *reason)
{
	has_given_up = true;
	ereport(LOG, errmsg("paimon_fdw runs without its caches in this session"),
			errdetail_internal("%s", reason), errhint("Restart the server."),
			errhidestmt(true), errhidecontext(true));
}

static dsm_segment *
open_segment(void)
{
	dsm_segment *segment = NULL;
	Anchor		*anchor;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	anchor = find_anchor();
	if (anchor == NULL)
		give_up("The server's shared memory is used up.");
	else if (anchor->segment == DSM_HANDLE_INVALID)
		segment = create_segment(anchor);
	else if (anchor->layout_version != PAIMON_LAYOUT_VERSION)
		give_up("The caches were made by another version of the extension.");
	else
		segment = dsm_attach(anchor->segment);
	LWLockRelease(AddinShmemInitLock);
	return segment;
}

/* An error half way leaves the segment to the resource owner, and no trace. */
static void
attach(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	dsm_segment	 *segment = open_segment();

	if (segment != NULL)
	{
		PaimonShared *address = dsm_segment_address(segment);

		paimon_name_tranche(address->tranche, TRANCHE_NAME);
		for (int i = 0; i < PAIMON_NCACHES; i++)
		{
			caches[i] = (PaimonCache){
				.shared = &address->caches[i],
				.area = dsa_attach_in_place(address->caches[i].area, segment),
				.number = i,
				.known_setting = -1};
			dsa_pin_mapping(caches[i].area);
		}
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		before_shmem_exit(leave_shared_memory, 0);
		dsm_pin_mapping(segment);
		shared = address;
	}
	MemoryContextSwitchTo(caller);
}

PaimonShared *
paimon_shared(void)
{
	static TimestampTz last_attempt = -1;

	/* A lack of room may pass, so each statement tries once. */
	if (unlikely(shared == NULL) && !has_given_up && !proc_exit_inprogress &&
		last_attempt != GetCurrentStatementStartTimestamp())
	{
		last_attempt = GetCurrentStatementStartTimestamp();
		attach();
	}
	return shared;
}

PaimonCache *
paimon_cache(int number)
{
	PaimonCache *cache = &caches[number];

	if (unlikely(shared == NULL) && paimon_shared() == NULL)
		return NULL;
	paimon_disk_follow_settings(shared);
	if (unlikely(cache->known_setting != paimon_cache_setting(number)))
	{
		cache->known_setting = paimon_cache_setting(number);
		paimon_share_out_memory();
		paimon_cache_fit(cache);
	}
	return cache;
}
