/*
 * join.c
 *		The hash join: which rows are held in memory, and when.
 *
 * The join reads the side that it expects to be the smaller.  If that fits, its
 * keys narrow the other side, which then streams past it.  If not, it goes by
 * what it meets:
 *
 *	- If the other side would rather look up those keys than scan, it does so
 *	  for one memory's worth after another.  This is the batched key lookup.
 *	- Else the rows go to partitions, a filter of their keys narrows the other
 *	  side, and if that fits it is the build side after all.
 *	- Else both are partitioned, and each pair is joined in the same way.
 *	- A pair that will not get smaller, as under one very common key, is joined
 *	  a memory's worth at a time, with a pass over the other side for each.
 *
 * In a team, each member usually joins its own rows of one side with all of the
 * other.  If both are divided, or it matters which build rows have a match, the
 * join is shared: its partitions are exchanged, and members claim the pairs.
 */
#include "base/host.h"
#include "exec/hash/partition.h"
#include "exec/join/inputs.h"
#include "exec/join/key_filter.h"
#include "exec/join/probe.h"
#include "exec/parallel.h"
#include "exec/sort.h"

/* Under a LIMIT the first lookup is small, and the next ones grow. */
#define LEAST_FIRST_LOOKUP 16
#define LOOKUP_GROWTH	   8

/* Partitioning has failed if a partition keeps this share of the rows. */
#define NO_PROGRESS 0.9

/*
 * A filter is quicker than the hash table.  So where no scan has taken it, it
 * is tried on the probe side once that has proved so many times larger, and is
 * kept for as long as it passes at most this share of the rows.
 */
#define ROWS_BEFORE_SIFTING 8
#define SIFTED_SHARE		0.25

/* The rows of one side: some that were put aside, and then an operator's. */
typedef struct Side
{
	PmKeyedRows layout;
	PmRunReader reader;
	PmOperator *op;	  /* NULL for a partition */
	PmChunk		rest; /* of a chunk that did not all fit; or of no rows */
	PmVector   *rest_columns;
} Side;

/* Both sides in partitions.  Only one is, if the other fits in memory. */
typedef struct Level
{
	PmPartitions *sides[2];
	int64_t		  rows[2];
	int			  next;
	bool		  is_claimed; /* by members, a pair at a time */
} Level;

typedef enum Phase
{
	PHASE_START,
	PHASE_READ,	 /* a chunk of the probe side */
	PHASE_PAIRS, /* of that chunk */
	PHASE_LONE_BUILD_ROWS,
	PHASE_END
} Phase;

typedef struct Join
{
	PmOperator	   op;
	PmJoinSpec	   spec;
	PmJoinCounters counters;
	PmKeyFilter	   filter;
	Phase		   phase;
	bool		   is_shared;
	int			   slots[2];

	/* A cutoff has made this the smaller side, while its generation holds. */
	const PmCutoff *cutoff;
	uint64_t		cutoff_generation;
	int				cutoff_side;

	/* The rest lies in the arena, and lasts for one run. */
	PmArena		   *arena;
	PmArena		   *rows_arena;
	PmArena		   *filter_arena;
	PmProbe		   *probe;
	PmRightSide		right;
	Side			sides[2];
	PM_ARRAY(Level) levels;
	int				build;
	PmRowStore		rows;
	PmBuffer		kept;
	bool			may_sift; /* the probe side, by the filter */
	bool			is_sifting;
	PmBuilder	   *sifted_rooms;
	PmChunk			sifted;
	int filtered_side; /* whose partitions the filter guards, or -1 */

	/* While the build side is taken a part at a time. */
	bool		has_more_parts;
	int64_t		rows_built; /* in the parts so far */
	int64_t		part_rows;	/* the most in the next part */
	PmRunReader first_read; /* of the probe side */
	PmBuffer	ever_matched;
	int64_t		rows_probed;
	uint8_t	   *matched;
	int			probed; /* rows of the present chunk */
} Join;

static size_t
memory_of(const Join *join)
{
	return join->op.executor->hash_memory;
}

static bool
gives_unmatched(const Join *join, int side)
{
	return pm_lone_rows(join->spec.type, side) & PM_UNMATCHED_ROWS;
}

/* May a side leave out the rows that match nothing? */
static bool
may_narrow(const Join *join, int side)
{
	PmOperator *const *inputs = join->spec.inputs;

	if (inputs[side]->has_exchange && !join->is_shared &&
		inputs[!side]->distribution != PM_REPLICATED)
		return false;
	return !gives_unmatched(join, side) && join->spec.type != PM_JOIN_IN;
}

