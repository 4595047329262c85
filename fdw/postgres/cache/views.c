/*
 * views.c
 *		The SQL functions that show, fill and empty the caches.
 *
 * The caches span databases and roles.  A member of pg_read_all_stats, as all
 * of pg_monitor are, sees every table in them.  Anyone else sees the foreign
 * tables of the current database that they may select from.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "postgres/host.h"
#include "base/key_map.h"
#include "postgres/cache/shared.h"
#include "table/manifest/files.h"

#define MAX_COLUMNS 16

PG_FUNCTION_INFO_V1(paimon_cache_reset);
PG_FUNCTION_INFO_V1(paimon_cache_tables);
PG_FUNCTION_INFO_V1(paimon_cache_totals);
PG_FUNCTION_INFO_V1(paimon_table_stats);

typedef struct Row
{
	int	  count;
	Datum values[MAX_COLUMNS];
	bool  nulls[MAX_COLUMNS];
} Row;

typedef PM_ARRAY(PaimonTableStats) Tables;

typedef enum Place
{
	MANIFESTS,
	PAGES_IN_MEMORY,
	PAGES_ON_DISK,
	NPLACES
} Place;

typedef struct Holding
{
	int64 bytes[NPLACES];
} Holding;

/* The caches' bytes, by owner. */
typedef struct Holdings
{
	PmKeyMap		  owners;
	PM_ARRAY(Holding) all;
	Place			  place; /* that is being counted */
} Holdings;

typedef struct Usage
{
	int64 entries;
	int64 pins;
} Usage;

static void
add_optional(Row *row, Datum value, bool is_present)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = !is_present;
}

static void
add_number(Row *row, int64 number)
{
	add_optional(row, Int64GetDatum(number), true);
}

static void
add_text(Row *row, const char *text)
{
	add_optional(row, text ? CStringGetTextDatum(paimon_printable(text)) : 0,
				 text != NULL);
}

static void
add_time(Row *row, TimestampTz time)
{
	add_optional(row, TimestampTzGetDatum(time), time != 0);
}

static void
return_row(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	/* Until the extension is updated, its functions lack the last columns. */
	if (result->setDesc->natts > row->count)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("paimon_fdw's SQL objects do not match its library"),
				errhint("Run ALTER EXTENSION paimon_fdw UPDATE."));
	tuplestore_putvalues(result->setResult, result->setDesc, row->values,
						 row->nulls);
}

static bool
sees_everything(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

static bool
is_visible(const PaimonTableStats *table)
{
	bool is_missing = false;

	if (table->database != MyDatabaseId)
		return sees_everything();
	if (get_rel_relkind(table->relid) != RELKIND_FOREIGN_TABLE)
		return false;
	return sees_everything() ||
		   pg_class_aclcheck_ext(table->relid, GetUserId(), ACL_SELECT,
								 &is_missing) == ACLCHECK_OK;
}

/* Copies the counters of the tables that the current role may see. */
static Tables
visible_tables(PaimonShared *shared)
{
	Tables visible = {0};

	for (int i = 0; shared != NULL && i < PAIMON_TABLE_SETS; i++)
	{
		PaimonTableSet	*set = &shared->table_sets[i];
		PaimonTableStats tables[PAIMON_SET_SIZE];

		LWLockAcquire(&set->lock, LW_SHARED);
		memcpy(tables, set->tables, sizeof(tables));
		LWLockRelease(&set->lock);
		for (int j = 0; j < PAIMON_SET_SIZE; j++)
		{
			if (OidIsValid(tables[j].relid) && is_visible(&tables[j]))
				*PM_PUSH(paimon_arena(CurrentMemoryContext), visible) =
					tables[j];
		}
	}
	return visible;
}

Datum
paimon_table_stats(PG_FUNCTION_ARGS)
{
	Tables tables = visible_tables(paimon_shared());

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < tables.count; i++)
	{
		const PaimonTableStats *table = &tables.items[i];
		Row						row = {0};

		add_optional(&row, ObjectIdGetDatum(table->database), true);
		add_optional(&row, ObjectIdGetDatum(table->relid), true);
		add_number(&row, table->scans);
		add_number(&row, table->requests);
		add_number(&row, table->bytes);
		add_number(&row, table->retries);
		add_optional(&row, Float8GetDatum((double) table->wait_us / 1000),
					 true);
		add_number(&row, table->errors);
		add_time(&row, table->last_scan);
		add_time(&row, table->last_error);
		add_optional(&row, Int64GetDatum(table->snapshot_id),
					 table->snapshot_id != 0);
		add_time(&row, table->snapshot_time);
		return_row(fcinfo, &row);
	}
	return (Datum) 0;
}

static void
add_holding(void *argument, uint64_t owner, int64_t bytes)
{
	Holdings *holdings = argument;
	PmArena	 *arena = paimon_arena(CurrentMemoryContext);
	int number = pm_key_map_add(arena, &holdings->owners, (PmCacheKey){owner});

	if (number == holdings->all.count)
		(void) PM_PUSH(arena, holdings->all);
	holdings->all.items[number].bytes[holdings->place] += bytes;
}

static bool
count_holding(PaimonEntry *entry, void *argument)
{
	add_holding(argument, entry->owner,
				entry->is_findable ? paimon_entry_cost(entry->size) : 0);
	return false;
}

