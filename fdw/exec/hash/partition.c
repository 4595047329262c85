/*
 * partition.c
 *		Divides rows that do not fit in memory among runs, by their keys.
 *
 * Rows gather in one buffer, whatever their run.  When it is full they are
 * ordered by run, and each run gets a block.
 */
#include "exec/hash/partition.h"
#include "exec/decimal.h"
#include "exec/hash/strings.h"

/* More runs need fewer levels, but smaller blocks take longer to read. */
#define LEAST_RUNS	   4
#define MOST_RUNS	   128
#define BUFFER_PER_RUN (24 * PM_KB)

/* A larger buffer would leave the CPU's caches, and gain nothing. */
#define MOST_BUFFER ((size_t) (8 * PM_MB))

/* Rows are ordered as so many stretches, side by side. */
#define LANES 4

#define NULL_HASH 0x5bd1e995

typedef struct PmPartitionWriter
{
	PmArena	  *arena;
	PmRowStore rows;
	PmCodeMap *known_hashes; /* for each key */
	PmBuffer   hashes;
	PmBuffer   targets; /* each row's run */
	PmBuffer   order;
	PmBuffer   scratch;
} PmPartitionWriter;

static size_t
buffer_size(size_t memory)
{
	return pm_min(memory / PM_PARTITION_SHARE, MOST_BUFFER);
}

PmPartitions *
pm_partitions_create(PmArena *parent, PmExecutor *executor,
					 const PmKeyedRows *layout, size_t memory, int level,
					 PmUsage *usage)
{
	PmArena			  *arena = pm_arena_create(parent, "paimon_fdw partitions");
	PmPartitions	  *partitions = pm_new(arena, PmPartitions);
	PmPartitionWriter *writer = pm_new(arena, PmPartitionWriter);
	int				   count = (int) (buffer_size(memory) / BUFFER_PER_RUN);

	count = pm_min(pm_max(count, LEAST_RUNS), MOST_RUNS);
	*partitions = (PmPartitions){
		.arena = arena,
		.layout = *layout,
		.memory = memory,
		.level = level,
		.count = count,
		.runs = pm_new_array(arena, PmRun, count),
		.file = pm_spill_create(arena, executor, layout->ncolumns, usage),
		.writer = writer};

	writer->arena = pm_arena_create(arena, "paimon_fdw partition buffer");
	pm_row_store_init(&writer->rows, writer->arena, layout->ncolumns,
					  layout->types);
	writer->known_hashes = pm_new_array(arena, PmCodeMap, layout->nkeys);
	for (int i = 0; i < layout->nkeys; i++)
		writer->known_hashes[i].known = pm_buffer(writer->arena);
	writer->hashes = writer->targets = writer->order = writer->scratch =
		pm_buffer(writer->arena);
	return partitions;
}

/* A decimal must hash alike in every storage. */
static uint64_t
hash_decimal(const PmVector *vector, int scale, int row, PmBuffer *scratch)
{
	PmDecimal decimal;

	if (pm_decimal_at(vector, scale, row, &decimal) &&
		pm_fits_int64(decimal.coefficient))
		return (uint64_t) decimal.coefficient;
	return pm_hash_bytes(NULL, pm_decimal_bytes(vector, scale, row, scratch));
}

static uint64_t
hash_string(const PmHashKey *key, const PmVector *vector, int row,
			uint32_t *known)
{
	uint32_t hash = known ? known[vector->codes[row]] : 0;

	if (hash == 0)
		hash = pm_hash_bytes(key->equality, pm_vector_bytes(vector, row)) | 1;
	if (known != NULL)
		known[vector->codes[row]] = hash;
	return hash;
}

static void
hash_column(PmPartitionWriter *writer, const PmHashKey *key, PmCodeMap *map,
			const PmVector *vector, int count, uint64_t *hashes)
{
	bool	  is_bytes = pm_least_storage(key->type) == PM_STORAGE_BYTES;
	uint32_t *known = is_bytes ? pm_code_map(map, vector, count) : NULL;

	if (vector->storage == PM_STORAGE_INT64 && vector->nulls == NULL)
	{
		for (int i = 0; i < count; i++)
			hashes[i] = pm_hash_mix(hashes[i] + (uint64_t) vector->int64s[i]);
		return;
	}
	for (int i = 0; i < count; i++)
	{
		uint64_t hash = NULL_HASH;

		if (!pm_vector_is_null(vector, i))
			hash = is_bytes ? hash_string(key, vector, i, known)
							: hash_decimal(vector, key->type.scale, i,
										   &writer->scratch);
		hashes[i] = pm_hash_mix(hashes[i] + hash);
	}
}

