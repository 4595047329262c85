/*
 * narrowing.c
 *		Turns what joins and sorts ask of a scan into its predicate.
 *
 * A join's keys become a set if they are few, or if the reader can look them up
 * or skip partitions by them.  Otherwise each column gets a range, which skips
 * files and pages, and a bitmap or a Bloom filter.  Either way the other
 * columns are fetched only for the rows that pass.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "exec/join.h"
#include "postgres/executor/narrowing.h"
#include "postgres/host.h"
#include "postgres/options/settings.h"
#include "scan/top.h"

/* So few keys are always a set; for text there is no other way. */
#define FEW_KEYS	256
#define FEW_STRINGS 16384

/* A lookup pays if the table has this many rows for each key. */
#define ROWS_PER_LOOKUP 24

/* A cutoff's first pass pays if it leaves out all but one row in this many. */
#define ROWS_PER_WINNER 8

/* A filter that passes more than this share is switched off for a while. */
#define USELESS_SHARE 0.85
#define TRIAL_ROWS	  (2 * PM_BATCH_ROWS)
#define REST_BATCHES  64

typedef struct Request
{
	PmNarrowing narrowing;
	uint64		generation;
	List	   *tests; /* that the scan has not been given */
	bool		is_applied;
} Request;

typedef struct NumberTest
{
	const PmNumberFilter *filter;
	int					  column;
	int64				  epoch;
	int					  tested;
	int					  passed;
	int					  rest;
} NumberTest;

struct PaimonNarrower
{
	PaimonScanLeafSpec	scan;
	PaimonStoredReader *readers;
	MemoryContext		query_context;
	MemoryContext		context; /* of the predicate; NULL until needed */
	uint64				hash;	 /* of the predicate */
	PM_ARRAY(Request)	requests;
};

PaimonNarrower *
paimon_narrower_create(const PaimonScanLeafSpec *scan,
					   PaimonStoredReader		*readers)
{
	PaimonNarrower *narrower = palloc(sizeof(PaimonNarrower));

	*narrower = (PaimonNarrower){*scan, readers, CurrentMemoryContext};
	return narrower;
}

static uint64
generation_of(const PmNarrowing *narrowing)
{
	return narrowing->keys ? narrowing->keys->generation
						   : narrowing->cutoff->generation;
}

static bool
holds(const Request *request)
{
	return request->generation == generation_of(&request->narrowing);
}

static PmArena *
arena_of(PaimonNarrower *narrower)
{
	if (narrower->context == NULL)
		narrower->context = AllocSetContextCreate(narrower->query_context,
												  "paimon_fdw narrowing",
												  ALLOCSET_DEFAULT_SIZES);
	return paimon_arena(narrower->context);
}

static bool
holds_text(const PaimonNarrower *narrower, int column)
{
	return narrower->scan.types[column].form == PM_FORM_BYTES;
}

/* Does the executor have a column's values as the reader compares them? */
static bool
can_narrow_by(const PaimonNarrower *narrower, int column, int64 *epoch)
{
	return column != PM_NO_COLUMN && column < narrower->scan.ncolumns &&
		   paimon_is_read_as_stored(&narrower->readers[column], epoch);
}

static bool
is_key_or_partition(const PaimonNarrower *narrower, int column)
{
	const PmSchema *schema = paimon_source_table(narrower->scan.source)->schema;
	const PmScanColumn *read = &narrower->readers[column].column->source;

	for (int i = 0; i < schema->partition.count && read->depth == 1; i++)
		if (schema->partition.positions[i] == read->positions[0])
			return true;
	return read->depth == 1 && schema->key.count > 0 &&
		   schema->key.positions[0] == read->positions[0];
}

static int64
table_rows(const PaimonNarrower *narrower)
{
	const PmSnapshot *snapshot =
		paimon_source_table(narrower->scan.source)->snapshot;

	return snapshot == NULL || snapshot->total_records < 0
			   ? PG_INT64_MAX
			   : snapshot->total_records;
}

static bool
suits_set(const PaimonNarrower *narrower, const PmNarrowing *narrowing)
{
	const PmKeyFilter *keys = narrowing->keys;
	bool			   seeks = false;
	bool			   has_text = false;

	if (keys->tuples == NULL || !paimon_enable_batched_join)
		return false;
	for (int k = 0; k < narrowing->ncolumns; k++)
	{
		int column = narrowing->columns[k];

		if (column == PM_NO_COLUMN)
			continue;
		if (keys->tuples[k].storage !=
			pm_least_storage(narrower->scan.types[column]))
			return false;
		seeks |= is_key_or_partition(narrower, column);
		has_text |= holds_text(narrower, column);
	}
	return keys->count <= (has_text ? FEW_STRINGS : FEW_KEYS) ||
		   (seeks && keys->count <= table_rows(narrower) / ROWS_PER_LOOKUP);
}

static bool
is_repeated(const PmNarrowing *narrowing, int place)
{
	for (int k = 0; k < place; k++)
		if (narrowing->columns[k] == narrowing->columns[place])
			return true;
	return false;
}

