/*
 * copy.c
 *		paimon_create_copy(), paimon_refresh_copy() and the view paimon_copies.
 *
 * As with a materialized view, the source is read with the privileges and the
 * user mapping of the copy's owner, whoever asks for the refresh.  The
 * session's time travel is ignored, since others see the result.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "postgres/commands/owner.h"
#include "postgres/copy/copy.h"
#include "postgres/host.h"
#include "postgres/modify/transaction.h"
#include "postgres/options/relation.h"
#include "postgres/subtransaction.h"

PG_FUNCTION_INFO_V1(paimon_create_copy);
PG_FUNCTION_INFO_V1(paimon_refresh_copy);
PG_FUNCTION_INFO_V1(paimon_copy_status);

typedef struct Refresh
{
	PaimonCopy		*copy;
	PaimonHistory	*history;
	List			*added;			/* as in PaimonColumnChanges */
	const char		*reload_reason; /* or NULL */
	PaimonCopyCounts counts;
} Refresh;

typedef struct Status
{
	const PaimonCopy *copy;
	PaimonHistory	 *history;
	TimestampTz		  behind_since;
} Status;

static PaimonHistory *
open_source(Oid source)
{
	Relation	   rel = paimon_open_readable(source);
	PaimonHistory *history =
		paimon_history_open(rel, paimon_declared_options(source, GetUserId()));

	relation_close(rel, NoLock);
	return history;
}

/* A copy holds a snapshot, and the transaction's changes are not yet one. */
static PaimonHistory *
open_unchanged_source(Oid source)
{
	PaimonHistory *history = open_source(source);

	if (paimon_has_changed(history->current.table))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg(
				"cannot copy foreign table \"%s\" in a transaction that has changed it",
				get_rel_name(source)),
			errhint("Commit the changes first."));
	return history;
}

/* Returns 0 if it has none. */
static TimestampTz
commit_time(PaimonVersion version)
{
	const PmSnapshot *snapshot = version.table->snapshot;

	return snapshot ? paimon_commit_time(snapshot->time_ms) : 0;
}

static void
remember_version(PaimonCopy *copy, const PaimonHistory *history,
				 TimestampTz began)
{
	copy->version = paimon_version_name(history->current);
	copy->snapshot_id = paimon_version_id(history->current);
	copy->snapshot_time = commit_time(history->current);
	copy->refresh_time = began;
	copy->rules = paimon_copy_hash_rules(history);
	copy->has_rows = !paimon_copy_is_empty(copy);
	paimon_copy_write(copy);
}

Datum
paimon_create_copy(PG_FUNCTION_ARGS)
{
	TimestampTz		 began = GetCurrentTimestamp();
	PaimonCopy		 copy = {.source = PG_GETARG_OID(0),
							 .function = fcinfo->flinfo->fn_oid};
	PaimonHistory	*history = open_unchanged_source(copy.source);
	PaimonCopyCounts counts;

	paimon_copy_create_table(&copy, history,
							 text_to_cstring(PG_GETARG_TEXT_PP(1)));
	counts = paimon_copy_load(&copy, history);
	paimon_copy_add_key(&copy, history);
	remember_version(&copy, history, began);
	PG_RETURN_INT64(counts.inserted);
}

/* Files that lack a column are passed over by their manifests. */
static bool
has_value_in(PaimonHistory *history, PaimonVersion version, List *attnums)
{
	PmArena	  *arena = pm_arena_create(paimon_arena(CurrentMemoryContext),
									   "paimon new columns");
	PmScanSpec spec = paimon_binding_scan_spec(history->binding, attnums, 0,
											   history->counters);
	const PmPredicate **tests =
		pm_new_array(arena, const PmPredicate *, spec.ncolumns);
	PmScan *scan;
	bool	found;

	for (int i = 0; i < spec.ncolumns; i++)
		tests[i] = pm_is_null(arena, i, true);
	spec.table = version.table;
	scan = pm_scan_create(arena, &spec);
	pm_scan_start(scan, pm_or(arena, spec.ncolumns, tests), 1);
	found = pm_scan_next(scan) != NULL;
	pm_arena_delete(arena);
	return found;
}

static void
apply_changes(void *argument)
{
	Refresh		  *refresh = argument;
	PaimonHistory *history = refresh->history;
	const char	  *version = refresh->copy->version;
	bool		   is_current =
		strcmp(version, paimon_version_name(history->current)) == 0;
	PaimonVersion from = history->current;

	if (!is_current && !paimon_may_read_history(refresh->copy->function))
	{
		refresh->reload_reason =
			"the owner has no privilege to execute paimon_changes";
		return;
	}
	if (!is_current)
		from = paimon_version_by_text(history, version);
	if (refresh->added != NIL && has_value_in(history, from, refresh->added))
		refresh->reload_reason = "rows that were copied have a new column";
	else if (!is_current)
		refresh->counts = paimon_copy_apply(refresh->copy, history, from);
}

