/*
 * project.c
 *		The operators that evaluate expressions: projections and gates.
 */
#include "exec/operator.h"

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
} Project;

static const PmChunk *
project_next(PmOperator *op)
{
	Project		  *project = (Project *) op;
	const PmChunk *input;

	while ((input = pm_next(op->inputs[0])) != NULL)
	{
		PmFrame frame = pm_frame(input->columns, NULL, input->count);

		if (project->condition != NULL)
		{
			uint32_t *rows =
				pm_room(&project->passed, input->count, sizeof(uint32_t));
			int count = pm_expr_select(project->condition, &frame, rows);

			project->filtered += input->count - count;
			if (count == 0)
				continue;
			if (count < input->count)
				frame = pm_frame(input->columns, rows, count);
		}
		for (int i = 0; i < op->ncolumns; i++)
			project->vectors[i] = *pm_expr_evaluate(project->exprs[i], &frame);
		project->chunk = (PmChunk){frame.count, project->vectors};
		return &project->chunk;
	}
	return NULL;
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
	static const PmOperatorMethods methods = {project_next, NULL,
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
