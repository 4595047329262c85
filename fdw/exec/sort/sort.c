/*
 * sort.c
 *		The sort operator, and its search for the first rows.
 */
#include "exec/parallel.h"
#include "exec/sort/sorter.h"

/*
 * A top-N first asks the scans for a few times the rows that it needs, and has
 * the joins begin with those.  If too few arrive it asks for many more, after
 * the joins have narrowed the scans, and at last for all.
 */
#define CUTOFF_TRIES  2
#define CUTOFF_MARGIN 2
#define CUTOFF_EXTRA  64
#define CUTOFF_GROWTH 16

typedef struct Sort
{
	PmOperator	op;
	PmOrder		order;
	bool		reads_scan;
	int64_t		offset;
	int64_t		to_skip; /* of the sorter's rows */
	PmVector   *vectors;
	PmChunk		chunk;
	PmSortLimit limit;
	PmCutoff	cutoff;
	PmSorter   *sorter;

	/* Of divided rows, each member first finds its own best if few will do. */
	struct Sort *first_stage;
} Sort;

static void
forget_rows(Sort *sort)
{
	if (sort->sorter != NULL)
		pm_sorter_delete(sort->sorter);
	sort->sorter = NULL;
	sort->cutoff = (PmCutoff){sort->cutoff.generation + 1};
}

static void
offer_cutoff(Sort *sort, int attempt)
{
	const PmSortKey *key = sort->order.keys;
	PmOperator		*input = sort->op.inputs[0];
	PmCutoff		*cutoff = &sort->cutoff;

	if (attempt >= CUTOFF_TRIES || sort->limit.rows == 0 ||
		sort->limit.rows > INT32_MAX || sort->limit.group_keys > 0 ||
		!input->is_repeatable ||
		pm_least_storage(key->type) != PM_STORAGE_INT64)
		return;
	cutoff->rows = (sort->limit.rows * CUTOFF_MARGIN + CUTOFF_EXTRA) *
				   (attempt == 0 ? 1 : CUTOFF_GROWTH);
	if (sort->offset > 0)
	{
		cutoff->rows = sort->limit.rows;
		cutoff->may_skip = sort->offset;
	}
	cutoff->descending = key->descending;
	cutoff->nulls_first = key->nulls_first;
	cutoff->leads = attempt == 0;
	pm_narrow(input, &(PmNarrowing){NULL, cutoff, 1, {key->column}});
}

/* The rows of a chunk that are within the bound, as it now stands. */
static int64_t
count_within_bound(const Sort *sort, const PmChunk *chunk)
{
	PmSortKey key = *sort->order.keys;
	PmVector  bound = pm_int64_vector(&sort->cutoff.bound, NULL);
	int64_t	  count = 0;

	key.column = 0;
	for (int i = 0; i < chunk->count; i++)
		count += pm_compare_rows(sort->op.executor, (PmOrder){1, &key},
								 &chunk->columns[sort->order.keys->column], i,
								 &bound, 0) <= 0;
	return count;
}

/*
 * Sorts all that the input gives.  Returns false if a cutoff left too little.
 */
static bool
try_sorting(Sort *sort, int attempt)
{
	PmExecutor	   *executor = sort->op.executor;
	const PmCutoff *cutoff = &sort->cutoff;
	const PmChunk  *chunk;
	PmSortLimit		limit = sort->limit;
	int64_t			within = 0;
	int64_t			counted_bound = 0;

	/* By its first chunk, the scan has said how many rows it leaves out. */
	offer_cutoff(sort, attempt);
	chunk = pm_next(sort->op.inputs[0]);
	limit.rows -= cutoff->skipped;
	sort->to_skip = sort->offset - cutoff->skipped;
	sort->sorter = pm_sorter_create(
		executor->arena, executor,
		&(PmSorterSpec){sort->op.ncolumns, sort->op.types, sort->order, limit,
						executor->sort_memory, &sort->op.usage});
	for (; chunk != NULL; chunk = pm_next(sort->op.inputs[0]))
	{
		pm_sorter_add(sort->sorter, chunk);
		if (!cutoff->has_bound)
			continue;

		/* A later scan's tighter bound voids what was counted so far. */
		if (cutoff->bound != counted_bound)
			within = 0;
		counted_bound = cutoff->bound;
		if (within < sort->limit.rows)
			within += count_within_bound(sort, chunk);
	}
	return !cutoff->has_bound ||
		   (within >= sort->limit.rows && cutoff->bound == counted_bound);
}

