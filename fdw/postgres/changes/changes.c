/*
 * changes.c
 *		paimon_changes(): the difference between two snapshots of a table.
 *
 * The scan layer delivers the rows of each snapshot that may differ.  They are
 * compared as the foreign table shows them, so that a change it cannot show is
 * no change.  Each row is sorted as an image of its Datums, key first, which
 * brings together equal rows, to cancel, and a key's old and new, to pair.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/tuplesort.h"

#include "postgres/options/binding.h"
#include "postgres/host.h"
#include "postgres/options/relation.h"
#include "postgres/node/statement.h"
#include "postgres/cache/stats.h"
#include "scan/changes.h"

PG_FUNCTION_INFO_V1(paimon_changes);

/* It follows the Datums, so that it does not part equal rows. */
typedef struct ImageTrailer
{
	int32 key_length;
	int32 sign; /* -1 for a row of the first snapshot, 1 for the second */
} ImageTrailer;

typedef struct Comparison
{
	PaimonBinding  *binding;
	TupleDesc		descriptor;
	List		   *attnums; /* in the image's order */
	int				nkeys;	 /* of those; all, where rows cannot be paired */
	Tuplesortstate *sort;
	MemoryContext	scratch;
	ReturnSetInfo  *result;

	/* The images of one key that are left over from each snapshot. */
	List *removed;
	List *added;
} Comparison;

static PmBytes
row_bytes(const bytea *image)
{
	return pm_bytes(VARDATA_ANY(image),
					VARSIZE_ANY_EXHDR(image) - sizeof(ImageTrailer));
}

static ImageTrailer
trailer_of(const bytea *image)
{
	PmBytes		 row = row_bytes(image);
	ImageTrailer trailer;

	memcpy(&trailer, row.data + row.length, sizeof(trailer));
	return trailer;
}

static PmBytes
key_bytes(const bytea *image)
{
	return pm_bytes(VARDATA_ANY(image), trailer_of(image).key_length);
}

static Form_pg_attribute
attribute_at(const Comparison *comparison, int place)
{
	return TupleDescAttr(comparison->descriptor,
						 list_nth_int(comparison->attnums, place) - 1);
}

static bytea *
make_image(const Comparison *comparison, const PmBatch *batch, int row,
		   int sign)
{
	ImageTrailer   trailer = {0, sign};
	StringInfoData image;

	initStringInfo(&image);
	image.len = VARHDRSZ;
	for (int i = 0; i < list_length(comparison->attnums); i++)
	{
		Form_pg_attribute attribute = attribute_at(comparison, i);
		bool			  is_null = pm_vector_is_null(&batch->columns[i], row);
		Datum			  value = (Datum) 0;
		char			 *end;

		if (!is_null)
			value = paimon_vector_datum(
				paimon_binding_column(comparison->binding, attribute->attnum),
				&batch->columns[i], row, batch->path);
		enlargeStringInfo(&image, (int) datumEstimateSpace(value, is_null,
														   attribute->attbyval,
														   attribute->attlen));
		end = image.data + image.len;
		datumSerialize(value, is_null, attribute->attbyval, attribute->attlen,
					   &end);
		image.len = (int) (end - image.data);
		if (i < comparison->nkeys)
			trailer.key_length = image.len - VARHDRSZ;
	}
	appendBinaryStringInfo(&image, (char *) &trailer, sizeof(trailer));
	SET_VARSIZE(image.data, image.len);
	return (bytea *) image.data;
}

static void
sort_batch(void *argument, const PmBatch *batch, bool is_after)
{
	Comparison	 *comparison = argument;
	MemoryContext caller = MemoryContextSwitchTo(comparison->scratch);

	pm_batch_prefetch(batch, list_length(comparison->attnums));
	for (int i = 0; i < batch->selection.count; i++)
	{
		bytea *image =
			make_image(comparison, batch, pm_selected(batch->selection, i),
					   is_after ? 1 : -1);

		tuplesort_putdatum(comparison->sort, PointerGetDatum(image), false);
		MemoryContextReset(comparison->scratch);
	}
	MemoryContextSwitchTo(caller);
}

