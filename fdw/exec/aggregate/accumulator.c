/*
 * accumulator.c
 *		The aggregate functions.
 *
 * A state is a word or a few, so that those of many groups stay in the CPU's
 * caches.  A sum moves what outgrows its word to a second array, which exists
 * only once that has happened.  A value that is not a number lies in a row
 * store, and its state is its row.
 */
#include <math.h>

#include "base/error.h"
#include "exec/aggregate/accumulator.h"
#include "exec/sort/order.h"

/* Below this, no square that PostgreSQL's average adds up can overflow. */
#define HUGE_FLOAT 1e100

#define SUMS_PER_GROUP 4

/* A chunk of terms within this of zero cannot overflow a word. */
#define SMALL_TERM ((UINT64_C(1) << 62) / PM_BATCH_ROWS)

/* The part of a sum that is not in its word. */
typedef struct WideSum
{
	PmInt128 coefficient;
	int		 scale;
	uint32_t row; /* of a part in the host's form, plus 1; or 0 */
} WideSum;

typedef struct Average
{
	double sum;
	double count;
	double squares; /* of the deviations, since the first huge value */
} Average;

/* The row of a kept value, plus 1; or 0. */
typedef int64_t Kept;

typedef struct Percentile
{
	Kept	kept; /* for a continuous one, the float so far */
	int64_t seen;
} Percentile;

typedef struct Mode
{
	Kept	best;
	int64_t best_rows;
	Kept	last; /* kept only if it is the best, or its run may go on */
	int64_t last_rows;
} Mode;

static size_t
state_size_of(const PmAggregate *aggregate)
{
	switch (aggregate->kind)
	{
		case PM_COUNT:
			return 0;
		case PM_AVERAGE_FLOAT:
			return sizeof(Average);
		case PM_PERCENTILE_DISCRETE:
		case PM_PERCENTILE_CONTINUOUS:
			return sizeof(Percentile);
		case PM_MODE:
			return sizeof(Mode);
		case PM_HOST_AGGREGATE:
			return aggregate->host->state_size;
		default:
			return sizeof(int64_t);
	}
}

void
pm_accumulator_init(PmAccumulator *accumulator, PmArena *arena,
					PmExecutor *executor, const PmAggregate *aggregate,
					PmValueType arg_type)
{
	*accumulator = (PmAccumulator){.aggregate = aggregate,
								   .executor = executor,
								   .arena = arena,
								   .arg_type = arg_type,
								   .state_size = state_size_of(aggregate),
								   .states = pm_buffer(arena),
								   .wide = pm_buffer(arena)};
	pm_builder_init(&accumulator->room, arena, PM_STORAGE_INT64);
	pm_builder_init(&accumulator->scratch, arena, PM_STORAGE_INT64);
	pm_accumulator_reset(accumulator);
}

static bool
is_extreme(const PmAccumulator *accumulator)
{
	return accumulator->aggregate->kind == PM_MIN ||
		   accumulator->aggregate->kind == PM_MAX;
}

/* From now on, the states are rows of the store. */
static void
begin_keeping_values(PmAccumulator *accumulator)
{
	PmValueType type = accumulator->aggregate->kind == PM_SUM
						   ? pm_decimal_type(PM_ANY_SCALE)
						   : accumulator->arg_type;

	accumulator->has_values = true;
	if (accumulator->values.columns != NULL)
		return;
	pm_row_store_init(&accumulator->values, accumulator->arena, 1, &type);
	pm_row_store_init(&accumulator->spare, accumulator->arena, 1, &type);
}

void
pm_accumulator_reset(PmAccumulator *accumulator)
{
	const PmAggregate *aggregate = accumulator->aggregate;

	accumulator->ngroups = 0;
	accumulator->states.length = accumulator->wide.length = 0;
	if (accumulator->has_values)
		pm_row_store_reset(&accumulator->values);
	accumulator->has_values = false;
	if (aggregate->kind == PM_FIRST ||
		aggregate->kind == PM_PERCENTILE_DISCRETE ||
		aggregate->kind == PM_MODE ||
		(is_extreme(accumulator) &&
		 pm_least_storage(accumulator->arg_type) == PM_STORAGE_BYTES))
		begin_keeping_values(accumulator);
	if (aggregate->kind == PM_HOST_AGGREGATE)
		aggregate->host->reset(aggregate->host->argument);
}

