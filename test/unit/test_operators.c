/*
 * test_operators.c
 *		The executor's hash table, spill files and operators, on random tables.
 *
 * A table is modelled by ranks.  Each column turns its ranks into values of one
 * shape, keeping their order, so that a test reasons on small integers alone.
 */
#include "unit.h"

#include "exec/spill/spill.h"
#include "exec/aggregate.h"
#include "exec/join.h"
#include "exec/kernels.h"

#define KEYS	  3
#define ID		  KEYS /* the last column numbers the rows */
#define NULL_RANK (-1)
#define SCALE	  2
#define ROUNDS	  60

typedef enum Shape
{
	DENSE,
	SPARSE,
	DECIMAL, /* high ranks need 128 bits */
	SHORT_TEXT,
	LONG_TEXT,
	SHAPES
} Shape;

typedef struct Layout
{
	Shape		shapes[KEYS];
	int			ranks[KEYS]; /* how many each column has */
	PmValueType types[KEYS + 1];
	PmHashKey	keys[KEYS];
} Layout;

/* As an operator, it gives its rows in chunks of any size and storage. */
typedef struct Table
{
	PmOperator	  op;
	const Layout *layout;
	int			  count;
	int (*ranks)[KEYS];

	int		 next_row;
	PmArena *chunk_arena;
	PmVector vectors[KEYS + 1];
	PmChunk	 chunk;
} Table;

static const int columns[] = {0, 1, 2, ID};
static int		 open_files;

static void *
create_file(void *host)
{
	PmBuffer *file = pm_new(host, PmBuffer);

	open_files++;
	*file = pm_buffer(host);
	return file;
}

static void
write_file(void *file, int64_t offset, const void *data, size_t size)
{
	PmBuffer *bytes = file;

	if (offset + size > bytes->length)
		pm_buffer_extend(bytes, offset + size - bytes->length);
	memcpy(bytes->data + offset, data, size);
}

static void
read_file(void *file, int64_t offset, void *data, size_t size)
{
	PmBuffer *bytes = file;

	CHECK(offset + size <= bytes->length);
	memcpy(data, bytes->data + offset, size);
}

static void
close_file(void *host, void *file)
{
	open_files--;
	pm_buffer_free(file);
}

/* Has the least memory that a server allows, or plenty. */
static PmExecutor *
random_executor(PmArena *parent)
{
	static const PmTempFiles files = {.create = create_file,
									  .write = write_file,
									  .read = read_file,
									  .close = close_file};
	PmArena					*arena = pm_arena_create(parent, "round");
	PmExecutor				*executor = pm_new(arena, PmExecutor);
	size_t					 memory = unit_random(3) ? 64 * PM_KB : 8 * PM_MB;

	open_files = 0;
	*executor = (PmExecutor){.arena = arena,
							 .hash_memory = memory,
							 .sort_memory = memory,
							 .epoch = 1,
							 .host = arena,
							 .files = &files};
	return executor;
}

/* Returns whether the operator spilled. */
static bool
end_round(PmOperator *op)
{
	bool has_spilled = op->usage.spilled > 0;

	pm_rewind(op);
	CHECK_EQUAL(open_files, 0);
	pm_arena_delete(op->executor->arena);
	return has_spilled;
}

static Layout
random_layout(void)
{
	Layout layout = {.types[ID] = PM_INTEGER_TYPE};

	for (int c = 0; c < KEYS; c++)
	{
		Shape shape = layout.shapes[c] = (Shape) unit_random(SHAPES);

		layout.ranks[c] = 2 << unit_random(14);
		layout.types[c] = shape < DECIMAL	 ? PM_INTEGER_TYPE
						  : shape == DECIMAL ? pm_decimal_type(SCALE)
											 : PM_BYTES_TYPE;
		layout.keys[c].type = layout.types[c];
	}
	return layout;
}

