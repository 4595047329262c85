/*
 * call.c
 *		Calls a function, once for each distinct argument where that pays.
 *
 * A memo numbers the arguments that a call has seen, and keeps its results by
 * those numbers.  A function that only the host can compute always tries one.
 * Most kernels are faster than hashing, so they use one only for the entries of
 * a small dictionary.  A memo that seldom hits is put aside for a while.
 */
#include "exec/expr/call.h"
#include "exec/hash.h"
#include "exec/row_store.h"

/* A memo is emptied at this share of hash_memory, but not below this size. */
#define MEMO_SHARE 2
#define LEAST_MEMO ((size_t) (64 * PM_KB))

/* A memo is judged by this many rows, and then rests for this many. */
#define TRIAL_ROWS (16 * PM_BATCH_ROWS)
#define REST_ROWS  (16 * TRIAL_ROWS)

/* The host takes ten times as long as a lookup, so few hits are enough. */
#define MOST_MISSES_OF_HOST		0.9
#define MOST_MISSES_OF_DIVISION 0.6
#define MOST_MISSES_OF_KERNEL	0.25

/* Making a memo costs more than computing so few rows. */
#define FEW_ROWS 16

typedef struct PmMemo
{
	size_t		 memory;
	uint64_t	 epoch;
	PmHashTable *table;
	PmRowStore	 results;
	int			 rows; /* of this trial */
	int			 misses;
	int			 rest;

	PmVector  *keys;
	PmVector  *new_args;
	PmBuilder *rooms; /* for each argument, and for the result */
	PmBuffer   ids;
	PmBuffer   new_rows;
} PmMemo;

static inline void
note_bytes(const PmCall *call, size_t size)
{
	call->executor->bytes_made = pm_max(call->executor->bytes_made, size);
}

static PmVector
compute(PmCall *call, const PmVector *args, int count)
{
	const PmCallSpec *spec = &call->spec;

	if (spec->kernel != NULL)
	{
		call->result = (PmVector){
			.nulls = pm_any_null(args, spec->nargs, count, &call->room.nulls)};
		if (spec->kernel(call, args, count))
		{
			note_bytes(call, call->room.heap.length);
			return call->result;
		}
	}
	pm_assert(spec->fallback != NULL);
	call->result = spec->fallback(spec->argument, args, count);
	for (int i = 0; spec->type.form == PM_FORM_BYTES &&
					call->result.codes == NULL && i < count;
		 i++)
		note_bytes(call,
				   call->result.spans[i].offset + call->result.spans[i].length);
	return call->result;
}

static PmMemo *
create_memo(const PmCall *call)
{
	const PmCallSpec *spec = &call->spec;
	PmArena			 *arena = call->executor->arena;
	PmMemo			 *memo = pm_new(arena, PmMemo);
	PmHashKey		 *keys = pm_new_array(arena, PmHashKey, spec->nargs);
	int				  nkeys = 0;

	for (int i = 0; i < spec->nargs; i++)
		if (!spec->args[i]->is_scalar)
			keys[nkeys++].type = spec->args[i]->type;
	memo->memory = pm_max(call->executor->hash_memory / MEMO_SHARE, LEAST_MEMO);
	memo->table = pm_hash_create(arena, nkeys, keys, memo->memory);
	pm_row_store_init(&memo->results, arena, 1, &spec->type);
	memo->keys = pm_new_array(arena, PmVector, nkeys);
	memo->new_args = pm_new_array(arena, PmVector, spec->nargs);
	memo->rooms = pm_rooms_create(arena, spec->nargs + 1);
	memo->ids = memo->new_rows = pm_buffer(arena);
	return memo;
}

/* Long division is slow enough to repay a memo, given many rows. */
static bool
divides_decimals(const PmCallSpec *spec)
{
	return spec->kernel == pm_decimals_divide ||
		   spec->kernel == pm_decimals_floor ||
		   spec->kernel == pm_decimals_ceiling;
}

static double
most_misses(const PmCallSpec *spec)
{
	return spec->kernel == NULL		? MOST_MISSES_OF_HOST
		   : divides_decimals(spec) ? MOST_MISSES_OF_DIVISION
									: MOST_MISSES_OF_KERNEL;
}

/* A kernel passes over a NULL faster than a memo does. */
static bool
is_mostly_null(const PmVector *vector, int count)
{
	int nulls = 0;

	for (int i = 0; vector->nulls != NULL && i < count; i++)
		nulls += vector->nulls[i];
	return nulls > count / 2;
}

