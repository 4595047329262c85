/*
 * membership.c
 *		IN, for a list of constants and for the rows of a small subquery.
 */
#include "exec/expr/call.h"

typedef struct InRows
{
	PmExpr		   expr;
	PmOperator	  *rows;
	bool		   is_steady;
	PmExpr *const *keys;
	PmVector	  *vectors;
	PmBuffer	   ids;
	PmBuffer	   null_keys;

	PmHashTable *table;
	bool		 is_loaded;
	uint64_t	 epoch;
	bool		 has_null;
} InRows;

static PM_KERNEL(is_listed)
{
	int64_t	 *truths = pm_call_numbers(call, count);
	uint32_t *ids = pm_room(&call->scratch.values, count, sizeof(uint32_t));

	pm_hash_lookup(call->spec.data, args, count, ids);
	for (int i = 0; i < count; i++)
		truths[i] = ids[i] != PM_NO_ID;
	return true;
}

PmExpr *
pm_expr_in(PmExecutor *executor, PmExpr *a, int count, PmExpr *const *constants)
{
	PmHashTable *table = pm_hash_create(
		executor->arena, 1, &(PmHashKey){a->type}, executor->hash_memory);
	PmFrame one = pm_frame(NULL, NULL, 1);

	for (int i = 0; i < count; i++)
	{
		uint32_t id;

		pm_hash_insert(table, pm_expr_evaluate(constants[i], &one), 1, &id);
	}
	return pm_expr_call(executor, &(PmCallSpec){PM_INTEGER_TYPE, 1, &a,
												is_listed, .data = table});
}

static void
load_rows(InRows *in)
{
	const PmChunk *chunk;

	pm_hash_reset(in->table);
	in->has_null = false;
	while ((chunk = pm_next(in->rows)) != NULL)
	{
		const uint8_t *nulls = chunk->columns->nulls;

		in->has_null |= nulls != NULL && memchr(nulls, 1, chunk->count);
		pm_hash_insert(in->table, chunk->columns, chunk->count,
					   pm_room(&in->ids, chunk->count, sizeof(uint32_t)));
	}
	pm_rewind(in->rows);
	in->is_loaded = true;
	in->epoch = in->rows->executor->epoch;
}

static PmVector
evaluate_in_rows(PmExpr *expr, const PmFrame *frame)
{
	InRows		  *in = (InRows *) expr;
	int			   nkeys = in->rows->ncolumns;
	int			   count = frame->count;
	const uint8_t *null_keys;
	uint32_t	  *ids;
	int64_t		  *truths;
	uint8_t		  *nulls;

	if (!in->is_loaded ||
		(!in->is_steady && in->epoch != in->rows->executor->epoch))
		load_rows(in);
	if (pm_hash_count(in->table) == 0)
		return pm_boolean_vector(false);
	for (int i = 0; i < nkeys; i++)
		in->vectors[i] = *pm_expr_evaluate(in->keys[i], frame);
	null_keys = pm_any_null(in->vectors, nkeys, count, &in->null_keys);
	ids = pm_room(&in->ids, count, sizeof(uint32_t));
	pm_hash_lookup(in->table, in->vectors, count, ids);

	truths = pm_room(&expr->room.values, count, sizeof(int64_t));
	nulls = pm_room(&expr->room.nulls, count, 1);
	for (int i = 0; i < count; i++)
	{
		bool is_null = null_keys != NULL && null_keys[i];

		truths[i] = ids[i] != PM_NO_ID && !is_null;
		nulls[i] = is_null || (in->has_null && !truths[i]);
	}
	return pm_int64_vector(
		truths, nkeys == 1 && (null_keys || in->has_null) ? nulls : NULL);
}

PmExpr *
pm_expr_in_rows(PmOperator *rows, bool is_steady, PmExpr *const *keys,
				const PmHashKey *hash_keys)
{
	PmExecutor *executor = rows->executor;
	InRows	   *in = pm_expr_create(executor, sizeof(InRows), PM_INTEGER_TYPE,
									evaluate_in_rows);

	in->rows = rows;
	in->is_steady = is_steady;
	in->keys = keys;
	in->vectors = pm_new_array(executor->arena, PmVector, rows->ncolumns);
	in->ids = in->null_keys = pm_buffer(executor->arena);
	in->table = pm_hash_create(executor->arena, rows->ncolumns, hash_keys,
							   executor->hash_memory);
	return &in->expr;
}
