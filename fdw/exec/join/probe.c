/*
 * probe.c
 *		Joins chunks with rows that are all in memory.
 *
 * The hash table numbers the build side's keys.  If they are unique, a key's
 * number is its row.  Otherwise the rows are listed key by key.  Either side
 * can be the build side of any kind of join.
 */
#include "exec/join/probe.h"
#include "base/host.h"

/* Where one match will do: the rows that are tried first, and their growth. */
#define FIRST_ROUND	 2
#define ROUND_GROWTH 4

/* Rows of the two sides, taken pairwise.  A side is NULL if it has no list. */
typedef struct Pairs
{
	int		  count;
	uint32_t *rows[2];
} Pairs;

struct PmProbe
{
	const PmJoinSpec  *spec;
	const PmRightSide *right;
	PmJoinCounters	  *counters;
	bool			   gives_pairs;
	bool			   one_will_do; /* a left row needs no second match */

	int				  build;
	const PmRowStore *rows;
	PmHashTable		 *table;
	bool			  is_unique;
	PmBuffer		  row_ids;
	PmBuffer		  starts; /* of each key's rows in the next */
	PmBuffer		  rows_by_key;
	PmBuffer		  ends; /* of those, where matched rows are dropped */
	PmBuffer		  build_matched; /* by row; by key without pairs to test */
	int				  next_lone;

	const PmVector *columns[2]; /* of the chunk, and of the build side */
	int				count;
	PmBuffer		ids;
	PmBuffer		matched;
	int				next_row;
	uint32_t		next_match; /* among those of that row */

	/* The places among its key's rows that each row of the chunk now tries. */
	uint32_t round_start;
	uint64_t round_end;
	bool	 has_next_round;

	PmVector  *keys;
	PmBuffer   null_keys;
	PmBuffer   pair_rows[2];
	PmBuffer   passed;
	PmBuffer   firsts;
	PmVector  *tested;
	PmBuilder *tested_rooms;
	PmVector  *outputs;
	PmBuilder *output_rooms;
	PmChunk	   chunk;
};

PmLoneRows
pm_lone_rows(PmJoinType type, int side)
{
	if (type == PM_JOIN_FULL)
		return PM_UNMATCHED_ROWS;
	if (type == PM_JOIN_INNER || type == PM_JOIN_FIRST || side == PM_RIGHT)
		return PM_NO_ROWS;
	if (type == PM_JOIN_EXISTS || type == PM_JOIN_IN)
		return PM_ALL_LONE_ROWS;
	return type == PM_JOIN_SEMI ? PM_MATCHED_ROWS : PM_UNMATCHED_ROWS;
}

PmProbe *
pm_probe_create(PmArena *arena, const PmJoinSpec *spec,
				const PmRightSide *right, PmJoinCounters *counters)
{
	PmProbe *probe = pm_new(arena, PmProbe);

	probe->spec = spec;
	probe->right = right;
	probe->counters = counters;
	probe->gives_pairs = spec->type <= PM_JOIN_FIRST;
	probe->one_will_do = spec->type >= PM_JOIN_FIRST;
	probe->table = pm_hash_create(arena, spec->nkeys, spec->keys,
								  spec->inputs[0]->executor->hash_memory);
	probe->row_ids = probe->starts = probe->rows_by_key = probe->build_matched =
		probe->ids = probe->matched = probe->null_keys = probe->pair_rows[0] =
			probe->pair_rows[1] = probe->passed = probe->firsts = probe->ends =
				pm_buffer(arena);
	probe->keys = pm_new_array(arena, PmVector, spec->nkeys);
	probe->tested = pm_new_array(arena, PmVector, spec->ntested);
	probe->tested_rooms = pm_rooms_create(arena, spec->ntested);
	probe->outputs = pm_new_array(arena, PmVector, spec->noutputs + 1);
	probe->output_rooms = pm_rooms_create(arena, spec->noutputs + 1);
	return probe;
}

size_t
pm_probe_size_for(const PmJoinSpec *spec, int64_t rows)
{
	size_t each = 4 * sizeof(uint32_t) + sizeof(uint64_t);

	for (int i = 0; i < spec->nkeys; i++)
		if (pm_least_storage(spec->keys[i].type) == PM_STORAGE_BYTES)
			each += 4 * sizeof(uint64_t);
	return each * rows;
}