/* Text lasts until the next call. */
static PmValue
value_of(const Layout *layout, int c, int rank)
{
	static uint8_t text[] = "a prefix that all the long values share ..";
	size_t		   end = sizeof(text) - 1;
	size_t		   length = layout->shapes[c] == SHORT_TEXT ? 2 : end;

	if (rank == NULL_RANK)
		return PM_NULL;
	if (layout->shapes[c] == DENSE)
		return pm_number_value(rank - 100);
	if (layout->shapes[c] == SPARSE)
		return pm_number_value(INT64_MIN + (PmInt128) rank * UINT64_MAX /
											   (layout->ranks[c] - 1));
	if (layout->shapes[c] == DECIMAL)
		return pm_number_value(rank < 4000 ? rank - 5 : (PmInt128) rank << 70);

	/* A zero at the end is left out, so some values are prefixes of others. */
	text[end - 2] = (uint8_t) (rank >> 8 << 2);
	text[end - 1] = (uint8_t) rank;
	return pm_bytes_value(pm_bytes(text + end - length,
								   length - (rank % 256 == 0) - (rank == 0)));
}

static PmVector
vector_of(const Table *table, int c, const int *ranks, int count)
{
	const Layout *layout = table->layout;
	PmStorage	  storage = layout->shapes[c] == DECIMAL
								? PM_STORAGE_INT128
								: pm_least_storage(layout->types[c]);
	PmBuilder	 *rooms = pm_rooms_create(table->chunk_arena, 2);
	PmVector	  vector;

	pm_builder_reset(&rooms[0], storage);
	for (int i = 0; i < count; i++)
	{
		PmValue value = value_of(layout, c, ranks ? ranks[i] : i);

		pm_builder_add(&rooms[0], &value);
	}
	vector = pm_builder_vector(&rooms[0]);
	if (storage != PM_STORAGE_INT128)
		return vector;
	return unit_random(8) ? pm_decimal_narrow(&vector, SCALE, count, &rooms[1])
						  : pm_decimal_widen(&vector, SCALE, count,
											 PM_STORAGE_BYTES, &rooms[1]);
}

static PmVector
next_vector(const Table *table, int c, int count)
{
	int		*ranks = pm_new_array(table->chunk_arena, int, count);
	int		 entries = table->layout->ranks[c];
	PmVector vector;
	PmVector dictionary;

	for (int i = 0; i < count; i++)
		ranks[i] = table->ranks[table->next_row + i][c];
	vector = vector_of(table, c, ranks, count);
	if (table->layout->shapes[c] < SHORT_TEXT || entries > 512 ||
		unit_random(3) == 0)
		return vector;
	dictionary = vector_of(table, c, NULL, entries);
	for (int i = 0; i < count; i++)
		ranks[i] = pm_max(ranks[i], 0);
	dictionary.nulls = vector.nulls;
	dictionary.nentries = entries;
	dictionary.codes = (const uint32_t *) ranks;
	dictionary.dictionary_id = pm_new_dictionary_id();
	return dictionary;
}

static const PmChunk *
table_next(PmOperator *op)
{
	Table	*table = (Table *) op;
	int		 most = PM_BATCH_ROWS >> unit_random(3) * unit_random(5);
	int		 count = pm_min(table->count - table->next_row, most);
	int64_t *ids;

	pm_arena_reset(table->chunk_arena);
	if (count == 0)
		return NULL;
	for (int c = 0; c < KEYS; c++)
		table->vectors[c] = next_vector(table, c, count);
	ids = pm_new_array(table->chunk_arena, int64_t, count);
	for (int i = 0; i < count; i++)
		ids[i] = table->next_row++;
	table->vectors[ID] = pm_int64_vector(ids, NULL);
	table->chunk = (PmChunk){count, table->vectors};
	return &table->chunk;
}

static void
table_rewind(PmOperator *op)
{
	((Table *) op)->next_row = 0;
}

/* A column's ranks may ascend, have NULLs, or be skewed to one. */
static Table *
random_table(PmExecutor *executor, const Layout *layout, int most_rows)
{
	static const PmOperatorMethods methods = {table_next, table_rewind};
	Table						  *table =
		pm_operator_create(executor, &methods, sizeof(Table), 0, NULL);

	table->op.ncolumns = KEYS + 1;
	table->op.types = layout->types;
	table->layout = layout;
	table->count = (int) unit_random(unit_random(6) ? most_rows : 3);
	table->ranks =
		pm_alloc_zeroed(executor->arena, table->count, sizeof(int[KEYS]));
	table->chunk_arena = pm_arena_create(executor->arena, "chunk");
	for (int c = 0; c < KEYS; c++)
	{
		bool ascends = unit_random(4) == 0;
		int	 common = (int) unit_random(3) - 1;
		int	 percent = unit_random(2) ? (int) unit_random(30) : 0;

		for (int row = 0; row < table->count; row++)
			table->ranks[row][c] = (int) unit_random(100) < percent ? common
								   : ascends
									   ? row * layout->ranks[c] / table->count
									   : (int) unit_random(layout->ranks[c]);
	}
	return table;
}