/* What a state of numbers holds before its first row. */
static int64_t
blank_state(const PmAccumulator *accumulator)
{
	PmAggregateKind kind = accumulator->aggregate->kind;

	if (kind == PM_SUM_FLOAT)
		return INT64_MIN; /* -0, which changes no sum */
	if (!is_extreme(accumulator) || accumulator->has_values)
		return 0;
	return kind == PM_MIN ? INT64_MAX : INT64_MIN;
}

void
pm_accumulator_grow(PmAccumulator *accumulator, uint32_t ngroups)
{
	int64_t blank = blank_state(accumulator);

	pm_buffer_pad_to(&accumulator->states, ngroups * accumulator->state_size);
	for (uint32_t id = accumulator->ngroups; blank != 0 && id < ngroups; id++)
		((int64_t *) accumulator->states.data)[id] = blank;
	accumulator->ngroups = ngroups;
	if (accumulator->wide.length > 0)
		pm_buffer_pad_to(&accumulator->wide, ngroups * sizeof(WideSum));
}

size_t
pm_accumulator_size(const PmAccumulator *accumulator)
{
	const PmHostAggregate *host = accumulator->aggregate->host;

	return accumulator->states.length + accumulator->wide.length +
		   (accumulator->has_values ? pm_row_store_size(&accumulator->values)
									: 0) +
		   (host ? host->size(host->argument) : 0);
}

static inline uint32_t
id_at(const uint32_t *ids, int row)
{
	return ids ? ids[row] : 0;
}

static WideSum *
wide_sums(PmAccumulator *accumulator)
{
	if (accumulator->wide.length == 0)
		pm_buffer_pad_to(&accumulator->wide,
						 accumulator->ngroups * sizeof(WideSum));
	return (WideSum *) accumulator->wide.data;
}

/* Copies the kept values that some state names, once most are named by none. */
static void
drop_dead_values(PmAccumulator *accumulator, void *states, size_t stride)
{
	PmRowStore live = accumulator->spare;

	if ((uint32_t) accumulator->values.count < 2 * accumulator->ngroups + 256)
		return;
	for (uint32_t id = 0; id < accumulator->ngroups; id++)
	{
		uint32_t *kept = (uint32_t *) ((char *) states + id * stride);

		if (*kept == 0)
			continue;
		pm_row_store_append(&live, accumulator->values.vectors,
							&(uint32_t){*kept - 1}, 1);
		*kept = (uint32_t) live.count;
	}
	pm_row_store_reset(&accumulator->values);
	accumulator->spare = accumulator->values;
	accumulator->values = live;
}

/* Has the host add a number in the BYTES form to a sum. */
static void
add_by_host(PmAccumulator *accumulator, WideSum *sum, PmBytes term)
{
	PmArena *arena = pm_arena_create(accumulator->arena, "paimon_fdw sum");
	PmSpan	 span = {0};
	PmVector vector = {.storage = PM_STORAGE_BYTES, .spans = &span};

	if (!accumulator->has_values)
		begin_keeping_values(accumulator);
	if (sum->row != 0)
		term = accumulator->executor->decimals->add(
			arena,
			pm_vector_bytes(accumulator->values.vectors, (int) sum->row - 1),
			term);
	vector.heap = term.data;
	span.length = (uint32_t) term.length;
	pm_row_store_append(&accumulator->values, &vector, NULL, 1);
	sum->row = (uint32_t) accumulator->values.count;
	pm_arena_delete(arena);
	drop_dead_values(accumulator, &wide_sums(accumulator)->row,
					 sizeof(WideSum));
}