static const PmChunk *
read_side(Join *join, int number)
{
	Side		  *side = &join->sides[number];
	const PmChunk *chunk = pm_run_reader_next(&side->reader);

	if (chunk != NULL || side->op == NULL ||
		(chunk = pm_next(side->op)) == NULL)
		return chunk;
	if (join->spec.type == PM_JOIN_IN && number == PM_RIGHT)
	{
		const uint8_t *nulls = pm_probe_unmatchable(join->probe, number, chunk);

		join->right.has_rows = true;
		join->right.has_null |= nulls && memchr(nulls, 1, chunk->count);
	}
	return chunk;
}

/* Takes at most that many rows, and keeps the rest of their chunk for later. */
static PmChunk
take_rows(Join *join, int number, int64_t most)
{
	Side	 *side = &join->sides[number];
	int		  ncolumns = side->layout.ncolumns;
	PmChunk	  taken = side->rest;
	PmVector *own = side->rest_columns;

	if (taken.count == 0)
	{
		const PmChunk *chunk = read_side(join, number);

		taken = chunk ? *chunk : taken;
	}
	side->rest.count = 0;
	if (taken.count <= most)
		return taken;

	/* The two halves of the array take turns. */
	own += taken.columns == own ? ncolumns : 0;
	for (int i = 0; i < ncolumns; i++)
		own[i] = pm_vector_skip(&taken.columns[i], (int) most);
	side->rest = (PmChunk){taken.count - (int) most, own};
	return (PmChunk){(int) most, taken.columns};
}

/* Lists the rows that are worth keeping.  Returns NULL if all of them are. */
static const uint32_t *
rows_to_keep(Join *join, int side, const PmChunk *chunk, int *count)
{
	uint32_t	  *rows = pm_room(&join->kept, chunk->count, sizeof(uint32_t));
	const uint8_t *unmatchable;
	int			   kept = 0;

	*count = chunk->count;
	if (gives_unmatched(join, side))
		return NULL;
	unmatchable = pm_probe_unmatchable(join->probe, side, chunk);
	if (side == join->filtered_side)
	{
		*count =
			pm_key_filter_apply(&join->filter, &join->spec, side, chunk, rows);
		for (int i = 0; unmatchable != NULL && i < *count; i++)
		{
			rows[kept] = rows[i];
			kept += !unmatchable[rows[i]];
		}
		*count = unmatchable ? kept : *count;
	}
	else if (unmatchable != NULL)
		*count = pm_rows_flagged(unmatchable, false, chunk->count, rows);
	return *count < chunk->count ? rows : NULL;
}

static size_t
size_of_rows(const Join *join)
{
	return pm_row_store_size(&join->rows) +
		   pm_probe_size_for(&join->spec, join->rows.count);
}

static void
empty_rows(Join *join, int side)
{
	const PmKeyedRows *layout = &join->sides[side].layout;

	if (join->rows.columns != NULL && join->build == side)
		pm_row_store_reset(&join->rows);
	else
	{
		pm_arena_reset(join->rows_arena);
		pm_row_store_init(&join->rows, join->rows_arena, layout->ncolumns,
						  layout->types);
	}
	join->build = side;
}

/* Reads a side into memory.  Returns false if it stopped short of its end. */
static bool
load(Join *join, int side, int64_t most_rows)
{
	empty_rows(join, side);
	while (join->rows.count < most_rows && size_of_rows(join) < memory_of(join))
	{
		PmChunk chunk = take_rows(join, side, most_rows - join->rows.count);
		const uint32_t *rows;
		int				count;

		if (chunk.count == 0)
			return true;
		rows = rows_to_keep(join, side, &chunk, &count);
		pm_row_store_append(&join->rows, chunk.columns, rows, count);
	}
	return false;
}

static PmPartitions *
create_partitions(Join *join, Level *level, int side)
{
	return level->sides[side] = pm_partitions_create(
			   join->arena, join->op.executor, &join->sides[side].layout,
			   memory_of(join), join->levels.count, &join->op.usage);
}

/* Moves the rows in memory to new partitions. */
static void
partition_loaded(Join *join, Level *level)
{
	PmPartitions *partitions = create_partitions(join, level, join->build);

	pm_note_memory(&join->op.usage, size_of_rows(join));
	level->rows[join->build] = join->rows.count;
	pm_partitions_add_store(partitions, &join->rows);
	pm_arena_reset(join->rows_arena);
	join->rows = (PmRowStore){0};
}