static Holdings
count_holdings(void)
{
	Holdings holdings = {0};

	if (paimon_cache(PM_MANIFEST_CACHE) == NULL)
		return holdings;
	holdings.place = MANIFESTS;
	paimon_cache_sweep(paimon_cache(PM_MANIFEST_CACHE), count_holding,
					   &holdings);
	holdings.place = PAGES_IN_MEMORY;
	paimon_cache_sweep(paimon_cache(PM_PAGE_CACHE), count_holding, &holdings);
	holdings.place = PAGES_ON_DISK;
	if (pm_host_disk() != NULL)
		pm_disk_visit(pm_host_disk(), add_holding, &holdings);
	return holdings;
}

/* The foreign table of this database that last read an owner's table. */
static Oid
relation_of(const Tables *tables, uint64 owner)
{
	const PaimonTableStats *latest = NULL;

	for (int i = 0; i < tables->count; i++)
	{
		const PaimonTableStats *table = &tables->items[i];

		if (table->owner == owner && table->database == MyDatabaseId &&
			(latest == NULL || table->last_scan > latest->last_scan))
			latest = table;
	}
	return latest ? latest->relid : InvalidOid;
}

static void
return_holding(FunctionCallInfo fcinfo, uint64 owner, Oid relid,
			   const Holding *holding)
{
	PmCachedTable table;
	Row			  row = {0};
	Datum		 *ids;

	if (!pm_files_cached(paimon_arena(CurrentMemoryContext), owner, &table))
		return;
	ids = palloc(table.snapshot_ids.count * sizeof(Datum));
	for (int i = 0; i < table.snapshot_ids.count; i++)
		ids[i] = Int64GetDatum(table.snapshot_ids.items[i]);

	add_optional(&row, ObjectIdGetDatum(relid), OidIsValid(relid));
	add_text(&row, table.name);
	add_text(&row, table.path);
	add_text(&row, table.branch);
	add_number(&row, table.snapshot_ids.count);
	add_optional(&row,
				 PointerGetDatum(construct_array(
					 ids, table.snapshot_ids.count, INT8OID, sizeof(int64),
					 FLOAT8PASSBYVAL, TYPALIGN_DOUBLE)),
				 true);
	add_number(&row, table.live_files);
	for (int place = 0; place < NPLACES; place++)
		add_number(&row, holding->bytes[place]);
	return_row(fcinfo, &row);
}

Datum
paimon_cache_tables(PG_FUNCTION_ARGS)
{
	Tables	 tables = visible_tables(paimon_shared());
	Holdings holdings = count_holdings();

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < holdings.all.count; i++)
	{
		uint64 owner = holdings.owners.keys.items[i].low;
		Oid	   relid = relation_of(&tables, owner);

		if (OidIsValid(relid) || sees_everything())
			return_holding(fcinfo, owner, relid, &holdings.all.items[i]);
	}
	return (Datum) 0;
}

static bool
count_usage(PaimonEntry *entry, void *argument)
{
	Usage *usage = argument;

	usage->entries += entry->is_findable;
	usage->pins += pg_atomic_read_u32(&entry->pins);
	return false;
}

static void
add_disk_totals(Row *row, const PaimonCache *cache)
{
	const PmDisk *disk = cache->number == PM_PAGE_CACHE ? pm_host_disk() : NULL;

	add_number(row, (int64) pg_atomic_read_u64(
						&cache->shared->events[PAIMON_DISK_HIT]));
	add_number(row, disk ? disk->state->used -
							   disk->state->nbuckets * PM_DISK_BUCKET_SIZE
						 : 0);
	add_number(row, disk ? disk->state->allowed : 0);
}

Datum
paimon_cache_totals(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {
		[PM_MANIFEST_CACHE] = "manifest", [PM_PAGE_CACHE] = "page"};

	InitMaterializedSRF(fcinfo, 0);
	paimon_flush_events();
	for (int i = 0; i < pm_lengthof(names); i++)
	{
		PaimonCache *cache = paimon_cache(i);
		Usage		 usage = {0};
		int64		 used;
		Row			 row = {0};

		if (cache == NULL)
			break;
		paimon_cache_sweep(cache, count_usage, &usage);
		add_text(&row, names[i]);
		for (int event = 0; event <= PAIMON_EVICTION; event++)
			add_number(&row, (int64) pg_atomic_read_u64(
								 &cache->shared->events[event]));
		add_number(&row, usage.entries);
		add_number(&row, usage.pins);
		used = (int64) pg_atomic_read_u64(&cache->shared->used);
		add_number(&row, used);
		add_number(&row, Max(used, (int64) pg_atomic_read_u64(
									   &cache->shared->granted)));
		add_number(&row, paimon_cache_capacity(cache));
		add_disk_totals(&row, cache);
		return_row(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
paimon_cache_reset(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < PAIMON_NCACHES; i++)
	{
		PaimonCache *cache = paimon_cache(i);

		if (cache != NULL)
			paimon_cache_clear(cache);
	}
	if (pm_host_disk() != NULL)
		pm_disk_clear(pm_host_disk());
	if (paimon_shared() != NULL)
		paimon_forget_counts(paimon_shared());
	PG_RETURN_VOID();
}
