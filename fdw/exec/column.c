/*
 * column.c
 *		Gathers, repeats and measures vectors.
 */
#include "exec/column.h"
#include "predicate/kernels.h"

/* Clearing an entry of a code map costs this much less than serving a row. */
#define ENTRIES_PER_ROW 4

/* Sweeping a heap costs this much less, by the byte, than visiting strings. */
#define SWEPT_PER_BYTE 8

static const int64_t zeros[PM_BATCH_ROWS];
static const int64_t ones[PM_BATCH_ROWS] = {[0 ... PM_BATCH_ROWS - 1] = 1};
static const uint8_t all_null[PM_BATCH_ROWS] = {[0 ... PM_BATCH_ROWS - 1] = 1};

PmVector
pm_null_vector(PmValueType type)
{
	return (PmVector){.storage = pm_least_storage(type),
					  .nulls = all_null,
					  .int64s = zeros,
					  .heap = (const uint8_t *) zeros};
}

PmVector
pm_boolean_vector(bool value)
{
	return pm_int64_vector(value ? ones : zeros, NULL);
}

const uint32_t *
pm_all_rows(void)
{
	static uint32_t rows[PM_BATCH_ROWS];

	if (pm_unlikely(rows[1] == 0))
		for (int i = 0; i < PM_BATCH_ROWS; i++)
			rows[i] = (uint32_t) i;
	return rows;
}

PmBuilder *
pm_rooms_create(PmArena *arena, int count)
{
	PmBuilder *rooms = pm_new_array(arena, PmBuilder, count);

	for (int i = 0; i < count; i++)
		pm_builder_init(&rooms[i], arena, PM_STORAGE_INT64);
	return rooms;
}

PmVector
pm_repeated_vector(PmStorage storage, const PmValue *value, int count,
				   PmBuilder *room)
{
	PmVector vector;

	pm_builder_reset(room, storage);
	pm_builder_repeat(room, value, storage == PM_STORAGE_BYTES ? 1 : count);
	vector = pm_builder_vector(room);
	vector.nulls = value->is_null ? all_null : NULL;
	if (storage == PM_STORAGE_BYTES)
	{
		vector.codes = (const uint32_t *) zeros;
		vector.nentries = 1;
		vector.dictionary_id = pm_new_dictionary_id();
	}
	return vector;
}

static const uint8_t *
gather_nulls(const uint8_t *from, const uint32_t *rows, int count,
			 PmBuffer *room)
{
	uint8_t *restrict to = pm_room(room, count, 1);
	uint8_t any = 0;

	for (int i = 0; i < count; i++)
		any |= to[i] = from[rows[i]];
	return any ? to : NULL;
}

#define GATHER(type, from, rows, count, room) \
	do \
	{ \
		const type *source = (from); \
		type *restrict target = pm_room(room, count, sizeof(type)); \
\
		_Pragma("GCC unroll 4") for (int i = 0; i < (count); i++) target[i] = \
			source[(rows)[i]]; \
		(from) = target; \
	} while (0)

PmVector
pm_gather(const PmVector *from, const uint32_t *rows, int count,
		  PmBuilder *room)
{
	PmVector to = *from;

	if (to.nulls != NULL)
		to.nulls = gather_nulls(to.nulls, rows, count, &room->nulls);
	if (to.codes != NULL)
		GATHER(uint32_t, to.codes, rows, count, &room->values);
	else if (to.storage == PM_STORAGE_INT128)
		GATHER(PmInt128, to.int128s, rows, count, &room->values);
	else
		GATHER(int64_t, to.int64s, rows, count, &room->values); /* or spans */
	return to;
}

void
pm_gather_columns(const PmVector *from, int ncolumns, const uint32_t *rows,
				  int count, PmBuilder *rooms, PmVector *to)
{
	for (int i = 0; i < ncolumns; i++)
		to[i] = pm_gather(&from[i], rows, count, &rooms[i]);
}

int
pm_rows_flagged(const uint8_t *flags, bool wanted, int count, uint32_t *rows)
{
	uint16_t selected[PM_SELECTION_ROOM];
	int		 kept;

	pm_assert(count <= PM_BATCH_ROWS);
	kept = pm_select_flagged(flags, wanted, (PmSelection){count}, selected);
	pm_widen_rows(selected, kept, rows);
	return kept;
}

