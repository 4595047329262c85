/*
 * probe.h
 *		Joins chunks with rows that are all in memory.
 */
#ifndef PM_EXEC_JOIN_PROBE_H
#define PM_EXEC_JOIN_PROBE_H

#include "exec/join.h"
#include "exec/row_store.h"

/* Which rows of a side are given by themselves, apart from any pairs. */
typedef enum PmLoneRows
{
	PM_NO_ROWS = 0,
	PM_UNMATCHED_ROWS = 1,
	PM_MATCHED_ROWS = 2,
	PM_ALL_LONE_ROWS = 3
} PmLoneRows;

extern PmLoneRows pm_lone_rows(PmJoinType type, int side);

/* Must a join know which rows of a side have found a match? */
static inline bool
pm_tracks_matches(PmJoinType type, int side)
{
	return pm_lone_rows(type, side) != PM_NO_ROWS ||
		   (type == PM_JOIN_FIRST && side == PM_LEFT);
}

/* What PM_JOIN_IN must know of its whole right side. */
typedef struct PmRightSide
{
	bool has_rows;
	bool has_null;
} PmRightSide;

typedef struct PmProbe PmProbe;

extern PmProbe *pm_probe_create(PmArena *arena, const PmJoinSpec *spec,
								const PmRightSide *right,
								PmJoinCounters	  *counters);

/* About the bytes that indexing a build side's rows will take. */
extern size_t pm_probe_size_for(const PmJoinSpec *spec, int64_t rows);

/* Indexes the rows of one side, which must then stay as they are. */
extern void pm_probe_build(PmProbe *probe, int side, const PmRowStore *rows);

/* The distinct keys of those rows, and the bytes that their index takes. */
extern uint32_t pm_probe_keys(const PmProbe *probe);
extern size_t	pm_probe_size(const PmProbe *probe);

/* Flags the rows of a side that a NULL key keeps from matching, if any. */
extern const uint8_t *pm_probe_unmatchable(PmProbe *probe, int side,
										   const PmChunk *chunk);

/*
 * Begins with a chunk of the other side.  Returns a flag for each of its rows,
 * which is set once the row has found a match, and which the caller may set.
 */
extern uint8_t *pm_probe_start(PmProbe *probe, const PmChunk *chunk);

/* The next pairs of that chunk, or NULL. */
extern const PmChunk *pm_probe_pairs(PmProbe *probe);

/* After its pairs: its lone rows, or NULL if it has none. */
extern const PmChunk *pm_probe_lone_rows(PmProbe *probe);

/* After the last chunk: the next lone rows of the build side, or NULL. */
extern const PmChunk *pm_probe_lone_build_rows(PmProbe *probe);

#endif
