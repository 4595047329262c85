/*
 * kernels.h
 *		The loops that narrow a selection.
 *
 * Each writes the rows that pass to "out" and returns their number.  "out" may
 * be the selection's own rows, and has room for PM_SELECTION_ROOM.  All but
 * pm_select_flagged take the slot of a NULL for a value.
 */
#ifndef PM_PREDICATE_KERNELS_H
#define PM_PREDICATE_KERNELS_H

#include "base/codec/bit_array.h"
#include "predicate/predicate.h"
#include "base/rows.h"

#define PM_SELECTION_ROOM (PM_BATCH_ROWS + 64)

/* Keeps the rows for which the condition holds, without a branch. */
#define PM_SELECT(selection, out, kept, row, condition) \
	do \
	{ \
		for (int i_ = 0; i_ < (selection).count; i_++) \
		{ \
			int row = pm_selected(selection, i_); \
			(out)[kept] = (uint16_t) row; \
			(kept) += (condition); \
		} \
	} while (0)

/* Rows whose flag, a byte that is 0 or 1, is the one wanted. */
extern int pm_select_flagged(const uint8_t *flags, bool wanted,
							 PmSelection selection, uint16_t *out);

/* Rows whose bit is set.  The mask has a word for each 64 of the span. */
extern int pm_select_masked(const uint8_t *mask, PmSelection selection,
							uint16_t *out);

/* Rows whose number passes, or fails, a test. */
extern int pm_select_passing(const int64_t *numbers, PmNumberTest test,
							 bool wanted, PmSelection selection, uint16_t *out);

/*
 * Sets flags[row] to whether each of the first strings of a vector without
 * codes contains the text, by one pass over their heap.  Returns false if they
 * do not lie there closely and in order.
 */
extern bool pm_flag_containing(const PmVector *strings, int count, PmBytes text,
							   uint8_t *flags);

/* Rows in which a is to b as "accepted" allows (PM_LESS and so on). */
extern int pm_select_compared(const int64_t *a, const int64_t *b, int accepted,
							  bool floats, PmSelection selection,
							  uint16_t *out);

/* Writes out the rows of some ranges, counted from "base", up to row "end". */
extern int pm_select_ranges(const PmRowRange *ranges, int count, int64_t base,
							int64_t end, uint16_t *out);

#endif