/* Slot i of a vector holds column c of that row of the table. */
static void
check_value(const Table *table, int64_t row, int c, const PmVector *vector,
			int i)
{
	PmValue	  expected = value_of(table->layout, c, table->ranks[row][c]);
	PmValue	  found = pm_vector_value(vector, i);
	PmDecimal decimal;

	if (table->layout->shapes[c] == DECIMAL && !found.is_null)
	{
		CHECK(pm_decimal_at(vector, SCALE, i, &decimal));
		CHECK_EQUAL(decimal.scale, SCALE);
		found = pm_number_value(decimal.coefficient);
	}
	CHECK(pm_value_compare(pm_least_storage(table->layout->types[c]), &found,
						   &expected) == 0);
}

/* Checks a row that has the table's columns, and returns its number. */
static int
checked_row(const Table *table, const PmVector *vectors, int i)
{
	int64_t row = vectors[ID].int64s[i];

	CHECK(row >= 0 && row < table->count);
	for (int c = 0; c < KEYS; c++)
		check_value(table, row, c, &vectors[c], i);
	return (int) row;
}

static int
compare_rows(const Table *table, PmOrder order, int a, int b)
{
	for (int k = 0; k < order.nkeys; k++)
	{
		const PmSortKey *key = &order.keys[k];
		int				 x = table->ranks[a][key->column];
		int				 y = table->ranks[b][key->column];

		if (x == y)
			continue;
		if (x == NULL_RANK || y == NULL_RANK)
			return (x == NULL_RANK) == key->nulls_first ? -1 : 1;
		return (x < y) != key->descending ? -1 : 1;
	}
	return 0;
}

/* For each row, the first one that has the same keys. */
static int *
find_leaders(const Table *table, int nkeys)
{
	PmArena *arena = table->op.executor->arena;
	int		*leaders = pm_new_array(arena, int, table->count);
	int		*chains = pm_new_array(arena, int, table->count);
	int		*heads = pm_new_array(arena, int, UINT16_MAX + 1);

	for (int row = 0; row < table->count; row++)
	{
		uint16_t hash = 0;
		int		 other; /* one more than a row */

		for (int c = 0; c < nkeys; c++)
			hash = (uint16_t) (hash * 181 + table->ranks[row][c]);
		for (other = heads[hash];
			 other > 0 && memcmp(table->ranks[other - 1], table->ranks[row],
								 nkeys * sizeof(int)) != 0;)
			other = chains[other - 1];
		leaders[row] = other > 0 ? other - 1 : row;
		chains[row] = heads[hash];
		heads[hash] = leaders[row] == row ? row + 1 : heads[hash];
	}
	return leaders;
}

TEST(hash_table_numbers_keys_as_they_come)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		PmExecutor *executor = random_executor(arena);
		Layout		layout = random_layout();
		Table	   *table = random_table(executor, &layout, 20000);
		int			nkeys = 1 + (int) unit_random(KEYS);
		int		   *leaders = find_leaders(table, nkeys);
		uint32_t   *ids = pm_new_array(executor->arena, uint32_t, table->count);
		PmBuilder  *room = pm_rooms_create(executor->arena, 1);
		PmHashTable *hash = pm_hash_create(executor->arena, nkeys, layout.keys,
										   executor->hash_memory);
		uint32_t	 found[PM_BATCH_ROWS];
		uint32_t	 count = 0;

		for (const PmChunk *chunk; (chunk = pm_next(&table->op)) != NULL;)
		{
			int first = (int) chunk->columns[ID].int64s[0];

			pm_hash_lookup(hash, chunk->columns, chunk->count, found);
			pm_hash_insert(hash, chunk->columns, chunk->count, ids + first);
			for (int row = first; row < first + chunk->count; row++)
			{
				CHECK_EQUAL(ids[row],
							leaders[row] == row ? count++ : ids[leaders[row]]);
				CHECK_EQUAL(found[row - first],
							leaders[row] < first ? ids[row] : PM_NO_ID);
			}
		}
		CHECK_EQUAL(pm_hash_count(hash), count);
		for (int row = 0; row < table->count; row += 7)
		{
			PmVector key = pm_hash_keys(hash, row % nkeys, ids[row], 1, room);

			check_value(table, row, row % nkeys, &key, 0);
		}
		end_round(&table->op);
	}
}

