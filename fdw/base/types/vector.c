/*
 * vector.c
 *		Builds vectors a value at a time, and gathers their rows.
 */
#include "base/types/packed.h"

uint64_t
pm_new_dictionary_id(void)
{
	static uint64_t last;

	return ++last;
}

void
pm_builder_init(PmBuilder *builder, PmArena *arena, PmStorage storage)
{
	*builder = (PmBuilder){.storage = storage,
						   .nulls = pm_buffer(arena),
						   .values = pm_buffer(arena),
						   .heap = pm_buffer(arena)};
}

void
pm_builder_reset(PmBuilder *builder, PmStorage storage)
{
	builder->storage = storage;
	builder->count = 0;
	builder->nulls.length = 0;
	builder->values.length = 0;
	builder->heap.length = 0;
}

void
pm_builder_free(PmBuilder *builder)
{
	pm_buffer_free(&builder->nulls);
	pm_buffer_free(&builder->values);
	pm_buffer_free(&builder->heap);
	builder->count = 0;
}

/* Counts new rows.  The NULL flags are allocated at the first NULL. */
static inline void
count_rows(PmBuilder *builder, bool is_null, int rows)
{
	if (is_null && builder->nulls.length == 0)
		pm_buffer_fill(&builder->nulls, 0, builder->count);
	if (is_null || builder->nulls.length > 0)
		pm_buffer_fill(&builder->nulls, is_null, rows);
	builder->count += rows;
}

static PmSpan
heap_since(const PmBuilder *builder, size_t begin)
{
	return (PmSpan){(uint32_t) begin,
					(uint32_t) (builder->heap.length - begin)};
}

static pm_always_inline void
append(PmBuilder *builder, const PmValue *value, int times)
{
	size_t	 width = pm_storage_width(builder->storage);
	uint8_t *slots = pm_buffer_extend(&builder->values, width * times);
	union
	{
		PmInt128 number;
		PmSpan	 span;
	} slot = {0};

	if (!value->is_null && builder->storage == PM_STORAGE_BYTES)
	{
		size_t begin = builder->heap.length;

		pm_buffer_append(&builder->heap, value->bytes.data,
						 value->bytes.length);
		slot.span = heap_since(builder, begin);
	}
	else if (!value->is_null)
		slot.number = value->number;

	for (int i = 0; i < times; i++)
	{
		if (width == sizeof(int64_t))
			memcpy(slots + i * sizeof(int64_t), &slot, sizeof(int64_t));
		else
			memcpy(slots + i * sizeof(PmInt128), &slot, sizeof(PmInt128));
	}
	count_rows(builder, value->is_null, times);
}

void
pm_builder_add(PmBuilder *builder, const PmValue *value)
{
	append(builder, value, 1);
}

void
pm_builder_repeat(PmBuilder *builder, const PmValue *value, int times)
{
	if (times > 0)
		append(builder, value, times);
}

void
pm_builder_add_heap(PmBuilder *builder, size_t begin)
{
	PmSpan span = heap_since(builder, begin);

	pm_assert(builder->storage == PM_STORAGE_BYTES &&
			  begin <= builder->heap.length);
	pm_buffer_append(&builder->values, &span, sizeof(span));
	count_rows(builder, false, 1);
}

PmVector
pm_builder_vector(const PmBuilder *builder)
{
	static const uint8_t no_heap[PM_BUFFER_SLACK];

	pm_assert(builder->nulls.length == 0 ||
			  builder->nulls.length == (size_t) builder->count);
	return (PmVector){
		.storage = builder->storage,
		.nulls = builder->nulls.length ? builder->nulls.data : NULL,
		.int64s = (const int64_t *) builder->values.data,
		.heap = builder->heap.data ? builder->heap.data : no_heap};
}

bool
pm_selection_is_valid(PmSelection selection)
{
	for (int i = 1; selection.rows != NULL && i < selection.count; i++)
		if (selection.rows[i] <= selection.rows[i - 1])
			return false;
	return selection.count >= 0 &&
		   pm_selection_span(selection) <= PM_BATCH_ROWS;
}

static pm_always_inline void *
gather(const void *slots, size_t width, PmSelection selection, PmBuffer *room)
{
	uint8_t *out;

	room->length = 0;
	out = pm_buffer_reserve(room, selection.count * width);
	for (int i = 0; i < selection.count; i++)
		memcpy(out + i * width,
			   (const uint8_t *) slots + selection.rows[i] * width, width);
	return out;
}

PmVector
pm_vector_gather(const PmVector *vector, PmSelection selection, PmBuilder *room)
{
	PmVector dense = *vector;

	if (selection.rows == NULL)
		return dense;
	if (vector->nulls != NULL)
		dense.nulls = gather(vector->nulls, 1, selection, &room->nulls);
	if (vector->codes != NULL)
		dense.codes =
			gather(vector->codes, sizeof(uint32_t), selection, &room->values);
	else if (vector->storage == PM_STORAGE_INT128)
		dense.int128s =
			gather(vector->int128s, sizeof(PmInt128), selection, &room->values);
	else
		dense.int64s = gather(vector->int64s, sizeof(int64_t), selection,
							  &room->values); /* or spans */
	return dense;
}

void
pm_batch_prefetch(const PmBatch *batch, int ncolumns)
{
	const PmVector *end = batch->columns + ncolumns;
	PmSelection		rows = batch->selection;

	for (const PmVector *column = batch->columns; column < end; column++)
		for (int i = 0; i < rows.count; i++)
		{
			PmVector rest = pm_vector_skip(column, pm_selected(rows, i));

			__builtin_prefetch(rest.codes ? (const void *) rest.codes
										  : rest.spans);
		}
	for (const PmVector *column = batch->columns; column < end; column++)
		for (int i = 0; column->storage == PM_STORAGE_BYTES && i < rows.count;
			 i++)
			__builtin_prefetch(
				pm_vector_bytes(column, pm_selected(rows, i)).data);
}
