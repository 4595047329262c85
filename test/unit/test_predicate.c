/*
 * test_predicate.c
 *		Random predicates against a plain reading of what they were built from.
 */
#include <stdlib.h>

#include "predicate/filter.h"
#include "predicate/kernels.h"
#include "predicate/keyset.h"
#include "base/types/search.h"
#include "unit.h"

#define ROWS	301
#define COLUMNS 5
#define DOMAIN	9

static const PmStorage storages[COLUMNS] = {PM_STORAGE_INT64, PM_STORAGE_INT64,
											PM_STORAGE_INT128, PM_STORAGE_BYTES,
											PM_STORAGE_BYTES};

/* In ascending order, so that a word's number orders as the word does. */
static const char *const words[DOMAIN] = {"",	"a",   "ab",   "abb",	  "b",
										  "ba", "bab", "\xff", "\xff\xff"};

/* A table of small numbers, -1 for NULL, and the vectors that stand for it. */
typedef struct Table
{
	int		 cells[COLUMNS][ROWS];
	PmVector vectors[COLUMNS];
} Table;

/* A predicate, and the rows that it should pass. */
typedef struct Case
{
	const PmPredicate *predicate;
	bool			   passes[ROWS];
} Case;

static PmValue
value_of(int column, int cell)
{
	if (cell < 0)
		return PM_NULL;
	if (storages[column] == PM_STORAGE_BYTES)
		return pm_bytes_value(pm_cstring_bytes(words[cell]));
	return pm_number_value(cell * cell - 5);
}

static PmVector
vector_of(PmArena *arena, int column, const int *cells, int count)
{
	PmBuilder builder;

	pm_builder_init(&builder, arena, storages[column]);
	for (int i = 0; i < count; i++)
	{
		PmValue value = value_of(column, cells[i]);

		pm_builder_add(&builder, &value);
	}
	return pm_builder_vector(&builder);
}

static int
random_cell(bool nullable)
{
	return (int) unit_random(DOMAIN + nullable) - nullable;
}

/* The last column is dictionary-encoded. */
static void
fill_table(PmArena *arena, Table *table)
{
	static const int entries[DOMAIN] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
	uint32_t		*codes = pm_new_array(arena, uint32_t, ROWS);
	PmVector		*last = &table->vectors[COLUMNS - 1];
	const uint8_t	*nulls;

	for (int column = 0; column < COLUMNS; column++)
	{
		bool nullable = unit_random(2);
		int	 low = random_cell(false);
		int	 width = 1 + (int) unit_random(DOMAIN - low);

		for (int row = 0; row < ROWS; row++)
			table->cells[column][row] = nullable && unit_random(4) == 0
											? -1
											: low + (int) unit_random(width);
		table->vectors[column] =
			vector_of(arena, column, table->cells[column], ROWS);
	}
	for (int row = 0; row < ROWS; row++)
		codes[row] = pm_max(table->cells[COLUMNS - 1][row], 0);
	nulls = last->nulls;
	*last = vector_of(arena, COLUMNS - 1, entries, DOMAIN);
	last->nulls = nulls;
	last->codes = codes;
	last->nentries = DOMAIN;
	last->dictionary_id = pm_new_dictionary_id();
}

static void
random_range(PmArena *arena, const Table *table, int column, Case *out)
{
	int		low = random_cell(true);
	int		high = random_cell(true);
	PmBound from = {value_of(column, low), unit_random(2)};
	PmBound to = {value_of(column, high), unit_random(2)};

	out->predicate = pm_range(arena, column, storages[column], from, to);
	for (int row = 0; row < ROWS; row++)
	{
		int cell = table->cells[column][row];

		out->passes[row] = cell >= 0 && (low < 0 || cell >= low + from.open) &&
						   (high < 0 || cell <= high - to.open);
	}
}

static void
random_set(PmArena *arena, const Table *table, int column, Case *out)
{
	int	 width = 1 + (unit_random(3) == 0);
	int	 count = (int) unit_random(unit_random(4) ? 3 : width * 50);
	bool negated = width == 1 && unit_random(4) == 0;
	int	 columns[] = {column, (column + 1 + (int) unit_random(4)) % COLUMNS};
	int	 cells[2][100];
	PmVector tuples[2];

	for (int i = 0; i < width; i++)
	{
		for (int j = 0; j < count; j++)
			cells[i][j] = random_cell(true);
		tuples[i] = vector_of(arena, columns[i], cells[i], count);
	}
	out->predicate = pm_set(arena, width, columns, tuples, count, negated);
	for (int row = 0; row < ROWS; row++)
	{
		int	 first = table->cells[column][row];
		int	 last = table->cells[columns[width - 1]][row];
		bool found = false;

		for (int j = 0; j < count; j++)
			found |= cells[0][j] == first && cells[width - 1][j] == last;
		out->passes[row] = first >= 0 && last >= 0 && found != negated;
	}
}

