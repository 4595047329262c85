/*
 * join_batch.c
 *		The outer rows that a batched join looks up together.
 *
 * Keys are kept as stored values, so rows are matched without making a Datum or
 * calling an operator.  A key's number is its place in the sorted set of them.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "predicate/keyhash.h"
#include "predicate/keyset.h"
#include "base/limits.h"
#include "postgres/host.h"
#include "postgres/join/join_batch.h"

/* A row's links, its share of the hash table, and room to sort and route it. */
#define ROW_OVERHEAD 32

/* A key is held as it came, and again in the set. */
#define KEY_COPIES 2

/* A column's Datum and NULL flag, and the allocator's share of a copy. */
#define COLUMN_OVERHEAD (sizeof(Datum) + sizeof(bool))
#define COPY_OVERHEAD	16

/* However large work_mem is, every array stays within one allocation. */
#define MOST_BYTES (PM_MAX_ALLOCATION / 2)

typedef struct CarriedColumn
{
	int	  position;
	int16 length;
	bool  by_value;
} CarriedColumn;

struct PaimonJoinBatch
{
	int			   nkeys;
	PmBuilder	  *keys;
	int			   ncarried;
	CarriedColumn *carried;
	PmBuffer	   values; /* ncarried Datums for each row */
	PmBuffer	   nulls;
	int			   nrows;
	int64		   room;	   /* bytes left */
	MemoryContext row_context; /* copied Datums, and all that follows the set */

	/* A scan holds on to one batch's set until it is given the next. */
	MemoryContext set_context;
	MemoryContext last_set_context;

	PmKeySet   set;
	PmKeyHash *hash;
	int		  *first_rows; /* by key */
	int		  *next_rows;  /* by row */
	bool	  *matched;
	int		   nchained;
};

static int64
memory_limit(void)
{
	return Min(work_mem * PM_KB, MOST_BYTES);
}

double
paimon_batch_capacity(int key_width, int ncarried, int carried_width)
{
	double row_size = ROW_OVERHEAD + KEY_COPIES * key_width +
					  (double) ncarried * COLUMN_OVERHEAD + carried_width;

	return Max((double) memory_limit() / row_size, 1);
}

static MemoryContext
new_context(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "paimon join batch",
								 ALLOCSET_START_SMALL_SIZES);
}

PaimonJoinBatch *
paimon_batch_create(int nkeys, const PmStorage *storages, TupleDesc outer,
					List *carried)
{
	PmArena			*arena = paimon_arena(CurrentMemoryContext);
	PaimonJoinBatch *batch = pm_new(arena, PaimonJoinBatch);

	batch->nkeys = nkeys;
	batch->keys = pm_new_array(arena, PmBuilder, nkeys);
	for (int i = 0; i < nkeys; i++)
		pm_builder_init(&batch->keys[i], arena, storages[i]);

	batch->ncarried = list_length(carried);
	batch->carried = pm_new_array(arena, CarriedColumn, batch->ncarried);
	for (int i = 0; i < batch->ncarried; i++)
	{
		int				  position = list_nth_int(carried, i);
		Form_pg_attribute attribute = TupleDescAttr(outer, position);

		batch->carried[i] =
			(CarriedColumn){position, attribute->attlen, attribute->attbyval};
	}
	batch->values = pm_buffer(arena);
	batch->nulls = pm_buffer(arena);
	batch->row_context = new_context();
	batch->set_context = new_context();
	batch->last_set_context = new_context();
	batch->room = memory_limit();
	return batch;
}

void
paimon_batch_clear(PaimonJoinBatch *batch)
{
	for (int i = 0; i < batch->nkeys; i++)
		pm_builder_reset(&batch->keys[i], batch->keys[i].storage);
	batch->values.length = 0;
	batch->nulls.length = 0;
	batch->nrows = 0;
	batch->room = memory_limit();
	MemoryContextReset(batch->row_context);
	MemoryContextReset(batch->last_set_context);
}

static Datum
copy_datum(PaimonJoinBatch *batch, const CarriedColumn *column, Datum datum)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->row_context);
	Datum		  copy = datumCopy(datum, false, column->length);

	MemoryContextSwitchTo(caller);
	batch->room -=
		(int64) datumGetSize(copy, false, column->length) + COPY_OVERHEAD;
	return copy;
}

static void
add_columns(PaimonJoinBatch *batch, const TupleTableSlot *row)
{
	Datum *values =
		pm_buffer_extend(&batch->values, batch->ncarried * sizeof(Datum));
	bool *nulls =
		pm_buffer_extend(&batch->nulls, batch->ncarried * sizeof(bool));

	for (int i = 0; i < batch->ncarried; i++)
	{
		const CarriedColumn *column = &batch->carried[i];

		nulls[i] = row->tts_isnull[column->position];
		values[i] = row->tts_values[column->position];
		if (!nulls[i] && !column->by_value)
			values[i] = copy_datum(batch, column, values[i]);
	}
	batch->room -= (int64) (batch->ncarried * COLUMN_OVERHEAD);
}