/* Two runs of one file get the even and the odd rows. */
TEST(spilled_rows_come_back)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		PmExecutor	 *executor = random_executor(arena);
		Layout		  layout = random_layout();
		Table		 *table = random_table(executor, &layout, 10000);
		PmRun		  runs[2] = {0};
		PmBlockBuffer buffer = {0};
		PmRunReader	  reader = {pm_spill_create(executor->arena, executor,
												KEYS + 1, &table->op.usage),
								runs, 2, &buffer};
		int			  evens = (table->count + 1) / 2;
		int			  seen = 0;

		for (const PmChunk *chunk; (chunk = pm_next(&table->op)) != NULL;)
			for (int parity = 0; parity < 2; parity++)
			{
				uint32_t rows[PM_BATCH_ROWS];
				int		 count = 0;

				for (int i = 0; i < chunk->count; i++)
					if (chunk->columns[ID].int64s[i] % 2 == parity)
						rows[count++] = i;
				if (count > 0)
					pm_spill_write(reader.file, &runs[parity], chunk->columns,
								   rows, count);
			}
		for (const PmChunk *chunk; (chunk = pm_run_reader_next(&reader));)
			for (int i = 0; i < chunk->count; i++, seen++)
				CHECK_EQUAL(checked_row(table, chunk->columns, i),
							seen < evens ? 2 * seen : 2 * (seen - evens) + 1);
		CHECK_EQUAL(seen, table->count);
		pm_spill_close(reader.file);
		end_round(&table->op);
	}
}

/* The first rows come in order and once each, and no other precedes them. */
static void
check_sorted(const Table *table, PmOperator *sort, int wanted)
{
	PmOrder order = pm_sort_order(sort);
	bool   *is_seen = pm_new_array(sort->executor->arena, bool, table->count);
	int		seen = 0;
	int		last = -1;

	for (const PmChunk *chunk; seen < wanted && (chunk = pm_next(sort));)
		for (int i = 0; i < chunk->count && seen < wanted; i++, seen++)
		{
			int row = checked_row(table, chunk->columns, i);

			CHECK(!is_seen[row]);
			CHECK(last < 0 || compare_rows(table, order, last, row) <= 0);
			is_seen[last = row] = true;
		}
	CHECK_EQUAL(seen, pm_min(wanted, table->count));
	for (int row = 0; row < table->count; row++)
		CHECK(is_seen[row] || compare_rows(table, order, last, row) <= 0);
}

TEST(sorts_give_the_first_rows_in_order)
{
	int spills = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		Layout	  layout = random_layout();
		Table	 *table = random_table(random_executor(arena), &layout, 15000);
		int		  wanted = unit_random(2) ? 1 << unit_random(13) : INT32_MAX;
		PmSortKey keys[KEYS];
		PmOperator *sort;

		for (int c = 0; c < KEYS; c++)
			keys[c] =
				(PmSortKey){c, layout.types[c], unit_random(2), unit_random(2)};
		sort =
			pm_sort(&table->op, (PmOrder){1 + (int) unit_random(KEYS), keys});
		for (int run = 0; run < 1 + round % 2; run++)
		{
			pm_rewind(sort);
			pm_sort_keep_first(sort, 0, wanted < INT32_MAX ? wanted : 0, false);
			check_sorted(table, sort, wanted);
		}
		spills += end_round(sort);
	}
	CHECK(spills > 0);
}