static void
random_pattern(PmArena *arena, const Table *table, Case *out)
{
	int			column = 3 + (int) unit_random(2);
	const char *text = words[random_cell(false)];
	PmBytes		bytes = pm_cstring_bytes(text);
	int			kind = (int) unit_random(3);
	bool		negated = unit_random(2);

	out->predicate = kind == 2 ? pm_prefix(arena, column, bytes, negated)
							   : pm_match(arena, column, kind, bytes, negated);
	for (int row = 0; row < ROWS; row++)
	{
		int			cell = table->cells[column][row];
		const char *word = words[pm_max(cell, 0)];
		const char *at = strstr(word, text);
		bool		found = kind == 2 ? at == word : at != NULL;

		if (found && kind == PM_MATCH_SUFFIX)
			found = strcmp(word + strlen(word) - bytes.length, text) == 0;
		out->passes[row] = cell >= 0 && found != negated;
	}
}

static void
random_comparison(PmArena *arena, const Table *table, Case *out)
{
	int column = unit_random(2) ? 0 : 3;
	int accepted = 1 + (int) unit_random(6);

	out->predicate = pm_compare(arena, column, column + 1, storages[column],
								accepted, false);
	for (int row = 0; row < ROWS; row++)
	{
		int a = table->cells[column][row];
		int b = table->cells[column + 1][row];

		out->passes[row] =
			a >= 0 && b >= 0 && (accepted >> (pm_order(a, b) + 1) & 1);
	}
}

static void
random_case(PmArena *arena, const Table *table, int depth, Case *out)
{
	int	 column = (int) unit_random(COLUMNS);
	int	 choice = (int) unit_random(depth > 0 ? 14 : 7);
	bool flag = unit_random(2);

	if (choice < 3)
		random_set(arena, table, column, out);
	else if (choice == 3)
		random_range(arena, table, column, out);
	else if (choice == 4)
		random_pattern(arena, table, out);
	else if (choice == 5)
		random_comparison(arena, table, out);
	else if (choice == 6)
	{
		out->predicate = pm_is_null(arena, column, flag);
		for (int row = 0; row < ROWS; row++)
			out->passes[row] = (table->cells[column][row] < 0) != flag;
	}
	else
	{
		Case other;

		random_case(arena, table, depth - 1, out);
		random_case(arena, table, depth - 1, &other);
		out->predicate =
			(flag ? pm_and2 : pm_or2)(arena, out->predicate, other.predicate);
		for (int row = 0; row < ROWS; row++)
			out->passes[row] = flag ? out->passes[row] && other.passes[row]
									: out->passes[row] || other.passes[row];
	}
}

/* Filters the rows whose number is a multiple of "step". */
static void
filter_rows(PmArena *arena, const Table *table, const PmPredicate *predicate,
			int step, bool *passed)
{
	uint16_t	rows[ROWS];
	PmSelection selection = {0, step > 1 ? rows : NULL};

	for (int row = 0; row < ROWS; row += step)
		rows[selection.count++] = (uint16_t) row;
	selection = pm_filter_apply(pm_filter_create(arena, predicate),
								table->vectors, selection);
	memset(passed, 0, ROWS);
	for (int i = 0; i < selection.count; i++)
		passed[pm_selected(selection, i)] = true;
}

static bool
table_stats(void *argument, int column, PmStats *stats)
{
	const int *cells = ((const Table *) argument)->cells[column];
	int		   min = DOMAIN;
	int		   max = -1;

	*stats = (PmStats){.row_count = ROWS};
	for (int row = 0; row < ROWS; row++)
	{
		stats->null_count += cells[row] < 0;
		min = cells[row] < 0 ? min : pm_min(min, cells[row]);
		max = pm_max(max, cells[row]);
	}
	stats->min = value_of(column, max < 0 || unit_random(9) == 0 ? -1 : min);
	stats->max = value_of(column, unit_random(9) == 0 ? -1 : max);
	if (unit_random(9) == 0)
		stats->null_count = -1;
	return true;
}

