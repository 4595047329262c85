/*
 * datum_block.h
 *		Makes the Datums of many rows, a column at a time.
 */
#ifndef PAIMON_TYPES_DATUM_BLOCK_H
#define PAIMON_TYPES_DATUM_BLOCK_H

#include "postgres/types/columns.h"

#define PAIMON_BLOCK_ROWS 128

/* What a block holds for a row.   */
typedef enum PaimonCell
{
	PAIMON_CELL_VALUE,
	PAIMON_CELL_NULL,
	PAIMON_CELL_DEFERRED /* left to paimon_vector_datum() */
} PaimonCell;

/* The Datums of one column. */
typedef struct PaimonDatumBlock
{
	uint8 cells[PAIMON_BLOCK_ROWS];
	Datum values[PAIMON_BLOCK_ROWS];
	char *room; /* for what the Datums point to; allocated on first need */
} PaimonDatumBlock;

/*
 * Fills a block, which starts out zeroed, with "count" rows of the selection
 * from number "first" on.  The Datums are good until it is filled again.
 *
 * The query may stop before it needs a row, so no value raises an error here:
 * those that would are deferred, as are large ones and the rarer types.
 */
extern void paimon_fill_block(PaimonDatumBlock *block, MemoryContext context,
							  const PaimonColumn *column,
							  const PmVector *vector, PmSelection selection,
							  int first, int count);

#endif
