/*
 * filter.h
 *		Evaluates a predicate on vectors.
 */
#ifndef PM_PREDICATE_FILTER_H
#define PM_PREDICATE_FILTER_H

#include "base/codec/bit_array.h"
#include "predicate/predicate.h"

/* A predicate, with what evaluating it has learned. */
typedef struct PmFilter PmFilter;

extern PmFilter *pm_filter_create(PmArena *arena, const PmPredicate *predicate);

/*
 * Returns the selected rows that pass, good until the filter is next applied.
 * The vectors are indexed by the predicate's column numbers.
 */
extern PmSelection pm_filter_apply(PmFilter *filter, const PmVector *columns,
								   PmSelection selection);

/* Gives a filter those of a batch's columns that are not vectors yet. */
typedef struct PmFilterSource
{
	bool *is_encoded; /* by column; the filter clears it as it sets a vector */
	void *argument;

	/* As pm_page_read and pm_page_keep_passing, from the batch's first row. */
	bool (*read)(void *argument, int column, PmSelection selection,
				 PmVector *out);
	bool (*keep_passing)(void *argument, int column, int count,
						 const PmNumberTest *test, uint8_t *mask);
} PmFilterSource;

/*
 * As pm_filter_apply, but it unpacks only what it has to.  It overwrites the
 * vectors of encoded columns.  Returns false if the source has to wait.
 */
extern bool pm_filter_apply_encoded(PmFilter			 *filter,
									const PmFilterSource *source,
									PmVector *columns, PmSelection *selection);

#endif