const uint8_t *
pm_any_null(const PmVector *vectors, int nvectors, int count, PmBuffer *room)
{
	const uint8_t *found = NULL;

	for (const PmVector *vector = vectors; vector < vectors + nvectors;
		 vector++)
	{
		const uint8_t *more = vector->nulls;
		uint8_t		  *both;

		if (more == NULL || found == NULL)
		{
			found = found ? found : more;
			continue;
		}
		both = pm_room(room, count, 1);
		for (int i = 0; i < count; i++)
			both[i] = found[i] | more[i];
		found = both;
	}
	return found;
}

static pm_kernel void
extend_bounds(const int64_t *numbers, const uint8_t *nulls, size_t count,
			  int64_t *low, int64_t *high)
{
	int64_t least = *low;
	int64_t most = *high;

	for (size_t i = 0; nulls == NULL && i < count; i++)
	{
		least = pm_min(least, numbers[i]);
		most = pm_max(most, numbers[i]);
	}
	for (size_t i = 0; nulls != NULL && i < count; i++)
	{
		int64_t absent = -(int64_t) nulls[i];
		int64_t for_least = (numbers[i] & ~absent) | (INT64_MAX & absent);
		int64_t for_most = (numbers[i] & ~absent) | (INT64_MIN & absent);

		least = pm_min(least, for_least);
		most = pm_max(most, for_most);
	}
	*low = least;
	*high = most;
}

void
pm_extend_bounds(const PmVector *vector, size_t count, int64_t *low,
				 int64_t *high)
{
	pm_assert(vector->storage == PM_STORAGE_INT64);
	extend_bounds(vector->int64s, vector->nulls, count, low, high);
}

static pm_kernel uint64_t
shift_numbers(const int64_t *restrict numbers, int count, uint64_t epoch,
			  uint64_t low, int64_t *restrict shifted)
{
	uint64_t seen = 0;

	for (int i = 0; i < count; i++)
	{
		shifted[i] = (int64_t) ((uint64_t) numbers[i] - epoch);
		seen |= (uint64_t) shifted[i] - low;
	}
	return seen;
}

uint64_t
pm_shift_numbers(const int64_t *numbers, int count, int64_t epoch, int64_t low,
				 int64_t *shifted)
{
	return shift_numbers(numbers, count, (uint64_t) epoch, (uint64_t) low,
						 shifted);
}

void
pm_widen_rows(const uint16_t *selected, int count, uint32_t *rows)
{
	for (int i = 0; i < count; i++)
		rows[i] = selected[i];
}

static pm_kernel bool
lies_in_ascii(const uint8_t *heap, const PmSpan *spans, int count)
{
	uint32_t start = UINT32_MAX;
	uint32_t end = 0;
	uint64_t total = 0;
	uint8_t	 seen = 0;

	for (int i = 0; i < count; i++)
	{
		start = pm_min(start, spans[i].offset);
		end = pm_max(end, spans[i].offset + spans[i].length);
		total += spans[i].length;
	}
	if (start >= end || end - start > SWEPT_PER_BYTE * total)
		return false;
	for (size_t i = start; i < end; i++)
		seen |= heap[i] | (uint8_t) (heap[i] - 1);
	return seen < 0x80;
}

bool
pm_lies_in_ascii(const PmVector *vector, int count)
{
	return vector->codes == NULL &&
		   lies_in_ascii(vector->heap, vector->spans, count);
}

uint32_t *
pm_code_map(PmCodeMap *map, const PmVector *vector, int count)
{
	size_t size = vector->nentries * sizeof(uint32_t);

	if (vector->codes == NULL)
		return NULL;
	if (map->dictionary_id != vector->dictionary_id)
	{
		map->dictionary_id = vector->dictionary_id;
		map->rows_seen = 0;
		map->known.length = 0;
	}
	map->rows_seen += count;
	if (map->rows_seen * ENTRIES_PER_ROW < vector->nentries)
		return NULL;

	/* The dictionary of a row store grows under one id. */
	pm_buffer_pad_to(&map->known, size);
	return (uint32_t *) map->known.data;
}