static bool
may_use_memo(const PmCall *call, int count)
{
	const PmCallSpec *spec = &call->spec;

	if (spec->varies || (call->memo == NULL && count <= FEW_ROWS))
		return false;
	if (divides_decimals(spec) && call->rows_seen > TRIAL_ROWS &&
		!is_mostly_null(call->args, count))
		return true;
	for (int i = 0; i < spec->nargs && spec->kernel != NULL; i++)
		if (!spec->args[i]->is_scalar &&
			(call->args[i].codes == NULL ||
			 call->args[i].nentries > TRIAL_ROWS / 2))
			return false;
	return true;
}

static void
judge_memo(PmMemo *memo, const PmCall *call, int rows, int misses)
{
	memo->rows += rows;
	memo->misses += misses;
	if (memo->rows < TRIAL_ROWS)
		return;
	if (memo->misses > memo->rows * most_misses(&call->spec))
		memo->rest = REST_ROWS;
	memo->rows = memo->misses = 0;
}

static PmVector
recall(PmMemo *memo, PmCall *call, int count)
{
	const PmCallSpec *spec = &call->spec;
	uint32_t		 *ids = pm_room(&memo->ids, count, sizeof(uint32_t));
	uint32_t *new_rows = pm_room(&memo->new_rows, count, sizeof(uint32_t));
	int		  misses = 0;

	if (memo->epoch != call->executor->epoch ||
		pm_hash_size(memo->table, 0) + pm_row_store_size(&memo->results) >
			memo->memory)
	{
		pm_hash_reset(memo->table);
		pm_row_store_reset(&memo->results);
		memo->epoch = call->executor->epoch;
	}
	for (int i = 0, nkeys = 0; i < spec->nargs; i++)
		if (!spec->args[i]->is_scalar)
			memo->keys[nkeys++] = call->args[i];
	pm_hash_insert(memo->table, memo->keys, count, ids);
	if (pm_hash_count(memo->table) > (uint32_t) memo->results.count)
	{
		PmVector results;

		misses = pm_hash_new_rows(ids, count, (uint32_t) memo->results.count,
								  new_rows);
		pm_gather_columns(call->args, spec->nargs, new_rows, misses,
						  memo->rooms, memo->new_args);
		results = compute(call, memo->new_args, misses);
		pm_row_store_append(&memo->results, &results, NULL, misses);
	}
	judge_memo(memo, call, count, misses);
	return pm_gather(memo->results.vectors, ids, count,
					 &memo->rooms[spec->nargs]);
}

static PmVector
evaluate_call(PmExpr *expr, const PmFrame *frame)
{
	PmCall *call = (PmCall *) expr;

	for (int i = 0; i < call->spec.nargs; i++)
		call->args[i] = *pm_expr_evaluate(call->spec.args[i], frame);
	call->rows_seen += frame->count;
	if (may_use_memo(call, frame->count))
	{
		if (call->memo == NULL)
			call->memo = create_memo(call);
		if (call->memo->rest <= 0)
			return recall(call->memo, call, frame->count);
		call->memo->rest -= frame->count;
	}
	return compute(call, call->args, frame->count);
}

PmExpr *
pm_expr_call(PmExecutor *executor, const PmCallSpec *spec)
{
	PmArena *arena = executor->arena;
	PmCall	*call =
		pm_expr_create(executor, sizeof(PmCall), spec->type, evaluate_call);
	PmExpr **args = pm_new_array(arena, PmExpr *, spec->nargs);
	bool	 is_scalar = !spec->varies;

	call->expr.is_cheap = spec->fallback == NULL;
	for (int i = 0; i < spec->nargs; i++)
	{
		args[i] = spec->args[i];
		is_scalar &= args[i]->is_scalar;
		call->expr.is_cheap &= args[i]->is_cheap;
	}
	if (spec->kernel == pm_relabel)
		call->expr.column = args[0]->column;
	executor->makes_bytes |= spec->type.form == PM_FORM_BYTES && !is_scalar;
	call->spec = *spec;
	call->spec.args = args;
	call->executor = executor;
	call->args = pm_new_array(arena, PmVector, spec->nargs);
	pm_builder_init(&call->room, arena, PM_STORAGE_INT64);
	pm_builder_init(&call->scratch, arena, PM_STORAGE_INT64);
	return is_scalar ? pm_expr_scalar(executor, &call->expr) : &call->expr;
}

PM_KERNEL(pm_relabel)
{
	call->result = args[0];
	return true;
}