void
paimon_narrower_add(PaimonNarrower *narrower, const PmNarrowing *narrowing)
{
	Request request = {*narrowing, generation_of(narrowing)};
	int	   *columns = request.narrowing.columns;
	int		kept = 0;
	int64	epoch;
	bool	is_left = false;

	for (int k = 0; k < narrowing->ncolumns; k++)
	{
		if (!can_narrow_by(narrower, columns[k], &epoch) ||
			is_repeated(narrowing, k))
			columns[k] = PM_NO_COLUMN;
		is_left |= columns[k] != PM_NO_COLUMN;
	}
	if (!is_left)
		return;
	if (narrowing->cutoff != NULL)
	{
		if ((double) (narrowing->cutoff->rows - narrowing->cutoff->may_skip) *
				ROWS_PER_WINNER >
			narrower->scan.rows)
			return;
		narrowing->cutoff->is_taken = true;
	}
	else if (!suits_set(narrower, &request.narrowing))
		for (int k = 0; k < narrowing->ncolumns; k++)
			narrowing->keys->is_wanted[k] |= columns[k] != PM_NO_COLUMN;

	for (int i = 0; i < narrower->requests.count; i++)
		if (holds(&narrower->requests.items[i]))
			narrower->requests.items[kept++] = narrower->requests.items[i];
	narrower->requests.count = kept;
	*PM_PUSH(paimon_arena(narrower->query_context), narrower->requests) =
		request;
}

/* The sum over the tuples does not depend on their order. */
static uint64
hash_tuples(const PmVector *tuples, int width, int count)
{
	uint64 sum = 0;

	for (int row = 0; row < count; row++)
	{
		uint64 hash = 0;

		for (int k = 0; k < width; k++)
		{
			PmBytes bytes;

			hash = pm_hash_mix(hash + 1);
			if (pm_vector_is_null(&tuples[k], row))
				continue;
			bytes = tuples[k].storage == PM_STORAGE_BYTES
						? pm_vector_bytes(&tuples[k], row)
						: pm_bytes(&tuples[k].int64s[row], sizeof(int64));
			hash = hash_bytes_extended(bytes.data, (int) bytes.length, hash);
		}
		sum += hash;
	}
	return sum;
}

static const PmPredicate *
key_set(PaimonNarrower *narrower, const PmNarrowing *narrowing)
{
	const PmKeyFilter *keys = narrowing->keys;
	PmVector		   tuples[PM_MAX_NARROWED_COLUMNS];
	int				   columns[PM_MAX_NARROWED_COLUMNS];
	int				   width = 0;
	int64			   epoch;

	for (int k = 0; k < narrowing->ncolumns; k++)
	{
		if (!can_narrow_by(narrower, narrowing->columns[k], &epoch))
			continue;
		columns[width] = narrowing->columns[k];
		tuples[width] = keys->tuples[k];
		if (epoch != 0)
		{
			int64 *stored =
				pm_new_array(arena_of(narrower), int64, keys->ntuples);

			/* An infinity wraps to a number that no column can hold. */
			for (int i = 0; i < keys->ntuples; i++)
				stored[i] =
					(int64) ((uint64) tuples[width].int64s[i] + (uint64) epoch);
			tuples[width].int64s = stored;
		}
		width++;
	}
	if (narrower->scan.is_divided)
		narrower->hash = pm_hash_mix(narrower->hash) +
						 hash_tuples(tuples, width, keys->ntuples);
	return pm_set(arena_of(narrower), width, columns, tuples, keys->ntuples,
				  false);
}

static int
select_numbers(void *argument, const PmVector *vector, PmSelection selection,
			   uint16_t *out)
{
	NumberTest *test = argument;
	int			kept = selection.count;

	if (test->rest > 0)
	{
		test->rest--;
		for (int i = 0; i < kept; i++)
			out[i] = (uint16_t) pm_selected(selection, i);
		return kept;
	}
	kept = pm_number_filter_select(test->filter, vector->int64s, test->epoch,
								   selection, out);
	test->tested += selection.count;
	test->passed += kept;
	if (test->tested >= TRIAL_ROWS)
	{
		test->rest =
			test->passed > test->tested * USELESS_SHARE ? REST_BATCHES : 0;
		test->tested = test->passed = 0;
	}
	return kept;
}

static bool
number_passes(void *argument, const PmValue *value)
{
	NumberTest *test = argument;
	int64		number = (int64) value->number;
	uint16		row;

	return pm_number_filter_select(test->filter, &number, test->epoch,
								   (PmSelection){1}, &row) > 0;
}

/* The tests of the filters that the join has filled for a request. */
static List *
number_tests(PaimonNarrower *narrower, const PmNarrowing *narrowing)
{
	MemoryContext caller =
		MemoryContextSwitchTo(paimon_context(arena_of(narrower)));
	List *tests = NIL;

	for (int k = 0; k < narrowing->ncolumns; k++)
	{
		NumberTest *test = palloc0(sizeof(NumberTest));

		test->filter = &narrowing->keys->numbers[k];
		test->column = narrowing->columns[k];
		if (test->filter->words != NULL &&
			can_narrow_by(narrower, test->column, &test->epoch))
			tests = lappend(tests, test);
	}
	MemoryContextSwitchTo(caller);
	return tests;
}

