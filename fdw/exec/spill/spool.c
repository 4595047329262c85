/*
 * spool.c
 *		Rows that are computed once, and read any number of times.
 *
 * The last rows stay in memory, and those before them are one run of a file.
 * In an exchange all the rows are in the run, for other members to read.
 */
#include "exec/spool.h"
#include "exec/parallel.h"
#include "exec/row_store.h"
#include "exec/spill/spill.h"

struct PmSpool
{
	PmOperator	*input;
	const bool	*is_read; /* or NULL */
	PmUsage		 usage;
	PmArena		*arena; /* NULL until it is filled */
	PmChunk		 kept;	/* of the input's last chunk */
	PmRowStore	 rows;
	PmSpillFile *file;
	PmRun		 run;
	int			 slot; /* of an exchange */
};

typedef struct Reader
{
	PmOperator	  op;
	PmSpool		 *spool;
	int			  slot; /* of its claims, if it divides the rows */
	bool		  has_started;
	PmRunReader	  spilled;
	PmBlockBuffer buffer;
	int			  next_row;
	PmVector	 *stored;
	PmVector	 *vectors;
	PmChunk		  chunk;
} Reader;

typedef struct Scope
{
	PmOperator op;
	int		   nspools;
	PmSpool	 **spools;
	int		  *sources;
} Scope;

typedef struct Reuse
{
	PmOperator	op;
	PmOperator *source; /* the input, and later the reader of its spool */
	uint64_t	epoch;	/* of the input's last run, or 0 */
	bool		is_spooled;
} Reuse;

static bool
is_exchange(const PmSpool *spool)
{
	return spool->input->distribution == PM_DIVIDED;
}

PmSpool *
pm_spool_create(PmOperator *input)
{
	PmSpool *spool = pm_new(input->executor->arena, PmSpool);

	spool->input = input;
	if (is_exchange(spool))
		spool->slot = pm_new_slot(input->executor);
	return spool;
}

void
pm_spool_keep(PmSpool *spool, const bool *is_read)
{
	pm_assert(spool->arena == NULL);
	spool->is_read = is_read;
}

static bool
keeps(const PmSpool *spool, int column)
{
	return spool->is_read == NULL || spool->is_read[column];
}

static const PmChunk *
read_input(PmSpool *spool)
{
	const PmChunk *chunk = pm_next(spool->input);
	PmVector	  *kept = (PmVector *) spool->kept.columns;

	if (chunk == NULL)
		return NULL;
	for (int i = 0; i < spool->input->ncolumns; i++)
		if (keeps(spool, i))
			*kept++ = chunk->columns[i];
	spool->kept.count = chunk->count;
	return &spool->kept;
}

static void
write_rows(PmSpool *spool)
{
	pm_spill_write(spool->file, &spool->run, spool->rows.vectors, NULL,
				   spool->rows.count);
	pm_row_store_reset(&spool->rows);
}

static void
fill_alone(PmSpool *spool)
{
	const PmChunk *chunk;

	while ((chunk = read_input(spool)) != NULL)
	{
		if (pm_row_store_size(&spool->rows) >
			spool->input->executor->sort_memory)
			write_rows(spool);
		pm_row_store_append(&spool->rows, chunk->columns, NULL, chunk->count);
		pm_note_memory(&spool->usage, pm_row_store_size(&spool->rows));
	}
}

/* Only small chunks are copied, to make blocks of a fair size. */
static void
write_own_part(PmSpool *spool)
{
	const PmChunk *chunk;

	while ((chunk = read_input(spool)) != NULL)
	{
		bool is_large = chunk->count >= PM_BATCH_ROWS / 2;

		if (is_large || spool->rows.count + chunk->count > PM_BATCH_ROWS ||
			pm_row_store_size(&spool->rows) >
				spool->input->executor->sort_memory)
			write_rows(spool);
		if (is_large)
			pm_spill_write(spool->file, &spool->run, chunk->columns, NULL,
						   chunk->count);
		else
			pm_row_store_append(&spool->rows, chunk->columns, NULL,
								chunk->count);
	}
	write_rows(spool);
}

