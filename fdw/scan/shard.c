/*
 * shard.c
 *		Shares of a table that has neither buckets nor partitions to share out.
 *
 * A compaction moves rows from file to file, so servers that may read different
 * snapshots cannot share out the files.  All that stays with a row is its
 * values, and they share out the rows by the hash of one column.
 */
#include "scan/shard.h"

typedef struct Shard
{
	PmStorage storage;
	int		  number;
	int		  count;
} Shard;

/* How well a type is likely to spread the rows; 0 if it cannot be used. */
static int
merit(const PmType *type)
{
	if (type->kind == PM_INT || type->kind == PM_BIGINT ||
		pm_type_is_timestamp(type))
		return 3;
	if (pm_type_is_string(type))
		return 2;
	return pm_type_is_packed(type) || type->kind == PM_BLOB ? 0 : 1;
}

/* The oldest of the best fields, so that moving one changes nothing. */
static int
choose_field(const PmType *row)
{
	int best = -1;

	for (int i = 0; i < row->nfields; i++)
	{
		int gain = merit(row->fields[i].type) -
				   (best < 0 ? 0 : merit(row->fields[best].type));

		if (gain > 0 || (gain == 0 && best >= 0 &&
						 row->fields[i].id < row->fields[best].id))
			best = i;
	}
	return best;
}

static bool
is_in_shard(void *argument, const PmValue *value)
{
	const Shard *shard = argument;
	PmCacheKey	 hash =
		  shard->storage == PM_STORAGE_BYTES
			  ? pm_key_named((PmCacheKey){0}, value->bytes)
			  : pm_key_numbered((PmCacheKey){0}, (uint64_t) value->number, 0);

	return (int) (hash.low % shard->count) == shard->number;
}

/* Returns the column's number. */
static int
add_column(PmArena *arena, PmScanSpec *spec, int position)
{
	PmScanColumn *columns =
		pm_new_array(arena, PmScanColumn, spec->ncolumns + 1);
	int *positions = pm_new(arena, int);

	for (int i = 0; i < spec->ncolumns; i++)
		columns[i] = spec->columns[i];
	*positions = position;
	columns[spec->ncolumns] =
		(PmScanColumn){.depth = 1,
					   .positions = positions,
					   .type = spec->table->schema->row->fields[position].type};
	spec->columns = columns;
	return spec->ncolumns++;
}

const PmPredicate *
pm_shard_predicate(PmArena *arena, PmScanSpec *spec)
{
	const PmSchema	  *schema = spec->table->schema;
	const PmPredicate *hashed;
	Shard			  *shard;
	int				   position;
	int				   column;

	if (spec->nshards <= 1 || spec->shards_files || schema->key.count > 0 ||
		schema->bucket_key.count > 0 || schema->partition.count > 0 ||
		(position = choose_field(schema->row)) < 0)
		return pm_constant(true);

	column = add_column(arena, spec, position);
	shard = pm_new(arena, Shard);
	*shard = (Shard){pm_type_storage(spec->columns[column].type), spec->shard,
					 spec->nshards};
	spec->nshards = 0;
	hashed = pm_callback(arena, column, shard->storage, is_in_shard, shard);
	return shard->number == 0
			   ? pm_or2(arena, hashed, pm_is_null(arena, column, false))
			   : hashed;
}
