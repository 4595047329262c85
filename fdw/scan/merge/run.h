/*
 * run.h
 *		A position in one file's sorted rows, for the merge.
 *
 * It holds a stretch of rows in which no page of its columns ends.  Before its
 * file is opened, it stands on that file's least key, from the manifest.
 */
#ifndef PM_SCAN_MERGE_RUN_H
#define PM_SCAN_MERGE_RUN_H

#include "base/types/search.h"
#include "scan/read/stream.h"

typedef struct PmRun
{
	int64_t	  int_key; /* the key at "at", if it is one plain number */
	bool	  has_int_key;
	bool	  is_open;
	int		  at;  /* the present row, as a slot of the vectors */
	PmVector *key; /* the key's columns, in order */
	int		  width;

	PmStream *stream;
	bool	  reads_sequence_number; /* else its file's range of them decides */
	bool	  reads_kind;
	int32_t	  bucket;
	int32_t	  level;
	int64_t	  min_sequence;
	int64_t	  max_sequence;

	PmRowRange loaded;
	PmRows	   rows;  /* of the stretch that take part */
	int		   range; /* of those, the one that holds the present row */
	PmRows	   losers;
	PmVector  *columns; /* by scan column */
	PmVector  *fields;	/* by position in the schema, for an engine */
	PmBuilder *scratch;
} PmRun;

/* Stands the run on its file's least key.  A lone run needs no such start. */
extern void pm_run_init(PmRun *run, PmArena *arena, PmStream *stream,
						bool is_alone);

/*
 * Loads the next stretch of a prepared stream that has candidates left, and
 * stands on its first row, if it has one.  Returns false if it has to wait.
 */
extern bool pm_run_load(PmRun *run, PmArena *arena);

/* Tells the stream which rows of the stretch are live, and returns them. */
extern const PmRows *pm_run_finish(PmRun *run);

/* Moves to the first row that takes part, from this slot on; false if none. */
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
	if (run->has_int_key)
		run->int_key = run->key->int64s[run->at];
	return true;
}

/* Orders the key in a slot of one run and the present key of another. */
static inline int
pm_run_compare_slot(const PmRun *run, int slot, const PmRun *other)
{
	int order = 0;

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
 * Moves past the rows whose keys are below another run's; false if none is
 * left.
 */
extern bool pm_run_seek(PmRun *run, const PmRun *other);

/* The kind of the row in a slot. */
extern PmRowKind pm_run_kind(const PmRun *run, int slot);

#endif
