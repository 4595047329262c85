/*
 * rows.c
 *		Fills a local copy, and changes its rows.
 *
 * Changes are first gathered, and then made by one DELETE, one UPDATE and one
 * INSERT, so that the table's triggers, constraints and publications work as
 * for any command, and readers are never blocked.  A row is found by the
 * primary key where the copy has one.  Otherwise one pass over the copy finds
 * them all.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"

#include "postgres/changes/reader.h"
#include "postgres/commands/owner.h"
#include "postgres/copy/copy.h"

/* A first load inserts so much at a time, as COPY does. */
#define LOAD_ROWS  1000
#define LOAD_BYTES 65536

/* In the order in which they are made, which suits unique indexes best. */
typedef enum Action
{
	ACTION_DELETE,
	ACTION_UPDATE,
	ACTION_INSERT,
	NUM_ACTIONS
} Action;

/* The gathered changes.  Their columns are c0, c1 and so on, and then tid. */
typedef struct Spool
{
	const PaimonCopy	*copy;
	const PaimonHistory *history;
	bool				 by_key; /* else rows are found by their tid */
	TupleDesc			 descriptor;
	Datum				*values;
	bool				*nulls;
	Tuplestorestate		*rows[NUM_ACTIONS];
} Spool;

typedef struct TableScan
{
	const PaimonCopy *copy;
	Relation		  rel;
	Snapshot		  snapshot;
	TableScanDesc	  scan;
	TupleTableSlot	 *slot;
} TableScan;

static TableScan
begin_table_scan(const PaimonCopy *copy)
{
	TableScan scan = {copy, table_open(copy->relid, AccessShareLock)};

	CommandCounterIncrement();
	scan.snapshot = RegisterSnapshot(GetTransactionSnapshot());
	scan.scan = paimon_begin_table_scan(scan.rel, scan.snapshot);
	scan.slot = table_slot_create(scan.rel, NULL);
	return scan;
}

/* The row may be NULL. */
static bool
next_table_row(TableScan *scan, PaimonRow *row)
{
	CHECK_FOR_INTERRUPTS();
	if (!table_scan_getnextslot(scan->scan, ForwardScanDirection, scan->slot))
		return false;
	if (row == NULL)
		return true;
	slot_getallattrs(scan->slot);
	for (int i = 0; i < scan->copy->ncolumns; i++)
	{
		int index = scan->copy->columns[i].attnum - 1;

		row->values[i] = scan->slot->tts_values[index];
		row->nulls[i] = scan->slot->tts_isnull[index];
	}
	row->tid = scan->slot->tts_tid;
	return true;
}

static void
end_table_scan(TableScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	table_endscan(scan->scan);
	UnregisterSnapshot(scan->snapshot);
	table_close(scan->rel, NoLock);
}

bool
paimon_copy_is_empty(const PaimonCopy *copy)
{
	TableScan scan = begin_table_scan(copy);
	bool	  is_empty = !next_table_row(&scan, NULL);

	end_table_scan(&scan);
	return is_empty;
}

static Spool
begin_spool(const PaimonCopy *copy, const PaimonHistory *history, bool by_key)
{
	int	  count = copy->ncolumns + 1;
	Spool spool = {copy,
				   history,
				   by_key,
				   CreateTemplateTupleDesc(count),
				   palloc(count * sizeof(Datum)),
				   palloc(count * sizeof(bool))};

	for (int i = 0; i < copy->ncolumns; i++)
	{
		Oid	  typid;
		int32 typmod;
		Oid	  collation;

		get_atttypetypmodcoll(copy->relid, copy->columns[i].attnum, &typid,
							  &typmod, &collation);
		TupleDescInitEntry(spool.descriptor, (AttrNumber) (i + 1),
						   psprintf("c%d", i), typid, typmod, 0);
	}
	TupleDescInitEntry(spool.descriptor, (AttrNumber) count, "tid", TIDOID, -1,
					   0);
	paimon_finish_descriptor(spool.descriptor);
	for (int action = 0; action < NUM_ACTIONS; action++)
		spool.rows[action] = tuplestore_begin_heap(false, false, work_mem);
	return spool;
}