static void
emit_change(const Comparison *comparison, const char *kind, const bytea *image)
{
	int	   natts = comparison->descriptor->natts;
	Datum *values = palloc0(natts * sizeof(Datum));
	bool  *nulls = memset(palloc(natts), true, natts);
	char  *at = (char *) VARDATA_ANY(image);
	Datum  change[2];
	bool   is_null[2] = {false, false};

	for (int i = 0; i < list_length(comparison->attnums); i++)
	{
		int index = attribute_at(comparison, i)->attnum - 1;

		values[index] = datumRestore(&at, &nulls[index]);
	}
	change[0] = CStringGetTextDatum(kind);
	change[1] = HeapTupleGetDatum(
		heap_form_tuple(comparison->descriptor, values, nulls));
	tuplestore_putvalues(comparison->result->setResult,
						 comparison->result->setDesc, change, is_null);
}

static void
finish_key(Comparison *comparison)
{
	int removed = list_length(comparison->removed);
	int added = list_length(comparison->added);

	for (int i = 0; i < Max(removed, added); i++)
	{
		if (i < removed)
			emit_change(comparison, i < added ? "-U" : "-D",
						list_nth(comparison->removed, i));
		if (i < added)
			emit_change(comparison, i < removed ? "+U" : "+I",
						list_nth(comparison->added, i));
	}
	comparison->removed = comparison->added = NIL;
	MemoryContextReset(comparison->scratch);
}

/* "surplus" is how many more times the second snapshot has the row. */
static void
finish_row(Comparison *comparison, const bytea *image, int64 surplus,
		   bool ends_key)
{
	MemoryContext caller = MemoryContextSwitchTo(comparison->scratch);
	List **side = surplus < 0 ? &comparison->removed : &comparison->added;

	for (int64 left = Max(surplus, -surplus); left > 0; left--)
	{
		CHECK_FOR_INTERRUPTS();
		*side = lappend(*side, DatumGetPointer(datumCopy(PointerGetDatum(image),
														 false, -1)));

		/* Copies of a row that is its own key pair with nothing. */
		if (comparison->nkeys == list_length(comparison->attnums))
			finish_key(comparison);
	}
	if (ends_key)
		finish_key(comparison);
	MemoryContextSwitchTo(caller);
}

static bytea *
next_image(const Comparison *comparison)
{
	Datum image;
	bool  is_null;

	CHECK_FOR_INTERRUPTS();
	if (!paimon_tuplesort_next_copy(comparison->sort, &image, &is_null))
		return NULL;
	return (bytea *) DatumGetPointer(image);
}

static void
emit_difference(Comparison *comparison)
{
	int64 surplus = 0;

	tuplesort_performsort(comparison->sort);
	for (bytea *image = next_image(comparison), *next; image != NULL;
		 image = next)
	{
		next = next_image(comparison);
		surplus += trailer_of(image).sign;
		if (next == NULL || !pm_bytes_equal(row_bytes(image), row_bytes(next)))
		{
			finish_row(comparison, image, surplus,
					   next == NULL ||
						   !pm_bytes_equal(key_bytes(image), key_bytes(next)));
			surplus = 0;
		}
		pfree(image);
	}
}

/* Puts the primary key's columns first, if the foreign table has them all. */
static void
order_columns(Comparison *comparison, List *attnums)
{
	PmFieldList key = comparison->binding->table->schema->primary_key;
	Bitmapset  *found = NULL;
	ListCell   *cell;

	foreach(cell, attnums)
	{
		int place =
			paimon_binding_place(comparison->binding, lfirst_int(cell), key);

		if (place < 0)
			continue;
		comparison->attnums =
			lappend_int(comparison->attnums, lfirst_int(cell));
		found = bms_add_member(found, place);
	}
	comparison->nkeys =
		list_length(key.count > 0 && bms_num_members(found) == key.count
						? comparison->attnums
						: attnums);
	comparison->attnums = list_concat_unique_int(comparison->attnums, attnums);
}