uint32_t
pm_probe_keys(const PmProbe *probe)
{
	return pm_hash_count(probe->table);
}

size_t
pm_probe_size(const PmProbe *probe)
{
	return pm_hash_size(probe->table, 0) + probe->row_ids.length +
		   probe->starts.length + probe->rows_by_key.length +
		   probe->ends.length + probe->build_matched.length;
}

/* If not, a match is a matter of the key alone. */
static bool
needs_pairs(const PmProbe *probe)
{
	return probe->gives_pairs || probe->spec->condition != NULL;
}

static const PmVector *
keys_of(PmProbe *probe, int side, const PmVector *columns, int first)
{
	for (int i = 0; i < probe->spec->nkeys; i++)
		probe->keys[i] =
			pm_vector_skip(&columns[probe->spec->key_columns[side][i]], first);
	return probe->keys;
}

static void
list_rows_by_key(PmProbe *probe, const uint32_t *ids, int count)
{
	size_t	  nkeys = pm_hash_count(probe->table);
	uint32_t *starts = pm_room(&probe->starts, nkeys + 2, sizeof(uint32_t));
	uint32_t *rows = pm_room(&probe->rows_by_key, count, sizeof(uint32_t));

	memset(starts, 0, probe->starts.length);
	for (int i = 0; i < count; i++)
		starts[ids[i] + 2]++;
	for (size_t id = 2; id < nkeys + 2; id++)
		starts[id] += starts[id - 1];
	pm_check_interrupts();
	for (int i = 0; i < count; i++)
		rows[starts[ids[i] + 1]++] = (uint32_t) i;
	if (probe->one_will_do && probe->build == PM_LEFT)
		memcpy(pm_room(&probe->ends, nkeys, sizeof(uint32_t)), starts + 1,
			   nkeys * sizeof(uint32_t));
}

void
pm_probe_build(PmProbe *probe, int side, const PmRowStore *rows)
{
	uint32_t *ids = pm_room(&probe->row_ids, rows->count, sizeof(uint32_t));

	probe->build = side;
	probe->rows = rows;
	probe->columns[side] = rows->vectors;
	probe->next_lone = 0;
	probe->counters->tables_built++;
	pm_hash_reset(probe->table);
	if (rows->count > 0)
		pm_hash_expect(probe->table, keys_of(probe, side, rows->vectors, 0),
					   rows->count);
	for (int first = 0; first < rows->count; first += PM_BATCH_ROWS)
	{
		pm_check_interrupts();
		pm_hash_insert(probe->table, keys_of(probe, side, rows->vectors, first),
					   pm_min(rows->count - first, PM_BATCH_ROWS), ids + first);
	}
	probe->is_unique = pm_hash_count(probe->table) == (uint32_t) rows->count;
	if (!probe->is_unique && needs_pairs(probe))
		list_rows_by_key(probe, ids, rows->count);
	if (pm_tracks_matches(probe->spec->type, side))
		memset(pm_room(&probe->build_matched, rows->count, 1), 0, rows->count);
}

const uint8_t *
pm_probe_unmatchable(PmProbe *probe, int side, const PmChunk *chunk)
{
	const PmJoinSpec *spec = probe->spec;
	int				  count = 0;

	for (int i = 0; i < spec->nkeys; i++)
		if (spec->nulls_match == NULL || !spec->nulls_match[i])
			probe->keys[count++] = chunk->columns[spec->key_columns[side][i]];
	return pm_any_null(probe->keys, count, chunk->count, &probe->null_keys);
}

static void
match_by_key(PmProbe *probe, const uint32_t *ids, uint8_t *matched)
{
	if (pm_lone_rows(probe->spec->type, probe->build) == PM_NO_ROWS)
		for (int i = 0; i < probe->count; i++)
			matched[i] = ids[i] != PM_NO_ID;
	else
		for (int i = 0; i < probe->count; i++)
			if (ids[i] != PM_NO_ID)
				probe->build_matched.data[ids[i]] = 1;
	probe->next_row = probe->count;
}