static PmBytes
encoded(PmAccumulator *accumulator, PmDecimal decimal)
{
	accumulator->scratch.heap.length = 0;
	pm_decimal_encode(&accumulator->scratch.heap, decimal);
	return pm_buffer_bytes(&accumulator->scratch.heap);
}

static inline void
add_wide(PmAccumulator *accumulator, WideSum *sum, PmDecimal term)
{
	PmDecimal total = {sum->coefficient, sum->scale};

	if (pm_likely(term.scale == total.scale)
			? !__builtin_add_overflow(total.coefficient, term.coefficient,
									  &total.coefficient)
			: pm_decimal_add(&total, term))
	{
		sum->coefficient = total.coefficient;
		sum->scale = total.scale;
	}
	else
		add_by_host(accumulator, sum, encoded(accumulator, term));
}

static __attribute__((cold)) void
carry(PmAccumulator *accumulator, uint32_t id, PmInt128 term)
{
	add_wide(accumulator, &wide_sums(accumulator)[id],
			 (PmDecimal){term, accumulator->arg_type.scale});
}

static inline void
add_term(PmAccumulator *accumulator, int64_t *sums, uint32_t id, int64_t term)
{
	int64_t total;

	if (pm_unlikely(__builtin_add_overflow(sums[id], term, &total)))
		carry(accumulator, id, term);
	else
		sums[id] = total;
}

/* Halves of 32 bits cannot overflow in a chunk, and this loop vectorizes. */
static pm_kernel PmInt128
sum_all(const int64_t *numbers, int count)
{
	uint64_t low = 0;
	uint64_t high = 0;
	uint64_t negative = 0;

	for (int i = 0; i < count; i++)
	{
		low += (uint32_t) numbers[i];
		high += (uint64_t) numbers[i] >> 32;
		negative += (uint64_t) numbers[i] >> 63;
	}
	return (PmInt128) (((PmUint128) high << 32) + low -
					   ((PmUint128) negative << 64));
}

static pm_kernel bool
are_small_terms(const int64_t *numbers, int count)
{
	uint64_t seen = 0;

	for (int i = 0; i < count; i++)
		seen |= (uint64_t) numbers[i] + SMALL_TERM;
	return seen < 2 * SMALL_TERM;
}

/*
 * With few groups each addition would wait for the last, so the rows take turns
 * among several sums.  The terms must be small; NULL stands for ones.
 */
static pm_always_inline void
add_by_turns(int64_t *totals, uint32_t ngroups, const uint32_t *ids,
			 const int64_t *terms, int count)
{
	int64_t parts[SUMS_PER_GROUP][PM_FEW_GROUPS] = {0};
	int		i = 0;

	for (; i + SUMS_PER_GROUP <= count; i += SUMS_PER_GROUP)
		for (int turn = 0; turn < SUMS_PER_GROUP; turn++)
			parts[turn][ids[i + turn]] += terms ? terms[i + turn] : 1;
	for (; i < count; i++)
		parts[0][ids[i]] += terms ? terms[i] : 1;
	for (uint32_t id = 0; id < ngroups; id++)
		for (int turn = 0; turn < SUMS_PER_GROUP; turn++)
			totals[id] += parts[turn][id];
}

void
pm_count_few_groups(int64_t *totals, uint32_t ngroups, const uint32_t *ids,
					int count)
{
	add_by_turns(totals, ngroups, ids, NULL, count);
}

static void
sum_few_groups(PmAccumulator *accumulator, const uint32_t *ids,
			   const int64_t *numbers, int count)
{
	int64_t totals[PM_FEW_GROUPS] = {0};

	add_by_turns(totals, accumulator->ngroups, ids, numbers, count);
	for (uint32_t id = 0; id < accumulator->ngroups; id++)
		add_term(accumulator, (int64_t *) accumulator->states.data, id,
				 totals[id]);
}