static const PmChunk *
skip_rows(Sort *sort, const PmChunk *chunk)
{
	for (int i = 0; i < sort->op.ncolumns; i++)
		sort->vectors[i] =
			pm_vector_skip(&chunk->columns[i], (int) sort->to_skip);
	sort->chunk = (PmChunk){chunk->count - (int) sort->to_skip, sort->vectors};
	sort->to_skip = 0;
	return &sort->chunk;
}

static const PmChunk *
sort_next(PmOperator *op)
{
	Sort		  *sort = (Sort *) op;
	const PmChunk *chunk;

	if (op->distribution == PM_DIVIDED && sort->limit.rows == 0)
		return pm_next(op->inputs[0]);
	for (int attempt = 0; sort->sorter == NULL && !try_sorting(sort, attempt);
		 attempt++)
	{
		forget_rows(sort);
		pm_rewind(op->inputs[0]);
	}
	while ((chunk = pm_sorter_next(sort->sorter)) != NULL &&
		   chunk->count <= sort->to_skip)
		sort->to_skip -= chunk->count;
	if (chunk == NULL)
		forget_rows(sort);
	return chunk != NULL && sort->to_skip > 0 ? skip_rows(sort, chunk) : chunk;
}

static void
sort_rewind(PmOperator *op)
{
	forget_rows((Sort *) op);
}

/* Under a limit, one row less would let in another. */
static void
sort_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	if (((Sort *) op)->limit.rows == 0 && narrowing->keys != NULL)
		pm_narrow(op->inputs[0], narrowing);
}

static Sort *
create_sort(PmOperator *input, PmOrder order)
{
	static const PmOperatorMethods methods = {sort_next, sort_rewind,
											  sort_narrow};
	Sort						  *sort =
		pm_operator_create(input->executor, &methods, sizeof(Sort), 1, &input);

	pm_assert(order.nkeys > 0);
	sort->order = order;
	return sort;
}

PmOperator *
pm_sort(PmOperator *input, PmOrder order)
{
	Sort *first = create_sort(input, order);
	Sort *last;

	if (input->distribution != PM_DIVIDED)
		return &first->op;
	last = create_sort(pm_collect(&first->op), order);
	last->first_stage = first;
	return &last->op;
}

PmOrder
pm_sort_order(const PmOperator *sort)
{
	pm_assert(sort->methods->next == sort_next);
	return ((const Sort *) sort)->order;
}

void
pm_sort_reads_scan(PmOperator *op)
{
	Sort *sort = (Sort *) op;

	pm_assert(op->methods->next == sort_next);
	sort->reads_scan = true;
	sort->vectors = pm_new_array(op->executor->arena, PmVector, op->ncolumns);
}

int64_t
pm_sort_skip_first(PmOperator *op, int64_t rows)
{
	Sort *sort = (Sort *) op;

	sort->offset = sort->reads_scan && rows >= PM_DEEP_OFFSET ? rows : 0;
	return sort->offset;
}

void
pm_sort_keep_first(PmOperator *sort, int group_keys, int64_t rows,
				   bool with_ties)
{
	pm_assert(group_keys <= pm_sort_order(sort).nkeys);
	for (Sort *stage = (Sort *) sort; stage != NULL; stage = stage->first_stage)
		stage->limit = (PmSortLimit){rows, group_keys, with_ties};
}
