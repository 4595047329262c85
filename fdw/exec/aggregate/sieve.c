/*
 * sieve.c
 *		Drops exactly the rows that some narrowings have called useless.
 */
#include "exec/aggregate/sieve.h"
#include "exec/join.h"

#define BYTES_PER_KEY 32

/* The keys of one narrowing. */
typedef struct Mesh
{
	PmArena			  *arena;
	const PmKeyFilter *keys;
	uint64_t		   generation;
	int				   width;
	int				   columns[PM_MAX_NARROWED_COLUMNS];
	PmHashTable		  *table;
} Mesh;

struct PmSieve
{
	const PmOperator *op;
	PM_ARRAY(Mesh)	  meshes;
	PmBuffer		  rows;
	PmBuffer		  nulls;
	PmBuffer		  ids;
	PmBuilder		 *rooms;
	PmVector		 *vectors;
};

PmSieve *
pm_sieve_create(const PmOperator *op)
{
	PmArena *arena = op->executor->arena;
	PmSieve *sieve = pm_new(arena, PmSieve);

	sieve->op = op;
	sieve->rows = sieve->nulls = sieve->ids = pm_buffer(arena);
	sieve->rooms = pm_rooms_create(arena, op->ncolumns);
	sieve->vectors = pm_new_array(arena, PmVector, op->ncolumns);
	return sieve;
}

static void
forget_expired(PmSieve *sieve)
{
	int kept = 0;

	for (int i = 0; i < sieve->meshes.count; i++)
	{
		Mesh mesh = sieve->meshes.items[i];

		if (mesh.generation == mesh.keys->generation)
			sieve->meshes.items[kept++] = mesh;
		else
			pm_arena_delete(mesh.arena);
	}
	sieve->meshes.count = kept;
}

static void
fill_mesh(PmSieve *sieve, Mesh *mesh, const PmVector *tuples)
{
	uint32_t *ids = pm_room(&sieve->ids, PM_BATCH_ROWS, sizeof(uint32_t));
	PmVector  part[PM_MAX_NARROWED_COLUMNS];
	int		  count = mesh->keys->ntuples;

	for (int first = 0; first < count; first += PM_BATCH_ROWS)
	{
		for (int k = 0; k < mesh->width; k++)
			part[k] = pm_vector_skip(&tuples[k], first);
		pm_hash_insert(mesh->table, part, pm_min(count - first, PM_BATCH_ROWS),
					   ids);
	}
}

bool
pm_sieve_add(PmSieve *sieve, const PmNarrowing *narrowing)
{
	PmExecutor		  *executor = sieve->op->executor;
	const PmKeyFilter *keys = narrowing->keys;
	Mesh			   mesh = {.keys = keys, .generation = keys->generation};
	PmVector		   tuples[PM_MAX_NARROWED_COLUMNS];
	PmHashKey		   hash_keys[PM_MAX_NARROWED_COLUMNS];

	if (keys->tuples == NULL ||
		(size_t) keys->count > executor->hash_memory / BYTES_PER_KEY)
		return false;
	for (int k = 0; k < narrowing->ncolumns; k++)
	{
		if (narrowing->columns[k] == PM_NO_COLUMN)
			continue;
		tuples[mesh.width] = keys->tuples[k];
		hash_keys[mesh.width] =
			(PmHashKey){sieve->op->types[narrowing->columns[k]]};
		mesh.columns[mesh.width++] = narrowing->columns[k];
	}
	if (mesh.width == 0)
		return false;
	forget_expired(sieve);
	mesh.arena = pm_arena_create(executor->arena, "paimon_fdw sieve");
	mesh.table = pm_hash_create(mesh.arena, mesh.width, hash_keys,
								executor->hash_memory);
	fill_mesh(sieve, &mesh, tuples);
	*PM_PUSH(executor->arena, sieve->meshes) = mesh;
	return true;
}

/* Leaves in the list the rows that have one of the mesh's keys. */
static int
pass_mesh(PmSieve *sieve, const Mesh *mesh, PmChunk chunk, uint32_t *rows,
		  int count)
{
	uint32_t	  *ids = pm_room(&sieve->ids, chunk.count, sizeof(uint32_t));
	PmVector	   keys[PM_MAX_NARROWED_COLUMNS];
	const uint8_t *nulls;
	int			   kept = 0;

	for (int k = 0; k < mesh->width; k++)
		keys[k] = chunk.columns[mesh->columns[k]];
	nulls = pm_any_null(keys, mesh->width, chunk.count, &sieve->nulls);
	pm_hash_lookup(mesh->table, keys, chunk.count, ids);
	for (int i = 0; i < count; i++)
		if (ids[rows[i]] != PM_NO_ID && !(nulls && nulls[rows[i]]))
			rows[kept++] = rows[i];
	return kept;
}

PmChunk
pm_sieve_apply(PmSieve *sieve, PmChunk chunk)
{
	uint32_t *rows = pm_room(&sieve->rows, chunk.count, sizeof(uint32_t));
	int		  count = chunk.count;

	forget_expired(sieve);
	memcpy(rows, pm_all_rows(), count * sizeof(uint32_t));
	for (int i = 0; i < sieve->meshes.count; i++)
		count = pass_mesh(sieve, &sieve->meshes.items[i], chunk, rows, count);
	if (count == chunk.count)
		return chunk;
	pm_gather_columns(chunk.columns, sieve->op->ncolumns, rows, count,
					  sieve->rooms, sieve->vectors);
	return (PmChunk){count, sieve->vectors};
}
