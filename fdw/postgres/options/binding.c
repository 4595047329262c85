/*
 * binding.c
 *		A foreign table, matched to one version of its Paimon table.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/table.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "postgres/options/binding.h"
#include "postgres/host.h"
#include "postgres/options/settings.h"

static void
bind_attribute(PaimonBinding *binding, Relation rel, AttrNumber attnum)
{
	MemoryContext caller = MemoryContextSwitchTo(binding->context);

	binding->columns[attnum - 1] =
		paimon_bind_column(rel, attnum, binding->options, binding->table);
	MemoryContextSwitchTo(caller);
}

PaimonBinding *
paimon_binding_create(Relation rel, PaimonOptions *options, PmTable *table,
					  List *attnums)
{
	PaimonBinding *binding = palloc(sizeof(PaimonBinding));
	ListCell	  *cell;

	binding->relid = RelationGetRelid(rel);
	binding->options = options;
	binding->table = table;
	binding->context = CurrentMemoryContext;
	binding->natts = RelationGetNumberOfAttributes(rel);
	binding->columns = palloc0(binding->natts * sizeof(PaimonColumn *));
	foreach(cell, attnums)
		bind_attribute(binding, rel, (AttrNumber) lfirst_int(cell));
	return binding;
}

PaimonColumn *
paimon_binding_column(PaimonBinding *binding, AttrNumber attnum)
{
	Assert(attnum > 0 && attnum <= binding->natts);
	if (binding->columns[attnum - 1] == NULL)
	{
		Relation rel = table_open(binding->relid, AccessShareLock);

		bind_attribute(binding, rel, attnum);
		table_close(rel, NoLock);
	}
	return binding->columns[attnum - 1];
}

int
paimon_binding_place(PaimonBinding *binding, AttrNumber attnum,
					 PmFieldList fields)
{
	const PmScanColumn *source =
		&paimon_binding_column(binding, attnum)->source;

	for (int i = 0; i < fields.count && source->depth == 1; i++)
		if (fields.positions[i] == source->positions[0])
			return i;
	return -1;
}

PmScanSpec
paimon_binding_scan_spec(PaimonBinding *binding, List *attnums, int noutputs,
						 PmScanCounters *counters)
{
	int			  ncolumns = list_length(attnums);
	PmScanColumn *columns = palloc(ncolumns * sizeof(PmScanColumn));

	for (int i = 0; i < ncolumns; i++)
	{
		AttrNumber attnum = (AttrNumber) list_nth_int(attnums, i);

		columns[i] = paimon_binding_column(binding, attnum)->source;
		columns[i].is_output = i < noutputs;
	}
	return (PmScanSpec){
		.table = binding->table,
		.ncolumns = ncolumns,
		.columns = columns,
		.io = paimon_io_settings(),
		.key_lookup = paimon_enable_key_lookup,
		.caches_first_read = paimon_cache_first_scan,
		.late_materialization = paimon_enable_late_materialization,
		.snapshots_kept = paimon_manifest_cache_snapshots,
		.counters = counters,
		.shard = binding->options->shard,
		.nshards = binding->options->nshards,
		.shards_files = binding->options->shards_files,
	};
}

PmFileSet *
paimon_binding_files(PaimonBinding *binding, PmScanCounters *counters)
{
	PmArena		*arena = paimon_arena(CurrentMemoryContext);
	PmIoSettings settings = paimon_io_settings();
	PmIo		*io =
		pm_io_create(arena, binding->table->store, &settings, &counters->io);

	return pm_files_open(arena, binding->table, io,
						 paimon_manifest_cache_snapshots, &counters->manifests);
}

PmTableEstimate
paimon_binding_size(PaimonBinding *binding, const PmPredicate *partitions,
					PmScanCounters *counters)
{
	int				nshards = Max(binding->options->nshards, 1);
	PmTableEstimate size = {0};
	MemoryContext	caller;

	if (binding->table->snapshot == NULL)
		return size;
	caller = MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "paimon_fdw estimate", ALLOCSET_DEFAULT_SIZES));
	pm_files_estimate(paimon_binding_files(binding, counters),
					  &(PmPartitionFilter){partitions}, &size);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	size.files /= nshards;
	size.rows /= nshards;
	size.bytes /= nshards;
	return size;
}

List *
paimon_live_attributes(Relation rel)
{
	TupleDesc descriptor = RelationGetDescr(rel);
	List	 *attnums = NIL;

	for (int i = 0; i < descriptor->natts; i++)
		if (!TupleDescAttr(descriptor, i)->attisdropped &&
			!paimon_is_virtual(TupleDescAttr(descriptor, i)))
			attnums = lappend_int(attnums, i + 1);
	return attnums;
}
