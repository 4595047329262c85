/*
 * limit.c
 *		Gives only some of the first rows: of all, or of each run of equal ones.
 *
 * With one row for each run, this is DISTINCT ON.
 */
#include "exec/sort/order.h"

typedef struct Limit
{
	PmOperator	  op;
	PmOperator	 *sort;
	PmOrder		  groups;
	PmLimitSource source;
	void		 *argument;

	bool	   has_started;
	int64_t	   offset;
	int64_t	   end;
	int64_t	   place; /* of the next row, in its run */
	PmRowStore last;  /* the row before the chunk, if there are groups */

	PmBuffer   flags;
	PmBuffer   rows;
	PmBuilder *rooms;
	PmVector  *vectors;
	PmChunk	   chunk;
} Limit;

static void
start(Limit *limit)
{
	int64_t count;

	limit->source(limit->argument, &limit->offset, &count);
	if (__builtin_add_overflow(limit->offset, count, &limit->end))
		limit->end = INT64_MAX;
	limit->end = count == 0 ? 0 : limit->end;
	limit->place = 0;
	limit->has_started = true;
	pm_row_store_reset(&limit->last);
	if (limit->sort != NULL)
		pm_sort_keep_first(limit->sort, limit->groups.nkeys,
						   limit->end == INT64_MAX ? 0 : limit->end, false);
	if (limit->sort != NULL && limit->groups.nkeys == 0)
		limit->place = pm_sort_skip_first(limit->sort, limit->offset);
}

static int
cut_chunk(Limit *limit, const PmChunk *input)
{
	int64_t first = pm_max(limit->offset - limit->place, 0);
	int64_t end = pm_min(limit->end - limit->place, input->count);

	limit->place += input->count;
	for (int i = 0; first < end && i < limit->op.ncolumns; i++)
		limit->vectors[i] = pm_vector_skip(&input->columns[i], (int) first);
	return (int) pm_max(end - first, 0);
}

static int
cut_runs(Limit *limit, const PmChunk *input)
{
	PmExecutor *executor = limit->op.executor;
	uint8_t	   *is_first =
		memset(pm_room(&limit->flags, input->count, 1), 0, input->count);
	uint32_t *rows = pm_room(&limit->rows, input->count, sizeof(uint32_t));
	int		  count = 0;

	is_first[0] = limit->last.count == 0 ||
				  pm_compare_rows(executor, limit->groups, input->columns, 0,
								  limit->last.vectors, 0) != 0;
	pm_flag_changes(executor, limit->groups, input->columns, NULL, input->count,
					is_first);
	for (int i = 0; i < input->count; i++, limit->place++)
	{
		limit->place = is_first[i] ? 0 : limit->place;
		rows[count] = (uint32_t) i;
		count += limit->place >= limit->offset && limit->place < limit->end;
	}
	pm_row_store_reset(&limit->last);
	pm_row_store_append(&limit->last, input->columns,
						&(uint32_t){input->count - 1}, 1);
	pm_gather_columns(input->columns, limit->op.ncolumns, rows, count,
					  limit->rooms, limit->vectors);
	return count;
}

static const PmChunk *
limit_next(PmOperator *op)
{
	Limit		  *limit = (Limit *) op;
	bool		   has_groups = limit->groups.nkeys > 0;
	const PmChunk *input;

	if (!limit->has_started)
		start(limit);
	while ((has_groups ? 0 : limit->place) < limit->end &&
		   (input = pm_next(op->inputs[0])) != NULL)
	{
		limit->chunk = (PmChunk){has_groups ? cut_runs(limit, input)
											: cut_chunk(limit, input),
								 limit->vectors};
		if (limit->chunk.count > 0)
			return &limit->chunk;
	}
	return NULL;
}

static void
limit_rewind(PmOperator *op)
{
	((Limit *) op)->has_started = false;
}

PmOperator *
pm_limit(PmOperator *input, PmOperator *sort, PmOrder groups,
		 PmLimitSource source, void *argument)
{
	static const PmOperatorMethods methods = {limit_next, limit_rewind};
	PmArena						  *arena = input->executor->arena;
	Limit						  *limit =
		pm_operator_create(input->executor, &methods, sizeof(Limit), 1, &input);

	pm_set_varying(&limit->op);
	limit->sort = sort;
	limit->groups = groups;
	limit->source = source;
	limit->argument = argument;
	pm_row_store_init(&limit->last, arena,
					  groups.nkeys > 0 ? input->ncolumns : 0, input->types);
	limit->flags = limit->rows = pm_buffer(arena);
	limit->rooms = pm_rooms_create(arena, input->ncolumns);
	limit->vectors = pm_new_array(arena, PmVector, input->ncolumns);
	return &limit->op;
}
