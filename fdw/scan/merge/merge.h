/*
 * merge.h
 *		The step of a scan that reads keys: it searches for wanted keys, merges
 *		overlapping files, and drops retractions.
 *
 * It copies no values.  Its result is the set of live rows of each stream.  A
 * file that overlaps no other is a merge of one stream.
 */
#ifndef PM_SCAN_MERGE_H
#define PM_SCAN_MERGE_H

#include "scan/merge/combiner.h"
#include "scan/read/stream.h"

typedef struct PmMerge PmMerge;

/*
 * Starts merging the streams of a split.  They must not have been read yet,
 * since this chooses the columns that each reads and whether its rows may hide
 * older ones.  Rows that an engine combines go to the combiner.  If "winners"
 * is given, it has a set for each stream, to which the live rows are added.
 */
extern PmMerge *pm_merge_create(PmArena *arena, PmStream *streams, int count,
								PmCombiner *combiner, PmRows *winners);

typedef enum PmMergeStep
{
	PM_MERGE_DECIDED,	 /* *stream knows more of its live rows */
	PM_MERGE_UNPREPARED, /* *stream must be prepared first */
	PM_MERGE_COMBINED,	 /* the combiner is full */
	PM_MERGE_WAITING,
	PM_MERGE_DONE
} PmMergeStep;

/*
 * Merges until one of those holds.  The live rows from the last step must have
 * been consumed.
 */
extern PmMergeStep pm_merge_step(PmMerge *merge, PmStream **stream);

#endif
