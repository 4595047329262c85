/*
 * run.h
 *		A cursor on one file's sorted rows, for the merge.
 *
 * It has a range of rows loaded, within which no page of its columns ends.
 * Until its file is opened, its current key is the file's least, from the
 * manifest.
 */
#ifndef PM_SCAN_MERGE_RUN_H
#define PM_SCAN_MERGE_RUN_H

#include "base/types/search.h"
#include "scan/read/stream.h"

typedef struct PmRun
{
	int64_t	  int_key;	   /* the current key, if has_int_key */
	bool	  has_int_key; /* is the key one int64 without NULLs? */
	bool	  is_open;
	int		  at;	 /* the current row, as an index into the vectors */
	PmVector *key;	 /* the key's columns, in order */
	int		  width; /* how many of them are read */

	PmStream *stream;
	bool	  reads_sequence_number; /* else min_sequence is used */
	bool	  reads_kind;
	int32_t	  bucket;
	int32_t	  level;
	int64_t	  min_sequence;
	int64_t	  max_sequence;

	PmRowRange loaded;
	PmRows	   rows;  /* the loaded rows that take part */
	int		   range; /* the range of "rows" with the current row */
	PmRows	   losers;
	PmVector  *columns; /* by scan column */
	PmVector  *fields;	/* by position in the schema, for an engine */
	PmBuilder *scratch;
} PmRun;

/* Starts a run at its file's least key.  A run that is alone needs no key. */
extern void pm_run_init(PmRun *run, PmArena *arena, PmStream *stream,
						bool is_alone);

/*
 * Loads the next rows of a prepared stream that has candidates left.  Call
 * pm_run_move() next.  Returns false if it has to wait for I/O.
 */
extern bool pm_run_load(PmRun *run, PmArena *arena);

/* Tells the stream which of the loaded rows are live, and returns them. */
extern const PmRows *pm_run_finish(PmRun *run);

/* Moves to the first row at or after this slot that takes part, if any. */
static inline bool
pm_run_move(PmRun *run, int slot)
{
	int64_t row = run->loaded.first + slot;

	while (run->range < run->rows.count &&
		   run->rows.items[run->range].end <= row)
		run->range++;
	if (run->range == run->rows.count)
		return false;
	run->at = (int) (pm_max(row, run->rows.items[run->range].first) -
					 run->loaded.first);
	pm_assert(run->at >= slot && run->loaded.first + run->at < run->loaded.end);
	if (run->has_int_key)
		run->int_key = run->key->int64s[run->at];
	return true;
}

/* Compares the key in a slot of one run with the current key of another. */
static inline int
pm_run_compare_slot(const PmRun *run, int slot, const PmRun *other)
{
	int order = 0;

	pm_assert(run->width == other->width);
	for (int i = 0; i < run->width && order == 0; i++)
		order =
			pm_vector_compare(&run->key[i], slot, &other->key[i], other->at);
	return order;
}

static inline int
pm_run_compare(const PmRun *a, const PmRun *b)
{
	if (pm_likely(a->has_int_key & b->has_int_key))
		return pm_order(a->int_key, b->int_key);
	return pm_run_compare_slot(a, a->at, b);
}

/*
 * Moves past the rows whose keys are less than the other run's current key.
 * Returns false if no loaded row is left.
 */
extern bool pm_run_seek(PmRun *run, const PmRun *other);

/* The kind of the row in a slot. */
extern PmRowKind pm_run_kind(const PmRun *run, int slot);

#endif
