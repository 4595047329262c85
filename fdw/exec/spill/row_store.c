/*
 * row_store.c
 *		Rows that an operator holds in memory, a column at a time.
 */
#include "exec/row_store.h"
#include "exec/decimal.h"

typedef struct PmStoredColumn
{
	PmValueType type;
	PmBuffer	nulls;	/* empty while there is none */
	PmBuffer	values; /* numbers, or codes */
	PmBuffer	spans;
	PmBuffer	heap;
	PmCodeMap	copied; /* our code, plus 1, for each of the source's */
	PmBuilder	picked;
	PmBuilder	widened;
} PmStoredColumn;

void
pm_row_store_init(PmRowStore *store, PmArena *arena, int ncolumns,
				  const PmValueType *types)
{
	store->ncolumns = ncolumns;
	store->vectors = pm_new_array(arena, PmVector, ncolumns);
	store->columns = pm_new_array(arena, PmStoredColumn, ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		PmStoredColumn *column = &store->columns[i];

		column->type = types[i];
		column->nulls = column->values = column->spans = column->heap =
			column->copied.known = pm_buffer(arena);
		pm_builder_init(&column->picked, arena, PM_STORAGE_INT64);
		pm_builder_init(&column->widened, arena, PM_STORAGE_INT64);
	}
	pm_row_store_reset(store);
}

void
pm_row_store_reset(PmRowStore *store)
{
	store->count = 0;
	for (int i = 0; i < store->ncolumns; i++)
	{
		PmStoredColumn *column = &store->columns[i];

		column->nulls.length = column->values.length = 0;
		column->spans.length = column->heap.length = 0;
		column->copied.dictionary_id = 0;
		store->vectors[i] =
			(PmVector){.storage = pm_least_storage(column->type),
					   .dictionary_id = pm_new_dictionary_id()};
	}
}

static void
append_nulls(PmStoredColumn *column, int before, const uint8_t *nulls,
			 int count)
{
	if (nulls != NULL && column->nulls.length == 0 &&
		memchr(nulls, 1, count) == NULL)
		return;
	if (nulls != NULL && column->nulls.length == 0)
		pm_buffer_fill(&column->nulls, 0, before);
	if (nulls != NULL)
		pm_buffer_append(&column->nulls, nulls, count);
	else if (column->nulls.length > 0)
		pm_buffer_fill(&column->nulls, 0, count);
}

/* The caller has made room for the span. */
static inline uint32_t
add_entry(PmStoredColumn *column, PmBytes bytes)
{
	size_t code = column->spans.length / sizeof(PmSpan);

	((PmSpan *) column->spans.data)[code] =
		(PmSpan){(uint32_t) column->heap.length, (uint32_t) bytes.length};
	column->spans.length += sizeof(PmSpan);
	pm_buffer_append(&column->heap, bytes.data, bytes.length);
	return (uint32_t) code;
}

static void
append_bytes(PmStoredColumn *column, const PmVector *from, int count)
{
	uint32_t *known = pm_code_map(&column->copied, from, count);
	uint32_t *codes =
		pm_buffer_extend(&column->values, count * sizeof(uint32_t));

	pm_buffer_reserve(&column->heap, 0);
	pm_buffer_reserve(&column->spans, count * sizeof(PmSpan));
	for (int i = 0; known != NULL && i < count; i++)
	{
		uint32_t code = from->codes[i];

		if (pm_unlikely(known[code] == 0))
			known[code] = add_entry(column, pm_vector_entry(from, code)) + 1;
		codes[i] = known[code] - 1;
	}
	for (int i = 0; known == NULL && i < count; i++)
		codes[i] = add_entry(column, pm_vector_is_null(from, i)
										 ? pm_bytes(NULL, 0)
										 : pm_vector_bytes(from, i));
}

static void
append_values(PmStoredColumn *column, PmVector *held, const PmVector *from,
			  int count)
{
	pm_assert(from->storage == held->storage);
	if (held->storage != PM_STORAGE_BYTES)
	{
		pm_buffer_append(&column->values, from->int64s,
						 count * pm_storage_width(held->storage));
		held->int64s = (const int64_t *) column->values.data;
		return;
	}
	append_bytes(column, from, count);
	held->codes = (const uint32_t *) column->values.data;
	held->spans = (const PmSpan *) column->spans.data;
	held->heap = column->heap.data;
	held->nentries = (int) (column->spans.length / sizeof(PmSpan));
}

/* Moves a column of decimals to a wider storage. */
static void
widen_column(PmStoredColumn *column, PmVector *held, int count,
			 PmStorage storage)
{
	PmVector wide = pm_decimal_widen(held, column->type.scale, count, storage,
									 &column->widened);

	held->storage = storage;
	column->values.length = 0;
	append_values(column, held, &wide, count);
	pm_builder_free(&column->widened);
}

static void
append_column(PmStoredColumn *column, PmVector *held, int before, PmVector from,
			  int count)
{
	if (from.storage != held->storage)
	{
		pm_assert(column->type.form == PM_FORM_DECIMAL);
		if (from.storage > held->storage)
			widen_column(column, held, before, from.storage);
		from = pm_decimal_widen(&from, column->type.scale, count, held->storage,
								&column->widened);
	}
	append_values(column, held, &from, count);
	append_nulls(column, before, from.nulls, count);
	held->nulls = column->nulls.length > 0 ? column->nulls.data : NULL;
}

void
pm_row_store_append(PmRowStore *store, const PmVector *vectors,
					const uint32_t *rows, int count)
{
	for (int i = 0; i < store->ncolumns && count > 0; i++)
	{
		PmStoredColumn *column = &store->columns[i];

		append_column(column, &store->vectors[i], store->count,
					  rows
						  ? pm_gather(&vectors[i], rows, count, &column->picked)
						  : vectors[i],
					  count);
	}
	store->count += count;
}

size_t
pm_row_store_size(const PmRowStore *store)
{
	/* Rows without columns weigh something too, or their count would wrap. */
	size_t size = (size_t) store->count;

	for (const PmStoredColumn *column = store->columns;
		 column < store->columns + store->ncolumns; column++)
		size += column->nulls.length + column->values.length +
				column->spans.length + column->heap.length;
	return size;
}

PmChunk
pm_row_store_chunk(const PmRowStore *store, int first, PmVector *vectors)
{
	pm_assert(first < store->count);
	for (int i = 0; i < store->ncolumns; i++)
		vectors[i] = pm_vector_skip(&store->vectors[i], first);
	return (PmChunk){pm_min(store->count - first, PM_BATCH_ROWS), vectors};
}
