/*
 * join_state.h
 *		A batched join as the executor sees it.
 */
#ifndef PAIMON_JOIN_JOIN_STATE_H
#define PAIMON_JOIN_JOIN_STATE_H

#include "postgres/join/join.h"
#include "postgres/join/join_batch.h"
#include "postgres/node/source.h"

typedef enum JoinPhase
{
	PHASE_FILL,
	PHASE_MATCH,
	PHASE_UNMATCHED,
	PHASE_DONE
} JoinPhase;

typedef struct JoinKey
{
	ExprState		   *expr;	  /* NULL if it is just a column of the child */
	int					position; /* of that column */
	Oid					typid;
	const PaimonColumn *column;
} JoinKey;

/* An output of the source that the plan's expressions read. */
typedef struct InnerColumn
{
	int					output;
	const PaimonColumn *column;
} InnerColumn;

typedef struct BatchedJoin
{
	CustomScanState node;
	JoinType		type;
	PlanState	   *outer;
	PaimonSource   *source;
	ExprState	   *filter;
	int				nkeys;
	JoinKey		   *keys;
	int				nouter; /* columns of the scan tuple that are the child's */
	List		   *carried; /* those of them that are read after the lookup */
	int				ninner;
	InnerColumn	   *inner_columns;
	MemoryContext	inner_context; /* the Datums of one inner row */

	PaimonJoinBatch *batch; /* NULL until the first row is asked for */
	JoinPhase		 phase;
	int64			 batch_limit; /* in rows, or 0 */
	bool			 outer_done;

	/* How far the matching has come. */
	const PmBatch *inner;
	int			  *inner_keys;	 /* the key of each of its selected rows */
	int			   next_inner;	 /* among those */
	bool		   inner_loaded; /* the one before that is in the scan tuple */
	int			  *link;		 /* to the next outer row to try it with */
	int			   next_unmatched;
} BatchedJoin;

/* The node's ExecCustomScan. */
extern TupleTableSlot *paimon_join_next(CustomScanState *node);

#endif
