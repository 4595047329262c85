/*
 * combiner.c
 *		Builds batches of merged rows, and filters them once they are complete.
 */
#include "scan/merge/combiner.h"
#include "base/types/packed.h"

#define FULL_ROWS  1024
#define FULL_BYTES (4 * PM_MB)

struct PmCombiner
{
	PmLayout	*layout;
	PmPlan		*plan;
	PmColumnList columns;
	PmBuilder	*builders;
	int			 count;
	size_t		 bytes;
};

PmCombiner *
pm_combiner_create(PmArena *arena, PmLayout *layout, PmPlan *plan)
{
	PmCombiner *combiner = pm_new(arena, PmCombiner);

	combiner->layout = layout;
	combiner->plan = plan;
	combiner->builders = pm_layout_builders(arena, layout);
	pm_column_list_join(arena, &combiner->columns, layout->outputs);
	pm_column_list_join(arena, &combiner->columns, plan->filtered);
	return combiner;
}

/* Follows a column's path into the packed ROW that the engine made. */
static PmValue
nested_field(const PmType *row, const PmScanColumn *column, PmValue value)
{
	for (int depth = 1; depth < column->depth && !value.is_null; depth++)
	{
		PmCursor items = pm_cursor(value.bytes);

		row = row->fields[column->positions[depth - 1]].type;
		for (int i = 0; i <= column->positions[depth]; i++)
			value = pm_unpack(&items, pm_type_storage(row->fields[i].type));
	}
	return value;
}

static void
append_value(PmCombiner *combiner, int column, const PmValue *value)
{
	PmBuilder *builder = &combiner->builders[column];

	if (combiner->count == 0)
		pm_builder_reset(builder, builder->storage);
	pm_layout_append(combiner->layout, column, value, builder);
	pm_assert(builder->count == combiner->count + 1);
	if (builder->storage == PM_STORAGE_BYTES && !value->is_null)
		combiner->bytes += value->bytes.length;
}

void
pm_combiner_copy(PmCombiner *combiner, const PmVector *columns, int row)
{
	for (int i = 0; i < combiner->columns.count; i++)
	{
		int		column = combiner->columns.items[i];
		PmValue value = pm_vector_value(&columns[column], row);

		append_value(combiner, column, &value);
	}
	combiner->count++;
}

PmColumnList
pm_combiner_columns(const PmCombiner *combiner)
{
	return combiner->columns;
}

void
pm_combiner_add(PmCombiner *combiner, const PmRecord *records, int count)
{
	const PmLayout *layout = combiner->layout;
	const PmValue  *fields = pm_engine_merge(layout->engine, records, count);

	if (fields == NULL)
		return;
	for (int i = 0; i < combiner->columns.count; i++)
	{
		int					column = combiner->columns.items[i];
		const PmScanColumn *source = &layout->columns[column].source;
		const PmValue	   *value = &fields[source->positions[0]];
		PmValue				inner;

		if (source->depth > 1)
		{
			inner = nested_field(layout->table->schema->row, source, *value);
			value = &inner;
		}
		append_value(combiner, column, value);
	}
	combiner->count++;
}

bool
pm_combiner_is_full(const PmCombiner *combiner)
{
	return combiner->count >= FULL_ROWS || combiner->bytes >= FULL_BYTES;
}

bool
pm_combiner_take(PmCombiner *combiner, PmBatch *batch)
{
	PmVector   *vectors = combiner->layout->vectors;
	PmSelection all = {combiner->count, NULL};

	if (combiner->count == 0)
		return false;
	for (int i = 0; i < combiner->columns.count; i++)
		vectors[combiner->columns.items[i]] =
			pm_builder_vector(&combiner->builders[combiner->columns.items[i]]);
	combiner->count = 0;
	combiner->bytes = 0;
	*batch =
		(PmBatch){pm_plan_filter(combiner->plan, vectors, all), vectors, NULL};
	return batch->selection.count > 0;
}
