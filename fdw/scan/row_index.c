/*
 * row_index.c
 *		Rows held in memory, and found by the values of some columns.
 *
 * Rows lie end to end in one buffer, so that each costs one cache miss:
 *
 *	uint32	offset of the previous row of the same hash chain, or 0
 *	values	the keys first
 *
 * A value is a byte that is 0 for NULL and else says how many bytes of a signed
 * number follow.  For a string that number is a length, and the string follows.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "predicate/filter.h"
#include "base/host.h"
#include "scan/row_index.h"

/* Offsets must fit in 32 bits, and the buffer in one allocation. */
#define MAX_MEMORY (256 * PM_MB)

/* At most an eighth of the memory goes to the heads of the chains. */
#define MEMORY_PER_CHAIN 32

#define GROUP_ROWS 256

/* A batch is cut short once its strings take this much. */
#define MAX_BATCH_BYTES (16 * PM_MB)

struct PmRowIndex
{
	PmArena	 *arena;
	int		  nkeys;
	int		  nheld;
	int		 *held; /* the columns' numbers, the keys first */
	PmBuffer  rows;
	int64_t	  count;
	uint32_t *chains;
	uint64_t  mask;

	/* From one start to the next. */
	PmArena	  *run;
	PmFilter  *filter;
	uint32_t   next;
	PmBuffer   key;
	PmBuilder *builders; /* as "held" */
	PmVector  *vectors;	 /* by column number */
	PmBatch	   batch;
};

static inline void
write_number(PmBuffer *out, PmInt128 number)
{
	uint8_t *room = pm_buffer_reserve(out, 1 + sizeof(number));
	int64_t	 narrow = (int64_t) number;

	room[0] = narrow == number ? (uint8_t) (8 - __builtin_clrsbll(narrow) / 8)
							   : sizeof(number);
	memcpy(room + 1, &number, sizeof(number));
	out->length += 1 + room[0];
}

static inline void
write_value(PmBuffer *out, const PmVector *vector, int row)
{
	if (pm_vector_is_null(vector, row))
		*(uint8_t *) pm_buffer_extend(out, 1) = 0;
	else if (vector->storage != PM_STORAGE_BYTES)
		write_number(out, pm_vector_number(vector, row));
	else
	{
		PmBytes bytes = pm_vector_bytes(vector, row);

		write_number(out, (PmInt128) bytes.length);
		pm_buffer_append(out, bytes.data, bytes.length);
	}
}

/* Reads past the value's end, into the next or the buffer's slack. */
static inline PmValue
read_value(const uint8_t **at, PmStorage storage)
{
	int		  size = *(*at)++;
	int		  unused = 8 * ((int) sizeof(PmInt128) - size);
	PmUint128 bits;
	PmValue	  value;

	if (size == 0)
		return PM_NULL;
	memcpy(&bits, *at, sizeof(bits));
	*at += size;
	value = pm_number_value((PmInt128) (bits << unused) >> unused);
	if (storage == PM_STORAGE_BYTES)
	{
		value = pm_bytes_value(pm_bytes(*at, (size_t) value.number));
		*at += value.bytes.length;
	}
	return value;
}

static uint32_t *
chain_of(const PmRowIndex *index, const uint8_t *key, size_t length)
{
	return &index->chains[XXH3_64bits(key, length) & index->mask];
}

/* Appends a row, not yet linked.  Returns the length of its key. */
static uint32_t
write_row(PmRowIndex *index, const PmVector *columns, int row)
{
	PmBuffer *rows = &index->rows;
	size_t	  key = rows->length + sizeof(uint32_t);
	size_t	  key_length;

	pm_buffer_extend(rows, sizeof(uint32_t));
	for (int i = 0; i < index->nkeys; i++)
		write_value(rows, &columns[index->held[i]], row);
	key_length = rows->length - key;
	for (int i = index->nkeys; i < index->nheld; i++)
		write_value(rows, &columns[index->held[i]], row);
	return (uint32_t) key_length;
}

/* Goes over the rows in three passes, so that their cache misses overlap. */
static bool
add_group(PmRowIndex *index, const PmBatch *batch, int first, int count,
		  size_t room)
{
	uint32_t  offsets[GROUP_ROWS];
	uint32_t  key_lengths[GROUP_ROWS];
	uint32_t *chains[GROUP_ROWS];

	for (int i = 0; i < count; i++)
	{
		offsets[i] = (uint32_t) index->rows.length;
		key_lengths[i] = write_row(index, batch->columns,
								   pm_selected(batch->selection, first + i));
		if (index->rows.length > room)
			return false;
	}
	for (int i = 0; i < count; i++)
	{
		chains[i] =
			chain_of(index, index->rows.data + offsets[i] + sizeof(uint32_t),
					 key_lengths[i]);
		__builtin_prefetch(chains[i], 1);
	}
	for (int i = 0; i < count; i++)
	{
		memcpy(index->rows.data + offsets[i], chains[i], sizeof(uint32_t));
		*chains[i] = offsets[i];
	}
	index->count += count;
	return true;
}

static bool
add_rows(PmRowIndex *index, PmScan *scan, size_t room)
{
	const PmBatch *batch;

	while ((batch = pm_scan_next(scan)) != NULL)
		for (int i = 0; i < batch->selection.count; i += GROUP_ROWS)
			if (!add_group(index, batch, i,
						   pm_min(batch->selection.count - i, GROUP_ROWS),
						   room))
				return false;
	return true;
}