static void
partition_rest(Join *join, Level *level, int side)
{
	PmChunk chunk;

	while ((chunk = take_rows(join, side, PM_BATCH_ROWS)).count > 0)
	{
		int				count;
		const uint32_t *rows = rows_to_keep(join, side, &chunk, &count);

		pm_partitions_add(level->sides[side], chunk.columns, rows, count);
		level->rows[side] += count;
	}
	pm_partitions_finish(level->sides[side]);
}

static void
expire_filter(Join *join)
{
	join->filter = (PmKeyFilter){join->filter.generation + 1};
	join->filtered_side = -1;
	join->may_sift = join->is_sifting = false;
	if (join->filter_arena != NULL)
		pm_arena_reset(join->filter_arena);
}

/* Tells the other side of the keys of one, which is in memory or in a level. */
static void
narrow_other_side(Join *join, int side, const Level *level)
{
	PmFilterSource source = {
		&join->spec, side, &join->rows, level ? level->sides[side] : NULL,
		level ? level->rows[side] : pm_probe_keys(join->probe)};
	bool is_wanted;

	expire_filter(join);
	if (!may_narrow(join, !side) || join->sides[!side].op == NULL)
		return;
	is_wanted = pm_key_filter_offer(&join->filter, join->filter_arena, &source);
	join->filtered_side = level ? !side : -1;
	join->may_sift = !is_wanted && level == NULL && !join->has_more_parts;
}

/* Indexes the rows in memory, for the other side to stream past. */
static void
begin_probing(Join *join)
{
	pm_probe_build(join->probe, join->build, &join->rows);
	pm_note_memory(&join->op.usage,
				   pm_row_store_size(&join->rows) + pm_probe_size(join->probe));
	join->rows_probed = 0;
	join->phase = PHASE_READ;
	if (join->rows.count == 0 && !gives_unmatched(join, !join->build) &&
		join->ever_matched.length == 0)
		join->phase = PHASE_LONE_BUILD_ROWS;
	else if (join->sides[!join->build].op != NULL)
		narrow_other_side(join, join->build, NULL);
}

/* Partitions a side that is partly in memory, and if need be the other too. */
static void
spill(Join *join, bool other_seems_small)
{
	int	   first = join->build;
	Level *level = PM_PUSH(join->arena, join->levels);

	partition_loaded(join, level);
	if (!other_seems_small)
	{
		partition_rest(join, level, first);
		narrow_other_side(join, first, level);
	}
	if (load(join, !first, INT64_MAX))
	{
		pm_partitions_finish(level->sides[first]);
		join->sides[first].reader = pm_partitions_read(
			level->sides[first], 0, level->sides[first]->count);
		level->next = level->sides[first]->count;
		begin_probing(join);
		return;
	}
	partition_loaded(join, level);
	if (other_seems_small)
	{
		partition_rest(join, level, first);
		narrow_other_side(join, first, level);
	}
	partition_rest(join, level, !first);
	expire_filter(join);
	join->phase = PHASE_START;
}

/* Takes the build side's next part, and goes back to the probe side's start. */
static void
begin_next_part(Join *join)
{
	Side *other = &join->sides[!join->build];

	expire_filter(join);
	if (other->op != NULL)
		pm_rewind(other->op);
	other->reader = join->first_read;
	if (join->part_rows < INT32_MAX)
		join->part_rows *= LOOKUP_GROWTH;

	/* If lookups have turned out to be too many, one scan serves the rest. */
	join->rows_built += join->rows.count;
	if (other->op != NULL &&
		join->rows_built > join->spec.lookups[!join->build])
	{
		join->has_more_parts = false;
		if (!load(join, join->build, INT64_MAX))
		{
			spill(join, false);
			return;
		}
	}
	else
		join->has_more_parts = !load(join, join->build, join->part_rows);
	begin_probing(join);
}

static void
begin_first_part(Join *join, int64_t part_rows)
{
	join->has_more_parts = true;
	join->part_rows = part_rows;
	join->first_read = join->sides[!join->build].reader;
	begin_probing(join);
}

static int
choose_build_side(const Join *join)
{
	if (join->spec.type != PM_JOIN_IN && join->cutoff &&
		join->cutoff->generation == join->cutoff_generation)
		return join->cutoff_side;
	return join->spec.build_side;
}

