/*
 * operator.c
 *		Pulls, rewinds and narrows any operator.
 */
#include "exec/operator.h"
#include "base/host.h"

void *
pm_operator_create(PmExecutor *executor, const PmOperatorMethods *methods,
				   size_t size, int ninputs, PmOperator *const *inputs)
{
	PmOperator *op = pm_alloc_zeroed(executor->arena, 1, size);

	op->methods = methods;
	op->executor = executor;
	op->ninputs = ninputs;
	op->inputs = pm_new_array(executor->arena, PmOperator *, ninputs);
	op->is_repeatable = true;
	for (int i = 0; i < ninputs; i++)
	{
		op->inputs[i] = inputs[i];
		op->is_repeatable &= inputs[i]->is_repeatable;
		op->distribution = pm_max(op->distribution, inputs[i]->distribution);
		op->has_exchange |= inputs[i]->has_exchange;
	}
	if (ninputs > 0)
	{
		op->ncolumns = inputs[0]->ncolumns;
		op->types = inputs[0]->types;
	}
	return op;
}

void *
pm_operator_create_beside(PmExecutor			  *executor,
						  const PmOperatorMethods *methods, size_t size,
						  const PmOperator *source)
{
	PmOperator *op = pm_operator_create(executor, methods, size, 0, NULL);

	op->ncolumns = source->ncolumns;
	op->types = source->types;
	op->distribution = source->distribution;
	op->has_exchange = source->has_exchange;
	op->is_repeatable = source->is_repeatable;
	return op;
}

static void
assert_well_formed(const PmOperator *op, const PmChunk *chunk)
{
	pm_assert(chunk->count > 0 && chunk->count <= PM_BATCH_ROWS);
	for (int i = 0; i < op->ncolumns; i++)
		pm_assert(chunk->columns[i].storage == pm_least_storage(op->types[i]) ||
				  (op->types[i].form == PM_FORM_DECIMAL &&
				   op->types[i].scale != PM_ANY_SCALE));
}

const PmChunk *
pm_next(PmOperator *op)
{
	const PmChunk *chunk;

	if (op->has_ended)
		return NULL;
	pm_check_interrupts();
	chunk = op->watcher ? op->executor->watch(op) : op->methods->next(op);
	op->has_ended = chunk == NULL;
	if (chunk != NULL)
		assert_well_formed(op, chunk);
	return chunk;
}

void
pm_rewind(PmOperator *op)
{
	op->has_ended = false;
	for (int i = 0; i < op->ninputs; i++)
		pm_rewind(op->inputs[i]);
	if (op->methods->rewind != NULL)
		op->methods->rewind(op);
}

void
pm_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_assert((narrowing->keys == NULL) != (narrowing->cutoff == NULL));
	if (op->methods->narrow != NULL)
		op->methods->narrow(op, narrowing);
}

void
pm_narrow_mapped(PmOperator *input, const PmNarrowing *narrowing,
				 const int *map)
{
	PmNarrowing mapped = *narrowing;
	bool		is_left = false;

	for (int i = 0; i < mapped.ncolumns; i++)
	{
		if (mapped.columns[i] != PM_NO_COLUMN)
			mapped.columns[i] = map[mapped.columns[i]];
		is_left |= mapped.columns[i] != PM_NO_COLUMN;
	}
	if (is_left)
		pm_narrow(input, &mapped);
}