/* The row may be NULL for a deletion by tid. */
static void
spool_row(Spool *spool, Action action, const PaimonRow *row,
		  const ItemPointerData *tid)
{
	int count = spool->copy->ncolumns;

	for (int i = 0; i < count; i++)
	{
		bool is_needed = action != ACTION_DELETE ||
						 (spool->by_key && spool->copy->columns[i].is_key);

		spool->nulls[i] = !is_needed || row->nulls[i];
		spool->values[i] = spool->nulls[i] ? (Datum) 0 : row->values[i];
	}
	spool->nulls[count] = spool->by_key || action == ACTION_INSERT;
	spool->values[count] = PointerGetDatum(tid);
	tuplestore_putvalues(spool->rows[action], spool->descriptor, spool->values,
						 spool->nulls);
}

static void
spool_change(Spool *spool, PaimonChange change)
{
	if (change.before == NULL)
		spool_row(spool, ACTION_INSERT, change.after, NULL);
	else if (change.after == NULL)
		spool_row(spool, ACTION_DELETE, change.before, &change.before->tid);
	else
		spool_row(spool, ACTION_UPDATE, change.after, &change.before->tid);
}

static void
append_condition(StringInfo sql, const Spool *spool)
{
	const char *word = " WHERE ";

	if (!spool->by_key)
		appendStringInfoString(
			sql, " WHERE copy.ctid OPERATOR(pg_catalog.=) changes.tid");
	for (int i = 0; spool->by_key && i < spool->copy->ncolumns; i++)
	{
		Oid type = TupleDescAttr(spool->descriptor, i)->atttypid;

		if (!spool->copy->columns[i].is_key)
			continue;
		appendStringInfoString(sql, word);
		generate_operator_clause(
			sql, psprintf("copy.%s", paimon_copy_column_name(spool->copy, i)),
			type, lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
			psprintf("changes.c%d", i), type);
		word = " AND ";
	}
}

static void
append_assignments(StringInfo sql, const Spool *spool)
{
	const char *word = " SET ";

	for (int i = 0; i < spool->copy->ncolumns; i++)
	{
		if (bms_is_member(i, spool->history->key))
			continue;
		appendStringInfo(sql, "%s%s = changes.c%d", word,
						 paimon_copy_column_name(spool->copy, i), i);
		word = ", ";
	}
}

static void
append_insertion(StringInfo sql, const Spool *spool)
{
	int count = spool->copy->ncolumns;

	for (int i = 0; i < count; i++)
		appendStringInfo(sql, "%s%s%s", i == 0 ? " (" : ", ",
						 paimon_copy_column_name(spool->copy, i),
						 i == count - 1 ? ")" : "");
	appendStringInfoString(sql, " SELECT");
	for (int i = 0; i < count; i++)
		appendStringInfo(sql, "%s c%d", i > 0 ? "," : "", i);
}

static char *
make_command(const Spool *spool, Action action)
{
	const char	  *table = paimon_qualified_name(spool->copy->relid);
	StringInfoData sql;

	initStringInfo(&sql);
	if (action == ACTION_DELETE)
		appendStringInfo(&sql, "DELETE FROM ONLY %s copy USING changes", table);
	else if (action == ACTION_UPDATE)
	{
		appendStringInfo(&sql, "UPDATE ONLY %s copy", table);
		append_assignments(&sql, spool);
	}
	else
	{
		appendStringInfo(&sql, "INSERT INTO %s", table);
		append_insertion(&sql, spool);
	}
	if (action != ACTION_DELETE)
		appendStringInfoString(&sql, " FROM changes");
	if (action != ACTION_INSERT)
		append_condition(&sql, spool);
	return sql.data;
}

static pm_noreturn void
report_missing_rows(const PaimonCopy *copy)
{
	ereport(
		ERROR, errcode(ERRCODE_NO_DATA_FOUND),
		errmsg("local copy \"%s\" does not have the rows that it was given",
			   get_rel_name(copy->relid)),
		errhint(
			"A trigger or a rule on it must not keep a row from changing."));
}