uint8_t *
pm_probe_start(PmProbe *probe, const PmChunk *chunk)
{
	int		  side = !probe->build;
	int		  count = chunk->count;
	uint32_t *ids = pm_room(&probe->ids, count, sizeof(uint32_t));
	uint8_t	 *matched = memset(pm_room(&probe->matched, count, 1), 0, count);
	const uint8_t *unmatchable = pm_probe_unmatchable(probe, side, chunk);

	probe->columns[side] = chunk->columns;
	probe->count = count;
	probe->next_row = 0;
	probe->next_match = probe->round_start = 0;
	probe->round_end = FIRST_ROUND;
	probe->has_next_round = false;
	pm_hash_lookup(probe->table, keys_of(probe, side, chunk->columns, 0), count,
				   ids);
	for (int i = 0; unmatchable != NULL && i < count; i++)
		ids[i] |= -(uint32_t) unmatchable[i];
	if (!needs_pairs(probe))
		match_by_key(probe, ids, matched);
	return matched;
}

static Pairs
room_for_pairs(PmProbe *probe, int count)
{
	return (Pairs){0,
				   {pm_room(&probe->pair_rows[0], count, sizeof(uint32_t)),
					pm_room(&probe->pair_rows[1], count, sizeof(uint32_t))}};
}

static Pairs
find_unique_pairs(PmProbe *probe)
{
	uint32_t *ids = (uint32_t *) probe->ids.data;
	Pairs	  pairs = room_for_pairs(probe, probe->count);
	uint32_t *restrict own = pairs.rows[!probe->build];
	uint32_t *restrict built = pairs.rows[probe->build];
	int	 count = probe->count;
	bool misses = false;

	probe->next_row = count;
	for (int i = 0; i < count; i++)
		misses |= ids[i] == PM_NO_ID;
	if (!misses)
	{
		pairs.count = count;
		pairs.rows[probe->build] = ids;
		pairs.rows[!probe->build] = NULL;
		return pairs;
	}
	for (int i = 0; i < count; i++)
	{
		own[pairs.count] = (uint32_t) i;
		built[pairs.count] = ids[i];
		pairs.count += ids[i] != PM_NO_ID;
	}
	return pairs;
}

/*
 * Pairs each row of the chunk with all its key's rows.  With "unlists", built
 * rows that have a match leave their key's list instead.
 */
static pm_always_inline Pairs
find_listed_pairs(PmProbe *probe, bool unlists)
{
	const uint32_t *ids = (const uint32_t *) probe->ids.data;
	const uint32_t *starts = (const uint32_t *) probe->starts.data;
	const uint8_t  *matched = probe->build_matched.data;
	uint32_t	   *ends = (uint32_t *) probe->ends.data;
	uint32_t	   *rows = (uint32_t *) probe->rows_by_key.data;
	Pairs			pairs = room_for_pairs(probe, PM_BATCH_ROWS);
	uint32_t *restrict own = pairs.rows[!probe->build];
	uint32_t *restrict built = pairs.rows[probe->build];
	int row = probe->next_row;

	for (; row < probe->count; row++, probe->next_match = 0)
	{
		uint32_t at;
		uint32_t end;

		if (ids[row] == PM_NO_ID)
			continue;
		at = starts[ids[row]] + probe->next_match;
		end = unlists ? ends[ids[row]] : starts[ids[row] + 1];
		while (at < end && pairs.count < PM_BATCH_ROWS)
		{
			if (unlists && matched[rows[at]])
				rows[at] = rows[--end];
			else
			{
				own[pairs.count] = (uint32_t) row;
				built[pairs.count++] = rows[at++];
			}
		}
		if (unlists)
			ends[ids[row]] = end;
		if (at < end)
		{
			probe->next_match = at - starts[ids[row]];
			break;
		}
	}
	probe->next_row = row;
	return pairs;
}

/*
 * Pairs each left row of the chunk with a few of its key's rows, and those that
 * are still unmatched with more in each round.  The key's rows are taken from
 * both ends in turn: they are often sorted, and then an inequality that holds
 * for any of them holds at one end.
 */