static void
choose_runs(PmPartitions *partitions, const PmRowStore *store, int first,
			uint8_t *targets)
{
	const PmKeyedRows *layout = &partitions->layout;
	PmPartitionWriter *writer = partitions->writer;
	int				   count = pm_min(store->count - first, PM_BATCH_ROWS);
	uint64_t *hashes = pm_room(&writer->hashes, count, sizeof(uint64_t));
	uint64_t  seed = pm_hash_mix(partitions->level + 1);

	for (int i = 0; i < count; i++)
		hashes[i] = seed;
	for (int k = 0; k < layout->nkeys; k++)
	{
		PmVector vector =
			pm_vector_skip(&store->vectors[layout->key_columns[k]], first);

		hash_column(writer, &layout->keys[k], &writer->known_hashes[k], &vector,
					count, hashes);
	}
	for (int i = 0; i < count; i++)
		targets[first + i] =
			(uint8_t) ((hashes[i] >> 32) * partitions->count >> 32);
}

/*
 * Lists the rows run by run, and sets where each run ends in that list.  Rows
 * that follow each other often share a key, and with a single set of counters
 * each would wait for the one before.  The last lane takes the odd rows.
 */
static void
order_by_run(const uint8_t *targets, int count, int nruns,
			 uint32_t *restrict order, int *ends)
{
	int places[LANES][MOST_RUNS] = {{0}};
	int length = count / LANES;

	for (int i = 0; i < length; i++)
		for (int lane = 0; lane < LANES; lane++)
			places[lane][targets[lane * length + i]]++;
	for (int row = LANES * length; row < count; row++)
		places[LANES - 1][targets[row]]++;

	for (int run = 0, end = 0; run < nruns; ends[run++] = end)
		for (int lane = 0; lane < LANES; lane++)
		{
			int size = places[lane][run];

			places[lane][run] = end;
			end += size;
		}

	for (int i = 0; i < length; i++)
		for (int lane = 0, row = i; lane < LANES; lane++, row += length)
			order[places[lane][targets[row]]++] = (uint32_t) row;
	for (int row = LANES * length; row < count; row++)
		order[places[LANES - 1][targets[row]]++] = (uint32_t) row;
}

void
pm_partitions_add_store(PmPartitions *partitions, const PmRowStore *store)
{
	PmPartitionWriter *writer = partitions->writer;
	uint8_t			  *targets = pm_room(&writer->targets, store->count, 1);
	uint32_t *order = pm_room(&writer->order, store->count, sizeof(uint32_t));
	int		  ends[MOST_RUNS];

	for (int first = 0; first < store->count; first += PM_BATCH_ROWS)
		choose_runs(partitions, store, first, targets);
	order_by_run(targets, store->count, partitions->count, order, ends);
	for (int run = 0, start = 0; run < partitions->count; start = ends[run++])
		pm_spill_write(partitions->file, &partitions->runs[run], store->vectors,
					   order + start, ends[run] - start);
}

void
pm_partitions_add(PmPartitions *partitions, const PmVector *vectors,
				  const uint32_t *rows, int count)
{
	PmRowStore *buffered = &partitions->writer->rows;

	pm_row_store_append(buffered, vectors, rows, count);

	/*
	 * The rest is for spare room, the order of the rows, and blocks on their
	 * way out.
	 */
	if (pm_row_store_size(buffered) + buffered->count * sizeof(uint32_t) <
		buffer_size(partitions->memory) / 3 * 2)
		return;
	pm_partitions_add_store(partitions, buffered);
	pm_row_store_reset(buffered);
}

void
pm_partitions_finish(PmPartitions *partitions)
{
	if (partitions->writer == NULL)
		return;
	pm_partitions_add_store(partitions, &partitions->writer->rows);
	pm_arena_delete(partitions->writer->arena);
	partitions->writer = NULL;
}

PmRunReader
pm_partitions_read(PmPartitions *partitions, int first, int count)
{
	pm_assert(partitions->writer == NULL);
	return (PmRunReader){partitions->file, partitions->runs + first, count,
						 &partitions->buffer};
}

void
pm_partitions_delete(PmPartitions *partitions)
{
	pm_spill_close(partitions->file);
	pm_arena_delete(partitions->arena);
}