static int64
run_action(const Spool *spool, Action action)
{
	int64 count = tuplestore_tuple_count(spool->rows[action]);
	EphemeralNamedRelationData changes = {
		.md = {.name = "changes",
			   .tupdesc = spool->descriptor,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = (double) count},
		.reldata = spool->rows[action]};

	if (count > 0)
	{
		SPI_connect();
		if (SPI_register_relation(&changes) != SPI_OK_REL_REGISTER ||
			SPI_execute(make_command(spool, action), false, 0) < 0)
			elog(ERROR, "could not change local copy %u", spool->copy->relid);
		if (SPI_processed != (uint64) count)
			report_missing_rows(spool->copy);
		SPI_finish();
	}
	tuplestore_end(spool->rows[action]);
	return count;
}

static PaimonCopyCounts
finish_spool(const Spool *spool)
{
	PaimonCopyCounts counts;

	counts.deleted = run_action(spool, ACTION_DELETE);
	counts.updated = run_action(spool, ACTION_UPDATE);
	counts.inserted = run_action(spool, ACTION_INSERT);
	return counts;
}

/* Rows that are to be deleted from a copy without a key. */
typedef struct Search
{
	PaimonRowDiff *diff; /* NULL until there is one */
	bloom_filter  *filter;
	int64		   count;
} Search;

static void
search_for(Search *search, const PaimonHistory *history, PaimonVersion from,
		   const PaimonRow *row)
{
	PmBytes image;

	if (search->diff == NULL)
	{
		search->diff = paimon_row_diff_begin(history, maintenance_work_mem);
		search->filter = bloom_create(
			from.table->snapshot ? Max(from.table->snapshot->total_records, 1)
								 : 1,
			maintenance_work_mem, 0);
	}
	image = paimon_row_diff_image(search->diff, row);
	bloom_add_element(search->filter, unconstify(uint8 *, image.data),
					  image.length);
	paimon_row_diff_add(search->diff, row, true);
	search->count++;
}

/* The filter keeps all but a few of the other rows out of the sort. */
static void
spool_sought_rows(Spool *spool, Search *search)
{
	TableScan		scan = begin_table_scan(spool->copy);
	PaimonRow	   *row = paimon_row_create(spool->history);
	ItemPointerData tid;

	while (next_table_row(&scan, row))
	{
		PmBytes image = paimon_row_diff_image(search->diff, row);

		if (!bloom_lacks_element(search->filter,
								 unconstify(uint8 *, image.data), image.length))
			paimon_row_diff_add(search->diff, row, false);
	}
	end_table_scan(&scan);
	for (; paimon_row_diff_next_match(search->diff, &tid); search->count--)
		spool_row(spool, ACTION_DELETE, NULL, &tid);
	paimon_row_diff_end(search->diff);
	if (search->count > 0)
		report_missing_rows(spool->copy);
}

PaimonCopyCounts
paimon_copy_apply(const PaimonCopy *copy, const PaimonHistory *history,
				  PaimonVersion from)
{
	Spool spool = begin_spool(copy, history, paimon_copy_has_key(copy));
	PaimonChangeReader *reader =
		paimon_changes_begin(history, from, history->current, false);
	PaimonChange change;
	Search		 search = {0};

	while (paimon_changes_next(reader, &change))
	{
		if (change.before != NULL && !spool.by_key)
		{
			search_for(&search, history, from, change.before);
			change.before = NULL;
		}
		if (change.before != NULL || change.after != NULL)
			spool_change(&spool, change);
	}
	paimon_changes_end(reader);
	if (search.diff != NULL)
		spool_sought_rows(&spool, &search);
	return finish_spool(&spool);
}

static PaimonChangeReader *
read_all_rows(const PaimonHistory *history)
{
	return paimon_changes_begin(history, paimon_version_by_id(history, 0),
								history->current, false);
}