static void
sum_narrow(PmAccumulator *accumulator, const uint32_t *ids,
		   const int64_t *numbers, int count)
{
	int64_t *sums = (int64_t *) accumulator->states.data;

	if (ids == NULL)
	{
		PmInt128 total = sum_all(numbers, count) + *sums;

		*sums = pm_fits_int64(total) ? (int64_t) total : 0;
		if (!pm_fits_int64(total))
			carry(accumulator, 0, total);
		return;
	}
	if (accumulator->ngroups <= PM_FEW_GROUPS && count > PM_FEW_GROUPS &&
		are_small_terms(numbers, count))
		sum_few_groups(accumulator, ids, numbers, count);
	else
		for (int i = 0; i < count; i++)
			add_term(accumulator, sums, ids[i], numbers[i]);
}

static void
sum_wide(PmAccumulator *accumulator, const uint32_t *ids, const PmVector *terms,
		 int count)
{
	WideSum *sums = wide_sums(accumulator);

	for (int i = 0; i < count; i++)
	{
		PmDecimal term;

		if (pm_decimal_at(terms, accumulator->arg_type.scale, i, &term))
			add_wide(accumulator, &sums[id_at(ids, i)], term);
		else
			add_by_host(accumulator, &sums[id_at(ids, i)],
						pm_vector_bytes(terms, i));
	}
}

static PmVector
finish_wide_sums(PmAccumulator *accumulator, uint32_t first, int count,
				 const uint8_t *nulls)
{
	const int64_t *narrow = (const int64_t *) accumulator->states.data + first;
	int			   scale = accumulator->arg_type.scale;
	PmBuilder	  *room = &accumulator->room;
	PmVector	   vector;

	pm_builder_reset(room, PM_STORAGE_BYTES);
	for (int i = 0; i < count; i++)
	{
		WideSum *sum = &wide_sums(accumulator)[first + i];
		PmValue	 value;

		add_wide(accumulator, sum, (PmDecimal){narrow[i], pm_max(scale, 0)});
		value = pm_bytes_value(
			encoded(accumulator, (PmDecimal){sum->coefficient, sum->scale}));
		if (sum->row != 0)
		{
			add_by_host(accumulator, sum, value.bytes);
			value.bytes = pm_vector_bytes(accumulator->values.vectors,
										  (int) sum->row - 1);
		}
		pm_builder_add(room, &value);
	}
	vector = pm_builder_vector(room);
	vector.nulls = nulls;
	return pm_decimal_narrow(&vector, scale, count, &accumulator->scratch);
}

static pm_noreturn void
report_overflow(void)
{
	pm_error(PM_ERROR_NUMERIC_RANGE, "value out of range: overflow");
}

static void
sum_floats(PmAccumulator *accumulator, const uint32_t *ids,
		   const int64_t *numbers, int count)
{
	double *sums = (double *) accumulator->states.data;
	bool	rounds = accumulator->aggregate->is_single_precision;

	for (int i = 0; i < count; i++)
	{
		double *sum = &sums[id_at(ids, i)];
		double	term = pm_double_decode(numbers[i]);
		double	total = rounds ? (float) *sum + (float) term : *sum + term;

		if (pm_unlikely(isinf(total)) && !isinf(*sum) && !isinf(term))
			report_overflow();
		*sum = total;
	}
}

/* PostgreSQL's average also sums squares, and fails if those overflow. */
static void
check_huge_average(Average *average, double before, double term)
{
	double deviation = term * average->count - average->sum;

	if (average->count == 1)
		return;
	average->squares +=
		deviation * deviation / (average->count * (average->count - 1));
	if (!isinf(average->sum) && !isinf(average->squares))
		return;
	if (!isinf(before) && !isinf(term))
		report_overflow();
	average->squares = NAN;
}

static void
average_floats(PmAccumulator *accumulator, const uint32_t *ids,
			   const int64_t *numbers, int count)
{
	for (int i = 0; i < count; i++)
	{
		Average *average = (Average *) accumulator->states.data + id_at(ids, i);
		double	 term = pm_double_decode(numbers[i]);
		double	 before = average->sum;

		average->sum += term;
		average->count++;
		if (pm_unlikely(fabs(term) + fabs(before) > HUGE_FLOAT))
			check_huge_average(average, before, term);
	}
}

