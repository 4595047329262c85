/*
 * input.h
 *		The files of a unit, seen as the scan's columns in today's types.
 *
 * As in format/reader.h, a function that returns false is waiting for bytes.
 */
#ifndef PM_SCAN_READ_INPUT_H
#define PM_SCAN_READ_INPUT_H

#include "scan/plan/split.h"

typedef struct PmInput PmInput;

/* Does no I/O.  It closes with its arena. */
extern PmInput *pm_input_create(PmArena *arena, const PmBucket *bucket,
								const PmUnit *unit);

/* The path of the unit's first file. */
extern const char *pm_input_path(const PmInput *input);

/*
 * Takes out of "rows" those that file and global indexes show to fail a
 * loosened predicate.  It needs no footer.  While waiting it may take out some.
 */
extern bool pm_input_prune_by_index(PmInput			  *input,
									const PmPredicate *predicate, PmRows *rows);

extern bool pm_input_has_used_global_index(const PmInput *input);

/*
 * Reads the deletion vector, and the footers of the files that hold these
 * columns.  Calls below need that, and may name no other column.
 */
extern bool pm_input_open(PmInput *input, PmColumnList columns);

/* The number of files that it opened. */
extern int	pm_input_files(const PmInput *input);
extern bool pm_input_is_row_oriented(const PmInput *input);

/* As pm_input_prune_by_index, by the statistics within the files. */
extern bool pm_input_prune(PmInput *input, const PmPredicate *predicate,
						   PmRows *rows);

/* Adds to "out" those of some rows that no deletion vector masks. */
extern void pm_input_keep(const PmInput *input, PmRowRange rows, PmRows *out);

/* As pm_column_plan, pm_reader_noted and pm_reader_report. */
extern bool	   pm_input_plan(PmInput *input, PmColumnList columns,
							 const PmRows *rows);
extern int64_t pm_input_noted(const PmInput *input);
extern void	   pm_input_report(PmInput *input);

/* Loads the columns' pages for a row, and narrows "span" to what all hold. */
extern bool pm_input_load(PmInput *input, PmColumnList columns, int64_t row,
						  PmRowRange *span);

/* Are the column's values those of the unit's one file, as they are there? */
extern bool pm_input_is_as_stored(PmInput *input, int column);

/* For such a column, as pm_column_key. */
extern PmCacheKey pm_input_key(const PmInput *input, int column);

/* The page just loaded, if its values are the column's as they are; or NULL. */
extern const PmPage *pm_input_page(PmInput *input, int column);

/* Does the column's vector lie in its page, so that it may span any length? */
extern bool pm_input_is_in_place(PmInput *input, int column);

/*
 * Sets vectors[column] for each of the columns just loaded, with row "first" in
 * slot 0.  Those not in place are made in scratch[column], for the selection.
 */
extern bool pm_input_view(PmInput *input, PmColumnList columns, int64_t first,
						  PmSelection selection, PmBuilder *scratch,
						  PmVector *vectors);

/* The same, but with only the selected rows, one after another. */
extern bool pm_input_gather(PmInput *input, PmColumnList columns, int64_t first,
							PmSelection selection, PmBuilder *scratch,
							PmVector *vectors);

/*
 * Narrows a selection, counted from row "first", to the rows that pass a plan's
 * residual, whose columns were just loaded.  It uses the layout's vectors.
 */
extern bool pm_input_filter(PmInput *input, PmPlan *plan, int64_t first,
							PmSelection *selection);

/* As pm_column_release and pm_reader_release. */
extern void pm_input_release_column(PmInput *input, int column,
									PmRowRange rows);
extern void pm_input_release(PmInput *input, int64_t row);

#endif
