/*
 * merge.h
 *		The step that reads keys: it searches, merges, and drops retractions.
 *
 * It moves no values.  Its result is each stream's live rows, and a file that
 * overlaps no other is just a merge of one.
 */
#ifndef PM_SCAN_MERGE_H
#define PM_SCAN_MERGE_H

#include "scan/merge/combiner.h"
#include "scan/read/stream.h"

typedef struct PmMerge PmMerge;

/*
 * Merges the streams of a split, which must be new: it sets what each reads and
 * whether it shadows.  Rows that an engine combines go to the combiner.  If
 * "winners" is given, each stream's live rows are added to its own set there.
 */
extern PmMerge *pm_merge_create(PmArena *arena, PmStream *streams, int count,
								PmCombiner *combiner, PmRows *winners);

typedef enum PmMergeStep
{
	PM_MERGE_DECIDED,	 /* on some rows of the stream named */
	PM_MERGE_UNPREPARED, /* that stream must be prepared first */
	PM_MERGE_COMBINED,	 /* the combiner is full */
	PM_MERGE_WAITING,
	PM_MERGE_DONE
} PmMergeStep;

/* Goes on until one of those holds.  No stream may have live rows left. */
extern PmMergeStep pm_merge_step(PmMerge *merge, PmStream **stream);

#endif
