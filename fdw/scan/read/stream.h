/*
 * stream.h
 *		One unit's rows, on their way from candidates to batches.
 *
 *	candidates	what statistics and indexes could not rule out
 *	live		of those, what the deletion vector, the key search and the merge
 *				left: the file's winning positions
 *	passed		of those, what passed the filter
 *	batches		those rows with their output columns, cut at page boundaries
 *
 * Each step may run ahead of the next, and reports the byte ranges that the
 * next will need as soon as it knows them.  None blocks.
 */
#ifndef PM_SCAN_READ_STREAM_H
#define PM_SCAN_READ_STREAM_H

#include "predicate/kernels.h"
#include "scan/read/input.h"

/* What the streams of a scan share. */
typedef struct PmStreamContext
{
	const PmScanSpec *spec;
	bool has_waited; /* the store is slow enough to look far ahead */

	/* Under a LIMIT, reading ahead grows with what has been read. */
	int64_t rows_wanted; /* 0 for all */
	int64_t rows_examined;
	int64_t rows_delivered;

	/* What a start may still do for the scans that come after it. */
	bool	may_fill;
	int64_t rows_to_index;

	const PmPredicate *narrow;		 /* loosened, or NULL */
	double			   sample_share; /* 0 for all */
	uint64_t		   sample_seed;

	PmBatch	 batch;
	uint16_t rows[PM_SELECTION_ROOM];
} PmStreamContext;

/* Rows that passed, within PM_BATCH_ROWS of the first. */
typedef struct PmPassedRows
{
	int64_t		first;
	PmSelection selection;
} PmPassedRows;

typedef enum PmStreamState
{
	PM_STREAM_NEW,
	PM_STREAM_INDEXES,
	PM_STREAM_FOOTERS,
	PM_STREAM_READY,
	PM_STREAM_CLOSED
} PmStreamState;

typedef struct PmStream
{
	/* Set by the creator. */
	PmStreamContext *context;
	const PmSplit	*split;
	const PmUnit	*unit;
	PmColumnList	 keyed; /* what the key search and the merge read */
	bool		  shadows;	/* its unwanted rows may hide or join older ones */
	const PmRows *winners;	/* of an earlier merge, or NULL */

	PmStreamState state;
	PmArena		 *arena;
	PmInput		 *input;
	PmPlan		 *filter;	/* NULL if every live row passes */
	PmColumnList  probe;	/* decoded for every candidate */
	PmColumnList  needed;	/* those and the outputs */
	bool		  is_eager; /* the outputs are requested with the probe */

	/* An equality that an index of its column would have answered, or NULL. */
	const PmPredicate *unindexed;
	int64_t			   unindexed_row; /* the first that lacks the index */
	int64_t			   rows_passed;

	PmRows	candidates;
	PmRows	wanted; /* those that may pass, if it shadows */
	PmRows	sample;
	int64_t planned; /* the probe's ranges are reported up to here */
	int64_t decided; /* which rows are live is known up to here */

	PmRows live;
	int	   next_live;

	PM_ARRAY(PmPassedRows) passed;
	int					   next_passed;
	int					   next_unreported;
	int					   delivered;	/* of the next selection's rows */
	uint16_t			  *last_rows;	/* which the last batch may point to */
	int64_t				   queued_rows; /* in selections, and not delivered */
	PmRows				   spare;
} PmStream;

/* Opens the files and finds the candidates.  May leave the stream closed. */
extern bool pm_stream_prepare(PmStream *stream, PmArena *parent);

/* Reports the probe's ranges for the candidates ahead, while there is room. */
extern void pm_stream_plan_probe(PmStream *stream);

/* The first candidate that is not yet decided on, or -1. */
extern int64_t pm_stream_next_candidate(const PmStream *stream);

/* Adds to "out" the candidates in a range that are not deleted. */
extern void pm_stream_undeleted(const PmStream *stream, PmRowRange range,
								PmRows *out);

/* Says which rows are live, of those from the last decided up to "end". */
extern void pm_stream_decide(PmStream *stream, const PmRows *live, int64_t end);

/* Decides on some more rows of a stream that has no key to search or merge. */
extern void pm_stream_feed(PmStream *stream);

/* Filters live rows into a selection.  Returns false if it has to wait. */
extern bool pm_stream_filter(PmStream *stream);

/* Reports the payload's ranges for the selections made since the last call. */
extern void pm_stream_plan_payload(PmStream *stream);

/*
 * Makes the context's batch of the next selection.  Returns false if it has to
 * wait.
 */
extern bool pm_stream_deliver(PmStream *stream);

/* Lets go of what no later step needs, and closes the stream at its end. */
extern void pm_stream_release(PmStream *stream);

/*
 * column_index.c.  Narrows the wanted rows by the index of a column that the
 * filter holds to a few values.  Returns whether few rows are left.
 */
extern bool pm_stream_use_index(PmStream *stream);

/* At the stream's end: builds the index that it lacked, if many have. */
extern void pm_stream_build_index(PmStream *stream);

/*
 * fill.c.  Counts a lookup in the stream's file.  If there have been many, it
 * loads some more of the file's pages into the cache.
 */
extern void pm_stream_fill_cache(PmStream *stream);

/*
 * Does work that only later scans gain from.  It reads what this one does not
 * need, so an error in it is logged and not raised.  Its arena, and what it
 * changes of the read options, end with it.
 */
typedef void (*PmExtraWork)(PmStream *stream, PmArena *arena,
							const void *argument);

extern void pm_stream_attempt(PmStream *stream, PmExtraWork work,
							  const void *argument);

/*
 * Reads some columns of some rows apart from the stream, waiting if need be.
 * For one column, "visit" may be given, to be called with the rows of each
 * page.
 */
typedef void (*PmPageVisitor)(void *argument, PmInput *input, PmRowRange rows);

extern void pm_stream_read_aside(const PmStream *stream, PmArena *arena,
								 PmColumnList columns, PmRowRange rows,
								 PmPageVisitor visit, void *argument);

static inline bool
pm_stream_has_live(const PmStream *stream)
{
	return stream->next_live < stream->live.count;
}

static inline int
pm_stream_queued(const PmStream *stream)
{
	return stream->passed.count - stream->next_passed;
}

/* How many rows it is worth finding ahead of the caller. */
static inline int64_t
pm_stream_pace(const PmStreamContext *context)
{
	if (context->rows_wanted == 0)
		return INT64_MAX;
	return pm_max(context->rows_wanted - context->rows_delivered,
				  context->rows_delivered);
}

#endif
