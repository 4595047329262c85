/*
 * targets.c
 *		The Paimon tables that a transaction changes: rights, locks and cleanup.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "common/hashfn.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "postgres/host.h"
#include "postgres/modify/targets.h"
#include "postgres/node/statement.h"
#include "postgres/options/option_values.h"
#include "postgres/options/settings.h"

/* Keeps our advisory locks apart from those of the SQL functions, 1 and 2. */
#define FIRST_LOCK_CLASS 0x5041

typedef struct OpenTarget
{
	MemoryContext  context;
	PaimonOptions *options;
	PmAccess	  *access;
	PmTarget	  *target;
} OpenTarget;

/* The transaction's OpenTargets, in TopTransactionContext. */
static List *open_targets;

static const char *
option_value(List *options, const char *name)
{
	const char *value = paimon_given_option(options, name);

	return value ? paimon_trim(value) : NULL;
}

static bool
is_true(const char *value)
{
	bool flag = false;

	return value != NULL && parse_bool(value, &flag) && flag;
}

/*
 * Naming a location takes no right to write, so a server's option reaches only
 * the tables within its warehouse.
 */
bool
paimon_is_updatable(Oid relid)
{
	PmArena		 *arena = paimon_arena(CurrentMemoryContext);
	ForeignTable *table = GetForeignTable(relid);
	List		 *server = GetForeignServer(table->serverid)->options;
	const char	 *own = option_value(table->options, "updatable");
	const char	 *location = option_value(table->options, "location");
	const char	 *warehouse = option_value(server, "warehouse");

	if (own != NULL || !is_true(option_value(server, "updatable")))
		return is_true(own);
	return location == NULL ||
		   (warehouse != NULL && option_value(server, "uri") == NULL &&
			pm_path_within(pm_path_normalize(arena, location),
						   pm_path_normalize(arena, warehouse)));
}

void
paimon_require_updatable(Oid relid)
{
	if (!paimon_is_updatable(relid))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("foreign table \"%s\" is read-only", get_rel_name(relid)),
			errdetail("The option \"updatable\" is not set for it."),
			errhint(
				"PostgreSQL can change the tables that paimon_create_table makes. Write to others with Flink, Spark or another Paimon writer."));
}

bool
paimon_shows_newest(const PaimonOptions *options)
{
	const PmTableRequest *request = &options->request;

	return request->snapshot_id == 0 && request->tag == NULL &&
		   !request->has_as_of;
}

PaimonOptions *
paimon_write_options(Oid relid, Oid userid)
{
	PaimonOptions *options;

	paimon_require_updatable(relid);
	options = paimon_table_options(relid, userid);
	if (!paimon_shows_newest(options) || options->nshards > 1)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("foreign table \"%s\" is read-only", get_rel_name(relid)),
			errdetail(
				"It shows a chosen snapshot or a shard, by its options or by paimon_fdw.as_of."));
	options->request.max_staleness_ms = 0;
	return options;
}

PmAccess *
paimon_write_access(const PaimonOptions *options)
{
	PmAccess	 *access = palloc(sizeof(PmAccess));
	PmIoSettings *settings = palloc(sizeof(PmIoSettings));

	*settings = paimon_io_settings();
	*access =
		(PmAccess){&options->catalog, settings, palloc0(sizeof(PmIoCounters))};
	return access;
}

/*
 * Copied files get new inodes.  A copied disk is mounted on another host or in
 * another place, and a recovery to an earlier time starts a new timeline.
 */
uint64
paimon_server_id(void)
{
	char		host[HOST_NAME_MAX + 1] = "";
	struct stat control;
	const char *text;

	if (stat(XLOG_CONTROL_FILE, &control) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat file \"%s\": %m", XLOG_CONTROL_FILE));
	(void) gethostname(host, sizeof(host) - 1);
	text = psprintf(UINT64_FORMAT " %u " UINT64_FORMAT " %s %s",
					GetSystemIdentifier(), GetWALInsertionTimeLine(),
					(uint64) control.st_ino, host, DataDir);
	return XXH3_64bits(text, strlen(text));
}

/* The tag has no database, since any of them may name the same table. */
static LOCKTAG
lock_tag(const PmTable *table, PaimonLock lock)
{
	uint64	hash = hash_bytes_extended((const unsigned char *) table->path,
									   (int) strlen(table->path), 0);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, (uint32) (hash >> 32), (uint32) hash,
						 FIRST_LOCK_CLASS + lock);
	return tag;
}

