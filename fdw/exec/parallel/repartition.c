/*
 * repartition.c
 *		Brings divided rows with equal keys together in one member of a team.
 *
 * There are as many partitions as a spill has, and members work on one portion
 * of them at a time.  So for rows that would not have fitted in memory, the
 * exchange takes the place of the first spill.
 */
#include <stdlib.h>

#include "exec/hash/partition.h"
#include "exec/parallel.h"

/* Small partitions are taken together, until they have this many rows. */
#define PORTION_ROWS (8 * PM_BATCH_ROWS)

/* No spill within a portion divides its rows as this level does. */
#define EXCHANGE_LEVEL 1000

typedef struct Repartition
{
	PmOperator	op;
	PmOperator *input; /* not the operator's own, since it is never rewound */
	PmKeyedRows layout;
	int			slot;

	PmPartitions *partitions; /* NULL unless they are filled */
	PmRunReader	  reader;
} Repartition;

typedef struct PortionLoop
{
	PmOperator	 op;
	Repartition *source;
	bool		 is_running;
} PortionLoop;

static int
compare_runs(const void *a, const void *b)
{
	int64_t more = ((const PmRun *) b)->rows - ((const PmRun *) a)->rows;

	return (more > 0) - (more < 0);
}

/* The largest partitions go first, so that members end at about one time. */
static void
fill(Repartition *exchange)
{
	PmExecutor	  *executor = exchange->op.executor;
	const PmChunk *chunk;
	PmPartitions  *partitions = pm_partitions_create(
		 executor->arena, executor, &exchange->layout, executor->hash_memory,
		 EXCHANGE_LEVEL, &exchange->op.usage);

	if (pm_spill_enter(partitions->file, exchange->slot))
		while ((chunk = pm_next(exchange->input)) != NULL)
			pm_partitions_add(partitions, chunk->columns, NULL, chunk->count);
	pm_partitions_finish(partitions);
	pm_spill_exchange(partitions->file, partitions->runs, partitions->count);
	qsort(partitions->runs, partitions->count, sizeof(PmRun), compare_runs);
	exchange->partitions = partitions;
}

/* Returns false if all portions have been claimed. */
static bool
claim_portion(Repartition *exchange)
{
	PmTeam		 *team = exchange->op.executor->team;
	PmPartitions *partitions = exchange->partitions;
	int64_t		  number = team->claim(team, exchange->slot);
	int64_t		  rows = 0;
	int			  end = 0;

	for (; number >= 0 && end < partitions->count; number--)
	{
		int first = end;

		for (rows = 0; rows < PORTION_ROWS && end < partitions->count; end++)
			rows += partitions->runs[end].rows;
		exchange->reader = pm_partitions_read(partitions, first, end - first);
	}
	return number < 0 && rows > 0;
}

static const PmChunk *
repartition_next(PmOperator *op)
{
	return pm_run_reader_next(&((Repartition *) op)->reader);
}

static void
repartition_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	Repartition *exchange = (Repartition *) op;

	if (exchange->partitions == NULL)
		pm_narrow(exchange->input, narrowing);
}

PmOperator *
pm_repartition(PmOperator *input, int nkeys, const PmHashKey *keys,
			   const int *columns)
{
	static const PmOperatorMethods methods = {repartition_next, NULL,
											  repartition_narrow};
	Repartition					  *exchange = pm_operator_create_beside(
						  input->executor, &methods, sizeof(Repartition), input);

	pm_assert(input->distribution == PM_DIVIDED);
	exchange->op.distribution = PM_VARYING;
	exchange->op.has_exchange = true;
	exchange->input = input;
	exchange->layout =
		(PmKeyedRows){input->ncolumns, input->types, nkeys, keys, columns};
	exchange->slot = pm_new_slot(input->executor);
	return &exchange->op;
}

static const PmChunk *
loop_next(PmOperator *op)
{
	PortionLoop	  *loop = (PortionLoop *) op;
	PmOperator	  *tree = op->inputs[0];
	const PmChunk *chunk = NULL;

	if (loop->source->partitions == NULL)
		fill(loop->source);
	while (!loop->is_running || (chunk = pm_next(tree)) == NULL)
	{
		pm_rewind(tree);
		if (!(loop->is_running = claim_portion(loop->source)))
		{
			pm_partitions_delete(loop->source->partitions);
			break;
		}
	}
	op->usage = tree->usage;
	op->usage.spilled += loop->source->op.usage.spilled;
	return chunk;
}

static void
loop_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_narrow(op->inputs[0], narrowing);
}

PmOperator *
pm_for_each_portion(PmOperator *tree, PmOperator *portion)
{
	static const PmOperatorMethods methods = {loop_next, NULL, loop_narrow};
	PortionLoop *loop = pm_operator_create(tree->executor, &methods,
										   sizeof(PortionLoop), 1, &tree);

	pm_assert(portion->methods->next == repartition_next);
	pm_set_divided(&loop->op);
	loop->source = (Repartition *) portion;
	return &loop->op;
}
