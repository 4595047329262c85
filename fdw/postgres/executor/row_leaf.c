/*
 * row_leaf.c
 *		Gathers the rows of one of PostgreSQL's plan nodes into chunks.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "exec/join.h"
#include "postgres/executor/leaves.h"
#include "postgres/executor/team.h"

/* The query may stop early, so chunks start small. */
#define FIRST_CHUNK_ROWS 16
#define CHUNK_GROWTH	 4

/* A chunk ends once it has this many bytes of strings. */
#define CHUNK_BYTES ((size_t) (512 * PM_KB))

/* The least and greatest of the keys that a column has been narrowed to. */
typedef struct KeyRange
{
	const PmKeyFilter *keys; /* or NULL */
	uint64			   generation;
	int64			   low;
	int64			   high;
} KeyRange;

typedef struct RowLeaf
{
	PmOperator		 op;
	PlanState		*node;
	int				*indexes; /* in the node's slot */
	int				 last_attnum;
	PaimonCollector *collectors;
	KeyRange		*ranges;
	PmBuilder		*rooms; /* one for each column, and one for row numbers */
	MemoryContext	 detoasted;
	int				 chunk_rows;
	bool			 has_started;
	bool			 is_exhausted;
	bool			 needs_rescan;
	PmVector		*vectors;
	PmChunk			 chunk;
} RowLeaf;

/* Returns the bytes that the chunk's strings now take. */
static size_t
collect_row(RowLeaf *leaf, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(leaf->detoasted);
	size_t		  size = 0;

	slot_getsomeattrs(slot, leaf->last_attnum);
	for (int i = 0; i < leaf->op.ncolumns; i++)
	{
		paimon_collect(&leaf->collectors[i], slot->tts_values[leaf->indexes[i]],
					   slot->tts_isnull[leaf->indexes[i]]);
		size += leaf->collectors[i].builder.heap.length;
	}
	MemoryContextSwitchTo(caller);
	return size;
}

static const PmChunk *
collect_chunk(RowLeaf *leaf)
{
	PmOperator *op = &leaf->op;
	int			count = 0;

	if (leaf->needs_rescan)
		ExecReScan(leaf->node);
	leaf->needs_rescan = false;
	leaf->has_started = true;
	for (int i = 0; i < op->ncolumns; i++)
		paimon_collector_reset(&leaf->collectors[i]);
	for (size_t size = 0;
		 !leaf->is_exhausted && count < leaf->chunk_rows && size < CHUNK_BYTES;)
	{
		TupleTableSlot *slot = ExecProcNode(leaf->node);

		leaf->is_exhausted = TupIsNull(slot);
		if (leaf->is_exhausted)
			break;
		size = collect_row(leaf, slot);
		count++;
	}
	MemoryContextReset(leaf->detoasted);
	if (count == 0)
		return NULL;
	for (int i = 0; i < op->ncolumns; i++)
		leaf->vectors[i] = paimon_collected(&leaf->collectors[i]);
	leaf->chunk_rows = Min(leaf->chunk_rows * CHUNK_GROWTH, PM_BATCH_ROWS);
	leaf->chunk = (PmChunk){count, leaf->vectors};
	return &leaf->chunk;
}

/* A dimension that loses rows here has fewer keys to narrow the facts by. */
static void
drop_rows_out_of_range(RowLeaf *leaf)
{
	int		ncolumns = leaf->op.ncolumns;
	int		count = leaf->chunk.count;
	uint32 *rows =
		pm_room(&leaf->rooms[ncolumns].values, count, sizeof(uint32));

	memcpy(rows, pm_all_rows(), count * sizeof(uint32));
	for (int column = 0; column < ncolumns; column++)
	{
		KeyRange	 range = leaf->ranges[column];
		const int64 *numbers = leaf->vectors[column].int64s;
		int			 kept = 0;

		if (range.keys == NULL || range.keys->generation != range.generation)
			continue;
		for (int i = 0; i < count; i++)
			if (numbers[rows[i]] >= range.low && numbers[rows[i]] <= range.high)
				rows[kept++] = rows[i];
		count = kept;
	}
	if (count < leaf->chunk.count)
		pm_gather_columns(leaf->vectors, ncolumns, rows, count, leaf->rooms,
						  leaf->vectors);
	leaf->chunk.count = count;
}