static void
find_extreme_numbers(PmAccumulator *accumulator, const uint32_t *ids,
					 const PmVector *vector, int count)
{
	int64_t		  *best = (int64_t *) accumulator->states.data;
	const int64_t *numbers = vector->int64s;
	bool		   is_min = accumulator->aggregate->kind == PM_MIN;
	int64_t		   other = 0;

	if (ids == NULL)
		pm_extend_bounds(vector, count, is_min ? best : &other,
						 is_min ? &other : best);
	for (int i = 0; ids != NULL && is_min && i < count; i++)
		best[ids[i]] = pm_min(best[ids[i]], numbers[i]);
	for (int i = 0; ids != NULL && !is_min && i < count; i++)
		best[ids[i]] = pm_max(best[ids[i]], numbers[i]);
}

static void
keep_value(PmAccumulator *accumulator, Kept *state, const PmVector *vector,
		   int row)
{
	pm_row_store_append(&accumulator->values, vector, &(uint32_t){row}, 1);
	*state = accumulator->values.count;
}

/* Decimals have outgrown a word: moves each extreme so far to the store. */
static void
keep_extreme_numbers(PmAccumulator *accumulator)
{
	int64_t *states = (int64_t *) accumulator->states.data;
	PmVector numbers = pm_int64_vector(states, NULL);
	int64_t	 blank = blank_state(accumulator);

	begin_keeping_values(accumulator);
	pm_row_store_append(&accumulator->values, &numbers, NULL,
						(int) accumulator->ngroups);
	for (uint32_t id = 0; id < accumulator->ngroups; id++)
		states[id] = states[id] == blank ? 0 : id + 1;
}

/* Among decimals, a state must not be taken for a blank one that is not. */
static bool
suits_words(const PmAccumulator *accumulator, const PmVector *vector, int count)
{
	int64_t low = 0;
	int64_t high = 0;

	if (accumulator->arg_type.form != PM_FORM_DECIMAL)
		return true;
	if (vector->storage != PM_STORAGE_INT64)
		return false;
	pm_extend_bounds(vector, count, &low, &high);
	return low > INT64_MIN && high < INT64_MAX;
}

/* Of equal values the last is kept, as by PostgreSQL. */
static void
find_extreme_values(PmAccumulator *accumulator, const uint32_t *ids,
					const PmVector *vector, int count)
{
	Kept	 *states = (Kept *) accumulator->states.data;
	PmSortKey key = {.type = accumulator->arg_type,
					 .comparator = accumulator->aggregate->comparator};
	bool	  is_min = accumulator->aggregate->kind == PM_MIN;
	bool ties_differ = key.comparator != NULL || key.type.scale == PM_ANY_SCALE;

	for (int i = 0; i < count; i++)
	{
		Kept *state = &states[id_at(ids, i)];
		int	  order = 0;

		if (*state != 0)
			order = pm_compare_values(accumulator->executor, &key, vector, i,
									  accumulator->values.vectors,
									  (int) *state - 1);
		if (*state == 0 || (order == 0 ? ties_differ : (order < 0) == is_min))
			keep_value(accumulator, state, vector, i);
	}
	drop_dead_values(accumulator, states, sizeof(Kept));
}

static void
keep_first_values(PmAccumulator *accumulator, const uint32_t *ids,
				  const PmVector *vector, int count)
{
	Kept	 *states = (Kept *) accumulator->states.data;
	uint32_t *rows =
		pm_room(&accumulator->scratch.values, count, sizeof(uint32_t));
	int found = 0;

	for (int i = 0; i < count; i++)
		if (states[id_at(ids, i)] == 0)
		{
			rows[found++] = (uint32_t) i;
			states[id_at(ids, i)] = accumulator->values.count + found;
		}
	pm_row_store_append(&accumulator->values, vector, rows, found);
}

