/*
 * vector.h
 *		Single values, columns of values, and batches of columns.
 */
#ifndef PM_BASE_TYPES_VECTOR_H
#define PM_BASE_TYPES_VECTOR_H

#include "base/buffer.h"
#include "base/types/type.h"

/* The most rows that a batch spans: its columns should fit the CPU's cache. */
#define PM_BATCH_ROWS 4096

/* One value.  Both integer storages use the number. */
typedef struct PmValue
{
	union
	{
		PmInt128 number;
		PmBytes	 bytes;
	};
	bool is_null;
} PmValue;

#define PM_NULL ((PmValue){.is_null = true})

static inline PmValue
pm_number_value(PmInt128 number)
{
	return (PmValue){.number = number};
}

static inline PmValue
pm_bytes_value(PmBytes bytes)
{
	return (PmValue){.bytes = bytes};
}

/* Paimon's key order, in which NULL comes first and equals itself. */
static inline int
pm_value_compare(PmStorage storage, const PmValue *a, const PmValue *b)
{
	if (a->is_null || b->is_null)
		return b->is_null - a->is_null;
	if (storage == PM_STORAGE_BYTES)
		return pm_bytes_compare(a->bytes, b->bytes);
	return pm_order(a->number, b->number);
}

/* Where a BYTES value lies in its vector's heap. */
typedef struct PmSpan
{
	uint32_t offset;
	uint32_t length;
} PmSpan;

/*
 * A view of a column's values, one slot a row, ready for random access.
 *
 * The slot of a NULL is always safe to read: any number, or a valid span or
 * code.  Only BYTES vectors have codes; row i is then spans[codes[i]], and
 * dictionary_id differs between any two dictionaries that a process has seen,
 * so work done per entry can be remembered under it.
 */
typedef struct PmVector
{
	PmStorage	   storage;
	int			   nentries; /* of the dictionary */
	const uint8_t *nulls;	 /* 1 for NULL, else 0; absent if there is none */
	union
	{
		const int64_t  *int64s;
		const PmInt128 *int128s;
		const PmSpan   *spans;
	};
	const uint8_t  *heap;
	const uint32_t *codes;
	uint64_t		dictionary_id;
} PmVector;

static inline size_t
pm_storage_width(PmStorage storage)
{
	return storage == PM_STORAGE_INT128 ? sizeof(PmInt128) : sizeof(int64_t);
}

static inline bool
pm_vector_is_null(const PmVector *vector, int row)
{
	return vector->nulls != NULL && vector->nulls[row];
}

/* Entry number "slot" of a dictionary, or that row where there is none. */
static inline PmBytes
pm_vector_entry(const PmVector *vector, uint32_t slot)
{
	PmSpan span = vector->spans[slot];

	return pm_bytes(vector->heap + span.offset, span.length);
}

static inline PmBytes
pm_vector_bytes(const PmVector *vector, int row)
{
	return pm_vector_entry(vector,
						   vector->codes ? vector->codes[row] : (uint32_t) row);
}

static inline PmInt128
pm_vector_number(const PmVector *vector, int row)
{
	return vector->storage == PM_STORAGE_INT64 ? vector->int64s[row]
											   : vector->int128s[row];
}

static inline PmValue
pm_vector_value(const PmVector *vector, int row)
{
	if (pm_vector_is_null(vector, row))
		return PM_NULL;
	if (vector->storage == PM_STORAGE_BYTES)
		return pm_bytes_value(pm_vector_bytes(vector, row));
	return pm_number_value(pm_vector_number(vector, row));
}

/* Orders a row of one vector and a row of another, as pm_value_compare. */
static inline int
pm_vector_compare(const PmVector *a, int i, const PmVector *b, int j)
{
	bool a_null = pm_vector_is_null(a, i);
	bool b_null = pm_vector_is_null(b, j);

	if (pm_unlikely(a_null || b_null))
		return b_null - a_null;
	if (a->storage == PM_STORAGE_INT64)
		return pm_order(a->int64s[i], b->int64s[j]);
	if (a->storage == PM_STORAGE_INT128)
		return pm_order(a->int128s[i], b->int128s[j]);
	return pm_bytes_compare(pm_vector_bytes(a, i), pm_vector_bytes(b, j));
}

/* The same vector, without its first rows. */
static inline PmVector
pm_vector_skip(const PmVector *vector, int rows)
{
	PmVector rest = *vector;

	if (rest.nulls)
		rest.nulls += rows;
	if (rest.codes)
		rest.codes += rows;
	else if (rest.storage == PM_STORAGE_INT128)
		rest.int128s += rows;
	else
		rest.int64s += rows; /* a span is as wide */
	return rest;
}

/* A dictionary_id that has not been used in this process. */
extern uint64_t pm_new_dictionary_id(void);

/*
 * Owns the memory of a vector.  Decoders may fill the buffers directly, and
 * then set the count.
 */
typedef struct PmBuilder
{
	PmStorage storage;
	int		  count;
	PmBuffer  nulls;  /* a byte a row, or empty while there is no NULL */
	PmBuffer  values; /* numbers or spans; a page's may be codes */
	PmBuffer  heap;
} PmBuilder;

extern void pm_builder_init(PmBuilder *builder, PmArena *arena,
							PmStorage storage);

/* Empties the builder, keeping its memory. */
extern void pm_builder_reset(PmBuilder *builder, PmStorage storage);
extern void pm_builder_free(PmBuilder *builder);

/* Appends a copy of the value, once or many times. */
extern void pm_builder_add(PmBuilder *builder, const PmValue *value);
extern void pm_builder_repeat(PmBuilder *builder, const PmValue *value,
							  int times);

/* A view of what was built, good until the builder next changes. */
extern PmVector pm_builder_vector(const PmBuilder *builder);

/* Some of the first PM_BATCH_ROWS rows of a vector, in ascending order. */
typedef struct PmSelection
{
	int				count;
	const uint16_t *rows; /* NULL means 0 to count - 1 */
} PmSelection;

static inline int
pm_selected(PmSelection selection, int i)
{
	return selection.rows ? selection.rows[i] : i;
}

/* The rows that a selection reaches across: one more than its last. */
static inline int
pm_selection_span(PmSelection selection)
{
	return selection.count ? pm_selected(selection, selection.count - 1) + 1
						   : 0;
}

/* Does it ascend without repeats, within a batch?  For assertions. */
extern bool pm_selection_is_valid(PmSelection selection);

/*
 * The selected rows one after another, with their slots copied into "room".
 * Strings and dictionaries stay where they are.
 */
extern PmVector pm_vector_gather(const PmVector *vector, PmSelection selection,
								 PmBuilder *room);

/*
 * Rows as a scan delivers them.  Every slot within the selection's span is
 * safe to read, though only the selected ones mean anything.
 */
typedef struct PmBatch
{
	PmSelection		selection;
	const PmVector *columns;
	const char	   *path; /* the file they came from, for messages */

	/* For pm_batch_position, where the rows are those of that one file. */
	int64_t			first_row;
	const uint16_t *positions; /* by slot, from first_row; NULL if the same */
} PmBatch;

/* Where in its file the row in a selected slot lies. */
static inline int64_t
pm_batch_position(const PmBatch *batch, int slot)
{
	return batch->first_row +
		   (batch->positions ? batch->positions[slot] : slot);
}

/*
 * For a few rows that lie scattered over cached pages, which nothing has
 * touched yet.  Asking for all their values at once lets the misses overlap.
 */
extern void pm_batch_prefetch(const PmBatch *batch, int ncolumns);

#endif