/* Is the old version gone, or are the rows not what the copy remembers? */
static bool
reload_may_help(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNDEFINED_OBJECT ||
		   error->sqlerrcode == ERRCODE_UNDEFINED_FILE ||
		   error->sqlerrcode == ERRCODE_NO_DATA_FOUND ||
		   error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION;
}

static void
change_rows(void *argument)
{
	Refresh	  *refresh = argument;
	ErrorData *error =
		refresh->reload_reason ? NULL : paimon_try(apply_changes, refresh);

	if (error != NULL && !reload_may_help(error))
		ReThrowError(error);
	if (error != NULL)
		refresh->reload_reason = error->message;
	if (refresh->reload_reason != NULL)
		refresh->counts = paimon_copy_reload(refresh->copy, refresh->history);
}

/*
 * A restore of the schema alone empties a copy, as a crash does an unlogged
 * one.
 */
static const char *
find_reload_reason(const PaimonCopy *copy, const PaimonHistory *history)
{
	if (copy->version == NULL)
		return "the copy does not remember its snapshot";
	if (copy->has_rows && paimon_copy_is_empty(copy))
		return "the copy has lost its rows";
	if (copy->rules != paimon_copy_hash_rules(history))
		return "the table's options or bounds have changed";
	return NULL;
}

static void
refresh_copy(Refresh *refresh)
{
	TimestampTz			began = GetCurrentTimestamp();
	PaimonCopy		   *copy = refresh->copy;
	PaimonColumnChanges changes;

	refresh->history = open_unchanged_source(copy->source);
	if (refresh->reload_reason == NULL)
		refresh->reload_reason = find_reload_reason(copy, refresh->history);
	changes = paimon_copy_follow_columns(copy, refresh->history);
	if (refresh->reload_reason == NULL)
		refresh->reload_reason = changes.reload_reason;
	refresh->added = changes.added;
	paimon_copy_maintain(copy, change_rows, refresh);
	if (changes.needs_key)
		paimon_copy_add_key(copy, refresh->history);
	remember_version(copy, refresh->history, began);
}

static void
check_owner(Oid relid)
{
	if (!has_privs_of_role(GetUserId(), paimon_relation_owner(relid)))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
}

/*
 * Refreshes take turns by a lock of their own, since any lock on the table that
 * conflicts with itself would stop autovacuum too.  The owner may change while
 * we wait.
 */
static PaimonCopy *
lock_copy(Oid relid, Oid function)
{
	Relation	rel;
	PaimonCopy *copy;

	check_owner(relid);
	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	LockRelationOid(relid, RowExclusiveLock);
	check_owner(relid);
	rel = relation_open(relid, NoLock);
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary tables of other sessions"));
	copy = paimon_copy_read(rel, function);
	if (copy == NULL)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is not a local copy", RelationGetRelationName(rel)),
			errhint("Make one with paimon_create_copy()."));
	relation_close(rel, NoLock);
	paimon_copy_check_snapshot(copy);
	return copy;
}

static Datum
return_row(FunctionCallInfo fcinfo, int count, Datum *values, bool *nulls)
{
	TupleDesc type;

	if (get_call_result_type(fcinfo, NULL, &type) != TYPEFUNC_COMPOSITE ||
		type->natts != count)
		elog(ERROR, "function has the wrong result type");
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(type), values, nulls));
}

static Datum
return_refresh(FunctionCallInfo fcinfo, const Refresh *refresh)
{
	const char *reason = refresh->reload_reason;
	Datum		values[] = {Int64GetDatum(refresh->copy->snapshot_id),
							Int64GetDatum(refresh->counts.inserted),
							Int64GetDatum(refresh->counts.updated),
							Int64GetDatum(refresh->counts.deleted),
							CStringGetTextDatum(reason ? reason : "")};
	bool		nulls[] = {false, false, false, false, reason == NULL};

	return return_row(fcinfo, lengthof(values), values, nulls);
}