bool
paimon_batch_add(PaimonJoinBatch *batch, const TupleTableSlot *row,
				 const PmValue *key)
{
	for (int i = 0; i < batch->nkeys; i++)
	{
		PmStorage storage = batch->keys[i].storage;
		size_t	  size = pm_storage_width(storage);

		if (storage == PM_STORAGE_BYTES && !key[i].is_null)
			size += key[i].bytes.length;
		pm_builder_add(&batch->keys[i], &key[i]);
		batch->room -= KEY_COPIES * (int64) size;
	}
	if (batch->ncarried > 0)
		add_columns(batch, row);
	batch->room -= ROW_OVERHEAD;
	batch->nrows++;
	return batch->room > 0 && batch->nrows < PM_MAX_KEYS;
}

int
paimon_batch_rows(const PaimonJoinBatch *batch)
{
	return batch->nrows;
}

/* Chains the rows by key, each chain in the order that its rows came. */
static void
chain_rows(PaimonJoinBatch *batch, const PmVector *keys)
{
	int *links = batch->next_rows;

	for (int first = 0; first < batch->nrows; first += PM_BATCH_ROWS)
	{
		PmVector	part[PM_MAX_KEY_COLUMNS];
		PmSelection all = {.count = Min(batch->nrows - first, PM_BATCH_ROWS)};

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < batch->nkeys; i++)
			part[i] = pm_vector_skip(&keys[i], first);
		pm_keyhash_places(batch->hash, part, all, links + first);
	}

	/* Each link now holds its row's key, and none if that has a NULL. */
	for (int key = 0; key < batch->set.count; key++)
		batch->first_rows[key] = PAIMON_NO_ROW;
	batch->nchained = 0;
	for (int row = batch->nrows - 1; row >= 0; row--)
	{
		int key = links[row];

		if (key < 0)
			continue;
		links[row] = batch->first_rows[key];
		batch->first_rows[key] = row;
		batch->nchained++;
	}
}

const PmPredicate *
paimon_batch_seal(PaimonJoinBatch *batch)
{
	MemoryContext unused = batch->last_set_context;
	PmArena		 *arena = paimon_arena(batch->row_context);
	PmVector	  keys[PM_MAX_KEY_COLUMNS];
	int			  columns[PM_MAX_KEY_COLUMNS];

	batch->last_set_context = batch->set_context;
	batch->set_context = unused;
	for (int i = 0; i < batch->nkeys; i++)
	{
		keys[i] = pm_builder_vector(&batch->keys[i]);
		columns[i] = i;
	}
	batch->set = pm_keyset_sort(paimon_arena(unused), batch->nkeys, columns,
								keys, batch->nrows);
	batch->hash = pm_keyhash_create(arena, &batch->set);
	batch->first_rows = pm_alloc(arena, batch->set.count * sizeof(int));
	batch->next_rows = pm_alloc(arena, batch->nrows * sizeof(int));
	batch->matched = pm_new_array(arena, bool, batch->nrows);
	chain_rows(batch, keys);
	return pm_in_keyset(paimon_arena(unused), batch->set, false);
}

void
paimon_batch_find_keys(const PaimonJoinBatch *batch, const PmBatch *inner,
					   int *keys)
{
	pm_keyhash_places(batch->hash, inner->columns, inner->selection, keys);
	for (int i = 0; i < inner->selection.count; i++)
	{
		int row;

		if (unlikely(keys[i] < 0))
			elog(ERROR, "batched join was given a row that it did not ask for");

		/* Outer rows lie in no order, and here their cache misses overlap. */
		row = batch->first_rows[keys[i]];
		if (row == PAIMON_NO_ROW)
			continue;
		__builtin_prefetch(&batch->next_rows[row]);
		if (batch->ncarried > 0)
		{
			size_t first = (size_t) row * batch->ncarried;

			__builtin_prefetch((const Datum *) batch->values.data + first);
			__builtin_prefetch(batch->nulls.data + first);
		}
	}
}

int *
paimon_batch_first_link(PaimonJoinBatch *batch, int key)
{
	return &batch->first_rows[key];
}

int *
paimon_batch_next_link(PaimonJoinBatch *batch, int row)
{
	return &batch->next_rows[row];
}

void
paimon_batch_match(PaimonJoinBatch *batch, int *link, bool drop)
{
	batch->matched[*link] = true;
	if (drop)
	{
		*link = batch->next_rows[*link];
		batch->nchained--;
	}
}

bool
paimon_batch_is_spent(const PaimonJoinBatch *batch)
{
	return batch->nchained == 0;
}

int
paimon_batch_unmatched(const PaimonJoinBatch *batch, int from)
{
	for (int row = from; row < batch->nrows; row++)
		if (!batch->matched[row])
			return row;
	return PAIMON_NO_ROW;
}

void
paimon_batch_load(const PaimonJoinBatch *batch, int row, TupleTableSlot *slot)
{
	size_t first = (size_t) row * batch->ncarried;

	for (int i = 0; i < batch->ncarried; i++)
	{
		int position = batch->carried[i].position;

		slot->tts_values[position] =
			((const Datum *) batch->values.data)[first + i];
		slot->tts_isnull[position] = batch->nulls.data[first + i];
	}
}