/* The files of a snapshot, 0 for none, under the foreign table's own schema. */
static PmTable *
snapshot_of(const PaimonBinding *binding, int64 id, PmIoCounters *counters)
{
	PaimonOptions *options = memcpy(palloc(sizeof(PaimonOptions)),
									binding->options, sizeof(PaimonOptions));
	const PmTable *files = NULL;
	PmTable		  *result = NULL;
	PmTable		 **link = &result;

	if (id < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("snapshot id must not be negative")));
	paimon_choose_snapshot(options, id);
	if (id > 0)
		files = paimon_open_version(options, 0, counters);
	for (const PmTable *table = binding->table; table != NULL;
		 table = table->fallback)
	{
		*link = memcpy(palloc(sizeof(PmTable)), table, sizeof(PmTable));
		(*link)->snapshot = files ? files->snapshot : NULL;
		link = &(*link)->fallback;
		files = files ? files->fallback : NULL;
	}
	return result;
}

static Oid
table_of_argument(FunctionCallInfo fcinfo)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid))
		ereport(
			ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("type %s is not the row type of a table",
					format_type_be(type)),
			 errhint(
				 "Name the foreign table as in paimon_changes(NULL::orders, 1, 2).")));
	if (PG_ARGISNULL(1))
		ereport(
			ERROR,
			(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			 errmsg("from_snapshot must not be null"),
			 errhint("Use 0 for the empty table before the first commit.")));
	return relid;
}

static void
compare_snapshots(FunctionCallInfo fcinfo, Relation rel)
{
	PmArena		  *arena = paimon_arena(CurrentMemoryContext);
	PaimonOptions *options =
		paimon_table_options(RelationGetRelid(rel), GetUserId());
	PmScanCounters *counters = pm_new(arena, PmScanCounters);
	List		   *attnums = paimon_live_attributes(rel);
	PmTable		   *table = paimon_use_version(options, &counters->io);
	Comparison		comparison = {
			 .binding = paimon_binding_create(rel, options, table, attnums),
			 .descriptor = RelationGetDescr(rel),
			 .result = (ReturnSetInfo *) fcinfo->resultinfo};
	PmScanSpec spec;

	paimon_stats_watch(CurrentMemoryContext, RelationGetRelid(rel), table,
					   counters);
	order_columns(&comparison, attnums);
	spec = paimon_binding_scan_spec(comparison.binding, comparison.attnums,
									list_length(attnums), counters);
	spec.table =
		snapshot_of(comparison.binding, PG_GETARG_INT64(1), &counters->io);
	if (!PG_ARGISNULL(2))
		table =
			snapshot_of(comparison.binding, PG_GETARG_INT64(2), &counters->io);

	comparison.scratch =
		paimon_context(pm_arena_create(arena, "paimon change"));
	comparison.sort =
		tuplesort_begin_datum(BYTEAOID, ByteaLessOperator, InvalidOid, false,
							  work_mem, NULL, TUPLESORT_NONE);
	pm_scan_changes(arena, &spec, table, sort_batch, &comparison);
	emit_difference(&comparison);
	tuplesort_end(comparison.sort);
}

Datum
paimon_changes(PG_FUNCTION_ARGS)
{
	Relation rel = paimon_open_readable(table_of_argument(fcinfo));
	PmArena *arena =
		pm_arena_create(paimon_arena(CurrentMemoryContext), "paimon changes");
	Oid			  outer = paimon_stats_enter(RelationGetRelid(rel));
	MemoryContext caller;

	InitMaterializedSRF(fcinfo, 0);
	caller = MemoryContextSwitchTo(paimon_context(arena));
	compare_snapshots(fcinfo, rel);
	MemoryContextSwitchTo(caller);
	pm_arena_delete(arena);

	paimon_stats_leave(outer);
	table_close(rel, NoLock);
	return (Datum) 0;
}
