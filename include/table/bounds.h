/*
 * bounds.h
 *		Where a manifest describes other values than its file gives back.
 */
#ifndef PM_TABLE_BOUNDS_H
#define PM_TABLE_BOUNDS_H

#include "table/manifest/files.h"

/*
 * May ORC give back another value than it was given?  It fits strings to their
 * length, and moves timestamps by zones and calendars.  First and last keys,
 * hashes and file indexes are all made of the values as given.
 */
extern bool pm_orc_may_alter(const PmType *type);

/* May this be what ORC has left of a longer string of the type? */
extern bool pm_orc_may_cut_to(const PmType *type, PmBytes text);

/*
 * By how many of its key columns is an ORC file still sorted?  Two strings that
 * were cut to the same one leave the columns after them in disorder.
 */
extern int pm_orc_sorted_keys(const PmSchema *schema);

/* A value no greater than any that ORC makes of this one or of a later one. */
extern PmValue pm_orc_lower_bound(const PmType *type, PmValue value);

/*
 * Widens or forgets a column's statistics, until they hold for its rows as
 * read. They are those of pm_file_stats or, if "is_key", the first and the last
 * key.
 */
extern void pm_bounds_correct(const PmDataFile *file, const PmType *type,
							  bool is_key, PmStats *stats);

#endif