static void
begin_inputs(Join *join)
{
	const PmJoinSpec *spec = &join->spec;
	int				  side = choose_build_side(join);
	bool			  looks_up =
		spec->lookups[!side] > 0 &&
		(spec->rows[side] <= spec->lookups[!side] || spec->rows_wanted > 0) &&
		!pm_tracks_matches(spec->type, !side) && may_narrow(join, !side);
	int64_t most = INT64_MAX;

	if (looks_up && spec->rows_wanted > 0)
		most = pm_min(pm_max(spec->rows_wanted, LEAST_FIRST_LOOKUP),
					  PM_BATCH_ROWS);
	if (load(join, side, most))
		begin_probing(join);
	else if (looks_up && join->rows.count <= spec->lookups[!side])
		begin_first_part(join, most);
	else
		spill(join,
			  spec->type != PM_JOIN_IN && spec->rows[!side] < join->rows.count);
}

/*
 * Has the side read the partitions of all members' rows from now on.  Returns
 * whether they should fit in memory, on which all members agree.
 */
static bool
exchange_side(Join *join, Level *level, int side)
{
	PmPartitions *partitions = create_partitions(join, level, side);
	int64_t		  size = 0;

	if (pm_spill_enter(partitions->file, join->slots[side]))
		partition_rest(join, level, side);
	pm_partitions_finish(partitions);
	pm_spill_exchange(partitions->file, partitions->runs, partitions->count);
	level->rows[side] = 0;
	for (int i = 0; i < partitions->count; i++)
	{
		level->rows[side] += partitions->runs[i].rows;
		size += partitions->runs[i].size;
	}
	join->sides[side].op = NULL;
	join->sides[side].reader =
		pm_partitions_read(partitions, 0, partitions->count);
	size += level->rows[side] * partitions->layout.ncolumns *
			(int64_t) sizeof(int64_t);
	return size < (int64_t) memory_of(join) &&
		   size + pm_probe_size_for(&join->spec, (int) level->rows[side]) <
			   memory_of(join);
}

static void
begin_shared_inputs(Join *join)
{
	int	   side = join->spec.build_side;
	Level *level = PM_PUSH(join->arena, join->levels);
	bool   is_small = exchange_side(join, level, side);
	bool   is_loaded = is_small && load(join, side, INT64_MAX);

	/* With few build rows, each member can keep to its own probe rows. */
	if (is_small &&
		(level->rows[side] == 0 || !pm_tracks_matches(join->spec.type, side)))
	{
		level->next = level->sides[side]->count;
		if (is_loaded)
			begin_probing(join);
		else
			spill(join, false);
		return;
	}
	if (is_loaded)
		pm_probe_build(join->probe, side, &join->rows);
	narrow_other_side(join, side, is_loaded ? NULL : level);
	exchange_side(join, level, !side);
	expire_filter(join);
	level->is_claimed = true;
}

/* Begins with the two runs of one number, unless they can give no row. */
static void
begin_partitions(Join *join, const Level *level, int number)
{
	const PmRun *runs[2];
	int			 side;

	for (side = 0; side < 2; side++)
	{
		runs[side] = &level->sides[side]->runs[number];
		join->sides[side].op = NULL;
		join->sides[side].reader =
			pm_partitions_read(level->sides[side], number, 1);
	}
	side = runs[PM_RIGHT]->rows <= runs[PM_LEFT]->rows;
	join->ever_matched.length = 0;
	if (load(join, side, INT64_MAX))
		begin_probing(join);
	else if ((double) runs[side]->rows >
			 NO_PROGRESS * (double) level->rows[side])
		begin_first_part(join, INT64_MAX);
	else
		spill(join, false);
}

static void
delete_level(Level *level)
{
	for (int side = 0; side < 2; side++)
		if (level->sides[side] != NULL)
			pm_partitions_delete(level->sides[side]);
}

static void
release(Join *join)
{
	expire_filter(join);
	if (join->arena == NULL)
		return;
	for (int i = 0; i < join->levels.count; i++)
		delete_level(&join->levels.items[i]);
	pm_arena_delete(join->arena);
	join->arena = join->filter_arena = NULL;
}

