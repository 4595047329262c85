/*
 * statement.c
 *		Which version of a table a statement reads.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "postgres/compat.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"

#include "postgres/host.h"
#include "postgres/modify/transaction.h"
#include "postgres/options/settings.h"
#include "postgres/node/published.h"
#include "postgres/node/statement.h"

/* A member of one of the lists below, which leaves it with its memory. */
typedef struct Link
{
	dlist_node			  node;
	MemoryContextCallback unlink;
} Link;

/* A version that a query or the transaction is held to. */
typedef struct Choice
{
	Link	   link;
	EState	  *estate; /* NULL for the transaction */
	PmCacheKey key;
	PmTable	  *table;		/* NULL until that very query reads it */
	PmBytes	   description; /* set if the table is not */
} Choice;

typedef struct OpenQuery
{
	Link	link;
	EState *estate;
} OpenQuery;

static dlist_head choices = DLIST_STATIC_INIT(choices);
static dlist_head open_queries = DLIST_STATIC_INIT(open_queries);

/* The last transaction that had a parallel query, and so published choices. */
static LocalTransactionId publishing_xid = InvalidLocalTransactionId;

static ExecutorStart_hook_type next_start_hook;

/*
 * Names what the options ask for, so that two foreign tables on one Paimon
 * table agree.  Credentials count: a version is restored without asking the
 * store, which is the one to say who may read it.
 */
static PmCacheKey
request_key(const PaimonOptions *options)
{
	const PmCatalogConfig *catalog = &options->catalog;
	const PmTableRequest  *request = &options->request;
	const char			  *names[] = {
				   catalog->store.root,
				   catalog->store.external_locations,
				   catalog->kind->name,
				   request->database,
				   request->table,
				   request->location,
				   request->branch,
				   request->tag,
				   request->writer_time_zone,
	   };
	PmCacheKey key = pm_key_numbered(
		pm_reader_identity(&catalog->store), request->snapshot_id,
		request->has_as_of ? request->as_of_ms : PG_INT64_MIN);

	for (size_t i = 0; i < lengthof(names); i++)
	{
		key.low++;
		if (names[i] != NULL)
			key = pm_key_named(key, pm_cstring_bytes(names[i]));
	}
	return key;
}

static Choice *
find_choice(EState *estate, PmCacheKey key)
{
	dlist_iter iter;

	dlist_foreach(iter, &choices)
	{
		Choice *choice = dlist_container(Choice, link.node, iter.cur);

		if (choice->estate == estate && pm_key_equal(choice->key, key))
			return choice;
	}
	return NULL;
}

static void
unlink_member(void *link)
{
	dlist_delete(&((Link *) link)->node);
}

/* Appends a member to a list, for as long as its memory context lasts. */
static void
link_member(dlist_head *list, Link *link, MemoryContext context)
{
	link->unlink = (MemoryContextCallback){unlink_member, link};
	MemoryContextRegisterResetCallback(context, &link->unlink);
	dlist_push_tail(list, &link->node);
}

/* Holds a query to a version or, without one, the transaction. */
static Choice *
keep_choice(EState *estate, PmCacheKey key, PmBytes description)
{
	MemoryContext context =
		estate ? estate->es_query_cxt : TopTransactionContext;
	Choice *choice = MemoryContextAlloc(context, sizeof(Choice));

	Assert(find_choice(estate, key) == NULL);
	*choice = (Choice){.estate = estate,
					   .key = key,
					   .description =
						   pm_bytes_copy(paimon_arena(context), description)};
	link_member(&choices, &choice->link, context);
	return choice;
}

static Choice *
transaction_choice(PmCacheKey key)
{
	Choice *choice;
	PmBytes description;

	if (!IsolationUsesXactSnapshot())
		return NULL;
	choice = find_choice(NULL, key);
	if (choice == NULL && paimon_find_published(key, &description))
		choice = keep_choice(NULL, key, description);
	return choice;
}

static PmAccess *
new_access(const PaimonOptions *options, PmIoCounters *counters)
{
	PmAccess	 *access = palloc(sizeof(PmAccess));
	PmIoSettings *settings = palloc(sizeof(PmIoSettings));

	*settings = paimon_io_settings();
	*access = (PmAccess){&options->catalog, settings, counters};
	return access;
}

PmTable *
paimon_restore_version(const PaimonOptions *options, PmBytes description,
					   PmIoCounters *counters)
{
	PmArena *arena = paimon_arena(CurrentMemoryContext);

	return pm_table_restore(arena, new_access(options, counters),
							&options->request,
							pm_bytes_copy(arena, description));
}

static PmTable *
search_version(const PaimonOptions *options, int64 max_staleness_ms,
			   PmIoCounters *counters)
{
	PmTableRequest *request = palloc(sizeof(PmTableRequest));

	*request = options->request;
	request->max_staleness_ms = max_staleness_ms;
	return pm_table_open(paimon_arena(CurrentMemoryContext),
						 new_access(options, counters), request);
}

