/*
 * stats.h
 *		The bounds and NULL counts of what is written.
 */
#ifndef PM_WRITE_STATS_H
#define PM_WRITE_STATS_H

#include "base/types/vector.h"

/* Exact and in key order, so the maximum is NaN if any value is. */
typedef struct PmColumnStats
{
	PmValue	 min; /* both are NULL until there is a value */
	PmValue	 max;
	int64_t	 null_count;
	PmBuffer min_bytes;
	PmBuffer max_bytes;
} PmColumnStats;

extern PmColumnStats pm_column_stats(PmArena *arena);

/* Widens the bounds to a value, which is copied.  NULL changes nothing. */
extern void pm_stats_include(PmColumnStats *stats, PmStorage storage,
							 const PmValue *value);

/* Are there bounds that a reader may rely on? */
static inline bool
pm_bounds_are_usable(const PmType *type, const PmValue *max)
{
	return !max->is_null &&
		   !(pm_type_is_float(type) && max->number == PM_ENCODED_NAN);
}

/*
 * Shortens a bound to "most" characters, or bytes of a binary.  An upper bound
 * is then raised so that it still is one; it is NULL if that cannot be done.
 */
extern PmValue pm_truncate_min(const PmType *type, PmValue min, size_t most);
extern PmValue pm_truncate_max(PmArena *arena, const PmType *type, PmValue max,
							   size_t most);

#endif