static const PmPredicate *
number_filters(PaimonNarrower *narrower, const PmNarrowing *narrowing)
{
	PmArena			  *arena = arena_of(narrower);
	const PmPredicate *predicate = pm_constant(true);
	ListCell		  *cell;

	foreach(cell, number_tests(narrower, narrowing))
	{
		NumberTest *test = lfirst(cell);
		PmBound		low = {
				pm_number_value((PmInt128) test->filter->low + test->epoch)};
		PmBound high = {
			pm_number_value((PmInt128) test->filter->high + test->epoch)};

		if (narrower->scan.is_divided)
			narrower->hash = pm_hash_mix(narrower->hash + test->column) +
							 pm_number_filter_hash(test->filter);
		predicate =
			pm_and2(arena, predicate,
					pm_range(arena, test->column, PM_STORAGE_INT64, low, high));
		predicate =
			pm_and2(arena, predicate,
					pm_vector_callback(arena, test->column, PM_STORAGE_INT64,
									   number_passes, select_numbers, test));
	}
	return predicate;
}

/* The last value that a bound of pm_top_bound passes, if it is a number. */
static bool
find_last_value(const PmPredicate *bound, bool descending, int64 *last)
{
	if (bound->kind == PM_OR)
		return find_last_value(bound->children.items[0], descending, last) ||
			   find_last_value(bound->children.items[1], descending, last);
	if (bound->kind != PM_RANGE)
		return false;
	*last = (int64) (descending ? bound->range.low : bound->range.high)
				.value.number;
	return true;
}

static const PmPredicate *
cut_off(PaimonNarrower *narrower, const PmNarrowing *narrowing,
		const PmPredicate *predicate)
{
	PmCutoff		  *cutoff = narrowing->cutoff;
	int				   column = narrowing->columns[0];
	int64			   skip = narrower->scan.is_divided ? 0 : cutoff->may_skip;
	const PmPredicate *bound = paimon_source_top_bound(
		narrower->scan.source, arena_of(narrower), predicate,
		(PmTopOrder){column, cutoff->descending, cutoff->nulls_first},
		cutoff->rows, &skip);
	int64 epoch;
	int64 last;

	if (cutoff->may_skip > 0)
	{
		cutoff->skipped = skip;
		return pm_and2(arena_of(narrower), predicate, bound);
	}

	/* The last of the rows is then a NULL, which is no number to stop at. */
	if (bound->kind == PM_OR && !cutoff->nulls_first)
		return predicate;
	if (!can_narrow_by(narrower, column, &epoch) ||
		!find_last_value(bound, cutoff->descending, &last) ||
		__builtin_sub_overflow(last, epoch, &last))
		return predicate;
	if (!cutoff->has_bound || (last < cutoff->bound) != cutoff->descending)
		cutoff->bound = last;
	cutoff->has_bound = true;
	return pm_and2(arena_of(narrower), predicate, bound);
}

const PmPredicate *
paimon_narrower_start(PaimonNarrower *narrower)
{
	const PmPredicate *predicate = pm_constant(true);
	const Request	  *cutoff = NULL;

	if (narrower->context != NULL)
		MemoryContextReset(narrower->context);
	for (int i = 0; i < narrower->requests.count; i++)
	{
		Request *request = &narrower->requests.items[i];

		request->is_applied = true;
		request->tests = NIL;
		if (!holds(request))
			continue;
		if (request->narrowing.cutoff != NULL)
			cutoff = request;
		else
			predicate =
				pm_and2(arena_of(narrower), predicate,
						suits_set(narrower, &request->narrowing)
							? key_set(narrower, &request->narrowing)
							: number_filters(narrower, &request->narrowing));
	}
	if (cutoff != NULL)
		predicate = cut_off(narrower, &cutoff->narrowing, predicate);
	return predicate->kind == PM_TRUE ? NULL : predicate;
}

uint64
paimon_narrower_hash(const PaimonNarrower *narrower)
{
	return narrower->hash;
}

PmSelection
paimon_narrower_select(PaimonNarrower *narrower, const PmBatch *batch,
					   uint16 *room)
{
	PmSelection selection = batch->selection;
	ListCell   *cell;

	for (int i = 0; i < narrower->requests.count; i++)
	{
		Request *request = &narrower->requests.items[i];

		if (request->narrowing.keys == NULL || !holds(request))
			continue;
		if (!request->is_applied)
			request->tests = number_tests(narrower, &request->narrowing);
		request->is_applied = true;
		foreach(cell, request->tests)
		{
			NumberTest *test = lfirst(cell);

			selection = (PmSelection){
				select_numbers(test, &batch->columns[test->column], selection,
							   room),
				room};
		}
	}
	return selection;
}
