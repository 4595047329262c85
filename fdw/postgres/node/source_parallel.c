/*
 * source_parallel.c
 *		What a source shares with its parallel workers.
 *
 * The leader chooses the version and writes it down in the query's shared
 * memory, next to the number of the next split and the workers' counters.
 *
 * A node that is not parallel aware may yet run in every worker, and PostgreSQL
 * gives it no shared memory.  Its workers would each ask
 * for the newest snapshot, and could get different ones.  So while such a node
 * runs, it has a stand-in for its Plan that claims to be parallel aware.  Right
 * below a Gather, the stand-in is what the workers are sent, so that flag never
 * tells whether rows are divided.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "optimizer/optimizer.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "postgres/host.h"
#include "postgres/node/source_state.h"
#include "postgres/node/statement.h"

typedef struct PaimonSharedScan
{
	pg_atomic_uint64 next_split;
	slock_t			 lock; /* for the counters */
	PmScanCounters	 counters;
	Size			 description_size;
	uint8			 description[FLEXIBLE_ARRAY_MEMBER];
} PaimonSharedScan;

/* Ties the leader's source to the segment, until either of them goes. */
typedef struct Attachment
{
	PaimonSource		 *source;
	PaimonSharedScan	 *share;
	dsm_segment			 *segment;
	MemoryContextCallback forget;
} Attachment;

void
paimon_source_expect_workers(PaimonSource *source)
{
	PlanState *node = source->node;

	if (node->plan->parallel_aware ||
		!(IsParallelWorker() ||
		  node->state->es_plannedstmt->parallelModeNeeded))
		return;
	source->parallel.own_plan = node->plan;
	node->plan =
		memcpy(MemoryContextAlloc(source->context, sizeof(ForeignScan)),
			   node->plan, sizeof(ForeignScan));
	node->plan->parallel_aware = true;
}

static PmBytes
describe_version(PaimonSource *source)
{
	return pm_table_describe(paimon_arena(CurrentMemoryContext),
							 paimon_source_table(source));
}

Size
paimon_source_estimate_dsm(PaimonSource *source)
{
	return add_size(offsetof(PaimonSharedScan, description),
					describe_version(source).length);
}

static int64_t
claim_split(void *source)
{
	PaimonSharedScan *share = ((PaimonSource *) source)->parallel.shared;

	return share ? (int64_t) pg_atomic_fetch_add_u64(&share->next_split, 1)
				 : INT64_MAX;
}

static void
attach(PaimonSource *source, PaimonSharedScan *share)
{
	source->parallel.shared = share;
	if (source->plan.is_divided && source->claim_split == NULL)
		paimon_source_divide(source, claim_split, source);
}

/* Runs once the workers have ended, which may be after the node's shutdown. */
static void
collect_counters(dsm_segment *segment, Datum argument)
{
	Attachment *attachment = (Attachment *) DatumGetPointer(argument);

	pm_scan_counters_add(&attachment->source->parallel.counters,
						 &attachment->share->counters);
	attachment->source->parallel.shared = NULL;
	attachment->segment = NULL;
}

static void
forget_attachment(void *argument)
{
	Attachment *attachment = argument;

	if (attachment->segment != NULL)
		cancel_on_dsm_detach(attachment->segment, collect_counters,
							 PointerGetDatum(attachment));
}

void
paimon_source_initialize_dsm(PaimonSource *source, ParallelContext *pcxt,
							 void *area)
{
	PmBytes			  description = describe_version(source);
	PaimonSharedScan *share = area;
	Attachment		 *attachment;

	pg_atomic_init_u64(&share->next_split, 0);
	SpinLockInit(&share->lock);
	memset(&share->counters, 0, sizeof(share->counters));
	share->description_size = description.length;
	memcpy(share->description, description.data, description.length);

	/* Without a segment there will be no workers. */
	if (pcxt->seg == NULL)
		return;
	attach(source, share);
	attachment = MemoryContextAlloc(source->context, sizeof(Attachment));
	*attachment =
		(Attachment){source, share, pcxt->seg, {forget_attachment, attachment}};
	on_dsm_detach(pcxt->seg, collect_counters, PointerGetDatum(attachment));
	MemoryContextRegisterResetCallback(source->context, &attachment->forget);
}

void
paimon_source_reinitialize_dsm(PaimonSource *source, void *area)
{
	pg_atomic_write_u64(&((PaimonSharedScan *) area)->next_split, 0);
}

void
paimon_source_initialize_worker(PaimonSource *source, void *area)
{
	PaimonSharedScan *share = area;
	PaimonOptions	 *options;
	MemoryContext	  caller;
	PmTable			 *table;

	/* A subplan that is used twice is visited twice. */
	if (source->parallel.shared != NULL)
		return;
	options = paimon_source_options(source);
	caller = MemoryContextSwitchTo(source->context);
	table = paimon_restore_version(
		options, pm_bytes(share->description, share->description_size),
		&source->counters.io);
	MemoryContextSwitchTo(caller);
	attach(source, share);
	paimon_source_bind(source, options, table);
}

void
paimon_source_shutdown(PaimonSource *source)
{
	PaimonSharedScan *share = source->parallel.shared;

	/* No worker starts after a shutdown, and EXPLAIN should tell the truth. */
	if (source->parallel.own_plan != NULL)
		source->node->plan = source->parallel.own_plan;

	if (share != NULL && IsParallelWorker())
	{
		PmScanCounters counters = source->counters;

		/* The leader looks up the same keys. */
		if (source->claim_split != NULL && parallel_leader_participation)
			counters.lookup_keys = 0;
		SpinLockAcquire(&share->lock);
		pm_scan_counters_add(&share->counters, &counters);
		SpinLockRelease(&share->lock);
		source->parallel.shared = NULL;
	}
}
