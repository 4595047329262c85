/*
 * row_diff.h
 *		Compares two collections of rows that come in no order, by sorting them.
 */
#ifndef PAIMON_CHANGES_ROW_DIFF_H
#define PAIMON_CHANGES_ROW_DIFF_H

#include "storage/itemptr.h"

#include "postgres/changes/history.h"

/* The values of a history's columns. */
typedef struct PaimonRow
{
	Datum		   *values;
	bool		   *nulls;
	ItemPointerData tid; /* if it lies in a local table */
} PaimonRow;

/* An insertion has no row before, and a deletion none after. */
typedef struct PaimonChange
{
	const PaimonRow *before;
	const PaimonRow *after;
} PaimonChange;

extern PaimonRow *paimon_row_create(const PaimonHistory *history);

typedef struct PaimonRowDiff PaimonRowDiff;

/* Works within that many kilobytes of the current memory context. */
extern PaimonRowDiff *paimon_row_diff_begin(const PaimonHistory *history,
											int					 memory);
extern void			  paimon_row_diff_end(PaimonRowDiff *diff);

/* Bytes that only equal rows share.  They last until the next call. */
extern PmBytes paimon_row_diff_image(PaimonRowDiff *diff, const PaimonRow *row);

extern void paimon_row_diff_add(PaimonRowDiff *diff, const PaimonRow *row,
								bool is_after);

/*
 * Once all rows are added, gives each change, with the rows of a key paired.
 * They last until the next call.  Returns false at the end.
 */
extern bool paimon_row_diff_next(PaimonRowDiff *diff, PaimonChange *change);

/*
 * Gives the opposite instead: the place of each row before that has its equal
 * after.  Each row is matched at most once.
 */
extern bool paimon_row_diff_next_match(PaimonRowDiff *diff, ItemPointer tid);

#endif