static void
check_case(PmArena *arena, Table *table, const Case *test, int *verdicts)
{
	static const int  rank[COLUMNS] = {3, 1, 4, 0, 2};
	static const bool usable[COLUMNS] = {true, false, true, true, true};
	int				  step = 1 + (int) unit_random(3);
	int				  column = (int) unit_random(COLUMNS);
	int				  cell = table->cells[column][0];
	PmValue			  value = value_of(column, cell);
	PmVerdict		  verdict =
		pm_predicate_verdict(test->predicate, table_stats, table);
	bool plain[ROWS];
	bool arranged[ROWS];
	bool loose[ROWS];
	bool bound[ROWS];

	filter_rows(arena, table, test->predicate, step, plain);
	filter_rows(arena, table,
				pm_predicate_arrange(arena, test->predicate, rank), 1,
				arranged);
	filter_rows(arena, table,
				pm_predicate_loosen(arena, test->predicate, usable), 1, loose);
	filter_rows(arena, table,
				pm_predicate_bind(arena, test->predicate, column, &value), 1,
				bound);
	for (int row = 0; row < ROWS; row++)
	{
		bool passes = test->passes[row];

		CHECK_EQUAL(plain[row], passes && row % step == 0);
		CHECK_EQUAL(arranged[row], passes);
		CHECK(loose[row] || !passes);
		CHECK(table->cells[column][row] != cell || bound[row] == passes);
		CHECK(verdict != (passes ? PM_NO_ROW : PM_ALL_ROWS));
	}
	verdicts[verdict]++;
}

TEST(predicates_mean_what_they_were_built_from)
{
	int verdicts[3] = {0};

	for (int round = 0; round < 4000; round++)
	{
		Table table;
		Case  test;

		pm_arena_reset(arena);
		fill_table(arena, &table);
		random_case(arena, &table, 3, &test);
		check_case(arena, &table, &test, verdicts);
	}
	CHECK(verdicts[PM_NO_ROW] > 400 && verdicts[PM_ALL_ROWS] > 100);
}

TEST(or_of_ands_becomes_one_set)
{
	const PmPredicate *arms[100];
	const PmPredicate *whole;

	for (int i = 0; i < 100; i++)
	{
		PmValue number = pm_number_value(i % 50);
		PmValue word = value_of(3, i % 2);

		arms[i] =
			pm_and2(arena, pm_equals(arena, 3, PM_STORAGE_BYTES, &word, false),
					pm_equals(arena, 0, PM_STORAGE_INT64, &number, false));
	}
	whole = pm_or(arena, 100, arms);
	CHECK(pm_is_list(whole));
	CHECK_EQUAL(whole->set.width, 2);
	CHECK_EQUAL(whole->set.count, 50);
}

TEST(float_bounds_do_not_rule_out_nan_or_a_zero)
{
	PmStats stats = {pm_number_value(pm_double_encode(0.0)),
					 pm_number_value(pm_double_encode(1.0)), 0, 10, true};
	PmBound two = {pm_number_value(pm_double_encode(2.0)), false};
	PmValue minus_zero = pm_number_value(pm_double_encode(-0.0));

	CHECK_EQUAL(
		pm_leaf_verdict(pm_range(arena, 0, PM_STORAGE_INT64, two, PM_UNBOUNDED),
						&stats),
		PM_SOME_ROWS);
	CHECK_EQUAL(
		pm_leaf_verdict(pm_range(arena, 0, PM_STORAGE_INT64, PM_UNBOUNDED, two),
						&stats),
		PM_SOME_ROWS);
	CHECK_EQUAL(
		pm_leaf_verdict(
			pm_equals(arena, 0, PM_STORAGE_INT64, &minus_zero, false), &stats),
		PM_SOME_ROWS);
	CHECK_EQUAL(
		pm_leaf_verdict(
			pm_equals(arena, 0, PM_STORAGE_INT64, &two.value, false), &stats),
		PM_NO_ROW);
}

TEST(sorting_keys_can_be_cancelled_within_a_pass)
{
	int		 count = 1 << 20;
	int64_t *numbers = pm_new_array(arena, int64_t, count);
	PmVector vector = {.storage = PM_STORAGE_INT64, .int64s = numbers};
	int		 column = 0;

	/* Dense keys are read twice, and others twice for each of four digits. */
	for (int bits = 16, passes = 2; bits <= 32; bits += 16, passes += 6)
	{
		for (int i = 0; i < count; i++)
			numbers[i] = (int64_t) unit_random(UINT64_C(1) << bits);
		unit_checks_until_cancel = passes * (count >> 14);
		CHECK_ERROR(pm_keyset_sort(arena, 1, &column, &vector, count),
					PM_ERROR_QUOTA, "cancelled");
	}
}

