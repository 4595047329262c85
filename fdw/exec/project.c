/*
 * project.c
 *		The operators that evaluate expressions: projections and gates.
 */
#include "base/host.h"
#include "exec/operator.h"

/* A function may make a megabyte of each row, so a chunk is taken in slices. */
#define FIRST_SLICE_ROWS 32
#define SLICE_GROWTH	 8
#define SLICE_BYTES		 ((size_t) PM_MB)

typedef struct Project
{
	PmOperator	   op;
	PmExpr		  *condition;
	PmExpr *const *exprs;
	int			  *sources; /* the input's column that each is, if any */
	PmVector	  *vectors;
	PmBuffer	   passed;
	PmChunk		   chunk;
	int64_t		   filtered;

	const PmChunk *input; /* or NULL */
	int			   taken; /* of its rows */
	int			   slice_rows;
	PmVector	  *slice;
} Project;

/* Returns false at the end of the input. */
static bool
take_slice(Project *project, PmFrame *frame)
{
	PmOperator *input = project->op.inputs[0];
	int			count;

	if (project->input == NULL || project->taken == project->input->count)
	{
		project->taken = 0;
		if ((project->input = pm_next(input)) == NULL)
			return false;
	}
	count = project->input->count - project->taken;
	if (input->executor->makes_bytes)
		count = pm_min(count, project->slice_rows);
	for (int i = 0; i < input->ncolumns; i++)
		project->slice[i] =
			pm_vector_skip(&project->input->columns[i], project->taken);
	project->taken += count;
	*frame = pm_frame(project->slice, NULL, count);
	return true;
}

/* Returns the number of rows that have passed. */
static int
evaluate_slice(Project *project, PmFrame frame)
{
	if (project->condition != NULL)
	{
		uint32_t *rows =
			pm_room(&project->passed, frame.count, sizeof(uint32_t));
		int count = pm_expr_select(project->condition, &frame, rows);

		project->filtered += frame.count - count;
		if (count == 0)
			return 0;
		if (count < frame.count)
			frame = pm_frame(frame.columns, rows, count);
	}
	for (int i = 0; i < project->op.ncolumns; i++)
		project->vectors[i] = *pm_expr_evaluate(project->exprs[i], &frame);
	return frame.count;
}

static const PmChunk *
project_next(PmOperator *op)
{
	Project *project = (Project *) op;
	PmFrame	 frame;

	while (take_slice(project, &frame))
	{
		size_t fitting;

		op->executor->bytes_made = 1;
		project->chunk =
			(PmChunk){evaluate_slice(project, frame), project->vectors};
		fitting = SLICE_BYTES * frame.count / op->executor->bytes_made + 1;
		project->slice_rows = (int) pm_min(
			fitting,
			(size_t) pm_min(project->slice_rows * SLICE_GROWTH, PM_BATCH_ROWS));
		if (project->chunk.count > 0)
			return &project->chunk;
		pm_check_interrupts();
	}
	return NULL;
}

static void
project_rewind(PmOperator *op)
{
	((Project *) op)->input = NULL;
}

static void
project_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_narrow_mapped(op->inputs[0], narrowing, ((Project *) op)->sources);
}

PmOperator *
pm_project(PmOperator *input, PmExpr *condition, int ncolumns,
		   PmExpr *const *exprs)
{
	static const PmOperatorMethods methods = {project_next, project_rewind,
											  project_narrow};
	PmArena						  *arena = input->executor->arena;
	Project		*project = pm_operator_create(input->executor, &methods,
											  sizeof(Project), 1, &input);
	PmValueType *types = pm_new_array(arena, PmValueType, ncolumns);

	project->sources = pm_new_array(arena, int, ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		types[i] = exprs[i]->type;
		project->sources[i] = exprs[i]->column;
	}
	project->op.ncolumns = ncolumns;
	project->op.types = types;
	project->condition = condition;
	project->exprs = exprs;
	project->vectors = pm_new_array(arena, PmVector, ncolumns);
	project->passed = pm_buffer(arena);
	project->slice_rows = FIRST_SLICE_ROWS;
	project->slice = pm_new_array(arena, PmVector, input->ncolumns);
	return &project->op;
}

int64_t
pm_rows_filtered(const PmOperator *project)
{
	return ((const Project *) project)->filtered;
}

typedef struct Gate
{
	PmOperator op;
	PmExpr	  *condition;
	bool	   is_open;
} Gate;

static const PmChunk *
gate_next(PmOperator *op)
{
	Gate *gate = (Gate *) op;

	if (!gate->is_open)
	{
		PmFrame	 frame = pm_frame(NULL, NULL, 1);
		uint32_t row;

		gate->is_open = pm_expr_select(gate->condition, &frame, &row) > 0;
	}
	return gate->is_open ? pm_next(op->inputs[0]) : NULL;
}

static void
gate_rewind(PmOperator *op)
{
	((Gate *) op)->is_open = false;
}

static void
gate_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_narrow(op->inputs[0], narrowing);
}

PmOperator *
pm_gate(PmOperator *input, PmExpr *condition)
{
	static const PmOperatorMethods methods = {gate_next, gate_rewind,
											  gate_narrow};
	Gate						  *gate =
		pm_operator_create(input->executor, &methods, sizeof(Gate), 1, &input);

	gate->condition = condition;
	return &gate->op;
}