/* Takes each group's values in order, and keeps those at the fraction. */
static void
find_percentiles(PmAccumulator *accumulator, const uint32_t *ids,
				 const PmVector *vector, int count, const int64_t *counts)
{
	double fraction = accumulator->aggregate->fraction;
	bool   is_discrete = accumulator->aggregate->kind == PM_PERCENTILE_DISCRETE;

	for (int i = 0, end; i < count; i = end)
	{
		uint32_t	id = id_at(ids, i);
		Percentile *state = (Percentile *) accumulator->states.data + id;
		double		place = fraction * (double) (counts[id] - !is_discrete);
		int64_t		low = is_discrete ? pm_max((int64_t) ceil(place) - 1, 0)
									  : (int64_t) floor(place);
		int64_t		row = i + low - state->seen;

		for (end = i + 1; end < count && id_at(ids, end) == id;)
			end++;
		state->seen += end - i;
		if (row >= i && row < end && is_discrete)
			keep_value(accumulator, &state->kept, vector, (int) row);
		else if (row >= i && row < end)
			state->kept = vector->int64s[row];
		if (!is_discrete && place > (double) low && row + 1 >= i &&
			row + 1 < end)
		{
			double below = pm_double_decode(state->kept);
			double above = pm_double_decode(vector->int64s[row + 1]);

			state->kept = pm_double_encode(below + (place - (double) low) *
													   (above - below));
		}
	}
}

void
pm_accumulator_skip(PmAccumulator *accumulator, const int64_t *skipped)
{
	for (uint32_t id = 0; id < accumulator->ngroups; id++)
		((Percentile *) accumulator->states.data)[id].seen = skipped[id];
}

/* Takes each group's values in order, and keeps its longest run's first. */
static void
find_modes(PmAccumulator *accumulator, const uint32_t *ids,
		   const PmVector *vector, int count)
{
	PmSortKey key = accumulator->aggregate->order.keys[0];
	uint8_t	  is_first[PM_BATCH_ROWS];

	key.column = 0;
	for (int i = 1; i < count; i++)
		is_first[i] = id_at(ids, i) != id_at(ids, i - 1);
	pm_flag_changes(accumulator->executor, (PmOrder){1, &key}, vector, NULL,
					count, is_first);
	for (int i = 0, end; i < count; i = end)
	{
		Mode *state = (Mode *) accumulator->states.data + id_at(ids, i);

		for (end = i + 1; end < count && !is_first[end];)
			end++;
		if (i > 0 || state->last == 0 ||
			pm_compare_values(accumulator->executor, &key, vector, 0,
							  accumulator->values.vectors,
							  (int) state->last - 1) != 0)
			state->last = state->last_rows = 0;
		state->last_rows += end - i;
		if (state->last == 0 &&
			(state->last_rows > state->best_rows || end == count))
			keep_value(accumulator, &state->last, vector, i);
		if (state->last_rows > state->best_rows)
		{
			state->best = state->last;
			state->best_rows = state->last_rows;
		}
	}
}

void
pm_accumulate(PmAccumulator *accumulator, const uint32_t *ids,
			  const PmVector *args, int count, const int64_t *counts)
{
	const PmHostAggregate *host = accumulator->aggregate->host;

	switch (accumulator->aggregate->kind)
	{
		case PM_COUNT:
			break;
		case PM_SUM_OF_COUNTS:
		case PM_SUM:
			if (args->storage == PM_STORAGE_INT64)
				sum_narrow(accumulator, ids, args->int64s, count);
			else
				sum_wide(accumulator, ids, args, count);
			break;
		case PM_SUM_FLOAT:
			sum_floats(accumulator, ids, args->int64s, count);
			break;
		case PM_AVERAGE_FLOAT:
			average_floats(accumulator, ids, args->int64s, count);
			break;
		case PM_MIN:
		case PM_MAX:
			if (!accumulator->has_values &&
				!suits_words(accumulator, args, count))
				keep_extreme_numbers(accumulator);
			if (accumulator->has_values)
				find_extreme_values(accumulator, ids, args, count);
			else
				find_extreme_numbers(accumulator, ids, args, count);
			break;
		case PM_FIRST:
			keep_first_values(accumulator, ids, args, count);
			break;
		case PM_PERCENTILE_DISCRETE:
		case PM_PERCENTILE_CONTINUOUS:
			find_percentiles(accumulator, ids, args, count, counts);
			break;
		case PM_MODE:
			find_modes(accumulator, ids, args, count);
			break;
		case PM_HOST_AGGREGATE:
			host->update(
				host->argument, accumulator->states.data,
				ids ? ids : (const uint32_t *) pm_boolean_vector(false).int64s,
				args, count);
			break;
	}
}