PaimonCopyCounts
paimon_copy_reload(const PaimonCopy *copy, const PaimonHistory *history)
{
	Spool		   spool = begin_spool(copy, history, false);
	PaimonRowDiff *diff = paimon_row_diff_begin(history, maintenance_work_mem);
	PaimonChangeReader *reader = read_all_rows(history);
	PaimonRow		   *row = paimon_row_create(history);
	PaimonChange		change;
	TableScan			scan;

	while (paimon_changes_next(reader, &change))
		paimon_row_diff_add(diff, change.after, true);
	paimon_changes_end(reader);

	scan = begin_table_scan(copy);
	while (next_table_row(&scan, row))
		paimon_row_diff_add(diff, row, false);
	end_table_scan(&scan);

	while (paimon_row_diff_next(diff, &change))
		spool_change(&spool, change);
	paimon_row_diff_end(diff);
	return finish_spool(&spool);
}

static void
check_not_null(Relation rel, const PaimonRow *row)
{
	TupleDesc descriptor = RelationGetDescr(rel);

	for (int i = 0; i < descriptor->natts; i++)
		if (row->nulls[i] && TupleDescAttr(descriptor, i)->attnotnull)
			ereport(
				ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg(
					"null value in column \"%s\" of relation \"%s\" violates not-null constraint",
					NameStr(TupleDescAttr(descriptor, i)->attname),
					RelationGetRelationName(rel)));
}

/* Inserts some rows, using the current context, and returns how many. */
static int
load_some(Relation rel, PaimonChangeReader *reader, TupleTableSlot **slots,
		  BulkInsertState bulk)
{
	PaimonChange change;
	size_t		 bytes = 0;
	int			 count = 0;

	while (count < LOAD_ROWS && bytes < LOAD_BYTES &&
		   paimon_changes_next(reader, &change))
	{
		HeapTuple tuple = heap_form_tuple(
			RelationGetDescr(rel), change.after->values, change.after->nulls);

		if (HeapTupleHasNulls(tuple))
			check_not_null(rel, change.after);
		bytes += tuple->t_len;
		ExecStoreHeapTuple(tuple, slots[count++], true);
	}
	if (count > 0)
		table_multi_insert(rel, slots, count, GetCurrentCommandId(true),
						   TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN, bulk);
	for (int i = 0; i < count; i++)
		ExecClearTuple(slots[i]);
	return count;
}

/*
 * No one else can see the table yet, so its rows go in frozen, as by COPY
 * FREEZE.
 */
static int64
load_directly(Relation rel, const PaimonHistory *history)
{
	PaimonChangeReader *reader = read_all_rows(history);
	TupleDesc			descriptor = CreateTupleDescCopy(RelationGetDescr(rel));
	TupleTableSlot	  **slots = palloc(LOAD_ROWS * sizeof(TupleTableSlot *));
	BulkInsertState		bulk = GetBulkInsertState();
	MemoryContext		context = AllocSetContextCreate(
			  CurrentMemoryContext, "paimon copy rows", (Size) 4 * LOAD_BYTES,
			  (Size) 4 * LOAD_BYTES, ALLOCSET_DEFAULT_MAXSIZE);
	MemoryContext caller;
	int64		  total = 0;

	for (int i = 0; i < LOAD_ROWS; i++)
		slots[i] = MakeSingleTupleTableSlot(descriptor, &TTSOpsHeapTuple);
	caller = MemoryContextSwitchTo(context);
	for (int count; (count = load_some(rel, reader, slots, bulk)) > 0;)
	{
		total += count;
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	FreeBulkInsertState(bulk);
	table_finish_bulk_insert(rel, TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN);
	paimon_changes_end(reader);
	return total;
}

PaimonCopyCounts
paimon_copy_load(const PaimonCopy *copy, const PaimonHistory *history)
{
	Relation		   rel = table_open(copy->relid, AccessExclusiveLock);
	const TupleConstr *rules = RelationGetDescr(rel)->constr;
	PaimonCopyCounts   counts = {0};

	/* An event trigger may have added to the table as it was created. */
	bool is_bare = !rel->rd_rel->relhasindex && rel->trigdesc == NULL &&
				   (rules == NULL || rules->num_check == 0) &&
				   RelationGetNumberOfAttributes(rel) == copy->ncolumns;

	if (is_bare)
		counts.inserted = load_directly(rel, history);
	table_close(rel, NoLock);
	CommandCounterIncrement();
	return is_bare ? counts : paimon_copy_reload(copy, history);
}