static void
begin_run(Join *join)
{
	const PmJoinSpec *spec = &join->spec;
	PmArena			 *arena =
		pm_arena_create(join->op.executor->arena, "paimon_fdw join");

	memset(&join->arena, 0, sizeof(Join) - offsetof(Join, arena));
	join->arena = arena;
	join->rows_arena = pm_arena_create(arena, "paimon_fdw join rows");
	join->filter_arena = pm_arena_create(arena, "paimon_fdw join filter");
	join->probe = pm_probe_create(arena, spec, &join->right, &join->counters);
	join->kept = join->ever_matched = pm_buffer(arena);
	join->filtered_side = -1;
	for (int side = 0; side < 2; side++)
	{
		PmOperator *input = spec->inputs[side];

		join->sides[side] = (Side){
			.layout = {input->ncolumns, input->types, spec->nkeys, spec->keys,
					   spec->key_columns[side]},
			.op = input,
			.rest_columns = pm_new_array(arena, PmVector, 2 * input->ncolumns)};
	}
	if (join->is_shared && !join->op.executor->team->is_alone)
		begin_shared_inputs(join);
	else
		begin_inputs(join);
}

/*
 * Moves on to the next two sets of rows that are to be joined, or to the end.
 */
static void
begin_next(Join *join)
{
	PmTeam *team = join->op.executor->team;
	Level  *level;

	if (join->arena == NULL)
	{
		begin_run(join);
		return;
	}
	if (join->levels.count == 0)
	{
		release(join);
		join->phase = PHASE_END;
		return;
	}
	level = &join->levels.items[join->levels.count - 1];
	if (level->is_claimed)
		level->next = (int) team->claim(team, join->slots[0]);
	if (level->next <
		(level->sides[0] ? level->sides[0] : level->sides[1])->count)
		begin_partitions(join, level, level->next++);
	else
	{
		delete_level(level);
		join->levels.count--;
	}
}

/* Is the probe side read for several parts, with matches to carry between? */
static bool
carries_matches(const Join *join)
{
	return pm_tracks_matches(join->spec.type, !join->build) &&
		   (join->has_more_parts || join->ever_matched.length > 0);
}

/* Joins a chunk's flags with those that are kept for its rows. */
static void
exchange_matches(Join *join)
{
	PmBuffer *bits = &join->ever_matched;
	size_t	  size = (size_t) (join->rows_probed + join->probed + 7) / 8;

	pm_buffer_pad_to(bits, size);
	for (int i = 0; i < join->probed; i++)
	{
		int64_t	 row = join->rows_probed + i;
		uint8_t *byte = &bits->data[row / 8];

		*byte |= join->matched[i] << row % 8;
		join->matched[i] = *byte >> row % 8 & 1;
	}
}

static const PmChunk *
finish_chunk(Join *join)
{
	join->phase = PHASE_READ;
	if (carries_matches(join))
		exchange_matches(join);
	join->rows_probed += join->probed;
	return join->has_more_parts ? NULL : pm_probe_lone_rows(join->probe);
}

static void
begin_sifting(Join *join)
{
	int ncolumns = join->sides[!join->build].layout.ncolumns;

	pm_key_filter_complete(
		&join->filter, join->filter_arena,
		&(PmFilterSource){&join->spec, join->build, &join->rows});
	join->sifted_rooms = pm_rooms_create(join->filter_arena, ncolumns);
	join->sifted.columns = pm_new_array(join->filter_arena, PmVector, ncolumns);
	join->may_sift = false;
	join->is_sifting = true;
}

/* The probe side's next rows that may have a match; none at its end. */
static PmChunk
take_probe_rows(Join *join)
{
	int side = !join->build;

	if (join->may_sift &&
		join->rows_probed >
			PM_BATCH_ROWS + ROWS_BEFORE_SIFTING * (int64_t) join->rows.count)
		begin_sifting(join);
	for (;;)
	{
		PmChunk	  chunk = take_rows(join, side, PM_BATCH_ROWS);
		uint32_t *rows;

		if (!join->is_sifting || chunk.count == 0)
			return chunk;
		rows = pm_room(&join->kept, chunk.count, sizeof(uint32_t));
		join->sifted.count =
			pm_key_filter_apply(&join->filter, &join->spec, side, &chunk, rows);
		join->is_sifting = join->sifted.count <= chunk.count * SIFTED_SHARE;
		pm_gather_columns(chunk.columns, join->sides[side].layout.ncolumns,
						  rows, join->sifted.count, join->sifted_rooms,
						  (PmVector *) join->sifted.columns);
		if (join->sifted.count > 0)
			return join->sifted;
	}
}

static void
start_chunk(Join *join)
{
	PmChunk chunk = take_probe_rows(join);

	join->phase = chunk.count > 0 ? PHASE_PAIRS : PHASE_LONE_BUILD_ROWS;
	join->probed = chunk.count;
	if (chunk.count == 0)
		return;
	join->matched = pm_probe_start(join->probe, &chunk);
	if (carries_matches(join))
		exchange_matches(join);
}