static Pairs
find_pairs_in_rounds(PmProbe *probe)
{
	const uint32_t *ids = (const uint32_t *) probe->ids.data;
	const uint32_t *starts = (const uint32_t *) probe->starts.data;
	const uint32_t *rows = (const uint32_t *) probe->rows_by_key.data;
	Pairs			pairs = room_for_pairs(probe, PM_BATCH_ROWS);
	uint32_t *restrict own = pairs.rows[PM_LEFT];
	uint32_t *restrict built = pairs.rows[PM_RIGHT];
	uint32_t at = probe->next_match;

	for (int row = probe->next_row; row < probe->count;
		 row++, at = probe->round_start)
	{
		uint32_t first;
		uint32_t length;
		uint32_t end;

		if (ids[row] == PM_NO_ID || probe->matched.data[row])
			continue;
		first = starts[ids[row]];
		length = starts[ids[row] + 1] - first;
		end = (uint32_t) pm_min((uint64_t) length, probe->round_end);
		for (; at < end && pairs.count < PM_BATCH_ROWS; at++, pairs.count++)
		{
			own[pairs.count] = (uint32_t) row;
			built[pairs.count] =
				rows[first + (at % 2 ? length - 1 - at / 2 : at / 2)];
		}
		if (at < end)
		{
			probe->next_row = row;
			probe->next_match = at;
			return pairs;
		}
		probe->has_next_round |= end < length;
	}
	probe->next_row = probe->has_next_round ? 0 : probe->count;
	probe->next_match = probe->round_start = (uint32_t) probe->round_end;
	probe->round_end *= ROUND_GROWTH;
	probe->has_next_round = false;
	return pairs;
}

static Pairs
find_pairs(PmProbe *probe)
{
	if (probe->is_unique)
		return find_unique_pairs(probe);
	if (!probe->one_will_do)
		return find_listed_pairs(probe, false);
	return probe->build == PM_RIGHT ? find_pairs_in_rounds(probe)
									: find_listed_pairs(probe, true);
}

static void
gather_pairs(const PmProbe *probe, const Pairs *pairs, int ncolumns,
			 const PmJoinColumn *columns, PmBuilder *rooms, PmVector *to)
{
	for (int i = 0; i < ncolumns; i++)
	{
		const PmVector *from =
			&probe->columns[columns[i].side][columns[i].column];
		const uint32_t *rows = pairs->rows[columns[i].side];

		to[i] = rows ? pm_gather(from, rows, pairs->count, &rooms[i]) : *from;
	}
}

static void
keep_pairs(Pairs *pairs, uint32_t *places, int count)
{
	if (count == pairs->count)
		return;
	pairs->count = count;
	for (int side = 0; side < 2; side++)
	{
		uint32_t *rows = pairs->rows[side];

		for (int i = 0; rows != NULL && i < count; i++)
			rows[i] = rows[places[i]];
		pairs->rows[side] = rows ? rows : places;
	}
}

static void
test_pairs(PmProbe *probe, Pairs *pairs)
{
	const PmJoinSpec *spec = probe->spec;
	uint32_t *passed = pm_room(&probe->passed, pairs->count, sizeof(uint32_t));
	PmFrame	  frame = pm_frame(probe->tested, NULL, pairs->count);
	int		  count;

	gather_pairs(probe, pairs, spec->ntested, spec->tested, probe->tested_rooms,
				 probe->tested);
	count = pm_expr_select(spec->condition, &frame, passed);
	probe->counters->pairs_rejected += pairs->count - count;
	keep_pairs(pairs, passed, count);
}

static void
mark_pairs(PmProbe *probe, const Pairs *pairs)
{
	for (int side = 0; side < 2; side++)
	{
		const uint32_t *rows =
			pairs->rows[side] ? pairs->rows[side] : pm_all_rows();
		uint8_t *matched = side == probe->build ? probe->build_matched.data
												: probe->matched.data;

		if (pm_tracks_matches(probe->spec->type, side))
			for (int i = 0; i < pairs->count; i++)
				matched[rows[i]] = 1;
	}
}

/* Leaves the first pair of each left row that had no match before. */
static void
keep_first_pairs(PmProbe *probe, Pairs *pairs)
{
	uint8_t *matched = probe->build == PM_LEFT ? probe->build_matched.data
											   : probe->matched.data;
	const uint32_t *rows =
		pairs->rows[PM_LEFT] ? pairs->rows[PM_LEFT] : pm_all_rows();
	uint32_t *places = pm_room(&probe->firsts, pairs->count, sizeof(uint32_t));
	int		  count = 0;

	for (int i = 0; i < pairs->count; i++)
	{
		places[count] = (uint32_t) i;
		count += !matched[rows[i]];
		matched[rows[i]] = 1;
	}
	keep_pairs(pairs, places, count);
}