static PmVector
finish_kept_values(PmAccumulator *accumulator, const uint8_t *states, int count,
				   const uint8_t *empty)
{
	uint32_t *rows =
		pm_room(&accumulator->scratch.values, count, sizeof(uint32_t));
	PmVector parts[2] = {{.nulls = empty}};

	if (accumulator->values.count == 0)
		return pm_null_vector(accumulator->arg_type);
	for (int i = 0; i < count; i++)
	{
		Kept kept = *(const Kept *) (states + i * accumulator->state_size);

		rows[i] = (uint32_t) pm_max(kept - 1, 0);
	}
	parts[1] =
		pm_gather(accumulator->values.vectors, rows, count, &accumulator->room);
	parts[1].nulls = pm_any_null(parts, 2, count, &accumulator->scratch.heap);
	return parts[1];
}

static PmVector
finish_floats(PmAccumulator *accumulator, const uint8_t *states, int count,
			  const uint8_t *empty)
{
	PmAggregateKind kind = accumulator->aggregate->kind;
	int64_t		   *numbers =
		pm_room(&accumulator->room.values, count, sizeof(int64_t));

	for (int i = 0; i < count; i++)
	{
		const Average *average = (const Average *) states + i;

		if (kind == PM_PERCENTILE_CONTINUOUS)
			numbers[i] = ((const Percentile *) states)[i].kept;
		else
			numbers[i] = pm_double_encode(kind == PM_SUM_FLOAT
											  ? ((const double *) states)[i]
											  : average->sum /
													pm_max(average->count, 1));
	}
	return pm_int64_vector(numbers, empty);
}

/* Flags the groups that have counted no row.  Returns NULL if there is none. */
static const uint8_t *
flag_empty(PmAccumulator *accumulator, const int64_t *counts, int count)
{
	uint8_t *empty = pm_room(&accumulator->scratch.nulls, count, 1);
	uint8_t	 any = 0;

	for (int i = 0; i < count; i++)
		any |= empty[i] = counts[i] == 0;
	return any ? empty : NULL;
}

PmVector
pm_accumulator_finish(PmAccumulator *accumulator, uint32_t first, int count,
					  const int64_t *counts)
{
	const PmAggregate *aggregate = accumulator->aggregate;
	uint8_t			  *states =
		accumulator->states.data + first * accumulator->state_size;
	const uint8_t *empty;

	if (aggregate->kind == PM_COUNT)
		return pm_int64_vector(counts, NULL);
	if (aggregate->kind == PM_SUM_OF_COUNTS)
		return pm_int64_vector((const int64_t *) states, NULL);
	if (aggregate->kind == PM_HOST_AGGREGATE)
		return aggregate->host->finish(aggregate->host->argument, states,
									   count);
	empty = flag_empty(accumulator, counts, count);
	if (aggregate->kind == PM_SUM &&
		(accumulator->wide.length > 0 || aggregate->type.scale == PM_ANY_SCALE))
		return finish_wide_sums(accumulator, first, count, empty);
	if (accumulator->has_values)
		return finish_kept_values(accumulator, states, count, empty);
	if (aggregate->kind != PM_SUM && !is_extreme(accumulator))
		return finish_floats(accumulator, states, count, empty);
	return pm_int64_vector((const int64_t *) states, empty);
}