static void
hold_column(PmRowIndex *index, const PmScanSpec *spec, int column)
{
	for (int i = 0; i < index->nheld; i++)
		if (index->held[i] == column)
			return;
	pm_builder_init(&index->builders[index->nheld], index->arena,
					pm_type_storage(spec->columns[column].type));
	index->held[index->nheld++] = column;
}

static PmRowIndex *
create_index(PmArena *arena, const PmScanSpec *spec, int nkeys, const int *keys,
			 int64_t memory)
{
	const PmSnapshot *snapshot = spec->table->snapshot;
	PmRowIndex		 *index = pm_new(arena, PmRowIndex);
	int64_t			  most_chains = memory / MEMORY_PER_CHAIN;
	int64_t			  nchains = 1;

	index->arena = arena;
	index->run = pm_arena_create(arena, "paimon row search");
	index->held = pm_new_array(arena, int, spec->ncolumns);
	index->builders = pm_new_array(arena, PmBuilder, spec->ncolumns);
	index->vectors = pm_new_array(arena, PmVector, spec->ncolumns);
	index->batch.columns = index->vectors;
	for (int i = 0; i < nkeys; i++)
		hold_column(index, spec, keys[i]);
	index->nkeys = index->nheld;
	for (int i = 0; i < spec->ncolumns; i++)
		if (spec->columns[i].is_output)
			hold_column(index, spec, i);

	if (snapshot != NULL && snapshot->total_records >= 0 &&
		spec->table->fallback == NULL)
		most_chains = pm_min(most_chains, snapshot->total_records);
	while (2 * nchains <= most_chains)
		nchains *= 2;
	index->chains = pm_new_array(arena, uint32_t, nchains);
	index->mask = nchains - 1;
	index->key = pm_buffer(arena);
	index->rows = pm_buffer(arena);
	pm_buffer_extend(&index->rows, 1); /* no row lies at offset 0 */
	return index;
}

PmRowIndex *
pm_row_index_build(PmArena *arena, const PmScanSpec *spec,
				   const PmPredicate *predicate, int nkeys, const int *keys,
				   int64_t memory)
{
	PmArena	   *own = pm_arena_create(arena, "paimon row index");
	PmArena	   *reading = pm_arena_create(own, "paimon row index scan");
	PmScanSpec	pass = *spec;
	PmRowIndex *index;
	PmScan	   *scan;
	bool		fits;

	memory = pm_min(memory, MAX_MEMORY);
	index = create_index(own, spec, nkeys, keys, memory);
	pass.takes_summary = NULL;
	pass.claim_split = NULL;
	scan = pm_scan_create(reading, &pass);
	pm_scan_start(scan, predicate, 0);
	fits = add_rows(index, scan, memory - (index->mask + 1) * sizeof(uint32_t));
	pm_arena_delete(fits ? reading : own);
	return fits ? index : NULL;
}

int64_t
pm_row_index_count(const PmRowIndex *index)
{
	return index->count;
}

static const PmVector *
only_value(const PmPredicate *predicate, int column)
{
	const PmPredicate *const *terms;
	int						  count = pm_conjuncts(&predicate, &terms);

	for (int i = 0; i < count; i++)
		if (pm_is_list(terms[i]) && terms[i]->column == column &&
			terms[i]->set.count == 1)
			return terms[i]->set.keys;
	return NULL;
}

bool
pm_row_index_start(PmRowIndex *index, const PmPredicate *predicate)
{
	index->next = 0;
	if (predicate->kind == PM_FALSE)
		return true;

	index->key.length = 0;
	for (int i = 0; i < index->nkeys; i++)
	{
		const PmVector *value = only_value(predicate, index->held[i]);

		if (value == NULL)
			return false;
		write_value(&index->key, value, 0);
	}
	index->next = *chain_of(index, index->key.data, index->key.length);
	pm_arena_reset(index->run);
	index->filter = pm_filter_create(index->run, predicate);
	return true;
}

/* Decodes the next rows of the chain, and returns their number. */
static int
follow_chain(PmRowIndex *index)
{
	int		count = 0;
	int64_t bytes = 0;

	for (int i = 0; i < index->nheld; i++)
		pm_builder_reset(&index->builders[i], index->builders[i].storage);
	for (; index->next != 0 && count < PM_BATCH_ROWS && bytes < MAX_BATCH_BYTES;
		 count++)
	{
		const uint8_t *row = index->rows.data + index->next;
		const uint8_t *at = row + sizeof(uint32_t);

		memcpy(&index->next, row, sizeof(uint32_t));
		__builtin_prefetch(index->rows.data + index->next);
		for (int i = 0; i < index->nheld; i++)
		{
			PmValue value = read_value(&at, index->builders[i].storage);

			pm_builder_add(&index->builders[i], &value);
		}
		bytes += at - row;
	}
	for (int i = 0; i < index->nheld; i++)
		index->vectors[index->held[i]] = pm_builder_vector(&index->builders[i]);
	return count;
}

const PmBatch *
pm_row_index_next(PmRowIndex *index)
{
	while (index->next != 0)
	{
		PmSelection chained = {follow_chain(index)};

		/* This also drops the rows of other keys that share the chain. */
		index->batch.selection =
			pm_filter_apply(index->filter, index->vectors, chained);
		if (index->batch.selection.count > 0)
			return &index->batch;
		pm_check_interrupts();
	}
	return NULL;
}