/* The aggregates are the least row number, the count and the sum of those. */
static void
check_groups(const Table *table, PmOperator *groups, int nkeys)
{
	PmArena *arena = groups->executor->arena;
	int		*leaders = find_leaders(table, nkeys);
	int		*counts = pm_new_array(arena, int, table->count);
	int		*sums = pm_new_array(arena, int, table->count);

	for (int row = 0; row < table->count; row++)
	{
		counts[leaders[row]]++;
		sums[leaders[row]] += row;
	}
	for (const PmChunk *chunk; (chunk = pm_next(groups)) != NULL;)
		for (int i = 0; i < chunk->count; i++)
		{
			const PmVector *results = chunk->columns + nkeys;
			int64_t			leader = results[0].int64s[i];

			for (int c = 0; c < nkeys; c++)
				check_value(table, leader, c, &chunk->columns[c], i);
			CHECK_EQUAL(results[1].int64s[i], counts[leader]);
			CHECK(pm_vector_number(&results[2], i) == sums[leader]);
			counts[leader] = 0;
		}
	for (int row = 0; row < table->count; row++)
		CHECK_EQUAL(counts[row], 0);
}

TEST(groups_come_once_with_all_their_rows)
{
	const PmAggregate aggregates[] = {
		{PM_MIN, PM_INTEGER_TYPE, 1, &columns[ID], ID},
		{PM_COUNT, PM_INTEGER_TYPE, .present = PM_NO_COLUMN},
		{PM_SUM, pm_decimal_type(0), 1, &columns[ID], ID}};
	int spills = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		Layout layout = random_layout();
		Table *table = random_table(random_executor(arena), &layout, 20000);
		int	   nkeys = 1 + (int) unit_random(KEYS);
		PmOperator *groups = pm_aggregate(
			&(PmAggregationSpec){&table->op, nkeys, layout.keys, columns, 3,
								 aggregates, PM_NO_COLUMN});

		for (int run = 0; run < 1 + round % 2; run++)
		{
			pm_rewind(groups);
			check_groups(table, groups, nkeys);
		}
		spills += end_round(groups);
	}
	CHECK(spills > 0);
}

/* Stands for a row of a join, so that sums compare results in any order. */
static uint64_t
digest_of(int left, int right)
{
	return pm_hash_mix((uint64_t) (left + 2) << 32 | (uint32_t) (right + 2));
}

/* 1 or 0, or NULL_RANK where a NULL leaves it unknown. */
static int
pair_matches(const PmJoinSpec *spec, int left, int right)
{
	const int *a = ((Table *) spec->inputs[PM_LEFT])->ranks[left];
	const int *b = ((Table *) spec->inputs[PM_RIGHT])->ranks[right];

	for (int c = 0; c < spec->nkeys; c++)
	{
		if ((a[c] == NULL_RANK || b[c] == NULL_RANK) && !spec->nulls_match[c])
			return NULL_RANK;
		if (a[c] != b[c])
			return 0;
	}
	return spec->condition == NULL || left < right;
}

/* A join that gives no right row has its flag there, or else NULL_RANK. */
static uint64_t
nested_loop(const PmJoinSpec *spec)
{
	PmJoinType type = spec->type;
	int		   nright = ((Table *) spec->inputs[PM_RIGHT])->count;
	bool	  *is_matched =
		pm_new_array(spec->inputs[0]->executor->arena, bool, nright);
	uint64_t sum = 0;

	for (int left = 0; left < ((Table *) spec->inputs[PM_LEFT])->count; left++)
	{
		bool has_match = false;
		bool has_unknown = false;

		for (int right = 0; right < nright; right++)
		{
			int outcome = pair_matches(spec, left, right);

			has_unknown |= outcome == NULL_RANK;
			if (outcome != 1)
				continue;
			has_match = is_matched[right] = true;
			sum += type <= PM_JOIN_FULL ? digest_of(left, right) : 0;
		}
		if (type >= PM_JOIN_EXISTS)
			sum +=
				digest_of(left, type == PM_JOIN_IN && has_unknown && !has_match
									? NULL_RANK
									: has_match);
		else if (type != PM_JOIN_INNER &&
				 has_match == (type == PM_JOIN_FIRST || type == PM_JOIN_SEMI))
			sum += digest_of(left, NULL_RANK);
	}
	for (int right = 0; type == PM_JOIN_FULL && right < nright; right++)
		sum += is_matched[right] ? 0 : digest_of(NULL_RANK, right);
	return sum;
}