Datum
paimon_refresh_copy(PG_FUNCTION_ARGS)
{
	Oid			 relid = PG_GETARG_OID(0);
	Refresh		 refresh = {.reload_reason =
							PG_GETARG_BOOL(1) ? "it was asked for" : NULL};
	PaimonCaller caller;

	PreventCommandIfReadOnly("paimon_refresh_copy()");
	refresh.copy = lock_copy(relid, fcinfo->flinfo->fn_oid);
	caller = paimon_act_as(paimon_relation_owner(relid));

	/* A policy that binds even the owner must raise, and not hide rows. */
	set_config_option("row_security", "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	refresh_copy(&refresh);
	paimon_resume_caller(caller);
	return return_refresh(fcinfo, &refresh);
}

static void
open_status_source(void *argument)
{
	Status *status = argument;

	status->history = open_source(status->copy->source);
}

/* After a rollback or an expiry, the last refresh is the best that is known. */
static void
find_first_missed_commit(void *argument)
{
	Status *status = argument;

	paimon_version_by_text(status->history, status->copy->version);
	status->behind_since =
		Max(status->copy->snapshot_time,
			commit_time(paimon_version_by_id(status->history,
											 status->copy->snapshot_id + 1)));
}

/* A source that cannot be read must not hide the other copies. */
static bool
try_source(void (*work)(void *), Status *status)
{
	ErrorData *error = paimon_try(work, status);
	int		   category = error ? ERRCODE_TO_CATEGORY(error->sqlerrcode) : 0;

	if (category == ERRCODE_OPERATOR_INTERVENTION ||
		category == ERRCODE_TRANSACTION_ROLLBACK)
		ReThrowError(error);
	return error == NULL;
}

/* Returns false if the source cannot be read. */
static bool
measure_lag(const PaimonCopy *copy, Datum *latest_snapshot, Datum *lag)
{
	PaimonCaller caller = paimon_act_as(paimon_relation_owner(copy->relid));
	Status		 status = {copy, NULL, copy->refresh_time};
	bool		 is_readable = try_source(open_status_source, &status);
	TimestampTz	 now = GetCurrentTimestamp();

	if (is_readable)
	{
		int64 latest = paimon_version_id(status.history->current);

		if (strcmp(copy->version,
				   paimon_version_name(status.history->current)) == 0)
			status.behind_since = now;
		else if (latest > copy->snapshot_id)
			try_source(find_first_missed_commit, &status);
		*latest_snapshot = Int64GetDatum(latest);
		*lag = DirectFunctionCall2(
			timestamp_mi, TimestampTzGetDatum(now),
			TimestampTzGetDatum(Min(status.behind_since, now)));
	}
	paimon_resume_caller(caller);
	return is_readable;
}

enum
{
	STATUS_SOURCE,
	STATUS_SNAPSHOT_ID,
	STATUS_SNAPSHOT_TIME,
	STATUS_REFRESH_TIME,
	STATUS_LATEST_SNAPSHOT_ID,
	STATUS_LAG,
	NUM_STATUS_COLUMNS
};

static bool
may_see_copy(Oid relid)
{
	bool is_missing = false;

	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) ==
			   ACLCHECK_OK;
}

Datum
paimon_copy_status(PG_FUNCTION_ARGS)
{
	Oid		 relid = PG_GETARG_OID(0);
	Relation rel =
		may_see_copy(relid) ? try_relation_open(relid, AccessShareLock) : NULL;
	PaimonCopy *copy =
		rel ? paimon_copy_read(rel, fcinfo->flinfo->fn_oid) : NULL;
	Datum values[NUM_STATUS_COLUMNS] = {0};
	bool  nulls[NUM_STATUS_COLUMNS] = {false};

	if (copy != NULL)
	{
		values[STATUS_SOURCE] = ObjectIdGetDatum(copy->source);
		values[STATUS_SNAPSHOT_ID] = Int64GetDatum(copy->snapshot_id);
		values[STATUS_SNAPSHOT_TIME] = TimestampTzGetDatum(copy->snapshot_time);
		values[STATUS_REFRESH_TIME] = TimestampTzGetDatum(copy->refresh_time);
		nulls[STATUS_SNAPSHOT_ID] = nulls[STATUS_REFRESH_TIME] = !copy->version;
		nulls[STATUS_SNAPSHOT_TIME] = !copy->version || !copy->snapshot_time;
		nulls[STATUS_LATEST_SNAPSHOT_ID] = nulls[STATUS_LAG] =
			!copy->version ||
			!measure_lag(copy, &values[STATUS_LATEST_SNAPSHOT_ID],
						 &values[STATUS_LAG]);
	}
	if (rel != NULL)
		relation_close(rel, AccessShareLock);
	if (copy == NULL)
		PG_RETURN_NULL();
	return return_row(fcinfo, NUM_STATUS_COLUMNS, values, nulls);
}