static const PmChunk *
join_next(PmOperator *op)
{
	Join		  *join = (Join *) op;
	const PmChunk *chunk = NULL;

	while (chunk == NULL && join->phase != PHASE_END)
	{
		if (join->phase == PHASE_START)
			begin_next(join);
		else if (join->phase == PHASE_READ)
			start_chunk(join);
		else if (join->phase == PHASE_PAIRS)
		{
			if ((chunk = pm_probe_pairs(join->probe)) == NULL)
				chunk = finish_chunk(join);
		}
		else if ((chunk = pm_probe_lone_build_rows(join->probe)) != NULL)
			break;
		else if (join->has_more_parts)
			begin_next_part(join);
		else
			join->phase = PHASE_START;
	}
	return chunk;
}

static void
join_rewind(PmOperator *op)
{
	Join *join = (Join *) op;

	release(join);
	join->phase = PHASE_START;
}

/*
 * The column of a side that has the values of an output in all pairs, if any.
 */
static int
column_on_side(const PmJoinSpec *spec, int output, int side, bool by_keys)
{
	PmJoinColumn from = spec->outputs[output];

	/* Leaving out a row whose side may be NULL would only make another. */
	if (pm_tracks_matches(spec->type, !from.side))
		return PM_NO_COLUMN;
	if (from.side == side)
		return from.column;

	/* Nor may a row lose its match, unless it is then gone for certain. */
	by_keys &= !(pm_lone_rows(spec->type, from.side) & PM_UNMATCHED_ROWS);
	for (int k = 0; k < spec->nkeys && by_keys; k++)
		if (spec->key_columns[from.side][k] == from.column &&
			spec->keys[k].equality == NULL)
			return spec->key_columns[side][k];
	return PM_NO_COLUMN;
}

static void
join_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	Join *join = (Join *) op;

	for (int side = 0; side < 2; side++)
	{
		PmNarrowing own = *narrowing;
		bool		is_left = false;

		for (int i = 0; i < own.ncolumns; i++)
		{
			bool is_output = own.columns[i] != PM_NO_COLUMN &&
							 own.columns[i] < join->spec.noutputs;

			own.columns[i] = is_output
								 ? column_on_side(&join->spec, own.columns[i],
												  side, own.keys != NULL)
								 : PM_NO_COLUMN;
			is_left |= own.columns[i] != PM_NO_COLUMN;
		}
		if (is_left)
			pm_narrow(op->inputs[side], &own);
		if (is_left && own.cutoff && own.cutoff->leads && own.cutoff->is_taken)
		{
			join->cutoff = own.cutoff;
			join->cutoff_generation = own.cutoff->generation;
			join->cutoff_side = side;
		}
	}
}

static Join *
create_join(const PmJoinSpec *spec)
{
	static const PmOperatorMethods methods = {join_next, join_rewind,
											  join_narrow};
	PmExecutor					  *executor = spec->inputs[0]->executor;
	Join						  *join =
		pm_operator_create(executor, &methods, sizeof(Join), 2, spec->inputs);
	PmValueType *types =
		pm_new_array(executor->arena, PmValueType, spec->noutputs + 1);

	pm_assert(spec->type != PM_JOIN_IN ||
			  (spec->nkeys == 1 && !spec->condition));
	for (int i = 0; i < spec->noutputs; i++)
		types[i] =
			spec->inputs[spec->outputs[i].side]->types[spec->outputs[i].column];
	types[spec->noutputs] = PM_INTEGER_TYPE;
	join->op.ncolumns = spec->noutputs + (spec->type >= PM_JOIN_EXISTS);
	join->op.types = types;
	join->spec = *spec;
	return join;
}

PmOperator *
pm_join(const PmJoinSpec *spec)
{
	PmJoinSpec own = *spec;
	bool	   is_shared;
	Join	  *join;

	own.build_side = own.type == PM_JOIN_IN ? PM_RIGHT : own.build_side;
	is_shared = pm_distribute_inputs(&own);
	join = create_join(&own);
	join->is_shared = is_shared;
	join->op.has_exchange |= is_shared;
	for (int side = 0; side < 2 && is_shared; side++)
		join->slots[side] = pm_new_slot(join->op.executor);
	return &join->op;
}

const PmJoinCounters *
pm_join_counters(const PmOperator *join)
{
	return &((const Join *) join)->counters;
}