PmTable *
paimon_open_version(const PaimonOptions *options, int64 max_staleness_ms,
					PmIoCounters *counters)
{
	Choice *held = IsolationUsesXactSnapshot()
					   ? transaction_choice(request_key(options))
					   : NULL;

	return held ? paimon_restore_version(options, held->description, counters)
				: search_version(options, max_staleness_ms, counters);
}

static PmBytes
describe(const PmTable *table)
{
	return pm_table_describe(paimon_arena(CurrentMemoryContext), table);
}

PmTable *
paimon_use_version(const PaimonOptions *options, PmIoCounters *counters)
{
	PmTable *table = paimon_open_version(
		options, options->request.max_staleness_ms, counters);
	PmCacheKey key;
	PmBytes	   own;
	PmBytes	   held;

	if (!IsolationUsesXactSnapshot())
		return table;
	key = request_key(options);
	if (find_choice(NULL, key) != NULL)
		return table;

	held = own = describe(table);
	if (IsInParallelMode() || publishing_xid == paimon_local_xid(MyProc))
		held = paimon_publish(key, own);
	keep_choice(NULL, key, held);
	return pm_bytes_equal(held, own)
			   ? table
			   : paimon_restore_version(options, held, counters);
}

/*
 * The outermost query that sees heap tables as this one does.  That is another
 * where this one is part of a STABLE function.
 */
static EState *
outermost_query(EState *estate)
{
	QueryDesc *portal = ActivePortal ? ActivePortal->queryDesc : NULL;
	dlist_iter iter;

	/* The client's query may have started before we were loaded. */
	if (portal != NULL && portal->estate != NULL &&
		portal->estate->es_snapshot == estate->es_snapshot)
		return portal->estate;
	dlist_foreach(iter, &open_queries)
	{
		OpenQuery *query = dlist_container(OpenQuery, link.node, iter.cur);

		if (query->estate->es_snapshot == estate->es_snapshot)
			return query->estate;
	}
	return estate;
}

/* Each query opens a table of its own, as it may outlast the outermost one. */
static PmTable *
open_for_query(EState *estate, const PaimonOptions *options, PmCacheKey key,
			   PmIoCounters *counters)
{
	EState	*outermost = outermost_query(estate);
	Choice	*held = find_choice(estate, key);
	PmTable *table;

	if (held == NULL)
		held = find_choice(outermost, key);
	if (held != NULL)
		return paimon_restore_version(
			options, held->table ? describe(held->table) : held->description,
			counters);
	table = paimon_with_own_changes(
		outermost, options, paimon_use_version(options, counters), counters);
	if (outermost != estate)
		keep_choice(outermost, key, describe(table));
	return table;
}

PmTable *
paimon_statement_version(EState *estate, const PaimonOptions *options,
						 PmScanCounters *counters)
{
	PmCacheKey		key = request_key(options);
	Choice		   *choice;
	MemoryContext	caller;
	PmScanCounters *opening;
	PmTable		   *table;

	/* A row that was updated concurrently is rechecked under its own EState. */
	while (estate->es_epq_active != NULL)
		estate = estate->es_epq_active->parentestate;
	choice = find_choice(estate, key);
	if (choice != NULL && choice->table != NULL)
		return choice->table;

	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	opening = palloc0(sizeof(PmScanCounters));
	table = open_for_query(estate, options, key, &opening->io);
	MemoryContextSwitchTo(caller);
	pm_scan_counters_add(counters, opening);

	if (choice == NULL)
		choice = keep_choice(estate, key, (PmBytes){0});
	choice->table = table;
	return table;
}

/* From the transaction's first parallel query on, its choices are published. */
static void
start_publishing(void)
{
	dlist_iter iter;

	if (IsParallelWorker() || publishing_xid == paimon_local_xid(MyProc))
		return;
	paimon_expect_publications();
	dlist_foreach(iter, &choices)
	{
		Choice *choice = dlist_container(Choice, link.node, iter.cur);

		if (choice->estate == NULL)
			paimon_publish(choice->key, choice->description);
	}
	publishing_xid = paimon_local_xid(MyProc);
}

static void
start_executor(QueryDesc *description, int eflags)
{
	(next_start_hook ? next_start_hook : standard_ExecutorStart)(description,
																 eflags);
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	paimon_note_query_start(description->estate);
	if (!IsolationUsesXactSnapshot())
	{
		EState	  *estate = description->estate;
		OpenQuery *query =
			MemoryContextAlloc(estate->es_query_cxt, sizeof(OpenQuery));

		query->estate = estate;
		link_member(&open_queries, &query->link, estate->es_query_cxt);
	}
	else if (description->plannedstmt->parallelModeNeeded)
		start_publishing();
}

void
paimon_watch_queries(void)
{
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