static int
row_of_side(const PmJoinSpec *spec, const PmChunk *chunk, int side, int i)
{
	const PmVector *vectors = chunk->columns + side * (KEYS + 1);

	if (pm_vector_is_null(&vectors[ID], i))
		return NULL_RANK;
	return checked_row((Table *) spec->inputs[side], vectors, i);
}

static uint64_t
hash_join(const PmJoinSpec *spec, PmOperator *join)
{
	uint64_t sum = 0;

	for (const PmChunk *chunk; (chunk = pm_next(join)) != NULL;)
		for (int i = 0; i < chunk->count; i++)
		{
			const PmVector *flags = &chunk->columns[spec->noutputs];
			int				left = row_of_side(spec, chunk, PM_LEFT, i);
			int				right = NULL_RANK;

			if (spec->type <= PM_JOIN_FULL)
				right = row_of_side(spec, chunk, PM_RIGHT, i);
			else if (spec->type == PM_JOIN_FIRST)
				CHECK_EQUAL(pair_matches(spec, left,
										 row_of_side(spec, chunk, PM_RIGHT, i)),
							1);
			else if (spec->type >= PM_JOIN_EXISTS &&
					 !pm_vector_is_null(flags, i))
				right = (int) flags->int64s[i];
			sum += digest_of(left, right);
		}
	return sum;
}

/* The left row's number is less than the right one's. */
static void
add_condition(PmExecutor *executor, PmJoinSpec *spec)
{
	static const PmJoinColumn tested[] = {{PM_LEFT, ID}, {PM_RIGHT, ID}};
	PmExpr *args[] = {pm_expr_column(executor, 0, PM_INTEGER_TYPE),
					  pm_expr_column(executor, 1, PM_INTEGER_TYPE)};

	spec->ntested = 2;
	spec->tested = tested;
	spec->condition =
		pm_expr_call(executor, &(PmCallSpec){PM_INTEGER_TYPE, 2, args,
											 pm_compare_integers, PM_LESS});
}

/* The guesses are random too, so the join takes each of its ways. */
TEST(joins_agree_with_a_nested_loop)
{
	PmJoinColumn outputs[2 * (KEYS + 1)];
	int			 spills = 0;

	for (int i = 0; i < 2 * (KEYS + 1); i++)
		outputs[i] = (PmJoinColumn){i / (KEYS + 1), i % (KEYS + 1)};
	for (int round = 0; round < 2 * ROUNDS; round++)
	{
		PmExecutor *executor = random_executor(arena);
		Layout		layout = random_layout();
		PmJoinType	type = (PmJoinType) (round % (PM_JOIN_IN + 1));
		bool		is_in = type == PM_JOIN_IN;
		bool		nulls_match[KEYS] = {!is_in && unit_random(4) == 0, true};
		int			larger = (int) unit_random(2);
		PmJoinSpec	spec = {
			 .type = type,
			 .nkeys = is_in ? 1 : (int) (unit_random(3 * KEYS + 1) + 2) / 3,
			 .keys = layout.keys,
			 .key_columns = {columns, columns},
			 .nulls_match = nulls_match,
			 .noutputs = (KEYS + 1) * (type <= PM_JOIN_FIRST ? 2 : 1),
			 .outputs = outputs,
			 .build_side = (int) unit_random(2),
			 .rows_wanted = unit_random(4) ? 0 : 10};
		PmOperator *join;
		uint64_t	expected;

		for (int side = 0; side < 2; side++)
		{
			int most = side == larger ? 6000 : 2500;

			spec.inputs[side] =
				&random_table(executor, &layout,
							  spec.nkeys > 0 && layout.ranks[0] > 32 ? most
																	 : most / 8)
					 ->op;
			spec.rows[side] = 1 << unit_random(16);
			spec.lookups[side] =
				spec.nkeys > 0 && unit_random(4) == 0 ? 3000 : 0;
		}
		if (!is_in && unit_random(2))
			add_condition(executor, &spec);
		join = pm_join(&spec);
		expected = nested_loop(&spec);
		for (int run = 0; run < 1 + round % 2; run++)
		{
			pm_rewind(join);
			CHECK(hash_join(&spec, join) == expected);
		}
		spills += end_round(join);
	}
	CHECK(spills > 0);
}