void
paimon_lock_table(const PmTable *table, PaimonLock lock)
{
	LOCKTAG tag = lock_tag(table, lock);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

/*
 * Does work and returns its error, if any.  A transaction that is ending can
 * start no subtransaction, so the work must hold nothing that its memory
 * contexts do not own, as is true of the lower layers.
 */
static ErrorData *
catch_error(void (*work)(void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	uint32		  holdoffs = InterruptHoldoffCount;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		LWLockReleaseAll();
		InterruptHoldoffCount = holdoffs;
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

static void
clean_up(void *target)
{
	pm_target_clean_up(target);
}

static void
close_target(OpenTarget *open)
{
	MemoryContext caller = MemoryContextSwitchTo(open->context);
	ErrorData	 *error =
		   open->target ? catch_error(clean_up, open->target) : NULL;

	if (error != NULL)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not remove unused files of Paimon table \"%s\"",
					   paimon_printable(pm_target_table(open->target)->name)),
				errdetail_internal("%s", error->message));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(open->context);
}

static void
end_transaction(XactEvent event, void *unused)
{
	List	 *targets = open_targets;
	ListCell *cell;

	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT &&
		event != XACT_EVENT_PREPARE)
		return;
	open_targets = NIL;
	foreach(cell, targets)
		close_target(lfirst(cell));
}

static OpenTarget *
find_open(const PmTarget *target)
{
	ListCell *cell;

	foreach(cell, open_targets)
		if (((OpenTarget *) lfirst(cell))->target == target)
			return lfirst(cell);
	elog(ERROR, "Paimon target is not open");
}

static PmTable *
open_newest(const OpenTarget *open)
{
	return pm_table_open(paimon_arena(open->context), open->access,
						 &open->options->request);
}

PmTarget *
paimon_open_target(Oid relid, Oid userid, bool is_isolated)
{
	static bool	  is_registered;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	OpenTarget	 *open = palloc0(sizeof(OpenTarget));
	PmTable		 *table;

	if (!is_registered)
		RegisterXactCallback(end_transaction, NULL);
	is_registered = true;
	open->context = AllocSetContextCreate(
		TopTransactionContext, "paimon_fdw target", ALLOCSET_DEFAULT_SIZES);
	open_targets = lappend(open_targets, open);

	MemoryContextSwitchTo(open->context);
	open->options = paimon_write_options(relid, userid);
	open->access = paimon_write_access(open->options);
	table = is_isolated
				? paimon_use_version(open->options, open->access->counters)
				: open_newest(open);
	open->target = pm_target_open(
		paimon_arena(open->context), open->access, &open->options->request,
		table, paimon_write_buffer_size * PM_KB, paimon_server_id());
	MemoryContextSwitchTo(caller);
	return open->target;
}

void
paimon_close_target(PmTarget *target)
{
	OpenTarget *open = find_open(target);

	open_targets = list_delete_ptr(open_targets, open);
	close_target(open);
}

PmTable *
paimon_reopen_version(PmTarget *target)
{
	return open_newest(find_open(target));
}

static void
resolve_after_failure(void *target)
{
	pm_commit_resolve(target, false);
}

static void
resolve_after_cancel(void *target)
{
	pm_commit_resolve(target, true);
}

/*
 * The postmaster signals a cancel twice, to the backend and to its process
 * group.  So a look that is cancelled gets one more try.
 */
static void
resolve(PmTarget *target, const ErrorData *error)
{
	ErrorData *next = catch_error(error->sqlerrcode == ERRCODE_QUERY_CANCELED
									  ? resolve_after_cancel
									  : resolve_after_failure,
								  target);

	if (next != NULL && next->sqlerrcode == ERRCODE_QUERY_CANCELED)
		catch_error(resolve_after_cancel, target);
}

static void
announce(void *target)
{
	pm_commit_announce(target);
}

static pm_noreturn void
report_doubt(const PmTarget *target, const ErrorData *error)
{
	bool has_expired = pm_commit_state(target) == PM_COMMIT_EXPIRED;

	ereport(
		ERROR, errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
		errmsg(
			"could not find out whether the commit to Paimon table \"%s\" took effect",
			paimon_printable(pm_target_table(target)->name)),
		errdetail_internal("%s", error->message),
		has_expired
			? errhint(
				  "The snapshots that would tell have expired. Look at the table's rows before repeating the transaction.")
			: errhint(
				  "Before repeating the transaction, see whether paimon_snapshots shows snapshot %lld with commit user \"%s\". If snapshots have expired meanwhile, look at the table's rows instead.",
				  (long long) pm_commit_id(target), pm_commit_user(target)));
}

static void
lock_commits(const PmTable *table, bool is_wanted)
{
	LOCKTAG tag = lock_tag(table, PAIMON_LOCK_COMMIT);

	if (is_wanted)
		paimon_lock_table(table, PAIMON_LOCK_COMMIT);
	else
		LockRelease(&tag, ExclusiveLock, false);
}

void
paimon_commit_target(PmTarget *target, void (*work)(void *), void *argument)
{
	ErrorData *error;

	lock_commits(pm_target_table(target), true);
	error = catch_error(work, argument);
	if (error != NULL)
		resolve(target, error);

	/* From here on, no error may make the transaction seem to have failed. */
	if (pm_commit_state(target) == PM_COMMIT_PUBLISHED)
		catch_error(announce, target);
	else if (pm_commit_state(target) != PM_COMMIT_UNSENT)
		report_doubt(target, error);
	else if (error != NULL)
		ReThrowError(error);
	lock_commits(pm_target_table(target), false);
}