static void
fill_exchange(PmSpool *spool)
{
	if (pm_spill_enter(spool->file, spool->slot))
		write_own_part(spool);
	pm_spill_exchange(spool->file, &spool->run, 1);
}

static void
fill(PmSpool *spool)
{
	PmOperator	*input = spool->input;
	PmExecutor	*executor = input->executor;
	PmValueType *types;
	int			 nkept = 0;

	spool->arena = pm_arena_create(executor->arena, "paimon_fdw spool");
	types = pm_new_array(spool->arena, PmValueType, input->ncolumns);
	for (int i = 0; i < input->ncolumns; i++)
		if (keeps(spool, i))
			types[nkept++] = input->types[i];
	spool->kept.columns = pm_new_array(spool->arena, PmVector, nkept);
	spool->file = pm_spill_create(spool->arena, executor, nkept, &spool->usage);
	spool->run = (PmRun){0};
	pm_row_store_init(&spool->rows, spool->arena, nkept, types);
	if (is_exchange(spool))
		fill_exchange(spool);
	else
		fill_alone(spool);
}

void
pm_spool_clear(PmSpool *spool)
{
	if (is_exchange(spool))
		return;
	pm_rewind(spool->input);
	if (spool->arena == NULL)
		return;
	pm_spill_close(spool->file);
	pm_arena_delete(spool->arena);
	spool->arena = NULL;
}

const PmUsage *
pm_spool_usage(const PmSpool *spool)
{
	return &spool->usage;
}

/* Gives stored rows all their columns, with NULL for those not kept. */
static const PmChunk *
widen(Reader *reader, PmChunk stored)
{
	for (int i = 0; i < reader->op.ncolumns; i++)
		reader->vectors[i] = keeps(reader->spool, i)
								 ? *stored.columns++
								 : pm_null_vector(reader->op.types[i]);
	reader->chunk = (PmChunk){stored.count, reader->vectors};
	return &reader->chunk;
}

static const PmChunk *
reader_next(PmOperator *op)
{
	Reader		  *reader = (Reader *) op;
	PmSpool		  *spool = reader->spool;
	const PmChunk *chunk;

	if (!reader->has_started)
	{
		if (spool->arena == NULL)
			fill(spool);
		reader->has_started = true;
		reader->spilled =
			(PmRunReader){spool->file, &spool->run, 1, &reader->buffer};
		reader->buffer = (PmBlockBuffer){0};
		reader->next_row = 0;
	}
	if (op->distribution == PM_DIVIDED)
		reader->spilled.block =
			(int) op->executor->team->claim(op->executor->team, reader->slot);
	if ((chunk = pm_run_reader_next(&reader->spilled)) != NULL)
		return widen(reader, *chunk);
	if (reader->next_row == spool->rows.count)
		return NULL;
	chunk = widen(reader, pm_row_store_chunk(&spool->rows, reader->next_row,
											 reader->stored));
	reader->next_row += chunk->count;
	return chunk;
}

static void
reader_rewind(PmOperator *op)
{
	Reader *reader = (Reader *) op;

	if (reader->has_started)
		pm_block_buffer_free(reader->spool->file, &reader->buffer);
	reader->has_started = false;
}

static Reader *
create_reader(PmExecutor *executor, PmSpool *spool,
			  const PmOperatorMethods *methods)
{
	Reader *reader = pm_operator_create_beside(executor, methods,
											   sizeof(Reader), spool->input);

	if (is_exchange(spool))
	{
		reader->op.distribution = PM_REPLICATED;
		reader->op.has_exchange = true;
	}
	reader->spool = spool;
	reader->stored =
		pm_new_array(executor->arena, PmVector, reader->op.ncolumns);
	reader->vectors =
		pm_new_array(executor->arena, PmVector, reader->op.ncolumns);
	return reader;
}

