/*
 * append.c
 *		The operators that add rows: from other inputs, or copies of their own.
 */
#include "exec/parallel.h"

typedef struct BlankRows
{
	PmOperator op;
	PmChunk	   chunk;
	bool	   is_given;
} BlankRows;

static const PmChunk *
blank_next(PmOperator *op)
{
	BlankRows *blank = (BlankRows *) op;

	if (blank->is_given || blank->chunk.count == 0)
		return NULL;
	blank->is_given = true;
	return &blank->chunk;
}

static void
blank_rewind(PmOperator *op)
{
	((BlankRows *) op)->is_given = false;
}

PmOperator *
pm_blank_rows(PmExecutor *executor, int count)
{
	static const PmOperatorMethods methods = {blank_next, blank_rewind};
	BlankRows					  *blank =
		pm_operator_create(executor, &methods, sizeof(BlankRows), 0, NULL);

	blank->chunk.count = count;
	return &blank->op;
}

typedef struct Append
{
	PmOperator op;
	int		   current;
} Append;

static const PmChunk *
append_next(PmOperator *op)
{
	Append *append = (Append *) op;

	for (; append->current < op->ninputs; append->current++)
	{
		const PmChunk *chunk = pm_next(op->inputs[append->current]);

		if (chunk != NULL)
			return chunk;
	}
	return NULL;
}

static void
append_rewind(PmOperator *op)
{
	((Append *) op)->current = 0;
}

static void
append_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	for (int i = 0; i < op->ninputs; i++)
		pm_narrow(op->inputs[i], narrowing);
}

PmOperator *
pm_append(int ninputs, PmOperator *const *inputs)
{
	static const PmOperatorMethods methods = {append_next, append_rewind,
											  append_narrow};
	PmOperator *op = pm_operator_create(inputs[0]->executor, &methods,
										sizeof(Append), ninputs, inputs);

	for (int i = 1; i < ninputs; i++)
		for (int c = 0; c < inputs[0]->ncolumns; c++)
			pm_assert(pm_same_type(inputs[i]->types[c], inputs[0]->types[c]));
	for (int i = 0; i < ninputs && op->distribution == PM_DIVIDED; i++)
		op->inputs[i] = pm_divide(inputs[i]);
	return op;
}

typedef struct Repeat
{
	PmOperator	   op;
	int			   column;
	const PmChunk *input;
	int			   row;	  /* of the input */
	int64_t		   given; /* copies of that row */
	PmBuffer	   rows;
	PmBuilder	  *rooms;
	PmVector	  *vectors;
	PmChunk		   chunk;
} Repeat;

/* Lists the next copies of the input chunk's rows, and returns their number. */
static int
list_copies(Repeat *repeat, uint32_t *rows)
{
	const int64_t *times = repeat->input->columns[repeat->column].int64s;
	int			   count = 0;

	while (repeat->row < repeat->input->count && count < PM_BATCH_ROWS)
	{
		if (repeat->given++ < times[repeat->row])
			rows[count++] = (uint32_t) repeat->row;
		else
		{
			repeat->row++;
			repeat->given = 0;
		}
	}
	return count;
}

static const PmChunk *
repeat_next(PmOperator *op)
{
	Repeat	 *repeat = (Repeat *) op;
	uint32_t *rows = pm_room(&repeat->rows, PM_BATCH_ROWS, sizeof(uint32_t));
	int		  count;

	while (repeat->input == NULL || (count = list_copies(repeat, rows)) == 0)
	{
		repeat->input = pm_next(op->inputs[0]);
		repeat->row = 0;
		repeat->given = 0;
		if (repeat->input == NULL)
			return NULL;
	}
	pm_gather_columns(repeat->input->columns, op->ncolumns, rows, count,
					  repeat->rooms, repeat->vectors);
	repeat->chunk = (PmChunk){count, repeat->vectors};
	return &repeat->chunk;
}

static void
repeat_rewind(PmOperator *op)
{
	((Repeat *) op)->input = NULL;
}

PmOperator *
pm_repeat(PmOperator *input, int column)
{
	static const PmOperatorMethods methods = {repeat_next, repeat_rewind};
	PmArena						  *arena = input->executor->arena;
	Repeat *repeat = pm_operator_create(input->executor, &methods,
										sizeof(Repeat), 1, &input);

	repeat->column = column;
	repeat->rows = pm_buffer(arena);
	repeat->rooms = pm_rooms_create(arena, input->ncolumns);
	repeat->vectors = pm_new_array(arena, PmVector, input->ncolumns);
	return &repeat->op;
}

typedef struct Expand
{
	PmOperator	   op;
	int			   nsets;
	const bool	  *hidden;
	const PmChunk *input;
	int			   set; /* the next for that chunk */
	PmBuilder	  *room;
	PmVector	  *vectors;
	PmChunk		   chunk;
} Expand;

static const PmChunk *
expand_next(PmOperator *op)
{
	Expand *expand = (Expand *) op;
	int		ncolumns = op->ncolumns - 1;
	PmValue number = pm_number_value(expand->set);

	if (expand->set == 0 && (expand->input = pm_next(op->inputs[0])) == NULL)
		return NULL;
	for (int i = 0; i < ncolumns; i++)
		expand->vectors[i] = expand->hidden[expand->set * ncolumns + i]
								 ? pm_null_vector(op->types[i])
								 : expand->input->columns[i];
	expand->vectors[ncolumns] = pm_repeated_vector(
		PM_STORAGE_INT64, &number, expand->input->count, expand->room);
	expand->set = (expand->set + 1) % expand->nsets;
	expand->chunk = (PmChunk){expand->input->count, expand->vectors};
	return &expand->chunk;
}

static void
expand_rewind(PmOperator *op)
{
	((Expand *) op)->set = 0;
}

PmOperator *
pm_expand(PmOperator *input, int nsets, const bool *hidden)
{
	static const PmOperatorMethods methods = {expand_next, expand_rewind};
	PmArena						  *arena = input->executor->arena;
	Expand		*expand = pm_operator_create(input->executor, &methods,
											 sizeof(Expand), 1, &input);
	PmValueType *types = pm_new_array(arena, PmValueType, input->ncolumns + 1);

	for (int i = 0; i < input->ncolumns; i++)
		types[i] = input->types[i];
	types[expand->op.ncolumns++] = PM_INTEGER_TYPE;
	expand->op.types = types;
	expand->nsets = nsets;
	expand->hidden = hidden;
	expand->room = pm_rooms_create(arena, 1);
	expand->vectors = pm_new_array(arena, PmVector, expand->op.ncolumns);
	return &expand->op;
}