const PmChunk *
pm_probe_pairs(PmProbe *probe)
{
	const PmJoinSpec *spec = probe->spec;

	while (probe->next_row < probe->count)
	{
		Pairs pairs = find_pairs(probe);

		pm_check_interrupts();
		if (spec->condition != NULL && pairs.count > 0)
			test_pairs(probe, &pairs);
		if (spec->type == PM_JOIN_FIRST)
			keep_first_pairs(probe, &pairs);
		mark_pairs(probe, &pairs);
		if (probe->gives_pairs && pairs.count > 0)
		{
			gather_pairs(probe, &pairs, spec->noutputs, spec->outputs,
						 probe->output_rooms, probe->outputs);
			probe->chunk = (PmChunk){pairs.count, probe->outputs};
			return &probe->chunk;
		}
	}
	return NULL;
}

/* The last column of PM_JOIN_EXISTS and PM_JOIN_IN. */
static PmVector
match_column(PmProbe *probe, const PmVector *columns, int first,
			 const uint8_t *matched, int count)
{
	const PmJoinSpec *spec = probe->spec;
	PmBuilder		 *room = &probe->output_rooms[spec->noutputs];
	int64_t			 *truths = pm_room(&room->values, count, sizeof(int64_t));
	uint8_t			 *nulls = NULL;

	for (int i = 0; i < count; i++)
		truths[i] = matched[i];
	if (spec->type == PM_JOIN_IN && probe->right->has_rows)
	{
		const PmVector *key = keys_of(probe, PM_LEFT, columns, first);

		nulls = pm_room(&room->nulls, count, 1);
		for (int i = 0; i < count; i++)
			nulls[i] = !matched[i] &&
					   (probe->right->has_null || pm_vector_is_null(key, i));
	}
	return pm_int64_vector(truths, nulls);
}

/* Gives the lone rows among "count" of a side's, from number "first" on. */
static const PmChunk *
give_lone_rows(PmProbe *probe, int side, int first, const uint8_t *matched,
			   int count)
{
	const PmJoinSpec *spec = probe->spec;
	PmLoneRows		  wanted = pm_lone_rows(spec->type, side);
	uint32_t		 *rows = pm_room(&probe->passed, count, sizeof(uint32_t));
	int				  kept = count;

	if (wanted == PM_ALL_LONE_ROWS)
		probe->outputs[spec->noutputs] =
			match_column(probe, probe->columns[side], first, matched, count);
	else
		kept = pm_rows_flagged(matched, wanted == PM_MATCHED_ROWS, count, rows);
	for (int i = 0; i < spec->noutputs && kept > 0; i++)
	{
		PmJoinColumn from = spec->outputs[i];
		PmVector	*to = &probe->outputs[i];

		if (from.side != side)
		{
			*to = pm_null_vector(spec->inputs[from.side]->types[from.column]);
			continue;
		}
		*to = pm_vector_skip(&probe->columns[side][from.column], first);
		if (kept < count)
			*to = pm_gather(to, rows, kept, &probe->output_rooms[i]);
	}
	probe->chunk = (PmChunk){kept, probe->outputs};
	return kept > 0 ? &probe->chunk : NULL;
}

const PmChunk *
pm_probe_lone_rows(PmProbe *probe)
{
	if (pm_lone_rows(probe->spec->type, !probe->build) == PM_NO_ROWS)
		return NULL;
	return give_lone_rows(probe, !probe->build, 0, probe->matched.data,
						  probe->count);
}

const PmChunk *
pm_probe_lone_build_rows(PmProbe *probe)
{
	const PmChunk *chunk = NULL;

	if (pm_lone_rows(probe->spec->type, probe->build) == PM_NO_ROWS)
		return NULL;
	while (chunk == NULL && probe->next_lone < probe->rows->count)
	{
		int first = probe->next_lone;
		int count = pm_min(probe->rows->count - first, PM_BATCH_ROWS);
		const uint32_t *ids = (const uint32_t *) probe->row_ids.data + first;
		uint8_t		   *matched = pm_room(&probe->matched, count, 1);
		bool			by_key = !needs_pairs(probe);

		for (int i = 0; i < count; i++)
			matched[i] = probe->build_matched.data[by_key ? ids[i] : first + i];
		probe->next_lone += count;
		chunk = give_lone_rows(probe, probe->build, first, matched, count);
	}
	return chunk;
}