TEST(sets_of_numbers_pass_their_members_however_dense)
{
	static const int64_t bases[] = {INT64_MIN, -500, INT64_MAX - (1 << 30)};
	int64_t				 keys[2000];
	int64_t				 numbers[PM_BATCH_ROWS];
	PmVector key_vector = {.storage = PM_STORAGE_INT64, .int64s = keys};
	PmVector vector = {.storage = PM_STORAGE_INT64, .int64s = numbers};
	int		 column = 0;

	for (int round = 0; round < 60; round++)
	{
		int				   count = 1 + (int) unit_random(round % 2 ? 9 : 2000);
		uint64_t		   range = UINT64_C(2) << unit_random(30);
		bool			   negated = unit_random(2);
		const PmPredicate *set;
		PmSelection		   passed;
		int				   next = 0;

		for (int i = 0; i < count; i++)
			keys[i] = bases[round % 3] + (int64_t) unit_random(range);
		for (int i = 0; i < PM_BATCH_ROWS; i++)
			numbers[i] =
				i % 7 ? keys[unit_random(count)] + i % 3 - 1 : bases[i % 3];
		set = pm_and2(
			arena, pm_set(arena, 1, &column, &key_vector, count, negated),
			pm_range(arena, 0, PM_STORAGE_INT64,
					 (PmBound){pm_number_value(keys[0])}, PM_UNBOUNDED));
		passed = pm_filter_apply(pm_filter_create(arena, set), &vector,
								 (PmSelection){PM_BATCH_ROWS, NULL});
		for (int row = 0; row < PM_BATCH_ROWS; row++)
		{
			bool is_member = false;
			bool has_passed =
				next < passed.count && pm_selected(passed, next) == row;

			for (int i = 0; i < count && !is_member; i++)
				is_member = keys[i] == numbers[row];
			CHECK_EQUAL(has_passed,
						is_member != negated && numbers[row] >= keys[0]);
			next += has_passed;
		}
	}
}

TEST(a_text_is_found_within_strings_and_not_across_them)
{
	for (int round = 0; round < 300; round++)
	{
		int		  count = 1 + (int) unit_random(200);
		char	  letters[80];
		PmBytes	  text = pm_bytes("aabaaba", 1 + unit_random(7));
		PmBuilder builder;
		PmVector  strings;
		uint8_t	  flags[200];

		pm_builder_init(&builder, arena, PM_STORAGE_BYTES);
		for (int row = 0; row < count; row++)
		{
			for (size_t i = 0; i < sizeof(letters); i++)
				letters[i] = (char) ('a' + unit_random(2 + round % 3));
			pm_buffer_append(&builder.heap, letters, unit_random(2) * 4);
			pm_builder_add(
				&builder,
				&(PmValue){.bytes = pm_bytes(letters + 4,
											 unit_random(round % 2 ? 6 : 70))});
		}
		strings = pm_builder_vector(&builder);
		CHECK(pm_flag_containing(&strings, count, text, flags));
		for (int row = 0; row < count; row++)
		{
			PmBytes string = pm_vector_bytes(&strings, row);

			CHECK_EQUAL(flags[row], memmem(string.data, string.length,
										   text.data, text.length) != NULL);
		}
	}
}

TEST(sorted_numbers_are_found_however_they_are_spread)
{
	for (int round = 0; round < 300; round++)
	{
		int		 count = (int) unit_random(2000);
		int64_t *numbers = pm_new_array(arena, int64_t, count + 1);
		PmVector vector = {.storage = PM_STORAGE_INT64, .int64s = numbers};
		int		 column = 0;
		PmKeySet set;

		for (int i = 0; i <= count; i++)
			numbers[i] = (int64_t) unit_random(UINT64_MAX) >>
						 (round % 2 ? unit_random(64) : (uint64_t) round % 64);
		set = pm_keyset_sort(arena, 1, &column, &vector, count);
		for (int i = 1; i < set.count; i++)
			CHECK(set.keys->int64s[i - 1] < set.keys->int64s[i]);
		for (int i = 0; i <= count; i += 7)
		{
			PmValue value = pm_number_value(numbers[count - i]);
			int		side = (int) unit_random(2);
			int		expected = 0;

			while (expected < set.count &&
				   set.keys->int64s[expected] < value.number + side)
				expected++;
			CHECK_EQUAL(pm_search(set.keys, 0, set.count, &value, side),
						expected);
			CHECK_EQUAL(pm_search_near(set.keys, 0, set.count, &value, side),
						expected);
		}
	}
}
