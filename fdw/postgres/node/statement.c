/*
 * statement.c
 *		Which version of a table a statement reads.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "postgres/compat.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/memutils.h"

#include "postgres/host.h"
#include "postgres/options/settings.h"
#include "postgres/node/statement.h"

/* A version that a statement or the transaction is held to. */
typedef struct Choice
{
	dlist_node			  link;
	MemoryContextCallback unlink;
	EState				 *estate; /* NULL for the transaction */
	PmCacheKey			  key;
	PmTable				 *table;	   /* a statement's */
	PmBytes				  description; /* the transaction's */
} Choice;

static dlist_head choices = DLIST_STATIC_INIT(choices);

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
		Choice *choice = dlist_container(Choice, link, iter.cur);

		if (choice->estate == estate && choice->key.low == key.low &&
			choice->key.high == key.high)
			return choice;
	}
	return NULL;
}

static void
unlink_choice(void *choice)
{
	dlist_delete(&((Choice *) choice)->link);
}

/* Keeps a choice for as long as the memory context lasts. */
static void
keep_choice(MemoryContext context, Choice template)
{
	Choice *choice = MemoryContextAlloc(context, sizeof(Choice));

	*choice = template;
	choice->unlink.func = unlink_choice;
	choice->unlink.arg = choice;
	MemoryContextRegisterResetCallback(context, &choice->unlink);
	dlist_push_head(&choices, &choice->link);
}

static Choice *
transaction_choice(const PaimonOptions *options)
{
	return IsolationUsesXactSnapshot() ? find_choice(NULL, request_key(options))
									   : NULL;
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

PmTable *
paimon_open_version(const PaimonOptions *options, int64 max_staleness_ms,
					PmIoCounters *counters)
{
	Choice		   *held = transaction_choice(options);
	PmTableRequest *request;

	if (held != NULL)
		return paimon_restore_version(options, held->description, counters);

	request = palloc(sizeof(PmTableRequest));
	*request = options->request;
	request->max_staleness_ms = max_staleness_ms;
	return pm_table_open(paimon_arena(CurrentMemoryContext),
						 new_access(options, counters), request);
}

PmTable *
paimon_use_version(const PaimonOptions *options, PmIoCounters *counters)
{
	PmTable *table = paimon_open_version(
		options, options->request.max_staleness_ms, counters);

	if (IsolationUsesXactSnapshot() && transaction_choice(options) == NULL)
		keep_choice(TopTransactionContext,
					(Choice){.key = request_key(options),
							 .description = pm_table_describe(
								 paimon_arena(TopTransactionContext), table)});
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
	if (choice != NULL)
		return choice->table;

	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	opening = palloc0(sizeof(PmScanCounters));
	table = paimon_use_version(options, &opening->io);
	MemoryContextSwitchTo(caller);
	pm_scan_counters_add(counters, opening);

	keep_choice(estate->es_query_cxt,
				(Choice){.estate = estate, .key = key, .table = table});
	return table;
}