static const PmChunk *
row_leaf_next(PmOperator *op)
{
	RowLeaf *leaf = (RowLeaf *) op;

	while (collect_chunk(leaf) != NULL)
	{
		paimon_team_poll(op->executor->team);
		drop_rows_out_of_range(leaf);
		if (leaf->chunk.count > 0)
			return &leaf->chunk;
	}
	return NULL;
}

static void
row_leaf_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	const PmKeyFilter *keys = narrowing->keys;

	for (int k = 0;
		 keys != NULL && keys->tuples != NULL && k < narrowing->ncolumns; k++)
	{
		int		 column = narrowing->columns[k];
		KeyRange range = {keys, keys->generation, PG_INT64_MAX, PG_INT64_MIN};

		if (column == PM_NO_COLUMN || op->types[column].form != PM_FORM_INTEGER)
			continue;
		pm_extend_bounds(&keys->tuples[k], keys->ntuples, &range.low,
						 &range.high);
		((RowLeaf *) op)->ranges[column] = range;
	}
}

static void
row_leaf_rewind(PmOperator *op)
{
	RowLeaf *leaf = (RowLeaf *) op;

	leaf->needs_rescan |= leaf->has_started;
	leaf->has_started = leaf->is_exhausted = false;
	leaf->chunk_rows = FIRST_CHUNK_ROWS;
}

static bool
is_repeatable(const Plan *plan)
{
	Node *exprs = (Node *) list_make2(plan->targetlist, plan->qual);

	return (IsA(plan, SeqScan) || IsA(plan, IndexScan) ||
			IsA(plan, IndexOnlyScan) || IsA(plan, BitmapHeapScan) ||
			IsA(plan, CteScan)) &&
		   !contain_volatile_functions(exprs) && !contain_subplans(exprs);
}

PmOperator *
paimon_row_leaf(PmExecutor *executor, PlanState *node, List *attnums,
				const PmValueType *known_types)
{
	static const PmOperatorMethods methods = {row_leaf_next, row_leaf_rewind,
											  row_leaf_narrow};
	RowLeaf						  *leaf =
		pm_operator_create(executor, &methods, sizeof(RowLeaf), 0, NULL);
	int			 ncolumns = list_length(attnums);
	PmValueType *types = palloc(ncolumns * sizeof(PmValueType));

	leaf->indexes = palloc(ncolumns * sizeof(int));
	leaf->collectors = palloc(ncolumns * sizeof(PaimonCollector));
	for (int i = 0; i < ncolumns; i++)
	{
		int	  attnum = list_nth_int(attnums, i);
		Node *expr = (Node *) list_nth_node(TargetEntry, node->plan->targetlist,
											attnum - 1)
						 ->expr;
		PaimonFormat format = paimon_format(exprType(expr), exprTypmod(expr));

		if (known_types != NULL)
			format.type = known_types[i];
		paimon_collector_init(&leaf->collectors[i], executor->arena, format);
		types[i] = format.type;
		leaf->indexes[i] = attnum - 1;
		leaf->last_attnum = Max(leaf->last_attnum, attnum);
	}
	leaf->op.ncolumns = ncolumns;
	leaf->op.types = types;
	leaf->op.is_repeatable = is_repeatable(node->plan);
	leaf->node = node;
	leaf->ranges = palloc0(ncolumns * sizeof(KeyRange));
	leaf->rooms = pm_rooms_create(executor->arena, ncolumns + 1);
	leaf->detoasted = AllocSetContextCreate(
		CurrentMemoryContext, "paimon_fdw rows", ALLOCSET_SMALL_SIZES);
	leaf->chunk_rows = FIRST_CHUNK_ROWS;
	leaf->vectors = palloc(ncolumns * sizeof(PmVector));
	return &leaf->op;
}