PmOperator *
pm_spool_reader(PmExecutor *executor, PmSpool *spool)
{
	static const PmOperatorMethods methods = {reader_next, reader_rewind};
	Reader *reader = create_reader(executor, spool, &methods);

	reader->op.is_repeatable = true;
	return &reader->op;
}

PmOperator *
pm_spool_divided_reader(PmExecutor *executor, PmSpool *spool)
{
	PmOperator *op = pm_spool_reader(executor, spool);

	if (!is_exchange(spool) || executor->team == NULL)
		return op;
	pm_set_divided(op);
	((Reader *) op)->slot = pm_new_slot(executor);
	return op;
}

/* A member that is alone need not hold rows, nor compute more than asked. */
static const PmChunk *
sole_reader_next(PmOperator *op)
{
	if (op->executor->team->is_alone && op->executor->runs_once)
		return pm_next(((Reader *) op)->spool->input);
	return reader_next(op);
}

static void
sole_reader_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	PmSpool *spool = ((Reader *) op)->spool;

	if (spool->arena == NULL)
		pm_narrow(spool->input, narrowing);
}

/* It is not repeatable, so that none tries it with another narrowing. */
PmOperator *
pm_spool_sole_reader(PmOperator *input)
{
	static const PmOperatorMethods methods = {sole_reader_next, reader_rewind,
											  sole_reader_narrow};

	pm_assert(input->distribution == PM_DIVIDED && !input->is_repeatable);
	return &create_reader(input->executor, pm_spool_create(input), &methods)
				->op;
}

static const PmChunk *
scope_next(PmOperator *op)
{
	return pm_next(op->inputs[0]);
}

/* Later spools read earlier ones, so they go first. */
static void
scope_rewind(PmOperator *op)
{
	Scope *scope = (Scope *) op;

	for (int i = scope->nspools - 1; i >= 0; i--)
		pm_spool_clear(scope->spools[i]);
}

static void
scope_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	Scope *scope = (Scope *) op;

	pm_narrow_mapped(scope->spools[0]->input, narrowing, scope->sources);
}

PmOperator *
pm_spool_scope(PmOperator *input, int nspools, PmSpool *const *spools)
{
	static const PmOperatorMethods methods = {scope_next, scope_rewind,
											  scope_narrow};
	PmArena						  *arena = input->executor->arena;
	Scope						  *scope =
		pm_operator_create(input->executor, &methods, sizeof(Scope), 1, &input);

	scope->nspools = nspools;
	scope->spools = pm_new_array(arena, PmSpool *, nspools);
	for (int i = 0; i < nspools; i++)
	{
		scope->spools[i] = spools[i];
		scope->op.is_repeatable &= spools[i]->input->is_repeatable;
	}
	scope->sources = pm_new_array(arena, int, input->ncolumns);
	for (int i = 0; i < input->ncolumns; i++)
		scope->sources[i] = i < spools[0]->input->ncolumns ? i : PM_NO_COLUMN;
	return &scope->op;
}

static const PmChunk *
reuse_next(PmOperator *op)
{
	Reuse *reuse = (Reuse *) op;

	reuse->epoch = op->executor->epoch;
	return pm_next(reuse->source);
}

static void
reuse_rewind(PmOperator *op)
{
	Reuse *reuse = (Reuse *) op;

	pm_rewind(reuse->source);
	if (reuse->is_spooled || reuse->epoch == 0 ||
		reuse->epoch == op->executor->epoch)
		return;
	reuse->source =
		pm_spool_reader(op->executor, pm_spool_create(reuse->source));
	reuse->is_spooled = true;
}

static void
reuse_narrow(PmOperator *op, const PmNarrowing *narrowing)
{
	pm_narrow(((Reuse *) op)->source, narrowing);
}

PmOperator *
pm_reuse(PmOperator *input)
{
	static const PmOperatorMethods methods = {reuse_next, reuse_rewind,
											  reuse_narrow};
	Reuse *reuse = pm_operator_create_beside(input->executor, &methods,
											 sizeof(Reuse), input);

	reuse->source = input;
	return &reuse->op;
}
