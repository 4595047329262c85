/*
 * datum_block.c
 *		Makes the Datums of many rows, a column at a time.
 *
 * A loop over one column chooses its conversion once, allocates nothing for a
 * value, and lets the CPU's cache misses overlap.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "base/codec/utf8.h"
#include "postgres/types/datum.h"
#include "postgres/types/datum_block.h"

#define ROOM_SIZE 16384

/* Four bytes that are valid text, and cannot complete a character. */
#define FILLER 0x20202020

StaticAssertDecl(PAIMON_BLOCK_ROWS *PAIMON_NUMERIC_SIZE <= ROOM_SIZE,
				 "a block's numerics must fit its room");

/* The rows of a vector that go into a block. */
typedef struct Rows
{
	PmVector	vector;
	PmSelection selection;
	int			first;
	int			count;
} Rows;

static inline int
row_at(Rows rows, int i)
{
	return pm_selected(rows.selection, rows.first + i);
}

static void
defer(PaimonDatumBlock *block, int first, int end)
{
	for (int i = first; i < end; i++)
		block->cells[i] = PAIMON_CELL_DEFERRED;
}

static void
fill_numbers(PaimonDatumBlock *block, const PaimonConverter *converter,
			 Rows rows)
{
	const PaimonConverter range = *converter;
	const int64_t		 *stored = rows.vector.int64s;

	for (int i = 0; i < rows.count; i++)
		if (unlikely(!paimon_number_datum(&range, stored[row_at(rows, i)],
										  &block->values[i])))
			block->cells[i] = PAIMON_CELL_DEFERRED;
}

static void
fill_doubles(PaimonDatumBlock *block, Rows rows)
{
	for (int i = 0; i < rows.count; i++)
		block->values[i] = Float8GetDatum(
			pm_double_decode(rows.vector.int64s[row_at(rows, i)]));
}

static void
fill_numerics(PaimonDatumBlock *block, int scale, Rows rows)
{
	for (int i = 0; i < rows.count; i++)
		block->values[i] = paimon_write_numeric(
			block->room + i * PAIMON_NUMERIC_SIZE,
			pm_vector_number(&rows.vector, row_at(rows, i)), scale);
}

/*
 * The strings are laid out with filler for their headers and padding, so that
 * one pass over the room checks them all.
 */
static void
fill_strings(PaimonDatumBlock *block, bool is_text, Rows rows)
{
	const uint32 filler = FILLER;
	uint32		 sizes[PAIMON_BLOCK_ROWS];
	char		*room = block->room;
	size_t		 used = 0;
	int			 count;

	for (count = 0; count < rows.count; count++)
	{
		PmBytes bytes = pm_vector_bytes(&rows.vector, row_at(rows, count));
		size_t	size = VARHDRSZ + bytes.length;
		char   *varlena = room + used;

		if (unlikely(INTALIGN(size) > ROOM_SIZE - used))
			break;
		memcpy(varlena, &filler, sizeof(filler));
		memcpy(varlena + INTALIGN(size) - sizeof(filler), &filler,
			   sizeof(filler));
		if (bytes.length > 0)
			memcpy(varlena + VARHDRSZ, bytes.data, bytes.length);
		block->values[count] = PointerGetDatum(varlena);
		sizes[count] = (uint32) size;
		used += INTALIGN(size);
	}
	if (is_text && pm_utf8_valid_prefix(pm_bytes(room, used)) != used)
		count = 0;
	for (int i = 0; i < count; i++)
		SET_VARSIZE(DatumGetPointer(block->values[i]), sizes[i]);
	defer(block, count, rows.count);
}

static void
mark_nulls(PaimonDatumBlock *block, Rows rows)
{
	for (int i = 0; i < rows.count; i++)
		if (rows.vector.nulls[row_at(rows, i)])
		{
			block->cells[i] = PAIMON_CELL_NULL;
			block->values[i] = (Datum) 0;
		}
}

void
paimon_fill_block(PaimonDatumBlock *block, MemoryContext context,
				  const PaimonColumn *column, const PmVector *vector,
				  PmSelection selection, int first, int count)
{
	const PaimonConverter *converter = column->converter;
	Rows				   rows = {*vector, selection, first, count};

	Assert(count > 0 && count <= PAIMON_BLOCK_ROWS);
	Assert(first >= 0 && first + count <= selection.count);
	if (block->room == NULL && converter->shortcut >= PAIMON_SHORTCUT_NUMERIC)
		block->room = MemoryContextAlloc(context, ROOM_SIZE);
	memset(block->cells, PAIMON_CELL_VALUE, sizeof(block->cells));

	switch (converter->shortcut)
	{
		case PAIMON_SHORTCUT_NONE:
			defer(block, 0, count);
			break;
		case PAIMON_SHORTCUT_NUMBER:
			fill_numbers(block, converter, rows);
			break;
		case PAIMON_SHORTCUT_DOUBLE:
			fill_doubles(block, rows);
			break;
		case PAIMON_SHORTCUT_NUMERIC:
			fill_numerics(block, converter->type->scale, rows);
			break;
		case PAIMON_SHORTCUT_TEXT:
		case PAIMON_SHORTCUT_BYTEA:
			fill_strings(block, converter->shortcut == PAIMON_SHORTCUT_TEXT,
						 rows);
			break;
	}
	if (vector->nulls != NULL)
		mark_nulls(block, rows);
}
